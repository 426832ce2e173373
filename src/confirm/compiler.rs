//! Finds the host's C++ compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::process::{self, Finished, START_LIMIT};

const USUAL: [&str; 3] = ["g++", "c++", "clang++"];

pub struct Compiler {
    program: PathBuf,
    arguments: Vec<String>,
}

impl Compiler {
    /// The first that runs, with its version. The error says what was tried.
    pub fn find(scratch: &Path) -> Result<(Compiler, String), String> {
        let named = std::env::var("CXX").ok().filter(|command| !command.trim().is_empty());
        let candidates = named.as_deref().map_or(USUAL.to_vec(), |command| vec![command]);
        let found = candidates.iter().filter_map(|command| Compiler::parse(command)).find_map(|compiler| {
            let finished = process::run(compiler.command().arg("--version"), scratch, START_LIMIT, || 0);
            let version = finished.ok().filter(Finished::succeeded)?.log.lines().next()?.to_string();
            Some((compiler, version))
        });
        found.ok_or_else(|| {
            format!("no C++ compiler was found (tried {}): install g++, or name one in CXX", candidates.join(", "))
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// As for `make`, there may be several words, such as `ccache g++`.
    fn parse(written: &str) -> Option<Compiler> {
        let words = if Path::new(written).is_file() { vec![written.into()] } else { shlex::split(written)? };
        let (program, arguments) = words.split_first()?;
        let program = Path::new(program);
        // The child starts in another folder.
        let program =
            if program.components().count() > 1 { std::path::absolute(program).ok()? } else { program.into() };
        Some(Compiler { program, arguments: arguments.to_vec() })
    }
}

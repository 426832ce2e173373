//! The user's Python, and what it can run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::script;
use crate::confirm::process::{self, End, Finished, START_LIMIT, failure, last_words};
use crate::confirm::{Choice, Options};
use crate::findings::Dialect;

const SCRIPT: &str = "addrlint_probe.py";
/// The witness and the control, each with and without compute-sanitizer.
const ENTRY_RUNS: u32 = 4;

pub struct Python {
    program: PathBuf,
    /// If not, the kernel runs in Triton's interpreter.
    pub on_gpu: bool,
    /// The versions and the device, for the reader.
    pub description: String,
    time_limit: Duration,
}

impl Python {
    /// The error says what is missing and how to get it.
    pub fn open(options: &Options, dialect: Dialect, scratch: &Path) -> Result<Python, String> {
        let program = find(options.python.as_deref())?;
        let open = |on_gpu: bool| {
            // The imports take a while, and on a GPU so does the compiler.
            let time_limit = options.time_limit + if on_gpu { START_LIMIT } else { Duration::from_secs(10) };
            let python = Python { program: program.clone(), on_gpu, description: String::new(), time_limit };
            let finished = python.start(&script::identification(dialect), "identify", scratch, START_LIMIT)?;
            let description = last_words(&finished);
            if finished.succeeded() { Ok(Python { description, ..python }) } else { Err(description) }
        };
        match (options.backend, dialect) {
            (Choice::Host, Dialect::Cute) => Err("the CuTe DSL runs only on a GPU".into()),
            (Choice::Host, _) => open(false),
            (Choice::Auto, Dialect::Triton) => open(true).or_else(|_: String| open(false)),
            _ => open(true),
        }
    }

    /// Runs one launch of a probe, which leaves its result in `folder`.
    pub fn run(&self, probe: &str, launch: &str, folder: &Path) -> Result<(), String> {
        let finished = self.start(probe, launch, folder, self.time_limit)?;
        match finished.end {
            _ if finished.succeeded() => Ok(()),
            // The script ended by itself, and said why.
            End::Exited(status) if status.code().is_some() => Err(last_words(&finished)),
            _ => Err(failure(&finished)),
        }
    }

    /// Runs the script of an entry point, which starts several processes that each import PyTorch. Gives its last words.
    pub fn run_entry(&self, script: &str, folder: &Path) -> String {
        match self.start(script, "report", folder, ENTRY_RUNS * self.time_limit) {
            Ok(finished) if matches!(finished.end, End::Exited(_)) => last_words(&finished),
            Ok(finished) => failure(&finished),
            Err(reason) => reason,
        }
    }

    fn start(&self, probe: &str, task: &str, folder: &Path, limit: Duration) -> Result<Finished, String> {
        std::fs::write(folder.join(SCRIPT), probe).map_err(|error| format!("cannot write the probe: {error}"))?;
        let mut command = Command::new(&self.program);
        command.args([SCRIPT, "--backend", if self.on_gpu { "gpu" } else { "host" }, "--task", task]);
        process::run(command.env("PYTHONUNBUFFERED", "1"), folder, limit, || 0)
    }
}

/// The child starts in another folder, so its path must be absolute. A link is kept, since it may choose an environment.
fn find(named: Option<&Path>) -> Result<PathBuf, String> {
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let on_path = |name: &Path| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
    let found = match named {
        Some(path) if path.components().count() > 1 => Some(path.to_path_buf()).filter(|path| path.is_file()),
        Some(name) => on_path(name),
        None => ["python3", "python"].into_iter().find_map(|name| on_path(Path::new(name))),
    };
    found.and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| match named {
        Some(path) => format!("--python: {} was not found", path.display()),
        None => "no Python was found (tried python3, python): install one, or name it with --python".into(),
    })
}

//! A scratch folder as a real git repository.

use std::process::Command;

use super::{Scratch, finish};

/// Keeps the machine's own git configuration and hooks out of a test.
pub fn isolated(command: &mut Command) -> &mut Command {
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE")
}

impl Scratch {
    pub fn git(&self, args: &[&str]) -> String {
        let output = finish(isolated(Command::new("git").args(args).current_dir(self.path())));
        assert_eq!(output.code, 0, "git {args:?}: {}", output.stderr);
        output.stdout.trim().into()
    }

    /// Commits all files, making the repository first if need be, and gives the commit.
    pub fn commit(&self) -> String {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=step"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

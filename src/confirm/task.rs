//! What a child process is asked to do.

use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

/// The hidden command that starts it.
pub const WORKER_COMMAND: &str = "probe-worker";

/// Files are named relative to the child's working directory.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Prints the device's architecture and name.
    Identify,
    /// Prints NVRTC's version.
    Version {
        nvrtc: PathBuf,
    },
    Compile {
        nvrtc: PathBuf,
        options: Vec<String>,
    },
    /// Runs the cases from `first` on. Each has its window's size, and whether that is in shared memory.
    Run {
        first: usize,
        cases: Vec<(usize, bool)>,
    },
    /// Runs a kernel's job.
    Launch {
        on_gpu: bool,
    },
}

/// The parent's side.
pub fn command(task: &Task) -> Result<Command, String> {
    let mut command =
        Command::new(std::env::current_exe().map_err(|error| format!("cannot find addrlint's own path: {error}"))?);
    command.arg(WORKER_COMMAND).arg(serde_json::to_string(task).map_err(|error| error.to_string())?);
    Ok(command)
}

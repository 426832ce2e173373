//! addrlint as its own child process, which does one task. A probe that faults ruins its CUDA context, and one that
//! hangs can only be stopped with its process.

use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::nvrtc::Nvrtc;
use super::{gpu, launch};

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

/// The child's side. Returns what to print.
pub fn work(task: &str) -> Result<String, String> {
    match serde_json::from_str(task).map_err(|error| format!("not a task: {error}"))? {
        Task::Identify => return gpu::identify(),
        Task::Version { nvrtc } => return Nvrtc::open(&nvrtc)?.version(),
        Task::Compile { nvrtc, options } => {
            let source = std::fs::read(gpu::SOURCE).map_err(|error| error.to_string())?;
            let cubin = Nvrtc::open(&nvrtc)?.compile(gpu::SOURCE, &source, &options)?;
            std::fs::write(gpu::CUBIN, cubin).map_err(|error| error.to_string())?;
        }
        Task::Run { first, cases } => gpu::run(first, &cases)?,
        Task::Launch { on_gpu: true } => launch::device::run(&launch::read_job()?)?,
        Task::Launch { on_gpu: false } => launch::host::run(&launch::read_job()?)?,
    }
    Ok(String::new())
}

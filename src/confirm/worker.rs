//! addrlint as its own child process, which does one task. A probe that faults ruins its CUDA context, and one that
//! hangs can only be stopped with its process.

use super::nvrtc::Nvrtc;
use super::task::Task;
use super::{gpu, launch};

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

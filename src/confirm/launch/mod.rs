//! Launches a user's kernel at a finding's witness, and looks at what it did to memory.
//!
//! The parent writes the probe (`source`) and a `job` for each launch. A child process fills the buffers, launches and
//! compares (`survey`), on the GPU (`device`) or the `host`. The parent then judges what was touched (`verdict`).

pub mod device;
pub mod host;
mod job;
mod source;
mod survey;
mod verdict;

use std::path::Path;

pub use source::reproducer;
pub use survey::read_job;
pub use verdict::Elements;

use super::Outcome;
use super::backend::{Backend, Probe};
use crate::analysis::{Build, LaunchPlan, Setup};
use job::Job;
use verdict::Ran;

/// The error is why the witness could not be run.
pub fn confirm(backend: &Backend, plan: &LaunchPlan, build: &Build, folder: &Path) -> Result<Outcome, String> {
    backend.compile(&source::probe(plan), Probe::Launch { traps: plan.traps }, build, folder)?;
    let run = |index: usize, setup: &Setup| {
        let job = serde_json::to_vec(&Job::new(index, setup)).map_err(|error| error.to_string())?;
        std::fs::write(folder.join(job::FILE), job).map_err(|error| format!("cannot write the probe: {error}"))?;
        if !backend.launch(folder, plan.traps)? {
            return Ok(Ran::Misaligned);
        }
        let result = folder.join(survey::RESULT);
        let touched = std::fs::read(&result).ok().and_then(|it| serde_json::from_slice::<Vec<bool>>(&it).ok());
        let whole = touched.filter(|it| it.len() == setup.watch.cells.len() && std::fs::remove_file(&result).is_ok());
        whole.map(Ran::Touched).ok_or_else(|| "the probe gave no result".to_string())
    };
    Ok(verdict::judge(plan, run(0, &plan.witness)?, |control| run(1, control)))
}

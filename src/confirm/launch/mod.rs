//! Launches a user's kernel at a finding's witness, and looks at what it did to memory.
//!
//! The parent writes the probe (`source`) and a `job` for each launch. A child process fills the buffers, launches and
//! compares (`survey`), on the GPU (`device`) or the `host`. The parent then judges what was touched (`verdict`).
//! For a kernel in Python, one `script` does the work of the probe and of the child.

pub mod device;
pub mod host;
mod job;
pub mod python;
pub mod script;
mod source;
mod survey;
mod verdict;

use std::path::Path;

pub use source::reproducer;
pub use survey::read_job;

use super::Outcome;
use super::backend::{Backend, Probe};
use crate::analysis::Build;
use crate::findings::{LaunchPlan, Script, Setup};
use job::Job;
use python::Python;
use verdict::{Ran, Sight};

/// The error is why the witness could not be run.
pub fn confirm(backend: &Backend, plan: &LaunchPlan, build: &Build, folder: &Path) -> Result<Outcome, String> {
    backend.compile(&source::probe(plan), Probe::Launch { traps: plan.traps }, build, folder)?;
    let run = |index: usize, setup: &Setup| {
        let job = serde_json::to_vec(&Job::new(index, setup)).map_err(|error| error.to_string())?;
        std::fs::write(folder.join(job::FILE), job).map_err(|error| format!("cannot write the probe: {error}"))?;
        if !backend.launch(folder, plan.traps)? {
            return Ok(Ran::Misaligned);
        }
        touched(setup, folder)
    };
    Ok(verdict::judge(plan, Sight::Memory, run(0, &plan.witness)?, |control| run(1, control)))
}

pub fn confirm_script(python: &Python, plan: &LaunchPlan, script: &Script, folder: &Path) -> Result<Outcome, String> {
    let text = script::probe(plan, script);
    let run = |name: &str, setup: &Setup| python.run(&text, name, folder).and_then(|()| touched(setup, folder));
    let sight = if python.on_gpu { Sight::Memory } else { Sight::Addresses };
    Ok(verdict::judge(plan, sight, run("witness", &plan.witness)?, |control| run("control", control)))
}

/// Takes the result that a child has left in its folder.
fn touched(setup: &Setup, folder: &Path) -> Result<Ran, String> {
    let result = folder.join(survey::RESULT);
    let touched = std::fs::read(&result).ok().and_then(|bytes| serde_json::from_slice::<Vec<bool>>(&bytes).ok());
    let whole =
        touched.filter(|touched| touched.len() == setup.watch.cells.len() && std::fs::remove_file(&result).is_ok());
    whole.map(Ran::Touched).ok_or_else(|| "the probe gave no result".to_string())
}

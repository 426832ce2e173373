//! Runs the real code at a finding's witness, and compares the addresses. Knows nothing of rendering.

mod backend;
mod compiler;
mod emit;
mod entry;
mod gpu;
mod launch;
mod nvrtc;
mod observation;
mod process;
mod runners;
mod source;
mod task;
mod toolkit;
mod verdict;
mod worker;

use std::path::PathBuf;
use std::time::Duration;

use rayon::prelude::*;

pub use observation::Row;
pub use task::WORKER_COMMAND;
pub use verdict::{Difference, Elements, Evidence, Outcome};
pub use worker::work;

use crate::analysis::{Build, Class, Finding, Progress, Results};
use crate::findings::{CallPlan, Dialect, Experiment, Plan};
use crate::packs::Packs;
use crate::source::is_python;
use backend::Probe;
use runners::Runners;

/// A position in the window must fit the 25 bits that a probe gives it.
const MAX_WINDOW: i64 = (1 << 25) - 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Gpu,
    Host,
}

pub struct Options {
    pub backend: Choice,
    pub cuda: Option<PathBuf>,
    /// The interpreter that runs Python kernels, if not the one on the `PATH`.
    pub python: Option<PathBuf>,
    /// An architecture such as `sm_90` to compile for, without running anything.
    pub compile_only: Option<String>,
    pub time_limit: Duration,
    /// Zero for one for each core.
    pub jobs: usize,
}

pub struct Confirmations {
    /// `gpu` or `host`.
    pub backend: &'static str,
    pub description: String,
    /// What is missing of a backend that was asked for, if the findings in another language could still be run.
    pub absent: Option<String>,
    /// One for each finding, with the backend that it was run on. An unused suppression has nothing to run.
    pub findings: Vec<Option<(Outcome, &'static str)>>,
    /// The laws that were run besides, each by the index of its class and of its check.
    pub laws: Vec<(usize, usize, Outcome)>,
}

impl Confirmations {
    /// Whether some finding was not refuted, or some other law differs when run.
    pub fn leaves_something_to_report(&self) -> bool {
        self.findings.iter().any(|confirmation| !matches!(confirmation, Some((Outcome::Agrees(_), _))))
            || self.laws.iter().any(|(_, _, outcome)| matches!(*outcome, Outcome::Differs(_)))
    }
}

/// What runs the code, with a temporary folder that goes when it does.
pub struct Session<'s> {
    packs: &'s Packs,
    runners: Runners,
    scratch: tempfile::TempDir,
    jobs: usize,
}

impl<'s> Session<'s> {
    /// Opens only what the languages of the results call for.
    pub fn open(options: &Options, packs: &'s Packs, results: &Results) -> Result<Session<'s>, String> {
        process::catch_interrupts();
        let scratch = tempfile::Builder::new()
            .prefix("addrlint-")
            .tempdir()
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        Ok(Session { packs, runners: Runners::open(options, results, scratch.path())?, scratch, jobs: options.jobs })
    }

    /// Runs each finding's plan and each check's experiment, where the analysis was asked for them.
    pub fn confirm(&self, results: &Results, progress: &dyn Progress) -> Result<Confirmations, String> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs)
            .build()
            .map_err(|error| format!("cannot start threads: {error}"))?;
        let classes: Vec<_> = results
            .classes
            .iter()
            .enumerate()
            .filter(|(_, class)| class.checks.iter().any(|check| check.experiment.is_some()))
            .collect();
        progress.start(results.findings.len() + classes.len());
        let (findings, laws) = pool.install(|| {
            let findings = results
                .findings
                .par_iter()
                .with_max_len(1)
                .map(|finding| Some((self.finding(finding)?, self.runners.name_for(finding))))
                .inspect(|_| progress.advance())
                .collect();
            let laws = classes
                .par_iter()
                .with_max_len(1)
                .map(|&(index, class)| self.class(index, class))
                .inspect(|_| progress.advance());
            (findings, laws.flatten().collect())
        });
        if process::is_interrupted() {
            return Err("interrupted".into());
        }
        Ok(Confirmations {
            backend: self.runners.name,
            description: self.runners.description.clone(),
            absent: self.runners.absent.clone(),
            findings,
            laws,
        })
    }

    /// The name and the text of a reproducer for each finding that can be run.
    pub fn reproducers(&self, results: &Results) -> Vec<(String, String)> {
        let cuda_includes = self.runners.compiler().map_or(&[][..], |backend| &backend.cuda_includes);
        let both =
            |finding| emit::reproducer(self.packs, finding, cuda_includes).into_iter().chain(emit::caller(finding));
        results.findings.iter().flat_map(both).collect()
    }

    /// The kernel is cut out and run alone only where a call of the entry point settles nothing.
    fn finding(&self, finding: &Finding) -> Option<Outcome> {
        let unsettled = match finding.call.as_ref().map(|(call, build)| self.call(call, build)) {
            Some(Ok(outcome)) => return Some(outcome),
            Some(Err(reason)) => Some(reason),
            None => None,
        };
        Some(match (self.cut_out(finding)?, unsettled) {
            (Outcome::Inconclusive(_), Some(first)) if finding.plan.is_none() => Outcome::Inconclusive(first),
            (outcome, _) => outcome,
        })
    }

    fn call(&self, call: &CallPlan, build: &Build) -> Result<Outcome, String> {
        let folder = self.folder()?;
        let seen = match &self.runners.tools {
            _ if is_python(&call.path) => {
                entry::script::run(self.runners.python(Dialect::Triton)?, call, folder.path())
            }
            Some(tools) => entry::program::run(tools, call, build, folder.path()),
            None => entry::Seen::Nothing("it takes a GPU, nvcc and compute-sanitizer".into()),
        };
        seen.into_outcome(call)
    }

    fn cut_out(&self, finding: &Finding) -> Option<Outcome> {
        let shown = &finding.witness.as_ref()?.values;
        let Some((plan, build)) = &finding.plan else {
            return Some(Outcome::Inconclusive(
                "no probe can observe this law at values that keep the accesses aligned".into(),
            ));
        };
        let outcome = match &**plan {
            Plan::Law(both) => self.run(build, &both.each_ref()).and_then(|outcomes| {
                let [witness, control] = outcomes.try_into().map_err(|_| "the probe gave no result")?;
                let mut outcome = verdict::of_finding(&both[0], witness, control);
                if let (Outcome::Differs(difference), true) = (&mut outcome, both[0].alone) {
                    difference.values.retain(|(name, _)| shown.iter().any(|(known, _)| known == name));
                }
                Ok(outcome)
            }),
            Plan::Launch(plan) => self.folder().and_then(|folder| match &plan.python {
                Some(script) => {
                    launch::confirm_script(self.runners.python(script.dialect)?, plan, script, folder.path())
                }
                None => launch::confirm(self.runners.compiler()?, plan, build, folder.path()),
            }),
            Plan::Impossible(reason) => Err(reason.clone()),
        };
        Some(outcome.unwrap_or_else(Outcome::Inconclusive))
    }

    fn folder(&self) -> Result<tempfile::TempDir, String> {
        tempfile::tempdir_in(self.scratch.path()).map_err(|error| format!("cannot make a temporary folder: {error}"))
    }

    fn class(&self, index: usize, class: &Class) -> Vec<(usize, usize, Outcome)> {
        [false, true].into_iter().flat_map(|alone| self.laws(index, class, alone)).collect()
    }

    fn laws(&self, index: usize, class: &Class, alone: bool) -> Vec<(usize, usize, Outcome)> {
        let all = class.checks.iter().enumerate().filter_map(|(at, check)| Some((at, check.experiment.as_ref()?)));
        let (checks, experiments): (Vec<_>, Vec<_>) = all.filter(|(_, experiment)| experiment.alone == alone).unzip();
        if experiments.is_empty() {
            return Vec::new();
        }
        // One probe serves the whole class, unless some route keeps it from compiling.
        let outcomes = self.run(&class.build, &experiments).unwrap_or_else(|_| {
            let alone = |experiment: &&Experiment| {
                self.run(&class.build, &[experiment]).unwrap_or_else(|reason| vec![Outcome::Inconclusive(reason)])
            };
            experiments.par_iter().flat_map(alone).collect()
        });
        checks.into_iter().zip(outcomes).map(|(check, outcome)| (index, check, outcome)).collect()
    }

    /// The error is why the probe could not be built.
    fn run(&self, build: &Build, experiments: &[&Experiment]) -> Result<Vec<Outcome>, String> {
        if let Some(condition) = &build.condition {
            return Err(format!("it is compiled only under #if {condition}; settle that with -D"));
        }
        if experiments.iter().any(|experiment| experiment.window.end - experiment.window.start > MAX_WINDOW) {
            return Err("the accesses lie more than 32 MiB apart".into());
        }
        let (backend, folder) = (self.runners.compiler()?, self.folder()?);
        backend.compile(&source::probe(self.packs, build, experiments)?, Probe::Laws, build, folder.path())?;
        Ok(experiments
            .iter()
            .zip(backend.run(experiments, folder.path()))
            .map(|(experiment, diff)| verdict::of_run(experiment, diff))
            .collect())
    }
}

//! Keeps a run from replacing a file that it reads.

use std::path::{Path, PathBuf};

use super::arguments::Check;
use crate::analysis::{Results, Snapshot};
use crate::config::{Inputs, Project};
use crate::source;

/// A file that the run is to write.
#[derive(Clone, Copy)]
pub enum Guard<'p> {
    None,
    Output(&'p Path),
    Baseline(&'p Path),
    Reproducer(&'p Path),
}

impl Guard<'_> {
    pub fn output(arguments: &Check) -> Guard<'_> {
        arguments.output.as_deref().map_or(Guard::None, Guard::Output)
    }

    pub fn spare_settings(self, project: &Project, inputs: &Inputs) -> Result<(), String> {
        let baseline = project.configured_baseline.as_ref().filter(|_| !matches!(self, Guard::Baseline(_)));
        self.spare(|| inputs.paths().chain(baseline).cloned().collect())
    }

    pub fn spare_sources(self, snapshot: &Snapshot, results: &Results) -> Result<(), String> {
        self.spare(|| results.selected.keys().chain(&results.consulted).cloned().chain(snapshot.looked_at()).collect())
    }

    fn spare(self, inputs: impl FnOnce() -> Vec<PathBuf>) -> Result<(), String> {
        let (flag, path) = match self {
            Guard::None => return Ok(()),
            Guard::Output(path) => ("--output", path),
            Guard::Baseline(path) => ("--write-baseline", path),
            Guard::Reproducer(path) => ("--emit", path),
        };
        if path.is_file() && inputs().iter().any(|input| source::is_same_file(input, path)) {
            return Err(format!("{flag} would overwrite {}, which is an input of this run", path.display()));
        }
        Ok(())
    }
}

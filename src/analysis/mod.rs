//! A workspace in, findings out: reads files, serves their declarations to the evaluator, runs the checks in parallel
//! and applies suppressions. Knows nothing of terminals.

mod assemble;
mod build;
mod file_check;
mod launches;
mod results;
mod select;
mod suppress;
mod unit;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use rayon::prelude::*;

pub use crate::checks::{Experiment, Setting, Wanted};
pub use results::*;

use crate::contracts::{Packs, Rule};
use file_check::FileResult;
use workspace::Workspace;

/// The evaluator recurses over the code that it reads, within limits that this much stack covers.
const STACK_BYTES: usize = 96 << 20;

pub struct Settings {
    pub working_directory: PathBuf,
    pub paths: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub excludes: globset::GlobSet,
    pub force_exclude: bool,
    pub include_generated: bool,
    pub rules: Vec<Rule>,
    pub pedantic: bool,
    pub wanted: Wanted,
    /// Zero for one thread for each core.
    pub jobs: usize,
}

pub trait Progress: Sync {
    fn start(&self, files: usize);
    fn advance(&self);
}

/// Fails only if no thread can be started. Every other problem is in the results.
pub fn analyze(settings: &Settings, packs: &Packs, progress: &dyn Progress) -> Result<Results, String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.jobs).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| format!("cannot start threads: {error}"))?;
    let selection = select::select(settings);
    let workspace = Workspace::new(settings, packs, selection.roots.clone());
    progress.start(selection.files.len());
    // Large files go first, so that none of them is left for the end.
    let mut order: Vec<usize> = (0..selection.files.len()).collect();
    order.sort_by_cached_key(|&index| {
        std::cmp::Reverse(std::fs::metadata(&selection.files[index].path).map_or(0, |it| it.len()))
    });
    let check = |index: usize| {
        let run = || file_check::check_file(&workspace, settings, packs, &selection.files[index]);
        let result = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| FileResult::Skipped("internal error in addrlint".into()));
        progress.advance();
        (index, result)
    };
    let mut results: Vec<(usize, FileResult)> = pool.install(|| order.into_iter().par_bridge().map(check).collect());
    results.sort_by_key(|(index, _)| *index);
    Ok(assemble::assemble(&workspace, settings, selection, results.into_iter().map(|(_, result)| result).collect()))
}

//! A workspace in, findings out: reads files, serves their declarations to the evaluator, runs the checks in parallel,
//! applies suppressions and proves fixes. Knows nothing of terminals or editors.

mod assemble;
mod bindings;
mod build;
mod candidate;
mod checked;
mod classes;
mod context;
mod coverage;
mod definitions;
mod file_check;
mod fix;
mod launches;
mod preprocessing;
mod python;
mod replay;
mod reports;
mod results;
mod samples;
mod select;
mod settings;
mod subjects;
mod suppress;
mod triggers;
mod unit;
mod uses;
mod workspace;

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use rayon::ThreadPool;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

pub use coverage::Coverage;
pub use fix::Mended;
pub use replay::Replay;
pub use results::*;
pub use select::absolute;
pub use settings::{Database, Flags, Override, Patterns, Search, Settings, macro_name};
pub use suppress::suppression_comment;

use crate::packs::Packs;
use crate::source::Overlay;
use crate::timing::Phase;
use file_check::FileResult;
use select::Selected;
use workspace::{Batch, Workspace};

/// The evaluator recurses over the code that it reads, within limits that this much stack covers.
pub const STACK_BYTES: usize = 96 << 20;

/// What is parsed for the checks of this much text is kept together. Then it is dropped, so that memory stays bounded.
const BATCH_BYTES: u64 = 16 << 20;
/// Up to this much text is one batch, since a second would parse some of it again.
const UNSPLIT_BYTES: u64 = 32 << 20;

pub trait Progress: Sync {
    fn start(&self, files: usize);
    fn advance(&self);

    /// Whether the result is no longer wanted. The work then stops early.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// For work that nobody watches.
impl Progress for () {
    fn start(&self, _: usize) {}
    fn advance(&self) {}
}

/// One state of the files, with all that has been read and parsed of it so far.
pub struct Snapshot {
    packs: Arc<Packs>,
    pool: Arc<ThreadPool>,
    workspace: Workspace,
}

impl Snapshot {
    /// Opens the workspaces of the settings' paths. Fails only if no thread can be started.
    pub fn open(settings: &Settings, packs: &Arc<Packs>, overlay: Overlay) -> Result<Snapshot, String> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.jobs).stack_size(STACK_BYTES).build();
        Ok(Snapshot {
            packs: Arc::clone(packs),
            pool: Arc::new(pool.map_err(|error| format!("cannot start threads: {error}"))?),
            workspace: Workspace::new(settings, packs, &select::roots(settings, &overlay), overlay),
        })
    }

    /// The state under another overlay, which shares the work that the difference leaves valid.
    pub fn edited(&self, overlay: Overlay) -> Snapshot {
        self.with(self.workspace.fork(overlay))
    }

    /// The state after the disk has changed.
    pub fn reopened(&self, overlay: Overlay) -> Snapshot {
        self.with(self.workspace.reopen(overlay))
    }

    /// Whether the disk still holds what was read from it.
    pub fn is_current(&self) -> bool {
        self.workspace.is_current()
    }

    /// The real paths of the workspaces.
    pub fn roots(&self) -> &[PathBuf] {
        self.workspace.roots()
    }

    /// Every path that was read or looked for on behalf of another file.
    pub fn looked_at(&self) -> Vec<PathBuf> {
        self.workspace.looked_at()
    }

    /// Checks the settings' paths. Every problem is in the results.
    pub fn analyze(&self, settings: &Settings, progress: &dyn Progress) -> Results {
        let finding = Phase::Find.enter();
        let selection = select::select(settings, self.workspace.overlay());
        drop(finding);
        let asked = (!selection.is_whole(settings)).then(|| {
            let files = Vec::from_iter(selection.files.iter().map(|file| self.workspace.id(&file.path)));
            Arc::new(settings::Asked { hash: FxBuildHasher.hash_one(&files), files: files.into_iter().collect() })
        });
        let settings = &Settings { asked, ..settings.clone() };
        progress.start(selection.files.len());
        let files = self.check_files(settings, &selection.files, progress);
        let context = self.pool.install(|| context::files(&self.workspace, settings, &self.packs, &selection, &files));
        progress.start(selection.files.len() + context.len());
        let context = self.check_files(settings, &context, progress);
        let _phase = Phase::Assemble.enter();
        assemble::assemble(&self.workspace, settings, selection, files, context)
    }

    fn check_files(&self, settings: &Settings, files: &[Selected], progress: &dyn Progress) -> Vec<FileResult> {
        let batches = batches(files);
        let (is_split, headers) = (batches.len() > 1, Arc::default());
        let jobs = batches.into_iter().flat_map(|indices| {
            // A batch goes with the last check of one of its files.
            let batch = is_split.then(|| Arc::new(self.workspace.batch(&headers)));
            indices.into_iter().map(move |index| (index, batch.clone()))
        });
        let check = |(index, batch): (usize, Option<Arc<Batch>>)| {
            if progress.is_cancelled() {
                return (index, FileResult::Skipped("cancelled".into()));
            }
            let workspace = batch.as_ref().map_or(&self.workspace, |batch| &batch.0);
            let run = || file_check::check_file(workspace, settings, &self.packs, &files[index]);
            let result = catch_unwind(AssertUnwindSafe(run))
                .unwrap_or_else(|_| FileResult::Skipped("internal error in addrlint".into()));
            if matches!(&result, FileResult::Checked(checked) if !checked.classes.is_empty()) {
                // Its lines are counted now, since the results are joined on one thread.
                workspace.text(workspace.id(&files[index].path)).map(|text| text.position(0));
            }
            progress.advance();
            (index, result)
        };
        let mut results: Vec<(usize, FileResult)> = self.pool.install(|| jobs.par_bridge().map(check).collect());
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn with(&self, workspace: Workspace) -> Snapshot {
        Snapshot { packs: Arc::clone(&self.packs), pool: Arc::clone(&self.pool), workspace }
    }
}

/// The numbers of the files, in groups of neighbours, which mostly need the same headers.
fn batches(files: &[Selected]) -> Vec<Vec<usize>> {
    let sizes: Vec<u64> = files.iter().map(|file| file.path.metadata().map_or(0, |metadata| metadata.len())).collect();
    let limit = if sizes.iter().sum::<u64>() <= UNSPLIT_BYTES { UNSPLIT_BYTES } else { BATCH_BYTES };
    let (mut batches, mut room) = (Vec::<Vec<usize>>::new(), 0);
    for (index, &size) in sizes.iter().enumerate() {
        match batches.last_mut().filter(|_| room > 0) {
            Some(batch) => batch.push(index),
            None => {
                batches.push(vec![index]);
                room = limit;
            }
        }
        room = room.saturating_sub(size);
    }
    // Large files go first, so that none of them is left for the end.
    batches.iter_mut().for_each(|batch| batch.sort_by_key(|&index| std::cmp::Reverse(sizes[index])));
    batches
}

//! The workspace with some edits applied. It holds the very bytes that would be written.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::Mender;
use super::evidence::{Evidence, FileEvidence};
use super::propose::Edit;
use crate::analysis::Snapshot;
use crate::analysis::select::Selected;
use crate::analysis::workspace::Workspace;
use crate::source::{Readable, Rewrite, splice};

#[derive(Clone)]
pub struct Draft {
    snapshot: Arc<Snapshot>,
    /// Each edit so far, in terms of the text that the ones before it left.
    history: Vec<(PathBuf, Edit)>,
    originals: Vec<(PathBuf, Arc<[u8]>)>,
    checked: Arc<Mutex<FxHashMap<PathBuf, Arc<FileEvidence>>>>,
}

impl Draft {
    pub fn new(snapshot: &Snapshot) -> Draft {
        let snapshot = Arc::new(snapshot.edited(snapshot.workspace.overlay().clone()));
        Draft { snapshot, history: Vec::new(), originals: Vec::new(), checked: Arc::default() }
    }

    pub fn workspace(&self) -> &Workspace {
        &self.snapshot.workspace
    }

    pub fn revision(&self) -> usize {
        self.history.len()
    }

    /// `edits` are in order and apart. `None` if the file no longer holds the text that was checked.
    pub fn apply(&self, path: &Path, edits: &[Edit]) -> Option<Draft> {
        let workspace = self.workspace();
        let mut overlay = workspace.overlay().clone();
        let mut bytes = overlay.file(path).bytes().ok()?;
        if crate::source::decode(bytes.clone()).ok()?.text != workspace.text(workspace.id(path))?.as_str() {
            return None;
        }
        let (mut history, mut originals) = (self.history.clone(), self.originals.clone());
        if originals.iter().all(|known| known.0 != path) {
            originals.push((path.to_path_buf(), bytes.as_slice().into()));
        }
        for edit in edits.iter().rev() {
            bytes = splice(&bytes, edit.range.clone(), &edit.text);
            history.push((path.to_path_buf(), edit.clone()));
        }
        overlay.set(path, Some(bytes.into()));
        Some(Draft { snapshot: Arc::new(self.snapshot.edited(overlay)), history, originals, checked: Arc::default() })
    }

    /// Where a range of the text at that revision is now.
    pub fn shift(&self, revision: usize, path: &Path, range: &Range<usize>) -> Range<usize> {
        let edits = self.history[revision..].iter().filter(|it| it.0 == path);
        edits.fold(range.clone(), |range, (_, edit)| {
            let moved = |at: usize| at - edit.range.len() + edit.text.len();
            let start =
                if range.start > edit.range.end { moved(range.start) } else { range.start.min(edit.range.start) };
            start..if range.end < edit.range.start { range.end } else { moved(range.end.max(edit.range.end)) }
        })
    }

    pub fn changed_since(&self, revision: usize) -> Vec<&Path> {
        self.history[revision..].iter().map(|it| it.0.as_path()).collect()
    }

    /// Whether the file, or one that it includes, was edited after that revision.
    pub fn has_changed_for(&self, path: &Path, revision: usize) -> bool {
        let workspace = self.workspace();
        let closure = workspace.closure([workspace.id(path)]);
        self.changed_since(revision).iter().any(|changed| closure.contains(&workspace.id(changed)))
    }

    /// What checking these files shows. Each is checked once for one draft.
    pub fn evidence(&self, mender: &Mender<'_>, paths: &[PathBuf]) -> Evidence {
        let known = || self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        let missing = paths.iter().filter(|path| !known().contains_key(*path));
        let files: Vec<Selected> =
            missing.map(|it| Selected { path: self.workspace().overlay().file(it), named: true }).collect();
        for (file, result) in files.iter().zip(self.snapshot.check_files(mender.settings, &files, mender)) {
            let evidence = FileEvidence::new(self.workspace(), &file.path, result);
            known().insert(file.path.to_path_buf(), Arc::new(evidence));
        }
        Evidence(paths.iter().filter_map(|path| known().get(path).cloned()).collect())
    }

    pub fn rewrites(&self) -> Vec<Rewrite> {
        let rewrite = |(path, before): &(PathBuf, Arc<[u8]>)| {
            let after = self.workspace().overlay().file(path).bytes().ok()?;
            Some(Rewrite { path: path.clone(), before: before.to_vec(), after })
        };
        self.originals.iter().filter_map(rewrite).collect()
    }
}

//! The workspace with some edits applied. It holds the very bytes that would be written.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::evidence::{Evidence, FileEvidence};
use super::propose::Edit;
use super::scope::{Focus, Scope};
use super::{Mender, syntax};
use crate::analysis::file_check::FileResult;
use crate::analysis::select::Selected;
use crate::analysis::workspace::Workspace;
use crate::analysis::{Settings, Snapshot};
use crate::findings::Rung;
use crate::source::{Readable, Rewrite, splice};

type Checked = FxHashMap<(PathBuf, Focus), Arc<FileEvidence>>;

#[derive(Clone)]
pub struct Draft {
    snapshot: Arc<Snapshot>,
    /// Each edit so far, in terms of the text that the ones before it left.
    history: Vec<(PathBuf, Edit)>,
    originals: Vec<(PathBuf, Arc<[u8]>)>,
    checked: Arc<Mutex<Checked>>,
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

    /// `edits` are in order and apart. `None` if the file no longer holds the text that was checked, or if more
    /// of it would fail to parse.
    pub fn apply(&self, path: &Path, edits: &[Edit]) -> Option<Draft> {
        let workspace = self.workspace();
        let mut overlay = workspace.overlay().clone();
        let mut bytes = overlay.file(path).bytes().ok()?;
        if crate::source::decode(&bytes).ok()?.text != workspace.text(workspace.id(path))?.as_str() {
            return None;
        }
        let (mut history, mut originals) = (self.history.clone(), self.originals.clone());
        if originals.iter().all(|known| known.0 != path) {
            originals.push((path.to_path_buf(), bytes.as_slice().into()));
        }
        bytes = splice(&bytes, edits.iter().map(|edit| (edit.range.clone(), edit.text.as_str())));
        history.extend(edits.iter().rev().map(|edit| (path.to_path_buf(), edit.clone())));
        overlay.set(path, Some(bytes.into()));
        let snapshot = Arc::new(self.snapshot.edited(overlay));
        let edited = Draft { snapshot, history, originals, checked: Arc::default() };
        let before: Vec<Range<usize>> = edits.iter().map(|edit| edit.range.clone()).collect();
        let after: Vec<Range<usize>> = before.iter().map(|range| edited.shift(self.revision(), path, range)).collect();
        (syntax::errors(edited.workspace(), path, &after)? <= syntax::errors(workspace, path, &before)?)
            .then_some(edited)
    }

    /// Where a range of the text at that revision is now.
    pub fn shift(&self, revision: usize, path: &Path, range: &Range<usize>) -> Range<usize> {
        let edits = self.history[revision..].iter().filter(|(edited, _)| *edited == path);
        edits.fold(range.clone(), |range, (_, edit)| {
            let moved = |at: usize| at - edit.range.len() + edit.text.len();
            let start =
                if range.start > edit.range.end { moved(range.start) } else { range.start.min(edit.range.start) };
            start..if range.end < edit.range.start { range.end } else { moved(range.end.max(edit.range.end)) }
        })
    }

    pub fn changed_since(&self, revision: usize) -> Vec<&Path> {
        self.history[revision..].iter().map(|(path, _)| path.as_path()).collect()
    }

    /// Whether the file, or one that it includes, was edited after that revision.
    pub fn has_changed_for(&self, path: &Path, revision: usize) -> bool {
        let workspace = self.workspace();
        let closure = workspace.closure([workspace.id(path)]);
        self.changed_since(revision).iter().any(|changed| closure.contains(&workspace.id(changed)))
    }

    /// What checking the scope shows. Each file is checked once for one draft and focus.
    pub fn evidence(&self, mender: &Mender<'_>, scope: &Scope) -> Evidence {
        let known = || self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |path: &Path| (path.to_path_buf(), scope.focus.clone());
        let missing = scope.files.iter().filter(|path| !known().contains_key(&key(path)));
        let files: Vec<Selected> =
            missing.map(|path| Selected { path: self.workspace().overlay().file(path), named: true }).collect();
        let settings = Settings { focus: scope.focus.clone(), ..mender.settings.clone() };
        for (file, result) in files.iter().zip(self.snapshot.check_files(&settings, &files, mender)) {
            let evidence = FileEvidence::new(self.workspace(), &file.path, result);
            known().insert(key(&file.path), Arc::new(evidence));
        }
        Evidence(scope.files.iter().filter_map(|path| known().get(&key(path)).cloned()).collect())
    }

    /// Checks the scope anew, and runs the `earlier` rungs again.
    pub fn run(&self, mender: &Mender<'_>, scope: &Scope, earlier: Arc<[Rung]>) -> Vec<FileResult> {
        let snapshot = self.snapshot.edited(self.workspace().overlay().clone());
        let select = |path: &PathBuf| Selected { path: snapshot.workspace.overlay().file(path), named: true };
        let settings = Settings { focus: scope.focus.clone(), earlier: Some(earlier), ..mender.settings.clone() };
        snapshot.check_files(&settings, &Vec::from_iter(scope.files.iter().map(select)), mender)
    }

    pub fn rewrites(&self) -> Vec<Rewrite> {
        let rewrite = |(path, before): &(PathBuf, Arc<[u8]>)| {
            let after = self.workspace().overlay().file(path).bytes().ok()?;
            Some(Rewrite { path: path.clone(), before: before.to_vec(), after })
        };
        self.originals.iter().filter_map(rewrite).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packs::Packs;
    use crate::source::{Overlay, real_path};

    #[test]
    fn an_edit_after_which_more_fails_to_parse_is_refused() {
        let text = "#define TWICE(n) n * 2\n\
            int broken(int *a) { @; return *a * 3; }\n\
            struct Holder { int sound(int *b) { return *b * TWICE(4); } };\n\
            #if OPEN\nint hidden(int *c) { return *c * 5; }\n#endif\n";
        let folder = tempfile::tempdir().unwrap();
        let path = real_path(folder.path()).join("a.h");
        std::fs::write(&path, text).unwrap();
        let (settings, packs) = (Settings::default(), Arc::new(Packs::load(&[]).unwrap()));
        let draft = Draft::new(&Snapshot::open(&settings, &packs, Overlay::default()).unwrap());
        for old in ["* 2", "* 3", "* TWICE", "* 5"] {
            let at = text.find(old).unwrap();
            let insert = |new: &str| draft.apply(&path, &[Edit { range: at..at, text: new.into() }]);
            assert!(insert("* 7 ").is_some(), "{old}");
            assert!(insert("* static_cast<long>() / ").is_none(), "{old}");
        }
    }
}

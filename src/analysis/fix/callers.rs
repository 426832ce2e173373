//! The files that an edit could affect. Too many is only slower, so includes are matched by file name alone.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::workspace::Workspace;
use crate::frontend;
use crate::source::{is_python, real_path};

pub struct Callers<'w> {
    workspace: &'w Workspace,
    /// For each file name, the files that include a file of that name.
    includers: OnceLock<FxHashMap<OsString, Vec<&'w Path>>>,
}

impl<'w> Callers<'w> {
    pub fn new(workspace: &'w Workspace) -> Callers<'w> {
        Callers { workspace, includers: OnceLock::new() }
    }

    /// The changed files, those that name one of the `Class::method` owners' classes, and all that include any of them.
    pub fn of(&self, changed: &[&Path], owners: &[String]) -> Vec<PathBuf> {
        let classes: FxHashSet<&str> = owners.iter().filter_map(|owner| owner.split("::").next()).collect();
        // A header may use a class that it leaves its own users to include.
        let mentions = |path: &&Path| {
            self.workspace.peek(path).is_some_and(|text| classes.iter().any(|class| has_word(&text, class)))
        };
        let mut pending = changed.to_vec();
        let same_language = |path: &&Path| changed.iter().any(|other| is_python(other) == is_python(path));
        self.workspace.sources().filter(same_language).filter(mentions).for_each(|path| pending.push(path));
        let mut found = FxHashSet::default();
        while let Some(path) = pending.pop() {
            if found.insert(path) {
                pending.extend(path.file_name().and_then(|name| self.includers().get(name)).into_iter().flatten());
            }
        }
        let mut found: Vec<PathBuf> = found.into_iter().map(real_path).collect();
        found.sort();
        found.dedup();
        found
    }

    /// The files that have one of these words.
    pub fn naming(&self, words: &[&str]) -> Vec<PathBuf> {
        let has_one =
            |path: &&Path| self.workspace.peek(path).is_some_and(|text| words.iter().any(|word| has_word(&text, word)));
        self.workspace.sources().filter(has_one).map(real_path).collect()
    }

    fn sources(&self) -> impl Iterator<Item = &'w Path> {
        self.workspace.sources().filter(|path| !is_python(path))
    }

    fn includers(&self) -> &FxHashMap<OsString, Vec<&'w Path>> {
        self.includers.get_or_init(|| {
            let mut includers: FxHashMap<OsString, Vec<&Path>> = FxHashMap::default();
            for path in self.sources() {
                let text = self.workspace.peek(path).unwrap_or_default();
                let directives =
                    frontend::survey(&text).map(|survey| frontend::directives(&text, &survey)).unwrap_or_default();
                for name in directives.iter().filter_map(|directive| Path::new(&directive.include()?.path).file_name())
                {
                    includers.entry(name.into()).or_default().push(path);
                }
            }
            includers
        })
    }
}

pub fn has_word(text: &str, word: &str) -> bool {
    let in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut starts = memchr::memmem::find_iter(text.as_bytes(), word);
    !word.is_empty() && starts.any(|at| !text[..at].ends_with(in_word) && !text[at + word.len()..].starts_with(in_word))
}

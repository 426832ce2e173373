//! What git is told to ignore.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustc_hash::FxHashMap;

/// The `.gitignore` files that bear on the contents of one folder, each read once.
pub struct Ignores {
    /// No rule above this folder counts.
    top: PathBuf,
    folder: PathBuf,
    rules: FxHashMap<PathBuf, Gitignore>,
    folders: FxHashMap<PathBuf, bool>,
}

impl Ignores {
    /// Whoever names an ignored folder wants it read, so the rules that would hide all of it are then left out.
    pub fn new(root: &Path, folder: &Path) -> Ignores {
        let (rules, folders) = Default::default();
        let mut ignores = Ignores { top: root.to_path_buf(), folder: root.to_path_buf(), rules, folders };
        // Virtual environments and build folders ignore themselves with a `*` of their own.
        let hidden = ignores.is_ignored_folder(folder) || ignores.matches(&folder.join("any-name-at-all"), true);
        if hidden && folder != root {
            ignores.top = folder.to_path_buf();
            ignores.rules.insert(folder.to_path_buf(), Gitignore::empty());
        }
        ignores.folder = folder.to_path_buf();
        ignores.folders.clear();
        ignores
    }

    pub fn is_ignored(&mut self, file: &Path) -> bool {
        file.parent().is_some_and(|folder| self.is_ignored_folder(folder)) || self.matches(file, false)
    }

    fn is_ignored_folder(&mut self, folder: &Path) -> bool {
        if folder == self.folder || !folder.starts_with(&self.folder) {
            return false;
        }
        if let Some(&known) = self.folders.get(folder) {
            return known;
        }
        let ignored = folder.parent().is_some_and(|it| self.is_ignored_folder(it)) || self.matches(folder, true);
        self.folders.insert(folder.to_path_buf(), ignored);
        ignored
    }

    /// The nearest file with a matching line decides.
    fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.top));
        let decision = folders.find_map(|folder| {
            let matched =
                self.rules.entry(folder.to_path_buf()).or_insert_with(|| rules_in(folder)).matched(path, is_folder);
            (!matched.is_none()).then(|| matched.is_ignore())
        });
        decision.unwrap_or(false)
    }
}

/// As in git, a line that is no valid pattern matches nothing.
fn rules_in(folder: &Path) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for file in [".git/info/exclude", ".gitignore"].map(|name| folder.join(name)) {
        // The builder's own reader stops at the first line that is not UTF-8.
        for line in super::read(&file).iter().flat_map(|it| it.text.lines()) {
            let _ = builder.add_line(None, line);
        }
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

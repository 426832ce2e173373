//! What git ignores: the files that its rules match and that it does not track.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

use super::discover::{real_path, repository};
use super::git::Git;
use super::overlay::in_real_folder;

/// The rules that bear on the contents of one folder, each file of them read once.
#[derive(Default)]
pub struct Ignores {
    /// No rule above this folder counts.
    top: PathBuf,
    folder: PathBuf,
    rules: FxHashMap<PathBuf, Rules>,
    /// For each folder, the outermost one at or above it that a rule matches.
    folders: FxHashMap<PathBuf, Option<PathBuf>>,
    /// By repository. The error is why git could not list them.
    tracked: FxHashMap<PathBuf, Result<FxHashSet<PathBuf>, String>>,
}

struct Rules {
    patterns: Gitignore,
    files: Vec<PathBuf>,
    /// The rules of an outer repository do not reach into an inner one.
    is_repository: bool,
}

impl Ignores {
    /// Whoever names an ignored folder wants it read, so the rules that would hide all of it are then left out.
    pub fn new(root: &Path, folder: &Path) -> Ignores {
        let mut ignores = Ignores { top: root.to_path_buf(), folder: root.to_path_buf(), ..Ignores::default() };
        // Virtual environments and build folders ignore themselves with a `*` of their own.
        let hidden = ignores.matched_folder(folder).is_some() || ignores.matches(&folder.join("any-name-at-all"), true);
        if hidden && folder != root {
            ignores.top = folder.to_path_buf();
            ignores.rules_in(folder).patterns = Gitignore::empty();
        }
        ignores.folder = folder.to_path_buf();
        ignores.folders.clear();
        ignores
    }

    pub fn is_ignored(&mut self, file: &Path) -> bool {
        let folder = file.parent().and_then(|folder| self.matched_folder(folder));
        let Some(matched) = folder.or_else(|| self.matches(file, false).then(|| file.to_path_buf())) else {
            return false;
        };
        let Some(root) = matched.parent().and_then(repository) else { return true };
        let tracked = self
            .tracked
            .entry(root.to_path_buf())
            .or_insert_with(|| Ok(Git(&real_path(root)).tracked()?.into_iter().map(|entry| entry.path).collect()));
        tracked.as_ref().is_ok_and(|tracked| !tracked.contains(&in_real_folder(file)))
    }

    /// The files that were consulted so far, whether or not they exist.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.values().flat_map(|rules| &rules.files)
    }

    /// The repositories in which nothing counts as ignored, with why git could not say what it tracks there.
    pub fn failures(&self) -> impl Iterator<Item = (&PathBuf, &String)> {
        self.tracked.iter().filter_map(|(root, tracked)| Some((root, tracked.as_ref().err()?)))
    }

    fn matched_folder(&mut self, folder: &Path) -> Option<PathBuf> {
        if folder == self.folder || !folder.starts_with(&self.folder) {
            return None;
        }
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        let outer = folder.parent().and_then(|parent| self.matched_folder(parent));
        let matched = outer.or_else(|| self.matches(folder, true).then(|| folder.to_path_buf()));
        self.folders.insert(folder.to_path_buf(), matched.clone());
        matched
    }

    /// The nearest file with a matching line decides.
    fn matches(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            if !folder.starts_with(&self.top) {
                break;
            }
            let rules = self.rules_in(folder);
            let matched = rules.patterns.matched(path, is_folder);
            if !matched.is_none() || rules.is_repository {
                return matched.is_ignore();
            }
        }
        false
    }

    fn rules_in(&mut self, folder: &Path) -> &mut Rules {
        self.rules.entry(folder.to_path_buf()).or_insert_with(|| Rules::read(folder))
    }
}

impl Rules {
    fn read(folder: &Path) -> Rules {
        let (git, is_repository) = (Git(folder), folder.join(".git").exists());
        let mut files = Vec::new();
        if is_repository {
            files.extend(git.excludes_file());
            files.push(git.shared_file("info/exclude"));
        }
        files.push(folder.join(".gitignore"));
        // The builder's own reader stops at the first line that is not UTF-8.
        let texts: Vec<String> = files.iter().filter_map(|file| Some(super::decode::read(file).ok()?.text)).collect();
        if is_repository {
            files.extend([git.own_file("index"), git.own_file("HEAD"), git.shared_file("config")]);
        }
        Rules { patterns: patterns(folder, texts.iter().flat_map(|text| text.lines())), files, is_repository }
    }
}

/// As in git, braces are plain characters, and a line that is no valid pattern matches nothing.
pub(super) fn patterns<'l>(folder: &Path, lines: impl Iterator<Item = &'l str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        let unescaped = line.replace("\\{", "{").replace("\\}", "}");
        let _ = builder.add_line(None, &unescaped.replace('{', "\\{").replace('}', "\\}"));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

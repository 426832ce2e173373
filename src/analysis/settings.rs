//! What an analysis is asked to do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{Glob, GlobSet, GlobSetBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::findings::Wanted;
use crate::packs::Rule;
use crate::source::{FileId, repository};

#[derive(Clone, Default)]
pub struct Settings {
    pub working_directory: PathBuf,
    pub paths: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub database: Arc<Database>,
    /// Read in folders, besides the usual ones.
    pub extensions: Vec<String>,
    pub excludes: Vec<Patterns>,
    pub force_exclude: bool,
    pub respect_gitignore: bool,
    pub include_generated: bool,
    /// A folder that holds a file of this name is not entered, but named in the results.
    pub boundary: Option<&'static str>,
    /// Whether other files are checked too, for what they find in the paths.
    pub with_context: bool,
    /// The files that the paths lead to, once those are known and unless they are the whole workspace.
    pub asked: Option<Arc<Asked>>,
    /// If given, only the outermost declarations of these names are checked.
    pub focus: Option<Arc<BTreeSet<&'static str>>>,
    /// Given for the proof of a kernel's fix: the rungs of the code before it, which are run again. Without it, a focus
    /// leaves out all kernels.
    pub earlier: Option<Arc<[crate::findings::Rung]>>,
    pub rules: Vec<Rule>,
    pub pedantic: bool,
    pub overrides: Vec<Override>,
    pub wanted: Wanted,
    /// Zero for one thread for each core.
    pub jobs: usize,
}

pub struct Asked {
    pub files: FxHashSet<FileId>,
    pub hash: u64,
}

/// What is reported in one file.
pub struct Policy {
    pub rules: Vec<Rule>,
    pub pedantic: bool,
}

/// Changes the policy for some paths.
#[derive(Clone)]
pub struct Override {
    pub paths: Patterns,
    pub select: Option<Vec<Rule>>,
    pub ignore: Vec<Rule>,
    pub pedantic: Option<bool>,
}

impl Settings {
    /// A member that is defined outside its class counts as a part of it.
    pub(super) fn is_in_focus(&self, outermost: &crate::ir::Decl) -> bool {
        let name = outermost.name.as_str().split("::").next().unwrap_or_default();
        self.focus.as_ref().is_none_or(|names| names.contains(name))
    }

    pub fn policy(&self, path: &Path) -> Policy {
        let mut policy = Policy { rules: self.rules.clone(), pedantic: self.pedantic };
        for change in self.overrides.iter().filter(|change| change.paths.cover(path)) {
            policy.rules = change.select.clone().unwrap_or(policy.rules);
            policy.rules.retain(|rule| !change.ignore.contains(rule));
            policy.pedantic = change.pedantic.unwrap_or(policy.pedantic);
        }
        policy
    }
}

/// Globs that match a path from a base folder, or by its last name. No wildcard matches a folder above the repository.
#[derive(Clone)]
pub struct Patterns {
    base: PathBuf,
    base_is_in_repository: bool,
    globs: GlobSet,
    /// Those that start with `*`.
    loose: GlobSet,
    /// The others, which may lead to the repository from outside it.
    anchored: GlobSet,
    /// Whether they also match from a folder that is being walked.
    floating: bool,
}

impl Patterns {
    pub fn new<'p>(base: &Path, patterns: impl IntoIterator<Item = &'p str>) -> Result<Patterns, String> {
        let [mut globs, mut anchored, mut loose] = [(); 3].map(|()| GlobSetBuilder::new());
        for pattern in patterns {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            let glob = Glob::new(pattern).map_err(|error| error.to_string())?;
            let kind = if pattern.starts_with('*') { &mut loose } else { &mut anchored };
            kind.add(glob.clone());
            globs.add(glob);
        }
        let build = |builder: GlobSetBuilder| builder.build().map_err(|error| error.to_string());
        Ok(Patterns {
            base: base.to_path_buf(),
            base_is_in_repository: repository(base).is_some(),
            globs: build(globs)?,
            anchored: build(anchored)?,
            loose: build(loose)?,
            floating: false,
        })
    }

    pub fn floating(self) -> Patterns {
        Patterns { floating: true, ..self }
    }

    /// Whether they match the path, or a folder of it below the base.
    pub fn cover(&self, path: &Path) -> bool {
        !self.globs.is_empty() && self.matches(path, &self.base, self.top_for(path))
    }

    /// Whether they match the path, or a folder of it below the one that is being walked.
    pub(super) fn cover_below(&self, path: &Path, walked: &Path) -> bool {
        !self.globs.is_empty() && self.matches(path, walked, self.top_for(walked))
    }

    /// The folder below which wildcards and bare names apply.
    fn top_for<'p>(&'p self, path: &'p Path) -> &'p Path {
        if self.base_is_in_repository && path.starts_with(&self.base) {
            return &self.base;
        }
        let shared = || path.ancestors().find(|folder| self.base.starts_with(folder));
        repository(path).or_else(shared).unwrap_or(path)
    }

    fn matches(&self, path: &Path, below: &Path, top: &Path) -> bool {
        path.ancestors().take_while(|step| *step != below).any(|step| {
            let from_walked = step.strip_prefix(below).ok().filter(|_| self.floating);
            let forms = [Some(step), step.strip_prefix(&self.base).ok(), from_walked];
            if forms.into_iter().flatten().any(|form| self.anchored.is_match(form)) {
                return true;
            }
            let (Ok(inner), Some(name)) = (step.strip_prefix(top), step.file_name()) else { return false };
            // With the slash, `*/build` matches at the top too.
            step != top && (self.globs.is_match(name) || self.loose.is_match(Path::new("/").join(inner)))
        })
    }
}

/// How the build compiles each file.
#[derive(Default)]
pub struct Database {
    /// By real path.
    pub units: FxHashMap<PathBuf, Arc<Flags>>,
    /// For a file with no command, such as a header: every unit's folders, and the defines that all units share.
    pub shared: Flags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    /// In the order in which they are searched.
    pub folders: Vec<(Search, PathBuf)>,
    pub defines: Vec<String>,
    /// What is included before the first line.
    pub forced_includes: Vec<PathBuf>,
}

/// A compiler's lists of include folders, in the order in which it goes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Search {
    /// Not for `#include <...>`.
    Quoted,
    Plain,
    System,
    Last,
}

impl Database {
    pub(super) fn flags(&self, path: &Path) -> &Flags {
        self.units.get(path).map_or(&self.shared, |flags| flags)
    }
}

impl Flags {
    pub(super) fn include_folders(&self, angled: bool) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().filter(move |(search, _)| !angled || *search != Search::Quoted).map(|(_, folder)| folder)
    }

    /// The user's own defines, after those of the build's that they do not replace.
    pub(super) fn defines_under<'d>(&'d self, given: &'d [String]) -> impl Iterator<Item = &'d String> {
        let kept = |define: &&String| given.iter().all(|other| macro_name(other) != macro_name(define));
        self.defines.iter().filter(kept).chain(given)
    }
}

/// The name in `NAME`, `NAME=VALUE` or `NAME(x)=VALUE`.
pub fn macro_name(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or(define)
}

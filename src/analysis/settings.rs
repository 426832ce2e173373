//! What an analysis is asked to do.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{Glob, GlobSet, GlobSetBuilder};
use rustc_hash::FxHashMap;

use super::Wanted;
use crate::contracts::Rule;

#[derive(Clone)]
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
    pub rules: Vec<Rule>,
    pub pedantic: bool,
    pub overrides: Vec<Override>,
    pub wanted: Wanted,
    /// Zero for one thread for each core.
    pub jobs: usize,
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
    pub(super) fn policy(&self, path: &Path) -> Policy {
        let mut policy = Policy { rules: self.rules.clone(), pedantic: self.pedantic };
        for change in self.overrides.iter().filter(|it| it.paths.cover(path)) {
            policy.rules = change.select.clone().unwrap_or(policy.rules);
            policy.rules.retain(|rule| !change.ignore.contains(rule));
            policy.pedantic = change.pedantic.unwrap_or(policy.pedantic);
        }
        policy
    }
}

/// Globs that match a path whole, from a base folder, or by its last name.
#[derive(Clone)]
pub struct Patterns {
    base: PathBuf,
    globs: GlobSet,
    /// Whether they also match from a folder that is being walked.
    floating: bool,
}

impl Patterns {
    pub fn new<'p>(base: &Path, patterns: impl IntoIterator<Item = &'p str>) -> Result<Patterns, String> {
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            globs.add(Glob::new(pattern.trim_start_matches("./").trim_end_matches('/')).map_err(|it| it.to_string())?);
        }
        Ok(Patterns { base: base.to_path_buf(), globs: globs.build().map_err(|it| it.to_string())?, floating: false })
    }

    pub fn floating(self) -> Patterns {
        Patterns { floating: true, ..self }
    }

    /// Whether they match the path, or a folder of it below the base.
    pub(super) fn cover(&self, path: &Path) -> bool {
        self.cover_below(path, &self.base)
    }

    /// Whether they match the path, or a folder of it below `top`.
    pub(super) fn cover_below(&self, path: &Path, top: &Path) -> bool {
        !self.globs.is_empty()
            && path.ancestors().take_while(|it| *it != top).any(|it| {
                let forms = [
                    Some(it),
                    it.strip_prefix(&self.base).ok(),
                    it.strip_prefix(top).ok().filter(|_| self.floating),
                    it.file_name().map(Path::new),
                ];
                forms.into_iter().flatten().any(|form| self.globs.is_match(form))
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
    pub include_folders: Vec<PathBuf>,
    pub defines: Vec<String>,
}

impl Database {
    pub(super) fn flags(&self, path: &Path) -> &Flags {
        self.units.get(path).map_or(&self.shared, |it| it)
    }
}

impl Flags {
    /// The user's own defines, after those of the build's that they do not replace.
    pub(super) fn defines_under<'d>(&'d self, given: &'d [String]) -> impl Iterator<Item = &'d String> {
        let kept = |define: &&String| given.iter().all(|it| macro_name(it) != macro_name(define));
        self.defines.iter().filter(kept).chain(given)
    }
}

/// The name in `NAME`, `NAME=VALUE` or `NAME(x)=VALUE`.
pub fn macro_name(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or(define)
}

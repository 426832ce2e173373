//! What a commit holds, with the commits of its submodules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::analysis::{Settings, absolute};
use crate::source::{self, EntryKind, Git, path_of_bytes, real_path};

/// All paths are under the real paths of the checkouts.
#[derive(Default)]
pub struct History {
    /// The top folders of the checkouts that were read.
    pub roots: BTreeSet<PathBuf>,
    /// The object of each file.
    pub files: BTreeMap<PathBuf, String>,
    /// Where each link led.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The submodules that do not have the commit that was recorded for them.
    pub lacking: Vec<PathBuf>,
}

impl History {
    pub fn open(settings: &Settings, revision: &str) -> Result<History, String> {
        let mut roots = BTreeSet::new();
        for path in settings.paths.iter().map(|path| absolute(&settings.working_directory, path)) {
            match source::repository(&path) {
                _ if !path.exists() => {}
                Some(root) => drop(roots.insert(real_path(root))),
                None => return Err(format!("{} is not in a git repository", path.display())),
            }
        }
        let here = source::repository(&settings.working_directory).map(real_path);
        let mut history = History::default();
        for root in roots {
            if !history.roots.contains(&root) {
                let (root, commit) = resolve(&root, here.as_deref(), revision)?;
                history.add(root, &commit)?;
            }
        }
        Ok(history)
    }

    fn add(&mut self, root: &Path, commit: &str) -> Result<(), String> {
        if !self.roots.insert(root.to_path_buf()) {
            return Ok(());
        }
        let git = Git(root);
        // What a sparse checkout leaves out is absent on both sides.
        let sparse = git.tracked()?.into_iter().filter(|entry| entry.skips_worktree && !entry.path.exists());
        let sparse: FxHashSet<PathBuf> = sparse.map(|entry| entry.path).collect();
        let mut links = Vec::new();
        for entry in git.committed(commit)?.into_iter().filter(|entry| !sparse.contains(&entry.path)) {
            match entry.kind {
                EntryKind::File => drop(self.files.insert(entry.path, entry.object)),
                EntryKind::Link => links.push(entry),
                EntryKind::Submodule if !entry.path.join(".git").exists() => {}
                EntryKind::Submodule => match Git(&entry.path).commit(&entry.object) {
                    Ok(recorded) => self.add(&entry.path, &recorded)?,
                    Err(_) => self.lacking.push(entry.path),
                },
            }
        }
        let targets = git.blobs(&links.iter().map(|link| link.object.as_str()).collect::<Vec<_>>())?;
        for (link, target) in links.into_iter().zip(targets) {
            let target = target.ok_or_else(|| lacks(&link.path))?;
            self.links.insert(link.path, path_of_bytes(target));
        }
        Ok(())
    }

    /// The innermost of the checkouts that holds a path.
    pub fn root_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().skip(1).find(|folder| self.roots.contains(*folder))
    }

    /// The contents of some of the files, which are all of one checkout.
    pub fn read(&self, root: &Path, paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, String> {
        let objects: Vec<&str> = paths.iter().map(|path| self.files[path].as_str()).collect();
        Git(root).blobs(&objects)?.into_iter().zip(paths).map(|(blob, path)| blob.ok_or_else(|| lacks(path))).collect()
    }
}

fn lacks(path: &Path) -> String {
    format!("this partial clone lacks {} as that commit has it; fetch the commit whole", path.display())
}

/// The checkout in which a revision is meant, and its commit. For a submodule that may be a superproject: first the one
/// that the user is in, then the submodule itself, then the others.
fn resolve<'r>(root: &'r Path, here: Option<&Path>, revision: &str) -> Result<(&'r Path, String), String> {
    let mut checkouts: Vec<&Path> = std::iter::successors(Some(root), |inner| superproject(inner)).collect();
    checkouts.sort_by_key(|checkout| Some(*checkout) != here);
    let mut first_error = None;
    for checkout in checkouts {
        match Git(checkout).commit(revision) {
            Ok(commit) => return Ok((checkout, commit)),
            Err(error) => drop(first_error.get_or_insert(error)),
        }
    }
    Err(first_error.unwrap_or_default())
}

fn superproject(root: &Path) -> Option<&Path> {
    let outer = source::repository(root.parent()?)?;
    Git(outer).tracked().ok()?.iter().any(|entry| entry.is_submodule && entry.path == root).then_some(outer)
}

//! Builds the overlay under which the disk reads as a commit has it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::History;
use crate::source::{self, Ignores, Overlay, Readable, in_real_folder, real_path};

/// The commit's files are fetched this many at a time, so that those that have not changed are never all in memory.
const FILES_AT_ONCE: usize = 256;

pub struct Rewind<'h> {
    pub history: &'h History,
    pub overlay: Overlay,
    /// The files that are reported on, and the links by which they were reached.
    checked: FxHashSet<PathBuf>,
    ignores: FxHashMap<PathBuf, Ignores>,
    /// Where each path led in the commit, if it was a link.
    links: FxHashMap<PathBuf, Option<PathBuf>>,
    compared: FxHashSet<PathBuf>,
    changes: usize,
}

impl<'h> Rewind<'h> {
    pub fn new<'p>(history: &'h History, checked: impl Iterator<Item = &'p PathBuf>) -> Rewind<'h> {
        let checked = checked.flat_map(|path| [real_path(path), in_real_folder(path)]).collect();
        let (overlay, ignores, links, compared) = Default::default();
        Rewind { history, overlay, checked, ignores, links, compared, changes: 0 }
    }

    /// Makes a walk of the workspaces give the commit's source files.
    pub fn listing(&mut self, roots: &[PathBuf], extensions: &[String]) -> Result<(), String> {
        let History { files, links, .. } = self.history;
        let is_inside = |path: &&PathBuf| roots.iter().any(|root| path.starts_with(root));
        let disk = Overlay::default();
        let present: FxHashSet<PathBuf> = roots.iter().flat_map(|root| disk.walk(root, extensions).flatten()).collect();
        let added = present.iter().filter(|path| !files.contains_key(*path));
        let gone = files.keys().filter(|path| source::has_extension(path, extensions) && !present.contains(*path));
        self.files(added.chain(gone.chain(links.keys()).filter(is_inside)).cloned()).map(drop)
    }

    /// Makes these paths read as the commit has them. Says whether any did not yet.
    pub fn files(&mut self, paths: impl Iterator<Item = PathBuf>) -> Result<bool, String> {
        let before = self.changes;
        let mut committed: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
        for path in paths {
            let path = source::follow_links(&path, |step| self.link(step));
            if !self.compared.insert(path.clone()) {
                continue;
            }
            match self.history.root_of(&path) {
                Some(root) if self.history.files.contains_key(&path) => {
                    committed.entry(root.to_path_buf()).or_default().push(path);
                }
                _ if path.is_file() && !self.stays(&path) => self.set(&path, None),
                _ => {}
            }
        }
        for (root, paths) in &committed {
            for paths in paths.chunks(FILES_AT_ONCE) {
                for (path, content) in paths.iter().zip(self.history.read(root, paths)?) {
                    if self.overlay.file(path).bytes().ok().as_ref() != Some(&content) {
                        self.set(path, Some(content));
                    }
                }
            }
        }
        Ok(self.changes > before)
    }

    fn set(&mut self, path: &Path, content: Option<Vec<u8>>) {
        self.overlay.set(path, content.map(Into::into));
        self.changes += 1;
    }

    /// Where a path led in the commit, if it was a link. From now on it does in the overlay too.
    fn link(&mut self, path: &Path) -> Option<PathBuf> {
        if let Some(known) = self.links.get(path) {
            return known.clone();
        }
        let now = path.read_link().ok();
        let mut then = self.history.links.get(path).cloned();
        if then.is_none() && now.is_some() && !self.history.files.contains_key(path) && self.stays(path) {
            then.clone_from(&now);
        }
        if then != now {
            self.overlay.set_link(path, then.clone());
            self.changes += 1;
        }
        self.links.insert(path.to_path_buf(), then.clone());
        then
    }

    /// Whether something that the commit lacks is left in place, since both sides need its definitions: a library
    /// elsewhere, or what git ignores. Whatever is reported on is new.
    fn stays(&mut self, path: &Path) -> bool {
        if self.checked.contains(path) {
            return false;
        }
        let Some(root) = self.history.root_of(path) else { return true };
        self.ignores.entry(root.to_path_buf()).or_insert_with(|| Ignores::new(root, root)).is_ignored(path)
    }
}

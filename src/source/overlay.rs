//! Contents that stand in for the disk's: unsaved buffers, patched text, or the files of another commit.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashSet;

use super::decode::Readable;
use super::discover::{has_extension, real_path, walk};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A file's bytes, or `None` for a file that is taken to be absent.
type Content = Option<Arc<[u8]>>;

#[derive(Clone, Default)]
pub struct Overlay {
    /// By real path.
    files: BTreeMap<PathBuf, Content>,
    names: FxHashSet<OsString>,
    /// Where a path leads, if not where it does on disk. `None` for a link on disk that is none here.
    links: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl Overlay {
    pub fn set(&mut self, path: &Path, content: Content) {
        let path = self.real_path(path);
        self.names.extend(path.file_name().map(OsString::from));
        self.files.insert(path, content);
    }

    /// `path` must have no link above it.
    pub fn set_link(&mut self, path: &Path, target: Option<PathBuf>) {
        self.links.insert(path.to_path_buf(), target);
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.links.is_empty()
    }

    pub fn has_same_links(&self, other: &Overlay) -> bool {
        self.links == other.links
    }

    /// The path without links, as this overlay has them.
    pub fn real_path(&self, path: &Path) -> PathBuf {
        if self.links.is_empty() {
            return real_path(path);
        }
        follow_links(path, |step| self.links.get(step).cloned().unwrap_or_else(|| step.read_link().ok()))
    }

    /// The file at a path, as this overlay has it.
    pub fn file(&self, path: &Path) -> File {
        File { path: path.to_path_buf(), content: self.get(path) }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.get(path).map_or_else(|| path.is_file(), |content| content.is_some())
    }

    /// The real paths for which two overlays differ.
    pub fn differences<'a>(&'a self, other: &'a Overlay) -> impl Iterator<Item = &'a Path> {
        let added = other.files.keys().filter(|path| !self.files.contains_key(*path));
        let changed = self.files.iter().filter(|(path, content)| other.files.get(*path) != Some(content));
        changed.map(|(path, _)| path).chain(added).map(PathBuf::as_path)
    }

    /// The source files under `root`, and the folders that could not be listed, with the cause.
    pub fn walk<'a>(
        &'a self,
        root: &'a Path,
        extensions: &'a [String],
    ) -> impl Iterator<Item = Result<PathBuf, (PathBuf, String)>> + 'a {
        let real_root = real_path(root);
        let files = self.files.iter().map(|(path, content)| (path, content.is_some()));
        let under_root = (self.links.keys().map(|path| (path, self.is_file(path))).chain(files))
            .filter_map(|(path, is_file)| Some((root.join(path.strip_prefix(&real_root).ok()?), is_file)));
        let present: BTreeMap<PathBuf, bool> = under_root.collect();
        let is_walked = |path: &Path| {
            path.exists()
                && path.ancestors().skip(1).take_while(|folder| *folder != root).all(|folder| !folder.is_symlink())
        };
        let added = present.iter().filter(|(path, is)| **is && has_extension(path, extensions) && !is_walked(path));
        let added: Vec<PathBuf> = added.map(|(path, _)| path.clone()).collect();
        walk(root, extensions)
            .filter(move |entry| !entry.as_ref().is_ok_and(|path| present.get(path) == Some(&false)))
            .chain(added.into_iter().map(Ok))
    }

    /// `None` if the disk has the answer.
    fn get(&self, path: &Path) -> Option<Content> {
        if !self.links.is_empty() {
            return self.get_through_links(path);
        }
        // Following every link of every path that an include might mean is slow.
        let may_match = || path.file_name().is_some_and(|name| self.names.contains(name)) || path.is_symlink();
        (!self.is_empty() && may_match()).then(|| self.files.get(&real_path(path)).cloned())?
    }

    fn get_through_links(&self, path: &Path) -> Option<Content> {
        let target = self.real_path(path);
        if let Some(content) = self.files.get(&target) {
            return Some(content.clone());
        }
        // The disk would answer with what lies behind a link that is not here.
        if target.ancestors().any(|step| self.links.contains_key(step)) {
            return Some(None);
        }
        (target != real_path(path)).then(|| target.bytes().ok().map(Arc::from))
    }
}

/// A path that reads as an overlay has it.
#[derive(Clone)]
pub struct File {
    path: PathBuf,
    content: Option<Content>,
}

impl File {
    pub fn is_on_disk(&self) -> bool {
        self.content.is_none()
    }
}

impl Deref for File {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Readable for File {
    fn bytes(&self) -> Result<Vec<u8>, String> {
        match &self.content {
            None => self.path.bytes(),
            Some(None) => Err(super::decode::describe(std::io::ErrorKind::NotFound.into())),
            Some(Some(bytes)) => super::decode::within_limit(bytes.len() as u64).map(|()| bytes.to_vec()),
        }
    }
}

/// The path with no link above its last name.
pub fn in_real_folder(path: &Path) -> PathBuf {
    real_path(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())
}

/// The path without links, where `target_of` says which paths are links. A loop ends at one of its links.
pub fn follow_links(path: &Path, mut target_of: impl FnMut(&Path) -> Option<PathBuf>) -> PathBuf {
    let (mut done, mut rest, mut followed) = (PathBuf::new(), path.to_path_buf(), 0);
    loop {
        let mut components = rest.components();
        let mut target = None;
        match components.next() {
            None => return done,
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => drop(done.pop()),
            Some(step) => {
                done.push(step);
                target = target_of(&done);
            }
        }
        rest = match target {
            Some(target) if followed < MAX_LINKS => {
                followed += 1;
                done.pop();
                target.join(components.as_path())
            }
            _ => components.as_path().to_path_buf(),
        };
    }
}

/// Enough of a file's state on disk to notice that it was changed, made or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<(Option<SystemTime>, u64)>);

impl Stamp {
    pub fn of(path: &Path) -> Stamp {
        Stamp(
            std::fs::metadata(path)
                .ok()
                .filter(|metadata| metadata.is_file())
                .map(|metadata| (metadata.modified().ok(), metadata.len())),
        )
    }

    pub fn is_file(self) -> bool {
        self.0.is_some()
    }
}

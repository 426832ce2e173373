//! Contents that stand in for the disk's: unsaved buffers, patched text, or the files of another commit.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashSet;

use super::decode::Readable;
use super::discover::{has_extension, walk};

/// A file's bytes, or `None` for a file that is taken to be absent.
type Content = Option<Arc<[u8]>>;

#[derive(Clone, Default)]
pub struct Overlay {
    /// By real path.
    files: BTreeMap<PathBuf, Content>,
    names: FxHashSet<OsString>,
}

impl Overlay {
    pub fn set(&mut self, path: &Path, content: Content) {
        let path = real_path(path);
        self.names.extend(path.file_name().map(OsString::from));
        self.files.insert(path, content);
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The file at a path, as this overlay has it.
    pub fn file(&self, path: &Path) -> File {
        File { path: path.to_path_buf(), content: self.get(path).cloned() }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.get(path).map_or_else(|| path.is_file(), Option::is_some)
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
        let under_root = self
            .files
            .iter()
            .filter_map(|(path, content)| Some((root.join(path.strip_prefix(&real_root).ok()?), content.is_some())));
        let present: BTreeMap<PathBuf, bool> = under_root.collect();
        let added = present.iter().filter(|(path, is)| **is && has_extension(path, extensions) && !path.exists());
        let added: Vec<PathBuf> = added.map(|(path, _)| path.clone()).collect();
        walk(root, extensions)
            .filter(move |entry| !entry.as_ref().is_ok_and(|path| present.get(path) == Some(&false)))
            .chain(added.into_iter().map(Ok))
    }

    fn get(&self, path: &Path) -> Option<&Content> {
        // Following every link of every path that an include might mean is slow.
        let may_match = || path.file_name().is_some_and(|it| self.names.contains(it)) || path.is_symlink();
        (!self.is_empty() && may_match()).then(|| self.files.get(&real_path(path)))?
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
            Some(None) => Err(super::describe(std::io::ErrorKind::NotFound.into())),
            Some(Some(bytes)) => super::decode::within_limit(bytes.len() as u64).map(|()| bytes.to_vec()),
        }
    }
}

/// The path without links, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_path_buf(),
    })
}

/// Enough of a file's state on disk to notice that it was changed, made or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(Option<(Option<SystemTime>, u64)>);

impl Stamp {
    pub fn of(path: &Path) -> Stamp {
        Stamp(std::fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.modified().ok(), it.len())))
    }

    pub fn is_file(self) -> bool {
        self.0.is_some()
    }
}

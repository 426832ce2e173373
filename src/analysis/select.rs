//! From the paths that the user gave to the files that are reported on.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::workspace::Workspace;
use super::{Omission, Settings};
use crate::source::{self, Decoded, Ignores, Overlay, is_vendored, normalize, workspace_root};

#[derive(Default)]
pub struct Selection {
    pub files: Vec<Selected>,
    pub roots: Vec<PathBuf>,
    /// Paths that were named and cannot be used, with the cause.
    pub errors: Vec<(PathBuf, String)>,
    pub unreadable: Vec<(PathBuf, String)>,
    pub nested: Vec<PathBuf>,
    pub left_out: Vec<(PathBuf, Omission)>,
    pub warnings: Vec<(PathBuf, String)>,
    /// The files of git's that decided any of this.
    pub consulted: Vec<PathBuf>,
}

pub struct Selected {
    /// Reading it gives unsaved or patched text, if there is any.
    pub path: source::File,
    /// Whether the user named the file itself.
    pub named: bool,
}

impl Selected {
    /// `None` if it is left out as generated.
    pub fn read(&self, workspace: &Workspace, settings: &Settings) -> Result<Option<Decoded>, String> {
        if self.named || settings.include_generated {
            return source::read(&self.path).map(Some);
        }
        source::read_handwritten(&self.path, workspace.attributes())
    }
}

/// The absolute form of a path that the user wrote.
pub fn absolute(working_directory: &Path, written: &Path) -> PathBuf {
    let path = working_directory.join(written);
    // `link/..` is not the folder that holds the link.
    let climbs = written.components().any(|part| part == std::path::Component::ParentDir);
    climbs.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| normalize(&path))
}

/// The workspaces of the paths that exist.
pub fn roots(settings: &Settings, overlay: &Overlay) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    let paths = settings.paths.iter().map(|path| absolute(&settings.working_directory, path));
    for path in paths.filter(|path| path.exists() || overlay.is_file(path)) {
        let root = workspace_root(&path, &settings.working_directory);
        if !roots.contains(&root) {
            roots.push(root);
        }
    }
    roots
}

pub fn select(settings: &Settings, overlay: &Overlay) -> Selection {
    let mut selection = Selection { roots: roots(settings, overlay), ..Selection::default() };
    for written in &settings.paths {
        let file = overlay.file(&absolute(&settings.working_directory, written));
        match std::fs::metadata(&*file) {
            Err(error) if file.is_on_disk() => selection.errors.push((file.to_path_buf(), source::describe(error))),
            _ if settings.force_exclude && settings.excludes.iter().any(|patterns| patterns.cover(&file)) => {
                selection.left_out.push((file.to_path_buf(), Omission::Excluded));
            }
            Ok(metadata) if metadata.is_dir() => add_folder(settings, overlay, &file, &mut selection),
            _ => selection.files.push(Selected { path: file, named: true }),
        }
    }
    // A file that is reached twice, or through a link, is checked once, under its own name if that was reached.
    selection.files.sort_by_cached_key(|file| (file.path.is_symlink(), !file.named, file.path.to_path_buf()));
    let mut seen = FxHashSet::default();
    selection.files.retain(|file| seen.insert(overlay.real_path(&file.path)));
    selection.files.sort_by(|a, b| a.path.cmp(&b.path));
    // A file that one path leaves out may be reached through another.
    let files = &selection.files;
    selection.left_out.retain(|(path, _)| files.binary_search_by(|file| (*file.path).cmp(path)).is_err());
    selection
}

#[derive(Clone, Copy)]
enum Folder {
    Plain,
    Vendored,
    Configured,
}

fn add_folder(settings: &Settings, overlay: &Overlay, folder: &Path, selection: &mut Selection) {
    let root = workspace_root(folder, &settings.working_directory);
    let mut ignores = settings.respect_gitignore.then(|| Ignores::new(&root, folder));
    let mut kinds: FxHashMap<PathBuf, Folder> = FxHashMap::default();
    let mut kind = |directory: &Path| {
        *kinds.entry(directory.to_path_buf()).or_insert_with(|| match settings.boundary {
            _ if is_vendored(directory) => Folder::Vendored,
            Some(name) if directory.join(name).is_file() => Folder::Configured,
            _ => Folder::Plain,
        })
    };
    let is_excluded = |path: &Path| settings.excludes.iter().any(|patterns| patterns.cover_below(path, folder));
    let mut empty = true;
    for entry in overlay.walk(folder, &settings.extensions) {
        empty = false;
        let path = entry.as_ref().unwrap_or_else(|problem| &problem.0);
        let mut leave_out = |why| selection.left_out.push((path.clone(), why));
        if is_excluded(path) {
            leave_out(Omission::Excluded);
            continue;
        }
        let between =
            path.ancestors().skip(1).take_while(|ancestor| ancestor.starts_with(folder) && *ancestor != folder);
        let outermost = between
            .map(|ancestor| (kind(ancestor), ancestor))
            .filter(|(kind, _)| !matches!(*kind, Folder::Plain))
            .last();
        match (outermost, &entry) {
            (Some((Folder::Vendored, _)), Ok(_)) => leave_out(Omission::Vendored),
            _ if ignores.as_mut().is_some_and(|ignores| ignores.is_ignored(path)) => leave_out(Omission::Ignored),
            (Some((Folder::Configured, nested)), _) => {
                if !selection.nested.iter().any(|known| known == nested) {
                    selection.nested.push(nested.to_path_buf());
                }
            }
            (_, Err(problem)) => selection.unreadable.push(problem.clone()),
            (_, Ok(path)) => selection.files.push(Selected { path: overlay.file(path), named: false }),
        }
    }
    if let Some(ignores) = ignores {
        selection.consulted.extend(ignores.files().cloned());
        for (root, cause) in ignores.failures() {
            let reason = format!("ignored files are checked too, since any of them may be tracked: {cause}");
            selection.warnings.push((root.clone(), reason));
        }
    }
    if empty {
        selection.errors.push((folder.to_path_buf(), "no source file in this folder".into()));
    }
}

impl Selection {
    /// Whether the paths name the whole of each workspace.
    pub fn is_whole(&self, settings: &Settings) -> bool {
        self.roots
            .iter()
            .all(|root| settings.paths.iter().any(|path| absolute(&settings.working_directory, path) == *root))
    }
}

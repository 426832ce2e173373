//! From the paths that the user gave to the files that are reported on.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Settings;
use crate::source::{is_vendored, normalize, walk, workspace_root};

#[derive(Default)]
pub struct Selection {
    pub files: Vec<Selected>,
    pub roots: Vec<PathBuf>,
    /// Paths that were named and cannot be used, with the cause.
    pub errors: Vec<(PathBuf, String)>,
    pub unreadable: Vec<(PathBuf, String)>,
    pub vendored: usize,
    pub python: usize,
}

pub struct Selected {
    pub path: PathBuf,
    /// Whether the user named the file itself.
    pub named: bool,
}

pub fn select(settings: &Settings) -> Selection {
    let mut selection = Selection::default();
    for written in &settings.paths {
        let path = settings.working_directory.join(written);
        // `link/..` is not the folder that holds the link.
        let climbs = written.components().any(|part| part == std::path::Component::ParentDir);
        let path = climbs.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| normalize(&path));
        match std::fs::metadata(&path) {
            Err(error) => {
                selection.errors.push((path, crate::source::describe(error)));
                continue;
            }
            Ok(metadata) if metadata.is_dir() => add_folder(settings, &path, &mut selection),
            Ok(_) if settings.force_exclude && is_excluded(settings, &path, &settings.working_directory) => {}
            Ok(_) => selection.files.push(Selected { path: path.clone(), named: true }),
        }
        let root = workspace_root(&path, &settings.working_directory);
        if !selection.roots.contains(&root) {
            selection.roots.push(root);
        }
    }
    // A file that is reached twice, or through a link, is checked once, under its own name if that was reached.
    selection.files.sort_by_cached_key(|file| (file.path.is_symlink(), !file.named, file.path.clone()));
    let mut seen = FxHashSet::default();
    selection.files.retain(|file| seen.insert(file.path.canonicalize().unwrap_or_else(|_| file.path.clone())));
    selection.files.sort_by(|a, b| a.path.cmp(&b.path));
    let is_python = |file: &mut Selected| file.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("py"));
    selection.python = selection.files.extract_if(.., is_python).count();
    selection
}

fn add_folder(settings: &Settings, folder: &Path, selection: &mut Selection) {
    if settings.force_exclude && is_excluded(settings, folder, &settings.working_directory) {
        return;
    }
    let mut vendored: FxHashMap<PathBuf, bool> = FxHashMap::default();
    let mut empty = true;
    for entry in walk(folder) {
        empty = false;
        match entry {
            Err(problem) => selection.unreadable.push(problem),
            Ok(path) if is_excluded(settings, &path, folder) => {}
            Ok(path) => {
                let mut between = path.ancestors().skip(1).take_while(|it| *it != folder);
                if between.any(|it| *vendored.entry(it.to_path_buf()).or_insert_with(|| is_vendored(it))) {
                    selection.vendored += 1;
                } else {
                    selection.files.push(Selected { path, named: false });
                }
            }
        }
    }
    if empty {
        selection.errors.push((folder.to_path_buf(), "no source file in this folder".into()));
    }
}

/// Whether a pattern matches the path or a folder of it below `top`: whole, from the working directory, or by name.
fn is_excluded(settings: &Settings, path: &Path, top: &Path) -> bool {
    !settings.excludes.is_empty()
        && path.ancestors().take_while(|it| *it != top).any(|it| {
            let forms = [
                Some(it),
                it.strip_prefix(&settings.working_directory).ok(),
                it.strip_prefix(top).ok(),
                it.file_name().map(Path::new),
            ];
            forms.into_iter().flatten().any(|form| settings.excludes.is_match(form))
        })
}

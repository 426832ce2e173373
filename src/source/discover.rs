//! Which files a folder holds, and which of them are somebody else's.

use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

pub const EXTENSIONS: [&str; 12] = ["cu", "cuh", "h", "hpp", "hh", "hxx", "inl", "cc", "cpp", "cxx", "hip", "py"];
const VENDOR_FOLDERS: [&str; 5] = ["third_party", "third-party", "thirdparty", "3rdparty", "_deps"];

/// Whether the path ends as a source file does, or in one of the `extra` extensions.
pub fn has_extension(path: &Path, extra: &[String]) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or("");
    EXTENSIONS.into_iter().chain(extra.iter().map(String::as_str)).any(|known| known.eq_ignore_ascii_case(extension))
}

/// The source files under `root` in a fixed order, and the folders that were not listed, with the cause.
/// Links to folders are not followed, so a loop of them is harmless.
pub(super) fn walk(root: &Path, extensions: &[String]) -> impl Iterator<Item = Result<PathBuf, (PathBuf, String)>> {
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    entries.filter_entry(|entry| entry.file_name() != ".git").filter_map(move |entry| match entry {
        Ok(entry) if entry.path_is_symlink() && entry.path().is_dir() => {
            leads_to_other_sources(entry.path(), root, extensions)
                .then(|| Err((entry.into_path(), "a link to a folder elsewhere; name it to have it checked".into())))
        }
        Ok(entry) => {
            (!entry.file_type().is_dir() && has_extension(entry.path(), extensions)).then(|| Ok(entry.into_path()))
        }
        Err(error) => {
            let path = error.path().unwrap_or(Path::new("")).to_path_buf();
            Some(Err((path, error.into_io_error().map_or("link loop".into(), super::decode::describe))))
        }
    })
}

/// Whether a link leads to source files that a walk of `root` does not reach. A link to data is not worth a warning.
fn leads_to_other_sources(link: &Path, root: &Path, extensions: &[String]) -> bool {
    let (target, root) = (super::discover::real_path(link), super::discover::real_path(root));
    let is_source = |entry: walkdir::DirEntry| has_extension(entry.path(), extensions);
    !target.starts_with(&root)
        && !root.starts_with(&target)
        && WalkDir::new(target).sort_by_file_name().into_iter().take(1000).flatten().any(is_source)
}

pub fn is_header(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["h", "hh", "hpp", "hxx", "cuh"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// How many folders two paths start with alike, and how many letters their files' names do.
pub fn likeness(a: &Path, b: &Path) -> (usize, usize) {
    let [x, y] = [a, b].map(|path| path.file_name().unwrap_or_default().as_encoded_bytes());
    (a.iter().zip(b).take_while(|(a, b)| a == b).count(), x.iter().zip(y).take_while(|(x, y)| x == y).count())
}

/// Where definitions for `input` are looked for: its repository, else the working directory, else the input itself.
pub fn workspace_root(input: &Path, working_directory: &Path) -> PathBuf {
    let folder = if input.is_dir() { input } else { input.parent().unwrap_or(input) };
    let inside = folder.starts_with(working_directory) && working_directory.parent().is_some();
    repository(folder).unwrap_or(if inside { working_directory } else { folder }).to_path_buf()
}

/// The top of the git checkout that holds `path`.
pub fn repository(path: &Path) -> Option<&Path> {
    path.ancestors().find(|ancestor| ancestor.join(".git").exists())
}

/// Whether `folder` is a submodule or has a name that marks copied code.
pub fn is_vendored(folder: &Path) -> bool {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or("");
    VENDOR_FOLDERS.iter().any(|known| known.eq_ignore_ascii_case(name)) || folder.join(".git").is_file()
}

/// Removes `.` and `..` without touching the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

pub fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}

/// The path without links, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_path_buf(),
    })
}

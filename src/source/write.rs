//! Replaces files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use super::describe;

/// A file's bytes as they were read, and as they should be.
pub struct Rewrite {
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// Waits for the files that are being written, and keeps any more from being written while the result lives.
pub fn hold_writes() -> MutexGuard<'static, ()> {
    static WRITING: Mutex<()> = Mutex::new(());
    WRITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes one file. A link is followed, and a device or pipe is written to directly.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        return fs::write(path, bytes).map_err(|error| failure(path, error));
    }
    let _writing = hold_writes();
    replace(path, bytes).map_err(|error| failure(path, error))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Staged::new(path, bytes)?.commit()
}

/// Writes all of the files, or none if one of them cannot be written or no longer holds what was read.
pub fn rewrite(files: &[Rewrite]) -> Result<(), String> {
    let _writing = hold_writes();
    let stage = |file: &Rewrite| {
        // Renaming would replace a read-only file too.
        fs::OpenOptions::new().write(true).open(&file.path)?;
        let staged = Staged::new(&file.path, &file.after)?;
        let unchanged = fs::read(&file.path)? == file.before;
        if unchanged { Ok(staged) } else { Err(io::Error::other("it changed while it was being checked")) }
    };
    let staged = files.iter().map(|file| stage(file).map_err(|error| failure(&file.path, error)));
    for (index, staged) in staged.collect::<Result<Vec<_>, _>>()?.into_iter().enumerate() {
        if let Err(error) = staged.commit() {
            let kept = files[..index].iter().filter(|done| replace(&done.path, &done.before).is_err());
            let kept: String = kept.map(|it| format!("; {} keeps its new text", it.path.display())).collect();
            return Err(failure(&files[index].path, error) + &kept);
        }
    }
    Ok(())
}

fn failure(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {}", path.display(), describe(error))
}

/// New contents in a file beside the target, which goes unless it is committed.
struct Staged {
    file: TempPath,
    target: PathBuf,
}

impl Staged {
    fn new(path: &Path, bytes: &[u8]) -> io::Result<Staged> {
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        // Opened as any new file is, so that it gets the usual permissions.
        let mut file = tempfile::Builder::new()
            .prefix(".addrlint")
            .make_in(target.parent().unwrap_or(&target), |it| fs::File::create_new(it))?;
        if let Ok(existing) = fs::metadata(&target) {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away, as it must in a container that mounts a user's checkout.
                let _ = fchown(file.as_file(), Some(existing.uid()), Some(existing.gid()));
            }
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(Staged { file: file.into_temp_path(), target })
    }

    fn commit(self) -> io::Result<()> {
        self.file.persist(self.target).map_err(|failure| failure.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_is_written_if_one_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        let files = ["a", "b"].map(|name| Rewrite {
            path: folder.path().join(name),
            before: b"old".into(),
            after: b"new".into(),
        });
        fs::write(&files[0].path, "old").unwrap();
        fs::write(&files[1].path, "edited").unwrap();
        assert!(rewrite(&files).unwrap_err().contains("changed while"));
        assert_eq!(files.each_ref().map(|it| fs::read_to_string(&it.path).unwrap()), ["old", "edited"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}

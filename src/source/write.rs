//! Replaces files whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use super::decode::describe;
use super::overlay::follow_links;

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

/// Writes one file. A link is followed. A device, a pipe and a file that this process was handed open, such as a log
/// behind `/dev/stdout`, are added to, since others go on writing there.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    if let Some(stream) = open_stream(path) {
        return match stream.and_then(|mut stream| stream.write_all(bytes)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(failure(path, error)),
            _ => Ok(()),
        };
    }
    let _writing = hold_writes();
    replace(path, bytes).map_err(|error| failure(path, error))
}

fn open_stream(path: &Path) -> Option<io::Result<fs::File>> {
    let metadata = fs::metadata(path).ok()?;
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        // A copy of the descriptor shares its position, which the file opened anew would not.
        let standard = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
        for stream in standard.into_iter().flatten().map(fs::File::from) {
            if stream.metadata().is_ok_and(|own| identity(&own) == identity(&metadata)) {
                return Some(Ok(stream));
            }
        }
    }
    let mut is_descriptor = false;
    follow_links(&std::path::absolute(path).ok()?, |step| {
        is_descriptor |= step == Path::new("/dev/fd") || (step.starts_with("/proc") && step.ends_with("fd"));
        step.read_link().ok()
    });
    (is_descriptor || !metadata.is_file()).then(|| fs::OpenOptions::new().append(true).open(path))
}

/// Whether two paths lead to one regular file, by any kind of link.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let (Ok(ours), Ok(theirs)) = (fs::metadata(first), fs::metadata(second)) else { return false };
    #[cfg(unix)]
    let is_same = identity(&ours) == identity(&theirs);
    #[cfg(not(unix))]
    let is_same = super::discover::real_path(first) == super::discover::real_path(second);
    is_same && ours.is_file() && theirs.is_file()
}

#[cfg(unix)]
fn identity(metadata: &fs::Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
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
            let kept: String = kept.map(|file| format!("; {} keeps its new text", file.path.display())).collect();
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
            .make_in(target.parent().unwrap_or(&target), |path| fs::File::create_new(path))?;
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
        assert_eq!(files.each_ref().map(|file| fs::read_to_string(&file.path).unwrap()), ["old", "edited"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}

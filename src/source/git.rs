//! What git knows of a checkout. Only commands that read objects, the index or settings are used, since those that
//! look at the working tree may run a filter that the repository names.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::decode::describe;
use super::uri::path_of_bytes;

/// git sets these for a hook, and they would hold for every other checkout too.
const LOCATING_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// The checkout whose top folder this is.
#[derive(Clone, Copy)]
pub struct Git<'r>(pub &'r Path);

/// An entry of the index.
pub struct Tracked {
    pub path: PathBuf,
    pub is_submodule: bool,
    /// As a sparse checkout marks the files that it leaves out.
    pub skips_worktree: bool,
}

/// An entry of a commit.
pub struct Committed {
    pub path: PathBuf,
    pub kind: EntryKind,
    pub object: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Link,
    Submodule,
}

impl Git<'_> {
    /// One of git's files for this working tree, such as `index`.
    pub fn own_file(self, name: &str) -> PathBuf {
        let folder = self.0.join(".git");
        let elsewhere = first_line(&folder).and_then(|line| Some(self.0.join(line.strip_prefix("gitdir: ")?)));
        elsewhere.unwrap_or(folder).join(name)
    }

    /// One of the files that linked working trees share, such as `info/exclude`.
    pub fn shared_file(self, name: &str) -> PathBuf {
        self.own_file(&first_line(&self.own_file("commondir")).unwrap_or_default()).join(name)
    }

    /// The user's own list of what to ignore.
    pub fn excludes_file(self) -> Option<PathBuf> {
        if let Ok(mut path) = self.run(&["config", "--null", "--path", "--get", "core.excludesFile"], "") {
            path.pop();
            return Some(self.0.join(path_of_bytes(path)));
        }
        let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Some(settings.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("git/ignore"))
    }

    pub fn tracked(self) -> Result<Vec<Tracked>, String> {
        if !self.own_file("index").exists() {
            return Ok(Vec::new());
        }
        let listing = self.run(&["ls-files", "-z", "-t", "--stage"], "")?;
        let entry = |(fields, path): ([&str; 3], PathBuf)| Tracked {
            path,
            is_submodule: fields[1] == "160000",
            skips_worktree: fields[0] == "S",
        };
        Ok(self.records(&listing).map(entry).collect())
    }

    pub fn committed(self, commit: &str) -> Result<Vec<Committed>, String> {
        let listing = self.run(&["ls-tree", "-r", "-z", "--full-tree", commit], "")?;
        let entry = |([mode, _, object], path): ([&str; 3], PathBuf)| {
            let kind = match mode {
                "120000" => EntryKind::Link,
                "160000" => EntryKind::Submodule,
                _ => EntryKind::File,
            };
            Committed { path, kind, object: object.into() }
        };
        Ok(self.records(&listing).map(entry).collect())
    }

    /// The contents of each object, or `None` for one that a partial clone lacks.
    pub fn blobs(self, objects: &[&str]) -> Result<Vec<Option<Vec<u8>>>, String> {
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let batch = self.run(&["cat-file", "--batch"], &(objects.join("\n") + "\n"))?;
        let mut rest = batch.as_slice();
        Ok(objects.iter().map(|_| next_blob(&mut rest)).collect())
    }

    /// The commit that a revision names. The error says why there is none.
    pub fn commit(self, revision: &str) -> Result<String, String> {
        let is_shallow = self.run(&["rev-parse", "--is-shallow-repository"], "")?.starts_with(b"true");
        let object = |name: &str| {
            let output = self.run(&["rev-parse", "--verify", "--quiet", "--end-of-options", name], "").ok()?;
            Some(String::from_utf8_lossy(&output).trim().to_string())
        };
        // In two steps, since `:/text` would take a suffix for more text.
        match object(revision).and_then(|found| object(&format!("{found}^{{commit}}"))) {
            Some(commit) => Ok(commit),
            None if is_shallow => Err(format!(
                "this is a shallow clone, and it lacks `{revision}`. Fetch that commit, or run `git fetch --unshallow` \
                 (`fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` on GitLab)"
            )),
            None => Err(format!("`{revision}` names no commit in {}", self.0.display())),
        }
    }

    /// The first three fields and the path of each `field field field\tpath\0`.
    fn records(self, listing: &[u8]) -> impl Iterator<Item = ([&str; 3], PathBuf)> {
        listing.split(|&byte| byte == 0).filter_map(move |record| {
            let tab = memchr::memchr(b'\t', record)?;
            let mut fields = str::from_utf8(&record[..tab]).ok()?.split(' ');
            let path = self.0.join(path_of_bytes(record[tab + 1..].into()));
            Some(([fields.next()?, fields.next()?, fields.next()?], path))
        })
    }

    fn run(self, arguments: &[&str], input: &str) -> Result<Vec<u8>, String> {
        let mut command = Command::new("git");
        command.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(self.0);
        for variable in LOCATING_VARIABLES {
            command.env_remove(variable);
        }
        // A broken `.git` must not lead to a repository above it.
        command.env("GIT_CEILING_DIRECTORIES", self.0.parent().unwrap_or(self.0));
        // A partial clone would fetch what it lacks, and `check` never uses the network.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("GIT_OPTIONAL_LOCKS", "0");
        let cannot_run = |error| format!("cannot run git: {}", describe(error));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.map(|mut pipe| pipe.write_all(input.as_bytes())));
            child.wait_with_output().map_err(cannot_run)
        })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(format!("git {}: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim().replace('\n', " ")))
    }
}

fn first_line(path: &Path) -> Option<String> {
    Some(super::decode::read(path).ok()?.text.lines().next()?.to_string())
}

/// Takes `<id> blob <size>\n<content>\n` or `<id> missing\n` off the front.
fn next_blob(batch: &mut &[u8]) -> Option<Vec<u8>> {
    let header = batch.split_off(..=memchr::memchr(b'\n', batch)?)?;
    let size: usize = str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?.parse().ok()?;
    Some(batch.split_off(..=size)?[..size].to_vec())
}

//! `--since`: the files as another commit has them. git is only read, and nothing is checked out.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::analysis::{Progress, Results, Settings, Snapshot, absolute};
use crate::source::{self, Overlay, path_of_bytes};

/// What differs between the working trees of the settings' paths and a commit, with the commit's side of it.
pub fn overlay(settings: &Settings, reference: &str) -> Result<Overlay, String> {
    let mut repositories: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for path in settings.paths.iter().map(|it| absolute(&settings.working_directory, it)).filter(|it| it.exists()) {
        let root = source::repository(&path)
            .ok_or_else(|| format!("--since: {} is not in a git repository", path.display()))?;
        repositories.entry(root.to_path_buf()).or_default().push(path);
    }
    let mut overlay = Overlay::default();
    for (root, paths) in repositories {
        let commit = resolve(&root, reference);
        let added = commit.and_then(|commit| {
            remove_untracked(&root, &paths, settings, &mut overlay)?;
            add_changes(&root, &commit, settings, &mut overlay)
        });
        added.map_err(|error| format!("--since: {error}"))?;
    }
    Ok(overlay)
}

/// Hides the findings that the other commit has too. All the paths are checked again as they were, and not only the
/// changed ones, since a finding may rest on a callee or a launch in any file.
pub fn hide_old(results: &mut Results, now: &Snapshot, settings: &Settings, then: Overlay, progress: &dyn Progress) {
    let prints = |results: &Results| results.findings.iter().map(|it| it.fingerprint.clone()).collect();
    let unchanged = then.is_empty() || results.findings.is_empty();
    let old = if unchanged { prints(results) } else { prints(&now.edited(then).analyze(settings, progress)) };
    results.summary.preexisting += results.hide(&old);
}

/// Ignored files stay, since both sides need their definitions, unless they are themselves being checked.
fn remove_untracked(root: &Path, paths: &[PathBuf], settings: &Settings, overlay: &mut Overlay) -> Result<(), String> {
    let list = |more: &[&str]| -> Result<Vec<PathBuf>, String> {
        let names = git(root, &[&["ls-files", "-z", "--others", "--exclude-standard"], more].concat(), "")?;
        Ok(names
            .split(|&byte| byte == 0)
            .filter(|it| !it.is_empty())
            .map(|it| root.join(path_of_bytes(it.into())))
            .collect())
    };
    let mut absent = list(&[])?;
    for ignored in list(&["--ignored", "--directory"])? {
        let is_walked = !settings.respect_gitignore && paths.iter().any(|it| ignored.starts_with(it));
        for path in paths.iter().filter(|it| it.starts_with(&ignored)).chain(is_walked.then_some(&ignored)) {
            absent.extend(Overlay::default().walk(path, &settings.extensions).flatten());
        }
    }
    absent.iter().filter(|it| !it.is_symlink()).for_each(|path| overlay.set(path, None));
    Ok(())
}

fn add_changes(root: &Path, commit: &str, settings: &Settings, overlay: &mut Overlay) -> Result<(), String> {
    // Plumbing, so that no diff driver or other program of the repository's is run.
    let raw = git(
        root,
        &["diff-index", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules", commit, "--"],
        "",
    )?;
    let fields: Vec<&[u8]> = raw.split(|&byte| byte == 0).collect();
    let (mut paths, mut requests) = (Vec::new(), String::new());
    for pair in fields.chunks_exact(2) {
        let (record, path) = (String::from_utf8_lossy(pair[0]), root.join(path_of_bytes(pair[1].into())));
        match record.split(' ').collect::<Vec<_>>()[..] {
            [":000000", ..] if !path.is_symlink() => overlay.set(&path, None),
            [":100644" | ":100755", _, blob, ..] if !path.is_symlink() && may_be_read(&path, settings) => {
                paths.push(path);
                requests += &format!("{blob}\n");
            }
            _ => {}
        }
    }
    let blobs = git(root, &["cat-file", "--batch"], &requests)?;
    let mut rest = blobs.as_slice();
    for path in paths {
        let (content, after) = next_blob(rest).ok_or_else(|| {
            format!("this partial clone lacks {} as {commit} has it; fetch that commit whole", path.display())
        })?;
        overlay.set(&path, Some(content.into()));
        rest = after;
    }
    Ok(())
}

/// Anything can be included, but data that is too large to be a header is not worth loading.
fn may_be_read(path: &Path, settings: &Settings) -> bool {
    source::has_extension(path, &settings.extensions) || path.metadata().is_ok_and(|it| it.len() < 1 << 20)
}

/// Splits `<id> blob <size>\n<content>\n` from what follows it.
fn next_blob(batch: &[u8]) -> Option<(&[u8], &[u8])> {
    let (header, rest) = batch.split_at(memchr::memchr(b'\n', batch)? + 1);
    let size: usize = std::str::from_utf8(header).ok()?.trim_end().rsplit(' ').next()?.parse().ok()?;
    Some((rest.get(..size)?, rest.get(size + 1..)?))
}

fn resolve(root: &Path, reference: &str) -> Result<String, String> {
    let shallow = git(root, &["rev-parse", "--is-shallow-repository"], "")?.starts_with(b"true");
    match git(root, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{reference}^{{commit}}")], "") {
        Ok(commit) => Ok(String::from_utf8_lossy(&commit).trim().into()),
        Err(_) if shallow => Err(format!(
            "this is a shallow clone, and it lacks `{reference}`. Fetch that commit, or run `git fetch --unshallow` \
             (`fetch-depth: 0` for actions/checkout, `GIT_DEPTH: 0` on GitLab)"
        )),
        Err(_) => Err(format!("`{reference}` names no commit in {}", root.display())),
    }
}

fn git(root: &Path, arguments: &[&str], input: &str) -> Result<Vec<u8>, String> {
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(root);
    // A partial clone would fetch what it lacks, and `check` never uses the network.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").env("GIT_OPTIONAL_LOCKS", "0");
    let cannot_run = |error| format!("cannot run git: {}", source::describe(error));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.map(|mut it| it.write_all(input.as_bytes())));
        child.wait_with_output().map_err(cannot_run)
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(format!("git {}: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim().replace('\n', " ")))
}

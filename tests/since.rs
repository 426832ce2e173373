//! `--since` never takes a new finding for old, whatever git lists as changed, and follows a renamed file.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod support;

use std::os::unix::fs::symlink;

use support::git::isolated;
use support::tails::{KERNEL, LAUNCHER};
use support::{Scratch, finish};

const NONE: [&str; 0] = [];

fn buggy() -> String {
    format!("{KERNEL}{LAUNCHER}")
}

fn correct() -> String {
    buggy().replace("count / 128", "(count + 127) / 128")
}

fn committed(text: String) -> Scratch {
    let repo = Scratch::with("a.cu", text);
    repo.commit();
    repo
}

fn new_findings(repo: &Scratch) -> Vec<String> {
    repo.findings(&["--since", "HEAD"])
}

#[test]
fn a_change_that_git_is_told_to_overlook_is_new() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let repo = committed(correct());
        repo.git(&["update-index", flag, "a.cu"]);
        repo.write("a.cu", buggy());
        assert_eq!(new_findings(&repo), ["a.cu:5 dropped-tail"], "{flag}");
    }
}

#[test]
fn an_untracked_clone_is_new() {
    let repo = committed(correct());
    repo.git(&["clone", "--quiet", committed(buggy()).path().to_str().unwrap(), "inner"]);
    assert_eq!(new_findings(&repo), ["inner/a.cu:5 dropped-tail"]);
}

#[test]
fn a_link_that_now_leads_to_a_bug_is_new() {
    let repo = Scratch::with("good.txt", correct());
    repo.write("bad.txt", buggy());
    let link = repo.path().join("k.cu");
    symlink("good.txt", &link).unwrap();
    repo.commit();
    std::fs::remove_file(&link).unwrap();
    symlink("bad.txt", &link).unwrap();
    assert_eq!(new_findings(&repo).len(), 1);
    repo.commit();
    assert_eq!(new_findings(&repo), NONE);
}

#[test]
fn a_file_that_the_users_own_list_ignores_is_new_if_it_is_checked() {
    let (repo, home) = (committed(correct()), Scratch::with("ignore", "b.cu\n"));
    repo.git(&["config", "core.excludesFile", home.path().join("ignore").to_str().unwrap()]);
    repo.write("b.cu", buggy().replace("negate", "other"));
    assert_eq!(repo.findings(&[]), NONE);
    assert_eq!(repo.findings(&["--no-respect-gitignore", "--since", "HEAD"]), ["b.cu:5 dropped-tail"]);
}

#[test]
fn a_renamed_file_keeps_its_old_findings_and_a_copy_does_not() {
    let repo = committed(buggy());
    repo.git(&["mv", "a.cu", "b.cu"]);
    assert_eq!(new_findings(&repo), NONE);
    repo.write("b.cu", buggy() + &LAUNCHER.replace("start", "again"));
    assert_eq!(new_findings(&repo), ["b.cu:6 dropped-tail"]);
    repo.write("b.cu", buggy());
    repo.write("c.cu", buggy());
    assert_eq!(new_findings(&repo).len(), 1);
}

#[test]
fn of_two_copies_of_a_bug_the_added_one_is_new() {
    let launch = "  negate<<<count / 128, 128>>>(v, count);\n";
    let host = |first: &str| format!("{KERNEL}void start(float *v, int count) {{\n{first}  v += 1;\n{launch}}}\n");
    let repo = committed(host(""));
    repo.write("a.cu", host(launch));
    assert_eq!(new_findings(&repo), ["a.cu:6 dropped-tail"]);
}

#[test]
fn a_revision_may_be_a_search_or_a_commit_of_the_superproject() {
    assert_eq!(committed(buggy()).run(&["check", "--since", ":/step"]).code, 0);

    let (library, repo) = (committed(buggy()), committed(correct()));
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "--quiet",
        library.path().to_str().unwrap(),
        "lib",
    ]);
    let base = repo.commit();
    repo.write("lib/b.cu", buggy().replace("negate", "other"));
    assert_eq!(repo.findings(&["lib", "--since", &base]), ["lib/b.cu:5 dropped-tail"]);
}

#[test]
fn the_variables_that_git_sets_for_a_hook_change_nothing() {
    let (repo, other) = (committed(correct()), committed(buggy()));
    repo.write("a.cu", buggy());
    let mut command = repo.command(&["check", "--since", "HEAD"]);
    assert_eq!(finish(isolated(&mut command).env("GIT_DIR", other.path().join(".git"))).code, 1);
}

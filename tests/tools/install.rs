//! Each way to install addrlint, from a copy of the working tree that is gone before the program runs.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Scratch, finish, fixture, repository};
use crate::toolbox::{home, lock, python, succeed};

/// The working tree as a repository of its own.
pub fn checkout() -> Scratch {
    let copy = Scratch::new();
    let files = ignore::WalkBuilder::new(repository())
        .hidden(false)
        .require_git(false)
        .filter_entry(|it| it.file_name() != ".git")
        .build();
    for file in files.map(|it| it.unwrap().into_path()).filter(|it| it.is_file()) {
        copy.write(file.strip_prefix(repository()).unwrap(), std::fs::read(&file).unwrap());
    }
    copy.commit();
    copy
}

/// Runs a command that builds addrlint for release. All of them share their dependencies and skip optimisation, and
/// they take turns, since they all leave the program in the same place.
pub fn building<T>(command: &mut Command, run: impl FnOnce(&mut Command) -> T) -> T {
    let _turn = lock("build");
    // Each copy of the source has a path of its own, so its artifacts would pile up.
    let artifacts = std::fs::read_dir(home().join("build/release/deps")).into_iter().flatten().map(|it| it.unwrap());
    for artifact in artifacts.filter(|it| it.file_name().to_string_lossy().contains("addrlint")) {
        std::fs::remove_file(artifact.path()).unwrap();
    }
    command.env("CARGO_TARGET_DIR", home().join("build"));
    command.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16");
    run(command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_PROFILE_RELEASE_LTO", "off"))
}

fn cargo(args: &[&str], folder: &Scratch) {
    building(Command::new(env!("CARGO")).args(args).current_dir(folder.path()), succeed);
}

/// This needs the built-in packs, the rule pages and the probes' sources.
fn assert_checks_and_confirms(program: &Path) {
    let sample = Scratch::with("strip.h", fixture("sample/strip_iterator.h"));
    sample.write("panels/panels.h", fixture("panels/panels.h"));
    sample.write("panels/panels.toml", fixture("panels/panels.toml"));
    let run = |args: &[&str]| finish(Command::new(program).args(args).current_dir(sample.path()));
    let checked = run(&["check", "strip.h"]);
    assert_eq!((checked.code, checked.stdout), (1, sample.run(&["check", "strip.h"]).stdout));
    let ran = run(&["confirm", "panels", "--rules", "panels/panels.toml", "--backend", "host", "--format", "json"]);
    let document: Value = serde_json::from_str(&ran.stdout).unwrap();
    let verdicts = document["findings"].as_array().unwrap().iter().map(|it| &it["confirmation"]["verdict"]);
    assert_eq!(verdicts.collect::<Vec<_>>(), ["confirmed"; 2]);
}

#[test]
fn from_the_packaged_crate() {
    let (name, place) = (concat!("addrlint-", env!("CARGO_PKG_VERSION")), Scratch::new());
    cargo(&["package", "--locked", "--no-verify"], &checkout());
    succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(home().join(format!("build/package/{name}.crate")))
            .current_dir(place.path()),
    );
    cargo(&["install", "--locked", "--path", name, "--root", "."], &place);
    std::fs::remove_dir_all(place.path().join(name)).unwrap();
    assert_checks_and_confirms(&place.path().join("bin/addrlint"));
}

#[test]
fn from_a_git_url() {
    let (source, place) = (checkout(), Scratch::new());
    cargo(&["install", "--locked", "--git", &format!("file://{}", source.path().display()), "--root", "."], &place);
    drop(source);
    assert_checks_and_confirms(&place.path().join("bin/addrlint"));
}

#[test]
fn from_a_wheel() {
    let (source, place) = (checkout(), Scratch::new());
    building(
        python("maturin").args(["build", "--release", "--out"]).arg(place.path()).current_dir(source.path()),
        succeed,
    );
    drop(source);
    succeed(Command::new("python3").args(["-m", "venv", "env"]).current_dir(place.path()));
    let mut pip = Command::new(place.path().join("env/bin/pip"));
    succeed(pip.args(["install", "--no-index", "--find-links", ".", "addrlint"]).current_dir(place.path()));
    assert_checks_and_confirms(&place.path().join("env/bin/addrlint"));
}

//! Each way to build addrlint, from a copy of the working tree that is gone before the program runs. Each compiles it
//! again, so `.ci/run` leaves them out.

use std::process::Command;

use crate::install::assert_checks_and_confirms;
use crate::support::Scratch;
use crate::toolbox::{checkout, home, lock, python, succeed};

/// Runs a command that builds addrlint for release. All of them share their dependencies and skip optimisation, and
/// they take turns, since they all leave the program in the same place.
fn build(command: &mut Command) {
    let _turn = lock("build");
    // Each copy of the source has a path of its own, so its artifacts would pile up.
    let artifacts =
        std::fs::read_dir(home().join("build/release/deps")).into_iter().flatten().map(|entry| entry.unwrap());
    for artifact in artifacts.filter(|entry| entry.file_name().to_string_lossy().contains("addrlint")) {
        std::fs::remove_file(artifact.path()).unwrap();
    }
    command.env("CARGO_TARGET_DIR", home().join("build"));
    command.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16");
    succeed(command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_PROFILE_RELEASE_LTO", "off"));
}

fn cargo(args: &[&str], folder: &Scratch) {
    build(Command::new(env!("CARGO")).args(args).current_dir(folder.path()));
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
fn from_a_checkout_with_pip() {
    let (source, place) = (checkout(), Scratch::new());
    build(python("pip").args(["install", "--target"]).arg(place.path()).arg(source.path()));
    drop(source);
    assert_checks_and_confirms(&place.path().join("bin/addrlint"));
}

#[test]
fn from_a_source_distribution() {
    let place = Scratch::new();
    succeed(python("maturin").args(["sdist", "--out"]).arg(place.path()).current_dir(checkout().path()));
    let archive = concat!("addrlint-", env!("CARGO_PKG_VERSION"), ".tar.gz");
    build(python("pip").args(["install", "--no-cache-dir", "--target", "env", archive]).current_dir(place.path()));
    assert_checks_and_confirms(&place.path().join("env/bin/addrlint"));
}

//! The wheel, and when a copy of the source takes it.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use crate::release::{Host, NAME, TAG, WHEEL, index_step};
use crate::support::{Scratch, finish, fixture, repository};
use crate::toolbox::{checkout, conda, python, succeed};

/// This needs the built-in packs, the rule pages and the probes' sources.
pub fn assert_checks_and_confirms(program: &Path) {
    let sample = Scratch::with("strip.h", fixture("sample/strip_iterator.h"));
    sample.write("panels/panels.h", fixture("panels/panels.h"));
    sample.write("panels/panels.toml", fixture("panels/panels.toml"));
    let run = |args: &[&str]| finish(Command::new(program).args(args).current_dir(sample.path()));
    let checked = run(&["check", "strip.h"]);
    assert_eq!((checked.code, checked.stdout), (1, sample.run(&["check", "strip.h"]).stdout));
    let ran = run(&["confirm", "panels", "--rules", "panels/panels.toml", "--backend", "host", "--format", "json"]);
    let document: Value = serde_json::from_str(&ran.stdout).unwrap();
    let verdicts = document["findings"].as_array().unwrap().iter().map(|finding| &finding["confirmation"]["verdict"]);
    assert_eq!(verdicts.collect::<Vec<_>>(), ["confirmed"; 2]);
}

#[test]
fn the_wheel_holds_all_that_the_program_needs() {
    let place = Scratch::new();
    succeed(python("pip").args(["install", "--no-index", "--target"]).arg(place.path()).arg(&*WHEEL));
    assert_checks_and_confirms(&place.path().join("bin/addrlint"));
}

#[test]
fn the_packaged_crate_holds_all_that_the_source_includes() {
    let source = checkout();
    let root = source.path().canonicalize().unwrap();
    let listing = succeed(Command::new(env!("CARGO")).args(["package", "--locked", "--list"]).current_dir(&root));
    let include = Regex::new(r#"include_(?:str|bytes)!\(\s*(?:concat!\(\s*)?"([^"]+)""#).unwrap();
    let mut count = 0;
    for name in listing.lines().filter(|name| name.ends_with(".rs")) {
        for found in include.captures_iter(&source.read(name)) {
            let included = root.join(name).with_file_name(&found[1]).canonicalize().unwrap();
            assert!(listing.lines().any(|packed| root.join(packed).starts_with(&included)), "{name}: {}", &found[1]);
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn only_the_released_commit_takes_the_wheel_and_only_a_sound_one() {
    let (host, place) = (Host::start(), Scratch::new());
    let source = &host.source;
    let origin = format!("{}/{NAME}.git/", host.url).replace("//", "//someone:secret@");
    source.git(&["remote", "add", "origin", &origin]);
    let fetch = || {
        let mut script = Command::new("python3");
        // As inside another repository's hook.
        script.env("GIT_DIR", place.path()).env("GIT_INDEX_FILE", place.path().join("index"));
        finish(script.arg(source.path().join("install/release.py")).arg("program").arg(place.path()))
    };
    let assert_refused = |reason: &str| {
        let output = fetch();
        assert!(output.code == 1 && output.stderr.contains(reason), "{reason}: {}", output.stderr);
        assert!(!output.stderr.contains("secret") && !place.path().join("addrlint").exists(), "{}", output.stderr);
    };
    assert_refused(&format!("{} is not the commit of release {TAG}", host.untagged));
    source.git(&["checkout", "--quiet", TAG]);
    source.write("src/main.rs", "");
    assert_refused("changes that are not committed");
    source.git(&["checkout", "--quiet", "--", "."]);

    let (index_path, wheel_name) = (host.asset("wheels.json"), WHEEL.file_name().unwrap().to_str().unwrap());
    let index = fs::read_to_string(&index_path).unwrap();
    for (changed, reason) in [
        ("<html>".into(), "is not an index"),
        (index.replace("linux_", "macosx_"), "has no wheel for Linux"),
        (index.replace(".whl", "le.whl"), "has no wheel for Linux"),
        (index.replace(".whl\": \"", ".whl\": \"0"), "does not have the SHA-256"),
    ] {
        fs::write(&index_path, changed).unwrap();
        assert_refused(reason);
    }
    // A draft is not served.
    fs::remove_file(&index_path).unwrap();
    assert_refused("404");

    // As where the C library is too old.
    let foreign = Scratch::with("addrlint.data/scripts/addrlint", "#!/no/such/loader\n");
    let packed = source.path().join("dist").join(wheel_name);
    succeed(
        python("python").args(["-m", "zipfile", "-c"]).arg(&packed).arg("addrlint.data").current_dir(foreign.path()),
    );
    succeed(&mut index_step(source, TAG));
    fs::copy(packed, host.asset(wheel_name)).unwrap();
    fs::copy(source.path().join("dist/wheels.json"), &index_path).unwrap();
    assert_refused("does not run on this machine");

    fs::copy(&*WHEEL, host.asset(wheel_name)).unwrap();
    fs::write(&index_path, index).unwrap();
    assert_eq!(fetch().code, 0);
    succeed(Command::new(place.path().join("addrlint")).arg("--version"));
}

#[test]
fn a_release_under_another_tag_than_the_version_is_refused() {
    let output = finish(&mut index_step(&checkout(), "v99.0.0"));
    assert!(output.code == 1 && output.stderr.contains(&format!("looked for under {TAG}")), "{}", output.stderr);
}

#[test]
fn an_ssh_remote_leads_to_the_same_releases() {
    let script = "import release; print(release.repository_url())";
    for remote in ["git@example.invalid:a/b.git", "ssh://git@example.invalid:22/a/b"] {
        let mut command = Command::new("python3");
        command.args(["-Bc", script]).env("ADDRLINT_REPOSITORY", remote).current_dir(repository().join("install"));
        assert_eq!(succeed(&mut command), "https://example.invalid/a/b\n");
    }
}

#[test]
fn the_scripts_pass_their_linters() {
    let cache = Scratch::new();
    succeed(
        python("ruff")
            .args(["check", "--no-cache", "install", "kernels/entry.py", "benches/five.py"])
            .current_dir(repository()),
    );
    succeed(
        python("ruff")
            .args(["format", "--no-cache", "--check", "install", "kernels/entry.py"])
            .current_dir(repository()),
    );
    let mut mypy = python("mypy");
    mypy.args(["--strict", "--follow-untyped-imports", "install", "--cache-dir"]).arg(cache.path());
    succeed(mypy.current_dir(repository()));
    let mut mypy = python("mypy");
    mypy.args(["--strict", "--ignore-missing-imports", "kernels/entry.py", "--cache-dir"]).arg(cache.path());
    succeed(mypy.current_dir(repository()));
    succeed(Command::new(conda("shellcheck")).args(["tests/tools/rust.sh", ".ci/run"]).current_dir(repository()));
}

//! What users stored with release `f5679a6` opens whole, and hides what it hid. That release wrote the baseline in
//! `tests/data/stored`, and reported nothing there. Never change those files: add a folder for a later format.
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::BTreeSet;

use support::{Scratch, places, repository};

const KNOWN: [&str; 4] = ["known/grid.cu", "known/grid.py", "known/panels.h", "known/strip.h"];
const SUPPRESSED: [&str; 4] = ["quiet/grid.cu", "quiet/grid.py", "quiet/panels.h", "quiet/strip.h"];

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy_in(&repository().join("tests/data/stored"), "");
    scratch
}

fn reported(scratch: &Scratch, args: &[&str]) -> Vec<String> {
    let paths: BTreeSet<String> = places(&scratch.check(args)).into_iter().map(|place| place.0).collect();
    paths.into_iter().collect()
}

#[test]
fn the_stored_project_is_clean_and_every_entry_is_in_use() {
    let scratch = project();
    let output = scratch.run(&["check"]);
    assert_eq!((output.code, output.stdout.as_str()), (0, ""));
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    assert_eq!(scratch.check(&[])["summary"]["baseline_unmatched"], 0);
}

#[test]
fn the_baseline_hides_its_bugs() {
    assert_eq!(reported(&project(), &["--no-baseline"]), KNOWN);
}

#[test]
fn the_comments_hide_their_bugs() {
    let scratch = project();
    for name in SUPPRESSED {
        scratch.write(name, scratch.read(name).replace("addrlint:", "note:"));
    }
    assert_eq!(reported(&scratch, &[]), SUPPRESSED);
}

#[test]
fn the_configuration_hides_its_paths() {
    let found = reported(&project(), &["--no-config"]);
    assert!(["excluded/grid.cu", "legacy/grid.cu"].iter().all(|name| found.contains(&name.to_string())), "{found:?}");
}

//! Real kernels: flashinfer's own, CUB, Thrust, the examples and tools of CUTLASS, Liger's and FLA's.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use std::collections::BTreeSet;

use regex::Regex;
use support::{Scratch, package, places, table};

/// A copy of some folders of a package, as one workspace.
fn workspace(name: &str, root: &str, folders: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    folders.iter().for_each(|folder| scratch.copy_in(&package(name).join(root).join(folder), folder));
    scratch
}

fn assert_labelled(scratch: &Scratch, corpus: &str, paths: &[&str]) {
    let document = scratch.check(paths);
    let launches = document["launches"].as_array().unwrap();
    let counts =
        ["ran", "partly", "not-run"].map(|status| launches.iter().filter(|launch| launch["status"] == status).count());
    println!("{corpus}: {}; ran, ran in part and not run: {counts:?}", document["summary"]["checks"]);
    assert!(document["summary"]["skipped"].as_array().unwrap().is_empty());
    let found: BTreeSet<String> =
        places(&document).iter().map(|(path, line, rule)| format!("{path}:{line}\t{rule}")).collect();
    let rows = table("kernel-findings.tsv");
    let listed: BTreeSet<String> =
        rows.iter().filter(|row| row[0] == corpus).map(|row| format!("{}\t{}", row[1], row[2])).collect();
    let [new, gone] = [found.difference(&listed), listed.difference(&found)].map(Iterator::collect::<Vec<_>>);
    assert!(new.is_empty() && gone.is_empty(), "new: {new:#?}\ngone: {gone:#?}");
}

#[test]
fn flashinfer_gives_the_labelled_findings() {
    let scratch = workspace("flashinfer", "flashinfer/data", &["include", "csrc", "cutlass", "cccl"]);
    assert_labelled(&scratch, "flashinfer", &["include"]);
}

#[test]
fn cub_and_thrust_give_the_labelled_findings() {
    assert_labelled(
        &workspace("flashinfer", "flashinfer/data/cccl", &["cub", "thrust", "libcudacxx"]),
        "cccl",
        &["cub", "thrust"],
    );
}

#[test]
fn the_examples_and_tools_of_cutlass_give_the_labelled_findings() {
    let scratch = workspace("cutlass", "cutlass_library/source", &["include", "examples", "tools"]);
    assert_labelled(&scratch, "cutlass", &["examples", "tools"]);
}

#[test]
fn liger_gives_the_labelled_findings() {
    assert_labelled(&workspace("liger", "", &["liger_kernel"]), "liger", &[]);
}

#[test]
fn fla_gives_the_labelled_findings() {
    assert_labelled(&workspace("fla", "", &["fla"]), "fla", &[]);
}

#[test]
fn the_python_of_flashinfer_gives_the_labelled_findings() {
    assert_labelled(&Scratch::python_of("flashinfer"), "flashinfer_python", &[]);
}

/// How many launches are bound, and how many there are.
fn launches(scratch: &Scratch, folder: &str) -> [usize; 2] {
    let totals = scratch.run(&["show", folder]).stdout;
    let line = Regex::new(r"(\d+) of (\d+) launches are bound").unwrap().captures(&totals).unwrap();
    println!("{folder}: {}", &line[0]);
    [1, 2].map(|group| line[group].parse().unwrap())
}

#[test]
fn four_in_five_of_the_launches_in_flashinfer_are_bound() {
    let [bound, all] = launches(&workspace("flashinfer", "flashinfer/data", &["include"]), "include");
    assert!(all >= 190 && bound * 5 >= all * 4, "{bound} of {all}");
}

#[test]
fn nine_in_ten_of_the_launches_in_the_triton_packages_are_bound() {
    let counts = [("liger", "liger_kernel"), ("fla", "fla")]
        .map(|(name, folder)| launches(&workspace(name, "", &[folder]), folder));
    let [bound, all] = [0, 1].map(|at| counts[0][at] + counts[1][at]);
    assert!(all >= 700 && bound * 10 >= all * 9, "{bound} of {all}");
}

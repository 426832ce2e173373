//! `confirm` on a real GPU, with CUTLASS 4.2.0. These tests fail without one.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use support::confirm::{assert_pitch_linear_distances, confirm, confirmed_bugs, findings};
use support::pitch_linear::HEADER;
use support::python::{Runner, assert_said, dsl_faults};
use support::{Scratch, finish};

const GPU: [&str; 2] = ["--backend", "gpu"];

#[test]
fn the_pitch_linear_iterator_moves_as_predicted() {
    assert_pitch_linear_distances(&GPU);
}

#[test]
fn most_findings_are_confirmed() {
    let (cutlass, start) = (Scratch::cutlass(), Instant::now());
    let document = confirm(&cutlass, &GPU);
    let (all, bugs) = (findings(&document), confirmed_bugs(&document));
    let count = |verdict: &str| all.iter().filter(|finding| finding["confirmation"]["verdict"] == verdict).count();
    println!("{}: {:.0?}, known bugs {bugs:?}", document["backend"]["description"], start.elapsed());
    println!("{} findings: {} confirmed, {} refuted", all.len(), count("confirmed"), count("refuted"));
    for finding in all.iter().filter(|finding| finding["confirmation"]["verdict"] != "confirmed") {
        println!(
            "{}:{}: {}",
            finding["location"]["path"], finding["location"]["line"], finding["confirmation"]["reason"]
        );
    }
    assert!(bugs.len() >= 14 && count("confirmed") * 10 >= all.len() * 7 && count("refuted") * 20 <= all.len());
}

#[test]
fn no_law_that_holds_differs_when_run() {
    let (cutlass, start) = (Scratch::cutlass(), Instant::now());
    let document = confirm(&cutlass, &[&GPU[..], &["--all"]].concat());
    let text = |value: &Value| value.as_str().unwrap().to_string();
    let (mut counts, mut classes) = (BTreeMap::new(), BTreeSet::new());
    for law in document["laws"].as_array().unwrap() {
        let verdicts = format!("{} {}", text(&law["static_verdict"]), text(&law["run"]["verdict"]));
        match verdicts.as_str() {
            "held agrees" | "sampled agrees" => {
                classes.insert((text(&law["location"]["path"]), law["location"]["line"].as_u64().unwrap()));
            }
            "held differs" | "sampled differs" => println!("{law}"),
            _ => {}
        }
        *counts.entry(verdicts).or_insert(0) += 1;
    }
    println!("{} classes in {:.0?}: {counts:?}", classes.len(), start.elapsed());
    assert!(!counts.contains_key("held differs") && !counts.contains_key("sampled differs"));
    assert!(classes.len() >= 40 && counts["held agrees"] >= counts["sampled agrees"]);
    // Predicated in global memory, swizzled in shared memory, and through `ldmatrix`.
    for (file, line) in [
        ("/predicated_tile_iterator.h", 156),
        ("/regular_tile_iterator_tensor_op.h", 57),
        ("/mma_tensor_op_tile_iterator.h", 105),
    ] {
        assert!(classes.iter().any(|(path, start)| path.ends_with(file) && *start == line), "{file}");
    }
}

#[test]
fn a_reproducer_builds_with_nvcc() {
    let cutlass = Scratch::cutlass();
    assert_eq!(cutlass.run(&["confirm", HEADER, "--backend", "gpu", "--emit", "out"]).code, 1);
    let folder = cutlass.path().join("out");
    let source = std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
        .min()
        .unwrap();
    let line = source.lines().find(|line| line.starts_with("//   nvcc")).unwrap();
    let output = finish(Command::new("sh").args(["-c", &line[2..]]).current_dir(&folder));
    assert!(output.stdout.contains("expected byte 256, actual byte 64"), "{}{}", output.stdout, output.stderr);
    assert!(output.stdout.contains("control: 0 accesses differ"));
}

#[test]
fn findings_in_kernels_are_confirmed() {
    support::confirm::assert_tails_and_strides_are_confirmed(&GPU);
    support::confirm::assert_wraps_and_overruns_are_confirmed(&GPU);
    support::confirm::assert_a_kernel_is_cut_out_with_what_it_uses(&GPU);
}

#[test]
fn wrong_findings_in_kernels_are_refuted() {
    support::confirm::assert_wrong_findings_are_refuted(&GPU);
}

#[test]
fn a_reproducer_of_a_launch_builds_with_nvcc() {
    support::confirm::assert_a_launch_is_reproduced(&GPU, "nvcc");
}

#[test]
fn entry_points_in_cuda_are_confirmed_under_compute_sanitizer() {
    for rule in
        ["out-of-bounds", "data-race", "barrier-divergence", "launch-limit", "uninitialized-read", "unwritten-output"]
    {
        let document = confirm(&Scratch::with("a.cu", support::fixture(&format!("rules/{rule}/bug.cu"))), &GPU);
        let seen = &findings(&document)[0]["confirmation"];
        assert_eq!([&seen["verdict"], &seen["ran"]], ["confirmed", "entry-point"], "{rule}: {seen}");
    }
}

/// The `python3` on the `PATH` must have Triton and PyTorch.
const PYTHON: Runner = Runner { backend: "gpu", packages: None };

#[test]
fn findings_in_triton_are_confirmed() {
    PYTHON.assert_elementwise_is_confirmed();
    PYTHON.assert_a_kernel_is_cut_out_with_what_it_uses();
    PYTHON.assert_a_wrap_and_a_view_are_confirmed();
}

#[test]
fn a_wrong_finding_in_triton_is_refuted() {
    PYTHON.assert_a_wrong_finding_is_refuted();
}

/// This needs `nvidia-cutlass-dsl` too.
#[test]
fn findings_in_the_dsl_are_confirmed() {
    let misplaced = r"confirmed .*: \w+\[.*\] is not read.*\n.*\n.* is sound";
    let dropped = r"confirmed .*: \w+\[.*\] is not written\n.*\n.* is sound";
    assert_said(&PYTHON.confirm(&dsl_faults(), &[]), &[misplaced, dropped, dropped]);
}

#[test]
fn triton_kernels_touch_what_the_simulator_says() {
    let count = support::exact::count(500);
    assert_eq!(support::exact::triton::assert_exact(count, None), count);
}

/// The tools of compute-sanitizer that report something for one build of a program.
fn sanitizer_reports(name: &str, faulty: u8) -> String {
    let scratch = Scratch::with("a.cu", support::fixture(&format!("sanitizer/{name}.cu")));
    let flags = ["-arch=native", &format!("-DFAULTY={faulty}"), "a.cu", "-o", "a"];
    assert_eq!(finish(Command::new("nvcc").args(flags).current_dir(scratch.path())).code, 0, "{name}");
    let reports = |tool: &&str| {
        let mut command = Command::new("timeout");
        command.args(["60", "compute-sanitizer", "--tool", tool, "--error-exitcode", "9", "./a"]);
        finish(command.current_dir(scratch.path())).code == 9
    };
    let tools = Vec::from_iter(["initcheck", "memcheck", "racecheck", "synccheck"].into_iter().filter(reports));
    if tools.is_empty() { "-".into() } else { tools.join(",") }
}

#[test]
fn compute_sanitizer_reports_what_its_table_says() {
    use rayon::prelude::*;
    support::table("sanitizer.tsv").par_iter().for_each(|row| {
        assert_eq!([1, 0].map(|faulty| sanitizer_reports(&row[0], faulty)), [&row[1], "-"], "{}", row[0]);
    });
}

/// The faulty builds could hang the device, so none is run.
#[test]
fn the_correct_twins_of_the_hopper_programs_compute_their_results() {
    use rayon::prelude::*;
    support::table("hopper.tsv").par_iter().for_each(|row| {
        let scratch = Scratch::with("a.cu", support::fixture(&format!("hopper/{}.cu", row[0])));
        let flags = ["-std=c++17", "-arch=sm_90a", "-DFAULTY=0", "a.cu", "-o", "a", "-lcuda"];
        assert_eq!(finish(Command::new("nvcc").args(flags).current_dir(scratch.path())).code, 0, "{}", row[0]);
        assert_eq!(
            finish(Command::new("timeout").args(["20", "./a"]).current_dir(scratch.path())).code,
            0,
            "{}",
            row[0]
        );
    });
}

#[test]
fn each_gemm_equals_its_reference() {
    let include = support::package("cutlass").join("cutlass_library/source/include");
    for name in ["indexed.cu", "layouts.cu"] {
        let scratch = Scratch::with(name, support::fixture(&format!("gemm/{name}")));
        let flags = ["-std=c++17", "--expt-relaxed-constexpr", "-arch=native", "-run", name, "-I"];
        let output = finish(Command::new("nvcc").args(flags).arg(&include).current_dir(scratch.path()));
        assert!(output.stdout.contains("no error, 0 of"), "{name}: {}{}", output.stdout, output.stderr);
    }
    let output = finish(Command::new("python3").arg(support::repository().join("fixtures/gemm/layouts.py")));
    assert_eq!(output.stdout.trim(), "ok", "{}", output.stderr);
}

//! Times a scan of CUTLASS against `ast-grep` with one trivial pattern: in turn, in the same run, on two threads.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::Instant;

use support::{Scratch, package};
use wait4::Wait4;

const ROUNDS: usize = 5;

/// Seconds, and peak memory in MiB.
fn measure(command: &mut Command, expected_code: i32) -> (f64, u64) {
    let start = Instant::now();
    let usage = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap().wait4().unwrap();
    assert_eq!(usage.status.code(), Some(expected_code), "{command:?}");
    (start.elapsed().as_secs_f64(), usage.rusage.maxrss >> 20)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let corpus = Scratch::cutlass();
    // Without this, ast-grep takes `.h` for C and skips `.inl`.
    corpus.write("sgconfig.yml", "ruleDirs: []\nlanguageGlobs:\n  cpp: ['*.h', '*.inl', '*.cu', '*.cuh']\n");
    let mut peer = Command::new(package("ast-grep").join("bin/ast-grep"));
    peer.args(["run", "--threads", "2", "--lang", "cpp", "--pattern", "$P += $X"]).current_dir(corpus.path());
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| (measure(&mut corpus.command(&["check", "--jobs", "2"]), 1), measure(&mut peer, 0)))
        .collect();
    let report = |name: &str, runs: Vec<(f64, u64)>| {
        let peak = runs.iter().map(|run| run.1).max().unwrap();
        println!("{name:<9} {:.2} s, {peak} MiB", median(runs.iter().map(|run| run.0).collect()));
    };
    report("addrlint", rounds.iter().map(|round| round.0).collect());
    report("ast-grep", rounds.iter().map(|round| round.1).collect());
    println!(
        "ratio     {:.2} (median of {ROUNDS} rounds)",
        median(rounds.iter().map(|(ours, theirs)| ours.0 / theirs.0).collect())
    );
}

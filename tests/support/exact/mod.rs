//! Holds the simulator against real runs of generated kernels.
//!
//! Each kernel folds every address that it touches in `data` into a hash, and each of its two blocks writes the element of
//! `marks` that its hash names. So the ranges that are written agree only if all addresses do.

pub mod cuda;
pub mod triton;

use std::process::Command;

use regex::Regex;

use super::{Random, Scratch, finish};

/// How many kernels one file holds.
const BATCH: u64 = 20;

/// The count that a test is asked for with `ADDRLINT_EXACT_KERNELS`.
pub fn count(usual: u64) -> u64 {
    std::env::var("ADDRLINT_EXACT_KERNELS").map_or(usual, |text| text.parse().unwrap())
}

fn pick<'t>(random: &mut Random, items: &[&'t str]) -> &'t str {
    items[random.below(items.len())]
}

fn batches(count: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    (0..count).step_by(BATCH as usize).map(move |first| first..count.min(first + BATCH))
}

/// For each launch, the ranges that it writes of `data` and of `marks`, as in `3..17 none`.
fn simulated(scratch: &Scratch, file: &str) -> Vec<String> {
    let output = scratch.run(&["simulate", file, "--entry", "run"]);
    // The threads store where their hashes say, and so they race.
    let is_astray =
        |line: &str| line.starts_with("  gap: ") || line.starts_with("  fault: ") && !line.contains("nothing orders");
    assert!(output.code < 2 && !output.stdout.lines().any(is_astray), "{}{}", output.stdout, output.stderr);
    let patterns = ["data", "marks"].map(|name| Regex::new(&format!(r"(?m)^  {name} .*written (\S+)")).unwrap());
    let ranges = |launch: &str| {
        patterns
            .each_ref()
            .map(|pattern| pattern.captures(launch).map_or("none".into(), |found| found[1].to_string()))
            .join(" ")
    };
    output.stdout.split("\nlaunch of ").skip(1).map(ranges).collect()
}

fn succeed(command: &mut Command) -> String {
    let output = finish(command);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

/// Gives how many of the kernels wrote both buffers.
fn compare(kernels: &[String], simulated: &[String], real: &str) -> u64 {
    assert_eq!((simulated.len(), real.lines().count()), (kernels.len(), kernels.len()));
    let all = kernels.iter().zip(simulated).zip(real.lines());
    let differing = all.filter(|((_, simulated), real)| simulated != real);
    let report: String = differing
        .map(|((kernel, simulated), real)| format!("{kernel}\nsimulated {simulated}, real {real}\n"))
        .collect();
    assert!(report.is_empty(), "{report}");
    real.lines().filter(|line| !line.contains("none")).count() as u64
}

//! Seeded mutants of flashinfer's kernels and launches must be caught, and rewrites that keep the addresses must not be.
#![allow(clippy::unwrap_used)]

mod support;

use support::mutants::{self, Kind};
use support::{Scratch, package};

const MUTANTS_OF_EACH_KIND: usize = 28;

const KINDS: [Kind; 5] = [
    Kind {
        name: "ceiling to floor",
        context: r"\b\w*(?:grid|nblks|blocks|rounds|iters)\w* *[=(]|for \(",
        edits: &[
            (r"((?:\w+::)?ceil_div\(([\w *.]+), ([\w *.]+)\))", "(($2) / ($3))"),
            (r"(\(([\w *.]+) \+ [\w.]+ - 1\) /)", "($2) /"),
        ],
        rules: &["dropped-tail"],
    },
    Kind {
        name: "guard dropped",
        context: r"^ *if \(",
        edits: &[
            (
                r"if \(((?:\([^()]*\)|[\w *+])*\b(?:\w*idx|\w*_id|tid|tx|i|row|token)\b(?:\([^()]*\)|[\w *+)])* < [a-z_.]+)\) \{",
                "true",
            ),
            (r"if \((\w*(?:idx|_id|tid|row|token) >= [a-z_.]+)\) (?:\{|return)", "false"),
        ],
        rules: &["unguarded-tail", "layout-exceeds-buffer", "byte-count"],
    },
    Kind {
        name: "strides swapped",
        context: "",
        edits: &[(r"[(, ](([\w.]*stride\w*), ([\w.]*stride\w*))[,)]", "$3, $2")],
        rules: &["wrong-stride"],
    },
    Kind {
        name: "widening cast removed",
        context: r"\[|\* *\w+ =|ptr|offset",
        edits: &[
            (r"(static_cast<(?:u?int64_t|size_t)>)\(\w+\) \* [\w.]+(?:[^\w.<]|$)", ""),
            (r"(\((?:u?int64_t|size_t)\))\w+ \* \w", ""),
        ],
        rules: &["narrow-index"],
    },
    Kind {
        name: "sizeof removed",
        context: r"(?:smem|shared|shm)\w*(?:size|bytes)\w* =|_smem =|cudaMem",
        edits: &[(r"( \* sizeof\(\w+\))", ""), (r"(sizeof\(\w+\) \* )", "")],
        rules: &["byte-count", "offset-unit", "layout-exceeds-buffer", "misaligned-access"],
    },
];

const HARMLESS: [(&str, &str); 4] = [
    (r"\bceil_div\(([\w.]+), ([\w.]+)\)", "((($1) - 1) / ($2) + 1)"),
    (r"\bblockIdx\.x \* blockDim\.x \+ threadIdx\.x\b", "threadIdx.x + blockDim.x * blockIdx.x"),
    (r"\bif \((\w+) < (\w+)\) \{", "if (!($2 <= $1)) {"),
    (r"\b(\w+) \* sizeof\((\w+)\);", "sizeof($2) * $1;"),
];

/// flashinfer's `include` by itself, and the files in it that hold both a kernel and a launch.
fn corpus() -> (Scratch, Vec<String>) {
    let scratch = Scratch::new();
    scratch.copy_in(&package("flashinfer").join("flashinfer/data/include"), "");
    let paths = mutants::files(&scratch, |_, text| {
        text.contains("__global__") && (text.contains("<<<") || text.contains("cudaLaunch"))
    });
    (scratch, paths)
}

#[test]
fn four_in_five_mutants_are_caught_and_the_others_are_listed() {
    let (scratch, paths) = corpus();
    let figures = mutants::run(&scratch, &paths, &KINDS, (mutants::seed(), MUTANTS_OF_EACH_KIND), "kernel-mutants.tsv");
    let (caught, changing) = figures.iter().fold((0, 0), |sum, figure| (sum.0 + figure.0, sum.1 + figure.1));
    assert!(caught * 5 >= changing * 4, "{caught} of {changing}");
}

#[test]
fn harmless_rewrites_add_no_finding() {
    let (scratch, mut paths) = corpus();
    // The attention kernels take most of the time, and have few of these forms.
    paths.retain(|path| !path.contains("attention/"));
    mutants::assert_harmless(&scratch, &paths, &HARMLESS);
}

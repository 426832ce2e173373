//! Seeded mutants of real Triton and CuTe DSL kernels must be caught, and rewrites that keep the addresses must not be.
#![allow(clippy::unwrap_used)]

mod support;

use support::mutants::{self, Kind};
use support::{Scratch, package};

const TAILS: &[&str] = &["dropped-tail", "unguarded-tail", "layout-exceeds-buffer", "wrong-stride"];

const TRITON: [Kind; 5] = [
    Kind {
        name: "mask dropped",
        context: r"tl\.(?:load|store)\(",
        edits: &[(r"(, mask=(?:[^,()\[\]\n]|\([^()]*\)|\[[^\]]*\])+(?:, other=(?:[^,()]|\([^()]*\))+)?)[,)]", "")],
        rules: &["unguarded-tail", "layout-exceeds-buffer"],
    },
    Kind {
        name: "cdiv to floor",
        context: "",
        edits: &[(r"((?:triton|tl)\.cdiv\(([^(),]+), ([^(),]+)\))", "(($2) // ($3))")],
        rules: TAILS,
    },
    Kind {
        name: "stale block",
        context: r"grid|return \(|\[\(|\bN\w* =|n_?(?:um_)?(?:blocks|programs|tiles)\w* =",
        edits: &[(
            r"(triton\.cdiv\(([^(),]+), ([^(),]*(?:\bB[A-Z]|BLOCK|block)[^(),]*)\))",
            "triton.cdiv($2, 2 * ($3))",
        )],
        rules: TAILS,
    },
    Kind {
        name: "strides swapped",
        context: r"stride",
        edits: &[
            (r"(?:^|[(,]) *((\w+\.stride\(-?\d\))(,(?: |\n *))(\w+\.stride\(-?\d\)))[,)]", "$4$3$2"),
            (r"\* ((\w*stride\w*)( \+ [\w\[\]:, ]+ \* )(\w*stride\w*))", "$4$3$2"),
        ],
        rules: &["wrong-stride", "layout-exceeds-buffer"],
    },
    Kind {
        name: "int64 removed",
        context: "",
        edits: &[(r"(\.to\(tl\.int64\))", "")],
        rules: &["narrow-index", "index-width-mismatch"],
    },
];

const DSL: [Kind; 5] = [
    Kind {
        name: "ceiling to floor",
        context: r"grid|blocks|tiles",
        edits: &[
            (r"(cute\.ceil_div\(([^(),]+), ([^(),]+)\))", "(($2) // ($3))"),
            (r"(\(([\w.]+) \+ [\w.]+ - 1\) //)", "$2 //"),
        ],
        rules: TAILS,
    },
    Kind {
        name: "guard dropped",
        context: r"^ *if ",
        edits: &[(r"if (\w*(?:idx|_id|tid|row|col|token)\w* < [\w.]+):", "True")],
        rules: &["unguarded-tail", "layout-exceeds-buffer"],
    },
    Kind {
        name: "layout strides swapped",
        context: "",
        edits: &[(r"stride=\((([\w.]+), ([\w.]+))\)", "$3, $2")],
        rules: &["layout-overlap", "layout-exceeds-buffer", "wrong-stride"],
    },
    Kind {
        name: "shared layout halved",
        context: r"smem|\bs[A-Z_]",
        edits: &[(r"cute\.make_layout\(\(?([\w.]+)[,)]", "$1 // 2")],
        rules: &["layout-exceeds-buffer", "byte-count"],
    },
    Kind {
        name: "element size removed",
        context: r"smem\w* \+?=|^ *(?:\+ )?[24] \* [A-Z_]+",
        edits: &[(r"[=(+ ] *([24] \* )\w", ""), (r"\w( \* [24])\b", "")],
        rules: &["byte-count", "layout-exceeds-buffer"],
    },
];

const HARMLESS: [(&str, &str); 4] = [
    (r"\b(?:triton|tl)\.cdiv\((\w+), (\w+)\)", "(($1 + $2 - 1) // $2)"),
    (r"= (\w+) \* (\w+) \+ (tl\.arange\(0, \w+\))\n", "= $3 + $2 * $1\n"),
    (r"= (\w+) < (\w+)\n", "= ~($2 <= $1)\n"),
    (r"\bo_(\w)\b", "offsets_of_$1"),
];

fn triton_corpus() -> (Scratch, Vec<String>) {
    let scratch = Scratch::new();
    scratch.copy_in(&package("liger").join("liger_kernel"), "liger_kernel");
    scratch.copy_in(&package("fla").join("fla"), "fla");
    let paths = mutants::files(&scratch, |_, text| text.contains("@triton.jit"));
    (scratch, paths)
}

#[test]
fn four_in_five_triton_mutants_are_caught() {
    let (scratch, paths) = triton_corpus();
    let figures = mutants::run(&scratch, &paths, &TRITON, (mutants::seed(), 30), "triton-mutants.tsv");
    let (caught, all) = figures.iter().fold((0, 0), |sum, figure| (sum.0 + figure.0, sum.1 + figure.1));
    assert!(caught * 5 >= all * 4, "{caught} of {all}");
}

#[test]
fn dsl_mutants_of_three_kinds_are_caught() {
    let scratch = Scratch::python_of("flashinfer");
    let is_own = |path: &str, text: &str| !path.starts_with("flashinfer/data") && !text.contains("Do not edit");
    let paths = mutants::files(&scratch, |path, text| text.contains("@cute.kernel") && is_own(path, text));
    let figures = mutants::run(&scratch, &paths, &DSL, (mutants::seed(), 22), "dsl-mutants.tsv");
    assert!(figures.iter().filter(|figure| figure.0 > 0).count() >= 3, "{figures:?}");
}

#[test]
fn harmless_rewrites_add_no_finding() {
    let (scratch, paths) = triton_corpus();
    mutants::assert_harmless(&scratch, &paths, &HARMLESS);
}

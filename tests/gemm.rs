//! One GEMM in hand-indexed CUDA, in CuTe and in the CuTe DSL. `gpu.rs` runs each against a reference.
#![allow(clippy::unwrap_used)]

mod support;

use support::{Scratch, fixture, table};

#[test]
fn each_gemm_runs_in_full_and_gives_no_finding() {
    for name in ["indexed.cu", "layouts.cu", "layouts.py"] {
        let document = Scratch::with(name, fixture(&format!("gemm/{name}"))).check(&[]);
        assert_eq!(document["launches"][0]["status"], "ran", "{name}");
        assert_eq!(document["findings"], serde_json::json!([]), "{name}");
    }
}

#[test]
fn each_mutant_gives_a_finding() {
    for row in table("gemm-mutants.tsv") {
        let text = fixture(&format!("gemm/{}", row[0]));
        assert_eq!(text.matches(&row[1]).count(), 1, "{}", row[3]);
        assert_ne!(Scratch::with(&row[0], text.replace(&row[1], &row[2])).findings(&[]), [""; 0], "{row:?}");
    }
}

//! How much C++ is lost to syntax errors, and that what is lost never counts as checked.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use regex::Regex;
use support::{Scratch, package};

/// How many function bodies `show --unparsed` finds lost, and of how many.
fn lost(scratch: &Scratch) -> [usize; 2] {
    let output = scratch.run(&["show", "--unparsed", "--include-generated"]);
    print!("{}", output.stdout);
    assert_eq!(output.stderr, "");
    let counts = Regex::new(r"errors: (\d+) of (\d+)").unwrap().captures(&output.stdout).unwrap();
    [1, 2].map(|it| counts[it].parse().unwrap())
}

#[test]
fn hardly_any_function_of_cutlass_is_lost() {
    let [lost, all] = lost(&Scratch::cutlass());
    assert!(all > 15_000 && lost * 500 <= all, "{lost} of {all}");
}

#[test]
fn hardly_any_function_of_flashinfer_is_lost() {
    let scratch = Scratch::new();
    scratch.copy_in(&package("flashinfer").join("flashinfer/data/include"), "include");
    let [lost, all] = lost(&scratch);
    assert!(all > 3_000 && lost * 500 <= all, "{lost} of {all}");
}

#[test]
fn no_form_that_trips_the_grammar_is_lost() {
    assert_eq!(lost(&Scratch::with("a.cu", include_str!("data/awkward-forms.cu"))), [0, 24]);
}

#[test]
fn a_finding_is_not_lost_to_such_a_form_on_the_way_to_it() {
    let launch = "struct Pair { int a, b; };
        __global__ void fill(float *out, int n) { [[maybe_unused]] int i = blockIdx.x * 256 + threadIdx.x; if (i < n) out[i] = 0; }
        void run(float *out, int n EXTRA_PARAMETERS, Pair pair = {}) {
          if (int blocks = n / 256) fill<<<blocks, 256>>>(out, n);
        }
        MODULE_INIT(name, module) { module.def(\"run\", &run); }";
    let scratch = Scratch::with("a.cu", launch);
    assert_eq!(scratch.findings(&[]), ["a.cu:4 dropped-tail"]);
    assert_eq!(scratch.check(&[])["summary"]["partly_parsed"], serde_json::json!([]));
}

#[test]
fn a_function_is_counted_as_lost_wherever_its_error_is() {
    let text =
        "int whole() { return 0; }\nint body() { return 1 + * ; }\nint head(int a b c) { return 0; }\n+ () { }\n";
    let scratch = Scratch::with("a.h", text);
    assert_eq!(lost(&scratch), [3, 4]);
    assert!(scratch.run(&["show", "--unparsed", "a.h"]).stdout.starts_with("a.h:2:"));
}

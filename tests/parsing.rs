//! How much C++ is lost to syntax errors, and that what is lost never counts as checked.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use regex::Regex;
use serde_json::{Value, json};
use support::{Scratch, fixture, package};

/// How many function bodies `show --unparsed` finds lost, and of how many.
fn lost(scratch: &Scratch) -> [usize; 2] {
    let output = scratch.run(&["show", "--unparsed", "--include-generated"]);
    print!("{}", output.stdout);
    assert_eq!(output.stderr, "");
    let counts = Regex::new(r"errors: (\d+) of (\d+)").unwrap().captures(&output.stdout).unwrap();
    [1, 2].map(|group| counts[group].parse().unwrap())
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
    assert_eq!(scratch.check(&[])["summary"]["partly_parsed"], json!([]));
}

#[test]
fn a_function_is_counted_as_lost_wherever_its_error_is() {
    let text =
        "int whole() { return 0; }\nint body() { return 1 + * ; }\nint head(int a b c) { return 0; }\n+ () { }\n";
    let scratch = Scratch::with("a.h", text);
    assert_eq!(lost(&scratch), [3, 4]);
    assert!(scratch.run(&["show", "--unparsed", "a.h"]).stdout.starts_with("a.h:2:"));
}

#[test]
fn a_kernel_that_is_lost_under_another_branch_is_counted_too() {
    let broken = "#ifdef OTHER\n  i += 1 + * ;\n#endif\n  if (i < n)";
    let scratch = Scratch::with("a.cu", fixture("rules/dropped-tail/correct.cu").replace("  if (i < n)", broken));
    assert_eq!(scratch.check(&[])["summary"]["partly_parsed"], json!(["a.cu"]));
}

#[test]
fn no_check_of_a_lost_body_counts_as_passed() {
    let (kernel, class) = (fixture("rules/dropped-tail/correct.cu"), fixture("rules/offset-unit/correct.h"));
    let passed = |summary: &Value| {
        ["held", "sampled"].map(|verdict| summary["checks"][verdict].as_u64().unwrap()).iter().sum::<u64>()
    };
    assert_ne!(passed(&Scratch::with("a.cu", &kernel).check(&[])["summary"]), 0);
    let broken = [
        ("a.cu", kernel.replace("  if (i < n)", "  i += 1 + * ;\n  if (i < n)")),
        ("a.cu", kernel.replacen("int n)", "int n m k)", 1)),
        ("a.h", class.replace("at += bytes(n);", "at += bytes(n) + * ;")),
    ];
    for (name, text) in broken {
        let scratch = Scratch::with(name, &text);
        let summary = &scratch.check(&[])["summary"];
        assert!(summary["partly_parsed"] == json!([name]) && summary["checks"]["unknown"] != 0, "{text}: {summary}");
        assert!(scratch.run(&["check"]).stdout.contains("Not checked: 1 file in part, for syntax errors"));
        let shown = scratch.run(&["show", name]).stdout;
        let is_about_it = |line: &&str| name == "a.cu" || line.contains("add_pointer_offset");
        assert!(
            !shown.lines().filter(is_about_it).any(|line| line.starts_with("  held") || line.starts_with("  sampled")),
            "{shown}"
        );
    }
}

//! Output is byte for byte the same in every run, with any number of threads and however the files are batched.
#![allow(clippy::unwrap_used)]

mod support;

use support::{Scratch, repository};

fn fixtures() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy_in(&repository().join("fixtures"), "");
    scratch.write("addrlint.toml", "rules = ['panels/panels.toml']\npedantic = true\n");
    scratch
}

#[test]
fn every_format_is_the_same_in_each_run_and_for_any_jobs() {
    let scratch = fixtures();
    // All formats are made from the same results, so only one is compared on every fixture.
    let some = ["examples", "rules", "sample"];
    for (format, paths) in [("json", &["."][..]), ("text", &some), ("sarif", &some), ("html", &some)] {
        let [first, again] =
            ["1", "7"].map(|jobs| scratch.run(&[&["check", "--format", format, "--jobs", jobs], paths].concat()));
        assert!(first.code == 1 && first.stdout.contains("dropped-tail") && first.stdout.contains("offset-unit"));
        assert!((again.stdout, again.stderr) == (first.stdout, first.stderr), "{format}");
    }
}

/// With 33 MiB between them, the launch and its header are in two batches. Only the first asks for the broken function.
#[test]
fn a_workspace_that_is_checked_in_batches_gives_the_same() {
    let scratch = Scratch::new();
    ["examples", "rules"]
        .iter()
        .for_each(|folder| scratch.copy_in(&repository().join("fixtures").join(folder), folder));
    scratch.write("a.cu", "#include \"z.cuh\"\nvoid run(float *y, int n) { fill<<<n / 64, 64>>>(y, n); broken(y); }\n");
    scratch.write(
        "z.cuh",
        "__global__ void fill(float *y, int n) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n) y[i] = 0;\n}\n\
         inline void broken(float *y) { y[0] = = 1; }\n",
    );
    let run = |padding: usize| {
        scratch.write("n.h", " ".repeat(padding));
        let output = scratch.run(&["check", "--format", "json"]);
        (output.stdout, output.stderr)
    };
    let whole = run(1);
    assert!(whole.0.contains("\"a.cu\"") && whole.1.contains("z.cuh: checked in part"), "{}", whole.1);
    assert!(run(33 << 20) == whole);
}

#[test]
fn timings_go_to_standard_error_and_change_nothing_else() {
    let scratch = Scratch::with("k.cu", support::fixture("examples/tails.cu"));
    let (plain, timed) =
        (scratch.run(&["check"]), support::finish(scratch.command(&["check"]).env("ADDRLINT_TIMINGS", "1")));
    assert!(!plain.stderr.contains("timing:") && timed.stderr.contains("timing: judge "), "{}", timed.stderr);
    assert_eq!((timed.code, timed.stdout), (plain.code, plain.stdout));
}

//! Work and memory grow in proportion to the input. Work is counted in instructions, which do not vary as time does.

use std::process::{Command, Stdio};

use wait4::Wait4;

use crate::support::tails::{KERNEL, LAUNCHER, TRITON_IMPORTS, TRITON_KERNEL, TRITON_LAUNCHER, times};
use crate::support::{BINARY, Scratch, finish, fixture};

fn instructions(name: &str, text: String, flag: &str) -> f64 {
    let scratch = Scratch::with(name, text);
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts", BINARY]);
    let output = finish(valgrind.args(["check", "--jobs=1", flag]).current_dir(scratch.path()));
    assert!(output.code < 2, "{}", output.stderr);
    scratch.read("counts").rsplit_once("summary: ").unwrap().1.trim().parse().unwrap()
}

/// An item costs about the same between `size` and four times that as it does below `size`.
fn assert_linear(name: &str, size: usize, flag: &str, make: impl Fn(usize) -> String) {
    let [one, small, large] = [1, size, 4 * size].map(|count| instructions(name, make(count), flag));
    let growth = ((large - small) / (3 * size) as f64) / ((small - one) / (size - 1) as f64);
    assert!(growth < 1.4, "an item costs {growth:.2} times as much in the larger input");
}

fn numbered(text: &str, number: usize) -> String {
    ["negate", "start", "StripIterator"]
        .iter()
        .fold(text.into(), |text, name| text.replace(name, &format!("{name}{number}")))
}

fn iterators(count: usize) -> String {
    let text = fixture("sample/strip_iterator.h");
    let (head, class) = text.split_at(text.find("namespace demo").unwrap());
    head.to_string() + &times(count, |number| numbered(class, number))
}

#[test]
fn kernels_in_a_file_and_their_text_report() {
    assert_linear("a.cu", 150, "--format=text", |count| {
        times(count, |at| numbered(&format!("{KERNEL}{LAUNCHER}"), at))
    });
}

#[test]
fn launches_of_a_kernel() {
    let launcher = |at| LAUNCHER.replace("start", &format!("start{at}"));
    assert_linear("a.cu", 150, "--format=short", |count| KERNEL.to_string() + &times(count, launcher));
}

#[test]
fn host_wrappers() {
    let wrapper = |at| format!("void start{}(float *v, int count) {{ start{at}(v, count); }}\n", at + 1);
    assert_linear("a.cu", 500, "--format=short", |count| {
        numbered(&format!("{KERNEL}{LAUNCHER}"), 0) + &times(count, wrapper)
    });
}

#[test]
fn python_kernels_in_a_file() {
    let kernel = |at| numbered(&format!("{TRITON_KERNEL}{TRITON_LAUNCHER}"), at);
    assert_linear("a.py", 150, "--format=short", |count| TRITON_IMPORTS.to_string() + &times(count, kernel));
}

#[test]
fn python_wrappers() {
    let first = numbered(&format!("{TRITON_IMPORTS}{TRITON_KERNEL}{TRITON_LAUNCHER}"), 0);
    let wrapper = |at| format!("def start{}(v, count):\n    start{at}(v, count)\n", at + 1);
    assert_linear("a.py", 500, "--format=short", |count| first.clone() + &times(count, wrapper));
}

#[test]
fn fixes_in_a_header() {
    assert_linear("a.h", 2, "--diff", iterators);
}

#[test]
fn memory_for_the_classes_of_a_header() {
    let peak = |count: usize| {
        let scratch = Scratch::with("a.h", iterators(count));
        let check = scratch.command(&["check", "--output=report"]).stderr(Stdio::null()).spawn().unwrap();
        check.wait4().unwrap().rusage.maxrss
    };
    assert!(peak(200) < 2 * peak(25));
}

//! `confirm` on Python with no GPU: in Triton's interpreter, which needs no PyTorch, and with nothing to run on.
#![allow(clippy::unwrap_used)]

mod support;

use support::python::{Runner, assert_said, dsl_faults};
use support::{Scratch, finish, fixture, package};

const DROPPING: &str = "import triton\nimport triton.language as tl\n@triton.jit\ndef clear(y, count):\n    \
                        at = tl.program_id(0) * 64 + tl.arange(0, 64)\n    tl.store(y + at, 0.0, mask=at < count)\n\
                        def run(y, count):\n    clear[(count // 64,)](y, count)\n";

fn interpreter() -> Runner {
    Runner { backend: "host", packages: Some(package("triton")) }
}

#[test]
fn the_elementwise_example_is_confirmed_and_reproduced() {
    interpreter().assert_elementwise_is_confirmed();
}

#[test]
fn a_kernel_is_cut_out_with_what_it_uses() {
    interpreter().assert_a_kernel_is_cut_out_with_what_it_uses();
}

#[test]
fn a_wrap_and_a_view_are_confirmed() {
    interpreter().assert_a_wrap_and_a_view_are_confirmed();
}

#[test]
fn a_wrong_finding_is_refuted() {
    interpreter().assert_a_wrong_finding_is_refuted();
}

/// The witness has the first program, whose offset is right whatever the product is.
#[test]
fn a_wrap_that_does_not_reach_the_address_is_not_refuted() {
    let text = "import triton\nimport triton.language as tl\n@triton.jit\ndef fill(y, rows, width):\n    \
                plane = (rows * width).to(tl.int64)\n    \
                tl.store(y + (tl.program_id(0) * plane + tl.program_id(1)) * 16 + tl.arange(0, 16), 1.0)\n\
                def run(y, rows, width):\n    fill[(2, 2)](y, rows, width)\n";
    assert_said(
        &interpreter().confirm(&Scratch::with("k.py", text), &["--pedantic", "--select", "narrow-index"]),
        &["(confirmed|inconclusive .*look the same)"],
    );
}

#[test]
fn a_kernel_that_cannot_run_is_inconclusive_and_needs_no_compiler() {
    let text = format!("from absent import zero\n{}", DROPPING.replace("0.0", "zero()"));
    let scratch = Scratch::with("k.py", text + "    assert count > 64\n");
    let mut command = scratch.command(&["confirm", "--color", "never", "--time-limit", "120"]);
    command.env("PYTHONPATH", package("triton")).env("CXX", "no-such-compiler").env("CUDA_VISIBLE_DEVICES", "");
    let reason = "inconclusive on the host: the launch failed: .*'zero' is not defined.*No module named 'absent'";
    assert_said(&finish(&mut command), &[reason]);
}

#[test]
fn a_missing_python_or_triton_is_named() {
    let scratch = Scratch::with("k.py", DROPPING);
    let auto = scratch.run(&["confirm", "--color", "never", "--python", "no-such-python"]);
    assert_said(&auto, &["inconclusive .*no-such-python was not found"]);
    assert_eq!(auto.code, 1);

    // An environment of its own has no packages, whatever this machine has.
    let made = finish(
        std::process::Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(scratch.path().join("bare")),
    );
    assert_eq!(made.code, 0, "{}", made.stderr);
    let named = ["confirm", "k.py", "--backend", "host", "--python", "bare/bin/python"];
    let output = finish(scratch.command(&named).env_remove("PYTHONPATH"));
    assert!(output.code == 2 && output.stderr.contains("Triton is not installed"), "{}", output.stderr);
}

#[test]
fn findings_in_cuda_are_confirmed_without_python() {
    let scratch = Scratch::with("a.cu", fixture("examples/matmul.cu"));
    scratch.write("b.py", DROPPING);
    let host = Runner { backend: "host", packages: None };
    let output = host.confirm(&scratch, &["--python", "no-such-python"]);
    assert_said(&output, &["confirmed", "inconclusive .*no-such-python was not found"]);
    assert!(output.code == 2 && output.stderr.contains("no-such-python"), "{}", output.stderr);
}

#[test]
fn the_dsl_needs_a_gpu_and_its_package() {
    let scratch = dsl_faults();
    let host = scratch.run(&["confirm", "--backend", "host"]);
    assert!(host.code == 2 && host.stderr.contains("runs only on a GPU"), "{}", host.stderr);
    let mut auto = scratch.command(&["confirm", "--color", "never"]);
    let auto = finish(auto.env("CUDA_VISIBLE_DEVICES", ""));
    assert_said(&auto, &["inconclusive .*(CuTe DSL is not installed|NVIDIA driver)"; 3]);
}

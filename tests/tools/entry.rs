//! `confirm` calls real entry points, with PyTorch on the host and Triton's interpreter.

use std::process::Command;

use serde_json::Value;

use crate::support::{Scratch, finish, fixture};
use crate::toolbox::pytorch;

const SOURCE: &str = "\
import torch
import triton
import triton.language as tl
@triton.jit
def double(src, dst, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(dst + at, 2 * tl.load(src + at, mask=at < count), mask=at < count)
def doubled(x):
    x = x.contiguous()
    y = torch.empty_like(x)
    double[(x.numel() // 64,)](x, y, x.numel(), 64)
    return y
";

/// The verdict, what was run and what was seen, for each finding.
fn confirm(scratch: &Scratch, args: &[&str]) -> Vec<[String; 3]> {
    let python = pytorch();
    let own = [
        "confirm",
        "--format",
        "json",
        "--backend",
        "host",
        "--time-limit",
        "120",
        "--python",
        python.to_str().unwrap(),
    ];
    let document: Value = serde_json::from_str(&scratch.run(&[&own, args].concat()).stdout).unwrap();
    let fields = |finding: &Value| {
        ["verdict", "ran", "observed"].map(|key| finding["confirmation"][key].as_str().unwrap_or("").into())
    };
    document["findings"].as_array().unwrap().iter().map(fields).collect()
}

#[test]
fn unwritten_results_are_confirmed_and_the_script_runs_by_itself() {
    let scratch = Scratch::with("kit/ops.py", SOURCE);
    scratch.write("kit/__init__.py", "");
    let [[verdict, ran, observed]] = &confirm(&scratch, &["--emit", "out"])[..] else { panic!() };
    assert_eq!([verdict, ran], ["confirmed", "entry-point"]);
    assert!(
        observed.starts_with("`doubled` was called at") && observed.ends_with("memory that nothing wrote"),
        "{observed}"
    );
    assert!(!scratch.path().join("kit/__pycache__").exists());

    let mut scripts = std::fs::read_dir(scratch.path().join("out")).unwrap().map(|entry| entry.unwrap().path());
    let script = scripts.find(|path| path.to_str().unwrap().ends_with("_entry.py")).unwrap();
    let run = || finish(Command::new(pytorch()).arg(&script).args(["--backend", "host"])).code;
    assert_eq!(run(), 1);
    scratch.replace("kit/ops.py", "x.numel() // 64", "triton.cdiv(x.numel(), 64)");
    assert_ne!(run(), 1);
}

#[test]
fn a_check_that_addrlint_cannot_see_refutes_a_finding_that_the_kernel_alone_confirms() {
    let hidden = "import functools\ndoubled = functools.partial(lambda real, x: real(x) if x.numel() % 64 == 0 else int('odd'), doubled)\n";
    let scratch = Scratch::with("ops.py", format!("{SOURCE}exec({hidden:?})\n"));
    assert_eq!(confirm(&scratch, &[])[0][..2], ["refuted", "entry-point"]);
    assert_eq!(confirm(&scratch, &["--alone"])[0][..2], ["confirmed", "kernel"]);
}

#[test]
fn a_layout_is_held_against_dense_copies_and_a_gradient_is_handed_in_with_gaps() {
    let [[verdict, _, observed]] = &confirm(&Scratch::with("a.py", fixture("python/torch/gradient.py")), &[])[..]
    else {
        panic!()
    };
    assert!(
        verdict == "confirmed" && observed.ends_with("`gradient 0` its results differ from those on dense copies"),
        "{observed}"
    );
}

#[test]
fn a_module_that_cannot_be_imported_has_its_kernel_run_alone() {
    let scratch = Scratch::with("ops.py", format!("import an_absent_extension\n{SOURCE}"));
    assert_eq!(confirm(&scratch, &[])[0][..2], ["confirmed", "kernel"]);
}

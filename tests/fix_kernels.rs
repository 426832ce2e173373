//! Fixes for kernels and their launches, and the checks that `--pedantic --fix` adds.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::Value;
use support::tails::{KERNEL, LAUNCHER};
use support::{Scratch, fixture, repository};

/// The lines that `--diff` adds, without their indentation and their marks.
fn added(scratch: &Scratch, args: &[&str]) -> Vec<String> {
    let patch = scratch.run(&[&["check", "--diff"], args].concat()).stdout;
    let lines = patch.lines().filter_map(|line| line.strip_prefix('+')).filter(|line| !line.starts_with("++"));
    lines.map(|line| line.split("  // BUG").next().unwrap().split("  # BUG").next().unwrap().trim().into()).collect()
}

fn of_fixture(name: &str) -> Scratch {
    Scratch::with(name.rsplit('/').next().unwrap(), fixture(name))
}

#[test]
fn each_kind_of_fault_gets_its_fix_and_is_then_gone() {
    for (name, line) in [
        ("rules/dropped-tail/bug.cu", "halve<<<(n + 255) / 256, 256>>>(y, n);"),
        ("rules/unguarded-tail/bug.cu", "if (i >= n) return;"),
        ("rules/data-race/bug.cu", "__syncthreads();"),
        ("rules/byte-count/bug.cu", "cudaMemset(counts, 0, bins * sizeof(*counts));"),
        ("rules/narrow-index/bug.cu", "int64_t start = static_cast<int64_t>(pages[blockIdx.x]) * page_size;"),
        ("kernels/sizes/shared_of_input_type.cu", "size_t bytes = width * sizeof(float);"),
        ("python/triton/late_cast.py", "late = (row.to(tl.int64) * stride).to(tl.int64)"),
        ("python/triton/moves_in_one_launch.py", "tl.store(dst + index, phase, mask=index < count)"),
        (
            "kernels/strides/stable_tensor.cu",
            "for (int64_t c = threadIdx.x; c < width; c += blockDim.x) x[row * row_stride + c] *= 0.5f;",
        ),
    ] {
        let scratch = of_fixture(name);
        assert_eq!(added(&scratch, &[]), [line], "{name}");
        assert_eq!(scratch.run(&["check", "--fix"]).code, 0, "{name}");
    }
}

#[test]
fn a_variable_that_takes_a_widened_product_is_widened_too() {
    let lines = added(&of_fixture("examples/widths.cu"), &[]);
    assert!(lines.contains(&"int64_t base = static_cast<int64_t>(o) * inner;".into()), "{lines:?}");
}

#[test]
fn an_edit_that_clears_a_finding_and_breaks_something_else_is_no_fix() {
    // A stride that two buffers share, threads past the bound that have work to do, and a barrier for one warp.
    for name in [
        "kernels/strides/dense_in_one_branch.cu",
        "kernels/tails/row_shorter_than_warp.cu",
        "sanitizer/warp_tail_reduction_missing_syncwarp.cu",
    ] {
        let scratch = of_fixture(name);
        assert!(!scratch.findings(&["-DFAULTY=1"]).is_empty(), "{name}");
        assert_eq!(added(&scratch, &["-DFAULTY=1"]), [""; 0], "{name}");
    }
}

#[test]
fn a_count_that_something_else_needs_rounded_down_is_left() {
    let launcher = "\
__global__ void mark(float *v, int blocks) { v[blocks] = 1.f; }
void start(float *v, float *marks, int count) {
  int blocks = count / 128;
  negate<<<blocks, 128>>>(v, count);
  mark<<<1, 1>>>(marks, blocks + count % 2);
}
";
    let scratch = Scratch::with("a.cu", format!("{KERNEL}{launcher}"));
    assert_eq!(scratch.findings(&[]).len(), 1);
    assert_eq!(added(&scratch, &[]), [""; 0]);
}

#[test]
fn a_masked_load_is_no_fix_where_its_stand_in_would_reach_a_result() {
    let source = "\
import torch
import triton
import triton.language as tl
@triton.jit
def peaks(src, dst, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    value = tl.load(src + at)
    tl.store(dst + at, RESULT, mask=at < count)
def run(x):
    (count,), x = x.shape, x.contiguous()
    y = torch.empty_like(x)
    peaks[(triton.cdiv(count, 64),)](x, y, count, 64)
    return y
";
    let fix = |result: &str| added(&Scratch::with("a.py", source.replace("RESULT", result)), &[]);
    assert_eq!(fix("value * 2"), ["value = tl.load(src + at, mask=at < count, other=0)"]);
    assert_eq!(fix("value - tl.max(value)"), [""; 0]);
}

#[test]
fn a_fix_keeps_the_encoding_the_line_ends_and_the_comments() {
    let race = fixture("rules/data-race/bug.cu").replace('\n', "\r\n");
    let utf16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let (plain, wide) = (Scratch::with("a.cu", &race), Scratch::with("a.cu", utf16(&race)));
    assert_eq!([&plain, &wide].map(|scratch| scratch.run(&["check", "--fix"]).code), [0, 0]);
    assert_eq!(plain.read("a.cu").replace("  __syncthreads();\r\n", ""), race);
    assert_eq!(std::fs::read(wide.path().join("a.cu")).unwrap(), utf16(&plain.read("a.cu")));
    let commented = Scratch::with("a.cu", format!("{KERNEL}{}", LAUNCHER.replace("/ 128", "/* whole */ / 128")));
    commented.run(&["check", "--fix"]);
    assert!(commented.read("a.cu").contains("/* whole */"));
}

#[test]
fn sarif_carries_a_fix_as_a_replacement() {
    let scratch = Scratch::with("a.cu", format!("{KERNEL}{LAUNCHER}"));
    let sarif: Value = serde_json::from_str(&scratch.run(&["check", "--format", "sarif"]).stdout).unwrap();
    let replacement = &sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"][0];
    let [line, start, end] = ["startLine", "startColumn", "endColumn"]
        .map(|key| replacement["deletedRegion"][key].as_u64().unwrap() as usize);
    assert_eq!((line, &LAUNCHER[start - 1..end - 1]), (5, "count / 128"));
    assert_eq!(replacement["insertedContent"]["text"], "(count + 127) / 128");
}

#[test]
fn an_unchecked_clause_gets_a_check_in_the_style_of_its_file() {
    let scratch = Scratch::new();
    scratch.copy_in(&repository().join("tests/data/extension"), "");
    scratch.replace("ops.py", "    assert rows <= 65535\n", "");
    assert_eq!(added(&scratch, &[]), [""; 0]);
    assert!(added(&scratch, &["--pedantic"]).contains(&"assert x.size(0) <= 65535".into()));

    let kernel = "__global__ void clear(float *v) { v[threadIdx.x] = 0.f; }\n";
    for (check, new) in [
        ("", &["#include <cassert>", "assert(width <= 1024);"][..]),
        ("  TORCH_CHECK(width >= 1, \"empty\");\n", &["TORCH_CHECK(width <= 1024, \"expected width <= 1024\");"]),
    ] {
        let launcher = format!("void start(float *v, int width) {{\n{check}  clear<<<1, width>>>(v);\n}}\n");
        let scratch = Scratch::with("a.cu", format!("{kernel}{launcher}"));
        assert_eq!(added(&scratch, &["--pedantic"]), new);
        assert_eq!(scratch.run(&["check", "--pedantic", "--fix"]).code, 0);
    }
}

#[test]
fn a_continued_line_leaves_no_backslash_in_the_fix() {
    let text = support::fixture("sample/add.cu").replace("n / 256", "n \\\n    / 256");
    let scratch = Scratch::with("a.cu", text);
    scratch.run(&["check", "--fix"]);
    assert!(scratch.read("a.cu").contains("add<<<(n + 255) / 256, 256>>>"));
}

//! Python beyond its fixtures: modules, comments, fixes and the editor.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::json;
use support::Scratch;
use support::lsp::Editor;

const KERNEL: &str = "from triton import jit, language as lang

@jit
def fill(out, count, TILE: lang.constexpr):
    at = lang.program_id(0) * TILE + lang.arange(0, TILE)
    lang.store(out + at, 0.0, mask=at < count)
";

/// A module whose launch is on line 5, if `before` is one line.
fn launcher(before: &str, grid: &str) -> String {
    format!(
        "from .kernels import fill as zero\n\ndef clear(out, n):\n    {before}\n    zero[({grid},)](out, n, TILE=64)\n"
    )
}

fn package_with(launcher: &str) -> Scratch {
    let scratch = Scratch::with("ops/kernels.py", KERNEL);
    scratch.write("ops/__init__.py", "");
    scratch.write("ops/clear.py", launcher);
    scratch
}

#[test]
fn a_kernel_is_judged_with_its_launch_in_another_module() {
    let scratch = package_with(&launcher("pass", "n // 64"));
    for path in [".", "ops/clear.py", "ops/kernels.py"] {
        assert_eq!(scratch.findings(&[path]), ["ops/clear.py:5 dropped-tail"], "{path}");
    }
    assert!(package_with(&launcher("pass", "-(-n // 64)")).findings(&[]).is_empty());
}

#[test]
fn checks_and_comments_narrow_or_suppress() {
    for before in [
        "assert n % 64 == 0",
        "if n % 64: raise ValueError(n)",
        "# addrlint: assume n % 64 == 0 and n > 0",
        "# noqa: E501  # addrlint: ignore[dropped-tail] the rest is padding",
    ] {
        assert_eq!(package_with(&launcher(before, "n // 64")).findings(&[]), [""; 0], "{before}");
    }
    let weak = package_with(&launcher("assert n % 32 == 0", "n // 64"));
    assert_eq!(weak.findings(&[]), ["ops/clear.py:5 dropped-tail"]);
    let unused = package_with(&launcher("# addrlint: ignore[dropped-tail] stale", "(n + 63) // 64"));
    assert_eq!(unused.findings(&[]), ["ops/clear.py:4 unused-suppression"]);
}

/// Triton's check that a block is a power of two mentions both factors of the extent.
#[test]
fn a_product_is_an_extent_where_the_block_is_chosen_from_it() {
    let scratch = Scratch::with(
        "a.py",
        "import device, triton
import triton.language as tl

@triton.jit
def double(x, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at))

def double_all(x):
    assert x.is_contiguous()
    rows, cols = x.shape
    block = min(device.block_limit(), max(1024, triton.next_power_of_2((rows * cols + 65534) // 65535)))
    double[(triton.cdiv(rows * cols, block),)](x, rows * cols, BLOCK=block)
",
    );
    assert_eq!(scratch.findings(&["--pedantic"]), ["a.py:7 unguarded-tail"]);
}

#[test]
fn check_runs_no_python() {
    let scratch = package_with(&launcher("pass", "n // 64"));
    scratch.write("ops/__init__.py", "open('ran', 'w')\n");
    assert_eq!(scratch.findings(&[]).len(), 1);
    assert!(!scratch.path().join("ran").exists());
}

#[test]
fn the_editor_follows_an_unsaved_launch_and_suppresses_with_a_python_comment() {
    let (good, bad) = (launcher("pass", "(n + 63) // 64"), launcher("pass", "n // 64"));
    let scratch = package_with(&good);
    let mut editor = Editor::start(&scratch);
    assert!(editor.open("ops/clear.py", &good).is_empty());
    let shown = editor.edit("ops/clear.py", &bad);
    assert_eq!((shown.len(), &shown[0]["code"]), (1, &json!("dropped-tail")));
    let document = json!({"uri": editor.uri("ops/clear.py")});
    let params = json!({"textDocument": document, "range": shown[0]["range"], "context": {"diagnostics": []}});
    let actions = editor.request("textDocument/codeAction", params)["result"].to_string();
    assert!(actions.contains("# addrlint: ignore[dropped-tail]"), "{actions}");
}

//! What the tests of `confirm` on Python share, in Triton's interpreter and on a GPU.

use std::path::PathBuf;
use std::process::Command;

use regex::Regex;

use super::{Output, Scratch, finish, fixture};

pub struct Runner {
    pub backend: &'static str,
    /// Where Triton is, if Python does not have it.
    pub packages: Option<PathBuf>,
}

impl Runner {
    fn finish(&self, mut command: Command) -> Output {
        finish(command.envs(self.packages.iter().map(|folder| ("PYTHONPATH", folder))))
    }

    /// The limit leaves room for a busy machine.
    pub fn confirm(&self, scratch: &Scratch, args: &[&str]) -> Output {
        let own = ["confirm", "--alone", "--color", "never", "--time-limit", "120", "--backend", self.backend];
        self.finish(scratch.command(&[&own, args].concat()))
    }

    pub fn assert_elementwise_is_confirmed(&self) {
        let scratch = Scratch::with("k.py", fixture("examples/elementwise.py"));
        let output = self.confirm(&scratch, &["--emit", "out"]);
        let dropped = r"confirmed .*: dst\[256\] is not written\n.*ran double\[\(1,\)\] at count = 257.*\n.*count = 256.* is sound";
        let stray =
            r"confirmed .*: dst\[1 to \d+\] is written and should not be\n.*the made-up launch negate.*\n.* is sound";
        let misplaced = r"confirmed .*: src\[\d+\] is not read; src\[\d+\] is read and should not be\n.*\n.* is sound";
        assert_said(&output, &[dropped, dropped, stray, misplaced]);
        assert_eq!(output.code, 1);

        let folder = scratch.path().join("out");
        let mut scripts: Vec<PathBuf> =
            std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        scripts.sort();
        assert_eq!(scripts.len(), 4);
        std::fs::remove_file(scratch.path().join("k.py")).unwrap();
        let mut python = Command::new("python3");
        python.arg(&scripts[0]).args(["--backend", self.backend]);
        let alone = self.finish(python);
        let said = "element 256 is missed\nwitness: 1 missed, 0 out of place\ncontrol: 0 missed, 0 out of place\n";
        assert_eq!((alone.code, alone.stdout.as_str()), (1, said), "{}", alone.stderr);
    }

    /// A tuned kernel with helpers in other modules, none of which can be imported.
    pub fn assert_a_kernel_is_cut_out_with_what_it_uses(&self) {
        let scratch = Scratch::with("lib/__init__.py", "raise SystemExit('imported')\nfrom .limits import *\n");
        scratch.write("lib/limits.py", "import absent\nimport triton.language as tl\nSCALE = tl.constexpr(2.0)\n");
        scratch.write(
            "lib/ops.py",
            "import os\nimport triton\nimport triton.language as tl\nfrom lib import SCALE\n\
             if os.environ.get('NO_SUCH_SETTING'):\n    from absent import exp\nelse:\n    exp = tl.exp\n\
             @triton.jit\ndef soften(x):\n    return x * SCALE\n",
        );
        scratch.write(
            "lib/rows.py",
            r#"import absent, torch
import triton
import triton.language as tl
from . import ops
from .ops import soften as gentle

value = absent.connect()

@triton.heuristics({"RAGGED": lambda args: args["starts"] is not None})
@triton.autotune(configs=[triton.Config({"TILE": it}) for it in (16, 32)], key=["width"], cache=absent.cache)
@triton.jit
def scale(x, y, starts, width, eps, KIND: tl.constexpr, RAGGED: tl.constexpr, TILE: tl.constexpr):
    begin, end = tl.load(starts + tl.program_id(1)), tl.load(starts + tl.program_id(1) + 1)
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    for row in range(begin, end):
        value = tl.load(x + row.to(tl.int64) * width + at, mask=at < width).to(KIND)
        tl.store(y + row * width + at, ops.soften(gentle(value)) + eps, mask=at < width)

def run(x, y, starts, width, count):
    scale[lambda meta: (width // meta["TILE"], count)](x, y, starts, width, 1e-5, KIND=tl.float32)
"#,
        );
        assert_said(&self.confirm(&scratch, &[]), &[r"confirmed .*: y\[.*\] is not written\n.*\n.* is sound"]);
    }

    pub fn assert_a_wrap_and_a_view_are_confirmed(&self) {
        let text = r#"import torch
import triton
import triton.language as tl

@triton.jit
def fill(y, pitch, TILE: tl.constexpr):
    start = (tl.program_id(0) * pitch).to(tl.int64)
    tl.store(y + start + tl.arange(0, TILE), 1.0)

def fill_rows(y):
    fill[(y.shape[0],)](y, y.stride(0), TILE=16)

@triton.jit
def add(a, b, out, count, TILE: tl.constexpr):
    at = tl.arange(0, TILE)
    tl.store(out + at, tl.load(a + at, mask=at < count) + tl.load(b + at, mask=at < count), mask=at < count)

def add_pair(a, b):
    a = a.contiguous()
    out = torch.empty_like(a)
    add[(1,)](a, b, out, a.numel(), TILE=triton.next_power_of_2(a.numel()))
"#;
        let wrapped = r"confirmed .*: y\[\d{10} to \d+\] is not written; y\[-\d+ to -\d+\] is written.*\n.*ran program \d+ of fill";
        let gaps =
            r"confirmed .*: b\[.*\] is not read; b\[.*\] is read and should not be\n.*\n.*contiguous data, is sound";
        assert_said(&self.confirm(&Scratch::with("k.py", text), &[]), &[wrapped, gaps]);
    }

    /// addrlint takes the first branch of a condition in a module, and a run takes the one that holds.
    pub fn assert_a_wrong_finding_is_refuted(&self) {
        let text = r#"import sys
import triton
import triton.language as tl

if sys.version_info < (3,):
    STEPS = tl.constexpr(1)
else:
    STEPS = tl.constexpr(2)

@triton.jit
def clear(y, count, TILE: tl.constexpr):
    at = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + at, 0.0, mask=at < count)
    if STEPS == 2:
        tl.store(y + at + TILE, 0.0, mask=at + TILE < count)

def run(y, count):
    assert count >= 64
    clear[(count // 64,)](y, count, TILE=64)
"#;
        let output = self.confirm(&Scratch::with("k.py", text), &[]);
        assert_said(&output, &["refuted"]);
        assert_eq!(output.code, 0);
    }
}

/// The GEMM in the DSL with a wrong stride and a grid that is too small, and a kernel in a class that takes tensors.
pub fn dsl_faults() -> Scratch {
    let scratch = Scratch::with("gemm.py", fixture("python/dsl/gemm.py"));
    scratch.replace("gemm.py", "M % 16 == 0 and ", "");
    scratch.replace("gemm.py", "(N, K), stride=(K, 1)", "(N, K), stride=(N, 1)");
    scratch.write(
        "rows.py",
        r#"import cutlass.cute as cute

class Double:
    def __init__(self, threads: int = 64):
        self.threads = threads

    @cute.kernel
    def kernel(self, x: cute.Tensor, y: cute.Tensor):
        block, row, _ = cute.arch.block_idx()
        at = block * self.threads + cute.arch.thread_idx()[0]
        if at < y.shape[1]:
            y[row, at] = 2 * x[row, at]

    @cute.jit
    def __call__(self, x: cute.Tensor, y: cute.Tensor, stream):
        rows, width = y.shape
        self.kernel(x, y).launch(grid=(width // self.threads, rows, 1), block=(self.threads, 1, 1), stream=stream)
"#,
    );
    scratch
}

/// What is said of each finding, from its verdict on, must start with a match of its pattern.
pub fn assert_said(output: &Output, patterns: &[&str]) {
    let verdict = Regex::new(r"(?m)^  ((?:confirmed|refuted|inconclusive) +on the .*(?:\n {8,}.*)*)").unwrap();
    let said: Vec<&str> = verdict.captures_iter(&output.stdout).map(|found| found.get(1).unwrap().as_str()).collect();
    let fits = |(said, pattern): (&&str, &&str)| Regex::new(&format!("^{pattern}")).unwrap().is_match(said);
    assert!(said.len() == patterns.len() && said.iter().zip(patterns).all(fits), "{}{}", output.stdout, output.stderr);
}

//! Which code leads to a launch, and what becomes of a fault that it may rule out.
#![allow(clippy::unwrap_used)]

mod support;

use support::tails::{KERNEL, LAUNCHER, TRITON_IMPORTS, TRITON_KERNEL, TRITON_LAUNCHER};
use support::{Scratch, fixture};

const BINDING: &str = "PYBIND11_MODULE(ext, m) { m.def(\"start\", &start); }\n";
const TORCH_LAUNCHER: &str =
    "void start(torch::Tensor v) { negate<<<v.numel() / 128, 128>>>(v.data_ptr<float>(), v.numel()); }\n";

#[test]
fn cuda_in_a_string_is_checked_through_the_function_that_calls_it() {
    let module = |check: &str| {
        format!(
            "from torch.utils.cpp_extension import load_inline\nSOURCE = \"\"\"\n{KERNEL}{TORCH_LAUNCHER}\"\"\"\n\
             ext = load_inline(\"ext\", \"\", SOURCE, functions=[\"start\"])\ndef negated(v):\n{check}    ext.start(v)\n"
        )
    };
    assert_eq!(Scratch::with("a.py", module("")).findings(&[]), ["a.py:7 dropped-tail"]);
    assert_eq!(Scratch::with("a.py", module("    assert v.numel() % 128 == 0\n")).findings(&[]), [""; 0]);
}

#[test]
fn a_template_for_cuda_counts_as_not_run_and_a_docstring_as_nothing() {
    let launches = |text: String| Scratch::with("a.py", text).check(&[])["launches"].clone();
    assert_eq!(launches(format!("SOURCE = \"\"\"{KERNEL}\"\"\" % 4\n"))[0]["status"], "not-run");
    assert_eq!(launches(format!("def f():\n    \"\"\"{KERNEL}{LAUNCHER}\"\"\"\n")), serde_json::json!([]));
}

#[test]
fn an_operator_that_is_written_in_python_is_reached_through_torch_ops() {
    let launcher = TRITON_LAUNCHER.replace("def start", "def _start");
    for registered in [
        format!("@torch.library.custom_op(\"demo::flip\", mutates_args=[\"v\"])\n{launcher}"),
        format!("{launcher}library.impl(\"flip\", _start, \"CUDA\")\n"),
    ] {
        let scratch = Scratch::with("kernels.py", format!("import torch\n{TRITON_IMPORTS}{TRITON_KERNEL}{registered}"));
        for (multiple, findings) in [(128, 0), (2, 1)] {
            let user = format!(
                "import torch\ndef flip_all(v, n):\n    assert n % {multiple} == 0\n    torch.ops.demo.flip(v, n)\n"
            );
            scratch.write("user.py", user);
            assert_eq!(scratch.findings(&[]).len(), findings, "{registered}, {multiple}");
        }
    }
}

#[test]
fn a_launcher_that_no_binding_reaches_gives_a_warning() {
    let scratch = Scratch::with("a.cu", format!("{KERNEL}{LAUNCHER}"));
    scratch.write("module.cpp", BINDING.replace("start", "other"));
    assert_eq!(scratch.findings(&[]), [""; 0]);
    assert!(scratch.findings(&["--pedantic"]).contains(&"a.cu:5 dropped-tail".into()));
    scratch.write("module.cpp", BINDING);
    assert_eq!(scratch.findings(&[]), ["a.cu:5 dropped-tail"]);
}

#[test]
fn a_tail_is_a_warning_if_the_class_of_its_wrapper_tests_a_remainder() {
    let scratch = Scratch::with("a.cu", format!("{KERNEL}{TORCH_LAUNCHER}{BINDING}"));
    for (test, findings) in [("width > 0", 1), ("width % 128 == 0", 0)] {
        let class = format!(
            "import ext\nclass Layer:\n    def __init__(self, width):\n        self.is_fast = {test}\n    \
             def forward(self, v):\n        if self.is_fast:\n            ext.start(v)\n"
        );
        scratch.write("layer.py", class);
        assert_eq!(scratch.findings(&[]).len(), findings, "{test}");
    }
}

#[test]
fn a_wrap_in_a_raw_buffer_is_a_warning_if_an_object_gives_the_sizes() {
    let kernel = "__global__ void clear(float *v, int width) {\n  long first = blockIdx.x * width;\n  v[first + threadIdx.x] = 0.f;\n}\n";
    let launch = "clear<<<rows, 32>>>(v, width);";
    let findings = |host: String| Scratch::with("a.cu", format!("{kernel}{host}\n")).findings(&[]);
    assert_eq!(findings(format!("void start(float *v, int rows, int width) {{ {launch} }}")), ["a.cu:2 narrow-index"]);
    assert_eq!(findings(format!("struct Layer {{ int rows, width; void start(float *v) {{ {launch} }} }};")), [""; 0]);
}

#[test]
fn two_source_files_keep_their_own_constants_and_kernels() {
    let module = |threads: u32| {
        format!(
            "const int THREADS = {threads};\ntemplate <typename T> __global__ void turn(T *v);\n\
             void start(float *v) {{ turn<<<1, THREADS>>>(v); }}\n\
             template <typename T> __global__ void turn(T *v) {{\n  __shared__ T held[THREADS];\n  held[threadIdx.x] = v[threadIdx.x];\n  \
             __syncthreads();\n  v[threadIdx.x] = held[THREADS - 1 - threadIdx.x];\n}}\n"
        )
    };
    let scratch = Scratch::new();
    for threads in [64, 256] {
        scratch.write(format!("m{threads}/kernels.cu"), module(threads));
        scratch.write(format!("m{threads}/module.cpp"), "void start(float *v);\nvoid call(float *v) { start(v); }\n");
    }
    assert_eq!(scratch.findings(&[]), [""; 0]);
}

#[test]
fn a_kernel_with_an_open_branch_is_still_launched_by_its_main() {
    let scratch = Scratch::with(
        "a.cu",
        fixture("sanitizer/barrier_inside_tail_guard.cu").replace("#if FAULTY", "#if __CUDA_ARCH__ > 800"),
    );
    assert!(!scratch.findings(&[]).iter().any(|finding| finding.ends_with("unguarded-tail")));
}

#[test]
fn a_call_of_cublas_is_checked_when_only_its_file_is_asked_for() {
    let scratch = Scratch::with("a.cu", fixture("kernels/libraries/gemm_of_cublas.cu"));
    let whole = scratch.findings(&[]);
    scratch.write("other.cu", format!("{KERNEL}{LAUNCHER}"));
    assert_eq!(whole.len(), 2);
    assert_eq!(scratch.findings(&["a.cu"]), whole);
}

#[test]
fn a_python_helper_brings_in_the_launches_that_reach_it_and_no_others() {
    let helper = "import triton\ndef blocks(count):\n    return count // 64\ndef whole(count):\n    return triton.cdiv(count, 64)\n";
    let kernel = "@triton.jit\ndef clear(out, n):\n    at = tl.program_id(0) * 64 + tl.arange(0, 64)\n    \
                  tl.store(out + at, 0, mask=at < n)\n";
    let ways = [
        ("from pkg.sizes import blocks\n", "", "blocks"),
        ("from pkg import tiles\n", "", "tiles"),
        ("from pkg.everything import *\n", "", "blocks"),
        ("import pkg.sizes\n", "", "pkg.sizes.blocks"),
        ("", "    from .sizes import (\n        blocks as count,\n    )\n", "count"),
        ("from . import sizes\nchosen = sizes\n", "", "chosen.blocks"),
    ];
    for (imports, local, name) in ways {
        let scratch = Scratch::with("pkg/sizes.py", helper);
        scratch.write("pkg/__init__.py", "from .sizes import blocks as tiles\n");
        scratch.write("pkg/everything.py", "from .sizes import *\n");
        let launcher = format!("def run(out):\n{local}    clear[({name}(out.numel()),)](out, out.numel())\n");
        scratch.write("pkg/user.py", format!("{TRITON_IMPORTS}{imports}{kernel}{launcher}"));
        // It is past a limit, which shows among the launches of any check that includes it.
        let stores = "    tl.store(out + tl.program_id(0), n)\n".repeat(1600);
        let other = "def other(out, plan):\n    fill[(4,)](out, plan.blocks)\n";
        scratch.write("pkg/stranger.py", format!("{TRITON_IMPORTS}@triton.jit\ndef fill(out, n):\n{stores}{other}"));
        assert_eq!(scratch.findings(&["pkg/sizes.py"]), ["pkg/sizes.py:3 dropped-tail"], "{name}");
        assert!(!scratch.check(&["pkg/sizes.py"])["launches"].to_string().contains("stranger"), "{name}");
    }
}

#[test]
fn a_kernel_in_a_class_is_judged_through_its_launch_in_another_file() {
    let kernels = "class Fill:\n    @staticmethod\n    @triton.heuristics({\"is_whole\": lambda args: args[\"n\"] % 64 == 0})\n    \
                   @triton.jit\n    def forward(out, n, is_whole: tl.constexpr):\n        \
                   at = tl.program_id(0) * 64 + tl.arange(0, 64)\n        if is_whole:\n            tl.store(out + at, 1.0)\n        \
                   else:\n            tl.store(out + at, 1.0, mask=at < n)\n";
    let scratch = Scratch::with("kernels.py", format!("{TRITON_IMPORTS}{kernels}"));
    let launcher = "import triton\nimport kernels\ndef fill(out):\n    \
                    kernels.Fill.forward[(triton.cdiv(out.numel(), 64),)](out, out.numel())\n";
    scratch.write("fill.py", launcher);
    let document = scratch.check(&[]);
    assert_eq!(document["launches"].as_array().unwrap().len(), 1);
    assert_eq!(document["findings"], serde_json::json!([]));
}

#[test]
fn a_helper_that_a_header_keeps_for_nvcc_is_run() {
    for test in ["#ifdef __CUDACC__", "#if defined(__NVCC__) || defined(__HIPCC__)"] {
        let header =
            format!("{test}\n__device__ inline float next(const float *x, int i) {{ return x[i + 1]; }}\n#endif\n");
        let scratch = Scratch::with("common.h", header);
        let kernel = "__global__ void shift(float *y, const float *x) { y[hipThreadIdx_x] = std::atan(next(x, threadIdx.x)); }\n";
        let main = "int main() { float *x, *y; cudaMalloc(&x, 128); cudaMalloc(&y, 128); cudaMemset(x, 0, 128); shift<<<1, 32>>>(y, x); }\n";
        scratch.write("shift.cu", format!("#include \"common.h\"\n{kernel}{main}"));
        let document = scratch.check(&["shift.cu"]);
        assert_eq!(document["launches"][0]["status"], "ran", "{test}");
        assert_eq!(document["findings"].as_array().unwrap().len(), 1, "{test}");
    }
}

#[test]
fn a_kernel_is_no_caller_of_a_launcher_whose_name_it_gives_a_variable() {
    let scratch =
        Scratch::with("a.cu", "__global__ void one(float *y) { y[0] = 0; }\nvoid r(float *y) { one<<<1, 1>>>(y); }\n");
    let pair = |number: usize| {
        format!(
            "__global__ void k{number}(float *y, int n) {{ __shared__ int t[1]; bool b = n; int r = b + b; t[r - 2] = 0; }}\n\
             void h{number}(float *y) {{ k{number}<<<1, 1>>>(y, 4); }}\n"
        )
    };
    // With this many, the callers of the kernels themselves are past the limit.
    scratch.write("b.cu", String::from_iter((0..120).map(pair)));
    assert_eq!(scratch.findings(&[]), [""; 0]);
}

#[test]
fn a_remainder_in_a_file_that_cannot_see_a_launcher_leaves_its_tail_an_error() {
    let launcher = "void start(float *v, int n) { negate<<<n / 128, 128>>>(v, n); }\n";
    let scratch = Scratch::with("a.cu", format!("{KERNEL}{launcher}"));
    let alone = scratch.findings(&[]);
    scratch.write("b.cpp", "int rest(int start) { return start % 4; }\n");
    assert_eq!((alone.len(), scratch.findings(&[])), (1, alone));
}

#[test]
fn the_host_side_of_a_helper_that_is_atomic_on_the_device_is_no_race() {
    let header = "__host__ __device__ inline void mark(unsigned *word, int bit) {\n#if defined(__CUDA_ARCH__)\n  \
                  atomicOr(word, 1u << bit);\n#else\n  *word |= 1u << bit;\n#endif\n}\n";
    let scratch = Scratch::with("include/bits.h", header);
    let kernel = "__global__ void all(unsigned *word) { mark(word, threadIdx.x); }\n";
    scratch.write(
        "a.cu",
        format!("#include \"include/bits.h\"\n{kernel}void f(unsigned *word) {{ all<<<1, 32>>>(word); }}\n"),
    );
    assert_eq!(scratch.findings(&[]), [""; 0]);
}

#[test]
fn a_kernel_in_a_class_is_launched_from_a_module_with_a_class_of_the_same_name() {
    let scratch = Scratch::with(
        "kernel.py",
        "\
import triton
import triton.language as tl


class Scale:
    @staticmethod
    @triton.jit
    def forward(means, groups, group_size):
        group = tl.program_id(0) % groups
        row = means + tl.program_id(0) // groups * groups
        place = tl.make_block_ptr(row, (group_size,), (1,), (group,), (1,), (0,))
        tl.store(place, tl.load(place) * 2)
",
    );
    scratch.write(
        "operation.py",
        "\
import torch

import kernel


class Scale:
    @staticmethod
    def apply(x, groups):
        means = torch.zeros(x.shape[0], groups, device=x.device)
        kernel.Scale.forward[(x.shape[0] * groups,)](means, groups, x.shape[1] // groups)
        return means
",
    );
    let document = scratch.check(&[]);
    assert_eq!(document["findings"], serde_json::json!([]));
    let launches = document["launches"].as_array().unwrap();
    assert_eq!(Vec::from_iter(launches.iter().map(|launch| &launch["location"]["path"])), ["operation.py"]);
}

#[test]
fn main_covers_a_function_unless_a_header_offers_it() {
    let program = fixture("kernels/silent/own_program.cu");
    let scratch = Scratch::with("a.cu", format!("#include \"a.h\"\n{program}"));
    scratch.write("a.h", "");
    assert_eq!(scratch.findings(&[]), [""; 0]);
    assert_eq!(scratch.findings(&["--pedantic", "--select", "dropped-tail"]), ["a.cu:14 dropped-tail"]);
    assert_eq!(Scratch::with("a.cu", program.replace("4096", "100000000 + 1")).findings(&[]), ["a.cu:13 dropped-tail"]);
    scratch.write("a.h", "void measure(int n);\n");
    assert_eq!(scratch.findings(&[]), ["a.cu:14 dropped-tail"]);
}

#[test]
fn a_kernel_that_is_compiled_apart_from_its_launch_is_run() {
    let scratch = Scratch::new();
    scratch.write("kernels.cuh", "__global__ void fill(float *out, int count);\n");
    let body = "{\n  int at = blockIdx.x * 64 + threadIdx.x;\n  if (at < count) out[at] = 1;\n}\n";
    scratch
        .write("kernels.cu", format!("#include \"kernels.cuh\"\n__global__ void fill(float *out, int count) {body}"));
    let launcher = "void ones(float *out, int count) { fill<<<count / 64, 64>>>(out, count); }\n";
    scratch.write("ops.cu", format!("#include \"kernels.cuh\"\n{launcher}"));
    let findings = scratch.findings(&[]);
    assert!(findings.len() == 1 && findings[0].ends_with("dropped-tail"), "{findings:?}");
}

#[test]
fn a_cuda_header_in_angle_brackets_is_the_projects_own() {
    let scratch = Scratch::new();
    let body = "{\n  int at = blockIdx.x * 64 + threadIdx.x;\n  if (at < count) out[at] = 1;\n}\n";
    scratch.write("kernels.cuh", format!("#define TILE 64\n__global__ void fill(float *out, int count) {body}"));
    let launcher = "void ones(float *out, int count) { fill<<<count / TILE, TILE>>>(out, count); }\n";
    scratch.write("ops.cu", format!("#include <kernels.cuh>\n{launcher}"));
    assert_eq!(scratch.findings(&[]), ["ops.cu:2 dropped-tail"]);
}

#[test]
fn a_tail_that_a_run_shows_is_an_error_although_another_file_names_its_launcher() {
    let scratch = Scratch::with("table.cpp", "void *launchers[] = {lookup(\"ones\")};\nint ones;\n");
    let kernel = "__global__ void fill(float *out, int count) {\n  int at = blockIdx.x * 64 + threadIdx.x;\n  \
                  cub::KeyValuePair<int, float> own(at, 1);\n  if (at < count) out[own.key] = own.value;\n}\n";
    let launcher = "void ones(float *out, int count) { fill<<<count / 64, 64>>>(out, count); }\n";
    scratch.write("ops.cu", [kernel, launcher].concat());
    assert_eq!(scratch.findings(&[]), ["ops.cu:6 dropped-tail"]);
}

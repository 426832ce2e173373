//! The ways in which Python reaches a C++ function, so that its checks decide the kernel's findings.
#![allow(clippy::unwrap_used)]

mod support;

use support::Scratch;
use support::tails::KERNEL;

const LAUNCH: &str = "negate<<<v.numel() / 128, 128>>>(v.data_ptr<float>(), v.numel());";

fn extension(binding: &str) -> Scratch {
    Scratch::with("flip.cu", format!("{KERNEL}void start(torch::Tensor v) {{ {LAUNCH} }}\n{binding}\n"))
}

fn bound_as(name: &str) -> Scratch {
    extension(&format!("PYBIND11_MODULE(flip, m) {{ m.def(\"{name}\", &start); }}"))
}

/// `CHECK` stands for a test of the size, which has to decide whether the tail is an error.
fn assert_followed(scratch: &Scratch, module: &str) {
    for (multiple, findings) in [(128, 0), (2, 1)] {
        scratch.write("ops.py", module.replace("CHECK", &format!("assert v.numel() % {multiple} == 0")));
        assert_eq!(scratch.findings(&[]).len(), findings, "{multiple}: {module}");
    }
}

#[test]
fn a_function_is_reached_by_the_name_that_it_is_imported_as() {
    let scratch = bound_as("start");
    scratch.write("native.py", "from flip import start\n");
    for module in [
        "from flip import start\ndef negated(v):\n    CHECK\n    start(v)\n",
        "from native import start as go\ndef negated(v):\n    CHECK\n    go(v)\n",
        "try:\n    from flip import start\nexcept ImportError:\n    start = None\n\
         def is_built():\n    return start is not None\ndef negated(v):\n    CHECK\n    start(v)\n",
    ] {
        assert_followed(&scratch, module);
    }
}

#[test]
fn a_function_is_reached_through_the_table_of_one_class() {
    let module = "from flip import start\nclass Flip:\n    ways = {\"cuda\": start}\n    def run(self, v):\n        CHECK\n        \
                  Flip.ways[v.device.type](v)\nclass Other:\n    ways = {}\n    def run(self, v):\n        Other.ways[0](v)\n";
    assert_followed(&bound_as("start"), module);
}

#[test]
fn a_flag_that_a_try_sets_holds() {
    let module = "is_built = False\ntry:\n    import flip\n    is_built = True\nexcept ImportError:\n    pass\n\
                  def negated(v):\n    CHECK\n    if is_built:\n        flip.start(v)\n";
    assert_followed(&bound_as("start"), module);
}

#[test]
fn a_macro_may_stand_around_an_operators_name() {
    let scratch =
        extension("TORCH_LIBRARY(demo, m) { m.impl(TORCH_SELECTIVE_NAME(\"demo::flip\"), TORCH_FN(start)); }");
    assert_followed(&scratch, "import torch\ndef negated(v):\n    CHECK\n    torch.ops.demo.flip(v)\n");
}

#[test]
fn a_module_that_takes_a_wrapper_by_a_star_is_no_extension() {
    let scratch = bound_as("start");
    scratch.write("api.py", "from ops import *\n");
    scratch.write("model.py", "import api\ndef step(v):\n    api.start(v.unknown())\n");
    assert_followed(&scratch, "import flip\ndef _start(v):\n    CHECK\n    flip.start(v)\nstart = _start\n");
}

#[test]
fn forward_is_told_from_that_of_a_model_and_of_another_extension() {
    let scratch = bound_as("forward");
    scratch.write(
        "scale.cpp",
        "void other(torch::Tensor v) {}\nPYBIND11_MODULE(scale, m) { m.def(\"forward\", &other); }\n",
    );
    scratch.write(
        "model.py",
        "import scale\ndef step(model, v):\n    model.forward(v)\ndef scaled(v):\n    scale.forward(v)\n",
    );
    assert_followed(&scratch, "import flip\ndef negated(v):\n    CHECK\n    flip.forward(v)\n");
}

#[test]
fn the_checks_of_a_forward_in_cpp_hold_for_its_backward() {
    let module = "import flip, torch\nclass Flip(torch.autograd.Function):\n    @staticmethod\n    def forward(ctx, v):\n        \
                  ctx.save_for_backward(v)\n        flip.prepare(v)\n        return v\n    @staticmethod\n    \
                  def backward(ctx, gradient):\n        flip.start(ctx.saved_tensors[0])\n";
    for (multiple, findings) in [(128, 0), (2, 1)] {
        let scratch = extension(&format!(
            "void prepare(torch::Tensor v) {{ TORCH_CHECK(v.numel() % {multiple} == 0); }}\n\
             PYBIND11_MODULE(flip, m) {{ m.def(\"prepare\", &prepare); m.def(\"start\", &start); }}"
        ));
        scratch.write("ops.py", module);
        assert_eq!(scratch.findings(&[]).len(), findings, "{multiple}");
    }
}

#[test]
fn a_wrapper_whose_sizes_are_lost_hides_no_race() {
    let scratch = Scratch::with(
        "a.cu",
        "__global__ void turn(float *v) {\n  __shared__ float held[64];\n  held[threadIdx.x] = v[threadIdx.x];\n  \
         v[threadIdx.x] = held[63 - threadIdx.x];\n}\n\
         void start(torch::Tensor v, int n) { if (n == 64) turn<<<1, n>>>(v.data_ptr<float>()); }\n\
         PYBIND11_MODULE(flip, m) { m.def(\"start\", &start); }\n",
    );
    scratch.write("ops.py", "import flip, plans\ndef turned(v):\n    flip.start(v, plans.width(v))\n");
    assert!(scratch.findings(&[]).iter().any(|finding| finding.ends_with("data-race")));
}

#[test]
fn a_legacy_constructor_allocates_what_it_is_told() {
    let scratch = Scratch::with(
        "a.cu",
        "__global__ void fill(float *v) { v[blockIdx.x * 4 + threadIdx.x] = 0; }\n\
         void start(torch::Tensor v, int rows) { fill<<<rows, 4>>>(v.data_ptr<float>()); }\n\
         PYBIND11_MODULE(flip, m) { m.def(\"start\", &start); }\n",
    );
    for allocator in ["torch.cuda.FloatTensor", "x.new"] {
        for (width, findings) in [(4, 0), (3, 1)] {
            let body = format!("    v = {allocator}(x.size(0), {width})\n    flip.start(v, x.size(0))\n    return v\n");
            scratch.write("ops.py", format!("import flip, torch\ndef filled(x):\n{body}"));
            assert_eq!(scratch.findings(&[]).len(), findings, "{allocator}, {width}");
        }
    }
}

#[test]
fn a_binding_is_linked_with_the_kernels_that_are_named_like_it() {
    let scratch = Scratch::new();
    for (name, threads) in [("narrow", 64), ("wide", 256)] {
        scratch.write(
            format!("cuda/{name}_kernel.cu"),
            format!("__global__ void fill(float *v) {{ v[threadIdx.x] = 0; }}\nvoid launch(float *v) {{ fill<<<1, {threads}>>>(v); }}\n"),
        );
        scratch.write(
            format!("bind/{name}.cpp"),
            format!("void launch(float *v);\nvoid make() {{ float *v; cudaMalloc(&v, {threads} * 4); launch(v); cudaFree(v); }}\n"),
        );
    }
    scratch.write(
        "bind/wide.cpp",
        "void launch(float *v);\nvoid make() { float *v; cudaMalloc(&v, 64 * 4); launch(v); }\n",
    );
    assert_eq!(scratch.findings(&[]).len(), 1);
}

#[test]
fn a_namesake_from_the_script_beside_is_no_extension() {
    let scratch = bound_as("start");
    scratch.write("__init__.py", "");
    scratch.write("model.py", "from ops import start\ndef step(v):\n    start(v)\n");
    scratch.write(
        "ops.py",
        "import flip\ndef checked(v):\n    assert v.numel() % 128 == 0\n    flip.start(v)\nstart = checked\n",
    );
    assert_eq!(scratch.findings(&[]), [""; 0]);
}

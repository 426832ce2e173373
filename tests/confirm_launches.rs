//! `confirm` on kernels with no GPU: on the host, and through NVRTC as far as a CUBIN.
#![allow(clippy::unwrap_used)]

mod support;

use support::confirm::{self, assert_verdicts};
use support::{fixture, package};

const HOST: [&str; 2] = ["--backend", "host"];

#[test]
fn tails_and_strides_are_confirmed() {
    confirm::assert_tails_and_strides_are_confirmed(&HOST);
}

#[test]
fn wraps_and_overruns_are_confirmed() {
    confirm::assert_wraps_and_overruns_are_confirmed(&HOST);
}

#[test]
fn wrong_findings_are_refuted() {
    confirm::assert_wrong_findings_are_refuted(&HOST);
}

#[test]
fn a_kernel_is_cut_out_with_what_it_uses() {
    confirm::assert_a_kernel_is_cut_out_with_what_it_uses(&HOST);
}

#[test]
fn a_reproducer_builds_with_the_host_compiler() {
    confirm::assert_a_launch_is_reproduced(&HOST, "g++");
}

#[test]
fn a_kernel_compiles_for_a_gpu_without_its_host_headers() {
    let cuda = package("cuda");
    let args = ["--compile-only", "sm_90", "--cuda", cuda.to_str().unwrap(), "--select", "wrong-stride"];
    assert_verdicts(&fixture("examples/views.cu"), &args, "inconclusive", &["^compiled to a CUBIN of"]);
}

#[test]
fn what_cannot_be_shown_is_inconclusive_with_the_reason() {
    assert_verdicts(&fixture("rules/byte-count/bug.cu"), &HOST, "inconclusive", &["in host code"]);
    let dropping = |statement: &str| {
        format!(
            "__global__ void k(float *y, int n) {{\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  {statement}\n}}\n\
             void f(float *y, int n) {{ k<<<n / 64, 64>>>(y, n); }}\n"
        )
    };
    for (text, reason) in [
        (dropping("if (i < n) y[i] = absent(1.f);"), "does not compile.*absent"),
        (dropping("if (i < n) y[i] = y[i];"), "memory does not show"),
        (dropping("if (i < n) y[i] = 1.f;\n  __builtin_trap();"), "crashed"),
        (dropping("\n#ifdef FAST\n  if (i < n) y[i] = 1.f;\n#endif"), "settle that with -D"),
    ] {
        assert_verdicts(&text, &HOST, "inconclusive", &[reason]);
    }
}

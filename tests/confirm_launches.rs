//! `confirm` on kernels with no GPU: on the host, and through NVRTC as far as a CUBIN.
#![allow(clippy::unwrap_used)]

mod support;

use support::confirm::{self, assert_verdicts};
use support::{Scratch, fixture, package};

/// The limit leaves room for a busy machine.
const HOST: [&str; 4] = ["--backend", "host", "--time-limit", "120"];
const WITH_WARNINGS: [&str; 3] = ["--pedantic", "--select", "dropped-tail,wrong-stride"];

#[test]
fn tails_and_strides_are_confirmed() {
    confirm::assert_tails_and_strides_are_confirmed(&HOST);
}

#[test]
fn wraps_and_overruns_are_confirmed() {
    confirm::assert_wraps_and_overruns_are_confirmed(&HOST);
}

#[test]
fn a_remainder_an_empty_grid_and_a_structure_are_confirmed() {
    let text = "__global__ void copy(float *y, const float *x, int n) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n\
                if (i < n / 4) ((float4 *)y)[i] = ((const float4 *)x)[i];\n}\n\
                void a(float *y, const float *x, int n) { copy<<<(n + 1023) / 1024, 256>>>(y, x, n); }\n\
                namespace lib {\nenum class Sign { kPlus, kMinus };\n\
                template <Sign kSign, typename T> __global__ void sum(T *out, const T *x, int n) {\n\
                CUDA_KERNEL_LOOP(i, n) atomicAdd(out, kSign == Sign::kPlus ? x[i] : -x[i]);\n}\n\
                template <typename T> void b(T *out, const T *x, int n) { sum<Sign::kMinus><<<n / 128, 128>>>(out, x, n); }\n}\n\
                struct Job { float *out; int rows, cols; };\n\
                __global__ void fill(Job job) {\n  int r = blockIdx.x, c = threadIdx.x;\n\
                if (r < job.rows && c < job.cols) job.out[r * job.rows + c] = 1.f;\n}\n";
    assert_verdicts(
        text,
        &[&HOST[..], &WITH_WARNINGS].concat(),
        "confirmed",
        &[r"^y\[.*not written", r"^out\[0\] is not written", r"^job.out\["],
    );
}

#[test]
fn the_html_report_shows_the_launch_and_its_control() {
    let scratch = Scratch::with("k.cu", fixture("rules/dropped-tail/bug.cu"));
    let page = scratch.run(&[&["confirm", "--format", "html"], &HOST[..]].concat()).stdout;
    let section = page.split("Running the code").nth(1).unwrap();
    assert!(section.contains("ran halve&lt;&lt;&lt;") && section.contains("the control at"), "{section}");
    assert!(!section.contains("<table>"), "{section}");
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
        assert_verdicts(&text, &[&HOST[..], &WITH_WARNINGS].concat(), "inconclusive", &[reason]);
    }
}

//! What the host and the GPU tests of `confirm` share.

use std::process::Command;

use serde_json::Value;

use super::pitch_linear::{Edit, HEADER, MENDED, UPSTREAM_FIX, edited};
use super::{Scratch, finish, fixture, table};

pub fn confirm(scratch: &Scratch, args: &[&str]) -> Value {
    let output = scratch.run(&[&["confirm", "--format", "json"], args].concat());
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {}", output.stderr))
}

pub fn findings(document: &Value) -> &[Value] {
    document["findings"].as_array().unwrap()
}

/// The known bugs of which every listed line has a confirmed finding.
pub fn confirmed_bugs(document: &Value) -> Vec<String> {
    let confirmed = |path: &str, line: u64| {
        findings(document).iter().any(|finding| {
            let at = &finding["location"];
            at["path"] == path
                && (at["line"] == line || at["line"] == line - 1)
                && finding["confirmation"]["verdict"] == "confirmed"
        })
    };
    let bugs = table("cutlass-cases.tsv").into_iter().filter(|row| row[0] == "bug");
    bugs.filter(|row| row[3].split(',').all(|line| confirmed(&row[2], line.parse().unwrap())))
        .map(|row| row[1].clone())
        .collect()
}

/// The bytes that the real class moves by: as released, with upstream's fix, and mended.
pub fn assert_pitch_linear_distances(args: &[&str]) {
    let cutlass = Scratch::cutlass();
    let released = cutlass.read(HEADER);
    let run = |edits: &[Edit], more: &[&str]| {
        cutlass.write(HEADER, edited(&released, edits));
        confirm(&cutlass, &[&[HEADER], args, more].concat())
    };
    let distances = |edits: &[Edit]| -> Vec<[i64; 3]> {
        let figures = |finding: &Value| {
            assert_eq!(finding["confirmation"]["verdict"], "confirmed", "{finding}");
            [&finding["location"]["line"], &finding["confirmation"]["actual"], &finding["confirmation"]["expected"]]
                .map(|figure| figure.as_i64().unwrap())
        };
        findings(&run(edits, &[])).iter().map(figures).collect()
    };
    assert_eq!(distances(&[]), [[165, 64, 256], [234, 4, 16]]);
    assert_eq!(distances(&[UPSTREAM_FIX]), [[165, 64, 256], [207, 64, 256], [234, 4, 16]]);
    let mended = run(&MENDED, &["--all"]);
    let laws = mended["laws"].as_array().unwrap();
    assert!(findings(&mended).is_empty() && laws.len() > 20, "{mended}");
    assert!(laws.iter().all(|law| law["run"]["verdict"] == "agrees"), "{mended}");
}

/// What `confirm` says of each finding in a file: its verdict, and the first line that goes with it.
pub fn verdicts(scratch: &Scratch, args: &[&str]) -> Vec<(String, String)> {
    let output = scratch.run(&[&["confirm", "--alone", "--color", "never"], args].concat());
    let line = regex::Regex::new(r"(?m)^  (confirmed|refuted|inconclusive) +on the \w+: (.*)$").unwrap();
    line.captures_iter(&output.stdout).map(|found| (found[1].to_string(), found[2].to_string())).collect()
}

/// Each finding of the text must have this verdict, and a first line that matches its pattern.
pub fn assert_verdicts(text: &str, args: &[&str], verdict: &str, patterns: &[&str]) {
    let seen = verdicts(&Scratch::with("k.cu", text), args);
    let fits = |(seen, pattern): (&(String, String), &&str)| {
        seen.0 == verdict && regex::Regex::new(pattern).unwrap().is_match(&seen.1)
    };
    assert!(seen.len() == patterns.len() && seen.iter().zip(patterns).all(fits), "{seen:#?}");
}

pub fn assert_tails_and_strides_are_confirmed(args: &[&str]) {
    let (missed, stray) = (r"^y\[[\d to]+\] is not written$", r"^y\[[\d to]+\] is written and should not be$");
    assert_verdicts(&fixture("examples/tails.cu"), args, "confirmed", &[missed, missed, stray]);
    assert_verdicts(&fixture("examples/matmul.cu"), args, "confirmed", &[r"^out\[.*\] is not written"]);
    let strides = [args, &["--select", "wrong-stride,assumed-contiguous"]].concat();
    let misplaced = [r"^in\[.*\] is not read; in\[.*\] is read and", r"^b\[.*\] is not read; b\[.*\] is read and"];
    assert_verdicts(&fixture("examples/views.cu"), &strides, "confirmed", &misplaced);
}

pub fn assert_wraps_and_overruns_are_confirmed(args: &[&str]) {
    let wrapped = [r"^grad_in\[\d{10}.*\] is not written; grad_in\[0", r"^cache\[\d{10}\] is not read; cache\[-\d+\]"];
    assert_verdicts(&fixture("examples/widths.cu"), args, "confirmed", &wrapped);
    let arrays = "__global__ void fixed(float *y) {\n  __shared__ float staged[128];\n  staged[threadIdx.x] = y[0];\n\
                  __syncthreads();\n  y[threadIdx.x + 1] = staged[0];\n}\nvoid a(float *y) { fixed<<<1, 160>>>(y); }\n\
                  __global__ void sized(float *y) {\n  extern __shared__ float rows[];\n  rows[threadIdx.x] = y[0];\n}\n\
                  void b(float *y) { sized<<<1, 128, 128>>>(y); }\n";
    assert_verdicts(
        arrays,
        args,
        "confirmed",
        &[r"^staged\[128 to 159\] is written", r"^rows\[32 to 127\] is written"],
    );
    assert_verdicts(&fixture("rules/misaligned-access/bug.cu"), args, "confirmed", &["misaligned address"]);
}

/// addrlint takes a macro that nothing defines to be absent, but every compiler of a probe defines one of these.
pub fn assert_wrong_findings_are_refuted(args: &[&str]) {
    let text = "#if defined(__GNUC__) || defined(__CUDACC_RTC__)\n#define PITCH cols\n#define STEP 2\n#define LIMIT 1\n\
                #else\n#define PITCH rows\n#define STEP 1\n#define LIMIT 0\n#endif\n\
                __global__ void fill(float *out, int rows, int cols) {\n  int r = threadIdx.y, c = threadIdx.x;\n\
                if (r < rows && c < cols) out[r * PITCH + c] = 1.f;\n}\n\
                __global__ void clear(float *y, int n) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n\
                if (i < n) y[i] = 0.f;\n  if (STEP == 2 && i + blockDim.x < n) y[i + blockDim.x] = 0.f;\n}\n\
                void a(float *y, int n) { if (n >= 64) clear<<<n / 64, 64>>>(y, n); }\n\
                __global__ void set(float *y, int n) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n\
                if (LIMIT && i >= n) return;\n  y[i] = 2.f;\n}\n\
                void b(float *y, int n) { set<<<(n + 63) / 64, 64>>>(y, n); }\n";
    assert_verdicts(text, args, "refuted", &["", "", ""]);
}

/// A template in a namespace, with a header's helper, a macro, a structure, a barrier and a shuffle, among host code
/// that cannot be compiled.
pub fn assert_a_kernel_is_cut_out_with_what_it_uses(args: &[&str]) {
    let scratch = Scratch::with(
        "sum.cuh",
        "#pragma once\n#include <absent/tensor.h>\n#define FULL 0xffffffffu\nnamespace lib {\nconstexpr int kWarp = 32;\n\
         struct Rows { const float *in; float *out; int count; float scale; };\n\
         inline absent::Tensor total(absent::Tensor t) { return t.sum(); }\n\
         template <typename T>\n__device__ __forceinline__ T warp_sum(T v) {\n\
         for (int by = kWarp / 2; by > 0; by /= 2) v += __shfl_xor_sync(FULL, v, by);\n  return v;\n}\n}\n",
    );
    scratch.write(
        "k.cu",
        "#include \"sum.cuh\"\nnamespace lib {\ntemplate <int kWarps>\n\
         __global__ void __launch_bounds__(128) sums(Rows rows) {\n  __shared__ float total[kWarps];\n\
         int warp = threadIdx.x / kWarp, row = blockIdx.x * kWarps + warp;\n\
         float sum = warp_sum(row < rows.count ? rows.in[row * kWarp + threadIdx.x % kWarp] : 0.f);\n\
         if (threadIdx.x % kWarp == 31) total[warp] = sum;\n  __syncthreads();\n\
         if (row < rows.count && threadIdx.x % kWarp == 0) rows.out[row] = total[warp] * rows.scale;\n}\n\
         void run(const float *in, float *out, int count) {\n  if (count < 4) return;\n\
         sums<4><<<count / 4, 128>>>(Rows{in, out, count, 2.f});\n}\n}\n",
    );
    let seen = verdicts(&scratch, args);
    assert!(
        matches!(&seen[..], [(verdict, said)] if verdict == "confirmed" && said.starts_with("rows.out[")),
        "{seen:?}"
    );
}

/// Builds and runs the reproducer of a misplaced read by the line in it that starts with `compiler`.
pub fn assert_a_launch_is_reproduced(args: &[&str], compiler: &str) {
    let scratch = Scratch::with("k.cu", fixture("examples/views.cu"));
    assert_eq!(
        scratch.run(&[&["confirm", "--alone", "--select", "wrong-stride", "--emit", "out"], args].concat()).code,
        1
    );
    let folder = scratch.path().join("out");
    let source = std::fs::read_to_string(std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path()).unwrap();
    assert!(source.contains("void gather_rows(") && !source.contains("torch"));
    let line = source.lines().find(|line| line.starts_with(&format!("//   {compiler}"))).unwrap();
    let output = finish(Command::new("sh").args(["-c", &line[2..]]).current_dir(&folder));
    assert!(output.code == 1 && output.stdout.contains("is missed"), "{}{}", output.stdout, output.stderr);
    assert!(output.stdout.contains("control: 0 missed, 0 out of place"), "{}", output.stdout);
}

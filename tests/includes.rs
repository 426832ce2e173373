//! What a header takes from the files that include it, and what it gives them.
#![allow(clippy::unwrap_used)]

mod support;

use support::Scratch;

const KERNEL: &str = "__global__ void fill(float *out) {\n  __shared__ float tile[TILE];\n  tile[threadIdx.x] = 1;\n  \
                      __syncthreads();\n  out[threadIdx.x] = tile[0];\n}\n";

fn program(tile: u32, header: &str, threads: u32) -> String {
    format!("#define TILE {tile}\n#include \"{header}\"\nvoid run(float *out) {{ fill<<<1, {threads}>>>(out); }}\n")
}

fn statuses(scratch: &Scratch) -> Vec<String> {
    let document = scratch.check(&[]);
    document["launches"].as_array().unwrap().iter().map(|launch| launch["status"].as_str().unwrap().into()).collect()
}

#[test]
fn a_header_takes_the_macros_of_its_includer() {
    let scratch = Scratch::with("kernels.cuh", KERNEL);
    scratch.write("main.cu", program(64, "kernels.cuh", 64));
    assert_eq!((scratch.findings(&[]).len(), statuses(&scratch)), (0, vec!["ran".to_string()]));
    scratch.write("main.cu", program(32, "kernels.cuh", 64));
    assert_eq!(scratch.findings(&[]).len(), 1);
}

#[test]
fn an_includer_overrides_a_default_through_another_header() {
    let scratch = Scratch::with("kernels.cuh", format!("#ifndef TILE\n#define TILE 32\n#endif\n{KERNEL}"));
    scratch.write("all.cuh", "#include \"kernels.cuh\"\n");
    scratch.write("main.cu", program(64, "all.cuh", 64));
    assert_eq!((scratch.findings(&[]).len(), statuses(&scratch)), (0, vec!["ran".to_string()]));
}

#[test]
fn includers_that_disagree_leave_a_gap() {
    let scratch = Scratch::with("kernels.cuh", KERNEL);
    scratch.write("small.cu", program(32, "kernels.cuh", 32));
    scratch.write("wide.cu", program(64, "kernels.cuh", 64));
    assert_eq!(scratch.findings(&[]).len(), 0);
    assert!(statuses(&scratch).iter().all(|status| status != "ran"));
}

#[test]
fn a_shim_for_another_compiler_does_not_replace_cudas_own_function() {
    let scratch = Scratch::with("shim.h", "__device__ void __syncwarp() {}\n");
    let kernel = "__global__ void turn(float *out) {\n  __shared__ float tile[32];\n  tile[threadIdx.x] = out[threadIdx.x];\n  \
                  __syncwarp();\n  out[threadIdx.x] = tile[31 - threadIdx.x];\n}\n";
    let launch = "void run(float *out) { turn<<<1, 32>>>(out); }\n";
    scratch.write("main.cu", format!("#ifdef OTHER_VENDOR\n#include \"shim.h\"\n#endif\n{kernel}{launch}"));
    assert_eq!((scratch.findings(&[]).len(), statuses(&scratch)), (0, vec!["ran".to_string()]));
}

#[test]
fn a_file_sees_the_declarations_of_its_only_includer() {
    let scratch = Scratch::with("kernels.cu", KERNEL.replace("TILE", "Tile::size"));
    scratch.write("launches.cu", "void run(float *out) { fill<<<1, 64>>>(out); }\n");
    let includes = "#include \"kernels.cu\"\n#include \"launches.cu\"\n";
    scratch.write("main.cu", format!("struct Tile {{ static const int size = 32; }};\n{includes}"));
    assert_eq!((scratch.findings(&[]).len(), statuses(&scratch)), (1, vec!["ran".to_string()]));
}

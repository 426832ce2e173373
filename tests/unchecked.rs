//! A bug that is found in a small program is found in a larger one, or else the limit that hides it is named.
#![allow(clippy::unwrap_used)]

mod support;

use support::Scratch;
use support::tails::*;

fn project(files: &[(&str, String)]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, text)| scratch.write(name, text));
    scratch
}

#[track_caller]
fn assert_found(scratch: &Scratch) {
    let findings = scratch.findings(&[]);
    assert!(findings.len() == 1 && findings[0].ends_with("dropped-tail"), "{findings:?}");
}

#[track_caller]
fn assert_unchecked(scratch: &Scratch, reason: &str) {
    let (document, shown) = (scratch.check(&[]), scratch.run(&["show"]).stdout);
    assert_eq!(document["findings"].as_array().unwrap().len(), 0, "{document}");
    assert!(document["summary"]["checks"]["unknown"] != 0 && shown.contains(reason), "{shown}");
}

/// The bug is found at the first size. At the second it is past the limit that `reason` names.
#[track_caller]
fn assert_limited(make: impl Fn(usize) -> Scratch, [within, past]: [usize; 2], reason: &str) {
    assert_found(&make(within));
    assert_unchecked(&make(past), reason);
}

fn filler(count: usize) -> String {
    "  float sum = 0;\n".to_string() + &times(count, |at| format!("  sum = sum * 0.5f + {at}.f;\n"))
}

fn kernel_of_blocks(body: &str) -> String {
    "template <int THREADS>\n".to_string() + &KERNEL.replace("  if (at", &format!("{body}  if (at"))
}

/// Blocks that are large enough for a grid that is made for 128 threads, and then one that is not.
fn block_sizes(good: usize) -> impl Iterator<Item = usize> {
    (128..128 + good).chain([64])
}

#[test]
fn callers_that_all_rule_a_bug_out_leave_nothing_unknown() {
    let files = [("k.cu", format!("{KERNEL}{LAUNCHER}{}", careful(0))), ("b.cpp", PROTOTYPE.to_string() + &careful(1))];
    let document = project(&files).check(&[]);
    assert_eq!((&document["findings"], &document["summary"]["checks"]["unknown"]), (&serde_json::json!([]), &0.into()));
}

#[test]
fn a_careful_caller_beside_the_launch_does_not_speak_for_one_elsewhere() {
    for (file, name) in [("k.cu", "start"), ("k.hip", "start"), ("k.cu", "go")] {
        let own = format!("{KERNEL}{LAUNCHER}{}", careful(0));
        let files = [(file, own), ("z.cpp", format!("{PROTOTYPE}{CARELESS}"))];
        assert_found(&project(&files.map(|(file, text)| (file, text.replace("start", name)))));
    }
}

#[test]
fn callers_in_many_files() {
    let make = |count: usize| {
        let scratch = project(&[("k.cu", format!("{KERNEL}{LAUNCHER}")), ("z.cpp", format!("{PROTOTYPE}{CARELESS}"))]);
        (0..count).for_each(|at| scratch.write(format!("c{at}.cpp"), PROTOTYPE.to_string() + &careful(at)));
        scratch
    };
    assert_limited(make, [20, 70], "64 files that may hold a caller");
}

#[test]
fn many_callers() {
    assert_found(&project(&[("k.cu", format!("{KERNEL}{LAUNCHER}{}{CARELESS}", times(150, careful)))]));
    let make = |count: usize| {
        let callers = format!("{PROTOTYPE}{}{CARELESS}", times(count, careful));
        project(&[("k.cu", format!("{KERNEL}{LAUNCHER}")), ("z.cpp", callers)])
    };
    assert_limited(make, [20, 150], "100 callers");
}

#[test]
fn a_caller_that_cannot_be_followed_is_named() {
    let exported = "void bind(Module &module) { module.def(\"start\", &start); }\n";
    assert_unchecked(&project(&[("k.cu", format!("{KERNEL}{LAUNCHER}{}{exported}", careful(0)))]), "`bind`");
}

#[test]
fn the_callers_of_a_method_in_other_files_are_unchecked() {
    let header = format!("{KERNEL}struct Runner {{\n{LAUNCHER}{}}};\n", careful(0));
    let user = "#include \"k.cuh\"\nvoid careless(Runner &runner, float *v, int count) { runner.start(v, count); }\n";
    assert_unchecked(&project(&[("k.cuh", header), ("z.cpp", user.into())]), "callers in other files");
}

#[test]
fn many_python_callers() {
    let make = |count: usize| {
        let careful = times(count, |at| format!("def careful{at}(v, n):\n    assert n % 128 == 0\n    start(v, n)\n"));
        let callers = careful + "def careless(v, n):\n    start(v, n)\n";
        project(&[("k.py", format!("{TRITON_IMPORTS}{TRITON_KERNEL}{TRITON_LAUNCHER}{callers}"))])
    };
    assert_limited(make, [10, 30], "16 callers");
}

#[test]
fn a_python_caller_that_cannot_be_followed_is_named() {
    let callers = "def careful(v, n):\n    assert n % 128 == 0\n    start(v, n)\n\
        def register(table):\n    table.add(start)\n";
    let text = format!("{TRITON_IMPORTS}{TRITON_KERNEL}{TRITON_LAUNCHER}{callers}");
    assert_unchecked(&project(&[("k.py", text)]), "`register`");
}

#[test]
fn many_cases_of_a_dispatch_macro() {
    let make = |count: usize| {
        let case = |size| format!("case {size}: {{ constexpr int T = {size}; __VA_ARGS__; break; }} ");
        let cases: String = block_sizes(count).map(case).collect();
        let launch = "BY_SIZE(size, negate<T><<<(count + 127) / 128, T>>>(v, count));";
        let host = format!("void start(float *v, int count, int size) {{ {launch} }}\n");
        let kernel = kernel_of_blocks("");
        project(&[("k.cu", format!("{kernel}#define BY_SIZE(size, ...) switch (size) {{ {cases}}}\n{host}"))])
    };
    assert_limited(make, [8, 20], "16 cases");
}

#[test]
fn copies_of_a_large_lambda() {
    let make = |count: usize| {
        let case = |size| format!("if (size == {size}) {{ constexpr int T = {size}; __VA_ARGS__(); }} ");
        let cases: String = block_sizes(2).map(case).collect();
        let lambda = format!("[&] {{ {} negate<T><<<(count + 127) / 128, T>>>(v, count); }}", ";".repeat(count));
        let host = format!("void start(float *v, int count, int size) {{ BY_SIZE({lambda}); }}\n");
        project(&[("k.cu", format!("{}#define BY_SIZE(...) {cases}\n{host}", kernel_of_blocks("")))])
    };
    assert_limited(make, [10, 11_000], "not every copy is run");
}

#[test]
fn instances_of_a_long_kernel() {
    let make = |count: usize| {
        let launcher = "template <int T> void start(float *v, int n) { negate<T><<<(n + 127) / 128, T>>>(v, n); }\n";
        let calls: String =
            block_sizes(count).map(|size| format!("if (size == {size}) start<{size}>(v, n);\n")).collect();
        let host = format!("void pick(float *v, int n, int size) {{\n{calls}}}\n");
        project(&[("k.cu", kernel_of_blocks(&filler(900)) + launcher + &host)])
    };
    assert_limited(make, [2, 5], "steps in the instances of one launch");
}

#[test]
fn a_long_helper() {
    let make = |count: usize| {
        let helper = format!("int blocks(int count) {{\n{}  return count / 128;\n}}\n", filler(count));
        project(&[("k.cu", format!("{KERNEL}{helper}{}", LAUNCHER.replace("count / 128", "blocks(count)")))])
    };
    assert_limited(make, [500, 5000], "steps in a helper");
}

#[test]
fn deep_helpers() {
    let cuda = |depth: usize| {
        let first = "__device__ int place0() { return blockIdx.x * blockDim.x + threadIdx.x; }\n";
        let rest = times(depth, |at| format!("__device__ int place{}() {{ return place{at}(); }}\n", at + 1));
        let kernel = KERNEL.replace("blockIdx.x * blockDim.x + threadIdx.x", &format!("place{depth}()"));
        project(&[("k.cu", format!("{first}{rest}{kernel}{LAUNCHER}"))])
    };
    assert_found(&cuda(60));
    assert_limited(cuda, [10, 120], "nested calls");
    let triton = |depth: usize| {
        let first = "@triton.jit\ndef place0():\n    return tl.program_id(0)\n";
        let rest = times(depth, |at| format!("@triton.jit\ndef place{}():\n    return place{at}()\n", at + 1));
        let kernel = TRITON_KERNEL.replace("tl.program_id(0)", &format!("place{depth}()"));
        project(&[("k.py", format!("{TRITON_IMPORTS}{first}{rest}{kernel}{TRITON_LAUNCHER}"))])
    };
    assert_limited(triton, [10, 300], "nested calls");
}

#[test]
fn many_autotune_configurations() {
    let make = |count: usize| {
        let row = |width, group| format!("triton.Config({{'WIDTH': {width}, 'GROUP': {group}}}), ");
        let configurations = times(count, |group| row(128, group)) + &row(64, 1);
        let kernel = TRITON_KERNEL.replace("constexpr)", "constexpr, GROUP: tl.constexpr)");
        let host = "def start(v, count):\n    negate[(triton.cdiv(count, 128),)](v, count)\n";
        project(&[("k.py", format!("{TRITON_IMPORTS}@triton.autotune([{configurations}], [])\n{kernel}{host}"))])
    };
    assert_limited(make, [60, 70], "configurations");
}

#[test]
fn many_overloads() {
    let make = |count: usize| {
        let others = times(count, |at| format!("struct Box{at} {{}};\nint blocks(Box{at}) {{ return 1; }}\n"));
        let launcher = LAUNCHER.replace("count / 128", "blocks(count)");
        project(&[("k.cu", format!("{KERNEL}{others}int blocks(int count) {{ return count / 128; }}\n{launcher}"))])
    };
    assert_limited(make, [60, 200], "128 overloads");
}

#[test]
fn a_grid_or_an_index_of_which_nothing_is_known() {
    let launcher = LAUNCHER.replace("count / 128", "vendor::blocks(count)");
    assert_unchecked(&project(&[("k.cu", format!("{KERNEL}{launcher}"))]), "vendor::blocks");
    let kernel = KERNEL.replace("blockIdx.x * blockDim.x + threadIdx.x", "vendor::place(blockIdx.x, threadIdx.x)");
    assert_unchecked(&project(&[("k.cu", format!("{kernel}{LAUNCHER}"))]), "vendor::place");
}

#[test]
fn folders_above_the_repository_change_nothing() {
    let hidden_by_test = [("k.cu", format!("{KERNEL}{LAUNCHER}")), ("tests/t.cu", PROTOTYPE.to_string() + &careful(0))];
    let ruled_out = [("a/b/c/k.cu", format!("{KERNEL}{LAUNCHER}")), ("api.cu", PROTOTYPE.to_string() + &careful(0))];
    for (files, code) in [(hidden_by_test, 1), (ruled_out, 0)] {
        for above in ["code", "test", "examples"] {
            let scratch = Scratch::with(&format!("{above}/clone/.git/HEAD"), "");
            files.iter().for_each(|(name, text)| scratch.write(format!("{above}/clone/{name}"), text));
            assert_eq!(scratch.run(&["check", &format!("{above}/clone")]).code, code, "{above}");
        }
    }
}

/// Each file that holds a location of the project's one finding reports it, and `aside` does not.
#[track_caller]
fn assert_reported_from_each(files: &[(&str, String)], aside: &str) {
    let scratch = project(files);
    let whole = scratch.check(&[])["findings"].clone();
    assert_eq!(whole.as_array().unwrap().len(), 1);
    for (name, _) in files {
        let expected = if *name == aside { serde_json::json!([]) } else { whole.clone() };
        let document = scratch.check(&[name]);
        assert_eq!((&document["findings"], &document["summary"]["files"]), (&expected, &1.into()), "{name}");
    }
}

#[test]
fn a_finding_is_reported_from_its_callers_and_its_helpers() {
    let launcher = LAUNCHER.replace("count / 128", "blocks(count)");
    let binding = "#include \"api/api.h\"\nvoid bound(float *v, int count) { careless(v, count); }\n";
    let files = [
        ("src/k.cu", format!("#include \"sizes.h\"\n{KERNEL}{launcher}")),
        ("src/sizes.h", "inline int blocks(int count) { return count / 128; }\n".into()),
        ("api/api.h", format!("{PROTOTYPE}inline {CARELESS}")),
        ("binding.cpp", binding.into()),
        ("other.cpp", PROTOTYPE.to_string() + &careful(0)),
    ];
    assert_reported_from_each(&files, "other.cpp");
}

#[test]
fn a_finding_is_reported_from_its_kernel_although_that_has_a_launch_of_its_own() {
    let own = "inline void right(float *v, int count) { negate<<<(count + 127) / 128, 128>>>(v, count); }\n";
    assert_reported_from_each(
        &[("k.cuh", format!("{KERNEL}{own}")), ("a.cu", format!("#include \"k.cuh\"\n{LAUNCHER}"))],
        "",
    );
}

#[test]
fn a_python_finding_is_reported_from_its_callers_and_its_helpers() {
    let launcher = TRITON_LAUNCHER.replace("count // 128", "blocks(count)");
    let files = [
        ("ops.py", format!("{TRITON_IMPORTS}from sizes import blocks\n{TRITON_KERNEL}{launcher}")),
        ("sizes.py", "def blocks(count):\n    return count // 128\n".into()),
        ("layer.py", "import ops\ndef apply(v, count):\n    ops.start(v, count)\n".into()),
        ("other.py", "from sizes import blocks\ndef two(count):\n    return 2 * blocks(count)\n".into()),
    ];
    assert_reported_from_each(&files, "other.py");
}

#[test]
fn a_launch_is_found_through_a_vendored_helper() {
    let launcher = LAUNCHER.replace("count / 128", "tiles(count)");
    let scratch = project(&[
        ("k.cu", format!("#include \"third_party/tiles.h\"\n{KERNEL}{launcher}")),
        ("third_party/tiles.h", "#include \"../sizes.h\"\ninline int tiles(int n) { return blocks(n); }\n".into()),
        ("sizes.h", "inline int blocks(int count) { return count / 128; }\n".into()),
    ]);
    assert_found(&scratch);
    assert_eq!(scratch.findings(&["sizes.h"]), scratch.findings(&[]));
}

#[test]
fn an_excluded_file_gives_no_finding_to_its_callers() {
    let scratch =
        project(&[("old/k.cu", format!("{KERNEL}{LAUNCHER}")), ("api.cpp", format!("{PROTOTYPE}{CARELESS}"))]);
    assert_eq!(scratch.findings(&["api.cpp"]).len(), 1);
    assert!(scratch.findings(&["api.cpp", "--exclude", "old"]).is_empty());
}

#[test]
fn an_index_from_a_string_is_unchecked() {
    let text = "__global__ void k(float *out) {\n  __shared__ float held[4];\n  const char *name = \"zz\";\n  \
                held[name[threadIdx.x]] = 1;\n}\nvoid launch(float *out) { k<<<1, 2>>>(out); }\n";
    assert_unchecked(&project(&[("k.cu", text.into())]), "the characters of a string");
}

#[test]
fn an_instantiation_that_no_caller_uses_is_unchecked() {
    let text = "template <typename T> __global__ void k(T *out) { out[threadIdx.x] = 1; }\n\
                template <typename T> void launch(T *out) { k<<<1, 2>>>(out); }\n\
                template void launch<double>(double *);\nvoid caller(float *out) { launch(out); }\n";
    assert_unchecked(&project(&[("k.cu", text.into())]), "an explicit instantiation of it is not run");
}

//! Input past each limit of `docs/limits.md` is refused by name and cause within 2 GiB, and the file beside it keeps its
//! finding. A closed pipe, a full disk and Ctrl-C leave no file half written.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod support;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use support::{BINARY, Output, Scratch, beside_a_good_file, finish, fixture, places};

/// Runs a shell command in which `$0` is addrlint, with 2 GiB of address space and a minute of CPU time.
fn capped(scratch: &Scratch, script: &str) -> Output {
    let script = format!("ulimit -v 2097152; ulimit -t 60; {script}");
    finish(Command::new("sh").args(["-c", &script, BINARY]).current_dir(scratch.path()))
}

/// The summary of a check that must find the good file's bug, and no other.
fn summary(scratch: &Scratch) -> Value {
    let output = capped(scratch, "exec $0 check --jobs 2 --format json");
    assert_eq!(output.code, 1, "{}", output.stderr);
    let document: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(places(&document).iter().map(|(path, ..)| path).collect::<Vec<_>>(), ["good.h"]);
    document["summary"].clone()
}

fn assert_refused(scratch: &Scratch, name: &str, cause: &str) {
    let skipped = &summary(scratch)["skipped"];
    assert!(skipped[0]["path"] == name && skipped[0]["reason"].as_str().unwrap().contains(cause), "{cause}: {skipped}");
}

fn numbered(range: std::ops::Range<usize>, line: impl Fn(usize) -> String) -> String {
    range.map(line).collect()
}

#[test]
fn a_file_past_a_limit_is_skipped() {
    let cases = [
        (format!("int x = {}1;", "(".repeat(100_000)), "nesting deeper than the limit of 256"),
        ("#if 1\n".repeat(100_000), "nesting deeper than the limit of 256"),
        (format!("#if A\n{}#endif", "x;\n#elif B\n".repeat(100_000)), "more branches than the limit of 1000"),
        (numbered(1..40, |n| format!("#define M{n} M{0} M{0}\n", n - 1)) + "M39", "expansion larger than the limit"),
        (numbered(1..200, |n| format!("#define M{n} M{}\n", n - 1)) + "M199", "expansion deeper than the limit of 128"),
        ("#\n".repeat(4 << 20), "more lines than the limit"),
        (";".repeat(4 << 20), "more tokens than the limit"),
        (format!("#define M {}", ";".repeat(4 << 20)), "more tokens than the limit"),
    ];
    for (content, cause) in cases {
        let text = format!("{content}\n{}", fixture("rules/dropped-tail/bug.cu"));
        assert_refused(&beside_a_good_file("bad.cu", text), "bad.cu", cause);
    }
}

/// Written out in full, the launch would stand 5 to the 8th times.
#[test]
fn deeply_nested_dispatch_macros_are_checked_in_some_instances() {
    let cases = numbered(1..6, |n| format!("if (value == {n}) {{ constexpr int NAME = {n}; return __VA_ARGS__(); }} "));
    let (open, close) = (numbered(0..8, |n| format!("PICK(modes[{n}], MODE{n}, [&] {{\n")), "});\n".repeat(8));
    let launch = "halve<<<n / 256, 256>>>(y, n);";
    let code = fixture("rules/dropped-tail/bug.cu").replace(launch, &format!("{open}{launch}\n{close}"));
    let text = format!("#define PICK(value, NAME, ...) [&] {{ {cases} }}()\nextern int modes[8];\n{code}");
    let output = capped(&Scratch::with("k.cu", text), "exec $0 check --jobs 2 --strict --format short");
    assert!(output.code == 1 && output.stdout.contains("[dropped-tail]"), "{}{}", output.stdout, output.stderr);
}

#[test]
fn a_file_larger_than_memory_is_never_read() {
    for name in ["bad.cu", "bad.py"] {
        let scratch = beside_a_good_file(name, "");
        std::fs::File::create(scratch.path().join(name)).unwrap().set_len(8 << 30).unwrap();
        assert_refused(&scratch, name, "larger than the limit of 64 MiB");
    }
}

#[test]
fn a_long_chain_of_includes_is_refused_and_a_cycle_is_harmless() {
    let scratch = beside_a_good_file("bad.cu", "#include \"0.inc\"\n");
    (0..250).for_each(|n| scratch.write(format!("{n}.inc"), format!("#include \"{}.inc\"\n", n + 1)));
    assert_refused(&scratch, "bad.cu", "includes nest deeper than the limit of 200");
    scratch.write("5.inc", "#include \"0.inc\"\n#include \"bad.cu\"\n");
    assert_eq!(summary(&scratch)["files"], 2);
}

#[test]
fn a_device_or_a_pipe_is_never_read() {
    let paths = ["/dev/zero", "/dev/stdin", "pipe.inc", "link.inc", "/proc/self/pagemap"];
    let includes = paths.map(|path| format!("#include \"{path}\"\n")).concat();
    let scratch = Scratch::with("good.h", includes + &fixture("rules/offset-unit/bug.h"));
    assert_eq!(capped(&scratch, "mkfifo pipe.inc pipe.h .gitignore && ln -s /dev/zero link.inc").code, 0);
    assert_refused(&scratch, "pipe.h", "not a regular file");
    for flag in ["--config", "--rules", "--baseline", "--compile-commands"] {
        let output = capped(&scratch, &format!("$0 check {flag} pipe.inc"));
        assert!(output.code == 2 && output.stderr.contains("pipe.inc: not a regular file"), "{}", output.stderr);
    }
}

/// Each recovery from one of these errors would walk back over all the lines before it.
#[test]
fn a_long_python_function_full_of_errors_is_given_up() {
    let lines = "        lambda x: = r + row)\n".repeat(4_000);
    let head = "import triton\nimport triton.language as tl\n@triton.jit\ndef scan(r):\n";
    let text = format!("{head}    tl.store(r + tl.arange(0, 8), 0)\n    for row in range(+ row)\n{lines}");
    assert_eq!(summary(&beside_a_good_file("bad.py", text))["partly_parsed"], serde_json::json!(["bad.py"]));
}

/// `show` must give the reason, and `check` must go on.
fn assert_unknown(name: &str, text: &str, reason: &str) {
    let scratch = beside_a_good_file(name, text);
    let shown = capped(&scratch, &format!("exec $0 show --jobs 2 {name}")).stdout;
    assert!(shown.contains(reason), "{reason}: {shown}");
    assert_ne!(summary(&scratch)["checks"]["unknown"], 0);
}

#[test]
fn a_method_past_a_limit_is_unknown() {
    let up = "template <int N> struct Up { static int const v = Up<N + 1>::v; };";
    let cases = [
        ("", "for (;;) {}".to_string(), "200000 steps in one route"),
        ("", "add_pointer_offset(n);".into(), "96 nested calls"),
        (up, "at += Up<0>::v;".into(), "levels of nested templates"),
        ("template <int N> struct Up : Up<N + 1> {};", "Up<0> up;".into(), "levels of nested templates"),
        ("", format!("at += n{};", " + 1".repeat(1_000)), "deeper than the limit of 400"),
        ("", format!("at += {}n;", "!".repeat(1_000)), "deeper than the limit of 400"),
        (
            "template <class> struct Id;",
            format!("{}int{} x;", "Id<".repeat(2_000), " >".repeat(2_000)),
            "cannot follow",
        ),
        ("", format!("f({};", "**)& ".repeat(2_000)), "does not parse"),
        ("", ";".repeat(1 << 20), "more tokens than the limit of 1000000"),
    ];
    for (before, body, reason) in cases {
        let class = fixture("rules/offset-unit/correct.h").replace("at += bytes(n);", &body);
        assert_unknown("bad.h", &format!("{before}\n{class}"), reason);
    }
}

#[test]
fn a_kernel_past_a_limit_is_unknown() {
    let doubling =
        numbered(1..40, |n| format!("__device__ int f{n}(int i) {{ return f{0}(i) ^ f{0}(i + {n}); }}\n", n - 1));
    // Each function is within the limit on one expression, and only the calls go past the evaluator's.
    let chain =
        numbered(1..5, |n| format!("__device__ int f{n}(int i) {{ return {}f{}(i); }}\n", "- ".repeat(200), n - 1));
    let cases = [
        (
            &*format!("__device__ int f0(int i) {{ return i; }}\n{chain}"),
            "i = f4(i);".to_string(),
            "levels of nested templates",
        ),
        (
            "",
            format!("unsigned j = i; {} float far = y[n + j % 64];", "j = j * j + (j ^ n);".repeat(200)),
            "a long formula",
        ),
        ("", format!("i = i{};", " + 1".repeat(1_000)), "deeper than the limit of 400"),
        ("", "if (i < n) y[i] = 0;".repeat(10_000), "60000 steps in a kernel"),
        ("", numbered(0..1_600, |n| format!("if (i < n) y[n + {n}] = 0;")), "1500 accesses"),
        ("template <int N> struct Up { static int const v = Up<N + 1>::v; };", "i += Up<0>::v;".into(), "not followed"),
        ("template <int N> __device__ int up() { return up<N + 1>(); }", "i += up<0>();".into(), "it depends on"),
        (
            &format!("__device__ int f0(int i) {{ return i; }}\n{doubling}"),
            "i = f39(i);".into(),
            "60000 steps in a kernel",
        ),
    ];
    for (before, body, reason) in cases {
        let kernel = fixture("rules/dropped-tail/correct.cu").replace("  if (i < n)", &format!("{body} if (i < n)"));
        assert_unknown("bad.cu", &format!("{before}\n{kernel}"), reason);
    }
}

/// A correct Triton kernel and its launch, with more statements in the kernel.
fn triton(statements: &str) -> String {
    let text = fixture("examples/elementwise.py");
    text.split("def floor_grid").next().unwrap().replace("    live =", &format!("    {statements}\n    live ="))
}

#[test]
fn a_python_file_past_a_limit_is_skipped() {
    let cases = [
        (format!("x = {}", "(".repeat(100_000)), "nesting deeper than the limit of 256"),
        ("a,".repeat(2 << 20) + "z = 1", "more tokens than the limit"),
        (numbered(0..500, |n| format!("{}if x:\n", " ".repeat(n))), "nesting deeper than the limit of 100"),
    ];
    for (content, cause) in cases {
        assert_refused(&beside_a_good_file("bad.py", format!("{}{content}", triton("pass"))), "bad.py", cause);
    }
}

#[test]
fn a_triton_kernel_past_a_limit_is_unknown() {
    let cases = [
        ("at = at * at + (at ^ count); ".repeat(200) + "at = tl.maximum(at, 0)", "a long formula"),
        (format!("at = at{}", " + 1".repeat(1_000)), "deeper than the limit of 400"),
        (format!("at = {}at", "-".repeat(1_000)), "deeper than the limit of 400"),
        ("0;".repeat(1 << 19), "more tokens than the limit of 1000000"),
        ("at = at + 0; ".repeat(20_000), "60000 steps in a kernel"),
        ("at = at + double(src, dst, count, TILE)".into(), "unknown"),
    ];
    for (statements, reason) in cases {
        assert_unknown("bad.py", &triton(&statements), reason);
    }
    let chain = numbered(1..5, |n| format!("@triton.jit\ndef f{n}(i):\n    return {}f{}(i)\n", "-".repeat(200), n - 1));
    let text = triton("at = f4(at)") + "@triton.jit\ndef f0(i):\n    return i\n" + &chain;
    assert_unknown("bad.py", &text, "levels of nested templates");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = beside_a_good_file("empty.h", "");
    let commands =
        [("check", 1), ("check --diff", 1), ("check --format=json", 1), ("show", 0), ("explain", 0), ("--help", 0)];
    for (arguments, code) in commands {
        let closed = std::io::pipe().unwrap().1;
        let mut command = scratch.command(&arguments.split(' ').collect::<Vec<_>>());
        let status = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
    }
}

fn contents(scratch: &Scratch) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(scratch.path()).min_depth(1).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| (entry.path().into(), std::fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn a_full_disk_is_an_error_that_changes_no_file() {
    let scratch = beside_a_good_file("report.json", "the last report");
    assert_eq!(scratch.run(&["check", "--write-baseline", "baseline.json"]).code, 0);
    let before = contents(&scratch);
    let writers = [
        ("--output report.json", "report.json"),
        ("--write-baseline baseline.json", "baseline.json"),
        ("--fix", "good.h"),
    ];
    for (arguments, name) in writers {
        // A limit on the size of files fails a write as a full disk does.
        let output = capped(&scratch, &format!("trap '' XFSZ; ulimit -f 0; exec $0 check --jobs 2 {arguments}"));
        assert!(
            output.code == 2 && output.stderr.contains("cannot write") && output.stderr.contains(name),
            "{}",
            output.stderr
        );
        assert_eq!(contents(&scratch), before);
    }
    if cfg!(target_os = "linux") {
        let output = capped(&scratch, "exec $0 check --jobs 2 > /dev/full");
        assert!(output.code == 2 && output.stderr.contains("No space left"), "{}", output.stderr);
    }
}

#[test]
fn ctrl_c_changes_no_file() {
    let scratch = beside_a_good_file("report.json", "the last report");
    let before = contents(&scratch);
    // More warnings than a pipe holds keep it from finishing first.
    let missing = (0..2000).map(|n| format!("-I{n:0>100}"));
    let mut command = scratch.command(&["check", "--fix", "--output", "report.json"]);
    let mut child = command.args(missing).stderr(Stdio::piped()).spawn().unwrap();
    let mut warnings = BufReader::new(child.stderr.take().unwrap());
    warnings.read_line(&mut String::new()).unwrap();
    assert_eq!(capped(&scratch, &format!("kill -INT {}", child.id())).code, 0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(contents(&scratch), before);
}

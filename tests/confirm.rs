//! `confirm` with no GPU: on the host, and through NVRTC as far as a CUBIN.
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use support::confirm::{assert_pitch_linear_distances, confirm, confirmed_bugs, findings};
use support::pitch_linear::HEADER;
use support::{Scratch, finish, fixture, package, table};

const PANELS: [&str; 5] = ["panels.h", "--rules", "panels.toml", "--backend", "host"];
const HANG: &str = "#include <unistd.h>\nstatic int stuck = (fork(), pause());";

fn cuda() -> String {
    package("cuda").to_str().unwrap().to_string()
}

/// The panel library, with `extra` at the end of its header and an empty folder for temporary files.
fn panels(extra: &str) -> Scratch {
    let scratch = Scratch::with("panels.h", fixture("panels/panels.h") + extra + "\n");
    scratch.write("panels.toml", fixture("panels/panels.toml"));
    std::fs::create_dir(scratch.path().join("tmp")).unwrap();
    scratch
}

fn confirm_panels(scratch: &Scratch, more: &[&str]) -> Command {
    let mut command = scratch.command(&[&["confirm", "--format", "json"], &PANELS[..], more].concat());
    command.env("TMPDIR", scratch.path().join("tmp"));
    command
}

fn running_probes(scratch: &Scratch) -> usize {
    let programs = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| std::fs::read_link(process.path().join("exe")).ok());
    programs.filter(|program| program.starts_with(scratch.path())).count()
}

/// Waits for something that another process does.
fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        condition()
    })
}

fn assert_nothing_is_left(scratch: &Scratch) {
    assert_eq!(std::fs::read_dir(scratch.path().join("tmp")).unwrap().count(), 0);
    assert!(eventually(|| running_probes(scratch) == 0));
}

#[test]
fn known_bugs_are_confirmed_on_the_host() {
    let bugs = table("cutlass-cases.tsv");
    let headers: BTreeSet<&str> =
        bugs.iter().filter(|row| row[0] == "bug" && !row[2].contains("/warp/")).map(|row| row[2].as_str()).collect();
    let document = confirm(
        &Scratch::cutlass(),
        &[&["--backend", "host", "--cuda", &cuda()], &Vec::from_iter(headers)[..]].concat(),
    );
    assert!(confirmed_bugs(&document).len() >= 10, "{:?}", confirmed_bugs(&document));
    assert!(
        findings(&document)
            .iter()
            .all(|finding| finding["confirmation"]["backend"] == "host"
                && finding["confirmation"]["verdict"] != "refuted")
    );
}

#[test]
fn the_pitch_linear_iterator_moves_as_predicted() {
    assert_pitch_linear_distances(&["--backend", "host", "--cuda", &cuda()]);
}

#[test]
fn gpu_probes_compile_to_a_cubin() {
    let headers = [HEADER, "cutlass/gemm/warp/mma_simt_tile_iterator.h"];
    let document =
        confirm(&Scratch::cutlass(), &[&["--compile-only", "sm_90", "--cuda", &cuda()], &headers[..]].concat());
    assert!(findings(&document).len() >= 4);
    for finding in findings(&document) {
        assert!(finding["confirmation"]["reason"].as_str().unwrap().starts_with("compiled to a CUBIN"), "{finding}");
    }
}

/// The other library has the names that a search would find first, and can compile nothing.
#[test]
fn the_named_nvrtc_compiles_though_another_is_on_the_library_path() {
    let other = Scratch::with("other.cc", "extern \"C\" int nvrtcVersion(int *a, int *b) { *a = *b = 7; return 0; }");
    for name in ["libnvrtc.so", "libnvrtc.so.13"] {
        let built =
            finish(Command::new("g++").args(["-shared", "-fPIC", "other.cc", "-o", name]).current_dir(other.path()));
        assert_eq!(built.code, 0, "{}", built.stderr);
    }
    let scratch = panels("");
    let mut command = scratch.command(&["confirm", "--rules=panels.toml", "--compile-only=sm_90", "--format=json"]);
    let output = finish(command.args(["--cuda", &cuda()]).env("LD_LIBRARY_PATH", other.path()));
    let document: Value = serde_json::from_str(&output.stdout).unwrap();
    let description = document["backend"]["description"].as_str().unwrap();
    assert!(description.contains(&format!("NVRTC 13.0 from {}", cuda())), "{description}");
    let reason = findings(&document)[0]["confirmation"]["reason"].as_str().unwrap();
    assert!(reason.starts_with("compiled to a CUBIN"), "{reason}");
}

#[test]
fn another_pack_is_confirmed_with_an_address_diff() {
    let scratch = panels("");
    let skip = &confirm(&scratch, &PANELS)["findings"][0]["confirmation"];
    assert_eq!(skip["diff"][0], serde_json::json!({"thread": 0, "slot": 0, "expected": 16, "actual": 64}));
    let text = scratch.run(&[&["confirm"], &PANELS[..]].concat());
    assert!(text.code == 1 && text.stdout.contains("2 confirmed, 0 refuted"), "{}", text.stdout);
}

/// The evaluator binds a virtual call statically, and so sees a bug here that is none.
#[test]
fn a_false_finding_is_refuted() {
    let scratch = panels("");
    let base = "struct Scaled {\n virtual int lanes() const { return 1; }\n int chunks(int n) const { return n / lanes(); }\n};\n";
    let header = scratch
        .read("panels.h")
        .replace("struct Cell {", &format!("{base}struct Cell {{"))
        .replace("class PanelCursor {", "class PanelCursor : Scaled {\n int lanes() const override { return Lanes; }")
        .replace("chunks_ += scalars;", "chunks_ += chunks(scalars);")
        .replace("at.x * Height;", "at.x * Width;");
    scratch.write("panels.h", header);
    let output = finish(&mut confirm_panels(&scratch, &[]));
    let document: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(
        findings(&document).iter().map(|finding| &finding["confirmation"]["verdict"]).collect::<Vec<_>>(),
        ["refuted"]
    );
    assert_eq!(output.code, 0);
}

/// Here the virtual call hides a bug from the evaluator, and only running the laws shows it.
#[test]
fn a_law_that_breaks_when_run_is_in_every_report() {
    let scratch = panels("");
    let base = "struct Exact {\n virtual int slack() const { return 0; }\n int chunks(int n) const { return n + slack(); }\n};\n";
    scratch.replace("panels.h", "struct Cell {", &format!("{base}struct Cell {{"));
    scratch.replace(
        "panels.h",
        "class PanelCursor {",
        "class PanelCursor : Exact {\n int slack() const override { return 1; }",
    );
    scratch.replace("panels.h", "chunks_ += scalars;", "chunks_ += chunks(scalars / Lanes);");
    scratch.replace("panels.h", "at.x * Height;", "at.x * Width;");
    for format in ["text", "sarif", "github", "gitlab", "html"] {
        let output = scratch.run(&[&["confirm", "--all", "--format", format], &PANELS[..]].concat());
        assert!(output.code == 1 && output.stdout.contains("PanelCursor breaks"), "{format}: {}", output.stdout);
    }
}

#[test]
fn a_probe_that_fails_is_inconclusive_and_leaves_nothing() {
    let cases = [
        ("int broken = never_declared;", "never_declared"),
        ("#include <cstdlib>\nstatic int crashes = (std::abort(), 0);", "the probe crashed"),
        (HANG, "time limit"),
    ];
    for (extra, reason) in cases {
        let scratch = panels(extra);
        let output = finish(&mut confirm_panels(&scratch, &["--time-limit", "1"]));
        let document: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((output.code, findings(&document).len()), (1, 2));
        for confirmation in findings(&document).iter().map(|finding| &finding["confirmation"]) {
            assert!(
                confirmation["verdict"] == "inconclusive" && confirmation["reason"].as_str().unwrap().contains(reason),
                "{confirmation}"
            );
        }
        assert_nothing_is_left(&scratch);
    }
}

#[test]
fn a_probe_that_prints_without_end_is_stopped_for_that() {
    let flood = "#include <unistd.h>\nstatic char noise[1 << 16];\n\
                 static int floods = [] { while (write(1, noise, sizeof noise) > 0) {} return 0; }();";
    let output = finish(&mut confirm_panels(&panels(flood), &["--time-limit", "120"]));
    assert!(output.stdout.contains("printing too much"), "{}", output.stdout);
}

#[test]
fn the_first_error_is_not_taken_from_a_path() {
    let scratch = panels("#include \"error_codes.h\"");
    scratch.write("error_codes.h", "#include \"inner.h\"\n");
    scratch.write("inner.h", "int broken = never_declared;\n");
    let output = finish(&mut confirm_panels(&scratch, &[]));
    assert!(output.stdout.contains("never_declared"), "{}", output.stdout);
}

#[test]
fn cxx_may_be_empty_relative_or_several_words() {
    let scratch = panels("");
    std::os::unix::fs::symlink("/usr/bin/env", scratch.path().join("env")).unwrap();
    for compiler in ["", "./env g++"] {
        let output = finish(confirm_panels(&scratch, &["--select", "offset-unit"]).env("CXX", compiler));
        assert!(output.stdout.contains("\"confirmed\""), "{compiler}: {}", output.stderr);
    }
}

#[test]
fn an_interrupt_leaves_nothing() {
    let scratch = panels(HANG);
    let mut child = confirm_panels(&scratch, &[]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    assert!(eventually(|| running_probes(&scratch) > 0));
    finish(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_nothing_is_left(&scratch);
}

#[test]
fn a_missing_driver_nvrtc_or_compiler_is_named_with_how_to_get_it() {
    let scratch = panels("");
    let gpu = |folder: &str| {
        finish(scratch.command(&["confirm", "--backend", "gpu", "--cuda", folder]).env("CUDA_VISIBLE_DEVICES", ""))
    };
    let (no_driver, no_nvrtc) = (gpu(&cuda()), gpu("tmp"));
    let no_compiler = finish(confirm_panels(&scratch, &[]).env("CXX", "no-such-compiler"));
    assert!(
        no_driver.stderr.contains("install a driver") && !no_driver.stderr.contains("NVRTC"),
        "{}",
        no_driver.stderr
    );
    assert!(no_nvrtc.stderr.contains("NVRTC") && no_nvrtc.stderr.contains("pip install"), "{}", no_nvrtc.stderr);
    assert!(no_compiler.stderr.contains("install g++"), "{}", no_compiler.stderr);
    assert!(gpu("absent").stderr.contains("absent is not a folder"));
    assert_eq!([no_driver.code, no_nvrtc.code, no_compiler.code], [2; 3]);
}

#[test]
fn a_reproducer_builds_and_runs_by_itself() {
    let (cutlass, elsewhere) = (Scratch::cutlass(), Scratch::new());
    let folder = elsewhere.path().to_str().unwrap();
    assert_eq!(cutlass.run(&["confirm", HEADER, "--backend", "host", "--cuda", &cuda(), "--emit", folder]).code, 1);
    let sources: BTreeSet<String> = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect();
    assert_eq!(sources.len(), 2);
    let line = sources.first().unwrap().lines().find(|line| line.starts_with("//   g++")).unwrap();
    let output = finish(Command::new("sh").args(["-c", &line[2..]]).current_dir(folder));
    assert!(output.stdout.contains("expected byte 256, actual byte 64"), "{}{}", output.stdout, output.stderr);
    assert!(output.code == 1 && output.stdout.contains("control: 0 accesses differ"));
}

#[test]
fn the_help_says_that_the_code_is_run() {
    assert!(Scratch::new().run(&["confirm", "--help"]).stdout.to_lowercase().contains("runs the scanned code"));
}

//! Probes of C++ and Python. Each works out 64 through one feature, as the real compiler or interpreter confirms. It must then
//! be exactly the index that addrlint sees, in host code and in a kernel, or else at least give no false alarm.
#![allow(clippy::unwrap_used)]

mod support;

use std::process::Command;

use support::{Scratch, finish, places, table};

const HEADERS: &str = "algorithm array bit climits cmath cstddef cstdint cstdlib cstring deque functional limits map memory numeric optional set \
    span sstream stdexcept string tuple unordered_map utility variant vector";
const IMPORTS: &str =
    "import collections, contextlib, copy, dataclasses, enum, functools, itertools, math, operator, types, typing\n";

struct Probe {
    name: String,
    /// In host code and in a kernel: `exact`, `unknown`, or `-` where the probe cannot stand.
    outcomes: [String; 2],
    declarations: String,
    body: String,
}

fn probes(file: &str) -> Vec<Probe> {
    let read = |row: Vec<String>| {
        let [name, host, kernel, declarations, body] = row.try_into().unwrap();
        let [declarations, body] = [declarations, body].map(|text: String| text.replace("\\n", "\n"));
        Probe { name, outcomes: [host, kernel], declarations, body }
    };
    table(file).into_iter().map(read).collect()
}

/// `program` stores at the probe's value less a number, in a buffer of one element.
fn outcome(file: &str, program: impl Fn(i32) -> String, is_host: bool) -> &'static str {
    let [inside, outside] = [64, 63].map(|less| Scratch::with(file, program(less)));
    let document = inside.check(&[]);
    let has_run = document["launches"].as_array().unwrap().iter().all(|launch| launch["status"] == "ran");
    // A size that is not followed is tried at 64 among others.
    let is_known = || !is_host || outside.run(&["show", file]).stdout.contains(" index = 64\n");
    match places(&document).is_empty() {
        false => "a false alarm",
        true if has_run && !outside.findings(&[]).is_empty() && is_known() => "exact",
        true => "unknown",
    }
}

fn assert_outcomes(probes: &[Probe], side: usize, outcome: impl Fn(&Probe) -> &'static str) {
    let listed = Vec::from_iter(probes.iter().filter(|probe| probe.outcomes[side] != "-"));
    let found = listed.iter().map(|probe| (&probe.name, probe.outcomes[side].as_str(), outcome(probe)));
    assert!(listed.len() > 100);
    assert_eq!(Vec::from_iter(found.filter(|(_, listed, found)| listed != found)), []);
}

fn cuda_outcome(probe: &Probe, is_host: bool) -> &'static str {
    let (space, [index, passed]) = if is_host { ("", ["index", "probe()"]) } else { ("__device__", ["probe()", "0"]) };
    let program = |less: i32| {
        format!(
            "#define HD {space}\n{}\nHD int probe() {{ {} }}\n\
             __global__ void mark(float *out, int index) {{ out[{index} - {less}] = 1; }}\n\
             int main() {{ float *out; cudaMalloc(&out, 4); mark<<<1, 1>>>(out, {passed}); }}\n",
            probe.declarations, probe.body
        )
    };
    outcome("a.cu", program, is_host)
}

fn python_text(probe: &Probe) -> String {
    format!("{IMPORTS}{}\ndef _probe():\n    {}\n", probe.declarations, probe.body.replace('\n', "\n    "))
}

#[test]
fn cpp_probes_give_64_when_they_are_compiled() {
    let probes = probes("cpp-probes.tsv");
    let mut text = String::from_iter(HEADERS.split_whitespace().map(|header| format!("#include <{header}>\n")));
    text += "#include <cstdio>\n#define HD\n";
    for Probe { name, declarations, body, .. } in &probes {
        text += &format!(
            "namespace of_{name} {{\n{declarations}\nint probe() {{ {body} }}\nint shown = printf(\"%d\\n\", probe());\n}}\n"
        );
    }
    let scratch = Scratch::with("a.cc", text + "int main() {}\n");
    let built = finish(Command::new("g++").args(["-std=gnu++20", "-w", "a.cc"]).current_dir(scratch.path()));
    assert_eq!(built.code, 0, "{}", built.stderr);
    assert_eq!(finish(&mut Command::new(scratch.path().join("a.out"))).stdout, "64\n".repeat(probes.len()));
}

#[test]
fn cpp_probes_have_their_listed_outcomes_in_host_code() {
    assert_outcomes(&probes("cpp-probes.tsv"), 0, |probe| cuda_outcome(probe, true));
}

#[test]
fn cpp_probes_have_their_listed_outcomes_in_a_kernel() {
    assert_outcomes(&probes("cpp-probes.tsv"), 1, |probe| cuda_outcome(probe, false));
}

#[test]
fn python_probes_that_need_no_library_give_64_when_they_are_run() {
    for probe in probes("python-probes.tsv").iter().filter(|probe| !probe.name.starts_with("t_")) {
        let run = finish(Command::new("python3").args(["-c", &(python_text(probe) + "print(_probe())")]));
        assert_eq!(run.stdout, "64\n", "{}: {}", probe.name, run.stderr);
    }
}

#[test]
fn python_probes_have_their_listed_outcomes() {
    assert_outcomes(&probes("python-probes.tsv"), 0, |probe| {
        let program = |less: i32| {
            format!(
                "import einops, torch, triton\nimport triton.language as tl\n{}\
                 @triton.jit\ndef mark(out, index):\n    tl.store(out + index - {less}, 1.0)\n\
                 def run():\n    out = torch.zeros(1)\n    mark[(1,)](out, _probe())\n    return out\n",
                python_text(probe)
            )
        };
        outcome("a.py", program, true)
    });
}

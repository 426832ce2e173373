//! Times the language server from an edit to its first diagnostics, against a cold `check` of the same file: in turn, in
//! the same run. Every edit makes, moves or mends a bug, and brings in a new name.
//!
//! `cargo bench --bench edit -- [class|kernel] [EDITS]`
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use serde_json::json;
use support::lsp::Editor;
use support::pitch_linear::{HEADER, MENDED, edited};
use support::{Scratch, finish, median, package};

const ROUNDS: usize = 10;
const EDITS: usize = 1000;
const KERNELS: &str = "include/flashinfer/pos_enc.cuh";

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

fn resident_mib(process: u32) -> f64 {
    finish(Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()])).stdout.trim().parse::<f64>().unwrap()
        / 1024.0
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let edits = arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(EDITS);
    let is_chosen = |name: &str| arguments.iter().all(|argument| argument == name || argument.parse::<usize>().is_ok());
    if is_chosen("class") {
        let cutlass = Scratch::cutlass();
        let (released, line) = (cutlass.read(HEADER), "pointer_ += pointer_offset;");
        measure(&cutlass, HEADER, edits, |number| {
            edited(&released, &MENDED[..number % 2]).replacen(line, &format!("int local{number}; {line}"), 1)
        });
    }
    if is_chosen("kernel") {
        let flashinfer = Scratch::new();
        for folder in ["include", "csrc"] {
            flashinfer.copy_in(&package("flashinfer").join("flashinfer/data").join(folder), folder);
        }
        let released = flashinfer.read(KERNELS);
        let kernel = released.find("__global__").unwrap();
        let (head, body) = released.split_at(
            kernel
                + released[kernel..]
                    .find(
                        ") {
",
                    )
                    .unwrap()
                + 4,
        );
        measure(&flashinfer, KERNELS, edits, |number| {
            format!(
                "{head}  __shared__ int local{number}[1]; local{number}[threadIdx.x + 1] = 0;
{body}"
            )
        });
    }
}

/// `text` gives the file after each edit.
fn measure(corpus: &Scratch, name: &str, edits: usize, text: impl Fn(usize) -> String) {
    let (mut editor, mut ratios, in_a_round) = (Editor::start(corpus), Vec::new(), edits.div_ceil(ROUNDS));
    editor.open(name, &corpus.read(name));
    println!(
        "
{name}
edits  cold check  edit to diagnostics  server memory"
    );
    for round in 0..ROUNDS {
        let edit = |number: usize| {
            let (message, version) = editor.change(name, json!({"text": text(number)}));
            let time = milliseconds(|| {
                editor.send(&[message]);
                let published = editor.wait_for(|message| message["params"]["version"] == version);
                assert_ne!(published["params"]["diagnostics"], json!([]));
            });
            // This is answered after the full check, which the next edit would otherwise wait for.
            let place = json!({"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 0}});
            let asked =
                json!({"textDocument": {"uri": editor.uri(name)}, "range": place, "context": {"diagnostics": []}});
            editor.request("textDocument/codeAction", asked);
            time
        };
        let done = (round + 1) * in_a_round;
        let warm = median((done - in_a_round..done).map(edit).collect());
        let cold = milliseconds(|| assert_eq!(corpus.run(&["check", name, "--exit-zero"]).code, 0));
        println!("{done:>5}  {cold:>7.1} ms  {warm:>16.1} ms  {:>9.1} MiB", resident_mib(editor.server.id()));
        ratios.push(warm / cold);
    }
    println!("ratio  {:.2} (median of {ROUNDS} rounds)", median(ratios));
}

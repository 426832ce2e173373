//! Times the language server from an edit to its diagnostics, against a cold `check` of the same CUTLASS header: in turn,
//! in the same run. Every edit changes the class, makes or mends a bug, and brings in a new name.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use support::lsp::Editor;
use support::pitch_linear::{HEADER, MENDED, edited};
use support::{Scratch, finish, median};

const ROUNDS: usize = 10;
const EDITS_IN_A_ROUND: usize = 100;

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
    let cutlass = Scratch::cutlass();
    let released = cutlass.read(HEADER);
    let mut editor = Editor::start(&cutlass);
    editor.open(HEADER, &released);
    let mut ratios = Vec::new();
    println!("edits  cold check  edit to diagnostics  server memory");
    for round in 0..ROUNDS {
        let cold =
            median((0..5).map(|_| milliseconds(|| assert_eq!(cutlass.run(&["check", HEADER]).code, 1))).collect());
        let edit = |number: usize| {
            let text = edited(&released, &MENDED[..number % 2]);
            let text = text.replacen(
                "pointer_ += pointer_offset;",
                &format!("int local{number}; pointer_ += pointer_offset;"),
                1,
            );
            milliseconds(|| assert_eq!(editor.edit(HEADER, &text).len(), 2 - number % 2))
        };
        let edits = (round + 1) * EDITS_IN_A_ROUND;
        let warm = median((edits - EDITS_IN_A_ROUND..edits).map(edit).collect());
        println!("{edits:>5}  {cold:>7.1} ms  {warm:>16.1} ms  {:>9.1} MiB", resident_mib(editor.server.id()));
        ratios.push(warm / cold);
    }
    println!("ratio  {:.2} (median of {ROUNDS} rounds)", median(ratios));
}

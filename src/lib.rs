//! addrlint finds address-contract bugs in CUDA and C++, with no build and no GPU.
//!
//! The command line is the interface. `docs/architecture.md` describes the layers, which are private.

mod analysis;
mod checks;
mod cli;
mod config;
mod confirm;
mod contracts;
mod eval;
mod frontend;
#[cfg(test)]
#[path = "../fuzz/mod.rs"]
mod fuzz;
mod ir;
mod layout;
mod lsp;
mod report;
mod source;
mod symbolic;
mod timing;

use std::io::Write;

pub fn run() -> std::process::ExitCode {
    let code = cli::run();
    let _ = std::io::stderr().write_all(timing::lines().as_bytes());
    code
}

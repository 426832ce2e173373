//! addrlint finds address-contract bugs in CUDA and C++, with no build and no GPU.
//!
//! The command line is the interface. `docs/architecture.md` describes the layers, which are private.

mod analysis;
mod classes;
mod cli;
mod config;
mod confirm;
mod findings;
mod frontend;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../fuzz/targets.rs"]
pub mod fuzz;
mod host;
mod ir;
mod kernels;
mod layout;
mod lower;
mod lsp;
mod machine;
mod packs;
mod program;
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

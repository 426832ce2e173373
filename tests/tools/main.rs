//! addrlint with the real tools around it: installers, CI, editors and a browser.
//!
//! These need `npm`, `micromamba` and `chromium` on `PATH`. All else is fetched, pinned, into `target/tools`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../support/mod.rs"]
mod support;

mod action;
mod ci;
mod compiling;
mod editors;
mod entry;
mod growth;
mod install;
mod release;
mod report;
mod toolbox;

//! Finds the Triton and CuTe DSL kernels of a Python file and the code that launches them, and has them checked.
//!
//! A function that launches is run with its parameters free. Only if that finds a fault, or cannot bind the launch, are
//! its callers run too: their checks may rule the fault out.

mod callers;
mod cover;
mod cut;
mod functions;
mod modules;
mod names;
mod natives;
pub(super) mod operators;
mod play;
mod unread;
mod wrappers;

use std::sync::Arc;

pub(super) use cover::name_contracts;
pub(super) use functions::{functions, is_private};
pub(super) use modules::Modules;
pub(super) use play::{candidates, play};
pub(super) use unread::unread_kernel;
pub(super) use wrappers::{Wrapper, wrappers};

use super::Settings;
use super::checked::Checked;
use super::workspace::Workspace;
use crate::frontend;
use crate::packs::Packs;
use crate::source::FileId;

/// A file with no kernel, launch, raw pointer or comment for addrlint is only searched for their words.
pub fn check_file(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    file: FileId,
    text: &str,
) -> Result<Checked, String> {
    if !has_kernel_code(packs, text) && !text.contains("addrlint:") {
        return Ok(Checked::default());
    }
    let module = workspace.module(file)?;
    let mut reports = cover::check(workspace, settings, packs, file, module);
    reports.extend(unread::reports(packs, text, &module.outline));
    reports.iter_mut().flat_map(|report| &mut report.findings).for_each(|finding| cut::fill(workspace, packs, finding));
    let classes = reports.into_iter().map(|report| (report, Arc::default())).collect();
    Ok(Checked { classes, annotations: workspace.annotations(file), ..Checked::default() })
}

pub fn has_kernel_code(packs: &Packs, text: &str) -> bool {
    let words = &packs.python;
    holds_launch(text, &words.launches)
        || frontend::python::may_embed(text)
        || holds_any(text, &words.starts)
        || holds_any(text, &words.indices)
        || words.unread.iter().any(|(_, own)| holds_any(text, own))
}

fn holds_any(text: &str, words: &[String]) -> bool {
    words.iter().any(|word| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some())
}

/// A lookup by a string, as in `table["name"](x)`, is no launch, and nor is `table[key]()`.
fn holds_launch(text: &str, words: &[String]) -> bool {
    words.iter().any(|word| {
        let is_other = |at: usize| text[..at].ends_with(['"', '\'']) || text[at + word.len()..].starts_with(')');
        memchr::memmem::find_iter(text.as_bytes(), word).any(|at| !(word.starts_with(']') && is_other(at)))
    })
}

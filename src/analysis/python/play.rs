//! The Python side of `addrlint simulate`.

use super::functions::functions;
use super::modules::Modules;
use crate::analysis::candidate::Candidate;
use crate::analysis::unit::Unit;
use crate::analysis::workspace::Workspace;
use crate::findings::{Played, Refusal};
use crate::host;
use crate::host::python::{Entry, Start};
use crate::ir::{Outline, SCRIPT};
use crate::kernels;
use crate::lower::Evaluator;
use crate::packs::Packs;
use crate::source::{FileId, Span};

pub(in crate::analysis) fn candidates(workspace: &Workspace, file: FileId) -> Result<Vec<Candidate>, String> {
    let candidate = |entry: Entry<'_>| {
        let names = entry.around.iter().chain([&entry.function]).map(|decl| decl.name.as_str());
        Candidate { name: Vec::from_iter(names).join("."), span: entry.function.name_span }
    };
    let entries = functions(&workspace.module(file)?.outline);
    Ok(entries.into_iter().filter(|entry| entry.function.name != SCRIPT).map(candidate).collect())
}

/// `name` is the span of a candidate.
pub fn play(
    workspace: &Workspace,
    packs: &Packs,
    name: Span,
    given: &[(String, i128)],
) -> Option<Result<Played, Refusal>> {
    let (promises, nothing) = (boxcar::Vec::new(), Outline::default());
    let entries = functions(&workspace.module(name.file).ok()?.outline);
    let entry = entries.into_iter().find(|entry| entry.function.name_span == name && entry.function.name != SCRIPT)?;
    let mut trace =
        host::python::traces(&Modules::new(workspace, packs, &promises), &entry, Start::Everything).pop()?;
    let unit = Unit::of_kernels(workspace, packs, (name.file, &nothing), &trace);
    Some(kernels::play(&mut trace, &mut Evaluator::for_kernels(&unit), given))
}

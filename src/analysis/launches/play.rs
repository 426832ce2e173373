//! The C++ side of `addrlint simulate`.

use super::functions::functions;
use super::library::Library;
use crate::analysis::candidate::Candidate;
use crate::analysis::unit::Unit;
use crate::analysis::workspace::Workspace;
use crate::findings::{Played, Refusal};
use crate::host::{self, Choice, Entry};
use crate::kernels;
use crate::lower::Evaluator;
use crate::packs::Packs;
use crate::source::{FileId, Span};

pub(in crate::analysis) fn candidates(workspace: &Workspace, file: FileId) -> Result<Vec<Candidate>, String> {
    let candidate = |entry: Entry<'_>| {
        let names = entry.classes.iter().chain([&entry.function]).map(|decl| decl.name.as_str());
        let names: Vec<&str> =
            [entry.namespace.as_str()].into_iter().filter(|namespace| !namespace.is_empty()).chain(names).collect();
        Candidate { name: names.join("::"), span: entry.function.name_span }
    };
    workspace.load(file)?;
    Ok(functions(&workspace.parsed(file)?.outline).into_iter().map(candidate).collect())
}

/// `name` is the span of a candidate.
pub fn play(
    workspace: &Workspace,
    packs: &Packs,
    name: Span,
    given: &[(String, i128)],
) -> Option<Result<Played, Refusal>> {
    let (outline, promises) = (&workspace.parsed(name.file).ok()?.outline, boxcar::Vec::new());
    let entry = functions(outline).into_iter().find(|entry| entry.function.name_span == name)?;
    let mut trace =
        host::traces(&Library::new(workspace, packs, name.file, outline, &promises), &entry, &Choice::All).pop()?;
    let unit = Unit::of_kernels(workspace, packs, (name.file, outline), &trace);
    Some(kernels::play(&mut trace, &mut Evaluator::for_kernels(&unit), given))
}

//! Says where the entry point of a finding is, and by which name a program can call it.

use crate::analysis::workspace::Workspace;
use crate::analysis::{launches, python};
use crate::findings::{CallPlan, Finding, Given};
use crate::ir::{Builtin, Decl, DeclKind, TypeExpr};
use crate::source::is_python;

/// Takes the call from a finding whose entry point no short program can call.
pub fn fill(workspace: &Workspace, finding: &mut Finding) {
    let located = |mut call: Box<CallPlan>| {
        call.path = workspace.path(call.entry.file)?.to_path_buf();
        call.names = if is_python(&call.path) { in_python(workspace, &call)? } else { in_cpp(workspace, &call)? };
        Some(call)
    };
    finding.call = finding.call.take().and_then(located);
}

/// A function of the module, or one of a class that needs no instance.
fn in_python(workspace: &Workspace, call: &CallPlan) -> Option<Vec<String>> {
    let entries = python::functions(&workspace.module(call.entry.file).ok()?.outline);
    let entry = entries.into_iter().find(|entry| entry.function.name_span == call.entry)?;
    let is_method = entry.function.params().first().is_some_and(|first| first.name == "self");
    (entry.around.iter().all(|outer| outer.kind == DeclKind::Class) && !is_method).then_some(())?;
    Some(entry.around.iter().chain([&entry.function]).map(|decl| decl.name.to_string()).collect())
}

/// `main`, or a plain function of numbers and pointers. Only a fault that a run has shown is sure to show in it.
fn in_cpp(workspace: &Workspace, call: &CallPlan) -> Option<Vec<String>> {
    let entries = launches::functions(&workspace.parsed(call.entry.file).ok()?.outline);
    let entry = entries.into_iter().find(|entry| entry.function.name_span == call.entry)?;
    let is_plain = entry.classes.is_empty() && !entry.function.traits.template && takes_scalars(entry.function, call);
    (is_plain && call.is_simulated).then_some(())?;
    let namespaces = entry.namespace.as_str().split("::").filter(|name| !name.is_empty());
    Some(namespaces.chain([entry.function.name.as_str()]).map(String::from).collect())
}

fn takes_scalars(function: &Decl, call: &CallPlan) -> bool {
    function.params().iter().zip(&call.witness).all(|(param, (_, given))| match (given, &param.ty) {
        (Given::Tensor { .. }, _) | (_, TypeExpr::Reference { .. } | TypeExpr::Builtin(Builtin::Void)) => false,
        (Given::Any, TypeExpr::Named(path)) => path.spelling().ends_with("_t"),
        _ => true,
    })
}

//! `swapped-axes`: a violation that goes away once the two axes are exchanged.

use super::cause::{Cause, method_name};
use super::compare::Run;
use super::trial::Mode;
use crate::findings::Related;
use crate::ir::{DeclKind, Detail, TypeExpr};
use crate::lower::Evaluator;
use crate::packs::Rule;
use crate::source::Span;

pub fn refine<'a>(evaluator: &mut Evaluator<'a>, cause: &mut Cause<'a>, run: &Run, call: usize) {
    let (trial, point) = (&cause.root.trial, &cause.root.point);
    let places = &trial.inputs.places;
    let is_pair = |first: &usize| {
        places.iter().filter(|(_, name, _)| *name == places[*first].1).count() == 2
            && places.get(first + 1).is_some_and(|(_, name, _)| *name == places[*first].1)
    };
    for first in trial.own_variables().filter(is_pair) {
        let mut exchanged = point.clone();
        exchanged.swap(first, first + 1);
        if exchanged != *point
            && matches!(
                trial.probe(evaluator, point, Mode { left_point: Some(&exchanged), ..Mode::default() }),
                Some(None)
            )
        {
            cause.rules.push(Rule::SwappedAxes);
            // Both halves of an exchange are one cause: the call that is handed the pair.
            let both = 3 << first;
            let mut inner = run.state.calls.iter().filter(|callee| callee.caller == Some(call));
            let handed =
                inner.rfind(|callee| callee.arguments.iter().any(|argument| argument.variables & both == both));
            cause.site = handed.map_or(cause.site, |handed| handed.span);
            return;
        }
    }
    // The coordinates arrive in order, but the wrapped object was given its shape or its direction the other way round.
    if trial.law.transposed.is_some()
        && let Some(declaration) =
            forwarding_call(evaluator, run, call).and_then(|inner| wrapped_type(evaluator, cause, run, inner))
        && matches!(trial.probe(evaluator, point, Mode { transposed: true, ..Mode::default() }), Some(None))
    {
        cause.rules.push(Rule::SwappedAxes);
        cause.related.push(Related::new(format!("{} relies on it", method_name(cause.method)), cause.site));
        (cause.site, cause.absent) = (declaration, true);
    }
}

/// The call by which a method hands its work to the method of the same name in another class.
fn forwarding_call(evaluator: &Evaluator<'_>, run: &Run, call: usize) -> Option<usize> {
    let function = |call: usize| evaluator.function(run.state.calls[call].function);
    run.calls.clone().find(|&inner| {
        run.state.calls[inner].caller == Some(call)
            && function(inner).decl.name == function(call).decl.name
            && function(inner).owner != function(call).owner
    })
}

/// Where the class spells out the type of the object that it forwards to.
fn wrapped_type<'a>(evaluator: &mut Evaluator<'a>, cause: &Cause<'a>, run: &Run, inner: usize) -> Option<Span> {
    let wrapped = evaluator.function(run.state.calls[inner].function).owner?;
    let name = evaluator.class_definition(wrapped).ok()?.decl.name;
    let members = cause
        .root
        .trial
        .subject
        .decl
        .members
        .iter()
        .filter(|member| matches!(member.kind, DeclKind::Alias | DeclKind::Variable));
    members.into_iter().find_map(|member| {
        let (Detail::Alias(TypeExpr::Named(path))
        | Detail::Variable(crate::ir::Variable { ty: TypeExpr::Named(path), .. })) = &member.head().detail
        else {
            return None;
        };
        path.segments.last().filter(|last| last.name == name && last.args.is_some()).map(|_| path.span)
    })
}

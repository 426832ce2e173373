//! Two strides, each passed as the parameter that is named for the other.

use std::cmp::Ordering::{Equal, Greater};

use super::Suspect;
use super::peers::{suspicion, telling, words};
use crate::checks::kernel::Case;
use crate::eval::flow::{NodeId, NodeKind};
use crate::ir::{Decl, Expr, ExprKind, Name};
use crate::source::Span;

/// How far apart, in bytes of source and in values computed, two arguments of one call are taken to be at most.
const MAX_DISTANCE: u32 = 200;
const MAX_HANDOVERS_BETWEEN: usize = 16;

/// A stride that is handed over under a name.
struct Handover {
    node: NodeId,
    parameter: Name,
    /// The words of the name that it had before. A choice has two names.
    from: Vec<Vec<String>>,
    to: Vec<String>,
}

fn is_stride(name: &str) -> bool {
    name.as_bytes().windows(6).any(|it| matches!(it, b"stride" | b"Stride"))
}

/// The names that a value comes under.
fn sources<'c>(case: &'c Case<'_, '_>, mut node: NodeId, may_choose: bool) -> Vec<&'c str> {
    while let NodeKind::Convert { from, .. } = case.trace[node].kind {
        node = from;
    }
    match case.trace[node].kind {
        NodeKind::Named(name, _) => vec![name.as_str()],
        NodeKind::Choice(a, b) if may_choose => [a, b].into_iter().flat_map(|it| sources(case, it, false)).collect(),
        _ => case
            .trace
            .algebra
            .as_symbol(case.trace[node].form)
            .map(|it| case.trace.algebra.name(it))
            .into_iter()
            .collect(),
    }
}

fn handover(case: &Case<'_, '_>, node: NodeId) -> Option<Handover> {
    let NodeKind::Named(to, inner) = case.trace[node].kind else { return None };
    let mut from = is_stride(to.as_str()).then(|| sources(case, inner, true))?;
    from.retain(|it| is_stride(it) && to != *it);
    let from: Vec<_> = from.into_iter().map(|it| telling(&words(it))).collect();
    (!from.is_empty()).then(|| Handover { node, parameter: to, from, to: telling(&words(to.as_str())) })
}

/// Whether the words that tell two values apart are those that tell their parameters apart, the other way round.
fn are_crossed(values: [&[String]; 2], parameters: [&[String]; 2], are_adjacent: bool) -> bool {
    let own = |pair: [&[String]; 2]| {
        [0, 1].map(|side| pair[side].iter().filter(|it| !pair[1 - side].contains(it)).cloned().collect::<Vec<_>>())
    };
    let (values, parameters) = (own(values), own(parameters));
    let shared =
        |value: usize, parameter: usize| values[value].iter().filter(|it| parameters[parameter].contains(it)).count();
    let gains = [0, 1].map(|value| shared(value, 1 - value).cmp(&shared(value, value)));
    // Of two strides of one buffer, one may go to a parameter that names no axis, as `stride` does beside `stride_h`.
    let are_siblings = values.iter().all(|it| it.len() == 1) || parameters.iter().all(|it| it.len() <= 1);
    match gains {
        [Greater, Greater] => true,
        [Greater, Equal] | [Equal, Greater] => are_adjacent && are_siblings && shared(0, 0) + shared(1, 1) == 0,
        _ => false,
    }
}

/// The arguments of the innermost call that holds a place.
fn arguments_around<'a>(case: &Case<'_, 'a>, place: Span) -> Option<&'a [Expr]> {
    let (caller, mut found) = (case.trace.entered.iter().find(|it| it.span.contains(place))?, None);
    let mut visit = |expr: &'a Expr| {
        let args = match &expr.kind {
            ExprKind::Call { args, .. } | ExprKind::Launch { args, .. } | ExprKind::List(args) => args,
            ExprKind::Construct(_, init) => init.exprs(),
            _ => return,
        };
        found = Some(args).filter(|list| list.iter().any(|it| it.span.contains(place))).or(found);
    };
    caller.body().statements.iter().for_each(|it| it.walk(&mut visit));
    found
}

/// Whether the buffer or the extent of a stride moves with it, as in a product that is transposed on purpose.
fn moves_with_its_owner(case: &Case<'_, '_>, stride: &Handover) -> Option<bool> {
    let place = case.trace[stride.node].span;
    let args = arguments_around(case, place)?;
    let at = args.iter().position(|it| it.span.contains(place))?;
    let takes_it = |it: &&&Decl| it.params().get(at).is_some_and(|it| it.name == stride.parameter);
    let params = case.trace.entered.iter().find(takes_it)?.params();
    let moves = |(argument, parameter): (&Expr, Name)| {
        let (mut from, to) = (Vec::new(), words(parameter.as_str()));
        argument.walk(&mut |it| {
            if let ExprKind::Name(path) | ExprKind::Member { member: path, .. } = &it.kind {
                from.extend(words(&path.spelling()));
            }
        });
        let only = |word: &String, here: &[String], there: &[String]| here.contains(word) && !there.contains(word);
        stride.from.iter().flatten().any(|it| !stride.to.contains(it) && only(it, &from, &to))
            && stride.to.iter().any(|it| only(it, &to, &from))
    };
    Some(args.iter().zip(params.iter().map(|it| it.name)).filter(|it| !is_stride(it.1.as_str())).any(moves))
}

/// The crossed pairs among some values, which are in the order of their computation or its reverse.
pub fn crossed(case: &Case<'_, '_>, nodes: impl IntoIterator<Item = NodeId>) -> Vec<Suspect> {
    let mut all: Vec<Handover> = nodes.into_iter().filter_map(|it| handover(case, it)).collect();
    all.sort_by_key(|it| it.node);
    let mut found: Vec<Suspect> = Vec::new();
    for (at, a) in all.iter().enumerate() {
        let used = case.trace[a.node];
        let is_partner = |b: &&Handover| {
            let there = case.trace[b.node].span;
            (used.span.file == there.file && used.span.start.abs_diff(there.start) < MAX_DISTANCE)
                && a.from
                    .iter()
                    .any(|x| b.from.iter().any(|y| are_crossed([x, y], [&a.to, &b.to], b.node == all[at + 1].node)))
        };
        let partner = all[at + 1..].iter().take(MAX_HANDOVERS_BETWEEN).find(is_partner);
        let partner = partner.filter(|b| [a, b].iter().any(|it| moves_with_its_owner(case, it) != Some(true)));
        if let Some(wanted) =
            partner.map(|it| case.trace[it.node]).filter(|_| found.iter().all(|it| it.site != Some(used.span)))
        {
            let reason = "as the two are passed in each other's place".into();
            found.push(Suspect { site: Some(used.span), ..suspicion(used.form, wanted.form, wanted.span, reason) });
        }
    }
    found
}

//! Two strides, each passed as the parameter that is named for the other.

use std::cmp::Ordering::{Equal, Greater};

use super::Suspect;
use super::peers::{suspicion, telling, words};
use crate::checks::kernel::Case;
use crate::eval::flow::{NodeId, NodeKind};

/// How far apart, in bytes of source and in values computed, two arguments of one call are taken to be at most.
const MAX_DISTANCE: u32 = 200;
const MAX_HANDOVERS_BETWEEN: usize = 16;

/// A stride that is handed over under a name.
struct Handover {
    node: NodeId,
    /// The words of the name that it had before. A choice has two names.
    from: Vec<Vec<String>>,
    to: Vec<String>,
}

fn is_stride(name: &str) -> bool {
    name.contains("stride") || name.contains("Stride")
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
    (!from.is_empty()).then(|| Handover { node, from, to: telling(&words(to.as_str())) })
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
        if let Some(wanted) =
            partner.map(|it| case.trace[it.node]).filter(|_| found.iter().all(|it| it.site != Some(used.span)))
        {
            let reason = "as the two are passed in each other's place".into();
            found.push(Suspect { site: Some(used.span), ..suspicion(used.form, wanted.form, wanted.span, reason) });
        }
    }
    found
}

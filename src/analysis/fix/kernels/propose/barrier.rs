//! A barrier between two accesses that race.

use super::{Candidate, Site};
use crate::analysis::fix::kernels::tree::plain;
use crate::analysis::fix::propose::Edit;
use crate::ir::{Stmt, StmtKind};

const BARRIER: &str = "__syncthreads();";

/// Before a statement that holds an access, innermost first, or at the end of a loop that holds one.
pub fn add(site: &Site<'_>) -> Vec<Candidate> {
    let function = site.function;
    let holds = |statement: &Stmt| site.places.iter().any(|&place| statement.span.contains(place));
    let holding = || function.statements.iter().rev().filter(|(statement, _)| holds(statement));
    let before =
        holding().filter(|(_, is_listed)| *is_listed).filter_map(|(own, _)| function.before(own, &[BARRIER.into()]));
    let ends = holding().filter_map(|(own, _)| {
        let StmtKind::Loop { body, .. } = &own.kind else { return None };
        let StmtKind::Block(list) = &body.kind else { return None };
        function.after(list.last()?, BARRIER)
    });
    // The language leaves a barrier undefined that only some threads are led to, even if the others have exited.
    let diverges_at = |edit: &Edit| {
        function
            .statements
            .iter()
            .filter(|(own, _)| (own.span.start as usize + 1..own.span.end as usize).contains(&edit.range.start))
            .any(|(own, _)| {
                let (StmtKind::If { condition, .. } | StmtKind::Loop { condition: Some(condition), .. }) = &own.kind
                else {
                    return false;
                };
                function
                    .feeding(condition.span)
                    .into_iter()
                    .any(|part| plain(part).is_some_and(|name| name == "threadIdx"))
            })
    };
    let edits = before.chain(ends).filter(|edit| !function.is_python && !site.is_host() && !diverges_at(edit));
    edits.map(|edit| Candidate::new(function, vec![edit])).collect()
}

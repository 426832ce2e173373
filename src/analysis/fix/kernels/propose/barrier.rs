//! A barrier between two accesses that race.

use super::{Candidate, Site};
use crate::analysis::fix::kernels::tree::{Function, plain};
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
    let is_called_apart = !function.decl.traits.kernel
        && site.functions.iter().any(|caller| {
            let calls = site.finding.related.iter().filter(|call| caller.decl.span.contains(call.span));
            caller.decl.id() != function.decl.id()
                && calls.into_iter().any(|call| diverges_at(caller, call.span.start as usize))
        });
    let edits = before.chain(ends).filter(|edit| !diverges_at(function, edit.range.start));
    let edits = edits.filter(|_| !function.is_python && !site.is_host() && !is_called_apart);
    edits.map(|edit| Candidate::new(function, vec![edit])).collect()
}

/// Whether only some threads get to a place. A barrier there is undefined, even if the others have exited.
fn diverges_at(function: &Function<'_>, place: usize) -> bool {
    let is_inside = |own: &Stmt| (own.span.start as usize + 1..own.span.end as usize).contains(&place);
    function.statements.iter().filter(|(own, _)| is_inside(own)).any(|(own, _)| match &own.kind {
        StmtKind::If { condition, .. } | StmtKind::Loop { condition: Some(condition), .. } => {
            function.feeding(condition.span).into_iter().filter_map(plain).any(|name| name == "threadIdx")
        }
        _ => false,
    })
}

//! Runs each launch of a trace in the simulator, and reports what the runs show.
//!
//! The numbers that host code leaves free are its `inputs`, with tensors laid out `dense`. The `ladder` picks `points`
//! for them, each of which is put on the `stage` and run. A symptom is a fault that the machine has seen, or a `tail`
//! that it has not touched. The `verdict` says whether the code means to take those inputs, and `wording` makes a finding.
//! `fresh` knows what the host has written, `strides` compares `views` with the dense run, and `far` and `limits` try
//! large sizes. What is no error becomes one of the `clauses` of the entry point's contract.

mod call;
mod clauses;
mod dense;
mod digest;
mod entry;
mod extents;
mod far;
mod fresh;
mod implied;
mod inputs;
mod intent;
mod ladder;
mod limits;
mod made_up;
mod observe;
mod picture;
mod points;
mod ramps;
mod refute;
mod repair;
mod stage;
mod strides;
mod symptom;
mod tail;
mod trials;
mod variants;
mod verdict;
mod views;
mod wording;

pub use crate::findings::Rung;
pub use entry::play;

use super::judged::Judged;
use crate::findings::{Check, Clause, Contract, Property, Simulation, Status, Verdict, Wanted};
use crate::host::{BufferId, Trace};
use crate::lower::Evaluator;
use crate::program::Gap;
use inputs::Inputs;
use ladder::Ladder;

/// Simulates one run. The findings that it has are those of the searches, which explain a fault, or go if a run refutes
/// them. `unfilled` are the fresh buffers that each run so far has left partly unwritten.
pub(super) fn simulate<'a>(
    trace: &mut Trace<'a>,
    evaluator: &mut Evaluator<'a>,
    (run, judged): (usize, &mut Judged),
    unfilled: &mut Vec<(usize, BufferId)>,
    (wanted, earlier): (Wanted, Option<&[Rung]>),
) -> Simulation {
    let own = &trace.runs[run];
    let span = own.launch.map(|launch| launch.span).or(own.kernel.map(|kernel| kernel.name_span)).unwrap_or_default();
    let kernel = own.kernel.map(|kernel| kernel.span).filter(|span| !span.is_in_pack());
    let (entry, is_launch, mut clauses) = (trace.entry, own.launch.is_some(), clauses::checked(trace, run));
    let contract = |clauses: Vec<Clause>, has_run: bool, is_searched: bool| {
        let (name, is_complete) = (entry.name.to_string(), has_run && is_searched);
        is_launch.then_some(Contract { name, entry: entry.name_span, clauses, has_run, is_complete })
    };
    if own.handover.is_none() {
        judged.contracts.extend(contract(clauses, false, false));
        let gap = if own.is_specialized {
            Gap::construct("a kernel in the CuTe DSL with no launch")
        } else {
            Gap::NoKernel(own.title.clone())
        };
        return Simulation { kernel, ..Simulation::not_run(gap, span) };
    }
    let is_first = trace.runs[..run]
        .iter()
        .filter(|other| other.launch.is_some_and(|launch| launch.span == span))
        .nth(1)
        .is_none();
    let runs = stage::with_producers(trace, run, unfilled);
    let mut inputs = Inputs::new(trace, &runs, &[run], true);
    let mut refused = None;
    if inputs.round(trace, &[], points::USUAL).is_none() {
        inputs.limits.clear();
        refused = inputs.round(trace, &[], points::USUAL).map(|point| (point, inputs));
        inputs = Inputs::new(trace, &runs, &[run], false);
    }
    let mut ladder = Ladder::new(trace, evaluator, &inputs, runs, span, wanted);
    ladder.climb(is_first, wanted);
    unfilled.extend(ladder.unfilled.iter().map(|&buffer| (run, buffer)));
    if let (None, Some((_, inputs))) = (&ladder.base, &refused) {
        ladder.inputs = inputs;
    }
    let start = ladder.base.clone().or(refused.as_ref().map(|refused| refused.0.clone()));
    start.or_else(|| inputs.round(trace, &[], points::USUAL)).into_iter().for_each(|point| ladder.judge_limits(&point));
    let Judged { findings, checks, widths, contracts, .. } = judged;
    ladder.drop_refuted(findings, checks);
    ladder.weigh_wraps(findings, &mut widths.narrow, checks);
    let mut errors = wording::findings(&mut ladder);
    errors.extend(ladder.narrowing().map(|narrowing| (wording::of_narrowing(&ladder, &narrowing), Vec::new())));
    ladder.weigh_strides(findings, &errors, checks);
    ladder.demote_unshown(findings, &errors);
    for finding in findings.iter_mut().filter(|finding| finding.pedantic) {
        finding.clause = ladder.clause_of_search(finding).map(Box::new);
    }
    findings.iter_mut().for_each(|finding| finding.call = ladder.call_for(finding, None));
    // A function that checks nothing leaves it all to its caller, and needs no telling.
    let checks_inputs = !clauses.is_empty();
    for (clause, is_tensor) in [ladder.extent_clauses(), std::mem::take(&mut ladder.clauses)].concat() {
        if is_tensor && checks_inputs {
            errors.push((wording::of_clause(&ladder, clause), Vec::new()))
        } else {
            clauses.push(clause)
        }
    }
    for finding in
        findings.iter_mut().chain(errors.iter_mut().map(|error| &mut error.0)).filter(|finding| !finding.pedantic)
    {
        wording::add_sources(&ladder, finding);
    }
    let rungs = earlier.map(|earlier| ladder.digests(earlier)).unwrap_or_default();
    let is_searched = ladder.is_searched;
    let simulation = Simulation { kernel, rungs, ..ladder.into_simulation() };
    let check =
        |place, verdict| Check::of_property(Property::new("its simulated runs show no fault", &[]), place, verdict);
    let mut faults = errors.iter().filter(|(finding, _)| !finding.pedantic).peekable();
    checks.extend((faults.peek().is_none() && simulation.status == Status::Ran).then(|| check(span, Verdict::Sampled)));
    checks
        .extend(faults.map(|(finding, accesses)| check(*accesses.first().unwrap_or(&finding.span), Verdict::Violated)));
    clauses.extend(errors.iter().filter_map(|(finding, _)| finding.clause.as_deref().cloned()));
    errors.into_iter().for_each(|(finding, accesses)| wording::explain(findings, finding, &accesses));
    clauses.extend(findings.iter().filter_map(|finding| finding.clause.as_deref().cloned()));
    contracts.extend(contract(clauses, simulation.status == Status::Ran, is_searched));
    simulation
}

//! Runs each launch of a trace in the simulator, and reports what the runs show.
//!
//! The numbers that host code leaves free are its `inputs`, with tensors laid out `dense`. The `ladder` picks `points`
//! for them, each of which is put on the `stage` and run. A symptom is a fault that the machine has seen, or a `tail`
//! that it has not touched. The `verdict` says whether the code means to take those inputs, and `wording` makes a finding.

mod dense;
mod entry;
mod inputs;
mod ladder;
mod points;
mod refute;
mod repair;
mod stage;
mod tail;
mod verdict;
mod wording;

pub use entry::{Played, PlayedLaunch, Refusal, Touched, play};

use super::{Check, Finding, Property, Verdict};
use crate::eval::flow::Trace;
use crate::eval::{Evaluator, Gap};
use crate::source::Span;
use inputs::Inputs;
use ladder::Ladder;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    NotRun,
    /// A gap hides some access.
    Partly,
    Ran,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["not-run", "partly", "ran"][self as usize]
    }
}

/// How far a launch was simulated.
#[derive(Clone, Debug)]
pub struct Simulation {
    pub status: Status,
    pub gaps: Vec<(Gap, Span)>,
    /// The accesses that were made.
    pub reached: Vec<Span>,
    /// The whole of the kernel.
    pub kernel: Option<Span>,
}

impl Simulation {
    pub fn not_run(gap: Gap, span: Span) -> Simulation {
        Simulation { status: Status::NotRun, gaps: vec![(gap, span)], reached: Vec::new(), kernel: None }
    }

    /// Whether there may be no such instance at all, since no input leads to it or passes its own assertions.
    fn is_void(&self) -> bool {
        self.status == Status::NotRun
            && self.gaps.iter().all(|(gap, _)| matches!(gap, Gap::NoLegalValues | Gap::Refused(_)))
    }

    /// Takes in another instance of the launch. A summary is as weak as its weakest part.
    pub fn absorb(&mut self, other: Simulation) {
        if self.is_void() {
            *self = other;
        } else if !other.is_void() {
            self.status = if self.status == other.status { self.status } else { Status::Partly };
            let new: Vec<_> =
                other.gaps.into_iter().filter(|new| self.gaps.iter().all(|known| known.0 != new.0)).collect();
            self.gaps.extend(new);
            self.reached.extend(other.reached);
            self.reached.sort_unstable_by_key(|span| (span.file.0, span.start, span.end));
            self.reached.dedup();
            self.kernel = self.kernel.or(other.kernel);
        }
    }
}

/// Simulates one run. `findings` are those of the searches, which explain a fault, or go if a run refutes them.
pub(super) fn simulate<'a>(
    trace: &mut Trace<'a>,
    evaluator: &mut Evaluator<'a>,
    run: usize,
    findings: &mut Vec<Finding>,
    checks: &mut Vec<Check>,
) -> Simulation {
    let own = &trace.runs[run];
    let span = own.launch.map(|launch| launch.span).or(own.kernel.map(|kernel| kernel.name_span)).unwrap_or_default();
    let kernel = own.kernel.map(|kernel| kernel.span);
    if own.handover.is_none() {
        let gap = if own.is_specialized { Gap::Language("the CuTe DSL") } else { Gap::NoKernel(own.title.clone()) };
        return Simulation { kernel, ..Simulation::not_run(gap, span) };
    }
    let is_first = trace.runs[..run]
        .iter()
        .filter(|other| other.launch.is_some_and(|launch| launch.span == span))
        .nth(1)
        .is_none();
    let runs = stage::with_producers(trace, run);
    let mut inputs = Inputs::new(trace, &runs, &[run], true);
    if inputs.round(trace, &[], points::USUAL).is_none() {
        inputs = Inputs::new(trace, &runs, &[run], false);
    }
    let mut ladder = Ladder::new(trace, evaluator, &inputs, runs, span);
    ladder.climb(is_first);
    ladder.drop_refuted(findings, checks);
    let errors = wording::findings(&ladder);
    if ladder.base.is_some() && ladder.gaps.is_empty() {
        ladder.demote_unseen(findings, &errors);
    }
    let (place, verdict) =
        errors.first().map_or((span, Verdict::Sampled), |(_, accesses)| (accesses[0], Verdict::Violated));
    let simulation = Simulation { kernel, ..ladder.into_simulation() };
    if simulation.status == Status::Ran || verdict == Verdict::Violated {
        checks.push(Check::of_property(Property::new("its simulated runs show no fault", &[]), place, verdict));
    }
    errors.into_iter().for_each(|(finding, accesses)| wording::explain(findings, finding, &accesses));
    simulation
}

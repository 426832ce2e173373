//! Searches the formulas of one generic thread for values that break a rule.
//!
//! Guards and launch sizes give bounds (`bounds`), an address splits into digits along them (`digits`), and an explainer
//! asks for legal values that break it (`legal`).

pub(super) mod bounds;
mod candidates;
pub(super) mod digits;
pub(super) mod draft;
mod gaps;
pub(super) mod legal;
pub(super) mod listing;
mod plan;
mod report;
pub(super) mod rounding;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::findings::{Check, Finding, Wanted};
use crate::host::{Access, Buffer, Launch, Mode, Move, Run, Trace};
use crate::source::Span;

/// How many terms the searches of one rule may evaluate in one run.
pub const SEARCH_STEPS: usize = 300_000;
/// How many of one run's accesses are judged.
pub const MAX_ACCESSES: usize = 1500;

/// One run under judgement.
pub(super) struct Case<'t, 'a> {
    pub trace: &'t mut Trace<'a>,
    /// `None` for the host code.
    pub run: Option<usize>,
    /// Its accesses and its pointer arithmetic, without repeats.
    pub accesses: Vec<Access>,
    pub moves: Vec<Move>,
    pub wanted: Wanted,
    pub steps: usize,
    /// Many accesses ask the same. Each answer is kept with its cost in steps, which is paid every time.
    answers: FxHashMap<legal::Question, (legal::Answer, usize)>,
    rounding: rounding::Known,
    guards: &'t mut bounds::Known,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
}

impl<'t, 'a> Case<'t, 'a> {
    pub fn new(
        trace: &'t mut Trace<'a>,
        run: Option<usize>,
        wanted: Wanted,
        guards: &'t mut bounds::Known,
    ) -> Case<'t, 'a> {
        let (mut seen, mut moved) = (FxHashSet::default(), FxHashSet::default());
        let is_new = |access: &&Access| {
            access.run == run
                && seen.insert((access.buffer, trace[access.offset].form, access.width, access.mode, access.path))
        };
        let accesses = trace.accesses.iter().filter(is_new).take(MAX_ACCESSES + 1).copied().collect();
        let is_new = |step: &&Move| step.run == run && moved.insert((step.buffer, trace[step.index].form, step.span));
        let moves = trace.moves.iter().filter(is_new).take(MAX_ACCESSES + 1).copied().collect();
        let (answers, rounding, checks, findings) = Default::default();
        Case { trace, run, accesses, moves, wanted, steps: SEARCH_STEPS, answers, rounding, guards, checks, findings }
    }

    pub fn current(&self) -> Option<&Run<'a>> {
        self.run.map(|run| &self.trace.runs[run])
    }

    pub fn launch(&self) -> Option<Launch> {
        self.current()?.launch
    }

    pub fn fills_a_parameter(&self) -> bool {
        let is_given = |buffer: &Buffer| buffer.tensor.is_some_and(|tensor| self.trace[tensor].given);
        self.accesses.iter().any(|access| access.mode == Mode::Write && is_given(&self.trace[access.buffer]))
    }

    pub fn accessed(&self) -> Vec<Span> {
        self.trace.accesses.iter().filter(|access| access.run == self.run).map(|access| access.span).collect()
    }
}

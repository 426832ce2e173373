//! Judges a trace: each launch, each kernel that has none, and the host code around them.
//!
//! Guards and launch sizes give bounds (`bounds`), an address splits into digits along them (`digits`), and a rule asks
//! for legal values that break it (`legal`). The rules themselves are in `rules`.

pub(super) mod bounds;
mod candidates;
pub(super) mod digits;
pub(super) mod draft;
mod gaps;
pub(super) mod legal;
mod listing;
mod plan;
pub(super) mod rounding;

use rustc_hash::{FxHashMap, FxHashSet};

use super::explainers::narrow_index::{self, Widths};
use super::explainers::{
    assumed_contiguous, byte_count, double_storage_offset, dropped_tail, layout_exceeds_buffer, layout_overlap,
    load_store_mismatch, misaligned_access, offset_unit, unguarded_tail, wrong_stride,
};
use crate::findings::{Check, Contract, Finding, Kind, Rung, Simulation, Unbound, Wanted};
use crate::host::{Access, Launch, Move, Run, Trace};
use crate::ir::{Decl, Name};
use crate::lower::Evaluator;
use crate::program::{Gap, Limit};
use crate::source::{FileId, Span};

/// How many terms the searches of one rule may evaluate in one run.
const SEARCH_STEPS: usize = 300_000;
/// How many of one run's accesses are judged.
const MAX_ACCESSES: usize = 1500;

/// What was found out about one run, or about the host code of one entry point.
#[derive(Clone)]
pub struct Judged {
    pub kind: Kind,
    pub name: Name,
    /// The launch, or else the function.
    pub span: Span,
    /// The kernel's name and its whole definition.
    pub kernel: Option<(Span, Span)>,
    /// What was bound, as `show` prints it.
    pub lines: Vec<String>,
    pub unbound: Option<Unbound>,
    /// The calls on the host that led to it, each with its callee.
    pub calls: Vec<(Name, Span)>,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    /// Whether it is compiled anew for the sizes of its tensors, as a DSL kernel is.
    pub is_specialized: bool,
    /// Where it reads and writes.
    pub accessed: Vec<Span>,
    pub widths: Widths,
    /// `None` for host code, and for device code that is no kernel.
    pub simulation: Option<Simulation>,
    /// For a launch, one for each entry point that is known to lead to it.
    pub contracts: Vec<Contract>,
}

impl Judged {
    /// Says of a function that not every way to it was followed.
    pub fn unfollowed(function: &Decl, gap: Gap, span: Span) -> Judged {
        Judged {
            kind: if function.traits.kernel { Kind::Kernel } else { Kind::Host },
            name: function.name,
            span: function.span,
            kernel: function.traits.kernel.then_some((function.name_span, function.span)),
            lines: Vec::new(),
            unbound: None,
            calls: Vec::new(),
            checks: vec![Check::of_unfollowed_way(gap, span)],
            findings: Vec::new(),
            is_specialized: false,
            accessed: Vec::new(),
            widths: Widths::default(),
            simulation: None,
            contracts: Vec::new(),
        }
    }
}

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

/// `evaluators` see the kernels that are written in C++: each those of its file, and the first all others. Without one,
/// nothing is simulated. Of a run that is not
/// `concerned`, only the widths are worked out, for the sake of its twin. `earlier` is given for the proof of a fix.
pub fn judge<'a>(
    trace: &mut Trace<'a>,
    evaluators: &mut [(FileId, Evaluator<'a>)],
    (wanted, earlier): (Wanted, Option<&[Rung]>),
    concerned: Option<&[bool]>,
) -> Vec<Judged> {
    let is_concerned = |run: Option<usize>| run.zip(concerned).is_none_or(|(run, concerned)| concerned[run]);
    let (runs, mut guards) = ((0..trace.runs.len()).map(Some).chain([None]), bounds::Known::default());
    let mut all: Vec<Judged> =
        runs.map(|run| Case::new(trace, run, wanted, &mut guards).judge(is_concerned(run))).collect();
    let (_phase, mut unfilled) = (crate::timing::Phase::Simulate.enter(), Vec::new());
    for (index, judged) in all.iter_mut().enumerate().take(trace.runs.len()) {
        let run = &trace.runs[index];
        let is_kernel = run.launch.is_some() || run.kernel.is_some_and(|kernel| kernel.traits.kernel);
        let own = evaluators.iter().position(|(file, _)| run.kernel.is_some_and(|kernel| kernel.span.file == *file));
        if let Some((_, evaluator)) =
            evaluators.get_mut(own.unwrap_or(0)).filter(|_| is_kernel && is_concerned(Some(index)))
        {
            judged.simulation =
                Some(super::simulation::simulate(trace, evaluator, (index, judged), &mut unfilled, (wanted, earlier)));
        }
    }
    all.retain(|judged| judged.kind != Kind::Host || !judged.checks.is_empty());
    all
}

impl<'t, 'a> Case<'t, 'a> {
    fn new(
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

    fn accessed(&self) -> Vec<Span> {
        self.trace.accesses.iter().filter(|access| access.run == self.run).map(|access| access.span).collect()
    }

    fn judge(mut self, is_concerned: bool) -> Judged {
        if let Some(&Access { span, .. }) = self.accesses.split_off(self.accesses.len().min(MAX_ACCESSES)).first() {
            self.note_limit(Limit::Accesses, MAX_ACCESSES, span);
        }
        if let Some(&Move { span, .. }) = self.moves.split_off(self.moves.len().min(MAX_ACCESSES)).first() {
            self.note_limit(Limit::Accesses, MAX_ACCESSES, span);
        }
        let widths = narrow_index::check(&mut self);
        let anywhere = [byte_count::check, offset_unit::check, double_storage_offset::check];
        let in_kernels = [
            dropped_tail::check,
            unguarded_tail::check,
            wrong_stride::check,
            assumed_contiguous::check,
            misaligned_access::check,
            load_store_mismatch::check,
        ];
        // These come last, since they leave alone what another rule has explained.
        let sizes = [layout_exceeds_buffer::check, byte_count::check_growth, layout_overlap::check];
        let in_kernels = if self.run.is_some() { &in_kernels[..] } else { &[] };
        for check in anywhere.iter().chain(in_kernels).chain(&sizes).filter(|_| is_concerned) {
            self.steps = SEARCH_STEPS;
            check(&mut self);
        }
        let kernel = self.current().and_then(|run| run.kernel);
        let function = kernel.unwrap_or(self.trace.entry);
        let (kind, span) = match self.launch() {
            Some(launch) => (Kind::Launch, launch.span),
            None => (if self.run.is_some() { Kind::Kernel } else { Kind::Host }, function.span),
        };
        self.note_gaps(span);
        if !is_concerned {
            (self.checks, self.findings) = Default::default();
        }
        Judged {
            kind,
            name: self.current().filter(|_| kernel.is_none()).map_or(function.name, |run| Name::new(&run.title)),
            span,
            kernel: kernel.map(|kernel| (kernel.name_span, kernel.span)),
            lines: listing::lines(&self),
            unbound: listing::unbound(&self),
            calls: self.current().map(|run| run.calls.clone()).unwrap_or_default(),
            is_specialized: self.current().is_some_and(|run| run.is_specialized),
            accessed: if self.trace.is_python { self.accessed() } else { Vec::new() },
            checks: self.checks,
            findings: self.findings,
            widths,
            simulation: None,
            contracts: Vec::new(),
        }
    }
}

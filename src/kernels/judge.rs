//! Judges a trace: each launch, each kernel that has none, and the host code around them.

use super::explainers::{
    assumed_contiguous, byte_count, double_storage_offset, dropped_tail, layout_exceeds_buffer, layout_overlap,
    load_store_mismatch, misaligned_access, narrow_index, offset_unit, unguarded_tail, wrong_stride,
};
use super::judged::Judged;
use super::search::{Case, MAX_ACCESSES, SEARCH_STEPS, bounds, listing};
use crate::findings::{Kind, Rung, Wanted};
use crate::host::Trace;
use crate::host::{Access, Move};
use crate::ir::Name;
use crate::lower::Evaluator;
use crate::program::Limit;
use crate::source::FileId;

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

impl Case<'_, '_> {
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
            fills_a_parameter: self.fills_a_parameter(),
            checks: self.checks,
            findings: self.findings,
            widths,
            simulation: None,
            contracts: Vec::new(),
        }
    }
}

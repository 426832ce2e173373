//! Puts symptoms into words: the user's own names, one thread, one index and one size.

mod faults;
mod inputs;
mod protocol;
mod sources;

use std::sync::Arc;

pub use faults::{describe, describe_tail};
pub use sources::add_sources;

use super::far::Narrowing;
use super::inputs::Kind;
use super::ladder::Ladder;
use super::symptom::{Error, Resource, Symptom};
use crate::findings::{Clause, Confidence, Finding, Need, Related, Witness, places};
use crate::host::{Meaning, Trace};
use crate::machine::block::{Fault, FaultKind};
use crate::packs::Rule;
use crate::source::Span;
use crate::symbolic::{Point, Symbol};

const MAX_VALUES: usize = 6;

/// One finding for each cause, with the accesses that show it.
pub fn findings(ladder: &mut Ladder<'_, '_>) -> Vec<(Finding, Vec<Span>)> {
    let (errors, mut causes) = (std::mem::take(&mut ladder.errors), Vec::<Vec<&Error>>::new());
    for error in &errors {
        match causes.iter_mut().find(|cause| cause.iter().any(|known| has_one_cause(known, error))) {
            Some(cause) => cause.push(error),
            None => causes.push(vec![error]),
        }
    }
    let word = |mut cause: Vec<&Error>| {
        cause.sort_by_key(|error| (!error.symptom.is_of_address(), !writes(&error.symptom)));
        let mut finding = of_error(ladder, cause[0]);
        let others =
            cause[1..].iter().map(|other| Related::new("this access goes wrong too".into(), other.symptom.access()));
        finding.extend(&[], others.collect());
        (finding, cause.iter().map(|error| error.symptom.access()).collect())
    };
    let mut findings = Vec::from_iter(causes.into_iter().map(word));
    let (trace, run) = (ladder.trace, &ladder.trace.runs[ladder.run()]);
    for slip in &ladder.slips {
        let (worded, base) = (inputs::word_slip(trace, run, slip), ladder.base.clone().unwrap_or_default());
        let mut finding = finding(ladder, values(ladder, &base), worded, "elements");
        finding
            .hidden_when
            .push(format!("{} is contiguous", trace[slip.changed.map_or(slip.tensor, |(tensor, _)| tensor)].name));
        finding.call = ladder.call_for(&finding, Some(&base));
        let finding = with_severity(finding, slip.intent.is_some() && !run.after_gap);
        findings.push((with_clause(finding, ladder.clause_of_slip(slip)), vec![slip.visit.span]));
    }
    if let Some((fault, geometry)) = ladder.update.clone() {
        let (symptom, point) = (Symptom::Fault(fault.clone(), None), Point::default());
        let error = Error { symptom, point, geometry, is_ragged: false, view: None };
        let worded = faults::word_fault(trace, &fault, &error, run.launch, "");
        findings.push((
            with_severity(finding(ladder, Vec::new(), worded, faults::unit_of(fault.kind)), false),
            vec![fault.span],
        ));
    }
    for excess in &ladder.excesses {
        let values = values(ladder, &excess.point);
        let worded = inputs::word_excess(trace, excess, &when(&values));
        let unit = match excess.resource {
            Resource::Shared(..) => "bytes",
            Resource::GridAxis(_) | Resource::Blocks => "blocks",
            Resource::Lanes(_) => "elements",
            _ => "threads",
        };
        let mut finding = with_severity(finding(ladder, values, worded, unit), excess.is_error);
        finding.call = ladder.call_for(&finding, Some(&excess.point));
        findings.push((with_clause(finding, ladder.clause_of_excess(excess)), vec![excess.span]));
    }
    for (error, clause) in std::mem::take(&mut ladder.preconditions) {
        let mut finding = with_severity(of_error(ladder, &error), false);
        finding.message += &format!("; nothing checks that `{}`", clause.condition);
        findings.push((with_clause(finding, Some(clause)), vec![error.symptom.access()]));
    }
    findings
}

pub fn of_narrowing(ladder: &Ladder<'_, '_>, narrowing: &Narrowing) -> Finding {
    let worded = inputs::word_narrowing(ladder.trace, narrowing);
    with_severity(finding(ladder, values(ladder, &narrowing.point), worded, "elements"), ladder.sizes.is_some())
}

pub fn of_clause(ladder: &Ladder<'_, '_>, clause: Clause) -> Finding {
    let message = format!("other inputs are checked, but not that {}", clause.condition);
    let (rule, label) = (Rule::OutOfBounds, "this may go out of bounds");
    let worded = Worded { rule, message, span: clause.span, label, related: Vec::new(), figures: [0; 2] };
    with_clause(
        with_severity(Finding { witness: None, ..finding(ladder, Vec::new(), worded, "") }, false),
        Some(clause),
    )
}

/// An error is a bug, and no clause.
fn with_clause(finding: Finding, clause: Option<Clause>) -> Finding {
    Finding { clause: clause.filter(|_| finding.pedantic).map(Box::new), ..finding }
}

fn with_severity(finding: Finding, is_error: bool) -> Finding {
    Finding { pedantic: !is_error, confidence: if is_error { Confidence::High } else { Confidence::Medium }, ..finding }
}

fn writes(symptom: &Symptom) -> bool {
    match symptom {
        Symptom::Fault(fault, _) => fault.writes,
        Symptom::Tail(tail) => tail.writes,
    }
}

fn has_one_cause(first: &Error, second: &Error) -> bool {
    let index = |fault: &Fault| fault.object.map(|object| fault.offset / object.element);
    match (&first.symptom, &second.symptom) {
        _ if first.view.is_some() || second.view.is_some() => false,
        (Symptom::Tail(_), Symptom::Tail(_)) => true,
        (Symptom::Fault(one, _), Symptom::Fault(other, _))
            if !one.kind.is_of_address() || !other.kind.is_of_address() =>
        {
            let is_alike = std::mem::discriminant(&one.kind) == std::mem::discriminant(&other.kind);
            is_alike && one.object.map(|object| object.span) == other.object.map(|object| object.span)
        }
        (Symptom::Fault(one, _), Symptom::Fault(other, _)) => {
            let is_same_object = one.object.map(|object| object.span) == other.object.map(|object| object.span);
            let is_same_thread = first.point == second.point
                && (first.is_ragged || (one.lane, index(one)) == (other.lane, index(other)));
            is_same_object || is_same_thread
        }
        _ => false,
    }
}

/// Whether the finding of a search names the cause of what a run has shown.
pub fn explains(known: &Finding, finding: &Finding, accesses: &[Span]) -> bool {
    let is_there =
        places(known).any(|place| accesses.iter().any(|access| access.overlaps(place)) || place == finding.span);
    match (known.rules.first(), finding.rules.first()) {
        (_, Some(Rule::LaunchLimit)) => {
            known.rules == [Rule::DroppedTail] && finding.witness.as_ref().is_some_and(|witness| witness.actual == 0)
        }
        (Some(Rule::DroppedTail), own) => matches!(own, Some(Rule::DroppedTail | Rule::UnwrittenOutput)),
        (Some(Rule::NarrowIndex | Rule::IndexWidthMismatch), own) => own == Some(&Rule::NarrowIndex) && is_there,
        (Some(Rule::AssumedContiguous), _) => finding.span == known.span,
        (Some(Rule::WrongStride), Some(Rule::AssumedContiguous)) => is_there,
        (None, _) | (_, Some(Rule::NarrowIndex | Rule::AssumedContiguous | Rule::BarrierDivergence)) => false,
        (Some(Rule::LayoutExceedsBuffer), Some(Rule::OutOfBounds)) => {
            is_there || places(finding).any(|own| own == known.span)
        }
        _ => is_there,
    }
}

/// Where a search has named the cause of the same fault, its finding stands for both.
pub fn explain(findings: &mut Vec<Finding>, finding: Finding, accesses: &[Span]) {
    let explains = |known: &Finding| explains(known, &finding, accesses);
    let Some(known) = findings.iter_mut().find(|known| explains(known) && (!known.pedantic || finding.pedantic)) else {
        findings.retain(|known| !(explains(known) && known.rules == finding.rules));
        return findings.push(finding);
    };
    known.confidence = known.confidence.max(finding.confidence);
    known.call = finding.call.or(known.call.take());
    known.clause = finding.clause.or(known.clause.take()).filter(|_| known.pedantic);
    if let Some((known, own)) = known.witness.as_mut().zip(finding.witness) {
        known.picture = known.picture.take().or(own.picture);
    }
}

pub fn name_of(trace: &Trace<'_>, symbol: Symbol) -> String {
    let variable = trace.variables.get(&trace.algebra.form_of(symbol));
    variable.map_or_else(|| trace.algebra.name(symbol).to_string(), |name| name.to_string())
}

/// The inputs that a witness shows: the sizes, and first whatever differs from the round rung.
fn values(ladder: &Ladder<'_, '_>, point: &Point) -> Vec<(String, i64)> {
    let is_changed = |symbol: Symbol| ladder.base.as_ref().is_some_and(|base| base.get(symbol) != point.get(symbol));
    let mut shown: Vec<_> = ladder
        .inputs
        .list
        .iter()
        .filter(|input| input.is_size() && input.reaches_launch || is_changed(input.symbol) && input.kind != Kind::Idle)
        .collect();
    shown.sort_by_key(|input| !is_changed(input.symbol));
    let value = |symbol: Symbol| Some((name_of(ladder.trace, symbol), point.get(symbol)? as i64));
    let axes = ladder.trace.axes.iter().map(|(name, axis)| (name.to_string(), *axis));
    shown.iter().take(MAX_VALUES).filter_map(|input| value(input.symbol)).chain(axes).collect()
}

fn when(values: &[(String, i64)]) -> String {
    Vec::from_iter(values.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

fn of_error(ladder: &mut Ladder<'_, '_>, error: &Error) -> Finding {
    let (trace, launch, values) = (ladder.trace, ladder.trace.runs[ladder.run()].launch, values(ladder, &error.point));
    let when = error.view.as_ref().map_or_else(|| when(&values), |view| view.0.clone());
    let (mut worded, unit) = match &error.symptom {
        Symptom::Fault(fault, _) => {
            (faults::word_fault(trace, fault, error, launch, &when), faults::unit_of(fault.kind))
        }
        Symptom::Tail(tail) => (faults::word_tail(trace, tail, error.geometry, launch, &when), "elements"),
    };
    let test = error.view.as_ref().map(|view| view.1);
    worded.related.extend(test.flatten().map(|span| Related::new("only other tensors are tested here".into(), span)));
    if let Symptom::Fault(Fault { kind: FaultKind::Unwritten(_), .. }, Some(buffer)) = error.symptom {
        let fills = trace.transfers.iter().filter(|own| own.buffer == buffer && own.writes && own.run.is_none());
        worded.related.extend(fills.map(|own| Related::new("this writes only part of it".into(), own.span)));
        let symbols = trace[buffer].extent.iter().flat_map(|&extent| trace.algebra.symbols(trace[extent].form));
        if symbols.into_iter().any(|&symbol| trace.meaning(symbol) == Meaning::Pitch) {
            (worded.rule, worded.label) = (Rule::WrongStride, "this reads the padding of a pitched row");
        }
    }
    let mut finding = with_severity(finding(ladder, values, worded, unit), test != Some(None));
    if let Some(witness) = finding.witness.as_mut().filter(|_| error.view.is_none()) {
        witness.picture = ladder.picture(&error.point, &error.symptom).map(Arc::new);
    }
    finding.call = ladder.call_for(&finding, Some(&error.point)).filter(|_| error.view.is_none());
    let clause = match error.symptom {
        Symptom::Fault(Fault { kind: FaultKind::Misaligned(bytes), span, .. }, Some(buffer)) if test.is_some() => {
            let name = trace[buffer].tensor.map(|tensor| &trace[tensor].name);
            name.map(|name| ladder.clause(Need::Alignment, format!("{name}.data_ptr() % {bytes} == 0"), span))
        }
        _ => None,
    };
    with_clause(finding, clause)
}

fn finding(ladder: &Ladder<'_, '_>, values: Vec<(String, i64)>, worded: Worded, unit: &'static str) -> Finding {
    let (trace, run) = (ladder.trace, &ladder.trace.runs[ladder.run()]);
    let Worded { rule, message, span, label, mut related, figures: [expected, actual] } = worded;
    related.extend(run.launch.map(|launch| Related::new(format!("`{}` is launched here", run.title), launch.span)));
    related.extend(run.calls.iter().map(Related::of_call));
    let owner = trace
        .entered
        .iter()
        .rfind(|function| function.span.contains(span))
        .map_or(trace.entry.name, |function| function.name);
    let mut finding = Finding {
        clause: None,
        rules: Vec::new(),
        confidence: Confidence::High,
        pedantic: false,
        message,
        span,
        label: label.into(),
        owner: owner.to_string(),
        direct: true,
        related: Vec::new(),
        witness: Some(Witness {
            instance: run.title.clone(),
            values,
            routes: Default::default(),
            expected,
            actual,
            unit,
            picture: None,
        }),
        hidden_when: Vec::new(),
        plan: None,
        call: None,
        takes_data: false,
    };
    related.retain(|related| !related.span.is_in_pack());
    finding.extend(&[rule], related);
    finding
}

pub struct Worded {
    rule: Rule,
    message: String,
    span: Span,
    label: &'static str,
    related: Vec<Related>,
    /// What is expected, and what is found.
    figures: [i64; 2],
}

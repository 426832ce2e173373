//! Puts symptoms into words: the user's own names, one thread, one index and one size.

use super::inputs::Kind;
use super::ladder::{Error, Ladder, Symptom};
use super::refute::places;
use super::tail::Tail;
use crate::checks::{Confidence, Finding, Related, Witness};
use crate::contracts::Rule;
use crate::eval::block::{Fault, FaultKind, Geometry};
use crate::eval::flow::{Launch, Trace};
use crate::source::Span;
use crate::symbolic::Symbol;

const MAX_VALUES: usize = 6;

/// One finding for each cause, with the accesses that show it.
pub fn findings(ladder: &Ladder<'_, '_>) -> Vec<(Finding, Vec<Span>)> {
    let mut causes: Vec<Vec<&Error>> = Vec::new();
    for error in &ladder.errors {
        match causes.iter_mut().find(|cause| cause.iter().any(|known| has_one_cause(known, error))) {
            Some(cause) => cause.push(error),
            None => causes.push(vec![error]),
        }
    }
    let word = |mut cause: Vec<&Error>| {
        cause.sort_by_key(|error| !writes(&error.symptom));
        let mut finding = finding(ladder, cause[0]);
        let others =
            cause[1..].iter().map(|other| Related::new("this access goes wrong too".into(), other.symptom.access()));
        finding.extend(&[], others.collect());
        (finding, cause.iter().map(|error| error.symptom.access()).collect())
    };
    causes.into_iter().map(word).collect()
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
        (Symptom::Tail(_), Symptom::Tail(_)) => true,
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
    match known.rules.first() {
        Some(Rule::DroppedTail) => finding.rules == [Rule::DroppedTail],
        Some(Rule::NarrowIndex | Rule::IndexWidthMismatch | Rule::AssumedContiguous) | None => false,
        Some(_) => {
            places(known).any(|place| accesses.iter().any(|access| access.overlaps(place)) || place == finding.span)
        }
    }
}

/// Where a search has named the cause of the same fault, its finding stands for both.
pub fn explain(findings: &mut Vec<Finding>, finding: Finding, accesses: &[Span]) {
    let explains = |known: &Finding| explains(known, &finding, accesses);
    if !findings.iter().any(|known| explains(known) && !known.pedantic) {
        findings.retain(|known| !(explains(known) && known.rules == finding.rules));
        findings.push(finding);
    }
}

pub fn name_of(trace: &Trace<'_>, symbol: Symbol) -> String {
    let variable = trace.variables.get(&trace.algebra.form_of(symbol));
    variable.map_or_else(|| trace.algebra.name(symbol).to_string(), |name| name.to_string())
}

fn finding(ladder: &Ladder<'_, '_>, error: &Error) -> Finding {
    let (trace, run) = (ladder.trace, &ladder.trace.runs[ladder.run()]);
    let is_changed =
        |symbol: Symbol| ladder.base.as_ref().is_some_and(|base| base.get(symbol) != error.point.get(symbol));
    let mut shown: Vec<_> = ladder
        .inputs
        .list
        .iter()
        .filter(|input| input.is_size() && input.reaches_launch || is_changed(input.symbol) && input.kind != Kind::Idle)
        .collect();
    shown.sort_by_key(|input| !is_changed(input.symbol));
    let value = |symbol: Symbol| Some((name_of(trace, symbol), error.point.get(symbol)? as i64));
    let values: Vec<(String, i64)> = shown.iter().take(MAX_VALUES).filter_map(|input| value(input.symbol)).collect();
    let when = Vec::from_iter(values.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ");
    let Worded { rule, message, span, label, mut related, figures: [expected, actual] } = match &error.symptom {
        Symptom::Fault(fault, _) => word_fault(trace, fault, error, run.launch, &when),
        Symptom::Tail(tail) => word_tail(trace, tail, error.geometry, run.launch, &when),
    };
    related.extend(run.launch.map(|launch| Related::new(format!("`{}` is launched here", run.title), launch.span)));
    related.extend(run.calls.iter().map(Related::of_call));
    let owner = trace
        .entered
        .iter()
        .rfind(|function| function.span.contains(span))
        .map_or(trace.entry.name, |function| function.name);
    let unit = if matches!(error.symptom, Symptom::Tail(_)) { "elements" } else { "bytes" };
    let mut finding = Finding {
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
        }),
        hidden_when: Vec::new(),
        plan: None,
    };
    related.retain(|related| !related.span.is_in_pack());
    finding.extend(&[rule], related);
    finding
}

struct Worded {
    rule: Rule,
    message: String,
    span: Span,
    label: &'static str,
    related: Vec<Related>,
    /// What is expected, and what is found.
    figures: [i64; 2],
}

/// `(1, 2)`, without the axes at the end on which there is no choice.
fn position(at: [u32; 3], sizes: [u32; 3]) -> String {
    let axes = sizes.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
    let parts = Vec::from_iter(at[..axes].iter().map(u32::to_string)).join(", ");
    if axes == 1 { parts } else { format!("({parts})") }
}

fn culprit(fault: &Fault, geometry: Geometry, is_python: bool) -> String {
    let (grid, block) = (geometry.grid.map(|size| size.0), geometry.block.map(|size| size.0));
    let number = fault.lane[4];
    let thread = position([number % block[0], number / block[0] % block[1], number / block[0] / block[1]], block);
    match (is_python, grid) {
        (true, _) => format!("program {}", position(fault.block, grid)),
        (false, [1, 1, 1]) => format!("thread {thread}"),
        (false, _) => format!("thread {thread} of block {}", position(fault.block, grid)),
    }
}

pub fn describe(fault: &Fault, geometry: Geometry, is_python: bool) -> String {
    let (who, verb) = (culprit(fault, geometry, is_python), if fault.writes { "writes" } else { "reads" });
    let (offset, width) = (fault.offset, i64::from(fault.width));
    let Some(object) = fault.object else { return format!("{who} {verb} through a null pointer") };
    let (name, element) = (object.name, object.element);
    let is_whole = |bytes: i64| bytes % element == 0;
    let access = if width == element && is_whole(offset) {
        format!("`{name}[{}]`", offset / element)
    } else {
        format!("{width} bytes at byte {offset} of `{name}`")
    };
    match fault.kind {
        FaultKind::Outside(_) | FaultKind::Before | FaultKind::Null if offset < 0 => {
            format!("{who} {verb} {access}, before the start of `{name}`")
        }
        FaultKind::Outside(size) if width == element && is_whole(offset) && is_whole(size) => {
            format!(
                "{who} {verb} {access}, but `{name}` has {} element{}",
                size / element,
                if size == element { "" } else { "s" }
            )
        }
        FaultKind::Outside(size) => format!("{who} {verb} {access}, but `{name}` has {size} bytes"),
        FaultKind::Index(index, length) => {
            format!("{who} {verb} `{name}` at index {index} of an axis or a member that has {length} elements")
        }
        FaultKind::Misaligned(alignment) => {
            format!("{who} {verb} {width} bytes at byte {offset} of `{name}`, which is no multiple of {alignment}")
        }
        FaultKind::Before | FaultKind::Null => format!("{who} {verb} {access}"),
    }
}

fn word_fault(trace: &Trace<'_>, fault: &Fault, error: &Error, launch: Option<Launch>, when: &str) -> Worded {
    let mut message = describe(fault, error.geometry, trace.is_python);
    message += &if when.is_empty() { String::new() } else { format!(" ({when})") };
    let mut related: Vec<Related> = fault
        .object
        .map(|object| Related::new(format!("`{}` comes from here", object.name), object.span))
        .into_iter()
        .collect();
    related.extend(fault.calls.iter().map(Related::of_call));
    let end = fault.offset.saturating_add(fault.width.into());
    let (rule, span, label, figures) = match (fault.kind, launch) {
        (FaultKind::Misaligned(alignment), _) => (
            Rule::MisalignedAccess,
            fault.span,
            "this address is not aligned",
            [0, fault.offset.rem_euclid(alignment.into())],
        ),
        (FaultKind::Outside(size), Some(launch)) if fault.is_dynamic_shared && fault.offset >= 0 => {
            related.push(Related::new("the access is here".into(), fault.span));
            (Rule::ByteCount, launch.spans[2], "this gives the kernel too little shared memory", [end, size])
        }
        (FaultKind::Outside(size), _) if error.is_ragged && fault.offset >= 0 => {
            (Rule::UnguardedTail, fault.span, "nothing keeps this inside the tensor", [size, end])
        }
        (FaultKind::Outside(size), _) => (
            Rule::OutOfBounds,
            fault.span,
            "this goes out of bounds",
            if fault.offset < 0 { [0, fault.offset] } else { [size, end] },
        ),
        _ => (Rule::OutOfBounds, fault.span, "this goes out of bounds", [0, fault.offset]),
    };
    Worded { rule, message, span, label, related, figures }
}

pub fn describe_tail(tail: &Tail, geometry: Geometry, is_python: bool, when: &str) -> String {
    let (verb, when) = (
        if tail.writes { "written" } else { "read" },
        if when.is_empty() { String::new() } else { format!(" when {when}") },
    );
    let cause = tail.axis.map_or("its guard admits it, and no loop or thread gets that far".into(), |axis| {
        let (count, unit) = (geometry.grid[axis].0, if is_python { "program" } else { "block" });
        let axis = if is_python { format!("axis {axis}") } else { ["x", "y", "z"][axis].into() };
        format!("the grid has {count} {unit}{} along {axis}", if count == 1 { "" } else { "s" })
    });
    format!("`{}[{}]` is never {verb}{when}: {cause}", tail.name, tail.index)
}

fn word_tail(trace: &Trace<'_>, tail: &Tail, geometry: Geometry, launch: Option<Launch>, when: &str) -> Worded {
    let (access, repeat) = tail.place;
    let mut related =
        vec![Related::new(format!("`{}` is {} here", tail.name, if tail.writes { "written" } else { "read" }), access)];
    // A loop's first line stands for it.
    let repeat =
        repeat.map(|whole| if whole.contains(access) { Span { end: whole.start + 3, ..whole } } else { whole });
    let (span, label) = match (tail.axis.and(launch), repeat) {
        (Some(launch), _) => {
            let size = tail.axis.map(|axis| trace[launch.grid[axis]].span).filter(|size| !size.is_in_pack());
            related.extend(size.map(|size| Related::new("the size of the grid is worked out here".into(), size)));
            (launch.spans[0], "this grid is too small")
        }
        (None, Some(repeat)) => (repeat, "this loop ends too early"),
        (None, None) => (access, "this stops short of the end"),
    };
    let message = describe_tail(tail, geometry, trace.is_python, when);
    Worded { rule: Rule::DroppedTail, message, span, label, related, figures: [tail.index + 1, tail.index] }
}

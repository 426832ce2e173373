//! `layout-exceeds-buffer`: a view or an index reaches past a buffer whose size is known.

use rustc_hash::FxHashSet;

use super::byte_count::size_site;
use crate::findings::{Property, Verdict};
use crate::host::{Access, BufferId, GuardKind, Meaning, Mode, PathId, Space, View};
use crate::kernels::search::Case;
use crate::kernels::search::bounds::Ranges;
use crate::kernels::search::draft::{Draft, verb};
use crate::kernels::search::legal::{Answer, Question, Witnessed};
use crate::packs::Rule;
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Point, Role, Symbol};

const ROUND: i128 = 1024;

pub fn check(case: &mut Case<'_, '_>) {
    let views: Vec<View> = case.trace.views.iter().filter(|view| view.run == case.run).cloned().collect();
    for view in views {
        let last = view.modes.iter().fold(Form::ONE, |sum, &(extent, stride)| {
            let steps = case.trace.algebra.shift(extent, -1);
            let reach = case.trace.algebra.mul(steps, stride);
            case.trace.algebra.add(sum, reach)
        });
        let bytes = case.trace.algebra.mul(last, view.element);
        let end = case.trace.algebra.add(view.offset, bytes);
        if let Some(mut witnessed) = overrun(case, view.buffer, end, view.path, view.span) {
            // A kernel lays out all the parts of its shared memory, and its launch asks for those that this variant uses.
            let is_used = || case.trace.positions.values().flatten().any(|position| position.view == view.span);
            if case.trace[view.buffer].space == Space::DynamicShared && view.offset != Form::ZERO && !is_used() {
                witnessed.doubt.get_or_insert(Gap::Ambiguous("no access through it is seen"));
            }
            report(case, view.buffer, end, (format!("the layout {}", view.spelling), view.span), None, &witnessed);
        }
    }
    // The buffers with an access that is inside on every path. Another such access adds nothing.
    let mut held = FxHashSet::default();
    for access in case.accesses.clone() {
        // A pointer that is only handed on may be the one past the end.
        if matches!(access.mode, Mode::Handed { .. })
            || case.trace[access.buffer].extent.is_none()
            || is_reported(case, &access)
        {
            continue;
        }
        let end = case.trace.algebra.add(case.trace[access.offset].form, access.width);
        let size = case.trace[access.buffer].extent.map(|extent| case.trace[extent].form);
        if size.is_some_and(|size| case.trace.algebra.less(size, end) == Form::ZERO) && !held.insert(access.buffer) {
            continue;
        }
        if let Some(mut witnessed) = overrun(case, access.buffer, end, access.path, access.span) {
            // A member of a type that is not followed counts as all of it, even if only its address is taken.
            if case.trace.hidden_sizes.iter().any(|(size, _)| case.trace.algebra.form_of(*size) == end) {
                witnessed.doubt.get_or_insert(Gap::Ambiguous("the type of what is accessed is not followed"));
            }
            report(
                case,
                access.buffer,
                end,
                (format!("what is {}", verb(&access)), access.span),
                Some(access),
                &witnessed,
            );
        }
    }
}

/// Whether a rule that knows the cause has spoken of this access or its buffer.
fn is_reported(case: &Case<'_, '_>, access: &Access) -> bool {
    let dynamic = case.trace[access.buffer].space == Space::DynamicShared;
    case.findings.iter().filter(|finding| !finding.pedantic).any(|finding| {
        let mut places = finding.related.iter().map(|related| related.span).chain([finding.span]);
        let explains = finding
            .rules
            .iter()
            .any(|rule| matches!(rule, Rule::UnguardedTail | Rule::WrongStride | Rule::OffsetUnit | Rule::ByteCount));
        explains && (places.any(|place| place.overlaps(access.span)) || dynamic && finding.rules == [Rule::ByteCount])
    })
}

fn overrun(case: &mut Case<'_, '_>, buffer: BufferId, end: Form, path: PathId, span: Span) -> Option<Witnessed> {
    let size = case.trace[case.trace[buffer].extent?].form;
    let (law, past) =
        (Property::new("`{}` is large enough", &[&case.buffer_name(buffer)]), case.trace.algebra.less(size, end));
    let (nowhere, excess) = (Point::default(), case.trace.algebra.sub(end, size));
    let launched = case.launch().is_some();
    let counts = |case: &Case<'_, '_>, kind| {
        launched
            || !matches!(kind, GuardKind::Range(axis) if case.trace.meaning(axis) != Meaning::Counter && case.trace.meaning(axis) != Meaning::Element)
    };
    if past == Form::ZERO
        || (!case.trace.algebra.has(excess, Role::Opaque)
            && case.ranges(path, &nowhere, |kind| counts(case, kind)).of(case.trace, excess).most <= 0)
    {
        case.note(law, span, Verdict::Held);
        return None;
    } else if case.checks.iter().any(|check| check.law == law.text && check.verdict == Verdict::Violated) {
        return None;
    }
    // No array has no elements, so its length was misread. A launch may well forget to ask for shared memory.
    if size == Form::ZERO && case.trace[buffer].space != Space::DynamicShared {
        case.note(law, span, Verdict::unknown(Gap::Ambiguous("its size is not followed"), span));
        return None;
    }
    let varied = case.equals(&case.inputs(size), path);
    // A size that rounds down to nothing is left to the values for which the code is meant.
    let given = Vec::from_iter((!varied.is_empty()).then(|| case.trace.algebra.less(Form::ZERO, size)));
    let question = Question { path, conditions: vec![past], given, forms: vec![size, end], ..Question::default() };
    let mut answer = case.ask(&Question { varied: varied.clone(), ..question.clone() });
    // No run judges the host's own loops, so nothing shows that they are meant for any but round sizes.
    if let Answer::Found(witnessed) = &mut answer
        && case.run.is_none()
        && !varied.is_empty()
        && !shows_at_round_sizes(case, &question, &varied)
    {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("it may be meant for round sizes only"));
    }
    if matches!(answer, Answer::Absent) && case.trace.algebra.is_static(size) {
        // Guards by run-time values may have to be wide open for a fixed limit to show.
        let varied = case.bounds(path).iter().flat_map(|bound| case.inputs(bound.extent)).collect();
        answer = case.ask(&Question { varied, values: vec![4096, 1], ..question });
    }
    if let Answer::Found(witnessed) = &mut answer {
        // The fault must not hang on a value that the size knows nothing of: a caller may keep that one small.
        let algebra = &case.trace.algebra;
        let tied = Point(
            witnessed
                .point
                .0
                .iter()
                .filter(|(symbol, _)| algebra.role(*symbol) <= Role::Constant || varied.contains(symbol))
                .copied()
                .collect(),
        );
        let ranges = Ranges::new(case.trace, path, &tied, |kind| counts(case, kind));
        let axes = case.axes(end);
        let is_free = |form: Form| {
            algebra.symbols(form).iter().any(|&symbol| algebra.role(symbol) != Role::Axis && tied.get(symbol).is_none())
        };
        let loosely_guarded = case.trace.path(path).any(|(_, guard)| {
            is_free(guard.condition) && case.axes(guard.condition).iter().any(|axis| axes.contains(axis))
        });
        let wraps = algebra.atoms_in(end).iter().any(|atom| matches!(atom, Atom::Apply(Function::Rem | Function::And, top, _) if !ranges.of(case.trace, *top).is_bounded()));
        let limiting: Vec<Form> = witnessed
            .conditions
            .iter()
            .copied()
            .filter(|&condition| condition != past && algebra.has(condition, Role::Axis))
            .chain([end])
            .collect();
        let bears = |&input: &Symbol| {
            case.equals(&[input], path)
                .iter()
                .any(|&symbol| limiting.iter().any(|&form| algebra.mentions(form, symbol)))
        };
        if !case.inputs(size).iter().chain(&case.free_constants(&[size])).all(bears) {
            answer = Answer::Unknown(Gap::Ambiguous("its size is for the caller to choose"));
        } else if !ranges.of(case.trace, end).is_bounded() || is_free(end) || (loosely_guarded && wraps) {
            answer = Answer::Unknown(Gap::Ambiguous("its index is limited by values that its size does not depend on"));
        } else if !launched && is_held_by_the_grid(case, path, &axes) {
            witnessed.doubt.get_or_insert(Gap::Ambiguous("the size of the block is not known"));
        } else if has_foreign_constant(case, size, end, &witnessed.conditions) {
            witnessed.doubt.get_or_insert(Gap::Ambiguous("its sizes may be related in ways that are not in sight"));
        } else if algebra.is_static(end) && algebra.is_static(size) && is_in_helper(case, span) {
            witnessed.doubt.get_or_insert(Gap::Ambiguous("this part of the helper may be meant for a larger buffer"));
        }
    }
    case.settle(law, span, answer)
}

fn shows_at_round_sizes(case: &mut Case<'_, '_>, question: &Question, sizes: &[Symbol]) -> bool {
    let algebra = &mut case.trace.algebra;
    let is_round = |&size: &Symbol| {
        let tile = algebra.constant(ROUND);
        let rest = algebra.apply(Function::Rem, algebra.form_of(size), tile);
        algebra.equal(rest, Form::ZERO)
    };
    let given = question.given.iter().copied().chain(sizes.iter().map(is_round)).collect();
    let round = Question { varied: sizes.to_vec(), values: vec![ROUND, 4 * ROUND], given, ..question.clone() };
    case.ask(&round).found().is_some()
}

/// Whether an index has a thread's axis that is tested only together with the block's, which says nothing of its range.
fn is_held_by_the_grid(case: &Case<'_, '_>, path: PathId, axes: &[Symbol]) -> bool {
    let is_foreign = |axis: &Symbol| matches!(case.trace.meaning(*axis), Meaning::Block(_)) && !axes.contains(axis);
    axes.iter().filter(|&&axis| matches!(case.trace.meaning(axis), Meaning::Thread(_))).any(|axis| {
        let tests =
            case.trace.path(path).filter(|(_, guard)| !matches!(guard.kind, GuardKind::Range(own) if own == *axis));
        let mut tested = tests.map(|(_, guard)| case.axes(guard.condition)).filter(|own| own.contains(axis)).peekable();
        tested.peek().is_some() && tested.all(|own| own.iter().any(is_foreign))
    })
}

/// Whether a place is outside the function that is judged.
fn is_in_helper(case: &Case<'_, '_>, place: Span) -> bool {
    let judged = case.current().and_then(|run| run.kernel).unwrap_or(case.trace.entry);
    !case.trace.is_python && !judged.span.contains(place) && case.trace.views.iter().all(|view| view.span != place)
}

/// Whether a free template parameter limits the index, and the size is not made of that one alone. The sizes of two
/// unknown types may be related too.
fn has_foreign_constant(case: &Case<'_, '_>, size: Form, end: Form, conditions: &[Form]) -> bool {
    let per_thread = conditions.iter().copied().filter(|&condition| case.trace.algebra.has(condition, Role::Axis));
    let all: Vec<Form> = per_thread.chain([size, end]).collect();
    let mut sizes: Vec<_> = all
        .iter()
        .flat_map(|&form| case.trace.algebra.symbols(form))
        .filter(|&&symbol| case.trace.meaning(symbol) == Meaning::SizeOf)
        .collect();
    sizes.sort_unstable();
    sizes.dedup();
    sizes.len() > 1 || case.free_constants(&all).len() > case.free_constants(&[size]).len().min(1)
}

fn report(
    case: &mut Case<'_, '_>,
    id: BufferId,
    end: Form,
    user: (String, Span),
    access: Option<Access>,
    witnessed: &Witnessed,
) {
    let (buffer, name) = (case.trace[id].clone(), case.buffer_name(id));
    let Some(extent) = buffer.extent else { return };
    let size = case.trace[extent].form;
    // The last thread says more than the first one that overruns.
    let inputs = Point(
        witnessed
            .point
            .0
            .iter()
            .filter(|(symbol, _)| case.trace.algebra.role(*symbol) != Role::Axis)
            .copied()
            .collect(),
    );
    let furthest = access
        .map(|access| Ranges::new(case.trace, access.path, &inputs, |_| true).of(case.trace, end))
        .filter(|range| range.is_bounded());
    let (has, reaches) = (case.at(size, &witnessed.point), case.at(end, &witnessed.point));
    let allocated = case.trace.transfers.iter().any(|transfer| transfer.buffer == id && transfer.bytes == extent);
    let (rule, span) = match (buffer.space, case.launch()) {
        (Space::DynamicShared, Some(launch)) => (Rule::ByteCount, size_site(case, extent).unwrap_or(launch.spans[2])),
        (Space::Global, _) if allocated && furthest.is_some_and(|furthest| has > 0 && furthest.most % has == 0) => {
            (Rule::ByteCount, buffer.span)
        }
        _ => (Rule::LayoutExceedsBuffer, buffer.span),
    };
    let mut related = vec![(format!("this reaches byte {reaches}"), user.1)];
    related.extend(
        case.launch()
            .filter(|_| buffer.space == Space::DynamicShared)
            .map(|launch| ("it is requested here".into(), launch.spans[2])),
    );
    let draft = Draft {
        related,
        forms: vec![size, end],
        access,
        expected: reaches,
        actual: has,
        ..Draft::new(
            rule,
            span,
            format!("`{name}` has {has} bytes, but {} reaches {reaches}", user.0),
            "this is too small",
        )
    };
    case.report(draft, witnessed);
}

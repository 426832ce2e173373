//! `dropped-tail`: the kernel has work for an index that no thread of its launch, and no turn of its loops, takes.

use crate::findings::{Confidence, Property, Verdict};
use crate::host::{Access, GuardKind, Meaning, Mode, PathId, Space, Trace};
use crate::kernels::search::Case;
use crate::kernels::search::bounds::{Bound, reach};
use crate::kernels::search::draft::{Draft, verb};
use crate::kernels::search::legal::{Answer, Question, Witnessed};
use crate::kernels::search::rounding::{Implied, divisor};
use crate::packs::Rule;
use crate::program::Gap;
use crate::symbolic::{Atom, Form, Function, Point, Role};

/// A longer formula would drown the message, and the route shows it.
const MAX_SHOWN_INDEX: usize = 80;

/// An extent that an index is meant to run to.
struct Claim {
    index: Form,
    shift: i128,
    extent: Form,
    /// Where the extent is stated, unless a division only implies it.
    stated: Option<crate::source::Span>,
}

/// No buffer has more elements.
const MAX_EXTENT: i128 = 1 << 48;

pub fn check(case: &mut Case<'_, '_>) {
    let mut accesses = case.accesses.clone();
    accesses.retain(|access| {
        case.trace[access.buffer].space != Space::Local
            && case.trace.algebra.has(case.trace[access.offset].form, Role::Axis)
    });
    accesses.sort_by_key(|access| (case.trace[access.buffer].space != Space::Global, access.mode != Mode::Write));
    let mut seen = Vec::new();
    for access in &accesses {
        let bounds = case.bounds(access.path);
        for claim in claims(case, access, &bounds) {
            let limits = case.limits(access.path, claim.index);
            if !seen.contains(&(claim.index, claim.extent, limits.clone())) {
                check_claim(case, access, &claim, &bounds, &limits);
                seen.push((claim.index, claim.extent, limits));
            }
        }
        if case.trace[access.buffer].space == Space::Global {
            bounds.iter().for_each(|bound| check_vector_remainder(case, access, bound));
        }
    }
    check_empty_grid(case);
}

fn claims(case: &mut Case<'_, '_>, access: &Access, bounds: &[Bound]) -> Vec<Claim> {
    let offset = case.trace[access.offset].form;
    let stated = bounds.iter().filter(|bound| case.is_stated(bound) && !case.inputs(bound.extent).is_empty());
    let indexes = |bound: &&Bound| case.axes(bound.index).iter().any(|&axis| case.trace.algebra.mentions(offset, axis));
    let mut claims: Vec<Claim> = stated
        .filter(indexes)
        .map(|bound| Claim { index: bound.index, shift: bound.shift, extent: bound.extent, stated: Some(bound.span) })
        .collect();
    // The first threads of a block may gather from shared memory as much as the block is known to have put there.
    if case.trace[access.buffer].space != Space::Global {
        let is_thread = |&axis: &_| matches!(case.trace.meaning(axis), Meaning::Thread(_));
        claims.retain(|claim| !case.axes(claim.index).iter().all(is_thread));
    }
    // Shared memory is used again for each tile, so only a guard can say what its index runs to.
    if case.launch().is_some() && case.trace[access.buffer].space == Space::Global {
        let viewed = case.trace.positions.get(&access.offset).into_iter().flatten();
        // A view that is rounded up is padded on purpose.
        let is_plain = |extent: Form| {
            case.trace
                .algebra
                .atoms_in(extent)
                .iter()
                .all(|atom| !matches!(atom, Atom::Apply(Function::Max, ..) | Atom::Select(..)))
        };
        claims.extend(
            viewed.filter(|position| !case.axes(position.index).is_empty() && is_plain(position.extent)).map(
                |position| Claim {
                    index: position.index,
                    shift: 0,
                    extent: position.extent,
                    stated: Some(position.view),
                },
            ),
        );
        // A kernel that states an extent for the index knows better than a division in its launch.
        let mut implied = case.implied(access);
        let is_told = |implied: &Implied| {
            let has_axis = |told: &Claim| {
                case.axes(implied.limit.index).iter().any(|&axis| case.trace.algebra.mentions(told.index, axis))
            };
            claims.iter().any(|told| told.index != implied.limit.index && has_axis(told))
        };
        implied.retain(|implied| !is_told(implied));
        claims.extend(implied.into_iter().map(|implied| Claim {
            index: implied.index,
            shift: 0,
            extent: implied.extent,
            stated: None,
        }));
    }
    claims
}

fn check_claim(case: &mut Case<'_, '_>, access: &Access, claim: &Claim, bounds: &[Bound], limits: &[Bound]) {
    let law = Property::new("`{}` covers `{}`", &[&case.name(claim.index), &case.name(claim.extent)]);
    let mut varied = case.inputs(claim.extent);
    // A value that also scales the index is a tile size, and not what the tiles are counted for.
    if varied.iter().any(|&input| !case.trace.algebra.mentions(claim.index, input)) && !case.trace.is_python {
        varied.retain(|&input| !case.trace.algebra.mentions(claim.index, input));
    }
    let related = case.equals(&varied, access.path);
    let is_tied =
        |case: &Case<'_, '_>, limit: &Bound| case.inputs(limit.extent).iter().any(|input| related.contains(input));
    let limited = |symbol| {
        limits.iter().any(|limit| {
            case.inputs(limit.extent).iter().any(|input| case.equals(&[symbol], access.path).contains(input))
        })
    };
    // A launch that is not sized for the extent may be large enough by a promise that is not in sight.
    let sized = !varied.is_empty() && varied.iter().all(|&input| limited(input));
    let own_loop = limits.iter().any(|limit| limit.index == claim.index && limit.extent == claim.extent);
    let rounds = |limit: &Bound| {
        case.trace.algebra.atoms_in(limit.extent).iter().any(|atom| matches!(atom, Atom::Apply(Function::Div, ..)))
    };
    let mut blamed: Vec<Bound> = limits
        .iter()
        .filter(|limit| is_tied(case, limit) && (rounds(limit) || !case.is_stated(limit)))
        .copied()
        .collect();
    blamed.sort_by_key(|limit| {
        (
            !rounds(limit),
            !matches!(limit.kind, GuardKind::Range(axis) if matches!(case.trace.meaning(axis), Meaning::Block(_))),
        )
    });
    // A loop that runs up to the block's own place, as in causal attention, leaves the rest to other code.
    let is_partial = |kind: GuardKind| matches!(kind, GuardKind::Range(axis) if case.trace.algebra.mentions(claim.index, axis) && limits.iter().all(|limit| limit.kind != kind));
    if !sized
        || (blamed.is_empty() && !own_loop)
        || case.trace.is_python && case.trace.path(access.path).any(|(_, guard)| is_partial(guard.kind))
    {
        return;
    }
    let gaps = may_judge_gaps(case, access, claim);
    let others: Vec<&Bound> = bounds
        .iter()
        .filter(|bound| bound.index == claim.index && bound.extent != claim.extent && case.is_stated(bound))
        .collect();
    let forms = limits
        .iter()
        .chain(others.iter().copied())
        .flat_map(|bound| [bound.index, bound.extent])
        .chain([claim.index, claim.extent])
        .collect();
    let given = running(case);
    let question = Question { path: access.path, forms, given, varied, whole: true, ..Question::default() };
    let covered = |trace: &Trace<'_>, point: &Point| {
        let reach = reach(trace, access.path, claim.index, point)?;
        // A loop that tests the index itself ends where it means to, and can only step over something.
        let end = if own_loop {
            i128::MAX / 2
        } else if gaps {
            reach.end
        } else {
            reach.padded_end
        };
        Some(reach.gap.filter(|_| gaps).unwrap_or(end))
    };
    // Where no values can show a fault, it is enough to see that the index can be read.
    let (mut computable, is_safe) = (false, own_loop && !gaps);
    let answer = case.ask_for(&question, &mut |trace, point| {
        let Some(next) = covered(trace, point) else { return false };
        computable = true;
        let admits =
            |extent: Form, shift: i128| trace.algebra.value(extent, point).is_some_and(|end| next + shift < end);
        is_safe
            || (1..MAX_EXTENT).contains(&next)
                && admits(claim.extent, claim.shift.max(0))
                && others.iter().all(|other| admits(other.extent, other.shift))
    });
    let answer = if is_safe && computable { Answer::Absent } else { answer };
    if matches!(answer, Answer::Absent) && !computable {
        return case.note(
            law,
            access.span,
            Verdict::unknown(Gap::Ambiguous("the index is no sum of thread indices and loop counts"), access.span),
        );
    } else if matches!(answer, Answer::Found(_))
        && case.remainder_is_handled(access, claim.extent, claim.stated.is_some())
    {
        return case.note(
            law,
            access.span,
            Verdict::unknown(Gap::Ambiguous("other code seems to take the remainder"), access.span),
        );
    }
    let Some(mut witnessed) = case.settle(law, claim.stated.unwrap_or(access.span), answer) else { return };
    let points = case.round_points(access.path, &question.forms, claim.extent);
    let is_rounding = case.runs_to(access.path, claim.index, claim.extent, &points);
    let mut scales = if case.trace.is_python { case.scales(claim.index) } else { case.inputs(claim.index) };
    if case.trace.is_python && access.mode == Mode::Read && !scales.is_empty() {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("it may be meant to read some rows only"));
    }
    scales.retain(|&scale| !case.sizes_shared_loop(scale, access.path));
    // An index that takes one row of each tile is not meant to take them all.
    let samples =
        |point: &Point| reach(case.trace, access.path, claim.index, point).is_some_and(|reached| reached.gap.is_some());
    if !gaps && points.iter().any(samples) && case.has_lane(claim.index) {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("it steps over elements at any size"));
    }
    if claim.stated.is_none() {
        case.doubt_unknown_tile(&question.forms, &mut witnessed);
    }
    // With no launch, the block may have as many threads as the index needs.
    let is_free_block = |limit: &Bound| {
        let is_unused = |symbol| {
            case.trace.meaning(symbol) == Meaning::LaunchSize && !case.trace.algebra.mentions(claim.index, symbol)
        };
        matches!(limit.kind, GuardKind::Range(axis) if matches!(case.trace.meaning(axis), Meaning::Thread(_)))
            && case.trace.algebra.as_symbol(limit.extent).is_some_and(is_unused)
    };
    if limits.iter().any(is_free_block) {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("the size of the block is not known"));
    }
    let is_loaded = case.trace.algebra.has(claim.extent, Role::Data)
        && limits.iter().filter(|limit| case.is_stated(limit)).count() + usize::from(!own_loop) > 1;
    // Rows that are packed into groups are counted with a size of the group, which the launch must know.
    let divisors = case.trace.algebra.atoms_in(claim.index).into_iter().filter_map(divisor);
    let is_foreign = divisors
        .flat_map(|divisor| case.inputs(divisor))
        .any(|input| limits.iter().all(|limit| !case.trace.algebra.mentions(limit.extent, input)));
    if !is_rounding
        && (is_foreign && !case.trace.is_python
            || case.free_constants(&question.forms).len() > 1
            || scales.len() > usize::from(!case.trace.is_python)
            || is_loaded)
    {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("its sizes may be related in ways that are not in sight"));
    }
    let (reached, extent) =
        (covered(case.trace, &witnessed.point).unwrap_or(0), case.at(claim.extent, &witnessed.point));
    let skips = gaps
        && reach(case.trace, access.path, claim.index, &witnessed.point).is_some_and(|reached| reached.gap.is_some());
    let limit = blamed.first().filter(|_| !skips).or(limits.first());
    let span = match (limit, case.launch()) {
        (Some(_), Some(launch)) if skips && !own_loop => launch.spans[1],
        (Some(limit), _) if skips => limit.span,
        (limit, _) => limit.map_or(access.span, |limit| case.division_site(limit, &related)),
    };
    let (index, name, buffer) = (case.name(claim.index), case.name(claim.extent), case.buffer_name(access.buffer));
    let ending = if skips { format!("steps over {reached}") } else { format!("stops short of {reached}") };
    let index = if index.len() > MAX_SHOWN_INDEX { "the index".into() } else { format!("`{index}`") };
    let message = format!("with {name} = {extent}, {index} {ending}: no thread takes that part of `{buffer}`");
    let tiles = limit.map(|limit| case.divided(limit.extent)).unwrap_or_default();
    let hidden = tiles.first().filter(|_| is_rounding).map(|&(whole, tile)| {
        format!("{} % {} == 0", case.trace.algebra.spell_operand(whole), case.trace.algebra.spell_operand(tile))
    });
    let draft = Draft {
        related: claim
            .stated
            .map(|span| (format!("the work runs to `{name}`"), span))
            .into_iter()
            .chain(limit.map(|limit| ("it is used here".into(), limit.span)))
            .collect(),
        hidden_when: vec![hidden.unwrap_or(format!("{name} <= {reached}"))],
        ..draft(access, span, message, &question.forms, extent, reached)
    };
    case.report(draft, &witnessed);
}

fn draft(
    access: &Access,
    span: crate::source::Span,
    message: String,
    forms: &[Form],
    expected: i128,
    actual: i128,
) -> Draft {
    let forms = forms.to_vec();
    Draft {
        forms,
        access: Some(*access),
        expected,
        actual,
        unit: "elements",
        ..Draft::new(Rule::DroppedTail, span, message, "this leaves elements out")
    }
}

/// The conditions under which a launch runs at all.
fn running(case: &mut Case<'_, '_>) -> Vec<Form> {
    let sizes: Vec<Form> = case
        .launch()
        .into_iter()
        .flat_map(|launch| launch.grid.into_iter().chain(launch.block))
        .map(|size| case.trace[size].form)
        .collect();
    let known: Vec<Form> = sizes
        .into_iter()
        .filter(|&size| {
            case.obstacle(size).is_none()
                && case.axes(size).is_empty()
                && (case.trace.is_python || !case.trace.algebra.has(size, Role::Unresolved))
        })
        .collect();
    known.into_iter().map(|size| case.trace.algebra.less(Form::ZERO, size)).collect()
}

/// Whether a value that the index steps over is really left out: no other access or inner loop can be there for it.
fn may_judge_gaps(case: &mut Case<'_, '_>, access: &Access, claim: &Claim) -> bool {
    let offset = case.trace[access.offset].form;
    let alone = case.trace.accesses.iter().all(|other| {
        other.buffer != access.buffer || other.run != access.run || case.trace[other.offset].form == offset
    });
    let axes = case.axes(claim.index);
    let no_inner = case
        .axes(offset)
        .iter()
        .all(|axis| axes.contains(axis) || matches!(case.trace.meaning(*axis), Meaning::Block(_)));
    let launch_sizes: Vec<_> = case
        .launch()
        .into_iter()
        .flat_map(|launch| launch.grid.into_iter().chain(launch.block))
        .flat_map(|size| case.inputs(case.trace[size].form))
        .collect();
    let plain = case.inputs(claim.index).iter().all(|input| launch_sizes.contains(input))
        && case.free_constants(&[claim.index]).len() <= 1;
    case.launch().is_some()
        && access.mode == Mode::Write
        && alone
        && no_inner
        && plain
        && case.multiple(offset, claim.index).is_some()
}

/// `i < n / 4`, with four elements to each access and nothing for the rest.
fn check_vector_remainder(case: &mut Case<'_, '_>, access: &Access, bound: &Bound) {
    let Some(Atom::Apply(Function::Div, whole, lanes)) = case.trace.algebra.as_atom(bound.extent) else { return };
    let (Some(element), true) = (case.trace[access.buffer].element, case.launch().is_some() && bound.shift == 0) else {
        return;
    };
    let offset = case.trace[access.offset].form;
    let exact = case.divided(bound.extent).first() == Some(&(whole, lanes)) && case.trace.algebra.is_static(lanes);
    // The pointer may have had its wide type from the start.
    let is_vector = case.trace.algebra.mul(element, lanes) == access.width
        || (element == access.width && access.lanes == case.trace.algebra.as_constant(lanes));
    if !exact || !is_vector || case.multiple(offset, bound.index) != Some(access.width) {
        return;
    }
    let law = Property::new("whole vectors cover `{}`", &[&case.name(whole)]);
    if case.remainder_is_handled(access, whole, false) {
        return case.note(
            law,
            bound.span,
            Verdict::unknown(Gap::Ambiguous("other code seems to take the remainder"), access.span),
        );
    }
    let left_over = case.trace.algebra.apply(Function::Rem, whole, lanes);
    let conditions =
        [running(case), [left_over, bound.extent].map(|form| case.trace.algebra.less(Form::ZERO, form)).into()]
            .concat();
    let varied = case.inputs(whole);
    let answer = case.ask(&Question {
        path: access.path,
        conditions,
        varied: varied.clone(),
        whole: true,
        ..Question::default()
    });
    let Some(witnessed) = case.settle(law, bound.span, answer) else { return };
    let (all, left, name) = (case.at(whole, &witnessed.point), case.at(left_over, &witnessed.point), case.name(whole));
    let message = format!(
        "with {name} = {all}, whole vectors cover {} elements of `{}`, and nothing takes the rest",
        all - left,
        case.buffer_name(access.buffer)
    );
    let draft = Draft {
        hidden_when: vec![format!("{} == 0", case.trace.algebra.spell(left_over))],
        related: vec![("only whole vectors are counted".into(), bound.span)],
        // A caller that chooses the vector may choose it by the size.
        pedantic: case.trace.algebra.has(whole, Role::Data) || !case.free_constants(&[lanes]).is_empty(),
        ..draft(access, case.division_site(bound, &varied), message, &[whole, lanes], all, all - left)
    };
    case.report(draft, &witnessed);
}

/// A grid that rounds down to no block at all, although the first thread would have had something to write.
fn check_empty_grid(case: &mut Case<'_, '_>) {
    let (Some(launch), Some(start)) = (case.launch(), case.current().map(|run| run.path)) else { return };
    for size in launch.grid.map(|size| case.trace[size].form) {
        for (whole, tile) in case.divided(size).into_iter().rev() {
            check_empty_factor(case, size, start, (whole, tile));
        }
    }
}

fn check_empty_factor(case: &mut Case<'_, '_>, size: Form, start: PathId, (whole, tile): (Form, Form)) {
    let Some(launch) = case.launch() else { return };
    let algebra = &mut case.trace.algebra;
    let floor = algebra.apply(Function::Div, whole, tile);
    let Some(atom) = algebra.as_atom(floor).filter(|atom| algebra.atoms_in(size).contains(atom)) else { return };
    // It must be this division that empties the grid, and not a batch of nothing.
    let otherwise = algebra.substitute(size, &|other| (other == atom).then_some(Form::ONE));
    let empties = [algebra.equal(size, Form::ZERO), algebra.less(Form::ZERO, whole)];
    let given = vec![algebra.less(Form::ZERO, otherwise)];
    {
        let varied = case.inputs(whole);
        let writes: Vec<Access> = case
            .accesses
            .iter()
            .filter(|access| access.mode != Mode::Read && case.trace[access.buffer].space == Space::Global)
            .copied()
            .collect();
        for access in writes {
            let guards: Vec<Form> = case
                .trace
                .path(access.path)
                .take_while(|(path, _)| *path > start)
                .map(|(_, guard)| guard.condition)
                .collect();
            if !guards.iter().any(|&guard| case.inputs(guard).iter().any(|input| varied.contains(input))) {
                continue;
            }
            let axes: Vec<_> = guards.iter().flat_map(|&guard| case.axes(guard)).collect();
            let algebra = &mut case.trace.algebra;
            let first = |atom| matches!(atom, Atom::Symbol(symbol) if axes.contains(&symbol)).then_some(Form::ZERO);
            let mut conditions: Vec<Form> = guards.iter().map(|&guard| algebra.substitute(guard, &first)).collect();
            conditions.extend(empties);
            let answer = case.ask(&Question {
                path: start,
                given: given.clone(),
                conditions,
                varied: varied.clone(),
                whole: true,
                ..Question::default()
            });
            if matches!(answer, Answer::Found(_)) && !has_other_writer(case, &access) {
                let witnessed = case.settle(
                    Property::new("the grid is not empty while there is work", &[]),
                    launch.spans[0],
                    answer,
                );
                return witnessed
                    .iter()
                    .for_each(|witnessed| report_empty_grid(case, &access, size, &varied, witnessed));
            }
        }
    }
}

fn has_other_writer(case: &Case<'_, '_>, access: &Access) -> bool {
    let site = |access: &Access| access.run.and_then(|run| case.trace.runs[run].launch).map(|launch| launch.span);
    let starts_later = |other: &Access| {
        case.trace
            .algebra
            .summands(case.trace[other.offset].form)
            .iter()
            .any(|term| !term.atoms.is_empty() && term.atoms.iter().all(|&atom| case.axes(atom).is_empty()))
    };
    let differs = |other: &Access| site(other) != site(access) && starts_later(other);
    case.trace.accesses.iter().any(|other| other.buffer == access.buffer && other.mode == Mode::Write && differs(other))
}

fn report_empty_grid(
    case: &mut Case<'_, '_>,
    access: &Access,
    size: Form,
    varied: &[crate::symbolic::Symbol],
    witnessed: &Witnessed,
) {
    let (Some(launch), Some(&input)) = (case.launch(), varied.first()) else { return };
    let limit = Bound { index: Form::ZERO, shift: 0, extent: size, kind: GuardKind::Branch, span: launch.spans[0] };
    let (name, value) = (case.name(case.trace.algebra.form_of(input)), witnessed.point.get(input).unwrap_or(1));
    let message = format!(
        "with {name} = {value} the grid has no blocks, so `{}` is never {}",
        case.buffer_name(access.buffer),
        verb(access)
    );
    let draft = Draft {
        confidence: Confidence::Medium,
        ..draft(access, case.division_site(&limit, varied), message, &[size], value, 0)
    };
    case.report(draft, witnessed);
}

//! `unguarded-tail`: a thread whose index is past the extent still accesses memory.
//!
//! `claims` finds the extent, and this looks for the thread.

mod claims;

use crate::findings::{Confidence, Finding, Property, Related, Verdict};
use crate::host::{Access, GuardKind, Meaning, Mode, Space};
use crate::kernels::search::Case;
use crate::kernels::search::bounds::Bound;
use crate::kernels::search::draft::{Draft, verb};
use crate::kernels::search::legal::{Fault, Question};
use crate::kernels::search::rounding::divisor;
use crate::packs::Rule;
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Role, Symbol};
use claims::{Claim, from_first_lane, from_launch, from_peer, from_row};

pub fn check(case: &mut Case<'_, '_>) {
    let mut accesses = case.accesses.clone();
    accesses.retain(|access| {
        let buffer = &case.trace[access.buffer];
        buffer.space == Space::Global
            && access.mode != Mode::Handed { predicated: true }
            && !case.axes(case.trace[access.offset].form).is_empty()
    });
    // The search has a budget, and an access with no mask at all is the likeliest to be wrong.
    let is_masked = |access: &Access| {
        case.trace.path(access.path).any(|(_, guard)| guard.kind == GuardKind::Branch && case.has_lane(guard.condition))
    };
    accesses.sort_by_cached_key(|access| (is_masked(access), access.mode != Mode::Write));
    let stated = claims::guards(case, &accesses);
    let mut reported: Vec<(Form, usize)> = Vec::new();
    for access in &accesses {
        let own = case.bounds(access.path);
        let mut claims: Vec<Claim> =
            stated.iter().filter_map(|(bound, peer)| from_peer(case, access, &own, bound, peer)).collect();
        claims.extend(from_launch(case, access));
        claims.extend(own.iter().filter_map(|bound| from_first_lane(case, access, bound)));
        claims.dedup_by_key(|claim| (claim.index, claim.extent, claim.confidence));
        claims.iter().for_each(|claim| check_once(case, access, claim, &mut reported));
    }
    // These say less than the others, which must not be left without a budget.
    let compared = if case.trace.is_python || case.launch().is_none() { Vec::new() } else { case.comparisons() };
    let places = |finding: &Finding| {
        finding.related.iter().map(|related| related.span).chain([finding.span]).collect::<Vec<_>>()
    };
    let explained: Vec<Span> = reported
        .drain(..)
        .map(|(_, index)| &case.findings[index])
        .filter(|finding| !finding.pedantic)
        .flat_map(places)
        .collect();
    for access in accesses.iter().filter(|access| !explained.contains(&access.span)) {
        from_row(case, access, &compared).iter().for_each(|claim| check_once(case, access, claim, &mut reported));
    }
}

/// `reported` has each extent that has a finding, with the number of that finding.
fn check_once(case: &mut Case<'_, '_>, access: &Access, claim: &Claim, reported: &mut Vec<(Form, usize)>) {
    let (count, own) = (case.findings.len(), case.bounds(access.path));
    check_claim(case, access, &own, claim);
    // One missing guard is one finding, however many accesses lack it.
    match reported.iter().find(|(extent, _)| *extent == claim.extent) {
        Some(&(_, first)) if let Some(repeat) = case.findings.split_off(count).pop() => {
            if !repeat.pedantic && case.findings[first].pedantic {
                case.findings[first] = repeat;
            } else {
                case.findings[first]
                    .extend(&[], vec![Related::new(format!("`{}` too", case.trace[access.buffer].name), repeat.span)]);
            }
        }
        None if case.findings.len() > count => reported.push((claim.extent, count)),
        _ => {}
    }
}

fn check_claim(case: &mut Case<'_, '_>, access: &Access, own: &[Bound], claim: &Claim) {
    let law = Property::new(
        "`{}` is accessed below `{}` only",
        &[&case.buffer_name(access.buffer), &case.name(claim.extent)],
    );
    let bounding =
        |bound: &&Bound| bound.index == claim.index && case.is_stated(bound) && !case.inputs(bound.extent).is_empty();
    if own.iter().filter(bounding).any(|bound| bound.extent == claim.extent && bound.shift >= 0) {
        return case.note(law, access.span, Verdict::Held);
    }
    // A kernel that states another extent for the index knows better than its launch.
    let axes = case.axes(claim.index);
    let is_foreign = |bound: &Bound| {
        let is_given = !case.inputs(bound.extent).is_empty()
            || (case.has_lane(bound.index) && case.trace.algebra.as_constant(bound.extent).is_none());
        let other = bound.extent != claim.extent && is_given && bound.span != claim.evidence.1;
        other
            && case.is_stated(bound)
            && axes.iter().all(|axis| case.axes(bound.index).contains(axis))
            && claim.confidence == Confidence::High
            && (case.axes(bound.index).len() > 1 || bound.kind == GuardKind::Branch)
    };
    if own.iter().any(is_foreign) {
        return case.note(
            law,
            access.span,
            Verdict::unknown(Gap::Ambiguous("it is guarded by another extent"), access.span),
        );
    }
    if own.iter().any(|bound| guards_neighbour(case, access, bound, claim)) {
        let gap = Gap::Ambiguous("it reaches a neighbour, under a guard of its own");
        return case.note(law, access.span, Verdict::unknown(gap, access.span));
    }
    // A guarded index that is then shuffled into another layout has that layout's extent.
    let shuffles = |atom: &Atom| matches!(atom, Atom::Select(..) | Atom::Apply(Function::Rem, ..));
    let guards_source = |bound: &Bound| {
        bound.extent == claim.extent
            && bound.kind == GuardKind::Branch
            && bound.span != claim.evidence.1
            && case.axes(bound.index) == axes
    };
    if own.iter().any(guards_source) && case.trace.algebra.atoms_in(claim.index).iter().any(shuffles) {
        return case.note(
            law,
            access.span,
            Verdict::unknown(Gap::Ambiguous("its index is shuffled after its guard"), access.span),
        );
    }
    // A lane that was masked when a value was loaded has a stand-in, which a test of that value may be meant to catch.
    let algebra = &case.trace.algebra;
    let is_by_lane = |&symbol: &Symbol| {
        algebra.role(symbol) == Role::Data
            && algebra
                .inputs(symbol)
                .iter()
                .any(|input| axes.contains(input) && case.trace.meaning(*input) == Meaning::Lane)
    };
    if case.trace.path(access.path).any(|(_, guard)| algebra.symbols(guard.condition).iter().any(is_by_lane)) {
        return case.note(
            law,
            access.span,
            Verdict::unknown(Gap::Ambiguous("it is masked by loaded values"), access.span),
        );
    }
    let algebra = &mut case.trace.algebra;
    let last = algebra.shift(claim.extent, -1);
    let [last, index] =
        [last, claim.index].map(|form| claim.divisor.map_or(form, |by| algebra.apply(Function::Div, form, by)));
    let mut conditions = vec![algebra.less(last, index), algebra.less(Form::ZERO, claim.extent)];
    let outside = past_allocation(case, access, claim.extent);
    conditions.extend(outside);
    let tiles: Vec<Form> = case.trace.algebra.atoms_in(claim.extent).into_iter().filter_map(divisor).collect();
    let mut varied = case.inputs(claim.extent);
    varied.retain(|&input| !tiles.iter().any(|&tile| case.trace.algebra.mentions(tile, input)));
    // A value that also scales the index is a tile size, unless the tile is made to fit the extent, as it often is in Python.
    if !case.trace.is_python && varied.iter().any(|&input| !case.trace.algebra.mentions(claim.index, input)) {
        varied.retain(|&input| !case.trace.algebra.mentions(claim.index, input));
    }
    // A guard that tests the wrong index may have to be wide open.
    let tests_axis =
        |bound: &&Bound| case.is_stated(bound) && case.axes(bound.index).iter().any(|axis| axes.contains(axis));
    varied.extend(
        own.iter().filter(tests_axis).filter(|_| case.trace.is_python).flat_map(|bound| case.inputs(bound.extent)),
    );
    let answer = case.ask(&Question {
        path: access.path,
        conditions,
        forms: vec![claim.index],
        varied,
        fault: Fault::Tail,
        ..Question::default()
    });
    let Some(mut witnessed) = case.settle(law, access.span, answer) else { return };
    if case.accesses.iter().all(|other| {
        case.trace.path(other.path).all(|(_, guard)| guard.span != claim.evidence.1 || guard.kind != GuardKind::Branch)
    }) {
        case.doubt_unknown_tile(&[claim.index], &mut witnessed);
    }
    if case.trace.is_python && outside.is_none() && case.is_padded(access.path, claim.index) {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("the buffer may be padded"));
    } else if has_padded_rows(case, access, claim) {
        witnessed.doubt.get_or_insert(Gap::Ambiguous("its rows are rounded up to whole tiles"));
    }
    let (extent, index, name) =
        (case.at(claim.extent, &witnessed.point), case.at(claim.index, &witnessed.point), case.name(claim.extent));
    let is_fixed = case.trace.algebra.as_constant(claim.extent).is_some();
    let size = if is_fixed { format!("an extent of {extent}") } else { format!("{name} = {extent}") };
    let draft = Draft {
        related: vec![claim.evidence.clone()],
        forms: vec![claim.extent, claim.index],
        access: Some(*access),
        expected: extent,
        actual: index + 1,
        unit: "elements",
        hidden_when: vec![format!("{name} is a whole number of tiles")],
        confidence: claim.confidence,
        pedantic: claim.pedantic,
        ..Draft::new(
            Rule::UnguardedTail,
            access.span,
            format!(
                "with {size}, `{}` is {} at index {index}, past the end",
                case.buffer_name(access.buffer),
                verb(access)
            ),
            "no guard stops this",
        )
    };
    case.report(draft, &witnessed);
}

/// Whether a guard keeps an index beside the claimed one below the same extent, and the address is shifted too.
fn guards_neighbour(case: &mut Case<'_, '_>, access: &Access, bound: &Bound, claim: &Claim) -> bool {
    let (offset, algebra) = (case.trace[access.offset].form, &mut case.trace.algebra);
    let apart = algebra.sub(bound.index, claim.index);
    let is_fixed = |form: Form| !algebra.has(form, Role::Axis) && !algebra.has(form, Role::Data);
    let is_shifted = algebra.each_summand(offset).any(|term| term.atoms.into_iter().all(is_fixed));
    bound.extent == claim.extent && (apart != Form::ZERO || bound.shift < 0) && is_fixed(apart) && is_shifted
}

/// Whether an address steps from row to row by a rounded extent, which the index that is judged does not do.
fn has_padded_rows(case: &Case<'_, '_>, access: &Access, claim: &Claim) -> bool {
    case.has_rounded(case.trace[access.offset].form, claim.extent) && !case.has_rounded(claim.index, claim.extent)
}

/// Where the size of the buffer is known, the condition that the access ends outside it. A padded buffer needs no guard.
fn past_allocation(case: &mut Case<'_, '_>, access: &Access, extent: Form) -> Option<Form> {
    let buffer = case.trace[access.buffer].clone();
    let size = match (buffer.extent, buffer.tensor.map(|tensor| case.trace[tensor].clone())) {
        (Some(extent), _) => case.trace[extent].form,
        (None, Some(tensor)) if tensor.dense && tensor.rank.is_some() && tensor.shaped_like.is_none() => {
            let sizes: Vec<Form> = tensor.sizes.iter().map(|(_, size)| case.trace[*size].form).collect();
            sizes.into_iter().fold(buffer.element?, |product, size| case.trace.algebra.mul(product, size))
        }
        _ => return None,
    };
    let end = case.trace.algebra.add(case.trace[access.offset].form, access.width);
    // With several rows, only the last one ends outside; a size that rounds nothing up is not padded.
    let (algebra, inputs) = (&case.trace.algebra, case.equals(&case.inputs(extent), access.path));
    let is_of_extent = |form: Form| inputs.is_empty() || inputs.iter().any(|&input| algebra.mentions(form, input));
    let rounds = algebra.atoms_in(size).iter().any(|atom| atom.operands().any(is_of_extent));
    rounds.then(|| case.trace.algebra.less(size, end))
}

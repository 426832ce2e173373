//! The extent that an index must stay below. It comes from a guard that other accesses have, from a division that sizes the
//! launch or a loop, from the length of a row, or from the shape of a view.

use crate::findings::Confidence;
use crate::host::{Access, Guard, GuardKind, Meaning, Mode, NodeId};
use crate::kernels::search::Case;
use crate::kernels::search::bounds::Bound;
use crate::kernels::search::rounding::Implied;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Role};

/// A vector has at most this many elements.
const MAX_LANES: i128 = 32;

/// An index of an access, and the extent that it must stay below.
pub struct Claim {
    pub index: Form,
    /// What the index is divided by on its way into the address.
    pub divisor: Option<Form>,
    pub extent: Form,
    pub evidence: (String, Span),
    pub confidence: Confidence,
    pub pedantic: bool,
}

/// Each guard on an index of some accesses, with the first of them in each buffer.
pub fn guards(case: &mut Case<'_, '_>, accesses: &[Access]) -> Vec<(Bound, Access)> {
    let mut stated: Vec<(Bound, Access)> = Vec::new();
    for access in accesses {
        for bound in case.bounds(access.path) {
            let is_new = stated.iter().all(|(known, earlier)| {
                (known.index, known.shift, known.extent, earlier.buffer)
                    != (bound.index, bound.shift, bound.extent, access.buffer)
            });
            if is_new
                && bound.kind == GuardKind::Branch
                && !case.inputs(bound.extent).is_empty()
                && !is_remainder(case, bound.extent)
                && indexed_by(case, access, bound.index).is_some()
            {
                stated.push((bound, *access));
            }
        }
    }
    stated
}

/// Whether an extent is what whole vectors or tiles leave over, and so is the length of no buffer.
fn is_remainder(case: &Case<'_, '_>, extent: Form) -> bool {
    let (algebra, terms) = (&case.trace.algebra, case.trace.algebra.summands(extent));
    let applies = |atoms: &[Form], wanted| matches!(*atoms, [atom] if matches!(algebra.as_atom(atom), Some(Atom::Apply(function, ..)) if function == wanted));
    !case.trace.is_python
        && match &terms[..] {
            [only] => applies(&only.atoms, Function::Rem),
            _ => terms.iter().any(|term| term.factor < 0 && applies(&term.atoms, Function::Div)),
        }
}

/// Whether an address grows with an index, and what it divides the index by.
fn indexed_by(case: &mut Case<'_, '_>, access: &Access, index: Form) -> Option<Option<Form>> {
    if case.multiple(case.trace[access.offset].form, index).is_some() {
        return Some(None);
    }
    let parts = case.growing_parts(access);
    // The start of a block may be in the address for another reason too.
    let mut is_index = |(node, divisor): &(NodeId, Option<Form>)| {
        let form = case.trace[*node].form;
        if divisor.is_some() {
            form == index
        } else {
            case.has_lane(index) && case.trace.algebra.split_axes(form).0 == index
        }
    };
    parts.into_iter().find(|part| is_index(part)).map(|(_, divisor)| divisor)
}

/// The guard that another access has.
pub fn from_peer(
    case: &mut Case<'_, '_>,
    access: &Access,
    own: &[Bound],
    bound: &Bound,
    peer: &Access,
) -> Option<Claim> {
    let bound = &in_own_loop(case, own, bound, peer);
    let axes = case.axes(bound.index);
    // An access with a guard of its own, or in the `else` of this one, knows what it is doing.
    let tests_index = case.trace.path(access.path).any(|(_, guard)| {
        guard.kind == GuardKind::Branch
            && axes.iter().any(|&axis| case.trace.algebra.mentions(guard.condition, axis))
            && !case.inputs(guard.condition).is_empty()
            && case.trace.path(peer.path).all(|shared| shared.1.condition != guard.condition)
    });
    if tests_index
        || own.iter().any(|other| other.index == bound.index && case.is_stated(other) && other.extent == bound.extent)
    {
        return None;
    }
    // A block with two dimensions of one length is masked along the one that needs it.
    let is_masked = own
        .iter()
        .any(|other| other.extent == bound.extent && other.kind == GuardKind::Branch && case.has_lane(other.index));
    // A test of a loop's counter alone is about the turns to come, as before a prefetch.
    let counts_turns = axes.iter().all(|&axis| case.trace.meaning(axis) == Meaning::Counter);
    if case.trace.is_python && (is_masked || counts_turns || !starts_alike(case, access, bound)) {
        return None;
    }
    let divisor = indexed_by(case, access, bound.index)?;
    let has = |wanted: fn(Meaning) -> bool| axes.iter().any(|&axis| wanted(case.trace.meaning(axis)));
    let spans_grid =
        has(|meaning| matches!(meaning, Meaning::Block(_))) && has(|meaning| !matches!(meaning, Meaning::Block(_)));
    let same_place = peer.buffer == access.buffer && case.trace[peer.offset].form == case.trace[access.offset].form;
    let limits: Vec<Form> = case.limits(access.path, bound.index).iter().map(|limit| limit.extent).collect();
    let inputs = case.equals(&case.inputs(bound.extent), access.path);
    let sized_for_it = limits.iter().any(|&limit| case.inputs(limit).iter().any(|input| inputs.contains(input)));
    // A launch that is sized for something else may be meant to run past this extent.
    let sized_otherwise = case.launch().is_some() && !sized_for_it;
    let evidence = (format!("`{}` is guarded here", case.buffer_name(peer.buffer)), bound.span);
    // A template flag may choose a path for whole tiles, which only a launch can show to be chosen wrongly.
    let is_special = case.launch().is_none()
        && case.trace.path(access.path).any(|(_, guard)| {
            case.trace.algebra.is_static(guard.condition)
                && case.trace.path(peer.path).all(|shared| shared.1.condition != guard.condition)
        });
    let believable = sized_for_it || (spans_grid && !sized_otherwise) || (same_place && access.mode == Mode::Read);
    let confidence = if sized_for_it { Confidence::High } else { Confidence::Medium };
    // A later part of a block counts only for an access that is as far in.
    let index = case.trace.algebra.shift(bound.index, bound.shift);
    let is_shifted = bound.shift > 0
        && case.has_lane(index)
        && case.growing_parts(access).iter().any(|(part, _)| case.trace[*part].form == index);
    believable.then_some(Claim {
        index: if is_shifted { index } else { bound.index },
        divisor,
        extent: bound.extent,
        evidence,
        confidence,
        pedantic: is_special && !case.trace.is_python,
    })
}

/// The length of the rows that an access steps through, if the kernel compares the index within a row with it elsewhere.
pub fn from_row(case: &mut Case<'_, '_>, access: &Access, compared: &[Bound]) -> Option<Claim> {
    let element = case.trace[access.buffer].element.filter(|_| !compared.is_empty())?;
    let digits = case.digits(access);
    compared.iter().find_map(|bound| {
        let (row, axes) = (case.trace.algebra.mul(bound.extent, element), case.axes(bound.index));
        digits.iter().find(|digit| digit.stride == row)?;
        let is_about_index = |condition: Form| {
            let tested = case.axes(condition);
            !tested.is_empty() && tested.iter().all(|axis| axes.contains(axis)) && !case.inputs(condition).is_empty()
        };
        let is_guard =
            |guard: &Guard| !matches!(guard.kind, GuardKind::Range(axis) if case.trace.meaning(axis) != Meaning::Counter);
        let tests: Vec<Form> = case
            .trace
            .path(access.path)
            .filter(|(_, guard)| is_guard(guard) && is_about_index(guard.condition))
            .map(|(_, guard)| guard.condition)
            .collect();
        let atoms = case.trace.algebra.summands(bound.index).into_iter().flat_map(|term| term.atoms);
        let atoms: Vec<Form> = atoms.filter(|&atom| case.trace.algebra.has(atom, Role::Axis)).collect();
        let is_tested = |&test: &Form| {
            let Some(Atom::Negative(difference)) = case.trace.algebra.as_atom(test) else { return true };
            case.trace.algebra.summands(difference).iter().flat_map(|term| &term.atoms).any(|atom| atoms.contains(atom))
        };
        if tests.iter().any(is_tested) {
            return None;
        }
        let divisor = indexed_by(case, access, bound.index)?;
        let is_inner = divisor.is_some() || case.multiple(case.trace[access.offset].form, bound.index) == Some(element);
        is_inner.then(|| Claim {
            index: bound.index,
            divisor,
            extent: bound.extent,
            evidence: (format!("a row has `{}` elements, which this knows", case.name(bound.extent)), bound.span),
            confidence: Confidence::Medium,
            pedantic: false,
        })
    })
}

/// Whether an access starts where a guard `start + lane < extent` does, if the start is loaded and so is no index.
fn starts_alike(case: &mut Case<'_, '_>, access: &Access, bound: &Bound) -> bool {
    let negated = case.trace.algebra.scale(bound.extent, -1);
    let mut starts = case.trace.algebra.summands(negated);
    starts.retain(|term| term.factor > 0);
    let parts = case.growing_parts(access);
    let is_alike = |(node, _): (NodeId, _)| {
        let (index, start) = case.trace.algebra.split_axes(case.trace[node].form);
        let start = case.trace.algebra.variable_part(start);
        index == bound.index
            && start != Form::ZERO
            && case.trace.algebra.summands(start).iter().all(|term| starts.contains(term))
    };
    // `end - begin` alone is a length.
    starts.len() <= 1 || parts.into_iter().any(is_alike)
}

/// A guard in another loop with the same range, as it would read in the loop of this access.
fn in_own_loop(case: &mut Case<'_, '_>, own: &[Bound], bound: &Bound, peer: &Access) -> Bound {
    let mut index = bound.index;
    let limits = if case.has_lane(index) { case.limits(peer.path, index) } else { Vec::new() };
    for theirs in limits.into_iter().filter(|limit| !own.contains(limit)) {
        for ours in own.iter().filter(|ours| (ours.extent, ours.shift) == (theirs.extent, theirs.shift)) {
            let (GuardKind::Range(old), GuardKind::Range(new)) = (theirs.kind, ours.kind) else { continue };
            let counts = [old, new].iter().all(|&axis| case.trace.meaning(axis) == Meaning::Counter);
            let new = case.trace.algebra.form_of(new);
            let renamed = |atom| (atom == Atom::Symbol(old)).then_some(new);
            if counts && case.trace.algebra.substitute(theirs.index, &renamed) == ours.index {
                index = case.trace.algebra.substitute(index, &renamed);
            }
        }
    }
    Bound { index, ..*bound }
}

/// The extent that the launch, a loop's count or a view was made for.
pub fn from_launch(case: &mut Case<'_, '_>, access: &Access) -> Vec<Claim> {
    let claim = |index, divisor, extent, evidence| Claim {
        index,
        divisor,
        extent,
        evidence,
        confidence: Confidence::High,
        pedantic: false,
    };
    let mut claims = Vec::new();
    for implied in case.implied(access) {
        let Some(index) = in_rows(case, &implied) else { continue };
        let site = case.division_site(&implied.limit, &case.inputs(implied.extent));
        claims.push(claim(
            index,
            implied.divisor,
            with_padding(case, access, implied.extent),
            (format!("this rounds `{}` up", case.name(implied.extent)), site),
        ));
    }
    for position in case.trace.positions.get(&access.offset).cloned().unwrap_or_default() {
        let inputs = case.equals(&case.inputs(position.extent), access.path);
        let tied = case
            .limits(access.path, position.index)
            .iter()
            .any(|limit| case.inputs(limit.extent).iter().any(|input| inputs.contains(input)));
        // A loaded index or count is for whoever filled the memory to keep in range.
        let limits = case.limits(access.path, position.index);
        let is_loaded = limits
            .iter()
            .map(|limit| limit.extent)
            .chain([position.index])
            .any(|form| case.trace.algebra.has(form, Role::Data));
        if case.launch().is_some()
            && (tied || case.inputs(position.extent).is_empty())
            && !case.axes(position.index).is_empty()
            && !is_loaded
        {
            claims.push(claim(
                position.index,
                None,
                position.extent,
                (format!("the view ends at `{}`", case.name(position.extent)), position.view),
            ));
        }
    }
    claims
}

/// An extent with the constant that the tensor's own axis adds to it.
fn with_padding(case: &mut Case<'_, '_>, access: &Access, extent: Form) -> Form {
    let trace = &mut *case.trace;
    let sizes = trace[access.buffer].tensor.into_iter().flat_map(|tensor| &trace[trace.shaped(tensor)].sizes);
    let sizes = Vec::from_iter(sizes.map(|&(_, size)| trace[size].form));
    let is_padded = |&size: &Form| {
        let padding = trace.algebra.sub(size, extent);
        trace.algebra.as_constant(padding).is_some_and(|padding| padding > 0)
    };
    sizes.into_iter().find(is_padded).unwrap_or(extent)
}

/// An index without the width of a row. The offset of a row runs to the count of rows only while that width is 1.
fn in_rows(case: &mut Case<'_, '_>, implied: &Implied) -> Option<Form> {
    let mut widths = if case.trace.is_python { Vec::new() } else { case.scales(implied.index) };
    widths.retain(|&width| !case.trace.algebra.mentions(implied.limit.extent, width));
    widths.sort_unstable();
    widths.dedup();
    let algebra = &mut case.trace.algebra;
    widths.into_iter().try_fold(implied.index, |index, width| algebra.quotient(index, algebra.form_of(width)))
}

/// A guard that tests the first element of a vector only.
pub fn from_first_lane(case: &mut Case<'_, '_>, access: &Access, bound: &Bound) -> Option<Claim> {
    let offset = case.trace[access.offset].form;
    let unit = case.multiple(offset, bound.index).filter(|&unit| case.trace.algebra.is_static(unit))?;
    if !case.is_stated(bound) || case.inputs(bound.extent).is_empty() || bound.shift != 0 {
        return None;
    }
    let lanes = case.trace.algebra.quotient(access.width, unit)?;
    let mut last = case.trace.algebra.shift(lanes, -1);
    let step = case
        .trace
        .algebra
        .summands(bound.index)
        .iter()
        .map(|term| term.factor)
        .min()
        .filter(|&factor| factor <= MAX_LANES)?;
    if case.trace.algebra.as_constant(lanes).is_some_and(|lanes| lanes > step) {
        return None;
    }
    let (inner, own) = (case.limits(access.path, offset), case.axes(bound.index));
    for limit in inner.iter().filter(|limit| !own.iter().any(|&axis| limit.kind == GuardKind::Range(axis))) {
        let counts_lanes = case.is_stated(limit) && case.trace.algebra.as_constant(limit.extent) == Some(step);
        if counts_lanes && case.multiple(offset, limit.index) == Some(unit) {
            last = case.trace.algebra.add(last, limit.index);
        }
    }
    let ahead = case.trace.algebra.as_constant(unit).map_or(0, |unit| case.trace.algebra.constant_term(offset) / unit);
    last = case.trace.algebra.shift(last, if (0..step).contains(&ahead) { ahead } else { 0 });
    // Without a launch, the caller may well check that the extent is whole vectors.
    let pedantic = case.launch().is_none() || case.trace.algebra.has(bound.extent, Role::Data);
    let (index, evidence) =
        (case.trace.algebra.add(bound.index, last), ("this tests the first element only".into(), bound.span));
    (last != Form::ZERO).then_some(Claim {
        index,
        divisor: None,
        extent: bound.extent,
        evidence,
        confidence: Confidence::High,
        pedantic,
    })
}

//! An index that runs over one axis of a tensor takes that axis's stride of that tensor.

use super::{Indexed, Suspect, law};
use crate::findings::Verdict;
use crate::host::{Meaning, NodeId, NodeKind, Parameter, Passed, TensorId};
use crate::ir::BinaryOp;
use crate::kernels::search::Case;
use crate::kernels::search::digits::Digit;
use crate::source::Span;
use crate::symbolic::{Form, Interval, Role};

/// A value that was asked for as the stride of a tensor.
#[derive(Clone, Copy)]
pub struct Stride {
    pub owner: TensorId,
    pub axis: i64,
    pub form: Form,
    /// Its parameter.
    pub span: Span,
}

pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed]) -> Option<Suspect> {
    let tensor = case.trace[indexed.access.buffer].tensor?;
    indexed.digits.iter().find_map(|digit| {
        let is_foreign = |stride: Stride| stride.owner != tensor && case.trace[stride.owner].is_unknown;
        (!used(case, indexed, digit).is_some_and(is_foreign)).then_some(())?;
        let mut suspect = of_digit(case, indexed, all, tensor, digit)?;
        suspect.conditions.extend(
            digit
                .extent
                .filter(|&extent| case.obstacle(extent).is_none())
                .map(|extent| case.trace.algebra.less(Form::ONE, extent)),
        );
        Some(suspect)
    })
}

/// The stride that a value is. That of a tensor with no gaps is a product of sizes, and is known by where it came from.
pub fn stride_at(case: &Case<'_, '_>, node: NodeId, span: Span) -> Option<Stride> {
    let form = case.trace[node].form;
    let copied = |id: &NodeId| match case.trace[*id].kind {
        NodeKind::Named(_, from) | NodeKind::Convert { from, .. } => Some(from),
        _ => None,
    };
    let asked =
        std::iter::successors(Some(node), copied).filter_map(|source| case.trace.strides.get(&source).copied()).last();
    let (owner, axis) = match case.trace.algebra.as_symbol(form).map(|symbol| case.trace.meaning(symbol)) {
        Some(Meaning::Stride(owner, axis)) => (owner, axis),
        _ => asked?,
    };
    Some(Stride { owner, axis: from_first(case, owner, axis), form, span })
}

fn from_first(case: &Case<'_, '_>, tensor: TensorId, axis: i64) -> i64 {
    let shaped = &case.trace[case.trace[tensor].shaped_like.unwrap_or(tensor)];
    shaped.rank.filter(|_| axis < 0).map_or(axis, |rank| rank + axis)
}

/// The strides that the launch passes, each with the name of its parameter.
pub fn passed(case: &Case<'_, '_>) -> Vec<(String, Stride)> {
    let values = case
        .current()
        .into_iter()
        .flat_map(|run| &run.parameters)
        .flat_map(|parameter| parameter.values.iter().map(move |value| (value, parameter)));
    let stride = |((name, value), parameter): (&(String, Passed), &Parameter)| {
        let Passed::Int(node) = value else { return None };
        Some((name.clone(), stride_at(case, *node, parameter.span)?))
    };
    values.filter_map(stride).collect()
}

/// The stride that an index is multiplied by.
pub fn used(case: &Case<'_, '_>, indexed: &Indexed, digit: &Digit) -> Option<Stride> {
    let span = Some(indexed.access.span).filter(|_| case.trace.algebra.summands(digit.stride).len() == 1)?;
    let by_meaning = case.inputs(digit.stride).into_iter().find_map(|input| match case.trace.meaning(input) {
        Meaning::Stride(owner, axis) => {
            Some(Stride { owner, axis: from_first(case, owner, axis), form: case.trace.algebra.form_of(input), span })
        }
        _ => None,
    });
    let axes = case.axes(digit.index);
    let by_origin = |id: NodeId| {
        let NodeKind::Binary(BinaryOp::Mul, a, b) = case.trace[id].kind else { return None };
        let scales = |index: NodeId| {
            case.trace
                .algebra
                .summands(digit.index)
                .iter()
                .any(|summand| case.trace.algebra.summands(case.trace[index].form).contains(summand))
        };
        let pair = [(a, b), (b, a)].into_iter().find(|(factor, _)| !axes.is_empty() && scales(*factor))?;
        stride_at(case, pair.1, span).filter(|stride| stride.form == digit.stride)
    };
    by_meaning.or_else(|| {
        if case.trace.strides.is_empty() {
            None
        } else {
            case.trace.ancestry(indexed.access.offset, |_, _| true).into_iter().find_map(by_origin)
        }
    })
}

/// The axis whose size bounds an index.
fn axis_of(case: &Case<'_, '_>, indexed: &Indexed, tensor: TensorId, digit: &Digit) -> Option<i64> {
    let (shaped, extent) = (case.trace[tensor].shaped_like.unwrap_or(tensor), digit.extent?);
    let symbol = case.trace.algebra.as_symbol(extent).filter(|_| !case.inputs(extent).is_empty());
    let equals: Vec<Form> = case
        .equals(symbol.as_slice(), indexed.access.path)
        .into_iter()
        .map(|equal| case.trace.algebra.form_of(equal))
        .collect();
    let fits = |size: Form| equals.contains(&size) || size == extent && !case.inputs(extent).is_empty();
    let mut axes =
        case.trace[shaped].sizes.iter().filter(|(_, size)| fits(case.trace[*size].form)).map(|(axis, _)| *axis);
    axes.next().filter(|_| axes.next().is_none())
}

/// Whether all but one of the indices run over the very axes whose strides they take.
pub fn is_borne_out(case: &Case<'_, '_>, indexed: &Indexed) -> bool {
    let Some(tensor) = case.trace[indexed.access.buffer].tensor else { return false };
    let taken = |digit: &Digit| {
        used(case, indexed, digit)
            .map(|stride| stride.owner == tensor && axis_of(case, indexed, tensor, digit) == Some(stride.axis))
    };
    let outcomes: Vec<bool> = indexed.digits.iter().filter_map(taken).collect();
    outcomes.contains(&true) && outcomes.iter().filter(|agrees| !**agrees).count() <= 1
}

/// A stride of `tensor` that only the buffer of `other` is stepped through by.
fn exchanged(case: &mut Case<'_, '_>, all: &[Indexed], tensor: TensorId, other: TensorId) -> Option<Stride> {
    let taken_by = |user: TensorId| {
        let accesses = all.iter().filter(|indexed| case.trace[indexed.access.buffer].tensor == Some(user));
        accesses
            .flat_map(|indexed| indexed.digits.iter().filter_map(|digit| used(case, indexed, digit)))
            .filter(|stride| stride.owner == tensor)
            .map(|stride| stride.axis)
            .collect::<Vec<_>>()
    };
    let (own, theirs) = (taken_by(tensor), taken_by(other));
    passed(case)
        .into_iter()
        .map(|(_, stride)| stride)
        .find(|stride| stride.owner == tensor && theirs.contains(&stride.axis) && !own.contains(&stride.axis))
}

/// Where another tensor's stride is passed a second time, next to some of this one's, the stride that it stands in for.
fn left_out(
    case: &mut Case<'_, '_>,
    strides: &[(String, Stride)],
    tensor: TensorId,
    taken: Stride,
) -> Option<(Form, Span)> {
    let is_taken = |stride: &Stride| (stride.owner, stride.axis) == (taken.owner, taken.axis);
    let is_beside = |at: &usize| {
        let mut near = [at.checked_sub(1), Some(at + 1)].into_iter().flatten().filter_map(|at| strides.get(at));
        is_taken(&strides[*at].1) && near.any(|own| own.1.owner == tensor)
    };
    let first = strides.iter().position(|own| is_taken(&own.1)).filter(|_| taken.owner != tensor)?;
    let second = (first + 1..strides.len()).find(is_beside)?;
    let has = |axis: i64| strides.iter().any(|own| (own.1.owner, own.1.axis) == (tensor, axis));
    let axis = Some(taken.axis).filter(|&axis| !has(axis))?;
    let (own, shaped) = (&case.trace[tensor], &case.trace[case.trace.shaped(tensor)]);
    let wanted = if own.dense {
        let size = |inner: i64| shaped.sizes.iter().find(|size| size.0 == inner).map(|size| case.trace[size.1].form);
        let inner: Vec<Form> = (axis + 1..shaped.rank.filter(|_| axis >= 0)?).map(size).collect::<Option<_>>()?;
        inner.into_iter().fold(Form::ONE, |product, size| case.trace.algebra.mul(product, size))
    } else {
        let name = own.given.then(|| format!("{}.stride({axis})", own.name))?;
        case.trace.algebra.symbol(name.into(), Role::Input, Interval::NATURAL, &[]).1
    };
    Some((wanted, strides[second].1.span))
}

fn of_digit(
    case: &mut Case<'_, '_>,
    indexed: &Indexed,
    all: &[Indexed],
    tensor: TensorId,
    digit: &Digit,
) -> Option<Suspect> {
    let (strides, axis) = (passed(case), axis_of(case, indexed, tensor, digit));
    let wanted = |axis: i64| {
        strides.iter().map(|(_, stride)| *stride).find(|stride| stride.owner == tensor && stride.axis == axis)
    };
    let is_idle = |case: &Case<'_, '_>, form: Form| {
        let uses = |offset: NodeId| {
            case.inputs(form).iter().all(|&input| case.trace.algebra.mentions(case.trace[offset].form, input))
        };
        !case.accesses.iter().any(|other| other.buffer == indexed.access.buffer && uses(other.offset))
    };
    let name = case.trace[tensor].name.clone();
    match (used(case, indexed, digit), axis) {
        (Some(taken), Some(axis)) if taken.owner == tensor && taken.axis == axis => {
            case.note(law(case, &indexed.access), indexed.access.span, Verdict::Held);
            None
        }
        (Some(taken), Some(axis)) if taken.owner == tensor && (taken.axis < 0) == (axis < 0) => {
            // Two indices with one bound cannot both run over that axis.
            let has_it = |other: &Digit| {
                used(case, indexed, other).is_some_and(|stride| stride.owner == tensor && stride.axis == axis)
                    && axis_of(case, indexed, tensor, other) == Some(axis)
            };
            let wanted = wanted(axis).filter(|_| !indexed.digits.iter().any(has_it))?;
            Some(Suspect::new(
                taken.form,
                wanted.form,
                wanted.span,
                format!("although the index runs over axis {axis} of `{name}`"),
            ))
        }
        (Some(taken), _)
            if taken.owner != tensor
                && let Some(wanted) = exchanged(case, all, tensor, taken.owner) =>
        {
            let reason =
                format!("although that is a stride of `{}`, which takes this one", case.trace[taken.owner].name);
            Some(Suspect::new(taken.form, wanted.form, wanted.span, reason).hidden_in_dense_tensors())
        }
        (Some(taken), _) if let Some((wanted, span)) = left_out(case, &strides, tensor, taken) => {
            let reason =
                format!("although that is a stride of `{}`, which is passed twice", case.trace[taken.owner].name);
            Some(Suspect::new(taken.form, wanted, span, reason))
        }
        (Some(taken), _) if taken.owner != tensor && !case.trace[taken.owner].dense => {
            let other = case.trace[taken.owner].clone();
            if let Some(wanted) = wanted(axis.unwrap_or(taken.axis)).filter(|stride| is_idle(case, stride.form)) {
                return Some(
                    Suspect::new(
                        taken.form,
                        wanted.form,
                        wanted.span,
                        format!("although that is a stride of `{}`", other.name),
                    )
                    .hidden_in_dense_tensors(),
                );
            }
            // A fresh tensor has no gaps, whatever the strides of the one that it was made for.
            let is_fresh = case.trace[tensor].dense || case.trace[tensor].allocated;
            if !is_fresh
                || !other.given
                || other.checked.is_some()
                || other.copied.is_some()
                || indexed.digits.len() != 2
            {
                return None;
            }
            let is_inner = |candidate: &&Digit| {
                candidate.index != digit.index
                    && (candidate.stride == Form::ONE
                        || used(case, indexed, candidate).is_some_and(|stride| {
                            stride.owner == taken.owner && (stride.axis > taken.axis || stride.axis == -1)
                        }))
            };
            let inner = indexed.digits.iter().find(is_inner)?.extent?;
            let reason = format!("although that is a stride of `{}`, and `{name}` has no gaps", other.name);
            Some(Suspect {
                conditions: vec![case.trace.algebra.less(inner, taken.form)],
                needs_gaps: true,
                ..Suspect::new(taken.form, inner, case.trace[tensor].span, reason)
            })
        }
        (None, Some(axis))
            if case.trace[tensor].checked.is_none() && !case.trace[tensor].dense && !case.trace[tensor].allocated =>
        {
            let is_meant = !(case.trace[tensor].has_spread_strides && digit.stride == Form::ONE);
            let wanted = wanted(axis).filter(|stride| is_meant && is_idle(case, stride.form))?;
            let reason = "which is passed for that axis and reaches no address".into();
            Some(Suspect {
                conditions: vec![case.trace.algebra.less(digit.stride, wanted.form)],
                ..Suspect::new(digit.stride, wanted.form, wanted.span, reason).hidden_in_dense_tensors()
            })
        }
        _ => None,
    }
}

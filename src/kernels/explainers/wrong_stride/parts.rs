//! The parts of one address must agree with each other: on the stride of an index, on the length of a row, and on how
//! many tiles there are.

use super::{Indexed, Suspect};
use crate::host::Meaning;
use crate::kernels::search::Case;
use crate::symbolic::{Atom, Form, Function};

pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed]) -> Option<Suspect> {
    split_index(case, indexed, all)
        .or_else(|| two_row_lengths(case, indexed, all))
        .or_else(|| too_few_tiles(case, indexed))
}

/// `start + lane * stride`, under a guard on `start + lane`.
fn split_index(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed]) -> Option<Suspect> {
    let (access, element) = (&indexed.access, case.trace[indexed.access.buffer].element?);
    let offset = case.trace[access.offset].form;
    case.bounds(access.path).into_iter().find_map(|bound| {
        let terms =
            Some(case.trace.algebra.summands(bound.index)).filter(|terms| terms.len() > 1 && case.is_stated(&bound))?;
        let mut scale = |term| {
            let part = case.trace.algebra.sum([term]);
            let bytes = case.multiple(offset, part)?;
            case.trace.algebra.quotient(bytes, element)
        };
        let scales: Vec<Form> = terms.iter().map(&mut scale).collect::<Option<_>>()?;
        let is_stride = |form: Form| {
            let symbol = case.trace.algebra.as_symbol(form);
            symbol.is_some_and(|symbol| matches!(case.trace.meaning(symbol), Meaning::Stride(..)))
                || symbol.is_some() && super::peers::pure_parameters(case, all).contains(&form)
        };
        let stride = scales.iter().copied().find(|&scale| is_stride(scale))?;
        let is_split = scales.contains(&Form::ONE) && scales.iter().all(|&scale| scale == stride || scale == Form::ONE);
        let reason = format!("as the rest of `{}` is", case.name(bound.index));
        is_split.then(|| Suspect { site: Some(access.span), ..Suspect::new(Form::ONE, stride, bound.span, reason) })
    })
}

/// One index steps over rows of one length, and another over rows of the length that the innermost index runs to.
fn two_row_lengths(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed]) -> Option<Suspect> {
    let row_of = |indexed: &Indexed| indexed.digits.iter().find(|digit| digit.stride == Form::ONE)?.extent;
    let is_size =
        |case: &Case<'_, '_>, form: Form| case.trace.algebra.as_symbol(form).is_some() && !case.inputs(form).is_empty();
    let used = row_of(indexed).filter(|&row| is_size(case, row))?;
    let other =
        indexed.digits.iter().map(|digit| digit.stride).find(|&stride| stride != used && is_size(case, stride))?;
    let evidence = all.iter().find(|peer| row_of(peer) == Some(other))?.access.span;
    let tensor = case.trace[indexed.access.buffer].tensor?;
    let is_own = case.trace[case.trace[tensor].shaped_like.unwrap_or(tensor)]
        .sizes
        .iter()
        .any(|(_, size)| case.trace[*size].form == other);
    let algebra = &mut case.trace.algebra;
    let steps_by_used = indexed
        .digits
        .iter()
        .any(|digit| algebra.quotient(digit.stride, used).is_some() && algebra.quotient(digit.stride, other).is_none());
    let reason = "which is the length of its rows in another part of this address".into();
    let view = case
        .trace
        .positions
        .get(&indexed.access.offset)
        .and_then(|positions| positions.first())
        .map(|position| position.view);
    (is_own && steps_by_used).then(|| Suspect { site: view, ..Suspect::new(used, other, evidence, reason) })
}

/// A stride that counts whole tiles, outside an index that also counts the last, partial one.
fn too_few_tiles(case: &mut Case<'_, '_>, indexed: &Indexed) -> Option<Suspect> {
    indexed.digits.iter().find_map(|inner| {
        let extent = inner.extent?;
        let [(whole, tile)] = case.divided(extent)[..] else { return None };
        let floor = case.trace.algebra.apply(Function::Div, whole, tile);
        let is_rounded_up = floor != extent
            && [floor, extent]
                .iter()
                .all(|&form| matches!(case.trace.algebra.as_atom(form), Some(Atom::Apply(Function::Div, ..))));
        let short = case.trace.algebra.mul(inner.stride, floor);
        let outer = indexed
            .digits
            .iter()
            .find(|digit| is_rounded_up && case.trace.algebra.quotient(digit.stride, short).is_some())?;
        let evidence = case
            .bounds(indexed.access.path)
            .into_iter()
            .find(|bound| case.axes(bound.index).iter().any(|axis| case.axes(inner.index).contains(axis)))?;
        let conditions = outer.extent.map(|extent| case.trace.algebra.less(Form::ONE, extent)).into_iter().collect();
        let reason = format!("which `{}` runs to, so tiles overlap", case.name(inner.index));
        Some(Suspect { conditions, ..Suspect::new(floor, extent, evidence.span, reason) })
    })
}

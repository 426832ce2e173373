//! Strides that are products of extents must lay the indices out without overlap.

use super::{Indexed, Suspect, law};
use crate::findings::{Confidence, Verdict};
use crate::kernels::search::Case;
use crate::kernels::search::digits::Digit;
use crate::symbolic::{Atom, Form, Function, Role, Symbol};

pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed) -> Option<Suspect> {
    let Indexed { access, digits } = indexed;
    let bounds = case.bounds(access.path);
    let divisors =
        case.trace.algebra.atoms_in(case.trace[access.offset].form).into_iter().filter_map(|atom| match atom {
            Atom::Apply(Function::Rem, _, by) => Some(by),
            _ => None,
        });
    let is_product = |extent: &Form| {
        case.trace
            .algebra
            .summands(*extent)
            .iter()
            .all(|term| term.atoms.iter().all(|&atom| case.trace.algebra.as_symbol(atom).is_some()))
    };
    let extents: Vec<Symbol> = bounds
        .iter()
        .map(|bound| bound.extent)
        .chain(digits.iter().filter_map(|digit| digit.extent))
        .chain(divisors)
        .filter(is_product)
        .flat_map(|extent| case.inputs(extent))
        .collect();
    let strided: Vec<Symbol> = digits.iter().flat_map(|digit| case.inputs(digit.stride)).collect();
    // A loaded length is that of one row among longer ones.
    let is_loaded =
        digits.iter().filter_map(|digit| digit.extent).any(|extent| case.trace.algebra.has(extent, Role::Data));
    if is_loaded
        || digits.len() < 2
        || digits.len() > 6
        || strided.is_empty()
        || strided.iter().any(|input| !extents.contains(input))
    {
        return None;
    }
    if dense_order(case, digits).is_some() {
        case.note(law(case, access), access.span, Verdict::Held);
        return None;
    }
    // It must be exactly dense when all extents are equal. A window or a halo overlaps even then.
    let one = case.trace.algebra.form_of(strided[0]);
    let mut square = |form: Form| {
        case.trace
            .algebra
            .substitute(form, &|atom| matches!(atom, Atom::Symbol(symbol) if extents.contains(&symbol)).then_some(one))
    };
    let squared: Vec<Digit> = digits
        .iter()
        .map(|digit| Digit { extent: digit.extent.map(&mut square), stride: square(digit.stride), ..*digit })
        .collect();
    let order = dense_order(case, &squared)?;
    order.windows(2).find_map(|pair| {
        let [inner, outer] = [digits[pair[0]], digits[pair[1]]];
        let (extent, algebra) = (inner.extent?, &mut case.trace.algebra);
        let wanted = Some(algebra.mul(inner.stride, extent)).filter(|&stride| stride != outer.stride)?;
        // An index may have several bounds, and any one of them keeps it in its row.
        if bounds
            .iter()
            .any(|bound| bound.index == inner.index && algebra.mul(inner.stride, bound.extent) == outer.stride)
        {
            return None;
        }
        let conditions =
            [Some(algebra.less(outer.stride, wanted)), outer.extent.map(|extent| algebra.less(Form::ONE, extent))];
        let evidence = bounds.iter().find(|bound| bound.index == inner.index).map(|bound| bound.span);
        let reason = format!("which `{}` runs to, so rows overlap", case.name(inner.index));
        Some(Suspect {
            used: outer.stride,
            wanted,
            conditions: conditions.into_iter().flatten().collect(),
            reason,
            evidence,
            site: None,
            confidence: Confidence::High,
            needs_gaps: false,
        })
    })
}

/// The order, innermost first, in which each stride is the one before it times that one's extent.
fn dense_order(case: &mut Case<'_, '_>, digits: &[Digit]) -> Option<Vec<usize>> {
    let mut order = vec![digits.iter().position(|digit| case.trace.algebra.is_static(digit.stride))?];
    while order.len() < digits.len() {
        let last = digits[*order.last()?];
        let next = case.trace.algebra.mul(last.stride, last.extent?);
        order.push((0..digits.len()).find(|index| !order.contains(index) && digits[*index].stride == next)?);
    }
    Some(order)
}

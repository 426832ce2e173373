//! An index that runs over one axis of a tensor takes that axis's stride of that tensor.

use super::{Indexed, Suspect, law};
use crate::checks::kernel::Case;
use crate::checks::kernel::digits::Digit;
use crate::checks::{Confidence, Verdict};
use crate::eval::flow::{Meaning, NodeId, Passed, TensorId};
use crate::source::Span;
use crate::symbolic::Form;

pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed) -> Option<Suspect> {
    let tensor = case.trace[indexed.access.buffer].tensor?;
    indexed.digits.iter().find_map(|digit| {
        let mut suspect = of_digit(case, indexed, tensor, digit)?;
        suspect.conditions.extend(
            digit.extent.filter(|&it| case.obstacle(it).is_none()).map(|it| case.trace.algebra.less(Form::ONE, it)),
        );
        Some(suspect)
    })
}

/// The strides of a tensor that the launch passes, each with its axis and its parameter.
fn passed(case: &Case<'_, '_>, tensor: TensorId) -> Vec<(i64, Form, Span)> {
    let values = case
        .current()
        .into_iter()
        .flat_map(|it| &it.parameters)
        .flat_map(|it| it.values.iter().map(|value| (&value.1, it.span)));
    let stride = |(value, span): (&Passed, Span)| {
        let Passed::Int(node) = value else { return None };
        let form = case.trace[*node].form;
        match case.trace.meaning(case.trace.algebra.as_symbol(form)?) {
            Meaning::Stride(owner, axis) if owner == tensor => Some((axis, form, span)),
            _ => None,
        }
    };
    values.filter_map(stride).collect()
}

/// The axis whose size bounds an index.
fn axis_of(case: &Case<'_, '_>, indexed: &Indexed, tensor: TensorId, digit: &Digit) -> Option<i64> {
    let shaped = case.trace[tensor].shaped_like.unwrap_or(tensor);
    let extent = case.trace.algebra.as_symbol(digit.extent?)?;
    let mut axes =
        case.equals(&[extent], indexed.access.path).into_iter().filter_map(|it| match case.trace.meaning(it) {
            Meaning::Size(owner, axis) if owner == shaped => Some(axis),
            _ => None,
        });
    axes.next().filter(|_| axes.next().is_none())
}

fn of_digit(case: &mut Case<'_, '_>, indexed: &Indexed, tensor: TensorId, digit: &Digit) -> Option<Suspect> {
    let (own, axis) = (passed(case, tensor), axis_of(case, indexed, tensor, digit));
    let used = case.inputs(digit.stride).into_iter().find_map(|it| match case.trace.meaning(it) {
        Meaning::Stride(owner, axis) => Some((owner, axis, case.trace.algebra.form_of(it))),
        _ => None,
    });
    let wanted = |axis: i64| own.iter().find(|it| it.0 == axis).copied();
    let is_idle = |case: &Case<'_, '_>, form: Form| {
        let uses = |offset: NodeId| {
            case.inputs(case.trace[offset].form).iter().any(|&it| case.trace.algebra.form_of(it) == form)
        };
        !case.accesses.iter().any(|it| it.buffer == indexed.access.buffer && uses(it.offset))
    };
    let name = case.trace[tensor].name.clone();
    let suspect = |used, wanted: (i64, Form, Span), reason: String| Suspect {
        used,
        wanted: wanted.1,
        conditions: Vec::new(),
        reason,
        evidence: Some(wanted.2),
        site: None,
        confidence: Confidence::High,
    };
    match (used, axis) {
        (Some((owner, taken, _)), Some(axis)) if owner == tensor && taken == axis => {
            case.note(law(case, &indexed.access), indexed.access.span, Verdict::Held);
            None
        }
        (Some((owner, taken, form)), Some(axis)) if owner == tensor && (taken < 0) == (axis < 0) => {
            Some(suspect(form, wanted(axis)?, format!("although the index runs over axis {axis} of `{name}`")))
        }
        (Some((owner, taken, form)), _) if owner != tensor => {
            let other = case.trace[owner].name.clone();
            if let Some(wanted) = wanted(axis.unwrap_or(taken)).filter(|it| is_idle(case, it.1)) {
                return Some(suspect(form, wanted, format!("although that is a stride of `{other}`")));
            }
            // A fresh tensor has no gaps, whatever the strides of the one that it was made for.
            let gapped = case.trace[owner].given && case.trace[owner].checked.is_none();
            let inner = indexed
                .digits
                .iter()
                .find(|it| it.stride == Form::ONE)?
                .extent
                .filter(|_| case.trace[tensor].dense && gapped && indexed.digits.len() == 2)?;
            let conditions = vec![case.trace.algebra.less(inner, form)];
            Some(Suspect {
                conditions,
                ..suspect(
                    form,
                    (0, inner, case.trace[tensor].span),
                    format!("although that is a stride of `{other}`, and `{name}` has no gaps"),
                )
            })
        }
        (None, Some(axis)) if case.trace[tensor].checked.is_none() && !case.trace[tensor].dense => {
            let wanted = wanted(axis).filter(|it| is_idle(case, it.1))?;
            let conditions = vec![case.trace.algebra.less(digit.stride, wanted.1)];
            Some(Suspect {
                conditions,
                ..suspect(digit.stride, wanted, "which is passed for that axis and reaches no address".into())
            })
        }
        _ => None,
    }
}

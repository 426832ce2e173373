//! The parameters for one tensor's strides differ in a label, as `stride_qb` and `stride_qh` do. Where the tensors of a
//! launch share labels, they should agree on which axis a label means, and on which index it goes with.

use super::tensors::{self, Stride};
use super::{Indexed, Suspect};
use crate::checks::Confidence;
use crate::checks::kernel::Case;
use crate::symbolic::Form;

/// An index of an access, the stride that it takes, and that stride's label.
#[derive(Clone)]
struct Step {
    index: Form,
    stride: Stride,
    label: String,
}

pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed]) -> Option<Suspect> {
    let labelled = labelled(case);
    let own = Some(steps(case, indexed, &labelled)).filter(|it| it.len() > 1)?;
    let others: Vec<Vec<Step>> = all.iter().map(|it| steps(case, it, &labelled)).collect();
    let count = |index: Form, label: &str| {
        others.iter().filter(|it| it.iter().any(|it| it.index == index && it.label == label)).count()
    };
    let mut pairs = own
        .iter()
        .flat_map(|a| own.iter().map(move |b| (a, b)))
        .filter(|(a, b)| a.stride.owner == b.stride.owner && a.stride.axis < b.stride.axis);
    pairs.find_map(|(a, b)| {
        let (crossed, straight) = (
            count(a.index, &b.label) + count(b.index, &a.label),
            count(a.index, &a.label).min(count(b.index, &b.label)),
        );
        let (reason, site) = if crossed >= straight {
            (format!("which is the axis that `{}` runs along elsewhere", case.name(a.index)), None)
        } else {
            let sibling = passed_otherwise(&labelled, a, b)?;
            (
                format!("although `{}` is passed its strides in the other order", case.trace[sibling.owner].name),
                Some(a.stride.argument),
            )
        };
        Some(Suspect {
            confidence: Confidence::Medium,
            site,
            ..Suspect::new(a.stride.form, b.stride.form, b.stride.span, reason)
        })
    })
}

/// A stride of another tensor, if `a` and `b` are passed out of order and other tensors twice give one of their labels
/// the other one's axis.
fn passed_otherwise(labelled: &[(String, Stride)], a: &Step, b: &Step) -> Option<Stride> {
    let has = |other: &Stride, label: &str, axis: i64| {
        labelled.iter().any(|it| it.1.owner == other.owner && it.0 == label && it.1.axis == axis)
    };
    let mut siblings = labelled
        .iter()
        .map(|it| it.1)
        .filter(|it| it.owner != a.stride.owner && a.stride.span.start > b.stride.span.start);
    let agrees = siblings.clone().any(|it| has(&it, &a.label, a.stride.axis) && has(&it, &b.label, b.stride.axis));
    let votes = |it: &Stride| {
        usize::from(it.axis == b.stride.axis && has(it, &a.label, it.axis))
            + usize::from(it.axis == a.stride.axis && has(it, &b.label, it.axis))
    };
    let is_outvoted = !agrees && siblings.clone().map(|it| votes(&it)).sum::<usize>() > 1;
    siblings.find(|it| is_outvoted && votes(it) > 0)
}

fn steps(case: &Case<'_, '_>, indexed: &Indexed, labelled: &[(String, Stride)]) -> Vec<Step> {
    let step = |digit| {
        let used = tensors::used(case, indexed, digit)
            .filter(|it| Some(it.owner) == case.trace[indexed.access.buffer].tensor)?;
        let (label, stride) = labelled.iter().find(|it| (it.1.owner, it.1.axis) == (used.owner, used.axis))?.clone();
        Some(Step { index: digit.index, stride, label })
    };
    indexed.digits.iter().filter_map(step).collect()
}

/// Each stride that is passed, with what is left of its name without the start and the end that its tensor's others share.
fn labelled(case: &Case<'_, '_>) -> Vec<(String, Stride)> {
    let passed = tensors::passed(case);
    let label = |(name, stride): &(String, Stride)| {
        let siblings =
            || passed.iter().filter(|it| it.1.owner == stride.owner && it.0 != *name).map(|it| it.0.as_str());
        let start = siblings().map(|it| it.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count()).min()?;
        let end =
            siblings().map(|it| it.bytes().rev().zip(name.bytes().rev()).take_while(|(a, b)| a == b).count()).min()?;
        // A number is no name for an axis.
        let label = name.get(start..name.len() - end).filter(|it| !it.is_empty() && !it.contains(char::is_numeric))?;
        Some((label.to_lowercase(), *stride))
    };
    passed.iter().filter_map(label).collect()
}

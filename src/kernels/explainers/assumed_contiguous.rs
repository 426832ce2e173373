//! `assumed-contiguous`: a tensor whose strides the caller chose is indexed as if it had no gaps.

use crate::findings::{Confidence, Property, Verdict};
use crate::host::{Access, Passed, TensorId};
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::Question;
use crate::packs::Rule;
use crate::source::Span;
use crate::symbolic::Role;

pub fn check(case: &mut Case<'_, '_>) {
    let mut seen = Vec::new();
    for access in case.accesses.clone() {
        let offset = case.trace[access.offset].form;
        let moves = case.trace.algebra.sources(offset).any(|symbol| case.trace.algebra.role(symbol) == Role::Axis);
        if let Some(tensor) = case.trace[access.buffer]
            .tensor
            .filter(|tensor| moves && case.trace[*tensor].given && !seen.contains(tensor))
        {
            seen.push(tensor);
            check_tensor(case, tensor, &access);
        }
    }
}

fn check_tensor(case: &mut Case<'_, '_>, id: TensorId, access: &Access) {
    let (tensor, span) = (case.trace[id].clone(), case.trace[access.buffer].span);
    let law = Property::new("the strides of `{}` are checked or used", &[&tensor.name]);
    // Strides that are passed for some axes do not make up for a check that never runs.
    let unchecked = tensor.uncalled.is_some()
        && case.digits(access).iter().any(|digit| Some(digit.stride) == case.trace[access.buffer].element);
    if tensor.checked.is_some() || (tensor.strided || !tensor.strides.is_empty()) && !unchecked {
        return case.note(law, span, Verdict::Held);
    }
    let answer = case.ask(&Question { path: access.path, whole: true, ..Question::default() });
    let Some(witnessed) = case.settle(law, span, answer) else { return };
    let evidence = contradiction(case, id, access);
    let reason = evidence.as_ref().map_or("nothing checks that".into(), |(reason, _)| reason.clone());
    let message = format!(
        "`{}` is indexed as if it were contiguous, but {reason}: with a stride of 2, element 1 is looked for at 1",
        tensor.name
    );
    let draft = Draft {
        access: Some(*access),
        expected: 2,
        actual: 1,
        unit: "elements",
        hidden_when: vec![format!("{} is contiguous", tensor.name)],
        confidence: if evidence.is_some() { Confidence::High } else { Confidence::Medium },
        pedantic: evidence.is_none(),
        related: evidence.into_iter().collect(),
        ..Draft::new(Rule::AssumedContiguous, span, message, "its strides are lost here")
    };
    case.report(draft, &witnessed);
}

/// What shows that the code expects tensors with gaps.
fn contradiction(case: &Case<'_, '_>, id: TensorId, access: &Access) -> Option<(String, Span)> {
    let (trace, tensor) = (&*case.trace, &case.trace[id]);
    if let Some(test) = tensor.uncalled {
        return Some(("`is_contiguous` is tested without being called".into(), test));
    } else if let Some(copy) = tensor.copied {
        return Some(("its contiguous copy is not what is passed".into(), copy));
    }
    let passed =
        case.current()?.parameters.iter().flat_map(|parameter| &parameter.values).filter_map(
            |(_, passed)| match *passed {
                Passed::Pointer(buffer, _) => trace[buffer].tensor,
                _ => None,
            },
        );
    // A copy is passed in place of the tensor that it was made from.
    let peers: Vec<TensorId> = passed
        .flat_map(|tensor| [Some(tensor), trace[tensor].shaped_like.filter(|_| trace[tensor].dense)])
        .flatten()
        .collect();
    // Wrappers check what may well have gaps, so a vector of weights or of offsets is no peer of a batch.
    let axes = case.axes(trace[access.offset].form);
    let is_alike = |peer: TensorId| {
        let is_of_peer = |other: &&Access| {
            trace[other.buffer].tensor.is_some_and(|tensor| tensor == peer || trace[tensor].shaped_like == Some(peer))
        };
        trace[peer].given
            && case.accesses.iter().filter(is_of_peer).any(|other| case.axes(trace[other.offset].form) == axes)
    };
    let handled = peers
        .iter()
        .filter(|&&peer| peer != id && is_alike(peer))
        .find_map(|&peer| Some((&trace[peer].name, trace[peer].checked.or(trace[peer].copied)?)));
    if let Some((peer, span)) = handled {
        return Some((format!("only `{peer}` is made sure to be"), span));
    }
    tensor.gradient.then(|| ("a gradient may come with any strides".into(), tensor.span))
}

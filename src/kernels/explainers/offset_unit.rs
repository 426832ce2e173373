//! `offset-unit` outside iterators: bytes that are added to a typed pointer, and a tensor's strides to a byte pointer.

use crate::findings::Property;
use crate::host::{GuardKind, Meaning, Move, Node, NodeId, NodeKind};
use crate::ir::BinaryOp;
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Fault, Question};
use crate::packs::Rule;
use crate::symbolic::Form;

pub fn check(case: &mut Case<'_, '_>) {
    for step in case.moves.clone() {
        let factors = factors(case, step.index);
        let meaning =
            |id: &NodeId| case.trace.algebra.as_symbol(case.trace[*id].form).map(|symbol| case.trace.meaning(symbol));
        let is_size = |id: &NodeId| matches!(case.trace[*id].kind, NodeKind::SizeOf { .. });
        let counts_bytes = |id: &&NodeId| match meaning(id) {
            Some(Meaning::Pitch) => true,
            Some(Meaning::Stride(tensor, _)) => case.trace[tensor].strides_in_bytes,
            _ => {
                let is_a_count = || counts_bits(case, **id, &factors) || counts_turns(case, &step);
                is_size(id) && case.trace[**id].form == step.scale && !is_a_count()
            }
        };
        let counts_elements = |id: &&NodeId| matches!(meaning(id), Some(Meaning::Stride(tensor, _)) if !case.trace[tensor].strides_in_bytes && case.trace[step.buffer].tensor == Some(tensor));
        if step.scale != Form::ONE {
            if let Some(&bytes) = factors.iter().find(counts_bytes).filter(|_| step.typed) {
                report(case, &step, bytes, (Form::ONE, "bytes", "elements"));
            }
        } else if let (Some(&stride), Some(element)) =
            (factors.iter().find(counts_elements), case.trace[step.buffer].element)
        {
            let index = case.trace[step.index].form;
            // Code that is dispatched by type moves by bytes where the elements are bytes.
            let is_twin = |other: &Move| {
                other.span == step.span
                    || (other.buffer, case.trace[other.index].form) == (step.buffer, index) && other.path != step.path
            };
            let is_generic = case.trace.moves.iter().any(|other| other.scale != step.scale && is_twin(other));
            if !is_generic
                && case.trace.algebra.quotient(index, element).is_none()
                && !case.trace.algebra.has(index, crate::symbolic::Role::Constant)
            {
                report(case, &step, stride, (element, "elements", "bytes"));
            }
        }
    }
}

/// Whether a `sizeof` is multiplied by 8, as for the number of flags in a word.
fn counts_bits(case: &Case<'_, '_>, size: NodeId, factors: &[NodeId]) -> bool {
    let is_eight = |id: NodeId| case.trace.algebra.as_constant(case.trace[id].form) == Some(8);
    let is_bits = |id: NodeId| matches!(case.trace[id].kind, NodeKind::Binary(BinaryOp::Mul, a, b) if a == size && is_eight(b) || b == size && is_eight(a));
    factors.iter().any(|&factor| is_bits(factor))
}

/// Whether the index runs through a loop of as many turns as a `sizeof` says, so that each byte of a word gets an element.
fn counts_turns(case: &Case<'_, '_>, step: &Move) -> bool {
    let (trace, algebra) = (&case.trace, &case.trace.algebra);
    trace.path(step.path).any(|(_, guard)| {
        let GuardKind::Range(turn) = guard.kind else { return false };
        let is_bound = |node: &Node| matches!(node.kind, NodeKind::SizeOf { .. }) && guard.span.contains(node.span);
        algebra.symbols(guard.condition) == [turn]
            && algebra.mentions(trace[step.index].form, turn)
            && trace.nodes.iter().any(is_bound)
    })
}

/// The values that an index is a sum of products of. A quotient has another unit than its operands, so it ends the way.
pub fn factors(case: &Case<'_, '_>, index: NodeId) -> Vec<NodeId> {
    case.trace.ancestry(index, |node: &Node, _| {
        !matches!(node.kind, NodeKind::Binary(op, ..) if !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul))
            && !matches!(node.kind, NodeKind::Dimension(_))
    })
}

/// `unit` is the bytes that one step of the value is meant to be, what it counts, and what the pointer counts.
fn report(case: &mut Case<'_, '_>, step: &Move, value: NodeId, unit: (Form, &str, &str)) {
    let form = case.trace[value].form;
    let [meant, moved] = [unit.0, step.scale].map(|scale| case.trace.algebra.mul(form, scale));
    let same = case.trace.algebra.equal(meant, moved);
    let conditions = vec![case.trace.algebra.not(same)];
    let answer = case.ask(&Question {
        path: step.path,
        conditions,
        forms: vec![meant, moved],
        whole: true,
        fault: Fault::Unit,
        ..Question::default()
    });
    let buffer = case.buffer_name(step.buffer);
    let Some(witnessed) = case.settle(Property::new("offsets into `{}` have its unit", &[&buffer]), step.span, answer)
    else {
        return;
    };
    let [expected, actual] = [meant, moved].map(|form| case.at(form, &witnessed.point));
    let name = if matches!(case.trace[value].kind, NodeKind::SizeOf { .. }) {
        "a product with `sizeof`".into()
    } else {
        format!("`{}`", case.name(form))
    };
    let message = format!(
        "{name} counts {}, but this pointer into `{buffer}` moves by {}: {actual} bytes for {expected}",
        unit.1, unit.2
    );
    let (algebra, mut related) =
        (&case.trace.algebra, vec![(format!("this counts {}", unit.1), case.trace[value].span)]);
    let moves_it = |offset: Form| algebra.symbols(form).iter().all(|&symbol| algebra.mentions(offset, symbol));
    let access =
        case.accesses.iter().find(|access| access.buffer == step.buffer && moves_it(case.trace[access.offset].form));
    related.extend(
        access
            .filter(|access| !access.span.overlaps(step.span))
            .map(|access| ("the pointer is used here".into(), access.span)),
    );
    let draft = Draft {
        related,
        forms: vec![moved],
        expected,
        actual,
        hidden_when: vec!["an element is one byte".into()],
        ..Draft::new(Rule::OffsetUnit, step.span, message, "the units differ here")
    };
    case.report(draft, &witnessed);
}

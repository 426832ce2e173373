//! Dynamic shared memory that is cut into parts: the launch asks for `n * sizeof(T)` bytes for one, and the kernel starts
//! the next after `n` bytes.

use crate::findings::Property;
use crate::host::{Access, Node, NodeId, NodeKind, Space};
use crate::ir::BinaryOp;
use crate::kernels::explainers::offset_unit::factors;
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Fault, Question, Witnessed};
use crate::packs::Rule;
use crate::symbolic::{Form, Point};

/// Smaller counts are equal by chance.
const MIN_COUNT: i128 = 8;

/// A product of a count and a `sizeof` in the size that the launch asks for.
#[derive(Clone, Copy)]
struct Reserved {
    bytes: NodeId,
    size: Form,
}

pub fn check(case: &mut Case<'_, '_>) {
    let mut accesses = case.accesses.clone();
    accesses.retain(|access| case.trace[access.buffer].space == Space::DynamicShared);
    let Some(launch) = case.launch().filter(|_| accesses.len() > 1) else { return };
    let reserved = reserved(case, launch.shared);
    let mut seen = Vec::new();
    for access in accesses.iter().filter(|_| !reserved.is_empty()) {
        if let Some(start) = start_in_bytes(case, access).filter(|start| !seen.contains(start)) {
            seen.push(start);
            check_start(case, start, &reserved, &accesses);
        }
    }
}

fn is_size(case: &Case<'_, '_>, id: NodeId) -> bool {
    matches!(case.trace[id].kind, NodeKind::SizeOf { .. })
}

/// The values that a size is a sum of, through any rounding. A product with a `sizeof` is not looked into.
fn terms(case: &Case<'_, '_>, size: NodeId) -> Vec<NodeId> {
    case.trace.ancestry(size, |node: &Node, operand| match node.kind {
        NodeKind::Binary(BinaryOp::Div, top, _) => operand == top,
        NodeKind::Binary(BinaryOp::Mul, a, b) => !is_size(case, a) && !is_size(case, b),
        _ => true,
    })
}

fn reserved(case: &Case<'_, '_>, shared: NodeId) -> Vec<Reserved> {
    let product = |bytes: NodeId| {
        let NodeKind::Binary(BinaryOp::Mul, a, b) = case.trace[bytes].kind else { return None };
        let size = [a, b].into_iter().find(|&factor| is_size(case, factor))?;
        Some(Reserved { bytes, size: case.trace[size].form })
    };
    let terms = terms(case, shared);
    // The greater of two sizes is for two phases, which lay their parts over each other.
    let is_greater = |&term: &NodeId| {
        let NodeKind::Choice(a, b) = case.trace[term].kind else { return false };
        [a, b].iter().all(|&side| self::terms(case, side).into_iter().any(|own| product(own).is_some()))
    };
    if terms.iter().any(is_greater) { Vec::new() } else { terms.into_iter().filter_map(product).collect() }
}

/// The first step from the start of the memory to an access, if it counts bytes and is the same in every thread.
fn start_in_bytes(case: &Case<'_, '_>, access: &Access) -> Option<NodeId> {
    let mut offset = access.offset;
    loop {
        let NodeKind::Offset { base, index } = case.trace[offset].kind else { return None };
        let form = case.trace[offset].form;
        if case.trace[base].form == Form::ZERO && form != Form::ZERO {
            return Some(index).filter(|&index| case.trace[index].form == form && case.axes(form).is_empty());
        }
        offset = base;
    }
}

fn check_start(case: &mut Case<'_, '_>, start: NodeId, reserved: &[Reserved], accesses: &[Access]) {
    let mut counts = terms(case, start);
    counts.retain(|&term| !factors(case, term).iter().any(|&factor| is_size(case, factor)));
    let (Some(path), false) = (case.current().map(|run| run.path), counts.is_empty()) else { return };
    for part in reserved {
        let forms = [start, part.bytes].map(|node| case.trace[node].form);
        let conditions = vec![case.trace.algebra.less(forms[0], forms[1])];
        let question =
            Question { path, conditions, forms: forms.into(), whole: true, fault: Fault::Unit, ..Question::default() };
        let answer = case.ask(&question);
        let Some(Witnessed { point, .. }) = answer.clone().found() else { continue };
        let [begin, bytes, size] = [forms[0], forms[1], part.size].map(|form| case.at(form, &point));
        let is_count = |&&count: &&NodeId| case.at(case.trace[count].form, &point) * size == bytes;
        let Some(&count) = counts.iter().find(is_count).filter(|_| size > 1 && bytes / size >= MIN_COUNT) else {
            continue;
        };
        let Some(earlier) = accesses.iter().find(|access| reaches_over(case, access, forms[0], &point)) else {
            continue;
        };
        let (name, span) = (case.buffer_name(earlier.buffer), case.trace[count].span);
        let Some(witnessed) =
            case.settle(Property::new("the parts of `{}` are as large as requested", &[&name]), span, answer)
        else {
            continue;
        };
        let message = format!(
            "a part of `{name}` starts at byte {begin}, inside the {bytes} bytes that {} elements before it take",
            bytes / size
        );
        let draft = Draft {
            related: vec![
                ("the launch counts them in bytes here".into(), case.trace[part.bytes].span),
                ("the part before it is used here".into(), earlier.span),
            ],
            forms: forms.into(),
            expected: bytes,
            actual: begin,
            hidden_when: vec!["an element is one byte".into()],
            ..Draft::new(Rule::ByteCount, span, message, "this counts elements")
        };
        return case.report(draft, &witnessed);
    }
}

/// Whether an access that starts before a byte offset runs past it.
fn reaches_over(case: &mut Case<'_, '_>, access: &Access, start: Form, point: &Point) -> bool {
    if start_in_bytes(case, access).is_some_and(|other| case.trace[other].form == start) {
        return false;
    }
    let end = case.trace.algebra.add(case.trace[access.offset].form, access.width);
    let range = case.ranges(access.path, point, |_| true).of(case.trace, end);
    range.is_bounded() && (range.least..range.most).contains(&case.at(start, point))
}

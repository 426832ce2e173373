//! The size of a copy, a fill or an allocation.

use super::{size_site, sizes_in};
use crate::findings::{Property, Verdict};
use crate::host::{Access, Meaning, Move, NodeKind, Space, Transfer, Verb};
use crate::kernels::explainers::offset_unit::factors;
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Fault, Question};
use crate::packs::Rule;
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Atom, Form};

const MAX_TRANSFERS: usize = 400;
/// How many accesses are asked what a size counts. If none of them tells, the check is unknown.
const MAX_EVIDENCE: usize = 100;

pub fn check(case: &mut Case<'_, '_>) {
    let transfers: Vec<Transfer> =
        case.trace.transfers.iter().filter(|transfer| transfer.run == case.run).copied().collect();
    transfers.iter().take(MAX_TRANSFERS).for_each(|transfer| check_transfer(case, transfer));
    if let Some(first) = transfers.get(MAX_TRANSFERS) {
        case.note_limit(Limit::Transfers, MAX_TRANSFERS, first.span);
    }
}

fn check_transfer(case: &mut Case<'_, '_>, transfer: &Transfer) {
    let buffer = case.trace[transfer.buffer].clone();
    let Some(element) = transfer.element.or(buffer.element).filter(|&element| element != Form::ONE) else { return };
    let (bytes, name) = (case.trace[transfer.bytes].form, case.buffer_name(transfer.buffer));
    let noun = ["copy", "fill", "allocation"][transfer.verb as usize];
    let law = Property::new("the {} of `{}` is whole elements", &[noun, &name]);
    let sizes = sizes_in(case, transfer.bytes);
    let of_pointer = sizes.iter().any(|&size| matches!(case.trace[size].kind, NodeKind::SizeOf { pointer: true, .. }));
    // A tensor tells the size of its element without a `sizeof`.
    let is_told = case.trace.algebra.symbols(bytes).iter().any(|&symbol| case.trace.meaning(symbol) == Meaning::SizeOf);
    // A few bytes that go through a local variable are a load or a store of that width.
    let is_word = buffer.space == Space::Local && transfer.verb == Verb::Copy && buffer.extent.is_none();
    if sizes.is_empty() && (is_told || is_word && case.trace.algebra.is_static(bytes)) {
        return;
    }
    // A tensor whose type is chosen at run time has been taken for several, and a `void *` does not say which it is here.
    let is_any_type = transfer.element.is_none() && buffer.tensor.is_some();
    // A constant may be whole elements by chance, and yet be just the length of its buffer.
    let whole = case.trace.algebra.mul(bytes, element);
    let is_length = buffer.space == Space::Global
        && buffer.extent.is_some_and(|extent| case.trace[extent].form == whole)
        && transfer.offset == Form::ZERO
        && transfer.rows.is_none();
    // A part of a buffer may hold what is packed there from a buffer of another type.
    let is_packed = |unit: Form| {
        let mut sources = case.trace.transfers.iter().filter(|other| other.bytes == transfer.bytes && !other.writes);
        transfer.offset != Form::ZERO && transfer.writes && sources.any(|source| source.element == Some(unit))
    };
    let (unit, what) = match sizes[..] {
        [only] if case.trace[only].form != element && is_packed(case.trace[only].form) => return,
        [only] if !is_any_type && factors(case, transfer.bytes).contains(&only) && case.trace[only].form != element => {
            (case.trace[only].form, "the size of another type")
        }
        [] if case.trace.algebra.quotient(bytes, element).is_none() || is_length => (Form::ONE, "no element size"),
        _ => {
            return if case.trace.algebra.quotient(bytes, element).is_some() {
                case.note(law, transfer.span, Verdict::Held)
            };
        }
    };
    let Some(count) = case.trace.algebra.quotient(bytes, unit) else { return };
    // The size of one whole object, such as an array, counts no elements.
    if count == Form::ONE && !of_pointer && case.trace.algebra.quotient(unit, element).is_some() {
        return case.note(law, transfer.span, Verdict::Held);
    }
    let needed = case.trace.algebra.mul(count, element);
    let splits_element = transfer.scalar && unit == Form::ONE && splits_element(case, bytes, element);
    let other_scalar = transfer.scalar
        && sizes.iter().any(|&size| matches!(case.trace[size].kind, NodeKind::SizeOf { scalar: true, .. }))
        && !case.trace.algebra.is_static(count);
    let evidence = counts_elements(case, transfer, count, element, unit == Form::ONE);
    if !(evidence.is_some() || splits_element || other_scalar || of_pointer && transfer.scalar) {
        return case.note(
            law,
            transfer.span,
            Verdict::unknown(Gap::Ambiguous("nothing shows what its size counts"), transfer.span),
        );
    }
    // Too much memory is only a waste, and one wide element may be the point of a wide pointer.
    let short = case.trace.algebra.less(bytes, needed);
    let same = case.trace.algebra.equal(bytes, needed);
    let conditions = vec![if transfer.verb == Verb::Allocate || evidence.is_none() && !of_pointer {
        short
    } else {
        case.trace.algebra.not(same)
    }];
    let answer = case.ask(&Question {
        path: transfer.path,
        conditions,
        varied: case.inputs(count),
        values: vec![8, 1, 32, 1024],
        whole: true,
        fault: Fault::Unit,
        ..Question::default()
    });
    let Some(witnessed) = case.settle(law, transfer.span, answer) else { return };
    let [actual, expected, count_value] = [bytes, needed, count].map(|form| case.at(form, &witnessed.point));
    let message = format!(
        "the {noun} of `{name}` has {what} in it: {actual} bytes, where {count_value} elements take {expected}"
    );
    let draft = Draft {
        related: evidence
            .map(|span| (format!("`{}` counts elements here", case.name(count)), span))
            .into_iter()
            .chain(size_site(case, transfer.bytes).map(|span| ("the size is computed here".into(), span)))
            .collect(),
        forms: vec![bytes, needed],
        expected,
        actual,
        hidden_when: vec![format!("an element takes {} bytes", case.trace.algebra.spell(unit))],
        ..Draft::new(Rule::ByteCount, transfer.span, message, "this takes bytes")
    };
    case.report(draft, &witnessed);
}

/// Whether a size ends inside an element, even if each run-time value in it were whole elements.
fn splits_element(case: &Case<'_, '_>, bytes: Form, element: Form) -> bool {
    let algebra = &case.trace.algebra;
    let is_plain = algebra.atoms_in(bytes).iter().all(|atom| matches!(atom, Atom::Symbol(_)));
    let added = algebra.constant_term(bytes);
    is_plain && added > 0 && algebra.as_constant(element).is_some_and(|size| added % size != 0)
}

/// A place that shows `count` to be a number of the buffer's elements.
fn counts_elements(
    case: &mut Case<'_, '_>,
    transfer: &Transfer,
    count: Form,
    element: Form,
    loosely: bool,
) -> Option<Span> {
    let (needed, inputs) = (case.trace.algebra.mul(count, element), case.inputs(count));
    let near = |buffer| buffer == transfer.buffer || (loosely && !inputs.is_empty());
    if let Some(other) =
        case.trace.transfers.iter().find(|other| near(other.buffer) && case.trace[other.bytes].form == needed)
    {
        // A part of a buffer of known size may be any number of bytes.
        return Some(other.span);
    } else if inputs.is_empty() {
        return None;
    }
    let of_tensor = |input: &_| matches!(case.trace.meaning(*input), Meaning::Size(tensor, _) | Meaning::Count(tensor) if loosely || case.trace[transfer.buffer].tensor == Some(tensor));
    if inputs.iter().all(of_tensor) && case.trace.algebra.summands(count).iter().all(|term| term.factor == 1) {
        return case.trace.origin(inputs[0]).map(|(_, span)| span);
    }
    let moves: Vec<Move> = case
        .trace
        .moves
        .iter()
        .filter(|step| step.buffer == transfer.buffer && step.scale == element)
        .copied()
        .collect();
    if let Some(step) =
        moves.iter().find(|step| case.trace.algebra.quotient(case.trace[step.index].form, count).is_some())
    {
        return Some(step.span);
    }
    let accesses: Vec<Access> = case
        .trace
        .accesses
        .iter()
        .filter(|access| access.run.is_some() && (access.buffer == transfer.buffer || loosely))
        .take(MAX_EVIDENCE)
        .copied()
        .collect();
    let runs_over = |access: &&Access| {
        let digits = case.digits(access);
        let product =
            digits.iter().try_fold(Form::ONE, |product, digit| Some(case.trace.algebra.mul(product, digit.extent?)));
        product == Some(count) && digits.iter().any(|digit| digit.stride == element)
            || loosely && digits.iter().any(|digit| digit.extent == Some(count) && digit.stride != Form::ONE)
    };
    accesses.iter().find(runs_over).map(|access| access.span)
}

//! `wrong-stride`: an index is multiplied by an extent, or by the stride of another axis or another tensor.
//!
//! What a stride should be is known from the extents of the other indices (`extents`), from the tensor that it was taken
//! from (`tensors`), from the rest of the address (`parts`), or from how the kernel uses it elsewhere (`peers`). A tile
//! that is taken along the wrong axis is found by `tiles`. Where the views of a tensor have run, these only name the cause.

mod extents;
mod parts;
mod peers;
mod tensors;
mod tiles;

use crate::findings::{Confidence, Property};
use crate::host::{Access, NodeKind, PathId, Space};
use crate::ir::BinaryOp;
use crate::kernels::search::Case;
use crate::kernels::search::digits::Digit;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Question, Witnessed};
use crate::packs::Rule;
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::Form;

/// Each address is compared with all the others.
const MAX_ADDRESSES: usize = 200;

/// An access, with its strides in elements.
struct Indexed {
    access: Access,
    digits: Vec<Digit>,
}

/// A stride that may be the wrong one.
struct Suspect {
    used: Form,
    wanted: Form,
    /// What must hold for the two to give different addresses, besides being different.
    conditions: Vec<Form>,
    /// Why the other one is wanted, and where that shows.
    reason: String,
    evidence: Option<Span>,
    /// The place to change, if that is not where the stride is applied.
    site: Option<Span>,
    confidence: Confidence,
    /// Whether the two differ only for a tensor with gaps, so that it breaks `assumed-contiguous` too.
    needs_gaps: bool,
}

impl Suspect {
    fn new(used: Form, wanted: Form, evidence: Span, reason: String) -> Suspect {
        Suspect {
            used,
            wanted,
            conditions: Vec::new(),
            reason,
            evidence: Some(evidence),
            site: None,
            confidence: Confidence::High,
            needs_gaps: false,
        }
    }

    /// For two strides that are equal in most tensors without gaps.
    fn hidden_in_dense_tensors(self) -> Suspect {
        Suspect { confidence: Confidence::Medium, ..self }
    }
}

pub fn check(case: &mut Case<'_, '_>) {
    tiles::check(case);
    let mut all: Vec<Indexed> = Vec::new();
    for access in case.accesses.clone() {
        let (offset, buffer) = (case.trace[access.offset].form, &case.trace[access.buffer]);
        let is_new = all
            .iter()
            .all(|known| known.access.buffer != access.buffer || case.trace[known.access.offset].form != offset);
        if buffer.space == Space::Global && is_new && !case.inputs(offset).is_empty() {
            if all.len() == MAX_ADDRESSES {
                case.note_limit(Limit::StridedAddresses, MAX_ADDRESSES, access.span);
                break;
            }
            let units: Vec<Form> = buffer.element.into_iter().chain([access.width]).collect();
            let mut digits = case.digits(&access);
            for digit in &mut digits {
                digit.stride = units
                    .iter()
                    .find_map(|&unit| case.trace.algebra.quotient(digit.stride, unit))
                    .unwrap_or(digit.stride);
            }
            all.push(Indexed { access, digits });
        }
    }
    let mut pure = None;
    for indexed in &all {
        let suspect = tensors::suspect(case, indexed, &all)
            .or_else(|| extents::suspect(case, indexed))
            .or_else(|| parts::suspect(case, indexed, &all))
            .or_else(|| {
                let pure = pure.get_or_insert_with(|| peers::pure_parameters(case, &all));
                (!tensors::is_borne_out(case, indexed)).then(|| peers::suspect(case, indexed, &all, pure))?
            });
        suspect.into_iter().for_each(|suspect| judge(case, &indexed.access, suspect));
    }
}

fn law(case: &Case<'_, '_>, access: &Access) -> Property {
    Property::new("`{}` is indexed with its own strides", &[&case.buffer_name(access.buffer)])
}

/// Asks for values at which a suspect's two strides give different addresses.
fn differing(case: &mut Case<'_, '_>, suspect: &Suspect, path: PathId) -> Question {
    let same = case.trace.algebra.equal(suspect.used, suspect.wanted);
    let conditions = [&suspect.conditions[..], &[case.trace.algebra.not(same)]].concat();
    let varied = conditions.iter().flat_map(|&condition| case.inputs(condition)).collect();
    let values = vec![2, 3, 6, 8, 16, 32, 64, 128, 256, 512, 1];
    Question { path, conditions, varied, values, whole: true, ..Question::default() }
}

fn draft(
    case: &Case<'_, '_>,
    suspect: &Suspect,
    question: &Question,
    span: Span,
    message: String,
    witnessed: &Witnessed,
) -> Draft {
    let [used, wanted] = [suspect.used, suspect.wanted].map(|stride| case.name(stride));
    Draft {
        related: suspect.evidence.map(|span| (format!("`{wanted}` is here"), span)).into_iter().collect(),
        forms: question.conditions.clone(),
        expected: case.at(suspect.wanted, &witnessed.point),
        actual: case.at(suspect.used, &witnessed.point),
        unit: "elements",
        hidden_when: vec![format!("{used} == {wanted}")],
        confidence: suspect.confidence,
        ..Draft::new(Rule::WrongStride, span, message, "this has the wrong stride")
    }
}

fn judge(case: &mut Case<'_, '_>, access: &Access, suspect: Suspect) {
    let Suspect { used, wanted, .. } = suspect;
    let question = differing(case, &suspect, access.path);
    let answer = case.ask(&question);
    let Some(witnessed) = case.settle(law(case, access), access.span, answer) else { return };
    let [actual, expected] = [used, wanted].map(|stride| case.at(stride, &witnessed.point));
    let (buffer, [used_name, wanted_name]) =
        (case.buffer_name(access.buffer), [used, wanted].map(|stride| case.name(stride)));
    let message = format!(
        "`{buffer}` is stepped through by `{used_name}` ({actual}) and not by `{wanted_name}` ({expected}), {}",
        suspect.reason
    );
    let span = suspect.site.unwrap_or_else(|| site(case, access, used));
    let draft = Draft { access: Some(*access), ..draft(case, &suspect, &question, span, message, &witnessed) };
    let count = case.findings.len();
    case.report(draft, &witnessed);
    case.findings[count..]
        .iter_mut()
        .filter(|_| suspect.needs_gaps)
        .for_each(|finding| finding.rules.push(Rule::AssumedContiguous));
}

/// The product that applies a stride, or else the view that holds it, or else the access.
fn site(case: &mut Case<'_, '_>, access: &Access, stride: Form) -> Span {
    let inputs = case.inputs(stride);
    let is_stride = |case: &Case<'_, '_>, form: Form| {
        case.axes(form).is_empty() && case.inputs(form).iter().any(|input| inputs.contains(input))
    };
    let product = case.trace.ancestry(access.offset, |_, _| true).into_iter().map(|ancestor| case.trace[ancestor]).find(|node| {
        matches!(node.kind, NodeKind::Binary(BinaryOp::Mul, a, b) if [a, b].iter().any(|&factor| is_stride(case, case.trace[factor].form)))
    });
    let in_helper = |span: Span| case.is_helper(span) && !span.overlaps(access.span);
    let view =
        case.trace.positions.get(&access.offset).and_then(|positions| positions.first()).map(|position| position.view);
    let moved = case.moves.iter().find(|step| {
        step.buffer == access.buffer
            && case.inputs(case.trace[step.index].form).iter().any(|input| inputs.contains(input))
    });
    product
        .map(|product| product.span)
        .filter(|&span| !in_helper(span))
        .or(view)
        .or(moved.map(|step| step.span))
        .unwrap_or(access.span)
}

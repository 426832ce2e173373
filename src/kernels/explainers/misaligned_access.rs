//! `misaligned-access`: a vector is accessed at an offset that is no multiple of its alignment.

use crate::findings::{Property, Verdict};
use crate::host::{Access, Mode, Space};
use crate::kernels::search::Case;
use crate::kernels::search::draft::{Draft, verb};
use crate::kernels::search::legal::{Answer, Question};
use crate::packs::Rule;
use crate::program::Gap;
use crate::symbolic::{Atom, Form, Function, Role, Symbol};

pub fn check(case: &mut Case<'_, '_>) {
    let mut seen = Vec::new();
    for access in case.accesses.clone() {
        let buffer = &case.trace[access.buffer];
        let place = (access.span, case.trace[access.offset].form);
        let widens = buffer
            .element
            .and_then(|element| case.trace.algebra.as_constant(element))
            .is_none_or(|size| size < access.alignment);
        if widens
            && access.alignment >= 4
            && buffer.space != Space::Local
            && !matches!(access.mode, Mode::Handed { .. })
            && !seen.contains(&place)
        {
            seen.push(place);
            check_access(case, &access);
        }
    }
}

fn check_access(case: &mut Case<'_, '_>, access: &Access) {
    let (law, offset) = (
        Property::new("vectors in `{}` are aligned", &[&case.buffer_name(access.buffer)]),
        case.trace[access.offset].form,
    );
    let algebra = &mut case.trace.algebra;
    let mut odd = algebra.summands(offset);
    odd.retain(|term| term.factor % access.alignment != 0);
    let (odd, alignment) = (algebra.sum(&odd), algebra.constant(access.alignment));
    if odd == Form::ZERO {
        return case.note(law, access.span, Verdict::Held);
    }
    let remainder = algebra.apply(Function::Rem, odd, alignment);
    let conditions = vec![algebra.less(Form::ZERO, remainder)];
    let mut varied = case.inputs(odd);
    let by_itself = varied.is_empty() && !case.trace.algebra.has(odd, Role::Constant);
    // A row stride shows only once there is a second row.
    let counts: Vec<Symbol> = case.bounds(access.path).iter().flat_map(|bound| case.inputs(bound.extent)).collect();
    let expects_odd = case.launch().is_some() && varied.iter().any(|&input| expects_odd_values(case, access, input));
    varied.extend(counts);
    let mut answer = case.ask(&Question {
        path: access.path,
        conditions,
        varied,
        values: vec![64, 65, 66, 68, 72, 4096, 4097],
        forms: vec![odd],
        ..Question::default()
    });
    // With no launch, a pointer that comes in may be offset to make up for it.
    if case.trace.algebra.has(odd, Role::Data) || (case.launch().is_none() && !by_itself) {
        answer = if let Answer::Found(_) = answer {
            Answer::Unknown(Gap::Ambiguous("its offset is for the caller to align"))
        } else {
            answer
        };
    }
    let Some(witnessed) = case.settle(law, access.span, answer) else { return };
    let at = case.at(odd, &witnessed.point);
    let message = format!(
        "`{}` is {} as a vector that needs a multiple of {} bytes, {} bytes past one",
        case.buffer_name(access.buffer),
        verb(access),
        access.alignment,
        at % access.alignment
    );
    let draft = Draft {
        forms: vec![odd],
        access: Some(*access),
        expected: at - at % access.alignment,
        actual: at,
        hidden_when: vec![format!("{} == 0", case.trace.algebra.spell(remainder))],
        pedantic: !by_itself && !expects_odd,
        ..Draft::new(Rule::MisalignedAccess, access.span, message, "this is misaligned")
    };
    case.report(draft, &witnessed);
}

/// Whether the code shows that a value need not be whole vectors: it checks for less, or has a loop for the remainder.
fn expects_odd_values(case: &mut Case<'_, '_>, access: &Access, symbol: Symbol) -> bool {
    let form = case.trace.algebra.form_of(symbol);
    // A remainder in the bound of an index only rounds a count up.
    let guards = case.trace.path(access.path).filter(|(_, guard)| !case.trace.algebra.has(guard.condition, Role::Axis));
    let mut tests = guards.flat_map(|(_, guard)| case.trace.algebra.atoms_in(guard.condition));
    let checks_less = tests.any(|atom| matches!(atom, Atom::Apply(Function::Rem, top, by) if top == form && case.trace.algebra.as_constant(by).is_some()));
    let is_scalar = |other: &&Access| {
        other.buffer == access.buffer
            && other.width != access.width
            && case.trace.algebra.mentions(case.trace[other.offset].form, symbol)
    };
    let beside = |other: &&Access| {
        case.trace.path(other.path).chain(case.trace.path(access.path)).all(|guard| {
            case.trace.algebra.has(guard.1.condition, Role::Axis)
                || guard.0 <= case.current().map_or(guard.0, |run| run.path)
        })
    };
    checks_less || case.accesses.iter().filter(is_scalar).any(|other| beside(&other))
}

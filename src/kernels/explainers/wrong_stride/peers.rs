//! Where no tensor says what a stride is, the kernel itself may, by using it for the same buffer elsewhere.

use super::{Indexed, Suspect};
use crate::findings::Confidence;
use crate::host::Passed;
use crate::kernels::search::Case;
use crate::symbolic::{Atom, Form, Function, Role};

/// The parameters that bound no index. One that scales an index is a stride.
pub fn pure_parameters(case: &Case<'_, '_>, all: &[Indexed]) -> Vec<Form> {
    let mut counted: Vec<Form> = all
        .iter()
        .flat_map(|indexed| case.trace.path(indexed.access.path))
        .filter(|(_, guard)| case.trace.algebra.has(guard.condition, Role::Axis))
        .map(|(_, guard)| guard.condition)
        .collect();
    let atoms = all.iter().flat_map(|indexed| case.trace.algebra.atoms_in(case.trace[indexed.access.offset].form));
    counted.extend(
        atoms.filter_map(
            |atom| if let Atom::Apply(Function::Div | Function::Rem, _, by) = atom { Some(by) } else { None },
        ),
    );
    let values = case.current().into_iter().flat_map(|run| &run.parameters).flat_map(|parameter| &parameter.values);
    let mut pure: Vec<Form> = values
        .filter_map(|(_, passed)| if let Passed::Int(node) = *passed { Some(case.trace[node].form) } else { None })
        .collect();
    pure.retain(|&form| {
        !case.inputs(form).is_empty()
            && case
                .inputs(form)
                .iter()
                .all(|&input| counted.iter().all(|&bound| !case.trace.algebra.mentions(bound, input)))
    });
    pure
}

/// A buffer that has strides in one place, and another buffer's index in another.
pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed], pure: &[Form]) -> Option<Suspect> {
    let (access, offset) = (&indexed.access, case.trace[indexed.access.offset].form);
    let used = indexed.digits.iter().find(|digit| !case.inputs(digit.stride).is_empty())?;
    let in_elements = |case: &mut Case<'_, '_>, subject: &Indexed| {
        let moving = case.trace.algebra.split_axes(case.trace[subject.access.offset].form).0;
        case.trace.algebra.quotient(moving, case.trace[subject.access.buffer].element?)
    };
    let own = in_elements(case, indexed)?;
    let lender =
        all.iter().find(|other| other.access.buffer != access.buffer && in_elements(case, other) == Some(own))?;
    all.iter().filter(|peer| peer.access.buffer == access.buffer).find_map(|other| {
        let theirs = case.trace[other.access.offset].form;
        let strides: Vec<Form> = pure
            .iter()
            .copied()
            .filter(|&parameter| {
                other.digits.iter().any(|digit| case.trace.algebra.quotient(digit.stride, parameter).is_some())
            })
            .collect();
        let missing = strides
            .iter()
            .all(|&stride| case.inputs(stride).iter().all(|&input| !case.trace.algebra.mentions(offset, input)));
        // A fast path for contiguous data is chosen by a test that is the same for every thread.
        let shared = |step: &crate::host::PathId| case.trace.path(other.access.path).any(|theirs| theirs.0 == *step);
        let chosen = case
            .trace
            .path(access.path)
            .any(|(step, guard)| !shared(&step) && !case.trace.algebra.has(guard.condition, Role::Axis));
        let wanted = *strides.first().filter(|_| missing && !chosen && case.axes(theirs) == case.axes(offset))?;
        let reason = format!("as it is elsewhere: this is the index of `{}`", case.buffer_name(lender.access.buffer));
        let used = case.inputs(used.stride).first().map(|&input| case.trace.algebra.form_of(input))?;
        Some(Suspect { confidence: Confidence::Medium, ..Suspect::new(used, wanted, other.access.span, reason) })
    })
}

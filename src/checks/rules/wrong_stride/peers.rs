//! Where no tensor says what a stride is, the kernel itself may, by using it for the same buffer elsewhere.

use super::{Indexed, Suspect};
use crate::checks::Confidence;
use crate::checks::kernel::Case;
use crate::eval::flow::Passed;
use crate::symbolic::{Atom, Form, Function, Role};

/// The parameters that bound no index. One that scales an index is a stride.
pub fn pure_parameters(case: &Case<'_, '_>, all: &[Indexed]) -> Vec<Form> {
    let mut counted: Vec<Form> = all
        .iter()
        .flat_map(|it| case.trace.path(it.access.path))
        .filter(|it| case.trace.algebra.has(it.1.condition, Role::Axis))
        .map(|it| it.1.condition)
        .collect();
    let atoms = all.iter().flat_map(|it| case.trace.algebra.atoms_in(case.trace[it.access.offset].form));
    counted.extend(
        atoms.filter_map(|it| if let Atom::Apply(Function::Div | Function::Rem, _, by) = it { Some(by) } else { None }),
    );
    let values = case.current().into_iter().flat_map(|it| &it.parameters).flat_map(|it| &it.values);
    let mut pure: Vec<Form> =
        values.filter_map(|it| if let Passed::Int(node) = it.1 { Some(case.trace[node].form) } else { None }).collect();
    pure.retain(|&form| {
        !case.inputs(form).is_empty()
            && case.inputs(form).iter().all(|&input| counted.iter().all(|&it| !case.trace.algebra.mentions(it, input)))
    });
    pure
}

/// A buffer that has strides in one place, and another buffer's index in another.
pub fn suspect(case: &mut Case<'_, '_>, indexed: &Indexed, all: &[Indexed], pure: &[Form]) -> Option<Suspect> {
    let (access, offset) = (&indexed.access, case.trace[indexed.access.offset].form);
    let used = indexed.digits.iter().find(|it| !case.inputs(it.stride).is_empty())?;
    let in_elements = |case: &mut Case<'_, '_>, it: &Indexed| {
        let moving = case.trace.algebra.split_axes(case.trace[it.access.offset].form).0;
        case.trace.algebra.quotient(moving, case.trace[it.access.buffer].element?)
    };
    let own = in_elements(case, indexed)?;
    let lender = all.iter().find(|it| it.access.buffer != access.buffer && in_elements(case, it) == Some(own))?;
    all.iter().filter(|it| it.access.buffer == access.buffer).find_map(|other| {
        let theirs = case.trace[other.access.offset].form;
        let strides: Vec<Form> = pure
            .iter()
            .copied()
            .filter(|&it| other.digits.iter().any(|digit| case.trace.algebra.quotient(digit.stride, it).is_some()))
            .collect();
        let missing =
            strides.iter().all(|&it| case.inputs(it).iter().all(|&it| !case.trace.algebra.mentions(offset, it)));
        // A fast path for contiguous data is chosen by a test that is the same for every thread.
        let shared = |it: &crate::eval::flow::PathId| case.trace.path(other.access.path).any(|theirs| theirs.0 == *it);
        let chosen = case
            .trace
            .path(access.path)
            .any(|it| !shared(&it.0) && !case.trace.algebra.has(it.1.condition, Role::Axis));
        let wanted = *strides.first().filter(|_| missing && !chosen && case.axes(theirs) == case.axes(offset))?;
        let reason = format!("as it is elsewhere: this is the index of `{}`", case.buffer_name(lender.access.buffer));
        let used = case.inputs(used.stride).first().map(|&it| case.trace.algebra.form_of(it))?;
        Some(Suspect { confidence: Confidence::Medium, ..Suspect::new(used, wanted, other.access.span, reason) })
    })
}

//! `ignored-offset`: no part of an offset reaches any address or chooses any branch.

use super::cause::Cause;
use super::compare::Run;
use crate::packs::Rule;

pub fn refine(cause: &mut Cause<'_>, run: &Run) {
    if !cause.absent || cause.root.culprits == 0 {
        return;
    }
    let places = &cause.root.trial.inputs.places;
    let given = places[cause.root.culprits.trailing_zeros() as usize].1;
    let parts: u32 = places.iter().enumerate().filter(|(_, place)| place.1 == given).map(|(index, _)| 1 << index).sum();
    let mut used = run.state.accesses.iter().filter_map(|access| access.term).chain(run.state.pinned.iter().copied());
    if used.all(|term| run.state.terms[term].variables & parts == 0) {
        cause.rules.push(Rule::IgnoredOffset);
    }
}

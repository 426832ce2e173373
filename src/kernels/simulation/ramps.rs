//! Integers in the caller's memory read as zeros, and lengths of zero keep accesses from being made. Ramps reach those.

use super::ladder::Ladder;
use super::stage::Ramp;
use super::symptom::Symptom;
use crate::host::Access;
use crate::machine::block::{FaultKind, Intent};
use crate::program::Shadow;
use crate::symbolic::{Point, Role};

/// A ramp from zero leaves a count that stands alone at zero. The first of these makes it long, and the second keeps the
/// indices in other tables in range.
const OTHERS: [Ramp; 2] = [Ramp { first: 80, step: 80 }, Ramp { first: 1, step: 0 }];

impl Ladder<'_, '_> {
    /// The accesses that the searches know of under a test of data, and that no run has made.
    fn unreached(&self) -> impl Iterator<Item = &Access> {
        let trace = self.trace;
        let is_left = move |access: &&Access| {
            access.run == Some(self.run())
                && !self.reached.keys().any(|own| own.overlaps(access.span))
                && trace.path(access.path).any(|(_, guard)| trace.algebra.has(guard.condition, Role::Data))
        };
        trace.accesses.iter().filter(is_left)
    }

    /// Gives the allocations that the views are to have ramps in, and leaves the ramp chosen that reaches most.
    pub fn ramp_rungs(&mut self, base: &Point, intent: &Intent) -> Shadow {
        let mut best = None;
        for (number, ramp) in [Ramp::default()].into_iter().chain(OTHERS).enumerate() {
            if number > 0 && self.unreached().next().is_none() {
                break;
            }
            let (reached, open) = (self.reached.len(), Vec::from_iter(self.unreached().map(|access| access.span)));
            (self.choices.ramps, self.choices.ramp) = (self.steering, ramp);
            let mut run = self.rung(base, false).unwrap_or_default();
            self.counted.extend(open.into_iter().filter(|_| number > 0));
            self.add_intent(&run.record.intent);
            run.symptoms.retain(|symptom| matches!(symptom, Symptom::Fault(fault, _) if fault.kind == FaultKind::Race));
            self.judge_round(base, &run, intent);
            best = Some(ramp).filter(|_| self.reached.len() > reached && run.stop.is_none()).or(best);
        }
        (self.choices.ramps, self.choices.ramp) = (Shadow::CLEAN, best.unwrap_or_default());
        best.map_or(Shadow::CLEAN, |_| self.steering)
    }
}

//! The indices that the caller supplies in memory, and that nothing keeps in range.

use crate::checks::Need;
use crate::checks::simulation::ladder::{Ladder, Observation, Symptom};
use crate::eval::block::{Fault, Shadow};
use crate::eval::flow::BufferId;
use crate::symbolic::Point;

/// The steps of two ramps, which leave any buffer at each of its ends.
const STEPS: [i64; 2] = [1 << 20, -1];

impl Ladder<'_, '_> {
    /// The faults of a run whose address comes from one buffer of the caller, each with that and the one that is accessed.
    fn stray_indices<'r>(&self, run: &'r Observation) -> Vec<(&'r Fault, [BufferId; 2])> {
        let stray = |fault: &'r Fault| {
            let target =
                fault.object?.allocation.filter(|_| fault.kind.is_of_address() && !fault.shadow.has(Shadow::GAP))?;
            let mut sources =
                (0..run.buffers.len()).filter(|&own| own != target && fault.shadow.has(Shadow::of_allocation(own)));
            let source = sources.next().filter(|_| fault.shadow.has(Shadow::DATA) && sources.next().is_none())?;
            Some((fault, [run.buffers[source].0, run.buffers.get(target)?.0]))
        };
        run.record.faults.iter().filter_map(stray).collect()
    }

    /// An index that is kept under the end and not above the start gives a warning, since its check is half done.
    pub fn find_stray_indices(&mut self, base: &Point) {
        let (usual, work) = (self.choices.clone(), self.work);
        let [high, low] = STEPS.map(|step| {
            (self.choices.ramps, self.choices.ramp_step) = (self.steering, Some(step));
            self.corners(base)
        });
        (self.choices, self.work) = (usual, work);
        let (trace, past_the_end) = (self.trace, self.stray_indices(&high));
        let name = |buffer: BufferId| {
            trace[buffer].tensor.map_or(&trace[buffer].name, |tensor| &trace[trace.shaped(tensor)].name)
        };
        for &(fault, both @ [source, target]) in past_the_end.iter().chain(&self.stray_indices(&low)) {
            let is_kept_low = high.stop.is_none()
                && high.record.reached.get(&fault.span) == Some(&true)
                && past_the_end.iter().all(|own| own.1 != both);
            if name(source).is_empty() {
                continue;
            }
            if is_kept_low {
                let symptom = Symptom::Fault(fault.clone(), Some(target));
                self.add_precondition(
                    &symptom,
                    (base, &low),
                    Need::Contents,
                    format!("no value of {} is negative", name(source)),
                );
            } else {
                let target = Some(name(target).as_str()).filter(|name| !name.is_empty()).unwrap_or("their buffer");
                let condition = format!("the values of {} keep the accesses of {target} in range", name(source));
                self.clauses.push(self.clause(Need::Contents, condition, fault.span));
            }
        }
    }
}

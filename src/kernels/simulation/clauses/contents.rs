//! The indices that the caller supplies in memory, and that nothing keeps in range.

use crate::findings::Need;
use crate::host::BufferId;
use crate::kernels::simulation::ladder::Ladder;
use crate::kernels::simulation::stage::Ramp;
use crate::kernels::simulation::symptom::Observation;
use crate::machine::block::Fault;
use crate::program::Shadow;
use crate::symbolic::Point;

/// The steps of two ramps, which leave any buffer at each of its ends.
const STEPS: [i64; 2] = [1 << 20, -1];

impl Ladder<'_, '_> {
    /// The faults of a run whose address comes from one buffer of the caller, each with that buffer.
    fn stray_indices<'r>(&self, run: &'r Observation) -> Vec<(&'r Fault, BufferId)> {
        let stray = |fault: &'r Fault| {
            let target =
                fault.object?.allocation.filter(|_| fault.kind.is_of_address() && !fault.shadow.has(Shadow::GAP))?;
            let mut sources =
                (0..run.buffers.len()).filter(|&own| own != target && fault.shadow.has(Shadow::of_allocation(own)));
            let source = sources.next().filter(|_| fault.shadow.has(Shadow::DATA) && sources.next().is_none())?;
            Some((fault, run.buffers[source].0))
        };
        run.record.faults.iter().filter_map(stray).collect()
    }

    pub fn find_stray_indices(&mut self, base: &Point) {
        let (trace, usual, work) = (self.trace, self.choices.clone(), self.work);
        let name = |buffer: BufferId| {
            trace[buffer].tensor.map_or(&trace[buffer].name, |tensor| &trace[trace.shaped(tensor)].name)
        };
        for step in STEPS {
            (self.choices.ramps, self.choices.ramp) = (self.steering, Ramp { first: 0, step });
            let run = self.corners(base);
            for (fault, source) in self.stray_indices(&run).into_iter().filter(|stray| !name(stray.1).is_empty()) {
                let condition = format!("the values of {} are indices in range", name(source));
                self.clauses.push((self.clause(Need::Contents, condition, fault.span), trace[source].tensor.is_some()));
            }
        }
        (self.choices, self.work) = (usual, work);
    }
}

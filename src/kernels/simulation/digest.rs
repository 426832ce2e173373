//! Sums up what each rung computes, so that the code before a fix can be held against the code after it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::ladder::Ladder;
use super::points::Pin;
use crate::findings::{Rung, RungKey};
use crate::machine::block::Visit;
use crate::program::Space;
use crate::symbolic::Point;

/// How many of a ladder's own rungs are summed up.
const MAX_RUNGS: usize = 16;

impl Ladder<'_, '_> {
    /// Those of its own rungs, and of the `earlier` ones of the same launch.
    pub fn digests(&mut self, earlier: &[Rung]) -> Vec<Rung> {
        let (trace, title) = (self.trace, &self.trace.runs[self.run()].title);
        let before = trace.runs[..self.run()].iter().filter(|run| run.title == *title).count();
        let launch = (trace.entry.name.to_string(), title.clone(), before);
        let named = |point: &Point| {
            Vec::from_iter(point.0.iter().map(|&(symbol, value)| (trace.algebra.name(symbol).to_string(), value)))
        };
        let uneven = self.uneven().map(|point| (point, false));
        let own = self.climbed.iter().take(MAX_RUNGS).chain(&uneven).map(|(point, is_sure)| (named(point), *is_sure));
        let others = earlier.iter().filter(|rung| rung.inputs.launch == launch);
        let mut rungs: Vec<Rung> = Vec::new();
        for (values, is_sure) in
            Vec::from_iter(others.map(|rung| (rung.inputs.values.clone(), rung.is_sure)).chain(own))
        {
            if rungs.iter().all(|known| known.inputs.values != values) {
                let (digest, stored) = self.point_of(&values).and_then(|point| self.digest(&point)).unwrap_or_default();
                rungs.push(Rung { inputs: RungKey { launch: launch.clone(), values }, digest, stored, is_sure });
            }
        }
        rungs
    }

    /// A round point at which no two sizes are equal, so that neither can stand in for the other.
    fn uneven(&self) -> Option<Point> {
        let (base, mut pins) = (self.base.as_ref()?, Vec::<Pin>::new());
        for input in self.inputs.sizes().filter(|input| input.reaches_launch) {
            let round = base.get(input.symbol)?.max(1);
            pins.push((
                input.symbol,
                (1..).map(|times| times * round).find(|&new| pins.iter().all(|pin| pin.1 != new))?,
            ));
        }
        self.inputs.nearest(self.trace, base, &pins)
    }

    fn point_of(&self, values: &[(String, i128)]) -> Option<Point> {
        let (algebra, mut point) = (&self.trace.algebra, self.base.clone()?);
        for input in &self.inputs.list {
            let own = values.iter().filter(|(name, _)| name == algebra.name(input.symbol));
            own.for_each(|&(_, value)| point.set(input.symbol, value));
        }
        self.inputs.is_legal(algebra, &point).then_some(point)
    }

    fn digest(&mut self, point: &Point) -> Option<(Option<u64>, Option<usize>)> {
        self.idle_looks = None;
        let run = self.observe(point, true);
        let (device, is_whole) = run.stop.is_none().then(|| self.traced(point))??;
        let is_global = |visit: &&Visit| device.allocations[visit.allocation].space == Space::Global;
        let (mut sum, mut stored) = (0u64, 0);
        for visit in device.record.visits.iter().filter(is_global) {
            let shape = visit.offsets.shape().join(visit.mask.shape());
            for lane in (0..shape.count()).map(|lane| shape.position(lane)).filter(|&lane| visit.mask.at(lane) != 0) {
                let access = (visit.allocation, visit.block, visit.writes, visit.offsets.at(lane), visit.width);
                sum = sum.wrapping_add(scrambled(access));
            }
        }
        for (number, allocation) in device.allocations.iter().enumerate().filter(|own| own.1.space == Space::Global) {
            sum = allocation.placed_prints().fold(sum, |sum, byte| sum.wrapping_add(scrambled((number, byte))));
            stored +=
                allocation.placed_prints().filter(|byte| (0..allocation.size.unwrap_or(0)).contains(&byte.0)).count();
        }
        Some((run.symptoms.is_empty().then_some(sum), is_whole.then_some(stored)))
    }
}

/// The fast hash is linear, so that a sum of its values would not change if two of them traded parts.
fn scrambled(value: impl std::hash::Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    (hash ^ hash >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(hash | 1)
}

//! Overruns of a buffer whose size nothing states, but which the kernel's own guards imply.
//!
//! At round sizes an access gets to the end of such a buffer. If at ragged ones it stops at just that end, scaled by the
//! sizes that have changed, then that is where the buffer ends, and an access that goes further is past it.

use rustc_hash::FxHashMap;

use super::ladder::Ladder;
use super::symptom::{Observation, Reach, Symptom};
use crate::host::BufferId;
use crate::machine::block::Footprint;
use crate::program::Shadow;
use crate::source::Span;
use crate::symbolic::Point;

/// Among how many changed sizes the factors of a buffer's length are looked for.
const MAX_CHANGES: usize = 8;

impl Ladder<'_, '_> {
    /// `run` is the one at `point`, which differs from the round point in a few sizes.
    pub fn judge_implied_ends(&mut self, point: &Point, run: &Observation) {
        let Some((round, _)) = self.round_reaches.clone() else { return };
        let mut visited: Option<[Observation; 2]> = None;
        for reach in run.reaches.iter().filter(|_| run.is_clean() && self.inputs.is_dense).collect::<Vec<_>>() {
            let ends = self.scaled_ends(reach, point);
            if ends.contains(&reach.elements) || ends.iter().all(|&end| end > reach.elements) {
                continue;
            }
            let visited = visited.get_or_insert_with(|| [self.visits(&round), self.visits(point)]);
            let [whole, stops] = visited.each_ref().map(|run| last_elements(run, reach.buffer));
            let furthest = whole.values().max();
            let is_a_stop = |end: &i128| stops.iter().any(|(span, stop)| stop == end && whole.get(span) == furthest);
            let Some(end) = ends.into_iter().filter(is_a_stop).max() else { continue };
            self.choices.implied.push((reach.buffer, point.clone(), end));
            let bounded = self.corners(point);
            for symptom in bounded.symptoms.iter().filter(|own| matches!(own, Symptom::Fault(..))) {
                if symptom.buffer() == Some(reach.buffer) && self.is_sure(symptom) && !self.is_judged(symptom) {
                    self.add_error(symptom, point, &bounded, true);
                }
            }
        }
    }

    /// The lengths that a buffer has at a point, if that is in proportion to any of the sizes that have changed.
    fn scaled_ends(&self, reach: &Reach, point: &Point) -> Vec<i128> {
        let Some((round, reaches)) = &self.round_reaches else { return Vec::new() };
        let Some(whole) = reaches.iter().find(|own| own.buffer == reach.buffer) else { return Vec::new() };
        let sizes =
            self.inputs.sizes().filter_map(|input| Some((input, round.get(input.symbol)?, point.get(input.symbol)?)));
        let changes = Vec::from_iter(sizes.filter(|(_, old, new)| old != new));
        if changes.len() > MAX_CHANGES || changes.iter().any(|change| self.may_be_checked(change.0)) {
            return Vec::new();
        }
        let scaled = |set: u32| {
            let mut chosen = changes.iter().enumerate().filter(|(bit, _)| set >> bit & 1 != 0);
            chosen.try_fold(whole.elements, |end, (_, &(_, old, new))| {
                (end.checked_rem(old)? == 0).then(|| end / old * new)
            })
        };
        (1..1 << changes.len()).filter_map(scaled).collect()
    }
}

/// How many elements of a buffer each access in the code gets to, where that rests on nothing but the inputs.
fn last_elements(run: &Observation, buffer: BufferId) -> FxHashMap<Span, i128> {
    let mut stops = FxHashMap::default();
    let Some(number) = run.buffers.iter().position(|own| own.0 == buffer) else { return stops };
    for visit in run.record.visits.iter().filter(|own| own.allocation == number && !own.shadow.has(Shadow::DOUBT)) {
        let last = Footprint::of(&visit.offsets, &visit.mask).range().1.saturating_add(i64::from(visit.width) - 1);
        let end = i128::from(last / run.buffers[number].1.max(1)) + 1;
        stops.entry(visit.span).and_modify(|known: &mut i128| *known = end.max(*known)).or_insert(end);
    }
    stops
}

//! The rungs that change one extent of the round point: to its limit, past all others, or away from its equal.

use super::inputs::{Input, Kind, lcm};
use super::ladder::{Ladder, SHORT_LOOP};
use super::points::LARGEST;
use crate::machine::block::Intent;
use crate::program::Shadow;
use crate::symbolic::Point;

impl Ladder<'_, '_> {
    /// Each extent in turn is made as large as its checks admit, or else larger than all others.
    pub(super) fn large_rungs(&mut self, base: &Point, intent: &Intent, is_thorough: bool) {
        let (inputs, algebra) = (self.inputs, &self.trace.algebra);
        let greatest = inputs
            .sizes()
            .filter(|input| input.reaches_launch)
            .filter_map(|input| base.get(input.symbol))
            .max()
            .unwrap_or(0);
        let is_extent =
            |input: &Input| matches!(input.kind, Kind::Extent(_)) || inputs.axis_of(algebra, input).is_some();
        let extents = inputs.sizes().filter(|input| input.reaches_launch && is_extent(input)).count();
        for input in inputs.sizes().filter(|input| input.reaches_launch && !input.shadow.has(Shadow::MADE_UP)) {
            let limit = inputs.limit_of(algebra, input, base);
            let may_differ = is_extent(input) && (!self.is_specialized() || self.is_in_grid(input));
            let rival = (is_thorough && extents > 1 && may_differ).then(|| lcm(2 * greatest, input.multiple));
            let large = limit.or(rival).filter(|&value| Some(value) > base.get(input.symbol) && value <= 4 * LARGEST);
            let large = large.and_then(|value| inputs.nearest(self.trace, base, &[(input.symbol, value)]));
            let apart = rival.and_then(|_| self.apart_from_its_equal(base, input, &is_extent));
            for point in apart.into_iter().filter(|own| Some(own) != large.as_ref()).chain(large.clone()) {
                // A fault in a longer buffer may be a wrap, which is for the far corner to judge.
                if self.volume(&point).1 <= i32::MAX.into()
                    && let Some(observation) = self.rung(&point, !self.covered.is_empty())
                {
                    self.judge_round(&point, &observation, intent);
                }
            }
        }
    }

    /// Where the round point is square, one that is not, and is still small enough to be run whole.
    fn apart_from_its_equal(&self, base: &Point, input: &Input, is_extent: &dyn Fn(&Input) -> bool) -> Option<Point> {
        let value = base.get(input.symbol).filter(|&value| value > SHORT_LOOP)?;
        let is_equal =
            |other: &&Input| other.reaches_launch && is_extent(other) && base.get(other.symbol) == Some(value);
        let equal = self.inputs.sizes().filter(is_equal).find(|other| other.symbol > input.symbol)?;
        let changes = [(input, 2 * value), (equal, value / 2), (input, value / 2)];
        let mut points = changes.into_iter().map(|(own, value)| base.with(own.symbol, value));
        points.find(|point| self.inputs.is_legal(&self.trace.algebra, point))
    }
}

//! The rungs that change the extents of the round point: one to its limit, past all others or away from its equal, and
//! all that the grid does not divide to their least.

use super::inputs::{Input, Kind, lcm};
use super::intent::step_of;
use super::ladder::{Ladder, SHORT_LOOP};
use super::points::{LARGEST, USUAL, Usual};
use crate::machine::block::Intent;
use crate::program::Shadow;
use crate::symbolic::{Algebra, Atom, Function, Point};

fn is_divisor(algebra: &Algebra, atom: &Atom, input: &Input) -> bool {
    matches!(*atom, Atom::Apply(Function::Div, _, by) if algebra.mentions(by, input.symbol))
}

impl Ladder<'_, '_> {
    /// Only a whole run shows a tail. Where the round rung is too dear for one, the sizes that the grid divides are made
    /// ragged again, with all others as small as the kernel takes them.
    pub(super) fn slim_rungs(&mut self, base: &Point, intent: &Intent) {
        let (inputs, algebra) = (self.inputs, &self.trace.algebra);
        let atoms = Vec::from_iter(inputs.grid.iter().flat_map(|&size| algebra.atoms_in(size)));
        let is_divided = |input: &&Input| {
            let divides = |atom: &Atom| matches!(*atom, Atom::Apply(Function::Div, top, _) if algebra.mentions(top, input.symbol));
            atoms.iter().any(divides)
        };
        let step = |input: &Input| Some((input.symbol, base.get(input.symbol)? + step_of(input, intent)?));
        let ragged = Vec::from_iter(inputs.sizes().filter(is_divided).filter_map(step));
        let is_slimmed = |input: &&Input| {
            input.reaches_launch && !is_divided(input) && !atoms.iter().any(|atom| is_divisor(algebra, atom, input))
        };
        // An extent of another tensor may have to stay as large as those of the grid.
        let ways = [Usual { scalar: 2, ..USUAL }, Usual::all(2), Usual::all(16)];
        let (is_too_long, mut tried) = (std::mem::take(&mut self.is_too_long), vec![base.clone()]);
        for usual in ways.into_iter().filter(|_| !ragged.is_empty()) {
            let slim = inputs.sizes().filter(is_slimmed).fold(base.clone(), |point, input| {
                let least = if self.is_in_grid(input) { 1 } else { usual.of(input) };
                point.with(input.symbol, lcm(least, input.multiple).min(base.get(input.symbol).unwrap_or(least)))
            });
            let Some(slim) = inputs.nearest(self.trace, &slim, &[]).filter(|own| !tried.contains(own)) else {
                continue;
            };
            let run = self.observe(&slim, true);
            if run.is_clean() && !run.coverage.is_empty() {
                let covered = std::mem::replace(&mut self.covered, run.coverage);
                self.ragged_rung(&slim, &ragged, intent);
                self.covered = covered;
                break;
            }
            tried.push(slim);
        }
        self.is_too_long = is_too_long;
    }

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
                // A fault in a longer buffer may come from a wrap, which is for the far corner to judge.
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

//! Moves a point toward the legal ones, one input at a time. It meets the equalities that hold only under a condition,
//! which cannot be built in.

use super::inputs::{Input, Inputs, Kind, lcm};
use super::points::{OTHERS, Pin};
use crate::host::Trace;
use crate::symbolic::{Algebra, Atom, Form, Point};

const MAX_MOVES: usize = 48;
const MAX_VALUE: i128 = 1 << 24;

/// A condition, and the differences that its comparisons hold against zero, each with whether it must be zero.
struct Goal {
    condition: Form,
    differences: Vec<(Form, bool)>,
}

impl Goal {
    fn new(algebra: &Algebra, condition: Form) -> Goal {
        let difference = |atom: Atom| match atom {
            Atom::Zero(difference) => Some((difference, true)),
            Atom::Negative(difference) => Some((difference, false)),
            _ => None,
        };
        Goal { condition, differences: algebra.atoms_in(condition).into_iter().filter_map(difference).collect() }
    }

    /// Zero if it holds.
    fn distance(&self, algebra: &Algebra, point: &Point) -> i64 {
        let is_open = |&&(form, is_zero): &&(Form, bool)| is_zero && algebra.value(form, point) != Some(0);
        if algebra.holds(self.condition, point) {
            0
        } else {
            4 + self.differences.iter().filter(is_open).count() as i64
        }
    }
}

impl Inputs {
    pub(super) fn repaired(&self, trace: &Trace<'_>, mut point: Point, pins: &[Pin]) -> Option<Point> {
        let algebra = &trace.algebra;
        let conditions = self.conditions.iter().chain(&self.limits);
        let goals: Vec<Goal> = conditions.map(|&condition| Goal::new(algebra, condition)).collect();
        let mut visited = point.0.to_vec();
        for _ in 0..MAX_MOVES {
            let distances: Vec<i64> = goals.iter().map(|goal| goal.distance(algebra, &point)).collect();
            let Some(first) = distances.iter().position(|&distance| distance > 0) else {
                return self.is_legal(algebra, &point).then_some(point);
            };
            let is_free = |input: &&Input| {
                algebra.mentions(goals[first].condition, input.symbol) && pins.iter().all(|pin| pin.0 != input.symbol)
            };
            let mut moves = Vec::new();
            for input in self.list.iter().filter(is_free) {
                let now = point.get(input.symbol)?;
                for value in values(trace, input, &goals[first], &point) {
                    let moved = point.with(input.symbol, value);
                    if visited.contains(&(input.symbol, value))
                        || goals[first].distance(algebra, &moved) >= distances[first]
                    {
                        continue;
                    }
                    let own =
                        goals.iter().zip(&distances).filter(|(goal, _)| algebra.mentions(goal.condition, input.symbol));
                    let change: i64 = own.map(|(goal, before)| goal.distance(algebra, &moved) - before).sum();
                    // A flag that is turned over mostly just avoids the check.
                    let evades = matches!(input.kind, Kind::Flag | Kind::Setting);
                    let leap = (value.max(1).ilog2()).abs_diff(now.max(1).ilog2());
                    let rank = (evades, change, input.reaches_launch, value.count_ones() != 1, leap);
                    moves.push((rank, (input.symbol, value)));
                }
            }
            let (_, best) = moves.into_iter().min_by_key(|(rank, _)| *rank)?;
            visited.push(best);
            point.set(best.0, best.1);
        }
        None
    }
}

/// The usual values of an input, and those at which a difference that is linear in it vanishes.
fn values(trace: &Trace<'_>, input: &Input, goal: &Goal, point: &Point) -> Vec<i128> {
    let algebra = &trace.algebra;
    let mut values = match input.kind {
        Kind::Setting => return trace.settings[&input.symbol].clone(),
        Kind::Flag => return vec![0, 1],
        Kind::ElementSize => return vec![4, 2, 1, 8],
        _ => OTHERS.map(|value| lcm(value, input.multiple)).to_vec(),
    };
    let now = point.get(input.symbol).unwrap_or(0);
    for &(difference, is_zero) in goal.differences.iter().filter(|own| algebra.mentions(own.0, input.symbol)) {
        let at = |value: i128| algebra.value(difference, &point.with(input.symbol, value));
        // A long step sees through a quotient.
        for step in [1, 1 << 12] {
            let Some((here, there)) = at(now).zip(at(now + step)).filter(|(here, there)| here != there) else {
                continue;
            };
            let root = now - here.saturating_mul(step) / (there - here);
            values.extend(if is_zero { vec![root] } else { vec![root - 1, root, root + 1] });
        }
    }
    let range = algebra.own_range(algebra.form_of(input.symbol));
    let least = range.least.max(i128::from(matches!(input.kind, Kind::Extent(_) | Kind::Constant)));
    values.retain(|value| (least..=range.most.min(MAX_VALUE)).contains(value));
    values.sort_unstable();
    values.dedup();
    values
}

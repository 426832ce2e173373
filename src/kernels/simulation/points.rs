//! Values for the inputs that pass every check.

use super::inputs::{Input, Inputs, Kind, lcm};
use crate::host::{Meaning, Trace};
use crate::symbolic::{Algebra, Atom, Form, Function, Point, Search, Symbol};

pub const USUAL: Usual = Usual::all(128);
/// No size is made larger than this, unless a check asks for it.
pub const LARGEST: i128 = 16_384;
const SEARCH_WORK: usize = 30_000;
pub const OTHERS: [i128; 16] = [128, 64, 256, 32, 16, 8, 4, 2, 1, 512, 1024, 2048, 4096, 3, 0, 8192];

pub type Pin = (Symbol, i128);

/// The value of a size that the grid does not settle.
#[derive(Clone, Copy)]
pub struct Usual {
    pub extent: i128,
    pub scalar: i128,
}

impl Usual {
    pub const fn all(value: i128) -> Usual {
        Usual { extent: value, scalar: value }
    }

    pub fn of(self, input: &Input) -> i128 {
        if input.kind == Kind::Scalar { self.scalar } else { self.extent }
    }
}

impl Inputs {
    /// Whole tiles, with more than one block on each axis of the grid. Sizes differ from each other where they can.
    pub fn round(&self, trace: &Trace<'_>, pins: &[Pin], usual: Usual) -> Option<Point> {
        let algebra = &trace.algebra;
        let mut wanted =
            Point(self.list.iter().map(|input| (input.symbol, first_choice(trace, input, usual.of(input)))).collect());
        for flag in self.list.iter().filter(|input| input.kind == Kind::Flag) {
            let granted = |point: &Point| {
                self.wishes
                    .iter()
                    .filter(|&&wish| algebra.mentions(wish, flag.symbol) && algebra.holds(wish, point))
                    .count()
            };
            if granted(&wanted.with(flag.symbol, 0)) > granted(&wanted) {
                wanted.set(flag.symbol, 0);
            }
        }
        pins.iter().for_each(|&(symbol, value)| wanted.set(symbol, value));
        let is_free = |input: &&Input| pins.iter().all(|pin| pin.0 != input.symbol);
        let (in_grid, others): (Vec<&Input>, Vec<&Input>) = self
            .sizes()
            .filter(is_free)
            .partition(|input| self.grid.iter().any(|&size| algebra.mentions(size, input.symbol)));
        for (input, half) in others.iter().filter(|input| input.reaches_launch).zip([false, true].into_iter().cycle()) {
            wanted.set(input.symbol, lcm(usual.of(input) >> u32::from(half), input.multiple));
        }
        self.fit_to_grid(algebra, &in_grid, &mut wanted);
        self.form_groups(algebra, pins, &mut wanted);
        // A kernel in the CuTe DSL is handed whole tensors, and nothing says which of their extents must agree. So all do.
        if trace.runs.iter().any(|run| run.is_specialized) {
            let extents = || {
                in_grid.iter().chain(&others).filter(|input| matches!(trace.meaning(input.symbol), Meaning::Size(..)))
            };
            let common = extents().filter(|input| in_grid.iter().any(|own| own.symbol == input.symbol));
            let common = common.filter_map(|input| wanted.get(input.symbol)).max().unwrap_or(usual.extent);
            extents().for_each(|input| wanted.set(input.symbol, lcm(common, input.multiple)));
        }
        self.nearest(trace, &wanted, pins)
    }

    fn blocks(&self, algebra: &Algebra, point: &Point) -> i128 {
        self.grid.iter().fold(1, |all, &size| all.saturating_mul(algebra.value(size, point).unwrap_or(0).max(0)))
    }

    /// Gives each size the least value at which it doubles the grid.
    fn fit_to_grid(&self, algebra: &Algebra, sizes: &[&Input], point: &mut Point) {
        // While one size leaves the grid empty, no other could double it.
        if self.blocks(algebra, point) == 0 {
            // That may be a number of bits or the width of a window, which is small.
            let small = sizes.iter().filter(|input| input.kind == Kind::Scalar);
            let mut cures = small.map(|input| point.with(input.symbol, lcm(4, input.multiple)));
            let large =
                || sizes.iter().fold(point.clone(), |all, input| all.with(input.symbol, lcm(1024, input.multiple)));
            *point = cures.find(|own| self.blocks(algebra, own) > 0).unwrap_or_else(large);
        }
        let mut has_factor = false;
        for input in sizes {
            let values = || (0..=14).map(|power| lcm(1 << power, input.multiple));
            let blocks = |value: i128| self.blocks(algebra, &point.with(input.symbol, value));
            let least = values().map(blocks).find(|&blocks| blocks > 0).unwrap_or(0);
            let Some(mut value) = values().find(|&value| least > 0 && blocks(value) >= 2 * least) else { continue };
            // The first of several plain factors is kept apart from the others.
            if value == 2 && !std::mem::replace(&mut has_factor, true) && sizes.len() > 1 {
                value = 4;
            }
            point.set(input.symbol, value);
        }
    }

    /// Where one size must go into another, it goes in more than once. Groups of one would hide which of the two an index
    /// counts, as with the heads of queries and those of keys.
    fn form_groups(&self, algebra: &Algebra, pins: &[Pin], point: &mut Point) {
        let free = |form: Form| {
            let input = self.get(algebra.as_symbol(form)?)?;
            (input.is_size() && pins.iter().all(|pin| pin.0 != input.symbol)).then_some(input)
        };
        let pair = |&condition: &Form| {
            let Atom::Zero(rest) = algebra.as_atom(condition)? else { return None };
            let Atom::Apply(Function::Rem, whole, part) = algebra.as_atom(rest)? else { return None };
            Some([free(whole)?, free(part)?])
        };
        let is_in_grid = |input: &Input| self.grid.iter().any(|&size| algebra.mentions(size, input.symbol));
        for [whole, part] in self.conditions.iter().filter_map(pair) {
            let Some((all, own)) = point.get(whole.symbol).zip(point.get(part.symbol)) else { continue };
            let is_whole = all % own.max(1) == 0 && all > own;
            let own = if is_whole || is_in_grid(part) { own } else { lcm((all / 2).max(2), part.multiple) };
            // Nor is a group as large as there are groups.
            let all = lcm(all, 2 * own);
            point.set(part.symbol, own);
            point.set(whole.symbol, if all == own * own { 2 * all } else { all });
        }
    }

    pub fn is_legal(&self, algebra: &Algebra, point: &Point) -> bool {
        let is_in_range = |&(symbol, value): &Pin| {
            let range = algebra.own_range(algebra.form_of(symbol));
            (range.least..=range.most).contains(&value)
        };
        self.conditions.iter().chain(&self.limits).all(|&condition| algebra.holds(condition, point))
            && point.0.iter().all(is_in_range)
    }

    /// A legal point with these pins, which otherwise keeps to `wanted` as far as it can, and just passes the checks.
    pub fn nearest(&self, trace: &Trace<'_>, wanted: &Point, pins: &[Pin]) -> Option<Point> {
        let (algebra, mut point) = (&trace.algebra, self.legal_near(trace, wanted, pins)?);
        // An extent that only a check relates to the launch is as small as that allows.
        for input in self.sizes().filter(|input| !input.reaches_launch && matches!(input.kind, Kind::Extent(_))) {
            if pins.iter().all(|pin| pin.0 != input.symbol) && self.is_stated(algebra, input.symbol) {
                let mut least = point.get(input.symbol)?;
                for step in (0..15).rev().map(|power| input.multiple << power) {
                    let fits = least > step && self.is_legal(algebra, &point.with(input.symbol, least - step));
                    least -= if fits { step } else { 0 };
                }
                point.set(input.symbol, least);
            }
        }
        Some(point)
    }

    pub fn legal_near(&self, trace: &Trace<'_>, wanted: &Point, pins: &[Pin]) -> Option<Point> {
        let mut wanted = wanted.clone();
        pins.iter().for_each(|&(symbol, value)| wanted.set(symbol, value));
        if self.is_legal(&trace.algebra, &wanted) {
            return Some(wanted);
        }
        // A search through all values is worth its time only for the first point.
        self.repaired(trace, wanted.clone(), pins).or_else(|| pins.is_empty().then(|| self.search(trace, &wanted))?)
    }

    fn search(&self, trace: &Trace<'_>, wanted: &Point) -> Option<Point> {
        let conditions: Vec<Form> = self.conditions.iter().chain(&self.limits).copied().collect();
        let variable = |input: &Input| {
            let mut values = Vec::from_iter(wanted.get(input.symbol));
            match input.kind {
                Kind::Setting => values.extend(&trace.settings[&input.symbol]),
                Kind::Flag => values.extend([0, 1]),
                Kind::ElementSize => values.extend([4, 2, 1, 8]),
                Kind::Idle => values.extend([1, 0, 2, 3, 4, 128]),
                _ => {
                    let others = OTHERS.into_iter().filter(|&value| value > 0 || input.kind == Kind::Scalar);
                    values.extend(others.map(|value| lcm(value, input.multiple)));
                }
            }
            (input.symbol, values, false)
        };
        let mut search = Search::new(&trace.algebra, self.list.iter().map(variable).collect(), &conditions);
        search.find(&Point::default(), 0, SEARCH_WORK, &mut |_| true)
    }

    /// The greatest value that the checks on a size alone admit, if they name one that a run can reach.
    pub fn limit_of(&self, algebra: &Algebra, input: &Input, point: &Point) -> Option<i128> {
        self.limit_below(8 * LARGEST, algebra, input, point)
    }

    /// The same, if it is well below a power of two.
    pub fn limit_below(&self, ceiling: i128, algebra: &Algebra, input: &Input, point: &Point) -> Option<i128> {
        let is_own = |condition: &&Form| {
            algebra.mentions(**condition, input.symbol)
                && self
                    .sizes()
                    .all(|other| other.symbol == input.symbol || !algebra.mentions(**condition, other.symbol))
        };
        let own: Vec<Form> = self.conditions.iter().filter(is_own).copied().collect();
        let holds =
            |value: i128| own.iter().all(|&condition| algebra.holds(condition, &point.with(input.symbol, value)));
        let mut limit = point.get(input.symbol).filter(|_| !holds(lcm(ceiling, input.multiple)))?;
        for step in (0..ceiling.ilog2()).rev().map(|power| input.multiple << power) {
            limit += if holds(limit + step) { step } else { 0 };
        }
        // A condition on its remainder fails at the round value, and holds right up to that.
        (limit < ceiling / 8 * 7).then_some(limit)
    }
}

fn first_choice(trace: &Trace<'_>, input: &Input, usual: i128) -> i128 {
    match (input.kind, trace.meaning(input.symbol)) {
        (Kind::Setting, _) => trace.settings[&input.symbol].first().copied().unwrap_or(0),
        (Kind::ElementSize, _) => 4,
        (_, Meaning::Rank(tensor)) => trace.least_rank(trace.shaped(tensor)).into(),
        (Kind::Flag | Kind::Idle, _) => 1,
        (Kind::Turn, _) => 0,
        (Kind::Constant, _) => lcm(usual.min(32), input.multiple),
        _ => lcm(usual, input.multiple),
    }
}

//! Looks for values that meet a set of conditions. It proves nothing when it finds none.

use super::conditions::{Added, Conditions};
use super::{Algebra, Atom, Form, Point, Symbol};

pub struct Search<'s> {
    algebra: &'s Algebra,
    variables: Vec<Choice>,
    conditions: Conditions<'s>,
    /// The conditions that no variable bears on.
    settled: Vec<Form>,
    /// The work of the algebra at which the search gives up.
    limit: usize,
}

struct Choice {
    symbol: Symbol,
    candidates: Vec<i128>,
    /// Whether values beyond the first that works are worth a try.
    varies: bool,
    /// The conditions whose last variable this is.
    closes: Vec<Form>,
    /// Their numbers, as far as the search has needed them, each with the variables that it holds.
    numbers: Vec<(Added, Levels)>,
}

/// A set of variables, by their places in the order. The last bit stands for all the later ones.
type Levels = u128;

fn level_bit(level: usize) -> Levels {
    1 << level.min(127)
}

#[derive(PartialEq, Eq)]
enum Reached {
    /// With the earlier variables that are to blame. Changing any other cannot help.
    Nothing(Levels),
    Legal,
    Goal,
}

impl<'s> Search<'s> {
    /// Variables are settled in the order given. Each has its values, best first, and says whether it varies.
    pub fn new(algebra: &'s Algebra, variables: Vec<(Symbol, Vec<i128>, bool)>, conditions: &[Form]) -> Search<'s> {
        let choice = |(symbol, mut candidates, varies): (Symbol, Vec<i128>, bool)| {
            let range = algebra.own_range(algebra.form_of(symbol));
            candidates.retain(|candidate| (range.least..=range.most).contains(candidate));
            Choice { symbol, candidates, varies, closes: Vec::new(), numbers: Vec::new() }
        };
        let mut search = Search {
            algebra,
            conditions: Conditions::new(algebra, variables.iter().map(|(symbol, ..)| *symbol).collect()),
            variables: variables.into_iter().map(choice).collect(),
            settled: Vec::new(),
            limit: 0,
        };
        for &condition in conditions {
            match search.variables.iter_mut().rfind(|choice| algebra.mentions(condition, choice.symbol)) {
                Some(last) => last.closes.push(condition),
                None => search.settled.push(condition),
            }
        }
        search
    }

    /// Leaves each variable for which `fixed` has a value that one alone.
    pub fn fix(&mut self, fixed: impl Fn(Symbol) -> Option<i128>) {
        for choice in &mut self.variables {
            let Some(value) = fixed(choice.symbol) else { continue };
            let range = self.algebra.own_range(self.algebra.form_of(choice.symbol));
            choice.candidates.clear();
            choice.candidates.extend(Some(value).filter(|value| (range.least..=range.most).contains(value)));
            choice.varies = false;
        }
    }

    /// Extends `start`, which has none of the variables, to a point that meets the conditions and `goal`. Points that
    /// leave fewer variables off their first value come first, and at most `changes` variables leave it.
    pub fn find(
        &mut self,
        start: &Point,
        changes: usize,
        work: usize,
        goal: &mut dyn FnMut(&Point) -> bool,
    ) -> Option<Point> {
        if !self.settled.iter().all(|&condition| self.algebra.holds(condition, start)) {
            return None;
        }
        self.limit = self.algebra.work() + work;
        let mut point = Point(Vec::with_capacity(start.0.len() + self.variables.len()));
        point.0.extend(&start.0);
        self.conditions.restart();
        for changes in 0..=changes.min(self.variables.iter().filter(|choice| choice.varies).count()) {
            match self.descend(0, changes, &mut point, goal) {
                Reached::Goal => return Some(point),
                Reached::Nothing(_) => break,
                Reached::Legal => {}
            }
        }
        None
    }

    /// Whether the last search ended for lack of work, with points left to try.
    pub fn is_spent(&self) -> bool {
        self.limit > 0 && self.algebra.work() >= self.limit
    }

    fn descend(
        &mut self,
        level: usize,
        changes: usize,
        point: &mut Point,
        goal: &mut dyn FnMut(&Point) -> bool,
    ) -> Reached {
        let Some(Choice { symbol, varies, .. }) = self.variables.get(level) else {
            // A point with changes to spare was offered in an earlier round.
            return if changes == 0 && goal(point) { Reached::Goal } else { Reached::Legal };
        };
        let (symbol, varies, mut is_change, mut blamed) = (*symbol, *varies, false, 0);
        let place = point.0.len();
        point.0.push((symbol, 0));
        // Boundaries cost more to find than most searches need, so they come last.
        let (count, mut boundaries, mut next) = (self.variables[level].candidates.len(), Vec::new(), 0);
        loop {
            if is_change && (changes == 0 || !varies) {
                break;
            } else if next == count {
                self.add_boundaries(level, point, &mut boundaries);
            }
            let value = self.variables[level].candidates.get(next).or_else(|| boundaries.get(next - count));
            let Some(&value) = value.filter(|_| self.algebra.work() < self.limit) else { break };
            next += 1;
            self.algebra.work.set(self.algebra.work() + 1);
            point.0[place].1 = value;
            self.conditions.set(level, value);
            if let Some(culprits) = self.broken(level, point) {
                blamed |= culprits;
                continue;
            }
            match self.descend(level + 1, changes - usize::from(is_change), point, goal) {
                Reached::Goal => return Reached::Goal,
                Reached::Legal => is_change = true,
                Reached::Nothing(culprits) if culprits & level_bit(level) == 0 => {
                    blamed = culprits;
                    break;
                }
                Reached::Nothing(culprits) => blamed |= culprits,
            }
        }
        point.0.truncate(place);
        if is_change { Reached::Legal } else { Reached::Nothing(blamed) }
    }

    /// The variables of the first condition that a variable closes and breaks, now that it is set.
    fn broken(&mut self, level: usize, point: &Point) -> Option<Levels> {
        (0..self.variables[level].closes.len()).find_map(|index| {
            if index == self.variables[level].numbers.len() {
                let condition = self.variables[level].closes[index];
                let held =
                    (0..=level).filter(|&earlier| self.algebra.mentions(condition, self.variables[earlier].symbol));
                let number = (self.conditions.add(condition), held.fold(0, |all, earlier| all | level_bit(earlier)));
                self.variables[level].numbers.push(number);
            }
            let (number, levels) = self.variables[level].numbers[index];
            self.conditions.value(number, point).is_none_or(|value| value == 0).then_some(levels)
        })
    }

    /// The values of a variable at which a comparison that it closes changes.
    fn add_boundaries(&mut self, level: usize, point: &mut Point, values: &mut Vec<i128>) {
        let Choice { symbol, candidates, closes, .. } = &self.variables[level];
        let range = self.algebra.own_range(self.algebra.form_of(*symbol));
        for &condition in closes {
            let (inner, exact) = match self.algebra.as_atom(condition) {
                Some(Atom::Zero(inner)) => (inner, true),
                Some(Atom::Negative(inner)) => (inner, false),
                _ => continue,
            };
            let inner = self.conditions.add(inner);
            let mut at = |value: i128| {
                point.set(*symbol, value);
                self.conditions.set(level, value);
                self.conditions.value(inner, point)
            };
            // Two far points give the slope through any rounding.
            let Some((first, far)) = at(0).zip(at(1 << 16)).filter(|(first, far)| first != far) else { continue };
            let Some(root) = first.checked_mul(1 << 16).and_then(|scaled| scaled.checked_div(first.checked_sub(far)?))
            else {
                continue;
            };
            let near = if exact { &[root][..] } else { &[root + 1, root, root - 1] };
            let floor = candidates.iter().min().map_or(0, |&least| least.min(1));
            for value in near.iter().copied().filter(|&value| value >= floor && value < 1 << 40) {
                if !candidates.contains(&value)
                    && !values.contains(&value)
                    && (range.least..=range.most).contains(&value)
                {
                    values.push(value);
                }
            }
        }
    }
}

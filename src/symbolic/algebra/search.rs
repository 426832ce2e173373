//! Looks for values that meet a set of conditions. It proves nothing when it finds none.

use super::conditions::Conditions;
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
    /// Their numbers, as far as the search has needed them.
    numbers: Vec<usize>,
}

#[derive(PartialEq, Eq)]
enum Reached {
    Nothing,
    Legal,
    Goal,
}

impl<'s> Search<'s> {
    /// Variables are settled in the order given. Each has its values, best first, and says whether it varies.
    pub fn new(algebra: &'s Algebra, variables: Vec<(Symbol, Vec<i128>, bool)>, conditions: &[Form]) -> Search<'s> {
        let choice = |(symbol, mut candidates, varies): (Symbol, Vec<i128>, bool)| {
            let range = algebra.own_range(algebra.form_of(symbol));
            candidates.retain(|it| (range.least..=range.most).contains(it));
            Choice { symbol, candidates, varies, closes: Vec::new(), numbers: Vec::new() }
        };
        let mut search = Search {
            algebra,
            conditions: Conditions::new(algebra, variables.iter().map(|it| it.0).collect()),
            variables: variables.into_iter().map(choice).collect(),
            settled: Vec::new(),
            limit: 0,
        };
        for &condition in conditions {
            match search.variables.iter_mut().rfind(|it| algebra.mentions(condition, it.symbol)) {
                Some(last) => last.closes.push(condition),
                None => search.settled.push(condition),
            }
        }
        search
    }

    /// Extends `start` to a point that meets the conditions and `goal`. Points that leave fewer variables off their
    /// first value come first, and at most `changes` variables leave it.
    pub fn find(
        &mut self,
        start: &Point,
        changes: usize,
        work: usize,
        goal: &mut dyn FnMut(&Point) -> bool,
    ) -> Option<Point> {
        if !self.settled.iter().all(|&it| self.algebra.holds(it, start)) {
            return None;
        }
        self.limit = self.algebra.work() + work;
        let mut point = start.clone();
        self.conditions.note_change(None);
        for changes in 0..=changes.min(self.variables.iter().filter(|it| it.varies).count()) {
            match self.descend(0, changes, &mut point, goal) {
                Reached::Goal => return Some(point),
                Reached::Nothing => break,
                Reached::Legal => {}
            }
        }
        None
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
        let (symbol, varies, mut reached) = (*symbol, *varies, Reached::Nothing);
        point.set(symbol, 0);
        // Boundaries cost more to find than most searches need, so they come last.
        let (count, mut boundaries, mut next) = (self.variables[level].candidates.len(), Vec::new(), 0);
        loop {
            let is_change = reached == Reached::Legal;
            if is_change && (changes == 0 || !varies) {
                break;
            } else if next == count {
                self.add_boundaries(level, point, &mut boundaries);
            }
            let value = self.variables[level].candidates.get(next).or_else(|| boundaries.get(next - count));
            let Some(&value) = value.filter(|_| self.algebra.work() < self.limit) else { break };
            next += 1;
            self.algebra.work.set(self.algebra.work() + 1);
            point.set(symbol, value);
            if self.is_legal(level, point) {
                match self.descend(level + 1, changes - usize::from(is_change), point, goal) {
                    Reached::Goal => return Reached::Goal,
                    Reached::Legal => reached = Reached::Legal,
                    Reached::Nothing => {}
                }
            }
        }
        point.0.retain(|it| it.0 != symbol);
        reached
    }

    /// Whether the conditions that a variable closes hold, now that it is set.
    fn is_legal(&mut self, level: usize, point: &Point) -> bool {
        let Choice { closes, numbers, .. } = &mut self.variables[level];
        self.conditions.note_change(Some(level));
        closes.iter().enumerate().all(|(index, &condition)| {
            if index == numbers.len() {
                numbers.push(self.conditions.add(condition));
            }
            self.conditions.value(numbers[index], point).is_some_and(|it| it != 0)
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
                self.conditions.note_change(Some(level));
                self.conditions.value(inner, point)
            };
            // Two far points give the slope through any rounding.
            let Some((first, far)) = at(0).zip(at(1 << 16)).filter(|(first, far)| first != far) else { continue };
            let Some(root) = first.checked_mul(1 << 16).and_then(|it| it.checked_div(first.checked_sub(far)?)) else {
                continue;
            };
            let near = if exact { &[root][..] } else { &[root + 1, root, root - 1] };
            let floor = candidates.iter().min().map_or(0, |&it| it.min(1));
            for value in near.iter().copied().filter(|&it| it >= floor && it < 1 << 40) {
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

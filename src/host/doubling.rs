//! Gives a formula to a host loop that doubles a number until it reaches a size, as in `while (p < n) p *= 2`, or that
//! halves one until it fits.
//!
//! The turns are run on constants, so it does not matter how the loop spells its test or its step.

use super::control::Exit;
use super::repetition::{Loop, assigned_names};
use super::value::Value;
use super::{Flow, NodeKind};
use crate::ir::{Expr, ExprKind};
use crate::symbolic::{Atom, Form, Function};

/// The last power of two that an `int` holds.
const MAX_DOUBLINGS: usize = 30;

#[derive(Default)]
struct Turns {
    tests: Vec<Form>,
    /// There is one for each test while those are `mark < size`, with marks that lie twice as far apart each time.
    marks: Vec<i128>,
    size: Option<Form>,
    /// Those of the variables before each turn, and after the last.
    values: Vec<Vec<i128>>,
    is_capped: bool,
}

impl<'a> Flow<'a, '_> {
    /// Says whether it was such a loop.
    pub(super) fn run_doubling(&mut self, repetition: &Loop<'a>, condition: &'a Expr) -> bool {
        let mut is_plain = true;
        repetition
            .body
            .walk(&mut |part| is_plain &= !matches!(part.kind, ExprKind::Call { .. } | ExprKind::Launch { .. }));
        let slots = assigned_names(repetition).0.into_iter().map(|name| self.scope.slot(name));
        let Some(slots) = slots.collect::<Option<Vec<usize>>>().filter(|_| is_plain) else { return false };
        let (mark, mut turns) = (self.mark(), None);
        self.region(Exit::Break, self.slots.len(), |flow| turns = flow.doubling_turns(repetition, condition, &slots));
        let is_pure = !self.has_events_since(&mark)
            && self.trail[mark.trail..].iter().all(|(slot, _)| *slot >= mark.slots || slots.contains(slot));
        self.rewind(&mark);
        let Some(forms) = turns.filter(|_| is_pure).and_then(|turns| self.final_values(&turns)) else { return false };
        for (slot, form) in slots.into_iter().zip(forms) {
            let ty = if let Value::Int(node) = self.slots[slot].0 { self.trace[node].ty } else { None };
            let value = Value::Int(self.node(form, NodeKind::Leaf, ty, condition.span));
            self.set_slot(slot, value);
        }
        true
    }

    fn doubling_turns(&mut self, repetition: &Loop<'a>, condition: &'a Expr, slots: &[usize]) -> Option<Turns> {
        let (mut turns, path) = (Turns::default(), self.control.path);
        loop {
            turns.values.push(slots.iter().map(|&slot| self.known(&self.slots[slot].0)).collect::<Option<_>>()?);
            let test = self.condition(condition);
            turns.is_capped = test == Form::ZERO;
            if turns.is_capped || turns.marks.last().is_some_and(|&mark| mark >= 1 << (MAX_DOUBLINGS - 2)) {
                return Some(turns);
            }
            (turns.tests.len() < MAX_DOUBLINGS).then_some(())?;
            let mark = self.next_mark(&mut turns, test);
            turns.marks.extend(mark);
            turns.tests.push(test);
            self.run_turn(repetition);
            (self.control.live && self.control.path == path && !self.has_left(Exit::Break)).then_some(())?;
        }
    }

    fn next_mark(&mut self, turns: &mut Turns, test: Form) -> Option<i128> {
        let algebra = &mut self.trace.algebra;
        let Atom::Negative(difference) = algebra.as_atom(test)? else { return None };
        let (mark, rest) = (algebra.constant_term(difference), algebra.variable_part(difference));
        let size = algebra.scale(rest, -1);
        let doubles = match turns.marks[..] {
            _ if turns.marks.len() < turns.tests.len() => false,
            [.., before, last] => mark - last == 2 * (last - before),
            [first] => u64::try_from(mark - first).is_ok_and(u64::is_power_of_two),
            [] => true,
        };
        (doubles && *turns.size.get_or_insert(size) == size).then_some(mark)
    }

    /// Where the loop ends by itself, each variable has its value from the first turn whose test fails.
    fn chosen_values(&mut self, turns: &Turns) -> Option<Vec<Form>> {
        let (algebra, (last, earlier)) = (&mut self.trace.algebra, turns.values.split_last()?);
        let formula = |variable: usize| {
            earlier.iter().zip(&turns.tests).rev().fold(algebra.constant(last[variable]), |later, (values, &test)| {
                let own = algebra.constant(values[variable]);
                algebra.select(test, later, own)
            })
        };
        turns.is_capped.then(|| (0..last.len()).map(formula).collect())
    }

    /// A variable that doubles is a multiple of a power of two. Any other is the sum of what each turn adds to it.
    fn final_values(&mut self, turns: &Turns) -> Option<Vec<Form>> {
        let (&[first, second, _, ..], true) = (&turns.marks[..], turns.marks.len() == turns.tests.len()) else {
            return self.chosen_values(turns);
        };
        let algebra = &mut self.trace.algebra;
        let step = second - first;
        let size = algebra.shift(turns.size?, step - first);
        let [least, most] = [step, step << turns.marks.len()].map(|end| algebra.constant(end));
        let mut power = algebra.apply(Function::PowerOfTwo, size, Form::ZERO);
        power = algebra.apply(Function::Max, power, least);
        if turns.is_capped {
            power = algebra.apply(Function::Min, power, most);
        }
        let formula = |variable: usize| {
            let (start, changes) =
                (turns.values[0][variable], turns.values.windows(2).map(|pair| [0, 1].map(|at| pair[at][variable])));
            if changes.clone().all(|[before, after]| after == 2 * before) {
                let scaled = algebra.scale(power, start);
                return algebra.apply(Function::Div, scaled, least);
            }
            changes.zip(&turns.tests).fold(algebra.constant(start), |sum, ([before, after], &test)| {
                let added = algebra.scale(test, after - before);
                algebra.add(sum, added)
            })
        };
        Some((0..turns.values[0].len()).map(formula).collect())
    }
}

//! The conditions that lead to the code being run, and the merging of the ways through it.

use super::value::{Place, Value};
use super::{Flow, Guard, GuardKind, PathId};
use crate::source::Span;
use crate::symbolic::{Atom, Form};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Return,
    Break,
    Continue,
}

/// Code that a jump leaves: a function, a `switch`, a loop or its body.
struct Region<'a> {
    exit: Exit,
    /// The variables that outlive it.
    floor: usize,
    /// How many of those have a destructor.
    alive: usize,
    left: Vec<(PathId, Value<'a>)>,
    /// Whether some way through it ends elsewhere than at its end.
    leaks: bool,
}

pub struct Control<'a> {
    pub path: PathId,
    /// Whether any way leads here.
    pub live: bool,
    /// After a jump, the variables whose values still matter.
    floor: usize,
    regions: Vec<Region<'a>>,
    /// By formula, the first guard that had it as its condition.
    first_guards: Vec<Option<PathId>>,
    /// Whether the function being run returns a reference.
    pub by_reference: bool,
    /// The variables whose destructors are still to be run.
    pub alive: Vec<Place<'a>>,
}

impl Default for Control<'_> {
    fn default() -> Self {
        Control {
            path: PathId::default(),
            live: true,
            floor: 0,
            regions: Vec::new(),
            first_guards: Vec::new(),
            by_reference: false,
            alive: Vec::new(),
        }
    }
}

/// A state to go back to.
pub struct Mark {
    pub trail: usize,
    pub slots: usize,
    pub path: PathId,
    live: bool,
    events: [usize; 5],
    exits: Vec<usize>,
}

impl Mark {
    pub fn runs(&self) -> usize {
        self.events[4]
    }
}

/// How one side of a branch ended.
struct Side<'a> {
    value: Value<'a>,
    start: PathId,
    path: PathId,
    live: bool,
    floor: usize,
    changes: Vec<(usize, Value<'a>)>,
}

impl<'a> Flow<'a, '_> {
    pub(super) fn mark(&self) -> Mark {
        Mark {
            trail: self.trail.len(),
            slots: self.slots.len(),
            path: self.control.path,
            live: self.control.live,
            events: self.events(),
            exits: self.control.regions.iter().map(|region| region.left.len()).collect(),
        }
    }

    fn events(&self) -> [usize; 5] {
        let trace = &self.trace;
        [trace.accesses.len(), trace.moves.len(), trace.transfers.len(), trace.views.len(), trace.runs.len()]
    }

    pub(super) fn has_events_since(&self, mark: &Mark) -> bool {
        self.events() != mark.events
    }

    pub(super) fn rewind(&mut self, mark: &Mark) {
        self.undo(mark.trail, mark.slots);
        (self.control.path, self.control.live) = (mark.path, mark.live);
        let [accesses, moves, transfers, views, runs] = mark.events;
        self.trace.accesses.truncate(accesses);
        self.trace.moves.truncate(moves);
        self.trace.transfers.truncate(transfers);
        self.trace.views.truncate(views);
        self.trace.runs.truncate(runs);
        self.control.regions.iter_mut().zip(&mark.exits).for_each(|(region, &count)| region.left.truncate(count));
    }

    /// Restores the first `slots` variables, and gives the values that they had come to.
    fn undo(&mut self, trail: usize, slots: usize) -> Vec<(usize, Value<'a>)> {
        let mut changes: Vec<(usize, Value<'a>)> = Vec::new();
        for (slot, old) in self.trail.drain(trail..).rev().filter(|(slot, _)| *slot < slots) {
            let new = std::mem::replace(&mut self.slots[slot].0, old);
            if changes.iter().all(|(changed, _)| *changed != slot) {
                changes.push((slot, new));
            }
        }
        changes
    }

    pub(super) fn guard(&mut self, condition: Form, kind: GuardKind, span: Span) {
        self.control.live &= condition != Form::ZERO;
        let span = self.here(span);
        if let Some([chosen, below]) = self.below_choice(condition) {
            self.guard(chosen, GuardKind::Branch, span);
            return self.guard(below, kind, span);
        }
        for condition in self.trace.algebra.conjuncts(condition) {
            self.trace.guards.push(Guard { parent: self.control.path, condition, kind, span });
            self.control.path = PathId(self.trace.guards.len() as u32 - 1);
            let firsts = &mut self.control.first_guards;
            firsts.resize(firsts.len().max(condition.index() + 1), None);
            firsts[condition.index()].get_or_insert(self.control.path);
        }
    }

    /// `i < (test ? n : 0)` as `test` and `i < n`, for an `i` that is not negative.
    fn below_choice(&mut self, condition: Form) -> Option<[Form; 2]> {
        let algebra = &mut self.trace.algebra;
        let Some(Atom::Negative(difference)) = algebra.as_atom(condition) else { return None };
        let (choice, test, extent) = algebra.each_summand(difference).find_map(|summand| match summand.atoms[..] {
            [atom]
                if summand.factor == -1
                    && let Some(Atom::Select(test, extent, Form::ZERO)) = algebra.as_atom(atom) =>
            {
                Some((atom, test, extent))
            }
            _ => None,
        })?;
        let index = Some(algebra.add(difference, choice)).filter(|&index| algebra.own_range(index).least >= 0)?;
        Some([test, algebra.less(index, extent)])
    }

    pub(super) fn assume(&mut self, condition: Form, span: Span) {
        self.control.regions.iter_mut().for_each(|region| region.leaks = true);
        self.control.floor = 0;
        self.learn_rank(condition);
        self.guard(condition, GuardKind::Assertion, span);
    }

    /// The conditions between two points of one path.
    pub(super) fn since(&mut self, start: PathId, end: PathId) -> Form {
        let between: Vec<Form> =
            self.trace.path(end).take_while(|(step, _)| *step > start).map(|(_, guard)| guard.condition).collect();
        between.into_iter().rev().fold(Form::ONE, |all, condition| self.trace.algebra.both(all, condition))
    }

    /// A condition's value, where the path already settles it.
    pub(super) fn settled(&mut self, condition: Form) -> Option<bool> {
        if let Some(value) = self.trace.algebra.as_constant(condition) {
            return Some(value != 0);
        }
        let opposite = self.trace.algebra.not(condition);
        let first =
            [condition, opposite].iter().filter_map(|test| *self.control.first_guards.get(test.index())?).min()?;
        let mut known =
            self.trace.path(self.control.path).take_while(|(step, _)| *step >= first).map(|(_, guard)| guard.condition);
        known.find(|&test| test == condition || test == opposite).map(|test| test == condition)
    }

    /// Runs `side` for each value that the condition can have, and merges the results.
    pub(super) fn branch(
        &mut self,
        condition: Form,
        span: Span,
        side: &mut dyn FnMut(&mut Self, bool) -> Value<'a>,
    ) -> Value<'a> {
        if let Some(taken) = self.settled(condition).or((!self.control.live).then_some(true)) {
            return side(self, taken);
        }
        let (trail, slots, entry) = (self.trail.len(), self.slots.len(), self.control.path);
        let opposite = self.trace.algebra.not(condition);
        let exits = |flow: &Self| flow.control.regions.iter().map(|region| region.left.len()).sum::<usize>();
        let earlier_exits = exits(self);
        let [then, otherwise] = [true, false].map(|taken| {
            (self.control.path, self.control.live) = (entry, true);
            self.guard(if taken { condition } else { opposite }, GuardKind::Branch, span);
            let start = self.control.path;
            let value = side(self, taken);
            let Control { path, live, floor, .. } = self.control;
            Side { value, start, path, live, floor, changes: self.undo(trail, slots) }
        });
        self.merge_changes(condition, &then, &otherwise);
        (self.control.live, self.control.floor) = (then.live || otherwise.live, then.floor.max(otherwise.floor));
        if then.live != otherwise.live {
            let survivor = if then.live { then } else { otherwise };
            self.control.path = survivor.path;
            if exits(self) == earlier_exits {
                let own = self.trace.path(survivor.start).map(|(id, _)| id).take_while(|&id| id > entry);
                self.trace.insisted.extend(Vec::from_iter(own));
            }
            self.learn_rank(self.trace[survivor.path].condition);
            return survivor.value;
        }
        let [more, other] = [&then, &otherwise].map(|side| self.since(side.start, side.path));
        let live = self.control.live;
        let rest = self.trace.algebra.select(condition, more, other);
        self.control.path = entry;
        self.guard(rest, GuardKind::Branch, span);
        self.control.live = live;
        self.merge(condition, &then.value, &otherwise.value)
    }

    fn merge_changes(&mut self, condition: Form, then: &Side<'a>, otherwise: &Side<'a>) {
        let mut slots: Vec<usize> = then.changes.iter().chain(&otherwise.changes).map(|(slot, _)| *slot).collect();
        slots.sort_unstable();
        slots.dedup();
        for slot in slots {
            let [a, b] = [then, otherwise].map(|side| {
                let changed = side.changes.iter().find(|(changed, _)| *changed == slot).map(|(_, value)| value);
                changed.unwrap_or(&self.slots[slot].0).clone()
            });
            let value = match [then, otherwise].map(|side| side.live || slot < side.floor) {
                [true, true] => self.merge(condition, &a, &b),
                [true, false] => a,
                _ => b,
            };
            self.set_slot(slot, value);
        }
    }

    /// Runs code that `exit` leaves, and gives the value that it was left with.
    pub(super) fn region(&mut self, exit: Exit, floor: usize, work: impl FnOnce(&mut Self)) -> Value<'a> {
        let entry = self.control.path;
        self.control.regions.push(Region {
            exit,
            floor,
            alive: self.control.alive.len(),
            left: Vec::new(),
            leaks: false,
        });
        work(self);
        let Some(Region { mut left, leaks, .. }) = self.control.regions.pop() else { return Value::Void };
        if self.control.live && (exit != Exit::Return || left.iter().all(|(_, value)| matches!(*value, Value::Void))) {
            left.push((self.control.path, Value::Void));
        }
        let Some((last, mut value)) = left.pop() else { return Value::Void };
        self.control.live = true;
        self.control.path = if left.is_empty() && leaks { last } else { entry };
        if left.is_empty() || (!leaks && matches!(value, Value::Void)) {
            return value;
        }
        let mut reached = self.since(entry, last);
        for (path, earlier) in left.into_iter().rev() {
            let taken = self.since(entry, path);
            value = self.merge(taken, &earlier, &value);
            reached = if leaks { self.trace.algebra.either(taken, reached) } else { Form::ONE };
        }
        self.guard(reached, GuardKind::Assertion, self.site);
        value
    }

    pub(super) fn leave(&mut self, exit: Exit, value: Value<'a>) {
        if let Some(region) = self.control.regions.iter().rfind(|region| region.exit == exit) {
            self.destroy(region.alive, self.site);
        }
        if !std::mem::replace(&mut self.control.live, false) {
            return;
        }
        for region in self.control.regions.iter_mut().rev() {
            if region.exit == exit {
                region.left.push((self.control.path, value));
                self.control.floor = region.floor;
                return;
            }
            region.leaks = true;
        }
    }

    /// Runs a kernel, whose jumps and assertions mean nothing to the host code around it.
    pub(super) fn isolated<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let regions = std::mem::take(&mut self.control.regions);
        let result = work(self);
        self.control.regions = regions;
        result
    }

    /// Whether some way has left the innermost region of a kind.
    pub(super) fn has_left(&self, exit: Exit) -> bool {
        self.control.regions.iter().rfind(|region| region.exit == exit).is_some_and(|region| !region.left.is_empty())
    }

    /// How many ways have left the function being run so far.
    pub(super) fn returns(&self) -> usize {
        self.control.regions.iter().rfind(|region| region.exit == Exit::Return).map_or(0, |region| region.left.len())
    }

    /// Replaces the returns after the first `count`, which were made inside a loop, by one that is taken for reasons
    /// that are not known.
    pub(super) fn blur_returns(&mut self, count: usize, span: Span) {
        let Some(region) = self.control.regions.iter_mut().rfind(|region| region.exit == Exit::Return) else { return };
        let left = region.left.split_off(count.min(region.left.len()));
        if left.is_empty() {
            return;
        }
        let start = self.control.path;
        let inputs: Vec<Form> = left.iter().map(|(path, _)| self.since(start, *path)).collect();
        let stayed = self.opaque("whether a loop returns", &super::value::Ty::Int(super::value::BOOL), inputs.clone());
        let stayed = self.truth(&stayed, span);
        let ty = self.type_of(&left[0].1);
        let value = if matches!(left[0].1, Value::Void) {
            Value::Void
        } else {
            self.opaque("what a loop returns", &ty, inputs)
        };
        self.branch(stayed, span, &mut |flow, stayed| {
            if !stayed {
                flow.leave(Exit::Return, value.clone());
            }
            Value::Void
        });
    }
}

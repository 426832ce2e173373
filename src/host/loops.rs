//! A loop's body is run once, for a symbolic count. A variable that moves by a fixed step is a formula in that count,
//! and any other that the loop assigns is unknown.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::control::Exit;
use super::repetition::{Increment, Loop, Written, assigned_names, root_name};
use super::value::scope::Entity;
use super::value::{Key, Place, Pointer, Ty, UNSET, Value};
use super::{Flow, GuardKind, Meaning, NodeId, NodeKind};
use crate::ir::{BinaryOp, Expr, ExprKind, Name};
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, IntType, Interval, Role, Symbol};

/// How often a body is run again after it turned out to assign more variables.
const MAX_ROUNDS: usize = 3;

/// What loops assign, for when one is run again.
#[derive(Default)]
pub struct Assigned {
    /// By the body.
    written: FxHashMap<usize, Rc<Written>>,
    /// What it turned out to be, by the body and the calls that lead to it.
    found: FxHashMap<(usize, u64), Variables>,
}

/// Whole variables, and members of others.
#[derive(Clone, Default)]
struct Variables {
    whole: Vec<usize>,
    members: Vec<(usize, Key)>,
}

impl<'a> Flow<'a, '_> {
    pub(super) fn axis(&mut self, name: String, meaning: Meaning, range: Interval, span: Span) -> (Symbol, Form) {
        let (symbol, form) = self.trace.algebra.symbol(name.into(), Role::Axis, range, &[]);
        self.trace.set_origin(symbol, meaning, self.here(span));
        (symbol, form)
    }

    pub(super) fn run_loop(&mut self, repetition: &Loop<'a>) {
        if !self.run_turns(repetition) {
            self.run_counted(repetition);
        }
    }

    pub(super) fn run_counted(&mut self, repetition: &Loop<'a>) {
        let body = std::ptr::from_ref(repetition.body).addr();
        let (assigned, indexed) =
            &*Rc::clone(self.loops.written.entry(body).or_insert_with(|| assigned_names(repetition).into()));
        let increments = repetition.increments();
        let name = increments.first().map_or("loop".into(), |increment| format!("steps of {}", increment.name));
        let (counter, count) = self.axis(name, Meaning::Counter, Interval::NATURAL, repetition.span);
        let mut unknown: Vec<usize> = assigned.iter().filter_map(|&name| self.scope.slot(name)).collect();
        let is_array = |value: &Value<'a>| matches!(value, Value::Record(record) if matches!(record.ty, Ty::Array(..)));
        let arrays = indexed.iter().filter_map(|&name| self.scope.slot(name));
        unknown.extend(arrays.filter(|&slot| is_array(&self.slots[slot].0) && matters(&self.slots[slot].0)));
        let key = (body, self.chain());
        let known = self.loops.found.remove(&key).filter(|_| self.device.is_some());
        let (mut is_surprising, Variables { whole, mut members }) = (known.is_some(), known.unwrap_or_default());
        unknown.extend(whole);
        unknown.sort_unstable();
        unknown.dedup();
        let once = |name: Name| assigned.iter().filter(|other| **other == name).count() == 1;
        let moving: Vec<(usize, Value<'a>)> = increments
            .iter()
            .filter(|increment| once(increment.name))
            .filter_map(|increment| self.induction(increment, assigned, count, repetition.condition))
            .collect();
        let (returns, first_guard) = (self.returns(), self.trace.guards.len());
        for round in 1..=MAX_ROUNDS {
            let mark = self.mark();
            unknown.iter().for_each(|&slot| self.blur(Place::Slot(slot, Vec::new()), count));
            members.iter().for_each(|(slot, key)| self.blur(Place::Slot(*slot, vec![*key]), count));
            moving.iter().for_each(|(slot, value)| self.set_slot(*slot, value.clone()));
            let start = self.trail.len();
            self.iterate(repetition, counter);
            let is_stale = self.add_assigned(start, mark.slots, &mut unknown, &mut members);
            is_surprising |= is_stale;
            if is_stale && round == MAX_ROUNDS {
                self.skip(Gap::Limit(Limit::LoopRounds, MAX_ROUNDS), repetition.span);
            }
            if !is_stale || round == MAX_ROUNDS || self.is_spent() {
                (self.control.path, self.control.live) = (mark.path, true);
                break;
            }
            self.rewind(&mark);
        }
        let tested = self.tested_remainder(first_guard);
        for &slot in &unknown {
            self.blur(Place::Slot(slot, Vec::new()), tested.unwrap_or(Form::ZERO));
            if tested.is_none() {
                self.give_meaning(&self.slots[slot].0.clone(), Meaning::Carried);
            }
        }
        members.iter().for_each(|(slot, key)| self.blur(Place::Slot(*slot, vec![*key]), Form::ZERO));
        self.blur_returns(returns, repetition.span);
        if self.device.is_some() && is_surprising {
            self.loops.found.insert(key, Variables { whole: unknown, members });
        }
    }

    /// What the host divides in a test of a remainder since some guard, as in a search for a width that divides a size.
    fn tested_remainder(&self, first_guard: usize) -> Option<Form> {
        let guards = self.trace.guards[first_guard..].iter().filter(|_| self.device.is_none());
        guards.flat_map(|guard| self.trace.algebra.atoms_in(guard.condition)).find_map(|atom| match atom {
            Atom::Apply(Function::Rem, top, _) => Some(top),
            _ => None,
        })
    }

    /// Adds the outer variables that were assigned since `start`. Of an object, only the members that changed are added.
    /// Says whether anything was known of one of them, which the body may then have relied on.
    fn add_assigned(
        &self,
        start: usize,
        outer: usize,
        whole: &mut Vec<usize>,
        members: &mut Vec<(usize, Key)>,
    ) -> bool {
        let (mut seen, mut is_stale, known) = (whole.clone(), false, members.len());
        for (slot, old) in self.trail[start..].iter().filter(|(slot, _)| *slot < outer) {
            if seen.contains(slot) {
                continue;
            }
            seen.push(*slot);
            match (old, &self.slots[*slot].0) {
                (Value::Record(old), Value::Record(new))
                    if old.thing == new.thing && !matches!(old.ty, Ty::Array(..)) =>
                {
                    for (key, value) in &new.fields {
                        let kept =
                            old.fields.iter().any(|(old_key, old_value)| *old_key == *key && is_same(old_value, value));
                        members.extend(
                            (!kept && matters(value) && !members.contains(&(*slot, *key))).then_some((*slot, *key)),
                        );
                    }
                }
                (old, new) if matters(old) || matters(new) => {
                    is_stale |= !self.is_blank(old);
                    whole.push(*slot);
                }
                _ => {}
            }
        }
        is_stale || members.len() > known
    }

    /// Whether a variable has no value yet, has one that is unknown and differs from turn to turn, or is an array of which no element is known.
    fn is_blank(&self, value: &Value<'a>) -> bool {
        match value {
            Value::Record(record) => {
                let thing = &self.things[record.thing];
                thing.role == Role::Opaque
                    && !matters(value)
                    && (matches!(record.ty, Ty::Array(..)) || thing.name == UNSET)
            }
            Value::Int(node) => {
                let algebra = &self.trace.algebra;
                let Some(symbol) = algebra.as_symbol(self.trace[*node].form) else { return false };
                let varies = || algebra.inputs(symbol).iter().any(|&input| algebra.role(input) == Role::Axis);
                algebra.role(symbol) == Role::Opaque && (algebra.name(symbol) == UNSET || varies())
            }
            _ => false,
        }
    }

    fn iterate(&mut self, repetition: &Loop<'a>, counter: Symbol) {
        if let Some(condition) = repetition.condition.filter(|_| repetition.test_first) {
            let holds = self.condition(condition);
            self.guard(holds, GuardKind::Range(counter), condition.span);
        } else if repetition.condition.is_some() {
            // The test of a `do` loop comes after its body, and is about the next count.
            let count = self.trace.algebra.form_of(counter);
            let reached = self.opaque("whether a loop goes on", &Ty::Int(super::value::BOOL), vec![count]);
            let reached = self.truth(&reached, repetition.span);
            self.guard(reached, GuardKind::Branch, repetition.span);
        }
        if !self.control.live {
            return;
        }
        self.region(Exit::Break, 0, |flow| {
            flow.region(Exit::Continue, 0, |flow| flow.statement(repetition.body));
            for last in repetition.step.into_iter().chain(repetition.condition.filter(|_| !repetition.test_first)) {
                flow.value(last);
            }
        });
    }

    fn induction(
        &mut self,
        increment: &Increment<'a>,
        assigned: &[Name],
        count: Form,
        condition: Option<&Expr>,
    ) -> Option<(usize, Value<'a>)> {
        let Entity::Place(Place::Slot(slot, keys)) = self.local(increment.name)? else { return None };
        let mut steady = keys.is_empty();
        increment
            .by
            .into_iter()
            .for_each(|by| by.walk(&mut |expr| steady &= root_name(expr).is_none_or(|name| !assigned.contains(&name))));
        let span = increment.span;
        let step = match increment.by.filter(|_| steady) {
            Some(by) => self.quietly(|flow| flow.value(by)),
            None if steady => Value::Int(self.constant(1, IntType::I32, span)),
            None => return None,
        };
        if matches!(step, Value::Real(_)) {
            return None;
        }
        let mut step = self.number(&step, span);
        if !increment.up {
            step = self.negate(step, span);
        }
        // A name that the body declares is not in reach yet.
        let is_missing = |&symbol: &Symbol| {
            self.trace.algebra.role(symbol) == Role::Unresolved && self.trace.meaning(symbol) != Meaning::LaunchSize
        };
        if self.trace.algebra.symbols(self.trace[step].form).iter().any(is_missing)
            && self.declares_locally(increment.by)
        {
            return None;
        }
        // A variable of a type that is not known is a number if the loop orders it.
        let is_ordered = matches!(condition.map(|condition| &condition.kind), Some(ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, _)) if root_name(left) == Some(increment.name));
        let start = match self.slots[slot].0.clone() {
            Value::Record(record)
                if is_ordered && matches!(record.ty, Ty::Named(_) | Ty::Unknown) && !self.python.is_running() =>
            {
                Value::Int(self.as_number(record.thing, None, span))
            }
            other => other,
        };
        let value = match start {
            Value::Pointer(pointer) => {
                let zero = self.constant(0, IntType::I32, span);
                let index = self.advanced(zero, step, count, span);
                Value::Pointer(self.advance(&pointer, index, span))
            }
            start @ Value::Int(_) => {
                let start = self.number(&start, span);
                let moved = self.advanced(start, step, count, span);
                self.named(increment.name, Value::Int(moved), span)
            }
            _ => return None,
        };
        Some((slot, value))
    }

    fn declares_locally(&self, by: Option<&Expr>) -> bool {
        let mut lower = false;
        by.into_iter().for_each(|by| {
            by.walk(&mut |expr| lower |= root_name(expr).is_some_and(|name| name.as_str().contains(char::is_lowercase)))
        });
        lower
    }

    pub(super) fn advanced(&mut self, start: NodeId, step: NodeId, count: Form, span: Span) -> NodeId {
        let moved = self.trace.algebra.mul(self.trace[step].form, count);
        let form = self.trace.algebra.add(self.trace[start].form, moved);
        self.node(form, NodeKind::Advance(start, step), self.trace[start].ty, span)
    }

    /// Makes a variable unknown. A pointer stays in its buffer.
    pub(super) fn blur(&mut self, place: Place<'a>, count: Form) {
        let old = self.fetch(&place);
        self.expose(&old, false);
        let inputs = [self.forms_in(&old), vec![count]].concat();
        let new = match &old {
            Value::Real(_) => Value::Real(None),
            Value::Pointer(pointer) => {
                let offset = self.opaque("a pointer that a loop moves", &Ty::Int(IntType::I64), inputs);
                Value::Pointer(Pointer { offset: self.number(&offset, self.site), ..pointer.clone() })
            }
            Value::Record(record) if matches!(record.ty, Ty::Array(..)) => {
                let (name, span) = (self.things[record.thing].name.clone(), self.things[record.thing].span);
                let thing = self.thing(name, Role::Opaque, inputs, span);
                self.typed(thing, &record.ty, span)
            }
            Value::Functions(_) | Value::Closure(..) | Value::Either(..) => return,
            _ => {
                self.escape(&old);
                let ty = self.type_at(&place);
                self.opaque(
                    "a variable that a loop changes",
                    &if matches!(ty, Ty::Of(_)) { Ty::Unknown } else { ty },
                    inputs,
                )
            }
        };
        self.store(&place, new, self.site);
    }
}

fn is_same<'a>(a: &Value<'a>, b: &Value<'a>) -> bool {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::Pointer(a), Value::Pointer(b)) => (a.buffer, a.offset) == (b.buffer, b.offset),
        (Value::Record(a), Value::Record(b)) => {
            a.thing == b.thing
                && a.fields.len() == b.fields.len()
                && a.fields.iter().zip(&b.fields).all(|(a, b)| a.0 == b.0 && is_same(&a.1, &b.1))
        }
        _ => !matters(a) && !matters(b) || matches!((a, b), (Value::Null, Value::Null)),
    }
}

/// Whether a stale value could end up in an address.
fn matters(value: &Value<'_>) -> bool {
    match value {
        Value::Int(_) | Value::Pointer(_) | Value::Null | Value::List(_) | Value::Cute(_) => true,
        Value::Record(record) => record.fields.iter().any(|(_, field)| matters(field)),
        _ => false,
    }
}

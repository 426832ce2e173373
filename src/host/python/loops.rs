//! Loops. One over a short list is run for each item. Any other is run once for a symbolic count, with a guess for how
//! far each variable moves in one turn, and again if the guess turns out wrong.

use std::rc::Rc;

use super::probe::{Habit, Habits};
use crate::host::control::Exit;
use crate::host::repetition::Loop;
use crate::host::value::python::{Dialect, Object};
use crate::host::value::{Key, Place, Record, Value};
use crate::host::{Flow, GuardKind, Meaning, NodeId, NodeKind};
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Stmt, YIELD};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::{Form, Function, Interval, Role, Symbol};

const MAX_UNROLLED: usize = 32;
/// How often a body is run before every variable that it changes is given up.
const MAX_ROUNDS: usize = 3;

enum Header<'a> {
    While(&'a Expr),
    Range(&'a Expr, [NodeId; 3], Span),
    /// A sequence whose items are not known.
    Each(&'a Expr, Value<'a>),
}

/// A variable that one turn hands to the next, with its value before the loop and after the first turn.
struct Carried<'a> {
    name: Name,
    habit: Habit,
    slot: usize,
    start: Value<'a>,
    next: Option<Value<'a>>,
}

impl<'a> Flow<'a, '_> {
    pub(super) fn for_loop(&mut self, target: &'a Expr, range: &'a Expr, body: &'a Stmt) {
        if self.calls_generator(range) {
            self.python.consumers.push((target, body, Rc::clone(&self.scope)));
            self.py_value(range);
            return drop(self.python.consumers.pop());
        }
        let sequence = self.py_value(range);
        let bounds = if let Some(Object::Range(bounds)) = sequence.object() { Some(*bounds) } else { None };
        let listed = self.items(&sequence).filter(|_| bounds.is_none() || self.device.is_none());
        // A count stands for every turn over a range, but an item of a list has no formula.
        if bounds.is_none() && listed.as_ref().is_some_and(|items| items.len() > MAX_UNROLLED) {
            self.skip_past(Limit::Items, MAX_UNROLLED);
        }
        let Some(items) = listed.filter(|items| items.len() <= MAX_UNROLLED) else {
            return self.symbolic_loop(
                &bounds.map_or(Header::Each(target, sequence), |bounds| Header::Range(target, bounds, range.span)),
                body,
            );
        };
        let floor = self.slots.len();
        self.region(Exit::Break, floor, |flow| {
            for item in items {
                if flow.control.live {
                    flow.assign_to(target, item, target.span);
                    flow.region(Exit::Continue, floor, |inner| inner.statement(body));
                }
            }
        });
    }

    fn calls_generator(&mut self, range: &'a Expr) -> bool {
        let ExprKind::Call { callee, .. } = &range.kind else { return false };
        let function = self.quietly(|flow| flow.py_value(callee));
        let decl = function.callable().and_then(|function| function.code.decl()).filter(|decl| !decl.span.is_in_pack());
        decl.is_some_and(|decl| decl.words().contains(&Name::new(YIELD)))
    }

    /// Runs the body of the loop that asked a generator for its items.
    pub(super) fn hand_to_consumer(&mut self, item: Value<'a>, span: Span) {
        let Some((target, body, scope)) = self.python.consumers.pop() else { return };
        self.within(Rc::clone(&scope), |flow| {
            flow.assign_to(target, item, span);
            flow.region(Exit::Continue, flow.slots.len(), |inner| inner.statement(body));
        });
        self.python.consumers.push((target, body, scope));
    }

    pub(super) fn while_loop(&mut self, condition: &'a Expr, body: &'a Stmt) {
        let repetition = Loop { condition: Some(condition), step: None, body, test_first: true, span: body.span };
        let is_of_host = self.python.dialect == Dialect::Host && self.device.is_none();
        if !(is_of_host && (self.run_all_turns(&repetition) || self.run_doubling(&repetition, condition))) {
            self.symbolic_loop(&Header::While(condition), body);
        }
    }

    fn symbolic_loop(&mut self, header: &Header<'a>, body: &'a Stmt) {
        let (name, tested) = match header {
            Header::While(condition) => (None, Some(*condition)),
            Header::Range(target, ..) | Header::Each(target, _) => (target.last_name(), None),
        };
        let (counter, count) = self.axis(
            name.map_or("loop".into(), |name| format!("steps of {name}")),
            Meaning::Counter,
            Interval::NATURAL,
            body.span,
        );
        let (mut carried, returns, start) = (self.carried(tested, body), self.returns(), self.mark());
        self.guess(&mut carried, header, body, counter);
        let (mut breaks, mut count) = (false, count);
        if let Header::Range(_, [start, stop, _], _) = header
            && self.counts_down(header)
        {
            // The turns are the same in any order, and rules read an index best where it rises.
            let last = self.trace.algebra.sub(self.trace[*start].form, self.trace[*stop].form);
            let left = self.trace.algebra.sub(last, count);
            count = self.trace.algebra.shift(left, -1);
        }
        for round in 1..=MAX_ROUNDS {
            carried.iter_mut().for_each(|variable| self.carry(variable, counter, count));
            breaks = self.turn(header, body, counter);
            let following = self.trace.algebra.shift(count, 1);
            let mut is_right = true;
            for variable in &mut carried {
                let expected = variable
                    .next
                    .as_ref()
                    .and_then(|next| self.quietly(|flow| flow.stepped(&variable.start, next, counter, following)));
                if expected.is_some_and(|expected| !self.is_alike(&expected, &self.slots[variable.slot].0)) {
                    // One that stood still before may have a step this time.
                    variable.next =
                        Some(self.slots[variable.slot].0.clone()).filter(|_| variable.habit == Habit::Still);
                    (variable.habit, is_right) = (Habit::Open, false);
                }
            }
            if is_right || round == MAX_ROUNDS || self.is_spent() {
                break;
            } else if round + 1 == MAX_ROUNDS {
                carried.iter_mut().for_each(|variable| variable.next = None);
            }
            self.rewind(&start);
        }
        self.note_habits(&carried, body);
        (self.control.path, self.control.live) = (start.path, true);
        let turns =
            if let (Header::Range(_, bounds, _), false) = (header, breaks) { Some(self.turns(*bounds)) } else { None };
        self.leave_loop(start.trail, start.slots, &carried, counter, turns);
        self.blur_returns(returns, body.span);
    }

    fn carried(&mut self, tested: Option<&Expr>, body: &Stmt) -> Vec<Carried<'a>> {
        let habits = self.python.loops.entry(std::ptr::from_ref(body).addr());
        let carried = |&(name, habit): &(Name, Habit)| {
            let slot =
                self.scope.slot(name).filter(|_| self.python.probing.as_ref().is_none_or(|probe| probe.wants(name)))?;
            let start =
                Some(&self.slots[slot].0).filter(|value| !value.is_unbound() && !matches!(value, Value::Real(None)))?;
            Some(Carried {
                name,
                habit,
                slot,
                start: start.clone(),
                next: (habit == Habit::Still).then(|| start.clone()),
            })
        };
        habits.or_insert_with(|| Habits::of(tested, body)).carried.iter().filter_map(carried).collect()
    }

    /// Tries the first turn for the variables that may have a step.
    fn guess(&mut self, carried: &mut [Carried<'a>], header: &Header<'a>, body: &'a Stmt, counter: Symbol) {
        let open: Vec<Name> =
            carried.iter().filter(|variable| variable.habit == Habit::Open).map(|variable| variable.name).collect();
        let habits = self.python.loops.get_mut(&std::ptr::from_ref(body).addr()).filter(|_| !open.is_empty());
        let Some(probe) = habits.map(|habits| habits.probe(open, body)) else { return };
        let outer = self.python.probing.replace(probe);
        self.quietly(|flow| {
            flow.turn(header, body, counter);
            for variable in carried.iter_mut().filter(|variable| variable.habit == Habit::Open) {
                let next = &flow.slots[variable.slot].0;
                variable.next =
                    (flow.is_alike(&variable.start, next) || flow.may_repeat(next, counter)).then(|| next.clone());
            }
        });
        self.python.probing = outer;
    }

    /// Whether the next turn can move a value as the first did. What that could not follow is different each time.
    fn may_repeat(&self, value: &Value<'a>, counter: Symbol) -> bool {
        let (algebra, Value::Int(node)) = (&self.trace.algebra, value) else { return true };
        let mut node = self.trace[*node];
        while let NodeKind::Named(_, from) | NodeKind::Convert { from, .. } = node.kind {
            node = self.trace[from];
        }
        !matches!(node.kind, NodeKind::Binary(BinaryOp::BitXor | BinaryOp::Rem, ..))
            && algebra.symbols(node.form).iter().all(|&symbol| symbol < counter || algebra.role(symbol) != Role::Opaque)
    }

    fn note_habits(&mut self, carried: &[Carried<'a>], body: &Stmt) {
        for variable in carried.iter().filter(|_| !self.is_spent()).collect::<Vec<_>>() {
            let habit = match &variable.next {
                None => Habit::Irregular,
                // A try leaves out some of the statements that change it.
                Some(next) if self.python.probing.is_none() && self.is_alike(&variable.start, next) => Habit::Still,
                Some(_) => Habit::Open,
            };
            let habits = self.python.loops.get_mut(&std::ptr::from_ref(body).addr());
            let known =
                habits.into_iter().flat_map(|habits| &mut habits.carried).filter(|known| known.0 == variable.name);
            known.for_each(|known| known.1 = habit);
        }
    }

    /// Gives a variable its value at the start of a turn.
    fn carry(&mut self, variable: &mut Carried<'a>, counter: Symbol, count: Form) {
        match variable.next.as_ref().and_then(|next| self.stepped(&variable.start, next, counter, count)) {
            Some(value) => self.set_slot(variable.slot, value),
            None => {
                variable.next = None;
                self.forget(variable.slot, count);
            }
        }
    }

    /// Runs one turn, and says whether it may break out.
    fn turn(&mut self, header: &Header<'a>, body: &'a Stmt, counter: Symbol) -> bool {
        match header {
            Header::While(condition) => {
                let holds = self.py_condition(condition);
                self.guard(holds, GuardKind::Range(counter), condition.span);
            }
            Header::Range(target, [start, stop, _], span) if self.counts_down(header) => {
                let one = self.literal(1, *span);
                let rising = [
                    self.py_operate(BinaryOp::Add, *stop, one, *span),
                    self.py_operate(BinaryOp::Add, *start, one, *span),
                    one,
                ];
                return self.turn(&Header::Range(target, rising, *span), body, counter);
            }
            Header::Range(target, [start, stop, step], span) => {
                let moved = self.advanced(*start, *step, self.trace.algebra.form_of(counter), *span);
                let widest = [start, stop, step]
                    .into_iter()
                    .filter_map(|bound| self.trace[*bound].ty)
                    .max_by_key(|integer| integer.bits);
                let moved = self.with_width(moved, widest.or(self.kernel_width()));
                let test =
                    self.operate(if self.is_falling(*step) { BinaryOp::Gt } else { BinaryOp::Lt }, moved, *stop, *span);
                self.guard(self.trace[test].form, GuardKind::Range(counter), *span);
                self.assign_to(target, Value::Int(moved), target.span);
            }
            Header::Each(target, sequence) => {
                let item = self.any_item(sequence);
                self.assign_to(target, item, target.span);
            }
        }
        let (floor, mut breaks) = (self.slots.len(), false);
        self.region(Exit::Break, floor, |flow| {
            flow.region(Exit::Continue, floor, |inner| inner.statement(body));
            breaks = flow.has_left(Exit::Break);
        });
        breaks
    }

    fn counts_down(&self, header: &Header<'a>) -> bool {
        matches!(header, Header::Range(_, [_, _, step], _) if self.known(&Value::Int(*step)) == Some(-1))
    }

    pub(super) fn is_falling(&self, step: NodeId) -> bool {
        let terms = self.trace.algebra.summands(self.trace[step].form);
        !terms.is_empty() && terms.iter().all(|term| term.factor < 0)
    }

    fn turns(&mut self, bounds: [NodeId; 3]) -> Form {
        let sign = if self.is_falling(bounds[2]) { -1 } else { 1 };
        let forms = bounds.map(|bound| self.trace[bound].form);
        let algebra = &mut self.trace.algebra;
        let [start, stop, step] = forms.map(|bound| algebra.scale(bound, sign));
        let (length, slack) = (algebra.sub(stop, start), algebra.shift(step, -1));
        let padded = algebra.add(length, slack);
        let turns = algebra.apply(Function::Div, padded, step);
        algebra.apply(Function::Max, turns, Form::ZERO)
    }

    /// Gives each variable that the loop changed its value after the last turn.
    fn leave_loop(
        &mut self,
        trail: usize,
        outer: usize,
        carried: &[Carried<'a>],
        counter: Symbol,
        turns: Option<Form>,
    ) {
        let mut changed: Vec<(usize, Value<'a>)> =
            self.trail[trail..].iter().filter(|(slot, _)| *slot < outer).cloned().collect();
        changed.sort_by_key(|(slot, _)| *slot);
        changed.dedup_by_key(|(slot, _)| *slot);
        for (slot, old) in changed {
            let moving =
                carried.iter().find(|variable| variable.slot == slot).and_then(|variable| variable.next.as_ref());
            let new = self.slots[slot].0.clone();
            match (moving.zip(turns).and_then(|(next, turns)| self.stepped(&old, next, counter, turns)), &old, &new) {
                (Some(last), ..) => self.set_slot(slot, last),
                (_, Value::Record(before), Value::Record(after)) if before.thing == after.thing => {
                    let differs = |(key, value): &&(Key, Value<'a>)| {
                        !before.fields.iter().any(|old| old.0 == *key && self.is_alike(&old.1, value))
                    };
                    let keys: Vec<Key> = after.fields.iter().filter(differs).map(|(key, _)| *key).collect();
                    keys.into_iter().for_each(|key| self.blur(Place::Slot(slot, vec![key]), Form::ZERO));
                }
                _ if self.is_alike(&old, &new) => {}
                _ if old.is_unbound()
                    && self
                        .forms_in(&new)
                        .iter()
                        .all(|&form| self.trace.algebra.sources(form).all(|source| source != counter)) => {}
                _ => self.forget(slot, Form::ZERO),
            }
        }
    }

    fn forget(&mut self, slot: usize, count: Form) {
        if matches!(self.slots[slot].0, Value::Either(..) | Value::Python(_) | Value::Null) {
            self.expose(&self.slots[slot].0.clone(), false);
            let value = self.unknown("a variable that a loop changes", &[Value::Void]);
            self.set_slot(slot, value);
        } else {
            self.blur(Place::Slot(slot, Vec::new()), count);
        }
    }

    /// The value after `count` turns, if each moves it as the first did.
    fn stepped(&mut self, start: &Value<'a>, next: &Value<'a>, counter: Symbol, count: Form) -> Option<Value<'a>> {
        let step_between = |flow: &mut Self, from: NodeId, to: NodeId| {
            let step = flow.trace.algebra.sub(flow.trace[to].form, flow.trace[from].form);
            Some(step).filter(|&step| flow.trace.algebra.sources(step).all(|source| source != counter))
        };
        Some(match (start, next) {
            (Value::Real(_), _) | (_, Value::Real(_)) => Value::Real(None),
            _ if self.is_alike(start, next) => start.clone(),
            (Value::Int(from), Value::Int(to)) => {
                let (step, ty, span) = (step_between(self, *from, *to)?, self.trace[*to].ty, self.trace[*to].span);
                let step = self.node(step, NodeKind::Convert { from: *to, destination: false }, ty, span);
                let moved = self.advanced(*from, step, count, span);
                let moved = Value::Int(self.with_width(moved, ty));
                if let NodeKind::Named(name, _) = self.trace[*to].kind { self.named(name, moved, span) } else { moved }
            }
            (Value::Pointer(from), Value::Pointer(to)) if from.buffer == to.buffer => {
                let (bytes, size, span) =
                    (step_between(self, from.offset, to.offset)?, self.stride_of(from), self.trace[to.offset].span);
                let elements = self.trace.algebra.quotient(bytes, size)?;
                let step = match self.trace[to.offset].kind {
                    NodeKind::Offset { index, .. } if self.trace[index].form == elements => index,
                    _ => self.node(elements, NodeKind::Leaf, None, span),
                };
                let zero = self.literal(0, span);
                let index = self.advanced(zero, step, count, span);
                Value::Pointer(self.advance(from, index, span))
            }
            (Value::List(from), Value::List(to)) if from.len() == to.len() => Value::List(
                from.iter().zip(to.iter()).map(|(a, b)| self.stepped(a, b, counter, count)).collect::<Option<_>>()?,
            ),
            (Value::Record(from), Value::Record(to))
                if from.thing == to.thing && from.fields.len() == to.fields.len() =>
            {
                let fields = from
                    .fields
                    .iter()
                    .zip(&to.fields)
                    .map(|(a, b)| Some((a.0, self.stepped(&a.1, &b.1, counter, count)?)));
                Value::Record(Record { fields: fields.collect::<Option<_>>()?, ..(**from).clone() }.into())
            }
            _ => return None,
        })
    }
}

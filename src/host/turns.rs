//! Runs a host loop one turn at a time, where no formula in its count can give its values.
//!
//! That is a short loop that reads a table or keeps a total, or one with a variable that doubles, shrinks or changes places with
//! another. It is run to its end if its test is always known. Otherwise its first turns are run apart, if they launch something.

use super::Flow;
use super::control::Exit;
use super::objects::MAX_ELEMENTS;
use super::repetition::{Loop, assigned_names, changed_by, innermost, root_name};
use super::value::{Ty, Value, data_members};
use crate::ir::{DeclKind, Expr, ExprKind, Name};
use crate::symbolic::Role;

pub const MAX_TURNS: usize = 16;
const MAX_STEPS: usize = 100_000;
/// Buffers that change places are back after this many turns.
const FIRST_TURNS: usize = 2;

impl<'a> Flow<'a, '_> {
    /// Says whether it was run.
    pub(super) fn run_turns(&mut self, repetition: &Loop<'a>) -> bool {
        if self.device.is_some() {
            return false;
        }
        let (mut unsteady, increments, mut is_unsteady) =
            (assigned_names(repetition).0, repetition.increments(), false);
        unsteady.retain(|&name| increments.iter().all(|increment| increment.name != name));
        let mut note = |part: &Expr| is_unsteady |= root_name(part).is_some_and(|name| unsteady.contains(&name));
        repetition.condition.into_iter().for_each(|condition| condition.walk(&mut note));
        if (is_unsteady || self.keeps_state(repetition) && self.is_short(repetition)) && self.run_all_turns(repetition)
        {
            return true;
        }
        let Some(condition) = repetition.condition.filter(|_| repetition.test_first && !self.quiet) else {
            return false;
        };
        if self.run_doubling(repetition, condition) {
            return true;
        }
        let is_pointer = |slot: usize| matches!(self.slots[slot].0, Value::Pointer(_));
        let moves_pointers = unsteady.iter().filter_map(|&name| self.scope.slot(name)).any(is_pointer);
        if !(is_unsteady || moves_pointers) || !has_launch(repetition) {
            return false;
        }
        self.region(Exit::Break, self.slots.len(), |flow| flow.run_first_turns(repetition, condition, FIRST_TURNS));
        true
    }

    pub(super) fn run_all_turns(&mut self, repetition: &Loop<'a>) -> bool {
        let steps = if has_launch(repetition) { MAX_STEPS } else { MAX_STEPS / 8 };
        let (mark, limit, mut has_ended) = (self.mark(), self.steps + steps, false);
        self.region(Exit::Break, self.slots.len(), |flow| {
            for turn in 0..=MAX_TURNS {
                match flow.goes_on(repetition, turn) {
                    Some(false) => return has_ended = true,
                    Some(true) if turn < MAX_TURNS && flow.steps < limit => flow.run_turn(repetition),
                    _ => return,
                }
            }
        });
        if !has_ended {
            self.rewind(&mark);
        }
        has_ended
    }

    /// `None` if the test is not known.
    fn goes_on(&mut self, repetition: &Loop<'a>, turn: usize) -> Option<bool> {
        match repetition.condition.filter(|_| self.control.live && (repetition.test_first || turn > 0)) {
            Some(condition) => {
                let holds = self.condition(condition);
                self.trace.algebra.as_constant(holds).map(|holds| holds != 0)
            }
            None => Some(self.control.live),
        }
    }

    /// Whether a loop may end within the limit. That of a `for` shows without its body.
    fn is_short(&mut self, repetition: &Loop<'a>) -> bool {
        let Some(step) = repetition.step.filter(|_| repetition.condition.is_some()) else { return true };
        self.quietly(|flow| {
            let turn = |turn: usize| flow.goes_on(repetition, turn).inspect(|_| drop(flow.value(step)));
            (0..=MAX_TURNS).map(turn).find(|goes_on| *goes_on != Some(true)) == Some(Some(false))
        })
    }

    fn run_first_turns(&mut self, repetition: &Loop<'a>, condition: &'a Expr, count: usize) {
        if count == 0 {
            return self.run_counted(repetition);
        }
        let holds = self.condition(condition);
        self.branch(holds, condition.span, &mut |flow, holds| {
            if holds && flow.control.live {
                flow.run_turn(repetition);
                flow.run_first_turns(repetition, condition, count - 1);
            }
            Value::Void
        });
    }

    pub(super) fn run_turn(&mut self, repetition: &Loop<'a>) {
        self.region(Exit::Continue, self.slots.len(), |flow| flow.statement(repetition.body));
        repetition.step.filter(|_| self.control.live).map(|step| self.value(step));
    }

    /// Whether a body uses a table or a list, or changes a number or an object that outlives it. Without a table, a loop
    /// that launches is left to the formulas, which take one run for all its turns.
    fn keeps_state(&mut self, repetition: &Loop<'a>) -> bool {
        let (mut tables, mut changed) = (Vec::new(), Vec::new());
        let mut visit = |part: &'a Expr| {
            changed.extend(changed_by(part).map(innermost));
            match &part.kind {
                ExprKind::Index(base, _) => tables.push(&**base),
                ExprKind::Call { callee, .. } if let ExprKind::Member { object, .. } = &callee.kind => {
                    tables.push(object);
                    changed.push(innermost(object));
                }
                _ => {}
            }
        };
        repetition.condition.into_iter().for_each(|condition| condition.walk(&mut visit));
        repetition.body.walk(&mut visit);
        let is_total = |value: Value<'a>| match value {
            Value::Record(record) => matches!(record.ty, Ty::Class(_)) && !record.fields.is_empty(),
            other => matches!(other, Value::Int(_)),
        };
        tables.into_iter().any(|table| self.peek(table).is_some_and(|value| self.is_table(&value)))
            || !self.may_launch(repetition) && changed.into_iter().any(|place| self.peek(place).is_some_and(is_total))
    }

    /// The value of a variable or of a member of one.
    fn peek(&mut self, place: &'a Expr) -> Option<Value<'a>> {
        let (mut is_plain, mut is_visible) = (true, true);
        place.walk(&mut |part| match &part.kind {
            ExprKind::Name(path) => is_visible &= path.plain().is_some(),
            other => is_plain &= matches!(other, ExprKind::Member { .. } | ExprKind::This),
        });
        (is_plain && is_visible).then(|| {
            self.quietly(|flow| {
                let place = flow.place(place);
                flow.fetch(&place)
            })
        })
    }

    fn is_table(&mut self, value: &Value<'a>) -> bool {
        match value {
            Value::List(_) => true,
            Value::Pointer(pointer) => {
                self.homes.get(&pointer.buffer).is_some_and(|home| self.is_short_array(&home.ty))
            }
            Value::Record(record)
                if let [(_, only @ Value::Record(_))] = &record.fields[..]
                    && record.ty.element().is_none() =>
            {
                self.is_table(only)
            }
            Value::Record(record)
                if let Ty::Class(class) = &record.ty
                    && let [only] = Vec::from_iter(data_members(class.decl))[..] =>
            {
                self.things[record.thing].role == Role::Opaque
                    && self.member_type(class, only.name).is_some_and(|ty| self.is_short_array(&ty))
            }
            Value::Record(record) => {
                self.is_short_array(&record.ty)
                    && (!record.fields.is_empty() || self.things[record.thing].role == Role::Opaque)
            }
            _ => false,
        }
    }

    fn is_short_array(&self, ty: &Ty<'a>) -> bool {
        self.length_of(ty).is_some_and(|length| length <= MAX_ELEMENTS)
            && matches!(ty.element(), Some(Ty::Int(_) | Ty::Pointer(_) | Ty::Class(_) | Ty::Array(..)))
    }

    fn may_launch(&self, repetition: &Loop<'a>) -> bool {
        let mut callees = Vec::new();
        repetition.body.walk(&mut |part| {
            callees.extend(if let ExprKind::Call { callee, .. } = &part.kind { callee.last_name() } else { None });
        });
        let launches = |name: Name| {
            let declared = self.library.declared(name);
            declared.iter().any(|(_, decl)| decl.kind == DeclKind::Function && self.library.leads_to_launch(decl))
        };
        has_launch(repetition) || callees.into_iter().any(launches)
    }
}

fn has_launch(repetition: &Loop<'_>) -> bool {
    let mut is_found = false;
    repetition.body.walk(&mut |part| is_found |= matches!(part.kind, ExprKind::Launch { .. }));
    is_found
}

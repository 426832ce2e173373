//! Runs a host loop one turn at a time, where no formula in its count can give its values.
//!
//! That is a loop over a table of sizes, or one with a variable that doubles, shrinks or changes places with another. It is
//! run to its end if its test is always known. Otherwise its first turns are run apart, if they launch something.

use super::Flow;
use super::control::Exit;
use super::repetition::{Loop, assigned_names, root_name};
use super::value::Value;
use crate::ir::{Expr, ExprKind};

pub const MAX_TURNS: usize = 16;
const MAX_STEPS: usize = 100_000;
/// Buffers that change places are back after this many turns.
const FIRST_TURNS: usize = 2;

impl<'a> Flow<'a, '_> {
    /// Says whether it was run.
    pub(super) fn run_turns(&mut self, repetition: &Loop<'a>) -> bool {
        let is_of_host = self.device.is_none() && !self.quiet && repetition.test_first;
        let Some(condition) = repetition.condition.filter(|_| is_of_host) else { return false };
        let (mut unsteady, increments, mut is_unsteady) =
            (assigned_names(repetition).0, repetition.increments(), false);
        unsteady.retain(|&name| increments.iter().all(|increment| increment.name != name));
        condition.walk(&mut |part| is_unsteady |= root_name(part).is_some_and(|name| unsteady.contains(&name)));
        if (is_unsteady || self.reads_a_table(repetition)) && self.run_all_turns(repetition, condition) {
            return true;
        }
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

    fn run_all_turns(&mut self, repetition: &Loop<'a>, condition: &'a Expr) -> bool {
        let (mark, limit, mut has_ended) = (self.mark(), self.steps + MAX_STEPS, false);
        self.region(Exit::Break, self.slots.len(), |flow| {
            for turn in 0..=MAX_TURNS {
                let holds = flow.control.live.then(|| flow.condition(condition));
                match holds.map_or(Some(0), |holds| flow.trace.algebra.as_constant(holds)) {
                    Some(0) => return has_ended = true,
                    Some(_) if turn < MAX_TURNS && flow.steps < limit => flow.run_turn(repetition),
                    _ => return,
                }
            }
        });
        if !has_ended {
            self.rewind(&mark);
        }
        has_ended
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

    /// Whether a body takes an element of a local array of constants.
    fn reads_a_table(&self, repetition: &Loop<'a>) -> bool {
        let is_table = |slot: usize| match &self.slots[slot].0 {
            Value::Record(record) if record.ty.element().is_some() => {
                !record.fields.is_empty() && record.fields.iter().all(|(_, item)| self.known(item).is_some())
            }
            _ => false,
        };
        let mut is_found = false;
        repetition.body.walk(&mut |part| {
            if let ExprKind::Index(base, _) = &part.kind {
                is_found |= root_name(base).and_then(|name| self.scope.slot(name)).is_some_and(is_table);
            }
        });
        is_found
    }
}

fn has_launch(repetition: &Loop<'_>) -> bool {
    let mut is_found = false;
    repetition.body.walk(&mut |part| is_found |= matches!(part.kind, ExprKind::Launch { .. }));
    is_found
}

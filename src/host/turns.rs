//! A host loop whose values no formula in its count can give is run one turn at a time, if its test is always known.
//!
//! Those are loops over a table of sizes, and loops whose variable doubles or shrinks.

use super::Flow;
use super::control::Exit;
use super::loops::{Loop, root_name};
use super::value::Value;
use crate::ir::{ExprKind, Name};

pub const MAX_TURNS: usize = 16;
const MAX_STEPS: usize = 100_000;

impl<'a> Flow<'a, '_> {
    /// `unsteady` are the variables that the loop assigns with no fixed step. Says whether it was run.
    pub(super) fn run_turns(&mut self, repetition: &Loop<'a>, unsteady: &[Name]) -> bool {
        let is_of_host = self.device.is_none() && !self.quiet && repetition.test_first;
        let Some(condition) = repetition.condition.filter(|_| is_of_host) else { return false };
        let mut is_unsteady = false;
        condition.walk(&mut |part| is_unsteady |= root_name(part).is_some_and(|name| unsteady.contains(&name)));
        if !is_unsteady && !self.reads_a_table(repetition) {
            return false;
        }
        let (mark, limit, mut has_ended) = (self.mark(), self.steps + MAX_STEPS, false);
        self.region(Exit::Break, self.slots.len(), |flow| {
            for turn in 0..=MAX_TURNS {
                let holds = flow.control.live.then(|| flow.condition(condition));
                match holds.map_or(Some(0), |holds| flow.trace.algebra.as_constant(holds)) {
                    Some(0) => return has_ended = true,
                    Some(_) if turn < MAX_TURNS && flow.steps < limit => {}
                    _ => return,
                }
                flow.region(Exit::Continue, flow.slots.len(), |flow| flow.statement(repetition.body));
                repetition.step.filter(|_| flow.control.live).map(|step| flow.value(step));
            }
        });
        if !has_ended {
            self.rewind(&mark);
        }
        has_ended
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

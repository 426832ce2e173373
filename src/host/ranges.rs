//! Range-based loops. One over a few known items is run for each.

use super::Flow;
use super::control::Exit;
use super::objects::MAX_ELEMENTS;
use super::repetition::Loop;
use super::stmt::is_mutable_reference;
use super::turns::MAX_TURNS;
use super::value::scope::Scope;
use super::value::{Place, Ty, Value};
use crate::ir::{Name, Stmt, Variable};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::Form;

/// In a kernel, a range-based loop over a list this short is run for each item.
const MAX_LISTED: usize = 4;

impl<'a> Flow<'a, '_> {
    pub(super) fn each(&mut self, variable: &'a Variable, body: &'a Stmt, span: Span) {
        let range = variable.init.exprs().first().map(|initializer| self.place(initializer)).unwrap_or_default();
        let most = if self.device.is_some() { MAX_LISTED } else { MAX_TURNS };
        let listed = self.elements(&range, span);
        if listed.as_ref().is_some_and(|items| items.len() > most) {
            self.skip_past(Limit::Items, most);
        }
        let listed = listed.filter(|items| items.len() <= most);
        if let Some(items) = listed.as_ref().filter(|_| self.device.is_none()) {
            // Every turn is made, so what one of them checks holds afterwards.
            self.region(Exit::Break, self.slots.len(), |flow| {
                items.iter().for_each(|item| flow.take_turn(variable, item.clone(), body));
            });
            return;
        }
        if listed.is_none() && self.each_by_iterators(variable, &range, body, span) {
            return;
        }
        let items = listed.unwrap_or_else(|| {
            if matches!(range, Place::Slot(..)) && is_mutable_reference(&variable.ty) {
                self.blur(range.clone(), Form::ZERO);
            }
            let ty = self.resolve(&variable.ty);
            vec![Place::Temporary(self.opaque(variable.name.as_str(), &ty, Vec::new()))]
        });
        for item in items {
            self.within(Scope::inside(&self.scope), |flow| {
                flow.bind_to(variable, item);
                flow.run_counted(&Loop { condition: None, step: None, body, test_first: true, span });
            });
        }
    }

    /// Runs a host loop over a class whose iterators come to their end within a few turns, and says whether it was one.
    fn each_by_iterators(&mut self, variable: &'a Variable, range: &Place<'a>, body: &'a Stmt, span: Span) -> bool {
        let (mark, mut has_ended) = (self.mark(), false);
        let Some([cursor, end]) = self.ends(range, span) else { return false };
        let both = [cursor, end].map(|value| (self.new_slot(value.clone(), self.type_of(&value)), span));
        self.region(Exit::Break, self.slots.len(), |flow| {
            for _ in 0..=MAX_TURNS {
                let differ = flow.overloaded("!=", &both, span).map(|test| flow.load(&test));
                has_ended = !flow.control.live || differ.as_ref().and_then(|test| flow.known(test)) == Some(0);
                let goes_on = !has_ended && differ.is_some_and(|test| flow.known(&test).is_some());
                let Some(item) = goes_on.then(|| flow.overloaded("*", &both[..1], span)).flatten() else { return };
                flow.take_turn(variable, item, body);
                flow.overloaded("++", &both[..1], span);
            }
        });
        if !has_ended {
            self.rewind(&mark);
        }
        has_ended
    }

    fn take_turn(&mut self, variable: &'a Variable, item: Place<'a>, body: &'a Stmt) {
        self.within(Scope::inside(&self.scope), |flow| {
            flow.bind_to(variable, item);
            flow.region(Exit::Continue, flow.slots.len(), |flow| flow.statement(body));
        });
    }

    /// The places that a range-based loop visits, if they are known.
    fn elements(&mut self, range: &Place<'a>, span: Span) -> Option<Vec<Place<'a>>> {
        let count = match self.quietly(|flow| flow.fetch(range)) {
            Value::List(items) => items.len(),
            Value::Record(record) if matches!(record.ty, Ty::Class(_)) => {
                let [first, last] = self.ends(range, span)?;
                return self.between(&first, &last, span);
            }
            Value::Record(record) if self.device.is_none() => {
                self.length_of(&record.ty).filter(|&length| length <= MAX_ELEMENTS)?
            }
            _ => return None,
        };
        let keys = Vec::from_iter((0..count).map(|index| self.key_at(index)));
        Some(keys.into_iter().map(|key| self.member(range.clone(), key)).collect())
    }

    /// What the methods `begin` and `end` give in host code.
    fn ends(&mut self, range: &Place<'a>, span: Span) -> Option<[Value<'a>; 2]> {
        let [first, last] = ["begin", "end"].map(|name| {
            let found = self.methods(range, Name::new(name), None).filter(|_| self.device.is_none())?;
            self.call_overloads(&found, &[], span).map(|end| self.load(&end))
        });
        Some([first?, last?])
    }
}

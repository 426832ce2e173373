//! Variables outside all functions. Each starts as a free input, and then holds what the host assigns to it.

use super::Flow;
use super::things::Origin;
use super::value::scope::Entity;
use super::value::{Place, Ty, Value};
use crate::ir::{Initializer, Variable};
use crate::symbolic::{Form, Role};

/// The first slots are kept for them, so that they are outside every branch and loop. Further ones stay free inputs.
pub const MAX_GLOBALS: usize = 64;

impl<'a> Flow<'a, '_> {
    pub(super) fn global_variable(&mut self, value: Value<'a>, ty: Ty<'a>) -> Place<'a> {
        let slot = self.global_count;
        if self.device.is_some() || slot == MAX_GLOBALS {
            return Place::Temporary(value);
        }
        (self.slots[slot], self.global_count) = ((value, ty), slot + 1);
        Place::Slot(slot, Vec::new())
    }

    /// One inside a function holds what earlier runs have left, and then what this one assigns. None comes before `main`.
    pub(super) fn static_variable(&mut self, variable: &'a Variable, ty: Ty<'a>) -> Place<'a> {
        let span = variable.span;
        if let Some(known) = self.statics.get(&span).filter(|_| self.device.is_none()) {
            return known.clone();
        }
        let origin = Origin::Spelled(format!("static {} {}", span.file.0, span.start));
        let thing = self.remembered(origin, |flow| flow.thing(variable.name.as_str(), Role::Opaque, Vec::new(), span));
        let is_first = self.trace.entry.name == "main" && !self.has_lost_a_call && self.device.is_none();
        let value = match (&variable.init, &ty) {
            (Initializer::Default, Ty::Int(int)) if is_first => Value::Int(self.constant(0, *int, span)),
            (Initializer::Default, Ty::Pointer(_)) if is_first => Value::Null,
            (init, Ty::Int(_) | Ty::Pointer(_) | Ty::Class(_)) if is_first => self.initialize(&ty, init, span),
            _ => self.typed(thing, &ty, span),
        };
        match self.global_variable(value, ty.clone()) {
            Place::Temporary(value) => self.new_slot(value, ty),
            place => self.statics.entry(span).or_insert(place).clone(),
        }
    }

    /// What one thread stores in such a variable says nothing of what another reads.
    pub(super) fn as_seen_here(&self, entity: Entity<'a>) -> Entity<'a> {
        match entity {
            Entity::Place(Place::Slot(slot, _)) if slot < MAX_GLOBALS && self.device.is_some() => {
                Entity::Place(Place::Temporary(self.slots[slot].0.clone()))
            }
            other => other,
        }
    }

    /// A function that is not followed may fill in those that have only been given a default.
    pub(super) fn forget_global_constants(&mut self) {
        self.forget_statics();
        self.forget_constants(0..self.global_count);
    }

    /// Any call that is not followed may lead to a function with a static variable.
    pub(super) fn forget_statics(&mut self) {
        self.has_lost_a_call = true;
        let slots =
            self.statics.values().filter_map(|place| if let Place::Slot(slot, _) = place { Some(*slot) } else { None });
        let mut slots = Vec::from_iter(slots.filter(|_| self.device.is_none()));
        slots.sort_unstable();
        for &slot in &slots {
            if matches!(self.slots[slot].0, Value::Record(_)) {
                self.forget_cleared(&Place::Slot(slot, Vec::new()));
            }
        }
        self.forget_constants(slots);
    }

    fn forget_constants(&mut self, slots: impl IntoIterator<Item = usize>) {
        for slot in slots {
            let value = self.slots[slot].0.clone();
            if matches!(value, Value::Null) || matches!(value, Value::Int(_)) && self.known(&value).is_some() {
                self.blur(Place::Slot(slot, Vec::new()), Form::ZERO);
            }
        }
    }
}

//! What host code does to the contents of buffers: which start unwritten, which get out of sight, and which are delivered.

use super::value::Value;
use super::value::python::Object;
use super::{Delivery, Flow, TensorId};
use crate::source::Span;

impl<'a> Flow<'a, '_> {
    pub(super) fn tensor_in(&self, value: &Value<'a>) -> Option<TensorId> {
        if let Value::Record(record) = value { self.things[record.thing].tensor } else { None }
    }

    /// Notes that what a value leads to may be written out of sight. Code that `is_unknown` may also check its strides.
    pub(super) fn expose(&mut self, value: &Value<'a>, is_unknown: bool) {
        if self.device.is_some() {
            return;
        }
        match value {
            Value::Pointer(pointer) => {
                let runs = self.trace.runs.len();
                self.buffer_mut(pointer.buffer).exposed.get_or_insert(runs);
                self.trace[pointer.buffer].tensor.into_iter().for_each(|tensor| self.expose_tensor(tensor, false));
            }
            Value::Record(record) => {
                self.tensor_in(value).into_iter().for_each(|tensor| self.expose_tensor(tensor, is_unknown));
                record.fields.iter().for_each(|field| self.nested((), |this| this.expose(&field.1, is_unknown)));
            }
            Value::List(items) => items.iter().for_each(|item| self.expose(item, is_unknown)),
            Value::Either(_, both) => both.iter().for_each(|side| self.expose(side, is_unknown)),
            _ => {}
        }
    }

    pub(super) fn expose_tensor(&mut self, tensor: TensorId, is_unknown: bool) {
        let runs = self.trace.runs.len();
        for tensor in self.trace.holders(tensor) {
            let tensor = self.tensor_mut(tensor);
            tensor.exposed.get_or_insert(runs);
            tensor.may_be_checked |= is_unknown;
        }
    }

    /// The value of a `return`. That of the entry point is delivered.
    pub(super) fn note_returned(&mut self, value: &Value<'a>, span: Span) {
        let is_entry = self.stack.last().is_some_and(|(function, _)| function.id() == self.trace.entry.id());
        if is_entry && !span.is_in_pack() && self.device.is_none() && self.instances.lambdas.is_empty() {
            self.deliver(value, span);
        }
    }

    /// Notes that all elements of the tensors in a value are used.
    pub(super) fn deliver(&mut self, value: &Value<'a>, span: Span) {
        if let Value::List(items) = value {
            return items.iter().for_each(|item| self.deliver(item, span));
        } else if let Some(Object::Dict(_)) = value.object() {
            return self.entries(value).0.iter().for_each(|(_, item)| self.deliver(item, span));
        }
        let tensor = self.tensor_in(value).map(|tensor| self.trace.whole_of(tensor));
        if let Some(tensor) = tensor.filter(|_| !self.quiet && self.control.live) {
            let (path, runs, span) = (self.control.path, self.trace.runs.len(), self.here(span));
            let is_first_exposure = self.trace[tensor].exposed.is_none();
            self.trace.deliveries.push(Delivery { tensor, path, runs, is_first_exposure, span });
        }
    }
}

//! Values that hang on a condition. A variable may hold things of different kinds, which then stay apart.

use std::rc::Rc;

use crate::host::value::python::Object;
use crate::host::value::{Record, Ty, Value};
use crate::host::{Flow, NodeKind};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Role};

/// How many conditions one value may hang on.
pub(super) const MAX_CHOICES: usize = 4;

fn choices(value: &Value<'_>) -> usize {
    if let Value::Either(_, both) = value { 1 + choices(&both[0]) + choices(&both[1]) } else { 0 }
}

impl<'a> Flow<'a, '_> {
    /// `a if condition else b`, or `None` where C++ does the same.
    pub(in crate::host) fn py_merge(&mut self, condition: Form, a: &Value<'a>, b: &Value<'a>) -> Option<Value<'a>> {
        let is_tensor = |value: &Value<'a>| self.is_tensor(value);
        Some(match (a, b) {
            _ if b.is_unbound() || self.is_alike(a, b) => a.clone(),
            _ if a.is_unbound() => b.clone(),
            (Value::Int(x), Value::Int(y)) => {
                let form = self.select_difference(condition, self.trace[*x].form, self.trace[*y].form);
                let ty = [x, y].into_iter().filter_map(|side| self.trace[*side].ty).max_by_key(|integer| integer.bits);
                Value::Int(self.node(form, NodeKind::Choice(*x, *y), ty, self.site))
            }
            (Value::Record(x), Value::Record(y)) if x.thing == y.thing && self.things[x.thing].role == Role::Opaque => {
                self.merge_attributes(condition, x, y)
            }
            (Value::Record(x), Value::Record(y)) if x.thing == y.thing => return None,
            (Value::Record(_), Value::Record(_)) if is_tensor(a) || is_tensor(b) => self.merge_tensors(condition, a, b),
            (Value::Record(_), Value::Int(_)) | (Value::Int(_), Value::Record(_)) if !is_tensor(a) && !is_tensor(b) => {
                return None;
            }
            (Value::Pointer(x), Value::Pointer(y)) if x.buffer == y.buffer => return None,
            (Value::List(x), Value::List(y)) if x.len() == y.len() => return None,
            (Value::Real(_), Value::Real(_) | Value::Int(_)) | (Value::Int(_), Value::Real(_)) => Value::Real(None),
            _ if let (Some(Object::Dict(x)), Some(Object::Dict(y))) = (a.object(), b.object()) => {
                let [x, y] = [*x, *y].map(|slot| self.slots[slot].0.clone());
                let both = self.nested(Value::Void, |flow| flow.merge(condition, &x, &y));
                self.new_slot(both, Ty::Unknown);
                Object::Dict(self.slots.len() - 1).value()
            }
            (Value::Either(first, x), Value::Either(second, y)) if first == second => Value::Either(
                *first,
                Rc::new([0, 1].map(|side| self.nested(Value::Void, |flow| flow.merge(condition, &x[side], &y[side])))),
            ),
            _ if choices(a) + choices(b) >= MAX_CHOICES => {
                self.skip_past(Limit::Choices, MAX_CHOICES);
                [a, b].into_iter().for_each(|side| self.expose(side, true));
                self.unknown("one of many values", &[Value::Void])
            }
            _ => Value::Either(condition, Rc::new([a.clone(), b.clone()])),
        })
    }

    /// Code that reads an attribute or a key which was never set fails, so the side that sets it counts.
    fn merge_attributes(&mut self, condition: Form, x: &Record<'a>, y: &Record<'a>) -> Value<'a> {
        let mut merged = x.clone();
        for (key, theirs) in &y.fields {
            match merged.fields.iter_mut().find(|(known, _)| *known == *key) {
                Some(own) => own.1 = self.nested(Value::Void, |flow| flow.merge(condition, &own.1, theirs)),
                None => merged.fields.push((*key, theirs.clone())),
            }
        }
        Value::Record(merged.into())
    }

    /// The terms that both sides have stay outside the choice, where the rules can see them.
    fn select_difference(&mut self, condition: Form, a: Form, b: Form) -> Form {
        let algebra = &mut self.trace.algebra;
        let plain = algebra.select(condition, a, b);
        if !matches!(algebra.as_atom(plain), Some(Atom::Select(..))) {
            return plain;
        }
        let (mut shared, others) = (algebra.summands(a), algebra.summands(b));
        shared.retain(|summand| others.contains(summand));
        if shared.is_empty() {
            return plain;
        }
        let shared = algebra.sum(&shared);
        let [a, b] = [a, b].map(|side| algebra.sub(side, shared));
        let rest = algebra.select(condition, a, b);
        algebra.add(shared, rest)
    }

    /// Whether two values are sure to be the same.
    pub(super) fn is_alike(&self, a: &Value<'a>, b: &Value<'a>) -> bool {
        match (a, b) {
            (Value::Int(x), Value::Int(y)) => self.trace[*x].form == self.trace[*y].form,
            (Value::Pointer(x), Value::Pointer(y)) => {
                (x.buffer, self.trace[x.offset].form) == (y.buffer, self.trace[y.offset].form)
            }
            (Value::Null, Value::Null) | (Value::Void, Value::Void) | (Value::Real(None), Value::Real(None)) => true,
            (Value::List(x), Value::List(y)) => {
                Rc::ptr_eq(x, y) || x.len() == y.len() && x.iter().zip(y.iter()).all(|(x, y)| self.is_alike(x, y))
            }
            (Value::Record(x), Value::Record(y)) => {
                let same = |(x, y): (&(_, Value<'a>), &(_, Value<'a>))| x.0 == y.0 && self.is_alike(&x.1, &y.1);
                Rc::ptr_eq(x, y)
                    || x.thing == y.thing
                        && x.fields.len() == y.fields.len()
                        && x.fields.iter().zip(&y.fields).all(same)
            }
            (Value::Python(x), Value::Python(y)) => {
                Rc::ptr_eq(x, y) || self.label(a).is_some_and(|label| Some(label) == self.label(b))
            }
            (Value::Cute(x), Value::Cute(y)) => Rc::ptr_eq(x, y),
            (Value::Either(c, x), Value::Either(d, y)) => c == d && Rc::ptr_eq(x, y),
            _ => false,
        }
    }

    /// The side of a value that the path has settled on, if it has.
    pub(super) fn resolved(&mut self, mut value: Value<'a>) -> Value<'a> {
        while let Value::Either(condition, both) = &value
            && let Some(first) = self.settled(*condition)
        {
            value = both[usize::from(!first)].clone();
        }
        value
    }

    /// Uses each side of a value. Code that uses `None` fails, so that side is left out.
    pub(super) fn distribute(
        &mut self,
        value: &Value<'a>,
        span: Span,
        work: &mut dyn FnMut(&mut Self, &Value<'a>) -> Value<'a>,
    ) -> Value<'a> {
        match value {
            Value::Either(_, both) if let [Value::Null, other] | [other, Value::Null] = &**both => {
                self.distribute(other, span, work)
            }
            Value::Either(condition, both) => self
                .branch(*condition, span, &mut |flow, first| flow.distribute(&both[usize::from(!first)], span, work)),
            _ => work(self, value),
        }
    }
}

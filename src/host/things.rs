//! Values that come from outside: parameters, loaded data, and the results of calls that cannot be followed.
//!
//! A thing has no kind until it is used. Its members are things too, and asking twice gives the same answer.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::value::{Key, Pointer, Record, ThingId, Ty, Value};
use super::{BufferId, Flow, Meaning, NodeId, NodeKind, Space, TensorId};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Interval, Role};

pub struct Thing<'a> {
    pub name: Cow<'static, str>,
    pub role: Role,
    /// Its part of the inputs of all things.
    inputs: Range<u32>,
    pub span: Span,
    /// The arguments of the call that made it.
    pub parts: Box<[Value<'a>]>,
    pub number: Option<Form>,
    pub buffer: Option<BufferId>,
    pub tensor: Option<TensorId>,
    /// The tensor whose sizes it lists, or else whose strides.
    pub list_of: Option<(TensorId, bool)>,
    /// Whether it is a vector whose length is known, until a method changes it.
    pub has_length: bool,
}

/// What a thing is remembered by.
#[derive(PartialEq, Eq, Hash)]
pub enum Origin {
    Part(ThingId, Key),
    Loaded(BufferId, Form),
    Spelled(String),
    /// A call of numbers alone.
    Call(Box<str>, Vec<Form>),
}

pub struct Things<'a> {
    list: Vec<Thing<'a>>,
    inputs: Vec<Form>,
    known: FxHashMap<Origin, ThingId>,
}

impl Default for Things<'_> {
    fn default() -> Self {
        Things { list: Vec::with_capacity(1 << 14), inputs: Vec::with_capacity(1 << 16), known: FxHashMap::default() }
    }
}

impl Things<'_> {
    pub fn count(&self) -> u32 {
        self.list.len() as u32
    }

    pub fn replace(&mut self, origin: Origin, thing: ThingId) {
        self.known.insert(origin, thing);
    }

    pub fn inputs(&self, thing: ThingId) -> &[Form] {
        &self.inputs[self[thing].inputs.start as usize..self[thing].inputs.end as usize]
    }
}

impl<'a> std::ops::Index<ThingId> for Things<'a> {
    type Output = Thing<'a>;

    fn index(&self, id: ThingId) -> &Thing<'a> {
        &self.list[id.0 as usize]
    }
}

impl std::ops::IndexMut<ThingId> for Things<'_> {
    fn index_mut(&mut self, id: ThingId) -> &mut Self::Output {
        &mut self.list[id.0 as usize]
    }
}

impl ThingId {
    pub fn number(self) -> u32 {
        self.0
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn thing(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        role: Role,
        inputs: Vec<Form>,
        span: Span,
    ) -> ThingId {
        let (name, span, parts, first) = (name.into(), self.here(span), Box::default(), self.things.inputs.len());
        self.things.inputs.extend(inputs);
        let inputs = first as u32..self.things.inputs.len() as u32;
        self.things.list.push(Thing {
            name,
            role,
            inputs,
            span,
            parts,
            number: None,
            buffer: None,
            tensor: None,
            list_of: None,
            has_length: false,
        });
        ThingId(self.things.list.len() as u32 - 1)
    }

    pub(super) fn remembered(&mut self, origin: Origin, make: impl FnOnce(&mut Self) -> ThingId) -> ThingId {
        if let Some(&thing) = self.things.known.get(&origin) {
            return thing;
        }
        let thing = make(self);
        self.things.known.insert(origin, thing);
        thing
    }

    pub(super) fn part(&mut self, whole: ThingId, key: Key) -> ThingId {
        self.remembered(Origin::Part(whole, key), |flow| {
            let Thing { name, role, span, .. } = &flow.things[whole];
            let (mut inputs, mut role) = (flow.things.inputs(whole).to_vec(), *role);
            let name = match key {
                Key::Member(member) if name.is_empty() || *name == super::value::UNSET => member.to_string(),
                Key::Member(member) => [name, ".", member.as_str()].concat(),
                Key::At(index) => {
                    inputs.push(index);
                    role = if flow.trace.algebra.has(index, Role::Axis) { role.max(Role::Data) } else { role };
                    format!("{name}[{}]", flow.trace.algebra.spell(index))
                }
            };
            flow.thing(name, role, inputs, *span)
        })
    }

    pub(super) fn parameter(&mut self, name: &str, ty: &Ty<'a>, span: Span) -> Value<'a> {
        let thing = self.thing(name.to_string(), Role::Input, Vec::new(), span);
        self.typed(thing, ty, span)
    }

    /// A value of which only the type is known.
    pub(super) fn opaque(&mut self, name: &'static str, ty: &Ty<'a>, inputs: Vec<Form>) -> Value<'a> {
        if matches!(ty, Ty::Float(_)) {
            return Value::Real(None);
        }
        let thing = self.thing(name, Role::Opaque, inputs, self.site);
        self.typed(thing, ty, self.site)
    }

    pub(super) fn typed(&mut self, thing: ThingId, ty: &Ty<'a>, span: Span) -> Value<'a> {
        match ty {
            Ty::Void => Value::Void,
            Ty::Int(int) => Value::Int(self.as_number(thing, Some(*int), span)),
            Ty::Float(_) => Value::Real(None),
            Ty::Pointer(target) => Value::Pointer(self.as_pointer(thing, (**target).clone())),
            Ty::Of(value) => (**value).clone(),
            _ => Value::Record(Rc::new(Record { thing, ty: ty.clone(), fields: Vec::new() })),
        }
    }

    pub(super) fn as_number(&mut self, thing: ThingId, ty: Option<IntType>, span: Span) -> NodeId {
        let form = self.things[thing].number.unwrap_or_else(|| {
            let (Thing { name, role, span, .. }, inputs) = (&self.things[thing], self.things.inputs(thing));
            let range = match ty {
                Some(ty) if ty.bits <= 16 => Interval::new(ty.range().0, ty.range().1),
                _ if *role == Role::Constant || ty.is_some_and(|integer| !integer.signed) => Interval::NATURAL,
                _ => Interval::ALL,
            };
            let (symbol, form) = self.trace.algebra.symbol(name.clone(), *role, range, inputs);
            self.trace.set_origin(symbol, Meaning::Other, *span);
            form
        });
        self.things[thing].number = Some(form);
        self.node(form, NodeKind::Leaf, ty, span)
    }

    /// The thing as a number with a meaning of its own.
    pub(super) fn as_meant(&mut self, thing: ThingId, meaning: Meaning, range: Interval, ty: IntType) -> NodeId {
        if self.things[thing].number.is_none() {
            let (Thing { name, role, .. }, inputs) = (&self.things[thing], self.things.inputs(thing));
            let (symbol, form) = self.trace.algebra.symbol(name.clone(), *role, range, inputs);
            self.trace.set_origin(symbol, meaning, self.site);
            self.things[thing].number = Some(form);
        }
        self.as_number(thing, Some(ty), self.site)
    }

    /// Says what a number stands for, if it is a symbol of its own.
    pub(super) fn give_meaning(&mut self, value: &Value<'a>, meaning: Meaning) {
        let symbol =
            if let Value::Int(node) = value { self.trace.algebra.as_symbol(self.trace[*node].form) } else { None };
        if let Some((symbol, (_, span))) = symbol.and_then(|symbol| Some((symbol, self.trace.origin(symbol)?))) {
            self.trace.set_origin(symbol, meaning, span);
        }
    }

    /// A number that is remembered by its name alone.
    pub(super) fn meant(
        &mut self,
        key: String,
        name: String,
        role: Role,
        meaning: Meaning,
        range: Interval,
        ty: IntType,
    ) -> NodeId {
        let thing = self.remembered(Origin::Spelled(key), |flow| flow.thing(name, role, Vec::new(), flow.site));
        self.as_meant(thing, meaning, range, ty)
    }

    pub(super) fn as_pointer(&mut self, thing: ThingId, target: Ty<'a>) -> Pointer<'a> {
        let buffer = self.things[thing].buffer.unwrap_or_else(|| {
            let Thing { name, span, role, .. } = &self.things[thing];
            let (name, span, escaped) = (name.to_string(), *span, *role == Role::Opaque);
            let buffer = self.new_buffer(name, span, Space::Global);
            self.buffer_mut(buffer).escaped = escaped;
            buffer
        });
        self.things[thing].buffer = Some(buffer);
        let offset = if self.things[thing].role == Role::Opaque {
            self.as_number(thing, Some(IntType::I64), self.site)
        } else {
            self.constant(0, IntType::I64, self.site)
        };
        self.retarget(Pointer { buffer, offset, target: Ty::Void }, target)
    }

    /// The formulas that a value is made of.
    pub(super) fn forms_in(&self, value: &Value<'a>) -> Vec<Form> {
        let mut forms = Vec::new();
        self.add_forms(value, &mut forms);
        forms
    }

    pub(super) fn add_forms(&self, value: &Value<'a>, forms: &mut Vec<Form>) {
        match value {
            Value::Int(node) => forms.push(self.trace[*node].form),
            Value::Real(Some((a, b))) => forms.extend([self.trace[*a].form, self.trace[*b].form]),
            Value::Pointer(pointer) => forms.push(self.trace[pointer.offset].form),
            Value::List(items) => items.iter().for_each(|element| self.add_forms(element, forms)),
            Value::Record(record) => {
                let end = forms.len() + 32;
                let numbers = record.fields.iter().filter(|(_, value)| matches!(*value, Value::Int(_)));
                numbers.take(32).for_each(|(_, value)| self.add_forms(value, forms));
                forms.extend(self.things.inputs(record.thing).iter().take(32));
                forms.extend(self.things[record.thing].number);
                forms.truncate(end);
            }
            _ => {}
        }
    }
}

//! What a call may do that cannot be followed.

use std::rc::Rc;

use super::meanings::Usage;
use super::stmt::is_mutable_reference;
use super::things::Origin;
use super::value::scope::Entity;
use super::value::{Argument, Function, Key, Overloads, Place, Record, Ty, Value};
use super::{Flow, Mode};
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::{Form, Role};

impl<'a> Flow<'a, '_> {
    /// A function that is not followed may assign the numbers and the objects that it takes by reference.
    pub(super) fn forget_references(&mut self, found: &Overloads<'a>, args: &[Argument<'a>]) {
        self.forget_global_constants();
        for (index, (place, _)) in args.iter().enumerate().filter(|(_, (place, _))| matches!(place, Place::Slot(..))) {
            let may_assign = |candidate: &Function<'a>| {
                candidate.decl.params().get(index).is_some_and(|param| is_mutable_reference(&param.ty))
            };
            let is_known = match self.fetch(place) {
                Value::Record(record) => !record.fields.is_empty(),
                other => matches!(other, Value::Int(_) | Value::List(_)),
            };
            if is_known && found.candidates.iter().any(may_assign) {
                self.blur(place.clone(), Form::ZERO);
            }
        }
    }

    /// A call that cannot be followed. It runs the lambdas that it is handed, and may use any pointer.
    pub(super) fn unknown_call(
        &mut self,
        name: &str,
        object: Option<&Place<'a>>,
        args: &[Argument<'a>],
        span: Span,
    ) -> Place<'a> {
        if let Some((first, _)) = args.first()
            && let Ty::Pointer(target) = self.type_at(first)
            && let Ty::Class(class) = &*target
            && let Some(result) = self.by_pack(Usage::Handed(class.decl.name), None, &[], args, span)
        {
            return result;
        }
        let values: Vec<Value<'a>> = args.iter().map(|(place, _)| self.load(place)).collect();
        // A method of a library's object does not call back into the project.
        if object.is_none_or(|place| matches!(self.type_at(place), Ty::Class(class) if !class.decl.span.is_in_pack())) {
            self.forget_statics();
        }
        let whole = object.map(|place| self.quietly(|flow| flow.fetch(place)));
        let inputs: Vec<Form> = values.iter().flat_map(|value| self.forms_in(value)).collect();
        let scalars =
            values.iter().filter(|value| !matches!(value, Value::Pointer(_))).flat_map(|value| self.forms_in(value));
        let predicated = scalars.collect::<Vec<_>>().iter().any(|&scalar| !self.trace.algebra.is_static(scalar));
        for (value, (place, at)) in values.iter().zip(args) {
            match (value, place) {
                (Value::Closure(lambda, scope), _) => {
                    let (path, live) = (self.control.path, self.control.live);
                    // Python may call one that is bound with any arguments.
                    let params = if self.library.is_binding(name) { &lambda.params[..] } else { &[] };
                    let args = self.within(Rc::clone(scope), |flow| flow.free_parameters(params));
                    self.call_closure(lambda, scope, &[], &args, span);
                    (self.control.path, self.control.live) = (path, live);
                }
                (Value::Pointer(pointer), _) => {
                    let width = self.vector_width(whole.as_ref(), pointer, values.len());
                    self.touch_bytes(pointer, width, 1, Mode::Handed { predicated }, span);
                }
                (Value::Cute(object), _) => self.visit_object(object, Mode::Handed { predicated: true }, span),
                // A variable that was only cleared is there to take a result.
                (Value::Int(_), Place::Slot(..)) if self.known(value) == Some(0) => {
                    let ty = self.type_at(place);
                    let new = self.opaque("a result passed by reference", &ty, inputs.clone());
                    self.store(place, new, *at);
                }
                (Value::Record(_) | Value::List(_), Place::Slot(..)) => self.forget_cleared(place),
                (_, Place::Memory(pointer, ..)) if matches!(value, Value::Record(_)) => {
                    self.buffer_mut(pointer.buffer).escaped = true
                }
                _ => {}
            }
            self.escape(value);
        }
        // A method without arguments is a getter, unless its name says that it works in place.
        if let Some(whole) = whole.as_ref().filter(|_| !values.is_empty() || name.ends_with('_')) {
            self.expose(whole, true);
        }
        if let (Some(place), Some(Value::Record(_))) = (object, &whole) {
            self.forget_cleared(place);
        }
        let may_change = match &whole {
            // A pack's class may lack a method that hands its elements out.
            Some(Value::Record(record)) if matches!(&record.ty, Ty::Class(class) if class.decl.span.is_in_pack()) => {
                self.device.is_none() && record.fields.iter().any(|(_, field)| matches!(field, Value::Record(_)))
            }
            Some(Value::Record(record)) => self.things[record.thing].has_length && !values.is_empty(),
            other => matches!(other, Some(Value::List(_))),
        };
        if let Some(place) = object.filter(|_| may_change) {
            self.store(place, Value::Void, span);
        }
        let spelled: Vec<String> = values.iter().take(4).map(|value| self.spell_value(value)).collect();
        let call = [name, "(", &spelled.join(", "), ")"].concat();
        let fixed = values.iter().all(|value| matches!(value, Value::Int(_)))
            && inputs.iter().all(|&input| self.trace.algebra.is_static(input));
        let thing = match &whole {
            // A getter is as good as a member.
            Some(Value::Record(record)) if fixed && call.len() < 64 => {
                let part = self.part(record.thing, Key::Member(Name::new(&call)));
                if self.things[record.thing].tensor.is_some() {
                    self.things[part].parts = whole.iter().cloned().collect();
                }
                part
            }
            _ => {
                let role = if fixed && whole.is_none() && values.is_empty() && self.device.is_none() {
                    Role::Input
                } else {
                    Role::Opaque
                };
                let inputs = [inputs, whole.as_ref().map(|whole| self.forms_in(whole)).unwrap_or_default()].concat();
                let pure =
                    whole.is_none() && values.len() <= 4 && values.iter().all(|value| matches!(value, Value::Int(_)));
                let origin = pure.then(|| Origin::Call(name.into(), inputs.clone()));
                let make = |flow: &mut Self| flow.thing(call, role, inputs, span);
                let thing = if let Some(origin) = origin { self.remembered(origin, make) } else { make(self) };
                self.things[thing].parts = values.into();
                thing
            }
        };
        Place::Temporary(self.typed(thing, &Ty::Unknown, span))
    }

    /// Forgets the parts of an object that are zero, null or empty, which code that is not followed may fill in.
    pub(super) fn forget_cleared(&mut self, place: &Place<'a>) {
        if self.device.is_none() {
            let value = self.quietly(|flow| flow.fetch(place));
            self.without_cleared(&value).into_iter().for_each(|rest| self.store(place, rest, self.site));
        }
    }

    /// `None` if nothing of a value is cleared, and `Void` if it is itself.
    fn without_cleared(&self, value: &Value<'a>) -> Option<Value<'a>> {
        let Value::Record(record) = value else {
            let is_empty =
                matches!(value, Value::List(items) if items.iter().all(|item| self.without_cleared(item).is_some()));
            return (is_empty || matches!(value, Value::Null) || self.known(value) == Some(0)).then_some(Value::Void);
        };
        let changes = Vec::from_iter(record.fields.iter().map(|(_, field)| self.without_cleared(field)));
        changes.iter().any(Option::is_some).then(|| {
            let fields =
                record.fields.iter().zip(changes).map(|((key, old), new)| (*key, new.unwrap_or_else(|| old.clone())));
            let fields = fields.filter(|(_, field)| !matches!(field, Value::Void)).collect();
            Value::Record(Rc::new(Record { thing: record.thing, ty: record.ty.clone(), fields }))
        })
    }

    /// The bytes that a call takes from a pointer. A method of a `Vector<T, N>` that is given a `T *` and nothing else
    /// takes `N` elements; of any other call, one element is all that can be said.
    fn vector_width(
        &mut self,
        object: Option<&Value<'a>>,
        pointer: &super::value::Pointer<'a>,
        arguments: usize,
    ) -> Form {
        let element = self.stride_of(pointer);
        match object.map(|object| self.type_of(object)).as_ref().and_then(Ty::instance) {
            Some((_, [Entity::Type(_), Entity::Place(Place::Temporary(Value::Int(count)))])) if arguments == 1 => {
                self.trace.algebra.mul(element, self.trace[*count].form)
            }
            _ => element,
        }
    }
}

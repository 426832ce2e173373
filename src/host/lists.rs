//! Lists of known items: the words for a short `std::vector` and its algorithms, and assignments to several places at once.

use std::rc::Rc;

use super::memory::Home;
use super::objects::MAX_ELEMENTS;
use super::value::scope::Entity;
use super::value::{Argument, Key, Place, Pointer, Ty, Value};
use super::{Flow, Space};
use crate::ir::{Expr, Name};
use crate::source::Span;
use crate::symbolic::{Form, IntType};

/// A vector that is made with a greater length has only that.
const MAX_FILLED: i128 = 16;

impl<'a> Flow<'a, '_> {
    pub(super) fn list_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (name, values) {
            ("length", [Value::List(items)]) => Value::Int(self.constant(items.len() as i128, IntType::U64, span)),
            ("length", [sizes]) => Value::Int(self.rank_asked(self.list_owner(sizes)?.0, span)),
            ("between", [first, last]) => {
                let places = self.between(first, last, span)?;
                Value::List(places.iter().map(|place| self.load(place)).collect())
            }
            ("fold", [Value::List(items), start, join]) => {
                let (ty, join) = (self.type_of(start), Place::Temporary(join.clone()));
                items.iter().fold(start.clone(), |all, item| {
                    let both = [all, item.clone()].map(|value| (Place::Temporary(value), span));
                    let joined = self.call_place(&join, &both, span);
                    let joined = self.load(&joined);
                    self.convert(joined, &ty, span)
                })
            }
            ("nothing", []) => {
                let absent = self.boolean(Form::ZERO, span);
                self.record(&Ty::Unknown, vec![(presence(), absent)])
            }
            ("presence", [Value::Record(optional)]) => {
                optional.fields.iter().find(|field| field.0 == presence())?.1.clone()
            }
            ("value_or", [optional, other]) => {
                let has_value = self.list_word("presence", std::slice::from_ref(optional), span);
                if has_value.is_some_and(|own| self.known(&own) == Some(0)) { other } else { optional }.clone()
            }
            _ => return None,
        })
    }

    /// The words that need the type of the elements.
    pub(super) fn vector_word(&mut self, name: &str, element: &Ty<'a>, args: &[Argument<'a>], span: Span) -> Value<'a> {
        let values = Vec::from_iter(args.iter().map(|(place, _)| self.load(place)));
        match (name, &values[..]) {
            ("vector_of", [copied @ Value::List(_)]) if matches!(element, Ty::Int(_) | Ty::Pointer(_)) => {
                copied.clone()
            }
            // For a type that is not known, a number in braces may be a length.
            ("vector_of", items)
                if items.is_empty() || matches!(element, Ty::Int(_) | Ty::Pointer(_) | Ty::Class(_)) =>
            {
                Value::List(items.iter().map(|item| self.convert(item.clone(), element, span)).collect())
            }
            ("sequence", [copied @ Value::List(_)]) => copied.clone(),
            ("sequence", [Value::Int(length), fill @ ..]) => match self.known(&values[0]) {
                Some(count @ 0..=MAX_FILLED) if matches!(element, Ty::Int(_) | Ty::Pointer(_) | Ty::Class(_)) => {
                    let item = |_| match fill {
                        [value] => self.convert(value.clone(), element, span),
                        _ => self.construct_braced(element, Vec::new(), span),
                    };
                    Value::List((0..count).map(item).collect())
                }
                _ => self.sequence(self.trace[*length].form, span),
            },
            ("sequence", [first, last])
                if let Some(items) = self.list_word("between", &[first.clone(), last.clone()], span) =>
            {
                items
            }
            _ => self.opaque("a vector", &Ty::Unknown, Vec::new()),
        }
    }

    /// A vector of which only the length is known.
    fn sequence(&mut self, length: Form, span: Span) -> Value<'a> {
        let sequence = self.thing("a vector", crate::symbolic::Role::Opaque, Vec::new(), span);
        let size = self.part(sequence, Key::Member(Name::new("size()")));
        (self.things[sequence].has_length, self.things[size].number) = (true, Some(length));
        self.typed(sequence, &Ty::Unknown, span)
    }

    /// The words that work on a list where it is.
    pub(super) fn place_word(
        &mut self,
        name: &str,
        list: &Place<'a>,
        args: &[Argument<'a>],
        span: Span,
    ) -> Option<Place<'a>> {
        let (element, value) = (self.element_type(list), self.quietly(|flow| flow.fetch(list)));
        if let ("resize", [(length, _), ..]) = (name, args) {
            let is_empty = matches!(&value, Value::List(items) if items.is_empty());
            let made = self.vector_word("sequence", if is_empty { &element } else { &Ty::Unknown }, args, span);
            self.store(list, made, span);
            return Some(length.clone());
        }
        match (name, args, &value) {
            ("item", [(index, _)], Value::Record(sizes)) => {
                let index = self.load(index);
                return self.listed_size(sizes.thing, &index).map(Place::Temporary);
            }
            ("begin", [], Value::Record(_)) => {
                let sizes = self.place_of_sizes(&value)?;
                return self.place_word(name, &sizes, args, span);
            }
            _ => {}
        }
        let Value::List(items) = value else { return None };
        match (name, args) {
            ("item", [(index, _)]) => {
                let index = self.load(index);
                let key = self.key_at(usize::try_from(self.known(&index)?).ok().filter(|&at| at < items.len())?);
                Some(self.member(list.clone(), key))
            }
            ("push", _) if items.len() < MAX_ELEMENTS => {
                let item = match args {
                    [(only, _)] if let given @ Value::List(_) = self.quietly(|flow| flow.fetch(only)) => {
                        self.convert(given, &element, span)
                    }
                    _ => self.construct(&element, args.to_vec(), span),
                };
                self.store(list, Value::List(items.iter().cloned().chain([item]).collect()), span);
                let key = self.key_at(items.len());
                Some(self.member(list.clone(), key))
            }
            ("begin", []) => {
                self.first_item(list, element, &items, span).map(|first| Place::Temporary(Value::Pointer(first)))
            }
            _ => None,
        }
    }

    /// That of an array, or the first argument of a container's template.
    pub(super) fn element_type(&mut self, list: &Place<'a>) -> Ty<'a> {
        let ty = self.type_at(list);
        match ty.instance().filter(|(name, _)| matches!(name.as_str(), "vector" | "array")) {
            Some((_, [Entity::Type(element @ (Ty::Int(_) | Ty::Float(_) | Ty::Pointer(_) | Ty::Class(_))), ..])) => {
                element.clone()
            }
            _ => ty.element().cloned().unwrap_or_default(),
        }
    }

    /// A list in a variable is an array there, for as long as its length stays.
    fn first_item(
        &mut self,
        list: &Place<'a>,
        element: Ty<'a>,
        items: &[Value<'a>],
        span: Span,
    ) -> Option<Pointer<'a>> {
        let place =
            if let Place::Memory(pointer, keys, _) = list { self.at_home(pointer, keys)? } else { list.clone() };
        let Place::Slot(slot, keys) = place else { return None };
        let element = if matches!(element, Ty::Unknown) { self.type_of(items.first()?) } else { element };
        let is_same =
            |home: &Home<'a>| home.slot == slot && home.keys == keys && self.length_of(&home.ty) == Some(items.len());
        let known =
            self.homes.iter().filter(|(_, home)| is_same(home)).map(|(&buffer, _)| buffer).min_by_key(|own| own.0);
        let buffer = known.unwrap_or_else(|| {
            let ty = Ty::Array(Rc::new(element.clone()), Some(self.constant(items.len() as i128, IntType::I32, span)));
            let buffer = self.new_buffer("a vector".into(), span, Space::Local);
            self.homes.insert(buffer, Home { slot, keys, ty });
            buffer
        });
        Some(self.start_of(buffer, element))
    }

    /// The elements of a variable from one pointer up to another.
    pub(super) fn between(&mut self, first: &Value<'a>, last: &Value<'a>, span: Span) -> Option<Vec<Place<'a>>> {
        matches!((first, last), (Value::Pointer(a), Value::Pointer(b)) if a.buffer == b.buffer && self.homes.contains_key(&a.buffer)).then_some(())?;
        let count = self.binary(crate::ir::BinaryOp::Sub, last.clone(), first.clone(), span);
        let count = self.known(&count).filter(|&count| count <= MAX_ELEMENTS as i128)?;
        let element = |index: i128| {
            let index = Value::Int(self.constant(index, IntType::I32, span));
            self.element(first, &index, span)
        };
        Some((0..count).map(element).collect())
    }

    /// Only numbers are exchanged. Pointers mostly are in a loop, where they would be lost.
    pub(super) fn swap(&mut self, both: [&Argument<'a>; 2], span: Span) -> Value<'a> {
        let values = both.map(|(place, _)| self.quietly(|flow| flow.fetch(place)));
        if !values.iter().all(|value| matches!(value, Value::Int(_))) {
            return Value::Void;
        }
        both.iter().zip(values.iter().rev()).for_each(|((place, _), value)| self.store(place, value.clone(), span));
        values[0].clone()
    }

    /// `std::tie(targets...) = whole`
    pub(super) fn assign_tied(&mut self, targets: &'a [Expr], whole: &Value<'a>, span: Span) {
        for (index, (place, _)) in self.arguments(targets).into_iter().enumerate() {
            let key = self.key_at(index);
            let item = self.field(whole, key);
            self.store(&place, item, span);
        }
    }

    /// A list with one item replaced. If that may be any, nothing is known of it any more.
    pub(super) fn with_item(&self, items: &[Value<'a>], key: Key, item: Value<'a>) -> Option<Value<'a>> {
        let Key::At(index) = key else { return None };
        let mut items = items.to_vec();
        *items.get_mut(usize::try_from(self.trace.algebra.as_constant(index)?).ok()?)? = item;
        Some(Value::List(items.into()))
    }
}

/// The member of an empty optional that says so. It is named as the call is that asks an unknown one.
fn presence() -> Key {
    Key::Member(Name::new("has_value()"))
}

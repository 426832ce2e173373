//! CuTe's layouts, tensors and partitions as values, on the `layout` layer.

mod handover;
mod views;

use std::rc::Rc;

use super::meanings::Usage;
use super::value::cute::{Object, Tensor};
use super::value::{Place, Ty, Value};
use super::{Flow, Mode, NodeKind};
use crate::ir::Name;
use crate::layout::{self, Coordinate, Layout};
use crate::source::Span;
use crate::symbolic::{Form, Role};

pub(super) fn object(object: Object<'_>) -> Value<'_> {
    Value::Cute(Rc::new(object))
}

fn as_object<'v, 'a>(value: &'v Value<'a>) -> Option<&'v Object<'a>> {
    if let Value::Cute(object) = value { Some(object) } else { None }
}

fn as_tensor<'v, 'a>(value: &'v Value<'a>) -> Option<&'v Tensor<'a>> {
    if let Object::Tensor(tensor) = as_object(value)? { Some(tensor) } else { None }
}

impl<'a> Flow<'a, '_> {
    /// A value as the `layout` layer takes it. A tensor stands for its layout.
    fn plain(&mut self, value: &Value<'a>) -> Option<layout::Object> {
        Some(match (value, as_object(value)) {
            (_, Some(Object::Plain(plain))) => plain.clone(),
            (_, Some(Object::Tensor(tensor))) if !tensor.shared_out => {
                let stride = tensor.layout.stride.map(&mut |stride| self.real(tensor, stride));
                layout::Object::Layout(Layout { shape: tensor.layout.shape.clone(), stride }, tensor.swizzle)
            }
            (_, Some(Object::Tiled { threads, .. })) => layout::Object::Layout(threads.clone(), None),
            (_, Some(Object::Made { size, .. })) => self.plain(size)?,
            (Value::List(items), _) => {
                layout::Object::Tuple(items.iter().map(|element| self.plain(element)).collect::<Option<_>>()?)
            }
            (Value::Int(node), _) => layout::Object::Number(self.trace[*node].form),
            (Value::Record(record), _) if let Ty::Named(named) = &record.ty => {
                let (usage, this) =
                    (Usage::Member(named.name, Name::new("addrlint_size")), Place::Temporary(value.clone()));
                let size = self.by_pack(usage, Some(&this), &named.arguments, &[], self.site)?;
                let size = self.load(&size);
                self.nested(None, |flow| flow.plain(&size))?
            }
            // One of unknown type is a number only if it has been used as one, or is a member of a parameter.
            (Value::Record(record), _)
                if matches!(record.ty, Ty::Unknown) && self.things[record.thing].role != Role::Opaque =>
            {
                let node = self.number(value, self.site);
                layout::Object::Number(self.trace[node].form)
            }
            _ => return None,
        })
    }

    fn of_plain(&mut self, plain: layout::Object) -> Value<'a> {
        match plain {
            layout::Object::Number(form) => Value::Int(self.node(form, NodeKind::Leaf, None, self.site)),
            layout::Object::Tuple(items) => Value::List(items.into_iter().map(|item| self.of_plain(item)).collect()),
            other => object(Object::Plain(other)),
        }
    }

    /// The layout of a layout or a tensor, or the compact one of a shape.
    fn layout(&mut self, value: &Value<'a>) -> Option<Layout> {
        self.plain(value)?.layout(&mut self.trace.algebra)
    }

    fn apply_word(&mut self, word: &str, values: &[Value<'a>]) -> Option<layout::Object> {
        let operands: Vec<_> = values.iter().map(|value| self.plain(value)).collect::<Option<_>>()?;
        layout::apply(&mut self.trace.algebra, word, &operands)
    }

    pub(super) fn spell_object(&self, object: &Object<'a>) -> String {
        let algebra = &self.trace.algebra;
        match object {
            Object::Plain(layout::Object::Layout(layout, swizzled)) => {
                swizzled.map_or(String::new(), |swizzled| format!("{:?} ", swizzled.swizzle)) + &layout.spell(algebra)
            }
            Object::Plain(layout::Object::All) => "_".into(),
            Object::Plain(other) => format!("{other:?}"),
            Object::Tensor(tensor) => format!("a tensor in {}", self.trace[tensor.pointer.buffer].name),
            Object::Tiled { threads, values, .. } => format!("{} x {}", threads.spell(algebra), values.spell(algebra)),
            Object::Made { parts, .. } => self.spell_value(&Value::List(parts.as_slice().into())),
        }
    }

    pub(super) fn layout_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (name, values) {
            ("static", [Value::List(items)]) => {
                let is_number =
                    |value: &&Value<'a>| !matches!(value, Value::Record(record) if !matches!(record.ty, Ty::Unknown));
                let node = self.number(items.first().filter(is_number)?, span);
                Value::Int(self.node(self.trace[node].form, NodeKind::Leaf, None, span))
            }
            ("view", [pointer @ (Value::Pointer(_) | Value::Record(_)), rest @ ..]) => {
                let (pointer, made) = (self.pointer(pointer, span)?, self.make_layout(rest));
                let Some(layout::Object::Layout(layout, swizzled)) = made else { return None };
                object(Object::Tensor(self.make_view(pointer, &layout, swizzled, span)))
            }
            ("layout", [Value::List(parts)]) => object(Object::Plain(self.make_layout(parts)?)),
            ("identity", [shape]) => self.identity_tensor(shape, span)?,
            ("data", [tensor]) => {
                Value::Pointer(self.address(as_tensor(tensor).filter(|tensor| !tensor.shared_out)?, span))
            }
            ("get", [Value::List(path), whole @ Value::List(_)]) => {
                path.iter().try_fold(whole.clone(), |whole, step| self.item_of(&whole, step))?
            }
            ("select", [Value::List(picks), whole @ Value::List(_)]) => {
                Value::List(picks.iter().map(|pick| self.item_of(whole, pick)).collect::<Option<_>>()?)
            }
            ("tiled", [threads, values]) => {
                let threads = self.layout(threads).filter(|_| as_object(threads).is_some())?;
                object(Object::Tiled { threads, values: self.layout(values)?.shape, thread: None })
            }
            ("tiled_for", [tiled, thread]) => match (as_object(tiled)?, self.coordinate(thread)) {
                (Object::Made { for_searches, .. }, _) => {
                    self.layout_word(name, &[for_searches.clone(), thread.clone()], span)?
                }
                (Object::Tiled { threads, values, .. }, Coordinate::At(thread)) => {
                    object(Object::Tiled { threads: threads.clone(), values: values.clone(), thread: Some(thread) })
                }
                _ => return None,
            },
            ("tile" | "partition" | "share", [tensor, rest @ ..]) => {
                let tensor = as_tensor(tensor)?;
                let part = self.part_of_view(name, tensor, rest).filter(|_| !tensor.shared_out);
                object(Object::Tensor(part.or_else(|| (name != "tile").then(|| tensor.shared_out()))?))
            }
            ("transfer", [target, sources @ ..]) if values.iter().any(|value| as_tensor(value).is_some()) => {
                sources.iter().filter_map(as_object).for_each(|source| self.visit_object(source, Mode::Read, span));
                as_object(target).into_iter().for_each(|target| self.visit_object(target, Mode::Write, span));
                self.boolean(Form::ONE, span)
            }
            // Of a value whose type is not known, nothing says whether it is a number or has modes.
            (_, [Value::List(_), .., Value::Record(record)] | [Value::Record(record), ..])
                if matches!(record.ty, Ty::Unknown) =>
            {
                return None;
            }
            (_, [first, rest @ ..]) if let Some(tensor) = as_tensor(first) => {
                self.transform_view(name, tensor, rest)?
            }
            _ => self.apply_word(name, values).map(|result| self.of_plain(result))?,
        })
    }

    fn item_of(&mut self, list: &Value<'a>, index: &Value<'a>) -> Option<Value<'a>> {
        let Value::List(items) = list else { return None };
        items.get(usize::try_from(self.known(index)?).ok()?).cloned()
    }

    fn make_layout(&mut self, parts: &[Value<'a>]) -> Option<layout::Object> {
        let is_open = matches!(parts.first()?, Value::Record(_));
        self.apply_word("layout", &[Value::List(parts.into())]).filter(|_| !is_open)
    }

    /// An operation of the algebra on a tensor's layout.
    fn transform_view(&mut self, word: &str, tensor: &Tensor<'a>, others: &[Value<'a>]) -> Option<Value<'a>> {
        let own = object(Object::Plain(layout::Object::Layout(tensor.layout.clone(), None)));
        let result = self.apply_word(word, &[&[own], others].concat()).filter(|_| !tensor.shared_out)?;
        let layout::Object::Layout(layout, _) = result else { return None };
        Some(object(Object::Tensor(tensor.with_layout(layout))))
    }
}

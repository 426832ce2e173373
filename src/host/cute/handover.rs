//! CuTe's values as a launch hands them to a C++ kernel: as the classes of `rules/cute.toml`, and their fields in order.

use super::as_object;
use crate::host::Flow;
use crate::host::handover::{Formula, Handover, Symbolic};
use crate::host::value::Value;
use crate::host::value::cute::Object;
use crate::ir::{Builtin, Name};
use crate::layout;
use crate::lower::{CUTE, Handed};

fn class<'a>(name: &str, arguments: Vec<Symbolic<'a>>) -> Symbolic<'a> {
    Handed::Class { namespace: Name::new(CUTE), outer: None, name: Name::new(name), arguments }
}

impl<'a> Flow<'a, '_> {
    /// The template of a value's class, and the values that give its arguments and fill its fields.
    fn class_and_parts(&mut self, value: &Value<'a>) -> Option<(&'static str, Vec<Value<'a>>)> {
        use layout::Object::{All, Layout, Number, Order, Swizzle};
        let (name, parts) = match (value, as_object(value)) {
            (Value::List(items), _) => return Some(("tuple", items.to_vec())),
            (_, Some(Object::Made { template, parts, .. })) => return Some((template.as_str(), parts.clone())),
            (_, Some(Object::Tensor(tensor))) if tensor.swizzle.is_none() && !tensor.is_identity => {
                let (layout, start) = (self.plain(value)?, self.address(tensor, self.site));
                return Some(("addrlint_view", vec![Value::Pointer(start), self.of_plain(layout)]));
            }
            (_, Some(Object::Plain(plain))) => match plain {
                Layout(layout, None) => ("Layout", vec![(&layout.shape).into(), (&layout.stride).into()]),
                Layout(layout, Some(own)) => {
                    ("ComposedLayout", vec![Swizzle(own.swizzle), Number(own.offset), Layout(layout.clone(), None)])
                }
                Swizzle(own) => (
                    "addrlint_swizzle",
                    own.parameters().map(|parameter| Number(self.trace.algebra.constant(parameter))).into(),
                ),
                Order { first_is_fastest } => {
                    (if *first_is_fastest { "LayoutLeft" } else { "LayoutRight" }, Vec::new())
                }
                All => ("Underscore", Vec::new()),
                _ => return None,
            },
            _ => return None,
        };
        Some((name, parts.into_iter().map(|part| self.of_plain(part)).collect()))
    }

    /// For the DSL: the call that makes an object again.
    pub(in crate::host) fn handed_call(
        &mut self,
        value: &Value<'a>,
        handover: &mut Handover<'a>,
    ) -> Option<Symbolic<'a>> {
        let (name, parts) = self.class_and_parts(value)?;
        let function = match name {
            "addrlint_view" => "make_tensor",
            "Layout" => "make_layout",
            "ComposedLayout" => "make_composed_layout",
            "addrlint_swizzle" => "make_swizzle",
            own => own,
        };
        Some(class(function, parts.iter().map(|part| self.handed(part, handover)).collect()))
    }

    /// Whether it is a number that is all there is to its type, as `Int<4>` is.
    pub(in crate::host) fn is_static_number(&self, value: &Value<'a>) -> bool {
        let Value::Int(node) = *value else { return false };
        self.trace[node].ty.is_none() && self.trace.algebra.is_static(self.trace[node].form)
    }

    pub(in crate::host) fn handed_type_of(&mut self, value: &Value<'a>) -> Symbolic<'a> {
        match value {
            Value::Int(node) if self.is_static_number(value) => {
                class("Int", vec![Handed::Leaf(Formula::Number(*node))])
            }
            Value::Int(node) if self.trace[*node].ty.is_none() => {
                Handed::Builtin(Builtin::Int { bits: 64, signed: true })
            }
            _ if let Some((name, parts)) = self.class_and_parts(value) => class(
                name,
                parts.iter().map(|part| self.nested(Handed::Unknown, |flow| flow.handed_type_of(part))).collect(),
            ),
            Value::Closure(lambda, scope) => self.closure_type(lambda, scope),
            Value::Cute(_) | Value::Functions(_) | Value::Either(..) => class("", Vec::new()),
            _ => self.handed_type(&self.type_of(value)),
        }
    }

    pub(in crate::host) fn handed_fields(&mut self, value: &Value<'a>, handover: &mut Handover<'a>) -> Symbolic<'a> {
        let Some((_, parts)) = self.class_and_parts(value) else { return Handed::Unknown };
        let mut fields = Vec::from_iter(parts.iter().map(|part| self.handed(part, handover)));
        // A tensor's pointer lies in its engine.
        if let (Some(Object::Tensor(_)), [start, _]) = (as_object(value), fields.as_mut_slice()) {
            *start = Handed::List(vec![start.clone()]);
        }
        Handed::List(fields)
    }
}

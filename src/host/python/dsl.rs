//! The CuTe DSL, on the layouts and tensors that C++ has too.

use crate::host::cute::object;
use crate::host::handover::{Handover, Symbolic};
use crate::host::value::python::{Dialect, Object};
use crate::host::value::{Key, Place, Pointer, Ty, Value, cute};
use crate::host::{Flow, Meaning, Mode, NodeId, NodeKind, Space};
use crate::ir::Name;
use crate::layout::{Layout, Tuple};
use crate::source::Span;
use crate::symbolic::{Form, Role};

const MAX_SHARED_BYTES: i128 = 227 * 1024;

impl<'a> Flow<'a, '_> {
    pub(super) fn dsl_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        if let Some(at) = values.iter().position(|value| matches!(value, Value::Either(..))) {
            let with = |side: &Value<'a>| [&values[..at], std::slice::from_ref(side), &values[at + 1..]].concat();
            return Some(self.distribute(&values[at], span, &mut |flow, side| {
                flow.dsl_word(word, &with(side), span).unwrap_or_default()
            }));
        }
        Some(match (word, values) {
            ("device", [which]) => {
                let triple = self.device.as_ref()?.variables.get(usize::try_from(self.known(which)?).ok()?)?.clone();
                let index = |axis: &str| {
                    let part = self.field(&triple, Key::Member(Name::new(axis)));
                    let part = self.number(&part, span);
                    Value::Int(self.node(self.trace[part].form, self.trace[part].kind, None, span))
                };
                Value::List(["x", "y", "z"].map(index).into())
            }
            ("launch", [pending, grid, block, shared]) => {
                let Object::Pending(kernel, args) = pending.object()? else { return None };
                self.expose_arguments(args);
                if self.is_wanted(kernel, span) {
                    // The DSL asks for what the kernel allocates, unless it is told a size.
                    let most = Value::Int(self.literal(MAX_SHARED_BYTES, span));
                    let shared = Some(if matches!(shared, Value::Null) { &most } else { shared });
                    self.trace.opts_in = true;
                    let launch = self.py_launch([&(grid.clone(), span), &(block.clone(), span)], shared, span);
                    let bound = self.bind_arguments(kernel, args.clone());
                    self.run_split(kernel, launch, &bound);
                }
                Value::Null
            }
            ("is_tensor", [value]) => {
                self.boolean(if self.is_dsl_tensor(value) { Form::ONE } else { Form::ZERO }, span)
            }
            ("viewed", [tensor, like]) => {
                let rank = self.items(like).map(|modes| modes.len());
                self.viewed(tensor, rank, span).unwrap_or(tensor.clone())
            }
            ("made", [name, size, for_searches, parts @ ..]) => {
                let (template, size, for_searches) = (name.text()?, size.clone(), for_searches.clone());
                object(cute::Object::Made { template, parts: parts.to_vec(), size, for_searches })
            }
            ("shared", [ty, layout]) => self.allocate_shared(ty, layout, span)?,
            ("identity", [shape]) => {
                let shape = self.for_layouts(shape);
                self.identity_tensor(&shape, span)?
            }
            _ => {
                let values: Vec<Value<'a>> = values.iter().map(|value| self.for_layouts(value)).collect();
                self.layout_word(word, &values, span)?
            }
        })
    }

    /// A value as the layout words take it: `None` is `_`, and a sequence that is known by its length is a list.
    fn for_layouts(&mut self, value: &Value<'a>) -> Value<'a> {
        match value {
            Value::Null => self.layout_word("all", &[], self.site).unwrap_or_default(),
            Value::Python(object) if matches!(**object, Object::Slice([Value::Null, Value::Null, Value::Null])) => {
                self.for_layouts(&Value::Null)
            }
            Value::Record(_) if self.is_dsl_tensor(value) => self.viewed(value, None, self.site).unwrap_or_default(),
            Value::List(_) | Value::Record(_) if let Some(items) = self.items(value) => Value::List(
                items.iter().map(|element| self.nested(Value::Void, |flow| flow.for_layouts(element))).collect(),
            ),
            Value::Record(record) if self.things[record.thing].list_of.is_some() => Value::Void,
            Value::Either(..) | Value::Python(_) => Value::Void,
            _ => value.clone(),
        }
    }

    fn is_dsl_tensor(&self, value: &Value<'a>) -> bool {
        matches!(value, Value::Record(record) if self.things[record.thing].tensor.is_some_and(|tensor| self.things[record.thing].role == Role::Input || self.trace[tensor].made))
    }

    /// A tensor that came from outside, with a layout of its sizes and strides. `rank` is what its use suggests.
    fn viewed(&mut self, value: &Value<'a>, rank: Option<usize>, span: Span) -> Option<Value<'a>> {
        let tensor = self.is_dsl_tensor(value).then(|| self.py_tensor(value))?;
        let rank = self.rank_of(tensor).or(rank.map(|rank| rank as i64))?;
        self.python.viewed_ranks.entry(tensor).or_insert(rank);
        let [shape, stride] = [false, true].map(|strides| {
            let nodes: Vec<_> = (0..rank)
                .map(|axis| if strides { self.py_stride(tensor, axis, span) } else { self.py_size(tensor, axis) })
                .collect();
            Tuple::Modes(nodes.into_iter().map(|node| Tuple::Leaf(self.trace[node].form)).collect())
        });
        let (pointer, origin) = (self.py_data(tensor, span), self.trace[tensor].span);
        // Its layout is the caller's, so there is nothing to check of it.
        Some(self.quietly(|flow| flow.view_value(pointer, &Layout { shape, stride }, origin)))
    }

    pub(in crate::host) fn handed_to_dsl(
        &mut self,
        value: &Value<'a>,
        handover: &mut Handover<'a>,
    ) -> Option<Symbolic<'a>> {
        match value {
            Value::Cute(_) => self.handed_call(value, handover),
            Value::Record(_) if self.is_dsl_tensor(value) => {
                let tensor = self.py_tensor(value);
                let rank = self.rank_of(tensor).or(self.python.viewed_ranks.get(&tensor).copied())?;
                self.settle_rank(tensor, rank);
                let view = self.viewed(value, None, self.site)?;
                self.handed_call(&view, handover)
            }
            _ => None,
        }
    }

    pub(in crate::host) fn measures_a_tensor(&self, number: NodeId) -> bool {
        let mut symbols = self.trace.algebra.symbols(self.trace[number].form).iter();
        symbols.any(|&symbol| {
            matches!(self.trace.meaning(symbol), Meaning::Size(..) | Meaning::Stride(..) | Meaning::Count(_))
        })
    }

    /// Each allocation is a buffer of its own, and all of them together must fit what the launch asks for.
    fn allocate_shared(&mut self, ty: &Value<'a>, layout: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let (launch, layout) = (self.trace.runs.get(self.run()?)?.launch, self.for_layouts(layout));
        let target = if let Some(Object::Type(_, ty @ (Ty::Int(_) | Ty::Float(8..)))) = ty.object() {
            ty.clone()
        } else {
            Ty::Unknown
        };
        let count = self.layout_word("cosize", &[Value::List([].into()), layout.clone()], span)?;
        let buffer = self.new_buffer(String::new(), span, Space::Shared);
        let pointer = self.start_of(buffer, target);
        let (count, element) = (self.number(&count, span), self.stride_of(&pointer));
        let bytes = self.trace.algebra.mul(self.trace[count].form, element);
        let extent = self.node(bytes, NodeKind::Convert { from: count, destination: false }, None, span);
        let allocation = self.buffer_mut(buffer);
        (allocation.extent, allocation.element) = (Some(extent), Some(element));
        if launch.is_some_and(|launch| self.trace[launch.shared].form != Form::ZERO)
            && self.control.path == self.trace.runs[self.run()?].path
        {
            let (all, used) = (self.dynamic_shared(Name::new("smem"), span), self.python.shared.unwrap_or(Form::ZERO));
            let used = self.trace.algebra.add(used, bytes);
            let offset = self.node(Form::ZERO, NodeKind::Leaf, None, span);
            self.touch_bytes(&Pointer { buffer: all, offset, target: Ty::Void }, used, 1, Mode::Write, span);
            self.python.shared = Some(used);
        }
        self.layout_word("view", &[Value::Pointer(pointer), layout], span)
    }

    /// `tensor[coordinates]` or `layout(coordinates)`, if the whole is one of those.
    pub(super) fn index_view(&mut self, whole: &Value<'a>, coordinates: &[Value<'a>], span: Span) -> Option<Place<'a>> {
        if !matches!(self.python.dialect, Dialect::DslFunction | Dialect::DslKernel) {
            return None;
        }
        let mut key = match coordinates {
            [only] => self.for_layouts(only),
            _ => self.for_layouts(&Value::List(coordinates.into())),
        };
        let rank = if let Value::List(parts) = &key { parts.len() } else { 1 };
        let Value::Cute(object) = self.viewed(whole, Some(rank), span).unwrap_or(whole.clone()) else { return None };
        if matches!(key, Value::Void) {
            key = self.unknown("an index that is not followed", &[Value::Void]);
        }
        Some(self.index_object(&object, &[key], span))
    }

    pub(super) fn store_in_view(&mut self, whole: &Value<'a>, key: &Value<'a>, span: Span) {
        match self.index_view(whole, std::slice::from_ref(key), span) {
            Some(Place::Temporary(Value::Cute(part))) => self.visit_object(&part, Mode::Write, span),
            Some(place) => self.store(&place, Value::Void, span),
            None => {}
        }
    }
}

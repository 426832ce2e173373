//! CuTe's layouts, tensors and partitions as values, on the `layout` layer.
//!
//! A tensor's layout is kept over one placeholder for each stride of the layout that it was made with. Any tile or
//! slice of it therefore gives both an address and the coordinates in the whole tensor, which the tail rules need.

use std::rc::Rc;

use super::value::{Place, Pointer, Ty, Value};
use super::{Flow, GuardKind, Meaning, Mode, NodeKind, Position, View};
use crate::layout::{Coordinate, Layout, Swizzle, Tiler, Tuple};
use crate::source::Span;
use crate::symbolic::{Atom, Form, IntType, Interval, Role, Symbol};

pub enum Object<'a> {
    Layout(Layout, Option<Swizzle>),
    Swizzle(Swizzle),
    Tensor(Tensor<'a>),
    /// `_` in a coordinate, and `X` in a projection.
    All,
    /// `LayoutLeft` or `LayoutRight`.
    Order {
        first_is_fastest: bool,
    },
    /// A tiled copy or MMA: how threads are arranged, the values that each takes, and the thread that it is for.
    Tiled {
        threads: Layout,
        values: Tuple,
        thread: Option<Form>,
    },
}

#[derive(Clone)]
pub struct Tensor<'a> {
    pointer: Pointer<'a>,
    /// Each placeholder with the extent and the stride that it stands for.
    basis: Rc<[(Symbol, Form, Form)]>,
    offset: Form,
    layout: Layout,
    swizzle: Option<Swizzle>,
    /// Whether it is one thread's share of the layout, by a rule that is not known.
    shared_out: bool,
    /// Whether each element is its own coordinates, and no memory.
    is_identity: bool,
    /// Where it was last cut into tiles.
    cut: Span,
    span: Span,
}

impl<'a> Object<'a> {
    pub fn pointer(&self) -> Option<&Pointer<'a>> {
        if let Object::Tensor(tensor) = self { Some(&tensor.pointer) } else { None }
    }
}

fn object(object: Object<'_>) -> Value<'_> {
    Value::Cute(Rc::new(object))
}

fn as_object<'v, 'a>(value: &'v Value<'a>) -> Option<&'v Object<'a>> {
    if let Value::Cute(object) = value { Some(object) } else { None }
}

fn as_tensor<'v, 'a>(value: &'v Value<'a>) -> Option<&'v Tensor<'a>> {
    if let Object::Tensor(tensor) = as_object(value)? { Some(tensor) } else { None }
}

/// The items of a list that a projection keeps.
fn project<T: Clone>(items: Vec<T>, projection: Option<&Value<'_>>) -> Option<Vec<T>> {
    let Some(projection) = projection else { return Some(items) };
    let Value::List(steps) = projection else { return None };
    Some(items.into_iter().zip(steps.iter()).filter(|it| as_object(it.1).is_none()).map(|it| it.0).collect())
}

impl<'a> Flow<'a, '_> {
    fn tuple(&mut self, value: &Value<'a>) -> Option<Tuple> {
        match value {
            Value::List(items) => items.iter().map(|it| self.tuple(it)).collect::<Option<_>>().map(Tuple::Modes),
            Value::Int(node) => Some(Tuple::Leaf(self.trace[*node].form)),
            // One of unknown type is a number only if it has been used as one, or is a member of a parameter.
            Value::Record(record)
                if matches!(record.ty, Ty::Unknown) && self.things[record.thing].role != Role::Opaque =>
            {
                let node = self.number(value, self.site);
                Some(Tuple::Leaf(self.trace[node].form))
            }
            _ => None,
        }
    }

    fn tuple_value(&mut self, tuple: &Tuple) -> Value<'a> {
        match tuple {
            Tuple::Leaf(form) => Value::Int(self.node(*form, NodeKind::Leaf, None, self.site)),
            Tuple::Modes(modes) => Value::List(modes.iter().map(|it| self.tuple_value(it)).collect()),
        }
    }

    /// The layout of a layout or a tensor, or the compact one of a shape.
    fn layout(&mut self, value: &Value<'a>) -> Option<Layout> {
        match as_object(value) {
            Some(Object::Layout(layout, _)) => Some(layout.clone()),
            Some(Object::Tensor(tensor)) if !tensor.shared_out => Some(Layout {
                shape: tensor.layout.shape.clone(),
                stride: tensor.layout.stride.map(&mut |it| self.real(tensor, it)),
            }),
            Some(Object::Tiled { threads, .. }) => Some(threads.clone()),
            Some(_) => None,
            None => self.tuple(value).map(|shape| Layout::compact(&mut self.trace.algebra, shape, true)),
        }
    }

    fn tiler(&mut self, value: &Value<'a>) -> Option<Tiler> {
        match (value, as_object(value)) {
            (Value::List(items), _) => items.iter().map(|it| self.tiler(it)).collect::<Option<_>>().map(Tiler::ByMode),
            (_, Some(Object::All)) => Some(Tiler::Keep),
            _ => self.layout(value).map(Tiler::Whole),
        }
    }

    fn coordinate(&mut self, value: &Value<'a>) -> Coordinate {
        match value {
            Value::List(items) => Coordinate::Modes(items.iter().map(|it| self.coordinate(it)).collect()),
            Value::Cute(_) => Coordinate::All,
            _ => {
                let node = self.number(value, self.site);
                Coordinate::At(self.trace[node].form)
            }
        }
    }

    /// A formula over a tensor's placeholders, with the strides put in.
    fn real(&mut self, tensor: &Tensor<'a>, form: Form) -> Form {
        self.trace
            .algebra
            .substitute(form, &|atom| tensor.basis.iter().find(|it| atom == Atom::Symbol(it.0)).map(|it| it.2))
    }

    pub(super) fn spell_object(&self, object: &Object<'a>) -> String {
        match object {
            Object::Layout(layout, swizzle) => format!(
                "{}{}",
                swizzle.map_or(String::new(), |it| format!("{it:?} ")),
                layout.spell(&self.trace.algebra)
            ),
            Object::Tensor(tensor) => format!("a tensor in {}", self.trace[tensor.pointer.buffer].name),
            Object::Tiled { threads, values, .. } => {
                format!("{} x {}", threads.spell(&self.trace.algebra), values.spell(&self.trace.algebra))
            }
            Object::Swizzle(swizzle) => format!("{swizzle:?}"),
            Object::Order { first_is_fastest } => format!("order {first_is_fastest}"),
            Object::All => "_".into(),
        }
    }

    pub(super) fn layout_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (name, values) {
            ("all", []) => object(Object::All),
            ("order", [first]) => object(Object::Order { first_is_fastest: self.known(first)? != 0 }),
            ("static", [Value::List(items)]) => {
                let is_number =
                    |it: &&Value<'a>| !matches!(it, Value::Record(record) if !matches!(record.ty, Ty::Unknown));
                let node = self.number(items.first().filter(is_number)?, span);
                Value::Int(self.node(self.trace[node].form, NodeKind::Leaf, None, span))
            }
            ("swizzle", [Value::List(items)]) => {
                let numbers: Vec<i128> = items.iter().map(|it| self.known(it)).collect::<Option<_>>()?;
                let [bits, base] = [*numbers.first()?, *numbers.get(1)?];
                object(Object::Swizzle(Swizzle::new(bits, base, numbers.get(2).copied().unwrap_or(bits))?))
            }
            ("layout", [Value::List(items)]) => object(self.make_layout(items)?),
            ("view", [pointer @ (Value::Pointer(_) | Value::Record(_)), rest @ ..]) => {
                let (pointer, made) = (self.pointer(pointer, span)?, self.make_layout(rest));
                let Some(Object::Layout(layout, swizzle)) = made else { return None };
                object(Object::Tensor(self.make_view(pointer, &layout, swizzle, span)))
            }
            ("data", [tensor]) => Value::Pointer(self.address(as_tensor(tensor).filter(|it| !it.shared_out)?, span)),
            ("size" | "cosize" | "shape" | "stride" | "layout_of" | "get" | "rank", [Value::List(modes), whole]) => {
                self.measure_layout(name, modes, whole)?
            }
            (
                "coalesce" | "compose" | "complement" | "divide" | "product" | "zipped_divide" | "zipped_product"
                | "tiled_divide" | "tiled_product" | "flat_divide" | "tile_to_shape",
                [first, rest @ ..],
            ) => self.transform(name, first, rest.first())?,
            ("tiled", [threads, values]) => {
                let threads = self.layout(threads).filter(|_| as_object(threads).is_some())?;
                let values = self.layout(values)?.shape;
                object(Object::Tiled { threads, values, thread: None })
            }
            ("tiled_for", [tiled, thread]) => {
                let (Object::Tiled { threads, values, .. }, Coordinate::At(thread)) =
                    (as_object(tiled)?, self.coordinate(thread))
                else {
                    return None;
                };
                object(Object::Tiled { threads: threads.clone(), values: values.clone(), thread: Some(thread) })
            }
            ("tile" | "partition" | "share", [tensor, rest @ ..]) => {
                let tensor = as_tensor(tensor)?;
                let part = self.part_of_view(name, tensor, rest).filter(|_| !tensor.shared_out);
                object(Object::Tensor(
                    part.or_else(|| (name != "tile").then(|| Tensor { shared_out: true, ..tensor.clone() }))?,
                ))
            }
            ("select", [Value::List(modes), Value::List(items)]) => Value::List(
                modes
                    .iter()
                    .map(|it| items.get(usize::try_from(self.known(it)?).ok()?).cloned())
                    .collect::<Option<_>>()?,
            ),
            ("transfer", [target, sources @ ..]) if values.iter().any(|it| as_tensor(it).is_some()) => {
                sources.iter().filter_map(as_object).for_each(|it| self.visit_object(it, Mode::Read, span));
                as_object(target).into_iter().for_each(|it| self.visit_object(it, Mode::Write, span));
                self.boolean(Form::ONE, span)
            }
            _ => return None,
        })
    }

    fn make_layout(&mut self, parts: &[Value<'a>]) -> Option<Object<'a>> {
        let layout = match (parts, parts.first().and_then(as_object), parts.get(1).and_then(as_object)) {
            ([_], Some(Object::Layout(layout, swizzle)), _) => return Some(Object::Layout(layout.clone(), *swizzle)),
            (_, Some(_), _) => Layout::join(parts.iter().map(|it| self.layout(it)).collect::<Option<_>>()?),
            ([shape, _], _, Some(Object::Order { first_is_fastest })) => {
                let shape = self.tuple(shape)?;
                Layout::compact(&mut self.trace.algebra, shape, *first_is_fastest)
            }
            ([shape @ (Value::List(_) | Value::Int(_))], ..) => self.layout(shape)?,
            ([shape @ (Value::List(_) | Value::Int(_)), stride], ..) => {
                Layout::new(self.tuple(shape)?, self.tuple(stride)?)?
            }
            _ => return None,
        };
        Some(Object::Layout(layout, None))
    }

    fn make_view(&mut self, pointer: Pointer<'a>, layout: &Layout, swizzle: Option<Swizzle>, span: Span) -> Tensor<'a> {
        let (modes, element) = (layout.leaves(), self.stride_of(&pointer));
        let placeholder = |&(extent, stride): &(Form, Form)| {
            (self.trace.algebra.symbol("a stride".into(), Role::Constant, Interval::POSITIVE, &[]).0, extent, stride)
        };
        let basis: Rc<[(Symbol, Form, Form)]> = modes.iter().map(placeholder).collect();
        let mut next = basis.iter().map(|it| self.trace.algebra.form_of(it.0));
        let stride = layout.stride.map(&mut |_| next.next().unwrap_or(Form::ZERO));
        if !self.quiet && self.control.live {
            let (buffer, offset, path, run) =
                (pointer.buffer, self.trace[pointer.offset].form, self.control.path, self.run());
            let spelling = layout.spell(&self.trace.algebra);
            self.trace.views.push(View { buffer, offset, element, modes, spelling, path, span, run });
        }
        Tensor {
            pointer,
            basis,
            offset: Form::ZERO,
            layout: Layout { shape: layout.shape.clone(), stride },
            swizzle,
            shared_out: false,
            is_identity: false,
            cut: span,
            span,
        }
    }

    pub(super) fn view_value(&mut self, pointer: Pointer<'a>, layout: &Layout, span: Span) -> Value<'a> {
        object(Object::Tensor(self.make_view(pointer, layout, None, span)))
    }

    pub(super) fn identity_tensor(&mut self, shape: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let (layout, nowhere) = (self.layout(shape)?, self.new_buffer("coordinates".into(), span, super::Space::Local));
        let pointer = self.start_of(nowhere, Ty::Void);
        let view = self.quietly(|it| it.make_view(pointer, &layout, None, span));
        Some(object(Object::Tensor(Tensor { is_identity: true, ..view })))
    }

    fn measure_layout(&mut self, name: &str, modes: &[Value<'a>], whole: &Value<'a>) -> Option<Value<'a>> {
        let indices: Vec<usize> =
            modes.iter().map(|it| usize::try_from(self.known(it)?).ok()).collect::<Option<_>>()?;
        if let ("get", Value::List(_)) = (name, whole) {
            return indices.iter().try_fold(whole.clone(), |it, &index| {
                if let Value::List(items) = it { items.get(index).cloned() } else { None }
            });
        } else if matches!(whole, Value::Record(_)) {
            return None;
        }
        let layout = indices.iter().try_fold(self.layout(whole)?, |it, &index| it.modes().get(index).cloned())?;
        let result = match name {
            "size" => Tuple::Leaf(layout.size(&mut self.trace.algebra)),
            "cosize" => Tuple::Leaf(layout.cosize(&mut self.trace.algebra)),
            "rank" => Tuple::Leaf(self.trace.algebra.constant(layout.modes().len() as i128)),
            "shape" => layout.shape,
            "stride" => layout.stride,
            _ => {
                let swizzle = match as_object(whole) {
                    Some(Object::Layout(_, swizzle) | Object::Tensor(Tensor { swizzle, .. })) => *swizzle,
                    _ => None,
                };
                return Some(object(Object::Layout(layout, swizzle)));
            }
        };
        Some(self.tuple_value(&result))
    }

    /// An operation of the algebra, on a layout or on a tensor's.
    fn transform(&mut self, name: &str, first: &Value<'a>, second: Option<&Value<'a>>) -> Option<Value<'a>> {
        let (layout, swizzle) = match as_object(first)? {
            Object::Swizzle(swizzle) if name == "compose" => {
                return Some(object(Object::Layout(self.layout(second?)?, Some(*swizzle))));
            }
            Object::Layout(layout, swizzle) => (layout, *swizzle),
            Object::Tensor(tensor) if !tensor.shared_out => (&tensor.layout, tensor.swizzle),
            _ => return None,
        };
        let tiler = match second {
            Some(second) => self.tiler(second)?,
            None => Tiler::Keep,
        };
        let limit = second.and_then(|it| self.tuple(it));
        let algebra = &mut self.trace.algebra;
        let layout = match name {
            "coalesce" if second.is_none() => layout.coalesce(algebra),
            "compose" => layout.compose(algebra, &tiler)?,
            "complement" => {
                let limit = limit.map_or(Form::ONE, |it| it.size(algebra));
                layout.complement(algebra, limit)?
            }
            "divide" => layout.divide(algebra, &tiler)?,
            "product" => layout.product(algebra, &tiler)?,
            "tile_to_shape" => layout.repeated_to(algebra, &limit?)?,
            _ => {
                let split = if name.ends_with("product") { Layout::product } else { Layout::divide };
                let [tile, rest] = split(layout, algebra, &tiler)?.zipped(&tiler)?;
                Layout::join(match name {
                    "zipped_divide" | "zipped_product" => vec![tile, rest],
                    "tiled_divide" | "tiled_product" => [vec![tile], rest.modes()].concat(),
                    "flat_divide" => [tile.modes(), rest.modes()].concat(),
                    _ => return None,
                })
            }
        };
        Some(object(match as_tensor(first) {
            Some(tensor) => Object::Tensor(Tensor { layout, ..tensor.clone() }),
            None => Object::Layout(layout, swizzle),
        }))
    }

    /// One tile of a tensor, or one thread's part of every tile.
    fn part_of_view(&mut self, name: &str, tensor: &Tensor<'a>, args: &[Value<'a>]) -> Option<Tensor<'a>> {
        let (offset, modes) = match (name, args) {
            ("tile", [tiler, at, projection @ ..]) => {
                let (mut tiler, mut at) = (self.tiler(tiler)?, self.coordinate(at));
                if let (Tiler::ByMode(tilers), Coordinate::Modes(parts)) = (&mut tiler, &mut at) {
                    (*tilers, *parts) =
                        (project(tilers.clone(), projection.first())?, project(parts.clone(), projection.first())?);
                }
                let [tile, rest] = tensor.layout.divide(&mut self.trace.algebra, &tiler)?.zipped(&tiler)?;
                if let Coordinate::Modes(parts) = &mut at {
                    parts.resize(rest.modes().len(), Coordinate::All);
                }
                let (offset, open) = rest.slice(&mut self.trace.algebra, &at)?;
                (offset, [tile.modes(), open].concat())
            }
            ("partition", [threads, thread, projection @ ..]) => {
                let (threads, Coordinate::At(thread)) = (self.layout(threads)?, self.coordinate(thread)) else {
                    return None;
                };
                let (offset, _, rest) = self.share(tensor, &threads, &[], thread, projection.first())?;
                (offset, rest)
            }
            ("share", [tiled, projection @ ..]) => {
                let Object::Tiled { threads, values, thread } = as_object(tiled)? else { return None };
                let (offset, own, rest) =
                    self.share(tensor, threads, values.modes(), (*thread)?, projection.first())?;
                (offset, [vec![own], rest].concat())
            }
            _ => return None,
        };
        Some(Tensor {
            offset: self.trace.algebra.add(tensor.offset, offset),
            layout: Layout::join(modes),
            cut: if name == "tile" { self.site } else { tensor.cut },
            ..tensor.clone()
        })
    }

    /// Where a thread starts, its values within one tile of all threads' values, and the modes that count the tiles.
    fn share(
        &mut self,
        tensor: &Tensor<'a>,
        threads: &Layout,
        values: &[Tuple],
        thread: Form,
        projection: Option<&Value<'a>>,
    ) -> Option<(Form, Layout, Vec<Layout>)> {
        let algebra = &mut self.trace.algebra;
        let seats =
            project(threads.modes().into_iter().zip(threads.positions_of(algebra, thread)).collect(), projection)?;
        let counts: Vec<Tuple> =
            (0..seats.len()).map(|it| Tuple::Leaf(values.get(it).map_or(Form::ONE, |it| it.size(algebra)))).collect();
        let by_value = Tiler::of_shape(&Tuple::Modes(counts));
        let by_thread =
            Tiler::of_shape(&Tuple::Modes(seats.iter().map(|it| Tuple::Leaf(it.0.size(algebra))).collect()));
        let [own, groups] = tensor.layout.divide(algebra, &by_value)?.zipped(&by_value)?;
        let [seating, rest] = groups.divide(algebra, &by_thread)?.zipped(&by_thread)?;
        let offset =
            seating.slice(algebra, &Coordinate::Modes(seats.iter().map(|it| Coordinate::At(it.1)).collect()))?.0;
        Some((offset, own, rest.modes()))
    }

    fn address(&mut self, tensor: &Tensor<'a>, span: Span) -> Pointer<'a> {
        let offset = self.real(tensor, tensor.offset);
        let offset = tensor.swizzle.map_or(offset, |it| it.apply(&mut self.trace.algebra, offset));
        let index = self.node(offset, NodeKind::Leaf, Some(IntType::I64), span);
        self.advance(&tensor.pointer, index, span)
    }

    /// The element at a tensor's own offset. Its coordinates are noted for the access that follows.
    fn first_element(&mut self, tensor: &Tensor<'a>, span: Span) -> Pointer<'a> {
        let pointer = self.address(tensor, span);
        let positions = self.positions_in(tensor);
        self.trace.positions.entry(pointer.offset).or_default().extend(positions);
        pointer
    }

    fn positions_in(&mut self, tensor: &Tensor<'a>) -> Vec<Position> {
        let mut positions = Vec::new();
        for &(own, extent, _) in tensor.basis.iter() {
            let unit = |atom: Atom| {
                tensor
                    .basis
                    .iter()
                    .find(|it| atom == Atom::Symbol(it.0))
                    .map(|it| if it.0 == own { Form::ONE } else { Form::ZERO })
            };
            let index = self.trace.algebra.substitute(tensor.offset, &unit);
            positions.push(Position { index, extent, view: tensor.span, cut: tensor.cut });
        }
        positions
    }

    /// `layout(coordinates)` or `tensor(coordinates)`
    pub(super) fn index_object(&mut self, whole: &Object<'a>, coordinates: &[Value<'a>], span: Span) -> Place<'a> {
        let at = match coordinates {
            [only] => self.coordinate(only),
            _ => self.coordinate(&Value::List(coordinates.into())),
        };
        let algebra = &mut self.trace.algebra;
        Place::Temporary(match (whole, &at) {
            (Object::Swizzle(swizzle), Coordinate::At(offset)) => {
                let offset = swizzle.apply(algebra, *offset);
                self.tuple_value(&Tuple::Leaf(offset))
            }
            (Object::Layout(layout, swizzle), _)
                if let Some((offset, open)) = layout.slice(algebra, &at)
                    && open.is_empty() =>
            {
                let offset = swizzle.map_or(offset, |it| it.apply(algebra, offset));
                self.tuple_value(&Tuple::Leaf(offset))
            }
            (Object::Tensor(tensor), _)
                if !tensor.shared_out
                    && let Some((offset, open)) = tensor.layout.slice(algebra, &at) =>
            {
                let part =
                    Tensor { offset: algebra.add(tensor.offset, offset), layout: Layout::join(open), ..tensor.clone() };
                if part.layout.leaves().is_empty() && part.is_identity {
                    let indices = self.positions_in(&part).into_iter().map(|it| Tuple::Leaf(it.index)).collect();
                    return Place::Temporary(self.tuple_value(&Tuple::Modes(indices)));
                } else if part.layout.leaves().is_empty() {
                    return Place::Memory(self.first_element(&part, span), Vec::new(), self.here(span));
                }
                object(Object::Tensor(part))
            }
            (Object::Tensor(_), _) => {
                self.visit_object(whole, Mode::Handed { predicated: true }, span);
                Value::Void
            }
            _ => Value::Void,
        })
    }

    /// Touches every element of a tensor.
    pub(super) fn visit_object(&mut self, whole: &Object<'a>, mode: Mode, span: Span) {
        let Object::Tensor(tensor) = whole else { return };
        let (path, live, mut offset) = (self.control.path, self.control.live, tensor.offset);
        for (extent, stride) in tensor.layout.leaves().into_iter().filter(|it| it.0 != Form::ONE) {
            let last = self.trace.algebra.own_range(extent).most - 1;
            let (symbol, index) =
                self.axis("an element of the tile".into(), Meaning::Element, Interval::new(0, last.max(0)), span);
            let (inside, moved) =
                (self.trace.algebra.stated_less(index, extent), self.trace.algebra.mul(index, stride));
            self.guard(inside, GuardKind::Range(symbol), tensor.span);
            offset = self.trace.algebra.add(offset, moved);
        }
        let pointer = self.first_element(&Tensor { offset, ..tensor.clone() }, span);
        self.touch(&pointer, mode, span);
        self.buffer_mut(pointer.buffer).escaped |= matches!(mode, Mode::Handed { .. });
        (self.control.path, self.control.live) = (path, live);
    }
}

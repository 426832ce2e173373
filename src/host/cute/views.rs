//! Tensors and their parts, with the accesses that the searches see.
//!
//! A tensor's layout is kept over one placeholder for each stride of the layout that it was made with. Any tile or
//! slice of it therefore gives both an address and the coordinates in the whole tensor, which the tail rules need.

use std::rc::Rc;

use super::{as_object, object};
use crate::host::value::cute::{Object, Tensor};
use crate::host::value::{Place, Pointer, Ty, Value};
use crate::host::{Flow, GuardKind, Meaning, Mode, NodeKind, Position, Space, View};
use crate::layout::{self, Coordinate, Layout, Swizzled, Tiler, Tuple};
use crate::source::Span;
use crate::symbolic::{Atom, Form, IntType, Interval, Role, Symbol};

impl Tensor<'_> {
    pub(super) fn with_layout(&self, layout: Layout) -> Self {
        Tensor { layout, ..self.clone() }
    }

    pub(super) fn shared_out(&self) -> Self {
        Tensor { shared_out: true, ..self.clone() }
    }
}

/// The items of a list that a projection keeps.
fn project<T: Clone>(items: Vec<T>, projection: Option<&Value<'_>>) -> Option<Vec<T>> {
    let Some(projection) = projection else { return Some(items) };
    let Value::List(steps) = projection else { return None };
    Some(
        items
            .into_iter()
            .zip(steps.iter())
            .filter(|(_, step)| as_object(step).is_none())
            .map(|(kept, _)| kept)
            .collect(),
    )
}

impl<'a> Flow<'a, '_> {
    pub(super) fn coordinate(&mut self, value: &Value<'a>) -> Coordinate {
        match value {
            Value::List(items) => Coordinate::Modes(items.iter().map(|mode| self.coordinate(mode)).collect()),
            Value::Cute(_) => Coordinate::All,
            _ => {
                let node = self.number(value, self.site);
                Coordinate::At(self.trace[node].form)
            }
        }
    }

    /// A formula over a tensor's placeholders, with the strides put in.
    pub(super) fn real(&mut self, tensor: &Tensor<'a>, form: Form) -> Form {
        self.trace.algebra.substitute(form, &|atom| {
            tensor.basis.iter().find(|(symbol, ..)| atom == Atom::Symbol(*symbol)).map(|(_, _, stride)| *stride)
        })
    }

    pub(super) fn make_view(
        &mut self,
        pointer: Pointer<'a>,
        layout: &Layout,
        swizzle: Option<Swizzled>,
        span: Span,
    ) -> Tensor<'a> {
        let (modes, element) = (layout.leaves(), self.stride_of(&pointer));
        let placeholder = |&(extent, stride): &(Form, Form)| {
            (self.trace.algebra.symbol("a stride".into(), Role::Constant, Interval::POSITIVE, &[]).0, extent, stride)
        };
        let basis: Rc<[(Symbol, Form, Form)]> = modes.iter().map(placeholder).collect();
        let mut next = basis.iter().map(|(symbol, ..)| self.trace.algebra.form_of(*symbol));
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

    pub(in crate::host) fn view_value(&mut self, pointer: Pointer<'a>, layout: &Layout, span: Span) -> Value<'a> {
        object(Object::Tensor(self.make_view(pointer, layout, None, span)))
    }

    pub(in crate::host) fn identity_tensor(&mut self, shape: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let (layout, nowhere) = (self.layout(shape)?, self.new_buffer("coordinates".into(), span, Space::Local));
        let pointer = self.start_of(nowhere, Ty::Void);
        let view = self.quietly(|flow| flow.make_view(pointer, &layout, None, span));
        Some(object(Object::Tensor(Tensor { is_identity: true, ..view })))
    }

    /// In a coordinate, a value that is not followed is some number.
    fn plain_or_index(&mut self, value: &Value<'a>) -> Option<layout::Object> {
        match value {
            Value::List(items) => {
                items.iter().map(|item| self.plain_or_index(item)).collect::<Option<_>>().map(layout::Object::Tuple)
            }
            Value::Cute(_) => self.plain(value),
            _ => {
                let node = self.number(value, self.site);
                Some(layout::Object::Number(self.trace[node].form))
            }
        }
    }

    /// One tile of a tensor, or one thread's part of every tile.
    pub(super) fn part_of_view(&mut self, name: &str, tensor: &Tensor<'a>, args: &[Value<'a>]) -> Option<Tensor<'a>> {
        let (offset, modes) = match (name, args) {
            ("tile" | "partition", _) => {
                let (tiler, at) = args.split_first()?;
                let others = [self.plain(tiler)].into_iter().chain(at.iter().map(|part| self.plain_or_index(part)));
                let whole = layout::Object::Layout(tensor.layout.clone(), None);
                let operands: Vec<_> = [Some(whole)].into_iter().chain(others).collect::<Option<_>>()?;
                let [offset, part] =
                    layout::apply(&mut self.trace.algebra, name, &operands)?.modes().try_into().ok()?;
                (offset.number()?, part.layout(&mut self.trace.algebra)?.modes())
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
        let counts: Vec<Tuple> = (0..seats.len())
            .map(|mode| Tuple::Leaf(values.get(mode).map_or(Form::ONE, |shape| shape.size(algebra))))
            .collect();
        let by_value = Tiler::of_shape(&Tuple::Modes(counts));
        let by_thread =
            Tiler::of_shape(&Tuple::Modes(seats.iter().map(|(mode, _)| Tuple::Leaf(mode.size(algebra))).collect()));
        let [own, groups] = tensor.layout.divide(algebra, &by_value)?.zipped(&by_value)?;
        let [seating, rest] = groups.divide(algebra, &by_thread)?.zipped(&by_thread)?;
        let offset = seating
            .slice(algebra, &Coordinate::Modes(seats.iter().map(|(_, position)| Coordinate::At(*position)).collect()))?
            .0;
        Some((offset, own, rest.modes()))
    }

    pub(super) fn address(&mut self, tensor: &Tensor<'a>, span: Span) -> Pointer<'a> {
        let offset = self.real(tensor, tensor.offset);
        let offset = tensor.swizzle.map_or(offset, |swizzle| swizzle.apply(&mut self.trace.algebra, offset));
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
                    .find(|(symbol, ..)| atom == Atom::Symbol(*symbol))
                    .map(|(symbol, ..)| if *symbol == own { Form::ONE } else { Form::ZERO })
            };
            let index = self.trace.algebra.substitute(tensor.offset, &unit);
            positions.push(Position { index, extent, view: tensor.span, cut: tensor.cut });
        }
        positions
    }

    /// `layout(coordinates)` or `tensor(coordinates)`
    pub(in crate::host) fn index_object(
        &mut self,
        whole: &Object<'a>,
        coordinates: &[Value<'a>],
        span: Span,
    ) -> Place<'a> {
        let at = match coordinates {
            [only] => self.coordinate(only),
            _ => self.coordinate(&Value::List(coordinates.into())),
        };
        let algebra = &mut self.trace.algebra;
        Place::Temporary(match (whole, &at) {
            (Object::Plain(layout::Object::Swizzle(swizzle)), Coordinate::At(offset)) => {
                let offset = swizzle.apply(algebra, *offset);
                self.of_plain(layout::Object::Number(offset))
            }
            (Object::Plain(layout::Object::Layout(layout, swizzle)), _)
                if let Some((offset, open)) = layout.slice(algebra, &at)
                    && open.is_empty() =>
            {
                let offset = swizzle.map_or(offset, |swizzle| swizzle.apply(algebra, offset));
                self.of_plain(layout::Object::Number(offset))
            }
            (Object::Tensor(tensor), _)
                if !tensor.shared_out
                    && let Some((offset, open)) = tensor.layout.slice(algebra, &at) =>
            {
                let part =
                    Tensor { offset: algebra.add(tensor.offset, offset), layout: Layout::join(open), ..tensor.clone() };
                if part.layout.leaves().is_empty() && part.is_identity {
                    let indices =
                        self.positions_in(&part).into_iter().map(|position| layout::Object::Number(position.index));
                    return Place::Temporary(self.of_plain(layout::Object::Tuple(indices.collect())));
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
    pub(in crate::host) fn visit_object(&mut self, whole: &Object<'a>, mode: Mode, span: Span) {
        let Object::Tensor(tensor) = whole else { return };
        let (path, live, mut offset) = (self.control.path, self.control.live, tensor.offset);
        for (extent, stride) in tensor.layout.leaves().into_iter().filter(|(extent, _)| *extent != Form::ONE) {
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

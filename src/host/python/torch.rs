//! PyTorch's tensors: their sizes, strides and data, and the ways to make one.

use crate::host::value::python::{Callable, Given, Object};
use crate::host::value::{Pointer, ThingId, Ty, Value};
use crate::host::{Flow, NodeId, NodeKind, Source, Tensor, TensorId};
use crate::ir::BinaryOp;
use crate::source::Span;
use crate::symbolic::{Form, IntType};

impl<'a> Flow<'a, '_> {
    pub(super) fn py_tensor(&mut self, value: &Value<'a>) -> TensorId {
        let thing = if let Value::Record(record) = value { Some(record.thing) } else { None };
        let is_new = thing.is_none_or(|thing| self.things[thing].tensor.is_none());
        let tensor = self.tensor(if thing.is_some() { value } else { &Value::Void });
        if is_new {
            let dense = thing.is_some_and(|thing| self.python.contiguous.contains(&thing));
            let fresh = self.tensor_mut(tensor);
            // What an object holds is not the caller's to choose.
            (fresh.given, fresh.dense) = (fresh.given && !dense && !fresh.name.contains(['.', '[']), dense);
        }
        tensor
    }

    pub(super) fn is_tensor(&self, value: &Value<'a>) -> bool {
        self.tensor_in(value).is_some()
    }

    pub(super) fn make_tensor(&mut self, tensor: Tensor, span: Span) -> (Value<'a>, TensorId) {
        let value = self.new_tensor(Tensor { made: true, ..tensor }, span);
        let id = self.tensor(&value);
        (value, id)
    }

    pub(in crate::host) fn rank_of(&self, tensor: TensorId) -> Option<i64> {
        self.trace[self.shaped(tensor)].rank
    }

    pub(in crate::host) fn py_size(&mut self, tensor: TensorId, axis: i64) -> NodeId {
        self.check_axis(tensor, axis);
        let size = match self.python.merged.get(&self.shaped(tensor)).copied() {
            Some((condition, both)) => {
                let [a, b] = both.map(|side| Value::Int(self.py_size(side, axis)));
                let merged = self.merge(condition, &a, &b);
                let (size, shaped) = (self.number(&merged, self.site), self.shaped(tensor));
                // Its strides in a dense layout are products of these.
                let sizes = &mut self.tensor_mut(shaped).sizes;
                sizes.extend(sizes.iter().all(|known| known.0 != axis).then_some((axis, size)));
                size
            }
            None => self.size(tensor, axis),
        };
        self.with_width(size, None)
    }

    pub(super) fn py_stride(&mut self, tensor: TensorId, axis: i64, span: Span) -> NodeId {
        self.check_axis(tensor, axis);
        let place = self.rank_of(tensor).filter(|_| axis < 0).map_or(axis, |rank| rank + axis);
        let viewed =
            self.python.views.get(&tensor).and_then(|view| view.strides.get(usize::try_from(place).ok()?).copied());
        let stride = viewed.unwrap_or_else(|| {
            let own = self.stride(tensor, axis, span);
            let after = self.rank_of(tensor).map(|rank| place + 1..rank).or((axis < 0).then_some(axis + 1..0));
            after.filter(|_| self.trace[tensor].dense).map_or(own, |axes| self.product_of_sizes(tensor, axes, span))
        });
        let asked =
            self.node(self.trace[stride].form, NodeKind::Convert { from: stride, destination: false }, None, span);
        self.trace.strides.insert(asked, (tensor, axis));
        asked
    }

    pub(super) fn product_of_sizes(&mut self, tensor: TensorId, axes: std::ops::Range<i64>, span: Span) -> NodeId {
        let one = self.literal(1, span);
        axes.fold(one, |product, axis| {
            let size = self.py_size(tensor, axis);
            self.operate(BinaryOp::Mul, product, size, span)
        })
    }

    /// A pointer to a tensor's first element.
    pub(super) fn py_data(&mut self, tensor: TensorId, span: Span) -> Pointer<'a> {
        if let Some(view) = self.python.views.get(&tensor) {
            return view.data.clone();
        }
        let pointer = Pointer { target: Ty::Unknown, ..self.data(tensor, span) };
        if self.trace[pointer.buffer].element.is_none() {
            let element = match self.trace[tensor].builtin {
                Some(builtin) => self.size_of(&crate::host::types::builtin(builtin), span),
                None => self.unknown_size(format!("an element of {}", self.trace[tensor].name)),
            };
            let count = self
                .rank_of(tensor)
                .filter(|_| self.trace[tensor].allocated)
                .map(|rank| self.product_of_sizes(tensor, 0..rank, span));
            let extent = count.map(|count| self.operate(BinaryOp::Mul, count, element, self.trace[tensor].span));
            let (element, made_at) =
                (self.trace[element].form, Some(self.trace[tensor].span).filter(|_| extent.is_some()));
            let buffer = self.buffer_mut(pointer.buffer);
            (buffer.element, buffer.extent, buffer.span) = (Some(element), extent, made_at.unwrap_or(buffer.span));
        }
        pointer
    }

    pub(super) fn torch_word(
        &mut self,
        word: &str,
        first: &Value<'a>,
        rest: &[Value<'a>],
        span: Span,
    ) -> Option<Value<'a>> {
        if word == "new" {
            return Some(self.allocate(first, span));
        } else if !matches!(first, Value::Record(_)) {
            return None;
        } else if let Some(count) = (word == "count").then(|| self.count_of_shape(first, span)).flatten() {
            return Some(Value::Int(count));
        }
        let tensor = self.py_tensor(first);
        let axis = rest
            .first()
            .and_then(|argument| self.known(argument))
            .and_then(|axis| i64::try_from(axis).ok())
            .filter(|axis| axis.abs() <= 64);
        if let ("size" | "stride", [asked], None) = (word, rest, axis) {
            self.want_axis(tensor, asked);
        }
        let (shaped_like, name) = (Some(self.shaped(tensor)), self.trace[tensor].name.clone());
        Some(match word {
            // With no type that is in reach, it has one of which nothing is known.
            "typed" => {
                let ty = rest
                    .first()
                    .and_then(Value::object)
                    .and_then(|object| if let Object::Type(_, ty) = object { Some(ty) } else { None });
                self.tensor_mut(tensor).builtin = ty.and_then(crate::host::handover::builtin_of);
                first.clone()
            }
            "resize" => {
                let resized = Tensor { name, dense: true, allocated: true, ..self.shaped_by(rest.first()?, span) };
                let (_, new) = self.make_tensor(resized, span);
                let Value::Record(record) = first else { return None };
                self.things[record.thing].tensor = Some(new);
                first.clone()
            }
            "size" if let Some(axis) = axis => Value::Int(self.py_size(tensor, axis)),
            "stride" if let Some(axis) = axis => Value::Int(self.py_stride(tensor, axis, span)),
            "count" => Value::Int(self.py_count(first, span)?),
            "rank"
                if let Some(rank) = self
                    .rank_of(tensor)
                    .filter(|_| self.trace[self.shaped(tensor)].made)
                    .or(self.chosen_rank(tensor)) =>
            {
                Value::Int(self.literal(rank.into(), span))
            }
            "storage_offset"
                if self
                    .python
                    .views
                    .get(&tensor)
                    .is_some_and(|view| self.trace[view.data.offset].form != Form::ZERO) =>
            {
                return None;
            }
            "is_contiguous" if self.trace[tensor].dense => self.boolean(Form::ONE, span),
            "contiguous" if self.trace[tensor].dense => first.clone(),
            "contiguous" => {
                self.tensor_mut(tensor).copied.get_or_insert(span);
                let source = Some(Source::Contiguous(tensor));
                self.make_tensor(Tensor { name, dense: true, shaped_like, source, ..Tensor::default() }, span).0
            }
            "like" => {
                let (dense, source) = (self.trace[tensor].dense, rest.is_empty().then_some(Source::Like(tensor)));
                self.make_tensor(Tensor { dense, allocated: true, shaped_like, source, ..Tensor::default() }, span).0
            }
            "written" => {
                self.expose(first, false);
                first.clone()
            }
            "reduced" => {
                self.deliver(first, span);
                self.unknown("a reduction", std::slice::from_ref(first))
            }
            "computed" => self.computed_tensor(&[std::slice::from_ref(first), rest].concat(), span),
            "used" => {
                self.deliver(first, span);
                first.clone()
            }
            "data" => Value::Pointer(self.py_data(tensor, span)),
            // `data_ptr()` is a number of bytes.
            "address" => Value::Pointer(Pointer {
                target: Ty::Int(IntType { bits: 8, signed: false }),
                ..self.py_data(tensor, span)
            }),
            "element_size" => {
                let data = self.py_data(tensor, span);
                let size = self.stride_of(&data);
                self.leaf(size)
            }
            "reshape" | "restride" | "permute" | "transpose" | "unsqueeze" | "squeeze" => {
                self.view_word(word, first, rest, span)?
            }
            _ => match self.tensor_word(
                &format!("tensor_{word}"),
                &[std::slice::from_ref(first), rest].concat(),
                span,
            )? {
                Value::Int(node) if word != "is_contiguous" => Value::Int(self.with_width(node, None)),
                other => other,
            },
        })
    }

    fn allocate(&mut self, shape: &Value<'a>, span: Span) -> Value<'a> {
        let tensor = Tensor { dense: true, allocated: true, ..self.shaped_by(shape, span) };
        let (value, made) = self.make_tensor(tensor, span);
        self.note_part(made, shape);
        value
    }

    /// A tensor with the sizes that a list gives. Around a part of unknown length they count from the two ends.
    pub(super) fn shaped_by(&mut self, shape: &Value<'a>, span: Span) -> Tensor {
        let items = self.spread(shape);
        if let [only] = &items[..]
            && let Some(Object::Spread(Value::Record(list))) = only.object()
            && let Some((tensor, false)) = self.things[list.thing].list_of
        {
            return Tensor { shaped_like: Some(self.shaped(tensor)), ..Tensor::default() };
        }
        if let [only] = &items[..]
            && let Some(Object::Spread(Value::Record(open))) = only.object()
        {
            return Tensor { open_shape: Some(open.thing), ..Tensor::default() };
        }
        self.want_listed(&Value::List(items.as_slice().into()));
        let is_known = |size: &&Value<'a>| !size.is_spread();
        let rank = items.iter().all(|size| is_known(&size)).then_some(items.len() as i64);
        let leading = (0..).zip(items.iter().take_while(is_known));
        let trailing = (1..)
            .map(|distance: i64| -distance)
            .zip(items.iter().rev().take_while(is_known))
            .filter(|_| rank.is_none());
        let sizes = leading.chain(trailing).map(|(axis, size)| (axis, self.py_number(size, span))).collect();
        Tensor { sizes, rank, ..Tensor::default() }
    }

    /// Gives one axis to each tensor that was allocated with what has since turned out to be a number, or is among the
    /// `arguments` of a launch. One whose sizes were asked for stays open.
    pub(super) fn settle_open_shapes(&mut self, arguments: &[Option<Given<'a>>], span: Span) {
        for tensor in Vec::from_iter(self.trace.tensor_ids()) {
            let Tensor { open_shape: Some(thing), rank: None, sizes, .. } = &self.trace[tensor] else { continue };
            let (thing, is_asked) = (*thing, !sizes.is_empty() || self.python.counts.contains_key(&tensor));
            let is_passed = |given: &Given<'a>| matches!(&given.0, Value::Record(own) if own.thing == thing);
            if !is_asked && (self.things[thing].number.is_some() || arguments.iter().flatten().any(is_passed)) {
                let size = self.as_number(thing, None, span);
                let settled = self.tensor_mut(tensor);
                (settled.rank, settled.sizes) = (Some(1), vec![(0, size)]);
            }
        }
    }

    pub(super) fn merge_tensors(&mut self, condition: Form, a: &Value<'a>, b: &Value<'a>) -> Value<'a> {
        let both = [a, b].map(|side| self.py_tensor(side));
        let [x, y] = both.map(|side| &self.trace[side]);
        let dense = [x, y].iter().all(|side| side.dense || side.checked.is_some()) && (x.dense || y.dense);
        let name = if x.name.is_empty() { &y.name } else { &x.name }.clone();
        let shaped_like = Some(self.shaped(both[0])).filter(|&shaped| shaped == self.shaped(both[1]));
        let rank = self.rank_of(both[0]).filter(|&rank| Some(rank) == self.rank_of(both[1]) && shaped_like.is_none());
        let made = x.made && y.made || shaped_like.is_some();
        let (value, merged) =
            self.make_tensor(Tensor { name, dense, shaped_like, rank, ..Tensor::default() }, self.site);
        self.tensor_mut(merged).made = made;
        self.tensor_mut(merged).source = Some(Source::Either(condition, both));
        let [a, b] = [a, b].map(|side| self.is_none(side));
        let absent = self.trace.algebra.select(condition, a, b);
        self.note_absence(&value, absent);
        let depth = |tensor: &TensorId| {
            std::iter::successors(Some(self.shaped(*tensor)), |current| {
                self.python.merged.get(current)?.1.map(|side| self.shaped(side)).into_iter().max()
            })
            .count()
        };
        if shaped_like.is_none() && both.iter().map(depth).sum::<usize>() <= 6 {
            self.python.merged.insert(merged, (condition, both));
        }
        value
    }

    fn note_absence(&mut self, tensor: &Value<'a>, condition: Form) {
        if let Value::Record(record) = tensor {
            self.python.absent.insert(record.thing, condition);
        }
    }

    /// What a decorator passes on in place of an argument.
    pub(super) fn made_contiguous(&mut self, value: Value<'a>) -> Value<'a> {
        match &value {
            Value::Record(record) if let Some(tensor) = self.things[record.thing].tensor => {
                if self.trace[tensor].dense {
                    return value;
                }
                let (name, shaped_like, made) =
                    (self.trace[tensor].name.clone(), Some(self.shaped(tensor)), self.trace[tensor].made);
                let (copy, id) = self.make_tensor(
                    Tensor { name, dense: true, shaped_like, ..Tensor::default() },
                    self.trace[tensor].span,
                );
                self.tensor_mut(id).made = made;
                self.tensor_mut(id).source = Some(Source::Contiguous(tensor));
                let absent = self.is_none(&value);
                self.note_absence(&copy, absent);
                copy
            }
            Value::Record(record) => {
                self.python.contiguous.insert(record.thing);
                value
            }
            Value::Either(condition, both) => {
                Value::Either(*condition, both.each_ref().map(|side| self.made_contiguous(side.clone())).into())
            }
            _ => value,
        }
    }

    pub(super) fn as_gradient(&mut self, gradient: &Value<'a>, output: Option<&Value<'a>>) {
        let shaped_like = output
            .filter(|output| matches!(output, Value::Record(_)))
            .map(|output| self.py_tensor(output))
            .map(|output| self.shaped(output));
        let tensor = self.py_tensor(gradient);
        let entry = self.tensor_mut(tensor);
        (entry.gradient, entry.shaped_like) = (true, shaped_like);
    }

    /// Notes a method of a tensor that is tested and not called, and so is always true.
    pub(super) fn note_uncalled(&mut self, method: &Callable<'a>, span: Span) {
        if let Some(this) = method
            .this
            .as_ref()
            .filter(|_| method.code.decl().is_some_and(|declaration| declaration.name == "is_contiguous"))
        {
            let tensor = self.py_tensor(this);
            self.tensor_mut(tensor).uncalled.get_or_insert(span);
        }
    }

    /// How many items a tensor's `shape` or `stride()` has.
    pub(super) fn listed_rank(&self, list: ThingId) -> Option<usize> {
        usize::try_from(self.rank_of(self.things[list].list_of?.0)?).ok()
    }

    pub(super) fn unpack_shape(&mut self, list: ThingId, count: usize) -> Option<Vec<Value<'a>>> {
        let ((tensor, _), count) = (self.things[list].list_of?, count as i64);
        self.settle_rank(tensor, count);
        // Another branch may have taken it for another rank.
        let shaped = &self.trace[self.shaped(tensor)];
        match shaped.rank.filter(|&rank| rank != count && !shaped.made && self.control.live && !self.quiet) {
            Some(_) if self.chosen_rank(tensor).is_some() => {
                self.note_misfit(Some(tensor));
                self.assume(Form::ZERO, self.site);
            }
            Some(rank) => drop(self.notes.two_ranks.get_or_insert((shaped.name.clone(), [rank, count]))),
            None if shaped.rank.is_some_and(|rank| rank != count) => self.note_misfit(Some(tensor)),
            None => {}
        }
        let first = if self.rank_of(tensor) == Some(count) { 0 } else { -count };
        Some((first..first + count).filter_map(|axis| self.shape_entry(list, axis)).collect())
    }

    pub(super) fn settle_rank(&mut self, tensor: TensorId, rank: i64) {
        let shaped = self.shaped(tensor);
        self.set_rank(shaped, rank);
        let sides = self.python.merged.get(&shaped).map(|(_, sides)| *sides).into_iter().flatten();
        sides.for_each(|side| self.settle_rank(side, rank));
    }

    fn shape_entry(&mut self, list: ThingId, axis: i64) -> Option<Value<'a>> {
        let (tensor, are_strides) = self.things[list].list_of?;
        Some(Value::Int(if are_strides { self.py_stride(tensor, axis, self.site) } else { self.py_size(tensor, axis) }))
    }

    pub(super) fn shape_item(&mut self, shape: &Value<'a>, key: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let Value::Record(list) = shape else { return None };
        self.want_axis(self.things[list.thing].list_of?.0, key);
        let axis = |index: &Value<'a>| {
            self.known(index).and_then(|number| i64::try_from(number).ok()).filter(|number| number.abs() <= 64)
        };
        let Some(Object::Slice([start, stop, Value::Null])) = key.object() else {
            return self.shape_entry(list.thing, axis(key)?);
        };
        let bounds =
            [start, stop].map(|bound| if matches!(bound, Value::Null) { Some(None) } else { axis(bound).map(Some) });
        if let Some(items) = self.items(shape) {
            return Some(self.item(&Value::List(items.into()), key, span));
        }
        let axes = match (bounds[0]?.unwrap_or(0), bounds[1]?) {
            (start @ 0.., Some(stop @ 0..)) | (start @ ..0, Some(stop @ ..0)) => start..stop,
            (start @ ..0, None) => start..0,
            (edge @ 1.., None) | (0, Some(edge @ ..0))
                if let Some((tensor, false)) = self.things[list.thing].list_of =>
            {
                return Some(self.part_of_shape((tensor, edge)));
            }
            _ => {
                self.want_listed(shape);
                return None;
            }
        };
        Some(Value::List(axes.filter_map(|axis| self.shape_entry(list.thing, axis)).collect()))
    }

    /// `a.shape == b.shape`. Code that compares two shapes nearly always insists that they are equal.
    pub(super) fn same_shape(&mut self, a: &Value<'a>, b: &Value<'a>) -> Form {
        let owner = |shape: &Value<'a>| {
            if let Value::Record(list) = shape {
                self.things[list.thing]
                    .list_of
                    .filter(|(_, of_strides)| !*of_strides)
                    .map(|(tensor, _)| self.shaped(tensor))
            } else {
                None
            }
        };
        let (Some(x), Some(y)) = (owner(a), owner(b)) else {
            for list in [a, b] {
                let Value::Record(list) = list else { continue };
                self.things[list.thing]
                    .list_of
                    .into_iter()
                    .for_each(|(tensor, _)| self.tensor_mut(tensor).may_be_checked = true);
            }
            return self.flag(format!("strides {}", self.steps), "the strides are equal".into());
        };
        let (known, other) = if self.trace[x].sizes.len() >= self.trace[y].sizes.len() { (x, y) } else { (y, x) };
        if x == y {
            return Form::ONE;
        }
        let mut equal = self.flag(
            format!("shapes {x:?} {y:?}"),
            format!("{}.shape == {}.shape", self.trace[x].name, self.trace[y].name),
        );
        for (axis, size) in self.trace[other].sizes.clone() {
            let theirs = self.py_size(known, axis);
            let same = self.trace.algebra.equal(self.trace[size].form, self.trace[theirs].form);
            equal = self.trace.algebra.both(equal, same);
        }
        if self.trace[other].given && !self.python.merged.contains_key(&known) {
            let alike = |tensor: &&mut Tensor| tensor.shaped_like == Some(other);
            self.trace.tensors.iter_mut().filter(alike).for_each(|tensor| tensor.shaped_like = Some(known));
            self.tensor_mut(other).shaped_like = Some(known);
        }
        equal
    }
}

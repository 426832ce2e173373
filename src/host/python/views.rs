//! Views of PyTorch's tensors. One of known rank keeps the memory and the strides of what it views.

use crate::host::readings::Need;
use crate::host::value::python::Object;
use crate::host::value::{Pointer, Value};
use crate::host::{Flow, Meaning, NodeId, Source, Tensor, TensorId};
use crate::ir::BinaryOp;
use crate::source::Span;
use crate::symbolic::{Form, Function};

pub struct View<'a> {
    pub strides: Vec<NodeId>,
    pub data: Pointer<'a>,
}

/// A size and a stride.
type Axis = (NodeId, NodeId);

impl<'a> Flow<'a, '_> {
    pub(in crate::host) fn view_word(
        &mut self,
        word: &str,
        whole: &Value<'a>,
        args: &[Value<'a>],
        span: Span,
    ) -> Option<Value<'a>> {
        let tensor = self.py_tensor(whole);
        if word == "reshape" {
            return self.reshape(whole, args.first()?, span);
        } else if let ("restride", [sizes, strides]) = (word, args) {
            let [sizes, strides] = [sizes, strides].map(|list| self.items(list));
            let (sizes, strides) = sizes.zip(strides).filter(|(sizes, strides)| sizes.len() == strides.len())?;
            let axis = |(size, stride)| (self.py_number(size, span), self.py_number(stride, span));
            let (axes, data) = (Vec::from_iter(sizes.iter().zip(&strides).map(axis)), self.py_data(tensor, span));
            return Some(self.new_view(tensor, &axes, data, span));
        }
        let places: Option<Vec<i128>> =
            args.iter().map(|argument| self.known(argument).filter(|place| place.abs() <= 64)).collect();
        if word == "permute" && places.is_some() {
            self.set_rank(self.shaped(tensor), args.len() as i64);
            self.settle_part(tensor, args.len() as i64, span);
        }
        args.iter().for_each(|axis| self.want_axis(tensor, axis));
        let needed =
            places.iter().flatten().map(|&place| place.max(-1 - place) as i64 + i64::from(word != "unsqueeze"));
        self.want_rank(tensor, Need::AtLeast(needed.max().unwrap_or(1).max(1)));
        places
            .iter()
            .flatten()
            .filter(|_| word != "unsqueeze")
            .for_each(|&place| self.check_axis(tensor, place as i64));
        let (Some(mut axes), Some(places)) = (self.axes_of(tensor, span), places) else {
            return Some(self.vague_view(tensor, matches!(word, "unsqueeze" | "squeeze"), span));
        };
        let rank = axes.len() as i128 + i128::from(word == "unsqueeze");
        let places: Vec<usize> = places
            .iter()
            .map(|&place| {
                usize::try_from(if place < 0 { place + rank } else { place }).ok().filter(|&axis| axis < rank as usize)
            })
            .collect::<Option<_>>()?;
        match (word, &places[..]) {
            ("permute", _) => axes = places.iter().map(|&place| axes[place]).collect(),
            ("transpose", &[a, b]) => axes.swap(a, b),
            ("unsqueeze", &[at]) => axes.insert(at, self.unit_axis(axes.get(at).copied(), span)),
            // A longer axis stays. One of unknown length is taken to be the 1 that the code expects.
            ("squeeze", &[at]) if self.known(&Value::Int(axes[at].0)).is_some_and(|size| size != 1) => {}
            ("squeeze", &[at]) => drop(axes.remove(at)),
            _ => return None,
        }
        let data = self.py_data(tensor, span);
        Some(self.new_view(tensor, &axes, data, span))
    }

    fn axes_of(&mut self, tensor: TensorId, span: Span) -> Option<Vec<Axis>> {
        Some(
            (0..self.rank_of(tensor)?)
                .map(|axis| (self.py_size(tensor, axis), self.py_stride(tensor, axis, span)))
                .collect(),
        )
    }

    fn unit_axis(&mut self, inner: Option<Axis>, span: Span) -> Axis {
        let one = self.literal(1, span);
        (one, inner.map_or(one, |(size, stride)| self.py_operate(BinaryOp::Mul, size, stride, span)))
    }

    fn new_view(&mut self, base: TensorId, axes: &[Axis], data: Pointer<'a>, span: Span) -> Value<'a> {
        let packs = |packed: Form, axis: &Axis| {
            let (size, stride) = (self.trace[axis.0].form, self.trace[axis.1].form);
            (stride == packed || size == Form::ONE).then(|| self.trace.algebra.mul(packed, size))
        };
        let dense = axes.iter().rev().try_fold(Form::ONE, packs).is_some();
        let (name, sizes) = (self.trace[base].name.clone(), (0..).zip(axes.iter().map(|(size, _)| *size)).collect());
        let source = Some(Source::Viewed(base, axes.iter().map(|axis| self.trace[axis.1].form).collect()));
        let rank = Some(axes.len() as i64);
        let (value, view) = self.make_tensor(Tensor { name, dense, sizes, rank, source, ..Tensor::default() }, span);
        self.python.views.insert(view, View { strides: axes.iter().map(|(_, stride)| *stride).collect(), data });
        value
    }

    /// A view of which nothing is known but whether it keeps the order of the elements.
    fn vague_view(&mut self, base: TensorId, keeps_order: bool, span: Span) -> Value<'a> {
        let view = Tensor {
            name: self.trace[base].name.clone(),
            dense: keeps_order && self.trace[base].dense,
            source: Some(Source::Viewed(base, Vec::new())),
            ..Tensor::default()
        };
        self.make_tensor(view, span).0
    }

    /// It is as contiguous as the tensor that it is made from, since it may be that tensor itself.
    fn reshape(&mut self, whole: &Value<'a>, shape: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let (base, mut view) = (self.py_tensor(whole), self.shaped_by(shape, span));
        let is_open = |(_, size): &(i64, NodeId)| self.known(&Value::Int(*size)) == Some(-1);
        if let Some(open) = view.sizes.iter().position(is_open) {
            let axis = view.sizes.remove(open).0;
            let others = view
                .sizes
                .iter()
                .fold(Form::ONE, |product, (_, size)| self.trace.algebra.mul(product, self.trace[*size].form));
            let count = if view.rank.is_some() { self.py_count(whole, span) } else { None };
            let size = count.map(|count| {
                let (count, algebra) = (self.trace[count].form, &mut self.trace.algebra);
                let (size, rest) =
                    (algebra.apply(Function::Div, count, others), algebra.apply(Function::Rem, count, others));
                // PyTorch refuses a shape that leaves elements over. That is no check of one tensor against another.
                let is_whole = algebra.equal(rest, Form::ZERO);
                if ![Form::ZERO, Form::ONE].contains(&is_whole) && !self.has_sizes_of_two_tensors(is_whole) {
                    self.assume(is_whole, span);
                }
                self.leaf(size)
            });
            view.sizes.extend(size.map(|size| (axis, self.number(&size, span))));
        }
        let Tensor { name, given, dense, checked, gradient, span: origin, .. } = self.trace[base].clone();
        let source = Some(Source::Reshaped(base));
        let (value, id) = self.make_tensor(Tensor { name, given, dense, checked, gradient, source, ..view }, span);
        self.tensor_mut(id).span = origin;
        Some(value)
    }

    fn has_sizes_of_two_tensors(&self, form: Form) -> bool {
        let mut owners =
            self.trace.algebra.symbols(form).iter().filter_map(|&symbol| match self.trace.meaning(symbol) {
                Meaning::Size(owner, _) | Meaning::Count(owner) => Some(self.shaped(owner)),
                _ => None,
            });
        owners.next().is_some_and(|first| owners.any(|other| other != first))
    }

    /// `tensor[key]`
    pub(in crate::host) fn index_tensor(
        &mut self,
        whole: &Value<'a>,
        key: &Value<'a>,
        span: Span,
    ) -> Option<Value<'a>> {
        let tensor = self.py_tensor(whole);
        let keys = if let Value::List(keys) = key { keys.to_vec() } else { vec![key.clone()] };
        let is_basic = |key: &Value<'a>| {
            matches!(key, Value::Int(_) | Value::Null)
                || matches!(key.object(), Some(Object::Slice(_) | Object::Text(_)))
        };
        keys.iter().all(is_basic).then_some(())?;
        let is_rest = |key: &&Value<'a>| matches!(key.object(), Some(Object::Text(_)));
        let counted = keys.iter().filter(|key| !matches!(key, Value::Null)).count() as i64;
        self.want_rank(tensor, Need::AtLeast(counted.max(1)));
        self.check_axis(tensor, (counted - keys.iter().filter(is_rest).count() as i64 - 1).max(0));
        let mut old = self.axes_of(tensor, span)?.into_iter();
        let (mut axes, mut data) = (Vec::new(), self.py_data(tensor, span));
        for (index, key) in keys.iter().enumerate() {
            let (start, stride) = match (key, key.object()) {
                (Value::Null, _) => {
                    axes.push(self.unit_axis(old.clone().next(), span));
                    continue;
                }
                (_, Some(Object::Text(_))) => {
                    let after = keys[index + 1..].iter().filter(|key| !matches!(key, Value::Null)).count();
                    let skipped = old.len().checked_sub(after)?;
                    axes.extend(old.by_ref().take(skipped));
                    continue;
                }
                (_, Some(Object::Slice([start, stop, step]))) => {
                    let ((size, stride), zero) = (old.next()?, self.literal(0, span));
                    let [start, stop] = [(start, zero), (stop, size)]
                        .map(|(bound, absent)| self.position(bound, size, true, span).unwrap_or(absent));
                    let stop = self.extreme(Function::Min, stop, size, span);
                    let mut axis = (self.py_operate(BinaryOp::Sub, stop, start, span), stride);
                    if !matches!(step, Value::Null) {
                        let (step, one) = (self.py_number(step, span), self.literal(1, span));
                        let spare = self.py_operate(BinaryOp::Sub, step, one, span);
                        let length = self.py_operate(BinaryOp::Add, axis.0, spare, span);
                        axis.0 = self.py_operate(BinaryOp::Div, length, step, span);
                        axis.1 = self.py_operate(BinaryOp::Mul, stride, step, span);
                    }
                    axes.push(axis);
                    (start, stride)
                }
                _ => {
                    let (size, stride) = old.next()?;
                    (self.position(key, size, false, span)?, stride)
                }
            };
            let offset = self.py_operate(BinaryOp::Mul, start, stride, span);
            data = self.quietly(|flow| flow.advance(&data, offset, span));
        }
        axes.extend(old);
        (!axes.is_empty()).then(|| self.new_view(tensor, &axes, data, span))
    }

    /// An index along an axis, or the bound of a slice. A negative one counts from the end.
    fn position(&mut self, index: &Value<'a>, size: NodeId, is_bound: bool, span: Span) -> Option<NodeId> {
        let index = (!matches!(index, Value::Null)).then(|| self.py_number(index, span))?;
        let terms = self.trace.algebra.summands(self.trace[index].form);
        let falls = terms.iter().any(|term| term.factor < 0)
            && terms.iter().all(|term| term.factor < 0 || term.atoms.is_empty());
        if !falls {
            return Some(index);
        }
        let (place, zero) = (self.py_operate(BinaryOp::Add, size, index, span), self.literal(0, span));
        // A slice starts no earlier than its tensor does.
        let place = if is_bound { self.extreme(Function::Max, place, zero, span) } else { place };
        if self.is_falling(index) {
            return Some(place);
        }
        let is_negative = self.trace.algebra.less(self.trace[index].form, Form::ZERO);
        let either = self.merge(is_negative, &Value::Int(place), &Value::Int(index));
        Some(self.py_number(&either, span))
    }
}

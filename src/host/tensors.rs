//! The tensors of frameworks: sizes, strides and a pointer, all free unless the code settles them.

use super::things::Origin;
use super::value::{BOOL, Key, Pointer, ThingId, Ty, Value};
use super::{Flow, Meaning, NodeId, Source, Tensor, TensorId, Trace};
use crate::ir::{BinaryOp, Name};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Interval, Role};

const OPTIONS: &str = "the options of a tensor";

impl<'a> Flow<'a, '_> {
    pub(super) fn tensor_mut(&mut self, tensor: TensorId) -> &mut Tensor {
        &mut self.trace.tensors[tensor.0 as usize]
    }

    /// The tensor that a value is. A pointer to one stands for it.
    pub(super) fn tensor(&mut self, value: &Value<'a>) -> TensorId {
        let value = match value {
            Value::Pointer(pointer) => {
                self.quietly(|flow| flow.fetch(&super::value::Place::Memory(pointer.clone(), vec![], flow.site)))
            }
            other => other.clone(),
        };
        let thing = match &value {
            Value::Record(record) => record.thing,
            _ => self.thing("a tensor", Role::Opaque, Vec::new(), self.site),
        };
        self.things[thing].tensor.unwrap_or_else(|| {
            let described = &self.things[thing];
            let name = described.name.trim_end_matches("[0]").to_string();
            // The numbers of the first two and of the last axes are no sizes, and one that the caller gives settles none.
            let algebra = &self.trace.algebra;
            let may_be_size = |&input: &Form| match (algebra.as_constant(input), algebra.as_symbol(input)) {
                (Some(value), _) => !(-4..=1).contains(&value),
                (_, Some(symbol)) => matches!(self.trace.meaning(symbol), Meaning::Size(..) | Meaning::Count(_)),
                _ => true,
            };
            let tensor = Tensor {
                name,
                span: described.span,
                has_lost_sizes: matches!(described.role, Role::Opaque | Role::Unresolved)
                    && self.things.inputs(thing).iter().any(may_be_size),
                is_unknown: described.role == Role::Opaque,
                given: described.role == Role::Input && !described.name.contains('('),
                ..Tensor::default()
            };
            // What an unknown call has made from a tensor may be a view of it.
            self.things[thing].parts.clone().iter().for_each(|part| self.expose(part, true));
            let tensor = self.add_tensor(thing, tensor);
            let (rank, fresh) = (self.chosen_rank(tensor), self.tensor_mut(tensor));
            (fresh.rank, fresh.has_chosen_rank) = (rank, rank.is_some());
            tensor
        })
    }

    /// Only a `backward` asks for saved tensors, and its last parameter holds what autograd hands it.
    fn note_gradients(&mut self) {
        self.gradients = self.trace.entry.params().last().map(|param| param.name);
        let ids = Vec::from_iter(self.trace.tensor_ids().filter(|&own| self.is_gradient(&self.trace[own])));
        ids.into_iter().for_each(|own| self.tensor_mut(own).gradient = true);
    }

    fn is_gradient(&self, tensor: &Tensor) -> bool {
        tensor.given && self.gradients.is_some_and(|list| tensor.name.split('[').next() == Some(list.as_str()))
    }

    fn add_tensor(&mut self, thing: ThingId, tensor: Tensor) -> TensorId {
        let id = TensorId(self.trace.tensors.len() as u32);
        self.trace.tensors.push(Tensor { gradient: tensor.gradient || self.is_gradient(&tensor), ..tensor });
        self.things[thing].tensor = Some(id);
        id
    }

    pub(super) fn new_tensor(&mut self, tensor: Tensor, span: Span) -> Value<'a> {
        let thing = self.thing(tensor.name.clone(), Role::Input, Vec::new(), span);
        self.add_tensor(thing, Tensor { span, ..tensor });
        self.typed(thing, &Ty::Unknown, span)
    }

    fn property(&mut self, tensor: TensorId, name: &str, meaning: Meaning, range: Interval, ty: IntType) -> NodeId {
        let (key, name) = (format!("tensor {} {name}", tensor.0), format!("{}.{name}", self.trace[tensor].name));
        self.meant(key, name, Role::Input, meaning, range, ty)
    }

    /// The tensor whose sizes this one has.
    pub(super) fn shaped(&self, tensor: TensorId) -> TensorId {
        self.trace.shaped(tensor)
    }

    pub(super) fn size(&mut self, tensor: TensorId, axis: i64) -> NodeId {
        let tensor = self.shaped(tensor);
        let Tensor { sizes, rank, has_chosen_rank, .. } = &self.trace[tensor];
        let (written, axis) = (axis, rank.filter(|_| axis < 0).map_or(axis, |rank| rank + axis));
        let is_last = *rank == Some(axis + 1) && axis > 0;
        let named = if !has_chosen_rank {
            axis
        } else if is_last {
            -1
        } else {
            written
        };
        sizes.iter().find(|(known, _)| *known == axis).map(|(_, size)| *size).unwrap_or_else(|| {
            let size = self.property(
                tensor,
                &format!("size({named})"),
                Meaning::Size(tensor, axis),
                Interval::NATURAL,
                IntType::I64,
            );
            self.tensor_mut(tensor).sizes.push((axis, size));
            size
        })
    }

    /// The product of the sizes from an axis on, where all of them are known.
    fn size_from(&mut self, tensor: TensorId, axis: i64, span: Span) -> Option<NodeId> {
        let rank = self.trace[self.shaped(tensor)].rank?;
        let one = self.constant(1, IntType::I64, span);
        Some((axis..rank).fold(one, |product, axis| {
            let size = self.size(tensor, axis);
            self.operate(BinaryOp::Mul, product, size, span)
        }))
    }

    pub(super) fn stride(&mut self, tensor: TensorId, axis: i64, span: Span) -> NodeId {
        let axis = self.trace[self.shaped(tensor)].rank.filter(|_| axis < 0).map_or(axis, |rank| rank + axis);
        if let Some(stride) = self.viewed_stride(tensor, axis) {
            return stride;
        }
        let meaning = Meaning::Stride(tensor, axis);
        let stride = match self.trace[tensor].strides.iter().find(|&&stride| self.trace.meaning(stride) == meaning) {
            Some(&known) => {
                self.node(self.trace.algebra.form_of(known), super::NodeKind::Leaf, Some(IntType::I64), self.site)
            }
            None => self.property(tensor, &format!("stride({axis})"), meaning, Interval::NATURAL, IntType::I64),
        };
        let symbol = self.trace.algebra.as_symbol(self.trace[stride].form);
        self.tensor_mut(tensor).strides.extend(symbol);
        if self.trace[tensor].dense
            && axis >= 0
            && let Some(packed) = self.size_from(tensor, axis + 1, span)
        {
            return packed;
        }
        stride
    }

    /// `dim()`
    pub(super) fn rank_asked(&mut self, tensor: TensorId, span: Span) -> NodeId {
        let shaped = &self.trace[self.shaped(tensor)];
        match shaped.rank.filter(|_| shaped.made || shaped.has_chosen_rank) {
            Some(rank) => self.constant(rank.into(), IntType::I64, span),
            None => self.rank_number(tensor),
        }
    }

    pub(super) fn rank_number(&mut self, tensor: TensorId) -> NodeId {
        let shaped = self.shaped(tensor);
        self.property(shaped, "dim()", Meaning::Rank(shaped), Interval::NATURAL, IntType::I64)
    }

    pub(super) fn count(&mut self, tensor: TensorId, span: Span) -> NodeId {
        let shaped = self.shaped(tensor);
        self.size_from(tensor, 0, span).or(self.counted(shaped)).unwrap_or_else(|| {
            self.property(shaped, "numel()", Meaning::Count(shaped), Interval::NATURAL, IntType::I64)
        })
    }

    pub(super) fn tensor_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        let (name, first) = (name.strip_prefix("tensor_")?, values.first()?);
        if name == "new" {
            return Some(self.allocate_tensor(values, span));
        } else if name == "saved" {
            self.note_gradients();
            return None;
        } else if name == "listed" {
            return self.listed_sizes(first);
        } else if !matches!(first, Value::Record(_) | Value::Pointer(_)) || self.list_owner(first).is_some() {
            return None;
        }
        let tensor = self.tensor(first);
        let axis = if let Some(Value::Int(index)) = values.get(1) { self.axis_at(tensor, *index) } else { None };
        let shaped_like = Some(self.shaped(tensor));
        Some(match name {
            "size" => self.size_or_stride((tensor, false), axis?),
            "stride" | "byte_stride" => {
                self.tensor_mut(tensor).strides_in_bytes |= name == "byte_stride";
                self.tensor_mut(tensor).strided |= axis.is_none();
                self.size_or_stride((tensor, true), axis?)
            }
            "sizes" | "strides" => {
                self.tensor_mut(tensor).strided |= name == "strides";
                let list = self.part_of(first, name)?;
                self.things[list].list_of = Some((tensor, name == "strides"));
                self.typed(list, &Ty::Unknown, span)
            }
            "options" => {
                let options = self.thing(OPTIONS, Role::Opaque, Vec::new(), span);
                self.things[options].parts = [first.clone()].into();
                self.typed(options, &Ty::Unknown, span)
            }
            "strided" => {
                self.note_element(tensor, values.get(2));
                self.viewed_data(tensor).inspect(|start| self.note_viewed_element(start, values.get(2)));
                axis.into_iter()
                    .filter(|rank| (1..=8).contains(rank))
                    .for_each(|rank| self.set_rank(self.shaped(tensor), rank));
                self.tensor_mut(tensor).strided = true;
                let name = self.trace[tensor].name.clone();
                let thing = self.remembered(Origin::Spelled(format!("tensor {} accessor", tensor.0)), |flow| {
                    flow.thing(name, Role::Input, Vec::new(), span)
                });
                self.things[thing].tensor = Some(tensor);
                self.typed(thing, &Ty::Unknown, span)
            }
            "count" => Value::Int(self.count(tensor, span)),
            "rank" => Value::Int(self.rank_asked(tensor, span)),
            "element_size" => {
                let size = self.unknown_size(format!("an element of {}", self.trace[tensor].name));
                self.tensor_mut(tensor).asked_element = Some(self.trace[size].form);
                Value::Int(size)
            }
            "storage_offset" => Value::Int(self.property(
                tensor,
                "storage_offset()",
                Meaning::StorageOffset(tensor),
                Interval::NATURAL,
                IntType::I64,
            )),
            "is_contiguous"
                if !self.python.is_running()
                    && let Some(answer) = self.viewed_contiguity(tensor, span) =>
            {
                Value::Int(answer)
            }
            "is_contiguous" => {
                self.tensor_mut(tensor).checked.get_or_insert(span);
                let answer = self.property(tensor, "is_contiguous()", Meaning::Flag, Interval::CONDITION, BOOL);
                self.tensor_mut(tensor).is_contiguous = Some(self.trace[answer].form);
                Value::Int(answer)
            }
            "contiguous" => {
                self.tensor_mut(tensor).copied.get_or_insert(span);
                let (typed_like, source) = (Some(tensor), Some(Source::Contiguous(tensor)));
                self.new_tensor(Tensor { dense: true, shaped_like, typed_like, source, ..Tensor::default() }, span)
            }
            "like" => {
                // Further options may ask for another order.
                let source =
                    values[1..].iter().all(|value| matches!(value, Value::Void)).then_some(Source::Like(tensor));
                self.new_tensor(Tensor { shaped_like, source, ..Tensor::default() }, span)
            }
            "converted" => {
                self.expose_tensor(tensor, false);
                self.new_tensor(Tensor { shaped_like, source: Some(Source::Like(tensor)), ..Tensor::default() }, span)
            }
            "reshape" => self.view_word(name, first, &values[1..], span)?,
            "select" | "slice" | "narrow" | "chunk" => self.along_axis(name, values, span)?,
            "permute" if let Some(Value::List(order)) = values.get(1) => self.view_word(name, first, order, span)?,
            "transpose" | "unsqueeze" | "squeeze" => {
                let view = self.view_word(name, first, &values[1..], span);
                self.trace[self.shaped(tensor)].rank.and(view)?
            }
            "unwritten" => {
                self.tensor_mut(tensor).is_unwritten = true;
                first.clone()
            }
            "data" => {
                self.note_element(tensor, values.get(1));
                let viewed = self.viewed_data(tensor).inspect(|start| self.note_viewed_element(start, values.get(1)));
                Value::Pointer(viewed.unwrap_or_else(|| self.data(tensor, span)))
            }
            _ => return None,
        })
    }

    /// `a` if a condition holds, or else `b`.
    pub(super) fn either_tensor(&mut self, condition: Form, both: [TensorId; 2]) -> Value<'a> {
        let shaped_like = Some(self.shaped(both[0])).filter(|&shaped| shaped == self.shaped(both[1]));
        let source = Some(Source::Either(condition, both));
        self.new_tensor(Tensor { shaped_like, source, ..Tensor::default() }, self.site)
    }

    /// `size` is that of the type which the code takes a tensor's elements for. That of `void` is 0.
    fn note_element(&mut self, tensor: TensorId, size: Option<&Value<'a>>) {
        if let Some(Value::Int(size)) = size.filter(|size| self.known(size) != Some(0)) {
            self.tensor_mut(tensor).element = Some(self.trace[*size].form);
        }
    }

    /// A view starts some elements into a tensor, and those are of the type that the code takes the view's for.
    fn note_viewed_element(&mut self, start: &Pointer<'a>, size: Option<&Value<'a>>) {
        let (Some(base), element) = (self.trace[start.buffer].tensor, self.trace[start.buffer].element) else { return };
        self.note_element(base, size);
        let element = element.filter(|&size| self.trace.algebra.as_symbol(size).is_some());
        let base = self.tensor_mut(base);
        base.asked_element = base.asked_element.or(element);
    }

    fn part_of(&mut self, value: &Value<'a>, name: &str) -> Option<ThingId> {
        let Value::Record(record) = value else { return None };
        Some(self.part(record.thing, Key::Member(Name::new(name))))
    }

    pub(super) fn data(&mut self, tensor: TensorId, span: Span) -> Pointer<'a> {
        let name = self.trace[tensor].name.clone();
        let thing = self.remembered(Origin::Spelled(format!("tensor {} data", tensor.0)), |flow| {
            flow.thing(name, Role::Input, Vec::new(), span)
        });
        let pointer = self.as_pointer(thing, Ty::Void);
        let (path, is_host) = (self.control.path, self.device.is_none());
        let buffer = self.buffer_mut(pointer.buffer);
        buffer.tensor = Some(tensor);
        buffer.paths.extend((is_host && buffer.paths.last() != Some(&path)).then_some(path));
        pointer
    }

    fn allocate_tensor(&mut self, values: &[Value<'a>], span: Span) -> Value<'a> {
        let mut tensor = Tensor { dense: true, ..Tensor::default() };
        if let Some(Value::Record(options)) = values.get(1)
            && let [source] = &self.things[options.thing].parts.clone()[..]
            && self.things[options.thing].name == OPTIONS
        {
            tensor.typed_like = Some(self.tensor(source));
        }
        match &values[0] {
            Value::List(items) => {
                tensor.sizes = (0..).zip(items.iter()).map(|(axis, size)| (axis, self.number(size, span))).collect();
                tensor.rank = Some(items.len() as i64);
            }
            Value::Int(length) => (tensor.sizes, tensor.rank) = (vec![(0, *length)], Some(1)),
            Value::Record(record) => {
                tensor.shaped_like = self.things[record.thing].list_of.map(|(owner, _)| self.shaped(owner))
            }
            _ => {}
        }
        self.new_tensor(tensor, span)
    }

    /// Settles a rank that was not known. The axes that were counted from the last get their numbers.
    pub(super) fn set_rank(&mut self, tensor: TensorId, rank: i64) {
        if self.trace[tensor].rank.is_some()
            || self.trace[tensor].sizes.iter().any(|(axis, _)| !(-rank..rank).contains(axis))
        {
            return;
        }
        self.tensor_mut(tensor).rank = Some(rank);
        let Trace { origins, tensors, .. } = &mut self.trace;
        for (meaning, _) in origins.iter_mut().flatten() {
            if let Meaning::Size(owner, axis @ ..0) | Meaning::Stride(owner, axis @ ..0) = meaning
                && tensors[owner.0 as usize].shaped_like.unwrap_or(*owner) == tensor
            {
                *axis += rank;
            }
        }
        for (axis, size) in std::mem::take(&mut self.tensor_mut(tensor).sizes) {
            let axis = axis.rem_euclid(rank);
            match self.trace[tensor].sizes.iter().find(|(known, _)| *known == axis) {
                Some(&(_, known)) => {
                    let same = self.trace.algebra.equal(self.trace[known].form, self.trace[size].form);
                    self.guard(same, super::GuardKind::Assertion, self.site);
                }
                None => self.tensor_mut(tensor).sizes.push((axis, size)),
            }
        }
    }

    /// Whether a branch is under way, and a tensor's axes have been counted from both ends. On the other side, they may
    /// meet elsewhere.
    fn may_have_other_ranks(&self, tensor: TensorId) -> bool {
        let (trace, own) = (&self.trace, &self.trace[tensor]);
        let strided = own.strides.iter().filter_map(|&stride| match trace.meaning(stride) {
            Meaning::Stride(_, axis) => Some(axis),
            _ => None,
        });
        let mut axes = own.sizes.iter().map(|size| size.0).chain(strided);
        axes.clone().any(|axis| axis < 0)
            && axes.any(|axis| axis > 0)
            && trace.path(self.control.path).any(|(_, guard)| guard.kind == super::GuardKind::Branch)
    }

    /// Learns a tensor's rank from a condition that the code insists on.
    pub(super) fn learn_rank(&mut self, condition: crate::symbolic::Form) {
        for part in self.trace.algebra.conjuncts(condition) {
            let Some(crate::symbolic::Atom::Zero(difference)) = self.trace.algebra.as_atom(part) else { continue };
            let unknown = self.trace.algebra.variable_part(difference);
            if let Some(Meaning::Rank(tensor)) =
                self.trace.algebra.as_symbol(unknown).map(|symbol| self.trace.meaning(symbol))
                && let Ok(rank @ 1..=8) = i64::try_from(-self.trace.algebra.constant_term(difference))
                && !self.may_have_other_ranks(tensor)
                && self.note_stated_rank(tensor, rank)
            {
                self.set_rank(tensor, rank);
            }
        }
    }
}

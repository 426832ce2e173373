//! What C++ does with a tensor's list of sizes, and the parts that it takes along an axis.

use super::python::Object;
use super::readings::{Need, WHOLE_SHAPE};
use super::value::{Place, ThingId, Ty, Value};
use super::{Flow, NodeId, TensorId};
use crate::ir::{BinaryOp, Name};
use crate::source::Span;
use crate::symbolic::{Form, IntType};

const MAX_AXIS: i128 = 8;
const MAX_CHUNKS: i128 = 16;

impl<'a> Flow<'a, '_> {
    /// The tensor whose sizes a value lists, or with `true` its strides.
    pub(super) fn list_owner(&self, list: &Value<'a>) -> Option<(TensorId, bool)> {
        let Value::Record(record) = list else { return None };
        self.things[record.thing].list_of
    }

    /// `sizes[index]` or `strides[index]`
    pub(super) fn listed_size(&mut self, list: ThingId, index: &Value<'a>) -> Option<Value<'a>> {
        let owner = self.things[list].list_of?;
        let Value::Int(node) = index else { return None };
        let axis = self.axis_at(owner.0, *node)?;
        Some(self.size_or_stride(owner, axis))
    }

    /// The axis that a number names: a constant, or the rank less one.
    pub(super) fn axis_at(&mut self, tensor: TensorId, index: NodeId) -> Option<i64> {
        let (index, algebra) = (self.trace[index].form, &mut self.trace.algebra);
        let (constant, rest) = (algebra.constant_term(index), algebra.variable_part(index));
        let meaning = algebra.as_symbol(rest).map(|symbol| self.trace.meaning(symbol));
        let is_from_back = constant < 0 && meaning == Some(super::Meaning::Rank(self.shaped(tensor)));
        i64::try_from(constant).ok().filter(|_| rest == Form::ZERO || is_from_back)
    }

    pub(super) fn size_or_stride(&mut self, (tensor, are_strides): (TensorId, bool), axis: i64) -> Value<'a> {
        let node = if are_strides { self.stride(tensor, axis, self.site) } else { self.size(tensor, axis) };
        Value::Int(self.with_width(node, Some(IntType::I64)))
    }

    /// `sizes.vec()`
    pub(super) fn listed_sizes(&mut self, list: &Value<'a>) -> Option<Value<'a>> {
        let owner = self.list_owner(list)?;
        self.want_rank(owner.0, WHOLE_SHAPE);
        let rank = self.trace[self.shaped(owner.0)].rank?;
        Some(Value::List((0..rank).map(|axis| self.size_or_stride(owner, axis)).collect()))
    }

    /// The variable that iterators over a list of sizes point into.
    pub(super) fn place_of_sizes(&mut self, list: &Value<'a>) -> Option<Place<'a>> {
        let (owner, items) = (self.list_owner(list)?, self.listed_sizes(list)?);
        if !self.listed.contains_key(&owner) {
            let place = self.new_slot(items, Ty::Unknown);
            self.listed.insert(owner, place);
        }
        self.listed.get(&owner).cloned()
    }

    /// `a.sizes() == b.sizes()`, or `a.sizes() == IntArrayRef({rows, columns})`
    pub(super) fn same_sizes(&mut self, a: &Value<'a>, b: &Value<'a>, span: Span) -> Option<Form> {
        let owner =
            |list: &Value<'a>| Some(self.shaped(self.list_owner(list).filter(|(_, are_strides)| !are_strides)?.0));
        let pairs = match ((a, owner(a)), (b, owner(b))) {
            ((_, Some(first)), (_, Some(second))) => self.sizes_side_by_side([first, second], span),
            ((_, Some(tensor)), (Value::List(sizes), _)) | ((Value::List(sizes), _), (_, Some(tensor))) => {
                let ranks = [self.rank_asked(tensor, span), self.constant(sizes.len() as i128, IntType::I64, span)];
                let pair = |(axis, size)| [self.size(tensor, axis), self.number(size, span)];
                (0..).zip(sizes.iter()).map(pair).chain([ranks]).collect()
            }
            _ => return None,
        };
        Some(pairs.into_iter().fold(Form::ONE, |all, [first, second]| {
            let equal = self.trace.algebra.equal(self.trace[first].form, self.trace[second].form);
            self.trace.algebra.both(all, equal)
        }))
    }

    /// Where neither rank is known, the counts stand for the sizes.
    fn sizes_side_by_side(&mut self, both: [TensorId; 2], span: Span) -> Vec<[NodeId; 2]> {
        let Some(rank) = both.iter().find_map(|&tensor| self.trace[tensor].rank) else {
            return vec![both.map(|tensor| self.count(tensor, span))];
        };
        both.iter().for_each(|&tensor| self.set_rank(tensor, rank));
        (0..rank).map(|axis| both.map(|tensor| self.size(tensor, axis))).collect()
    }

    /// `select`, `slice`, `narrow` and `chunk`
    pub(super) fn along_axis(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        let [whole, axis, rest @ ..] = values else { return None };
        let (tensor, axis) = (self.tensor(whole), self.known(axis).filter(|axis| axis.abs() <= MAX_AXIS)? as i64);
        self.want_rank(tensor, Need::AtLeast(axis.max(-1 - axis) + 1));
        let slice =
            |start: &Value<'a>, stop: &Value<'a>| Object::Slice([start.clone(), stop.clone(), Value::Null]).value();
        let key = match (word, rest) {
            ("select", [index]) => index.clone(),
            ("slice", [start]) => slice(start, &Value::Null),
            ("slice", [start, stop]) => slice(start, stop),
            ("narrow", [start, length]) => {
                let (stop, size) =
                    (self.binary(BinaryOp::Add, start.clone(), length.clone(), span), self.size(tensor, axis));
                let fits = self.binary(BinaryOp::Le, stop.clone(), Value::Int(size), span);
                let fits = self.truth(&fits, span);
                self.assume(fits, span);
                slice(start, &stop)
            }
            ("chunk", [count]) => return self.chunks([whole, &values[1], count], span),
            _ => return None,
        };
        let all = slice(&Value::Null, &Value::Null);
        let keys = match usize::try_from(axis) {
            Ok(before) => [vec![all; before], vec![key]].concat(),
            Err(_) => [vec![Object::Text(Name::new("...")).value(), key], vec![all; (-1 - axis) as usize]].concat(),
        };
        self.index_tensor(whole, &Value::List(keys.into()), span)
    }

    fn chunks(&mut self, [whole, axis, count]: [&Value<'a>; 3], span: Span) -> Option<Value<'a>> {
        let (tensor, count) = (self.tensor(whole), self.known(count).filter(|count| (1..=MAX_CHUNKS).contains(count))?);
        let size = self.size(tensor, self.known(axis)? as i64);
        let by = |flow: &mut Self, operator: BinaryOp, value: NodeId, constant: i128| {
            let constant = flow.constant(constant, IntType::I64, span);
            flow.operate(operator, value, constant, span)
        };
        // This rounds up. The usual formula for that would say that the code means to take parts that differ.
        let others = by(self, BinaryOp::Mul, size, count - 1);
        let others = by(self, BinaryOp::Div, others, count);
        let length = self.operate(BinaryOp::Sub, size, others, span);
        let part = |place: i128| {
            let [start, stop] = [place, place + 1].map(|end| Value::Int(by(self, BinaryOp::Mul, length, end)));
            self.along_axis("slice", &[whole.clone(), axis.clone(), start, stop], span)
        };
        Some(Value::List((0..count).map(part).collect::<Option<_>>()?))
    }
}

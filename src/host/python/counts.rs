//! The number of elements of a tensor whose rank is not known, and of the parts of its shape.

use crate::host::readings::Need;
use crate::host::value::python::Object;
use crate::host::value::{Ty, Value};
use crate::host::{Flow, Meaning, NodeId, NodeKind, TensorId};
use crate::ir::BinaryOp;
use crate::source::Span;
use crate::symbolic::{Form, IntType, Interval, Role};

/// The axes of a tensor from this one on if it is positive, and those before it if it counts from the last.
pub type Part = (TensorId, i64);

const PRODUCT: &str = "a product of sizes";

impl<'a> Flow<'a, '_> {
    pub(super) fn py_count(&mut self, value: &Value<'a>, span: Span) -> Option<NodeId> {
        let tensor = self.py_tensor(value);
        if let Some(rank) = self.rank_of(tensor) {
            return Some(self.product_of_sizes(tensor, 0..rank, span));
        }
        let shaped = self.shaped(tensor);
        // The last sizes, where they are known, are factors of it.
        let is_known = |axis: &i64| self.trace[shaped].sizes.iter().any(|(known, _)| *known == *axis);
        match (1..).map(|distance: i64| -distance).take_while(is_known).last() {
            Some(first) => drop(self.count_of_part((shaped, first), span)),
            None if self.python.counts.contains_key(&shaped) => {}
            None => {
                let count = self.tensor_word("tensor_count", std::slice::from_ref(value), span)?;
                let count = self.number(&count, span);
                let count = self.with_width(count, None);
                self.python.counts.insert(shaped, count);
            }
        }
        self.python.counts.get(&shaped).copied()
    }

    /// A slice of a shape that has an open end.
    pub(super) fn part_of_shape(&mut self, part: Part) -> Value<'a> {
        let value = self.unknown("a part of a shape", &[Value::Void]);
        if let Value::Record(record) = &value {
            self.python.parts.insert(record.thing, part);
        }
        value
    }

    pub(super) fn note_part(&mut self, made: TensorId, shape: &Value<'a>) {
        let (open, others): (Vec<_>, Vec<_>) = self.spread(shape).into_iter().partition(Value::is_spread);
        if let [only] = &open[..]
            && let Some(Object::Spread(Value::Record(list))) = only.object()
            && let Some(&part) = self.python.parts.get(&list.thing)
        {
            self.python.made_from_parts.insert(made, (part, others.len()));
        }
    }

    /// The rank of a tensor that was made from a part of another's shape says what that one's is, on this path alone.
    pub(super) fn settle_part(&mut self, made: TensorId, rank: i64, span: Span) {
        let Some(&((tensor, edge), others)) = self.python.made_from_parts.get(&made) else { return };
        let rank = rank - others as i64 + edge.abs();
        self.want_rank(tensor, Need::Exactly(rank));
        for axis in (0..rank).filter(|_| self.rank_of(tensor).is_none()).collect::<Vec<_>>() {
            let [from_first, from_last] = [axis, axis - rank].map(|axis| self.py_size(tensor, axis));
            self.equate(from_first, from_last, span);
        }
    }

    /// The product of a part of a shape. `None` for any other value.
    pub(super) fn count_of_shape(&mut self, shape: &Value<'a>, span: Span) -> Option<NodeId> {
        let Value::Record(list) = shape else { return None };
        let &(tensor, edge) = self.python.parts.get(&list.thing)?;
        Some(self.count_of_part((self.shaped(tensor), edge), span))
    }

    /// The product of sizes that the caller lists.
    pub(super) fn count_of_list(&mut self, list: &Value<'a>, span: Span) -> Value<'a> {
        self.count_of_shape(list, span).map_or_else(|| self.parameter(PRODUCT, &Ty::Unknown, span), Value::Int)
    }

    fn count_of_part(&mut self, (tensor, edge): Part, span: Span) -> NodeId {
        if let Some(rank) = self.rank_of(tensor) {
            return self.product_of_sizes(tensor, if edge > 0 { edge..rank } else { 0..rank + edge }, span);
        } else if let Some(&known) = self.python.part_counts.get(&(tensor, edge)) {
            return known;
        }
        let (slice, others) = if edge > 0 { (format!("{edge}:"), 0..edge) } else { (format!(":{edge}"), edge..0) };
        let own = self.parameter(&format!("{}.shape[{slice}].numel()", self.trace[tensor].name), &Ty::Unknown, span);
        let (own, others) = (self.py_number(&own, span), self.product_of_sizes(tensor, others, span));
        let whole = self.operate(BinaryOp::Mul, own, others, span);
        let whole = self.with_width(whole, None);
        if let Some(count) = self.python.counts.insert(tensor, whole) {
            self.equate(count, whole, span);
        }
        *self.python.part_counts.entry((tensor, edge)).or_insert(own)
    }

    fn equate(&mut self, first: NodeId, second: NodeId, span: Span) {
        let same = self.trace.algebra.equal(self.trace[first].form, self.trace[second].form);
        if same != Form::ONE {
            self.assume(same, span);
        }
    }

    /// `x.numel() // x.size(-1)` leaves nothing over, even if the count was asked for before the size. Nor does a count
    /// that is divided by a product of listed sizes.
    pub(super) fn rows_of(&mut self, count: NodeId, row: NodeId, span: Span) -> Option<NodeId> {
        let algebra = &self.trace.algebra;
        let Meaning::Count(tensor) = self.trace.meaning(algebra.as_symbol(self.trace[count].form)?) else {
            return None;
        };
        let sizes = &self.trace[tensor].sizes;
        let is_own = |&atom: &Form| sizes.iter().any(|(_, size)| self.trace[*size].form == atom);
        let is_listed =
            sizes.is_empty() && algebra.as_symbol(self.trace[row].form).is_some_and(|own| algebra.name(own) == PRODUCT);
        let [term] = &algebra.summands(self.trace[row].form)[..] else { return None };
        if term.factor != 1 || term.atoms.is_empty() || !(is_listed || term.atoms.iter().all(is_own)) {
            return None;
        }
        let name =
            format!("{} // {}", algebra.spell(self.trace[count].form), algebra.spell_operand(self.trace[row].form));
        let rows = self.meant(name.clone(), name, Role::Input, Meaning::Other, Interval::NATURAL, IntType::I64);
        let rows = self.node(self.trace[rows].form, NodeKind::Leaf, None, span);
        if is_listed {
            let whole = self.operate(BinaryOp::Mul, rows, row, span);
            self.equate(count, whole, span);
        }
        Some(rows)
    }
}

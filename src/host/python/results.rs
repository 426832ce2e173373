//! What PyTorch computes element by element. It uses all of each operand, and gives a tensor of their broadcast shape.

use crate::host::value::{Ty, Value};
use crate::host::{Flow, NodeId, Source, Tensor, TensorId};
use crate::source::Span;
use crate::symbolic::{Form, Role};

impl<'a> Flow<'a, '_> {
    pub(super) fn computed_tensor(&mut self, operands: &[Value<'a>], span: Span) -> Value<'a> {
        operands.iter().for_each(|operand| self.deliver(operand, span));
        if let Some(result) = self.tensors_among(operands).and_then(|tensors| self.broadcast(&tensors)) {
            return self.make_tensor(result, span).0;
        }
        let thing = self.thing("", Role::Opaque, Vec::new(), span);
        let value = self.typed(thing, &Ty::Unknown, span);
        self.py_tensor(&value);
        value
    }

    /// `None` if an operand may be a tensor as well as a number.
    fn tensors_among(&self, operands: &[Value<'a>]) -> Option<Vec<TensorId>> {
        let mut tensors = Vec::new();
        for operand in operands {
            match operand {
                Value::Record(own) if let Some(tensor) = self.things[own.thing].tensor => tensors.push(tensor),
                Value::Record(own) if self.things[own.thing].number.is_some() => {}
                Value::Int(_) | Value::Real(_) | Value::Null => {}
                _ => return None,
            }
        }
        Some(tensors).filter(|all| all.iter().all(|&own| !self.trace[self.shaped(own)].is_unknown))
    }

    /// `None` unless it is clear which operand settles each axis.
    fn broadcast(&mut self, tensors: &[TensorId]) -> Option<Tensor> {
        let (&first, dense) = (tensors.first()?, tensors.iter().all(|&own| self.trace[own].dense));
        let result = Tensor { dense, allocated: true, ..Tensor::default() };
        if tensors.iter().all(|&own| self.shaped(own) == self.shaped(first)) {
            let source = tensors.iter().all(|&own| own == first).then_some(Source::Like(first));
            return Some(Tensor { shaped_like: Some(self.shaped(first)), source, ..result });
        }
        let ranks: Vec<i64> = tensors.iter().map(|&own| self.rank_of(own)).collect::<Option<_>>()?;
        let rank = *ranks.iter().max()?;
        let size = |axis: i64| {
            let having = tensors.iter().zip(&ranks).filter(|(_, own)| rank - axis <= **own);
            let sizes: Vec<NodeId> = having.map(|(&own, _)| self.py_size(own, axis - rank)).collect();
            let mut long = sizes.iter().filter(|&&own| self.trace[own].form != Form::ONE);
            let &size = long.next().unwrap_or(sizes.first()?);
            long.all(|&own| self.trace[own].form == self.trace[size].form).then_some((axis, size))
        };
        Some(Tensor { sizes: (0..rank).map(size).collect::<Option<_>>()?, rank: Some(rank), ..result })
    }
}

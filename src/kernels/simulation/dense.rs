//! The strides, counts and flags of tensors that are dense, as formulas of their sizes.

use rustc_hash::FxHashMap;

use crate::host::{BufferId, Meaning, TensorId, Trace};
use crate::symbolic::{Form, Interval, Role, Symbol};

/// How far apart buffers are taken to lie, for code that tests their alignment or compares them.
const SPACING: i128 = 1 << 40;
/// Where strides count bytes, the elements are taken for floats, whatever the type of the pointer.
pub const STRIDE_UNIT: i128 = 4;

pub fn address_of(buffer: BufferId) -> i128 {
    SPACING * (1 + buffer.number() as i128)
}

#[derive(Default)]
pub struct Dense {
    /// The sizes that the code never asks for.
    unasked: FxHashMap<(TensorId, i64), Form>,
}

impl Dense {
    /// `None` for a symbol that is free.
    pub fn formula(&mut self, trace: &mut Trace<'_>, symbol: Symbol) -> Option<Form> {
        let constant = match trace.meaning(symbol) {
            Meaning::Stride(tensor, axis) => {
                let (in_bytes, tensor) = (trace[tensor].strides_in_bytes, trace.shaped(tensor));
                let rank = trace.least_rank(tensor).max(if axis < 0 { -axis } else { axis + 1 });
                let axis = axis.rem_euclid(rank);
                // Where strides count bytes, the first axis is the fastest.
                let (axes, element) = if in_bytes { (0..axis, STRIDE_UNIT) } else { (axis + 1..rank, 1) };
                let element = trace.algebra.constant(element);
                return Some(axes.fold(element, |product, axis| {
                    let size = self.size(trace, tensor, axis, rank);
                    trace.algebra.mul(product, size)
                }));
            }
            Meaning::Count(tensor) if !trace[trace.shaped(tensor)].sizes.is_empty() => {
                let tensor = trace.shaped(tensor);
                let rank = trace.least_rank(tensor);
                let sizes: Vec<Form> = (0..rank).map(|axis| self.size(trace, tensor, axis, rank)).collect();
                let rest = if trace.stated_rank(tensor).is_some() {
                    Form::ONE
                } else {
                    self.size(trace, tensor, rank, 2 * rank + 1)
                };
                return Some(sizes.into_iter().fold(rest, |product, size| trace.algebra.mul(product, size)));
            }
            Meaning::Rank(tensor) => trace[trace.shaped(tensor)].rank?.into(),
            Meaning::StorageOffset(_) => 0,
            Meaning::Address(buffer) => address_of(buffer),
            Meaning::Flag => {
                let form = Some(trace.algebra.form_of(symbol));
                trace.tensors.iter().find(|tensor| tensor.is_contiguous == form).map(|_| 1)?
            }
            _ => return None,
        };
        Some(trace.algebra.constant(constant))
    }

    /// Those that its strides are products of.
    pub fn sizes(&mut self, trace: &mut Trace<'_>, tensor: TensorId) -> Vec<Form> {
        let rank = trace.least_rank(tensor);
        (0..rank).map(|axis| self.size(trace, tensor, axis, rank)).collect()
    }

    fn size(&mut self, trace: &mut Trace<'_>, tensor: TensorId, axis: i64, rank: i64) -> Form {
        let known = trace[tensor]
            .sizes
            .iter()
            .find(|size| size.0 == axis || size.0 == axis - rank)
            .map(|size| trace[size.1].form);
        known.unwrap_or_else(|| {
            let name = format!("{}.size({axis})", trace[tensor].name);
            *self
                .unasked
                .entry((tensor, axis))
                .or_insert_with(|| trace.algebra.symbol(name.into(), Role::Input, Interval::POSITIVE, &[]).1)
        })
    }
}

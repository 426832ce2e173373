//! The strides, counts and flags of tensors that are dense, as formulas of their sizes.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::host::{Meaning, TensorId, Trace};
use crate::symbolic::{Form, Interval, Role, Symbol};

/// Where every pointer is taken to lie, for code that tests its alignment.
pub const ADDRESS: i128 = 1 << 40;
/// Where strides count bytes, the elements are taken for floats, whatever the type of the pointer.
pub const STRIDE_UNIT: i128 = 4;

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
                let rank = rank_of(trace, tensor).max(if axis < 0 { -axis } else { axis + 1 });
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
                let rank = rank_of(trace, tensor);
                let sizes: Vec<Form> = (0..rank).map(|axis| self.size(trace, tensor, axis, rank)).collect();
                let rest = if whole_rank(trace, tensor).is_some() {
                    Form::ONE
                } else {
                    self.size(trace, tensor, rank, 2 * rank + 1)
                };
                return Some(sizes.into_iter().fold(rest, |product, size| trace.algebra.mul(product, size)));
            }
            Meaning::Rank(tensor) => trace[trace.shaped(tensor)].rank?.into(),
            Meaning::StorageOffset(_) => 0,
            Meaning::Address(_) => ADDRESS,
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
        let rank = rank_of(trace, tensor);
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

/// The least rank at which the axes that the code counts from the front and from the back are all different.
pub fn rank_of(trace: &Trace<'_>, tensor: TensorId) -> i64 {
    whole_rank(trace, tensor).unwrap_or_else(|| {
        let [strides, sizes] = asked_axes(trace, tensor);
        let (front, back) =
            strides.union(&sizes).fold((0, 0), |(front, back), &axis| (front.max(axis + 1), back.max(-axis)));
        (front + back).max(1)
    })
}

/// The rank that the code states, or shows by asking for as many sizes as strides, of which only the last counts from the back.
fn whole_rank(trace: &Trace<'_>, tensor: TensorId) -> Option<i64> {
    trace[tensor].rank.or_else(|| {
        let [strides, sizes] = asked_axes(trace, tensor);
        let rank = strides.len() as i64;
        (rank > 1 && strides.into_iter().eq(0..rank) && sizes.into_iter().eq(-1..rank - 1)).then_some(rank)
    })
}

/// The axes whose strides the code asks for, and those whose sizes it does.
fn asked_axes(trace: &Trace<'_>, tensor: TensorId) -> [BTreeSet<i64>; 2] {
    let alike = trace.tensor_ids().filter(|&other| trace.shaped(other) == tensor);
    let strides = alike.flat_map(|other| &trace[other].strides).filter_map(|&stride| match trace.meaning(stride) {
        Meaning::Stride(_, axis) => Some(axis),
        _ => None,
    });
    [strides.collect(), trace[tensor].sizes.iter().map(|size| size.0).collect()]
}

//! How many axes a tensor has, by what the code states and asks for.

use std::collections::BTreeSet;

use super::{Meaning, TensorId, Trace};

impl Trace<'_> {
    /// The least rank at which the axes that the code counts from the front and from the back are all different.
    pub fn least_rank(&self, tensor: TensorId) -> i64 {
        self.stated_rank(tensor).unwrap_or_else(|| self.reaches(tensor).iter().sum::<i64>().max(1))
    }

    /// The same, if the code counts from one end alone, so that it means no two of its axes to be the same one.
    pub fn one_sided_rank(&self, tensor: TensorId) -> Option<i64> {
        self.reaches(tensor).contains(&0).then(|| self.least_rank(tensor))
    }

    pub fn counts_from_first(&self, tensor: TensorId) -> bool {
        self.reaches(tensor)[0] > 0
    }

    /// The rank that the code states, or shows by asking for as many sizes as strides, of which only the last counts from the back.
    pub fn stated_rank(&self, tensor: TensorId) -> Option<i64> {
        self[tensor].rank.or_else(|| {
            let [strides, sizes] = self.asked_axes(tensor);
            let rank = strides.len() as i64;
            (rank > 1 && strides.into_iter().eq(0..rank) && sizes.into_iter().eq(-1..rank - 1)).then_some(rank)
        })
    }

    /// How far the code counts from the front, and how far from the back.
    fn reaches(&self, tensor: TensorId) -> [i64; 2] {
        let [strides, sizes] = self.asked_axes(tensor);
        strides.union(&sizes).fold([0, 0], |[front, back], &axis| [front.max(axis + 1), back.max(-axis)])
    }

    /// The axes whose strides the code asks for, and those whose sizes it does.
    fn asked_axes(&self, tensor: TensorId) -> [BTreeSet<i64>; 2] {
        let alike = self.tensor_ids().filter(|&other| self.shaped(other) == tensor);
        let strides = alike.flat_map(|other| &self[other].strides).filter_map(|&stride| match self.meaning(stride) {
            Meaning::Stride(_, axis) => Some(axis),
            _ => None,
        });
        [strides.collect(), self[tensor].sizes.iter().map(|size| size.0).collect()]
    }
}

//! How the lanes of a value lie on its axes.

pub const RANK: usize = 5;
/// The last axis varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape(pub [u32; RANK]);

impl Shape {
    pub const SCALAR: Shape = Shape([1; RANK]);

    /// `None` for more than [`RANK`] axes.
    pub fn of(sizes: &[u32]) -> Option<Shape> {
        let mut shape = Shape::SCALAR;
        shape.0[RANK.checked_sub(sizes.len())?..].copy_from_slice(sizes);
        Some(shape)
    }

    pub fn line(length: u32) -> Shape {
        Shape([1, 1, 1, 1, length])
    }

    pub fn count(self) -> usize {
        self.0.iter().fold(1, |count: usize, &size| count.saturating_mul(size as usize))
    }

    pub fn join(self, other: Shape) -> Shape {
        Shape(std::array::from_fn(|axis| self.0[axis].max(other.0[axis])))
    }

    pub fn meets(self, other: Shape) -> bool {
        (0..RANK).any(|axis| self.0[axis] > 1 && other.0[axis] > 1)
    }

    /// How far apart neighbours on each axis lie. It is zero for an axis of one element.
    pub fn strides(self) -> [usize; RANK] {
        let (mut strides, mut stride) = ([0; RANK], 1);
        for axis in (0..RANK).rev() {
            strides[axis] = if self.0[axis] > 1 { stride } else { 0 };
            stride *= self.0[axis] as usize;
        }
        strides
    }

    /// The number of the lane that is broadcast to a position.
    #[inline]
    pub fn index(self, position: [u32; RANK]) -> usize {
        let along = |index: usize, axis: usize| match self.0[axis] {
            1 => index,
            size => index * size as usize + position[axis] as usize,
        };
        (0..RANK).fold(0, along)
    }

    pub fn position(self, mut index: usize) -> [u32; RANK] {
        let mut position = [0; RANK];
        for axis in (0..RANK).rev() {
            (position[axis], index) = ((index % self.0[axis] as usize) as u32, index / self.0[axis] as usize);
        }
        position
    }

    /// Calls `visit` with each row of the last axis, and with where that starts under `strides`.
    pub fn rows(self, out: &mut [i64], strides: [usize; RANK], mut visit: impl FnMut(&mut [i64], usize)) {
        let outer = Shape([self.0[0], self.0[1], self.0[2], self.0[3], 1]);
        for (number, row) in out.chunks_mut(self.0[RANK - 1] as usize).enumerate() {
            let start = if outer.0[..3] == [1; 3] {
                number * strides[3]
            } else {
                outer.position(number).iter().zip(strides).map(|(&at, stride)| at as usize * stride).sum()
            };
            visit(row, start);
        }
    }
}

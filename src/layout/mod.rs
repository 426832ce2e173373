//! CuTe's layouts over symbolic terms: functions from coordinates to offsets. Knows nothing of any language.

mod algebra;
mod derived;
mod object;
mod partition;
mod swizzle;
mod tuple;
mod words;

pub use algebra::Tiler;
pub use object::Object;
pub use swizzle::{Swizzle, Swizzled};
pub use tuple::Tuple;
pub use words::apply;

use crate::symbolic::{Algebra, Form, Function};

/// A shape, and a stride that is nested in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub shape: Tuple,
    pub stride: Tuple,
}

/// A position in a layout, or a slice of one.
#[derive(Clone, Debug)]
pub enum Coordinate {
    At(Form),
    All,
    Modes(Vec<Coordinate>),
}

impl Layout {
    /// `None` unless the two are nested alike.
    pub fn new(shape: Tuple, stride: Tuple) -> Option<Layout> {
        shape.is_congruent(&stride).then_some(Layout { shape, stride })
    }

    /// The layout with no gaps in which the first mode, or else the last, moves fastest. An extent of one gets no
    /// stride, so that it broadcasts.
    pub fn compact(algebra: &mut Algebra, shape: Tuple, first_is_fastest: bool) -> Layout {
        let mut extents = shape.leaves();
        if !first_is_fastest {
            extents.reverse();
        }
        let mut next = Form::ONE;
        let mut strides = Vec::new();
        for extent in extents {
            strides.push(if extent == Form::ONE { Form::ZERO } else { next });
            next = algebra.mul(next, extent);
        }
        if first_is_fastest {
            strides.reverse();
        }
        Layout { stride: shape.map(&mut |_| strides.pop().unwrap_or(Form::ZERO)), shape }
    }

    pub fn join(modes: Vec<Layout>) -> Layout {
        let (shape, stride) = modes.into_iter().map(|mode| (mode.shape, mode.stride)).unzip();
        Layout { shape: Tuple::Modes(shape), stride: Tuple::Modes(stride) }
    }

    fn from_leaves(leaves: Vec<(Form, Form)>) -> Layout {
        let leaf = |(shape, stride)| Layout { shape: Tuple::Leaf(shape), stride: Tuple::Leaf(stride) };
        match leaves[..] {
            [] => leaf((Form::ONE, Form::ZERO)),
            [only] => leaf(only),
            _ => Layout::join(leaves.into_iter().map(leaf).collect()),
        }
    }

    pub fn modes(&self) -> Vec<Layout> {
        let pairs = self.shape.modes().iter().zip(self.stride.modes());
        pairs.map(|(shape, stride)| Layout { shape: shape.clone(), stride: stride.clone() }).collect()
    }

    /// Each innermost extent with its stride.
    pub fn leaves(&self) -> Vec<(Form, Form)> {
        self.shape.leaves().into_iter().zip(self.stride.leaves()).collect()
    }

    pub fn size(&self, algebra: &mut Algebra) -> Form {
        self.shape.size(algebra)
    }

    /// How many offsets it spans.
    pub fn cosize(&self, algebra: &mut Algebra) -> Form {
        self.leaves().into_iter().fold(Form::ONE, |sum, (extent, stride)| {
            let last = algebra.shift(extent, -1);
            let reach = algebra.mul(last, stride);
            let reach = algebra.scale(reach, algebra.as_constant(stride).map_or(1, i128::signum));
            algebra.add(sum, reach)
        })
    }

    /// The offset of the fixed part of a coordinate, and the modes that it leaves open. `None` if it is nested unlike
    /// the layout.
    pub fn slice(&self, algebra: &mut Algebra, coordinate: &Coordinate) -> Option<(Form, Vec<Layout>)> {
        match coordinate {
            Coordinate::All => Some((Form::ZERO, vec![self.clone()])),
            Coordinate::At(index) => {
                let (leaves, mut rest, mut offset) = (self.leaves(), *index, Form::ZERO);
                for (at, &(extent, stride)) in leaves.iter().enumerate() {
                    // The last mode takes whatever is left, even past its end.
                    let digit = if at + 1 == leaves.len() { rest } else { algebra.apply(Function::Rem, rest, extent) };
                    let part = algebra.mul(digit, stride);
                    (offset, rest) = (algebra.add(offset, part), algebra.apply(Function::Div, rest, extent));
                }
                Some((offset, Vec::new()))
            }
            Coordinate::Modes(parts) => {
                let (modes, mut offset, mut open) = (self.modes(), Form::ZERO, Vec::new());
                for (mode, part) in modes.iter().zip(parts) {
                    let (moved, left) = mode.slice(algebra, part)?;
                    offset = algebra.add(offset, moved);
                    open.extend(left);
                }
                (modes.len() == parts.len()).then_some((offset, open))
            }
        }
    }

    /// For each mode, the position that a layout with no gaps or repeats maps to `offset`.
    pub fn positions_of(&self, algebra: &mut Algebra, offset: Form) -> Vec<Form> {
        let position = |mode: Layout| {
            mode.leaves().into_iter().rev().fold(Form::ZERO, |position, (extent, stride)| {
                let steps = if stride == Form::ZERO { stride } else { algebra.apply(Function::Div, offset, stride) };
                let (digit, higher) = (algebra.apply(Function::Rem, steps, extent), algebra.mul(position, extent));
                algebra.add(higher, digit)
            })
        };
        self.modes().into_iter().map(position).collect()
    }

    /// `(4,8):(1,4)`
    pub fn spell(&self, algebra: &Algebra) -> String {
        format!("{}:{}", self.shape.spell(algebra), self.stride.spell(algebra))
    }
}

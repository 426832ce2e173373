//! Inverses, repetitions, orders and changes of the element's size.

use super::algebra::ceiling;
use super::{Layout, Tiler, Tuple};
use crate::symbolic::{Algebra, Form, Function};

impl Layout {
    pub(super) fn line(extent: Form, stride: Form) -> Layout {
        Layout::from_leaves(vec![(extent, stride)])
    }

    /// With at least this many modes.
    pub(super) fn padded(&self, rank: usize) -> Layout {
        let mut modes = self.modes();
        modes.resize(rank.max(modes.len()), Layout::from_leaves(Vec::new()));
        Layout::join(modes)
    }

    pub(super) fn map_leaves(&self, change: &mut dyn FnMut(Form, Form) -> (Form, Form)) -> Layout {
        match (&self.shape, &self.stride) {
            (&Tuple::Leaf(extent), &Tuple::Leaf(stride)) => Layout::from_leaves(vec![change(extent, stride)]),
            _ => Layout::join(self.modes().iter().map(|mode| mode.map_leaves(change)).collect()),
        }
    }

    /// The size of each mode.
    pub(super) fn extents(&self, algebra: &mut Algebra) -> Tuple {
        Tuple::Modes(self.modes().iter().map(|mode| Tuple::Leaf(mode.size(algebra))).collect())
    }

    pub(super) fn after_layout(&self, algebra: &mut Algebra, inner: &Layout) -> Option<Layout> {
        self.compose(algebra, &Tiler::Whole(inner.clone()))
    }

    /// The same function over another shape.
    pub(super) fn with_shape(&self, algebra: &mut Algebra, shape: Tuple) -> Option<Layout> {
        let inner = Layout::compact(algebra, shape, true);
        self.after_layout(algebra, &inner)
    }

    /// The layout with no gaps in which a leaf moves the faster the lower its rank is. Equal ranks go from the left.
    pub(super) fn ordered(algebra: &mut Algebra, shape: &Tuple, ranks: &[i128]) -> Layout {
        let extents = shape.leaves();
        let mut turns = Vec::from_iter(0..extents.len());
        turns.sort_by_key(|&leaf| ranks.get(leaf));
        let (mut strides, mut next) = (vec![Form::ZERO; extents.len()], Form::ONE);
        for leaf in turns.into_iter().filter(|&leaf| extents[leaf] != Form::ONE) {
            (strides[leaf], next) = (next, algebra.mul(next, extents[leaf]));
        }
        let mut strides = strides.into_iter();
        Layout { shape: shape.clone(), stride: shape.map(&mut |_| strides.next().unwrap_or(Form::ZERO)) }
    }

    /// A layout with no gaps that keeps the order of the strides, and those that are zero. The `leading` leaves come first.
    pub(super) fn alike(&self, algebra: &mut Algebra, leading: usize) -> Layout {
        let rank = |(leaf, stride): (usize, Form)| match leaf < leading {
            true => i128::MIN,
            false => algebra.as_constant(stride).unwrap_or(i128::MAX),
        };
        let ranks = Vec::from_iter(self.stride.leaves().into_iter().enumerate().map(rank));
        let stride = Layout::ordered(algebra, &self.without_repeats().shape, &ranks).stride;
        Layout { shape: self.shape.clone(), stride }
    }

    /// Each leaf with no stride gets an extent of one.
    pub(super) fn without_repeats(&self) -> Layout {
        self.map_leaves(&mut |extent, stride| (if stride == Form::ZERO { Form::ONE } else { extent }, stride))
    }

    /// Maps the offsets from zero, as far as they have no gap, to their positions.
    pub(super) fn right_inverse(&self, algebra: &mut Algebra) -> Layout {
        let flat = self.coalesce(algebra);
        let positions = Layout::compact(algebra, flat.shape.clone(), true).stride.leaves();
        let mut open = Vec::from_iter(flat.leaves().into_iter().zip(positions));
        let (mut leaves, mut reached) = (Vec::new(), Form::ONE);
        while let Some(next) = open.iter().position(|((_, stride), _)| *stride == reached) {
            let ((extent, _), position) = open.remove(next);
            leaves.push((extent, position));
            reached = algebra.mul(reached, extent);
        }
        Layout::from_leaves(leaves).coalesce(algebra)
    }

    pub(super) fn left_inverse(&self, algebra: &mut Algebra) -> Option<Layout> {
        Some(Layout::join(vec![self.clone(), self.complement(algebra, Form::ONE)?]).right_inverse(algebra))
    }

    /// Repeats the layout as `arrangement` says. In each mode, its own positions move fastest or else slowest.
    pub(super) fn repeated(&self, algebra: &mut Algebra, arrangement: &Layout, is_blocked: bool) -> Option<Layout> {
        let rank = self.modes().len().max(arrangement.modes().len());
        let tile = self.padded(rank);
        let repeats = tile.product(algebra, &Tiler::Whole(arrangement.padded(rank)))?.modes().pop()?.modes();
        let pair = |(own, repeat)| Layout::join(if is_blocked { vec![own, repeat] } else { vec![repeat, own] });
        Some(Layout::join(tile.modes().into_iter().zip(repeats).map(pair).collect()))
    }

    /// Repeats the layout along each of its modes until it has a shape, in the order of the modes' ranks.
    pub(super) fn repeated_to(&self, algebra: &mut Algebra, shape: &Tuple, ranks: &[i128]) -> Option<Layout> {
        let count = |(mode, wanted): (&Layout, &Tuple)| {
            let (wanted, own) = (wanted.size(algebra), mode.size(algebra));
            Tuple::Leaf(ceiling(algebra, wanted, own))
        };
        let modes = self.padded(shape.modes().len()).modes();
        let counts = Tuple::Modes(modes.iter().zip(shape.modes()).map(count).collect());
        let arrangement = Layout::ordered(algebra, &counts, ranks);
        let modes = self.repeated(algebra, &arrangement, true)?.modes();
        Some(Layout::join(modes.iter().map(|mode| mode.coalesce(algebra)).collect()))
    }

    /// For elements that are `factor` times as large.
    pub(super) fn upcast(&self, algebra: &mut Algebra, factor: Form) -> Layout {
        self.map_leaves(&mut |extent, stride| match algebra.as_constant(stride) {
            Some(1..) => {
                let merged = ceiling(algebra, factor, stride);
                (ceiling(algebra, extent, merged), ceiling(algebra, stride, factor))
            }
            _ => (extent, algebra.apply(Function::Div, stride, factor)),
        })
    }

    /// For elements that are `factor` times as small.
    pub(super) fn downcast(&self, algebra: &mut Algebra, factor: Form) -> Layout {
        self.map_leaves(&mut |extent, stride| match stride {
            Form::ONE => (algebra.mul(extent, factor), stride),
            _ => (extent, algebra.mul(stride, factor)),
        })
    }

    /// How many elements follow each other in memory from its start, whatever the run-time values are.
    pub(super) fn run_length(&self, algebra: &mut Algebra) -> i128 {
        let first = self.coalesce(algebra).leaves().into_iter().next().filter(|&(_, stride)| stride == Form::ONE);
        first.and_then(|(extent, _)| algebra.as_constant(extent)).unwrap_or(1)
    }
}

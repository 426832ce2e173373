//! Coalescing, composition, complement, division and product.
//!
//! An operation gives `None` where its result is undefined, or where its very shape would depend on a run-time value.

use super::{Layout, Tuple};
use crate::symbolic::{Algebra, Form, Function};

/// What a layout is divided by or composed with.
#[derive(Clone, Debug)]
pub enum Tiler {
    /// Leaves its mode as it is.
    Keep,
    Whole(Layout),
    ByMode(Vec<Tiler>),
}

impl Tiler {
    /// Tiles of a shape, with no gaps.
    pub fn of_shape(shape: &Tuple) -> Tiler {
        match shape {
            Tuple::Leaf(extent) => Tiler::Whole(Layout::from_leaves(vec![(*extent, Form::ONE)])),
            Tuple::Modes(modes) => Tiler::ByMode(modes.iter().map(Tiler::of_shape).collect()),
        }
    }
}

type Operation = fn(&Layout, &mut Algebra, &Layout) -> Option<Layout>;

pub(super) fn ceiling(algebra: &mut Algebra, top: Form, bottom: Form) -> Form {
    algebra.quotient(top, bottom).unwrap_or_else(|| {
        let sum = algebra.add(top, bottom);
        let top = algebra.shift(sum, -1);
        algebra.apply(Function::Div, top, bottom)
    })
}

impl Layout {
    /// The same function with as few modes as can be.
    pub fn coalesce(&self, algebra: &mut Algebra) -> Layout {
        let mut merged: Vec<(Form, Form)> = Vec::new();
        for (extent, stride) in self.leaves().into_iter().filter(|(extent, _)| *extent != Form::ONE) {
            match merged.last_mut() {
                Some(last) if algebra.mul(last.0, last.1) == stride => last.0 = algebra.mul(last.0, extent),
                _ => merged.push((extent, stride)),
            }
        }
        Layout::from_leaves(merged)
    }

    /// The layout that applies `tiler` first and this one to its result. Modes that it does not reach are dropped.
    pub fn compose(&self, algebra: &mut Algebra, tiler: &Tiler) -> Option<Layout> {
        let Tiler::ByMode(tilers) = tiler else { return self.by_mode(algebra, tiler, Layout::after) };
        let modes = self.modes();
        let reached = modes.get(..tilers.len())?.iter().zip(tilers);
        reached.map(|(mode, tiler)| mode.compose(algebra, tiler)).collect::<Option<_>>().map(Layout::join)
    }

    /// Each tiled mode becomes a position within a tile and the number of the tile.
    pub fn divide(&self, algebra: &mut Algebra, tiler: &Tiler) -> Option<Layout> {
        self.by_mode(algebra, tiler, |whole, algebra, tile| {
            let size = whole.size(algebra);
            let tiles = tile.complement(algebra, size)?;
            whole.after(algebra, &Layout::join(vec![tile.clone(), tiles]))
        })
    }

    /// Each tiled mode becomes itself and its repeats, which `tiler` arranges.
    pub fn product(&self, algebra: &mut Algebra, tiler: &Tiler) -> Option<Layout> {
        self.by_mode(algebra, tiler, |tile, algebra, arrangement| {
            let (size, count) = (tile.size(algebra), arrangement.cosize(algebra));
            let all = algebra.mul(size, count);
            let repeats = tile.complement(algebra, all)?.after(algebra, arrangement)?;
            Some(Layout::join(vec![tile.clone(), repeats]))
        })
    }

    /// Regroups the result of a division or a product into its first halves and all the rest.
    pub fn zipped(&self, tiler: &Tiler) -> Option<[Layout; 2]> {
        let mut modes = self.modes();
        match tiler {
            Tiler::Keep => Some([Layout::from_leaves(Vec::new()), self.clone()]),
            Tiler::Whole(_) => modes.try_into().ok(),
            Tiler::ByMode(tilers) => {
                let untouched = modes.split_off(Some(tilers.len()).filter(|&count| count <= modes.len())?);
                let halves = modes.iter().zip(tilers).map(|(mode, tiler)| mode.zipped(tiler).map(<(_, _)>::from));
                let (first, rest): (Vec<Layout>, Vec<Layout>) = halves.collect::<Option<_>>()?;
                Some([Layout::join(first), Layout::join([rest, untouched].concat())])
            }
        }
    }

    /// The layout of the places at which copies of this one fill the offsets below `limit`.
    pub fn complement(&self, algebra: &mut Algebra, limit: Form) -> Option<Layout> {
        let mut leaves = self.leaves();
        leaves.retain(|&(extent, stride)| extent != Form::ONE && stride != Form::ZERO);
        if leaves.len() > 1 {
            leaves.iter().try_for_each(|(_, stride)| algebra.as_constant(*stride).map(drop))?;
            leaves.sort_by_key(|(extent, stride)| (algebra.as_constant(*stride), algebra.as_constant(*extent)));
        }
        let (mut gaps, mut filled) = (Vec::new(), Form::ONE);
        for (extent, stride) in leaves {
            let gap = algebra.apply(Function::Div, stride, filled);
            gaps.push(Some((gap, filled)).filter(|_| gap != Form::ZERO)?);
            filled = algebra.mul(extent, stride);
        }
        gaps.push((ceiling(algebra, limit, filled), filled));
        Some(Layout::from_leaves(gaps).coalesce(algebra))
    }

    fn by_mode(&self, algebra: &mut Algebra, tiler: &Tiler, operation: Operation) -> Option<Layout> {
        match tiler {
            Tiler::Keep => Some(self.clone()),
            Tiler::Whole(other) => operation(self, algebra, other),
            Tiler::ByMode(tilers) if tilers.len() <= self.shape.modes().len() => {
                let tilers = tilers.iter().chain(std::iter::repeat(&Tiler::Keep));
                let modes =
                    self.modes().into_iter().zip(tilers).map(|(mode, tiler)| mode.by_mode(algebra, tiler, operation));
                modes.collect::<Option<_>>().map(Layout::join)
            }
            Tiler::ByMode(_) => None,
        }
    }

    fn after(&self, algebra: &mut Algebra, inner: &Layout) -> Option<Layout> {
        let (&Tuple::Leaf(mut count), &Tuple::Leaf(mut step)) = (&inner.shape, &inner.stride) else {
            return inner.modes().iter().map(|mode| self.after(algebra, mode)).collect::<Option<_>>().map(Layout::join);
        };
        if step == Form::ZERO {
            return Some(inner.clone());
        }
        let mut outer = self.coalesce(algebra).leaves();
        let (last, mut taken) = (outer.pop()?, Vec::new());
        for (extent, stride) in outer {
            // Each mode is either stepped over whole, or holds a whole number of steps.
            let (extent, by) = (algebra.as_constant(extent)?, algebra.as_constant(step)?);
            if extent <= 0 || by <= 0 || (extent % by != 0 && by % extent != 0) {
                return None;
            }
            let fits = (extent / by).max(1).min(algebra.as_constant(count)?).max(1);
            if fits > 1 {
                taken.push((algebra.constant(fits), algebra.mul(step, stride)));
            }
            (count, step) =
                (algebra.constant(algebra.as_constant(count)? / fits), algebra.constant((by + extent - 1) / extent));
        }
        if count != Form::ONE || taken.is_empty() {
            taken.push((count, algebra.mul(step, last.1)));
        }
        Some(Layout::from_leaves(taken))
    }
}

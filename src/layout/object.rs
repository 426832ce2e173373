//! The values that CuTe computes with, in no language. A number is static if its formula is a constant.

use super::{Coordinate, Layout, Swizzle, Swizzled, Tiler, Tuple};
use crate::symbolic::{Algebra, Form};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Number(Form),
    /// `_` in a coordinate, and `X` in a projection.
    All,
    Tuple(Vec<Object>),
    Layout(Layout, Option<Swizzled>),
    Swizzle(Swizzle),
    /// `LayoutLeft` or `LayoutRight`.
    Order {
        first_is_fastest: bool,
    },
}

impl From<&Tuple> for Object {
    fn from(tuple: &Tuple) -> Object {
        match tuple {
            Tuple::Leaf(form) => Object::Number(*form),
            Tuple::Modes(modes) => Object::Tuple(modes.iter().map(Object::from).collect()),
        }
    }
}

impl Object {
    pub fn number(&self) -> Option<Form> {
        if let Object::Number(form) = self { Some(*form) } else { None }
    }

    pub(super) fn index(&self, algebra: &Algebra) -> Option<usize> {
        usize::try_from(algebra.as_constant(self.number()?)?).ok()
    }

    pub fn tuple(&self) -> Option<Tuple> {
        match self {
            Object::Tuple(items) => items.iter().map(Object::tuple).collect::<Option<_>>().map(Tuple::Modes),
            _ => self.number().map(Tuple::Leaf),
        }
    }

    /// A shape stands for its layout with no gaps.
    pub fn layout(&self, algebra: &mut Algebra) -> Option<Layout> {
        match self {
            Object::Layout(layout, _) => Some(layout.clone()),
            Object::Tuple(items) if self.tuple().is_none() => {
                items.iter().map(|item| item.layout(algebra)).collect::<Option<_>>().map(Layout::join)
            }
            _ => Some(Layout::compact(algebra, self.tuple()?, true)),
        }
    }

    pub fn swizzled(&self) -> Option<Swizzled> {
        if let Object::Layout(_, swizzled) = self { *swizzled } else { None }
    }

    pub(super) fn tiler(&self) -> Option<Tiler> {
        match self {
            Object::Tuple(items) => items.iter().map(Object::tiler).collect::<Option<_>>().map(Tiler::ByMode),
            Object::All => Some(Tiler::Keep),
            Object::Layout(layout, None) => Some(Tiler::Whole(layout.clone())),
            _ => Some(Tiler::of_shape(&self.tuple()?)),
        }
    }

    pub fn coordinate(&self) -> Option<Coordinate> {
        match self {
            Object::Tuple(items) => items.iter().map(Object::coordinate).collect::<Option<_>>().map(Coordinate::Modes),
            Object::All => Some(Coordinate::All),
            _ => self.number().map(Coordinate::At),
        }
    }

    pub(super) fn is_leaf(&self) -> bool {
        !matches!(self, Object::Tuple(_) | Object::Layout(Layout { shape: Tuple::Modes(_), .. }, _))
    }

    /// The items of a tuple, or the modes of a layout. A leaf is its own only mode.
    pub fn modes(&self) -> Vec<Object> {
        match self {
            Object::Tuple(items) => items.clone(),
            Object::Layout(layout, swizzled) => {
                layout.modes().into_iter().map(|mode| Object::Layout(mode, *swizzled)).collect()
            }
            leaf => vec![leaf.clone()],
        }
    }

    pub(super) fn leaves(&self) -> Vec<Object> {
        if self.is_leaf() { vec![self.clone()] } else { self.modes().iter().flat_map(Object::leaves).collect() }
    }

    /// An object of this one's kind, with other modes.
    pub(super) fn with_modes(&self, modes: Vec<Object>) -> Option<Object> {
        let Object::Layout(_, swizzled) = self else { return Some(Object::Tuple(modes)) };
        let layout = |mode| if let Object::Layout(layout, _) = mode { Some(layout) } else { None };
        Some(Object::Layout(Layout::join(modes.into_iter().map(layout).collect::<Option<_>>()?), *swizzled))
    }

    /// The modes that a projection keeps.
    pub(super) fn projected(&self, projection: Option<&Object>) -> Option<Object> {
        let Some(projection) = projection else { return Some(self.clone()) };
        let pairs = self.modes().into_iter().zip(projection.modes());
        self.with_modes(pairs.filter(|(_, step)| *step != Object::All).map(|(mode, _)| mode).collect())
    }
}

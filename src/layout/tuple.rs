//! Nested tuples of terms.

use crate::symbolic::{Algebra, Form};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tuple {
    Leaf(Form),
    Modes(Vec<Tuple>),
}

impl Tuple {
    /// A leaf is its own only mode.
    pub fn modes(&self) -> &[Tuple] {
        match self {
            Tuple::Leaf(_) => std::slice::from_ref(self),
            Tuple::Modes(modes) => modes,
        }
    }

    pub fn leaves(&self) -> Vec<Form> {
        match self {
            Tuple::Leaf(form) => vec![*form],
            Tuple::Modes(modes) => modes.iter().flat_map(Tuple::leaves).collect(),
        }
    }

    pub fn map(&self, change: &mut dyn FnMut(Form) -> Form) -> Tuple {
        match self {
            Tuple::Leaf(form) => Tuple::Leaf(change(*form)),
            Tuple::Modes(modes) => Tuple::Modes(modes.iter().map(|mode| mode.map(change)).collect()),
        }
    }

    pub fn size(&self, algebra: &mut Algebra) -> Form {
        self.leaves().into_iter().fold(Form::ONE, |product, leaf| algebra.mul(product, leaf))
    }

    pub fn is_congruent(&self, other: &Tuple) -> bool {
        match (self, other) {
            (Tuple::Leaf(_), Tuple::Leaf(_)) => true,
            (Tuple::Modes(a), Tuple::Modes(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_congruent(b)),
            _ => false,
        }
    }

    pub fn spell(&self, algebra: &Algebra) -> String {
        match self {
            Tuple::Leaf(form) => algebra.spell(*form),
            Tuple::Modes(modes) => {
                format!("({})", modes.iter().map(|mode| mode.spell(algebra)).collect::<Vec<_>>().join(","))
            }
        }
    }
}

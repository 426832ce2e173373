//! The terms of a formula, as the rules see them.

use std::ops::{Deref, DerefMut};

use super::Form;
use crate::symbolic::polynomial::MAX_DEGREE;

/// One term of a sum: a number times some atoms, each as a formula of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summand {
    pub factor: i128,
    pub atoms: Atoms,
}

/// A short list that needs no allocation. Its spare places hold zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Atoms {
    count: u8,
    list: [Form; MAX_DEGREE],
}

impl Atoms {
    pub fn remove(&mut self, index: usize) -> Form {
        let removed = std::mem::replace(&mut self[index], Form::ZERO);
        self.list[index..].rotate_left(1);
        self.count -= 1;
        removed
    }
}

impl FromIterator<Form> for Atoms {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Form>>(atoms: I) -> Atoms {
        let mut all = Atoms { count: 0, list: [Form::ZERO; MAX_DEGREE] };
        for (place, atom) in all.list.iter_mut().zip(atoms) {
            (*place, all.count) = (atom, all.count + 1);
        }
        all
    }
}

impl Deref for Atoms {
    type Target = [Form];

    #[inline]
    fn deref(&self) -> &[Form] {
        &self.list[..usize::from(self.count)]
    }
}

impl DerefMut for Atoms {
    fn deref_mut(&mut self) -> &mut [Form] {
        &mut self.list[..usize::from(self.count)]
    }
}

impl IntoIterator for Atoms {
    type Item = Form;
    type IntoIter = std::iter::Take<std::array::IntoIter<Form, MAX_DEGREE>>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter().take(self.count.into())
    }
}

impl<'a> IntoIterator for &'a Atoms {
    type Item = &'a Form;
    type IntoIter = std::slice::Iter<'a, Form>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<const N: usize> PartialEq<[Form; N]> for Atoms {
    fn eq(&self, other: &[Form; N]) -> bool {
        **self == *other
    }
}

//! Typed expression graphs. Each term also carries its value at the point being run.

use super::{IntType, Op};

/// An input that ranges over `step * k` for `k` in `least..=most`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub step: i64,
    pub least: i64,
    pub most: i64,
}

/// A set of variables, one bit for each index.
pub type VariableSet = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermKind {
    Constant,
    Variable(usize),
    Binary(Op, TermId, TermId),
    /// The operand, reduced to the term's type.
    Convert(TermId),
}

#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub kind: TermKind,
    pub ty: IntType,
    pub value: i64,
    pub variables: VariableSet,
}

impl Term {
    pub fn operands(&self) -> impl Iterator<Item = TermId> + use<> {
        let (first, second) = match self.kind {
            TermKind::Binary(_, a, b) => (Some(a), Some(b)),
            TermKind::Convert(a) => (Some(a), None),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}

/// An arena in which operands come before the terms that use them.
#[derive(Clone, Debug, Default)]
pub struct Terms(Vec<Term>);

impl Terms {
    #[inline]
    pub fn add(&mut self, kind: TermKind, ty: IntType, value: i64) -> TermId {
        let variables = match kind {
            TermKind::Constant => 0,
            TermKind::Variable(index) => 1 << index,
            TermKind::Binary(_, a, b) => self[a].variables | self[b].variables,
            TermKind::Convert(a) => self[a].variables,
        };
        self.0.push(Term { kind, ty, value, variables });
        TermId(self.0.len() as u32 - 1)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// `root` and every term that it is computed from, operands first.
    pub fn ancestry(&self, root: TermId) -> Vec<TermId> {
        let mut wanted = vec![false; root.0 as usize + 1];
        wanted[root.0 as usize] = true;
        for index in (0..wanted.len()).rev() {
            if wanted[index] {
                self.0[index].operands().for_each(|operand| wanted[operand.0 as usize] = true);
            }
        }
        (0..=root.0).filter(|&index| wanted[index as usize]).map(TermId).collect()
    }
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.0[id.0 as usize]
    }
}

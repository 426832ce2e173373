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

/// An operation that keeps only the high or only the low part of a number.
pub struct Cut {
    /// Those of the number, and those of its divisor or mask.
    pub variables: VariableSet,
    pub by: VariableSet,
    pub period: i64,
    pub is_quotient: bool,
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

    /// Each division, remainder, shift to the right and mask.
    pub fn cuts(&self) -> impl Iterator<Item = Cut> {
        self.0.iter().filter_map(|term| {
            let TermKind::Binary(op, left, right) = term.kind else { return None };
            let is_mirrored = op == Op::And && self[left].variables == 0;
            let (whole, by) = if is_mirrored { (self[right], self[left]) } else { (self[left], self[right]) };
            let period = match op {
                Op::Div | Op::Rem => by.value,
                Op::Shr => 1 << by.value.clamp(0, 62),
                Op::And => by.value.saturating_abs().saturating_add(1),
                _ => return None,
            };
            let is_quotient = matches!(op, Op::Div | Op::Shr) || by.value < 0;
            Some(Cut { variables: whole.variables, by: by.variables, period, is_quotient })
        })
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

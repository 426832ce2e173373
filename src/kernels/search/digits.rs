//! An address as a sum of indices times strides.

use super::Case;
use super::bounds::Bound;
use crate::host::{Access, GuardKind, Position};
use crate::symbolic::{Atom, Form, Function, Role};

#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pub index: Form,
    /// How many values the index takes.
    pub extent: Option<Form>,
    /// In bytes.
    pub stride: Form,
}

impl Case<'_, '_> {
    /// An index is what a guard bounds, or else any one atom that differs between threads.
    pub fn digits(&mut self, access: &Access) -> Vec<Digit> {
        let (mut rest, mut digits) = (self.trace[access.offset].form, Vec::new());
        let mut bounds = self.bounds(access.path);
        let viewed = self
            .trace
            .positions
            .get(&access.offset)
            .into_iter()
            .flatten()
            .filter(|position| !self.axes(position.index).is_empty());
        let viewed: Vec<Position> = viewed.copied().collect();
        for Position { index, extent, view, .. } in viewed {
            let index = self.trace.algebra.split_axes(index).0;
            bounds.push(Bound { index, shift: 0, extent, kind: GuardKind::Branch, span: view });
        }
        bounds.sort_by_key(|bound| (std::cmp::Reverse(self.axes(bound.index).len()), !self.is_stated(bound)));
        for bound in &bounds {
            if let Some(stride) = self.multiple(rest, bound.index) {
                let part = self.trace.algebra.mul(stride, bound.index);
                rest = self.trace.algebra.sub(rest, part);
                digits.push(Digit {
                    index: bound.index,
                    extent: Some(bound.extent).filter(|_| bound.shift == 0),
                    stride,
                });
            }
        }
        let algebra = &mut self.trace.algebra;
        let bounded = digits.len();
        for mut term in algebra.summands(rest) {
            let moves = |&atom: &Form| algebra.sources(atom).any(|source| algebra.role(source) == Role::Axis);
            let Some(index) = term.atoms.iter().position(moves).map(|at| term.atoms.remove(at)) else { continue };
            let stride = algebra.sum([&term]);
            let extent = match algebra.as_atom(index) {
                Some(Atom::Apply(Function::Rem, _, by)) => Some(by),
                Some(Atom::Apply(Function::Div, top, by)) => {
                    bounds.iter().find(|bound| bound.index == top).and_then(|bound| algebra.quotient(bound.extent, by))
                }
                _ => None,
            };
            match digits[bounded..].iter_mut().find(|digit| digit.index == index) {
                Some(known) => known.stride = algebra.add(known.stride, stride),
                None => digits.push(Digit { index, extent, stride }),
            }
        }
        digits
    }
}

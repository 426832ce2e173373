//! Loads, stores and atomics, through blocks of pointers, block pointers and tensor descriptors.

use super::Lowering;
use super::operators::cast;
use super::term::{BOOL, Block, Element, Scalar, Term, Window, broadcast};
use crate::ir::BinaryOp;
use crate::program::{Builtin, Code, Gap, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

/// Addresses, and the lanes of them that are accessed.
pub struct Place {
    addresses: Block,
    mask: Code,
    element: Element,
}

pub fn count(length: u32) -> Block {
    Block {
        code: Code::Builtin(Builtin::Count(length), Vec::new(), Span::default()),
        ty: Scalar::Int(IntType::I32),
        shape: vec![length],
    }
}

impl<'a> Lowering<'_, 'a> {
    /// `checked` are the axes of a block pointer whose boundaries are checked.
    pub(super) fn place(
        &mut self,
        pointer: &Term<'a>,
        mask: &Term<'a>,
        checked: &Term<'a>,
        span: Span,
    ) -> Outcome<Place> {
        let (pointer, mask) = match pointer {
            Term::Window(_) if !matches!(mask, Term::None) => {
                return Err(Gap::construct("a mask on a block pointer, which Triton refuses").into());
            }
            Term::Window(window) => {
                let axes: Vec<Option<i64>> = checked.clone().into_items().iter().map(Term::constant).collect();
                self.in_window(window, &window.offsets, |axis| axes.contains(&Some(axis as i64)), span)?
            }
            _ => (pointer.clone(), if matches!(mask, Term::None) { Term::Bool(true) } else { mask.clone() }),
        };
        let (addresses, mask) = (pointer.into_block()?, cast(mask.into_block()?, Scalar::Int(BOOL), span));
        let Scalar::Pointer(element) = addresses.ty else {
            return Err(Gap::construct("an access through what is no pointer").into());
        };
        let shape = broadcast(&addresses.shape, &mask.shape)?;
        Ok(Place { addresses: Block { shape, ..addresses }, mask: mask.code, element })
    }

    /// A descriptor checks every boundary.
    pub(super) fn described(&mut self, descriptor: &Term<'a>, offsets: &Term<'a>, span: Span) -> Outcome<Place> {
        let Term::Window(window) = descriptor else { return Err(Stop::unsupported("this tensor descriptor")) };
        let (pointer, mask) = self.in_window(window, &offsets.clone().into_items(), |_| true, span)?;
        self.place(&pointer, &mask, &Term::None, span)
    }

    fn in_window(
        &mut self,
        window: &Window<'a>,
        offsets: &[Term<'a>],
        is_checked: impl Fn(usize) -> bool,
        span: Span,
    ) -> Outcome<(Term<'a>, Term<'a>)> {
        let (mut pointer, mut mask, rank) = (window.base.clone(), Term::Bool(true), window.block.len());
        if offsets.len() != rank {
            return Err(Stop::ill_formed("the ranks of a block pointer do not agree"));
        }
        for (axis, offset) in offsets.iter().enumerate() {
            let shape = (0..rank).map(|own| if own == axis { window.block[axis] } else { 1 }).collect();
            let lanes =
                cast(super::blocks::reshape(count(window.block[axis]), shape)?, Scalar::Int(IntType::I64), span);
            let index = self.binary(BinaryOp::Add, Term::Block(lanes), offset.clone(), span)?;
            let index = self.hold(index, false);
            let distance = self.binary(BinaryOp::Mul, index.clone(), window.strides[axis].clone(), span)?;
            pointer = self.binary(BinaryOp::Add, pointer, distance, span)?;
            for (op, bound) in [(BinaryOp::Ge, Term::int(0)), (BinaryOp::Lt, window.shape[axis].clone())]
                .into_iter()
                .filter(|_| is_checked(axis))
            {
                let is_inside = self.binary(op, index.clone(), bound, span)?;
                mask = self.binary(BinaryOp::BitAnd, mask, is_inside, span)?;
            }
        }
        Ok((pointer, mask))
    }

    pub(super) fn load(
        &mut self,
        Place { addresses, mask, element }: Place,
        other: &Term<'a>,
        span: Span,
    ) -> Outcome<Term<'a>> {
        let (ty, shape) = (element.scalar(), addresses.shape);
        let other = other
            .clone()
            .into_block()
            .ok()
            .filter(|other| broadcast(&shape, &other.shape).is_ok_and(|both| both == shape));
        let blank = || Block::made_from(vec![Code::NOTHING], ty, Vec::new());
        let other = other.map_or_else(blank, |other| cast(other, ty, span));
        let code = Code::Builtin(Builtin::Gather(element.stored()), vec![addresses.code, mask, other.code], span);
        if matches!(ty, Scalar::Float(..)) && !self.keeps_prints {
            self.out.push(code);
            return Ok(Term::Block(Block::data(ty, shape)));
        }
        Ok(Term::Block(self.keep(Block { code, ty, shape })))
    }

    /// Only integers and prints are worth keeping.
    pub(super) fn store(
        &mut self,
        Place { addresses, mask, element }: Place,
        value: &Term<'a>,
        span: Span,
    ) -> Outcome<Term<'a>> {
        let fits = |value: &Block| broadcast(&addresses.shape, &value.shape).is_ok_and(|both| both == addresses.shape);
        let is_int = matches!(element, Element::Int(_));
        let value = match value.clone().into_block().ok().filter(fits) {
            Some(value) if is_int => cast(value, element.scalar(), span),
            Some(value) if self.keeps_prints => Block::made_from(vec![value.code], value.ty, value.shape),
            _ => Block::float(32, Vec::new()),
        };
        self.out.push(Code::Builtin(Builtin::Scatter(element.stored()), vec![addresses.code, mask, value.code], span));
        Ok(Term::None)
    }

    /// What it gives depends on the order of the programs. With `keeps`, the old value goes into the new one.
    pub(super) fn atomic(&mut self, Place { addresses, mask, element }: Place, keeps: bool, span: Span) -> Term<'a> {
        let operands = vec![addresses.code, mask, Code::Constant(keeps.into())];
        let code = Code::Builtin(Builtin::Accumulate(element.stored()), operands, span);
        let old = self.keep(Block { code, ty: Scalar::Int(IntType::I64), shape: addresses.shape });
        Term::Block(Block { ty: element.scalar(), ..old })
    }
}

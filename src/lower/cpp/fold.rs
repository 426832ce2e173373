//! Fold expressions.

use super::{Frame, Operand};
use crate::ir::{BinaryOp, Expr};
use crate::lower::Evaluator;
use crate::lower::names::leading_names;
use crate::lower::names::types::Type;
use crate::program::{Code, Outcome, Stop};
use crate::source::Span;

impl Evaluator<'_> {
    pub(super) fn fold(
        &mut self,
        frame: &mut Frame,
        op: Option<BinaryOp>,
        sides: &[Option<Expr>; 2],
        span: Span,
    ) -> Outcome<Operand> {
        let (mut operands, mut from_the_right) = (Vec::new(), false);
        for (side, is_left) in sides.iter().zip([true, false]) {
            let Some(side) = side else { continue };
            let scopes = self.try_expand(frame.scope, &leading_names(|visit| side.paths(visit)))?;
            from_the_right |= is_left && scopes.is_some();
            for scope in scopes.unwrap_or_else(|| vec![frame.scope]) {
                operands.push(self.within(frame, scope, |this, frame| this.expr(frame, side))?);
            }
        }
        if from_the_right {
            operands.reverse();
        }
        let mut operands = operands.into_iter();
        let Some(mut folded) = operands.next() else {
            return match op {
                None => Ok(Operand::value(Code::NOTHING, Type::VOID, span)),
                Some(op @ (BinaryOp::And | BinaryOp::Or)) => {
                    Ok(Operand::value(Code::Constant((op == BinaryOp::And).into()), Type::BOOL, span))
                }
                Some(_) => Err(Stop::ill_formed("a fold over an empty pack")),
            };
        };
        for operand in operands {
            let (left, right) = if from_the_right { (operand, folded) } else { (folded, operand) };
            folded = match op {
                Some(op) => self.combine(frame, op, left, right, span)?,
                None => Operand { code: left.code.then(right.code), ..right },
            };
        }
        Ok(folded)
    }
}

//! Bit-fields in a kernel. One is read as a value, and a store rewrites the word that holds it.

use super::{Argument, Frame, Operand};
use crate::ir::{BinaryOp, Expr, ExprKind};
use crate::lower::Evaluator;
use crate::lower::names::types::{Bits, Kind, Type};
use crate::lower::names::{Entity, Want};
use crate::program::{Code, Gap, MAX_PRIVATE_BYTES, Outcome, PRIVATE_BASE};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

impl Evaluator<'_> {
    pub(super) fn has_bit_fields(&mut self, ty: Type) -> bool {
        self.class_of(ty).is_some()
            && self.parts(ty).is_ok_and(|parts| parts.into_iter().any(|(part, _)| self.has_bit_fields(part)))
            || self.class_of(ty).is_some_and(|class| {
                self.layout(class).is_ok_and(|layout| layout.fields.iter().any(|field| field.bits.is_some()))
            })
    }

    /// `word` is the place of the field's whole type.
    pub(super) fn read_bits(&mut self, word: Operand, Bits { first, count }: Bits) -> Operand {
        let (int, span) = (self.scalar(word.ty).unwrap_or(IntType::U64), word.span);
        let wide = IntType { bits: 64, ..int };
        let shift = |op: Op, code: Code, by: u32| Code::binary(op, wide, code, Code::Constant(by.into()), span);
        let loaded = word.code.load(int, span).convert(int, IntType::U64, span);
        let low = Code::binary(Op::Shr, IntType::U64, loaded, Code::Constant(first.into()), span);
        let mut value = Code::binary(Op::And, IntType::U64, low, Code::Constant(mask(count)), span);
        if int.signed && !matches!(self.kind(word.ty), Kind::Enum(..)) {
            value = shift(Op::Shr, shift(Op::Shl, value, 64 - count), 64 - count);
        }
        let is_promoted = count < 32 && matches!(self.kind(word.ty), Kind::Int(_));
        let (ty, int) = if is_promoted { (Type::INT, IntType::I32) } else { (word.ty, int) };
        Operand::value(value.convert(wide, int, span), ty, span)
    }

    /// The word's address must be free of side effects. Outside a thread's own memory, which of a word's bits have been
    /// written is not tracked, so the store is a gap there.
    pub(super) fn write_bits(
        &mut self,
        frame: &mut Frame,
        word: Operand,
        bits: Bits,
        value: Argument,
    ) -> Outcome<Code> {
        let (int, span) = (self.scalar(word.ty).unwrap_or(IntType::U64), word.span);
        let apply = |op: Op, code: Code, by: i64| Code::binary(op, IntType::U64, code, Code::Constant(by), span);
        let kept = Code::Local(self.reserve(frame, Type::SIZE)?);
        let value = self.convert(frame, value, word.ty.bare())?.convert(int, IntType::U64, span);
        let new = apply(Op::Shl, apply(Op::And, value, mask(bits.count)), bits.first.into());
        let old = word.code.clone().load(int, span).convert(int, IntType::U64, span);
        let others = apply(Op::And, old, !(mask(bits.count) << bits.first));
        let both = Code::binary(Op::Or, IntType::U64, others, kept.clone().load(IntType::U64, span), span);
        let own = word.code.clone().store(both.convert(IntType::U64, int, span), int, span);
        let is_own = apply(Op::Lt, apply(Op::Sub, word.code.clone(), PRIVATE_BASE), MAX_PRIVATE_BYTES.into());
        let shared = self.havoc(Gap::construct("a store to a bit-field in memory"), vec![word], 1, (true, false), span);
        Ok(kept.store(new, IntType::U64, span).then(Code::branch(is_own, own, shared, span)))
    }

    /// `target op= value`, if the target is a bit-field.
    pub(super) fn assign_bits(
        &mut self,
        frame: &mut Frame,
        (op, is_postfix): (Option<BinaryOp>, bool),
        target: &Expr,
        value: &Argument,
        span: Span,
    ) -> Outcome<Option<Operand>> {
        let (object, owner, field) = match &target.kind {
            ExprKind::Member { object, member, arrow }
                if let (object, Entity::Field(owner, field)) = self.member_of(frame, object, member, *arrow)? =>
            {
                (object, owner, field)
            }
            ExprKind::Name(path)
                if let Entity::Field(owner, field) = self.resolve_path(frame.scope, path, Want::Any)? =>
            {
                (self.this(frame, span)?, owner, field)
            }
            _ => return Ok(None),
        };
        let (mut word, Some(bits)) = self.field(object, owner, field, target.span)? else { return Ok(None) };
        let [address, before] = [(); 2].map(|()| self.reserve(frame, Type::LONG).map(Code::Local));
        let (address, before) = (address?, before?);
        let mut steps = vec![address.clone().store(word.code, IntType::I64, span)];
        word.code = address.load(IntType::I64, span);
        let mut result = self.read_bits(word.clone(), bits);
        let value = match (op, value) {
            (Some(op), Argument::One(value)) => {
                Argument::One(self.combine(frame, op, result.clone(), value.clone(), span)?)
            }
            _ => value.clone(),
        };
        if is_postfix {
            steps.push(before.clone().store(result.code, IntType::I64, span));
            result.code = before.load(IntType::I64, span);
        }
        steps.extend([self.write_bits(frame, word, bits, value)?, result.code]);
        Ok(Some(Operand { code: Code::Sequence(steps), ..result }))
    }
}

fn mask(count: u32) -> i64 {
    (u64::MAX >> (64 - count.clamp(1, 64))) as i64
}

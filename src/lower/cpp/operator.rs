//! Built-in operators, with C++'s promotions. Those on classes become calls.

use super::{Argument, Category, Frame, Operand};
use crate::ir::{BinaryOp, Expr, UnaryOp};
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::program::{Code, Outcome, Real, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

impl Evaluator<'_> {
    pub(super) fn unary(&mut self, frame: &mut Frame, op: UnaryOp, operand: Operand, span: Span) -> Outcome<Operand> {
        let symbol = ["+", "-", "!", "~", "*", "&"][op as usize];
        if self.class_of(operand.ty).is_some()
            && let Some(result) = self.try_operator(frame, symbol, &[Argument::One(operand.clone())], span)?
        {
            return Ok(result);
        }
        if op == UnaryOp::AddressOf && self.is_unknown(operand.ty) {
            // It has only the room of a placeholder, and a cast pointer would run into its neighbours.
            return Err(crate::program::Gap::UnknownType.into());
        } else if op == UnaryOp::AddressOf {
            let ty = self.pointer_to(operand.ty);
            return Ok(Operand::value(self.address(frame, operand)?, ty, span));
        }
        let operand = self.scalar_operand(frame, operand)?;
        let constant = |value| Operand::value(Code::Constant(value), Type::INT, span);
        match (op, self.kind(operand.ty)) {
            (UnaryOp::Deref, Kind::Pointer(target)) => Ok(Operand::place(operand.code, target, span)),
            (UnaryOp::Deref, _) => Err(Stop::ill_formed("`*` on something that is not a pointer")),
            (UnaryOp::Not, _) => self.arithmetic(BinaryOp::Eq, operand, constant(0), span),
            (UnaryOp::Minus, _) => self.arithmetic(BinaryOp::Sub, constant(0), operand, span),
            (UnaryOp::Complement, _) => self.arithmetic(BinaryOp::Sub, constant(-1), operand, span),
            _ => self.arithmetic(BinaryOp::Add, operand, constant(0), span),
        }
    }

    pub(super) fn index(&mut self, frame: &mut Frame, base: &Expr, index: &Expr, span: Span) -> Outcome<Operand> {
        let (base, index) = (self.expr(frame, base)?, self.argument(frame, index)?);
        let kind = self.kind(base.ty);
        let (Kind::Array(..) | Kind::Pointer(_), Argument::One(position)) = (kind, &index) else {
            return self.call_operator(frame, "[]", vec![Argument::One(base), index], span);
        };
        let position = self.scalar_operand(frame, position.clone())?;
        if let Kind::Array(element, length) = kind
            && !position.code.constant().is_some_and(|at| (0..i64::from(length)).contains(&at))
        {
            let (array, index) = (Box::new(base.code), Box::new(self.convert_scalar(position, Type::LONG)?));
            let code = Code::Element { array, index, length, size: self.size_of(element)?, span };
            return Ok(Operand::place(code, element.with(base.ty.qualifiers()), span));
        }
        let base = self.scalar_operand(frame, base)?;
        let element = self.arithmetic(BinaryOp::Add, base, position, span)?;
        self.unary(frame, UnaryOp::Deref, element, span)
    }

    pub(super) fn binary(
        &mut self,
        frame: &mut Frame,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
        span: Span,
    ) -> Outcome<Operand> {
        let mut left = self.expr(frame, left)?;
        if matches!(op, BinaryOp::And | BinaryOp::Or) {
            left = self.cast(frame, left, Type::BOOL, false)?;
            // The right side may be ill-formed where the left one settles the matter.
            if left.code.constant() == Some((op == BinaryOp::Or).into()) {
                return Ok(Operand { span, ..left });
            }
        }
        let right = self.expr(frame, right)?;
        self.combine(frame, op, left, right, span)
    }

    pub(super) fn combine(
        &mut self,
        frame: &mut Frame,
        op: BinaryOp,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Outcome<Operand> {
        if matches!(op, BinaryOp::And | BinaryOp::Or) {
            let left = self.cast(frame, left, Type::BOOL, false)?.code;
            let right = self.cast(frame, right, Type::BOOL, false)?.code;
            let (then, otherwise) =
                if op == BinaryOp::Or { (Code::Constant(1), right) } else { (right, Code::Constant(0)) };
            return Ok(Operand::value(Code::branch(left, then, otherwise, span), Type::BOOL, span));
        }
        if self.class_of(left.ty).or(self.class_of(right.ty)).is_some() {
            let operands = [Argument::One(left.clone()), Argument::One(right.clone())];
            if let Some(result) = self.try_operator(frame, op.symbol(), &operands, span)? {
                return Ok(result);
            }
        }
        let (left, right) = (self.scalar_operand(frame, left)?, self.scalar_operand(frame, right)?);
        self.arithmetic(op, left, right, span)
    }

    /// A built-in operator on two scalars.
    fn arithmetic(&mut self, op: BinaryOp, left: Operand, right: Operand, span: Span) -> Outcome<Operand> {
        let (machine_op, swapped) = machine_op(op);
        match (op, self.kind(left.ty), self.kind(right.ty)) {
            (BinaryOp::Sub, Kind::Pointer(target), Kind::Pointer(_)) => {
                let bytes = Code::binary(Op::Sub, IntType::I64, left.code, right.code, span);
                let size = Code::Constant(self.size_of(target)?.into());
                return Ok(Operand::value(Code::binary(Op::Div, IntType::I64, bytes, size, span), Type::LONG, span));
            }
            (BinaryOp::Add | BinaryOp::Sub, Kind::Pointer(target), _) => {
                let bytes = self.scaled(right, target, span)?;
                let code = match bytes.constant().and_then(|bytes| u32::try_from(bytes).ok()) {
                    Some(bytes @ ..0x10000) if op == BinaryOp::Add && matches!(left.code, Code::Local(_)) => {
                        left.code.offset(bytes)
                    }
                    _ => Code::binary(machine_op, IntType::I64, left.code, bytes, span),
                };
                return Ok(Operand::value(code, left.ty, span));
            }
            (BinaryOp::Add, _, Kind::Pointer(_)) => return self.arithmetic(op, right, left, span),
            _ => {}
        }
        let shifts = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
        let common = self.common_type(left.ty, if shifts { Type::INT } else { right.ty });
        let ty = if machine_op.is_comparison() { Type::BOOL } else { common };
        let int = match self.kind(common) {
            Kind::Int(int) => int,
            Kind::Float(bits) if self.is_tolerant => {
                let (left, right) = (self.convert_scalar(left, common)?, self.convert_scalar(right, common)?);
                let operands = if swapped { vec![right, left] } else { vec![left, right] };
                return Ok(Operand::value(Code::real(Real::Apply(machine_op), bits, operands, span), ty, span));
            }
            Kind::Float(bits) if matches!(op, BinaryOp::Eq | BinaryOp::Ne) => IntType { bits, signed: false },
            _ => return Ok(Operand::value(Code::Opaque(vec![left.code, right.code]), ty, span)),
        };
        let (left, right) = (self.convert_scalar(left, common)?, self.convert_scalar(right, common)?);
        let (left, right) = if swapped { (right, left) } else { (left, right) };
        Ok(Operand::value(Code::binary(machine_op, int, left, right, span), ty, span))
    }

    /// The bytes that `count` objects of type `target` take.
    fn scaled(&mut self, count: Operand, target: Type, span: Span) -> Outcome<Code> {
        if !self.is_integral(count.ty) && !self.is_unknown(count.ty) {
            return Err(Stop::ill_formed("a pointer is moved by something that is not an integer"));
        }
        let count = self.convert_scalar(count, Type::LONG)?;
        Ok(match self.exact_size(target)? {
            1 => count,
            size => Code::binary(Op::Mul, IntType::I64, count, Code::Constant(size.into()), span),
        })
    }

    /// The usual arithmetic conversions.
    pub(super) fn common_type(&mut self, left: Type, right: Type) -> Type {
        let promote = |ty: Type| self.scalar(ty).filter(|int| int.bits >= 32).unwrap_or(IntType::I32);
        match (self.kind(left), self.kind(right), promote(left), promote(right)) {
            (Kind::Unknown, ..) | (_, Kind::Unknown, ..) => Type::UNKNOWN,
            (Kind::Float(32), Kind::Float(64), ..) if self.is_tolerant => right.bare(),
            (Kind::Float(_), ..) => left.bare(),
            (_, Kind::Float(_), ..) => right.bare(),
            (.., a, b) if a.bits == b.bits => {
                self.types.intern(Kind::Int(IntType { signed: a.signed && b.signed, ..a }))
            }
            (.., a, b) => self.types.intern(Kind::Int(if a.bits > b.bits { a } else { b })),
        }
    }

    pub(super) fn step(
        &mut self,
        frame: &mut Frame,
        target: &Expr,
        up: bool,
        postfix: bool,
        span: Span,
    ) -> Outcome<Operand> {
        let (written, op) = (target, if up { BinaryOp::Add } else { BinaryOp::Sub });
        let (target, one) = (self.expr(frame, written)?, Operand::value(Code::Constant(1), Type::INT, span));
        if target.category == Category::Value
            && let Some(result) =
                self.assign_bits(frame, (Some(op), postfix), written, &Argument::One(one.clone()), span)?
        {
            return Ok(result);
        }
        if self.class_of(target.ty).is_some() {
            let operands = [target].into_iter().chain(postfix.then_some(one)).map(Argument::One).collect();
            return self.call_operator(frame, if up { "++" } else { "--" }, operands, span);
        }
        self.update(target, op, one, postfix, span)
    }

    pub(super) fn assign(
        &mut self,
        frame: &mut Frame,
        op: Option<BinaryOp>,
        left: &Expr,
        right: &Expr,
        span: Span,
    ) -> Outcome<Operand> {
        let (target, value) = (self.expr(frame, left)?, self.argument(frame, right)?);
        if target.category == Category::Value
            && let Some(result) = self.assign_bits(frame, (op, false), left, &value, span)?
        {
            return Ok(result);
        }
        match (op, self.class_of(target.ty), value) {
            (None, Some(_), value) => self.assign_object(frame, target, value, span),
            (Some(op), None, Argument::One(value)) => {
                let value = self.scalar_operand(frame, value)?;
                self.update(target, op, value, false, span)
            }
            (Some(op), _, value) => {
                self.call_operator(frame, &format!("{}=", op.symbol()), vec![Argument::One(target), value], span)
            }
            (None, None, value) => {
                let ty = self.assignable(&target)?;
                let value = self.convert(frame, value, target.ty)?;
                Ok(Operand::place(target.code.store(value, ty, span), target.ty, span))
            }
        }
    }

    fn assign_object(&mut self, frame: &mut Frame, target: Operand, value: Argument, span: Span) -> Outcome<Operand> {
        let operands = [Argument::One(target.clone()), value];
        let own = self.class_definition(target.ty)?.decl;
        if own.members.iter().any(|member| member.name == "operator=" && member.traits.defined) {
            let copies = matches!(&operands[1], Argument::One(from) if from.ty.bare() == target.ty.bare());
            let written = !copies || self.has_copy_function(target.ty, "operator=")?;
            if let Some(result) = if written { self.try_operator(frame, "=", &operands, span)? } else { None } {
                return Ok(result);
            }
        }
        if target.ty.is_const() {
            return Err(Stop::ill_formed("an assignment to a constant"));
        }
        let [_, value] = operands;
        let source = self.types.intern(Kind::Reference { target: target.ty.with(Type::CONST), rvalue: false });
        let from = Box::new(self.convert(frame, value, source)?);
        let (size, alignment) = self.size_and_alignment(target.ty)?;
        let code = Code::Copy { to: Box::new(target.code), from, size, alignment, span };
        Ok(Operand::place(code, target.ty, span))
    }

    fn assignable(&self, target: &Operand) -> Outcome<IntType> {
        let writable = target.category != Category::Value && !target.ty.is_const();
        self.scalar(target.ty).filter(|_| writable).ok_or_else(|| Stop::ill_formed("an assignment to a constant"))
    }

    fn update(&mut self, target: Operand, op: BinaryOp, value: Operand, postfix: bool, span: Span) -> Outcome<Operand> {
        let ty = self.assignable(&target)?;
        let common =
            self.common_type(target.ty, if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { Type::INT } else { value.ty });
        let (value, wide) = match (self.kind(target.ty), self.kind(common)) {
            (Kind::Pointer(element), _) => (self.scaled(value, element, span)?, IntType::I64),
            (_, Kind::Int(wide)) => (self.convert_scalar(value, common)?, wide),
            _ => (Code::Opaque(vec![value.code]), ty),
        };
        let code = Code::Update {
            place: Box::new(target.code),
            value: Box::new(value),
            op: machine_op(op).0,
            ty,
            wide,
            postfix,
            span,
        };
        Ok(if postfix { Operand::value(code, target.ty, span) } else { Operand::place(code, target.ty, span) })
    }
}

/// The machine's operation, and whether it takes the operands the other way round.
pub fn machine_op(op: BinaryOp) -> (Op, bool) {
    let plain = match op {
        BinaryOp::Add => Op::Add,
        BinaryOp::Sub => Op::Sub,
        BinaryOp::Mul => Op::Mul,
        BinaryOp::Div => Op::Div,
        BinaryOp::Rem => Op::Rem,
        BinaryOp::Shl => Op::Shl,
        BinaryOp::Shr => Op::Shr,
        BinaryOp::BitAnd | BinaryOp::And => Op::And,
        BinaryOp::BitOr | BinaryOp::Or => Op::Or,
        BinaryOp::BitXor => Op::Xor,
        BinaryOp::Eq => Op::Eq,
        BinaryOp::Ne => Op::Ne,
        BinaryOp::Lt | BinaryOp::Gt => Op::Lt,
        BinaryOp::Le | BinaryOp::Ge => Op::Le,
    };
    (plain, matches!(op, BinaryOp::Gt | BinaryOp::Ge))
}

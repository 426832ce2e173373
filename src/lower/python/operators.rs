//! Operators and casts. Between constants they are Python's, and otherwise Triton's, which are C's without promotion to
//! `int`.

use super::Lowering;
use super::term::{BOOL, Block, Scalar, Term, broadcast};
use crate::ir::{BinaryOp, UnaryOp};
use crate::lower::cpp::machine_op;
use crate::program::{Builtin, Code, Gap, Outcome, Shadow, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

fn promote(a: IntType, b: IntType) -> IntType {
    let (unsigned, signed) = if a.signed { (b, a) } else { (a, b) };
    match a.signed == b.signed {
        true => std::cmp::max_by_key(a, b, |ty| ty.bits),
        false if unsigned.bits >= signed.bits => unsigned,
        false => signed,
    }
}

/// How a block is computed with.
fn int_of(ty: Scalar) -> IntType {
    if let Scalar::Int(int) = ty { int } else { IntType::I64 }
}

/// The operands in their common type. A constant takes the type of an integer block beside it, if `is_weak` and it fits.
pub fn unify(left: Term<'_>, right: Term<'_>, is_weak: bool, span: Span) -> Outcome<(Block, Block)> {
    let adapt = |own: &Term<'_>, other: &Term<'_>| match (own, other) {
        (&Term::Int { value, is_held: false, .. }, &Term::Block(Block { ty: Scalar::Int(int), .. })) => {
            (is_weak && int != BOOL && int.wrap(value) == value).then_some(Scalar::Int(int))
        }
        _ => None,
    };
    let adapted = adapt(&left, &right).or(adapt(&right, &left));
    let (left, right) = (left.into_block()?, right.into_block()?);
    let ty = adapted.unwrap_or(match (left.ty, right.ty) {
        (Scalar::Pointer(_), _) | (_, Scalar::Pointer(_)) => {
            if matches!(left.ty, Scalar::Pointer(_)) {
                left.ty
            } else {
                right.ty
            }
        }
        (float @ Scalar::Float(..), _) | (_, float @ Scalar::Float(..)) => float,
        (Scalar::Unknown, _) | (_, Scalar::Unknown) => Scalar::Unknown,
        (data @ Scalar::Data(_), _) | (_, data @ Scalar::Data(_)) => data,
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(promote(a, b)),
    });
    let shape = broadcast(&left.shape, &right.shape)?;
    Ok((Block { shape: shape.clone(), ..cast(left, ty, span) }, Block { shape, ..cast(right, ty, span) }))
}

pub fn cast(block: Block, ty: Scalar, span: Span) -> Block {
    let code = match (block.ty, ty) {
        (from, to) if from == to => block.code,
        (Scalar::Float(..), Scalar::Float(..)) => block.code,
        (_, Scalar::Float(..)) | (Scalar::Float(..), _) => return Block::made_from(vec![block.code], ty, block.shape),
        // Whether the data are integers, and how wide, is not known.
        (Scalar::Int(_), Scalar::Data(_)) | (_, Scalar::Unknown) => block.code,
        (from, Scalar::Int(BOOL)) => Code::binary(Op::Ne, int_of(from), block.code, Code::Constant(0), span),
        (from, to) => block.code.convert(int_of(from), int_of(to), span),
    };
    Block { code, ty, shape: block.shape }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: Term<'a>, span: Span) -> Outcome<Term<'a>> {
        match (op, &operand) {
            (UnaryOp::Not, _) if let Some(holds) = operand.truth() => Ok(Term::Bool(!holds)),
            (UnaryOp::Not, _) | (UnaryOp::Complement, Term::Block(Block { ty: Scalar::Int(BOOL), .. })) => {
                self.binary(BinaryOp::Eq, operand, Term::Bool(false), span)
            }
            (UnaryOp::Minus, _) => self.binary(BinaryOp::Sub, Term::int(0), operand, span),
            (UnaryOp::Complement, Term::Block(block)) if !block.is_float() => {
                let ty = int_of(block.ty);
                let code = Code::binary(Op::Xor, ty, block.code.clone(), Code::Constant(ty.wrap(-1)), span);
                Ok(Term::Block(Block { code, ..block.clone() }))
            }
            (UnaryOp::Complement, _) => self.binary(BinaryOp::Sub, Term::int(-1), operand, span),
            _ => Ok(operand),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Term<'a>, right: Term<'a>, span: Span) -> Outcome<Term<'a>> {
        if let Some(constant) = fold(op, &left, &right)? {
            return Ok(constant);
        }
        let target = |term: &Term<'a>| {
            if let Term::Block(Block { ty: Scalar::Pointer(element), .. }) = term { Some(*element) } else { None }
        };
        let (machine, swapped) = machine_op(op);
        let (left, right) = match (op, target(&left), target(&right)) {
            (BinaryOp::Add, None, Some(_)) => return self.binary(op, right, left, span),
            (BinaryOp::Add | BinaryOp::Sub, Some(element), None) => {
                let count = cast(right.into_block()?, Scalar::Int(IntType::I64), span);
                let size = Code::Constant((element.stored().bits / 8).into());
                (
                    left,
                    Term::Block(Block { code: Code::binary(Op::Mul, IntType::I64, count.code, size, span), ..count }),
                )
            }
            (BinaryOp::And | BinaryOp::Or, ..) => {
                let test =
                    |term: Term<'a>| term.into_block().map(|block| Term::Block(cast(block, Scalar::Int(BOOL), span)));
                (test(left)?, test(right)?)
            }
            _ => (left, right),
        };
        let (left, right) = unify(left, right, !machine.is_comparison(), span)?;
        let (ty, int) = (if machine.is_comparison() { Scalar::Int(BOOL) } else { left.ty }, int_of(left.ty));
        if left.is_float() {
            return Ok(Term::Block(Block::made_from(vec![left.code, right.code], ty, left.shape)));
        }
        let (first, second) = if swapped { (right.code, left.code) } else { (left.code, right.code) };
        Ok(Term::Block(Block { code: Code::binary(machine, int, first, second, span), ty, shape: left.shape }))
    }

    /// Takes a test and two values.
    pub(super) fn select(&mut self, operands: &[Term<'a>], span: Span) -> Outcome<Term<'a>> {
        let [test, then, otherwise] = operands else { return Err(Gap::UnknownType.into()) };
        let test = cast(test.clone().into_block()?, Scalar::Int(BOOL), span);
        let (then, otherwise) = unify(then.clone(), otherwise.clone(), true, span)?;
        let shape = broadcast(&test.shape, &then.shape)?;
        let code = Code::Builtin(Builtin::Select, vec![test.code, then.code, otherwise.code], span);
        Ok(Term::Block(Block { code, ty: then.ty, shape }))
    }

    /// The lesser or the greater of two values.
    pub(super) fn extreme(
        &mut self,
        keeps: BinaryOp,
        first: Term<'a>,
        second: Term<'a>,
        span: Span,
    ) -> Outcome<Term<'a>> {
        let (first, second) = (self.hold(first, false), self.hold(second, false));
        let test = self.binary(keeps, first.clone(), second.clone(), span)?;
        match test.truth() {
            Some(holds) => Ok(if holds { first } else { second }),
            None => self.select(&[test, first, second], span),
        }
    }
}

/// `None` unless the compiler works it out.
fn fold<'a>(op: BinaryOp, left: &Term<'a>, right: &Term<'a>) -> Outcome<Option<Term<'a>>> {
    let (machine, swapped) = machine_op(op);
    if let (Some(a), Some(b)) = (left.constant(), right.constant()) {
        let marks = |term: &Term<'a>| {
            if let Term::Int { shadow, is_held, .. } = *term { (shadow, is_held) } else { (Shadow::CLEAN, false) }
        };
        let (mut shadow, is_held) = (marks(left).0 | marks(right).0, marks(left).1 || marks(right).1);
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        let mut value =
            machine.apply(IntType::I64, a, b).ok_or_else(|| Stop::rejected("a constant is divided by zero"))?;
        if matches!(machine, Op::Div | Op::Rem) && !is_held && a % b != 0 && (a < 0) != (b < 0) {
            value += if machine == Op::Div { -1 } else { b };
        }
        if matches!(machine, Op::Div | Op::Rem | Op::Shr) {
            shadow = shadow.without(Shadow::INPUTS);
        }
        let is_logical = matches!((left, right, machine), (Term::Bool(_), Term::Bool(_), Op::And | Op::Or | Op::Xor));
        return Ok(Some(if machine.is_comparison() || is_logical {
            Term::Bool(value != 0)
        } else {
            Term::Int { value, shadow, is_held }
        }));
    }
    let real = |term: &Term<'a>| {
        if let Term::Real(value) = term { Some(*value) } else { term.constant().map(|value| Some(value as f64)) }
    };
    let is_equal = match (left, right) {
        (Term::Tuple(first), Term::Tuple(second)) if op == BinaryOp::Add => {
            return Ok(Some(Term::Tuple([&first[..], second].concat())));
        }
        _ if let (Some(a), Some(b)) = (real(left), real(right)) => {
            let both = a.zip(b).map(|(a, b)| if swapped { (b, a) } else { (a, b) });
            return Ok(match machine {
                Op::Eq | Op::Ne => both.map(|(a, b)| Term::Bool((a == b) == (machine == Op::Eq))),
                Op::Lt | Op::Le => both.map(|(a, b)| Term::Bool(a < b || a == b && machine == Op::Le)),
                Op::Add => Some(Term::Real(both.map(|(a, b)| a + b))),
                Op::Sub => Some(Term::Real(both.map(|(a, b)| a - b))),
                Op::Mul => Some(Term::Real(both.map(|(a, b)| a * b))),
                _ => Some(Term::Real(None)),
            });
        }
        _ if !matches!(op, BinaryOp::Eq | BinaryOp::Ne) => return Ok(None),
        (Term::None, other) | (other, Term::None) => Some(matches!(other, Term::None)),
        (Term::Text(a), Term::Text(b)) => Some(a == b),
        // Data stands for the floating-point type of its width.
        (Term::Type(Scalar::Data(bits)), Term::Type(other)) | (Term::Type(other), Term::Type(Scalar::Data(bits))) => {
            Some([Scalar::Float(*bits, false), Scalar::Data(*bits)].contains(other))
        }
        (Term::Type(a), Term::Type(b)) => Some(a == b),
        (Term::Library(a, _), Term::Library(b, _)) => Some(a == b),
        (Term::Type(_), Term::Library(..)) | (Term::Library(..), Term::Type(_)) => Some(false),
        // What the caller chooses from names may be any of them.
        (Term::Text(_) | Term::Type(_), _) | (_, Term::Text(_) | Term::Type(_)) => None,
        _ => return Ok(None),
    };
    Ok(Some(is_equal.map_or_else(
        || Term::Block(Block::data(Scalar::Int(BOOL), Vec::new())),
        |is_equal| Term::Bool(is_equal == (op == BinaryOp::Eq)),
    )))
}

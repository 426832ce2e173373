//! The typed tree that the machine runs. Overloads, conversions and layouts are all settled here.

use super::{FunctionId, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// Every node yields one scalar. A class or array is handled through its address.
#[derive(Clone, Debug)]
pub enum Code {
    Constant(i64),
    /// A constant division that truncated to zero, kept apart so that a rule can find what it multiplies.
    Vanished {
        numerator: i64,
        denominator: i64,
        span: Span,
    },
    /// Runs its operands and yields a value that nothing is known about.
    Opaque(Vec<Code>),
    /// The address of a place in the current frame.
    Local(u32),
    /// A member's address.
    Offset(Box<Code>, u32),
    /// An element's address. In private memory, the index must be within the array.
    Element {
        array: Box<Code>,
        index: Box<Code>,
        length: u32,
        size: u32,
        span: Span,
    },
    Load(Box<Code>, IntType, Span),
    /// Yields the place.
    Store {
        place: Box<Code>,
        value: Box<Code>,
        ty: IntType,
        span: Span,
    },
    /// `place op= value`, computed in type `wide`. Yields the old value if `postfix`, else the place.
    Update {
        place: Box<Code>,
        value: Box<Code>,
        op: Op,
        ty: IntType,
        wide: IntType,
        postfix: bool,
        span: Span,
    },
    /// Yields the destination.
    Copy {
        to: Box<Code>,
        from: Box<Code>,
        size: u32,
        span: Span,
    },
    Zero(Box<Code>, u32, Span),
    Binary(Op, IntType, Box<[Code; 2]>, Span),
    Convert(Box<Code>, IntType, Span),
    Call(FunctionId, Vec<Code>, Span),
    /// Counts as a read of `size` bytes at an address, into the next free fragment slot.
    Touch(Box<Code>, u32, Span),
    Builtin(Builtin, Vec<Code>, Span),
    Assert(Box<Code>, Span),
    /// Yields the last value.
    Sequence(Vec<Code>),
    /// The condition and both arms.
    Branch(Box<[Code; 3]>, Span),
    /// The condition, the body and the step.
    Loop {
        parts: Box<[Code; 3]>,
        test_first: bool,
        span: Span,
    },
    /// Enters the arms at the first whose label matches, else at the one without a label.
    Switch(Box<Code>, Vec<(Option<i64>, Code)>, Span),
    /// A lambda's body, in the frame of its caller. It yields what a `Return` in it is given.
    Body(Box<Code>),
    Return(Box<Code>),
    Break,
    Continue,
    /// What could not be translated. It costs nothing unless it is reached.
    Fail(Stop),
    /// Counts the calls and loop iterations that streamlining wrote out.
    Spend(u32, Span),
    /// Makes a part of the frame uninitialized, for a call that was written out.
    Forget(std::ops::Range<u32>),
}

/// An operation of the machine with three operands: two addresses, or an address and a byte, and then a size.
#[derive(Clone, Copy, Debug)]
pub enum Builtin {
    Copy,
    Fill,
    /// From now on, the bytes at the first address stand for those at the second.
    Alias,
}

impl Code {
    pub const NOTHING: Code = Code::Constant(0);

    pub fn constant(&self) -> Option<i64> {
        match self {
            Code::Constant(value) => Some(*value),
            Code::Vanished { .. } => Some(0),
            _ => None,
        }
    }

    pub fn for_each_part(&self, mut visit: impl FnMut(&Code)) {
        match self {
            Code::Opaque(parts) | Code::Call(_, parts, _) | Code::Builtin(_, parts, _) | Code::Sequence(parts) => {
                parts.iter().for_each(visit)
            }
            Code::Offset(part, _)
            | Code::Load(part, ..)
            | Code::Zero(part, ..)
            | Code::Convert(part, ..)
            | Code::Touch(part, ..)
            | Code::Assert(part, _)
            | Code::Body(part)
            | Code::Return(part) => visit(part),
            Code::Element { array: a, index: b, .. }
            | Code::Store { place: a, value: b, .. }
            | Code::Update { place: a, value: b, .. }
            | Code::Copy { to: a, from: b, .. } => [&**a, &**b].into_iter().for_each(visit),
            Code::Binary(_, _, parts, _) => parts.iter().for_each(visit),
            Code::Branch(parts, _) | Code::Loop { parts, .. } => parts.iter().for_each(visit),
            Code::Switch(value, arms, _) => arms.iter().map(|it| &it.1).chain([&**value]).for_each(visit),
            Code::Constant(_) | Code::Vanished { .. } | Code::Local(_) | Code::Break | Code::Continue => {}
            Code::Fail(_) | Code::Spend(..) | Code::Forget(_) => {}
        }
    }

    /// The same node, with each of its parts changed.
    pub fn map_parts(&self, mut change: impl FnMut(&Code) -> Code) -> Code {
        let mut boxed = |part: &Code| Box::new(change(part));
        match *self {
            Code::Opaque(ref parts) => Code::Opaque(parts.iter().map(change).collect()),
            Code::Call(function, ref parts, span) => Code::Call(function, parts.iter().map(change).collect(), span),
            Code::Sequence(ref parts) => Code::Sequence(parts.iter().map(change).collect()),
            Code::Offset(ref base, bytes) => Code::Offset(boxed(base), bytes),
            Code::Load(ref place, ty, span) => Code::Load(boxed(place), ty, span),
            Code::Zero(ref place, size, span) => Code::Zero(boxed(place), size, span),
            Code::Convert(ref value, ty, span) => Code::Convert(boxed(value), ty, span),
            Code::Touch(ref pointer, size, span) => Code::Touch(boxed(pointer), size, span),
            Code::Assert(ref condition, span) => Code::Assert(boxed(condition), span),
            Code::Builtin(builtin, ref parts, span) => Code::Builtin(builtin, parts.iter().map(change).collect(), span),
            Code::Body(ref body) => Code::Body(boxed(body)),
            Code::Return(ref value) => Code::Return(boxed(value)),
            Code::Element { ref array, ref index, length, size, span } => {
                Code::Element { array: boxed(array), index: boxed(index), length, size, span }
            }
            Code::Store { ref place, ref value, ty, span } => {
                Code::Store { place: boxed(place), value: boxed(value), ty, span }
            }
            Code::Update { ref place, ref value, op, ty, wide, postfix, span } => {
                Code::Update { place: boxed(place), value: boxed(value), op, ty, wide, postfix, span }
            }
            Code::Copy { ref to, ref from, size, span } => Code::Copy { to: boxed(to), from: boxed(from), size, span },
            Code::Binary(op, ty, ref parts, span) => Code::Binary(op, ty, Box::new(parts.each_ref().map(change)), span),
            Code::Branch(ref parts, span) => Code::Branch(Box::new(parts.each_ref().map(change)), span),
            Code::Loop { ref parts, test_first, span } => {
                Code::Loop { parts: Box::new(parts.each_ref().map(change)), test_first, span }
            }
            Code::Switch(ref value, ref arms, span) => {
                Code::Switch(boxed(value), arms.iter().map(|(label, arm)| (*label, change(arm))).collect(), span)
            }
            Code::Constant(_) | Code::Vanished { .. } | Code::Local(_) | Code::Break | Code::Continue => self.clone(),
            Code::Fail(_) | Code::Spend(..) | Code::Forget(_) => self.clone(),
        }
    }

    pub fn offset(self, bytes: u32) -> Code {
        match self {
            _ if bytes == 0 => self,
            Code::Local(at) => Code::Local(at + bytes),
            Code::Offset(base, at) => Code::Offset(base, at + bytes),
            _ => Code::Offset(Box::new(self), bytes),
        }
    }

    pub fn load(self, ty: IntType, span: Span) -> Code {
        Code::Load(Box::new(self), ty, span)
    }

    pub fn store(self, value: Code, ty: IntType, span: Span) -> Code {
        Code::Store { place: Box::new(self), value: Box::new(value), ty, span }
    }

    pub fn then(self, next: Code) -> Code {
        if self.constant().is_some() { next } else { Code::Sequence(vec![self, next]) }
    }

    pub fn binary(op: Op, ty: IntType, left: Code, right: Code, span: Span) -> Code {
        let keeps_zero = op == Op::Mul && [&left, &right].iter().any(|it| matches!(it, Code::Vanished { .. }));
        let operands = left.constant().zip(right.constant()).filter(|_| !keeps_zero);
        match operands.and_then(|(a, b)| Some((a, b, op.apply(ty, a, b)?))) {
            Some((numerator @ 1.., denominator, 0)) if op == Op::Div => Code::Vanished { numerator, denominator, span },
            Some((numerator @ 1.., count @ ..63, 0)) if op == Op::Shr => {
                Code::Vanished { numerator, denominator: 1 << count, span }
            }
            Some((_, _, value)) => Code::Constant(value),
            None => Code::Binary(op, ty, Box::new([left, right]), span),
        }
    }

    pub fn convert(self, from: IntType, to: IntType, span: Span) -> Code {
        match self {
            Code::Constant(value) => Code::Constant(to.wrap(value)),
            Code::Vanished { .. } => self,
            _ if from == to => self,
            _ => Code::Convert(Box::new(self), to, span),
        }
    }

    pub fn branch(condition: Code, then: Code, otherwise: Code, span: Span) -> Code {
        match condition.constant() {
            Some(0) => otherwise,
            Some(_) => then,
            None => Code::Branch(Box::new([condition, then, otherwise]), span),
        }
    }
}

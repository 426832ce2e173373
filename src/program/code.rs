//! The typed tree that the machine runs. Overloads, conversions and layouts are all settled here.

use std::rc::Rc;

use super::gap::Gap;
use super::shadow::Shadow;
use super::shape::Shape;
use super::stop::Stop;
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::{IntType, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

/// Every node yields one scalar for each lane. A class or array is handled through its address.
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
        alignment: u32,
        span: Span,
    },
    Zero(Box<Code>, u32, Span),
    Binary(Op, IntType, Box<[Code; 2]>, Span),
    Convert(Box<Code>, IntType, Span),
    Call(FunctionId, Vec<Code>, Span),
    /// Counts as a read of `size` bytes at an address, into the next free fragment slot.
    Touch(Box<Code>, u32, Span),
    Builtin(Builtin, Vec<Code>, Span),
    /// Runs its operands, and stands for code that is not understood.
    Havoc(Rc<Havoc>, Vec<Code>),
    /// The address of a variable in shared or global memory, by its number in the linker.
    Static(u32, Span),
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

/// An operation of the machine that has no node of its own.
#[derive(Clone, Copy, Debug)]
pub enum Builtin {
    /// These three take two addresses, or an address and a byte, and then a size. A copy may also take an alignment.
    Copy,
    Fill,
    /// From now on, the bytes at the first address stand for those at the second.
    Alias,
    /// Its operand, as the address of a local array of this many bytes, with elements of this size.
    Array(Name, u32, u32),
    /// Its operand, as an address in a packed class.
    Unaligned,
    /// Takes an address, a value and perhaps the one that is due. Yields the old value.
    Atomic(Atomic, IntType),
    /// That of a warp takes the lanes that it names.
    Barrier(Barrier),
    Protocol(Protocol),
    /// Its operand, as a value that another thread may have just changed.
    Signal,
    /// The first operand, as the lane of the same warp has it whose number is the second.
    Shuffle,
    /// One bit for each lane of the warp whose operand is not zero.
    Ballot,
    /// Floating-point arithmetic of this width.
    Real(Real, u8),
    Cast(Number, Number),

    /// A constant that comes from the inputs of a launch.
    Input(i64, Shadow),
    /// The numbers from zero up to this one.
    Count(u32),
    /// Takes a condition and two values, and works out both.
    Select,
    /// Gives the operand's elements, in order, another shape.
    Reshape(Shape, Shape),
    /// For each axis of the result, the operand's axis that it is.
    Permute([u8; 5]),
    /// Folds along an axis, which stays, with one element unless every step is kept.
    Reduce {
        fold: Fold,
        ty: IntType,
        shape: Shape,
        axis: u8,
        keeps_steps: bool,
    },
    /// Along the last axis, with whether the greatest comes first.
    Sort(Shape, bool),
    /// Takes addresses, a mask and the value for the lanes that are masked off.
    Gather(IntType),
    /// Takes addresses, a mask and values.
    Scatter(IntType),
    /// An atomic whose result is not worked out. Takes addresses, a mask, and whether the old values matter.
    Accumulate(IntType),
    /// The start and the end of a call that is written out.
    Enter(Name),
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Warp,
    Block,
    Grid,
    /// It orders the block's threads, and nothing says which of them must come.
    Unwatched,
    /// It orders nothing by itself, and shows that threads wait for each other by flags.
    Signal,
}

/// What threads do to hand memory to each other, or to the units that copy and multiply for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// These take the address of an mbarrier, and a count of threads or of bytes.
    Init,
    Arrive,
    Expect,
    /// These take the address of an mbarrier and a parity, or -1 for the phase in which the thread last arrived.
    /// A test fails at first, and is a wait when it is repeated.
    Test,
    Wait,
    /// Takes the number of a barrier, how many threads it counts, and whether to wait.
    Named,
    /// The active threads meet, in groups of this many.
    Gather,
    /// From now on, accesses are those of an operation in this queue. With no operand, they are the thread's again.
    Start,
    /// These take a queue. The second also takes how many of its groups may be left, and the third an mbarrier that
    /// waits for all of it, and whether that counts as an arrival.
    Commit,
    Await,
    Attach,
    /// Takes an mbarrier, and the bytes that the last copy will report to it.
    Deliver,
    /// Takes an address, a size, an alignment, and what is done there: a read, a write or an update.
    Touch,
    /// Takes a matrix's address, the elements of one of its lines, and its leading dimension, which must hold them.
    Leading,
    /// A copy by a tensor map. `tensor_map.rs` lists its operands.
    Tile,
    /// Reads an operand of a product. Takes its descriptor's address, two strides and swizzle, its rows, the size of an
    /// element, and whether it is transposed.
    Operand,
    /// Other blocks take part.
    Remote,
}

#[derive(Clone, Copy, Debug)]
pub enum Atomic {
    Exchange,
    CompareAndSwap,
    Apply(Op),
    Fold(Fold),
    /// Its result is not worked out.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    Sum,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug)]
pub enum Real {
    Apply(Op),
    Floor,
    Ceil,
    Sqrt,
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(IntType),
    Float(u8),
}

/// What code that is not understood may do.
#[derive(Debug)]
pub struct Havoc {
    pub gap: Gap,
    pub span: Span,
    /// One for each operand.
    pub exposures: Vec<Exposure>,
    /// Whether it is an access itself.
    pub accesses: bool,
    /// Whether it is a call, which may follow a pointer inside a value of unknown type.
    pub calls: bool,
}

/// How far code that is not understood can reach through an operand.
#[derive(Clone, Copy, Debug)]
pub enum Exposure {
    /// It gets the value. If that is an address, it may write this many bytes there, or the whole of an array.
    Value(u32),
    /// The operand is the address of an object of this size.
    Object { size: u32, is_mutable: bool },
    /// The same, and it uses only a member that is not known.
    Owner(u32),
}

impl Builtin {
    pub fn writes(self) -> bool {
        matches!(
            self,
            Builtin::Copy
                | Builtin::Fill
                | Builtin::Atomic(..)
                | Builtin::Scatter(_)
                | Builtin::Accumulate(_)
                | Builtin::Protocol(_)
        )
    }
}

impl Fold {
    pub fn apply(self, ty: IntType, a: i64, b: i64) -> i64 {
        match self {
            Fold::Sum => ty.wrap(a.wrapping_add(b)),
            Fold::Min => std::cmp::min_by_key(a, b, |&value| ty.number(value)),
            Fold::Max => std::cmp::max_by_key(a, b, |&value| ty.number(value)),
        }
    }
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
            Code::Havoc(_, parts) => parts.iter().for_each(visit),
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
            Code::Switch(value, arms, _) => arms.iter().map(|(_, body)| body).chain([&**value]).for_each(visit),
            Code::Constant(_) | Code::Vanished { .. } | Code::Local(_) | Code::Break | Code::Continue => {}
            Code::Fail(_) | Code::Spend(..) | Code::Forget(_) | Code::Static(..) => {}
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
            Code::Havoc(ref havoc, ref parts) => Code::Havoc(Rc::clone(havoc), parts.iter().map(change).collect()),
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
            Code::Copy { ref to, ref from, size, alignment, span } => {
                Code::Copy { to: boxed(to), from: boxed(from), size, alignment, span }
            }
            Code::Binary(op, ty, ref parts, span) => Code::Binary(op, ty, Box::new(parts.each_ref().map(change)), span),
            Code::Branch(ref parts, span) => Code::Branch(Box::new(parts.each_ref().map(change)), span),
            Code::Loop { ref parts, test_first, span } => {
                Code::Loop { parts: Box::new(parts.each_ref().map(change)), test_first, span }
            }
            Code::Switch(ref value, ref arms, span) => {
                Code::Switch(boxed(value), arms.iter().map(|(label, arm)| (*label, change(arm))).collect(), span)
            }
            Code::Constant(_) | Code::Vanished { .. } | Code::Local(_) | Code::Break | Code::Continue => self.clone(),
            Code::Fail(_) | Code::Spend(..) | Code::Forget(_) | Code::Static(..) => self.clone(),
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

    pub fn real(operation: Real, bits: u8, operands: Vec<Code>, span: Span) -> Code {
        Code::Builtin(Builtin::Real(operation, bits), operands, span)
    }

    pub fn then(self, next: Code) -> Code {
        if self.constant().is_some() { next } else { Code::Sequence(vec![self, next]) }
    }

    pub fn binary(op: Op, ty: IntType, left: Code, right: Code, span: Span) -> Code {
        let keeps_zero =
            op == Op::Mul && [&left, &right].iter().any(|operand| matches!(operand, Code::Vanished { .. }));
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

    /// Whether it is `a && b` or `a || b`.
    pub fn is_logical(&self) -> bool {
        let is_test = |code: &Code| match code {
            Code::Binary(op, ..) => op.is_comparison(),
            Code::Builtin(Builtin::Real(Real::Apply(op), _), ..) => op.is_comparison(),
            Code::Convert(_, ty, _) | Code::Load(_, ty, _) => ty.bits == 1,
            other => other.is_logical(),
        };
        matches!(self, Code::Branch(parts, _) if matches!(&parts[1..], [test, Code::Constant(0)] | [Code::Constant(1), test] if is_test(test)))
    }

    pub fn branch(condition: Code, then: Code, otherwise: Code, span: Span) -> Code {
        match condition.constant() {
            Some(0) => otherwise,
            Some(_) => then,
            None => Code::Branch(Box::new([condition, then, otherwise]), span),
        }
    }
}

//! What the interpreter asks of values and memory. Control flow, calls and budgets are its own.

use std::ops::Range;

use crate::program::Linker;
use crate::program::{Builtin, Code, FunctionId, Havoc, Outcome};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// Which way the active lanes go.
pub enum Decision<Mask> {
    All(bool),
    /// Those for which the test holds, and the others.
    Split(Mask, Mask),
}

/// What a test is for.
#[derive(Clone, Copy)]
pub enum Test {
    Branch,
    /// After this many turns.
    Loop(u32),
}

/// The start of one turn of a loop.
#[derive(Clone, Copy)]
pub struct Turn<'c> {
    pub number: u32,
    pub test: &'c Code,
    pub body: &'c Code,
    pub span: Span,
    /// Where the frames end that are in use.
    pub frame_end: usize,
}

/// An element of an array, before its address is known.
pub struct Element<'v, Value> {
    pub array: &'v Value,
    pub index: &'v Value,
    pub length: u32,
    pub span: Span,
}

pub trait World {
    type Value: Clone;
    /// A set of lanes.
    type Mask: Clone + Default;
    /// What a call or a branch restores at its end.
    type Context;
    /// What a loop keeps in order to skip turns.
    type Pace: Default;
    /// Whether there is more than one lane. Where there is not, the code for divergence is left out.
    const HAS_LANES: bool;

    fn plain(bits: i64) -> Self::Value;
    /// The value of what has none.
    fn nothing() -> Self::Value;
    fn offset(&mut self, address: Self::Value, bytes: u32) -> Outcome<Self::Value>;
    fn binary(
        &mut self,
        op: Op,
        ty: IntType,
        left: Self::Value,
        right: Self::Value,
        span: Span,
    ) -> Outcome<Self::Value>;
    fn convert(&mut self, value: Self::Value, ty: IntType, span: Span) -> Self::Value;
    fn element(&mut self, element: Element<'_, Self::Value>, size: u32) -> Outcome<Self::Value>;
    fn vanished(&mut self, numerator: i64, denominator: i64, span: Span) -> Self::Value;
    fn opaque(&mut self, operands: &[Self::Value]) -> Self::Value;
    fn builtin(&mut self, builtin: Builtin, operands: &[Self::Value], span: Span) -> Outcome<Self::Value>;
    fn havoc(&mut self, havoc: &Havoc, operands: &[Self::Value]) -> Outcome<Self::Value>;
    fn static_address(&mut self, linker: &mut dyn Linker, number: u32) -> Outcome<Self::Value>;

    fn load(&mut self, address: Self::Value, ty: IntType, span: &Span) -> Outcome<Self::Value>;
    fn store(&mut self, address: &Self::Value, ty: IntType, value: Self::Value, span: &Span) -> Outcome<()>;
    fn copy(&mut self, to: &Self::Value, from: &Self::Value, size: u32, alignment: u32, span: Span) -> Outcome<()>;
    fn zero(&mut self, address: &Self::Value, size: u32, span: Span) -> Outcome<()>;
    fn touch(&mut self, address: &Self::Value, size: u32, span: Span) -> Outcome<()>;

    /// Makes the private bytes before `end` exist, and those in `fresh` be uninitialized.
    fn open_frame(&mut self, fresh: Range<usize>, end: usize);
    fn pass(&mut self, at: usize, ty: IntType, value: Self::Value);
    /// Whether calls may be written out, so that they are no longer seen.
    fn streamlines(&self) -> bool;
    fn enter_call(&mut self, linker: &mut dyn Linker, call: Invocation<'_, Self::Value>) -> Self::Context;
    fn leave_call(&mut self, context: Self::Context, result: Option<&mut Self::Value>);
    /// Fails if the run is past its budget. `steps` are its calls and loop turns so far.
    fn afford(&mut self, steps: u32) -> Outcome<()>;

    fn fails(&mut self, assertion: &Self::Value) -> bool;
    fn decide(&mut self, value: &Self::Value, test: Test, span: &Span) -> Outcome<Decision<Self::Mask>>;
    /// The values that the active lanes hold, each with its lanes. `labels` are those that matter.
    fn cases(&mut self, value: &Self::Value, labels: &[i64]) -> Outcome<Vec<(i64, Self::Mask)>>;

    // The rest is asked only of a world that has lanes.

    /// Starts code that runs only if tests say so. `repeats` is the place of a loop.
    fn enter_guarded(&mut self, _repeats: Option<Span>) -> Option<Self::Context> {
        None
    }

    /// Ends it. It comes with the start of its frame, and `result` is what it yields.
    fn leave_guarded(
        &mut self,
        _context: Self::Context,
        _place: (&Code, usize),
        _linker: &mut dyn Linker,
        _result: Option<&mut Self::Value>,
    ) {
    }

    /// The outcome of a test that only some lanes make, before it joins the known outcome of the others.
    fn settle(&mut self, outcome: Self::Value) -> Self::Value {
        outcome
    }

    /// May move the variables of a loop on by some turns, and says so. Its test is then made again.
    fn skips_turns(&mut self, _pace: &mut Self::Pace, _turn: Turn<'_>, _test: &Self::Value) -> bool {
        false
    }

    fn active(&self) -> Self::Mask {
        Self::Mask::default()
    }

    /// `others_wait` says that lanes which are not among these still have code of the same branch to run.
    fn activate(&mut self, _lanes: Self::Mask, _others_wait: Option<bool>) {}

    /// Two sets of lanes as one, with the value that each has.
    fn merge(
        &mut self,
        first: (Self::Mask, Self::Value),
        _second: (Self::Mask, Self::Value),
    ) -> (Self::Mask, Self::Value) {
        first
    }
}

pub struct Invocation<'v, Value> {
    pub function: FunctionId,
    pub arguments: &'v [Value],
    pub span: Span,
    /// Where its frame starts, and how many calls are around it.
    pub base: usize,
    pub depth: u32,
}

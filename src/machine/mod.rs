//! Runs the typed tree.
//!
//! There is one interpreter (`run`), and it is generic over what values and memory are (`world`). A class's route is one
//! lane whose accesses are recorded with their terms (`route`, whose state is here). A kernel's block is many lanes over
//! shadow memory (`block`).

pub mod block;
mod memory;
mod route;
mod run;
mod value;
mod world;

pub use value::Value;

use crate::program::{Buffer, FunctionId};
use crate::source::Span;
use crate::symbolic::{IntType, TermId, TermKind, Terms, VariableSet};

/// A read or write of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Whether a pointer was only looked at, and no memory was read or written.
    pub touch: bool,
    pub writes: bool,
    pub buffer: Buffer,
    /// The distance in bytes from the buffer's start.
    pub offset: i64,
    /// The expression for the address, if it depends on an input or the run was traced.
    pub term: Option<TermId>,
    pub width: u32,
    /// The byte of the fragment that the first byte fills or drains, unless the data is reshaped on its way.
    pub slot: Option<i64>,
    /// How many of its bytes reach the fragment or come from it.
    pub served: u32,
    pub span: Span,
}

/// A call. Only the outermost ones are kept, unless the run is traced.
#[derive(Clone, Debug)]
pub struct Call {
    pub function: FunctionId,
    pub caller: Option<usize>,
    pub span: Span,
    /// In a traced run, what each parameter was given.
    pub arguments: Vec<Passed>,
}

/// The integers in one argument, which may be a small object such as a coordinate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passed {
    pub variables: VariableSet,
    pub nonzero: bool,
}

/// Where a term was computed.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub span: Span,
    pub call: Option<usize>,
}

/// A constant division that truncated to zero.
#[derive(Clone, Copy, Debug)]
pub struct Vanished {
    pub term: TermId,
    pub numerator: i64,
    pub denominator: i64,
}

/// What a route has done to the fragment.
#[derive(Clone, Copy, Debug, Default)]
pub struct FragmentUse {
    pub read: bool,
    pub written: bool,
    /// The inputs that its addresses depend on.
    pub variables: VariableSet,
    /// The byte after the last that was touched.
    pub end: i64,
}

/// Everything that a run has done so far. Cloning it forks the run.
#[derive(Clone, Default)]
pub struct State {
    /// Whether to build a term for every operation and to keep every call, for blame.
    pub traced: bool,
    pub terms: Terms,
    pub accesses: Vec<Access>,
    pub fragment: FragmentUse,
    /// The terms whose present value chose the path or was used as a private address.
    pub pinned: Vec<TermId>,
    pub calls: Vec<Call>,
    pub vanished: Vec<Vanished>,
    /// One for each term, in a traced run.
    origins: Vec<Origin>,
    current_call: Option<usize>,
    bytes: Vec<u8>,
    tags: Vec<value::Tag>,
    outer_size: usize,
    touched: i64,
    /// Ranges of addresses that stand for others, each with the distance to those.
    aliases: Vec<(std::ops::Range<i64>, i64)>,
    /// No private byte from here on is in such a range.
    unaliased: usize,
}

impl State {
    pub(super) fn new(traced: bool) -> State {
        State { traced, ..State::default() }
    }

    /// Where a term of a traced run was computed.
    pub fn origin(&self, term: TermId) -> Option<Origin> {
        self.origins.get(term.0 as usize).copied()
    }

    /// A call and the calls around it, from the inside out.
    pub fn stack(&self, call: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(call, |&call| self.calls[call].caller)
    }

    /// Forgets the accesses to all buffers but one, once nothing more is to be run.
    pub fn keep(&mut self, buffer: Buffer) {
        self.accesses.retain(|access| access.buffer == buffer);
        (self.bytes, self.tags) = Default::default();
    }

    /// Forgets the accesses and outer calls so far, so that a route starts clean after its set-up.
    pub fn start_route(&mut self) -> usize {
        self.accesses.clear();
        (self.touched, self.fragment) = Default::default();
        self.calls.len()
    }

    #[inline]
    pub(super) fn add_term(&mut self, kind: TermKind, ty: IntType, value: i64, span: Span) -> Value {
        if self.traced {
            self.origins.push(Origin { span, call: self.current_call });
        }
        Value::symbolic(value, self.terms.add(kind, ty, value))
    }
}

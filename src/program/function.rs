//! Functions, and what the machine asks of whoever translates them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::addresses::Space;
use super::code::{Code, FunctionId};
use super::stop::Outcome;
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::IntType;

/// Each argument of a call takes this many bytes at the start of the callee's frame.
pub const SLOT_BYTES: u32 = 8;

/// Supplies functions and variables, each of which is translated when a run first needs it.
pub trait Linker {
    fn body(&mut self, function: FunctionId) -> Rc<Body>;
    /// The same, but that a hot function may have its callees written out.
    fn fast_body(&mut self, function: FunctionId) -> Rc<Body>;
    /// Tells how many calls and loop turns a call took.
    fn note_steps(&mut self, function: FunctionId, steps: u32);
    fn name(&self, function: FunctionId) -> Name;
    fn has_this(&self, function: FunctionId) -> bool;
    /// For each parameter that is passed by address, the size of its object.
    fn argument_sizes(&mut self, function: FunctionId) -> Rc<[Option<u32>]>;
    fn meets(&mut self, function: FunctionId) -> Meets;
    fn traits(&self, function: FunctionId) -> Traits;
    fn variable(&mut self, number: u32) -> Outcome<StaticVariable>;
}

/// What a function's text says that its code does not.
pub struct Traits {
    /// Its place, if it is little more than inline assembly. What happens in it is told of its calls.
    pub wrapper: Option<Span>,
    /// Whether it has other text for other targets.
    pub forks_by_target: bool,
    /// Whether that text may update memory with atomics, where the text that was read does not.
    pub may_hide_atomics: bool,
}

/// A variable in shared or global memory.
pub struct StaticVariable {
    pub name: Name,
    pub span: Span,
    pub space: Space,
    /// In bytes, if its type says.
    pub size: Option<i64>,
    pub element_size: i64,
}

pub struct Body {
    pub code: Code,
    pub frame_size: u32,
    /// The frame without those of the calls that are written out in it.
    pub own_size: u32,
    pub slots: Vec<IntType>,
    /// Where its integer variables lie.
    pub scalars: Vec<u32>,
    /// What streamlining needs of it as a callee, if it can be written out.
    pub as_callee: OnceCell<Option<Callee>>,
}

impl Body {
    pub fn new(code: Code, frame_size: u32, slots: Vec<IntType>, scalars: Vec<u32>) -> Body {
        Body { code, frame_size, own_size: frame_size, slots, scalars, as_callee: OnceCell::new() }
    }
}

/// A function that can be written out.
pub struct Callee {
    pub code: Code,
    /// For each slot.
    pub read_only: Vec<bool>,
}

/// Which threads some code may make wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meets {
    Nobody,
    Warp,
    /// Those of a block, or more, or it is not known.
    Block,
}

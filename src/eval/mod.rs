//! Name lookup, templates, and execution to accesses. Knows nothing of rules or of the disk.
//!
//! Templates are instantiated with concrete arguments, as a compiler would (`names`). A function is then translated
//! to a small typed tree, on its first call (`compile`). The `machine` runs that tree on concrete values, and builds a
//! symbolic term beside each value that depends on an input.
//!
//! Host code has no concrete arguments, and is run by `flow`. What it hands to a launch (`handed`) is made concrete, and
//! the kernel is then translated to the same tree, from C++ or from `python`, and run by the same machine.

mod code;
mod compile;
pub mod flow;
mod formulas;
mod gap;
pub mod handed;
mod inspect;
mod machine;
mod names;
pub mod python;
mod script;
mod stop;
mod types;
mod uses;

use rustc_hash::FxHashMap;

pub use compile::{Function, FunctionId};
pub use gap::{Gap, Limit};
pub use machine::{Access, Buffer, State, Value, block};
pub use names::{Choice, Entity, Found, Scope};
pub use script::{Input, Script, Step};
pub use stop::{Cause, Outcome, Stop};
pub use types::{Kind, Type};
pub use uses::Arguments;

use crate::ir::{Decl, Name};
use crate::source::Span;

/// How deep instantiation and translation may nest, and how much of them one subject may cause.
const MAX_DEPTH: usize = 1024;
const FUEL: usize = 5_000_000;

/// The declarations that a piece of code can see.
pub trait Program<'a> {
    fn declarations(&self, namespace: Name, name: Name) -> Vec<&'a Decl>;
    /// Whether `decl` only stands in for a real declaration, so that a member that it lacks may well exist.
    fn is_stand_in(&self, decl: &Decl) -> bool;
    /// The outermost classes that have a member of this name, each with its namespace.
    fn classes_with(&self, member: Name) -> Vec<(Name, &'a Decl)>;
    fn text(&self, span: Span) -> Option<&'a str>;
    /// The whole of the file that holds a place.
    fn text_around(&self, span: Span) -> Option<&'a str>;
}

pub struct Evaluator<'a> {
    program: &'a dyn Program<'a>,
    types: types::Types<'a>,
    names: names::Names<'a>,
    functions: Vec<compile::Function<'a>>,
    function_ids: FxHashMap<(usize, Scope, Vec<types::Arg>), Outcome<FunctionId>>,
    closures: Vec<compile::Closure>,
    statics: Vec<compile::Static<'a>>,
    /// Made for the first operation on a layout.
    formulas: Option<formulas::Formulas>,
    /// Whether it translates kernels, which go on after a gap.
    is_tolerant: bool,
    /// What the expressions that were not understood came to, by their address, scope and frame.
    unknowns: FxHashMap<(usize, Scope, u32), compile::Operand>,
    frames: u32,
    depth: usize,
    fuel: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a dyn Program<'a>) -> Evaluator<'a> {
        Evaluator {
            program,
            types: types::Types::new(),
            names: names::Names::default(),
            functions: Vec::new(),
            function_ids: FxHashMap::default(),
            closures: Vec::new(),
            statics: Vec::new(),
            formulas: None,
            is_tolerant: false,
            unknowns: FxHashMap::default(),
            frames: 0,
            depth: 0,
            fuel: FUEL,
        }
    }

    pub fn for_kernels(program: &'a dyn Program<'a>) -> Evaluator<'a> {
        Evaluator { is_tolerant: true, ..Evaluator::new(program) }
    }

    /// Renews the budget for instantiation, so that one runaway class does not starve the next.
    pub fn refuel(&mut self) {
        self.fuel = FUEL;
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Stop::past(Limit::Nesting, MAX_DEPTH));
        } else if self.fuel == 0 {
            return Err(Stop::past(Limit::Instantiation, FUEL));
        }
        self.fuel -= 1;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }
}

//! Lowers classes and device code to the typed `program`. A language's rules end here.
//!
//! Templates are instantiated with concrete arguments, as a compiler would (`names`). A function is translated on its
//! first call, from `cpp` or from `python`, when the machine asks the `linker` for it. What host code has `handed` to a
//! launch chooses the kernel's instance.

mod cpp;
mod formulas;
pub mod handed;
mod inspect;
mod linker;
mod names;
pub mod python;
mod script;
mod uses;

use rustc_hash::FxHashMap;

pub use cpp::Function;
pub use handed::{Argument, CUTE, Chosen, Concrete, Handed, TENSOR_MAP};
pub use names::types::{Kind, Type};
pub use names::{Choice, Entity, Found, Scope};
pub use script::{Input, Script, Step};
pub use uses::Arguments;

use crate::ir::{Decl, Visible};
use crate::program::{FunctionId, Limit, Outcome, Stop};

/// How deep instantiation and translation may nest, and how much of them one subject may cause.
const MAX_DEPTH: usize = 1024;
const FUEL: usize = 5_000_000;

pub struct Evaluator<'a> {
    program: &'a dyn Visible<'a>,
    types: names::types::Types<'a>,
    names: names::Names<'a>,
    functions: Vec<cpp::Function<'a>>,
    function_ids: FxHashMap<(usize, Scope, Vec<names::types::Arg>), Outcome<FunctionId>>,
    closures: Vec<cpp::Closure>,
    statics: Vec<cpp::Static<'a>>,
    /// The types that the functions translated so far define in their bodies.
    local_types: Vec<&'a Decl>,
    /// Made for the first operation on a layout.
    formulas: Option<formulas::Formulas>,
    /// Whether it translates kernels, which go on after a gap.
    is_tolerant: bool,
    /// What the expressions that were not understood came to, by their address, scope and frame.
    unknowns: FxHashMap<(usize, Scope, u32), cpp::Operand>,
    frames: u32,
    depth: usize,
    fuel: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(program: &'a dyn Visible<'a>) -> Evaluator<'a> {
        Evaluator {
            program,
            types: names::types::Types::new(),
            names: names::Names::default(),
            functions: Vec::new(),
            function_ids: FxHashMap::default(),
            closures: Vec::new(),
            statics: Vec::new(),
            local_types: Vec::new(),
            formulas: None,
            is_tolerant: false,
            unknowns: FxHashMap::default(),
            frames: 0,
            depth: 0,
            fuel: FUEL,
        }
    }

    pub fn for_kernels(program: &'a dyn Visible<'a>) -> Evaluator<'a> {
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

//! Hands the machine the functions and variables that it asks for.

use std::rc::Rc;

use super::Evaluator;
use crate::ir::Name;
use crate::program::{Body, FunctionId, Linker, Meets, Outcome, StaticVariable, Traits};

const MAX_WRAPPER_BYTES: usize = 1000;

impl Linker for Evaluator<'_> {
    fn body(&mut self, function: FunctionId) -> Rc<Body> {
        self.translated_body(function)
    }

    fn fast_body(&mut self, function: FunctionId) -> Rc<Body> {
        self.streamlined(function)
    }

    fn note_steps(&mut self, function: FunctionId, steps: u32) {
        let spent = &mut self.functions[function.0].steps;
        *spent = spent.saturating_add(steps);
    }

    fn name(&self, function: FunctionId) -> Name {
        self.function(function).decl.name
    }

    fn has_this(&self, function: FunctionId) -> bool {
        self.function(function).this.is_some()
    }

    fn argument_sizes(&mut self, function: FunctionId) -> Rc<[Option<u32>]> {
        self.sizes_by_address(function)
    }

    fn meets(&mut self, function: FunctionId) -> Meets {
        if let Some(known) = self.function(function).meets {
            return known;
        }
        // That stands if it calls itself, or if its calls nest too deep.
        self.functions[function.0].meets = Some(Meets::Block);
        let meets = self.nested(|this| Ok(this.translated_body(function).code.meets(this))).unwrap_or(Meets::Block);
        *self.functions[function.0].meets.insert(meets)
    }

    fn traits(&self, function: FunctionId) -> Traits {
        let decl = self.function(function).decl;
        let (text, words) = (self.program.text(decl.span).unwrap_or(""), decl.words());
        let forks_by_target = text.contains("__CUDA_ARCH__") && text.contains("#else");
        let reads_atomics = words.iter().any(|word| word.as_str().starts_with("atomic"));
        let has_assembly = words.iter().any(|word| matches!(word.as_str(), "asm" | "__asm__" | "__asm"));
        let is_short = !decl.traits.kernel && decl.span.range().len() <= MAX_WRAPPER_BYTES && !decl.span.is_in_pack();
        Traits {
            wrapper: (is_short && has_assembly).then_some(decl.span),
            forks_by_target,
            may_hide_atomics: forks_by_target && !reads_atomics && text.contains("atomic"),
        }
    }

    fn variable(&mut self, number: u32) -> Outcome<StaticVariable> {
        self.static_variable(number)
    }
}

//! String literals. Each text is a number of its own, so that it can be a key or a mode, and is true as a condition.

use super::value::Value;
use super::{Flow, NodeId};
use crate::source::Span;
use crate::symbolic::IntType;

/// The number of the first text. It is unlike any that code is likely to state.
const FIRST: i128 = 5_900_003;

impl<'a> Flow<'a, '_> {
    pub(super) fn string(&mut self, span: Span) -> Value<'a> {
        let text = self.library.text(span).unwrap_or("");
        let next = self.strings.len();
        let index = *self.strings.entry(text).or_insert(next);
        Value::Int(self.constant(FIRST + index as i128, IntType::I32, span))
    }

    /// The literal that a number stands for.
    pub(super) fn spell_string(&self, number: NodeId) -> Option<&'a str> {
        let index = usize::try_from(self.trace.algebra.as_constant(self.trace[number].form)? - FIRST).ok()?;
        self.strings.iter().find(|(_, own)| **own == index).map(|(text, _)| *text)
    }
}

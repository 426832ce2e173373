//! Lists of known items: the words for a `std::vector` of a few numbers, and assignments to several places at once.

use super::Flow;
use super::value::{Argument, Key, Ty, Value};
use crate::ir::Expr;
use crate::source::Span;
use crate::symbolic::IntType;

impl<'a> Flow<'a, '_> {
    pub(super) fn list_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (name, values) {
            // The first value shows the type of the elements. For any other type, a number in braces is a length.
            ("numbers", [_, items @ ..]) if !items.is_empty() && values.iter().all(is_number) => {
                Value::List(items.into())
            }
            ("numbers", _) => self.opaque("a vector", &Ty::Unknown, Vec::new()),
            ("length", [Value::List(items)]) => Value::Int(self.constant(items.len() as i128, IntType::U64, span)),
            ("item", [Value::List(items), index]) => items.get(usize::try_from(self.known(index)?).ok()?)?.clone(),
            _ => return None,
        })
    }

    /// Only numbers are exchanged. Pointers mostly are in a loop, where they would be lost.
    pub(super) fn swap(&mut self, both: [&Argument<'a>; 2], span: Span) -> Value<'a> {
        let values = both.map(|(place, _)| self.quietly(|flow| flow.fetch(place)));
        if !values.iter().all(is_number) {
            return Value::Void;
        }
        both.iter().zip(values.iter().rev()).for_each(|((place, _), value)| self.store(place, value.clone(), span));
        values[0].clone()
    }

    /// `std::tie(targets...) = whole`
    pub(super) fn assign_tied(&mut self, targets: &'a [Expr], whole: &Value<'a>, span: Span) {
        for (index, (place, _)) in (0..).zip(self.arguments(targets)) {
            let key = Key::At(self.trace.algebra.constant(index));
            let item = self.field(whole, key);
            self.store(&place, item, span);
        }
    }

    /// A list with one item replaced. If that may be any, nothing is known of it any more.
    pub(super) fn with_item(&self, items: &[Value<'a>], key: Key, item: Value<'a>) -> Option<Value<'a>> {
        let Key::At(index) = key else { return None };
        let mut items = items.to_vec();
        *items.get_mut(usize::try_from(self.trace.algebra.as_constant(index)?).ok()?)? = item;
        Some(Value::List(items.into()))
    }
}

fn is_number(value: &Value<'_>) -> bool {
    matches!(value, Value::Int(_))
}

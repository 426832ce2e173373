//! Host functions that take long and tell nothing, such as those that spell a cache key or look for a compiler.

use rustc_hash::FxHashMap;

use super::object::Object;
use crate::eval::flow::Flow;
use crate::eval::flow::control::Mark;
use crate::eval::flow::value::Value;
use crate::ir::Decl;
use crate::symbolic::{Form, Role};

/// A function is no longer followed once its calls have taken this many steps, if none of them told anything.
const MAX_IDLE_STEPS: usize = 2_000;

/// The steps of each function's calls so far. `None` once one has told something.
#[derive(Default)]
pub struct Idle(FxHashMap<usize, Option<usize>>);

/// The state before a call.
pub struct Before {
    steps: usize,
    things: u32,
}

impl Idle {
    pub fn is_given_up(&self, function: &Decl) -> bool {
        self.0.get(&function.id()).is_some_and(|it| *it > Some(MAX_IDLE_STEPS))
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn before_call(&self) -> Before {
        Before { steps: self.steps, things: self.things.count() }
    }

    /// Notes what a call gave. One that was given up and undone has no result.
    pub(super) fn note_call(&mut self, function: &Decl, before: &Before, mark: &Mark, result: Option<&Value<'a>>) {
        let is_unknown = |it: &Value<'a>| !matches!(it, Value::Null | Value::Real(_) | Value::Python(_));
        let is_blank = |it: &Value<'a>| is_unknown(it) && self.says_nothing(it, before) && self.left_nothing(mark);
        let is_idle = result.is_none_or(is_blank);
        let steps = self.python.idle.0.entry(function.id()).or_insert(Some(0));
        *steps = steps.filter(|_| is_idle).map(|it| it + self.steps - before.steps);
    }

    /// Whether a value holds no more than text, and what the call could not follow.
    fn says_nothing(&self, value: &Value<'a>, before: &Before) -> bool {
        match value {
            Value::Void | Value::Null | Value::Real(None) => true,
            Value::Record(record) => {
                let thing = &self.things[record.thing];
                record.thing.number() >= before.things
                    && matches!(thing.role, Role::Opaque | Role::Unresolved)
                    && thing.tensor.is_none()
                    && record.fields.is_empty()
            }
            Value::Python(object) => matches!(**object, Object::Text(_)),
            Value::List(items) => {
                items.iter().any(|it| matches!(it, Value::Record(_)))
                    && items.iter().all(|it| self.says_nothing(it, before))
            }
            Value::Either(condition, both) => {
                self.is_aside(*condition) && both.iter().all(|it| self.says_nothing(it, before))
            }
            _ => false,
        }
    }

    /// Whether nothing was launched, accessed, assigned or checked of the caller's values since a mark.
    fn left_nothing(&self, mark: &Mark) -> bool {
        let mut guards = self.trace.path(self.control.path).take_while(|it| it.0 > mark.path);
        self.control.live
            && !self.has_events_since(mark)
            && self.trail[mark.trail..].iter().all(|it| it.0 >= mark.slots)
            && guards.all(|it| self.is_aside(it.1.condition))
    }

    fn is_aside(&self, condition: Form) -> bool {
        let algebra = &self.trace.algebra;
        algebra.sources(condition).all(|it| matches!(algebra.role(it), Role::Opaque | Role::Unresolved))
    }
}

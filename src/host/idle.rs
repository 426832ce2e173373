//! Calls that tell nothing: a wrapper of one instruction in a kernel, or host code that spells a cache key.
//!
//! Such a call touches no memory, checks nothing of its caller's values, and gives a value of which only the type is known.
//! Later calls of its function with arguments of the same kinds are not run.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::control::Mark;
use super::value::python::Object;
use super::value::{Ty, Value};
use super::{Flow, Meaning};
use crate::ir::Decl;
use crate::symbolic::{Form, IntType, Role};

/// Host code is given objects whose kinds say little, so it is run until its idle calls have taken this many steps.
const HOST_STEPS: usize = 2_000;

/// The steps and the last result of the calls so far. `None` once one has told something.
#[derive(Default)]
pub struct Idle(FxHashMap<Kinds, Option<(usize, Blank)>>);

/// A function, and a hash of the kinds of its arguments.
type Kinds = (usize, u64);

/// A call that is about to be run.
pub struct Watched {
    kinds: Kinds,
    steps: usize,
    things: u32,
    symbols: usize,
}

/// All that is known of a result.
#[derive(Clone)]
pub enum Blank {
    Nothing,
    Real,
    Unknown,
    Number(Option<IntType>),
    List(Vec<Blank>),
}

impl<'a> Flow<'a, '_> {
    /// `None` for a call that is always run.
    pub(super) fn watch<'v>(
        &self,
        function: &Decl,
        arguments: impl IntoIterator<Item = &'v Value<'a>>,
    ) -> Option<Watched>
    where
        'a: 'v,
    {
        let mut hasher = FxBuildHasher.build_hasher();
        self.device.as_ref().map(|device| device.vague).hash(&mut hasher);
        arguments.into_iter().try_for_each(|argument| self.add_kind(argument, &mut hasher))?;
        let (things, symbols) = (self.things.count(), self.trace.algebra.symbol_count());
        Some(Watched { kinds: (function.id(), hasher.finish()), steps: self.steps, things, symbols })
    }

    fn add_kind(&self, value: &Value<'a>, hasher: &mut impl Hasher) -> Option<()> {
        std::mem::discriminant(value).hash(hasher);
        match value {
            Value::Void | Value::Null | Value::Real(_) => {}
            Value::Int(node) => {
                let (algebra, node) = (&self.trace.algebra, self.trace[*node]);
                let is_address = algebra
                    .symbols(node.form)
                    .iter()
                    .any(|&symbol| matches!(self.trace.meaning(symbol), Meaning::Address(_)));
                let known = Some(node.form).filter(|&form| algebra.is_static(form));
                (node.ty, known, is_address, algebra.has(node.form, Role::Opaque)).hash(hasher);
            }
            Value::Record(record) if record.fields.is_empty() && matches!(record.ty, Ty::Unknown) => {
                (self.things[record.thing].role as u8, self.things[record.thing].tensor.is_some()).hash(hasher);
            }
            Value::List(items) => {
                items.len().hash(hasher);
                items.iter().try_for_each(|element| self.add_kind(element, hasher))?;
            }
            Value::Python(_) if let Some(label) = self.label(value) => label.hash(hasher),
            Value::Python(object) if self.device.is_none() => std::mem::discriminant(&**object).hash(hasher),
            _ if self.device.is_none() => {}
            _ => return None,
        }
        Some(())
    }

    /// What a call would give, if there is no need to run it.
    pub(super) fn idle_result(&self, call: &Watched) -> Option<Blank> {
        let (steps, blank) = self.idle.0.get(&call.kinds)?.as_ref()?;
        (self.device.is_some() || *steps > HOST_STEPS).then(|| blank.clone())
    }

    /// A value that is no more than a blank. `unknown` makes one of which nothing is known.
    pub(super) fn fill(&mut self, blank: &Blank, unknown: &mut dyn FnMut(&mut Self) -> Value<'a>) -> Value<'a> {
        match blank {
            Blank::Nothing if self.python.is_running() => Value::Null,
            Blank::Nothing => Value::Void,
            Blank::Real => Value::Real(None),
            Blank::Unknown => unknown(self),
            Blank::Number(ty) => match unknown(self) {
                Value::Record(record) => Value::Int(self.as_number(record.thing, *ty, self.site)),
                other => other,
            },
            Blank::List(items) => Value::List(items.iter().map(|element| self.fill(element, unknown)).collect()),
        }
    }

    /// Notes what a call gave. One that was given up and undone has no result.
    pub(super) fn note_call(&mut self, call: &Watched, mark: &Mark, result: Option<&Value<'a>>) {
        if self.quiet || matches!(self.idle.0.get(&call.kinds), Some(None)) {
            return;
        }
        let blank =
            result.map_or(Some(Blank::Unknown), |result| self.blank(result, call).filter(|_| self.left_nothing(mark)));
        // A check on the host may well pass at once for some values, and not for others.
        let blank = blank.filter(|blank| self.device.is_some() || matches!(blank, Blank::Unknown | Blank::List(_)));
        let known = self.idle.0.entry(call.kinds).or_default();
        let steps = known.as_ref().map_or(0, |(earlier, _)| *earlier) + self.steps - call.steps;
        *known = blank.map(|blank| (steps, blank));
    }

    fn blank(&self, value: &Value<'a>, call: &Watched) -> Option<Blank> {
        let is_text = |value: &Value<'a>| matches!(value, Value::Python(object) if matches!(**object, Object::Text(_)));
        let part = |value: &Value<'a>| {
            if is_text(value) && self.device.is_none() { Some(Blank::Unknown) } else { self.blank(value, call) }
        };
        match value {
            Value::Void if !self.python.is_running() => Some(Blank::Nothing),
            Value::Null if self.python.is_running() => Some(Blank::Nothing),
            Value::Real(None) => Some(Blank::Real),
            Value::Int(node) => {
                let symbol = self.trace.algebra.as_symbol(self.trace[*node].form)?;
                let is_new = symbol.index() >= call.symbols && self.trace.algebra.role(symbol) == Role::Opaque;
                (is_new && self.trace.meaning(symbol) == Meaning::Other).then_some(Blank::Number(self.trace[*node].ty))
            }
            Value::Record(record) => {
                let thing = &self.things[record.thing];
                let is_new =
                    record.thing.number() >= call.things && matches!(thing.role, Role::Opaque | Role::Unresolved);
                let is_bare = thing.tensor.is_none() && record.fields.is_empty() && matches!(record.ty, Ty::Unknown);
                (is_new && is_bare).then_some(Blank::Unknown)
            }
            Value::List(items) if !items.iter().all(is_text) => {
                items.iter().map(part).collect::<Option<_>>().map(Blank::List)
            }
            Value::Either(condition, both) if self.is_aside(*condition) => {
                both.iter().all(|side| part(side).is_some()).then_some(Blank::Unknown)
            }
            _ => None,
        }
    }

    /// Whether nothing was launched, accessed, assigned or checked of the caller's values since a mark.
    fn left_nothing(&self, mark: &Mark) -> bool {
        let mut guards = self.trace.path(self.control.path).take_while(|(path, _)| *path > mark.path);
        self.control.live
            && !self.has_events_since(mark)
            && self.trail[mark.trail..].iter().all(|(slot, _)| *slot >= mark.slots)
            && guards.all(|(_, guard)| self.device.is_none() && self.is_aside(guard.condition))
    }

    fn is_aside(&self, condition: Form) -> bool {
        let algebra = &self.trace.algebra;
        algebra.sources(condition).all(|source| matches!(algebra.role(source), Role::Opaque | Role::Unresolved))
    }
}

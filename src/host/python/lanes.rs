//! Triton's blocks. A block is one generic element: a formula in one lane for each of its dimensions.
//!
//! Dimensions count from the last, as broadcasting does. A lane remembers the `arange` that it came from, so that the
//! same range is the same index in every access, however each has turned it.

use rustc_hash::FxHashMap;

use crate::host::value::python::Object;
use crate::host::value::{Pointer, Value};
use crate::host::{Flow, GuardKind, Meaning, NodeId, NodeKind};
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, IntType, Interval, Symbol};

/// Triton allows a block this many elements.
const MAX_LANES: i128 = 1 << 20;

/// A range, by its length and by the name that this is written under.
type Range = (Form, Option<Name>);

#[derive(Default)]
pub struct Lanes(Vec<Lane>);

#[derive(Clone, Copy)]
struct Lane {
    symbol: Symbol,
    range: Range,
    dimension: usize,
    span: Span,
}

impl<'a> Flow<'a, '_> {
    /// `arange(0, length)`, along a dimension.
    pub(super) fn arange(&mut self, length: NodeId, dimension: usize, span: Span) -> NodeId {
        let mut written = length;
        while let NodeKind::Convert { from, .. } = self.trace[written].kind {
            written = from;
        }
        let name = if let NodeKind::Named(name, _) = self.trace[written].kind { Some(name) } else { None };
        let length = self.trace[length].form;
        if !self.is_power_of_two(length) && self.trace.algebra.as_constant(length).is_none() {
            let rounded = self.trace.algebra.apply(Function::PowerOfTwo, length, Form::ZERO);
            let compiles = self.trace.algebra.equal(rounded, length);
            if self.settled(compiles).is_none() {
                self.guard(compiles, GuardKind::Assertion, span);
            }
        }
        // A helper has its own name for the length that it is given.
        let known = |lane: &&Lane| {
            lane.range.0 == length
                && (lane.range.1 == name || name.is_none() || self.stack.len() > self.kernel_depth() + 1)
        };
        let range = self.python.lanes.0.iter().find(known).map_or((length, name), |lane| lane.range);
        let symbol = self.lane(range, dimension, span);
        self.node(self.trace.algebra.form_of(symbol), NodeKind::Leaf, Some(IntType::I32), span)
    }

    fn kernel_depth(&self) -> usize {
        let kernel = self.run().and_then(|run| self.trace.runs.get(run)?.kernel);
        self.stack
            .iter()
            .rposition(|(function, _)| kernel.is_some_and(|kernel| kernel.id() == function.id()))
            .unwrap_or(0)
    }

    fn is_power_of_two(&self, form: Form) -> bool {
        match self.trace.algebra.as_atom(form) {
            Some(Atom::Apply(Function::PowerOfTwo, ..)) => true,
            Some(Atom::Apply(Function::Min | Function::Max, a, b) | Atom::Select(_, a, b)) => {
                self.is_power_of_two(a) && self.is_power_of_two(b)
            }
            Some(Atom::Symbol(symbol)) => self
                .trace
                .settings
                .get(&symbol)
                .is_some_and(|values| values.iter().all(|value| value.count_ones() == 1)),
            _ => self.trace.algebra.as_constant(form).is_some_and(|constant| constant.count_ones() == 1),
        }
    }

    fn lane(&mut self, range: Range, dimension: usize, span: Span) -> Symbol {
        if let Some(known) = self.python.lanes.0.iter().find(|lane| lane.range == range && lane.dimension == dimension)
        {
            return known.symbol;
        }
        let length = range.1.map_or_else(|| self.trace.algebra.spell(range.0), |name| name.to_string());
        let last = self.trace.algebra.own_range(range.0).most.clamp(2, MAX_LANES) - 1;
        let (symbol, _) = self.axis(
            format!("arange({length}){}", "'".repeat(dimension)),
            Meaning::Lane,
            Interval::new(0, last),
            span,
        );
        self.python.lanes.0.push(Lane { symbol, range, dimension, span: self.here(span) });
        symbol
    }

    fn lanes_in(&self, forms: &[Form]) -> Vec<Lane> {
        let within =
            |form: Form| self.python.lanes.0.iter().filter(move |lane| self.trace.algebra.mentions(form, lane.symbol));
        let mut found: Vec<Lane> = Vec::new();
        for lane in forms.iter().flat_map(|&form| within(form)) {
            found.extend(found.iter().all(|known| known.symbol != lane.symbol).then_some(*lane));
        }
        found
    }

    /// `block[:, None]`
    pub(super) fn expand_dimensions(&mut self, block: &Value<'a>, key: &Value<'a>) -> Option<Value<'a>> {
        let keys = if let Value::List(keys) = key { keys.to_vec() } else { vec![key.clone()] };
        let is_kept =
            |key: &Value<'a>| matches!(key.object(), Some(Object::Slice([Value::Null, Value::Null, Value::Null])));
        let places: Vec<usize> =
            keys.iter().rev().enumerate().filter(|(_, key)| is_kept(key)).map(|(place, _)| place).collect();
        let added = keys.len() - places.len();
        let applies = keys.iter().all(|key| is_kept(key) || matches!(key, Value::Null));
        applies.then(|| {
            self.move_dimensions(block, &|old| {
                if places.is_empty() { old } else { places.get(old).copied().unwrap_or(old + added) }
            })
        })
    }

    pub(super) fn move_dimensions(&mut self, block: &Value<'a>, place: &dyn Fn(usize) -> usize) -> Value<'a> {
        let lanes = self.lanes_in(&self.forms_in(block));
        let moved = lanes
            .iter()
            .map(|lane| (lane.symbol, self.lane(lane.range, place(lane.dimension).min(8), lane.span)))
            .collect::<Vec<_>>();
        self.renamed(block, &moved)
    }

    fn renamed(&mut self, value: &Value<'a>, pairs: &[(Symbol, Symbol)]) -> Value<'a> {
        let changes: Vec<(Atom, Form)> = pairs
            .iter()
            .filter(|(old, new)| *old != *new)
            .map(|(old, new)| (Atom::Symbol(*old), self.trace.algebra.form_of(*new)))
            .collect();
        self.rewritten(value, &changes)
    }

    /// The pointer and the mask of an access, with one lane for each dimension, and guards that keep each in its range.
    pub(super) fn enter_lanes(&mut self, operands: &Value<'a>) -> Value<'a> {
        let mut lanes = self.lanes_in(&self.forms_in(operands));
        lanes.sort_by_key(|lane| std::cmp::Reverse(lane.dimension));
        let (mut leaders, mut pairs): (Vec<(usize, Lane)>, _) = (Vec::new(), Vec::new());
        for lane in lanes {
            let leader = leaders
                .iter()
                .find(|(dimension, _)| *dimension == lane.dimension)
                .map(|(_, leader)| *leader)
                .unwrap_or_else(|| {
                    let repeats = leaders.iter().filter(|(_, leader)| leader.range == lane.range).count();
                    let leader = Lane { symbol: self.lane(lane.range, repeats, lane.span), ..lane };
                    leaders.push((lane.dimension, leader));
                    leader
                });
            pairs.push((lane.symbol, leader.symbol));
        }
        for (_, lane) in leaders {
            let inside = self.trace.algebra.stated_less(self.trace.algebra.form_of(lane.symbol), lane.range.0);
            self.guard(inside, GuardKind::Range(lane.symbol), lane.span);
        }
        self.renamed(operands, &pairs)
    }

    /// A value with some atoms replaced, in all that it was computed from too.
    pub(super) fn rewritten(&mut self, value: &Value<'a>, changes: &[(Atom, Form)]) -> Value<'a> {
        match value {
            _ if changes.is_empty() => value.clone(),
            Value::Int(node) => Value::Int(self.rewritten_node(*node, changes)),
            Value::Pointer(pointer) => {
                Value::Pointer(Pointer { offset: self.rewritten_node(pointer.offset, changes), ..pointer.clone() })
            }
            Value::List(items) => Value::List(items.iter().map(|element| self.rewritten(element, changes)).collect()),
            Value::Either(condition, both) => {
                Value::Either(*condition, both.each_ref().map(|side| self.rewritten(side, changes)).into())
            }
            _ => value.clone(),
        }
    }

    fn rewritten_node(&mut self, root: NodeId, changes: &[(Atom, Form)]) -> NodeId {
        let algebra = &self.trace.algebra;
        let own = |atom: Atom| if let Atom::Symbol(symbol) = atom { Some(symbol) } else { None };
        let symbols: Vec<Symbol> = changes
            .iter()
            .flat_map(|(atom, _)| {
                atom.operands().flat_map(|operand| algebra.symbols(operand)).copied().chain(own(*atom))
            })
            .collect();
        let is_affected =
            |id: NodeId| algebra.symbols(self.trace[id].form).iter().any(|symbol| symbols.contains(symbol));
        if !is_affected(root) {
            return root;
        }
        let mut new: FxHashMap<NodeId, NodeId> = FxHashMap::default();
        for id in self.trace.ancestry(root, |_, operand| is_affected(operand)).into_iter().rev() {
            let node = self.trace[id];
            let form = self.trace.algebra.substitute(node.form, &|atom| {
                changes.iter().find(|(old, _)| *old == atom).map(|(_, replacement)| *replacement)
            });
            if let NodeKind::Named(name, _) = node.kind {
                self.trace.variables.entry(form).or_insert(name);
            }
            self.steps += 1;
            new.insert(
                id,
                self.node(
                    form,
                    node.kind.with_operands(|operand| new.get(&operand).copied().unwrap_or(operand)),
                    node.ty,
                    node.span,
                ),
            );
        }
        new.get(&root).copied().unwrap_or(root)
    }
}

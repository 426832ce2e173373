//! What guards say of an index, and how far the threads of a launch take it.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::Case;
use crate::host::{Access, Guard, GuardKind, Meaning, NodeId, NodeKind, PathId, Trace};
use crate::ir::BinaryOp;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Interval, Point, Role, Symbol};

/// `index + shift < extent`, where only the index differs between threads and iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub index: Form,
    pub shift: i128,
    pub extent: Form,
    pub kind: GuardKind,
    pub span: Span,
}

/// The values that an index takes, counted from zero. Each stands for all the elements up to its nearest neighbour.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The first value that is stepped over.
    pub gap: Option<i128>,
    /// The first value past the last.
    pub end: i128,
    /// The same, if the outermost part of the index stands for all that lies before its next value.
    pub padded_end: i128,
}

/// The ranges of axes, and of the atoms that guards compare.
pub struct Ranges<'p> {
    point: &'p Point,
    known: Vec<(Atom, Interval)>,
    /// Sums of several axes that a guard keeps below zero, such as the tile that a persistent block is at.
    sums: Vec<Form>,
}

/// What the guards of a trace say, as far as any of its runs has asked.
#[derive(Default)]
pub struct Known {
    /// The index, the shift and the extent of each condition that is a bound.
    parts: FxHashMap<Form, Option<(Form, i128, Form)>>,
    bounds: FxHashMap<PathId, Vec<Bound>>,
    /// The comparisons with an input.
    tests: OnceCell<Vec<Bound>>,
    narrowed: RefCell<Narrowed>,
}

/// What each guard adds to the ranges at a point, after the guards before it. Each such state has a number.
#[derive(Default)]
struct Narrowed {
    starts: FxHashMap<Point, usize>,
    /// By the state before, the condition, and the axis that it sizes.
    steps: FxHashMap<(usize, Form, Option<Symbol>), (usize, Added)>,
}
type Added = (Vec<(Atom, Interval)>, Vec<Form>);

impl Case<'_, '_> {
    /// [`Ranges::new`], worked out once for all the paths that start with the same guards.
    pub fn ranges<'p>(&self, path: PathId, point: &'p Point, counts: impl Fn(GuardKind) -> bool) -> Ranges<'p> {
        let Narrowed { starts, steps } = &mut *self.guards.narrowed.borrow_mut();
        let (mut ranges, fresh) = (Ranges { point, known: Vec::new(), sums: Vec::new() }, starts.len() + steps.len());
        let mut state = starts.get(point).copied().unwrap_or_else(|| *starts.entry(point.clone()).or_insert(fresh));
        for (guard, difference) in narrowing(self.trace, path, counts) {
            let axis = if let GuardKind::Range(axis) = guard.kind { Some(axis) } else { None };
            let (known, sums, fresh) = (ranges.known.len(), ranges.sums.len(), starts.len() + steps.len());
            let (next, added) = steps.entry((state, difference, axis)).or_insert_with(|| {
                ranges.add(self.trace, guard.kind, difference);
                (fresh, (ranges.known.split_off(known), ranges.sums.split_off(sums)))
            });
            ranges.known.extend(&added.0);
            ranges.sums.extend(&added.1);
            state = *next;
        }
        ranges
    }

    /// The upper bounds on a path, innermost first.
    pub fn bounds(&mut self, path: PathId) -> Vec<Bound> {
        let (mut bounds, mut rest) = (Vec::new(), path);
        while rest != PathId::default() {
            if let Some(known) = self.guards.bounds.get(&rest) {
                bounds.extend(known);
                break;
            }
            let Guard { parent, condition, kind, span } = self.trace[rest];
            let parts = *self.guards.parts.entry(condition).or_insert_with(|| as_bound(self.trace, condition));
            bounds.extend(parts.map(|(index, shift, extent)| Bound { index, shift, extent, kind, span }));
            rest = parent;
        }
        if rest != path {
            self.guards.bounds.insert(path, bounds.clone());
        }
        bounds
    }

    /// Each test of a thread's index against one input that the run makes, whether or not it guards anything.
    pub fn comparisons(&mut self) -> Vec<Bound> {
        let Some(start) = self.current().map(|run| run.path) else { return Vec::new() };
        let axis = |guard: &Guard| if let GuardKind::Range(axis) = guard.kind { Some(axis) } else { None };
        let own: Vec<Symbol> = self.trace.path(start).filter_map(|(_, guard)| axis(guard)).collect();
        let bound = |id: NodeId| {
            let (index, extent) = match self.trace[id].kind {
                NodeKind::Binary(BinaryOp::Lt | BinaryOp::Ge, index, extent)
                | NodeKind::Binary(BinaryOp::Gt | BinaryOp::Le, extent, index) => {
                    (self.trace[index].form, self.trace[extent].form)
                }
                _ => return None,
            };
            let algebra = &self.trace.algebra;
            let is_input = algebra.as_symbol(extent).is_some_and(|symbol| algebra.role(symbol) == Role::Input);
            (is_input && algebra.has(index, Role::Axis)).then_some(Bound {
                index,
                shift: 0,
                extent,
                kind: GuardKind::Branch,
                span: self.trace[id].span,
            })
        };
        let all = self.guards.tests.get_or_init(|| {
            let mut found: Vec<Bound> = self.trace.node_ids().filter_map(bound).collect();
            found.sort_by_key(|bound| (bound.index, bound.extent));
            found.dedup_by_key(|bound| (bound.index, bound.extent));
            found
        });
        all.iter()
            .filter(|bound| own.iter().any(|&axis| self.trace.algebra.mentions(bound.index, axis)))
            .copied()
            .collect()
    }

    /// Whether a bound is one that the kernel states, and not a size of its launch.
    pub fn is_stated(&self, bound: &Bound) -> bool {
        !matches!(bound.kind, GuardKind::Range(axis) if self.trace.meaning(axis) != Meaning::Counter)
    }

    pub fn axes(&self, form: Form) -> Vec<Symbol> {
        let algebra = &self.trace.algebra;
        algebra.symbols(form).iter().copied().filter(|&symbol| algebra.role(symbol) == Role::Axis).collect()
    }

    pub fn has_lane(&self, form: Form) -> bool {
        self.trace.algebra.symbols(form).iter().any(|&symbol| self.trace.meaning(symbol) == Meaning::Lane)
    }

    /// The values that an address grows with, without end, each with what it is divided by on the way.
    pub fn growing_parts(&self, access: &Access) -> Vec<(NodeId, Option<Form>)> {
        let (mut found, mut pending) = (Vec::new(), vec![(access.offset, None)]);
        while let Some((id, divisor)) = pending.pop().filter(|_| !self.trace.is_past_ancestors(found.len())) {
            let node = self.trace[id];
            if !self.trace.algebra.has(node.form, Role::Axis) {
                continue;
            }
            found.push((id, divisor));
            match node.kind {
                NodeKind::Binary(BinaryOp::Div, top, by) if divisor.is_none() => {
                    pending.push((top, Some(self.trace[by].form)))
                }
                NodeKind::Binary(BinaryOp::Sub | BinaryOp::Shl, first, _) => pending.push((first, divisor)),
                NodeKind::Binary(BinaryOp::Add | BinaryOp::Mul, ..)
                | NodeKind::Convert { .. }
                | NodeKind::Named(..)
                | NodeKind::Offset { .. } => {
                    pending.extend(node.kind.operands().map(|operand| (operand, divisor)));
                }
                _ => {}
            }
        }
        found
    }

    /// `k`, if `form` is `k * index` plus terms that hold none of the index's atoms.
    pub fn multiple(&mut self, form: Form, index: Form) -> Option<Form> {
        let algebra = &mut self.trace.algebra;
        algebra.symbols(index).iter().any(|&symbol| algebra.mentions(form, symbol)).then_some(())?;
        let parts = algebra.summands(index);
        let moving = |atom: &Form| algebra.has(*atom, Role::Axis);
        let atoms: Vec<Form> = parts.iter().flat_map(|part| &part.atoms).copied().filter(moving).collect();
        let lead = parts.iter().min_by_key(|part| (part.atoms.len(), part.factor))?;
        let lead_atom = *lead.atoms.iter().find(|atom| moving(atom))?;
        let mut terms = algebra.summands(form);
        terms.retain(|term| term.atoms.iter().any(|atom| atoms.contains(atom)));
        let held = algebra.sum(&terms);
        let [leading, lead] =
            [&terms, &parts].map(|list| algebra.sum(list.iter().filter(|term| term.atoms.contains(&lead_atom))));
        let factor = algebra
            .quotient(leading, lead)
            .filter(|&factor| factor != Form::ZERO && !algebra.has(factor, Role::Axis))?;
        (algebra.mul(factor, index) == held).then_some(factor)
    }
}

impl<'p> Ranges<'p> {
    /// Bounds each axis by the guards of a path that `counts`, from the outermost in. A symbol that has no value at the
    /// point is any natural number.
    pub fn new(trace: &Trace<'_>, path: PathId, point: &'p Point, counts: impl Fn(GuardKind) -> bool) -> Ranges<'p> {
        let mut ranges = Ranges { point, known: Vec::new(), sums: Vec::new() };
        narrowing(trace, path, counts).for_each(|(guard, difference)| ranges.add(trace, guard.kind, difference));
        ranges
    }

    /// Takes in a guard that keeps `difference` below zero.
    fn add(&mut self, trace: &Trace<'_>, kind: GuardKind, difference: Form) {
        let algebra = &trace.algebra;
        if let GuardKind::Range(axis) = kind {
            self.narrow(trace, Atom::Symbol(axis), difference);
            let axes = algebra.symbols(difference).iter().filter(|&&symbol| algebra.role(symbol) == Role::Axis);
            return self.sums.extend((axes.count() > 1).then_some(difference));
        }
        let moving =
            algebra.each_summand(difference).flat_map(|term| term.atoms).filter(|&atom| algebra.has(atom, Role::Axis));
        moving.filter_map(|atom| algebra.as_atom(atom)).for_each(|atom| self.narrow(trace, atom, difference));
    }

    /// Cuts an atom's range down to where `difference` can be negative.
    fn narrow(&mut self, trace: &Trace<'_>, atom: Atom, difference: Form) {
        let old = self.known.iter().rfind(|(other, _)| *other == atom).map_or(Interval::NATURAL, |(_, range)| *range);
        let mut least_at = |value: i128| {
            self.known.push((atom, Interval::new(value, value)));
            let least = self.of(trace, difference).least;
            self.known.pop();
            least
        };
        let last = match least_at(0) {
            0.. => Some(-1),
            start if start <= -(1 << 44) => None,
            start => {
                let last = Some(least_at(1) - start).filter(|&slope| slope > 0).map(|slope| (-1 - start) / slope);
                last.filter(|&last| last == 0 || least_at(last + 1) >= 0)
            }
        };
        if let Some(last) = last {
            self.known.push((atom, Interval::new(0, last.min(old.most))));
        }
    }

    pub fn of(&self, trace: &Trace<'_>, form: Form) -> Interval {
        trace.algebra.range(form, &|atom| match (self.known.iter().rfind(|(other, _)| *other == atom), atom) {
            (Some(known), _) => Some(Interval::new(known.1.least, known.1.most.max(0))),
            (None, Atom::Symbol(symbol)) => {
                Some(self.point.get(symbol).map_or(Interval::NATURAL, |value| Interval::new(value, value)))
            }
            (None, Atom::Apply(function @ (Function::Div | Function::Rem), top, by)) if !self.sums.is_empty() => {
                let (top, by) = (self.of_sum(trace, top), self.of(trace, by).single().filter(|&divisor| divisor > 0)?);
                (top.least >= 0).then(|| {
                    Interval::new(0, if function == Function::Div { top.most / by } else { top.most.min(by - 1) })
                })
            }
            _ => None,
        })
    }

    /// The range of a formula that may hold a multiple of one of the guarded sums.
    pub fn of_sum(&self, trace: &Trace<'_>, form: Form) -> Interval {
        let (algebra, plain) = (&trace.algebra, self.of(trace, form));
        let bears = |sum: &&Form| algebra.symbols(**sum).iter().any(|&symbol| algebra.mentions(form, symbol));
        let Some(own) = self.sums.iter().find(bears).and_then(|_| self.digits(trace, form)) else {
            return plain;
        };
        let through = |&sum: &Form| {
            let (theirs, start) = self.digits(trace, sum)?;
            let factor_of =
                |atom: Form| own.0.iter().find(|(other, _)| *other == atom).map_or(0, |(_, factor)| *factor);
            let scale = theirs.first().map(|(atom, factor)| factor_of(*atom) / *factor).filter(|&scale| scale > 0)?;
            theirs.iter().all(|(atom, factor)| factor.checked_mul(scale) == Some(factor_of(*atom))).then_some(())?;
            let mut rest = own.0.iter().filter(|(atom, _)| theirs.iter().all(|shared| shared.0 != *atom));
            rest.try_fold(scale.checked_mul(-1 - start)?.checked_add(own.1)?, |most, (atom, factor)| {
                most.checked_add((*factor).max(0).checked_mul(self.of(trace, *atom).most)?)
            })
        };
        let guarded = self.sums.iter().filter(bears).filter_map(through);
        Interval::new(plain.least, guarded.fold(plain.most, i128::min).max(plain.least))
    }

    /// A formula at the point, as atoms that differ between threads with their factors, and the rest.
    fn digits(&self, trace: &Trace<'_>, form: Form) -> Option<(Vec<(Form, i128)>, i128)> {
        let algebra = &trace.algebra;
        let (mut digits, mut start): (Vec<(Form, i128)>, i128) = (Vec::new(), 0);
        for term in algebra.each_summand(form) {
            let mut fixed = term.atoms.iter().filter(|&&atom| !algebra.has(atom, Role::Axis));
            let factor =
                fixed.try_fold(term.factor, |product, &atom| product.checked_mul(algebra.value(atom, self.point)?))?;
            let mut moving = term.atoms.iter().filter(|&&atom| algebra.has(atom, Role::Axis));
            match (moving.next(), moving.next()) {
                (None, _) => start = start.checked_add(factor)?,
                (Some(atom), None) => match digits.iter_mut().find(|(other, _)| *other == *atom) {
                    Some(digit) => digit.1 = digit.1.checked_add(factor)?,
                    None => digits.push((*atom, factor)),
                },
                _ => return None,
            }
        }
        digits.retain(|(_, factor)| *factor != 0);
        digits.sort_by_key(|(_, factor)| *factor);
        Some((digits, start))
    }

    /// Whether some loop or launch on the path runs no times.
    pub fn is_empty(&self) -> bool {
        self.known.iter().any(|(_, range)| range.most < 0)
    }

    /// An upper estimate of what an index covers: its atoms are taken to be independent, and to fill their ranges.
    pub fn reach(&self, trace: &Trace<'_>, index: Form) -> Option<Reach> {
        let (digits, start) = self.digits(trace, index)?;
        let step = digits.first().map(|(_, factor)| *factor).filter(|step| (1..1 << 60).contains(step))?;
        let mut reach = Reach { gap: None, end: start + step, padded_end: 0 };
        for (atom, factor) in digits {
            let most = Some(self.of(trace, atom).most).filter(|_| factor < 1 << 60)?;
            reach.gap = reach.gap.or((most > 0 && factor > reach.end - start).then_some(reach.end));
            reach.end = reach.end.saturating_add(factor * most);
            reach.padded_end = reach.end.max(start + factor * (most + 1));
        }
        let guarded = (!self.sums.is_empty()).then(|| self.of_sum(trace, index).most.saturating_add(step));
        let guarded = guarded.filter(|&end| end < reach.end);
        guarded.into_iter().for_each(|end| (reach.end, reach.padded_end) = (end, end));
        Some(if self.is_empty() { Reach { gap: None, end: 0, padded_end: 0 } } else { reach })
    }
}

/// The guards of a path that `counts` and that keep a formula in some axis below zero, outermost first, each with that.
fn narrowing<'t>(
    trace: &'t Trace<'_>,
    path: PathId,
    counts: impl Fn(GuardKind) -> bool,
) -> impl Iterator<Item = (&'t Guard, Form)> {
    let narrows = |(_, guard): (PathId, &'t Guard)| {
        let bears = matches!(guard.kind, GuardKind::Range(_)) || trace.algebra.has(guard.condition, Role::Axis);
        let atom = (counts(guard.kind) && bears).then(|| trace.algebra.as_atom(guard.condition))?;
        if let Atom::Negative(difference) = atom? { Some((guard, difference)) } else { None }
    };
    Vec::from_iter(trace.path(path).filter_map(narrows)).into_iter().rev()
}

/// A condition as `index + shift < extent`.
fn as_bound(trace: &mut Trace<'_>, condition: Form) -> Option<(Form, i128, Form)> {
    let Atom::Negative(difference) = trace.algebra.as_atom(condition)? else { return None };
    let (index, rest) = trace.algebra.has(difference, Role::Axis).then(|| trace.algebra.split_axes(difference))?;
    // The lanes of a block rise even where the blocks are taken from the last to the first.
    let is_lane =
        |&atom: &Form| trace.algebra.as_symbol(atom).is_some_and(|symbol| trace.meaning(symbol) == Meaning::Lane);
    let (lanes, others): (Vec<_>, Vec<_>) =
        trace.algebra.each_summand(index).partition(|term| term.atoms.iter().any(is_lane));
    let rises =
        index != Form::ZERO && if lanes.is_empty() { &others } else { &lanes }.iter().all(|term| term.factor > 0);
    let algebra = &mut trace.algebra;
    let limit = rises.then(|| algebra.scale(rest, -1))?;
    let shift = if algebra.as_constant(limit).is_some() { 0 } else { -algebra.constant_term(limit) };
    Some((index, shift, algebra.shift(limit, shift)))
}

/// What a launch and the loops on a path make of an index, whatever the branches say.
pub fn reach(trace: &Trace<'_>, path: PathId, index: Form, point: &Point) -> Option<Reach> {
    Ranges::new(trace, path, point, |kind| sizes(trace, kind, index)).reach(trace, index)
}

/// Whether a guard is the size of an axis that an index runs over.
pub fn sizes(trace: &Trace<'_>, kind: GuardKind, index: Form) -> bool {
    matches!(kind, GuardKind::Range(axis) if trace.algebra.mentions(index, axis))
}

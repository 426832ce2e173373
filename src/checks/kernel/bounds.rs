//! What guards say of an index, and how far the threads of a launch take it.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Case;
use crate::eval::flow::{Access, Guard, GuardKind, Meaning, NodeId, NodeKind, PathId, Trace};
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

/// The ranges that some guards give at a point. A guard that sizes an axis is listed with it.
#[derive(Default)]
pub struct Narrowed(RefCell<FxHashMap<(Guards, Point), Found>>);
type Guards = Vec<(Form, Option<Symbol>)>;
type Found = (Vec<(Atom, Interval)>, Vec<Form>);

impl Case<'_, '_> {
    /// [`Ranges::new`], worked out once for all the accesses that have the same guards.
    pub fn ranges<'p>(&self, path: PathId, point: &'p Point, counts: impl Fn(GuardKind) -> bool) -> Ranges<'p> {
        let axis = |kind| if let GuardKind::Range(axis) = kind { Some(axis) } else { None };
        let guards = self.trace.path(path).filter(|it| counts(it.1.kind)).map(|it| (it.1.condition, axis(it.1.kind)));
        let mut narrowed = self.narrowed.0.borrow_mut();
        let (known, sums) = narrowed.entry((guards.collect(), point.clone())).or_insert_with(|| {
            let Ranges { known, sums, .. } = Ranges::new(self.trace, path, point, counts);
            (known, sums)
        });
        Ranges { point, known: known.clone(), sums: sums.clone() }
    }

    /// The upper bounds on a path, innermost first.
    pub fn bounds(&mut self, path: PathId) -> Vec<Bound> {
        let guards: Vec<_> = self.trace.path(path).map(|it| *it.1).collect();
        let Trace { algebra, origins, .. } = &mut *self.trace;
        let bound = |guard: Guard| {
            let Atom::Negative(difference) = algebra.as_atom(guard.condition)? else { return None };
            let (index, rest) = algebra.split_axes(difference);
            // The lanes of a block rise even where the blocks are taken from the last to the first.
            let is_lane = |&atom: &Form| {
                algebra.as_symbol(atom).and_then(|it| origins.get(&it)).is_some_and(|it| it.0 == Meaning::Lane)
            };
            let (lanes, others): (Vec<_>, Vec<_>) =
                algebra.summands(index).into_iter().partition(|it| it.atoms.iter().any(is_lane));
            let rises =
                index != Form::ZERO && if lanes.is_empty() { &others } else { &lanes }.iter().all(|it| it.factor > 0);
            let limit = Some(algebra.scale(rest, -1)).filter(|_| rises)?;
            let shift = if algebra.as_constant(limit).is_some() { 0 } else { -algebra.constant_term(limit) };
            Some(Bound { index, shift, extent: algebra.shift(limit, shift), kind: guard.kind, span: guard.span })
        };
        guards.into_iter().filter_map(bound).collect()
    }

    /// Each test of a thread's index against one input that the run makes, whether or not it guards anything.
    pub fn comparisons(&mut self) -> Vec<Bound> {
        let Some(start) = self.current().map(|it| it.path) else { return Vec::new() };
        let axis = |guard: &Guard| if let GuardKind::Range(axis) = guard.kind { Some(axis) } else { None };
        let own: Vec<Symbol> = self.trace.path(start).filter_map(|it| axis(it.1)).collect();
        let bound = |id: NodeId| {
            let (index, extent) = match self.trace[id].kind {
                NodeKind::Binary(BinaryOp::Lt | BinaryOp::Ge, index, extent)
                | NodeKind::Binary(BinaryOp::Gt | BinaryOp::Le, extent, index) => {
                    (self.trace[index].form, self.trace[extent].form)
                }
                _ => return None,
            };
            let algebra = &self.trace.algebra;
            let is_input = algebra.as_symbol(extent).is_some_and(|it| algebra.role(it) == Role::Input);
            (is_input && algebra.has(index, Role::Axis)).then_some(Bound {
                index,
                shift: 0,
                extent,
                kind: GuardKind::Branch,
                span: self.trace[id].span,
            })
        };
        let all = self.tests.get_or_init(|| {
            let mut found: Vec<Bound> = self.trace.node_ids().filter_map(bound).collect();
            found.sort_by_key(|it| (it.index, it.extent));
            found.dedup_by_key(|it| (it.index, it.extent));
            found
        });
        all.iter().filter(|it| own.iter().any(|&axis| self.trace.algebra.mentions(it.index, axis))).copied().collect()
    }

    /// Whether a bound is one that the kernel states, and not a size of its launch.
    pub fn is_stated(&self, bound: &Bound) -> bool {
        !matches!(bound.kind, GuardKind::Range(axis) if self.trace.meaning(axis) != Meaning::Counter)
    }

    pub fn axes(&self, form: Form) -> Vec<Symbol> {
        let algebra = &self.trace.algebra;
        algebra.symbols(form).iter().copied().filter(|&it| algebra.role(it) == Role::Axis).collect()
    }

    pub fn has_lane(&self, form: Form) -> bool {
        self.axes(form).iter().any(|&it| self.trace.meaning(it) == Meaning::Lane)
    }

    /// The values that an address grows with, without end, each with what it is divided by on the way.
    pub fn growing_parts(&self, access: &Access) -> Vec<(NodeId, Option<Form>)> {
        let (mut found, mut pending) = (Vec::new(), vec![(access.offset, None)]);
        while let Some((id, divisor)) = pending.pop().filter(|_| found.len() < 200) {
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
                    pending.extend(node.kind.operands().map(|it| (it, divisor)));
                }
                _ => {}
            }
        }
        found
    }

    /// `k`, if `form` is `k * index` plus terms that hold none of the index's atoms.
    pub fn multiple(&mut self, form: Form, index: Form) -> Option<Form> {
        let algebra = &mut self.trace.algebra;
        let parts = algebra.summands(index);
        let moving = |atom: &Form| algebra.has(*atom, Role::Axis);
        let atoms: Vec<Form> = parts.iter().flat_map(|it| &it.atoms).copied().filter(moving).collect();
        let lead = parts.iter().min_by_key(|it| (it.atoms.len(), it.factor))?;
        let lead_atom = *lead.atoms.iter().find(|it| moving(it))?;
        let mut terms = algebra.summands(form);
        terms.retain(|term| term.atoms.iter().any(|it| atoms.contains(it)));
        let held = algebra.sum(&terms);
        let [leading, lead] =
            [&terms, &parts].map(|list| algebra.sum(list.iter().filter(|it| it.atoms.contains(&lead_atom))));
        let factor = algebra.quotient(leading, lead).filter(|&it| it != Form::ZERO && !algebra.has(it, Role::Axis))?;
        (algebra.mul(factor, index) == held).then_some(factor)
    }
}

impl<'p> Ranges<'p> {
    /// Bounds each axis by the guards of a path that `counts`, from the outermost in. A symbol that has no value at the
    /// point is any natural number.
    pub fn new(trace: &Trace<'_>, path: PathId, point: &'p Point, counts: impl Fn(GuardKind) -> bool) -> Ranges<'p> {
        let mut ranges = Ranges { point, known: Vec::new(), sums: Vec::new() };
        let guards: Vec<_> = trace.path(path).map(|it| it.1).filter(|it| counts(it.kind)).collect();
        for guard in guards.into_iter().rev() {
            let Some(Atom::Negative(difference)) = trace.algebra.as_atom(guard.condition) else { continue };
            let narrowed: Vec<Atom> = match guard.kind {
                GuardKind::Range(axis) => vec![Atom::Symbol(axis)],
                _ => {
                    let atoms = trace.algebra.summands(difference).into_iter().flat_map(|it| it.atoms);
                    atoms
                        .filter(|&it| trace.algebra.has(it, Role::Axis))
                        .filter_map(|it| trace.algebra.as_atom(it))
                        .collect()
                }
            };
            narrowed.into_iter().for_each(|atom| ranges.narrow(trace, atom, difference));
            let axes = trace.algebra.symbols(difference).iter().filter(|&&it| trace.algebra.role(it) == Role::Axis);
            ranges.sums.extend((axes.count() > 1 && matches!(guard.kind, GuardKind::Range(_))).then_some(difference));
        }
        ranges
    }

    /// Cuts an atom's range down to where `difference` can be negative.
    fn narrow(&mut self, trace: &Trace<'_>, atom: Atom, difference: Form) {
        let old = self.known.iter().rfind(|it| it.0 == atom).map_or(Interval::NATURAL, |it| it.1);
        let mut least_at = |value: i128| {
            self.known.push((atom, Interval::new(value, value)));
            let least = self.of(trace, difference).least;
            self.known.pop();
            least
        };
        let (start, slope) = (least_at(0), least_at(1) - least_at(0));
        let last = if start >= 0 { Some(-1) } else { (slope > 0 && start > -(1 << 44)).then(|| (-1 - start) / slope) };
        if let Some(last) = last.filter(|&it| least_at(it + 1) >= 0) {
            self.known.push((atom, Interval::new(0, last.min(old.most))));
        }
    }

    pub fn of(&self, trace: &Trace<'_>, form: Form) -> Interval {
        trace.algebra.range(form, &|atom| match (self.known.iter().rfind(|it| it.0 == atom), atom) {
            (Some(known), _) => Some(Interval::new(known.1.least, known.1.most.max(0))),
            (None, Atom::Symbol(symbol)) => {
                Some(self.point.get(symbol).map_or(Interval::NATURAL, |it| Interval::new(it, it)))
            }
            (None, Atom::Apply(function @ (Function::Div | Function::Rem), top, by)) if !self.sums.is_empty() => {
                let (top, by) = (self.of_sum(trace, top), self.of(trace, by).single().filter(|&it| it > 0)?);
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
        let Some(own) = self.digits(trace, form) else { return plain };
        let through = |&sum: &Form| {
            let (theirs, start) = self.digits(trace, sum)?;
            let factor_of = |atom: Form| own.0.iter().find(|it| it.0 == atom).map_or(0, |it| it.1);
            let scale = theirs.first().map(|it| factor_of(it.0) / it.1).filter(|&it| it > 0)?;
            theirs.iter().all(|it| it.1.checked_mul(scale) == Some(factor_of(it.0))).then_some(())?;
            let mut rest = own.0.iter().filter(|it| theirs.iter().all(|shared| shared.0 != it.0));
            rest.try_fold(scale.checked_mul(-1 - start)?.checked_add(own.1)?, |most, it| {
                most.checked_add(it.1.max(0).checked_mul(self.of(trace, it.0).most)?)
            })
        };
        let guarded = self
            .sums
            .iter()
            .filter(|&&it| algebra.symbols(it).iter().any(|&it| algebra.mentions(form, it)))
            .filter_map(through);
        Interval::new(plain.least, guarded.fold(plain.most, i128::min).max(plain.least))
    }

    /// A formula at the point, as atoms that differ between threads with their factors, and the rest.
    fn digits(&self, trace: &Trace<'_>, form: Form) -> Option<(Vec<(Form, i128)>, i128)> {
        let algebra = &trace.algebra;
        let (mut digits, mut start): (Vec<(Form, i128)>, i128) = (Vec::new(), 0);
        for term in algebra.summands(form) {
            let (moving, fixed): (Vec<Form>, Vec<Form>) =
                term.atoms.iter().partition(|&&it| algebra.has(it, Role::Axis));
            let factor = fixed
                .iter()
                .try_fold(term.factor, |product, &it| product.checked_mul(algebra.value(it, self.point)?))?;
            match (&moving[..], digits.iter_mut().find(|it| moving.contains(&it.0))) {
                ([], _) => start = start.checked_add(factor)?,
                ([_], Some(digit)) => digit.1 = digit.1.checked_add(factor)?,
                ([atom], None) => digits.push((*atom, factor)),
                _ => return None,
            }
        }
        digits.retain(|it| it.1 != 0);
        digits.sort_by_key(|it| it.1);
        Some((digits, start))
    }

    /// Whether some loop or launch on the path runs no times.
    pub fn is_empty(&self) -> bool {
        self.known.iter().any(|it| it.1.most < 0)
    }

    /// An upper estimate of what an index covers: its atoms are taken to be independent, and to fill their ranges.
    pub fn reach(&self, trace: &Trace<'_>, index: Form) -> Option<Reach> {
        let (digits, start) = self.digits(trace, index)?;
        let step = digits.first().map(|it| it.1).filter(|it| (1..1 << 60).contains(it))?;
        let mut reach = Reach { gap: None, end: start + step, padded_end: 0 };
        for (atom, factor) in digits {
            let most = Some(self.of(trace, atom).most).filter(|_| factor < 1 << 60)?;
            reach.gap = reach.gap.or((most > 0 && factor > reach.end - start).then_some(reach.end));
            reach.end = reach.end.saturating_add(factor * most);
            reach.padded_end = reach.end.max(start + factor * (most + 1));
        }
        let guarded = Some(self.of_sum(trace, index).most.saturating_add(step))
            .filter(|&it| !self.sums.is_empty() && it < reach.end);
        guarded.into_iter().for_each(|it| (reach.end, reach.padded_end) = (it, it));
        Some(if self.is_empty() { Reach { gap: None, end: 0, padded_end: 0 } } else { reach })
    }
}

/// What a launch and the loops on a path make of an index, whatever the branches say.
pub fn reach(trace: &Trace<'_>, path: PathId, index: Form, point: &Point) -> Option<Reach> {
    Ranges::new(trace, path, point, |kind| sizes(trace, kind, index)).reach(trace, index)
}

/// Whether a guard is the size of an axis that an index runs over.
pub fn sizes(trace: &Trace<'_>, kind: GuardKind, index: Form) -> bool {
    matches!(kind, GuardKind::Range(axis) if trace.algebra.mentions(index, axis))
}

//! The extent that a division implies. A grid of `(n + 255) / 256` blocks is made for `n` elements, whether or not the
//! kernel is told so.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Case;
use super::bounds::{Bound, sizes};
use super::legal::Question;
use crate::host::{Access, BufferId, GuardKind, Meaning, NodeId, NodeKind, PathId};
use crate::ir::BinaryOp;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Point, Role, Symbol};

/// An index of an access that runs exactly to an extent when that extent is a round number.
#[derive(Clone, Copy)]
pub struct Implied {
    pub index: Form,
    /// What the index is divided by on its way into the address.
    pub divisor: Option<Form>,
    pub extent: Form,
    /// The size of the launch, or the count of the loop, that was made for the extent.
    pub limit: Bound,
}

/// What several rules ask of one run.
#[derive(Default)]
pub struct Known {
    implied: FxHashMap<(BufferId, NodeId, Form, PathId), Vec<Implied>>,
    divided: FxHashMap<Form, Vec<(Form, Form)>>,
    latest: RefCell<FxHashMap<Form, Option<NodeId>>>,
    lengths: RefCell<FxHashMap<Symbol, bool>>,
}

pub fn divisor(atom: Atom) -> Option<Form> {
    if let Atom::Apply(Function::Div, _, by) = atom { Some(by) } else { None }
}

impl Case<'_, '_> {
    /// The sizes of the launch and the counts of the loops that an index runs over.
    pub fn limits(&mut self, path: PathId, index: Form) -> Vec<Bound> {
        let mut bounds = self.bounds(path);
        bounds.retain(|bound| matches!(bound.kind, GuardKind::Range(axis) if self.trace.algebra.mentions(index, axis)));
        bounds
    }

    /// Each run-time extent that a formula divides into tiles, with the tile.
    pub fn divided(&mut self, form: Form) -> Vec<(Form, Form)> {
        if let Some(known) = self.rounding.divided.get(&form) {
            return known.clone();
        }
        let mut found = Vec::new();
        let atoms = self.trace.algebra.atoms_in(form);
        // A division that helps to choose the tile counts no tiles.
        let choosing: Vec<Atom> =
            atoms.iter().copied().filter_map(divisor).flat_map(|tile| self.trace.algebra.atoms_in(tile)).collect();
        for atom in atoms.into_iter().filter(|atom| !choosing.contains(atom)) {
            let Atom::Apply(Function::Div, top, tile) = atom else { continue };
            // A tensor's sizes divide its count of elements.
            let has = |form: Form, wanted: fn(Meaning) -> bool| {
                self.inputs(form).iter().any(|&input| wanted(self.trace.meaning(input)))
            };
            if has(top, |meaning| matches!(meaning, Meaning::Count(_)))
                && has(tile, |meaning| matches!(meaning, Meaning::Size(..)))
                && self.trace.algebra.as_symbol(top).is_some()
            {
                continue;
            }
            let algebra = &mut self.trace.algebra;
            let (own, less_tile) = (algebra.variable_part(top), algebra.sub(top, tile));
            let rounded = algebra.variable_part(less_tile);
            let extent = if algebra.summands(rounded).len() < algebra.summands(own).len() { rounded } else { own };
            // A length may be the difference of two loaded offsets.
            let is_start = |atoms: &[Form]| matches!(*atoms, [start] if algebra.as_symbol(start).is_some_and(|symbol| algebra.role(symbol) == Role::Data));
            let positive = algebra
                .summands(extent)
                .iter()
                .all(|term| term.factor > 0 || is_start(&term.atoms) && !self.trace.is_python);
            let algebra = &self.trace.algebra;
            let is_of_device =
                algebra.as_symbol(tile).is_some_and(|symbol| self.trace.meaning(symbol) == Meaning::Hardware);
            if positive
                && !algebra.has(top, Role::Axis)
                && !self.inputs(extent).is_empty()
                && (algebra.is_static(tile) || self.sizes_block(tile) || is_of_device)
            {
                found.push((extent, tile));
            }
        }
        self.rounding.divided.insert(form, found.clone());
        found
    }

    /// Whether the host rounds up to whole tiles what a limit of an index counts, as it would to pad a buffer.
    pub fn is_padded(&mut self, path: PathId, index: Form) -> bool {
        self.limits(path, index).iter().any(|limit| {
            let Some(Atom::Apply(Function::Div, _, tile)) = self.trace.algebra.as_atom(limit.extent) else {
                return false;
            };
            let padded = self.trace.algebra.mul(limit.extent, tile);
            let mut nodes = self.trace.node_ids().map(|node| self.trace[node]);
            nodes.any(|node| node.form == padded && matches!(node.kind, NodeKind::Named(..)))
        })
    }

    /// Whether a formula is made of the block's own size.
    fn sizes_block(&self, form: Form) -> bool {
        let in_block = |symbol: &Symbol| {
            self.accesses.iter().any(|access| self.is_tile_size(*symbol, access.path))
                || self.launch().is_some_and(|launch| {
                    launch.block.iter().any(|&size| self.trace.algebra.mentions(self.trace[size].form, *symbol))
                })
        };
        self.inputs(form).iter().all(in_block)
    }

    /// Whether a formula has no input that is not in some size of the launch.
    fn sizes_launch(&self, form: Form) -> bool {
        let sizes = || self.launch().into_iter().flat_map(|launch| launch.grid.into_iter().chain(launch.block));
        if self.trace.is_python {
            return self.scales(form).is_empty();
        }
        self.inputs(form)
            .iter()
            .all(|&input| sizes().any(|size| self.trace.algebra.mentions(self.trace[size].form, input)))
    }

    /// The inputs that an index is multiplied by, other than the lengths of blocks.
    pub fn scales(&self, index: Form) -> Vec<Symbol> {
        let algebra = &self.trace.algebra;
        let is_length = |symbol: Symbol| {
            let guards = self.accesses.iter().flat_map(|access| self.trace.path(access.path));
            let mut lengths = guards.filter(|(_, guard)| matches!(guard.kind, GuardKind::Range(axis) if matches!(self.trace.meaning(axis), Meaning::Lane | Meaning::Thread(_))));
            lengths.any(|(_, guard)| matches!(algebra.as_atom(guard.condition), Some(Atom::Negative(difference)) if algebra.summands(difference).iter().any(|term| term.atoms == [algebra.form_of(symbol)])))
        };
        let factors = algebra
            .summands(index)
            .into_iter()
            .flat_map(|term| term.atoms)
            .filter(|&atom| !self.inputs(atom).is_empty());
        let mut known = self.rounding.lengths.borrow_mut();
        factors
            .filter_map(|factor| algebra.as_symbol(factor))
            .filter(|&symbol| !*known.entry(symbol).or_insert_with(|| is_length(symbol)))
            .collect()
    }

    /// Legal values, but with an extent that every tile divides. That one value need not be legal.
    pub fn round_points(&mut self, path: PathId, forms: &[Form], extent: Form) -> Vec<Point> {
        let question = Question { path, forms: [forms, &[extent]].concat(), whole: true, ..Question::default() };
        let (Some(legal), inputs) = (self.ask(&question).found(), self.inputs(extent)) else { return Vec::new() };
        let algebra = &self.trace.algebra;
        // Of a sum or a difference, the term to set is one that adds, and that is in no tile.
        let divisors: Vec<Form> = forms.iter().flat_map(|&form| algebra.atoms_in(form)).filter_map(divisor).collect();
        let is_term = |input: &&Symbol| {
            algebra.summands(extent).iter().any(|term| term.factor == 1 && term.atoms == [algebra.form_of(**input)])
                && !divisors.iter().any(|&tile| algebra.mentions(tile, **input))
        };
        let term = inputs.iter().find(is_term).filter(|_| inputs.len() > 1 && !self.trace.is_python);
        let rest = term.and_then(|&term| algebra.value(extent, &legal.point.with(term, 0))).unwrap_or(0);
        let chosen = term.or(inputs.first()).map(std::slice::from_ref).unwrap_or_default();
        // A check may link the factors of a product, which would be out of range if each of them were set.
        let is_factor = |input: &Symbol| {
            let with_chosen = |atoms: &[Form]| chosen.iter().any(|&symbol| atoms.contains(&algebra.form_of(symbol)));
            let mut terms = algebra.each_summand(extent);
            !chosen.contains(input)
                && terms.any(|term| term.atoms.contains(&algebra.form_of(*input)) && with_chosen(&term.atoms))
        };
        let inputs: Vec<Symbol> = self.equals(chosen, path).into_iter().filter(|input| !is_factor(input)).collect();
        let at = |value: i128| inputs.iter().fold(legal.point.clone(), |point, &input| point.with(input, value - rest));
        let tiles = divisors.iter().filter_map(|&tile| algebra.value(tile, &at(1 << 16)));
        let round = tiles.fold(1, |product: i128, tile| (product * tile.clamp(1, 1 << 16)).min(1 << 26));
        vec![at(2 * round), at(3 * round), at(round)]
    }

    /// Whether an index runs exactly to an extent at round values.
    pub fn runs_to(&mut self, path: PathId, index: Form, extent: Form, points: &[Point]) -> bool {
        let exact = |point: &&Point| {
            self.ranges(path, point, |kind| sizes(self.trace, kind, index))
                .reach(self.trace, index)
                .is_some_and(|reach| reach.end > 0 && Some(reach.end) == self.trace.algebra.value(extent, point))
        };
        points.iter().filter(exact).nth(1).is_some()
    }

    pub fn implied(&mut self, access: &Access) -> Vec<Implied> {
        let key = (access.buffer, access.offset, access.width, access.path);
        self.rounding.implied.get(&key).cloned().unwrap_or_else(|| {
            let found = self.find_implied(access);
            // With no steps left, nothing is found that the next rule might find.
            if self.steps > 0 {
                self.rounding.implied.insert(key, found.clone());
            }
            found
        })
    }

    /// Whether an index takes only a remainder of an axis, by a count that owes nothing to an extent.
    fn is_held_below_another(&self, index: Form, axis: Symbol, extent: Form) -> bool {
        let (algebra, inputs) = (&self.trace.algebra, self.inputs(extent));
        let is_other =
            |by: Form| !self.inputs(by).is_empty() && inputs.iter().all(|&input| !algebra.mentions(by, input));
        let mut atoms = algebra
            .summands(index)
            .into_iter()
            .flat_map(|term| term.atoms)
            .filter(|&atom| algebra.mentions(atom, axis));
        atoms.all(|atom| matches!(algebra.as_atom(atom), Some(Atom::Apply(Function::Rem, _, by)) if is_other(by)))
    }

    fn find_implied(&mut self, access: &Access) -> Vec<Implied> {
        let offset = self.trace[access.offset].form;
        let limits = self.limits(access.path, offset);
        let mut found = Vec::new();
        for limit in limits.iter().filter(|limit| matches!(limit.kind, GuardKind::Range(_))) {
            let GuardKind::Range(axis) = limit.kind else { continue };
            // A loop that tests the index itself is a guard, and no count.
            let is_alone = |symbol: &Symbol| {
                *symbol == axis || matches!(self.trace.meaning(*symbol), Meaning::Block(_)) && !self.trace.is_python
            };
            let tiles =
                if self.axes(limit.index).iter().all(is_alone) { self.divided(limit.extent) } else { Vec::new() };
            if tiles.is_empty() || self.is_shared_out(access.path, limit, axis) || self.has_floor(limit.extent) {
                continue;
            }
            let mut indices: Vec<(Form, Option<Form>)> =
                self.growing_parts(access).iter().map(|(part, divisor)| (self.trace[*part].form, *divisor)).collect();
            let moving = self.trace.algebra.split_axes(offset).0;
            let mut plain = self.trace.algebra.summands(moving);
            // Within a row, without the terms that choose the row.
            plain.retain(|term| {
                term.atoms.iter().all(|&atom| self.trace.algebra.has(atom, Role::Axis) || self.sizes_launch(atom))
            });
            let plain = self.trace.algebra.sum(&plain);
            for unit in self.trace[access.buffer].element.into_iter().chain([access.width]) {
                indices.extend(
                    [moving, plain]
                        .into_iter()
                        .filter_map(|bytes| Some((self.trace.algebra.quotient(bytes, unit)?, None))),
                );
            }
            indices.iter_mut().for_each(|(index, _)| *index = self.trace.algebra.split_axes(*index).0);
            indices.retain(|(index, _)| self.trace.algebra.mentions(*index, axis) && self.sizes_launch(*index));
            // An offset in bytes is no index, even if it happens to run to the extent.
            indices.retain(|(index, _)| {
                self.trace.algebra.symbols(*index).iter().all(|&symbol| self.trace.meaning(symbol) != Meaning::SizeOf)
                    || !self.trace.is_python
            });
            // An index that counts the tiles themselves runs to the extent by chance alone.
            let bare = [self.trace.algebra.form_of(axis)];
            indices.retain(|(index, _)| {
                !self.trace.is_python
                    || self.trace.algebra.summands(*index).iter().all(|term| term.factor != 1 || term.atoms != bare)
            });
            // Nor is one that steps over whole rows of tiles.
            indices.retain(|(index, _)| !self.has_rounded(*index, limit.extent));
            indices.dedup();
            // A row's offset runs to the extent too, while the row is one element wide.
            indices.sort_by_cached_key(|(index, _)| !self.scales(*index).is_empty());
            let forms: Vec<Form> = limits
                .iter()
                .map(|limit| limit.extent)
                .chain(indices.iter().map(|(index, _)| *index))
                .filter(|&form| self.obstacle(form).is_none())
                .collect();
            for (extent, _) in tiles {
                let points = self.round_points(access.path, &forms, extent);
                let index = indices.iter().find(|(index, _)| {
                    !self.is_held_below_another(*index, axis, extent)
                        && self.runs_to(access.path, *index, extent, &points)
                });
                found.extend(index.map(|&(index, divisor)| Implied { index, divisor, extent, limit: *limit }));
            }
        }
        found
    }

    /// Whether a size is raised to some other run-time value, for whose sake it may be larger than its extent needs.
    fn has_floor(&self, size: Form) -> bool {
        let raises = |atom: &Atom| matches!(*atom, Atom::Apply(Function::Max, a, b) if [(a, b), (b, a)].iter().all(|(side, other)| self.inputs(*side).iter().any(|&input| !self.trace.algebra.mentions(*other, input))));
        !self.trace.is_python && self.trace.algebra.atoms_in(size).iter().any(raises)
    }

    /// Whether an index or an address is moved, in each thread differently, by a count of the tiles of some extent.
    pub fn has_rounded(&self, form: Form, extent: Form) -> bool {
        let (algebra, inputs) = (&self.trace.algebra, self.inputs(extent));
        let counts_tiles = |&atom: &Form| {
            matches!(algebra.as_atom(atom), Some(Atom::Apply(Function::Div, top, tile)) if algebra.is_static(tile)
                && !algebra.has(top, Role::Axis)
                && algebra.summands(top).len() > 1
                && inputs.iter().any(|&input| algebra.mentions(top, input)))
        };
        let is_row =
            |atoms: &[Form]| atoms.iter().any(counts_tiles) && atoms.iter().any(|&atom| algebra.has(atom, Role::Axis));
        !self.trace.is_python && algebra.summands(form).iter().any(|term| is_row(&term.atoms))
    }

    /// Whether an axis is split among several jobs, so that its size is not made for any one extent.
    fn is_shared_out(&self, path: PathId, limit: &Bound, axis: Symbol) -> bool {
        let algebra = &self.trace.algebra;
        let parts: Vec<Vec<Symbol>> = algebra
            .summands(limit.extent)
            .iter()
            .map(|term| term.atoms.iter().flat_map(|&atom| self.inputs(atom)).collect())
            .collect();
        let mut sizes = parts.iter().filter(|part| !part.is_empty());
        let has_start = |atom| matches!(atom, Atom::Negative(difference) if algebra.summands(difference).iter().any(|term| term.factor < 0 && term.atoms == [algebra.form_of(axis)]));
        sizes.next().is_some_and(|first| sizes.any(|other| other.iter().any(|input| !first.contains(input))))
            || self.trace.path(path).any(|(_, guard)| algebra.as_atom(guard.condition).is_some_and(has_start))
    }

    /// Where a limit is computed: at its division if it has one, else where it is used.
    pub fn division_site(&self, limit: &Bound, inputs: &[Symbol]) -> Span {
        let algebra = &self.trace.algebra;
        let divides = |&id: &NodeId| {
            let node = self.trace[id];
            matches!(node.kind, NodeKind::Binary(BinaryOp::Div | BinaryOp::Shr, ..))
                && inputs.iter().any(|&input| algebra.mentions(node.form, input))
        };
        let Some(root) = self.latest_node(limit.extent, limit.span) else { return limit.span };
        let Some(division) = self.trace.ancestry(root, |_, _| true).into_iter().find(divides) else {
            return limit.span;
        };
        // A helper that is told what to divide by divides for everybody, so its call is the place to change.
        let (span, mut divisor) = (self.trace[division].span, self.trace[division].kind.operands().last());
        while let Some(NodeKind::Convert { from, .. }) = divisor.map(|divisor| self.trace[divisor].kind) {
            divisor = Some(from);
        }
        let helper =
            self.trace.entered.iter().find(|function| function.span.contains(span)).filter(|_| self.is_helper(span));
        let told = divisor.map(|divisor| self.trace[divisor]).filter(|node| matches!(node.kind, NodeKind::Named(name, _) if helper.is_some_and(|helper| !helper.span.contains(node.span) && helper.params().iter().any(|parameter| parameter.name == name))));
        told.filter(|_| !helper.is_some_and(|helper| helper.span.contains(limit.span))).map_or(span, |node| node.span)
    }

    /// Whether a place is in a function that is no more than a formula.
    pub fn is_helper(&self, span: Span) -> bool {
        self.trace.entered.iter().any(|function| {
            function.span.contains(span) && function.body().statements.len() <= 2 && !function.traits.kernel
        })
    }

    /// The value of a launch size, or else the last value with this formula that was computed.
    fn latest_node(&self, form: Form, near: Span) -> Option<NodeId> {
        let differs = |id: &NodeId| {
            let (algebra, own) = (&self.trace.algebra, self.trace[*id].form);
            algebra
                .summands(own)
                .iter()
                .filter(|term| !term.atoms.is_empty())
                .eq(algebra.summands(form).iter().filter(|term| !term.atoms.is_empty()))
        };
        let launched = self
            .launch()
            .filter(|launch| launch.spans.contains(&near))
            .and_then(|launch| launch.grid.into_iter().chain(launch.block).find(differs));
        let latest = || self.trace.node_ids().rev().find(|&node| self.trace[node].form == form);
        launched.or_else(|| *self.rounding.latest.borrow_mut().entry(form).or_insert_with(latest))
    }

    /// Whether other code seems to take care of the elements that a division of `extent` leaves over. An access that
    /// is `guarded` by the extent means to take them itself, so weak signs do not count for it.
    pub fn remainder_is_handled(&mut self, access: &Access, extent: Form, guarded: bool) -> bool {
        let (inputs, offset) = (self.equals(&self.inputs(extent), access.path), self.trace[access.offset].form);
        let site = |access: &Access| access.run.and_then(|run| self.trace.runs[run].launch).map(|launch| launch.span);
        let is_other = |other: &&Access| {
            other.buffer == access.buffer
                && self.trace[other.offset].form != offset
                && (other.run == access.run || site(other) != site(access))
        };
        let others: Vec<Access> = self.trace.accesses.iter().filter(is_other).take(200).copied().collect();
        let own: Vec<Form> = self.trace.path(access.path).map(|(_, guard)| guard.condition).collect();
        let own_start = self.trace.algebra.split_axes(offset).1;
        others.iter().any(|other| {
            let form = self.trace[other.offset].form;
            let (start, bounds) = (self.trace.algebra.split_axes(form).1, self.bounds(other.path));
            let algebra = &self.trace.algebra;
            let rounds = |form: Form, wanted: &[Function]| {
                algebra.atoms_in(form).iter().any(|atom| match *atom {
                    Atom::Apply(function, top, _) if wanted.contains(&function) => {
                        !algebra.has(top, Role::Axis) && self.inputs(top).iter().any(|input| inputs.contains(input))
                    }
                    _ => false,
                })
            };
            let starts_there = start != own_start
                && rounds(start, &[Function::Div, Function::Rem])
                && !rounds(own_start, &[Function::Div, Function::Rem]);
            let mut tests = self
                .trace
                .path(other.path)
                .map(|(_, guard)| guard.condition)
                .filter(|condition| !own.contains(condition));
            let tests_remainder = tests.any(|test| rounds(test, &[Function::Rem]));
            let goes_on = self.obstacle(form).is_some()
                && self.trace.path(other.path).any(|(_, guard)| {
                    !own.contains(&guard.condition)
                        && self.inputs(guard.condition).iter().any(|input| inputs.contains(input))
                });
            let reaches_end = bounds.iter().any(|bound| self.is_stated(bound) && bound.extent == extent);
            starts_there || tests_remainder || (!guarded && (goes_on || reaches_end))
        })
    }
}

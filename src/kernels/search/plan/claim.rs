//! What a finding claims: where the code is thought to go in one buffer, and where sound code would.

use rustc_hash::FxHashMap;

use super::route::Route;
use crate::host::{Access, Meaning, Mode, NodeId, NodeKind, Space};
use crate::ir::BinaryOp;
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::packs::Rule;
use crate::symbolic::{Atom, Form, Function, Interval, Point, Role, Symbol};

const NO_ELEMENTS: &str = "the elements that sound code would touch cannot be listed";

pub struct Claim {
    pub access: Access,
    pub predicted: Vec<Route>,
    pub due: Vec<Route>,
    pub kind: ClaimKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClaimKind {
    Plain,
    /// It is about one thread, whose offset wraps.
    Wrap,
    /// It is about a tensor with gaps. The same launch on one without is the control.
    Gaps,
    /// This many bytes must divide each offset.
    Alignment(i128),
}

impl Claim {
    pub fn of(case: &mut Case<'_, '_>, draft: &Draft, point: &Point) -> Result<Claim, String> {
        let access =
            subject(case, draft).ok_or_else(|| format!("no access was found that would show this {}", draft.rule))?;
        let (space, name) = (case.trace[access.buffer].space, case.buffer_name(access.buffer));
        if space == Space::Local {
            return Err(format!("`{name}` is a thread's own array, which a probe cannot look into"));
        } else if space == Space::Shared
            && case.accesses.iter().any(|other| case.trace[other.buffer].space == Space::DynamicShared)
        {
            return Err(format!("`{name}` cannot be given a red zone, as the dynamic shared memory is in use"));
        } else if let Some(reason) = case.obstacle(case.trace[access.offset].form) {
            return Err(format!("the address cannot be foreseen: {reason}"));
        }
        // Memory does not say which access touched it, so all of one kind count together. The finding's own is first.
        let alike = |other: &&Access| {
            other.buffer == access.buffer
                && other.mode == access.mode
                && (other.offset, other.path) != (access.offset, access.path)
        };
        let all: Vec<Access> = std::iter::once(&access).chain(case.accesses.iter().filter(alike)).copied().collect();
        let routes: Vec<Route> = all.iter().map(|access| Route::of(case.trace, access)).collect();
        let element = case.trace[access.buffer].element.unwrap_or(access.width);
        let mut mender = Mender { case, draft, point, element };
        let mut claim = Claim { access, predicted: routes.clone(), due: routes, kind: ClaimKind::Plain };
        match draft.rule {
            Rule::DroppedTail => claim.due.push(mender.whole_range(&claim.predicted[0]).ok_or(NO_ELEMENTS)?),
            Rule::UnguardedTail => mender.guard(&mut claim.due).ok_or(NO_ELEMENTS)?,
            Rule::WrongStride => mender.restride(&all, &mut claim.due).ok_or(NO_ELEMENTS)?,
            Rule::ByteCount | Rule::LayoutExceedsBuffer => {
                mender.confine(&access, &mut claim.due).ok_or(NO_ELEMENTS)?
            }
            Rule::AssumedContiguous => {
                claim.due.iter_mut().for_each(|route| mender.spread(route));
                claim.kind = ClaimKind::Gaps;
            }
            Rule::NarrowIndex => {
                mender.wrap(&all, &mut claim.predicted).ok_or(NO_ELEMENTS)?;
                claim.kind = ClaimKind::Wrap;
            }
            Rule::MisalignedAccess => claim.kind = ClaimKind::Alignment(access.alignment),
            other => return Err(format!("no probe shows {other} in a kernel")),
        }
        Ok(claim)
    }
}

/// The access to observe. A write is seen more surely than a read.
fn subject(case: &Case<'_, '_>, draft: &Draft) -> Option<Access> {
    let shows = |access: &&Access| match draft.rule {
        Rule::NarrowIndex => {
            let ancestry = case.trace.ancestry(access.offset, |_, _| true);
            case.trace[access.buffer].space == Space::Global
                && ancestry.iter().any(|&id| case.trace[id].span == draft.span)
        }
        Rule::ByteCount | Rule::LayoutExceedsBuffer => {
            let buffer = &case.trace[access.buffer];
            buffer.span == draft.span
                || (buffer.space == Space::DynamicShared
                    && draft.related.iter().any(|place| place.1.overlaps(access.span)))
        }
        _ => false,
    };
    draft.access.or_else(|| case.accesses.iter().filter(shows).min_by_key(|access| access.mode != Mode::Write).copied())
}

struct Mender<'m, 't, 'a> {
    case: &'m mut Case<'t, 'a>,
    draft: &'m Draft,
    point: &'m Point,
    /// The size of the buffer's elements.
    element: Form,
}

impl Mender<'_, '_, '_> {
    fn is(&self, form: Form, value: i128) -> bool {
        self.case.trace.algebra.value(form, self.point) == Some(value)
    }

    /// The index that a finding on a tail is about, and the extent that it should run to.
    fn index_and_extent(&self) -> Option<(Form, Form)> {
        let (forms, moves) = (&self.draft.forms, |form: Form| !self.case.axes(form).is_empty());
        let extent = forms.iter().rfind(|&&form| !moves(form) && self.is(form, self.draft.expected))?;
        Some((*forms.iter().rfind(|&&form| moves(form))?, *extent))
    }

    /// The route with some axes at zero, whatever their ranges are.
    fn without(&mut self, route: &Route, axes: &[Symbol]) -> Route {
        let guards = route.guards.iter().filter(|(_, axis)| axis.is_none_or(|axis| !axes.contains(&axis)));
        let guards = guards.map(|(condition, axis)| (self.zeroed(*condition, axes), *axis)).collect();
        Route { offset: self.zeroed(route.offset, axes), width: route.width, guards }
    }

    fn zeroed(&mut self, form: Form, axes: &[Symbol]) -> Form {
        let zero = |atom| matches!(atom, Atom::Symbol(symbol) if axes.contains(&symbol)).then_some(Form::ZERO);
        self.case.trace.algebra.substitute(form, &zero)
    }

    /// Makes a route take `count` elements one at a time, and gives the axis that counts them.
    fn by_element(&mut self, route: &mut Route, count: Form) -> Form {
        let algebra = &mut self.case.trace.algebra;
        let (axis, lane) = algebra.symbol("lane".into(), Role::Axis, Interval::NATURAL, &[]);
        let step = algebra.mul(lane, self.element);
        route.guards.push((algebra.less(lane, count), Some(axis)));
        (route.offset, route.width) = (algebra.add(route.offset, step), self.element);
        lane
    }

    /// What a launch that drops nothing would add to a route.
    fn whole_range(&mut self, route: &Route) -> Option<Route> {
        let Some((index, extent)) = self.index_and_extent() else {
            return match self.draft.forms[..] {
                [whole, lanes] => Some(self.remainder(route, whole, lanes)),
                _ => Some(self.first_block(route)),
            };
        };
        // The finest axis takes the whole range alone.
        let (axes, algebra) = (self.case.axes(index), &self.case.trace.algebra);
        let origin = axes.iter().fold(self.point.clone(), |point, &axis| point.with(axis, 0));
        let speed = |axis: Symbol| {
            let moved = algebra.value(index, &origin.with(axis, 1024))? - algebra.value(index, &origin)?;
            (moved > 0).then_some((moved, axis))
        };
        let finest = axes.iter().copied().filter_map(speed).min()?.1;
        let others: Vec<Symbol> = axes.into_iter().filter(|&axis| axis != finest).collect();
        let (mut route, index) = (self.without(route, &others), self.zeroed(index, &others));
        route.guards.retain(|(_, axis)| *axis != Some(finest));
        route.guards.push((self.case.trace.algebra.less(index, extent), Some(finest)));
        Some(route)
    }

    /// The elements after the last whole vector.
    fn remainder(&mut self, route: &Route, whole: Form, lanes: Form) -> Route {
        let axes = self.case.axes(route.offset);
        let mut route = self.without(route, &axes);
        let algebra = &mut self.case.trace.algebra;
        let [vectors, left] = [Function::Div, Function::Rem].map(|function| algebra.apply(function, whole, lanes));
        let covered = algebra.mul(vectors, route.width);
        route.offset = algebra.add(route.offset, covered);
        if self.element == route.width {
            self.element = algebra.apply(Function::Div, route.width, lanes);
        }
        self.by_element(&mut route, left);
        route
    }

    /// What the first block would do, if the grid had one.
    fn first_block(&mut self, route: &Route) -> Route {
        let axes = route.guards.iter().filter_map(|(_, axis)| *axis);
        let blocks: Vec<Symbol> =
            axes.filter(|&axis| matches!(self.case.trace.meaning(axis), Meaning::Block(_))).collect();
        self.without(route, &blocks)
    }

    /// Adds the guard that is missing.
    fn guard(&mut self, routes: &mut [Route]) -> Option<()> {
        let (index, extent) = self.index_and_extent()?;
        let axes = self.case.axes(index);
        for route in routes {
            if !axes.iter().all(|&axis| self.case.trace.algebra.mentions(route.offset, axis)) {
                continue;
            }
            let mut index = index;
            // Where the index is that of a vector's last element, the ones before it may still be inside.
            let lanes = self.case.trace.algebra.quotient(route.width, self.element).filter(|&lanes| lanes != Form::ONE);
            let first = self.case.trace.algebra.variable_part(index);
            if let Some(lanes) = lanes.filter(|_| self.case.multiple(route.offset, first) == Some(self.element)) {
                let lane = self.by_element(route, lanes);
                index = self.case.trace.algebra.add(first, lane);
            }
            route.guards.push((self.case.trace.algebra.less(index, extent), None));
        }
        Some(())
    }

    /// Replaces the stride that is used with the one that is wanted.
    fn restride(&mut self, accesses: &[Access], routes: &mut [Route]) -> Option<()> {
        let (used, wanted) = (self.draft.actual, self.draft.expected);
        // The finding's conditions say that the two are not equal.
        let atoms = self.draft.forms.iter().rev().flat_map(|&form| self.case.trace.algebra.atoms_in(form));
        let gaps: Vec<Form> =
            atoms.filter_map(|atom| if let Atom::Zero(gap) = atom { Some(gap) } else { None }).collect();
        let gap = gaps.into_iter().find_map(|gap| {
            [1, -1]
                .map(|sign| self.case.trace.algebra.scale(gap, sign))
                .into_iter()
                .find(|&signed| self.is(signed, wanted - used))
        })?;
        let algebra = &mut self.case.trace.algebra;
        let mut terms = algebra.summands(gap);
        terms.retain(|term| term.factor < 0);
        let negated = algebra.sum(&terms);
        let stride = algebra.scale(negated, -1);
        for (position, (access, route)) in accesses.iter().zip(routes).enumerate() {
            let digits = self.case.digits(access);
            let algebra = &mut self.case.trace.algebra;
            let scaled = digits.iter().filter_map(|digit| Some((digit.index, algebra.quotient(digit.stride, stride)?)));
            let scaled: Vec<(Form, Form)> = scaled.collect();
            match scaled.into_iter().min_by_key(|(_, unit)| algebra.symbols(*unit).len()) {
                Some((index, unit)) => {
                    let shift = [index, unit].into_iter().fold(gap, |product, factor| algebra.mul(product, factor));
                    route.offset = algebra.add(route.offset, shift);
                }
                None if position == 0 => return None,
                None => {}
            }
        }
        Some(())
    }

    /// Keeps the routes inside their buffer.
    fn confine(&mut self, access: &Access, routes: &mut [Route]) -> Option<()> {
        let size = self.case.trace[self.case.trace[access.buffer].extent?].form;
        for route in routes {
            if let Some(lanes) = self.case.trace.algebra.quotient(route.width, self.element) {
                self.by_element(route, lanes);
            }
            let algebra = &mut self.case.trace.algebra;
            let end = algebra.add(route.offset, route.width);
            let past = algebra.less(size, end);
            route.guards.push((algebra.not(past), None));
        }
        Some(())
    }

    /// The route through a view that has every other element.
    fn spread(&mut self, route: &mut Route) {
        if let Some(lanes) = self.case.trace.algebra.quotient(route.width, self.element) {
            self.by_element(route, lanes);
        }
        route.offset = self.case.trace.algebra.scale(route.offset, 2);
    }

    /// The bytes by which an offset moves with the finding's product, as it was computed. That may be a block's index, and
    /// then the first block does not go wrong.
    fn weight(&mut self, offset: NodeId) -> Option<Form> {
        let mut weights: FxHashMap<NodeId, Form> = FxHashMap::default();
        for id in self.case.trace.ancestry(offset, |_, _| true).into_iter().rev() {
            let (node, of) = (self.case.trace[id], |operand| weights.get(&operand).copied().unwrap_or(Form::ZERO));
            let terms = match node.kind {
                NodeKind::Binary(BinaryOp::Mul, ..) if node.span == self.draft.span => vec![(Form::ONE, Form::ONE)],
                NodeKind::Binary(BinaryOp::Mul, a, b) => {
                    vec![(of(a), self.case.trace[b].form), (of(b), self.case.trace[a].form)]
                }
                NodeKind::Binary(BinaryOp::Add, a, b) => vec![(of(a), Form::ONE), (of(b), Form::ONE)],
                NodeKind::Offset { base, index } => vec![(of(base), Form::ONE), (of(index), self.element)],
                NodeKind::Convert { from, .. } | NodeKind::Named(_, from) => vec![(of(from), Form::ONE)],
                other if other.operands().any(|operand| of(operand) != Form::ZERO) => return None,
                _ => continue,
            };
            let algebra = &mut self.case.trace.algebra;
            let weight = terms.into_iter().fold(Form::ZERO, |sum, (a, b)| {
                let term = algebra.mul(a, b);
                algebra.add(sum, term)
            });
            weights.insert(id, weight);
        }
        weights.get(&offset).copied().filter(|&weight| weight != Form::ZERO)
    }

    /// Makes the product wrap, which the evaluator's formulas never do.
    fn wrap(&mut self, accesses: &[Access], routes: &mut [Route]) -> Option<()> {
        let product = *self.draft.forms.first()?;
        let node = self.case.trace.nodes.iter().find(|node| node.span == self.draft.span && node.form == product)?;
        let (least, most) = node.ty?.range();
        for (access, route) in accesses.iter().zip(routes) {
            let scale = self.case.multiple(route.offset, product).or_else(|| self.weight(access.offset));
            let scale = scale.unwrap_or(self.element);
            let algebra = &mut self.case.trace.algebra;
            if algebra.symbols(product).iter().all(|&symbol| algebra.mentions(route.offset, symbol)) {
                let (lifted, period) = (algebra.shift(product, -least), algebra.constant(most - least + 1));
                let turns = algebra.apply(Function::Div, lifted, period);
                let lost = [period, scale].into_iter().fold(turns, |product, factor| algebra.mul(product, factor));
                route.offset = algebra.sub(route.offset, lost);
            }
        }
        Some(())
    }
}

//! The far corner: sizes as large as the checks, the device and the project admit, at which only the last blocks run.

use super::inputs::{Input, Kind};
use super::ladder::Ladder;
use super::points::LARGEST;
use super::stage::{MAX_GRID, Stage};
use crate::findings::{Finding, Sizes, places};
use crate::host::{Formula, HandedBuffer, Meaning, NodeId, NodeKind};
use crate::machine::block::{Fault, FaultKind};
use crate::program::Shadow;
use crate::source::Span;
use crate::symbolic::{Point, Role};

/// With this many elements in the longest buffer, even an unsigned index into a shorter one has wrapped.
const ENOUGH: i128 = 1 << 35;
/// A check that admits more than this only keeps a size within its type, and says nothing of what is usual.
const MAX_STATED: i128 = 1 << 20;
/// How many sizes are tried as the one that grows.
const MAX_CORNERS: usize = 3;

impl Default for Sizes {
    fn default() -> Sizes {
        Sizes { outermost: 1 << 36, inner: LARGEST, memory: 80 << 30 }
    }
}

/// A 64-bit number that the host cuts to 32 bits, with its value at the far corner.
pub struct Narrowing {
    pub node: NodeId,
    pub value: i128,
    pub point: Point,
}

impl<'l> Ladder<'l, '_> {
    /// The bytes of all the launch's buffers, and the elements of the longest.
    pub fn volume(&self, point: &Point) -> (i128, i128) {
        let stage = Stage::new(self.trace, self.inputs, &self.choices, point);
        let buffers = self.trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers);
        let measure = |buffer: &HandedBuffer| {
            let (bytes, element) = (stage.value(buffer.bytes?)?, buffer.element.and_then(|size| stage.value(size)));
            Some((bytes, bytes / element.unwrap_or(1).max(1)))
        };
        buffers.filter_map(measure).fold((0, 0), |all, own| (all.0.saturating_add(own.0), all.1.max(own.1)))
    }

    /// Whether a size may count rows. A number of which nothing says so is taken to, if the grid is made from it.
    pub fn is_outermost(&self, input: &Input) -> bool {
        match self.trace.meaning(input.symbol) {
            Meaning::Size(tensor, axis) if self.trace[tensor].strides_in_bytes => axis > 0,
            Meaning::Size(_, axis) => axis == 0,
            Meaning::Count(_) => true,
            _ => self.inputs.grid.iter().any(|&size| self.trace.algebra.mentions(size, input.symbol)),
        }
    }

    /// Makes a size as large as it may be, or until `is_enough`. `admit` gives the legal point that has a value for it.
    pub fn raise(
        &self,
        start: &Point,
        (input, most): (&Input, i128),
        admit: impl Fn(Point) -> Option<Point>,
        is_enough: impl Fn(&Point) -> bool,
    ) -> Point {
        let memory = self.sizes.unwrap_or_default().memory;
        let at = |point: &Point, value: i128| {
            let other = (value <= most).then(|| admit(point.with(input.symbol, value)))?;
            other.filter(|other| self.volume(other).0 <= memory)
        };
        let least = start.get(input.symbol).unwrap_or(1).max(1);
        let (mut point, mut value, mut step) = (start.clone(), least, least);
        while step >= least.max(value / 64) && !is_enough(&point) {
            (point, value, step) = match at(&point, value + step) {
                Some(next) => (next, value + step, if step == value { 2 * step } else { step / 2 }),
                None => (point, value, step / 2),
            };
        }
        (most > value && !is_enough(&point)).then(|| at(&point, most)).flatten().unwrap_or(point)
    }

    /// The sizes that the caller chooses, with those first that make the grid larger and no loop longer.
    fn growing(&self) -> Vec<&'l Input> {
        let inputs = self.inputs;
        let mut sizes = Vec::from_iter(inputs.sizes().filter(|input| !input.shadow.has(Shadow::MADE_UP)));
        let is_in_grid =
            |input: &Input| inputs.grid.iter().any(|&extent| self.trace.algebra.mentions(extent, input.symbol));
        sizes.sort_by_key(|input| (!is_in_grid(input), !self.is_outermost(input), !input.reaches_launch));
        sizes
    }

    /// One point for each of a few sizes that grows first, and without the bound of the others if it is outermost. With
    /// each comes whether nothing larger need be tried.
    fn far_points(&self, base: &Point) -> Vec<(Point, bool)> {
        let (algebra, bounds, growing) = (&self.trace.algebra, self.sizes.unwrap_or_default(), self.growing());
        let fits_grid = |point: &Point| {
            self.inputs.grid.iter().zip(MAX_GRID).all(|(&size, most)| algebra.value(size, point) <= Some(most))
        };
        let halves = self.inputs.list.iter().filter(|input| input.kind == Kind::ElementSize);
        let narrow = halves.fold(base.clone(), |point, input| point.with(input.symbol, 2));
        let is_narrow = self.inputs.is_legal(algebra, &narrow) && self.choices.integral.is_empty();
        let grow = |first: &&Input| {
            let (mut point, mut is_bounded) = (if is_narrow { &narrow } else { base }.clone(), true);
            for input in [first].into_iter().chain(growing.iter().filter(|input| input.symbol != first.symbol)) {
                let is_free = input.symbol == first.symbol && self.is_outermost(input);
                let stated = self.inputs.limit_below(MAX_STATED, algebra, input, &point);
                let most = stated.unwrap_or(if is_free { bounds.outermost } else { bounds.inner });
                let admit = |other: Point| {
                    let pin = (input.symbol, other.get(input.symbol)?);
                    self.inputs.legal_near(self.trace, &other, &[pin]).filter(fits_grid)
                };
                point = self.raise(&point, (input, most), admit, |point| self.volume(point).1 > ENOUGH);
                is_bounded &= point.get(input.symbol) >= Some(most);
            }
            let (bytes, elements) = self.volume(&point);
            (point, is_bounded || elements > ENOUGH || bytes > bounds.memory / 10 * 9)
        };
        let mut points = Vec::from_iter(growing.iter().take(MAX_CORNERS).map(grow));
        points.dedup();
        points
    }

    /// Holds the products that a search says may wrap against the far corner. Gives for each whether a run shows that it
    /// does. `None` if the runs cannot tell.
    pub fn judge_wraps(&mut self, suspects: &[&Finding]) -> Vec<Option<bool>> {
        let Some(base) = self.base.clone().filter(|_| !suspects.is_empty()) else { return vec![None; suspects.len()] };
        let points = self.far_points(&base);
        let mut is_whole = !points.is_empty()
            && points.iter().all(|point| point.1)
            && self.inputs.list.iter().all(|input| !input.shadow.has(Shadow::MADE_UP));
        let mut shown = Vec::new();
        let is_sized = self.reached.values().all(|&is_bounded| is_bounded) && !self.reached.is_empty();
        let may_wrap = |point: &&(Point, bool)| !is_sized || self.volume(&point.0).1 > i32::MAX.into();
        for (point, _) in points.iter().filter(may_wrap).collect::<Vec<_>>() {
            let run = self.far_corners(point);
            is_whole &= run.stop.is_none() && run.record.gaps.is_empty();
            // A test of data on the way changes nothing in the product.
            let is_wrap =
                |fault: &&Fault| matches!(fault.kind, FaultKind::Wrapped { .. }) && !fault.shadow.has(Shadow::GAP);
            for fault in run.record.faults.iter().filter(is_wrap) {
                shown.extend(
                    [fault.span].into_iter().chain(fault.other.map(|other| other.span)).map(|span| (span, point)),
                );
            }
            // Any other fault may hide a wrap.
            is_whole &= run.record.faults.iter().all(|fault| is_wrap(&fault));
            if suspects.iter().all(|suspect| self.shows_wrap(suspect, &shown)) {
                break;
            }
        }
        let is_sure = is_whole && self.gaps.is_empty() && !self.steering.has(Shadow::DOUBT);
        let verdict = |suspect: &&Finding| {
            let is_shown = self.shows_wrap(suspect, &shown);
            // One access shows only the first of its wraps.
            let fits = || shown.is_empty() || points.iter().all(|point| self.fits_in_last_block(suspect, &point.0));
            if is_shown { Some(true) } else { (is_sure && is_sized && fits()).then_some(false) }
        };
        suspects.iter().map(verdict).collect()
    }

    /// Whether some wrap is at a place of a finding, and may be that of its product rather than of another in the same address.
    fn shows_wrap(&self, suspect: &Finding, shown: &[(Span, &Point)]) -> bool {
        shown.iter().any(|(own, point)| {
            suspect.span.contains(*own)
                || places(suspect).any(|place| own.overlaps(place)) && !self.fits_in_last_block(suspect, point)
        })
    }

    /// Whether the product of a finding is known to have at most 31 bits in the last block.
    fn fits_in_last_block(&self, suspect: &Finding, point: &Point) -> bool {
        let (trace, mut whole) = (self.trace, self.inputs.complete(&self.trace.algebra, point));
        let Some(launch) = trace.runs[self.run()].launch else { return false };
        for symbol in trace.symbols() {
            let most = trace.algebra.own_range(trace.algebra.form_of(symbol)).most;
            let last = match trace.meaning(symbol) {
                Meaning::Block(axis) => trace.algebra.value(trace[launch.grid[axis]].form, &whole).map(|size| size - 1),
                _ => Some(most).filter(|_| trace.algebra.role(symbol) == Role::Axis && most <= LARGEST),
            };
            last.into_iter().for_each(|last| whole.set(symbol, last));
        }
        let mut products = trace.nodes.iter().filter(|node| node.span == suspect.span);
        products.all(|node| trace.algebra.value(node.form, &whole).is_some_and(|value| value <= i32::MAX.into()))
    }

    /// The first count that the host cuts to 32 bits on its way to the launch, and that a device can hold.
    pub fn narrowing(&self) -> Option<Narrowing> {
        let (trace, mut nodes) = (self.trace, Vec::new());
        for argument in trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.arguments) {
            argument.for_each_leaf(&mut |leaf| {
                nodes.extend(if let Formula::Number(node) = leaf { Some(*node) } else { None })
            });
        }
        let bits = |node: NodeId| trace[node].ty.map(|ty| ty.bits);
        let is_cut = |&node: &NodeId| {
            let is_count = trace
                .algebra
                .symbols(trace[node].form)
                .iter()
                .any(|&symbol| matches!(trace.meaning(symbol), Meaning::Count(_)));
            matches!(trace[node].kind, NodeKind::Convert { from, .. } if bits(node) == Some(32) && bits(from) == Some(64))
                && is_count
        };
        let cuts = Vec::from_iter(nodes.into_iter().flat_map(|node| trace.ancestry(node, |_, _| true)).filter(is_cut));
        let points = if cuts.is_empty() { Vec::new() } else { self.far_points(self.base.as_ref()?) };
        points.into_iter().find_map(|(point, _)| {
            let whole = self.inputs.complete(&trace.algebra, &point);
            let (node, value) = cuts.iter().find_map(|&node| {
                let value = trace.algebra.value(trace[node].form, &whole)?;
                (value > trace[node].ty?.range().1).then_some((node, value))
            })?;
            Some(Narrowing { node, value, point })
        })
    }
}

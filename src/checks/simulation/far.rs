//! The far corner: sizes as large as the checks, the device and the project admit, at which only the last blocks run.

use super::inputs::{Input, Kind};
use super::ladder::{Ladder, Symptom};
use super::points::LARGEST;
use super::refute::places;
use super::stage::{MAX_GRID, Stage};
use crate::checks::Finding;
use crate::eval::block::{FaultKind, Shadow};
use crate::eval::flow::{Formula, HandedBuffer, Meaning, NodeId, NodeKind};
use crate::symbolic::Point;

/// Past this many elements, even an unsigned index has wrapped.
const ENOUGH: i128 = (1 << 32) + (1 << 28);
/// How many sizes are tried as the one that grows.
const MAX_CORNERS: usize = 3;

/// What must work. A limit that such inputs can pass is an error if the project states them.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The largest batch, token or row count, and the largest other extent.
    pub outermost: i128,
    pub inner: i128,
    /// The bytes that all tensors of a launch may take.
    pub memory: i128,
}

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

    /// Makes a size as large as it may be, or until `is_enough`.
    pub fn raise(
        &self,
        point: &Point,
        (input, most): (&Input, i128),
        is_legal: impl Fn(&Point) -> bool,
        is_enough: impl Fn(&Point) -> bool,
    ) -> Point {
        let memory = self.sizes.unwrap_or_default().memory;
        let fits = |value: i128| {
            let other = point.with(input.symbol, value);
            value <= most && is_legal(&other) && self.volume(&other).0 <= memory
        };
        let least = point.get(input.symbol).unwrap_or(1).max(1);
        let (mut value, mut step) = (least, least);
        while step >= least.max(value / 64) && !is_enough(&point.with(input.symbol, value)) {
            (value, step) = match fits(value + step) {
                true => (value + step, if step == value { 2 * step } else { step / 2 }),
                false => (value, step / 2),
            };
        }
        let is_short = !is_enough(&point.with(input.symbol, value)) && fits(most);
        point.with(input.symbol, if is_short { most } else { value })
    }

    /// The sizes that the caller chooses, with those first that make the grid larger and no loop longer.
    fn growing(&self) -> Vec<&'l Input> {
        let inputs = self.inputs;
        let mut sizes = Vec::from_iter(inputs.sizes().filter(|input| !input.shadow.has(Shadow::MADE_UP)));
        let is_in_grid = |input: &Input| inputs.grid.iter().any(|&it| self.trace.algebra.mentions(it, input.symbol));
        sizes.sort_by_key(|input| (!is_in_grid(input), !self.is_outermost(input), !input.reaches_launch));
        sizes
    }

    /// One point for each of a few sizes that grows first, and without the bound of the others if it is outermost.
    fn far_points(&self, base: &Point) -> Vec<Point> {
        let (algebra, bounds, growing) = (&self.trace.algebra, self.sizes.unwrap_or_default(), self.growing());
        let is_legal = |point: &Point| {
            let mut grid = self.inputs.grid.iter().zip(MAX_GRID);
            grid.all(|(&size, most)| algebra.value(size, point) <= Some(most)) && self.inputs.is_legal(algebra, point)
        };
        let halves = self.inputs.list.iter().filter(|input| input.kind == Kind::ElementSize);
        let narrow = halves.fold(base.clone(), |point, input| point.with(input.symbol, 2));
        let start = if is_legal(&narrow) && self.choices.integral.is_empty() { &narrow } else { base };
        let grow = |first: &&Input| {
            let order = [first].into_iter().chain(growing.iter().filter(|input| input.symbol != first.symbol));
            order.fold(start.clone(), |point, input| {
                let is_free = input.symbol == first.symbol && self.is_outermost(input);
                let stated = self.inputs.limit_of(algebra, input, &point).unwrap_or(0);
                let most = if is_free { bounds.outermost } else { bounds.inner.max(stated) };
                self.raise(&point, (input, most), is_legal, |point| self.volume(point).1 > ENOUGH)
            })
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
        let mut is_whole = !points.is_empty() && self.inputs.list.iter().all(|it| !it.shadow.has(Shadow::MADE_UP));
        let mut shown = Vec::new();
        for point in points.iter().filter(|point| self.volume(point).1 > i32::MAX.into()).collect::<Vec<_>>() {
            let run = self.corners(point);
            is_whole &= run.stop.is_none() && run.record.gaps.is_empty();
            for symptom in &run.symptoms {
                let Symptom::Fault(fault @ crate::eval::block::Fault { kind: FaultKind::Wrapped { .. }, .. }, _) =
                    symptom
                else {
                    is_whole = false;
                    continue;
                };
                shown.extend([fault.span].into_iter().chain(fault.other.map(|other| other.span)));
            }
            // A fault that rests on data may hide one that does not.
            is_whole &= run.record.faults.len() == run.symptoms.len();
            if suspects.iter().all(|it| places(it).any(|place| shown.iter().any(|own| own.overlaps(place)))) {
                break;
            }
        }
        let is_sure = is_whole && self.gaps.is_empty() && !self.steering.has(Shadow::DOUBT);
        let verdict = |suspect: &&Finding| {
            let is_shown = places(suspect).any(|place| shown.iter().any(|own| own.overlaps(place)));
            let is_sized = self.reached.values().all(|&is_bounded| is_bounded) && !self.reached.is_empty();
            // One access shows only the first of its wraps.
            if is_shown { Some(true) } else { (is_sure && is_sized && shown.is_empty()).then_some(false) }
        };
        suspects.iter().map(verdict).collect()
    }

    /// The first count that the host cuts to 32 bits on its way to the launch, and that a device can hold.
    pub fn narrowing(&self) -> Option<Narrowing> {
        let (trace, mut nodes) = (self.trace, Vec::new());
        for argument in trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.arguments) {
            argument
                .for_each_leaf(&mut |leaf| nodes.extend(if let Formula::Number(it) = leaf { Some(*it) } else { None }));
        }
        let bits = |node: NodeId| trace[node].ty.map(|ty| ty.bits);
        let is_cut = |&node: &NodeId| {
            let is_count = trace
                .algebra
                .symbols(trace[node].form)
                .iter()
                .any(|&it| matches!(trace.meaning(it), Meaning::Count(_)));
            matches!(trace[node].kind, NodeKind::Convert { from, .. } if bits(node) == Some(32) && bits(from) == Some(64))
                && is_count
        };
        let cuts = Vec::from_iter(nodes.into_iter().flat_map(|node| trace.ancestry(node, |_, _| true)).filter(is_cut));
        let points = if cuts.is_empty() { Vec::new() } else { self.far_points(self.base.as_ref()?) };
        points.into_iter().find_map(|point| {
            let whole = self.inputs.complete(&trace.algebra, &point);
            let (node, value) = cuts.iter().find_map(|&node| {
                let value = trace.algebra.value(trace[node].form, &whole)?;
                (value > trace[node].ty?.range().1).then_some((node, value))
            })?;
            Some(Narrowing { node, value, point })
        })
    }
}

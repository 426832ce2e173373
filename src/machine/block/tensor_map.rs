//! Accesses that a descriptor stands for: TMA's copies of a box, and the operands of a tensor core's product.
//!
//! The rules are those of `cuTensorMapEncodeTiled` in the CUDA driver's manual, and of "Shared Memory Matrix Layout" in
//! the PTX manual.

use super::Device;
use super::footprint::first_lane;
use super::lanes::Lanes;
use super::protocol::Use;
use super::record::{FaultKind, MapFault};
use super::schedule::{Meeting, Step};
use super::value::{Provenance, Value};
use super::visit::{Access, Queue};
use crate::program::{Gap, Shadow, Shape, Space};
use crate::source::Span;
use crate::symbolic::IntType;

const MAX_BOX: i64 = 256;
/// A box with more rows fits no shared memory.
const MAX_ROWS: i64 = 1 << 14;

#[derive(Clone, Copy)]
struct Axis {
    coordinate: i64,
    extent: i64,
    /// In bytes.
    stride: i64,
    size: i64,
    step: i64,
}

impl Axis {
    /// The offsets of the box's elements that lie in the tensor.
    fn offsets(self) -> impl Iterator<Item = i64> {
        let positions = (0..self.size).step_by(self.step as usize).map(move |at| at.saturating_add(self.coordinate));
        positions.filter(move |at| (0..self.extent).contains(at)).map(move |at| at.saturating_mul(self.stride))
    }

    fn count(self) -> i64 {
        (self.size + self.step - 1) / self.step
    }
}

/// The operands of a copy: these, and then five for each axis, in the order of [`Axis`].
const USE: usize = 0;
const SHARED: usize = 1;
const BARRIER: usize = 2;
const USED_RANK: usize = 3;
const BASE: usize = 4;
const RANK: usize = 5;
const SWIZZLE: usize = 6;
const SITE: usize = 7;
const AXES: usize = 8;

fn flaw(axes: &[Axis], numbers: &[i64], (start, size): (i64, Option<i64>)) -> Option<MapFault> {
    let (inner, span) = (axes[0], numbers[SWIZZLE]);
    let (row, bytes) = (inner.size.saturating_mul(inner.stride), inner.extent.saturating_mul(inner.stride));
    let numbered = || (0u8..).zip(axes);
    let end = axes
        .iter()
        .fold(start + inner.stride, |end, own| end.saturating_add((own.extent - 1).saturating_mul(own.stride)));
    let nearest = axes[1..].iter().filter(|own| own.extent > 1 && own.stride > 0).map(|own| own.stride).min();
    Some(match () {
        () if numbers[RANK] != numbers[USED_RANK] => {
            MapFault::Rank { described: numbers[RANK], used: numbers[USED_RANK] }
        }
        () if let Some((axis, own)) = numbered().find(|(_, own)| !(1..=MAX_BOX).contains(&own.size)) => {
            MapFault::BoxSize { axis, size: own.size }
        }
        () if row % 16 != 0 => MapFault::RowBytes(row),
        () if span > 0 && row > span => MapFault::Swizzle { bytes: row, span },
        () if let Some(stride) = nearest.filter(|&stride| stride < bytes) => MapFault::Overlap { bytes, stride },
        () if let Some((axis, own)) = numbered().skip(1).find(|(_, own)| own.stride % 16 != 0) => {
            MapFault::Stride { axis, bytes: own.stride }
        }
        () if start % 16 != 0 => MapFault::Base(start),
        () => MapFault::Reach { end, size: size.filter(|&size| end > size)? },
    })
}

impl Device {
    pub(super) fn copy_tile(&mut self, operands: &[Value], numbers: &[i64], span: Span) {
        let rank = numbers.get(USED_RANK).and_then(|&rank| usize::try_from(rank).ok()).unwrap_or(0);
        let Some(described) = operands.get(BASE..AXES + 5 * rank).filter(|_| rank > 0) else { return };
        let is_coordinate = |index: usize| index + BASE >= AXES && (index + BASE - AXES).is_multiple_of(5);
        let shadow_of = |coordinates: bool| {
            let own = described.iter().enumerate().filter(|(index, _)| is_coordinate(*index) == coordinates);
            own.fold(Shadow::CLEAN, |all, (_, one)| all | one.shadow)
        };
        let (of_map, how, site) = (shadow_of(false), Use::of(numbers[USE]), u32::try_from(numbers[SITE]).ok());
        let (Provenance::Allocation(number), false) =
            (operands[BASE].provenance, of_map.has(Shadow::DATA | Shadow::GAP))
        else {
            return self.lose_tile(&operands[SHARED], span);
        };
        let axis = |own: &[i64]| Axis {
            coordinate: own[0],
            extent: own[1],
            stride: own[2],
            size: own[3],
            step: own[4].clamp(1, 8),
        };
        let mut axes = Vec::from_iter(numbers[AXES..].chunks(5).take(rank).map(axis));
        // A library that makes its own map, and so has no site, orders the axes and cuts the box to the driver's rules.
        if site.is_none() {
            axes.sort_by_key(|own| (own.stride == 0, own.stride));
        }
        let allocation = &self.allocations[usize::from(number)];
        let (start, size) = (numbers[BASE] - allocation.address(number.into()), allocation.size);
        let (address, mask) = (Value { shadow: of_map, ..operands[BASE].clone() }, self.active.clone());
        if let Some(flaw) = flaw(&axes, numbers, (start, size)).filter(|_| site.is_some()) {
            let access = Access { width: 0, ..Access::of(&address, &mask, IntType::U8, span) };
            let object = Some(self.object(number.into()));
            self.by_map(site, |this| {
                this.fault(access, FaultKind::Map(flaw), object, &Lanes::uniform(start), |_| true)
            });
            self.order.is_scheduled = true;
            return self.order.meet(Meeting::Perhaps(None));
        }
        let (loads, bytes) = (how == Use::Read, axes.iter().fold(axes[0].stride, |all, own| all * own.count()));
        let (queue, in_shared) = if loads { (Queue::Counted, Use::Write) } else { (Queue::Bulk, Use::Read) };
        (self.queue, self.order.is_scheduled) = (Some(queue), true);
        self.by_map(site, |this| this.use_range(&operands[SHARED], (bytes, 128), in_shared, span));
        self.queue = None;
        if (self.guards.shadow | operands[BARRIER].shadow | of_map).has(Shadow::OPEN) {
            self.order.meet(Meeting::Perhaps(None));
        }
        if loads {
            self.note_event(Step::Deliver { at: numbers[BARRIER], bytes, map: site }, span);
        }
        let address = Value { shadow: of_map | shadow_of(true).without(Shadow::ARBITRARY), ..address };
        self.use_box(&address, &axes, how, span);
    }

    /// Marks the faults that `access` adds as those of a tensor map.
    fn by_map(&mut self, site: Option<u32>, access: impl FnOnce(&mut Self)) {
        let before = self.record.faults.len();
        access(self);
        self.record.faults.iter_mut().skip(before).for_each(|fault| fault.map = site);
    }

    fn lose_tile(&mut self, shared: &Value, span: Span) {
        let span = self.users_span(span);
        self.record.add_gap(&Gap::UnknownTensorMap, span);
        self.order.is_scheduled = true;
        self.order.meet(Meeting::Perhaps(Some((Gap::UnknownTensorMap, span))));
        if let Provenance::Allocation(number) = self.home_of(shared.provenance) {
            self.allocations[usize::from(number)].forget(Shadow::CLEAN);
        }
    }

    /// The part of a box that lies in its tensor. Its rows are spread over the lanes, so it races only with other blocks.
    fn use_box(&mut self, base: &Value, axes: &[Axis], how: Use, span: Span) {
        let inner = Vec::from_iter(axes[0].offsets());
        let (Some(first), Some(last), Some(start)) = (inner.first(), inner.last(), base.lanes.as_uniform()) else {
            return;
        };
        if axes[1..].iter().map(|own| own.count()).product::<i64>() > MAX_ROWS {
            return;
        }
        let across = |rows: Vec<i64>, own: &Axis| {
            own.offsets().flat_map(|at| rows.iter().map(move |row| row.wrapping_add(at))).collect()
        };
        let rows: Vec<i64> = axes[1..].iter().fold(vec![start + first], across);
        let (active, threads, listed) = (self.active.clone(), self.thread_count(), self.order.recent.len());
        for batch in rows.chunks(threads) {
            let of_lanes =
                |own: &dyn Fn(usize) -> i64| Lanes::new(Shape::line(threads as u32), (0..threads).map(own).collect());
            self.active = of_lanes(&|lane| (lane < batch.len()).into());
            let address = Value { lanes: of_lanes(&|lane| batch[lane.min(batch.len() - 1)]), ..base.clone() };
            self.use_range(&address, (last - first + axes[0].stride, 1), how, span);
        }
        self.active = active;
        self.order.keep_for_grid(listed);
    }

    /// An operand is made of atoms of eight lines, each as wide as its swizzle. One thread reads those whole.
    pub(super) fn read_operand(&mut self, operands: &[Value], numbers: &[i64], span: Span) {
        let &[start, leading, stride, swizzle, rows, element, transposed] = numbers else { return };
        let shadow = operands.iter().fold(Shadow::CLEAN, |all, one| all | one.shadow);
        let holds = |own: &super::memory::Allocation| {
            own.space != Space::Global
                && (own.window..own.window.saturating_add(own.size.unwrap_or(i64::MAX))).contains(&start)
        };
        let home = (0..self.allocations.len()).filter(|&number| holds(&self.allocations[number]));
        let home = home.max_by_key(|&number| self.allocations[number].window);
        let (Some(number), false) = (home, shadow.has(Shadow::DATA | Shadow::GAP)) else {
            return self.record.add_gap(&Gap::Data("a matrix descriptor"), self.users_span(span));
        };
        let width = swizzle.clamp(16, 128);
        let (along, deep) = match (transposed != 0, swizzle > 0) {
            (false, is_swizzled) => ((rows / 8, stride), (if is_swizzled { 1 } else { 2 }, leading)),
            (true, true) => (((rows * element + width - 1) / width, leading), (4 / element.max(1), stride)),
            (true, false) => ((rows * element / width, stride), (4 / element.max(1), leading)),
        };
        let first = start / width * width - self.allocations[number].window;
        let mut atoms = Vec::from_iter(
            (0..along.0.min(MAX_BOX))
                .flat_map(|row| (0..deep.0).map(move |part| first + row * along.1 + part * deep.1)),
        );
        atoms.sort_unstable();
        let (active, lane) = (self.active.clone(), first_lane(&Lanes::uniform(0), &self.active, |_| true));
        let threads = self.thread_count() as u32;
        let leads = |thread: u32| {
            lane.is_some_and(|(first, _)| thread == first[4] || thread > first[4] && thread.is_multiple_of(128))
        };
        self.active =
            active.both(&Lanes::new(Shape::line(threads), (0..threads).map(|thread| leads(thread).into()).collect()));
        (self.queue, self.order.is_scheduled) = (Some(Queue::Products), true);
        for run in atoms.chunk_by(|before, after| after - before <= 8 * width) {
            let address = Device::pointer(&self.allocations, number, run[0], shadow);
            self.use_range(&address, (run[run.len() - 1] - run[0] + 8 * width, 1), Use::Read, span);
        }
        (self.queue, self.active) = (None, active);
    }
}

//! Watches for values that nothing wrote. To read one is no fault, since it may be masked, overwritten or copied about.
//!
//! A first run only notes such a read. A second one follows it by its print, to an address, to a branch that guards an
//! access, or to global memory in which it stays. Variables of a function are left to the compiler's warning.

use super::Device;
use super::access::Target;
use super::footprint::{Footprint, first_lane};
use super::lanes::Lanes;
use super::memory::Contents;
use super::prints::{LOST, ORIGIN, combine, hash};
use super::record::{Fault, FaultKind, Party, Reach};
use super::value::Value;
use super::visit::Access;
use crate::program::{Shadow, Space};
use crate::source::Span;

/// Whether a test of data may have kept a write from being made. One after a block's last barrier would have come too late
/// for another thread's read of shared memory.
#[derive(Default)]
pub struct Skips {
    pub since_barrier: bool,
    pub at_an_end: bool,
}

/// Calls `visit` with the ranges of bytes of one access, until it returns `true`.
fn any_range(offsets: &Lanes, access: Access<'_>, mut visit: impl FnMut(i64, i64) -> bool) -> bool {
    let (shape, width) = (offsets.shape().join(access.mask.shape()), i64::from(access.width));
    if shape.count() > 1024 {
        return Footprint::of(offsets, access.mask).ranges(width).into_iter().any(|(start, end)| visit(start, end));
    }
    let (offsets, mask) = (offsets.expand(shape), access.mask.expand(shape));
    offsets.iter().zip(&*mask).any(|(&start, &is_active)| is_active != 0 && visit(start, start.saturating_add(width)))
}

impl Device {
    /// `hull` holds all the bytes of the access.
    pub(super) fn watch_written(&mut self, access: Access<'_>, number: usize, offsets: &Lanes, hull: (i64, i64)) {
        let is_sure = !(access.address.shadow | self.guards.shadow).has(Shadow::OPEN);
        let allocation = &mut self.allocations[number];
        let Some(written) = &mut allocation.written else { return };
        if hull.1.saturating_sub(hull.0) < 1 << 14 && written.first_missing(hull.0, hull.1).is_none() {
            return;
        }
        if access.reads() && is_sure && !self.record.wants_prints {
            self.record.wants_prints = any_range(offsets, access, |from, to| written.first_missing(from, to).is_some());
        }
        // An atomic builds on what is there.
        if access.writes && !is_sure && !access.is_atomic {
            allocation.written = None;
        }
    }

    /// It comes after the read of an atomic.
    pub(super) fn note_written(&mut self, number: usize, access: Access<'_>, offsets: &Lanes) {
        if let Some(written) = &mut self.allocations[number].written {
            any_range(offsets, access, |start, end| {
                written.set(start, end);
                false
            });
        }
    }

    /// An atomic that builds on a buffer of which nothing is written does so wherever the data leads it.
    pub(super) fn note_blind_sum(&mut self, targets: &[(Target, Lanes)], access: Access<'_>) {
        let [(Target::Allocation(number, offsets), mask)] = targets else { return };
        let shadow = access.address.shadow | self.guards.shadow;
        let is_new = self.blind_sums.iter().all(|known| known.0 != *number);
        if shadow.has(Shadow::DATA)
            && !shadow.has(Shadow::GAP | Shadow::MADE_UP)
            && is_new
            && self.is_blank(*number)
            && let Some(first) = first_lane(offsets, mask, |_| true)
        {
            let (read, kind) = (Access { writes: false, ..access }, FaultKind::Unwritten(Reach::Memory(*number)));
            let fault = self.describe(read, kind, Some(self.object(*number)), first);
            let other = Party { span: self.users_span(access.span), writes: true, block: self.block, lane: [0; 5] };
            self.blind_sums.push((*number, Fault { shadow: Shadow::CLEAN, other: Some(other), ..fault }));
        }
    }

    pub(super) fn is_blank(&self, number: usize) -> bool {
        let allocation = &self.allocations[number];
        allocation.space == Space::Global && allocation.written.as_ref().is_some_and(|own| !own.has_any(0, i64::MAX))
    }

    /// The prints of what an access reads. Part of a `piece` may be padding, so one written byte is enough for it.
    pub(super) fn read_prints(&mut self, number: usize, offsets: &Lanes, access: Access<'_>, is_piece: bool) -> Lanes {
        let (allocation, width) = (&self.allocations[number], i64::from(access.width));
        let is_sure = !(access.address.shadow | self.guards.shadow).has(Shadow::OPEN);
        let is_unwritten = |at: i64| {
            allocation.written.as_ref().is_some_and(|written| {
                written.first_missing(at, at.saturating_add(width)).is_some()
                    && !(is_piece && written.has_any(at, at.saturating_add(width)))
            })
        };
        let first = first_lane(offsets, access.mask, is_unwritten).filter(|_| is_sure);
        let span = self.users_span(access.span);
        let known = self.origins.iter().position(|origin| origin.span == span);
        let origin = first.map_or(0, |_| known.unwrap_or(self.origins.len()) as i64 + 1);
        let origin = if origin > ORIGIN { 0 } else { origin };
        let prints = offsets.zip(access.mask, |at, is_active| match allocation.print_at(at) {
            _ if is_active == 0 => 0,
            _ if is_unwritten(at) => LOST | origin,
            Some(print) => match allocation.print_at(at.wrapping_add(width - 1)) {
                Some(last) if last != print => combine(print, last),
                _ => print,
            },
            None => match allocation.contents {
                Contents::Given | Contents::Ramp { .. } => hash(at.wrapping_add(allocation.address(number))),
                Contents::Filled(byte) => hash(byte.into()),
                Contents::Unknown => LOST,
            },
        });
        if let Some((lane, offset)) = first.filter(|_| known.is_none() && origin > 0) {
            let kind = FaultKind::Unwritten(Reach::Address);
            let read = Access { writes: false, ..access };
            self.origins.push(self.describe(read, kind, Some(self.object(number)), (lane, offset)));
        }
        self.count(8 * prints.shape().count());
        prints
    }

    /// The unwritten read that a value comes from in some lane of a mask, or else 0.
    pub(super) fn origin_of(&self, value: &Value, mask: &Lanes) -> i64 {
        let is_sure = value.is_print() && !self.guards.shadow.has(Shadow::OPEN);
        let first = is_sure.then(|| first_lane(&value.lanes, mask, |print| print & ORIGIN != 0)).flatten();
        first.map_or(0, |(_, print)| print & ORIGIN)
    }

    pub(super) fn note_reach(&mut self, origin: i64, reach: Reach, span: Span) {
        let Some(read) = usize::try_from(origin - 1).ok().and_then(|index| self.origins.get(index)) else { return };
        let other = Party { span: self.users_span(span), writes: true, block: self.block, lane: [0; 5] };
        let fault = Fault { kind: FaultKind::Unwritten(reach), other: Some(other), ..read.clone() };
        if self.suspects.iter().all(|known| (known.span, known.kind) != (fault.span, fault.kind)) {
            self.suspects.push(fault);
        }
    }

    /// Notes the unwritten values that a launch leaves in global memory.
    pub(super) fn note_stored_origins(&mut self) {
        for number in (0..self.allocations.len()).filter(|_| self.keeps_prints).collect::<Vec<_>>() {
            let allocation = &self.allocations[number];
            let (Space::Global, Some((span, _))) = (allocation.space, allocation.usage.place) else { continue };
            let origins = allocation.prints().fold(0u128, |all, print| all | 1 << (print & ORIGIN));
            for origin in (1..=ORIGIN).filter(|origin| origins >> origin & 1 != 0) {
                self.note_reach(origin, Reach::Memory(number), span);
            }
        }
    }
}

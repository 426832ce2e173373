//! Watches each access: it must lie inside what its address was made from, and be aligned.
//!
//! It misses an access that strays from one row of an allocation into the next, and one through a pointer into a local
//! object that is no array.

use super::Device;
use super::footprint::{Footprint, first_lane};
use super::lanes::Lanes;
use super::memory::Allocation;
use super::record::{Fault, FaultKind, Object};
use super::value::{Provenance, Value};
use super::visit::{Access, Visit};
use crate::ir::Name;
use crate::program::{Gap, Shadow, Space, TEXT_ADDRESS};
use crate::source::Span;
use crate::symbolic::IntType;

pub const MAX_FAULTS: usize = 16;
const MAX_VISITS: usize = 1 << 16;

impl<'v> Access<'v> {
    /// A read of one aligned scalar.
    pub fn of(address: &'v Value, mask: &'v Lanes, ty: IntType, span: Span) -> Access<'v> {
        let width = u32::from(ty.bits.div_ceil(8));
        Access { address, mask, width, alignment: width, writes: false, is_atomic: false, span }
    }

    pub fn reads(self) -> bool {
        !self.writes || self.is_atomic
    }
}

impl Device {
    pub(super) fn object(&self, number: usize) -> Object {
        let Allocation { name, span, element, .. } = self.allocations[number];
        Object { name, span, allocation: Some(number), element }
    }

    /// The calls in the user's code that lead to a place, innermost first.
    fn users_calls(&self, span: Span) -> impl Iterator<Item = (Name, Span)> {
        let calls = self.calls.iter().rev().copied();
        calls.filter(move |call| self.is_users(call.1) && call.1 != span)
    }

    /// The access itself, or the call in the user's code that leads to it.
    pub(super) fn users_span(&self, span: Span) -> Span {
        let sites = self.calls.iter().rev().map(|call| call.1);
        std::iter::once(span).chain(sites).find(|&span| self.is_users(span)).unwrap_or(span)
    }

    fn is_users(&self, span: Span) -> bool {
        !span.is_in_pack() && span != Span::default() && !self.wrappers.iter().any(|wrapper| wrapper.contains(span))
    }

    /// Notes that an access is made, and whether a gap has a say in it.
    fn reach(&mut self, access: Access<'_>, is_bounded: bool) -> Shadow {
        let (shadow, span) = (access.address.shadow | self.guards.shadow, self.users_span(access.span));
        let is_watched = is_bounded && !shadow.has(Shadow::DOUBT);
        let known = self.record.reached.entry(span).or_insert(is_watched);
        // A call of a library makes several accesses at one place, and each of them counts.
        *known = if access.span.is_in_pack() { *known && is_watched } else { *known || is_watched };
        self.record.steering |= shadow;
        if shadow.has(Shadow::GAP) {
            self.hide(shadow);
        }
        shadow
    }

    /// Records the gap that a value comes from.
    pub(super) fn hide(&mut self, shadow: Shadow) {
        let cause = self.causes.iter().enumerate().find(|(number, _)| shadow.has(Shadow::of_gap(*number)));
        if let Some((_, (gap, span))) = cause {
            self.record.add_gap(gap, *span);
        }
    }

    /// `offsets` count from the start of the allocation.
    pub(super) fn watch_allocation(&mut self, access: Access<'_>, number: usize, offsets: &Lanes) {
        let shadow = self.reach(access, self.allocations[number].size.is_some());
        let allocation = &self.allocations[number];
        let object = self.object(number);
        let (size, starts_here, width) = (allocation.size, allocation.starts_here, i64::from(access.width));
        let keeps =
            self.keeps_footprints && allocation.space == Space::Global && !shadow.has(Shadow::DATA | Shadow::GAP);
        let footprint = (keeps || access.mask.as_uniform().is_none()).then(|| Footprint::of(offsets, access.mask));
        let (least, most) = footprint.as_ref().map_or_else(|| offsets.range(), Footprint::range);
        self.count(96 + footprint.as_ref().map_or(0, Footprint::cost));

        let place = (self.users_span(access.span), self.guards.innermost_loop);
        let usage = &mut self.allocations[number].usage;
        if usage.place.is_none() || access.writes && usage.written.is_none() {
            usage.place = Some(place);
        }
        usage.has_store |= access.writes && !access.is_atomic;
        let range = if access.writes { &mut usage.written } else { &mut usage.read };
        let end = most.saturating_add(width);
        *range = Some(range.map_or((least, end), |known| (known.0.min(least), known.1.max(end))));
        usage.guards |= self.guards.shadow | access.address.shadow.only(Shadow::DOUBT);
        if let Some(footprint) = footprint.filter(|_| keeps) {
            let ranges = footprint.ranges(width);
            self.record.work += ranges.len() / 4;
            ranges.into_iter().for_each(|(start, end)| usage.touch(start, end));
        }

        self.note_step(false, access.span);
        self.watch_written(access, number, offsets, (least, end));
        self.list(access, number, offsets, shadow);
        if access.address.shadow.has(Shadow::WRAPPED) {
            self.watch_wrapped_address(access, object, offsets);
        }
        if let Some(size) = size.filter(|&size| least < 0 || end > size) {
            self.fault(access, FaultKind::Outside(size), Some(object), offsets, |at| at < 0 || at > size - width);
        } else if starts_here && least < 0 {
            self.fault(access, FaultKind::Before, Some(object), offsets, |at| at < 0);
        }
        self.watch_index(access, object, offsets);
        let spare = i64::from(access.alignment) - 1;
        if offsets.low_bits() & spare != 0 && !shadow.has(Shadow::UNALIGNED) {
            self.fault(access, FaultKind::Misaligned(access.alignment), Some(object), offsets, |at| at & spare != 0);
        }
    }

    /// Keeps an access for those who compare it with others.
    fn list(&mut self, access: Access<'_>, allocation: usize, offsets: &Lanes, shadow: Shadow) {
        let is_wanted = self.keeps_visits;
        let (of_address, is_shared) = (access.address.shadow, self.allocations[allocation].space != Space::Global);
        // Data may send any thread to an access in shared memory, whose address is sure all the same.
        let doubts = if is_shared { Shadow::GAP | Shadow::MADE_UP } else { Shadow::OPEN };
        // An atomic there may go to any bin that the data picks.
        let of_address = if is_shared && access.is_atomic { of_address.without(Shadow::DATA) } else { of_address };
        let is_sure = !of_address.has(Shadow::OPEN | Shadow::ARBITRARY) && !shadow.has(doubts);
        self.is_listed = is_sure;
        if of_address.has(Shadow::DATA) && !shadow.has(Shadow::GAP | Shadow::MADE_UP) {
            self.watch_update(access, allocation, offsets);
        }
        if !is_sure && !is_wanted {
            return;
        }
        let Access { width, writes, is_atomic, .. } = access;
        let span = self.users_span(access.span);
        let visit = Visit {
            allocation,
            offsets: offsets.clone(),
            mask: access.mask.clone(),
            width,
            writes,
            is_atomic,
            span,
            call: self.users_calls(span).next(),
            block: self.block,
            shadow,
            phase: self.barriers.phase,
            barriers: self.barriers.count,
            meetings: self.order.meetings.len(),
            queue: self.queue,
            stored: Vec::new(),
        };
        self.record.visits.extend((is_wanted && self.record.visits.len() < MAX_VISITS).then(|| visit.clone()));
        if is_sure {
            self.list_visit(visit);
        }
    }

    pub(super) fn watch_private(&mut self, access: Access<'_>) {
        let Provenance::Array(number) = self.home_of(access.address.provenance) else { return };
        self.reach(access, true);
        let array = self.arrays[usize::from(number)];
        let (least, most) = access.address.lanes.range();
        let (size, width) = (i64::from(array.size), i64::from(access.width));
        let is_inside = least >= array.address && most <= array.address + size - width;
        if is_inside && access.address.provenance == Provenance::Array(number) {
            return;
        }
        let offsets = access.address.lanes.map(|address| address.wrapping_sub(array.address));
        self.fault(access, FaultKind::Outside(size), Some(array.object), &offsets, |at| at < 0 || at > size - width);
        self.watch_index(access, array.object, &offsets);
    }

    /// An address that leads to nothing.
    pub(super) fn watch_wild(&mut self, access: Access<'_>) {
        let shadow = self.reach(access, false);
        self.record.may_skip_writes |= access.writes;
        // An address that the caller passes as a number is made up as small as any size.
        let near = if access.address.shadow.has(Shadow::INPUTS) { 1 } else { 1 << 16 };
        let is_null = |address: i64| (0..near).contains(&address);
        if access.address.provenance == Provenance::None && !shadow.has(Shadow::DATA | Shadow::GAP) {
            if first_lane(&access.address.lanes, access.mask, is_null).is_none() {
                let is_text = access.address.lanes.range().0 >> 16 == TEXT_ADDRESS >> 16;
                let what = if is_text { "the characters of a string" } else { "a pointer of unknown origin" };
                self.record.add_gap(&Gap::construct(what), self.users_span(access.span));
            }
            self.fault(access, FaultKind::Null, None, &access.address.lanes, is_null);
        }
    }

    /// An element that is inside its object, and outside its own row or member.
    fn watch_index(&mut self, access: Access<'_>, object: Object, offsets: &Lanes) {
        let Provenance::Stray(number) = access.address.provenance else { return };
        let stray = &self.strays[usize::from(number)];
        let (length, index) = (stray.length, stray.index.clone());
        let outside = access.mask.both(&index.map(|at| (!(0..i64::from(length)).contains(&at)).into()));
        if let Some((_, at)) = first_lane(&index, &outside, |_| true) {
            self.fault(
                Access { mask: &outside, ..access },
                FaultKind::Index(at, length),
                Some(object),
                offsets,
                |_| true,
            );
        }
    }

    pub(super) fn fault(
        &mut self,
        access: Access<'_>,
        kind: FaultKind,
        object: Option<Object>,
        offsets: &Lanes,
        is_bad: impl Fn(i64) -> bool,
    ) {
        let (span, shadow) = (self.users_span(access.span), access.address.shadow | self.guards.shadow);
        let is_as_sure = |known: &Fault| !known.shadow.has(Shadow::DOUBT) || shadow.has(Shadow::DOUBT);
        let faults = &self.record.faults;
        let is_full = faults.iter().filter(|known| is_as_sure(known)).count() >= MAX_FAULTS;
        if is_full
            || shadow.has(Shadow::ARBITRARY)
            || faults.iter().any(|known| known.span == span && is_as_sure(known))
        {
            return;
        }
        self.count(offsets.shape().join(access.mask.shape()).count());
        let Some(first) = first_lane(offsets, access.mask, is_bad) else { return };
        let fault = self.describe(access, kind, object, first);
        self.record.faults.retain(|known| known.span != span);
        self.record.faults.push(fault);
    }

    /// The fault of one lane of an access, which has this offset.
    pub(super) fn describe(
        &self,
        access: Access<'_>,
        kind: FaultKind,
        object: Option<Object>,
        (lane, offset): ([u32; 5], i64),
    ) -> Fault {
        let is_dynamic_shared = object
            .and_then(|object| object.allocation)
            .is_some_and(|number| self.allocations[number].space == Space::DynamicShared);
        let (Access { writes, width, .. }, bare) = (access, self.fault_at(kind, lane, access.span));
        Fault { object, writes, is_dynamic_shared, offset, width, shadow: bare.shadow | access.address.shadow, ..bare }
    }

    /// The fault of one lane at a place that is no access.
    pub(super) fn fault_at(&self, kind: FaultKind, lane: [u32; 5], span: Span) -> Fault {
        let span = self.users_span(span);
        Fault {
            kind,
            object: None,
            other: None,
            span,
            writes: false,
            is_dynamic_shared: false,
            map: None,
            is_in_flight: false,
            offset: 0,
            width: 0,
            block: self.block,
            lane,
            calls: self.users_calls(span).collect(),
            shadow: self.guards.shadow,
        }
    }
}

//! Finds two threads that touch one byte, of which one writes it, with nothing to order them.
//!
//! Accesses are only listed as they come. Those since the last barrier are compared at the next one, and those of
//! different blocks at the end of the launch, so that memory which is only read costs nothing. An access that rests on a gap,
//! or whose address rests on data, is left out, but for an atomic in shared memory. Two stores of one value are no race, and
//! neither is a read of what the reader has stored too.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Device;
use super::footprint::{Footprint, first_lane};
use super::lanes::{Lanes, WARP};
use super::overlap::{by_written_allocation, clusters, have_a_part_in_common, may_meet};
use super::prints::{LOST, ORIGIN};
use super::record::{Fault, FaultKind, Party};
use super::schedule::{MAX_TEAMS, Meeting, Schedule};
use super::value::Value;
use super::visit::{Access, Visit, thread_at};
use crate::program::{Gap, Limit, RANK, Shadow, Shape, Space};
use crate::source::Span;

/// How many lanes the listed accesses may have in all.
const MAX_LISTED: usize = 1 << 24;
/// How often two places in the code are looked into for one stretch between barriers.
const MAX_LOOKS: usize = 2048;
/// An access of more cells than this is compared by its first ones. An asynchronous one may have more.
const MAX_CELLS: i64 = 64;
const MAX_BULK_CELLS: i64 = 1 << 16;
/// How many cells of one allocation are compared between two barriers.
const MAX_HELD_CELLS: usize = 1 << 20;

#[derive(Default)]
pub struct Order {
    /// The accesses since the block's last barrier, and the earlier ones of all blocks to global memory.
    pub(super) recent: Vec<Visit>,
    earlier: Vec<Visit>,
    pub(super) meetings: Vec<Meeting>,
    listed: usize,
    /// The last access at an index from memory, if it was a read.
    indexed: Option<(usize, Span)>,
    /// Whether a test has read a flag: the result of an atomic, or a `volatile` value.
    pub has_signals: bool,
    /// Whether the block needs a schedule. Its accesses are then compared at its end, and not at each barrier.
    pub is_scheduled: bool,
    /// The tests of mbarriers that have failed once, by their first threads and their operands.
    pub failed_tests: FxHashSet<(Option<[u32; RANK]>, Vec<i64>)>,
}

/// An access, by its number in a list, and one of its lanes.
type Touch = (usize, [u32; RANK]);

/// How much work has gone into each two places in the code.
type Looks = FxHashMap<(Span, Span), usize>;

#[derive(Default)]
struct Cell {
    write: Option<(u32, u32)>,
    /// The last, and an earlier one of another thread.
    reads: [Option<(u32, u32)>; 2],
}

impl Order {
    pub fn meet(&mut self, meeting: Meeting) {
        let is_fresh = self.recent.last().is_some_and(|last| last.meetings == self.meetings.len());
        let is_repeat = match (self.meetings.last(), &meeting) {
            (Some(Meeting::Warp(last)), Meeting::Warp(new)) => last.as_uniform().is_some() && last.is_same(new),
            (Some(Meeting::Perhaps(None)), Meeting::Perhaps(None)) => true,
            _ => false,
        };
        if (self.is_scheduled || !self.recent.is_empty()) && (is_fresh || !is_repeat) {
            self.meetings.push(meeting);
        }
    }

    /// Takes the accesses from this one on out of those that are compared within the block.
    pub fn keep_for_grid(&mut self, first: usize) {
        self.earlier.extend(self.recent.drain(first.min(self.recent.len())..));
    }

    /// Whether code may have ordered threads in a way that was not seen, with the gap that this rests on.
    fn doubt(&self) -> Option<Option<(Gap, Span)>> {
        let doubts =
            self.meetings.iter().filter_map(|own| if let Meeting::Perhaps(gap) = own { Some(gap) } else { None });
        doubts.min_by_key(|gap| gap.is_some()).cloned()
    }

    /// Whether the meetings between two accesses order two threads, with the gap that this rests on.
    fn orders(&self, between: std::ops::Range<usize>, from: usize, to: usize) -> Option<Option<&(Gap, Span)>> {
        let (mut knowing, mut perhaps) = (1i64 << (from % WARP), None);
        for meeting in &self.meetings[between] {
            match meeting {
                Meeting::Perhaps(None) => return Some(None),
                Meeting::Perhaps(gap) => perhaps = perhaps.or(Some(gap.as_ref())),
                Meeting::Warp(partners) if from / WARP == to / WARP => {
                    let lanes = (0..WARP).filter(|lane| knowing >> lane & 1 != 0).map(|lane| from / WARP * WARP + lane);
                    knowing = lanes.fold(knowing, |all, thread| all | partners.at(thread_at(thread as u32)));
                    if knowing >> (to % WARP) & 1 != 0 {
                        return Some(None);
                    }
                }
                Meeting::Warp(_) | Meeting::Event(_) => {}
            }
        }
        perhaps
    }
}

impl Device {
    pub(super) fn list_visit(&mut self, visit: Visit) {
        if self.ignores_races {
            return;
        }
        self.order.listed += visit.offsets.shape().0.iter().sum::<u32>() as usize + 64;
        if self.order.listed > MAX_LISTED {
            return self.record.add_gap(&Gap::Limit(Limit::OrderedLanes, MAX_LISTED), visit.span);
        }
        self.order.recent.push(visit);
    }

    /// An access at an index from memory. More threads than there are elements are sure to meet in one.
    pub(super) fn watch_update(&mut self, access: Access<'_>, allocation: usize, offsets: &Lanes) {
        let read = std::mem::replace(&mut self.order.indexed, (!access.writes).then_some((allocation, access.span)));
        let threads = Shape::line(self.thread_count() as u32);
        if !access.writes || access.is_atomic || read != Some((allocation, access.span)) || threads.count() == 1 {
            return;
        }
        let (places, mask, mut first) = (offsets.expand(threads), access.mask.expand(threads), FxHashMap::default());
        let active = Vec::from_iter((0..threads.count()).filter(|&thread| mask[thread] != 0));
        let mut pairs = active.iter().map(|&thread| (*first.entry(places[thread]).or_insert(thread), thread));
        let Some((other, own)) = pairs.find(|(other, own)| other != own) else { return };
        let room = self.allocations[allocation].size.map(|size| size / i64::from(access.width));
        let is_sure = !self.guards.shadow.has(Shadow::OPEN) && room.is_some_and(|room| room < active.len() as i64);
        let (kind, object) = (if is_sure { FaultKind::Race } else { FaultKind::Update }, Some(self.object(allocation)));
        let fault = self.describe(access, kind, object, (thread_at(own as u32), places[own]));
        let other = Some(Party { span: fault.span, writes: false, block: self.block, lane: thread_at(other as u32) });
        let shadow = if is_sure { self.guards.shadow } else { fault.shadow };
        if self.suspects.iter().all(|known| known.span != fault.span) {
            self.suspects.push(Fault { other, shadow, ..fault });
        }
    }

    /// Compares the accesses since the last barrier.
    pub(super) fn find_races_in_block(&mut self) {
        let visits = std::mem::take(&mut self.order.recent);
        let is_sure = self.geometry.block.iter().all(|size| !size.1.has(Shadow::DOUBT));
        if std::mem::take(&mut self.order.is_scheduled) {
            if is_sure && !self.ignores_races {
                self.find_races_by_schedule(&visits);
            }
        } else if self.thread_count() > 1 && is_sure && !self.is_unordered {
            by_written_allocation(&visits).iter().for_each(|group| self.compare_threads(&visits, group, None));
        }
        self.order.meetings.clear();
        self.order.failed_tests.clear();
        let has_others = self.geometry.grid.iter().any(|size| size.0 > 1);
        let is_global = |visit: &Visit| has_others && self.allocations[visit.allocation].space == Space::Global;
        self.order.earlier.extend(visits.into_iter().filter(is_global));
    }

    /// A fault stands only if all that may order the threads was seen.
    fn find_races_by_schedule(&mut self, visits: &[Visit]) {
        let (doubt, before) = (self.order.doubt(), self.suspects.len());
        if doubt == Some(None) {
            return;
        }
        let Some(schedule) = Schedule::of(&self.order.meetings, Shape::line(self.thread_count() as u32)) else {
            let place = visits.first().map(|visit| visit.span).unwrap_or_default();
            return self.record.add_gap(&Gap::Limit(Limit::Teams, MAX_TEAMS), place);
        };
        self.record.work += schedule.work;
        if !matches!(schedule.fault, Some(Fault { kind: FaultKind::Miscount { .. }, .. })) {
            by_written_allocation(visits).iter().for_each(|group| self.compare_threads(visits, group, Some(&schedule)));
        }
        // Threads that run ahead of a race may well end in a wait for nothing.
        let is_told =
            |fault: &Fault| self.suspects.iter().any(|known| known.span == fault.span || known.kind == FaultKind::Race);
        let new = schedule.fault.filter(|fault| !is_told(fault));
        self.suspects.extend(new);
        if let Some(Some((gap, span))) = doubt.filter(|_| self.suspects.len() > before) {
            self.suspects.truncate(before);
            self.record.add_gap(&gap, span);
        }
    }

    fn compare_threads(&mut self, visits: &[Visit], group: &[usize], schedule: Option<&Schedule>) {
        let (threads, mut looks) = (Shape::line(self.thread_count() as u32), FxHashMap::default());
        for cluster in clusters(visits, group) {
            self.count(cluster.len() * threads.count() / 8);
            if may_meet(visits, &cluster, threads) {
                self.compare_cells(visits, &cluster, schedule, &mut looks);
            }
        }
    }

    fn compare_cells(&mut self, visits: &[Visit], group: &[usize], schedule: Option<&Schedule>, looks: &mut Looks) {
        let bits = group.iter().fold(16, |all, &at| all | visits[at].offsets.low_bits() | i64::from(visits[at].width));
        let (grain, threads) = (bits.trailing_zeros(), Shape::line(self.thread_count() as u32));
        let mut cells = FxHashMap::<i64, Cell>::default();
        let everyone = Vec::from_iter(0..threads.count());
        let in_order = || group.iter().map(|&index| (index, everyone.as_slice())).collect();
        for (index, members) in schedule.map_or_else(in_order, |schedule| schedule.turns(visits, group)) {
            let visit = &visits[index];
            if cells.len() > MAX_HELD_CELLS {
                return self.record.add_gap(&Gap::Limit(Limit::OrderedLanes, MAX_HELD_CELLS), visit.span);
            }
            let (places, most) =
                (visit.places(members, threads), if visit.queue.is_some() { MAX_BULK_CELLS } else { MAX_CELLS });
            let length = (i64::from(visit.width) >> grain).min(most);
            self.count(2 * members.len().max(places.len() * length as usize / 2));
            for (thread, offset) in places {
                let own = (index as u32, thread as u32);
                for step in 0..length {
                    let number = (offset >> grain).wrapping_add(step);
                    let cell = cells.entry(number).or_default();
                    let rivals = [cell.write, cell.reads[0], cell.reads[1]];
                    for rival in rivals.into_iter().take(if visit.writes { 3 } else { 1 }).flatten() {
                        let before = &visits[rival.0 as usize];
                        // Tests of each thread's own data may keep two accesses apart, and cannot do so with one of
                        // them alone. A test of what the whole block shares lets both through, or neither.
                        let are_open =
                            [before, visit].iter().all(|own| own.shadow.has(Shadow::BY_THREAD | Shadow::EITHER_WAY));
                        let is_own = rival.1 == own.1 && (before.queue.is_none() || rival == own);
                        if is_own || before.is_atomic && visit.is_atomic || are_open {
                            continue;
                        }
                        let order = match schedule {
                            Some(schedule) => {
                                schedule.orders((before, rival.1 as usize), (visit, thread)).then_some(None)
                            }
                            None => self.order.orders(before.meetings..visit.meetings, rival.1 as usize, thread),
                        };
                        match order {
                            Some(gap) => gap.into_iter().for_each(|(gap, span)| self.record.add_gap(gap, *span)),
                            None => {
                                let both = [rival, own].map(|(index, thread)| (index as usize, thread_at(thread)));
                                self.look_into(visits, group, both, number << grain, looks);
                            }
                        }
                    }
                    match cell.reads {
                        _ if visit.writes => cell.write = Some(own),
                        [Some(last), other] if last.1 != own.1 && other.is_none_or(|other| other.0 != own.0) => {
                            cell.reads = [Some(own), Some(last)];
                        }
                        _ => cell.reads[0] = Some(own),
                    }
                }
            }
        }
    }

    /// Compares the accesses of different blocks.
    pub(super) fn find_races_in_grid(&mut self) {
        let visits = std::mem::take(&mut self.order.earlier);
        // Whoever polls what others change with atomics waits for a flag.
        let is_polled = |visit: &Visit| visit.is_atomic && self.tested.has(Shadow::of_allocation(visit.allocation));
        self.order.has_signals |= visits.iter().any(is_polled);
        if self.geometry.grid.iter().all(|size| !size.1.has(Shadow::DOUBT)) {
            by_written_allocation(&visits).iter().for_each(|group| self.compare_blocks(&visits, group));
        }
    }

    fn compare_blocks(&mut self, visits: &[Visit], group: &[usize]) {
        if !have_a_part_in_common(visits, group) {
            return;
        }
        let mut ranges = Vec::new();
        for &index in group {
            let own = Footprint::of(&visits[index].offsets, &visits[index].mask).ranges(visits[index].width.into());
            ranges.extend(own.into_iter().map(|(start, end)| (start, end, index)));
        }
        ranges.sort_by_key(|range| range.0);
        self.record.work += 2 * ranges.len();
        // For reads, stores and atomics, the two ranges of different blocks that reach furthest.
        let (mut furthest, mut looks) = ([[None::<(i64, usize)>; 2]; 3], FxHashMap::default());
        for (start, end, index) in ranges {
            let visit = &visits[index];
            let kind = usize::from(visit.writes) + usize::from(visit.is_atomic);
            let rivals = (0..3).filter(|&other| other != kind || kind == 1).flat_map(|other| furthest[other]).flatten();
            for (_, rival) in rivals.filter(|&(reach, rival)| reach > start && visits[rival].block != visit.block) {
                let count = looks.entry((visits[rival].span, visit.span)).or_default();
                // Finding the lanes takes long.
                *count += MAX_LOOKS / 16;
                let touch = |index: usize| {
                    let own = &visits[index];
                    Some((index, first_lane(&own.offsets, &own.mask, |at| own.covers(at, start))?.0))
                };
                if *count < MAX_LOOKS
                    && let (Some(first), Some(second)) = (touch(rival.min(index)), touch(rival.max(index)))
                {
                    self.look_into(visits, group, [first, second], start, &mut looks);
                }
            }
            let [best, second] = furthest[kind];
            let is_beside = best.is_some_and(|best| visits[best.1].block != visit.block);
            if best.is_none_or(|best| best.0 < end) {
                furthest[kind] = [Some((end, index)), if is_beside { best } else { second }];
            } else if is_beside && second.is_none_or(|second| second.0 < end) {
                furthest[kind][1] = Some((end, index));
            }
        }
    }

    /// Reports two accesses of a byte that nothing orders, unless their order changes nothing.
    fn look_into(&mut self, visits: &[Visit], group: &[usize], touches: [Touch; 2], byte: i64, looks: &mut Looks) {
        let [first, second] = touches.map(|(index, _)| &visits[index]);
        let count = looks.entry((first.span, second.span)).or_default();
        if *count >= MAX_LOOKS {
            return;
        }
        let is_race = match touches.into_iter().find(|&(index, _)| !visits[index].writes) {
            Some(read) => {
                *count += group.len();
                let (is_thread, is_in_flight) = (first.block == second.block, first.queue.or(second.queue).is_some());
                is_thread && is_in_flight || !has_stored(visits, group, read, byte, is_thread)
            }
            None => {
                *count += 1;
                first.is_atomic || second.is_atomic || self.differ(touches.map(|(at, lane)| (&visits[at], lane)), byte)
            }
        };
        let is_same = |known: &Fault| {
            let spans = [known.span, known.other.map_or(known.span, |other| other.span)];
            known.kind == FaultKind::Race && spans.contains(&first.span) && spans.contains(&second.span)
        };
        if is_race && !self.suspects.iter().any(is_same) {
            let other = Party { span: first.span, writes: first.writes, block: first.block, lane: touches[0].1 };
            self.suspects.push(Fault {
                kind: FaultKind::Race,
                object: Some(self.object(second.allocation)),
                other: Some(other),
                span: second.span,
                writes: second.writes,
                is_dynamic_shared: false,
                map: None,
                is_in_flight: first.queue.is_some() && first.block == second.block,
                offset: second.offsets.at(touches[1].1),
                width: second.width,
                block: second.block,
                lane: touches[1].1,
                calls: second.call.into_iter().chain(first.call.filter(|_| first.call != second.call)).collect(),
                shadow: (first.shadow | second.shadow).without(Shadow::DATA),
            });
        }
        *count = if is_race { MAX_LOOKS } else { *count };
    }

    /// Whether two stores are sure to leave different values in a byte.
    fn differ(&mut self, stores: [(&Visit, [u32; RANK]); 2], byte: i64) -> bool {
        let [Some(first), Some(second)] = stores.map(|(visit, lane)| visit.stored_at(lane, byte)) else { return false };
        let is_data = |value: &Value| value.shadow.has(Shadow::DOUBT | Shadow::ARBITRARY);
        let bits = [first.0.lanes.at(stores[0].1), second.0.lanes.at(stores[1].1)];
        if !is_data(first.0) && !is_data(second.0) {
            return if first.1 == second.1 {
                bits[0] != bits[1]
            } else {
                bits[0] >> (8 * first.1) & 0xff != bits[1] >> (8 * second.1) & 0xff
            };
        } else if self.racing_stores.contains(&stores.map(|(visit, _)| visit.span)) {
            return true;
        }
        self.record.wants_prints = true;
        let print = |value: &Value, bits: i64| match value.is_print() {
            true => bits & !ORIGIN,
            false => Value::uniform(bits, value.shadow).prints().at([0; RANK]),
        };
        let prints = [print(first.0, bits[0]), print(second.0, bits[1])];
        first.1 == second.1 && prints[0] != prints[1] && (prints[0] | prints[1]) & LOST == 0
    }
}

/// Whether the thread or the block that reads a byte has stored it before.
fn has_stored(visits: &[Visit], group: &[usize], (index, lane): Touch, byte: i64, is_thread: bool) -> bool {
    let mut before = group.iter().take_while(|&&at| at < index).map(|&at| &visits[at]);
    before.any(|visit| match visit {
        _ if !visit.writes || visit.is_atomic || visit.block != visits[index].block => false,
        _ if is_thread && visit.barriers != visits[index].barriers => false,
        _ if is_thread => visit.mask.at(lane) != 0 && visit.covers(visit.offsets.at(lane), byte),
        _ => {
            let (least, most) = visit.offsets.range();
            (least..most.saturating_add(visit.width.into())).contains(&byte)
                && first_lane(&visit.offsets, &visit.mask, |at| visit.covers(at, byte)).is_some()
        }
    })
}

//! Asynchronous operations, and the barriers that count threads or bytes.
//!
//! No wait holds a run up, and a copy moves its values when it is issued. Each step is only noted, and the `schedule`
//! works out afterwards in which order they can really happen. So arms that wait for each other can still run in turn.

use super::Device;
use super::footprint::first_lane;
use super::lanes::Lanes;
use super::record::FaultKind;
use super::schedule::{Event, Meeting, Step};
use super::value::{Provenance, Value};
use super::visit::{Access, Queue};
use crate::program::{Protocol, Shadow};
use crate::source::Span;
use crate::symbolic::IntType;

/// A longer range is cut to this.
const MAX_RANGE: i64 = 1 << 28;

/// What is done to a range of memory whose values are not followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Update,
}

impl Use {
    pub fn of(number: i64) -> Use {
        [Use::Read, Use::Write, Use::Update][number.clamp(0, 2) as usize]
    }
}

impl Device {
    pub(super) fn protocol(&mut self, protocol: Protocol, operands: &[Value], span: Span) -> Value {
        if protocol == Protocol::Start {
            self.queue = operands.first().and_then(|queue| queue.lanes.as_uniform()).map(Queue::of);
            self.order.is_scheduled = true;
            return Value::default();
        }
        // Each lane has an address of its own, and they make one access together.
        if let (Protocol::Touch, [address, extent @ ..]) = (protocol, operands) {
            self.for_each_value(extent, |this, numbers| {
                let &[size, alignment, how] = numbers else { return };
                this.use_range(address, (size, alignment as u32), Use::of(how), span);
            });
            return Value::default();
        }
        let shadow = operands.iter().fold(self.guards.shadow, |all, one| all | one.shadow);
        if shadow.has(Shadow::OPEN) && !matches!(protocol, Protocol::Leading | Protocol::Tile | Protocol::Operand) {
            self.order.is_scheduled = true;
            self.order.meet(Meeting::Perhaps(None));
        }
        let mut holds = Lanes::uniform(1);
        self.for_each_value(operands, |this, numbers| {
            if protocol == Protocol::Test && !this.is_repeated(numbers) {
                holds = holds.zip(&this.active, |holds, is_active| holds & !is_active);
            } else {
                this.take_step(protocol, operands, numbers, span);
            }
        });
        // Tests of some lanes may have failed only now.
        Value::new(holds, Shadow::CLEAN)
    }

    /// Runs `step` for each set of active lanes in which all operands have one value.
    fn for_each_value(&mut self, operands: &[Value], mut step: impl FnMut(&mut Self, &[i64])) {
        let (active, all) = (self.active.clone(), Vec::from_iter(operands.iter().map(Value::numbers)));
        let mut left = active.clone();
        while let Some((lane, _)) = first_lane(&Lanes::uniform(0), &left, |_| true) {
            let numbers = Vec::from_iter(all.iter().map(|lanes| lanes.at(lane)));
            let varying = all.iter().zip(&numbers).filter(|(lanes, _)| lanes.as_uniform().is_none());
            self.active = varying
                .fold(left.clone(), |mask, (lanes, &own)| mask.both(&lanes.map(|number| (number == own).into())));
            left = left.zip(&self.active, |left, taken| left & !taken);
            self.count(2 * self.thread_count());
            step(self, &numbers);
        }
        self.active = active;
    }

    /// A test that is only a peek must not count as a wait, and one in a loop comes again.
    fn is_repeated(&mut self, numbers: &[i64]) -> bool {
        let thread = first_lane(&Lanes::uniform(0), &self.active, |_| true).map(|(lane, _)| lane);
        let test = (thread, numbers.to_vec());
        let is_repeated = self.order.failed_tests.remove(&test);
        self.order.failed_tests.extend((!is_repeated).then_some(test));
        is_repeated
    }

    fn take_step(&mut self, protocol: Protocol, operands: &[Value], numbers: &[i64], span: Span) {
        let step = match (protocol, numbers) {
            (Protocol::Init, &[at, count]) => Step::Init { at, count },
            (Protocol::Arrive, &[at, count]) => Step::Arrive { at, count },
            (Protocol::Expect, &[at, bytes]) => Step::Expect { at, bytes },
            (Protocol::Deliver, &[at, bytes]) => Step::Deliver { at, bytes, map: None },
            (Protocol::Test | Protocol::Wait, &[at, parity]) => {
                Step::Wait { at, parity: (parity >= 0).then_some(parity & 1) }
            }
            (Protocol::Named, &[name, count, waits]) => {
                Step::Named { name, count: Some(count).filter(|&count| count > 0), waits: waits != 0 }
            }
            (Protocol::Gather, &[size]) => Step::Gather(size.max(1) as usize),
            (Protocol::Commit, &[queue]) => Step::Commit(Queue::of(queue)),
            (Protocol::Await, &[queue, left]) => Step::Await(Queue::of(queue), left.max(0) as usize),
            (Protocol::Attach, &[queue, at, arrives]) => {
                Step::Attach { queue: Queue::of(queue), at, arrives: arrives != 0 }
            }
            (Protocol::Leading, &[_, length, leading]) => return self.watch_leading(operands, length, leading, span),
            (Protocol::Tile, _) => return self.copy_tile(operands, numbers, span),
            (Protocol::Operand, _) => return self.read_operand(operands, numbers, span),
            _ => {
                (self.order.is_scheduled, self.record.may_skip_writes) = (true, true);
                return self.order.meet(Meeting::Perhaps(Some((crate::program::Gap::Protocol, self.users_span(span)))));
            }
        };
        if let Step::Init { .. } | Step::Arrive { .. } | Step::Expect { .. } | Step::Wait { .. } = step {
            let how = if protocol == Protocol::Init { Use::Write } else { Use::Update };
            self.use_range(&operands[0], (8, 8), how, span);
        }
        self.note_event(step, span);
    }

    pub(super) fn note_event(&mut self, step: Step, span: Span) {
        // What the others will store before this wait ends may not have been run yet.
        if matches!(step, Step::Wait { .. } | Step::Named { .. }) && self.active.as_uniform().is_none() {
            (self.is_unordered, self.record.may_skip_writes) = (true, true);
        }
        let place = self.fault_at(FaultKind::ThreadAbsent, [0; 5], span);
        self.order.is_scheduled = true;
        self.order.meet(Meeting::Event(Box::new(Event { step, mask: self.active.clone(), place })));
    }

    fn watch_leading(&mut self, operands: &[Value], length: i64, leading: i64, span: Span) {
        let Provenance::Allocation(number) = operands[0].provenance else { return };
        let shadow = operands.iter().fold(Shadow::CLEAN, |all, one| all | one.shadow);
        let (address, mask) = (Value { shadow, ..operands[0].clone() }, self.active.clone());
        let access = Access { width: 0, ..Access::of(&address, &mask, IntType::U8, span) };
        let object = Some(self.object(number.into()));
        self.fault(access, FaultKind::Leading { length, leading }, object, &Lanes::uniform(0), |_| leading < length);
    }

    /// One access of the active lanes. What it writes is data.
    pub(super) fn use_range(&mut self, address: &Value, (size, alignment): (i64, u32), how: Use, span: Span) {
        let (mask, width) = (self.active.clone(), size.clamp(0, MAX_RANGE) as u32);
        let of_byte = Access::of(address, &mask, IntType::U8, span);
        let (writes, is_atomic) = (how != Use::Read, how == Use::Update);
        let access = Access { width, alignment: alignment.max(1), writes, is_atomic, ..of_byte };
        if width > 0 {
            let targets = self.resolve(access);
            self.overwrite(if writes { &targets } else { &[] }, access);
        }
    }
}

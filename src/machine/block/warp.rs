//! What lanes do together: shuffles, votes and atomics.

use super::Device;
use super::access::Target;
use super::lanes::{Lanes, WARP};
use super::value::Value;
use super::visit::Access;
use crate::program::{Atomic, Shadow, Shape, Space};
use crate::source::Span;
use crate::symbolic::IntType;

impl Device {
    pub(super) fn shuffle(&mut self, value: &Value, source: &Value) -> Value {
        let (shape, shadow) =
            (Shape::line(self.thread_count() as u32), value.shadow | source.shadow.only(Shadow::DOUBT));
        if value.lanes.as_uniform().is_some() {
            return Value { shadow, ..value.clone() };
        }
        self.count(3 * shape.count());
        let sources = source.numbers();
        let (values, sources, active) = (value.lanes.expand(shape), sources.expand(shape), self.active.expand(shape));
        let from = |lane: usize| lane / WARP * WARP + sources[lane] as usize % WARP;
        // A lane that does not take part gives no value.
        let is_absent = |lane: usize| active[lane] != 0 && active.get(from(lane)).is_none_or(|&active| active == 0);
        let doubt = if (0..shape.count()).any(is_absent) { Shadow::DATA } else { Shadow::CLEAN };
        let lanes = Lanes::new(
            shape,
            (0..shape.count()).map(|lane| *values.get(from(lane)).unwrap_or(&values[lane])).collect(),
        );
        let mut moved = Value { lanes, shadow: shadow | doubt, provenance: value.provenance };
        if (source.shadow | doubt).has(Shadow::DOUBT) {
            moved.blur();
        }
        moved
    }

    pub(super) fn ballot(&mut self, vote: &Value) -> Value {
        let shape = Shape::line(self.thread_count() as u32);
        if vote.shadow.has(Shadow::ARBITRARY) {
            return Value::unknown(vote.shadow);
        }
        self.count(3 * shape.count());
        let votes = vote.lanes.zip(&self.active, |vote, active| i64::from(vote != 0) & active);
        let bits =
            |warp: &[i64]| std::iter::repeat_n(warp.iter().rev().fold(0, |bits, vote| bits << 1 | vote), warp.len());
        Value::new(Lanes::new(shape, votes.expand(shape).chunks(WARP).flat_map(bits).collect()), vote.shadow)
    }

    /// The lanes take their turns in order. What other blocks do first is not known, so a result from global memory is data.
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        ty: IntType,
        address: &Value,
        operands: &[Value],
        span: Span,
    ) -> Value {
        let mask = self.active.clone();
        let access = Access { writes: true, is_atomic: true, ..Access::of(address, &mask, ty, span) };
        let targets = self.resolve(access);
        let old = self.read(&targets, access, 0, ty);
        if !matches!(atomic, Atomic::Exchange) {
            self.note_blind_sum(&targets, access);
        }
        self.record.may_skip_writes |= matches!(atomic, Atomic::Exchange) && address.shadow.has(Shadow::OPEN);
        let shadow =
            operands.iter().fold(old.shadow | self.guards.shadow.only(Shadow::DOUBT), |all, one| all | one.shadow);
        let is_sure = !shadow.has(Shadow::DATA | Shadow::GAP | Shadow::ARBITRARY) && !matches!(atomic, Atomic::Other);
        let (true, [(Target::Allocation(number, offsets), _)], [value, ..]) = (is_sure, targets.as_slice(), operands)
        else {
            let kept = (!matches!(atomic, Atomic::Exchange)).then(|| old.clone());
            let mut new =
                self.with_prints(Value::unknown(shadow), &Vec::from_iter(operands.iter().cloned().chain(kept)));
            new.blur();
            self.write(&targets, access, 0, ty, &new);
            let mut result = self.with_prints(Value::unknown(shadow | Shadow::SIGNAL), &[old]);
            result.blur();
            return result;
        };
        let shape = Shape::line(self.thread_count() as u32);
        let (values, due) = (value.lanes.expand(shape), operands.last().unwrap_or(value).lanes.expand(shape));
        let (mut results, mut latest) = (old.lanes.expand(shape).into_owned(), rustc_hash::FxHashMap::default());
        let (places, active) = (offsets.expand(shape), mask.expand(shape));
        for lane in (0..shape.count()).filter(|&lane| active[lane] != 0) {
            let now = latest.entry(places[lane]).or_insert(results[lane]);
            results[lane] = *now;
            *now = match atomic {
                Atomic::Apply(op) => op.apply(ty, *now, values[lane]).unwrap_or(0),
                Atomic::Fold(fold) => fold.apply(ty, *now, values[lane]),
                Atomic::CompareAndSwap if *now != due[lane] => *now,
                _ => values[lane],
            };
        }
        self.count(32 * shape.count());
        let last = Lanes::new(shape, places.iter().map(|place| latest.get(place).copied().unwrap_or(0)).collect());
        let is_shared = self.allocations[*number].space != Space::Global;
        self.write(&targets, access, 0, ty, &Value::new(last, shadow));
        Value::new(
            Lanes::new(shape, results),
            shadow | Shadow::SIGNAL | if is_shared { Shadow::INDEX } else { Shadow::DATA },
        )
    }

    /// An atomic of a block of values. With `keeps`, what was there goes into what it leaves.
    pub(super) fn accumulate(&mut self, address: &Value, mask: &Lanes, ty: IntType, keeps: bool, span: Span) -> Value {
        let access = Access { writes: true, is_atomic: true, ..Access::of(address, mask, ty, span) };
        let targets = self.resolve(access);
        self.record.may_skip_writes |= !keeps && address.shadow.has(Shadow::OPEN);
        if keeps {
            self.note_blind_sum(&targets, access);
        }
        let old = (keeps && self.keeps_prints).then(|| self.read(&targets, access, 0, ty));
        let mut new = self.with_prints(Value::unknown(Shadow::CLEAN), old.as_slice());
        new.blur();
        self.write(&targets, access, 0, ty, &new);
        Value::unknown(Shadow::SIGNAL)
    }
}

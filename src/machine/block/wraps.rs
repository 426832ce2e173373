//! Watches 32-bit arithmetic. A result that wrapped is a fault only if it gets to an address: a mask, a shift to the right,
//! a remainder, a comparison or a cast to fewer bits shows that the wrap was meant.

use super::Device;
use super::footprint::first_lane;
use super::lanes::Lanes;
use super::record::{FaultKind, Object, Party};
use super::value::Value;
use super::visit::Access;
use crate::program::Shadow;
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// An unsigned number this close to its greatest value stands for a negative one.
const NEGATIVE: i64 = (1 << 32) - (1 << 28);

pub struct Wrap {
    span: Span,
    exact: i64,
    wrapped: i64,
    /// Whether it wrapped in every active lane. If not, a mask may keep the others from the access.
    is_total: bool,
}

impl Device {
    /// What the result of a 32-bit sum, product or shift adds to its shadow.
    #[inline]
    pub(super) fn watch_wrap(&mut self, op: Op, ty: IntType, [left, right]: [&Value; 2], span: Span) -> Shadow {
        let ((least, most), (low, high)) = (left.lanes.range(), right.lanes.range());
        let (first, second) = (most.max(least.saturating_neg()), high.max(low.saturating_neg()));
        let greatest = match op {
            Op::Add => first.saturating_add(second),
            Op::Mul => first.saturating_mul(second),
            _ => first.saturating_mul(1 << second.clamp(0, 31)),
        };
        if greatest <= i32::MAX.into() || !ty.signed && first.max(second) >= NEGATIVE {
            return Shadow::CLEAN;
        }
        let exact = Value::new(Lanes::apply(op, IntType::I64, &left.lanes, &right.lanes), left.shadow | right.shadow);
        self.note_wrap(&exact, ty, span)
    }

    /// What a conversion to `int` adds to a value's shadow.
    #[inline]
    pub fn watch_narrowing(&mut self, value: &Value, ty: IntType, span: Span) -> Shadow {
        let most = value.lanes.range().1;
        let is_lost = ty == IntType::I32 && most > i32::MAX.into() && !(NEGATIVE..1 << 32).contains(&most);
        // An address in shared memory is meant to be cut.
        if is_lost && value.provenance == Default::default() { self.note_wrap(value, ty, span) } else { Shadow::CLEAN }
    }

    #[cold]
    fn note_wrap(&mut self, exact: &Value, ty: IntType, span: Span) -> Shadow {
        let wraps = |value: i64| ty.wrap(value) != value;
        let first = first_lane(&exact.lanes, &self.active, wraps);
        let Some((_, first)) = first.filter(|_| !exact.shadow.has(Shadow::ARBITRARY | Shadow::WRAPPED | Shadow::GAP))
        else {
            return Shadow::CLEAN;
        };
        self.count(2 * exact.lanes.shape().count());
        let is_total = first_lane(&exact.lanes, &self.active, |value| !wraps(value)).is_none();
        let wrap = Wrap { span: self.users_span(span), exact: first, wrapped: ty.wrap(first), is_total };
        let number = self.wraps.iter().position(|known| known.span == wrap.span).unwrap_or(self.wraps.len());
        self.wraps.splice(number..self.wraps.len().min(number + 1), [wrap]);
        Shadow::WRAPPED | Shadow::of_gap(number)
    }

    pub(super) fn watch_wrapped_address(&mut self, access: Access<'_>, object: Object, offsets: &Lanes) {
        let is_its = |(number, _): &(usize, &Wrap)| access.address.shadow.has(Shadow::of_gap(*number));
        let Some((_, wrap)) = self.wraps.iter().enumerate().rfind(is_its) else { return };
        let Wrap { span, exact, wrapped, is_total } = *wrap;
        self.fault(access, FaultKind::Wrapped { exact, wrapped }, Some(object), offsets, |at| is_total || at < 0);
        if let Some(fault) = self.record.faults.last_mut()
            && matches!(fault.kind, FaultKind::Wrapped { .. })
        {
            fault.other.get_or_insert(Party { span, writes: false, block: fault.block, lane: fault.lane });
        }
    }
}

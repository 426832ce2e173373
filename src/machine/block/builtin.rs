//! The operations that have no node of their own, and code that is not understood.

use super::Device;
use super::access::Array;
use super::footprint::first_lane;
use super::lanes::Lanes;
use super::private::unsigned;
use super::record::{Object, Reach};
use super::schedule::Meeting;
use super::value::{Provenance, Value};
use crate::program::{Builtin, Exposure, Gap, Havoc, Number, Outcome, Real, Shadow, Shape, Stop};
use crate::source::Span;
use crate::symbolic::Op;

impl Device {
    pub(super) fn apply(&mut self, builtin: Builtin, operands: &[Value], span: Span) -> Outcome<Value> {
        let shadow = operands.iter().fold(Shadow::CLEAN, |all, one| all | one.shadow).without(Shadow::AS_LOADED);
        let with_lanes = |value: &Value, lanes: Lanes| Value { lanes, ..value.clone() };
        let result = match (builtin, operands) {
            (Builtin::Input(bits, shadow), _) => Value::uniform(bits, shadow),
            (Builtin::Array(name, size, element), [address]) => {
                let object = Object { name, span, allocation: None, element: element.into() };
                Value { provenance: self.array(address, object, size), ..address.clone() }
            }
            (Builtin::Unaligned, [address]) => Value { shadow: shadow | Shadow::UNALIGNED, ..address.clone() },
            (Builtin::Signal, [value]) => Value { shadow: shadow | Shadow::SIGNAL, ..value.clone() },
            (Builtin::Real(real, bits), _) => self.with_prints(compute(real, bits, operands, shadow), operands),
            (Builtin::Cast(from, to), [value]) => self.with_prints(cast(from, to, value), operands),
            (Builtin::Copy | Builtin::Fill, [to, from, size, rest @ ..]) => {
                let alignment = rest.first().and_then(|own| u32::try_from(own.lanes.as_uniform()?).ok());
                self.transfer(builtin, [to, from, size], alignment.unwrap_or(1).max(1), span)?
            }
            (Builtin::Protocol(protocol), _) => self.protocol(protocol, operands, span),
            (Builtin::Atomic(atomic, ty), [address, rest @ ..]) => self.atomic(atomic, ty, address, rest, span),
            (Builtin::Shuffle, [value, source]) => self.shuffle(value, source),
            (Builtin::Ballot, [vote]) => self.ballot(vote),
            (Builtin::Barrier(barrier), _) => {
                self.barrier(barrier, operands, span);
                Value::default()
            }

            (Builtin::Count(length), _) => {
                Value::new(Lanes::new(Shape::line(length), (0..length.into()).collect()), Shadow::INDEX)
            }
            (Builtin::Select, [test, ..]) if test.shadow.has(Shadow::ARBITRARY) => {
                let mut chosen = self.with_prints(Value::unknown(shadow), &operands[..1]);
                chosen.blur();
                chosen
            }
            (Builtin::Select, [test, then, otherwise]) => {
                Value { shadow, ..Value::select(&test.lanes, then, otherwise) }
            }
            (Builtin::Reshape(from, to), [value]) => with_lanes(value, value.lanes.reshape(from, to)),
            (Builtin::Permute(order), [value]) => with_lanes(value, value.lanes.permute(order)),
            (Builtin::Reduce { shape, axis, keeps_steps, .. }, [value]) if value.is_print() => {
                self.count(shape.count());
                with_lanes(value, reduce(&value.lanes, super::prints::combine, shape, axis.into(), keeps_steps))
            }
            (Builtin::Reduce { .. }, _) if shadow.has(Shadow::ARBITRARY) => Value::unknown(shadow),
            (Builtin::Reduce { fold, ty, shape, axis, keeps_steps }, [value]) => {
                self.count(shape.count());
                Value::new(reduce(&value.lanes, |a, b| fold.apply(ty, a, b), shape, axis.into(), keeps_steps), shadow)
            }
            (Builtin::Sort(shape, falls), [value]) => {
                let mut values = value.lanes.expand(shape).into_owned();
                for row in values.chunks_mut(shape.0[crate::program::RANK - 1] as usize) {
                    row.sort_unstable_by_key(|&value| if falls { !value } else { value });
                }
                self.count(8 * shape.count());
                with_lanes(value, Lanes::new(shape, values))
            }
            (Builtin::Gather(ty), [address, mask, other]) => {
                let loaded = self.masked(mask, span, |this, mask| this.gather(address, mask, ty, span))?;
                let is_data = loaded.shadow.has(Shadow::DATA) && mask.lanes.as_uniform().is_none();
                let stands = mask.is_print() || is_data && !loaded.is_print();
                let value = if stands { loaded } else { Value::select(&mask.lanes, &loaded, other) };
                Value { shadow: value.shadow | mask.shadow.without(Shadow::INPUTS), ..value }
            }
            (Builtin::Scatter(ty), [address, mask, value]) => {
                self.doubt_written(address, mask);
                self.masked(mask, span, |this, mask| this.scatter(address, mask, ty, value, span))?;
                Value::default()
            }
            (Builtin::Accumulate(ty), [address, mask, keeps]) => {
                let keeps = keeps.lanes.as_uniform() != Some(0);
                if !keeps {
                    self.doubt_written(address, mask);
                }
                self.masked(mask, span, |this, mask| this.accumulate(address, mask, ty, keeps, span))
            }
            (Builtin::Enter(name), _) => {
                self.calls.push((name, span));
                Value::default()
            }
            (Builtin::Leave, _) => self.calls.pop().map(|_| Value::default()).unwrap_or_default(),
            _ => return Err(Stop::unsupported("this operation in a kernel")),
        };
        self.count(result.lanes.cost());
        Ok(result)
    }

    /// Makes an access under a mask, which guards it as a branch would.
    fn masked<T>(&mut self, mask: &Value, span: Span, access: impl FnOnce(&mut Self, &Lanes) -> T) -> T {
        self.note_reach(self.origin_of(mask, &Lanes::uniform(1)), Reach::Branch, span);
        let outer = self.guards.shadow;
        self.guards.shadow |= mask.shadow.without(Shadow::ARBITRARY | Shadow::AS_LOADED);
        let result =
            access(self, &if mask.shadow.has(Shadow::ARBITRARY) { Lanes::uniform(1) } else { mask.lanes.clone() });
        self.guards.shadow = outer;
        result
    }

    /// Under a mask that was made up, a store may have written anything.
    fn doubt_written(&mut self, address: &Value, mask: &Value) {
        match self.home_of(address.provenance) {
            _ if !mask.shadow.has(Shadow::OPEN) => {}
            Provenance::Allocation(number) => self.allocations[usize::from(number)].written = None,
            _ => self.record.may_skip_writes = true,
        }
    }

    fn array(&mut self, address: &Value, object: Object, size: u32) -> Provenance {
        let Some(address) = address.lanes.as_uniform() else { return Provenance::None };
        let is_same = |known: &Array| (known.address, known.size, known.object.span) == (address, size, object.span);
        let number = self.arrays.iter().rposition(is_same).unwrap_or_else(|| {
            self.arrays.push(Array { object, address, size });
            self.arrays.len() - 1
        });
        u16::try_from(number).map_or(Provenance::None, Provenance::Array)
    }

    /// A copy or a fill, for each size that some lane asks for.
    fn transfer(
        &mut self,
        builtin: Builtin,
        [to, from, size]: [&Value; 3],
        alignment: u32,
        span: Span,
    ) -> Outcome<Value> {
        let (outer, active) = (self.guards.shadow, self.active.clone());
        self.guards.shadow |= size.shadow.without(Shadow::ARBITRARY | Shadow::AS_LOADED);
        self.record.may_skip_writes |= size.shadow.has(Shadow::OPEN);
        let (mut left, sizes) = (active.clone(), size.numbers());
        while let Some((_, bytes)) = first_lane(&sizes, &left, |_| true) {
            self.active = left.both(&sizes.map(|own| (own == bytes).into()));
            left = left.zip(&self.active, |left, taken| left & !taken);
            let bytes = u32::try_from(bytes).unwrap_or(u32::MAX).min(1 << 28);
            match builtin {
                _ if bytes == 0 => {}
                Builtin::Copy => self.copy_bytes(to, from, (bytes, alignment), span)?,
                _ => self.fill(to, from, bytes, span)?,
            }
        }
        (self.guards.shadow, self.active) = (outer, active);
        Ok(to.clone())
    }

    /// Code that is not understood may write what it is handed. If that leads to memory, it hides accesses.
    pub(super) fn expose(&mut self, havoc: &Havoc, operands: &[Value]) -> Outcome<Value> {
        let span = self.users_span(havoc.span);
        // What is made from an earlier gap has that as its cause.
        let inherited = operands.iter().fold(Shadow::CLEAN, |all, one| all | one.shadow);
        let mut shadow = inherited.without(Shadow::INPUTS | Shadow::AS_LOADED);
        let (mut reached, mut written) = (Vec::new(), Vec::new());
        for (operand, &exposure) in operands.iter().zip(&havoc.exposures) {
            match exposure {
                Exposure::Value(size) => reached.push((operand.clone(), size)),
                Exposure::Owner(_) if matches!(self.home_of(operand.provenance), Provenance::Allocation(_)) => {
                    reached.push((operand.clone(), 0))
                }
                Exposure::Object { size, .. } | Exposure::Owner(size) => {
                    let is_mutable = matches!(exposure, Exposure::Object { is_mutable: true, .. });
                    reached.extend(
                        self.pieces(operand, (size, 1), span).into_iter().filter_map(|piece| Some((piece.2?, 0))),
                    );
                    written.extend(self.private_range(operand, size).filter(|_| is_mutable));
                }
            }
        }
        reached.iter().for_each(|(value, _)| shadow |= value.shadow.without(Shadow::INPUTS | Shadow::AS_LOADED));
        if havoc.gap != Gap::UnknownType || !shadow.has(Shadow::GAP) {
            shadow |= self.unknown(&havoc.gap, span);
        }
        if havoc.calls || matches!(havoc.gap, Gap::Code(_)) {
            self.order.meet(Meeting::Perhaps(Some((havoc.gap.clone(), span))));
            self.barriers.is_blind = true;
        }
        let mut hides = havoc.accesses;
        for (value, size) in &reached {
            if let Provenance::Allocation(number) = self.home_of(value.provenance) {
                let allocation = &mut self.allocations[usize::from(number)];
                allocation.usage.guards |= Shadow::GAP;
                allocation.forget(Shadow::CLEAN);
                (hides, shadow) = (true, shadow | Shadow::HANDLE);
            }
            hides |= value.shadow.has(Shadow::HANDLE) && havoc.calls;
            written.extend(self.private_range(value, *size));
        }
        for (at, size) in written {
            let piece = 1 << (at | size).trailing_zeros().min(2);
            (at..at + size)
                .step_by(piece)
                .for_each(|at| self.write_active(at, unsigned(piece), Value::uniform(0, shadow | Shadow::ARBITRARY)));
            self.record.work += size / 4;
        }
        match &havoc.gap {
            Gap::UnknownType if hides => self.hide(shadow),
            gap if hides => self.record.add_gap(gap, span),
            _ => {}
        }
        Ok(Value::uniform(0, shadow | Shadow::ARBITRARY))
    }

    /// The private object that an address leads to: where it starts, and its size.
    fn private_range(&self, address: &Value, size: u32) -> Option<(usize, usize)> {
        let (start, size) = match self.home_of(address.provenance) {
            Provenance::Array(number) => {
                (self.arrays[usize::from(number)].address, self.arrays[usize::from(number)].size)
            }
            _ => (address.lanes.as_uniform()?, size),
        };
        Some((self.private_at(start, size)?, size as usize))
    }
}

fn decode(bits: i64, width: u8) -> f64 {
    if width == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn encode(number: f64, width: u8) -> i64 {
    if width == 32 { (number as f32).to_bits().into() } else { number.to_bits() as i64 }
}

/// Floating-point numbers are worked out only where they come from integers and constants.
fn compute(real: Real, width: u8, operands: &[Value], shadow: Shadow) -> Value {
    let is_unknown = |value: &Value| value.shadow.has(Shadow::DATA | Shadow::ARBITRARY);
    if let (Real::Apply(op), [left, right]) = (real, operands)
        && op.is_comparison()
        && [(left, right), (right, left)].iter().any(|(input, bound)| {
            let is_finite = bound.lanes.as_uniform().is_some_and(|bits| decode(bits, width).is_finite());
            input.shadow.has(Shadow::AS_LOADED) && !is_unknown(bound) && is_finite
        })
    {
        return Value::uniform(0, shadow.only(Shadow::GAP | Shadow::MADE_UP) | Shadow::EITHER_WAY | Shadow::ARBITRARY);
    }
    let (false, Some(left), Some(right)) = (operands.iter().any(is_unknown), operands.first(), operands.last()) else {
        return Value::unknown(shadow.without(Shadow::MADE_UP));
    };
    let lanes = left.lanes.zip(&right.lanes, |a, b| {
        let (a, b) = (decode(a, width), decode(b, width));
        let number = match real {
            Real::Apply(Op::Eq) => return (a == b).into(),
            Real::Apply(Op::Ne) => return (a != b).into(),
            Real::Apply(Op::Lt) => return (a < b).into(),
            Real::Apply(Op::Le) => return (a <= b).into(),
            Real::Apply(Op::Add) => a + b,
            Real::Apply(Op::Sub) => a - b,
            Real::Apply(Op::Mul) => a * b,
            Real::Apply(_) => a / b,
            Real::Floor => a.floor(),
            Real::Ceil => a.ceil(),
            Real::Sqrt => a.sqrt(),
        };
        encode(number, width)
    });
    Value::new(lanes, shadow.without(Shadow::INPUTS))
}

/// As on the device, a number that does not fit saturates.
fn cast(from: Number, to: Number, value: &Value) -> Value {
    if value.shadow.has(Shadow::DATA | Shadow::ARBITRARY) {
        let stays = matches!((from, to), (Number::Float(_), Number::Float(_)));
        return if stays { Value::uniform(0, value.shadow) } else { Value::unknown(value.shadow) };
    }
    let lanes = value.lanes.map(|bits| match (from, to) {
        (Number::Int(ty), Number::Float(32)) => (ty.number(bits) as f32).to_bits().into(),
        (Number::Int(ty), Number::Float(width)) => encode(ty.number(bits) as f64, width),
        (Number::Float(old), Number::Float(new)) => encode(decode(bits, old), new),
        (Number::Float(width), Number::Int(ty)) => {
            (decode(bits, width) as i128).clamp(ty.range().0, ty.range().1) as i64
        }
        (Number::Int(_), Number::Int(ty)) => ty.wrap(bits),
    });
    Value::new(lanes, value.shadow.without(Shadow::INPUTS))
}

fn reduce(lanes: &Lanes, fold: impl Fn(i64, i64) -> i64, shape: Shape, axis: usize, keeps_steps: bool) -> Lanes {
    if lanes.as_uniform() == Some(0) {
        return lanes.clone();
    }
    let (length, inner) = (shape.0[axis] as usize, shape.0[axis + 1..].iter().product::<u32>() as usize);
    let mut values = lanes.expand(shape).into_owned();
    for slab in values.chunks_mut(length * inner) {
        (inner..slab.len()).for_each(|at| slab[at] = fold(slab[at - inner], slab[at]));
    }
    if keeps_steps {
        return Lanes::new(shape, values);
    }
    let mut reduced = shape;
    reduced.0[axis] = 1;
    Lanes::new(reduced, values.chunks(length * inner).flat_map(|slab| &slab[(length - 1) * inner..]).copied().collect())
}

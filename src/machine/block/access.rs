//! Loads, stores, copies and fills: finds what an address leads to, shows the access to the monitor, and moves the values.

use super::Device;
use super::footprint::first_lane;
use super::lanes::Lanes;
use super::memory::{Allocation, MAX_ALLOCATIONS, WINDOW_BYTES};
use super::private::unsigned;
use super::record::{Object, Reach};
use super::value::{Provenance, Value};
use super::visit::Access;
use crate::machine::world::Element;
use crate::program::{Limit, Linker, Outcome, Shadow, Space, StaticVariable, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// A longer copy is checked, and its contents are not followed.
const MAX_FOLLOWED_BYTES: u32 = 1 << 14;

#[derive(Clone, Copy)]
pub struct Array {
    pub object: Object,
    pub address: i64,
    pub size: u32,
}

pub struct Stray {
    pub array: Provenance,
    pub index: Lanes,
    pub length: u32,
}

/// Where some lanes of an access go.
pub(super) enum Target {
    Private(usize),
    /// With the offsets in it.
    Allocation(usize, Lanes),
    Nothing,
}

/// The scalars of an object, each with its offset. What is not set has no value.
type Pieces = Vec<(usize, IntType, Option<Value>)>;

fn moved(offsets: &Lanes, bytes: i64) -> Lanes {
    Lanes::apply(Op::Add, IntType::I64, offsets, &Lanes::uniform(bytes))
}

impl Device {
    /// Where a scalar of this many bits lies in private memory, if nothing else is to be said of its address.
    #[inline(always)]
    pub(super) fn plain_private(&self, address: &Value, bits: u32) -> Option<usize> {
        let is_plain = address.provenance == Provenance::None && !address.shadow.has(Shadow::DOUBT);
        self.private_at(address.lanes.as_uniform().filter(|_| is_plain)?, bits / 8)
    }

    #[inline(always)]
    pub(super) fn write_active(&mut self, at: usize, ty: IntType, value: Value) {
        self.guards.note_write(at);
        if self.owns(at) {
            self.private.write(at, ty, value);
        } else {
            let cost = self.private.write_some(at, ty, value, &self.active);
            self.count(cost);
        }
    }

    /// Whether only the active lanes can ever read a private byte.
    #[inline(always)]
    fn owns(&self, at: usize) -> bool {
        let (base, entered) = &self.guards.frame;
        self.active.as_uniform().is_some() || at >= *base && self.active.is_same(entered)
    }

    pub(super) fn home_of(&self, provenance: Provenance) -> Provenance {
        match provenance {
            Provenance::Stray(number) => self.strays[usize::from(number)].array,
            Provenance::Print(Some(number)) => Provenance::Allocation(number.into()),
            _ => provenance,
        }
    }

    /// An array of one element may stand for a longer one, and the first row for all rows.
    pub(super) fn provenance_of(
        &mut self,
        Element { array, index, length, .. }: &Element<'_, Value>,
        size: u32,
    ) -> Provenance {
        let (least, most) = index.lanes.range();
        let is_inside = least >= 0 && most < i64::from(*length) || *length <= 1 || index.shadow.has(Shadow::ARBITRARY);
        let start = match array.provenance {
            Provenance::Allocation(number) => {
                let allocation = &self.allocations[usize::from(number)];
                (allocation.element == i64::from(size)).then(|| allocation.address(number.into()))
            }
            Provenance::Array(number) => Some(self.arrays[usize::from(number)])
                .filter(|own| own.object.element == i64::from(size))
                .map(|own| own.address),
            _ => return array.provenance,
        };
        if is_inside || start.is_some() && array.lanes.as_uniform() == start || self.strays.len() >= u16::MAX.into() {
            return array.provenance;
        }
        self.strays.push(Stray { array: array.provenance, index: index.lanes.clone(), length: *length });
        Provenance::Stray(self.strays.len() as u16 - 1)
    }

    pub(super) fn place_static(&mut self, linker: &mut dyn Linker, number: u32) -> Outcome<Value> {
        if !self.statics.contains_key(&number) {
            let StaticVariable { name, span, space, size, element_size } = linker.variable(number)?;
            let mut new = Allocation::new(name, span, space, size, element_size);
            if new.space == Space::DynamicShared {
                new.size = Some(self.geometry.shared).filter(|_| !self.geometry.is_made_up);
            }
            new.renew();
            if let (Space::Shared, Some(size)) = (new.space, new.size) {
                let others = self.allocations.iter().map(|known| known.window).filter(|&window| window > 0);
                // It is aligned as far as any declaration could usefully ask, so that flipping a bit stays inside it.
                let alignment = 1 << size.max(1024).ilog2();
                new.window = ((others.min().unwrap_or(WINDOW_BYTES) - size) & -alignment).max(0);
            }
            let is_same = |known: &Allocation| known.space == Space::DynamicShared && new.space == known.space;
            let place = self.allocations.iter().position(is_same).unwrap_or(self.allocations.len());
            if place >= MAX_ALLOCATIONS {
                return Err(Stop::past(Limit::Allocations, MAX_ALLOCATIONS));
            }
            self.allocations.extend((place == self.allocations.len()).then_some(new));
            self.statics.insert(number, place as u16);
        }
        Ok(Device::pointer(&self.allocations, self.statics[&number].into(), 0, Shadow::CLEAN))
    }

    /// Shows an access to the monitor, and gives what its lanes reach.
    pub(super) fn resolve(&mut self, access: Access<'_>) -> Vec<(Target, Lanes)> {
        if self.guards.unwritten != 0 && access.address.provenance != Provenance::None {
            self.note_reach(self.guards.unwritten, Reach::Branch, access.span);
        }
        if access.address.is_print() {
            self.note_reach(self.origin_of(access.address, access.mask), Reach::Address, access.span);
            return self.resolve(Access { address: &self.without_print(access.address), ..access });
        }
        let (addresses, home) = (&access.address.lanes, self.home_of(access.address.provenance));
        if access.mask.as_uniform() == Some(0) {
            return Vec::new();
        } else if let Provenance::Allocation(number) = home {
            return vec![(self.in_allocation(access, number.into()), access.mask.clone())];
        }
        self.watch_private(access);
        let (mut targets, mut left) = (Vec::new(), access.mask.clone());
        while let Some((_, first)) = first_lane(addresses, &left, |_| true) {
            let at = self.private_at(first, access.width);
            let number = Allocation::number_at(first)
                .filter(|&number| at.is_none() && home == Provenance::None && number < self.allocations.len());
            let is_alike = |own: i64| match (at, number) {
                (Some(_), _) => own == first,
                (_, Some(_)) => Allocation::number_at(own) == number,
                _ => {
                    self.private_at(own, access.width).is_none()
                        && Allocation::number_at(own)
                            .is_none_or(|own| own >= self.allocations.len() || home != Provenance::None)
                }
            };
            let mask = left.both(&addresses.map(|own| is_alike(own).into()));
            self.count(4 * addresses.shape().count());
            let access = Access { mask: &mask, ..access };
            let is_inside = match home {
                Provenance::Array(number) => {
                    let array = &self.arrays[usize::from(number)];
                    (array.address..=array.address + i64::from(array.size) - i64::from(access.width)).contains(&first)
                }
                _ => true,
            };
            let target = match (at, number) {
                (Some(at), _) if is_inside => Target::Private(at),
                (_, Some(number)) => self.in_allocation(access, number),
                (Some(_), _) => Target::Nothing,
                _ => {
                    self.watch_wild(access);
                    Target::Nothing
                }
            };
            left = if addresses.as_uniform().is_some() {
                Lanes::uniform(0)
            } else {
                left.zip(&mask, |left, taken| left & !taken)
            };
            targets.push((target, mask));
        }
        targets
    }

    fn in_allocation(&mut self, access: Access<'_>, number: usize) -> Target {
        let offsets = moved(&access.address.lanes, -self.allocations[number].address(number));
        self.watch_allocation(access, number, &offsets);
        if self.allocations[number].has_contents() {
            self.count(16 * offsets.shape().count());
        }
        Target::Allocation(number, offsets)
    }

    /// Reads a scalar of an access, or one of its pieces.
    pub(super) fn read(
        &mut self,
        targets: &[(Target, Lanes)],
        access: Access<'_>,
        offset: usize,
        ty: IntType,
    ) -> Value {
        let mut whole: Option<Value> = None;
        for (target, mask) in targets {
            let part = match target {
                Target::Private(at) => self.private.read(at + offset, ty),
                Target::Allocation(number, _)
                    if self.is_unordered && self.allocations[*number].space != Space::Global =>
                {
                    Value::unknown(Shadow::CLEAN)
                }
                Target::Allocation(number, offsets) => {
                    let offsets = moved(offsets, offset as i64);
                    let value = self.allocations[*number].read(*number, &offsets, mask, ty);
                    if self.keeps_prints && value.shadow.has(Shadow::DATA) {
                        let own = Access::of(access.address, mask, ty, access.span);
                        Value::of_prints(
                            self.read_prints(*number, &offsets, own, own.width < access.width),
                            value.shadow,
                        )
                    } else {
                        value
                    }
                }
                Target::Nothing => Value::unknown(Shadow::CLEAN),
            };
            whole = Some(whole.map_or_else(|| part.clone(), |others| Value::select(mask, &part, &others)));
        }
        let mut whole = whole.unwrap_or_else(|| Value::unknown(Shadow::CLEAN));
        let of_address = Shadow::INPUTS | Shadow::UNALIGNED | Shadow::AS_LOADED | Shadow::HANDLE | Shadow::WRAPPED;
        whole.shadow |= access.address.shadow.without(of_address);
        if whole.shadow.has(Shadow::DATA) && access.address.lanes.as_uniform().is_none() {
            whole.shadow |= Shadow::BY_THREAD;
        }
        if access.address.shadow.has(Shadow::OPEN) {
            whole.blur();
        }
        whole
    }

    pub(super) fn write(
        &mut self,
        targets: &[(Target, Lanes)],
        access: Access<'_>,
        offset: usize,
        ty: IntType,
        value: &Value,
    ) {
        let of_address = Shadow::INPUTS | Shadow::UNALIGNED | Shadow::INDEX | Shadow::ARBITRARY | Shadow::WRAPPED;
        let doubt = access.address.shadow.without(of_address);
        for (target, mask) in targets {
            match target {
                Target::Private(at) => {
                    let value = Value { shadow: value.shadow | doubt, ..value.clone() };
                    if targets.len() == 1 && mask.is_same(&self.active) {
                        self.write_active(at + offset, ty, value);
                    } else {
                        self.guards.note_write(at + offset);
                        let cost = self.private.write_some(at + offset, ty, value, mask);
                        self.count(cost);
                    }
                }
                // It may have gone anywhere.
                Target::Allocation(number, _) if doubt.has(Shadow::DATA | Shadow::GAP) => {
                    let allocation = &mut self.allocations[*number];
                    let written = allocation.written.take().filter(|_| access.is_atomic);
                    allocation.forget(doubt | value.shadow.only(Shadow::DOUBT));
                    allocation.written = written;
                }
                Target::Allocation(number, offsets) => {
                    let open = self.guards.shadow.has(Shadow::DATA | Shadow::GAP | Shadow::EITHER_WAY);
                    let (given, unknown) = (value, Value::unknown(value.shadow | self.guards.shadow));
                    let value = if open { &unknown } else { value };
                    let (size, shifted) = (u32::from(ty.bits.div_ceil(8)), moved(offsets, offset as i64));
                    self.allocations[*number].write(&shifted, mask, ty, value);
                    if self.keeps_prints {
                        self.allocations[*number].write_prints(&shifted, mask, size.into(), &value.prints());
                        self.count(8 * shifted.shape().count());
                    }
                    if offset == 0 {
                        self.note_written(*number, Access { mask, ..access }, offsets);
                    }
                    let listed = self.order.recent.last_mut().filter(|_| self.is_listed && targets.len() == 1);
                    listed.into_iter().for_each(|visit| visit.stored.push((offset as u32, size, given.clone())));
                }
                Target::Nothing => {}
            }
        }
    }

    /// Leaves data in all the bytes of an access.
    pub(super) fn overwrite(&mut self, targets: &[(Target, Lanes)], access: Access<'_>) {
        for (target, mask) in targets {
            let Target::Allocation(number, offsets) = target else { continue };
            if access.address.shadow.has(Shadow::DATA | Shadow::GAP) {
                self.allocations[*number].forget(Shadow::CLEAN);
                continue;
            }
            let (least, most) = offsets.range();
            self.allocations[*number].blur(least, most.saturating_add(access.width.into()));
            self.note_written(*number, Access { mask, ..access }, offsets);
        }
    }

    #[inline(never)]
    pub(super) fn gather(&mut self, address: &Value, mask: &Lanes, ty: IntType, span: Span) -> Outcome<Value> {
        let access = Access::of(address, mask, ty, span);
        let targets = self.resolve(access);
        Ok(self.read(&targets, access, 0, ty))
    }

    #[inline(never)]
    pub(super) fn scatter(
        &mut self,
        address: &Value,
        mask: &Lanes,
        ty: IntType,
        value: &Value,
        span: Span,
    ) -> Outcome<()> {
        let access = Access { writes: true, ..Access::of(address, mask, ty, span) };
        let targets = self.resolve(access);
        self.write(&targets, access, 0, ty, value);
        Ok(())
    }

    /// What an object holds, cut as it was stored if it is private.
    pub(super) fn pieces(&mut self, address: &Value, (width, alignment): (u32, u32), span: Span) -> Pieces {
        if let Some(at) = self.plain_private(address, 8 * width) {
            return self.private.pieces(at..at + width as usize);
        }
        let mask = &self.active.clone();
        let access = Access { address, mask, width, alignment, writes: false, is_atomic: false, span };
        let targets = self.resolve(access);
        let piece = match targets.first() {
            Some((Target::Private(at), _)) if targets.len() == 1 && !address.shadow.has(Shadow::DOUBT) => {
                return self.private.pieces(*at..at + width as usize);
            }
            Some((Target::Allocation(number, _), _)) => self.allocations[*number].element,
            _ => 4,
        };
        let size = 1 << (piece | i64::from(width)).trailing_zeros().min(2);
        let offsets = (0..width.min(MAX_FOLLOWED_BYTES) as usize).step_by(size);
        offsets
            .map(|offset| (offset, unsigned(size), Some(self.read(&targets, access, offset, unsigned(size)))))
            .collect()
    }

    pub(super) fn put_pieces(&mut self, address: &Value, (width, alignment): (u32, u32), pieces: Pieces, span: Span) {
        let mask = &self.active.clone();
        let access = Access { address, mask, width, alignment, writes: true, is_atomic: false, span };
        let targets = match self.plain_private(address, 8 * width) {
            Some(at) => vec![(Target::Private(at), mask.clone())],
            None => self.resolve(access),
        };
        self.record.work += 2 * pieces.len();
        match targets.as_slice() {
            [(Target::Allocation(number, _), _)] if width > MAX_FOLLOWED_BYTES => {
                self.allocations[*number].forget(Shadow::CLEAN)
            }
            [(Target::Private(at), _)] if self.owns(*at) => self.private.open(*at..at + width as usize, 0),
            _ => {}
        }
        let is_private = matches!(targets.as_slice(), [(Target::Private(_), _)]);
        for (offset, ty, value) in pieces.into_iter().filter(|piece| piece.2.is_some() || !is_private) {
            self.write(&targets, access, offset, ty, &value.unwrap_or_else(|| Value::unknown(Shadow::CLEAN)));
        }
    }

    pub(super) fn copy_bytes(&mut self, to: &Value, from: &Value, extent: (u32, u32), span: Span) -> Outcome<()> {
        let pieces = self.pieces(from, extent, span);
        self.put_pieces(to, extent, pieces, span);
        Ok(())
    }

    pub(super) fn fill(&mut self, address: &Value, byte: &Value, width: u32, span: Span) -> Outcome<()> {
        let is_zero = byte.lanes.as_uniform() == Some(0) && !(byte.shadow | self.guards.shadow).has(Shadow::DOUBT);
        if let Some(at) = self.plain_private(address, 8 * width).filter(|_| is_zero)
            && (self.owns(at) || self.private.is_unset(at..at + width as usize))
        {
            self.private.zero(at..at + width as usize);
            return Ok(());
        }
        let size = 1 << width.trailing_zeros().min(2);
        let word =
            Value::new(byte.lanes.map(|byte| unsigned(size).wrap(i64::from_le_bytes([byte as u8; 8]))), byte.shadow);
        let offsets = (0..width.min(MAX_FOLLOWED_BYTES) as usize).step_by(size);
        self.put_pieces(
            address,
            (width, 1),
            offsets.map(|offset| (offset, unsigned(size), Some(word.clone()))).collect(),
            span,
        );
        Ok(())
    }
}

//! One flat address space with three regions.
//!
//! Private memory holds frames, and really stores what is written. The fragment and the buffer store nothing: reading
//! them gives tagged bytes, and following those tags tells which fragment slot an access fills or drains.

use super::value::{Content, Tag};
use super::{Access, Passed, State, Value};
use crate::eval::{Cause, Limit, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, TermId, TermKind};

pub const MAX_PRIVATE_BYTES: u32 = 1 << 22;
pub(super) const PRIVATE_BASE: i64 = 1 << 16;
pub const FRAGMENT_BASE: i64 = 1 << 24;
/// Slots this far to either side of the fragment are still told apart, so that an overrun shows as a wrong slot.
const FRAGMENT_MARGIN: i64 = 1 << 20;
/// Low enough to survive a cast to a 32-bit shared-memory address.
pub const BUFFER_BASE: i64 = 1 << 30;

enum Region {
    Private(usize),
    /// Counted from the start of the margin.
    Fragment(u32),
    Buffer(i64),
}

impl State {
    /// Makes the private bytes before `end` exist, and those in `fresh` be uninitialized.
    #[inline]
    pub(super) fn open_frame(&mut self, fresh: std::ops::Range<usize>, end: usize) {
        // Scalars are read and written eight bytes at a time.
        if self.bytes.len() < end + 8 {
            self.bytes.resize(end + 256, 0);
            self.tags.resize(end + 256, Tag::OPAQUE);
        }
        self.tags[fresh].fill(Tag::OPAQUE);
    }

    /// Frees private memory, once nothing more is to be run.
    pub fn finish(&mut self) {
        (self.bytes, self.tags) = Default::default();
    }

    /// Where a scalar lies in private memory, if it does and its address depends on no input.
    #[inline(always)]
    pub(super) fn plain_private(&self, address: Value) -> Option<usize> {
        let at = address.bits.wrapping_sub(PRIVATE_BASE) as u64;
        (address.tag == Tag::PLAIN && at < self.bytes.len().saturating_sub(15) as u64).then_some(at as usize)
    }

    /// The outermost frame grows over what earlier calls left behind.
    pub(super) fn grow_outer_frame(&mut self, size: usize) {
        self.open_frame(self.outer_size.min(size)..size, size);
        self.outer_size = self.outer_size.max(size);
    }

    /// Sets a scalar in the outermost frame.
    pub(in crate::eval) fn set_input(&mut self, offset: u32, ty: IntType, value: Value) {
        self.grow_outer_frame(offset as usize + usize::from(ty.bits / 8));
        self.write_private(offset as usize, ty, value);
    }

    /// Records that the rest of the run holds only while `value` stays what it is.
    #[inline]
    pub(super) fn pin(&mut self, value: Value) {
        if let Some(term) = value.term().filter(|&term| self.terms[term].variables != 0) {
            self.pinned.push(term);
        }
    }

    #[inline]
    fn region(&mut self, address: Value, size: u32) -> Outcome<Region> {
        let at =
            address.known().ok_or_else(|| Stop::unsupported("an address that is uninitialized or comes from data"))?;
        let within = |base: i64, length: usize| at >= base && at - base <= length as i64 - i64::from(size);
        if within(PRIVATE_BASE, self.bytes.len().saturating_sub(8)) {
            self.pin(address);
            Ok(Region::Private((at - PRIVATE_BASE) as usize))
        } else if within(FRAGMENT_BASE - FRAGMENT_MARGIN, 2 * FRAGMENT_MARGIN as usize) {
            self.pin(address);
            Ok(Region::Fragment((at - FRAGMENT_BASE + FRAGMENT_MARGIN) as u32))
        } else if (0..FRAGMENT_BASE * 2).contains(&at) {
            Err(Stop::new(Cause::Undefined("a null or stray pointer is followed")))
        } else {
            Ok(Region::Buffer(at.wrapping_sub(BUFFER_BASE)))
        }
    }

    #[inline(always)]
    pub(super) fn read_private(&mut self, at: usize, ty: IntType, span: Span) -> Value {
        let mut raw = [0; 8];
        raw.copy_from_slice(&self.bytes[at..at + 8]);
        let value = Value { bits: ty.wrap(i64::from_le_bytes(raw)), tag: self.tags[at] };
        let last = usize::from(ty.bits / 8) - 1;
        if value.tag == Tag::PLAIN && self.tags[at + last] == Tag::PLAIN {
            value
        } else {
            self.read_tagged(value, ty, span)
        }
    }

    #[inline(never)]
    fn read_tagged(&mut self, value: Value, ty: IntType, span: Span) -> Value {
        match value.tag.content() {
            Content::Term(term) if self.terms[term].ty == ty && !self.traced => value,
            Content::Term(term) => self.reread(term, ty, value.bits, span),
            Content::Loaded { .. } | Content::Slot(_) => value,
            _ => Value::OPAQUE,
        }
    }

    /// A term that is read as another type, or in a traced run, where each read is a step of the story.
    fn reread(&mut self, term: TermId, ty: IntType, bits: i64, span: Span) -> Value {
        if ty.wrap(self.terms[term].value) == bits {
            self.add_term(TermKind::Convert(term), ty, bits, span)
        } else {
            Value::OPAQUE
        }
    }

    #[inline]
    pub(super) fn write_private(&mut self, at: usize, ty: IntType, value: Value) {
        #[inline]
        fn write<const SIZE: usize>(state: &mut State, at: usize, value: Value) {
            state.bytes[at..at + SIZE].copy_from_slice(&value.bits.to_le_bytes()[..SIZE]);
            let tags: [Tag; SIZE] = if value.tag == Tag::PLAIN {
                [Tag::PLAIN; SIZE]
            } else {
                std::array::from_fn(|byte| value.tag.advanced(byte as u32))
            };
            state.tags[at..at + SIZE].copy_from_slice(&tags);
        }
        match ty.bits {
            64 => write::<8>(self, at, value),
            32 => write::<4>(self, at, value),
            16 => write::<2>(self, at, value),
            _ => write::<1>(self, at, value),
        }
    }

    pub(super) fn load(&mut self, address: Value, ty: IntType, span: Span) -> Outcome<Value> {
        let size = u32::from(ty.bits / 8);
        match self.region(address, size)? {
            Region::Private(at) => Ok(self.read_private(at, ty, span)),
            outside => Ok(Value { bits: 0, tag: self.read_outside(outside, address, size, span)? }),
        }
    }

    pub(super) fn store(&mut self, address: Value, ty: IntType, value: Value, span: Span) -> Outcome<()> {
        let size = u32::from(ty.bits / 8);
        match self.region(address, size)? {
            Region::Private(at) => self.write_private(at, ty, value),
            outside => self.write_outside(outside, address, size, value.tag, span)?,
        }
        Ok(())
    }

    pub(super) fn is_private(&self, address: Value) -> bool {
        address.bits < FRAGMENT_BASE - FRAGMENT_MARGIN
    }

    /// Looks into an argument: the scalar itself, or the `size` private bytes that it points at.
    pub(super) fn inspect(&self, argument: Value, size: Option<u32>) -> Passed {
        let variables = |tag: Tag| if let Content::Term(term) = tag.content() { self.terms[term].variables } else { 0 };
        let Some(size) = size else {
            return Passed { variables: variables(argument.tag), nonzero: argument.bits != 0 };
        };
        let start = usize::try_from(argument.bits.wrapping_sub(PRIVATE_BASE)).unwrap_or(usize::MAX);
        let range = start..start.saturating_add(size as usize);
        Passed {
            variables: self.tags.get(range.clone()).unwrap_or(&[]).iter().fold(0, |all, &tag| all | variables(tag)),
            nonzero: self.bytes.get(range).unwrap_or(&[]).iter().any(|&byte| byte != 0),
        }
    }

    pub(super) fn zero(&mut self, address: Value, size: u32, span: Span) -> Outcome<()> {
        match self.region(address, size)? {
            Region::Private(at) => {
                self.bytes[at..at + size as usize].fill(0);
                self.tags[at..at + size as usize].fill(Tag::PLAIN);
                Ok(())
            }
            outside => self.write_outside(outside, address, size, Tag::PLAIN, span),
        }
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, size: u32, span: Span) -> Outcome<()> {
        let length = size as usize;
        match (self.region(from, size)?, self.region(to, size)?) {
            (Region::Private(source), Region::Private(target)) => {
                self.bytes.copy_within(source..source + length, target);
                self.tags.copy_within(source..source + length, target);
            }
            (Region::Private(source), Region::Fragment(offset)) => {
                (0..size).for_each(|byte| self.fill_slot(offset + byte, 1, self.tags[source + byte as usize]));
            }
            (Region::Private(source), outside) => {
                let first = self.tags[source];
                let intact = (0..size).all(|byte| self.tags[source + byte as usize] == first.advanced(byte));
                self.write_outside(outside, to, size, if intact { first } else { Tag::OPAQUE }, span)?;
            }
            (outside, Region::Private(target)) => {
                let first = self.read_outside(outside, from, size, span)?;
                (0..size).for_each(|byte| self.tags[target + byte as usize] = first.advanced(byte));
            }
            (source, target) => {
                let first = self.read_outside(source, from, size, span)?;
                self.write_outside(target, to, size, first, span)?;
            }
        }
        Ok(())
    }

    pub(super) fn touch(&mut self, address: Value, size: u32, span: Span) -> Outcome<()> {
        let slot = self.touched;
        self.touched += i64::from(size);
        if address.known() != Some(0)
            && let Region::Buffer(offset) = self.region(address, size)?
        {
            self.record(Access {
                touch: true,
                offset,
                term: address.term(),
                width: size,
                slot: Some(slot),
                served: size,
                span,
            })?;
        }
        Ok(())
    }

    /// Gives the tag of the first byte read.
    fn read_outside(&mut self, region: Region, address: Value, width: u32, span: Span) -> Outcome<Tag> {
        match region {
            Region::Buffer(offset) => {
                self.record(Access { touch: false, offset, term: address.term(), width, slot: None, served: 0, span })?;
                Ok(Tag::loaded(self.accesses.len() - 1))
            }
            Region::Fragment(offset) => Ok(Tag::slot(offset)),
            Region::Private(_) => Ok(Tag::OPAQUE),
        }
    }

    fn write_outside(&mut self, region: Region, address: Value, width: u32, first: Tag, span: Span) -> Outcome<()> {
        match region {
            Region::Buffer(offset) => {
                let slot = if let Content::Slot(slot) = first.content() {
                    Some(i64::from(slot) - FRAGMENT_MARGIN)
                } else {
                    None
                };
                self.record(Access { touch: false, offset, term: address.term(), width, slot, served: width, span })?;
            }
            Region::Fragment(offset) => self.fill_slot(offset, width, first),
            Region::Private(_) => {}
        }
        Ok(())
    }

    fn fill_slot(&mut self, offset: u32, size: u32, tag: Tag) {
        if let Content::Loaded { access, byte } = tag.content()
            && let Some(access) = self.accesses.get_mut(access)
        {
            let slot = Some(i64::from(offset) - FRAGMENT_MARGIN - i64::from(byte));
            access.slot = slot.filter(|_| access.served == 0 || access.slot == slot);
            access.served = access.served.max(byte + size);
        }
    }

    fn record(&mut self, access: Access) -> Outcome<()> {
        if self.accesses.len() >= Tag::MAX_ACCESSES {
            return Err(Stop::past(Limit::Accesses, Tag::MAX_ACCESSES));
        } else if access.width > Tag::MAX_WIDTH {
            return Err(Stop::past(Limit::Bytes, Tag::MAX_WIDTH as usize));
        }
        self.accesses.push(access);
        Ok(())
    }
}

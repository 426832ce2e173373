//! Reads and writes of the flat address space.
//!
//! Private memory holds frames, and really stores what is written. The fragment and the buffers store nothing: reading
//! them gives tagged bytes, and following those tags tells which fragment slot an access fills or drains.

use super::value::{Content, Tag, Value};
use super::{Access, Passed, State};
use crate::program::{
    Buffer, Builtin, Cause, FRAGMENT_BASE, FRAGMENT_MARGIN, Far, Gap, Limit, MAX_PRIVATE_BYTES, Outcome, PRIVATE_BASE,
    Stop,
};
use crate::source::Span;
use crate::symbolic::{IntType, TermId, TermKind};

enum Region {
    Private(usize),
    /// Counted from the start of the margin.
    Fragment(u32),
    Buffer(Buffer, i64),
    /// Entry `n` holds `n * factor + 1`, in whatever width it is read.
    Table {
        factor: i64,
        offset: i64,
    },
}

impl State {
    /// Makes the private bytes before `end` exist, and those in `fresh` be uninitialized.
    #[inline]
    pub(super) fn forget(&mut self, fresh: std::ops::Range<usize>, end: usize) {
        // Scalars are read and written eight bytes at a time.
        if self.bytes.len() < end + 8 {
            self.bytes.resize(end + 256, 0);
            self.tags.resize(end + 256, Tag::OPAQUE);
        }
        self.tags[fresh].fill(Tag::OPAQUE);
    }

    /// Where a scalar lies in private memory, if it does and its address depends on no input.
    #[inline(always)]
    pub(super) fn plain_private(&self, address: Value) -> Option<usize> {
        let at = address.bits.wrapping_sub(PRIVATE_BASE) as u64;
        let is_plain = (self.unaliased as u64..self.bytes.len().saturating_sub(15) as u64).contains(&at);
        (address.tag == Tag::PLAIN && is_plain).then_some(at as usize)
    }

    /// The outermost frame grows over what earlier calls left behind.
    pub(super) fn grow_outer_frame(&mut self, size: usize) {
        self.forget(self.outer_size.min(size)..size, size);
        self.outer_size = self.outer_size.max(size);
    }

    /// Sets a scalar in the outermost frame.
    pub fn set_input(&mut self, offset: u32, ty: IntType, value: Value) {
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
        let mut at = address.known().ok_or(Gap::Data("an address"))?;
        // The last of several aliases wins.
        let holds = |range: &std::ops::Range<i64>| range.start <= at && at.saturating_add(size.into()) <= range.end;
        at += self.aliases.iter().rfind(|(range, _)| holds(range)).map_or(0, |(_, distance)| *distance);
        let within = |base: i64, length: usize| at >= base && at - base <= length as i64 - i64::from(size);
        if within(PRIVATE_BASE, self.bytes.len().saturating_sub(8)) {
            self.pin(address);
            Ok(Region::Private((at - PRIVATE_BASE) as usize))
        } else if within(FRAGMENT_BASE - FRAGMENT_MARGIN, 2 * FRAGMENT_MARGIN as usize) {
            self.pin(address);
            self.fragment.variables |= address.term().map_or(0, |term| self.terms[term].variables);
            self.fragment.end = self.fragment.end.max(at - FRAGMENT_BASE + i64::from(size));
            Ok(Region::Fragment((at - FRAGMENT_BASE + FRAGMENT_MARGIN) as u32))
        } else if (0..FRAGMENT_BASE * 2).contains(&at) {
            Err(Stop::new(Cause::Undefined("a null or stray pointer is followed")))
        } else {
            Ok(match Far::at(at) {
                Far::Buffer(buffer, offset) => Region::Buffer(buffer, offset),
                Far::Table { factor, offset } => {
                    self.pin(address);
                    Region::Table { factor, offset }
                }
            })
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

    #[inline(never)]
    pub(super) fn load_anywhere(&mut self, address: Value, ty: IntType, span: Span) -> Outcome<Value> {
        let size = u32::from(ty.bits / 8);
        match self.region(address, size)? {
            Region::Private(at) => Ok(self.read_private(at, ty, span)),
            Region::Table { factor, offset } => Ok(Value::plain(ty.wrap(offset / i64::from(size) * factor + 1))),
            outside => Ok(Value { bits: 0, tag: self.read_outside(outside, address, size, span)? }),
        }
    }

    #[inline(never)]
    pub(super) fn store_anywhere(&mut self, address: Value, ty: IntType, value: Value, span: Span) -> Outcome<()> {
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

    pub(super) fn fill(&mut self, address: Value, byte: Value, size: u32, span: Span) -> Outcome<()> {
        self.pin(byte);
        match self.region(address, size)? {
            Region::Private(at) => {
                self.bytes[at..at + size as usize].fill(byte.bits as u8);
                self.tags[at..at + size as usize].fill(if byte.known().is_some() { Tag::PLAIN } else { Tag::OPAQUE });
                Ok(())
            }
            outside => self.write_outside(outside, address, size, Tag::PLAIN, span),
        }
    }

    pub(super) fn transfer(
        &mut self,
        builtin: Builtin,
        first: Value,
        second: Value,
        size: Value,
        span: Span,
    ) -> Outcome<()> {
        self.pin(size);
        let size = size.known().ok_or(Gap::Data("a size"))?;
        let size = u32::try_from(size).ok().filter(|&size| size <= MAX_PRIVATE_BYTES);
        let size = size.ok_or_else(|| Stop::past(Limit::Bytes, MAX_PRIVATE_BYTES as usize))?;
        if let Builtin::Alias = builtin {
            let (from, to) = first.known().zip(second.known()).ok_or(Gap::Data("an address"))?;
            self.aliases.push((from..from + i64::from(size), to - from));
            if self.is_private(first) {
                self.unaliased = self.unaliased.max((from - PRIVATE_BASE).max(0) as usize + size as usize);
            }
            return Ok(());
        }
        // A tag tells only so many bytes of one access apart.
        for start in (0..size).step_by(Tag::MAX_WIDTH as usize) {
            let [to, from] =
                [first, second].map(|address| Value { bits: address.bits.wrapping_add(start.into()), ..address });
            let part = (size - start).min(Tag::MAX_WIDTH);
            match builtin {
                Builtin::Copy => self.copy_bytes(to, from, part, span)?,
                _ => self.fill(to, second, part, span)?,
            }
        }
        Ok(())
    }

    pub(super) fn copy_bytes(&mut self, to: Value, from: Value, size: u32, span: Span) -> Outcome<()> {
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

    pub(super) fn touch_bytes(&mut self, address: Value, size: u32, span: Span) -> Outcome<()> {
        let slot = self.touched;
        self.touched += i64::from(size);
        if address.known() != Some(0)
            && let Region::Buffer(buffer, offset) = self.region(address, size)?
        {
            self.record(Access {
                touch: true,
                writes: false,
                buffer,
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
            Region::Buffer(buffer, offset) => {
                self.record(Access {
                    touch: false,
                    writes: false,
                    buffer,
                    offset,
                    term: address.term(),
                    width,
                    slot: None,
                    served: 0,
                    span,
                })?;
                Ok(Tag::loaded(self.accesses.len() - 1))
            }
            Region::Fragment(offset) => {
                self.fragment.read = true;
                Ok(Tag::slot(offset))
            }
            Region::Private(_) | Region::Table { .. } => Ok(Tag::OPAQUE),
        }
    }

    fn write_outside(&mut self, region: Region, address: Value, width: u32, first: Tag, span: Span) -> Outcome<()> {
        match region {
            Region::Buffer(buffer, offset) => {
                let slot = if let Content::Slot(slot) = first.content() {
                    Some(i64::from(slot) - FRAGMENT_MARGIN)
                } else {
                    None
                };
                self.record(Access {
                    touch: false,
                    writes: true,
                    buffer,
                    offset,
                    term: address.term(),
                    width,
                    slot,
                    served: width,
                    span,
                })?;
            }
            Region::Fragment(offset) => self.fill_slot(offset, width, first),
            Region::Table { .. } => return Err(Stop::unsupported("a write to a table of indices")),
            Region::Private(_) => {}
        }
        Ok(())
    }

    fn fill_slot(&mut self, offset: u32, size: u32, tag: Tag) {
        self.fragment.written = true;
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

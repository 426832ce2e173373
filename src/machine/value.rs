//! A scalar at run time: its bits, and what else is known about it.

use std::num::NonZeroU32;

use crate::symbolic::TermId;

/// Three bits of kind above an index. Memory keeps one for each byte. It is never zero, so that an optional value fits in
/// two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(NonZeroU32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// The bits are all there is to know.
    Plain,
    Term(TermId),
    /// A later byte of a value that has a term.
    TermTail,
    /// Uninitialized, or computed from data.
    Opaque,
    /// A byte that an access read.
    Loaded {
        access: usize,
        byte: u32,
    },
    /// A byte of the fragment.
    Slot(u32),
}

const KIND_SHIFT: u32 = 29;
const BYTE_BITS: u32 = 12;

const PLAIN: u32 = 1;
const TERM: u32 = 2;
const TERM_TAIL: u32 = 3;
const OPAQUE: u32 = 4;
const LOADED: u32 = 5;
const SLOT: u32 = 6;

impl Tag {
    pub const PLAIN: Tag = Tag::new(PLAIN, 0);
    pub const OPAQUE: Tag = Tag::new(OPAQUE, 0);
    /// What fits into a tag.
    pub const MAX_WIDTH: u32 = 1 << BYTE_BITS;
    pub const MAX_ACCESSES: usize = 1 << 16;

    #[inline]
    const fn new(kind: u32, index: u32) -> Tag {
        Tag(NonZeroU32::MIN.saturating_add((kind << KIND_SHIFT | index) - 1))
    }

    pub fn loaded(access: usize) -> Tag {
        Tag::new(LOADED, (access as u32) << BYTE_BITS)
    }

    pub fn slot(offset: u32) -> Tag {
        Tag::new(SLOT, offset)
    }

    #[inline]
    fn kind(self) -> u32 {
        self.0.get() >> KIND_SHIFT
    }

    #[inline]
    pub fn content(self) -> Content {
        let index = self.0.get() & ((1 << KIND_SHIFT) - 1);
        match self.kind() {
            PLAIN => Content::Plain,
            TERM => Content::Term(TermId(index)),
            TERM_TAIL => Content::TermTail,
            LOADED => Content::Loaded { access: (index >> BYTE_BITS) as usize, byte: index & (Tag::MAX_WIDTH - 1) },
            SLOT => Content::Slot(index),
            _ => Content::Opaque,
        }
    }

    /// The tag of the byte that lies `distance` further into the same value.
    #[inline]
    pub fn advanced(self, distance: u32) -> Tag {
        match self.kind() {
            TERM if distance > 0 => Tag::new(TERM_TAIL, 0),
            LOADED | SLOT => Tag(self.0.saturating_add(distance)),
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub(super) bits: i64,
    pub(super) tag: Tag,
}

impl Value {
    pub(super) const OPAQUE: Value = Value { bits: 0, tag: Tag::OPAQUE };

    #[inline]
    pub fn plain(bits: i64) -> Value {
        Value { bits, tag: Tag::PLAIN }
    }

    #[inline]
    pub(super) fn symbolic(bits: i64, term: TermId) -> Value {
        Value { bits, tag: Tag::new(TERM, term.0) }
    }

    #[inline]
    pub fn known(self) -> Option<i64> {
        (self.tag.kind() <= TERM).then_some(self.bits)
    }

    #[inline]
    pub fn term(self) -> Option<TermId> {
        (self.tag.kind() == TERM).then(|| TermId(self.tag.0.get() - (TERM << KIND_SHIFT)))
    }
}

//! A scalar at run time: its bits, and what else is known about it.

use crate::symbolic::TermId;

/// Three bits of kind above an index. Memory keeps one for each byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(u32);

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

impl Tag {
    pub const PLAIN: Tag = Tag(0);
    pub const TERM_TAIL: Tag = Tag(2 << KIND_SHIFT);
    pub const OPAQUE: Tag = Tag(3 << KIND_SHIFT);
    /// What fits into a tag.
    pub const MAX_WIDTH: u32 = 1 << BYTE_BITS;
    pub const MAX_ACCESSES: usize = 1 << 16;

    pub fn loaded(access: usize) -> Tag {
        Tag(4 << KIND_SHIFT | (access as u32) << BYTE_BITS)
    }

    pub fn slot(offset: u32) -> Tag {
        Tag(5 << KIND_SHIFT | offset)
    }

    #[inline]
    pub fn content(self) -> Content {
        let index = self.0 & ((1 << KIND_SHIFT) - 1);
        match self.0 >> KIND_SHIFT {
            0 => Content::Plain,
            1 => Content::Term(TermId(index)),
            2 => Content::TermTail,
            4 => Content::Loaded { access: (index >> BYTE_BITS) as usize, byte: index & (Tag::MAX_WIDTH - 1) },
            5 => Content::Slot(index),
            _ => Content::Opaque,
        }
    }

    /// The tag of the byte that lies `distance` further into the same value.
    #[inline]
    pub fn advanced(self, distance: u32) -> Tag {
        match self.0 >> KIND_SHIFT {
            1 if distance > 0 => Tag::TERM_TAIL,
            4 | 5 => Tag(self.0 + distance),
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
        Value { bits, tag: Tag(1 << KIND_SHIFT | term.0) }
    }

    #[inline]
    pub fn known(self) -> Option<i64> {
        (self.tag.0 < Tag::TERM_TAIL.0).then_some(self.bits)
    }

    #[inline]
    pub fn term(self) -> Option<TermId> {
        if let Content::Term(term) = self.tag.content() { Some(term) } else { None }
    }
}

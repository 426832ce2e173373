//! What is known about a value besides its bits: where it came from, and so how far a fault that rests on it counts.

use std::ops::{BitOr, BitOrAssign};

/// Flags, and then one bit each for the inputs, the allocations and the gaps that it comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shadow(u64);

const FIRST_INPUT: u32 = 12;
const FIRST_ALLOCATION: u32 = 36;
const FIRST_GAP: u32 = 52;

impl Shadow {
    pub const CLEAN: Shadow = Shadow(0);
    /// It depends on the contents of memory that the run did not write, or on floating-point numbers.
    pub const DATA: Shadow = Shadow(1);
    /// Its bits mean nothing.
    pub const ARBITRARY: Shadow = Shadow(1 << 1);
    pub const GAP: Shadow = Shadow(1 << 2);
    /// It stands for a number that the host works out in a way that was not followed.
    pub const MADE_UP: Shadow = Shadow(1 << 3);
    /// It depends on the number of a thread, a block or a lane.
    pub const INDEX: Shadow = Shadow(1 << 4);
    /// It is of unknown type, and may hold a pointer.
    pub const HANDLE: Shadow = Shadow(1 << 5);
    /// It is an element of an input, just as it was loaded.
    pub const AS_LOADED: Shadow = Shadow(1 << 6);
    /// It tests a floating-point input, so both outcomes are legal.
    pub const EITHER_WAY: Shadow = Shadow(1 << 7);
    /// It is an address in a packed class.
    pub const UNALIGNED: Shadow = Shadow(1 << 8);
    /// It has wrapped in 32 bits. The bits of the gaps then say where.
    pub const WRAPPED: Shadow = Shadow(1 << 9);
    /// It comes from an atomic or from a `volatile` read, so that a test of it may wait for another thread.
    pub const SIGNAL: Shadow = Shadow(1 << 10);
    /// The data that it depends on may differ between the threads of a block.
    pub const BY_THREAD: Shadow = Shadow(1 << 11);

    pub const UNKNOWN: Shadow = Shadow(Shadow::DATA.0 | Shadow::ARBITRARY.0);
    /// What keeps a fault from being an error.
    pub const DOUBT: Shadow = Shadow(Shadow::DATA.0 | Shadow::GAP.0 | Shadow::MADE_UP.0);
    /// What makes the outcome of a test one of several that are possible.
    pub const OPEN: Shadow = Shadow(Shadow::DOUBT.0 | Shadow::EITHER_WAY.0);
    pub const INPUTS: Shadow = Shadow((1 << FIRST_ALLOCATION) - (1 << FIRST_INPUT));
    pub const MAX_INPUTS: usize = (FIRST_ALLOCATION - FIRST_INPUT) as usize;

    /// Later inputs have no bit.
    pub fn of_input(number: usize) -> Shadow {
        Shadow(if number < Shadow::MAX_INPUTS { 1 << (FIRST_INPUT as usize + number) } else { 0 })
    }

    /// Several allocations share a bit, and so do several gaps.
    pub fn of_allocation(number: usize) -> Shadow {
        Shadow(1 << (FIRST_ALLOCATION + number as u32 % (FIRST_GAP - FIRST_ALLOCATION)))
    }

    pub fn of_gap(number: usize) -> Shadow {
        Shadow(1 << (FIRST_GAP + number as u32 % (u64::BITS - FIRST_GAP)))
    }

    pub fn inputs(self) -> impl Iterator<Item = usize> {
        let rest = std::iter::successors(Some(self.only(Shadow::INPUTS).0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|&bits| bits != 0).map(|bits| (bits.trailing_zeros() - FIRST_INPUT) as usize)
    }

    /// Whether it has any of these.
    #[inline]
    pub fn has(self, any: Shadow) -> bool {
        self.0 & any.0 != 0
    }

    #[inline]
    pub fn only(self, kept: Shadow) -> Shadow {
        Shadow(self.0 & kept.0)
    }

    #[inline]
    pub fn without(self, dropped: Shadow) -> Shadow {
        Shadow(self.0 & !dropped.0)
    }
}

impl BitOr for Shadow {
    type Output = Shadow;

    #[inline]
    fn bitor(self, other: Shadow) -> Shadow {
        Shadow(self.0 | other.0)
    }
}

impl BitOrAssign for Shadow {
    #[inline]
    fn bitor_assign(&mut self, other: Shadow) {
        self.0 |= other.0;
    }
}

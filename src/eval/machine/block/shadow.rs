//! What is known about a value besides its bits: where it came from, and so how far a fault that rests on it counts.

use std::ops::{BitOr, BitOrAssign};

use super::Lanes;
use crate::symbolic::IntType;

/// Flags, and then one bit each for the inputs, the allocations and the gaps that it comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shadow(u64);

const FIRST_INPUT: u32 = 11;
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

/// What an address was made from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Provenance {
    #[default]
    None,
    Allocation(u16),
    /// A local array, by its number in the block.
    Array(u16),
    /// An element that lies outside its array in some lane, by its number in the block.
    Stray(u16),
    /// Data, whose lanes hold its prints. With the allocation that it points into, if it is such an address.
    Print(Option<u8>),
}

#[derive(Clone, Default)]
pub struct Value {
    pub lanes: Lanes,
    pub shadow: Shadow,
    pub provenance: Provenance,
}

impl Value {
    #[inline(always)]
    pub const fn uniform(bits: i64, shadow: Shadow) -> Value {
        Value { lanes: Lanes::uniform(bits), shadow, provenance: Provenance::None }
    }

    pub fn new(lanes: Lanes, shadow: Shadow) -> Value {
        Value { lanes, shadow, provenance: Provenance::None }
    }

    /// A value whose bits are not worked out.
    pub fn unknown(shadow: Shadow) -> Value {
        Value::uniform(0, shadow.without(Shadow::AS_LOADED | Shadow::INPUTS) | Shadow::UNKNOWN)
    }

    /// As a value of another integer type.
    #[inline]
    pub fn wrap(self, ty: IntType) -> Value {
        if self.is_print() { self } else { Value { lanes: self.lanes.wrap(ty), ..self } }
    }

    pub fn select(mask: &Lanes, then: &Value, otherwise: &Value) -> Value {
        if let Some(holds) = mask.as_uniform() {
            return if holds != 0 { then } else { otherwise }.clone();
        }
        let shadow = then.shadow | otherwise.shadow;
        if then.is_print() || otherwise.is_print() {
            let prints = Lanes::select(mask, &then.prints(), &otherwise.prints());
            return Value::of_prints(prints, shadow.without(Shadow::AS_LOADED | Shadow::INPUTS));
        } else if shadow.has(Shadow::ARBITRARY) && !shadow.has(Shadow::EITHER_WAY) {
            return Value::unknown(shadow);
        }
        let provenance = if then.provenance == otherwise.provenance { then.provenance } else { Provenance::None };
        let shadow = shadow.without(Shadow::AS_LOADED);
        Value { lanes: Lanes::select(mask, &then.lanes, &otherwise.lanes), shadow, provenance }
    }
}

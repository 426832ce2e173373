//! Permutations of offsets that spread rows over memory banks.

use crate::symbolic::{Algebra, Form, Function};

/// Flips `bits` bits of an offset, from bit `base` up, by the bits that stand `shift` places above them. A negative
/// `shift` flips the upper group by the lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle {
    bits: u32,
    base: u32,
    shift: i32,
}

/// A swizzle that is applied to what a layout gives, after an offset is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzled {
    pub swizzle: Swizzle,
    pub offset: Form,
}

impl Swizzled {
    pub fn apply(self, algebra: &mut Algebra, offset: Form) -> Form {
        let offset = algebra.add(self.offset, offset);
        self.swizzle.apply(algebra, offset)
    }
}

impl Swizzle {
    /// Its bits, base and shift.
    pub fn parameters(self) -> [i128; 3] {
        [self.bits.into(), self.base.into(), self.shift.into()]
    }

    /// `None` if the two groups of bits overlap or lie too high.
    pub fn new(bits: i128, base: i128, shift: i128) -> Option<Swizzle> {
        let (bits, base, shift) = (u8::try_from(bits).ok()?, u8::try_from(base).ok()?, i8::try_from(shift).ok()?);
        let swizzle = Swizzle { bits: bits.into(), base: base.into(), shift: shift.into() };
        let distance = swizzle.shift.unsigned_abs();
        (distance >= swizzle.bits && swizzle.bits + swizzle.base + distance < 48).then_some(swizzle)
    }

    pub fn apply(self, algebra: &mut Algebra, offset: Form) -> Form {
        let (low, high) = (self.base, self.base + self.shift.unsigned_abs());
        let (from, to) = if self.shift >= 0 { (high, low) } else { (low, high) };
        let [from, count] = [from, self.bits].map(|exponent| algebra.constant(1 << exponent));
        let above = algebra.apply(Function::Div, offset, from);
        let group = algebra.apply(Function::Rem, above, count);
        let flips = algebra.scale(group, 1 << to);
        algebra.apply(Function::Xor, offset, flips)
    }
}

//! Machine integers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntType {
    pub bits: u8,
    pub signed: bool,
}

impl IntType {
    pub const I32: IntType = IntType { bits: 32, signed: true };
    pub const I64: IntType = IntType { bits: 64, signed: true };
    pub const U8: IntType = IntType { bits: 8, signed: false };
    pub const U64: IntType = IntType { bits: 64, signed: false };

    /// Reduces a value to this type. A 64-bit unsigned value is kept as its bit pattern.
    #[inline]
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - u32::from(self.bits);
        if self.signed { (value << unused) >> unused } else { (((value as u64) << unused) >> unused) as i64 }
    }

    /// The number that a wrapped value stands for.
    pub fn number(self, value: i64) -> i128 {
        if self.signed { i128::from(value) } else { i128::from(value as u64) }
    }

    pub fn range(self) -> (i128, i128) {
        if self.signed { (-(1 << (self.bits - 1)), (1 << (self.bits - 1)) - 1) } else { (0, (1 << self.bits) - 1) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// Rounds toward zero.
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
}

impl Op {
    /// Applies the operation in type `ty`, wrapping on overflow. `None` where the result is undefined.
    #[inline]
    pub fn apply(self, ty: IntType, a: i64, b: i64) -> Option<i64> {
        let (ua, ub) = (a as u64, b as u64);
        let shift = || u32::try_from(b).ok().filter(|&count| count < u32::from(ty.bits));
        Some(ty.wrap(match self {
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::Div if ty.signed => a.checked_div(b)?,
            Op::Div => ua.checked_div(ub)? as i64,
            Op::Rem if ty.signed => a.checked_rem(b)?,
            Op::Rem => ua.checked_rem(ub)? as i64,
            Op::Shl => a << shift()?,
            Op::Shr if ty.signed => a >> shift()?,
            Op::Shr => (ua >> shift()?) as i64,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Eq => i64::from(a == b),
            Op::Ne => i64::from(a != b),
            Op::Lt => i64::from(if ty.signed { a < b } else { ua < ub }),
            Op::Le => i64::from(if ty.signed { a <= b } else { ua <= ub }),
        }))
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Op::Eq | Op::Ne | Op::Lt | Op::Le)
    }

    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<="][self as usize]
    }
}

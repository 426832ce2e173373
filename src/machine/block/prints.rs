//! Fingerprints of data, which a run keeps only on a second look at a suspect.
//!
//! Data is not computed, so its lanes are free to hold a print: the sum of hashes of what it was made from, and the read
//! of unwritten memory that it comes from, if any. Two stores with different prints store different values.

use super::Device;
use super::lanes::Lanes;
use super::value::{Provenance, Value};
use crate::program::Shadow;
use crate::symbolic::{IntType, Op};

/// The low bits of a print hold the number of an unwritten read, from 1 up.
pub const ORIGIN: i64 = 0x7f;
/// Part of what it was made from is not known, so that different prints may stand for one value.
pub const LOST: i64 = 0x80;
/// Lanes past this many count for more work: they are slow to reach, and the budget then also bounds their memory.
const CACHED_LANES: usize = 1 << 14;
const HASH: i64 = i64::MAX & !0xff;

/// Zero for zero, so that adding nothing changes no print.
pub fn hash(bits: i64) -> i64 {
    let mixed = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15_u64.cast_signed());
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9_u64.cast_signed()) & HASH
}

pub fn combine(first: i64, second: i64) -> i64 {
    (first & HASH).wrapping_add(second & HASH) & HASH | (first | second) & LOST | (first & ORIGIN).max(second & ORIGIN)
}

impl Value {
    pub fn is_print(&self) -> bool {
        matches!(self.provenance, Provenance::Print(_))
    }

    pub fn of_prints(prints: Lanes, shadow: Shadow) -> Value {
        Value { lanes: prints, shadow: shadow | Shadow::ARBITRARY, provenance: Provenance::Print(None) }
    }

    pub fn prints(&self) -> Lanes {
        if self.is_print() {
            self.lanes.clone()
        } else if self.shadow.has(Shadow::DOUBT | Shadow::ARBITRARY) {
            Lanes::uniform(LOST)
        } else {
            self.lanes.map(hash)
        }
    }

    /// Its lanes as numbers. A print is none.
    pub fn numbers(&self) -> Lanes {
        if self.is_print() { Lanes::uniform(0) } else { self.lanes.clone() }
    }

    /// Notes that it was chosen by a test whose outcome was made up.
    pub fn blur(&mut self) {
        if self.is_print() {
            self.lanes = self.lanes.map(|print| print | LOST);
        }
    }
}

impl Device {
    fn count_prints(&mut self, prints: &Lanes) {
        let lanes = prints.shape().count();
        self.count(lanes + 8 * lanes.saturating_sub(CACHED_LANES));
    }

    /// Gives the result of an operation on data the prints of its operands.
    pub(super) fn with_prints(&mut self, result: Value, operands: &[Value]) -> Value {
        if !self.keeps_prints || !result.shadow.has(Shadow::ARBITRARY) {
            return result;
        }
        let prints = operands.iter().map(Value::prints).reduce(|all, one| all.zip(&one, combine));
        let prints = prints.unwrap_or(Lanes::uniform(LOST));
        self.count_prints(&prints);
        Value::of_prints(prints, result.shadow)
    }

    /// Integer arithmetic of which an operand is data.
    #[inline(never)]
    pub(super) fn mix(&mut self, op: Op, ty: IntType, operands: [&Value; 2], shadow: Shadow) -> Value {
        let mut prints = operands[0].prints().zip(&operands[1].prints(), combine);
        self.count_prints(&prints);
        let known = operands.iter().find(|operand| !operand.shadow.has(Shadow::ARBITRARY | Shadow::DOUBT));
        match (op, known) {
            // Some of its bits may be cut off, and those may be the unwritten ones.
            (Op::And, _) if ty.bits > 1 => prints = prints.map(|print| print & !ORIGIN | LOST),
            (Op::Or | Op::Xor | Op::Shl | Op::Shr, _) => prints = prints.map(|print| print & !ORIGIN | LOST),
            (Op::Mul | Op::And, Some(known)) => prints = Lanes::select(&known.lanes, &prints, &Lanes::uniform(0)),
            _ => {}
        }
        let home = operands.iter().find_map(|operand| match self.home_of(operand.provenance) {
            Provenance::Allocation(number) if matches!(op, Op::Add | Op::Sub) => u8::try_from(number).ok(),
            _ => None,
        });
        Value { provenance: Provenance::Print(home), ..Value::of_prints(prints, shadow) }
    }

    /// An address that data has a say in, as the start of its allocation.
    pub(super) fn without_print(&self, address: &Value) -> Value {
        match address.provenance {
            Provenance::Print(Some(number)) => Device::pointer(&self.allocations, number.into(), 0, address.shadow),
            _ => Value::uniform(0, address.shadow),
        }
    }
}

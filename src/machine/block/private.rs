//! The frames of all lanes. A variable has one address in every lane, and holds one value for all of them.
//!
//! Memory is cut into the scalars that were stored. Reading it as another type puts it together from their bytes.

use std::ops::Range;

use super::lanes::Lanes;
use super::value::Value;
use crate::program::Shadow;
use crate::symbolic::{IntType, Op};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Unset,
    Zero,
    /// The first byte of a scalar.
    Start(IntType),
    Inside,
}

#[derive(Default)]
pub struct Private {
    bytes: Vec<Byte>,
    /// By the first byte of each scalar.
    values: Vec<Value>,
}

fn size(ty: IntType) -> usize {
    usize::from(ty.bits.div_ceil(8))
}

pub fn unsigned(bytes: usize) -> IntType {
    IntType { bits: 8 * bytes as u8, signed: false }
}

impl Private {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn open(&mut self, fresh: Range<usize>, end: usize) {
        if self.bytes.len() < end + 8 {
            self.bytes.resize(end + 256, Byte::Unset);
            self.values.resize(end + 256, Value::default());
        }
        self.cut(fresh.end);
        self.cut(fresh.start);
        self.bytes[fresh].fill(Byte::Unset);
    }

    #[inline(always)]
    pub fn read(&self, at: usize, ty: IntType) -> Value {
        if self.bytes[at] == Byte::Start(ty) { self.values[at].clone() } else { self.assemble(at, ty) }
    }

    #[inline(never)]
    fn assemble(&self, at: usize, ty: IntType) -> Value {
        let (mut whole, mut next, end) = (Value::default(), at, at + size(ty));
        while next < end {
            let start = self.start_of(next);
            let length = match self.bytes[start] {
                Byte::Start(own) => size(own),
                Byte::Zero => 0,
                _ => return Value::unknown(Shadow::CLEAN),
            };
            let taken = (start + length.max(1)).min(end) - next;
            if length > 0 {
                let piece = &self.values[start];
                if (start, length) == (at, size(ty)) {
                    return piece.clone().wrap(ty);
                }
                let (skipped, placed) = (8 * (next - start), 8 * (next - at));
                let bits = piece.lanes.map(|value| unsigned(taken).wrap(value >> skipped) << placed);
                whole =
                    Value::new(Lanes::apply(Op::Or, IntType::I64, &whole.lanes, &bits), whole.shadow | piece.shadow);
            }
            next += taken;
        }
        Value::new(whole.lanes.wrap(ty), whole.shadow.without(Shadow::AS_LOADED))
    }

    fn start_of(&self, at: usize) -> usize {
        (0..=at).rfind(|&before| self.bytes[before] != Byte::Inside).unwrap_or(0)
    }

    /// Makes a scalar start at this byte, by taking apart the one that holds it.
    #[inline]
    fn cut(&mut self, at: usize) {
        if self.bytes[at] == Byte::Inside {
            self.take_apart(self.start_of(at));
        }
    }

    #[cold]
    fn take_apart(&mut self, start: usize) {
        let (Byte::Start(ty), whole) = (self.bytes[start], self.values[start].clone()) else { return };
        for byte in 0..size(ty) {
            self.values[start + byte] = Value::new(whole.lanes.map(|value| (value >> (8 * byte)) & 0xff), whole.shadow);
            self.bytes[start + byte] = Byte::Start(IntType::U8);
        }
    }

    /// Writes every lane.
    #[inline(always)]
    pub fn write(&mut self, at: usize, ty: IntType, value: Value) {
        if self.bytes[at] != Byte::Start(ty) {
            self.cut(at);
            self.cut(at + size(ty));
            self.bytes[at] = Byte::Start(ty);
            self.bytes[at + 1..at + size(ty)].fill(Byte::Inside);
        }
        self.values[at] = value;
    }

    /// Writes some lanes. Where nothing was stored yet, the others may hold anything, and so get the same.
    pub fn write_some(&mut self, at: usize, ty: IntType, value: Value, mask: &Lanes) -> usize {
        let is_unset = self.is_unset(at..at + size(ty));
        let value = if is_unset { value } else { Value::select(mask, &value, &self.read(at, ty)) };
        let cost = value.lanes.cost();
        self.write(at, ty, value);
        cost
    }

    pub fn is_unset(&self, range: Range<usize>) -> bool {
        self.bytes[range].iter().all(|&byte| byte == Byte::Unset)
    }

    pub fn zero(&mut self, range: Range<usize>) {
        self.cut(range.start);
        self.cut(range.end);
        self.bytes[range].fill(Byte::Zero);
    }

    /// The scalars that make up a range, each with its distance from the start. What is not set has no value.
    pub fn pieces(&self, range: Range<usize>) -> Vec<(usize, IntType, Option<Value>)> {
        let (mut pieces, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let ty = match self.bytes[at] {
                Byte::Start(ty) if at + size(ty) <= range.end => ty,
                own => {
                    let alike = self.bytes[at..range.end].iter().take(4).take_while(|&&byte| byte == own).count();
                    unsigned(if alike == 4 { 4 } else { 1 })
                }
            };
            pieces.push((at - range.start, ty, (self.bytes[at] != Byte::Unset).then(|| self.read(at, ty))));
            at += size(ty);
        }
        pieces
    }

    /// The scalars that are stored before a byte, each with its place.
    pub fn scalars(&self, end: usize) -> Vec<(usize, IntType, Value)> {
        let scalar = |at: usize| match self.bytes[at] {
            Byte::Start(ty) => Some((at, ty, self.values[at].clone())),
            _ => None,
        };
        (0..end.min(self.len())).filter_map(scalar).collect()
    }

    /// Adds to the shadow of the scalar at a byte.
    pub fn taint(&mut self, at: usize, shadow: Shadow) {
        match self.bytes.get(at) {
            Some(Byte::Start(_)) => {
                self.values[at].shadow |= shadow;
                self.values[at].blur();
            }
            Some(Byte::Zero) => self.write(at, IntType::U8, Value::uniform(0, shadow)),
            _ => {}
        }
    }
}

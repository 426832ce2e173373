//! The value of an expression in all lanes of a block.

use super::lanes::Lanes;
use crate::program::Shadow;
use crate::symbolic::IntType;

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

    /// Whether every lane may hold or fail. That is lost once it is joined with lanes that are known.
    pub fn is_either_way(&self) -> bool {
        self.shadow.has(Shadow::ARBITRARY) && self.shadow.has(Shadow::EITHER_WAY)
    }

    pub fn select(mask: &Lanes, then: &Value, otherwise: &Value) -> Value {
        if let Some(holds) = mask.as_uniform() {
            return if holds != 0 { then } else { otherwise }.clone();
        }
        let shadow = then.shadow | otherwise.shadow;
        if then.is_print() || otherwise.is_print() {
            let prints = Lanes::select(mask, &then.prints(), &otherwise.prints());
            return Value::of_prints(prints, shadow.without(Shadow::AS_LOADED | Shadow::INPUTS));
        } else if shadow.has(Shadow::ARBITRARY) && !(then.is_either_way() && otherwise.is_either_way()) {
            return Value::unknown(shadow);
        }
        let provenance = if then.provenance == otherwise.provenance { then.provenance } else { Provenance::None };
        let shadow = shadow.without(Shadow::AS_LOADED);
        Value { lanes: Lanes::select(mask, &then.lanes, &otherwise.lanes), shadow, provenance }
    }
}

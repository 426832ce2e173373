//! Loads, stores and atomics of inline PTX, and the moves that pack registers.

use super::registers::Assembler;
use super::syntax::{Instruction, Term};
use super::{is_integer, types_of};
use crate::program::{Atomic, Barrier, Builtin, Code};
use crate::symbolic::IntType;

/// The qualifiers with which threads may wait for each other.
const SIGNALS: [&str; 4] = ["acquire", "release", "relaxed", "volatile"];

impl Assembler<'_, '_> {
    fn copy(&self, to: Code, from: Code, size: u32) -> Code {
        Code::Copy { to: Box::new(to), from: Box::new(from), size, alignment: size, span: self.span }
    }

    fn signal(&self, instruction: &Instruction<'_>) -> Code {
        let is_signal = self.frame.is_tolerant && SIGNALS.iter().any(|qualifier| instruction.has(qualifier));
        // Before those qualifiers, a flag was stored past the first cache.
        let is_signal = is_signal || self.frame.is_tolerant && instruction.has("st") && instruction.has("cg");
        if is_signal { Code::Builtin(Builtin::Barrier(Barrier::Signal), Vec::new(), self.span) } else { Code::NOTHING }
    }

    /// Moves values of one type into a temporary that holds them side by side, or out of it.
    fn exchange(&mut self, room: &Code, values: &Term<'_>, ty: IntType, fills: bool) -> Option<Code> {
        let (size, span, mut steps) = (u32::from(ty.bits / 8), self.span, Vec::new());
        for (index, value) in values.scalars().into_iter().enumerate() {
            let slot = room.clone().offset(index as u32 * size);
            let is_whole = |own: IntType| own.bits == ty.bits;
            let whole = self
                .register(value)
                .filter(|own| own.code.constant().is_none() && self.evaluator.scalar(own.ty).is_some_and(is_whole));
            steps.push(match (whole, fills) {
                (Some(register), true) => self.copy(slot, register.code, size),
                (Some(register), false) => self.copy(register.code, slot, size),
                (None, true) => slot.store(self.read_as(value, ty)?, ty, span),
                (None, false) => {
                    let loaded = self.integer(slot.load(ty, span), ty);
                    self.write(value, loaded)?
                }
            });
        }
        Some(Code::Sequence(steps))
    }

    /// A load or a store is one access, however many registers it has.
    pub(super) fn transfer(&mut self, instruction: &Instruction<'_>, stores: bool) -> Option<Code> {
        let [first, second, ..] = instruction.operands.as_slice() else { return None };
        let (address, values) = if stores { (first, second) } else { (second, first) };
        let (ty, count) = (*types_of(instruction).last()?, values.scalars().len());
        let (room, address) = (self.room(count)?, self.read_as(address, IntType::I64)?);
        let (size, moves) = (u32::from(ty.bits / 8) * count as u32, self.exchange(&room, values, ty, stores)?);
        let steps =
            if stores { [moves, self.copy(address, room, size)] } else { [self.copy(room, address, size), moves] };
        Some(self.signal(instruction).then(Code::Sequence(steps.into())))
    }

    pub(super) fn repack(&mut self, instruction: &Instruction<'_>) -> Option<Code> {
        let ([to, from], whole) = (instruction.operands.first_chunk()?, *types_of(instruction).last()?);
        let part = |term: &Term<'_>| {
            let bits = usize::from(whole.bits).checked_div(term.scalars().len())?;
            [8, 16, 32, 64].contains(&bits).then_some(IntType { bits: bits as u8, ..whole })
        };
        let room = self.room(1)?;
        Some(self.exchange(&room, from, part(from)?, true)?.then(self.exchange(&room, to, part(to)?, false)?))
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction<'_>, atomic: Atomic) -> Option<Code> {
        let at = instruction.operands.iter().position(|term| matches!(term, Term::Address(_)))?;
        let (results, [address, values, rest @ ..]) = instruction.operands.split_at(at) else { return None };
        let (ty, address) = (*types_of(instruction).last()?, self.read_as(address, IntType::I64)?);
        let atomic = if is_integer(instruction) { atomic } else { Atomic::Other };
        let (results, mut steps) =
            (results.first().map(Term::scalars).unwrap_or_default(), vec![self.signal(instruction)]);
        for (index, value) in values.scalars().into_iter().enumerate() {
            let mut operands = vec![address.clone().offset(index as u32 * u32::from(ty.bits / 8))];
            if let Atomic::CompareAndSwap = atomic {
                operands.push(self.read_as(rest.first()?, ty)?);
            }
            operands.push(self.read_as(value, ty)?);
            let old = self.integer(Code::Builtin(Builtin::Atomic(atomic, ty), operands, self.span), ty);
            steps.push(self.write(results.get(index).unwrap_or(&&Term::Name("_")), old)?);
        }
        Some(Code::Sequence(steps))
    }

    /// Which lane gets which element does not matter, since they are data.
    pub(super) fn matrices(&mut self, instruction: &Instruction<'_>) -> Option<Code> {
        let [first, second] = instruction.operands.first_chunk()?;
        let (stores, span) = (instruction.has("stmatrix"), self.span);
        let (address, values) = if stores { (first, second) } else { (second, first) };
        let mut arguments =
            vec![self.read(address)?, self.integer(Code::Constant(values.scalars().len() as i64), IntType::I32)];
        if stores {
            let sources = self.read_all([values])?.into_iter().map(|source| source.code).collect();
            arguments.push(self.integer(Code::Opaque(sources), IntType::I32));
            return Some(self.call("store_matrices", &[], arguments)?.code);
        }
        let loaded = self.call("load_matrices", &[], arguments)?;
        self.write_data(values, vec![loaded.code.convert(IntType::I32, IntType::I64, span)])
    }
}

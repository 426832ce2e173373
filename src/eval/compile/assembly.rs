//! Inline PTX that only loads, stores and adds up addresses. Any other instruction is a gap.

use super::{Category, Frame, Operand};
use crate::eval::code::{Barrier, Builtin, Code};
use crate::eval::{Entity, Evaluator, Gap, Outcome, Stop, Type};
use crate::ir::{Expr, Name};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// Instructions that change no register and no memory.
const IDLE: [&str; 5] = ["fence", "membar", "bar", "prefetch", "prefetchu"];
/// The instructions and qualifiers with which threads may wait for each other.
const SIGNALS: [&str; 6] = ["atom", "red", "acquire", "release", "relaxed", "volatile"];

/// The operands by their names, `%0` and so on, and then the registers that the text declares.
type Registers = Vec<(String, Operand)>;

impl Evaluator<'_> {
    pub(super) fn assembly(
        &mut self,
        frame: &mut Frame,
        text: &[Span],
        operands: [&[Expr]; 2],
        span: Span,
    ) -> Outcome<Code> {
        let literal = |&piece: &Span| self.program.text(piece)?.strip_prefix('"')?.strip_suffix('"');
        let text = text.iter().map(literal).collect::<Option<String>>();
        match self.instructions(frame, text.as_deref(), operands, span) {
            Err(_) if frame.is_tolerant => {
                let all = operands.into_iter().flatten().map(|expr| self.expr(frame, expr)).collect::<Outcome<_>>()?;
                let accesses = text.is_none_or(|text| text.contains('['));
                Ok(self.havoc(Gap::construct("inline assembly"), all, operands[0].len(), (accesses, false), span))
            }
            outcome => outcome,
        }
    }

    fn instructions(
        &mut self,
        frame: &mut Frame,
        text: Option<&str>,
        operands: [&[Expr]; 2],
        span: Span,
    ) -> Outcome<Code> {
        let unknown = || Stop::unsupported("inline assembly");
        let text = text.ok_or_else(unknown)?;
        let text = text.replace("\\n", " ").replace("\\t", " ");
        let (mut registers, mut steps) = (Registers::new(), Vec::new());
        for (number, expr) in operands.into_iter().flatten().enumerate() {
            let mut operand = self.expr(frame, expr)?;
            if number >= operands[0].len() {
                operand = self.scalar_operand(frame, operand)?;
            }
            // Each operand is worked out once, before the first instruction.
            let ty = if operand.category == Category::Value { operand.ty } else { self.reference_to(operand.ty) };
            let place = Code::Local(self.reserve(frame, ty)?);
            steps.push(place.clone().store(operand.code, self.scalar(ty).ok_or_else(unknown)?, span));
            registers.push((format!("%{number}"), self.variable_operand(place, ty, span)));
        }
        for instruction in text.split(';').map(|it| it.trim_start_matches([' ', '{', '}'])).filter(|it| !it.is_empty())
        {
            steps.push(self.instruction(frame, instruction, &mut registers, span).ok_or_else(unknown)?);
        }
        Ok(Code::Sequence(steps))
    }

    fn instruction(&mut self, frame: &mut Frame, text: &str, registers: &mut Registers, span: Span) -> Option<Code> {
        let (opcode, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        let name = opcode.split('.').next()?;
        let barrier = |barrier: Barrier| Code::Builtin(Builtin::Barrier(barrier), Vec::new(), span);
        let is_signal = frame.is_tolerant && opcode.split('.').any(|part| SIGNALS.contains(&part));
        let signal = if is_signal { barrier(Barrier::Signal) } else { Code::NOTHING };
        match name {
            "bar" | "barrier" if frame.is_tolerant && !opcode.contains(".red") => Some(barrier(Barrier::Unwatched)),
            _ if IDLE.contains(&name) && !opcode.contains(".red") => Some(Code::NOTHING),
            _ if opcode == ".reg" => {
                for name in rest.trim().split_once(' ')?.1.split(',') {
                    let place = Code::Local(self.reserve(frame, Type::SIZE).ok()?);
                    registers.push((name.trim().into(), Operand::place(place, Type::SIZE, span)));
                }
                Some(Code::NOTHING)
            }
            "ld" | "st" => {
                let (before, rest) = rest.split_once('[')?;
                let (address, after) = rest.split_once(']')?;
                let address = self.sum(registers, address.split('+'), span)?;
                let list = if name == "ld" { before } else { after };
                let values = list.split([',', '{', '}']).map(str::trim).filter(|value| !value.is_empty());
                let values = values.map(|value| register(registers, value)).collect::<Option<Vec<_>>>()?;
                let bits: u8 = opcode.rsplit('.').next()?.get(1..)?.parse().ok()?;
                Some(signal.then(self.transfer(frame, name == "ld", address, (&values, u32::from(bits / 8)), span)?))
            }
            // What they yield and leave behind is data.
            "atom" | "red" | "ldmatrix" | "stmatrix" if frame.is_tolerant => {
                let (before, rest) = rest.split_once('[')?;
                let address = self.sum(registers, rest.split_once(']')?.0.split('+'), span)?;
                let bits: u32 = opcode.rsplit('.').next()?.get(1..)?.parse().ok()?;
                let (room, size) = (self.room(frame, 2)?, if name.ends_with("matrix") { 16 } else { bits / 8 });
                // Of the 32 addresses of a matrix instruction, those past its rows are not used.
                (!name.ends_with("matrix") || opcode.contains(".x4")).then_some(())?;
                let (to, from) = if name == "ldmatrix" { (room, address) } else { (address, room) };
                let mut steps =
                    vec![signal, Code::Copy { to: Box::new(to), from: Box::new(from), size, alignment: size, span }];
                for target in before.split([',', '{', '}']).filter_map(|value| register(registers, value.trim())) {
                    steps.push(target.code.clone().store(Code::Opaque(Vec::new()), self.scalar(target.ty)?, span));
                }
                Some(Code::Sequence(steps))
            }
            "mov" if rest.trim_end().ends_with("%laneid") => {
                let target = register(registers, rest.split_once(',')?.0.trim())?;
                let lane = self.resolve_name(frame.scope, Name::new("addrlint_lane")).ok()?;
                let Entity::Functions(found) = lane else { return None };
                let function = self.instantiate_function(*found.first()?, &[]).ok()?;
                Some(target.code.clone().store(Code::Call(function, Vec::new(), span), self.scalar(target.ty)?, span))
            }
            // An address is the same number in every state space.
            "add" | "mov" | "cvta" | "cvt" if opcode.split('.').skip(1).all(is_address_qualifier) => {
                let (target, sources) = rest.split_once(',')?;
                let target = register(registers, target.trim())?;
                let (value, ty) = (self.sum(registers, sources.split(','), span)?, self.scalar(target.ty)?);
                Some(target.code.clone().store(value.convert(IntType::I64, ty, span), ty, span))
            }
            _ => None,
        }
    }

    /// One access, through a temporary that holds the values side by side.
    fn transfer(
        &mut self,
        frame: &mut Frame,
        loads: bool,
        address: Code,
        (values, size): (&[&Operand], u32),
        span: Span,
    ) -> Option<Code> {
        let room = self.room(frame, values.len() as u32)?;
        let copy = |outer: Code, inner: Code, size: u32| {
            let (to, from) = if loads { (inner, outer) } else { (outer, inner) };
            Code::Copy { to: Box::new(to), from: Box::new(from), size, alignment: size, span }
        };
        let mut steps = vec![copy(address, room.clone(), size * values.len() as u32)];
        for (index, value) in values.iter().enumerate() {
            (size <= self.size_of(value.ty).ok()?.min(8)).then_some(())?;
            steps.push(copy(room.clone().offset(index as u32 * size), value.code.clone(), size));
        }
        if !loads {
            steps.rotate_left(1);
        }
        Some(Code::Sequence(steps))
    }

    fn room(&mut self, frame: &mut Frame, words: u32) -> Option<Code> {
        let ty = self.array_of(Type::LONG, words);
        self.reserve(frame, ty).ok().map(Code::Local)
    }

    fn sum<'t>(&self, registers: &Registers, terms: impl Iterator<Item = &'t str>, span: Span) -> Option<Code> {
        let value = |text: &str| match register(registers, text.trim()) {
            Some(known) => {
                let ty = self.scalar(known.ty)?;
                Some(known.code.clone().load(ty, span).convert(ty, IntType::I64, span))
            }
            None => text.trim().parse().ok().map(Code::Constant),
        };
        let terms = terms.map(value).collect::<Option<Vec<_>>>()?;
        terms.into_iter().reduce(|sum, term| Code::binary(Op::Add, IntType::I64, sum, term, span))
    }
}

fn register<'r>(registers: &'r Registers, name: &str) -> Option<&'r Operand> {
    registers.iter().find(|(known, _)| known == name).map(|(_, operand)| operand)
}

fn is_address_qualifier(qualifier: &str) -> bool {
    matches!(qualifier, "to" | "shared" | "global" | "u32" | "u64" | "s32" | "s64" | "b32" | "b64")
}

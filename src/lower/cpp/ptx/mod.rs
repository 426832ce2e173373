//! Inline PTX. Its `syntax` is read into statements, and the `table` says what each instruction does.

mod memory;
mod registers;
mod syntax;
mod table;

use super::{Category, Frame, Operand};
use crate::ir::{Expr, Name};
use crate::lower::Evaluator;
use crate::lower::names::types::Type;
use crate::program::{Code, Gap, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;
use registers::Assembler;
use syntax::{Instruction, Statement, Term};
use table::Behaviour;

impl Evaluator<'_> {
    pub(super) fn assembly(
        &mut self,
        frame: &mut Frame,
        text: &[Name],
        operands: [&[Expr]; 2],
        span: Span,
    ) -> Outcome<Code> {
        let (text, mut culprit) = (syntax::join(text), None);
        let lowered = text.as_deref().and_then(syntax::statements).and_then(|statements| {
            let mut assembler = Assembler { evaluator: self, frame, span, registers: Vec::new() };
            Some(assembler.bind(operands)?.then(assembler.statements(&statements, &mut culprit)?))
        });
        match lowered {
            Some(code) => Ok(code),
            None if frame.is_tolerant => {
                let all = operands.into_iter().flatten().map(|expr| self.expr(frame, expr)).collect::<Outcome<_>>()?;
                let accesses = text.is_none_or(|text| text.contains('['));
                let gap = culprit.map_or(Gap::construct("inline assembly"), Gap::Instruction);
                Ok(self.havoc(gap, all, operands[0].len(), (accesses, accesses), span))
            }
            None => Err(Stop::unsupported("inline assembly")),
        }
    }
}

/// The types in an opcode, each as an integer of its width.
fn types_of(instruction: &Instruction<'_>) -> Vec<IntType> {
    let of_part = |part: &str| {
        let (letters, size) = part.split_at(part.find(|letter: char| letter.is_ascii_digit())?);
        let bits = if size == "16x2" { 32 } else { size.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? };
        matches!(letters, "b" | "u" | "s" | "f" | "bf").then_some(IntType { bits, signed: letters == "s" })
    };
    instruction
        .opcode
        .split('.')
        .filter_map(|part| if part == "pred" { Some(IntType::I32) } else { of_part(part) })
        .collect()
}

fn is_integer(instruction: &Instruction<'_>) -> bool {
    let is_other = |part: &str| {
        let size = ["f", "bf", "tf", "e", "ue"].iter().filter_map(|letters| part.strip_prefix(letters));
        size.into_iter().any(|size| size.starts_with(|letter: char| letter.is_ascii_digit())) || part.ends_with("x2")
    };
    !instruction.opcode.split('.').skip(1).any(is_other)
}

impl Assembler<'_, '_> {
    /// Each operand is worked out once, before the first instruction.
    fn bind(&mut self, [outputs, inputs]: [&[Expr]; 2]) -> Option<Code> {
        let (span, mut steps) = (self.span, Vec::new());
        for (number, expr) in outputs.iter().chain(inputs).enumerate() {
            let mut operand = self.evaluator.expr(self.frame, expr).ok()?;
            if number >= outputs.len() {
                operand = self.evaluator.scalar_operand(self.frame, operand).ok()?;
            }
            let is_value = operand.category == Category::Value;
            if !matches!((&operand.code, is_value), (Code::Constant(_), true) | (Code::Local(_), false)) {
                let ty = if is_value { operand.ty } else { self.evaluator.reference_to(operand.ty) };
                let place = Code::Local(self.evaluator.reserve(self.frame, ty).ok()?);
                steps.push(place.clone().store(operand.code, self.evaluator.scalar(ty)?, span));
                operand = self.evaluator.variable_operand(place, ty, span);
            }
            self.registers.push((format!("%{number}"), operand));
        }
        Some(Code::Sequence(steps))
    }

    /// Text with labels becomes a switch in a loop. `culprit` gets the opcode that could not be followed.
    fn statements(&mut self, statements: &[Statement<'_>], culprit: &mut Option<Name>) -> Option<Code> {
        let (span, next) = (self.span, self.room(1)?);
        let mut parts = vec![(0, Vec::new())];
        for (index, statement) in statements.iter().enumerate() {
            match statement {
                Statement::Label(_) => parts.push((index as i64 + 1, Vec::new())),
                Statement::Registers(names) => {
                    for name in names {
                        let place = Operand::place(self.room(1)?, Type::SIZE, span);
                        self.registers.push((name.clone(), place));
                    }
                }
                Statement::Instruction(instruction) => {
                    *culprit = Some(Name::new(instruction.opcode));
                    let code = match (table::behaviour(instruction), instruction.operands.first()) {
                        (Behaviour::Jump, Some(Term::Name(target))) => {
                            let at = statements
                                .iter()
                                .position(|own| matches!(own, Statement::Label(name) if name == target))?;
                            next.clone().store(Code::Constant(at as i64 + 1), IntType::I64, span).then(Code::Continue)
                        }
                        (behaviour, _) => self.instruction(instruction, behaviour)?,
                    };
                    let guard = instruction
                        .guard
                        .as_ref()
                        .map_or(Some(Code::Constant(1)), |guard| self.read_as(guard, IntType::I64))?;
                    parts.last_mut()?.1.push(Code::branch(guard, code, Code::NOTHING, span));
                }
            }
        }
        if parts.len() == 1 {
            return Some(Code::Sequence(parts.pop()?.1));
        }
        let arms = parts.into_iter().map(|(label, steps)| (Some(label), Code::Sequence(steps))).collect();
        let body = Code::Switch(Box::new(next.clone().load(IntType::I64, span)), arms, span).then(Code::Break);
        let repeat = Code::Loop { parts: Box::new([Code::Constant(1), body, Code::NOTHING]), test_first: true, span };
        Some(next.store(Code::NOTHING, IntType::I64, span).then(repeat))
    }

    fn instruction(&mut self, instruction: &Instruction<'_>, behaviour: Behaviour) -> Option<Code> {
        let operands = instruction.operands.as_slice();
        match (behaviour, operands) {
            (Behaviour::Idle, _) => Some(Code::NOTHING),
            (Behaviour::Load, _) => self.transfer(instruction, false),
            (Behaviour::Store, _) => self.transfer(instruction, true),
            (Behaviour::Move, [Term::Vector(_), _] | [_, Term::Vector(_)]) => self.repack(instruction),
            (Behaviour::Move, [target, source]) => self.read(source).and_then(|value| self.write(target, value)),
            (Behaviour::Integer(name), [target, sources @ ..]) if is_integer(instruction) => {
                let (types, sources) = (types_of(instruction), self.read_all(sources)?);
                let (first, last) = (*types.first()?, *types.last()?);
                let mut result = self.call(name, &[last], sources)?;
                if first != last {
                    result = self.integer(result.code.convert(last, first, self.span), first);
                }
                self.write(target, result)
            }
            // A class's route is one thread, which no barrier holds up.
            (Behaviour::Does("sync_named" | "arrive_at_named"), _) if !self.frame.is_tolerant => Some(Code::NOTHING),
            _ if !self.frame.is_tolerant => None,
            (Behaviour::Data | Behaviour::Integer(_), [targets, sources @ ..]) => self.data(targets, sources),
            (Behaviour::Collective, [targets, sources @ ..]) => {
                Some(self.call("converge", &[], Vec::new())?.code.then(self.data(targets, sources)?))
            }
            (Behaviour::Atomic(atomic), _) => self.atomic(instruction, atomic),
            (Behaviour::Matrices, _) => self.matrices(instruction),
            (Behaviour::WarpgroupProduct, _) => self.warpgroup_product(instruction),
            (Behaviour::Does(name), _) => {
                let arguments = self.arguments(instruction, operands)?;
                Some(self.call(name, &[], arguments)?.code)
            }
            (Behaviour::Gives(name), [targets, sources @ ..]) => {
                let arguments = self.arguments(instruction, sources)?;
                let result = self.call(name, &[], arguments)?;
                // Of two results, that of a shuffle is the first, and that of an election the second.
                let (targets, is_election) = (targets.scalars(), instruction.has("elect"));
                let main = usize::from(is_election).min(targets.len().checked_sub(1)?);
                let others = targets.iter().enumerate().filter(|(index, _)| *index != main);
                let mut steps =
                    others.map(|(_, other)| self.write_data(other, Vec::new())).collect::<Option<Vec<_>>>()?;
                steps.push(self.write(targets[main], result)?);
                Some(Code::Sequence(steps))
            }
            _ => None,
        }
    }

    /// A hint for the cache comes last, and is left out. A tensor's coordinates are filled up to five, after their count.
    fn arguments(&mut self, instruction: &Instruction<'_>, operands: &[Term<'_>]) -> Option<Vec<Operand>> {
        let operands = &operands[..operands.len().checked_sub(instruction.has("L2::cache_hint").into())?];
        let mut arguments = Vec::new();
        for operand in operands.iter().filter(|operand| !matches!(operand, Term::Name("_"))) {
            let mut own = self.read_all([operand])?;
            if let (Term::Address(_), rank @ 1..=5) = (operand, own.len().saturating_sub(1)) {
                own.resize(6, self.integer(Code::NOTHING, IntType::I32));
                own.insert(1, self.integer(Code::Constant(rank as i64), IntType::I32));
            }
            arguments.extend(own);
        }
        // In the place of the size of a copy's source, a predicate says that there is no source.
        if let [Term::Address(_), Term::Address(_), size, last] = operands
            && instruction.opcode.starts_with("cp.async.c")
            && (matches!(last, Term::Not(_)) || matches!(last, Term::Name(name) if !name.starts_with('%')))
        {
            let (is_ignored, size) = (arguments.pop()?.code, self.read_as(size, IntType::I32)?);
            arguments.push(self.integer(Code::branch(is_ignored, Code::NOTHING, size, self.span), IntType::I32));
        }
        Some(arguments)
    }

    fn data(&mut self, targets: &Term<'_>, sources: &[Term<'_>]) -> Option<Code> {
        let sources = sources.iter().flat_map(Term::scalars).filter_map(|source| self.read(source));
        let sources = sources.map(|source| source.code).collect();
        self.write_data(targets, sources)
    }

    /// Only 16-bit operands may be transposed, which the last operands say.
    fn warpgroup_product(&mut self, instruction: &Instruction<'_>) -> Option<Code> {
        let [targets, left, right, flags @ ..] = instruction.operands.as_slice() else { return None };
        let shape = instruction.opcode.split('.').find_map(|part| part.strip_prefix("m64n"))?;
        let (columns, depth) = shape.split_once('k')?;
        let (mut steps, mut transposed) = (Vec::new(), flags.iter().skip(3).rev().filter(|_| depth == "16"));
        for (descriptor, rows) in [(right, columns.parse().ok()?), (left, 64)] {
            if !matches!(descriptor, Term::Vector(_)) {
                let flag = transposed.next().unwrap_or(&Term::Number(0));
                let arguments = self.read_all([descriptor, &Term::Number(rows), flag])?;
                steps.push(self.call("read_operand", &[], arguments)?.code);
            }
        }
        steps.push(self.write_data(targets, Vec::new())?);
        Some(Code::Sequence(steps))
    }
}

//! The operands and registers of one piece of inline PTX, and the functions that stand for its instructions.

use super::syntax::Term;
use crate::ir::Name;
use crate::lower::Evaluator;
use crate::lower::cpp::overload::Request;
use crate::lower::cpp::{Argument, Frame, Operand};
use crate::lower::names::Entity;
use crate::lower::names::types::{Kind, Type};
use crate::program::Code;
use crate::source::Span;
use crate::symbolic::{IntType, Op};

pub struct Assembler<'s, 'a> {
    pub evaluator: &'s mut Evaluator<'a>,
    pub frame: &'s mut Frame,
    pub span: Span,
    /// The operands by their names, `%0` and so on, and then the registers that the text declares.
    pub registers: Vec<(String, Operand)>,
}

impl Assembler<'_, '_> {
    pub fn register(&self, term: &Term<'_>) -> Option<Operand> {
        let Term::Name(name) = term else { return None };
        self.registers.iter().rfind(|(known, _)| known == name).map(|(_, operand)| operand.clone())
    }

    pub fn room(&mut self, words: usize) -> Option<Code> {
        let ty = self.evaluator.array_of(Type::LONG, u32::try_from(words).ok()?);
        self.evaluator.reserve(self.frame, ty).ok().map(Code::Local)
    }

    pub fn integer(&mut self, code: Code, ty: IntType) -> Operand {
        Operand::value(code, self.evaluator.types.intern(Kind::Int(ty)), self.span)
    }

    /// The bits of a scalar, whatever its type in C++.
    pub fn read(&mut self, term: &Term<'_>) -> Option<Operand> {
        let span = self.span;
        let (code, ty) = match term {
            _ if let Some(known) = self.register(term) => {
                let ty = self.evaluator.scalar(known.ty)?;
                (if known.code.constant().is_some() { known.code } else { known.code.load(ty, span) }, ty)
            }
            Term::Name("WARP_SZ") => (Code::Constant(32), IntType::I32),
            Term::Name(name) => {
                return self.call(&format!("special_{}", name.strip_prefix('%')?.replace('.', "_")), &[], Vec::new());
            }
            Term::Number(value) => (Code::Constant(*value), IntType::I64),
            Term::Not(inner) => (
                Code::binary(Op::Eq, IntType::I64, self.read_as(inner, IntType::I64)?, Code::NOTHING, span),
                IntType::I32,
            ),
            Term::Sum(parts) | Term::Address(parts) => {
                let parts = parts.iter().map(|part| self.read_as(part, IntType::I64)).collect::<Option<Vec<_>>>()?;
                (
                    parts.into_iter().reduce(|sum, part| Code::binary(Op::Add, IntType::I64, sum, part, span))?,
                    IntType::I64,
                )
            }
            Term::Vector(_) => return None,
        };
        Some(self.integer(code, ty))
    }

    pub fn read_as(&mut self, term: &Term<'_>, ty: IntType) -> Option<Code> {
        let value = self.read(term)?;
        Some(value.code.convert(self.evaluator.scalar(value.ty)?, ty, self.span))
    }

    pub fn read_all<'r>(&mut self, terms: impl IntoIterator<Item = &'r Term<'r>>) -> Option<Vec<Operand>> {
        terms.into_iter().flat_map(Term::scalars).map(|term| self.read(term)).collect()
    }

    pub fn write(&mut self, target: &Term<'_>, value: Operand) -> Option<Code> {
        if let Term::Name("_") = target {
            return Some(value.code);
        }
        let target = self.register(target)?;
        let (from, to) = (self.evaluator.scalar(value.ty)?, self.evaluator.scalar(target.ty)?);
        Some(target.code.store(value.code.convert(from, to, self.span), to, self.span))
    }

    /// Sets each register in `targets` to data that is made from `sources`.
    pub fn write_data(&mut self, targets: &Term<'_>, sources: Vec<Code>) -> Option<Code> {
        let (room, span) = (self.room(1)?, self.span);
        let mut steps = vec![room.clone().store(Code::Opaque(sources), IntType::I64, span)];
        for target in targets.scalars().into_iter().filter_map(|target| self.register(target)) {
            steps.push(target.code.store(
                room.clone().load(IntType::I64, span),
                self.evaluator.scalar(target.ty)?,
                span,
            ));
        }
        Some(Code::Sequence(steps))
    }

    /// Calls a function of the pack.
    pub fn call(&mut self, name: &str, types: &[IntType], arguments: Vec<Operand>) -> Option<Operand> {
        let name = Name::new(&format!("addrlint_ptx_{name}"));
        let Entity::Functions(found) = self.evaluator.resolve_name(self.frame.scope, name).ok()? else { return None };
        let types = Vec::from_iter(types.iter().map(|&ty| Entity::Type(self.evaluator.types.intern(Kind::Int(ty)))));
        let arguments = Vec::from_iter(arguments.into_iter().map(Argument::One));
        let request = Request { object: None, template_args: &types, args: &arguments, user_conversions: false };
        let function = self.evaluator.choose_overload(&found, &request).ok()??;
        self.evaluator.invoke(self.frame, function, None, arguments, self.span).ok()
    }
}

//! Calls whose callee is known only when they run: those of virtual methods, and those through a pointer.
//!
//! Each becomes a choice among the callees that have been translated so far. Any other callee is a gap.

use super::{Argument, Frame, Operand};
use crate::ir::Name;
use crate::lower::Evaluator;
use crate::lower::names::types::{ClassId, Kind, Type};
use crate::lower::names::{Entity, Want};
use crate::program::{Code, Gap, Outcome};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

impl Evaluator<'_> {
    /// In place of the address of its table, an object holds one more than the number of its class.
    pub(super) fn mark_class(&mut self, object: Code, [part, whole]: [ClassId; 2], span: Span) -> Outcome<Code> {
        let layout = self.layout(part)?;
        if !layout.is_polymorphic {
            return Ok(Code::NOTHING);
        }
        let mut steps = vec![object.clone().store(Code::Constant(whole.number() + 1), IntType::I64, span)];
        for &(base, offset) in &layout.bases {
            steps.push(self.mark_class(object.clone().offset(offset), [base, whole], span)?);
        }
        Ok(Code::Sequence(steps))
    }

    pub(super) fn is_virtual(&mut self, class: ClassId, name: Name) -> bool {
        self.definition(class).is_ok_and(|definition| {
            definition.members.get(&name).is_some_and(|members| members.iter().any(|member| member.traits.is_virtual))
                || definition.bases.iter().any(|&base| self.is_virtual(base, name))
        })
    }

    pub(super) fn call_virtual(
        &mut self,
        frame: &mut Frame,
        object: Operand,
        name: Name,
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        let slot = Code::Local(self.reserve(frame, Type::LONG)?);
        let (address, mut calls) = (slot.clone().load(IntType::I64, span), Vec::new());
        for class in self.defined_classes() {
            let ty = self.types.intern(Kind::Class(class)).with(object.ty.qualifiers());
            if let Some((offset, _)) = self.relation(ty, object.ty)
                && let Ok(Some(Entity::Functions(methods))) = self.lookup_member(class, name, Want::Any)
            {
                let start = Code::binary(Op::Sub, IntType::I64, address.clone(), Code::Constant(offset.into()), span);
                let whole = Some(Operand::place(start, ty, object.span));
                let call = self.call_best(frame, &methods, (whole, &[]), args.clone(), span);
                calls.extend(call.ok().flatten().map(|call| (class.number() + 1, call)));
            }
        }
        let gap = Gap::construct("a virtual call on an object that was made elsewhere");
        let call = self.choose_call(frame, address.load(IntType::I64, span), calls, (gap, args), span)?;
        Ok(Operand { code: slot.store(object.code, IntType::I64, span).then(call.code), ..call })
    }

    pub(super) fn call_pointer(
        &mut self,
        frame: &mut Frame,
        pointer: Operand,
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        let (pointer, mut calls) = (self.scalar_operand(frame, pointer)?.code, Vec::new());
        for number in self.chosen_functions() {
            let (overloads, template) = self.chosen(number);
            let call = self.call_best(frame, &overloads, (None, &template), args.clone(), span);
            calls.extend(call.ok().flatten().map(|call| (i64::from(number) + 1, call)));
        }
        let gap = Gap::construct("a pointer to a function that the kernel has not named");
        self.choose_call(frame, pointer, calls, (gap, args), span)
    }

    /// The call whose number the key is. The last to be translated says what type they yield.
    fn choose_call(
        &mut self,
        frame: &mut Frame,
        key: Code,
        mut calls: Vec<(i64, Operand)>,
        (gap, args): (Gap, Vec<Argument>),
        span: Span,
    ) -> Outcome<Operand> {
        let Some((_, last)) = calls.last().cloned() else { return Err(gap.into()) };
        calls.retain(|(_, call)| (call.ty, call.category) == (last.ty, last.category));
        let slot = Code::Local(self.reserve(frame, Type::LONG)?);
        let operands = args.iter().flat_map(Argument::operands).cloned().collect();
        let mut code = self.havoc(gap, operands, usize::MAX, (true, true), span);
        for (number, call) in calls {
            let is_it =
                Code::binary(Op::Eq, IntType::I64, slot.clone().load(IntType::I64, span), Code::Constant(number), span);
            code = Code::branch(is_it, call.code, code, span);
        }
        Ok(Operand { code: slot.store(key, IntType::I64, span).then(code), ..last })
    }
}

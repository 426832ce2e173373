//! Destroys a kernel's variables where their block is left.

use super::{Frame, Operand};
use crate::ir::{Name, Variable};
use crate::lower::Evaluator;
use crate::lower::names::types::Type;
use crate::lower::names::{Entity, Want};
use crate::program::{Code, Outcome};
use crate::source::Span;

/// What is still to be run for the variables that are alive.
#[derive(Clone, Default)]
pub struct Destructors {
    pub calls: Vec<Code>,
    /// How many of them a `break` and a `continue` leave alive.
    pub past_break: usize,
    pub past_continue: usize,
}

impl Destructors {
    /// Runs all but the first `kept`, and then `next`.
    pub fn before(&self, kept: usize, next: Code) -> Code {
        self.calls.iter().skip(kept).fold(next, |next, call| call.clone().then(next))
    }
}

impl Evaluator<'_> {
    /// Takes note of a variable that has just been declared.
    pub(super) fn plan_destruction(&mut self, frame: &mut Frame, variable: &Variable) -> Outcome<()> {
        if frame.is_tolerant
            && let Ok(Some(Entity::Local { offset, ty, .. })) = self.lookup(frame.scope, variable.name, Want::Any)
        {
            let mut steps = Vec::new();
            self.destroy(frame, (offset, ty.bare()), &mut steps, variable.span)?;
            frame.destructors.calls.extend((!steps.is_empty()).then_some(Code::Sequence(steps)));
        }
        Ok(())
    }

    fn destroy(
        &mut self,
        frame: &mut Frame,
        (offset, ty): (u32, Type),
        steps: &mut Vec<Code>,
        span: Span,
    ) -> Outcome<()> {
        let Some(class) = self.class_of(ty).map(|class| self.definition(class)).transpose()? else { return Ok(()) };
        if class.decl.traits.union || class.decl.span.is_in_pack() {
            return Ok(());
        }
        let name = Name::new(&format!("~{}", class.decl.name));
        if class.members.get(&name).is_some_and(|own| own.iter().any(|destructor| destructor.traits.defined))
            && let Some(Entity::Functions(own)) = self.lookup(class.scope, name, Want::Any)?
        {
            let object = Some(Operand::place(Code::Local(offset), ty, span));
            steps.extend(self.call_best(frame, &own, (object, &[]), Vec::new(), span)?.map(|call| call.code));
        }
        let mut parts = self.parts(ty)?.into_iter().rev();
        parts.try_for_each(|(part, distance)| self.destroy(frame, (offset + distance, part.bare()), steps, span))
    }
}

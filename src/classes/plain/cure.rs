//! Tells a bug from a precondition, by trying other template arguments.
//!
//! A class may be right for just the sizes that its author had in mind. So a violation is an error only if no other value
//! of an invented argument cures it. That 1 or a one-byte type cures it says nothing, since those hide most factors.

use super::instance::{Instance, Origin};
use super::{Plain, Results, Topic};
use crate::findings::Wanted;
use crate::ir::DeclKind;
use crate::lower::{Entity, Kind, Type};
use crate::source::Span;

const POWERS: [i64; 8] = [2, 4, 8, 16, 32, 64, 128, 256];

impl<'a> Plain<'_, 'a> {
    /// Completes the findings of an instance. `errors` are the places that are known to be wrong, and need no second look.
    pub(super) fn conclude(
        &mut self,
        topic: &Topic<'a>,
        origin: &Origin<'a>,
        instance: &Instance<'a>,
        mut results: Results,
        errors: &mut Vec<Span>,
    ) -> (String, Results) {
        let spelled = self.spell_instance(instance);
        results.findings.retain(|finding| !errors.iter().any(|known| known.overlaps(finding.span)));
        if results.findings.is_empty() {
            return (spelled, results);
        }
        let (mut constants, mut hiding, mut is_cured) = (Vec::new(), Vec::new(), false);
        for (index, (slot, value)) in origin.slots.iter().zip(&instance.values).enumerate().rev() {
            let (name, number, narrowest, others): (_, _, _, Vec<Entity<'a>>) = match (value, self.element_size(value))
            {
                (&Entity::Constant(_, ty), _) if matches!(self.evaluator.kind(ty), Kind::Int(_)) => {
                    let powers = POWERS
                        .into_iter()
                        .chain(instance.values.iter().filter_map(Entity::as_integer).filter(|&value| value > 1));
                    (
                        slot.param.name.to_string(),
                        value.as_integer(),
                        Some(Entity::integer(1, ty)),
                        powers.map(|power| Entity::integer(power, ty)).collect(),
                    )
                }
                (Entity::Constant(..), _) => (slot.param.name.to_string(), value.as_integer(), None, Vec::new()),
                (_, Some(size)) => {
                    let mut others = [2, 4, 8].map(|bytes| self.element_type(bytes));
                    // An integer may be an offset. Nothing is known of a float, so it would seem to cure any fault.
                    if matches!(value, &Entity::Type(ty) if matches!(self.evaluator.kind(ty), Kind::Int(_))) {
                        others[1] = Entity::Type(Type::INT);
                    }
                    (
                        format!("sizeof({})", slot.param.name),
                        Some(size.into()),
                        Some(self.element_type(1)),
                        others.into(),
                    )
                }
                _ => (String::new(), None, None, self.candidates(origin, slot.owner, slot.param).unwrap_or_default()),
            };
            let cures = |other: Entity<'a>, this: &mut Self| {
                this.is_cured(topic, &origin.with(index, other), instance, &results)
            };
            is_cured =
                is_cured || !slot.is_real && results.has_error() && others.into_iter().any(|other| cures(other, self));
            if !self.wanted.brief && narrowest.is_some_and(|narrowest| cures(narrowest, self)) {
                hiding.push(format!("{name} == 1"));
            }
            constants.extend(number.map(|number| (name, number)));
        }
        for finding in results.findings.iter_mut().filter(|finding| finding.direct) {
            finding.pedantic |= is_cured;
            finding.hidden_when.splice(..0, hiding.iter().cloned());
            if let Some(witness) = &mut finding.witness {
                witness.values.splice(..0, constants.iter().cloned());
                witness.instance.clone_from(&spelled);
            }
        }
        errors.extend(results.findings.iter().filter(|finding| !finding.pedantic).map(|finding| finding.span));
        (spelled, results)
    }

    fn is_cured(&mut self, topic: &Topic<'a>, other: &Origin<'a>, instance: &Instance<'a>, results: &Results) -> bool {
        let Ok(changed) = self.instantiate(other, &topic.functions()) else { return false };
        let is_narrowest = other.slots.iter().zip(&instance.values).any(|(slot, old)| {
            slot.value.as_ref().is_some_and(|new| new.as_integer() == Some(1) && old.as_integer() != Some(1))
        });
        if self.spell_instance(&changed) == self.spell_instance(instance)
            || !is_narrowest && self.degenerates(instance, &changed)
        {
            return false;
        }
        let wanted = std::mem::replace(&mut self.wanted, Wanted { brief: true, ..Wanted::default() });
        let outcome = self.examine(topic, &changed);
        self.wanted = wanted;
        outcome.is_ok_and(|again| {
            let violated = results.checks.iter().filter(|check| check.verdict == crate::findings::Verdict::Violated);
            let is_decided =
                |law: &String| again.checks.iter().any(|check| check.law == *law && check.verdict.is_decided());
            violated.into_iter().all(|check| is_decided(&check.law))
                && if results.has_error() { !again.has_error() } else { again.findings.is_empty() }
        })
    }

    /// Whether a change brings a constant or an array of the class down to 1 or 0, as a loop of one turn hides its step.
    fn degenerates(&mut self, before: &Instance<'a>, after: &Instance<'a>) -> bool {
        let [before, after] =
            [before, after].map(|instance| [self.constants(instance), self.lengths(instance)].concat());
        before.len() == after.len() && before.iter().zip(&after).any(|(old, new)| *old > 1 && *new <= 1)
    }

    /// The lengths of the arrays among the data members of the instance's class.
    fn lengths(&mut self, instance: &Instance<'a>) -> Vec<i64> {
        let Some(fields) = instance.class.and_then(|ty| self.evaluator.fields(ty).ok()) else { return Vec::new() };
        let length =
            |ty: Type| if let Kind::Array(_, length) = self.evaluator.kind(ty) { Some(length.into()) } else { None };
        fields.iter().filter_map(|field| length(field.ty)).collect()
    }

    /// The integer constants of the instance's class.
    pub(super) fn constants(&mut self, instance: &Instance<'a>) -> Vec<i64> {
        let Some(class) = instance.class.and_then(|ty| self.evaluator.class_definition(ty).ok()) else {
            return Vec::new();
        };
        let members = class.decl.members.iter().filter(|member| {
            member.kind == DeclKind::Enum || member.kind == DeclKind::Variable && member.traits.is_static
        });
        members
            .flat_map(|member| member.visible_names())
            .filter_map(|name| self.evaluator.resolve_name(class.scope, name).ok()?.as_integer())
            .collect()
    }
}

//! Makes up the template arguments that the project does not give.

use super::Plain;
use super::instance::{Origin, Slot, twin};
use crate::classes::roles::{asked_of, spellings};
use crate::ir::{Builtin, Decl, DeclKind, Name, TemplateParam};
use crate::lower::{Entity, Found, Kind, Type};
use crate::program::{Gap, Outcome, Stop};

/// The integers of a template, from its last to its first: an access's width comes last, and is small.
const INTEGERS: [i64; 9] = [4, 32, 64, 128, 16, 8, 256, 2, 1];
const MAX_PROVIDERS: usize = 4;

impl<'a> Plain<'_, 'a> {
    /// Adds a slot for each parameter of `owners` that has none, and gives the other choices for every slot.
    pub(super) fn invent(&mut self, origin: &mut Origin<'a>, owners: &[&'a Decl]) -> Outcome<Vec<Vec<Slot<'a>>>> {
        let leader = owners.iter().find(|owner| owner.kind == DeclKind::Function);
        for &owner in owners {
            for param in owner.head().template.iter().rev() {
                let follows = leader.is_some_and(|leader| {
                    owner.kind == DeclKind::Function
                        && leader.id() != owner.id()
                        && twin(param, owner, leader).is_some()
                });
                if follows || origin.slots.iter().any(|slot| std::ptr::eq(slot.param, param)) {
                    continue;
                }
                let value = if param.default.is_some() {
                    None
                } else {
                    self.candidates(origin, owner, param)?.into_iter().next()
                };
                origin.slots.push(Slot { owner, param, value, is_real: false });
            }
        }
        let mut choices = Vec::new();
        for slot in &origin.slots {
            let others = if slot.is_real {
                Vec::new()
            } else {
                self.candidates(origin, slot.owner, slot.param).unwrap_or_default()
            };
            let own = slot.value.as_ref().and_then(|value| self.evaluator.spell_entity(value));
            let others = others.into_iter().filter(|other| self.evaluator.spell_entity(other) != own);
            choices.push(others.map(|value| Slot { value: Some(value), ..slot.clone() }).collect());
        }
        Ok(choices)
    }

    /// The values to try for a parameter, best first. Integers that other slots have come last.
    pub(super) fn candidates(
        &mut self,
        origin: &Origin<'a>,
        owner: &'a Decl,
        param: &'a TemplateParam,
    ) -> Outcome<Vec<Entity<'a>>> {
        let singles = match &param.ty {
            None => self.types_for(owner, param)?,
            Some(written) => {
                let ty = self.evaluator.resolve_type(origin.scope, written).unwrap_or(Type::INT).bare();
                match self.evaluator.kind(ty) {
                    Kind::Bool => vec![Entity::integer(0, ty), Entity::integer(1, ty)],
                    Kind::Enum(..) => self.evaluator.enumerators(ty),
                    Kind::Int(_) => {
                        let is_taken = |value: &i64| {
                            origin
                                .slots
                                .iter()
                                .any(|slot| slot.value.as_ref().and_then(Entity::as_integer) == Some(*value))
                        };
                        let (taken, free): (Vec<i64>, Vec<i64>) = INTEGERS.iter().partition(|value| is_taken(value));
                        free.into_iter().chain(taken).chain([0]).map(|value| Entity::integer(value, ty)).collect()
                    }
                    _ => {
                        return Err(
                            Stop::from(Gap::CannotBuild(format!("a value for `{}`", param.name))).at(owner.name_span)
                        );
                    }
                }
            }
        };
        if !param.variadic {
            return Ok(singles);
        }
        let pack = |count: usize| match param.ty {
            Some(_) => Entity::Pack(singles.iter().cycle().take(count).cloned().collect()),
            None => Entity::Pack(vec![Entity::Type(Type::INT); count].into()),
        };
        let of_elements = param.ty.is_none().then(|| Entity::Pack(vec![Entity::Type(Type::FLOAT); 2].into()));
        Ok([2, 3, 1, 4].map(pack).into_iter().chain(of_elements).collect())
    }

    fn types_for(&mut self, owner: &'a Decl, param: &TemplateParam) -> Outcome<Vec<Entity<'a>>> {
        let words = owner.words();
        let names = spellings(owner, &words, param.name);
        // The variables that have exactly this type.
        let declared = words
            .windows(3)
            .filter(|window| names.contains(&window[0]))
            .map(|window| if window[1] == "&" { window[2] } else { window[1] });
        let variables: Vec<Name> = declared
            .filter(|name| name.as_str().starts_with(|first: char| first.is_alphabetic() || first == '_'))
            .collect();
        let called = words
            .windows(4)
            .filter(|window| variables.contains(&window[0]) && window[1] == "." && window[3] == "(")
            .map(|window| window[2]);
        let asked: Vec<Name> = asked_of(&words, &names).into_iter().map(|(member, _)| member).chain(called).collect();
        if let Some(&member) = asked.first() {
            let providers = self.providers(&asked);
            let lack = || Stop::from(Gap::NoProvider { parameter: param.name, member }).at(owner.name_span);
            return if providers.is_empty() { Err(lack()) } else { Ok(providers) };
        }
        let pointer = Entity::Type(self.evaluator.pointer_to(Type::FLOAT));
        let mut types = vec![self.element_type(4), Entity::Type(Type::INT), self.element_type(2)];
        let is_subscripted = words.windows(2).any(|window| {
            variables.contains(&window[0]) && window[1] == "[" && !is_declarator(&words, window[0], &names)
        });
        types.insert(if is_subscripted { 0 } else { 1 }, pointer);
        Ok(types)
    }

    /// Types in reach that have all of these members. No mock is made, since it would keep none of their promises.
    fn providers(&mut self, members: &[Name]) -> Vec<Entity<'a>> {
        let mut types = Vec::new();
        for Found { decl, scope } in self.evaluator.classes_with(members[0]) {
            let words = decl.words();
            let is_plain = |param: &TemplateParam| {
                param.ty.is_some() || asked_of(&words, &spellings(decl, &words, param.name)).is_empty()
            };
            let has_all = members.iter().all(|&member| decl.members_named(member).next().is_some());
            if types.len() == MAX_PROVIDERS
                || !has_all
                || !decl.head().template.iter().all(is_plain)
                || self.providing > 1
            {
                continue;
            }
            self.providing += 1;
            let origin = self.complete(Origin { scope, around: None, chain: vec![decl], slots: Vec::new() });
            self.providing -= 1;
            types.extend(
                origin
                    .and_then(|origin| self.instantiate(&origin, &[]))
                    .ok()
                    .and_then(|instance| instance.class)
                    .map(Entity::Type),
            );
        }
        types
    }

    /// `float`, or an unsigned integer of this size.
    pub(super) fn element_type(&mut self, bytes: u8) -> Entity<'a> {
        Entity::Type(if bytes == 4 {
            Type::FLOAT
        } else {
            self.evaluator.builtin_type(Builtin::Int { bits: 8 * bytes, signed: false })
        })
    }

    /// The size of a number, or of a class that only wraps one, as `half` does.
    pub(super) fn element_size(&mut self, argument: &Entity<'a>) -> Option<u32> {
        let &Entity::Type(ty) = argument else { return None };
        match self.evaluator.kind(ty) {
            Kind::Int(_) | Kind::Float(_) => self.evaluator.size_of(ty).ok(),
            Kind::Class(_) => match self.evaluator.fields(ty).ok()?[..] {
                [only] => self.element_size(&Entity::Type(only.ty)),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Whether `T name[` is among the words, which makes `name` an array of such and not itself a pointer.
fn is_declarator(words: &[Name], name: Name, types: &[Name]) -> bool {
    words.windows(3).any(|window| types.contains(&window[0]) && window[1] == name && window[2] == "[")
}

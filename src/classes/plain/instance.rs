//! The template arguments of a subject: the project's own first, and invented ones where it has none.

use super::climb::climb;
use super::{Plain, Results, Topic};
use crate::ir::{Decl, Name, TemplateArg, TemplateParam};
use crate::lower::{Entity, Found, Kind, Scope, Type};
use crate::program::{FunctionId, Gap, Outcome, Stop};

/// Of the project's own instances of a class, this many are checked.
const MAX_REAL: usize = 4;
/// How many sets of arguments are tried for a class's assertions, and for the bodies of its functions.
const CLASS_ATTEMPTS: usize = 160;
const BODY_ATTEMPTS: usize = 24;

/// The arguments that the project writes after a template's name somewhere. Those that could not be worked out are open.
pub struct Use(pub Vec<Option<TemplateArg>>);

/// One template parameter with its argument.
#[derive(Clone)]
pub struct Slot<'a> {
    pub owner: &'a Decl,
    pub param: &'a TemplateParam,
    /// `None` for its default.
    pub value: Option<Entity<'a>>,
    pub is_real: bool,
}

/// What an instance is made from. `chain` leads from `scope` through nested classes, and is empty for free functions.
#[derive(Clone)]
pub struct Origin<'a> {
    pub scope: Scope,
    /// The class whose scope that is.
    pub around: Option<Type>,
    pub chain: Vec<&'a Decl>,
    pub slots: Vec<Slot<'a>>,
}

pub struct Instance<'a> {
    pub class: Option<Type>,
    /// The topic's functions, each with its template arguments.
    pub functions: Vec<(FunctionId, Vec<Entity<'a>>)>,
    /// What each slot came to.
    pub values: Vec<Entity<'a>>,
}

impl<'a> Plain<'_, 'a> {
    /// The origins of a class's instances, without their variations.
    pub(super) fn origins(
        &mut self,
        namespace: Name,
        chain: &[&'a Decl],
        uses: &[Use],
        bound: &[Type],
    ) -> Outcome<Vec<Origin<'a>>> {
        let scope = self.evaluator.namespace_scope(namespace);
        let Some((&class, inner)) = chain.split_first() else {
            return Ok(vec![Origin { scope, around: None, chain: Vec::new(), slots: Vec::new() }]);
        };
        let mut starts = Vec::new();
        for &ty in bound.iter().take(2) {
            let scope = self.evaluator.class_definition(ty)?.scope;
            starts.push(Origin { scope, around: Some(ty), chain: inner.to_vec(), slots: Vec::new() });
        }
        let origin = |slots| Origin { scope, around: None, chain: chain.to_vec(), slots };
        if bound.is_empty() {
            starts.extend(self.real_slots(Found { decl: class, scope }, uses).into_iter().map(origin));
        }
        let mut origins: Vec<_> = starts.into_iter().filter_map(|start| self.complete(start).ok()).collect();
        if origins.is_empty() {
            origins.push(self.complete(origin(Vec::new()))?);
        }
        Ok(origins)
    }

    /// The project's own instances of a class, and those with wider accesses and elements where it has the narrowest.
    pub fn real_instances(&mut self, namespace: Name, class: &'a Decl, uses: &[Use]) -> Vec<Type> {
        let (scope, mut types) = (self.evaluator.namespace_scope(namespace), Vec::new());
        for slots in self.real_slots(Found { decl: class, scope }, uses) {
            if slots.len() < class.head().template.len() {
                continue;
            }
            let origin = Origin { scope, around: None, chain: vec![class], slots };
            let Ok(instance) = self.instantiate(&origin, &[]) else { continue };
            let widened = self.variations(&origin, &instance, true);
            let widened = widened.iter().filter_map(|other| self.instantiate(other, &[]).ok()?.class);
            types.extend(instance.class.into_iter().chain(Vec::from_iter(widened)));
        }
        types
    }

    /// The slots that each use fills. If any fills them all, the others are left out.
    fn real_slots(&mut self, template: Found<'a>, uses: &[Use]) -> Vec<Vec<Slot<'a>>> {
        let (global, owner) = (self.evaluator.namespace_scope(Name::new("")), template.decl);
        let (mut whole, mut partial, mut seen) = (Vec::new(), Vec::new(), Vec::new());
        for Use(written) in uses {
            let given = written.iter().map(|argument| self.evaluator.resolve_entity(global, argument.as_ref()?).ok());
            let given: Vec<Option<Entity<'a>>> = given.collect();
            let slot = |param, value| Slot { owner, param, value, is_real: true };
            match given.iter().cloned().collect::<Option<Vec<_>>>() {
                Some(arguments) if owner.kind == crate::ir::DeclKind::Class => {
                    let Ok(ty) = self.evaluator.instantiate_as(template, arguments) else { continue };
                    let Some(class) = self.evaluator.class_definition(ty).ok().filter(|_| !seen.contains(&ty)) else {
                        continue;
                    };
                    seen.push(ty);
                    let own = owner
                        .head()
                        .template
                        .iter()
                        .map(|param| slot(param, self.evaluator.resolve_name(class.scope, param.name).ok()));
                    whole.push(own.collect());
                }
                _ if owner.traits.specialization => {}
                _ => {
                    let known = owner
                        .head()
                        .template
                        .iter()
                        .zip(given)
                        .filter(|(param, value)| value.is_some() && !param.variadic);
                    partial.push(known.map(|(param, value)| slot(param, value)).collect::<Vec<_>>());
                }
            }
        }
        partial.retain(|slots| !slots.is_empty());
        partial.sort_by_key(|slots| std::cmp::Reverse(slots.len()));
        let mut found = if whole.is_empty() { partial } else { whole };
        found.truncate(MAX_REAL);
        found
    }

    /// Invents the arguments that are open, so that the class passes its assertions and divides exactly.
    pub(super) fn complete(&mut self, mut origin: Origin<'a>) -> Outcome<Origin<'a>> {
        let owners = origin.chain.clone();
        let choices = self.invent(&mut origin, &owners)?;
        let is_invented = origin.slots.iter().any(|slot| !slot.is_real);
        let (slots, ()) = climb(origin.slots.clone(), &choices, CLASS_ATTEMPTS, |slots| {
            let instance = self.instantiate(&Origin { slots: slots.to_vec(), ..origin.clone() }, &[])?;
            if is_invented && instance.class.is_some_and(|class| self.evaluator.has_vanished_constant(class)) {
                return Err(Stop::rejected("one of its constants comes to zero").into());
            }
            Ok(())
        })
        .map_err(|stop| match stop.gap() {
            Some(_) => stop,
            None => Stop::from(Gap::CannotBuild(format!("template arguments that it takes: {stop}")))
                .at(stop.span().unwrap_or_default()),
        })?;
        Ok(Origin { slots, ..origin })
    }

    /// Instantiates the class, and some of the functions in it.
    pub(super) fn instantiate(&mut self, origin: &Origin<'a>, functions: &[&'a Decl]) -> Outcome<Instance<'a>> {
        let (mut scope, mut class, mut values) = (origin.scope, origin.around, vec![None; origin.slots.len()]);
        let mut bind = |this: &mut Self, owner: &'a Decl, scope: Scope| -> Outcome<(Scope, Vec<Entity<'a>>)> {
            let (params, mut arguments) = (this.evaluator.block(scope), Vec::new());
            for param in &owner.head().template {
                let index = slot_of(origin, functions, owner, param);
                let value = match (index.and_then(|index| origin.slots[index].value.clone()), &param.default) {
                    (Some(value), _) => value,
                    (None, Some(default)) => this.evaluator.resolve_entity(params, default)?,
                    (None, None) => return Err(Gap::NoArgument(param.name).into()),
                };
                index.into_iter().for_each(|index| values[index] = Some(value.clone()));
                this.evaluator.bind(params, param.name, Ok(value.clone()));
                arguments.push(value);
            }
            Ok((params, arguments))
        };
        for &decl in &origin.chain {
            let (params, _) = bind(self, decl, scope)?;
            let ty = self.evaluator.instantiate_definition(Found { decl, scope }, params)?;
            self.evaluator.verify_class(ty)?;
            (scope, class) = (self.evaluator.class_definition(ty)?.scope, Some(ty));
        }
        let mut instances = Vec::new();
        for &decl in functions {
            let (_, arguments) = bind(self, decl, scope)?;
            instances.push((self.evaluator.instantiate_function(Found { decl, scope }, &arguments)?, arguments));
        }
        let values = values.into_iter().map(|value| value.unwrap_or(Entity::Type(Type::VOID))).collect();
        Ok(Instance { class, functions: instances, values })
    }

    /// Examines a topic on one origin and on its variations. Each result comes with its instance, as C++.
    pub(super) fn examine_all(
        &mut self,
        topic: &Topic<'a>,
        origin: &Origin<'a>,
        uses: &[Use],
        known: &Results,
    ) -> Vec<Outcome<(String, Results)>> {
        let (functions, mut origin) = (topic.functions(), origin.clone());
        let written = self.real_slots(Found { decl: topic.last(), scope: origin.scope }, uses);
        origin.slots.extend(written.into_iter().next().unwrap_or_default());
        let owners = [origin.chain.clone(), functions.iter().rev().copied().collect()].concat();
        let first = self.invent(&mut origin, &owners).and_then(|choices| {
            climb(origin.slots.clone(), &choices, BODY_ATTEMPTS, |slots| {
                let instance = self.instantiate(&Origin { slots: slots.to_vec(), ..origin.clone() }, &functions)?;
                Ok((self.examine(topic, &instance)?, instance))
            })
        });
        let (slots, (results, instance)) = match first {
            Ok(found) => found,
            Err(stop) => return vec![Err(stop)],
        };
        origin.slots = slots;
        let variations = self.variations(&origin, &instance, false);
        let mut errors: Vec<_> =
            known.findings.iter().filter(|finding| !finding.pedantic).map(|finding| finding.span).collect();
        let mut all = vec![Ok(self.conclude(topic, &origin, &instance, results, &mut errors))];
        for other in variations {
            let Ok(instance) = self.instantiate(&other, &functions) else { continue };
            if instance.class.is_some_and(|class| self.evaluator.has_vanished_constant(class)) {
                continue;
            }
            let results = self.examine(topic, &instance);
            all.push(results.map(|results| self.conclude(topic, &other, &instance, results, &mut errors)));
        }
        all
    }

    /// The same origin with one argument changed. With `only_narrowest`, just those that are 1 or of one byte change.
    fn variations(&mut self, origin: &Origin<'a>, instance: &Instance<'a>, only_narrowest: bool) -> Vec<Origin<'a>> {
        let mut others = Vec::new();
        for (index, (slot, value)) in origin.slots.iter().zip(&instance.values).enumerate() {
            let is_narrowest = value.as_integer() == Some(1) || self.element_size(value) == Some(1);
            let choices = match (value, value.as_integer()) {
                _ if only_narrowest && !is_narrowest => Vec::new(),
                (&Entity::Constant(_, ty), Some(current)) => match self.evaluator.kind(ty) {
                    Kind::Int(_) if current == 1 => vec![Entity::integer(4, ty)],
                    Kind::Int(_) if slot.is_real && current > 1 => vec![Entity::integer(current.saturating_mul(2), ty)],
                    Kind::Bool if !slot.is_real => vec![Entity::integer(1 - current, ty)],
                    Kind::Enum(..) if !slot.is_real => {
                        let all = self.evaluator.enumerators(ty).into_iter();
                        all.filter(|other| other.as_integer() != Some(current)).take(5).collect()
                    }
                    _ => Vec::new(),
                },
                _ => match self.element_size(value) {
                    Some(4) if slot.is_real || matches!(value, Entity::Type(Type::FLOAT)) => vec![self.element_type(2)],
                    Some(1 | 2 | 8) => vec![self.element_type(4)],
                    _ => Vec::new(),
                },
            };
            others.extend(choices.into_iter().map(|choice| origin.with(index, choice)));
        }
        others
    }

    pub(super) fn spell_instance(&self, instance: &Instance<'a>) -> String {
        let function =
            instance.functions.last().filter(|(_, arguments)| instance.class.is_none() || !arguments.is_empty());
        let function = function.map(|(id, arguments)| {
            let arguments =
                Vec::from_iter(arguments.iter().filter_map(|argument| self.evaluator.spell_entity(argument)));
            let name = self.evaluator.function(*id).decl.name;
            if arguments.is_empty() { name.to_string() } else { format!("{name}<{}>", arguments.join(", ")) }
        });
        Vec::from_iter(instance.class.map(|class| self.evaluator.spell(class)).into_iter().chain(function)).join("::")
    }
}

impl<'a> Origin<'a> {
    /// The same, with an invented value in one slot.
    pub fn with(&self, index: usize, value: Entity<'a>) -> Origin<'a> {
        let mut other = self.clone();
        (other.slots[index].value, other.slots[index].is_real) = (Some(value), false);
        other
    }
}

/// The slot that gives a parameter its argument. The two functions of a pair share theirs.
fn slot_of(origin: &Origin<'_>, functions: &[&Decl], owner: &Decl, param: &TemplateParam) -> Option<usize> {
    let find = |param: &TemplateParam| origin.slots.iter().position(|slot| std::ptr::eq(slot.param, param));
    find(param).or_else(|| find(twin(param, owner, functions.last()?)?))
}

/// The template parameter of `other` that stands for this one of `owner`: its namesake, or else the next of its kind.
pub fn twin<'d>(param: &TemplateParam, owner: &Decl, other: &'d Decl) -> Option<&'d TemplateParam> {
    let (ours, theirs) = (&owner.head().template, &other.head().template);
    let is_alike = |candidate: &&TemplateParam| {
        candidate.ty.is_some() == param.ty.is_some() && candidate.variadic == param.variadic
    };
    let has_namesake = |one: &TemplateParam, among: &[TemplateParam]| {
        one.name != "" && among.iter().any(|namesake| namesake.name == one.name)
    };
    if has_namesake(param, theirs) {
        return theirs.iter().filter(is_alike).find(|candidate| candidate.name == param.name);
    }
    let is_left = |candidate: &&TemplateParam, among| {
        is_alike(candidate) && candidate.default.is_none() && !has_namesake(candidate, among)
    };
    let rank = ours
        .iter()
        .filter(|candidate| is_left(candidate, theirs))
        .position(|candidate| std::ptr::eq(candidate, param))?;
    theirs.iter().filter(|candidate| is_left(candidate, ours)).nth(rank)
}

//! Finds one name in a scope, a class or a namespace.

use std::rc::Rc;

use super::types::{ClassId, Kind, Type};
use super::{Binding, Choice, Entity, Found, Scope, ScopeKind};
use crate::ir::{Decl, DeclKind, Detail, Expr, Initializer, LOCAL_TYPE, Name, USING_NAMESPACE};
use crate::lower::Evaluator;
use crate::program::{Code, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

/// What the context lets a name be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Want {
    Any,
    /// A type or a namespace, as before `::`.
    Type,
    Template,
}

type Lookup<'a> = Outcome<Option<Entity<'a>>>;

impl<'a> Evaluator<'a> {
    pub(in crate::lower) fn lookup(&mut self, scope: Scope, name: Name, want: Want) -> Lookup<'a> {
        let mut next = Some(scope);
        while let Some(scope) = next {
            next = self.names.scopes[scope.0].0;
            let entity = match self.names.scopes[scope.0].1 {
                ScopeKind::Namespace(namespace) => self.lookup_in_namespace(namespace, name, want)?,
                ScopeKind::Class(class) => self.lookup_member(class, name, want)?,
                ScopeKind::Block { .. } => self.lookup_in_block(scope, name, want)?,
            };
            if entity.is_some() {
                return Ok(entity);
            }
        }
        Ok(None)
    }

    fn lookup_in_block(&mut self, block: Scope, name: Name, want: Want) -> Lookup<'a> {
        let ScopeKind::Block { names, using, .. } = &self.names.scopes[block.0].1 else { return Ok(None) };
        let bound = names.iter().find(|entry| entry.0 == name);
        if bound.is_none() && using.is_empty() {
            return Ok(None);
        }
        let using = using.clone();
        let entity = match bound.map(|entry| entry.1.clone()) {
            Some(Binding::Known(Ok(Entity::Chosen(number)))) if !self.is_function(number) => {
                Some(Entity::Template(self.chosen(number).0))
            }
            Some(Binding::Known(entity)) => Some(entity?),
            Some(Binding::Lazy(choices)) if want != Want::Template => {
                self.set_binding(block, name, Binding::Pending);
                let entity = self.nested(|this| this.choose(name, &choices));
                self.bind(block, name, entity.clone());
                Some(entity?)
            }
            _ => None,
        };
        let fits = |entity: &Entity<'a>| match entity {
            Entity::Template(_) => true,
            Entity::Functions(_) => want != Want::Type,
            Entity::Pack(_) => want != Want::Template,
            Entity::Type(_) | Entity::Namespace(_) => want != Want::Template,
            _ => want == Want::Any,
        };
        match entity.filter(fits) {
            None => using.iter().find_map(|&used| self.lookup_in_namespace(used, name, want).transpose()).transpose(),
            found => Ok(found),
        }
    }

    fn choose(&mut self, name: Name, choices: &[Choice<'a>]) -> Outcome<Entity<'a>> {
        let mut failure = None;
        for choice in choices {
            if choice.when.is_none_or(|condition| self.is_true(choice.scope, condition)) {
                match self.resolve_entity(choice.scope, choice.value) {
                    Ok(entity) => return Ok(entity),
                    Err(stop) => failure = Some(stop),
                }
            }
        }
        Err(failure.unwrap_or_else(|| Stop::ill_formed(format!("no choice for `{name}` applies"))))
    }

    pub(in crate::lower) fn declared_in(&mut self, namespace: Name, name: Name) -> Rc<[Found<'a>]> {
        if let Some(known) = self.names.declared.get(&(namespace, name)) {
            return Rc::clone(known);
        }
        let scope = self.namespace_scope(namespace);
        let found: Rc<[_]> =
            self.program.declarations(namespace, name).into_iter().map(|decl| Found { decl, scope }).collect();
        self.names.declared.insert((namespace, name), Rc::clone(&found));
        found
    }

    pub(in crate::lower) fn lookup_in_namespace(&mut self, namespace: Name, name: Name, want: Want) -> Lookup<'a> {
        let declared = self.declared_in(namespace, name);
        if let Some(entity) = self.entity_among(&declared, name, want)? {
            return Ok(Some(entity));
        }
        for &used in self.used_namespaces(namespace).iter() {
            let declared = self.declared_in(used, name);
            if let Some(entity) = self.entity_among(&declared, name, want)? {
                return Ok(Some(entity));
            }
        }
        Ok(None)
    }

    fn used_namespaces(&mut self, namespace: Name) -> Rc<[Name]> {
        if let Some(known) = self.names.used_namespaces.get(&namespace) {
            return Rc::clone(known);
        }
        self.names.used_namespaces.insert(namespace, Rc::new([]));
        let mut used = Vec::new();
        for &found in self.declared_in(namespace, Name::new(USING_NAMESPACE)).iter() {
            if let Some(Ok(Entity::Namespace(target))) = self.entity_of(found) {
                used.push(target);
                used.extend(self.used_namespaces(target).iter().filter(|&&other| other != target));
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        let used: Rc<[Name]> = used.into_iter().filter(|&namespace| seen.insert(namespace)).collect();
        self.names.used_namespaces.insert(namespace, Rc::clone(&used));
        used
    }

    pub(in crate::lower) fn lookup_member(&mut self, class: ClassId, name: Name, want: Want) -> Lookup<'a> {
        let definition = self.definition(class)?;
        let found = |&decl: &&'a Decl| Found { decl, scope: definition.scope };
        let own = match definition.members.get(&name).map(Vec::as_slice) {
            None => None,
            Some([one]) => self.entity_among(&[found(one)], name, want)?,
            Some(several) => self.entity_among(&Vec::from_iter(several.iter().map(found)), name, want)?,
        };
        if let Some(entity) = own {
            return Ok(Some(entity));
        }
        if name == definition.decl.name && want != Want::Template {
            return Ok(Some(Entity::Type(self.types.intern(Kind::Class(class)))));
        }
        definition
            .bases
            .iter()
            .find_map(|&base| self.nested(|evaluator| evaluator.lookup_member(base, name, want)).transpose())
            .transpose()
    }

    /// Like `lookup_member`, where a missing member is an error.
    pub(in crate::lower) fn member(&mut self, class: ClassId, name: Name, want: Want) -> Outcome<Entity<'a>> {
        if let Some(entity) = self.lookup_member(class, name, want)? {
            return Ok(entity);
        }
        let definition = self.definition(class)?;
        Err(Stop::mismatch(definition.whole, format!("`{}` has no member `{name}`", definition.decl.name)))
    }

    /// What a member's declaration makes of a name, in a scope that stands in for its class.
    pub(in crate::lower) fn member_entity(&mut self, member: Found<'a>, name: Name) -> Option<Entity<'a>> {
        self.entity_among(&[member], name, Want::Any).ok()?
    }

    pub(in crate::lower) fn note_local_types(&mut self, function: &'a Decl) {
        let is_known = |first: &Decl| self.local_types.iter().any(|known| known.id() == first.id());
        if function.members.first().is_some_and(|first| !is_known(first)) {
            self.local_types.extend(&function.members);
        }
    }

    /// Declares the type that a statement defines, if any. One in a lambda of that statement is declared there anew.
    pub(in crate::lower) fn bind_local_type(&mut self, block: Scope, statement: Span) {
        for decl in Vec::from_iter(self.local_types.iter().copied().filter(|decl| statement.contains(decl.name_span))) {
            self.keep_open(block);
            for name in decl.visible_names() {
                let found = self.entity_among(&[Found { decl, scope: block }], name, Want::Any);
                let Some(entity) = found.transpose() else { continue };
                if name == decl.name {
                    self.bind(block, Name::new(LOCAL_TYPE), entity.clone());
                }
                self.bind(block, name, entity);
            }
        }
    }

    /// What a group of declarations with one name stands for.
    fn entity_among(&mut self, all: &[Found<'a>], name: Name, want: Want) -> Lookup<'a> {
        let of_kind = |kind: DeclKind| all.iter().copied().filter(move |found| found.decl.kind == kind);
        for &found in all {
            let template = found.decl.traits.template;
            let entity = match found.decl.kind {
                DeclKind::Function | DeclKind::Variable if want == Want::Type => continue,
                DeclKind::Function => {
                    let mut overloads: Vec<Found<'a>> = of_kind(DeclKind::Function).collect();
                    for using in of_kind(DeclKind::Using) {
                        if let Some(Ok(Entity::Functions(more))) = self.entity_of(using) {
                            overloads.extend(more.iter());
                        }
                    }
                    Entity::Functions(overloads.into())
                }
                kind @ (DeclKind::Class | DeclKind::Alias | DeclKind::Variable) if template => {
                    Entity::Template(of_kind(kind).collect())
                }
                // An overload set that is declared here takes in the ones that are brought in.
                DeclKind::Using if want != Want::Type && of_kind(DeclKind::Function).next().is_some() => continue,
                DeclKind::Using => match self.entity_of(found) {
                    Some(Err(stop)) if stop.is_unresolved() => continue,
                    Some(entity) => entity?,
                    None => continue,
                },
                _ if want == Want::Template => continue,
                DeclKind::Namespace => Entity::Namespace(self.enclosing_namespace(found.scope).join(name)),
                DeclKind::Class => Entity::Type(self.class_instance(of_kind(DeclKind::Class).collect(), Vec::new())?),
                DeclKind::Enum if found.decl.name != name => self.enumerator(found, name)?,
                _ => match self.entity_of(found) {
                    Some(entity) => entity?,
                    // `using Ref = Ref<T>;` means the outer `Ref`.
                    None => continue,
                },
            };
            return Ok(Some(entity));
        }
        Ok(None)
    }

    /// What a single declaration stands for, or `None` while that is being worked out.
    pub(super) fn entity_of(&mut self, found: Found<'a>) -> Option<Outcome<Entity<'a>>> {
        let key = (found.decl.id(), found.scope);
        if let Some(known) = self.names.entities.get(&key) {
            return known.clone();
        }
        self.names.entities.insert(key, None);
        let entity = self.nested(|this| this.define(found)).map_err(|stop| stop.at(found.decl.span));
        self.names.entities.insert(key, Some(entity.clone()));
        Some(entity)
    }

    pub(super) fn define(&mut self, found: Found<'a>) -> Outcome<Entity<'a>> {
        let Found { decl, scope } = found;
        if let Some(class) =
            self.scope_class(scope).filter(|_| decl.kind == DeclKind::Variable && !decl.traits.is_static)
        {
            return Ok(Entity::Field(class, found));
        }
        match &decl.head().detail {
            Detail::Alias(ty) => self.resolve_type(scope, ty).map(Entity::Type),
            Detail::Using(path) => self.resolve_path(scope, path, Want::Any),
            Detail::Enum(base) => {
                let base = base.as_ref().map(|ty| self.resolve_type(scope, ty)).transpose()?;
                let int = base.and_then(|ty| self.scalar(ty)).unwrap_or(IntType::I32);
                self.types.enums.push(found);
                Ok(Entity::Type(self.types.intern(Kind::Enum(self.types.enums.len() - 1, int))))
            }
            Detail::Variable(variable) if decl.traits.is_const => match single_value(&variable.init) {
                Some(value) => Ok(self.named_constant(scope, &variable.ty, value)?.unwrap_or(Entity::Global(found))),
                None => Ok(Entity::Global(found)),
            },
            Detail::Variable(_) => Ok(Entity::Global(found)),
            _ => Err(Stop::syntax_error()),
        }
    }

    pub(in crate::lower) fn enumerator(&mut self, enumeration: Found<'a>, name: Name) -> Outcome<Entity<'a>> {
        let ty = match self.entity_of(enumeration).transpose()? {
            Some(Entity::Type(ty)) => ty,
            _ => Type::INT,
        };
        let earlier = self.block(enumeration.scope);
        let mut next = 0i64;
        for item in &enumeration.decl.members {
            let value = match &item.head().detail {
                Detail::Enumerator(Some(value)) => self.constant(earlier, value)?.0.constant().unwrap_or(0),
                Detail::Enumerator(None) => next,
                _ => return Err(Stop::syntax_error()),
            };
            if item.name == name {
                return Ok(Entity::Constant(Rc::new(Code::Constant(value)), ty));
            }
            self.bind(earlier, item.name, Ok(Entity::Constant(Rc::new(Code::Constant(value)), Type::LONG)));
            next = value.wrapping_add(1);
        }
        Err(Stop::ill_formed(format!("`{}` has no member `{name}`", enumeration.decl.name)))
    }
}

fn single_value(init: &Initializer) -> Option<&Expr> {
    match init {
        Initializer::Copy(value) => Some(value),
        Initializer::Parens(values) | Initializer::Braces(values) if values.len() == 1 => values.first(),
        _ => None,
    }
}

//! Class instances: their definition and their static assertions.

use std::rc::Rc;

use super::packs::taken_by;
use super::primary;
use super::types::{Arg, Class, ClassId, Definition, Kind, Members, Type};
use super::{Entity, Found, Scope, ScopeKind};
use crate::ir::{Decl, DeclKind, Detail, Name, Variable};
use crate::lower::Evaluator;
use crate::program::{Outcome, Stop};

impl<'a> Evaluator<'a> {
    pub(super) fn class_instance(&mut self, template: Rc<[Found<'a>]>, args: Vec<Arg>) -> Outcome<Type> {
        let primary = primary(&template)?;
        let key = (primary.decl.id(), primary.scope, args);
        if let Some(Ok(Entity::Type(ty))) = self.names.instances.get(&key) {
            return Ok(*ty);
        }
        let ty = self.types.intern(Kind::Class(ClassId(self.types.classes.len())));
        self.types.classes.push(Class {
            template,
            primary,
            args: key.2.clone(),
            definition: None,
            layout: None,
            unverified: false,
        });
        self.names.instances.insert(key, Ok(Entity::Type(ty)));
        Ok(ty)
    }

    /// Instantiates the class. It fails for good if one of its static assertions does.
    pub(in crate::lower) fn definition(&mut self, class: ClassId) -> Outcome<Rc<Definition<'a>>> {
        if let Some(known) = &self.types.classes[class.0].definition {
            return known.clone();
        }
        self.types.classes[class.0].definition =
            Some(Err(Stop::unsupported("a class that is needed to define itself")));
        let definition = self.nested(|this| {
            let definition = Rc::new(this.define_class(class)?);
            this.types.classes[class.0].definition = Some(Ok(Rc::clone(&definition)));
            for assertion in definition.decl.members.iter().filter(|member| member.kind == DeclKind::StaticAssert) {
                let verified = match &assertion.head().detail {
                    Detail::StaticAssert(condition) => this.static_assert(definition.scope, condition)?,
                    _ => false,
                };
                this.types.classes[class.0].unverified |= !verified;
            }
            Ok(definition)
        });
        self.types.classes[class.0].definition = Some(definition.clone());
        definition
    }

    /// The classes that have been instantiated so far.
    pub(in crate::lower) fn defined_classes(&self) -> Vec<ClassId> {
        let classes = self.types.classes.iter().enumerate();
        classes
            .filter(|(_, class)| matches!(class.definition, Some(Ok(_))))
            .map(|(number, _)| ClassId(number))
            .collect()
    }

    /// Fails if the condition is false or ill-formed, and says whether it could be evaluated.
    pub(in crate::lower) fn static_assert(&mut self, scope: Scope, condition: &crate::ir::Expr) -> Outcome<bool> {
        match self.constant(scope, condition) {
            Ok((code, _)) if code.constant() == Some(0) => {
                Err(Stop::rejected("a static_assert fails").at(condition.span))
            }
            Err(stop) if !stop.is_unknown() => Err(stop),
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn define_class(&mut self, class: ClassId) -> Outcome<Definition<'a>> {
        let Class { template, args, .. } = &self.types.classes[class.0];
        let Found { decl, scope: params } = self.select(&Rc::clone(template), &args.clone())?;
        let Detail::Class { bases: written, .. } = &decl.head().detail else {
            return Err(Stop::syntax_error().at(decl.name_span));
        };
        // A stand-in that is empty is so on purpose, as `enable_if<false>` is.
        let is_empty = decl.members.is_empty() && written.is_empty();
        let mut whole = (is_empty || !self.program.is_stand_in(decl))
            && decl.members.iter().all(|member| member.kind != DeclKind::Broken);
        let mut bases = Vec::new();
        for base in written {
            let base = self.resolve_type(params, base)?;
            let base = self.class_of(base).ok_or_else(|| Stop::ill_formed("a base that is not a class"))?;
            whole &= self.definition(base)?.whole;
            bases.push(base);
        }
        let members = Rc::clone(self.names.members.entry(decl.id()).or_insert_with(|| Rc::new(members_of(decl))));
        Ok(Definition { members, decl, scope: self.add_scope(Some(params), ScopeKind::Class(class)), bases, whole })
    }

    pub(in crate::lower) fn variable_type(&mut self, found: Found<'a>) -> Outcome<(&'a Variable, Type)> {
        let Detail::Variable(variable) = &found.decl.head().detail else {
            return Err(Stop::syntax_error().at(found.decl.span));
        };
        Ok((variable, self.declared_type(found.scope, &variable.ty)?))
    }

    /// All declarations of a class or class template, of which `decl` is one.
    pub fn redeclarations(&mut self, namespace: Name, decl: &Decl) -> Rc<[Found<'a>]> {
        self.declared_in(namespace, decl.name)
            .iter()
            .copied()
            .filter(|found| found.decl.kind == DeclKind::Class)
            .collect()
    }

    pub fn instantiate_class(&mut self, template: Rc<[Found<'a>]>, args: Vec<Entity<'a>>) -> Outcome<Type> {
        match self.instantiate_with(template, args)? {
            Entity::Type(ty) => Ok(ty),
            _ => Err(Stop::ill_formed("a class was expected")),
        }
    }

    /// The definition that a class type comes from, with the class's own scope.
    pub fn class_definition(&mut self, ty: Type) -> Outcome<Found<'a>> {
        let class = self.class_of(ty).ok_or_else(|| Stop::ill_formed("a class was expected"))?;
        self.definition(class).map(|definition| Found { decl: definition.decl, scope: definition.scope })
    }

    /// A class's template arguments, under the names that its primary template gives them.
    pub fn primary_arguments(&self, ty: Type) -> Vec<(Name, Entity<'a>)> {
        let Some(Class { primary, args, .. }) = self.class_of(ty).map(|class| &self.types.classes[class.0]) else {
            return Vec::new();
        };
        let params = primary.decl.head().template.iter().enumerate();
        params.filter_map(|(index, param)| Some((param.name, taken_by(param, args.get(index..)?)))).collect()
    }

    /// Works out all that a compiler would on instantiating the class, and the assertions of its nested classes too.
    /// Says whether every static assertion could be evaluated.
    pub fn verify_class(&mut self, ty: Type) -> Outcome<bool> {
        let Found { decl, scope } = self.class_definition(ty)?;
        let mut verified = self.class_of(ty).is_some_and(|class| !self.types.classes[class.0].unverified);
        for member in decl.members.iter().filter(|member| !member.traits.template) {
            let found = Found { decl: member, scope };
            let outcome = match member.kind {
                DeclKind::Class if member.traits.defined => match self.lookup(scope, member.name, super::Want::Type) {
                    Ok(Some(Entity::Type(inner))) if inner != ty => self
                        .nested(|evaluator| evaluator.verify_class(inner))
                        .map(|is_verified| verified &= is_verified),
                    _ => Ok(()),
                },
                DeclKind::Alias => self.entity_of(found).transpose().map(drop),
                DeclKind::Variable if member.traits.is_static => self.entity_of(found).transpose().map(drop),
                _ => Ok(()),
            };
            outcome.or_else(|stop| if stop.is_unknown() { Ok(()) } else { Err(stop) })?;
        }
        Ok(verified)
    }

    /// Whether a class type has a member of this name, its own or inherited.
    pub fn has_member(&mut self, ty: Type, name: Name) -> bool {
        let Some(definition) = self.class_of(ty).and_then(|class| self.definition(class).ok()) else { return false };
        let inherits = |&base: &ClassId| {
            let base = self.types.intern(Kind::Class(base));
            self.has_member(base, name)
        };
        definition.decl.members_named(name).next().is_some() || definition.bases.iter().any(inherits)
    }
}

fn members_of(class: &Decl) -> Members<'_> {
    let mut members = Members::default();
    for member in class.members.iter().filter(|member| !member.traits.friend) {
        for name in member.visible_names() {
            members.entry(name).or_default().push(member);
        }
    }
    members
}

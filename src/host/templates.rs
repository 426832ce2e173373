//! Template arguments: binding them, deducing them, and choosing a class's specialization.

use std::rc::Rc;

use super::Flow;
use super::objects::constructors;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Class, Place, Ty, Value};
use crate::ir::{Decl, DeclKind, Detail, Expr, ExprKind, Param, Segment, TemplateArg, TemplateParam, TypeExpr, shares};
use crate::symbolic::Role;

/// What is known so far of each template parameter.
pub type Deduced<'a> = Vec<Option<Entity<'a>>>;

impl<'a> Flow<'a, '_> {
    /// Arguments that leave a template's parameters free.
    pub(super) fn free_arguments(&mut self, decl: &'a Decl) -> Vec<Entity<'a>> {
        let free = decl.head().template.iter().filter(|parameter| !parameter.variadic);
        free.map(|parameter| {
            Entity::Type(self.named_type(parameter.name, parameter.name.to_string(), &[], Role::Constant))
        })
        .collect()
    }

    /// The arguments that an explicit instantiation gives a function, if its signature is that function's.
    /// They are `None` if they cannot be deduced.
    pub(super) fn arguments_of(&mut self, decl: &'a Decl, instance: &'a Decl) -> Option<Option<Vec<Entity<'a>>>> {
        let (template, written) = (&decl.head().template, self.template_arguments(instance.written_arguments()));
        let types = Vec::from_iter(instance.params().iter().map(|param| self.resolve(&param.ty)));
        let mut deduced = given(template, &written);
        decl.params().iter().zip(&types).for_each(|(param, ty)| self.deduce(&param.ty, ty, template, &mut deduced));
        let is_settled = deduced.iter().zip(template).all(|(known, param)| known.is_some() || param.default.is_some());
        if types.len() != decl.params().len() || written.len() > template.len() {
            return None;
        } else if !is_settled {
            return Some(None);
        }
        let (scope, arguments) = self.with_deduced(&Rc::clone(&self.scope), template, deduced);
        let agrees = |(param, actual): (&'a Param, &Ty<'a>)| {
            let wanted = self.within(Rc::clone(&scope), |flow| flow.resolve(&param.ty));
            self.same(&wanted, actual) != Some(false)
        };
        decl.params().iter().zip(&types).all(agrees).then_some(Some(arguments))
    }

    pub(super) fn free_instance(&mut self, decl: &'a Decl) -> Rc<Class<'a>> {
        let arguments = self.free_arguments(decl);
        let scope = self.with_arguments(&Rc::clone(&self.scope), &decl.head().template, &arguments);
        self.new_class(decl, scope, arguments)
    }

    pub(super) fn with_arguments(
        &mut self,
        outer: &Rc<Scope<'a>>,
        params: &'a [TemplateParam],
        arguments: &[Entity<'a>],
    ) -> Rc<Scope<'a>> {
        let deduced = given(params, arguments);
        self.with_deduced(outer, params, deduced).0
    }

    /// A scope that binds every parameter, through defaults where need be, and the arguments that it binds them to.
    pub(super) fn with_deduced(
        &mut self,
        outer: &Rc<Scope<'a>>,
        params: &'a [TemplateParam],
        deduced: Deduced<'a>,
    ) -> (Rc<Scope<'a>>, Vec<Entity<'a>>) {
        let scope = Scope::inside(outer);
        let bind = |(param, known): (&'a TemplateParam, Option<Entity<'a>>)| {
            self.within(Rc::clone(&scope), |flow| {
                let mut entity = known
                    .or_else(|| param.default.as_ref().map(|default| flow.template_argument(default)))
                    .unwrap_or_else(|| {
                        let spelling = format!("{}'{}", param.name, flow.steps);
                        if param.variadic {
                            Entity::Pack(Rc::new([]))
                        } else {
                            Entity::Type(flow.named_type(param.name, spelling, &[], Role::Opaque))
                        }
                    });
                if let Some(ty) = param.ty.as_ref().filter(|_| !param.variadic) {
                    let (ty, place) = (flow.resolve(ty), flow.as_place(entity, flow.site));
                    let value = flow.load(&place);
                    let value = if matches!(ty, Ty::Named(_)) { value } else { flow.convert(value, &ty, flow.site) };
                    entity = Entity::Place(Place::Temporary(value));
                }
                scope.bind(param.name, entity.clone());
                entity
            })
        };
        let arguments = params.iter().zip(deduced).map(bind).collect();
        (scope, arguments)
    }

    pub(super) fn deduce(
        &mut self,
        pattern: &'a TypeExpr,
        actual: &Ty<'a>,
        params: &[TemplateParam],
        deduced: &mut Deduced<'a>,
    ) {
        match (pattern, actual) {
            (_, Ty::Unknown) => {}
            (TypeExpr::Const(inner) | TypeExpr::Volatile(inner) | TypeExpr::Reference { target: inner, .. }, _) => {
                self.deduce(inner, actual, params, deduced);
            }
            (TypeExpr::Pointer(inner) | TypeExpr::Array(inner, _), Ty::Pointer(target) | Ty::Array(target, _)) => {
                self.deduce(inner, target, params, deduced);
                if let (TypeExpr::Array(_, Some(written)), Ty::Array(_, Some(count))) = (pattern, actual)
                    && let ExprKind::Name(path) = &written.kind
                    && let Some(index) = params.iter().position(|parameter| Some(parameter.name) == path.plain())
                {
                    deduced[index].get_or_insert(Entity::Place(Place::Temporary(Value::Int(*count))));
                }
            }
            (TypeExpr::Named(path), _)
                if let Some(index) = params.iter().position(|parameter| Some(parameter.name) == path.plain()) =>
            {
                deduced[index].get_or_insert(Entity::Type(actual.clone()));
            }
            (TypeExpr::Named(path), _) => {
                if let (Some(last), Some((name, arguments))) = (path.segments.last(), actual.instance())
                    && last.name == name
                {
                    self.deduce_list(last.args.as_deref().unwrap_or(&[]), arguments, params, deduced);
                } else if let Some(last) = path.segments.last().filter(|last| last.args.is_some()) {
                    self.deduce_through_alias(last, actual, params, deduced);
                }
            }
            _ => {}
        }
    }

    /// Deduces an alias's own arguments first. A pack that stays open is then not taken to be empty.
    fn deduce_through_alias(
        &mut self,
        pattern: &'a Segment,
        actual: &Ty<'a>,
        params: &[TemplateParam],
        deduced: &mut Deduced<'a>,
    ) {
        let (patterns, declared) = (pattern.args.as_deref().unwrap_or(&[]), self.library.declared(pattern.name));
        if let [(_, alias)] = declared[..]
            && let Detail::Alias(target) = &alias.head().detail
        {
            let mut own = vec![None; alias.head().template.len()];
            self.nested((), |flow| flow.deduce(target, actual, &alias.head().template, &mut own));
            if let Some(arguments) = own.into_iter().collect::<Option<Vec<_>>>() {
                self.deduce_list(patterns, &flattened(&arguments), params, deduced);
            }
        }
        for pattern in patterns {
            pattern.paths(&mut |path| {
                let pack = params.iter().position(|param| param.variadic && Some(param.name) == path.plain());
                if let Some(index) = pack {
                    deduced[index].get_or_insert(Entity::Type(Ty::Unknown));
                }
            });
        }
    }

    /// The arguments of a class template that a constructor's give it.
    pub(super) fn deduced_class(&mut self, template: &Rc<Class<'a>>, args: &[Argument<'a>]) -> Option<Rc<Class<'a>>> {
        let params = &template.decl.head().template;
        let constructor =
            constructors(template.decl).find(|own| own.params().len() == args.len() && !own.traits.template)?;
        let mut deduced = vec![None; params.len()];
        self.deduce_from_call(constructor.params(), args, params, &mut deduced);
        let arguments = Vec::from_iter(deduced.into_iter().map_while(|argument| argument));
        params.get(arguments.len()).is_none_or(|param| param.default.is_some()).then_some(())?;
        let Ty::Class(class) = self.instance_of(template, &arguments) else { return None };
        Some(class)
    }

    /// Instantiates a template that was named without arguments.
    pub(super) fn instance_of(&mut self, template: &Class<'a>, arguments: &[Entity<'a>]) -> Ty<'a> {
        let (all, namespace) = (self.library.declared(template.decl.name), template.scope.namespace);
        let beside = Vec::from_iter(all.iter().filter(|(home, _)| *home == namespace).map(|(_, decl)| *decl));
        self.instantiate(&beside, &Scope::of_namespace(namespace), Some(arguments))
    }

    pub(super) fn deduce_from_call(
        &mut self,
        params: &'a [Param],
        args: &[Argument<'a>],
        template: &[TemplateParam],
        deduced: &mut Deduced<'a>,
    ) {
        for (param, own) in shares(params, args.len()).filter(|_| !template.is_empty()) {
            let Some(own @ [_, ..]) = args.get(own) else { continue };
            let passed = |(place, _): &Argument<'a>| match (self.type_at(place), &param.ty) {
                (Ty::Array(element, _), ty) if !matches!(ty, TypeExpr::Reference { .. }) => Ty::Pointer(element),
                (ty, _) => ty,
            };
            match Vec::from_iter(own.iter().map(passed)) {
                types if param.variadic => self.deduce_pack(&param.ty, &types, template, deduced),
                types => self.deduce(&param.ty, &types[0], template, deduced),
            }
        }
    }

    /// Deduces the packs that a pattern names, with an item for each of the types.
    fn deduce_pack(
        &mut self,
        pattern: &'a TypeExpr,
        types: &[Ty<'a>],
        params: &[TemplateParam],
        deduced: &mut Deduced<'a>,
    ) {
        let of_one = |ty: &Ty<'a>| {
            let mut own = vec![None; params.len()];
            self.deduce(pattern, ty, params, &mut own);
            own
        };
        let each: Vec<Deduced<'a>> = types.iter().map(of_one).collect();
        for index in (0..params.len()).filter(|&at| params[at].variadic && each.iter().any(|own| own[at].is_some())) {
            let items = each.iter().map(|own| own[index].clone().unwrap_or(Entity::Type(Ty::Unknown)));
            deduced[index].get_or_insert_with(|| Entity::Pack(items.collect()));
        }
    }

    fn deduce_list(
        &mut self,
        patterns: &'a [TemplateArg],
        actual: &[Entity<'a>],
        params: &[TemplateParam],
        deduced: &mut Deduced<'a>,
    ) {
        if let Some(TemplateArg::Expr(Expr { kind: ExprKind::Expand(pack), .. })) = patterns.last()
            && let Some(index) = params.iter().position(|parameter| Some(parameter.name) == pack.last_name())
            && let Some(rest) = actual.get(patterns.len() - 1..)
        {
            deduced[index].get_or_insert(Entity::Pack(rest.into()));
        }
        for (pattern, entity) in patterns.iter().zip(actual) {
            match (
                params
                    .iter()
                    .position(|parameter| Some(parameter.name) == pattern.path().and_then(|path| path.plain())),
                pattern,
                entity,
            ) {
                (Some(index), ..) => drop(deduced[index].get_or_insert(entity.clone())),
                (None, TemplateArg::Type(ty), Entity::Type(actual)) => self.deduce(ty, actual, params, deduced),
                _ => {}
            }
        }
    }

    /// The class that some declarations of one name give. It stays a name where the choice among them is open.
    pub(super) fn instantiate(
        &mut self,
        decls: &[&'a Decl],
        outer: &Rc<Scope<'a>>,
        arguments: Option<&[Entity<'a>]>,
    ) -> Ty<'a> {
        let classes = || decls.iter().copied().filter(|candidate| candidate.kind == DeclKind::Class);
        let mut plain = classes().filter(|class| !class.traits.specialization);
        let Some(primary) = plain.clone().find(|class| class.traits.defined).or(plain.next()).or(classes().next())
        else {
            return Ty::Unknown;
        };
        let name = primary.name;
        let key = (
            primary.id(),
            name,
            outer.class().map_or(0, |class| class.id),
            self.spell_arguments(arguments.unwrap_or(&[])),
        );
        if let Some(Entity::Type(known)) = self.classes.entities.get(&key) {
            return known.clone();
        }
        // Defaults may stand on a declaration before the definition.
        let has_defaults = |class: &&Decl| {
            !class.traits.specialization && class.head().template.iter().any(|parameter| parameter.default.is_some())
        };
        let params = &classes().find(has_defaults).unwrap_or(primary).head().template;
        if arguments.is_none() && params.iter().any(|parameter| parameter.default.is_none()) {
            // A template that is passed to another, or whose arguments a constructor deduces.
            let scope = self.with_arguments(outer, params, &[]);
            return if primary.traits.defined {
                Ty::Class(self.new_class(primary, scope, Vec::new()))
            } else {
                Ty::Unknown
            };
        }
        let arguments = self.with_deduced(outer, params, given(params, arguments.unwrap_or(&[]))).1;
        let flat = flattened(&arguments);
        let (best, open) = self.specialization(classes(), outer, &flat);
        let ty = match best {
            Some((decl, scope)) => Ty::Class(self.new_class(decl, scope, flat)),
            None if open || !primary.traits.defined || primary.traits.specialization => {
                // Its members follow from its arguments, so nobody is free to choose them.
                self.named_type(name, name.to_string(), &flat, Role::Unresolved)
            }
            None => {
                let scope = self.with_arguments(outer, &primary.head().template, &flat);
                Ty::Class(self.new_class(primary, scope, flat))
            }
        };
        if !self.is_spent() {
            self.classes.entities.insert(key, Entity::Type(ty.clone()));
        }
        ty
    }

    /// The specialization that serves some arguments best, and whether there is no telling for another.
    pub(super) fn specialization(
        &mut self,
        decls: impl Iterator<Item = &'a Decl>,
        outer: &Rc<Scope<'a>>,
        arguments: &[Entity<'a>],
    ) -> (Option<(&'a Decl, Rc<Scope<'a>>)>, bool) {
        let (mut best, mut is_open): (Option<(&'a Decl, Rc<Scope<'a>>)>, bool) = (None, false);
        let freedom = |decl: &Decl| decl.head().template.len();
        for special in decls.filter(|decl| decl.traits.specialization && decl.traits.defined) {
            match self.nested(None, |flow| flow.matches(special, outer, arguments)) {
                Some(Some(scope)) if best.as_ref().is_none_or(|(earlier, _)| freedom(special) < freedom(earlier)) => {
                    best = Some((special, scope));
                }
                Some(_) => {}
                None => is_open = true,
            }
        }
        (best, is_open)
    }

    /// Whether the arguments that a scope binds meet what a template requires. `None` if there is no telling.
    pub(super) fn is_satisfied(&mut self, template: &'a Decl, scope: &Rc<Scope<'a>>) -> Option<bool> {
        let mut verdict = Some(true);
        for constraint in &template.head().constraints {
            let holds = self.within(Rc::clone(scope), |flow| flow.quietly(|flow| flow.condition(constraint)));
            match self.trace.algebra.as_constant(holds) {
                Some(0) => return Some(false),
                known => verdict = known.and(verdict),
            }
        }
        verdict
    }

    /// The scope of a specialization that matches. `None` if there is no telling.
    fn matches(
        &mut self,
        special: &'a Decl,
        outer: &Rc<Scope<'a>>,
        actual: &[Entity<'a>],
    ) -> Option<Option<Rc<Scope<'a>>>> {
        let (params, pattern) = (&special.head().template, special.pattern()?);
        let mut deduced = vec![None; params.len()];
        self.deduce_list(pattern, actual, params, &mut deduced);
        if deduced.iter().any(Option::is_none) {
            let is_open =
                |argument: &Entity<'a>| matches!(argument, Entity::Type(Ty::Unknown | Ty::Named(_) | Ty::Of(_)));
            return (!actual.iter().any(is_open) && params.iter().all(|parameter| !parameter.variadic)).then_some(None);
        }
        let scope = self.with_deduced(outer, params, deduced).0;
        let expected = self.within(Rc::clone(&scope), |flow| flow.template_arguments(pattern));
        if expected.iter().any(Entity::is_missing) || !self.same_lists(&expected, actual)? {
            return Some(None);
        }
        Some(self.is_satisfied(special, &scope)?.then_some(scope))
    }
}

fn flattened<'a>(arguments: &[Entity<'a>]) -> Vec<Entity<'a>> {
    let items = |argument: &Entity<'a>| {
        if let Entity::Pack(items) = argument { items.to_vec() } else { vec![argument.clone()] }
    };
    arguments.iter().flat_map(items).collect()
}

/// The parameters that a list of arguments settles.
pub fn given<'a>(params: &[TemplateParam], arguments: &[Entity<'a>]) -> Deduced<'a> {
    let one = |(index, param): (usize, &TemplateParam)| match arguments.get(index..) {
        Some([pack @ Entity::Pack(_)]) => Some(pack.clone()),
        Some(rest @ [_, ..]) if param.variadic => Some(Entity::Pack(rest.into())),
        rest => rest?.first().cloned(),
    };
    params.iter().enumerate().map(one).collect()
}

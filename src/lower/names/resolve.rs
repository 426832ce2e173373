//! Written names and types to entities and types, instantiating templates on the way.

use std::rc::Rc;

use super::packs::taken_by;
use super::primary;
use super::types::{Arg, Kind, Type};
use super::{Entity, Found, Scope, Want};
use crate::ir::{DeclKind, Detail, Expr, ExprKind, Name, Path, Segment, TemplateArg, TemplateParam, TypeExpr};
use crate::lower::Evaluator;
use crate::program::{Gap, Outcome, Stop};

impl<'a> Evaluator<'a> {
    /// Function templates come back uninstantiated, since their arguments depend on the call.
    pub(in crate::lower) fn resolve_path(&mut self, scope: Scope, path: &Path, want: Want) -> Outcome<Entity<'a>> {
        let start = path.global.then(|| Entity::Namespace(Name::new("")));
        self.resolve_from(start, scope, path, want)
    }

    /// Resolves a path inside `outer`, or else from `scope` outward.
    pub(in crate::lower) fn resolve_from(
        &mut self,
        mut outer: Option<Entity<'a>>,
        scope: Scope,
        path: &Path,
        want: Want,
    ) -> Outcome<Entity<'a>> {
        for (index, segment) in path.segments.iter().enumerate() {
            let want = if index + 1 == path.segments.len() { want } else { Want::Type };
            let entity = self.nested(|this| {
                let entity =
                    this.find_segment(outer.take(), scope, segment, want)?.ok_or_else(|| unresolved(path, index))?;
                match (entity, &segment.args) {
                    (Entity::Template(template), Some(args)) => this.instantiate(template, scope, args),
                    (entity, _) => Ok(entity),
                }
            });
            outer = Some(entity.map_err(|stop| stop.at(path.span))?);
        }
        outer.ok_or_else(Stop::syntax_error)
    }

    pub(super) fn find_segment(
        &mut self,
        outer: Option<Entity<'a>>,
        scope: Scope,
        segment: &Segment,
        want: Want,
    ) -> Outcome<Option<Entity<'a>>> {
        let (name, want) = (segment.name, if segment.args.is_some() { Want::Template } else { want });
        match outer {
            None => self.lookup(scope, name, want),
            Some(Entity::Namespace(namespace)) => self.lookup_in_namespace(namespace, name, want),
            Some(Entity::Type(ty)) => match self.kind(ty) {
                Kind::Class(class) => self.member(class, name, want).map(Some),
                Kind::Enum(index, _) => self.enumerator(self.types.enums[index], name).map(Some),
                _ => Err(Stop::ill_formed(format!("`{}` has no member `{name}`", self.spell(ty)))),
            },
            Some(_) => Err(Stop::ill_formed(format!("what stands before `::{name}` is not a class"))),
        }
    }

    pub fn resolve_type(&mut self, scope: Scope, written: &TypeExpr) -> Outcome<Type> {
        Ok(match written {
            TypeExpr::Builtin(builtin) => self.types.builtin(*builtin),
            TypeExpr::Named(path) => match self.resolve_path(scope, path, Want::Type)? {
                Entity::Type(ty) => ty,
                _ => return Err(Stop::from(Gap::Misused { name: path.spelling(), needed: "a type" }).at(path.span)),
            },
            TypeExpr::Const(inner) => self.resolve_type(scope, inner).map(|ty| self.qualify(ty, Type::CONST))?,
            TypeExpr::Volatile(inner) => self.resolve_type(scope, inner).map(|ty| self.qualify(ty, Type::VOLATILE))?,
            TypeExpr::Pointer(inner) => self.resolve_type(scope, inner).map(|ty| self.pointer_to(ty))?,
            TypeExpr::Reference { target, rvalue } => {
                let target = self.resolve_type(scope, target)?;
                let rvalue = *rvalue && !matches!(self.kind(target), Kind::Reference { rvalue: false, .. });
                self.types.intern(Kind::Reference { target: self.referent(target), rvalue })
            }
            TypeExpr::Array(element, Some(length)) => {
                let element = self.resolve_type(scope, element)?;
                let count = self.constant(scope, length)?.0.constant().and_then(|count| u32::try_from(count).ok());
                let empty = || Stop::rejected("an array would have no elements").at(length.span);
                self.array_of(element, count.filter(|&count| count > 0).ok_or_else(empty)?)
            }
            TypeExpr::Array(element, None) => self.resolve_type(scope, element).map(|ty| self.pointer_to(ty))?,
            TypeExpr::Decltype(expr) => self.type_of(scope, expr)?,
            TypeExpr::FunctionPointer => self.types.intern(Kind::Function),
            TypeExpr::Keywords => return Err(Stop::unsupported("a Python type")),
            TypeExpr::Auto => return Err(Stop::unsupported("`auto` here")),
            TypeExpr::Unsupported(what) => return Err(Gap::Code(*what).into()),
        })
    }

    /// An array carries its elements' qualifiers itself.
    pub fn array_of(&mut self, element: Type, count: u32) -> Type {
        self.types.intern(Kind::Array(element.bare(), count)).with(element.qualifiers())
    }

    fn qualify(&self, ty: Type, qualifiers: u32) -> Type {
        if self.is_reference(ty) { ty } else { ty.with(qualifiers) }
    }

    /// Resolves something that may be a type or a constant.
    pub fn resolve_entity(&mut self, scope: Scope, arg: &TemplateArg) -> Outcome<Entity<'a>> {
        match (arg.path(), arg) {
            (Some(path), _) => match self.resolve_path(scope, path, Want::Any)? {
                Entity::Functions(overloads) => {
                    let written = path.segments.last().and_then(|last| last.args.as_deref()).unwrap_or(&[]);
                    let arguments = self.resolve_arguments(scope, written)?;
                    Ok(self.as_argument(overloads, arguments))
                }
                entity => Ok(entity),
            },
            (_, TemplateArg::Type(ty)) => self.resolve_type(scope, ty).map(Entity::Type),
            (_, TemplateArg::Expr(expr)) => self.resolve_value(scope, expr),
        }
    }

    pub(super) fn resolve_value(&mut self, scope: Scope, expr: &Expr) -> Outcome<Entity<'a>> {
        match &expr.kind {
            ExprKind::Name(path) => self.resolve_path(scope, path, Want::Any),
            _ => self.constant(scope, expr).map(|(code, ty)| Entity::Constant(Rc::new(code), ty)),
        }
    }

    pub fn resolve_name(&mut self, scope: Scope, name: Name) -> Outcome<Entity<'a>> {
        self.lookup(scope, name, Want::Any)?.ok_or_else(|| Stop::not_found(name.as_str()))
    }

    pub fn integer(&mut self, scope: Scope, arg: &TemplateArg) -> Outcome<i64> {
        match self.resolve_entity(scope, arg)? {
            Entity::Constant(code, _) => Ok(code.constant().unwrap_or(0)),
            _ => Err(Stop::ill_formed("an integer constant was expected")),
        }
    }

    /// Whether a condition is well-formed and true.
    pub fn is_true(&mut self, scope: Scope, condition: &TemplateArg) -> bool {
        self.integer(scope, condition).is_ok_and(|value| value != 0)
    }

    /// The argument that `entity` makes for `param`, whose earlier siblings are bound in `params`.
    pub(in crate::lower) fn fit_arg(
        &mut self,
        params: Scope,
        param: &TemplateParam,
        entity: Entity<'a>,
    ) -> Outcome<Arg> {
        match (entity, &param.ty) {
            (Entity::Type(ty), None) => Ok(Arg::Type(ty)),
            (Entity::Chosen(number), _) => Ok(Arg::Chosen(number)),
            (Entity::Template(template), None) => {
                let chosen = self.as_argument(template, Vec::new());
                self.fit_arg(params, param, chosen)
            }
            (Entity::Constant(code, own), Some(_)) if let Some(number) = self.pointed_function(&code, own) => {
                Ok(Arg::Chosen(number))
            }
            (Entity::Constant(code, own), Some(written)) => {
                let ty =
                    if matches!(written, TypeExpr::Auto) { own } else { self.resolve_type(params, written)? }.bare();
                let value = code.constant().unwrap_or(0);
                let value = if ty == Type::BOOL {
                    i64::from(value != 0)
                } else {
                    self.scalar(ty).map_or(value, |int| int.wrap(value))
                };
                Ok(Arg::Value(value, ty))
            }
            (Entity::Local { ty, .. }, Some(_)) if let Some((value, own)) = self.static_number(ty) => {
                self.fit_arg(params, param, Entity::integer(value, own))
            }
            (Entity::Global(found), Some(_))
                if let Detail::Variable(variable) = &found.decl.head().detail
                    && let [value] = variable.init.exprs() =>
            {
                let (code, own) = self.constant(found.scope, value)?;
                self.fit_arg(params, param, Entity::Constant(Rc::new(code), own))
            }
            (Entity::Type(_), Some(_)) | (Entity::Constant(..), None) => {
                Err(Stop::ill_formed(format!("the wrong kind of argument for `{}`", param.name)))
            }
            _ => Err(Stop::unsupported("this kind of template argument")),
        }
    }

    fn instantiate(&mut self, template: Rc<[Found<'a>]>, scope: Scope, written: &[TemplateArg]) -> Outcome<Entity<'a>> {
        let given = self.resolve_arguments(scope, written)?;
        self.instantiate_with(template, given)
    }

    pub(in crate::lower) fn instantiate_with(
        &mut self,
        template: Rc<[Found<'a>]>,
        given: Vec<Entity<'a>>,
    ) -> Outcome<Entity<'a>> {
        let primary = primary(&template)?;
        let (args, params) = self.complete_args(&template, given)?;
        if primary.decl.kind == DeclKind::Class {
            self.close_block(params);
            return self.class_instance(template, args).map(Entity::Type);
        }
        let key = (primary.decl.id(), primary.scope, args);
        if let Some(known) = self.names.instances.get(&key).cloned() {
            self.close_block(params);
            return known;
        }
        let entity = match template.iter().any(|found| found.decl.traits.specialization) {
            true => self.select(&template, &key.2).and_then(|chosen| self.define(chosen)),
            false => self.define(Found { decl: primary.decl, scope: params }),
        };
        self.names.instances.insert(key, entity.clone());
        entity
    }

    /// Adds default arguments, and returns the arguments with a scope that binds them.
    pub(super) fn complete_args(
        &mut self,
        template: &[Found<'a>],
        given: Vec<Entity<'a>>,
    ) -> Outcome<(Vec<Arg>, Scope)> {
        let primary = primary(template)?;
        let head = primary.decl.head();
        if matches!(head.detail, Detail::Broken) {
            return Err(Stop::syntax_error().at(primary.decl.name_span));
        }
        let is_real = !self.program.is_stand_in(primary.decl);
        let miscount =
            || Stop::mismatch(is_real, format!("the wrong number of template arguments for `{}`", primary.decl.name));
        let (mut args, scope) = (Vec::new(), self.block(primary.scope));
        let mut given = given.into_iter();
        for (index, param) in head.template.iter().enumerate() {
            let entity = if param.variadic {
                Entity::Pack(given.by_ref().collect())
            } else {
                given.next().map_or_else(|| self.default_arg(template, index, &args).ok_or_else(miscount)?, Ok)?
            };
            self.bind_argument(scope, param, entity, &mut args)?;
        }
        if given.next().is_some() { Err(miscount()) } else { Ok((args, scope)) }
    }

    /// A default may stand in any declaration of the template, in that declaration's own parameter names.
    fn default_arg(&mut self, template: &[Found<'a>], index: usize, earlier: &[Arg]) -> Option<Outcome<Entity<'a>>> {
        let mut declarations = template.iter().filter(|found| !found.decl.traits.specialization);
        let (found, default) =
            declarations.find_map(|found| Some((found, found.decl.head().template.get(index)?.default.as_ref()?)))?;
        let scope = self.bind_params(*found, earlier);
        Some(self.resolve_entity(scope, default))
    }

    pub(in crate::lower) fn bind_params(&mut self, template: Found<'a>, args: &[Arg]) -> Scope {
        let scope = self.block(template.scope);
        for (index, param) in template.decl.head().template.iter().enumerate().take(args.len() + 1) {
            if index < args.len() || param.variadic {
                self.bind(scope, param.name, Ok(taken_by(param, &args[index..])));
            }
        }
        scope
    }
}

fn unresolved(path: &Path, index: usize) -> Stop {
    Stop::not_found(&Vec::from_iter(path.segments[..=index].iter().map(|segment| segment.name.as_str())).join("::"))
}

//! Template argument deduction, for partial specializations and function templates.

use std::rc::Rc;

use super::resolve::primary;
use super::{Entity, Found, Scope, Want};
use crate::eval::types::{Arg, ClassId, Kind};
use crate::eval::{Evaluator, Outcome, Stop, Type};
use crate::ir::{Detail, ExprKind, Name, Path, TemplateArg, TypeExpr};

/// The arguments found so far for one template. Deduction only proposes them; substituting them back is the test.
pub struct Deduction<'a> {
    template: Found<'a>,
    pub args: Vec<Option<Entity<'a>>>,
}

impl<'a> Deduction<'a> {
    pub fn new(template: Found<'a>) -> Deduction<'a> {
        Deduction { template, args: vec![None; template.decl.head().template.len()] }
    }

    pub fn index_of(&self, name: Name) -> Option<usize> {
        self.template.decl.head().template.iter().position(|param| param.name == name)
    }

    fn propose(&mut self, name: Option<Name>, arg: Arg) {
        if let Some(index) = name.and_then(|name| self.index_of(name)) {
            self.args[index].get_or_insert(Entity::from_arg(arg));
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Matches a written type against an actual one. `false` means that no arguments could make them equal.
    pub(in crate::eval) fn deduce(&mut self, deduction: &mut Deduction<'a>, pattern: &TypeExpr, actual: Type) -> bool {
        match (pattern, self.kind(actual)) {
            (TypeExpr::Const(inner), _) => self.deduce(deduction, inner, actual.without(Type::CONST)),
            (TypeExpr::Volatile(inner), _) => self.deduce(deduction, inner, actual.without(Type::VOLATILE)),
            (TypeExpr::Pointer(inner) | TypeExpr::Array(inner, None), Kind::Pointer(target))
            | (TypeExpr::Reference { target: inner, .. }, Kind::Reference { target, .. }) => {
                self.deduce(deduction, inner, target)
            }
            (TypeExpr::Array(inner, Some(length)), Kind::Array(element, count)) => {
                if let ExprKind::Name(path) = &length.kind {
                    deduction.propose(path.plain(), Arg::Value(count.into(), Type::INT));
                }
                self.deduce(deduction, inner, element.with(actual.qualifiers()))
            }
            (TypeExpr::Named(path), _) => self.deduce_named(deduction, path, Arg::Type(actual)),
            _ => true,
        }
    }

    fn deduce_arg(&mut self, deduction: &mut Deduction<'a>, pattern: &TemplateArg, actual: Arg) -> bool {
        match (pattern.path(), pattern, actual) {
            (Some(path), ..) => self.deduce_named(deduction, path, actual),
            (_, TemplateArg::Type(pattern), Arg::Type(actual)) => self.deduce(deduction, pattern, actual),
            _ => true,
        }
    }

    fn deduce_named(&mut self, deduction: &mut Deduction<'a>, path: &Path, actual: Arg) -> bool {
        deduction.propose(path.plain(), actual);
        let Some((patterns, template)) = self.class_template(deduction, path) else { return true };
        let Arg::Type(actual) = actual else { return false };
        let Some(class) = self.class_of(actual).and_then(|class| self.instance_of(class, template)) else {
            return false;
        };
        let args = self.types.classes[class.0].args.clone();
        patterns.iter().zip(args).all(|(pattern, arg)| self.deduce_arg(deduction, pattern, arg))
    }

    /// If `path` is `namespaces::Class<patterns>`, the patterns and the class template.
    fn class_template<'p>(
        &mut self,
        deduction: &Deduction<'a>,
        path: &'p Path,
    ) -> Option<(&'p [TemplateArg], Found<'a>)> {
        let (last, before) = path.segments.split_last()?;
        let patterns = last.args.as_deref()?;
        if before.iter().any(|segment| segment.args.is_some() || deduction.index_of(segment.name).is_some()) {
            return None;
        }
        let mut outer = path.global.then(|| Entity::Namespace(Name::new("")));
        for segment in path.segments.iter() {
            outer = Some(self.find_segment(outer, deduction.template.scope, segment, Want::Type).ok()??);
        }
        let Some(Entity::Template(template)) = outer else { return None };
        Some((patterns, primary(&template).ok().filter(|it| it.decl.kind == crate::ir::DeclKind::Class)?))
    }

    /// `class` or the base of it that is an instance of `template`.
    fn instance_of(&mut self, class: ClassId, template: Found<'a>) -> Option<ClassId> {
        if self.types.classes[class.0].primary.decl.id() == template.decl.id() {
            return Some(class);
        }
        self.definition(class).ok()?.bases.iter().find_map(|&base| self.instance_of(base, template))
    }

    /// Fills in defaults, and returns the arguments with a scope that binds them.
    pub(in crate::eval) fn conclude(&mut self, deduction: Deduction<'a>) -> Outcome<(Vec<Arg>, Scope)> {
        let (mut args, scope) = (Vec::new(), self.block(deduction.template.scope));
        for (param, deduced) in deduction.template.decl.head().template.iter().zip(deduction.args) {
            let entity = match (deduced, &param.default) {
                _ if param.variadic => return Err(Stop::unsupported("a parameter pack")),
                (Some(entity), _) => entity,
                (None, Some(default)) => self.resolve_entity(scope, default)?,
                (None, None) => return Err(Stop::ill_formed(format!("cannot deduce `{}`", param.name))),
            };
            let arg = self.fit_arg(scope, param, entity)?;
            self.bind(scope, param.name, Ok(Entity::from_arg(arg)));
            args.push(arg);
        }
        Ok((args, scope))
    }

    /// The definition that serves these arguments, in a scope that binds its parameters.
    pub(super) fn select(&mut self, template: &Rc<[Found<'a>]>, args: &[Arg]) -> Outcome<Found<'a>> {
        let mut best: Option<(i32, Found<'a>)> = None;
        let mut doubt = None;
        for &found in template.iter().filter(|it| it.decl.traits.specialization && it.decl.traits.defined) {
            match self.match_specialization(template, found, args) {
                Ok(Some((score, scope))) if best.is_none_or(|(most, _)| score > most) => {
                    best = Some((score, Found { scope, ..found }))
                }
                // A type that no file in reach declares cannot be among the arguments.
                Err(stop) if stop.is_unknown() && !stop.is_unresolved() => doubt = Some(stop),
                _ => {}
            }
        }
        let general = template.iter().find(|it| !it.decl.traits.specialization && it.decl.traits.defined);
        match (best, doubt, general) {
            (Some((_, found)), ..) => Ok(found),
            (None, Some(stop), _) => Err(stop),
            (None, None, Some(&found)) => Ok(Found { scope: self.bind_params(found, args), ..found }),
            _ => Err(Stop::ill_formed(format!("`{}` has no definition for these arguments", template[0].decl.name))),
        }
    }

    fn match_specialization(
        &mut self,
        template: &[Found<'a>],
        found: Found<'a>,
        args: &[Arg],
    ) -> Outcome<Option<(i32, Scope)>> {
        let Detail::Class { pattern, .. } = &found.decl.head().detail else {
            return Err(Stop::syntax_error().at(found.decl.name_span));
        };
        let mut deduction = Deduction::new(found);
        if !pattern.iter().zip(args).all(|(pattern, &arg)| self.deduce_arg(&mut deduction, pattern, arg)) {
            return Ok(None);
        }
        let score =
            pattern.iter().map(|arg| arg_specificity(&deduction, arg)).sum::<i32>() * 64 - deduction.args.len() as i32;
        let (_, scope) = self.conclude(deduction)?;
        let mut given = Vec::new();
        for (pattern, arg) in pattern.iter().zip(args) {
            let entity = self.resolve_entity(scope, pattern)?;
            match (&entity, *arg) {
                (Entity::Type(ty), Arg::Type(actual)) if *ty == actual => {}
                (Entity::Constant(code, _), Arg::Value(actual, _)) if code.constant() == Some(actual) => {}
                _ => return Ok(None),
            }
            given.push(entity);
        }
        Ok((given.len() == args.len() || self.complete_args(template, given)?.0 == args).then_some((score, scope)))
    }
}

/// How much of a type a pattern fixes. This stands in for partial ordering: of two patterns that both match, the
/// more specialized one fixes more.
pub fn specificity(deduction: &Deduction<'_>, pattern: &TypeExpr) -> i32 {
    match pattern {
        TypeExpr::Const(inner) | TypeExpr::Volatile(inner) | TypeExpr::Pointer(inner) | TypeExpr::Array(inner, _) => {
            1 + specificity(deduction, inner)
        }
        TypeExpr::Reference { target, .. } => 1 + specificity(deduction, target),
        TypeExpr::Named(path) => path_specificity(deduction, path),
        _ => 2,
    }
}

fn arg_specificity(deduction: &Deduction<'_>, pattern: &TemplateArg) -> i32 {
    match (pattern.path(), pattern) {
        (Some(path), _) => path_specificity(deduction, path),
        (_, TemplateArg::Type(ty)) => specificity(deduction, ty),
        _ => 2,
    }
}

fn path_specificity(deduction: &Deduction<'_>, path: &Path) -> i32 {
    if path.plain().is_some_and(|name| deduction.index_of(name).is_some()) {
        return 0;
    }
    let args = path.segments.last().and_then(|last| last.args.as_deref()).unwrap_or(&[]);
    2 + args.iter().map(|arg| arg_specificity(deduction, arg)).sum::<i32>()
}

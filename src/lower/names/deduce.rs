//! Template argument deduction, for partial specializations and function templates.

use std::rc::Rc;
use std::sync::Arc;

use super::packs::{leading_names, pattern_of};
use super::primary;
use super::types::{Arg, ClassId, Kind, Type};
use super::{Entity, Found, Scope, Want};
use crate::ir::{DeclKind, Detail, ExprKind, Lambda, Name, Path, TemplateArg, TemplateParam, TypeExpr};
use crate::lower::Evaluator;
use crate::program::{Outcome, Stop};

/// The arguments found so far for one template. Deduction only proposes them; substituting them back is the test.
pub struct Deduction<'a> {
    params: Params<'a>,
    scope: Scope,
    pub args: Vec<Option<Entity<'a>>>,
}

#[derive(Clone)]
enum Params<'a> {
    Declared(&'a [TemplateParam]),
    OfLambda(Arc<Lambda>),
}

impl std::ops::Deref for Params<'_> {
    type Target = [TemplateParam];

    fn deref(&self) -> &[TemplateParam] {
        match self {
            Params::Declared(params) => params,
            Params::OfLambda(lambda) => &lambda.template,
        }
    }
}

impl<'a> Deduction<'a> {
    pub fn new(template: Found<'a>) -> Deduction<'a> {
        let params = &template.decl.head().template;
        Deduction { params: Params::Declared(params), scope: template.scope, args: vec![None; params.len()] }
    }

    pub fn of_lambda(lambda: &Arc<Lambda>, scope: Scope) -> Deduction<'a> {
        Deduction { params: Params::OfLambda(Arc::clone(lambda)), scope, args: vec![None; lambda.template.len()] }
    }

    pub fn index_of(&self, name: Name) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// Sets the arguments that are written out. Says whether the template has room for them.
    pub fn give(&mut self, given: &[Entity<'a>]) -> bool {
        for (index, param) in self.params.iter().enumerate().take(given.len()) {
            if param.variadic && !matches!(given[index], Entity::Pack(_)) {
                self.args[index] = Some(Entity::Pack(given[index..].into()));
                return true;
            }
            self.args[index] = Some(given[index].clone());
        }
        given.len() <= self.args.len()
    }

    fn propose(&mut self, name: Option<Name>, arg: Arg) {
        if let Some(index) = name.and_then(|name| self.index_of(name)) {
            self.args[index].get_or_insert(Entity::from_arg(arg));
        }
    }
}

impl<'a> Evaluator<'a> {
    /// Matches a written type against an actual one. `false` means that no arguments could make them equal.
    pub(in crate::lower) fn deduce(&mut self, deduction: &mut Deduction<'a>, pattern: &TypeExpr, actual: Type) -> bool {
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

    /// Deduces the packs among `names` from `count` items. `deduce` matches the pattern against one of those.
    pub(in crate::lower) fn deduce_packs(
        &mut self,
        deduction: &mut Deduction<'a>,
        names: &[Name],
        count: usize,
        mut deduce: impl FnMut(&mut Self, &mut Deduction<'a>, usize) -> bool,
    ) -> bool {
        let params = &deduction.params;
        let indices = names.iter().filter_map(|&name| deduction.index_of(name));
        let open = indices.filter(|&index| params[index].variadic && deduction.args[index].is_none());
        let mut packs: Vec<(usize, Vec<Entity<'a>>)> = open.map(|index| (index, Vec::new())).collect();
        for item in 0..count {
            if !deduce(self, deduction, item) {
                return false;
            }
            packs.iter_mut().for_each(|(index, items)| items.extend(deduction.args[*index].take()));
        }
        packs.into_iter().for_each(|(index, items)| deduction.args[index] = Some(Entity::Pack(items.into())));
        true
    }

    fn deduce_args(&mut self, deduction: &mut Deduction<'a>, patterns: &[TemplateArg], actual: &[Arg]) -> bool {
        patterns.iter().enumerate().all(|(index, written)| match (pattern_of(written), actual.get(index..)) {
            (Some(pattern), Some(rest)) => {
                let names = leading_names(|visit| pattern.paths(visit));
                self.deduce_packs(deduction, &names, rest.len(), |this, deduction, item| match &pattern.kind {
                    ExprKind::Name(path) => this.deduce_named(deduction, path, rest[item]),
                    _ => true,
                })
            }
            (None, Some([first, ..])) => self.deduce_arg(deduction, written, *first),
            _ => false,
        })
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
        let Some((patterns, template)) = self.template_of(deduction, path) else { return true };
        if template.decl.kind == DeclKind::Alias {
            return self.deduce_through_alias(deduction, patterns, template, actual);
        }
        let Arg::Type(actual) = actual else { return false };
        let Some(class) = self.class_of(actual).and_then(|class| self.instance_of(class, template)) else {
            return false;
        };
        let args = self.types.classes[class.0].args.clone();
        self.deduce_args(deduction, patterns, &args)
    }

    /// Deduces the alias's own arguments first, and matches the patterns against those.
    fn deduce_through_alias(
        &mut self,
        deduction: &mut Deduction<'a>,
        patterns: &[TemplateArg],
        alias: Found<'a>,
        actual: Arg,
    ) -> bool {
        let (Detail::Alias(target), Arg::Type(actual)) = (&alias.decl.head().detail, actual) else { return true };
        let mut inner = Deduction::new(alias);
        if !self.nested(|this| Ok(this.deduce(&mut inner, target, actual))).unwrap_or(true) {
            return false;
        }
        let Some(found) = inner.args.into_iter().collect::<Option<Vec<_>>>() else { return true };
        let flat = found
            .into_iter()
            .flat_map(|entity| if let Entity::Pack(items) = entity { items.to_vec() } else { vec![entity] });
        let as_arg = |entity: Entity<'a>| match entity {
            Entity::Type(ty) => Some(Arg::Type(ty)),
            Entity::Constant(code, ty) => Some(Arg::Value(code.constant()?, ty)),
            _ => None,
        };
        flat.map(as_arg).collect::<Option<Vec<_>>>().is_none_or(|args| self.deduce_args(deduction, patterns, &args))
    }

    /// If `path` is `namespaces::Template<patterns>`, the patterns and the class or alias template.
    fn template_of<'p>(&mut self, deduction: &Deduction<'a>, path: &'p Path) -> Option<(&'p [TemplateArg], Found<'a>)> {
        let (last, before) = path.segments.split_last()?;
        let patterns = last.args.as_deref()?;
        if before.iter().any(|segment| segment.args.is_some() || deduction.index_of(segment.name).is_some()) {
            return None;
        }
        let mut outer = path.global.then(|| Entity::Namespace(Name::new("")));
        for segment in path.segments.iter() {
            outer = Some(self.find_segment(outer, deduction.scope, segment, Want::Type).ok()??);
        }
        let Some(Entity::Template(template)) = outer else { return None };
        Some((patterns, primary(&template).ok().filter(|found| found.decl.kind != DeclKind::Variable)?))
    }

    /// `class` or the base of it that is an instance of `template`.
    fn instance_of(&mut self, class: ClassId, template: Found<'a>) -> Option<ClassId> {
        if self.types.classes[class.0].primary.decl.id() == template.decl.id() {
            return Some(class);
        }
        self.definition(class).ok()?.bases.iter().find_map(|&base| self.instance_of(base, template))
    }

    /// Fills in defaults, and returns the arguments with a scope that binds them.
    pub(in crate::lower) fn conclude(&mut self, deduction: Deduction<'a>) -> Outcome<(Vec<Arg>, Scope)> {
        let (mut args, scope) = (Vec::new(), self.block(deduction.scope));
        for (param, deduced) in deduction.params.iter().zip(deduction.args) {
            let entity = match (deduced, &param.default) {
                (Some(entity), _) => entity,
                (None, _) if param.variadic => Entity::Pack(Rc::new([])),
                (None, Some(default)) => self.resolve_entity(scope, default)?,
                (None, None) => return Err(Stop::ill_formed(format!("cannot deduce `{}`", param.name))),
            };
            let start = args.len();
            self.bind_argument(scope, param, entity, &mut args)?;
            // Two packs must not run together in an instance's key.
            args.extend(param.variadic.then_some(Arg::Value((args.len() - start) as i64, Type::VOID)));
        }
        Ok((args, scope))
    }

    /// The definition that serves these arguments, in a scope that binds its parameters.
    pub(super) fn select(&mut self, template: &Rc<[Found<'a>]>, args: &[Arg]) -> Outcome<Found<'a>> {
        let mut best: Option<(i32, Found<'a>)> = None;
        let mut doubt = None;
        for &found in
            template.iter().filter(|candidate| candidate.decl.traits.specialization && candidate.decl.traits.defined)
        {
            match self.match_specialization(template, found, args) {
                Ok(Some((score, scope))) if best.is_none_or(|(most, _)| score > most) => {
                    best = Some((score, Found { scope, ..found }))
                }
                // Two types that are one here, such as `at::Half` and `half`, may each have their own. The stand-in is
                // the one that no library's namespace qualifies.
                Ok(Some((score, scope)))
                    if let Some((_, known)) = best
                        && [known, found].iter().all(|candidate| candidate.decl.head().template.is_empty()) =>
                {
                    let [old, new] = [known, found].map(|candidate| {
                        let head = candidate.decl.words().into_iter().take_while(|word| *word != "{" && *word != ":");
                        head.filter(|word| *word == "::").count()
                    });
                    if new == old {
                        return Err(Stop::unsupported("two specializations for types that are taken for one"));
                    }
                    best = if new < old { Some((score, Found { scope, ..found })) } else { best };
                }
                // A type that no file in reach declares cannot be among the arguments.
                Err(stop) if stop.is_unknown() && !stop.is_unresolved() => doubt = Some(stop),
                _ => {}
            }
        }
        let is_defined =
            |candidate: &Found<'a>| candidate.decl.traits.defined || candidate.decl.kind == DeclKind::Variable;
        let general = template.iter().find(|candidate| !candidate.decl.traits.specialization && is_defined(candidate));
        match (best, doubt, general) {
            (Some((_, found)), ..) => Ok(found),
            (None, Some(stop), _) => Err(stop),
            (None, None, Some(&found)) => Ok(Found { scope: self.bind_params(found, args), ..found }),
            _ => Err(Stop::ill_formed(format!("`{}` has no definition for these arguments", template[0].decl.name))),
        }
    }

    /// Whether an instance meets what its template requires. `None` if that cannot be worked out.
    pub(in crate::lower) fn is_satisfied(&mut self, instance: Found<'a>) -> Option<bool> {
        let mut verdict = Some(true);
        for constraint in &instance.decl.head().constraints {
            match self.constant(instance.scope, constraint) {
                Ok((code, _)) if code.constant() == Some(0) => return Some(false),
                Ok(_) => {}
                Err(_) => verdict = None,
            }
        }
        verdict
    }

    fn match_specialization(
        &mut self,
        template: &[Found<'a>],
        found: Found<'a>,
        args: &[Arg],
    ) -> Outcome<Option<(i32, Scope)>> {
        let pattern = found.decl.pattern().ok_or_else(|| Stop::syntax_error().at(found.decl.name_span))?;
        let mut deduction = Deduction::new(found);
        if !self.deduce_args(&mut deduction, pattern, args) {
            return Ok(None);
        }
        let score =
            pattern.iter().map(|arg| arg_specificity(&deduction, arg)).sum::<i32>() * 64 - deduction.args.len() as i32;
        let (_, scope) = self.conclude(deduction)?;
        let given = self.resolve_arguments(scope, pattern)?;
        let mut is_same = |(entity, &arg): (&Entity<'a>, &Arg)| match entity {
            Entity::Template(template) => self.as_argument(Rc::clone(template), Vec::new()).is(arg),
            _ => entity.is(arg),
        };
        if given.len() > args.len() || !given.iter().zip(args).all(&mut is_same) {
            return Ok(None);
        }
        let is_satisfied = self.is_satisfied(Found { scope, ..found });
        if !is_satisfied.ok_or_else(|| Stop::unsupported("this `requires` clause").at(found.decl.name_span))? {
            return Ok(None);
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
        _ if pattern_of(pattern).is_some() => -1,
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

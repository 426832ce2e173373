//! Chooses among the functions of one name.

use std::rc::Rc;

use super::Flow;
use super::templates::given;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Function, Overloads, Ty, Value};
use crate::ir::{Decl, Detail, Param, TemplateParam, TypeExpr};
use crate::program::Limit;
use crate::symbolic::IntType;

const MAX_OVERLOADS: usize = 128;

impl<'a> Flow<'a, '_> {
    /// The candidate with a body that suits the arguments best.
    pub(super) fn choose(&mut self, found: &Overloads<'a>, args: &[Argument<'a>]) -> Option<Function<'a>> {
        if let Some(special) = self.specialization_for(found, args.len()) {
            return Some(special);
        }
        let fits = |function: &Function<'a>| {
            let params = function.decl.params();
            let declared = || {
                found
                    .candidates
                    .iter()
                    .map(|candidate| candidate.decl.params())
                    .filter(|other| other.len() == params.len())
            };
            let needed = declared()
                .chain([params])
                .map(|signature| {
                    signature.iter().filter(|parameter| parameter.default.is_none() && !parameter.variadic).count()
                })
                .min();
            let head = function.decl.head();
            let takes_all = found.arguments.len() <= head.template.len()
                || head.template.iter().any(|parameter| parameter.variadic);
            // With no parameters, nothing is deduced. A member outside its class repeats the class's parameters.
            let is_open = |parameter: &TemplateParam| parameter.default.is_none() && !parameter.variadic;
            let lacks_some = params.is_empty()
                && found.candidates.len() > 1
                && !function.decl.name.as_str().contains("::")
                && head.template.iter().skip(found.arguments.len()).any(is_open);
            takes_all
                && !lacks_some
                && matches!(head.detail, Detail::Function { variadic, .. } if needed <= Some(args.len()) && (variadic || args.len() <= params.len()))
        };
        let mut fitting: Vec<Function<'a>> = found
            .candidates
            .iter()
            .filter(|candidate| candidate.decl.traits.defined && fits(candidate))
            .take(MAX_OVERLOADS + 1)
            .cloned()
            .collect();
        if fitting.len() > MAX_OVERLOADS {
            self.skip_past(Limit::Overloads, MAX_OVERLOADS);
            return None;
        }
        if fitting.is_empty()
            && found.this.is_none()
            && found.candidates.iter().any(|candidate| !candidate.decl.traits.defined && fits(candidate))
        {
            let elsewhere = self.library.defined_elsewhere(found.name);
            fitting = elsewhere
                .iter()
                .map(|(namespace, decl)| Function { decl, scope: Scope::of_namespace(*namespace) })
                .filter(fits)
                .collect();
        }
        // A pack's function may have the name of another library's, as `copy` does.
        fitting.retain(|candidate| !candidate.decl.span.is_in_pack() || self.takes_its_pointers(candidate, args));
        if fitting.len() > 1 {
            let types: Vec<Ty<'a>> = args.iter().map(|(place, _)| self.type_at(place)).collect();
            fitting.sort_by_cached_key(|candidate| {
                std::cmp::Reverse(self.suitability(candidate, &found.arguments, &types))
            });
        }
        fitting.into_iter().next()
    }

    /// The explicit specialization that has just the template arguments which a call writes.
    fn specialization_for(&mut self, found: &Overloads<'a>, arity: usize) -> Option<Function<'a>> {
        let mut is_meant = |function: &&Function<'a>| {
            let decl = function.decl;
            decl.traits.defined && decl.is_full_specialization() && decl.params().len() == arity && {
                let written =
                    self.within(Rc::clone(&function.scope), |flow| flow.template_arguments(decl.written_arguments()));
                written.len() == found.arguments.len() && self.same_lists(&written, &found.arguments) == Some(true)
            }
        };
        found.candidates.iter().filter(|_| !found.arguments.is_empty()).find(&mut is_meant).cloned()
    }

    fn takes_its_pointers(&mut self, function: &Function<'a>, args: &[Argument<'a>]) -> bool {
        let mut pointers =
            function.decl.params().iter().zip(args).filter(|(param, _)| matches!(param.ty, TypeExpr::Pointer(_)));
        pointers.all(|(_, (place, _))| !matches!(self.quietly(|flow| flow.fetch(place)), Value::Cute(_)))
    }

    /// Whether a function drops out for the arguments of its template, as one under `enable_if` or `requires` may.
    fn is_disabled(&mut self, function: &'a Decl, scope: &Rc<Scope<'a>>, arguments: &[Entity<'a>]) -> bool {
        let head = function.head();
        let returns = if let Detail::Function { returns, .. } = &head.detail { Some(returns) } else { None };
        let mut written = head.template.iter().filter_map(|param| param.ty.as_ref()).chain(returns);
        let is_missing = |ty: &'a TypeExpr| {
            !matches!(ty, TypeExpr::Decltype(_)) && self.within(Rc::clone(scope), |flow| flow.resolve(ty)).is_missing()
        };
        arguments.iter().any(Entity::is_missing)
            || written.any(is_missing)
            || self.is_satisfied(function, scope) == Some(false)
    }

    /// `None` for a function that drops out.
    fn suitability(&mut self, function: &Function<'a>, arguments: &[Entity<'a>], types: &[Ty<'a>]) -> Option<i32> {
        let template = &function.decl.head().template;
        let mut deduced = given(template, arguments);
        function
            .decl
            .params()
            .iter()
            .zip(types)
            .for_each(|(param, ty)| self.deduce(&param.ty, ty, template, &mut deduced));
        let missing =
            deduced.iter().zip(template).filter(|(known, param)| known.is_none() && param.default.is_none()).count();
        let (scope, arguments) = self.with_deduced(&function.scope, template, deduced);
        if !template.is_empty() && self.is_disabled(function.decl, &scope, &arguments) {
            return None;
        }
        let score = |(param, actual): (&'a Param, &Ty<'a>)| {
            let wanted = self.within(Rc::clone(&scope), |flow| flow.resolve(&param.ty));
            match (self.same(&wanted, actual), &wanted, actual) {
                (_, Ty::Int(_) | Ty::Float(_) | Ty::Pointer(_), Ty::Of(list)) if is_long_list(list) => -8,
                // Only a class takes such a list. A type that is not in reach may be none, and ranks below it.
                (_, Ty::Class(_), Ty::Of(list)) if is_long_list(list) => 8,
                (Some(true), ..) => 8,
                (None, ..) => 4,
                (_, Ty::Int(IntType::I32), Ty::Int(IntType { bits: ..32, .. })) => 7,
                (_, Ty::Int(_), Ty::Int(_)) | (_, Ty::Float(_), Ty::Float(_)) | (_, Ty::Pointer(_), Ty::Array(..)) => 6,
                (_, Ty::Pointer(_), Ty::Pointer(_)) | (_, Ty::Class(_), Ty::Class(_)) => 2,
                _ => -8,
            }
        };
        let fit = function.decl.params().iter().zip(types).map(score).sum::<i32>();
        let is_constrained = !function.decl.head().constraints.is_empty();
        Some(4 * fit - 16 * missing as i32 - 2 * i32::from(!template.is_empty()) + i32::from(is_constrained))
    }
}

/// Whether a value is a list in braces of more than one item.
fn is_long_list(value: &Value<'_>) -> bool {
    matches!(value, Value::List(items) if items.len() > 1)
}

//! Overload resolution. Where C++ would call a choice ambiguous, the first of the best is taken.

use super::{Argument, Category};
use crate::ir::{CONVERSION, Detail, Name, Param, TypeExpr};
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::lower::names::{Deduction, Entity, Found, leading_names, specificity};
use crate::program::{FunctionId, Gap, Outcome, Stop};

/// Ranks of conversions. They are far apart, so that a sum over the arguments orders calls as their worst does.
const ADDS_CONST: u32 = 1;
const PROMOTION: u32 = 100;
const STANDARD: u32 = 1_000;
pub const USER: u32 = 100_000;

/// A call whose function is to be chosen.
pub struct Request<'r, 'a> {
    pub object: Option<Type>,
    pub template_args: &'r [Entity<'a>],
    pub args: &'r [Argument],
    /// False inside a user conversion, which may not use another.
    pub user_conversions: bool,
}

impl<'a> Evaluator<'a> {
    /// The best viable function. It is an error if there is none and some candidate could not be judged.
    pub(super) fn choose_overload(
        &mut self,
        candidates: &[Found<'a>],
        request: &Request<'_, 'a>,
    ) -> Outcome<Option<FunctionId>> {
        let mut best: Option<((u32, bool, i32, bool), FunctionId)> = None;
        let (mut doubt, mut viable, mut has_open_constraint) = (None, 0, false);
        // An explicit specialization takes no part, and stands in for the instance of its template that is chosen.
        let has_template = candidates
            .iter()
            .any(|candidate| candidate.decl.traits.template && !candidate.decl.is_full_specialization());
        for &candidate in
            candidates.iter().filter(|candidate| !(has_template && candidate.decl.is_full_specialization()))
        {
            match self.nested(|this| this.viable(candidate, request)) {
                Ok(Some((rank, specific, function))) => {
                    let (traits, head) = (candidate.decl.traits, candidate.decl.head());
                    match self.is_satisfied(Found { scope: self.function(function).scope, ..candidate }) {
                        Some(false) => continue,
                        verdict => has_open_constraint |= verdict.is_none(),
                    }
                    viable += usize::from(traits.defined);
                    let specific = 8 * specific + head.constraints.len() as i32;
                    let key = (rank, !head.template.is_empty(), -specific, !traits.defined);
                    if best.is_none_or(|(least, _)| key < least) {
                        best = Some((key, function));
                    }
                }
                Err(stop) if stop.is_unknown() => doubt = Some(stop),
                _ => {}
            }
        }
        let is_unknown =
            |argument: &Argument| matches!(argument, Argument::One(operand) if self.is_unknown(operand.ty));
        if viable > 1 && (has_open_constraint || request.args.iter().any(is_unknown)) {
            return Err(if candidates[0].decl.span.is_in_pack() {
                Gap::UnknownType
            } else {
                Gap::TiedOverloads(candidates[0].decl.name)
            }
            .into());
        }
        match (best, doubt) {
            (None, Some(stop)) => Err(stop),
            _ => Ok(best.map(|(_, function)| self.specialized(function, candidates))),
        }
    }

    fn specialized(&mut self, general: FunctionId, candidates: &[Found<'a>]) -> FunctionId {
        let specializations = candidates
            .iter()
            .filter(|candidate| candidate.decl.is_full_specialization() && candidate.decl.traits.defined);
        for &found in specializations {
            let Ok(given) = self.resolve_arguments(found.scope, found.decl.written_arguments()) else { continue };
            let Ok(special) = self.function_instance(found, Deduction::new(found)) else { continue };
            let chosen = self.function(general);
            let has_arguments =
                given.len() <= chosen.args.len() && given.iter().zip(&chosen.args).all(|(given, &arg)| given.is(arg));
            if chosen.decl.traits.template && has_arguments && chosen.params == self.function(special).params {
                return special;
            }
        }
        general
    }

    fn viable(&mut self, candidate: Found<'a>, request: &Request<'_, 'a>) -> Outcome<Option<(u32, i32, FunctionId)>> {
        let traits = candidate.decl.traits;
        let Detail::Function { params, variadic, .. } = &candidate.decl.head().detail else {
            return Err(Stop::syntax_error().at(candidate.decl.name_span));
        };
        let fixed = params.iter().take_while(|param| !param.variadic).count();
        let required = params[..fixed].iter().take_while(|param| param.default.is_none()).count();
        let has_pack = fixed < params.len();
        if *variadic && !has_pack && request.args.len() > fixed {
            return Err(Stop::unsupported("a variadic function"));
        }
        let object = request.object.filter(|_| !traits.is_static);
        let loses_const = object.is_some_and(|ty| ty.is_const() && !traits.is_const);
        let mut deduction = Deduction::new(candidate);
        if request.args.len() < required
            || (request.args.len() > fixed && !has_pack)
            || loses_const
            || !deduction.give(request.template_args)
        {
            return Ok(None);
        }
        let typed = params[..fixed].iter().take(request.args.len()).filter(|_| traits.template);
        let specific = typed.map(|param| specificity(&deduction, &param.ty)).sum::<i32>() - i32::from(has_pack);
        if (traits.template || has_pack) && !self.deduce_from_arguments(&mut deduction, params, request.args) {
            return Ok(None);
        }
        let function = self.function_instance(candidate, deduction)?;
        if has_pack && self.function(function).params.len() != request.args.len().max(fixed) {
            return Ok(None);
        }
        let mut total = u32::from(object.is_some_and(|ty| traits.is_const && !ty.is_const()));
        for (index, argument) in request.args.iter().enumerate() {
            let Some(rank) = self.rank(argument, self.function(function).params[index], request.user_conversions)?
            else {
                return Ok(None);
            };
            total = total.saturating_add(rank);
        }
        Ok(Some((total, specific, function)))
    }

    pub(super) fn deduce_from_arguments(
        &mut self,
        deduction: &mut Deduction<'a>,
        params: &[Param],
        args: &[Argument],
    ) -> bool {
        let fixed = params.iter().take_while(|param| !param.variadic).count();
        if !params[..fixed]
            .iter()
            .zip(args)
            .all(|(param, argument)| self.deduce_from_call(deduction, &param.ty, argument))
        {
            return false;
        }
        let (Some(pack), Some(rest)) = (params.get(fixed), args.get(fixed..)) else { return true };
        let names = leading_names(|visit| pack.ty.paths(visit));
        let deduce =
            |this: &mut Self, deduction: &mut _, item: usize| this.deduce_from_call(deduction, &pack.ty, &rest[item]);
        self.deduce_packs(deduction, &names, rest.len(), deduce)
    }

    fn deduce_from_call(&mut self, deduction: &mut Deduction<'a>, pattern: &TypeExpr, argument: &Argument) -> bool {
        let Argument::One(operand) = argument else { return true };
        let (pattern, actual) = match pattern {
            // `T &&` takes an lvalue by making `T` a reference.
            TypeExpr::Reference { target, rvalue: true }
                if operand.category == Category::Place
                    && matches!(&**target, TypeExpr::Named(path) if path.plain().is_some()) =>
            {
                (&**target, self.types.intern(Kind::Reference { target: operand.ty, rvalue: false }))
            }
            TypeExpr::Reference { target, .. } => (&**target, operand.ty),
            _ => (pattern, self.decay(operand.ty)),
        };
        // A parameter that does not depend on the template's may still be reached by a conversion.
        self.deduce(deduction, pattern, actual) || deduction.args.iter().all(Option::is_some)
    }

    /// How costly the implicit conversion is, if there is one.
    pub(super) fn rank(&mut self, argument: &Argument, to: Type, user: bool) -> Outcome<Option<u32>> {
        match (self.kind(to), argument) {
            (Kind::Unknown, _) => Ok(Some(USER)),
            (_, Argument::Designated(..)) => Ok(None),
            (_, Argument::One(operand)) if self.is_unknown(operand.ty) => Ok(Some(STANDARD)),
            (Kind::Reference { target, rvalue }, _) => {
                let binds_temporary = rvalue || target.is_const();
                if let Argument::One(operand) = argument
                    && let Some((_, steps)) = self.relation(operand.ty, target)
                {
                    let fits = if operand.category == Category::Place { !rvalue } else { binds_temporary };
                    let added = u32::from(target.is_const() && !operand.ty.is_const()) * ADDS_CONST;
                    return Ok((fits && (target.is_const() || !operand.ty.is_const())).then_some(upward(steps) + added));
                }
                if binds_temporary { self.rank(argument, target.bare(), user) } else { Ok(None) }
            }
            (Kind::Class(_), Argument::One(operand)) => {
                if let Some((_, steps)) = self.relation(operand.ty, to) {
                    // The same as for a constant reference, which C++ ranks no differently.
                    return Ok(Some(upward(steps) + ADDS_CONST));
                }
                let possible = user
                    && (self.constructor(to, std::slice::from_ref(argument), Style::Copy)?.is_some()
                        || self.conversion_function(operand.ty, Some(to), false).is_some());
                Ok(possible.then_some(USER))
            }
            (Kind::Class(_), Argument::List(items, _)) => {
                let copies = matches!(items.as_slice(), [Argument::One(only)] if self.relation(only.ty, to).is_some());
                let possible =
                    copies || self.is_aggregate(to)? || (user && self.constructor(to, items, Style::Direct)?.is_some());
                Ok((possible || items.is_empty()).then_some(USER))
            }
            (Kind::Array(element, length), Argument::List(items, _)) if items.len() <= length as usize => {
                let ranks =
                    items.iter().map(|item| self.rank(item, element, user)).collect::<Outcome<Option<Vec<_>>>>()?;
                Ok(ranks.map(|ranks| ranks.into_iter().max().unwrap_or(0)))
            }
            (_, Argument::List(items, _)) => match items.as_slice() {
                [] => Ok(Some(0)),
                [only] => self.rank(only, to, user),
                _ => Ok(None),
            },
            (_, Argument::One(operand)) if self.class_of(operand.ty).is_some() => {
                Ok(user.then(|| self.conversion_function(operand.ty, Some(to), false)).flatten().map(|_| USER))
            }
            (Kind::Pointer(_), Argument::One(operand))
                if operand.code.constant() == Some(0) && operand.ty == Type::INT =>
            {
                Ok(Some(STANDARD))
            }
            (_, Argument::One(operand)) => Ok(self.scalar_rank(operand.ty, to)),
        }
    }

    fn scalar_rank(&mut self, from: Type, to: Type) -> Option<u32> {
        let from = self.decay(from);
        match (self.kind(from), self.kind(to)) {
            (a, b) if a == b => Some(0),
            (Kind::Pointer(a), Kind::Pointer(b)) if a.is_const() && !b.is_const() => None,
            (Kind::Pointer(_), Kind::Pointer(b)) if b.bare() == Type::VOID => {
                Some(STANDARD + 50 + u32::from(b.is_const()))
            }
            (Kind::Pointer(a), Kind::Pointer(b)) => self.relation(a, b).map(|(_, steps)| upward(steps) + ADDS_CONST),
            (Kind::Null, Kind::Pointer(_) | Kind::Function) => Some(STANDARD),
            (Kind::Pointer(_) | Kind::Function, Kind::Bool) => Some(STANDARD + 99),
            (Kind::Enum(index, _), _) if self.types.enums[index].decl.traits.scoped => None,
            (Kind::Bool | Kind::Enum(..), _) if to.bare() == Type::INT => Some(PROMOTION),
            (Kind::Int(int), _) if int.bits < 32 && to.bare() == Type::INT => Some(PROMOTION),
            (
                Kind::Bool | Kind::Int(_) | Kind::Enum(..) | Kind::Float(_),
                Kind::Bool | Kind::Int(_) | Kind::Float(_),
            ) => Some(STANDARD),
            _ => None,
        }
    }

    /// The conversion function of `from` that best gives a `to`, or any scalar.
    pub(super) fn conversion_function(&mut self, from: Type, to: Option<Type>, explicit: bool) -> Option<FunctionId> {
        let class = self.class_of(from)?;
        let Ok(Some(Entity::Functions(candidates))) =
            self.lookup_member(class, Name::new(CONVERSION), crate::lower::names::Want::Any)
        else {
            return None;
        };
        let mut ranked = Vec::new();
        for &candidate in candidates
            .iter()
            .filter(|candidate| !candidate.decl.traits.template && (explicit || !candidate.decl.traits.explicit))
        {
            let Ok(function) = self.function_instance(candidate, Deduction::new(candidate)) else { continue };
            let Ok(gives) = self.return_type(function).map(|ty| self.referent(ty)) else { continue };
            let rank = match to {
                Some(to) if self.class_of(to).is_some() => self.relation(gives, to).map(|(_, distance)| distance),
                Some(to) => self.scalar_rank(gives, to),
                None => self.scalar(gives).map(|_| u32::from(candidate.decl.traits.explicit)),
            };
            ranked.extend(rank.map(|rank| (rank, function)));
        }
        ranked.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, function)| function)
    }
}

fn upward(steps: u32) -> u32 {
    if steps == 0 { 0 } else { STANDARD + 2 * steps }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `T x = value`: no explicit constructor, and no second user conversion.
    Copy,
    Direct,
}

//! Lambdas. A closure is the address of its captures, and each call translates its body anew, in the caller's frame.

use std::rc::Rc;
use std::sync::Arc;

use super::destructors::Destructors;
use super::overload::Style;
use super::stmt::mentions_auto;
use super::{Argument, Category, Frame, Operand, first_failure};
use crate::ir::{Lambda, Name, TypeExpr};
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::lower::names::{Deduction, Entity, Scope, Want, leading_names};
use crate::program::{Code, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

#[derive(Clone)]
pub struct Closure {
    lambda: Arc<Lambda>,
    scope: Scope,
    /// The type of `*this`, whose address is the first capture.
    this: Option<Type>,
    captures: Rc<[Capture]>,
    /// For one that host code has made, the types that it sees there.
    aliases: Option<Vec<(Name, Type)>>,
}

/// A variable, or the variables of a pack. Each has its distance from the closure's address, and its type there.
#[derive(PartialEq)]
struct Capture {
    name: Name,
    is_pack: bool,
    items: Vec<(u32, Type)>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn lambda(&mut self, frame: &mut Frame, lambda: &Arc<Lambda>, span: Span) -> Outcome<Operand> {
        let start = self.reserve(frame, Type::LONG)?;
        let mut steps = Vec::new();
        if let Ok(this) = self.this(frame, span) {
            steps.push(Code::Local(start).store(this.code, IntType::I64, span));
        }
        let mut sources = Vec::new();
        for (name, value) in &lambda.captures {
            sources.push((*name, false, vec![self.expr(frame, value)?]));
        }
        for name in lambda.used_names().into_iter().filter(|name| lambda.captures.iter().all(|(own, _)| own != name)) {
            let (is_pack, entities) = match self.lookup(frame.scope, name, Want::Any) {
                Ok(Some(Entity::Pack(items))) => (true, items.to_vec()),
                Ok(Some(entity)) => (false, vec![entity]),
                _ => continue,
            };
            let variable = |entity: &Entity<'a>| match *entity {
                Entity::Local { frame: owner, offset, ty } if owner == frame.id => {
                    Some(self.variable_operand(Code::Local(offset), ty, span))
                }
                _ => None,
            };
            sources.extend(entities.iter().map(variable).collect::<Option<_>>().map(|items| (name, is_pack, items)));
        }
        let mut captures = Vec::new();
        for (name, is_pack, operands) in sources {
            let mut items = Vec::new();
            for operand in operands {
                let ty = if lambda.takes_copy_of(name) { operand.ty.bare() } else { self.reference_to(operand.ty) };
                let offset = self.reserve(frame, ty)?;
                steps.push(self.initialize_from(
                    frame,
                    Code::Local(offset),
                    ty,
                    Argument::One(operand),
                    Style::Copy,
                )?);
                items.push((offset - start, ty));
            }
            captures.push(Capture { name, is_pack, items });
        }
        self.keep_open(frame.scope);
        self.closures.push(Closure {
            lambda: Arc::clone(lambda),
            scope: frame.scope,
            this: frame.this,
            captures: captures.into(),
            aliases: None,
        });
        let ty = self.types.intern(Kind::Closure(self.closures.len() - 1));
        steps.push(Code::Local(start));
        Ok(Operand::value(Code::Sequence(steps), ty, span))
    }

    /// The type of a lambda that host code has made.
    pub(super) fn host_closure(
        &mut self,
        (lambda, namespace): (&Arc<Lambda>, Name),
        aliases: Vec<(Name, Type)>,
        variables: &[(Name, Type)],
    ) -> Outcome<Type> {
        // The place of `this` comes first.
        let (mut captures, mut end) = (Vec::new(), 8u32);
        for &(name, ty) in variables {
            let (size, alignment) = self.size_and_alignment(ty)?;
            let distance = end.next_multiple_of(alignment);
            captures.push(Capture { name, is_pack: false, items: vec![(distance, ty)] });
            end = distance + size;
        }
        let is_same = |known: &Closure| {
            Arc::ptr_eq(&known.lambda, lambda)
                && known.aliases.as_ref() == Some(&aliases)
                && *known.captures == *captures
        };
        let number = self.closures.iter().position(is_same).unwrap_or(self.closures.len());
        if number == self.closures.len() {
            let outer = self.namespace_scope(namespace);
            let scope = self.block(outer);
            aliases.iter().rev().for_each(|&(name, ty)| self.bind(scope, name, Ok(Entity::Type(ty))));
            let (lambda, aliases) = (Arc::clone(lambda), Some(aliases));
            self.closures.push(Closure { lambda, scope, this: None, captures: captures.into(), aliases });
        }
        Ok(self.types.intern(Kind::Closure(number)))
    }

    /// Each capture of such a lambda, with its distance from the closure's address.
    pub(super) fn host_captures(&self, number: usize) -> Vec<(Name, u32, Type)> {
        let captures = self.closures[number].captures.iter();
        captures.flat_map(|own| own.items.iter().map(|&(distance, ty)| (own.name, distance, ty))).collect()
    }

    pub(super) fn call_closure(
        &mut self,
        frame: &mut Frame,
        (number, template): (usize, &[Entity<'a>]),
        functor: Operand,
        arguments: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        let closure = self.closures[number].clone();
        let mut deduction = Deduction::of_lambda(&closure.lambda, closure.scope);
        let is_deduced = closure.lambda.template.is_empty()
            || deduction.give(template)
                && self.deduce_from_arguments(&mut deduction, &closure.lambda.params, &arguments);
        if !is_deduced {
            return Err(Stop::ill_formed("a lambda does not take these arguments"));
        }
        let scope = self.conclude(deduction)?.1;
        let [address, this_slot, result] = [(); 3].map(|()| self.reserve(frame, Type::LONG));
        let (address, this_slot, result) = (Code::Local(address?), this_slot?, result?);
        let captures = address.clone().load(IntType::I64, span);
        let mut steps = vec![address.store(self.scalar_operand(frame, functor)?.code, IntType::I64, span)];
        steps.push(Code::Local(this_slot).store(captures.clone().load(IntType::I64, span), IntType::I64, span));
        for Capture { name, is_pack, items } in closure.captures.iter() {
            let mut entities = Vec::new();
            for &(distance, ty) in items {
                let captured = self.variable_operand(captures.clone().offset(distance), ty, span);
                let (offset, ty) = (self.reserve(frame, Type::LONG)?, self.reference_to(captured.ty));
                steps.push(Code::Local(offset).store(captured.code, IntType::I64, span));
                entities.push(Entity::Local { frame: frame.id, offset, ty });
            }
            let entity = if *is_pack { Entity::Pack(entities.into()) } else { entities.swap_remove(0) };
            self.bind(scope, *name, Ok(entity));
        }
        steps.extend(self.pass_to_lambda(frame, scope, &closure.lambda, arguments)?);

        let written = closure.lambda.returns.as_ref();
        let returns = written.filter(|ty| !mentions_auto(ty)).map(|ty| self.resolve_type(scope, ty)).transpose()?;
        let declared_return = written.cloned().map(Rc::new);
        let mut inner =
            Frame { scope, this: closure.this, this_slot, returns, declared_return, result, ..frame.clone() };
        inner.destructors = Destructors::default();
        let body = self.statements(&mut inner, &closure.lambda.body);
        (frame.size, frame.scalars, frame.arrays) = (inner.size, inner.scalars, inner.arrays);
        if let (None, Some(stop)) = (inner.returns, first_failure(&body)) {
            return Err(stop.clone());
        }
        let returns = inner.returns.unwrap_or(Type::VOID);
        if self.class_of(returns).is_some() {
            steps.push(Code::Local(result).store(Code::Local(self.reserve(frame, returns)?), IntType::I64, span));
        }
        steps.push(Code::Body(Box::new(body)));
        Ok(self.result_operand(Code::Sequence(steps), returns, span))
    }

    /// Declares a lambda's parameters in `scope`.
    fn pass_to_lambda(
        &mut self,
        frame: &mut Frame,
        scope: Scope,
        lambda: &Lambda,
        arguments: Vec<Argument>,
    ) -> Outcome<Vec<Code>> {
        let (mut arguments, mut steps) = (arguments.into_iter(), Vec::new());
        for param in &lambda.params {
            let scopes = match param.variadic {
                true if mentions_auto(&param.ty) => vec![scope; arguments.len()],
                true => self.expand(scope, &leading_names(|visit| param.ty.paths(visit)))?,
                false => vec![scope],
            };
            let mut items = Vec::new();
            for scope in scopes {
                let argument = self.given_or_default(frame, arguments.next(), param, scope)?;
                let ty = match &argument {
                    Argument::One(operand) if mentions_auto(&param.ty) => self.deduce_auto(&param.ty, operand),
                    _ => self.resolve_type(scope, &param.ty).map(|ty| self.decay(ty))?,
                };
                let offset = self.reserve(frame, ty)?;
                steps.push(self.initialize_from(frame, Code::Local(offset), ty, argument, Style::Copy)?);
                items.push(Entity::Local { frame: frame.id, offset, ty });
            }
            let entity = if param.variadic { Entity::Pack(items.into()) } else { items.swap_remove(0) };
            self.bind(scope, param.name, Ok(entity));
        }
        if arguments.next().is_some() { Err(Stop::ill_formed("too many arguments")) } else { Ok(steps) }
    }

    pub(super) fn reference_to(&mut self, target: Type) -> Type {
        self.types.intern(Kind::Reference { target, rvalue: false })
    }

    /// The type of a variable that is written with `auto`.
    pub(super) fn deduce_auto(&mut self, written: &TypeExpr, value: &Operand) -> Type {
        let is_const = |ty: &TypeExpr| if matches!(ty, TypeExpr::Const(_)) { Type::CONST } else { 0 };
        match written {
            TypeExpr::Reference { target, rvalue } => {
                let rvalue = *rvalue && value.category != Category::Place;
                self.types.intern(Kind::Reference { target: value.ty.with(is_const(target)), rvalue })
            }
            _ => self.decay(value.ty).with(is_const(written)),
        }
    }
}

//! Calls of functions, methods and operators.

use super::function::spread;
use super::overload::Request;
use super::{Argument, Category, Frame, Operand};
use crate::ir::{DeclKind, Expr, ExprKind, Name, Param, Path, Segment};
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::lower::names::{Entity, Found, Scope, Want};
use crate::program::{Code, FunctionId, Outcome, Stop};
use crate::source::Span;

impl<'a> Evaluator<'a> {
    pub(super) fn call(&mut self, frame: &mut Frame, callee: &Expr, args: &[Expr], span: Span) -> Outcome<Operand> {
        let (object, entity, path) = match &callee.kind {
            ExprKind::Name(path) => match self.resolve_path(frame.scope, path, Want::Any) {
                Err(stop) if stop.is_unresolved() => {
                    return self.call_undeclared(frame, path, args, stop, span);
                }
                entity => (None, entity?, path),
            },
            ExprKind::Member { object, member, arrow: false }
                if let [Segment { name, args: written }] = member.segments.as_slice()
                    && *name == "operator()"
                    && let functor = self.expr(frame, object)?
                    && let Kind::Closure(number) = self.kind(functor.ty) =>
            {
                let template = self.resolve_arguments(frame.scope, written.as_deref().unwrap_or(&[]))?;
                let arguments = self.arguments(frame, args)?;
                return self.call_closure(frame, (number, &template), functor, arguments, span);
            }
            ExprKind::Member { object, member, arrow } => {
                let (object, entity) = self.member_of(frame, object, member, *arrow)?;
                (Some(object), entity, member)
            }
            _ => {
                let functor = self.expr(frame, callee)?;
                return self.call_functor(frame, functor, args, span);
            }
        };
        match entity {
            Entity::Type(ty) => self.construct(frame, ty, args, span),
            Entity::Functions(candidates) => {
                let args = self.arguments(frame, args)?;
                let is_member = candidates.iter().any(|candidate| self.scope_class(candidate.scope).is_some());
                let object = object.or_else(|| self.this(frame, span).ok().filter(|_| is_member));
                if let (Some(object), Some(name), true) = (&object, path.plain(), frame.is_tolerant)
                    && self.class_of(object.ty).is_some_and(|class| self.is_virtual(class, name))
                {
                    return self.call_virtual(frame, object.clone(), name, args, span);
                }
                let mut candidates = candidates.to_vec();
                if let Some(name) = path.plain().filter(|_| !is_member) {
                    self.add_associated(&mut candidates, name, &args);
                }
                self.call_among(frame, &candidates, object, path, args, span)
            }
            entity => {
                let functor = self.entity_operand(frame, entity, object, path, callee.span)?;
                self.call_functor(frame, functor, args, span)
            }
        }
    }

    fn call_functor(&mut self, frame: &mut Frame, functor: Operand, args: &[Expr], span: Span) -> Outcome<Operand> {
        if let Kind::Closure(number) = self.kind(functor.ty) {
            let arguments = self.arguments(frame, args)?;
            return self.call_closure(frame, (number, &[]), functor, arguments, span);
        }
        if self.kind(functor.ty) == Kind::Function {
            let (number, args) = (self.pointed_function(&functor.code, functor.ty), self.arguments(frame, args)?);
            let Some(number) = number else { return self.call_pointer(frame, functor, args, span) };
            let (overloads, template) = self.chosen(number);
            return self.call_best(frame, &overloads, (None, &template), args, span)?.ok_or_else(|| {
                Stop::mismatch(false, format!("no overload of `{}` takes these arguments", overloads[0].decl.name))
            });
        }
        let operands = [vec![Argument::One(functor)], self.arguments(frame, args)?].concat();
        self.call_operator(frame, "()", operands, span)
    }

    fn call_among(
        &mut self,
        frame: &mut Frame,
        candidates: &[Found<'a>],
        object: Option<Operand>,
        path: &Path,
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        let written = path.segments.last().and_then(|last| last.args.as_deref()).unwrap_or(&[]);
        let template_args = self.resolve_arguments(frame.scope, written)?;
        self.call_best(frame, candidates, (object, &template_args), args, span)?.ok_or_else(|| {
            let partial = candidates.iter().any(|candidate| self.program.is_stand_in(candidate.decl));
            Stop::mismatch(!partial, format!("no overload of `{}` takes these arguments", path.spelling()))
        })
    }

    /// `None` if no candidate is viable.
    pub(super) fn call_best(
        &mut self,
        frame: &mut Frame,
        candidates: &[Found<'a>],
        (object, template_args): (Option<Operand>, &[Entity<'a>]),
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Option<Operand>> {
        let request = Request {
            object: object.as_ref().map(|object| object.ty),
            template_args,
            args: &args,
            user_conversions: true,
        };
        let function = self.choose_overload(candidates, &request)?;
        function.map(|function| self.invoke(frame, function, object, args, span)).transpose()
    }

    /// A call of a name that ordinary lookup does not find.
    fn call_undeclared(
        &mut self,
        frame: &mut Frame,
        path: &Path,
        exprs: &[Expr],
        missing: Stop,
        span: Span,
    ) -> Outcome<Operand> {
        let name = path.segments.last().map_or("", |last| last.name.as_str());
        if let ("assert", [condition]) = (name, exprs) {
            let condition = Box::new(self.expr_as(frame, condition, Type::BOOL)?);
            return Ok(Operand::value(Code::Assert(condition, span), Type::VOID, span));
        }
        let args = self.arguments(frame, exprs)?;
        if let Some(word) = name.strip_prefix("addrlint_cute_") {
            return self.call_layout_word(frame, word, args, span);
        }
        let mut candidates = Vec::new();
        if let Some(name) = path.plain() {
            self.add_associated(&mut candidates, name, &args);
        }
        if !candidates.is_empty() {
            return self.call_among(frame, &candidates, None, path, args, span);
        }
        let mut values = Vec::new();
        for argument in args {
            let Argument::One(operand) = argument else { return Err(missing) };
            values.push(self.scalar_operand(frame, operand).map_err(|_| missing.clone())?);
        }
        // Any other function may touch any memory, or change an argument through a reference.
        self.call_builtin(name, values, span)?.ok_or(missing)
    }

    /// Argument-dependent lookup: the namespaces and friends of the arguments' classes.
    fn add_associated(&mut self, candidates: &mut Vec<Found<'a>>, name: Name, args: &[Argument]) {
        for argument in args {
            let Argument::One(operand) = argument else { continue };
            let ty = if let Kind::Pointer(target) = self.kind(operand.ty) { target } else { operand.ty };
            let Ok(class) = self.class_definition(ty) else { continue };
            let friends = class.decl.members_named(name).filter(|member| member.traits.friend && member.traits.defined);
            let around = self.declared_in(self.enclosing_namespace(class.scope), name);
            for found in friends.map(|decl| Found { decl, ..class }).chain(around.iter().copied()) {
                if found.decl.kind == DeclKind::Function
                    && candidates.iter().all(|known| known.decl.id() != found.decl.id())
                {
                    candidates.push(found);
                }
            }
        }
    }

    pub(super) fn call_operator(
        &mut self,
        frame: &mut Frame,
        symbol: &str,
        operands: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        if let Some(result) = self.try_operator(frame, symbol, &operands, span)? {
            return Ok(result);
        }
        let class = if let Some(Argument::One(first)) = operands.first() { self.class_of(first.ty) } else { None };
        let whole = class.map_or(Ok(true), |class| self.definition(class).map(|definition| definition.whole))?;
        Err(Stop::mismatch(whole, format!("no `operator{symbol}` takes these operands")))
    }

    /// Calls the member operator if one is viable, else a free one.
    pub(super) fn try_operator(
        &mut self,
        frame: &mut Frame,
        symbol: &str,
        operands: &[Argument],
        span: Span,
    ) -> Outcome<Option<Operand>> {
        let name = Name::new(&format!("operator{symbol}"));
        let request = Request { object: None, template_args: &[], args: operands, user_conversions: true };
        if let [Argument::One(object), rest @ ..] = operands
            && let Some(class) = self.class_of(object.ty)
            && let Some(Entity::Functions(members)) = self.lookup_member(class, name, Want::Any)?
            && let Some(function) =
                self.choose_overload(&members, &Request { object: Some(object.ty), args: rest, ..request })?
        {
            return self.invoke(frame, function, Some(object.clone()), rest.to_vec(), span).map(Some);
        }
        if matches!(symbol, "=" | "()" | "[]" | "->") || (symbol == "&" && operands.len() == 1) {
            return Ok(None);
        }
        let mut candidates = match self.lookup_in_namespace(self.enclosing_namespace(frame.scope), name, Want::Any)? {
            Some(Entity::Functions(found)) => found.to_vec(),
            _ => Vec::new(),
        };
        self.add_associated(&mut candidates, name, operands);
        let function = self.choose_overload(&candidates, &request)?;
        function.map(|function| self.invoke(frame, function, None, operands.to_vec(), span)).transpose()
    }

    pub(super) fn call_conversion(&mut self, frame: &mut Frame, object: Operand, to: Option<Type>) -> Outcome<Operand> {
        if let Some(constant) = self.fold_static_number(frame, &object) {
            return Ok(constant);
        }
        let function = self.conversion_function(object.ty, to, true);
        let function = function.ok_or_else(|| self.no_conversion(object.ty, to.unwrap_or(Type::INT)))?;
        let span = object.span;
        self.invoke(frame, function, Some(object), Vec::new(), span)
    }

    /// Builds the call. Its slots are the object, the arguments, and room for a result that is a class.
    pub(super) fn invoke(
        &mut self,
        frame: &mut Frame,
        id: FunctionId,
        object: Option<Operand>,
        args: Vec<Argument>,
        span: Span,
    ) -> Outcome<Operand> {
        let function = self.function(id);
        let (decl, scope, this, params) = (function.decl, function.scope, function.this, function.params.clone());
        if decl.traits.deleted {
            return Err(Stop::ill_formed(format!("`{}` is deleted", decl.name)));
        }
        if let Some(result) = self.static_result(frame, id, (object.as_ref(), &args), span)? {
            return Ok(result);
        }
        let returns = self.return_type(id)?;
        if frame.is_tolerant && decl.kind == DeclKind::Function {
            self.find_definition(id)?;
        }
        let mut slots = Vec::new();
        if let Some(class) = this.and_then(|ty| self.class_of(ty)) {
            let object = object.ok_or_else(|| Stop::ill_formed("a method is called without an object"))?;
            slots.push(self.upcast(object, class)?);
        }
        let mut args = args.into_iter();
        for (param, ty) in spread(decl, params.len()).zip(params) {
            let argument = self.given_or_default(frame, args.next(), param, scope)?;
            slots.push(self.convert(frame, argument, ty)?);
        }
        if self.class_of(returns).is_some() {
            slots.push(Code::Local(self.reserve(frame, returns)?));
        }
        Ok(self.result_operand(Code::Call(id, slots, span), returns, span))
    }

    /// `scope` is the callee's, in which a default argument is read.
    pub(super) fn given_or_default(
        &mut self,
        frame: &mut Frame,
        given: Option<Argument>,
        param: &Param,
        scope: Scope,
    ) -> Outcome<Argument> {
        match (given, &param.default) {
            (None, Some(default)) => self.within(frame, scope, |this, frame| this.argument(frame, default)),
            (given, _) => given.ok_or_else(|| Stop::ill_formed("too few arguments")),
        }
    }

    /// What a call is as an operand.
    pub(super) fn result_operand(&self, code: Code, returns: Type, span: Span) -> Operand {
        let category = match self.kind(returns) {
            Kind::Class(_) | Kind::Reference { rvalue: true, .. } => Category::Temporary,
            Kind::Reference { .. } => Category::Place,
            _ => Category::Value,
        };
        Operand { code, ty: self.referent(returns), category, span }
    }
}

//! Function instances and their bodies.

use std::rc::Rc;

use super::Frame;
use super::stmt::mentions_auto;
use super::streamline::streamline;
use crate::ir::{CONSTRUCTOR, Decl, DeclKind, Detail, Param, TypeExpr, shares};
use crate::lower::Evaluator;
use crate::lower::names::types::{Arg, ClassId, Kind, Type};
use crate::lower::names::{Deduction, Entity, Found, Scope, Want, leading_names};
use crate::program::{Body, Code, FunctionId, Outcome, SLOT_BYTES, Stop};
use crate::symbolic::IntType;

/// Streamlining a function pays once it has taken about this many calls and loop iterations.
const HOT_STEPS: u32 = 300;

pub struct Function<'a> {
    /// For an implicit constructor, the class.
    pub decl: &'a Decl,
    /// The declaration that has the body. It differs for a method that is defined outside its class.
    pub definition: &'a Decl,
    pub scope: Scope,
    /// The class that it is a member of, static or not.
    pub owner: Option<Type>,
    /// The type of `*this`.
    pub this: Option<Type>,
    /// With a pack written out.
    pub params: Vec<Type>,
    pub(super) args: Vec<Arg>,
    returns: Option<Type>,
    body: Option<Rc<Body>>,
    argument_sizes: Option<Rc<[Option<u32>]>>,
    /// The steps that were spent in it, and what runs that are not traced use once it is hot.
    pub(in crate::lower) steps: u32,
    streamlined: Option<Rc<Body>>,
    pub(in crate::lower) meets: Option<crate::program::Meets>,
}

impl<'a> Evaluator<'a> {
    pub fn function(&self, id: FunctionId) -> &Function<'a> {
        &self.functions[id.0]
    }

    /// For each parameter that is passed by address, the size of its object.
    pub(in crate::lower) fn sizes_by_address(&mut self, id: FunctionId) -> Rc<[Option<u32>]> {
        if let Some(known) = &self.function(id).argument_sizes {
            return Rc::clone(known);
        }
        let params = self.function(id).params.clone();
        let size = |ty: Type| {
            let by_address = self.is_reference(ty) || self.class_of(ty).is_some();
            by_address.then(|| self.size_of(self.referent(ty)).unwrap_or(0))
        };
        let sizes = params.into_iter().map(size).collect();
        Rc::clone(self.functions[id.0].argument_sizes.insert(sizes))
    }

    pub(in crate::lower) fn function_instance(
        &mut self,
        found: Found<'a>,
        deduction: Deduction<'a>,
    ) -> Outcome<FunctionId> {
        let (args, scope) =
            if deduction.args.is_empty() { (Vec::new(), found.scope) } else { self.conclude(deduction)? };
        let key = (found.decl.id(), found.scope, args);
        if let Some(known) = self.function_ids.get(&key) {
            return known.clone();
        }
        let instance = self.add_function(found, scope, key.2.clone());
        self.function_ids.insert(key, instance.clone());
        instance
    }

    /// The default constructor that a class gets when it writes none.
    pub(super) fn implicit_constructor(&mut self, class: Found<'a>) -> Outcome<FunctionId> {
        let key = (class.decl.id(), class.scope, Vec::new());
        let instance =
            self.function_ids.get(&key).cloned().unwrap_or_else(|| self.add_function(class, class.scope, Vec::new()));
        self.function_ids.insert(key, instance.clone());
        instance
    }

    fn add_function(&mut self, found: Found<'a>, scope: Scope, args: Vec<Arg>) -> Outcome<FunctionId> {
        let (decl, traits) = (found.decl, found.decl.traits);
        let params = self.parameter_types(Found { decl, scope })?;
        let owner =
            self.scope_class(found.scope).filter(|_| !traits.friend).map(|class| self.types.intern(Kind::Class(class)));
        let this = owner.filter(|_| !traits.is_static).map(|ty| ty.with(if traits.is_const { Type::CONST } else { 0 }));
        // A template whose return type is ill-formed drops out of overload resolution.
        let returns = match &decl.head().detail {
            Detail::Function { returns, .. } if traits.template && !mentions_auto(returns) => {
                match self.with_parameters((decl, scope), &params, returns, Self::resolve_type) {
                    Err(stop) if !stop.is_unknown() => return Err(stop),
                    resolved => resolved.ok(),
                }
            }
            Detail::Function { .. } => None,
            _ => Some(Type::VOID),
        };
        let (body, argument_sizes, steps, streamlined, meets) = Default::default();
        self.functions.push(Function {
            decl,
            definition: decl,
            scope,
            owner,
            this,
            params,
            args,
            returns,
            body,
            argument_sizes,
            steps,
            streamlined,
            meets,
        });
        Ok(FunctionId(self.functions.len() - 1))
    }

    fn parameter_types(&mut self, Found { decl, scope }: Found<'a>) -> Outcome<Vec<Type>> {
        let mut types = Vec::new();
        for param in decl.params() {
            let scopes = if param.variadic {
                self.expand(scope, &leading_names(|visit| param.ty.paths(visit)))?
            } else {
                vec![scope]
            };
            for scope in scopes {
                let ty = self.declared_type(scope, &param.ty)?;
                types.push(self.decay(ty));
            }
        }
        Ok(types)
    }

    /// Resolves a return type. One that follows the parameters may name them, as `-> decltype(a + b)` does.
    fn with_parameters(
        &mut self,
        (decl, scope): (&'a Decl, Scope),
        types: &[Type],
        returns: &TypeExpr,
        resolve: fn(&mut Self, Scope, &TypeExpr) -> Outcome<Type>,
    ) -> Outcome<Type> {
        let names = leading_names(|visit| returns.paths(visit));
        if !decl.params().iter().any(|param| names.contains(&param.name)) {
            return resolve(self, scope, returns);
        }
        let scope = self.block(scope);
        let frame = self.frame(scope).id;
        for (param, &ty) in spread(decl, types.len()).zip(types).filter(|(param, _)| !param.variadic) {
            self.bind(scope, param.name, Ok(Entity::Local { frame, offset: 0, ty }));
        }
        let ty = resolve(self, scope, returns);
        self.close_block(scope);
        ty
    }

    pub fn return_type(&mut self, id: FunctionId) -> Outcome<Type> {
        let &Function { decl, scope, returns, .. } = self.function(id);
        let ty = match (returns, &decl.head().detail) {
            (Some(ty), _) => ty,
            (_, Detail::Function { returns, .. }) if !mentions_auto(returns) => {
                let params = self.function(id).params.clone();
                self.with_parameters((decl, scope), &params, returns, Self::declared_type)?.bare()
            }
            _ => {
                let body = self.translated_body(id);
                match (self.function(id).returns, first_failure(&body.code)) {
                    (None, Some(stop)) => return Err(stop.clone()),
                    (deduced, _) => deduced.unwrap_or(Type::VOID),
                }
            }
        };
        self.functions[id.0].returns = Some(ty);
        Ok(ty)
    }

    pub(in crate::lower) fn translated_body(&mut self, id: FunctionId) -> Rc<Body> {
        if let Some(body) = &self.functions[id.0].body {
            return Rc::clone(body);
        }
        let failure = |stop| Rc::new(Body::new(Code::Fail(stop), 0, Vec::new(), Vec::new()));
        self.functions[id.0].body = Some(failure(Stop::unsupported("a function that is needed to translate itself")));
        let span = self.function(id).decl.name_span;
        let body = self.nested(|this| this.translate(id)).map_or_else(|stop| failure(stop.at(span)), Rc::new);
        self.functions[id.0].body = Some(Rc::clone(&body));
        body
    }

    /// The body for a run that is not traced.
    pub(in crate::lower) fn streamlined(&mut self, id: FunctionId) -> Rc<Body> {
        let function = &self.functions[id.0];
        if let Some(body) = &function.streamlined {
            return Rc::clone(body);
        }
        let (is_hot, span, body) = (function.steps > HOT_STEPS, function.decl.name_span, self.translated_body(id));
        // A body that is still being translated is a failure for the time being.
        if !is_hot || matches!(body.code, Code::Fail(_)) {
            return body;
        }
        let body = Rc::new(streamline(self, &body, span));
        Rc::clone(self.functions[id.0].streamlined.insert(body))
    }

    /// Whether a function that has been run has no effect at all, and nor has what it calls.
    pub fn does_nothing(&self, id: FunctionId) -> bool {
        let (mut pending, mut seen, mut is_idle) = (vec![id], vec![id], true);
        fn visit(code: &Code, calls: &mut Vec<FunctionId>, is_idle: &mut bool) {
            match code {
                Code::Call(callee, ..) => calls.push(*callee),
                Code::Store { .. } | Code::Update { .. } | Code::Copy { .. } | Code::Builtin(..) | Code::Fail(_) => {
                    *is_idle = false
                }
                _ => {}
            }
            code.for_each_part(|part| visit(part, calls, is_idle));
        }
        while let Some(function) = pending.pop().filter(|_| is_idle) {
            let mut calls = Vec::new();
            self.translated(function).into_iter().for_each(|body| visit(&body.code, &mut calls, &mut is_idle));
            calls.retain(|callee| !seen.contains(callee));
            seen.extend(&calls);
            pending.extend(calls);
        }
        is_idle
    }

    /// The body, if something has needed it already.
    pub(super) fn translated(&self, id: FunctionId) -> Option<&Body> {
        self.functions[id.0].body.as_deref()
    }

    fn translate(&mut self, id: FunctionId) -> Outcome<Body> {
        let Function { decl, this, returns, params, .. } = self.function(id);
        let (decl, this, returns, params) = (*decl, *this, *returns, params.clone());
        let Found { decl: definition, scope } = self.find_definition(id)?;
        self.functions[id.0].definition = definition;
        let scope = self.block(scope);
        let mut frame = Frame { this, returns, is_tolerant: self.is_tolerant, ..self.frame(scope) };
        if let (None, Detail::Function { returns, .. }) = (returns, &decl.head().detail) {
            frame.declared_return = Some(Rc::new(returns.clone()));
        }
        let mut slots = Vec::from_iter(this.map(|_| IntType::I64));
        for (param, own) in shares(definition.params(), params.len()) {
            let mut locals = Vec::new();
            for &ty in params.get(own).unwrap_or_default() {
                // A class is passed as the address of the caller's copy.
                let ty = if self.class_of(ty).is_some() { self.reference_to(ty) } else { ty };
                locals.push(Entity::Local { frame: frame.id, offset: slots.len() as u32 * SLOT_BYTES, ty });
                slots.push(self.scalar(ty).unwrap_or(IntType::I64));
            }
            if let Some(entity) = if param.variadic { Some(Entity::Pack(locals.into())) } else { locals.pop() } {
                self.bind(scope, param.name, Ok(entity));
            }
        }
        frame.result = slots.len() as u32 * SLOT_BYTES;
        slots.push(IntType::I64);
        frame.size = frame.result + SLOT_BYTES;

        let written = (definition.kind == DeclKind::Function && definition.traits.defined).then(|| definition.body());
        let mut code = Code::NOTHING;
        if decl.kind == DeclKind::Class || decl.name == CONSTRUCTOR {
            code =
                self.initialize_members(&mut frame, written.map_or(&[], |body| &body.initializers), decl.name_span)?;
        }
        if let Some(body) = written {
            self.note_local_types(definition);
            code = code.then(self.statements(&mut frame, &body.statements));
        }
        self.functions[id.0].returns = frame.returns;
        self.close_block(scope);
        Ok(Body::new(code, frame.size, slots, frame.scalars))
    }

    /// The declaration that has the body, in a scope that binds its template parameters.
    pub(super) fn find_definition(&mut self, id: FunctionId) -> Outcome<Found<'a>> {
        let &Function { decl, scope, .. } = self.function(id);
        if decl.traits.defined || (decl.traits.defaulted && decl.params().is_empty()) {
            return Ok(Found { decl, scope });
        }
        let missing = || Stop::mismatch(false, format!("cannot find the body of `{}`", decl.name));
        let class = self.function(id).owner.and_then(|owner| self.class_of(owner));
        let owner = class.map_or(Ok(decl), |class| self.definition(class).map(|definition| definition.decl))?;
        let name = if class.is_some() { owner.name.join(decl.name) } else { decl.name };
        let is_alike = |other: &Decl| match class {
            Some(_) => other.traits.is_const == decl.traits.is_const,
            None => other.head().template.len() == decl.head().template.len(),
        };
        let outside = self.declared_in(self.enclosing_namespace(scope), name);
        for found in outside.iter().filter(|candidate| candidate.decl.traits.defined && is_alike(candidate.decl)) {
            // The definition may give the template's parameters other names.
            let renamed = self.block(scope);
            for (new, old) in found.decl.head().template.iter().zip(&owner.head().template) {
                let entity = self.lookup(scope, old.name, Want::Any)?.ok_or_else(missing);
                self.bind(renamed, new.name, entity);
            }
            let renamed = Found { decl: found.decl, scope: renamed };
            if class.is_none_or(|class| self.is_of_class(renamed, class))
                && self.parameter_types(renamed).is_ok_and(|params| params == self.function(id).params)
            {
                return Ok(renamed);
            }
        }
        Err(missing())
    }

    /// Whether a member that is defined outside its class is that of this instance, and not of another specialization.
    fn is_of_class(&mut self, member: Found<'a>, class: ClassId) -> bool {
        let Some(owner) = member.decl.template_id().filter(|_| !member.decl.traits.specialization) else { return true };
        let named = self.resolve_path(member.scope, &owner, Want::Type);
        matches!(named, Ok(Entity::Type(ty)) if self.class_of(ty) == Some(class))
    }
}

/// The parameter that each of `count` arguments goes to.
pub fn spread(function: &Decl, count: usize) -> impl Iterator<Item = &Param> {
    shares(function.params(), count).flat_map(|(param, own)| own.map(move |_| param))
}

pub(in crate::lower) fn first_failure(code: &Code) -> Option<&Stop> {
    match code {
        Code::Fail(stop) => Some(stop),
        Code::Sequence(steps) => steps.iter().find_map(first_failure),
        _ => None,
    }
}

//! Calls of functions, methods and lambdas.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use super::control::Exit;
use super::meanings::Usage;
use super::templates::{Deduced, given};
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Function, Key, Overloads, Place, Ty, Value};
use super::{Flow, HELPER_STEPS, KERNEL_STEPS};
use crate::ir::{
    CONSTRUCTOR, Decl, Detail, Expr, ExprKind, Lambda, Name, OMITTED_COPY, Obstacle, Param, Path, TemplateParam,
    TypeExpr, shares,
};
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Form, Role};

const MAX_CALL_DEPTH: usize = 40;
/// How often one call that leads to a launch is followed. Dispatch macros multiply them.
const MAX_VISITS: usize = 16;

impl<'a> Flow<'a, '_> {
    pub(super) fn call(&mut self, callee: &'a Expr, args: &'a [Expr], span: Span) -> Place<'a> {
        let path = match &callee.kind {
            ExprKind::Member { object, member, arrow } => {
                let (object, args) = (self.object(object, *arrow), self.arguments(args));
                return self.call_method(&object, member, &args, span);
            }
            ExprKind::Name(path) => path,
            _ => {
                let (target, args) = (self.place(callee), self.arguments(args));
                return self.call_place(&target, &args, span);
            }
        };
        let Some(last) = path.segments.last() else { return Place::default() };
        if span.is_in_pack()
            && let Some(result) = self.builtin(last, args, span)
        {
            return result;
        }
        if last.name == OMITTED_COPY {
            self.skip(Gap::OmittedCopy, span);
            return Place::default();
        }
        let args = self.arguments(args);
        self.site = self.here(span);
        let overridden = self.told(Usage::Call(last.name), args.len()).is_some_and(|told| told.wins);
        let entity = if overridden { Entity::Type(Ty::Unknown) } else { self.lookup(path) };
        let result = match &entity {
            Entity::Place(Place::Temporary(Value::Functions(found))) => {
                let result = self.call_overloads(found, &args, span);
                if let (None, Some(this)) = (&result, &found.this) {
                    self.forget_references(found, &args);
                    return self.unfollowed_method(this, last.name, &found.arguments, &args, span);
                }
                if result.is_none() && self.device.is_none() {
                    self.forget_references(found, &args);
                }
                result
            }
            Entity::Place(place) | Entity::Argument(place, _) => Some(self.call_place(place, &args, span)),
            Entity::Type(Ty::Unknown | Ty::Named(_)) | Entity::Pack(_) => None,
            Entity::Type(ty) => Some(Place::Temporary(self.construct(ty, args.clone(), span))),
        };
        result.unwrap_or_else(|| {
            let arguments = last.args.as_ref().map(|written| self.template_arguments(written)).unwrap_or_default();
            self.by_pack(Usage::Call(last.name), None, &arguments, &args, span).unwrap_or_else(|| match &entity {
                // A template parameter, or a type that a pack knows.
                Entity::Type(ty @ Ty::Named(named))
                    if self.local(last.name).is_some()
                        || self.told(Usage::Construction(named.name), args.len()).is_some() =>
                {
                    Place::Temporary(self.construct(ty, args, span))
                }
                _ => self.unknown_call(&(path.spelling() + &self.spell_arguments(&arguments)), None, &args, span),
            })
        })
    }

    fn call_method(&mut self, object: &Place<'a>, member: &'a Path, args: &[Argument<'a>], span: Span) -> Place<'a> {
        let Some(last) = member.segments.last() else { return Place::default() };
        let arguments = last.args.as_ref().map(|written| self.template_arguments(written));
        self.site = self.here(span);
        if last.name == "operator()"
            && matches!(self.type_at(object), Ty::Of(_))
            && let Value::Closure(lambda, scope) = self.load(object)
        {
            return Place::Temporary(self.call_closure(lambda, &scope, &arguments.unwrap_or_default(), args, span));
        }
        let usage = Usage::Method(last.name);
        let found = self.methods(object, last.name, arguments.as_deref());
        if let Some(found) = found.filter(|_| !self.told(usage, args.len()).is_some_and(|told| told.wins))
            && let Some(result) = self.call_overloads(&found, args, span)
        {
            return result;
        }
        let field = self.member(object.clone(), Key::Member(last.name));
        if matches!(self.type_at(&field), Ty::Class(_) | Ty::Of(_)) {
            return self.call_place(&field, args, span);
        }
        self.unfollowed_method(object, last.name, &arguments.unwrap_or_default(), args, span)
    }

    fn unfollowed_method(
        &mut self,
        object: &Place<'a>,
        name: Name,
        arguments: &[Entity<'a>],
        args: &[Argument<'a>],
        span: Span,
    ) -> Place<'a> {
        let with_arguments = (!arguments.is_empty()).then_some(Usage::Template(name));
        let mut usages = with_arguments.into_iter().chain([Usage::Method(name)]);
        let result = usages.find_map(|usage| self.by_pack(usage, Some(object), arguments, args, span));
        result.unwrap_or_else(|| self.unknown_call(name.as_str(), Some(object), args, span))
    }

    pub(super) fn call_place(&mut self, target: &Place<'a>, args: &[Argument<'a>], span: Span) -> Place<'a> {
        let result = match self.load(target) {
            Value::Functions(found) => self.call_overloads(&found, args, span),
            Value::Closure(lambda, scope) => Some(Place::Temporary(self.call_closure(lambda, &scope, &[], args, span))),
            Value::Either(condition, both) => {
                Some(Place::Temporary(self.branch(condition, span, &mut |flow, first| {
                    let result = flow.call_place(&Place::Temporary(both[usize::from(!first)].clone()), args, span);
                    flow.load(&result)
                })))
            }
            Value::Cute(object) => {
                let coordinates: Vec<Value<'a>> = args.iter().map(|(place, _)| self.load(place)).collect();
                Some(self.index_object(&object, &coordinates, span))
            }
            _ => self
                .methods(target, Name::new("operator()"), None)
                .and_then(|found| self.call_overloads(&found, args, span)),
        };
        result.unwrap_or_else(|| self.unknown_call("operator()", Some(target), args, span))
    }

    /// `None` if no candidate can be followed.
    pub(super) fn call_overloads(
        &mut self,
        found: &Overloads<'a>,
        args: &[Argument<'a>],
        span: Span,
    ) -> Option<Place<'a>> {
        let function = self.choose(found, args)?;
        let decl = function.decl;
        if self.stack.len() >= MAX_CALL_DEPTH {
            self.skip_past(Limit::CallDepth, MAX_CALL_DEPTH);
            return None;
        } else if self.stack.iter().filter(|(caller, _)| caller.id() == decl.id()).count() > 1
            && !self.is_counted(found, args)
        {
            self.skip(Gap::Recursion(decl.name), span);
            return None;
        }
        let mut args = self.with_defaults(found, decl.params(), args);
        let takes_code =
            |(place, _): &Argument<'a>| matches!(*place, Place::Temporary(Value::Closure(..) | Value::Functions(_)));
        if self.device.is_none() && (args.iter().any(takes_code) || self.library.leads_to_launch(decl)) {
            let fresh = self.visit(span);
            return Some(if fresh {
                self.invoke(&function, &found.arguments, found.this.clone(), args, span)
            } else {
                Place::default()
            });
        }
        let values = self.plain_arguments(&function, found, &args);
        let watched = values.as_ref().and_then(|values| self.watch(decl, values));
        if let Some(blank) = watched.as_ref().and_then(|watched| self.idle_result(watched)) {
            let inputs: Vec<Form> = values.iter().flatten().flat_map(|value| self.forms_in(value)).collect();
            let unknown = &mut |flow: &mut Self| flow.opaque("a result of a helper", &Ty::Unknown, inputs.clone());
            return Some(Place::Temporary(self.fill(&blank, unknown)));
        }
        values.into_iter().flatten().zip(&mut args).for_each(|(value, arg)| arg.0 = Place::Temporary(value));
        // A helper that takes long is given up, so that the code after it is still reached.
        let (mark, limit) = (self.mark(), self.limit);
        self.limit = limit.min(
            self.steps + if self.device.is_some() { (limit.saturating_sub(self.steps)) * 7 / 8 } else { HELPER_STEPS },
        );
        let result = self.invoke(&function, &found.arguments, found.this.clone(), args, span);
        // A getter that cannot be followed to its end says no less than one that is not in reach.
        let is_getter =
            self.device.is_none() && found.this.is_some() && decl.traits.is_const && decl.params().is_empty();
        let lost = is_getter
            && matches!(result, Place::Temporary(Value::Int(node)) if self.trace.algebra.has(self.trace[node].form, Role::Opaque));
        if self.is_spent() && self.device.is_none() {
            self.skip(Gap::Limit(Limit::HelperSteps, HELPER_STEPS), span);
        }
        let spent = self.is_spent() || lost;
        if let (Some(call), Place::Temporary(value), false) = (watched, &result, spent) {
            self.note_call(&call, &mark, Some(value));
        }
        self.limit = limit;
        if spent && self.device.is_some() {
            self.lose_track(Gap::Limit(Limit::KernelSteps, KERNEL_STEPS), span);
            (self.control.path, self.control.live) = (mark.path, true);
        } else if spent {
            self.rewind(&mark);
        }
        (!spent).then_some(result)
    }

    /// Whether host code passes only known numbers, as arguments or to the template, on which a recursion ends as it really does.
    fn is_counted(&mut self, found: &Overloads<'a>, args: &[Argument<'a>]) -> bool {
        let of_template =
            found.arguments.iter().filter_map(|own| if let Entity::Place(place) = own { Some(place) } else { None });
        let lists = [Vec::from_iter(of_template), args.iter().map(|(place, _)| place).collect()];
        let is_known = |flow: &mut Self, place: &Place<'a>| {
            let value = flow.quietly(|flow| flow.fetch(place));
            flow.known(&value).is_some()
        };
        self.device.is_none()
            && lists.iter().any(|list| !list.is_empty() && list.iter().all(|place| is_known(self, place)))
    }

    /// The values of the arguments, if this is device code that calls a function of numbers alone.
    fn plain_arguments(
        &mut self,
        function: &Function<'a>,
        found: &Overloads<'a>,
        args: &[Argument<'a>],
    ) -> Option<Vec<Value<'a>>> {
        let is_number = |ty: &TypeExpr| {
            matches!(ty, TypeExpr::Builtin(_)) || matches!(ty, TypeExpr::Named(path) if path.plain().is_some())
        };
        let is_plain = |parameter: &Param| {
            is_number(if let TypeExpr::Const(inner) = &parameter.ty { inner } else { &parameter.ty })
        };
        let is_free = found.this.is_none() && function.scope.is_outermost() && function.decl.head().template.is_empty();
        (self.device.is_some() && self.control.live && is_free && function.decl.params().iter().all(is_plain))
            .then(|| args.iter().map(|(place, _)| self.load(place)).collect())
    }

    /// The arguments, and the defaults that another declaration of the function gives for the rest.
    pub(super) fn with_defaults(
        &mut self,
        found: &Overloads<'a>,
        params: &[Param],
        args: &[Argument<'a>],
    ) -> Vec<Argument<'a>> {
        let mut args = args.to_vec();
        while params.get(args.len()).is_some_and(|parameter| parameter.default.is_none() && !parameter.variadic) {
            let alike = found.candidates.iter().filter(|candidate| candidate.decl.params().len() == params.len());
            let default = alike.filter_map(|candidate| candidate.decl.params()[args.len()].default.as_ref()).next();
            args.push((default.map(|default| self.place(default)).unwrap_or_default(), self.site));
        }
        args
    }

    /// Counts a visit to a place through the present calls, and says whether it is still worth making.
    pub(super) fn visit(&mut self, span: Span) -> bool {
        let count = self.visits.entry((self.here(span), self.chain())).or_default();
        *count += 1;
        let has_room = *count <= MAX_VISITS;
        if !has_room {
            self.skip(Gap::Limit(Limit::Cases, MAX_VISITS), span);
        }
        has_room
    }

    /// The calls in the user's code that lead here, innermost first, each with its callee.
    pub(super) fn calls(&self) -> Vec<(Name, Span)> {
        let is_call = |(callee, site): &&(&Decl, Span)| !callee.span.is_in_pack() && !callee.span.contains(*site);
        self.stack.iter().rev().filter(is_call).map(|(callee, site)| (callee.name, *site)).collect()
    }

    /// A hash of the calls that lead here.
    pub(super) fn chain(&self) -> u64 {
        let mut chain = rustc_hash::FxBuildHasher.build_hasher();
        self.stack.iter().for_each(|(_, site)| site.hash(&mut chain));
        chain.finish()
    }

    /// The scope of a call, with its template parameters and its parameters bound, and its template arguments.
    pub(super) fn bind_call(
        &mut self,
        outer: &Rc<Scope<'a>>,
        template: &'a [TemplateParam],
        mut deduced: Deduced<'a>,
        params: &'a [Param],
        args: &[Argument<'a>],
    ) -> (Rc<Scope<'a>>, Vec<Entity<'a>>) {
        self.deduce_from_call(params, args, template, &mut deduced);
        let (scope, arguments) = self.with_deduced(outer, template, deduced);
        for (param, own) in shares(params, args.len()) {
            let entity = self.within(Rc::clone(&scope), |flow| match (args.get(own).unwrap_or(&[]), &param.default) {
                (rest, _) if param.variadic => {
                    Entity::Pack(rest.iter().map(|(place, span)| Entity::Argument(place.clone(), *span)).collect())
                }
                ([(place, span), ..], _) => Entity::Place(flow.pass(param, place, *span)),
                ([], default) => {
                    let place = default.as_ref().map(|default| flow.place(default)).unwrap_or_default();
                    Entity::Place(flow.pass(param, &place, param.span))
                }
            });
            scope.bind(param.name, entity);
        }
        (scope, arguments)
    }

    fn pass(&mut self, param: &'a Param, place: &Place<'a>, span: Span) -> Place<'a> {
        let ty = self.resolve(&param.ty);
        if let TypeExpr::Reference { .. } = param.ty
            && !matches!(place, Place::Temporary(_))
            && !matches!((&ty, self.type_at(place)), (Ty::Int(wanted), Ty::Int(actual)) if *wanted != actual)
        {
            return self.retyped(place.clone(), &ty);
        }
        let ty = if let Ty::Array(element, _) = ty { Ty::Pointer(element) } else { ty };
        let value = self.load(place);
        let value = self.convert(value, &ty, self.site);
        let value = if param.span.is_in_pack() { value } else { self.named(param.name, value, span) };
        self.new_slot(value, ty)
    }

    pub(super) fn invoke(
        &mut self,
        function: &Function<'a>,
        arguments: &[Entity<'a>],
        this: Option<Place<'a>>,
        args: Vec<Argument<'a>>,
        span: Span,
    ) -> Place<'a> {
        let scope = self.call_scope(function, arguments, this, &args).0;
        self.run_body(function, scope, span)
    }

    pub(super) fn call_scope(
        &mut self,
        function: &Function<'a>,
        arguments: &[Entity<'a>],
        this: Option<Place<'a>>,
        args: &[Argument<'a>],
    ) -> (Rc<Scope<'a>>, Vec<Entity<'a>>) {
        let decl = function.decl;
        let this = this.map(|place| {
            if let Place::Temporary(value) = place { self.new_slot(value.clone(), self.type_of(&value)) } else { place }
        });
        let outer = function.scope.class().map_or(Rc::clone(&function.scope), |class| Scope::of_class(class, this));
        let template = &decl.head().template;
        // A member that is defined outside its class repeats the class's parameters.
        let of_class =
            function.scope.class().filter(|class| decl.name.as_str().contains("::") && class.decl.traits.template);
        let deduced = given(template, of_class.map_or(arguments, |class| &class.arguments));
        self.bind_call(&outer, template, deduced, decl.params(), args)
    }

    pub(super) fn run_body(&mut self, function: &Function<'a>, scope: Rc<Scope<'a>>, span: Span) -> Place<'a> {
        let (decl, site) = (function.decl, self.here(span));
        let Detail::Function { returns, .. } = &decl.head().detail else {
            self.lose_track(Gap::Code(Obstacle::SyntaxError), decl.span);
            return Place::default();
        };
        if !self.quiet && !decl.span.is_in_pack() && self.trace.entered.iter().all(|known| known.id() != decl.id()) {
            self.trace.entered.push(decl);
        }
        if !self.quiet
            && self.device.as_ref().is_none_or(|device| !device.vague)
            && !self.trace.covered.contains(&decl.identity())
        {
            self.trace.covered.push(decl.identity());
        }
        if !self.quiet && self.device.is_none() {
            self.trace.reached.extend(self.stack.iter().map(|(caller, _)| (decl.name, caller.span)));
        }
        let assumptions = std::mem::replace(&mut self.assumptions, self.library.assumptions(decl));
        self.stack.push((decl, site));
        let by_reference = matches!(returns, TypeExpr::Reference { .. });
        let outer_returns = std::mem::replace(&mut self.control.by_reference, by_reference);
        let value = self.within(scope, |flow| {
            let value = flow.region(Exit::Return, flow.slots.len(), |inner| {
                if decl.name.as_str().ends_with(CONSTRUCTOR) {
                    inner.run_initializers(&decl.body().initializers, site);
                }
                inner.statements(&decl.body().statements);
            });
            let ty = if by_reference { Ty::Unknown } else { flow.resolve(returns) };
            let span = if let Value::Int(node) = value { flow.trace[node].span } else { site };
            flow.convert(value, &ty, span)
        });
        self.stack.pop();
        (self.assumptions, self.control.by_reference, self.site) = (assumptions, outer_returns, site);
        match value {
            Value::Pointer(pointer) if by_reference => self
                .at_home(&pointer, &[])
                .filter(|_| self.trace[pointer.buffer].extent.is_none())
                .unwrap_or(Place::Memory(pointer, Vec::new(), site)),
            value => Place::Temporary(value),
        }
    }

    /// The value of a `return`. A reference travels as a pointer.
    pub(super) fn returned(&mut self, expr: &'a Expr) -> Value<'a> {
        let place = self.place(expr);
        if self.control.by_reference { self.address_of(&place, "a result", expr.span) } else { self.load(&place) }
    }

    pub(super) fn call_closure(
        &mut self,
        lambda: &'a Lambda,
        outer: &Rc<Scope<'a>>,
        arguments: &[Entity<'a>],
        args: &[Argument<'a>],
        span: Span,
    ) -> Value<'a> {
        let scope = self.bind_call(outer, &lambda.template, given(&lambda.template, arguments), &lambda.params, args).0;
        let (by_reference, site) = (std::mem::replace(&mut self.control.by_reference, false), self.here(span));
        self.instances.lambdas.push(site);
        let value = self
            .within(scope, |flow| flow.region(Exit::Return, flow.slots.len(), |inner| inner.statements(&lambda.body)));
        self.instances.lambdas.pop();
        (self.control.by_reference, self.site) = (by_reference, site);
        value
    }
}

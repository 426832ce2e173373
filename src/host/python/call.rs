//! Calls, and the binding of arguments to parameters.

use std::rc::Rc;

use crate::host::control::Exit;
use crate::host::things::Origin;
use crate::host::value::python::{Args, Callable, Dialect, Given, Object};
use crate::host::value::scope::{Frame, Scope};
use crate::host::value::{Key, Ty, Value};
use crate::host::{Flow, ROOT_STEPS};
use crate::ir::{
    Decl, Detail, Expr, ExprKind, KEYWORDS, Name, Obstacle, Param, Stmt, StmtKind, TypeExpr, YIELD, assigned_names,
    is_constexpr,
};
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Form, Role};

const MAX_CALL_DEPTH: usize = 40;
/// The steps of a host function that cannot lead to the launch in question.
const HELPER_STEPS: usize = 20_000;
/// The name under which a method keeps what `super()` gives.
const SUPER: &str = "(super)";

/// Of more sequences than this, it is chance if their items come out even.
const MAX_EVEN_SPREADS: usize = 3;

impl<'a> Flow<'a, '_> {
    pub(super) fn call_expr(&mut self, callee: &'a Expr, args: &'a [Expr], span: Span) -> Value<'a> {
        let name = if let ExprKind::Name(path) = &callee.kind { path.plain() } else { None };
        if let Some(word) = name.and_then(|name| name.as_str().strip_prefix("__")).filter(|_| span.is_in_pack()) {
            let values: Vec<Value<'a>> =
                self.py_arguments(args).positional.into_iter().map(|(value, _)| value).collect();
            return self
                .python_word(word, &values, self.site)
                .unwrap_or_else(|| self.unknown("a value that is not followed", &values));
        } else if name.is_some_and(|name| name == YIELD) {
            let item = args.first().map(|argument| self.py_value(argument)).unwrap_or_default();
            self.hand_to_consumer(item, span);
            return Value::Null;
        } else if name.is_some_and(|name| name == "super") {
            return self.read_name(Name::new(SUPER), span);
        } else if let ExprKind::Member { object, member, .. } = &callee.kind
            && let Some(result) = member.plain().and_then(|method| self.change_list(object, method, args))
        {
            return result;
        }
        let (target, args) = (self.py_value(callee), self.py_arguments(args));
        self.site = self.here(span);
        self.py_call(&target, args, self.site)
    }

    fn py_arguments(&mut self, list: &'a [Expr]) -> Args<'a> {
        let mut args = Args::default();
        for expr in list {
            let span = self.here(expr.span);
            match &expr.kind {
                ExprKind::Designated(name, map) if *name == KEYWORDS => {
                    let map = self.py_value(map);
                    let (known, rest) = self.entries(&map);
                    args.keywords
                        .extend(known.into_iter().filter_map(|(key, value)| Some((key.text()?, (value, span)))));
                    args.rest = rest.map(|rest| (rest, span)).or(args.rest);
                }
                ExprKind::Designated(name, value) => args.keywords.push((*name, (self.py_value(value), span))),
                ExprKind::Expand(_) => {
                    let values = self.listed(std::slice::from_ref(expr));
                    values.last().into_iter().for_each(|last| self.note_spread_strides(last));
                    args.positional.extend(values.into_iter().map(|value| (value, span)));
                    args.last_names.clear();
                }
                _ => {
                    args.positional.push((self.listed_one(expr), span));
                    args.last_names.push(expr.last_name());
                }
            }
        }
        args
    }

    /// `last` is the last item of what a star spreads.
    fn note_spread_strides(&mut self, last: &Value<'a>) {
        let owner = match (last, last.object()) {
            (Value::Int(node), _) => self.trace.strides.get(node).map(|&(tensor, _)| tensor),
            (_, Some(Object::Spread(list))) => self.list_owner(list).filter(|own| own.1).map(|own| own.0),
            _ => None,
        };
        owner.into_iter().for_each(|tensor| self.tensor_mut(tensor).has_spread_strides = true);
    }

    pub(super) fn py_call(&mut self, callee: &Value<'a>, args: Args<'a>, span: Span) -> Value<'a> {
        if matches!(callee, Value::Either(..)) {
            return self.distribute(callee, span, &mut |flow, callee| flow.py_call(callee, args.clone(), span));
        }
        let values = || {
            args.positional
                .iter()
                .chain(args.keywords.iter().map(|(_, given)| given))
                .map(|(value, _)| value.clone())
                .collect::<Vec<_>>()
        };
        match (callee, callee.object()) {
            (_, Some(Object::Function(kernel))) if kernel.dialect == Dialect::DslKernel && self.device.is_none() => {
                Object::Pending(kernel.clone(), args).value()
            }
            (_, Some(Object::Function(function))) => self.py_invoke(function, args, span),
            (_, Some(Object::Class(class))) => {
                self.nested(Value::Void, |flow| flow.construct_instance(class, args, span))
            }
            (_, Some(Object::Type(..))) if let [(value, _)] = &args.positional[..] => self.cast(value, callee, span),
            (_, Some(Object::Launcher(kernel, grid, at))) => {
                self.launch_triton(kernel, &(grid.clone(), *at), args, span);
                Value::Void
            }
            (_, Some(Object::Instance(..)))
                if let Some(method) = self.find_attribute(callee, Name::new("__call__"), span) =>
            {
                self.nested(Value::Void, |flow| flow.py_call(&method, args, span))
            }
            (Value::Cute(_), _) => {
                self.index_view(callee, &values(), span).map(|place| self.load(&place)).unwrap_or_default()
            }
            _ if let Some(function) = self.operator_of(callee, span) => {
                self.nested(Value::Void, |flow| flow.py_call(&function, args, span))
            }
            _ if let Some(result) = self.call_foreign(callee, &args, span) => result,
            _ => {
                let name = [self.spell_value(callee).rsplit('.').next().unwrap_or(""), "(..)"].concat();
                let mut values = values();
                // A method that is not known is handed its object.
                if let Value::Record(method) = callee {
                    self.things[method.thing].parts.clone().iter().for_each(|object| self.expose(object, true));
                }
                values.extend(matches!(callee, Value::Record(_)).then(|| callee.clone()));
                let result = self.unknown(name, &values);
                self.same_on_each_call(callee, &values, result, span)
            }
        }
    }

    /// A library's function that is given no size and nothing of the caller's tells of the machine, which stays the same.
    fn same_on_each_call(
        &mut self,
        callee: &Value<'a>,
        values: &[Value<'a>],
        result: Value<'a>,
        span: Span,
    ) -> Value<'a> {
        let is_plain = |value: &Value<'a>| match value {
            Value::List(_) | Value::Real(_) => false,
            Value::Int(_) => self.known(value) == Some(0),
            Value::Python(_) => self.label(value).is_some(),
            _ => self.is_fixed(value),
        };
        let (Value::Record(new), Some(Object::Path(_, path))) = (&result, callee.object()) else { return result };
        if self.device.is_some() || !values.iter().all(is_plain) {
            return result;
        }
        let spelled = Vec::from_iter(values.iter().filter_map(|value| Some(self.label(value)?.as_str())));
        let first = self.remembered(Origin::Spelled(format!("{path}({})", spelled.join(", "))), |_| new.thing);
        self.typed(first, &Ty::Unknown, span)
    }

    pub(super) fn py_invoke(&mut self, function: &Callable<'a>, args: Args<'a>, span: Span) -> Value<'a> {
        let decl = function.code.decl().filter(|decl| !decl.span.is_in_pack());
        if let Some(result) = decl.is_none().then(|| self.forward(function, &args, span)).flatten() {
            return result;
        }
        let bound = self.bind_arguments(function, args);
        let Some(decl) = decl else { return self.nested(Value::Void, |flow| flow.call_code(function, bound, span)) };
        let values: Vec<Value<'a>> = bound.iter().flatten().map(|(value, _)| value.clone()).collect();
        let name = || [decl.name.as_str(), "(..)"].concat();
        if let Some(gap) = self.bar_to_call(decl) {
            self.skip(gap, span);
            return self.unknown(name(), &values);
        }
        // A function within another may use its variables.
        let watched = self.watch(decl, &values).filter(|_| self.device.is_none() || function.scope.is_outermost());
        if let Some(blank) = watched.as_ref().and_then(|watched| self.idle_result(watched)) {
            if self.device.is_none() {
                self.skip(Gap::IdleCall(decl.name), span);
            }
            let blank = self.fill(&blank, &mut |flow| flow.unknown(name(), &values));
            return self.summarized(blank, &name, &values);
        }
        // A function that takes long is given up, so that the code after it is still reached.
        let (mark, limit, was_live) = (self.mark(), self.limit, self.control.live);
        let is_aside = self.device.is_none()
            && matches!(self.python.start, super::Start::Launches(wanted, _) if self.stack.iter().any(|(caller, _)| caller.id() == wanted.id()));
        let share = limit.saturating_sub(self.steps) * 7 / 8;
        self.limit = self.steps + if is_aside { share.min(HELPER_STEPS) } else { share };
        let (result, runs) =
            (self.nested(Value::Void, |flow| flow.call_code(function, bound, span)), self.trace.runs.len());
        // One that always fails here was either misread, or is there to be overridden.
        let is_thrower = function.this.is_none()
            && decl.body().statements.last().is_some_and(|statement| matches!(statement.kind, StmtKind::Throw));
        let lost = self.is_spent() || (was_live && !self.control.live && !is_thrower);
        let is_undone = is_aside && self.is_spent() && runs == mark.runs() && share >= HELPER_STEPS;
        if let Some(call) = watched.filter(|_| was_live && (is_undone || !lost)) {
            self.note_call(&call, &mark, Some(&result).filter(|_| !lost));
        }
        if self.is_spent() && self.device.is_none() {
            let gap = if is_aside {
                Gap::Limit(Limit::HelperSteps, HELPER_STEPS)
            } else {
                Gap::Limit(Limit::HostSteps, ROOT_STEPS)
            };
            self.skip(gap, span);
        }
        self.limit = limit;
        if !lost {
            return self.summarized(result, &name, &values);
        } else if self.device.is_some() {
            self.lose_track(Gap::NoReturn, span);
        }
        if self.device.is_some() || runs > mark.runs() {
            (self.control.path, self.control.live) = (mark.path, was_live);
        } else {
            self.rewind(&mark);
        }
        self.unknown(name(), &values)
    }

    /// Why a call of one of the user's functions is not made.
    fn bar_to_call(&self, callee: &Decl) -> Option<Gap> {
        if self.device.is_none() && self.steps > self.python.deadline && !self.is_sought(callee) {
            Some(Gap::Limit(Limit::HostSteps, super::launch::PATIENCE))
        } else if self.stack.len() >= MAX_CALL_DEPTH {
            Some(Gap::Limit(Limit::CallDepth, MAX_CALL_DEPTH))
        } else {
            self.stack.iter().any(|(running, _)| running.id() == callee.id()).then_some(Gap::Recursion(callee.name))
        }
    }

    /// Runs a function of a pack that only gives back a parameter, or hands some to a word, with no scope of its own.
    fn forward(&mut self, function: &Callable<'a>, args: &Args<'a>, span: Span) -> Option<Value<'a>> {
        let (params, [Stmt { kind: StmtKind::Return(Some(result)), span: place }]) =
            (function.code.params(), function.code.body())
        else {
            return None;
        };
        let given = || function.this.iter().chain(args.positional.iter().map(|(value, _)| value));
        let is_plain = |value: &Value<'a>| !value.is_spread() && !matches!(value, Value::Either(..));
        (place.is_in_pack()
            && self.control.live
            && args.keywords.is_empty()
            && args.rest.is_none()
            && !function.contiguous)
            .then_some(())?;
        let passed = |expr: &Expr| {
            let name = if let ExprKind::Name(path) = &expr.kind { path.plain()? } else { return None };
            let index = params
                .iter()
                .take_while(|parameter| !parameter.variadic)
                .position(|parameter| parameter.name == name)?;
            given().nth(index).filter(|_| given().take(index + 1).all(is_plain)).cloned()
        };
        let ExprKind::Call { callee, args } = &result.kind else { return passed(result) };
        let word = if let ExprKind::Name(path) = &callee.kind {
            path.plain()?.as_str().strip_prefix("__")?
        } else {
            return None;
        };
        let (values, site) = (args.iter().map(passed).collect::<Option<Vec<_>>>()?, self.here(span));
        let value = self.nested(Value::Void, |flow| {
            flow.python_word(word, &values, flow.site).unwrap_or_else(|| flow.unknown(word, &values))
        });
        self.site = site;
        Some(if self.control.live { value } else { Value::Void })
    }

    /// A number that host code works out in ways that cannot be followed, such as a tile size, is like a constant that is
    /// out of reach. So is the outcome of a test that owes nothing to the caller's values.
    fn summarized(&mut self, result: Value<'a>, name: &dyn Fn() -> String, arguments: &[Value<'a>]) -> Value<'a> {
        let is_lost = |form: Form| self.trace.algebra.has(form, Role::Opaque);
        match &result {
            _ if self.device.is_some() => result,
            Value::Int(node)
                if is_lost(self.trace[*node].form)
                    && (!self.trace.algebra.is_condition(self.trace[*node].form)
                        || arguments.iter().all(|argument| self.is_fixed(argument))) =>
            {
                let constant = self.unknown(name(), &[]);
                Value::Int(self.py_number(&constant, self.site))
            }
            Value::List(items) if items.len() <= 8 => Value::List(
                items
                    .iter()
                    .enumerate()
                    .map(|(at, element)| self.summarized(element.clone(), &|| format!("{}[{at}]", name()), arguments))
                    .collect(),
            ),
            _ => result,
        }
    }

    /// What each parameter is given, if anything.
    pub(super) fn bind_arguments(&mut self, function: &Callable<'a>, args: Args<'a>) -> Vec<Option<Given<'a>>> {
        let (params, Args { mut positional, mut keywords, rest, last_names }) = (function.code.params(), args);
        if let Some(this) = &function.this {
            positional.insert(0, (this.clone(), self.site));
        }
        if positional.iter().any(|(value, _)| value.is_spread())
            && params.iter().all(|parameter| !parameter.variadic || gathers_keywords(parameter))
        {
            // Tuning, or a mapping of keywords, may give the constants.
            let has_others = !function.tunings.is_empty() || rest.is_some();
            let open = params.iter().filter(|parameter| {
                parameter.default.is_none() && !parameter.variadic && !(has_others && is_constexpr(parameter))
            });
            let least = open.filter(|param| keywords.iter().all(|(keyword, _)| *keyword != param.name)).count();
            // Parameters with defaults may be given too. That shows where the last arguments are named as those are.
            let agreement = |count: usize| {
                let pairs = params[..count].iter().rev().zip(last_names.iter().rev());
                pairs.filter(|(param, name)| Some(param.name) == **name).count()
            };
            let wanted = (least..=params.len()).rev().max_by_key(|&count| agreement(count));
            self.spread_over(&mut positional, wanted.unwrap_or(least));
        }
        let mut positional = positional.into_iter();
        let mut bound: Vec<Option<Given<'a>>> = Vec::with_capacity(params.len());
        for param in params {
            let by_name = keywords.iter().position(|(keyword, _)| *keyword == param.name);
            bound.push(match by_name {
                _ if gathers_keywords(param) => {
                    let entries =
                        keywords.drain(..).map(|(keyword, given)| (Object::Text(keyword).value(), given.0)).collect();
                    Some((self.new_dict(entries, rest.clone().map(|(rest, _)| rest)), self.site))
                }
                _ if param.variadic => {
                    Some((Value::List(positional.by_ref().map(|(value, _)| value).collect()), self.site))
                }
                Some(at) => Some(keywords.remove(at).1),
                None => positional.next().or_else(|| {
                    let (map, span) = rest.as_ref().filter(|_| param.default.is_none())?;
                    Some((self.field(map, Key::Member(param.name)), *span))
                }),
            });
        }
        let is_missing =
            |(param, given): (&Param, &Option<_>)| given.is_none() && param.default.is_none() && !is_constexpr(param);
        if positional.next().is_some() || params.iter().zip(&bound).any(is_missing) {
            self.note_misfit(None);
        }
        bound
    }

    /// Gives the sequences of unknown length among the arguments as many items as make `wanted` in all.
    pub(super) fn spread_over(&mut self, list: &mut Vec<Given<'a>>, wanted: usize) {
        let spreads = list.iter().filter(|(value, _)| value.is_spread()).count();
        let missing = (wanted + spreads).saturating_sub(list.len());
        let Some(each) = missing.checked_div(spreads) else { return };
        if !missing.is_multiple_of(spreads) || spreads > MAX_EVEN_SPREADS {
            // They may differ in length, so nothing says where the arguments between them go.
            let first = list.iter().position(|(value, _)| value.is_spread()).unwrap_or(0);
            let (last, span) = (list.iter().rposition(|(value, _)| value.is_spread()).unwrap_or(0), list[first].1);
            let unknown = self.unpacked(&Value::Void, last + 1 - first - spreads + missing);
            list.splice(first..=last, unknown.into_iter().map(|value| (value, span)));
            return;
        }
        for (value, span) in std::mem::take(list) {
            match value.object() {
                Some(Object::Spread(source)) => {
                    list.extend(self.unpacked(source, each).into_iter().map(|element| (element, span)))
                }
                _ => list.push((value, span)),
            }
        }
    }

    /// Runs a function's body, and frees its variables if nothing can reach them any more.
    fn call_code(&mut self, function: &Callable<'a>, bound: Vec<Option<Given<'a>>>, span: Span) -> Value<'a> {
        let (value, scope) = self.run_code(function, bound, span);
        if let Some(slots) =
            scope.slots().filter(|slots| slots.end == self.slots.len() && Rc::strong_count(&scope) == 1)
        {
            self.slots.truncate(slots.start);
        }
        value
    }

    /// Runs a function's body. Gives its result and its scope.
    pub(super) fn run_code(
        &mut self,
        function: &Callable<'a>,
        bound: Vec<Option<Given<'a>>>,
        span: Span,
    ) -> (Value<'a>, Rc<Scope<'a>>) {
        let (scope, floor, site) = (Scope::inside(&function.scope), self.slots.len(), self.here(span));
        let decl = function.code.decl().filter(|decl| !decl.span.is_in_pack());
        let (dialect, mut assumptions) = (self.python.dialect, None);
        if let Some(decl) = decl {
            if !matches!(decl.head().detail, Detail::Function { .. }) {
                self.lose_track(Gap::Code(Obstacle::SyntaxError), decl.span);
            } else if !self.quiet && self.trace.entered.iter().all(|entered| entered.id() != decl.id()) {
                self.trace.entered.push(decl);
                self.trace.covered.push(decl.identity());
            }
            assumptions = Some(std::mem::replace(&mut self.assumptions, self.library.assumptions(decl)));
            self.stack.push((decl, site));
            if self.is_sought(decl) {
                self.extend_deadline();
            }
        }
        if function.dialect != Dialect::Host && self.device.is_none() && function.dialect != Dialect::Triton {
            self.python.dialect = function.dialect;
        }
        let value = self.within(Rc::clone(&scope), |flow| {
            flow.declare_locals(function, bound);
            // Most functions of packs are one expression, which has one way out.
            if let ([Stmt { kind: StmtKind::Return(Some(result)), .. }], None, true) =
                (function.code.body(), decl, flow.control.live)
            {
                let value = flow.py_value(result);
                return if flow.control.live { value } else { Value::Void };
            }
            flow.region(Exit::Return, floor, |inner| {
                inner.statements(function.code.body());
                inner.leave(Exit::Return, Value::Null);
            })
        });
        if let Some(outer) = assumptions {
            self.assumptions = outer;
            self.stack.pop();
        }
        (self.python.dialect, self.site) = (dialect, site);
        (value, scope)
    }

    /// Every local variable gets its slot at the start, so that a branch can assign it for the code after.
    fn declare_locals(&mut self, function: &Callable<'a>, mut bound: Vec<Option<Given<'a>>>) {
        let (params, body) = (function.code.params(), function.code.body());
        for (index, (param, given)) in params.iter().zip(&mut bound).enumerate() {
            let (mut value, span) = given.take().unwrap_or_else(|| (self.default_of(function, param), param.span));
            if function.contiguous {
                value = self.made_contiguous(value);
            }
            if let (0, Some(owner)) = (index, function.owner.as_ref().filter(|_| !param.span.is_in_pack())) {
                self.declare_name(Name::new(SUPER), Object::Super(owner.clone(), value.clone()).value());
            }
            *given = Some((if param.span.is_in_pack() { value } else { self.named(param.name, value, span) }, span));
        }
        let frame = self.python.frames.entry(function.code.id()).or_insert_with(|| {
            let locals =
                assigned_names(body).into_iter().filter(|&name| params.iter().all(|parameter| parameter.name != name));
            Rc::new(Frame::new(&Vec::from_iter(params.iter().map(|parameter| parameter.name).chain(locals))))
        });
        let (first, length) = (self.slots.len(), frame.length);
        self.scope.bind_frame(Rc::clone(frame), first);
        self.slots.extend(bound.into_iter().flatten().map(|(value, _)| (value, Ty::Unknown)));
        self.slots.resize_with(first + length, || (self.python.unbound.clone(), Ty::Unknown));
    }

    pub(super) fn default_of(&mut self, function: &Callable<'a>, param: &'a Param) -> Value<'a> {
        match &param.default {
            Some(default) => self.within(Rc::clone(&function.scope), |flow| flow.py_value(default)),
            None => self.unknown(param.name.as_str(), &[]),
        }
    }
}

pub fn gathers_keywords(param: &Param) -> bool {
    matches!(param.ty, TypeExpr::Keywords)
}

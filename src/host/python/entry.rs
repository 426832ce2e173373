//! Starts a function with free parameters, inside the objects and functions that it belongs to.

use std::rc::Rc;

use super::call::gathers_keywords;
use super::{Entry, ModuleId, Start};
use crate::host::value::python::{Args, Binding, Callable, Class, Dialect, Given, Object};
use crate::host::value::{BOOL, Ty, Value};
use crate::host::{Flow, Meaning};
use crate::ir::{Builtin, Decl, DeclKind, ExprKind, Name, Param, is_annotated, is_constexpr};
use crate::source::Span;
use crate::symbolic::{Interval, Role};

const SMALLEST_TILE: i64 = 16;

/// A tile size is tried at its default, at half of that and at twice that. Other values seldom compile.
fn names_tile(name: &str) -> bool {
    ["block", "chunk", "tile", "split"].iter().any(|word| name.to_lowercase().contains(word))
        || name.len() == 2 && name.starts_with('B')
}

impl<'a> Flow<'a, '_> {
    pub(super) fn start_at(&mut self, entry: &Entry<'a>) {
        self.scope = self.module_scope(ModuleId::File(entry.function.span.file));
        // What a class or a factory of kernels is given, the kernel is compiled for.
        let compiles = entry.around.iter().any(|outer| outer.members.iter().any(|member| self.is_compiled(member)));
        let mut class: Option<Class<'a>> = None;
        for (index, &decl) in entry.around.iter().chain([&entry.function]).enumerate() {
            if decl.kind == DeclKind::Class {
                class = Some(Class { decl, scope: Rc::clone(&self.scope) });
                continue;
            }
            let role = if compiles && index < entry.around.len() { Role::Constant } else { Role::Input };
            let Some(function) = self.free_function(decl, class.take(), compiles) else { return };
            if index == entry.around.len() {
                return self.run_entry(&function, decl);
            }
            let (bound, before) = (self.free_arguments_of(&function, role), self.control.path);
            self.scope = self.run_code(&function, bound, decl.name_span).1;
            if !self.trace.runs.is_empty() {
                return;
            } else if !self.control.live {
                (self.control.path, self.control.live) = (before, true);
            }
            self.stack.push((decl, decl.name_span));
        }
    }

    fn is_compiled(&mut self, decl: &'a Decl) -> bool {
        decl.traits.kernel
            && self
                .quietly(|flow| flow.definition(decl))
                .callable()
                .is_some_and(|function| function.dialect != Dialect::Host)
    }

    /// A function, bound to an instance with free parameters if it is a method.
    fn free_function(&mut self, decl: &'a Decl, class: Option<Class<'a>>, compiles: bool) -> Option<Callable<'a>> {
        let mut function = self.definition(decl).callable()?.clone();
        function.owner.clone_from(&class);
        let Some(class) = class.filter(|_| function.binding != Binding::Nothing) else { return Some(function) };
        if function.binding == Binding::Class {
            return Some(Callable { this: Some(Object::Class(class).value()), ..function });
        }
        let role = if compiles { Role::Constant } else { Role::Input };
        let this = self.instance(Some(class), "self", if compiles { Role::Unresolved } else { Role::Input });
        let initializer =
            self.find_attribute(&this, Name::new("__init__"), decl.name_span).filter(|_| decl.name != "__init__");
        if let Some(initializer) = initializer.as_ref().and_then(Value::callable) {
            let bound = self.free_arguments_of(initializer, role);
            let names =
                initializer.code.params().iter().zip(bound).skip(1).filter(|(parameter, _)| !parameter.variadic);
            let keywords = names.filter_map(|(param, given)| Some((param.name, given?))).collect();
            self.py_invoke(initializer, Args { keywords, ..Args::default() }, decl.name_span);
        }
        Some(Callable { this: Some(this), ..function })
    }

    fn run_entry(&mut self, function: &Callable<'a>, decl: &'a Decl) {
        let is_kernel = matches!(function.dialect, Dialect::Triton | Dialect::DslKernel);
        if matches!((self.python.start, is_kernel), (Start::Kernel, _) | (Start::Everything, true)) {
            return self.run_unlaunched_kernel(function);
        }
        // Autograd calls `backward` with what `forward` has saved.
        let class = function
            .owner
            .clone()
            .filter(|_| ["forward", "backward"].contains(&decl.name.as_str()))
            .map(|owner| Object::Class(owner).value());
        let [apply, forward] = ["apply", "forward"]
            .map(|name| class.as_ref().and_then(|class| self.find_attribute(class, Name::new(name), decl.name_span)));
        if let (Some(apply), Some(forward)) = (apply, forward.as_ref().and_then(Value::callable)) {
            let skipped = usize::from(
                forward.code.params().first().is_some_and(|parameter| parameter.name.as_str().ends_with("ctx")),
            );
            let bound = self.free_arguments_of(forward, Role::Input);
            let passed =
                |(given, param): (Option<Given<'a>>, &Param)| match given.filter(|_| !gathers_keywords(param))? {
                    (items, span) if param.variadic => Some((Object::Spread(items).value(), span)),
                    given => Some(given),
                };
            let positional = bound.into_iter().zip(forward.code.params()).skip(skipped).filter_map(passed).collect();
            let mark = self.mark();
            self.py_call(&apply, Args { positional, ..Args::default() }, decl.name_span);
            if !self.trace.runs.is_empty() {
                return;
            }
            self.rewind(&mark);
        }
        let bound = self.free_arguments_of(function, Role::Input);
        self.run_code(function, bound, decl.name_span);
    }

    pub(super) fn free_arguments_of(&mut self, function: &Callable<'a>, role: Role) -> Vec<Option<Given<'a>>> {
        let free = |(index, param): (usize, &'a Param)| {
            let this = function.this.clone().filter(|_| index == 0);
            Some((this.unwrap_or_else(|| self.free_parameter(function, param, role)), param.span))
        };
        function.code.params().iter().enumerate().map(free).collect()
    }

    fn free_parameter(&mut self, function: &Callable<'a>, param: &'a Param, role: Role) -> Value<'a> {
        let (name, default) = (param.name.as_str(), param.default.as_ref().map(|default| &default.kind));
        let is_tensor = is_annotated(param, &["Tensor", "LongTensor", "IntTensor", "FloatTensor", "BoolTensor"]);
        let is_optional = matches!(default, Some(ExprKind::Null));
        let usual = if let Some(ExprKind::Int(axis, Builtin::Void)) = default { Some(*axis) } else { None };
        if let Some(axis) = self.chosen_axis(param.name, usual, param.span) {
            return axis;
        }
        match default {
            _ if gathers_keywords(param) => return self.new_dict(Vec::new(), None),
            _ if name == "ctx" => return self.instance(None, name, Role::Input),
            Some(ExprKind::Int(size, Builtin::Void))
                if *size >= SMALLEST_TILE && size.count_ones() == 1 && names_tile(name) =>
            {
                let sizes = [*size, size / 2, size.saturating_mul(2)].map(i128::from);
                return Value::Int(self.setting(param.name, &sizes, param.span));
            }
            Some(ExprKind::List(_) | ExprKind::Float(..) | ExprKind::Lambda(_)) => {
                return self.default_of(function, param);
            }
            Some(ExprKind::Int(_, Builtin::Void)) if role == Role::Constant => return self.default_of(function, param),
            // An axis is one of a few, and the code computes with it as with an index.
            Some(ExprKind::Unary(..)) => return self.default_of(function, param),
            _ if is_annotated(param, &["float", "Float32"]) && !is_tensor && !is_optional => return Value::Real(None),
            _ => {}
        }
        let role = if is_constexpr(param) {
            Role::Constant
        } else if is_tensor {
            Role::Input
        } else {
            role
        };
        let thing = self.thing(name, role, Vec::new(), param.span);
        let value = self.typed(thing, &Ty::Unknown, param.span);
        if matches!(default, Some(ExprKind::Int(_, Builtin::Bool))) || is_annotated(param, &["bool"]) && !is_optional {
            self.things[thing].role = Role::Input;
            return Value::Int(self.as_meant(thing, Meaning::Flag, Interval::CONDITION, BOOL));
        } else if is_annotated(param, &["Pointer"]) {
            self.things[thing].role = Role::Input;
            return Value::Pointer(self.as_pointer(thing, Ty::Unknown));
        } else if is_tensor
            && !is_annotated(param, &["list", "List", "tuple", "Tuple", "int", "float", "Sequence", "dict", "Dict"])
        {
            self.py_tensor(&value);
        }
        value
    }

    /// Calls a `backward` with a gradient for each output, which has that output's shape and any strides.
    pub(super) fn run_backward(
        &mut self,
        backward: &Callable<'a>,
        context: &Value<'a>,
        outputs: &Value<'a>,
        span: Span,
    ) -> Value<'a> {
        let outputs = if matches!(outputs, Value::Record(_)) {
            vec![outputs.clone()]
        } else {
            self.items(outputs).unwrap_or_default()
        };
        let mut args = Args::of([context.clone()], span);
        // `*gradients` takes one for each output.
        let params = backward.code.params().iter().skip(1).enumerate();
        let count = |(index, param): &(usize, &Param)| {
            if param.variadic { outputs.len().saturating_sub(*index).max(1) } else { 1 }
        };
        for (index, param) in params.flat_map(|own| std::iter::repeat_n(own.1, count(&own))).enumerate() {
            let gradient = self.parameter(param.name.as_str(), &Ty::Unknown, param.span);
            self.as_gradient(&gradient, outputs.get(index));
            args.positional.push((gradient, param.span));
        }
        let (path, live) = (self.control.path, self.control.live);
        let gradients = self.py_invoke(backward, args, span);
        self.deliver(&gradients, backward.code.decl().map_or(span, |decl| decl.name_span));
        (self.control.path, self.control.live) = (path, live);
        Value::Null
    }
}

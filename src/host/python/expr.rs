//! Expressions.

use std::borrow::Cow;
use std::rc::Rc;

use crate::host::value::python::{Args, Callable, Code, Dialect, Object};
use crate::host::value::{BOOL, Ty, Value};
use crate::host::{Flow, NodeId, NodeKind};
use crate::ir::{BinaryOp, Builtin, Expr, ExprKind, Name};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Form, Role};

impl<'a> Flow<'a, '_> {
    pub(in crate::host) fn py_value(&mut self, expr: &'a Expr) -> Value<'a> {
        self.nested(Value::Void, |flow| flow.py_evaluate(expr))
    }

    pub(in crate::host) fn py_condition(&mut self, expr: &'a Expr) -> Form {
        let value = match &expr.kind {
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let first = self.nested(Form::ONE, |flow| flow.py_condition(left));
                self.branch(first, left.span, &mut |flow, holds| {
                    let result = if holds == (*op == BinaryOp::And) {
                        flow.nested(Form::ONE, |inner| inner.py_condition(right))
                    } else {
                        flow.trace.algebra.constant(holds.into())
                    };
                    flow.boolean(result, expr.span)
                })
            }
            _ => self.py_value(expr),
        };
        self.py_truth(&value, expr.span)
    }

    fn py_evaluate(&mut self, expr: &'a Expr) -> Value<'a> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Int(value, Builtin::Bool) => Value::Int(self.constant((*value).into(), BOOL, span)),
            ExprKind::Int(value, _) => Value::Int(self.literal((*value).into(), span)),
            ExprKind::Float(value, _) => self.real_literal(*value, span),
            ExprKind::Str(text) => Object::Text(*text).value(),
            ExprKind::Null => Value::Null,
            ExprKind::Unsupported(what) if what.is_unparsed() => {
                self.lose_track(Gap::Code(*what), span);
                Value::Void
            }
            ExprKind::Name(path) => path.plain().map(|name| self.read_name(name, span)).unwrap_or_default(),
            ExprKind::Import(path) => self.import(span.file, *path),
            ExprKind::Definition => {
                let mut members = self.stack.iter().rev().flat_map(|(function, _)| &function.members);
                members
                    .find(|member| member.name_span == span)
                    .map(|member| self.definition(member))
                    .unwrap_or_default()
            }
            ExprKind::Member { object, member, .. } => {
                let whole = self.py_value(object);
                self.site = self.here(span);
                member.plain().map(|name| self.attribute(&whole, name, span)).unwrap_or_default()
            }
            ExprKind::Call { callee, args } => self.call_expr(callee, args, span),
            ExprKind::Index(base, index) => {
                let (whole, key) = (self.py_value(base), self.py_value(index));
                self.site = self.here(span);
                let is_grid = matches!(key, Value::List(_) | Value::Either(..)) || key.callable().is_some();
                let is_kernel =
                    |value: &Value<'a>| value.callable().is_some_and(|function| function.dialect == Dialect::Triton);
                match &whole {
                    Value::Either(_, both) if both.iter().any(is_kernel) => {
                        Object::Launcher(whole, key, index.span).value()
                    }
                    _ if is_kernel(&whole) || (is_grid && whole.callable().is_some()) => {
                        Object::Launcher(whole, key, index.span).value()
                    }
                    _ => self.distribute(&whole, span, &mut |flow, whole| flow.item(whole, &key, span)),
                }
            }
            ExprKind::Unary(op, operand) => {
                let value = self.py_value(operand);
                self.py_unary(*op, &value, span)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.short_circuit(*op, left, right, span)
            }
            _ if let Some(measured) = past_the_bits_of(expr) => {
                let (value, one) = (self.py_value(measured), Value::Int(self.literal(1, span)));
                let next = self.py_binary(BinaryOp::Add, &value, &one, span);
                self.power_of_two(&next, span)
            }
            ExprKind::Binary(op, left, right) => {
                let [a, b] = [left, right].map(|operand| self.py_value(operand));
                self.py_binary(*op, &a, &b, span)
            }
            ExprKind::Operator(op, left, right) => {
                let [a, b] = [left, right].map(|operand| self.py_value(operand));
                self.py_operator(*op, &a, &b, span)
            }
            ExprKind::Assign(_, target, source) => {
                let value = self.py_value(source);
                self.assign_to(target, value.clone(), span);
                value
            }
            ExprKind::Conditional(test, then, otherwise) => {
                let holds = self.py_condition(test);
                self.branch(holds, test.span, &mut |flow, taken| flow.py_value(if taken { then } else { otherwise }))
            }
            ExprKind::List(list) => Value::List(self.listed(list).into()),
            ExprKind::Map(items) => self.dict_display(items),
            ExprKind::Slice(parts) => Object::Slice(
                parts.each_ref().map(|part| part.as_ref().map_or(Value::Null, |bound| self.py_value(bound))),
            )
            .value(),
            ExprKind::Comprehension(item, clauses) => self.comprehension(item, clauses),
            ExprKind::Lambda(lambda) => Callable::new(Code::Lambda(lambda), Rc::clone(&self.scope)).value(),
            _ => Value::Void,
        }
    }

    fn short_circuit(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr, span: Span) -> Value<'a> {
        let first = self.py_value(left);
        let holds = self.py_truth(&first, left.span);
        self.branch(holds, left.span, &mut |flow, taken| match &first {
            _ if taken == (op == BinaryOp::And) => flow.py_value(right),
            // `count or 1` gives the count, and a test gives its outcome.
            Value::Int(node) if !flow.trace.algebra.is_condition(flow.trace[*node].form) && taken => first.clone(),
            Value::Int(_) => flow.boolean(if taken { Form::ONE } else { Form::ZERO }, span),
            _ if taken => first.clone(),
            _ => flow.boolean(Form::ZERO, span),
        })
    }

    /// Calls a method that a pack or a class may have.
    pub(super) fn call_attribute(
        &mut self,
        whole: &Value<'a>,
        name: &str,
        values: &[Value<'a>],
        span: Span,
    ) -> Option<Value<'a>> {
        let method = self.find_attribute(whole, Name::new(name), span)?;
        Some(self.py_call(&method, Args::of(values.iter().cloned(), span), span))
    }

    /// A Python integer, which has no width.
    pub(in crate::host) fn literal(&mut self, value: i128, span: Span) -> NodeId {
        let form = self.trace.algebra.constant(value);
        self.node(form, NodeKind::Leaf, None, span)
    }

    /// The result of code that cannot be followed. In a kernel it may differ between threads. On the host, one that owes
    /// nothing to the caller's values is like a constant that is out of reach.
    pub(super) fn unknown(&mut self, name: impl Into<Cow<'static, str>>, values: &[Value<'a>]) -> Value<'a> {
        let mut inputs = Vec::with_capacity(32);
        values.iter().for_each(|value| self.add_forms(value, &mut inputs));
        values.iter().for_each(|value| self.expose(value, true));
        let is_fixed = values.iter().all(|value| self.is_fixed(value));
        for indices in self.device.iter().flat_map(|device| &device.variables[..2]) {
            let fields = if let Value::Record(record) = indices { &record.fields[..] } else { &[] };
            let nodes =
                fields.iter().filter_map(|(_, field)| if let Value::Int(node) = *field { Some(node) } else { None });
            inputs.extend(nodes.map(|node| self.trace[node].form));
        }
        if self.device.is_some() {
            values.iter().for_each(|value| self.hand_over(value));
        }
        let role = if is_fixed && self.device.is_none() { Role::Unresolved } else { Role::Opaque };
        let thing = self.thing(name, role, inputs, self.site);
        self.typed(thing, &Ty::Unknown, self.site)
    }

    pub(super) fn is_fixed(&self, value: &Value<'a>) -> bool {
        match value {
            Value::Record(record) => self.things[record.thing].role <= Role::Constant,
            Value::List(items) => items.iter().all(|element| self.is_fixed(element)),
            Value::Python(object) => !matches!(**object, Object::Instance(..) | Object::Dict(_) | Object::Spread(_)),
            Value::Int(node) => self.trace.algebra.is_static(self.trace[*node].form),
            other => matches!(other, Value::Null | Value::Real(_)),
        }
    }

    /// Notes that unknown code in a kernel may reach anywhere from a pointer or a view.
    fn hand_over(&mut self, value: &Value<'a>) {
        if let Value::Cute(_) | Value::Pointer(_) = value {
            self.escape(value);
        }
    }
}

/// The `n` of `1 << n.bit_length()` or of `2 ** n.bit_length()`.
fn past_the_bits_of(expr: &Expr) -> Option<&Expr> {
    let exponent = match &expr.kind {
        ExprKind::Binary(BinaryOp::Shl, base, exponent) if matches!(base.kind, ExprKind::Int(1, _)) => exponent,
        ExprKind::Operator(crate::ir::Operator::Power, base, exponent) if matches!(base.kind, ExprKind::Int(2, _)) => {
            exponent
        }
        _ => return None,
    };
    let ExprKind::Call { callee, .. } = &exponent.kind else { return None };
    let ExprKind::Member { object, .. } = &callee.kind else { return None };
    callee.last_name().filter(|name| *name == "bit_length").map(|_| &**object)
}

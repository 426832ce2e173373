//! Operators and conversions on values, with the types that C++ gives them.

use std::rc::Rc;

use super::objects::DESIGNATED;
use super::value::{BOOL, Place, Pointer, Record, Ty, Value};
use super::{Flow, Meaning, Node, NodeId, NodeKind};
use crate::ir::{BinaryOp, CONSTRUCTOR, CONVERSION, Decl, Name};
use crate::source::Span;
use crate::symbolic::{Algebra, Atom, Form, Function, IntType, Interval, Role};

impl<'a> Flow<'a, '_> {
    pub(super) fn node(&mut self, form: Form, kind: NodeKind, ty: Option<IntType>, span: Span) -> NodeId {
        self.trace.nodes.push(Node { form, kind, ty, span: self.here(span) });
        NodeId(self.trace.nodes.len() as u32 - 1)
    }

    pub(super) fn constant(&mut self, value: i128, ty: IntType, span: Span) -> NodeId {
        let form = self.trace.algebra.constant(value);
        self.node(form, NodeKind::Leaf, Some(ty), span)
    }

    pub(super) fn boolean(&mut self, condition: Form, span: Span) -> Value<'a> {
        Value::Int(self.node(condition, NodeKind::Leaf, Some(BOOL), span))
    }

    pub(super) fn known(&self, value: &Value<'a>) -> Option<i128> {
        match value {
            Value::Int(node) => self.trace.algebra.as_constant(self.trace[*node].form),
            _ => None,
        }
    }

    /// Any value as an integer.
    pub(super) fn number(&mut self, value: &Value<'a>, span: Span) -> NodeId {
        match value {
            Value::Int(node) => *node,
            Value::Null => self.constant(0, IntType::U64, span),
            Value::Real(Some((top, bottom))) => self.operate(BinaryOp::Div, *top, *bottom, span),
            Value::Pointer(pointer) => {
                let (buffer, name) = (pointer.buffer, format!("the address of {}", self.trace[pointer.buffer].name));
                let key = format!("&{}", buffer.0);
                let base =
                    self.meant(key, name, Role::Input, Meaning::Address(buffer), Interval::POSITIVE, IntType::U64);
                self.operate(BinaryOp::Add, base, pointer.offset, span)
            }
            Value::List(items) if items.len() == 1 => self.number(&items[0], span),
            Value::Record(record) => match self.converted_by_class(value, span) {
                Some(Value::Int(node)) => node,
                _ => self.as_number(record.thing, None, span),
            },
            _ => {
                let thing = self.thing("a value that is not followed", Role::Opaque, Vec::new(), span);
                self.as_number(thing, None, span)
            }
        }
    }

    pub(super) fn truth(&mut self, value: &Value<'a>, span: Span) -> Form {
        match value {
            Value::Pointer(pointer) if self.is_present(pointer.buffer) => Form::ONE,
            Value::Pointer(pointer) => {
                let (key, name) =
                    (format!("?{}", pointer.buffer.0), format!("{} != nullptr", self.trace[pointer.buffer].name));
                let flag = self.meant(key, name, Role::Input, Meaning::Flag, Interval::CONDITION, BOOL);
                self.trace[flag].form
            }
            Value::Functions(_) | Value::Closure(..) => Form::ONE,
            Value::Real(_) => self.data_condition(span),
            _ => {
                let node = self.number(value, span);
                self.trace.algebra.truth(self.trace[node].form)
            }
        }
    }

    /// A test of floating-point numbers, which are data and can go either way.
    fn data_condition(&mut self, span: Span) -> Form {
        let thing = self.thing("a floating-point test", Role::Data, Vec::new(), span);
        let node = self.as_meant(thing, Meaning::Flag, Interval::CONDITION, BOOL);
        self.trace[node].form
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value<'a>, b: Value<'a>, span: Span) -> Value<'a> {
        use BinaryOp::{Add, Eq, Ne, Sub};
        match (op, &a, &b) {
            (Eq | Ne, Value::Null, other) | (Eq | Ne, other, Value::Null) => {
                let present = match other {
                    Value::Record(record) => Value::Pointer(self.as_pointer(record.thing, Ty::Unknown)),
                    _ => other.clone(),
                };
                let present = self.truth(&present, span);
                let result = if op == Ne { present } else { self.trace.algebra.not(present) };
                self.boolean(result, span)
            }
            (Sub, Value::Pointer(left), Value::Pointer(right)) if left.buffer == right.buffer => {
                let (bytes, size) =
                    (self.operate(Sub, left.offset, right.offset, span), self.size_of(&left.target, span));
                Value::Int(self.operate(BinaryOp::Div, bytes, size, span))
            }
            (_, Value::Pointer(left), Value::Pointer(right)) if left.buffer == right.buffer => {
                Value::Int(self.operate(op, left.offset, right.offset, span))
            }
            (_, Value::Pointer(_), Value::Pointer(_)) => {
                let inputs = [self.forms_in(&a), self.forms_in(&b)].concat();
                self.opaque("a comparison of pointers", &Ty::Unknown, inputs)
            }
            (Add | Sub, Value::Pointer(pointer), index) | (Add, index, Value::Pointer(pointer)) => {
                let mut index = self.number(index, span);
                if op == Sub {
                    index = self.negate(index, span);
                }
                Value::Pointer(self.advance(pointer, index, span))
            }
            (Add | Sub, Value::Null, _) => Value::Null,
            (Eq | Ne, ..) if let Some(same) = self.same_sizes(&a, &b, span) => {
                let result = if op == Eq { same } else { self.trace.algebra.not(same) };
                self.boolean(result, span)
            }
            (_, Value::Real(_), _) | (_, _, Value::Real(_)) => self.real_binary(op, &a, &b, span),
            _ => {
                let (a, b) = (self.number(&a, span), self.number(&b, span));
                Value::Int(self.operate(op, a, b, span))
            }
        }
    }

    pub(super) fn negate(&mut self, value: NodeId, span: Span) -> NodeId {
        let zero = self.constant(0, IntType::I32, span);
        self.operate(BinaryOp::Sub, zero, value, span)
    }

    pub(super) fn ratio(&mut self, value: &Value<'a>, span: Span) -> Option<(NodeId, NodeId)> {
        match value {
            Value::Real(ratio) => *ratio,
            Value::Int(node) if self.trace[*node].ty.is_some() || self.python.is_running() => {
                Some((*node, self.constant(1, IntType::I64, span)))
            }
            _ => None,
        }
    }

    /// The logarithm to base two of a whole number, to so many places that rounding it gives what the real one does.
    pub(super) fn logarithm(&mut self, value: &Value<'a>, span: Span) -> Value<'a> {
        let is_whole = |flow: &Self, ratio: &(NodeId, NodeId)| flow.trace[ratio.1].form == Form::ONE;
        let whole = self.ratio(value, span).filter(|ratio| self.device.is_none() && is_whole(self, ratio));
        Value::Real(whole.map(|(top, _)| {
            let unit = self.constant(1 << 32, IntType::I64, span);
            let form = self.trace.algebra.apply(Function::Log2, self.trace[top].form, self.trace[unit].form);
            (self.node(form, NodeKind::Choice(top, unit), Some(IntType::I64), span), unit)
        }))
    }

    /// `pow(2, exponent)`, for an exponent that is whole.
    pub(super) fn power(&mut self, [base, exponent]: [&Value<'a>; 2], span: Span) -> Value<'a> {
        let [base, exponent] =
            [base, exponent].map(|value| self.ratio(value, span).filter(|ratio| self.trace[ratio.1].form == Form::ONE));
        let is_two = base.is_some_and(|base| self.known(&Value::Int(base.0)) == Some(2));
        let is_natural =
            |exponent: &(NodeId, NodeId)| self.trace.algebra.own_range(self.trace[exponent.0].form).least >= 0;
        Value::Real(exponent.filter(|exponent| is_two && is_natural(exponent)).map(|(exponent, _)| {
            let one = self.constant(1, IntType::I64, span);
            (self.operate(BinaryOp::Shl, one, exponent, span), one)
        }))
    }

    /// Products and quotients of integers stay exact, for `ceil(n / 256.0)`.
    fn real_binary(&mut self, op: BinaryOp, a: &Value<'a>, b: &Value<'a>, span: Span) -> Value<'a> {
        if (6..=7).contains(&op.precedence()) {
            if let Some(exact) = self.compare_ratios(op, a, b, span) {
                return Value::Int(exact);
            }
            let condition = self.data_condition(span);
            return self.boolean(condition, span);
        }
        let Some((a, b)) = self.ratio(a, span).zip(self.ratio(b, span)) else { return Value::Real(None) };
        Value::Real(match op {
            BinaryOp::Mul => Some((self.product(a.0, b.0, span), self.product(a.1, b.1, span))),
            BinaryOp::Div => Some((self.product(a.0, b.1, span), self.product(a.1, b.0, span))),
            // A sum in a kernel or in Python is mostly one of data.
            BinaryOp::Add | BinaryOp::Sub if self.device.is_none() && !self.python.is_running() => {
                let [left, right] = [(a.0, b.1), (b.0, a.1)].map(|(x, y)| self.product(x, y, span));
                Some((self.operate(op, left, right, span), self.product(a.1, b.1, span)))
            }
            _ => None,
        })
    }

    /// One that cannot wrap.
    fn product(&mut self, a: NodeId, b: NodeId, span: Span) -> NodeId {
        let form = self.trace.algebra.mul(self.trace[a].form, self.trace[b].form);
        self.node(form, NodeKind::Choice(a, b), Some(IntType::I64), span)
    }

    /// A literal is exact if it is whole, or in host code a few halvings from that.
    pub(super) fn real_literal(&mut self, value: Option<f64>, span: Span) -> Value<'a> {
        let mut units = (0..if self.device.is_some() { 1 } else { 8 }).map(|halvings| 1i32 << halvings);
        let exact = value.filter(|value| value.abs() < 1e15).and_then(|value| {
            let unit = units.find(|&unit| (value * f64::from(unit)).fract() == 0.0)?;
            Some([(value * f64::from(unit)) as i128, unit.into()])
        });
        let ty = (!self.python.is_running()).then_some(IntType::I64);
        let leaf = |part: i128| {
            let form = self.trace.algebra.constant(part);
            self.node(form, NodeKind::Leaf, ty, span)
        };
        Value::Real(exact.map(|parts| parts.map(leaf).into()))
    }

    /// The square root, to so many places that rounding it gives what the real one does.
    pub(super) fn root(&mut self, value: &Value<'a>, span: Span) -> Value<'a> {
        let ratio = self.ratio(value, span).filter(|_| self.device.is_none());
        Value::Real(ratio.map(|(top, bottom)| {
            // The root of `top / bottom` is that of their product, over `bottom`.
            let (square, unit) = (self.product(top, bottom, span), self.constant(1 << 20, IntType::I64, span));
            let form = self.trace.algebra.apply(Function::Root, self.trace[square].form, self.trace[unit].form);
            (
                self.node(form, NodeKind::Choice(square, unit), Some(IntType::I64), span),
                self.product(unit, bottom, span),
            )
        }))
    }

    /// `lane < threads / 32.f` is a test of integers.
    fn compare_ratios(&mut self, op: BinaryOp, a: &Value<'a>, b: &Value<'a>, span: Span) -> Option<NodeId> {
        let (a, b) = self.ratio(a, span).zip(self.ratio(b, span)).filter(|_| !self.python.is_running())?;
        let algebra = &self.trace.algebra;
        let is_positive =
            |node: NodeId| algebra.as_constant(self.trace[node].form).is_some_and(|constant| constant > 0);
        let is_index = |node: NodeId| algebra.has(self.trace[node].form, Role::Axis);
        (is_positive(a.1) && is_positive(b.1) && (is_index(a.0) || is_index(b.0))).then_some(())?;
        let [left, right] = [(a.0, b.1), (b.0, a.1)].map(|(x, y)| self.product(x, y, span));
        Some(self.operate(op, left, right, span))
    }

    pub(super) fn operate(&mut self, op: BinaryOp, mut a: NodeId, mut b: NodeId, span: Span) -> NodeId {
        use BinaryOp::{Add, And, BitAnd, BitOr, BitXor, Div, Eq, Ge, Gt, Le, Lt, Mul, Ne, Or, Rem, Shl, Shr, Sub};
        let promoted = |node: NodeId| self.trace[node].ty.map(|own| if own.bits < 32 { IntType::I32 } else { own });
        let ty = match (promoted(a), promoted(b)) {
            (left, _) if matches!(op, Shl | Shr) => left,
            (Some(x), Some(y)) => Some(if (x.bits, !x.signed) >= (y.bits, !y.signed) { x } else { y }),
            (Some(wide), None) | (None, Some(wide)) if wide.bits == 64 => Some(wide),
            _ => None,
        };
        if let Some(wide) = ty.filter(|integer| integer.bits == 64 && matches!(op, Add | Sub | Mul)) {
            for operand in [&mut a, &mut b] {
                if self.trace[*operand].ty.is_some_and(|integer| integer.bits < 64) {
                    let kind = NodeKind::Convert { from: *operand, destination: op != Mul };
                    *operand = self.node(self.trace[*operand].form, kind, Some(wide), self.trace[*operand].span);
                }
            }
        }
        let (x, y) = (self.trace[a].form, self.trace[b].form);
        let algebra = &mut self.trace.algebra;
        let form = match op {
            Add => algebra.add(x, y),
            Sub => remainder(algebra, x, y).unwrap_or_else(|| algebra.sub(x, y)),
            Mul => algebra.mul(x, y),
            Div => algebra.apply(Function::Div, x, y),
            Rem => algebra.apply(Function::Rem, x, y),
            Shl => algebra.apply(Function::Shl, x, y),
            Shr => algebra.apply(Function::Shr, x, y),
            BitAnd | And if algebra.is_condition(x) && algebra.is_condition(y) => algebra.both(x, y),
            BitOr | Or if algebra.is_condition(x) && algebra.is_condition(y) => algebra.either(x, y),
            BitAnd | And => algebra.apply(Function::And, x, y),
            BitOr | Or => algebra.apply(Function::Or, x, y),
            BitXor => algebra.apply(Function::Xor, x, y),
            Eq => algebra.equal(x, y),
            Ne => {
                let equal = algebra.equal(x, y);
                algebra.not(equal)
            }
            Lt | Ge | Gt | Le => {
                let (low, high) = if matches!(op, Lt | Ge) { (x, y) } else { (y, x) };
                let mut less = algebra.less(low, high);
                // An unsigned difference that goes below zero is very large, which `i - first < count` relies on.
                if ty.is_some_and(|integer| !integer.signed)
                    && algebra.each_summand(low).any(|summand| summand.factor < 0)
                {
                    let below = algebra.less(low, Form::ZERO);
                    let natural = algebra.not(below);
                    less = algebra.both(less, natural);
                }
                if matches!(op, Lt | Gt) { less } else { algebra.not(less) }
            }
        };
        let compares = (6..=7).contains(&op.precedence());
        self.node(form, NodeKind::Binary(op, a, b), if compares { Some(BOOL) } else { ty }, span)
    }

    /// `min`, `max` or `gcd`.
    pub(super) fn extreme(&mut self, function: Function, a: NodeId, b: NodeId, span: Span) -> NodeId {
        let form = self.trace.algebra.apply(function, self.trace[a].form, self.trace[b].form);
        self.node(form, NodeKind::Choice(a, b), self.wider(a, b), span)
    }

    fn wider(&self, a: NodeId, b: NodeId) -> Option<IntType> {
        self.trace[a].ty.zip(self.trace[b].ty).map(|(x, y)| if x.bits >= y.bits { x } else { y })
    }

    /// Gives an integer the name of the variable that holds it.
    pub(super) fn named(&mut self, name: Name, value: Value<'a>, span: Span) -> Value<'a> {
        match value {
            Value::Int(node) if !span.is_in_pack() => {
                if name != "_" {
                    self.trace.variables.entry(self.trace[node].form).or_insert(name);
                }
                Value::Int(self.node(self.trace[node].form, NodeKind::Named(name, node), self.trace[node].ty, span))
            }
            other => other,
        }
    }

    pub(super) fn convert(&mut self, value: Value<'a>, ty: &Ty<'a>, span: Span) -> Value<'a> {
        match (ty, &value) {
            (Ty::Unknown | Ty::Of(_), _)
            | (_, Value::Functions(_) | Value::Closure(..) | Value::Either(..) | Value::Cute(_)) => value,
            (Ty::Void, _) => Value::Void,
            (_, Value::Void) => self.opaque("a value that is not followed", ty, Vec::new()),
            (Ty::Int(_) | Ty::Float(_) | Ty::Pointer(_), Value::List(items)) => {
                let first = items.first().cloned().unwrap_or_else(|| Value::Int(self.constant(0, IntType::I32, span)));
                self.convert(first, ty, span)
            }
            (Ty::Int(_) | Ty::Float(_) | Ty::Pointer(_), Value::Record(record))
                if !matches!(record.ty, Ty::Array(..)) =>
            {
                match self.converted_by_class(&value, span) {
                    Some(Value::Record(_)) | None => self.typed(record.thing, ty, span),
                    Some(inner) => self.convert(inner, ty, span),
                }
            }
            (Ty::Int(BOOL), _) => {
                let condition = self.truth(&value, span);
                self.boolean(condition, span)
            }
            (Ty::Int(int), _) => {
                let from = self.number(&value, span);
                if self.trace[from].ty == Some(*int) {
                    return Value::Int(from);
                }
                let mut form = self.trace[from].form;
                if let Some(constant) = self.trace.algebra.as_constant(form) {
                    form = self.trace.algebra.constant(int.number(int.wrap(constant as i64)));
                } else if int.bits < 32 && !int.signed && self.trace.algebra.has(form, Role::Axis) {
                    // A byte or a short is cut off on purpose. What wraps in 32 bits is for the rules to find.
                    let modulus = self.trace.algebra.constant(1 << int.bits);
                    form = self.trace.algebra.apply(Function::Rem, form, modulus);
                }
                Value::Int(self.node(form, NodeKind::Convert { from, destination: true }, Some(*int), span))
            }
            (Ty::Float(_), _) => Value::Real(self.ratio(&value, span)),
            (Ty::Pointer(target), _) => match self.pointer(&value, span) {
                // `auto *` takes the type that it is given.
                Some(pointer) if matches!(**target, Ty::Unknown) && !matches!(pointer.target, Ty::Void) => {
                    Value::Pointer(pointer)
                }
                Some(pointer) => Value::Pointer(self.retarget(pointer, (**target).clone())),
                None => Value::Null,
            },
            (Ty::Named(_), Value::Int(node)) => {
                let kind = NodeKind::Convert { from: *node, destination: false };
                Value::Int(self.node(self.trace[*node].form, kind, None, span))
            }
            (Ty::Class(class), Value::Record(list))
                if matches!(list.ty, Ty::Unknown) && self.things[list.thing].name == DESIGNATED =>
            {
                self.with_members(class, &list.fields, span)
            }
            (Ty::Named(_) | Ty::Class(_), Value::Record(record)) if matches!(record.ty, Ty::Unknown | Ty::Named(_)) => {
                Value::Record(Rc::new(Record { ty: ty.clone(), ..(**record).clone() }))
            }
            (Ty::Class(class), Value::Record(record)) if matches!(&record.ty, Ty::Class(given) if is_built_from(class.decl, given.decl.name)) => {
                self.construct(ty, vec![(Place::Temporary(value), span)], span)
            }
            (Ty::Class(class), Value::Record(record)) if matches!(&record.ty, Ty::Class(given) if converts_to(given.decl, class.decl.name)) =>
            {
                let is_meant = |made: &Value<'a>| matches!(made, Value::Record(made) if matches!(&made.ty, Ty::Class(own) if own.decl.name == class.decl.name));
                self.converted_by_class(&value, span).filter(is_meant).unwrap_or(value)
            }
            (Ty::Named(_), _) | (Ty::Class(_), Value::Record(_)) => value,
            (Ty::Class(_) | Ty::Array(..), Value::List(items)) => {
                let args = items.iter().map(|value| (Place::Temporary(value.clone()), span)).collect();
                self.construct_braced(ty, args, span)
            }
            (Ty::Class(_), _) => self.construct(ty, vec![(Place::Temporary(value), span)], span),
            (Ty::Array(..), _) => value,
        }
    }

    /// `condition ? a : b`
    pub(super) fn merge(&mut self, condition: Form, a: &Value<'a>, b: &Value<'a>) -> Value<'a> {
        if let Some(merged) = self.python.is_running().then(|| self.py_merge(condition, a, b)).flatten() {
            return merged;
        }
        let span = self.site;
        match (a, b) {
            (Value::Int(x), Value::Int(y)) if x == y => a.clone(),
            (Value::Int(x), Value::Int(y)) => {
                let form = self.trace.algebra.select(condition, self.trace[*x].form, self.trace[*y].form);
                Value::Int(self.node(form, NodeKind::Choice(*x, *y), self.wider(*x, *y), span))
            }
            (Value::Real(_), _) | (_, Value::Real(_)) => Value::Real(None),
            (Value::Pointer(x), Value::Pointer(y)) if x.buffer == y.buffer && x.offset == y.offset => a.clone(),
            (Value::Pointer(x), Value::Pointer(y)) if x.buffer == y.buffer => {
                let offset = self.merge(condition, &Value::Int(x.offset), &Value::Int(y.offset));
                Value::Pointer(Pointer { offset: self.number(&offset, span), ..x.clone() })
            }
            (Value::Null, other) | (other, Value::Null) => {
                if let Value::Pointer(pointer) = other {
                    self.make_optional(pointer.buffer);
                }
                other.clone()
            }
            (Value::Pointer(_), other @ (Value::Functions(_) | Value::Either(..)))
            | (other @ (Value::Functions(_) | Value::Either(..)), Value::Pointer(_)) => other.clone(),
            (Value::Pointer(x), other) | (other, Value::Pointer(x)) => {
                // Either may be a pointer that was never set, which no legal run uses.
                if let (Value::Pointer(left), Value::Pointer(right)) = (a, b)
                    && let Some(set) =
                        [(left, right), (right, left)].into_iter().find(|(_, other)| self.is_unset(other))
                {
                    return Value::Pointer(set.0.clone());
                }
                self.escape(a);
                self.escape(b);
                let inputs = [self.forms_in(other), vec![self.trace[x.offset].form, condition]].concat();
                self.opaque("one of two pointers", &Ty::Pointer(Rc::new(x.target.clone())), inputs)
            }
            (Value::Record(x), Value::Record(y)) if Rc::ptr_eq(x, y) => a.clone(),
            (Value::Record(x), Value::Record(y)) => match [x, y].map(|side| self.things[side.thing].tensor) {
                [Some(x), Some(y)] if x != y && self.shaped(x) == self.shaped(y) => {
                    self.either_tensor(condition, [x, y])
                }
                tensors => {
                    let lost = tensors.into_iter().flatten().filter(|_| x.thing != y.thing);
                    lost.for_each(|tensor| self.expose_tensor(tensor, false));
                    self.merge_records(condition, x, y)
                }
            },
            (Value::Record(_), Value::Int(_)) | (Value::Int(_), Value::Record(_)) => {
                let [x, y] = [a, b].map(|value| Value::Int(self.number(value, span)));
                self.merge(condition, &x, &y)
            }
            (Value::List(x), Value::List(y)) if x.len() == y.len() => {
                Value::List(x.iter().zip(y.iter()).map(|(x, y)| self.merge(condition, x, y)).collect())
            }
            (Value::Cute(x), Value::Cute(y)) if Rc::ptr_eq(x, y) => a.clone(),
            (Value::Functions(_) | Value::Either(..), Value::Functions(_) | Value::Either(..)) => {
                Value::Either(condition, Rc::new([a.clone(), b.clone()]))
            }
            (Value::Functions(_) | Value::Either(..), _) => a.clone(),
            (_, Value::Functions(_) | Value::Either(..)) => b.clone(),
            _ => Value::Void,
        }
    }

    fn merge_records(&mut self, condition: Form, x: &Rc<Record<'a>>, y: &Rc<Record<'a>>) -> Value<'a> {
        let thing = if x.thing == y.thing {
            x.thing
        } else {
            let mut inputs = [x, y].map(|record| self.forms_in(&Value::Record(Rc::clone(record)))).concat();
            inputs.truncate(16);
            inputs.push(condition);
            self.thing(self.things[x.thing].name.clone(), Role::Opaque, inputs, self.site)
        };
        let mut fields = Vec::new();
        for key in x.fields.iter().chain(&y.fields).map(|(key, _)| *key) {
            if fields.iter().all(|(known, _): &(_, _)| *known != key) && self.step() {
                let [a, b] = [x, y].map(|record| self.field(&Value::Record(Rc::clone(record)), key));
                fields.push((key, self.merge(condition, &a, &b)));
            }
        }
        Value::Record(Rc::new(Record { thing, ty: x.ty.clone(), fields }))
    }
}

/// `whole - part` as a remainder, if the part is `whole / n * n` and the whole differs between threads.
fn remainder(algebra: &mut Algebra, whole: Form, part: Form) -> Option<Form> {
    let term = Some(algebra.each_summand(part)).filter(|summands| summands.len() == 1)?.next()?;
    term.atoms.iter().find_map(|&atom| {
        let Atom::Apply(Function::Div, top, by) = algebra.as_atom(atom)? else { return None };
        (top == whole && algebra.has(whole, Role::Axis) && algebra.mul(atom, by) == part)
            .then(|| algebra.apply(Function::Rem, whole, by))
    })
}

/// Whether a class has a constructor that converts from another class of this name.
fn is_built_from(class: &Decl, other: Name) -> bool {
    let takes_it = |constructor: &Decl| {
        let mut is_named = false;
        if let [only] = constructor.params() {
            only.ty.paths(&mut |path| is_named |= path.segments.last().is_some_and(|last| last.name == other));
        }
        is_named
    };
    class.name != other && class.members_named(Name::new(CONSTRUCTOR)).any(takes_it)
}

/// Whether a class has a conversion function that names another class.
fn converts_to(class: &Decl, other: Name) -> bool {
    class.name != other && class.members_named(Name::new(CONVERSION)).any(|own| own.words().contains(&other))
}

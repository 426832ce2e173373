//! Operators, truth and casts. A Python integer has no width, and takes that of a kernel's value when it meets one.

use crate::host::things::Origin;
use crate::host::value::python::{Dialect, Object};
use crate::host::value::{BOOL, Ty, Value};
use crate::host::{Flow, Meaning, NodeId, NodeKind};
use crate::ir::{BinaryOp, Name, Operator, UnaryOp};
use crate::source::Span;
use crate::symbolic::{Form, Function, IntType, Interval, Role};

const MAX_REPEATS: i128 = 16;
/// The number of the first label, which no size is tried at.
const FIRST_LABEL: i128 = 1_000_003;

impl<'a> Flow<'a, '_> {
    pub(in crate::host) fn py_number(&mut self, value: &Value<'a>, span: Span) -> NodeId {
        match (value, value.object()) {
            (Value::Either(..), _) => {
                let merged = self.distribute(value, span, &mut |flow, side| Value::Int(flow.py_number(side, span)));
                self.number(&merged, span)
            }
            (_, Some(Object::Path(_, path))) => {
                let thing = self.remembered(Origin::Spelled(path.to_string()), |flow| {
                    flow.thing(path.to_string(), Role::Unresolved, Vec::new(), span)
                });
                self.as_number(thing, None, span)
            }
            (Value::Int(_) | Value::Record(_) | Value::Pointer(_) | Value::Real(Some(_)), _) => {
                self.number(value, span)
            }
            _ => {
                let unknown = self.unknown("a value that is not followed", &[Value::Void]);
                self.number(&unknown, span)
            }
        }
    }

    pub(super) fn py_truth(&mut self, value: &Value<'a>, span: Span) -> Form {
        let holds = match (value, value.object()) {
            (Value::Null, _) => Form::ZERO,
            (Value::Either(condition, both), _) => {
                let [a, b] = both.each_ref().map(|side| self.py_truth(side, span));
                self.trace.algebra.select(*condition, a, b)
            }
            (Value::List(_), _) | (_, Some(Object::Dict(_))) if let Some(items) = self.items(value) => {
                self.trace.algebra.constant((!items.is_empty()).into())
            }
            (_, Some(Object::Text(text))) => self.trace.algebra.constant((*text != "").into()),
            (_, Some(Object::Function(method))) => {
                self.note_uncalled(method, span);
                Form::ONE
            }
            (Value::Cute(_), _) | (_, Some(Object::Class(_) | Object::Instance(..) | Object::Type(..))) => Form::ONE,
            (Value::Real(_) | Value::Pointer(_), _) => self.truth(value, span),
            _ => {
                let node = self.py_number(value, span);
                self.trace.algebra.truth(self.trace[node].form)
            }
        };
        self.as_setting(holds)
    }

    /// A test of nothing but what is out of reach, such as the kind of GPU, may go either way.
    fn as_setting(&mut self, condition: Form) -> Form {
        let algebra = &self.trace.algebra;
        if algebra.symbols(condition).is_empty()
            || algebra.symbols(condition).iter().any(|&symbol| algebra.role(symbol) != Role::Unresolved)
        {
            return condition;
        }
        self.flag(format!("{condition:?}"), algebra.spell(condition))
    }

    /// A condition that the caller or the machine settles.
    pub(super) fn flag(&mut self, key: String, name: String) -> Form {
        let node = self.meant(key, name, Role::Input, Meaning::Flag, Interval::CONDITION, BOOL);
        self.trace[node].form
    }

    pub(super) fn py_unary(&mut self, op: UnaryOp, value: &Value<'a>, span: Span) -> Value<'a> {
        let is_mask = matches!(value, Value::Int(node) if self.trace[*node].ty.is_some() && self.trace.algebra.is_condition(self.trace[*node].form));
        if op == UnaryOp::Not || (op == UnaryOp::Complement && is_mask) {
            let holds = self.py_truth(value, span);
            let opposite = self.trace.algebra.not(holds);
            return self.boolean(opposite, span);
        }
        let start = Value::Int(self.literal(-i128::from(op == UnaryOp::Complement), span));
        if op == UnaryOp::Plus { value.clone() } else { self.py_binary(BinaryOp::Sub, &start, value, span) }
    }

    pub(super) fn py_binary(&mut self, op: BinaryOp, a: &Value<'a>, b: &Value<'a>, span: Span) -> Value<'a> {
        let tensors = [a, b].map(|value| self.is_tensor(value));
        match (op, a, b) {
            // Whether a rate or a cap is zero is the caller's choice, and the same in every test of it.
            (_, Value::Record(record), Value::Real(Some((top, _))))
                if (6..=7).contains(&op.precedence())
                    && self.trace[*top].form == Form::ZERO
                    && self.things[record.thing].role == Role::Input
                    && !tensors[0] =>
            {
                self.py_binary(op, a, &Value::Int(*top), span)
            }
            (BinaryOp::Eq | BinaryOp::Ne, ..) => {
                let equal = self.py_equal(a, b, span);
                let result = if op == BinaryOp::Eq { equal } else { self.trace.algebra.not(equal) };
                self.boolean(result, span)
            }
            (_, Value::Either(..), _) => self.distribute(a, span, &mut |flow, a| flow.py_binary(op, a, b, span)),
            (_, _, Value::Either(..)) => self.distribute(b, span, &mut |flow, b| flow.py_binary(op, a, b, span)),
            (BinaryOp::Add, ..) if let Some(joined) = self.text_word("joined", &[a.clone(), b.clone()], span) => joined,
            (_, Value::Python(_), _) if let Some(result) = self.own_operator(op, a, b, span) => result,
            (BinaryOp::Add, Value::List(_), _) | (BinaryOp::Add, _, Value::List(_)) => {
                let items = [a, b].map(|operand| self.spread(operand)).concat();
                self.new_list(items)
            }
            (BinaryOp::Mul, Value::List(items), count) | (BinaryOp::Mul, count, Value::List(items))
                if let Some(count @ 0..=MAX_REPEATS) = self.known(count) =>
            {
                self.new_list(items.iter().cycle().take(count as usize * items.len()).cloned().collect())
            }
            _ if tensors.contains(&true) => {
                let result = self.computed_tensor(&[a.clone(), b.clone()], span);
                // It may be done in place.
                self.expose(a, false);
                result
            }
            (_, Value::List(_) | Value::Null, _) | (_, _, Value::List(_) | Value::Null) => {
                self.unknown("a value that is not followed", &[a.clone(), b.clone()])
            }
            (_, Value::Pointer(_), Value::Pointer(_)) => self.binary(op, a.clone(), b.clone(), span),
            (_, Value::Pointer(_), other) | (BinaryOp::Add, other, Value::Pointer(_)) => {
                let (pointer, index) =
                    (if matches!(a, Value::Pointer(_)) { a } else { b }, self.py_number(other, span));
                self.binary(op, pointer.clone(), Value::Int(index), span)
            }
            (_, Value::Real(_), _) | (_, _, Value::Real(_)) if op == BinaryOp::Div => Value::Real(None),
            (_, Value::Real(_), _) | (_, _, Value::Real(_)) => self.binary(op, a.clone(), b.clone(), span),
            _ => {
                let [a, b] = [a, b].map(|operand| self.py_number(operand, span));
                Value::Int(self.py_operate(op, a, b, span))
            }
        }
    }

    /// The result of a method that stands for an operator.
    fn own_operator(&mut self, op: BinaryOp, a: &Value<'a>, b: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let method = match op {
            BinaryOp::Add => "__add__",
            BinaryOp::Sub => "__sub__",
            BinaryOp::Mul => "__mul__",
            BinaryOp::Div => "__floordiv__",
            BinaryOp::BitOr => "__or__",
            _ => return None,
        };
        matches!(a.object()?, Object::Instance(..) | Object::Dict(_)).then_some(())?;
        self.call_attribute(a, method, std::slice::from_ref(b), span)
    }

    /// Whether a number falls as every size in it grows, as `256 - n` does.
    fn leads_with_minus(&self, node: NodeId) -> bool {
        let mut varying =
            self.trace.algebra.each_summand(self.trace[node].form).filter(|term| !term.atoms.is_empty()).peekable();
        varying.peek().is_some() && varying.all(|term| term.factor < 0) && !self.is_falling(node)
    }

    pub(super) fn py_operate(&mut self, op: BinaryOp, a: NodeId, b: NodeId, span: Span) -> NodeId {
        let floors = self.python.dialect != Dialect::Triton;
        if op == BinaryOp::Rem {
            self.note_remainder(a, b);
        }
        if op == BinaryOp::Rem && floors && (self.is_falling(a) || self.leads_with_minus(a)) && !self.is_falling(b) {
            // The result of `%` has the sign of the divisor.
            let rest = self.operate(op, a, b, span);
            let lifted = self.operate(BinaryOp::Add, rest, b, span);
            return self.operate(op, lifted, b, span);
        } else if op == BinaryOp::Div && floors && self.is_falling(a) != self.is_falling(b) {
            // `//` rounds down, which `-(-n // tile)` relies on.
            let zero = self.literal(0, span);
            let [a, b] = [a, b].map(|operand| {
                if self.is_falling(operand) { self.py_operate(BinaryOp::Sub, zero, operand, span) } else { operand }
            });
            let up = self.py_ceiling(a, b, span);
            return self.py_operate(BinaryOp::Sub, zero, up, span);
        } else if op == BinaryOp::Div && floors && !self.is_falling(b) && self.leads_with_minus(a) {
            let rest = self.py_operate(BinaryOp::Rem, a, b, span);
            let whole = self.operate(BinaryOp::Sub, a, rest, span);
            return self.operate(op, whole, b, span);
        }
        if let Some(rows) = (op == BinaryOp::Div).then(|| self.rows_of(a, b, span)).flatten() {
            return rows;
        }
        let is_mask = |operand: NodeId| self.trace[operand].ty == Some(BOOL);
        let op = if op == BinaryOp::Mul && is_mask(a) && is_mask(b) { BinaryOp::BitAnd } else { op };
        if matches!(op, BinaryOp::BitAnd | BinaryOp::BitOr) && (is_mask(a) || is_mask(b)) {
            let [x, y] = [a, b].map(|operand| self.trace.algebra.truth(self.trace[operand].form));
            let form =
                if op == BinaryOp::BitAnd { self.trace.algebra.both(x, y) } else { self.trace.algebra.either(x, y) };
            return self.node(form, NodeKind::Binary(op, a, b), Some(BOOL), span);
        }
        let [a, b] = self.of_one_width(a, b);
        self.operate(op, a, b, span)
    }

    fn of_one_width(&mut self, a: NodeId, b: NodeId) -> [NodeId; 2] {
        let ty = self.trace[a].ty.or(self.trace[b].ty).filter(|integer| integer.bits > 1);
        [a, b].map(|operand| if self.trace[operand].ty.is_none() { self.with_width(operand, ty) } else { operand })
    }

    /// The same number with another type, where the code has no cast.
    pub(in crate::host) fn with_width(&mut self, from: NodeId, ty: Option<IntType>) -> NodeId {
        let node = self.trace[from];
        if node.ty == ty {
            from
        } else {
            self.node(node.form, NodeKind::Convert { from, destination: false }, ty, node.span)
        }
    }

    /// The type of an integer that the running code makes for itself.
    pub(super) fn kernel_width(&self) -> Option<IntType> {
        (self.python.dialect == Dialect::Triton).then_some(IntType::I32)
    }

    pub(super) fn py_ceiling(&mut self, top: NodeId, bottom: NodeId, span: Span) -> NodeId {
        let (sum, one) = (self.py_operate(BinaryOp::Add, top, bottom, span), self.literal(1, span));
        let top = self.py_operate(BinaryOp::Sub, sum, one, span);
        self.py_operate(BinaryOp::Div, top, bottom, span)
    }

    pub(super) fn py_extreme(&mut self, function: Function, a: &Value<'a>, b: &Value<'a>, span: Span) -> Value<'a> {
        if matches!(a, Value::Real(_)) || matches!(b, Value::Real(_)) {
            return Value::Real(None);
        }
        let [a, b] = [a, b].map(|operand| self.py_number(operand, span));
        let [a, b] = self.of_one_width(a, b);
        Value::Int(self.extreme(function, a, b, span))
    }

    pub(super) fn py_operator(&mut self, op: Operator, a: &Value<'a>, b: &Value<'a>, span: Span) -> Value<'a> {
        match (op, self.known(a), self.known(b)) {
            (Operator::In, ..) if let Some(holds) = self.text_word("holds", &[b.clone(), a.clone()], span) => holds,
            (Operator::In, ..) => {
                let Some(items) = self.items(b) else {
                    return self.unknown("a test with `in`", &[a.clone(), b.clone()]);
                };
                let any = items.iter().fold(Form::ZERO, |any, item| {
                    let equal = self.py_equal(a, item, span);
                    self.trace.algebra.either(any, equal)
                });
                self.boolean(any, span)
            }
            (Operator::Divide | Operator::Power, ..) if self.is_tensor(a) || self.is_tensor(b) => {
                self.py_binary(BinaryOp::Mul, a, b, span)
            }
            (Operator::Divide, ..) => {
                let is_plain = |value: &Value<'a>| matches!(value, Value::Record(record) if self.things[record.thing].tensor.is_none());
                let [a, b] = [(a, is_plain(a)), (b, is_plain(b))].map(|(operand, plain)| {
                    if plain { Value::Int(self.py_number(operand, span)) } else { operand.clone() }
                });
                let top = Value::Real(self.ratio(&a, span));
                self.binary(BinaryOp::Div, top, b, span)
            }
            (Operator::Power, _, Some(count @ 0..=4)) => {
                let one = Value::Int(self.literal(1, span));
                (0..count).fold(one, |product, _| self.py_binary(BinaryOp::Mul, &product, a, span))
            }
            (Operator::Power, Some(2), _) if !matches!(b, Value::Real(_)) => {
                let one = Value::Int(self.literal(1, span));
                self.py_binary(BinaryOp::Shl, &one, b, span)
            }
            (Operator::Power, ..) => Value::Real(None),
            (Operator::MatrixProduct, ..)
                if let Some(product) = self.call_attribute(a, "__matmul__", std::slice::from_ref(b), span) =>
            {
                product
            }
            (Operator::MatrixProduct, ..) => self.unknown("a product of matrices", &[a.clone(), b.clone()]),
        }
    }

    /// The name that tells a string, a type or a constant from others.
    pub(in crate::host) fn label(&self, value: &Value<'a>) -> Option<Name> {
        match value.object()? {
            Object::Text(name) | Object::Type(name, _) | Object::Path(_, name) => Some(*name),
            _ => None,
        }
    }

    pub(super) fn py_equal(&mut self, a: &Value<'a>, b: &Value<'a>, span: Span) -> Form {
        let is_shape =
            |value: &Value<'a>| matches!(value, Value::Record(record) if self.things[record.thing].list_of.is_some());
        // What is out of reach, such as a device's version, is taken for a list if it is compared with one.
        let is_listed = |value: &Value<'a>| {
            matches!(value, Value::List(_)) || matches!(value, Value::Record(_)) && self.is_fixed(value)
        };
        match (a, b) {
            (Value::Either(condition, both), other) | (other, Value::Either(condition, both)) => {
                let [x, y] = both.each_ref().map(|side| self.py_equal(side, other, span));
                self.trace.algebra.select(*condition, x, y)
            }
            (Value::Null, other) | (other, Value::Null) => self.is_none(other),
            (Value::List(items), other) | (other, Value::List(items))
                if !items.iter().any(Value::is_spread) && (is_shape(other) || is_listed(other)) =>
            {
                if self.items(other).is_some_and(|others| others.len() != items.len()) {
                    return Form::ZERO;
                }
                let others = self.unpacked(other, items.len());
                items.iter().zip(&others).fold(Form::ONE, |all, (x, y)| {
                    let equal = self.nested(Form::ONE, |flow| flow.py_equal(x, y, span));
                    self.trace.algebra.both(all, equal)
                })
            }
            _ if is_shape(a) && is_shape(b) => match self.listed_strides(a) {
                Some(strides) => self.py_equal(&strides, b, span),
                None => self.same_shape(a, b),
            },
            (Value::Real(_), _) | (_, Value::Real(_)) => self.truth(&Value::Real(None), span),
            _ if self.is_alike(a, b) && !matches!(a, Value::Void) => Form::ONE,
            _ => {
                let is_number = |value: &Value<'a>| matches!(value, Value::Int(_));
                let [x, y] = [(a, b), (b, a)].map(|(own, other)| match self.label(own) {
                    Some(label) if !is_number(other) => self.numbered(label),
                    _ => {
                        let node = self.py_number(own, span);
                        self.trace[node].form
                    }
                });
                self.trace.algebra.equal(x, y)
            }
        }
    }

    /// The strides of a tensor whose rank is known.
    fn listed_strides(&mut self, list: &Value<'a>) -> Option<Value<'a>> {
        let Value::Record(record) = list else { return None };
        self.things[record.thing].list_of.filter(|(_, of_strides)| *of_strides)?;
        self.items(list).map(|items| Value::List(items.into()))
    }

    fn numbered(&mut self, label: Name) -> Form {
        let labels = &mut self.python.labels;
        let index = labels.iter().position(|known| *known == label).unwrap_or_else(|| {
            labels.push(label);
            labels.len() - 1
        });
        self.trace.algebra.constant(FIRST_LABEL + index as i128)
    }

    pub(super) fn is_none(&mut self, value: &Value<'a>) -> Form {
        let present = match value {
            Value::Null => Form::ZERO,
            Value::Record(record) if let Some(&absent) = self.python.absent.get(&record.thing) => return absent,
            Value::Record(record) if self.things[record.thing].tensor.is_some_and(|tensor| self.trace[tensor].made) => {
                Form::ONE
            }
            // What a kernel works out is there, or the kernel would not compile.
            Value::Record(record) if self.device.is_some() && self.things[record.thing].role == Role::Opaque => {
                Form::ONE
            }
            Value::Void if self.device.is_some() => Form::ONE,
            Value::Record(record) => self.flag(
                format!("some {}", record.thing.number()),
                format!("{} is not None", self.things[record.thing].name),
            ),
            Value::Void => self.flag(format!("some {}", self.steps), "a value is not None".into()),
            _ => Form::ONE,
        };
        self.trace.algebra.not(present)
    }

    /// `value.to(ty)`
    pub(super) fn cast(&mut self, value: &Value<'a>, ty: &Value<'a>, span: Span) -> Value<'a> {
        match (ty.object(), value) {
            (_, Value::Pointer(_) | Value::Cute(_)) => {
                self.unknown("a pointer of another type", std::slice::from_ref(value))
            }
            (Some(Object::Type(_, Ty::Int(BOOL))), _) => {
                let holds = self.py_truth(value, span);
                self.boolean(holds, span)
            }
            (Some(Object::Type(_, ty @ Ty::Int(int))), _) => {
                let number = self.py_number(value, span);
                // The DSL's widths are not followed.
                if self.python.dialect == Dialect::Triton && int.bits >= 32 {
                    self.convert(Value::Int(number), ty, span)
                } else {
                    Value::Int(number)
                }
            }
            (Some(Object::Type(..)), _) => Value::Real(self.ratio(value, span)),
            (_, Value::Real(_)) => Value::Real(None),
            // A type that is chosen elsewhere may well be wide enough.
            _ => {
                let number = self.py_number(value, span);
                Value::Int(self.with_width(number, self.kernel_width().map(|_| IntType::I64)))
            }
        }
    }
}

//! The world of a class's route: one lane, whose values carry terms and whose bytes carry tags.

use std::ops::Range;

use super::value::{Tag, Value};
use super::world::{Decision, Element, Invocation, Test, World};
use super::{Call, State, Vanished};
use crate::program::Linker;
use crate::program::{Atomic, Buffer, Builtin, Cause, Code, Gap, Havoc, Limit, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op, TermId, TermKind};

/// A run may make this many calls and loop iterations, and build this many terms. No clock is involved.
const MAX_STEPS: u32 = 200_000;
const MAX_TERMS: usize = 1 << 21;

impl State {
    /// Runs code in the outermost frame, which keeps what earlier code left there.
    pub fn execute(&mut self, linker: &mut dyn Linker, code: &Code, frame_size: u32) -> Outcome<Value> {
        self.grow_outer_frame(frame_size as usize);
        let top = self.outer_size;
        super::run::execute(self, linker, code, top)
    }

    #[inline(never)]
    fn binary_term(&mut self, op: Op, ty: IntType, left: Value, right: Value, span: Span) -> Outcome<Value> {
        let Some((a, b)) = left.known().zip(right.known()) else { return Ok(Value::OPAQUE) };
        let undefined = || Stop::new(Cause::Undefined("a division by zero or a shift out of range"));
        let bits = op.apply(ty, a, b).ok_or_else(undefined)?;
        let kind = TermKind::Binary(op, self.term(left, ty, span), self.term(right, ty, span));
        Ok(self.add_term(kind, ty, bits, span))
    }

    fn term(&mut self, value: Value, ty: IntType, span: Span) -> TermId {
        value.term().or_else(|| self.add_term(TermKind::Constant, ty, value.bits, span).term()).unwrap_or(TermId(0))
    }

    #[inline]
    fn pinned_bits(&mut self, value: Value) -> Outcome<i64> {
        self.pin(value);
        value.known().ok_or_else(|| Gap::Data("a branch").into())
    }
}

impl World for State {
    type Value = Value;
    type Mask = ();
    /// The call that was running.
    type Context = Option<usize>;
    type Pace = ();
    const HAS_LANES: bool = false;

    #[inline(always)]
    fn plain(bits: i64) -> Value {
        Value::plain(bits)
    }

    #[inline(always)]
    fn nothing() -> Value {
        Value::OPAQUE
    }

    #[inline(always)]
    fn offset(&mut self, address: Value, bytes: u32) -> Outcome<Value> {
        match address.term() {
            None => Ok(Value { bits: address.bits.wrapping_add(i64::from(bytes)), ..address }),
            Some(_) => {
                self.binary_term(Op::Add, IntType::I64, address, Value::plain(i64::from(bytes)), Span::default())
            }
        }
    }

    #[inline(always)]
    fn binary(&mut self, op: Op, ty: IntType, left: Value, right: Value, span: Span) -> Outcome<Value> {
        let is_plain = left.tag == Tag::PLAIN && right.tag == Tag::PLAIN && !self.traced;
        match is_plain.then(|| op.apply(ty, left.bits, right.bits)) {
            Some(Some(bits)) => Ok(Value::plain(bits)),
            _ => self.binary_term(op, ty, left, right, span),
        }
    }

    #[inline]
    fn convert(&mut self, value: Value, ty: IntType, span: Span) -> Value {
        match (value.known(), value.term()) {
            (Some(bits), Some(term)) => self.add_term(TermKind::Convert(term), ty, ty.wrap(bits), span),
            (Some(bits), None) => Value::plain(ty.wrap(bits)),
            _ => Value::OPAQUE,
        }
    }

    #[inline]
    fn element(&mut self, Element { array, index, length, span }: Element<'_, Value>, size: u32) -> Outcome<Value> {
        if index.known().is_some_and(|at| !(0..i64::from(length)).contains(&at)) && self.is_private(*array) {
            return Err(Stop::new(Cause::Undefined("an index is outside its array")));
        }
        let bytes = self.binary(Op::Mul, IntType::I64, *index, Value::plain(i64::from(size)), span)?;
        self.binary(Op::Add, IntType::I64, *array, bytes, span)
    }

    fn vanished(&mut self, numerator: i64, denominator: i64, span: Span) -> Value {
        let zero = self.add_term(TermKind::Constant, IntType::I64, 0, span);
        self.vanished.extend(zero.term().map(|term| Vanished { term, numerator, denominator }));
        zero
    }

    fn opaque(&mut self, _: &[Value]) -> Value {
        Value::OPAQUE
    }

    fn builtin(&mut self, builtin: Builtin, operands: &[Value], span: Span) -> Outcome<Value> {
        match (builtin, operands) {
            (Builtin::Copy | Builtin::Fill | Builtin::Alias, &[first, second, size, ..]) => {
                self.transfer(builtin, first, second, size, span).map(|()| first)
            }
            (Builtin::Array(..) | Builtin::Unaligned, &[address]) => Ok(address),
            (Builtin::Atomic(atomic, ty), &[address, value, ..]) => {
                let old = self.load(address, ty, &span)?;
                let new = match atomic {
                    Atomic::Exchange | Atomic::CompareAndSwap => value,
                    Atomic::Apply(op) => self.binary(op, ty, old, value, span)?,
                    _ => Value::OPAQUE,
                };
                self.store(&address, ty, new, &span).map(|()| old)
            }
            // The other lanes are not there, and floating-point numbers are not followed.
            _ => Ok(Value::OPAQUE),
        }
    }

    fn havoc(&mut self, havoc: &Havoc, _: &[Value]) -> Outcome<Value> {
        Err(havoc.gap.clone().into())
    }

    fn static_address(&mut self, _: &mut dyn Linker, number: u32) -> Outcome<Value> {
        Ok(Value::plain(Buffer::Static(number).address()))
    }

    #[inline(always)]
    fn load(&mut self, address: Value, ty: IntType, span: &Span) -> Outcome<Value> {
        match self.plain_private(address) {
            Some(at) => Ok(self.read_private(at, ty, *span)),
            None => self.load_anywhere(address, ty, *span),
        }
    }

    #[inline(always)]
    fn store(&mut self, address: &Value, ty: IntType, value: Value, span: &Span) -> Outcome<()> {
        let Some(at) = self.plain_private(*address) else { return self.store_anywhere(*address, ty, value, *span) };
        self.write_private(at, ty, value);
        Ok(())
    }

    fn copy(&mut self, to: &Value, from: &Value, size: u32, _: u32, span: Span) -> Outcome<()> {
        self.copy_bytes(*to, *from, size, span)
    }

    fn zero(&mut self, address: &Value, size: u32, span: Span) -> Outcome<()> {
        self.fill(*address, Value::plain(0), size, span)
    }

    fn touch(&mut self, address: &Value, size: u32, span: Span) -> Outcome<()> {
        self.touch_bytes(*address, size, span)
    }

    #[inline]
    fn open_frame(&mut self, fresh: Range<usize>, end: usize) {
        self.forget(fresh, end);
    }

    #[inline]
    fn pass(&mut self, at: usize, ty: IntType, value: Value) {
        self.write_private(at, ty, value);
    }

    #[inline]
    fn streamlines(&self) -> bool {
        !self.traced
    }

    #[inline]
    fn enter_call(&mut self, linker: &mut dyn Linker, call: Invocation<'_, Value>) -> Option<usize> {
        let (function, span, caller) = (call.function, call.span, self.current_call);
        if self.traced || call.depth == 0 {
            let sizes = self.traced.then(|| linker.argument_sizes(function));
            let values = call.arguments.iter().skip(usize::from(linker.has_this(function)));
            let arguments =
                values.zip(sizes.as_deref().unwrap_or(&[])).map(|(&value, &size)| self.inspect(value, size)).collect();
            self.current_call = Some(self.calls.len());
            self.calls.push(Call { function, caller, span, arguments });
        }
        caller
    }

    #[inline]
    fn leave_call(&mut self, caller: Option<usize>, _: Option<&mut Value>) {
        self.current_call = caller;
    }

    #[inline]
    fn afford(&mut self, steps: u32) -> Outcome<()> {
        if steps > MAX_STEPS || self.terms.count() > MAX_TERMS {
            return Err(Stop::past(Limit::RouteSteps, MAX_STEPS as usize));
        }
        Ok(())
    }

    /// An assertion narrows the legal values and does not pin them: the routes need only agree where it holds.
    fn fails(&mut self, assertion: &Value) -> bool {
        assertion.known() == Some(0)
    }

    #[inline]
    fn decide(&mut self, value: &Value, _: Test, _: &Span) -> Outcome<Decision<()>> {
        self.pinned_bits(*value).map(|bits| Decision::All(bits != 0))
    }

    fn cases(&mut self, value: &Value, _: &[i64]) -> Outcome<Vec<(i64, ())>> {
        self.pinned_bits(*value).map(|bits| vec![(bits, ())])
    }
}

//! The interpreter.

use super::memory::{MAX_PRIVATE_BYTES, PRIVATE_BASE};
use super::value::Tag;
use super::{Call, State, Value, Vanished};
use crate::eval::code::Code;
use crate::eval::compile::SLOT_BYTES;
use crate::eval::{Evaluator, FunctionId, Outcome, Stop, StopKind};
use crate::source::Span;
use crate::symbolic::{IntType, Op, TermId, TermKind};

/// A run may make this many calls and loop iterations, and build this many terms. No clock is involved.
const MAX_STEPS: u32 = 200_000;
const MAX_TERMS: usize = 1 << 21;
const MAX_CALL_DEPTH: u32 = 96;

/// Why a node yields no value. The payload waits in the machine, which keeps results small.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Break,
    Continue,
    Return,
    Stop,
}

type Flow<T> = Result<T, Exit>;

struct Machine<'m, 'a> {
    evaluator: &'m mut Evaluator<'a>,
    state: &'m mut State,
    /// Where the current frame starts and ends in private memory.
    base: usize,
    top: usize,
    arguments: Vec<Value>,
    returned: Value,
    stop: Option<Stop>,
    steps: u32,
    depth: u32,
}

impl State {
    /// Runs code in the outermost frame, which keeps what earlier code left there.
    pub(in crate::eval) fn execute(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        code: &Code,
        frame_size: u32,
    ) -> Outcome<Value> {
        self.grow_outer_frame(frame_size as usize);
        let top = self.outer_size.next_multiple_of(16);
        let (arguments, returned) = (Vec::new(), Value::OPAQUE);
        let mut machine =
            Machine { evaluator, state: self, base: 0, top, arguments, returned, stop: None, steps: 0, depth: 0 };
        let value = machine.run(code).unwrap_or(Value::OPAQUE);
        machine.stop.map_or(Ok(value), Err)
    }
}

impl Machine<'_, '_> {
    #[cold]
    fn fail(&mut self, stop: Stop, span: Span) -> Exit {
        self.stop = Some(stop.at(span));
        Exit::Stop
    }

    /// Handles the commonest nodes without a call.
    #[inline(always)]
    fn run(&mut self, code: &Code) -> Flow<Value> {
        match code {
            Code::Constant(value) => Ok(Value::plain(*value)),
            Code::Local(offset) => Ok(Value::plain(PRIVATE_BASE + (self.base + *offset as usize) as i64)),
            Code::Load(place, ty, span) => self.load(place, *ty, *span),
            _ => self.run_compound(code),
        }
    }

    fn load(&mut self, place: &Code, ty: IntType, span: Span) -> Flow<Value> {
        if let Code::Local(offset) = place
            && self.base + *offset as usize + usize::from(ty.bits / 8) <= self.top
        {
            return Ok(self.state.read_private(self.base + *offset as usize, ty, span));
        }
        let address = self.run(place)?;
        self.state.load(address, ty, span).map_err(|stop| self.fail(stop, span))
    }

    fn run_compound(&mut self, code: &Code) -> Flow<Value> {
        match code {
            Code::Constant(_) | Code::Local(_) | Code::Load(..) => self.run(code),
            Code::Offset(base, bytes) => {
                let base = self.run(base)?;
                match base.term() {
                    None => Ok(Value { bits: base.bits.wrapping_add(i64::from(*bytes)), ..base }),
                    Some(_) => {
                        self.binary(Op::Add, IntType::I64, base, Value::plain(i64::from(*bytes)), Span::default())
                    }
                }
            }
            Code::Element { array, index, length, size, span } => {
                let (base, index) = (self.run(array)?, self.run(index)?);
                if index.known().is_some_and(|at| !(0..i64::from(*length)).contains(&at)) && self.state.is_private(base)
                {
                    return Err(self.fail(Stop::new(StopKind::Undefined, "an index is outside its array"), *span));
                }
                let bytes = self.binary(Op::Mul, IntType::I64, index, Value::plain(i64::from(*size)), *span)?;
                self.binary(Op::Add, IntType::I64, base, bytes, *span)
            }
            Code::Store { place, value, ty, span } => {
                let (value, address) = (self.run(value)?, self.run(place)?);
                self.state.store(address, *ty, value, *span).map_err(|stop| self.fail(stop, *span))?;
                Ok(address)
            }
            Code::Update { place, value, op, ty, wide, postfix, span } => {
                let (value, address) = (self.run(value)?, self.run(place)?);
                let old = self.state.load(address, *ty, *span).map_err(|stop| self.fail(stop, *span))?;
                let widened = if ty == wide { old } else { self.convert(old, *wide, *span) };
                let new = self.binary(*op, *wide, widened, value, *span)?;
                let new = if ty == wide { new } else { self.convert(new, *ty, *span) };
                self.state.store(address, *ty, new, *span).map_err(|stop| self.fail(stop, *span))?;
                Ok(if *postfix { old } else { address })
            }
            Code::Copy { to, from, size, span } => {
                let (from, to) = (self.run(from)?, self.run(to)?);
                self.state.copy(to, from, *size, *span).map_err(|stop| self.fail(stop, *span))?;
                Ok(to)
            }
            Code::Binary(op, ty, operands, span) => {
                let (left, right) = (self.run(&operands[0])?, self.run(&operands[1])?);
                self.binary(*op, *ty, left, right, *span)
            }
            Code::Convert(value, ty, span) => self.run(value).map(|value| self.convert(value, *ty, *span)),
            Code::Call(function, args, span) => self.call(*function, args, *span),
            Code::Sequence(steps) => steps.iter().try_fold(Value::OPAQUE, |_, step| self.run(step)),
            Code::Branch(parts, span) => {
                let taken = if self.decide(&parts[0], *span)? != 0 { &parts[1] } else { &parts[2] };
                self.run(taken)
            }
            Code::Loop { parts, test_first, span } => self.repeat(parts, *test_first, *span),
            Code::Return(value) => {
                self.returned = self.run(value)?;
                Err(Exit::Return)
            }
            _ => self.run_rare(code),
        }
    }

    #[inline(never)]
    fn run_rare(&mut self, code: &Code) -> Flow<Value> {
        match code {
            &Code::Vanished { numerator, denominator, span } => {
                let zero = self.state.add_term(TermKind::Constant, IntType::I64, 0, span);
                self.state.vanished.extend(zero.term().map(|term| Vanished { term, numerator, denominator }));
                return Ok(zero);
            }
            Code::Opaque(operands) => operands.iter().try_for_each(|operand| self.run(operand).map(drop))?,
            Code::Zero(place, size, span) => {
                let address = self.run(place)?;
                self.state.zero(address, *size, *span).map_err(|stop| self.fail(stop, *span))?;
            }
            Code::Touch(pointer, size, span) => {
                let address = self.run(pointer)?;
                self.state.touch(address, *size, *span).map_err(|stop| self.fail(stop, *span))?;
            }
            // An assertion narrows the legal values and does not pin them: the routes need only agree where it holds.
            Code::Assert(condition, span) if self.run(condition)?.known() == Some(0) => {
                let reason = if condition.constant().is_some() { "it is assert(0)" } else { "an assert fails" };
                return Err(self.fail(Stop::new(StopKind::Rejected, reason), *span));
            }
            Code::Switch(value, arms, span) => {
                let value = Some(self.decide(value, *span)?);
                let entry = [value, None].into_iter().find_map(|label| arms.iter().position(|arm| arm.0 == label));
                match arms[entry.unwrap_or(arms.len())..].iter().try_for_each(|arm| self.run(&arm.1).map(drop)) {
                    Ok(()) | Err(Exit::Break) => {}
                    Err(exit) => return Err(exit),
                }
            }
            Code::Break => return Err(Exit::Break),
            Code::Continue => return Err(Exit::Continue),
            Code::Fail(stop) => {
                self.stop = Some(stop.clone());
                return Err(Exit::Stop);
            }
            _ => {}
        }
        Ok(Value::OPAQUE)
    }

    #[inline]
    fn decide(&mut self, condition: &Code, span: Span) -> Flow<i64> {
        let value = self.run(condition)?;
        self.state.pin(value);
        value.known().ok_or_else(|| self.fail(Stop::unsupported("a branch on data or on an uninitialized value"), span))
    }

    fn spend(&mut self, span: Span) -> Flow<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.state.terms.count() > MAX_TERMS {
            return Err(self.fail(Stop::new(StopKind::Budget, "the step budget is spent"), span));
        }
        Ok(())
    }

    fn repeat(&mut self, [test, body, step]: &[Code; 3], mut test_first: bool, span: Span) -> Flow<Value> {
        while !test_first || self.decide(test, span)? != 0 {
            test_first = true;
            self.spend(span)?;
            match self.run(body) {
                Ok(_) | Err(Exit::Continue) => self.run(step)?,
                Err(Exit::Break) => break,
                Err(exit) => return Err(exit),
            };
        }
        Ok(Value::OPAQUE)
    }

    #[inline]
    fn binary(&mut self, op: Op, ty: IntType, left: Value, right: Value, span: Span) -> Flow<Value> {
        let Some((a, b)) = left.known().zip(right.known()) else { return Ok(Value::OPAQUE) };
        let Some(bits) = op.apply(ty, a, b) else {
            return Err(self.fail(Stop::new(StopKind::Undefined, "a division by zero or a shift out of range"), span));
        };
        if left.tag == Tag::PLAIN && right.tag == Tag::PLAIN && !self.state.traced {
            return Ok(Value::plain(bits));
        }
        let kind = TermKind::Binary(op, self.term(left, ty, span), self.term(right, ty, span));
        Ok(self.state.add_term(kind, ty, bits, span))
    }

    fn term(&mut self, value: Value, ty: IntType, span: Span) -> TermId {
        value
            .term()
            .or_else(|| self.state.add_term(TermKind::Constant, ty, value.bits, span).term())
            .unwrap_or(TermId(0))
    }

    #[inline]
    fn convert(&mut self, value: Value, ty: IntType, span: Span) -> Value {
        match (value.known(), value.term()) {
            (Some(bits), Some(term)) => self.state.add_term(TermKind::Convert(term), ty, ty.wrap(bits), span),
            (Some(bits), None) => Value::plain(ty.wrap(bits)),
            _ => Value::OPAQUE,
        }
    }

    fn call(&mut self, function: FunctionId, args: &[Code], span: Span) -> Flow<Value> {
        self.spend(span)?;
        let first = self.arguments.len();
        for argument in args {
            let value = self.run(argument)?;
            self.arguments.push(value);
        }
        let body = self.evaluator.body(function);
        let (caller_base, base, caller) = (self.base, self.top, self.state.current_call);
        let top = base + body.frame_size.next_multiple_of(16) as usize;
        if self.depth >= MAX_CALL_DEPTH || top > MAX_PRIVATE_BYTES as usize {
            return Err(self.fail(Stop::new(StopKind::Budget, "calls nest past the limit"), span));
        }
        self.state.open_frame(base, top);
        for (index, (&value, &ty)) in self.arguments[first..].iter().zip(&body.slots).enumerate() {
            self.state.write_private(base + index * SLOT_BYTES as usize, ty, value);
        }
        if self.state.traced || self.depth == 0 {
            let sizes = if self.state.traced { self.evaluator.argument_sizes(function) } else { Vec::new() };
            let values =
                self.arguments[first..].iter().skip(usize::from(self.evaluator.function(function).this.is_some()));
            let arguments = values.zip(sizes).map(|(&value, size)| self.state.inspect(value, size)).collect();
            self.state.current_call = Some(self.state.calls.len());
            self.state.calls.push(Call { function, caller, span, arguments });
        }
        self.arguments.truncate(first);
        (self.base, self.top, self.depth) = (base, top, self.depth + 1);
        let outcome = self.run(&body.code);
        (self.base, self.top, self.depth, self.state.current_call) = (caller_base, base, self.depth - 1, caller);
        match outcome {
            Err(Exit::Stop) => Err(Exit::Stop),
            Err(Exit::Return) => Ok(self.returned),
            _ => Ok(Value::OPAQUE),
        }
    }
}

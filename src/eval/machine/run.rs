//! The interpreter.

use super::layout::{MAX_PRIVATE_BYTES, PRIVATE_BASE};
use super::value::Tag;
use super::{Call, State, Value, Vanished};
use crate::eval::code::Code;
use crate::eval::compile::SLOT_BYTES;
use crate::eval::{Cause, Evaluator, FunctionId, Gap, Limit, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op, TermId, TermKind};

/// A run may make this many calls and loop iterations, and build this many terms. No clock is involved.
const MAX_STEPS: u32 = 200_000;
const MAX_TERMS: usize = 1 << 21;
const MAX_CALL_DEPTH: u32 = 96;

/// Why a node yields no value.
enum Exit {
    Break,
    Continue,
    Return(Value),
    Stop(Stop),
}

/// `None` for an exit, which waits in the machine. That keeps results in registers.
type Flow<T> = Option<T>;

struct Machine<'m, 'a> {
    evaluator: &'m mut Evaluator<'a>,
    state: &'m mut State,
    /// Where the current frame starts and ends in private memory.
    base: usize,
    top: usize,
    arguments: Vec<Value>,
    exit: Option<Exit>,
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
        let mut machine =
            Machine { evaluator, state: self, base: 0, top, arguments: Vec::new(), exit: None, steps: 0, depth: 0 };
        let value = machine.run(code).unwrap_or(Value::OPAQUE);
        if let Some(Exit::Stop(stop)) = machine.exit { Err(stop) } else { Ok(value) }
    }
}

impl Machine<'_, '_> {
    fn leave<T>(&mut self, exit: Exit) -> Flow<T> {
        self.exit = Some(exit);
        None
    }

    #[cold]
    fn fail<T>(&mut self, cause: Cause, span: Span) -> Flow<T> {
        self.leave(Exit::Stop(Stop::new(cause).at(span)))
    }

    fn require<T>(&mut self, outcome: Outcome<T>, span: Span) -> Flow<T> {
        outcome.map_or_else(|stop| self.leave(Exit::Stop(stop.at(span))), Some)
    }

    /// Handles the commonest nodes without a call.
    #[inline(always)]
    fn run(&mut self, code: &Code) -> Flow<Value> {
        match code {
            Code::Constant(value) => Some(Value::plain(*value)),
            Code::Local(offset) => Some(Value::plain(PRIVATE_BASE + (self.base + *offset as usize) as i64)),
            Code::Load(place, ty, span) => self.run_load(place, *ty, span),
            _ => self.run_compound(code),
        }
    }

    /// Each arm is a function of its own, so that this is a bare jump and a small node pays for no large one's frame.
    #[inline(never)]
    fn run_compound(&mut self, code: &Code) -> Flow<Value> {
        match code {
            Code::Offset(base, bytes) => self.run_offset(base, *bytes),
            Code::Store { place, value, ty, span } => self.run_store(place, value, *ty, span),
            Code::Binary(op, ty, operands, span) => self.run_binary(*op, *ty, operands, span),
            Code::Convert(value, ty, span) => self.run_convert(value, *ty, span),
            Code::Call(function, args, span) => self.call(*function, args, span),
            Code::Sequence(steps) => self.run_sequence(steps),
            Code::Branch(parts, span) => self.run_branch(parts, span),
            _ => self.run_other(code),
        }
    }

    #[inline(never)]
    fn run_load(&mut self, place: &Code, ty: IntType, span: &Span) -> Flow<Value> {
        let address = match place {
            Code::Offset(base, bytes) => self.run(base).and_then(|base| self.offset(base, *bytes))?,
            _ => self.run(place)?,
        };
        self.load(address, ty, span)
    }

    #[inline(always)]
    fn load(&mut self, address: Value, ty: IntType, span: &Span) -> Flow<Value> {
        match self.state.plain_private(address) {
            Some(at) => Some(self.state.read_private(at, ty, *span)),
            None => self.load_anywhere(address, ty, span),
        }
    }

    #[inline(never)]
    fn load_anywhere(&mut self, address: Value, ty: IntType, span: &Span) -> Flow<Value> {
        let loaded = self.state.load(address, ty, *span);
        self.require(loaded, *span)
    }

    #[inline(never)]
    fn run_store(&mut self, place: &Code, value: &Code, ty: IntType, span: &Span) -> Flow<Value> {
        let (value, address) = (self.run(value)?, self.run(place)?);
        self.store(address, ty, value, span)?;
        Some(address)
    }

    #[inline(always)]
    fn store(&mut self, address: Value, ty: IntType, value: Value, span: &Span) -> Flow<()> {
        let Some(at) = self.state.plain_private(address) else {
            let stored = self.state.store(address, ty, value, *span);
            return self.require(stored, *span);
        };
        self.state.write_private(at, ty, value);
        Some(())
    }

    #[inline(never)]
    fn run_offset(&mut self, base: &Code, bytes: u32) -> Flow<Value> {
        self.run(base).and_then(|base| self.offset(base, bytes))
    }

    #[inline(always)]
    fn offset(&mut self, base: Value, bytes: u32) -> Flow<Value> {
        match base.term() {
            None => Some(Value { bits: base.bits.wrapping_add(i64::from(bytes)), ..base }),
            Some(_) => self.binary(Op::Add, IntType::I64, base, Value::plain(i64::from(bytes)), Span::default()),
        }
    }

    #[inline(never)]
    fn run_binary(&mut self, op: Op, ty: IntType, operands: &[Code; 2], span: &Span) -> Flow<Value> {
        let (left, right) = (self.run(&operands[0])?, self.run(&operands[1])?);
        self.binary(op, ty, left, right, *span)
    }

    #[inline(never)]
    fn run_convert(&mut self, value: &Code, ty: IntType, span: &Span) -> Flow<Value> {
        self.run(value).map(|value| self.convert(value, ty, *span))
    }

    #[inline(never)]
    fn run_sequence(&mut self, steps: &[Code]) -> Flow<Value> {
        let mut value = Value::OPAQUE;
        for step in steps {
            value = self.run(step)?;
        }
        Some(value)
    }

    #[inline(never)]
    fn run_branch(&mut self, parts: &[Code; 3], span: &Span) -> Flow<Value> {
        let taken = if self.decide(&parts[0], *span)? != 0 { &parts[1] } else { &parts[2] };
        self.run(taken)
    }

    #[inline(never)]
    fn run_other(&mut self, code: &Code) -> Flow<Value> {
        match code {
            Code::Element { array, index, length, size, span } => {
                let (base, index) = (self.run(array)?, self.run(index)?);
                if index.known().is_some_and(|at| !(0..i64::from(*length)).contains(&at)) && self.state.is_private(base)
                {
                    return self.fail(Cause::Undefined("an index is outside its array"), *span);
                }
                let bytes = self.binary(Op::Mul, IntType::I64, index, Value::plain(i64::from(*size)), *span)?;
                self.binary(Op::Add, IntType::I64, base, bytes, *span)
            }
            Code::Update { place, value, op, ty, wide, postfix, span } => {
                let (value, address) = (self.run(value)?, self.run(place)?);
                let old = self.load(address, *ty, span)?;
                let widened = if ty == wide { old } else { self.convert(old, *wide, *span) };
                let new = self.binary(*op, *wide, widened, value, *span)?;
                let new = if ty == wide { new } else { self.convert(new, *ty, *span) };
                self.store(address, *ty, new, span)?;
                Some(if *postfix { old } else { address })
            }
            Code::Copy { to, from, size, span } => {
                let (from, to) = (self.run(from)?, self.run(to)?);
                let copied = self.state.copy(to, from, *size, *span);
                self.require(copied, *span).map(|()| to)
            }
            Code::Loop { parts, test_first, span } => self.repeat(parts, *test_first, *span),
            Code::Return(value) => self.run(value).and_then(|value| self.leave(Exit::Return(value))),
            Code::Spend(steps, span) => self.spend(*steps, *span).map(|()| Value::OPAQUE),
            Code::Forget(part) => {
                self.state.open_frame(self.base + part.start as usize..self.base + part.end as usize, self.top);
                Some(Value::OPAQUE)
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
                return Some(zero);
            }
            Code::Opaque(operands) => operands.iter().try_for_each(|operand| self.run(operand).map(drop))?,
            Code::Zero(place, size, span) => {
                let zeroed = self.run(place).map(|address| self.state.fill(address, Value::plain(0), *size, *span))?;
                self.require(zeroed, *span)?;
            }
            Code::Touch(pointer, size, span) => {
                let touched = self.run(pointer).map(|address| self.state.touch(address, *size, *span))?;
                self.require(touched, *span)?;
            }
            // An assertion narrows the legal values and does not pin them: the routes need only agree where it holds.
            Code::Assert(condition, span) if self.run(condition)?.known() == Some(0) => {
                let reason = if condition.constant().is_some() { "it is assert(0)" } else { "an assert fails" };
                return self.fail(Cause::Rejected(reason.into()), *span);
            }
            Code::Switch(value, arms, span) => {
                let value = Some(self.decide(value, *span)?);
                let entry = [value, None].into_iter().find_map(|label| arms.iter().position(|arm| arm.0 == label));
                let ran = arms[entry.unwrap_or(arms.len())..].iter().try_for_each(|arm| self.run(&arm.1).map(drop));
                ran.or_else(|| self.exit.take_if(|it| matches!(it, Exit::Break)).map(drop))?;
            }
            Code::Builtin(builtin, operands, span) if let [first, second, size] = operands.as_slice() => {
                let (first, second, size) = (self.run(first)?, self.run(second)?, self.run(size)?);
                let done = self.state.builtin(*builtin, first, second, size, *span);
                return self.require(done, *span).map(|()| first);
            }
            Code::Body(body) if self.run(body).is_none() => return self.returned(),
            Code::Break => return self.leave(Exit::Break),
            Code::Continue => return self.leave(Exit::Continue),
            Code::Fail(stop) => return self.leave(Exit::Stop(stop.clone())),
            _ => {}
        }
        Some(Value::OPAQUE)
    }

    #[inline]
    fn decide(&mut self, condition: &Code, span: Span) -> Flow<i64> {
        let value = self.run(condition)?;
        self.state.pin(value);
        let unknown = || Err(Gap::Data("a branch").into());
        value.known().or_else(|| self.require(unknown(), span))
    }

    #[inline]
    fn spend(&mut self, steps: u32, span: Span) -> Flow<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS || self.state.terms.count() > MAX_TERMS {
            return self.fail(Cause::Gap(Gap::Limit(Limit::RouteSteps, MAX_STEPS as usize)), span);
        }
        Some(())
    }

    fn repeat(&mut self, [test, body, step]: &[Code; 3], mut test_first: bool, span: Span) -> Flow<Value> {
        while !test_first || self.decide(test, span)? != 0 {
            test_first = true;
            self.spend(1, span)?;
            if self.run(body).is_none()
                && let Exit::Break = self.exit.take_if(|it| matches!(it, Exit::Break | Exit::Continue))?
            {
                break;
            }
            self.run(step)?;
        }
        Some(Value::OPAQUE)
    }

    #[inline(always)]
    fn binary(&mut self, op: Op, ty: IntType, left: Value, right: Value, span: Span) -> Flow<Value> {
        let is_plain = left.tag == Tag::PLAIN && right.tag == Tag::PLAIN && !self.state.traced;
        match is_plain.then(|| op.apply(ty, left.bits, right.bits)) {
            Some(Some(bits)) => Some(Value::plain(bits)),
            _ => self.binary_term(op, ty, left, right, span),
        }
    }

    #[inline(never)]
    fn binary_term(&mut self, op: Op, ty: IntType, left: Value, right: Value, span: Span) -> Flow<Value> {
        let Some((a, b)) = left.known().zip(right.known()) else { return Some(Value::OPAQUE) };
        let Some(bits) = op.apply(ty, a, b) else {
            return self.fail(Cause::Undefined("a division by zero or a shift out of range"), span);
        };
        let kind = TermKind::Binary(op, self.term(left, ty, span), self.term(right, ty, span));
        Some(self.state.add_term(kind, ty, bits, span))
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

    #[inline(never)]
    fn call(&mut self, function: FunctionId, args: &[Code], &span: &Span) -> Flow<Value> {
        self.spend(1, span)?;
        let first = self.arguments.len();
        for argument in args {
            let value = self.run(argument)?;
            self.arguments.push(value);
        }
        let body = if self.state.traced { self.evaluator.body(function) } else { self.evaluator.fast_body(function) };
        let (caller_base, base, caller) = (self.base, self.top, self.state.current_call);
        let top = base + body.frame_size.next_multiple_of(16) as usize;
        if self.depth >= MAX_CALL_DEPTH || top > MAX_PRIVATE_BYTES as usize {
            return self.fail(Cause::Gap(Gap::Limit(Limit::CallDepth, MAX_CALL_DEPTH as usize)), span);
        }
        self.state.open_frame(base..base + body.own_size.next_multiple_of(16) as usize, top);
        for (index, (&value, &ty)) in self.arguments[first..].iter().zip(&body.slots).enumerate() {
            self.state.write_private(base + index * SLOT_BYTES as usize, ty, value);
        }
        if self.state.traced || self.depth == 0 {
            let sizes = self.state.traced.then(|| self.evaluator.argument_sizes(function));
            let values =
                self.arguments[first..].iter().skip(usize::from(self.evaluator.function(function).this.is_some()));
            let arguments = values
                .zip(sizes.as_deref().unwrap_or(&[]))
                .map(|(&value, &size)| self.state.inspect(value, size))
                .collect();
            self.state.current_call = Some(self.state.calls.len());
            self.state.calls.push(Call { function, caller, span, arguments });
        }
        self.arguments.truncate(first);
        (self.base, self.top, self.depth) = (base, top, self.depth + 1);
        let (start, outcome) = (self.steps, self.run(&body.code));
        self.evaluator.note_steps(function, self.steps - start + 1);
        (self.base, self.top, self.depth, self.state.current_call) = (caller_base, base, self.depth - 1, caller);
        if outcome.is_some() { Some(Value::OPAQUE) } else { self.returned() }
    }

    /// The result of a function that was left early, unless the whole run was.
    fn returned(&mut self) -> Flow<Value> {
        match self.exit.take_if(|it| !matches!(it, Exit::Stop(_)))? {
            Exit::Return(value) => Some(value),
            _ => Some(Value::OPAQUE),
        }
    }
}

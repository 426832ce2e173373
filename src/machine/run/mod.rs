//! The interpreter. All lanes go through the tree together, and `control` parts them where they disagree.

mod control;

use super::world::{Element, Invocation, World};
use crate::program::Linker;
use crate::program::{Code, FunctionId, Limit, MAX_PRIVATE_BYTES, Outcome, PRIVATE_BASE, SLOT_BYTES, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};
use control::{Exit, Jump};

const MAX_CALL_DEPTH: u32 = 96;

/// `None` for an exit, which waits in the machine. That keeps results in registers.
type Flow<T> = Option<T>;

struct Machine<'m, W: World> {
    linker: &'m mut dyn Linker,
    world: &'m mut W,
    /// Where the current frame starts and ends in private memory.
    base: usize,
    top: usize,
    arguments: Vec<W::Value>,
    exit: Option<Exit<W::Value>>,
    /// The lanes that have jumped, and wait for the others to get there.
    parked: Vec<(Jump, W::Mask, W::Value)>,
    steps: u32,
    depth: u32,
}

/// Runs code in the outermost frame, which ends at `top`.
pub fn execute<W: World>(world: &mut W, linker: &mut dyn Linker, code: &Code, top: usize) -> Outcome<W::Value> {
    let (arguments, parked, top) = (Vec::new(), Vec::new(), top.next_multiple_of(16));
    let mut machine = Machine { linker, world, base: 0, top, arguments, exit: None, parked, steps: 0, depth: 0 };
    let value = machine.run(code).unwrap_or_else(W::nothing);
    if let Some(Exit::Stop(stop)) = machine.exit { Err(stop) } else { Ok(value) }
}

impl<W: World> Machine<'_, W> {
    fn leave<T>(&mut self, exit: Exit<W::Value>) -> Flow<T> {
        self.exit = Some(exit);
        None
    }

    #[cold]
    fn fail<T>(&mut self, stop: Stop, span: &Span) -> Flow<T> {
        self.leave(Exit::Stop(stop.at(*span)))
    }

    #[inline(always)]
    fn require<T>(&mut self, outcome: Outcome<T>, span: &Span) -> Flow<T> {
        match outcome {
            Ok(value) => Some(value),
            Err(stop) => self.fail(stop, span),
        }
    }

    /// Handles the commonest nodes without a call.
    #[inline(always)]
    fn run(&mut self, code: &Code) -> Flow<W::Value> {
        match code {
            Code::Constant(value) => Some(W::plain(*value)),
            Code::Local(offset) => Some(W::plain(PRIVATE_BASE + (self.base + *offset as usize) as i64)),
            Code::Load(place, ty, span) => self.run_load(place, *ty, span),
            _ => self.run_compound(code),
        }
    }

    /// Each arm is a function of its own, so that this is a bare jump and a small node pays for no large one's frame.
    #[inline(never)]
    fn run_compound(&mut self, code: &Code) -> Flow<W::Value> {
        match code {
            Code::Offset(base, bytes) => self.run_offset(base, *bytes),
            Code::Store { place, value, ty, span } => self.run_store(place, value, *ty, span),
            Code::Binary(op, ty, operands, span) => self.run_binary(*op, *ty, operands, span),
            Code::Convert(value, ty, span) => self.run_convert(value, *ty, span),
            Code::Call(function, args, span) => self.call(*function, args, span),
            Code::Sequence(steps) => self.run_sequence(steps),
            Code::Branch(parts, span) => self.branch(code, parts, span),
            _ => self.run_other(code),
        }
    }

    #[inline(never)]
    fn run_load(&mut self, place: &Code, ty: IntType, span: &Span) -> Flow<W::Value> {
        let address = match place {
            Code::Offset(base, bytes) => self.run(base).and_then(|base| self.offset(base, *bytes))?,
            _ => self.run(place)?,
        };
        let loaded = self.world.load(address, ty, span);
        self.require(loaded, span)
    }

    #[inline(never)]
    fn run_store(&mut self, place: &Code, value: &Code, ty: IntType, span: &Span) -> Flow<W::Value> {
        let (value, address) = (self.run(value)?, self.run(place)?);
        let stored = self.world.store(&address, ty, value, span);
        self.require(stored, span).map(|()| address)
    }

    #[inline(never)]
    fn run_offset(&mut self, base: &Code, bytes: u32) -> Flow<W::Value> {
        self.run(base).and_then(|base| self.offset(base, bytes))
    }

    #[inline(always)]
    fn offset(&mut self, base: W::Value, bytes: u32) -> Flow<W::Value> {
        let moved = self.world.offset(base, bytes);
        self.require(moved, &Span::default())
    }

    #[inline(never)]
    fn run_binary(&mut self, op: Op, ty: IntType, operands: &[Code; 2], span: &Span) -> Flow<W::Value> {
        let (left, right) = (self.run(&operands[0])?, self.run(&operands[1])?);
        let result = self.world.binary(op, ty, left, right, *span);
        self.require(result, span)
    }

    #[inline(never)]
    fn run_convert(&mut self, value: &Code, ty: IntType, span: &Span) -> Flow<W::Value> {
        self.run(value).map(|value| self.world.convert(value, ty, *span))
    }

    #[inline(never)]
    fn run_sequence(&mut self, steps: &[Code]) -> Flow<W::Value> {
        let mut value = W::nothing();
        for step in steps {
            value = self.run(step)?;
        }
        Some(value)
    }

    #[inline(never)]
    fn run_other(&mut self, code: &Code) -> Flow<W::Value> {
        match code {
            Code::Element { array, index, length, size, span } => {
                let (array, index) = (&self.run(array)?, &self.run(index)?);
                let address = self.world.element(Element { array, index, length: *length, span: *span }, *size);
                self.require(address, span)
            }
            Code::Update { place, value, op, ty, wide, postfix, span } => {
                let (value, address) = (self.run(value)?, self.run(place)?);
                let old = self.update(&address, value, *op, [*ty, *wide], span);
                self.require(old, span).map(|old| if *postfix { old } else { address })
            }
            Code::Copy { to, from, size, alignment, span } => {
                let (from, to) = (self.run(from)?, self.run(to)?);
                let copied = self.world.copy(&to, &from, *size, *alignment, *span);
                self.require(copied, span).map(|()| to)
            }
            Code::Loop { parts, test_first, span } => self.repeat(code, parts, *test_first, span),
            Code::Return(value) => self.run(value).and_then(|value| self.leave(Exit::Jump(Jump::Return, value))),
            Code::Spend(steps, span) => self.spend(*steps, span).map(|()| W::nothing()),
            Code::Forget(part) => {
                self.world.open_frame(self.base + part.start as usize..self.base + part.end as usize, self.top);
                Some(W::nothing())
            }
            _ => self.run_rare(code),
        }
    }

    /// Gives the old value.
    #[inline(always)]
    fn update(
        &mut self,
        address: &W::Value,
        value: W::Value,
        op: Op,
        [ty, wide]: [IntType; 2],
        span: &Span,
    ) -> Outcome<W::Value> {
        let old = self.world.load(address.clone(), ty, span)?;
        let widened = if ty == wide { old.clone() } else { self.world.convert(old.clone(), wide, *span) };
        let new = self.world.binary(op, wide, widened, value, *span)?;
        let new = if ty == wide { new } else { self.world.convert(new, ty, *span) };
        self.world.store(address, ty, new, span).map(|()| old)
    }

    #[inline(never)]
    fn run_rare(&mut self, code: &Code) -> Flow<W::Value> {
        let (outcome, span) = match code {
            &Code::Vanished { numerator, denominator, span } => {
                return Some(self.world.vanished(numerator, denominator, span));
            }
            Code::Opaque(operands) => return self.with_operands(operands, |world, values| world.opaque(values)),
            Code::Builtin(builtin, operands, span) => {
                (self.with_operands(operands, |world, values| world.builtin(*builtin, values, *span))?, span)
            }
            Code::Havoc(havoc, operands) => {
                (self.with_operands(operands, |world, values| world.havoc(havoc, values))?, &havoc.span)
            }
            Code::Static(number, span) => (self.world.static_address(self.linker, *number), span),
            Code::Zero(place, size, span) => {
                let address = self.run(place)?;
                (self.world.zero(&address, *size, *span).map(|()| W::nothing()), span)
            }
            Code::Touch(pointer, size, span) => {
                let address = self.run(pointer)?;
                (self.world.touch(&address, *size, *span).map(|()| W::nothing()), span)
            }
            Code::Assert(condition, span) => {
                let holds = self.run(condition)?;
                let reason = if condition.constant().is_some() { "it is assert(0)" } else { "an assert fails" };
                (if self.world.fails(&holds) { Err(Stop::rejected(reason)) } else { Ok(W::nothing()) }, span)
            }
            Code::Switch(value, arms, span) => return self.switch(code, value, arms, span),
            Code::Body(body) => return self.body(code, body),
            Code::Break => return self.leave(Exit::Jump(Jump::Break, W::nothing())),
            Code::Continue => return self.leave(Exit::Jump(Jump::Continue, W::nothing())),
            Code::Fail(stop) => return self.leave(Exit::Stop(stop.clone())),
            _ => return Some(W::nothing()),
        };
        self.require(outcome, span)
    }

    #[inline(always)]
    fn push_operands(&mut self, operands: &[Code]) -> Flow<usize> {
        let first = self.arguments.len();
        for operand in operands {
            let value = self.run(operand)?;
            self.arguments.push(value);
        }
        Some(first)
    }

    fn with_operands<T>(&mut self, operands: &[Code], apply: impl FnOnce(&mut W, &[W::Value]) -> T) -> Flow<T> {
        let first = self.push_operands(operands)?;
        let result = apply(self.world, &self.arguments[first..]);
        self.arguments.truncate(first);
        Some(result)
    }

    #[inline]
    fn spend(&mut self, steps: u32, span: &Span) -> Flow<()> {
        self.steps += steps;
        let afforded = self.world.afford(self.steps);
        self.require(afforded, span)
    }

    #[inline(never)]
    fn call(&mut self, function: FunctionId, args: &[Code], span: &Span) -> Flow<W::Value> {
        self.spend(1, span)?;
        let first = self.push_operands(args)?;
        let body = if self.world.streamlines() { self.linker.fast_body(function) } else { self.linker.body(function) };
        let (caller_base, base) = (self.base, self.top);
        let top = base + body.frame_size.next_multiple_of(16) as usize;
        if self.depth >= MAX_CALL_DEPTH || top > MAX_PRIVATE_BYTES as usize {
            return self.fail(Stop::past(Limit::CallDepth, MAX_CALL_DEPTH as usize), span);
        }
        self.world.open_frame(base..base + body.own_size.next_multiple_of(16) as usize, top);
        for (index, (value, &ty)) in self.arguments[first..].iter().zip(&body.slots).enumerate() {
            self.world.pass(base + index * SLOT_BYTES as usize, ty, value.clone());
        }
        let call = Invocation { function, arguments: &self.arguments[first..], span: *span, base, depth: self.depth };
        let context = self.world.enter_call(self.linker, call);
        self.arguments.truncate(first);
        (self.base, self.top, self.depth) = (base, top, self.depth + 1);
        let (start, mark) = (self.steps, self.parked.len());
        let outcome = self.run(&body.code).map(|_| W::nothing());
        let mut result = self.resume(mark, Jump::Return, outcome);
        self.linker.note_steps(function, self.steps - start + 1);
        (self.base, self.top, self.depth) = (caller_base, base, self.depth - 1);
        self.world.leave_call(context, result.as_mut());
        result
    }
}

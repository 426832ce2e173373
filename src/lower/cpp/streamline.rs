//! A faster form of a hot function, for runs that are not traced.
//!
//! Address code is mostly accessors and loops over two or three axes. With those written out in place and their constants
//! folded, the machine makes the same accesses in a fraction of the steps. Blame needs every call, so a traced run keeps
//! to the plain form.

use crate::lower::Evaluator;
use crate::program::{Body, Callee, Code, SLOT_BYTES};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// What is written out: callees of up to this many nodes and bytes of frame, and loops of up to this many turns.
const MAX_CALLEE_NODES: usize = 120;
const MAX_CALLEE_FRAME: u32 = 512;
const MAX_TURNS: i64 = 4;
/// Nothing more is written out once this many nodes are made, or this many calls are open.
const MAX_NODES: usize = 2000;
const MAX_NESTING: usize = 8;

struct Rewriter<'e, 'a> {
    evaluator: &'e Evaluator<'a>,
    /// Where the frames that are open end, and the furthest that any has.
    top: u32,
    frame_size: u32,
    /// The slots of open frames that keep their value.
    steady: Vec<u32>,
    nodes: usize,
    nesting: usize,
    /// The calls and turns that were written out since the innermost loop began. They still count against the budget.
    saved: u32,
}

/// The function whose code is being rewritten.
struct Source<'b> {
    body: &'b Body,
    /// Where its frame lies in that of the outermost function.
    base: u32,
    /// What stands for reading one of its slots.
    values: Vec<(u32, Code)>,
    /// Whether any of its variables is left.
    has_locals: bool,
}

pub fn streamline(evaluator: &Evaluator<'_>, body: &Body, span: Span) -> Body {
    let steady =
        (0..body.slots.len()).filter(|&slot| body.only_reads(slot)).map(|slot| slot as u32 * SLOT_BYTES).collect();
    let top = body.frame_size;
    let mut rewriter = Rewriter { evaluator, top, frame_size: top, steady, nodes: 0, nesting: 0, saved: 0 };
    let code = rewriter.charged(&mut Source { body, base: 0, values: Vec::new(), has_locals: false }, &body.code, span);
    Body { frame_size: rewriter.frame_size, ..Body::new(code, body.frame_size, body.slots.clone(), Vec::new()) }
}

impl Body {
    /// Whether a parameter is never written, and its address is never taken.
    fn only_reads(&self, slot: usize) -> bool {
        self.code.other_uses(slot as u32 * SLOT_BYTES, self.slots[slot]) == 0
    }

    fn callee(&self) -> Option<&Callee> {
        let callee = || Callee {
            code: yielding(&self.code),
            read_only: (0..self.slots.len()).map(|slot| self.only_reads(slot)).collect(),
        };
        self.as_callee.get_or_init(|| self.can_be_written_out().then(callee)).as_ref()
    }

    fn can_be_written_out(&self) -> bool {
        self.frame_size <= MAX_CALLEE_FRAME
            && !matches!(self.code, Code::Fail(_))
            && self.code.count(&|_| true) <= MAX_CALLEE_NODES
            && returns_only_at_the_end(&self.code)
    }
}

impl Code {
    fn count(&self, counts: &impl Fn(&Code) -> bool) -> usize {
        let mut total = usize::from(counts(self));
        self.for_each_part(|part| total += part.count(counts));
        total
    }

    /// How often a scalar in the frame is named for anything but to read it whole.
    fn other_uses(&self, offset: u32, ty: IntType) -> usize {
        match self {
            Code::Local(at) => usize::from((offset..offset + u32::from(ty.bits / 8)).contains(at)),
            Code::Load(place, read, _) if *read == ty && matches!(**place, Code::Local(at) if at == offset) => 0,
            _ => {
                let mut total = 0;
                self.for_each_part(|part| total += part.other_uses(offset, ty));
                total
            }
        }
    }
}

fn returns_only_at_the_end(code: &Code) -> bool {
    let goes_on = |code: &Code| code.count(&|part| matches!(part, Code::Return(_))) == 0;
    match code {
        Code::Return(value) => goes_on(value),
        Code::Sequence(steps) if let [before @ .., last] = &steps[..] => {
            before.iter().all(goes_on) && returns_only_at_the_end(last)
        }
        Code::Branch(parts, _) => goes_on(&parts[0]) && parts[1..].iter().all(returns_only_at_the_end),
        _ => goes_on(code),
    }
}

/// The code of a function that returns only at its end, made to yield what it returned.
fn yielding(code: &Code) -> Code {
    match code {
        Code::Return(value) => Code::clone(value),
        Code::Sequence(steps) if let [before @ .., last] = &steps[..] => {
            let mut steps = before.to_vec();
            push(&mut steps, yielding(last));
            Code::Sequence(steps)
        }
        Code::Branch(parts, span) => {
            Code::Branch(Box::new([parts[0].clone(), yielding(&parts[1]), yielding(&parts[2])]), *span)
        }
        _ => Code::Sequence(vec![code.clone(), Code::Opaque(Vec::new())]),
    }
}

/// Adds a step to a flat sequence. The step before it is dropped if it did no more than yield a value.
fn push(steps: &mut Vec<Code>, step: Code) {
    fn is_idle(code: &Code) -> bool {
        match code {
            Code::Constant(_) | Code::Local(_) => true,
            Code::Opaque(parts) | Code::Sequence(parts) => parts.is_empty(),
            Code::Load(place, ..) => matches!(**place, Code::Local(_)),
            Code::Offset(base, _) => is_idle(base),
            _ => false,
        }
    }
    match step {
        Code::Sequence(inner) if !inner.is_empty() => inner.into_iter().for_each(|step| push(steps, step)),
        step => {
            steps.pop_if(|last| is_idle(last));
            steps.push(step);
        }
    }
}

fn sequence(mut steps: Vec<Code>) -> Code {
    if steps.len() == 1 { steps.swap_remove(0) } else { Code::Sequence(steps) }
}

/// A constant that arises here is no `Code::Vanished`: the plain form computes it at run time.
fn fold(code: Code) -> Code {
    match code {
        Code::Offset(base, bytes) => base.offset(bytes),
        Code::Element { array, ref index, length, size, .. }
            if let Code::Constant(at) = **index
                && let Some(bytes) = u32::try_from(at)
                    .ok()
                    .filter(|&at| at < length)
                    .and_then(|position| position.checked_mul(size)) =>
        {
            array.offset(bytes)
        }
        Code::Binary(op, ty, ref operands, _)
            if let [Code::Constant(a), Code::Constant(b)] = **operands
                && let Some(value) = op.apply(ty, a, b) =>
        {
            Code::Constant(value)
        }
        Code::Convert(ref value, ty, _) if let Code::Constant(value) = **value => Code::Constant(ty.wrap(value)),
        Code::Branch(parts, _) if let Code::Constant(test) = parts[0] => {
            let [_, then, otherwise] = *parts;
            if test != 0 { then } else { otherwise }
        }
        other => other,
    }
}

impl Rewriter<'_, '_> {
    fn rewrite(&mut self, source: &mut Source<'_>, code: &Code) -> Code {
        self.nodes += 1;
        match code {
            Code::Local(offset) => {
                source.has_locals |= *offset >= source.body.slots.len() as u32 * SLOT_BYTES;
                Code::Local(source.base + offset)
            }
            Code::Load(place, ..)
                if let Code::Local(offset) = **place
                    && let Some((_, value)) = source.values.iter().find(|(known, _)| *known == offset) =>
            {
                value.clone()
            }
            Code::Sequence(written) => {
                let (mut steps, mut rest) = (Vec::new(), written.iter().peekable());
                while let Some(step) = rest.next() {
                    let unrolled = rest.peek().and_then(|next| self.unroll(source, step, next));
                    rest.next_if(|_| unrolled.is_some());
                    push(&mut steps, unrolled.unwrap_or_else(|| self.rewrite(source, step)));
                }
                sequence(steps)
            }
            Code::Loop { parts, test_first, span } => {
                let parts = Box::new(parts.each_ref().map(|part| self.charged(source, part, *span)));
                Code::Loop { parts, test_first: *test_first, span: *span }
            }
            Code::Call(function, args, span)
                if self.nodes < MAX_NODES
                    && self.nesting < MAX_NESTING
                    && let Some(body) = self.evaluator.translated(*function)
                    && let Some(callee) = body.callee() =>
            {
                self.write_out(source, (body, callee), args, *span)
            }
            // An assertion that becomes constant here is still no `assert(0)`.
            Code::Assert(condition, span) if condition.constant().is_none() => {
                Code::Assert(Box::new(Code::Sequence(vec![self.rewrite(source, condition)])), *span)
            }
            _ => fold(code.map_parts(|part| self.rewrite(source, part))),
        }
    }

    /// Rewrites code that may run many times, and has it pay for the steps that are saved in it.
    fn charged(&mut self, source: &mut Source<'_>, code: &Code, span: Span) -> Code {
        let outer = std::mem::take(&mut self.saved);
        let code = self.rewrite(source, code);
        let mut steps = match std::mem::replace(&mut self.saved, outer) {
            0 => return code,
            saved => vec![Code::Spend(saved, span)],
        };
        push(&mut steps, code);
        sequence(steps)
    }

    fn write_out(
        &mut self,
        caller: &mut Source<'_>,
        (body, form): (&Body, &Callee),
        args: &[Code],
        span: Span,
    ) -> Code {
        let (top, steady) = (self.top, self.steady.len());
        let mut callee = Source { body, base: top.next_multiple_of(16), values: Vec::new(), has_locals: false };
        self.top = callee.base + body.frame_size;
        self.frame_size = self.frame_size.max(self.top);
        let mut steps = Vec::new();
        for (slot, (argument, &ty)) in args.iter().zip(&body.slots).enumerate() {
            let (offset, is_read_only) = (slot as u32 * SLOT_BYTES, form.read_only[slot]);
            push(&mut steps, self.rewrite(caller, argument));
            match steps.pop() {
                Some(value) if is_read_only && self.is_steady(&value, ty) => callee.values.push((offset, value)),
                Some(value) => {
                    steps.push(Code::Local(callee.base + offset).store(value, ty, span));
                    self.steady.extend(is_read_only.then_some(callee.base + offset));
                }
                None => {}
            }
        }
        (self.saved, self.nesting) = (self.saved + 1, self.nesting + 1);
        let code = self.rewrite(&mut callee, &form.code);
        let locals = callee.base + body.slots.len() as u32 * SLOT_BYTES..self.top;
        steps.extend(callee.has_locals.then_some(Code::Forget(locals)));
        push(&mut steps, code);
        (self.top, self.nesting) = (top, self.nesting - 1);
        self.steady.truncate(steady);
        sequence(steps)
    }

    /// Whether the code has no effect, and yields the same value of this type for as long as the open frames live.
    fn is_steady(&self, code: &Code, ty: IntType) -> bool {
        match code {
            Code::Constant(value) => ty.wrap(*value) == *value,
            Code::Local(_) => ty.bits == 64,
            Code::Load(place, read, _) => {
                *read == ty && matches!(**place, Code::Local(at) if self.steady.contains(&at))
            }
            Code::Offset(base, _) => self.is_steady(base, ty),
            _ => false,
        }
    }

    /// Writes out `for (int i = a; i < b; ++i)` with constant ends, where nothing else can change or see `i`.
    fn unroll(&mut self, source: &mut Source<'_>, start: &Code, repeat: &Code) -> Option<Code> {
        let (Code::Store { place, value, ty, .. }, Code::Loop { parts, test_first: true, .. }) = (start, repeat) else {
            return None;
        };
        let (&Code::Local(counter), &Code::Constant(first)) = (&**place, &**value) else { return None };
        let [Code::Binary(Op::Lt, _, ends, _), body, Code::Update { place, value, op: Op::Add, .. }] = &**parts else {
            return None;
        };
        let [Code::Load(tested, ..), Code::Constant(end)] = &**ends else { return None };
        let is_counter = |code: &Code| matches!(code, Code::Local(at) if *at == counter);
        let is_plain = is_counter(tested)
            && is_counter(place)
            && matches!(**value, Code::Constant(1))
            && (0..=*end).contains(&first)
            && *end <= MAX_TURNS
            && self.nodes < MAX_NODES
            && source.body.scalars.contains(&counter)
            && source.body.code.other_uses(counter, *ty) == 2
            && source.body.code.count(&is_counter) == 1 + repeat.count(&is_counter)
            && body.count(&|code| matches!(code, Code::Break | Code::Continue)) == 0;
        if !is_plain {
            return None;
        }
        let mut steps = Vec::new();
        for turn in first..*end {
            source.values.push((counter, Code::Constant(turn)));
            push(&mut steps, self.rewrite(source, body));
            source.values.pop();
            self.saved += 1;
        }
        Some(sequence(steps))
    }
}

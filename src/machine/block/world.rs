//! Arithmetic and decisions for all lanes at once.

use std::ops::Range;

use super::Device;
use super::footprint::first_lane;
use super::guards::Context;
use super::lanes::Lanes;
use super::leap::Pace;
use super::record::{Case, Intent, Reach};
use super::value::{Provenance, Value};
use crate::machine::world::{Decision, Element, Invocation, Test, Turn, World};
use crate::program::{Builtin, Cause, Code, Havoc, Limit, Linker, Outcome, Shadow, Shape, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// A loop whose test is not worked out makes this many turns, and one that made-up data keeps going this many.
const ARBITRARY_TURNS: u32 = 2;
const STEERED_TURNS: u32 = 24;

impl Device {
    #[inline(always)]
    pub(super) fn arithmetic(&mut self, op: Op, ty: IntType, left: &Value, right: &Value) -> Outcome<Value> {
        self.record.work += 1;
        let mut shadow = (left.shadow | right.shadow).without(Shadow::AS_LOADED);
        if shadow.has(Shadow::ARBITRARY) {
            let known = [left, right].into_iter().find(|operand| !operand.shadow.has(Shadow::ARBITRARY));
            if known.is_some_and(|known| known.shadow != Shadow::CLEAN || matches!(op, Op::And | Op::Or | Op::Mul)) {
                shadow |= Shadow::DATA;
            }
            if self.keeps_prints {
                return Ok(self.mix(op, ty, [left, right], shadow));
            } else if let Some(known) = known.filter(|_| op == Op::And && ty.bits == 1) {
                // The lanes that fail the known half of a mask fail it whatever the data.
                return Ok(Value::new(known.lanes.clone(), shadow.without(Shadow::ARBITRARY)));
            }
        }
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Shl) {
            shadow = shadow.without(Shadow::WRAPPED);
        }
        let mut provenance = Provenance::None;
        match op {
            Op::And if shadow.has(Shadow::INPUTS) && shadow.has(Shadow::INDEX) => {
                provenance = self.inherited(left.provenance, right.provenance);
                [left, right].into_iter().for_each(|operand| self.note_mask(operand));
            }
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor => {
                provenance = self.inherited(left.provenance, right.provenance)
            }
            Op::Lt | Op::Le if shadow.has(Shadow::INPUTS) && shadow.has(Shadow::INDEX) => {
                self.note_comparison(op, left, right)
            }
            Op::Lt | Op::Le if right.shadow.has(Shadow::INPUTS) && left.shadow == Shadow::CLEAN => {
                self.note_overshoot(left, right)
            }
            Op::Eq | Op::Ne if shadow.has(Shadow::INPUTS) && !shadow.has(Shadow::INDEX | Shadow::DOUBT) => {
                let (tested, constant) = if right.shadow == Shadow::CLEAN { (left, right) } else { (right, left) };
                self.note_cases(
                    tested,
                    constant.lanes.as_uniform().filter(|_| constant.shadow == Shadow::CLEAN).as_slice(),
                );
            }
            Op::Div | Op::Rem | Op::Shr if shadow.has(Shadow::INPUTS) => {
                self.note_division(op, left, right);
                shadow = shadow.without(Shadow::INPUTS);
            }
            _ => {}
        }
        if let (Some(a), Some(b)) = (left.lanes.as_uniform(), right.lanes.as_uniform())
            && let Some(bits) = op.apply(ty, a, b)
        {
            return Ok(Value { lanes: Lanes::uniform(bits), shadow, provenance });
        }
        self.on_lanes(op, ty, [left, right], shadow).map(|value| Value { provenance, ..value })
    }

    #[inline(never)]
    fn on_lanes(&mut self, op: Op, ty: IntType, [left, right]: [&Value; 2], mut shadow: Shadow) -> Outcome<Value> {
        let (least, most) = right.lanes.range();
        let is_undefined = |by: i64| op.apply(ty, 1, by).is_none();
        let may_be_undefined = match op {
            Op::Div | Op::Rem => least <= 0 && most >= 0,
            Op::Shl | Op::Shr => least < 0 || most >= ty.bits.into(),
            _ => false,
        };
        if may_be_undefined && first_lane(&right.lanes, &self.active, is_undefined).is_some() {
            let is_sure = !(shadow | self.guards.shadow).has(Shadow::DATA | Shadow::GAP);
            if matches!(op, Op::Div | Op::Rem) && least == most && is_sure {
                return Err(Stop::new(Cause::Undefined("a division by zero")));
            }
            shadow |= Shadow::DATA;
        }
        if shadow.has(Shadow::ARBITRARY) && shadow.has(Shadow::DATA) && op != Op::Add {
            return Ok(Value::uniform(0, shadow));
        }
        let lanes = Lanes::apply(op, ty, &left.lanes, &right.lanes);
        self.count(lanes.cost().max(48));
        Ok(Value::new(lanes, shadow))
    }

    #[inline]
    fn inherited(&self, left: Provenance, right: Provenance) -> Provenance {
        match (left, right) {
            (Provenance::Stray(number), Provenance::None) => self.strays[usize::from(number)].array,
            (only, Provenance::None) | (Provenance::None, only) if !matches!(only, Provenance::Stray(_)) => only,
            _ => Provenance::None,
        }
    }

    fn note_comparison(&mut self, op: Op, left: &Value, right: &Value) {
        for (index, bound, admits_end) in [(left, right, op == Op::Le), (right, left, op == Op::Lt)] {
            let is_bound = !bound.shadow.has(Shadow::INDEX) || bound.lanes.as_uniform().is_some();
            if index.shadow.has(Shadow::INDEX) && is_bound && !index.shadow.has(Shadow::DATA) {
                let bits = index.lanes.low_bits() | 1 << 40;
                let (Intent { compared, inclusive, widths, .. }, (least, most)) =
                    (&mut self.record.intent, index.lanes.range());
                // A block's loop from one multiple of a size to another says nothing of which sizes are meant.
                let common =
                    if least == most && bound.shadow.has(Shadow::INDEX) { index.shadow } else { Shadow::CLEAN };
                for input in bound.shadow.without(common).inputs() {
                    compared[input] |= bits;
                    inclusive[input] |= if admits_end { bits } else { 0 };
                    widths[input] = widths[input].max(most.saturating_sub(least).saturating_add(1));
                }
            }
        }
    }

    /// A counter that steps past a size takes that much of it in one turn.
    fn note_overshoot(&mut self, counter: &Value, bound: &Value) {
        let (Some(count), Some(size)) = (counter.lanes.as_uniform(), bound.lanes.as_uniform()) else { return };
        if count > size && count <= 1 << 13 && !bound.shadow.has(Shadow::DATA) {
            let widths = &mut self.record.intent.widths;
            bound.shadow.inputs().for_each(|input| widths[input] = widths[input].max(count));
        }
    }

    /// Notes the constants that one input is tested for.
    fn note_cases(&mut self, tested: &Value, constants: &[i64]) {
        let is_in_helper = self.calls.len() > 1;
        let (mut inputs, cases) = (tested.shadow.inputs(), &mut self.record.intent.cases);
        let (Some(input), None, Some(value)) = (inputs.next(), inputs.next(), tested.lanes.as_uniform()) else {
            return;
        };
        let others = constants.iter().filter(|&&constant| constant != value);
        cases.extend(others.map(|&constant| Case { input, value, constant, is_in_helper }));
    }

    /// An index that is cut by a size less one takes that size for a power of two.
    fn note_mask(&mut self, mask: &Value) {
        let is_low_bits = mask.lanes.as_uniform().is_some_and(|bits| bits > 0 && bits & bits.wrapping_add(1) == 0);
        if is_low_bits && !mask.shadow.has(Shadow::INDEX | Shadow::DATA) {
            self.record.intent.masks |= mask.shadow.only(Shadow::INPUTS);
        }
    }

    /// Sizes are whole tiles when this is asked, so a quotient with something left over has been rounded up.
    fn note_division(&mut self, op: Op, left: &Value, right: &Value) {
        let (Some(size), Some(by)) = (left.lanes.as_uniform(), right.lanes.as_uniform()) else { return };
        let divisor = if op == Op::Shr { 1 << by.clamp(0, 62) } else { by };
        if divisor <= 1 || left.shadow.has(Shadow::INDEX | Shadow::DATA) {
            return;
        } else if op == Op::Rem {
            // Code that asks for a remainder expects one.
            let expecting = left.shadow.inputs().filter(|_| !right.shadow.has(Shadow::INPUTS));
            return expecting.for_each(|input| self.record.intent.compared[input] |= 1);
        }
        if !right.shadow.has(Shadow::INPUTS) {
            self.record.intent.note_tile(left.shadow, divisor);
        }
        if size % divisor == divisor - 1 {
            self.record.intent.rounded |= left.shadow.only(Shadow::INPUTS);
        } else {
            let divided = &mut self.record.intent.divided;
            left.shadow.inputs().for_each(|input| divided[input] = divided[input].max(divisor));
        }
    }

    /// Bits that look like chance, and are the same in every run.
    fn toss(&mut self) -> u64 {
        self.record.tosses += 1;
        let mixed = self.record.tosses.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 24
    }

    fn tossed_lanes(&mut self) -> Lanes {
        let (toss, count) = (self.toss(), self.thread_count());
        Lanes::new(Shape::line(count as u32), (0..count).map(|lane| (toss >> (lane % 29) & 1) as i64).collect())
    }

    fn split(&mut self, holds: &Lanes, test: Test) -> Decision<Lanes> {
        let holds = Lanes::apply(Op::Ne, IntType::I64, holds, &Lanes::uniform(0));
        let taken = self.active.both(&holds);
        if let Some(all) = taken.as_uniform() {
            return Decision::All(all != 0);
        }
        let others = self.active.zip(&taken, |active, taken| active & !taken);
        self.count(3 * self.thread_count());
        self.guards.has_split = matches!(test, Test::Branch) && others.as_uniform() != Some(0);
        if others.as_uniform() == Some(0) { Decision::All(true) } else { Decision::Split(taken, others) }
    }
}

impl World for Device {
    type Value = Value;
    type Mask = Lanes;
    type Context = Context;
    type Pace = Pace;
    const HAS_LANES: bool = true;

    #[inline(always)]
    fn plain(bits: i64) -> Value {
        Value::uniform(bits, Shadow::CLEAN)
    }

    #[inline(always)]
    fn nothing() -> Value {
        Value::uniform(0, Shadow::CLEAN)
    }

    #[inline]
    fn offset(&mut self, address: Value, bytes: u32) -> Outcome<Value> {
        let moved = self.arithmetic(Op::Add, IntType::I64, &address, &Self::plain(bytes.into()))?;
        Ok(Value { provenance: address.provenance, ..moved })
    }

    #[inline]
    fn binary(&mut self, op: Op, ty: IntType, left: Value, right: Value, span: Span) -> Outcome<Value> {
        let mut result = self.arithmetic(op, ty, &left, &right)?;
        if ty.bits == 32 && matches!(op, Op::Add | Op::Mul | Op::Shl) && !result.shadow.has(Shadow::ARBITRARY) {
            result.shadow |= self.watch_wrap(op, ty, [&left, &right], span);
        }
        Ok(result)
    }

    #[inline]
    fn convert(&mut self, value: Value, ty: IntType, span: Span) -> Value {
        let dropped = if ty.bits < 32 { Shadow::AS_LOADED | Shadow::WRAPPED } else { Shadow::AS_LOADED };
        Value { shadow: value.shadow.without(dropped) | self.watch_narrowing(&value, ty, span), ..value.wrap(ty) }
    }

    fn element(&mut self, element: Element<'_, Value>, size: u32) -> Outcome<Value> {
        let bytes = self.arithmetic(Op::Mul, IntType::I64, element.index, &Self::plain(size.into()))?;
        let address = self.arithmetic(Op::Add, IntType::I64, element.array, &bytes)?;
        if address.is_print() {
            return Ok(address);
        }
        Ok(Value { provenance: self.provenance_of(&element, size), ..address })
    }

    fn vanished(&mut self, _: i64, _: i64, _: Span) -> Value {
        Self::plain(0)
    }

    fn opaque(&mut self, operands: &[Value]) -> Value {
        self.record.work += 1;
        let shadow = operands.iter().fold(Shadow::CLEAN, |all, operand| all | operand.shadow);
        self.with_prints(Value::unknown(shadow.without(Shadow::WRAPPED)), operands)
    }

    fn builtin(&mut self, builtin: Builtin, operands: &[Value], span: Span) -> Outcome<Value> {
        // With prints, every lane of a tile is written out, so that even code without a loop can pass the budget.
        if self.keeps_prints {
            self.afford(0)?;
        }
        self.apply(builtin, operands, span)
    }

    fn havoc(&mut self, havoc: &Havoc, operands: &[Value]) -> Outcome<Value> {
        self.expose(havoc, operands)
    }

    fn static_address(&mut self, linker: &mut dyn Linker, number: u32) -> Outcome<Value> {
        self.place_static(linker, number)
    }

    #[inline(always)]
    fn load(&mut self, address: Value, ty: IntType, span: &Span) -> Outcome<Value> {
        match self.plain_private(&address, ty.bits.into()) {
            Some(at) => Ok(self.private.read(at, ty)),
            None => self.gather(&address, &self.active.clone(), ty, *span),
        }
    }

    #[inline(always)]
    fn store(&mut self, address: &Value, ty: IntType, value: Value, span: &Span) -> Outcome<()> {
        let Some(at) = self.plain_private(address, ty.bits.into()) else {
            return self.scatter(address, &self.active.clone(), ty, &value, *span);
        };
        self.write_active(at, ty, value);
        Ok(())
    }

    fn copy(&mut self, to: &Value, from: &Value, size: u32, alignment: u32, span: Span) -> Outcome<()> {
        self.copy_bytes(to, from, (size, alignment), span)
    }

    fn zero(&mut self, address: &Value, size: u32, span: Span) -> Outcome<()> {
        self.fill(address, &Self::plain(0), size, span)
    }

    fn touch(&mut self, _: &Value, _: u32, _: Span) -> Outcome<()> {
        Ok(())
    }

    #[inline]
    fn open_frame(&mut self, fresh: Range<usize>, end: usize) {
        self.record.work += fresh.len() / 256;
        self.private.open(fresh, end);
    }

    #[inline]
    fn pass(&mut self, at: usize, ty: IntType, value: Value) {
        self.private.write(at, ty, value);
    }

    fn streamlines(&self) -> bool {
        false
    }

    fn enter_call(&mut self, linker: &mut dyn Linker, call: Invocation<'_, Value>) -> Context {
        self.record.work += 4;
        self.calls.push((linker.name(call.function), call.span));
        let mut context = self.guards.enter(None);
        context.is_uncertain = *self.forked.entry(call.function).or_insert_with(|| {
            let traits = linker.traits(call.function);
            self.wrappers.extend(traits.wrapper);
            self.order.has_signals |= traits.may_hide_atomics;
            traits.forks_by_target
        });
        context.frame = Some(std::mem::replace(&mut self.guards.frame, (call.base, self.active.clone())));
        context
    }

    fn leave_call(&mut self, context: Context, mut result: Option<&mut Value>) {
        if let Some(result) = result.as_mut().filter(|_| context.is_uncertain) {
            result.shadow |= Shadow::MADE_UP;
        }
        self.calls.pop();
        self.guards.leave(context, None, &mut self.private, result);
    }

    #[inline]
    fn afford(&mut self, _: u32) -> Outcome<()> {
        self.record.work += 1;
        if self.record.work > self.budget { Err(Stop::past(Limit::LaunchSteps, self.budget)) } else { Ok(()) }
    }

    /// One that rests on made-up data only says that the data is wrong.
    fn fails(&mut self, assertion: &Value) -> bool {
        let shadow = assertion.shadow | self.guards.shadow;
        let fails = !shadow.has(Shadow::DATA | Shadow::GAP | Shadow::EITHER_WAY)
            && first_lane(&assertion.lanes, &self.active, |holds| holds == 0).is_some();
        if fails {
            self.record.refusing = shadow;
        }
        fails
    }

    #[inline]
    fn decide(&mut self, value: &Value, test: Test, span: &Span) -> Outcome<Decision<Lanes>> {
        self.record.work += 1;
        self.note_step(false, *span);
        self.tested |= value.shadow;
        if value.is_print() {
            self.guards.unwritten = self.guards.unwritten.max(self.origin_of(value, &self.active));
            if let Test::Loop(_) = test {
                self.note_reach(self.guards.unwritten, Reach::Branch, *span);
            }
        }
        self.guards.add(value.shadow);
        let is_arbitrary = value.shadow.has(Shadow::ARBITRARY);
        if !is_arbitrary {
            self.record.steering |= value.shadow;
        }
        if let Test::Loop(turns) = test {
            self.record.turns += 1;
            if is_arbitrary || turns >= STEERED_TURNS && self.guards.is_steered_by_data() {
                return Ok(Decision::All(is_arbitrary && turns < ARBITRARY_TURNS));
            }
        }
        if is_arbitrary {
            let outcomes = self.tossed_lanes();
            return Ok(self.split(&outcomes, test));
        }
        Ok(match value.lanes.as_uniform() {
            Some(bits) => Decision::All(bits != 0),
            None => self.split(&value.lanes, test),
        })
    }

    fn cases(&mut self, value: &Value, labels: &[i64]) -> Outcome<Vec<(i64, Lanes)>> {
        self.guards.add(value.shadow);
        if !value.shadow.has(Shadow::INDEX | Shadow::DOUBT) {
            self.note_cases(value, labels);
        } else if value.shadow.has(Shadow::ARBITRARY) {
            let label = labels.get(self.toss() as usize % (labels.len() + 1));
            return Ok(vec![(label.copied().unwrap_or(i64::MIN), self.active.clone())]);
        }
        let (mut cases, mut left) = (Vec::new(), self.active.clone());
        while let Some((_, first)) = first_lane(&value.lanes, &left, |_| true) {
            let is_alike = |own: i64| own == first || !labels.contains(&own) && !labels.contains(&first);
            let lanes = left.both(&value.lanes.map(|own| is_alike(own).into()));
            left = left.zip(&lanes, |left, taken| left & !taken);
            cases.push((first, lanes));
        }
        Ok(cases)
    }

    #[inline]
    fn enter_guarded(&mut self, repeats: Option<Span>) -> Option<Context> {
        let mut context = self.guards.enter(repeats);
        context.barriers = self.barriers.count;
        Some(context)
    }

    #[inline]
    fn leave_guarded(
        &mut self,
        context: Context,
        (code, base): (&Code, usize),
        linker: &mut dyn Linker,
        result: Option<&mut Value>,
    ) {
        if self.guards.is_open() {
            self.doubt_meetings(code, linker, (context.barriers, result.is_some()));
        }
        self.guards.leave(context, Some((code, base)), &mut self.private, result);
        self.skips.since_barrier |= std::mem::take(&mut self.guards.may_have_written);
    }

    fn settle(&mut self, outcome: Value) -> Value {
        if !outcome.shadow.has(Shadow::ARBITRARY) {
            return outcome;
        }
        Value::new(self.tossed_lanes(), outcome.shadow.without(Shadow::ARBITRARY | Shadow::AS_LOADED) | Shadow::DATA)
    }

    #[inline]
    fn skips_turns(&mut self, pace: &mut Pace, turn: Turn<'_>, test: &Value) -> bool {
        self.leaps && self.leap(pace, turn, test)
    }

    fn active(&self) -> Lanes {
        self.active.clone()
    }

    fn activate(&mut self, lanes: Lanes, others_wait: Option<bool>) {
        self.active = lanes;
        self.waiting = self.waiting.saturating_add_signed(others_wait.map_or(0, |wait| if wait { 1 } else { -1 }));
    }

    fn merge(&mut self, first: (Lanes, Value), second: (Lanes, Value)) -> (Lanes, Value) {
        self.count(2 * self.thread_count());
        (first.0.zip(&second.0, |a, b| a | b), Value::select(&first.0, &first.1, &second.1))
    }
}

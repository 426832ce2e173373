//! The first law: a reader and a writer map each byte of a value to the same address, fresh and after each mover.
//!
//! Which argument is the value is a guess, and one run of each function tests it. Where the value lies in memory that the
//! indices move about in, the two are copies in and out, and only their footprints in the buffer that they share count.

use super::bench::Bench;
use super::call::{Callee, Sort, Text, in_order, match_parameters};
use super::claim::Claim;
use super::instance::Instance;
use super::numbers::{Routes, most_telling};
use super::stage::{Carried, Focus, Place, Role, Stage, Style, holds_pointer, leaves};
use super::{Plain, Results, Topic, outsider};
use crate::findings::{Property, Verdict};
use crate::ir::Name;
use crate::lower::{Kind, Type};
use crate::machine::State;
use crate::packs::{Compare, Rule, Sides};
use crate::program::{Buffer, Cause, Outcome};

const MAX_GUESSES: usize = 6;

/// Where a function takes or gives the value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carrier {
    Parameter(usize),
    Result,
    /// Neither function has it in its signature.
    Hidden,
}

struct Guess {
    carriers: [Carrier; 2],
    matched: Vec<[usize; 2]>,
}

/// A reader and a writer of one buffer.
#[derive(Clone)]
pub struct Pair<'a> {
    pub stage: Stage,
    pub focus: Focus,
    pub buffer: Buffer,
    /// The reader, then the writer.
    pub callees: [Callee<'a>; 2],
    pub calls: [Text; 2],
    pub sides: Sides,
    pub is_copy: bool,
    /// Whether every byte of the value is data, so that both must serve the same ones.
    is_dense: bool,
}

impl<'a> Plain<'_, 'a> {
    pub(super) fn examine_pair(
        &mut self,
        topic: &Topic<'a>,
        instance: &Instance<'a>,
        is_copy: bool,
    ) -> Outcome<Results> {
        let [first, second] =
            [0, 1].map(|index| Callee::new(self.evaluator, instance.functions[index].0, &instance.functions[index].1));
        let callees = [first?, second?];
        let (mut pairs, mut failure) = (Vec::new(), None);
        for guess in self.guesses(&callees)? {
            match self.in_some_style(|this, style| this.try_guess(instance, &callees, &guess, style, is_copy)) {
                Ok(found) if found.iter().any(|pair| !pair.is_copy) => {
                    pairs = found.into_iter().filter(|pair| !pair.is_copy).collect();
                    break;
                }
                Ok(copies) => pairs.extend(copies),
                Err(stop) => failure = most_telling(failure, stop),
            }
        }
        let mut results = Results::default();
        for pair in &mut pairs {
            results.merge(self.judge_pair(topic, instance, pair)?);
        }
        // Where whole bytes of the value were followed, no bit can have moved.
        if pairs.iter().all(|pair| pair.sides == Sides::Footprints) {
            match self.examine_bits(topic, instance, &callees) {
                Ok(found) => results.merge(found),
                Err(stop) if matches!(stop.cause(), Cause::Outsider) && failure.is_some() => {}
                Err(stop) => failure = most_telling(failure, stop),
            }
        }
        if results.checks.is_empty() { Err(failure.unwrap_or_else(outsider)) } else { Ok(results) }
    }

    /// The ways in which all parameters but the value match, those with most namesakes first.
    fn guesses(&mut self, callees: &[Callee<'a>; 2]) -> Outcome<Vec<Guess>> {
        let mut options = [Vec::new(), Vec::new()];
        for (callee, options) in callees.iter().zip(&mut options) {
            let result = self.evaluator.referent(callee.returns).bare();
            if result != Type::VOID && !holds_pointer(self.evaluator, result)? {
                options.push((Carrier::Result, Some(self.evaluator.size_of(result)?), true));
            }
            for (index, param) in callee.params.iter().enumerate().rev().filter(|(_, param)| param.sort != Sort::Handle)
            {
                let size = if matches!(param.sort, Sort::Pointer(_)) {
                    None
                } else {
                    Some(self.evaluator.size_of(param.bare)?)
                };
                options.push((Carrier::Parameter(index), size, param.is_output));
            }
        }
        let mut carriers = vec![[Carrier::Hidden; 2]];
        for &(ours, our_size, we_write) in &options[0] {
            let fitting = options[1].iter().filter(|(theirs, size, they_write)| {
                (we_write || *they_write)
                    && (our_size == *size || our_size.is_none() || size.is_none())
                    && [ours, *theirs] != [Carrier::Result; 2]
            });
            carriers.extend(fitting.map(|(theirs, ..)| [ours, *theirs]));
        }
        carriers.rotate_left(1);
        let guess = |carriers: [Carrier; 2]| {
            let others = [0, 1].map(|side| callees[side].others(&Vec::from_iter(carriers[side].parameter())));
            let (matched, left) = match_parameters(&callees[0], &callees[1], others);
            let is_whole =
                [0, 1].iter().all(|&side| left[side].iter().all(|&index| callees[side].params[index].is_optional));
            is_whole.then_some(Guess { carriers, matched })
        };
        let mut guesses: Vec<Guess> = carriers.into_iter().filter_map(guess).collect();
        let strangers = |guess: &Guess| {
            guess
                .matched
                .iter()
                .filter(|[ours, theirs]| callees[0].params[*ours].name != callees[1].params[*theirs].name)
                .count()
        };
        guesses.sort_by_key(strangers);
        guesses.truncate(MAX_GUESSES);
        Ok(guesses)
    }

    /// The pairs that the functions make if the guess is right: one for each buffer that they share.
    fn try_guess(
        &mut self,
        instance: &Instance<'a>,
        callees: &[Callee<'a>; 2],
        guess: &Guess,
        style: Style,
        is_copy: bool,
    ) -> Outcome<Vec<Pair<'a>>> {
        let mut stage = self.stage_for(instance, &callees.each_ref(), style)?;
        let mut arguments = callees.each_ref().map(|callee| vec![None; callee.params.len()]);
        // The buffers that come as two parameters of different names, which need not be the same memory.
        let mut strangers = Vec::new();
        for &[ours, theirs] in &guess.matched {
            let (ours_param, theirs_param) = (callees[0].params[ours], callees[1].params[theirs]);
            let built = if matches!(ours_param.sort, Sort::Pointer(element) if element.bare() == Type::VOID) {
                theirs_param
            } else {
                ours_param
            };
            let first = stage.memories.len();
            let role = if built.is_index() || built.sort == Sort::Integer { Role::Index } else { Role::Setting };
            let argument = stage.argument(self.evaluator, built.ty, built.name, role)?;
            strangers.extend(
                (first..stage.memories.len())
                    .filter(|_| ours_param.name != theirs_param.name)
                    .map(|index| Buffer::Other(index as u32)),
            );
            (arguments[0][ours], arguments[1][theirs]) = (Some(argument.clone()), Some(argument));
        }
        let (mut calls, mut is_dense, mut is_in_memory) = (Vec::new(), true, guess.carriers[0] == Carrier::Hidden);
        for ((callee, carrier), mut arguments) in callees.iter().zip(guess.carriers).zip(arguments) {
            let mut result = None;
            match carrier {
                Carrier::Parameter(index) => {
                    let param = callee.params[index];
                    is_in_memory |= matches!(param.sort, Sort::Pointer(_));
                    is_dense &= self.is_dense(param.bare)?;
                    arguments[index] = Some(match (param.sort, self.evaluator.kind(param.ty)) {
                        (Sort::Pointer(element), _) => stage.value_pointer(param.name, element),
                        (_, Kind::Reference { rvalue: true, .. }) => format!(
                            "static_cast<{} &&>({})",
                            stage.type_name(param.bare),
                            stage.value(param.name, param.bare)
                        ),
                        _ => stage.value(param.name, param.bare),
                    });
                }
                Carrier::Result => {
                    result = Some(stage.value(Name::new("result"), self.evaluator.referent(callee.returns)))
                }
                Carrier::Hidden => {}
            }
            let call = callee.call(self.evaluator, &mut stage, &in_order(callee, arguments).ok_or_else(outsider)?);
            calls.push(call.between(&result.map(|name| name + " = ").unwrap_or_default(), ";"));
        }
        let calls = [calls.remove(0), calls.remove(0)];
        let (mut pairs, mut failure): (Vec<Pair<'a>>, _) = (Vec::new(), None);
        for value in self.hidden_values(instance, &stage, guess.carriers[0] == Carrier::Hidden)? {
            let (mut stage, focus) = (stage.clone(), Focus { buffer: None, value });
            let outcome = Bench::new(self.evaluator, &stage, focus).and_then(|mut bench| {
                let steps = [bench.route(self.evaluator, &calls[0])?, bench.route(self.evaluator, &calls[1])?];
                self.settle(&mut stage, &Routes { bench: &bench, all: vec![vec![&steps[0]], vec![&steps[1]]] }, true)
            });
            let states = match outcome {
                Ok(states) => states,
                Err(stop) => {
                    failure = most_telling(failure, stop);
                    continue;
                }
            };
            let varies = states.iter().any(|state| state.fragment.variables != 0);
            let is_copy = is_in_memory && (is_copy || varies || value == Carried::AllButBuffer);
            for (buffer, reader) in shared_buffers(&states, value != Carried::AllButBuffer) {
                // What comes in and what goes out may be two matrices. A staging buffer is the first one's to write.
                if is_copy && reader == 0 && strangers.contains(&buffer)
                    || pairs.iter().any(|pair| pair.buffer == buffer)
                {
                    continue;
                }
                let follows = |state: &State, writes: bool| {
                    state
                        .accesses
                        .iter()
                        .all(|access| access.buffer != buffer || access.writes != writes || access.slot.is_some())
                };
                let sides = if !is_copy && follows(&states[reader], false) && follows(&states[1 - reader], true) {
                    Sides::Values
                } else {
                    Sides::Footprints
                };
                let order = [reader, 1 - reader];
                let (callees, calls) = (order.map(|side| callees[side].clone()), order.map(|side| calls[side].clone()));
                let focus = Focus { buffer: Some(buffer), value };
                pairs.push(Pair {
                    stage: stage.clone(),
                    focus,
                    buffer,
                    callees,
                    calls,
                    sides,
                    is_copy,
                    is_dense: is_dense && !matches!(value, Carried::Object(_)),
                });
            }
            failure = most_telling(failure, outsider());
            if pairs.iter().any(|pair| !pair.is_copy) {
                break;
            }
        }
        if pairs.is_empty() { Err(failure.unwrap_or_else(outsider)) } else { Ok(pairs) }
    }

    /// A stage with the object, if any of the functions needs one.
    pub(super) fn stage_for(
        &mut self,
        instance: &Instance<'a>,
        callees: &[&Callee<'a>],
        style: Style,
    ) -> Outcome<Stage> {
        let mut stage = Stage::new(self.evaluator, style, &Vec::from_iter(callees.iter().map(|callee| callee.decl)));
        match instance.class.filter(|_| callees.iter().any(|callee| callee.has_object)) {
            Some(class) => stage.object(self.evaluator, class)?,
            None if style.constructor > 0 => {
                return Err(crate::program::Stop::ill_formed("there is no object to construct"));
            }
            None => {}
        }
        stage.end_setup();
        Ok(stage)
    }

    /// Where a value may lie that no signature has: in an array of the object, in all of it, or behind its other pointers.
    fn hidden_values(&mut self, instance: &Instance<'a>, stage: &Stage, is_hidden: bool) -> Outcome<Vec<Carried>> {
        if !is_hidden {
            return Ok(vec![Carried::None]);
        }
        let members = stage.memories.iter().enumerate().filter(|(_, memory)| matches!(memory.place, Place::Member(..)));
        let mut values: Vec<Carried> = members.map(|(index, _)| Carried::One(index)).take(2).collect();
        if let Some(class) = instance.class.filter(|_| stage.has_object())
            && !holds_pointer(self.evaluator, class)?
        {
            values.push(Carried::Object(self.evaluator.size_of(class)?));
        }
        values.push(Carried::AllButBuffer);
        Ok(values)
    }

    fn is_dense(&mut self, ty: Type) -> Outcome<bool> {
        let parts = leaves(self.evaluator, ty)?;
        Ok(parts.iter().all(|part| part.ty == parts[0].ty && (parts.len() == 1 || part.path.contains('['))))
    }

    fn judge_pair(&mut self, topic: &Topic<'a>, instance: &Instance<'a>, pair: &mut Pair<'a>) -> Outcome<Results> {
        let mut bench = Bench::new(self.evaluator, &pair.stage, pair.unfocused())?;
        let steps = [bench.route(self.evaluator, &pair.calls[0])?, bench.route(self.evaluator, &pair.calls[1])?];
        let routes = Routes { bench: &bench, all: vec![vec![&steps[0]], vec![&steps[1]]] };
        self.classify(&mut pair.stage, &routes, pair.buffer, 0)?;
        let mut results = self.judge(instance, &pair.stage, pair.focus, &[pair.claim(topic.property(), "")])?;
        if !results.findings.is_empty() {
            let has_ends = self.find_ends(&mut pair.stage, &routes, pair.buffer);
            let mut claims = self.authorities(instance, pair);
            if has_ends || !claims.is_empty() {
                claims.insert(0, pair.claim(topic.property(), ""));
                results = self.judge(instance, &pair.stage, pair.focus, &claims)?;
            }
            self.excuse(instance, pair, &routes, &mut results);
        }
        if results.checks.iter().all(|check| check.verdict.is_passed()) {
            results.merge(self.judge_after_movers(instance, pair));
        }
        Ok(results)
    }
}

impl<'a> Pair<'a> {
    /// The same stage with every buffer where its number says.
    pub fn unfocused(&self) -> Focus {
        Focus { buffer: None, ..self.focus }
    }

    /// `when` opens the message.
    pub fn claim(&self, property: Property, when: &str) -> Claim<'a> {
        let (sides, is_dense) = (self.sides, self.is_dense);
        let message = match sides {
            Sides::Values => {
                format!("{when}{{method}} reads at byte {{actual}} what {{other}} writes at byte {{expected}}")
            }
            Sides::Footprints => {
                format!("{when}{{method}} reads byte {{actual}}, where {{other}} writes byte {{expected}}")
            }
        };
        Claim {
            property: Some(property),
            method: self.callees[0].decl,
            routes: self.calls.clone(),
            moves: None,
            adjust: Box::new(move |law| {
                (law.rule, law.sides, law.message) =
                    (Some(Rule::LoadStoreMismatch), Some(sides), Some(message.clone()));
                law.compare = if is_dense && sides == Sides::Values { Compare::Slots } else { Compare::Addresses };
            }),
            also: Some(self.callees[1].decl),
        }
    }
}

impl Carrier {
    fn parameter(self) -> Option<usize> {
        if let Carrier::Parameter(index) = self { Some(index) } else { None }
    }
}

/// Each buffer that one run reads and the other writes, with the number of the reader.
fn shared_buffers(states: &[State], has_value: bool) -> Vec<(Buffer, usize)> {
    let mut shared = Vec::new();
    for reader in [0, 1] {
        let (reading, writing) = (&states[reader], &states[1 - reader]);
        if has_value && !(reading.fragment.written && writing.fragment.read) {
            continue;
        }
        let mut written: Vec<Buffer> =
            writing.accesses.iter().filter(|access| access.writes).map(|access| access.buffer).collect();
        written.dedup();
        for buffer in written {
            let own = || reading.accesses.iter().filter(|access| access.buffer == buffer);
            // A buffer that both write is a counter or a scratch area, unless the value was seen to come out of it.
            let is_read = own().any(|access| !access.writes && access.slot.is_some())
                || own().next().is_some() && own().all(|access| !access.writes);
            if is_read && shared.iter().all(|(known, _)| *known != buffer) {
                shared.push((buffer, reader));
            }
        }
    }
    shared
}

impl Results {
    /// Drops the findings, which were no violations after all.
    pub(super) fn acquit(&mut self) {
        self.findings.clear();
        self.checks
            .iter_mut()
            .filter(|check| check.verdict == Verdict::Violated)
            .for_each(|check| check.verdict = Verdict::Sampled);
    }
}

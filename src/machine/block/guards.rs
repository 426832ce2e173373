//! Dependence by control. The shadow of each test stays in force for the code that it guards, and what that code assigns,
//! or might have assigned, takes it on afterwards.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::private::Private;
use super::value::Value;
use crate::program::{Builtin, Code, Linker, Meets, Shadow};
use crate::source::Span;

#[derive(Default)]
pub struct Guards {
    /// That of the tests which lead here.
    pub shadow: Shadow,
    /// That of the tests since the innermost branch, loop or call began.
    own: Shadow,
    pub innermost_loop: Option<Span>,
    /// The unwritten read that one of those tests comes from, or else 0.
    pub unwritten: i64,
    /// Whether code that an open test guards has ended, which might have written memory.
    pub may_have_written: bool,
    /// Whether both arms of the innermost branch have run, so that no barrier in them was skipped.
    pub has_split: bool,
    /// The frame that is running, and the lanes that entered it.
    pub frame: (usize, Lanes),
    /// The private scalars that were written under an open test.
    trail: Vec<u32>,
    /// By the address of a node.
    effects: FxHashMap<usize, Rc<Effects>>,
    meetings: FxHashMap<usize, Meets>,
}

pub struct Context {
    shadow: Shadow,
    own: Shadow,
    innermost_loop: Option<Span>,
    unwritten: i64,
    has_split: bool,
    trail: usize,
    /// How many barriers the block had passed.
    pub barriers: u32,
    pub frame: Option<(usize, Lanes)>,
    /// Whether the device may run other text for this call.
    pub is_uncertain: bool,
}

/// What the text of a node may do.
#[derive(Default)]
struct Effects {
    assigned: Vec<u32>,
    returns: bool,
    /// Whether it may leave or repeat a loop around it, and whether it may leave one.
    breaks: bool,
    ends_loop: bool,
    /// Whether it may write memory, and whether it may order threads.
    writes: bool,
    waits: bool,
}

impl Guards {
    pub fn restart(&mut self) {
        let (effects, meetings) = (std::mem::take(&mut self.effects), std::mem::take(&mut self.meetings));
        *self = Guards { frame: (0, Lanes::uniform(1)), effects, meetings, ..Guards::default() };
    }

    #[inline]
    pub fn add(&mut self, test: Shadow) {
        let test = if test.has(Shadow::ARBITRARY) { test | Shadow::BY_THREAD } else { test };
        let test = test.without(Shadow::ARBITRARY | Shadow::AS_LOADED | Shadow::HANDLE | Shadow::WRAPPED);
        self.shadow |= test;
        self.own |= test;
    }

    /// Whether data has had a say in the innermost loop.
    pub fn is_steered_by_data(&self) -> bool {
        self.own.has(Shadow::DATA | Shadow::GAP | Shadow::EITHER_WAY)
    }

    #[inline(always)]
    pub fn note_write(&mut self, at: usize) {
        if self.shadow.has(Shadow::OPEN) && self.trail.last() != Some(&(at as u32)) {
            self.trail.push(at as u32);
        }
    }

    #[inline]
    pub fn enter(&mut self, repeats: Option<Span>) -> Context {
        let Guards { shadow, own, innermost_loop, unwritten, .. } = *self;
        (self.own, self.innermost_loop) = (Shadow::CLEAN, repeats.or(innermost_loop));
        let has_split = std::mem::take(&mut self.has_split);
        Context {
            shadow,
            own,
            innermost_loop,
            unwritten,
            has_split,
            trail: self.trail.len(),
            barriers: 0,
            frame: None,
            is_uncertain: false,
        }
    }

    /// `code` is absent for a call, whose own variables end with it.
    #[inline]
    pub fn leave(
        &mut self,
        context: Context,
        code: Option<(&Code, usize)>,
        private: &mut Private,
        result: Option<&mut Value>,
    ) {
        let own = std::mem::replace(&mut self.own, context.own);
        (self.innermost_loop, self.unwritten) = (context.innermost_loop, context.unwritten);
        self.has_split = context.has_split;
        if let Some(frame) = context.frame {
            self.frame = frame;
        }
        if own == Shadow::CLEAN {
            return;
        }
        let effects = code.map(|(code, _)| self.effects_of(code));
        if own.has(Shadow::OPEN) {
            self.may_have_written |= effects
                .as_ref()
                .is_some_and(|effects| effects.writes || effects.waits || effects.returns || effects.breaks);
            // One test of an input may go either way. What several of them have done together need not be possible.
            let data = if own.has(Shadow::EITHER_WAY) { Shadow::DATA } else { Shadow::CLEAN };
            let taint = own.without(Shadow::INPUTS | Shadow::EITHER_WAY | Shadow::INDEX) | data;
            let assigned = effects.iter().flat_map(|effects| &effects.assigned);
            let base = code.map_or(0, |(_, base)| base as u32);
            let written = self.trail.drain(context.trail.min(self.trail.len())..);
            let mut places: Vec<u32> = assigned.map(|offset| base + offset).chain(written).collect();
            places.sort_unstable();
            places.dedup();
            places.iter().for_each(|&at| private.taint(at as usize, taint));
            self.trail.extend(places.into_iter().filter(|_| context.shadow.has(Shadow::OPEN)));
        }
        if let Some(result) = result {
            result.shadow |= own;
            if own.has(Shadow::OPEN) {
                result.blur();
            }
        }
        if effects.is_some_and(|effects| effects.returns || effects.breaks) {
            self.own |= own;
        } else {
            self.shadow = context.shadow;
        }
    }

    /// Whether the test of the innermost branch or loop may go either way.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.own.has(Shadow::OPEN)
    }

    pub fn may_jump(&mut self, code: &Code) -> bool {
        let effects = self.effects_of(code);
        effects.returns || effects.breaks
    }

    /// The meetings that a branch or a loop may leave out.
    pub fn meetings_in(&mut self, code: &Code, linker: &mut dyn Linker) -> Meets {
        *self.meetings.entry(std::ptr::from_ref(code).addr()).or_insert_with(|| match code {
            Code::Branch(parts, _) => parts[1].meets(linker).max(parts[2].meets(linker)),
            _ => code.meets(linker),
        })
    }

    /// Whether the body of a loop has a jump out of it.
    pub fn may_leave(&mut self, body: &Code) -> bool {
        let effects = self.effects_of(body);
        effects.returns || effects.ends_loop
    }

    fn effects_of(&mut self, code: &Code) -> Rc<Effects> {
        let find = || {
            let mut effects = Effects::default();
            if let Code::Branch(parts, _) = code {
                // Its test is made in any case.
                effects.add(&parts[0], (false, false));
                (effects.writes, effects.waits) = (false, false);
                parts[1..].iter().for_each(|arm| effects.add(arm, (false, false)));
            } else {
                effects.add(code, (false, false));
            }
            effects.assigned.sort_unstable();
            effects.assigned.dedup();
            Rc::new(effects)
        };
        Rc::clone(self.effects.entry(std::ptr::from_ref(code).addr()).or_insert_with(find))
    }
}

impl Effects {
    /// `caught` says whether a `break` and a `return` end inside the node in question.
    fn add(&mut self, code: &Code, caught: (bool, bool)) {
        let caught = match code {
            Code::Load(place, ..) if matches!(**place, Code::Local(_)) => return,
            Code::Local(offset) => return self.assigned.push(*offset),
            Code::Loop { .. } => (true, caught.1),
            Code::Body(_) => (true, true),
            _ => caught,
        };
        self.writes |= match code {
            Code::Store { place, .. } | Code::Update { place, .. } | Code::Zero(place, ..) => !is_variable(place),
            Code::Copy { to, .. } => !is_variable(to),
            _ => matches!(code, Code::Builtin(builtin, ..) if builtin.writes()),
        };
        self.waits |= matches!(
            code,
            Code::Call(..) | Code::Havoc(..) | Code::Builtin(Builtin::Barrier(_) | Builtin::Protocol(_), ..)
        );
        self.returns |= matches!(code, Code::Return(_)) && !caught.1;
        self.breaks |= matches!(code, Code::Break | Code::Continue) && !caught.0;
        self.ends_loop |= matches!(code, Code::Break) && !caught.0;
        code.for_each_part(|part| self.add(part, caught));
    }
}

fn is_variable(place: &Code) -> bool {
    match place {
        Code::Offset(whole, _) | Code::Element { array: whole, .. } => is_variable(whole),
        _ => matches!(place, Code::Local(_) | Code::Builtin(Builtin::Array(..), ..)),
    }
}

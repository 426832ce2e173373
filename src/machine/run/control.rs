//! Branches, loops and jumps.
//!
//! Where lanes disagree, each arm runs in turn for its own lanes, and they meet again after it. Lanes that jump are
//! parked until the others reach the end of the loop, turn or function. That is one of the orders that a GPU may choose,
//! and in it every barrier holds at once. It misses a protocol in which one arm waits for the other, which runs into the
//! budget.

use super::{Flow, Machine};
use crate::machine::world::{Decision, Test, Turn, World};
use crate::program::{Code, Stop};
use crate::source::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Break,
    Continue,
    Return,
}

/// Why a node yields no value.
pub enum Exit<Value> {
    /// All active lanes take it.
    Jump(Jump, Value),
    /// No lane is active any more.
    Parked,
    Stop(Stop),
}

/// The lanes that have come out of something so far, with their values.
type Arrived<W> = Option<(<W as World>::Mask, <W as World>::Value)>;

impl<W: World> Machine<'_, W> {
    #[inline(never)]
    pub(super) fn branch(&mut self, whole: &Code, [test, then, otherwise]: &[Code; 3], span: &Span) -> Flow<W::Value> {
        let test = self.run(test)?;
        self.guarded(whole, None, |this| match this.decide(&test, Test::Branch, span)? {
            Decision::All(holds) => this.run(if holds { then } else { otherwise }),
            Decision::Split(holding, failing) => {
                let (mut arrived, waits) = (None, otherwise.constant().is_none());
                for (lanes, arm, is_first) in [(holding, then, true), (failing, otherwise, false)] {
                    this.world.activate(lanes, waits.then_some(is_first));
                    let outcome =
                        this.run(arm).map(|value| if whole.is_logical() { this.world.settle(value) } else { value });
                    this.arrive(&mut arrived, outcome)?;
                }
                this.go_on(arrived)
            }
        })
    }

    pub(super) fn repeat(&mut self, whole: &Code, parts: &[Code; 3], test_first: bool, span: &Span) -> Flow<W::Value> {
        self.guarded(whole, Some(*span), |this| {
            let mark = this.parked.len();
            let outcome = this.turns(parts, test_first, span);
            this.resume(mark, Jump::Break, outcome)
        })
    }

    fn turns(&mut self, [test, body, step]: &[Code; 3], test_first: bool, span: &Span) -> Flow<W::Value> {
        let mut pace = W::Pace::default();
        for turn in 0.. {
            if turn > 0 || test_first {
                let start = Turn { number: turn, test, body, span: *span, frame_end: self.top };
                let mut holds = self.run(test)?;
                while self.world.skips_turns(&mut pace, start, &holds) {
                    holds = self.run(test)?;
                }
                match self.decide(&holds, Test::Loop(turn), span)? {
                    Decision::All(true) => {}
                    Decision::All(false) => break,
                    Decision::Split(staying, leaving) => {
                        self.parked.push((Jump::Break, leaving, W::nothing()));
                        self.world.activate(staying, None);
                    }
                }
            }
            self.spend(1, span)?;
            let mark = self.parked.len();
            let outcome = self.run(body).map(|_| W::nothing());
            self.resume(mark, Jump::Continue, outcome)?;
            self.run(step)?;
        }
        Some(W::nothing())
    }

    pub(super) fn switch(
        &mut self,
        whole: &Code,
        value: &Code,
        arms: &[(Option<i64>, Code)],
        span: &Span,
    ) -> Flow<W::Value> {
        let (value, mark) = (self.run(value)?, self.parked.len());
        self.guarded(whole, None, |this| {
            let cases = this.world.cases(&value, &Vec::from_iter(arms.iter().filter_map(|arm| arm.0)));
            let mut arrived = None;
            for (value, lanes) in this.require(cases, span)? {
                this.world.activate(lanes, None);
                let entry =
                    [Some(value), None].into_iter().find_map(|label| arms.iter().position(|arm| arm.0 == label));
                let ran = arms[entry.unwrap_or(arms.len())..].iter().try_for_each(|arm| this.run(&arm.1).map(drop));
                let outcome = this.resume(mark, Jump::Break, ran.map(|()| W::nothing()));
                if !W::HAS_LANES {
                    return outcome;
                }
                this.arrive(&mut arrived, outcome)?;
            }
            this.go_on(arrived)
        })
    }

    pub(super) fn body(&mut self, whole: &Code, body: &Code) -> Flow<W::Value> {
        self.guarded(whole, None, |this| {
            let mark = this.parked.len();
            let outcome = this.run(body).map(|_| W::nothing());
            this.resume(mark, Jump::Return, outcome)
        })
    }

    #[inline(always)]
    fn decide(&mut self, value: &W::Value, test: Test, span: &Span) -> Flow<Decision<W::Mask>> {
        let decision = self.world.decide(value, test, span);
        self.require(decision, span)
    }

    #[inline(always)]
    fn guarded(
        &mut self,
        code: &Code,
        repeats: Option<Span>,
        run: impl FnOnce(&mut Self) -> Flow<W::Value>,
    ) -> Flow<W::Value> {
        let context = self.world.enter_guarded(repeats);
        let mut result = run(self);
        if let Some(context) = context {
            self.world.leave_guarded(context, (code, self.base), self.linker, result.as_mut());
        }
        result
    }

    /// The place that a jump leads to. `mark` counts the lanes that were parked before the code which it leaves.
    #[inline(always)]
    pub(super) fn resume(&mut self, mark: usize, jump: Jump, outcome: Flow<W::Value>) -> Flow<W::Value> {
        let outcome =
            outcome.or_else(|| match self.exit.take_if(|exit| matches!(exit, Exit::Jump(own, _) if *own == jump))? {
                Exit::Jump(_, value) => Some(value),
                _ => None,
            });
        if W::HAS_LANES && self.parked.len() > mark { self.gather(mark, jump, outcome) } else { outcome }
    }

    fn gather(&mut self, mark: usize, jump: Jump, outcome: Flow<W::Value>) -> Flow<W::Value> {
        let mut arrived = None;
        self.arrive(&mut arrived, outcome)?;
        for (_, lanes, value) in self.parked.extract_if(mark.., |parked| parked.0 == jump) {
            arrived = Some(match arrived {
                Some(earlier) => self.world.merge(earlier, (lanes, value)),
                None => (lanes, value),
            });
        }
        self.go_on(arrived)
    }

    /// Adds the active lanes to those that have arrived, or parks them if they jumped. `None` if the run has stopped.
    fn arrive(&mut self, arrived: &mut Arrived<W>, outcome: Flow<W::Value>) -> Flow<()> {
        let lanes = self.world.active();
        match (outcome, self.exit.take()) {
            (Some(value), _) => {
                *arrived = Some(match arrived.take() {
                    Some(earlier) => self.world.merge(earlier, (lanes, value)),
                    None => (lanes, value),
                })
            }
            (None, Some(Exit::Jump(jump, value))) => self.parked.push((jump, lanes, value)),
            (None, Some(stop @ Exit::Stop(_))) => return self.leave(stop),
            (None, _) => {}
        }
        Some(())
    }

    fn go_on(&mut self, arrived: Arrived<W>) -> Flow<W::Value> {
        let Some((lanes, value)) = arrived else { return self.leave(Exit::Parked) };
        self.world.activate(lanes, None);
        Some(value)
    }
}

//! Barriers and warp operations: what they order, and whether the threads that they name all come.
//!
//! The hardware counts the warps that arrive, and a thread that has exited holds nothing up. So threads that are absent
//! are at fault only by what they do next: any step if their own warp waits, and otherwise a meeting with the others.

use super::Device;
use super::footprint::first_lane;
use super::lanes::{Lanes, WARP};
use super::record::{Fault, FaultKind, Party};
use super::schedule::{Meeting, Step};
use super::value::Value;
use crate::program::{Barrier, Code, Linker, Meets, Shadow, Shape};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

#[derive(Default)]
pub struct Barriers {
    /// How many of the block's barriers each thread has passed.
    passed: Lanes,
    /// The last one that not all warps came to.
    uneven: Option<Fault>,
    absent: Vec<Absence>,
    /// The lanes that were last held against those.
    compared: Lanes,
    /// Whether a test of data may have had a say in which barriers this block passed.
    pub is_blind: bool,
    /// How many barriers of the grid this block has passed, and how many in all.
    pub phase: u32,
    pub count: u32,
    /// How many the first block passed, and one of them.
    first_phases: Option<u32>,
    of_grid: Option<Fault>,
}

/// Threads that others wait for.
struct Absence {
    lanes: Lanes,
    /// The threads of a warp operation. There are none for a barrier.
    waiting: Option<Lanes>,
    fault: Fault,
}

fn meet(first: &Lanes, second: &Lanes) -> bool {
    first.both(second).as_uniform() != Some(0)
}

impl Device {
    pub(super) fn barrier(&mut self, barrier: Barrier, operands: &[Value], span: Span) {
        let is_open = operands.iter().fold(self.guards.shadow, |all, one| all | one.shadow).has(Shadow::OPEN);
        self.barriers.is_blind |= is_open;
        match (barrier, operands) {
            (Barrier::Signal, _) => self.order.has_signals = true,
            (Barrier::Warp, [named]) if !is_open => self.warp_operation(&named.lanes, span),
            (Barrier::Warp, _) => self.meet_in_warps(),
            _ => {
                self.is_unordered |= self.waiting > 0;
                self.record.may_skip_writes |= self.active.as_uniform().is_none() && barrier == Barrier::Unwatched;
                self.record.may_skip_writes |= self.is_unordered || barrier == Barrier::Grid;
                self.record.may_skip_writes |= self.skips.since_barrier;
                self.record.has_barriers = true;
                self.barriers.count += 1;
                match barrier {
                    _ if !self.order.is_scheduled => self.find_races_in_block(),
                    _ if is_open => self.order.meet(Meeting::Perhaps(None)),
                    Barrier::Unwatched => self.note_event(Step::Gather(self.thread_count()), span),
                    _ => self.note_event(Step::Named { name: 0, count: None, waits: true }, span),
                }
                match barrier {
                    Barrier::Unwatched => self.barriers.is_blind = true,
                    _ => self.watch_arrivals(barrier == Barrier::Grid, span),
                }
            }
        }
    }

    /// Whichever lanes a warp operation has under other data, it orders none of another warp.
    fn meet_in_warps(&mut self) {
        self.order.meet(Meeting::Warp(Lanes::uniform(u32::MAX.into())));
    }

    /// Ends code under a test that may go either way, so that other data may lead to meetings which this run has left out.
    /// `before` counts the barriers at its start, and `goes_on` says whether any lane has come to its end.
    pub(super) fn doubt_meetings(&mut self, code: &Code, linker: &mut dyn Linker, (before, goes_on): (u32, bool)) {
        let (has_split, may_jump) = (self.guards.has_split, self.guards.may_jump(code));
        let left_out =
            if has_split || self.thread_count() == 1 { Meets::Nobody } else { self.guards.meetings_in(code, linker) };
        self.barriers.is_blind |= may_jump || left_out != Meets::Nobody;
        let has_jumped = may_jump && (has_split || !goes_on || matches!(code, Code::Switch(..)));
        if has_jumped || left_out == Meets::Block && self.barriers.count == before {
            self.order.meet(Meeting::Perhaps(None));
        } else if left_out == Meets::Warp {
            self.meet_in_warps();
        }
    }

    fn threads(&self) -> Shape {
        Shape::line(self.thread_count() as u32)
    }

    /// For each thread, the bits that the active threads of its warp give.
    fn in_each_warp(&self, bits: impl Fn(usize) -> i64) -> Vec<i64> {
        let active = self.active.expand(self.threads());
        let of_warp = |(warp, lanes): (usize, &[i64])| {
            let present = (0..lanes.len()).filter(|&lane| lanes[lane] != 0);
            std::iter::repeat_n(present.fold(0, |all, lane| all | bits(warp * WARP + lane)), lanes.len())
        };
        active.chunks(WARP).enumerate().flat_map(of_warp).collect()
    }

    /// A fault in which some active thread comes to a place, and one of `absent` does not.
    fn divergence(&self, kind: FaultKind, absent: &Lanes, span: Span) -> Option<Fault> {
        let first = |mask: &Lanes| first_lane(&Lanes::uniform(0), mask, |_| true).map(|(lane, _)| lane);
        let (missing, span) = (first(absent)?, self.users_span(span));
        let warp = Lanes::new(self.threads(), (0..self.thread_count()).map(|thread| (thread / WARP) as i64).collect());
        let beside = self.active.both(&warp.map(|warp| (warp == i64::from(missing[4]) / WARP as i64).into()));
        let other = Party { span, writes: false, block: self.block, lane: missing };
        let lane = first(&beside).or_else(|| first(&self.active))?;
        Some(Fault { other: Some(other), ..self.fault_at(kind, lane, span) })
    }

    fn watch_arrivals(&mut self, is_of_grid: bool, span: Span) {
        self.barriers.phase += u32::from(is_of_grid);
        if is_of_grid {
            self.barriers.of_grid = Some(self.fault_at(FaultKind::BlockAbsent, [0; 5], span));
        }
        if self.barriers.is_blind {
            return;
        }
        self.note_step(true, span);
        let Barriers { passed, .. } = &self.barriers;
        if let Some((_, first)) = first_lane(passed, &self.active, |_| true)
            && first_lane(passed, &self.active, |own| own != first).is_some()
            && let Some(fault) = self.barriers.uneven.take()
        {
            return self.report_absence(fault, span);
        }
        self.barriers.passed = Lanes::apply(Op::Add, IntType::I64, &self.barriers.passed, &self.active);
        if self.active.as_uniform().is_some() {
            return;
        }
        self.count(4 * self.thread_count());
        let absent = self.active.map(|active| 1 - active);
        let fault = self.divergence(FaultKind::ThreadAbsent, &absent, span);
        match fault {
            Some(fault) if is_of_grid => self.report_absence(fault, span),
            // The threads that are still behind have missed an earlier one.
            _ if self.barriers.uneven.is_some() && self.is_uneven() => {}
            _ => self.barriers.uneven = fault,
        }
        let in_split_warps = absent.both(&Lanes::new(self.threads(), self.in_each_warp(|_| 1)));
        self.await_threads(in_split_warps, None, span);
    }

    /// Whether some thread is behind by more than the barrier at hand.
    fn is_uneven(&self) -> bool {
        let (least, most) = self.barriers.passed.range();
        most - least > 1
    }

    fn await_threads(&mut self, lanes: Lanes, waiting: Option<Lanes>, span: Span) {
        let is_known = |known: &Absence| {
            known.waiting.is_some() == waiting.is_some()
                && lanes.zip(&known.lanes, |new, old| new & !old).as_uniform() == Some(0)
        };
        if !self.barriers.absent.iter().any(is_known)
            && let Some(fault) = self.divergence(FaultKind::ThreadAbsent, &lanes, span)
        {
            self.barriers.absent.push(Absence { lanes, waiting, fault });
            self.barriers.compared = Lanes::uniform(0);
        }
    }

    fn warp_operation(&mut self, named: &Lanes, span: Span) {
        self.order.meet(Meeting::Warp(Lanes::select(&self.active, named, &Lanes::uniform(0))));
        let is_whole = named.as_uniform() == Some(u32::MAX.into());
        if is_whole && self.active.as_uniform().is_some() && self.barriers.absent.is_empty() {
            return;
        }
        self.count(3 * self.thread_count());
        let (threads, named) = (self.threads(), named.expand(self.threads()));
        let has_own_bit = |bits: &[i64]| {
            Lanes::new(threads, bits.iter().enumerate().map(|(thread, bits)| bits >> (thread % WARP) & 1).collect())
        };
        let absent = has_own_bit(&self.in_each_warp(|thread| named[thread])).zip(&self.active, |own, is| own & !is);
        // They may come to one of their own, in the other arm of a branch.
        self.is_unordered |= self.waiting > 0 && absent.as_uniform() != Some(0);
        self.record.may_skip_writes |= self.is_unordered;
        if self.barriers.is_blind {
            return;
        }
        let unnamed = self.active.zip(&has_own_bit(&named), |is_active, own| is_active & !own);
        if let Some((lane, _)) = first_lane(&unnamed, &unnamed, |_| true) {
            self.suspects.push(self.fault_at(FaultKind::ThreadUnnamed, lane, span));
            self.barriers.is_blind = true;
        }
        let active = self.active.clone();
        let comes = |own: &mut Absence| own.waiting.is_some() && meet(&own.lanes, &active);
        let come: Vec<Absence> = self.barriers.absent.extract_if(.., comes).collect();
        if come.is_empty() {
            return self.await_threads(absent, Some(active), span);
        }
        let late = come.into_iter().find(|own| own.waiting.as_ref().is_some_and(|others| meet(others, &active)));
        late.into_iter().for_each(|own| self.report_absence(own.fault, span));
    }

    /// The active threads do something, so they have not exited.
    #[inline]
    pub(super) fn note_step(&mut self, is_barrier: bool, span: Span) {
        if !self.barriers.absent.is_empty() && (is_barrier || !self.barriers.compared.is_same(&self.active)) {
            self.find_absent(is_barrier, span);
        }
    }

    #[cold]
    fn find_absent(&mut self, is_barrier: bool, span: Span) {
        self.barriers.compared = self.active.clone();
        let is_due = |own: &&Absence| (is_barrier || own.waiting.is_none()) && meet(&own.lanes, &self.active);
        if let Some(absence) = self.barriers.absent.iter().find(is_due).filter(|_| !self.barriers.is_blind) {
            self.report_absence(absence.fault.clone(), span);
        }
    }

    /// `next` is where the absent thread is seen again.
    fn report_absence(&mut self, mut fault: Fault, next: Span) {
        let next = Some(self.users_span(next)).filter(|&next| next != Span::default());
        fault.other = fault.other.map(|other| Party { span: next.unwrap_or(other.span), ..other });
        self.suspects.push(fault);
        (self.barriers.is_blind, self.is_unordered) = (true, true);
    }

    /// Every block must pass as many of the grid's barriers as the first.
    pub(super) fn end_barriers(&mut self) {
        let Barriers { phase, first_phases, is_blind, of_grid, .. } = std::mem::take(&mut self.barriers);
        let is_uneven = !is_blind && first_phases.is_some_and(|first| first != phase);
        self.suspects.extend(of_grid.clone().filter(|_| is_uneven));
        self.barriers.first_phases = first_phases.or((!is_blind).then_some(phase));
        self.barriers.of_grid = of_grid;
    }
}

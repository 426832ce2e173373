//! Takes each team through its events, until all have ended or none can go on.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::mbarrier::{Mbarrier, join};
use super::{Event, Meeting, Step, Team, step_of};
use crate::machine::block::lanes::WARP;
use crate::machine::block::record::{Fault, FaultKind, Party};
use crate::machine::block::visit::Queue;

/// A barrier that threads come to by its name, or a group of them by an event.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gate {
    Named(i64),
    Group(usize, usize),
}

#[derive(Default)]
struct Crowd {
    /// `None` for all threads that have not exited.
    needed: Option<i64>,
    arrived: i64,
    known: Vec<u32>,
    waiting: Vec<usize>,
}

struct Replay<'r> {
    meetings: &'r [Meeting],
    teams: &'r mut [Team],
    clocks: Vec<Vec<u32>>,
    is_held: Vec<bool>,
    barriers: FxHashMap<i64, Mbarrier>,
    /// By team and barrier, the phase of the last arrival.
    tokens: FxHashMap<(usize, i64), u32>,
    crowds: FxHashMap<Gate, Crowd>,
    /// The copies that have not reported yet: their teams, events, barriers and bytes.
    in_flight: VecDeque<(usize, usize, i64, i64)>,
    time: u32,
}

fn barrier_of(step: Step) -> Option<i64> {
    match step {
        Step::Init { at, .. } | Step::Arrive { at, .. } | Step::Expect { at, .. } => Some(at),
        Step::Deliver { at, .. } | Step::Wait { at, .. } | Step::Attach { at, .. } => Some(at),
        _ => None,
    }
}

/// Gives a fault of the protocol itself.
pub fn run(meetings: &[Meeting], teams: &mut [Team]) -> Option<Fault> {
    let mut places = Vec::from_iter(meetings.iter().filter_map(|own| barrier_of(step_of(own)?.0)));
    places.sort_unstable();
    places.dedup();
    let (count, entries) = (teams.len(), teams.len() + places.len());
    let barriers = places.iter().zip(count..).map(|(&at, entry)| (at, Mbarrier::new(entry, entries))).collect();
    let (tokens, crowds, in_flight) = Default::default();
    let (clocks, is_held) = (vec![vec![0; entries]; count], vec![false; count]);
    let mut replay = Replay { meetings, teams, clocks, is_held, barriers, tokens, crowds, in_flight, time: 0 };
    loop {
        let before = replay.time;
        for team in 0..count {
            while replay.advance(team).is_some() {}
        }
        replay.open_gates();
        if replay.time == before && !replay.land_copy() {
            return replay.miscounted_bytes().or_else(|| replay.stall());
        }
    }
}

impl Replay<'_> {
    fn next_event(&self, team: usize) -> Option<usize> {
        self.teams[team].events.get(self.teams[team].history.len()).copied()
    }

    fn pass(&mut self, team: usize) {
        self.time += 1;
        let (history, clock) = (&mut self.teams[team].history, self.clocks[team].as_slice());
        let same = history.last().map(|last| last.1.clone()).filter(|last| **last == *clock);
        history.push((self.time, same.unwrap_or_else(|| clock.into())));
    }

    /// What a team tells others when it arrives somewhere.
    fn told(&self, team: usize, event: usize) -> Vec<u32> {
        let mut known = self.clocks[team].clone();
        known[team] = event as u32 + 1;
        known
    }

    /// `None` if the team has ended or must wait.
    fn advance(&mut self, team: usize) -> Option<()> {
        let event = self.next_event(team).filter(|_| !self.is_held[team])?;
        let (step, own) = (step_of(&self.meetings[event])?.0, &mut self.teams[team]);
        match step {
            Step::Commit(queue) => own.committed[queue as usize].push(event),
            Step::Await(queue, left) => {
                let (groups, ended) = (own.committed[queue as usize].len(), &mut own.ended[queue as usize]);
                ended.resize(groups.saturating_sub(left).max(ended.len()), event);
            }
            Step::Named { .. } | Step::Gather(_) => return self.come_to_gate(team, event, step),
            _ => self.use_barrier(team, event, step)?,
        }
        self.pass(team);
        Some(())
    }

    fn use_barrier(&mut self, team: usize, event: usize, step: Step) -> Option<()> {
        let (at, size, known) = (barrier_of(step)?, self.teams[team].threads.len() as i64, self.told(team, event));
        let barrier = self.barriers.get_mut(&at)?;
        match step {
            Step::Init { count, .. } => barrier.init(count),
            _ if barrier.count == 0 => return None,
            Step::Arrive { count, .. } => {
                self.tokens.insert((team, at), barrier.phase);
                barrier.arrive(count.clamp(0, 1 << 12) * size, &known);
            }
            Step::Expect { bytes, .. } => barrier.add_bytes(bytes.saturating_mul(size)),
            Step::Deliver { bytes, .. } => self.in_flight.push_back((team, event, at, bytes.saturating_mul(size))),
            Step::Attach { queue, arrives, .. } => {
                self.teams[team].attached[queue as usize].push((event, barrier.entry, barrier.phase));
                barrier.arrive(if arrives { size } else { 0 }, &known);
            }
            Step::Wait { parity, .. } => {
                let has_ended = match parity {
                    Some(parity) => parity != barrier.parity(),
                    None => self.tokens.get(&(team, at)).is_none_or(|&phase| phase < barrier.phase),
                };
                has_ended.then_some(())?;
                barrier.published.iter().for_each(|published| join(&mut self.clocks[team], published));
            }
            _ => {}
        }
        Some(())
    }

    /// Ends the oldest copy, if there is one.
    fn land_copy(&mut self) -> bool {
        let Some((team, event, at, bytes)) = self.in_flight.pop_front() else { return false };
        if let Some(barrier) = self.barriers.get_mut(&at) {
            self.teams[team].attached[Queue::Counted as usize].push((event, barrier.entry, barrier.phase));
            barrier.add_bytes(-bytes);
        }
        true
    }

    /// The teams that take part in an event, of those in the same group of threads as one of them.
    fn fellows(&self, team: usize, event: usize, size: usize) -> impl Iterator<Item = &Team> {
        let group = self.teams[team].threads[0] / size;
        self.teams.iter().filter(move |own| own.threads[0] / size == group && own.events.binary_search(&event).is_ok())
    }

    fn come_to_gate(&mut self, team: usize, event: usize, step: Step) -> Option<()> {
        let (first, mut weight) = (self.teams[team].threads[0], self.teams[team].threads.len() as i64);
        let present = |size: usize| self.fellows(team, event, size).map(|own| own.threads.len() as i64).sum::<i64>();
        let (gate, needed, waits) = match step {
            Step::Named { name, count, waits } => {
                // The hardware counts whole warps.
                let leads = self.fellows(team, event, WARP).all(|own| own.threads[0] >= first);
                weight += if leads && count.is_some() { WARP as i64 - present(WARP) } else { 0 };
                (Gate::Named(name), count, waits)
            }
            Step::Gather(size) => (Gate::Group(event, first / size.max(WARP)), Some(present(size.max(WARP))), true),
            _ => return None,
        };
        let known = self.told(team, event);
        let crowd = self.crowds.entry(gate).or_insert_with(|| Crowd { known: known.clone(), ..Crowd::default() });
        join(&mut crowd.known, &known);
        (crowd.needed, crowd.arrived) = (needed, crowd.arrived + weight);
        crowd.waiting.extend(waits.then_some(team));
        let is_full = needed.is_some_and(|needed| crowd.arrived >= needed);
        self.is_held[team] = waits;
        if !waits {
            self.pass(team);
        }
        if is_full {
            self.open(gate);
        }
        Some(())
    }

    fn open(&mut self, gate: Gate) {
        let Crowd { known, waiting, .. } = self.crowds.remove(&gate).unwrap_or_default();
        for team in waiting {
            join(&mut self.clocks[team], &known);
            self.is_held[team] = false;
            self.pass(team);
        }
    }

    /// Opens a barrier of the whole block at which all threads wait that have not exited.
    fn open_gates(&mut self) {
        let live = (0..self.teams.len()).filter(|&team| self.next_event(team).is_some()).count();
        let full = self.crowds.iter().find(|(_, crowd)| crowd.needed.is_none() && crowd.waiting.len() >= live.max(1));
        if let Some(gate) = full.map(|(gate, _)| *gate) {
            self.open(gate);
        }
    }

    fn event(&self, index: usize) -> Option<&Event> {
        if let Meeting::Event(event) = &self.meetings[index] { Some(event) } else { None }
    }

    fn fault(&self, kind: FaultKind, (team, event): (usize, usize), other: Option<usize>) -> Option<Fault> {
        let (place, lane) = (&self.event(event)?.place, [0, 0, 0, 0, self.teams[team].threads[0] as u32]);
        let other = other.and_then(|other| self.event(other));
        let other = other.map(|own| Party { span: own.place.span, writes: true, block: place.block, lane });
        Some(Fault { kind, lane, other, ..place.clone() })
    }

    /// Each event on an mbarrier, with a team that takes part in it.
    fn uses(&self, at: i64) -> impl Iterator<Item = (usize, usize, Step)> {
        let all =
            self.teams.iter().enumerate().flat_map(|(team, own)| own.events.iter().map(move |&event| (team, event)));
        let steps = all.filter_map(|(team, event)| Some((team, event, self.event(event)?.step)));
        steps.filter(move |own| barrier_of(own.2) == Some(at))
    }

    /// A barrier that is told to expect other bytes than its copies bring, in all.
    fn miscounted_bytes(&self) -> Option<Fault> {
        let mut places = Vec::from_iter(self.barriers.keys().copied());
        places.sort_unstable();
        places.into_iter().find_map(|at| {
            let (mut expected, mut delivered, mut phases) = (0i64, 0i64, Vec::new());
            let (mut first, mut copy) = (None, None);
            for (team, event, step) in self.uses(at) {
                let size = self.teams[team].threads.len() as i64;
                match step {
                    Step::Expect { bytes, .. } => {
                        (expected, first) =
                            (expected.saturating_add(bytes.saturating_mul(size)), first.or(Some((team, event))));
                        phases.push(event);
                    }
                    Step::Deliver { bytes, map, .. } => {
                        (delivered, copy) =
                            (delivered.saturating_add(bytes.saturating_mul(size)), copy.or(Some((team, event, map))));
                    }
                    _ => {}
                }
            }
            phases.sort_unstable();
            phases.dedup();
            let count =
                Some(phases.len() as i64).filter(|&count| count > 0 && expected % count == 0 && delivered % count == 0);
            let kind = FaultKind::Miscount {
                expected: expected / count.unwrap_or(1),
                delivered: delivered / count.unwrap_or(1),
            };
            let place = first.or(copy.map(|own| (own.0, own.1))).filter(|_| expected != delivered)?;
            Some(Fault { map: copy.and_then(|own| own.2), ..self.fault(kind, place, copy.map(|own| own.1))? })
        })
    }

    /// The first wait that never ends. A barrier of the whole block is left to the monitor of barriers.
    fn stall(&self) -> Option<Fault> {
        let mut stuck = Vec::from_iter((0..self.teams.len()).filter_map(|team| Some((team, self.next_event(team)?))));
        stuck.sort_by_key(|own| own.1);
        let of_team = |(team, event): (usize, usize)| match self.event(event)?.step {
            Step::Wait { at, .. } => {
                let Mbarrier { count, pending, .. } = *self.barriers.get(&at).filter(|own| own.count > 0)?;
                let init = self.uses(at).find(|own| matches!(own.2, Step::Init { .. })).map(|own| own.1);
                self.fault(FaultKind::Stall { arrived: count - pending, count }, (team, event), init)
            }
            Step::Named { name, count: Some(count), .. } => {
                let arrived = self.crowds.get(&Gate::Named(name))?.arrived;
                self.fault(FaultKind::Stall { arrived, count }, (team, event), None)
            }
            _ => None,
        };
        // A barrier that some have come to is nearer to the cause than one that nobody has.
        let faults = stuck.into_iter().filter_map(of_team);
        faults.min_by_key(|fault| matches!(fault.kind, FaultKind::Stall { arrived: 0, .. }))
    }
}

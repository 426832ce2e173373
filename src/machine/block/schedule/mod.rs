//! Works out what orders the accesses of a block that has asynchronous operations or counting barriers.
//!
//! Threads of one warp that take part in the same events are a **team**. The `replay` takes each team through its events,
//! and this time a wait blocks. Each team has a vector clock, with an entry for each team and for each mbarrier. The
//! replay tries one order, in which copies end as late as they can.

mod mbarrier;
mod replay;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::lanes::{Lanes, WARP};
use super::record::Fault;
use super::visit::{Queue, Visit};
use crate::program::{Gap, Shape};
use crate::source::Span;

pub const MAX_TEAMS: usize = 256;

impl Queue {
    const ALL: [Queue; 4] = [Queue::Copies, Queue::Bulk, Queue::Counted, Queue::Products];

    /// By its number in `rules/ptx.toml`.
    pub fn of(number: i64) -> Queue {
        Queue::ALL[number.clamp(0, 3) as usize]
    }
}

/// `at` is the address of an mbarrier.
#[derive(Clone, Copy)]
pub enum Step {
    Init {
        at: i64,
        count: i64,
    },
    Arrive {
        at: i64,
        count: i64,
    },
    Expect {
        at: i64,
        bytes: i64,
    },
    /// With the number of the copy's tensor map.
    Deliver {
        at: i64,
        bytes: i64,
        map: Option<u32>,
    },
    /// Without a parity, it is for the phase in which the thread last arrived.
    Wait {
        at: i64,
        parity: Option<i64>,
    },
    Attach {
        queue: Queue,
        at: i64,
        arrives: bool,
    },
    /// Without a count, it is for all threads that have not exited.
    Named {
        name: i64,
        count: Option<i64>,
        waits: bool,
    },
    /// Its threads meet, in groups of this many.
    Gather(usize),
    Commit(Queue),
    /// Until at most this many groups are left.
    Await(Queue, usize),
}

pub struct Event {
    pub step: Step,
    pub mask: Lanes,
    /// A fault there, but for its kind and its thread.
    pub place: Fault,
}

/// For each team, how many events all its threads are known to have come to. Then, for each mbarrier, its ended phases.
type Clock = Rc<[u32]>;

#[derive(Default)]
struct Team {
    threads: Vec<usize>,
    /// By their numbers among the meetings.
    events: Vec<usize>,
    /// For each event that it has passed, when that was, and what it knew after it.
    history: Vec<(u32, Clock)>,
    /// For each queue, the events that commit its groups, and those at which they have ended.
    committed: [Vec<usize>; 4],
    ended: [Vec<usize>; 4],
    /// For each queue, the events that hand it to an mbarrier, each with the entry of a clock and the phase.
    attached: [Vec<(usize, usize, u32)>; 4],
}

pub struct Schedule {
    teams: Vec<Team>,
    team_of: Vec<usize>,
    /// What keeps the block from running to its end, or from ending with its barriers in order.
    pub fault: Option<Fault>,
    pub work: usize,
}

fn step_of(meeting: &Meeting) -> Option<(Step, &Lanes)> {
    match meeting {
        Meeting::Warp(partners) => Some((Step::Gather(WARP), partners)),
        Meeting::Event(event) => Some((event.step, &event.mask)),
        Meeting::Perhaps(_) => None,
    }
}

/// The team of each thread.
fn form_teams(meetings: &[Meeting], threads: Shape) -> Vec<usize> {
    let mut team_of = Vec::from_iter((0..threads.count()).map(|thread| thread / WARP));
    let mut last = &Lanes::uniform(1);
    for (_, mask) in meetings.iter().filter_map(step_of) {
        if mask.as_uniform().is_none() && !std::mem::replace(&mut last, mask).is_same(mask) {
            let mut numbers = FxHashMap::default();
            for (team, &takes_part) in team_of.iter_mut().zip(&*mask.expand(threads)) {
                let next = numbers.len();
                *team = *numbers.entry((*team, takes_part != 0)).or_insert(next);
            }
        }
    }
    team_of
}

impl Schedule {
    /// `None` if there are too many teams.
    pub fn of(meetings: &[Meeting], threads: Shape) -> Option<Schedule> {
        let team_of = form_teams(meetings, threads);
        let count = team_of.iter().max().map(|last| last + 1).filter(|&count| count <= MAX_TEAMS)?;
        let mut teams = Vec::from_iter((0..count).map(|_| Team::default()));
        team_of.iter().enumerate().for_each(|(thread, &team)| teams[team].threads.push(thread));
        for (index, (_, mask)) in meetings.iter().enumerate().filter_map(|(index, own)| Some((index, step_of(own)?))) {
            let members = teams.iter_mut().filter(|team| mask.at([0, 0, 0, 0, team.threads[0] as u32]) != 0);
            members.for_each(|team| team.events.push(index));
        }
        let work = teams.iter().map(|team| team.events.len() * (2 + count / 16)).sum();
        let fault = replay::run(meetings, &mut teams);
        Some(Schedule { teams, team_of, fault, work })
    }

    /// When a team makes an access, and what it knows then.
    fn moment(&self, team: usize, visit: &Visit) -> Option<&(u32, Clock)> {
        let team = &self.teams[team];
        team.history.get(team.events.partition_point(|&event| event < visit.meetings).checked_sub(1)?)
    }

    /// Some accesses, each cut into those of one team, as the replay comes to them.
    pub fn turns(&self, visits: &[Visit], group: &[usize]) -> Vec<(usize, &[usize])> {
        let mut turns =
            Vec::from_iter(group.iter().flat_map(|&index| (0..self.teams.len()).map(move |team| (index, team))));
        turns.retain(|&(index, team)| {
            let Team { events, history, .. } = &self.teams[team];
            events.get(history.len()).is_none_or(|&stuck| stuck >= visits[index].meetings)
        });
        turns.sort_by_cached_key(|&(index, team)| self.moment(team, &visits[index]).map(|moment| moment.0));
        turns.into_iter().map(|(index, team)| (index, self.teams[team].threads.as_slice())).collect()
    }

    /// Whether one thread's access has ended before another's starts.
    pub fn orders(&self, (before, from): (&Visit, usize), (after, to): (&Visit, usize)) -> bool {
        let (number, clock) = (self.team_of[from], self.moment(self.team_of[to], after));
        let is_known = |entry: usize, time: usize| clock.is_some_and(|(_, clock)| clock[entry] as usize > time);
        let is_past = |events: usize| from == to && events <= after.meetings || is_known(number, events);
        let Some(queue) = before.queue else { return is_past(before.meetings) };
        let (team, queue) = (&self.teams[number], queue as usize);
        let group = team.committed[queue].partition_point(|&event| event < before.meetings);
        let attached = &team.attached[queue];
        let mut barriers = attached[attached.partition_point(|own| own.0 < before.meetings)..].iter().take(4);
        team.ended[queue].get(group).is_some_and(|&event| is_past(event + 1))
            || barriers.any(|&(_, entry, phase)| is_known(entry, phase as usize))
    }
}

/// What orders threads, short of a barrier.
pub enum Meeting {
    /// For each thread, the lanes of its warp that it meets.
    Warp(Lanes),
    /// Code that may hold a barrier. It is a gap if it is not understood.
    Perhaps(Option<(Gap, Span)>),
    Event(Box<Event>),
}

//! Finds out by running what each integer is: a size, an index or a thread's number, and which values it may take.

use super::Plain;
use super::bench::{Bench, in_addresses, in_branches};
use super::climb::{Setback, climb};
use super::stage::{BLOCK, Role, Stage, Style};
use crate::classes::compare::footprint;
use crate::classes::subject::idleness;
use crate::lower::Step;
use crate::machine::{Access, State};
use crate::program::{Buffer, Cause, Gap, Outcome, Stop};
use crate::symbolic::{Op, TermKind, VariableSet};

const ATTEMPTS: usize = 60;
/// A whole access has at most this many of an offset's units. Any index times this is aligned.
const WIDEST: i64 = 64;
/// How far an index is followed in search of the end of its range.
const FURTHEST: i64 = 256;

/// The routes of one law. Each is a sequence of steps, of which the last is watched.
pub struct Routes<'r> {
    pub bench: &'r Bench,
    pub all: Vec<Vec<&'r Step>>,
}

impl<'a> Plain<'_, 'a> {
    /// Tries the styles that the failures point to.
    pub(super) fn in_some_style<T>(&mut self, mut attempt: impl FnMut(&mut Self, Style) -> Outcome<T>) -> Outcome<T> {
        let mut first = None;
        for constructor in 0..4 {
            let mut outcome = attempt(self, Style { constructor, ..Style::default() });
            for spared in [None, Some(0), Some(1), Some(2)] {
                if outcome.as_ref().is_err_and(|stop| matches!(stop.gap(), Some(Gap::Data(_)))) {
                    outcome = attempt(self, Style { constructor, steers: true, spared }).or(outcome);
                }
            }
            match outcome {
                Err(stop) if !matches!(stop.cause(), Cause::Outsider) => drop(first.get_or_insert(stop)),
                settled => return settled,
            }
        }
        Err(first.unwrap_or_else(super::outsider))
    }

    pub(super) fn run_routes(&mut self, routes: &Routes<'_>, values: &[i64]) -> Outcome<Vec<State>> {
        routes.all.iter().map(|steps| routes.bench.run(self.evaluator, steps, values)).collect()
    }

    /// Finds values at which every route passes its assertions and, if `touches`, its guards. They go into the stage.
    pub(super) fn settle(&mut self, stage: &mut Stage, routes: &Routes<'_>, touches: bool) -> Outcome<Vec<State>> {
        let large = stage.next_size();
        let choices = stage.numbers.iter().map(|number| match number.role {
            Role::Setting if number.name.as_str().contains('.') => vec![32],
            Role::Setting => vec![0, 16, 1024, 1, 128],
            Role::Index if number.most > 8 => vec![large, 0, WIDEST],
            _ => vec![0],
        });
        let (values, states) = climb(stage.values(), &Vec::from_iter(choices), ATTEMPTS, |values| {
            let states = self.run_routes(routes, values).map_err(|stop| Setback {
                is_final: !matches!(stop.cause(), Cause::Rejected(_) | Cause::Undefined(_)),
                ..stop.into()
            })?;
            let Some(idle) = states.iter().position(|state| touches && state.accesses.is_empty()) else {
                return Ok(states);
            };
            let (stop, branches) = (idleness(self.evaluator, &states[idle], 0), states[idle].pinned.len());
            Err(Setback { stop, progress: (idle << 20) + branches, is_final: branches == 0 })
        })?;
        for (number, value) in stage.numbers.iter_mut().zip(values) {
            if number.role == Role::Index && value > WIDEST {
                number.role = Role::Setting;
            }
            number.value = value;
        }
        Ok(states)
    }

    /// Gives the numbers from `first` on their roles and their steps, from how the routes use them.
    pub(super) fn classify(
        &mut self,
        stage: &mut Stage,
        routes: &Routes<'_>,
        buffer: Buffer,
        first: usize,
    ) -> Outcome<()> {
        let states = self.run_routes(routes, &stage.values())?;
        let all = |of: &dyn Fn(&State) -> VariableSet| states.iter().fold(0, |all, state| all | of(state));
        let (addressing, branching) = (all(&in_addresses), all(&in_branches));
        let divisors =
            all(&|state| state.terms.cuts().filter(|cut| cut.variables != 0).fold(0, |all, cut| all | cut.by));
        let wrapped = all(&wrapped_in_addresses);
        for index in first..stage.numbers.len() {
            let (has, before) = (|set: VariableSet| set >> index & 1 == 1, stage.numbers[index].clone());
            let (size, number) = (stage.next_size(), &mut stage.numbers[index]);
            let is_coordinate = number.name.as_str().contains('.');
            match number.role {
                _ if !has(addressing | branching) => number.role = Role::Setting,
                Role::Index if number.most > 1 && !is_coordinate && (has(divisors) || !has(addressing)) => {
                    (number.role, number.value) = (Role::Setting, size);
                }
                // Nobody takes the remainder of a size for an address.
                Role::Setting if !is_coordinate && number.value > 0 && has(wrapped) && !has(divisors) => {
                    (number.role, number.value, number.most) = (Role::Thread, 1, BLOCK - 1);
                }
                _ => {}
            }
            if stage.numbers[index].value != before.value && self.footprints(routes, buffer, &stage.values()).is_none()
            {
                stage.numbers[index] = before;
            }
        }
        self.find_steps(stage, routes, buffer, first);
        Ok(())
    }

    /// An offset is whole accesses: the least that keeps every access aligned, and that moves whatever more of it moves.
    fn find_steps(&mut self, stage: &mut Stage, routes: &Routes<'_>, buffer: Buffer, first: usize) {
        let is_offset = |index: &usize| stage.numbers[*index].role == Role::Index && stage.numbers[*index].most > 8;
        let offsets: Vec<usize> = (first..stage.numbers.len()).filter(is_offset).collect();
        let powers = || std::iter::successors(Some(1), |power| Some(power * 2)).take_while(|&power| power <= WIDEST);
        for &index in &offsets {
            // The others are aligned if the code lets them be that large, and else zero.
            for others in [WIDEST, 0] {
                let mut values = stage.values();
                offsets.iter().for_each(|&other| values[other] = others);
                let mut at = |value: i64, this: &mut Self| {
                    values[index] = value;
                    this.footprints(routes, buffer, &values)
                };
                let Some(start) = at(0, self) else { continue };
                let runs: Vec<_> = powers().filter_map(|power| Some((power, at(power, self)?))).collect();
                let moves = |run: &[Touched], route: usize| run[route].bytes != start[route].bytes;
                let is_whole = |run: &[Touched]| {
                    (0..run.len()).all(|route| {
                        (run[route].is_aligned || !start[route].is_aligned)
                            && (moves(run, route) || !runs.iter().any(|(_, other)| moves(other, route)))
                    })
                };
                stage.numbers[index].step = runs.iter().find(|(_, run)| is_whole(run)).map_or(1, |(power, _)| *power);
                break;
            }
        }
        // A product of two indices, such as a row and a stride, may be misaligned although each alone is not.
        let mut values = stage.values();
        offsets.iter().for_each(|&index| values[index] = stage.numbers[index].step);
        let is_aligned = |values: &[i64], this: &mut Self| {
            this.footprints(routes, buffer, values).map(|run| run.iter().all(|touched| touched.is_aligned))
        };
        if is_aligned(&values, self) == Some(false) {
            let changes = offsets.iter().rev().flat_map(|&index| [2, 4, 8, 16].map(|factor| (index, factor)));
            let mut changes = changes.map(|(index, factor)| (index, values[index] * factor));
            let found = changes.find(|&(index, step)| {
                is_aligned(&[&values[..index], &[step], &values[index + 1..]].concat(), self) == Some(true)
            });
            found.into_iter().for_each(|(index, step)| stage.numbers[index].step = step);
        }
        for index in offsets {
            let number = &mut stage.numbers[index];
            number.value = (number.value + number.step - 1) / number.step * number.step;
        }
    }

    /// Ends each index's range where it runs into the next index's first step, as a column does at the end of its row, or
    /// where a route stops following it. Says whether any range has changed.
    pub(super) fn find_ends(&mut self, stage: &mut Stage, routes: &Routes<'_>, buffer: Buffer) -> bool {
        let indices: Vec<usize> = (0..stage.numbers.len())
            .filter(|&index| stage.numbers[index].role == Role::Index && !stage.numbers[index].is_early)
            .collect();
        let mut origin = stage.values();
        indices.iter().for_each(|&index| origin[index] = 0);
        let steps: Vec<i64> = stage.numbers.iter().map(|number| number.step).collect();
        let mut at = |index: usize, count: i64| {
            let mut values = origin.clone();
            values[index] = count * steps[index];
            let run = self.footprints(routes, buffer, &values)?;
            Some(run.into_iter().map(|touched| touched.bytes[0].0).collect::<Vec<i64>>())
        };
        let firsts: Vec<_> = indices.iter().map(|&index| at(index, 1)).collect();
        let mut has_changed = false;
        for (position, &index) in indices.iter().enumerate() {
            let (Some(start), Some(mut previous)) = (at(index, 0), firsts[position].clone()) else { continue };
            let far = at(index, 4 * FURTHEST);
            for count in 2..FURTHEST.min(stage.numbers[index].most) {
                let Some(now) = at(index, count) else { break };
                let ends = |route: usize| {
                    let others = firsts
                        .iter()
                        .enumerate()
                        .filter(|(other, _)| *other != position)
                        .filter_map(|(_, first)| first.as_ref());
                    let is_stuck =
                        now[route] == previous[route] && far.as_ref().is_some_and(|far| far[route] == now[route]);
                    now[route] != start[route]
                        && (is_stuck || others.into_iter().any(|first| first[route] == now[route]))
                };
                if (0..now.len()).any(ends) {
                    (stage.numbers[index].most, has_changed) = (count - 1, true);
                    break;
                }
                previous = now;
            }
        }
        has_changed
    }

    /// What each route touches of a buffer. `None` if one does not run, or touches nothing.
    pub(super) fn footprints(&mut self, routes: &Routes<'_>, buffer: Buffer, values: &[i64]) -> Option<Vec<Touched>> {
        let touched = |state: &State| {
            let own = || state.accesses.iter().filter(|access| access.buffer == buffer);
            let is_aligned = |access: &Access| access.offset % (1 << access.width.trailing_zeros().min(4)) == 0;
            own().next().map(|_| Touched { bytes: footprint(own()), is_aligned: own().all(is_aligned) })
        };
        self.run_routes(routes, values).ok()?.iter().map(touched).collect()
    }
}

pub struct Touched {
    pub bytes: Vec<(i64, i64)>,
    is_aligned: bool,
}

/// The inputs whose remainder by a constant goes into an address.
fn wrapped_in_addresses(state: &State) -> VariableSet {
    let roots = [state.accesses.first(), state.accesses.last()].into_iter().flatten().filter_map(|access| access.term);
    let remainder = |id| match state.terms[id].kind {
        TermKind::Binary(Op::Rem | Op::And, whole, by)
            if state.terms[by].variables == 0 && state.terms[by].value > 0 =>
        {
            state.terms[whole].variables
        }
        _ => 0,
    };
    roots
        .flat_map(|root| state.terms.ancestry(root))
        .map(remainder)
        .filter(|set| set.is_power_of_two())
        .fold(0, |all, set| all | set)
}

impl Stage {
    /// The values at a finding's witness.
    pub fn values_at(&self, witness: &[(String, i64)]) -> Vec<i64> {
        let value = |number: &super::stage::Number| {
            witness.iter().find(|(name, _)| number.name == name.as_str()).map_or(number.value, |(_, value)| *value)
        };
        self.numbers.iter().map(value).collect()
    }
}

/// The stop that says most of several: one that names a gap, else the first.
pub fn most_telling(known: Option<Stop>, new: Stop) -> Option<Stop> {
    let rank = |stop: &Stop| match stop.cause() {
        Cause::Gap(Gap::Data(_)) => 2,
        Cause::Gap(_) => 4,
        Cause::Outsider => 3,
        _ => 1,
    };
    Some(known.filter(|known| rank(known) >= rank(&new)).unwrap_or(new))
}

//! The reasons why a reader and a writer may differ on purpose. Each makes a finding pedantic, and each is found by running.

use super::bench::{Bench, in_addresses, in_branches};
use super::instance::Instance;
use super::numbers::Routes;
use super::pair::Pair;
use super::stage::Role;
use super::{Plain, Results};
use crate::classes::compare::{is_nested, joined};
use crate::findings::{Property, Wanted};
use crate::lower::Entity;
use crate::machine::State;
use crate::packs::Sides;
use crate::program::Outcome;
use crate::symbolic::VariableSet;

const BLOCK_SIZES: [i64; 4] = [32, 64, 128, 256];
const BLOCK_SHAPES: [(i64, i64); 5] = [(8, 8), (16, 16), (32, 4), (32, 8), (32, 32)];
const MAX_THREADS: i64 = 1024;

impl<'a> Plain<'_, 'a> {
    pub(super) fn excuse(
        &mut self,
        instance: &Instance<'a>,
        pair: &Pair<'a>,
        routes: &Routes<'_>,
        results: &mut Results,
    ) {
        let mut is_acquitted = !results.findings.is_empty();
        for finding in results.findings.iter_mut().filter(|finding| finding.direct) {
            let Some(witness) = &finding.witness else { continue };
            let values = pair.stage.values_at(&witness.values);
            let Ok(states) = self.run_routes(routes, &values) else { continue };
            let is_shared_out = self.is_shared_out(instance, pair, routes, &values, &states);
            is_acquitted &= is_shared_out && pair.is_copy;
            finding.pedantic = finding.pedantic
                || is_shared_out
                || self.takes_turns(instance, pair, routes).unwrap_or(false)
                || self.is_cured_by_setting(instance, pair, &states);
        }
        // How a copy is shared out among the threads is its own affair.
        if is_acquitted && results.findings.iter().all(|finding| finding.direct) {
            results.acquit();
        }
    }

    /// Whether a whole block of some size touches the same bytes on both sides, and only its threads' shares differ.
    fn is_shared_out(
        &mut self,
        instance: &Instance<'a>,
        pair: &Pair<'a>,
        routes: &Routes<'_>,
        values: &[i64],
        states: &[State],
    ) -> bool {
        let used: VariableSet = states.iter().fold(0, |all, state| all | in_addresses(state) | in_branches(state));
        let numbers = &pair.stage.numbers;
        let is_used = |index: &usize| used >> index & 1 == 1;
        let threads: Vec<usize> =
            (0..numbers.len()).filter(is_used).filter(|&index| numbers[index].role == Role::Thread).collect();
        // An index that picks several accesses at once may be a thread's number too, handed in by the caller.
        let is_fragment = states.iter().all(|state| state.accesses.len() > 1) || pair.is_copy;
        let indices = (0..numbers.len())
            .filter(is_used)
            .filter(|&index| numbers[index].role == Role::Index && numbers[index].most > 8 && is_fragment);
        let mut constants: Vec<i64> =
            instance.values.iter().filter_map(Entity::as_integer).chain(self.constants(instance)).collect();
        constants.retain(|size| (2..=MAX_THREADS).contains(size));
        let mut shapes: Vec<Vec<(usize, i64)>> = Vec::new();
        match threads[..] {
            [] => shapes.extend(indices.flat_map(|index| {
                BLOCK_SIZES.iter().chain(&constants).filter(|&&size| size >= 32).map(move |&size| vec![(index, size)])
            })),
            [only] => shapes.extend(BLOCK_SIZES.iter().chain(&constants).map(|&size| vec![(only, size)])),
            [x, y, ..] => {
                let own = constants.iter().flat_map(|&width| constants.iter().map(move |&height| (width, height)));
                let all = BLOCK_SHAPES.into_iter().chain(own).filter(|(width, height)| width * height <= MAX_THREADS);
                shapes.extend(all.map(|(width, height)| vec![(x, width), (y, height)]));
            }
        }
        // A block has more threads than both sides divide a thread's number by.
        let divisor = |index: usize| {
            let of = |state: &State| {
                state
                    .terms
                    .cuts()
                    .filter(|cut| cut.is_quotient && cut.variables == 1 << index)
                    .map(|cut| cut.period)
                    .max()
            };
            states.iter().map(of).min().flatten().unwrap_or(1)
        };
        shapes.retain(|shape| shape.iter().all(|&(index, size)| size > divisor(index)));
        shapes.sort_by_key(|shape| (shape.iter().map(|(_, size)| size).product::<i64>(), shape.clone()));
        shapes.dedup();
        shapes.iter().any(|shape| self.agrees_as_block(pair, routes, values, shape))
    }

    fn agrees_as_block(
        &mut self,
        pair: &Pair<'a>,
        routes: &Routes<'_>,
        values: &[i64],
        shape: &[(usize, i64)],
    ) -> bool {
        let (mut values, mut touched) = (values.to_vec(), [Vec::new(), Vec::new()]);
        for &(index, size) in shape {
            let extent = pair.stage.numbers[index].name.as_str().replace("threadIdx", "blockDim");
            let extent = pair.stage.numbers.iter().position(|number| number.name == extent.as_str());
            extent.into_iter().for_each(|extent| values[extent] = size);
        }
        for mut thread in 0..shape.iter().map(|(_, size)| size).product::<i64>() {
            for &(index, size) in shape {
                (values[index], thread) = (thread % size, thread / size);
            }
            for (side, steps) in routes.all.iter().enumerate() {
                let accesses =
                    routes.bench.run(self.evaluator, steps, &values).map(|state| state.accesses).unwrap_or_default();
                let own = accesses.iter().filter(|access| access.buffer == pair.buffer && access.writes == (side == 1));
                touched[side].extend(crate::classes::compare::footprint(own));
            }
        }
        let [read, written] = touched.map(joined);
        !read.is_empty() && (read == written || pair.sides == Sides::Footprints && is_nested(&read, &written))
    }

    /// Whether the two start at different places, and belong there: each has a cursor of its own, or one gets to where the
    /// other was once the writer or a method without arguments has run, as in a queue or a double buffer.
    fn takes_turns(&mut self, instance: &Instance<'a>, pair: &Pair<'a>, routes: &Routes<'_>) -> Outcome<bool> {
        let numbers = &pair.stage.numbers;
        let origin: Vec<i64> =
            numbers.iter().map(|number| if number.role == Role::Setting { number.value } else { 0 }).collect();
        let Some(start) =
            self.footprints(routes, pair.buffer, &origin).filter(|start| start[0].bytes[0].0 != start[1].bytes[0].0)
        else {
            return Ok(false);
        };
        let states = self.run_routes(routes, &origin)?;
        let settings: VariableSet =
            (0..numbers.len()).filter(|&index| numbers[index].role == Role::Setting).map(|index| 1 << index).sum();
        let [ours, theirs] = [0, 1].map(|side| in_addresses(&states[side]) & settings);
        if ours & !theirs != 0 && theirs & !ours != 0 {
            return Ok(true);
        }
        let mut stage = pair.stage.clone();
        let movers = self.possible_movers(instance, pair).into_iter().filter(|mover| mover.params.is_empty());
        let movers: Vec<_> = movers.map(|mover| mover.call(self.evaluator, &mut stage, &[]).between("", ";")).collect();
        let mut bench = Bench::new(self.evaluator, &stage, pair.unfocused())?;
        let calls = [bench.route(self.evaluator, &pair.calls[0])?, bench.route(self.evaluator, &pair.calls[1])?];
        let turns = movers
            .iter()
            .filter_map(|text| bench.route(self.evaluator, text).ok())
            .flat_map(|step| [(step.clone(), 0), (step, 1)]);
        for (turn, side) in Vec::from_iter(turns).into_iter().chain([(calls[1].clone(), 0)]) {
            let after =
                self.footprints(&Routes { bench: &bench, all: vec![vec![&turn, &calls[side]]] }, pair.buffer, &origin);
            if after.is_some_and(|after| after[0].bytes == start[1 - side].bytes) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether they agree once a run-time size is a power of two, or is derived from the others, as a stride is from
    /// extents. A single value that cures it is only the constant that one side has in the size's place.
    fn is_cured_by_setting(&mut self, instance: &Instance<'a>, pair: &Pair<'a>, states: &[State]) -> bool {
        let used: VariableSet = states.iter().fold(0, |all, state| all | in_addresses(state) | in_branches(state));
        let numbers = &pair.stage.numbers;
        let is_size = |index: &usize| {
            used >> index & 1 == 1 && numbers[*index].role == Role::Setting && numbers[*index].value > 1
        };
        let sizes: Vec<usize> = (0..numbers.len()).filter(is_size).collect();
        let wanted = std::mem::replace(&mut self.wanted, Wanted { brief: true, ..Wanted::default() });
        let mut holds = |changes: &[(usize, i64)]| {
            let mut stage = pair.stage.clone();
            changes.iter().for_each(|&(index, value)| stage.numbers[index].value = value);
            let results = self.judge(instance, &stage, pair.focus, &[pair.claim(Property::new("", &[]), "")]);
            results.is_ok_and(|results| results.checks.iter().any(|check| check.verdict.is_passed()))
        };
        let is_cured = sizes.iter().any(|&index| {
            let others: Vec<usize> = sizes.iter().copied().filter(|&other| other != index).collect();
            let value = |other: &usize| numbers[*other].value;
            let products = (1..1u32 << others.len().min(4)).filter(|subset| subset.count_ones() > 1).map(|subset| {
                others
                    .iter()
                    .enumerate()
                    .filter(|(bit, _)| subset >> bit & 1 == 1)
                    .fold(1i64, |product, (_, other)| product.saturating_mul(value(other)))
            });
            let in_bytes = others.iter().flat_map(|other| [2, 4, 8, 16].map(|bytes| value(other) * bytes));
            // A mask or a shift goes with a size that is a power of two.
            let of_power = others.iter().flat_map(|&other| [255, 8].map(|derived| [(other, 256), (index, derived)]));
            [16, 64, 256, 1024].into_iter().filter(|&power| holds(&[(index, power)])).nth(1).is_some()
                || products.chain(in_bytes).any(|derived| holds(&[(index, derived)]))
                || of_power.into_iter().any(|changes| holds(&changes))
        });
        self.wanted = wanted;
        is_cured
    }
}

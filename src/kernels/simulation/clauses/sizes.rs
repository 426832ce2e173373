//! The sizes that a launch does not take, and shows no intent to.

use crate::findings::Need;
use crate::kernels::simulation::inputs::{Input, lcm};
use crate::kernels::simulation::intent::step_of;
use crate::kernels::simulation::ladder::{LADDER_WORK, Ladder};
use crate::kernels::simulation::points::Pin;
use crate::kernels::simulation::symptom::{Error, Observation, Symptom};
use crate::kernels::simulation::trials::{Cure, cures};
use crate::machine::block::Intent;
use crate::program::Shadow;
use crate::symbolic::Point;

/// It is more than a block's threads take in one turn, with vectors of four.
const LONG_ROW: i128 = 8192;
/// The work that each search may take.
const WORK: usize = LADDER_WORK / 6;

impl Ladder<'_, '_> {
    pub fn add_precondition(
        &mut self,
        symptom: &Symptom,
        (point, run): (&Point, &Observation),
        need: Need,
        condition: String,
    ) {
        let clause = self.clause(need, condition, symptom.access());
        let is_new = self.preconditions.iter().all(|known| known.1.condition != clause.condition);
        if let Some(geometry) = run.geometry.filter(|_| is_new) {
            let error =
                Error { symptom: symptom.clone(), point: point.clone(), geometry, is_ragged: false, view: None };
            self.preconditions.push((error, clause));
        }
    }

    /// The condition that the cures of a symptom at round inputs come to.
    pub fn condition_of(&self, point: &Point, cures: &[Cure<'_>]) -> Option<(Need, String)> {
        let name = |cure: &Cure<'_>| self.trace.algebra.name(cure.input.symbol);
        let value = |cure: &Cure<'_>| cure.point.get(cure.input.symbol);
        cures
            .iter()
            .all(|cure| {
                cure.input.is_size() && !cure.input.shadow.has(Shadow::MADE_UP) && !self.may_be_checked(cure.input)
            })
            .then_some(())?;
        let (growing, shrinking): (Vec<&Cure<'_>>, Vec<&Cure<'_>>) = cures.iter().partition(|cure| cure.grows);
        match (&growing[..], &shrinking[..]) {
            ([], [only]) => Some((Need::Limit, format!("{} <= {}", name(only), value(only)?))),
            ([only], []) if only.input.reaches_launch && !self.is_only_room(only.input) => {
                Some((Need::Divisible, format!("{} % {} == 0", name(only), value(only)?)))
            }
            ([only], []) => Some((Need::Extent, format!("{} >= {}", name(only), value(only)?))),
            _ => growing.iter().find_map(|small| {
                let large = shrinking.iter().find(|large| {
                    large.input.symbol != small.input.symbol
                        && point.get(large.input.symbol) == value(small)
                        && point.get(small.input.symbol) == value(large)
                })?;
                Some((Need::Extent, format!("{} >= {}", name(small), name(large))))
            }),
        }
    }

    /// Makes each size as odd as its checks admit, where the ragged rungs have not. `base` is clean.
    pub fn find_remainders(&mut self, base: &Point) {
        let (inputs, work) = (self.inputs, std::mem::take(&mut self.work));
        let is_open = |input: &&Input| {
            input.reaches_launch
                && !input.shadow.has(Shadow::MADE_UP)
                && !self.may_be_checked(input)
                && step_of(input, &self.intent) != Some(input.multiple)
        };
        let pins = Vec::from_iter(
            inputs
                .sizes()
                .filter(is_open)
                .filter_map(|input| Some((input.symbol, base.get(input.symbol)? + input.multiple))),
        );
        if pins.len() < 2 || self.odd_run(base, &pins).is_none_or(|(_, run)| !run.symptoms.is_empty()) {
            for pin in pins {
                self.find_divisor(base, pin);
            }
        }
        self.end_search(work);
    }

    /// Makes each size long that no count of blocks is made from, as a row that must fit one.
    pub fn find_bounds(&mut self, base: &Point) {
        let (inputs, algebra, work) = (self.inputs, &self.trace.algebra, std::mem::take(&mut self.work));
        for input in inputs.sizes().filter(|input| input.reaches_launch && !input.shadow.has(Shadow::MADE_UP)) {
            let is_free = inputs.limit_of(algebra, input, base).is_none() && !self.may_be_checked(input);
            if is_free && inputs.grid.iter().all(|&size| !algebra.mentions(size, input.symbol)) {
                self.find_bound(base, (input.symbol, lcm(LONG_ROW, input.multiple)));
            }
        }
        self.end_search(work);
    }

    /// Tries the modes that only a helper tests for.
    pub fn find_bad_modes(&mut self, base: &Point, intent: &Intent) {
        let (own, work) = (self.mode_pins(base, intent, false), std::mem::take(&mut self.work));
        for pin in self.mode_pins(base, intent, true).into_iter().filter(|pin| !own.contains(pin)) {
            let Some((point, run)) = self.odd_run(base, &[pin]) else { continue };
            let Some(symptom) = run.symptoms.first() else { continue };
            let condition = format!("{} != {}", self.trace.algebra.name(pin.0), pin.1);
            self.add_precondition(symptom, (&point, &run), Need::Limit, condition);
        }
        self.end_search(work);
    }

    /// Goes back to the ladder's own count of work.
    fn end_search(&mut self, work: usize) {
        self.is_searched &= std::mem::replace(&mut self.work, work) < WORK;
    }

    fn find_bound(&mut self, base: &Point, pin @ (symbol, long): Pin) -> Option<()> {
        let ((point, run), round) = (self.odd_run(base, &[pin])?, base.get(symbol)?);
        let symptom = run.symptoms.first().filter(|symptom| !self.finds_a_match(symptom, &point, pin, base, WORK))?;
        let shorter = (1..16).map(|shift| long >> shift).take_while(|&value| value >= round);
        let most =
            Vec::from_iter(shorter).into_iter().find(|&value| self.is_cured_at(base, (symbol, value), symptom))?;
        self.add_precondition(
            symptom,
            (&point, &run),
            Need::Limit,
            format!("{} <= {most}", self.trace.algebra.name(symbol)),
        );
        Some(())
    }

    fn is_cured_at(&mut self, base: &Point, pin: Pin, symptom: &Symptom) -> bool {
        let other = self.inputs.nearest(self.trace, base, &[pin]).filter(|_| self.work < WORK);
        other.is_some_and(|other| cures(&self.look_for(&other, &[symptom]), symptom))
    }

    /// Only the symptoms that are sure to be faults are kept.
    fn odd_run(&mut self, base: &Point, pins: &[Pin]) -> Option<(Point, Observation)> {
        let point = self.inputs.nearest(self.trace, base, pins).filter(|_| self.work < WORK)?;
        let mut run = Some(self.observe(&point, !self.covered.is_empty())).filter(|run| run.stop.is_none())?;
        self.note_reach(&point, &run);
        run.symptoms.retain(|own| self.is_sure(own) && !self.is_judged(own) && self.is_left_out(own) != Some(false));
        Some((point, run))
    }

    fn find_divisor(&mut self, base: &Point, pin @ (symbol, odd): Pin) -> Option<()> {
        let ((point, run), round) = (self.odd_run(base, &[pin])?, base.get(symbol)?);
        let symptom = run.symptoms.first().filter(|symptom| !self.finds_a_match(symptom, &point, pin, base, WORK))?;
        let mut divisors = (1..24).map(|shift| (odd - round) << shift).take_while(|&divisor| divisor <= round);
        let divisor = divisors.find(|&divisor| self.is_cured_at(base, (symbol, round + divisor), symptom));
        let name = self.trace.algebra.name(symbol);
        let (need, condition) = match divisor {
            Some(divisor) => (Need::Divisible, format!("{name} % {divisor} == 0")),
            None => (Need::Limit, (self.work < WORK).then(|| format!("{name} <= {round}"))?),
        };
        self.add_precondition(symptom, (&point, &run), need, condition);
        Some(())
    }
}

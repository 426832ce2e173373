//! Runs one launch on a ladder of inputs: round, ragged, small and large sizes, for each of a few settings and flags.

use rustc_hash::FxHashMap;

use super::inputs::{Input, Inputs, Kind};
use super::intent::{add_host_intent, edge_of, step_of};
use super::points::{Pin, USUAL, Usual};
use super::stage::{Choices, Stage};
use super::symptom::{Error, Excess, Observation, Reach, Slip, Symptom};
use super::tail::Coverage;
use crate::findings::{Clause, Simulation, Sizes, Status, Wanted};
use crate::host::{BufferId, TensorId, Trace};
use crate::lower::Evaluator;
use crate::machine::block::{Fault, FaultKind, Geometry, Intent, Record};
use crate::program::{Gap, Limit, Shadow, Stop};
use crate::source::Span;
use crate::symbolic::{Algebra, Atom, Form, Point, Symbol};

/// The work that all runs of one launch may take.
pub const LADDER_WORK: usize = 6_000_000;
/// That of a grid which the source fixes or caps, once a block past it has suggested a tail.
pub const LARGE_GRID_WORK: usize = 40_000_000;
/// A first run that takes more than this has loops, so that longer rows cost much and seldom fail.
const SHORT_RUN: usize = 4_000;
/// Past this, a grid of twice the size could not be run whole.
const LONG_RUN: usize = LADDER_WORK / 80;
/// With sizes of this much, loops are short enough for most grids to be run whole.
pub const SHORT_LOOP: i128 = 8;
/// How many inputs are tried on a kernel that refuses the first.
const MAX_REFUSALS: usize = 32;

pub struct Ladder<'l, 'a> {
    pub trace: &'l Trace<'a>,
    pub evaluator: &'l mut Evaluator<'a>,
    pub inputs: &'l Inputs,
    /// The last is the one that is judged.
    pub runs: Vec<usize>,
    pub span: Span,
    pub choices: Choices,
    pub sizes: Option<Sizes>,
    /// Whether findings are to say how to call the entry point.
    pub wants_calls: bool,
    /// How many second looks have shown nothing. `None` once one has shown something.
    pub idle_looks: Option<usize>,
    /// The pairs of stores whose data a second look has shown to differ.
    pub racing_stores: Vec<[Span; 2]>,
    /// The least static shared memory that a run has used, in bytes.
    pub static_shared: i128,
    /// The fresh buffers that some run has left partly unwritten.
    pub unfilled: Vec<BufferId>,
    pub slips: Vec<Slip>,
    /// The first update that races if the caller's indices repeat.
    pub update: Option<(Fault, Geometry)>,
    pub excesses: Vec<Excess>,
    /// Whether the views have been run, and the caller's tensors that have had all the legal ones.
    pub has_views: bool,
    pub viewed: Vec<TensorId>,
    pub work: usize,
    /// Whether even the first round rung did not end within its budget.
    pub is_too_long: bool,
    /// Whether it may yet pay for a run of all blocks of a large grid: one that the source fixes, or caps.
    pub may_run_large_grid: bool,
    /// The first round point, and how it uses each buffer.
    pub base: Option<Point>,
    pub covered: Vec<Coverage>,
    pub errors: Vec<Error>,
    /// The symptoms at inputs that the code shows no intent to take, each with the check that would rule it out.
    pub preconditions: Vec<(Error, Clause)>,
    /// Those that take no symptom, each with whether it is about a tensor.
    pub clauses: Vec<(Clause, bool)>,
    /// Whether every search for a clause was made, and came to its end.
    pub is_searched: bool,
    /// The points of the rungs, each with whether its run would have shown an overrun.
    pub climbed: Vec<(Point, bool)>,
    /// How far each clean run gets into the buffers of open size.
    pub reaches: Vec<(Point, Vec<Reach>)>,
    /// The same for the round point that the ragged rungs start from.
    pub round_reaches: Option<(Point, Vec<Reach>)>,
    /// The symptoms that have had their verdict.
    pub judged: Vec<Symptom>,
    /// Those that some value of a made-up number has cured.
    pub doubted: Vec<Symptom>,
    pub gaps: Vec<(Gap, Span)>,
    pub reached: FxHashMap<Span, bool>,
    /// The accesses that only a count in memory leads to.
    pub counted: Vec<Span>,
    /// That of all addresses and tests at the first round point.
    pub steering: Shadow,
    /// The findings of the searches whose fault a run shows at their witness.
    pub reproduced: Vec<Span>,
    /// The numbers that choose a mode. Each value that the kernel tests for is meant, so no other one is a cure.
    pub modes: Vec<Symbol>,
    /// That of all round points.
    pub intent: Intent,
    /// That of the ragged ones around the last of those.
    ragged_intent: Intent,
}

impl<'l, 'a> Ladder<'l, 'a> {
    pub fn new(
        trace: &'l Trace<'a>,
        evaluator: &'l mut Evaluator<'a>,
        inputs: &'l Inputs,
        runs: Vec<usize>,
        span: Span,
        wanted: Wanted,
    ) -> Self {
        let (unfilled, slips, excesses) = Default::default();
        let (covered, errors, judged, gaps, reached) = Default::default();
        let choices = Choices { threads: [32, 1], ..Choices::default() };
        Ladder {
            trace,
            evaluator,
            inputs,
            runs,
            span,
            choices,
            sizes: wanted.sizes,
            wants_calls: wanted.plans,
            idle_looks: Some(0),
            racing_stores: Vec::new(),
            static_shared: i128::MAX,
            unfilled,
            slips,
            update: None,
            excesses,
            has_views: false,
            viewed: Vec::new(),
            work: 0,
            is_too_long: false,
            may_run_large_grid: inputs.has_fixed_sizes(),
            base: None,
            covered,
            errors,
            preconditions: Vec::new(),
            clauses: Vec::new(),
            is_searched: false,
            climbed: Vec::new(),
            reaches: Vec::new(),
            round_reaches: None,
            judged,
            doubted: Vec::new(),
            gaps,
            reached,
            counted: Vec::new(),
            steering: Shadow::CLEAN,
            reproduced: Vec::new(),
            modes: Vec::new(),
            intent: Intent::default(),
            ragged_intent: Intent::default(),
        }
    }

    pub fn run(&self) -> usize {
        self.runs.last().copied().unwrap_or(0)
    }

    pub fn is_specialized(&self) -> bool {
        self.trace.runs[self.run()].is_specialized
    }

    pub fn is_in_grid(&self, input: &Input) -> bool {
        self.inputs.grid.iter().any(|&size| self.trace.algebra.mentions(size, input.symbol))
    }

    /// A run that counts toward what was checked.
    pub fn rung(&mut self, point: &Point, wants_tails: bool) -> Option<Observation> {
        let observation = (self.work < LADDER_WORK).then(|| self.observe(point, wants_tails))?;
        self.note_refusal(observation.stop.as_ref(), point, false);
        let observation = Some(observation).filter(|run| !run.is_refused())?;
        // Sizes that are chosen to be large may wrap an index by the way, which is for the far corner to judge.
        let is_wrap =
            |own: &Symptom| matches!(own, Symptom::Fault(fault, _) if matches!(fault.kind, FaultKind::Wrapped { .. }));
        if !self.inputs.has_fixed_sizes() && observation.symptoms.iter().any(is_wrap) {
            return None;
        }
        self.account(&observation);
        self.note_reach(point, &observation);
        self.climbed.push((point.clone(), observation.record.reached.values().all(|&is_bounded| is_bounded)));
        Some(observation)
    }

    fn account(&mut self, observation: &Observation) {
        observation
            .record
            .reached
            .iter()
            .for_each(|(&span, &is_bounded)| *self.reached.entry(span).or_default() |= is_bounded);
        let update = observation.record.faults.iter().find(|fault| fault.kind == FaultKind::Update);
        self.update = self.update.take().or(update.cloned().zip(observation.geometry));
        observation.record.gaps.iter().for_each(|(gap, span)| self.add_gap(gap.clone(), *span));
        // Once a round rung has run, one that takes too long only ends early.
        if let Some(stop) = observation.stop.as_ref().filter(|_| self.base.is_none() || !observation.is_spent()) {
            let gap = stop.gap().cloned().unwrap_or_else(|| Gap::Incomplete(stop.to_string()));
            self.add_gap(
                gap,
                stop.span().filter(|span| !span.is_in_pack() && *span != Span::default()).unwrap_or(self.span),
            );
        }
    }

    pub fn add_gap(&mut self, gap: Gap, span: Span) {
        if self.gaps.iter().all(|known| known.0 != gap) {
            self.gaps.push((gap, span));
        }
    }

    /// An instance that is not among the first of its launch gets the round and the ragged rung alone.
    pub fn climb(&mut self, is_thorough: bool, wanted: Wanted) {
        let Some((usual, point, observation)) = self.first_rung() else { return };
        self.account(&observation);
        self.note_reach(&point, &observation);
        self.base = Some(point.clone());
        self.climbed.push((point.clone(), true));
        let Record { steering, has_barriers, work, turns, .. } = observation.record;
        self.steering = steering;
        if wanted.first_look {
            let intent = observation.record.intent.clone();
            return drop(self.judge_round(&point, &observation, &intent));
        }
        // The searches and the views compare runs that have ended, so here they would only spend the budget.
        let has_ended = !observation.is_spent();
        self.is_too_long = !has_ended;
        let is_partial = turns > 0
            && observation.is_clean()
            && observation.coverage.is_empty()
            && observation.record.gaps.is_empty();
        let is_dear = observation.coverage.is_empty() && observation.symptoms.is_empty();
        let is_dear = is_dear && observation.record.gaps.is_empty() && (observation.stop.is_none() || !has_ended);
        let (base, intent) = self.climb_from(point, observation, is_thorough);
        if is_dear && is_thorough && self.errors.is_empty() {
            self.slim_rungs(&base, &intent);
        }
        // Only a whole grid shows a race between blocks that are far apart.
        if is_partial
            && is_thorough
            && let Some(small) =
                self.inputs.round(self.trace, &[], Usual::all(SHORT_LOOP)).filter(|small| *small != base)
            && let Some(mut run) = self.rung(&small, true)
        {
            run.symptoms
                .retain(|symptom| matches!(symptom, Symptom::Fault(fault, Some(_)) if fault.kind == FaultKind::Race));
            self.judge_round(&small, &run, &intent);
        }
        let ramps = if steering.has(Shadow::DATA) { self.ramp_rungs(&base, &intent) } else { Shadow::CLEAN };
        let wants_clauses = has_ended && (wanted.contracts || is_thorough && !wanted.errors_only);
        if wants_clauses && self.errors.is_empty() && self.trace.runs[self.run()].launch.is_some() {
            if self.judged.is_empty() {
                let tries_long_rows = work < SHORT_RUN || wanted.contracts;
                self.is_searched = tries_long_rows;
                self.find_remainders(&base);
                self.find_bad_modes(&base, &intent);
                if tries_long_rows {
                    self.find_bounds(&base);
                }
            }
            if steering.has(Shadow::DATA) {
                self.find_stray_indices(&base);
            }
        }
        // The DSL follows strides by itself, and refuses a tensor whose layout is not the one that it compiled for.
        if has_ended && self.errors.is_empty() && !self.trace.tensors.is_empty() && !self.is_specialized() {
            let before = self.work;
            self.choices.ramps = ramps;
            // A pointer that a loop moves by the wrong stride shows only from the second turn on.
            let tiles = if turns > 0 && work < SHORT_RUN {
                self.several_tiles(&base, &intent, true).concat()
            } else {
                Vec::new()
            };
            let longer = (!tiles.is_empty()).then(|| self.inputs.nearest(self.trace, &base, &tiles)).flatten();
            let longer = longer.filter(|own| self.corners(own).is_clean());
            self.view_rungs(longer.as_ref().unwrap_or(&base));
            (self.work, self.choices.ramps) = (before, Shadow::CLEAN);
        }
        self.large_rungs(&base, &intent, is_thorough);
        // Past a cap, a block takes a second turn, or nothing takes the rest.
        let capped = if has_barriers || turns == 0 { self.past_the_cap(&base) } else { Vec::new() };
        self.may_run_large_grid |= turns == 0 && !capped.is_empty();
        let mut modes = self.mode_pins(&base, &intent, false);
        modes
            .extend(Vec::from_iter(self.host_mode_pins(&base, &intent).into_iter().filter(|pin| !modes.contains(pin))));
        self.modes.extend(modes.iter().map(|pin| pin.0));
        let modes = Vec::from_iter(modes.into_iter().map(|pin| vec![pin]));
        let listed = self.listed_values(&base);
        self.modes.extend(listed.iter().map(|pins| pins[0].0));
        let (tiles, sides) = (self.several_tiles(&base, &intent, has_barriers), self.other_sides(&base));
        let defaults = self.default_values(&base);
        let variants = [tiles, self.variants(&base), modes, listed, capped, sides, self.second_turns(&base)];
        for pins in variants.into_iter().flatten().filter(|_| is_thorough) {
            let Some(point) = self.inputs.round(self.trace, &pins, usual) else { continue };
            // Under another flag or mode, a buffer that was used whole may rightly be left alone.
            let switches = |pin: &Pin| self.modes.contains(&pin.0) || self.inputs.switches.contains(&pin.0);
            if pins.iter().any(switches) {
                self.covered.clear();
            }
            if let Some(observation) = self.rung(&point, true) {
                self.climb_from(point, observation, false);
            }
        }
        if let Some(point) =
            (is_thorough && !defaults.is_empty()).then(|| self.inputs.round(self.trace, &defaults, usual)).flatten()
        {
            self.modes.extend(defaults.iter().map(|pin| pin.0));
            self.covered.clear();
            self.rung(&point, true)
                .into_iter()
                .for_each(|observation| drop(self.climb_from(point.clone(), observation, false)));
        }
        if self.work >= LADDER_WORK {
            self.add_gap(Gap::Limit(Limit::LaunchSteps, LADDER_WORK), self.span);
        }
    }

    /// Looks for round inputs that the kernel takes, and that run within the budget.
    fn first_rung(&mut self) -> Option<(Usual, Point, Observation)> {
        let Some(mut point) = self.inputs.round(self.trace, &[], USUAL) else {
            let limit = self.trace.algebra.is_full().then_some(Gap::Limit(Limit::Formulas, Algebra::MAX_ATOMS));
            self.add_gap(limit.unwrap_or(Gap::NoLegalValues), self.span);
            return None;
        };
        let (mut usual, mut observation) = (USUAL, self.observe(&point, true));
        for size in self.open_types().into_iter().take(4) {
            if observation.gap_count() > 0 && !observation.is_spent() {
                self.choices.integral.push(size);
                let other = self.observe(&point, true);
                if other.gap_count() < observation.gap_count() {
                    observation = other
                } else {
                    self.choices.integral.pop();
                }
            }
        }
        let (mut tried, mut changes) = (0, self.changes(&point, observation.record.refusing));
        while let Some(pins) = changes.pop().filter(|_| observation.is_refused() && tried < MAX_REFUSALS) {
            let Some(other) = self.inputs.nearest(self.trace, &point, &pins).filter(|other| *other != point) else {
                continue;
            };
            let (new, place) = (self.observe(&other, true), |run: &Observation| {
                run.stop.as_ref().and_then(Stop::span).map(|span| span.start)
            });
            tried += 1;
            if !new.is_refused() || place(&new) > place(&observation) {
                (changes, point, observation) = (self.changes(&other, new.record.refusing), other, new);
            }
        }
        // A radius or a count of steps is likelier to make a run long than the extents are, which must stay large enough
        // for each other.
        let has_both = [true, false].map(|wanted| self.inputs.sizes().any(|own| (own.kind == Kind::Scalar) == wanted));
        let few_steps = (has_both == [true; 2]).then_some(Usual { scalar: 4, ..USUAL });
        for smaller in few_steps.into_iter().chain([16, 4].map(Usual::all)) {
            let Some(other) =
                self.inputs.round(self.trace, &[], smaller).filter(|other| observation.is_spent() && *other != point)
            else {
                continue;
            };
            let new = self.observe(&other, true);
            if !new.is_refused() {
                (usual, point, observation, self.work) = (smaller, other, new, 0);
            }
        }
        // The other rungs start from smaller sizes if they would not fit the budget, and those sizes show as much.
        let is_alike = |run: &Observation| {
            run.stop.is_none()
                && run.symptoms.len() == observation.symptoms.len()
                && observation.symptoms.iter().all(|symptom| run.shows(symptom).is_some())
        };
        if observation.record.work > LONG_RUN
            && observation.stop.is_none()
            && let Some(other) =
                self.inputs.round(self.trace, &[], Usual::all(16)).filter(|other| usual.scalar > 16 && *other != point)
        {
            let new = self.observe(&other, true);
            let is_as_good = is_alike(&new) && new.record.reached.len() >= observation.record.reached.len();
            if is_as_good && 2 * new.record.work < observation.record.work {
                self.account(&observation);
                (usual, point, observation) = (Usual::all(16), other, new);
            }
        }
        if let Some(stop) = observation.stop.as_ref().filter(|_| observation.is_refused()) {
            self.note_refusal(Some(stop), &point, true);
            self.add_gap(
                Gap::Refused(stop.to_string()),
                stop.span().filter(|span| !span.is_in_pack()).unwrap_or(self.span),
            );
            return None;
        }
        Some((usual, point, observation))
    }

    pub fn add_intent(&mut self, intent: &Intent) {
        self.intent.rounded |= intent.rounded;
        self.intent.divided.iter_mut().zip(intent.divided).for_each(|(all, own)| *all = own.max(*all));
        self.intent.compared.iter_mut().zip(intent.compared).for_each(|(all, own)| *all |= own);
    }

    /// Judges a round point, and runs the ragged rungs around it. Gives the clean point that those started from.
    fn climb_from(&mut self, point: Point, observation: Observation, with_small: bool) -> (Point, Intent) {
        let mut intent = observation.record.intent.clone();
        add_host_intent(&Stage::new(self.trace, self.inputs, &self.choices, &point), self.run(), &mut intent);
        self.add_intent(&intent);
        let cured = self.judge_round(&point, &observation, &intent);
        let (base, observation) = match cured.and_then(|cured| Some((self.rung(&cured, true)?, cured))) {
            // What the first point has hidden, such as a race behind an overrun, shows at the one that cures that.
            Some((observation, cured)) if !observation.symptoms.iter().any(Symptom::is_of_address) => {
                self.judge_round(&cured, &observation, &intent);
                self.judged.extend(observation.symptoms.iter().cloned());
                (cured, observation)
            }
            _ if !observation.symptoms.iter().any(Symptom::is_of_address) => {
                self.judged.extend(observation.symptoms.iter().cloned());
                (point, observation)
            }
            _ => return (point, intent),
        };
        self.round_reaches = observation.is_clean().then(|| (base.clone(), observation.reaches));
        (self.covered, self.ragged_intent) = (observation.coverage, Intent::default());
        let steps: Vec<(&Input, i128)> =
            self.inputs.sizes().filter_map(|input| Some((input, step_of(input, &intent)?))).collect();
        let moves: [fn(i128, i128) -> i128; 3] = [|size, step| size + step, |size, step| size - step, |_, step| step];
        for change in moves.into_iter().take(if with_small { 3 } else { 1 }) {
            let pins =
                steps.iter().filter_map(|&(input, step)| Some((input.symbol, change(base.get(input.symbol)?, step))));
            self.ragged_rung(&base, &Vec::from_iter(pins.filter(|&pin| !self.is_empty_at(&base, pin))), &intent);
        }
        // Code that only a ragged size leads to may guard other sizes too.
        let mut wider = intent.clone();
        wider
            .compared
            .iter_mut()
            .zip(self.ragged_intent.compared)
            .for_each(|(all, own)| *all = if *all == 0 { own } else { *all });
        let is_new = |input: &&Input| step_of(input, &intent) != step_of(input, &wider);
        let pin = |input: &Input| Some((input.symbol, base.get(input.symbol)? + step_of(input, &wider)?));
        let pins = Vec::from_iter(self.inputs.sizes().filter(is_new).filter_map(pin));
        self.ragged_rung(&base, &pins, &wider);
        // A test that lets an index equal its extent may be one off, which shows only where some index does.
        let edge = |&(input, step): &(&Input, i128)| {
            let grain = edge_of(input, &intent).filter(|&grain| grain > step && with_small)?;
            Some((input.symbol, base.get(input.symbol)? + grain))
        };
        self.ragged_rung(&base, &Vec::from_iter(steps.iter().filter_map(edge)), &intent);
        (base, intent)
    }

    /// Whether a size is zero, or a count that is just that size less a constant, as offsets are one more than their rows.
    fn is_empty_at(&self, base: &Point, (symbol, value): Pin) -> bool {
        let (algebra, point) = (&self.trace.algebra, base.with(symbol, value));
        let is_its = |form: &Form| {
            algebra.symbols(*form) == [symbol]
                && algebra.atoms_in(*form).iter().all(|atom| matches!(atom, Atom::Symbol(_)))
        };
        value <= 0
            || self
                .passed_forms(self.run())
                .into_iter()
                .filter(is_its)
                .any(|form| algebra.value(form, &point) == Some(0))
    }

    /// All sizes are ragged at once. Only if that shows something is each tried alone.
    pub(super) fn ragged_rung(&mut self, base: &Point, pins: &[Pin], intent: &Intent) {
        let wants_tails = !self.covered.is_empty();
        if pins.len() > 1 {
            // One ragged size may turn on the guards that another needs.
            let point =
                self.inputs.nearest(self.trace, base, pins).filter(|point| !self.crosses_a_threshold([base, point]));
            let together = point.and_then(|point| self.ragged_run(base, &point, wants_tails));
            if together.is_some_and(|run| run.symptoms.iter().all(|symptom| self.is_judged(symptom))) {
                return;
            }
        }
        for &pin in pins {
            let Some(point) = self.inputs.nearest(self.trace, base, &[pin]) else { continue };
            if let Some(observation) = self.ragged_run(base, &point, wants_tails) {
                self.judge_ragged(base, (&point, &observation), pin, intent);
            }
        }
    }

    fn ragged_run(&mut self, base: &Point, point: &Point, wants_tails: bool) -> Option<Observation> {
        let run = self.rung(point, wants_tails)?;
        self.ragged_intent.compared.iter_mut().zip(run.record.intent.compared).for_each(|(all, own)| *all |= own);
        if self.round_reaches.as_ref().is_some_and(|(round, _)| round == base) {
            self.judge_implied_ends(point, &run);
        }
        Some(run)
    }

    pub fn is_judged(&self, symptom: &Symptom) -> bool {
        self.judged.iter().any(|known| known.is_like(symptom))
    }

    pub fn into_simulation(self) -> Simulation {
        let is_lost = |input: &Input| input.shadow.has(Shadow::MADE_UP) && input.reaches_launch;
        let is_vague = self.inputs.list.iter().any(is_lost) || self.unfollowed_conditions().next().is_some();
        // A block size that was not followed, as from a table of those that are timed, leaves the data's sizes as they are.
        let blocks = Vec::from_iter(self.trace.runs[self.run()].launch.iter().flat_map(|launch| launch.block));
        let is_of_block = |input: &Input| {
            blocks.iter().any(|&size| self.trace[size].form == self.trace.algebra.form_of(input.symbol))
        };
        let has_fixed_sizes =
            self.inputs.sizes().all(|input| !input.reaches_launch || is_lost(input) && is_of_block(input));
        let mut reached: Vec<Span> = self.reached.into_keys().collect();
        reached.sort_unstable_by_key(|span| (span.file.0, span.start, span.end));
        let status = match (self.base, self.gaps.is_empty()) {
            (Some(_), true) => Status::Ran,
            (Some(_), false) if !reached.is_empty() => Status::Partly,
            _ => Status::NotRun,
        };
        // A tail that is suspected, in a grid too large to run, leaves the program's own sizes in doubt.
        let suspicion = Gap::Limit(Limit::LaunchSteps, LARGE_GRID_WORK);
        let is_fixed = has_fixed_sizes && self.gaps.iter().all(|gap| gap.0 != suspicion);
        Simulation { status, is_fixed, is_vague, gaps: self.gaps, reached, kernel: None, rungs: Vec::new() }
    }
}

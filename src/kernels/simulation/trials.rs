//! Changes each input alone, to learn what a symptom depends on and what cures it.

use super::inputs::{Input, Kind, lcm};
use super::ladder::{LADDER_WORK, Ladder};
use super::limits::MOST_SHARED;
use super::points::LARGEST;
use super::symptom::{Observation, Symptom};
use crate::host::{Formula, Meaning, NodeId, Passed};
use crate::machine::block::FaultKind;
use crate::symbolic::{Point, Symbol};

/// A size stops growing once a run takes this much, for a fault that stays in bounds. More work seldom cures one.
const TRIAL_WORK: usize = LADDER_WORK / 32;
/// For any fault, it stops once its runs have taken this much in all.
const GROWTH_WORK: usize = LADDER_WORK / 16;
/// What the trials for the symptoms of one run may take.
pub const TRIALS_WORK: usize = 3 * LADDER_WORK;

pub struct Cure<'i> {
    pub input: &'i Input,
    pub grows: bool,
    pub point: Point,
    pub is_clean: bool,
}

/// What changing the inputs does to one symptom.
#[derive(Default)]
pub struct Trials<'i> {
    pub cures: Vec<Cure<'i>>,
    /// The inputs that change where it shows.
    pub bearing: Vec<&'i Input>,
    /// The values between two that both left it in place. An error is reported only after those have been tried too.
    untried: Vec<Way<'i>>,
}

/// Values for one input, ever further from the one that it has.
struct Way<'i> {
    input: &'i Input,
    grows: bool,
    values: Vec<i128>,
}

fn offset_of(symptom: &Symptom) -> (i64, Option<FaultKind>) {
    match symptom {
        Symptom::Fault(fault, _) => (fault.offset, Some(fault.kind)),
        Symptom::Tail(tail) => (tail.index, None),
    }
}

fn is_of_an_access(symptom: &Symptom) -> bool {
    matches!(symptom, Symptom::Fault(fault, _) if fault.kind.is_of_address())
}

fn has_moved(run: &Observation, symptom: &Symptom) -> Option<bool> {
    run.shows(symptom).map(|again| offset_of(again) != offset_of(symptom))
}

fn ways<'i>(input: &'i Input, point: &Point, symptoms: &[&Symptom]) -> [Way<'i>; 2] {
    let is_null = |symptom: &&Symptom| matches!(symptom, Symptom::Fault(fault, _) if fault.kind == FaultKind::Null);
    let lacks_a_barrier =
        |symptom: &&Symptom| matches!(symptom, Symptom::Fault(fault, None) if fault.kind == FaultKind::Race);
    let (now, least) = (point.get(input.symbol).unwrap_or(0), i128::from(matches!(input.kind, Kind::Extent(_))));
    let up =
        [2, 4, 8, 16, 32, 128, 512].map(|factor| now.max(1) * factor).into_iter().filter(|&value| value <= LARGEST);
    let halves = (1..16).map(|shift| now >> shift).take_while(|&value| value > 0);
    let down = halves.chain([0]).filter(|&value| value >= least && value != now);
    let (larger, smaller) = match input.kind {
        // Fewer turns of a loop only hide a barrier that is missing.
        Kind::Extent(_) if symptoms.iter().all(lacks_a_barrier) => (up.collect(), Vec::new()),
        Kind::Extent(_) | Kind::Scalar | Kind::Constant => (up.collect(), down.collect()),
        Kind::Flag if symptoms.iter().any(is_null) => (vec![1 - now], Vec::new()),
        Kind::ElementSize => (vec![8], vec![2, 1]),
        _ => Default::default(),
    };
    [Way { input, grows: true, values: larger }, Way { input, grows: false, values: smaller }]
}

impl<'l> Ladder<'l, '_> {
    pub fn try_changes(&mut self, point: &Point, symptoms: &[&Symptom]) -> Vec<Trials<'l>> {
        let mut all: Vec<Trials<'l>> = symptoms.iter().map(|_| Trials::default()).collect();
        // What is no finding in any case is tried only to get past it.
        let has_verdict = symptoms.iter().any(|symptom| self.is_sure(symptom));
        let modes = self.modes.clone();
        let has_a_say =
            |input: &&Input| !modes.contains(&input.symbol) && symptoms.iter().any(|own| self.may_bear(input, own));
        let inputs = Vec::from_iter(self.inputs.list.iter().filter(has_a_say));
        for mut way in inputs.into_iter().flat_map(|input| ways(input, point, symptoms)) {
            if way.grows && self.is_only_room(way.input) {
                way.values = self.more_room(way.input, point);
            }
            self.try_way(point, &way, symptoms, &mut all, true);
            if !has_verdict && all.iter().all(|trials| trials.cures.iter().any(|cure| cure.is_clean)) {
                break;
            }
        }
        all
    }

    /// Whether the size of the dynamic shared memory is all that an input changes.
    pub fn is_only_room(&self, input: &Input) -> bool {
        let (trace, run) = (self.trace, &self.trace.runs[self.run()]);
        let has = |node: NodeId| trace.algebra.mentions(trace[node].form, input.symbol);
        let handed = run.handover.iter().flat_map(|handover| handover.template.iter().chain(&handover.arguments));
        let mut is_told = false;
        for value in handed.chain(trace.globals.values()) {
            value.for_each_leaf(&mut |leaf| is_told |= matches!(leaf, Formula::Number(node) if has(*node)));
        }
        let mut passed = run.parameters.iter().flat_map(|parameter| &parameter.values);
        run.launch.is_some_and(|launch| has(launch.shared) && !launch.grid.into_iter().chain(launch.block).any(has))
            && (input.is_size() || input.kind == Kind::Constant)
            && !is_told
            && !passed.any(|(_, value)| matches!(*value, Passed::Int(node) if has(node)))
    }

    /// More room makes no run longer, so it doubles until it is more than any device has.
    fn more_room(&self, input: &Input, point: &Point) -> Vec<i128> {
        let now = point.get(input.symbol).unwrap_or(0).max(1);
        (1..).map(|shift| now << shift).take_while(|&value| value < 2 * MOST_SHARED).collect()
    }

    /// Python's pointers count elements, so the size of one matters only to the accesses of its own buffer.
    fn may_bear(&self, input: &Input, symptom: &Symptom) -> bool {
        let element =
            symptom.buffer().and_then(|buffer| self.trace[buffer].element).filter(|_| is_of_an_access(symptom));
        input.kind != Kind::ElementSize
            || !self.trace.is_python
            || self.is_specialized()
            || input.reaches_launch
            || element
                .is_some_and(|element| self.inputs.free_in(&self.trace.algebra, &[element]).contains(&input.symbol))
    }

    pub fn try_the_rest(&mut self, point: &Point, symptom: &Symptom, trials: &mut Trials<'l>) {
        for way in std::mem::take(&mut trials.untried) {
            self.try_way(point, &way, &[symptom], std::slice::from_mut(trials), false);
        }
    }

    /// Whether a symptom goes once all sizes are one that only make strides. Those are what the kernel needs.
    pub fn rests_on_unstated_sizes(&mut self, point: &Point, symptom: &Symptom) -> bool {
        let (inputs, algebra) = (self.inputs, &self.trace.algebra);
        let unstated =
            inputs.sizes().filter(|input| input.kind == Kind::Scalar && !inputs.is_stated(algebra, input.symbol));
        let pins = Vec::from_iter(unstated.map(|input| (input.symbol, 1)));
        // So is an extent that nobody asks for, if it misleads only through a stride that another tensor shares.
        let own = symptom.buffer().and_then(|buffer| self.trace[buffer].tensor).filter(|&own| self.trace[own].given);
        let is_unasked = |input: &&Input| {
            matches!(input.kind, Kind::Extent(other) if own.is_some_and(|own| self.trace.shaped(own) != other))
                && !self.is_argument(input)
                && !self.is_bound(input)
                && !self.is_in_grid(input)
        };
        let extents = Vec::from_iter(inputs.sizes().filter(is_unasked).map(|input| (input.symbol, 1)));
        [(pins, 2), (extents, 1)].into_iter().filter(|(pins, least)| pins.len() >= *least).any(|(pins, _)| {
            let other = inputs.nearest(self.trace, point, &pins);
            other.is_some_and(|other| cures(&self.look_for(&other, &[symptom]), symptom))
        })
    }

    /// Whether a race in the caller's memory goes once one of the numbers that may be strides is far below or above the
    /// others. Such a number is passed as it is, and neither sizes the grid nor bounds an index, and no check keeps it small.
    pub fn rests_on_strides(&mut self, point: &Point, symptom: &Symptom) -> bool {
        let inputs = self.inputs;
        let is_overlap = matches!(symptom, Symptom::Fault(fault, Some(_)) if fault.kind == FaultKind::Race);
        let is_stride = |input: &&Input| {
            input.kind == Kind::Scalar && self.is_argument(input) && !self.is_bound(input) && !self.is_in_grid(input)
        };
        let near = 4 * inputs.sizes().filter_map(|input| point.get(input.symbol)).max().unwrap_or(1);
        let may_grow = |&symbol: &Symbol| inputs.is_legal(&self.trace.algebra, &point.with(symbol, near));
        let strides = Vec::from_iter(inputs.sizes().filter(is_stride).map(|input| input.symbol).filter(may_grow));
        // It has to fit 32 bits, also when it is multiplied by the number of a block.
        let far = (near * near).min(near.max(1 << 20) * 16);
        let orders = [(near, far), (far, near)];
        is_overlap
            && strides.iter().any(|&odd| {
                orders.iter().any(|&(own, others)| {
                    let pins = Vec::from_iter(strides.iter().map(|&one| (one, if one == odd { own } else { others })));
                    let other = inputs.nearest(self.trace, point, &pins);
                    other.is_some_and(|other| cures(&self.look_for(&other, &[symptom]), symptom))
                })
            })
    }

    /// A point at which a symptom goes since several extents of a caller's tensor have changed, of which the grid is not
    /// made. They grow for an overrun. For a tail they shrink, if the grid is made from other tensors alone.
    pub fn made_to_fit(&mut self, point: &Point, symptom: &Symptom) -> Option<Point> {
        let (inputs, tensor) =
            (self.inputs, self.trace.shaped(self.trace.unreshaped(self.trace[symptom.buffer()?].tensor?)));
        let is_its = |input: &&Input| {
            input.kind == Kind::Extent(tensor)
                || matches!(self.trace.meaning(input.symbol), Meaning::Size(own, _) if own == tensor)
        };
        let (counted, own): (Vec<&Input>, Vec<&Input>) =
            inputs.sizes().filter(is_its).partition(|input| self.is_in_grid(input));
        let size = match symptom {
            Symptom::Tail(_) => counted.is_empty().then_some(2)?,
            _ => {
                inputs.sizes().filter_map(|input| point.get(input.symbol)).max().filter(|_| is_of_an_access(symptom))?
            }
        };
        let pins = Vec::from_iter(own.iter().map(|input| (input.symbol, lcm(size, input.multiple))));
        let other = inputs.nearest(self.trace, point, &pins).filter(|_| pins.len() > 1)?;
        let run = self.look_for(&other, &[symptom]);
        (cures(&run, symptom) || !is_of_an_access(symptom) && run.is_clean()).then_some(other)
    }

    /// One element, or elements of one byte, hide most faults and excuse none. Nor does a size that takes a count of
    /// blocks down to one with it.
    fn is_degenerate(&self, input: &Input, [from, to]: [&Point; 2]) -> bool {
        let counts_blocks =
            |own: &Input| self.is_in_grid(own) && self.inputs.limit_of(&self.trace.algebra, own, from).is_none();
        let is_extent = matches!(self.trace.meaning(input.symbol), Meaning::Size(..) | Meaning::Count(_))
            || self.is_bound(input)
            || self
                .inputs
                .sizes()
                .any(|own| counts_blocks(own) && to.get(own.symbol) <= Some(1) && from.get(own.symbol) > Some(1));
        (is_extent || input.kind == Kind::ElementSize) && to.get(input.symbol) <= Some(1)
    }

    fn try_way(&mut self, point: &Point, way: &Way<'l>, symptoms: &[&Symptom], all: &mut [Trials<'l>], may_skip: bool) {
        let (&Way { input, grows, .. }, mut open) = (way, Vec::from_iter(0..symptoms.len()));
        let (inputs, trace) = (self.inputs, self.trace);
        let mut others = way.values.iter().filter_map(|&value| inputs.nearest(trace, point, &[(input.symbol, value)]));
        let (mut is_first, start) = (may_skip, self.work);
        // What is no finding in any case is not worth as much.
        let most = if symptoms.iter().any(|symptom| self.is_sure(symptom)) { TRIALS_WORK } else { LADDER_WORK / 4 };
        while let Some(other) = (!open.is_empty() && self.work < most).then(|| others.next()).flatten() {
            let (before, wanted) = (self.work, Vec::from_iter(open.iter().map(|&index| symptoms[index])));
            let run = self.look_for(&other, &wanted);
            let is_too_long = grows && self.work - before > TRIAL_WORK;
            let is_dear = grows && self.work - start > GROWTH_WORK && !self.is_only_room(input);
            open.retain(|&index| {
                let (symptom, trials) = (symptoms[index], &mut all[index]);
                if has_moved(&run, symptom) == Some(true) && trials.bearing.iter().all(|own| own.symbol != input.symbol)
                {
                    trials.bearing.push(input);
                }
                // A flag or a type may lead to other accesses altogether.
                // A size that is too small for the kernel only hides a race behind an overrun.
                let is_hidden = !grows && !symptom.is_of_address() && run.symptoms.iter().any(Symptom::is_of_address);
                // Of a grid that has grown too large to run, the two blocks that race may not have been picked.
                let is_unseen = grows
                    && run.is_sample
                    && self.is_in_grid(input)
                    && matches!(symptom, Symptom::Fault(fault, Some(_)) if fault.kind.is_of_order());
                let is_cure = cures(&run, symptom) && !is_hidden && !is_unseen
                    || input.kind == Kind::Flag && !run.is_refused() && run.shows(symptom).is_none()
                    || input.kind == Kind::ElementSize && is_of_an_access(symptom) && run.is_clean();
                let is_degenerate = self.is_degenerate(input, [point, &other]);
                let cure = || Cure { input, grows, point: other.clone(), is_clean: run.symptoms.is_empty() };
                trials.cures.extend((is_cure && !is_degenerate).then(cure));
                !is_cure && (symptom.is_of_address() || !is_too_long) && !is_dear
            });
            // An input seldom has a say on this side if the nearest and the furthest of its values leave all symptoms in place.
            let has_no_say = |run: &Observation| wanted.iter().all(|symptom| has_moved(run, symptom) == Some(false));
            if std::mem::take(&mut is_first)
                && has_no_say(&run)
                && !is_too_long
                && let Some(furthest) = others.clone().next_back()
                && (!grows || wanted.iter().all(|symptom| symptom.is_of_address()))
                && has_no_say(&self.look_for(&furthest, &wanted))
            {
                let between = way.values.get(1..way.values.len() - 1).unwrap_or_default().to_vec();
                return open.iter().for_each(|&index| all[index].untried.push(Way { values: between.clone(), ..*way }));
            }
        }
    }
}

/// Whether a run makes the access without the symptom. A tensor that was cut short must be touched whole.
pub fn cures(run: &Observation, symptom: &Symptom) -> bool {
    run.stop.is_none()
        && run.shows(symptom).is_none()
        && match symptom {
            // A wrong address moves the accesses that would have met.
            Symptom::Fault(fault, None)
                if fault.kind == FaultKind::Race && run.symptoms.iter().any(Symptom::is_of_address) =>
            {
                false
            }
            Symptom::Fault(fault, _) => fault.width == 0 || run.record.reached.contains_key(&fault.span),
            Symptom::Tail(tail) if tail.delivery.is_some() => !run.coverage.is_empty(),
            Symptom::Tail(tail) => run
                .coverage
                .iter()
                .any(|own| own.buffer == tail.buffer && (own.is_full || tail.axis.is_some() && own.place.is_some())),
        }
}

//! One run of a launch at one point, after the launches that it depends on.

use super::inputs::Kind;
use super::ladder::{LARGE_GRID_WORK, Ladder};
use super::stage::{Stage, Staged};
use super::symptom::{self, Observation, Symptom};
use super::{picture, tail};
use crate::findings::Picture;
use crate::host::{HandedBuffer, Passed};
use crate::lower::Evaluator;
use crate::machine::block::{Allocation, Device, Fault, FaultKind, Reach};
use crate::program::{Gap, Limit, Outcome, Shadow, Space};
use crate::symbolic::Point;

/// The work that the corners of one grid may take, and that its other blocks may.
const CORNER_WORK: usize = 1_500_000;
const WHOLE_WORK: usize = 150_000;
/// Runs that cannot end are only begun, so that the budget of their ladder reaches every mode and setting.
const BEGINNING_WORK: usize = CORNER_WORK / 8;
/// A run that keeps prints may take this many times as much.
const PRINT_COST: usize = 8;
/// After this many second looks that have shown nothing, a ladder takes no more.
const MAX_IDLE_LOOKS: usize = 3;
const FEW_BLOCKS: u64 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// The corners, with no search for races.
    Addresses,
    /// The same, with only the first and the last turns of a long loop.
    Far,
    Corners,
    /// The same, with each access kept.
    Visits,
    /// The whole grid if that is cheap, and what it leaves out.
    Tails,
    /// The same even if that is dear, with no search for races.
    LargeGrid,
}

impl Stage<'_, '_> {
    /// The faults of a run that rest on no data and on no gap.
    pub fn symptoms(&self, run: usize, faults: &[Fault]) -> Vec<Symptom> {
        let symptom = |fault: &Fault| {
            let handed = fault.object.and_then(|object| self.buffers.get(object.allocation?));
            let launch = self.trace.runs[run].launch.filter(|_| fault.is_dynamic_shared);
            let bytes = handed.and_then(|handed| handed.bytes).or(launch.map(|launch| self.trace[launch.shared].form));
            let size = bytes.filter(|_| !fault.kind.is_of_order()).map_or(Shadow::CLEAN, |bytes| self.shadow(bytes));
            let shadow = fault.shadow | size.only(Shadow::MADE_UP);
            Symptom::Fault(Fault { shadow, ..fault.clone() }, handed.map(|handed| handed.buffer))
        };
        // Whether two parts of a workspace overlap is up to sizes that nothing states.
        let is_parted = |fault: &Fault| {
            let handed = fault
                .object
                .and_then(|object| self.buffers.get(object.allocation?))
                .filter(|buffer| buffer.bytes.is_none());
            let passed = self.trace.runs[run].parameters.iter().flat_map(|parameter| &parameter.values);
            let is_its = |value: &&(String, Passed)| matches!(value.1, Passed::Pointer(own, _) if Some(own) == handed.map(|handed| handed.buffer));
            passed.filter(is_its).count() > 1
        };
        let is_handed = |fault: &Fault| fault.object.and_then(|object| self.buffers.get(object.allocation?)).is_some();
        let counts = |fault: &&Fault| match fault.kind {
            // Strides that are left free lay rows over each other.
            FaultKind::Race if !self.inputs.is_dense && is_handed(fault) => false,
            FaultKind::Unwritten(_) if !self.inputs.is_dense => false,
            FaultKind::Race if is_parted(fault) => false,
            FaultKind::Unwritten(Reach::Memory(number)) => self.is_output(run, number),
            _ => !fault.shadow.has(Shadow::DATA | Shadow::GAP),
        };
        faults.iter().filter(counts).map(symptom).collect()
    }
}

/// Sets a run up, after its producers have run. Adds their work.
fn set_up<'a>(
    stage: &mut Stage<'_, 'a>,
    evaluator: &mut Evaluator<'a>,
    (runs, keeps_prints): (&[usize], bool),
    work: &mut usize,
) -> Outcome<Staged> {
    let (&run, producers) = runs.split_last().unwrap_or((&0, &[]));
    for &producer in Vec::from_iter(
        producers.iter().filter(|&&producer| stage.leads_to(producer) && !stage.are_exclusive([run, producer])),
    ) {
        let Ok(mut staged) = stage.set_up(evaluator, producer) else {
            stage.played.pop();
            continue;
        };
        staged.device.budget = CORNER_WORK;
        let is_whole = matches!(staged.run(evaluator, WHOLE_WORK), Ok(true)) && staged.device.record.gaps.is_empty();
        *work += staged.device.record.work;
        stage.take_back(&mut staged.device, is_whole);
    }
    stage.keeps_prints = keeps_prints;
    stage.set_up(evaluator, run)
}

impl Ladder<'_, '_> {
    /// With `wants_tails`, the whole grid is run if that is cheap. A suspect gets a second look, with prints.
    pub fn observe(&mut self, point: &Point, wants_tails: bool) -> Observation {
        let depth = if wants_tails { Depth::Tails } else { Depth::Corners };
        let mut observation = self.look(point, depth, false);
        if observation.record.wants_prints && observation.stop.is_none() && self.idle_looks < Some(MAX_IDLE_LOOKS) {
            let second = self.look(point, depth, true);
            let is_new = |own: &Symptom| !own.is_of_address() && observation.shows(own).is_none();
            let new = Vec::from_iter(second.symptoms.into_iter().filter(is_new));
            self.idle_looks = self.idle_looks.filter(|_| new.is_empty()).map(|count| count + 1);
            let races = second.record.faults.iter().filter(|fault| fault.kind == FaultKind::Race);
            self.racing_stores.extend(races.filter_map(|fault| Some([fault.other?.span, fault.span])));
            observation.symptoms.extend(new);
            let limit = second.stop.and_then(|stop| stop.gap().filter(|gap| gap.is_limit()).cloned());
            observation.record.gaps.extend(limit.map(|gap| (gap, self.span)));
        }
        observation
    }

    /// A run that can show a symptom, and takes no more work than that needs.
    pub fn look_for(&mut self, point: &Point, symptoms: &[&Symptom]) -> Observation {
        let has = |test: fn(FaultKind) -> bool| {
            symptoms.iter().any(|own| matches!(own, Symptom::Fault(fault, _) if test(fault.kind)))
        };
        if has(|kind| matches!(kind, FaultKind::Unwritten(_))) {
            self.observe(point, true)
        } else if has(FaultKind::is_of_order) {
            let is_global = symptoms.iter().any(|own| own.buffer().is_some());
            self.look(point, if is_global { Depth::Tails } else { Depth::Corners }, false)
        } else {
            let has_tail = symptoms.iter().any(|own| matches!(own, Symptom::Tail(_)));
            self.look(point, if has_tail { Depth::Tails } else { Depth::Addresses }, false)
        }
    }

    pub fn corners(&mut self, point: &Point) -> Observation {
        self.look(point, Depth::Addresses, false)
    }

    pub fn far_corners(&mut self, point: &Point) -> Observation {
        self.look(point, Depth::Far, false)
    }

    pub fn visits(&mut self, point: &Point) -> Observation {
        self.look(point, Depth::Visits, false)
    }

    fn look(&mut self, point: &Point, depth: Depth, keeps_prints: bool) -> Observation {
        let (mut stage, run) = (Stage::new(self.trace, self.inputs, &self.choices, point), self.run());
        let mut staged = match set_up(&mut stage, self.evaluator, (&self.runs, keeps_prints), &mut self.work) {
            Ok(staged) => staged,
            Err(stop) => return Observation { stop: Some(stop), ..Observation::default() },
        };
        let is_whole = matches!(depth, Depth::Tails | Depth::LargeGrid) && !staged.geometry.is_made_up;
        let cost = if keeps_prints { PRINT_COST } else { 1 };
        let wants_tails = is_whole && !keeps_prints && self.inputs.list.iter().all(|input| input.kind != Kind::Turn);
        let budget = if self.is_too_long { BEGINNING_WORK } else { CORNER_WORK };
        (staged.device.budget, staged.device.keeps_footprints) = (budget * cost, wants_tails);
        staged.device.keeps_visits = depth == Depth::Visits;
        staged.device.ignores_races = !matches!(depth, Depth::Corners | Depth::Tails);
        staged.device.leaps = depth == Depth::Far;
        staged.device.racing_stores.clone_from(&self.racing_stores);
        // Any work at all adds the second block, without which no visit might be past the first row.
        let outcome = staged.run(
            self.evaluator,
            match depth {
                Depth::Tails if is_whole => WHOLE_WORK * cost,
                Depth::LargeGrid => LARGE_GRID_WORK,
                _ => (depth == Depth::Visits).into(),
            },
        );
        let record = std::mem::take(&mut staged.device.record);
        self.work += record.work / cost.min(2) + 2_000;
        let allocations = &staged.device.allocations;
        let shared = allocations.iter().filter(|own| own.space == Space::Shared).filter_map(|own| own.size);
        self.static_shared = self.static_shared.min(shared.sum::<i64>().into());
        let buffers = stage.buffers.iter().zip(allocations).map(|(handed, own)| (handed.buffer, own.element)).collect();
        let reach = |(handed, own): (&&HandedBuffer, &Allocation)| {
            let end = own
                .usage
                .read
                .into_iter()
                .chain(own.usage.written)
                .map(|range| range.1)
                .max()
                .filter(|_| own.size.is_none())?;
            Some(symptom::Reach {
                buffer: handed.buffer,
                elements: (end / own.element).into(),
                span: own.usage.place?.0,
            })
        };
        let reaches = stage.buffers.iter().zip(allocations).filter_map(reach).filter(|own| own.elements > 0).collect();
        let (mut symptoms, mut coverage) = (stage.symptoms(run, &record.faults), Vec::new());
        let is_sure = is_whole && matches!(outcome, Ok(true)) && !record.may_skip_writes && symptoms.is_empty();
        for (handed, own) in stage.buffers.iter().zip(allocations).filter(|_| is_sure) {
            let size = stage.least_size(handed.buffer, own, allocations).unwrap_or(i64::MAX);
            let has_hole = own.written.as_ref().is_some_and(|written| written.first_missing(0, size).is_some());
            self.unfilled.extend((has_hole && !self.unfilled.contains(&handed.buffer)).then_some(handed.buffer));
        }
        let is_clean = !symptoms.iter().any(Symptom::is_of_address);
        let has_all = wants_tails && matches!(outcome, Ok(true)) && record.gaps.is_empty();
        let touched = if has_all { tail::touched(&stage, &mut staged.device.allocations) } else { Vec::new() };
        if has_all && is_clean {
            let allocations = &staged.device.allocations;
            let holes = if is_sure { stage.holes(run, allocations) } else { Vec::new() };
            coverage = tail::coverage(&stage, &mut staged.device.allocations);
            let cut = tail::cut_short(&stage, &mut staged.device.allocations, run, &self.covered);
            let mut tails = tail::past_the_grid(&stage, &mut staged, self.evaluator, run);
            for tail in cut.into_iter().chain(holes) {
                match tails.iter_mut().find(|known| known.buffer == tail.buffer) {
                    Some(known) => known.is_used |= tail.delivery.is_some(),
                    None => tails.push(tail),
                }
            }
            symptoms.extend(tails.into_iter().map(Symptom::Tail));
        }
        let may_pay = self.may_run_large_grid || depth == Depth::LargeGrid;
        let is_partial = wants_tails && matches!(outcome, Ok(false)) && record.gaps.is_empty() && is_clean && may_pay;
        let is_short = is_partial && depth == Depth::Tails && stage.stops_short(run, &staged.device.allocations);
        let suspect = is_partial.then(|| tail::past_the_grid(&stage, &mut staged, self.evaluator, run).pop()).flatten();
        self.work += staged.probed;
        let (geometry, is_sample, stop) = (Some(staged.geometry), matches!(outcome, Ok(false)), outcome.err());
        let mut observation =
            Observation { record, symptoms, coverage, touched, buffers, reaches, geometry, is_sample, stop };
        match suspect {
            _ if is_short => self.add_large_grid(point, &mut observation),
            Some(_) if depth == Depth::Tails => self.add_large_grid(point, &mut observation),
            Some(tail) => observation.record.gaps.push((Gap::Limit(Limit::LaunchSteps, LARGE_GRID_WORK), tail.place.0)),
            None => {}
        }
        observation
    }

    /// Only a run of all blocks shows that none of them takes what a block past the grid would. A ladder has one such run.
    fn add_large_grid(&mut self, point: &Point, observation: &mut Observation) {
        self.may_run_large_grid = false;
        let (work, whole) = (self.work, self.look(point, Depth::LargeGrid, false));
        self.work = work;
        observation.symptoms.extend(whole.symptoms);
        observation.record.gaps.extend(whole.record.gaps);
        observation.coverage = whole.coverage;
    }

    /// What a run that keeps its prints and its accesses leaves, and whether all blocks ran.
    pub fn traced(&mut self, point: &Point) -> Option<(Device, bool)> {
        let mut stage = Stage::new(self.trace, self.inputs, &self.choices, point);
        let mut staged = set_up(&mut stage, self.evaluator, (&self.runs, true), &mut 0).ok()?;
        (staged.device.budget, staged.device.keeps_visits) = (CORNER_WORK * PRINT_COST, true);
        // The blocks that run must not depend on their cost, which an edit changes.
        let work = if staged.blocks() <= FEW_BLOCKS { usize::MAX / 4 } else { 0 };
        staged.run(self.evaluator, work).ok().map(|is_whole| (staged.device, is_whole))
    }

    pub fn picture(&mut self, point: &Point, symptom: &Symptom) -> Option<Picture> {
        let mut stage = Stage::new(self.trace, self.inputs, &self.choices, point);
        let mut staged = set_up(&mut stage, self.evaluator, (&self.runs, false), &mut 0).ok()?;
        (staged.device.budget, staged.device.keeps_visits) = (CORNER_WORK, true);
        staged.run(self.evaluator, 2 * WHOLE_WORK).ok()?;
        picture::draw(&stage, &staged.device.allocations, &staged.device.record.visits, symptom)
    }
}

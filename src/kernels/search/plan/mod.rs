//! Describes a kernel's finding as a launch that `confirm` can run.
//!
//! The finding becomes two sets of elements (`claim`, `route`): those that sound code touches, and those that this code
//! is thought to. They only say where to look. The witness is filled up to a whole launch (`values`, `setup`), and a
//! neighbouring launch at which the two sets are equal is the control.

mod claim;
mod memory;
mod python;
mod route;
mod setup;
mod values;

use std::collections::BTreeSet;

use super::Case;
use super::draft::Draft;
use super::legal::Witnessed;
use crate::findings::{Confidence, LaunchPlan, Plan};
use crate::host::{Meaning, Space};
use crate::symbolic::{Point, Role};
use claim::{Claim, ClaimKind};
use route::Route;
use values::Values;

/// How many threads and iterations may be listed for a witness, and for each candidate for a control.
const WITNESS_STEPS: usize = 3_000_000;
const CONTROL_STEPS: usize = 100_000;
/// One Triton program of a wrap has thousands of lanes, where a thread has one.
const PROGRAM_STEPS: usize = 40_000;
const MAX_CANDIDATES: usize = 48;

/// A claim at one point, in elements of `width` bytes.
struct Footprint {
    point: Point,
    width: i128,
    predicted: BTreeSet<i64>,
    due: BTreeSet<i64>,
    /// Whether the fault should show.
    is_faulty: bool,
}

pub fn plan(case: &mut Case<'_, '_>, draft: &Draft, witnessed: &Witnessed) -> Option<Box<Plan>> {
    // Most findings are pedantic, and a plan costs more than the finding.
    let is_hidden = draft.pedantic || draft.confidence == Confidence::Low || witnessed.doubt.is_some();
    if is_hidden && !case.wanted.pedantic {
        return None;
    }
    Some(Box::new(launch(case, draft, witnessed).map_or_else(Plan::Impossible, |plan| Plan::Launch(Box::new(plan)))))
}

fn launch(case: &mut Case<'_, '_>, draft: &Draft, witnessed: &Witnessed) -> Result<LaunchPlan, String> {
    let kernel =
        case.current().and_then(|run| run.kernel).ok_or("the fault is in host code, and only kernels are run")?;
    if !kernel.traits.kernel && !case.trace.is_python {
        return Err(format!("`{}` is device code that no kernel in reach calls", kernel.name));
    }
    let claim = Claim::of(case, draft, &witnessed.point)?;
    let python = case.trace.is_python.then(|| python::script(case, &claim)).transpose()?;
    let mut values = Values::new(case, &claim.access, &witnessed.point, claim.kind == ClaimKind::Wrap);
    let is_kept = |symbol| {
        case.trace.meaning(symbol) != Meaning::LaunchSize
            && (case.trace.algebra.role(symbol) != Role::Axis || claim.kind == ClaimKind::Wrap)
            && draft.forms.iter().any(|&form| case.trace.algebra.mentions(form, symbol))
    };
    let kept = Point(witnessed.point.0.iter().copied().filter(|(symbol, _)| is_kept(*symbol)).collect());
    let at = |values: &Values, fixed: &Point, steps| {
        let steps = budget(case, &claim, steps);
        let point = values.settle(case, fixed).ok_or("found no legal values for the rest of the launch")?;
        Footprint::new(case, &claim, point, steps)
    };
    let roomier = python.iter().flat_map(|_| values.roomier(case));
    let roomy =
        roomier.filter_map(|choices| at(&choices, &kept, CONTROL_STEPS).ok()).find(|footprint| footprint.is_faulty);
    let mut witness = roomy.map_or_else(|| at(&values, &kept, WITNESS_STEPS), Ok)?;
    if !witness.is_faulty {
        let growths =
            values.growths(case).into_iter().filter(|(symbol, _)| kept.get(*symbol).is_none()).take(MAX_CANDIDATES);
        let mut grown =
            growths.filter_map(|(symbol, value)| at(&values, &kept.with(symbol, value), CONTROL_STEPS).ok());
        witness = grown
            .find(|footprint| footprint.is_faulty)
            .ok_or("at the witness, memory would look the same without the fault")?;
    }
    if python.is_some() {
        values = values.starting_at(&witness.point);
    }
    let control = if claim.kind == ClaimKind::Gaps {
        let Footprint { point, width, predicted, .. } = &witness;
        let [predicted, due] = [predicted.clone(), predicted.clone()];
        Some(Footprint { point: point.clone(), width: *width, predicted, due, is_faulty: false })
    } else {
        let changes = values.hidings(case, &witness.point, &draft.forms).into_iter().take(MAX_CANDIDATES);
        let mut near = changes.filter_map(|change| at(&values, &Point(vec![change]), CONTROL_STEPS).ok());
        near.find(|footprint| !footprint.is_faulty && !footprint.due.is_empty())
    };
    Ok(LaunchPlan {
        kernel: (kernel.name, kernel.span),
        entry: case.trace.entry.span.file,
        source: String::new(),
        python,
        array: Some(&case.trace[claim.access.buffer])
            .filter(|buffer| buffer.space == Space::Shared)
            .map(|buffer| buffer.span),
        buffer: case.buffer_name(claim.access.buffer),
        traps: matches!(claim.kind, ClaimKind::Alignment(_)),
        witness: setup::describe(case, &claim, &witness)?,
        control: control.and_then(|control| setup::describe(case, &claim, &control).ok()),
    })
}

impl Footprint {
    fn new(case: &Case<'_, '_>, claim: &Claim, point: Point, steps: usize) -> Result<Footprint, String> {
        let algebra = &case.trace.algebra;
        let width_of = |form| algebra.value(form, &point).filter(|width| (1..=1 << 12).contains(width));
        let widths = claim.due.iter().map(|route| route.width).chain(case.trace[claim.access.buffer].element);
        let width = widths.filter_map(width_of).min().ok_or("the size of an element is not known")?;
        let (listed, mut misaligned) = (one_thread(case, &point), false);
        let mut elements = |routes: &[Route]| {
            let (mut found, mut steps) = (Vec::new(), steps);
            for route in routes {
                let bytes = width_of(route.width).ok_or("the size of an access is not known")?;
                for offset in route.offsets(algebra, &listed, &mut steps)? {
                    if offset.abs() >= 1 << 44 {
                        return Err("an address lies beyond what can be reserved".to_string());
                    }
                    misaligned |= matches!(claim.kind, ClaimKind::Alignment(to) if offset % to.min(bytes) != 0);
                    found.extend(offset.div_euclid(width) as i64..=(offset + bytes - 1).div_euclid(width) as i64);
                }
            }
            Ok(BTreeSet::from_iter(found))
        };
        let (predicted, due) = (elements(&claim.predicted)?, elements(&claim.due)?);
        Ok(Footprint { is_faulty: misaligned || predicted != due, point, width, predicted, due })
    }
}

fn budget(case: &Case<'_, '_>, claim: &Claim, steps: usize) -> usize {
    if case.trace.is_python && claim.kind == ClaimKind::Wrap { PROGRAM_STEPS } else { steps }
}

/// The point without its loop counts: a thread that runs alone still makes all of its iterations, and a
/// Triton program has all of its lanes.
fn one_thread(case: &Case<'_, '_>, point: &Point) -> Point {
    let counts = |symbol| matches!(case.trace.meaning(symbol), Meaning::Counter | Meaning::Element | Meaning::Lane);
    Point(point.0.iter().copied().filter(|(symbol, _)| !counts(*symbol)).collect())
}

//! Plays one entry point at inputs that the user has chosen: every launch in order, over one memory.

use super::inputs::{Inputs, Kind};
use super::points::{Pin, USUAL};
use super::stage::{Choices, MAX_BYTES, Stage, Staged};
use super::symptom::Symptom;
use super::wording::{describe, describe_tail, name_of};
use super::{picture, tail};
use crate::findings::Status;
use crate::findings::{Played, PlayedFault, PlayedLaunch, Refusal, Touched};
use crate::host::Trace;
use crate::lower::Evaluator;
use crate::program::{Cause, Gap, Limit, Shadow, Space, Stop};
use crate::source::Span;
use crate::symbolic::{Form, Point, Symbol};

/// The work that the corners of a grid may take, and that the other blocks of all launches may.
const CORNER_WORK: usize = 20_000_000;
const WHOLE_WORK: usize = 30_000_000;

pub fn play<'a>(
    trace: &mut Trace<'a>,
    evaluator: &mut Evaluator<'a>,
    given: &[(String, i128)],
) -> Result<Played, Refusal> {
    let runs: Vec<usize> = (0..trace.runs.len()).collect();
    let wishes = wishes(trace, &runs, given)?;
    // The inputs lead to as many launches as they can, the first ones first.
    let (mut required, mut found) = (Vec::new(), None);
    for &run in runs.iter().filter(|&&run| trace.runs[run].handover.is_some()).collect::<Vec<_>>() {
        required.push(run);
        match solve(trace, &runs, &required, &wishes) {
            Some(solved) => found = Some(solved),
            None => drop(required.pop()),
        }
    }
    let (inputs, point) = match found {
        Some(found) => found,
        None if trace.runs.iter().all(|run| run.handover.is_none()) => {
            (Inputs::new(trace, &[], &[], true), Point::default())
        }
        None => return Err(Refusal::Illegal(broken_check(trace, &runs, &wishes))),
    };
    let choices = Choices { threads: [32, 1], ..Choices::default() };
    let mut stage = Stage::new(trace, &inputs, &choices, &point);
    let shown = inputs.list.iter().filter(|input| {
        !matches!(input.kind, Kind::Idle | Kind::Turn)
            && !trace.algebra.name(input.symbol).contains(' ')
            && (input.kind != Kind::Flag || inputs.switches.contains(&input.symbol))
    });
    let values =
        shown.filter_map(|input| Some((trace.algebra.name(input.symbol).to_string(), point.get(input.symbol)?)));
    let skipped = trace.skipped.iter().map(|skipped| (skipped.gap.clone(), skipped.span));
    let mut gaps: Vec<(Gap, Span)> =
        trace.gap.iter().filter(|(gap, _)| gap.is_limit()).cloned().chain(skipped).collect();
    gaps.dedup_by(|later, earlier| later.0 == earlier.0);
    let (mut played, mut work) = (Played { inputs: values.collect(), launches: Vec::new(), gaps }, WHOLE_WORK);
    for run in runs {
        // Instances that dispatch on what no input settles are alternatives, of which the first is taken.
        let is_repeat = |earlier: usize| {
            trace.runs[earlier].launch.map(|launch| launch.span) == trace.runs[run].launch.map(|launch| launch.span)
                && trace.runs[earlier].calls == trace.runs[run].calls
        };
        if stage.leads_to(run) && !(0..run).any(|earlier| is_repeat(earlier) && stage.leads_to(earlier)) {
            played.launches.push(play_launch(&mut stage, evaluator, run, &mut work)?);
        }
    }
    Ok(played)
}

/// The symbols that the user has named, with their values.
fn wishes(trace: &mut Trace<'_>, runs: &[usize], given: &[(String, i128)]) -> Result<Vec<Pin>, Refusal> {
    let inputs = Inputs::new(trace, runs, &[], false);
    let symbols: Vec<Symbol> = inputs
        .list
        .iter()
        .map(|input| input.symbol)
        .filter(|&symbol| !trace.algebra.name(symbol).contains(' '))
        .collect();
    let names = |symbol: Symbol| [trace.algebra.name(symbol).to_string(), name_of(trace, symbol)];
    let pin = |(name, value): &(String, i128)| {
        let symbol = symbols.iter().find(|&&symbol| names(symbol).contains(name));
        symbol.map(|&symbol| (symbol, *value)).ok_or_else(|| {
            Refusal::NoSuchInput(
                name.clone(),
                symbols.iter().map(|&symbol| trace.algebra.name(symbol).to_string()).collect(),
            )
        })
    };
    given.iter().map(pin).collect()
}

fn solve(trace: &mut Trace<'_>, runs: &[usize], required: &[usize], wishes: &[Pin]) -> Option<(Inputs, Point)> {
    let inputs = Inputs::with_values(trace, runs, required, true, wishes);
    let point = inputs.round(trace, &[], USUAL)?;
    Some((inputs, point))
}

/// The first condition on the way to the first launch that the given values alone break.
fn broken_check(trace: &Trace<'_>, runs: &[usize], wishes: &[Pin]) -> Option<(String, Span)> {
    let path = runs.iter().find_map(|&run| trace.runs[run].handover.as_ref())?.path;
    let is_broken = |condition: Form| trace.algebra.value(condition, &Point(wishes.to_vec())) == Some(0);
    trace
        .path(path)
        .map(|(_, guard)| guard)
        .filter(|guard| is_broken(guard.condition))
        .last()
        .map(|guard| ("a check fails".into(), guard.span))
}

fn play_launch<'a>(
    stage: &mut Stage<'_, 'a>,
    evaluator: &mut Evaluator<'a>,
    run: usize,
    work: &mut usize,
) -> Result<PlayedLaunch, Refusal> {
    let (trace, own) = (stage.trace, &stage.trace.runs[run]);
    let span = own.launch.map_or(trace.entry.name_span, |launch| launch.span);
    let (buffers, faults, gaps) = Default::default();
    let mut played = PlayedLaunch {
        title: own.title.clone(),
        span,
        status: Status::NotRun,
        sizes: None,
        is_whole: false,
        buffers,
        faults,
        gaps,
    };
    let gap_of = |stop: Stop| {
        let place = stop.span().filter(|place| !place.is_in_pack() && *place != Span::default()).unwrap_or(span);
        match stop.cause() {
            Cause::Rejected(_) | Cause::BlockSize(_) => Err(Refusal::Illegal(Some((stop.to_string(), place)))),
            _ => Ok((stop.gap().cloned().unwrap_or_else(|| Gap::Incomplete(stop.to_string())), place)),
        }
    };
    let mut again = stage.clone();
    let mut staged = match stage.set_up(evaluator, run) {
        Ok(staged) => staged,
        Err(stop) => return Ok(PlayedLaunch { gaps: vec![gap_of(stop)?], ..played }),
    };
    (staged.device.budget, staged.device.keeps_footprints) = (CORNER_WORK.min(*work + CORNER_WORK / 20), true);
    staged.device.keeps_visits = true;
    let outcome = staged.run(evaluator, *work);
    let (mut record, geometry) = (std::mem::take(&mut staged.device.record), staged.geometry);
    let mut symptoms = stage.symptoms(run, &record.faults);
    again.keeps_prints = true;
    if let Some(mut second) = record.wants_prints.then(|| again.set_up(evaluator, run).ok()).flatten() {
        second.device.budget = staged.device.budget;
        let stop = second.run(evaluator, *work).err();
        record.gaps.extend(stop.and_then(|stop| stop.gap().cloned()).map(|gap| (gap, span)));
        let is_new = |own: &Symptom| !own.is_of_address() && !symptoms.iter().any(|known| known.is_like(own));
        let new = Vec::from_iter(again.symptoms(run, &second.device.record.faults).into_iter().filter(is_new));
        symptoms.extend(new);
    }
    let buffers = own.handover.iter().flat_map(|handover| &handover.buffers);
    let handed =
        Vec::from_iter(buffers.filter_map(|own| stage.buffers.iter().position(|known| known.buffer == own.buffer)));
    *work = work.saturating_sub(record.work);
    let is_cut = matches!(outcome, Ok(false));
    (played.is_whole, played.gaps, played.buffers) =
        (matches!(outcome, Ok(true)), record.gaps, touched(&staged, &handed));
    played.gaps.extend(outcome.err().map(gap_of).transpose()?);
    let mut sizes = own.handover.iter().flat_map(|handover| &handover.buffers).filter_map(|buffer| buffer.bytes);
    if sizes.any(|bytes| stage.value(bytes).is_some_and(|bytes| bytes >= MAX_BYTES)) {
        played.gaps.push((Gap::Limit(Limit::Bytes, MAX_BYTES as usize), span));
    }
    if is_cut {
        played.gaps.push((Gap::Limit(Limit::LaunchSteps, WHOLE_WORK), span));
    }
    played.sizes = Some([geometry.grid, geometry.block].map(|sizes| sizes.map(|size| size.0)));
    played.status = if played.gaps.is_empty() { Status::Ran } else { Status::Partly };
    let is_whole = played.is_whole && played.status == Status::Ran;
    if is_whole && symptoms.is_empty() && !geometry.is_made_up {
        let kept = staged.device.allocations.clone();
        let holes = if record.may_skip_writes { Vec::new() } else { stage.holes(run, &kept) };
        let tails = tail::past_the_grid(stage, &mut staged, evaluator, run);
        symptoms.extend(tails.into_iter().chain(holes).min_by_key(|tail| !tail.writes).map(Symptom::Tail));
        staged.device.allocations = kept;
    }
    let word = |symptom: &Symptom| {
        let picture = picture::draw(stage, &staged.device.allocations, &record.visits, symptom);
        let (message, calls, other) = match symptom {
            Symptom::Fault(fault, _) => {
                (describe(fault, geometry, trace.is_triton()), fault.calls.clone(), fault.other.map(|other| other.span))
            }
            Symptom::Tail(tail) => (describe_tail(tail, geometry, trace.is_triton(), ""), Vec::new(), tail.delivery),
        };
        PlayedFault {
            message,
            span: symptom.access(),
            other: other.filter(|&span| span != symptom.access()),
            calls,
            picture,
        }
    };
    played.faults = symptoms.iter().map(word).collect();
    staged.device.record.may_skip_writes = record.may_skip_writes;
    stage.take_back(&mut staged.device, is_whole);
    Ok(played)
}

/// `handed` are the numbers of the allocations that the launch is given.
fn touched(staged: &Staged, handed: &[usize]) -> Vec<Touched> {
    let describe = |allocation: &crate::machine::block::Allocation| {
        let (usage, element) = (&allocation.usage, allocation.element);
        let [read, written] = [usage.read, usage.written]
            .map(|range| range.map(|(start, end)| (start.div_euclid(element), (end - 1).div_euclid(element))));
        let (is_shared, length) = (allocation.space != Space::Global, allocation.size.map(|size| size / element));
        Touched {
            name: allocation.name,
            is_shared,
            length,
            read,
            written,
            depends_on_data: usage.guards.has(Shadow::DATA),
        }
    };
    let is_its = |(number, own): &(usize, &crate::machine::block::Allocation)| {
        handed.contains(number) || own.usage.place.is_some()
    };
    staged.device.allocations.iter().enumerate().filter(is_its).map(|(_, own)| describe(own)).collect()
}

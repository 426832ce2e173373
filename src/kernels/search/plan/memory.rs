//! The memory that a launch needs, and the elements of it to watch.

use std::ops::Range;

use super::claim::{Claim, ClaimKind};
use super::route::Route;
use super::{CONTROL_STEPS, Footprint, WITNESS_STEPS, budget, one_thread};
use crate::findings::{Cell, Region, Watch};
use crate::host::{BufferId, Mode, Space};
use crate::kernels::search::Case;
use crate::kernels::search::bounds::Ranges;
use crate::symbolic::{Role, Symbol};

const RED_ZONE: i64 = 4096;
/// What a buffer gets if its accesses cannot be bounded, and the most that a loose bound is believed.
const BLIND_BYTES: i64 = 256 << 10;
const MAX_ESTIMATE: i128 = 32 << 20;
const MAX_BYTES: i64 = 256 << 20;
/// Reads are found one element at a time, by a run each, so fewer can be watched. This many bytes may be set up in all.
const MAX_WRITTEN: usize = 4096;
const MAX_READ: usize = 512;
const READ_BUDGET: i64 = 256 << 20;
/// How many elements past the last are watched as well.
const MARGIN: i64 = 4;
const MAX_CYCLE: usize = 8;

pub fn region(case: &Case<'_, '_>, claim: &Claim, footprint: &Footprint, buffer: BufferId) -> Result<Region, String> {
    let (trace, point) = (&*case.trace, &footprint.point);
    let mut needed: Vec<Range<i64>> = std::iter::once(0..1).collect();
    for access in case.accesses.iter().filter(|access| access.buffer == buffer) {
        let width = trace.algebra.value(access.width, point).unwrap_or(1).clamp(1, 1 << 12) as i64;
        if claim.kind == ClaimKind::Wrap {
            // Any large offset may be one that wraps.
            let period =
                trace[buffer].element.and_then(|element| trace.algebra.value(element, point)).unwrap_or(1).min(64)
                    << 32;
            let offsets = Route::of(trace, access).offsets(
                &trace.algebra,
                &one_thread(case, point),
                &mut budget(case, claim, WITNESS_STEPS),
            );
            for offset in offsets.unwrap_or_default().into_iter().filter(|offset| offset.abs() < 1 << 44) {
                let wrapped = [offset % period, (offset + period / 2) % period - period / 2];
                needed.extend(wrapped.into_iter().chain([offset]).map(|start| start as i64..start as i64 + width));
            }
            continue;
        }
        let reach = Ranges::new(trace, access.path, point, |_| true).of(trace, trace[access.offset].form);
        needed.push(match reach.is_bounded() && !matches!(access.mode, Mode::Handed { .. }) {
            true => {
                reach.least.clamp(-i128::from(BLIND_BYTES), 0) as i64..reach.most.clamp(0, MAX_ESTIMATE) as i64 + width
            }
            false => 0..BLIND_BYTES,
        });
    }
    if buffer == claim.access.buffer {
        let width = footprint.width as i64;
        needed
            .extend(footprint.due.union(&footprint.predicted).map(|index| index * width..(index + 1 + MARGIN) * width));
    }
    let (spans, element) =
        (with_red_zones(needed), trace[buffer].element.and_then(|element| trace.algebra.value(element, point)));
    let element = element.filter(|size| [1, 2, 4, 8].contains(size)).unwrap_or(4);
    let (constant, cycle) = match trace.is_python {
        true => (None, cycle(case, footprint, buffer, element)?),
        false => (constant(case, footprint, buffer)?, Vec::new()),
    };
    Ok(Region { spans, constant, element: element as usize, cycle })
}

fn with_red_zones(mut needed: Vec<Range<i64>>) -> Vec<Range<i64>> {
    needed.sort_unstable_by_key(|range| range.start);
    let mut spans: Vec<Range<i64>> = Vec::new();
    for range in needed {
        let [start, end] =
            [range.start - RED_ZONE, range.end + 2 * RED_ZONE - 1].map(|edge| edge.div_euclid(RED_ZONE) * RED_ZONE);
        match spans.last_mut() {
            Some(last) if start <= last.end + BLIND_BYTES => last.end = last.end.max(end),
            _ => spans.push(start..end),
        }
    }
    spans
}

/// What a buffer must hold, if addresses or branches depend on it.
fn constant(case: &Case<'_, '_>, footprint: &Footprint, buffer: BufferId) -> Result<Option<(i64, usize)>, String> {
    let (algebra, prefix) = (&case.trace.algebra, format!("{}[", case.trace[buffer].name));
    let loaded = footprint.point.0.iter().filter(|(symbol, _)| algebra.role(*symbol) == Role::Data);
    let mut values = loaded.filter(|(symbol, _)| algebra.name(*symbol).starts_with(&prefix)).map(|(_, value)| *value);
    let Some(value) = values.next() else { return Ok(None) };
    let size = case.trace[buffer].element.and_then(|element| algebra.value(element, &footprint.point));
    match size.filter(|size| [1, 2, 4, 8].contains(size) && values.all(|other| other == value)) {
        Some(size) => Ok(Some((value as i64, size as usize))),
        None => Err(no_table(case, buffer)),
    }
}

/// The shortest list of integers that, repeated, gives each load from a buffer its value at the point. Two are enough for
/// the start and the end of a sequence.
fn cycle(case: &Case<'_, '_>, footprint: &Footprint, buffer: BufferId, element: i128) -> Result<Vec<i64>, String> {
    let (trace, prefix) = (&*case.trace, format!("{}[", case.trace[buffer].name));
    let is_own =
        |symbol: Symbol| trace.algebra.role(symbol) == Role::Data && trace.algebra.name(symbol).starts_with(&prefix);
    let mut loads: Vec<(i64, Vec<i128>)> = Vec::new();
    for &(symbol, value) in footprint.point.0.iter().filter(|(symbol, _)| is_own(*symbol)) {
        let place = trace.origin(symbol).map(|(_, span)| span);
        let own = case.accesses.iter().filter(|access| access.buffer == buffer && Some(access.span) == place);
        let offsets = own.flat_map(|access| {
            Route::of(trace, access)
                .offsets(&trace.algebra, &footprint.point, &mut { CONTROL_STEPS })
                .unwrap_or_default()
        });
        loads.push((value as i64, offsets.collect()));
    }
    let Some(&(first, _)) = loads.first() else { return Ok(Vec::new()) };
    let of_length = |length: usize| {
        let mut held = vec![None; length];
        for (value, offsets) in &loads {
            let slots = offsets.iter().map(|offset| offset.div_euclid(element).rem_euclid(length as i128) as usize);
            slots.into_iter().try_for_each(|slot| (*held[slot].get_or_insert(*value) == *value).then_some(()))?;
        }
        Some(held.into_iter().map(|value| value.unwrap_or(first)).collect())
    };
    (1..=MAX_CYCLE).find_map(of_length).ok_or_else(|| no_table(case, buffer))
}

fn no_table(case: &Case<'_, '_>, buffer: BufferId) -> String {
    format!("`{}` would have to hold a table of different values", case.buffer_name(buffer))
}

/// `regions[region]` is the claim's buffer.
pub fn watch(
    case: &Case<'_, '_>,
    claim: &Claim,
    footprint: &Footprint,
    regions: &[Region],
    region: usize,
) -> Result<Watch, String> {
    let bytes: i64 = regions.iter().flat_map(|region| &region.spans).map(|span| span.end - span.start).sum();
    if bytes > MAX_BYTES {
        return Err(format!("the launch needs {} MiB, and a probe may use {}", bytes >> 20, MAX_BYTES >> 20));
    }
    let (Footprint { due, predicted, .. }, mode) = (footprint, claim.access.mode);
    let limit = if mode == Mode::Write { MAX_WRITTEN } else { ((READ_BUDGET / bytes) as usize).clamp(8, MAX_READ) };
    let mut sampled = false;
    let mut pick = |elements: Vec<i64>, is_due: bool, suspect: bool| {
        // The first and the last say most.
        let skipped = limit / 2..elements.len().saturating_sub(limit / 2);
        sampled |= !skipped.is_empty();
        let kept = elements.into_iter().enumerate().filter(|(position, _)| !skipped.contains(position));
        kept.map(|(_, element)| Cell { element, due: is_due, suspect }).collect::<Vec<_>>()
    };
    let last = due.last().max(predicted.last()).copied().unwrap_or(0);
    let mut cells = [
        pick(due.difference(predicted).copied().collect(), true, true),
        pick(predicted.difference(due).copied().collect(), false, true),
        pick(due.intersection(predicted).copied().collect(), true, false),
        pick((last + 1..=last + MARGIN).collect(), false, false),
    ]
    .concat();
    cells.sort_by_key(|cell| cell.element);
    Ok(Watch {
        region,
        shared: case.trace[claim.access.buffer].space != Space::Global,
        width: footprint.width as i64,
        reads: mode != Mode::Write,
        writes: mode != Mode::Read,
        cells,
        sampled,
    })
}

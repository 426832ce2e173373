//! Finds elements that a kernel's own guard admits, and that no thread touches. It takes a run of the whole grid.
//!
//! A block just past the grid shows what the guard admits, if one far past it shows that there is a guard. Where a loop
//! ends early, a tensor is touched only up to some index of one axis, whose extent is all that its guards compare with.

use super::stage::{Stage, Staged};
use crate::host::{BufferId, Formula, NodeId};
use crate::ir::Name;
use crate::lower::Evaluator;
use crate::machine::block::Allocation;
use crate::program::Shadow;
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function};

const FAR: u32 = 1 << 15;

#[derive(Clone)]
pub struct Tail {
    pub buffer: BufferId,
    pub name: Name,
    /// The first element that is left out.
    pub index: i64,
    pub writes: bool,
    /// The access, and the innermost loop around it.
    pub place: (Span, Option<Span>),
    /// The axis along which the grid is too short, if that is the cause.
    pub axis: Option<usize>,
    /// Where the host uses it, if all that is known is that nothing has written it by then.
    pub delivery: Option<Span>,
    /// Whether the host goes on to use an element that is not written.
    pub is_used: bool,
}

/// How a whole run has used one of the host's buffers.
#[derive(Clone, Copy)]
pub struct Coverage {
    pub buffer: BufferId,
    pub is_full: bool,
    pub guards: Shadow,
    pub writes: bool,
    pub place: Option<(Span, Option<Span>)>,
}

/// The first byte of `more` that `known` lacks.
fn first_new(known: &[(i64, i64)], more: &[(i64, i64)]) -> Option<i64> {
    more.iter().find_map(|&(start, end)| {
        let holding = known[..known.partition_point(|range| range.0 <= start)].last().filter(|range| range.1 > start);
        Some(holding.map_or(start, |range| range.1)).filter(|&first| first < end)
    })
}

/// Whether another launch rounds up a count that this one rounds down, and is not told where this one stops. It is then a
/// pass of its own, and does not take the rest of this one.
fn takes_all(stage: &Stage<'_, '_>, runs: [usize; 2]) -> bool {
    let (trace, algebra) = (stage.trace, &stage.trace.algebra);
    let [own, other] = runs.map(|run| {
        let sizes = trace.runs[run].launch.iter().flat_map(|launch| launch.grid);
        let quotient = |size: NodeId| match algebra.as_atom(trace[size].form)? {
            Atom::Apply(Function::Div, top, by) => Some((top, by)),
            _ => None,
        };
        Vec::from_iter(sizes.filter_map(quotient))
    });
    let mut told = Vec::new();
    for argument in trace.runs[runs[1]].handover.iter().flat_map(|handover| &handover.arguments) {
        argument.for_each_leaf(&mut |leaf| match leaf {
            Formula::Number(node) => told.extend(algebra.atoms_in(trace[*node].form)),
            Formula::Pointer(_, offset) => told.extend(algebra.atoms_in(*offset)),
            _ => {}
        });
    }
    own.iter().any(|&(size, _)| {
        let rounds_up = |&(top, by): &(Form, Form)| {
            algebra.as_constant(by).is_some_and(|by| algebra.constant_term(top) == by - 1)
                && algebra.symbols(top) == algebra.symbols(size)
        };
        let is_told = |atom: &Atom| matches!(*atom, Atom::Apply(Function::Div | Function::Rem, top, _) if top == size);
        algebra.constant_term(size) == 0 && other.iter().any(rounds_up) && !told.iter().any(is_told)
    })
}

/// The buffers that only this launch can be blamed for, by their allocations.
fn own_buffers(stage: &Stage<'_, '_>, allocations: &[Allocation], run: usize) -> Vec<usize> {
    let (trace, site) = (stage.trace, stage.trace.runs[run].launch.map(|launch| launch.span));
    let is_shared = |buffer: BufferId| {
        let hands = |other: usize| {
            trace.runs[other].handover.iter().flat_map(|handover| &handover.buffers).any(|own| own.buffer == buffer)
        };
        // Other instances of this launch are alternatives to it, unless they come from another call.
        let is_other = |other: usize| {
            trace.runs[other].launch.map(|launch| launch.span) != site
                || trace.runs[other].calls != trace.runs[run].calls
        };
        (0..trace.runs.len()).any(|other| {
            other != run
                && is_other(other)
                && hands(other)
                && stage.leads_to(other)
                && !stage.are_exclusive([run, other])
                && !takes_all(stage, [run, other])
        })
    };
    let is_own = |&number: &usize| {
        !allocations[number].usage.guards.has(Shadow::DOUBT | Shadow::EITHER_WAY)
            && !is_shared(stage.buffers[number].buffer)
    };
    (0..stage.buffers.len()).filter(is_own).collect()
}

/// How much of a buffer a whole run has touched.
#[derive(Clone, Copy)]
pub struct Touched {
    pub buffer: BufferId,
    pub bytes: i64,
    pub has_holes: bool,
}

pub fn touched(stage: &Stage<'_, '_>, allocations: &mut [Allocation]) -> Vec<Touched> {
    let of = |(handed, own): (&&crate::host::HandedBuffer, &mut Allocation)| {
        let ranges = own.usage.touched();
        let bytes = ranges.iter().fold(0, |all: i64, (start, end)| all.saturating_add(end.saturating_sub(*start)));
        Touched { buffer: handed.buffer, bytes, has_holes: ranges.len() > 1 }
    };
    stage.buffers.iter().zip(allocations).map(of).collect()
}

pub fn coverage(stage: &Stage<'_, '_>, allocations: &mut [Allocation]) -> Vec<Coverage> {
    let of = |(handed, allocation): (&&crate::host::HandedBuffer, &mut Allocation)| {
        let (size, usage) = (allocation.size, &mut allocation.usage);
        let is_full = matches!(usage.touched(), [(..=0, end)] if size.is_some_and(|size| *end >= size));
        Coverage {
            buffer: handed.buffer,
            is_full,
            guards: usage.guards,
            writes: usage.written.is_some(),
            place: usage.place,
        }
    };
    stage.buffers.iter().zip(allocations).map(of).collect()
}

/// `earlier` is the coverage of the round rung.
pub fn cut_short(stage: &Stage<'_, '_>, allocations: &mut [Allocation], run: usize, earlier: &[Coverage]) -> Vec<Tail> {
    // A loop may step by the size of the grid.
    let sizes = stage.trace.runs[run].launch.iter().flat_map(|launch| launch.grid);
    let strides = sizes.fold(Shadow::CLEAN, |all, size| all | stage.shadow(stage.trace[size].form));
    let mut tails = Vec::new();
    for number in own_buffers(stage, allocations, run) {
        let (handed, allocation) = (stage.buffers[number], &mut allocations[number]);
        let before = earlier.iter().find(|before| before.buffer == handed.buffer && before.is_full);
        let (Some(size), Some(bytes), element) = (allocation.size, handed.bytes, allocation.element) else { continue };
        let guards =
            (allocation.usage.guards | before.map_or(Shadow::CLEAN, |before| before.guards)).only(Shadow::INPUTS);
        let writes = allocation.usage.written.is_some() || before.is_some_and(|before| before.writes);
        let Some(place) = allocation.usage.place.or(before.and_then(|before| before.place)) else { continue };
        let touched = allocation.usage.touched();
        let end = touched.first().map_or(0, |first| first.1);
        let periods = handed.sizes.iter().rev().scan(element, |period, &extent| {
            *period = period.saturating_mul(stage.value(extent)? as i64);
            Some((*period, extent))
        });
        // Rows of which there is a fixed number may be spare ones.
        let rows =
            handed.sizes.first().and_then(|&rows| stage.trace.algebra.as_constant(rows)).filter(|&rows| rows > 1);
        let has_spare_rows = rows.is_some_and(|rows| (i128::from(end) * rows) % i128::from(size.max(1)) == 0);
        let is_cut = periods.chain((!has_spare_rows).then_some((size, bytes))).any(|(period, extent)| {
            let is_alike =
                |(turn, range): (usize, &(i64, i64))| *range == (turn as i64 * period, turn as i64 * period + end);
            end < period
                && guards.has(stage.shadow(extent))
                && stage.inputs.is_passed(&stage.trace.algebra, extent)
                && (end == 0 || touched.len() as i64 == size / period)
                && touched.iter().enumerate().all(is_alike)
        });
        // A tensor with a part for each tile is made for the smallest tile.
        let is_quotient = |atom: Atom| matches!(atom, Atom::Apply(Function::Div, ..));
        let is_scratch = || stage.trace.algebra.atoms_in(bytes).into_iter().any(is_quotient);
        // An element that is only ever held against its neighbours need not be read when it has none.
        let is_alone = !writes && size == element;
        if is_cut && !is_alone && !is_scratch() && guards.without(stage.shadow(bytes) | strides) == Shadow::CLEAN {
            tails.push(Tail {
                buffer: handed.buffer,
                name: allocation.name,
                index: end / element,
                writes,
                place,
                axis: None,
                delivery: None,
                is_used: false,
            });
        }
    }
    tails
}

/// Runs further blocks, so the device is of no use afterwards.
pub fn past_the_grid(
    stage: &Stage<'_, '_>,
    staged: &mut Staged,
    evaluator: &mut Evaluator<'_>,
    run: usize,
) -> Vec<Tail> {
    let own = own_buffers(stage, &staged.device.allocations, run);
    let known: Vec<Vec<(i64, i64)>> =
        own.iter().map(|&number| staged.device.allocations[number].usage.touched().to_vec()).collect();
    // Outside its grid, a block may well run away.
    staged.device.budget = 4 * staged.work_of_a_block + 2_000;
    let mut probe = |staged: &mut Staged, axis: usize, distance: u32| {
        own.iter().for_each(|&number| staged.device.allocations[number].usage = Default::default());
        staged.device.record = Default::default();
        let block =
            std::array::from_fn(
                |own| if own == axis { staged.geometry.grid[axis].0.saturating_add(distance) } else { 0 },
            );
        let ran = staged.device.run_block(evaluator, &staged.program, block);
        staged.probed += staged.device.record.work;
        let new = own.iter().zip(&known).map(|(&number, known)| {
            let usage = &mut staged.device.allocations[number].usage;
            let is_sure = ran.is_ok() && !usage.guards.has(Shadow::DOUBT | Shadow::EITHER_WAY);
            first_new(known, usage.touched())
                .filter(|_| is_sure)
                .map(|first| (first, usage.written.is_some(), usage.place))
        });
        (new.collect::<Vec<_>>(), ran.is_ok())
    };
    let mut tails = Vec::new();
    for axis in
        (0..3).filter(|&axis| !own.is_empty() && !staged.geometry.grid[axis].1.has(Shadow::MADE_UP)).collect::<Vec<_>>()
    {
        let (near, _) = probe(staged, axis, 0);
        if near.iter().all(Option::is_none) || !staged.device.record.faults.is_empty() {
            continue;
        }
        // A block that stores only where the grid has stored is another block's double, whatever else it reads.
        let mut stored = own.iter().zip(&near).filter(|(number, _)| {
            let usage = &staged.device.allocations[**number].usage;
            usage.has_store && !usage.guards.has(Shadow::OPEN)
        });
        if stored.clone().next().is_some() && stored.all(|(_, new)| new.is_none()) {
            continue;
        }
        let (far, true) = probe(staged, axis, FAR) else { continue };
        // A block that goes on to new elements of another buffer has only happened to come back in this one.
        let goes_on = far.iter().any(Option::is_some);
        // Where the caller counts the blocks itself, one that would be the first to touch a buffer is not asked for.
        let size = stage.trace.runs[run].launch.map(|launch| stage.trace[launch.grid[axis]].form);
        let is_counted = size.is_some_and(|size| stage.trace.algebra.as_symbol(size).is_some());
        for (((&number, known), near), far) in own.iter().zip(&known).zip(near).zip(far) {
            let is_chance = goes_on && staged.device.allocations[number].usage.place.is_some();
            let near = near.filter(|_| !(is_counted && known.is_empty() || is_chance));
            let (Some((first, writes, Some(place))), None) = (near, far) else { continue };
            let (allocation, buffer) = (&staged.device.allocations[number], stage.buffers[number].buffer);
            tails.push(Tail {
                buffer,
                name: allocation.name,
                index: first / allocation.element,
                writes,
                place,
                axis: Some(axis),
                delivery: None,
                is_used: false,
            });
        }
    }
    tails
}

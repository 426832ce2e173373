//! Which bytes of a fresh allocation are written when a launch starts, and which the host takes from it afterwards.
//!
//! Whatever may have written a buffer out of sight has written all of it: host code that is not followed, and a launch
//! that is not run here.

use super::inputs::{Input, Kind};
use super::stage::Stage;
use super::tail::Tail;
use crate::host::{BufferId, Formula, GuardKind, PathId, Symbolic, TensorId, Trace, Transfer, Verb};
use crate::lower::Handed;
use crate::machine::block::{Allocation, Written};
use crate::program::{Gap, Shadow};
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Symbol};

/// Of a pitched copy, no more rows than this are told apart.
const MAX_ROWS: i128 = 1 << 16;

/// The host uses some ranges of a buffer, after this many transfers.
struct Use {
    span: Span,
    ranges: Vec<(i64, i64)>,
    transfers: usize,
}

fn is_lost(handed: &Symbolic<'_>) -> bool {
    match handed {
        Handed::Unknown => true,
        Handed::List(items) => items.iter().any(is_lost),
        Handed::Record(fields) => fields.iter().any(|(_, field)| is_lost(field)),
        Handed::Leaf(Formula::Either(_, both)) => both.iter().any(is_lost),
        _ => false,
    }
}

/// Whether a run is handed a buffer, or something that may lie in the same memory.
fn may_touch(trace: &Trace<'_>, run: usize, buffer: BufferId) -> bool {
    let holds = |other: BufferId| {
        let is_stray = trace[other].escaped && trace[other].extent.is_none() && trace[other].tensor.is_none();
        let tensors = trace[other].tensor.zip(trace[buffer].tensor);
        other == buffer || is_stray || tensors.is_some_and(|(other, own)| trace.holders(other).contains(&own))
    };
    trace.runs[run].handover.as_ref().is_none_or(|handover| {
        handover.buffers.iter().any(|handed| holds(handed.buffer)) || handover.arguments.iter().any(is_lost)
    })
}

/// The counters of the host's loops around a path.
fn loops_of(trace: &Trace<'_>, path: PathId) -> impl Iterator<Item = Symbol> {
    trace
        .path(path)
        .filter_map(|(_, guard)| if let GuardKind::Range(counter) = guard.kind { Some(counter) } else { None })
}

/// How many runs came before host code could write a buffer out of sight.
fn exposed(trace: &Trace<'_>, buffer: BufferId) -> usize {
    let of_tensor = trace[buffer].tensor.and_then(|tensor| trace[tensor].exposed);
    trace[buffer].exposed.into_iter().chain(of_tensor).min().unwrap_or(usize::MAX)
}

impl Stage<'_, '_> {
    pub fn is_fresh(&self, buffer: BufferId) -> bool {
        let trace = self.trace;
        let is_whole = trace.gap.is_none()
            && trace.skipped.iter().all(|skipped| skipped.launch.is_some() || skipped.gap == Gap::OmittedCopy)
            && self.inputs.list.iter().all(|input| input.kind != Kind::Turn || self.point.get(input.symbol) == Some(0));
        is_whole && trace[buffer].tensor.map_or(trace[buffer].is_unwritten, |tensor| trace[tensor].is_unwritten)
    }

    /// Whether it is a fresh tensor in the shape of another or with rows of a known length, and no stride of a tensor
    /// that may be shaped alike is asked for. A stride would be made up from sizes that nothing states.
    pub fn is_fresh_and_flat(&self, buffer: BufferId) -> bool {
        let trace = self.trace;
        let Some(own) = trace[buffer].tensor else { return false };
        let is_alike = |other: &TensorId| match trace[own].shaped_like {
            Some(shaped) => trace.shaped(*other) == trace.shaped(shaped),
            None => trace[trace.shaped(*other)].rank.is_none(),
        };
        (trace[own].shaped_like.is_some() || self.row_of(buffer).is_some())
            && self.is_fresh(buffer)
            && self.inputs.is_dense
            && trace.tensor_ids().filter(is_alike).all(|other| trace[other].strides.is_empty())
    }

    /// The length of the last axis of a tensor that is allocated with more than one.
    fn row_of(&self, buffer: BufferId) -> Option<i64> {
        let own = &self.trace[self.trace[buffer].tensor?];
        let last = own.rank.map_or(-1, |rank| rank - 1);
        let last = own.sizes.iter().find(|size| size.0 == last && last != 0 && own.allocated)?;
        let size = self.trace[last.1].form;
        let is_stated = self.inputs.is_passed(&self.trace.algebra, size) && !self.is_made_up(size);
        self.value(size).filter(|&length| is_stated && length > 0)?.try_into().ok()
    }

    /// In bytes. A tensor of open size has at least as many elements as a run has reached in any tensor of its shape, and
    /// whole rows.
    pub fn least_size(&self, buffer: BufferId, own: &Allocation, allocations: &[Allocation]) -> Option<i64> {
        let shape = |buffer: BufferId| self.trace[buffer].tensor.map(|tensor| self.trace.shaped(tensor));
        let reached = |(handed, other): (&&crate::host::HandedBuffer, &Allocation)| {
            let is_alike = shape(handed.buffer) == Some(shape(buffer)?) && !other.usage.guards.has(Shadow::OPEN);
            let end = other.usage.read.into_iter().chain(other.usage.written).map(|range| range.1).max()?;
            is_alike.then(|| (end / other.element).saturating_mul(own.element))
        };
        let row = self.row_of(buffer).unwrap_or(1).saturating_mul(own.element);
        let reach = || self.buffers.iter().zip(allocations).filter_map(reached).max();
        own.size.or_else(|| Some(reach()?.saturating_add(row - 1) / row * row))
    }

    /// The other runs that may touch a buffer at this point. Other instances of one launch are alternatives to it.
    fn rivals(&self, run: usize, buffer: BufferId) -> impl Iterator<Item = usize> {
        let (runs, own) = (&self.trace.runs, &self.trace.runs[run]);
        let is_alternative = move |other: usize| {
            runs[other].launch.map(|launch| launch.span) == own.launch.map(|launch| launch.span)
                && runs[other].calls == own.calls
                && runs[other].title != own.title
                || self.are_exclusive([run, other])
        };
        let may_write = move |&other: &usize| may_touch(self.trace, other, buffer) && self.leads_to(other);
        (0..runs.len()).filter(move |&other| other != run && !is_alternative(other)).filter(may_write)
    }

    /// `None` if they are not known.
    fn ranges(&self, transfer: &Transfer) -> Option<Vec<(i64, i64)>> {
        let (start, bytes) = (self.value(transfer.offset)?, self.value(self.trace[transfer.bytes].form)?);
        let (pitch, rows) =
            transfer.rows.map_or(Some((0, 1)), |(pitch, rows)| self.value(pitch).zip(self.value(rows)))?;
        let row = |row: i128| {
            let first = start.checked_add(row.checked_mul(pitch)?)?;
            Some((i64::try_from(first).ok()?, i64::try_from(first.checked_add(bytes)?).ok()?))
        };
        let forms = [transfer.offset, self.trace[transfer.bytes].form];
        let is_sure = rows <= MAX_ROWS && forms.iter().all(|&form| !self.is_made_up(form));
        is_sure.then(|| (0..rows).map(row).collect())?
    }

    fn own_transfers(&self, buffer: BufferId) -> impl Iterator<Item = (usize, &Transfer)> {
        let is_own = move |(_, transfer): &(usize, &Transfer)| {
            transfer.buffer == buffer && transfer.run.is_none() && self.is_taken(transfer.path)
        };
        self.trace.transfers.iter().enumerate().filter(is_own)
    }

    /// Adds what the first `count` transfers write.
    fn after_transfers(&self, buffer: BufferId, count: usize, mut written: Written) -> Option<Written> {
        for (_, transfer) in self.own_transfers(buffer).filter(|(at, transfer)| *at < count && transfer.writes) {
            self.ranges(transfer)?.into_iter().for_each(|(start, end)| written.set(start, end));
        }
        Some(written)
    }

    /// Brings the written bytes of each buffer up to the start of a run.
    pub fn catch_up(&mut self, run: usize) {
        let Some(handover) = &self.trace.runs[run].handover else { return };
        // Only the first turn of a loop on the host is run, so one that has ended has done more.
        let trace = self.trace;
        let is_in_step =
            |path: PathId| loops_of(trace, path).all(|own| loops_of(trace, handover.path).any(|other| other == own));
        let is_once = |other: usize| trace.runs[other].handover.as_ref().is_some_and(|own| is_in_step(own.path));
        for number in 0..self.buffers.len() {
            let buffer = self.buffers[number].buffer;
            let Some(written) = self.allocations[number].written.take() else { continue };
            let is_alias = |other: BufferId| {
                let tensors = self.trace[other].tensor.zip(self.trace[buffer].tensor);
                other != buffer && tensors.is_some_and(|(other, own)| self.trace.holders(other).contains(&own))
            };
            let is_seen = exposed(self.trace, buffer) > run
                && !handover.buffers.iter().any(|handed| is_alias(handed.buffer))
                && self.rivals(run, buffer).all(|other| other > run || self.played.contains(&other) && is_once(other))
                && self.own_transfers(buffer).all(|(at, own)| at >= handover.transfers || is_in_step(own.path));
            self.allocations[number].written =
                is_seen.then(|| self.after_transfers(buffer, handover.transfers, written)).flatten();
        }
        self.played.push(run);
    }

    /// The first use of a buffer after a run, if no other launch comes between.
    fn use_after(&self, run: usize, buffer: BufferId, size: i64) -> Option<Use> {
        let (trace, runs) = (self.trace, &self.trace.runs);
        let transfers_before = |run: usize| runs.get(run)?.handover.as_ref().map(|handover| handover.transfers);
        let next = self.rivals(run, buffer).find(|&other| other > run).unwrap_or(runs.len());
        let window = transfers_before(run)?..transfers_before(next).unwrap_or(trace.transfers.len());
        // The write of a copy comes right after its read.
        let stays_on_device = |at: usize| trace.transfers.get(at + 1).is_some_and(|to| trace[to.buffer].is_unwritten);
        let is_copy_back = |&(at, transfer): &(usize, &Transfer)| {
            transfer.verb == Verb::Copy && !transfer.writes && window.contains(&at) && !stays_on_device(at)
        };
        if let Some((transfers, copy)) = self.own_transfers(buffer).find(is_copy_back) {
            let ranges = self.ranges(copy).filter(|_| exposed(trace, buffer) > next)?;
            return Some(Use { span: copy.span, ranges, transfers });
        }
        let mut own = trace.deliveries.iter().filter(|delivery| Some(delivery.tensor) == trace[buffer].tensor);
        let delivery =
            own.find(|delivery| (run + 1..=next).contains(&delivery.runs) && self.is_taken(delivery.path))?;
        // A reduction exposes what it uses, and nothing before it may have.
        let is_seen = exposed(trace, buffer) > next || delivery.is_first_exposure;
        is_seen.then(|| Use { span: delivery.span, ranges: vec![(0, size)], transfers: window.end })
    }

    /// Whether what a run leaves in an allocation is a result, and no scratch for a later launch.
    pub fn is_output(&self, run: usize, number: usize) -> bool {
        let Some(buffer) = self.buffers.get(number).map(|handed| handed.buffer) else { return false };
        let own = &self.trace[buffer];
        let is_callers = own.tensor.map_or(own.extent.is_none() && !own.escaped, |tensor| self.trace[tensor].given);
        // A launch that is repeated, and whose output nobody reads, is only being timed.
        let mut paths = self.trace.runs[run].handover.iter().map(|handover| handover.path);
        let is_once = self.trace.entry.name == "main" && paths.all(|path| loops_of(self.trace, path).next().is_none());
        let is_last = own.is_unwritten && is_once && exposed(self.trace, buffer) == usize::MAX;
        let is_final = self.rivals(run, buffer).all(|other| other < run);
        let is_returned =
            self.trace.deliveries.iter().any(|delivery| Some(delivery.tensor) == own.tensor && delivery.runs > run);
        (is_callers || is_last || is_returned) && is_final || self.use_after(run, buffer, 0).is_some()
    }

    /// Whether an element lies in what the host has added to an extent, by rounding it up to a multiple.
    fn is_past_a_rounded_size(&self, sizes: &[Form], mut element: i128) -> bool {
        let algebra = &self.trace.algebra;
        sizes.iter().rev().any(|&size| {
            let Some(length) = self.value(size).filter(|&length| length > 0) else { return false };
            let (index, free) = (element % length, self.inputs.free_in(algebra, &[size]));
            element /= length;
            let is_rounded = matches!(&algebra.summands(size)[..], [term] if term.factor > 1
                && matches!(term.atoms[..], [atom] if matches!(algebra.as_atom(atom), Some(Atom::Apply(Function::Div, ..)))));
            let is_added = |given: i128| given <= index && length < 2 * given.max(algebra.summands(size)[0].factor);
            is_rounded && matches!(free[..], [only] if self.point.get(only).is_some_and(is_added))
        })
    }

    /// Whether each turn of the host's loops around a run does the same, as where a launch is only timed.
    fn has_equal_turns(&self, run: usize) -> bool {
        let Some(handover) = &self.trace.runs[run].handover else { return false };
        let varies = |input: &Input| input.kind == Kind::Turn || input.shadow.has(Shadow::MADE_UP);
        loops_of(self.trace, handover.path).next().is_none()
            || !self.inputs.list.iter().any(varies) && !handover.arguments.iter().any(is_lost)
    }

    /// Whether the blocks that ran store to a fresh buffer, and not to the last byte of it that the host uses.
    pub fn stops_short(&self, run: usize, allocations: &[Allocation]) -> bool {
        let is_short = |(handed, own): (&&crate::host::HandedBuffer, &Allocation)| {
            let (size, written) = own.size.zip(own.written.as_ref())?;
            let end = self.use_after(run, handed.buffer, size)?.ranges.last()?.1;
            Some(own.usage.has_store && written.first_missing(end - 1, end).is_some())
        };
        self.has_equal_turns(run) && self.buffers.iter().zip(allocations).any(|own| is_short(own) == Some(true))
    }

    /// The bytes that the host uses after a whole run, and that nothing has written. A buffer of which nothing at all is
    /// written is a placeholder.
    pub fn holes(&self, run: usize, allocations: &[Allocation]) -> Vec<Tail> {
        if !self.has_equal_turns(run) {
            return Vec::new();
        }
        let hole = |(handed, allocation): (&&crate::host::HandedBuffer, &Allocation)| {
            let (buffer, size) = (handed.buffer, self.least_size(handed.buffer, allocation, allocations)?);
            let written = allocation.written.as_ref().filter(|own| own.first_missing(0, size).is_some())?;
            let used = self.use_after(run, buffer, size).filter(|_| written.has_any(0, size))?;
            let is_repeated =
                |(_, own): (usize, &Transfer)| own.writes && loops_of(self.trace, own.path).next().is_some();
            (!self.own_transfers(buffer).any(is_repeated)).then_some(())?;
            let written = self.after_transfers(buffer, used.transfers, written.clone())?;
            let first = used.ranges.iter().find_map(|&(start, end)| written.first_missing(start, end))?;
            // A member that is left out may be padding.
            let index = first / allocation.element;
            let is_padding = handed.builtin.is_none()
                && self.trace[buffer].tensor.is_none()
                && written.has_any(index * allocation.element, (index + 1) * allocation.element)
                || self.is_past_a_rounded_size(&handed.sizes, index.into());
            let place = allocation.usage.place.unwrap_or((used.span, None));
            let (name, delivery) = (allocation.name, Some(used.span));
            (!is_padding).then_some(Tail {
                buffer,
                name,
                index,
                writes: true,
                place,
                axis: None,
                delivery,
                is_used: true,
            })
        };
        self.buffers.iter().zip(allocations).filter_map(hole).collect()
    }
}

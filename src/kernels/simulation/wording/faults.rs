//! Words for what one run shows.

use super::Worded;
use crate::findings::Related;
use crate::host::{Launch, Trace};
use crate::kernels::simulation::symptom::Error;
use crate::kernels::simulation::tail::Tail;
use crate::machine::block::{Fault, FaultKind, Geometry, Reach};
use crate::packs::Rule;
use crate::source::Span;

/// `(1, 2)`, without the axes at the end on which there is no choice.
fn position(at: [u32; 3], sizes: [u32; 3]) -> String {
    let axes = sizes.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
    let parts = Vec::from_iter(at[..axes].iter().map(u32::to_string)).join(", ");
    if axes == 1 { parts } else { format!("({parts})") }
}

fn culprit((at, lane): ([u32; 3], [u32; 5]), geometry: Geometry, is_triton: bool) -> String {
    let (grid, block) = (geometry.grid.map(|size| size.0), geometry.block.map(|size| size.0));
    let number = lane[4];
    let thread = position([number % block[0], number / block[0] % block[1], number / block[0] / block[1]], block);
    match (is_triton, grid) {
        (true, _) => format!("program {}", position(at, grid)),
        (false, [1, 1, 1]) => format!("thread {thread}"),
        (false, _) => format!("thread {thread} of block {}", position(at, grid)),
    }
}

pub fn describe(fault: &Fault, geometry: Geometry, is_triton: bool) -> String {
    let (who, verb) =
        (culprit((fault.block, fault.lane), geometry, is_triton), if fault.writes { "writes" } else { "reads" });
    let (offset, width) = (fault.offset, i64::from(fault.width));
    let other = fault.other.map(|other| culprit((other.block, other.lane), geometry, is_triton)).unwrap_or_default();
    if let Some(text) = super::protocol::describe(fault, &who) {
        return text;
    }
    let Some(object) = fault.object else {
        return match fault.kind {
            FaultKind::ThreadAbsent => format!("{who} waits here for {other}, which has not exited and does not come"),
            FaultKind::ThreadUnnamed => format!("{who} takes part in a warp operation whose mask leaves it out"),
            FaultKind::BlockAbsent => "not every block comes to this barrier of the grid equally often".into(),
            _ => format!("{who} {verb} through a null pointer"),
        };
    };
    let (name, element) = (object.name, object.element);
    let is_whole = |bytes: i64| bytes % element == 0;
    let access = if width == element && is_whole(offset) {
        format!("`{name}[{}]`", offset / element)
    } else {
        format!("{width} bytes at byte {offset} of `{name}`")
    };
    match fault.kind {
        FaultKind::Outside(_) | FaultKind::Before | FaultKind::Null if offset < 0 => {
            format!("{who} {verb} {access}, before the start of `{name}`")
        }
        FaultKind::Outside(size) if width == element && is_whole(offset) && is_whole(size) => {
            format!(
                "{who} {verb} {access}, but `{name}` has {} element{}",
                size / element,
                if size == element { "" } else { "s" }
            )
        }
        FaultKind::Outside(size) => format!("{who} {verb} {access}, but `{name}` has {size} bytes"),
        FaultKind::Index(index, length) => {
            format!("{who} {verb} `{name}` at index {index} of an axis or a member that has {length} elements")
        }
        FaultKind::Misaligned(alignment) => {
            format!("{who} {verb} {width} bytes at byte {offset} of `{name}`, which is no multiple of {alignment}")
        }
        FaultKind::Wrapped { exact, wrapped } => {
            format!("an offset into `{name}` wraps in 32 bits in {who}: {exact} becomes {wrapped}")
        }
        FaultKind::Race => {
            let also = match (fault.writes, fault.other.is_some_and(|other| other.writes)) {
                (true, true) => "writes with another value",
                (_, true) => "writes",
                _ => "reads",
            };
            let other = if fault.is_in_flight { format!("an asynchronous operation of {other} still") } else { other };
            format!("{who} {verb} {access}, which {other} {also}, and nothing orders the two")
        }
        FaultKind::Update => {
            format!("{who} and {other} update one element of `{name}` with no atomic, if their indices are equal")
        }
        FaultKind::Unwritten(reach) => {
            let ending = match reach {
                Reach::Address => "goes into an address",
                Reach::Branch => "decides a branch",
                Reach::Memory(_) => "goes into a result",
            };
            format!("{who} reads {access}, which nothing has written, and the value {ending}")
        }
        _ => format!("{who} {verb} {access}"),
    }
}

pub fn word_fault(trace: &Trace<'_>, fault: &Fault, error: &Error, launch: Option<Launch>, when: &str) -> Worded {
    let mut message = describe(fault, error.geometry, trace.is_triton());
    message += &if when.is_empty() { String::new() } else { format!(" ({when})") };
    let mut related: Vec<Related> = fault
        .object
        .map(|object| Related::new(format!("`{}` comes from here", object.name), object.span))
        .into_iter()
        .collect();
    related.extend(fault.calls.iter().map(Related::of_call));
    let end = fault.offset.saturating_add(fault.width.into());
    let mut tell = |message: &str| related.extend(fault.other.map(|other| Related::new(message.into(), other.span)));
    let (rule, span, label, figures) = match (fault.kind, launch) {
        (FaultKind::Wrapped { exact, wrapped }, _) => {
            related.push(Related::new("the access is here".into(), fault.span));
            (
                Rule::NarrowIndex,
                fault.other.map_or(fault.span, |party| party.span),
                "this has 32 bits",
                [exact, wrapped],
            )
        }
        (FaultKind::Update, _) => (Rule::DataRace, fault.span, "this is no atomic", [1, 2]),
        (FaultKind::Race, _) => {
            tell("the other access is here");
            let label = match fault.other {
                Some(other) if other.block != fault.block => "no barrier orders two blocks",
                Some(other) if other.span == fault.span => "two threads make this access at once",
                _ => "a barrier before this, and after the other access, would order them",
            };
            (Rule::DataRace, fault.span, label, [1, 2])
        }
        (FaultKind::Unwritten(reach), _) => {
            tell(if matches!(reach, Reach::Memory(_)) { "the result is written here" } else { "it is used here" });
            (Rule::UninitializedRead, fault.span, "this reads what nothing wrote", [fault.width.into(), 0])
        }
        (FaultKind::ThreadAbsent | FaultKind::ThreadUnnamed | FaultKind::BlockAbsent, _) => {
            tell("the thread that is waited for goes on here");
            (Rule::BarrierDivergence, fault.span, "not all of its threads come here", [1, 2])
        }
        (FaultKind::Misaligned(alignment), _) => (
            Rule::MisalignedAccess,
            fault.span,
            "this address is not aligned",
            [0, fault.offset.rem_euclid(alignment.into())],
        ),
        (FaultKind::Outside(size), Some(launch)) if fault.is_dynamic_shared && fault.offset >= 0 => {
            related.push(Related::new("the access is here".into(), fault.span));
            (Rule::ByteCount, launch.spans[2], "this gives the kernel too little shared memory", [end, size])
        }
        (FaultKind::Outside(size), _) if error.is_ragged && fault.offset >= 0 => {
            (Rule::UnguardedTail, fault.span, "nothing keeps this inside the tensor", [size, end])
        }
        (FaultKind::Outside(size), _) => (
            Rule::OutOfBounds,
            fault.span,
            "this goes out of bounds",
            if fault.offset < 0 { [0, fault.offset] } else { [size, end] },
        ),
        _ => (Rule::OutOfBounds, fault.span, "this goes out of bounds", [0, fault.offset]),
    };
    super::protocol::reword(trace, fault, Worded { rule, message, span, label, related, figures })
}

pub fn describe_tail(tail: &Tail, geometry: Geometry, is_triton: bool, when: &str) -> String {
    let (verb, when) = (
        if tail.writes { "written" } else { "read" },
        if when.is_empty() { String::new() } else { format!(" when {when}") },
    );
    if tail.delivery.is_some() {
        return format!("`{}[{}]` is never written{when}, and the host goes on to use it", tail.name, tail.index);
    }
    let cause = tail.axis.map_or("its guard admits it, and no loop or thread gets that far".into(), |axis| {
        let (count, unit) = (geometry.grid[axis].0, if is_triton { "program" } else { "block" });
        let axis = if is_triton { format!("axis {axis}") } else { ["x", "y", "z"][axis].into() };
        format!("the grid has {count} {unit}{} along {axis}", if count == 1 { "" } else { "s" })
    });
    format!("`{}[{}]` is never {verb}{when}: {cause}", tail.name, tail.index)
}

pub fn word_tail(trace: &Trace<'_>, tail: &Tail, geometry: Geometry, launch: Option<Launch>, when: &str) -> Worded {
    let (access, repeat) = tail.place;
    let mut related =
        vec![Related::new(format!("`{}` is {} here", tail.name, if tail.writes { "written" } else { "read" }), access)];
    let message = describe_tail(tail, geometry, trace.is_triton(), when);
    if let Some(delivery) = tail.delivery {
        let made = trace[tail.buffer].tensor.map_or(trace[tail.buffer].span, |tensor| trace[tensor].span);
        related.push(Related::new(format!("`{}` is allocated here, with no values", tail.name), made));
        let fills = trace.transfers.iter().filter(|own| own.buffer == tail.buffer && own.writes && own.run.is_none());
        related.extend(fills.map(|own| Related::new("this writes only part of it".into(), own.span)));
        let (label, figures) = ("this uses elements that nothing wrote", [tail.index + 1, tail.index]);
        return Worded { rule: Rule::UnwrittenOutput, message, span: delivery, label, related, figures };
    }
    // A loop's first line stands for it.
    let repeat =
        repeat.map(|whole| if whole.contains(access) { Span { end: whole.start + 3, ..whole } } else { whole });
    let (span, label) = match (tail.axis.and(launch), repeat) {
        (Some(launch), _) => {
            let size = tail.axis.map(|axis| trace[launch.grid[axis]].span).filter(|size| !size.is_in_pack());
            related.extend(size.map(|size| Related::new("the size of the grid is worked out here".into(), size)));
            (launch.spans[0], "this grid is too small")
        }
        (None, Some(repeat)) => (repeat, "this loop ends too early"),
        (None, None) => (access, "this stops short of the end"),
    };
    Worded { rule: Rule::DroppedTail, message, span, label, related, figures: [tail.index + 1, tail.index] }
}

/// What the figures of a fault count.
pub fn unit_of(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::Race | FaultKind::Update => "threads at once",
        FaultKind::Unwritten(_) => "written bytes",
        FaultKind::Wrapped { .. } => "elements",
        FaultKind::Stall { .. } => "arrivals",
        FaultKind::Miscount { .. } => "bytes",
        _ if kind.is_of_order() => "ways that the threads take",
        _ => "bytes",
    }
}

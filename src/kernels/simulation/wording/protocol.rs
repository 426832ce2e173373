//! Words for the faults of descriptors and of counting barriers.

use super::Worded;
use crate::findings::Related;
use crate::host::Trace;
use crate::machine::block::{Fault, FaultKind, MapFault};
use crate::packs::Rule;

/// What is wrong with a map of the tensor `name`, and the figures that are due and found.
fn of_map(fault: MapFault, name: &str) -> (String, [i64; 2]) {
    let (text, figures) = match fault {
        MapFault::Rank { described, used } => {
            (format!("has {described} axes, but the copy gives {used} coordinates"), [described, used])
        }
        MapFault::BoxSize { axis, size } => {
            (format!("has a box of {size} along axis {axis}, but the driver takes 1 to 256"), [256, size])
        }
        MapFault::RowBytes(bytes) => {
            (format!("has a box with rows of {bytes} bytes, which is no multiple of 16"), [0, bytes % 16])
        }
        MapFault::Swizzle { bytes, span } => {
            (format!("has a box with rows of {bytes} bytes, but its swizzle spans {span}"), [span, bytes])
        }
        MapFault::Stride { axis, bytes } => {
            (format!("has a stride of {bytes} bytes along axis {axis}, which is no multiple of 16"), [0, bytes % 16])
        }
        MapFault::Overlap { bytes, stride } => {
            (format!("has rows of {bytes} bytes that start only {stride} bytes apart"), [bytes, stride])
        }
        MapFault::Base(start) => (format!("starts at its byte {start}, which is no multiple of 16"), [0, start % 16]),
        MapFault::Reach { end, size } => (format!("spans {end} bytes, but `{name}` has {size}"), [size, end]),
    };
    (format!("the tensor map of `{name}` {text}"), figures)
}

pub fn describe(fault: &Fault, who: &str) -> Option<String> {
    Some(match fault.kind {
        FaultKind::Map(flaw) => of_map(flaw, fault.object?.name.as_str()).0,
        FaultKind::Leading { length, leading } => {
            format!("`{}` is given a leading dimension of {leading} for lines of {length} elements", fault.object?.name)
        }
        FaultKind::Miscount { expected, delivered } => {
            format!("{who} tells a barrier to expect {expected} bytes, but its copies bring {delivered}")
        }
        FaultKind::Stall { arrived, count } => {
            format!("{who} waits here for ever: the barrier gets {arrived} of the {count} arrivals that end its phase")
        }
        _ => return None,
    })
}

/// Changes the words for an access to those for one that a descriptor or a barrier decides.
pub fn reword(trace: &Trace<'_>, fault: &Fault, worded: Worded) -> Worded {
    let made = fault.map.and_then(|number| trace.tensor_maps.get(number as usize)).copied();
    let mut related = worded.related;
    let mut tell = |message: &str, span: Option<_>| related.extend(span.map(|span| Related::new(message.into(), span)));
    let other = fault.other.map(|other| other.span);
    let (rule, span, label, figures) = match fault.kind {
        FaultKind::Map(flaw) => {
            tell("it is used here", Some(fault.span));
            (Rule::TensorMap, made.unwrap_or(fault.span), "the map is made here", of_map(flaw, "").1)
        }
        FaultKind::Miscount { expected, delivered } => {
            tell("the copy is here", other);
            tell("its box is set here", made);
            (Rule::TensorMap, fault.span, "this counts other bytes", [delivered, expected])
        }
        FaultKind::Stall { arrived, count } => {
            tell("its count is set here", other);
            (Rule::BarrierDivergence, fault.span, "this wait never ends", [count, arrived])
        }
        FaultKind::Leading { length, leading } => {
            (Rule::WrongStride, fault.span, "the library refuses this call", [length, leading])
        }
        FaultKind::Outside(_) if made.is_some() && !fault.is_dynamic_shared => {
            tell("its box is set here", made);
            (Rule::TensorMap, fault.span, "the box does not fit", worded.figures)
        }
        FaultKind::Race if fault.is_in_flight => {
            (worded.rule, worded.span, "nothing has waited for the other access to end", worded.figures)
        }
        _ => (worded.rule, worded.span, worded.label, worded.figures),
    };
    Worded { rule, span, label, figures, related, ..worded }
}

//! `byte-count`: a size in bytes that counts elements, or the elements of another type.
//!
//! A size that is simply too small for the accesses is found by `layout_exceeds_buffer`, and reported under this rule.

mod parts;
mod shared;
mod transfers;

use crate::checks::kernel::Case;
use crate::eval::flow::{NodeId, NodeKind};
use crate::source::Span;

pub use shared::check_growth;

pub fn check(case: &mut Case<'_, '_>) {
    transfers::check(case);
    shared::check_type(case);
    parts::check(case);
}

fn sizes_in(case: &Case<'_, '_>, bytes: NodeId) -> Vec<NodeId> {
    let mut sizes = case.trace.ancestry(bytes, |_, _| true);
    sizes.retain(|&size| matches!(case.trace[size].kind, NodeKind::SizeOf { .. }));
    sizes
}

/// Where a size is computed, if that is more than a name.
pub fn size_site(case: &Case<'_, '_>, mut bytes: NodeId) -> Option<Span> {
    loop {
        match case.trace[bytes].kind {
            NodeKind::Named(_, inner) | NodeKind::Convert { from: inner, .. } => bytes = inner,
            NodeKind::Leaf => return None,
            _ => return Some(case.trace[bytes].span),
        }
    }
}

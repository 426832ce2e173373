//! `byte-count`: a size in bytes that counts elements, or the elements of another type.
//!
//! A size that is simply too small for the accesses is found by `layout_exceeds_buffer`, and reported under this rule.

mod parts;
mod shared;
mod transfers;

pub use shared::check_growth;

use crate::host::{NodeId, NodeKind};
use crate::kernels::search::Case;
use crate::source::Span;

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

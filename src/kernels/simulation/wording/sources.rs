//! Where the numbers that decide a fault are worked out. The line to change is often one of those.

use crate::findings::{Finding, Related};
use crate::host::{Access, NodeId, NodeKind, Passed, Trace};
use crate::kernels::simulation::ladder::Ladder;
use crate::packs::Rule;
use crate::symbolic::Role;

const MAX_SOURCES: usize = 4;

/// The definition of a variable, unless that only hands a value on.
fn definition(trace: &Trace<'_>, node: NodeId) -> Option<Related> {
    let NodeKind::Named(name, value) = trace[node].kind else { return None };
    let is_computed = trace.algebra.as_symbol(trace[node].form).is_none() && !trace.algebra.is_static(trace[node].form);
    let is_copy = std::iter::successors(Some(value), |&own| {
        if let NodeKind::Convert { from, .. } = trace[own].kind { Some(from) } else { None }
    })
    .any(|own| matches!(trace[own].kind, NodeKind::Named(..)));
    (is_computed && !is_copy).then(|| Related::new(format!("`{name}` is worked out here"), trace[value].span))
}

/// The innermost test of an access, and the bounds in it that the kernel works out.
fn bounds(trace: &Trace<'_>, access: &Access) -> Vec<Related> {
    let kernel = access.run.and_then(|run| trace.runs[run].kernel);
    let is_inside = |span| kernel.is_some_and(|kernel| kernel.span.contains(span));
    let mut guards = trace.path(access.path).map(|(_, guard)| guard);
    let Some(guard) = guards.find(|guard| is_inside(guard.span) && trace.algebra.has(guard.condition, Role::Axis))
    else {
        return Vec::new();
    };
    let atoms = trace.algebra.atoms_in(guard.condition);
    let is_bound = |&node: &NodeId| {
        let is_part = || trace.algebra.atoms_in(trace[node].form).iter().all(|atom| atoms.contains(atom));
        matches!(trace[node].kind, NodeKind::Named(..))
            && is_inside(trace[node].span)
            && !trace.algebra.has(trace[node].form, Role::Axis)
            && is_part()
    };
    let definitions = trace.node_ids().filter(is_bound).filter_map(|node| definition(trace, node));
    [Related::new("this is what admits it".into(), guard.span)].into_iter().chain(definitions).collect()
}

pub fn add_sources(ladder: &Ladder<'_, '_>, finding: &mut Finding) {
    let (trace, run) = (ladder.trace, &ladder.trace.runs[ladder.run()]);
    let Some(launch) = run.launch else { return };
    let values = run.parameters.iter().flat_map(|parameter| &parameter.values);
    let passed = values.filter_map(|(_, value)| if let Passed::Int(node) = value { Some(*node) } else { None });
    let (sizes, is_of_access): (Vec<NodeId>, bool) = match finding.rules[..] {
        [Rule::LaunchLimit | Rule::ByteCount] => {
            let parts =
                [launch.grid.to_vec(), launch.block.to_vec(), vec![launch.shared]].into_iter().zip(launch.spans);
            (parts.filter(|(_, span)| span.overlaps(finding.span)).flat_map(|(sizes, _)| sizes).collect(), false)
        }
        [Rule::DroppedTail] => (launch.grid.into_iter().chain(passed).collect(), true),
        [Rule::UnguardedTail | Rule::OutOfBounds] => (Vec::new(), true),
        _ => return,
    };
    let mut sources = Vec::from_iter(
        sizes.into_iter().flat_map(|size| trace.ancestry(size, |_, _| true)).filter_map(|node| definition(trace, node)),
    );
    sources.truncate(MAX_SOURCES / 2);
    if let Some(access) = ladder.accesses_of(finding).next().filter(|_| is_of_access) {
        let made = trace[access.buffer].tensor.map(|tensor| &trace[tensor]).filter(|tensor| tensor.allocated);
        sources.extend(made.map(|tensor| Related::new("its size is given here".into(), tensor.span)));
        sources.extend(bounds(trace, access));
    }
    sources.retain(|source| !source.span.is_in_pack());
    sources.truncate(MAX_SOURCES);
    finding.extend(&[], sources);
}

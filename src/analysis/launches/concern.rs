//! Which runs of a trace can have a finding in the files that are asked about.
//!
//! The outermost caller of one launch may be a dispatcher that leads to hundreds of others, and those need no judging.

use rustc_hash::FxHashSet;

use crate::analysis::workspace::Workspace;
use crate::host::{BufferId, Formula, Trace};
use crate::source::FileId;

/// The files in which a run has a place, short of what they include.
fn files_of(trace: &Trace<'_>, run: usize) -> FxHashSet<FileId> {
    let own = &trace.runs[run];
    let mut nodes = Vec::from_iter(
        own.launch.iter().flat_map(|launch| launch.grid.into_iter().chain(launch.block).chain([launch.shared])),
    );
    for argument in own.handover.iter().flat_map(|handover| &handover.arguments) {
        argument
            .for_each_leaf(&mut |leaf| nodes.extend(if let Formula::Number(node) = leaf { Some(*node) } else { None }));
    }
    let computed = nodes.into_iter().flat_map(|node| trace.ancestry(node, |_, _| true)).map(|node| trace[node].span);
    let accessed = trace.accesses.iter().filter(|access| access.run == Some(run)).map(|access| access.span);
    let places = own.launch.map(|launch| launch.span).into_iter().chain(own.kernel.map(|kernel| kernel.span));
    let places = places
        .chain(own.calls.iter().map(|call| call.1))
        .chain(buffers_of(trace, run).map(|buffer| trace[buffer].span));
    places.chain(computed).chain(accessed).filter(|span| !span.is_in_pack()).map(|span| span.file).collect()
}

fn buffers_of(trace: &Trace<'_>, run: usize) -> impl Iterator<Item = BufferId> {
    trace.runs[run].handover.iter().flat_map(|handover| &handover.buffers).map(|handed| handed.buffer)
}

/// For each run, whether it has to be judged.
pub fn concerned(workspace: &Workspace, trace: &Trace<'_>, asked: &FxHashSet<FileId>) -> Vec<bool> {
    let is_concerned = |run: usize| {
        // A kernel may use any helper that its own file can see.
        let seen = workspace.closure(trace.runs[run].kernel.map(|kernel| kernel.span.file));
        seen.into_iter().any(|file| asked.contains(&file)) || !files_of(trace, run).is_disjoint(asked)
    };
    let mut concerned = Vec::from_iter((0..trace.runs.len()).map(is_concerned));
    // What a run leaves unwritten of a fresh buffer shows in the later ones.
    let mut needed = FxHashSet::default();
    for run in (0..concerned.len()).rev() {
        concerned[run] |= buffers_of(trace, run).any(|buffer| needed.contains(&buffer));
        let is_fresh = |&buffer: &BufferId| {
            trace[buffer].tensor.map_or(trace[buffer].is_unwritten, |tensor| trace[tensor].is_unwritten)
        };
        needed.extend(buffers_of(trace, run).filter(is_fresh).filter(|_| concerned[run]));
    }
    concerned
}

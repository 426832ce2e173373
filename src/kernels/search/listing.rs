//! What `show` says of a run: what was bound, and the formula of each address.

use super::Case;
use crate::findings::Unbound;
use crate::host::{Mode, NodeId, Passed, Space};
use crate::symbolic::Form;

const MAX_LISTED: usize = 40;

pub fn unbound(case: &Case<'_, '_>) -> Option<Unbound> {
    let (run, launch) = (case.current()?, case.launch()?);
    let is_lost = |node: &NodeId| case.trace.is_lost(*node);
    let lacks_argument = run.kernel.is_some_and(|kernel| kernel.params().len() > run.parameters.len() + 1)
        || run.parameters.iter().any(|parameter| !parameter.known);
    let parts = [
        (run.kernel.is_none(), "the kernel"),
        (launch.grid.iter().any(is_lost), "the grid"),
        (launch.block.iter().any(is_lost), "the block"),
        (lacks_argument, "an argument"),
    ];
    let missing: Vec<_> = parts.into_iter().filter_map(|(is_missing, part)| is_missing.then_some(part)).collect();
    (!missing.is_empty()).then_some(Unbound::NoTerm(missing))
}

pub fn lines(case: &Case<'_, '_>) -> Vec<String> {
    let Some(run) = case.current() else { return Vec::new() };
    let (trace, mut lines) = (&*case.trace, vec![run.title.clone()]);
    let spell = |node: &NodeId| trace.algebra.spell(trace[*node].form);
    if let Some(launch) = run.launch {
        let [grid, block] =
            [launch.grid, launch.block].map(|sizes| sizes.iter().map(spell).collect::<Vec<_>>().join(", "));
        lines.push(format!("grid ({grid}), block ({block}), shared memory {}", spell(&launch.shared)));
        lines.extend(unbound(case).map(|unbound| unbound.to_string()));
    }
    if !case.wanted.formulas {
        return lines;
    }
    let values = run.parameters.iter().flat_map(|parameter| &parameter.values).filter(|_| run.launch.is_some());
    lines.extend(values.take(MAX_LISTED).filter_map(|(name, value)| {
        let value = match value {
            Passed::Int(node) => spell(node),
            Passed::Pointer(buffer, offset) if trace[*offset].form == Form::ZERO => trace[*buffer].name.clone(),
            Passed::Pointer(buffer, offset) => {
                format!("{} + {} bytes", trace[*buffer].name, trace.algebra.spell_operand(trace[*offset].form))
            }
            Passed::Null => "nullptr".into(),
            Passed::Object(name) => name.clone(),
            Passed::Other => return None,
        };
        Some(format!("{name} = {value}"))
    }));
    let views = trace.views.iter().filter(|view| view.run == case.run);
    lines.extend(views.map(|view| format!("lays {} over {}", view.spelling, trace[view.buffer].name)));
    let mut listed = Vec::new();
    for access in case.accesses.iter().filter(|access| trace[access.buffer].space != Space::Local) {
        let verb = match access.mode {
            Mode::Read => "reads",
            Mode::Write => "writes",
            Mode::Handed { .. } => "hands on",
        };
        let line = format!("{verb} {} at byte {}", trace[access.buffer].name, spell(&access.offset));
        if !listed.contains(&line) && listed.len() < MAX_LISTED {
            listed.push(line);
        }
    }
    [lines, listed].concat()
}

//! Checks the CUDA in the strings of a Python file.

use std::sync::Arc;

use crate::analysis::checked::Checked;
use crate::analysis::launches::{self, Covered};
use crate::analysis::workspace::Workspace;
use crate::analysis::{Settings, python};
use crate::findings::Plan;
use crate::packs::Packs;
use crate::source::{FileId, Span};

pub fn add(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    file: FileId,
    checked: &mut Checked,
) -> Result<(), String> {
    let Some(embedded) = workspace.embedded(file) else { return Ok(()) };
    let Covered { mut reports, unchecked_branches, damaged } =
        launches::check(workspace, settings, packs, file, workspace.parsed(file)?);
    for plan in
        reports.iter_mut().flat_map(|report| &mut report.findings).filter_map(|finding| finding.plan.as_deref_mut())
    {
        *plan = Plan::Impossible("a kernel in a string is not cut out".into());
    }
    let places = embedded.templates.iter().map(|range| Span { file, start: range.start as u32, end: range.end as u32 });
    reports.extend(
        places.map(|place| python::unread_kernel("a kernel", [place; 2], "a string that is filled in at run time")),
    );
    checked.classes.extend(reports.into_iter().map(|report| (report, Arc::default())));
    checked.unchecked_branches += unchecked_branches;
    checked.damaged |= damaged;
    Ok(())
}

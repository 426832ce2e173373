//! Checks one file: decides from its bytes whether it is worth parsing, then runs every family on its classes, and
//! checks its kernels and launches.

mod call;
mod cut;
mod embedded;

use std::sync::Arc;

use super::checked::Checked;
use super::classes::add_classes;
use super::launches::{self, Covered};
use super::select::Selected;
use super::workspace::Workspace;
use super::{Build, Settings, python};
use crate::findings::ClassReport;
use crate::frontend;
use crate::packs::Packs;
use crate::source::{self};
use crate::timing::Phase;

const MAX_KEPT_BYTES: usize = 32 << 10;

pub enum FileResult {
    Skipped(String),
    Generated,
    Checked(Checked),
}

impl FileResult {
    /// What counts of a file that was not asked about: its findings, and the limits that may have hidden some.
    pub fn into_context(self) -> Vec<(ClassReport, Arc<Build>)> {
        let FileResult::Checked(Checked { mut classes, .. }) = self else { return Vec::new() };
        for (report, _) in &mut classes {
            report.checks.retain(|check| check.verdict.is_limited());
            report.unbound = None;
        }
        classes
    }
}

pub fn check_file(workspace: &Workspace, settings: &Settings, packs: &Packs, selected: &Selected) -> FileResult {
    try_check(workspace, settings, packs, selected).unwrap_or_else(FileResult::Skipped)
}

fn try_check(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    selected: &Selected,
) -> Result<FileResult, String> {
    let _phase = Phase::Read.enter();
    let Some(decoded) = selected.read(workspace, settings)? else { return Ok(FileResult::Generated) };
    if source::is_python(&selected.path) {
        let _phase = Phase::Trace.enter();
        let file = workspace.id(&selected.path);
        let mut checked = python::check_file(workspace, settings, packs, file, &decoded.text)?;
        if frontend::python::may_embed(&decoded.text) {
            embedded::add(workspace, settings, packs, file, &mut checked)?;
        }
        checked
            .classes
            .iter_mut()
            .flat_map(|class| &mut class.0.findings)
            .for_each(|finding| call::fill(workspace, finding));
        return Ok(FileResult::Checked(Checked { warning: decoded.warning, ..checked }));
    }
    let file = workspace.id(&selected.path);
    let has_subjects = workspace.may_hold_subjects(packs, file, &decoded.text);
    let compiled = selected.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"));
    let has_kernels = (settings.focus.is_none() || settings.earlier.is_some())
        && (compiled || workspace.triggers().kernel_code.are_in(&decoded.text));
    let mut checked = Checked { warning: decoded.warning, ..Checked::default() };
    // Only a file that has something to say stays in memory.
    if !has_subjects && !has_kernels && frontend::survey(&decoded.text)?.annotations.is_empty() {
        return Ok(FileResult::Checked(checked));
    }
    workspace.load(file)?;
    checked.annotations = workspace.annotations(file);
    if has_subjects {
        add_classes(workspace, settings, packs, file, &decoded.text, &mut checked)?;
    }
    if has_kernels {
        let _phase = Phase::Trace.enter();
        // Hardly any file includes one that is compiled, so the tokens and bodies of a large one go with its check.
        let is_kept = workspace.is_parsed(file) || has_subjects || !compiled || decoded.text.len() <= MAX_KEPT_BYTES;
        let own = (!is_kept).then(|| workspace.parse(file, &[])).transpose()?;
        let parsed = own.as_ref().map_or_else(|| workspace.parsed(file), Ok)?;
        let Covered { reports, unchecked_branches, damaged } =
            launches::check(workspace, settings, packs, file, parsed);
        for mut report in reports {
            let mut runs = false;
            for finding in &mut report.findings {
                call::fill(workspace, finding);
                runs |= cut::fill(workspace, packs, finding) || finding.call.is_some();
            }
            let build = if runs { Build::new(workspace, settings, packs, file, &[]) } else { Build::default() };
            checked.classes.push((report, Arc::new(build)));
        }
        checked.unchecked_branches += unchecked_branches;
        checked.damaged |= damaged || own.is_some_and(|parsed| parsed.tokens.is_damaged());
    }
    Ok(FileResult::Checked(checked))
}

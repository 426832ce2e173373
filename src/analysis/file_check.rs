//! Checks one file: decides from its bytes whether it is worth parsing, then runs every family on its classes, and
//! checks its kernels and launches.

mod cut;

use std::sync::Arc;

use super::launches::Covered;
use super::select::Selected;
use super::unit::Unit;
use super::workspace::{Parsed, Workspace};
use super::{Build, Settings, launches, python};
use crate::checks::{Checker, ClassReport, belongs_to};
use crate::contracts::Packs;
use crate::eval::Evaluator;
use crate::frontend::{self, Branch};
use crate::ir::Decl;
use crate::source::{self, FileId, Span};
use crate::timing::Phase;

/// A file is checked again under this many settings of its open `#if`s. Further branches are counted as unchecked.
const MAX_VARIANTS: usize = 16;
const MAX_ROUNDS: usize = 4;
const MAX_KEPT_BYTES: usize = 32 << 10;

pub enum FileResult {
    Skipped(String),
    Generated,
    Checked(Checked),
}

#[derive(Default)]
pub struct Checked {
    pub warning: Option<String>,
    pub classes: Vec<(ClassReport, Arc<Build>)>,
    pub annotations: Vec<Span>,
    pub unchecked_branches: usize,
    pub damaged: bool,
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
    let skips_generated = !selected.named && !settings.include_generated;
    if skips_generated && source::starts_as_generated(&selected.path) {
        return Ok(FileResult::Generated);
    }
    let decoded = source::read(&selected.path)?;
    if skips_generated && source::is_generated(&decoded.text) {
        return Ok(FileResult::Generated);
    }
    if python::is_python(&selected.path) {
        let _phase = Phase::Trace.enter();
        let checked = python::check_file(workspace, settings, packs, workspace.id(&selected.path), &decoded.text)?;
        return Ok(FileResult::Checked(Checked { warning: decoded.warning, ..checked }));
    }
    let file = workspace.id(&selected.path);
    let has_subjects = workspace.triggers().may_hold_subjects(&decoded.text);
    let compiled = selected.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("cu"));
    let has_kernels = compiled || workspace.triggers().kernel_code.are_in(&decoded.text);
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
                runs |= cut::fill(workspace, packs, finding);
            }
            let build = if runs { Build::new(workspace, settings, packs, file, &[]) } else { Build::default() };
            checked.classes.push((report, Arc::new(build)));
        }
        checked.unchecked_branches += unchecked_branches;
        checked.damaged |= damaged || own.is_some_and(|it| it.tokens.is_damaged());
    }
    Ok(FileResult::Checked(checked))
}

fn add_classes(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    file: FileId,
    text: &str,
    checked: &mut Checked,
) -> Result<(), String> {
    let (_phase, parsed) = (Phase::Classes.enter(), workspace.parsed(file)?);
    let check = |parsed: &Parsed, wanted: &dyn Fn(&Decl) -> bool| {
        check_classes(workspace, settings, packs, file, parsed, wanted)
    };
    checked.classes = check(parsed, &|_| true).into_iter().map(|(report, build)| (report, Arc::new(build))).collect();

    let defaults = checked.classes.len();
    let in_class = |branch: &Branch| checked.classes.iter().any(|(class, _)| class.span.contains(branch.span));
    let matters = |branch: &&Branch| {
        defaults > 0 || workspace.triggers().may_hold_subjects(text.get(branch.span.range()).unwrap_or(""))
    };
    let mut open: Vec<(&Branch, bool)> =
        parsed.left_out.iter().filter(matters).map(|branch| (branch, in_class(branch))).collect();
    for _ in 0..MAX_VARIANTS {
        let Some(&(Branch { conditions, .. }, _)) = open.first() else { break };
        let group: Vec<_> = open.extract_if(.., |it| it.0.conditions == *conditions).collect();
        let variant = workspace.parse(file, conditions)?;
        checked.unchecked_branches +=
            group.iter().filter(|it| variant.left_out.iter().any(|still| still.span == it.0.span)).count();
        // A branch outside every class may hold a helper that any of them calls.
        for (mut report, build) in
            check(&variant, &|class| group.iter().any(|(branch, inside)| !inside || class.span.contains(branch.span)))
        {
            if let Some((default, _)) = checked.classes[..defaults].iter().find(|it| it.0.name_span == report.name_span)
            {
                report
                    .checks
                    .retain(|new| !default.checks.iter().any(|old| old.law == new.law && old.verdict == new.verdict));
            }
            checked.classes.push((report, Arc::new(Build { condition: Some(spell(conditions)), ..build })));
        }
        checked.damaged |= variant.tokens.is_damaged();
    }
    checked.unchecked_branches += open.len();
    Ok(())
}

fn check_classes(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    file: FileId,
    parsed: &Parsed,
    wanted: &dyn Fn(&Decl) -> bool,
) -> Vec<(ClassReport, Build)> {
    let mut reports = Vec::new();
    for family in &packs.families {
        let mut classes: Vec<_> =
            parsed.outline.decls.iter().filter(|(_, decl)| belongs_to(decl, family) && wanted(decl)).collect();
        if classes.is_empty() {
            continue;
        }
        let mut extra: Vec<FileId> =
            family.includes.iter().filter_map(|written| workspace.resolve(file, written, false)).collect();
        // A header may rely on what its users include before it. Such a class is tried again with the neighbour added.
        for round in 1..=MAX_ROUNDS {
            let unit = Unit::new(workspace, packs, file, &parsed.outline, &extra);
            let mut evaluator = Evaluator::new(&unit);
            let mut checker = Checker::new(&mut evaluator, family, workspace, settings.wanted);
            let known = extra.len();
            classes.retain(|(namespace, class)| {
                let report = checker.check_class(*namespace, class);
                let name = report.missing.as_deref().filter(|_| round < MAX_ROUNDS);
                let neighbour = name
                    .and_then(|name| workspace.neighbour_declaring(file, name))
                    .filter(|it| !extra[..known].contains(it));
                extra.extend(neighbour);
                let build = || {
                    if settings.wanted.plans {
                        Build::new(workspace, settings, packs, file, &extra[..known])
                    } else {
                        Build::default()
                    }
                };
                reports.extend(neighbour.is_none().then(|| (report, build())));
                neighbour.is_some()
            });
            if classes.is_empty() {
                break;
            }
        }
    }
    reports.sort_by_key(|(report, _)| report.span.start);
    reports
}

fn spell(conditions: &[(String, bool)]) -> String {
    let parts = conditions.iter().map(|(text, holds)| match (holds, text.contains("||") && conditions.len() > 1) {
        (true, false) => text.clone(),
        (true, true) => format!("({text})"),
        (false, _) => format!("!({text})"),
    });
    parts.collect::<Vec<_>>().join(" && ")
}

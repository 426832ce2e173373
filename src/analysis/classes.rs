//! Runs every family on the classes of one file, under each setting of its open `#if`s.

use std::sync::Arc;

use super::file_check::Checked;
use super::unit::Unit;
use super::workspace::{Parsed, Workspace};
use super::{Build, Settings};
use crate::checks::{Checker, ClassReport, belongs_to};
use crate::contracts::Packs;
use crate::eval::Evaluator;
use crate::frontend::Branch;
use crate::ir::Decl;
use crate::source::FileId;
use crate::timing::Phase;

/// A file is checked again under this many settings of its open `#if`s. Further branches are counted as unchecked.
const MAX_VARIANTS: usize = 16;
const MAX_ROUNDS: usize = 4;
/// This many classes share an evaluator, which forgets nothing.
const CLASSES_AT_ONCE: usize = 24;

pub fn add_classes(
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
    let in_focus = |class: &Decl| settings.focus.as_ref().is_none_or(|names| names.contains(class.name.as_str()));
    let groups = packs.families.iter().flat_map(|family| {
        let all = parsed.outline.decls.iter();
        let classes: Vec<_> =
            all.filter(|(_, decl)| in_focus(decl) && belongs_to(decl, family) && wanted(decl)).collect();
        classes.chunks(CLASSES_AT_ONCE).map(|group| (family, group.to_vec())).collect::<Vec<_>>()
    });
    for (family, mut classes) in groups {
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

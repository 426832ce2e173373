//! Checks the classes and the pairs of functions in one file, under each setting of its open `#if`s.

use std::sync::Arc;

use super::checked::Checked;
use super::subjects::{Shape, Subject, subjects};
use super::unit::Unit;
use super::uses::{Finder, Reach, Uses};
use super::workspace::{Parsed, Workspace};
use super::{Build, Settings, definitions};
use crate::classes::{Checker, Generated, Plain, Use, uses_library};
use crate::findings::{ClassReport, Kind};
use crate::frontend::Branch;
use crate::ir::{Decl, Outline};
use crate::lower::Evaluator;
use crate::packs::Packs;
use crate::source::FileId;
use crate::timing::Phase;

/// A file is checked again under this many settings of its open `#if`s. Further branches are counted as unchecked.
const MAX_VARIANTS: usize = 16;
const MAX_ROUNDS: usize = 4;
/// This many classes share an evaluator, which forgets nothing.
const CLASSES_AT_ONCE: usize = 24;

/// A subject, with the workspace's uses of it.
type Member<'a> = (Subject<'a>, Vec<Use>);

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
        check_subjects(workspace, settings, packs, (file, &parsed.outline), wanted)
    };
    checked.classes = check(parsed, &|_| true).into_iter().map(|(report, build)| (report, Arc::new(build))).collect();

    let defaults = checked.classes.len();
    let in_class = |branch: &Branch| checked.classes.iter().any(|(class, _)| class.span.contains(branch.span));
    let matters = |branch: &&Branch| {
        defaults > 0 || workspace.may_hold_subjects(packs, file, text.get(branch.span.range()).unwrap_or(""))
    };
    let mut open: Vec<(&Branch, bool)> =
        parsed.left_out.iter().filter(matters).map(|branch| (branch, in_class(branch))).collect();
    for _ in 0..MAX_VARIANTS {
        let Some(&(Branch { conditions, .. }, _)) = open.first() else { break };
        let group: Vec<_> = open.extract_if(.., |(branch, _)| branch.conditions == *conditions).collect();
        let variant = workspace.parse(file, conditions)?;
        checked.unchecked_branches +=
            group.iter().filter(|(branch, _)| variant.left_out.iter().any(|still| still.span == branch.span)).count();
        // A branch outside every class may hold a helper that any of them calls.
        for (mut report, build) in
            check(&variant, &|class| group.iter().any(|(branch, inside)| !inside || class.span.contains(branch.span)))
        {
            if let Some((default, _)) =
                checked.classes[..defaults].iter().find(|(other, _)| other.name_span == report.name_span)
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

fn check_subjects(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    (file, outline): (FileId, &Outline),
    wanted: &dyn Fn(&Decl) -> bool,
) -> Vec<(ClassReport, Build)> {
    let mut finder = Finder::new(workspace, packs, (file, outline));
    // Subjects that need the same files in reach share an evaluator.
    let mut groups: Vec<(Vec<FileId>, Vec<Member<'_>>)> = Vec::new();
    for subject in subjects(workspace, packs, (file, outline), &|decl| wanted(decl) && settings.is_in_focus(decl)) {
        let (reach, mut extra) = match subject.shape {
            Shape::Member(family, _) => {
                let includes: Vec<FileId> =
                    family.includes.iter().filter_map(|written| workspace.resolve(file, written, false)).collect();
                (
                    if includes.is_empty() || !uses_library(&subject.decl.words(), family) {
                        Reach::Far
                    } else {
                        Reach::Near
                    },
                    includes,
                )
            }
            Shape::Plain => (Reach::Far, Vec::new()),
            Shape::Functions(topic) => (
                Reach::Far,
                topic.functions().iter().map(|function| function.span.file).filter(|&other| other != file).collect(),
            ),
        };
        let Uses { list, homes } = finder.uses(subject.decl, reach);
        extra.extend(homes);
        match groups.iter_mut().rfind(|(known, members)| *known == extra && members.len() < CLASSES_AT_ONCE) {
            Some((_, members)) => members.push((subject, list)),
            None => groups.push((extra, vec![(subject, list)])),
        }
    }
    let mut reports = Vec::new();
    for (mut extra, mut members) in groups {
        // A header may rely on what its users include before it. Such a subject is tried again with that definition added.
        for round in 1..=MAX_ROUNDS {
            let (generated, unit) = (Generated::default(), Unit::new(workspace, packs, file, outline, &extra));
            let mut evaluator = Evaluator::new(&unit);
            let known = extra.len();
            members.retain(|(subject, uses)| {
                let own = check_subject(&mut evaluator, (workspace, settings, packs), &generated, subject, uses);
                let names = own.iter().filter_map(|report| report.missing.as_deref()).filter(|_| round < MAX_ROUNDS);
                let homes = names.filter_map(|name| definitions::file_defining(workspace, file, name));
                let home = homes.into_iter().find(|home| !unit.has(*home));
                extra.extend(home.filter(|home| !extra.contains(home)));
                let build = || {
                    if settings.wanted.plans {
                        Build::new(workspace, settings, packs, file, &extra[..known])
                    } else {
                        Build::default()
                    }
                };
                if home.is_none() {
                    reports.extend(own.into_iter().map(|report| (report, build())));
                }
                home.is_some()
            });
            if members.is_empty() {
                break;
            }
        }
    }
    reports.sort_by_key(|(report, _)| report.span.start);
    reports
}

/// A class's family goes first. What that leaves open, and all of any other subject, gets the laws that need no pack.
fn check_subject<'a>(
    evaluator: &mut Evaluator<'a>,
    (workspace, settings, packs): (&Workspace, &Settings, &'a Packs),
    generated: &'a Generated,
    &Subject { namespace, decl, shape }: &Subject<'a>,
    uses: &[Use],
) -> Vec<ClassReport> {
    let is_stranger = matches!(shape, Shape::Member(family, _) if !uses_library(&decl.words(), family));
    let mut plain = Plain::new(evaluator, &packs.words, generated, workspace, settings.wanted);
    let (mut report, mut bound) = match shape {
        Shape::Functions(topic) => return vec![plain.check_functions(namespace, topic, uses)],
        Shape::Plain => (ClassReport::blank(Kind::Class, decl.name, decl.name_span, decl.span), Vec::new()),
        Shape::Member(family, _) => {
            let real = if is_stranger { Vec::new() } else { plain.real_instances(namespace, decl, uses) };
            Checker::new(evaluator, family, workspace, settings.wanted).check_class(namespace, decl, &real)
        }
    };
    if matches!(shape, Shape::Member(_, false)) {
        return vec![report];
    }
    if is_stranger && !report.checks.iter().any(|check| check.verdict.is_decided()) {
        (bound, report.instances) = Default::default();
    }
    let mut plain = Plain::new(evaluator, &packs.words, generated, workspace, settings.wanted);
    let nested = plain.check_class(namespace, decl, uses, &bound, &mut report);
    // The family's laws were not about a stranger that is checked without them.
    if is_stranger && report.checks.iter().any(|check| check.pattern.is_some() && check.verdict.is_decided()) {
        report.checks.retain(|check| check.pattern.is_some() || check.verdict.is_decided());
    }
    std::iter::once(report).chain(nested).collect()
}

fn spell(conditions: &[(String, bool)]) -> String {
    let parts = conditions.iter().map(|(text, holds)| match (holds, text.contains("||") && conditions.len() > 1) {
        (true, false) => text.clone(),
        (true, true) => format!("({text})"),
        (false, _) => format!("!({text})"),
    });
    parts.collect::<Vec<_>>().join(" && ")
}

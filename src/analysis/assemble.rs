//! Joins the files' results: one finding for each cause, suppressions applied, spans turned into positions.

mod contracts;
mod fingerprint;
mod places;

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::file_check::FileResult;
use super::select::Selection;
use super::settings::Policy;
use super::suppress::Suppression;
use super::workspace::Workspace;
use super::{
    Build, Check, Class, Finding, Location, Omission, Problem, Results, Settings, Severity, Simulation, Tally, Verdict,
};
use crate::findings::{self, ClassReport};
use crate::packs::Rule;
use crate::source::{FileId, Span};
use fingerprint::{Fingerprints, likeness};
use places::Places;

/// A finding, with how to build the class that it was found through.
type Found = (findings::Finding, Arc<Build>);

struct Assembler<'a> {
    workspace: &'a Workspace,
    settings: &'a Settings,
    roots: &'a [std::path::PathBuf],
    /// The files that are reported on, under the names by which they were reached.
    selected: FxHashMap<FileId, &'a Path>,
    results: Results,
}

/// `context` are the results of files that were checked only for what they find in the selected ones.
pub fn assemble(
    workspace: &Workspace,
    settings: &Settings,
    selection: Selection,
    files: Vec<FileResult>,
    context: Vec<FileResult>,
) -> Results {
    let mut assembler = Assembler {
        workspace,
        settings,
        roots: &selection.roots,
        selected: FxHashMap::default(),
        results: Results::default(),
    };
    let problem = |path: &Path, reason: &str| Problem { path: display(settings, path), reason: reason.into() };
    assembler.results.errors = selection.errors.iter().map(|(path, reason)| problem(path, reason)).collect();
    assembler.results.summary.skipped =
        selection.unreadable.iter().map(|(path, reason)| problem(path, reason)).collect();
    assembler.results.summary.left_out =
        selection.left_out.iter().map(|(path, why)| (display(settings, path), *why)).collect();
    assembler.results.warnings = selection.warnings.iter().map(|(path, reason)| problem(path, reason)).collect();
    assembler.results.consulted = selection.consulted.iter().cloned().chain(workspace.attributes().files()).collect();
    assembler.results.working_directory = settings.working_directory.clone();
    assembler.results.root = selection.roots.first().unwrap_or(&settings.working_directory).clone();
    assembler.results.nested = selection.nested.clone();

    let (mut reports, mut annotations) = (Vec::new(), Vec::new());
    for (selected, result) in selection.files.iter().zip(files) {
        let summary = &mut assembler.results.summary;
        let is_whole = assembler.results.selected.entry(selected.path.to_path_buf()).or_default();
        match result {
            FileResult::Skipped(reason) => summary.skipped.push(problem(&selected.path, &reason)),
            FileResult::Generated => {
                summary.left_out.insert(display(settings, &selected.path), Omission::Generated);
            }
            FileResult::Checked(checked) => {
                let file = workspace.id(&selected.path);
                summary.files += 1;
                summary.unchecked_branches += checked.unchecked_branches;
                *is_whole = !checked.damaged && !workspace.is_damaged(file);
                summary.partly_parsed.extend((!*is_whole).then(|| display(settings, &selected.path)));
                assembler.results.warnings.extend(checked.warning.map(|reason| problem(&selected.path, &reason)));
                assembler.selected.insert(file, &selected.path);
                reports.extend(checked.classes);
                annotations.extend(checked.annotations);
            }
        }
    }
    assembler.note_includes(&reports);
    let own = reports.len();
    reports.extend(context.into_iter().flat_map(FileResult::into_context));
    let parts = reports
        .iter()
        .enumerate()
        .flat_map(|(index, (report, _))| report.contracts.iter().map(move |part| (index, part)));
    let parts = parts.filter(|(index, part)| *index < own || assembler.selected.contains_key(&part.entry.file));
    assembler.results.contracts = contracts::join(parts.map(|(_, part)| part), |span| assembler.locate(span));
    assembler.add_findings(merge(&reports), &annotations);
    assembler.results.classes = reports.iter().filter_map(|(report, build)| assembler.class(report, build)).collect();
    assembler.results.summary.checks = Tally::of(assembler.results.classes.iter().flat_map(|class| &class.checks));
    assembler.results
}

/// One finding for each cause, however many classes and `#if` branches led to it.
fn merge(reports: &[(ClassReport, Arc<Build>)]) -> Vec<Found> {
    let (mut found, mut places) = (Vec::<Found>::new(), Places::default());
    for (report, build) in reports {
        for mut finding in report.findings.iter().cloned() {
            finding.message.extend(build.condition.iter().map(|condition| format!(" (under #if {condition})")));
            let near = [finding.span].into_iter().chain(finding.related.iter().map(|related| related.span));
            let is_same = |&index: &usize| found[index].0.same_cause(&finding) || found[index].0.is_twin_of(&finding);
            let same = near.flat_map(|span| places.near(span)).filter(is_same).min();
            let Some(index) = same else {
                places.add(finding.span, found.len());
                found.push((finding, Arc::clone(build)));
                continue;
            };
            let (known, known_build) = &mut found[index];
            if known.absorb(finding) {
                *known_build = Arc::clone(build);
                places.add(known.span, index);
            }
        }
    }
    found
}

pub fn locate(workspace: &Workspace, settings: &Settings, path: &Path, span: Span) -> Option<Location> {
    let text = Arc::clone(workspace.text(span.file)?);
    Some(Location {
        path: display(settings, path),
        absolute: path.to_path_buf(),
        range: span.range(),
        start: text.position(span.start as usize),
        end: text.position(span.end as usize),
        text,
    })
}

pub fn display(settings: &Settings, path: &Path) -> String {
    let shown = path.strip_prefix(&settings.working_directory).unwrap_or(path).to_string_lossy();
    if shown.is_empty() { ".".into() } else { shown.replace(std::path::MAIN_SEPARATOR, "/") }
}

impl Assembler<'_> {
    fn path(&self, file: FileId) -> Option<&Path> {
        self.selected.get(&file).copied().or_else(|| self.workspace.path(file))
    }

    fn policy(&self, file: FileId) -> Policy {
        self.settings.policy(self.path(file).unwrap_or(Path::new("")))
    }

    fn locate(&self, span: Span) -> Option<Location> {
        locate(self.workspace, self.settings, self.path(span.file)?, span)
    }

    fn note_includes(&mut self, reports: &[(ClassReport, Arc<Build>)]) {
        for file in self.workspace.closure(reports.iter().map(|(report, _)| report.span.file)) {
            self.results.summary.unresolved_includes.extend(self.workspace.unresolved(file).map(String::from));
            if let (Some(reason), Some(path)) = (self.workspace.failure(file), self.workspace.path(file)) {
                let path = display(self.settings, path);
                if self.results.summary.skipped.iter().all(|known| known.path != path) {
                    self.results
                        .warnings
                        .push(Problem { path, reason: format!("included, but gives no definitions: {reason}") });
                }
            }
        }
    }

    fn add_findings(&mut self, mut found: Vec<Found>, annotations: &[Span]) {
        found.retain(|(finding, _)| {
            std::iter::once(finding.span)
                .chain(finding.related.iter().map(|related| related.span))
                .any(|span| self.selected.contains_key(&span.file))
        });
        // A cause may lie in a file that was not asked about, and be suppressed there.
        let elsewhere: FxHashSet<FileId> = found
            .iter()
            .map(|(finding, _)| finding.span.file)
            .filter(|file| !self.selected.contains_key(file))
            .collect();
        let comments =
            annotations.iter().copied().chain(elsewhere.into_iter().flat_map(|file| self.workspace.annotations(file)));
        let mut suppressions: Vec<_> = comments
            .filter_map(|comment| Suppression::parse(self.workspace.text(comment.file)?.as_str(), comment))
            .collect();

        let mut covered = Places::default();
        for (index, suppression) in suppressions.iter().enumerate() {
            covered.add(suppression.covers, index);
        }

        let (mut shown, mut pedantic) = (Vec::new(), Vec::new());
        for (finding, build) in found {
            let mut suppressed = false;
            for index in covered.near(finding.span) {
                if suppressions[index].silences(finding.span, &finding.rules) {
                    (suppressions[index].used, suppressed) = (true, true);
                }
            }
            let policy = self.policy(finding.span.file);
            match finding.rules.iter().find(|rule| policy.rules.contains(rule)) {
                None => {}
                Some(_) if suppressed => self.results.summary.suppressed += 1,
                Some(&rule) if finding.pedantic && !policy.pedantic => pedantic.push((rule, (finding, build))),
                Some(&rule) => shown.push((rule, (finding, build))),
            }
        }
        let wanted =
            |file| self.selected.contains_key(&file) && self.policy(file).rules.contains(&Rule::UnusedSuppression);
        let unused = suppressions.iter().filter(|suppression| !suppression.used && wanted(suppression.comment.file));
        shown.extend(
            unused.map(|suppression| (Rule::UnusedSuppression, (unused_suppression(suppression), Arc::default()))),
        );
        let [shown, pedantic] = [shown, pedantic].map(|mut list| {
            list.sort_by_cached_key(|(rule, (finding, _))| {
                (self.locate(finding.span).map(|location| (location.path, location.start)), *rule)
            });
            contracts::fold_warnings(list)
        });
        let mut prints = Fingerprints::new(self.roots);
        self.results.findings =
            shown.into_iter().filter_map(|(rule, finding)| self.finding(rule, finding, &mut prints)).collect();
        self.results.summary.pedantic = pedantic.len();
        for (rule, (finding, _)) in pedantic {
            let print = self.locate(finding.span).map(|location| prints.next(rule, &finding.owner, &location));
            self.results.pedantic_prints.extend(print);
        }
    }

    fn finding(&self, rule: Rule, (found, build): Found, prints: &mut Fingerprints<'_>) -> Option<Finding> {
        let location = self.locate(found.span)?;
        let mut related: Vec<_> = found
            .related
            .into_iter()
            .filter_map(|related| Some((related.inherits, related.message, self.locate(related.span)?)))
            .collect();
        related.sort_by_cached_key(|(inherits, _, other)| {
            (*inherits, other.path != location.path, other.path.clone(), other.start)
        });
        let related = related.into_iter().map(|(_, message, location)| (message, location)).collect();
        let fingerprint = prints.next(rule, &found.owner, &location);
        let likeness = likeness(&found.owner, &location);
        let doubtful = found.pedantic || rule == Rule::UnusedSuppression;
        Some(Finding {
            rule,
            severity: if doubtful { Severity::Warning } else { Severity::Error },
            confidence: found.confidence,
            message: found.message,
            location,
            label: found.label,
            related,
            witness: found.witness,
            hidden_when: found.hidden_when,
            fix: Vec::new(),
            call: found.call.map(|call| (call, Arc::clone(&build))),
            plan: found.plan.map(|plan| (plan, build)),
            fingerprint,
            likeness,
        })
    }

    fn class(&self, report: &ClassReport, build: &Arc<Build>) -> Option<Class> {
        if report.checks.is_empty() && report.unbound.is_none() {
            return None;
        }
        let lines = |span: Span| self.locate(span).map(|location| (location.start.line, location.end.line));
        let check = |check: &findings::Check| {
            let (verdict, reason) = match &check.verdict {
                findings::Verdict::Held => (Verdict::Held, None),
                findings::Verdict::Sampled => (Verdict::Sampled, None),
                findings::Verdict::Violated => (Verdict::Violated, None),
                findings::Verdict::Unknown(gap, span) => (Verdict::Unknown, Some((gap.to_string(), *span))),
                findings::Verdict::NotApplicable(why, span) => (Verdict::NotApplicable, Some((why.clone(), *span))),
            };
            let reason = reason.map(|(text, span)| (text, span.and_then(|span| self.locate(span))));
            let location = self.locate(check.span);
            let lines = location
                .as_ref()
                .filter(|_| report.span.contains(check.span))
                .map(|location| (location.start.line, location.end.line));
            Check {
                law: check.law.clone(),
                pattern: check.pattern,
                lines,
                location,
                verdict,
                reason,
                formulas: check.formulas.clone(),
                experiment: check.experiment.clone(),
            }
        };
        Some(Class {
            kind: report.kind,
            name: report.name.to_string(),
            location: self.locate(report.name_span)?,
            lines: lines(report.span)?,
            build: Arc::clone(build),
            instances: report.instances.clone(),
            unbound: report.unbound.clone(),
            simulation: report.simulation.as_ref().map(|simulation| Simulation {
                status: simulation.status,
                gaps: simulation.gaps.iter().map(|(gap, span)| (gap.to_string(), self.locate(*span))).collect(),
                kernel: simulation.kernel.and_then(|kernel| self.locate(kernel)),
                reached: simulation
                    .reached
                    .iter()
                    .filter(|_| self.settings.wanted.formulas)
                    .filter_map(|&access| self.locate(access))
                    .collect(),
            }),
            checks: report.checks.iter().map(check).collect(),
        })
    }
}

fn unused_suppression(suppression: &Suppression) -> findings::Finding {
    let why = suppression.rules.as_ref().map_or_else(Clone::clone, |rules| {
        format!("no {} finding is placed here", rules.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(" or "))
    });
    findings::Finding::idle_comment(suppression.comment, "suppresses nothing", &why)
}

//! Joins the files' results: one finding for each cause, suppressions applied, spans turned into positions.

mod fingerprint;

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::file_check::FileResult;
use super::select::Selection;
use super::settings::Policy;
use super::suppress::Suppression;
use super::workspace::Workspace;
use super::{Build, Check, Class, Finding, Location, Problem, Results, Settings, Severity, Tally, Verdict};
use crate::checks::{self, ClassReport};
use crate::contracts::Rule;
use crate::source::{FileId, Span};
use fingerprint::Fingerprints;

/// A finding, with how to build the class that it was found through.
type Found = (checks::Finding, Arc<Build>);

struct Assembler<'a> {
    workspace: &'a Workspace,
    settings: &'a Settings,
    roots: &'a [std::path::PathBuf],
    /// The files that are reported on, under the names by which they were reached.
    selected: FxHashMap<FileId, &'a Path>,
    results: Results,
}

pub fn assemble(workspace: &Workspace, settings: &Settings, selection: Selection, files: Vec<FileResult>) -> Results {
    let mut it = Assembler {
        workspace,
        settings,
        roots: &selection.roots,
        selected: FxHashMap::default(),
        results: Results::default(),
    };
    let problem = |path: &Path, reason: &str| Problem { path: display(settings, path), reason: reason.into() };
    it.results.errors = selection.errors.iter().map(|(path, reason)| problem(path, reason)).collect();
    it.results.summary.skipped = selection.unreadable.iter().map(|(path, reason)| problem(path, reason)).collect();
    it.results.summary.vendored_files = selection.vendored;
    it.results.summary.ignored_files = selection.ignored;
    it.results.root = selection.roots.first().unwrap_or(&settings.working_directory).clone();
    it.results.nested = selection.nested.clone();

    let (mut reports, mut annotations) = (Vec::new(), Vec::new());
    for (selected, result) in selection.files.iter().zip(files) {
        let summary = &mut it.results.summary;
        match result {
            FileResult::Skipped(reason) => summary.skipped.push(problem(&selected.path, &reason)),
            FileResult::Generated => summary.generated_files += 1,
            FileResult::Checked(checked) => {
                let file = workspace.id(&selected.path);
                summary.files += 1;
                summary.unchecked_branches += checked.unchecked_branches;
                summary
                    .partly_parsed
                    .extend((checked.damaged || workspace.is_damaged(file)).then(|| display(settings, &selected.path)));
                it.results.warnings.extend(checked.warning.map(|reason| problem(&selected.path, &reason)));
                it.selected.insert(file, &selected.path);
                reports.extend(checked.classes);
                annotations.extend(checked.annotations);
            }
        }
    }
    it.note_includes(&reports);
    it.add_findings(merge(&reports), &annotations);
    it.results.classes = reports.iter().filter_map(|(report, build)| it.class(report, build)).collect();
    it.results.summary.checks = Tally::of(it.results.classes.iter().flat_map(|class| &class.checks));
    it.results
}

/// One finding for each cause, however many classes and `#if` branches led to it.
fn merge(reports: &[(ClassReport, Arc<Build>)]) -> Vec<Found> {
    let mut by_file: FxHashMap<FileId, Vec<Found>> = FxHashMap::default();
    for (report, build) in reports {
        for mut finding in report.findings.iter().cloned() {
            finding.message.extend(build.condition.iter().map(|condition| format!(" (under #if {condition})")));
            let known = by_file.entry(finding.span.file).or_default();
            match known.iter_mut().find(|known| known.0.same_cause(&finding)) {
                Some(known) => {
                    if known.0.absorb(finding) {
                        known.1 = Arc::clone(build);
                    }
                }
                None => known.push((finding, Arc::clone(build))),
            }
        }
    }
    by_file.into_values().flatten().collect()
}

fn display(settings: &Settings, path: &Path) -> String {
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
        let path = self.path(span.file)?;
        let text = Arc::clone(self.workspace.text(span.file)?);
        Some(Location {
            path: display(self.settings, path),
            absolute: path.to_path_buf(),
            range: span.range(),
            start: text.position(span.start as usize),
            end: text.position(span.end as usize),
            text,
        })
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
        found.retain(|(it, _)| {
            std::iter::once(it.span)
                .chain(it.related.iter().map(|it| it.span))
                .any(|span| self.selected.contains_key(&span.file))
        });
        // A cause may lie in a file that was not asked about, and be suppressed there.
        let mut elsewhere: Vec<FileId> =
            found.iter().map(|it| it.0.span.file).filter(|file| !self.selected.contains_key(file)).collect();
        elsewhere.dedup();
        let comments =
            annotations.iter().copied().chain(elsewhere.into_iter().flat_map(|file| self.workspace.annotations(file)));
        let mut suppressions: Vec<_> =
            comments.filter_map(|it| Suppression::parse(self.workspace.text(it.file)?.as_str(), it)).collect();

        let mut shown = Vec::new();
        for (finding, build) in found {
            let silencing = suppressions.iter_mut().filter(|it| it.silences(finding.span, &finding.rules));
            let suppressed = silencing.fold(false, |_, suppression| {
                suppression.used = true;
                true
            });
            let policy = self.policy(finding.span.file);
            match finding.rules.iter().find(|rule| policy.rules.contains(rule)) {
                None => {}
                Some(_) if suppressed => self.results.summary.suppressed += 1,
                Some(_) if finding.pedantic && !policy.pedantic => self.results.summary.pedantic += 1,
                Some(&rule) => shown.push((rule, (finding, build))),
            }
        }
        let wanted =
            |file| self.selected.contains_key(&file) && self.policy(file).rules.contains(&Rule::UnusedSuppression);
        let unused = suppressions.iter().filter(|it| !it.used && wanted(it.comment.file));
        shown.extend(unused.map(|it| (Rule::UnusedSuppression, (unused_suppression(it), Arc::default()))));
        shown.sort_by_cached_key(|(rule, (it, _))| (self.locate(it.span).map(|it| (it.path, it.start)), *rule));
        let mut prints = Fingerprints::new(self.roots);
        self.results.findings =
            shown.into_iter().filter_map(|(rule, finding)| self.finding(rule, finding, &mut prints)).collect();
    }

    fn finding(&self, rule: Rule, (found, build): Found, prints: &mut Fingerprints<'_>) -> Option<Finding> {
        let location = self.locate(found.span)?;
        let mut related: Vec<_> =
            found.related.into_iter().filter_map(|it| Some((it.message, self.locate(it.span)?))).collect();
        related.sort_by_cached_key(|(message, it)| {
            (message.ends_with(checks::INHERITS), it.path != location.path, it.path.clone(), it.start)
        });
        let fingerprint = prints.next(rule, &found.owner, &location);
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
            plan: found.plan.map(|plan| (plan, build)),
            fingerprint,
        })
    }

    fn class(&self, report: &ClassReport, build: &Arc<Build>) -> Option<Class> {
        if report.checks.is_empty() && report.kind != checks::Kind::Launch {
            return None;
        }
        let lines = |span: Span| self.locate(span).map(|it| (it.start.line, it.end.line));
        let check = |check: &checks::Check| {
            let (verdict, reason) = match &check.verdict {
                checks::Verdict::Held => (Verdict::Held, None),
                checks::Verdict::Sampled => (Verdict::Sampled, None),
                checks::Verdict::Violated => (Verdict::Violated, None),
                checks::Verdict::Unknown(reason) => (Verdict::Unknown, Some(reason)),
                checks::Verdict::NotApplicable(reason) => (Verdict::NotApplicable, Some(reason)),
            };
            let reason = reason.map(|it| (it.text.clone(), it.span.and_then(|span| self.locate(span))));
            let location = self.locate(check.span);
            let lines =
                location.as_ref().filter(|_| report.span.contains(check.span)).map(|it| (it.start.line, it.end.line));
            Check {
                law: check.law.clone(),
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
            checks: report.checks.iter().map(check).collect(),
        })
    }
}

fn unused_suppression(suppression: &Suppression) -> checks::Finding {
    let why = suppression.rules.as_ref().map_or_else(Clone::clone, |rules| {
        format!("no {} finding is placed here", rules.iter().map(|rule| rule.name()).collect::<Vec<_>>().join(" or "))
    });
    checks::Finding::idle_comment(suppression.comment, "suppresses nothing", &why)
}

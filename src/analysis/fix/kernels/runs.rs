//! What the launches in a scope give, in a form that can be compared across an edit.

use std::ops::Range;
use std::sync::Arc;

use crate::analysis::file_check::FileResult;
use crate::analysis::fix::draft::Draft;
use crate::analysis::fix::evidence::is_suppressed;
use crate::analysis::fix::{Mender, Scope};
use crate::analysis::{self, Severity};
use crate::findings::{ClassReport, Clause, Finding, Kind, Rung, Status};
use crate::packs::Rule;
use crate::source::FileId;

/// Warnings of these rules are looked for only once a launch has no error, so a fix may bring them to light.
const LATER_WARNINGS: [Rule; 4] =
    [Rule::NarrowIndex, Rule::AssumedContiguous, Rule::LaunchLimit, Rule::MisalignedAccess];

pub struct Runs {
    /// In the order of the files and of their text, which an edit does not change.
    reports: Vec<ClassReport>,
    suppressed: usize,
    damaged_files: usize,
}

/// A finding, and the numbers of the reports that have it.
pub struct Target<'r> {
    pub finding: &'r Finding,
    reports: Vec<usize>,
}

impl Runs {
    pub fn new(draft: &Draft, mender: &Mender<'_>, scope: &Scope, earlier: Arc<[Rung]>) -> Runs {
        let (mut reports, mut damaged_files) = (Vec::new(), scope.files.len());
        for result in draft.run(mender, scope, earlier) {
            let FileResult::Checked(checked) = result else { continue };
            damaged_files -= usize::from(!checked.damaged);
            reports.extend(checked.classes.into_iter().map(|(report, _)| report));
        }
        let findings = reports.iter().flat_map(|report| &report.findings);
        let suppressed = findings.filter(|finding| is_suppressed(draft.workspace(), finding)).count();
        Runs { reports, suppressed, damaged_files }
    }

    pub fn find(&self, file: FileId, place: &Range<usize>, shown: &analysis::Finding) -> Option<Target<'_>> {
        let is_it = |finding: &&Finding| {
            let own = finding.span.range();
            (finding.span.file, finding.pedantic) == (file, shown.severity == Severity::Warning)
                && finding.rules.contains(&shown.rule)
                && own.start < place.end
                && place.start < own.end
        };
        let having = self.reports.iter().enumerate().filter(|(_, own)| !matches!(own.kind, Kind::Class | Kind::Pair));
        let (reports, found): (Vec<usize>, Vec<&Finding>) =
            having.filter_map(|(index, report)| Some((index, report.findings.iter().find(is_it)?))).unzip();
        Some(Target { finding: found.first()?, reports })
    }

    pub fn clauses(&self) -> Vec<&Clause> {
        self.reports
            .iter()
            .flat_map(|report| &report.findings)
            .filter_map(|finding| finding.clause.as_deref())
            .collect()
    }

    pub fn rungs(&self) -> Arc<[Rung]> {
        self.each_rung().cloned().collect()
    }

    fn each_rung(&self) -> impl Iterator<Item = &Rung> {
        self.reports.iter().filter_map(|report| report.simulation.as_ref()).flat_map(|simulation| &simulation.rungs)
    }

    /// Whether both compute the same at all inputs that both have run.
    pub fn agrees_with(&self, other: &Runs) -> bool {
        self.each_rung()
            .all(|own| other.each_rung().all(|theirs| own.inputs != theirs.inputs || own.digest == theirs.digest))
    }

    /// Whether the target is gone, and all that worked `before` still does.
    pub fn mends(&self, before: &Runs, target: &Target<'_>) -> bool {
        let is_kept = |old: &Rung| self.each_rung().any(|new| new.inputs == old.inputs && new.digest == old.digest);
        // A guard can clear any fault, by leaving work undone.
        let stores_as_much = |old: &Rung| {
            self.each_rung()
                .all(|new| new.inputs != old.inputs || new.stored.zip(old.stored).is_none_or(|(new, old)| new >= old))
        };
        let is_of_width =
            target.finding.rules.iter().all(|rule| matches!(rule, Rule::NarrowIndex | Rule::IndexWidthMismatch));
        // The target's overrun can hide in a buffer that has no extent.
        let is_exempt = |index: usize, rung: &Rung| {
            !rung.is_sure && target.reports.contains(&index) && target.finding.rules != [Rule::WrongStride]
        };
        let mut worked = before.reports.iter().enumerate().flat_map(|(index, report)| {
            let rungs = report.simulation.iter().flat_map(|simulation| &simulation.rungs);
            rungs.filter(move |rung| rung.digest.is_some() && !is_exempt(index, rung))
        });
        let is_cleared = |index: usize| {
            let (new, old) = (&self.reports[index], &before.reports[index]);
            match &target.finding.clause {
                Some(clause) => new
                    .findings
                    .iter()
                    .filter_map(|finding| finding.clause.as_ref())
                    .all(|other| other.condition != clause.condition),
                None if new.kind == Kind::Host => passed(new) > passed(old),
                // A launch that is made up shows too little of what a kernel computes, and a cast changes none of that.
                None if new.kind == Kind::Kernel && !is_of_width => false,
                None => status(new) == Some(Status::Ran) && new.findings.iter().all(|finding| finding.pedantic),
            }
        };
        self.reports.len() == before.reports.len()
            && (self.suppressed, self.damaged_files) == (before.suppressed, before.damaged_files)
            && self.reports.iter().zip(&before.reports).all(|(new, old)| is_no_worse(new, old, target.finding))
            && target.reports.iter().copied().all(is_cleared)
            && worked.all(is_kept)
            && (target.finding.pedantic || before.each_rung().all(stores_as_much))
    }
}

fn status(report: &ClassReport) -> Option<Status> {
    report.simulation.as_ref().map(|simulation| simulation.status)
}

fn passed(report: &ClassReport) -> usize {
    report.checks.iter().filter(|check| check.verdict.is_passed()).count()
}

fn is_no_worse(new: &ClassReport, old: &ClassReport, target: &Finding) -> bool {
    let may_be_new = |finding: &Finding| {
        let is_later = finding.witness.is_none() || finding.rules.iter().all(|rule| LATER_WARNINGS.contains(rule));
        // An error that has only become a warning is not mended.
        let is_target = finding.rules == target.rules && finding.span.overlaps(target.span);
        finding.pedantic && is_later && (target.pedantic || !is_target)
    };
    let count = |report: &ClassReport, like: &Finding| {
        report.findings.iter().filter(|own| (&own.rules, own.pedantic) == (&like.rules, like.pedantic)).count()
    };
    status(new) >= status(old)
        && new.findings.iter().all(|finding| count(new, finding) <= count(old, finding) || may_be_new(finding))
}

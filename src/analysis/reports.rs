//! Joins all that was found through one file into one report for each of its launches, kernels and host functions.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::findings::{Check, ClassReport, Finding, Kind, Simulation, Unbound, Verdict};
use crate::frontend;
use crate::ir::Name;
use crate::kernels::Judged;
use crate::program::Gap;
use crate::source::{FileId, Span};

/// A launch that is run with many template arguments lists this many.
const MAX_INSTANCES: usize = 2;

/// `sites` are the launches that are written in the file, whether or not they were reached.
pub fn reports(file: FileId, mut judged: Vec<Judged>, sites: &[Span]) -> Vec<ClassReport> {
    let mut reports: Vec<ClassReport> = Vec::new();
    // The number of each subject's report, and how many instances that lists.
    let mut subjects: FxHashMap<(Kind, Span), (usize, usize)> = FxHashMap::default();
    // The run that says most stands for its launch.
    judged.sort_by_key(|run| (run.unbound.is_some(), !is_decided(run)));
    for mut run in judged {
        let (kind, name_span, span) = match run.kernel {
            _ if run.kind != Kind::Kernel && run.span.file == file => (run.kind, run.span, run.span),
            Some((name, whole)) if whole.file == file => (Kind::Kernel, name, whole),
            // It is another file's to count, but its findings may have a place in this one. A file with no launch of its
            // own is not checked, so what its host code left out counts here.
            _ => {
                run.checks.retain(|check| run.kind == Kind::Host && check.verdict.is_limited());
                run.lines.clear();
                (Kind::Host, Span { file, start: 0, end: 0 }, Span { file, start: 0, end: 0 })
            }
        };
        let (index, instances) = subjects.entry((kind, span)).or_insert_with(|| {
            let unbound = run.unbound.clone().or((!is_decided(&run)).then_some(Unbound::NothingDecided));
            let unbound = unbound.filter(|_| kind == Kind::Launch);
            reports.push(ClassReport { unbound, ..ClassReport::blank(kind, run.name, name_span, span) });
            (reports.len() - 1, 0)
        });
        let report = &mut reports[*index];
        if *instances < MAX_INSTANCES && run.lines.first().is_some_and(|title| !report.instances.contains(title)) {
            *instances += 1;
            report.instances.extend(
                run.lines.into_iter().enumerate().map(|(at, line)| if at == 0 { line } else { format!("  {line}") }),
            );
        }
        run.checks.into_iter().for_each(|check| add_check(&mut report.checks, check));
        report.findings.extend(run.findings);
        report.contracts.extend(run.contracts);
        // A launch in another file is that file's to count.
        match (&mut report.simulation, run.simulation.filter(|_| run.kind == kind)) {
            (Some(known), Some(new)) => known.absorb(new),
            (known, new) => *known = known.take().or(new),
        }
    }
    let mut seen: FxHashSet<Span> = reports.iter().map(|report| report.span).collect();
    for &site in sites.iter().filter(|&&site| seen.insert(site)) {
        reports.push(ClassReport {
            checks: vec![Check::of_gap("the launch is reached", Gap::LaunchNotReached, site)],
            unbound: Some(Unbound::NothingDecided),
            simulation: Some(Simulation::not_run(Gap::LaunchNotReached, site)),
            ..ClassReport::blank(Kind::Launch, Name::new("a kernel"), site, site)
        });
    }
    reports.sort_by_key(|report| (report.span.start, report.span.end));
    reports
}

fn is_decided(run: &Judged) -> bool {
    run.checks.iter().any(|check| check.verdict.is_decided())
}

/// A check is as weak as its weakest run: one caller that passes it says nothing of another that is unknown.
fn add_check(checks: &mut Vec<Check>, check: Check) {
    let weakness = |verdict: &Verdict| match verdict {
        Verdict::NotApplicable(..) => 0,
        Verdict::Held => 1,
        Verdict::Sampled => 2,
        Verdict::Unknown(..) => 3,
        Verdict::Violated => 4,
    };
    match checks.iter_mut().find(|known| known.law == check.law) {
        Some(known) if weakness(&check.verdict) > weakness(&known.verdict) => *known = check,
        Some(_) => {}
        None => checks.push(check),
    }
}

/// A report on a comment that says `addrlint: assume` and goes on with no condition.
pub fn broken_assumption(text: &str, comment: Span, is_condition: impl Fn(&str) -> bool) -> Option<ClassReport> {
    let condition = frontend::assumption(text.get(comment.range())?)?;
    let why = "all that follows `assume` must be one condition, in the file's own language";
    let finding = (!is_condition(condition)).then(|| Finding::idle_comment(comment, "assumes nothing", why))?;
    Some(ClassReport { findings: vec![finding], ..ClassReport::blank(Kind::Host, Name::new(""), comment, comment) })
}

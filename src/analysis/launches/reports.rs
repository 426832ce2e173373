//! Joins all that was found through one file into one report for each of its launches, kernels and host functions.

use crate::checks::{Check, ClassReport, Finding, Judged, Kind, Verdict};
use crate::frontend;
use crate::ir::Name;
use crate::source::{FileId, Span};

/// A launch that is run with many template arguments lists this many.
const MAX_INSTANCES: usize = 2;

/// `sites` are the launches that are written in the file, whether or not they were reached.
pub fn reports(file: FileId, mut judged: Vec<Judged>, sites: &[Span]) -> Vec<ClassReport> {
    let mut reports: Vec<(ClassReport, usize)> = Vec::new();
    // The run that says most stands for its launch.
    judged.sort_by_key(|it| {
        (it.lines.iter().any(|it| it.starts_with("no term")), !it.checks.iter().any(|it| it.verdict.is_decided()))
    });
    for mut it in judged {
        let (kind, name_span, span) = match it.kernel {
            _ if it.kind != Kind::Kernel && it.span.file == file => (it.kind, it.span, it.span),
            Some((name, whole)) if whole.file == file => (Kind::Kernel, name, whole),
            // It is another file's to count, but its findings may have a place in this one.
            _ => {
                (it.checks, it.lines) = Default::default();
                (Kind::Host, Span { file, start: 0, end: 0 }, Span { file, start: 0, end: 0 })
            }
        };
        let index =
            reports.iter().position(|known| (known.0.kind, known.0.span) == (kind, span)).unwrap_or_else(|| {
                reports.push((blank(kind, it.name, name_span, span), 0));
                reports.len() - 1
            });
        let (report, instances) = &mut reports[index];
        if *instances < MAX_INSTANCES && it.lines.first().is_some_and(|title| !report.instances.contains(title)) {
            *instances += 1;
            report.instances.extend(
                it.lines.into_iter().enumerate().map(|(at, line)| if at == 0 { line } else { format!("  {line}") }),
            );
        }
        for check in it.checks {
            match report.checks.iter_mut().find(|known| known.law == check.law) {
                Some(known) if check.verdict.outranks(&known.verdict) => *known = check,
                Some(_) => {}
                None => report.checks.push(check),
            }
        }
        report.findings.extend(it.findings);
    }
    let mut reports: Vec<ClassReport> = reports.into_iter().map(|it| it.0).collect();
    for &site in sites {
        if reports.iter().all(|it| it.span != site) {
            let verdict = Verdict::unknown("no way through its function leads to it", site);
            let check = Check {
                law: "the launch is reached".into(),
                span: site,
                verdict,
                formulas: Vec::new(),
                experiment: None,
            };
            reports.push(ClassReport { checks: vec![check], ..blank(Kind::Launch, Name::new("a kernel"), site, site) });
        }
    }
    reports.sort_by_key(|it| (it.span.start, it.span.end));
    reports
}

/// A report on a comment that says `addrlint: assume` and goes on with no condition.
pub fn broken_assumption(text: &str, comment: Span, is_condition: impl Fn(&str) -> bool) -> Option<ClassReport> {
    let condition = frontend::assumption(text.get(comment.range())?)?;
    let why = "all that follows `assume` must be one condition, in the file's own language";
    let finding = (!is_condition(condition)).then(|| Finding::idle_comment(comment, "assumes nothing", why))?;
    Some(ClassReport { findings: vec![finding], ..blank(Kind::Host, Name::new(""), comment, comment) })
}

fn blank(kind: Kind, name: Name, name_span: Span, span: Span) -> ClassReport {
    ClassReport {
        kind,
        name,
        span,
        name_span,
        instances: Vec::new(),
        checks: Vec::new(),
        findings: Vec::new(),
        missing: None,
    }
}

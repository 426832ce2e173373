//! The text and short formats, and the closing summary.

use super::excerpt::Excerpt;
use super::{confirmation, count, place, printable};
use crate::analysis::{Finding, Kind, Location, Mended, Results, Tally, Verdict, Witness};
use crate::confirm::{Confirmations, Outcome};

/// A cause that many methods inherit shows this many of them in the source.
const MAX_RELATED: usize = 2;

pub fn short(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let line = |(index, it): (usize, &Finding)| {
        let ran = outcome(confirmations, index).map_or(String::new(), |(outcome, backend)| {
            format!(" ({} on the {backend})", confirmation::verdict(outcome))
        });
        format!("{}: {}: {}{ran} [{}]\n", place(&it.location), it.severity.name(), printable(&it.message), it.rule)
    };
    let laws = confirmations.map(|it| confirmation::differing_laws(results, it, false));
    results.findings.iter().enumerate().map(line).chain(laws).collect()
}

/// What running a finding showed, and on which backend.
pub(super) fn outcome(confirmations: Option<&Confirmations>, index: usize) -> Option<(&Outcome, &'static str)> {
    confirmations?.findings.get(index)?.as_ref().map(|it| (&it.0, it.1))
}

pub fn text(results: &Results, confirmations: Option<&Confirmations>, color: bool) -> String {
    let findings =
        results.findings.iter().enumerate().map(|(index, it)| finding(it, outcome(confirmations, index), color) + "\n");
    let laws = confirmations.map(|it| confirmation::differing_laws(results, it, true));
    findings.chain(laws).chain([summary(results)]).chain(confirmations.map(confirmation::summary)).collect()
}

fn finding(finding: &Finding, ran: Option<(&Outcome, &str)>, color: bool) -> String {
    let (shown, rest) = finding.related.split_at(finding.related.len().min(MAX_RELATED));
    let mut labels: Vec<(&str, &Location)> = vec![(&finding.label, &finding.location)];
    labels.extend(shown.iter().map(|(message, location)| (message.as_str(), location)));
    let mut text = String::new();
    let mut title = Some(format!("{} [{}]", finding.message, finding.rule));
    while let Some(&(_, first)) = labels.first() {
        let near = |it: &Location| it.path == first.path && it.start.line.abs_diff(first.start.line) <= 3;
        let together: Vec<_> = labels.extract_if(.., |(_, it)| near(it)).collect();
        text.extend(Excerpt::new(title.take(), finding.severity, &together).map(|it| it.render(color)));
    }
    let mut rows = Vec::new();
    if let Some((_, next)) = rest.first() {
        rows.push(("also", format!("{}, from {}", count(rest.len(), "more place"), place(next))));
    }
    rows.extend(finding.witness.iter().flat_map(witness));
    if !finding.hidden_when.is_empty() {
        rows.push(("hidden when", finding.hidden_when.join(", or ")));
    }
    rows.extend(ran.into_iter().flat_map(|(outcome, backend)| confirmation::rows(outcome, backend)));
    rows.push(("help", finding.rule.advice()));
    let (bold, plain) = if color { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
    text + &rows
        .iter()
        .map(|(head, cell)| format!("  {bold}{head:<12}{plain} {}\n", printable(cell)))
        .collect::<String>()
}

fn witness(witness: &Witness) -> Vec<(&'static str, String)> {
    let width = witness.values.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let values = witness.values.iter().enumerate();
    let mut rows: Vec<_> = values
        .map(|(index, (name, value))| (if index == 0 { "witness" } else { "" }, format!("{name:<width$} = {value}")))
        .collect();
    let Witness { expected, actual, unit, routes: [route, reference], .. } = witness;
    rows.push(("route", route.clone()));
    rows.extend((!reference.is_empty()).then(|| ("against", reference.clone())));
    rows.extend([("expected", format!("{expected} {unit}")), ("actual", format!("{actual} {unit}"))]);
    rows
}

fn tally(tally: &Tally) -> String {
    Verdict::ALL.map(|verdict| format!("{} {}", tally.get(verdict), verdict.name())).join(", ")
}

/// What was checked: `3 classes, 1 launch`.
fn subjects(results: &Results) -> String {
    let kinds =
        [(Kind::Class, "class"), (Kind::Launch, "launch"), (Kind::Kernel, "kernel"), (Kind::Host, "host function")];
    let counted = kinds.map(|(kind, one)| (results.classes.iter().filter(|it| it.kind == kind).count(), one));
    let present: Vec<String> = counted.iter().filter(|it| it.0 > 0).map(|&(number, one)| count(number, one)).collect();
    if present.is_empty() { count(0, "class") } else { present.join(", ") }
}

pub fn summary(results: &Results) -> String {
    let summary = &results.summary;
    let found =
        if results.findings.is_empty() { "No findings".into() } else { count(results.findings.len(), "finding") };
    let mut text = format!(
        "{found} in {}. Checks of {}: {}.\n",
        count(summary.files, "file"),
        subjects(results),
        tally(&summary.checks)
    );
    let hidden = [
        (summary.pedantic, "pedantic finding", " (--pedantic)"),
        (summary.suppressed, "suppressed finding", ""),
        (summary.baseline, "finding", " in the baseline"),
        (summary.preexisting, "older finding", " (--since)"),
        (summary.ignored_files, "git-ignored file", ""),
        (summary.vendored_files, "vendored file", ""),
        (summary.generated_files, "generated file", " (--include-generated)"),
    ];
    let unchecked = [
        (summary.skipped.len(), "skipped file", ""),
        (summary.partly_parsed.len(), "file", " in part, for syntax errors"),
        (summary.unchecked_branches, "#if branch", ""),
    ];
    for (title, items) in [("Hidden", &hidden[..]), ("Not checked", &unchecked[..])] {
        let items: Vec<String> =
            items.iter().filter(|it| it.0 > 0).map(|(number, one, note)| count(*number, one) + note).collect();
        if !items.is_empty() {
            text += &format!("{title}: {}.\n", items.join(", "));
        }
    }
    if summary.checks.get(Verdict::Unknown) > 0 {
        text += "`addrlint show` gives the reason for each unknown.\n";
    }
    text
}

pub fn baseline_summary(results: &Results, path: &std::path::Path) -> String {
    format!("Wrote {} to {}.\n", count(results.findings.len(), "finding"), printable(&path.to_string_lossy()))
}

/// If the fixes were `applied`, the results are those of the new text.
pub fn fix_summary(mended: &Mended, results: &Results, applied: bool) -> String {
    let (verb, left) = (if applied { "Fixed" } else { "Would fix" }, results.findings.len());
    let left = if applied { left } else { left.saturating_sub(mended.findings) };
    let rest = match left {
        0 => String::new(),
        _ if !results.errors.is_empty() => " No fix is tried beside a path that cannot be checked.".into(),
        _ => format!(" No fix could be proved for {}.", count(left, "finding")),
    };
    format!("{verb} {} in {}.{rest}\n", count(mended.findings, "finding"), count(mended.files.len(), "file"))
}

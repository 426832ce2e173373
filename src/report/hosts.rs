//! What code hosts show beside a change: GitHub's workflow annotations and GitLab's code quality report.

use serde_json::{Value, json};

use super::{broken_laws, describe, outcome, printable};
use crate::analysis::{Finding, Location, Results, Severity};
use crate::confirm::{Confirmations, Outcome};

pub fn github(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let finding = |(index, it): (usize, &Finding)| {
        let ran = outcome(confirmations, index);
        let level = if matches!(ran, Some((Outcome::Agrees, _))) { "notice" } else { it.severity.name() };
        let related = it.related.iter().map(|(text, at)| format!("{}:{}: {text}", path(results, at), at.start.line));
        let lines: Vec<String> = describe(it, ran).into_iter().chain(related).collect();
        annotation(results, level, &format!("addrlint ({})", it.rule), &it.location, &lines)
    };
    let laws = broken_laws(results, confirmations).into_iter();
    let laws = laws.map(|(place, text)| annotation(results, "error", "addrlint", place, &[text]));
    let skipped = results.errors.iter().chain(&results.summary.skipped);
    let skipped = skipped.map(|it| {
        format!("::warning title=addrlint::{}\n", data(&printable(&format!("skipped {}: {}", it.path, it.reason))))
    });
    results.findings.iter().enumerate().map(finding).chain(laws).chain(skipped).collect()
}

fn annotation(results: &Results, level: &str, title: &str, place: &Location, lines: &[String]) -> String {
    let (Location { start, end, .. }, file) = (place, path(results, place));
    // GitHub refuses columns on a range of several lines.
    let columns =
        if start.line == end.line { format!(",col={},endColumn={}", start.column, end.column) } else { String::new() };
    // The log shows only the message, so that names the place too.
    let text = lines.iter().map(|it| printable(it)).collect::<Vec<_>>().join("\n");
    let text = format!("{}:{}:{}: {text}", printable(&file), start.line, start.column);
    format!(
        "::{level} title={},file={},line={},endLine={}{columns}::{}\n",
        property(title),
        property(&file),
        start.line,
        end.line,
        data(&text)
    )
}

/// The runner undoes only these escapes. Any other control character is made printable.
fn data(text: &str) -> String {
    printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn gitlab(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let issue = |name: &str, text: &str, fingerprint: &str, severity: &str, place: &Location| {
        json!({
            "check_name": name,
            "description": printable(text),
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": path(results, place), "lines": {"begin": place.start.line, "end": place.end.line}},
        })
    };
    let findings = results.findings.iter().enumerate().map(|(index, it)| {
        let ran = outcome(confirmations, index);
        let severity = match (ran, it.severity) {
            (Some((Outcome::Agrees, _)), _) => "info",
            (_, Severity::Error) => "major",
            (_, Severity::Warning) => "minor",
        };
        issue(it.rule.name(), &describe(it, ran).join(" | "), &it.fingerprint, severity, &it.location)
    });
    let laws = broken_laws(results, confirmations).into_iter().map(|(place, text)| {
        let fingerprint = printable(&format!("{}:{}: {text}", path(results, place), place.start.line));
        issue("addrlint", &text, &fingerprint, "major", place)
    });
    format!("{:#}\n", findings.chain(laws).collect::<Value>())
}

fn path(results: &Results, place: &Location) -> String {
    results.path_from_root(place).unwrap_or_else(|| place.path.clone())
}

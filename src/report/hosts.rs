//! What code hosts show beside a change: GitHub's workflow annotations and GitLab's code quality report.

use serde_json::{Value, json};

use super::{IN_PART, IN_PART_NAME, broken_laws, describe, host_path, outcome, printable};
use crate::analysis::{Finding, Location, Results, Severity};
use crate::confirm::{Confirmations, Outcome};

pub fn github(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let finding = |(index, finding): (usize, &Finding)| {
        let ran = outcome(confirmations, index);
        let level = if matches!(ran, Some((Outcome::Agrees(_), _))) { "notice" } else { finding.severity.name() };
        let related =
            finding.related.iter().map(|(text, at)| format!("{}:{}: {text}", path(results, at), at.start.line));
        let lines: Vec<String> = describe(finding, ran).into_iter().chain(related).collect();
        annotation(results, level, &format!("addrlint ({})", finding.rule), &finding.location, &lines)
    };
    let laws = broken_laws(results, confirmations).into_iter();
    let laws = laws.map(|(place, text)| annotation(results, "error", "addrlint", place, &[text]));
    let skipped = results.errors.iter().chain(&results.summary.skipped);
    let skipped = skipped.map(|problem| {
        format!(
            "::warning title=addrlint::{}\n",
            data(&printable(&format!("skipped {}: {}", problem.path, problem.reason)))
        )
    });
    let in_part = results.summary.partly_parsed.iter().map(|shown| {
        let file = file_path(results, shown);
        format!(
            "::warning title=addrlint,file={}::{}\n",
            property(&file),
            data(&printable(&format!("{file}: {IN_PART}")))
        )
    });
    results.findings.iter().enumerate().map(finding).chain(laws).chain(skipped).chain(in_part).collect()
}

fn annotation(results: &Results, level: &str, title: &str, place: &Location, lines: &[String]) -> String {
    let (Location { start, end, .. }, file) = (place, path(results, place));
    // GitHub refuses columns on a range of several lines.
    let columns =
        if start.line == end.line { format!(",col={},endColumn={}", start.column, end.column) } else { String::new() };
    // The log shows only the message, so that names the place too.
    let text = lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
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
    let issue = |name: &str, text: &str, fingerprint: &str, severity: &str, path: &str, lines: [usize; 2]| {
        json!({
            "check_name": name,
            "description": printable(text),
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": path, "lines": {"begin": lines[0], "end": lines[1]}},
        })
    };
    let findings = results.findings.iter().enumerate().map(|(index, finding)| {
        let ran = outcome(confirmations, index);
        let severity = match (ran, finding.severity) {
            (Some((Outcome::Agrees(_), _)), _) => "info",
            (_, Severity::Error) => "major",
            (_, Severity::Warning) => "minor",
        };
        // GitLab takes only paths in the repository.
        let mut places = std::iter::once(&finding.location).chain(finding.related.iter().map(|(_, place)| place));
        let place = places.find(|place| host_path(results, &place.absolute).is_some()).unwrap_or(&finding.location);
        let (text, lines) = (describe(finding, ran).join(" | "), [place.start.line, place.end.line]);
        issue(finding.rule.name(), &text, &finding.fingerprint, severity, &path(results, place), lines)
    });
    let laws = broken_laws(results, confirmations).into_iter().map(|(place, text)| {
        let fingerprint = printable(&format!("{}:{}: {text}", path(results, place), place.start.line));
        issue("addrlint", &text, &fingerprint, "major", &path(results, place), [place.start.line, place.end.line])
    });
    let skipped = results.errors.iter().chain(&results.summary.skipped);
    let skipped = skipped.map(|problem| ("skipped", &problem.path, format!("skipped: {}", problem.reason)));
    let in_part = results.summary.partly_parsed.iter().map(|shown| (IN_PART_NAME, shown, IN_PART.to_string()));
    let unchecked = skipped.chain(in_part).map(|(name, shown, text)| {
        let file = file_path(results, shown);
        issue(name, &format!("{file}: {text}"), &printable(&format!("{name}:{file}")), "info", &file, [1, 1])
    });
    format!("{:#}\n", findings.chain(laws).chain(unchecked).collect::<Value>())
}

fn path(results: &Results, place: &Location) -> String {
    host_path(results, &place.absolute).unwrap_or_else(|| place.path.clone())
}

fn file_path(results: &Results, shown: &str) -> String {
    host_path(results, &results.working_directory.join(shown)).unwrap_or_else(|| shown.into())
}

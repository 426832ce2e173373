//! The text and short formats.

use super::excerpt::Excerpt;
use super::{IN_PART, IN_PART_NAME, confirmation, count, leading_path, outcome, place, printable, summary};
use crate::analysis::{Finding, Location, Results, Witness};
use crate::confirm::{Confirmations, Outcome};

/// A cause that many methods inherit shows this many of them in the source.
const MAX_RELATED: usize = 2;

pub fn short(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let line = |(index, finding): (usize, &Finding)| {
        let ran = outcome(confirmations, index).map_or(String::new(), |(outcome, backend)| {
            format!(" ({} on the {backend})", confirmation::verdict(outcome))
        });
        format!(
            "{}: {}: {}{ran} [{}]\n",
            place(&finding.location),
            finding.severity.name(),
            printable(&finding.message),
            finding.rule
        )
    };
    let laws = confirmations.map(|ran| confirmation::differing_laws(results, ran, false));
    let in_part = results.summary.partly_parsed.iter();
    let in_part = in_part.map(|path| format!("{}:1:1: warning: {IN_PART} [{IN_PART_NAME}]\n", leading_path(path)));
    results.findings.iter().enumerate().map(line).chain(laws).chain(in_part).collect()
}

pub fn text(results: &Results, confirmations: Option<&Confirmations>, color: bool) -> String {
    let findings = results
        .findings
        .iter()
        .enumerate()
        .map(|(index, found)| finding(found, outcome(confirmations, index), color) + "\n");
    let laws = confirmations.map(|ran| confirmation::differing_laws(results, ran, true));
    let in_part = results.summary.partly_parsed.iter().map(|path| format!("{}: {IN_PART}\n", leading_path(path)));
    findings
        .chain(laws)
        .chain(in_part)
        .chain([summary(results)])
        .chain(confirmations.map(confirmation::summary))
        .collect()
}

fn finding(finding: &Finding, ran: Option<(&Outcome, &str)>, color: bool) -> String {
    let (shown, rest) = finding.related.split_at(finding.related.len().min(MAX_RELATED));
    let mut labels: Vec<(&str, &Location)> = vec![(&finding.label, &finding.location)];
    labels.extend(shown.iter().map(|(message, location)| (message.as_str(), location)));
    let mut text = String::new();
    let mut title = Some(format!("{} [{}]", finding.message, finding.rule));
    while let Some(&(_, first)) = labels.first() {
        let near = |other: &Location| other.path == first.path && other.start.line.abs_diff(first.start.line) <= 3;
        let together: Vec<_> = labels.extract_if(.., |(_, location)| near(location)).collect();
        text.extend(Excerpt::new(title.take(), finding.severity, &together).map(|excerpt| excerpt.render(color)));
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
        // Such a row starts a line, where `::` would start a workflow command.
        .map(|(index, (name, value))| (index, (name.trim_start_matches("::"), value)))
        .map(|(index, (name, value))| (if index == 0 { "witness" } else { "" }, format!("{name:<width$} = {value}")))
        .collect();
    let Witness { expected, actual, unit, routes: [route, reference], .. } = witness;
    rows.extend([("route", route.clone()), ("against", reference.clone())].into_iter().filter(|row| !row.1.is_empty()));
    let figures = [("expected", format!("{expected} {unit}")), ("actual", format!("{actual} {unit}"))];
    rows.extend(figures.into_iter().filter(|_| expected != actual));
    rows
}

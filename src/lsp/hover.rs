//! The address formulas of the method, launch or access under the cursor, as `addrlint show` has them, and the values
//! that hide a finding there. On the name of an entry point, its contract.

use std::path::Path;

use gen_lsp_types::{Hover, MarkupContent, MarkupKind};

use super::capabilities::Client;
use crate::analysis::{Check, Class, Kind, Location, Results, Verdict};
use crate::report::{contracts, printable};

const MAX_LINES: usize = 30;
const HEADING: &str = "addresses, in bytes from the start of their buffer";

/// `line` is from 1.
pub fn hover(results: &Results, path: &Path, line: usize, client: Client) -> Option<Hover> {
    let here = results
        .findings
        .iter()
        .filter(|finding| covers(&finding.location, path, line) && !finding.hidden_when.is_empty());
    let hiding =
        here.map(|finding| format!("// {} is hidden when {}", finding.rule, finding.hidden_when.join(", or ")));
    let formulas = results.classes.iter().flat_map(|class| subject(class, path, line));
    let contracts = results.contracts.iter().filter(|contract| covers(&contract.location, path, line));
    let needs = contracts
        .flat_map(|contract| [format!("{} needs:", contract.name)].into_iter().chain(contracts::lines(contract)));
    let mut lines: Vec<String> =
        hiding.chain(needs.map(|need| format!("// {need}"))).chain(formulas).map(|text| printable(&text)).collect();
    if lines.is_empty() {
        return None;
    }
    if lines.len() > MAX_LINES {
        lines.truncate(MAX_LINES);
        lines.push("// `addrlint show` has the rest".into());
    }
    let code = lines.join("\n");
    let content = if client.markdown_hover {
        // Users' names stay text inside a fence that is longer than any in them.
        let fence = "`".repeat(code.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        let value = format!("**addrlint**: {HEADING}\n\n{fence}cpp\n{code}\n{fence}");
        MarkupContent { kind: MarkupKind::Markdown, value }
    } else {
        MarkupContent { kind: MarkupKind::PlainText, value: format!("addrlint: {HEADING}\n\n{code}") }
    };
    Some(Hover { contents: content.into(), range: None })
}

fn covers(place: &Location, path: &Path, line: usize) -> bool {
    place.absolute == path && (place.start.line..=place.end.line).contains(&line)
}

fn subject(subject: &Class, path: &Path, line: usize) -> Vec<String> {
    let is_here = |location: &Location| covers(location, path, line);
    let mut checks: Vec<&Check> =
        subject.checks.iter().filter(|check| check.location.as_ref().is_some_and(is_here)).collect();
    checks.retain(|check| check.verdict != Verdict::NotApplicable);
    checks.sort_by_key(|check| (check.verdict != Verdict::Violated, check.formulas.is_empty()));
    let is_inside = subject.location.absolute == path && (subject.lines.0..=subject.lines.1).contains(&line);
    // A kernel's formulas belong to the whole run, and are listed with its instances.
    let has_listing = subject.kind != Kind::Class && (is_inside || !checks.is_empty());
    let listing = subject.instances.iter().filter(|_| has_listing).cloned();
    checks.into_iter().flat_map(describe).chain(listing).collect()
}

fn describe(check: &Check) -> impl Iterator<Item = String> {
    let reason = check.reason.iter().map(|(reason, _)| format!("//   {reason}"));
    let formulas = check.formulas.iter().map(|(route, formula)| format!("{route}  ->  byte {formula}"));
    std::iter::once(format!("// {}: {}", check.verdict.name(), check.law)).chain(reason).chain(formulas)
}

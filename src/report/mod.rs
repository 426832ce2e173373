//! Results to text, in each format. Knows nothing of how findings arose.

mod confirmation;
pub mod contracts;
mod coverage;
mod diff;
mod excerpt;
mod hosts;
mod html;
mod json;
mod replay;
mod sarif;
mod show;
mod summary;
mod text;

pub use confirmation::summary as confirmation_summary;
pub use coverage::show_coverage;
pub use diff::{diff, show_diff};
pub use hosts::{github, gitlab};
pub use html::{html, played_html};
pub use json::json;
pub use replay::{played, refusal};
pub use sarif::sarif;
pub use show::{show_classes, show_totals};
pub use summary::{baseline_summary, fix_summary, shortfall, summary};
pub use text::{short, text};

use std::path::Path;

use crate::analysis::{Confidence, Finding, Location, Results};
use crate::confirm::{Confirmations, Outcome};
use crate::source::real_path;

/// What is said of a file that was checked in part, after its name.
pub const IN_PART: &str = "checked in part: some of it does not parse (see `addrlint show`)";
/// Stands for the rule, in a format that wants one for such a file.
const IN_PART_NAME: &str = "checked-in-part";

/// Makes users' text safe for a terminal or a CI log: each control or direction-changing character becomes one
/// `\u{fffd}`. So does the middle of `##[`, which starts a command for GitHub's runner anywhere in a line.
pub fn printable(text: &str) -> String {
    let unsafe_char = |c: char| {
        c.is_control()
            || matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let text: String = text.chars().map(|c| if c != '\t' && unsafe_char(c) { '\u{fffd}' } else { c }).collect();
    text.replace("##[", "#\u{fffd}[")
}

/// A finding as a few plain lines, for a host or an editor that shows the source itself.
pub fn describe(finding: &Finding, ran: Option<(&Outcome, &str)>) -> Vec<String> {
    let mut lines = vec![finding.message.clone()];
    if let Some(witness) = finding.witness.as_ref().filter(|witness| !witness.values.is_empty()) {
        lines.push(format!("Witness: {}", confirmation::listed(&witness.values)));
    }
    lines.extend(
        (!finding.hidden_when.is_empty()).then(|| format!("Hidden when {}", finding.hidden_when.join(", or "))),
    );
    let verdict = ran.and_then(|(outcome, backend)| confirmation::rows(outcome, backend).into_iter().next());
    lines.extend(verdict.map(|(verdict, said)| format!("Run: {verdict} {said}")));
    lines.iter().map(|line| printable(line)).collect()
}

/// What running a finding showed, and on which backend.
fn outcome(confirmations: Option<&Confirmations>, index: usize) -> Option<(&Outcome, &'static str)> {
    confirmations?.findings.get(index)?.as_ref().map(|(outcome, backend)| (outcome, *backend))
}

/// The laws, run under `confirm --all`, whose real routes differ.
fn broken_laws<'r>(results: &'r Results, confirmations: Option<&Confirmations>) -> Vec<(&'r Location, String)> {
    let laws = confirmations
        .iter()
        .flat_map(|ran| &ran.laws)
        .filter(|(_, _, outcome)| matches!(*outcome, Outcome::Differs(_)));
    let say = |(class, check, _): &(usize, usize, Outcome)| {
        let class = &results.classes[*class];
        (&class.location, format!("when run, {} breaks this law: {}", class.name, class.checks[*check].law))
    };
    laws.map(say).collect()
}

fn confidence(level: Confidence) -> &'static str {
    match level {
        Confidence::Low => "low",
        Confidence::Medium => "medium",
        Confidence::High => "high",
    }
}

fn count(number: usize, one: &str) -> String {
    let ending = if one.ends_with('s') || one.ends_with("ch") { "es" } else { "s" };
    format!("{number} {one}{}", if number == 1 { "" } else { ending })
}

fn place(location: &Location) -> String {
    format!("{}:{}:{}", leading_path(&location.path), location.start.line, location.start.column)
}

/// A path that may start a line. GitHub's runner takes a line that starts with `::` for a command.
fn leading_path(path: &str) -> String {
    let folder = if path.trim_start().starts_with("::") { "./" } else { "" };
    printable(&format!("{folder}{path}"))
}

/// A file's path as code hosts want it: from the workspace's root, and with links resolved.
fn host_path(results: &Results, path: &Path) -> Option<String> {
    results.path_from_root(&real_path(path)).or_else(|| results.path_from_root(path)).filter(|path| !path.is_empty())
}

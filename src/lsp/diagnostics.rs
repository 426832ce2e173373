//! Findings as an editor shows them.

use std::path::Path;

use serde_json::{Value, json};

use super::projects::Checked;
use super::text;
use super::wire::Range;
use crate::analysis::{Finding, Location, Severity};
use crate::report::{describe, printable};
use crate::source::file_uri;

const ERROR: u8 = 1;
const WARNING: u8 = 2;

/// A file that cannot be checked says so, or it would look clean.
pub fn all(path: &Path, checked: Result<&Checked, &str>) -> Vec<Value> {
    let unchecked = |why: &str| {
        let message = format!("this file is not checked: {}", printable(why));
        json!({"range": Range::default(), "severity": WARNING, "source": "addrlint", "message": message})
    };
    let results = match checked {
        Ok(checked) => &checked.results,
        Err(error) => return vec![unchecked(error)],
    };
    let problems = results.errors.iter().chain(&results.summary.skipped).map(|it| unchecked(&it.reason));
    results.findings.iter().filter_map(|it| one(path, it)).chain(problems).collect()
}

/// Where a finding shows in a file: at its cause, or else at the first place there that it reaches.
pub fn place<'f>(path: &Path, finding: &'f Finding) -> Option<&'f Location> {
    labelled(finding).map(|(_, place)| place).find(|place| place.absolute == path)
}

pub fn one(path: &Path, finding: &Finding) -> Option<Value> {
    let shown = place(path, finding)?;
    let others = labelled(finding).filter(|(_, place)| !std::ptr::eq(*place, shown)).map(|(label, place)| {
        json!({"message": printable(label), "location": {"uri": file_uri(&place.absolute), "range": text::range(place)}})
    });
    let mut lines = describe(finding, None);
    if !std::ptr::eq(shown, &finding.location) {
        lines.push(format!("The cause is at {}:{}", printable(&finding.location.path), finding.location.start.line));
    }
    Some(json!({
        "range": text::range(shown),
        "severity": if finding.severity == Severity::Error { ERROR } else { WARNING },
        "code": finding.rule.name(),
        "source": "addrlint",
        "message": lines.join("\n"),
        "relatedInformation": others.collect::<Vec<_>>(),
        "data": {"fingerprint": finding.fingerprint},
    }))
}

fn labelled(finding: &Finding) -> impl Iterator<Item = (&String, &Location)> {
    std::iter::once((&finding.label, &finding.location))
        .chain(finding.related.iter().map(|(label, place)| (label, place)))
}

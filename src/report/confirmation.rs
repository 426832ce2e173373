//! What running the real code showed, as text.

use std::collections::BTreeSet;

use super::{count, place, printable};
use crate::analysis::Results;
use crate::confirm::{Confirmations, Outcome, Row};

/// The verdict on a finding.
pub fn verdict(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Differs(_) => "confirmed",
        Outcome::Agrees => "refuted",
        Outcome::Inconclusive(_) => "inconclusive",
    }
}

/// Rows for the table under a finding: the verdict, then the address diff.
pub fn rows(outcome: &Outcome, backend: &str) -> Vec<(&'static str, String)> {
    let said = match outcome {
        Outcome::Differs(seen) => {
            let values: Vec<String> = seen.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            format!("{} against {} expected, at {}", seen.actual, seen.expected, values.join(", "))
        }
        Outcome::Agrees => "the real routes reach the same bytes".into(),
        Outcome::Inconclusive(reason) => reason.clone(),
    };
    let head = (verdict(outcome), format!("on the {backend}: {said}"));
    std::iter::once(head).chain(address_diff(outcome).into_iter().map(|line| ("", line))).collect()
}

fn address_diff(outcome: &Outcome) -> Vec<String> {
    let Outcome::Differs(seen) = outcome else { return Vec::new() };
    let byte = |address: Option<i64>| address.map_or("none".into(), |it| it.to_string());
    let row =
        |it: &Row| format!("{:>6}  {:>13}  {:>13}  {:>11}", it.thread, it.slot, byte(it.expected), byte(it.actual));
    let rest = (seen.more_rows > 0).then(|| format!("and {}", count(seen.more_rows, "more row")));
    ["thread  fragment byte  expected byte  actual byte".to_string()]
        .into_iter()
        .chain(seen.rows.iter().map(row))
        .chain(rest)
        .collect()
}

/// A line for each law, run under `--all`, whose real routes differ. With `diffs`, the address diff follows it.
pub fn differing_laws(results: &Results, confirmations: &Confirmations, diffs: bool) -> String {
    let mut text = String::new();
    for (class, check, outcome) in confirmations.laws.iter().filter(|it| matches!(it.2, Outcome::Differs(_))) {
        let (class, backend) = (&results.classes[*class], confirmations.backend);
        let (law, verdict) = (printable(&class.checks[*check].law), class.checks[*check].verdict.name());
        text += &format!(
            "{}: error: on the {backend}, {} breaks a law that was {verdict}: {law}\n",
            place(&class.location),
            printable(&class.name)
        );
        text.extend(address_diff(outcome).iter().filter(|_| diffs).map(|line| format!("  {line}\n")));
    }
    text
}

pub fn summary(confirmations: &Confirmations) -> String {
    let tally = |outcomes: Vec<&Outcome>| {
        ["confirmed", "refuted", "inconclusive"].map(|name| outcomes.iter().filter(|it| verdict(it) == name).count())
    };
    let [confirmed, refuted, inconclusive] = tally(confirmations.findings.iter().flatten().collect());
    let (backend, description) = (confirmations.backend, printable(&confirmations.description));
    let mut text = format!(
        "Ran on the {backend}: {description}.\nFindings: {confirmed} confirmed, {refuted} refuted, {inconclusive} inconclusive.\n"
    );
    if !confirmations.laws.is_empty() {
        let [differ, agree, inconclusive] = tally(confirmations.laws.iter().map(|it| &it.2).collect());
        let classes: BTreeSet<usize> =
            confirmations.laws.iter().filter(|it| !matches!(it.2, Outcome::Inconclusive(_))).map(|it| it.0).collect();
        text += &format!(
            "Other laws, run on {}: {agree} agree, {differ} differ, {inconclusive} inconclusive.\n",
            count(classes.len(), "class")
        );
    }
    text
}

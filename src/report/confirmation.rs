//! What running the real code showed, as text.

use std::collections::BTreeSet;

use super::{count, place, printable};
use crate::analysis::Results;
use crate::confirm::{Confirmations, Difference, Elements, Evidence, Outcome, Row};

const SHOWN_RUNS: usize = 4;

/// The verdict on a finding.
pub fn verdict(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Differs(_) => "confirmed",
        Outcome::Agrees(_) => "refuted",
        Outcome::Inconclusive(_) => "inconclusive",
    }
}

/// Rows for the table under a finding: the verdict, then the address diff.
pub fn rows(outcome: &Outcome, backend: &str) -> Vec<(&'static str, String)> {
    let said = match outcome {
        Outcome::Differs(Difference { evidence: Evidence::Elements(seen), .. }) => touched(seen),
        Outcome::Differs(Difference { evidence: Evidence::Call(seen), .. }) | Outcome::Agrees(Some(seen)) => {
            seen.clone()
        }
        Outcome::Differs(seen) => {
            format!("{} against {} expected, at {}", seen.actual, seen.expected, listed(&seen.values))
        }
        Outcome::Agrees(None) => "the real code reaches the bytes that it should".into(),
        Outcome::Inconclusive(reason) => reason.clone(),
    };
    let head = (verdict(outcome), format!("on the {backend}: {said}"));
    std::iter::once(head).chain(address_diff(outcome).into_iter().map(|line| ("", line))).collect()
}

pub fn listed(values: &[(String, i64)]) -> String {
    values.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}

/// What a launch did to the buffer.
fn touched(seen: &Elements) -> String {
    let Elements { buffer, verb, .. } = seen;
    let parts = [
        seen.trapped.then(|| "the launch fails on a misaligned address".to_string()),
        runs(&seen.missed).map(|indices| format!("{buffer}[{indices}] is not {verb}")),
        runs(&seen.stray).map(|indices| format!("{buffer}[{indices}] is {verb} and should not be")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// Ascending numbers as `1, 4 to 9`.
fn runs(numbers: &[i64]) -> Option<String> {
    let spell = |run: &[i64]| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run.iter().map(i64::to_string).collect(),
    };
    let mut runs = numbers.chunk_by(|a, b| a + 1 == *b);
    let mut shown: Vec<String> = runs.by_ref().take(SHOWN_RUNS).map(spell).collect();
    shown.extend(Some(runs.flatten().count()).filter(|&rest| rest > 0).map(|rest| format!("and {rest} more")));
    (!shown.is_empty()).then(|| shown.join(", "))
}

fn launch_lines(seen: &Difference, elements: &Elements) -> Vec<String> {
    let at =
        |values: &[(String, i64)]| if values.is_empty() { String::new() } else { format!(" at {}", listed(values)) };
    let control = match &elements.control {
        Some(values) if *values == seen.values => "the control, on contiguous data, is sound".into(),
        Some(values) => format!("the control{} is sound", at(values)),
        None => "no values were found that hide it, so there is no control".into(),
    };
    let alone = "the kernel was cut out and run alone, without the checks of its callers".into();
    let sampled = elements.sampled.then(|| "only the first and the last elements were watched".into());
    [format!("{}{}", elements.launch, at(&seen.values)), control, alone].into_iter().chain(sampled).collect()
}

fn address_diff(outcome: &Outcome) -> Vec<String> {
    let Outcome::Differs(seen) = outcome else { return Vec::new() };
    let (rows, more) = match &seen.evidence {
        Evidence::Accesses { rows, more } => (rows, *more),
        Evidence::Elements(elements) => return launch_lines(seen, elements),
        Evidence::Call(_) => return Vec::new(),
    };
    let row = |row: &Row| {
        format!("{:>6}  {:>13}  {:>13}  {:>11}", row.thread, row.slot, byte(row.expected), byte(row.actual))
    };
    ["thread  fragment byte  expected byte  actual byte".to_string()]
        .into_iter()
        .chain(rows.iter().map(row))
        .chain(more_rows(more))
        .collect()
}

pub fn byte(address: Option<i64>) -> String {
    address.map_or("none".into(), |address| address.to_string())
}

pub fn more_rows(more: usize) -> Option<String> {
    (more > 0).then(|| format!("and {}", count(more, "more row")))
}

/// A line for each law, run under `--all`, whose real routes differ. With `diffs`, the address diff follows it.
pub fn differing_laws(results: &Results, confirmations: &Confirmations, diffs: bool) -> String {
    let mut text = String::new();
    for (class, check, outcome) in
        confirmations.laws.iter().filter(|(_, _, outcome)| matches!(*outcome, Outcome::Differs(_)))
    {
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
        ["confirmed", "refuted", "inconclusive"]
            .map(|name| outcomes.iter().filter(|outcome| verdict(outcome) == name).count())
    };
    let [confirmed, refuted, inconclusive] =
        tally(confirmations.findings.iter().flatten().map(|(outcome, _)| outcome).collect());
    let (backend, description) = (confirmations.backend, printable(&confirmations.description));
    let mut text = format!(
        "Ran on the {backend}: {description}.\nFindings: {confirmed} confirmed, {refuted} refuted, {inconclusive} inconclusive.\n"
    );
    if !confirmations.laws.is_empty() {
        let [differ, agree, inconclusive] = tally(confirmations.laws.iter().map(|(_, _, outcome)| outcome).collect());
        let classes: BTreeSet<usize> = confirmations
            .laws
            .iter()
            .filter(|(_, _, outcome)| !matches!(*outcome, Outcome::Inconclusive(_)))
            .map(|(class, ..)| *class)
            .collect();
        text += &format!(
            "Other laws, run on {}: {agree} agree, {differ} differ, {inconclusive} inconclusive.\n",
            count(classes.len(), "class")
        );
    }
    text
}

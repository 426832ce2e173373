//! From what the probes saw to a verdict.

use super::observation::{Diff, Row};
use crate::findings::Experiment;

/// A diff keeps this many rows, and counts the rest.
const SHOWN_ROWS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The real routes differ. For a finding: as predicted, and the control agrees.
    Differs(Difference),
    /// With what was called and what that did, if it was an entry point.
    Agrees(Option<String>),
    Inconclusive(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The measured figures, in the same terms as the witness's.
    pub expected: i64,
    pub actual: i64,
    /// The inputs that were run. They are larger than the witness's where that makes a misaligned access.
    pub values: Vec<(String, i64)>,
    pub evidence: Evidence,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// The first accesses in which a law's routes differ, and how many more there are.
    Accesses { rows: Vec<Row>, more: usize },
    /// What a launch did. The figures then count the watched elements that are due, and those that were touched.
    Elements(Box<Elements>),
    /// What a call of the entry point did. The figures then count faults.
    Call(String),
}

/// The outcome of one experiment by itself.
pub fn of_run(experiment: &Experiment, diff: Result<Diff, String>) -> Outcome {
    let diff = match diff {
        Ok(diff) if diff.compared == 0 && (diff.served.0 == 0 || diff.served.1 == 0 || !experiment.alone) => {
            return Outcome::Inconclusive("the probe saw no access that both routes make".into());
        }
        Ok(diff) if diff.blurred && !diff.rows.is_empty() && experiment.predicted.is_none() => {
            return Outcome::Inconclusive(
                "a route computes with the data that it moves, which hides its addresses".into(),
            );
        }
        Ok(diff) => diff,
        Err(reason) => return Outcome::Inconclusive(reason),
    };
    let placed = || diff.rows.iter().filter_map(|row| row.expected.zip(row.actual));
    let foreseen = placed().find(|(expected, actual)| {
        experiment.predicted.is_some_and(|(due, predicted, _)| actual - expected == predicted - due)
    });
    let counts_slots = experiment.predicted.is_some_and(|(_, _, counts_slots)| counts_slots);
    let (expected, actual) = match foreseen.or(placed().next()).filter(|_| !counts_slots) {
        _ if diff.rows.is_empty() => return Outcome::Agrees(None),
        Some((expected, actual)) if experiment.moves.is_some() => (diff.moves, actual - expected + diff.moves),
        Some(addresses) => addresses,
        None if experiment.alone && diff.served.0 == diff.served.1 => (diff.served.0, diff.compared as i64),
        None => diff.served,
    };
    let mut values = Vec::new();
    for input in &experiment.inputs {
        let parts = input.parts.as_deref().unwrap_or(&[]);
        let name =
            |index: usize| if parts.len() == 1 { input.name.to_string() } else { format!("{}[{index}]", input.name) };
        values.extend(parts.iter().enumerate().map(|(index, &value)| (name(index), value)));
    }
    let rows: Vec<Row> = diff.rows.iter().copied().take(SHOWN_ROWS).collect();
    let evidence = Evidence::Accesses { more: diff.rows.len() - rows.len(), rows };
    Outcome::Differs(Difference { expected, actual, values, evidence })
}

/// The outcome for a finding, from its witness and its control.
pub fn of_finding(experiment: &Experiment, witness: Outcome, control: Outcome) -> Outcome {
    let Outcome::Differs(seen) = &witness else { return witness };
    match (experiment.predicted, control) {
        (Some((expected, actual, _)), _) if seen.actual - seen.expected != actual - expected => {
            Outcome::Inconclusive(format!(
                "the routes differ, but by {} against {}, where {actual} against {expected} was predicted",
                seen.actual, seen.expected
            ))
        }
        (_, Outcome::Agrees(_)) => witness,
        (_, Outcome::Differs(_)) => Outcome::Inconclusive("the routes differ at the hiding values too".into()),
        (_, Outcome::Inconclusive(reason)) => Outcome::Inconclusive(format!("the control did not run: {reason}")),
    }
}

/// What a launch did to one buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elements {
    pub buffer: String,
    /// `read`, `written` or `accessed`.
    pub verb: &'static str,
    /// What was run, in words.
    pub launch: String,
    /// The elements that sound code touches and this did not, and the reverse.
    pub missed: Vec<i64>,
    pub stray: Vec<i64>,
    /// Whether the launch ended on a misaligned address, so that there are no elements to show.
    pub trapped: bool,
    /// Whether only a part of the elements was watched.
    pub sampled: bool,
    /// The values at which the same kernel was sound.
    pub control: Option<Vec<(String, i64)>>,
}

//! The JSON format. Users' scripts read it: fields may be added, never renamed or removed.

use serde::{Serialize, Serializer};

use crate::analysis::{self, Kind, Omission, Results, Verdict};
use crate::confirm::{Confirmations, Difference, Evidence, Outcome};
use crate::findings;

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'r> {
    version: u32,
    findings: Vec<Finding<'r>>,
    launches: Vec<Launch<'r>>,
    summary: Summary<'r>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backend: Option<Backend<'r>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    laws: Vec<LawRun<'r>>,
}

#[derive(Serialize)]
struct Backend<'r> {
    name: &'static str,
    description: &'r str,
}

#[derive(Serialize)]
struct LawRun<'r> {
    class: &'r str,
    location: Location<'r>,
    law: &'r str,
    static_verdict: &'static str,
    run: Confirmation<'r>,
}

#[derive(Serialize)]
struct Confirmation<'r> {
    verdict: &'static str,
    backend: &'static str,
    /// `entry-point`, `kernel` or `class`.
    #[serde(skip_serializing_if = "Option::is_none")]
    ran: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'r str>,
    #[serde(flatten)]
    measured: Option<Measured<'r>>,
}

#[derive(Serialize)]
struct Measured<'r> {
    expected: i64,
    actual: i64,
    #[serde(serialize_with = "as_object")]
    values: &'r [(String, i64)],
    diff: Vec<Row>,
    more_rows: usize,
}

#[derive(Serialize)]
struct Row {
    thread: usize,
    slot: usize,
    expected: Option<i64>,
    actual: Option<i64>,
}

#[derive(Serialize)]
struct Finding<'r> {
    rule: &'static str,
    severity: &'static str,
    confidence: &'static str,
    message: &'r str,
    location: Location<'r>,
    related: Vec<Related<'r>>,
    witness: Option<Witness<'r>>,
    hidden_when: &'r [String],
    fingerprint: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    confirmation: Option<Confirmation<'r>>,
}

#[derive(Serialize)]
pub(super) struct Location<'r> {
    path: &'r str,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

#[derive(Serialize)]
struct Related<'r> {
    message: &'r str,
    location: Location<'r>,
}

#[derive(Serialize)]
struct Witness<'r> {
    #[serde(serialize_with = "as_object")]
    values: &'r [(String, i64)],
    expected: i64,
    actual: i64,
    unit: &'static str,
    instance: &'r str,
    route: &'r str,
    reference_route: &'r str,
}

#[derive(Serialize)]
struct Launch<'r> {
    kernel: &'r str,
    location: Location<'r>,
    status: &'static str,
    gaps: Vec<Gap<'r>>,
}

#[derive(Serialize)]
struct Gap<'r> {
    reason: &'r str,
    location: Location<'r>,
}

fn launch<'r>((subject, simulation): (&'r analysis::Class, &'r analysis::Simulation)) -> Launch<'r> {
    let status = simulation.status.name();
    let gaps = simulation
        .gaps
        .iter()
        .map(|(reason, place)| Gap { reason, location: location(place.as_ref().unwrap_or(&subject.location)) });
    Launch { kernel: &subject.name, location: location(&subject.location), status, gaps: gaps.collect() }
}

#[derive(Serialize)]
struct Summary<'r> {
    files: usize,
    partly_parsed: &'r [String],
    skipped: Vec<Skipped<'r>>,
    classes: usize,
    pairs: usize,
    unchecked_classes: usize,
    unchecked_pairs: usize,
    launches: usize,
    checks: Checks,
    hidden: Hidden,
    unchecked_branches: usize,
    unresolved_includes: usize,
    checks_not_applicable: usize,
    ignored_files: usize,
    preexisting: usize,
    baseline_unmatched: usize,
    left_out: Vec<Skipped<'r>>,
}

#[derive(Serialize)]
struct Skipped<'r> {
    path: &'r str,
    reason: &'r str,
}

#[derive(Serialize)]
struct Checks {
    held: usize,
    sampled: usize,
    violated: usize,
    unknown: usize,
}

#[derive(Serialize)]
struct Hidden {
    pedantic: usize,
    suppressed: usize,
    baseline: usize,
    vendored_files: usize,
    generated_files: usize,
}

fn as_object<S: Serializer>(values: &[(String, i64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|(name, value)| (name, value)))
}

pub fn json(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let summary = &results.summary;
    let [held, sampled, violated, unknown, checks_not_applicable] =
        Verdict::ALL.map(|verdict| summary.checks.get(verdict));
    let skipped = results.errors.iter().chain(&summary.skipped);
    let subjects = |kind| results.classes.iter().filter(|class| class.kind == kind).count();
    let document = Document {
        version: VERSION,
        findings: results
            .findings
            .iter()
            .enumerate()
            .map(|(index, found)| finding(found, super::outcome(confirmations, index)))
            .collect(),
        backend: confirmations.map(|ran| Backend { name: ran.backend, description: &ran.description }),
        laws: confirmations.map(|ran| laws(results, ran)).unwrap_or_default(),
        launches: results.launches().map(launch).collect(),
        summary: Summary {
            files: summary.files,
            partly_parsed: &summary.partly_parsed,
            skipped: skipped.map(|problem| Skipped { path: &problem.path, reason: &problem.reason }).collect(),
            classes: subjects(Kind::Class),
            pairs: subjects(Kind::Pair),
            unchecked_classes: results.undecided(Kind::Class),
            unchecked_pairs: results.undecided(Kind::Pair),
            launches: subjects(Kind::Launch),
            checks: Checks { held, sampled, violated, unknown },
            hidden: Hidden {
                pedantic: summary.pedantic,
                suppressed: summary.suppressed,
                baseline: summary.baseline,
                vendored_files: summary.left_out_as(Omission::Vendored),
                generated_files: summary.left_out_as(Omission::Generated),
            },
            unchecked_branches: summary.unchecked_branches,
            unresolved_includes: summary.unresolved_includes.len(),
            checks_not_applicable,
            ignored_files: summary.left_out_as(Omission::Ignored),
            preexisting: summary.preexisting,
            baseline_unmatched: summary.baseline_unmatched,
            left_out: summary.left_out.iter().map(|(path, &why)| Skipped { path, reason: omission(why) }).collect(),
        },
    };
    serde_json::to_string_pretty(&document).unwrap_or_default() + "\n"
}

fn omission(why: Omission) -> &'static str {
    match why {
        Omission::Generated => "generated",
        Omission::Vendored => "vendored",
        Omission::Ignored => "git-ignored",
        Omission::Excluded => "excluded",
    }
}

fn laws<'r>(results: &'r Results, confirmations: &'r Confirmations) -> Vec<LawRun<'r>> {
    let run = |(class, check, outcome): &'r (usize, usize, Outcome)| {
        let (class, run) = (&results.classes[*class], confirmation(outcome, confirmations.backend));
        let verdict = match outcome {
            Outcome::Differs(_) => "differs",
            Outcome::Agrees(_) => "agrees",
            Outcome::Inconclusive(_) => run.verdict,
        };
        let (law, static_verdict) = (&class.checks[*check].law, class.checks[*check].verdict.name());
        LawRun {
            class: &class.name,
            location: location(&class.location),
            law,
            static_verdict,
            run: Confirmation { verdict, ..run },
        }
    };
    confirmations.laws.iter().map(run).collect()
}

fn confirmation<'r>(outcome: &'r Outcome, backend: &'static str) -> Confirmation<'r> {
    let observed = match outcome {
        Outcome::Differs(Difference { evidence: Evidence::Call(seen), .. }) | Outcome::Agrees(Some(seen)) => {
            Some(&**seen)
        }
        _ => None,
    };
    let verdict = super::confirmation::verdict(outcome);
    let mut shown = Confirmation { verdict, backend, ran: None, observed, reason: None, measured: None };
    match outcome {
        Outcome::Differs(Difference { expected, actual, values, evidence }) => {
            let (rows, more_rows) = match evidence {
                Evidence::Accesses { rows, more } => (rows.as_slice(), *more),
                // Memory does not tell which thread of a launch made an access.
                Evidence::Elements(_) | Evidence::Call(_) => (&[][..], 0),
            };
            let diff = rows
                .iter()
                .map(|row| Row { thread: row.thread, slot: row.slot, expected: row.expected, actual: row.actual })
                .collect();
            shown.measured = Some(Measured { expected: *expected, actual: *actual, values, diff, more_rows });
        }
        Outcome::Agrees(_) => {}
        Outcome::Inconclusive(reason) => shown.reason = Some(reason),
    }
    shown
}

fn finding<'r>(finding: &'r analysis::Finding, ran: Option<(&'r Outcome, &'static str)>) -> Finding<'r> {
    let with_subject = |shown: Confirmation<'r>| {
        let ran = match finding.plan.as_ref().map(|plan| &*plan.0) {
            _ if shown.observed.is_some() => "entry-point",
            Some(findings::Plan::Law(_)) => "class",
            _ => "kernel",
        };
        Confirmation { ran: shown.reason.is_none().then_some(ran), ..shown }
    };
    Finding {
        confirmation: ran.map(|(outcome, backend)| with_subject(confirmation(outcome, backend))),
        rule: finding.rule.name(),
        severity: finding.severity.name(),
        confidence: super::confidence(finding.confidence),
        message: &finding.message,
        location: location(&finding.location),
        related: finding
            .related
            .iter()
            .map(|(message, place)| Related { message, location: location(place) })
            .collect(),
        witness: finding.witness.as_ref().map(|witness| Witness {
            values: &witness.values,
            expected: witness.expected,
            actual: witness.actual,
            unit: witness.unit,
            instance: &witness.instance,
            route: &witness.routes[0],
            reference_route: &witness.routes[1],
        }),
        hidden_when: &finding.hidden_when,
        fingerprint: &finding.fingerprint,
    }
}

pub(super) fn location(place: &analysis::Location) -> Location<'_> {
    Location {
        path: &place.path,
        line: place.start.line,
        column: place.start.column,
        end_line: place.end.line,
        end_column: place.end.column,
    }
}

//! SARIF 2.1.0, as code scanning services and viewers take it.

use std::path::Path;

use serde_json::{Value, json};

use super::{IN_PART, confirmation, count, describe, host_path, outcome, printable};
use crate::analysis::{Finding, Location, Results};
use crate::confirm::{Confirmations, Outcome};
use crate::packs::Rule;
use crate::source::{encode_path, file_uri, real_path};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "%SRCROOT%";
/// GitHub refuses a file with more results in one run, or more locations in one result.
const MAX_RESULTS: usize = 25_000;
const MAX_LOCATIONS: usize = 1000;

pub fn sarif(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let findings = results
        .findings
        .iter()
        .enumerate()
        .map(|(index, finding)| result(results, finding, outcome(confirmations, index)));
    let all = findings.chain(confirmation_laws(results, confirmations)).collect();
    format!("{:#}\n", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": runs(results, all)}))
}

/// One, unless there are too many results for that.
fn runs(results: &Results, all: Vec<Value>) -> Vec<Value> {
    let (mut notes, parts) = (notifications(results), all.len().div_ceil(MAX_RESULTS).max(1));
    if parts > 1 {
        let text = format!("The {} results are split into {parts} runs of at most {MAX_RESULTS}.", all.len());
        notes.push(json!({"level": "warning", "message": message(&text)}));
    }
    let mut rest = all.into_iter();
    let run = |part: usize| {
        let mut run = json!({
            "tool": {"driver": {
                "name": "addrlint",
                "version": env!("CARGO_PKG_VERSION"),
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Rule::all().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": results.errors.is_empty(),
                "toolExecutionNotifications": std::mem::take(&mut notes),
            }],
            "originalUriBaseIds": {ROOT: {"description": message("The repository, or else the working directory.")}},
            "columnKind": "unicodeCodePoints",
        });
        run["results"] = rest.by_ref().take(MAX_RESULTS).collect();
        if part > 1 {
            // GitHub wants each run of one tool in a category of its own.
            run["automationDetails"] = json!({"id": format!("addrlint-part-{part}/")});
        }
        run
    };
    (1..=parts).map(run).collect()
}

fn notifications(results: &Results) -> Vec<Value> {
    let notify = |level: &str, path: &str, text: &str| {
        json!({
            "level": level,
            "message": message(&format!("{path}: {text}")),
            "locations": [{"physicalLocation": {"artifactLocation": artifact(results, &results.working_directory.join(path))}}],
        })
    };
    let mut notes = Vec::new();
    for (level, problems) in
        [("error", &results.errors), ("warning", &results.summary.skipped), ("warning", &results.warnings)]
    {
        notes.extend(problems.iter().map(|problem| notify(level, &problem.path, &problem.reason)));
    }
    notes.extend(results.summary.partly_parsed.iter().map(|path| notify("warning", path, IN_PART)));
    notes
}

fn rule(rule: Rule) -> Value {
    json!({
        "id": rule.name(),
        "shortDescription": message(rule.summary()),
        "fullDescription": message(&format!("{} {}", rule.summary(), rule.advice())),
        "help": {"text": rule.page(), "markdown": rule.page()},
        "properties": {"tags": ["correctness"]},
    })
}

fn result(results: &Results, finding: &Finding, ran: Option<(&Outcome, &str)>) -> Value {
    let related = finding.related.iter().zip(1..MAX_LOCATIONS).map(
        |((text, place), id)| json!({"id": id, "message": message(text), "physicalLocation": physical(results, place)}),
    );
    let mut result = json!({
        "ruleId": finding.rule.name(),
        "ruleIndex": Rule::all().position(|rule| rule == finding.rule),
        "level": if matches!(ran, Some((Outcome::Agrees(_), _))) { "note" } else { finding.severity.name() },
        "message": linked_message(finding, ran),
        "locations": [{"message": message(&finding.label), "physicalLocation": physical(results, &finding.location)}],
        "relatedLocations": related.collect::<Vec<_>>(),
        "partialFingerprints": {"addrlint/v1": finding.fingerprint, "primaryLocationLineHash": finding.fingerprint},
        "properties": {"confidence": super::confidence(finding.confidence), "hiddenWhen": finding.hidden_when},
    });
    if let Some((first, _)) = finding.fix.first() {
        let replace = |(place, text): &(Location, String)| json!({"deletedRegion": region(place), "insertedContent": {"text": text}});
        let replacements = Vec::from_iter(finding.fix.iter().map(replace));
        result["fixes"] = json!([{
            "description": message("Proved by running the kernel again in the simulator."),
            "artifactChanges": [{"artifactLocation": artifact(results, &first.absolute), "replacements": replacements}],
        }]);
    }
    if let Some((outcome, backend)) = ran {
        result["properties"]["confirmation"] = json!({"verdict": confirmation::verdict(outcome), "backend": backend});
    }
    result
}

fn confirmation_laws(results: &Results, confirmations: Option<&Confirmations>) -> Vec<Value> {
    let result = |(place, text): (&Location, String)| {
        let locations = json!([{"physicalLocation": physical(results, place)}]);
        json!({"level": "error", "message": message(&text), "locations": locations})
    };
    super::broken_laws(results, confirmations).into_iter().map(result).collect()
}

fn physical(results: &Results, place: &Location) -> Value {
    json!({"artifactLocation": artifact(results, &place.absolute), "region": region(place)})
}

fn region(place: &Location) -> Value {
    json!({
                "startLine": place.start.line,
                "startColumn": place.start.column,
                "endLine": place.end.line,
                "endColumn": place.end.column,
    })
}

fn artifact(results: &Results, path: &Path) -> Value {
    match host_path(results, path) {
        Some(path) => json!({"uri": encode_path(path.as_bytes()), "uriBaseId": ROOT}),
        None => json!({"uri": file_uri(&real_path(path))}),
    }
}

/// A finding's message, with a link to each related location, since GitHub shows no other.
fn linked_message(finding: &Finding, ran: Option<(&Outcome, &str)>) -> Value {
    let mut lines = describe(finding, ran);
    if finding.related.is_empty() {
        return message(&lines.join("\n"));
    }
    lines = lines.iter().map(|line| escape_links(line)).collect();
    let links = finding.related.iter().zip(1..MAX_LOCATIONS);
    lines.extend(links.map(|((text, _), id)| format!("[{}]({id})", escape_links(&printable(text)))));
    if finding.related.len() >= MAX_LOCATIONS {
        lines.push(format!("and {}", count(finding.related.len() + 1 - MAX_LOCATIONS, "more place")));
    }
    json!({"text": escape_placeholders(&lines.join("\n"))})
}

/// Brackets are escaped only where they could be taken for a link, because not every viewer undoes that.
fn message(text: &str) -> Value {
    let text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
    json!({"text": escape_placeholders(&if text.contains("](") { escape_links(&text) } else { text })})
}

fn escape_links(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
}

fn escape_placeholders(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_past_githubs_limit_go_into_a_further_run() {
        let sizes = |total: usize| -> Vec<usize> {
            let runs = runs(&Results::default(), vec![Value::Null; total]);
            assert!(runs.iter().skip(1).all(|run| run["automationDetails"] != runs[0]["automationDetails"]));
            runs.iter().map(|run| run["results"].as_array().unwrap().len()).collect()
        };
        assert_eq!([sizes(0), sizes(25_000), sizes(25_001)], [vec![0], vec![25_000], vec![25_000, 1]]);
    }
}

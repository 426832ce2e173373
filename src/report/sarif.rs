//! SARIF 2.1.0, as code scanning services and viewers take it.

use serde_json::{Value, json};

use super::{confirmation, describe, outcome, printable};
use crate::analysis::{Finding, Location, Problem, Results};
use crate::confirm::{Confirmations, Outcome};
use crate::contracts::Rule;
use crate::source::{encode_path, file_uri};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "%SRCROOT%";

pub fn sarif(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let findings =
        results.findings.iter().enumerate().map(|(index, it)| result(results, it, outcome(confirmations, index)));
    let laws = confirmation_laws(results, confirmations);
    let problems = [("error", &results.errors), ("warning", &results.summary.skipped), ("warning", &results.warnings)];
    let notify =
        |level, it: &Problem| json!({"level": level, "message": message(&format!("{}: {}", it.path, it.reason))});
    let notifications = problems.into_iter().flat_map(|(level, list)| list.iter().map(move |it| notify(level, it)));
    let document = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "addrlint",
                "version": env!("CARGO_PKG_VERSION"),
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Rule::all().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": results.errors.is_empty(),
                "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
            }],
            "originalUriBaseIds": {ROOT: {"description": message("The repository, or else the working directory.")}},
            "columnKind": "unicodeCodePoints",
            "results": findings.chain(laws).collect::<Vec<_>>(),
        }],
    });
    format!("{document:#}\n")
}

fn rule(rule: Rule) -> Value {
    json!({
        "id": rule.name(),
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": format!("{} {}", rule.summary(), rule.advice())},
        "help": {"text": rule.page(), "markdown": rule.page()},
        "properties": {"tags": ["correctness"]},
    })
}

fn result(results: &Results, finding: &Finding, ran: Option<(&Outcome, &str)>) -> Value {
    let related = finding.related.iter().zip(1..).map(
        |((text, place), id)| json!({"id": id, "message": message(text), "physicalLocation": physical(results, place)}),
    );
    let mut result = json!({
        "ruleId": finding.rule.name(),
        "ruleIndex": Rule::all().position(|it| it == finding.rule),
        "level": if matches!(ran, Some((Outcome::Agrees, _))) { "note" } else { finding.severity.name() },
        "message": message(&describe(finding, ran).join("\n")),
        "locations": [{"message": message(&finding.label), "physicalLocation": physical(results, &finding.location)}],
        "relatedLocations": related.collect::<Vec<_>>(),
        "partialFingerprints": {"addrlint/v1": finding.fingerprint},
        "properties": {"confidence": super::confidence(finding.confidence), "hiddenWhen": finding.hidden_when},
    });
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
    let artifact = match results.path_from_root(place) {
        Some(path) => json!({"uri": encode_path(path.as_bytes()), "uriBaseId": ROOT}),
        None => json!({"uri": file_uri(&place.absolute)}),
    };
    json!({
        "artifactLocation": artifact,
        "region": {
            "startLine": place.start.line,
            "startColumn": place.start.column,
            "endLine": place.end.line,
            "endColumn": place.end.column,
        },
    })
}

/// In SARIF's plain text, `{0}` is a placeholder and `[text](target)` is a link. Only what could be taken for either is
/// escaped, because not every viewer undoes the escapes.
fn message(text: &str) -> Value {
    let mut text = text.split('\n').map(printable).collect::<Vec<_>>().join("\n");
    let is_placeholder = |rest: &str| rest.split_once('}').is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    if text.split('{').skip(1).any(is_placeholder) {
        text = text.replace('{', "{{").replace('}', "}}");
    }
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    json!({"text": text})
}

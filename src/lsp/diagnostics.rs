//! Findings as an editor shows them.

use std::path::Path;

use gen_lsp_types::{Code, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Uri};
use serde_json::Value;

use super::capabilities::Client;
use super::text::Positions;
use crate::analysis::{Finding, Location, Results, Severity};
use crate::report::{describe, printable};

/// One document, as its client sees it.
pub struct View<'v> {
    pub path: &'v Path,
    pub client: Client,
    pub positions: &'v Positions,
}

impl View<'_> {
    /// What was not checked is among them, or it would look clean.
    pub fn diagnostics(&self, results: &Results) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<_> = results.findings.iter().filter_map(|finding| self.diagnostic(finding)).collect();
        for problem in results.errors.iter().chain(&results.summary.skipped) {
            diagnostics.push(notice(&format!("{} is not checked: {}", problem.path, problem.reason)));
        }
        for path in &results.summary.partly_parsed {
            diagnostics.push(notice(&format!("{path} is checked in part: some of it does not parse")));
        }
        diagnostics
    }

    /// A finding shows at its cause, or else at the first place in the document that it reaches.
    pub fn diagnostic(&self, finding: &Finding) -> Option<Diagnostic> {
        let mut places: Vec<(&str, &Location)> = vec![(&finding.label, &finding.location)];
        places.extend(finding.related.iter().map(|(label, place)| (label.as_str(), place)));
        let shown_index = places.iter().position(|(_, place)| place.absolute == self.path)?;
        let (_, shown) = places.remove(shown_index);

        let mut lines = describe(finding, None);
        let mut related_information = None;
        if self.client.related_information {
            related_information = Some(places.iter().filter_map(|(label, place)| self.related(label, place)).collect());
        } else {
            for (label, place) in places {
                lines.push(printable(&format!("{}:{}: {label}", place.path, place.start.line)));
            }
        }
        if shown_index > 0 {
            let cause = &finding.location;
            lines.push(format!("The cause is at {}:{}", printable(&cause.path), cause.start.line));
        }
        Some(Diagnostic {
            range: self.positions.range(shown),
            severity: Some(match finding.severity {
                Severity::Error => DiagnosticSeverity::Error,
                Severity::Warning => DiagnosticSeverity::Warning,
            }),
            code: Some(Code::String(finding.rule.name().into())),
            source: Some("addrlint".into()),
            message: lines.join("\n").into(),
            related_information,
            data: Some(Value::from_iter([("fingerprint", finding.fingerprint.as_str())])),
            ..Default::default()
        })
    }

    fn related(&self, label: &str, place: &Location) -> Option<DiagnosticRelatedInformation> {
        let uri = Uri::from_file_path(&place.absolute).ok()?;
        let location = gen_lsp_types::Location { uri, range: self.positions.range(place) };
        Some(DiagnosticRelatedInformation { location, message: printable(label) })
    }
}

/// A warning about a whole file.
pub fn notice(message: &str) -> Diagnostic {
    Diagnostic {
        severity: Some(DiagnosticSeverity::Warning),
        source: Some("addrlint".into()),
        message: printable(message).into(),
        ..Default::default()
    }
}

//! Code actions. Proving a fix can take seconds, so they are worked out on a thread of their own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};

use gen_lsp_types::json_rpc::Id;
use gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionRequest, CodeActionResponse, Command, Edit, ErrorCodes, LspErrorCodes,
    OptionalVersionedTextDocumentIdentifier, Range, TextDocumentEdit, TextDocumentIdentifier, TextEdit, Uri,
    WorkspaceEdit,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::capabilities::{APPLY_COMMAND, ActionForm, Client, FIX_ALL};
use super::diagnostics::View;
use super::projects::Checked;
use super::text::{self, Positions};
use super::transport::{self, error};
use crate::analysis::{Finding, Progress, suppression_comment};
use crate::packs::Rule;
use crate::source::{Position, is_python};

/// The edits that mend a finding, by the server's revision and the finding's fingerprint.
type Proved = FxHashMap<(u64, String), Vec<TextEdit>>;

/// Edits to one version of a document.
#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub uri: Uri,
    pub version: i32,
    edits: Vec<TextEdit>,
}

impl Patch {
    pub fn into_edit(self, client: Client) -> WorkspaceEdit {
        if !client.versioned_edits {
            return WorkspaceEdit { changes: Some([(self.uri, self.edits)].into()), ..Default::default() };
        }
        let text_document = OptionalVersionedTextDocumentIdentifier {
            version: Some(self.version),
            text_document_identifier: TextDocumentIdentifier { uri: self.uri },
        };
        let edit = TextDocumentEdit { text_document, edits: self.edits.into_iter().map(Edit::TextEdit).collect() };
        WorkspaceEdit { document_changes: Some(vec![edit.into()]), ..Default::default() }
    }
}

pub struct Job {
    pub id: Id,
    pub uri: Uri,
    pub path: PathBuf,
    pub version: i32,
    pub client: Client,
    pub positions: Positions,
    pub range: Range,
    pub only: Option<Vec<CodeActionKind>>,
    pub checked: Arc<Checked>,
    /// The server's revision when it was asked, and its present one.
    pub revision: u64,
    pub present: Arc<AtomicU64>,
}

impl Progress for Job {
    fn start(&self, _: usize) {}
    fn advance(&self) {}

    fn is_cancelled(&self) -> bool {
        self.present.load(Ordering::Relaxed) != self.revision
    }
}

pub fn worker() -> Sender<Job> {
    let (sender, jobs) = channel::<Job>();
    std::thread::spawn(move || {
        // Editors ask again at each move of the cursor.
        let mut proved = Proved::default();
        for job in jobs {
            proved.retain(|(revision, _), _| *revision == job.revision);
            match catch_unwind(AssertUnwindSafe(|| job.actions(&mut proved))) {
                _ if job.is_cancelled() => {
                    transport::refuse(job.id, error(LspErrorCodes::ContentModified, "the code has changed"));
                }
                Ok(actions) => transport::respond::<CodeActionRequest>(job.id, Some(actions)),
                Err(_) => transport::refuse(job.id, error(ErrorCodes::InternalError, "internal error in addrlint")),
            }
        }
    });
    sender
}

impl Job {
    fn actions(&self, proved: &mut Proved) -> Vec<CodeActionResponse> {
        let findings = &self.checked.results.findings;
        let mut actions = Vec::new();
        if self.only.is_none() || self.asks_for(&CodeActionKind::QuickFix) {
            for finding in findings.iter().filter(|finding| self.touches(finding)) {
                actions.extend(self.quick_fixes(finding, proved));
            }
        }
        if self.asks_for(&FIX_ALL) {
            let title = "Apply all of addrlint's proved fixes".into();
            let action = CodeAction { title, kind: Some(FIX_ALL), ..Default::default() };
            actions.extend(self.offer(action, self.fix(findings)));
        }
        actions
    }

    /// Kinds nest at their dots, so `source` asks for `source.fixAll` too.
    fn asks_for(&self, kind: &CodeActionKind) -> bool {
        let kind = format!("{kind}.");
        let mut wanted = self.only.iter().flatten();
        wanted.any(|outer| *outer == CodeActionKind::Empty || kind.starts_with(&format!("{outer}.")))
    }

    fn touches(&self, finding: &Finding) -> bool {
        let Range { start, end } = self.positions.range(&finding.location);
        finding.location.absolute == self.path && start.line <= self.range.end.line && self.range.start.line <= end.line
    }

    fn quick_fixes(&self, finding: &Finding, proved: &mut Proved) -> Vec<CodeActionResponse> {
        let view = View { path: &self.path, client: self.client, positions: &self.positions };
        let action = |title: String, is_preferred: bool| CodeAction {
            title,
            kind: Some(CodeActionKind::QuickFix),
            diagnostics: Some(view.diagnostic(finding).into_iter().collect()),
            is_preferred: Some(is_preferred),
            ..Default::default()
        };
        let key = (self.revision, finding.fingerprint.clone());
        let fix = proved.entry(key).or_insert_with(|| self.fix(std::slice::from_ref(finding))).clone();
        let mut offers = Vec::new();
        offers.extend(self.offer(action(format!("Fix {} (proved by checking again)", finding.rule), true), fix));
        if finding.rule != Rule::UnusedSuppression {
            let title = format!("Suppress {} here", finding.rule);
            offers.extend(self.offer(action(title, false), vec![self.suppression(finding)]));
        }
        offers
    }

    /// Only the checked file may be changed, so all edits are in this document.
    fn fix(&self, findings: &[Finding]) -> Vec<TextEdit> {
        if self.is_cancelled() {
            return Vec::new();
        }
        let mended = self.checked.snapshot.mend(&self.checked.settings, findings, self);
        let Some(file) = mended.files.first() else { return Vec::new() };
        text::edits(&String::from_utf8_lossy(&file.before), &String::from_utf8_lossy(&file.after))
    }

    /// A comment on a line of its own above the finding. That would cut a continued line in two, so in a macro it goes
    /// beside the finding, and in Python above the first of the lines.
    fn suppression(&self, finding: &Finding) -> TextEdit {
        let (place, comment) = (&finding.location, suppression_comment(finding.rule));
        let continues = |line: usize| place.text.line(line - 1).is_some_and(|above| above.ends_with('\\'));
        let (at, new_text) = if !is_python(&place.absolute) && continues(place.start.line) {
            (place.start, format!("/* {comment} */ "))
        } else {
            let first = (1..=place.start.line).rfind(|&line| !continues(line)).unwrap_or(1);
            let line = place.text.line(first).unwrap_or("");
            let indent = &line[..line.len() - line.trim_start().len()];
            let opening = if is_python(&place.absolute) { "#" } else { "//" };
            let line_end = if place.text.as_str().contains("\r\n") { "\r\n" } else { "\n" };
            (Position { line: first, column: 1 }, format!("{indent}{opening} {comment}{line_end}"))
        };
        let at = self.positions.position(place, at);
        TextEdit { range: Range { start: at, end: at }, new_text }
    }

    /// An action with its edits, in the form that the client takes.
    fn offer(&self, action: CodeAction, edits: Vec<TextEdit>) -> Option<CodeActionResponse> {
        if edits.is_empty() {
            return None;
        }
        let patch = Patch { uri: self.uri.clone(), version: self.version, edits };
        Some(match self.client.actions? {
            ActionForm::Literal => CodeAction { edit: Some(patch.into_edit(self.client)), ..action }.into(),
            ActionForm::Command => {
                let arguments = Some(vec![serde_json::to_value(patch).ok()?]);
                Command { title: action.title, command: APPLY_COMMAND.into(), arguments, tooltip: None }.into()
            }
        })
    }
}

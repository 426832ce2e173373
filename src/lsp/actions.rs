//! Code actions. Proving a fix can take seconds, so they are worked out on a thread of their own.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};

use lsp_server::{ErrorCode, RequestId};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::projects::Checked;
use super::wire::{self, Position, Range};
use super::{diagnostics, text};
use crate::analysis::{Finding, Progress, is_python, suppression_comment};
use crate::contracts::Rule;

pub const QUICK_FIX: &str = "quickfix";
pub const FIX_ALL: &str = "source.fixAll.addrlint";

type Edits = Vec<(Range, String)>;

pub struct Job {
    pub id: RequestId,
    pub uri: String,
    pub path: PathBuf,
    /// The document's version, if the client can be told which one an edit is for.
    pub version: Option<i32>,
    pub range: Range,
    pub only: Option<Vec<String>>,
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
        let mut proved: FxHashMap<(u64, String), Edits> = FxHashMap::default();
        for job in jobs {
            proved.retain(|key, _| key.0 == job.revision);
            let actions = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.actions(&mut proved)));
            let answer = match actions {
                _ if job.is_cancelled() => Err((ErrorCode::ContentModified, "the code has changed".into())),
                Ok(actions) => Ok(actions.into()),
                Err(_) => Err((ErrorCode::InternalError, "internal error in addrlint".into())),
            };
            wire::respond(job.id, answer);
        }
    });
    sender
}

impl Job {
    fn actions(&self, proved: &mut FxHashMap<(u64, String), Edits>) -> Vec<Value> {
        let findings = &self.checked.results.findings;
        let asks_for = |kind: &str| self.only.as_ref().map(|only| only.iter().any(|it| kind.starts_with(it.as_str())));
        let mut actions = Vec::new();
        let touches = |it: &&Finding| {
            let Range { start, end } = text::range(&it.location);
            it.location.absolute == self.path && start.line <= self.range.end.line && self.range.start.line <= end.line
        };
        for finding in findings.iter().filter(touches).filter(|_| asks_for(QUICK_FIX) != Some(false)) {
            let key = (self.revision, finding.fingerprint.clone());
            let fix = proved.entry(key).or_insert_with(|| self.fix(std::slice::from_ref(finding))).clone();
            let offers = [(format!("Fix {} (proved by checking again)", finding.rule), fix), suppression(finding)];
            for (index, (title, edits)) in offers.into_iter().enumerate().filter(|(_, it)| !it.1.is_empty()) {
                let mut action = self.action(&title, QUICK_FIX, edits);
                action["diagnostics"] = diagnostics::one(&self.path, finding).into_iter().collect();
                action["isPreferred"] = (index == 0).into();
                actions.push(action);
            }
        }
        let all = (asks_for(FIX_ALL) == Some(true)).then(|| self.fix(findings)).filter(|it| !it.is_empty());
        actions.extend(all.map(|edits| self.action("Apply all of addrlint's proved fixes", FIX_ALL, edits)));
        actions
    }

    /// Only the checked file may be changed, so all edits are in this document.
    fn fix(&self, findings: &[Finding]) -> Edits {
        if self.is_cancelled() {
            return Vec::new();
        }
        let mended = self.checked.snapshot.mend(&self.checked.settings, findings, self);
        let texts = mended.files.first().map(|it| [&it.before, &it.after].map(|bytes| String::from_utf8_lossy(bytes)));
        texts.map(|[before, after]| text::edits(&before, &after)).unwrap_or_default()
    }

    fn action(&self, title: &str, kind: &str, edits: Edits) -> Value {
        let edits: Value = edits.into_iter().map(|(range, text)| json!({"range": range, "newText": text})).collect();
        let edit = match self.version {
            Some(version) => {
                json!({"documentChanges": [{"textDocument": {"uri": self.uri, "version": version}, "edits": edits}]})
            }
            None => json!({"changes": {&self.uri: edits}}),
        };
        json!({"title": title, "kind": kind, "edit": edit})
    }
}

/// A comment on a line of its own above the finding. That would cut a continued line in two, so in a macro it goes
/// beside the finding, and in Python above the first of the lines.
fn suppression(finding: &Finding) -> (String, Edits) {
    let (place, comment) = (&finding.location, suppression_comment(finding.rule));
    let continues = |line: usize| place.text.line(line - 1).is_some_and(|it| it.ends_with('\\'));
    let (at, new) = if !is_python(&place.absolute) && continues(place.start.line) {
        (text::range(place).start, format!("/* {comment} */ "))
    } else {
        let first = (1..=place.start.line).rfind(|&line| !continues(line)).unwrap_or(1);
        let line = place.text.line(first).unwrap_or("");
        let indent = &line[..line.len() - line.trim_start().len()];
        let opening = if is_python(&place.absolute) { "#" } else { "//" };
        let line_end = if place.text.as_str().contains("\r\n") { "\r\n" } else { "\n" };
        (Position { line: first - 1, character: 0 }, format!("{indent}{opening} {comment}{line_end}"))
    };
    let edit = (finding.rule != Rule::UnusedSuppression).then_some((Range { start: at, end: at }, new));
    (format!("Suppress {} here", finding.rule), edit.into_iter().collect())
}

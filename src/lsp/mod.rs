//! A language server on the same configuration and analysis as `check`.
//!
//! One thread owns the state. It takes every waiting message before it checks a document, and again before it publishes
//! the result. So a burst of edits costs one check, and a result that an edit has overtaken is never sent.

mod actions;
mod diagnostics;
mod hover;
mod projects;
mod text;
mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use lsp_server::{ErrorCode, Message, Notification, Request};
use serde_json::{Value, json};

use crate::analysis::Wanted;
use crate::config::Options;
use crate::source::{Overlay, path_of_uri};
use projects::{Checked, Projects};
use wire::{Params, Refusal};

/// After an edit, the other open documents wait this long for the next one.
const SETTLE: Duration = Duration::from_millis(150);
/// Not every client watches files, so an idle server looks at those that it has read this often.
const POLL: Duration = Duration::from_secs(1);

/// Serves until the client leaves. Says whether it asked for a shutdown first.
pub fn serve(options: Options) -> Result<bool, String> {
    let inbox = wire::inbox();
    let mut server = Server::new(options);
    loop {
        match inbox.recv_timeout(server.patience()) {
            Ok(Ok(Message::Notification(it))) if it.method == "exit" => return Ok(server.phase == Phase::ShutDown),
            Err(RecvTimeoutError::Disconnected) => return Ok(server.phase == Phase::ShutDown),
            Ok(Err(error)) => return Err(format!("cannot read from the client: {error}")),
            Ok(Ok(Message::Notification(it))) => server.take(it),
            Ok(Ok(Message::Request(it))) => server.answer(it),
            Ok(Ok(Message::Response(_))) => {}
            Err(RecvTimeoutError::Timeout) => server.work(),
        }
    }
}

#[derive(PartialEq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

struct Server {
    phase: Phase,
    /// What the client says that it can do.
    client: Value,
    documents: BTreeMap<String, Document>,
    projects: Projects,
    /// Counts the changes to any file.
    revision: Arc<AtomicU64>,
    last_edit: Instant,
    actions: Sender<actions::Job>,
}

#[derive(Default)]
struct Document {
    path: PathBuf,
    text: String,
    version: Option<i32>,
    /// The results for the present state of all files, without and with formulas.
    checked: [Option<Result<Arc<Checked>, String>>; 2],
    /// What the client has for this version, and whether that is known to hold still.
    published: Option<Vec<Value>>,
    settled: bool,
}

impl Server {
    fn new(options: Options) -> Server {
        Server {
            phase: Phase::Starting,
            client: Value::Null,
            documents: BTreeMap::new(),
            projects: Projects::new(options),
            revision: Arc::default(),
            last_edit: Instant::now(),
            actions: actions::worker(),
        }
    }

    /// The document whose diagnostics are most needed: an edited one before those that may include it.
    fn next(&self) -> Option<(&String, &Document)> {
        self.documents.iter().filter(|(_, it)| !it.settled).min_by_key(|(_, it)| it.published.is_some())
    }

    /// How long to wait for a message before doing some work.
    fn patience(&self) -> Duration {
        match self.next() {
            None => POLL,
            Some((_, it)) if it.published.is_none() => Duration::ZERO,
            Some(_) => SETTLE.saturating_sub(self.last_edit.elapsed()),
        }
    }

    /// One step: checks a document, or publishes its results if the disk has not changed under them either.
    fn work(&mut self) {
        let next = self.next().map(|(uri, it)| (uri.clone(), it.checked[0].is_some()));
        if let Some((uri, false)) = &next {
            return drop(self.checked(uri, false));
        }
        self.refresh(false);
        let Some((uri, document)) = next.and_then(|(uri, _)| Some((uri.clone(), self.documents.get_mut(&uri)?))) else {
            return;
        };
        let Some(checked) = &document.checked[0] else { return };
        let diagnostics = diagnostics::all(&document.path, checked.as_deref().map_err(String::as_str));
        if document.published.as_ref() != Some(&diagnostics) {
            let params = json!({"uri": uri, "version": document.version, "diagnostics": diagnostics});
            wire::notify("textDocument/publishDiagnostics", params);
        }
        (document.published, document.settled) = (Some(diagnostics), true);
    }

    fn checked(&mut self, uri: &str, formulas: bool) -> Option<Arc<Checked>> {
        let document = self.documents.get_mut(uri)?;
        let check = || {
            self.projects
                .check(&document.path, Wanted { formulas, brief: !formulas, ..Wanted::default() })
                .map(Arc::new)
        };
        document.checked[usize::from(formulas)].get_or_insert_with(check).clone().ok()
    }

    fn refresh(&mut self, all: bool) {
        if self.projects.refresh(all) {
            self.invalidate();
        }
    }

    /// Any file may bear on any other, through an include or a launch.
    fn invalidate(&mut self) {
        self.revision.fetch_add(1, Ordering::Relaxed);
        self.documents.values_mut().for_each(|it| (it.checked, it.settled) = Default::default());
    }

    fn take(&mut self, Notification { method, params }: Notification) {
        match method.as_str() {
            _ if self.phase != Phase::Running => {}
            "initialized" => self.watch_files(),
            "textDocument/didOpen" | "textDocument/didChange" | "textDocument/didClose" => match parse(params) {
                Ok(params) => self.edit(&method, params),
                Err((_, reason)) => wire::log(&format!("ignored {method}: {reason}")),
            },
            // A new file can change where an include leads, and no stamp of an old one shows that.
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" | "workspace/didChangeConfiguration" => {
                self.refresh(true)
            }
            "workspace/didChangeWorkspaceFolders" => {
                let removed = folders(&params["event"]["removed"]);
                self.projects.folders.retain(|it| !removed.contains(it));
                self.projects.folders.extend(folders(&params["event"]["added"]));
                self.invalidate();
            }
            _ => {}
        }
    }

    fn edit(&mut self, method: &str, Params { text_document: given, content_changes, .. }: Params) {
        let Some(path) = path_of_uri(&given.uri) else { return };
        let path = crate::source::normalize(&path);
        match (method, self.documents.get_mut(&given.uri)) {
            ("textDocument/didOpen", _) => {
                self.documents.insert(
                    given.uri,
                    Document { path, text: given.text, version: given.version, ..Document::default() },
                );
            }
            ("textDocument/didChange", Some(document)) => {
                content_changes.into_iter().for_each(|change| text::apply(&mut document.text, change));
                (document.version, document.published) = (given.version, None);
            }
            ("textDocument/didClose", Some(_)) => {
                self.documents.remove(&given.uri);
                self.projects.close(&path);
                wire::notify("textDocument/publishDiagnostics", json!({"uri": given.uri, "diagnostics": []}));
            }
            _ => return wire::log(&format!("ignored {method}: {} is not open", given.uri)),
        }
        let mut overlay = Overlay::default();
        self.documents.values().for_each(|it| overlay.set(&it.path, Some(it.text.as_bytes().into())));
        self.projects.set_overlay(overlay);
        self.last_edit = Instant::now();
        self.invalidate();
    }

    fn answer(&mut self, Request { id, method, params }: Request) {
        let answer = match (method.as_str(), &self.phase) {
            ("initialize", Phase::Starting) => Ok(self.initialize(params)),
            (_, Phase::Starting) => Err((ErrorCode::ServerNotInitialized, "send `initialize` first".into())),
            (_, Phase::ShutDown) => Err((ErrorCode::InvalidRequest, "the server has shut down".into())),
            ("shutdown", _) => {
                self.phase = Phase::ShutDown;
                self.documents.clear();
                self.invalidate();
                Ok(Value::Null)
            }
            ("textDocument/hover", _) => parse(params).map(|it| self.hover(&it)),
            ("textDocument/codeAction", _) => match parse(params).map(|it| self.job(id.clone(), it)) {
                Ok(Some(job)) => return drop(self.actions.send(job)),
                other => other.map(|_| json!([])),
            },
            _ => Err((ErrorCode::MethodNotFound, format!("addrlint does not serve {method}"))),
        };
        wire::respond(id, answer);
    }

    fn initialize(&mut self, params: Value) -> Value {
        self.projects.folders = folders(&params["workspaceFolders"]);
        self.projects.folders.extend(params["rootUri"].as_str().and_then(path_of_uri));
        (self.phase, self.client) = (Phase::Running, params["capabilities"].clone());
        json!({
            "serverInfo": {"name": "addrlint", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                // Whole texts, so that one lost message does not spoil all later ones. Ranges are taken too.
                "textDocumentSync": {"openClose": true, "change": 1, "save": true},
                "hoverProvider": true,
                "codeActionProvider": {"codeActionKinds": [actions::QUICK_FIX, actions::FIX_ALL]},
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    fn watch_files(&self) {
        if self.client["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true {
            let patterns = [format!("**/*.{{{}}}", crate::source::EXTENSIONS.join(",")), "**/addrlint.toml".into()];
            let options = json!({"watchers": patterns.map(|it| json!({"globPattern": it}))});
            let registration =
                json!({"id": "files", "method": "workspace/didChangeWatchedFiles", "registerOptions": options});
            wire::send(Request::new(
                0.into(),
                "client/registerCapability".into(),
                json!({"registrations": [registration]}),
            ));
        }
    }

    fn hover(&mut self, params: &Params) -> Value {
        let uri = &params.text_document.uri;
        self.refresh(false);
        let line = params.position.line.saturating_add(1);
        self.checked(uri, true).map_or(Value::Null, |it| hover::hover(&it.results, &self.documents[uri].path, line))
    }

    fn job(&mut self, id: lsp_server::RequestId, params: Params) -> Option<actions::Job> {
        self.refresh(false);
        let uri = params.text_document.uri;
        let (checked, document) = (self.checked(&uri, false)?, self.documents.get(&uri)?);
        Some(actions::Job {
            id,
            path: document.path.clone(),
            version: document.version.filter(|_| self.client["workspace"]["workspaceEdit"]["documentChanges"] == true),
            uri,
            range: params.range,
            only: params.context.only,
            checked,
            revision: self.revision.load(Ordering::Relaxed),
            present: Arc::clone(&self.revision),
        })
    }
}

fn parse(params: Value) -> Result<Params, Refusal> {
    serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}

fn folders(list: &Value) -> Vec<PathBuf> {
    list.as_array().into_iter().flatten().filter_map(|it| path_of_uri(it["uri"].as_str()?)).collect()
}

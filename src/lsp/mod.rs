//! A language server on the same configuration and analysis as `check`.
//!
//! One thread owns the state. It takes every waiting message before it checks a document, and again before it publishes
//! the result. So a burst of edits costs one check, and a result that an edit has overtaken is never sent.

mod actions;
mod capabilities;
mod diagnostics;
mod handlers;
mod hover;
mod projects;
mod text;
mod transport;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use gen_lsp_types::{Diagnostic, LspNotificationMethod, PublishDiagnosticsNotification, PublishDiagnosticsParams, Uri};

use crate::config::Options;
use crate::findings::Wanted;
use crate::source::Overlay;
use capabilities::Client;
use diagnostics::View;
use projects::{Checked, Projects};
use text::Positions;

/// After an edit, the other open documents wait this long for the next one.
const SETTLE: Duration = Duration::from_millis(150);
/// Not every client watches files, so an idle server looks at those that it has read this often.
const POLL: Duration = Duration::from_secs(1);

/// Serves until the client leaves. Says whether it asked for a shutdown first.
pub fn serve(options: Options) -> Result<bool, String> {
    let inbox = transport::inbox();
    let mut server = Server::new(options);
    loop {
        let (method, id, params) = match inbox.recv_timeout(server.patience()) {
            Ok(message) => message.map_err(|error| format!("cannot read from the client: {error}"))?.into_parts(),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                server.work();
                continue;
            }
        };
        let (method, params) = (method.as_str(), params.unwrap_or_default());
        if let Some(id) = id {
            if let Err(error) = server.answer(id.clone(), method.into(), params) {
                transport::refuse(id, error);
            }
        } else if LspNotificationMethod::from(method) == LspNotificationMethod::Exit {
            break;
        } else if let Err(error) = server.take(method.into(), params) {
            transport::log(&format!("ignored {method}: {}", error.message));
        }
    }
    Ok(server.phase == Phase::ShutDown)
}

#[derive(PartialEq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

struct Server {
    phase: Phase,
    client: Client,
    requests_sent: i64,
    documents: BTreeMap<Uri, Document>,
    positions: Positions,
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
    version: i32,
    /// The results for the present state of all files, without and with formulas.
    checked: [Option<Result<Arc<Checked>, String>>; 2],
    /// What the client has for this version, and whether that is known to hold still.
    published: Option<Vec<Diagnostic>>,
    settled: bool,
}

impl Server {
    fn new(options: Options) -> Server {
        Server {
            phase: Phase::Starting,
            client: Client::default(),
            requests_sent: 0,
            documents: BTreeMap::new(),
            positions: Positions::default(),
            projects: Projects::new(options),
            revision: Arc::default(),
            last_edit: Instant::now(),
            actions: actions::worker(),
        }
    }

    /// The document whose diagnostics are most needed: an edited one before those that may include it.
    fn next(&self) -> Option<(&Uri, &Document)> {
        self.documents
            .iter()
            .filter(|(_, document)| !document.settled)
            .min_by_key(|(_, document)| document.published.is_some())
    }

    /// How long to wait for a message before doing some work.
    fn patience(&self) -> Duration {
        match self.next() {
            None => POLL,
            Some((_, document)) if document.published.is_none() => Duration::ZERO,
            Some(_) => SETTLE.saturating_sub(self.last_edit.elapsed()),
        }
    }

    /// One step: checks a document, or publishes its results if the disk has not changed under them either.
    fn work(&mut self) {
        let next = self.next().map(|(uri, document)| (uri.clone(), document.checked[0].is_some()));
        if let Some((uri, false)) = &next {
            return drop(self.checked(uri, false));
        }
        self.refresh(false);
        let Some((uri, document)) = next.and_then(|(uri, _)| Some((uri.clone(), self.documents.get_mut(&uri)?))) else {
            return;
        };
        let view = View { path: &document.path, client: self.client, positions: &self.positions };
        let diagnostics = match &document.checked[0] {
            Some(Ok(checked)) => view.diagnostics(&checked.results),
            Some(Err(reason)) => vec![diagnostics::notice(&format!("this file is not checked: {reason}"))],
            None => return,
        };
        if document.published.as_ref() != Some(&diagnostics) {
            let params =
                PublishDiagnosticsParams { uri, version: Some(document.version), diagnostics: diagnostics.clone() };
            transport::notify::<PublishDiagnosticsNotification>(params);
        }
        (document.published, document.settled) = (Some(diagnostics), true);
    }

    fn checked(&mut self, uri: &Uri, formulas: bool) -> Option<Arc<Checked>> {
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
        self.documents.values_mut().for_each(|document| (document.checked, document.settled) = Default::default());
    }

    /// To be called when a document has been opened, changed or closed.
    fn note_edit(&mut self) {
        let mut overlay = Overlay::default();
        for document in self.documents.values() {
            overlay.set(&document.path, Some(document.text.as_bytes().into()));
        }
        self.projects.set_overlay(overlay);
        self.positions = Positions::new(self.documents.values().map(|open| (open.path.as_path(), open.text.as_str())));
        self.last_edit = Instant::now();
        self.invalidate();
    }
}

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
/// A document with this many launches gets a first look after an edit.
const MANY_LAUNCHES: usize = 4;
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
    /// What the client has, whether that is for this version, and whether it is known to hold still.
    shown: Vec<Diagnostic>,
    is_published: bool,
    settled: bool,
    /// Whether it had many launches at its last check.
    is_slow: bool,
    first_look: FirstLook,
}

/// The check of an edit to a slow document at round inputs alone, which comes before the full one.
#[derive(Default)]
enum FirstLook {
    Due,
    Taken(Box<Checked>),
    #[default]
    Over,
}

impl Document {
    fn send(&mut self, uri: &Uri, diagnostics: Vec<Diagnostic>) {
        if !self.is_published || self.shown != diagnostics {
            let (uri, version) = (uri.clone(), Some(self.version));
            let params = PublishDiagnosticsParams { uri, version, diagnostics: diagnostics.clone() };
            transport::notify::<PublishDiagnosticsNotification>(params);
        }
        (self.shown, self.is_published) = (diagnostics, true);
    }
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
            .min_by_key(|(_, document)| document.is_published)
    }

    /// How long to wait for a message before doing some work.
    fn patience(&self) -> Duration {
        match self.next() {
            None => POLL,
            Some((_, document)) if !document.is_published => Duration::ZERO,
            Some(_) => SETTLE.saturating_sub(self.last_edit.elapsed()),
        }
    }

    /// One step: checks a document, or publishes its results if the disk has not changed under them either.
    fn work(&mut self) {
        let Some((uri, document)) = self.next() else { return self.refresh(false) };
        let uri = uri.clone();
        match &document.first_look {
            _ if document.checked[0].is_some() => self.publish(&uri),
            FirstLook::Due => self.take_first_look(&uri),
            FirstLook::Taken(_) => self.publish_first_look(&uri),
            FirstLook::Over => drop(self.checked(&uri, false)),
        }
    }

    fn publish(&mut self, uri: &Uri) {
        self.refresh(false);
        let Some(document) = self.documents.get_mut(uri) else { return };
        let view = View { path: &document.path, client: self.client, positions: &self.positions };
        let diagnostics = match &document.checked[0] {
            Some(Ok(checked)) => view.diagnostics(&checked.results),
            Some(Err(reason)) => vec![diagnostics::notice(&format!("this file is not checked: {reason}"))],
            None => return,
        };
        let checked = document.checked[0].iter().flatten();
        document.is_slow = checked.flat_map(|checked| checked.results.launches()).count() >= MANY_LAUNCHES;
        document.send(uri, diagnostics);
        document.settled = true;
    }

    fn take_first_look(&mut self, uri: &Uri) {
        let Some(document) = self.documents.get_mut(uri) else { return };
        let checked =
            self.projects.check(&document.path, Wanted { brief: true, first_look: true, ..Wanted::default() });
        document.first_look = checked.map_or(FirstLook::Over, |checked| FirstLook::Taken(Box::new(checked)));
    }

    /// It lacks the findings of the other rungs, and so is sent only if it has one that the client has not.
    fn publish_first_look(&mut self, uri: &Uri) {
        self.refresh(false);
        let Some(document) = self.documents.get_mut(uri) else { return };
        let FirstLook::Taken(checked) = std::mem::take(&mut document.first_look) else { return };
        let view = View { path: &document.path, client: self.client, positions: &self.positions };
        let diagnostics = view.diagnostics(&checked.results);
        if diagnostics.iter().any(|new| document.shown.iter().all(|old| old.message != new.message)) {
            document.send(uri, diagnostics);
        }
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
        for document in self.documents.values_mut() {
            (document.checked, document.settled) = Default::default();
            document.first_look =
                if document.is_slow && !document.is_published { FirstLook::Due } else { FirstLook::Over };
        }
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

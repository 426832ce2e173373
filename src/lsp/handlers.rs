//! What the server does on each request and notification.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gen_lsp_types::json_rpc::{Error, Id};
use gen_lsp_types::{
    ApplyWorkspaceEditParams, ApplyWorkspaceEditRequest, CodeActionParams, CodeActionRequest,
    DidChangeTextDocumentParams, DidChangeWorkspaceFoldersParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, ErrorCodes, ExecuteCommandParams, ExecuteCommandRequest, Hover, HoverParams,
    HoverRequest, InitializeParams, InitializeRequest, InitializeResult, LspErrorCodes, LspNotificationMethod,
    LspRequestMethod, PublishDiagnosticsNotification, PublishDiagnosticsParams, RegistrationParams,
    RegistrationRequest, Request, RootPath, ServerInfo, ShutdownRequest, Uri, WorkspaceFolder, WorkspaceFolders,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::actions::{Job, Patch};
use super::capabilities::{self, APPLY_COMMAND, Client};
use super::transport::{self, error, respond};
use super::{Document, Phase, Server, hover, text};

impl Server {
    /// Sends the response, or has it sent, unless it gives an error.
    pub(super) fn answer(&mut self, id: Id, method: LspRequestMethod, params: Value) -> Result<(), Error> {
        match (&self.phase, method) {
            (Phase::Starting, LspRequestMethod::Initialize) => {
                respond::<InitializeRequest>(id, self.initialize(parse(params)?));
            }
            (Phase::Starting, _) => return Err(error(ErrorCodes::ServerNotInitialized, "send `initialize` first")),
            (Phase::ShutDown, _) => return Err(error(ErrorCodes::InvalidRequest, "the server has shut down")),
            (_, LspRequestMethod::Initialize) => {
                return Err(error(ErrorCodes::InvalidRequest, "`initialize` may be sent only once"));
            }
            (_, LspRequestMethod::Shutdown) => {
                self.phase = Phase::ShutDown;
                self.documents.clear();
                self.invalidate();
                respond::<ShutdownRequest>(id, ());
            }
            (_, LspRequestMethod::TextDocumentHover) => respond::<HoverRequest>(id, self.hover(parse(params)?)),
            (_, LspRequestMethod::TextDocumentCodeAction) => match self.job(id.clone(), parse(params)?) {
                Some(job) => drop(self.actions.send(job)),
                None => respond::<CodeActionRequest>(id, Some(Vec::new())),
            },
            (_, LspRequestMethod::WorkspaceExecuteCommand) => {
                self.execute(parse(params)?)?;
                respond::<ExecuteCommandRequest>(id, None);
            }
            (_, method) => return Err(error(ErrorCodes::MethodNotFound, format!("addrlint does not serve {method}"))),
        }
        Ok(())
    }

    pub(super) fn take(&mut self, method: LspNotificationMethod, params: Value) -> Result<(), Error> {
        match method {
            _ if self.phase != Phase::Running => {}
            LspNotificationMethod::Initialized if self.client.watches_files => {
                let registrations = vec![capabilities::file_watch()];
                self.ask::<RegistrationRequest>(RegistrationParams { registrations });
            }
            LspNotificationMethod::TextDocumentDidOpen => self.open(parse(params)?),
            LspNotificationMethod::TextDocumentDidChange => self.change(parse(params)?)?,
            LspNotificationMethod::TextDocumentDidClose => self.close(parse(params)?)?,
            // A new file can change where an include leads, and no stamp of an old one shows that.
            LspNotificationMethod::TextDocumentDidSave
            | LspNotificationMethod::WorkspaceDidChangeWatchedFiles
            | LspNotificationMethod::WorkspaceDidChangeConfiguration => self.refresh(true),
            LspNotificationMethod::WorkspaceDidChangeWorkspaceFolders => self.change_folders(parse(params)?),
            _ => {}
        }
        Ok(())
    }

    #[expect(deprecated, reason = "a client with no workspace folders names its root in the older ways")]
    fn initialize(&mut self, params: InitializeParams) -> InitializeResult {
        if let Some(WorkspaceFolders::WorkspaceFolderList(list)) =
            params.workspace_folders_initialize_params.workspace_folders
        {
            self.projects.folders = folders(&list);
        }
        match (params.root_uri, params.root_path) {
            (Some(uri), _) => self.projects.folders.extend(local_path(&uri)),
            (None, Some(RootPath::String(path))) if !path.is_empty() => self.projects.folders.push(path.into()),
            _ => {}
        }
        self.phase = Phase::Running;
        self.client = Client::new(params.capabilities);
        let info = ServerInfo { name: "addrlint".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        InitializeResult { capabilities: self.client.offer(), server_info: Some(info) }
    }

    fn change_folders(&mut self, params: DidChangeWorkspaceFoldersParams) {
        let removed = folders(&params.event.removed);
        self.projects.folders.retain(|folder| !removed.contains(folder));
        self.projects.folders.extend(folders(&params.event.added));
        self.invalidate();
    }

    fn open(&mut self, params: DidOpenTextDocumentParams) {
        let given = params.text_document;
        let Some(path) = local_path(&given.uri) else { return };
        let document = Document { path, text: given.text, version: given.version, ..Document::default() };
        self.documents.insert(given.uri, document);
        self.note_edit();
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) -> Result<(), Error> {
        let uri = params.text_document.text_document_identifier.uri;
        let Some(document) = self.documents.get_mut(&uri) else { return not_open(&uri) };
        for change in params.content_changes {
            text::apply(&mut document.text, change);
        }
        document.version = params.text_document.version;
        document.is_published = false;
        self.note_edit();
        Ok(())
    }

    fn close(&mut self, params: DidCloseTextDocumentParams) -> Result<(), Error> {
        let uri = params.text_document.uri;
        let Some(document) = self.documents.remove(&uri) else { return not_open(&uri) };
        self.projects.close(&document.path);
        let cleared = PublishDiagnosticsParams { uri, version: None, diagnostics: Vec::new() };
        transport::notify::<PublishDiagnosticsNotification>(cleared);
        self.note_edit();
        Ok(())
    }

    fn hover(&mut self, params: HoverParams) -> Option<Hover> {
        let at = params.text_document_position_params;
        self.refresh(false);
        let checked = self.checked(&at.text_document.uri, true)?;
        let path = &self.documents.get(&at.text_document.uri)?.path;
        hover::hover(&checked.results, path, at.position.line as usize + 1, self.client)
    }

    fn job(&mut self, id: Id, params: CodeActionParams) -> Option<Job> {
        self.client.actions?;
        self.refresh(false);
        let uri = params.text_document.uri;
        let checked = self.checked(&uri, false)?;
        let document = self.documents.get(&uri)?;
        Some(Job {
            id,
            uri,
            path: document.path.clone(),
            version: document.version,
            client: self.client,
            positions: self.positions.clone(),
            range: params.range,
            only: params.context.only,
            checked,
            revision: self.revision.load(Ordering::Relaxed),
            present: Arc::clone(&self.revision),
        })
    }

    fn execute(&mut self, params: ExecuteCommandParams) -> Result<(), Error> {
        if params.command != APPLY_COMMAND {
            return Err(error(ErrorCodes::InvalidParams, format!("addrlint has no command {}", params.command)));
        }
        let (patch,): (Patch,) = parse(params.arguments.unwrap_or_default().into())?;
        if self.documents.get(&patch.uri).is_none_or(|document| document.version != patch.version) {
            return Err(error(LspErrorCodes::ContentModified, "the code has changed"));
        }
        let edit = patch.into_edit(self.client);
        self.ask::<ApplyWorkspaceEditRequest>(ApplyWorkspaceEditParams { edit, ..Default::default() });
        Ok(())
    }

    fn ask<R: Request>(&mut self, params: R::Params) {
        self.requests_sent += 1;
        transport::request::<R>(Id::Number(self.requests_sent), params);
    }
}

fn parse<P: DeserializeOwned>(params: Value) -> Result<P, Error> {
    serde_json::from_value(params).map_err(|cause| error(ErrorCodes::InvalidParams, cause.to_string()))
}

/// A document that is no local file is never kept, so it is no fault of the client's.
fn not_open(uri: &Uri) -> Result<(), Error> {
    match local_path(uri) {
        Some(_) => Err(error(ErrorCodes::InvalidParams, format!("{uri} is not open"))),
        None => Ok(()),
    }
}

fn local_path(uri: &Uri) -> Option<PathBuf> {
    if uri.scheme() != "file" {
        return None;
    }
    Some(crate::source::normalize(&uri.to_file_path().ok()?))
}

fn folders(list: &[WorkspaceFolder]) -> Vec<PathBuf> {
    list.iter().filter_map(|folder| local_path(&folder.uri)).collect()
}

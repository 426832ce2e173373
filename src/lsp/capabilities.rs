//! What the client can do, and what the server therefore offers.

use gen_lsp_types::{
    ChangeNotifications, ClientCapabilities, CodeActionKind, CodeActionOptions,
    DidChangeWatchedFilesRegistrationOptions, ExecuteCommandOptions, FileSystemWatcher, GlobPattern,
    LspNotificationMethod, MarkupKind, PositionEncodingKind, Registration, ServerCapabilities, TextDocumentSyncKind,
    TextDocumentSyncOptions, WorkspaceFoldersServerCapabilities, WorkspaceOptions,
};

use crate::source::EXTENSIONS;

#[derive(Clone, Copy, Default)]
pub struct Client {
    /// `None` if it has no way to apply an edit.
    pub actions: Option<ActionForm>,
    /// Whether it can be told which version of a document an edit is for.
    pub versioned_edits: bool,
    pub related_information: bool,
    pub markdown_hover: bool,
    pub watches_files: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ActionForm {
    /// An action holds its edit.
    Literal,
    /// An action is a command, on which the server asks the client for the edit.
    Command,
}

impl Client {
    pub fn new(capabilities: ClientCapabilities) -> Client {
        let workspace = capabilities.workspace.unwrap_or_default();
        let documents = capabilities.text_document.unwrap_or_default();
        let actions = if documents.code_action.unwrap_or_default().code_action_literal_support.is_some() {
            Some(ActionForm::Literal)
        } else if workspace.apply_edit == Some(true) {
            Some(ActionForm::Command)
        } else {
            None
        };
        let diagnostics = documents.publish_diagnostics.unwrap_or_default().diagnostics_capabilities;
        let hover_formats = documents.hover.unwrap_or_default().content_format.unwrap_or_default();
        Client {
            actions,
            versioned_edits: workspace.workspace_edit.unwrap_or_default().document_changes == Some(true),
            related_information: diagnostics.related_information == Some(true),
            markdown_hover: hover_formats.first() == Some(&MarkupKind::Markdown),
            watches_files: workspace.did_change_watched_files.unwrap_or_default().dynamic_registration == Some(true),
        }
    }

    pub fn offer(self) -> ServerCapabilities {
        let synchronization = TextDocumentSyncOptions {
            open_close: Some(true),
            // Whole texts, so that one lost message does not spoil all later ones. Ranges are taken too.
            change: Some(TextDocumentSyncKind::Full),
            save: Some(true.into()),
            ..Default::default()
        };
        let folders = WorkspaceFoldersServerCapabilities {
            supported: Some(true),
            change_notifications: Some(ChangeNotifications::Bool(true)),
        };
        let mut offer = ServerCapabilities {
            position_encoding: Some(PositionEncodingKind::UTF16),
            text_document_sync: Some(synchronization.into()),
            hover_provider: Some(true.into()),
            workspace: Some(WorkspaceOptions { workspace_folders: Some(folders), ..Default::default() }),
            ..Default::default()
        };
        match self.actions {
            Some(ActionForm::Literal) => {
                let code_action_kinds = Some(vec![CodeActionKind::QuickFix, FIX_ALL]);
                offer.code_action_provider = Some(CodeActionOptions { code_action_kinds, ..Default::default() }.into());
            }
            Some(ActionForm::Command) => {
                let commands = vec![APPLY_COMMAND.into()];
                offer.code_action_provider = Some(true.into());
                offer.execute_command_provider = Some(ExecuteCommandOptions { commands, ..Default::default() });
            }
            None => {}
        }
        offer
    }
}

/// Asks the client to tell of changes to source files and configurations.
pub fn file_watch() -> Registration {
    let patterns = [format!("**/*.{{{}}}", EXTENSIONS.join(",")), "**/addrlint.toml".into()];
    let watchers =
        patterns.map(|pattern| FileSystemWatcher { glob_pattern: GlobPattern::Pattern(pattern), kind: None });
    let options = DidChangeWatchedFilesRegistrationOptions { watchers: watchers.into() };
    Registration {
        id: "files".into(),
        method: LspNotificationMethod::WorkspaceDidChangeWatchedFiles.into(),
        register_options: serde_json::to_value(options).ok(),
    }
}

/// Its one argument is a `Patch`.
pub const APPLY_COMMAND: &str = "addrlint.applyEdit";
pub const FIX_ALL: CodeActionKind = CodeActionKind::new("source.fixAll.addrlint");

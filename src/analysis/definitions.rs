//! The header that defines a name which a file uses, and leaves its own users to include.

use super::workspace::Workspace;
use super::workspace::mentions::Mentions;
use crate::frontend;
use crate::source::{self, FileId};

/// The nearest of the workspace's headers that define a type of this name, or a function or a constant.
pub fn file_defining(workspace: &Workspace, from: FileId, name: &str) -> Option<FileId> {
    let files = Mentions::of(workspace).files(&Mentions::definition_of(name), workspace.path(from)?);
    let mut headers = files.map(|(path, _)| path).filter(|path| source::is_header(path));
    let defines = |path: &&std::path::Path| {
        workspace.peek(path).is_some_and(|text| frontend::definitions(&text).any(|own| own == name))
    };
    headers.find(defines).map(|path| workspace.id(path))
}

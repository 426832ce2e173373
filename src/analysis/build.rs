//! What a compiler needs in order to see a class as the analysis saw it.

use std::path::PathBuf;

use super::Settings;
use super::workspace::Workspace;
use crate::frontend::Includes;
use crate::packs::Packs;
use crate::source::FileId;

#[derive(Debug, Default)]
pub struct Build {
    /// The headers to include, with the class's own last.
    pub headers: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    pub defines: Vec<String>,
    /// Whether the library that each of the packs' shims is for is in reach.
    pub shims: Vec<bool>,
    /// The `#if` condition that the class was checked under, if that is not the default.
    pub condition: Option<String>,
}

impl Build {
    /// `extra` are the files that were in reach of `file` although it does not include them.
    pub(super) fn new(
        workspace: &Workspace,
        settings: &Settings,
        packs: &Packs,
        file: FileId,
        extra: &[FileId],
    ) -> Build {
        let files: Vec<FileId> = [&workspace.forced(file), extra, &[file]].concat();
        let own = workspace.path(file).map_or(&settings.database.shared, |path| settings.database.flags(path));
        let given = settings.include_folders.iter().map(|folder| settings.working_directory.join(folder));
        let mut include_folders: Vec<PathBuf> = given.chain(own.include_folders(false).cloned()).collect();
        for folder in
            workspace.closure(files.iter().copied()).into_iter().flat_map(|file| workspace.search_folders(file))
        {
            if !include_folders.contains(&folder) {
                include_folders.push(folder);
            }
        }
        let in_reach = |written: &String| include_folders.iter().any(|folder| folder.join(written).is_file());
        Build {
            headers: files.iter().filter_map(|&file| workspace.path(file)).map(PathBuf::from).collect(),
            shims: packs.shims.iter().map(|shim| shim.includes.iter().all(in_reach)).collect(),
            include_folders,
            defines: own.defines_under(&settings.defines).cloned().collect(),
            condition: None,
        }
    }
}

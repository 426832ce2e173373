//! The modules that Python code can import, served to the evaluator.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use rustc_hash::FxHashMap;

use crate::analysis::workspace::Workspace;
use crate::frontend;
use crate::host::python::ModuleId;
use crate::host::{self};
use crate::ir::{Decl, Expr, Name};
use crate::packs::{LAW_FILE, Packs};
use crate::source::{FileId, Span};

pub struct Modules<'a> {
    workspace: &'a Workspace,
    packs: &'a Packs,
    /// Holds the conditions of comments, once they are parsed.
    promises: &'a boxcar::Vec<Expr>,
    found: RefCell<FxHashMap<(FileId, Name), Option<ModuleId>>>,
}

impl<'a> Modules<'a> {
    pub fn new(workspace: &'a Workspace, packs: &'a Packs, promises: &'a boxcar::Vec<Expr>) -> Modules<'a> {
        Modules { workspace, packs, promises, found: RefCell::default() }
    }

    fn search(&self, from: FileId, path: Name) -> Option<ModuleId> {
        let (dotted, stubs) = (path.as_str(), &self.packs.python);
        let of_pack = |name: Name| stubs.has_module(name).then_some(ModuleId::Pack(name));
        // A copy of a library that a pack describes is not read.
        if stubs.has_module(Name::new(dotted.split('.').next()?)) {
            return of_pack(path);
        }
        let by_ending = || of_pack(Name::new(&format!("*.{}", dotted.rsplit_once('.')?.1)));
        self.file(self.workspace.path(from)?, dotted)
            .map(|path| ModuleId::File(self.workspace.id(&path)))
            .or_else(by_ending)
    }

    /// Looks in each folder above the importing file, then for the nearest path that ends that way.
    fn file(&self, from: &Path, dotted: &str) -> Option<PathBuf> {
        let names = dotted.trim_start_matches('.');
        let (levels, stem) = (dotted.len() - names.len(), PathBuf::from_iter(names.split('.')));
        let endings = [Some(stem.join("__init__.py")), (!names.is_empty()).then(|| stem.with_extension("py"))];
        let within = |folder: &Path| {
            endings.iter().flatten().map(|ending| folder.join(ending)).find(|path| self.workspace.is_file(path))
        };
        if levels > 0 {
            return within(from.ancestors().nth(levels)?);
        }
        // A plain name in a package is the standard library's or another project's, whatever lies beside the file.
        let is_root = |folder: &&Path| !self.workspace.is_file(&folder.join("__init__.py"));
        // The search leaves the workspace only to get out of a package.
        let mut folders = from.ancestors().skip(1).enumerate().filter(|(_, folder)| is_root(folder));
        let depth = self.workspace.inside(from).components().count();
        let nearest_root = folders.next().map(|(_, folder)| folder);
        let mut folders =
            nearest_root.into_iter().chain(folders.take_while(|(level, _)| *level < depth).map(|(_, folder)| folder));
        let nearest = || {
            endings
                .iter()
                .flatten()
                .filter(|_| names.contains('.'))
                .find_map(|ending| self.workspace.nearest_ending(from, ending))
        };
        folders.find_map(within).or_else(nearest)
    }
}

impl<'a> host::python::Modules<'a> for Modules<'a> {
    fn find(&self, from: FileId, path: Name) -> Option<ModuleId> {
        *self.found.borrow_mut().entry((from, path)).or_insert_with(|| {
            let shared = || self.workspace.python.imports.lock().unwrap_or_else(PoisonError::into_inner);
            let known = shared().get(&(from, path)).copied();
            known.unwrap_or_else(|| {
                let found = self.search(from, path);
                *shared().entry((from, path)).or_insert(found)
            })
        })
    }

    fn declared(&self, module: ModuleId, name: Name) -> Vec<&'a Decl> {
        match module {
            ModuleId::Pack(module) => self
                .packs
                .python
                .outlines(module)
                .flat_map(|outline| outline.anywhere(name))
                .map(|(_, decl)| decl)
                .collect(),
            ModuleId::File(file) => self
                .workspace
                .module(file)
                .iter()
                .flat_map(|module| module.outline.anywhere(name))
                .map(|(_, decl)| decl)
                .collect(),
        }
    }

    fn operator(&self, from: FileId, name: &str) -> Option<(ModuleId, Name)> {
        let (file, function) = super::operators::function_of(self.workspace, self.packs, from, name)?;
        Some((ModuleId::File(file), Name::new(function)))
    }

    fn assumptions(&self, function: &'a Decl) -> Vec<(u32, &'a Expr)> {
        let promise = |comment: Span| {
            let text = self.workspace.text(comment.file)?.as_str();
            let condition =
                frontend::python::parse_expression(LAW_FILE, frontend::assumption(text.get(comment.range())?)?)?;
            let line = text[..comment.start as usize].rfind('\n').map_or(0, |newline| newline + 1);
            Some((line as u32, &self.promises[self.promises.push(condition)]))
        };
        let (inside, comments) =
            (function.doc_span.start..=function.span.end + 2, self.workspace.annotations(function.span.file));
        comments.into_iter().filter(|comment| inside.contains(&comment.start)).filter_map(promise).collect()
    }
}

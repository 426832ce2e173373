//! The functions that may call a given one, in its own file and in others.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::{functions, handle};
use crate::analysis::samples::is_sample;
use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::caches::{Callers, Launches};
use crate::analysis::workspace::mentions::Mentions;
use crate::host::Entry;
use crate::ir::{DeclKind, Name, Outline};
use crate::source::{self, FileId};

/// In how many of the files that mention a function its callers are looked for.
pub const MAX_CALLING_FILES: usize = 64;

pub struct CallGraph<'a> {
    workspace: &'a Workspace,
    /// The file that is checked, and its declarations.
    file: FileId,
    outline: &'a Outline,
    /// Where the index of that file is kept. A variant's is not shared with other files.
    own: &'a Launches,
    functions: RefCell<FxHashMap<FileId, Rc<[Entry<'a>]>>>,
}

/// The other files that may call a function.
#[derive(Default)]
pub struct Users {
    pub files: Vec<FileId>,
    /// Whether there may be more than those.
    pub is_cut: bool,
}

impl<'a> CallGraph<'a> {
    pub fn new(workspace: &'a Workspace, file: FileId, outline: &'a Outline, own: &'a Launches) -> CallGraph<'a> {
        CallGraph { workspace, file, outline, own, functions: RefCell::default() }
    }

    pub fn outline(&self, file: FileId) -> Option<&'a Outline> {
        if file == self.file {
            Some(self.outline)
        } else {
            self.workspace.parsed(file).ok().map(|parsed| &parsed.outline)
        }
    }

    pub fn functions(&self, file: FileId) -> Rc<[Entry<'a>]> {
        let list = || self.outline(file).map(functions).unwrap_or_default().into();
        Rc::clone(self.functions.borrow_mut().entry(file).or_insert_with(list))
    }

    /// The functions of a file that mention a name.
    pub fn naming(&self, file: FileId, name: Name) -> Vec<Entry<'a>> {
        let entries = self.functions(file);
        let launches = if file == self.file { self.own } else { &self.workspace.launches };
        let cell = Arc::clone(launches.callers.lock().unwrap_or_else(PoisonError::into_inner).entry(file).or_default());
        let callers = cell.get_or_init(|| Arc::new(Callers::of(&entries)));
        callers.naming(name).iter().filter_map(|&index| entries.get(index).cloned()).collect()
    }

    /// The functions of `file` that may call `callee`.
    pub fn callers(&self, file: FileId, callee: &Entry<'a>) -> Vec<Entry<'a>> {
        let mut callers = self.naming(file, handle(callee));
        // A kernel cannot call host code, so it means something else by that name.
        let may_call = |caller: &Entry<'a>| callee.on_device || !caller.function.traits.kernel;
        callers.retain(|caller| caller.function.id() != callee.function.id() && may_call(caller));
        callers
    }

    /// Whether a function names one of some others in its file, or one that may call them.
    pub fn leads_to<'e>(&self, file: FileId, from: &Entry<'a>, to: impl Iterator<Item = &'e Entry<'a>>) -> bool
    where
        'a: 'e,
    {
        let (words, mut pending) = (FxHashSet::from_iter(from.function.words()), Vec::from_iter(to.map(handle)));
        let mut seen = FxHashSet::from_iter(pending.iter().copied());
        while let Some(name) = pending.pop() {
            if words.contains(&name) {
                return true;
            }
            pending.extend(self.naming(file, name).iter().map(handle).filter(|&caller| seen.insert(caller)));
        }
        false
    }

    pub fn users(&self, file: FileId, callee: &Entry<'a>) -> Users {
        let name = handle(callee);
        let defines_own = |outline: &Outline| {
            outline.anywhere(name).any(|(namespace, decl)| {
                namespace == callee.namespace && decl.kind == DeclKind::Function && decl.traits.defined
            })
        };
        let calls = |&user: &FileId| {
            self.outline(user).is_some_and(|outline| !defines_own(outline)) && !self.naming(user, name).is_empty()
        };
        let mut mentioning = self.mentioning(file, callee);
        let files = mentioning.by_ref().take(MAX_CALLING_FILES).filter(calls).collect();
        Users { files, is_cut: mentioning.next().is_some() }
    }

    /// The other files whose text names a function, and its class if it has one, and that can see it. None is parsed.
    pub fn mentioning(&self, file: FileId, callee: &Entry<'a>) -> impl Iterator<Item = FileId> + use<'a> {
        let workspace = self.workspace;
        let path = workspace.path(file).unwrap_or(Path::new(""));
        let is_linked = !callee.function.traits.is_static && callee.classes.is_empty() && !source::is_header(path);
        let (mentions, class) = (Mentions::of(workspace), callee.classes.first().map(|class| class.name));
        let among_samples = is_sample(workspace, path);
        let paths = mentions.files(handle(callee).as_str(), path).map(|(path, _)| path);
        paths
            .filter(move |user| among_samples || !is_sample(workspace, user))
            .filter(move |user| class.is_none_or(|class| mentions.has(user, class.as_str())))
            .map(|user| workspace.id(user))
            .filter(move |&user| user != file && (is_linked || workspace.closure([user]).contains(&file)))
    }

    /// The nearest kernel of this name.
    pub fn kernel_named(&self, name: Name) -> Option<(FileId, Entry<'a>)> {
        let within = |file: FileId| {
            self.outline(file)?.anywhere(name).next()?;
            let kernel =
                self.functions(file).iter().find(|entry| entry.on_device && entry.function.name == name)?.clone();
            Some((file, kernel))
        };
        within(self.file).or_else(|| {
            let files = Mentions::of(self.workspace).files(name.as_str(), self.workspace.path(self.file)?);
            files.filter(|(_, has_launch)| *has_launch).find_map(|(path, _)| within(self.workspace.id(path)))
        })
    }
}

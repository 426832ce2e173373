//! What is checked again for one candidate: some files, and in them only the declarations that the edit can reach. So a
//! fix costs no more in a header of a hundred classes than in one of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::workspace::Workspace;
use crate::ir::{Decl, DeclKind, Name};
use crate::source::is_python;

/// The names of some outermost declarations. `None` stands for all.
pub type Focus = Option<Arc<BTreeSet<&'static str>>>;

/// For each word, the outermost declarations that hold it.
type Users = FxHashMap<Name, Vec<Name>>;

#[derive(Clone)]
pub struct Scope {
    pub files: Vec<PathBuf>,
    pub focus: Focus,
}

impl Scope {
    pub fn whole(files: &[PathBuf]) -> Scope {
        Scope { files: files.to_vec(), focus: None }
    }
}

/// Sorts places in `path`, by their numbers, into groups that share the declarations which use them in `files`.
pub fn group(workspace: &Workspace, files: &[PathBuf], path: &Path, places: &[usize]) -> BTreeMap<Focus, Vec<usize>> {
    let (users, own) = (users(workspace, files), declarations(workspace, path));
    let mut groups: BTreeMap<Focus, Vec<usize>> = BTreeMap::new();
    for (index, place) in places.iter().enumerate() {
        let holder = own.iter().find(|decl| decl.span.range().contains(place));
        groups.entry(holder.map(|decl| Arc::new(reach(outermost(decl), &users)))).or_default().push(index);
    }
    groups
}

/// The declarations in `files` that are among `starts`, or that use one of those, directly or not.
pub fn users_of(workspace: &Workspace, files: &[PathBuf], starts: &[&Decl]) -> BTreeSet<&'static str> {
    let users = users(workspace, files);
    starts.iter().flat_map(|start| reach(outermost(start), &users)).collect()
}

/// The outermost ones.
pub fn declarations<'w>(workspace: &'w Workspace, path: &Path) -> Vec<&'w Decl> {
    let file = workspace.id(path);
    let outline = match is_python(path) {
        true => workspace.module(file).map(|module| &module.outline),
        false => workspace.parsed(file).map(|parsed| &parsed.outline),
    };
    let all = outline.into_iter().flat_map(|outline| &outline.decls);
    all.map(|(_, decl)| decl).filter(|decl| decl.kind != DeclKind::Namespace).collect()
}

fn users(workspace: &Workspace, files: &[PathBuf]) -> Users {
    let mut users = Users::default();
    for decl in files.iter().flat_map(|file| declarations(workspace, file)) {
        let own = Name::new(outermost(decl));
        for word in decl.words() {
            let list = users.entry(word).or_default();
            list.extend((list.last() != Some(&own)).then_some(own));
        }
    }
    users
}

/// A member that is defined outside its class counts as a part of it.
pub fn outermost(decl: &Decl) -> &'static str {
    decl.name.as_str().split("::").next().unwrap_or_default()
}

fn reach(start: &'static str, users: &Users) -> BTreeSet<&'static str> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(users.get(&Name::new(name)).into_iter().flatten().map(|user| user.as_str()));
        }
    }
    found
}

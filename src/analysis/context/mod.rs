//! The files that must be checked for the sake of others.
//!
//! A finding is reported if it has any location in the chosen paths, but it is found through the file that holds its
//! launch or its class. That file may use a helper that was chosen, or be called by a wrapper that was. So names are
//! followed from the chosen files in both directions, up to the code that is checked: in C++ by their spelling, and in
//! Python through imports. To find too much costs time and changes no finding.

mod items;
mod python;

use std::path::Path;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::bindings;
use super::file_check::FileResult;
use super::python::Modules;
use super::select::{Selected, Selection, select};
use super::workspace::Workspace;
use super::workspace::mentions::Mentions;
use super::{Omission, Settings};
use crate::packs::Packs;
use crate::source::{self, FileId, is_python};
use items::{Item, Items, Role};
use python::{Graph, Target};

/// An editor cannot wait for every user of a common header, so it gets the nearest of them.
const MAX_BRIEF_FILES: usize = 8;
/// What is parsed for a search from up to this many files is kept, since their checks need it too.
const MAX_KEPT_FILES: usize = 64;

struct Search<'a> {
    workspace: &'a Workspace,
    packs: &'a Packs,
    chosen: FxHashSet<FileId>,
    /// No name is followed through the files that git ignores, such as a virtual environment's.
    ignored: FxHashSet<FileId>,
    is_brief: bool,
    items: FxHashMap<FileId, Rc<Items<'a>>>,
    closures: FxHashMap<FileId, FxHashSet<FileId>>,
    found: FxHashSet<FileId>,
}

/// The files outside a selection that may give a finding inside it, and that a check of the whole workspace includes.
pub fn files(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    selection: &Selection,
    results: &[FileResult],
) -> Vec<Selected> {
    if !settings.with_context || selection.files.is_empty() || selection.is_whole(settings) {
        return Vec::new();
    }
    let checked = selection.files.iter().zip(results).filter(|(_, result)| matches!(result, FileResult::Checked(_)));
    let starts: Vec<FileId> = checked.map(|(file, _)| workspace.id(&file.path)).collect();
    let chosen: FxHashSet<FileId> = selection.files.iter().map(|file| workspace.id(&file.path)).collect();
    if workspace.sources().all(|path| chosen.contains(&workspace.id(path))) {
        return Vec::new();
    }
    let whole = Settings { paths: selection.roots.clone(), boundary: None, ..settings.clone() };
    let Selection { mut files, left_out, .. } = select(&whole, workspace.overlay());
    let ignored =
        left_out.iter().filter(|(_, why)| matches!(why, Omission::Ignored)).map(|(path, _)| workspace.id(path));
    let ignored = ignored.filter(|file| !chosen.contains(file)).collect();
    let (items, closures, found) = Default::default();
    let mut search =
        Search { workspace, packs, chosen, ignored, is_brief: settings.wanted.brief, items, closures, found };
    let (python, cpp): (Vec<FileId>, Vec<FileId>) = starts.iter().partition(|&&file| is_python(search.path(file)));
    search.follow_cpp_callees(&cpp);
    let promises = boxcar::Vec::new();
    let mut graph = Graph::new(workspace, packs, Modules::new(workspace, packs, &promises));
    search.follow_python_callees(&mut graph, &python);
    search.follow_python_users(&mut graph, &python);
    search.follow_cpp_users(&cpp);
    search.follow_mirrors(&cpp);
    files.retain(|file| search.found.contains(&workspace.id(&file.path)));
    files
}

impl<'a> Search<'a> {
    /// Goes from each definition to the code that uses it.
    fn follow_cpp_users(&mut self, starts: &[FileId]) {
        let mut pending = std::collections::VecDeque::new();
        for &file in starts {
            let items = self.items(file);
            // A class that has laws is judged by those, and its users are many.
            let is_start = |item: &&Item<'a>| item.role != Role::Prototype && !(self.is_brief && item.is_subject());
            pending.extend(items.list.iter().filter(is_start).map(|item| (file, item.name, item.is_linked)));
        }
        let mut seen: FxHashSet<_> = pending.iter().copied().collect();
        while let Some((home, name, is_linked)) = pending.pop_front() {
            for user in self.mentioning(home, name) {
                if self.is_full() {
                    return;
                }
                if self.chosen.contains(&user) || !(is_linked || self.includes(user, home)) {
                    continue;
                }
                for item in self.items(user).holding(name) {
                    if item.is_checked() {
                        self.found.insert(user);
                    } else if item.role != Role::Prototype && seen.insert((user, item.name, item.is_linked)) {
                        pending.push_back((user, item.name, item.is_linked));
                    }
                }
            }
        }
    }

    /// A pair of functions in two files is checked with the one that has the second of their mirrored words.
    fn follow_mirrors(&mut self, starts: &[FileId]) {
        for &file in starts {
            for item in self.items(file).list.iter().filter(|item| item.role == Role::Code) {
                for mirror in self.packs.words.mirrors(item.name).iter().filter(|mirror| !mirror.is_first) {
                    let others = self.mentioning(file, &Mentions::definition_of(&mirror.name));
                    self.found.extend(others.into_iter().filter(|other| !self.chosen.contains(other)));
                }
            }
        }
    }

    /// Goes from each call to its definition, through the declaration that C++ asks for.
    fn follow_cpp_callees(&mut self, starts: &[FileId]) {
        let mut declared: FxHashMap<&'a str, Vec<(FileId, Item<'a>)>> = FxHashMap::default();
        let (mut in_reach, mut seen, mut searched) = <(FxHashSet<_>, FxHashSet<_>, FxHashSet<_>)>::default();
        let (mut files, mut pending) = (starts.to_vec(), self.own_items(starts));
        while !pending.is_empty() && !self.is_full() {
            for file in self.workspace.closure(files.drain(..)).into_iter().filter(|&file| in_reach.insert(file)) {
                for item in self.items(file).list.iter().filter(|item| item.role != Role::Other) {
                    declared.entry(item.name).or_default().push((file, item.clone()));
                }
            }
            for word in std::mem::take(&mut pending).iter().flat_map(Item::words) {
                let mut callees = declared.get(word).cloned().unwrap_or_default();
                callees.retain(|(file, item)| seen.insert((*file, item.text.as_ptr())));
                if let Some(&(home, _)) = callees.iter().find(|(_, item)| item.role == Role::Prototype)
                    && searched.insert(word)
                {
                    let definitions = self.definitions(home, word, word);
                    files.extend(definitions.iter().map(|(file, _)| *file));
                    callees.extend(definitions);
                }
                self.enter(callees, &mut pending);
            }
        }
    }

    fn follow_python_users(&mut self, graph: &mut Graph<'a>, starts: &[FileId]) {
        let mut pending = std::collections::VecDeque::<Target>::new();
        for &file in starts {
            pending.extend(graph.own_targets(file).into_iter().chain([(file, None)]));
        }
        let mut seen: FxHashSet<Target> = pending.iter().copied().collect();
        while let Some(target) = pending.pop_front().filter(|_| !self.is_full()) {
            let users = graph.keys(target).into_iter().flat_map(|key| self.mentioning(target.0, key));
            for user in Vec::from_iter(users.filter(|user| !self.chosen.contains(user))) {
                for own in graph.definitions(user).iter().filter(|own| own.targets.contains(&target)) {
                    if own.is_checked {
                        self.found.insert(user);
                    } else {
                        pending
                            .extend([(user, Some(own.name)), (user, None)].into_iter().filter(|&new| seen.insert(new)));
                    }
                }
            }
        }
    }

    fn follow_python_callees(&mut self, graph: &mut Graph<'a>, starts: &[FileId]) {
        let mut pending = Vec::from_iter(starts.iter().flat_map(|&file| graph.own_targets(file)));
        // `bound` has the files with C++ functions that Python calls.
        let (mut seen, mut asked, mut bound) =
            (FxHashSet::from_iter(pending.clone()), FxHashSet::default(), Vec::new());
        while let Some((file, name)) = pending.pop().filter(|_| !self.is_full()) {
            for own in graph.definitions(file).iter().filter(|own| name.is_none_or(|name| name == own.name)) {
                self.found.extend((own.is_checked && !self.chosen.contains(&file)).then_some(file));
                pending.extend(own.targets.iter().filter(|&&new| !self.ignored.contains(&new.0) && seen.insert(new)));
                for word in own.attributes.iter().filter(|&&word| asked.insert(word)) {
                    for (binder, target) in bindings::targets_of(self.workspace, self.packs, word.as_str(), file) {
                        let definitions = self.definitions(binder, target, target).into_iter();
                        bound.extend(definitions.filter(|(_, item)| item.role == Role::Code).map(|(file, _)| file));
                    }
                }
            }
        }
        bound.sort_unstable_by_key(|file| file.0);
        bound.dedup();
        self.found.extend(&bound);
        self.follow_cpp_callees(&bound);
    }

    /// Takes the files of the callees that launch, and goes on with what all of them call.
    fn enter(&mut self, callees: Vec<(FileId, Item<'a>)>, pending: &mut Vec<Item<'a>>) {
        for (file, callee) in callees.into_iter().filter(|(file, _)| !self.chosen.contains(file)) {
            if callee.is_host_of_device() {
                self.found.insert(file);
            }
            // A class of C++ names much that no call of it runs.
            if callee.role != Role::Class {
                pending.push(callee);
            }
        }
    }

    /// The definitions of a name, in the files that are not chosen and that the index lists under `key`.
    fn definitions(&mut self, near: FileId, key: &str, name: &str) -> Vec<(FileId, Item<'a>)> {
        let mut found = Vec::new();
        for file in self.mentioning(near, key) {
            if !self.chosen.contains(&file) && !source::is_header(self.path(file)) {
                let is_definition =
                    |item: &&Item<'a>| item.name == name && matches!(item.role, Role::Code | Role::Class);
                found.extend(self.items(file).list.iter().filter(is_definition).map(|item| (file, item.clone())));
            }
        }
        found
    }

    fn own_items(&mut self, files: &[FileId]) -> Vec<Item<'a>> {
        files.iter().flat_map(|&file| self.items(file).list.clone()).collect()
    }

    /// The files of the same language that may hold a word, nearest first.
    fn mentioning(&self, near: FileId, word: &str) -> Vec<FileId> {
        let (workspace, path) = (self.workspace, self.path(near));
        let mentions = if is_python(path) { Mentions::of_python(workspace) } else { Mentions::of(workspace) };
        mentions
            .files(word, path)
            .map(|(path, _)| workspace.id(path))
            .filter(|file| !self.ignored.contains(file))
            .collect()
    }

    fn includes(&mut self, user: FileId, header: FileId) -> bool {
        let closure = || self.workspace.closure([user]).into_iter().collect();
        self.closures.entry(user).or_insert_with(closure).contains(&header)
    }

    fn items(&mut self, file: FileId) -> Rc<Items<'a>> {
        let read = || Rc::new(Items::of(self.workspace, self.packs, file, self.chosen.len() <= MAX_KEPT_FILES));
        Rc::clone(self.items.entry(file).or_insert_with(read))
    }

    fn path(&self, file: FileId) -> &'a Path {
        self.workspace.path(file).unwrap_or(Path::new(""))
    }

    fn is_full(&self) -> bool {
        self.is_brief && self.found.len() >= MAX_BRIEF_FILES
    }
}

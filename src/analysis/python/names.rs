//! Which functions mention a name, in one module and in those that import it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::functions::{functions, own_text};
use crate::analysis::samples::is_sample;
use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::Mentions;
use crate::frontend::python::spellings;
use crate::host::python::Entry;
use crate::ir::{Decl, DeclKind, Name};
use crate::program::{Gap, Limit};
use crate::source::FileId;

/// In how many of the other files that mention a name its users are looked for.
const MAX_FILES: usize = 48;

pub struct Names<'a> {
    workspace: &'a Workspace,
    indices: RefCell<FxHashMap<FileId, Rc<Index<'a>>>>,
}

/// The functions of one module.
#[derive(Default)]
struct Index<'a> {
    functions: Vec<Entry<'a>>,
    /// For each word, the numbers of the functions whose own code holds it.
    holders: FxHashMap<&'a str, Vec<usize>>,
    /// For each word, those that follow it after `as`.
    aliases: FxHashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Names<'a> {
    pub fn new(workspace: &'a Workspace) -> Names<'a> {
        Names { workspace, indices: RefCell::default() }
    }

    /// The functions that mention the name by which `function` is reached, and the reason why there may be more.
    pub fn naming(&self, function: &Decl, name: Name, is_importable: bool) -> (Vec<Entry<'a>>, Option<Gap>) {
        let (workspace, file) = (self.workspace, function.span.file);
        let mut found = self.within(file, name);
        let Some(path) = workspace.path(file).filter(|_| is_importable) else { return (found, None) };
        let (among_samples, member) = (is_sample(workspace, path), format!(".{name}"));
        let paths = Mentions::of_python(workspace).files(name.as_str(), path).map(|(path, _)| path);
        let mut users =
            paths.filter(|user| among_samples || !is_sample(workspace, user)).map(|user| workspace.id(user));
        for user in users.by_ref().take(MAX_FILES).filter(|&user| user != file) {
            let Ok(module) = workspace.module(user) else { continue };
            // A module that defines the name itself gets at another's as an attribute.
            let has_own = module.outline.anywhere(name).any(|(_, decl)| decl.kind != DeclKind::Variable);
            let text = workspace.text(user).map_or("", |text| text.as_str());
            let takes_it = |entry: &Entry<'a>| own_text(text, entry.function).any(|code| code.contains(&member));
            if !has_own || text.contains(&member) {
                found.extend(self.within(user, name).into_iter().filter(|entry| !has_own || takes_it(entry)));
            }
        }
        (found, users.next().map(|_| Gap::Limit(Limit::CallingFiles, MAX_FILES)))
    }

    /// The functions that use a name which C++ code in `home` exports. `None` if there may be more.
    pub fn calling(&self, home: FileId, name: Name) -> Option<Vec<Entry<'a>>> {
        let (workspace, path, member) = (self.workspace, self.workspace.path(home)?, format!(".{name}"));
        let paths = Mentions::of_python(workspace).files(name.as_str(), path).map(|(path, _)| path);
        let mut users = paths.filter(|user| is_sample(workspace, path) || !is_sample(workspace, user));
        let mut found = Vec::new();
        for user in users.by_ref().take(MAX_FILES).map(|user| workspace.id(user)) {
            let (index, text) = (self.index_of(user), workspace.text(user)?.as_str());
            let holders =
                index.holders.get(name.as_str()).into_iter().flatten().map(|&number| &index.functions[number]);
            let is_break = |letter: char| !letter.is_alphanumeric() && letter != '_';
            let is_word = |rest: &str| rest.chars().next().is_none_or(is_break);
            for entry in holders {
                let uses = own_text(text, entry.function)
                    .flat_map(|code| code.match_indices(&member).map(move |(at, _)| code.split_at(at)));
                let owners = uses
                    .filter(|(_, rest)| is_word(&rest[member.len()..]))
                    .filter_map(|(before, _)| before.rsplit(is_break).next());
                let owners = Vec::from_iter(owners);
                found.extend((!owners.is_empty()).then(|| (entry.clone(), owners)));
            }
        }
        // A wrapper often has the name of what it wraps. Whoever takes that name from another module calls the wrapper.
        let native = Vec::from_iter(
            found.iter().filter(|(entry, _)| entry.function.name == name).flat_map(|(_, owners)| owners.clone()),
        );
        found.retain(|(_, owners)| native.is_empty() || owners.iter().any(|owner| native.contains(owner)));
        users.next().is_none().then(|| found.into_iter().map(|(entry, _)| entry).collect())
    }

    fn index_of(&self, file: FileId) -> Rc<Index<'a>> {
        Rc::clone(self.indices.borrow_mut().entry(file).or_insert_with(|| Rc::new(self.index(file))))
    }

    /// The functions of a file whose own code holds a name, or one that it is imported as.
    fn within(&self, file: FileId, name: Name) -> Vec<Entry<'a>> {
        let index = self.index_of(file);
        let words = index.aliases.get(name.as_str()).into_iter().flatten().copied().chain([name.as_str()]);
        let mut numbers: Vec<usize> = words.filter_map(|word| index.holders.get(word)).flatten().copied().collect();
        numbers.sort_unstable();
        numbers.dedup();
        let found = numbers.into_iter().map(|number| &index.functions[number]);
        found.filter(|entry| entry.function.name != name).cloned().collect()
    }

    fn index(&self, file: FileId) -> Index<'a> {
        let (Ok(module), Some(text)) = (self.workspace.module(file), self.workspace.text(file)) else {
            return Index::default();
        };
        let mut index = Index { functions: functions(&module.outline), ..Index::default() };
        for (number, entry) in index.functions.iter().enumerate() {
            for word in own_text(text.as_str(), entry.function).flat_map(spellings) {
                let holders = index.holders.entry(word).or_default();
                if holders.last() != Some(&number) {
                    holders.push(number);
                }
            }
        }
        for (at, keyword) in text.as_str().match_indices(" as ") {
            let (before, after) = (&text.as_str()[..at], &text.as_str()[at + keyword.len()..]);
            let original = before.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next();
            index.aliases.entry(original.unwrap_or("")).or_default().extend(spellings(after).next());
        }
        index
    }
}

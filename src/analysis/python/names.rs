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
pub const MAX_FILES: usize = 48;

pub struct Names<'a> {
    pub workspace: &'a Workspace,
    indices: RefCell<FxHashMap<FileId, Rc<Index<'a>>>>,
}

/// The functions of one module.
#[derive(Default)]
pub struct Index<'a> {
    functions: Vec<Entry<'a>>,
    /// For each word, the numbers of the functions whose own code holds it.
    holders: FxHashMap<&'a str, Vec<usize>>,
    /// For each word, those that follow it after `as`.
    aliases: FxHashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Index<'a> {
    pub fn aliases_of(&self, name: Name) -> &[&'a str] {
        self.aliases.get(name.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The functions whose own code holds one of some words.
    pub fn holding(&self, words: impl Iterator<Item = &'a str>) -> Vec<Entry<'a>> {
        let mut numbers: Vec<usize> = words.filter_map(|word| self.holders.get(word)).flatten().copied().collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().map(|number| self.functions[number].clone()).collect()
    }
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

    pub fn index_of(&self, file: FileId) -> Rc<Index<'a>> {
        Rc::clone(self.indices.borrow_mut().entry(file).or_insert_with(|| Rc::new(self.index(file))))
    }

    /// The functions of a file whose own code holds a name, or one that it is imported as.
    fn within(&self, file: FileId, name: Name) -> Vec<Entry<'a>> {
        let index = self.index_of(file);
        let mut found = index.holding(index.aliases_of(name).iter().copied().chain([name.as_str()]));
        found.retain(|entry| entry.function.name != name);
        found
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

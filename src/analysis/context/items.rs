//! A C++ file as a list of named pieces of text: its outermost declarations and its macros.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::for_each_word;
use crate::frontend::{Directive, Includes};
use crate::ir::{Decl, DeclKind, Outline};
use crate::packs::Packs;
use crate::source::{self, FileId};

#[derive(Default)]
pub struct Items<'a> {
    pub list: Vec<Item<'a>>,
    /// For each word, the numbers of the items that hold it.
    holders: OnceCell<FxHashMap<&'a str, Vec<usize>>>,
}

#[derive(Clone)]
pub struct Item<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub role: Role,
    /// Whether a file can use it without including its own.
    pub is_linked: bool,
    workspace: &'a Workspace,
    packs: &'a Packs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A function with a body, or a macro.
    Code,
    /// A function that is defined elsewhere.
    Prototype,
    Class,
    Other,
}

impl<'a> Items<'a> {
    /// A file that cannot be read has none. Unless `keeps`, what is parsed for this is dropped again.
    pub fn of(workspace: &'a Workspace, packs: &'a Packs, file: FileId, keeps: bool) -> Items<'a> {
        let (Some(path), Some(text)) = (workspace.path(file), workspace.text(file)) else { return Items::default() };
        let item = |decl: &Decl| {
            let role = match decl.kind {
                DeclKind::Function if decl.traits.defined => Role::Code,
                DeclKind::Function => Role::Prototype,
                DeclKind::Class => Role::Class,
                _ => Role::Other,
            };
            let is_linked = role == Role::Code && !decl.traits.is_static && !source::is_header(path);
            // A member that is defined outside its class is reached through that class.
            let name = decl.name.as_str().split("::").next().unwrap_or("");
            Item { name, text: text.slice(decl.span.range()), role, is_linked, workspace, packs }
        };
        let declared = |outline: &Outline| -> Vec<Item<'a>> {
            let decls = outline.decls.iter().map(|(_, decl)| decl);
            decls.filter(|decl| decl.kind != DeclKind::Namespace).map(item).collect()
        };
        let list = if keeps || workspace.is_parsed(file) {
            workspace.parsed(file).map(|parsed| declared(&parsed.outline))
        } else {
            workspace.parse(file, &[]).map(|parsed| declared(&parsed.outline))
        };
        let macros = workspace.directives(file).iter().filter_map(Directive::definition).map(|(name, range)| Item {
            name: name.as_str(),
            text: text.slice(range),
            role: Role::Code,
            is_linked: false,
            workspace,
            packs,
        });
        Items { list: list.into_iter().flatten().chain(macros).collect(), holders: OnceCell::new() }
    }

    /// The items that mention a word.
    pub fn holding(&self, word: &str) -> impl Iterator<Item = &Item<'a>> {
        let holders = self.holders.get_or_init(|| {
            let mut holders: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
            for (number, item) in self.list.iter().enumerate() {
                item.words().into_iter().for_each(|word| holders.entry(word).or_default().push(number));
            }
            holders
        });
        holders.get(word).into_iter().flatten().map(|&number| &self.list[number])
    }
}

impl<'a> Item<'a> {
    /// Each once, in order of spelling.
    pub fn words(&self) -> Vec<&'a str> {
        let mut words = Vec::new();
        for_each_word(self.text.as_bytes(), |word| words.extend(str::from_utf8(word)));
        words.sort_unstable();
        words.dedup();
        words
    }

    /// Whether the check of its file runs it.
    pub fn is_checked(&self) -> bool {
        self.is_subject() || self.workspace.triggers().kernel_code.are_in(self.text)
    }

    pub fn is_subject(&self) -> bool {
        self.role == Role::Class && self.workspace.triggers().may_hold_subjects(self.text, &self.packs.words, |_| false)
    }

    /// Whether it is a kernel, or launches, allocates or copies, so that what its callers pass is judged.
    pub fn is_host_of_device(&self) -> bool {
        self.workspace.triggers().host_code.are_in(self.text)
    }
}

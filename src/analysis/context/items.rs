//! A file as a list of named pieces of text: its outermost declarations and its macros.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::python;
use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::for_each_word;
use crate::frontend::{Directive, Includes};
use crate::ir::{Decl, DeclKind, Outline};
use crate::packs::Packs;
use crate::source::{self, FileId, is_python};

#[derive(Default)]
pub struct Items<'a> {
    pub list: Vec<Item<'a>>,
    /// For each word, the numbers of the items that hold it.
    holders: OnceCell<FxHashMap<&'a str, Vec<usize>>>,
    /// For Python with no `import *`, the words that may stand for something in another file.
    foreign: Option<FxHashSet<&'a str>>,
}

#[derive(Clone)]
pub struct Item<'a> {
    pub file: FileId,
    pub name: &'a str,
    pub text: &'a str,
    pub role: Role,
    /// Whether a file can use it without including its own.
    pub is_linked: bool,
    language: Language<'a>,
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

#[derive(Clone, Copy)]
enum Language<'a> {
    Cpp(&'a Workspace, &'a Packs),
    Python(&'a Packs),
}

impl<'a> Items<'a> {
    /// A file that cannot be read has none. Unless `keeps`, what is parsed for this is dropped again.
    pub fn of(workspace: &'a Workspace, packs: &'a Packs, file: FileId, keeps: bool) -> Items<'a> {
        let (Some(path), Some(text)) = (workspace.path(file), workspace.text(file)) else { return Items::default() };
        let language = if is_python(path) { Language::Python(packs) } else { Language::Cpp(workspace, packs) };
        let item = |decl: &Decl| {
            let role = match decl.kind {
                DeclKind::Function if decl.traits.defined || is_python(path) => Role::Code,
                DeclKind::Function => Role::Prototype,
                DeclKind::Class => Role::Class,
                _ => Role::Other,
            };
            let is_linked = match language {
                Language::Cpp(..) => role == Role::Code && !decl.traits.is_static && !source::is_header(path),
                Language::Python(_) => true,
            };
            // A member that is defined outside its class is reached through that class.
            let name = decl.name.as_str().split("::").next().unwrap_or("");
            Item { file, name, text: text.slice(decl.span.range()), role, is_linked, language }
        };
        let declared = |outline: &Outline| -> Vec<Item<'a>> {
            let decls = outline.decls.iter().map(|(_, decl)| decl);
            decls.filter(|decl| decl.kind != DeclKind::Namespace).map(item).collect()
        };
        let list = match language {
            Language::Python(_) => workspace.module(file).map(|module| declared(&module.outline)),
            _ if keeps || workspace.is_parsed(file) => workspace.parsed(file).map(|parsed| declared(&parsed.outline)),
            _ => workspace.parse(file, &[]).map(|parsed| declared(&parsed.outline)),
        };
        let macros = workspace.directives(file).iter().filter_map(Directive::definition).map(|(name, range)| Item {
            file,
            name: name.as_str(),
            text: text.slice(range),
            role: Role::Code,
            is_linked: false,
            language,
        });
        let foreign = (is_python(path) && !text.as_str().contains("import *")).then(|| foreign_words(text.as_str()));
        Items { list: list.into_iter().flatten().chain(macros).collect(), holders: OnceCell::new(), foreign }
    }

    pub fn may_take_from_elsewhere(&self, name: &str) -> bool {
        self.foreign.as_ref().is_none_or(|words| words.contains(name))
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

/// The words that are imported, and those after a dot.
fn foreign_words(text: &str) -> FxHashSet<&str> {
    let is_break = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let mut words = FxHashSet::from_iter(text.split('.').skip(1).filter_map(|rest| rest.split(is_break).next()));
    for rest in text.match_indices("import").map(|(at, word)| &text[at + word.len()..]) {
        let is_open = rest.trim_start().starts_with('(');
        let mut ends = rest.match_indices(if is_open { ')' } else { '\n' }).map(|(at, _)| at);
        let end = ends.find(|&at| !rest[..at].trim_end().ends_with('\\')).unwrap_or(rest.len());
        words.extend(rest[..end].split(is_break));
    }
    words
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
        match self.language {
            Language::Cpp(workspace, _) => self.is_subject() || workspace.triggers().kernel_code.are_in(self.text),
            Language::Python(packs) => python::has_kernel_code(packs, self.text),
        }
    }

    pub fn is_subject(&self) -> bool {
        matches!(self.language, Language::Cpp(workspace, packs)
            if self.role == Role::Class && workspace.triggers().may_hold_subjects(self.text, &packs.words, |_| false))
    }

    /// Whether it is a kernel, or launches, allocates or copies, so that what its callers pass is judged.
    pub fn is_host_of_device(&self) -> bool {
        match self.language {
            Language::Cpp(workspace, _) => workspace.triggers().host_code.are_in(self.text),
            Language::Python(packs) => python::has_kernel_code(packs, self.text),
        }
    }
}

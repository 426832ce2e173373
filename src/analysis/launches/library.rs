//! The declarations that one file can see, served to the evaluator of kernels.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::Mentions;
use crate::frontend;
use crate::host::{self, Declared, Told};
use crate::ir::{CONVERSION, Decl, DeclKind, Expr, Name, Outline};
use crate::packs::Packs;
use crate::source::{self, FileId, Span};

/// How many calls deep a launch is looked for, and in how many files a definition.
const MAX_CALL_DEPTH: usize = 8;
const MAX_DEFINERS: usize = 3;

/// An `addrlint: assume`: where its line starts, where it starts, and its condition.
type Promise<'a> = (u32, u32, &'a Expr);

type Reach<'a> = (FxHashSet<FileId>, Vec<&'a Outline>);

pub struct Library<'a> {
    workspace: &'a Workspace,
    packs: &'a Packs,
    file: FileId,
    own: &'a Outline,
    /// Holds the conditions of comments, once they are parsed.
    promises: &'a boxcar::Vec<Expr>,
    /// The files in reach, nearest first, with their declarations. They are parsed for the first lookup.
    reach: OnceCell<RefCell<Reach<'a>>>,
    /// Whether a definition elsewhere has brought more files into reach.
    is_widened: Cell<bool>,
    declared: RefCell<FxHashMap<Name, Rc<[Declared<'a>]>>>,
    launching: RefCell<FxHashMap<usize, bool>>,
    assumptions: RefCell<FxHashMap<FileId, Rc<[Promise<'a>]>>>,
}

impl<'a> Library<'a> {
    /// `own` stands for `file`, and may be a variant of it.
    pub fn new(
        workspace: &'a Workspace,
        packs: &'a Packs,
        file: FileId,
        own: &'a Outline,
        promises: &'a boxcar::Vec<Expr>,
    ) -> Library<'a> {
        let (reach, is_widened, declared, launching, assumptions) = Default::default();
        Library { workspace, packs, file, own, promises, reach, is_widened, declared, launching, assumptions }
    }

    /// One that answers as a new one for `file` would, and knows its names already.
    pub fn reused(mut self, file: FileId) -> Option<Library<'a>> {
        self.launching.get_mut().clear();
        Some(self).filter(|library| library.file == file && !library.is_widened.get())
    }

    fn outline(&self, file: FileId) -> Option<&'a Outline> {
        if file == self.file { Some(self.own) } else { self.workspace.parsed(file).ok().map(|parsed| &parsed.outline) }
    }

    fn reach(&self) -> &RefCell<Reach<'a>> {
        self.reach.get_or_init(|| {
            let mut reach = Reach::default();
            self.widen(&mut reach, self.workspace.sole_includer(self.file).into_iter().chain([self.file]));
            RefCell::new(reach)
        })
    }

    /// Puts some files and their includes before all others. Says whether any was new.
    fn widen(&self, reach: &mut Reach<'a>, files: impl IntoIterator<Item = FileId>) -> bool {
        let mut new = self.workspace.closure(files);
        new.retain(|&file| reach.0.insert(file));
        reach.1.splice(..0, self.workspace.outlines(&new, (self.file, self.own)).into_iter().rev());
        !new.is_empty()
    }

    fn find(&self, name: Name) -> Rc<[Declared<'a>]> {
        let vocabulary = &self.packs.vocabulary;
        let reach = self.reach().borrow();
        let real = reach.1.iter().flat_map(|outline| outline.anywhere(name));
        let mut found: Vec<Declared<'a>> = real
            .filter(|(namespace, decl)| !vocabulary.hides(*namespace, name) && decl.kind != DeclKind::Namespace)
            .collect();
        if !vocabulary.opaque.iter().any(|opaque| name == opaque.as_str())
            || vocabulary.meaning(&format!("{name}=")).is_none()
        {
            // The stand-ins for iterators are of no use here, and their names are common. Those for numbers give sizes.
            let is_number =
                |decl: &Decl| !decl.traits.template && decl.members_named(Name::new(CONVERSION)).next().is_some();
            let stand_ins =
                self.packs.fallbacks.iter().flat_map(|outline| outline.anywhere(name)).filter(|(namespace, decl)| {
                    *namespace == ""
                        || is_number(decl)
                        || vocabulary.hides(*namespace, name)
                        || vocabulary.stands_in_for(*namespace)
                });
            let missing: Vec<Declared<'a>> = stand_ins
                .filter(|(namespace, _)| found.iter().all(|real| real.0 != *namespace || real.1.only_announces()))
                .collect();
            found.extend(missing);
        }
        found.into()
    }

    /// The files that may define a function which leads to a launch.
    fn definers(&self, name: Name) -> Vec<(FileId, Vec<Declared<'a>>)> {
        let Some(from) = self.workspace.path(self.file) else { return Vec::new() };
        let files = Mentions::of(self.workspace).files(name.as_str(), from);
        // A kernel that is compiled apart from its launches lies in a file that has none.
        let is_kernel = host::Library::declared(self, name).iter().any(|(_, decl)| decl.traits.kernel);
        let files = files.filter(|(_, has_launch)| *has_launch || is_kernel).take(4 * MAX_DEFINERS);
        // Of those that are equally near, `scale.cpp` is linked with `scale_kernel.cu`.
        let mut files = Vec::from_iter(files.map(|(path, _)| path));
        files.sort_by_key(|path| std::cmp::Reverse(source::likeness(from, path)));
        let defined = files.into_iter().filter_map(|path| {
            let file = self.workspace.id(path);
            let found = self
                .outline(file)?
                .anywhere(name)
                .filter(|(_, decl)| decl.kind == DeclKind::Function && decl.traits.defined && !decl.traits.is_static);
            Some((file, found.collect::<Vec<_>>())).filter(|(_, definitions)| !definitions.is_empty())
        });
        defined.take(MAX_DEFINERS).collect()
    }

    pub fn is_launch_word(&self, word: Name) -> bool {
        word == "<<<" || self.packs.vocabulary.launches.iter().any(|prefix| word.as_str().starts_with(prefix.as_str()))
    }

    fn leads(&self, function: &'a Decl, depth: usize) -> bool {
        if let Some(&known) = self.launching.borrow().get(&function.id()) {
            return known;
        }
        self.launching.borrow_mut().insert(function.id(), false);
        let words = function.words();
        let mut called: Vec<Name> = Vec::new();
        for window in words.windows(3) {
            if (window[2] == "(" || window[2] == "<")
                && window[0] != "."
                && window[0] != "->"
                && !called.contains(&window[1])
            {
                called.push(window[1]);
            }
        }
        let calls_launcher = |&name: &Name| {
            let declared = host::Library::declared(self, name);
            let functions = || declared.iter().map(|(_, decl)| *decl).filter(|decl| decl.kind == DeclKind::Function);
            let elsewhere = || {
                functions().next().is_some()
                    && functions().all(|function| !function.traits.defined)
                    && !self.definers(name).is_empty()
            };
            functions()
                .any(|function| function.traits.kernel || (function.traits.defined && self.leads(function, depth + 1)))
                || elsewhere()
        };
        let leads = !function.traits.kernel
            && (words.iter().any(|&word| self.is_launch_word(word))
                || (depth < MAX_CALL_DEPTH && called.iter().any(calls_launcher)));
        self.launching.borrow_mut().insert(function.id(), leads);
        leads
    }

    fn promises_in(&self, file: FileId) -> Rc<[Promise<'a>]> {
        let promise = |comment: Span| {
            let text = self.workspace.text(file)?.as_str();
            let condition =
                frontend::parse_expression(crate::packs::LAW_FILE, frontend::assumption(text.get(comment.range())?)?)?;
            let line = text[..comment.start as usize].rfind('\n').map_or(0, |newline| newline + 1);
            Some((line as u32, comment.start, &self.promises[self.promises.push(condition)]))
        };
        Rc::clone(
            self.assumptions
                .borrow_mut()
                .entry(file)
                .or_insert_with(|| self.workspace.annotations(file).into_iter().filter_map(promise).collect()),
        )
    }
}

impl<'a> host::Library<'a> for Library<'a> {
    fn is_source(&self, file: FileId) -> bool {
        self.workspace.path(file).is_some_and(|path| !crate::source::is_header(path))
    }

    fn hidden_home(&self, name: Name) -> Option<Name> {
        let mut homes = self.packs.builtins.iter().flat_map(|outline| outline.anywhere(name)).map(|(home, _)| home);
        homes.find(|&home| home != "" && self.packs.vocabulary.hides(home, name))
    }

    fn declared(&self, name: Name) -> Rc<[Declared<'a>]> {
        let known = self.declared.borrow().get(&name).cloned();
        known.unwrap_or_else(|| Rc::clone(self.declared.borrow_mut().entry(name).or_insert(self.find(name))))
    }

    fn defined_elsewhere(&self, name: Name) -> Rc<[Declared<'a>]> {
        let definers = self.definers(name);
        // What the definition can see comes first from here on, since each file may have its own helper of one name.
        if self.widen(&mut self.reach().borrow_mut(), definers.iter().rev().map(|(file, _)| *file)) {
            self.is_widened.set(true);
            self.declared.borrow_mut().clear();
        }
        definers.into_iter().flat_map(|(_, definitions)| definitions).collect()
    }

    fn meaning(&self, key: &str) -> Option<Told<'a>> {
        self.packs.vocabulary.meaning(key).map(|(expr, text, wins)| Told { expr, text, wins })
    }

    fn is_binding(&self, name: &str) -> bool {
        self.packs.vocabulary.bindings.iter().any(|call| call.trim_start_matches('.') == name)
    }

    fn text(&self, span: crate::source::Span) -> Option<&'a str> {
        self.workspace.text(span.file).map(|text| text.slice(span.range()))
    }

    fn leads_to_launch(&self, function: &'a Decl) -> bool {
        self.leads(function, 0)
    }

    fn assumptions(&self, function: &'a Decl) -> Vec<(u32, &'a Expr)> {
        if function.span.is_in_pack() {
            return Vec::new();
        }
        let inside = function.doc_span.start..function.span.end;
        self.promises_in(function.span.file)
            .iter()
            .filter(|(_, start, _)| inside.contains(start))
            .map(|(line, _, condition)| (*line, *condition))
            .collect()
    }
}

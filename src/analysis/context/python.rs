//! Which outermost definitions of Python modules name which others, as their imports resolve.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::python::{Modules, has_kernel_code, operators};
use crate::analysis::workspace::Workspace;
use crate::frontend::python::{bindings, spellings};
use crate::host::python::{ModuleId, Modules as _};
use crate::ir::{Decl, DeclKind, Detail, ExprKind, Name};
use crate::packs::Packs;
use crate::source::FileId;

/// A name in a module. With no name, it is the module as a value, of which anything may be taken later.
pub type Target = (FileId, Option<Name>);

pub struct Definition {
    pub name: Name,
    /// No finding has a place in one of these.
    is_import: bool,
    /// Whether the check of its file runs it.
    pub is_checked: bool,
    pub targets: FxHashSet<Target>,
    /// The names that it takes from something else, any of which C++ may export.
    pub attributes: FxHashSet<Name>,
}

pub struct Graph<'a> {
    workspace: &'a Workspace,
    packs: &'a Packs,
    modules: Modules<'a>,
    definitions: FxHashMap<FileId, Rc<[Definition]>>,
}

/// What a dotted name has led to so far.
#[derive(Default)]
struct Meanings {
    /// Every name on the way, so that an alias leads to its users.
    targets: FxHashSet<Target>,
    /// What it may be a module of: a dotted path, and the file that spells it.
    paths: Vec<(FileId, Name)>,
}

impl<'a> Graph<'a> {
    pub fn new(workspace: &'a Workspace, packs: &'a Packs, modules: Modules<'a>) -> Graph<'a> {
        Graph { workspace, packs, modules, definitions: FxHashMap::default() }
    }

    /// A file that cannot be read has none.
    pub fn definitions(&mut self, file: FileId) -> Rc<[Definition]> {
        if !self.definitions.contains_key(&file) {
            let decls = self.workspace.module(file).into_iter().flat_map(|module| &module.outline.decls);
            self.definitions.insert(file, decls.map(|(_, decl)| self.definition(decl)).collect());
        }
        Rc::clone(&self.definitions[&file])
    }

    /// What a file defines itself.
    pub fn own_targets(&mut self, file: FileId) -> Vec<Target> {
        self.definitions(file).iter().filter(|own| !own.is_import).map(|own| (file, Some(own.name))).collect()
    }

    /// The words of which a file that names a target holds one.
    pub fn keys(&self, (file, name): Target) -> Vec<&'a str> {
        let Some(name) = name else {
            let path = self.workspace.path(file).unwrap_or(Path::new(""));
            let own = if path.ends_with("__init__.py") { path.parent().unwrap_or(path) } else { path };
            return Vec::from_iter(own.file_stem().and_then(|stem| stem.to_str()));
        };
        let operators = operators::names_of(self.workspace, self.packs, file, name.as_str());
        operators.into_iter().chain([name.as_str()]).collect()
    }

    fn definition(&self, decl: &Decl) -> Definition {
        let (file, (targets, attributes)) = (decl.span.file, Default::default());
        let mut definition =
            Definition { name: decl.name, is_import: imported(decl).is_some(), is_checked: false, targets, attributes };
        if let Some(path) = imported(decl) {
            let mut meanings = Meanings::default();
            self.follow_path(file, path, &mut meanings);
            definition.targets = meanings.targets;
            definition.attributes.extend(path.as_str().rsplit('.').next().map(Name::new));
            return definition;
        }
        let text = self.workspace.text(file).map_or("", |text| text.as_str());
        definition.is_checked = has_kernel_code(self.packs, text.get(decl.span.range()).unwrap_or(""));
        // Decorators stand before a definition.
        let code = text.get(decl.doc_span.start.min(decl.span.start) as usize..decl.span.end as usize).unwrap_or("");
        let locals = local_imports(code);
        definition.attributes.extend(locals.iter().filter_map(|own| own.1.as_str().rsplit('.').next()).map(Name::new));
        for chain in chains(code) {
            definition.attributes.extend(chain[1..].iter().map(|word| Name::new(word)));
            definition.targets.extend(self.follow_chain(file, &locals, &chain));
        }
        definition
    }

    fn follow_chain(&self, file: FileId, locals: &[(Name, Name)], chain: &[&str]) -> FxHashSet<Target> {
        let (head, mut meanings) = (Name::new(chain[0]), Meanings::default());
        locals.iter().filter(|own| own.0 == head).for_each(|own| self.follow_path(file, own.1, &mut meanings));
        self.follow_name(file, head, &mut meanings);
        for attribute in &chain[1..] {
            for (from, path) in std::mem::take(&mut meanings.paths) {
                self.follow_path(from, Name::new(&format!("{path}.{attribute}")), &mut meanings);
            }
        }
        let whole = meanings.paths.iter().filter_map(|&(from, path)| self.file_of(from, path));
        meanings.targets.extend(whole.map(|module| (module, None)));
        if let [.., "ops", _, operator] | [.., "ops", _, operator, "default"] = chain {
            let function = operators::function_of(self.workspace, self.packs, file, operator);
            meanings.targets.extend(function.map(|(home, name)| (home, Some(Name::new(name)))));
        }
        meanings.targets
    }

    fn follow_name(&self, file: FileId, name: Name, meanings: &mut Meanings) {
        let own = self.modules.declared(ModuleId::File(file), name);
        let stars = if own.is_empty() { self.modules.declared(ModuleId::File(file), Name::new("*")) } else { vec![] };
        if own.len() + stars.len() == 0 || !meanings.targets.insert((file, Some(name))) {
            return;
        }
        own.into_iter().filter_map(imported).for_each(|path| self.follow_path(file, path, meanings));
        let sources = stars.into_iter().filter_map(|star| self.file_of(file, imported(star)?));
        sources.for_each(|source| self.follow_name(source, name, meanings));
    }

    /// A path leads to a name in a module, or else to a module.
    fn follow_path(&self, from: FileId, path: Name, meanings: &mut Meanings) {
        meanings.paths.push((from, path));
        let Some((parent, name)) = path.as_str().rsplit_once('.') else { return };
        let parent = if parent.bytes().all(|byte| byte == b'.') { &path.as_str()[..=parent.len()] } else { parent };
        if let Some(module) = self.file_of(from, Name::new(parent)) {
            self.follow_name(module, Name::new(name), meanings);
        }
    }

    fn file_of(&self, from: FileId, path: Name) -> Option<FileId> {
        if let ModuleId::File(file) = self.modules.find(from, path)? { Some(file) } else { None }
    }
}

fn imported(decl: &Decl) -> Option<Name> {
    if decl.kind != DeclKind::Variable {
        return None;
    }
    let Detail::Variable(variable) = &decl.head().detail else { return None };
    if let ExprKind::Import(path) = variable.init.exprs().first()?.kind { Some(path) } else { None }
}

/// The names that the imports within some code bind, each with its path.
fn local_imports(code: &str) -> Vec<(Name, Name)> {
    let starts = std::iter::once(0).chain(code.match_indices('\n').map(|(at, _)| at + 1));
    let lines = starts.map(|start| code[start..].trim_start_matches([' ', '\t']));
    let statements = lines.filter(|rest| rest.starts_with("import ") || rest.starts_with("from "));
    let end = |rest: &str| {
        let is_open = rest.lines().next().is_some_and(|line| line.contains('('));
        let mut ends = rest.match_indices(if is_open { ')' } else { '\n' }).map(|(at, _)| at);
        ends.find(|&at| !rest[..at].trim_end().ends_with('\\')).unwrap_or(rest.len())
    };
    statements.flat_map(|rest| bindings(&rest[..end(rest)])).collect()
}

/// The dotted names of some code, each once. One that follows a call or an index starts with an empty word.
fn chains(code: &str) -> FxHashSet<Vec<&str>> {
    let (mut chains, mut before) = (Vec::<Vec<&str>>::new(), ["", ""]);
    let is_word = |token: &str| token.starts_with(|first: char| first.is_alphabetic() || first == '_');
    for token in spellings(code) {
        match (chains.last_mut(), before) {
            _ if !is_word(token) => {}
            (Some(chain), [owner, "."]) if is_word(owner) && owner != "from" => chain.push(token),
            (_, [_, "."]) => chains.push(vec!["", token]),
            _ => chains.push(vec![token]),
        }
        before = [before[1], token];
    }
    chains.into_iter().collect()
}

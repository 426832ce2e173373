//! The Python functions that use a name which C++ code exports: as an attribute, or by importing it.

use super::functions::own_text;
use super::modules::Modules;
use super::names::{MAX_FILES, Names};
use crate::analysis::samples::is_sample;
use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::Mentions;
use crate::host::python::{Entry, ModuleId, Modules as _};
use crate::ir::{Decl, DeclKind, Detail, ExprKind, Name};
use crate::packs::Packs;
use crate::source::FileId;

/// How many modules a name is followed through.
const MAX_IMPORTS: usize = 4;

pub struct User<'a> {
    pub entry: Entry<'a>,
    /// The last word of each thing that it takes the name from.
    pub owners: Vec<&'a str>,
}

/// Every module and every tensor has a method of such a name.
pub fn is_common(name: Name) -> bool {
    name == "forward" || name == "backward"
}

fn is_test(path: &std::path::Path) -> bool {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or("");
    stem.starts_with("test") || stem.starts_with("bench") || stem.ends_with("_test")
}

fn is_break(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// The word before each `.name` in some code, unless that is an object's own method.
fn owners<'t>(code: &'t str, member: &str) -> Vec<&'t str> {
    let uses = code.match_indices(member).map(|(at, _)| code.split_at(at));
    uses.filter(|(before, rest)| {
        rest[member.len()..].chars().next().is_none_or(is_break) && !before.ends_with("super()")
    })
    .filter_map(|(before, _)| before.rsplit(is_break).next())
    .collect()
}

fn imported_path(decl: &Decl) -> Option<Name> {
    let Detail::Variable(variable) = &decl.head().detail else { return None };
    if let ExprKind::Import(path) = variable.init.exprs().first()?.kind { Some(path) } else { None }
}

/// A variable of a module or of a class that holds an extension's function.
struct Imported {
    class: Option<Name>,
    word: Name,
    /// The last word of the extension's name.
    source: &'static str,
}

impl Imported {
    /// A test for `None` is no use.
    fn is_used_by(&self, entry: &Entry<'_>) -> bool {
        let is_its = |owner: Name| {
            let is_method = || entry.around.last().map(|class| class.name) == self.class;
            self.class.is_none_or(|class| owner == class || (owner == "self" || owner == "cls") && is_method())
        };
        let is_use = |own: &[Name]| own[2] == self.word && own[1] != "def" && own[3] != "is" && is_its(own[0]);
        entry.function.words().windows(4).any(is_use)
    }
}

struct Imports<'a, 'm> {
    workspace: &'a Workspace,
    modules: Modules<'m>,
}

impl<'a> Imports<'a, '_> {
    fn declared(&self, file: FileId, name: Name) -> Vec<&'a Decl> {
        let module = self.workspace.module(file).ok();
        module.iter().flat_map(|module| module.outline.anywhere(name)).map(|(_, decl)| decl).collect()
    }

    /// The module outside Python that a file's `word` is the `name` of.
    fn source_of(&self, file: FileId, word: Name, name: Name, depth: usize) -> Option<&'static str> {
        self.declared(file, word).into_iter().filter_map(imported_path).find_map(|path| {
            let (parent, _) = path.as_str().rsplit_once('.').filter(|(_, last)| name == *last)?;
            let dotted = if parent.bytes().all(|byte| byte == b'.') { &path.as_str()[..=parent.len()] } else { parent };
            match self.modules.find(file, Name::new(dotted)) {
                // A script may import its neighbour by a path that only it has set up.
                None => parent.rsplit('.').next().filter(|stem| !self.has_file(file, stem)),
                Some(ModuleId::File(home)) if depth < MAX_IMPORTS => self.source_of(home, name, name, depth + 1),
                Some(_) => None,
            }
        })
    }

    fn has_file(&self, from: FileId, stem: &str) -> bool {
        let beside = self.workspace.path(from).map(|path| path.with_file_name(format!("{stem}.py")));
        beside.is_some_and(|path| self.workspace.is_file(&path))
    }

    /// Whether a module has its own definition of a name, or takes one from another.
    fn defines(&self, file: FileId, name: Name, depth: usize) -> bool {
        let (own, stars) = (self.declared(file, name), self.declared(file, Name::new("*")));
        let has_it = |path: Name| matches!(self.modules.find(file, path), Some(ModuleId::File(home)) if self.defines(home, name, depth + 1));
        !own.is_empty() && self.source_of(file, name, name, depth).is_none()
            || own.is_empty() && depth < MAX_IMPORTS && stars.into_iter().filter_map(imported_path).any(has_it)
    }

    /// Whether a file's `owner.name` is written in Python.
    fn is_python(&self, file: FileId, owner: Name, name: Name) -> bool {
        self.declared(file, owner).into_iter().any(|decl| {
            let module = imported_path(decl).and_then(|path| self.modules.find(file, path));
            decl.kind == DeclKind::Class && decl.members_named(name).any(|own| own.kind == DeclKind::Function)
                || matches!(module, Some(ModuleId::File(home)) if self.defines(home, name, 0))
        })
    }

    /// The names under which a file has imported it, and the tables that hold those.
    fn imported(&self, file: FileId, name: Name, aliases: &[&str]) -> Vec<Imported> {
        let words = aliases.iter().map(|alias| Name::new(alias)).chain([name]);
        let plain = |word: Name| Some(Imported { class: None, word, source: self.source_of(file, word, name, 0)? });
        let mut found = Vec::from_iter(words.filter_map(plain));
        let Some(module) = self.workspace.module(file).ok().filter(|_| !found.is_empty()) else { return found };
        let all = module.outline.decls.iter().flat_map(|(_, decl)| {
            let members = decl.members.iter().filter(|_| decl.kind == DeclKind::Class);
            members.map(|member| (Some(decl.name), member)).chain([(None, decl)])
        });
        for (class, table) in all.filter(|(_, decl)| decl.kind == DeclKind::Variable && imported_path(decl).is_none()) {
            let holds =
                |own: &&Imported| own.class.is_none() && own.word != table.name && table.words().contains(&own.word);
            found.extend(found.iter().find(holds).map(|own| Imported { class, word: table.name, source: own.source }));
        }
        found
    }
}

impl<'a> Names<'a> {
    /// The functions that use a name which C++ code in `home` exports. `None` if there may be more.
    pub fn calling(&self, packs: &Packs, home: FileId, name: Name) -> Option<Vec<User<'a>>> {
        let (workspace, promises) = (self.workspace, boxcar::Vec::new());
        let imports = Imports { workspace, modules: Modules::new(workspace, packs, &promises) };
        let (path, member) = (workspace.path(home)?, format!(".{name}"));
        let paths = Mentions::of_python(workspace).files(name.as_str(), path).map(|(path, _)| path);
        let text_of = |file: FileId| workspace.text(file).map_or("", |text| text.as_str());
        // Under a common name, only what a module imports or loads can be an extension.
        let may_be_native = |file: FileId, owner: &str| {
            let text = text_of(file);
            !is_common(name)
                || text.contains(&format!("import {owner}\n"))
                || text.contains(&format!("global {owner}\n"))
                || text.lines().any(|line| line.strip_prefix(owner).is_some_and(|rest| rest.starts_with(" = ")))
                || text.contains(&format!(" as {owner}\n"))
        };
        let mut users = paths
            .filter(|user| is_sample(workspace, path) || !is_sample(workspace, user) && !is_test(user))
            .map(|user| workspace.id(user))
            .filter(|&user| {
                !is_common(name) || owners(text_of(user), &member).iter().any(|own| may_be_native(user, own))
            });
        let mut found = Vec::new();
        for user in users.by_ref().take(MAX_FILES) {
            let index = self.index_of(user);
            let imported = imports.imported(user, name, index.aliases_of(name));
            for entry in index.holding(imported.iter().map(|own| own.word.as_str()).chain([name.as_str()])) {
                let code = || own_text(text_of(user), entry.function);
                let mut owners = Vec::from_iter(code().flat_map(|code| owners(code, &member)));
                owners.retain(|owner| may_be_native(user, owner) && !imports.is_python(user, Name::new(owner), name));
                owners.extend(imported.iter().filter(|own| own.is_used_by(&entry)).map(|own| own.source));
                found.extend((!owners.is_empty()).then_some(User { entry, owners }));
            }
        }
        // A wrapper often has the name of what it wraps. Whoever takes that name from another module calls the wrapper.
        let namesakes = found.iter().filter(|user| user.entry.function.name == name && !is_common(name));
        let native = Vec::from_iter(namesakes.flat_map(|user| user.owners.clone()));
        found.retain(|user| native.is_empty() || user.owners.iter().any(|owner| native.contains(owner)));
        users.next().is_none().then_some(found)
    }
}

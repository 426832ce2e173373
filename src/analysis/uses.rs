//! The template arguments that the workspace gives a class or a function.
//!
//! A use may lie in another template, such as a kernel. Then that one's own uses are looked for, as far as a launch or an
//! alias that has no parameters. Each is worked out in the file that holds it, and handed on as text.

use rustc_hash::FxHashMap;

use super::unit::Unit;
use super::workspace::Workspace;
use super::workspace::mentions::Mentions;
use crate::classes::Use;
use crate::frontend;
use crate::ir::{Decl, DeclKind, Name, Outline};
use crate::lower::{Arguments, Entity, Evaluator, Found};
use crate::packs::{LAW_FILE, Packs};
use crate::source::FileId;

/// Instances are samples: a search reads this many of the nearest files, and keeps this many uses at each level.
const MAX_FILES: usize = 12;
const MAX_USES: usize = 12;

/// Template arguments as C++ that means the same anywhere, with the files that declare their types.
#[derive(Clone, Default, PartialEq)]
struct Spelled {
    arguments: Vec<Option<String>>,
    homes: Vec<FileId>,
}

#[derive(Default)]
pub struct Uses {
    pub list: Vec<Use>,
    /// The files that must be in reach for their types.
    pub homes: Vec<FileId>,
}

/// How much of a use is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// A recipe may serve, so only uses that are whole and near are worth their cost.
    Near,
    Far,
}

pub struct Finder<'w> {
    workspace: &'w Workspace,
    packs: &'w Packs,
    /// The file that is being checked, with the variant of it that is.
    own: (FileId, &'w Outline),
    reach: Reach,
    files_left: usize,
    /// `None` while it is being worked out.
    known: FxHashMap<usize, Option<Vec<Spelled>>>,
}

impl<'w> Finder<'w> {
    pub fn new(workspace: &'w Workspace, packs: &'w Packs, own: (FileId, &'w Outline)) -> Finder<'w> {
        Finder { workspace, packs, own, reach: Reach::Far, files_left: 0, known: FxHashMap::default() }
    }

    pub fn uses(&mut self, template: &'w Decl, reach: Reach) -> Uses {
        if !template.traits.template {
            return Uses::default();
        }
        (self.reach, self.files_left) = (reach, MAX_FILES);
        self.known.clear();
        let mut found = self.search(template, if reach == Reach::Near { 1 } else { 3 });
        // A use whose types the file can see needs no further file, which keeps a probe small.
        let in_reach = self.workspace.closure([self.own.0]);
        found.iter_mut().for_each(|one| one.homes.retain(|home| !in_reach.contains(home)));
        let is_whole = |one: &Spelled| one.arguments.iter().all(Option::is_some);
        found.sort_by_key(|one| (!is_whole(one), !one.homes.is_empty()));
        let homes = found.first().map(|best| best.homes.clone()).unwrap_or_default();
        found.retain(|one| one.homes.iter().all(|home| homes.contains(home)));
        let parse = |one: &Spelled| {
            Use(one.arguments.iter().map(|text| frontend::parse_argument(LAW_FILE, text.as_ref()?)).collect())
        };
        Uses { list: found.iter().map(parse).collect(), homes }
    }

    /// `depth` is how many templates may lie between this one and concrete arguments.
    fn search(&mut self, template: &'w Decl, depth: usize) -> Vec<Spelled> {
        if let Some(known) = self.known.get(&template.id()) {
            return known.clone().unwrap_or_default();
        }
        self.known.insert(template.id(), None);
        let (workspace, home, mut found) = (self.workspace, template.span.file, Vec::new());
        self.search_file(template, home, depth, &mut found);
        if let Some(path) = workspace.path(home).filter(|path| crate::source::is_header(path)) {
            for (other, _) in Mentions::of(workspace).files(template.name.as_str(), path) {
                let file = workspace.id(other);
                if self.files_left == 0 || found.len() >= MAX_USES {
                    break;
                } else if file != home && workspace.closure([file]).contains(&home) {
                    self.files_left -= 1;
                    self.search_file(template, file, depth, &mut found);
                }
            }
        }
        self.known.insert(template.id(), Some(found.clone()));
        found
    }

    fn search_file(&mut self, template: &'w Decl, file: FileId, depth: usize, found: &mut Vec<Spelled>) {
        let (workspace, name) = (self.workspace, template.name);
        let outline = if file == self.own.0 {
            Some(self.own.1)
        } else {
            workspace.parsed(file).ok().map(|parsed| &parsed.outline)
        };
        let (Some(outline), Some(text)) = (outline, workspace.text(file)) else { return };
        let mut users = Vec::new();
        for (namespace, user) in &outline.decls {
            // A macro may write the name, in a declaration that is then short.
            let may_use = user.span.range().len() < 400
                || memchr::memmem::find(text.slice(user.span.range()).as_bytes(), name.as_str().as_bytes()).is_some();
            let is_own = user.name == name || user.name.as_str().split("::").next() == Some(name.as_str());
            if !may_use
                || is_own
                || user.kind == DeclKind::Namespace
                || !user.words().windows(2).any(|pair| pair[0] == name && pair[1] == "<")
            {
                continue;
            }
            let is_template = !user.head().template.is_empty();
            let mut instances = if is_template && depth > 0 { self.search(user, depth - 1) } else { Vec::new() };
            if instances.is_empty() && (!is_template || self.reach == Reach::Far) {
                instances.push(Spelled::default());
            }
            users.extend(instances.into_iter().map(|instance| (*namespace, user, instance)));
        }
        if users.is_empty() {
            return;
        }
        let extra: Vec<FileId> = users.iter().flat_map(|(.., instance)| instance.homes.iter().copied()).collect();
        let unit = Unit::new(workspace, self.packs, file, outline, &extra);
        let mut evaluator = Evaluator::new(&unit);
        let global = evaluator.namespace_scope(Name::new(""));
        for (namespace, user, instance) in users {
            let written: Vec<_> =
                instance.arguments.iter().map(|text| frontend::parse_argument(LAW_FILE, text.as_ref()?)).collect();
            let given: Arguments<'_> =
                written.iter().map(|argument| evaluator.resolve_entity(global, argument.as_ref()?).ok()).collect();
            let scope = evaluator.namespace_scope(namespace);
            for arguments in evaluator.uses_in(Found { decl: user, scope }, &given, name) {
                let mut one = Spelled::default();
                for argument in &arguments {
                    one.arguments.push(argument.as_ref().and_then(|entity| evaluator.spell_entity(entity)));
                    if let Some(Entity::Type(ty) | Entity::Constant(_, ty)) = argument {
                        evaluator.add_homes(*ty, &mut one.homes);
                    }
                }
                let is_empty = !arguments.is_empty() && arguments.iter().all(Option::is_none);
                if !is_empty && !found.contains(&one) && found.len() < MAX_USES {
                    found.push(one);
                }
            }
        }
    }
}

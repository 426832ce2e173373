//! Finds what a file has to check besides kernels: classes, and free functions that mirror each other or state a unit.

use super::workspace::Workspace;
use super::workspace::mentions::Mentions;
use crate::classes::{Topic, belongs_to, has_topics};
use crate::ir::{Decl, DeclKind, Name, Outline};
use crate::packs::{Family, Packs};
use crate::source::{self, FileId};

/// The other half of a pair is looked for in this many of the nearest files that name it.
const MAX_PARTNER_FILES: usize = 8;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub namespace: Name,
    /// A class, or the last function of a topic.
    pub decl: &'a Decl,
    pub shape: Shape<'a>,
}

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    /// With the family that it belongs to, and whether this is the first.
    Member(&'a Family, bool),
    Plain,
    Functions(Topic<'a>),
}

pub fn subjects<'a>(
    workspace: &'a Workspace,
    packs: &'a Packs,
    (file, outline): (FileId, &'a Outline),
    wanted: &dyn Fn(&Decl) -> bool,
) -> Vec<Subject<'a>> {
    let mut found = Vec::new();
    for (namespace, decl) in outline.decls.iter().filter(|(_, decl)| wanted(decl)) {
        let families = packs.families.iter().filter(|family| belongs_to(decl, family));
        let mut shapes: Vec<Shape<'a>> =
            families.enumerate().map(|(index, family)| Shape::Member(family, index == 0)).collect();
        if shapes.is_empty() && has_topics(decl, &packs.words, workspace) {
            shapes.push(Shape::Plain);
        } else if is_free_function(decl) {
            let named = |name: Name| {
                let own: Vec<&Decl> = outline.named(*namespace, name).filter(|other| is_free_function(other)).collect();
                if own.is_empty() { partners(workspace, file, (*namespace, name), decl) } else { own }
            };
            shapes.extend(Topic::of_function(decl, &packs.words, workspace, named).into_iter().map(Shape::Functions));
        }
        found.extend(shapes.into_iter().map(|shape| Subject { namespace: *namespace, decl, shape }));
    }
    found
}

pub fn is_free_function(decl: &Decl) -> bool {
    let (name, traits) = (decl.name.as_str(), decl.traits);
    decl.kind == DeclKind::Function
        && traits.defined
        && !traits.kernel
        && !name.contains("::")
        && !name.starts_with("operator")
        && !decl.is_full_specialization()
}

/// The functions of this name in other files that belong with `function`: one file includes the other, or both take a
/// type from a header that they share. A file that has a `function` of its own is left to that.
fn partners<'a>(
    workspace: &'a Workspace,
    file: FileId,
    (namespace, name): (Name, Name),
    function: &Decl,
) -> Vec<&'a Decl> {
    let Some(path) = workspace.path(file) else { return Vec::new() };
    let mut in_reach = None;
    for (other, _) in
        Mentions::of(workspace).files(&Mentions::definition_of(name.as_str()), path).take(MAX_PARTNER_FILES)
    {
        let other = workspace.id(other);
        let Some(parsed) = workspace.parsed(other).ok().filter(|_| other != file) else { continue };
        let mut found: Vec<&Decl> =
            parsed.outline.named(namespace, name).filter(|decl| is_free_function(decl)).collect();
        if found.is_empty() || parsed.outline.named(namespace, function.name).any(is_free_function) {
            continue;
        }
        let (ours, theirs) = (&*in_reach.get_or_insert_with(|| workspace.closure([file])), workspace.closure([other]));
        if !ours.contains(&other) && !theirs.contains(&file) {
            let headers = ours
                .iter()
                .filter(|&&header| theirs.contains(&header) && workspace.path(header).is_some_and(source::is_header));
            let outlines: Vec<&Outline> =
                headers.filter_map(|&header| Some(&workspace.parsed(header).ok()?.outline)).collect();
            let is_shared = |name: &Name| {
                outlines
                    .iter()
                    .flat_map(|outline| outline.anywhere(*name))
                    .any(|(_, decl)| decl.kind == DeclKind::Class)
            };
            let shared: Vec<Name> = parameter_types(function).into_iter().filter(is_shared).collect();
            found.retain(|decl| parameter_types(decl).iter().any(|name| shared.contains(name)));
        }
        if !found.is_empty() {
            return found;
        }
    }
    Vec::new()
}

fn parameter_types(function: &Decl) -> Vec<Name> {
    let mut names = Vec::new();
    function
        .params()
        .iter()
        .for_each(|param| param.ty.paths(&mut |path| names.extend(path.segments.last().map(|last| last.name))));
    names
}

//! The names that a class's template parameters go by in a family's recipes and laws.

use crate::ir::{Decl, Detail, Name, TemplateParam};
use crate::packs::Family;

#[derive(Clone)]
pub struct Roles {
    /// For each of the class's own parameters.
    pub names: Vec<Vec<Name>>,
    /// The members that the class asks of each, as in `Shape::kRow` or `Map::Delta::kRow`.
    pub asked: Vec<Vec<(Name, Option<Name>)>>,
}

pub fn role(name: Name) -> Name {
    Name::new(name.as_str().trim_matches('_'))
}

/// A parameter's name, and that of any alias or constant of its class that copies it.
pub fn spellings(class: &Decl, words: &[Name], param: Name) -> Vec<Name> {
    let copies = words
        .windows(4)
        .filter(|window| window[1] == "=" && window[2] == param && window[3] == ";")
        .map(|window| window[0]);
    std::iter::once(param).chain(copies.filter(|&name| class.members_named(name).next().is_some())).collect()
}

pub fn asked_of(words: &[Name], spellings: &[Name]) -> Vec<(Name, Option<Name>)> {
    let uses =
        words.windows(6).filter(|window| window[0] != "::" && window[2] == "::" && spellings.contains(&window[1]));
    uses.map(|window| (window[3], (window[4] == "::").then_some(window[5]))).collect()
}

impl Roles {
    /// `primary` are the primary template's parameters. `has` says whether a parameter's argument has a member.
    pub fn of(
        class: &Decl,
        primary: &[TemplateParam],
        family: &Family,
        mut has: impl FnMut(usize, Name) -> bool,
    ) -> Roles {
        let (params, mut roles) = (&class.head().template, Roles { names: Vec::new(), asked: Vec::new() });
        if family.is_generated() {
            return roles;
        }
        let pattern = if let Detail::Class { pattern, .. } = &class.head().detail { pattern.as_slice() } else { &[] };
        let words = class.words();
        for param in params {
            let spellings = spellings(class, &words, param.name);
            let position = pattern.iter().position(|arg| arg.path().and_then(|path| path.plain()) == Some(param.name));
            let inherited = position.and_then(|at| primary.get(at)).map(|parameter| parameter.name);
            roles.names.push(spellings.iter().copied().chain(inherited).map(role).collect());
            roles.asked.push(asked_of(&words, &spellings));
        }
        if !uses_library(&words, family) {
            return roles;
        }
        // A type that no recipe knows by name has the role that its use shows.
        let is_known = |name: &Name| family.recipes.iter().any(|recipe| recipe.defines(*name));
        for (index, _) in params.iter().enumerate().filter(|(_, param)| param.ty.is_none() && param.default.is_none()) {
            if roles.names[index].iter().any(is_known) {
                continue;
            }
            let is_free = |name: &Name| {
                roles.names.iter().flatten().all(|taken| taken != name)
                    && primary.iter().all(|parameter| role(parameter.name) != *name)
            };
            let free = || family.roles.iter().filter(|(name, _)| is_free(name));
            let asked = &roles.asked[index];
            let by_member = free().find(|(_, members)| {
                members.iter().any(|&member| asked.iter().any(|one| one.0 == member) || has(index, member))
            });
            let by_order = || free().find(|(_, members)| members.is_empty() && asked.is_empty());
            let found = by_member.or_else(by_order).map(|(name, _)| *name);
            roles.names[index].extend(found);
        }
        roles
    }
}

/// Whether a class, given by its words, is written in the terms of the family's library, and does not just share the name
/// of a method with it. A family that lists no terms takes every class.
pub fn uses_library(words: &[Name], family: &Family) -> bool {
    family.terms.is_empty() || words.iter().any(|word| family.terms.contains(word))
}

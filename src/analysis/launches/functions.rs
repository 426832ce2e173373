//! The functions of a file, and which of them name which.

use rustc_hash::FxHashMap;

use crate::analysis::workspace::caches::Callers;
use crate::host::Entry;
use crate::ir::{Decl, DeclKind, Name, Outline};

/// Every function with a body, members included.
pub fn functions(outline: &Outline) -> Vec<Entry<'_>> {
    let mut found = Vec::new();
    let mut pending: Vec<(Name, Vec<&Decl>, &Decl)> =
        outline.decls.iter().rev().map(|(namespace, decl)| (*namespace, Vec::new(), decl)).collect();
    while let Some((namespace, classes, decl)) = pending.pop() {
        if decl.kind == DeclKind::Function && decl.traits.defined {
            found.push(Entry { namespace, classes, function: decl, on_device: decl.traits.kernel });
        } else if decl.kind == DeclKind::Class {
            pending
                .extend(decl.members.iter().rev().map(|member| (namespace, [&classes[..], &[decl]].concat(), member)));
        }
    }
    found
}

/// The name by which other code reaches a function. A constructor or a call operator is reached through its class.
pub fn handle(entry: &Entry<'_>) -> Name {
    let name = entry.function.name.as_str();
    match entry.classes.last() {
        Some(class) if name.starts_with('(') || name.starts_with("operator") => class.name,
        _ => Name::new(name.rsplit("::").next().unwrap_or(name)),
    }
}

impl Callers {
    pub fn of(functions: &[Entry<'_>]) -> Callers {
        let mut callers: FxHashMap<Name, Vec<usize>> = FxHashMap::default();
        // The sizes in `main` are one example of use, and no promise about the others.
        for (index, entry) in functions.iter().enumerate().filter(|(_, entry)| entry.function.name != "main") {
            let (own, words) = (handle(entry), entry.function.words());
            // A function's own name stands in its head once.
            let head = words.iter().position(|word| *word == own).filter(|_| own == entry.function.name);
            let is_name = |word: &Name| {
                word.as_str()
                    .starts_with(|character: char| !character.is_ascii_punctuation() || "_%$".contains(character))
            };
            // Most words are repeats, which this keeps out of the map.
            let mut recent = [None; 128];
            let mut is_new = |word: &Name| recent[word.scatter() % 128].replace(*word) != Some(*word);
            for (_, &name) in
                words.iter().enumerate().filter(|(at, word)| Some(*at) != head && is_new(word) && is_name(word))
            {
                let list = callers.entry(name).or_default();
                list.extend((list.last() != Some(&index)).then_some(index));
            }
        }
        Callers(callers)
    }

    pub fn naming(&self, name: Name) -> &[usize] {
        self.0.get(&name).map_or(&[], Vec::as_slice)
    }
}

//! The names under which Python can call a C++ function.

use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::{Mentions, for_each_word};
use crate::ir::{Decl, Name};
use crate::packs::Packs;
use crate::source::{self, FileId};

/// In how many of the files that mention a name its bindings are looked for.
const MAX_FILES: usize = 32;

/// Each name that a text binds, with the words of what it is bound to.
fn bindings<'t>(packs: &Packs, text: &'t str) -> Vec<(&'t str, Vec<&'t [u8]>)> {
    let calls = packs.vocabulary.bindings.iter().flat_map(|word| text.match_indices(word.as_str()));
    let mut starts = Vec::from_iter(calls.map(|(at, word)| at + word.len()));
    starts.sort_unstable();
    let binding = |(index, &start): (usize, &usize)| {
        let call = &text[start..starts.get(index + 1).copied().unwrap_or(text.len())];
        let arguments = call.trim_start().strip_prefix('(')?.split(';').next()?.trim_start();
        // A macro may stand around the name, as `TORCH_SELECTIVE_NAME` does.
        let inside = arguments
            .split_once('(')
            .filter(|(word, _)| word.bytes().all(|own| own == b'_' || own.is_ascii_uppercase()));
        let arguments = inside.map_or(arguments, |(_, inside)| inside.trim_start());
        let (first, rest) = match arguments.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => arguments.split_once(',')?,
        };
        // An operator's schema has a namespace, an overload and parameters around its name.
        let name = first.split(['(', '.']).next()?.rsplit("::").next()?.trim();
        let mut words = Vec::new();
        rest.split('"').step_by(2).for_each(|code| for_each_word(code.as_bytes(), |word| words.push(word)));
        Some((name, words))
    };
    starts.iter().enumerate().filter_map(binding).collect()
}

/// The bindings in the C++ files that mention a word, each with its file.
fn near<'w>(
    workspace: &'w Workspace,
    packs: &Packs,
    word: &str,
    from: FileId,
) -> Vec<(FileId, &'w str, Vec<&'w [u8]>)> {
    let (mentions, Some(path)) = (Mentions::of(workspace), workspace.path(from)) else { return Vec::new() };
    let may_bind = |path: &&std::path::Path| {
        packs.vocabulary.bindings.iter().any(|call| mentions.has(path, call.trim_start_matches('.')))
    };
    let files = mentions
        .files(word, path)
        .map(|(path, _)| path)
        .filter(may_bind)
        .take(MAX_FILES)
        .map(|path| workspace.id(path));
    let texts = files.filter_map(|file| Some((file, workspace.text(file)?.as_str())));
    texts
        .flat_map(|(file, text)| bindings(packs, text).into_iter().map(move |(name, words)| (file, name, words)))
        .collect()
}

pub fn names_of(workspace: &Workspace, packs: &Packs, function: Name, home: FileId) -> Vec<Name> {
    // `load_inline` binds each function that it is told of under its own name.
    if workspace.embedded(home).is_some() {
        return vec![function];
    }
    let own = near(workspace, packs, function.as_str(), home)
        .into_iter()
        .filter(|binding| binding.2.contains(&function.as_str().as_bytes()));
    let mut names = Vec::from_iter(own.map(|binding| binding.1));
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(Name::new).collect()
}

/// The files that bind a name to a function of `home`, and those that bind it to another.
pub fn binders_of(
    workspace: &Workspace,
    packs: &Packs,
    name: Name,
    (home, function): (FileId, Name),
) -> [Vec<FileId>; 2] {
    let files = |word: Name, is_its: &dyn Fn(&[&[u8]]) -> bool| {
        let all = near(workspace, packs, word.as_str(), home).into_iter();
        Vec::from_iter(all.filter(|binding| name == binding.1 && is_its(&binding.2)).map(|binding| binding.0))
    };
    // Several extensions may each have a function of that name.
    let mut own = files(function, &|words| words.contains(&function.as_str().as_bytes()));
    own = if own.contains(&home) { vec![home] } else { own.into_iter().take(1).collect() };
    let others = Vec::from_iter(files(name, &|_| true).into_iter().filter(|file| !own.contains(file)));
    [own, others]
}

/// The words of what a name in Python may be bound to, each with the file that binds it.
pub fn targets_of<'w>(workspace: &'w Workspace, packs: &Packs, name: &str, from: FileId) -> Vec<(FileId, &'w str)> {
    let own = near(workspace, packs, name, from).into_iter().filter(|binding| binding.1 == name);
    own.flat_map(|(file, _, words)| words.into_iter().filter_map(move |word| Some((file, str::from_utf8(word).ok()?))))
        .collect()
}

/// Whether a project has bindings, and a function that no header has is named nowhere but in its definition.
pub fn is_out_of_reach(workspace: &Workspace, packs: &Packs, function: &Decl) -> bool {
    let (name, file, mentions) = (function.name.as_str(), function.span.file, Mentions::of(workspace));
    let Some(path) = workspace.path(file) else { return false };
    let is_own_program = workspace.embedded(file).is_some() || name == "main" || source::is_header(path);
    !is_own_program
        && packs.vocabulary.modules.iter().all(|word| word != name)
        && packs.vocabulary.modules.iter().any(|word| mentions.files(word, path).next().is_some())
        && !name.contains("::")
        && !workspace.repeats(file, function.name)
        && [mentions, Mentions::of_python(workspace)]
            .iter()
            .all(|all| all.files(name, path).all(|(other, _)| other == path))
}

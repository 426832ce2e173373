//! The Python functions that `torch.library` makes operators of, which others then call as `torch.ops.space.name`.

use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::mentions::Mentions;
use crate::frontend::python::spellings;
use crate::packs::Packs;
use crate::source::FileId;

/// In how many of the files that mention an operator its definition is looked for.
const MAX_FILES: usize = 32;

/// Each operator that a file registers, with its function: the one that is decorated, or else the one that is passed.
fn registered<'w>(workspace: &'w Workspace, packs: &Packs, file: FileId) -> Vec<(&'w str, &'w str)> {
    let (text, calls) = (workspace.text(file).map_or("", |text| text.as_str()), &packs.vocabulary.operators);
    let has = |call: &String| workspace.path(file).is_some_and(|path| Mentions::of_python(workspace).has(path, call));
    if !calls.iter().any(has) {
        return Vec::new();
    }
    let tokens = Vec::from_iter(spellings(text));
    let operator = |at: usize| {
        let mut rest = tokens[at + 2..].iter().copied().skip_while(|token| !token.starts_with(['"', '\'', ')']));
        let name = rest.next()?.strip_prefix(['"', '\''])?.trim_end_matches(['"', '\'']).rsplit("::").next()?;
        let is_path =
            |token: &&&str| **token == "." || token.starts_with(|first: char| first.is_alphabetic() || first == '_');
        let head = tokens[..at].rchunks(2).find(|pair| pair.last() != Some(&".") || !is_path(&&pair[0]));
        let function = match Vec::from_iter(rest.clone().take(4))[..] {
            _ if head.and_then(|pair| pair.last()) == Some(&"@") => rest.skip_while(|token| *token != "def").nth(1)?,
            [",", _, "=", function] | [",", function, "," | ")", ..] => function,
            _ => return None,
        };
        Some((name, function))
    };
    let is_call = |&at: &usize| tokens[at + 1] == "(" && calls.iter().any(|call| call == tokens[at]);
    (0..tokens.len().saturating_sub(1)).filter(is_call).filter_map(operator).collect()
}

/// The operators that a function is registered as, in its own file.
pub fn names_of<'w>(workspace: &'w Workspace, packs: &Packs, file: FileId, function: &str) -> Vec<&'w str> {
    registered(workspace, packs, file).into_iter().filter(|own| own.1 == function).map(|own| own.0).collect()
}

/// The function of an operator, with its file.
pub fn function_of<'w>(workspace: &'w Workspace, packs: &Packs, from: FileId, name: &str) -> Option<(FileId, &'w str)> {
    let files = Mentions::of_python(workspace).files(name, workspace.path(from)?).take(MAX_FILES);
    files.map(|(path, _)| workspace.id(path)).find_map(|file| {
        let function = registered(workspace, packs, file).into_iter().find(|own| own.0 == name)?.1;
        Some((file, function))
    })
}

//! Whether an edit leaves something that does not parse.

use std::ops::Range;
use std::path::Path;

use crate::analysis::workspace::{Parsed, Workspace};
use crate::frontend::{self, Includes};
use crate::source::is_python;

/// The number of syntax errors in the declarations that hold some places, under each `#if` that holds one. A place in a
/// macro's definition counts for all declarations. `None` if the file cannot be parsed at all.
pub fn errors(workspace: &Workspace, path: &Path, places: &[Range<usize>]) -> Option<usize> {
    let file = workspace.id(path);
    if is_python(path) {
        return workspace.module(file).ok().map(|_| 0);
    }
    let touches = |range: Range<usize>| places.iter().any(|place| range.start <= place.end && place.start <= range.end);
    let mut definitions = workspace.directives(file).iter().filter_map(|directive| directive.definition());
    let is_in_macro = definitions.any(|(_, range)| touches(range));
    let count = |parsed: &Parsed| {
        frontend::syntax_errors(&parsed.tokens, &parsed.outline, |span| is_in_macro || touches(span.range()))
    };
    let default = workspace.parsed(file).ok()?;
    let mut total = count(default);
    for branch in default.left_out.iter().filter(|branch| is_in_macro || touches(branch.span.range())) {
        total += count(&workspace.parse(file, &branch.conditions).ok()?);
    }
    Some(total)
}

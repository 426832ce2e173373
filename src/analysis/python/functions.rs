//! The functions of a module, and the launches that are written in them.

use crate::host::python::Entry;
use crate::ir::{Decl, DeclKind, Expr, ExprKind, Name, Outline};
use crate::source::Span;

/// Every function, nested ones and methods included.
pub fn functions(outline: &Outline) -> Vec<Entry<'_>> {
    let mut found = Vec::new();
    let mut pending: Vec<(Vec<&Decl>, &Decl)> =
        outline.decls.iter().rev().map(|(_, decl)| (Vec::new(), decl)).collect();
    while let Some((around, decl)) = pending.pop() {
        pending.extend(decl.members.iter().rev().map(|member| ([&around[..], &[decl]].concat(), member)));
        found.extend((decl.kind == DeclKind::Function).then_some(Entry { around, function: decl }));
    }
    found
}

/// The pieces of a function's text that belong to no definition within it.
pub fn own_text<'t>(text: &'t str, function: &Decl) -> impl Iterator<Item = &'t str> {
    let starts = std::iter::once(function.span.start).chain(function.members.iter().map(|member| member.span.end));
    let ends = function.members.iter().map(|member| member.span.start).chain([function.span.end]);
    starts.zip(ends).filter_map(|(start, end)| text.get(start as usize..end as usize))
}

/// The name by which other code reaches a function. A method that a framework calls is reached through its class.
pub fn handle(entry: &Entry<'_>) -> Name {
    let is_implicit =
        |name: &str| name.starts_with("__") && name.ends_with("__") || ["forward", "backward"].contains(&name);
    match entry.around.last() {
        Some(class) if class.kind == DeclKind::Class && is_implicit(entry.function.name.as_str()) => class.name,
        _ => entry.function.name,
    }
}

/// The calls in a function that look like launches: `kernel[grid](...)` and `kernel(...).launch(...)`.
pub fn launch_sites(text: &str, function: &Decl) -> Vec<Span> {
    let mut sites = Vec::new();
    let mut visit = |expr: &Expr| {
        let ExprKind::Call { callee, args } = &expr.kind else { return };
        let launches = match &callee.kind {
            ExprKind::Index(_, grid) => {
                matches!(grid.kind, ExprKind::List(_) | ExprKind::Lambda(_))
                    || text.get(grid.span.range()).is_some_and(|code| code.to_lowercase().contains("grid"))
            }
            _ => {
                let takes_grid = args
                    .iter()
                    .any(|argument| matches!(argument.kind, ExprKind::Designated(name, _) if name == "grid"));
                takes_grid && callee.last_name().is_some_and(|name| name == "launch")
            }
        };
        sites.extend(launches.then_some(expr.span));
    };
    function.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
    sites
}

pub fn is_private(entry: &Entry<'_>) -> bool {
    let is_hidden = |name: &str| name.starts_with('_') && !name.ends_with("__");
    entry.around.iter().chain([&entry.function]).any(|decl| is_hidden(decl.name.as_str()))
}

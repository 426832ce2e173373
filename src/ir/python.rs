//! Questions about Python that host code and kernels both ask.

use super::name::Name;
use super::{Expr, ExprKind, Param, Stmt, StmtKind};

/// The variables that some statements assign, each once.
pub fn assigned_names(list: &[Stmt]) -> Vec<Name> {
    let (mut names, mut pending) = (Vec::new(), Vec::from_iter(list));
    for statement in list {
        statement.walk(&mut |expr| {
            if let ExprKind::Assign(_, target, _) = &expr.kind {
                add_targets(target, &mut names);
            }
        });
    }
    while let Some(statement) = pending.pop() {
        match &statement.kind {
            StmtKind::Block(list) => pending.extend(list),
            StmtKind::If { then, otherwise, .. } => {
                pending.extend(std::iter::once(then).chain(otherwise).map(|side| &**side))
            }
            StmtKind::Loop { body, .. } => pending.push(body),
            StmtKind::For { target, body, .. } => {
                add_targets(target, &mut names);
                pending.push(body);
            }
            _ => {}
        }
    }
    names
}

pub fn add_targets(target: &Expr, names: &mut Vec<Name>) {
    match &target.kind {
        ExprKind::Name(path) => names.extend(path.plain().filter(|name| !names.contains(name))),
        ExprKind::List(list) => list.iter().for_each(|target| add_targets(target, names)),
        ExprKind::Expand(inner) => add_targets(inner, names),
        _ => {}
    }
}

/// Whether a parameter's annotation holds one of these names.
pub fn is_annotated(param: &Param, names: &[&str]) -> bool {
    let super::TypeExpr::Decltype(annotation) = &param.ty else { return false };
    let mut found = false;
    annotation.walk(&mut |part| {
        let spelled = if let super::ExprKind::Str(text) = part.kind { Some(text) } else { part.last_name() };
        found |= spelled
            .is_some_and(|spelled| spelled.as_str().rsplit('.').next().is_some_and(|last| names.contains(&last)));
    });
    found
}

/// Whether a kernel is compiled anew for each value of a parameter.
pub fn is_constexpr(param: &Param) -> bool {
    is_annotated(param, &["constexpr", "Constexpr"])
}

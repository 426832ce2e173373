//! Tests that keep a thread in bounds.

use super::{Candidate, Site};
use crate::analysis::fix::kernels::tree::{Function, plain};
use crate::analysis::fix::propose::Edit;
use crate::ir::{BinaryOp, Builtin, Expr, ExprKind, Name, Stmt, StmtKind, TypeExpr};
use crate::packs::Rule;
use crate::source::Span;

/// Makes a test that admits one index too many strict.
pub fn tighten(site: &Site<'_>) -> Vec<Candidate> {
    let tightened = |expr: &&Expr| {
        let ExprKind::Binary(op, ..) = expr.kind else { return None };
        let new = [(BinaryOp::Le, "<"), (BinaryOp::Gt, ">=")].into_iter().find(|(old, _)| *old == op)?.1;
        Some(Candidate::new(site.function, vec![Edit::new(site.function.sides(expr, op.symbol())?.0, new)]))
    };
    site.function.exprs.iter().filter(|_| !site.is_host()).filter_map(tightened).collect()
}

/// Tests an index against a parameter: at each access, or by an early return if the threads do not work together and no
/// code is there for those past the bound.
pub fn add(site: &Site<'_>) -> Vec<Candidate> {
    let function = site.function;
    if function.is_python || site.is_host() {
        return Vec::new();
    }
    let is_access = |statement: &&Stmt| {
        matches!(statement.kind, StmtKind::Expr(_)) && site.places.iter().any(|&place| statement.span.contains(place))
    };
    let listed = function.statements.iter().filter(|(_, is_listed)| *is_listed).map(|(statement, _)| *statement);
    let accesses = Vec::from_iter(listed.filter(is_access));
    let cooperates =
        function.decl.words().iter().any(|word| ["sync", "shfl"].iter().any(|marker| word.as_str().contains(marker)));
    let mut candidates = Vec::new();
    for index in indices(site) {
        let is_outermost =
            |own: &Stmt| function.decl.body().statements.iter().any(|statement| std::ptr::eq(statement, own));
        let home = function.variables().find(|(own, variable)| variable.name == index && is_outermost(own));
        for bound in bounds(site) {
            let exit = home.filter(|_| function.decl.traits.kernel && !cooperates && !is_compared(function, bound));
            let exit = exit.and_then(|(home, _)| function.after(home, &format!("if ({index} >= {bound}) return;")));
            let wrap = |access: &&Stmt| {
                let start = access.span.start as usize;
                Edit::new(start..start, format!("if ({index} < {bound}) "))
            };
            let all = [Vec::from_iter(exit), accesses.iter().map(wrap).collect()];
            candidates
                .extend(all.into_iter().filter(|edits| !edits.is_empty()).map(|edits| Candidate::new(function, edits)));
        }
    }
    candidates
}

/// The variables that the finding's places name. A place that is only a name stands for its definition.
pub fn indices(site: &Site<'_>) -> Vec<Name> {
    let (function, mut names) = (site.function, Vec::new());
    let within = |place: Span| function.exprs.iter().copied().filter(move |expr| place.contains(expr.span));
    let named = |&place: &Span| match Vec::from_iter(within(place))[..] {
        [only] => plain(only)
            .into_iter()
            .flat_map(|name| function.definitions(name))
            .flat_map(|definition| within(definition.span))
            .collect(),
        ref all => all.to_vec(),
    };
    for name in site.places.iter().flat_map(named).filter_map(plain).filter(|&name| !function.is_parameter(name)) {
        let is_number = function.variables().all(|(_, variable)| variable.name != name || may_be_integer(&variable.ty));
        if is_number && function.definitions(name).next().is_some() && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// The parameters that may be extents. Those that some test or the finding names come first.
pub fn bounds(site: &Site<'_>) -> Vec<Name> {
    let function = site.function;
    let values = site.finding.witness.as_ref().map_or(&[][..], |witness| &witness.values);
    // Any other overrun may as well be the fault of the allocation, unless all sizes are constants.
    if site.finding.rules != [Rule::UnguardedTail] && !values.is_empty() {
        return Vec::new();
    }
    let is_named =
        |name: Name| is_compared(function, name) || values.first().is_some_and(|first| name == first.0.as_str());
    // In Python nothing else tells a pointer from a number.
    let may_bound = |name: Name| is_named(name) || function.exprs.iter().all(|expr| plain(expr) != Some(name));
    let params = function.decl.params().iter().filter(|param| may_be_integer(&param.ty)).map(|param| param.name);
    let mut names = Vec::from_iter(params.filter(|&name| !function.is_python || may_bound(name)));
    names.sort_by_key(|&name| !is_named(name));
    names
}

fn is_compared(function: &Function<'_>, name: Name) -> bool {
    function.exprs.iter().any(|expr| {
        matches!(&expr.kind, ExprKind::Binary(BinaryOp::Lt | BinaryOp::Ge, _, bound) if plain(bound) == Some(name))
    })
}

fn may_be_integer(ty: &TypeExpr) -> bool {
    match ty {
        TypeExpr::Const(inner) => may_be_integer(inner),
        TypeExpr::Pointer(_) | TypeExpr::Array(..) | TypeExpr::Builtin(Builtin::Float { .. } | Builtin::Bool) => false,
        _ => true,
    }
}

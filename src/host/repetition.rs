//! What the text of a loop says: which variables it assigns, and which of them move by a fixed step.

use crate::ir::{BinaryOp, Expr, ExprKind, Name, Stmt, StmtKind, UnaryOp};
use crate::source::Span;

pub struct Loop<'a> {
    pub condition: Option<&'a Expr>,
    pub step: Option<&'a Expr>,
    pub body: &'a Stmt,
    pub test_first: bool,
    pub span: Span,
}

/// The plain names that a loop assigns, once for each assignment, and those of which it assigns an element.
pub type Written = (Vec<Name>, Vec<Name>);

/// `name += by` or `name -= by`, where no `by` means one.
pub struct Increment<'a> {
    pub name: Name,
    pub by: Option<&'a Expr>,
    pub up: bool,
    pub span: Span,
}

impl<'a> Loop<'a> {
    pub fn increments(&self) -> Vec<Increment<'a>> {
        let mut increments = Vec::new();
        self.step.into_iter().for_each(|step| add_increments(step, &mut increments));
        for statement in top_level(self.body) {
            if let StmtKind::Expr(expr) = &statement.kind {
                add_increments(expr, &mut increments);
            }
        }
        increments
    }
}

fn top_level(body: &Stmt) -> &[Stmt] {
    match &body.kind {
        StmtKind::Block(list) => list,
        _ => std::slice::from_ref(body),
    }
}

/// The variable that an assignment to this expression changes, unless it goes through a subscript or a pointer.
pub fn root_name(target: &Expr) -> Option<Name> {
    match &target.kind {
        ExprKind::Name(path) => path.plain(),
        _ => None,
    }
}

/// The place that an expression assigns, or takes the address of.
pub fn changed_by(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Assign(_, target, _)
        | ExprKind::Step { target, .. }
        | ExprKind::Unary(UnaryOp::AddressOf, target) => Some(target),
        _ => None,
    }
}

/// The variable or the member of `this` that a chain of subscripts and members starts from.
pub fn innermost(place: &Expr) -> &Expr {
    match &place.kind {
        ExprKind::Index(base, _) => innermost(base),
        ExprKind::Member { object, .. } if !matches!(object.kind, ExprKind::This) => innermost(object),
        _ => place,
    }
}

pub fn assigned_names(repetition: &Loop<'_>) -> Written {
    let (mut names, mut indexed) = (Vec::new(), Vec::new());
    let mut visit = |expr: &Expr| match &expr.kind {
        ExprKind::Assign(_, target, _) | ExprKind::Step { target, .. } => {
            let mut whole = &**target;
            while let ExprKind::Index(base, _) = &whole.kind {
                whole = base;
            }
            (if std::ptr::eq(whole, &**target) { &mut names } else { &mut indexed }).extend(root_name(whole));
        }
        ExprKind::Unary(UnaryOp::AddressOf, target) => names.extend(root_name(target)),
        _ => {}
    };
    repetition.condition.into_iter().chain(repetition.step).for_each(|expr| expr.walk(&mut visit));
    repetition.body.walk(&mut visit);
    (names, indexed)
}

fn add_increments<'a>(expr: &'a Expr, found: &mut Vec<Increment<'a>>) {
    let (target, by, up) = match &expr.kind {
        ExprKind::Comma(first, second) => {
            return [first, second].into_iter().for_each(|operand| add_increments(operand, found));
        }
        ExprKind::Step { target, up, .. } => (target, None, *up),
        ExprKind::Assign(Some(op @ (BinaryOp::Add | BinaryOp::Sub)), target, by) => {
            (target, Some(&**by), *op == BinaryOp::Add)
        }
        ExprKind::Assign(None, target, value) => match &value.kind {
            ExprKind::Binary(BinaryOp::Add, same, by) | ExprKind::Binary(BinaryOp::Add, by, same)
                if root_name(same) == root_name(target) =>
            {
                (target, Some(&**by), true)
            }
            _ => return,
        },
        _ => return,
    };
    found.extend(root_name(target).map(|name| Increment { name, by, up, span: expr.span }));
}

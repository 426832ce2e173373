//! Visits the expressions inside a statement or an expression.

use super::{Expr, ExprKind, Initializer, Stmt, StmtKind};

impl Initializer {
    pub fn exprs(&self) -> &[Expr] {
        match self {
            Initializer::Default => &[],
            Initializer::Copy(value) => std::slice::from_ref(value),
            Initializer::Parens(list) | Initializer::Braces(list) => list,
        }
    }
}

impl Expr {
    /// Visits this expression, then all that it holds, lambda bodies included.
    pub fn walk<'e>(&'e self, visit: &mut dyn FnMut(&'e Expr)) {
        visit(self);
        let mut each = |list: &[&'e Expr]| list.iter().for_each(|operand| operand.walk(visit));
        match &self.kind {
            ExprKind::Member { object: a, .. }
            | ExprKind::Unary(_, a)
            | ExprKind::Step { target: a, .. }
            | ExprKind::Cast { value: a, .. }
            | ExprKind::Expand(a)
            | ExprKind::Designated(_, a) => each(&[a]),
            ExprKind::Index(a, b)
            | ExprKind::Binary(_, a, b)
            | ExprKind::Assign(_, a, b)
            | ExprKind::Comma(a, b)
            | ExprKind::Operator(_, a, b) => {
                each(&[a, b]);
            }
            ExprKind::Conditional(a, b, c) => each(&[a, b, c]),
            ExprKind::Call { callee, args } => {
                std::iter::once(&**callee).chain(args).for_each(|operand| operand.walk(visit))
            }
            ExprKind::Launch { config, args, .. } => {
                config.iter().chain(args).for_each(|argument| argument.walk(visit))
            }
            ExprKind::Construct(_, init) => init.exprs().iter().for_each(|argument| argument.walk(visit)),
            ExprKind::List(list) | ExprKind::Map(list) => list.iter().for_each(|element| element.walk(visit)),
            ExprKind::Fold(_, sides) => sides.iter().flatten().for_each(|side| side.walk(visit)),
            ExprKind::Slice(parts) => parts.iter().flatten().for_each(|part| part.walk(visit)),
            ExprKind::Comprehension(item, clauses) => {
                clauses.iter().map(|(_, source)| source).chain([&**item]).for_each(|part| part.walk(visit))
            }
            ExprKind::Lambda(lambda) => lambda.body.iter().for_each(|statement| statement.walk(visit)),
            _ => {}
        }
    }
}

impl Stmt {
    pub fn walk<'e>(&'e self, visit: &mut dyn FnMut(&'e Expr)) {
        match &self.kind {
            StmtKind::Expr(value) | StmtKind::Return(Some(value)) | StmtKind::Assert(value) => value.walk(visit),
            StmtKind::Declare(list) => {
                list.iter().flat_map(|variable| variable.init.exprs()).for_each(|value| value.walk(visit))
            }
            StmtKind::Block(list) => list.iter().for_each(|statement| statement.walk(visit)),
            StmtKind::If { condition, then, otherwise, .. } => {
                condition.walk(visit);
                std::iter::once(then).chain(otherwise).for_each(|branch| branch.walk(visit));
            }
            StmtKind::Loop { condition, step, body, .. } => {
                condition.iter().chain(step).for_each(|part| part.walk(visit));
                body.walk(visit);
            }
            StmtKind::Switch(value, cases) => {
                value.walk(visit);
                cases.iter().flat_map(|case| &case.1).for_each(|statement| statement.walk(visit));
            }
            StmtKind::Each(item, body) => {
                item.init.exprs().iter().for_each(|value| value.walk(visit));
                body.walk(visit);
            }
            StmtKind::For { target, range, body } => {
                [range, target].into_iter().for_each(|part| part.walk(visit));
                body.walk(visit);
            }
            StmtKind::Asm { outputs, inputs, .. } => {
                outputs.iter().chain(inputs).for_each(|operand| operand.walk(visit))
            }
            _ => {}
        }
    }
}

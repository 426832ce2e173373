//! Lowers a `match` to a chain of tests.

use tree_sitter::Node;

use super::fragment::{Fragment, children};
use crate::ir::{BinaryOp, Builtin, Expr, ExprKind, Name, Path, Stmt, StmtKind};

/// Holds what is matched, which is worked out once.
const SUBJECT: &str = "(subject)";

impl Fragment<'_> {
    /// `None` if a pattern takes a class or a mapping apart.
    pub(super) fn matching(&self, subject: Node<'_>, clauses: &[Node<'_>]) -> Option<StmtKind> {
        let span = self.span(subject);
        let kept = Expr::name(Name::new(SUBJECT), span);
        let cases = self.cases(&kept, clauses)?;
        let keep = Expr { kind: ExprKind::Assign(None, Box::new(kept), Box::new(self.expr(subject))), span };
        Some(StmtKind::Block([StmtKind::Expr(keep), cases].map(|kind| Stmt { kind, span }).into()))
    }

    fn cases(&self, subject: &Expr, clauses: &[Node<'_>]) -> Option<StmtKind> {
        let Some((&clause, rest)) = clauses.split_first() else { return Some(StmtKind::Block(Vec::new())) };
        let patterns = Vec::from_iter(children(clause).into_iter().filter(|part| part.kind() == "case_pattern"));
        let mut test = match patterns[..] {
            [only] => self.test(subject, only)?,
            _ => self.test_items(subject, &patterns)?,
        };
        if let Some(guard) = clause.child_by_field_name("guard") {
            test = joined(BinaryOp::And, test, self.expr(guard.named_child(0)?));
        }
        let then = Box::new(self.statement(clause.child_by_field_name("consequence")?));
        let otherwise = Some(Box::new(Stmt { kind: self.deeper(|| self.cases(subject, rest))?, span: test.span }));
        Some(StmtKind::If { constexpr: false, condition: Box::new(test), then, otherwise })
    }

    /// Whether a value matches. It also assigns the names that the pattern captures.
    fn test(&self, value: &Expr, pattern: Node<'_>) -> Option<Expr> {
        let (span, parts) = (self.span(pattern), children(pattern));
        let made = |kind: ExprKind| Expr { kind, span };
        let equals = |other: Expr| Some(joined(BinaryOp::Eq, value.clone(), other));
        self.deeper(|| match (pattern.kind(), &parts[..]) {
            _ if self.text(pattern) == "_" => Some(made(ExprKind::Int(1, Builtin::Bool))),
            _ if self.text(pattern).contains('-') => None,
            ("case_pattern", &[inner]) => self.test(value, inner),
            ("union_pattern", _) => {
                let tests = parts.iter().map(|&part| self.test(value, part)).collect::<Option<Vec<_>>>()?;
                tests.into_iter().reduce(|all, test| joined(BinaryOp::Or, all, test))
            }
            ("tuple_pattern" | "list_pattern", _) => self.test_items(value, &parts),
            ("dotted_name", &[name]) => {
                let captured = made(ExprKind::Assign(None, Box::new(self.expr(name)), Box::new(value.clone())));
                Some(made(ExprKind::List(vec![captured])))
            }
            ("dotted_name", [first, rest @ ..]) => equals(rest.iter().fold(self.expr(*first), |object, name| {
                let member = Path::of(Name::new(self.text(*name)), span);
                made(ExprKind::Member { object: Box::new(object), member, arrow: false })
            })),
            ("integer" | "string" | "true" | "false" | "none", _) => equals(self.expr(pattern)),
            _ => None,
        })
    }

    fn test_items(&self, value: &Expr, patterns: &[Node<'_>]) -> Option<Expr> {
        let made = |kind: ExprKind| Expr { kind, span: value.span };
        let number = |number: usize| made(ExprKind::Int(number as i64, Builtin::Void));
        let callee = Box::new(Expr::name(Name::new("len"), value.span));
        let length = made(ExprKind::Call { callee, args: vec![value.clone()] });
        patterns.iter().enumerate().try_fold(
            joined(BinaryOp::Eq, length, number(patterns.len())),
            |all, (index, &pattern)| {
                let item = made(ExprKind::Index(Box::new(value.clone()), Box::new(number(index))));
                Some(joined(BinaryOp::And, all, self.test(&item, pattern)?))
            },
        )
    }
}

fn joined(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    Expr { span: right.span, kind: ExprKind::Binary(op, Box::new(left), Box::new(right)) }
}

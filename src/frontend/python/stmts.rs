//! Lowers statements.

use tree_sitter::Node;

use super::fragment::{Fragment, children};
use super::imports;
use crate::ir::{Builtin, Expr, ExprKind, Name, Path, Stmt, StmtKind};
use crate::source::Span;

fn assign(target: Expr, value: Expr, span: Span) -> Expr {
    Expr { kind: ExprKind::Assign(None, Box::new(target), Box::new(value)), span }
}

/// Binds the name of a nested function or class.
pub(super) fn definition(name: Expr, span: Span) -> StmtKind {
    let value = Expr { kind: ExprKind::Definition, span: name.span };
    StmtKind::Expr(assign(name, value, span))
}

/// An assignment for each name that the statement imports.
pub(super) fn import(statement: &str, span: Span) -> StmtKind {
    let bind = |(name, path): (Name, Name)| {
        let value = Expr { kind: ExprKind::Import(path), span };
        Stmt { kind: StmtKind::Expr(assign(Expr::name(name, span), value, span)), span }
    };
    StmtKind::Block(imports::bindings(statement).into_iter().map(bind).collect())
}

impl Fragment<'_> {
    pub fn statements(&self, block: Node<'_>) -> Vec<Stmt> {
        children(block).into_iter().map(|child| self.statement(child)).collect()
    }

    pub fn statement(&self, node: Node<'_>) -> Stmt {
        // A block is as good as its statements, but an error anywhere else loses the whole statement.
        let holds_block = |part: &Node<'_>| {
            part.kind() == "block" || part.kind().ends_with("_clause") || part.kind().ends_with("_definition")
        };
        if node.is_error()
            || node.has_error()
                && node.children(&mut node.walk()).any(|child| child.has_error() && !holds_block(&child))
        {
            return self.broken(node);
        }
        let kind = self.deeper(|| self.statement_kind(node));
        Stmt {
            kind: kind.unwrap_or_else(|| StmtKind::Unsupported(self.obstacle("this kind of statement"))),
            span: self.span(node),
        }
    }

    fn statement_kind(&self, node: Node<'_>) -> Option<StmtKind> {
        let (span, parts) = (self.span(node), children(node));
        let field = |name: &str| node.child_by_field_name(name);
        let block = |name: &str| field(name).map(|body| Box::new(self.statement(body)));
        let simple = |expr: Expr| Stmt { kind: StmtKind::Expr(expr), span };
        Some(match node.kind() {
            "block" => StmtKind::Block(self.statements(node)),
            "expression_statement" => return self.statement_kind(*parts.first()?),
            "assignment" if field("right").is_none() => StmtKind::Block(Vec::new()),
            "return_statement" => StmtKind::Return(parts.first().map(|value| self.expr(*value))),
            "if_statement" => {
                self.branches(node, &node.children_by_field_name("alternative", &mut node.walk()).collect::<Vec<_>>())?
            }
            "for_statement" => {
                let (target, range) = (Box::new(self.expr(field("left")?)), Box::new(self.expr(field("right")?)));
                self.with_else(node, Stmt { kind: StmtKind::For { target, range, body: block("body")? }, span })
            }
            "while_statement" => {
                let condition = Some(Box::new(self.expr(field("condition")?)));
                let kind = StmtKind::Loop { condition, step: None, body: block("body")?, test_first: true };
                self.with_else(node, Stmt { kind, span })
            }
            "delete_statement" => self.deletion(*parts.first()?).kind,
            "nonlocal_statement" => {
                let shared =
                    |name: &Node<'_>| Stmt { kind: StmtKind::Using(Path::of(Name::new(self.text(*name)), span)), span };
                StmtKind::Block(parts.iter().map(shared).collect())
            }
            "with_statement" => {
                let items =
                    children(*parts.first()?).into_iter().filter_map(|entry| entry.child_by_field_name("value"));
                StmtKind::Block(items.map(|context| simple(self.expr(context))).chain([*block("body")?]).collect())
            }
            // Only the way with no exception is followed.
            "try_statement" => {
                let after = parts.iter().filter(|part| matches!(part.kind(), "else_clause" | "finally_clause"));
                let blocks = after.filter_map(|clause| children(*clause).pop()).map(|body| self.statement(body));
                StmtKind::Block(std::iter::once(*block("body")?).chain(blocks).collect())
            }
            "match_statement" => self.matching(field("subject")?, &children(field("body")?))?,
            "assert_statement" => StmtKind::Assert(self.expr(*parts.first()?)),
            "raise_statement" => StmtKind::Throw,
            "break_statement" => StmtKind::Break,
            "continue_statement" => StmtKind::Continue,
            "decorated_definition" => return self.statement_kind(field("definition")?),
            "function_definition" | "class_definition" => definition(self.expr(field("name")?), span),
            "import_statement" | "import_from_statement" => import(self.text(node), span),
            kind if kind.ends_with("_statement") => StmtKind::Block(Vec::new()),
            _ => StmtKind::Expr(self.expr(node)),
        })
    }

    /// An `if` or an `elif`, with the clauses after it.
    fn branches(&self, node: Node<'_>, rest: &[Node<'_>]) -> Option<StmtKind> {
        let otherwise = match rest.split_first() {
            Some((last, _)) if last.kind() == "else_clause" => Some(self.statement(last.child_by_field_name("body")?)),
            Some((next, rest)) => {
                Some(Stmt { kind: self.deeper(|| self.branches(*next, rest))?, span: self.span(*next) })
            }
            None => None,
        };
        let (condition, then) = (
            self.expr(node.child_by_field_name("condition")?),
            self.statement(node.child_by_field_name("consequence")?),
        );
        Some(StmtKind::If {
            constexpr: false,
            condition: Box::new(condition),
            then: Box::new(then),
            otherwise: otherwise.map(Box::new),
        })
    }

    /// The `else` of a loop is run under a flag, which each `break` clears.
    fn with_else(&self, node: Node<'_>, mut repeat: Stmt) -> StmtKind {
        let Some(otherwise) = node.child_by_field_name("alternative").and_then(|clause| children(clause).pop()) else {
            return repeat.kind;
        };
        let span = repeat.span;
        let flag = Expr::name(Name::new(&format!("(else {})", span.start)), span);
        let set = |holds: bool| {
            let value = Expr { kind: ExprKind::Int(holds.into(), Builtin::Bool), span };
            Stmt { kind: StmtKind::Expr(assign(flag.clone(), value, span)), span }
        };
        if let StmtKind::For { body, .. } | StmtKind::Loop { body, .. } = &mut repeat.kind {
            before_breaks(body, &set(false));
        }
        let (condition, then) = (Box::new(flag.clone()), Box::new(self.statement(otherwise)));
        let last = Stmt { kind: StmtKind::If { constexpr: false, condition, then, otherwise: None }, span };
        StmtKind::Block(vec![set(true), repeat, last])
    }

    /// `del holder[key]` is `holder.pop(key)`. A name that is deleted is not used again.
    fn deletion(&self, target: Node<'_>) -> Stmt {
        let Expr { kind, span } = self.expr(target);
        let ExprKind::Index(object, key) = kind else { return Stmt { kind: StmtKind::Block(Vec::new()), span } };
        let callee =
            Expr { kind: ExprKind::Member { object, member: Path::of(Name::new("pop"), span), arrow: false }, span };
        Stmt {
            kind: StmtKind::Expr(Expr { kind: ExprKind::Call { callee: Box::new(callee), args: vec![*key] }, span }),
            span,
        }
    }
}

fn before_breaks(statement: &mut Stmt, step: &Stmt) {
    match &mut statement.kind {
        StmtKind::Break => statement.kind = StmtKind::Block(vec![step.clone(), statement.clone()]),
        StmtKind::Block(list) => list.iter_mut().for_each(|inner| before_breaks(inner, step)),
        StmtKind::If { then, otherwise, .. } => {
            std::iter::once(then).chain(otherwise).for_each(|side| before_breaks(side, step))
        }
        _ => {}
    }
}

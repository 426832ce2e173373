//! Parses one piece of a module with tree-sitter. No syntax tree outlives its lowering.

use std::cell::Cell;
use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::Source;
use super::fragment::{Fragment, children};
use super::lines::has_more_tokens;
use crate::frontend::parser::{self, Grammar, MAX_TOKENS, TOO_LONG};
use crate::ir::{Detail, Expr, ExprKind, Obstacle, Stmt, StmtKind, TypeExpr};

fn tree(text: &str) -> Option<Tree> {
    if has_more_tokens(text, MAX_TOKENS) { None } else { parser::parse(Grammar::Python, text) }
}

/// Lowers the first statement of a piece, which `ending` completes.
fn lower<T>(
    source: &Source,
    range: Range<usize>,
    ending: &str,
    work: impl FnOnce(&Fragment<'_>, Node<'_>) -> Option<T>,
) -> Option<T> {
    let text = format!("{}{ending}\n", source.text.slice(range.clone()));
    let fragment = Fragment { source, text: &text, start: range.start, depth: Cell::new(0) };
    let lowered = tree(&text).and_then(|tree| {
        let first = *children(tree.root_node()).first()?;
        // An error outside the first statement means that it was cut short.
        work(&fragment, first).filter(|_| children(tree.root_node()).len() == 1 || !tree.root_node().has_error())
    });
    if lowered.is_none() {
        source.mark_damaged();
    }
    lowered
}

pub(super) fn expression(source: &Source, range: Range<usize>) -> Option<Expr> {
    let expr = line(source, range)?;
    if expr.is_none() {
        source.mark_damaged();
    }
    expr
}

/// The right side of an assignment. `None` if it only declares a type.
pub(super) fn assigned_value(source: &Source, range: Range<usize>) -> Option<Expr> {
    let mut value = line(source, range)??;
    while let ExprKind::Assign(None, _, inner) = value.kind {
        value = *inner;
    }
    Some(value)
}

/// The expression that a statement is, if it is one.
pub(super) fn line(source: &Source, range: Range<usize>) -> Option<Option<Expr>> {
    lower(source, range, "", |fragment, node| {
        Some(if let StmtKind::Expr(expr) = fragment.statement(node).kind { Some(expr) } else { None })
    })
}

/// The parameters of a function, or the bases of a class.
pub(super) fn head(source: &Source, range: Range<usize>) -> Detail {
    let ending = if source.text.slice(range.clone()).ends_with(':') { " pass" } else { "" };
    let detail = lower(source, range, ending, |fragment, node| {
        if node.kind() == "class_definition" {
            let bases = node.child_by_field_name("superclasses").map(children).unwrap_or_default();
            let bases = bases.into_iter().map(|base| TypeExpr::Decltype(Box::new(fragment.expr(base)))).collect();
            return Some(Detail::Class { pattern: Vec::new(), bases, align: None });
        }
        let params = fragment.params(node.child_by_field_name("parameters").filter(|list| !list.has_error())?);
        Some(Detail::Function { returns: TypeExpr::Auto, params, variadic: false })
    });
    detail.unwrap_or(Detail::Broken)
}

/// The statements of a function, or else the one statement that the piece is.
pub(super) fn body(source: &Source, range: Range<usize>, is_statement: bool) -> Vec<Stmt> {
    let lowered = lower(source, range.clone(), "", |fragment, node| {
        if is_statement {
            return Some(vec![fragment.statement(node)]);
        }
        let stray = children(node).into_iter().filter(Node::is_error).map(|error| fragment.broken(error));
        Some(stray.chain(fragment.statements(node.child_by_field_name("body")?)).collect())
    });
    let reason =
        if has_more_tokens(source.text.slice(range.clone()), MAX_TOKENS) { TOO_LONG } else { Obstacle::SyntaxError };
    lowered.unwrap_or_else(|| vec![Stmt { kind: StmtKind::Unsupported(reason), span: source.span(range) }])
}

pub(super) fn first_error(text: &str) -> Option<usize> {
    let Some(tree) = tree(text) else { return Some(0) };
    let root = Some(tree.root_node()).filter(Node::has_error);
    let inward = std::iter::successors(root, |node| node.children(&mut node.walk()).find(Node::has_error));
    inward.last().map(|innermost| innermost.start_byte())
}

//! Parses one piece of a module, with tree-sitter if it cannot be read directly. No syntax tree outlives its lowering.

use std::cell::Cell;
use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::lines::has_more_tokens;
use super::{Source, direct};
use crate::frontend::parser::{self, Grammar, MAX_DEPTH, MAX_TOKENS, TOO_DEEP, TOO_LONG};
use crate::ir::{Detail, Expr, ExprKind, Obstacle, Stmt, StmtKind, TypeExpr};
use crate::source::Span;

/// A piece of a module, with its syntax tree in reach.
pub(super) struct Fragment<'s> {
    source: &'s Source,
    text: &'s str,
    /// Where the piece starts in its module.
    start: usize,
    depth: Cell<usize>,
}

impl Fragment<'_> {
    pub fn span(&self, node: Node<'_>) -> Span {
        self.source.span(self.start + node.start_byte()..self.start + node.end_byte())
    }

    pub fn text(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or("")
    }

    /// Lowers one level deeper, unless that is past the limit.
    pub fn deeper<T>(&self, lower: impl FnOnce() -> Option<T>) -> Option<T> {
        self.depth.set(self.depth.get() + 1);
        let result = (self.depth.get() < MAX_DEPTH).then(lower).flatten();
        self.depth.set(self.depth.get() - 1);
        result
    }

    /// Why a node could not be lowered: its depth, or else its `kind`.
    pub fn obstacle(&self, kind: &'static str) -> Obstacle {
        if self.depth.get() + 1 < MAX_DEPTH {
            return Obstacle::Construct(kind);
        }
        self.source.mark_damaged();
        TOO_DEEP
    }

    pub fn broken(&self, node: Node<'_>) -> Stmt {
        self.source.mark_damaged();
        Stmt { kind: StmtKind::Unsupported(Obstacle::SyntaxError), span: self.span(node) }
    }
}

/// The named children of a node, without comments.
pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}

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
fn line(source: &Source, range: Range<usize>) -> Option<Option<Expr>> {
    if let Some(expr) = direct::read(source, range.clone(), |reader| reader.line()) {
        return Some(Some(expr));
    }
    lower(source, range, "", |fragment, node| {
        Some(if let StmtKind::Expr(expr) = fragment.statement(node).kind { Some(expr) } else { None })
    })
}

/// The parameters of a function, or the bases of a class.
pub(super) fn head(source: &Source, range: Range<usize>) -> Detail {
    direct::read(source, range.clone(), |reader| reader.head()).unwrap_or_else(|| head_by_grammar(source, range))
}

pub(super) fn head_by_grammar(source: &Source, range: Range<usize>) -> Detail {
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
    let read = (!is_statement).then(|| direct::read(source, range.clone(), |reader| reader.body())).flatten();
    read.unwrap_or_else(|| body_by_grammar(source, range, is_statement))
}

pub(super) fn body_by_grammar(source: &Source, range: Range<usize>, is_statement: bool) -> Vec<Stmt> {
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

//! Parses single declarations to `ir` with tree-sitter. No syntax tree outlives its lowering.

mod ambiguity;
mod builtin;
mod decls;
mod exprs;
mod fragment;
mod jumps;
mod respell;
mod stmts;
mod trees;
mod types;

use std::ops::Range;

pub(super) use decls::Pieces;

use super::Tokens;
use crate::ir::{Expr, Obstacle, Stmt, StmtKind, TemplateArg};
use fragment::{Part, parse};
use trees::Fields;

fn statements(tokens: &Tokens, range: Range<usize>) -> Vec<Stmt> {
    let parts = [Part::Text("void f() {"), Part::Tokens(range.clone()), Part::Text("}")];
    let lowered = parse(tokens, &parts, |fragment, root| Some(fragment.block(root.field("body")?)));
    lowered
        .unwrap_or_else(|| vec![Stmt { kind: StmtKind::Unsupported(Obstacle::SyntaxError), span: tokens.span(range) }])
}

/// Parses a block with its braces.
pub(super) fn block(tokens: &Tokens) -> Vec<Stmt> {
    statements(tokens, 1..tokens.list.len() - 1)
}

/// Parses a range that holds a type or an expression.
pub(super) fn argument(tokens: &Tokens, range: Range<usize>) -> Option<TemplateArg> {
    let starts_type = |token: &super::lexer::Token| token.is_word();
    let ends_type =
        |token: &super::lexer::Token| token.is_word() || matches!(token.text.as_str(), ">" | ">>" | "*" | "&");
    let list = tokens.list.get(range.clone())?;
    if list.first().is_some_and(starts_type) && list.last().is_some_and(ends_type) {
        let parts = [Part::Text("using X ="), Part::Tokens(range.clone()), Part::Text(";")];
        let ty = fragment::try_parse(tokens, &parts, |fragment, root| {
            Some(fragment.type_descriptor(root.field("type").filter(|_| !root.has_error())?))
        });
        if let Some(ty) = ty.filter(|_| !matches!(list[0].text.as_str(), "true" | "false")) {
            return Some(TemplateArg::Type(ty));
        }
    }
    expression(tokens, range).map(TemplateArg::Expr)
}

/// Parses a range that can only be an expression.
pub(super) fn expression(tokens: &Tokens, range: Range<usize>) -> Option<Expr> {
    let expr = try_expression(tokens, range.clone());
    if expr.is_none() {
        tokens.mark_damaged(range.start);
    }
    expr
}

/// Parses a range that may be an expression.
fn try_expression(tokens: &Tokens, range: Range<usize>) -> Option<Expr> {
    let parts = [Part::Text("int x ="), Part::Tokens(range), Part::Text(";")];
    fragment::try_parse(tokens, &parts, |fragment, root| {
        let value = root.field("declarator")?.field("value")?;
        (!root.has_error()).then(|| fragment.expr(value))
    })
}

/// Parses a parenthesised list that the grammar took for parameters.
fn arguments(tokens: &Tokens, range: Range<usize>) -> Option<Vec<Expr>> {
    let parts = [Part::Text("int x = f"), Part::Tokens(range), Part::Text(";")];
    parse(tokens, &parts, |fragment, root| {
        let call = root.field("declarator")?.field("value")?;
        Some(fragment.exprs(call.field("arguments").filter(|_| !root.has_error())?))
    })
}

//! Expressions.

use std::sync::Arc;

use super::super::exprs::{binary, call, capture_modes, character, number, unary};
use super::super::respell::NAMELESS;
use super::types::{is_primitive, is_size};
use super::{Reader, is_name, is_word};
use crate::frontend::lower::builtin::builtin;
use crate::ir::{BinaryOp, Builtin, Expr, ExprKind, Initializer, Lambda, TemplateArg, TypeExpr};

impl Reader<'_> {
    fn made(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.span(start) }
    }

    pub(super) fn expression(&mut self) -> Option<Expr> {
        let (start, first) = (self.at, self.assignment()?);
        if !self.eat(",") {
            return Some(first);
        }
        let rest = self.expression()?;
        Some(self.made(start, ExprKind::Comma(Box::new(first), Box::new(rest))))
    }

    /// An expression in parentheses, which count as part of it.
    pub(super) fn parenthesised(&mut self) -> Option<Expr> {
        self.expect("(")?;
        self.expression().filter(|_| self.eat(")"))
    }

    pub fn assignment(&mut self) -> Option<Expr> {
        let (start, target) = (self.at, self.conditional(false)?);
        let op = match self.peek() {
            "=" => None,
            word @ ("+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=") => {
                BinaryOp::parse(word.strip_suffix('=')?)
            }
            _ => return Some(target),
        };
        if matches!(target.kind, ExprKind::Conditional(..) | ExprKind::Binary(..) | ExprKind::Cast { .. }) {
            return None;
        }
        self.at += 1;
        let value = self.value()?;
        Some(self.made(start, ExprKind::Assign(op, Box::new(target), Box::new(value))))
    }

    /// An expression, or a list in braces.
    pub(super) fn value(&mut self) -> Option<Expr> {
        let start = self.at;
        if self.peek() != "{" {
            return self.assignment();
        }
        self.braces().map(|elements| self.made(start, ExprKind::List(elements)))
    }

    pub(super) fn braces(&mut self) -> Option<Vec<Expr>> {
        self.descend()?;
        self.expect("{")?;
        self.list("}", Self::value)
    }

    pub(super) fn arguments(&mut self) -> Option<Vec<Expr>> {
        self.expect("(")?;
        self.list(")", Self::value)
    }

    /// Among template arguments, a `>` is no operator.
    pub(super) fn conditional(&mut self, in_angles: bool) -> Option<Expr> {
        let (start, condition) = (self.at, self.binary(0, in_angles)?);
        if !self.eat("?") {
            return Some(condition);
        }
        let then = self.expression().filter(|_| self.eat(":"))?;
        let otherwise = self.conditional(in_angles)?;
        Some(self.made(start, ExprKind::Conditional(Box::new(condition), Box::new(then), Box::new(otherwise))))
    }

    fn binary(&mut self, above: u8, in_angles: bool) -> Option<Expr> {
        let (start, mut left) = (self.at, self.operand()?);
        loop {
            let op = match self.peek() {
                ")" | ";" | "," | "]" => None,
                ">" | ">>" if in_angles => None,
                _ if self.is_split => return None,
                "<=" => binary(self.written()),
                word => binary(word),
            };
            let Some(op) = op.filter(|operator| operator.precedence() > above) else { return Some(left) };
            self.at += 1;
            let right = self.binary(op.precedence(), in_angles)?;
            left = self.made(start, ExprKind::Binary(op, Box::new(left), Box::new(right)));
        }
    }

    fn operand(&mut self) -> Option<Expr> {
        self.descend()?;
        let (start, word) = (self.at, self.peek());
        let kind = if let Some(op) = unary(word) {
            self.at += 1;
            ExprKind::Unary(op, Box::new(self.operand()?))
        } else if self.eat("++") || self.eat("--") {
            ExprKind::Step { target: Box::new(self.operand()?), up: word == "++", postfix: false }
        } else if word == "sizeof" {
            self.size_of()?
        } else if word == "("
            && let Some(ty) = self.attempt(Self::cast_type)
        {
            ExprKind::Cast { ty, value: Box::new(self.operand()?), reinterpret: false }
        } else {
            let kind = self.primary()?;
            return self.postfixes(start, self.made(start, kind));
        };
        Some(self.made(start, kind))
    }

    /// A name in parentheses is a type only if an operand follows.
    fn cast_type(&mut self) -> Option<TypeExpr> {
        self.at += 1;
        let (first, second) = (self.peek(), self.ahead(1));
        // Most parentheses show at once that they hold no type.
        if !is_word(first) || !(is_word(second) || matches!(second, ")" | "*" | "&" | "&&" | "::" | "<")) {
            return None;
        }
        let ty = self.type_descriptor().filter(|_| self.eat(")"))?;
        let is_operand = match self.peek() {
            "(" => self.opens_one_operand(),
            "!" | "~" | "::" => true,
            "and" | "or" | "xor" | "." | "..." => false,
            "*" | "&" | "+" | "-" => matches!(&ty, TypeExpr::Named(path) if path.spelling().ends_with("_t")),
            next => next.starts_with(|first: char| first.is_alphanumeric() || matches!(first, '_' | '"' | '\'' | '.')),
        };
        (is_operand || !matches!(ty, TypeExpr::Named(_))).then_some(ty)
    }

    /// `(T)(x)` is a cast, and `(std::min)(a, b)` is a call.
    fn opens_one_operand(&mut self) -> bool {
        let open = self.at;
        self.at += 1;
        while self.peek() != "," && self.skip().is_some() {}
        let is_one = self.peek() == ")" && self.at > open + 1;
        self.at = open;
        is_one
    }

    fn size_of(&mut self) -> Option<ExprKind> {
        (self.written() == "sizeof" && self.ahead(1) == "(").then_some(())?;
        self.at += 1;
        let start = self.at;
        let ty = self.attempt(|reader| {
            reader.at += 1;
            reader.type_descriptor().filter(|ty| !matches!(ty, TypeExpr::Named(_)) && reader.eat(")"))
        });
        Some(ExprKind::SizeOf(Box::new(match ty {
            Some(ty) => TemplateArg::Type(ty),
            None => TemplateArg::Expr(self.parenthesised().map(|inner| self.made(start, inner.kind))?),
        })))
    }

    fn primary(&mut self) -> Option<ExprKind> {
        let word = self.peek();
        if is_primitive(word) {
            self.at += 1;
            let init = if self.peek() == "{" {
                Initializer::Braces(self.braces()?)
            } else {
                Initializer::Parens(self.arguments()?)
            };
            return Some(ExprKind::Construct(TypeExpr::Builtin(builtin(word)?), Box::new(init)));
        } else if is_name(word) || word == "::" {
            let path = self.path(true)?;
            if self.peek() != "{" {
                return Some(ExprKind::Name(path));
            }
            return Some(ExprKind::Construct(TypeExpr::Named(path), Box::new(Initializer::Braces(self.braces()?))));
        }
        let kind = match word {
            "(" => return Some(self.parenthesised()?.kind),
            "[" => return self.lambda().map(|lambda| ExprKind::Lambda(Arc::new(lambda))),
            "true" | "false" => ExprKind::Int(i64::from(word == "true"), Builtin::Bool),
            "nullptr" | "NULL" => ExprKind::Null,
            "this" => ExprKind::This,
            "\"\"" => {
                while self.ahead(1) == "\"\"" {
                    self.at += 1;
                }
                ExprKind::Text
            }
            _ if is_plain_number(word) => number(word),
            _ if word.len() == 3 && word.starts_with('\'') && word.ends_with('\'') => character(word)?,
            _ => return None,
        };
        self.at += 1;
        Some(kind)
    }

    fn postfixes(&mut self, start: usize, mut expr: Expr) -> Option<Expr> {
        loop {
            let kind = match self.peek() {
                "(" if self.written() == "<<<" => ExprKind::Launch {
                    kernel: Box::new(expr),
                    config: self.arguments()?.into(),
                    args: self.arguments()?,
                },
                "(" => call(expr, self.arguments()?)?,
                "[" => {
                    self.at += 1;
                    ExprKind::Index(Box::new(expr), Box::new(self.value().filter(|_| self.eat("]"))?))
                }
                word @ ("." | "->") => {
                    self.at += 1;
                    ExprKind::Member { object: Box::new(expr), member: self.path(true)?, arrow: word == "->" }
                }
                word @ ("++" | "--") => {
                    self.at += 1;
                    ExprKind::Step { target: Box::new(expr), up: word == "++", postfix: true }
                }
                _ => return Some(expr),
            };
            self.descend()?;
            expr = self.made(start, kind);
        }
    }

    fn lambda(&mut self) -> Option<Lambda> {
        let start = self.at;
        self.at += 1;
        // A capture with an initializer is left to the grammar.
        while !self.eat("]") {
            let (word, next) = (self.peek(), self.ahead(1));
            (matches!(word, "&" | "=" | "," | "this" | "*") || is_name(word) && matches!(next, "," | "]"))
                .then_some(())?;
            self.at += 1;
        }
        let copies = capture_modes(self.tokens, self.token_range(start));
        let params = if self.peek() == "(" { self.params()? } else { Vec::new() };
        self.eat("mutable");
        let returns = if self.eat("->") { Some(self.type_descriptor()?) } else { None };
        Some(Lambda { params, copies, returns, body: self.block()?, ..Lambda::default() })
    }

    /// What follows the `=` of a parameter.
    pub(super) fn default_value(&mut self) -> Option<Expr> {
        let start = self.at;
        if self.eat(NAMELESS) {
            self.braces().map(|elements| self.made(start, ExprKind::List(elements)))
        } else {
            self.assignment()
        }
    }

    /// Whether the next word can only start a type.
    pub(super) fn starts_type(&self) -> bool {
        let word = self.peek();
        is_size(word) || is_primitive(word) && !matches!(self.ahead(1), "(" | "{")
    }
}

/// Whether a word is a number with no suffix but the standard ones.
fn is_plain_number(word: &str) -> bool {
    match word.as_bytes() {
        [b'0', b'x' | b'X', rest @ ..] => {
            !rest.is_empty() && rest.iter().all(|byte| byte.is_ascii_hexdigit() || b"uUlL'".contains(byte))
        }
        [b'0'..=b'9', rest @ ..] | [b'.', b'0'..=b'9', rest @ ..] => {
            rest.iter().all(|byte| byte.is_ascii_digit() || b"uUlLfFeE.+-'".contains(byte))
        }
        _ => false,
    }
}

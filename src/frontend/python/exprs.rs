//! Lowers expressions and parameters.

use std::sync::Arc;

use tree_sitter::Node;

use super::fragment::{Fragment, children};
use crate::ir::{
    BinaryOp, Builtin, Expr, ExprKind, KEYWORDS, Lambda, Name, Operator, Param, Path, Stmt, StmtKind, TypeExpr,
    UnaryOp, YIELD,
};
use crate::source::Span;

/// A longer string is a message, and no key.
pub(super) const MAX_KEY: usize = 64;
/// A chain of comparisons repeats its inner operands, so its text may be only this long.
pub(super) const MAX_CHAIN: usize = 160;

impl Fragment<'_> {
    pub fn expr(&self, node: Node<'_>) -> Expr {
        let kind = self
            .deeper(|| self.expr_kind(node))
            .unwrap_or_else(|| ExprKind::Unsupported(self.obstacle("this kind of expression")));
        let inner = if node.kind() == "parenthesized_expression" { children(node).pop() } else { None };
        with_star_outermost(Expr { kind, span: self.span(inner.unwrap_or(node)) })
    }

    fn boxed(&self, node: Option<Node<'_>>) -> Option<Box<Expr>> {
        node.map(|node| Box::new(self.expr(node)))
    }

    fn exprs(&self, node: Node<'_>) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn expr_kind(&self, node: Node<'_>) -> Option<ExprKind> {
        let span = self.span(node);
        let child = |name: &str| node.child_by_field_name(name);
        let field = |name: &str| self.boxed(child(name));
        let only = || self.boxed(children(node).pop());
        Some(match node.kind() {
            "identifier" => Expr::name(Name::new(self.text(node)), span).kind,
            "integer" => whole_number(self.text(node)),
            "float" => float(self.text(node)),
            "true" | "false" => ExprKind::Int((node.kind() == "true").into(), Builtin::Bool),
            "none" => ExprKind::Null,
            "ellipsis" => ExprKind::Str(Name::new("...")),
            "string" => match children(node)[..] {
                [_, content, _] if content.kind() == "string_content" && content.byte_range().len() <= MAX_KEY => {
                    ExprKind::Str(Name::new(self.text(content)))
                }
                [_, _] => ExprKind::Str(Name::new("")),
                _ => ExprKind::Text,
            },
            "concatenated_string" => ExprKind::Text,
            "parenthesized_expression" | "type" | "await" | "as_pattern_target" => {
                only().map_or_else(|| Expr::name(Name::new(self.text(node)), span).kind, |inner| inner.kind)
            }
            "attribute" => {
                let name = child("attribute")?;
                ExprKind::Member {
                    object: field("object")?,
                    member: Path::of(Name::new(self.text(name)), self.span(name)),
                    arrow: false,
                }
            }
            "subscript" => {
                let mut indices: Vec<Expr> = children(node).into_iter().skip(1).map(|index| self.expr(index)).collect();
                let is_tuple = indices.len() != 1 || node.children(&mut node.walk()).any(|child| child.kind() == ",");
                let index = if is_tuple { Expr { kind: ExprKind::List(indices), span } } else { indices.pop()? };
                ExprKind::Index(field("value")?, Box::new(index))
            }
            "slice" => {
                let (mut parts, mut at): ([Option<Expr>; 3], usize) = Default::default();
                for part in node.children(&mut node.walk()).filter(|child| !child.is_extra()) {
                    if part.kind() == ":" { at += 1 } else { *parts.get_mut(at)? = Some(self.expr(part)) }
                }
                ExprKind::Slice(Box::new(parts))
            }
            "call" => {
                let list = child("arguments")?;
                let args = if list.kind() == "argument_list" { self.exprs(list) } else { vec![self.expr(list)] };
                ExprKind::Call { callee: field("function")?, args }
            }
            "yield" => ExprKind::Call { callee: Box::new(Expr::name(Name::new(YIELD), span)), args: self.exprs(node) },
            "keyword_argument" => ExprKind::Designated(Name::new(self.text(child("name")?)), field("value")?),
            "list_splat" | "list_splat_pattern" | "parenthesized_list_splat" => ExprKind::Expand(only()?),
            "dictionary_splat" => ExprKind::Designated(Name::new(KEYWORDS), only()?),
            "binary_operator" | "boolean_operator" => {
                binary(self.text(child("operator")?), field("left")?, field("right")?)?
            }
            "comparison_operator" => self.comparisons(node)?,
            "not_operator" => ExprKind::Unary(UnaryOp::Not, field("argument")?),
            "unary_operator" => {
                let op = match self.text(child("operator")?) {
                    "-" => UnaryOp::Minus,
                    "~" => UnaryOp::Complement,
                    _ => UnaryOp::Plus,
                };
                ExprKind::Unary(op, field("argument")?)
            }
            "conditional_expression" => {
                let [then, test, otherwise] = <[Expr; 3]>::try_from(self.exprs(node)).ok()?.map(Box::new);
                ExprKind::Conditional(test, then, otherwise)
            }
            "assignment" => ExprKind::Assign(None, field("left")?, field("right")?),
            "named_expression" => ExprKind::Assign(None, field("name")?, field("value")?),
            "as_pattern" => ExprKind::Assign(None, field("alias")?, self.boxed(children(node).first().copied())?),
            "augmented_assignment" => {
                let (symbol, target) = (self.text(child("operator")?).strip_suffix('=')?, field("left")?);
                ExprKind::Assign(
                    None,
                    target.clone(),
                    Box::new(Expr { kind: binary(symbol, target, field("right")?)?, span }),
                )
            }
            "tuple_pattern" if node.named_child_count() == 1 && !self.text(node).contains(',') => only()?.kind,
            "tuple" | "list" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern"
            | "pair" => ExprKind::List(self.exprs(node)),
            "dictionary" => ExprKind::Map(self.exprs(node)),
            "dictionary_comprehension" => ExprKind::Map(vec![Expr {
                kind: ExprKind::Expand(Box::new(Expr { kind: self.comprehension(node)?, span })),
                span,
            }]),
            "list_comprehension" | "set_comprehension" | "generator_expression" => self.comprehension(node)?,
            "lambda" => {
                let body = vec![Stmt { kind: StmtKind::Return(Some(*field("body")?)), span }];
                let params = child("parameters").map(|list| self.params(list)).unwrap_or_default();
                ExprKind::Lambda(Arc::new(Lambda { params, body, ..Lambda::default() }))
            }
            // An annotation, whose names are all that matters.
            "generic_type" | "union_type" | "member_type" | "type_parameter" => ExprKind::List(self.exprs(node)),
            _ => return None,
        })
    }

    fn comparisons(&self, node: Node<'_>) -> Option<ExprKind> {
        let is_short = |operand: &Node<'_>| operand.byte_range().len() <= MAX_CHAIN / 4;
        let is_cheap = |list: &Vec<Node<'_>>| {
            list.len() == 2 || node.byte_range().len() <= MAX_CHAIN && list.iter().skip(1).rev().skip(1).all(is_short)
        };
        let (operands, span) = (Some(children(node)).filter(is_cheap)?, self.span(node));
        let operators: Vec<Node<'_>> = node.children_by_field_name("operators", &mut node.walk()).collect();
        let lowered: Vec<Expr> = operands.into_iter().map(|operand| self.expr(operand)).collect();
        let mut symbols: Vec<&str> = operators.iter().map(|operator| operator.kind()).collect();
        // An operator of two words is two nodes.
        symbols.dedup_by(|a, b| a == b && a.contains(' '));
        chain(&symbols, &lowered, span)
    }

    fn comprehension(&self, node: Node<'_>) -> Option<ExprKind> {
        let clause = |clause: Node<'_>| match clause.child_by_field_name("left") {
            Some(target) => Some((Some(self.expr(target)), self.expr(clause.child_by_field_name("right")?))),
            None => Some((None, self.expr(children(clause).pop()?))),
        };
        let clauses = children(node).into_iter().skip(1).map(clause).collect::<Option<_>>()?;
        Some(ExprKind::Comprehension(self.boxed(node.child_by_field_name("body"))?, clauses))
    }

    pub fn params(&self, list: Node<'_>) -> Vec<Param> {
        let param = |node: Node<'_>| {
            let is_wrapped = node.kind().ends_with("parameter");
            let declared = if is_wrapped { *children(node).first()? } else { node };
            let name = if declared.kind() == "identifier" { declared } else { children(declared).pop()? };
            let ty = match declared.kind() {
                "dictionary_splat_pattern" => TypeExpr::Keywords,
                _ => self.boxed(node.child_by_field_name("type")).map_or(TypeExpr::Auto, TypeExpr::Decltype),
            };
            let default = node.child_by_field_name("value").map(|value| self.expr(value));
            Some(Param {
                name: Name::new(self.text(name)),
                ty,
                default,
                span: self.span(name),
                variadic: declared != name,
            })
        };
        children(list).into_iter().filter_map(param).collect()
    }
}

pub(super) fn binary(symbol: &str, left: Box<Expr>, right: Box<Expr>) -> Option<ExprKind> {
    let op = match symbol {
        "/" => return Some(ExprKind::Operator(Operator::Divide, left, right)),
        "**" => return Some(ExprKind::Operator(Operator::Power, left, right)),
        "@" => return Some(ExprKind::Operator(Operator::MatrixProduct, left, right)),
        "in" => return Some(ExprKind::Operator(Operator::In, left, right)),
        "//" => BinaryOp::Div,
        "and" => BinaryOp::And,
        "or" => BinaryOp::Or,
        "is" => BinaryOp::Eq,
        "is not" => BinaryOp::Ne,
        _ => BinaryOp::parse(symbol)?,
    };
    Some(ExprKind::Binary(op, left, right))
}

/// `a < b <= c` is `a < b and b <= c`.
pub(super) fn chain(symbols: &[&str], operands: &[Expr], span: Span) -> Option<ExprKind> {
    let boxed = |kind: ExprKind| Box::new(Expr { kind, span });
    let tests = symbols.iter().zip(operands.windows(2)).map(|(&symbol, pair)| {
        let [left, right] = [&pair[0], &pair[1]].map(|operand| Box::new(operand.clone()));
        match symbol {
            "not in" => Some(ExprKind::Unary(UnaryOp::Not, boxed(binary("in", left, right)?))),
            _ => binary(symbol, left, right),
        }
    });
    tests.reduce(|all, next| Some(ExprKind::Binary(BinaryOp::And, boxed(all?), boxed(next?))))?
}

pub(super) fn whole_number(text: &str) -> ExprKind {
    integer(text).map_or(ExprKind::Float(None, 64), |value| ExprKind::Int(value, Builtin::Void))
}

pub(super) fn float(text: &str) -> ExprKind {
    ExprKind::Float(text.parse().ok(), 64)
}

fn integer(text: &str) -> Option<i64> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.unwrap_or((&digits, 10));
    i64::from_str_radix(digits, radix).ok()
}

/// In some places the grammar reads `*a.b` as `(*a).b`.
fn with_star_outermost(mut expr: Expr) -> Expr {
    let first = match &mut expr.kind {
        ExprKind::Member { object: first, .. } | ExprKind::Index(first, _) | ExprKind::Call { callee: first, .. } => {
            first
        }
        ExprKind::Binary(_, first, _) | ExprKind::Conditional(_, first, _) => first,
        _ => return expr,
    };
    match std::mem::replace(&mut first.kind, ExprKind::Null) {
        ExprKind::Expand(inner) => *first = inner,
        other => {
            first.kind = other;
            return expr;
        }
    }
    Expr { span: expr.span, kind: ExprKind::Expand(Box::new(expr)) }
}

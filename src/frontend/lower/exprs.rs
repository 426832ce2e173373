//! Expressions.

use std::ops::Range;
use std::sync::Arc;

use tree_sitter::Node;

use super::fragment::{Fragment, children};
use super::respell::NAMELESS;
use super::trees::Fields;
use crate::frontend::Tokens;
use crate::frontend::lexer::{Token, integer};
use crate::ir::{
    BinaryOp, Builtin, Expr, ExprKind, Initializer, Lambda, Name, Obstacle, Path, StmtKind, TemplateArg, TypeExpr,
    UnaryOp,
};

impl Fragment<'_> {
    pub fn expr(&self, node: Node<'_>) -> Expr {
        // An error inside a lambda costs one of its statements, and not the call that it is handed to.
        let kind = self.nested(|| self.expr_kind(node).filter(|_| !is_broken(node)));
        Expr { kind: kind.unwrap_or_else(|| ExprKind::Unsupported(self.lose(node))), span: self.span(node) }
    }

    pub fn exprs(&self, list: Node<'_>) -> Vec<Expr> {
        children(list).into_iter().map(|node| self.expr(node)).collect()
    }

    /// The initializer that a list in parentheses or braces, or else a single value, makes.
    pub fn initializer(&self, node: Node<'_>) -> Initializer {
        match node.kind() {
            "argument_list" => Initializer::Parens(self.exprs(node)),
            "initializer_list" => Initializer::Braces(self.exprs(node)),
            _ => Initializer::Copy(self.expr(node)),
        }
    }

    fn expr_kind(&self, node: Node<'_>) -> Option<ExprKind> {
        let field = |name: &str| node.field(name);
        let operand = |name: &str| field(name).map(|child| Box::new(self.expr(child)));
        let operator = || field("operator").map(|child| self.operator(child));
        Some(match node.kind() {
            "number_literal" => number(self.text(node)),
            "char_literal" => character(self.text(node))?,
            "true" | "false" => ExprKind::Int(i64::from(node.kind() == "true"), Builtin::Bool),
            "string_literal" | "concatenated_string" | "raw_string_literal" => ExprKind::Text,
            "user_defined_literal" => ExprKind::Float(None, 32),
            "null" | "nullptr" => ExprKind::Null,
            "this" => ExprKind::This,
            "identifier" | "qualified_identifier" | "template_function" => match self.path(node) {
                Some(path) => ExprKind::Name(path),
                None => ExprKind::Unsupported(Obstacle::Construct("this kind of name")),
            },
            "parenthesized_expression" => match node.named_child(0)? {
                block if block.kind() == "compound_statement" => self.statement_expression(block)?,
                inner => self.expr(inner).kind,
            },
            "offsetof_expression" => self.offset_of(field("type")?, field("member")?),
            "field_expression" => {
                let member = self.path(field("field")?)?;
                ExprKind::Member { object: operand("argument")?, member, arrow: operator()? == "->" }
            }
            "call_expression" => self.call(field("function")?, field("arguments")?)?,
            "subscript_expression" => {
                ExprKind::Index(operand("argument")?, Box::new(self.expr(field("indices")?.named_child(0)?)))
            }
            "unary_expression" | "pointer_expression" => ExprKind::Unary(unary(operator()?)?, operand("argument")?),
            "update_expression" => {
                let postfix = field("argument")?.start_byte() == node.start_byte();
                ExprKind::Step { target: operand("argument")?, up: operator()? == "++", postfix }
            }
            "binary_expression" => ExprKind::Binary(binary(operator()?)?, operand("left")?, operand("right")?),
            "assignment_expression" => {
                ExprKind::Assign(BinaryOp::parse(operator()?.strip_suffix('=')?), operand("left")?, operand("right")?)
            }
            "conditional_expression" => {
                let then = operand("consequence").or_else(|| operand("condition"))?;
                ExprKind::Conditional(operand("condition")?, then, operand("alternative")?)
            }
            "comma_expression" => ExprKind::Comma(operand("left")?, operand("right")?),
            "cast_expression" => {
                let (ty, value) = (self.type_descriptor(field("type")?), operand("value")?);
                match value.kind {
                    // `(std::min)(a, b)` is a call, and a cast to a named type means the same as one.
                    _ if let TypeExpr::Named(path) = &ty
                        && field("value")?.kind() == "parenthesized_expression" =>
                    {
                        let callee = Expr { kind: ExprKind::Name(path.clone()), span: self.span(field("type")?) };
                        call(callee, self.listed(field("value")?.named_child(0)?))?
                    }
                    // The grammar takes `(T &)a = b` for a cast of the assignment.
                    ExprKind::Assign(op, target, source) if field("value")?.kind() == "assignment_expression" => {
                        let span = crate::source::Span { end: target.span.end, ..self.span(node) };
                        let kind = ExprKind::Cast { ty, value: target, reinterpret: false };
                        ExprKind::Assign(op, Box::new(Expr { kind, span }), source)
                    }
                    _ => ExprKind::Cast { ty, value, reinterpret: false },
                }
            }
            "compound_literal_expression" if self.text(field("type")?) == NAMELESS => self.expr(field("value")?).kind,
            "compound_literal_expression" => {
                let ty = field("type")?;
                let ty =
                    if ty.kind() == "type_descriptor" { self.type_descriptor(ty) } else { self.type_specifier(ty) };
                ExprKind::Construct(ty, Box::new(self.initializer(field("value")?)))
            }
            "new_expression" if field("placement").is_none() => self.allocation(node)?,
            "initializer_list" => ExprKind::List(self.exprs(node)),
            "sizeof_expression" => return self.size_of(node),
            "alignof_expression" => ExprKind::AlignOf(Box::new(self.template_arg(field("type")?))),
            "lambda_expression" => ExprKind::Lambda(Arc::new(self.lambda(node)?)),
            "compound_statement" => ExprKind::Lambda(Arc::new(Lambda { body: self.block(node), ..Lambda::default() })),
            "initializer_pair" => {
                ExprKind::Designated(self.name(field("designator")?.named_child(0)?), operand("value")?)
            }
            "parameter_pack_expansion" => ExprKind::Expand(operand("pattern")?),
            // The pattern of a pack of types.
            "type_descriptor" if let TypeExpr::Named(path) = self.type_descriptor(node) => ExprKind::Name(path),
            "gnu_asm_expression" => ExprKind::Unsupported(Obstacle::Construct("inline assembly")),
            "fold_expression" => match operator()? {
                symbol if symbol == "," || binary(symbol).is_some() => {
                    let side =
                        |name: &str| field(name).filter(|&side| self.text(side) != "...").map(|side| self.expr(side));
                    ExprKind::Fold(binary(symbol), Box::new(["left", "right"].map(side)))
                }
                _ => ExprKind::Unsupported(Obstacle::Construct("a fold over this operator")),
            },
            _ => ExprKind::Unsupported(Obstacle::Construct("this kind of expression")),
        })
    }

    /// `({ steps; value; })` is a lambda that is called at once, unless something jumps out of it.
    fn statement_expression(&self, block: Node<'_>) -> Option<ExprKind> {
        let has = |words: &[&str]| self.text(block).split(' ').any(|word| words.contains(&word));
        if has(&["return", "goto"]) || has(&["break", "continue"]) && !has(&["for", "while", "switch"]) {
            return Some(ExprKind::Unsupported(Obstacle::Construct("a jump out of an expression")));
        }
        let mut body = self.block(block);
        if let Some(last) = body.last_mut()
            && let StmtKind::Expr(value) = &last.kind
        {
            last.kind = StmtKind::Return(Some(value.clone()));
        }
        let kind = ExprKind::Lambda(Arc::new(Lambda { body, ..Lambda::default() }));
        call(Expr { kind, span: self.span(block) }, Vec::new())
    }

    /// The address of the member in an object at address zero.
    fn offset_of(&self, ty: Node<'_>, member: Node<'_>) -> ExprKind {
        let span = self.span(member);
        let made = |kind: ExprKind| Box::new(Expr { kind, span });
        let ty = TypeExpr::Pointer(Box::new(self.type_descriptor(ty)));
        let object = made(ExprKind::Cast { ty, value: made(ExprKind::Null), reinterpret: false });
        let member = made(ExprKind::Member { object, member: Path::of(self.name(member), span), arrow: true });
        let ty = TypeExpr::Builtin(Builtin::Int { bits: 64, signed: false });
        ExprKind::Cast { ty, value: made(ExprKind::Unary(UnaryOp::AddressOf, member)), reinterpret: true }
    }

    /// `new` is a call of that name with the object, and `new[]` one with the count and the size of an element.
    fn allocation(&self, node: Node<'_>) -> Option<ExprKind> {
        let (ty, span) = (self.type_specifier(node.field("type")?), self.span(node));
        let call = |name: &str, args: Vec<Expr>| call(Expr::name(Name::new(name), span), args);
        let Some(bounds) = node.field("declarator") else {
            let init = node.field("arguments").map_or(Initializer::Parens(Vec::new()), |list| self.initializer(list));
            return call("new", vec![Expr { kind: ExprKind::Construct(ty, Box::new(init)), span }]);
        };
        if bounds.named_child_count() > 1 {
            return Some(ExprKind::Unsupported(Obstacle::Construct("a new array of arrays")));
        }
        let size = Expr { kind: ExprKind::SizeOf(Box::new(TemplateArg::Type(ty.clone()))), span };
        let value = Box::new(Expr { kind: call("new[]", vec![self.expr(bounds.field("length")?), size])?, span });
        Some(ExprKind::Cast { ty: TypeExpr::Pointer(Box::new(ty)), value, reinterpret: false })
    }

    /// The operands of a chain of commas.
    fn listed(&self, mut node: Node<'_>) -> Vec<Expr> {
        let mut operands = Vec::new();
        while let ("comma_expression", Some(left), Some(right)) = (node.kind(), node.field("left"), node.field("right"))
        {
            operands.push(self.expr(left));
            node = right;
        }
        operands.push(self.expr(node));
        operands
    }

    fn lambda(&self, node: Node<'_>) -> Option<Lambda> {
        let field = |name: &str| node.field(name);
        let capture = |capture: Node<'_>| Some((self.name(capture.field("left")?), self.expr(capture.field("right")?)));
        let template = field("template_parameters").map(children).unwrap_or_default();
        let params = field("declarator").and_then(|declarator| declarator.field("parameters"));
        let returns =
            field("declarator").into_iter().flat_map(children).find(|child| child.kind() == "trailing_return_type");
        Some(Lambda {
            template: template.into_iter().filter_map(|parameter| self.template_param(parameter)).collect(),
            params: params.map(|list| self.params(list)).unwrap_or_default(),
            captures: children(field("captures")?).into_iter().filter_map(capture).collect(),
            copies: capture_modes(self.tokens, self.token_range(field("captures")?)),
            returns: returns.and_then(|arrow| arrow.named_child(0)).map(|ty| self.type_descriptor(ty)),
            body: self.block(field("body")?),
        })
    }

    fn size_of(&self, node: Node<'_>) -> Option<ExprKind> {
        if self.operator(node) == "typeid" {
            return Some(ExprKind::Unsupported(Obstacle::Construct("`typeid`")));
        }
        if self.text(node).starts_with("sizeof ...") {
            return Some(ExprKind::PackSize(self.name(node.field("value")?)));
        }
        let operand = node.field("type").or_else(|| node.field("value"))?;
        if operand.kind() == "cast_expression" {
            return Some(ExprKind::Unsupported(Obstacle::Construct("an ambiguous sizeof")));
        }
        Some(ExprKind::SizeOf(Box::new(self.template_arg(operand))))
    }

    fn call(&self, function: Node<'_>, arguments: Node<'_>) -> Option<ExprKind> {
        let args = self.exprs(arguments);
        if function.kind() == "primitive_type" {
            return Some(ExprKind::Construct(self.type_specifier(function), Box::new(Initializer::Parens(args))));
        }
        if let Some(config) = function.field("arguments").filter(|&arguments| self.operator(arguments) == "<<<") {
            let kernel = Box::new(self.expr(function.field("function")?));
            return Some(ExprKind::Launch { kernel, config: self.exprs(config).into(), args });
        }
        call(self.expr(function), args)
    }
}

/// Which entries of a lambda's capture list are copies. The range includes the brackets.
pub(super) fn capture_modes(tokens: &Tokens, list: Range<usize>) -> Vec<(Name, bool)> {
    let inside = tokens.list.get(list.start + 1..list.end.saturating_sub(1)).unwrap_or(&[]);
    let mode = |entry: &[Token]| match entry {
        [only] if only.text == "=" => Some((Name::new(""), true)),
        [first, name, ..] if first.text == "&" => Some((name.text, false)),
        [name, ..] if name.is_word() => Some((name.text, true)),
        _ => None,
    };
    inside.split(|token| token.text == ",").filter_map(mode).collect()
}

/// A call, unless the callee makes it a conversion.
pub(super) fn call(callee: Expr, mut args: Vec<Expr>) -> Option<ExprKind> {
    if let ExprKind::Name(path) = &callee.kind
        && let [segment] = path.segments.as_slice()
    {
        let name = segment.name.as_str();
        if let Some(builtin) = super::builtin::builtin(name) {
            return Some(ExprKind::Construct(TypeExpr::Builtin(builtin), Box::new(Initializer::Parens(args))));
        }
        if matches!(name, "static_cast" | "reinterpret_cast" | "const_cast") {
            let ty = match segment.args.as_ref()?.first()? {
                TemplateArg::Type(ty) => ty.clone(),
                other => TypeExpr::Named(other.path()?.clone()),
            };
            return Some(ExprKind::Cast { ty, value: Box::new(args.pop()?), reinterpret: name == "reinterpret_cast" });
        }
    }
    Some(ExprKind::Call { callee: Box::new(callee), args })
}

/// Whether the node has a syntax error outside the blocks in it.
pub(super) fn is_broken(node: Node<'_>) -> bool {
    if !node.has_error() {
        return false;
    }
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        // A macro that is not in reach may bring its own semicolon.
        if node.is_error() || (node.is_missing() && node.kind() != ";") {
            return true;
        }
        if node.has_error() && node.kind() != "compound_statement" {
            pending.extend(node.children(&mut node.walk()));
        }
    }
    false
}

pub(super) fn unary(symbol: &str) -> Option<UnaryOp> {
    Some(match symbol {
        "+" => UnaryOp::Plus,
        "-" => UnaryOp::Minus,
        "!" | "not" => UnaryOp::Not,
        "~" | "compl" => UnaryOp::Complement,
        "*" => UnaryOp::Deref,
        "&" => UnaryOp::AddressOf,
        _ => return None,
    })
}

pub(super) fn binary(symbol: &str) -> Option<BinaryOp> {
    BinaryOp::parse(match symbol {
        "and" => "&&",
        "or" => "||",
        "xor" => "^",
        "bitand" => "&",
        "bitor" => "|",
        "not_eq" => "!=",
        other => other,
    })
}

/// A literal has the first type that holds it; only one that is not decimal may turn unsigned unasked.
pub(super) fn number(text: &str) -> ExprKind {
    let Some((value, unsigned, long)) = integer(text) else {
        let value = text.trim_end_matches(['f', 'F', 'l', 'L']).parse::<f64>().ok();
        return ExprKind::Float(value, if text.ends_with(['f', 'F']) { 32 } else { 64 });
    };
    let may_be_unsigned = unsigned || text.starts_with('0');
    let (bits, signed) = match value {
        0..=0x7fff_ffff if !long => (32, !unsigned),
        0..=0xffff_ffff if !long && may_be_unsigned => (32, false),
        _ => (64, !unsigned && i64::try_from(value).is_ok()),
    };
    ExprKind::Int(value as i64, Builtin::Int { bits, signed })
}

pub(super) fn character(text: &str) -> Option<ExprKind> {
    let inner = text.strip_prefix('\'')?.strip_suffix('\'')?;
    let code = match inner.strip_prefix('\\').map(|escape| (escape, escape.as_bytes())) {
        None => u32::from(*inner.as_bytes().first()?),
        Some((escape, [b'x', ..])) => u32::from_str_radix(&escape[1..], 16).ok()?,
        Some((escape, [b'0'..=b'7', ..])) => u32::from_str_radix(escape, 8).ok()?,
        Some((_, [letter, ..])) => {
            b"abtnvfr".iter().position(|known| known == letter).map_or(u32::from(*letter), |at| 7 + at as u32)
        }
        Some(_) => return None,
    };
    Some(ExprKind::Int(i64::from(code as i8), Builtin::Int { bits: 8, signed: true }))
}

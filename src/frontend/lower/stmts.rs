//! Statements. One that does not parse becomes a marker, and its neighbours stay.

use std::ops::Range;

use tree_sitter::Node;

use super::exprs::is_broken;
use super::fragment::{Fragment, children};
use super::trees::Fields;
use crate::frontend::Tokens;
use crate::ir::{Expr, ExprKind, Initializer, Name, Obstacle, Stmt, StmtKind, Storage, Variable};

impl Fragment<'_> {
    pub fn block(&self, node: Node<'_>) -> Vec<Stmt> {
        let mut list = Vec::new();
        for child in children(node) {
            if let Some(label) = child.field("label").filter(|_| child.kind() == "labeled_statement") {
                super::jumps::lead_to(self.name(label), &mut list);
            }
            list.push(self.stmt(child));
        }
        list
    }

    pub fn stmt(&self, node: Node<'_>) -> Stmt {
        let kind = self.nested(|| self.stmt_kind(node));
        Stmt { kind: kind.unwrap_or_else(|| StmtKind::Unsupported(self.lose(node))), span: self.span(node) }
    }

    fn stmt_kind(&self, node: Node<'_>) -> Option<StmtKind> {
        let field = |name: &str| node.field(name);
        let inner = |name: &str| field(name).map(|child| Box::new(self.stmt(child)));
        let compound = matches!(node.kind(), "if_statement" | "for_statement" | "while_statement" | "do_statement");
        if node.kind() == "compound_statement" {
            return Some(StmtKind::Block(self.block(node)));
        }
        if self.text(node).starts_with("asm ") || self.text(node).starts_with("__asm") {
            return Some(assembly(self.tokens, self.token_range(node)));
        }
        if is_broken(node) && (!compound || children(node).iter().any(Node::is_error)) {
            return None;
        }
        Some(match node.kind() {
            "expression_statement" => {
                node.named_child(0).map_or(StmtKind::Block(Vec::new()), |e| StmtKind::Expr(self.expr(e)))
            }
            "declaration" => StmtKind::Declare(self.variables(node)?),
            "alias_declaration" => StmtKind::Alias(self.name(field("name")?), self.type_descriptor(field("type")?)),
            "type_definition" => {
                let declared = self.declarator(self.specified_type(node), field("declarator"));
                StmtKind::Alias(self.declared_name(&declared), declared.ty)
            }
            "using_declaration" => {
                let path = self.path(node.named_child(0)?)?;
                if self.text(node).starts_with("using namespace ") {
                    StmtKind::UsingNamespace(path)
                } else {
                    StmtKind::Using(path)
                }
            }
            "static_assert_declaration" => StmtKind::StaticAssert(self.expr(field("condition")?)),
            "if_statement" => {
                let (mut before, condition) = self.condition(field("condition")?)?;
                let otherwise = field("alternative").and_then(|clause| clause.named_child(0));
                let kind = StmtKind::If {
                    constexpr: self.text(node).starts_with("if constexpr "),
                    condition: Box::new(condition),
                    then: inner("consequence")?,
                    otherwise: otherwise.map(|branch| Box::new(self.stmt(branch))),
                };
                before.push(Stmt { kind, span: self.span(node) });
                StmtKind::Block(before)
            }
            "for_statement" => {
                let start = field("initializer").map(|start| match start.kind() {
                    "declaration" => self.stmt(start),
                    _ => Stmt { kind: StmtKind::Expr(self.expr(start)), span: self.span(start) },
                });
                let [condition, step] =
                    ["condition", "update"].map(|name| field(name).map(|clause| Box::new(self.expr(clause))));
                let kind = StmtKind::Loop { condition, step, body: inner("body")?, test_first: true };
                StmtKind::Block(start.into_iter().chain([Stmt { kind, span: self.span(node) }]).collect())
            }
            "while_statement" | "do_statement" => {
                let (_, condition) = self.condition(field("condition")?).filter(|(before, _)| before.is_empty())?;
                let test_first = node.kind() == "while_statement";
                StmtKind::Loop { condition: Some(Box::new(condition)), step: None, body: inner("body")?, test_first }
            }
            "switch_statement" => {
                let (mut before, tested) = self.condition(field("condition")?)?;
                let kind = StmtKind::Switch(Box::new(tested), self.cases(field("body")?)?);
                if before.is_empty() {
                    return Some(kind);
                }
                before.push(Stmt { kind, span: self.span(node) });
                StmtKind::Block(before)
            }
            "return_statement" => StmtKind::Return(node.named_child(0).map(|value| self.expr(value))),
            "break_statement" => StmtKind::Break,
            "continue_statement" => StmtKind::Continue,
            "goto_statement" => StmtKind::Goto(self.name(field("label")?)),
            "throw_statement" => StmtKind::Throw,
            "try_statement" => inner("body")?.kind,
            "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => StmtKind::LocalType,
            "namespace_alias_definition" => {
                let range = self.token_range(node);
                match super::expression(self.tokens, range.start + 3..range.end.saturating_sub(1))?.kind {
                    ExprKind::Name(path) => StmtKind::NamespaceAlias(self.name(field("name")?), path),
                    _ => return None,
                }
            }
            "attributed_statement" | "labeled_statement" => self.stmt(children(node).pop()?).kind,
            "for_range_loop" => {
                let init = Initializer::Copy(self.expr(field("right")?));
                StmtKind::Each(Box::new(Variable { init, ..self.variables(node)?.pop()? }), inner("body")?)
            }
            _ => StmtKind::Unsupported(Obstacle::Construct("this kind of statement")),
        })
    }

    fn cases(&self, body: Node<'_>) -> Option<Vec<(Option<Expr>, Vec<Stmt>)>> {
        let mut cases: Vec<(Option<Expr>, Vec<Stmt>)> = Vec::new();
        for node in children(body) {
            if node.kind() == "case_statement" {
                let value = node.field("value");
                let statements =
                    children(node).into_iter().filter(|child| Some(*child) != value).map(|child| self.stmt(child));
                cases.push((value.map(|value| self.expr(value)), statements.collect()));
            } else if node.has_error() {
                return None;
            } else if let Some(last) = cases.last_mut() {
                // The grammar ends a case at a `using` or `static_assert`. What stands before the first is never run.
                last.1.push(self.stmt(node));
            }
        }
        Some(cases)
    }

    /// The condition of an `if`, `while` or `switch`, and the statements that come before it.
    fn condition(&self, clause: Node<'_>) -> Option<(Vec<Stmt>, Expr)> {
        let value = clause.field("value").unwrap_or(clause);
        let start = clause.field("initializer").and_then(|start| start.named_child(0));
        let mut before: Vec<Stmt> = start.map(|start| self.stmt(start)).into_iter().collect();
        let condition = match value.kind() {
            _ if clause.has_error() => Expr { kind: ExprKind::Unsupported(self.lose(clause)), span: self.span(clause) },
            "declaration" => self.declared_condition(value, &mut before)?,
            _ => self.expr(value),
        };
        Some((before, condition))
    }

    /// Declares the variable of `if (T x = ...)`, and gives its name.
    fn declared_condition(&self, node: Node<'_>, before: &mut Vec<Stmt>) -> Option<Expr> {
        // `a && b == c` and the like can read as a declaration.
        let after = self.tokens.list.get(self.token_range(node.field("declarator")?).end)?;
        if after.text != "=" && after.text != "{" {
            return super::expression(self.tokens, self.token_range(node));
        }
        let init = self.initializer(node.field("value")?);
        let variable = Variable { init, ..self.variables(node)?.pop()? };
        let name = Expr::name(variable.name, variable.span);
        before.push(Stmt { kind: StmtKind::Declare(vec![variable]), span: self.span(node) });
        Some(name)
    }

    pub fn variables(&self, declaration: Node<'_>) -> Option<Vec<Variable>> {
        let specified = self.specified_type(declaration);
        let mut cursor = declaration.walk();
        let declarators = declaration.children_by_field_name("declarator", &mut cursor);
        let storage = storage(self.tokens, self.token_range(declaration));
        let variable = |node: Node<'_>| {
            let declared = self.declarator(specified.clone(), Some(node));
            let init = match (declared.params, node.field("value")) {
                // `T x(a, b);` reads as a function declaration, which nobody writes inside a function.
                (Some(list), _) => Initializer::Parens(super::arguments(self.tokens, self.token_range(list))?),
                (None, Some(value)) => self.initializer(value),
                (None, None) => Initializer::Default,
            };
            let binding = declared.name.filter(|name| name.kind() == "structured_binding_declarator");
            let parts: Vec<Name> = binding.into_iter().flat_map(children).map(|part| self.name(part)).collect();
            let name = self.declared_name(&declared);
            Some(Variable { name, ty: declared.ty, init, span: self.span(node), storage, parts })
        };
        declarators.map(variable).collect()
    }
}

/// The operands of inline assembly, from its tokens: the grammar knows too few of its forms.
pub(super) fn assembly(tokens: &Tokens, range: Range<usize>) -> StmtKind {
    let (mut lists, mut section, mut depth, mut start) = ([Vec::new(), Vec::new()], 0, 0, 0);
    let text = assembly_text(tokens, range.clone());
    for at in range {
        match (tokens.list.get(at).map_or("", |token| token.text.as_str()), depth) {
            (":", 1) => section += 1,
            ("::", 1) => section += 2,
            ("(", _) => (depth, start) = (depth + 1, if depth == 1 { at + 1 } else { start }),
            (")", 2) if matches!(section, 1 | 2) => {
                lists[section - 1].extend(super::expression(tokens, start..at));
                depth = 1;
            }
            (")", _) => depth -= 1,
            _ => {}
        }
    }
    let [outputs, inputs] = lists;
    StmtKind::Asm { text, outputs, inputs }
}

/// The tokens between the opening parenthesis of inline assembly and its operands.
pub(super) fn assembly_text(tokens: &Tokens, statement: Range<usize>) -> Vec<Name> {
    let word = |at: &usize| tokens.list.get(*at).map_or("", |token| token.text.as_str());
    let inside = statement.skip_while(|at| word(at) != "(").skip(1);
    inside.take_while(|at| !matches!(word(at), ":" | "::" | ")")).map(|at| Name::new(word(&at))).collect()
}

/// What the first tokens of a declaration say of where its variables live.
pub(super) fn storage(tokens: &Tokens, declaration: Range<usize>) -> Storage {
    let leading = tokens.list.get(declaration).unwrap_or(&[]).iter().take(8);
    let says = |word: &str| leading.clone().take_while(|token| token.text != "=").any(|token| token.text == word);
    match says("__shared__") {
        false if says("static") && !says("const") && !says("constexpr") => Storage::Static,
        false => Storage::Plain,
        true => Storage::Shared,
    }
}

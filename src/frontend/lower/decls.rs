//! The heads and bodies of scanned declarations.
//!
//! The scan has already found the name and the specifiers. Each declaration is therefore parsed in one plain form,
//! such as `R f(params) {}` for every kind of function, which keeps clear of the grammar's weak spots.

use std::ops::Range;
use std::sync::Arc;

use tree_sitter::Node;

use super::fragment::{Fragment, Part, children, parse};
use super::respell::{NAMELESS, ends_pack_of_pointers};
use super::trees::Fields;
use crate::frontend::Tokens;
use crate::frontend::parser::{MAX_TOKENS, TOO_LONG};
use crate::ir::{
    Body, DeclKind, Deferred, Detail, Expr, ExprKind, Head, Name, Obstacle, Param, Path, Stmt, StmtKind, TemplateArg,
    TemplateParam, TypeExpr,
};

/// The token ranges of one declaration.
#[derive(Clone)]
pub struct Pieces {
    pub tokens: Arc<Tokens>,
    pub kind: DeclKind,
    pub name: Name,
    pub whole: Range<usize>,
    pub template: Range<usize>,
    /// A function's parameters, a specialization's arguments, or else the declaration without its specifiers.
    pub main: Range<usize>,
    /// A function's return type, a class's bases, or a bit-field's type.
    pub extra: Range<usize>,
    /// The type of a variable that follows the definition of its class.
    pub class: Option<Name>,
    /// A class's alignment, or a bit-field's width.
    pub align: Range<usize>,
    /// What follows `requires`.
    pub constraint: Range<usize>,
    pub template_id: Range<usize>,
    /// A function's initializers and body.
    pub body: Range<usize>,
}

impl Deferred for Pieces {
    fn head(&self) -> Head {
        let Some((mut template, detail)) = self.template_params().zip(self.detail()) else {
            return Detail::Broken.into();
        };
        let mut constraints = Vec::from_iter(template.iter_mut().filter_map(|param| self.take_concept(param)));
        constraints.extend(self.expression(&self.constraint));
        let width = (self.kind == DeclKind::Variable).then(|| self.expression(&self.align)).flatten();
        Head { template, detail, constraints, width: width.map(Box::new) }
    }

    fn body(&self) -> Body {
        let parts = [Part::Text("X :: X ( )"), Part::Tokens(self.body.clone())];
        let body = parse(&self.tokens, &parts, |fragment, root| {
            let mut body = Body { statements: fragment.block(root.field("body")?), ..Body::default() };
            let parts = children(root);
            if parts.iter().any(|part| part.has_error() && part.kind() != "compound_statement") {
                return None;
            }
            for item in parts.into_iter().filter(|part| part.kind() == "field_initializer_list").flat_map(children) {
                body.initializers
                    .push((fragment.path(item.named_child(0)?)?, fragment.initializer(item.named_child(1)?)));
            }
            Some(body)
        });
        body.unwrap_or_else(|| {
            let reason = if self.body.len() > MAX_TOKENS { TOO_LONG } else { Obstacle::SyntaxError };
            let broken = Stmt { kind: StmtKind::Unsupported(reason), span: self.tokens.span(self.body.clone()) };
            Body { statements: vec![broken], ..Body::default() }
        })
    }

    fn template_id(&self) -> Option<Path> {
        let range = Some(self.template_id.clone()).filter(|range| !range.is_empty())?;
        super::argument(&self.tokens, range)?.path().cloned()
    }

    fn words(&self) -> Vec<Name> {
        self.tokens.list.get(self.whole.clone()).unwrap_or(&[]).iter().map(|token| token.text).collect()
    }
}

impl Pieces {
    pub fn new(tokens: &Arc<Tokens>) -> Pieces {
        Pieces {
            tokens: Arc::clone(tokens),
            kind: DeclKind::Broken,
            name: Name::new(""),
            whole: 0..0,
            template: 0..0,
            main: 0..0,
            extra: 0..0,
            class: None,
            align: 0..0,
            constraint: 0..0,
            template_id: 0..0,
            body: 0..0,
        }
    }

    fn parse<T>(&self, parts: &[Part], lower: impl FnOnce(&Fragment<'_>, Node<'_>) -> Option<T>) -> Option<T> {
        parse(&self.tokens, parts, |fragment, root| if root.has_error() { None } else { lower(fragment, root) })
    }

    fn expression(&self, range: &Range<usize>) -> Option<Expr> {
        let lost = || Expr {
            kind: ExprKind::Unsupported(Obstacle::Construct("this clause")),
            span: self.tokens.span(range.clone()),
        };
        (!range.is_empty()).then(|| super::try_expression(&self.tokens, range.clone()).unwrap_or_else(lost))
    }

    fn template_params(&self) -> Option<Vec<TemplateParam>> {
        if self.template.len() <= 3 {
            return Some(Vec::new());
        }
        self.parse(&[Part::Tokens(self.template.clone()), Part::Text("struct X ;")], |fragment, root| {
            children(root.field("parameters")?)
                .into_iter()
                .map(|parameter| fragment.template_param(parameter))
                .collect()
        })
    }

    /// `Concept T` looks like a value of a named type. It is a type if the declaration uses it as one, and the
    /// result is then `Concept<T>`.
    fn take_concept(&self, parameter: &mut TemplateParam) -> Option<Expr> {
        let list = &self.tokens.list;
        let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
        let is_name =
            |at: usize| list.get(at).is_some_and(|token| token.is_word()) && !matches!(text(at), "and" | "or" | "xor");
        let is_type = |at: usize| match text(at + 1) {
            "::" | "{" => true,
            "..." => is_name(at + 2),
            "*" | "&" | "&&" => {
                self.kind == DeclKind::Function
                    && self.main.contains(&at)
                    && matches!(text(at - 1), "(" | "," | "const")
            }
            _ => is_name(at + 1),
        };
        let mut uses = (self.template.end..self.whole.end).filter(|&at| parameter.name == text(at));
        let is_constrained = matches!(parameter.ty, Some(TypeExpr::Named(_))) && uses.any(is_type);
        let TypeExpr::Named(mut concept) = parameter.ty.take_if(|_| is_constrained)? else { return None };
        let (span, last) = (concept.span, concept.segments.last_mut()?);
        let own = TemplateArg::Type(TypeExpr::Named(Path::of(parameter.name, span)));
        last.args = Some([&[own], last.args.as_deref().unwrap_or(&[])].concat().into());
        (!parameter.variadic).then_some(Expr { kind: ExprKind::Name(concept), span })
    }

    fn detail(&self) -> Option<Detail> {
        let (main, extra) = (Part::Tokens(self.main.clone()), Part::Tokens(self.extra.clone()));
        match self.kind {
            DeclKind::Class => self.class(),
            DeclKind::Function => {
                let returns = if self.extra.is_empty() { Part::Text("void") } else { extra };
                let params = if self.main.is_empty() { Part::Text("( )") } else { main };
                self.parse(&[returns, Part::Text("f"), params, Part::Text("{ }")], |fragment, root| {
                    fragment.signature(root)
                })
            }
            DeclKind::Variable => {
                let class = Part::Text(self.class.map_or("", Name::as_str));
                let (Range { start, end }, id) = (self.main.clone(), &self.template_id);
                let [first, second] = match id.is_empty() {
                    true if self.main.is_empty() => [extra, Part::Text(NAMELESS)],
                    true => [extra, main],
                    false => [start..id.start + 1, id.end..end].map(Part::Tokens),
                };
                self.parse(&[class, first, second, Part::Text(";")], |fragment, root| {
                    fragment
                        .variables(root)?
                        .into_iter()
                        .find(|variable| variable.name == self.name)
                        .map(Detail::Variable)
                })
            }
            DeclKind::Alias | DeclKind::StaticAssert => {
                self.parse(&[main, Part::Text(";")], |fragment, root| match fragment.stmt(root).kind {
                    StmtKind::Alias(_, ty) => Some(Detail::Alias(ty)),
                    StmtKind::StaticAssert(condition) => Some(Detail::StaticAssert(condition)),
                    _ => None,
                })
            }
            DeclKind::Enum if self.main.is_empty() => Some(Detail::Enum(None)),
            DeclKind::Enum => match super::argument(&self.tokens, self.main.clone())? {
                TemplateArg::Type(ty) => Some(Detail::Enum(Some(ty))),
                TemplateArg::Expr(_) => None,
            },
            DeclKind::Enumerator if self.main.is_empty() => Some(Detail::Enumerator(None)),
            DeclKind::Enumerator => Some(Detail::Enumerator(Some(super::expression(&self.tokens, self.main.clone())?))),
            DeclKind::Using => super::argument(&self.tokens, self.main.clone())?.path().cloned().map(Detail::Using),
            DeclKind::Namespace | DeclKind::Broken => None,
        }
    }

    fn class(&self) -> Option<Detail> {
        let align = if self.align.is_empty() { None } else { Some(super::argument(&self.tokens, self.align.clone())?) };
        if self.main.is_empty() && self.extra.is_empty() {
            return Some(Detail::Class { pattern: Vec::new(), bases: Vec::new(), align });
        }
        let head = [
            Part::Text("struct X"),
            Part::Tokens(self.main.clone()),
            Part::Tokens(self.extra.clone()),
            Part::Text("{ }"),
        ];
        let parts: Vec<Part> = [Part::Text("template < >")].into_iter().chain(head).chain([Part::Text(";")]).collect();
        self.parse(&parts, |fragment, root| {
            let class = children(root).pop()?;
            let arguments = class.field("name")?.field("arguments");
            let clause = children(class).into_iter().filter(|child| child.kind() == "base_class_clause");
            let bases = clause.flat_map(children).filter(|base| base.kind() != "access_specifier");
            Some(Detail::Class {
                pattern: arguments.map(|list| fragment.template_args(list)).unwrap_or_default(),
                bases: bases.map(|base| fragment.type_specifier(base)).collect(),
                align,
            })
        })
    }
}

impl Fragment<'_> {
    fn signature(&self, declaration: Node<'_>) -> Option<Detail> {
        let declared = self.declarator(self.specified_type(declaration), declaration.field("declarator"));
        let list = declared.params?;
        let params = self.params(list);
        let variadic = self.text(list).contains("...") || params.iter().any(|param| param.variadic);
        Some(Detail::Function { returns: declared.ty, params, variadic })
    }

    pub(super) fn params(&self, list: Node<'_>) -> Vec<Param> {
        let params = children(list).into_iter().filter(|node| self.text(*node) != "void").map(|node| {
            let declared = self.declarator(self.specified_type(node), node.field("declarator"));
            let default = node.field("default_value").map(|value| self.expr(value));
            let variadic = node.kind().starts_with("variadic")
                || self.token_range(node).any(|at| ends_pack_of_pointers(&self.tokens.list, at));
            Param { name: self.declared_name(&declared), ty: declared.ty, default, span: self.span(node), variadic }
        });
        params.collect()
    }

    pub(super) fn template_param(&self, node: Node<'_>) -> Option<TemplateParam> {
        let variadic = node.kind().starts_with("variadic");
        if node.kind() == "template_template_parameter_declaration" {
            return self.nested(|| self.template_param(children(node).pop()?));
        }
        if node.kind().ends_with("type_parameter_declaration") {
            let default = node.field("default_type");
            let name = node.named_child(0).filter(|name| Some(*name) != default);
            let name = name.map_or_else(|| Name::new(""), |name| self.name(name));
            let default = default.map(|ty| TemplateArg::Type(self.type_specifier(ty)));
            return Some(TemplateParam { name, ty: None, default, variadic });
        }
        let declared = self.declarator(self.specified_type(node), node.field("declarator"));
        let default = node.field("default_value").map(|value| TemplateArg::Expr(self.expr(value)));
        Some(TemplateParam { name: self.declared_name(&declared), ty: Some(declared.ty), default, variadic })
    }
}

//! Statements. One that cannot be read here goes to tree-sitter by itself.

use super::super::fragment::{Part, children, try_parse};
use super::super::stmts::{assembly, assembly_text, storage};
use super::super::trees::Fields;
use super::{Reader, is_name, is_word};
use crate::ir::{Expr, Initializer, Stmt, StmtKind, TypeExpr, Variable};

impl Reader<'_> {
    pub fn block(&mut self) -> Option<Vec<Stmt>> {
        self.expect("{")?;
        let (first, height) = (self.open.len(), self.height);
        while !self.eat("}") {
            let Some(statement) = self.beside(height, Self::statement) else {
                self.open.truncate(first);
                return None;
            };
            self.open.push(statement);
        }
        Some(self.open.drain(first..).collect())
    }

    fn statement(&mut self) -> Option<Stmt> {
        self.descend()?;
        let start = self.at;
        if let Some(kind) = self.attempt(Self::statement_kind) {
            return Some(Stmt { kind, span: self.span(start) });
        }
        let statement = self.skip_statement().and_then(|()| self.by_grammar(start));
        if statement.is_none() {
            // Recovery from an error needs all the text around it.
            self.steps = 0;
        }
        statement
    }

    fn by_grammar(&self, start: usize) -> Option<Stmt> {
        let parts = [Part::Text("void f() {"), Part::Tokens(self.token_range(start)), Part::Text("}")];
        try_parse(self.tokens, &parts, |fragment, root| match children(root.field("body")?)[..] {
            [only] if !root.has_error() => Some(fragment.stmt(only)),
            _ => None,
        })
    }

    fn skip_statement(&mut self) -> Option<()> {
        self.descend()?;
        match self.peek() {
            "{" => self.skip(),
            word @ ("if" | "for" | "while" | "switch" | "catch") => {
                self.at += 1;
                self.eat("constexpr");
                self.skip()?;
                self.skip_statement()?;
                if word == "if" && self.eat("else") { self.skip_statement() } else { Some(()) }
            }
            "do" => {
                self.at += 1;
                self.skip_statement()?;
                (self.eat("while") && self.skip().is_some() && self.eat(";")).then_some(())
            }
            "try" => {
                self.at += 1;
                self.skip()?;
                while self.peek() == "catch" {
                    self.skip_statement()?;
                }
                Some(())
            }
            label if self.ahead(1) == ":" && is_name(label) => {
                self.at += 2;
                self.skip_statement()
            }
            _ => {
                while !self.eat(";") {
                    self.skip()?;
                }
                Some(())
            }
        }
    }

    fn statement_kind(&mut self) -> Option<StmtKind> {
        let (start, height, word) = (self.at, self.height, self.peek());
        let inner = |reader: &mut Self| reader.beside(height, Self::statement).map(Box::new);
        match word {
            "{" => self.block().map(StmtKind::Block),
            "if" => {
                self.at += 1;
                let (constexpr, condition, then) = (self.eat("constexpr"), self.parenthesised()?, inner(self)?);
                let otherwise = if self.eat("else") { Some(inner(self)?) } else { None };
                let kind = StmtKind::If { constexpr, condition: Box::new(condition), then, otherwise };
                Some(StmtKind::Block(vec![Stmt { kind, span: self.span(start) }]))
            }
            "for" => self.for_loop(),
            "while" => {
                self.at += 1;
                let condition = Some(Box::new(self.parenthesised()?));
                Some(StmtKind::Loop { condition, step: None, body: inner(self)?, test_first: true })
            }
            "do" => {
                self.at += 1;
                let (body, open) = (inner(self).filter(|_| self.eat("while"))?, self.at);
                let condition = Some(Box::new(Expr { kind: self.parenthesised()?.kind, span: self.span(open) }));
                self.eat(";").then_some(StmtKind::Loop { condition, step: None, body, test_first: false })
            }
            "switch" => {
                self.at += 1;
                Some(StmtKind::Switch(Box::new(self.parenthesised()?), self.cases()?))
            }
            "asm" | "__asm__" | "__asm" => {
                self.at += 1;
                let _ = self.eat("volatile") || self.eat("__volatile__");
                if let Some(kind) = self.attempt(Self::operands) {
                    return Some(kind);
                }
                (self.peek() == "(" && self.skip().is_some() && self.eat(";")).then_some(())?;
                Some(assembly(self.tokens, self.token_range(start)))
            }
            _ => self.simple_statement().filter(|_| self.eat(";")),
        }
    }

    /// What follows `asm`, if each of its operands can be read here.
    fn operands(&mut self) -> Option<StmtKind> {
        let start = self.at;
        self.expect("(")?;
        let (mut lists, mut section, height) = ([Vec::new(), Vec::new()], 0, self.height);
        while !self.eat(")") {
            match self.peek() {
                "(" if matches!(section, 1 | 2) => {
                    self.at += 1;
                    lists[section - 1].push(self.beside(height, Self::assignment).filter(|_| self.eat(")"))?);
                }
                word => {
                    section += if matches!(word, ":" | "::") { word.len() } else { 0 };
                    self.skip()?;
                }
            }
        }
        let [outputs, inputs] = lists;
        self.eat(";").then(|| StmtKind::Asm {
            text: assembly_text(self.tokens, self.token_range(start)),
            outputs,
            inputs,
        })
    }

    /// A statement that ends in a semicolon, without that.
    pub fn simple_statement(&mut self) -> Option<StmtKind> {
        let keyword = |reader: &mut Self| reader.at += 1;
        Some(match self.peek() {
            ";" => StmtKind::Block(Vec::new()),
            word @ ("break" | "continue") => {
                keyword(self);
                if word == "break" { StmtKind::Break } else { StmtKind::Continue }
            }
            "return" => {
                keyword(self);
                StmtKind::Return(if self.peek() == ";" { None } else { Some(self.value()?) })
            }
            "using" => {
                keyword(self);
                if self.eat("namespace") {
                    return self.path(false).map(StmtKind::UsingNamespace);
                }
                StmtKind::Alias(self.name().filter(|_| self.eat("="))?, self.type_descriptor()?)
            }
            "typedef" => {
                keyword(self);
                let ty = self.type_descriptor()?;
                StmtKind::Alias(self.name()?, self.dimensions(ty)?)
            }
            "static_assert" => {
                keyword(self);
                StmtKind::StaticAssert(self.arguments()?.into_iter().next()?)
            }
            _ => match self.attempt(Self::declared_type) {
                Some((start, ty)) => StmtKind::Declare(self.variables(start, &ty)?),
                None => StmtKind::Expr(self.expression()?),
            },
        })
    }

    /// The type that starts a declaration, with its place. What can be a declaration is one.
    fn declared_type(&mut self) -> Option<(usize, TypeExpr)> {
        let (start, first, second) = (self.at, self.peek(), self.ahead(1));
        // Most statements show at once that they declare nothing.
        let goes_on = is_word(second) || matches!(second, "*" | "&" | "&&" | "::" | "<");
        if !is_word(first) || !(goes_on || (first, second) == ("decltype", "(")) {
            return None;
        }
        let is_type = self.starts_type();
        let ty = self.specified_type()?;
        (is_type || is_name(self.peek()) || matches!(self.peek(), "*" | "&" | "&&")).then_some((start, ty))
    }

    fn variables(&mut self, start: usize, specified: &TypeExpr) -> Option<Vec<Variable>> {
        let (mut list, height) = (Vec::with_capacity(1), self.height);
        while list.is_empty() || self.eat(",") {
            list.push(self.beside(height, |reader| reader.variable(start, specified.clone()))?);
        }
        Some(list)
    }

    fn variable(&mut self, declaration: usize, specified: TypeExpr) -> Option<Variable> {
        let (start, ty, name) = (self.at, self.indirections(specified)?, self.name()?);
        let (ty, storage) = (self.dimensions(ty)?, storage(self.tokens, self.token_range(declaration)));
        let is_copy = self.eat("=");
        let init = match self.peek() {
            "{" => Initializer::Braces(self.braces()?),
            _ if is_copy => Initializer::Copy(self.assignment()?),
            "(" => Initializer::Parens(self.arguments()?),
            _ => Initializer::Default,
        };
        Some(Variable { name, ty, init, span: self.span(start), storage, parts: Vec::new() })
    }

    fn for_loop(&mut self) -> Option<StmtKind> {
        let (start, height, mut list) = (self.at, self.height, Vec::with_capacity(2));
        self.at += 1;
        self.expect("(")?;
        if !self.eat(";") {
            let (first, kind) = (self.at, self.simple_statement().filter(|_| self.eat(";"))?);
            let span = match &kind {
                StmtKind::Expr(expr) => expr.span,
                StmtKind::Declare(_) => self.span(first),
                _ => return None,
            };
            list.push(Stmt { kind, span });
        }
        let mut until =
            |end: &str| if self.eat(end) { Some(None) } else { self.expression().filter(|_| self.eat(end)).map(Some) };
        let (condition, step) = (until(";")?.map(Box::new), until(")")?.map(Box::new));
        let body = Box::new(self.beside(height, Self::statement)?);
        list.push(Stmt { kind: StmtKind::Loop { condition, step, body, test_first: true }, span: self.span(start) });
        Some(StmtKind::Block(list))
    }

    fn cases(&mut self) -> Option<Vec<(Option<Expr>, Vec<Stmt>)>> {
        self.expect("{")?;
        let (mut cases, height) = (Vec::new(), self.height);
        while !self.eat("}") {
            if self.eat("default") {
                cases.push((None, Vec::new()));
            } else if self.eat("case") {
                cases.push((Some(self.beside(height, |reader| reader.conditional(false))?), Vec::new()));
            } else {
                cases.last_mut()?.1.push(self.beside(height, Self::statement)?);
                continue;
            }
            self.expect(":")?;
        }
        Some(cases)
    }
}

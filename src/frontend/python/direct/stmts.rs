//! Statements, and the heads of definitions.

use super::super::exprs::binary;
use super::super::stmts::{definition, import};
use super::{END, Reader};
use crate::ir::{Detail, Expr, ExprKind, Stmt, StmtKind, TypeExpr};

impl Reader<'_> {
    /// The line that starts a function or a class, with nothing after its colon.
    pub fn head(&mut self) -> Option<Detail> {
        self.signature().filter(|_| self.eat(":") && self.eat(END))
    }

    fn signature(&mut self) -> Option<Detail> {
        if self.eat("class") {
            self.name()?;
            let bases = if self.peek() == "(" { self.arguments()? } else { Vec::new() };
            let bases = bases.into_iter().map(|base| TypeExpr::Decltype(Box::new(base))).collect();
            return Some(Detail::Class { pattern: Vec::new(), bases, align: None });
        }
        (self.eat("def") && self.name().is_some() && self.eat("(")).then_some(())?;
        let params = self.params(")")?;
        if self.eat("->") {
            self.annotation()?;
        }
        Some(Detail::Function { returns: TypeExpr::Auto, params, variadic: false })
    }

    /// The statements of a function.
    pub fn body(&mut self) -> Option<Vec<Stmt>> {
        self.signature()?;
        self.height = 0;
        match self.block(0)?.kind {
            StmtKind::Block(list) => Some(list),
            _ => None,
        }
    }

    /// A line that is an expression or an assignment.
    pub fn line(&mut self) -> Option<Expr> {
        match self.simple_statement().filter(|_| self.eat(END))? {
            StmtKind::Expr(expr) => Some(expr),
            _ => None,
        }
    }

    fn indent(&self) -> Option<u32> {
        self.tokens.get(self.at).map(|token| token.indent)
    }

    /// Reads the word that goes on with a statement of this indentation.
    fn clause(&mut self, word: &str, indent: u32) -> bool {
        self.indent() == Some(indent) && self.eat(word)
    }

    /// From the colon on.
    fn block(&mut self, outer: u32) -> Option<Stmt> {
        self.descend()?;
        self.expect(":")?;
        let is_below = self.eat(END);
        let (start, height, mut list) = (self.at, self.height, Vec::new());
        if is_below {
            let indent = self.indent().filter(|&indent| indent > outer)?;
            while self.indent().is_some_and(|next| next > outer) {
                (self.indent() == Some(indent)).then_some(())?;
                self.beside(height, |reader| reader.statements(indent, &mut list))?;
            }
        } else {
            self.simple_statements(&mut list)?;
        }
        Some(Stmt { kind: StmtKind::Block(list), span: self.span(start) })
    }

    /// Adds a statement with blocks, or else those of one line.
    fn statements(&mut self, indent: u32, list: &mut Vec<Stmt>) -> Option<()> {
        let start = self.at;
        let kind = match self.peek() {
            "if" => self.branches(indent)?,
            "for" => {
                self.at += 1;
                let (target, range) = (self.targets().filter(|_| self.eat("in"))?, self.tuple(Self::item)?);
                StmtKind::For { target: Box::new(target), range: Box::new(range), body: Box::new(self.block(indent)?) }
            }
            "while" => {
                self.at += 1;
                let condition = Some(Box::new(self.expression()?));
                StmtKind::Loop { condition, step: None, body: Box::new(self.block(indent)?), test_first: true }
            }
            "with" if self.ahead(1) != "(" => self.with(indent)?,
            "try" => self.attempt(indent)?,
            "@" | "def" | "class" => self.definition(indent)?,
            _ => return self.simple_statements(list),
        };
        list.push(Stmt { kind, span: self.span(start) });
        Some(())
    }

    /// An `if` or an `elif`, with the clauses after it.
    fn branches(&mut self, indent: u32) -> Option<StmtKind> {
        self.descend()?;
        self.at += 1;
        let height = self.height;
        let (condition, then) = (self.expression()?, Box::new(self.beside(height, |reader| reader.block(indent))?));
        let start = self.at;
        let otherwise = if self.clause("else", indent) {
            Some(self.beside(height, |reader| reader.block(indent))?)
        } else if self.indent() == Some(indent) && self.peek() == "elif" {
            let (kind, mut span) = (self.beside(height, |reader| reader.branches(indent))?, self.span(start));
            if let StmtKind::If { then, .. } = &kind {
                span.end = then.span.end;
            }
            Some(Stmt { kind, span })
        } else {
            None
        };
        Some(StmtKind::If {
            constexpr: false,
            condition: Box::new(condition),
            then,
            otherwise: otherwise.map(Box::new),
        })
    }

    fn with(&mut self, indent: u32) -> Option<StmtKind> {
        let (start, mut items) = (self.at, Vec::new());
        while self.eat(if items.is_empty() { "with" } else { "," }) {
            let (first, value) = (self.at, self.expression()?);
            items.push(match self.eat("as") {
                true => self
                    .expression()
                    .map(|target| self.made(first, ExprKind::Assign(None, target.into(), value.into())))?,
                false => value,
            });
        }
        let (body, span) = (self.block(indent)?, self.span(start));
        Some(StmtKind::Block(
            items.into_iter().map(|context| Stmt { kind: StmtKind::Expr(context), span }).chain([body]).collect(),
        ))
    }

    /// Only the way with no exception is followed.
    fn attempt(&mut self, indent: u32) -> Option<StmtKind> {
        self.at += 1;
        let mut blocks = vec![self.block(indent)?];
        (self.indent() == Some(indent) && matches!(self.peek(), "except" | "finally")).then_some(())?;
        while self.clause("except", indent) {
            if self.peek() != ":" {
                self.expression().filter(|_| !self.eat("as") || self.name().is_some())?;
            }
            self.block(indent)?;
        }
        for word in ["else", "finally"] {
            if self.clause(word, indent) {
                blocks.push(self.block(indent)?);
            }
        }
        Some(StmtKind::Block(blocks))
    }

    /// Its head and its body are read when they are asked for.
    fn definition(&mut self, indent: u32) -> Option<StmtKind> {
        while self.clause("@", indent) {
            self.at += self.tokens[self.at..].iter().position(|token| token.text == END)? + 1;
        }
        let start = self.at;
        (self.clause("def", indent) || self.clause("class", indent)).then_some(())?;
        let name = Expr::name(self.name()?, self.span(start + 1));
        self.at += self.tokens[self.at..].iter().position(|token| token.text == END)? + 1;
        self.at += self.tokens[self.at..].iter().take_while(|token| token.indent > indent).count();
        Some(definition(name, self.span(start)))
    }

    fn simple_statements(&mut self, list: &mut Vec<Stmt>) -> Option<()> {
        loop {
            let (start, kind) = (self.at, self.simple_statement()?);
            list.push(Stmt { kind, span: self.span(start) });
            let goes_on = self.eat(";");
            if self.eat(END) {
                return Some(());
            }
            goes_on.then_some(())?;
        }
    }

    fn simple_statement(&mut self) -> Option<StmtKind> {
        let (start, word) = (self.at, self.peek());
        self.at += 1;
        let is_bare = matches!(self.peek(), END | ";");
        Some(match word {
            "pass" => StmtKind::Block(Vec::new()),
            "break" => StmtKind::Break,
            "continue" => StmtKind::Continue,
            "return" => StmtKind::Return(if is_bare { None } else { Some(self.tuple(Self::item)?) }),
            "raise" if is_bare => StmtKind::Throw,
            "raise" => {
                self.expression().filter(|_| !self.eat("from") || self.expression().is_some())?;
                StmtKind::Throw
            }
            "assert" => StmtKind::Assert(self.expression().filter(|_| !self.eat(",") || self.expression().is_some())?),
            "del" | "global" | "nonlocal" => self.tuple(Self::expression).map(|_| StmtKind::Block(Vec::new()))?,
            "import" | "from" => {
                self.at += self.tokens[self.at..].iter().position(|token| matches!(token.text, END | ";"))?;
                let span = self.span(start);
                import(self.source.text.slice(span.range()), span)
            }
            _ => {
                self.at = start;
                self.assignment(true)?.map_or(StmtKind::Block(Vec::new()), StmtKind::Expr)
            }
        })
    }

    /// An expression or an assignment. It is nothing if it only declares a type.
    fn assignment(&mut self, is_first: bool) -> Option<Option<Expr>> {
        let (start, target) = (self.at, self.tuple(Self::item)?);
        let is_target = matches!(
            target.kind,
            ExprKind::Name(_) | ExprKind::Member { .. } | ExprKind::Index(..) | ExprKind::List(_)
        );
        if !is_target {
            return Some(Some(target));
        } else if is_first && self.eat(":") && self.annotation().map(|_| self.peek() != "=")? {
            return Some(None);
        }
        let symbol = self.peek();
        let Some(operator) = symbol.strip_suffix('=').filter(|operator| *operator != ":") else {
            return Some(Some(target));
        };
        self.at += 1;
        let (target, mut value) = (Box::new(target), self.assignment(false)??);
        if !operator.is_empty() {
            value = self.made(start, binary(operator, target.clone(), Box::new(value))?);
        }
        Some(Some(self.made(start, ExprKind::Assign(None, target, Box::new(value)))))
    }
}

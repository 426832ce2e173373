//! Expressions and parameters.

use std::sync::Arc;

use super::super::exprs::{MAX_CHAIN, MAX_KEY, binary, chain, float, whole_number};
use super::super::lines::is_word_byte;
use super::{END, Reader};
use crate::ir::{Builtin, Expr, ExprKind, KEYWORDS, Lambda, Name, Param, Path, Stmt, StmtKind, TypeExpr, UnaryOp};

/// How tightly operators bind. The others are in [`precedence`].
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const SIGN: u8 = 11;

fn precedence(word: &str) -> Option<u8> {
    Some(match word {
        "or" => 1,
        "and" => 2,
        "<" | ">" | "<=" | ">=" | "==" | "!=" | "in" | "is" | "not" => COMPARISON,
        "|" => 5,
        "^" => 6,
        "&" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "//" | "%" | "@" => 10,
        "**" => 12,
        _ => return None,
    })
}

#[rustfmt::skip]
fn is_name(word: &str) -> bool {
    word.as_bytes().first().is_some_and(|&first| is_word_byte(first) && !first.is_ascii_digit())
        && !is_string(word)
        && !matches!(word,
            "False" | "None" | "True" | "and" | "as" | "assert" | "async" | "await" | "break" | "class" | "continue"
            | "def" | "del" | "elif" | "else" | "except" | "finally" | "for" | "from" | "global" | "if" | "import"
            | "in" | "is" | "lambda" | "nonlocal" | "not" | "or" | "pass" | "raise" | "return" | "try" | "while"
            | "with" | "yield")
}

fn is_string(word: &str) -> bool {
    word.ends_with(['"', '\''])
}

fn string(word: &str) -> Option<ExprKind> {
    let (prefix, quoted) = word.split_at(word.find(['"', '\''])?);
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| quoted.starts_with(quote))?;
    let content = quoted[quote.len()..]
        .strip_suffix(quote)
        .filter(|_| prefix.chars().all(|letter| "rbfuRBFU".contains(letter)))?;
    let is_key = content.len() <= MAX_KEY && !(prefix.contains(['f', 'F']) && content.replace("{{", "").contains('{'));
    Some(if is_key { ExprKind::Str(Name::new(content)) } else { ExprKind::Text })
}

fn number(word: &str) -> Option<ExprKind> {
    let is_whole = word.starts_with("0x") || word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    if is_whole { Some(whole_number(word)) } else { word.parse::<f64>().is_ok().then(|| float(word)) }
}

impl Reader<'_> {
    pub(super) fn name(&mut self) -> Option<Name> {
        let word = Some(self.peek()).filter(|word| is_name(word))?;
        self.at += 1;
        Some(Name::new(word))
    }

    /// One item, or several with commas between them and no brackets around.
    pub(super) fn tuple(&mut self, item: fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        let (start, height, first) = (self.at, self.height, item(self)?);
        if self.peek() != "," {
            return Some(first);
        }
        let mut items = vec![first];
        while self.eat(",") && !matches!(self.peek(), END | "=" | "in" | ":" | ";") {
            items.push(self.beside(height, item)?);
        }
        Some(self.made(start, ExprKind::List(items)))
    }

    /// What a `for` assigns.
    pub(super) fn targets(&mut self) -> Option<Expr> {
        self.tuple(|reader| if reader.peek() == "*" { reader.starred(Self::postfixed) } else { reader.postfixed() })
    }

    /// An item of a list.
    pub(super) fn item(&mut self) -> Option<Expr> {
        if self.peek() == "*" { self.starred(Self::expression) } else { self.expression() }
    }

    fn starred(&mut self, read: fn(&mut Self) -> Option<Expr>) -> Option<Expr> {
        let (start, is_map) = (self.at, self.peek() == KEYWORDS);
        self.at += 1;
        let inner = Box::new(read(self)?);
        Some(self.made(
            start,
            if is_map { ExprKind::Designated(Name::new(KEYWORDS), inner) } else { ExprKind::Expand(inner) },
        ))
    }

    pub(super) fn expression(&mut self) -> Option<Expr> {
        let start = self.at;
        if self.eat("lambda") {
            self.descend()?;
            let (params, value) = (self.params(":")?, self.expression()?);
            let body = vec![Stmt { kind: StmtKind::Return(Some(value)), span: self.span(start) }];
            let lambda = Lambda { params, body, ..Lambda::default() };
            return Some(self.made(start, ExprKind::Lambda(Arc::new(lambda))));
        }
        let then = self.operation(0)?;
        if !self.eat("if") {
            return Some(then);
        }
        let (test, otherwise) = (self.operation(0).filter(|_| self.eat("else"))?, self.expression()?);
        Some(self.made(start, ExprKind::Conditional(Box::new(test), Box::new(then), Box::new(otherwise))))
    }

    /// Operands and the operators between them that bind more tightly than `above`.
    fn operation(&mut self, above: u8) -> Option<Expr> {
        self.descend()?;
        let start = self.at;
        let prefix = match self.peek() {
            "not" if above <= NOT => Some((UnaryOp::Not, NOT)),
            "-" => Some((UnaryOp::Minus, SIGN)),
            "+" => Some((UnaryOp::Plus, SIGN)),
            "~" => Some((UnaryOp::Complement, SIGN)),
            _ => None,
        };
        let mut left = match prefix {
            Some((op, level)) => {
                self.at += 1;
                self.operation(level).map(|operand| self.made(start, ExprKind::Unary(op, Box::new(operand))))?
            }
            None => self.postfixed()?,
        };
        while let Some(level) = precedence(self.peek()).filter(|&level| level > above) {
            let kind = if level == COMPARISON {
                self.comparisons(start, left)?
            } else {
                let symbol = self.peek();
                self.at += 1;
                binary(symbol, Box::new(left), Box::new(self.operation(level.min(SIGN))?))?
            };
            left = self.made(start, kind);
        }
        Some(left)
    }

    fn comparisons(&mut self, start: usize, first: Expr) -> Option<ExprKind> {
        let (mut symbols, mut operands) = (Vec::new(), vec![first]);
        while precedence(self.peek()) == Some(COMPARISON) {
            let (symbol, length) = match (self.peek(), self.ahead(1)) {
                ("not", "in") => ("not in", 2),
                ("is", "not") => ("is not", 2),
                (symbol, _) => (symbol, 1),
            };
            self.at += length;
            symbols.push(symbol);
            operands.push(self.operation(COMPARISON)?);
        }
        let (span, inner) = (self.span(start), &operands[1..operands.len() - 1]);
        let is_cheap =
            inner.iter().all(|operand| span.range().len() <= MAX_CHAIN && operand.span.range().len() <= MAX_CHAIN / 4);
        chain(&symbols, &operands, span).filter(|_| is_cheap)
    }

    fn postfixed(&mut self) -> Option<Expr> {
        let (start, mut expr) = (self.at, self.atom()?);
        loop {
            let open = self.at;
            let kind = if self.eat(".") {
                let member = Path::of(self.name()?, self.span(open + 1));
                ExprKind::Member { object: Box::new(expr), member, arrow: false }
            } else if self.peek() == "(" {
                ExprKind::Call { callee: Box::new(expr), args: self.arguments()? }
            } else if self.eat("[") {
                let first = self.index()?;
                let index = match self.eat("]") {
                    true => first,
                    false => self
                        .list(vec![first], "]", Self::index)
                        .map(|indices| self.made(start, ExprKind::List(indices)))?,
                };
                ExprKind::Index(Box::new(expr), Box::new(index))
            } else {
                return Some(expr);
            };
            self.descend()?;
            expr = self.made(start, kind);
        }
    }

    pub(super) fn arguments(&mut self) -> Option<Vec<Expr>> {
        let open = self.at;
        self.expect("(")?;
        if self.eat(")") {
            return Some(Vec::new());
        }
        let (height, first) = (self.height, self.argument()?);
        if self.peek() == "for" {
            return self.comprehension(first, ")").map(|kind| vec![self.made(open, kind)]);
        }
        self.beside(height, |reader| reader.list(vec![first], ")", Self::argument))
    }

    fn argument(&mut self) -> Option<Expr> {
        let start = self.at;
        if self.ahead(1) != "=" {
            return if self.peek() == KEYWORDS { self.starred(Self::expression) } else { self.item() };
        }
        let (name, value) = (self.name().filter(|_| self.eat("="))?, self.expression()?);
        Some(self.made(start, ExprKind::Designated(name, Box::new(value))))
    }

    fn index(&mut self) -> Option<Expr> {
        let (start, mut parts) = (self.at, <[Option<Expr>; 3]>::default());
        for at in 0..3 {
            if !matches!(self.peek(), ":" | "," | "]") {
                parts[at] = Some(self.expression()?);
            }
            if !self.eat(":") {
                return if at == 0 {
                    parts[0].take()
                } else {
                    Some(self.made(start, ExprKind::Slice(Box::new(parts))))
                };
            }
        }
        None
    }

    fn atom(&mut self) -> Option<Expr> {
        let (start, word) = (self.at, self.peek());
        if let Some(name) = self.name() {
            return Some(Expr::name(name, self.span(start)));
        }
        self.at += 1;
        let kind = match word {
            "True" | "False" => ExprKind::Int((word == "True").into(), Builtin::Bool),
            "None" => ExprKind::Null,
            "..." => ExprKind::Str(Name::new("...")),
            "(" | "[" | "{" => return self.display(start, word),
            _ if is_string(word) && is_string(self.peek()) => {
                while is_string(self.peek()) {
                    string(self.peek())?;
                    self.at += 1;
                }
                string(word).map(|_| ExprKind::Text)?
            }
            _ if is_string(word) => string(word)?,
            _ if word.starts_with(|first: char| first.is_ascii_digit() || first == '.') => number(word)?,
            _ => return None,
        };
        Some(self.made(start, kind))
    }

    /// What stands in brackets, after the one that opens them.
    fn display(&mut self, start: usize, open: &str) -> Option<Expr> {
        self.descend()?;
        let (close, item): (_, fn(&mut Self) -> Option<Expr>) = match open {
            "(" => (")", Self::item),
            "[" => ("]", Self::item),
            _ => ("}", Self::entry),
        };
        if self.eat(close) {
            return Some(
                self.made(start, if open == "{" { ExprKind::Map(Vec::new()) } else { ExprKind::List(Vec::new()) }),
            );
        }
        let (height, first) = (self.height, item(self)?);
        if open == "(" && !matches!(first.kind, ExprKind::Expand(_)) && self.eat(")") {
            return Some(first);
        }
        let is_pair =
            matches!(&first.kind, ExprKind::List(parts) if parts.len() == 2 && self.has_colon(&parts[0], &parts[1]));
        let is_map = open == "{" && (is_pair || matches!(first.kind, ExprKind::Designated(..)));
        let kind = if self.peek() == "for" {
            let inner = self.comprehension(first, close)?;
            match is_map {
                true => ExprKind::Map(vec![self.made(start, ExprKind::Expand(Box::new(self.made(start, inner))))]),
                false => inner,
            }
        } else {
            let items = self.beside(height, |reader| reader.list(vec![first], close, item))?;
            if is_map { ExprKind::Map(items) } else { ExprKind::List(items) }
        };
        Some(self.made(start, kind))
    }

    /// Whether two items are a key and its value.
    fn has_colon(&self, key: &Expr, value: &Expr) -> bool {
        let between = &self.tokens[self.tokens.partition_point(|token| token.start < key.span.end)..];
        between.iter().take_while(|token| token.start < value.span.start).any(|token| token.text == ":")
    }

    /// An item of a dictionary or a set.
    fn entry(&mut self) -> Option<Expr> {
        if self.peek() == KEYWORDS {
            return self.starred(Self::expression);
        }
        let (start, key) = (self.at, self.item()?);
        if !self.eat(":") {
            return Some(key);
        }
        self.expression().map(|value| self.made(start, ExprKind::List(vec![key, value])))
    }

    fn comprehension(&mut self, item: Expr, close: &str) -> Option<ExprKind> {
        let mut clauses = Vec::new();
        while !self.eat(close) {
            let target = if self.eat("for") { Some(self.targets()?) } else { None };
            self.expect(if target.is_some() { "in" } else { "if" })?;
            clauses.push((target, self.operation(0)?));
        }
        Some(ExprKind::Comprehension(Box::new(item), clauses))
    }

    /// Parameters, with the token that closes them.
    pub(super) fn params(&mut self, close: &str) -> Option<Vec<Param>> {
        let (mut params, height) = (Vec::new(), self.height);
        while !self.eat(close) {
            let stars = Some(self.peek()).filter(|word| matches!(*word, "*" | "/" | KEYWORDS));
            self.at += usize::from(stars.is_some());
            if stars.is_none() || is_name(self.peek()) {
                params.push(self.beside(height, |reader| reader.param(stars, close == ")"))?);
            }
            (self.peek() == close || self.eat(",")).then_some(())?;
        }
        Some(params)
    }

    fn param(&mut self, stars: Option<&str>, may_have_type: bool) -> Option<Param> {
        let (start, name) = (self.at, self.name()?);
        let (span, is_typed) = (self.span(start), may_have_type && self.eat(":"));
        let ty = if is_typed { TypeExpr::Decltype(Box::new(self.annotation()?)) } else { TypeExpr::Auto };
        let default = if self.eat("=") { Some(self.expression()?) } else { None };
        let ty = if stars == Some(KEYWORDS) { TypeExpr::Keywords } else { ty };
        Some(Param { name, ty, default, span, variadic: stars.is_some() })
    }

    /// Of a generic type, the names are all that matters.
    pub(super) fn annotation(&mut self) -> Option<Expr> {
        let start = self.at;
        if self.ahead(1) != "[" || !is_name(self.peek()) {
            return self.expression().map(|inner| self.made(start, inner.kind));
        }
        self.descend()?;
        let name = self.atom().filter(|_| self.eat("["))?;
        let arguments = self
            .list(Vec::new(), "]", Self::annotation)
            .map(|arguments| self.made(start + 1, ExprKind::List(arguments)))?;
        let generic = self.made(start, ExprKind::List(vec![name, arguments]));
        if !self.eat("|") {
            return Some(generic);
        }
        self.annotation().map(|other| self.made(start, ExprKind::List(vec![generic, other])))
    }
}

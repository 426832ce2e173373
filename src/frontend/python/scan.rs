//! Splits a module into declarations by indentation alone, and lowers each when it is asked for.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::lines::{Line, Survey, is_word_byte, spellings};
use super::{Source, imports, parse};
use crate::ir::{
    Body, Builtin, Decl, DeclKind, Deferred, Detail, Expr, ExprKind, Head, Initializer, Name, Outline, Parts, SCRIPT,
    Storage, Traits, TypeExpr, UnaryOp, Variable,
};

const BLOCKS: [&str; 9] = ["if", "elif", "else", "try", "except", "finally", "with", "for", "while"];

/// The tests of a longer chain are not kept.
const MAX_CHAIN: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Module,
    Class,
    Function,
}

/// The declarations of a module. A function's members are the functions and classes that it defines.
pub fn outline(source: &Arc<Source>, survey: &Survey) -> Outline {
    if survey.unclosed {
        source.mark_damaged();
    }
    let (mut outline, mut decls) = (Outline::default(), Vec::new());
    scan(source, &survey.lines, Within::Module, &[], &mut decls);
    decls.into_iter().for_each(|declaration| outline.add(Name::new(""), declaration));
    outline
}

/// The text of a test that leads to some lines, and the value that it must have. `None` for a loop or a `try`.
type Test = Option<(Range<usize>, bool)>;

fn scan(source: &Arc<Source>, lines: &[Line], within: Within, tests: &[Test], found: &mut Vec<Decl>) {
    let (text, mut at, mut decorators) = (source.text.as_str(), 0, Vec::new());
    let (nested, mut chain) = (!tests.is_empty(), Vec::new());
    while let Some(line) = lines.get(at) {
        let before = at.checked_sub(1 + decorators.len()).map(|previous| lines[previous].range.end);
        let block = &lines[at + 1..][..lines[at + 1..].iter().take_while(|inner| inner.indent > line.indent).count()];
        at += 1 + block.len();
        let code = &text[line.range.clone()];
        if code.starts_with('@') {
            decorators.push(line.range.start + 1..line.range.end);
            continue;
        }
        let (decorators, whole) =
            (std::mem::take(&mut decorators), line.range.start..block.last().unwrap_or(line).range.end);
        let mut words = spellings(code).skip_while(|word| *word == "async");
        let first = words.next().unwrap_or("");
        let declare = |name: Name, kind: DeclKind, what: What| {
            let piece = Piece {
                source: Arc::clone(source),
                whole: whole.clone(),
                what,
                decorators: decorators.clone(),
                tests: tests.to_vec(),
                lowered: OnceLock::new(),
                words: OnceLock::new(),
            };
            piece.declare(
                name,
                kind,
                Traits { defined: !nested || kind != DeclKind::Variable, conditional: nested, ..Traits::default() },
                before,
            )
        };
        match first {
            "def" | "class" => {
                let Some(name) = words.next().filter(|word| word.bytes().all(is_word_byte)) else { continue };
                let (kind, inner) = if first == "def" {
                    (DeclKind::Function, Within::Function)
                } else {
                    (DeclKind::Class, Within::Class)
                };
                let mut decl = declare(Name::new(name), kind, What::Definition { head_end: line.range.end });
                let start = name.as_ptr().addr() - text.as_ptr().addr();
                decl.name_span = source.span(start..start + name.len());
                decl.traits.kernel = !decorators.is_empty();
                scan(source, block, inner, &[], &mut decl.members);
                found.push(decl);
                continue;
            }
            _ if BLOCKS.contains(&first) => {
                extend_chain(&mut chain, first, line.range.start + first.len()..line.range.end, code);
                scan(source, block, within, &[tests, &chain].concat(), found)
            }
            _ if within == Within::Function => {}
            "import" | "from" => {
                found.extend(
                    imports::bindings(code)
                        .into_iter()
                        .map(|(name, path)| declare(name, DeclKind::Variable, What::Import(path))),
                );
            }
            _ => {
                for names in assigned(code) {
                    let part = |index: usize| (names.len() > 1).then_some(index);
                    found.extend(names.iter().enumerate().map(|(index, name)| {
                        declare(Name::new(name), DeclKind::Variable, What::Assignment(part(index)))
                    }));
                }
            }
        }
        // A script launches its kernels outside any function, or calls what does.
        let is_script = || ["](", "__main__"].iter().any(|sign| text[whole.clone()].contains(sign));
        if within == Within::Module && !nested && !first.starts_with(['"', '\'']) && is_script() {
            let mut script = declare(Name::new(SCRIPT), DeclKind::Function, What::Script);
            scan(source, block, Within::Function, &[], &mut script.members);
            found.push(script);
        }
    }
}

/// Takes in the head of a block. `chain` holds the tests of an `if` and its `elif`s so far, and `rest` follows the keyword.
fn extend_chain(chain: &mut Vec<Test>, keyword: &str, rest: Range<usize>, code: &str) {
    match keyword {
        "elif" | "else" if chain.len() < MAX_CHAIN => chain.iter_mut().flatten().for_each(|(_, holds)| *holds = false),
        "elif" | "else" => return *chain = vec![None],
        _ => chain.clear(),
    }
    let test = (matches!(keyword, "if" | "elif") && code.ends_with(':')).then(|| {
        let space = code[keyword.len()..].len() - code[keyword.len()..].trim_start().len();
        (rest.start + space..rest.end - 1, true)
    });
    chain.extend((keyword != "else" || chain.is_empty()).then_some(test));
}

/// The plain names before each `=` or the `:` of a statement, as in `a = b, c = pair`.
fn assigned(code: &str) -> Vec<Vec<&str>> {
    let (mut words, mut names, mut targets) = (spellings(code).peekable(), Vec::new(), Vec::new());
    while let Some(name) = words.next().filter(|word| word.bytes().all(is_word_byte)) {
        names.push(name);
        match words.next() {
            Some(",") => {}
            Some("=") if words.peek() != Some(&"=") => targets.push(std::mem::take(&mut names)),
            Some(":") if targets.is_empty() && words.peek() != Some(&"=") => return vec![names],
            _ => break,
        }
    }
    targets
}

enum What {
    /// A function or a class.
    Definition {
        head_end: usize,
    },
    Script,
    Import(Name),
    /// With the name's place among several.
    Assignment(Option<usize>),
}

struct Piece {
    source: Arc<Source>,
    whole: Range<usize>,
    what: What,
    decorators: Vec<Range<usize>>,
    tests: Vec<Test>,
    lowered: OnceLock<Vec<Expr>>,
    words: OnceLock<Box<[Name]>>,
}

impl Piece {
    /// `before` is where the statement before it ends.
    fn declare(self, name: Name, kind: DeclKind, traits: Traits, before: Option<usize>) -> Decl {
        let start = self.decorators.first().map_or(self.whole.start, |decorator| decorator.start - 1);
        let span = self.source.span(start..self.whole.end);
        let doc_span = self.source.span(before.unwrap_or(start).min(start)..self.whole.start);
        Decl {
            name,
            kind,
            traits,
            span,
            name_span: span,
            doc_span,
            members: Vec::new(),
            parts: Parts::new(Box::new(self)),
        }
    }

    fn variable(&self, value: Option<Expr>) -> Detail {
        let (span, init) =
            (self.source.span(self.whole.clone()), value.map_or(Initializer::Default, Initializer::Copy));
        Detail::Variable(Variable {
            name: Name::new(""),
            ty: TypeExpr::Auto,
            init,
            span,
            storage: Storage::Plain,
            parts: Vec::new(),
        })
    }
}

impl Deferred for Piece {
    fn head(&self) -> Head {
        let span = self.source.span(self.whole.clone());
        let detail = match self.what {
            What::Definition { head_end } => parse::head(&self.source, self.whole.start..head_end),
            What::Script => Detail::Function { returns: TypeExpr::Auto, params: Vec::new(), variadic: false },
            What::Import(path) => self.variable(Some(Expr { kind: ExprKind::Import(path), span })),
            What::Assignment(part) => {
                let index =
                    |position: usize| Box::new(Expr { kind: ExprKind::Int(position as i64, Builtin::Void), span });
                self.variable(parse::assigned_value(&self.source, self.whole.clone()).map(|value| match part {
                    Some(part) => Expr { kind: ExprKind::Index(Box::new(value), index(part)), span },
                    None => value,
                }))
            }
        };
        let constraint = |test: &Test| {
            let (range, holds) = test.clone()?;
            let test = parse::line(&self.source, range)??;
            Some(if holds { test } else { Expr { kind: ExprKind::Unary(UnaryOp::Not, Box::new(test)), span } })
        };
        let open = || Expr { kind: ExprKind::Text, span };
        let constraints = self.tests.iter().map(|test| constraint(test).unwrap_or_else(open)).collect();
        Head { constraints, ..detail.into() }
    }

    fn body(&self) -> Body {
        let statements = parse::body(&self.source, self.whole.clone(), matches!(self.what, What::Script));
        Body { initializers: Vec::new(), statements }
    }

    fn words(&self) -> Vec<Name> {
        let words = spellings(self.source.text.slice(self.whole.clone())).filter(|word| !word.starts_with(['"', '\'']));
        self.words.get_or_init(|| words.map(Name::new).collect()).to_vec()
    }

    fn decorators(&self) -> &[Expr] {
        self.lowered.get_or_init(|| {
            self.decorators.iter().filter_map(|decorator| parse::expression(&self.source, decorator.clone())).collect()
        })
    }
}

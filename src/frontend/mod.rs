//! C++, CUDA and (in [`python`]) Python text to `ir`, with no build and no toolkit. The only user of tree-sitter.
//!
//! Each stage runs only when the next one is wanted: [`survey`] finds directives and comments, [`preprocess`] gives
//! tokens, [`outline`] splits them into declarations, and a declaration is parsed when the evaluator first needs it.

mod attributes;
mod brackets;
mod census;
mod condition;
mod decoration;
mod directive;
mod lexer;
mod lower;
mod macros;
mod parser;
mod preprocess;
pub mod python;
mod scan;
mod survey;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use census::{Census, census, syntax_errors};
pub use directive::{Directive, directives};
pub use lexer::{comment_text, spellings};
pub use macros::{Macros, YIELDS};
pub use preprocess::{Branch, Includes, Site, meanings, preprocess};
pub use scan::outline;
pub use survey::{Survey, assumption, definitions, directive_lines, instruction, statement_end, survey};

use crate::ir::{Decl, DeclKind, Detail, Expr, Name, Outline, Stmt, TemplateArg};
use crate::source::{FileId, Span};

/// A file's tokens after preprocessing.
pub struct Tokens {
    file: FileId,
    list: Vec<lexer::Token>,
    /// The definitions of the macros whose tokens keep their own places, in order.
    definitions: Vec<Range<u32>>,
    /// The tokens at which parsing has failed so far.
    damage: Mutex<Vec<usize>>,
}

impl Tokens {
    fn new(file: FileId, list: Vec<lexer::Token>) -> Arc<Tokens> {
        Tokens::with_definitions(file, list, Vec::new())
    }

    fn with_definitions(file: FileId, list: Vec<lexer::Token>, definitions: Vec<Range<u32>>) -> Arc<Tokens> {
        Arc::new(Tokens { file, list, definitions, damage: Mutex::default() })
    }

    fn definition(&self, token: &lexer::Token) -> Option<usize> {
        let index = self.definitions.partition_point(|definition| definition.end <= token.start);
        self.definitions.get(index).is_some_and(|definition| definition.start <= token.start).then_some(index)
    }

    pub fn words(&self) -> impl Iterator<Item = Name> {
        self.list.iter().map(|token| token.text)
    }

    /// Whether any region that was asked for so far failed to parse.
    pub fn is_damaged(&self) -> bool {
        !self.damage().is_empty()
    }

    /// The source text that a range of tokens came from.
    fn span(&self, range: Range<usize>) -> Span {
        let Some(first) = self.list.get(range.start).or(self.list.last()) else { return Span::default() };
        let last = self.list.get(range.end.saturating_sub(1)).or(self.list.last()).unwrap_or(first);
        // A range that runs into or out of a macro's definition is cut down to the part in the definition.
        let (mut first, mut last) = (first, last);
        if self.definition(first) != self.definition(last) {
            let home = self.definition(first).or(self.definition(last));
            let mut inside = self.list.get(range).unwrap_or(&[]).iter().filter(|token| self.definition(token) == home);
            first = inside.next().unwrap_or(first);
            last = inside.next_back().unwrap_or(first);
        }
        Span { file: self.file, start: first.start.min(last.start), end: first.end.max(last.end) }
    }

    fn damage(&self) -> MutexGuard<'_, Vec<usize>> {
        self.damage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mark_damaged(&self, at: usize) {
        self.damage().push(at);
    }
}

/// Parses free-standing statements, such as one side of a law. `None` on a syntax error.
pub fn parse_statements(file: FileId, text: &str) -> Option<Vec<Stmt>> {
    let block = format!("{{{text}\n}}");
    let tokens = Tokens::new(file, lexer::lex(&block, 0..block.len()));
    let statements = lower::block(&tokens);
    (!tokens.is_damaged()).then_some(statements)
}

/// Parses a free-standing type or expression. `None` on a syntax error.
pub fn parse_argument(file: FileId, text: &str) -> Option<TemplateArg> {
    let tokens = Tokens::new(file, lexer::lex(text, 0..text.len()));
    lower::argument(&tokens, 0..tokens.list.len()).filter(|_| !tokens.is_damaged())
}

/// Parses a free-standing expression. `None` on a syntax error.
pub fn parse_expression(file: FileId, text: &str) -> Option<Expr> {
    let tokens = Tokens::new(file, lexer::lex(text, 0..text.len()));
    lower::expression(&tokens, 0..tokens.list.len()).filter(|_| !tokens.is_damaged())
}

/// Scans free-standing declarations, and parses them all if `eagerly`. The error is the offset of a broken one.
pub fn parse_declarations(file: FileId, text: &str, eagerly: bool) -> Result<Outline, usize> {
    let tokens = Tokens::new(file, decoration::without_decoration(text, lexer::lex(text, 0..text.len())));
    let outline = outline(text, &tokens);
    let mut pending: Vec<&Decl> = outline.decls.iter().rev().map(|(_, decl)| decl).collect();
    let scanned_whole = !tokens.is_damaged();
    while let Some(decl) = pending.pop().filter(|_| eagerly) {
        let broken = decl.kind != DeclKind::Namespace && matches!(decl.head().detail, Detail::Broken);
        if decl.kind == DeclKind::Function && decl.traits.defined {
            decl.body();
        }
        if broken || (scanned_whole && tokens.is_damaged()) {
            return Err(decl.span.start as usize);
        }
        pending.extend(decl.members.iter().rev());
    }
    if scanned_whole { Ok(outline) } else { Err(0) }
}

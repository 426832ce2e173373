//! Python text to `ir`. Nothing is imported or run.
//!
//! [`survey`] splits a file into logical lines, [`outline`] splits those into declarations by their indentation, and a
//! declaration is parsed when the evaluator first needs it.

mod embedded;
mod exprs;
mod fragment;
mod imports;
mod lines;
mod parse;
mod patterns;
mod scan;
mod stmts;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use embedded::{Embedded, embedded, may_embed};
pub use imports::bindings;
pub use lines::{spellings, statement_end, survey};
pub use scan::outline;

use crate::ir::Expr;
use crate::source::{FileId, Span, Text};

/// The text of a module, which its declarations share.
pub struct Source {
    file: FileId,
    text: Arc<Text>,
    damaged: AtomicBool,
}

impl Source {
    pub fn new(file: FileId, text: Arc<Text>) -> Arc<Source> {
        Arc::new(Source { file, text, damaged: AtomicBool::new(false) })
    }

    /// Whether any region that was asked for so far failed to parse.
    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Ordering::Relaxed)
    }

    fn mark_damaged(&self) {
        self.damaged.store(true, Ordering::Relaxed);
    }

    fn span(&self, range: std::ops::Range<usize>) -> Span {
        Span { file: self.file, start: range.start as u32, end: range.end as u32 }
    }
}

/// Parses a free-standing expression. `None` on a syntax error.
pub fn parse_expression(file: FileId, text: &str) -> Option<Expr> {
    let source = Source::new(file, Arc::new(Text::new(text.into())));
    parse::expression(&source, 0..text.len()).filter(|_| !source.is_damaged())
}

/// Where a text stops being Python, if it does.
pub fn first_error(text: &str) -> Option<usize> {
    if survey(text).is_err() { Some(0) } else { parse::first_error(text) }
}

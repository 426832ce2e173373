//! Runs tree-sitter within a budget of steps, and holds the limits that both lowerings share.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::ir::Obstacle;
use crate::timing::Phase;

/// The deepest expression or statement that is lowered.
pub(super) const MAX_DEPTH: usize = 400;
/// The longest function that is parsed. A syntax tree takes some hundred bytes for each token.
pub(super) const MAX_TOKENS: usize = 1_000_000;
pub(super) const TOO_DEEP: Obstacle = Obstacle::TooDeep(MAX_DEPTH as u32);
pub(super) const TOO_LONG: Obstacle = Obstacle::TooLong(MAX_TOKENS as u32);

/// Each recovery from an error walks back over its statement, and counts as one step. So in text with a statement of this
/// many bytes, only so many errors are put up with.
const LONG_STATEMENT: usize = 3000;
/// In Python a recovery may walk back over a whole block, so the same goes for any text of this many bytes.
const LONG_BLOCK: usize = 8000;
const MAX_ERRORS: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Grammar {
    Cpp,
    Python,
}

pub(super) fn parse(grammar: Grammar, text: &str) -> Option<Tree> {
    let _phase = Phase::Parse.enter();
    let (language, separator) = match grammar {
        Grammar::Cpp => (tree_sitter_cpp::LANGUAGE, ';'),
        Grammar::Python => (tree_sitter_python::LANGUAGE, '\n'),
    };
    thread_local!(static PARSERS: RefCell<[Parser; 2]> = RefCell::default());
    PARSERS.with_borrow_mut(|parsers| {
        let parser = &mut parsers[grammar as usize];
        if parser.language().is_none() {
            parser.set_language(&language.into()).ok()?;
        }
        let is_long = matches!(grammar, Grammar::Python) && text.len() > LONG_BLOCK
            || text.split(separator).any(|statement| statement.len() > LONG_STATEMENT);
        let errors = is_long.then(|| count_errors(parser));
        // The parser reports every hundred steps.
        let mut budget = 200 + text.len() / 4;
        let mut progress = |_: &ParseState| {
            budget = budget.saturating_sub(1);
            let hopeless = errors.as_ref().is_some_and(|errors| errors.load(Ordering::Relaxed) > MAX_ERRORS);
            if budget == 0 || hopeless { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or(&[]);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        parser.reset();
        parser.set_logger(None);
        tree
    })
}

/// Only its log tells of a recovery while the parser runs. Logging is slow, so it is not always on.
fn count_errors(parser: &mut Parser) -> Arc<AtomicUsize> {
    let errors = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&errors);
    parser.set_logger(Some(Box::new(move |_, line| {
        counter.fetch_add(usize::from(line.starts_with("resume version")), Ordering::Relaxed);
    })));
    errors
}

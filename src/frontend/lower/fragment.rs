//! Hands tree-sitter a few tokens inside a small frame of fixed text, and maps its nodes back to the file.

use std::cell::{Cell, RefCell};
use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::respell;
use crate::frontend::Tokens;
use crate::ir::Name;
use crate::source::Span;

const MAX_DEPTH: usize = 400;

pub(super) enum Part {
    Text(&'static str),
    Tokens(Range<usize>),
}

pub(super) struct Fragment<'a> {
    pub tokens: &'a Tokens,
    text: String,
    /// Where each token starts in `text`, with its index in the file.
    places: Vec<(usize, usize)>,
    depth: Cell<usize>,
}

/// Like [`try_parse`], and marks the file as partly parsed on any failure.
pub(super) fn parse<T>(
    tokens: &Tokens,
    parts: &[Part],
    lower: impl FnOnce(&Fragment<'_>, Node<'_>) -> Option<T>,
) -> Option<T> {
    let lowered = try_parse(tokens, parts, |fragment, root| {
        if root.has_error() {
            tokens.mark_damaged();
        }
        lower(fragment, root)
    });
    if lowered.is_none() {
        tokens.mark_damaged();
    }
    lowered
}

/// Parses `parts` as one declaration and gives its node to `lower`.
pub(super) fn try_parse<T>(
    tokens: &Tokens,
    parts: &[Part],
    lower: impl FnOnce(&Fragment<'_>, Node<'_>) -> Option<T>,
) -> Option<T> {
    let mut fragment = Fragment { tokens, text: String::new(), places: Vec::new(), depth: Cell::new(0) };
    for part in parts {
        match part {
            Part::Text(text) => fragment.push(text),
            Part::Tokens(range) => fragment.push_tokens(range.clone()),
        }
    }
    let tree = run_parser(&fragment.text)?;
    let root = tree.root_node();
    lower(&fragment, root.named_child(0).filter(|_| root.named_child_count() == 1)?)
}

fn run_parser(text: &str) -> Option<Tree> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    PARSER.with_borrow_mut(|parser| {
        if parser.language().is_none() {
            parser.set_language(&tree_sitter_cpp::LANGUAGE.into()).ok()?;
        }
        // Error recovery can take quadratic time. The parser reports every hundred steps, so this is a step budget.
        let mut budget = 100 + text.len() / 4;
        let mut progress = |_: &ParseState| {
            budget = budget.saturating_sub(1);
            if budget == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or(&[]);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        parser.reset();
        tree
    })
}

impl Fragment<'_> {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push(' ');
    }

    fn push_tokens(&mut self, range: Range<usize>) {
        let list = self.tokens.list.get(range.clone()).unwrap_or(&[]);
        let mut dropped = 0..0;
        for at in 0..list.len() {
            if let Some(close) = respell::parenthesised_operand(list, at) {
                dropped = close..close + 1;
            } else if !dropped.contains(&at) && !respell::only_disambiguates(list, at) {
                if respell::follows_macro_call(list, at) {
                    self.push(",");
                }
                self.places.push((self.text.len(), range.start + at));
                self.push(respell::spelling(list, at));
                if let Some(symbol) = respell::operator_symbol(list, at) {
                    dropped = symbol;
                }
            }
        }
    }

    pub fn token_range(&self, node: Node<'_>) -> Range<usize> {
        let first = self.places.partition_point(|&(offset, _)| offset < node.start_byte());
        let last = self.places.partition_point(|&(offset, _)| offset < node.end_byte());
        let index = |at: usize| self.places.get(at).or(self.places.last()).map_or(0, |&(_, index)| index);
        index(first)..index(last.saturating_sub(1).max(first)) + 1
    }

    pub fn span(&self, node: Node<'_>) -> Span {
        self.tokens.span(self.token_range(node))
    }

    pub fn text(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or("")
    }

    /// An operator as it stands in the file.
    pub fn operator(&self, node: Node<'_>) -> &str {
        self.tokens.list.get(self.token_range(node).start).map_or("", |token| token.text.as_str())
    }

    pub fn name(&self, node: Node<'_>) -> Name {
        if self.text(node) != respell::OPERATOR_NAME {
            return Name::new(self.text(node));
        }
        let (list, at) = (&self.tokens.list, self.token_range(node).start);
        let end = respell::operator_symbol(list, at).map_or(at, |symbol| symbol.end);
        Name::new(&list[at..end].iter().map(|token| token.text.as_str()).collect::<String>())
    }

    /// Runs `lower` one level deeper, unless that is past the limit.
    pub fn nested<T>(&self, lower: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.depth.get() >= MAX_DEPTH {
            self.tokens.mark_damaged();
            return None;
        }
        self.depth.set(self.depth.get() + 1);
        let result = lower();
        self.depth.set(self.depth.get() - 1);
        result
    }
}

pub(super) fn children<'t>(node: Node<'t>) -> Vec<Node<'t>> {
    node.named_children(&mut node.walk()).collect()
}

//! Hands tree-sitter a few tokens inside a small frame of fixed text, and maps its nodes back to the file.

use std::cell::Cell;
use std::ops::Range;

use tree_sitter::Node;

use super::respell;
use crate::frontend::Tokens;
use crate::frontend::parser::{MAX_DEPTH, MAX_TOKENS, TOO_DEEP};
use crate::ir::{Name, Obstacle};
use crate::source::Span;
use crate::timing::Phase;

// A part of a fragment may be parsed again as a fragment of its own, so they share one count.
thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

pub(super) enum Part {
    Text(&'static str),
    Tokens(Range<usize>),
}

pub(super) struct Fragment<'a> {
    pub tokens: &'a Tokens,
    text: String,
    /// Where each token starts in `text`, with its index in the file.
    places: Vec<(usize, usize)>,
}

/// Like [`try_parse`], and marks the file as partly parsed on any failure.
pub(super) fn parse<T>(
    tokens: &Tokens,
    parts: &[Part],
    lower: impl FnOnce(&Fragment<'_>, Node<'_>) -> Option<T>,
) -> Option<T> {
    let lowered = try_parse(tokens, parts, |fragment, root| {
        if root.has_error() {
            tokens.mark_damaged(fragment.token_range(first_error(root)).start);
        }
        lower(fragment, root)
    });
    if lowered.is_none() {
        let starts =
            parts.iter().filter_map(|part| if let Part::Tokens(range) = part { Some(range.start) } else { None });
        tokens.mark_damaged(starts.max().unwrap_or(0));
    }
    lowered
}

fn first_error(mut node: Node<'_>) -> Node<'_> {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    node
}

/// Parses `parts` as one declaration and gives its node to `lower`.
pub(super) fn try_parse<T>(
    tokens: &Tokens,
    parts: &[Part],
    lower: impl FnOnce(&Fragment<'_>, Node<'_>) -> Option<T>,
) -> Option<T> {
    let _phase = Phase::Parse.enter();
    let mut fragment = Fragment { tokens, text: String::new(), places: Vec::new() };
    for part in parts {
        match part {
            Part::Text(text) => fragment.push(text),
            Part::Tokens(range) if range.len() > MAX_TOKENS => return None,
            Part::Tokens(range) => fragment.push_tokens(range.clone()),
        }
    }
    let tree = super::trees::tree(&fragment.text)?;
    let root = tree.root_node();
    lower(&fragment, root.named_child(0).filter(|_| root.named_child_count() == 1)?)
}

impl Fragment<'_> {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push(' ');
    }

    fn push_tokens(&mut self, range: Range<usize>) {
        let list = self.tokens.list.get(range.clone()).unwrap_or(&[]);
        respell::respell(list, |word, at| {
            self.places.push((self.text.len(), range.start + at));
            self.push(word);
        });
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
        match self.text(node) {
            respell::OPERATOR_NAME => {}
            respell::NAMELESS => return Name::new(""),
            plain => return Name::new(plain),
        }
        let (list, at) = (&self.tokens.list, self.token_range(node).start);
        let end = respell::operator_symbol(list, at).map_or(at, |symbol| symbol.end);
        Name::new(&list[at..end].iter().map(|token| token.text.as_str()).collect::<String>())
    }

    /// Records that a node could not be lowered, and gives the reason to leave in its place.
    pub fn lose(&self, node: Node<'_>) -> Obstacle {
        self.tokens.mark_damaged(self.token_range(node).start);
        if DEPTH.get() >= MAX_DEPTH { TOO_DEEP } else { Obstacle::SyntaxError }
    }

    /// Runs `lower` one level deeper, unless that is past the limit.
    pub fn nested<T>(&self, lower: impl FnOnce() -> Option<T>) -> Option<T> {
        /// Restores the count, even after a panic.
        struct Level(usize);
        impl Drop for Level {
            fn drop(&mut self) {
                DEPTH.set(self.0);
            }
        }
        let outer = Level(DEPTH.replace(DEPTH.get() + 1));
        if outer.0 >= MAX_DEPTH {
            self.tokens.mark_damaged(self.places.first().map_or(0, |(_, index)| *index));
            return None;
        }
        lower()
    }
}

pub(super) fn children<'t>(node: Node<'t>) -> Vec<Node<'t>> {
    node.named_children(&mut node.walk()).collect()
}

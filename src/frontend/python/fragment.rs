//! A piece of a module that tree-sitter has parsed.

use std::cell::Cell;

use tree_sitter::Node;

use super::Source;
use crate::frontend::parser::{MAX_DEPTH, TOO_DEEP};
use crate::ir::{Obstacle, Stmt, StmtKind};
use crate::source::Span;

/// A piece of a module, with its syntax tree in reach.
pub struct Fragment<'s> {
    pub source: &'s Source,
    pub text: &'s str,
    /// Where the piece starts in its module.
    pub start: usize,
    pub depth: Cell<usize>,
}

/// The named children of a node, without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}

impl Fragment<'_> {
    pub fn span(&self, node: Node<'_>) -> Span {
        self.source.span(self.start + node.start_byte()..self.start + node.end_byte())
    }

    pub fn text(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or("")
    }

    /// Lowers one level deeper, unless that is past the limit.
    pub fn deeper<T>(&self, lower: impl FnOnce() -> Option<T>) -> Option<T> {
        self.depth.set(self.depth.get() + 1);
        let result = (self.depth.get() < MAX_DEPTH).then(lower).flatten();
        self.depth.set(self.depth.get() - 1);
        result
    }

    /// Why a node could not be lowered: its depth, or else its `kind`.
    pub fn obstacle(&self, kind: &'static str) -> Obstacle {
        if self.depth.get() + 1 < MAX_DEPTH {
            return Obstacle::Construct(kind);
        }
        self.source.mark_damaged();
        TOO_DEEP
    }

    pub fn broken(&self, node: Node<'_>) -> Stmt {
        self.source.mark_damaged();
        Stmt { kind: StmtKind::Unsupported(Obstacle::SyntaxError), span: self.span(node) }
    }
}

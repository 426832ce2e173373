//! Counts a file's function bodies, and finds those that are lost to syntax errors.

use super::Tokens;
use crate::ir::{Decl, DeclKind, Detail, Name, Outline};
use crate::source::Span;

#[derive(Default)]
pub struct Census {
    pub bodies: usize,
    /// Each function with an error anywhere in its head or body, by name, with the place of the first.
    pub lost: Vec<(Name, Span)>,
}

/// Parses every function of a file of which nothing has been parsed yet.
pub fn census(tokens: &Tokens, outline: &Outline) -> Census {
    let mut census = Census::default();
    let mut pending: Vec<&Decl> = outline.decls.iter().rev().map(|(_, decl)| decl).collect();
    while let Some(decl) = pending.pop() {
        pending.extend(decl.members.iter().rev());
        if decl.kind == DeclKind::Function && decl.traits.defined {
            let known = tokens.damage().len();
            decl.head();
            decl.body();
            let error = tokens.damage().get(known).map(|&at| (decl.name, tokens.span(at..at + 1)));
            census.bodies += 1;
            census.lost.extend(error);
        } else if !matches!(decl.kind, DeclKind::Class | DeclKind::Namespace) {
            // A function that the scan took for something else must not drop out of the count.
            let swallowed = apparent_bodies(&decl.words());
            if swallowed > 0 && (decl.kind == DeclKind::Function || matches!(decl.head().detail, Detail::Broken)) {
                census.bodies += swallowed;
                census.lost.extend(std::iter::repeat_n((decl.name, decl.span), swallowed));
            }
        }
    }
    census
}

/// Parses the declarations whose spans are wanted, and counts the errors in them.
pub fn syntax_errors(tokens: &Tokens, outline: &Outline, is_wanted: impl Fn(Span) -> bool) -> usize {
    let mut pending: Vec<&Decl> = outline.decls.iter().map(|(_, decl)| decl).collect();
    let (mut spans, mut broken) = (Vec::new(), 0);
    while let Some(decl) = pending.pop() {
        if decl.kind == DeclKind::Namespace || !is_wanted(decl.span) {
            continue;
        }
        broken += usize::from(matches!(decl.head().detail, Detail::Broken));
        if decl.kind == DeclKind::Function && decl.traits.defined {
            decl.body();
        }
        pending.extend(&decl.members);
        spans.extend((decl.kind != DeclKind::Class).then_some(decl.span));
    }
    let damage: Vec<Span> = tokens.damage().iter().map(|&at| tokens.span(at..at + 1)).collect();
    broken + damage.iter().filter(|&&error| is_wanted(error) || spans.iter().any(|span| span.contains(error))).count()
}

/// Counts the blocks that stand where a body would: first in a declaration, or after a parameter list.
fn apparent_bodies(words: &[Name]) -> usize {
    let (mut count, mut depth, mut previous) = (0, 0, ")");
    for word in words.iter().map(|word| word.as_str()) {
        match word {
            "{" if depth > 0 => depth += 1,
            "{" if matches!(previous, ")" | "const" | "noexcept" | "override") => (count, depth) = (count + 1, 1),
            "}" if depth > 0 => depth -= 1,
            _ => {}
        }
        previous = word;
    }
    count
}

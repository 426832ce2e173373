//! Reads everyday Python straight from its text to `ir`, many times as fast as tree-sitter does.
//!
//! It gives what the lowering of the grammar's tree would give. It never recovers and reports no error: for a form that it
//! does not know it gives `None`, and tree-sitter gets the whole piece.

mod exprs;
mod stmts;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::Source;
use super::lines::{comment_end, is_word_byte, string_end};
use crate::frontend::parser::{MAX_DEPTH, MAX_TOKENS};
use crate::ir::{Expr, ExprKind};
use crate::source::Span;
use crate::timing::Phase;

/// The token that ends a logical line.
const END: &str = "\n";

#[derive(Clone, Copy)]
struct Token<'s> {
    text: &'s str,
    start: u32,
    /// Of its logical line.
    indent: u32,
}

pub(super) struct Reader<'s> {
    source: &'s Source,
    tokens: Vec<Token<'s>>,
    at: usize,
    /// No less than the depth of the tree that is being built.
    height: usize,
}

/// Gives a piece of a module to `read`, which must use it all.
pub(super) fn read<T>(
    source: &Source,
    range: Range<usize>,
    read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
) -> Option<T> {
    let _phase = Phase::Parse.enter();
    let tokens = lex(source.text.as_str().get(..range.end)?, range.start)?;
    let mut reader = Reader { source, tokens, at: 0, height: 0 };
    read(&mut reader).filter(|_| reader.at == reader.tokens.len())
}

/// The first line counts as not indented.
fn lex(text: &str, mut at: usize) -> Option<Vec<Token<'_>>> {
    let (bytes, mut tokens, mut depth) = (text.as_bytes(), Vec::<Token<'_>>::new(), 0usize);
    let (mut line_start, mut indent) = (at, None);
    let run =
        |from: usize, goes_on: fn(u8) -> bool| from + bytes[from..].iter().take_while(|byte| goes_on(**byte)).count();
    loop {
        let start = at;
        at = match &bytes[at..] {
            [b' ' | b'\r', ..] => run(at + 1, |byte| byte == b' '),
            // How wide a tab is decides where a block ends.
            [b'\t', ..] if indent.is_some() => at + 1,
            [b'#', ..] => comment_end(bytes, at),
            [b'\\', b'\n', ..] if indent.is_some() => at + 2,
            [b'\n', ..] if depth > 0 => at + 1,
            rest @ ([] | [b'\n', ..]) => {
                tokens.extend(indent.take().map(|indent| Token { text: END, start: at as u32, indent }));
                if rest.is_empty() {
                    return Some(tokens).filter(|_| depth == 0);
                }
                line_start = at + 1;
                line_start
            }
            rest => {
                let end = match rest {
                    [b'"' | b'\'', ..] => string_end(bytes, at),
                    [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_end(bytes, at),
                    [first, ..] if is_word_byte(*first) => match run(at, is_word_byte) {
                        end if end - at <= 2 && matches!(bytes.get(end), Some(b'"' | b'\'')) => string_end(bytes, end),
                        end => end,
                    },
                    _ => at + punctuator_length(rest),
                };
                match rest[0] {
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
                    _ => {}
                }
                let indent = *indent.get_or_insert((start - line_start) as u32);
                tokens.push(Token { text: text.get(start..end)?, start: start as u32, indent });
                (tokens.len() < MAX_TOKENS / 2).then_some(end)?
            }
        };
    }
}

fn number_end(bytes: &[u8], start: usize) -> usize {
    let is_hex = matches!(bytes.get(start + 1), Some(b'x' | b'X'));
    let goes_on = |&at: &usize| match bytes[at] {
        b'+' | b'-' => !is_hex && matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte == b'.' || is_word_byte(byte),
    };
    start + (start..bytes.len()).take_while(goes_on).count()
}

fn punctuator_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'.', b'.', b'.', ..] => 3,
        [first @ (b'*' | b'/' | b'<' | b'>'), second, rest @ ..] if first == second => {
            2 + usize::from(rest.starts_with(b"="))
        }
        [b'-', b'>', ..] => 2,
        [first, b'=', ..] if b"+-*/%&|^<>=!@:".contains(first) => 2,
        _ => 1,
    }
}

impl<'s> Reader<'s> {
    fn peek(&self) -> &'s str {
        self.ahead(0)
    }

    fn ahead(&self, count: usize) -> &'s str {
        self.tokens.get(self.at + count).map_or("", |token| token.text)
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found = self.peek() == word;
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn expect(&mut self, word: &str) -> Option<()> {
        self.eat(word).then_some(())
    }

    /// From the token at `start` to the last that was read, without a line's end.
    fn span(&self, start: usize) -> Span {
        let read = self.tokens.get(start..self.at).unwrap_or(&[]);
        let (Some(first), Some(last)) = (read.first(), read.iter().rfind(|token| token.text != END)) else {
            return Span::default();
        };
        self.source.span(first.start as usize..last.start as usize + last.text.len())
    }

    fn made(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.span(start) }
    }

    /// Counts a step that may make the tree deeper. It is left to the other lowering to say what is too deep.
    fn descend(&mut self) -> Option<()> {
        self.height += 1;
        (self.height < MAX_DEPTH / 2).then_some(())
    }

    /// Reads one of several parts that all start at the same height.
    fn beside<T>(&mut self, height: usize, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let reached = std::mem::replace(&mut self.height, height);
        let result = read(self);
        self.height = self.height.max(reached);
        result
    }

    /// Adds items with commas between them, up to and with the token that closes them.
    fn list<T>(&mut self, mut items: Vec<T>, close: &str, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let height = self.height;
        while (items.is_empty() || self.eat(",")) && self.peek() != close {
            items.push(self.beside(height, item)?);
        }
        self.eat(close).then_some(items)
    }
}

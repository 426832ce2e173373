//! Reads everyday C++ straight from its tokens to `ir`, many times as fast as tree-sitter does.
//!
//! It sees the words that the grammar would see, and gives what the lowering of the grammar's tree would give. It never
//! recovers and reports no error: for a form that it does not know it gives `None`, and tree-sitter gets that statement.
//! If there is a syntax error, tree-sitter gets the whole declaration.

mod exprs;
mod heads;
mod stmts;
#[cfg(test)]
mod tests;
mod types;

use std::ops::Range;

use super::respell;
use crate::frontend::Tokens;
use crate::frontend::lexer::is_word_byte;
use crate::frontend::parser::{MAX_DEPTH, MAX_TOKENS};
use crate::ir::{Name, Stmt};
use crate::source::Span;
use crate::timing::Phase;

/// A wrong guess between a type and an expression is read again. That may cost this many steps for each word.
const STEPS_PER_WORD: usize = 12;

pub(super) struct Reader<'a> {
    tokens: &'a Tokens,
    /// Each word with the index of the token that it stands for.
    words: Vec<(&'static str, usize)>,
    at: usize,
    /// Whether the next word is a `>>` whose first half has closed some template arguments.
    is_split: bool,
    /// How many lists of template arguments are open.
    angles: usize,
    /// No less than the depth of the tree that is being built.
    height: usize,
    /// None are left once the whole is given up.
    steps: usize,
    /// The statements of the blocks that are open. Each block then takes no more memory than it needs.
    open: Vec<Stmt>,
}

/// Gives a range of tokens to `read`, which must use them all.
pub(super) fn read<T>(
    tokens: &Tokens,
    range: Range<usize>,
    read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
) -> Option<T> {
    let _phase = Phase::Parse.enter();
    let list = tokens.list.get(range.clone()).filter(|list| list.len() <= MAX_TOKENS)?;
    let mut words = Vec::with_capacity(list.len());
    respell::respell(list, |word, at| words.push((word, range.start + at)));
    let steps = STEPS_PER_WORD * (words.len() + 8);
    let mut reader = Reader { tokens, words, at: 0, is_split: false, angles: 0, height: 0, steps, open: Vec::new() };
    read(&mut reader).filter(|_| reader.at == reader.words.len() && reader.steps > 0)
}

impl Reader<'_> {
    fn peek(&self) -> &'static str {
        if self.is_split { ">" } else { self.ahead(0) }
    }

    fn ahead(&self, count: usize) -> &'static str {
        self.words.get(self.at + count).map_or("", |(word, _)| *word)
    }

    /// The next word as it stands in the file.
    fn written(&self) -> &'static str {
        self.words.get(self.at).map_or("", |(_, index)| self.tokens.list[*index].text.as_str())
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found = !self.is_split && self.ahead(0) == word;
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn expect(&mut self, word: &str) -> Option<()> {
        self.eat(word).then_some(())
    }

    fn name(&mut self) -> Option<Name> {
        let &(word, index) = self.words.get(self.at).filter(|(word, _)| is_name(word))?;
        self.at += 1;
        Some(self.tokens.list[index].text).filter(|name| std::ptr::eq(name.as_str(), word))
    }

    /// The tokens from the word at `start` to the last that was read.
    fn token_range(&self, start: usize) -> Range<usize> {
        let last = (self.at + usize::from(self.is_split)).saturating_sub(1).max(start);
        let index = |at: usize| self.words.get(at).map_or(0, |(_, index)| *index);
        index(start)..index(last) + 1
    }

    fn span(&self, start: usize) -> Span {
        self.tokens.span(self.token_range(start))
    }

    /// Counts a step that may make the tree deeper. It is left to the other lowering to say what is too deep.
    fn descend(&mut self) -> Option<()> {
        self.height += 1;
        self.steps = if self.height < MAX_DEPTH { self.steps.saturating_sub(1) } else { 0 };
        (self.steps > 0).then_some(())
    }

    /// Reads one of several parts that all start at the same height.
    fn beside<T>(&mut self, height: usize, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let reached = std::mem::replace(&mut self.height, height);
        let result = read(self);
        self.height = self.height.max(reached);
        result
    }

    /// Reads nothing if `read` fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = (self.at, self.is_split, self.height);
        let result = read(self);
        if result.is_none() {
            (self.at, self.is_split, self.height) = before;
        }
        result
    }

    /// Items with commas between them, and the bracket that closes them.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let (mut items, height) = (Vec::new(), self.height);
        while !self.close(close) {
            if !items.is_empty() {
                self.expect(",")?;
                if close == "}" && self.eat("}") {
                    break;
                }
            }
            // Most lists are short, and are kept as long as their function.
            items.reserve_exact(if items.is_empty() { 2 } else { 0 });
            items.push(self.beside(height, &mut item)?);
        }
        Some(items)
    }

    fn close(&mut self, bracket: &str) -> bool {
        if bracket != ">" || self.ahead(0) != ">>" {
            return self.eat(bracket);
        }
        self.at += usize::from(self.is_split);
        self.is_split = !self.is_split;
        true
    }

    /// Steps over a word, or over a pair of brackets and all between them.
    fn skip(&mut self) -> Option<()> {
        let mut depth = 0usize;
        loop {
            match self.words.get(self.at)?.0 {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.checked_sub(1)?,
                _ => {}
            }
            (self.at, self.steps) = (self.at + 1, self.steps.checked_sub(1)?);
            if depth == 0 {
                return Some(());
            }
        }
    }
}

fn is_word(word: &str) -> bool {
    word.as_bytes().first().is_some_and(|&first| is_word_byte(first) && !first.is_ascii_digit())
}

/// Whether a word is an identifier that the grammar gives no meaning of its own.
#[rustfmt::skip]
fn is_name(word: &str) -> bool {
    word.as_bytes().first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_') && !matches!(word,
        "alignas" | "alignof" | "and" | "asm" | "auto" | "bitand" | "bitor" | "bool" | "break" | "case" | "catch"
        | "char" | "class" | "co_await" | "co_return" | "co_yield" | "compl" | "concept" | "const" | "consteval"
        | "constexpr" | "constinit" | "continue" | "decltype" | "default" | "delete" | "do" | "double" | "else"
        | "enum" | "explicit" | "extern" | "false" | "float" | "for" | "friend" | "goto" | "if" | "inline" | "int"
        | "long" | "mutable" | "namespace" | "new" | "noexcept" | "noreturn" | "not" | "nullptr" | "offsetof"
        | "operator" | "or" | "register" | "requires" | "restrict" | "return" | "short" | "signed" | "sizeof"
        | "static" | "static_assert" | "struct" | "switch" | "template" | "this" | "thread_local" | "throw" | "true"
        | "try" | "typedef" | "typename" | "union" | "unsigned" | "using" | "virtual" | "void" | "volatile" | "while"
        | "xor" | "FALSE" | "NULL" | "TRUE" | "_Alignof" | "_Generic" | "__alignof" | "__alignof__" | "__asm"
        | "__asm__" | "__attribute__" | "__declspec" | "__extension__" | "__forceinline" | "__inline" | "__inline__"
        | "__restrict" | "__restrict__" | "__thread")
}

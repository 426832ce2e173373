//! Text to tokens.

use std::ops::Range;
use std::sync::LazyLock;

use crate::ir::Name;

/// A token with its place in the file. One that comes out of a macro's body has the place of the macro's use, unless
/// the macro holds statements and is defined in the same file.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub text: Name,
    pub start: u32,
    pub end: u32,
}

impl Token {
    pub fn is_word(self) -> bool {
        let bytes = self.text.as_str().as_bytes();
        bytes.first().is_some_and(|&first| is_word_byte(first) && !first.is_ascii_digit())
    }
}

#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// A file may have this many tokens, in its code and again in its directives.
pub const MAX_TOKENS: usize = 4_000_000;
/// Interned text is never freed, so a longer token is cut short.
pub const MAX_SPELLING: usize = 1024;

pub fn too_many_tokens() -> String {
    format!("more tokens than the limit of {MAX_TOKENS}")
}

/// Gives no more than one token past the limit.
pub fn lex(text: &str, range: Range<usize>) -> Vec<Token> {
    let mut tokens = Vec::new();
    lex_into(text, range, &mut tokens);
    tokens
}

pub fn lex_into(text: &str, range: Range<usize>, tokens: &mut Vec<Token>) {
    // Most tokens are one character.
    static CHARACTERS: LazyLock<[Name; 128]> =
        LazyLock::new(|| std::array::from_fn(|code| Name::new(&char::from(code as u8).to_string())));
    let characters = &*CHARACTERS;
    // The text of inline assembly may hold calls of macros.
    let (mut is_in_assembly, mut depth) = (false, 0);
    for_each_token(text, range, |start, end| {
        if tokens.len() > MAX_TOKENS {
            return;
        }
        // Of all strings, only those of inline assembly keep their contents. A macro may hold a qualifier for it.
        is_in_assembly |= matches!(text.as_bytes()[start..end], [b'"', b'.', b'A'..=b'Z' | b'a'..=b'z', ..]);
        let spelling = match text.get(start..end.min(start + MAX_SPELLING)).unwrap_or("?") {
            "\"\"" if is_in_assembly => "\" \"",
            _ if text.as_bytes()[end - 1] == b'"' && (!is_in_assembly || end - start > MAX_SPELLING) => "\"\"",
            spelling => spelling,
        };
        (is_in_assembly, depth) = match spelling {
            "asm" | "__asm__" | "__asm" => (true, 0),
            _ if !is_in_assembly => (false, 0),
            "(" => (true, depth + 1),
            ")" if depth > 1 => (true, depth - 1),
            _ => (!matches!(spelling, ":" | "::" | ";" | ")"), depth),
        };
        let text =
            if let &[only @ ..128] = spelling.as_bytes() { characters[usize::from(only)] } else { Name::new(spelling) };
        tokens.push(Token { text, start: start as u32, end: end as u32 });
    });
}

/// From the first token in a range to the end of the last.
pub fn extent(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let mut found: Option<Range<usize>> = None;
    for_each_token(text, range, |start, end| found.get_or_insert(start..end).end = end);
    found
}

/// Makes one token each of the `<<<` and `>>>` of a launch, however a formatter has spaced them.
pub fn join_chevrons(tokens: &mut Vec<Token>) {
    let (mut kept, mut at, mut depth) = (0, 0, None);
    let (double, single) = (Name::new("<<"), Name::new("<"));
    if !tokens.windows(2).any(|pair| pair[1].text == single && [double, single].contains(&pair[0].text)) {
        return;
    }
    while let Some(&token) = tokens.get(at) {
        let text = |ahead: usize| tokens.get(at + ahead).map_or("", |token| token.text.as_str());
        let (joined, length) = match (token.text.as_str(), depth) {
            ("<<", None) if text(1) == "<" && kept > 0 && tokens[kept - 1].text != "operator" => ("<<<", 2),
            ("<", None) if text(1) == "<" && text(2) == "<" => ("<<<", 3),
            (">", Some(0)) if text(1) == ">" && text(2) == ">" && text(3) == "(" => (">>>", 3),
            (">>", Some(0)) if text(1) == ">" && text(2) == "(" => (">>>", 2),
            (">", Some(0)) if text(1) == ">>" && text(2) == "(" => (">>>", 2),
            _ => ("", 1),
        };
        depth = match (joined, token.text.as_str()) {
            ("<<<", _) => Some(0),
            (">>>", _) | (_, ";") => None,
            (_, "(") => depth.map(|depth| depth + 1),
            (_, ")") => depth.map(|depth| depth - 1),
            _ => depth,
        };
        tokens[kept] = if length == 1 { token } else { Token { text: Name::new(joined), ..token } };
        (kept, at) = (kept + 1, at + length);
    }
    tokens.truncate(kept);
}

/// The tokens of `text` as they are spelled, without comments or white space.
pub fn spellings(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for_each_token(text, 0..text.len(), |start, end| found.extend(text.get(start..end)));
    found
}

fn for_each_token(text: &str, range: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    let bytes = &text.as_bytes()[..range.end];
    let mut at = range.start;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at = match byte {
            b' ' => {
                at += spaces(&bytes[at..]).max(1);
                continue;
            }
            b'\t' | b'\n' | b'\r' | b'\\' | 0x0b | 0x0c | 0x1a => {
                at += 1;
                continue;
            }
            b'/' if matches!(bytes.get(at + 1), Some(b'/' | b'*')) => {
                at = comment_end(bytes, at);
                continue;
            }
            b'"' | b'\'' => literal_end(bytes, at),
            b'0'..=b'9' => number_end(bytes, at),
            b'.' if bytes.get(at + 1).is_some_and(u8::is_ascii_digit) => number_end(bytes, at),
            _ if is_word_byte(byte) => {
                let end = at + bytes[at..].iter().take_while(|&&byte| is_word_byte(byte)).count();
                let prefix = matches!(&bytes[at..end], b"R" | b"L" | b"u" | b"U" | b"u8" | b"LR" | b"u8R");
                if prefix && bytes.get(end) == Some(&b'"') { literal_end(bytes, end) } else { end }
            }
            _ => at + punctuator_length(&bytes[at..]),
        };
        visit(start, at);
    }
}

/// How many of the next eight bytes are spaces. Indentation is a third of deeply nested code.
fn spaces(bytes: &[u8]) -> usize {
    let eight = bytes.first_chunk().map_or(0, |chunk| u64::from_le_bytes(*chunk));
    (eight ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8
}

/// The end of the comment that starts at `at`. A line comment ends before its line break.
pub fn comment_end(bytes: &[u8], at: usize) -> usize {
    if bytes[at + 1] == b'*' {
        let closes = |&slash: &usize| bytes[at + 2 + slash] == b'*';
        let rest = bytes.get(at + 3..).unwrap_or(&[]);
        return memchr::memchr_iter(b'/', rest).find(closes).map_or(bytes.len(), |slash| at + 4 + slash);
    }
    let mut breaks = memchr::memchr_iter(b'\n', &bytes[at..]).map(|offset| at + offset);
    breaks.find(|&end| !is_continued(bytes, end)).unwrap_or(bytes.len())
}

/// Whether a backslash cancels the line break at `at`. One right after a character beyond ASCII does not: in GBK and
/// Shift JIS, it is the second byte of that character.
pub fn is_continued(bytes: &[u8], at: usize) -> bool {
    let line = bytes[..at].strip_suffix(b"\r").unwrap_or(&bytes[..at]);
    line.strip_suffix(b"\\").is_some_and(|before| before.last().is_none_or(u8::is_ascii))
}

/// Whether the backslash at `at`, in a literal that `quote` closes, starts an escape. Between bytes that were not UTF-8
/// and a quote, it may be the second byte of a character of GBK or Shift JIS. It is that only if the line makes no
/// sense otherwise.
pub fn is_escape(bytes: &[u8], at: usize, quote: u8) -> bool {
    const REACH: usize = 1024;
    if bytes.get(at + 1) != Some(&quote) {
        return true;
    }
    let beyond_ascii = bytes[..at].iter().rev().take_while(|byte| !byte.is_ascii()).count();
    if memchr::memmem::find(&bytes[at - beyond_ascii..at], "\u{fffd}".as_bytes()).is_none() {
        return true;
    }
    let (mut is_open, mut is_escaped) = (true, false);
    for &byte in bytes[at..].iter().take(REACH).take_while(|&&byte| byte != b'\n') {
        if byte == quote && is_escaped && !is_open {
            return false;
        }
        is_open ^= byte == quote && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    !is_open
}

/// The end of the string or character literal whose quote is at `at`. An unclosed one ends with its line.
pub fn literal_end(bytes: &[u8], at: usize) -> usize {
    let quote = bytes[at];
    let raw = quote == b'"' && bytes[..at].ends_with(b"R");
    if let Some(open) = bytes[at..].iter().take(18).position(|&byte| byte == b'(').filter(|_| raw) {
        let close = [b")", &bytes[at + 1..at + open], b"\""].concat();
        return memchr::memmem::find(&bytes[at..], &close).map_or(bytes.len(), |found| at + found + close.len());
    }
    let mut end = at + 1;
    while let Some(&byte) = bytes.get(end) {
        match byte {
            b'\\' if is_escape(bytes, end, quote) => end += 2,
            b'\n' => return end,
            _ if byte == quote => return end + 1,
            _ => end += 1,
        }
    }
    bytes.len()
}

fn number_end(bytes: &[u8], mut at: usize) -> usize {
    let hex = matches!(bytes.get(at + 1), Some(b'x' | b'X'));
    while let Some(&byte) = bytes.get(at) {
        let signed_exponent =
            matches!(byte, b'+' | b'-') && bytes[at - 1].to_ascii_lowercase() == if hex { b'p' } else { b'e' };
        if !(byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'\'' | b'_') || signed_exponent) {
            break;
        }
        at += 1;
    }
    at
}

fn punctuator_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => 3,
        [b'-', b'>', ..] => 2,
        [first @ (b':' | b'+' | b'-' | b'<' | b'>' | b'&' | b'|' | b'#'), second, ..] if first == second => 2,
        [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'<' | b'>' | b'=' | b'!', b'=', ..] => 2,
        _ => 1,
    }
}

/// The value of an integer literal, with whether its suffix says unsigned and whether it says long.
pub fn integer(text: &str) -> Option<(u64, bool, bool)> {
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    } else if let Ok(value) = text.parse::<u64>()
        && (value == 0 || !text.starts_with('0'))
    {
        return Some((value, false, false));
    }
    let text = text.replace('\'', "").to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let value = match digits.as_bytes() {
        [b'0', b'x', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b', ..] => u64::from_str_radix(&digits[2..], 2),
        [b'0', _, ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    let suffix = &text[digits.len()..];
    Some((value.ok()?, suffix.contains('u'), suffix.contains(['l', 'z'])))
}

/// The words in the comments of `text`, with single spaces between them.
pub fn comment_text(text: &str) -> String {
    let (mut gaps, mut previous_end) = (String::new(), 0);
    for_each_token(text, 0..text.len(), |start, end| {
        gaps.extend([text.get(previous_end..start).unwrap_or(""), " "]);
        previous_end = end;
    });
    gaps += text.get(previous_end..).unwrap_or("");
    gaps.split(|c: char| c.is_whitespace() || "/*`<".contains(c))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

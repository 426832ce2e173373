//! One quick pass over a module's bytes: its logical lines, its comments and its tokens.

use std::ops::Range;

use crate::frontend::lexer::{MAX_TOKENS, is_escape, too_many_tokens};

/// CPython refuses brackets 200 deep and blocks 100 deep.
const MAX_NESTING: usize = 256;
const MAX_INDENTS: usize = 100;

/// A statement, or the head of a block, with all its continuation lines.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub indent: usize,
    /// From its first token to its last.
    pub range: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub(super) lines: Vec<Line>,
    /// The comments that contain `addrlint:`.
    pub annotations: Vec<Range<usize>>,
    /// Whether a bracket or a string is never closed.
    pub(super) unclosed: bool,
}

/// Surveys a module. The error is the cause, worded to follow the file's name.
pub fn survey(text: &str) -> Result<Survey, String> {
    if has_more_tokens(text, MAX_TOKENS) {
        return Err(too_many_tokens());
    }
    let (bytes, mut survey, mut indents) = (text.as_bytes(), Survey::default(), Vec::new());
    let too_deep = |at: usize, limit: usize| {
        let line = memchr::memchr_iter(b'\n', &bytes[..at]).count() + 1;
        format!("nesting deeper than the limit of {limit} on line {line}")
    };
    let mut at = 0;
    while at < bytes.len() {
        let (indent, code) = split_indent(&bytes[at..]);
        let start = bytes.len() - code.len();
        let (end, next) = logical_line(text, start, &mut survey).map_err(|at| too_deep(at, MAX_NESTING))?;
        if end > start {
            indents.truncate(indents.partition_point(|&outer| outer < indent));
            indents.push(indent);
            if indents.len() > MAX_INDENTS {
                return Err(too_deep(start, MAX_INDENTS));
            }
            survey.lines.push(Line { indent, range: start..end });
        }
        at = next;
    }
    Ok(survey)
}

/// Where the last token of a logical line ends, and where the next line starts. The error is a bracket too many.
fn logical_line(text: &str, start: usize, survey: &mut Survey) -> Result<(usize, usize), usize> {
    let (bytes, mut depth, mut at, mut end) = (text.as_bytes(), 0usize, start, start);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'\n' if depth == 0 => return Ok((end, at)),
            // Half-typed code must not swallow the definitions after it.
            b'\n' if starts_definition(&bytes[at..]) => break,
            b'#' => {
                let comment = at - 1..comment_end(bytes, at);
                at = comment.end;
                survey.annotations.extend(text[comment.clone()].contains("addrlint:").then_some(comment));
                continue;
            }
            b'\\' => {
                at += [&b"\r\n"[..], b"\n"]
                    .iter()
                    .find(|ending| bytes[at..].starts_with(ending))
                    .map_or(0, |ending| ending.len());
                continue;
            }
            b' ' | b'\t' | b'\r' | b'\n' | b'\x0c' => continue,
            b'"' | b'\'' => at = string_end(bytes, at - 1),
            b'(' | b'[' | b'{' if depth == MAX_NESTING => return Err(at),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        end = at;
    }
    survey.unclosed |= depth > 0;
    Ok((end, at))
}

/// How far a line is indented, and what follows its white space. A form feed sets the count back to zero.
fn split_indent(line: &[u8]) -> (usize, &[u8]) {
    let (blank, code) = line.split_at(line.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\x0c')).count());
    (blank.iter().rev().take_while(|&&byte| byte != b'\x0c').count(), code)
}

fn starts_definition(line: &[u8]) -> bool {
    let (indent, code) = split_indent(line);
    code.starts_with(b"def ") || code.starts_with(b"class ") || (indent == 0 && code.starts_with(b"@"))
}

pub(super) fn comment_end(bytes: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |length| from + length)
}

/// Just past the string whose first quote is at `start`. One that is not closed ends with its line.
pub(super) fn string_end(bytes: &[u8], start: usize) -> usize {
    let (quote, triple) = (bytes[start], [bytes[start]; 3]);
    let long = bytes[start..].starts_with(&triple);
    let mut at = start + if long { 3 } else { 1 };
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr3(quote, b'\\', b'\n', rest)) {
        at += found;
        match bytes[at] {
            b'\\' if !is_escape(bytes, at, quote) => at += 1,
            b'\\' => at += if bytes[at + 1..].starts_with(b"\r\n") { 3 } else { 2 },
            b'\n' if !long => return at,
            byte if byte == quote && !long => return at + 1,
            _ if bytes[at..].starts_with(&triple) => return at + 3,
            _ => at += 1,
        }
    }
    bytes.len()
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

/// The words, strings and single punctuation marks of some code.
pub fn spellings(code: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut at) = (code.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at = match *bytes.get(start)? {
                b'#' => comment_end(bytes, start),
                b'"' | b'\'' => string_end(bytes, start),
                byte if is_word_byte(byte) => {
                    start + bytes[start..].iter().take_while(|next| is_word_byte(**next)).count()
                }
                _ => start + 1,
            };
            if !bytes[start].is_ascii_whitespace() && !matches!(bytes[start], b'#' | b'\\') {
                return code.get(start..at);
            }
        }
    })
}

pub(super) fn has_more_tokens(code: &str, limit: usize) -> bool {
    code.len() > limit && spellings(code).nth(limit).is_some()
}

/// Where the first statement after `offset` ends, with its decorators and its block.
pub fn statement_end(text: &str, offset: usize) -> usize {
    let lines = survey(text).map(|survey| survey.lines).unwrap_or_default();
    let first = lines.partition_point(|line| line.range.end <= offset);
    let Some(line) = lines.get(first) else { return offset };
    if line.range.start < offset {
        // Within brackets, a comment is about the line after it.
        let next = spellings(&text[offset..]).next().map_or(offset, |word| word.as_ptr().addr() - text.as_ptr().addr());
        return comment_end(text.as_bytes(), next);
    }
    let head = first + lines[first..].iter().take_while(|line| text[line.range.clone()].starts_with('@')).count();
    let block = lines.iter().skip(head + 1).take_while(|inner| inner.indent > line.indent);
    block.last().or(lines.get(head)).unwrap_or(line).range.end
}

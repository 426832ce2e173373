//! One quick pass over a file's bytes, for what must be known about files that are never parsed.

use std::ops::Range;

use super::lexer::{Token, comment_end, is_continued, is_word_byte, lex, literal_end};

/// Brackets may nest this deep. CUTLASS stays under 30.
const MAX_NESTING: usize = 256;

/// The bytes that a survey stops at.
const MATTERS: [bool; 256] = {
    let (mut table, mut listed) = ([false; 256], b"/\"'#\n()[]{}".as_slice());
    while let [byte, rest @ ..] = listed {
        (table[*byte as usize], listed) = (true, rest);
    }
    table
};

#[derive(Debug, Default)]
pub struct Survey {
    /// Each preprocessor directive, from its `#` to its line end.
    pub directives: Vec<Range<usize>>,
    /// The comments that contain `addrlint:`.
    pub annotations: Vec<Range<usize>>,
}

/// Surveys a file. The error is the cause, worded to follow the file's name.
pub fn survey(text: &str) -> Result<Survey, String> {
    let bytes = text.as_bytes();
    let annotated = memchr::memmem::find(bytes, b"addrlint:").is_some();
    let mut survey = Survey::default();
    let mut directive: Option<usize> = None;
    let mut depth = 0usize;
    // The branches of an `#if` may each open the same bracket, so each starts at the depth of the first.
    let mut branch_depths = Vec::new();
    let mut at = 0;
    while let Some(plain) = bytes[at..].iter().position(|&byte| MATTERS[usize::from(byte)]) {
        at += plain;
        let byte = bytes[at];
        match byte {
            b'/' if matches!(bytes.get(at + 1), Some(b'/' | b'*')) => {
                let end = comment_end(bytes, at);
                if annotated && text[at..end].contains("addrlint:") {
                    survey.annotations.push(at..end);
                }
                at = end;
                continue;
            }
            b'"' | b'\'' if byte == b'"' || at == 0 || !is_word_byte(bytes[at - 1]) => {
                at = literal_end(bytes, at);
                continue;
            }
            b'#' if directive.is_none() && starts_line(bytes, at) => {
                directive = Some(at);
                match bytes[at + 1..].trim_ascii_start() {
                    [b'i', b'f', ..] => branch_depths.push(depth),
                    [b'e', b'l', ..] => depth = branch_depths.last().copied().unwrap_or(depth),
                    [b'e', b'n', ..] => drop(branch_depths.pop()),
                    _ => {}
                }
            }
            b'\n' if directive.is_some() && !is_continued(bytes, at) => {
                survey.directives.extend(directive.take().map(|start| start..at));
            }
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING || branch_depths.len() > MAX_NESTING {
            let line = memchr::memchr_iter(b'\n', &bytes[..at]).count() + 1;
            return Err(format!("nesting deeper than the limit of {MAX_NESTING} on line {line}"));
        }
        at += 1;
    }
    survey.directives.extend(directive.map(|start| start..bytes.len()));
    Ok(survey)
}

fn starts_line(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().find(|byte| !matches!(byte, b' ' | b'\t')).is_none_or(|&byte| byte == b'\n')
}

/// The names that a text seems to define at its outermost level: types, aliases, constants and functions.
///
/// It goes by lines, and takes those that are hardly indented for the outermost ones.
pub fn definitions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let code = line.trim_start();
        (line.len() - code.len() <= 2
            && !line.starts_with('\t')
            && code.starts_with(|first: char| first.is_alphabetic() || first == '_'))
        .then_some(())?;
        let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
        let keyword = ["struct ", "class ", "union ", "enum "]
            .iter()
            .filter_map(|word| Some(code.rfind(word)? + word.len()))
            .max();
        if let Some(rest) = keyword.map(|at| &code[at..]).filter(|rest| {
            !rest.trim_end().ends_with([',', '>']) && !code.trim_end().ends_with(';') || rest.contains('{')
        }) {
            let head = &rest[..rest.find(['{', ':', '<']).unwrap_or(rest.len())];
            return head.split(|letter| !is_part(letter)).rfind(|word| !word.is_empty() && *word != "final");
        }
        let is_outermost = line.len() == code.len();
        let end = code
            .find(['(', '='])
            .filter(|&at| is_outermost && (code[at..].starts_with('=') || !code.trim_end().ends_with(';')))?;
        code[..end].trim_end().rsplit(|letter| !is_part(letter)).next().filter(|name| !name.is_empty())
    })
}

/// The keyword of each line that seems to be a directive, and the rest of that line.
pub fn directive_lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    memchr::memchr_iter(b'#', text.as_bytes()).filter(|&at| starts_line(text.as_bytes(), at)).map(|at| {
        let line = text[at + 1..].lines().next().unwrap_or("").trim_start();
        let (keyword, rest) = line.split_at(line.find(|letter: char| !letter.is_alphabetic()).unwrap_or(line.len()));
        (keyword, rest.trim_start())
    })
}

/// What follows `addrlint:` at the start of a comment, or of a second comment after one for another tool.
pub fn instruction(comment: &str) -> Option<&str> {
    let (before, words) = comment.split_once("addrlint:")?;
    let before = before.trim_end();
    let starts = before.trim_start_matches(['/', '*', '!', '<', '#']).is_empty();
    (starts || before.ends_with(" #") || before.ends_with(" //")).then_some(words.trim_start())
}

/// The condition of a comment that says `addrlint: assume`.
pub fn assumption(comment: &str) -> Option<&str> {
    Some(instruction(comment)?.strip_prefix("assume")?.trim_end().trim_end_matches("*/").trim())
}

/// Where the first statement or declaration after `offset` ends.
pub fn statement_end(text: &str, offset: usize) -> usize {
    // Only as many lines are read as it takes, since a file may have a suppression on each.
    let mut length = 1024;
    loop {
        let rest = text.as_bytes().get(offset + length..).unwrap_or(&[]);
        let cut = memchr::memchr(b'\n', rest).map_or(text.len(), |at| offset + length + at);
        let tokens = lex(text, offset..cut);
        let count = statement_length(&tokens);
        if count < tokens.len() || cut == text.len() {
            return tokens[..count].last().map_or(offset, |token| token.end as usize);
        }
        length *= 4;
    }
}

fn statement_length(tokens: &[Token]) -> usize {
    let mut depth = 0usize;
    for (index, token) in tokens.iter().enumerate() {
        match token.text.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth == 0 => return index,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        let next = tokens.get(index + 1).map_or("", |next| next.text.as_str());
        let closes = token.text == ";" || (token.text == "}" && !matches!(next, "," | "{"));
        if depth == 0 && closes && next != "else" {
            return index + 1;
        }
    }
    tokens.len()
}

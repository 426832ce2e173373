//! Pairs brackets, so that a scan can step over a group at once.

use super::lexer::Token;

/// For each opening bracket, the index of the token that ends its group; for any other token, its own index.
/// Also says whether the brackets balance. If they do not, indentation decides where a block ends, so that a missing
/// or stray brace costs its own class and not the rest of the file.
pub(super) fn pair(text: &str, tokens: &[Token]) -> (Vec<u32>, bool) {
    match pair_with(tokens, |_| 0) {
        (ends, true) => (ends, true),
        _ => (pair_with(tokens, |token| indentation(text, token)).0, false),
    }
}

fn pair_with(tokens: &[Token], indentation: impl Fn(Token) -> usize) -> (Vec<u32>, bool) {
    let mut ends: Vec<u32> = (0..tokens.len() as u32).collect();
    let mut open: Vec<usize> = Vec::new();
    let mut balanced = true;
    for (index, &token) in tokens.iter().enumerate() {
        match token.text.as_str() {
            "(" | "[" | "{" => open.push(index),
            closer @ (")" | "]") => match open.pop_if(|at| tokens[*at].text == if closer == ")" { "(" } else { "[" }) {
                Some(at) => ends[at] = index as u32,
                None => balanced = false,
            },
            "}" => {
                while open.pop_if(|at| tokens[*at].text != "{").is_some() {
                    balanced = false;
                }
                let level = indentation(token);
                let mut closed = false;
                while let Some(at) = open.pop_if(|at| indentation(tokens[*at]) >= level) {
                    ends[at] = index as u32;
                    closed = true;
                    if indentation(tokens[at]) == level {
                        break;
                    }
                }
                balanced &= closed;
            }
            _ => {}
        }
    }
    for &at in open.iter().filter(|&&at| tokens[at].text == "{") {
        ends[at] = tokens.len() as u32;
    }
    (ends, balanced && open.is_empty())
}

/// Whether the token's line is indented. Continuation lines make any finer measure unreliable.
fn indentation(text: &str, token: Token) -> usize {
    let before = &text.as_bytes()[..(token.start as usize).min(text.len())];
    // A file may be one long line, whose start is not worth looking for at every brace.
    let near = before.len().saturating_sub(1000);
    let line = memchr::memrchr(b'\n', &before[near..]).map_or(0, |at| near + at + 1);
    usize::from(matches!(text.as_bytes().get(line), Some(b' ' | b'\t')))
}

//! GNU attributes. Those that change the layout of a class are respelled after its keyword, and all others are dropped.

use super::lexer::Token;
use crate::ir::Name;

/// Stands after the keyword of a class that has no padding.
pub(super) const PACKED: &str = "__packed__";

pub(super) fn without_attributes(tokens: Vec<Token>) -> Vec<Token> {
    let attribute = Name::new("__attribute__");
    if tokens.iter().all(|token| token.text != attribute) {
        return tokens;
    }
    let (mut kept, mut rest) = (Vec::with_capacity(tokens.len()), tokens.as_slice());
    while let Some((first, after)) = rest.split_first() {
        rest = after;
        if first.text != attribute {
            kept.push(*first);
            continue;
        }
        let (inside, after) = rest.split_at(parenthesised(rest));
        rest = after;
        let respelled = layout_of(inside);
        if let Some(keyword) = (!respelled.is_empty()).then(|| class_keyword(&kept)).flatten() {
            let at = kept[keyword];
            kept.splice(keyword + 1..keyword + 1, respelled.into_iter().map(|text| Token { text, ..at }));
        }
    }
    kept
}

/// How many tokens the brackets at the start hold, themselves included. No attribute holds a semicolon.
fn parenthesised(tokens: &[Token]) -> usize {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().take_while(|(_, token)| token.text != ";") {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        if depth <= 0 {
            return index + usize::from(index > 0);
        }
    }
    0
}

fn layout_of(attribute: &[Token]) -> Vec<Name> {
    let mut respelled = Vec::new();
    for (index, token) in attribute.iter().enumerate() {
        let argument = &attribute[index + 1..];
        match token.text.as_str().trim_matches('_') {
            "packed" => respelled.push(Name::new(PACKED)),
            "aligned" if parenthesised(argument) > 2 => {
                respelled.push(Name::new("alignas"));
                respelled.extend(argument[..parenthesised(argument)].iter().map(|token| token.text));
            }
            _ => {}
        }
    }
    respelled
}

/// The keyword of the class that an attribute after these tokens belongs to. It follows that, or the class's body.
fn class_keyword(before: &[Token]) -> Option<usize> {
    let is_keyword = |token: &Token| matches!(token.text.as_str(), "struct" | "class" | "union");
    let mut end = before.len();
    if before.last()?.text == "}" {
        let mut depth = 0;
        end = before.iter().rposition(|token| {
            depth += i32::from(token.text == "}") - i32::from(token.text == "{");
            depth == 0
        })?;
    }
    let keyword = (0..end)
        .rev()
        .take(16)
        .take_while(|&at| !matches!(before[at].text.as_str(), ";" | "{" | "}"))
        .find(|&at| is_keyword(&before[at]))?;
    let is_respelled = |token: &Token| token.start == before[keyword].start;
    (end < before.len() || before[keyword..].iter().all(is_respelled)).then_some(keyword)
}

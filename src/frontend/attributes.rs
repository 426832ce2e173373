//! GNU attributes and `#pragma pack`. What changes the layout of a class is respelled after its keyword, an alias of a
//! vector names a class of `rules/cpp.toml`, and all other attributes are dropped.

use super::lexer::Token;
use crate::ir::Name;

/// Stands after the keyword of a class, followed by the greatest alignment that its members get.
pub(super) const PACKED: &str = "__packed__";

/// Marks the classes that are defined from `start` on.
pub(super) fn pack(tokens: &mut Vec<Token>, start: usize, alignment: u8) {
    let (tail, mark) = (tokens.split_off(start), Name::new(&format!("{PACKED}{alignment}")));
    for (at, token) in tail.iter().enumerate() {
        let ends_head = |next: &&Token| matches!(next.text.as_str(), "{" | ";" | "(" | ")" | "=" | "*" | "," | ">");
        let defines = is_class_keyword(token)
            && (at == 0 || tail[at - 1].text != "enum")
            && tail[at..].iter().take(16).find(ends_head).is_some_and(|end| end.text == "{");
        tokens.push(*token);
        tokens.extend(defines.then_some(Token { text: mark, ..*token }));
    }
}

pub(super) fn without_attributes(tokens: Vec<Token>) -> Vec<Token> {
    let attribute = Name::new("__attribute__");
    if tokens.iter().all(|token| token.text != attribute) {
        return tokens;
    }
    let (mut kept, mut rest) = (Vec::with_capacity(tokens.len()), tokens.as_slice());
    let mut vector = None;
    while let Some((first, after)) = rest.split_first() {
        rest = after;
        if first.text != attribute {
            if let Some((template, length)) = vector.take_if(|_| first.text == ";") {
                respell_vector(&mut kept, template, length);
            }
            kept.push(*first);
            continue;
        }
        let (inside, after) = rest.split_at(parenthesised(rest));
        (rest, vector) = (after, vector_of(inside).or(vector));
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
            "packed" => respelled.push(Name::new(&format!("{PACKED}1"))),
            "aligned" if parenthesised(argument) > 2 => {
                respelled.push(Name::new("alignas"));
                respelled.extend(argument[..parenthesised(argument)].iter().map(|token| token.text));
            }
            _ => {}
        }
    }
    respelled
}

/// The template that stands for a vector, and its length or size in parentheses.
fn vector_of(attribute: &[Token]) -> Option<(&'static str, &[Token])> {
    attribute.iter().enumerate().find_map(|(index, token)| {
        let template = match token.text.as_str().trim_matches('_') {
            "ext_vector_type" => "addrlint_vector",
            "vector_size" => "addrlint_sized_vector",
            _ => return None,
        };
        let argument = &attribute[index + 1..];
        Some((template, &argument[..parenthesised(argument)]))
    })
}

/// Makes the type of the alias at the end of these tokens the element of a vector.
fn respell_vector(tokens: &mut Vec<Token>, template: &str, length: &[Token]) {
    let statement = (0..tokens.len()).rev().take_while(|&at| !matches!(tokens[at].text.as_str(), ";" | "{" | "}"));
    let element = statement.take(32).find_map(|at| match tokens[at].text.as_str() {
        "typedef" => Some(at + 1..tokens.len() - 1),
        "using" => Some(at + 3..tokens.len()),
        _ => None,
    });
    let Some(element) = element.filter(|element| !element.is_empty()) else { return };
    let place = tokens[element.start];
    let word = |text: &str| Token { text: Name::new(text), ..place };
    let length = length.iter().map(|token| word(token.text.as_str()));
    tokens.splice(element.end..element.end, [word(",")].into_iter().chain(length).chain([word(">")]));
    tokens.splice(element.start..element.start, [template, "<"].map(word));
}

fn is_class_keyword(token: &Token) -> bool {
    matches!(token.text.as_str(), "struct" | "class" | "union")
}

/// The keyword of the class that an attribute after these tokens belongs to. It follows that, or the class's body.
fn class_keyword(before: &[Token]) -> Option<usize> {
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
        .find(|&at| is_class_keyword(&before[at]))?;
    let is_respelled = |token: &Token| token.start == before[keyword].start;
    (end < before.len() || before[keyword..].iter().all(is_respelled)).then_some(keyword)
}

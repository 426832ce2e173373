//! Shows the grammar another spelling where it would reject or misread valid C++.

use std::ops::Range;

use super::ambiguity::{
    MAX_LOOKAHEAD, declares_pointer, ends_a_cast, is_comparison, parenthesised_operand, starts_member_template,
};
use crate::frontend::attributes::PACKED;
use crate::frontend::decoration::shouts;
use crate::frontend::lexer::Token;

/// Stands for `operator++` and the like, which the grammar rejects after `.` and `->`.
pub const OPERATOR_NAME: &str = "operator_$";

/// `decltype(x)` is shown as a template of this name, since the grammar rejects it before `{` and in many a `::`.
pub const DECLTYPE: &str = "decltype_$";
/// Leads a default argument in braces, and names a parameter that has a default and no name.
pub const NAMELESS: &str = "nameless_$";

/// Gives `show` each word that the grammar is to see, with the token that it stands for.
pub fn respell(list: &[Token], mut show: impl FnMut(&'static str, usize)) {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    let mut dropped = 0..0;
    let (mut open, mut closed): (Vec<Group>, _) = (Vec::new(), None);
    for at in 0..list.len() {
        if !matches!(closed, Some(Group::MacroCall | Group::Check)) && !dropped.contains(&at) && is_ordinary(list, at) {
            closed = None;
            show(text(at), at);
            continue;
        }
        if dropped.contains(&at) || is_needless(list, at) {
            continue;
        }
        if let Some(bracket) = new_array_of_pointers(list, at) {
            ["new", "size_t"].into_iter().for_each(|word| show(word, at));
            dropped = at..bracket;
            continue;
        }
        if let Some(close) = parenthesised_operand(list, at) {
            dropped = close..close + 1;
            continue;
        }
        let previous = at.checked_sub(1).map_or("", text);
        let in_parentheses = open.last().is_some_and(|&group| group != Group::Other);
        let after = closed.take();
        let after_macro = matches!(after, Some(Group::MacroCall | Group::Check));
        match text(at) {
            "(" if previous == "decltype" && is_awkward_decltype(list, at - 1) => {
                show("<", at);
                open.push(Group::Decltype);
            }
            "(" if declares_pointer(list, at) => {
                show("register", at);
                open.push(Group::Parentheses);
            }
            "(" if at > 0 && shouts(list[at - 1]) => {
                let is_check = ["CHECK", "ASSERT"].iter().any(|word| previous.contains(word));
                open.push(if is_check && !in_parentheses { Group::Check } else { Group::MacroCall });
            }
            "(" if previous.ends_with('"') => open.push(Group::Operand),
            "(" => open.push(Group::Parentheses),
            "{" if previous == "=" && in_parentheses => {
                show(NAMELESS, at);
                open.push(Group::Other);
            }
            "[" | "{" => open.push(Group::Other),
            ")" if ends_a_cast(list, at) => {
                show("const", at);
                closed = open.pop();
            }
            ")" | "]" | "}" => closed = open.pop(),
            "=" if matches!(previous, "*" | "&") && (in_parentheses || open.is_empty()) => show(NAMELESS, at),
            // A checking macro that is not in reach may end in the start of its message.
            "\"\"" if after_macro => {
                closed = after;
                continue;
            }
            // nvcc takes the operands of inline assembly with no comma between them.
            string if after == Some(Group::Operand) && string.ends_with('"') => show(",", at),
            // A checking macro may be a whole statement with no semicolon.
            word if after == Some(Group::Check) && list[at].is_word() && !matches!(word, "and" | "or") => show(";", at),
            // The cases of a dispatch macro that is not in reach stand side by side.
            _ if after_macro && shouts(list[at]) && text(at + 1) == "(" => show(",", at),
            _ => {}
        }
        show(if list[at].text.as_str().ends_with('"') { "\"\"" } else { spelling(list, at) }, at);
        if starts_member_template(list, at) {
            show("template", at);
        }
        if closed == Some(Group::Decltype) {
            show(">", at);
        }
        if let Some(symbol) = operator_symbol(list, at) {
            dropped = symbol;
        }
    }
}

/// Whether a token is sure to be shown as it is. Most are.
fn is_ordinary(list: &[Token], at: usize) -> bool {
    let word = list[at].text.as_str();
    match word.as_bytes() {
        b"." | b"->" => !starts_member_template(list, at),
        b"..." => false,
        [b',' | b';' | b'+' | b'-' | b'*' | b'.' | b':' | b'&' | b'0'..=b'9', ..] => true,
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            !matches!(word, "__global__" | "__shared__" | "typename" | "template" | "operator" | "decltype" | "typeid")
                && !matches!(word, "unsigned" | "long" | "short" | "concept" | "typeof" | "__typeof__" | "new")
                && !word.starts_with(PACKED)
                && (at == 0 || !list[at - 1].text.as_str().ends_with('"'))
        }
        _ => false,
    }
}

/// The bracket of `new T *[n]`, which the grammar rejects. It is shown as an array of numbers that are as wide.
fn new_array_of_pointers(list: &[Token], at: usize) -> Option<usize> {
    let is_of_type = |token: &&Token| token.is_word() || matches!(token.text.as_str(), "::" | "<" | ">" | "*");
    let bracket = at + (list[at].text == "new").then(|| list[at..].iter().take(32).take_while(is_of_type).count())?;
    (list[bracket - 1].text == "*" && list.get(bracket)?.text == "[").then_some(bracket)
}

/// What a pair of brackets holds.
#[derive(Clone, Copy, PartialEq)]
enum Group {
    Parentheses,
    MacroCall,
    /// The arguments of a macro that checks them.
    Check,
    /// One of inline assembly.
    Operand,
    Decltype,
    Other,
}

fn spelling(list: &[Token], at: usize) -> &'static str {
    let converts = list.get(at + 1).is_some_and(|next| next.text == "(")
        && (at == 0 || !list[at - 1].is_word() || list[at - 1].text == "return");
    match list[at].text.as_str() {
        "<<<" => "(",
        ">>>" => ")",
        "__shared__" => "static",
        "typeof" | "__typeof__" => "decltype",
        "concept" if at == 0 && list.get(2).is_some_and(|sign| sign.text == "=") => "bool",
        "unsigned" if converts => "uint32_t",
        "long" if converts => "int64_t",
        "short" if converts => "int16_t",
        "operator" if operator_symbol(list, at).is_some() => OPERATOR_NAME,
        "decltype" if is_awkward_decltype(list, at) => DECLTYPE,
        // Like `sizeof`, it takes a type. Its result is of no interest.
        "typeid" => "sizeof",
        "<" | ">=" if is_comparison(list, at) => "<=",
        other => other,
    }
}

fn is_awkward_decltype(list: &[Token], at: usize) -> bool {
    let after = group_end(list, at + 1).and_then(|close| list.get(close + 1));
    after.is_some_and(|token| matches!(token.text.as_str(), "{" | "::")) && list[at + 2].text != "auto"
}

/// The parenthesis that closes the one at `at`, if it is near.
fn group_end(list: &[Token], at: usize) -> Option<usize> {
    let mut depth = 0;
    let length = list.get(at..)?.iter().take(MAX_LOOKAHEAD).position(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth <= 0
    })?;
    (length > 0).then_some(at + length)
}

/// The tokens of the symbol, if the token at `at` starts the name of an operator.
pub fn operator_symbol(list: &[Token], at: usize) -> Option<Range<usize>> {
    let symbol = list.get(at + 1).filter(|next| list[at].text == "operator" && !next.is_word())?;
    Some(at + 1..(at + if matches!(symbol.text.as_str(), "(" | "[") { 3 } else { 2 }).min(list.len()))
}

/// The dots of `T *... name`, which the grammar rejects.
pub fn ends_pack_of_pointers(list: &[Token], at: usize) -> bool {
    let mut before = list[..at].iter().rev().skip_while(|token| token.text == "&" || token.text == "const");
    list[at].text == "..."
        && before.next().is_some_and(|token| token.text == "*")
        && list.get(at + 1).is_some_and(|name| name.is_word())
}

/// `typename A::B` and `A::template B<C>` mean the same without the keyword, and the grammar rejects some uses of it.
fn is_needless(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    match text(at) {
        "__global__" => true,
        word if word.starts_with(PACKED) => true,
        "..." => ends_pack_of_pointers(list, at),
        "typename" => matches!(text(at + 1), "::" | "decltype") || matches!(text(at + 2), "::" | "<"),
        "template" => at > 0 && matches!(text(at - 1), "::" | "." | "->"),
        // It takes the brackets of `delete[] (T *)p` for a lambda's.
        "[" => at > 0 && text(at - 1) == "delete" && (at == 1 || text(at - 2) != "operator"),
        "]" => at > 1 && text(at - 1) == "[" && is_needless(list, at - 1),
        // The suffix of a string, as in `"name"_a`.
        word if word.starts_with('_') && at > 0 && text(at - 1).ends_with('"') => list[at - 1].end == list[at].start,
        // A macro between the parts of a string, such as `PRIu64`.
        _ => at > 0 && text(at - 1) == "\"\"" && text(at + 1) == "\"\"" && list[at].is_word(),
    }
}

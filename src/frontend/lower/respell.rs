//! Shows the grammar another spelling where it would reject or misread valid C++.

use std::ops::Range;

use crate::frontend::lexer::Token;

const MAX_LOOKAHEAD: usize = 200;

/// Stands for `operator++` and the like, which the grammar rejects after `.` and `->`.
pub const OPERATOR_NAME: &str = "operator_$";

pub fn spelling(list: &[Token], at: usize) -> &'static str {
    let converts = list.get(at + 1).is_some_and(|next| next.text == "(")
        && (at == 0 || !list[at - 1].is_word() || list[at - 1].text == "return");
    match list[at].text.as_str() {
        "<<<" => "(",
        ">>>" => ")",
        "__shared__" => "static",
        "unsigned" if converts => "uint32_t",
        "long" if converts => "int64_t",
        "short" if converts => "int16_t",
        "operator" if operator_symbol(list, at).is_some() => OPERATOR_NAME,
        "<" | ">=" if is_comparison(list, at) => "<=",
        other => other,
    }
}

/// The tokens of the symbol, if the token at `at` starts the name of an operator.
pub fn operator_symbol(list: &[Token], at: usize) -> Option<Range<usize>> {
    let symbol = list.get(at + 1).filter(|next| list[at].text == "operator" && !next.is_word())?;
    Some(at + 1..(at + if matches!(symbol.text.as_str(), "(" | "[") { 3 } else { 2 }).min(list.len()))
}

/// Whether the token is a `>=`, or a `<` that cannot open template arguments. The grammar takes both for angle brackets
/// too readily, so it is shown `<=`, which binds alike and means nothing else.
fn is_comparison(list: &[Token], at: usize) -> bool {
    let after_name = at > 0 && list[at - 1].is_word();
    if list[at].text != "<" {
        return list[at].text == ">=";
    }
    // In `t < size<2>(x)` only the spacing says which `<` the `>` belongs to.
    let is_spaced = |at: usize| {
        at > 0 && list[at - 1].end < list[at].start && list.get(at + 1).is_some_and(|next| list[at].end < next.start)
    };
    let (mut depth, mut inner) = (0, 0);
    for (index, token) in list.iter().enumerate().skip(at).take(MAX_LOOKAHEAD) {
        match token.text.as_str() {
            "<" if depth == 0 && is_spaced(at) && !is_spaced(index) => inner += 1,
            closer @ (">" | ">>") if depth == 0 && inner >= closer.len() => inner -= closer.len(),
            "(" | "[" | "{" | "<<<" => depth += 1,
            ")" | "]" | "}" | ">>>" | ";" if depth == 0 => return true,
            ")" | "]" | "}" | ">>>" => depth -= 1,
            ">" | ">>" if depth == 0 => return at > 0 && !after_name,
            _ => {}
        }
    }
    false
}

/// `typename A::B` and `A::template B<C>` mean the same without the keyword, and the grammar rejects some uses of it.
pub fn only_disambiguates(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    match text(at) {
        "__global__" => true,
        "typename" => text(at + 1) == "::" || matches!(text(at + 2), "::" | "<"),
        "template" => at > 0 && matches!(text(at - 1), "::" | "." | "->"),
        _ => false,
    }
}

/// Whether the token starts the second of two macro calls that stand side by side, as the cases of a dispatch macro do
/// when their header is not in reach.
pub fn follows_macro_call(list: &[Token], at: usize) -> bool {
    let shouts =
        |it: &Token| it.is_word() && it.text.as_str().len() > 3 && !it.text.as_str().contains(char::is_lowercase);
    if at == 0 || list[at - 1].text != ")" || !shouts(&list[at]) || list.get(at + 1).is_none_or(|it| it.text != "(") {
        return false;
    }
    let mut depth = 0;
    let open = list[..at].iter().rposition(|it| {
        depth += i32::from(it.text == ")") - i32::from(it.text == "(");
        depth == 0
    });
    open.is_some_and(|open| list[..open].last().is_some_and(shouts))
}

/// Whether the parenthesis at `at` follows a function, and not an operator or a cast.
fn opens_arguments(list: &[Token], at: usize) -> bool {
    let ends_function =
        |it: &Token| (it.is_word() && it.text != "return") || matches!(it.text.as_str(), ">" | ")" | "]");
    match &list[..at] {
        [before @ .., close] if close.text == ")" => {
            let open = before
                .iter()
                .rposition(|it| matches!(it.text.as_str(), "(" | ")"))
                .filter(|&open| before[open].text == "(");
            open.is_none_or(|open| before[..open].last().is_some_and(ends_function))
        }
        before => before.last().is_some_and(ends_function),
    }
}

/// Finds the closing parenthesis of `(kName)` before `*`, `&`, `+` or `-`, which the grammar would take for a cast.
/// Should the name be a type after all, the evaluator says so; the opposite mistake would silently regroup a sum.
pub fn parenthesised_operand(list: &[Token], at: usize) -> Option<usize> {
    if list[at].text != "(" || opens_arguments(list, at) {
        return None;
    }
    let mut close = at + 2;
    while list.get(close)?.text == "::" {
        close += 2;
    }
    let name = list[close - 1];
    let is_type = name.text.as_str().ends_with("_t") || super::types::builtin(name.text.as_str()).is_some();
    let operator = matches!(list.get(close + 1)?.text.as_str(), "*" | "&" | "+" | "-");
    (list[close].text == ")" && name.is_word() && !is_type && operator).then_some(close)
}

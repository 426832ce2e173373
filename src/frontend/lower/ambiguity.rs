//! Tells by the tokens around them what angles and parentheses are, where C++ itself asks what each name is.

use crate::frontend::lexer::Token;

pub const MAX_LOOKAHEAD: usize = 200;

/// Whether template arguments or parameters may follow these tokens: a name, `operator()`, or a lambda's captures.
fn may_take_angles(before: &[Token]) -> bool {
    match before {
        [.., keyword, _, close] if keyword.text == "operator" && close.text == ")" => true,
        [rest @ .., close] if close.text == "]" => {
            let open = rest.iter().rev().take(MAX_LOOKAHEAD).position(|token| matches!(token.text.as_str(), "[" | "]"));
            let open = open.map(|back| rest.len() - 1 - back).filter(|&open| rest[open].text == "[");
            open.is_some_and(|open| !rest[..open].last().is_some_and(ends_operand))
        }
        [.., last] => last.is_word(),
        [] => true,
    }
}

fn ends_operand(token: &Token) -> bool {
    (token.is_word() && token.text != "return") || matches!(token.text.as_str(), ">" | ")" | "]")
}

/// Whether the token is a `>=`, or a `<` that cannot open template arguments. The grammar takes both for angle brackets
/// too readily, so it is shown `<=`, which binds alike and means nothing else.
pub fn is_comparison(list: &[Token], at: usize) -> bool {
    if list[at].text != "<" {
        return list[at].text == ">=";
    }
    // In `t < size<2>(x)` only the spacing says which `<` the `>` belongs to.
    let is_spaced = |at: usize| {
        at > 0 && list[at - 1].end < list[at].start && list.get(at + 1).is_some_and(|next| list[at].end < next.start)
    };
    let is_reference = |at: usize| list.get(at + 1).is_some_and(|next| matches!(next.text.as_str(), ">" | ">>" | ","));
    let (mut depth, mut inner) = (0, 0);
    for (index, token) in list.iter().enumerate().skip(at).take(MAX_LOOKAHEAD) {
        match token.text.as_str() {
            "<" if depth == 0 && is_spaced(at) && !is_spaced(index) => inner += 1,
            closer @ (">" | ">>") if depth == 0 && inner >= closer.len() => inner -= closer.len(),
            "(" | "[" | "{" | "<<<" => depth += 1,
            ")" | "]" | "}" | ">>>" | ";" if depth == 0 => return true,
            // Nor do template arguments with a condition among them start after a space, as in `a < b && c > d`.
            "&&" | "||" | "?" if depth == 0 && inner == 0 && is_spaced(at) && !is_reference(index) => return true,
            ")" | "]" | "}" | ">>>" => depth -= 1,
            // Nor do they end in a shift between spaces, as in `j < n >> 2`.
            ">>" if depth == 0 && is_spaced(at) && is_spaced(index) => return true,
            ">" | ">>" if depth == 0 => return !may_take_angles(&list[..at]),
            _ => {}
        }
    }
    false
}

/// Whether the parenthesis at `at` follows a function, and not an operator or a cast.
fn opens_arguments(list: &[Token], at: usize) -> bool {
    match &list[..at] {
        [.., last] if last.text == "..." => true,
        [.., keyword, _] if keyword.text == "operator" => true,
        // A functor that is made on the spot.
        [.., name, open, close] if open.text == "{" && close.text == "}" => name.is_word() || name.text == ">",
        // It is a shift, unless two lists of template arguments have opened before it.
        [before @ .., last] if last.text == ">>" => {
            let statement =
                before.iter().rev().take(MAX_LOOKAHEAD).take_while(|token| !matches!(token.text.as_str(), ";" | "="));
            statement.filter(|token| token.text == "<").count() >= 2
        }
        [before @ .., close] if close.text == ")" => {
            let open = before
                .iter()
                .rposition(|token| matches!(token.text.as_str(), "(" | ")"))
                .filter(|&open| before[open].text == "(");
            open.is_none_or(|open| before[..open].last().is_some_and(ends_operand))
        }
        before => before.last().is_some_and(ends_operand),
    }
}

/// Finds the closing parenthesis of `(kName)` before `*`, `&`, `&&`, `+` or `-`, which the grammar would take for a cast.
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
    let is_type = name.text.as_str().ends_with("_t") || super::builtin::builtin(name.text.as_str()).is_some();
    let operator = matches!(list.get(close + 1)?.text.as_str(), "*" | "&" | "&&" | "+" | "-");
    // Nor is `((a) * (b))` a cast to a type of function.
    let is_last_factor = at > 0 && list[at - 1].text == "*" && list[close + 1].text == ")";
    (list[close].text == ")" && name.is_word() && !is_type && (operator || is_last_factor)).then_some(close)
}

/// Whether this closes the `(T)` of `(T)(p)[i]` or `(T)(p)->x`, which the grammar would take for a function that is called.
pub fn ends_a_cast(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    if text(at + 1) != "(" || at < 2 || text(at - 2) != "(" || !list[at - 1].is_word() || opens_arguments(list, at - 2)
    {
        return false;
    }
    let mut depth = 0;
    for next in at + 1..list.len().min(at + MAX_LOOKAHEAD) {
        match text(next) {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth == 1 => return next > at + 2 && matches!(text(next + 1), "[" | "->" | "."),
            ")" | "]" | "}" => depth -= 1,
            "," if depth == 1 => return false,
            _ => {}
        }
    }
    false
}

/// Whether this is the dot of `object.method<16>(x)`, which the grammar would take for two comparisons.
pub fn starts_member_template(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    let open = at + 2 + usize::from(text(at + 1) == "template");
    if !matches!(text(at), "." | "->") || text(open) != "<" || text(open - 1) == "operator" {
        return false;
    }
    let is_part = |&next: &usize| {
        list.get(next).is_some_and(|token| token.is_word())
            || text(next).starts_with(|first: char| first.is_ascii_digit() || "+-*/%:!".contains(first))
            || text(next) == "<<"
    };
    let close = (open + 1..open + MAX_LOOKAHEAD).find(|next| !is_part(next));
    close.is_some_and(|close| close > open + 1 && text(close) == ">" && text(close + 1) == "(")
}

/// Whether this opens the `(*rows)` of a statement `T (*rows)[N]` or `void (*rows)(T)`, which the grammar would take for
/// the arguments of a call.
pub fn declares_pointer(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    let close = at + 3 + usize::from(text(at + 2) == "const");
    let is_type = || at > 0 && (super::builtin::builtin(text(at - 1)).is_some() || text(at - 1).ends_with("_t"));
    let goes_on = || text(close + 1) == "[" || text(close + 1) == "(" && is_type();
    if !matches!(text(at + 1), "*" | "&") || text(close) != ")" || !goes_on() || !list[close - 1].is_word() {
        return false;
    }
    let start =
        list[..at].iter().rposition(|token| !token.is_word() && token.text != "::").map_or(0, |before| before + 1);
    let starts_statement = start == 0 || matches!(text(start - 1), ";" | "{" | "}");
    if start == at || !starts_statement || matches!(text(start), "return" | "else" | "do" | "using" | "typedef") {
        return false;
    }
    // To assign to an element of what a function returns looks the same. That takes no cast, and has no space.
    let value = (close..list.len().min(close + MAX_LOOKAHEAD)).find(|&next| matches!(text(next), "=" | ";"));
    let is_cast = value.is_some_and(|sign| text(sign) == ";" || matches!(text(sign + 1), "reinterpret_cast" | "("));
    is_cast || list[at - 1].end < list[at].start || is_type()
}

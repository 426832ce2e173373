//! Shows the grammar another spelling where it would reject or misread valid C++.

use std::ops::Range;

use crate::frontend::decoration::shouts;
use crate::frontend::lexer::Token;

const MAX_LOOKAHEAD: usize = 200;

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
            "(" if declares_rows(list, at) => {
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
        [b',' | b';' | b'+' | b'-' | b'*' | b'.' | b':' | b'&' | b'0'..=b'9', ..] => true,
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            !matches!(word, "__global__" | "__shared__" | "typename" | "template" | "operator" | "decltype" | "typeid")
                && !matches!(word, "unsigned" | "long" | "short")
                && (at == 0 || list[at - 1].text != "\"\"")
        }
        _ => false,
    }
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

/// The tokens of the symbol, if the token at `at` starts the name of an operator.
pub fn operator_symbol(list: &[Token], at: usize) -> Option<Range<usize>> {
    let symbol = list.get(at + 1).filter(|next| list[at].text == "operator" && !next.is_word())?;
    Some(at + 1..(at + if matches!(symbol.text.as_str(), "(" | "[") { 3 } else { 2 }).min(list.len()))
}

/// Whether the token is a `>=`, or a `<` that cannot open template arguments. The grammar takes both for angle brackets
/// too readily, so it is shown `<=`, which binds alike and means nothing else.
fn is_comparison(list: &[Token], at: usize) -> bool {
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

/// `typename A::B` and `A::template B<C>` mean the same without the keyword, and the grammar rejects some uses of it.
fn is_needless(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    match text(at) {
        "__global__" => true,
        "typename" => matches!(text(at + 1), "::" | "decltype") || matches!(text(at + 2), "::" | "<"),
        "template" => at > 0 && matches!(text(at - 1), "::" | "." | "->"),
        // A macro between the parts of a string, such as `PRIu64`.
        _ => at > 0 && text(at - 1) == "\"\"" && text(at + 1) == "\"\"" && list[at].is_word(),
    }
}

/// Whether the parenthesis at `at` follows a function, and not an operator or a cast.
fn opens_arguments(list: &[Token], at: usize) -> bool {
    match &list[..at] {
        [.., last] if last.text == "..." => true,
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

/// Finds the closing parenthesis of `(kName)` before `*`, `&`, `+` or `-`, which the grammar would take for a cast.
/// Should the name be a type after all, the evaluator says so; the opposite mistake would silently regroup a sum.
fn parenthesised_operand(list: &[Token], at: usize) -> Option<usize> {
    if list[at].text != "(" || opens_arguments(list, at) {
        return None;
    }
    let mut close = at + 2;
    while list.get(close)?.text == "::" {
        close += 2;
    }
    let name = list[close - 1];
    let is_type = name.text.as_str().ends_with("_t") || super::builtin::builtin(name.text.as_str()).is_some();
    let operator = matches!(list.get(close + 1)?.text.as_str(), "*" | "&" | "+" | "-");
    (list[close].text == ")" && name.is_word() && !is_type && operator).then_some(close)
}

/// Whether this closes the `(T)` of `(T)(p)[i]` or `(T)(p)->x`, which the grammar would take for a function that is called.
fn ends_a_cast(list: &[Token], at: usize) -> bool {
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
fn starts_member_template(list: &[Token], at: usize) -> bool {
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

/// Whether this opens the `(*rows)` of a statement `T (*rows)[N]`, which the grammar would take for the arguments of a call.
fn declares_rows(list: &[Token], at: usize) -> bool {
    let text = |at: usize| list.get(at).map_or("", |token| token.text.as_str());
    let close = at + 3 + usize::from(text(at + 2) == "const");
    if !matches!(text(at + 1), "*" | "&") || text(close) != ")" || text(close + 1) != "[" || !list[close - 1].is_word()
    {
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
    is_cast || list[at - 1].end < list[at].start || super::builtin::builtin(text(at - 1)).is_some()
}

//! Drops what only decorates code: attributes, and macros such as `MY_DEVICE_INLINE` that no header in reach defines.

use super::lexer::Token;

pub(super) fn without_decoration(text: &str, tokens: Vec<Token>) -> Vec<Token> {
    let mut tokens = super::attributes::without_attributes(tokens);
    let (mut count, mut attribute) = (0, 0);
    for index in 0..tokens.len() {
        let (kept, token, after) = (&tokens[..count], tokens[index], &tokens[index + 1..]);
        if attribute > 0 || (token.text == "[" && after.first().is_some_and(|next| next.text == "[")) {
            attribute += i32::from(token.text == "[") - i32::from(token.text == "]");
            // No attribute holds a semicolon, so one that is never closed costs only its statement.
            attribute *= i32::from(token.text != ";");
        } else if !(is_upper_case(token) && leads(text, kept, token, after)
            || shouts(token) && follows_parameter(kept, after))
        {
            tokens[count] = token;
            count += 1;
        }
    }
    tokens.truncate(count);
    tokens
}

/// Whether a token is spelled as macros are, and is longer than most names of types in that spelling.
pub(super) fn shouts(token: Token) -> bool {
    token.text.as_str().len() > 3 && is_upper_case(token)
}

fn is_upper_case(token: Token) -> bool {
    let name = token.text.as_str();
    name.len() > 1 && name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_') && token.is_word()
}

/// Whether a name stands before a declaration or statement that is whole without it.
fn leads(text: &str, before: &[Token], token: Token, after: &[Token]) -> bool {
    let opens = |last: &Token| {
        let last = last.text.as_str();
        matches!(last, ";" | "{" | "}" | ">" | ":")
            || matches!(last, "static" | "inline" | "constexpr" | "explicit" | "friend" | "extern" | "virtual")
    };
    let is_word = |token: &&Token| token.is_word() && !matches!(token.text.as_str(), "and" | "or" | "xor");
    let Some(next) = after.first().filter(is_word).filter(|_| before.last().is_none_or(opens)) else { return false };
    let alone =
        shouts(token) && text.get(token.end as usize..next.start as usize).is_some_and(|gap| gap.contains('\n'));
    let starts = matches!(
        next.text.as_str(),
        "__global__" | "void" | "int" | "long" | "bool" | "auto" | "static" | "inline" | "for"
    );
    let type_and_name = !is_qualifier(next) && after.get(1).filter(is_word).is_some();
    alone
        || starts
        || type_and_name
        || ["DEVICE", "HOST", "INLINE"].iter().any(|marker| token.text.as_str().contains(marker))
}

/// Whether a name follows a parameter that has its own, as a macro that adds further parameters does.
fn follows_parameter(before: &[Token], after: &[Token]) -> bool {
    let [.., ty, name] = before else { return false };
    let ends = after.first().is_some_and(|&next| matches!(next.text.as_str(), ")" | ",") || shouts(next));
    let is_type = matches!(ty.text.as_str(), ">" | "*" | "&") || (ty.is_word() && !is_qualifier(ty));
    let is_operator =
        |token: &Token| matches!(token.text.as_str(), "and" | "or" | "xor" | "not" | "return" | "new" | "sizeof");
    ends && is_type && name.is_word() && !is_qualifier(name) && !is_operator(ty) && !is_operator(name)
}

/// Whether a word may stand beside the name of a type without being the name of a variable.
fn is_qualifier(token: &Token) -> bool {
    let word = token.text.as_str();
    matches!(word, "const" | "constexpr" | "volatile" | "static" | "extern" | "mutable" | "inline" | "__shared__")
        || matches!(word, "unsigned" | "signed" | "long" | "short" | "operator" | "register" | "thread_local")
        || matches!(word, "typename" | "struct" | "class" | "enum" | "typedef" | "public" | "private" | "virtual")
}

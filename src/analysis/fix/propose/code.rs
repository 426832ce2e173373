//! Source text as tokens and products, with their exact ranges. The `ir` has no spans for operators or parentheses,
//! which an edit needs.

use std::ops::Range;

use crate::frontend::spellings;

pub struct Code<'t> {
    text: &'t str,
    tokens: Vec<Range<usize>>,
}

/// One operand of a product.
#[derive(Clone)]
pub struct Factor<'t> {
    pub divides: bool,
    pub range: Range<usize>,
    pub text: &'t str,
    /// Its first token.
    pub head: &'t str,
}

impl<'t> Code<'t> {
    pub fn new(text: &'t str, range: Range<usize>) -> Code<'t> {
        let start = |token: &str| token.as_ptr().addr() - text.as_ptr().addr();
        let tokens =
            spellings(text.get(range).unwrap_or("")).into_iter().map(|token| start(token)..start(token) + token.len());
        Code { text, tokens: tokens.collect() }
    }

    pub fn tokens(&self) -> impl Iterator<Item = (&'t str, Range<usize>)> {
        self.tokens.iter().map(|range| (&self.text[range.clone()], range.clone()))
    }

    /// Every `a * b / c`, at any depth, outer ones first. A lone operand is a product of one.
    pub fn products(&self) -> Vec<Vec<Factor<'t>>> {
        let (mut products, mut taken) = (Vec::new(), vec![false; self.tokens.len()]);
        for start in 0..self.tokens.len() {
            let continues = start > 0 && (matches!(self.at(start - 1), "::" | "." | "->") || self.is_call(start));
            let (mut factors, mut next, mut divides) = (Vec::new(), start, false);
            while let Some(end) = self.operand_end(next).filter(|_| !continues && !taken[next]) {
                taken[next] = true;
                let range = self.tokens[next].start..self.tokens[end - 1].end;
                factors.push(Factor { divides, text: &self.text[range.clone()], range, head: self.at(next) });
                if !matches!(self.at(end), "*" | "/") {
                    break;
                }
                (next, divides) = (end + 1, self.at(end) == "/");
            }
            products.extend((!factors.is_empty()).then_some(factors));
        }
        products
    }

    /// The two sides of each bracket that holds exactly two things, inner ones first.
    pub fn pairs(&self) -> Vec<[Range<usize>; 2]> {
        let pair = |open: usize| {
            let close = self.closing(open)?;
            let (mut commas, mut at) = (Vec::new(), open + 1);
            while at < close {
                commas.extend((self.at(at) == ",").then_some(at));
                at = self.closing(at).unwrap_or(at) + 1;
            }
            let [comma] = commas[..] else { return None };
            let side =
                |first: usize, end: usize| (first < end).then(|| self.tokens[first].start..self.tokens[end - 1].end);
            Some([side(open + 1, comma)?, side(comma + 1, close)?])
        };
        (0..self.tokens.len()).rev().filter_map(pair).collect()
    }

    fn at(&self, index: usize) -> &'t str {
        self.tokens.get(index).map_or("", |range| &self.text[range.clone()])
    }

    fn is_word(&self, index: usize) -> bool {
        self.at(index).starts_with(|character: char| character.is_alphanumeric() || character == '_')
            && self.at(index) != "return"
    }

    /// Whether the token is a bracket that belongs to the operand before it.
    fn is_call(&self, index: usize) -> bool {
        self.at(index) == "(" && (self.is_word(index - 1) || matches!(self.at(index - 1), ">" | "]"))
    }

    /// Past the end of the name, literal or parenthesis at `start`, with its members, arguments and subscripts.
    fn operand_end(&self, start: usize) -> Option<usize> {
        let mut end =
            if self.at(start) == "(" { self.closing(start)? + 1 } else { self.is_word(start).then_some(start + 1)? };
        loop {
            end = match (self.at(end), self.closing(end)) {
                ("::" | "." | "->", _) if self.is_word(end + 1) => end + 2,
                ("(" | "[" | "<", Some(close)) => close + 1,
                _ => return Some(end),
            };
        }
    }

    /// The partner of a bracket. A `<` that meets the end of an expression first is a comparison.
    fn closing(&self, open: usize) -> Option<usize> {
        let (opener, closer) = [("(", ")"), ("[", "]"), ("{", "}"), ("<", ">")]
            .into_iter()
            .find(|(opener, _)| *opener == self.at(open))?;
        let mut depth = 0;
        for index in open..self.tokens.len() {
            match self.at(index) {
                ";" | "{" | "&&" | "||" | "?" if opener == "<" => return None,
                token => depth += i32::from(token == opener) - i32::from(token == closer),
            }
            if depth == 0 {
                return Some(index);
            }
        }
        None
    }
}

/// The text on one line. `None` if it holds a comment that would then swallow code.
pub fn one_line(text: &str) -> Option<String> {
    (!text.contains("//")).then(|| text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_split_at_their_own_operators() {
        let text = "p += bits<T>::value * (t.x() * S::k + y) / 8;";
        let products = Code::new(text, 0..text.len()).products();
        let long = products
            .iter()
            .filter(|product| product.len() > 1)
            .map(|product| product.iter().map(|factor| factor.text).collect::<Vec<_>>());
        assert_eq!(
            long.collect::<Vec<_>>(),
            [vec!["bits<T>::value", "(t.x() * S::k + y)", "8"], vec!["t.x()", "S::k"]]
        );
    }
}

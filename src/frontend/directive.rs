//! Preprocessor directives, parsed once per file.

use std::ops::Range;

use super::Survey;
use super::condition::Condition;
use super::lexer::{MAX_TOKENS, Token, lex};
use super::macros::Macro;
use crate::ir::Name;

pub struct Directive {
    pub(super) range: Range<usize>,
    pub(super) kind: Kind,
    /// For an `#if` with no `#define`, `#undef` or `#include` in it, its `#endif`. An includer can step over all that.
    pub(super) idle_until: Option<usize>,
}

pub struct Include {
    pub path: String,
    pub angled: bool,
}

pub(super) enum Kind {
    Include(Include),
    Define(Name, Macro),
    Undefine(Name),
    If(Condition),
    /// `#else` is an `#elif` with no tokens.
    Elif(Condition),
    Endif,
    Pack(Packing),
    Other,
    /// Stands for all the directives of a file, if they are past the limit on tokens.
    TooMany,
}

/// What a `#pragma pack` does.
#[derive(Clone, Copy)]
pub(super) enum Packing {
    /// With no alignment, classes get their usual layout.
    Set(Option<u8>),
    Push(Option<u8>),
    Pop,
}

impl Directive {
    /// The macro that it defines, and its own text.
    pub fn definition(&self) -> Option<(Name, Range<usize>)> {
        if let Kind::Define(name, _) = self.kind { Some((name, self.range.clone())) } else { None }
    }

    /// The words of its condition.
    pub fn tested(&self) -> impl Iterator<Item = Name> {
        let tokens =
            if let Kind::If(condition) | Kind::Elif(condition) = &self.kind { &condition.tokens[..] } else { &[] };
        tokens.iter().map(|token| token.text)
    }

    pub fn include(&self) -> Option<&Include> {
        match &self.kind {
            Kind::Include(include) => Some(include),
            _ => None,
        }
    }
}

pub fn directives(text: &str, survey: &Survey) -> Vec<Directive> {
    let (mut found, mut count) = (Vec::new(), 0);
    for range in &survey.directives {
        let tokens = lex(text, range.start + 1..range.end);
        count += tokens.len() + 1;
        if count > MAX_TOKENS {
            return vec![Directive { range: 0..0, kind: Kind::TooMany, idle_until: None }];
        }
        found.push(Directive { range: range.clone(), kind: parse(text, range.clone(), &tokens), idle_until: None });
    }
    mark_idle_groups(&mut found);
    found
}

fn mark_idle_groups(directives: &mut [Directive]) {
    let (mut open, mut last_effect) = (Vec::new(), None);
    for index in 0..directives.len() {
        match directives[index].kind {
            Kind::If(_) => open.push(index),
            Kind::Endif if let Some(start) = open.pop() => {
                directives[start].idle_until = (last_effect < Some(start)).then_some(index);
            }
            Kind::Define(..) | Kind::Undefine(_) | Kind::Include(_) => last_effect = Some(index),
            _ => {}
        }
    }
}

fn parse(text: &str, range: Range<usize>, tokens: &[Token]) -> Kind {
    let Some((keyword, rest)) = tokens.split_first() else { return Kind::Other };
    let after = |words: &[&str]| {
        words.iter().map(|word| Token { text: Name::new(word), ..*keyword }).chain(rest.iter().copied()).collect()
    };
    match (keyword.text.as_str(), rest) {
        ("include", _) => {
            include(text[keyword.end as usize..range.end].trim_start()).map_or(Kind::Other, Kind::Include)
        }
        ("define", [name, ..]) => Kind::Define(name.text, Macro::parse(rest)),
        ("undef", [name, ..]) => Kind::Undefine(name.text),
        ("if", _) => Kind::If(Condition::new(rest.to_vec())),
        ("ifdef", _) => Kind::If(Condition::new(after(&["defined"]))),
        ("ifndef", _) => Kind::If(Condition::new(after(&["!", "defined"]))),
        ("elif", _) => Kind::Elif(Condition::new(rest.to_vec())),
        ("elifdef", _) => Kind::Elif(Condition::new(after(&["defined"]))),
        ("elifndef", _) => Kind::Elif(Condition::new(after(&["!", "defined"]))),
        ("else", _) => Kind::Elif(Condition::new(Vec::new())),
        ("endif", _) => Kind::Endif,
        ("pragma", [pack, _, first, ..]) if pack.text == "pack" => {
            let alignment = rest.iter().find_map(|token| token.text.as_str().parse().ok());
            Kind::Pack(match first.text.as_str() {
                "push" => Packing::Push(alignment),
                "pop" => Packing::Pop,
                _ => Packing::Set(alignment),
            })
        }
        _ => Kind::Other,
    }
}

fn include(text: &str) -> Option<Include> {
    let angled = text.starts_with('<');
    let (path, _) = text.strip_prefix(['<', '"'])?.split_once(['>', '"'])?;
    Some(Include { path: path.replace('\\', "/"), angled })
}

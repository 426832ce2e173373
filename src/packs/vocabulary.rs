//! What packs say of the calls, members and names in kernels and in the host code around them.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::LAW_FILE;
use crate::frontend;
use crate::ir::{Expr, Name};

#[derive(Default)]
pub struct Vocabulary {
    exact: FxHashMap<String, Meaning>,
    /// The keys with a `*`, by their kind, and longest first.
    patterns: FxHashMap<Kind, Vec<(String, Meaning)>>,
    /// Namespaces and names whose real declarations are not read.
    pub opaque: Vec<String>,
    /// The namespaces in which a kernel gets a pack's `builtins`, even if the real declarations are in reach.
    pub stands_in: Vec<String>,
    /// How the names of functions that launch a kernel start.
    pub launches: Vec<String>,
    /// How the names start that make a host function worth checking.
    pub starts: Vec<String>,
    /// The calls that give a function a name in Python.
    pub bindings: Vec<String>,
    /// The calls and decorators in Python that make an operator of a function.
    pub operators: Vec<String>,
    /// The macros that show that a project is a module for Python.
    pub modules: Vec<String>,
}

/// The marks that tell the uses of a name apart. No `*` stands for one.
type Kind = [bool; 5];

fn kind(key: &str) -> Kind {
    [key.starts_with('.'), key.contains('/'), key.ends_with('='), key.ends_with('}'), key.contains('<')]
}

struct Meaning {
    text: String,
    /// Most are never used, so each is parsed when it first is.
    parsed: OnceLock<Option<Expr>>,
    wins: bool,
}

impl Meaning {
    fn expr(&self) -> Option<&Expr> {
        self.parsed.get_or_init(|| frontend::parse_expression(LAW_FILE, &self.text)).as_ref()
    }
}

impl Vocabulary {
    /// `keys` are separated by spaces. A later meaning replaces an earlier one.
    pub(super) fn add(&mut self, keys: &str, text: &str, wins: bool) {
        for key in keys.split_whitespace() {
            let meaning = Meaning { text: text.into(), parsed: OnceLock::new(), wins };
            if key.contains('*') {
                let patterns = self.patterns.entry(kind(key)).or_default();
                patterns
                    .insert(patterns.partition_point(|(pattern, _)| pattern.len() > key.len()), (key.into(), meaning));
            } else {
                self.exact.insert(key.into(), meaning);
            }
        }
    }

    /// What a key means, the text of that, and whether that wins over a real definition.
    pub fn meaning(&self, key: &str) -> Option<(&Expr, &str, bool)> {
        let may_fit = |pattern: &str| pattern.starts_with('*') || pattern.as_bytes().first() == key.as_bytes().first();
        let fits = |pattern: &str| may_fit(pattern) && matches(pattern, key);
        let by_pattern =
            || self.patterns.get(&kind(key))?.iter().find(|(pattern, _)| fits(pattern)).map(|(_, meaning)| meaning);
        let meaning = self.exact.get(key).or_else(by_pattern)?;
        Some((meaning.expr()?, &meaning.text, meaning.wins))
    }

    pub fn stands_in_for(&self, namespace: Name) -> bool {
        self.stands_in.iter().any(|own| namespace.as_str().split(':').next() == Some(own))
    }

    /// Whether a real declaration is left unread.
    pub fn hides(&self, namespace: Name, name: Name) -> bool {
        let outermost = namespace.as_str().split(':').next().unwrap_or("");
        self.opaque.iter().any(|hidden| {
            hidden == outermost || namespace == hidden.as_str() || (outermost.is_empty() && name == hidden.as_str())
        })
    }
}

/// A `*` stands for any text, and a `#` after it for digits only.
fn matches(pattern: &str, key: &str) -> bool {
    let Some(star) = pattern.bytes().position(|byte| byte == b'*') else { return pattern == key };
    let (head, tail) = (&pattern[..star], &pattern[star + 1..]);
    let Some(rest) = key.strip_prefix(head) else { return false };
    match tail.strip_prefix('#') {
        Some(tail) => {
            rest.starts_with(|character: char| character.is_ascii_digit())
                && matches(tail, rest.trim_start_matches(|character: char| character.is_ascii_digit()))
        }
        None if !rest.contains(tail.split('*').next().unwrap_or(tail)) => false,
        None => (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|suffix| matches(tail, suffix))),
    }
}

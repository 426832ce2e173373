//! Macro definitions and their expansion.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::lexer::{MAX_SPELLING, Token, lex};
use crate::ir::{Name, OMITTED_COPY};

/// Expansion may add this many tokens to a file, and nest this deep.
const MAX_EXPANDED_TOKENS: usize = 4_000_000;
const MAX_DEPTH: usize = 128;
/// Nested dispatch macros multiply the lambda that they are given, and only a few of its instances are ever checked. So a
/// lambda that has grown to this many tokens is written out twice at most, and one of the second size once.
const LARGE_LAMBDA: usize = 10_000;
const HUGE_LAMBDA: usize = 100_000;
const SIEVE_WORDS: usize = 256;

#[derive(Clone, Debug)]
pub struct Macro {
    /// Tells it from every other definition that this process has read.
    serial: u64,
    params: Option<Vec<Name>>,
    variadic: bool,
    body: Vec<Token>,
}

impl Macro {
    /// Parses what follows `#define`, from the name on.
    pub(super) fn parse(tokens: &[Token]) -> Macro {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let serial = NEXT.fetch_add(1, Ordering::Relaxed);
        let takes_arguments = matches!(tokens, [name, open, ..] if open.text == "(" && open.start == name.end);
        let close = (2..tokens.len()).find(|&at| tokens[at].text == ")");
        let Some(close) = close.filter(|_| takes_arguments) else {
            // nvcc takes a macro that stands for a pragma, which says nothing of addresses.
            let is_pragma = matches!(tokens, [_, hash, word, ..] if hash.text == "#" && word.text == "pragma");
            let body = if is_pragma { Vec::new() } else { tokens[1..].to_vec() };
            return Macro { serial, params: None, variadic: false, body };
        };
        let mut params: Vec<Name> = tokens[2..close].iter().filter(|t| t.is_word()).map(|t| t.text).collect();
        let variadic = tokens[close - 1].text == "...";
        if variadic && (close == 3 || !tokens[close - 2].is_word()) {
            params.push(Name::new("__VA_ARGS__"));
        }
        Macro { serial, params: Some(params), variadic, body: tokens[close + 1..].to_vec() }
    }

    pub(super) fn holds_statements(&self) -> bool {
        let launches = self.body.windows(2).any(|pair| pair[0].text == "<<" && pair[1].text == "<");
        launches || self.body.iter().any(|token| token.text == ";")
    }
}

/// Macros that are given from outside the source, each with whether it wins over the source's own.
#[derive(Default)]
pub struct Macros(FxHashMap<Name, (Macro, bool)>);

/// Leads a definition that yields to the source's own.
pub const YIELDS: &str = "?";

impl Macros {
    /// Adds a definition, written as it would be after `#define`.
    pub fn define(&mut self, definition: &str) {
        let wins = !definition.starts_with(YIELDS);
        let tokens = lex(definition, usize::from(!wins)..definition.len());
        if let Some(name) = tokens.first() {
            self.0.insert(name.text, (Macro::parse(&tokens), wins));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Binding<'a> {
    /// `None` after `#undef`.
    pub definition: Option<&'a Macro>,
    /// False when it was made in a branch that a build might not take.
    pub certain: bool,
    /// Whether the file being expanded defines it.
    pub own: bool,
}

/// What some work has read of the macros, and what it cost. While they are the same, it would give the same again.
pub(super) struct Reading {
    names: Vec<(Name, Option<(u64, bool)>)>,
    produced: usize,
}

/// The macros in force at one point of a file.
pub(super) struct Environment<'a> {
    given: &'a Macros,
    bindings: FxHashMap<Name, Binding<'a>>,
    /// A bit for each bound name. Hardly any token is one.
    sieve: Box<[u64; SIEVE_WORDS]>,
    produced: usize,
    /// The names that were asked for, while that is noted.
    asked: Option<Vec<Name>>,
}

impl<'a> Environment<'a> {
    pub fn new(given: &'a Macros) -> Environment<'a> {
        let bindings = FxHashMap::with_capacity_and_hasher(2 * given.0.len(), FxBuildHasher);
        let mut new = Environment { given, bindings, sieve: Box::new([0; _]), produced: 0, asked: None };
        for (&name, (definition, certain)) in &given.0 {
            new.insert(name, Binding { definition: Some(definition), certain: *certain, own: false });
        }
        new
    }

    pub fn bind(&mut self, name: Name, binding: Binding<'a>) {
        if !self.given.0.get(&name).is_some_and(|(_, certain)| *certain) {
            self.insert(name, binding);
        }
    }

    fn insert(&mut self, name: Name, binding: Binding<'a>) {
        self.sieve[name.scatter() / 64 % SIEVE_WORDS] |= 1 << (name.scatter() % 64);
        self.bindings.insert(name, binding);
    }

    #[inline]
    fn binding(&self, name: Name) -> Option<&Binding<'a>> {
        let may_have = self.sieve[name.scatter() / 64 % SIEVE_WORDS] >> (name.scatter() % 64) & 1 == 1;
        may_have.then(|| self.bindings.get(&name))?
    }

    #[inline]
    pub fn get(&mut self, name: Name) -> Option<Binding<'a>> {
        if let Some(asked) = &mut self.asked {
            asked.push(name);
        }
        self.binding(name).copied()
    }

    /// The tokens that a macro comes to, after its parameters if it has any.
    pub fn meaning(&mut self, name: Name) -> Option<Vec<Name>> {
        let (definition, mut tokens) = (self.binding(name)?.definition?, Vec::new());
        self.expand(&definition.body, &mut tokens).ok()?;
        Some(definition.params.iter().flatten().copied().chain(tokens.iter().map(|token| token.text)).collect())
    }

    fn state(&self, name: Name) -> Option<(u64, bool)> {
        self.binding(name)
            .map(|binding| (binding.definition.map_or(0, |definition| definition.serial), binding.certain))
    }

    /// Does some work, and says what it has read. Work that ran past a limit is not to be repeated.
    pub fn noting<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Option<Reading>) {
        let before = self.produced;
        self.asked = Some(Vec::new());
        let (result, mut seen) = (work(self), FxHashSet::default());
        let asked = self.asked.take().into_iter().flatten().filter(|&name| seen.insert(name));
        let reading =
            Reading { names: asked.map(|name| (name, self.state(name))).collect(), produced: self.produced - before };
        (result, Some(reading).filter(|_| self.produced <= MAX_EXPANDED_TOKENS))
    }

    /// Whether work would go as it did before. If so, it is paid for as if it had been done.
    pub fn repeats(&mut self, reading: &Reading) -> bool {
        let produced = self.produced + reading.produced;
        let repeats =
            produced <= MAX_EXPANDED_TOKENS && reading.names.iter().all(|(name, state)| self.state(*name) == *state);
        self.produced = if repeats { produced } else { self.produced };
        repeats
    }

    pub fn expand(&mut self, input: &[Token], output: &mut Vec<Token>) -> Result<(), String> {
        self.expand_within(input, &mut Vec::new(), 0, output)
    }

    fn expand_within(
        &mut self,
        input: &[Token],
        active: &mut Vec<Name>,
        depth: usize,
        output: &mut Vec<Token>,
    ) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("macro expansion deeper than the limit of {MAX_DEPTH}"));
        }
        let mut at = 0;
        while let Some(&first) = input.get(at) {
            at += 1;
            output.push(first);
            // An expansion may end in the name of a macro whose arguments follow in the input.
            let mut rescanned = false;
            while let Some(&token) = output.last() {
                let Some(Binding { definition: Some(definition), own, .. }) = self.get(token.text) else { break };
                if active.contains(&token.text) || (rescanned && definition.params.is_none()) {
                    break;
                }
                let mut arguments = Vec::new();
                if let Some(params) = &definition.params {
                    let most = if definition.variadic { params.len() } else { usize::MAX };
                    if input.get(at).is_none_or(|next| next.text != "(") {
                        break;
                    }
                    let Some((found, length)) = split_arguments(&input[at..], most) else {
                        // The search for the end of the list was work too.
                        self.spend(input.len() - at)?;
                        break;
                    };
                    arguments = found;
                    at += length;
                }
                output.pop();
                let place = Token { end: input[at - 1].end.max(token.end), ..token };
                let place = Some(place).filter(|_| !(own && definition.holds_statements()));
                let body = self.substitute(definition, &arguments, place, active, depth)?;
                let before = output.len();
                active.push(token.text);
                self.expand_within(&body, active, depth + 1, output)?;
                active.pop();
                rescanned = true;
                if output.len() == before {
                    break;
                }
            }
        }
        Ok(())
    }

    fn spend(&mut self, tokens: usize) -> Result<(), String> {
        self.produced += tokens;
        if self.produced > MAX_EXPANDED_TOKENS {
            return Err(format!("macro expansion larger than the limit of {MAX_EXPANDED_TOKENS} tokens"));
        }
        Ok(())
    }

    fn substitute(
        &mut self,
        definition: &Macro,
        arguments: &[&[Token]],
        place: Option<Token>,
        active: &mut Vec<Name>,
        depth: usize,
    ) -> Result<Vec<Token>, String> {
        let params = definition.params.as_deref().unwrap_or(&[]);
        let body = &definition.body;
        let mut result: Vec<Token> = Vec::new();
        let mut piece_start = 0;
        // Where each argument stands expanded in the result, and how many copies there are.
        let mut expanded: Vec<(Range<usize>, usize)> = vec![(0..0, 0); params.len()];
        for (index, token) in body.iter().enumerate() {
            if token.text == "##" || token.text == "#" {
                continue;
            }
            let previous = index.checked_sub(1).map_or("", |before| body[before].text.as_str());
            let pasted = previous == "##" || body.get(index + 1).is_some_and(|next| next.text == "##");
            let (start, place) = (result.len(), place.unwrap_or(*token));
            match params.iter().position(|&param| param == token.text) {
                Some(at) if previous == "#" => {
                    let is_assembly =
                        result.last().is_some_and(|last| last.text.as_str().ends_with('"') && last.text != "\"\"");
                    let words =
                        arguments.get(at).into_iter().flat_map(|own| own.iter().take(8)).filter(|_| is_assembly);
                    let text = format!("\"{}\"", words.map(|word| word.text.as_str()).collect::<String>());
                    result.push(Token { text: Name::new(&text), ..place });
                }
                Some(at) if pasted => result.extend(arguments.get(at).copied().unwrap_or(&[])),
                Some(at)
                    if result
                        .get(expanded[at].0.clone())
                        .is_some_and(|argument| is_spare_lambda(argument, expanded[at].1)) =>
                {
                    // No way through the code counts that takes this copy.
                    let words = ["[", "&", "]", "{", OMITTED_COPY, "(", ")", ";", "throw", ";", "}"];
                    result.extend(words.map(|word| Token { text: Name::new(word), ..place }));
                }
                Some(at) if expanded[at].1 > 0 && expanded[at].0.end <= start => {
                    result.extend_from_within(expanded[at].0.clone());
                    expanded[at].1 += 1;
                }
                Some(at) => {
                    self.expand_within(arguments.get(at).copied().unwrap_or(&[]), active, depth + 1, &mut result)?;
                    expanded[at] = (start..result.len(), 1);
                }
                None => result.push(Token { text: token.text, ..place }),
            }
            self.spend(result.len() - start + 1)?;
            if previous != "##" {
                piece_start = start;
            } else if start > piece_start {
                paste(&mut result, start);
            }
        }
        Ok(result)
    }
}

/// Whether an argument is a lambda of which there are copies enough.
fn is_spare_lambda(argument: &[Token], copies: usize) -> bool {
    argument.len() > if copies < 2 { HUGE_LAMBDA } else { LARGE_LAMBDA }
        && matches!(argument, [first, .., last] if first.text == "[" && last.text == "}")
}

/// Joins the token at `at` to the one before it. A comma before an empty `__VA_ARGS__` goes.
fn paste(tokens: &mut Vec<Token>, at: usize) {
    match (tokens[at - 1].text == ",", at < tokens.len()) {
        (true, false) => drop(tokens.pop()),
        (false, true) => {
            let right = tokens.remove(at).text;
            let joined = format!("{}{right}", tokens[at - 1].text);
            // Pasting a name to itself doubles it, so a chain of macros could otherwise exhaust memory.
            tokens[at - 1].text = Name::new(joined.get(..MAX_SPELLING).unwrap_or(&joined));
        }
        _ => {}
    }
}

/// Splits a parenthesised list into at most `most` arguments, and counts the tokens that it spans.
fn split_arguments(tokens: &[Token], most: usize) -> Option<(Vec<&[Token]>, usize)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 1, 0);
    for (index, token) in tokens.iter().enumerate().skip(1) {
        match token.text.as_str() {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            ")" => {
                arguments.push(&tokens[start..index]);
                return Some((arguments, index + 1));
            }
            "," if depth == 0 && arguments.len() + 1 < most => {
                arguments.push(&tokens[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    None
}

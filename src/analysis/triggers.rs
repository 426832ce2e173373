//! The words that make a file worth parsing. Each set is looked for in one pass over its bytes.

use aho_corasick::{AhoCorasick, MatchKind, packed};

use crate::packs::{self, Packs};

const LAUNCH_SYNTAX: [&str; 4] = ["__global__", "<<<", "<< <", "< < <"];

/// How far from a function's name its comment may begin or end.
const COMMENT_BYTES: usize = 4096;

pub struct Triggers {
    methods: Words,
    /// The second of each two mirrored words, and the words for moving.
    intents: Words,
    /// Of a kernel or a launch.
    pub launches: Words,
    /// Of those, or of a call that takes a size in bytes.
    pub host_code: Words,
    /// Of those, or of device code.
    pub kernel_code: Words,
}

/// `None` if there are too many to index, and then every text counts as holding one.
pub struct Words(Option<Searcher>);

enum Searcher {
    /// Several times as fast, but only for a few words, and not on every processor.
    Packed(packed::Searcher),
    General(AhoCorasick),
}

impl Searcher {
    fn find(&self, bytes: &[u8], from: usize) -> Option<aho_corasick::Match> {
        match self {
            Searcher::Packed(searcher) => searcher.find_in(bytes, (from..bytes.len()).into()),
            Searcher::General(searcher) => searcher.find(aho_corasick::Input::new(bytes).range(from..)),
        }
    }
}

impl Triggers {
    pub fn new(packs: &Packs) -> Triggers {
        let methods = packs.families.iter().flat_map(|family| &family.methods).map(|method| method.as_str());
        let launches = packs.vocabulary.launches.iter().map(String::as_str).chain(LAUNCH_SYNTAX);
        let starts = packs.vocabulary.starts.iter().map(String::as_str);
        let host_code = launches.clone().chain(starts);
        let spellings = |word: &str| {
            let (first, rest) = word.split_at_checked(1).unwrap_or_default();
            [word.to_string(), first.to_uppercase() + rest, word.to_uppercase()]
        };
        let intents: Vec<String> = packs.words.triggers().chain(["operator"]).flat_map(spellings).collect();
        Triggers {
            methods: Words::new(methods.map(|method| if method.starts_with("operator") { "operator" } else { method })),
            intents: Words::new(intents.iter().map(String::as_str)),
            launches: Words::new(launches),
            host_code: Words::new(host_code.clone()),
            kernel_code: Words::new(host_code.chain(["blockIdx"])),
        }
    }

    /// `is_defined` says whether another file defines a free function of some name.
    pub fn may_hold_subjects(&self, text: &str, words: &packs::Words, is_defined: impl Fn(&str) -> bool) -> bool {
        self.names_family_method(text) || self.states_intent(text, words, is_defined)
    }

    /// Whether the text seems to declare a function that has a mirror or a unit, or `operator++(int)`.
    fn states_intent(&self, text: &str, words: &packs::Words, is_defined: impl Fn(&str) -> bool) -> bool {
        let (Some(intents), bytes) = (&self.intents.0, text.as_bytes()) else { return true };
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let (mut from, mut seen) = (0, rustc_hash::FxHashSet::default());
        while let Some(found) = intents.find(bytes, from) {
            let start = found.start() - bytes[..found.start()].iter().rev().take_while(|byte| is_part(byte)).count();
            from = found.end().max(found.start() + 1).min(bytes.len());
            from += bytes[from..].iter().take_while(|byte| is_part(byte)).count();
            let (Some(mut name), Some(rest)) = (text.get(start..from), text.get(from..)) else { continue };
            let (mut rest, before) = (rest.trim_start(), text[..start].trim_end());
            if name == "operator" && rest.starts_with(['+', '-']) {
                let (symbol, after) = rest.split_at_checked(2).unwrap_or_default();
                rest = after.trim_start();
                match symbol {
                    "++" | "--"
                        if rest.strip_prefix('(').is_some_and(|inside| inside.trim_start().starts_with("int")) =>
                    {
                        return true;
                    }
                    "+=" => name = "operator+=",
                    "-=" => name = "operator-=",
                    _ => continue,
                }
            }
            // A declaration has a type before it, and a call has not.
            let has_type = before.ends_with(|last: char| last.is_alphanumeric() || "_>*&".contains(last))
                && !before.ends_with("->")
                && !before.ends_with("return");
            if !rest.starts_with('(') || !has_type {
                continue;
            }
            // Its comment lies after the end of the declaration before it, and may go on among its parameters.
            let opening = memchr::memmem::rfind(&bytes[start.saturating_sub(COMMENT_BYTES)..start], b"}\n")
                .map_or(0, |at| at + 1);
            let end = (from + COMMENT_BYTES).min(bytes.len());
            let lead = &bytes[start.saturating_sub(COMMENT_BYTES) + opening
                ..memchr::memchr2(b'{', b';', &bytes[from..end]).map_or(end, |at| from + at)];
            if words.may_move(name) && words.may_have_unit(name, &String::from_utf8_lossy(lead)) {
                return true;
            }
            let is_there = |other: &str| memchr::memmem::find(bytes, other.as_bytes()).is_some() || is_defined(other);
            if seen.insert(name) && words.mirrors(name).iter().any(|mirror| mirror.is_first && is_there(&mirror.name)) {
                return true;
            }
        }
        false
    }

    /// Whether the text names, as a whole word, a method that makes a class a member of some family.
    fn names_family_method(&self, text: &str) -> bool {
        let (Some(methods), bytes) = (&self.methods.0, text.as_bytes()) else { return true };
        let in_word = |byte: Option<&u8>| byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let after = |last: &aho_corasick::Match| methods.find(bytes, last.end().max(last.start() + 1).min(bytes.len()));
        std::iter::successors(methods.find(bytes, 0), after).take(bytes.len()).any(|found| {
            let before = &bytes[..found.start()];
            let called = matches!(before, [.., b'.'] | [.., b'-', b'>'] | [.., b':', b':']);
            !called && !in_word(before.last()) && !in_word(bytes.get(found.end()))
        })
    }
}

impl Words {
    fn new<'w>(words: impl Iterator<Item = &'w str>) -> Words {
        let words: Vec<&str> = words.collect();
        let packed =
            packed::Config::new().match_kind(packed::MatchKind::LeftmostLongest).builder().extend(&words).build();
        let general = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&words).ok();
        Words(packed.map(Searcher::Packed).or_else(|| general().map(Searcher::General)))
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.0.as_ref().is_none_or(|searcher| searcher.find(text.as_bytes(), 0).is_some())
    }
}

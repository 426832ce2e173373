//! The words that make a file worth parsing. Each set is looked for in one pass over its bytes.

use aho_corasick::{AhoCorasick, MatchKind, packed};

use crate::contracts::Packs;

const LAUNCH_SYNTAX: [&str; 3] = ["__global__", "<<<", "<< <"];

pub struct Triggers {
    methods: Words,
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
            Searcher::Packed(it) => it.find_in(bytes, (from..bytes.len()).into()),
            Searcher::General(it) => it.find(aho_corasick::Input::new(bytes).range(from..)),
        }
    }
}

impl Triggers {
    pub fn new(packs: &Packs) -> Triggers {
        let methods = packs.families.iter().flat_map(|family| &family.methods).map(|it| it.as_str());
        let launches = packs.vocabulary.launches.iter().map(String::as_str).chain(LAUNCH_SYNTAX);
        let starts = packs.vocabulary.starts.iter().map(String::as_str);
        let host_code = launches.clone().chain(starts);
        Triggers {
            methods: Words::new(methods.map(|it| if it.starts_with("operator") { "operator" } else { it })),
            launches: Words::new(launches),
            host_code: Words::new(host_code.clone()),
            kernel_code: Words::new(host_code.chain(["blockIdx"])),
        }
    }

    /// Whether the text names, as a whole word, a method that makes a class a member of some family.
    pub fn may_hold_subjects(&self, text: &str) -> bool {
        let (Some(methods), bytes) = (&self.methods.0, text.as_bytes()) else { return true };
        let in_word = |byte: Option<&u8>| byte.is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_');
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
        self.0.as_ref().is_none_or(|it| it.find(text.as_bytes(), 0).is_some())
    }
}

//! The words by which a function's name or comment states what it is for.

use std::ops::Range;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Words {
    /// What takes a value out of memory, and what puts it there.
    mirrors: Vec<[String; 2]>,
    /// What fills a buffer from outside, and what empties it.
    copies: Vec<[String; 2]>,
    /// Words that may change along with a mirrored one, as in `load_from` and `store_to`.
    links: Vec<[String; 2]>,
    forward: Vec<String>,
    backward: Vec<String>,
    /// Nouns for how far to go, which an accessor may have in its name too.
    distances: Vec<String>,
    /// Words that say nothing of what is moved.
    fillers: Vec<String>,
    elements: Vec<String>,
    bytes: Vec<String>,
    other_units: Vec<String>,
}

/// A name that differs from another by a mirrored word.
pub struct Mirror {
    pub name: String,
    /// Whether it has the first word of the two.
    pub is_first: bool,
    pub is_copy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Elements,
    Bytes,
}

/// How far a function says that it moves.
#[derive(Clone, Copy, Debug)]
pub struct Motion {
    pub unit: Unit,
    /// 1 or -1.
    pub direction: i64,
    /// Whether the name has a verb, so that moving is all that the function does.
    pub is_verb: bool,
    /// Whether the name singles out no part of the object, as `add_source_bytes` does.
    pub is_general: bool,
}

impl Words {
    pub(super) fn extend(&mut self, more: Words) {
        self.mirrors.extend(more.mirrors);
        self.copies.extend(more.copies);
        self.links.extend(more.links);
        self.forward.extend(more.forward);
        self.backward.extend(more.backward);
        self.distances.extend(more.distances);
        self.fillers.extend(more.fillers);
        self.elements.extend(more.elements);
        self.bytes.extend(more.bytes);
        self.other_units.extend(more.other_units);
    }

    /// The words of which a name must hold one to be the second of a pair, or to state a motion.
    pub fn triggers(&self) -> impl Iterator<Item = &str> {
        let seconds = self.mirrors.iter().chain(&self.copies).map(|[_, second]| second);
        seconds.chain(&self.forward).chain(&self.backward).chain(&self.distances).map(String::as_str)
    }

    pub fn mirrors(&self, name: &str) -> Vec<Mirror> {
        let mut found: Vec<Mirror> = Vec::new();
        let pairs = self.mirrors.iter().map(|pair| (pair, false)).chain(self.copies.iter().map(|pair| (pair, true)));
        for (pair, is_copy) in pairs {
            for (mirrored, is_first) in exchanges(name, pair) {
                let linked = self.links.iter().filter(|link| *link != pair).flat_map(|link| exchanges(&mirrored, link));
                let names: Vec<String> = linked.map(|(name, _)| name).collect();
                found.extend(names.into_iter().chain([mirrored]).map(|name| Mirror { name, is_first, is_copy }));
            }
        }
        found
    }

    /// Whether the name has a word for moving, so that a comment could state its unit.
    pub fn may_move(&self, name: &str) -> bool {
        let name = spaced(name);
        [&self.forward, &self.backward, &self.distances].into_iter().any(|words| has_any(&name, words))
    }

    /// Whether the name, or any text around it, has a word for a unit.
    pub fn may_have_unit(&self, name: &str, text: &str) -> bool {
        [name, text].map(spaced).iter().any(|text| has_any(text, &self.elements) || has_any(text, &self.bytes))
    }

    /// A comment's unit wins over the name's. There is none if either speaks of rows, tiles or the like.
    pub fn motion(&self, name: &str, comment: &str) -> Option<Motion> {
        if !self.may_move(name) {
            return None;
        }
        let (name, comment) = (spaced(name), spaced(comment));
        // In prose, "the byte pointer" states nothing, and "in bytes" and "in units of Element" do.
        let states = |nouns: &[String]| {
            let phrases = |noun: &String| [format!(" of {noun} "), format!(" {noun} offset ")];
            let is_plural = |noun: &&String| noun.ends_with('s') && comment.contains(&format!(" {noun} "));
            nouns.iter().any(|noun| is_plural(&noun))
                || nouns.iter().flat_map(phrases).any(|phrase| comment.contains(&phrase))
        };
        if has_any(&name, &self.other_units) || states(&self.other_units) {
            return None;
        }
        // `add_byte` adds one, and moves by none.
        let is_amount = |noun: &String| noun.ends_with('s') || has_any(&name, &self.distances);
        let named = [&self.elements, &self.bytes]
            .map(|nouns| nouns.iter().any(|noun| is_amount(noun) && name.contains(&format!(" {noun} "))));
        // A comment counts only for a name that starts with the moving: `end_step` is no step.
        let first = name.split_whitespace().next().unwrap_or_default();
        let is_told = named.contains(&true) || self.may_move(first);
        let unit = match ([&self.elements, &self.bytes].map(|nouns| is_told && states(nouns)), named) {
            ([true, false], _) => Unit::Elements,
            ([false, true], _) | (_, [_, true]) => Unit::Bytes,
            (_, [true, false]) => Unit::Elements,
            _ => return None,
        };
        let is_backward = has_any(&name, &self.backward);
        let known = [&self.forward, &self.backward, &self.distances, &self.fillers, &self.elements, &self.bytes];
        Some(Motion {
            unit,
            direction: if is_backward { -1 } else { 1 },
            is_verb: is_backward || has_any(&name, &self.forward),
            is_general: name
                .split_whitespace()
                .all(|part| known.iter().any(|words| words.iter().any(|word| word == part))),
        })
    }
}

/// Where the words of an identifier lie. They end at an underscore, at a digit and before a capital.
fn parts(name: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = name.as_bytes();
    let continues = move |at: usize| {
        let (before, next) = (bytes[at - 1], bytes.get(at + 1));
        let shouts = before.is_ascii_uppercase() && !next.is_some_and(u8::is_ascii_lowercase);
        before.is_ascii_alphabetic() && (bytes[at].is_ascii_lowercase() || bytes[at].is_ascii_uppercase() && shouts)
    };
    let starts = (0..bytes.len()).filter(move |&at| bytes[at].is_ascii_alphabetic() && (at == 0 || !continues(at)));
    starts.map(move |start| start..(start + 1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len()))
}

/// The words of a text in lower case, each between spaces. An operator's name is one word.
fn spaced(text: &str) -> String {
    if text.starts_with("operator") && text.ends_with('=') {
        return format!(" {text} ");
    }
    parts(text).fold(" ".into(), |all, part| all + &text[part].to_ascii_lowercase() + " ")
}

fn has_any(spaced: &str, words: &[String]) -> bool {
    let is_whole = |word: &str, at: usize| spaced[..at].ends_with(' ') && spaced[at + word.len()..].starts_with(' ');
    words.iter().any(|word| spaced.match_indices(word.as_str()).any(|(at, _)| is_whole(word, at)))
}

/// The name with one word of a pair in place of the other, and whether it then has the first.
fn exchanges(name: &str, pair: &[String; 2]) -> Vec<(String, bool)> {
    let exchange = |part: Range<usize>| {
        let old = &name[part.clone()];
        let index = pair.iter().position(|word| word.eq_ignore_ascii_case(old))?;
        let capitals = old.bytes().take_while(u8::is_ascii_uppercase).count();
        let mut new = pair[1 - index].clone();
        let capitals = if capitals == old.len() { new.len() } else { capitals };
        new.get_mut(..capitals)?.make_ascii_uppercase();
        Some(([&name[..part.start], &new, &name[part.end..]].concat(), index == 1))
    };
    parts(name).filter_map(exchange).collect()
}

#[cfg(test)]
mod tests {
    use super::Unit;
    use crate::packs::Packs;

    #[test]
    fn a_mirror_keeps_the_spelling_of_the_rest() {
        let words = Packs::load(&[]).unwrap().words;
        let has = |name: &str, other: &str| words.mirrors(name).iter().any(|mirror| mirror.name == other);
        for (name, other) in [
            ("store_key", "load_key"),
            ("StoreDirectKV", "LoadDirectKV"),
            ("KVStore128", "KVLoad128"),
            ("WRITE_ROW", "READ_ROW"),
            ("store_to_shared", "load_from_shared"),
            ("copyOut", "copyIn"),
            ("pack", "unpack"),
        ] {
            assert!(has(name, other) && has(other, name), "{name}");
        }
        assert!(!has("store", "load_transposed") && words.mirrors("layout_offset_restore").is_empty());
    }

    #[test]
    fn a_unit_is_stated_by_the_comment_and_else_by_the_name() {
        let words = Packs::load(&[]).unwrap().words;
        let unit = |name: &str, comment: &str| words.motion(name, comment).map(|motion| motion.unit);
        assert_eq!(unit("add_pointer_offset", ""), Some(Unit::Elements));
        assert_eq!(unit("add_pointer_offset", "the offset is in bytes"), Some(Unit::Bytes));
        assert_eq!(unit("skipBytes", "moves the element pointer"), Some(Unit::Bytes));
        assert_eq!(unit("operator+=", "moves on by n elements"), Some(Unit::Elements));
        assert_eq!(unit("advance", "moves by n rows, whose pitch is in bytes"), None);
        assert_eq!((unit("advance", "moves the byte pointer"), unit("set_bytes", "")), (None, None));
    }
}

//! Gives syntax trees, and keeps those of short texts that come up again.
//!
//! Sibling classes repeat most of their declarations word for word, and an edit leaves nearly all of a file's as they were.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tree_sitter::{Node, Tree};

use crate::frontend::parser::{Grammar, parse};

/// The longest text that is kept, and how much is kept before all is forgotten.
const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_KEPT_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Kept {
    trees: FxHashMap<String, Tree>,
    bytes: usize,
}

pub(super) fn tree(text: &str) -> Option<Tree> {
    static KEPT: LazyLock<Mutex<Kept>> = LazyLock::new(Mutex::default);
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if text.len() > MAX_TEXT_BYTES || !was_seen(text) {
        return parse(Grammar::Cpp, text);
    } else if let Some(tree) = kept().trees.get(text) {
        return Some(tree.clone());
    }
    let (tree, mut kept) = (parse(Grammar::Cpp, text)?, kept());
    if kept.bytes > MAX_KEPT_BYTES {
        *kept = Kept::default();
    }
    kept.bytes += text.len();
    kept.trees.insert(text.into(), tree.clone());
    Some(tree)
}

/// A guess, which keeps the many texts that come only once from taking any memory.
fn was_seen(text: &str) -> bool {
    static SEEN: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; _];
    let hash = FxBuildHasher.hash_one(text);
    let mark = (hash >> 16) as u32;
    SEEN[hash as usize % SEEN.len()].swap(mark, Ordering::Relaxed) == mark
}

pub(super) trait Fields<'t> {
    /// The child in a field. tree-sitter's own lookup by name compares it with the name of every field.
    fn field(self, name: &str) -> Option<Node<'t>>;
}

impl<'t> Fields<'t> for Node<'t> {
    fn field(self, name: &str) -> Option<Node<'t>> {
        static NUMBERS: OnceLock<FxHashMap<String, u16>> = OnceLock::new();
        let numbers = NUMBERS.get_or_init(|| {
            let language = self.language();
            let numbered = |number| Some((language.field_name_for_id(number)?.to_string(), number));
            (1..=language.field_count() as u16).filter_map(numbered).collect()
        });
        self.child_by_field_id(*numbers.get(name)?)
    }
}

//! Finds the items near a span without a search through all of them.

use rustc_hash::FxHashMap;

use crate::source::{FileId, Span};

const BLOCK_BYTES: u32 = 256;

/// The numbers of some items, by each block of text that they touch.
#[derive(Default)]
pub struct Places(FxHashMap<(FileId, u32), Vec<usize>>);

impl Places {
    pub fn add(&mut self, span: Span, item: usize) {
        for block in blocks(span) {
            self.0.entry(block).or_default().push(item);
        }
    }

    /// Every item that overlaps the span, and some that do not. One may come more than once.
    pub fn near(&self, span: Span) -> impl Iterator<Item = usize> {
        blocks(span).filter_map(|block| self.0.get(&block)).flatten().copied()
    }
}

fn blocks(span: Span) -> impl Iterator<Item = (FileId, u32)> {
    (span.start / BLOCK_BYTES..=span.end / BLOCK_BYTES).map(move |block| (span.file, block))
}

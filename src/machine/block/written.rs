//! Which bytes of a fresh allocation have been written.

/// Of a larger allocation, every byte counts as written.
pub const MAX_BYTES: i64 = 1 << 27;

/// One bit for each byte of an allocation. Bytes outside it count as written.
#[derive(Clone)]
pub struct Written {
    /// It ends with the last word that has a bit.
    bits: Vec<u64>,
    size: i64,
}

impl Written {
    pub fn none_of(size: i64) -> Option<Written> {
        (0..=MAX_BYTES).contains(&size).then(|| Written { bits: Vec::new(), size })
    }

    /// For an allocation whose size nothing states.
    pub fn open() -> Written {
        Written { bits: Vec::new(), size: MAX_BYTES }
    }

    fn word(&self, word: usize) -> u64 {
        self.bits.get(word).copied().unwrap_or(0)
    }

    /// The words that hold a range, each with the bits that lie in it.
    fn words(&self, start: i64, end: i64) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (start, end) = (start.clamp(0, self.size) as usize, end.clamp(0, self.size) as usize);
        (start / 64..if start < end { end.div_ceil(64) } else { 0 }).map(move |word| {
            let (low, high) = (start.saturating_sub(64 * word), (end - 64 * word).min(64));
            (word, u64::MAX >> (64 - (high - low)) << low)
        })
    }

    pub fn set(&mut self, start: i64, end: i64) {
        for (word, bits) in self.words(start, end) {
            if word >= self.bits.len() {
                self.bits.resize(word + 1, 0);
            }
            self.bits[word] |= bits;
        }
    }

    /// The first byte of a range that is not written.
    pub fn first_missing(&self, start: i64, end: i64) -> Option<i64> {
        let (word, bits) = self.words(start, end).find(|&(word, bits)| self.word(word) & bits != bits)?;
        Some(64 * word as i64 + i64::from((bits & !self.word(word)).trailing_zeros()))
    }

    pub fn has_any(&self, start: i64, end: i64) -> bool {
        self.words(start, end)
            .take_while(|&(word, _)| word < self.bits.len())
            .any(|(word, bits)| self.word(word) & bits != 0)
    }
}

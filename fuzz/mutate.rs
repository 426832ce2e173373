//! Makes inputs from seeds. Most changes swap like for like, since input that still parses reaches the most code.

use std::ops::Range;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub const MAX_BYTES: usize = 128 << 10;
const NUMBERS: &str = "0 1 2 3 7 31 32 63 64 65 127 128 255 1024 65536 16777216 2147483647 2147483648 4294967295 \
    4294967296 9223372036854775807 18446744073709551615 99999999999999999999999 -1 -2147483648 0x 1e999 0.5";
const OPERATORS: &str = "+ - * / % << >> & | ^ && || < <= > >= == != , = += -= *= /=";
/// Line ends, and characters of each length in UTF-8 and of none.
const BYTES: [&[u8]; 10] = [
    b"\n",
    b"\r",
    b"\r\n",
    b"\\\n",
    b"\t",
    b"\xff",
    b"\xc3\xa9",
    b"\xe4\xb8\xad",
    b"\xf0\x9f\x98\x80",
    b"\xef\xbb\xbf",
];

pub struct Mutator<'s> {
    random: TestRng,
    seeds: &'s [Vec<u8>],
    /// Phrases of the language, separated by `|` with a space on each side.
    dictionary: &'static str,
}

impl<'s> Mutator<'s> {
    pub fn new(seed: u64, seeds: &'s [Vec<u8>], dictionary: &'static str) -> Mutator<'s> {
        Mutator { random: TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)), seeds, dictionary }
    }

    pub fn input(&mut self) -> Vec<u8> {
        let mut input = self.seed().to_vec();
        let most = 1 << self.below(5);
        for _ in 0..=self.below(most) {
            let (range, new) = self.change(&input);
            input.splice(range, new);
            input.truncate(MAX_BYTES);
        }
        input
    }

    /// A range of the input, and what to put in its place.
    fn change(&mut self, input: &[u8]) -> (Range<usize>, Vec<u8>) {
        let other = self.seed();
        let word = self.run_of(input, is_word);
        let gap = word.start..word.start;
        match self.below(20) {
            0..3 => (word, input[self.run_of(input, is_word)].into()),
            3..6 => (self.run_of(input, |byte| byte.is_ascii_digit()), self.item(NUMBERS, " ")),
            6..8 => (self.run_of(input, |byte| b"+-*/%<>&|^=!".contains(&byte)), self.item(OPERATORS, " ")),
            8 => (word, self.item(NUMBERS, " ")),
            9 => (word, self.item(self.dictionary, " | ")),
            10..12 => (gap, [self.item(self.dictionary, " | "), b" ".into()].concat()),
            12 => (self.line(input), Vec::new()),
            13..15 => {
                let (at, from) = (self.line(input).start, if self.below(2) == 0 { input } else { other });
                (at..at, from[self.line(from)].into())
            }
            15 => (self.piece(input), other[self.piece(other)].into()),
            16 => (self.piece(input), Vec::new()),
            17 => {
                let at = self.piece(input).start;
                (at..at, BYTES[self.below(BYTES.len())].into())
            }
            // Repeats find recursion with no limit, and work that grows too fast.
            18 => {
                let piece = if self.below(2) == 0 {
                    input[self.piece(input)].into()
                } else {
                    self.item(self.dictionary, " | ")
                };
                let most = 1 << self.below(13);
                (gap, [&piece[..], b" "].concat().repeat(2 + self.below(most)))
            }
            _ if self.below(4) == 0 => (self.piece(input).start..input.len(), Vec::new()),
            _ => (self.run_of(input, |byte| b"()[]{}<>;:,\"'".contains(&byte)), self.item(self.dictionary, " | ")),
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound.max(1)
    }

    fn seed(&mut self) -> &'s [u8] {
        &self.seeds[self.below(self.seeds.len())]
    }

    fn item(&mut self, list: &str, separator: &str) -> Vec<u8> {
        let items: Vec<&str> = list.split(separator).collect();
        items[self.below(items.len())].into()
    }

    fn piece(&mut self, text: &[u8]) -> Range<usize> {
        let (start, most) = (self.below(text.len()), 1 << self.below(7));
        start..(start + 1 + self.below(most)).min(text.len())
    }

    fn line(&mut self, text: &[u8]) -> Range<usize> {
        let line = self.run_of(text, |byte| byte != b'\n');
        line.start..(line.end + 1).min(text.len())
    }

    /// The first whole run of such bytes at or after a random place.
    fn run_of(&mut self, text: &[u8], belongs: fn(u8) -> bool) -> Range<usize> {
        let from = self.below(text.len());
        let Some(at) = (from..text.len()).find(|&at| belongs(text[at])) else { return from..from };
        let start = text[..at].iter().rposition(|&byte| !belongs(byte)).map_or(0, |before| before + 1);
        start..(at..text.len()).find(|&at| !belongs(text[at])).unwrap_or(text.len())
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

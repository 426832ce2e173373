//! Packs: the laws, recipes and vocabulary of a library, loaded and validated. Knows nothing of how laws are checked.

mod family;
mod generated;
mod load;
mod python;
mod rule;
mod schema;
mod vocabulary;
mod words;

use std::fmt;

pub use family::*;
pub use rule::Rule;
pub use vocabulary::Vocabulary;
pub use words::{Motion, Unit, Words};

use crate::ir::Outline;
use crate::source::FileId;

/// The files in which the packs' own C++ is said to stand.
pub const LAW_FILE: FileId = FileId(u32::MAX);
pub const INTRINSIC_FILE: FileId = FileId(u32::MAX - 1);
pub const FALLBACK_FILE: FileId = FileId::FIRST_OF_PACKS;

static BUILT_IN: [(&str, &str); 19] = [
    ("rules/cpp.toml", include_str!("../../rules/cpp.toml")),
    ("rules/words.toml", include_str!("../../rules/words.toml")),
    ("rules/cutlass.toml", include_str!("../../rules/cutlass.toml")),
    ("rules/cuda.toml", include_str!("../../rules/cuda.toml")),
    ("rules/device.toml", include_str!("../../rules/device.toml")),
    ("rules/aten.toml", include_str!("../../rules/aten.toml")),
    ("rules/numbers.toml", include_str!("../../rules/numbers.toml")),
    ("rules/ptx.toml", include_str!("../../rules/ptx.toml")),
    ("rules/copies.toml", include_str!("../../rules/copies.toml")),
    ("rules/collectives.toml", include_str!("../../rules/collectives.toml")),
    ("rules/libraries.toml", include_str!("../../rules/libraries.toml")),
    ("rules/tensors.toml", include_str!("../../rules/tensors.toml")),
    ("rules/cute.toml", include_str!("../../rules/cute.toml")),
    ("rules/cute-tensors.toml", include_str!("../../rules/cute-tensors.toml")),
    ("rules/cute-atoms.toml", include_str!("../../rules/cute-atoms.toml")),
    ("rules/python.toml", include_str!("../../rules/python.toml")),
    ("rules/torch.toml", include_str!("../../rules/torch.toml")),
    ("rules/triton.toml", include_str!("../../rules/triton.toml")),
    ("rules/cute-dsl.toml", include_str!("../../rules/cute-dsl.toml")),
];

/// All loaded packs, merged.
#[derive(Default)]
pub struct Packs {
    /// Macros, as they would be written after `#define`. Most expand to nothing.
    pub decoration: Vec<String>,
    /// Declarations that win over the real ones.
    pub intrinsics: Vec<Outline>,
    /// Declarations that yield to the real ones.
    pub fallbacks: Vec<Outline>,
    /// Fallbacks for classes alone. What a kernel calls has its meaning in the vocabulary.
    pub builtins: Vec<Outline>,
    pub families: Vec<Family>,
    pub shims: Vec<Shims>,
    pub vocabulary: Vocabulary,
    pub words: Words,
    pub python: python::Python,
}

/// Plain versions of functions that are inline PTX. The evaluator reads them, and probes on the host run them.
pub struct Shims {
    /// The headers that define the real ones. If none is in reach, a probe has no use for the shims.
    pub includes: Vec<String>,
    pub replaces: Vec<String>,
    pub code: String,
}

#[derive(Debug)]
pub struct PackError {
    pub pack: String,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for PackError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.pack, self.line, self.message)
    }
}

impl Packs {
    /// Loads the built-in packs, then the user's, each given by its name and its text.
    pub fn load(extra: &[(String, String)]) -> Result<Packs, PackError> {
        let mut packs = Packs::default();
        for (name, text) in BUILT_IN.into_iter().chain(extra.iter().map(|(name, text)| (name.as_str(), text.as_str())))
        {
            load::add(&mut packs, name, text)?;
        }
        Ok(packs)
    }

    /// One pack without the built-in ones, which take too long to load for each input of a fuzzer.
    #[cfg(any(test, feature = "fuzz"))]
    pub fn alone(text: &str) -> Result<Packs, PackError> {
        let mut packs = Packs::default();
        load::add(&mut packs, "pack", text).map(|()| packs)
    }
}

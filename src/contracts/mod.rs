//! Packs: the laws, recipes and vocabulary of a library, loaded and validated. Knows nothing of how laws are checked.

mod load;
mod python;
mod rule;
mod schema;
mod vocabulary;

use std::fmt;

pub use rule::Rule;
pub use vocabulary::Vocabulary;

use crate::ir::{Expr, Name, Outline, Stmt, TemplateArg};
use crate::source::FileId;

/// The files in which the packs' own C++ is said to stand.
pub const LAW_FILE: FileId = FileId(u32::MAX);
pub const INTRINSIC_FILE: FileId = FileId(u32::MAX - 1);
pub const FALLBACK_FILE: FileId = FileId(u32::MAX - 2);

const BUILT_IN: [(&str, &str); 9] = [
    ("rules/cpp.toml", include_str!("../../rules/cpp.toml")),
    ("rules/cutlass.toml", include_str!("../../rules/cutlass.toml")),
    ("rules/cuda.toml", include_str!("../../rules/cuda.toml")),
    ("rules/tensors.toml", include_str!("../../rules/tensors.toml")),
    ("rules/cute.toml", include_str!("../../rules/cute.toml")),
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
    pub families: Vec<Family>,
    pub shims: Vec<Shims>,
    pub vocabulary: Vocabulary,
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
    #[cfg(test)]
    pub fn alone(text: &str) -> Result<Packs, PackError> {
        let mut packs = Packs::default();
        load::add(&mut packs, "pack", text).map(|()| packs)
    }
}

/// Classes that are built and observed in the same way, with the laws that they obey.
pub struct Family {
    pub name: String,
    /// A class that defines any of these belongs to the family.
    pub methods: Vec<Name>,
    /// Conditions on `It` without which it is some other kind of class after all.
    pub only: Vec<TemplateArg>,
    pub namespaces: Vec<Name>,
    pub includes: Vec<String>,
    pub defines: Defines,
    /// C++ that its laws call, and that its probes therefore compile.
    pub helpers: String,
    /// The constants that a witness lists, each under the name that users know it by.
    pub witness: Vec<(String, TemplateArg)>,
    pub buffer: (Name, TemplateArg),
    pub fragment: Option<(Name, TemplateArg)>,
    pub givens: Vec<Given>,
    pub prepare: Vec<Alternative<Snippet>>,
    pub construct: Vec<Alternative<Snippet>>,
    pub observe: Vec<Alternative<Snippet>>,
    pub sub_byte: Option<SubByte>,
    /// Intrinsics that work on one kind of memory only, and so decide where a probe puts the buffer.
    pub shared_only: Vec<Name>,
    pub global_only: Vec<Name>,
    pub recipes: Vec<Recipe>,
    /// In order of authority.
    pub laws: Vec<Law>,
}

pub type Define = (Name, Vec<Alternative<TemplateArg>>);
pub type Defines = Vec<Define>;

pub struct Alternative<T> {
    pub when: Option<TemplateArg>,
    pub value: T,
}

/// C++ statements, as written and as parsed.
pub struct Snippet {
    pub code: String,
    /// The code on one line.
    pub text: String,
    pub statements: Vec<Stmt>,
}

impl Snippet {
    pub fn names(&self) -> Vec<Name> {
        load::names_in(&self.code)
    }
}

/// An input. Each integer in it ranges over `step * k` for `k` in `least..=most`.
pub struct Given {
    pub name: Name,
    pub ty: TemplateArg,
    pub step: Option<TemplateArg>,
    pub least: i64,
    pub most: i64,
    /// If there are any, the input is not symbolic, and takes these values in turn.
    pub samples: Vec<i64>,
}

pub struct SubByte {
    /// The element's width in bits.
    pub bits: TemplateArg,
    /// A class whose methods use this name means to support types under 8 bits.
    pub marker: Name,
}

/// A way to choose a class's template arguments, by the names of its parameters.
pub struct Recipe {
    pub needs: Vec<Name>,
    pub defines: Defines,
    /// One instantiation each.
    pub cases: Vec<Defines>,
    /// Conditions that rule an instantiation out, although the class's own assertions let it pass.
    pub unless: Vec<TemplateArg>,
}

pub struct Law {
    pub name: String,
    /// `None` for a premise, which is never reported.
    pub rule: Option<Rule>,
    pub authority: Authority,
    /// The method that is judged, which `left` calls.
    pub method: Name,
    /// How many arguments that call has, if `left` spells it out.
    pub arity: Option<usize>,
    /// The methods that either side calls by name.
    pub calls: Vec<Name>,
    pub givens: Vec<Given>,
    /// Statements for the left side only, which run before the object is constructed.
    pub before: Option<Snippet>,
    pub left: Snippet,
    pub right: Snippet,
    /// Whether the family's observer follows both sides.
    pub observe: bool,
    /// How many bytes further the left side must reach.
    pub moves: Option<Expr>,
    pub moves_text: Option<String>,
    pub moves_names: Vec<Name>,
    /// What `moves` would be with the axes exchanged.
    pub transposed: Option<Expr>,
    pub compare: Compare,
    pub limits: Limits,
    pub message: Option<String>,
}

/// When a law applies.
pub struct Limits {
    /// The names of laws that must not be violated.
    pub assumes: Vec<String>,
    pub requires: Vec<TemplateArg>,
    pub unless: Vec<TemplateArg>,
    /// The class must have one of the first members, and none of the second.
    pub has: Vec<Name>,
    pub lacks: Vec<Name>,
    /// The statements that construct the object must use all of these names.
    pub constructed_with: Vec<String>,
    /// The method's comments must hold one of the first phrases, and none of the second.
    pub documented: Vec<String>,
    pub not_documented: Vec<String>,
}

impl Limits {
    /// Whether the law applies to every class that has its methods, short of an exception.
    pub fn is_unconditional(&self) -> bool {
        self.requires.is_empty() && self.documented.is_empty() && self.constructed_with.is_empty()
    }
}

/// What must be the same on both sides of a law.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compare {
    /// The address of each fragment slot that both sides serve. A move may change which accesses are masked.
    #[default]
    Addresses,
    /// That, and which slots they serve.
    Slots,
    /// Only which slots they serve.
    Fragment,
    /// The set of bytes that they touch, for whatever slot.
    Bytes,
}

/// What stands behind a law's right side. Earlier ones win.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Authority {
    Unit,
    Layout,
    Step,
    /// Nothing: either side may be the wrong one.
    #[default]
    Sibling,
}

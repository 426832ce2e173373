//! A family of classes with its recipes and laws, as the checks read them.

use super::Rule;
use crate::ir::{Expr, Name, Stmt, TemplateArg};

/// Classes that are built and observed in the same way, with the laws that they obey.
pub struct Family {
    pub name: String,
    /// A class that defines any of these belongs to the family.
    pub methods: Vec<Name>,
    /// Conditions on `It` without which it is some other kind of class after all.
    pub only: Vec<TemplateArg>,
    /// Names of which a class uses some if it is written for the library.
    pub terms: Vec<Name>,
    pub namespaces: Vec<Name>,
    pub includes: Vec<String>,
    pub defines: Defines,
    /// C++ that its laws call, and that its probes therefore compile.
    pub helpers: String,
    /// The constants that a witness lists, each under the name that users know it by.
    pub witness: Vec<(String, TemplateArg)>,
    pub buffer: (Name, TemplateArg),
    pub fragment: Option<(Name, TemplateArg)>,
    /// Failing that type, the fragment is what the first of these methods takes first.
    pub fragment_of: Vec<Name>,
    /// The role of a type parameter whose name no recipe knows: the first that has a member which is asked of it.
    pub roles: Vec<(Name, Vec<Name>)>,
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
        super::load::names_in(&self.code)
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

impl Recipe {
    /// Whether it gives a value for this name, or asks for a parameter that has it.
    pub fn defines(&self, name: Name) -> bool {
        self.needs.contains(&name) || self.cases.iter().flatten().chain(&self.defines).any(|(own, _)| *own == name)
    }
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
    /// For a law whose left side reads what its right side writes.
    pub sides: Option<Sides>,
    pub limits: Limits,
    pub message: Option<String>,
}

/// How the reads of one route are matched with the writes of the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sides {
    /// By the byte of the value that each serves.
    Values,
    /// In order of address. One side may touch only a part of what the other does.
    Footprints,
}

/// When a law applies.
#[derive(Default)]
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

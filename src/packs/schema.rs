//! A pack as it is written. `docs/packs.md` describes every key.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::{Authority, Compare, Words};

pub type Text = Spanned<String>;
pub type Table<T> = BTreeMap<String, Spanned<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    pub version: Spanned<u32>,
    #[serde(default)]
    pub decoration: Vec<String>,
    pub intrinsics: Option<Text>,
    pub fallback: Option<Text>,
    pub builtins: Option<Text>,
    pub helpers: Option<Text>,
    pub shims: Option<Shims>,
    #[serde(default)]
    pub family: Vec<Family>,
    #[serde(default)]
    pub recipe: Vec<Recipe>,
    #[serde(default)]
    pub law: Vec<Law>,
    #[serde(default)]
    pub kernels: Kernels,
    #[serde(default)]
    pub python: Python,
    #[serde(default)]
    pub words: Words,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Python {
    pub launches: Vec<String>,
    pub starts: Vec<String>,
    pub indices: Vec<String>,
    pub allocations: Vec<String>,
    pub unread: Table<Vec<String>>,
    pub modules: Table<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kernels {
    pub opaque: Vec<String>,
    pub stands_in: Vec<String>,
    pub launches: Vec<String>,
    pub starts: Vec<String>,
    pub bindings: Vec<String>,
    pub operators: Vec<String>,
    pub modules: Vec<String>,
    pub macros: Vec<String>,
    pub calls: Table<String>,
    pub overrides: Table<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub name: Text,
    pub methods: Vec<String>,
    #[serde(default)]
    pub only: Vec<Text>,
    #[serde(default)]
    pub terms: Vec<String>,
    #[serde(default)]
    pub namespaces: Vec<String>,
    #[serde(default)]
    pub includes: Vec<String>,
    #[serde(default)]
    pub define: Table<Choices>,
    #[serde(default)]
    pub witness: Table<String>,
    pub buffer: Declared,
    pub fragment: Option<Declared>,
    #[serde(default)]
    pub given: Table<Given>,
    #[serde(default)]
    pub prepare: Vec<Spanned<Choice>>,
    pub construct: Vec<Spanned<Choice>>,
    #[serde(default)]
    pub observe: Vec<Spanned<Choice>>,
    #[serde(default)]
    pub fragment_of: Vec<String>,
    #[serde(default)]
    pub roles: Vec<Role>,
    pub sub_byte: Option<SubByte>,
    #[serde(default)]
    pub shared_only: Vec<String>,
    #[serde(default)]
    pub global_only: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shims {
    pub includes: Vec<String>,
    pub replaces: Vec<String>,
    pub code: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    pub name: String,
    pub r#type: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Role {
    pub name: String,
    #[serde(default)]
    pub members: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubByte {
    pub bits: Text,
    pub marker: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "C++ text, or a list of alternatives")]
pub enum Choices {
    One(Choice),
    Several(Vec<Choice>),
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "C++ text, or a table with `when` and `use`")]
pub enum Choice {
    Always(String),
    Number(i64),
    When { when: String, r#use: String },
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a C++ type, or a table with `type`, `step`, `least`, `most` and `samples`"
)]
pub enum Given {
    Type(String),
    Table {
        r#type: String,
        step: Option<String>,
        least: Option<i64>,
        most: Option<i64>,
        #[serde(default)]
        samples: Vec<i64>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub family: Option<Text>,
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(default)]
    pub define: Table<Choices>,
    #[serde(default)]
    pub cases: Vec<Table<Choices>>,
    #[serde(default)]
    pub unless: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Law {
    pub family: Option<Text>,
    pub name: Option<String>,
    /// A law without a rule is never reported. Other laws can assume it.
    pub rule: Option<Text>,
    #[serde(default)]
    pub assumes: Vec<Text>,
    #[serde(default)]
    pub authority: Authority,
    /// The law is repeated with each of these in place of `$each`.
    #[serde(default)]
    pub each: Vec<String>,
    pub method: Option<Text>,
    #[serde(default)]
    pub given: Table<Given>,
    pub before: Option<Text>,
    pub left: Text,
    pub right: Option<Text>,
    #[serde(default)]
    pub observe: bool,
    pub moves: Option<Text>,
    pub transposed: Option<Text>,
    #[serde(default)]
    pub compare: Compare,
    #[serde(default)]
    pub requires: Vec<Text>,
    #[serde(default)]
    pub unless: Vec<Text>,
    #[serde(default)]
    pub has: Vec<String>,
    #[serde(default)]
    pub lacks: Vec<String>,
    #[serde(default)]
    pub constructed_with: Vec<String>,
    #[serde(default)]
    pub documented: Vec<String>,
    #[serde(default)]
    pub not_documented: Vec<String>,
    pub message: Option<String>,
}

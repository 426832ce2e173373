//! `addrlint.toml`. No setting in it can name a program to run or a file to write.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::analysis::Patterns;
use crate::packs::Rule;
use crate::{findings, source};

pub const NAME: &str = "addrlint.toml";
const VERSION: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    #[serde(rename = "version", deserialize_with = "version")]
    _version: (),
    pub select: Option<Vec<RuleName>>,
    pub ignore: Vec<RuleName>,
    pub pedantic: bool,
    pub per_path: Vec<PerPath>,
    pub exclude: Vec<Glob>,
    pub force_exclude: bool,
    pub respect_gitignore: Option<bool>,
    pub include_generated: bool,
    pub extensions: Vec<String>,
    pub include_dirs: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub compile_commands: Option<Commands>,
    pub rules: Vec<PathBuf>,
    pub baseline: Option<PathBuf>,
    #[serde(deserialize_with = "jobs")]
    pub jobs: Option<u16>,
    pub format: Option<Format>,
    pub color: Option<Color>,
    pub strict: bool,
    pub exit_zero: bool,
    pub sizes: Option<Sizes>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sizes {
    pub outermost: Option<NonZeroU64>,
    pub inner: Option<NonZeroU64>,
    pub memory: Option<Bytes>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Bytes(pub i128);

impl TryFrom<String> for Bytes {
    type Error = String;

    fn try_from(text: String) -> Result<Bytes, String> {
        let units = [("MiB", 1 << 20), ("GiB", 1 << 30), ("TiB", 1 << 40), ("MB", 1e6 as i128), ("GB", 1e9 as i128)];
        let bytes = units.iter().find_map(|(unit, size)| {
            let count: std::num::NonZeroU32 = text.strip_suffix(unit)?.trim().parse().ok()?;
            Some(Bytes(i128::from(count.get()) * size))
        });
        bytes.ok_or_else(|| "memory must be a whole number of MiB, GiB, TiB, MB or GB, such as \"80GiB\"".into())
    }
}

impl From<Sizes> for findings::Sizes {
    fn from(Sizes { outermost, inner, memory }: Sizes) -> findings::Sizes {
        let usual = findings::Sizes::default();
        findings::Sizes {
            outermost: outermost.map_or(usual.outermost, |size| size.get().into()),
            inner: inner.map_or(usual.inner, |size| size.get().into()),
            memory: memory.map_or(usual.memory, |bytes| bytes.0),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerPath {
    pub paths: Vec<Glob>,
    pub select: Option<Vec<RuleName>>,
    #[serde(default)]
    pub ignore: Vec<RuleName>,
    pub pedantic: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path, or false")]
pub enum Commands {
    Path(PathBuf),
    Search(bool),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Short,
    Json,
    Sarif,
    Github,
    Gitlab,
    Html,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Color {
    Auto,
    Always,
    Never,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct RuleName(pub Rule);

impl TryFrom<String> for RuleName {
    type Error = String;

    fn try_from(name: String) -> Result<RuleName, String> {
        name.parse().map(RuleName)
    }
}

/// Checked while the file is read, so that an error has a line.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(pub String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Glob, String> {
        Patterns::new(Path::new(""), [pattern.as_str()])?;
        Ok(Glob(pattern))
    }
}

fn version<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    match u32::deserialize(input)? {
        VERSION => Ok(()),
        other => Err(D::Error::custom(format!("this addrlint reads version {VERSION}, not version {other}"))),
    }
}

fn jobs<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u16>, D::Error> {
    let jobs = u16::try_from(i64::deserialize(input)?).ok().filter(|count| (1..=1024).contains(count));
    jobs.map(Some).ok_or_else(|| D::Error::custom("jobs must be between 1 and 1024"))
}

/// The nearest configuration at or above a path, as far as the root of its repository.
pub fn find(input: &Path) -> Option<PathBuf> {
    let top = source::repository(input).unwrap_or(Path::new(""));
    // A link that leads nowhere is found too, so that it is reported and not passed over.
    input
        .ancestors()
        .take_while(|folder| folder.starts_with(top))
        .map(|folder| folder.join(NAME))
        .find(|path| path.is_file() || path.is_symlink())
}

/// `name` is what errors call the file.
pub fn parse(text: &str, name: &str) -> Result<File, String> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
        let line = before.matches('\n').count() + 1;
        format!("{name}:{line}: {}{}", with_nearest_name(error.message()), invisible_cause(text, line))
    })
}

/// An addition to an error on a line of TOML that looks right, as one does that was pasted from a web page.
pub fn invisible_cause(text: &str, line: usize) -> &'static str {
    let pasted = text.lines().nth(line - 1).is_some_and(|text| text.contains('\u{a0}'));
    if pasted { "; this line has a no-break space (U+00A0), which TOML does not take for a space" } else { "" }
}

/// Serde lists every valid name after an unknown one.
fn with_nearest_name(message: &str) -> String {
    let kinds = [("unknown field", "key"), ("unknown variant", "value")];
    let mut names = message.split('`').skip(1).step_by(2);
    let reworded = kinds.iter().find(|(prefix, _)| message.starts_with(*prefix)).and_then(|(_, kind)| {
        let unknown = names.next()?;
        let nearest = names.max_by_key(|name| (strsim::jaro_winkler(name, unknown) * 1000.0) as u32)?;
        Some(format!("unknown {kind} `{unknown}`; the nearest is `{nearest}`"))
    });
    reworded.unwrap_or_else(|| message.into())
}

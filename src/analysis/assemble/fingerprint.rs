//! A finding's identity. It is made of tokens and names, and no positions, so that it survives line shifts and
//! reformatting. Baselines hold it, so the way in which it is made must not change.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use crate::analysis::Location;
use crate::frontend;
use crate::packs::Rule;
use crate::source::{is_python, real_path};

pub struct Fingerprints<'r> {
    roots: &'r [PathBuf],
    /// How often each identity has come up again.
    repeats: FxHashMap<String, u32>,
}

impl<'r> Fingerprints<'r> {
    pub fn new(roots: &'r [PathBuf]) -> Fingerprints<'r> {
        Fingerprints { roots, repeats: FxHashMap::default() }
    }

    /// Findings must come in order of place, since a second copy of one is told apart by its number.
    pub fn next(&mut self, rule: Rule, owner: &str, location: &Location) -> String {
        let path = &location.absolute;
        let within = |root: &PathBuf| path.strip_prefix(root).or_else(|_| path.strip_prefix(real_path(root))).ok();
        let path = self.roots.iter().find_map(within).unwrap_or(path).to_string_lossy().replace('\\', "/");
        let identity = format!("{rule}\n{path}\n{}", likeness(owner, location));
        let repeat = self.repeats.entry(identity.clone()).and_modify(|count| *count += 1).or_insert(0);
        format!("{:016x}", fnv(&format!("{identity}\n{repeat}")))
    }
}

/// What copies of one bug under one rule have in common.
pub fn likeness(owner: &str, location: &Location) -> String {
    format!("{owner}\n{}", words(location).join(" "))
}

fn words(location: &Location) -> Vec<&str> {
    let code = location.text.slice(location.range.clone());
    if !is_python(&location.absolute) {
        return frontend::spellings(code);
    }
    // A formatter changes quotes and adds brackets and commas.
    let unquoted = frontend::python::spellings(code).map(|word| word.trim_matches(['"', '\'']));
    unquoted.filter(|word| !["(", ")", ","].contains(word)).collect()
}

/// FNV-1a, which is the same on every platform and in every release.
fn fnv(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

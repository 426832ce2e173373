//! `linguist-generated` in `.gitattributes`.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::gitignore::Gitignore;
use rustc_hash::FxHashMap;

use super::git::Git;
use super::ignores::patterns;

const ATTRIBUTE: &str = "linguist-generated";

/// The attribute files of some workspaces, each read once.
pub struct Attributes {
    roots: Vec<PathBuf>,
    folders: Mutex<FxHashMap<PathBuf, Folder>>,
}

/// What a line says of a file. `None` takes back what others said.
type Setting = Option<bool>;
/// Each run of lines with one setting, in order.
type Lines = Vec<(Gitignore, Setting)>;

#[derive(Default)]
struct Folder {
    lines: Lines,
    /// For the top of a repository, those of `info/attributes`, which win over all others.
    overriding: Option<Lines>,
    files: Vec<PathBuf>,
}

impl Attributes {
    pub fn new(roots: &[PathBuf]) -> Attributes {
        Attributes { roots: roots.to_vec(), folders: Mutex::default() }
    }

    /// Whether the file is declared to be generated or not to be, if either.
    pub fn generated(&self, path: &Path) -> Option<bool> {
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        let last_match = |lines: &Lines| {
            lines.iter().rev().find(|(patterns, _)| patterns.matched(path, false).is_ignore()).map(|run| run.1)
        };
        let mut nearest = None;
        for folder in path.ancestors().skip(1) {
            if !self.roots.iter().any(|root| folder.starts_with(root)) {
                break;
            }
            let known = folders.entry(folder.to_path_buf()).or_insert_with(|| Folder::read(folder));
            nearest = nearest.or_else(|| last_match(&known.lines));
            if let Some(lines) = &known.overriding {
                return last_match(lines).or(nearest).flatten();
            }
        }
        nearest.flatten()
    }

    /// The files that were consulted so far, whether or not they exist.
    pub fn files(&self) -> Vec<PathBuf> {
        let folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        folders.values().flat_map(|folder| folder.files.clone()).collect()
    }
}

impl Folder {
    fn read(folder: &Path) -> Folder {
        let mut files = vec![folder.join(".gitattributes")];
        if folder.join(".git").exists() {
            files.push(Git(folder).shared_file("info/attributes"));
        }
        let mut parsed = files
            .iter()
            .map(|file| super::decode::read(file).map(|read| parse(folder, &read.text)).unwrap_or_default());
        Folder { lines: parsed.next().unwrap_or_default(), overriding: parsed.next(), files }
    }
}

fn parse(folder: &Path, text: &str) -> Lines {
    let mut settings: Vec<(&str, Setting)> = Vec::new();
    let mut macros: FxHashMap<&str, Setting> = FxHashMap::default();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!'])) {
        let split = match line.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"'),
            None => line.split_once([' ', '\t']),
        };
        let Some((pattern, attributes)) = split else { continue };
        let mut last_first = attributes.split_whitespace().rev();
        let Some(setting) = last_first.find_map(|word| setting(word).or_else(|| macros.get(word).copied())) else {
            continue;
        };
        match pattern.strip_prefix("[attr]") {
            Some(name) => drop(macros.insert(name, setting)),
            None => settings.push((pattern, setting)),
        }
    }
    let runs = settings.chunk_by(|first, second| first.1 == second.1);
    runs.map(|run| (patterns(folder, run.iter().map(|line| line.0)), run[0].1)).collect()
}

/// `None` for any other attribute.
fn setting(word: &str) -> Option<Setting> {
    match word.split_once(ATTRIBUTE)? {
        ("-", "") | ("", "=false") => Some(Some(false)),
        ("", "" | "=true") => Some(Some(true)),
        ("!", "") => Some(None),
        _ => None,
    }
}

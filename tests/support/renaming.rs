//! Gives the identifiers that a fixture declares names that say nothing.

use std::collections::BTreeSet;
use std::fs;

use regex::{Captures, Regex};

use super::repository;

const CPP_DECLARATIONS: [&str; 2] = [
    r"(?:\b(?:int|unsigned|long|short|char|bool|float|double|half|void|auto|dim3|struct|class|typename|\w+_t|\w*Tensor\w*|float[24]|u?int[24]|T)\b(?:[\s*&]|const\b|__restrict__)+)(\w+)\s*[,;)=\[({>]",
    r"(?m)^\s*(?:const |constexpr )?(?:int|float|dim3|int64_t|size_t)\b[^(){};\n]*,\s*[*&]?(\w+)\s*=",
];
const PYTHON_DECLARATIONS: [&str; 3] =
    [r"\bdef (\w+)", r"(?m)^\s*(?:for )?([\w, ]+?)(?::\s*[\w.]+)? (?:=|in) ", r"(?s)\bdef \w+\((.*?)\)(?: -> [^:]+)?:"];
/// The languages give these a meaning, and twins are paired by the others.
const KEPT: &str = r"^(?:main|self|cls|_|__\w+|const|char|short|int|long|operator|if|elif|while|return|assert|not)$|(?i:forward|backward|fwd|bwd)";

fn captured(patterns: &[&str], text: &str) -> BTreeSet<String> {
    let all = patterns.iter().flat_map(|pattern| {
        Vec::from_iter(Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_string()))
    });
    all.collect()
}

pub struct Renamer {
    /// The words of the packs. A member, a function or a keyword argument that has one may be a library's.
    library: BTreeSet<String>,
}

impl Renamer {
    pub fn of_the_packs() -> Renamer {
        let paths = fs::read_dir(repository().join("rules")).unwrap().map(|entry| entry.unwrap().path());
        let packs = paths.filter(|path| path.extension().is_some_and(|extension| extension == "toml"));
        Renamer {
            library: captured(&[r"(\w+)"], &String::from_iter(packs.map(|pack| fs::read_to_string(pack).unwrap()))),
        }
    }

    /// Gives the new text, and how many names have changed.
    pub fn rename(&self, text: &str, is_python: bool) -> (String, usize) {
        let code = Regex::new(if is_python { r#"#.*|(?s:""".*?""")"# } else { "//.*" }).unwrap().replace_all(text, "");
        let lists = captured(if is_python { &PYTHON_DECLARATIONS } else { &CPP_DECLARATIONS }, &code);
        let list = Vec::from_iter(lists).join(",");
        let declared = captured(&[r"(?:^|,)\s*\**([A-Za-z_]\w*)"], &list);
        let (members, kept) =
            (captured(&[r"(?:\.|->|::)(\w+)", r"(\w+)(?:=[^=]|\()"], &code), Regex::new(KEPT).unwrap());
        let is_own = |name: &String| !(kept.is_match(name) || members.contains(name) && self.library.contains(name));
        let own = Vec::from_iter(declared.into_iter().filter(is_own));
        let renamed = Regex::new(r"#include.*|ignore\[.*|\w+").unwrap().replace_all(text, |word: &Captures<'_>| {
            // In Python, that is what makes a name private.
            let mark = if is_python && word[0].starts_with('_') { "_" } else { "" };
            own.iter().position(|name| *name == word[0]).map_or(word[0].to_string(), |index| format!("{mark}q{index}"))
        });
        (renamed.into_owned(), own.len())
    }
}

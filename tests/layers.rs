//! Each layer uses only those above it, and nothing that `docs/architecture.md` says it must not know.
#![allow(clippy::unwrap_used)]

mod support;

use regex::Regex;

/// Each layer with the layers and the crates that it may use, besides the ones that all may.
const LAYERS: [(&str, &[&str]); 14] = [
    ("source", &["walkdir", "ignore", "fs", "process"]),
    ("ir", &["source"]),
    ("frontend", &["source", "ir", "tree_sitter", "tree_sitter_cpp", "tree_sitter_python"]),
    ("symbolic", &[]),
    ("layout", &["symbolic"]),
    ("contracts", &["source", "ir", "frontend", "toml"]),
    ("eval", &["source", "ir", "symbolic", "layout"]),
    ("checks", &["source", "ir", "symbolic", "layout", "contracts", "eval"]),
    ("analysis", &["source", "ir", "frontend", "contracts", "eval", "checks", "rayon", "fs"]),
    ("config", &["source", "contracts", "analysis", "toml", "clap"]),
    ("confirm", &["contracts", "analysis", "rayon", "cudarc", "fs", "process"]),
    ("report", &["source", "contracts", "analysis", "confirm", "miette"]),
    ("lsp", &["source", "contracts", "analysis", "config", "report", "gen_lsp_types"]),
    (
        "cli",
        &[
            "source",
            "contracts",
            "analysis",
            "config",
            "lsp",
            "confirm",
            "report",
            "clap",
            "indicatif",
            "fs",
            "process",
        ],
    ),
];
const GUARDED: [&str; 15] = [
    "ignore",
    "gen_lsp_types",
    "tree_sitter",
    "tree_sitter_cpp",
    "tree_sitter_python",
    "walkdir",
    "toml",
    "rayon",
    "miette",
    "clap",
    "indicatif",
    "cudarc",
    "fs",
    "process",
    "net",
];

/// The layers and guarded crates that a file refers to, and may not.
fn trespasses(layer: &str, allowed: &[&str], text: &str) -> Vec<String> {
    let uses = Regex::new(r"crate::(\w+|\{[^;]*\})|super::super::(\w+)|\b(\w+)::|use std::(\w+)").unwrap();
    let word = Regex::new(r"\w+").unwrap();
    let is_layer = |name: &str| LAYERS.iter().any(|(known, _)| *known == name);
    let mut names = Vec::new();
    for found in uses.captures_iter(text) {
        let inner = found.get(1).or(found.get(2)).into_iter().flat_map(|path| word.find_iter(path.as_str()));
        names.extend(inner.map(|word| word.as_str()).filter(|name| is_layer(name)));
        names.extend(
            found.get(3).or(found.get(4)).map(|library| library.as_str()).filter(|name| GUARDED.contains(name)),
        );
    }
    names.into_iter().filter(|name| *name != layer && !allowed.contains(name)).map(String::from).collect()
}

#[test]
fn no_layer_imports_one_that_it_must_not_know() {
    let source = support::repository().join("src");
    for entry in walkdir::WalkDir::new(&source)
        .min_depth(2)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let layer = entry.path().strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        let allowed =
            LAYERS.iter().find(|(name, _)| *name == layer).unwrap_or_else(|| panic!("{layer} is not a known layer")).1;
        let found = trespasses(layer, allowed, &std::fs::read_to_string(entry.path()).unwrap());
        assert!(found.is_empty(), "{} uses {found:?}", entry.path().display());
    }
}

#[test]
fn a_forbidden_import_is_noticed_in_any_form() {
    let text =
        "use crate::{ir, report::json};\nuse tree_sitter::Node;\nfn f() { crate::checks::run(); std::fs::read(p); }";
    assert_eq!(trespasses("eval", &["ir"], text), ["report", "tree_sitter", "checks", "fs"]);
}

//! Each layer uses only those above it, and nothing that `docs/architecture.md` says it must not know.
//! Within a folder, the modules do not import each other in a circle.
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

/// Each layer with the layers and the crates that it may use, besides the ones that all may.
const LAYERS: [(&str, &str); 19] = [
    ("source", "walkdir ignore fs process"),
    ("ir", "source"),
    ("frontend", "source ir tree_sitter tree_sitter_cpp tree_sitter_python"),
    ("symbolic", ""),
    ("layout", "symbolic"),
    ("packs", "source ir frontend toml"),
    ("program", "source ir symbolic"),
    ("machine", "source ir symbolic program"),
    ("lower", "source ir symbolic layout program machine"),
    ("host", "source ir symbolic layout program lower"),
    ("findings", "source ir packs program"),
    ("classes", "source ir symbolic packs program machine lower findings"),
    ("kernels", "source ir symbolic packs program machine lower host findings"),
    ("analysis", "source ir frontend packs program lower host findings classes kernels rayon fs"),
    ("config", "source packs findings analysis toml clap"),
    ("confirm", "source packs findings analysis rayon cudarc fs process"),
    ("report", "source packs findings analysis confirm miette"),
    ("lsp", "source packs findings analysis config report gen_lsp_types"),
    ("cli", "source packs findings analysis config lsp confirm report clap indicatif fs process"),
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
fn trespasses(layer: &str, allowed: &str, text: &str) -> Vec<String> {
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
    names
        .into_iter()
        .filter(|name| *name != layer && !allowed.split(' ').any(|known| known == *name))
        .map(String::from)
        .collect()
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
        "use crate::{ir, report::json};\nuse tree_sitter::Node;\nfn f() { crate::kernels::run(); std::fs::read(p); }";
    assert_eq!(trespasses("lower", "ir", text), ["report", "tree_sitter", "kernels", "fs"]);
}

/// A module's path from the root of the crate.
type Module = Vec<String>;

/// The paths of a `use` tree, such as `a::{b, c::d}`.
fn flatten(tree: &str) -> Vec<Module> {
    let token = Regex::new(r"\bas \w+|\w+|[{},]").unwrap();
    let (mut paths, mut path, mut open) = (Vec::new(), Module::new(), Vec::new());
    for token in token.find_iter(tree).map(|token| token.as_str()).chain([","]) {
        match token {
            "{" => open.push(path.len()),
            "," | "}" => {
                paths.push(path.clone());
                let outer = if token == "}" { open.pop() } else { open.last().copied() };
                path.truncate(outer.unwrap_or(0));
            }
            word if !word.starts_with("as ") => path.push(word.to_owned()),
            _ => {}
        }
    }
    paths
}

/// The paths within the crate that a module's text names.
fn imports(module: &Module, text: &str) -> Vec<Module> {
    let trees = Regex::new(r"use ((?:crate|super)::[^;]*);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let absolute = |path: Module| {
        let up = path.iter().take_while(|segment| *segment == "super").count();
        if up == 0 { path[1..].to_vec() } else { [&module[..module.len() - up], &path[up..]].concat() }
    };
    let trees = trees.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    trees.flat_map(|tree| flatten(tree.as_str())).map(absolute).collect()
}

/// The modules that lie on a circle of imports between siblings, or between two such circles.
fn in_circles(texts: &BTreeMap<Module, String>) -> Vec<String> {
    let mut edges = BTreeSet::new();
    for (module, text) in texts {
        for import in imports(module, text) {
            let shared = module.iter().zip(&import).take_while(|(left, right)| left == right).count();
            if let (Some(from), Some(to)) = (module.get(..=shared), import.get(..=shared))
                && texts.contains_key(to)
            {
                edges.insert((from.join("/"), to.join("/")));
            }
        }
    }
    loop {
        let (users, used): (BTreeSet<String>, BTreeSet<String>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| used.contains(from) && users.contains(to));
        if edges.len() == before {
            return users.into_iter().collect();
        }
    }
}

#[test]
fn the_modules_of_a_folder_do_not_import_each_other_in_a_circle() {
    let source = support::repository().join("src");
    let mut texts = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&source).min_depth(2).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() && entry.file_name() != "tests.rs" {
            let path = entry.path().strip_prefix(&source).unwrap().with_extension("");
            let segments = path.iter().map(|segment| segment.to_str().unwrap().to_owned());
            let text = std::fs::read_to_string(entry.path()).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            texts.insert(segments.filter(|segment| segment != "mod").collect(), product.to_owned());
        }
    }
    assert_eq!(in_circles(&texts), [""; 0]);
}

#[test]
fn a_circle_is_noticed_in_any_form() {
    let texts = [
        ("room/a", "use super::{Shared, b::inner::{One, Two as c}};"),
        ("room/b", ""),
        ("room/b/inner", "fn f() { crate::room::c::run(); }"),
        ("room/c", "use super::a::A;"),
        ("room/d", "use super::a::A;"),
    ];
    let texts = texts.map(|(path, text)| (path.split('/').map(String::from).collect(), text.to_owned()));
    assert_eq!(in_circles(&texts.into()), ["room/a", "room/b", "room/c"]);
}

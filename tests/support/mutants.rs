//! Seeded mutation runs on real kernels: draws sites by pattern, checks each mutant, and compares the survivors with a list.
#![allow(clippy::print_stdout)]

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex::Regex;
use serde_json::Value;

use super::{Random, Scratch, table};

pub struct Kind {
    pub name: &'static str,
    /// What a line must hold to be about addresses. The first group of each pattern is what is replaced.
    pub context: &'static str,
    pub edits: &'static [(&'static str, &'static str)],
    /// The rules that count as catching it.
    pub rules: &'static [&'static str],
}

struct Mutant {
    path: String,
    range: Range<usize>,
    replacement: String,
    line: usize,
    /// The lines of the function around it.
    function: Range<usize>,
}

/// Each finding as its rule, whether it is a default one, and the lines of its places, the primary one first.
type Seen = (String, bool, Vec<(String, Range<usize>)>);

impl Kind {
    fn is_width(&self) -> bool {
        self.rules[0] == "narrow-index"
    }
}

/// The files of a workspace whose text is `wanted`, in order.
pub fn files(scratch: &Scratch, wanted: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let entries = walkdir::WalkDir::new(scratch.path()).sort_by_file_name().into_iter().map(Result::unwrap);
    let paths = entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path());
    let paths = paths.map(|it| it.strip_prefix(scratch.path()).unwrap().to_str().unwrap().replace('\\', "/"));
    paths.filter(|it| std::fs::read_to_string(scratch.path().join(it)).is_ok_and(|text| wanted(it, &text))).collect()
}

fn function_around(path: &str, lines: &[&str], index: usize) -> Range<usize> {
    if path.ends_with(".py") {
        let indent = |it: usize| lines[it].len() - lines[it].trim_start().len();
        let opens = |it: &usize| {
            lines[*it].trim_start().starts_with("def ") && indent(*it) <= 4 && !lines[*it].contains("def grid")
        };
        return (0..=index).rfind(opens).map_or(1, |it| it + 1)
            ..(index + 1..lines.len()).find(opens).unwrap_or(lines.len()) + 1;
    }
    let closes = |it: &usize| lines[*it].starts_with('}');
    (0..index).rfind(closes).map_or(1, |it| it + 2)..(index..lines.len()).find(closes).unwrap_or(lines.len()) + 2
}

fn sites(scratch: &Scratch, paths: &[String], kind: &Kind) -> Vec<Mutant> {
    let context = Regex::new(kind.context).unwrap();
    let edits: Vec<(Regex, &str)> = kind.edits.iter().map(|it| (Regex::new(it.0).unwrap(), it.1)).collect();
    let mut found = Vec::new();
    for path in paths {
        let (text, comment) = (scratch.read(path), if path.ends_with(".py") { "#" } else { "//" });
        let (lines, mut start) = (text.split_inclusive('\n').collect::<Vec<_>>(), 0);
        for (index, line) in lines.iter().enumerate() {
            let code = line.split(comment).next().unwrap();
            for (pattern, template) in
                edits.iter().filter(|_| context.is_match(code) && !code.trim_start().starts_with('*'))
            {
                // A pattern that names a line end runs on into the next line.
                let reach = if pattern.as_str().contains(r"\n") {
                    line.len() + lines.get(index + 1).map_or(0, |it| it.len())
                } else {
                    code.len()
                };
                for captures in pattern.captures_iter(&text[start..start + reach]) {
                    let (place, mut replacement) = (captures.get(1).unwrap(), String::new());
                    captures.expand(template, &mut replacement);
                    if replacement != place.as_str() && place.start() < code.len() {
                        let (range, function) =
                            (start + place.start()..start + place.end(), function_around(path, &lines, index));
                        found.push(Mutant { path: path.clone(), range, replacement, line: index + 1, function });
                    }
                }
            }
            start += line.len();
        }
    }
    found
}

fn findings(scratch: &Scratch, paths: &BTreeSet<&str>) -> Vec<Seen> {
    let document = scratch.check(&[&["--pedantic"], &paths.iter().copied().collect::<Vec<_>>()[..]].concat());
    let place = |it: &Value| {
        let [first, last] = ["line", "end_line"].map(|key| it["location"][key].as_u64().unwrap() as usize);
        (it["location"]["path"].as_str().unwrap().to_string(), first..last + 1)
    };
    let seen = |it: &Value| {
        let places = std::iter::once(it).chain(it["related"].as_array().unwrap()).map(place).collect();
        (it["rule"].as_str().unwrap().to_string(), it["severity"] == "error", places)
    };
    document["findings"].as_array().unwrap().iter().map(seen).collect()
}

/// A mutant is caught by a default finding of the right rule that has a place in its function and was not there before.
/// A width mutant may be caught by a pedantic one, which in C++ must be on its line: in Triton a cast comes lines before
/// the product.
fn catches<'s>(kind: &Kind, mutant: &Mutant, findings: &'s [Seen]) -> Vec<(&'s str, &'s str, usize)> {
    let by_line = kind.is_width() && !mutant.path.ends_with(".py");
    let at = |(path, lines): &(String, Range<usize>)| {
        *path == mutant.path
            && if by_line { lines.contains(&mutant.line) } else { mutant.function.contains(&lines.start) }
    };
    let counts = |it: &&Seen| {
        kind.rules.contains(&it.0.as_str()) && if kind.is_width() { at(&it.2[0]) } else { it.1 && it.2.iter().any(at) }
    };
    findings.iter().filter(counts).map(|it| (it.0.as_str(), it.2[0].0.as_str(), it.2[0].1.start)).collect()
}

/// Checks mutants that cannot be taken for each other in one run: one to a file.
fn survivors<'m>(scratch: &Scratch, mut waiting: Vec<(&'m Kind, &'m Mutant)>) -> Vec<(&'m Kind, &'m Mutant)> {
    let (before, mut survivors) =
        (findings(scratch, &waiting.iter().map(|it| it.1.path.as_str()).collect()), Vec::new());
    while !waiting.is_empty() {
        let mut originals: BTreeMap<&str, String> = BTreeMap::new();
        let is_first = |it: &mut (&'m Kind, &'m Mutant)| {
            !originals.contains_key(it.1.path.as_str())
                && originals.insert(&it.1.path, scratch.read(&it.1.path)).is_none()
        };
        let round: Vec<(&Kind, &Mutant)> = waiting.extract_if(.., is_first).collect();
        for (_, mutant) in &round {
            let mut text = originals[mutant.path.as_str()].clone();
            text.replace_range(mutant.range.clone(), &mutant.replacement);
            scratch.write(&mutant.path, text);
        }
        let after = findings(scratch, &originals.keys().copied().collect());
        originals.iter().for_each(|(path, text)| scratch.write(path, text));
        let survives = |(kind, mutant): &(&Kind, &Mutant)| {
            let [old, new] = [&before, &after].map(|it| catches(kind, mutant, it));
            new.iter().all(|place| {
                new.iter().filter(|it| *it == place).count() <= old.iter().filter(|it| *it == place).count()
            })
        };
        survivors.extend(round.into_iter().filter(survives));
    }
    survivors
}

/// Draws up to `each` mutants of each kind, and asserts that the survivors are those that `list` has for the seed. Gives
/// for each kind how many are caught, and how many change behaviour.
pub fn run(
    scratch: &Scratch,
    paths: &[String],
    kinds: &[Kind],
    (seed, each): (u64, usize),
    list: &str,
) -> Vec<(usize, usize)> {
    let mut random = Random(seed);
    let draw = |kind: &Kind| {
        let mut all = sites(scratch, paths, kind);
        (0..all.len().min(each)).map(|_| all.swap_remove(random.below(all.len()))).collect::<Vec<_>>()
    };
    let drawn: Vec<Vec<Mutant>> = kinds.iter().map(draw).collect();
    assert!(drawn.iter().map(Vec::len).sum::<usize>() >= 100);
    let survivors = survivors(
        scratch,
        kinds.iter().zip(&drawn).flat_map(|(kind, list)| list.iter().map(move |it| (kind, it))).collect(),
    );
    let listed: Vec<Vec<String>> = table(list).into_iter().filter(|it| it[0] == seed.to_string()).collect();
    let (mut found, mut figures) = (BTreeSet::new(), Vec::new());
    for (kind, mutants) in kinds.iter().zip(&drawn) {
        let own: Vec<&Mutant> = survivors.iter().filter(|it| it.0.name == kind.name).map(|it| it.1).collect();
        let equivalent = listed.iter().filter(|it| it[1] == kind.name && it[4] == "equivalent").count();
        println!("{}: {} of {} caught, {equivalent} equivalent", kind.name, mutants.len() - own.len(), mutants.len());
        figures.push((mutants.len() - own.len(), mutants.len() - equivalent));
        for it in own {
            let text = scratch.read(&it.path);
            let place = format!("{}:{}", it.line, it.range.start - text[..it.range.start].rfind('\n').unwrap_or(0));
            println!(
                "{seed}\t{}\t{}\t{place}\t{:?} -> {:?}",
                kind.name,
                it.path,
                &text[it.range.clone()],
                it.replacement
            );
            found.insert([kind.name.to_string(), it.path.clone(), place]);
        }
    }
    let listed = listed.iter().map(|it| [1, 2, 3].map(|column| it[column].clone())).collect();
    assert!(found == listed, "{:#?}", found.symmetric_difference(&listed).take(10).collect::<Vec<_>>());
    figures
}

/// Applies rewrites that keep the addresses to every file, and asserts that they add no default finding.
pub fn assert_harmless(scratch: &Scratch, paths: &[String], rewrites: &[(&str, &str)]) {
    let (paths, mut count) = (paths.iter().map(String::as_str).collect(), 0);
    let rewrites: Vec<(Regex, &str)> = rewrites.iter().map(|it| (Regex::new(it.0).unwrap(), it.1)).collect();
    let lines = || {
        findings(scratch, &paths)
            .into_iter()
            .filter(|it| it.1)
            .map(|it| (it.0, it.2[0].0.clone(), it.2[0].1.start))
            .collect::<BTreeSet<_>>()
    };
    let before = lines();
    for path in &paths {
        let rewrite = |text: String, (pattern, template): &(Regex, &str)| {
            count += pattern.find_iter(&text).count();
            pattern.replace_all(&text, *template).into_owned()
        };
        scratch.write(path, rewrites.iter().fold(scratch.read(path), rewrite));
    }
    println!("{count} rewrites");
    assert!(count >= 100);
    assert_eq!(lines().difference(&before).collect::<Vec<_>>(), Vec::<&(String, String, usize)>::new());
}

/// The seed in `MUTATION_SEED`, or else the first.
pub fn seed() -> u64 {
    std::env::var("MUTATION_SEED").map_or(1, |it| it.parse().unwrap())
}

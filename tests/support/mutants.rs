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
    let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    let paths = paths.map(|path| path.strip_prefix(scratch.path()).unwrap().to_str().unwrap().replace('\\', "/"));
    paths
        .filter(|path| std::fs::read_to_string(scratch.path().join(path)).is_ok_and(|text| wanted(path, &text)))
        .collect()
}

fn function_around(path: &str, lines: &[&str], index: usize) -> Range<usize> {
    if path.ends_with(".py") {
        let indent = |line: usize| lines[line].len() - lines[line].trim_start().len();
        let opens = |line: &usize| {
            lines[*line].trim_start().starts_with("def ") && indent(*line) <= 4 && !lines[*line].contains("def grid")
        };
        return (0..=index).rfind(opens).map_or(1, |line| line + 1)
            ..(index + 1..lines.len()).find(opens).unwrap_or(lines.len()) + 1;
    }
    let closes = |line: &usize| lines[*line].starts_with('}');
    (0..index).rfind(closes).map_or(1, |line| line + 2)..(index..lines.len()).find(closes).unwrap_or(lines.len()) + 2
}

fn sites(scratch: &Scratch, paths: &[String], kind: &Kind) -> Vec<Mutant> {
    let context = Regex::new(kind.context).unwrap();
    let edits: Vec<(Regex, &str)> =
        kind.edits.iter().map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), *replacement)).collect();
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
                    line.len() + lines.get(index + 1).map_or(0, |next| next.len())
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
    let place = |entry: &Value| {
        let [first, last] = ["line", "end_line"].map(|key| entry["location"][key].as_u64().unwrap() as usize);
        (entry["location"]["path"].as_str().unwrap().to_string(), first..last + 1)
    };
    let seen = |finding: &Value| {
        let places = std::iter::once(finding).chain(finding["related"].as_array().unwrap()).map(place).collect();
        (finding["rule"].as_str().unwrap().to_string(), finding["severity"] == "error", places)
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
    let counts = |(rule, is_error, places): &&Seen| {
        kind.rules.contains(&rule.as_str())
            && if kind.is_width() { at(&places[0]) } else { *is_error && places.iter().any(at) }
    };
    findings
        .iter()
        .filter(counts)
        .map(|(rule, _, places)| (rule.as_str(), places[0].0.as_str(), places[0].1.start))
        .collect()
}

/// Checks mutants that cannot be taken for each other in one run: one to a file.
fn survivors<'m>(scratch: &Scratch, mut waiting: Vec<(&'m Kind, &'m Mutant)>) -> Vec<(&'m Kind, &'m Mutant)> {
    let (before, mut survivors) =
        (findings(scratch, &waiting.iter().map(|(_, mutant)| mutant.path.as_str()).collect()), Vec::new());
    while !waiting.is_empty() {
        let mut originals: BTreeMap<&str, String> = BTreeMap::new();
        let is_first = |(_, mutant): &mut (&'m Kind, &'m Mutant)| {
            !originals.contains_key(mutant.path.as_str())
                && originals.insert(&mutant.path, scratch.read(&mutant.path)).is_none()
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
            let [old, new] = [&before, &after].map(|seen| catches(kind, mutant, seen));
            new.iter().all(|place| {
                new.iter().filter(|other| *other == place).count() <= old.iter().filter(|other| *other == place).count()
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
        kinds.iter().zip(&drawn).flat_map(|(kind, list)| list.iter().map(move |mutant| (kind, mutant))).collect(),
    );
    let listed: Vec<Vec<String>> = table(list).into_iter().filter(|row| row[0] == seed.to_string()).collect();
    let (mut found, mut figures) = (BTreeSet::new(), Vec::new());
    for (kind, mutants) in kinds.iter().zip(&drawn) {
        let own: Vec<&Mutant> =
            survivors.iter().filter(|(other, _)| other.name == kind.name).map(|(_, mutant)| *mutant).collect();
        let equivalent = listed.iter().filter(|row| row[1] == kind.name && row[4] == "equivalent").count();
        println!("{}: {} of {} caught, {equivalent} equivalent", kind.name, mutants.len() - own.len(), mutants.len());
        figures.push((mutants.len() - own.len(), mutants.len() - equivalent));
        for mutant in own {
            let text = scratch.read(&mutant.path);
            let place =
                format!("{}:{}", mutant.line, mutant.range.start - text[..mutant.range.start].rfind('\n').unwrap_or(0));
            println!(
                "{seed}\t{}\t{}\t{place}\t{:?} -> {:?}",
                kind.name,
                mutant.path,
                &text[mutant.range.clone()],
                mutant.replacement
            );
            found.insert([kind.name.to_string(), mutant.path.clone(), place]);
        }
    }
    let listed = listed.iter().map(|row| [1, 2, 3].map(|column| row[column].clone())).collect();
    assert!(found == listed, "{:#?}", found.symmetric_difference(&listed).take(10).collect::<Vec<_>>());
    figures
}

/// Applies rewrites that keep the addresses to every file, and asserts that they add no default finding.
pub fn assert_harmless(scratch: &Scratch, paths: &[String], rewrites: &[(&str, &str)]) {
    let (paths, mut count) = (paths.iter().map(String::as_str).collect(), 0);
    let rewrites: Vec<(Regex, &str)> =
        rewrites.iter().map(|(pattern, replacement)| (Regex::new(pattern).unwrap(), *replacement)).collect();
    let lines = || {
        findings(scratch, &paths)
            .into_iter()
            .filter(|(_, is_error, _)| *is_error)
            .map(|(rule, _, places)| (rule, places[0].0.clone(), places[0].1.start))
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
    std::env::var("MUTATION_SEED").map_or(1, |seed| seed.parse().unwrap())
}

//! Seeded mutants of flashinfer's kernels and launches must be caught, and rewrites that keep the addresses must not be.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex::Regex;
use serde_json::Value;
use support::{Random, Scratch, package, table};

const SEED: u64 = 1;
const MUTANTS_OF_EACH_KIND: usize = 28;

struct Kind {
    name: &'static str,
    /// What a line must hold to be about addresses. The first group of each pattern is what is replaced.
    context: &'static str,
    edits: &'static [(&'static str, &'static str)],
    /// The rules that count as catching it.
    rules: &'static [&'static str],
}

const KINDS: [Kind; 5] = [
    Kind {
        name: "ceiling to floor",
        context: r"\b\w*(?:grid|nblks|blocks|rounds|iters)\w* *[=(]|for \(",
        edits: &[
            (r"((?:\w+::)?ceil_div\(([\w *.]+), ([\w *.]+)\))", "(($2) / ($3))"),
            (r"(\(([\w *.]+) \+ [\w.]+ - 1\) /)", "($2) /"),
        ],
        rules: &["dropped-tail"],
    },
    Kind {
        name: "guard dropped",
        context: r"^ *if \(",
        edits: &[
            (
                r"if \(((?:\([^()]*\)|[\w *+])*\b(?:\w*idx|\w*_id|tid|tx|i|row|token)\b(?:\([^()]*\)|[\w *+)])* < [a-z_.]+)\) \{",
                "true",
            ),
            (r"if \((\w*(?:idx|_id|tid|row|token) >= [a-z_.]+)\) (?:\{|return)", "false"),
        ],
        rules: &["unguarded-tail", "layout-exceeds-buffer", "byte-count"],
    },
    Kind {
        name: "strides swapped",
        context: "",
        edits: &[(r"[(, ](([\w.]*stride\w*), ([\w.]*stride\w*))[,)]", "$3, $2")],
        rules: &["wrong-stride"],
    },
    Kind {
        name: "widening cast removed",
        context: r"\[|\* *\w+ =|ptr|offset",
        edits: &[
            (r"(static_cast<(?:u?int64_t|size_t)>)\(\w+\) \* [\w.]+(?:[^\w.<]|$)", ""),
            (r"(\((?:u?int64_t|size_t)\))\w+ \* \w", ""),
        ],
        rules: &["narrow-index"],
    },
    Kind {
        name: "sizeof removed",
        context: r"(?:smem|shared|shm)\w*(?:size|bytes)\w* =|_smem =|cudaMem",
        edits: &[(r"( \* sizeof\(\w+\))", ""), (r"(sizeof\(\w+\) \* )", "")],
        rules: &["byte-count", "offset-unit", "layout-exceeds-buffer", "misaligned-access"],
    },
];

const HARMLESS: [(&str, &str); 4] = [
    (r"\bceil_div\(([\w.]+), ([\w.]+)\)", "((($1) - 1) / ($2) + 1)"),
    (r"\bblockIdx\.x \* blockDim\.x \+ threadIdx\.x\b", "threadIdx.x + blockDim.x * blockIdx.x"),
    (r"\bif \((\w+) < (\w+)\) \{", "if (!($2 <= $1)) {"),
    (r"\b(\w+) \* sizeof\((\w+)\);", "sizeof($2) * $1;"),
];

struct Mutant {
    path: String,
    range: Range<usize>,
    replacement: String,
    line: usize,
    /// The lines of the function around it.
    function: Range<usize>,
}

/// flashinfer's `include` by itself, and the files in it that hold both a kernel and a launch.
fn corpus() -> (Scratch, Vec<String>) {
    let (scratch, include) = (Scratch::new(), package("flashinfer").join("flashinfer/data/include"));
    scratch.copy_in(&include, "");
    let paths = walkdir::WalkDir::new(scratch.path())
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    let paths = paths.map(|it| it.path().strip_prefix(scratch.path()).unwrap().to_str().unwrap().replace('\\', "/"));
    let launches = |text: String| text.contains("__global__") && (text.contains("<<<") || text.contains("cudaLaunch"));
    let paths = paths.filter(|it| launches(scratch.read(it))).collect();
    (scratch, paths)
}

fn sites(path: &str, text: &str, kind: &Kind) -> Vec<Mutant> {
    let (context, lines) = (Regex::new(kind.context).unwrap(), text.split_inclusive('\n').collect::<Vec<_>>());
    let edits: Vec<(Regex, &str)> = kind.edits.iter().map(|it| (Regex::new(it.0).unwrap(), it.1)).collect();
    let (mut found, mut start) = (Vec::new(), 0);
    for (index, line) in lines.iter().enumerate() {
        let code = line.split("//").next().unwrap();
        for (pattern, template) in
            edits.iter().filter(|_| context.is_match(code) && !code.trim_start().starts_with('*'))
        {
            for captures in pattern.captures_iter(code) {
                let (place, mut replacement) = (captures.get(1).unwrap(), String::new());
                captures.expand(template, &mut replacement);
                let closes = |it: &usize| lines[*it].starts_with('}');
                let function = (0..index).rfind(closes).map_or(1, |it| it + 2)
                    ..(index..lines.len()).find(closes).unwrap_or(lines.len()) + 2;
                let range = start + place.start()..start + place.end();
                found.extend((replacement != place.as_str()).then(|| Mutant {
                    path: path.into(),
                    range,
                    replacement,
                    line: index + 1,
                    function,
                }));
            }
        }
        start += line.len();
    }
    found
}

/// Each finding as its rule, whether it is a default one, and the lines of its places, the primary one first.
type Seen = (String, bool, Vec<(String, Range<usize>)>);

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

/// A mutant is caught by a finding of the right rule that has a place at it and was not there before. A width mutant
/// needs the primary place on its line; any other needs a default finding with some place in its function.
fn catches(kind: &Kind, mutant: &Mutant, findings: &[Seen]) -> usize {
    let is_width = kind.rules == ["narrow-index"];
    let at = |(path, lines): &(String, Range<usize>)| {
        *path == mutant.path
            && if is_width { lines.contains(&mutant.line) } else { mutant.function.contains(&lines.start) }
    };
    let counts = |it: &&Seen| {
        kind.rules.contains(&it.0.as_str()) && if is_width { at(&it.2[0]) } else { it.1 && it.2.iter().any(at) }
    };
    findings.iter().filter(counts).count()
}

/// Checks mutants that cannot be taken for each other in one run: one to a file, or for widths one to a line.
fn survivors<'m>(scratch: &Scratch, kind: &Kind, mut waiting: Vec<&'m Mutant>, before: &[Seen]) -> Vec<&'m Mutant> {
    let mut survivors = Vec::new();
    while !waiting.is_empty() {
        let mut taken = BTreeSet::new();
        let mut round: Vec<&Mutant> = waiting
            .extract_if(.., |it| {
                taken.insert((it.path.clone(), if kind.rules == ["narrow-index"] { it.line } else { 0 }))
            })
            .collect();
        round.sort_by_key(|it| std::cmp::Reverse(it.range.start));
        let originals: BTreeMap<&str, String> =
            round.iter().map(|it| (it.path.as_str(), scratch.read(&it.path))).collect();
        for mutant in &round {
            let mut text = scratch.read(&mutant.path);
            text.replace_range(mutant.range.clone(), &mutant.replacement);
            scratch.write(&mutant.path, text);
        }
        let after = findings(scratch, &originals.keys().copied().collect());
        originals.iter().for_each(|(path, text)| scratch.write(path, text));
        survivors.extend(round.into_iter().filter(|it| catches(kind, it, &after) <= catches(kind, it, before)));
    }
    survivors
}

#[test]
fn the_mutants_that_survive_are_the_listed_ones() {
    let (scratch, paths) = corpus();
    let mut random = Random(SEED);
    let draw = |kind: &Kind| {
        let mut all: Vec<Mutant> = paths.iter().flat_map(|path| sites(path, &scratch.read(path), kind)).collect();
        (0..all.len().min(MUTANTS_OF_EACH_KIND)).map(|_| all.swap_remove(random.below(all.len()))).collect::<Vec<_>>()
    };
    let drawn: Vec<Vec<Mutant>> = KINDS.iter().map(draw).collect();
    assert!(drawn.iter().map(Vec::len).sum::<usize>() >= 100);
    let before = findings(&scratch, &drawn.iter().flatten().map(|it| it.path.as_str()).collect());
    let listed = table("kernel-mutants.tsv");
    let mut found = BTreeSet::new();
    for (kind, mutants) in KINDS.iter().zip(&drawn) {
        let survivors = survivors(&scratch, kind, mutants.iter().collect(), &before);
        let equivalent = listed.iter().filter(|it| it[0] == kind.name && it[3] == "equivalent").count();
        println!(
            "{}: {} of {} caught, {equivalent} equivalent",
            kind.name,
            mutants.len() - survivors.len(),
            mutants.len()
        );
        for it in survivors {
            let column = it.range.start - scratch.read(&it.path)[..it.range.start].rfind('\n').unwrap_or(0);
            println!("{}\t{}\t{}:{column}", kind.name, it.path, it.line);
            found.insert([kind.name.to_string(), it.path.clone(), format!("{}:{column}", it.line)]);
        }
    }
    assert_eq!(found, listed.iter().map(|it| [0, 1, 2].map(|column| it[column].clone())).collect());
}

#[test]
fn harmless_rewrites_add_no_finding() {
    let (scratch, paths) = corpus();
    let rewrites = HARMLESS.map(|it| (Regex::new(it.0).unwrap(), it.1));
    // The attention kernels take most of the time, and have few of these forms.
    let paths: BTreeSet<&str> = paths.iter().map(String::as_str).filter(|it| !it.contains("attention/")).collect();
    let lines = |found: Vec<Seen>| {
        found
            .into_iter()
            .filter(|it| it.1)
            .map(|it| (it.0, it.2[0].0.clone(), it.2[0].1.start))
            .collect::<BTreeSet<_>>()
    };
    let (before, mut count) = (lines(findings(&scratch, &paths)), 0);
    for path in &paths {
        let rewrite = |text: String, (pattern, template): &(Regex, &str)| {
            count += pattern.find_iter(&text).count();
            pattern.replace_all(&text, *template).into_owned()
        };
        scratch.write(path, rewrites.iter().fold(scratch.read(path), rewrite));
    }
    println!("{count} rewrites");
    assert!(count >= 100);
    assert_eq!(
        lines(findings(&scratch, &paths)).difference(&before).collect::<Vec<_>>(),
        Vec::<&(String, String, usize)>::new()
    );
}

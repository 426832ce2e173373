//! Seeded mutants of CUTLASS's correct iterators must be caught, and rewrites that keep the addresses must not be.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex::Regex;
use support::{Random, Scratch, places, table};

const SEED: u64 = 1;
const MUTANTS_OF_EACH_KIND: usize = 30;
/// Only the first few of each kind are checked, unless a seed is named.
const USUALLY_CHECKED: usize = 5;

/// A constant, a size or a stride.
const FACTOR: &str = r"(?:sizeof_bits<\w+>::value|sizeof\(\w+\)|(?:\w+::)*k[A-Z]\w+|stride_\b)";

/// Each kind with its patterns and what replaces them.
fn kinds() -> Vec<(&'static str, Vec<(String, &'static str)>)> {
    let swaps = [
        ("row\\(\\)", "column()"),
        ("column\\(\\)", "row()"),
        ("contiguous\\(\\)", "strided()"),
        ("strided\\(\\)", "contiguous()"),
    ];
    let constants =
        [("kRow", "::kColumn"), ("kColumn", "::kRow"), ("kContiguous", "::kStrided"), ("kStrided", "::kContiguous")];
    let axes = swaps
        .map(|(from, to)| (format!(r"\b{from}"), to))
        .into_iter()
        .chain(constants.map(|(from, to)| (format!(r"::{from}\b"), to)));
    vec![
        ("drop a factor", vec![(format!(r" [*/] {FACTOR}"), "")]),
        ("invert a factor", vec![(format!(r" \* ({FACTOR})"), " / $1"), (format!(r" / ({FACTOR})"), " * $1")]),
        ("double a factor", vec![(format!(r" ([*/]) ({FACTOR})"), " $1 (2 * $2)")]),
        ("swap axes", axes.collect()),
        ("flip a sign", vec![(r" \+= ".into(), " -= "), (" -= ".into(), " += "), (r" \+ ".into(), " - ")]),
    ]
}

struct Mutant {
    path: String,
    range: Range<usize>,
    replacement: String,
    line: usize,
    method: String,
}

/// The file and first line of each class. The list is fixed, so that a seed draws the same mutants in every release.
fn correct_classes() -> Vec<(String, usize)> {
    table("mutant-classes.tsv").into_iter().map(|row| (row[0].clone(), row[1].parse().unwrap())).collect()
}

/// The bodies of the methods that move an iterator or make its accesses, in the class that starts on `line`.
fn address_methods(text: &str, line: usize) -> Vec<(String, Range<usize>)> {
    let head = Regex::new(r"(?m)^ +(?:[\w:<>*&]+ +)+[&*]? *(add_\w+_offset|(?:load|store)(?:_with_(?:pointer|byte)_offset)?|operator(?:\+\+|--|\+=|-=)|get)\([^;{]*\{").unwrap();
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let end = start + text[start..].find("\n};").unwrap_or(0);
    let body = |found: regex::Captures| {
        let open = start + found.get(0).unwrap().end();
        let mut depth = 1;
        let length = text[open..].find(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        });
        (found[1].to_string(), open..open + length.unwrap())
    };
    head.captures_iter(&text[start..end]).map(body).collect()
}

fn sites(cutlass: &Scratch, classes: &[(String, usize)], patterns: &[(String, &str)]) -> Vec<Mutant> {
    let patterns: Vec<_> = patterns.iter().map(|(pattern, to)| (Regex::new(pattern).unwrap(), *to)).collect();
    let mut mutants = Vec::new();
    for (path, line) in classes {
        let text = cutlass.read(path);
        for (method, body) in address_methods(&text, *line) {
            for (found, to) in patterns
                .iter()
                .flat_map(|(pattern, to)| pattern.captures_iter(&text[body.clone()]).map(move |found| (found, to)))
            {
                let range = body.start + found.get(0).unwrap().start()..body.start + found.get(0).unwrap().end();
                let before = text[..range.start].rsplit('\n').next().unwrap().trim_start();
                let line = before.to_string() + text[range.start..].lines().next().unwrap();
                // Comments change nothing, and loop bounds, guards and branch conditions are no part of an address.
                if before.contains("//")
                    || before.starts_with("bool")
                    || line.contains(" < ")
                    || ["for", "if", "} else if", "static_assert"].iter().any(|keyword| before.starts_with(keyword))
                {
                    continue;
                }
                let mut replacement = String::new();
                found.expand(to, &mut replacement);
                mutants.push(Mutant {
                    path: path.clone(),
                    line: text[..range.start].matches('\n').count() + 1,
                    range,
                    replacement,
                    method: method.clone(),
                });
            }
        }
    }
    mutants
}

#[test]
fn mutants_that_change_an_address_are_caught() {
    let cutlass = Scratch::cutlass();
    let classes = correct_classes();
    let named = std::env::var("MUTATION_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let (seed, checked) = named.map_or((SEED, USUALLY_CHECKED), |seed| (seed, MUTANTS_OF_EACH_KIND));
    let rows = table("mutants.tsv").into_iter().filter(|row| row[0] == seed.to_string());
    let listed: BTreeMap<String, String> = rows.map(|row| (row[1..4].join("\t"), row[4].clone())).collect();
    let mut random = Random(seed);
    let mut before = BTreeMap::new();
    let (mut survivors, mut caught, mut counted) = (BTreeSet::new(), 0, 0);
    for (kind, patterns) in kinds() {
        let mut candidates = sites(&cutlass, &classes, &patterns);
        let (sites, mut tally) = (candidates.len(), [0; 3]);
        let drawn = (0..MUTANTS_OF_EACH_KIND).map(|_| candidates.swap_remove(random.below(candidates.len())));
        for mutant in Vec::from_iter(drawn).into_iter().take(checked) {
            let known =
                before.entry(mutant.path.clone()).or_insert_with(|| places(&cutlass.check(&[&mutant.path]))).clone();
            let original = cutlass.read(&mutant.path);
            let mut mutated = original.clone();
            mutated.replace_range(mutant.range.clone(), &mutant.replacement);
            cutlass.write(&mutant.path, mutated);
            let found = places(&cutlass.check(&[&mutant.path])).iter().any(|place| !known.contains(place));
            cutlass.write(&mutant.path, &original);
            let column = original[..mutant.range.start].rsplit('\n').next().unwrap().len() + 1;
            let key = format!("{}:{}:{column}\t{}\t{kind}", mutant.path, mutant.line, mutant.method);
            tally[if found {
                0
            } else {
                1 + usize::from(listed.get(&key).is_some_and(|label| label == "equivalent"))
            }] += 1;
            assert!(!(found && listed.contains_key(&key)), "tests/data/mutants.tsv lists {key}, which is caught");
            survivors.extend((!found).then_some(key));
        }
        println!("{kind}: {} caught, {} missed, {} equivalent, of {sites} sites", tally[0], tally[1], tally[2]);
        (caught, counted) = (caught + tally[0], counted + tally[0] + tally[1]);
    }
    println!("{caught} of {counted} caught, in {} classes", classes.len());
    let unlisted: Vec<_> = survivors.iter().filter(|survivor| !listed.contains_key(*survivor)).cloned().collect();
    assert!(unlisted.is_empty(), "survivors that tests/data/mutants.tsv does not list:\n{}", unlisted.join("\n"));
    assert!(counted >= 3 * checked && (named.is_none() || caught * 10 >= counted * 9), "{caught} of {counted}");
}

/// Each keeps every line where it is, so that findings can be compared by place. Those of a group are made together.
const REWRITES: [[(&str, &str, &str); 4]; 2] = [
    [
        (
            "reorder a product",
            r"(= |\(|\+ )(\w+(?:\.\w+\(\))?) \* ((?:\w+::)+k\w+|sizeof_bits<Element>::value|sizeof\(Element\))",
            "$1$3 * $2",
        ),
        ("hoist", r"(?m)^( +)(\w*(?:pointer|offset)_) \+= ([^;\n]+);", "$1{ auto const hoisted = $3; $2 += hoisted; }"),
        ("rename members", r"\b(byte_offset|address_iterator|iterator|ref)_\b", "my_${1}_member"),
        ("rename template parameters", r"\b(Shape|Element|ThreadMap)_\b", "T$1"),
    ],
    [
        (
            "move a conversion to a helper",
            r"\+= (\w+) \* sizeof_bits<Element>::value / 8;",
            "+= bytes_in<Element>($1);",
        ),
        ("move a product to a helper", r"(= |\(|\+ )(\w+\.\w+\(\)) \* (Shape::k\w+)", "${1}scaled($2, $3)"),
        ("spell out +=", r"(?m)^( +)(\w*(?:pointer|offset)_) \+= ([^;\n]+);", "$1$2 = $2 + ($3);"),
        ("rename parameters", r"\b(pointer_offset|tile_offset|frag_ptr)\b", "arg_$1"),
    ],
];

const HELPERS: &str = "template <typename T, typename N> auto bytes_in(N n) { return n * sizeof_bits<T>::value / 8; } \
                       inline int scaled(int count, int size) { return count * size; }";

#[test]
fn rewrites_that_keep_the_addresses_add_no_finding() {
    let cutlass = Scratch::cutlass();
    let before = cutlass.check(&[]);
    let files: BTreeSet<String> = correct_classes().into_iter().map(|(path, _)| path).collect();
    let originals: Vec<_> = files.iter().map(|path| (path, cutlass.read(path))).collect();
    let common = cutlass.read("cutlass/numeric_size.h");
    cutlass.write("cutlass/numeric_size.h", format!("{common}\nnamespace cutlass {{ {HELPERS} }}\n"));
    for group in REWRITES {
        originals.iter().for_each(|(path, text)| cutlass.write(path, text));
        for (name, pattern, replacement) in group {
            let (pattern, mut sites) = (Regex::new(pattern).unwrap(), 0);
            for path in &files {
                let text = cutlass.read(path);
                sites += pattern.find_iter(&text).count();
                cutlass.write(path, pattern.replace_all(&text, replacement).as_bytes());
            }
            assert!(sites >= 20, "{name}: {sites} sites");
        }
        let (after, names) = (cutlass.check(&[]), group.map(|rewrite| rewrite.0));
        assert_eq!(places(&after), places(&before), "{names:?}");
        // A derived class in a file that is not rewritten may no longer compile, and is then not counted.
        let [after, before] = [&after, &before].map(|scan| scan["summary"]["checks"]["unknown"].as_u64().unwrap());
        assert!(after <= before, "{names:?}: {after} for {before}");
    }
}

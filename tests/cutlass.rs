//! The real headers of CUTLASS 4.2.0.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod support;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use support::pitch_linear::{CONVERT_OFFSET, Edit, HEADER, MENDED, UPSTREAM_FIX, edited};
use support::{Scratch, places, table};

static PRINTED: LazyLock<String> = LazyLock::new(|| scan("3"));
static SCAN: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(&PRINTED).unwrap());

fn scan(jobs: &str) -> String {
    Scratch::cutlass().run(&["check", "--format", "json", "--jobs", jobs]).stdout
}

#[test]
fn every_known_bug_is_reported_and_no_lookalike_is() {
    let found = places(&SCAN);
    for row in table("cutlass-cases.tsv") {
        let lines: Vec<u64> = row[3].split(',').map(|line| line.parse().unwrap()).collect();
        let within = |first: u64, last: u64| {
            found.iter().any(|(path, line, _)| *path == row[2] && (first..=last).contains(line))
        };
        match row[0].as_str() {
            // A statement may start on the line before the one that is listed.
            "bug" => assert!(lines.iter().all(|&line| within(line - 1, line)), "{row:?}"),
            _ => assert!(!within(lines[0] - 2, lines[1] + 2), "{row:?}"),
        }
    }
}

#[test]
fn the_findings_are_the_labelled_ones_and_nine_in_ten_are_real() {
    let labelled = table("cutlass-findings.tsv");
    let listed: Vec<String> = labelled.iter().map(|row| format!("{} {}", row[0], row[1])).collect();
    let found: Vec<String> = places(&SCAN).iter().map(|(path, line, rule)| format!("{path}:{line} {rule}")).collect();
    let missing =
        |from: &[String], of: &[String]| of.iter().filter(|place| !from.contains(place)).cloned().collect::<Vec<_>>();
    assert!(found == listed, "new: {:#?}\ngone: {:#?}", missing(&listed, &found), missing(&found, &listed));
    assert!(labelled.iter().filter(|row| row[2] == "real").count() * 10 >= labelled.len() * 9);
}

#[test]
fn most_classes_and_most_checks_are_decided() {
    let checks = &SCAN["summary"]["checks"];
    let count = |verdict: &str| checks[verdict].as_u64().unwrap();
    assert!(
        count("unknown") * 5 <= count("held") + count("sampled") + count("violated") + count("unknown"),
        "{checks}"
    );
    let totals = Scratch::cutlass().run(&["show", "."]).stdout;
    let row =
        Regex::new(r"(\d+) +(\d+) +(\d+) +\d+ +\d+  add_pointer_offset\(n\) moves").unwrap().captures(&totals).unwrap();
    let decided: u64 = (1..=3).map(|column| row[column].parse::<u64>().unwrap()).sum();
    assert!(decided >= 170, "{decided}");
    assert!(totals.contains("Reasons for unknown:"));
    assert_eq!((&SCAN["summary"]["files"], &SCAN["summary"]["skipped"]), (&802.into(), &Value::Array(Vec::new())));
}

#[test]
fn the_witness_is_small_and_says_what_hides_it() {
    let findings = SCAN["findings"].as_array().unwrap();
    let load = findings
        .iter()
        .find(|finding| finding["location"]["path"] == HEADER && finding["location"]["line"] == 165)
        .unwrap();
    let (witness, values) = (&load["witness"], &load["witness"]["values"]);
    let numbers =
        [&values["sizeof_bits<Element>"], &values["ThreadMap::kElementsPerAccess"], &values["t[0]"], &values["t[1]"]];
    assert_eq!(numbers.map(|number| number.as_i64().unwrap()), [32, 4, 1, 0]);
    assert_eq!((&witness["expected"], &witness["actual"]), (&256.into(), &64.into()));
    assert_eq!(load["hidden_when"][0], "ThreadMap::kElementsPerAccess == 1");
    assert_eq!(load["related"][0]["location"]["line"], 207);
    assert_eq!(
        findings.iter().map(|finding| finding["fingerprint"].as_str()).collect::<BTreeSet<_>>().len(),
        findings.len()
    );
}

#[test]
fn blame_follows_authority_through_wrong_and_right_fixes() {
    let cutlass = Scratch::cutlass();
    let released = cutlass.read(HEADER);
    let blamed = |edits: &[Edit]| {
        cutlass.write(HEADER, edited(&released, edits));
        places(&cutlass.check(&[HEADER])).into_iter().map(|(_, line, _)| line).collect::<Vec<_>>()
    };
    assert_eq!(blamed(&[]), [165, 234]);
    assert_eq!(blamed(&[UPSTREAM_FIX]), [165, 207, 234]);
    assert_eq!(blamed(&[CONVERT_OFFSET]), [165, 248]);
    assert_eq!(blamed(&MENDED), [0; 0]);
}

#[test]
fn output_is_the_same_for_any_number_of_jobs() {
    assert!(scan("1") == *PRINTED);
}

/// A law with the same text on both sides can only be violated by a fault in the evaluator.
#[test]
fn no_function_differs_from_itself() {
    let routes = [
        ("load", "it.load(frag);"),
        ("store", "it.store(frag);"),
        ("load", "it.load(frag, t);"),
        ("store", "it.store(frag, t, n);"),
        ("load_with_pointer_offset", "it.load_with_pointer_offset(frag, n);"),
        ("store_with_byte_offset", "it.store_with_byte_offset(frag, n);"),
        ("add_pointer_offset", "it.add_pointer_offset(n);"),
        ("add_tile_offset", "it.add_tile_offset(t);"),
        ("operator++", "it++; ++it;"),
        ("operator-=", "it -= t;"),
    ];
    let mut random = support::Random(7);
    let mut law = |(method, route): (&str, &str)| {
        let (step, tile_step) = (1 + random.below(40), 1 + random.below(5));
        format!(
            "[[law]]\nname = 'itself: {route}'\nrule = 'offset-unit'\nmethod = '{method}'\nleft = '{route}'\nright = '{route}'\nobserve = true\n\
             given = {{ n = {{ type = 'int', step = '{step}' }}, t = {{ type = 'Tile', step = '{tile_step}' }} }}\n"
        )
    };
    let cutlass = Scratch::cutlass();
    cutlass.write("self.toml", format!("version = 1\n{}", routes.map(&mut law).concat()));
    let totals = cutlass.run(&["show", ".", "--rules", "self.toml"]).stdout;
    let rows: Vec<_> = Regex::new(r"(\d+) +(\d+) +(\d+) +\d+ +\d+  itself: ").unwrap().captures_iter(&totals).collect();
    let sum = |column: usize| rows.iter().map(|row| row[column].parse::<u64>().unwrap()).sum::<u64>();
    assert_eq!((rows.len(), sum(3)), (routes.len(), 0), "{totals}");
    assert!(sum(1) > 500, "{totals}");
}

//! The simulator on whole programs that compute-sanitizer has run. `gpu.rs` holds the table's other half against a GPU.
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::BTreeSet;
use std::fs;

use support::{Scratch, fixture, places, repository, table};

fn rules(name: &str, faulty: u8) -> String {
    let scratch = Scratch::with("a.cu", fixture(&format!("sanitizer/{name}.cu")));
    let document = scratch.check(&["-D", &format!("FAULTY={faulty}")]);
    let rules = BTreeSet::from_iter(places(&document).into_iter().map(|(_, _, rule)| rule));
    if rules.is_empty() { "-".into() } else { Vec::from_iter(rules).join(",") }
}

#[test]
fn each_faulty_program_gives_its_listed_rules_and_its_correct_twin_gives_none() {
    let rows = table("sanitizer.tsv");
    assert_eq!(rows.len(), fs::read_dir(repository().join("fixtures/sanitizer")).unwrap().count());
    for row in rows {
        assert_eq!([rules(&row[0], 1), rules(&row[0], 0)], [&row[2], "-"], "{}", row[0]);
    }
}

//! Whole programs with a fault in a descriptor, an mbarrier or a pipeline. `gpu.rs` runs their correct twins.
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::BTreeSet;
use std::fs;

use support::{Scratch, fixture, places, repository, table};

fn rules(name: &str, faulty: u8) -> String {
    let scratch = Scratch::with("a.cu", fixture(&format!("hopper/{name}.cu")));
    let document = scratch.check(&["-D", &format!("FAULTY={faulty}")]);
    assert!(document["launches"].as_array().unwrap().iter().all(|launch| launch["status"] == "ran"), "{name}");
    Vec::from_iter(BTreeSet::from_iter(places(&document).into_iter().map(|(_, _, rule)| rule))).join(",")
}

#[test]
fn each_faulty_program_gives_its_listed_rule_and_its_correct_twin_gives_none() {
    let rows = table("hopper.tsv");
    assert_eq!(rows.len(), fs::read_dir(repository().join("fixtures/hopper")).unwrap().count());
    for row in rows {
        assert_eq!([rules(&row[0], 1), rules(&row[0], 0)], [&row[1], ""], "{}", row[0]);
    }
}

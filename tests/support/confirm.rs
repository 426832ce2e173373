//! What the host and the GPU tests of `confirm` share.

use serde_json::Value;

use super::pitch_linear::{Edit, HEADER, MENDED, UPSTREAM_FIX, edited};
use super::{Scratch, table};

pub fn confirm(scratch: &Scratch, args: &[&str]) -> Value {
    let output = scratch.run(&[&["confirm", "--format", "json"], args].concat());
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {}", output.stderr))
}

pub fn findings(document: &Value) -> &[Value] {
    document["findings"].as_array().unwrap()
}

/// The known bugs of which every listed line has a confirmed finding.
pub fn confirmed_bugs(document: &Value) -> Vec<String> {
    let confirmed = |path: &str, line: u64| {
        findings(document).iter().any(|it| {
            let at = &it["location"];
            at["path"] == path
                && (at["line"] == line || at["line"] == line - 1)
                && it["confirmation"]["verdict"] == "confirmed"
        })
    };
    let bugs = table("cutlass-cases.tsv").into_iter().filter(|row| row[0] == "bug");
    bugs.filter(|row| row[3].split(',').all(|line| confirmed(&row[2], line.parse().unwrap())))
        .map(|row| row[1].clone())
        .collect()
}

/// The bytes that the real class moves by: as released, with upstream's fix, and mended.
pub fn assert_pitch_linear_distances(args: &[&str]) {
    let cutlass = Scratch::cutlass();
    let released = cutlass.read(HEADER);
    let run = |edits: &[Edit], more: &[&str]| {
        cutlass.write(HEADER, edited(&released, edits));
        confirm(&cutlass, &[&[HEADER], args, more].concat())
    };
    let distances = |edits: &[Edit]| -> Vec<[i64; 3]> {
        let figures = |it: &Value| {
            assert_eq!(it["confirmation"]["verdict"], "confirmed", "{it}");
            [&it["location"]["line"], &it["confirmation"]["actual"], &it["confirmation"]["expected"]]
                .map(|it| it.as_i64().unwrap())
        };
        findings(&run(edits, &[])).iter().map(figures).collect()
    };
    assert_eq!(distances(&[]), [[165, 64, 256], [234, 4, 16]]);
    assert_eq!(distances(&[UPSTREAM_FIX]), [[165, 64, 256], [207, 64, 256], [234, 4, 16]]);
    let mended = run(&MENDED, &["--all"]);
    let laws = mended["laws"].as_array().unwrap();
    assert!(findings(&mended).is_empty() && laws.len() > 20, "{mended}");
    assert!(laws.iter().all(|it| it["run"]["verdict"] == "agrees"), "{mended}");
}

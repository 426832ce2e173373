//! The HTML report in headless Chromium.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Scratch, fixture, hostile};
use crate::toolbox::{npm, succeed};

/// What the page shows at first, and under each pair of a rule and a part of a path.
fn visit(scratch: &Scratch, args: &[&str], filters: Value) -> Value {
    scratch.run(&[args, &["--format", "html", "--output", "report.html"]].concat());
    let mut node = Command::new("node");
    node.arg("visit.js").arg(scratch.path().join("report.html")).arg(filters.to_string());
    let seen: Value = serde_json::from_str(&succeed(node.current_dir(npm("node", "tests/tools/node")))).unwrap();
    assert_eq!(seen["trouble"], json!([]));
    seen
}

#[test]
fn the_report_shows_routes_and_memory_filters_them_and_keeps_text_as_text() {
    let scratch = hostile::scratch();
    scratch.write("src/strip.h", fixture("sample/strip_iterator.h"));
    let seen = visit(
        &scratch,
        &["check"],
        json!([["offset-unit", ""], ["", "STRIP"], ["offset-unit", "<script>"], ["", "nothing"]]),
    );
    assert_eq!(seen["filtered"], json!([[0, 1], [1, 2], [0], []]));
    let (odd, load) = (&seen["findings"][0], &seen["findings"][2]);
    assert!(odd["text"].as_str().unwrap().contains(hostile::MARKUP));
    let marks = [
        "tile.contiguous() * Shape::kContiguous / ThreadMap::kElementsPerAccess",
        "tile.contiguous() * Shape::kContiguous",
        "Shape::kContiguous * tile.contiguous()",
    ];
    assert_eq!(load["marks"], json!(marks));
    // At 8 bytes in a cell, as the browser has laid them out.
    assert!(load["text"].as_str().unwrap().contains("with 8 in a cell"));
    assert_eq!(load["cells"], json!({"expected": 256 / 8, "actual": 64 / 8}));
}

#[test]
fn the_report_of_confirm_shows_what_the_real_code_did() {
    let scratch = Scratch::with("panels.h", fixture("panels/panels.h"));
    scratch.write("panels.toml", fixture("panels/panels.toml"));
    let seen = visit(&scratch, &["confirm", "--rules", "panels.toml", "--backend", "host"], json!([]));
    let text = seen["findings"][0]["text"].as_str().unwrap();
    assert!(text.contains("confirmed on the host: 64 against 16 expected") && text.contains("actual byte"), "{text}");
}

//! The HTML report in headless Chromium.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Scratch, fixture, hostile};
use crate::toolbox::{npm, succeed};

/// What the page shows at first, and under each pair of a rule and a part of a path.
fn visit(scratch: &Scratch, args: &[&str], filters: Value) -> Value {
    scratch.write("report.html", scratch.run(&[args, &["--format", "html"]].concat()).stdout);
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

const ROWS: &str = "\
__global__ void fill(float *y, int width) { if (threadIdx.x < width) y[blockIdx.x * width + threadIdx.x] = blockIdx.x; }
at::Tensor short_grid() { auto y = at::empty({4, 32}); fill<<<3, 32>>>(y.data_ptr<float>(), 32); return y; }
void long_grid() { auto y = at::empty({4, 32}); fill<<<5, 32>>>(y.data_ptr<float>(), 32); }
__global__ void mark(int *y) { y[blockIdx.x * 16 + threadIdx.x] = blockIdx.x; }
void overlap() { auto y = at::zeros({3, 16}, at::kInt); mark<<<2, 32>>>(y.data_ptr<int>()); }
";

#[test]
fn a_faulty_buffer_is_drawn_in_its_shape_with_its_blocks_and_its_fault() {
    let scratch = Scratch::with("a.cu", ROWS);
    let report = visit(&scratch, &["check"], json!([]));
    let cases = [
        ("short_grid", "missed", 0.25, 3, "4 × 32"),
        ("long_grid", "overrun", 0.25, 4, "4 × 32"),
        ("overlap", "raced", 0.33, 2, "3 × 16"),
    ];
    for (entry, mark, share, colours, shape) in cases {
        let played = visit(&scratch, &["simulate", "a.cu", "--entry", entry], json!([]));
        let has_mark = |buffer: &&Value| buffer[mark].as_f64() > Some(0.0);
        for page in [&played, &report] {
            let buffer = page["buffers"].as_array().unwrap().iter().find(has_mark).expect(entry);
            assert!((buffer[mark].as_f64().unwrap() - share).abs() < 0.06, "{buffer}");
            assert!(buffer["colours"] == colours && buffer["text"].as_str().unwrap().contains(shape), "{buffer}");
        }
    }
}

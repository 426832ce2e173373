//! `addrlint contracts`, its warnings, and Python wrappers of C++ functions.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::Value;
use support::{Scratch, example, repository};

const ALIGNED: &str = "scale alignment x.data_ptr() % 16 == 0";

fn extension() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy_in(&repository().join("tests/data/extension"), "");
    scratch
}

fn entries(scratch: &Scratch) -> Vec<Value> {
    let output = scratch.run(&["contracts", "--format", "json"]);
    assert_eq!(output.code, 0, "{}", output.stderr);
    serde_json::from_str::<Value>(&output.stdout).unwrap()["entries"].as_array().unwrap().clone()
}

/// Each as its entry point, its kind and its condition.
fn unchecked(scratch: &Scratch) -> Vec<String> {
    let mut clauses = Vec::new();
    for entry in entries(scratch) {
        let needs = entry["needs"].as_array().unwrap().iter().filter(|need| need["checked"] == false);
        clauses.extend(needs.map(|need| {
            [&entry["name"], &need["kind"], &need["condition"]].map(|field| field.as_str().unwrap()).join(" ")
        }));
    }
    clauses
}

#[test]
fn a_contract_is_printed_as_the_manual_shows_it() {
    let scratch = extension();
    assert_eq!(scratch.run(&["contracts"]).stdout, example("docs/contracts.md", "text"));
    let markdown = scratch.run(&["contracts", "--format", "markdown"]).stdout;
    assert!(
        markdown.contains("## `scale`") && markdown.contains("| `x.size(1) % 4 == 0` | divisible | yes |"),
        "{markdown}"
    );
}

#[test]
fn each_check_that_the_wrapper_loses_is_one_clause_and_one_finding() {
    let cases = [
        ("    assert gains.numel() == rows\n", "", "extent gains.numel() >= x.size(0)"),
        ("    assert rows <= 65535\n", "", "limit x.size(0) <= 65535"),
        ("    assert width <= 1024\n", "", "limit x.size(1) <= 1024"),
        ("width % 4 != 0", "False", "divisible x.size(1) % 4 == 0"),
        ("x.contiguous()", "x", "layout x.is_contiguous()"),
    ];
    let whole = extension();
    assert_eq!((unchecked(&whole), whole.findings(&["--pedantic"]).len()), (vec![ALIGNED.into()], 1));
    for (old, new, clause) in cases {
        let scratch = extension();
        scratch.replace("ops.py", old, new);
        assert_eq!(
            Vec::from_iter(unchecked(&scratch).into_iter().filter(|own| own != ALIGNED)),
            [format!("scale {clause}")]
        );
        assert_eq!(scratch.findings(&["--pedantic"]).len(), 2, "{clause}");
    }
}

#[test]
fn a_wrapper_that_allocates_too_little_is_an_error_in_a_check_of_either_file() {
    for binding in [
        r#"PYBIND11_MODULE(ext, m) { m.def("other", &other).def("scale", &scale_rows); }"#,
        r#"TORCH_LIBRARY(ext, m) { m.def("scale(Tensor! out, Tensor x, Tensor gains) -> ()"); m.impl("scale", torch::kCUDA, &scale_rows); }"#,
        "TVM_FFI_DLL_EXPORT_TYPED_FUNC(scale, scale_rows);",
    ] {
        let scratch = extension();
        scratch.write("rows.cu", format!("{}{binding}\n", scratch.read("rows.cu").split("PYBIND11").next().unwrap()));
        scratch.replace("ops.py", "empty((rows,", "empty((rows - 1,");
        scratch.replace(
            "ops.py",
            "_C.scale",
            if binding.starts_with("TORCH") { "torch.ops.ext.scale.default" } else { "_C.scale" },
        );
        for path in [".", "rows.cu", "ops.py"] {
            assert_eq!(scratch.findings(&[path]), ["rows.cu:9 out-of-bounds"], "{binding}, {path}");
        }
    }
}

#[test]
fn an_error_that_the_only_wrapper_rules_out_is_dropped() {
    let scratch = extension();
    scratch.replace("rows.cu", "dim3(1, rows), 256", "dim3(1, rows), width");
    scratch.replace("rows.cu", "  int rows =", "  TORCH_CHECK(x.size(1) <= 4096);\n  int rows =");
    assert!(scratch.findings(&[]).is_empty());
    scratch.write("more.py", "from . import _C\ndef any_width(out, x, gains):\n    _C.scale(out, x, gains)\n");
    assert_eq!(scratch.findings(&[]), ["rows.cu:15 launch-limit"]);
}

#[test]
fn a_change_to_the_wrapper_alone_is_new_under_since() {
    let scratch = extension();
    scratch.git(&["init", "--quiet"]);
    scratch.commit();
    scratch.replace("ops.py", "    assert rows <= 65535\n", "");
    assert_eq!(scratch.findings(&["--pedantic", "--since", "HEAD"]), ["rows.cu:14 launch-limit"]);
}

#[test]
fn a_function_with_no_wrapper_is_the_entry_point_and_a_gap_shows() {
    let scratch = extension();
    std::fs::remove_file(scratch.path().join("ops.py")).unwrap();
    assert!(unchecked(&scratch).contains(&"scale_rows layout out.is_contiguous()".into()));
    assert_eq!(entries(&scratch)[0]["complete"], true);
    scratch.replace("rows.cu", "  out[at] = value;", "  vendor_store(out + at, value);");
    assert_eq!(entries(&scratch)[0]["complete"], false);
    assert!(scratch.run(&["contracts"]).stdout.contains("It may need more"));
}

#[test]
fn a_private_launcher_gives_its_contract_to_its_public_caller() {
    let source = "\
import triton
import triton.language as tl
@triton.jit
def pick(out, table, ids, width, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    row = tl.load(table + tl.load(ids + tl.program_id(0)) * width + cols, mask=cols < width)
    tl.store(out + tl.program_id(0).to(tl.int64) * width + cols, row, mask=cols < width)
def _launch(table, ids):
    (count,), (_, width) = ids.shape, table.shape
    out = table.new_empty(count, width)
    pick[(count,)](out, table, ids, width, 512)
    return out
def look_up(weights, tokens):
    return _launch(weights.contiguous(), tokens.contiguous())
";
    let clauses = unchecked(&Scratch::with("a.py", source));
    assert!(clauses.iter().all(|clause| clause.starts_with("look_up ")), "{clauses:?}");
    assert!(clauses.contains(&"look_up contents the values of tokens are indices in range".into()), "{clauses:?}");
}

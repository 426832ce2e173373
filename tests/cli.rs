//! The commands, their formats, flags and exit codes.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::{Value, json};
use support::{Scratch, fixture, places};

fn sample() -> Scratch {
    Scratch::with("a.h", fixture("sample/strip_iterator.h"))
}

fn lines(document: &Value) -> Vec<u64> {
    places(document).into_iter().map(|(_, line, _)| line).collect()
}

/// Wording is kept apart from meaning: this is the only test that fixes it.
#[test]
fn the_text_report_is_the_one_in_the_readme() {
    let scratch = Scratch::with("fixtures/sample/row_cursor.h", fixture("sample/row_cursor.h"));
    scratch.write("fixtures/sample/add.cu", fixture("sample/add.cu"));
    let output = scratch.run(&["check", "fixtures/sample"]);
    let readme = std::fs::read_to_string(support::repository().join("README.md")).unwrap();
    let shown = Vec::from_iter(readme.split("```text\n").skip(1).map(|rest| rest.split("```").next().unwrap()));
    let trimmed: String = output.stdout.lines().map(|line| line.trim_end().to_string() + "\n").collect();
    assert!(shown.len() == 2 && shown.iter().all(|report| trimmed.contains(report)), "{trimmed}");
    assert_eq!((output.code, output.stderr.as_str()), (1, ""));
}

#[test]
fn short_and_json_have_their_documented_form() {
    let short = sample().run(&["check", "--format", "short"]).stdout;
    assert!(
        short.starts_with("a.h:26:5: error: ")
            && short.ends_with(" [load-store-mismatch]\n")
            && short.lines().count() == 2,
        "{short}"
    );
    let document = sample().check(&[]);
    let finding = &document["findings"][1];
    assert_eq!(document["version"], 1);
    assert_eq!(finding["location"], json!({"path": "a.h", "line": 39, "column": 21, "end_line": 39, "end_column": 91}));
    assert_eq!([&finding["severity"], &finding["confidence"], &finding["witness"]["unit"]], ["error", "high", "bytes"]);
    assert_eq!(
        document["summary"]["hidden"],
        json!({"pedantic": 0, "suppressed": 0, "baseline": 0, "vendored_files": 0, "generated_files": 0})
    );
}

#[test]
fn exit_codes() {
    let scratch = sample();
    scratch.write("plain/b.h", "int x;\n");
    scratch.write("empty/notes.txt", "");
    let expected: [(&[&str], i32); 9] = [
        (&["check"], 1),
        (&["check", "--exit-zero"], 0),
        (&["check", "plain"], 0),
        (&["check", "a.h", "--exclude", "a.h", "--force-exclude"], 0),
        (&["check", "a.h", "--exclude", "a.h"], 1),
        (&["check", "empty"], 2),
        (&["check", "--exclude", "["], 2),
        (&["check", "--jobs", "0"], 2),
        (&["show", "missing.h:3"], 2),
    ];
    for (args, code) in expected {
        assert_eq!(scratch.run(args).code, code, "{args:?}");
    }
    let output = scratch.run(&["check", "--select", "ofset-unit"]);
    assert!(output.code == 2 && output.stderr.contains("`offset-unit`"));
}

#[test]
fn a_cause_is_reported_under_the_first_of_its_rules_that_is_selected() {
    let rules = |args: &[&str]| places(&sample().check(args)).into_iter().map(|(_, _, rule)| rule).collect::<Vec<_>>();
    assert_eq!(rules(&["--select", "offset-unit"]), ["offset-unit"]);
    assert_eq!(rules(&["--ignore", "offset-unit,load-store-mismatch"]), ["tile-offset-mismatch"]);
}

#[test]
fn a_suppression_covers_its_line_or_the_next_declaration_under_any_of_the_causes_rules() {
    let text = fixture("sample/strip_iterator.h");
    let text = text.replace("// BUG load-store-mismatch", "// addrlint: ignore[tile-offset-mismatch] known");
    let text = text.replace(
        "/// Moves the iterator by `count` elements.",
        "/* addrlint: ignore[swapped-axes, offset-unit] known */",
    );
    let document = Scratch::with("a.h", &text).check(&[]);
    assert_eq!((lines(&document), &document["summary"]["hidden"]["suppressed"]), (vec![], &2.into()));
    let document = Scratch::with("a.h", text.replace("swapped-axes", "swaped-axes")).check(&[]);
    assert_eq!(lines(&document), [23, 26]);
    assert!(document["findings"][0]["message"].as_str().unwrap().contains("`swapped-axes`"));
}

#[test]
fn a_plain_sizeof_is_pedantic() {
    let text = fixture("rules/offset-unit/correct.h")
        .replace("elements * sizeof_bits<Element>::value / 8", "elements * sizeof(Element)");
    let scratch = Scratch::with("a.h", text);
    assert_eq!((lines(&scratch.check(&[])), &scratch.check(&[])["summary"]["hidden"]["pedantic"]), (vec![], &1.into()));
    let finding = &scratch.check(&["--pedantic"])["findings"][0];
    assert_eq!([&finding["rule"], &finding["severity"]], ["sub-byte-size", "warning"]);
}

#[test]
fn a_witness_that_rests_on_an_unresolved_name_has_low_confidence() {
    let scratch = Scratch::with(
        "a.h",
        fixture("rules/offset-unit/bug.h")
            .replace("  char *at;", "  static_assert(Supported<Element>::value); char *at;"),
    );
    assert!(lines(&scratch.check(&[])).is_empty());
    assert_eq!(scratch.check(&["--pedantic"])["findings"][0]["confidence"], "low");
}

#[test]
fn fingerprints_survive_line_shifts_and_reformatting() {
    let prints = |text: String| {
        let document = Scratch::with("a.h", text).check(&[]);
        [0, 1].map(|index| document["findings"][index]["fingerprint"].as_str().unwrap().to_string())
    };
    let text = fixture("sample/strip_iterator.h");
    assert_eq!(prints(format!("\n\n{}", text.replace(" * ", "*").replace(" += ", "\n += "))), prints(text));
}

#[test]
fn vendored_generated_and_excluded_files_are_counted_and_not_reported() {
    let (scratch, text) = (Scratch::new(), fixture("rules/offset-unit/bug.h"));
    scratch.write("third_party/lib/a.h", &text);
    scratch.write("old/b.h", &text);
    scratch.write("made.CUH", format!("// Generated by a script. Do not edit.\n{text}"));
    let paths = |args: &[&str]| places(&scratch.check(args)).into_iter().map(|(path, ..)| path).collect::<Vec<_>>();
    let hidden = &scratch.check(&[])["summary"]["hidden"];
    assert_eq!([&hidden["vendored_files"], &hidden["generated_files"]], [1, 1]);
    assert_eq!(paths(&[]), ["old/b.h"]);
    assert_eq!(paths(&["--exclude", "old", "--include-generated"]), ["made.CUH"]);
    assert_eq!(paths(&["third_party/lib", "made.CUH", "./made.CUH"]), ["made.CUH", "third_party/lib/a.h"]);
}

#[test]
fn a_large_file_counts_as_generated_by_its_start_alone() {
    let (scratch, text) = (Scratch::new(), fixture("rules/offset-unit/bug.h"));
    let (mark, filler) = ("// Generated by a script. Do not edit.\n", "extern int filler;\n".repeat(4000));
    scratch.write("made.h", format!("{mark}{filler}{text}"));
    scratch.write("written.h", format!("{filler}{mark}{text}"));
    let paths = |args: &[&str]| places(&scratch.check(args)).into_iter().map(|(path, ..)| path).collect::<Vec<_>>();
    assert_eq!(scratch.check(&[])["summary"]["hidden"]["generated_files"], 1);
    assert_eq!(paths(&[]), ["written.h"]);
    assert_eq!(paths(&["--include-generated"]), ["made.h", "written.h"]);
}

#[test]
fn defines_and_include_folders_decide_what_is_read() {
    let scratch = Scratch::with("a.h", fixture("causes/hidden_branch.h"));
    assert!(scratch.check(&[])["findings"][0]["message"].as_str().unwrap().contains("__CUDA_ARCH__ >= 1000"));
    assert!(lines(&scratch.check(&["-D", "__CUDA_ARCH__=900"])).is_empty());

    let elsewhere = Scratch::with("scale.h", "#define SCALE(n) (n)\n");
    scratch.write(
        "a.h",
        format!("#include <scale.h>\n{}", fixture("rules/offset-unit/correct.h").replace("bytes(n)", "SCALE(n)")),
    );
    assert!(scratch.run(&["show", "a.h"]).stdout.contains("scale.h"));
    assert_eq!(lines(&scratch.check(&["-I", elsewhere.path().to_str().unwrap()])).len(), 1);
}

#[test]
fn show_prints_formulas_for_the_method_on_a_line() {
    let shown = sample().run(&["show", "a.h:39"]).stdout;
    assert!(
        shown.contains("violated") && shown.contains("it.load(frag, t);  ->  byte 48*stride*t[1] + 64*t[0]"),
        "{shown}"
    );
    assert!(!shown.contains("add_pointer_offset(n) moves"), "{shown}");
}

#[test]
fn output_goes_to_a_file_but_never_over_a_source_file() {
    let scratch = sample();
    let output = scratch.run(&["check", "--format", "json", "--output", "out.json"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, ""));
    assert_eq!(serde_json::from_str::<Value>(&scratch.read("out.json")).unwrap(), scratch.check(&[]));
    assert_eq!(scratch.run(&["check", "--output", "a.h"]).code, 2);
    assert_eq!(scratch.read("a.h"), fixture("sample/strip_iterator.h"));
    assert!(scratch.run(&["check", "--output", "no/such/out"]).stderr.contains("no/such/out"));
    assert!(scratch.run(&["check", "--color", "always"]).stdout.contains('\x1b'));
}

#[test]
fn a_bad_pack_is_refused_with_its_line() {
    let pack = fixture("panels/panels.toml");
    let faults = [
        ("version = 1", "version = 2", "version 1"),
        ("rule = \"offset-unit\"", "rule = \"offset-units\"", "`offset-unit`"),
        ("left = \"it.jump(c);\"", "left = \"it.jump(c;\"", "C++ statements"),
        ("moves = \"n * sizeof(Scalar)\"", "moves = \"n * * \"", "C++ expression"),
        ("authority = \"unit\"", "authorty = \"unit\"", "authorty"),
        ("needs = [\"Scalar\", \"Lanes\"]", "family = \"panel\"", "unknown family"),
        ("namespaces = [\"panels\"]", "namespaces = panels", "string"),
    ];
    for (good, bad, cause) in faults {
        let line = pack.lines().position(|line| line == good).unwrap() + 1;
        let scratch = sample();
        scratch.write("bad.toml", pack.replacen(good, bad, 1));
        let output = scratch.run(&["check", "--rules", "bad.toml"]);
        assert!(
            output.code == 2 && output.stderr.contains(&format!("bad.toml:{line}: ")) && output.stderr.contains(cause),
            "{}",
            output.stderr
        );
    }
    let scratch = Scratch::with("bad.toml", "version = 1\nfallback = '''\nint fine;\nvoid f() { return +; }\n'''\n");
    assert!(scratch.run(&["check", "--rules", "bad.toml"]).stderr.contains("bad.toml:4: "));
}

//! Bad input gets a message that names the file and the cause, and the file beside it keeps its findings.
#![allow(clippy::unwrap_used)]

mod support;

use support::{Random, Scratch, fixture, places};

fn beside_a_good_file(content: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::with("bad.h", content);
    scratch.write("good.h", fixture("rules/offset-unit/bug.h"));
    scratch
}

#[test]
fn a_missing_path_is_named_and_the_rest_is_checked() {
    let output = beside_a_good_file("").run(&["check", "nowhere.h", "good.h"]);
    assert!(output.code == 2 && output.stderr.contains("nowhere.h: no such file") && output.stdout.contains("good.h"));
}

#[test]
fn a_file_past_a_limit_is_skipped_by_name_and_cause() {
    let class = fixture("rules/offset-unit/bug.h");
    let bomb: String = (1..40).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
    let cases = [
        (b"\x7fELF\x02\x00\x00".to_vec(), "binary file"),
        (format!("int x = {}1;", "(".repeat(100_000)).into_bytes(), "nesting deeper"),
        ("#if 1\n".repeat(100_000).into_bytes(), "nesting deeper"),
        (format!("{bomb}M39\n{class}").into_bytes(), "macro expansion"),
    ];
    for (content, cause) in cases {
        let scratch = beside_a_good_file(content);
        let output = scratch.run(&["check"]);
        assert!(
            output.code == 1 && output.stderr.contains("bad.h") && output.stderr.contains(cause),
            "{}",
            output.stderr
        );
        assert!(output.stdout.contains("good.h"));
        assert_eq!(scratch.check(&[])["summary"]["skipped"][0]["path"], "bad.h");
        assert_eq!(scratch.run(&["check", "--strict"]).code, 2);
    }
}

#[test]
fn endless_code_ends_as_an_unknown_with_a_reason() {
    let class = fixture("rules/offset-unit/correct.h");
    let endless = [
        ("", "for (;;) {}".to_string(), "step budget"),
        ("", "add_pointer_offset(n);".into(), "calls nest"),
        (
            "template <int N> struct Up { static int const v = Up<N + 1>::v; };",
            "at += Up<0>::v;".into(),
            "nest past the limit",
        ),
        ("template <int N> struct Up : Up<N + 1> {};", "Up<0> up;".into(), "nest past the limit"),
        ("", format!("at += n{};", " + 1".repeat(50_000)), "does not parse"),
        ("", format!("at += {}n;", "!".repeat(50_000)), "does not parse"),
        (
            "template <typename T> struct Id {};",
            format!("{}int{} x;", "Id<".repeat(20_000), " >".repeat(20_000)),
            "cannot follow",
        ),
    ];
    for (before, body, reason) in endless {
        let scratch = beside_a_good_file(format!("{before}\n{}", class.replace("at += bytes(n);", &body)));
        let shown = scratch.run(&["show", "bad.h"]).stdout;
        assert!(shown.contains(reason), "{reason}: {shown}");
        assert_eq!(places(&scratch.check(&[])).len(), 1);
    }
}

#[test]
fn other_encodings_and_line_ends_keep_the_findings_in_place() {
    let text = fixture("rules/offset-unit/bug.h");
    let place = |content: Vec<u8>| Scratch::with("a.h", content).check(&[])["findings"][0]["location"].clone();
    let latin = [text.as_bytes(), b"// caf\xe9\n"].concat();
    let utf16 = [0xff, 0xfe].into_iter().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect();
    let forms =
        [text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{feff}{text}")].map(String::into_bytes);
    for form in forms.into_iter().chain([latin.clone(), utf16]) {
        assert_eq!(place(form), place(text.clone().into_bytes()));
    }
    assert!(Scratch::with("a.h", latin).run(&["check"]).stderr.contains("a.h: invalid UTF-8 on line"));
}

#[cfg(unix)]
#[test]
fn users_text_stays_text_in_a_terminal() {
    let padding = format!("/* \x1b[2J \u{202e} {} */ at += n;", "\u{e9}".repeat(100_000));
    let scratch = Scratch::with("a\x1b[31m\n.h", fixture("rules/offset-unit/bug.h").replace("at += n;", &padding));
    for args in [&["check"][..], &["check", "--format", "short"], &["show", "."]] {
        let output = scratch.run(args);
        assert!(
            output.stdout.contains("[31m")
                && !output.stdout.contains(['\x1b', '\u{202e}'])
                && output.stdout.len() < 5000
        );
    }
    assert!(scratch.run(&["check"]).stdout.contains("at += n;"));
}

#[test]
fn damaged_code_never_crashes() {
    let (scratch, mut random) = (Scratch::new(), Random(3));
    let pieces = [
        "{", "}", "(", ")", "<", ">", ";", ",", "::", "=", "template", "operator", "struct", "using", "\"", "/*",
        "\n#if\n", "0", "\u{e9}",
    ];
    let originals = ["sample/strip_iterator.h", "causes/language.h", "causes/swapped_shape.h"].map(fixture);
    for index in 0..600 {
        let mut text = originals[index % 3].clone();
        for _ in 0..1 + random.below(3) {
            let start = text.floor_char_boundary(random.below(text.len()));
            let end = text.floor_char_boundary(start + random.below(12));
            text.replace_range(start..end, if random.below(3) == 0 { "" } else { pieces[random.below(pieces.len())] });
        }
        scratch.write(format!("{index}/a.h"), text);
    }
    let summary = &scratch.check(&[])["summary"];
    assert_eq!(summary["files"], 600, "{}", summary["skipped"]);
}

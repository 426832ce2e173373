//! Files as people save them give the findings of the clean file, at the same line and column.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::{Value, json};
use support::{Scratch, fixture, scaled_by_macro};

/// The ways to save a text. A comment in a legacy encoding takes the place of each `COMMENT`.
fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 =
        |text: &str, unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let comment = |bytes: &[u8]| text.split("COMMENT").map(str::as_bytes).collect::<Vec<_>>().join(bytes);
    let crlf = text.replace('\n', "\r\n");
    let tabs = text.lines().map(|line| "\t".repeat(line.len() - line.trim_start().len()) + line.trim_start() + "\n");
    vec![
        ("CRLF", crlf.clone().into()),
        ("CR", text.replace('\n', "\r").into()),
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16 LE", utf16(&crlf, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(text, u16::to_be_bytes)),
        ("UTF-8", comment("caf\u{e9} \u{4e2d}\u{6587}".as_bytes())),
        ("Latin-1", comment(b"gr\xf6\xdfe, caf\xe9")),
        ("GBK", comment(b"\xd6\xd0\xce\xc4")),
        ("GBK that ends in the byte of a backslash", comment(b"\xd6\xd0\x81\x5c")),
        ("Shift JIS that ends in the byte of a backslash", comment(b"\x89\xc2\x94\x5c")),
        ("tabs", tabs.collect::<String>().into()),
        ("no last newline", text.trim_end().into()),
    ]
}

fn findings(scratch: &Scratch, args: &[&str]) -> Value {
    scratch.check(args)["findings"].clone()
}

/// Saves one file in every form, and compares all that is said of the findings with what is said for the clean file.
fn assert_same_in_every_form(scratch: &Scratch, name: &str, text: &str, args: &[&str], count: usize) {
    scratch.write(name, text);
    let clean = findings(scratch, args);
    assert_eq!(clean.as_array().unwrap().len(), count, "{name}");
    for (form, bytes) in forms(text) {
        scratch.write(name, bytes);
        assert_eq!(findings(scratch, args), clean, "{name} with {form}");
    }
}

/// Sources with one finding each, and a comment before every line that may have one.
fn sources() -> Vec<(&'static str, String)> {
    let commented = |mark: &str, text: String| text.lines().map(|line| format!("{mark} COMMENT\n{line}\n")).collect();
    let continued = "#define BLOCKS(n) \\\n  ((n) / 256)\n";
    let kernel: String = commented("//", fixture("rules/dropped-tail/bug.cu").replace("n / 256", "BLOCKS(n)"));
    let (python, _) = include_str!("../fixtures/examples/elementwise.py").split_once("def stale_tile").unwrap();
    let python = commented("#", python.into()).replace("// 256,)]", "// \\\n        256,)]");
    vec![
        ("a.py", python),
        ("a.h", commented("//", fixture("rules/offset-unit/bug.h"))),
        ("a.cu", format!("{continued}{kernel}")),
    ]
}

#[test]
fn sources_in_every_form() {
    for (name, text) in sources() {
        assert_same_in_every_form(&Scratch::new(), name, &text, &[], 1);
    }
}

#[test]
fn included_headers_and_suppressions_in_every_form() {
    let scratch = Scratch::with("a.h", scaled_by_macro("#include \"scale.h\""));
    assert_same_in_every_form(&scratch, "scale.h", "// COMMENT\n#define SCALE(n) \\\n  (n)\n", &[], 1);
    let comment = "// addrlint: ignore[offset-unit] COMMENT\n    at += n;";
    assert_same_in_every_form(
        &scratch,
        "a.h",
        &fixture("rules/offset-unit/bug.h").replace("at += n;", comment),
        &[],
        0,
    );
}

#[test]
fn a_string_may_end_in_a_character_whose_second_byte_is_a_backslash() {
    let kernel = fixture("rules/dropped-tail/bug.cu");
    let (python, _) = include_str!("../fixtures/examples/elementwise.py").split_once("def stale_tile").unwrap();
    let sources = [
        ("a.cu", kernel.replace("halve<<<", "printf(\"COMMENT\", \"\\\"COMMENT\"); halve<<<")),
        ("a.py", format!("\"\"\"COMMENT\"\"\"\nprint('COMMENT', 'COMMENT')\n{python}")),
    ];
    for (name, text) in sources {
        let lines = |word: &[u8]| {
            let scratch = Scratch::with(name, text.split("COMMENT").map(str::as_bytes).collect::<Vec<_>>().join(word));
            (scratch.findings(&[]), scratch.check(&[])["summary"]["partly_parsed"].clone())
        };
        let clean = lines(b"word");
        assert_eq!(clean.0.len(), 1, "{name}");
        // Shift JIS, GBK, and a real escape after a letter of Latin-1.
        for word in [&b"\x89\xc2\x94\x5c"[..], b"\xd6\xd0\x81\x5c", b"\\\"caf\xe9\\\" au lait"] {
            assert_eq!(lines(word), clean, "{name} with {word:x?}");
        }
    }
}

#[test]
fn a_form_feed_at_the_start_of_a_python_line_is_not_indentation() {
    let text = include_str!("../fixtures/examples/elementwise.py");
    let clean = Scratch::with("a.py", text).findings(&[]);
    assert!(clean.len() > 1);
    for start in ["@", "def ", "    ", "\n"] {
        let paged = text.replace(&format!("\n{start}"), &format!("\n\x0c{start}"));
        assert_eq!(Scratch::with("a.py", paged).findings(&[]), clean, "{start:?}");
    }
}

#[test]
fn a_column_counts_characters() {
    let column = |comment: &[u8]| {
        let text = fixture("rules/offset-unit/bug.h");
        let (before, after) = text.split_once("at += n;").unwrap();
        let bytes = [before.as_bytes(), b"/*", comment, b"*/at += n;", after.as_bytes()].concat();
        findings(&Scratch::with("a.h", bytes), &[])[0]["location"]["column"].as_u64().unwrap()
    };
    for comment in [&b"gr\xf6\xdfe"[..], "gr\u{f6}\u{4e2d}\u{1f600}".as_bytes(), b"\t\t\t\t\t"] {
        assert_eq!(column(comment), column(b"12345"));
    }
}

#[test]
fn bytes_that_are_not_utf_8_are_named() {
    let scratch = Scratch::with("a.h", b"\n// caf\xe9\n");
    scratch.write("addrlint.toml", b"exclude = [\"caf\xe9\"]\n");
    let warnings = scratch.run(&["check"]).stderr;
    assert!(warnings.contains("a.h: invalid UTF-8 on line 2") && warnings.contains("toml: invalid UTF-8 on line 1"));
}

#[test]
fn a_no_break_space_in_toml_is_named() {
    let scratch = Scratch::with("a.toml", "\nversion =\u{a0}1\n");
    for flag in ["--config", "--rules"] {
        let error = scratch.run(&["check", flag, "a.toml"]).stderr;
        assert!(error.contains("a.toml:2:") && error.contains("no-break space"), "{error}");
    }
}

#[test]
fn configuration_in_every_form() {
    let scratch = Scratch::with("a.h", scaled_by_macro(""));
    let text = "# COMMENT\ndefines = [\n  \"SCALE(n)=(n)\",  # COMMENT\n]\n";
    assert_same_in_every_form(&scratch, "addrlint.toml", text, &[], 1);
    for (form, bytes) in forms(&format!("{text}pedantik = true\n")) {
        scratch.write("addrlint.toml", bytes);
        assert!(scratch.run(&["check"]).stderr.contains("addrlint.toml:5: unknown key"), "{form}");
    }
}

#[test]
fn packs_in_every_form() {
    let scratch = Scratch::with("panels.h", fixture("panels/panels.h"));
    let text = format!("# COMMENT\n{}", fixture("panels/panels.toml"));
    let bugs = fixture("panels/panels.h").matches("// BUG").count();
    assert_same_in_every_form(&scratch, "panels.toml", &text, &["--rules", "panels.toml"], bugs);
}

#[test]
fn baselines_in_every_form() {
    let scratch = Scratch::with("old.h", fixture("rules/offset-unit/bug.h"));
    assert_eq!(scratch.run(&["check", "--write-baseline", "known.json"]).code, 0);
    scratch.write("new.cu", fixture("rules/dropped-tail/bug.cu"));
    // After the byte of a backslash, the `n` makes a valid escape.
    let text = scratch.read("known.json").replace("\"message\": \"", "\"message\": \"COMMENTn");
    assert_same_in_every_form(&scratch, "known.json", &text, &["--baseline", "known.json"], 1);
}

#[test]
fn compile_commands_response_files_and_gitignore_in_every_form() {
    let scratch = Scratch::with("a.h", scaled_by_macro("#include <scale.h>"));
    scratch.write("d\u{e9}j\u{e0} vu/scale.h", "#define SCALE(n) (n)\n");
    let response = "-O3\n-I\"d\u{e9}j\u{e0} vu\"\n";
    scratch.write("a.rsp", response);
    let database = json!([{"directory": ".", "file": "a.cu", "command": "nvcc @a.rsp", "output": "COMMENTn.o"}]);
    assert_same_in_every_form(&scratch, "compile_commands.json", &format!("{database:#}\n"), &[], 1);
    assert_same_in_every_form(&scratch, "a.rsp", response, &[], 1);
    assert_same_in_every_form(&scratch, ".gitignore", "# COMMENT\na.h\n", &[], 0);
}

/// The one finding's line and column, if it is in the named file.
fn place(scratch: &Scratch, args: &[&str], name: &str) -> [Value; 2] {
    let found = findings(scratch, args);
    assert!(found.as_array().unwrap().len() == 1 && found[0]["location"]["path"] == name, "{name}: {found}");
    ["line", "column"].map(|key| found[0]["location"][key].clone())
}

#[test]
fn names_in_upper_case_with_spaces_and_beyond_ascii() {
    for (name, text) in sources() {
        let clean = place(&Scratch::with(name, &text), &[], name);
        for name in [name.to_uppercase(), format!("my gr\u{f6}\u{df}e/\u{4e2d} \u{6587} {name}")] {
            let scratch = Scratch::with(&name, &text);
            assert_eq!([place(&scratch, &[], &name), place(&scratch, &[&name], &name)], [clean.clone(), clean.clone()]);
        }
    }
}

#[test]
fn settings_under_names_with_spaces_and_beyond_ascii() {
    let scratch = Scratch::with("panels.h", fixture("panels/panels.h"));
    let [pack, baseline, config, commands] =
        ["P.TOML", "B.JSON", "C.TOML", "D.JSON"].map(|name| format!("\u{e9} \u{4e2d}/{name}"));
    scratch.write(&pack, fixture("panels/panels.toml"));
    scratch.write(&commands, "[]");
    scratch.write(&config, "rules = [\"P.TOML\"]\ncompile-commands = \"D.JSON\"\n");
    assert_eq!(scratch.run(&["check", "--config", &config]).code, 1);
    assert_eq!(scratch.run(&["check", "--config", &config, "--write-baseline", &baseline]).code, 0);
    assert_eq!(scratch.run(&["check", "--config", &config, "--baseline", &baseline]).code, 0);
}

#[cfg(unix)]
mod links {
    use super::*;

    fn link(scratch: &Scratch, name: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, scratch.path().join(name)).unwrap();
    }

    #[test]
    fn a_file_is_checked_once_whatever_links_and_loops_lead_to_it() {
        for (name, text) in sources() {
            let real = format!("src/{name}");
            let scratch = Scratch::with(&real, text);
            let clean = place(&scratch, &[], &real);
            for (name, target) in
                [(name, &*real), ("alias", "src"), ("src/up", ".."), ("src/here", "."), ("x", "y"), ("y", "x")]
            {
                link(&scratch, name, target);
            }
            assert_eq!(place(&scratch, &["--strict"], &real), clean);
            assert_eq!(place(&scratch, &[name], name), clean);
            assert_eq!(place(&scratch, &["alias"], &format!("alias/{name}")), clean);
        }
    }

    #[test]
    fn a_link_that_is_not_followed_is_named() {
        let (scratch, elsewhere) = (Scratch::with("a.h", ""), Scratch::with("b.h", fixture("rules/offset-unit/bug.h")));
        link(&scratch, "library", elsewhere.path());
        link(&scratch, "loop.h", "loop.h");
        link(&scratch, "nowhere.h", "gone.h");
        let warnings = scratch.run(&["check"]).stderr;
        let expected =
            ["library: skipped: a link to a folder", "loop.h: skipped: Too many", "nowhere.h: skipped: no such"];
        assert!(expected.iter().all(|warning| warnings.contains(warning)), "{warnings}");
        assert_eq!(scratch.findings(&["library"]).len(), 1);
    }

    #[test]
    fn settings_are_read_through_links_and_a_loop_is_an_error() {
        let scratch = Scratch::with("panels.h", fixture("panels/panels.h"));
        let files = [
            ("addrlint.toml", "rules = [\"pack.toml\"]".into()),
            ("pack.toml", fixture("panels/panels.toml")),
            ("compile_commands.json", "[]".into()),
            ("known.json", String::new()),
        ];
        for (name, text) in files {
            scratch.write(format!("real/{name}.txt"), text);
            link(&scratch, name, format!("real/{name}.txt"));
        }
        assert_eq!(scratch.run(&["check", "-p", "."]).code, 1);
        assert_eq!(scratch.run(&["check", "--write-baseline", "known.json"]).code, 0);
        assert_eq!(scratch.run(&["check", "--baseline", "real/known.json.txt"]).code, 0);
        link(&scratch, "loop", "loop");
        for flag in ["--config", "--rules", "--baseline", "--compile-commands"] {
            let output = scratch.run(&["check", flag, "loop"]);
            assert!(output.code == 2 && output.stderr.contains("loop: Too many"), "{}", output.stderr);
        }
        std::fs::remove_file(scratch.path().join("real/addrlint.toml.txt")).unwrap();
        assert!(scratch.run(&["check"]).stderr.contains("addrlint.toml: no such file"));
    }
}

#[test]
fn a_column_counts_each_character_before_it_once_and_a_fix_keeps_their_bytes() {
    let text = fixture("rules/offset-unit/bug.h").replace("at += n;", "/* COMMENT */ at += n;");
    let saved = |comment: &[u8]| text.split("COMMENT").map(str::as_bytes).collect::<Vec<_>>().join(comment);
    let scratch = Scratch::with("a.h", saved(b"abc"));
    let clean = findings(&scratch, &[])[0]["location"].clone();
    assert!(text.lines().nth(clean["line"].as_u64().unwrap() as usize - 1).unwrap().contains("COMMENT"));
    for comment in [&b"\xd6\xd0\x5c"[..], b"\xe9t\xe9", "\u{4e2d}\u{6587}\u{e9}".as_bytes()] {
        scratch.write("a.h", saved(comment));
        assert_eq!(findings(&scratch, &[])[0]["location"], clean, "{comment:?}");
        assert_eq!(scratch.run(&["check", "--fix"]).code, 0);
        let kept = [b"/* ", comment, b" */ at += "].concat();
        assert!(std::fs::read(scratch.path().join("a.h")).unwrap().windows(kept.len()).any(|window| window == kept));
    }
}

//! Bad input gets a message that names the file and the cause, and the file beside it keeps its findings.
#![allow(clippy::unwrap_used)]

mod support;

use support::{Scratch, beside_a_good_file, fixture};

#[test]
fn a_missing_path_is_named_and_the_rest_is_checked() {
    let output = beside_a_good_file("bad.h", "").run(&["check", "nowhere.h", "good.h"]);
    assert!(output.code == 2 && output.stderr.contains("nowhere.h: no such file") && output.stdout.contains("good.h"));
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
fn a_binary_file_is_named_and_the_rest_is_checked() {
    let scratch = beside_a_good_file("bad.h", b"\x7fELF\x02\x00\x00");
    let output = scratch.run(&["check"]);
    assert!(output.code == 1 && output.stderr.contains("bad.h: skipped: binary") && output.stdout.contains("good.h"));
    assert_eq!(scratch.run(&["check", "--strict"]).code, 2);
}

//! A run never replaces a file that it reads.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod support;

use std::fs;
use std::io::Write;

use support::{Scratch, scaled_by_macro};

#[test]
fn output_spares_every_input_by_any_name() {
    let scratch = Scratch::with("a.h", scaled_by_macro("#include \"scale.txt\""));
    scratch.write("scale.txt", "#define SCALE(n) (n)\n");
    scratch.run(&["check", "--write-baseline", "known.json"]);
    scratch.write("addrlint.toml", "baseline = 'known.json'\nrules = ['pack.toml']\n");
    scratch.write("pack.toml", "version = 1\n");
    scratch.write("compile_commands.json", r#"[{"directory": ".", "file": "a.h", "command": "cc @flags"}]"#);
    scratch.write("flags", "-DX");
    scratch.write(".gitignore", "build\n");
    std::os::unix::fs::symlink("known.json", scratch.path().join("link")).unwrap();
    let inputs =
        ["scale.txt", "known.json", "addrlint.toml", "pack.toml", "compile_commands.json", "flags", ".gitignore"];
    for name in inputs.into_iter().chain(["link"]) {
        let (before, output) = (scratch.read(name), scratch.run(&["check", "--output", name]));
        assert!(output.code == 2 && output.stderr.contains("an input of this run"), "{name}: {}", output.stderr);
        assert_eq!(scratch.read(name), before);
    }
}

#[test]
fn a_log_behind_standard_output_is_added_to() {
    let scratch = Scratch::with("a.h", "");
    scratch.write("log", "before\n");
    let mut log = fs::OpenOptions::new().append(true).open(scratch.path().join("log")).unwrap();
    let mut command = scratch.command(&["check", "--output=/dev/stdout"]);
    assert!(command.stdout(log.try_clone().unwrap()).status().unwrap().success());
    log.write_all(b"after\n").unwrap();
    let text = scratch.read("log");
    assert!(text.starts_with("before\nNo findings") && text.ends_with("\nafter\n"), "{text}");
}

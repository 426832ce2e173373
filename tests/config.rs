//! `addrlint.toml`, `.gitignore` and `compile_commands.json`.
#![allow(clippy::unwrap_used)]

mod support;

use serde_json::json;
use support::{Scratch, example, finish, fixture, scaled_by_macro};

fn with_bugs(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    names.iter().for_each(|name| scratch.write(name, fixture("rules/offset-unit/bug.h")));
    scratch
}

fn paths(scratch: &Scratch, args: &[&str]) -> Vec<String> {
    support::places(&scratch.check(args)).into_iter().map(|(path, ..)| path).collect()
}

#[test]
fn the_example_in_the_manual_does_what_it_says() {
    let scratch = with_bugs(&["a.h", "b.tpp", "examples/c.h", "legacy/d.h"]);
    scratch.write("addrlint.toml", example("docs/configuration.md", "toml"));
    scratch.write("include/keep.h", "");
    scratch.write("arch.h", fixture("causes/hidden_branch.h"));
    assert_eq!(paths(&scratch, &[]), ["a.h", "b.tpp"]);
    assert_eq!(paths(&scratch, &["--no-config"]), ["a.h", "arch.h", "examples/c.h", "legacy/d.h"]);
    assert_eq!(paths(&scratch, &["examples/c.h", "legacy/d.h"]), ["examples/c.h"]);
    assert_eq!(paths(&scratch, &["examples/c.h", "--force-exclude"]), [""; 0]);
    assert_eq!(paths(&scratch, &["arch.h", "-D__CUDA_ARCH__=1000"]), ["arch.h"]);
}

#[test]
fn a_mistake_is_refused_with_its_line_and_the_nearest_name() {
    let faults = [
        ("exlude = []", "unknown key `exlude`; the nearest is `exclude`"),
        ("force_exclude = true", "the nearest is `force-exclude`"),
        ("ignore = [\"ofset-unit\"]", "the nearest is `offset-unit`"),
        ("per-path = [{ paths = [], ignor = [] }]", "the nearest is `ignore`"),
        ("format = \"sariff\"", "the nearest is `sarif`"),
        ("version = 2", "reads version 1"),
        ("exclude = [\"[\"]", "glob"),
        ("sizes = { memory = \"lots\" }", "such as \"80GiB\""),
        ("jobs = 0", "between 1 and 1024"),
        ("pedantic = \"yes\"", "boolean"),
        ("compile-commands = 3", "a path, or false"),
    ];
    let scratch = with_bugs(&["a.h"]);
    for (line, cause) in faults {
        scratch.write("addrlint.toml", format!("# Settings\nstrict = true\n{line}\n"));
        let output = scratch.run(&["check"]);
        assert!(
            output.code == 2 && output.stderr.contains("addrlint.toml:3: ") && output.stderr.contains(cause),
            "{}",
            output.stderr
        );
    }
    assert!(scratch.run(&["check", "--config", "gone.toml"]).stderr.contains("gone.toml: no such file"));
}

#[test]
fn each_file_is_checked_under_its_nearest_configuration_however_it_is_reached() {
    let scratch = with_bugs(&["repo/a.h", "repo/quiet/b.h", "repo/quiet/loud/c.h", "repo/z.h"]);
    scratch.write("addrlint.toml", "not even TOML");
    scratch.write("repo/.git/HEAD", "");
    scratch.write("repo/quiet/addrlint.toml", "ignore = ['offset-unit']");
    scratch.write("repo/quiet/loud/addrlint.toml", "");
    let expected = ["repo/a.h", "repo/quiet/loud/c.h", "repo/z.h"];
    assert_eq!(paths(&scratch, &["repo"]), expected);
    assert_eq!(paths(&scratch, &["repo/z.h", "repo/quiet/b.h", "repo/quiet/loud/c.h", "repo/a.h"]), expected);
    assert_eq!(scratch.check(&["repo/quiet", "repo"])["summary"]["files"], 4);
    assert_eq!(paths(&scratch, &["repo/quiet/b.h", "--select", "offset-unit"]), ["repo/quiet/b.h"]);
    assert_eq!(paths(&scratch, &["repo", "--config", "repo/quiet/addrlint.toml"]), [""; 0]);
}

#[test]
fn paths_in_the_file_are_relative_to_it_and_flags_win() {
    let scratch = Scratch::with("deep/panels.h", fixture("panels/panels.h"));
    scratch.write("packs/panels.toml", fixture("panels/panels.toml"));
    scratch.write("addrlint.toml", "rules = ['packs/panels.toml']\nformat = 'short'\nexit-zero = true\n");
    let run = |args: &[&str]| finish(scratch.command(args).current_dir(scratch.path().join("deep")));
    assert!(run(&["check"]).stdout.starts_with("panels.h:24:") && run(&["check"]).code == 0);
    assert!(run(&["check", "--format", "json", "--rules", "../packs/panels.toml"]).stdout.starts_with('{'));
}

#[test]
fn ignored_files_give_definitions_and_are_checked_only_if_named() {
    let scratch = with_bugs(&["build/a.h", "src/skip_b.h", "src/skip_not.h", "venv/lib/c.h"]);
    scratch.write(".gitignore", "/build\nskip_*\n");
    scratch.write("src/.gitignore", "!skip_not.h\n");
    scratch.write("venv/.gitignore", "*\n");
    scratch.write("build/gen/scale.h", "#define SCALE(n) (n)\n");
    scratch.write("user.h", scaled_by_macro("#include \"gen/scale.h\""));
    scratch.commit();
    assert_eq!(paths(&scratch, &[]), ["src/skip_not.h", "user.h"]);
    assert_eq!(scratch.check(&[])["summary"]["ignored_files"], 4);
    assert_eq!(paths(&scratch, &["src"]), ["src/skip_not.h"]);
    assert_eq!(paths(&scratch, &["build", "src/skip_b.h", "venv/lib"]), ["build/a.h", "src/skip_b.h", "venv/lib/c.h"]);
    assert_eq!(paths(&scratch, &["venv"]), ["venv/lib/c.h"]);
    assert_eq!(paths(&scratch, &["--no-respect-gitignore"]).len(), 5);
}

#[test]
fn include_folders_come_from_every_form_of_command() {
    let scratch = Scratch::with("a.h", scaled_by_macro("#include <scale.h>"));
    scratch.write("my headers/scale.h", "#define SCALE(n) (n)\n");
    scratch.write("build/outer.rsp", "-O3\r\n--options-file inner.rsp\r\n");
    scratch.write("build/inner.rsp", "-I\"../my headers\"\n");
    let commands = [
        (json!({"command": "g++ '-I../my headers' -c ../k.cu"}), 1),
        (json!({"command": "g++ -isystem ../my\\ headers"}), 1),
        (json!({"arguments": ["/cuda/bin/nvcc", "--include-path=other,../my headers"]}), 1),
        (json!({"command": "nvcc --options-file outer.rsp"}), 1),
        (json!({"command": "ccache nvcc -optf=inner.rsp,outer.rsp"}), 1),
        (json!({"command": "clang++ @inner.rsp"}), 1),
        (json!({"command": "nvcc -Xptxas '-I../my headers'"}), 0),
    ];
    for (mut entry, findings) in commands {
        (entry["directory"], entry["file"]) = (json!(scratch.path().join("build")), json!("../k.cu"));
        scratch.write("build/compile_commands.json", json!([entry]).to_string());
        assert_eq!(paths(&scratch, &[]).len(), findings, "{entry}");
    }
}

/// `SCALE` is wrong wherever a folder called `wrong` gives it, or nothing does.
#[test]
fn macros_are_those_that_the_compiler_would_have() {
    let header = "#include \"quoted.h\"\n#include <angled.h>\n#ifndef RIGHT\n#define RIGHT 0\n#endif\n";
    let scratch = Scratch::with("a.cu", scaled_by_macro(&format!("{header}#define SCALE(n) (RIGHT ? bytes(n) : n)")));
    for (folder, value) in [("right", 1), ("wrong", 0)] {
        for name in ["quoted", "angled"] {
            scratch.write(format!("{folder}_{name}/{name}.h"), format!("#define RIGHT {value}\n"));
        }
    }
    scratch.write("o'neil/angled.h", "#define RIGHT 1\n");
    scratch.write("empty/quoted.h", "");
    let findings = |command: &str| {
        let entry = json!({"directory": scratch.path(), "file": "a.cu", "command": format!("{command} -I empty")});
        scratch.write("compile_commands.json", json!([entry]).to_string());
        paths(&scratch, &[]).len()
    };
    assert_eq!(findings("g++"), 1);
    for command in [
        "g++ -include right_quoted/quoted.h",
        "g++ -imacros right_quoted/quoted.h",
        "g++ -Wp,-DOTHER,-DRIGHT=1",
        "g++ #1 -DRIGHT=1",
        "g++ -Io'neil",
        "g++ -iquote wrong_angled -I right_angled",
        "g++ -I wrong_quoted -iquote right_quoted",
        "g++ -idirafter wrong_angled -isystem right_angled",
        "g++ -I wrong_angled -I right_angled -isystem wrong_angled",
        "nvcc --pre-include right_quoted/quoted.h",
        "nvcc -Xcompiler -DRIGHT=1",
        "env A=1 ccache nvcc -DOTHER,RIGHT=1",
        "cl.exe /DRIGHT=1",
    ] {
        assert_eq!(findings(command), 0, "{command}");
    }
}

#[test]
fn a_unit_has_its_own_defines_and_a_header_those_that_all_units_share() {
    let scratch = Scratch::new();
    ["new.cu", "old.cu", "shared.h"].iter().for_each(|name| scratch.write(name, fixture("causes/hidden_branch.h")));
    let write = |new: &str| {
        let entry =
            |file, flags: &str| json!({"directory": scratch.path(), "file": file, "command": format!("nvcc {flags}")});
        let entries = json!([entry("new.cu", new), entry("old.cu", "-DX,__CUDA_ARCH__=900")]);
        scratch.write("out/compile_commands.json", entries.to_string());
    };
    write("-D__CUDA_ARCH__=900 -U__CUDA_ARCH__ -D __CUDA_ARCH__=1000");
    assert_eq!(paths(&scratch, &["-p", "out"]), ["new.cu", "shared.h"]);
    write("--define-macro=__CUDA_ARCH__=900");
    assert_eq!(paths(&scratch, &["-p", "out"]), [""; 0]);
    assert_eq!(paths(&scratch, &["-p", "out", "-D__CUDA_ARCH__=1000"]).len(), 3);
}

#[test]
fn a_broken_database_or_response_file_is_named() {
    let scratch = with_bugs(&["a.h"]);
    scratch.write("loop.rsp", "@loop.rsp @loop.rsp");
    let entry = |command| json!([{"directory": ".", "file": "k.cu", "command": command}]).to_string();
    let faults = [
        ("[{".into(), "compile_commands.json: not a compilation database"),
        (entry("nvcc @loop.rsp"), "loop.rsp: response files include each other"),
        (entry("nvcc -optf gone.rsp"), "gone.rsp: cannot read this response file: no such file"),
        (entry("nvcc \""), "open quote"),
    ];
    for (text, cause) in faults {
        scratch.write("compile_commands.json", text);
        let output = scratch.run(&["check"]);
        assert!(output.code == 1 && output.stderr.contains(cause), "{}", output.stderr);
    }
    scratch.write("addrlint.toml", "compile-commands = false");
    assert_eq!(scratch.run(&["check"]).stderr, "");
    assert_eq!(scratch.run(&["check", "--compile-commands", "loop.rsp"]).code, 2);
}

//! `--fix` and `--diff`.
#![allow(clippy::unwrap_used)]

mod support;

use std::collections::BTreeSet;
use std::fs;

use support::confirm::confirm;
use support::{Scratch, fixture, package, places, table};

const ONE_BUG: &str = "rules/offset-unit/bug.h";

fn mended_sample() -> String {
    let text = fixture("sample/strip_iterator.h").replace("cursor_ += count;", "cursor_ += to_bytes(count);");
    text.replace("Shape::kContiguous / ThreadMap::kElementsPerAccess;", "Shape::kContiguous;")
}

#[test]
fn both_bugs_of_the_sample_are_mended_on_the_blamed_side() {
    let scratch = Scratch::with("a.h", fixture("sample/strip_iterator.h"));
    let output = scratch.run(&["check", "--fix"]);
    assert_eq!((output.code, output.stderr.as_str()), (0, "Fixed 2 findings in 1 file.\n"));
    assert_eq!(scratch.read("a.h"), mended_sample());
}

#[test]
fn a_missing_path_stops_the_fixes_and_is_given_as_the_reason() {
    let scratch = Scratch::with("a.h", fixture(ONE_BUG));
    let output = scratch.run(&["check", "--fix", "a.h", "missing.h"]);
    assert!(output.code == 2 && output.stderr.contains("No fix is tried"), "{}", output.stderr);
    assert_eq!(scratch.read("a.h"), fixture(ONE_BUG));
}

#[cfg(unix)]
#[test]
fn diff_changes_nothing_and_git_applies_it() {
    let names = ["a b.h", support::hostile::NAME];
    let repo = Scratch::new();
    names.iter().for_each(|name| repo.write(name, fixture("sample/strip_iterator.h").replace('\n', "\r\n")));
    repo.commit();
    let output = repo.run(&["check", "--diff"]);
    assert!(output.code == 1 && !output.stdout.contains('\x1b') && repo.git(&["status", "--short"]).is_empty());
    repo.write("fixes.patch", output.stdout);
    repo.git(&["apply", "fixes.patch"]);
    names.iter().for_each(|name| assert_eq!(repo.read(name), mended_sample().replace('\n', "\r\n")));

    let shown = support::hostile::scratch().run(&["check", "--diff", "--color", "always"]).stdout;
    assert!(shown.contains("\x1b[32m+") && !shown.contains("\x1b[2J"), "{shown}");
}

#[test]
fn git_applies_a_patch_to_a_file_with_lone_carriage_returns() {
    let forms: [fn(String) -> String; 3] = [
        |text| text.replace('\n', "\r"),
        |text| text.replacen('\n', "\r", 3),
        |text| text.trim_end().replacen('\n', "\r", 45),
    ];
    for form in forms {
        let repo = Scratch::with("a.h", form(fixture("sample/strip_iterator.h")));
        repo.commit();
        repo.write("fixes.patch", repo.run(&["check", "--diff"]).stdout);
        repo.git(&["apply", "fixes.patch"]);
        assert_eq!(repo.read("a.h"), form(mended_sample()));
    }
}

#[test]
fn a_fix_and_its_patch_keep_the_encoding_and_line_ends() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}// \u{1f600}\n{text}").encode_utf16().flat_map(unit).collect()
    };
    let forms = |text: String| -> [Vec<u8>; 7] {
        [
            text.replace('\n', "\r").into(),
            text.replacen('\n', "\r\n", 30).trim_end().into(),
            format!("\u{feff}// \u{e9}\n{text}").into(),
            [b"// caf\xe9 \xf0\x9f\n", text.as_bytes()].concat(),
            [b"// \xd6\xd0\xce\xc4\x81\x5c\n// \x89\xc2\x94\x5c\n", text.as_bytes()].concat(),
            utf16(&text, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
        ]
    };
    for (before, after) in forms(fixture("sample/strip_iterator.h")).into_iter().zip(forms(mended_sample())) {
        let scratch = Scratch::with("a.h", &before);
        scratch.commit();
        assert!(scratch.run(&["check", "--diff", "--color", "always"]).stdout.contains("+= to_bytes(count);"));
        scratch.run(&["check", "--diff", "--output", "fixes.patch"]);
        scratch.git(&["apply", "fixes.patch"]);
        assert_eq!(fs::read(scratch.path().join("a.h")).unwrap(), after);

        scratch.write("a.h", before);
        assert_eq!(scratch.run(&["check", "--fix"]).code, 0);
        assert_eq!(fs::read(scratch.path().join("a.h")).unwrap(), after);
    }
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_permissions_and_a_link_stays_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::with("real/a.h", fixture(ONE_BUG));
    let (real, link) = (scratch.path().join("real/a.h"), scratch.path().join("link.h"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o750)).unwrap();
    symlink(&real, &link).unwrap();
    assert_eq!(scratch.run(&["check", "link.h", "--fix"]).code, 0);
    assert!(link.is_symlink() && scratch.read("real/a.h").contains("at += bytes(n);"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(fs::read_dir(scratch.path().join("real")).unwrap().count(), 1);
}

/// The wrapper is right today, because it passes bytes.
#[test]
fn a_caller_in_another_file_is_mended_too_or_nothing_is() {
    let wrapper = r#"#include "strip.h"
template <typename Shape, typename Element>
struct Wrapper {
  using Inner = Strip<Shape, Element>;
  using Layout = layout::PitchLinear;
  using TensorCoord = typename Layout::TensorCoord;
  using Fragment = typename Inner::Fragment;
  Inner inner;
  Wrapper(TensorRef<Element, Layout> ref, int thread) : inner(ref, thread) {}
  void load(Fragment &frag) { inner.load(frag); }
  void add_pointer_offset(int64_t n) { inner.add_pointer_offset(n * sizeof_bits<Element>::value / 8); }
};
"#;
    let scratch = Scratch::with("strip.h", fixture(ONE_BUG));
    scratch.write("users/wrapper.h", wrapper);
    assert_eq!(scratch.findings(&[]), ["strip.h:23 offset-unit"]);
    let output = scratch.run(&["check", "strip.h", "--fix"]);
    assert!(output.code == 1 && output.stderr.contains("No fix could be proved for 1 finding"), "{}", output.stderr);
    assert_eq!([scratch.read("strip.h"), scratch.read("users/wrapper.h")], [&fixture(ONE_BUG), wrapper]);
    scratch.write("users/wrapper.h", format!("// Generated by a script.\n{wrapper}"));
    assert_eq!(scratch.run(&["check", "--fix"]).code, 1);

    scratch.write("users/wrapper.h", wrapper);
    assert_eq!(scratch.run(&["check", "--fix"]).code, 0);
    assert!(scratch.read("strip.h").contains("at += bytes(n);"));
    assert!(scratch.read("users/wrapper.h").contains("inner.add_pointer_offset(n);"));
}

#[test]
fn each_of_many_classes_in_a_header_is_mended() {
    let numbered = |text: String| {
        let class = &text[text.find("namespace demo").unwrap()..];
        let copies = (0..4).map(|number| class.replace("StripIterator", &format!("Strip{number}")));
        text.clone() + &copies.collect::<String>()
    };
    let scratch = Scratch::with("a.h", numbered(fixture("sample/strip_iterator.h")));
    assert_eq!(scratch.run(&["check", "--fix"]).stderr, "Fixed 10 findings in 1 file.\n");
    assert_eq!(scratch.read("a.h"), numbered(mended_sample()));
}

/// The likeliest spelling of the stride is a name that only the constructor has. Using it makes the finding go away.
#[test]
fn an_edit_that_does_not_compile_is_no_fix() {
    let text = fixture("rules/offset-unit/correct.h")
        .replace("typename Element>", "typename Element, int AdvanceRank, typename ThreadMap>")
        .replace("int) : at(", "int) : stride_(ref.stride(0)), at(")
        .replace(
            "  char *at;",
            "  int stride_;\n  char *at;\n  template <typename P> static int get(P p, int) { return p.stride_; }",
        )
        .replace(
            "  /// Moves by",
            "  void add_tile_offset(TensorCoord t) {
    at += bytes(t.contiguous() * Shape::kContiguous);
    if (AdvanceRank) { at += bytes(t.strided() * Shape::kStrided * pitch); }
    else { at += bytes(t.strided() * Shape::kStrided); }
  }\n  /// Moves by",
        );
    let scratch = Scratch::with("a.h", text);
    assert_eq!(scratch.findings(&[]).len(), 1);
    assert_eq!(scratch.run(&["check", "--fix"]).code, 0);
    assert!(scratch.read("a.h").contains("Shape::kStrided * stride_); }"), "{}", scratch.read("a.h"));
}

/// A class that converts by bits claims to support sub-byte types, so its plain `sizeof` would stop being pedantic.
#[test]
fn a_fix_brings_no_hidden_finding_to_light() {
    let text = fixture(ONE_BUG).replace("  static int64_t bytes(", "  // static int64_t bytes(").replace(
        "  /// Moves by",
        "  void load_with_pointer_offset(Fragment &frag, int n) { frag = *(Fragment *)(at + n * sizeof(Element)); }\n  ///",
    );
    let scratch = Scratch::with("a.h", text);
    assert_eq!((scratch.findings(&[]).len(), scratch.findings(&["--pedantic"]).len()), (1, 2));
    assert_eq!(scratch.run(&["check", "--fix"]).code, 0);
    assert_eq!(scratch.findings(&["--pedantic"]), [""; 0]);
}

#[test]
fn a_library_with_its_own_pack_is_mended_and_its_real_code_agrees() {
    let scratch = Scratch::with("panels.h", fixture("panels/panels.h"));
    scratch.write("panels.toml", fixture("panels/panels.toml"));
    scratch.write("addrlint.toml", "rules = ['panels.toml']");
    scratch.run(&["check", "--fix"]);
    assert!(scratch.read("panels.h").contains("chunks_ += scalars / Lanes;"), "{}", scratch.read("panels.h"));
    let ran = confirm(&scratch, &["--backend", "host", "--all"]);
    let laws = ran["laws"].as_array().unwrap();
    assert!(!laws.is_empty() && laws.iter().all(|law| law["run"]["verdict"] == "agrees"), "{ran}");
}

/// The bugs that take seconds to mend. The others lie in headers of thousands of lines, with hundreds of callers.
#[test]
fn known_cutlass_bugs_are_mended_for_good_and_the_real_code_agrees() {
    let wanted = ["01", "02", "03", "05", "06", "07", "08", "09", "10", "11", "17"];
    let bugs =
        table("cutlass-cases.tsv").into_iter().filter(|row| row[0] == "bug" && wanted.contains(&row[1].as_str()));
    let files: BTreeSet<String> = bugs.map(|row| row[2].clone()).collect();
    let files: Vec<&str> = files.iter().map(String::as_str).collect();
    let cutlass = Scratch::cutlass();
    assert!(places(&cutlass.check(&files)).len() >= wanted.len());
    let fix = || {
        (
            cutlass.run(&[&["check", "--fix"], &files[..]].concat()).code,
            Vec::from_iter(files.iter().map(|file| cutlass.read(file))),
        )
    };
    let first = fix();
    assert_eq!((first.0, cutlass.findings(&files)), (0, vec![]));
    assert!(fix() == first);

    let cuda = package("cuda");
    let ran =
        confirm(&cutlass, &[&["--backend", "host", "--all", "--cuda", cuda.to_str().unwrap()], &files[..]].concat());
    let laws = ran["laws"].as_array().unwrap();
    assert!(laws.iter().all(|law| law["run"]["verdict"] != "differs"), "{ran}");
    for file in files {
        assert!(laws.iter().any(|law| law["location"]["path"] == file && law["run"]["verdict"] == "agrees"), "{file}");
    }
}

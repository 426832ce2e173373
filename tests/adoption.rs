//! Baselines and `--since`, on real git repositories.
#![allow(clippy::unwrap_used)]

mod support;

use support::{Scratch, fixture, scaled_by_macro};

const NONE: [&str; 0] = [];

#[test]
fn a_team_goes_from_a_baseline_to_a_clean_tree() {
    let repo = Scratch::with("src/strip.h", fixture("sample/strip_iterator.h"));
    repo.write("src/other.h", fixture("rules/step-not-inverse/correct.h"));
    assert_eq!(repo.run(&["check", "--write-baseline", "baseline.json"]).code, 0);
    repo.write("addrlint.toml", "baseline = 'baseline.json'\n");
    repo.commit();
    assert_eq!(repo.run(&["check"]).code, 0);

    // Lines shift and are reformatted.
    let baseline = repo.read("baseline.json");
    repo.write("src/strip.h", format!("// Licence\n\n{}", repo.read("src/strip.h").replace(" * ", "*")));
    assert_eq!((repo.findings(&[]).len(), &repo.check(&[])["summary"]["hidden"]["baseline"]), (0, &2.into()));
    assert_eq!(repo.findings(&["--no-baseline", "--since", "HEAD"]), NONE);
    repo.run(&["check", "--write-baseline", "baseline.json"]);
    assert_eq!(repo.read("baseline.json"), baseline);

    // A new bug arrives in a tracked file, and one in an untracked file.
    repo.write("src/other.h", fixture("rules/step-not-inverse/bug.h"));
    repo.write("src/new.h", fixture("rules/offset-unit/bug.h"));
    let new = ["src/new.h:23 offset-unit", "src/other.h:27 step-not-inverse"];
    assert_eq!(repo.findings(&[]), new);
    assert_eq!(repo.findings(&["--no-baseline", "--since", "HEAD"]), new);
    repo.commit();
    assert_eq!(repo.findings(&["--no-baseline", "--since", "main~1"]), new);
    assert_eq!(repo.run(&["check", "--since", "HEAD"]).code, 0);

    // One is suppressed and the other fixed. The baseline's findings are left alone.
    repo.replace("src/new.h", "// BUG offset-unit", "// addrlint: ignore[offset-unit] callers pass bytes");
    let output = repo.run(&["check", "--fix"]);
    assert!(output.code == 0 && output.stderr.contains("Fixed 1 finding in 1 file."), "{}", output.stderr);
    assert!(repo.read("src/other.h").contains("at -= bytes(") && repo.read("src/new.h").contains("at += n;"));
    assert_eq!(repo.git(&["diff", "--name-only"]), "src/new.h\nsrc/other.h");

    assert_eq!(repo.run(&["check", "--no-baseline", "--fix"]).code, 0);
    assert_eq!(repo.findings(&["--no-baseline"]), NONE);
}

#[test]
fn entries_of_a_baseline_that_match_nothing_are_counted() {
    let scratch = Scratch::new();
    ["mended.h", "gone.h", "kept.h"].iter().for_each(|name| scratch.write(name, fixture("rules/offset-unit/bug.h")));
    scratch.run(&["check", "--write-baseline", "known.json"]);
    scratch.write("addrlint.toml", "baseline = 'known.json'\n");
    scratch.write("mended.h", fixture("rules/offset-unit/correct.h"));
    std::fs::remove_file(scratch.path().join("gone.h")).unwrap();
    let unmatched = |args: &[&str]| scratch.check(args)["summary"]["baseline_unmatched"].clone();
    assert_eq!([unmatched(&[]), unmatched(&["kept.h"]), unmatched(&["--ignore", "offset-unit"])], [2, 0, 0]);
    assert!(scratch.run(&["check"]).stdout.contains("2 entries of the baseline match nothing"));
}

#[test]
fn a_second_copy_of_a_known_bug_is_new() {
    let text = fixture("rules/offset-unit/bug.h");
    let repo = Scratch::with("a.h", &text);
    repo.run(&["check", "--write-baseline", "known.json"]);
    repo.commit();
    repo.write("a.h", format!("{text}namespace again {{\n{}}}\n", &text[text.find("template").unwrap()..]));
    repo.write("b.h", &text);
    for filter in [["--baseline", "known.json"], ["--since", "HEAD"]] {
        assert_eq!(repo.findings(&filter), ["a.h:42 offset-unit", "b.h:23 offset-unit"]);
    }
}

#[test]
fn since_reports_an_unchanged_file_whose_callee_changed() {
    let callee = |bytes| format!("template <typename E> long to_bytes(long n) {{ return n * {bytes}; }}\n");
    let repo = Scratch::with(
        "lib/a.h",
        scaled_by_macro("#include <cutlass/array.h>\n#include \"util/scale.h\"").replace("SCALE", "to_bytes<Element>"),
    );
    repo.write("util/scale.h", callee("cutlass::sizeof_bits<E>::value / 8"));
    repo.commit();
    assert_eq!(repo.findings(&[]), NONE);
    repo.write("util/scale.h", callee("2"));
    assert_eq!(repo.findings(&["lib", "--since", "HEAD"]), ["lib/a.h:25 offset-unit"]);

    // The finding is old once committed, even if the header that caused it then moves.
    repo.commit();
    repo.git(&["mv", "util", "lib/util"]);
    let document = repo.check(&["--since", "HEAD"]);
    assert_eq!((support::places(&document).len(), &document["summary"]["preexisting"]), (0, &1.into()));
}

#[test]
fn since_reports_an_unchanged_kernel_whose_launch_changed() {
    let kernel = "__global__ void copy(float *y, const float *x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i];
}\n";
    let launch =
        |body| format!("#include \"kernels/copy.cuh\"\nvoid run(float *y, float *x, int n) {{ {body}(y, x); }}\n");
    let repo = Scratch::with("kernels/copy.cuh", kernel);
    repo.write("run.cu", launch("assert(n % 256 == 0); copy<<<n / 256, 256>>>"));
    repo.commit();
    assert_eq!(repo.findings(&[]), NONE);
    repo.write("run.cu", launch("copy<<<(n + 255) / 256, 256>>>"));
    assert_eq!(repo.findings(&["kernels", "--since", "HEAD"]), ["kernels/copy.cuh:3 unguarded-tail"]);
    repo.commit();
    repo.git(&["mv", "run.cu", "moved.cu"]);
    assert_eq!(repo.findings(&["kernels", "--since", "HEAD"]), NONE);
}

#[test]
fn since_takes_an_ignored_file_for_new_only_if_it_is_checked() {
    let repo = Scratch::with("a.h", scaled_by_macro("#include \"build/scale.h\""));
    repo.write("build/scale.h", "#define SCALE(n) (n)\n");
    repo.write("build/made/b.h", fixture("rules/offset-unit/bug.h"));
    repo.write(".gitignore", "build\n");
    repo.commit();
    assert_eq!((repo.findings(&[]).len(), repo.findings(&["--since", "HEAD"]).len()), (1, 0));
    assert_eq!(repo.findings(&["a.h", "build/made", "--since", "HEAD"]), ["build/made/b.h:23 offset-unit"]);
}

#[test]
fn since_explains_a_shallow_clone_and_other_failures() {
    let origin = Scratch::with("a.h", fixture("rules/offset-unit/bug.h"));
    let fails = |scratch: &Scratch, reference: &str, cause: &str| {
        let output = scratch.run(&["check", &format!("--since={reference}")]);
        assert!(output.code == 2 && output.stderr.contains(cause), "{}", output.stderr);
    };
    fails(&origin, "HEAD", "not in a git repository");
    origin.commit();
    origin.commit();
    fails(&origin, "nowhere", "`nowhere` names no commit");
    fails(&origin, "--output=x", "names no commit");
    let clone = Scratch::new();
    clone.git(&["clone", "--quiet", "--depth=1", &format!("file://{}", origin.path().display()), "."]);
    fails(&clone, "HEAD~1", "shallow clone");
    assert_eq!(clone.run(&["check", "--since", "HEAD"]).code, 0);
}

#[test]
fn a_bad_baseline_is_refused_and_no_other_file_is_overwritten() {
    let scratch = Scratch::with("a.h", fixture("rules/offset-unit/bug.h"));
    scratch.run(&["check", "--write-baseline", "good.json"]);
    let good = scratch.read("good.json");
    scratch.write("newer.json", good.replace("\"version\": 1", "\"version\": 2"));
    scratch.write("merged.json", format!("<<<<<<< HEAD\n{good}"));
    for (name, cause) in
        [("gone.json", "no such file"), ("newer.json", "not version 2"), ("merged.json", "not an addrlint baseline")]
    {
        let output = scratch.run(&["check", "--baseline", name]);
        assert!(output.code == 2 && output.stderr.contains(name) && output.stderr.contains(cause), "{}", output.stderr);
    }
    assert_eq!(scratch.run(&["check", "--write-baseline", "a.h"]).code, 2);
    assert_eq!(scratch.run(&["check", "missing", "--write-baseline", "good.json"]).code, 2);
    assert_eq!(scratch.run(&["check", "--write-baseline", "merged.json"]).code, 0);
    assert_eq!(
        ["a.h", "good.json", "merged.json"].map(|name| scratch.read(name)),
        [fixture("rules/offset-unit/bug.h"), good.clone(), good]
    );
}

#[test]
fn the_first_steps_of_the_manual_do_what_it_says() {
    let scratch = Scratch::with("scale.py", support::example("docs/first-steps.md", "python"));
    assert_eq!(scratch.findings(&[]), ["scale.py:12 dropped-tail"]);
    assert_eq!(scratch.run(&["simulate", "scale.py", "--entry", "doubled", "--set", "x.numel()=300"]).code, 1);
    scratch.run(&["check", "--fix", "scale.py"]);
    assert_eq!(scratch.findings(&[]), [""; 0]);
    assert!(scratch.run(&["contracts", "scale.py"]).stdout.contains("UNCHECKED  layout"));
}

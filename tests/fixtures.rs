//! Every fixture gives exactly the findings that its `BUG rule` comments mark, with no CUTLASS in reach.
#![allow(clippy::unwrap_used)]

mod support;

use std::fs;

use support::renaming::Renamer;
use support::{Scratch, examples, fixture, places, repository};

fn fixtures(extension: &str) -> Vec<String> {
    let root = repository().join("fixtures");
    let paths = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|actual| actual == extension));
    let names = sources.map(|path| path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/"));
    // Each of those is two programs, and `sanitizer.rs` and `hopper.rs` have their verdicts.
    names.filter(|name| !name.starts_with("sanitizer/") && !name.starts_with("hopper/")).collect()
}

fn marked(text: &str) -> Vec<(u64, String)> {
    marked_as("BUG ", text)
}

fn marked_as(mark: &str, text: &str) -> Vec<(u64, String)> {
    let rule = |line: &str| Some(line.split_once(mark)?.1.split([' ', ':']).next()?.to_string());
    text.lines().zip(1..).filter_map(|(line, number)| Some((number, rule(line)?))).collect()
}

/// Each fixture is checked alone, since a kernel's launches and siblings are looked for in every file.
fn check_all(scratch: &Scratch, extension: &str) {
    let subject = format!("subject.{extension}");
    scratch.write("pack.toml", fixture("panels/panels.toml"));
    for name in fixtures(extension) {
        let text = fixture(&name);
        scratch.write(&subject, &text);
        let document = scratch.check(&[&subject, "--rules", "pack.toml"]);
        let found: Vec<_> = places(&document).into_iter().map(|(_, line, rule)| (line, rule)).collect();
        assert_eq!(found, marked(&text), "{name}");
        let checks = &document["summary"]["checks"];
        assert!(
            ["held", "sampled", "violated"].iter().any(|verdict| checks[verdict] != 0),
            "{name} is silent because nothing was decided"
        );
        for witness in document["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| &finding["witness"])
            .filter(|witness| !witness.is_null())
        {
            assert_ne!(witness["expected"], witness["actual"], "{name}");
        }
    }
}

#[test]
fn fixtures_give_their_marked_findings_through_the_fallback_declarations() {
    check_all(&Scratch::new(), "h");
}

#[test]
fn kernel_fixtures_give_their_marked_findings() {
    check_all(&Scratch::new(), "cu");
}

#[test]
fn latent_faults_are_found_under_pedantic() {
    let mut count = 0;
    for name in fixtures("cu") {
        let text = fixture(&name);
        for (line, rule) in marked_as("LATENT ", &text) {
            let found = Scratch::with("a.cu", &text).findings(&["--pedantic"]);
            assert!(found.contains(&format!("a.cu:{line} {rule}")), "{name}: {found:?}");
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn python_fixtures_give_their_marked_findings() {
    check_all(&Scratch::new(), "py");
}

#[test]
fn renaming_changes_no_verdict_on_a_kernel() {
    let (scratch, renamer, mut changed, mut count) = (Scratch::new(), Renamer::of_the_packs(), Vec::new(), 0);
    for (extension, name) in ["cu", "py"]
        .into_iter()
        .flat_map(|extension| fixtures(extension).into_iter().map(move |name| (extension, name)))
    {
        let (text, subject) = (fixture(&name), format!("subject.{extension}"));
        let (renamed, names) = renamer.rename(&text, extension == "py");
        scratch.write(&subject, &renamed);
        let found = Vec::from_iter(places(&scratch.check(&[&subject])).into_iter().map(|(_, line, rule)| (line, rule)));
        changed.extend((found != marked(&text)).then(|| format!("{name} gives {found:?}:\n{renamed}")));
        count += names;
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
    assert!(count > 1500, "only {count} names were changed");
}

#[test]
fn fixtures_give_the_same_findings_with_the_real_headers() {
    check_all(&Scratch::cutlass(), "h");
}

#[test]
fn each_rule_has_a_page_whose_examples_are_its_fixtures() {
    let scratch = Scratch::new();
    let listing = scratch.run(&["explain"]).stdout;
    assert_eq!(listing.lines().count(), fs::read_dir(repository().join("fixtures/rules")).unwrap().count());
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    for rule in listing.lines().map(|line| line.split(' ').next().unwrap()) {
        let page = scratch.run(&["explain", rule]).stdout;
        let blocks: Vec<&str> =
            page.split("```cpp\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
        let extension = if repository().join(format!("fixtures/rules/{rule}/bug.h")).exists() { "h" } else { "cu" };
        let [bug, correct] = ["bug", "correct"].map(|kind| fixture(&format!("rules/{rule}/{kind}.{extension}")));
        assert!(
            squeeze(&bug).contains(&squeeze(blocks[0])) && squeeze(&correct).contains(&squeeze(blocks[1])),
            "{rule}"
        );
        assert_eq!(marked(&bug).into_iter().map(|(_, rule)| rule).collect::<Vec<_>>(), [rule]);
        assert!(marked(&correct).is_empty() && page.contains("## How to mend it"), "{rule}");
    }
}

#[test]
fn another_library_is_checked_only_through_its_own_pack() {
    let scratch = Scratch::with("panels.h", fixture("panels/panels.h"));
    assert_eq!(scratch.check(&[])["summary"]["classes"], 0);
    scratch.write("panels.toml", fixture("panels/panels.toml"));
    let finding = &scratch.check(&["--rules", "panels.toml"])["findings"][0];
    assert_eq!((&finding["witness"]["expected"], &finding["witness"]["actual"]), (&16.into(), &64.into()));
    assert_eq!(finding["hidden_when"][0], "Lanes == 1");
}

#[test]
fn the_pack_in_the_manual_is_part_of_the_tested_one() {
    let (page, pack) = (fs::read_to_string(repository().join("docs/packs.md")).unwrap(), fixture("panels/panels.toml"));
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(pack.starts_with(example));
}

#[test]
fn a_launch_is_bound_to_a_kernel_in_another_file() {
    let text = fixture("rules/dropped-tail/bug.cu");
    let (kernel, launch) = text.split_at(text.find("void launch_").unwrap());
    let scratch = Scratch::with("kernel.cu", kernel);
    scratch.write("launch.cu", format!("__global__ void halve(float *y, int n);\n{launch}"));
    assert_eq!(scratch.findings(&[]), ["launch.cu:3 dropped-tail"]);
    scratch.replace("launch.cu", "n / 256", "(n + 255) / 256");
    assert!(scratch.findings(&[]).is_empty());
}

#[test]
fn another_branch_brings_back_no_fault_that_a_caller_in_another_file_rules_out() {
    let header = "\
template <int Bits> __global__ void look_up(float *out) {
  extern __shared__ float table[];
  table[threadIdx.x % 512] = 1;
  __syncthreads();
#ifdef SPREAD
  out[2 * threadIdx.x] = table[0];
#else
  out[threadIdx.x] = table[0];
#endif
}
template <int Bits> void launch(float *out) { static_assert(Bits <= 9); look_up<Bits><<<1, 512, 4 << Bits>>>(out); }
";
    let scratch = Scratch::with("table.cuh", header);
    scratch.write("user.cu", "#include \"table.cuh\"\nvoid use_table(float *out) { launch<9>(out); }\n");
    assert!(scratch.findings(&[]).is_empty());
    scratch.replace("user.cu", "<9>", "<8>");
    assert_eq!(scratch.findings(&[]), ["table.cuh:11 byte-count"]);
}

#[test]
fn the_kernel_pack_in_the_manual_teaches_a_launcher_and_a_check() {
    let source = "\
        __global__ void bump(float *x, int n) { int i = blockIdx.x * 128 + threadIdx.x; if (i < n) x[i] += 1; }
        void any_size(Queue &queue, float *x, int n) { queue.enqueue(bump, n / 128, 128, \"bump\", x, n); }
        void whole_blocks(float *x, int n) { NEED(n % 128 == 0); bump<<<n / 128, 128>>>(x, n); }";
    let scratch = Scratch::with("a.cu", source);
    scratch.write("queue.toml", &examples("docs/packs.md", "toml")[1]);
    assert_eq!(scratch.findings(&[]), ["a.cu:3 dropped-tail"]);
    assert_eq!(scratch.findings(&["--rules", "queue.toml"]), ["a.cu:2 dropped-tail"]);
}

/// An older release has some of the classes that the fallback declares, and lacks others.
#[test]
fn fallback_declarations_work_beside_real_ones() {
    let scratch = Scratch::with("rake.h", fixture("causes/delta_in_accesses.h"));
    let coordinate = "\
        namespace cutlass {
        template <int Rank, typename I = int, typename L = int64_t> struct Coord {
          using Index = I;
          I own[Rank];
          explicit Coord(I all = 0) { for (I k = 0; k < Rank; ++k) own[k] = all; }
          I &at(int k) { return own[k]; }
          I const &at(int k) const { return own[k]; }
          I &operator[](int k) { return own[k]; }
          I const &operator[](int k) const { return own[k]; }
        };
        }";
    scratch.write("cutlass/tensor_ref.h", coordinate);
    assert_eq!(scratch.findings(&[]), ["rake.h:29 offset-unit"]);
}

#[test]
fn what_cannot_be_followed_is_unknown_and_what_is_unimplemented_does_not_count() {
    let shown = Scratch::with("a.h", fixture("silent/opaque_access.h")).run(&["show", "a.h"]).stdout;
    assert!(shown.contains("cannot find `vendor_copy`") && shown.contains("cannot follow inline assembly"), "{shown}");
    let shown = Scratch::with("a.h", fixture("silent/unimplemented.h")).run(&["show", "a.h"]).stdout;
    assert!(
        ["the route is empty", "it is assert(0)", "ill-formed", " 0 unknown"]
            .iter()
            .all(|phrase| shown.contains(phrase)),
        "{shown}"
    );
}

//! The hook, the workflows, the GitLab recipe and SARIF, as `docs/ci.md` gives them.

use std::process::Command;

use serde_json::Value;

use crate::release::{FakeRust, Host, TAG, path_without_rust};
use crate::support::git::isolated;
use crate::support::{Output, Scratch, example, examples, finish, fixture, hostile, repository};
use crate::toolbox::{checkout, conda, path_with_addrlint, python, sarif_schema, succeed, yaml};

const BUG: &str = "rules/offset-unit/bug.h";

/// The manual's example that has some text.
fn recipe(marker: &str) -> String {
    examples("docs/ci.md", "yaml").into_iter().find(|example| example.contains(marker)).unwrap()
}

/// One of the schema's own patterns is no valid ECMAScript.
fn validate_sarif(scratch: &Scratch, names: &[&str]) -> Output {
    let mut validator = python("check-jsonschema");
    validator.args(["--regex-variant", "python", "--schemafile"]).arg(sarif_schema());
    finish(validator.args(names).current_dir(scratch.path()))
}

pub fn assert_valid_sarif(scratch: &Scratch, names: &[&str]) {
    let output = validate_sarif(scratch, names);
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
}

#[test]
fn sarif_is_valid() {
    let (scratch, elsewhere) = (hostile::scratch(), Scratch::with("far away.h", fixture(BUG)));
    scratch.copy_in(&repository().join("fixtures"), "");
    scratch.write("blob.h", b"\0");
    scratch.run(&[
        "check",
        ".",
        elsewhere.path().to_str().unwrap(),
        "missing",
        "--pedantic",
        "--format=sarif",
        "--output=all",
    ]);
    scratch.run(&["check", "silent", "--format=sarif", "--output=none"]);
    scratch.run(&[
        "confirm",
        "panels",
        "--rules=panels/panels.toml",
        "--backend=host",
        "--format=sarif",
        "--output=ran",
    ]);
    assert!(scratch.read("all").contains("far%20away.h") && scratch.read("ran").contains("\"confirmed\""));
    assert_valid_sarif(&scratch, &["all", "none", "ran"]);

    scratch.write("bad", scratch.read("ran").replace("panels/panels.h", "a b.h"));
    let refusal = validate_sarif(&scratch, &["bad"]);
    assert!(refusal.stdout.contains("uri-reference"), "{}", refusal.stdout);
}

/// Runs the hook of a configuration on a bug and on its mend.
fn assert_hook_stops_a_new_bug(config: &str, prepare: impl Fn(&mut Command) -> &mut Command) {
    let (project, cache) = (Scratch::with("examples/old.h", fixture(BUG)), Scratch::new());
    project.write("addrlint.toml", "exclude = ['examples']");
    project.write(".pre-commit-config.yaml", config);
    let run = |text: &str| {
        project.write("my strip.CUH", fixture(text));
        project.git(&["init", "--quiet"]);
        project.git(&["add", "--all"]);
        let mut command = python("pre-commit");
        isolated(command.arg("run").current_dir(project.path()).env("PRE_COMMIT_HOME", cache.path()));
        finish(prepare(&mut command))
    };
    let (stopped, passed) = (run(BUG), run("rules/offset-unit/correct.h"));
    assert!(
        stopped.code == 1 && stopped.stdout.contains("my strip.CUH:23") && !stopped.stdout.contains("old.h"),
        "{}",
        stopped.stdout
    );
    assert!(passed.code == 0 && passed.stdout.contains("Passed"), "{}", passed.stdout);
}

#[test]
fn the_hook_of_a_release_needs_no_rust() {
    let (host, no_rust) = (Host::start(), FakeRust::new(&[]));
    let config = host.adapt(&recipe("repos:"), TAG);
    assert_hook_stops_a_new_bug(&config, |command| no_rust.alone(command));
    let system = config.replace("id: addrlint", "id: addrlint-system");
    assert_hook_stops_a_new_bug(&system, |command| command.env("PATH", path_with_addrlint()));
}

#[test]
fn the_hook_of_an_untagged_commit_is_built_once() {
    let (host, rust) = (Host::start(), FakeRust::new(&["cargo"]));
    let config = host.adapt(&recipe("repos:"), &host.untagged);
    assert_hook_stops_a_new_bug(&config, |command| rust.before_the_real_one(command));
    assert_eq!(rust.log(), ["cargo rustc"]);
}

#[test]
fn actionlint_passes_the_workflows_and_the_one_in_the_manual() {
    let copy = checkout();
    copy.write(".github/workflows/manual.yml", recipe("pull_request").replace("OWNER/addrlint@v0.1.0", "./"));
    succeed(Command::new(conda("actionlint")).arg("-shellcheck").arg(conda("shellcheck")).current_dir(copy.path()));
    succeed(
        python("check-jsonschema")
            .args(["--builtin-schema", "vendor.github-actions", "action.yml"])
            .current_dir(copy.path()),
    );
}

#[test]
fn the_gitlab_job_gives_reports_to_compare_and_fails_only_on_what_is_new() {
    let project = Scratch::with(".gitlab-ci.yml", recipe("codequality"));
    succeed(
        python("check-jsonschema")
            .args(["--builtin-schema", "vendor.gitlab-ci", ".gitlab-ci.yml"])
            .current_dir(project.path()),
    );
    let (host, image) = (Host::start(), Scratch::new());
    let job = &yaml(&host.adapt(&recipe("codequality"), TAG))["addrlint"];
    let rules = job["rules"].to_string();
    assert!(rules.contains("merge_request_event") && rules.contains("$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"));
    succeed(Command::new("python3").args(["-m", "venv"]).arg(image.path()));
    let shell = |part: &str| {
        let lines: Vec<&str> = job[part].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
        let mut shell = Command::new("sh");
        isolated(shell.args(["-ec", &lines.join("\n")]).current_dir(project.path()));
        shell.env("PATH", path_without_rust(&image.path().join("bin"))).env("MATURIN_NO_INSTALL_RUST", "1");
        shell
    };
    succeed(&mut shell("before_script"));
    let pipeline = |variables: &[(&str, &str)]| {
        let code = finish(shell("script").envs(variables.iter().copied())).code;
        let report = project.read(job["artifacts"]["reports"]["codequality"].as_str().unwrap());
        (code, serde_json::from_str::<Vec<Value>>(&report).unwrap())
    };

    project.write("old.h", fixture(BUG));
    let base = project.commit();
    let (code, on_target) = pipeline(&[]);
    assert_eq!((code, on_target.len()), (0, 1));
    let in_request = ("CI_MERGE_REQUEST_DIFF_BASE_SHA", base.as_str());
    assert_eq!(pipeline(&[in_request]), (0, on_target.clone()));

    project.write("new.h", fixture(BUG));
    let (code, issues) = pipeline(&[in_request]);
    assert_eq!((code, &issues[1..]), (1, &on_target[..]));
    assert_eq!([&issues[0]["location"]["path"], &issues[0]["severity"]], ["new.h", "major"]);

    // In a merged results pipeline, what the target has gained since the merge base is not the request's.
    let tip = project.commit();
    assert_eq!(pipeline(&[in_request, ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", &tip)]).0, 0);
}

#[test]
fn the_commands_for_a_baseline_leave_a_passing_project() {
    let project = Scratch::with("old.h", fixture(BUG));
    let mut shell = Command::new("sh");
    succeed(
        shell.args(["-ec", &example("docs/ci.md", "sh")]).env("PATH", path_with_addrlint()).current_dir(project.path()),
    );
    assert_eq!(project.check(&[])["summary"]["hidden"]["baseline"], 1);
}

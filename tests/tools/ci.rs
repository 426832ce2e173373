//! The hook, the action, the workflows, the GitLab recipe and SARIF, as `docs/ci.md` gives them.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::install::{building, checkout};
use crate::support::git::isolated;
use crate::support::{Output, Scratch, example, examples, finish, fixture, hostile, repository};
use crate::toolbox::{conda, path_with, path_with_addrlint, python, sarif_schema, succeed, yaml};

const BUG: &str = "rules/offset-unit/bug.h";

/// The manual's example that has some text.
fn recipe(marker: &str) -> String {
    examples("docs/ci.md", "yaml").into_iter().find(|it| it.contains(marker)).unwrap()
}

/// One of the schema's own patterns is no valid ECMAScript.
fn validate_sarif(scratch: &Scratch, names: &[&str]) -> Output {
    let mut validator = python("check-jsonschema");
    validator.args(["--regex-variant", "python", "--schemafile"]).arg(sarif_schema());
    finish(validator.args(names).current_dir(scratch.path()))
}

fn assert_valid_sarif(scratch: &Scratch, names: &[&str]) {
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

#[test]
fn pre_commit_builds_the_hook_and_stops_a_new_bug() {
    let (source, cache) = (checkout(), Scratch::new());
    let config = recipe("repos:").replace("https://github.com/OWNER/addrlint", source.path().to_str().unwrap());
    let config = config.replace("v0.1.0", &source.git(&["rev-parse", "HEAD"]));
    let project = Scratch::with("examples/old.h", fixture(BUG));
    project.write("addrlint.toml", "exclude = ['examples']");
    for hook in ["id: addrlint", "id: addrlint-system"] {
        project.write(".pre-commit-config.yaml", config.replace("id: addrlint", hook));
        let run = |text: &str| {
            project.write("my strip.CUH", fixture(text));
            project.git(&["init", "--quiet"]);
            project.git(&["add", "--all"]);
            let mut command = python("pre-commit");
            isolated(command.arg("run").current_dir(project.path()).env("PRE_COMMIT_HOME", cache.path()));
            command.envs(hook.ends_with("system").then(|| ("PATH", path_with_addrlint())));
            building(&mut command, finish)
        };
        let (stopped, passed) = (run(BUG), run("rules/offset-unit/correct.h"));
        assert!(
            stopped.code == 1 && stopped.stdout.contains("my strip.CUH:23") && !stopped.stdout.contains("old.h"),
            "{}",
            stopped.stdout
        );
        assert!(passed.code == 0 && passed.stdout.contains("Passed"), "{}", passed.stdout);
    }
}

/// Runs the steps of `action.yml` as a runner does, and gives the last one's output with what it set.
fn run_action(project: &Scratch, inputs: &[(&str, &str)]) -> (Output, String) {
    let action = yaml(&fs::read_to_string(repository().join("action.yml")).unwrap());
    let (runner, source) = (Scratch::with("path", ""), checkout());
    let installs = !inputs.contains(&("install", "false"));
    let value = |expression: &Value| {
        let name = expression.as_str().unwrap().strip_prefix("${{ inputs.").unwrap().strip_suffix(" }}").unwrap();
        inputs.iter().find(|it| it.0 == name).map_or(action["inputs"][name]["default"].as_str().unwrap(), |it| it.1)
    };
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let script = step["run"].as_str().unwrap();
        assert!(step["shell"] == "bash" && step["if"].is_null() && !script.contains("${{"));
        runner.write("step.sh", script);
        succeed(Command::new(conda("shellcheck")).arg("--shell=bash").arg(runner.path().join("step.sh")));
        let mut bash = Command::new("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail"])
            .arg(runner.path().join("step.sh"))
            .current_dir(project.path());
        bash.envs(step["env"].as_object().unwrap().iter().map(|(name, it)| (name, value(it))));
        bash.env("GITHUB_ACTION_PATH", source.path()).env("RUNNER_TEMP", runner.path());
        bash.env("GITHUB_PATH", runner.path().join("path")).env("GITHUB_OUTPUT", runner.path().join("output"));
        bash.env(
            "PATH",
            if installs {
                path_with(runner.path().join(runner.read("path").trim()).as_path())
            } else {
                path_with_addrlint()
            },
        );
        assert!(last.as_ref().is_none_or(|it: &Output| it.code == 0), "{}", last.unwrap().stderr);
        last = Some(building(&mut bash, finish));
    }
    (last.unwrap(), runner.read("output"))
}

#[test]
fn the_action_installs_addrlint_and_annotates_only_what_is_new() {
    let project = Scratch::with("my code/old.h", fixture(BUG));
    let base = project.commit();
    project.write("my code/new.h", fixture(BUG));
    project.write("$(touch ran)/fine.h", "");
    let (output, set) =
        run_action(&project, &[("paths", "my code\n$(touch ran)\n"), ("since", &base), ("sarif", "out.sarif")]);
    assert_eq!(
        (output.code, set.as_str(), output.stdout.lines().count()),
        (1, "exit-code=1\n", 1),
        "{}",
        output.stderr
    );
    assert!(output.stdout.starts_with("::error title=addrlint (offset-unit),file=my code/new.h,line=23,"));
    assert!(!project.path().join("ran").exists());
    assert_valid_sarif(&project, &["out.sarif"]);

    project.run(&["check", "--write-baseline", "known.json"]);
    let (output, set) =
        run_action(&project, &[("install", "false"), ("baseline", "known.json"), ("args", "--strict\n--jobs 1")]);
    assert_eq!((output.code, set.as_str(), output.stdout.as_str()), (0, "exit-code=0\n", ""));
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
fn the_gitlab_recipe_reports_only_what_is_new() {
    let project = Scratch::with(".gitlab-ci.yml", recipe("codequality"));
    succeed(
        python("check-jsonschema")
            .args(["--builtin-schema", "vendor.gitlab-ci", ".gitlab-ci.yml"])
            .current_dir(project.path()),
    );
    project.write("old.h", fixture(BUG));
    let base = project.commit();
    project.write("new.h", fixture(BUG));
    let job = &yaml(&recipe("codequality"))["addrlint"];
    let mut shell = Command::new("sh");
    shell.args(["-c", job["script"][0].as_str().unwrap()]).env("CI_MERGE_REQUEST_DIFF_BASE_SHA", base);
    assert_eq!(finish(shell.env("PATH", path_with_addrlint()).current_dir(project.path())).code, 1);
    let issues: Vec<Value> =
        serde_json::from_str(&project.read(job["artifacts"]["reports"]["codequality"].as_str().unwrap())).unwrap();
    assert_eq!(
        (issues.len(), &issues[0]["location"]["path"], &issues[0]["severity"]),
        (1, &"new.h".into(), &"major".into())
    );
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

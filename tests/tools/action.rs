//! The steps of `action.yml`, run as a runner does.

use std::process::Command;

use serde_json::Value;

use crate::ci::assert_valid_sarif;
use crate::release::{FakeRust, Host, NAME, TAG};
use crate::support::{Output, Scratch, finish, fixture};
use crate::toolbox::{conda, path_with, path_with_addrlint, succeed, yaml};

const BUG: &str = "rules/offset-unit/bug.h";

struct Runner<'r> {
    host: &'r Host,
    revision: &'r str,
    rust: &'r FakeRust,
    rustc_version: &'r str,
}

impl Runner<'_> {
    /// Gives the last step's output, and what it set.
    fn run(&self, project: &Scratch, inputs: &[(&str, &str)]) -> (Output, String) {
        let (temporary, source) = (Scratch::with("path", ""), self.host.archive(self.revision));
        let action = yaml(&source.read("action.yml"));
        let value = |expression: &Value| {
            let name = expression.as_str().unwrap().strip_prefix("${{ ").unwrap().strip_suffix(" }}").unwrap();
            if name == "github.action_repository" {
                return NAME;
            }
            let name = name.strip_prefix("inputs.").unwrap();
            let given = inputs.iter().find(|(input, _)| *input == name);
            given.map_or(action["inputs"][name]["default"].as_str().unwrap(), |(_, value)| value)
        };
        let mut last: Option<Output> = None;
        for step in action["runs"]["steps"].as_array().unwrap() {
            assert!(last.as_ref().is_none_or(|earlier| earlier.code == 0), "{}", last.unwrap().stderr);
            let script = step["run"].as_str().unwrap();
            assert!(step["shell"] == "bash" && step["if"].is_null() && !script.contains("${{"));
            temporary.write("step.sh", script);
            succeed(Command::new(conda("shellcheck")).arg("--shell=bash").arg(temporary.path().join("step.sh")));

            let mut bash = Command::new("bash");
            bash.args(["--noprofile", "--norc", "-eo", "pipefail"]).arg(temporary.path().join("step.sh"));
            self.rust.alone(&mut bash).env("RUSTC_VERSION", self.rustc_version).current_dir(project.path());
            bash.envs(step["env"].as_object().unwrap().iter().map(|(name, expression)| (name, value(expression))));
            bash.env("GITHUB_SERVER_URL", &self.host.url).env("GITHUB_ACTION_PATH", source.path());
            bash.env("RUNNER_TEMP", temporary.path()).env("GITHUB_PATH", temporary.path().join("path"));
            bash.env("GITHUB_OUTPUT", temporary.path().join("output"));
            if let Some(added) = temporary.read("path").lines().next() {
                bash.env("PATH", path_with(added.as_ref()));
            } else if inputs.contains(&("install", "false")) {
                bash.env("PATH", path_with_addrlint());
            }
            last = Some(finish(&mut bash));
        }
        (last.unwrap(), temporary.read("output"))
    }
}

#[test]
fn a_release_installs_its_wheel_and_annotates_only_what_is_new() {
    let (host, rust) = (Host::start(), FakeRust::new(&["curl"]));
    let runner = Runner { host: &host, revision: TAG, rust: &rust, rustc_version: "" };
    let project = Scratch::with("my code/old.h", fixture(BUG));
    let base = project.commit();
    project.write("my code/new.h", fixture(BUG));
    project.write("$(touch ran)/fine.h", "");
    let (output, set) =
        runner.run(&project, &[("paths", "my code\n$(touch ran)\n"), ("since", &base), ("sarif", "out.sarif")]);
    assert_eq!(
        (output.code, set.as_str(), output.stdout.lines().count()),
        (1, "exit-code=1\n", 1),
        "{}",
        output.stderr
    );
    assert!(output.stdout.starts_with("::error title=addrlint (offset-unit),file=my code/new.h,line=23,"));
    assert!(!project.path().join("ran").exists());
    assert_valid_sarif(&project, &["out.sarif"]);

    let pinned = Runner { revision: &host.released, ..runner };
    assert_eq!(pinned.run(&project, &[]).0.stdout.lines().count(), 2);

    project.run(&["check", "--write-baseline", "known.json"]);
    let (output, set) =
        runner.run(&project, &[("install", "false"), ("baseline", "known.json"), ("args", "--strict\n--jobs 1")]);
    assert_eq!((output.code, set.as_str(), output.stdout.as_str()), (0, "exit-code=0\n", ""));
    assert!(rust.log().is_empty(), "{:?}", rust.log());
}

#[test]
fn an_untagged_commit_is_built_with_a_rust_that_is_new_enough() {
    let (host, project) = (Host::start(), Scratch::with("a.h", fixture(BUG)));
    let install = concat!("rustup toolchain install ", env!("CARGO_PKG_RUST_VERSION"));
    let enough = concat!(env!("CARGO_PKG_RUST_VERSION"), ".0");
    for (tools, rustc_version, steps) in [
        (&["curl", "cargo", "rustc"][..], enough, &["cargo install"][..]),
        (&["curl", "cargo", "rustc", "rustup"], "1.200.0", &["cargo install"]),
        (&["curl", "cargo", "rustc", "rustup"], "1.80.1", &[install, "cargo install"]),
        (&["curl"], "", &["get rustup", install, "cargo install"]),
    ] {
        let rust = FakeRust::new(tools);
        let runner = Runner { host: &host, revision: &host.untagged, rust: &rust, rustc_version };
        assert_eq!(runner.run(&project, &[]).1, "exit-code=1\n");
        assert_eq!(rust.log(), steps);
    }
}

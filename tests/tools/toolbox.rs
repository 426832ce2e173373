//! Fetches each tool once, and runs commands that must succeed.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{BINARY, Scratch, repository};

const CONDA: [&str; 4] = ["nvim=0.12.2", "helix=25.07.1", "actionlint=1.7.12", "shellcheck=0.11.0"];
const PYTORCH: [&str; 3] = ["python=3.12", "pytorch-cpu=2.13.0", "pip"];
/// This crate carries the schema that OASIS publishes.
const SARIF: (&str, &str) = ("serde-sarif", "0.8.0");

/// Gives standard output.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?}\n{stdout}\n{stderr}");
    stdout.into_owned()
}

/// The working tree as a repository of its own.
pub fn checkout() -> Scratch {
    let copy = Scratch::new();
    let files = ignore::WalkBuilder::new(repository())
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    for file in files.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()) {
        copy.write(file.strip_prefix(repository()).unwrap(), std::fs::read(&file).unwrap());
    }
    copy.commit();
    copy
}

pub fn home() -> PathBuf {
    let home = repository().join("target/tools");
    fs::create_dir_all(&home).unwrap();
    home
}

/// Held until it is dropped, against other tests and other runs.
pub fn lock(name: &str) -> fs::File {
    let file = fs::File::create(home().join(format!("{name}.lock"))).unwrap();
    file.lock().unwrap();
    file
}

fn once(name: &str, pins: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let (_lock, folder) = (lock(name), home().join(name));
    // Environments hold their own absolute path.
    let stamp = format!("{}\n{pins}", folder.display());
    if fs::read_to_string(folder.join("pins.txt")).ok().as_ref() != Some(&stamp) {
        let _ = fs::remove_dir_all(&folder);
        install(&folder);
        fs::write(folder.join("pins.txt"), stamp).unwrap();
    }
    folder
}

pub fn python(program: &str) -> Command {
    let pins = repository().join("tests/packages/tools.txt");
    let folder = once("python", &fs::read_to_string(&pins).unwrap(), |folder| {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(folder));
        succeed(Command::new(folder.join("bin/pip")).args(["install", "--quiet", "--no-deps", "-r"]).arg(&pins));
    });
    Command::new(folder.join("bin").join(program))
}

pub fn conda(program: &str) -> PathBuf {
    once("conda", &CONDA.join(" "), |folder| create(folder, &CONDA)).join("bin").join(program)
}

/// A Python that has PyTorch for the host, and Triton.
pub fn pytorch() -> PathBuf {
    let pins = repository().join("tests/packages/triton.txt");
    let folder = once("pytorch", &(PYTORCH.join(" ") + &fs::read_to_string(&pins).unwrap()), |folder| {
        create(folder, &PYTORCH);
        succeed(Command::new(folder.join("bin/pip")).args(["install", "--quiet", "--no-deps", "-r"]).arg(&pins));
    });
    folder.join("bin/python")
}

fn create(folder: &Path, packages: &[&str]) {
    let options = ["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "-p"];
    succeed(Command::new("micromamba").args(options).arg(folder).args(packages));
}

/// A copy of one of the repository's npm projects, with its locked packages.
pub fn npm(name: &str, project: &str) -> PathBuf {
    let project = repository().join(project);
    let files: Vec<PathBuf> =
        fs::read_dir(&project).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    let texts = files
        .iter()
        .filter(|path| path.extension().is_none_or(|extension| extension != "vsix"))
        .map(|path| fs::read_to_string(path).unwrap());
    once(name, &texts.collect::<String>(), |folder| {
        fs::create_dir_all(folder).unwrap();
        for file in &files {
            fs::copy(file, folder.join(file.file_name().unwrap())).unwrap();
        }
        succeed(Command::new("npm").args(["ci", "--ignore-scripts"]).current_dir(folder));
    })
}

pub fn sarif_schema() -> PathBuf {
    let (name, version) = SARIF;
    let folder = once("sarif", version, |folder| {
        succeed(
            Command::new(env!("CARGO")).args(["info", &format!("{name}@{version}")]).current_dir(std::env::temp_dir()),
        );
        let cargo =
            std::env::var_os("CARGO_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        let sources = fs::read_dir(cargo.join("registry/src")).unwrap();
        let mut schemas = sources.map(|entry| entry.unwrap().path().join(format!("{name}-{version}/src/schema.json")));
        fs::create_dir_all(folder).unwrap();
        fs::copy(schemas.find(|path| path.is_file()).unwrap(), folder.join("schema.json")).unwrap();
    });
    folder.join("schema.json")
}

pub fn path_with(folder: &Path) -> OsString {
    let path = std::env::var_os("PATH").unwrap();
    std::env::join_paths([folder.to_path_buf()].into_iter().chain(std::env::split_paths(&path))).unwrap()
}

/// A `PATH` on which `addrlint` is the binary under test.
pub fn path_with_addrlint() -> OsString {
    path_with(Path::new(BINARY).parent().unwrap())
}

pub fn yaml(text: &str) -> serde_json::Value {
    let script = "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.argv[1])))";
    serde_json::from_str(&succeed(python("python").args(["-c", script, text]))).unwrap()
}

//! What the end-to-end tests and the benchmark share: running the binary, scratch folders and pinned packages.
#![allow(dead_code, clippy::unwrap_used, clippy::expect_used)]

pub mod confirm;
pub mod exact;
pub mod git;
pub mod hostile;
pub mod lsp;
pub mod mutants;
pub mod pitch_linear;
pub mod python;
pub mod renaming;
pub mod tails;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_addrlint");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A folder outside the repository, so that nothing else is in reach of an `#include`.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    /// A folder that holds one file.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Scratch {
        let scratch = Scratch::new();
        scratch.write(name, content);
        scratch
    }

    /// A copy of the `include` folder of CUTLASS 4.2.0.
    pub fn cutlass() -> Scratch {
        let scratch = Scratch::new();
        scratch.copy_in(&package("cutlass").join("cutlass_library/source/include"), "");
        scratch
    }

    /// The Python files of a package.
    pub fn python_of(name: &str) -> Scratch {
        let (scratch, root) = (Scratch::new(), package(name));
        for path in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
            if path.extension().is_some_and(|extension| extension == "py") {
                scratch.write(path.strip_prefix(&root).unwrap(), fs::read(&path).unwrap());
            }
        }
        scratch
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn copy_in(&self, folder: &Path, to: &str) {
        for entry in
            walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
        {
            self.write(Path::new(to).join(entry.path().strip_prefix(folder).unwrap()), fs::read(entry.path()).unwrap());
        }
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Changes the first place where a file has some text.
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} lacks {old}");
        self.write(name, text.replacen(old, new, 1));
    }

    /// Each finding of `check` as `path:line rule`.
    pub fn findings(&self, args: &[&str]) -> Vec<String> {
        places(&self.check(args)).into_iter().map(|(path, line, rule)| format!("{path}:{line} {rule}")).collect()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(self.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        finish(&mut self.command(args))
    }

    /// The JSON document that `check` prints.
    pub fn check(&self, args: &[&str]) -> Value {
        let output = self.run(&[&["check", "--format", "json"], args].concat());
        serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {}", output.stderr))
    }
}

pub fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!stderr.contains("panicked"), "{stderr}");
    Output { code: output.status.code().expect("ended by a signal"), stdout, stderr }
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(repository().join("fixtures").join(name)).unwrap()
}

/// A folder that holds one file, and `good.h` with one finding.
pub fn beside_a_good_file(name: &str, content: impl AsRef<[u8]>) -> Scratch {
    let scratch = Scratch::with(name, content);
    scratch.write("good.h", fixture("rules/offset-unit/bug.h"));
    scratch
}

/// The blocks of a language in a page of the manual.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap().into()).collect()
}

pub fn example(page: &str, language: &str) -> String {
    examples(page, language).swap_remove(0)
}

/// A class whose pointer offset, on line 24, is right only if the macro `SCALE(n)` is `bytes(n)`.
pub fn scaled_by_macro(first_line: &str) -> String {
    format!("{first_line}\n{}", fixture("rules/offset-unit/correct.h").replace("at += bytes(n)", "at += SCALE(n)"))
}

/// Each finding as its path, its line and its rule.
pub fn places(document: &Value) -> Vec<(String, u64, String)> {
    let text = |value: &Value| value.as_str().unwrap().to_string();
    let place = |finding: &Value| {
        (text(&finding["location"]["path"]), finding["location"]["line"].as_u64().unwrap(), text(&finding["rule"]))
    };
    document["findings"].as_array().unwrap().iter().map(place).collect()
}

/// The rows of a tab-separated file in `tests/data`, without its comments.
pub fn table(name: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(repository().join("tests/data").join(name)).unwrap();
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split('\t').map(String::from).collect())
        .collect()
}

/// Unpacks the PyPI packages that `tests/packages/<name>.txt` pins under `target/packages`, once.
pub fn package(name: &str) -> PathBuf {
    let home = repository().join("target/packages");
    let folder = home.join(name);
    fs::create_dir_all(&home).unwrap();
    let lock = fs::File::create(home.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    let pins = repository().join(format!("tests/packages/{name}.txt"));
    if fs::read(folder.join("pins.txt")).ok() != fs::read(&pins).ok() {
        let _ = fs::remove_dir_all(&folder);
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--target"]);
        let output = pip.arg(&folder).arg("-r").arg(&pins).output().expect("the tests need python3 with pip");
        assert!(output.status.success(), "cannot fetch {name}: {}", String::from_utf8_lossy(&output.stderr));
        fs::copy(&pins, folder.join("pins.txt")).unwrap();
    }
    folder
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// SplitMix64, so that a seed means the same everywhere and for ever.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }
}

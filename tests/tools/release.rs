//! A release as GitHub serves it, on the loopback interface. Its wheel holds the program under test, so nothing here
//! compiles addrlint again.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::support::git::isolated;
use crate::support::{BINARY, Scratch, repository};
use crate::toolbox::{checkout, home, path_with, python, succeed, yaml};

pub const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
pub const NAME: &str = "OWNER/addrlint";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = home().join("addrlint");
    succeed(Command::new("strip").arg("-o").arg(&program).arg(BINARY));
    program
});

pub static WHEEL: LazyLock<PathBuf> = LazyLock::new(|| {
    let (folder, source, rust) = (home().join("wheel"), checkout(), FakeRust::new(&["cargo"]));
    let _ = fs::remove_dir_all(&folder);
    let mut maturin = python("maturin");
    maturin.args(["build", "--release", "--compression-level", "1", "--out"]).arg(&folder);
    succeed(rust.before_the_real_one(&mut maturin).current_dir(source.path()));
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
});

/// Some of the Rust tools, played by `rust.sh`.
pub struct FakeRust(Scratch);

impl FakeRust {
    pub fn new(tools: &[&str]) -> FakeRust {
        let folder = Scratch::with("log", "");
        for tool in tools {
            std::os::unix::fs::symlink(repository().join("tests/tools/rust.sh"), folder.path().join(tool)).unwrap();
        }
        FakeRust(folder)
    }

    /// maturin asks the real Rust about the project and the machine.
    pub fn before_the_real_one<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        self.alone(command).env("PATH", path_with(self.0.path()))
    }

    pub fn alone<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("BUILT", &*PROGRAM).env("REAL_CARGO", env!("CARGO")).env("BUILD_LOG", self.0.path().join("log"));
        command.env_remove("CARGO").env("MATURIN_NO_INSTALL_RUST", "1").env("PATH", path_without_rust(self.0.path()))
    }

    /// What was built and installed, in order.
    pub fn log(&self) -> Vec<String> {
        self.0.read("log").lines().map(String::from).collect()
    }
}

pub fn path_without_rust(first: &Path) -> OsString {
    let path = std::env::var_os("PATH").unwrap();
    let has_rust = |folder: &PathBuf| ["cargo", "rustup", "addrlint"].iter().any(|tool| folder.join(tool).exists());
    let rest = std::env::split_paths(&path).filter(|folder| !has_rust(folder));
    std::env::join_paths([first.to_path_buf()].into_iter().chain(rest)).unwrap()
}

/// The repository `NAME`, with the release `TAG` and one commit after it that leaves the version as it is.
pub struct Host {
    pub url: String,
    pub released: String,
    pub untagged: String,
    pub source: Scratch,
    files: Scratch,
    server: Child,
}

impl Host {
    pub fn start() -> Host {
        let (source, files) = (checkout(), Scratch::new());
        let released = source.git(&["rev-parse", "HEAD"]);
        source.git(&["tag", TAG]);
        source.write(Path::new("dist").join(WHEEL.file_name().unwrap()), fs::read(&*WHEEL).unwrap());
        succeed(&mut index_step(&source, TAG));
        source.write("src/main.rs", source.read("src/main.rs") + "// A later change.\n");
        let untagged = source.commit();

        files.git(&["clone", "--quiet", "--bare", "--no-local", source.path().to_str().unwrap(), NAME]);
        files.git(&["--git-dir", NAME, "update-server-info"]);
        files.copy_in(&source.path().join("dist"), &format!("{NAME}/releases/download/{TAG}"));

        let mut server = Command::new("python3");
        server.args(["-u", "-m", "http.server", "--bind", "127.0.0.1", "0"]).current_dir(files.path());
        let mut server = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let url = greeting.split(['(', ')']).nth(1).unwrap().trim_end_matches('/').into();
        Host { url, released, untagged, source, files, server }
    }

    /// Points an example of the manual at this host.
    pub fn adapt(&self, recipe: &str, revision: &str) -> String {
        recipe.replace("https://github.com", &self.url).replace(TAG, revision)
    }

    /// A commit as a runner gets an action: an archive, with no history.
    pub fn archive(&self, revision: &str) -> Scratch {
        let folder = Scratch::new();
        self.source.git(&["archive", "--output", folder.path().join("action.tar").to_str().unwrap(), revision]);
        succeed(Command::new("tar").args(["-xf", "action.tar"]).current_dir(folder.path()));
        folder
    }

    pub fn asset(&self, name: impl AsRef<Path>) -> PathBuf {
        self.files.path().join(format!("{NAME}/releases/download/{TAG}")).join(name)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// The release workflow's step that writes the index into `dist`.
pub fn index_step(source: &Scratch, tag: &str) -> Command {
    let workflow = yaml(&source.read(".github/workflows/release.yml"));
    let steps = workflow["jobs"]["draft"]["steps"].as_array().unwrap();
    let step = steps.iter().find(|step| step["name"] == "Index the wheels").unwrap();
    let mut shell = Command::new("bash");
    isolated(shell.args(["-ec", step["run"].as_str().unwrap()]).env("GITHUB_REF_NAME", tag).current_dir(source.path()));
    shell
}

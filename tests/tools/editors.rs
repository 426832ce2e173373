//! The real Neovim, and the VS Code extension's package.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::pitch_linear::HEADER;
use crate::support::{Scratch, example, repository};
use crate::toolbox::{conda, npm, path_with_addrlint, succeed};

#[test]
fn neovim_shows_a_finding_in_cutlass_applies_its_fix_and_sees_it_clear() {
    let (cutlass, home) = (Scratch::cutlass(), Scratch::with("init.lua", example("docs/editors.md", "lua")));
    let released = cutlass.read(HEADER);
    let mut neovim = Command::new(conda("nvim"));
    neovim.args(["--headless", "-n", "-i", "NONE", "-u"]).arg(home.path().join("init.lua"));
    neovim.arg("-l").arg(repository().join("tests/tools/neovim.lua")).arg(HEADER);
    neovim.envs(["CONFIG", "DATA", "STATE", "CACHE"].map(|it| (format!("XDG_{it}_HOME"), home.path())));
    let seen: Value =
        serde_json::from_str(&succeed(neovim.env("PATH", path_with_addrlint()).current_dir(cutlass.path()))).unwrap();
    assert_eq!(seen["before"], json!(["165 load-store-mismatch", "234 offset-unit"]));
    assert_eq!(seen["after"], json!(["165 load-store-mismatch"]));
    let text = seen["text"].as_str().unwrap();
    assert!(
        text.contains("pointer_ += pointer_offset * sizeof_bits<Element>::value / 8;")
            && text.contains("int offset = (coord.")
    );
    assert_eq!(cutlass.read(HEADER), released);
}

#[test]
fn the_extension_is_typed_and_packages_into_a_vsix() {
    let folder = npm("vscode", "editors/vscode");
    succeed(Command::new("npx").arg("tsc").current_dir(&folder));
    succeed(Command::new("npm").args(["run", "package"]).current_dir(&folder));
    let mut list = Command::new("python3");
    let list = succeed(
        list.args(["-m", "zipfile", "-l", concat!("addrlint-", env!("CARGO_PKG_VERSION"), ".vsix")])
            .current_dir(&folder),
    );
    assert!(
        ["extension.vsixmanifest", "extension/package.json", "extension/dist/extension.js"]
            .iter()
            .all(|it| list.contains(it)),
        "{list}"
    );
}

#[test]
fn the_scripts_pass_eslint_and_the_page_is_typed() {
    let folder = npm("node", "tests/tools/node");
    for (file, name) in [("editors/vscode/extension.ts", "extension.ts"), ("src/report/html/page.js", "page.js")] {
        std::fs::copy(repository().join(file), folder.join(name)).unwrap();
    }
    succeed(Command::new("npx").args(["eslint", "--max-warnings=0", "."]).current_dir(&folder));
    let types = [
        "tsc",
        "--noEmit",
        "--strict",
        "--allowJs",
        "--checkJs",
        "--target",
        "es2022",
        "--typeRoots",
        "none",
        "page.js",
    ];
    succeed(Command::new("npx").args(types).current_dir(&folder));
}

//! The real Neovim and Helix, and the VS Code extension.

use std::os::unix::fs::PermissionsExt;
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
    neovim.envs(["CONFIG", "DATA", "STATE", "CACHE"].map(|kind| (format!("XDG_{kind}_HOME"), home.path())));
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
fn helix_keeps_its_own_servers_beside_addrlint() {
    let (plain, configured) =
        (Scratch::new(), Scratch::with("helix/languages.toml", example("docs/editors.md", "toml")));
    let server_name = regex::Regex::new(r"(?m)^  \S+ ([\w-]+): ").unwrap();
    let servers = |home: &Scratch, language: &str| -> Vec<String> {
        let mut helix = Command::new(conda("hx"));
        helix.envs(["XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, home.path())));
        let health = succeed(helix.args(["--health", language]).current_dir(home.path()));
        server_name.captures_iter(&health).map(|found| found[1].to_string()).collect()
    };
    for language in ["c", "cpp", "python"] {
        let defaults = servers(&plain, language);
        assert!(!defaults.is_empty());
        assert_eq!(servers(&configured, language), [defaults, vec!["addrlint".into()]].concat());
    }
}

#[test]
fn the_extension_prefers_the_virtual_environment_of_a_trusted_workspace() {
    let disk = Scratch::new();
    let mut bundle = Command::new("npx");
    bundle.args(["esbuild", "extension.ts", "--bundle", "--platform=node", "--packages=external"]);
    disk.write("extension.js", succeed(bundle.current_dir(npm("vscode", "editors/vscode"))));
    for environment in ["unix/.venv", "unix/.a", "other/py312", "windows/venv", "bare/.venv"] {
        disk.write(format!("{environment}/pyvenv.cfg"), "");
    }
    for program in [
        "unix/.venv/bin/addrlint",
        "unix/.a/bin/addrlint",
        "other/py312/bin/addrlint",
        "windows/venv/Scripts/addrlint.exe",
        "bare/tools/bin/addrlint",
        "system/addrlint",
        "system/nightly",
        "addrlint.exe",
    ] {
        disk.write(program, "");
        std::fs::set_permissions(disk.path().join(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let root = disk.path().to_str().unwrap();
    for (platform, trusted, setting, folders, started) in [
        ("linux", true, "", &["unix"][..], "/unix/.venv/bin/addrlint lsp"),
        ("linux", true, "", &["gone", "bare", "other"], "/other/py312/bin/addrlint lsp"),
        ("win32", true, "", &["windows"], "/windows/venv/Scripts/addrlint.exe lsp"),
        ("linux", true, "", &["bare"], "/system/addrlint lsp"),
        ("linux", false, "", &["unix"], "/system/addrlint lsp"),
        ("win32", false, "", &["windows"], "There is no addrlint on PATH"),
        ("linux", true, "nightly", &["unix"], "/system/nightly lsp"),
        ("linux", true, "/opt/addrlint", &["unix"], "/opt/addrlint lsp"),
    ] {
        let folders: Vec<String> = folders.iter().map(|folder| format!("{root}/{folder}")).collect();
        let path = format!(".:{root}/system");
        let world =
            json!({"platform": platform, "trusted": trusted, "setting": setting, "folders": folders, "path": path});
        let mut node = Command::new("node");
        node.arg(repository().join("tests/tools/node/activate.js")).arg(disk.path().join("extension.js"));
        let said = succeed(node.arg(world.to_string()).current_dir(disk.path()));
        assert!(said.replace(root, "").starts_with(started), "{world}: {said}");
    }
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
            .all(|name| list.contains(name)),
        "{list}"
    );
}

#[test]
fn the_scripts_pass_eslint_and_the_page_is_typed() {
    let folder = npm("node", "tests/tools/node");
    for file in ["editors/vscode/extension.ts", "editors/vscode/program.ts", "src/report/html/page.js"] {
        let file = repository().join(file);
        std::fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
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

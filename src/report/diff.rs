//! Fixes as a patch that `git apply` and `patch -p1` take.

use std::path::Path;

use similar::Algorithm;
use similar::udiff::UnifiedHunkHeader;

use super::printable;
use crate::source::{Rewrite, decode, real_path};

const CONTEXT_LINES: usize = 3;

/// The patch is made of the files' own bytes, whatever their encoding, or it would not apply.
pub fn diff(files: &[Rewrite], working_directory: &Path) -> Vec<u8> {
    let (base, mut patch) = (real_path(working_directory), Vec::new());
    for file in files {
        let path = file.path.strip_prefix(&base).unwrap_or(&file.path);
        patch.extend(format!("--- {}\n+++ {}\n", header("a", path), header("b", path)).bytes());
        add_hunks(&mut patch, &file.before, &file.after);
    }
    patch
}

/// Only a line feed ends a line for git, where the diff library would take a lone carriage return too.
fn add_hunks(patch: &mut Vec<u8>, before: &[u8], after: &[u8]) {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
    for hunk in similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Myers, &old, &new), CONTEXT_LINES) {
        patch.extend(format!("{}\n", UnifiedHunkHeader::new(&hunk)).bytes());
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            patch.extend(change.tag().to_string().bytes());
            patch.extend(change.value());
            if !change.value().ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

/// A patch for reading, with users' text made printable.
pub fn show_diff(files: &[Rewrite], working_directory: &Path, color: bool) -> String {
    let text = |bytes: &[u8]| decode(bytes).map(|decoded| decoded.text.into_bytes()).unwrap_or_default();
    let decoded =
        |file: &Rewrite| Rewrite { path: file.path.clone(), before: text(&file.before), after: text(&file.after) };
    let patch = diff(&files.iter().map(decoded).collect::<Vec<_>>(), working_directory);
    let line = |line: &str| {
        let tint = [("+++", "1"), ("---", "1"), ("+", "32"), ("-", "31"), ("@", "36")];
        match tint.iter().find(|(prefix, _)| color && line.starts_with(*prefix)) {
            Some((_, code)) => format!("\x1b[{code}m{}\x1b[0m\n", printable(line)),
            None => printable(line) + "\n",
        }
    };
    String::from_utf8_lossy(&patch).lines().map(line).collect()
}

/// A name with odd bytes is quoted as git quotes it.
fn header(side: &str, path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let spell = |&byte: &u8| match byte {
        _ if char::from(byte) == std::path::MAIN_SEPARATOR => "/".into(),
        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = bytes.iter().map(spell).collect();
    let name = format!("{side}/{}", name.trim_start_matches('/'));
    match (name.contains('\\'), name.contains(' ')) {
        (true, _) => format!("\"{name}\""),
        (_, true) => name + "\t",
        _ => name,
    }
}

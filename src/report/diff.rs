//! Fixes as a patch that `git apply` and `patch -p1` take.

use std::path::Path;

use similar::TextDiff;

use super::printable;
use crate::source::{Rewrite, decode, real_path};

pub fn diff(files: &[Rewrite], working_directory: &Path) -> Vec<u8> {
    let (base, mut patch) = (real_path(working_directory), Vec::new());
    for file in files {
        let path = file.path.strip_prefix(&base).unwrap_or(&file.path);
        patch.extend(format!("--- {}\n+++ {}\n", header("a", path), header("b", path)).bytes());
        let (before, after) = (lines(&file.before), lines(&file.after));
        let lines = TextDiff::from_lines(before.as_slice(), after.as_slice());
        // Writing to a vector cannot fail.
        let _ = lines.unified_diff().to_writer(&mut patch);
    }
    patch
}

/// A patch for reading, with users' text made printable.
pub fn show_diff(patch: &[u8], color: bool) -> String {
    let line = |line: &str| {
        let tint = [("+++", "1"), ("---", "1"), ("+", "32"), ("-", "31"), ("@", "36")];
        match tint.iter().find(|it| color && line.starts_with(it.0)) {
            Some((_, code)) => format!("\x1b[{code}m{}\x1b[0m\n", printable(line)),
            None => printable(line) + "\n",
        }
    };
    String::from_utf8_lossy(patch).lines().map(line).collect()
}

/// UTF-16 has no lines of bytes, so its patch is only for reading.
fn lines(bytes: &[u8]) -> Vec<u8> {
    let decoded = bytes.contains(&0).then(|| decode(bytes.to_vec()).ok()).flatten();
    decoded.map_or_else(|| bytes.to_vec(), |it| it.text.into_bytes())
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

//! CUDA that a module holds in strings, for `load_inline`, CuPy or PyCUDA to compile.

use std::ops::Range;

use super::spellings;

/// A string is CUDA if it has one of these.
const MARKS: [&str; 2] = ["__global__", "<<<"];

pub struct Embedded {
    /// The module with all but its CUDA blanked out, so that places in both are the same.
    pub code: String,
    /// The strings that are only templates for CUDA.
    pub templates: Vec<Range<usize>>,
}

pub fn may_embed(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), MARKS[0].as_bytes()).is_some()
}

pub fn embedded(text: &str) -> Option<Embedded> {
    let tokens = Vec::from_iter(spellings(may_embed(text).then_some(text)?));
    let mut code = Vec::from_iter(text.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { byte } else { b' ' }));
    let mut templates = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let inside = ["\"\"\"", "'''"].iter().find_map(|quotes| token.strip_prefix(quotes)?.strip_suffix(quotes));
        let Some(inside) = inside.filter(|inside| MARKS.iter().any(|mark| inside.contains(mark))) else { continue };
        let start = inside.as_ptr().addr() - text.as_ptr().addr();
        let prefix = text[..start - 3].rsplit(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or("");
        // A docstring follows no operator.
        let before = index.checked_sub(1 + usize::from(!prefix.is_empty())).map_or("", |index| tokens[index]);
        if !["=", "(", ",", "[", "+", "return"].contains(&before) {
            continue;
        }
        let is_filled = matches!(tokens[index + 1..], ["%", ..] | [".", "format" | "replace", ..]);
        if prefix.contains(['f', 'F']) || is_filled || inside.contains('$') || inside.contains("{{") {
            templates.push(start..start + inside.len());
        } else {
            // A macro's line is continued by two backslashes, unless the string is raw.
            let inside = if prefix.is_empty() {
                inside.replace("\\\\\n", " \\\n").replace("\\\\\r", " \\\r")
            } else {
                inside.into()
            };
            code[start..start + inside.len()].copy_from_slice(inside.as_bytes());
        }
    }
    Some(Embedded { code: String::from_utf8(code).ok()?, templates })
}

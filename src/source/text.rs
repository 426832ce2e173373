//! A file's decoded text, with lines and columns.

use std::sync::OnceLock;

/// A line and a column, both from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, Default)]
pub struct Text {
    content: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Text {
    pub fn new(content: String) -> Text {
        Text { content, line_starts: OnceLock::new() }
    }

    pub fn as_str(&self) -> &str {
        &self.content
    }

    pub fn slice(&self, range: std::ops::Range<usize>) -> &str {
        self.content.get(range).unwrap_or("")
    }

    pub fn position(&self, offset: usize) -> Position {
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        Position { line, column: self.slice(starts[line - 1]..offset).chars().count() + 1 }
    }

    /// The text of a line, without its line end.
    pub fn line(&self, line: usize) -> Option<&str> {
        let starts = self.line_starts();
        let start = *starts.get(line.checked_sub(1)?)?;
        let end = starts.get(line).copied().unwrap_or(self.content.len());
        Some(self.slice(start..end).trim_end_matches(['\n', '\r']))
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.content.as_bytes());
            std::iter::once(0).chain(breaks.map(|at| at + 1)).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters() {
        let text = Text::new("a\r\n\u{e9}\u{e9}x".into());
        assert_eq!(text.position(7), Position { line: 2, column: 3 });
        assert_eq!(text.line(1), Some("a"));
        assert_eq!(text.line(3), None);
    }
}

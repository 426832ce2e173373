//! Between the protocol's positions and offsets in text.

use std::path::{Path, PathBuf};

use gen_lsp_types::{Position, Range, TextDocumentContentChangeEvent, TextEdit};
use line_index::{LineIndex, WideEncoding, WideLineCol};

use crate::analysis::Location;
use crate::source::{self, real_path};

/// Gives the client's position for a place in decoded text. The two differ where the client's text starts with a byte
/// order mark, which decoding drops.
#[derive(Clone, Default)]
pub struct Positions {
    /// The real paths of the open documents that have a mark.
    marked: Vec<PathBuf>,
}

impl Positions {
    pub fn new<'d>(documents: impl Iterator<Item = (&'d Path, &'d str)>) -> Positions {
        let marked = documents.filter(|(_, text)| text.starts_with('\u{feff}'));
        Positions { marked: marked.map(|(path, _)| real_path(path)).collect() }
    }

    pub fn range(&self, place: &Location) -> Range {
        Range { start: self.position(place, place.start), end: self.position(place, place.end) }
    }

    /// `at` is in the file of `place`.
    pub fn position(&self, place: &Location, at: source::Position) -> Position {
        let before: String = place.text.line(at.line).unwrap_or("").chars().take(at.column - 1).collect();
        let follows_mark = at.line == 1 && self.marked.contains(&real_path(&place.absolute));
        let character = usize::from(follows_mark) + WideEncoding::Utf16.measure(&before);
        Position { line: at.line as u32 - 1, character: character as u32 }
    }
}

pub fn apply(text: &mut String, change: TextDocumentContentChangeEvent) {
    match change {
        TextDocumentContentChangeEvent::TextDocumentContentChangePartial(change) => {
            let index = index(text);
            let [start, end] = [change.range.start, change.range.end].map(|position| offset(text, &index, position));
            text.replace_range(start..end.max(start), &change.text);
        }
        TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(change) => *text = change.text,
    }
}

/// The smallest edits of whole lines that turn one text into the other.
pub fn edits(before: &str, after: &str) -> Vec<TextEdit> {
    let diff = similar::TextDiff::from_lines(before, after);
    let new_lines: Vec<&str> = diff.iter_new_slices().collect();
    let index = index(before);
    let end = index.to_wide(WideEncoding::Utf16, index.line_col(index.len()));
    // A last line with no line end has no next line to end an edit at.
    let start_of = |line: usize| match end {
        Some(end) if line as u32 > end.line => Position { line: end.line, character: end.col },
        _ => Position { line: line as u32, character: 0 },
    };
    let edit = |change: &similar::DiffOp| TextEdit {
        range: Range { start: start_of(change.old_range().start), end: start_of(change.old_range().end) },
        new_text: new_lines[change.new_range()].concat(),
    };
    diff.ops().iter().filter(|change| change.tag() != similar::DiffTag::Equal).map(edit).collect()
}

/// In the protocol a carriage return ends a line by itself too. The index knows only line feeds.
fn index(text: &str) -> LineIndex {
    LineIndex::new(&text.replace("\r\n", " \n").replace('\r', "\n"))
}

/// A position past the end of its line, or of the text, means that end.
fn offset(text: &str, index: &LineIndex, position: Position) -> usize {
    let Some(line) = index.line(position.line) else { return text.len() };
    let content = text[line].trim_end_matches(['\n', '\r']);
    let column = index.to_utf8(WideEncoding::Utf16, WideLineCol { line: position.line, col: position.character });
    usize::from(line.start()) + column.map_or(content.len(), |column| content.floor_char_boundary(column.col as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_units_and_any_line_end() {
        let text = "a\r\n\u{1f600}b\rc";
        let offsets = [(0, 9), (1, 1), (1, 2), (1, 3), (1, u32::MAX), (2, 0), (7, 0)]
            .map(|(line, character)| offset(text, &index(text), Position { line, character }));
        assert_eq!(offsets, [1, 3, 7, 8, 8, 9, 10]);
    }

    #[test]
    fn an_edit_of_an_unended_last_line_stays_inside_the_text() {
        let range = Range { start: Position { line: 1, character: 0 }, end: Position { line: 1, character: 3 } };
        assert_eq!(edits("a\r\u{1f600}b", "a\rc"), [TextEdit { range, new_text: "c".into() }]);
    }
}

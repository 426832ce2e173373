//! Between the protocol's positions and offsets in text.

use super::wire::{Change, Position, Range};
use crate::analysis::Location;
use crate::source;

pub fn range(place: &Location) -> Range {
    let position = |at: source::Position| {
        let before = place.text.line(at.line).unwrap_or("").chars().take(at.column - 1);
        Position { line: at.line - 1, character: before.map(char::len_utf16).sum() }
    };
    Range { start: position(place.start), end: position(place.end) }
}

pub fn apply(text: &mut String, change: Change) {
    match change.range {
        Some(Range { start, end }) => {
            let start = offset(text, start);
            text.replace_range(start..offset(text, end).max(start), &change.text);
        }
        None => *text = change.text,
    }
}

/// The smallest edits of whole lines that turn one text into the other.
pub fn edits(before: &str, after: &str) -> Vec<(Range, String)> {
    let diff = similar::TextDiff::from_lines(before, after);
    let new: Vec<&str> = diff.iter_new_slices().collect();
    let changed = diff.ops().iter().filter(|it| it.tag() != similar::DiffTag::Equal);
    let start_of = |line| Position { line, character: 0 };
    let edit = |it: &similar::DiffOp| {
        (
            Range { start: start_of(it.old_range().start), end: start_of(it.old_range().end) },
            new[it.new_range()].concat(),
        )
    };
    changed.map(edit).collect()
}

/// A position past the end of its line, or of the text, means that end.
fn offset(text: &str, position: Position) -> usize {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n"));
    let start = std::iter::once(0).chain(ends.map(|at| at + 1)).nth(position.line).unwrap_or(text.len());
    let mut units = 0;
    let mut rest = text[start..].char_indices();
    let stop = rest.find(|&(_, character)| {
        units += character.len_utf16();
        units > position.character || matches!(character, '\n' | '\r')
    });
    stop.map_or(text.len(), |(at, _)| start + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_units_and_any_line_end() {
        let text = "a\r\n\u{1f600}b\rc";
        let offsets = [(0, 9), (1, 1), (1, 2), (1, 3), (2, 0), (7, 0)]
            .map(|(line, character)| offset(text, Position { line, character }));
        assert_eq!(offsets, [1, 3, 7, 8, 9, 10]);
    }
}

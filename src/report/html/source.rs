//! A few lines of source around a place, with the place marked.

use super::escape;
use crate::analysis::Location;

const CONTEXT_LINES: usize = 1;
const MAX_LINES: usize = 8;
const MAX_LINE_CHARS: usize = 240;

pub fn excerpt(class: &str, label: &str, place: &Location) -> String {
    let Location { start, end, .. } = place;
    let last = (end.line + CONTEXT_LINES).min(start.line + MAX_LINES);
    let line = |number: usize| {
        let text = place.text.line(number)?;
        // A very long line is shown from a little before the place.
        let cut = if number == start.line && start.column > MAX_LINE_CHARS / 2 { start.column - 40 } else { 0 };
        let shown: Vec<char> = text.chars().skip(cut).take(MAX_LINE_CHARS).collect();
        let column = |column: usize| (column - 1).saturating_sub(cut).min(shown.len());
        let indent = shown.iter().take_while(|character| character.is_whitespace()).count();
        let from = if number == start.line { column(start.column) } else { indent };
        let to = if number == end.line { column(end.column) } else { shown.len() };
        let (from, to) = if (start.line..=end.line).contains(&number) { (from, to.max(from)) } else { (0, 0) };
        let [before, marked, after] =
            [&shown[..from], &shown[from..to], &shown[to..]].map(|part| escape(&String::from_iter(part)));
        let marked = if marked.is_empty() { marked } else { format!("<mark>{marked}</mark>") };
        Some(format!("<span data-line=\"{number}\">{before}{marked}{after}</span>"))
    };
    let lines: String = (start.line.saturating_sub(CONTEXT_LINES)..=last).filter_map(line).collect();
    format!(
        "<figure class=\"{class}\"><figcaption><b>{}</b><span>{}:{}</span></figcaption><pre tabindex=\"0\">{lines}</pre></figure>",
        escape(label),
        escape(&place.path),
        start.line
    )
}

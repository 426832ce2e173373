//! Results to text, in each format. Knows nothing of how findings arose.

mod confirmation;
mod excerpt;
mod json;
mod show;
mod text;

pub use confirmation::summary as confirmation_summary;
pub use json::json;
pub use show::{show_classes, show_totals};
pub use text::{short, summary, text};

/// Makes users' text safe for a terminal: each control or direction-changing character becomes one `\u{fffd}`.
pub fn printable(text: &str) -> String {
    let unsafe_char = |c: char| {
        c.is_control()
            || matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if c != '\t' && unsafe_char(c) { '\u{fffd}' } else { c }).collect()
}

fn count(number: usize, one: &str) -> String {
    let ending = if one.ends_with('s') || one.ends_with("ch") { "es" } else { "s" };
    format!("{number} {one}{}", if number == 1 { "" } else { ending })
}

fn place(location: &crate::analysis::Location) -> String {
    format!("{}:{}:{}", printable(&location.path), location.start.line, location.start.column)
}

//! `// addrlint: ignore[rule, rule] reason`, with `#` in Python

use crate::frontend;
use crate::packs::Rule;
use crate::source::Span;

pub struct Suppression {
    pub comment: Span,
    /// The rules that it names, or what is wrong with it.
    pub rules: Result<Vec<Rule>, String>,
    pub used: bool,
    pub covers: Span,
}

/// The words of a comment that silences a rule, with a place for the user's reason.
pub fn suppression_comment(rule: Rule) -> String {
    format!("addrlint: ignore[{rule}] TODO: say why")
}

impl Suppression {
    /// `None` if the comment is no suppression. One after code covers its own line; one that stands alone covers the
    /// next statement or declaration.
    pub fn parse(text: &str, comment: Span) -> Option<Suppression> {
        let list = frontend::instruction(text.get(comment.range())?)?.strip_prefix("ignore")?;
        let rules = match list.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((names, _)) => names.split(',').map(|name| name.trim().parse()).collect(),
            None => Err("it names no rule; write `addrlint: ignore[rule] reason`".into()),
        };
        let (start, end) = (comment.start as usize, comment.end as usize);
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[end..].find('\n').map_or(text.len(), |at| end + at);
        let statement_end =
            if text[start..].starts_with('#') { frontend::python::statement_end } else { frontend::statement_end };
        let covered_end = if text[line_start..start].trim().is_empty() { statement_end(text, end) } else { line_end };
        Some(Suppression {
            comment,
            rules,
            used: false,
            covers: Span { start: line_start as u32, end: covered_end as u32, ..comment },
        })
    }

    /// Whether it silences a cause at `site` that breaks `rules`.
    pub fn silences(&self, site: Span, rules: &[Rule]) -> bool {
        self.covers.overlaps(site)
            && self.rules.as_ref().is_ok_and(|named| named.iter().any(|rule| rules.contains(rule)))
    }
}

//! What an entry point needs of its inputs.

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Extent,
    Divisible,
    Layout,
    Alignment,
    Limit,
    Contents,
}

impl Need {
    pub fn name(self) -> &'static str {
        ["extent", "divisible", "layout", "alignment", "limit", "contents"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Clause {
    /// The name of the entry point.
    pub entry: Span,
    pub need: Need,
    /// In the entry point's own language and names.
    pub condition: String,
    pub is_checked: bool,
    /// The check, or else what goes wrong without one.
    pub span: Span,
}

/// The part of an entry point's contract that one launch gives.
#[derive(Clone, Debug)]
pub struct Contract {
    pub name: String,
    pub entry: Span,
    pub clauses: Vec<Clause>,
    /// Whether the launch ran in full.
    pub has_run: bool,
    /// Whether each search for a clause came to its end too. If not, it may need more.
    pub is_complete: bool,
}

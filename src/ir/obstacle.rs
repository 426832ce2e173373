//! Why some source text has no place in the `ir`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    SyntaxError,
    /// It nests deeper than this limit.
    TooDeep(u32),
    /// It has more tokens than this limit.
    TooLong(u32),
    /// It parses, but is not lowered. The text names it, as in "a function pointer".
    Construct(&'static str),
}

impl Obstacle {
    /// Whether nothing is known of the text, not even what kind of code it is.
    pub fn is_unparsed(self) -> bool {
        !matches!(self, Obstacle::Construct(_))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNPARSED: &str = "code that does not parse";
        match self {
            Obstacle::SyntaxError => out.write_str(UNPARSED),
            Obstacle::TooDeep(limit) => write!(out, "{UNPARSED}: it nests deeper than the limit of {limit}"),
            Obstacle::TooLong(limit) => write!(out, "{UNPARSED}: it has more tokens than the limit of {limit}"),
            Obstacle::Construct(what) => out.write_str(what),
        }
    }
}

//! What `simulate` gives: the launches of one entry point, at one set of inputs.

use super::picture::Picture;
use super::simulation::Status;
use crate::ir::Name;
use crate::program::Gap;
use crate::source::Span;

#[derive(Default)]
pub struct Played {
    /// Each input with its value.
    pub inputs: Vec<(String, i128)>,
    pub launches: Vec<PlayedLaunch>,
    /// Host code that was left out, and may have held further launches.
    pub gaps: Vec<(Gap, Span)>,
}

pub struct PlayedLaunch {
    pub title: String,
    pub span: Span,
    pub status: Status,
    /// The grid and the block.
    pub sizes: Option<[[u32; 3]; 2]>,
    /// Whether every block ran, and not only the first and the last.
    pub is_whole: bool,
    pub buffers: Vec<Touched>,
    pub faults: Vec<PlayedFault>,
    pub gaps: Vec<(Gap, Span)>,
}

pub struct PlayedFault {
    pub message: String,
    pub span: Span,
    /// The other access of a race, or the place that a value or a thread gets to.
    pub other: Option<Span>,
    /// The calls that led there, innermost first.
    pub calls: Vec<(Name, Span)>,
    pub picture: Option<Picture>,
}

/// In elements. A range is its first and its last.
pub struct Touched {
    pub name: Name,
    pub is_shared: bool,
    pub length: Option<i64>,
    pub read: Option<(i64, i64)>,
    pub written: Option<(i64, i64)>,
    /// Whether made-up contents of memory had a say in where.
    pub depends_on_data: bool,
}

pub enum Refusal {
    /// With the names that there are.
    NoSuchInput(String, Vec<String>),
    /// With the check, if one can be named.
    Illegal(Option<(String, Span)>),
}

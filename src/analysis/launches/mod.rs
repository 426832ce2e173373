//! Finds the code around a file's kernels and launches, and has it checked.
//!
//! A function is best judged from its outermost callers, whose checks narrow its arguments. So each function of the file
//! is reached through those if it can be, in this file or another, and is run with free parameters only if it cannot.

pub mod bindings;
mod callers;
mod concern;
mod cover;
mod doubts;
mod functions;
mod library;
mod mentions;
mod play;
pub mod reports;
mod wrappers;

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

pub use callers::is_sample;
pub use cover::{Covered, check};
pub(super) use functions::functions;
pub use mentions::{Mentions, for_each_word};
pub(super) use play::{candidates, play};

use crate::ir::Name;
use crate::kernels::Judged;
use crate::source::{FileId, Span};

/// A result that the first thread to need it works out.
pub type Shared<T> = Arc<OnceLock<Arc<T>>>;

/// The function that was run, whether that was on the device, and the files that were asked about.
type Start = (Span, Name, bool, u64);

/// What the checks of several files share.
#[derive(Default)]
pub struct Launches {
    outcomes: Mutex<FxHashMap<Start, Shared<Outcome>>>,
    callers: Mutex<FxHashMap<FileId, Shared<functions::Callers>>>,
}

/// What running one function gave.
#[derive(Default)]
pub struct Outcome {
    pub judged: Vec<Judged>,
    /// The whole of each function that was run on the way.
    pub entered: Vec<Span>,
    /// Each host function among those, by its name, with each function that led to it.
    pub reached: Vec<(Name, Span)>,
}

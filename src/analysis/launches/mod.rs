//! Finds the code around a file's kernels and launches, and has it checked.
//!
//! A function is best judged from its outermost callers, whose checks narrow its arguments. So each function of the file
//! is reached through those if it can be, in this file or another, and is run with free parameters only if it cannot.

mod callers;
mod concern;
mod cover;
mod doubts;
mod functions;
mod instantiations;
mod library;
mod play;
mod wrappers;

pub use cover::{Covered, check};
pub(super) use functions::functions;
pub(super) use play::{candidates, play};

//! Finds the code around a file's kernels and launches, and has it checked.

/// What the checks of several files share.
#[derive(Default)]
pub struct Launches {}

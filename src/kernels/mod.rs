//! Launches to findings and clauses. Knows nothing of syntax or of output.
//!
//! `simulation` runs each launch on a ladder of inputs, and tells errors from preconditions. The `explainers` name the cause of a
//! fault. Each is a `search` over the formulas of one generic thread, which also covers the launches that do not run.

mod explainers;
mod judge;
mod judged;
mod search;
mod simulation;

pub use explainers::index_width_mismatch::{compare as compare_widths, sibling_names};
pub use judge::judge;
pub use judged::Judged;
pub use simulation::play;

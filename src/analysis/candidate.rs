//! The functions that `simulate` can be asked for.

use crate::source::Span;

/// A function that may be asked for.
pub struct Candidate {
    /// With its classes, such as `Norm.forward`.
    pub name: String,
    pub span: Span,
}

//! What checking one file gives.

use std::sync::Arc;

use super::Build;
use crate::findings::ClassReport;
use crate::source::Span;

#[derive(Default)]
pub struct Checked {
    pub warning: Option<String>,
    pub classes: Vec<(ClassReport, Arc<Build>)>,
    pub annotations: Vec<Span>,
    pub unchecked_branches: usize,
    pub damaged: bool,
}

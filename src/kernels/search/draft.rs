//! Puts a rule's result into words, in the user's own names.

use crate::findings::Confidence;
use crate::host::{Access, Mode};
use crate::packs::Rule;
use crate::source::Span;
use crate::symbolic::Form;

/// A finding as a rule gives it.
pub struct Draft {
    pub rule: Rule,
    pub span: Span,
    pub message: String,
    pub label: String,
    pub related: Vec<(String, Span)>,
    /// The formulas that the fault is made of. Their symbols are the witness's values.
    pub forms: Vec<Form>,
    /// The access that goes wrong.
    pub access: Option<Access>,
    pub expected: i128,
    pub actual: i128,
    pub unit: &'static str,
    pub hidden_when: Vec<String>,
    pub confidence: Confidence,
    pub pedantic: bool,
}

impl Draft {
    pub fn new(rule: Rule, span: Span, message: String, label: &str) -> Draft {
        let (related, forms, hidden_when) = Default::default();
        let (label, confidence) = (label.into(), Confidence::High);
        Draft {
            rule,
            span,
            message,
            label,
            related,
            forms,
            access: None,
            expected: 0,
            actual: 0,
            unit: "bytes",
            hidden_when,
            confidence,
            pedantic: false,
        }
    }
}

pub fn verb(access: &Access) -> &'static str {
    match access.mode {
        Mode::Read => "read",
        Mode::Write => "written",
        Mode::Handed { .. } => "accessed",
    }
}

//! What a violation of a law is traced to.

use std::rc::Rc;

use super::compare::Difference;
use super::trial::Trial;
use crate::findings::{Confidence, Related};
use crate::ir::{CONSTRUCTOR, Decl};
use crate::packs::Rule;
use crate::source::Span;
use crate::symbolic::VariableSet;

#[derive(Clone)]
pub struct Cause<'a> {
    pub site: Span,
    /// Whether the site is a place where something is missing, so that no address passes through it.
    pub absent: bool,
    pub method: &'a Decl,
    pub rules: Vec<Rule>,
    pub confidence: Confidence,
    pub related: Vec<Related>,
    /// The violation of the blamed method's own law.
    pub root: Rc<Symptom<'a>>,
    /// The point at which the law that led here fails. It is the root's own unless the cause was inherited.
    pub seen_at: Vec<i64>,
}

/// A violation that is reduced to one group of variables.
pub struct Symptom<'a> {
    pub trial: Rc<Trial<'a>>,
    /// The law's variables that expose it, each by the same factor. None if it shows when they are all zero.
    pub culprits: VariableSet,
    /// A point with all culprits set, and the smallest one that still fails.
    pub point: Vec<i64>,
    pub witness: Vec<i64>,
    pub difference: Difference,
    /// The method on the other side of the law.
    pub other: Option<&'a Decl>,
}

pub fn method_name(method: &Decl) -> String {
    let name = method.name.as_str().rsplit("::").next().unwrap_or("");
    match name {
        CONSTRUCTOR => "the constructor".into(),
        _ if name.starts_with("operator") => name.into(),
        _ => format!("{name}()"),
    }
}

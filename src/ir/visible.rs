//! The declarations that a piece of code can see.

use super::Decl;
use super::name::Name;
use crate::source::Span;

pub trait Visible<'a> {
    fn declarations(&self, namespace: Name, name: Name) -> Vec<&'a Decl>;
    /// Whether `decl` only stands in for a real declaration, so that a member that it lacks may well exist.
    fn is_stand_in(&self, decl: &Decl) -> bool;
    /// The outermost classes that have a member of this name, each with its namespace.
    fn classes_with(&self, member: Name) -> Vec<(Name, &'a Decl)>;
    fn text(&self, span: Span) -> Option<&'a str>;
    /// The whole of the file that holds a place.
    fn text_around(&self, span: Span) -> Option<&'a str>;
}

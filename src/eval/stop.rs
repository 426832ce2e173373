//! Why evaluation ended early.

use std::rc::Rc;

use crate::source::Span;

const NOT_FOUND: &str = "cannot find `";

pub type Outcome<T> = Result<T, Stop>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StopKind {
    /// A compiler would reject this instantiation.
    IllFormed,
    /// The code's own checks reject these values.
    Rejected,
    /// Undefined behaviour, such as a division by zero.
    Undefined,
    /// A name that no file in reach declares.
    Unresolved,
    /// Something that the evaluator cannot follow.
    Unsupported,
    Budget,
}

#[derive(Clone, Debug)]
pub struct Stop(Rc<(StopKind, String, Option<Span>)>);

impl Stop {
    pub fn new(kind: StopKind, reason: impl Into<String>) -> Stop {
        Stop(Rc::new((kind, reason.into(), None)))
    }

    pub fn ill_formed(reason: impl Into<String>) -> Stop {
        Stop::new(StopKind::IllFormed, reason)
    }

    pub fn not_found(name: &str) -> Stop {
        Stop::new(StopKind::Unresolved, format!("{NOT_FOUND}{name}`"))
    }

    pub fn unsupported(what: &str) -> Stop {
        Stop::new(StopKind::Unsupported, format!("cannot follow {what}"))
    }

    /// Adds a place, unless a more exact one is known.
    pub fn at(self, span: Span) -> Stop {
        if self.span().is_some() { self } else { Stop(Rc::new((self.kind(), self.reason().into(), Some(span)))) }
    }

    /// The unqualified name that could not be found, if that is what stopped the evaluation.
    pub fn missing_name(&self) -> Option<&str> {
        self.reason().strip_prefix(NOT_FOUND)?.trim_matches('`').rsplit("::").next()
    }

    pub fn kind(&self) -> StopKind {
        self.0.0
    }

    pub fn reason(&self) -> &str {
        &self.0.1
    }

    pub fn span(&self) -> Option<Span> {
        self.0.2
    }

    /// Whether this is a limit of addrlint, and says nothing about the code.
    pub fn is_unknown(&self) -> bool {
        self.kind() >= StopKind::Unresolved
    }
}

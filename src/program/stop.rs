//! Why evaluation ended early.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use super::gap::{Gap, Limit};
use crate::ir::Obstacle;
use crate::source::Span;

pub type Outcome<T> = Result<T, Stop>;

#[derive(Clone, Debug)]
pub enum Cause {
    /// A compiler would reject this instantiation.
    IllFormed(String),
    /// The code's own checks reject these values.
    Rejected(Cow<'static, str>),
    /// Triton takes no block of this size.
    BlockSize(i64),
    /// A route ran to its end, and made no access.
    NoAccess,
    /// The class is not one that the laws in question are about.
    Outsider,
    /// Undefined behaviour, such as a division by zero.
    Undefined(&'static str),
    /// A limit of addrlint, which says nothing about the code.
    Gap(Gap),
}

#[derive(Clone, Debug)]
pub struct Stop(Rc<(Cause, Option<Span>)>);

impl Stop {
    pub fn new(cause: Cause) -> Stop {
        Stop(Rc::new((cause, None)))
    }

    pub fn ill_formed(reason: impl Into<String>) -> Stop {
        Stop::new(Cause::IllFormed(reason.into()))
    }

    pub fn rejected(reason: impl Into<Cow<'static, str>>) -> Stop {
        Stop::new(Cause::Rejected(reason.into()))
    }

    /// No declaration fits. That is the code's fault only if `all_in_reach`.
    pub fn mismatch(all_in_reach: bool, reason: String) -> Stop {
        if all_in_reach { Stop::ill_formed(reason) } else { Gap::Incomplete(reason).into() }
    }

    pub fn not_found(name: &str) -> Stop {
        Gap::NotFound(name.into()).into()
    }

    pub fn unsupported(what: &'static str) -> Stop {
        Gap::construct(what).into()
    }

    pub fn syntax_error() -> Stop {
        Gap::Code(Obstacle::SyntaxError).into()
    }

    pub fn past(limit: Limit, most: usize) -> Stop {
        Gap::Limit(limit, most).into()
    }

    /// Adds a place, unless a more exact one is known.
    pub fn at(self, span: Span) -> Stop {
        if self.span().is_some() { self } else { Stop(Rc::new((self.cause().clone(), Some(span)))) }
    }

    /// The unqualified name that could not be found, if that is what stopped the evaluation.
    pub fn missing_name(&self) -> Option<&str> {
        let Gap::NotFound(name) = self.gap()? else { return None };
        name.rsplit("::").next()
    }

    pub fn cause(&self) -> &Cause {
        &self.0.0
    }

    pub fn span(&self) -> Option<Span> {
        self.0.1
    }

    pub fn gap(&self) -> Option<&Gap> {
        if let Cause::Gap(gap) = self.cause() { Some(gap) } else { None }
    }

    pub fn is_unknown(&self) -> bool {
        self.gap().is_some()
    }

    /// Whether a header that is not in reach may hold what is missing.
    pub fn is_unresolved(&self) -> bool {
        matches!(self.gap(), Some(Gap::NotFound(_) | Gap::Incomplete(_)))
    }
}

impl From<Gap> for Stop {
    fn from(gap: Gap) -> Stop {
        Stop::new(Cause::Gap(gap))
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause() {
            Cause::IllFormed(reason) => out.write_str(reason),
            Cause::Rejected(reason) => out.write_str(reason),
            Cause::BlockSize(size) => write!(out, "Triton takes no block of {size} elements"),
            Cause::NoAccess => write!(out, "{}", Gap::NothingSeen),
            Cause::Outsider => out.write_str("it is not of this family"),
            Cause::Undefined(what) => out.write_str(what),
            Cause::Gap(gap) => write!(out, "{gap}"),
        }
    }
}

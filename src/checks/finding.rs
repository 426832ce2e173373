//! What checking a class gives.

use super::experiment::{Experiment, Plan};
use crate::contracts::{Law, Rule};
use crate::eval::Stop;
use crate::ir::{Decl, Name};
use crate::source::Span;

/// What a report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Class,
    Launch,
    /// Device code for which no launch was found.
    Kernel,
    /// Host code that allocates, copies or fills.
    Host,
}

#[derive(Clone, Debug)]
pub struct ClassReport {
    pub kind: Kind,
    pub name: Name,
    pub span: Span,
    pub name_span: Span,
    /// The instantiations that were checked, as C++.
    pub instances: Vec<String>,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    /// A name without which the class could not be instantiated, and which no file in reach declares.
    pub missing: Option<String>,
}

impl ClassReport {
    pub(super) fn new(class: &Decl) -> ClassReport {
        let (instances, checks, findings) = Default::default();
        ClassReport {
            kind: Kind::Class,
            name: class.name,
            span: class.span,
            name_span: class.name_span,
            instances,
            checks,
            findings,
            missing: None,
        }
    }
}

/// One law on one class.
#[derive(Clone, Debug)]
pub struct Check {
    pub law: String,
    /// The judged method.
    pub span: Span,
    pub verdict: Verdict,
    /// Each route with the byte offset of its first access.
    pub formulas: Vec<(String, String)>,
    pub experiment: Option<Experiment>,
}

impl Check {
    pub(super) fn new(law: &Law, span: Span, verdict: Verdict) -> Check {
        Check { law: law.name.clone(), span, verdict, formulas: Vec::new(), experiment: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The routes have the same normal form.
    Held,
    /// The routes agree at every point that was tried.
    Sampled,
    Violated,
    Unknown(Reason),
    NotApplicable(Reason),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub text: String,
    pub span: Option<Span>,
}

impl Reason {
    pub(super) fn new(text: &str, span: Option<Span>) -> Reason {
        Reason { text: text.into(), span }
    }
}

impl Verdict {
    pub(super) fn from_stop(stop: &Stop) -> Verdict {
        use crate::eval::StopKind::{IllFormed, Rejected};
        match stop.kind() {
            IllFormed => Verdict::NotApplicable(Reason::new(&format!("ill-formed: {}", stop.reason()), stop.span())),
            Rejected => Verdict::NotApplicable(Reason::new(stop.reason(), stop.span())),
            _ => Verdict::Unknown(Reason::new(stop.reason(), stop.span())),
        }
    }

    pub fn unknown(reason: &str, span: Span) -> Verdict {
        Verdict::Unknown(Reason::new(reason, Some(span)))
    }

    pub fn is_decided(&self) -> bool {
        matches!(self, Verdict::Held | Verdict::Sampled | Verdict::Violated)
    }

    /// Which of two instances' verdicts stands for the class.
    pub fn outranks(&self, other: &Verdict) -> bool {
        let rank = |verdict: &Verdict| match verdict {
            Verdict::Violated => 4,
            Verdict::Sampled => 3,
            Verdict::Held => 2,
            Verdict::Unknown(_) => 1,
            Verdict::NotApplicable(_) => 0,
        };
        rank(self) > rank(other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// Every rule that this cause breaks, in order of precedence.
    pub rules: Vec<Rule>,
    pub confidence: Confidence,
    pub pedantic: bool,
    pub message: String,
    /// The expression to change, and what to write beside it.
    pub span: Span,
    pub label: String,
    /// `Class::method`
    pub owner: String,
    /// Whether it was found on the class that it is in, and not through one that wraps it.
    pub direct: bool,
    pub related: Vec<Related>,
    pub witness: Option<Witness>,
    pub hidden_when: Vec<String>,
    pub plan: Option<Box<Plan>>,
}

/// How the message of a related place ends if that place only passes the error on.
pub const INHERITS: &str = "inherits the error";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    pub message: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Witness {
    /// The instantiation, as C++.
    pub instance: String,
    pub values: Vec<(String, i64)>,
    /// The statements that gave `actual` and `expected`.
    pub routes: [String; 2],
    pub expected: i64,
    pub actual: i64,
    pub unit: &'static str,
}

impl Finding {
    /// A finding on a comment that is addressed to addrlint and has no effect.
    pub fn idle_comment(comment: Span, label: &str, why: &str) -> Finding {
        Finding {
            rules: vec![Rule::UnusedSuppression],
            confidence: Confidence::High,
            pedantic: false,
            message: format!("this comment {label}: {why}"),
            span: comment,
            label: label.into(),
            owner: String::new(),
            direct: true,
            related: Vec::new(),
            witness: None,
            hidden_when: Vec::new(),
            plan: None,
        }
    }

    pub fn same_cause(&self, other: &Finding) -> bool {
        // One expression of a kernel may have two faults, such as a wrong stride and too few bits.
        let family = |it: &Finding| match it.rules.first() {
            Some(Rule::IndexWidthMismatch) => Some(Rule::NarrowIndex),
            Some(Rule::LayoutExceedsBuffer) => Some(Rule::ByteCount),
            first => first.copied().filter(|&it| it > Rule::TileOffsetMismatch),
        };
        self.span.overlaps(other.span) && family(self) == family(other)
    }

    /// Takes in another sighting of the same cause. A pedantic one adds nothing to a default one.
    /// Says whether the other one was the better, and took this one's place.
    pub fn absorb(&mut self, mut other: Finding) -> bool {
        let better = (other.pedantic, !other.direct) < (self.pedantic, !self.direct);
        if better {
            std::mem::swap(self, &mut other);
        }
        if other.pedantic == self.pedantic {
            // A cause that also shows at whole bytes is no sub-byte matter.
            let general = !self.rules.contains(&Rule::SubByteSize);
            other.rules.retain(|&rule| !(general && rule == Rule::SubByteSize));
            self.extend(&other.rules, other.related);
        }
        better
    }

    pub(super) fn extend(&mut self, rules: &[Rule], related: Vec<Related>) {
        self.rules.extend(rules);
        self.rules.sort();
        self.rules.dedup();
        for place in related {
            if !place.span.overlaps(self.span) && self.related.iter().all(|known| !known.span.overlaps(place.span)) {
                self.related.push(place);
            }
        }
    }
}

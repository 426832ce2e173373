//! Verdicts and findings.

use std::fmt;

use super::experiment::{Experiment, Plan};
use crate::ir::Name;
use crate::packs::{Law, Rule};
use crate::program::{Cause, Gap, Stop};
use crate::source::Span;

/// What a report is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Class,
    /// Two free functions that mirror each other, or one that moves a pointer.
    Pair,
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
    pub unbound: Option<Unbound>,
    /// For a launch, and for a kernel that has none.
    pub simulation: Option<super::simulation::Simulation>,
    pub contracts: Vec<super::contract::Contract>,
}

/// Why a launch counts as not bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unbound {
    /// Nothing is known of these parts of it.
    NoTerm(Vec<&'static str>),
    NothingDecided,
}

impl fmt::Display for Unbound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unbound::NoTerm(parts) => write!(out, "no term for {}", parts.join(", ")),
            Unbound::NothingDecided => out.write_str("no check is decided"),
        }
    }
}

impl ClassReport {
    pub fn blank(kind: Kind, name: Name, name_span: Span, span: Span) -> ClassReport {
        let (instances, checks, findings) = Default::default();
        ClassReport {
            kind,
            name,
            span,
            name_span,
            instances,
            checks,
            findings,
            missing: None,
            unbound: None,
            simulation: None,
            contracts: Vec::new(),
        }
    }
}

/// What a check is about if no pack words it, such as "`out` is large enough".
#[derive(Clone)]
pub struct Property {
    pattern: &'static str,
    pub text: String,
}

impl Property {
    pub fn pattern(&self) -> &'static str {
        self.pattern
    }

    /// Each of the names takes the place of one `{}`.
    pub fn new(pattern: &'static str, names: &[&str]) -> Property {
        let names = names.iter().copied().chain([""]);
        Property { pattern, text: pattern.split("{}").zip(names).flat_map(<[&str; 2]>::from).collect() }
    }
}

/// One law on one class, or one property of a launch.
#[derive(Clone, Debug)]
pub struct Check {
    pub law: String,
    /// For a check that no pack words, its wording with `{}` in place of the user's names, which tells its kind.
    pub pattern: Option<&'static str>,
    /// The judged method.
    pub span: Span,
    pub verdict: Verdict,
    /// Each route with the byte offset of its first access.
    pub formulas: Vec<(String, String)>,
    pub experiment: Option<Experiment>,
}

impl Check {
    pub fn new(law: &Law, span: Span, verdict: Verdict) -> Check {
        Check { law: law.name.clone(), pattern: None, span, verdict, formulas: Vec::new(), experiment: None }
    }

    pub fn of_property(property: Property, span: Span, verdict: Verdict) -> Check {
        let Property { pattern, text } = property;
        Check { law: text, pattern: Some(pattern), span, verdict, formulas: Vec::new(), experiment: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The routes have the same normal form.
    Held,
    /// The routes agree at every point that was tried.
    Sampled,
    Violated,
    Unknown(Gap, Option<Span>),
    NotApplicable(String, Option<Span>),
}

impl Verdict {
    pub fn from_stop(stop: &Stop) -> Verdict {
        match stop.cause() {
            Cause::IllFormed(reason) => Verdict::NotApplicable(format!("ill-formed: {reason}"), stop.span()),
            Cause::Rejected(_) | Cause::BlockSize(_) | Cause::Outsider => {
                Verdict::NotApplicable(stop.to_string(), stop.span())
            }
            Cause::NoAccess => Verdict::Unknown(Gap::NothingSeen, stop.span()),
            Cause::Undefined(what) => Verdict::Unknown(Gap::Undefined(what), stop.span()),
            Cause::Gap(gap) => Verdict::Unknown(gap.clone(), stop.span()),
        }
    }

    pub fn unknown(gap: Gap, span: Span) -> Verdict {
        Verdict::Unknown(gap, Some(span))
    }

    pub fn is_passed(&self) -> bool {
        matches!(self, Verdict::Held | Verdict::Sampled)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Verdict::Unknown(..))
    }

    /// Whether it is unknown because some work was left undone.
    pub fn is_limited(&self) -> bool {
        matches!(self, Verdict::Unknown(gap, _) if gap.is_limit())
    }

    pub fn is_decided(&self) -> bool {
        matches!(self, Verdict::Held | Verdict::Sampled | Verdict::Violated)
    }

    /// Which of two instances' verdicts stands for both. A recipe may invent an instance that cannot be followed, which
    /// says nothing against the others, but work that was left undone does.
    pub fn outranks(&self, other: &Verdict) -> bool {
        let rank = |verdict: &Verdict| match verdict {
            Verdict::Violated => 5,
            Verdict::Unknown(..) if verdict.is_limited() => 4,
            Verdict::Sampled => 3,
            Verdict::Held => 2,
            Verdict::Unknown(..) => 1,
            Verdict::NotApplicable(..) => 0,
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
    /// Whether it takes a large integer in memory, such as a page's number, and not a large grid.
    pub takes_data: bool,
    pub related: Vec<Related>,
    pub witness: Option<Witness>,
    pub hidden_when: Vec<String>,
    pub plan: Option<Box<Plan>>,
    /// How to run it from its entry point, if that was asked for and is possible.
    pub call: Option<Box<super::call::CallPlan>>,
    /// For a warning, the check that would rule it out.
    pub clause: Option<Box<super::contract::Clause>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    pub message: String,
    pub span: Span,
    /// Whether this place only passes the error on.
    pub inherits: bool,
}

impl Related {
    pub fn new(message: String, span: Span) -> Related {
        Related { message, span, inherits: false }
    }

    pub fn of_call(&(callee, site): &(Name, Span)) -> Related {
        Related::new(format!("`{callee}` is called here"), site)
    }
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
    /// The buffer, for a fault that a run has shown.
    pub picture: Option<std::sync::Arc<super::picture::Picture>>,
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
            call: None,
            takes_data: false,
            clause: None,
        }
    }

    pub fn same_cause(&self, other: &Finding) -> bool {
        // One expression of a kernel may have two faults, such as a wrong stride and too few bits.
        let family = |finding: &Finding| match finding.rules.first() {
            Some(Rule::IndexWidthMismatch) => Some(Rule::NarrowIndex),
            Some(Rule::LayoutExceedsBuffer) => Some(Rule::ByteCount),
            first => first.copied().filter(|&rule| rule > Rule::TileOffsetMismatch),
        };
        self.span.overlaps(other.span) && family(self) == family(other)
    }

    /// Whether both are one dropped tail, told at its grid and at its launch.
    pub fn is_twin_of(&self, other: &Finding) -> bool {
        let points_at = |own: &Finding, span: Span| own.related.iter().any(|related| related.span.overlaps(span));
        [self, other].iter().all(|own| own.rules == [Rule::DroppedTail])
            && points_at(self, other.span)
            && points_at(other, self.span)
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

    pub fn extend(&mut self, rules: &[Rule], related: Vec<Related>) {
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

pub fn places(finding: &Finding) -> impl Iterator<Item = Span> {
    finding.related.iter().map(|related| related.span).chain([finding.span])
}

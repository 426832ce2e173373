//! Classes and free functions that no pack describes. Their family and their laws are written here, as C++ text, and
//! then judged like any other.
//!
//! Names give the intent, and nothing else: which functions mirror each other, and which state a unit (`topic`). Template
//! arguments come from the project, or are invented (`instance`). Objects and arguments are made up by type (`stage`,
//! `call`). Trial runs show what reads, writes and moves, and which integers are indices (`bench`, `numbers`). Each law
//! has a file: `pair`, `bits`, `unit` and `step`. A violation that may be meant is pedantic (`excuse`, `cure`).

mod bench;
mod bits;
mod call;
mod claim;
mod climb;
mod cure;
mod excuse;
mod instance;
mod invent;
mod movers;
mod numbers;
mod pair;
mod stage;
mod step;
mod topic;
mod unit;

use rustc_hash::FxHashMap;

pub use instance::Use;
pub use topic::{Topic, has_topics};

use super::Comments;
use crate::findings::{Check, ClassReport, Finding, Kind, Verdict, Wanted};
use crate::ir::{Decl, DeclKind, Name};
use crate::lower::{Evaluator, Type};
use crate::packs::{Family, Words};
use crate::program::{Cause, Gap, Outcome, Stop};
use crate::source::Span;
use instance::{Instance, Origin};

/// The families that were written so far. They must live as long as the evaluator's declarations do.
#[derive(Default)]
pub struct Generated(boxcar::Vec<Family>);

pub struct Plain<'p, 'a> {
    evaluator: &'p mut Evaluator<'a>,
    words: &'a Words,
    generated: &'a Generated,
    comments: &'p dyn Comments,
    wanted: Wanted,
    /// The findings of classes that others wrap.
    inner: FxHashMap<Type, Vec<Finding>>,
    /// How many classes are being instantiated as arguments of others.
    providing: usize,
}

/// What one topic gives on one instance.
#[derive(Default)]
struct Results {
    checks: Vec<Check>,
    findings: Vec<Finding>,
}

impl<'p, 'a> Plain<'p, 'a> {
    pub fn new(
        evaluator: &'p mut Evaluator<'a>,
        words: &'a Words,
        generated: &'a Generated,
        comments: &'p dyn Comments,
        wanted: Wanted,
    ) -> Self {
        Plain { evaluator, words, generated, comments, wanted, inner: FxHashMap::default(), providing: 0 }
    }

    /// Adds to the report of an outermost class what its family has left open, and gives those of its nested classes.
    /// `bound` are the instances that the family has checked.
    pub fn check_class(
        &mut self,
        namespace: Name,
        class: &'a Decl,
        uses: &[Use],
        bound: &[Type],
        report: &mut ClassReport,
    ) -> Vec<ClassReport> {
        let (mut nested, mut pending) = (Vec::new(), vec![vec![class]]);
        while let Some(chain) = pending.pop() {
            let Some(&innermost) = chain.last() else { continue };
            let classes =
                innermost.members.iter().rev().filter(|member| member.kind == DeclKind::Class && member.traits.defined);
            pending.extend(classes.map(|inner| [chain.as_slice(), &[inner]].concat()));
            let mut topics = Topic::of_class(innermost, self.words, self.comments);
            if chain.len() == 1 {
                topics.retain(|topic| !topic.is_settled_by(&report.checks, !bound.is_empty()));
            }
            if topics.is_empty() {
                continue;
            }
            self.evaluator.refuel();
            let origins = self.origins(namespace, &chain, uses, bound);
            if chain.len() == 1 {
                self.check_topics(&topics, &origins, &[], report);
            } else {
                let name = chain[1..].iter().fold(class.name, |outer, inner| outer.join(inner.name));
                let mut own = ClassReport::blank(Kind::Class, name, innermost.name_span, innermost.span);
                self.check_topics(&topics, &origins, &[], &mut own);
                nested.push(own);
            }
        }
        nested
    }

    /// `uses` are those of the topic's last function.
    pub fn check_functions(&mut self, namespace: Name, topic: Topic<'a>, uses: &[Use]) -> ClassReport {
        self.evaluator.refuel();
        let mut report = topic.blank_report();
        let origins = self.origins(namespace, &[], &[], &[]);
        self.check_topics(&[topic], &origins, uses, &mut report);
        report
    }

    fn check_topics(
        &mut self,
        topics: &[Topic<'a>],
        origins: &Outcome<Vec<Origin<'a>>>,
        uses: &[Use],
        report: &mut ClassReport,
    ) {
        for topic in topics {
            let (mut results, mut failure) = (Results::default(), origins.as_ref().err().cloned());
            for origin in origins.iter().flatten() {
                for outcome in self.examine_all(topic, origin, uses, &results) {
                    match outcome {
                        Ok((instance, found)) => {
                            if !found.checks.is_empty() && !report.instances.contains(&instance) {
                                report.instances.push(instance);
                            }
                            results.merge(found);
                        }
                        // That one instance shows it to be no pair says most.
                        Err(stop) if matches!(stop.cause(), Cause::Outsider) => failure = Some(stop),
                        Err(stop) => drop(failure.get_or_insert(stop)),
                    }
                }
            }
            if let Some(stop) = failure.filter(|_| results.checks.is_empty()) {
                report.missing = report.missing.take().or(stop.missing_name().map(String::from));
                results.checks.extend(unchecked(topic, &stop));
            }
            // Of several reasons why a method is unknown, the first is enough. A verdict on it replaces them.
            let is_decided = results.checks.iter().any(|check| check.verdict.is_decided());
            let is_open = |check: &Check| check.verdict.is_unknown() && topic.is_about(check);
            if is_decided {
                report.checks.retain(|check| !(check.pattern.is_none() && is_open(check)));
            } else if report.checks.iter().any(|check| check.pattern.is_none() && is_open(check)) {
                continue;
            }
            results.checks.retain(|new| {
                report
                    .checks
                    .iter()
                    .all(|old| old.law != new.law || old.verdict != new.verdict || new.verdict.is_decided())
            });
            report.checks.extend(results.checks);
            results.findings.into_iter().for_each(|finding| add_finding(&mut report.findings, finding));
        }
    }

    fn examine(&mut self, topic: &Topic<'a>, instance: &Instance<'a>) -> Outcome<Results> {
        match *topic {
            Topic::Pair { is_copy, .. } => self.examine_pair(topic, instance, is_copy),
            Topic::Unit(_, motion) => self.examine_unit(topic, instance, motion),
            Topic::Step { .. } => self.examine_step(topic, instance),
            Topic::Overloaded(_) => Err(Stop::past(crate::program::Limit::Pairs, topic::MAX_OVERLOADS)),
        }
    }
}

impl Results {
    /// Takes in those of another instance, or of another buffer.
    fn merge(&mut self, other: Results) {
        for check in other.checks {
            match self.checks.iter_mut().find(|known| known.law == check.law) {
                Some(known) if check.verdict.outranks(&known.verdict) => *known = check,
                Some(_) => {}
                None => self.checks.push(check),
            }
        }
        other.findings.into_iter().for_each(|finding| add_finding(&mut self.findings, finding));
    }

    fn has_error(&self) -> bool {
        self.findings.iter().any(|finding| !finding.pedantic)
    }
}

fn add_finding(findings: &mut Vec<Finding>, finding: Finding) {
    match findings.iter_mut().find(|known| known.same_cause(&finding)) {
        Some(known) => drop(known.absorb(finding)),
        None => findings.push(finding),
    }
}

/// The check of a topic that no instance could be run for. What is made up may be at fault, so only a step, which
/// takes no arguments, can be called ill-formed.
fn unchecked(topic: &Topic<'_>, stop: &Stop) -> Option<Check> {
    let is_own = |span: Span| {
        matches!(topic, Topic::Step { .. }) && topic.functions().iter().any(|function| function.span.contains(span))
    };
    let verdict = match stop.cause() {
        Cause::Outsider => return None,
        Cause::IllFormed(_) if stop.span().is_some_and(is_own) => Verdict::from_stop(stop),
        Cause::IllFormed(_) | Cause::Rejected(_) => {
            Verdict::Unknown(Gap::CannotBuild(format!("arguments that it takes: {stop}")), stop.span())
        }
        _ => Verdict::from_stop(stop),
    };
    Some(topic.check(verdict))
}

/// That the functions are not what the topic takes them for.
fn outsider() -> Stop {
    Stop::new(Cause::Outsider)
}

//! Runs one law on one instance, and gives the verdict.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::compare::{Comparison, Difference, Run, formula};
use super::subject::{EMPTY, Inputs, Subject, idleness};
use crate::findings::Verdict;
use crate::ir::{CONSTRUCTOR, Decl, Expr, ExprKind, Name, StmtKind, UnaryOp};
use crate::lower::{Evaluator, Script, Step};
use crate::machine::Value;
use crate::packs::{Compare, LAW_FILE, Law, Sides, Snippet};
use crate::program::{Buffer, Cause, Outcome, Stop};
use crate::symbolic::sweep;

/// About how many accesses one sweep makes.
const SWEPT_ACCESSES: usize = 50_000;

pub struct Judgement<'a> {
    /// `None` if the law is not about this class.
    pub verdict: Option<Verdict>,
    /// The overload that was judged.
    pub method: Option<&'a Decl>,
    pub trial: Option<Rc<Trial<'a>>>,
    /// Where the law is violated.
    pub point: Vec<i64>,
    pub formulas: Vec<(String, String)>,
}

/// A law, translated for one instance.
pub struct Trial<'a> {
    pub subject: Rc<Subject<'a>>,
    pub law: &'a Law,
    /// The family's inputs, then the law's own.
    pub inputs: Inputs,
    left: Route,
    right: Route,
    /// Whether the right route uses none of the law's own inputs.
    is_shared: bool,
    probes: RefCell<FxHashMap<Vec<i64>, Option<Option<Difference>>>>,
}

struct Route {
    inputs: Inputs,
    /// Whether the steps start before the object is constructed, and construct it.
    constructs: bool,
    steps: Vec<Step>,
    observer: Option<Step>,
    /// The law's `moves` and `transposed`.
    distances: [Option<Step>; 2],
    /// For one side of a reader and a writer, whether it is the writer.
    side: Option<(Sides, bool)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mode<'p> {
    pub traced: bool,
    /// Expect the law's `transposed` distance.
    pub transposed: bool,
    /// Run the left route at another point than the rest.
    pub left_point: Option<&'p [i64]>,
}

impl<'a> Trial<'a> {
    fn new(evaluator: &mut Evaluator<'a>, subject: &Rc<Subject<'a>>, law: &'a Law) -> Outcome<Trial<'a>> {
        let mut left = Route::new(
            evaluator,
            subject,
            law,
            law.before.as_ref(),
            &law.left,
            [law.moves.as_ref(), law.transposed.as_ref()],
        )?;
        let mut right = Route::new(evaluator, subject, law, None, &law.right, [None, None])?;
        [left.side, right.side] = [false, true].map(|writes| law.sides.map(|sides| (sides, writes)));
        let named = law.right.names();
        let is_shared = law.sides.is_none() && law.givens.iter().all(|given| !named.contains(&given.name));
        let (subject, inputs) = (Rc::clone(subject), left.inputs.clone());
        Ok(Trial { subject, law, inputs, left, right, is_shared, probes: RefCell::default() })
    }

    /// The numbers of the law's own variables.
    pub fn own_variables(&self) -> std::ops::Range<usize> {
        self.subject.inputs.places.len()..self.inputs.places.len()
    }

    pub fn compare(&self, evaluator: &mut Evaluator<'a>, point: &[i64], mode: Mode<'_>) -> Outcome<Comparison> {
        let (left, mut moves) = self.left.run(evaluator, &self.subject, mode.left_point.unwrap_or(point), mode)?;
        if mode.left_point.is_some() {
            moves = Value::plain(self.left.run(evaluator, &self.subject, point, mode)?.1.known().unwrap_or(0));
        }
        let right = self.right_run(evaluator, point, mode)?;
        if let Some(idle) = [&left, &right].into_iter().find(|run| run.state.accesses.is_empty()) {
            return Err(idleness(evaluator, &idle.state, idle.calls.start));
        }
        Comparison::new(left, right, moves, self.law)
    }

    fn right_run(&self, evaluator: &mut Evaluator<'a>, point: &[i64], mode: Mode<'_>) -> Outcome<Rc<Run>> {
        let key = (self.is_shared && !mode.traced)
            .then(|| (self.law.right.code.as_str(), self.law.observe, point[..self.own_variables().start].to_vec()));
        if let Some(known) = key.as_ref().and_then(|key| self.subject.shared_runs.borrow().get(key).cloned()) {
            return Ok(known);
        }
        let run = self.right.run(evaluator, &self.subject, point, mode)?.0;
        self.subject.shared_runs.borrow_mut().extend(key.map(|key| (key, Rc::clone(&run))));
        Ok(run)
    }

    pub fn difference(&self, comparison: &Comparison) -> Option<Difference> {
        comparison.difference(self.law.moves.is_some())
    }

    /// `Some(None)` if the routes agree at the point, and `None` if they cannot be run there.
    pub fn probe(&self, evaluator: &mut Evaluator<'a>, point: &[i64], mode: Mode<'_>) -> Option<Option<Difference>> {
        let mut run = || self.compare(evaluator, point, mode).ok().map(|comparison| self.difference(&comparison));
        if mode != Mode::default() {
            return run();
        }
        *self.probes.borrow_mut().entry(point.to_vec()).or_insert_with(run)
    }

    /// Further points, as far out as the routes divide and mask each variable. Long routes get fewer.
    fn sweep(&self, comparison: &Comparison, base: &[i64]) -> impl Iterator<Item = Vec<i64>> + use<> {
        let states = [&comparison.left.state, &comparison.right.state];
        let period = |index: usize| {
            let cuts = states.iter().flat_map(|state| state.terms.cuts()).filter(|cut| cut.variables >> index & 1 == 1);
            cuts.map(|cut| cut.period).max().unwrap_or(0)
        };
        let points = sweep(&self.inputs.variables, base, period);
        let cost = points.len() * states.iter().map(|state| state.accesses.len()).sum::<usize>();
        // The stride is odd, so that both kinds of point stay.
        points.into_iter().step_by((cost / SWEPT_ACCESSES) | 1)
    }

    /// The outermost call of the left route that the law judges.
    pub fn judged_call(&self, evaluator: &Evaluator<'a>, run: &Run) -> Option<usize> {
        let mut calls = run.calls.clone().rev().filter(|&call| run.state.calls[call].caller.is_none());
        calls.find(|&call| {
            let function = evaluator.function(run.state.calls[call].function);
            function.decl.name == self.law.method
                && (self.law.method != CONSTRUCTOR || function.this == Some(self.subject.ty))
        })
    }
}

/// The method that a law would judge, going by its name and its number of parameters alone.
pub fn likely_method<'a>(class: &'a Decl, law: &Law) -> Option<&'a Decl> {
    class.members_named(law.method).find(|method| {
        let params = method.params();
        let required = params.iter().filter(|param| param.default.is_none()).count();
        law.arity.is_none_or(|arity| (required..=params.len()).contains(&arity))
            || matches!(method.head().detail, crate::ir::Detail::Broken)
    })
}

impl Route {
    fn new(
        evaluator: &mut Evaluator<'_>,
        subject: &Subject<'_>,
        law: &Law,
        before: Option<&Snippet>,
        body: &Snippet,
        distances: [Option<&Expr>; 2],
    ) -> Outcome<Route> {
        let mut script: Script =
            if before.is_some() { &subject.prepared } else { &subject.constructed }.fork(evaluator);
        let mut inputs = subject.inputs.clone();
        inputs.declare(evaluator, &mut script, subject.scope, &law.givens)?;
        let snippets = before.into_iter().chain(before.map(|_| subject.construction.0)).chain([body]);
        let steps =
            snippets.map(|snippet| script.statements(evaluator, &snippet.statements)).collect::<Outcome<_>>()?;
        let [moves, transposed] = distances.map(|expr| expr.map(|expr| script.expression(evaluator, expr)).transpose());
        let distances = [moves?, transposed.ok().flatten()];
        let observer = match &subject.observer {
            _ if !law.observe => None,
            Ok((snippet, _)) if before.is_some() => Some(script.statements(evaluator, &snippet.statements)?),
            Ok((_, step)) => Some(step.clone()),
            Err(stop) => return Err(stop.clone().at(subject.decl.name_span)),
        };
        Ok(Route { inputs, constructs: before.is_some(), steps, observer, distances, side: None })
    }

    fn run(
        &self,
        evaluator: &mut Evaluator<'_>,
        subject: &Subject<'_>,
        point: &[i64],
        mode: Mode<'_>,
    ) -> Outcome<(Rc<Run>, Value)> {
        let start = if self.constructs { Subject::prepare } else { Subject::construct };
        let mut state = start(subject, evaluator, point, mode.traced)?;
        self.inputs.set(&mut state, point, subject.inputs.places.len());
        let distance = self.distances[usize::from(mode.transposed)].as_ref();
        let moves = distance.map_or(Ok(Value::plain(0)), |step| step.run(evaluator, &mut state))?;
        moves.known().ok_or_else(|| Stop::unsupported("the distance that the law expects"))?;
        let first = state.start_route();
        self.steps.iter().try_for_each(|step| step.run(evaluator, &mut state).map(drop))?;
        let calls = first..state.calls.len();
        self.observer.iter().try_for_each(|step| step.run(evaluator, &mut state).map(drop))?;
        state.keep(Buffer::Main);
        if let Some((sides, writes)) = self.side {
            sides.project(&mut state.accesses, writes);
        }
        Ok((Rc::new(Run { state, calls }), moves))
    }
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn judge(&mut self, subject: &Rc<Subject<'a>>, law: usize) -> Rc<Judgement<'a>> {
        if let Some(known) = self.judgements.get(&(subject.ty, law)) {
            return Rc::clone(known);
        }
        let mut judgement =
            Judgement { verdict: None, method: None, trial: None, point: Vec::new(), formulas: Vec::new() };
        match self.trial(subject, law) {
            Some(Ok(trial)) => self.sample(Rc::new(trial), &mut judgement),
            // If the law's own text does not fit the class, the law is about some other kind of class.
            Some(Err(stop)) if stop.is_unknown() || stop.span().is_some_and(|span| span.file != LAW_FILE) => {
                let law = &self.family.laws[law];
                judgement.method = likely_method(subject.decl, law);
                let inherited = subject.decl.members_named(law.method).next().is_none();
                judgement.verdict = (inherited || judgement.method.is_some()).then(|| Verdict::from_stop(&stop));
            }
            _ => {}
        }
        let judgement = Rc::new(judgement);
        self.judgements.insert((subject.ty, law), Rc::clone(&judgement));
        judgement
    }

    /// `None` if the law's limits exclude the instance.
    pub(super) fn trial(&mut self, subject: &Rc<Subject<'a>>, law: usize) -> Option<Outcome<Trial<'a>>> {
        let law = &self.family.laws[law];
        let limits = &law.limits;
        let mentions = |name: &String| subject.construction.0.names().contains(&Name::new(name));
        let applies = (self.family.is_generated() || self.evaluator.has_member(subject.ty, law.method))
            && (limits.has.is_empty() || limits.has.iter().any(|&name| self.evaluator.has_member(subject.ty, name)))
            && !limits.lacks.iter().any(|&name| self.evaluator.has_member(subject.ty, name))
            && limits.constructed_with.iter().all(mentions)
            && (limits.documented.is_empty()
                || subject.decl.members_named(law.method).any(|member| self.is_documented(member, &limits.documented)))
            && self.within_limits(subject, law);
        applies.then(|| Trial::new(self.evaluator, subject, law))
    }

    /// Whether the instance meets the law's conditions and premises.
    pub(super) fn within_limits(&mut self, subject: &Rc<Subject<'a>>, law: &Law) -> bool {
        let limits = &law.limits;
        let mut premises =
            self.family.laws.iter().enumerate().filter(|(_, premise)| limits.assumes.contains(&premise.name));
        limits.requires.iter().all(|condition| self.evaluator.is_true(subject.scope, condition))
            && !limits.unless.iter().any(|condition| self.evaluator.is_true(subject.scope, condition))
            && premises.all(|(index, _)| self.judge(subject, index).verdict != Some(Verdict::Violated))
    }

    fn is_documented(&self, method: &Decl, phrases: &[String]) -> bool {
        !phrases.is_empty() && {
            let comments = self.comments.comments(method.doc_span);
            phrases.iter().any(|phrase| comments.contains(phrase))
        }
    }

    fn sample(&mut self, trial: Rc<Trial<'a>>, judgement: &mut Judgement<'a>) {
        let mut failure: Option<Stop> = None;
        let mut points = VecDeque::from(trial.inputs.grid());
        while let Some(point) = points.pop_front() {
            let comparison = match trial.compare(self.evaluator, &point, Mode::default()) {
                Ok(comparison) => comparison,
                Err(stop) => {
                    // Only these may depend on the point.
                    let final_word =
                        !matches!(stop.cause(), Cause::Rejected(_) | Cause::Undefined(_) | Cause::NoAccess);
                    failure.get_or_insert(stop);
                    if final_word { break } else { continue }
                }
            };
            let first = judgement.verdict.is_none();
            if first && !self.admit(&trial, &comparison, judgement) {
                return;
            }
            judgement.verdict = Some(Verdict::Sampled);
            if trial.difference(&comparison).is_some() {
                (judgement.verdict, judgement.point) = (Some(Verdict::Violated), point);
                judgement.trial = Some(trial);
                return;
            }
            if first && comparison.is_proved(&trial.inputs.variables) {
                judgement.verdict = Some(Verdict::Held);
                return;
            }
            if first && trial.law.sides.is_some() {
                points.extend(trial.sweep(&comparison, &point));
            }
            if trial.law.compare == Compare::Bytes && trial.own_variables().is_empty() {
                return;
            }
        }
        if judgement.verdict.is_none() {
            judgement.method = likely_method(trial.subject.decl, trial.law);
            judgement.verdict = failure.as_ref().map(Verdict::from_stop);
        }
    }

    /// Notes which overload the law judges, and says whether it is one that the law has a claim on.
    fn admit(&mut self, trial: &Trial<'a>, comparison: &Comparison, judgement: &mut Judgement<'a>) -> bool {
        let function = |run: &Run, call: usize| self.evaluator.function(run.state.calls[call].function);
        judgement.method =
            trial.judged_call(self.evaluator, &comparison.left).map(|call| function(&comparison.left, call).definition);
        let declared =
            trial.judged_call(self.evaluator, &comparison.left).map(|call| function(&comparison.left, call).decl);
        if declared.is_some_and(|method| self.is_documented(method, &trial.law.limits.not_documented)) {
            return false;
        }
        let sides = [&comparison.left, &comparison.right];
        let mut called = sides.iter().flat_map(|run| run.calls.clone().map(|call| function(run, call).definition));
        let matters = |method: &Decl| method.name == trial.law.method || trial.law.compare == Compare::Addresses;
        if let Some(empty) = called.find(|&method| matters(method) && self.is_unimplemented(method)) {
            judgement.verdict = Some(Verdict::from_stop(&Stop::rejected(EMPTY).at(empty.name_span)));
            return false;
        }
        if self.wanted.formulas {
            let named = self.routes(trial).into_iter().zip(sides);
            judgement.formulas = named.map(|(route, run)| (route, formula(run, &trial.inputs.variables))).collect();
        }
        true
    }

    /// Whether this is a method that some law judges, and its body does nothing.
    pub(super) fn is_unimplemented(&self, method: &Decl) -> bool {
        let returns_this = |value: &Expr| matches!(&value.kind, ExprKind::Unary(UnaryOp::Deref, operand) if matches!(operand.kind, ExprKind::This));
        let idle = |kind: &StmtKind| match kind {
            StmtKind::Return(value) => value.as_ref().is_none_or(returns_this),
            StmtKind::Block(inner) => inner.is_empty(),
            _ => false,
        };
        let judged = method.name != CONSTRUCTOR && self.family.laws.iter().any(|law| law.method == method.name);
        judged && method.traits.defined && method.body().statements.iter().all(|statement| idle(&statement.kind))
    }

    /// Both routes as a reader would write them.
    pub(super) fn routes(&self, trial: &Trial<'a>) -> [String; 2] {
        let observer = trial.subject.observer.as_ref().ok().filter(|_| trial.law.observe).map(|(snippet, _)| *snippet);
        [(trial.law.before.as_ref(), &trial.law.left), (None, &trial.law.right)].map(|(before, body)| {
            let parts = before.into_iter().chain([body]).chain(observer).map(|snippet| snippet.text.as_str());
            parts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
        })
    }
}

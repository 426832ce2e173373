//! Traces a violation to its causes. Blame goes by authority and never by vote: to the innermost method whose own law
//! fails on the way to the wrong address, else to the method that the violated law judges.

use std::rc::Rc;

use super::cause::{Cause, Symptom};
use super::compare::{Comparison, Difference, FRAGMENT_BYTES, Run};
use super::site::Contribution;
use super::subject::Subject;
use super::trial::{Mode, Trial};
use super::{Checker, belongs_to, ignored_offset, sub_byte_size, swapped_axes};
use crate::findings::{Confidence, Related, Verdict};
use crate::ir::{CONSTRUCTOR, Decl};
use crate::lower::Type;
use crate::machine::Access;
use crate::packs::{Authority, Law};
use crate::symbolic::{VariableSet, shrink};

/// One side of a traced comparison.
#[derive(Clone, Copy)]
struct Side<'r> {
    run: &'r Run,
    access: Access,
}

impl<'a> Checker<'_, 'a> {
    /// The causes of a law's violation. There are none if the route leads to an unimplemented or exempt method.
    pub(super) fn causes(&mut self, subject: &Rc<Subject<'a>>, law: usize) -> Rc<[Cause<'a>]> {
        if let Some(known) = self.causes.get(&(subject.ty, law)) {
            return Rc::clone(known);
        }
        // Two methods that call each other must not pass the blame for ever.
        self.causes.insert((subject.ty, law), Rc::new([]));
        let judgement = self.judge(subject, law);
        let mut causes = Vec::new();
        if let Some(trial) = &judgement.trial {
            for (culprits, point) in self.groups(trial, &judgement.point) {
                causes.extend(self.explain(trial, law, culprits, point).unwrap_or_default());
            }
        }
        let causes: Rc<[_]> = causes.into();
        self.causes.insert((subject.ty, law), Rc::clone(&causes));
        causes
    }

    /// Splits a violation by variable. Variables that are wrong by the same factor have one cause.
    fn groups(&mut self, trial: &Trial<'a>, failing: &[i64]) -> Vec<(VariableSet, Vec<i64>)> {
        let mut rest = failing.to_vec();
        trial.own_variables().for_each(|index| rest[index] = trial.inputs.variables[index].least);
        let mut probe = |point: &[i64]| trial.probe(self.evaluator, point, Mode::default()).flatten();
        if probe(&rest).is_some() {
            return vec![(0, rest)];
        }
        let mut groups: Vec<(VariableSet, Vec<i64>, Difference)> = Vec::new();
        for index in trial.own_variables() {
            let mut point = rest.clone();
            point[index] = failing[index];
            let Some(found) = probe(&point) else { continue };
            let cross = |a: &Difference, b: &Difference| i128::from(a.actual) * i128::from(b.expected);
            let sibling =
                |set: VariableSet| trial.inputs.places[set.trailing_zeros() as usize].1 == trial.inputs.places[index].1;
            match groups.iter_mut().find(|(variables, _, difference)| {
                cross(difference, &found) == cross(&found, difference) && sibling(*variables)
            }) {
                Some(group) => (group.0, group.1[index]) = (group.0 | 1 << index, failing[index]),
                None => groups.push((1 << index, point, found)),
            }
        }
        if groups.is_empty() {
            let point = shrink(&trial.inputs.variables, failing.to_vec(), |point| probe(point).is_some());
            return vec![(
                trial.own_variables().filter(|&index| point[index] != rest[index]).map(|index| 1 << index).sum(),
                point,
            )];
        }
        groups.into_iter().map(|(set, point, _)| (set, point)).collect()
    }

    fn explain(
        &mut self,
        trial: &Rc<Trial<'a>>,
        law: usize,
        culprits: VariableSet,
        point: Vec<i64>,
    ) -> Option<Vec<Cause<'a>>> {
        let comparison = trial.compare(self.evaluator, &point, Mode { traced: true, ..Mode::default() }).ok()?;
        let difference = trial.difference(&comparison)?;
        let left = Side { run: &comparison.left, access: difference.left };
        let right = Side { run: &comparison.right, access: difference.right };
        let judged = trial.judged_call(self.evaluator, left.run)?;
        // Of repeated calls, as in a loop over accesses, the one that made the wrong access is judged.
        let calls = &left.run.state.calls;
        let mut repeats = left
            .run
            .calls
            .clone()
            .rev()
            .filter(|&call| calls[call].caller.is_none() && calls[call].function == calls[judged].function);
        let judged =
            repeats.find(|&call| culprits == 0 && self.contribution(left, call).last().is_some()).unwrap_or(judged);
        let [ours, theirs] = self.unshared_calls(&trial.subject, &comparison, judged);
        let within = |side: Side<'_>, outer: &[usize]| -> Vec<usize> {
            side.run
                .calls
                .clone()
                .rev()
                .filter(|&call| side.run.state.stack(Some(call)).any(|frame| outer.contains(&frame)))
                .collect()
        };
        let suspects: Vec<_> = [(left, &ours), (right, &theirs)]
            .into_iter()
            .flat_map(|(side, outer)| within(side, outer).into_iter().map(move |call| (side, call)))
            .collect();
        if suspects
            .iter()
            .any(|&(side, call)| self.drops_the_work(side, call, trial) || self.is_exempt(side, call, law))
        {
            return None;
        }
        // What the other side of the law does, for the reader to compare.
        let others = theirs
            .iter()
            .rev()
            .map(|&call| (right, call))
            .chain(ours.iter().filter(|&&call| call != judged).map(|&call| (left, call)));
        let counterpart = others.clone().find(|&(side, call)| self.contribution(side, call).carries(culprits));
        let counterpart =
            counterpart.or_else(|| others.clone().next().filter(|_| trial.law.moves.is_none() || culprits == 0));

        for &(side, call) in &suspects {
            let is_judged = std::ptr::eq(side.run, left.run) && call == judged;
            let mut inherited = self.own_causes(side, call, if is_judged { law } else { usize::MAX }, culprits);
            for cause in &mut inherited {
                cause.rules.extend(trial.law.rule);
                cause.seen_at = point.clone();
                for (side, call) in [(left, judged)].into_iter().chain(counterpart) {
                    let reaches = side.run.calls.clone().any(|inner| {
                        self.method(side, inner).id() == cause.method.id()
                            && side.run.state.stack(Some(inner)).any(|outer| outer == call)
                    });
                    if self.method(side, call).id() != cause.method.id() {
                        cause.related.push(self.relate(side, call, culprits, reaches));
                    }
                }
            }
            if !inherited.is_empty() {
                return Some(inherited);
            }
        }

        // Between siblings, a method that keeps a law of more authority is not the wrong one.
        let (mut blamed, mut other, mut confidence) = ((left, judged), counterpart, Confidence::High);
        if trial.law.authority == Authority::Sibling {
            let cleared = [Some(blamed), counterpart]
                .map(|suspect| suspect.is_some_and(|(side, call)| self.is_cleared(trial, self.method(side, call))));
            match (cleared, counterpart) {
                ([false, true], _) => {}
                ([true, false], Some(second)) => (blamed, other) = (second, Some(blamed)),
                _ => confidence = Confidence::Medium,
            }
        }
        let witness = shrink(&trial.inputs.variables, point.clone(), |candidate| {
            trial.probe(self.evaluator, candidate, Mode::default()).flatten().is_some()
        });
        let shrunk = trial.probe(self.evaluator, &witness, Mode::default()).flatten()?;
        let root = Symptom {
            trial: Rc::clone(trial),
            culprits,
            point: point.clone(),
            witness,
            difference: shrunk,
            other: other.map(|(side, call)| self.method(side, call)),
        };
        let start = trial.law.sides.and_then(|_| self.start_of(trial, &point, culprits, difference.left)).unwrap_or(0);
        let distance = |side: Side<'_>| side.access.offset - start;
        let (side, call) = blamed;
        let contribution = self.contribution(side, call);
        let absent = culprits != 0 && !contribution.carries(culprits);
        let sound = trial.own_variables().map(|index| 1 << index).sum::<VariableSet>() & !culprits;
        let site = match (absent, culprits, other) {
            (true, ..) => contribution.parameter(culprits),
            _ if difference.unit == FRAGMENT_BYTES => contribution.access(),
            (_, 0, Some((opposite, _))) if !std::ptr::eq(opposite.run, side.run) => {
                contribution.divergence(opposite.run, opposite.access)
            }
            (_, 0, _) => None,
            (_, _, Some((opposite, _))) if trial.law.sides.is_some() => {
                contribution.departure(culprits, (distance(side), distance(opposite)), opposite.run, opposite.access)
            }
            _ => contribution.scaling(culprits, sound, (difference.actual, difference.expected)),
        };
        let method = self.method(side, call);
        let mut related = other.map(|(side, call)| self.relate(side, call, culprits, false));
        if let (Some(related), Some((opposite, call)), Some(_)) = (&mut related, other, trial.law.sides) {
            let (theirs, ratio) = (self.contribution(opposite, call), (distance(opposite), distance(side)));
            related.span = theirs.departure(culprits, ratio, side.run, side.access).unwrap_or(related.span);
        }
        let mut cause = Cause {
            site: site.or_else(|| contribution.last()).unwrap_or(method.name_span),
            absent,
            method,
            rules: Vec::from_iter(trial.law.rule),
            confidence: if trial.subject.verified { confidence } else { Confidence::Low },
            related: Vec::from_iter(related),
            root: Rc::new(root),
            seen_at: point,
        };
        ignored_offset::refine(&mut cause, side.run);
        sub_byte_size::locate(&mut cause, side.run, side.access);
        swapped_axes::refine(self.evaluator, &mut cause, side.run, call);
        Some(vec![cause])
    }

    /// Where an access of the left route lies when the culprits are zero.
    fn start_of(&mut self, trial: &Trial<'a>, point: &[i64], culprits: VariableSet, access: Access) -> Option<i64> {
        let rest = point.iter().enumerate().map(|(index, &value)| if culprits >> index & 1 == 1 { 0 } else { value });
        let comparison = trial.compare(self.evaluator, &Vec::from_iter(rest), Mode::default()).ok()?;
        comparison.left.state.accesses.iter().find(|other| other.slot == access.slot).map(|other| other.offset)
    }

    /// Whether the call is to an empty method that an outer call of the law was meant to be served by.
    fn drops_the_work(&self, side: Side<'_>, call: usize, trial: &Trial<'a>) -> bool {
        let (method, calls) = (self.method(side, call), &side.run.state.calls);
        let outermost = side.run.state.stack(Some(call)).last().map(|outer| self.method(side, outer).name);
        let given = calls[call]
            .arguments
            .iter()
            .any(|argument| trial.own_variables().any(|index| argument.variables >> index & 1 == 1));
        self.is_unimplemented(method) && (given || (outermost == Some(method.name) && self.is_forwarded_to(side, call)))
    }

    /// Whether the caller does nothing but call this, as an adapter does.
    fn is_forwarded_to(&self, side: Side<'_>, call: usize) -> bool {
        side.run.state.calls[call].caller.is_none_or(|caller| self.method(side, caller).body().statements.len() <= 2)
    }

    /// Whether the call hands the judged method's work to a wrapped object that the law's limits exclude.
    fn is_exempt(&mut self, side: Side<'_>, call: usize, law: usize) -> bool {
        let function = self.evaluator.function(side.run.state.calls[call].function);
        let forwards = function.decl.name == self.family.laws[law].method && function.decl.name != CONSTRUCTOR;
        let wrapped = function.owner.filter(|_| forwards).and_then(|owner| self.member(owner));
        wrapped.is_some_and(|subject| !self.within_limits(&subject, &self.family.laws[law]))
    }

    /// The subject for a class that a route ran into, if it is of this family and can be constructed.
    fn member(&mut self, ty: Type) -> Option<Rc<Subject<'a>>> {
        self.evaluator.class_definition(ty).ok().filter(|class| belongs_to(class.decl, self.family))?;
        self.subject(ty, 0).ok()
    }

    fn method(&self, side: Side<'_>, call: usize) -> &'a Decl {
        self.evaluator.function(side.run.state.calls[call].function).definition
    }

    /// The outermost calls into the family's classes that each side makes and the other does not, last first.
    fn unshared_calls(&mut self, subject: &Subject<'a>, comparison: &Comparison, judged: usize) -> [Vec<usize>; 2] {
        let [mut ours, mut theirs] = [&comparison.left, &comparison.right].map(|run| {
            let outer = run.calls.clone().filter(|&call| run.state.calls[call].caller.is_none());
            let is_method = |function: &crate::lower::Function<'a>| {
                function.decl.name != CONSTRUCTOR && function.owner == Some(subject.ty)
            };
            outer
                .filter(|&call| {
                    self.is_judged_somewhere(run, call)
                        || is_method(self.evaluator.function(run.state.calls[call].function))
                })
                .collect::<Vec<_>>()
        });
        ours.retain(|&call| {
            let function = comparison.left.state.calls[call].function;
            let twin = theirs
                .iter()
                .position(|&other| comparison.right.state.calls[other].function == function)
                .filter(|_| call != judged);
            twin.map(|at| theirs.remove(at)).is_none() && call != judged
        });
        ours.push(judged);
        [ours, theirs].map(|calls| calls.into_iter().rev().collect())
    }

    fn is_judged_somewhere(&self, run: &Run, call: usize) -> bool {
        let decl = self.evaluator.function(run.state.calls[call].function).decl;
        let judges =
            |law: &Law| law.method == decl.name || self.family.is_generated() && law.calls.contains(&decl.name);
        decl.name != CONSTRUCTOR && self.family.laws.iter().any(judges)
    }

    fn contribution<'r>(&self, side: Side<'r>, call: usize) -> Contribution<'r, 'a> {
        let outer = self.evaluator.function(side.run.state.calls[call].function);
        let is_helper = |inner: usize| {
            let function = self.evaluator.function(side.run.state.calls[inner].function);
            let beside = function.definition.span.file == outer.definition.span.file;
            // The innermost of a class's own methods holds the arithmetic; a wrapped object has laws of its own.
            let own = function.this.is_none() || function.owner == outer.owner;
            // Without a pack, no other law would place a finding in one of the class's own methods.
            if self.family.is_generated() {
                return beside && own && function.decl.name != CONSTRUCTOR;
            }
            beside
                && own
                && function.decl.name != CONSTRUCTOR
                && !(self.is_judged_somewhere(side.run, inner)
                    && side.run.state.calls[inner].arguments.iter().any(|argument| argument.nonzero))
        };
        Contribution::new(self.evaluator, side.run, call, side.access, is_helper)
    }

    fn relate(&self, side: Side<'_>, call: usize, culprits: VariableSet, inherits: bool) -> Related {
        let (method, contribution) = (self.method(side, call), self.contribution(side, call));
        let name = super::cause::method_name(method);
        if inherits {
            return Related { inherits, ..Related::new(format!("{name} inherits the error"), method.name_span) };
        }
        let site = (culprits != 0)
            .then(|| contribution.scaling(culprits, 0, (1, 1)))
            .flatten()
            .or_else(|| contribution.last());
        Related::new(format!("{name} computes it here"), site.unwrap_or(method.name_span))
    }

    /// The causes for which a callee fails one of its own first `laws`, on its own instance, and that bear on this run.
    fn own_causes(&mut self, side: Side<'_>, call: usize, laws: usize, culprits: VariableSet) -> Vec<Cause<'a>> {
        let function = self.evaluator.function(side.run.state.calls[call].function);
        let (name, method, owner) = (function.decl.name, function.definition, function.owner);
        let owner = owner.filter(|_| self.family.laws.iter().any(|law| law.method == name));
        let Some(subject) = owner.and_then(|owner| self.member(owner)) else { return Vec::new() };
        let arguments = &side.run.state.calls[call].arguments;
        let exercised =
            arguments.iter().any(|argument| argument.nonzero && (culprits == 0 || argument.variables & culprits != 0));
        let mut found: Vec<Cause<'a>> = Vec::new();
        for law in (0..self.family.laws.len().min(laws))
            .filter(|&law| self.family.laws[law].method == name && self.family.laws[law].rule.is_some())
        {
            let judgement = self.judge(&subject, law);
            if judgement.verdict != Some(Verdict::Violated)
                || judgement.method.is_none_or(|judged| judged.id() != method.id())
            {
                continue;
            }
            for cause in self.causes(&subject, law).iter().filter(|cause| exercised || cause.root.culprits == 0) {
                let carried = if cause.root.culprits == 0 { 0 } else { culprits };
                let on_the_way = cause.absent || self.passes_through(side, call, cause, carried);
                if on_the_way && found.iter().all(|known| known.site != cause.site) {
                    found.push(cause.clone());
                }
            }
        }
        found
    }

    /// Whether the address passes through the cause's site, within a call of its method that `outer` leads to.
    fn passes_through(&self, side: Side<'_>, outer: usize, cause: &Cause<'a>, variables: VariableSet) -> bool {
        let mut calls = side.run.calls.clone().filter(|&call| self.method(side, call).id() == cause.method.id());
        calls.any(|call| {
            side.run.state.stack(Some(call)).any(|frame| frame == outer)
                && self.contribution(side, call).passes_through(cause.site, variables)
        })
    }

    /// Whether a method keeps a law about the same inputs that has some authority behind it.
    fn is_cleared(&mut self, trial: &Trial<'a>, method: &Decl) -> bool {
        let same_inputs =
            |law: &Law| law.givens.iter().map(|given| given.name).eq(trial.law.givens.iter().map(|given| given.name));
        let laws = self.family.laws.iter().enumerate();
        laws.filter(|(_, law)| law.authority != Authority::Sibling && law.method == method.name && same_inputs(law))
            .any(|(law, _)| {
                let judgement = self.judge(&trial.subject, law);
                judgement.method.is_some_and(|judged| judged.id() == method.id())
                    && matches!(judgement.verdict, Some(Verdict::Held | Verdict::Sampled))
            })
    }
}

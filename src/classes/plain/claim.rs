//! Writes a stage and some laws as a family, and has that judged.

use std::rc::Rc;

use super::bench::{Bench, given, in_addresses, in_branches, snippet};
use super::call::Text;
use super::instance::{Instance, Origin};
use super::stage::{BUFFER, Carried, Focus, Place, Stage, VALUE};
use super::{Plain, Results, Topic};
use crate::classes::Checker;
use crate::classes::cause::method_name;
use crate::classes::recipe::Instances;
use crate::findings::{ClassReport, Finding, Kind, Plan, Property, Related};
use crate::ir::{Decl, Name};
use crate::lower::{Entity, Type};
use crate::packs::{Family, Given, Law};
use crate::program::{Buffer, Outcome, Stop};

/// A law that is yet to be written.
pub struct Claim<'a> {
    /// `None` for a premise.
    pub property: Option<Property>,
    pub method: &'a Decl,
    /// Another function that may be to blame.
    pub also: Option<&'a Decl>,
    pub routes: [Text; 2],
    pub moves: Option<String>,
    /// Sets what differs from [`Law::generated`].
    pub adjust: Box<dyn Fn(&mut Law)>,
}

impl<'a> Plain<'_, 'a> {
    /// The first claim is the one whose routes show which inputs and which other classes matter.
    pub(super) fn judge(
        &mut self,
        instance: &Instance<'a>,
        stage: &Stage,
        focus: Focus,
        claims: &[Claim<'a>],
    ) -> Outcome<Results> {
        let mut stage = stage.clone();
        let numbers = stage.numbers.clone();
        let mut givens = |is_early: bool| -> Vec<Given> {
            numbers
                .iter()
                .filter(|number| number.is_early == is_early)
                .map(|number| given(&mut stage, number))
                .collect()
        };
        let (early, late): (_, Vec<_>) = (givens(true), claims.iter().map(|_| givens(false)).collect());
        let [setup, arguments] = stage.text(self.evaluator, focus);
        let mut laws = Vec::new();
        for (claim, givens) in claims.iter().zip(late) {
            let [left, right] = claim
                .routes
                .each_ref()
                .map(|route| snippet(&Text { code: format!("{arguments}\n{}", route.code), ..route.clone() }));
            let law = Law::generated(claim.method.name, [left?, right?], claim.moves.as_deref())
                .ok_or_else(Stop::syntax_error)?;
            let mut law = Law {
                name: claim.property.as_ref().map(|property| property.text.clone()).unwrap_or_default(),
                givens,
                ..law
            };
            law.calls.extend(claim.also.map(|function| function.name));
            (claim.adjust)(&mut law);
            laws.push(law);
        }
        let families = &self.generated.0;
        let family =
            &families[families.push(Family::generated([BUFFER, VALUE], early, snippet(&Text::of(setup))?, laws))];

        let ty = instance.class.map_or_else(|| self.no_class(), Ok)?;
        let mut checker =
            Checker { types: stage.types.clone(), ..Checker::new(self.evaluator, family, self.comments, self.wanted) };
        let subject = checker.subject(ty, 0)?;
        let mut report = ClassReport::blank(Kind::Class, subject.decl.name, subject.decl.name_span, subject.decl.span);
        checker.check_laws(&Instances { recipe: None, subjects: vec![(None, Rc::clone(&subject))] }, &mut report);

        let mut results = Results { checks: report.checks, findings: report.findings };
        for check in &mut results.checks {
            let Some(claim) =
                claims.iter().find(|claim| claim.property.as_ref().is_some_and(|property| property.text == check.law))
            else {
                continue;
            };
            check.pattern = claim.property.as_ref().map(Property::pattern);
            check.span = if check.span.is_in_pack() || check.span == subject.decl.name_span {
                claim.method.span
            } else {
                check.span
            };
            check.experiment = check
                .experiment
                .take()
                .and_then(|mut experiment| self.fit_window(&stage, focus, &mut experiment).ok().map(|()| experiment));
        }
        for finding in &mut results.findings {
            self.complete_finding(instance, &stage, focus, &claims[0], finding);
        }
        Ok(results)
    }

    /// What stands for the class of free functions.
    fn no_class(&mut self) -> Outcome<Type> {
        let global = self.evaluator.namespace_scope(Name::new(""));
        match self.evaluator.resolve_name(global, Name::new("addrlint_no_class"))? {
            Entity::Type(ty) => Ok(ty),
            _ => Err(Stop::syntax_error()),
        }
    }

    fn complete_finding(
        &mut self,
        instance: &Instance<'a>,
        stage: &Stage,
        focus: Focus,
        claim: &Claim<'a>,
        finding: &mut Finding,
    ) {
        if instance.class.is_none() {
            finding.owner = finding.owner.split_once("::").map_or("", |(_, function)| function).into();
        }
        if let Some(Plan::Law(both)) = finding.plan.as_deref_mut()
            && let Err(reason) = both.iter_mut().try_for_each(|experiment| self.fit_window(stage, focus, experiment))
        {
            finding.plan = Some(Box::new(Plan::Impossible(reason.into())));
        }
        let Some(witness) = &mut finding.witness else { return };
        let (values, Ok(mut bench)) = (stage.values_at(&witness.values), Bench::new(self.evaluator, stage, focus))
        else {
            return;
        };
        let (mut used, mut called) = (0, Vec::new());
        for route in &claim.routes {
            let state = bench
                .route(self.evaluator, route)
                .and_then(|step| bench.run_as(self.evaluator, &[&step], &values, true));
            let Ok(state) = state else { return };
            used |= in_addresses(&state) | in_branches(&state);
            called.extend(state.calls.iter().map(|call| call.function));
        }
        let is_used = |name: &str| {
            stage
                .numbers
                .iter()
                .enumerate()
                .any(|(index, number)| number.name == name && (used >> index & 1 == 1 || !number.is_early))
        };
        witness.values.retain(|(name, _)| is_used(name));

        // A class that only passes on the error of one that it wraps is not to blame.
        for function in called {
            let (owner, definition) =
                (self.evaluator.function(function).owner, self.evaluator.function(function).definition);
            let Some(owner) = owner.filter(|&owner| Some(owner) != instance.class) else { continue };
            let inner = self.findings_of(owner).iter().find(|inner| {
                !inner.pedantic
                    && std::iter::once(inner.span)
                        .chain(inner.related.iter().map(|related| related.span))
                        .any(|span| definition.span.contains(span))
            });
            if let Some(inner) = inner {
                let inherits = Related {
                    inherits: true,
                    ..Related::new(format!("{} inherits the error", method_name(claim.method)), claim.method.name_span)
                };
                *finding = Finding { direct: false, ..inner.clone() };
                return finding.extend(&[], vec![inherits]);
            }
        }
    }

    /// What the laws find on one instance of a class, whatever its arguments are.
    fn findings_of(&mut self, ty: Type) -> &[Finding] {
        if let std::collections::hash_map::Entry::Vacant(place) = self.inner.entry(ty) {
            place.insert(Vec::new());
            if let Some(class) = self.evaluator.class_definition(ty).ok().filter(|class| !class.decl.span.is_in_pack())
            {
                let origin = Origin { scope: class.scope, around: Some(ty), chain: Vec::new(), slots: Vec::new() };
                let mut report =
                    ClassReport::blank(Kind::Class, class.decl.name, class.decl.name_span, class.decl.span);
                self.check_topics(
                    &Topic::of_class(class.decl, self.words, self.comments),
                    &Ok(vec![origin]),
                    &[],
                    &mut report,
                );
                self.inner.insert(ty, report.findings);
            }
        }
        &self.inner[&ty]
    }

    /// A probe mirrors an array in its window or in its fragment, so those must hold all of it.
    fn fit_window(
        &mut self,
        stage: &Stage,
        focus: Focus,
        experiment: &mut crate::findings::Experiment,
    ) -> Result<(), &'static str> {
        for (index, memory) in stage.memories.iter().enumerate() {
            let Place::Member(_, size) = memory.place else { continue };
            if focus.buffer == Some(Buffer::Other(index as u32)) {
                experiment.widen(size.into());
            } else if matches!(focus.value, Carried::AllButBuffer) || focus.value == Carried::One(index) {
                experiment.reach = experiment.reach.max(size.into());
            }
        }
        if let Carried::Object(size) = focus.value {
            experiment.reach = experiment.reach.max(size.into());
        }
        if let Some(Buffer::Static(number)) = focus.buffer {
            let (name, ty) = self.evaluator.describe_static(number);
            let size = name.and_then(|_| self.evaluator.size_of(ty).ok());
            experiment.widen(
                size.ok_or("a probe cannot name an array that a function declares, or that a launch sizes")?.into(),
            );
        }
        Ok(())
    }
}

//! Words a cause as a finding: the message, the witness, and the values that hide it.

use std::rc::Rc;

use super::cause::{Cause, Symptom, method_name};
use super::compare::FRAGMENT_BYTES;
use super::recipe::{Instances, other_integers};
use super::subject::Subject;
use super::trial::{Mode, Trial};
use super::{Checker, sub_byte_size};
use crate::findings::{ClassReport, Confidence, Finding, Witness};
use crate::ir::CONSTRUCTOR;
use crate::packs::Rule;

/// The instance and the law of the checked class that led to a cause.
pub struct Exposure<'e, 'a> {
    pub instances: &'e Instances<'a>,
    pub case: Option<usize>,
    pub subject: &'e Rc<Subject<'a>>,
    pub law: usize,
    /// Whether the element is under 8 bits, and the law was also decided for a wider one.
    pub only_sub_byte: bool,
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn add_finding(&mut self, cause: &Cause<'a>, exposure: &Exposure<'_, 'a>, report: &mut ClassReport) {
        if let Some(known) = report.findings.iter_mut().find(|known| known.span.overlaps(cause.site)) {
            return known.extend(&cause.rules, cause.related.clone());
        }
        let root = &cause.root;
        let subject = &root.trial.subject;
        let witness = Witness {
            picture: None,
            instance: self.evaluator.spell(subject.ty),
            values: self.witness_values(subject, &root.trial.inputs.variables, &root.witness),
            routes: self.routes(&root.trial),
            expected: root.difference.expected,
            actual: root.difference.actual,
            unit: root.difference.unit,
        };
        let mut finding = Finding {
            clause: None,
            rules: Vec::new(),
            confidence: cause.confidence,
            pedantic: cause.confidence == Confidence::Low,
            message: message(cause, &witness),
            span: cause.site,
            label: format!("gives {} {}, not {}", witness.actual, witness.unit, witness.expected),
            owner: format!("{}::{}", subject.decl.name, cause.method.name),
            direct: subject.ty == exposure.subject.ty,
            related: Vec::new(),
            witness: Some(witness),
            hidden_when: Vec::new(),
            plan: None,
            call: None,
            takes_data: false,
        };
        finding.extend(&cause.rules, cause.related.clone());
        finding.pedantic |= self.is_precondition(cause, exposure);
        let mut hiding = None;
        if exposure.only_sub_byte {
            sub_byte_size::refine(self.family, subject, &mut finding);
        } else if !self.wanted.brief {
            let (conditions, mut trials): (_, Vec<_>) = self.hiding_constants(cause, exposure).into_iter().unzip();
            finding.hidden_when = conditions;
            hiding = trials
                .pop()
                .filter(|trial| std::ptr::eq(trial.law, root.trial.law) && finding.direct)
                .map(|trial| (trial, root.witness.clone()));
        }
        finding.hidden_when.extend(self.hiding_inputs(root));
        finding.plan = self.wanted.plans.then(|| self.plan(&root.trial, &root.witness, hiding)).flatten().map(Box::new);
        report.findings.push(finding);
    }

    /// The family's named constants for an instance, then the inputs.
    pub(super) fn witness_values(
        &mut self,
        subject: &Subject<'a>,
        variables: &[crate::symbolic::Variable],
        point: &[i64],
    ) -> Vec<(String, i64)> {
        let constants = self.family.witness.iter();
        let constants = constants
            .filter_map(|(name, value)| Some((name.clone(), self.evaluator.integer(subject.scope, value).ok()?)));
        constants
            .chain(variables.iter().zip(point).map(|(variable, steps)| (variable.name.clone(), steps * variable.step)))
            .collect()
    }

    /// Changes one setting of the recipe's case at a time, and keeps the changes under which the law holds.
    fn hiding_constants(&mut self, cause: &Cause<'a>, exposure: &Exposure<'_, 'a>) -> Vec<(String, Rc<Trial<'a>>)> {
        let (Some((template, recipe)), Some(own_case)) = (&exposure.instances.recipe, exposure.case) else {
            return Vec::new();
        };
        let before = self.witness_values(exposure.subject, &[], &[]);
        let (mut hiding, mut tried) = (Vec::new(), vec![exposure.subject.ty]);
        for change in recipe.cases.iter().flatten() {
            let case: Vec<_> = std::iter::once(change).chain(&recipe.cases[own_case]).collect();
            let ty = self.instantiate(template, Some(recipe), &case).ok().filter(|ty| !tried.contains(ty));
            tried.extend(ty);
            let Some(subject) = ty.and_then(|ty| self.subject(ty, 0).ok()) else { continue };
            let after = self.witness_values(&subject, &[], &[]);
            let changed: Vec<String> = after
                .iter()
                .filter(|value| !before.contains(value))
                .map(|(name, value)| format!("{name} == {value}"))
                .collect();
            let condition = changed.join(" && ");
            if changed.is_empty() || hiding.iter().any(|(known, _)| *known == condition) {
                continue;
            }
            let trial = self
                .trial(&subject, exposure.law)
                .and_then(Result::ok)
                .filter(|trial| trial.inputs.places.len() == cause.seen_at.len());
            let holding = trial
                .filter(|trial| matches!(trial.probe(self.evaluator, &cause.seen_at, Mode::default()), Some(None)));
            hiding.extend(holding.map(|trial| (condition, Rc::new(trial))));
        }
        hiding
    }

    /// Whether the law holds at another power of two than the one that a recipe made up for a parameter it does not know.
    fn is_precondition(&mut self, cause: &Cause<'a>, exposure: &Exposure<'_, 'a>) -> bool {
        let (Some((template, recipe)), Some(own_case)) = (&exposure.instances.recipe, exposure.case) else {
            return false;
        };
        for other in other_integers() {
            let case: Vec<_> = std::iter::once(other).chain(&recipe.cases[own_case]).collect();
            let Ok(ty) = self.instantiate(template, Some(recipe), &case) else { continue };
            if ty == exposure.subject.ty {
                continue;
            }
            let trial = self.subject(ty, 0).ok().and_then(|subject| self.trial(&subject, exposure.law)?.ok());
            let trial = trial.filter(|trial| trial.inputs.places.len() == cause.seen_at.len());
            if trial
                .is_some_and(|trial| matches!(trial.probe(self.evaluator, &cause.seen_at, Mode::default()), Some(None)))
            {
                return true;
            }
        }
        false
    }

    /// The culprits, if the law holds once they are all zero.
    fn hiding_inputs(&mut self, root: &Symptom<'a>) -> Option<String> {
        let variables =
            root.trial.inputs.variables.iter().enumerate().filter(|(index, _)| root.culprits >> index & 1 == 1);
        let conditions: Vec<String> =
            variables.map(|(_, variable)| format!("{} == {}", variable.name, variable.least * variable.step)).collect();
        (!conditions.is_empty()).then(|| conditions.join(" && "))
    }
}

fn message(cause: &Cause<'_>, witness: &Witness) -> String {
    let root = &cause.root;
    let template = match (&root.trial.law.message, root.trial.law.moves.is_some()) {
        _ if witness.unit == FRAGMENT_BYTES && cause.method.name != CONSTRUCTOR => {
            "{method} serves {actual} bytes of the fragment, where {other} serves {expected}"
        }
        (Some(template), _) => template.as_str(),
        (None, true) => "{method} moves the address by {actual} bytes, not {expected}",
        (None, false) => "{method} reaches byte {actual}, where {other} reaches {expected}",
    };
    let judged_is_blamed = cause.method.name.as_str().ends_with(root.trial.law.method.as_str());
    let (own, other) =
        (method_name(cause.method), root.other.map_or_else(|| "the reference route".into(), method_name));
    let (method, other) = if judged_is_blamed { (own, other) } else { (other, own) };
    let mut text = template.replace("{method}", &method).replace("{other}", &other);
    text = text.replace("{actual}", &witness.actual.to_string()).replace("{expected}", &witness.expected.to_string());
    for (_, given, _) in &root.trial.inputs.places {
        let inputs = root.trial.inputs.places.iter().zip(&root.trial.inputs.variables).zip(&root.witness);
        let parts: Vec<String> = inputs
            .filter(|(input, _)| input.0.1 == *given)
            .map(|((_, variable), steps)| (steps * variable.step).to_string())
            .collect();
        let value = if parts.len() == 1 { parts.concat() } else { format!("{{{}}}", parts.join(", ")) };
        text = text.replace(&format!("{{{given}}}"), &value);
    }
    let text = text.replace(" 1 bytes", " 1 byte").replace(" 1 elements, which take", " 1 element, which takes");
    match cause.rules.iter().min() {
        Some(Rule::IgnoredOffset) => text + ": the offset reaches no address",
        Some(Rule::SwappedAxes) if root.trial.law.rule != Some(Rule::SwappedAxes) => {
            text + ": the two axes are exchanged"
        }
        _ => text,
    }
}

//! `sub-byte-size`: a conversion that is right for whole bytes only.
//!
//! It shows as a law that fails for narrow elements alone, or, with no law at all, as a coordinate whose coefficient
//! truncates to zero.

use super::Checker;
use super::cause::{Cause, method_name};
use super::compare::Run;
use super::recipe::Instances;
use super::subject::Subject;
use crate::findings::{Check, ClassReport, Confidence, Finding, Verdict, Witness};
use crate::ir::DeclKind;
use crate::machine::{Access, State};
use crate::packs::{Family, Rule, Snippet};
use crate::symbolic::{Op, TermId, TermKind};

/// Turns a finding that only a narrow element exposes into this rule's.
pub fn refine(family: &Family, subject: &Subject<'_>, finding: &mut Finding) {
    finding.extend(&[Rule::SubByteSize], Vec::new());
    finding.message = format!("with {}-bit elements, {}", subject.bits.unwrap_or(0), finding.message);
    finding.hidden_when = vec!["the element has 8 bits or more".into()];
    // A class that never converts by bits makes no claim to support such types.
    let mut methods = subject.decl.members.iter().filter(|member| member.kind == DeclKind::Function);
    finding.pedantic |= !family
        .sub_byte
        .as_ref()
        .is_some_and(|sub_byte| methods.any(|method| method.words().contains(&sub_byte.marker)));
}

/// A wrong address that passes through a coefficient of zero is wrong there.
pub fn locate(cause: &mut Cause<'_>, run: &Run, access: Access) {
    let products = vanished_products(&run.state, &[access], cause.root.trial.subject.bits.unwrap_or(0));
    if let Some(origin) = products.first().and_then(|&(product, _)| run.state.origin(product)) {
        (cause.site, cause.absent) = (origin.span, true);
    }
}

pub fn check_coefficients<'a>(checker: &mut Checker<'_, 'a>, instances: &Instances<'a>, report: &mut ClassReport) {
    let Some((_, subject)) = instances.subjects.iter().find(|(_, subject)| subject.is_sub_byte()) else { return };
    let point = subject.inputs.grid().swap_remove(0);
    let mut verdict = None;
    for observer in &checker.family.observe {
        let Ok(state) = subject.observe(checker.evaluator, &observer.value, &point, true) else { continue };
        for (product, lost) in vanished_products(&state, &state.accesses, subject.bits.unwrap_or(0)) {
            let Some(finding) = describe(checker, subject, &observer.value, &point, &state, product, lost) else {
                continue;
            };
            verdict = Some(Verdict::Violated);
            match report.findings.iter_mut().find(|known| known.same_cause(&finding)) {
                Some(known) if known.pedantic => drop(known.absorb(finding)),
                Some(_) => {}
                None => report.findings.push(finding),
            }
        }
        verdict = verdict.or((!state.accesses.is_empty()).then_some(Verdict::Sampled));
    }
    let verdict = verdict.unwrap_or_else(|| match &subject.observer {
        Err(stop) => Verdict::from_stop(stop),
        Ok(_) => Verdict::NotApplicable(super::subject::EMPTY.into(), None),
    });
    let law = "no coefficient truncates to zero for sub-byte elements".into();
    report.checks.push(Check {
        pattern: None,
        law,
        span: subject.decl.name_span,
        verdict,
        formulas: Vec::new(),
        experiment: None,
    });
}

/// Each product of `bits / 8` and something that is not zero, on the way to an address, with the bytes that it loses.
fn vanished_products(state: &State, accesses: &[Access], bits: i64) -> Vec<(TermId, i64)> {
    let is_element_size = |mut id: TermId| {
        while let TermKind::Convert(inner) = state.terms[id].kind {
            id = inner;
        }
        state
            .vanished
            .iter()
            .any(|vanished| vanished.term == id && vanished.numerator == bits && vanished.denominator == 8)
    };
    if state.vanished.is_empty() {
        return Vec::new();
    }
    let terms = accesses.iter().filter_map(|access| access.term).flat_map(|root| state.terms.ancestry(root));
    let lost = |id: TermId| {
        let TermKind::Binary(Op::Mul, a, b) = state.terms[id].kind else { return None };
        let count = [(a, b), (b, a)].into_iter().find(|(size, _)| is_element_size(*size))?.1;
        Some((id, state.terms[count].value.saturating_mul(bits) / 8)).filter(|(_, bytes)| *bytes != 0)
    };
    terms.filter_map(lost).collect()
}

fn describe<'a>(
    checker: &mut Checker<'_, 'a>,
    subject: &Subject<'a>,
    observer: &Snippet,
    point: &[i64],
    state: &State,
    product: TermId,
    lost: i64,
) -> Option<Finding> {
    let origin = state.origin(product)?;
    let method = checker.evaluator.function(state.calls[origin.call?].function);
    let (owner, method) = (method.owner, method.definition);
    let class = owner
        .and_then(|ty| checker.evaluator.class_definition(ty).ok())
        .map_or(subject.decl, |definition| definition.decl);
    let bits = subject.bits?;
    Some(Finding {
        clause: None,
        rules: vec![Rule::SubByteSize],
        confidence: if subject.verified { Confidence::High } else { Confidence::Low },
        pedantic: !subject.verified,
        message: format!(
            "with {bits}-bit elements, {} scales an offset by {bits} / 8, which is 0, and loses {lost} bytes",
            method_name(method)
        ),
        span: origin.span,
        label: format!("gives 0 bytes, not {lost}"),
        owner: format!("{}::{}", class.name, method.name),
        direct: class.id() == subject.decl.id(),
        related: Vec::new(),
        plan: None,
        call: None,
        takes_data: false,
        witness: Some(Witness {
            picture: None,
            instance: checker.evaluator.spell(subject.ty),
            values: checker.witness_values(subject, &subject.inputs.variables, point),
            routes: [observer.text.clone(), String::new()],
            expected: lost,
            actual: 0,
            unit: "bytes",
        }),
        hidden_when: vec!["the element has 8 bits or more".into()],
    })
}

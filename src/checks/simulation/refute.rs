//! Drops a finding of a search if a run makes its access at its witness, with no gap and no fault.

use super::ladder::Ladder;
use super::points::Pin;
use super::wording::explains;
use crate::checks::{Check, Confidence, Finding, Verdict};
use crate::contracts::Rule;
use crate::source::Span;
use crate::symbolic::Role;

impl Ladder<'_, '_> {
    pub fn drop_refuted(&mut self, findings: &mut Vec<Finding>, checks: &mut [Check]) {
        for finding in findings.extract_if(.., |finding| self.refutes(finding)) {
            let is_its = |check: &&mut Check| {
                check.verdict == Verdict::Violated && places(&finding).any(|place| place == check.span)
            };
            checks.iter_mut().filter(is_its).for_each(|check| check.verdict = Verdict::Sampled);
        }
    }

    fn refutes(&mut self, finding: &Finding) -> bool {
        let needs_size = match finding.rules[..] {
            [Rule::LayoutExceedsBuffer | Rule::ByteCount | Rule::UnguardedTail] => true,
            [Rule::MisalignedAccess] => false,
            _ => return false,
        };
        let (Some(base), Some(witness), algebra) = (&self.base, &finding.witness, &self.trace.algebra) else {
            return false;
        };
        let named = |name: &str| self.trace.symbols().filter(|&symbol| algebra.name(symbol) == name).last();
        let values: Option<Vec<Pin>> =
            witness.values.iter().map(|(name, value)| Some((named(name)?, i128::from(*value)))).collect();
        let Some(mut values) = values else { return false };
        values.retain(|&(symbol, _)| algebra.role(symbol) != Role::Axis);
        let pins: Vec<Pin> = values.iter().copied().filter(|pin| self.inputs.get(pin.0).is_some()).collect();
        let Some(point) = self.inputs.nearest(self.trace, base, &pins) else { return false };
        let whole = self.inputs.complete(algebra, &point);
        if values.iter().any(|&(symbol, value)| whole.get(symbol) != Some(value)) {
            return false;
        }
        let run = self.observe(&point, true);
        let is_made = |(access, &is_bounded): (&Span, &bool)| {
            (is_bounded || !needs_size) && places(finding).any(|place| place == *access)
        };
        let is_open = |(access, &is_bounded): (&Span, &bool)| {
            !is_bounded && needs_size && places(finding).any(|place| place == *access)
        };
        let reached = &run.record.reached;
        run.stop.is_none()
            && run.record.gaps.is_empty()
            && run.record.faults.is_empty()
            && reached.iter().any(is_made)
            && !reached.iter().any(is_open)
    }
}

pub fn places(finding: &Finding) -> impl Iterator<Item = Span> {
    finding.related.iter().map(|related| related.span).chain([finding.span])
}

/// In a launch that ran in full, a tail that no run shows to be an error is a precondition that nobody checks.
pub fn demote_unseen(findings: &mut [Finding], errors: &[(Finding, Vec<Span>)]) {
    for finding in findings.iter_mut().filter(|it| matches!(it.rules[..], [Rule::DroppedTail | Rule::UnguardedTail])) {
        if !finding.pedantic && !errors.iter().any(|(error, accesses)| explains(finding, error, accesses)) {
            (finding.pedantic, finding.confidence) = (true, Confidence::Low);
        }
    }
}

//! The clauses of an entry point's contract: what the host checks on the way to a launch, and what the runs show that it
//! has to.

mod checked;
mod contents;
mod extents;
mod sizes;

pub use checked::checked;
pub use extents::Reach;

use super::ladder::Ladder;
use super::limits::Excess;
use super::strides::Slip;
use super::views::Change;
use crate::checks::{Clause, Finding, Need};
use crate::contracts::Rule;
use crate::eval::flow::{BufferId, TensorId};
use crate::source::Span;

const ALL_FIT: &str = "every buffer has at most 2147483647 elements";

impl Ladder<'_, '_> {
    pub fn clause(&self, need: Need, condition: String, span: Span) -> Clause {
        let condition = if self.trace.starts_in_python { condition.replace(" / ", " // ") } else { condition };
        Clause { entry: self.trace.entry.name_span, need, condition, is_checked: false, span }
    }

    pub fn clause_of_slip(&self, slip: &Slip) -> Option<Clause> {
        let (tensor, change) = slip.changed?;
        let (own, rank) = (&self.trace[tensor], slip.view.layout(tensor)?.sizes.len());
        let name = &own.name;
        let condition = match change {
            _ if slip.view.layout(slip.tensor).is_none() && self.trace[slip.tensor].given => {
                format!("{}.stride() == {name}.stride()", self.trace[slip.tensor].name)
            }
            Change::Pad(..) if own.strides.is_empty() || own.strides_in_bytes => {
                return self.contiguity(tensor, slip.visit.span);
            }
            Change::Pad(axis, _) if axis + 1 == rank => format!("{name}.stride(-1) == 1"),
            Change::Pad(axis, _) => format!("{name}.stride({axis}) == {name}.size({0}) * {name}.stride({0})", axis + 1),
            Change::Permute | Change::Shift => return self.contiguity(tensor, slip.visit.span),
        };
        Some(self.clause(Need::Layout, condition, slip.visit.span))
    }

    fn contiguity(&self, tensor: TensorId, span: Span) -> Option<Clause> {
        let root = self.trace.holders(tensor).into_iter().rfind(|&holder| self.trace[holder].given)?;
        Some(self.clause(Need::Layout, format!("{}.is_contiguous()", self.trace[root].name), span))
    }

    pub fn clause_of_excess(&self, excess: &Excess) -> Option<Clause> {
        let algebra = &self.trace.algebra;
        let factors = Vec::from_iter(excess.factors.iter().filter(|&&factor| algebra.as_constant(factor) != Some(1)));
        let asked = match factors[..] {
            [] => return None,
            [&only] => algebra.spell(only),
            _ => Vec::from_iter(factors.into_iter().map(|&factor| algebra.spell_operand(factor))).join(" * "),
        };
        Some(self.clause(Need::Limit, format!("{asked} <= {}", excess.most), excess.span))
    }

    /// The clause of a warning that a search has found.
    pub fn clause_of_search(&self, finding: &Finding) -> Option<Clause> {
        let buffer = self.buffer_of(finding);
        match finding.rules[..] {
            [Rule::AssumedContiguous] => self.contiguity(self.trace[buffer?].tensor?, finding.span),
            [Rule::NarrowIndex] => Some(self.clause(Need::Limit, self.fits_32_bits(buffer), finding.span)),
            _ => None,
        }
    }

    /// The buffers of a launch mostly grow together, so the caller's largest tensor stands for those that are no larger.
    fn fits_32_bits(&self, buffer: Option<BufferId>) -> String {
        let Some(buffer) = buffer else { return ALL_FIT.into() };
        let (trace, point) =
            (self.trace, self.base.as_ref().map(|base| self.inputs.complete(&self.trace.algebra, base)));
        let handed = || trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers);
        let count = |own: BufferId| {
            let (own, point) = (handed().find(|handed| handed.buffer == own)?, point.as_ref()?);
            trace.algebra.value(own.bytes?, point)?.checked_div(trace.algebra.value(own.element?, point)?)
        };
        let callers = |own: BufferId| Some(trace.shaped(trace[own].tensor?)).filter(|&tensor| trace[tensor].given);
        let larger =
            handed().map(|own| own.buffer).filter(|&own| count(buffer).is_some() && count(own) >= count(buffer));
        let largest = larger.filter(|&own| callers(own).is_some()).min_by_key(|&own| std::cmp::Reverse(count(own)));
        match callers(largest.unwrap_or(buffer)) {
            Some(tensor) => format!("{}.numel() <= 2147483647", trace[tensor].name),
            None => ALL_FIT.into(),
        }
    }
}

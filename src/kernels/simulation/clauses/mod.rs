//! The clauses of an entry point's contract: what the host checks on the way to a launch, and what the runs show that it
//! has to.

mod checked;
mod contents;
mod extents;
mod sizes;

pub use checked::checked;

use super::ladder::Ladder;
use super::symptom::{Excess, Slip};
use super::views::Change;
use crate::findings::{Clause, Finding, Need};
use crate::host::{BufferId, TensorId};
use crate::packs::Rule;
use crate::source::Span;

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
        let buffer = self.buffer_of(finding)?;
        match finding.rules[..] {
            [Rule::AssumedContiguous] => self.contiguity(self.trace[buffer].tensor?, finding.span),
            [Rule::NarrowIndex] => Some(self.clause(Need::Limit, self.fits_32_bits(buffer)?, finding.span)),
            _ => None,
        }
    }

    fn fits_32_bits(&self, buffer: BufferId) -> Option<String> {
        let (own, most) = (&self.trace[buffer], i32::MAX);
        match own.tensor.map(|tensor| &self.trace[self.trace.shaped(tensor)]).filter(|tensor| tensor.given) {
            Some(tensor) => Some(format!("{}.numel() <= {most}", tensor.name)),
            None => (!own.name.is_empty()).then(|| format!("{} has at most {most} elements", own.name)),
        }
    }
}

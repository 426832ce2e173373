//! How large the buffers have to be whose size nothing states.

use crate::findings::{Clause, Need};
use crate::host::{BufferId, Meaning};
use crate::kernels::simulation::ladder::Ladder;
use crate::kernels::simulation::symptom::{Observation, Reach};
use crate::program::Shadow;
use crate::symbolic::{Point, Symbol};

/// Products are looked for among this many sizes.
const MAX_SIZES: usize = 10;

impl Ladder<'_, '_> {
    /// Only runs that differ in their sizes alone are compared.
    pub fn note_reach(&mut self, point: &Point, run: &Observation) {
        let first = self.reaches.first().map_or(point, |first| &first.0);
        let is_alike =
            self.inputs.list.iter().all(|input| input.is_size() || point.get(input.symbol) == first.get(input.symbol));
        if is_alike && run.stop.is_none() && run.record.gaps.is_empty() && run.symptoms.is_empty() {
            self.reaches.push((point.clone(), run.reaches.clone()));
        }
    }

    /// Each with whether it is about a tensor, whose size the code could check.
    pub fn extent_clauses(&self) -> Vec<(Clause, bool)> {
        let first = self.reaches.first().filter(|_| self.reaches.len() > 1 && !self.steering.has(Shadow::DOUBT));
        let clause = |reach: &Reach| {
            let (buffer, count) = (&self.trace[reach.buffer], self.spell_product(self.product_for(reach)?));
            let name = buffer.tensor.map_or(&buffer.name, |tensor| &self.trace[self.trace.shaped(tensor)].name);
            let is_named = !name.is_empty() && !name.contains([' ', '(']);
            let condition = match buffer.tensor.map(|tensor| self.trace.shaped(tensor)) {
                Some(tensor) => {
                    let is_its = |symbol: &Symbol| matches!(self.trace.meaning(*symbol), Meaning::Size(own, _) | Meaning::Count(own) if own == tensor);
                    let is_told = |symbol: Symbol| {
                        self.inputs.get(symbol).is_none() || self.inputs.is_stated(&self.trace.algebra, symbol)
                    };
                    (self.trace[tensor].given && !self.trace.symbols().filter(is_its).any(is_told))
                        .then(|| format!("{name}.numel() >= {count}"))?
                }
                None => format!("{name} has at least {count} elements"),
            };
            is_named.then(|| (self.clause(Need::Extent, condition, reach.span), buffer.tensor.is_some()))
        };
        first.iter().flat_map(|first| &first.1).filter(|reach| reach.elements > 1).filter_map(clause).collect()
    }

    /// How many elements of a buffer of open size the launch means to get to, going by the clean runs.
    pub fn reach_at(&self, buffer: BufferId, point: &Point) -> Option<i128> {
        let first = self.reaches.first()?.1.iter().find(|reach| reach.buffer == buffer)?;
        let Some((constant, sizes)) = self.product_for(first) else { return Some(first.elements) };
        sizes.into_iter().try_fold(constant, |all, size| all.checked_mul(point.get(size)?))
    }

    fn spell_product(&self, (constant, sizes): (i128, Vec<Symbol>)) -> String {
        let constant = (constant > 1 || sizes.is_empty()).then(|| constant.to_string());
        let factors = sizes.into_iter().map(|symbol| self.trace.algebra.name(symbol).to_string());
        Vec::from_iter(constant.into_iter().chain(factors)).join(" * ")
    }

    /// The product of sizes, with the least constant, that gives the reach of every run.
    fn product_for(&self, first: &Reach) -> Option<(i128, Vec<Symbol>)> {
        let sizes = Vec::from_iter(self.inputs.sizes().filter(|input| input.reaches_launch).take(MAX_SIZES));
        let chosen = |set: u32| {
            sizes.iter().enumerate().filter(move |(bit, _)| set >> bit & 1 != 0).map(|(_, input)| input.symbol)
        };
        let constant = |set: u32| {
            let mut quotients = self.reaches.iter().map(|(point, reaches)| {
                let elements = reaches.iter().find(|own| own.buffer == first.buffer)?.elements;
                let product = chosen(set).try_fold(1i128, |all, symbol| all.checked_mul(point.get(symbol)?))?;
                (elements.checked_rem(product)? == 0).then(|| elements / product)
            });
            let constant = quotients.next()??;
            quotients.all(|other| other == Some(constant)).then_some((constant, set))
        };
        let (constant, set) = (0..1 << sizes.len()).filter_map(constant).min()?;
        Some((constant, chosen(set).collect()))
    }
}

//! Joins what each launch needs into one contract for each entry point, and one warning for each of its clauses.

use rustc_hash::FxHashMap;

use super::Found;
use crate::analysis::{Clause, Contract, Location};
use crate::checks::{self, Related};
use crate::contracts::Rule;
use crate::source::Span;

pub fn join<'c>(
    parts: impl Iterator<Item = &'c checks::Contract>,
    locate: impl Fn(Span) -> Option<Location>,
) -> Vec<Contract> {
    let mut contracts = FxHashMap::<Span, Contract>::default();
    for part in parts {
        let Some(location) = locate(part.entry) else { continue };
        let blank = || Contract { name: part.name.clone(), location, clauses: Vec::new(), is_complete: true };
        let contract = contracts.entry(part.entry).or_insert_with(blank);
        contract.is_complete &= part.is_complete;
        for checks::Clause { need, condition, is_checked, span, .. } in part.clauses.iter().cloned() {
            let index = contract.clauses.iter().position(|known| known.condition == condition).unwrap_or_else(|| {
                contract.clauses.push(Clause { need, condition, is_checked, locations: Vec::new() });
                contract.clauses.len() - 1
            });
            // One way that lacks the check is enough.
            let clause = &mut contract.clauses[index];
            if clause.is_checked && !is_checked {
                (clause.is_checked, clause.locations) = (false, Vec::new());
            }
            let is_new =
                |new: &Location| clause.locations.iter().all(|it| (&it.path, it.start) != (&new.path, new.start));
            let location = locate(span).filter(|new| clause.is_checked == is_checked && is_new(new));
            clause.locations.extend(location);
        }
    }
    let mut contracts = Vec::from_iter(contracts.into_values());
    contracts.sort_by(|a, b| (&a.location.path, a.location.start).cmp(&(&b.location.path, b.location.start)));
    contracts.iter_mut().for_each(|contract| contract.clauses.sort_by_key(|clause| (clause.is_checked, clause.need)));
    contracts
}

/// The first warning of an entry point and a condition stands for the others, which become its related places.
pub fn fold_warnings(findings: Vec<(Rule, Found)>) -> Vec<(Rule, Found)> {
    let (mut kept, mut firsts) = (Vec::<(Rule, Found)>::new(), FxHashMap::default());
    for (rule, (finding, build)) in findings {
        let key =
            finding.clause.as_ref().filter(|_| finding.pedantic).map(|clause| (clause.entry, clause.condition.clone()));
        match key.map(|key| *firsts.entry(key).or_insert(kept.len())).and_then(|index| kept.get_mut(index)) {
            Some((_, (first, _))) => first.extend(&[], vec![Related::new("this needs the same".into(), finding.span)]),
            None => kept.push((rule, (finding, build))),
        }
    }
    kept
}

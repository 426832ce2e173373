//! Joins what each launch needs into one contract for each entry point, and one warning for each of its clauses.

use rustc_hash::FxHashMap;

use super::Found;
use crate::analysis::{Clause, Contract, Location};
use crate::findings::{self, Related};
use crate::packs::Rule;
use crate::source::{FileId, Span};

pub fn join<'c>(
    parts: impl Iterator<Item = &'c findings::Contract>,
    locate: impl Fn(Span) -> Option<Location>,
) -> Vec<Contract> {
    let mut contracts = FxHashMap::<Span, Contract>::default();
    for part in parts {
        let Some(location) = locate(part.entry) else { continue };
        let blank = || Contract { name: part.name.clone(), location, clauses: Vec::new(), is_complete: true };
        let contract = contracts.entry(part.entry).or_insert_with(blank);
        contract.is_complete &= part.is_complete;
        for findings::Clause { need, condition, is_checked, span, .. } in part.clauses.iter().cloned() {
            let index = contract.clauses.iter().position(|known| known.condition == condition).unwrap_or_else(|| {
                contract.clauses.push(Clause { need, condition, is_checked, locations: Vec::new() });
                contract.clauses.len() - 1
            });
            // One way that lacks the check is enough.
            let clause = &mut contract.clauses[index];
            if clause.is_checked && !is_checked {
                (clause.is_checked, clause.locations) = (false, Vec::new());
            }
            let is_new = |new: &Location| {
                clause.locations.iter().all(|known| (&known.path, known.start) != (&new.path, new.start))
            };
            let location = locate(span).filter(|new| clause.is_checked == is_checked && is_new(new));
            clause.locations.extend(location);
        }
    }
    let mut contracts = Vec::from_iter(contracts.into_values());
    contracts.sort_by(|a, b| (&a.location.path, a.location.start).cmp(&(&b.location.path, b.location.start)));
    contracts.iter_mut().for_each(|contract| contract.clauses.sort_by_key(|clause| (clause.is_checked, clause.need)));
    contracts
}

/// What findings have in common that are told as one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Topic {
    Clause(Span, String),
    /// The wraps of an entry point need either its sizes to stay small, or the integers that it loads.
    Wraps(Span, bool),
    /// A warning whose entry point is not known goes by its function.
    Function(FileId, String, Rule, bool),
    /// The launches in one function that give one object too few bytes.
    Size(String, Span),
}

fn topics(rule: Rule, finding: &findings::Finding) -> Vec<Topic> {
    let function = Topic::Function(finding.span.file, finding.owner.clone(), rule, finding.takes_data);
    match (rule, &finding.clause) {
        (Rule::ByteCount, _)
            if !finding.pedantic
                && let Some(object) = finding.related.first() =>
        {
            vec![Topic::Size(finding.owner.clone(), object.span)]
        }
        _ if !finding.pedantic => Vec::new(),
        (Rule::NarrowIndex, Some(clause)) => vec![Topic::Wraps(clause.entry, finding.takes_data), function],
        (_, Some(clause)) => vec![Topic::Clause(clause.entry, clause.condition.clone())],
        (Rule::NarrowIndex | Rule::MisalignedAccess, None) => vec![function],
        _ => Vec::new(),
    }
}

/// The first warning of an entry point and a condition stands for the others, which become its related places.
pub fn fold_warnings(findings: Vec<(Rule, Found)>) -> Vec<(Rule, Found)> {
    let (mut kept, mut firsts) = (Vec::<(Rule, Found)>::new(), FxHashMap::default());
    for (rule, (finding, build)) in findings {
        let topics = topics(rule, &finding);
        let index = topics.iter().find_map(|topic| firsts.get(topic).copied()).unwrap_or(kept.len());
        for topic in topics {
            firsts.entry(topic).or_insert(index);
        }
        match kept.get_mut(index) {
            Some((_, (first, _))) => first.extend(&[], vec![Related::new("this needs the same".into(), finding.span)]),
            None => kept.push((rule, (finding, build))),
        }
    }
    kept
}

//! A search for values that some code accepts, one change at a time.

use crate::program::{Cause, Outcome, Stop};
use crate::source::Span;

/// Why an attempt failed, and how far it got if the place of the failure does not say.
pub struct Setback {
    pub stop: Stop,
    pub progress: usize,
    /// Whether no other values can help.
    pub is_final: bool,
}

impl From<Stop> for Setback {
    fn from(stop: Stop) -> Setback {
        Setback { is_final: matches!(stop.cause(), Cause::Gap(_) | Cause::Outsider), progress: 0, stop }
    }
}

/// Tries `start`, and then each of the `choices` for each of its values. A change that fails in a new way has passed
/// one obstacle, so the search goes on from the furthest of those. The error is that of `start`, unless a later one is final.
pub fn climb<V: Clone, T>(
    start: Vec<V>,
    choices: &[Vec<V>],
    budget: usize,
    mut attempt: impl FnMut(&[V]) -> Result<T, Setback>,
) -> Outcome<(Vec<V>, T)> {
    let key = |setback: &Setback| (setback.progress, setback.stop.span().unwrap_or_default());
    let mut failure = match attempt(&start) {
        Ok(found) => return Ok((start, found)),
        Err(setback) if setback.is_final => return Err(setback.stop),
        Err(setback) => setback,
    };
    let mut seen = vec![key(&failure)];
    let mut open: Vec<((usize, Span), Vec<V>)> = vec![(key(&failure), start)];
    let mut left = budget;
    while let Some((_, base)) = open.pop().filter(|_| left > 0) {
        // Each value's likeliest choice goes before any value's second.
        let ranks = 0..choices.iter().map(Vec::len).max().unwrap_or(0);
        let changes = ranks.flat_map(|rank| {
            choices.iter().enumerate().rev().filter_map(move |(index, all)| Some((index, all.get(rank)?)))
        });
        for (index, choice) in changes.take(left) {
            let mut values = base.clone();
            (values[index], left) = (choice.clone(), left - 1);
            match attempt(&values) {
                Ok(found) => return Ok((values, found)),
                Err(setback) if setback.is_final && !failure.is_final => failure = setback,
                Err(setback) if setback.is_final || seen.contains(&key(&setback)) => {}
                Err(setback) => {
                    seen.push(key(&setback));
                    open.push((key(&setback), values));
                }
            }
        }
        open.sort_by_key(|((progress, span), _)| (*progress, span.start));
    }
    Err(failure.stop)
}

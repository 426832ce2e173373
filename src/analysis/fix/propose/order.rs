//! Mistakes of direction and of order.

use super::code::one_line;
use super::{Candidate, Edit, Site};

/// `+=` for `-=`, and the like.
pub fn reverse_step(site: &Site<'_>) -> Vec<Candidate> {
    let opposites = [("+=", "-="), ("-=", "+="), ("++", "--"), ("--", "++"), ("+", "-"), ("-", "+")];
    let reverse =
        |(token, range)| Some(vec![Edit::new(range, opposites.iter().find(|(operator, _)| *operator == token)?.1)]);
    site.blamed.tokens().filter_map(reverse).map(Candidate::plain).collect()
}

/// `{row, column}` for `{column, row}`.
pub fn exchange_pair(site: &Site<'_>) -> Vec<Candidate> {
    let place = &site.blamed;
    let exchange = |[first, second]: [std::ops::Range<usize>; 2]| {
        let texts = (one_line(&place.text[first.clone()])?, one_line(&place.text[second.clone()])?);
        Some(vec![Edit::new(first, texts.1), Edit::new(second, texts.0)])
    };
    place
        .code
        .pairs()
        .into_iter()
        .filter(|pair| pair.iter().all(|range| place.contains(range)))
        .filter_map(exchange)
        .map(Candidate::plain)
        .collect()
}

//! Borrows the arithmetic of the route that the blamed one was compared with.

use super::code::one_line;
use super::{Candidate, Edit, Place, Site};

/// Puts the other route's term in place of the blamed parameter, or of the whole blamed term.
pub fn from_other_route(site: &Site<'_>) -> Vec<Candidate> {
    let blamed = &site.blamed;
    let mut candidates = Vec::new();
    for other in
        site.related.iter().filter(|place| place.class.map(|class| class.span) == blamed.class.map(|class| class.span))
    {
        for (name, range) in blamed.tokens().filter(|(token, _)| blamed.parameters.contains(token)) {
            let Some(term) = with_parameter(other, name) else { continue };
            let Some(twice) = with_parameter(other, &format!("({term})")) else { continue };
            candidates.extend([range, blamed.range.clone()].map(|range| Candidate {
                edits: vec![Edit::new(range.clone(), &term)],
                decoy: Some(vec![Edit::new(range, &twice)]),
            }));
        }
    }
    candidates
}

/// The text of a product that uses one parameter once, with another name for it.
fn with_parameter(place: &Place<'_>, name: &str) -> Option<String> {
    let uses: Vec<_> = place.tokens().filter(|(token, _)| place.parameters.contains(token)).collect();
    let [(_, used)] = &uses[..] else { return None };
    place.tokens().find(|(token, _)| matches!(*token, "*" | "/"))?;
    one_line(&[&place.text[place.range.start..used.start], name, &place.text[used.end..place.range.end]].concat())
}

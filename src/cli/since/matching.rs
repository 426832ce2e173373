//! Pairs today's findings with a commit's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp};

use crate::analysis::{Finding, Location};
use crate::packs::Rule;

/// The findings that only their number tells apart share a rule, a file in the commit and a likeness.
type Key<'f> = (Rule, &'f Path, &'f str);

/// The fingerprints of the `present` findings that are among the `earlier` ones. Where a bug has more copies than it
/// had, the old ones get the first of its fingerprints, so that a baseline takes the same ones for known.
pub fn older(present: &mut [Finding], earlier: &[Finding], renames: &BTreeMap<PathBuf, PathBuf>) -> FxHashSet<String> {
    let mut known: BTreeMap<Key<'_>, Vec<&Location>> = BTreeMap::new();
    for finding in earlier {
        known.entry((finding.rule, &finding.location.absolute, &finding.likeness)).or_default().push(&finding.location);
    }
    let mut copies: BTreeMap<Key<'_>, Vec<usize>> = BTreeMap::new();
    for (index, finding) in present.iter().enumerate() {
        let path = renames.get(&finding.location.absolute).unwrap_or(&finding.location.absolute);
        copies.entry((finding.rule, path, &finding.likeness)).or_default().push(index);
    }
    let (mut older, mut renumbered) = (FxHashSet::default(), Vec::new());
    let mut alignments: FxHashMap<&Path, FxHashMap<usize, usize>> = FxHashMap::default();
    for (key, mut indices) in copies {
        let Some(places) = known.get(&key) else { continue };
        let prints: Vec<String> = indices.iter().map(|&index| present[index].fingerprint.clone()).collect();
        older.extend(prints.iter().take(places.len()).cloned());
        if indices.len() > places.len() {
            let kept = alignments.entry(key.1).or_insert_with(|| kept_lines(places[0], &present[indices[0]].location));
            let old_lines: FxHashSet<usize> =
                places.iter().filter_map(|place| kept.get(&place.start.line).copied()).collect();
            indices.sort_by_key(|&index| !old_lines.contains(&present[index].location.start.line));
            renumbered.extend(indices.into_iter().zip(prints));
        }
    }
    for (index, fingerprint) in renumbered {
        present[index].fingerprint = fingerprint;
    }
    older
}

/// The present number of each line of the earlier file that is still there, white space aside.
fn kept_lines(earlier: &Location, present: &Location) -> FxHashMap<usize, usize> {
    let [old, new] = [earlier, present].map(|place| {
        place.text.as_str().lines().map(|line| line.split_whitespace().collect()).collect::<Vec<String>>()
    });
    let mut kept = FxHashMap::default();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        if let DiffOp::Equal { old_index, new_index, len } = operation {
            kept.extend((1..=len).map(|offset| (old_index + offset, new_index + offset)));
        }
    }
    kept
}

//! What checking some files shows, in a form that can be compared across an edit. A finding counts here whatever
//! its confidence, and whether or not it is suppressed.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::file_check::FileResult;
use crate::analysis::suppress::Suppression;
use crate::analysis::workspace::Workspace;
use crate::findings::{Finding, Kind, Verdict};
use crate::frontend::spellings;
use crate::source::Span;

#[derive(Clone)]
pub struct Sighting {
    /// The file of the blamed expression.
    pub path: PathBuf,
    pub finding: Finding,
    /// What was being checked when it was seen.
    pub kind: Kind,
    /// Its file, owner and tokens, which edits elsewhere leave alone, and its level: one that comes out of hiding is new.
    identity: String,
    suppressed: bool,
}

#[derive(Default)]
pub struct FileEvidence {
    path: PathBuf,
    sightings: Vec<Sighting>,
    /// How many sightings have each identity.
    copies: FxHashMap<String, usize>,
    /// For each class and law, how many checks were decided and how many passed; for each class, its instances.
    /// An edit that breaks the code also makes its findings go away, and shows only here.
    strength: FxHashMap<(String, String), [usize; 2]>,
    broken: bool,
}

pub struct Evidence(pub Vec<Arc<FileEvidence>>);

impl FileEvidence {
    pub fn new(workspace: &Workspace, path: &Path, result: FileResult) -> FileEvidence {
        let mut evidence = FileEvidence { path: path.to_path_buf(), broken: true, ..FileEvidence::default() };
        let FileResult::Checked(checked) = result else { return evidence };
        evidence.broken = checked.damaged;
        let mut places: FxHashMap<Span, usize> = FxHashMap::default();
        for (report, _) in checked.classes {
            let mut add = |law: &str, amounts: [usize; 2]| {
                let known = evidence.strength.entry((report.name.to_string(), law.into())).or_default();
                *known = [known[0] + amounts[0], known[1] + amounts[1]];
            };
            let is_class = matches!(report.kind, Kind::Class | Kind::Pair);
            add("", [if is_class { report.instances.len() } else { 1 }, 0]);
            for check in &report.checks {
                let passed = matches!(check.verdict, Verdict::Held | Verdict::Sampled);
                // A kernel's checks are named after its formulas, which a fix changes, so only their number is kept.
                if is_class {
                    add(&check.law, [check.verdict.is_decided(), passed].map(usize::from));
                } else {
                    add("", [0, usize::from(passed)]);
                }
            }
            for sighting in
                report.findings.into_iter().filter_map(|finding| Sighting::new(workspace, finding, report.kind))
            {
                match places.entry(sighting.finding.span) {
                    Entry::Occupied(known) => drop(evidence.sightings[*known.get()].finding.absorb(sighting.finding)),
                    Entry::Vacant(place) => {
                        place.insert(evidence.sightings.len());
                        *evidence.copies.entry(sighting.identity.clone()).or_default() += 1;
                        evidence.sightings.push(sighting);
                    }
                }
            }
        }
        evidence
    }

    fn count(&self, identity: &str) -> usize {
        self.copies.get(identity).copied().unwrap_or(0)
    }

    fn has_lost_to(&self, before: &FileEvidence) -> bool {
        let weaker = |(key, old): (_, &[usize; 2])| {
            let new = self.strength.get(key).copied().unwrap_or_default();
            new[0] < old[0] || new[1] < old[1]
        };
        // Clearing a suppressed finding would leave its comment unused, which is a finding.
        let unused = |sighting: &Sighting| sighting.suppressed && self.count(&sighting.identity) == 0;
        (self.broken && !before.broken) || before.strength.iter().any(weaker) || before.sightings.iter().any(unused)
    }
}

pub fn is_suppressed(workspace: &Workspace, finding: &Finding) -> bool {
    let text = workspace.text(finding.span.file).map_or("", |text| text.as_str());
    let comments = workspace.annotations(finding.span.file).into_iter();
    comments
        .filter_map(|comment| Suppression::parse(text, comment))
        .any(|suppression| suppression.silences(finding.span, &finding.rules))
}

impl Sighting {
    fn new(workspace: &Workspace, finding: Finding, kind: Kind) -> Option<Sighting> {
        let (path, text) = (workspace.path(finding.span.file)?, workspace.text(finding.span.file)?);
        let tokens = spellings(text.slice(finding.span.range())).join(" ");
        Some(Sighting {
            path: path.to_path_buf(),
            identity: format!("{}\n{}\n{tokens}\n{}", path.display(), finding.owner, finding.pedantic),
            suppressed: is_suppressed(workspace, &finding),
            kind,
            finding,
        })
    }
}

impl Evidence {
    pub fn at(&self, path: &Path, range: &Range<usize>) -> Option<&Sighting> {
        let overlaps = |other: Range<usize>| other.start < range.end && range.start < other.end;
        self.0
            .iter()
            .flat_map(|file| &file.sightings)
            .find(|sighting| sighting.path == path && overlaps(sighting.finding.span.range()))
    }

    /// The closest finding that was there before too, and that shares a rule and a class name with the target.
    pub fn nearest_sibling(&self, target: &Sighting, before: &Evidence) -> Option<&Sighting> {
        let (ours, all) = (&target.finding, self.0.iter().flat_map(|file| &file.sightings));
        let is_sibling = |sighting: &&Sighting| {
            let same_class = sighting.path == target.path
                && sighting.finding.owner.split("::").next() == ours.owner.split("::").next();
            same_class
                && before.count(&sighting.identity) > 0
                && sighting.finding.rules.iter().any(|rule| ours.rules.contains(rule))
        };
        all.filter(is_sibling).min_by_key(|sibling| sibling.finding.span.start.abs_diff(ours.span.start))
    }

    /// Whether some check passes that did not.
    pub fn has_gained_on(&self, before: &Evidence) -> bool {
        self.0.iter().zip(&before.0).any(|(new, old)| {
            new.strength.iter().any(|(key, counts)| old.strength.get(key).is_some_and(|old| counts[1] > old[1]))
        })
    }

    pub fn clears(&self, target: &Sighting, before: &Evidence) -> bool {
        self.count(&target.identity) < before.count(&target.identity)
    }

    pub fn new_since<'e>(&'e self, before: &'e Evidence) -> impl Iterator<Item = &'e Sighting> {
        self.0.iter().flat_map(|file| before.lacks(file))
    }

    /// The files that have a new finding, or of which less is known to hold.
    pub fn worse_than(&self, before: &Evidence) -> Vec<PathBuf> {
        let is_worse = |file: &&Arc<FileEvidence>| {
            let old = before.0.iter().find(|earlier| earlier.path == file.path);
            before.lacks(file).next().is_some() || old.is_none_or(|old| file.has_lost_to(old))
        };
        self.0.iter().filter(is_worse).map(|file| file.path.clone()).collect()
    }

    fn lacks<'e>(&'e self, file: &'e FileEvidence) -> impl Iterator<Item = &'e Sighting> {
        file.sightings.iter().filter(|sighting| file.count(&sighting.identity) > self.count(&sighting.identity))
    }

    /// Specializations of one template can hold the same mistake several times.
    fn count(&self, identity: &str) -> usize {
        self.0.iter().map(|file| file.count(identity)).max().unwrap_or(0)
    }
}

//! What an analysis gives, with every span turned into a path and a position.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use super::build::Build;
pub use crate::findings::{Confidence, Kind, Need, Status, Unbound, Witness};

use crate::findings::{CallPlan, Experiment, Plan};
use crate::packs::Rule;
use crate::source::{Position, Text, real_path};

#[derive(Default)]
pub struct Results {
    pub findings: Vec<Finding>,
    pub classes: Vec<Class>,
    pub contracts: Vec<Contract>,
    pub summary: Summary,
    /// Paths that were named and could not be used.
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The workspace of the first path: its repository, else the working directory.
    pub root: PathBuf,
    /// Folders with a configuration of their own, which were left for an analysis under it.
    pub nested: Vec<PathBuf>,
    /// What the paths that are shown are relative to.
    pub working_directory: PathBuf,
    /// The files that the paths led to, each with whether all of it was checked.
    pub selected: BTreeMap<PathBuf, bool>,
    /// Other files that had a say in the results, besides those that the snapshot has looked at.
    pub consulted: Vec<PathBuf>,
    /// The fingerprints of the findings that only `--pedantic` would report.
    pub pedantic_prints: FxHashSet<String>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Location {
    /// Relative to the working directory where it lies under it, with forward slashes.
    pub path: String,
    pub absolute: PathBuf,
    /// In bytes of `text`.
    pub range: Range<usize>,
    pub start: Position,
    /// Just past the last character.
    pub end: Position,
    pub text: Arc<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub confidence: Confidence,
    pub message: String,
    pub location: Location,
    pub label: String,
    pub related: Vec<(String, Location)>,
    pub witness: Option<Witness>,
    pub hidden_when: Vec<String>,
    pub fingerprint: String,
    /// What the fingerprint is made of, besides the rule, the file's path and the number of the copy.
    pub likeness: String,
    /// The edits of a proved fix, all in one file, if that was asked for and there is one.
    pub fix: Vec<(Location, String)>,
    /// How to run it, if that was asked for and is possible.
    pub plan: Option<(Box<Plan>, Arc<Build>)>,
    /// The same, from its entry point.
    pub call: Option<(Box<CallPlan>, Arc<Build>)>,
}

/// What an entry point needs of its inputs.
pub struct Contract {
    pub name: String,
    pub location: Location,
    /// Those that nothing checks come first.
    pub clauses: Vec<Clause>,
    /// Whether all its launches ran in full, and were searched in full. If not, it may need more.
    pub is_complete: bool,
}

pub struct Clause {
    pub need: Need,
    pub condition: String,
    pub is_checked: bool,
    /// The checks, or else what goes wrong without one.
    pub locations: Vec<Location>,
}

/// A class, a launch or a function, with its checks.
pub struct Class {
    pub kind: Kind,
    pub name: String,
    pub location: Location,
    /// The first and last line of its definition.
    pub lines: (usize, usize),
    pub instances: Vec<String>,
    pub unbound: Option<Unbound>,
    pub simulation: Option<Simulation>,
    pub checks: Vec<Check>,
    pub build: Arc<Build>,
}

/// How far a launch, or a kernel that has none, was simulated.
pub struct Simulation {
    pub status: Status,
    /// The reason and the place of each gap.
    pub gaps: Vec<(String, Option<Location>)>,
    pub kernel: Option<Location>,
    /// The accesses that were made.
    pub reached: Vec<Location>,
}

impl Class {
    /// Whether it has a check that is unknown, and none that is decided.
    pub fn is_undecided(&self) -> bool {
        let tally = Tally::of(&self.checks);
        tally.get(Verdict::Unknown) > 0
            && tally.get(Verdict::Unknown) + tally.get(Verdict::NotApplicable) == self.checks.len()
    }
}

pub struct Check {
    pub law: String,
    /// For a kernel's check, its wording with `{}` in place of the user's names.
    pub pattern: Option<&'static str>,
    /// The first and last line of the method that it judges, if that is in the class.
    pub lines: Option<(usize, usize)>,
    /// What it judges, wherever that is. A launch's checks are about accesses in its kernel.
    pub location: Option<Location>,
    pub verdict: Verdict,
    /// Why it is unknown or not applicable, and where.
    pub reason: Option<(String, Option<Location>)>,
    pub formulas: Vec<(String, String)>,
    pub experiment: Option<Experiment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Held,
    Sampled,
    Violated,
    Unknown,
    NotApplicable,
}

#[derive(Default)]
pub struct Summary {
    pub files: usize,
    pub partly_parsed: Vec<String>,
    pub skipped: Vec<Problem>,
    pub checks: Tally,
    pub pedantic: usize,
    pub suppressed: usize,
    pub baseline: usize,
    /// Findings that the commit given to `--since` has too.
    pub preexisting: usize,
    /// Entries of the baseline that this run would have met, had their findings still been there.
    pub baseline_unmatched: usize,
    /// By path.
    pub left_out: BTreeMap<String, Omission>,
    pub unchecked_branches: usize,
    /// The includes that lead nowhere, in the files that the checked classes can see.
    pub unresolved_includes: BTreeSet<String>,
}

/// Why a source file is not reported on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    Generated,
    Vendored,
    Ignored,
    Excluded,
}

impl Summary {
    pub fn left_out_as(&self, why: Omission) -> usize {
        self.left_out.values().filter(|&&known| known == why).count()
    }
}

impl Results {
    pub fn undecided(&self, kind: Kind) -> usize {
        self.classes.iter().filter(|class| class.kind == kind && class.is_undecided()).count()
    }

    /// The path from the workspace's root, if it lies there.
    pub fn path_from_root(&self, path: &Path) -> Option<String> {
        let inside = path.strip_prefix(&self.root).or_else(|_| path.strip_prefix(real_path(&self.root))).ok()?;
        Some(inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
    }

    /// Drops the findings that have one of these fingerprints, and counts them.
    pub fn hide(&mut self, known: &FxHashSet<String>) -> usize {
        self.findings.extract_if(.., |finding| known.contains(&finding.fingerprint)).count()
    }

    /// Adds the results of other paths, after its own.
    pub fn append(&mut self, other: Results) {
        self.findings.extend(other.findings);
        self.classes.extend(other.classes);
        self.contracts.extend(other.contracts);
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
        self.selected.extend(other.selected);
        let (ours, theirs) = (&mut self.summary, other.summary);
        ours.files += theirs.files;
        ours.partly_parsed.extend(theirs.partly_parsed);
        ours.skipped.extend(theirs.skipped);
        ours.checks = Tally::of(self.classes.iter().flat_map(|class| &class.checks));
        ours.pedantic += theirs.pedantic;
        ours.suppressed += theirs.suppressed;
        ours.baseline += theirs.baseline;
        ours.preexisting += theirs.preexisting;
        ours.baseline_unmatched += theirs.baseline_unmatched;
        ours.left_out.extend(theirs.left_out);
        ours.left_out.retain(|path, why| {
            *why == Omission::Generated || !self.selected.contains_key(&self.working_directory.join(path))
        });
        ours.unchecked_branches += theirs.unchecked_branches;
        ours.unresolved_includes.extend(theirs.unresolved_includes);
    }
}

/// How many checks ended in each verdict.
#[derive(Clone, Copy, Default)]
pub struct Tally([usize; 5]);

impl Tally {
    pub fn of<'c>(checks: impl IntoIterator<Item = &'c Check>) -> Tally {
        let mut tally = Tally::default();
        checks.into_iter().for_each(|check| tally.0[check.verdict as usize] += 1);
        tally
    }

    pub fn get(&self, verdict: Verdict) -> usize {
        self.0[verdict as usize]
    }
}

impl Verdict {
    pub const ALL: [Verdict; 5] =
        [Verdict::Held, Verdict::Sampled, Verdict::Violated, Verdict::Unknown, Verdict::NotApplicable];

    pub fn name(self) -> &'static str {
        ["held", "sampled", "violated", "unknown", "not applicable"][self as usize]
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning"][self as usize]
    }
}

impl Results {
    pub fn launches(&self) -> impl Iterator<Item = (&Class, &Simulation)> {
        self.classes.iter().filter_map(|class| Some((class, class.simulation.as_ref()?)))
    }

    pub fn launches_that(&self, status: Status) -> usize {
        self.launches().filter(|(_, simulation)| simulation.status == status).count()
    }
}

//! Proved fixes. Proposers guess edits at a finding's blamed expression (`propose`), and nothing that they say is
//! trusted: an edit is kept only if checking the patched bytes clears the finding and loses nothing (`evidence`), in its
//! own file and in every file that can see it (`callers`). That is for classes. The fixes of `kernels` are proved by runs.

mod callers;
mod draft;
mod evidence;
mod kernels;
mod propose;
mod scope;
mod syntax;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::workspace::Workspace;
use super::{Confidence, Finding, Progress, Settings, Severity, Snapshot, assemble, select};
use crate::findings::Wanted;
use crate::source::{Rewrite, Span, real_path};
use callers::Callers;
use draft::Draft;
use evidence::{Evidence, Sighting};
use kernels::Proof;
use propose::Edit;
use scope::Scope;

/// One fix may also mend this many places that made up for the bug or shared it.
const MAX_FOLLOW_UPS: usize = 4;
/// A report has fixes for at most this many findings, since each takes many checks.
const MAX_SUGGESTIONS: usize = 25;

#[derive(Default)]
pub struct Mended {
    pub files: Vec<Rewrite>,
    /// How many of the findings they clear.
    pub findings: usize,
}

/// A finding to mend, at its place in the text as it was first read.
struct Target {
    range: Range<usize>,
    /// The files of its related places. A class may show its bug only through one that wraps it.
    through: Vec<PathBuf>,
}

struct Mender<'m> {
    settings: Settings,
    /// The files that the user asked about, each with whether it was named itself.
    selected: FxHashMap<PathBuf, bool>,
    callers: Callers<'m>,
    progress: &'m dyn Progress,
}

impl Snapshot {
    /// The fixes that can be proved for these findings. Nothing is written.
    pub fn mend(&self, settings: &Settings, findings: &[Finding], progress: &dyn Progress) -> Mended {
        let mender = Mender::new(self, settings, progress);
        let mut open: BTreeMap<PathBuf, Vec<Target>> = BTreeMap::new();
        for finding in findings.iter().filter(|finding| propose::knows(finding.rule)) {
            let through = finding.related.iter().map(|(_, location)| real_path(&location.absolute)).collect();
            let target = Target { range: finding.location.range.clone(), through };
            open.entry(real_path(&finding.location.absolute)).or_default().push(target);
        }
        open.retain(|path, _| mender.may_edit(&self.workspace, path));
        let total: usize = open.values().map(Vec::len).sum();
        let of_kernels = Vec::from_iter(findings.iter().filter(|finding| kernels::knows(finding)));
        progress.start(total + of_kernels.len());
        let draft = self.pool.install(|| mender.mend_all(Draft::new(self), &mut open));
        let (draft, cleared) = self.pool.install(|| mender.mend_kernels(draft, &of_kernels));
        Mended { files: draft.rewrites(), findings: total - open.values().map(Vec::len).sum::<usize>() + cleared }
    }

    /// Gives the first findings in kernels their fixes, each proved apart from the others.
    pub fn suggest(&self, settings: &Settings, findings: &mut [Finding], progress: &dyn Progress) {
        let (mender, draft) = (Mender::new(self, settings, progress), Draft::new(self));
        let mut open = Vec::from_iter(findings.iter_mut().filter(|finding| kernels::knows(finding)));
        open.sort_by_key(|finding| finding.severity != Severity::Error);
        open.truncate(MAX_SUGGESTIONS);
        progress.start(open.len());
        for finding in open {
            if let Proof::Fixed(_, fix) = self.pool.install(|| mender.prove_for_kernel(&draft, finding)) {
                let locate = |edit: Edit| {
                    let (start, end) = (edit.range.start as u32, edit.range.end as u32);
                    let place = assemble::locate(
                        &self.workspace,
                        settings,
                        self.workspace.path(fix.file)?,
                        Span { file: fix.file, start, end },
                    )?;
                    Some((place, edit.text))
                };
                finding.fix = fix.edits.iter().cloned().filter_map(locate).collect();
            }
            progress.advance();
        }
    }
}

/// The checks that a proof makes are not counted as progress, but stop with it.
impl Progress for Mender<'_> {
    fn start(&self, _: usize) {}
    fn advance(&self) {}

    fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled()
    }
}

impl<'m> Mender<'m> {
    fn new(snapshot: &'m Snapshot, settings: &Settings, progress: &'m dyn Progress) -> Mender<'m> {
        let selection = select::select(settings, snapshot.workspace.overlay());
        let wanted = Wanted { sizes: settings.wanted.sizes, ..Wanted::default() };
        Mender {
            settings: Settings { wanted, with_context: false, ..settings.clone() },
            selected: selection.files.iter().map(|file| (real_path(&file.path), file.named)).collect(),
            callers: Callers::new(&snapshot.workspace),
            progress,
        }
    }

    /// Only files that are reported on are changed.
    fn may_edit(&self, workspace: &Workspace, path: &Path) -> bool {
        let is_handwritten = || workspace.peek_handwritten(path).is_some();
        self.selected.get(path).is_some_and(|&named| named || self.settings.include_generated || is_handwritten())
    }

    /// One fix can open the way for another, so a file is tried again whenever one that it reads has changed.
    fn mend_all(&self, mut draft: Draft, open: &mut BTreeMap<PathBuf, Vec<Target>>) -> Draft {
        let mut tried: BTreeMap<PathBuf, usize> = BTreeMap::new();
        loop {
            let start = draft.revision();
            for (path, targets) in open.iter_mut().filter(|(_, targets)| !targets.is_empty()) {
                let first = !tried.contains_key(path);
                if first || draft.has_changed_for(path, tried[path]) {
                    let count = targets.len();
                    draft = self.mend_file(draft, path, targets);
                    tried.insert(path.clone(), draft.revision());
                    (0..if first { count } else { 0 }).for_each(|_| self.progress.advance());
                }
            }
            if draft.revision() == start {
                return draft;
            }
        }
    }

    /// Checking all callers is slow, so it is done once for all the fixes in a file. Any caller that then objects is
    /// checked with each candidate in the next attempt.
    fn mend_file(&self, draft: Draft, path: &Path, targets: &mut Vec<Target>) -> Draft {
        let mut files = vec![path.to_path_buf()];
        let own = draft.evidence(self, &Scope::whole(&files));
        for target in targets.iter().filter(|target| own.at(path, &draft.shift(0, path, &target.range)).is_none()) {
            files.extend(target.through.iter().cloned());
        }
        let mut is_focused = true;
        loop {
            files.sort();
            files.dedup();
            let places: Vec<usize> = targets.iter().map(|target| draft.shift(0, path, &target.range).start).collect();
            let groups = if is_focused {
                scope::group(draft.workspace(), &files, path, &places)
            } else {
                [(None, (0..targets.len()).collect())].into()
            };
            let (mut patched, mut owners) = (draft.clone(), Vec::new());
            for (focus, open) in groups {
                let scope = Scope { files: files.clone(), focus };
                patched = self.mend_within(patched, path, targets, open, &scope, &mut owners);
            }
            if owners.is_empty() {
                return draft;
            }
            let mut affected =
                [self.callers.of(&patched.changed_since(draft.revision()), &owners), files.clone()].concat();
            affected.sort();
            affected.dedup();
            let [before, after] = [&draft, &patched].map(|state| state.evidence(self, &Scope::whole(&affected)));
            let objecting = after.worse_than(&before);
            if self.progress.is_cancelled() {
                return draft;
            }
            if objecting.is_empty() {
                let is_seen = |state: &Draft, evidence: &Evidence, target: &Target| {
                    evidence.at(path, &state.shift(0, path, &target.range)).is_some()
                };
                targets.retain(|target| !is_seen(&draft, &before, target) || is_seen(&patched, &after, target));
                return patched;
            }
            // A file that was checked with each candidate can object only for what lay outside the focus.
            if objecting.iter().all(|file| files.contains(file)) && !std::mem::take(&mut is_focused) {
                return draft;
            }
            files.extend(objecting);
        }
    }

    /// The draft with every fix for the `open` targets that holds in `scope`. Their owners are added to `owners`.
    fn mend_within(
        &self,
        mut draft: Draft,
        path: &Path,
        targets: &[Target],
        mut open: Vec<usize>,
        scope: &Scope,
        owners: &mut Vec<String>,
    ) -> Draft {
        let find = |draft: &Draft, target: &Target| {
            draft.evidence(self, scope).at(path, &draft.shift(0, path, &target.range)).cloned()
        };
        // Each open target is tried once after the last fix that was kept.
        let mut failures = 0;
        while failures < open.len() {
            let Some(sighting) = find(&draft, &targets[open[0]]) else {
                open.remove(0);
                continue;
            };
            if let Some(patched) = self.prove(&draft, &sighting, scope, true) {
                (draft, failures) = (patched, 0);
                owners.push(sighting.finding.owner);
                open.remove(0);
            } else {
                open.rotate_left(1);
                failures += 1;
            }
        }
        draft
    }

    /// The first candidate that clears the finding and loses nothing. With `follow`, it may take other places along.
    fn prove(&self, draft: &Draft, target: &Sighting, scope: &Scope, follow: bool) -> Option<Draft> {
        // With less than high confidence, the other side may be the wrong one.
        if target.finding.confidence != Confidence::High || !self.may_edit(draft.workspace(), &target.path) {
            return None;
        }
        let before = draft.evidence(self, scope);
        propose::candidates(draft.workspace(), target).par_iter().find_map_first(|candidate| {
            let mut patched = draft.apply(&target.path, &candidate.edits).filter(|_| !self.is_cancelled())?;
            let mut after = patched.evidence(self, scope);
            let place = patched.shift(draft.revision(), &target.path, &target.finding.span.range());
            // A half-mended pair still disagrees here, but some law of more authority now holds.
            let helps = after.at(&target.path, &place).is_none() || (follow && after.has_gained_on(&before));
            let is_caught = |decoy: &Vec<Edit>| {
                let decoy = draft.apply(&target.path, decoy);
                decoy.is_some_and(|decoy| decoy.evidence(self, scope).new_since(&after).next().is_some())
            };
            if !helps || !candidate.decoy.as_ref().is_none_or(is_caught) {
                return None;
            }
            for _ in 0..if follow { MAX_FOLLOW_UPS } else { 0 } {
                if after.worse_than(&before).is_empty() {
                    break;
                }
                patched = self.follow_up(&patched, target, &before, &after, scope)?;
                after = patched.evidence(self, scope);
            }
            (after.clears(target, &before) && after.worse_than(&before).is_empty()).then_some(patched)
        })
    }

    /// Mends a method that made up for the bug and is now exposed, or else a sibling that shared the bug and so agreed.
    fn follow_up(
        &self,
        draft: &Draft,
        target: &Sighting,
        before: &Evidence,
        now: &Evidence,
        scope: &Scope,
    ) -> Option<Draft> {
        let exposed = now.new_since(before).find(|sighting| sighting.finding.owner != target.finding.owner);
        exposed
            .into_iter()
            .chain(now.nearest_sibling(target, before))
            .find_map(|next| self.prove(draft, next, scope, false))
    }
}

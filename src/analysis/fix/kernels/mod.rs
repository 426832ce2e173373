//! Fixes for kernels and their launches. A guess (`propose`) is kept only if the launch then runs clean, every run that
//! was clean computes what it did (`runs`), and no other guess that passes computes something else.

mod propose;
mod runs;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::Mender;
use super::draft::Draft;
use super::propose::Edit;
use super::scope::{self, Scope};
use crate::analysis::{Finding, Location, Progress, Severity};
use crate::source::real_path;
pub use propose::Candidate;
use runs::Runs;

pub enum Proof {
    Fixed(Draft, Candidate),
    /// An earlier fix has taken it along.
    Gone,
    None,
}

/// Whether a finding may have a fix.
pub fn knows(finding: &Finding) -> bool {
    finding.severity == Severity::Warning || propose::knows(finding.rule)
}

impl Mender<'_> {
    /// Gives the draft with every fix that holds, and how many findings they clear. Errors go first, since a launch
    /// with one is not searched for clauses.
    pub(super) fn mend_kernels(&self, mut draft: Draft, findings: &[&Finding]) -> (Draft, usize) {
        let (mut open, mut cleared) = (findings.to_vec(), 0);
        open.sort_by_key(|finding| finding.severity != Severity::Error);
        for finding in open {
            match self.prove_for_kernel(&draft, finding) {
                Proof::Fixed(patched, _) => (draft, cleared) = (patched, cleared + 1),
                Proof::Gone => cleared += 1,
                Proof::None => {}
            }
            self.progress.advance();
        }
        (draft, cleared)
    }

    pub(super) fn prove_for_kernel(&self, draft: &Draft, finding: &Finding) -> Proof {
        let (workspace, scope) = (draft.workspace(), self.scope_of(draft, finding));
        let before = Runs::new(draft, self, &scope, Arc::from([]));
        let path = real_path(&finding.location.absolute);
        let place = draft.shift(0, &path, &finding.location.range);
        let Some(target) = before.find(workspace.id(&path), &place, finding) else {
            let is_edited = scope.files.iter().any(|file| draft.changed_since(0).contains(&file.as_path()));
            return if is_edited && !self.is_cancelled() { Proof::Gone } else { Proof::None };
        };
        let rungs = before.rungs();
        let run = |candidate: &Candidate, edits: Vec<Edit>, rungs| {
            let path = workspace.path(candidate.file).filter(|path| self.may_edit(workspace, path))?;
            let patched = draft.apply(path, &edits).filter(|_| !self.is_cancelled())?;
            Some((Runs::new(&patched, self, &scope, rungs), patched))
        };
        let candidates = propose::candidates(workspace, target.finding, &before.clauses());
        let passes = |candidate: &Candidate| {
            let edits = candidate.edits.clone();
            let (after, patched) = run(candidate, edits, Arc::clone(&rungs))?;
            after.mends(&before, &target).then_some(())?;
            if let Some(twin) = &candidate.twin {
                run(candidate, twin.clone(), after.rungs())?.0.agrees_with(&after).then_some(())?;
            }
            Some((after, patched, candidate.clone()))
        };
        let mut passing = candidates.par_iter().filter_map(passes).collect::<Vec<_>>().into_iter();
        match passing.next() {
            Some((first, patched, candidate)) if passing.all(|(other, ..)| other.agrees_with(&first)) => {
                Proof::Fixed(patched, candidate)
            }
            _ => Proof::None,
        }
    }

    /// The functions that hold the places of a finding, with all that use them, in every file that launches the kernel.
    fn scope_of(&self, draft: &Draft, finding: &Finding) -> Scope {
        let workspace = draft.workspace();
        let holder = |place: &Location| {
            let path = real_path(&place.absolute);
            let start = draft.shift(0, &path, &place.range).end.saturating_sub(1);
            let mut all = scope::declarations(workspace, &path).into_iter();
            Some((all.find(|decl| decl.span.range().contains(&start))?, path))
        };
        let places = [&finding.location].into_iter().chain(finding.related.iter().map(|related| &related.1));
        let (holders, mut files): (Vec<_>, Vec<PathBuf>) = places.filter_map(holder).unzip();
        files.sort();
        files.dedup();
        let near = scope::users_of(workspace, &files, &holders);
        let all = files.iter().flat_map(|file| scope::declarations(workspace, file));
        let kernels = all.filter(|decl| decl.traits.kernel && near.contains(decl.name.as_str()));
        let names = Vec::from_iter(kernels.chain(holders.first().copied()).map(scope::outermost));
        let own = files.len();
        files.extend(self.callers.naming(&names));
        files.sort();
        files.dedup();
        let focus = if files.len() == own { near } else { scope::users_of(workspace, &files, &holders) };
        Scope { focus: Some(Arc::new(focus)), files }
    }
}

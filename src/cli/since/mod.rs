//! `--since`: which findings another commit has too. git is only read, and nothing is checked out.
//!
//! The paths are checked again under an overlay that puts the commit's files in place of the disk's. All of them are,
//! and not only the changed ones, since a finding may rest on a callee or a launch in any file. git is never asked what
//! has changed: each file that a check looks at is compared with the commit.

mod history;
mod matching;
mod renames;
mod rewind;

use std::path::PathBuf;

use rustc_hash::FxHashSet;

use crate::analysis::{Problem, Progress, Results, Settings, Snapshot};
use history::History;
use rewind::Rewind;

pub struct Past(History);

impl Past {
    /// Fails unless every path is in a repository that has the revision.
    pub fn open(settings: &Settings, revision: &str) -> Result<Past, String> {
        History::open(settings, revision).map(Past).map_err(named)
    }

    /// The fingerprints of those of the findings that the commit has too.
    pub fn older(
        &self,
        results: &mut Results,
        now: &Snapshot,
        settings: &Settings,
        progress: &dyn Progress,
    ) -> Result<FxHashSet<String>, String> {
        if results.findings.is_empty() {
            return Ok(FxHashSet::default());
        }
        for path in &self.0.lacking {
            let path = path.strip_prefix(&settings.working_directory).unwrap_or(path).display().to_string();
            let reason = "this submodule lacks its earlier commit, so --since takes all of it for new".into();
            results.warnings.push(Problem { path, reason });
        }
        let mut rewind = Rewind::new(&self.0, results.selected.keys());
        rewind.listing(now.roots(), &settings.extensions).map_err(named)?;
        rewind.files(results.selected.keys().cloned().chain(now.looked_at())).map_err(named)?;
        if rewind.overlay.is_empty() {
            return Ok(results.findings.iter().map(|finding| finding.fingerprint.clone()).collect());
        }
        let renames = renames::find(&mut rewind, &results.findings).map_err(named)?;
        let paths: Vec<PathBuf> = settings.paths.iter().chain(renames.values()).cloned().collect();
        let settings = Settings { paths, ..settings.clone() };
        // The commit's files may include some that nothing has looked at so far.
        loop {
            let then = now.edited(rewind.overlay.clone());
            let (earlier, looked_at) = (then.analyze(&settings, progress), then.looked_at());
            if !rewind.files(earlier.selected.keys().chain(&looked_at).cloned()).map_err(named)? {
                results.consulted.extend(looked_at);
                return Ok(matching::older(&mut results.findings, &earlier.findings, &renames));
            }
        }
    }
}

fn named(error: String) -> String {
    format!("--since: {error}")
}

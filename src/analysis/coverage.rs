//! How much of the C++ in some paths parses. A check parses only what it needs, so this is a pass of its own.

use std::path::Path;

use rayon::prelude::*;

use super::select::{Selected, select};
use super::{Problem, Results, Settings, Snapshot};
use crate::frontend::{self, Census};
use crate::source::{Position, is_python};

#[derive(Default)]
pub struct Coverage {
    pub bodies: usize,
    /// Each function that does not parse whole: its file, the place of its first error, and its name.
    pub lost: Vec<(String, Position, String)>,
}

impl Snapshot {
    /// Adds the functions of the settings' paths to `coverage`. The results hold only the paths that gave trouble.
    pub fn parse_all(&self, settings: &Settings, coverage: &mut Coverage) -> Results {
        let shown = |path: &Path| {
            let path = path.strip_prefix(&settings.working_directory).unwrap_or(path);
            path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
        };
        let problem = |(path, reason): &(_, String)| Problem { path: shown(Path::new(path)), reason: reason.clone() };
        let selection = select(settings, self.workspace.overlay());
        let mut results = Results { nested: selection.nested, ..Results::default() };
        results.errors = selection.errors.iter().map(problem).collect();
        results.summary.skipped = selection.unreadable.iter().map(problem).collect();
        let counted: Vec<_> =
            self.pool.install(|| selection.files.par_iter().map(|file| self.census(settings, file)).collect());
        for (file, census) in selection.files.iter().zip(counted) {
            let census = census.unwrap_or_else(|reason| {
                results.summary.skipped.push(Problem { path: shown(&file.path), reason });
                Census::default()
            });
            coverage.bodies += census.bodies;
            coverage.lost.extend(census.lost.iter().filter_map(|(name, span)| {
                let position = self.workspace.text(span.file)?.position(span.start as usize);
                Some((shown(&file.path), position, name.to_string()))
            }));
        }
        results
    }

    fn census(&self, settings: &Settings, file: &Selected) -> Result<Census, String> {
        if is_python(&file.path) || file.read(&self.workspace, settings)?.is_none() {
            return Ok(Census::default());
        }
        let parsed = self.workspace.parse(self.workspace.id(&file.path), &[])?;
        Ok(frontend::census(&parsed.tokens, &parsed.outline))
    }
}

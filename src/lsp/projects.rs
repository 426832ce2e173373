//! What is kept between edits: for each configuration, its packs and all that has been parsed under it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::transport;
use crate::analysis::{Results, Settings, Snapshot};
use crate::config::{Inputs, Options, Project};
use crate::findings::Wanted;
use crate::source::{Overlay, workspace_root};

/// One file's results, with what a fix for them needs.
pub struct Checked {
    pub results: Results,
    pub settings: Settings,
    pub snapshot: Arc<Snapshot>,
}

pub struct Projects {
    options: Options,
    /// The client's workspace folders.
    pub folders: Vec<PathBuf>,
    /// By configuration file and workspace root.
    entries: BTreeMap<(Option<PathBuf>, PathBuf), Entry>,
    /// The configuration that each file was last checked under.
    configs: BTreeMap<PathBuf, Option<PathBuf>>,
    overlay: Overlay,
}

struct Entry {
    inputs: Inputs,
    loaded: Result<(Project, Arc<Snapshot>), String>,
    /// Whether the snapshot has yet to see the present overlay.
    behind: bool,
}

impl Projects {
    pub fn new(options: Options) -> Projects {
        let (folders, entries, configs, overlay) = Default::default();
        // An editor opens whatever the user looks at, so that is no reason to check an excluded file.
        Projects { options: Options { force_exclude: true, ..options }, folders, entries, configs, overlay }
    }

    pub fn set_overlay(&mut self, overlay: Overlay) {
        self.overlay = overlay;
        self.entries.values_mut().for_each(|entry| entry.behind = true);
    }

    /// Lets go of a file, and of everything if it was the last.
    pub fn close(&mut self, path: &Path) {
        self.configs.remove(path);
        if self.configs.is_empty() {
            self.entries.clear();
        }
    }

    /// Forgets what was read from files that have changed since, or with `all` from every file. Says whether it did.
    pub fn refresh(&mut self, all: bool) -> bool {
        let known = (self.configs.len(), self.entries.len());
        self.configs.retain(|path, config| self.options.config_for(path) == *config);
        self.entries.retain(|_, entry| entry.inputs.are_current());
        let mut changed = known != (self.configs.len(), self.entries.len());
        for (_, snapshot) in self.entries.values_mut().filter_map(|entry| entry.loaded.as_mut().ok()) {
            if all || !snapshot.is_current() {
                (*snapshot, changed) = (Arc::new(snapshot.reopened(self.overlay.clone())), true);
            }
        }
        changed
    }

    /// Checks a file as `addrlint check` would. The error is why its configuration cannot be used.
    pub fn check(&mut self, path: &Path, wanted: Wanted) -> Result<Checked, String> {
        let config = self.options.config_for(path);
        self.configs.insert(path.to_path_buf(), config.clone());
        let opened = self.folders.iter().filter(|folder| path.starts_with(folder)).max().map(PathBuf::as_path);
        let folder = opened.or(config.as_deref().and_then(Path::parent)).unwrap_or(&self.options.working_directory);
        let entry = self.entries.entry((config.clone(), workspace_root(path, folder))).or_insert_with(|| {
            let mut inputs = Inputs::default();
            let project =
                Project::load(&self.options.moved_to(folder), config.as_deref(), vec![path.into()], &mut inputs);
            let loaded = project.and_then(|project| {
                project.warnings.iter().for_each(|warning| transport::log(warning));
                let snapshot = Snapshot::open(&project.settings, &project.packs, self.overlay.clone())?;
                Ok((project, Arc::new(snapshot)))
            });
            Entry { inputs, loaded, behind: false }
        });
        let (project, snapshot) = entry.loaded.as_mut().map_err(|error| error.clone())?;
        if std::mem::take(&mut entry.behind) {
            *snapshot = Arc::new(snapshot.edited(self.overlay.clone()));
        }
        // A snapshot keeps the results of launches as they were first asked for, so any other wish needs one of its own.
        let is_usual = !wanted.formulas && !wanted.first_look;
        let snapshot = if is_usual { Arc::clone(snapshot) } else { Arc::new(snapshot.edited(self.overlay.clone())) };
        let with_context = project.settings.with_context && !wanted.first_look;
        let settings = Settings { paths: vec![path.into()], wanted, with_context, ..project.settings.clone() };
        let mut results = snapshot.analyze(&settings, &());
        project.apply_baseline(&mut results);
        results.findings.iter_mut().filter(|_| wanted.brief).for_each(|finding| finding.hidden_when.clear());
        Ok(Checked { results, settings, snapshot })
    }
}

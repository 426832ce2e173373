//! Flags, `addrlint.toml` and `compile_commands.json` to the settings of an analysis. The command line and the language
//! server both go through here, so they cannot disagree.

pub mod baseline;
mod commands;
mod file;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use file::{Color, Format};
#[cfg(any(test, feature = "fuzz"))]
pub use {commands::parse as parse_commands, file::parse as parse_file};

use crate::analysis::{Database, Override, Patterns, Results, Settings, absolute};
use crate::findings::Wanted;
use crate::packs::{Packs, Rule};
use crate::source::{self, Stamp};
use baseline::Baseline;
use file::{Commands, File, Glob, RuleName};

/// What the command line says. Its paths are relative to the working directory.
#[derive(Clone, Default)]
pub struct Options {
    pub working_directory: PathBuf,
    pub config: Choice,
    pub baseline: Choice,
    pub compile_commands: Option<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub packs: Vec<PathBuf>,
    pub exclude: Vec<String>,
    pub force_exclude: bool,
    pub no_gitignore: bool,
    pub include_generated: bool,
    pub select: Vec<Rule>,
    pub ignore: Vec<Rule>,
    pub pedantic: bool,
    pub jobs: Option<u16>,
    pub wanted: Wanted,
}

#[derive(Clone, Default)]
pub enum Choice {
    /// Whichever file is found or configured.
    #[default]
    Usual,
    File(PathBuf),
    Off,
}

/// Some paths, with all that their configuration decides.
pub struct Project {
    pub settings: Settings,
    pub packs: Arc<Packs>,
    pub output: Output,
    pub warnings: Vec<String>,
    /// The baseline that the configuration names, whether or not it is in use.
    pub configured_baseline: Option<PathBuf>,
    baseline: Baseline,
}

/// How the configuration wants results given.
#[derive(Clone, Copy, Default)]
pub struct Output {
    pub format: Option<Format>,
    pub color: Option<Color>,
    pub strict: bool,
    pub exit_zero: bool,
}

/// The files that a project was loaded from, or would have been if they existed.
#[derive(Default)]
pub struct Inputs(Vec<(PathBuf, Stamp)>);

impl Inputs {
    pub fn are_current(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().map(|(path, _)| path)
    }

    fn note(&mut self, path: &Path) {
        self.0.push((path.to_path_buf(), Stamp::of(path)));
    }
}

impl Options {
    /// The configuration that governs a path.
    pub fn config_for(&self, path: &Path) -> Option<PathBuf> {
        match &self.config {
            Choice::Usual => file::find(&self.absolute(path)),
            Choice::File(chosen) => Some(self.absolute(chosen)),
            Choice::Off => None,
        }
    }

    /// The same options, for work in another folder.
    pub fn moved_to(&self, folder: &Path) -> Options {
        let absolute = |paths: &[PathBuf]| paths.iter().map(|path| self.absolute(path)).collect();
        Options {
            working_directory: folder.to_path_buf(),
            compile_commands: self.compile_commands.as_deref().map(|path| self.absolute(path)),
            include_folders: absolute(&self.include_folders),
            packs: absolute(&self.packs),
            ..self.clone()
        }
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        absolute(&self.working_directory, path)
    }

    /// The text of a file of settings. A byte that had to be replaced may have been part of a path, so it is named.
    fn read(&self, path: &Path, warnings: &mut Vec<String>) -> Result<String, String> {
        let named = |reason: String| format!("{}: {reason}", self.name(path));
        let decoded = source::read(path).map_err(named)?;
        warnings.extend(decoded.warning.map(named));
        Ok(decoded.text)
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.working_directory).unwrap_or(path).display().to_string()
    }
}

impl Project {
    /// Lists add up. Otherwise a flag wins over the file.
    pub fn load(
        options: &Options,
        config: Option<&Path>,
        paths: Vec<PathBuf>,
        inputs: &mut Inputs,
    ) -> Result<Project, String> {
        config.inspect(|path| inputs.note(path));
        let mut warnings = Vec::new();
        let read = |path| file::parse(&options.read(path, &mut warnings)?, &options.name(path));
        let file = config.map(read).transpose()?.unwrap_or_default();
        let base = config.and_then(Path::parent).unwrap_or(&options.working_directory);
        let mut loader = Loader { options, file: &file, base, inputs, warnings };
        Ok(Project {
            settings: loader.settings(paths)?,
            packs: Arc::new(loader.packs()?),
            baseline: loader.baseline()?,
            configured_baseline: file.baseline.as_ref().map(|path| absolute(base, path)),
            output: Output { format: file.format, color: file.color, strict: file.strict, exit_zero: file.exit_zero },
            warnings: loader.warnings,
        })
    }

    pub fn apply_baseline(&self, results: &mut Results) {
        self.baseline.apply(results, &self.settings);
    }
}

struct Loader<'l> {
    options: &'l Options,
    file: &'l File,
    /// The folder that the file's paths are relative to.
    base: &'l Path,
    inputs: &'l mut Inputs,
    warnings: Vec<String>,
}

impl Loader<'_> {
    fn settings(&mut self, paths: Vec<PathBuf>) -> Result<Settings, String> {
        let Loader { options, file, base, .. } = *self;
        let given = options.include_folders.iter().map(|folder| options.absolute(folder));
        let include_folders: Vec<PathBuf> =
            given.chain(file.include_dirs.iter().map(|folder| absolute(base, folder))).collect();
        let missing = include_folders.iter().filter(|folder| !folder.is_dir());
        self.warnings.extend(missing.map(|folder| format!("-I {}: no such folder", options.name(folder))));
        let excluded = Patterns::new(&options.working_directory, options.exclude.iter().map(String::as_str));
        let overrides = file.per_path.iter().map(|section| {
            Ok(Override {
                paths: self.patterns(&section.paths)?,
                select: section.select.as_deref().map(|names| self.allowed(rules(names))),
                ignore: rules(&section.ignore),
                pedantic: section.pedantic.filter(|_| !options.pedantic),
            })
        });
        let overrides = overrides.collect::<Result<Vec<_>, String>>()?;
        let pedantic = options.pedantic || file.pedantic;
        let shows_pedantic = pedantic || overrides.iter().any(|section| section.pedantic == Some(true));
        let mut selected: Vec<Rule> = Rule::all().collect();
        if options.select.is_empty() {
            selected = file.select.as_deref().map_or(selected, rules);
            selected.retain(|rule| !rules(&file.ignore).contains(rule));
        }
        Ok(Settings {
            working_directory: options.working_directory.clone(),
            database: Arc::new(self.database(&paths)?),
            paths,
            include_folders,
            defines: file.defines.iter().chain(&options.defines).cloned().collect(),
            extensions: file.extensions.iter().map(|extension| extension.trim_start_matches('.').into()).collect(),
            excludes: vec![
                excluded.map_err(|error| format!("--exclude: {error}"))?.floating(),
                self.patterns(&file.exclude)?,
            ],
            force_exclude: options.force_exclude || file.force_exclude,
            respect_gitignore: !options.no_gitignore && file.respect_gitignore.unwrap_or(true),
            include_generated: options.include_generated || file.include_generated,
            boundary: matches!(options.config, Choice::Usual).then_some(file::NAME),
            with_context: true,
            asked: None,
            focus: None,
            earlier: None,
            rules: self.allowed(selected),
            pedantic,
            overrides,
            wanted: Wanted { pedantic: shows_pedantic, sizes: file.sizes.map(Into::into), ..options.wanted },
            jobs: options.jobs.or(file.jobs).map_or(0, usize::from),
        })
    }

    /// Those of the rules that `--select` and `--ignore` leave.
    fn allowed(&self, mut rules: Vec<Rule>) -> Vec<Rule> {
        let Options { select, ignore, .. } = self.options;
        rules.retain(|rule| (select.is_empty() || select.contains(rule)) && !ignore.contains(rule));
        rules
    }

    fn patterns(&self, globs: &[Glob]) -> Result<Patterns, String> {
        Patterns::new(self.base, globs.iter().map(|glob| glob.0.as_str()))
    }

    /// One that was asked for must be usable. One that was only found costs a warning if it is not.
    fn database(&mut self, paths: &[PathBuf]) -> Result<Database, String> {
        let named = match (&self.options.compile_commands, &self.file.compile_commands) {
            (Some(path), _) => Some(self.options.absolute(path)),
            (_, Some(Commands::Path(path))) => Some(absolute(self.base, path)),
            (_, Some(Commands::Search(false))) => return Ok(Database::default()),
            _ => None,
        };
        if let Some(path) = named {
            let path = if path.is_dir() { path.join(commands::NAME) } else { path };
            self.inputs.note(&path);
            return self.read_database(&path);
        }
        let working_directory = &self.options.working_directory;
        let root = paths.first().map(|path| source::workspace_root(&self.options.absolute(path), working_directory));
        let folders = [self.base]
            .into_iter()
            .chain(root.as_deref())
            .flat_map(|folder| [folder.to_path_buf(), folder.join("build")]);
        let found = folders
            .map(|folder| folder.join(commands::NAME))
            .inspect(|path| self.inputs.note(path))
            .find(|path| path.is_file());
        let read = found.and_then(|path| self.read_database(&path).map_err(|error| self.warnings.push(error)).ok());
        Ok(read.unwrap_or_default())
    }

    fn read_database(&mut self, path: &Path) -> Result<Database, String> {
        let text = self.options.read(path, &mut self.warnings)?;
        commands::parse(&text, path, self.inputs, &mut self.warnings)
            .map_err(|error| format!("{}: {error}", self.options.name(path)))
    }

    fn packs(&mut self) -> Result<Packs, String> {
        let configured = self.file.rules.iter().map(|path| absolute(self.base, path));
        let mut texts: Vec<(String, String)> = Vec::new();
        for path in configured.chain(self.options.packs.iter().map(|pack| self.options.absolute(pack))) {
            let name = self.options.name(&path);
            if texts.iter().all(|known| known.0 != name) {
                self.inputs.note(&path);
                texts.push((name, self.options.read(&path, &mut self.warnings)?));
            }
        }
        Packs::load(&texts).map_err(|error| {
            let text = texts.iter().find(|(name, _)| *name == error.pack).map_or("", |(_, text)| text);
            format!("{error}{}", file::invisible_cause(text, error.line))
        })
    }

    fn baseline(&mut self) -> Result<Baseline, String> {
        let path = match (&self.options.baseline, &self.file.baseline) {
            (Choice::File(path), _) => self.options.absolute(path),
            (Choice::Usual, Some(path)) => absolute(self.base, path),
            _ => return Ok(Baseline::default()),
        };
        self.inputs.note(&path);
        baseline::read(&path).map_err(|reason| format!("baseline {}: {reason}", self.options.name(&path)))
    }
}

fn rules(names: &[RuleName]) -> Vec<Rule> {
    names.iter().map(|name| name.0).collect()
}

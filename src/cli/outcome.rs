//! Runs a command under each configuration that its paths have, and gives the joined results.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::arguments::Check;
use super::guard::Guard;
use super::{CLEAN, FAILED, FINDINGS, terminal};
use crate::analysis::{Results, Snapshot};
use crate::config::{Color, Format, Inputs, Options, Output, Project};
use crate::confirm::Confirmations;
use crate::report;
use crate::source::{self, Overlay};

#[derive(Default)]
pub struct Outcome {
    pub results: Results,
    pub confirmations: Option<Confirmations>,
    /// As the configuration of the first path has it.
    output: Output,
}

impl Outcome {
    pub fn gather(
        options: &Options,
        paths: &[PathBuf],
        guard: Guard<'_>,
        mut run: impl FnMut(&Project, &Snapshot) -> Result<(Results, Option<Confirmations>), String>,
    ) -> Result<Outcome, String> {
        let mut pending: VecDeque<(Option<PathBuf>, Vec<PathBuf>)> = VecDeque::new();
        let enqueue = |pending: &mut VecDeque<(_, Vec<_>)>, path: PathBuf| {
            let config = options.config_for(&path);
            match pending.iter_mut().find(|group| group.0 == config) {
                Some(group) => group.1.push(path),
                None => pending.push_back((config, vec![path])),
            }
        };
        paths.iter().for_each(|path| enqueue(&mut pending, path.clone()));
        let mut joined: Option<Outcome> = None;
        // An outer configuration goes before the ones inside it, so that each is run once.
        let outermost = |pending: &VecDeque<(Option<PathBuf>, _)>| {
            (0..pending.len()).min_by_key(|&index| pending[index].0.as_ref().map(|path| path.components().count()))
        };
        while let Some((config, paths)) = outermost(&pending).and_then(|index| pending.remove(index)) {
            let mut inputs = Inputs::default();
            let project = Project::load(options, config.as_deref(), paths, &mut inputs)?;
            guard.spare_settings(&project, &inputs)?;
            project.warnings.iter().for_each(|warning| terminal::note("warning", warning));
            let snapshot = Snapshot::open(&project.settings, &project.packs, Overlay::default())?;
            let (mut results, confirmations) = run(&project, &snapshot)?;
            guard.spare_sources(&snapshot, &results)?;
            note_problems(&results);
            results.nested.drain(..).for_each(|folder| enqueue(&mut pending, folder));
            if pending.is_empty() {
                // The program is about to end, and freeing all that was parsed is work for one thread.
                std::mem::forget(snapshot);
            }
            match &mut joined {
                Some(joined) => joined.append(results, confirmations),
                None => joined = Some(Outcome { results, confirmations, output: project.output }),
            }
        }
        Ok(joined.unwrap_or_default())
    }

    /// Keeps the findings in order of place, and a cause that two configurations lead to once.
    fn append(&mut self, results: Results, confirmations: Option<Confirmations>) {
        let mut ran = Vec::new();
        if let (Some(ours), Some(theirs)) = (&mut self.confirmations, confirmations) {
            let first = self.results.classes.len();
            ours.laws.extend(theirs.laws.into_iter().map(|(class, check, outcome)| (first + class, check, outcome)));
            ours.absent = ours.absent.take().or(theirs.absent);
            ran = ours.findings.drain(..).chain(theirs.findings).collect();
        }
        self.results.append(results);
        ran.resize(self.results.findings.len(), None);
        let mut pairs: Vec<_> = self.results.findings.drain(..).zip(ran).collect();
        pairs.sort_by_cached_key(|(finding, _)| (finding.location.path.clone(), finding.location.start, finding.rule));
        pairs.dedup_by_key(|(finding, _)| (finding.location.path.clone(), finding.location.start, finding.rule));
        (self.results.findings, ran) = pairs.into_iter().unzip();
        if let Some(ours) = &mut self.confirmations {
            ours.findings = ran;
        }
    }

    /// Writes the results in the chosen format.
    pub fn print(&self, arguments: &Check) -> Result<(), String> {
        let (results, confirmations) = (&self.results, self.confirmations.as_ref());
        let format = arguments.format.or(self.output.format).unwrap_or(Format::Text);
        let text = match format {
            Format::Text => report::text(results, confirmations, self.uses_color(arguments)),
            Format::Short => report::short(results, confirmations),
            Format::Json => report::json(results, confirmations),
            Format::Sarif => report::sarif(results, confirmations),
            Format::Github => report::github(results, confirmations),
            Format::Gitlab => report::gitlab(results, confirmations),
            Format::Html => report::html(results, confirmations),
        };
        deliver(arguments, text.as_bytes())?;
        if matches!(format, Format::Short | Format::Github) || arguments.output.is_some() {
            let ran = confirmations.map(report::confirmation_summary).unwrap_or_default();
            terminal::print_to_stderr(&(report::summary(results) + &ran));
        }
        Ok(())
    }

    pub fn uses_color(&self, arguments: &Check) -> bool {
        terminal::uses_color(arguments.color.or(self.output.color).unwrap_or(Color::Auto), arguments.output.is_some())
    }

    pub fn exit_code(&self, arguments: &Check) -> u8 {
        let Results { findings, errors, summary, .. } = &self.results;
        let standing =
            self.confirmations.as_ref().map_or(!findings.is_empty(), Confirmations::leaves_something_to_report);
        let is_complete = summary.skipped.is_empty() && summary.partly_parsed.is_empty();
        if !errors.is_empty() || ((arguments.strict || self.output.strict) && !is_complete) {
            FAILED
        } else if standing && !(arguments.exit_zero || self.output.exit_zero) {
            FINDINGS
        } else {
            CLEAN
        }
    }
}

/// To `--output`, or else to standard output.
pub fn deliver(arguments: &Check, bytes: &[u8]) -> Result<(), String> {
    arguments.output.as_ref().map_or_else(|| terminal::print(bytes), |path| source::write(path, bytes))
}

/// Names on standard error every path that gave trouble.
fn note_problems(results: &Results) {
    let problems = [
        ("error", "", &results.errors),
        ("warning", "skipped: ", &results.summary.skipped),
        ("warning", "", &results.warnings),
    ];
    for (level, prefix, list) in problems {
        list.iter().for_each(|problem| terminal::note(level, &format!("{}: {prefix}{}", problem.path, problem.reason)));
    }
    for path in &results.summary.partly_parsed {
        terminal::note("warning", &format!("{path}: {}", report::IN_PART));
    }
}

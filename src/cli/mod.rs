//! The commands: arguments in, exit code out.

mod arguments;
mod check;
mod outcome;
mod since;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser};

use crate::analysis::{Coverage, Wanted};
use crate::config;
use crate::confirm::{Choice, Options, Session};
use crate::contracts::Rule;
use crate::{report, source};
use arguments::{Arguments, Backend, Command, Confirm, Context};
use outcome::Outcome;
use terminal::Bar;

const CLEAN: u8 = 0;
const FINDINGS: u8 = 1;
const FAILED: u8 = 2;
/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

/// Runs addrlint with the arguments of this process.
pub fn run() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Check(arguments) => check::check(&arguments),
        Command::Confirm(arguments) => confirm(&arguments),
        Command::Worker { task } => Ok(work(&task)),
        Command::Explain { rule } => explain(rule),
        Command::Show { target, unparsed: true, context } => show_unparsed(target, &context),
        Command::Show { target, context, .. } => show(&target, &context),
        Command::Lsp { context, .. } => context.options().and_then(crate::lsp::serve).map(|orderly| u8::from(!orderly)),
        Command::Completions { shell } => completions(shell),
    };
    ExitCode::from(outcome.unwrap_or_else(|message| {
        terminal::note("error", &message);
        FAILED
    }))
}

fn confirm(arguments: &Confirm) -> Result<u8, String> {
    let wanted = Wanted { plans: true, experiments: arguments.all, ..Wanted::default() };
    let options = config::Options { wanted, baseline: config::Choice::Off, ..arguments.check.options()? };
    let outcome = Outcome::gather(&options, &arguments.check.paths, |project, snapshot| {
        let options = Options {
            backend: match arguments.backend {
                Backend::Auto => Choice::Auto,
                Backend::Gpu => Choice::Gpu,
                Backend::Host => Choice::Host,
            },
            cuda: arguments.cuda.clone(),
            python: arguments.python.clone(),
            compile_only: arguments.compile_only.clone(),
            time_limit: Duration::from_secs(arguments.time_limit.into()),
            jobs: project.settings.jobs,
        };
        let results = snapshot.analyze(&project.settings, &Bar::new("checking", "files"));
        let session = Session::open(&options, &project.packs, &results)?;
        if let Some(folder) = &arguments.emit {
            std::fs::create_dir_all(folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
            let reproducers = session.reproducers(&results);
            reproducers.iter().try_for_each(|(name, text)| source::write(&folder.join(name), text.as_bytes()))?;
        }
        let confirmations = session.confirm(&results, &Bar::new("running", "probes"))?;
        Ok((results, Some(confirmations)))
    })?;
    outcome.print(&arguments.check)?;
    let absent = outcome.confirmations.as_ref().and_then(|it| it.absent.clone());
    absent.map_or_else(|| Ok(outcome.exit_code(&arguments.check)), Err)
}

fn completions(shell: clap_complete::Shell) -> Result<u8, String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "addrlint", &mut script);
    terminal::print(script).map(|()| CLEAN)
}

/// A child process's side of `confirm`. Its parent reads what it prints, line by line.
fn work(task: &str) -> u8 {
    let outcome = crate::confirm::work(task);
    terminal::print_to_stderr(outcome.as_ref().unwrap_or_else(|reason| reason));
    outcome.map_or(FAILED, |_| CLEAN)
}

fn explain(rule: Option<Rule>) -> Result<u8, String> {
    let list = || Rule::all().map(|rule| format!("{:<22}{}\n", rule.name(), rule.summary())).collect();
    terminal::print(rule.map_or_else(list, |rule| rule.page().to_string())).map(|()| CLEAN)
}

fn show(target: &Path, context: &Context) -> Result<u8, String> {
    let with_line = target.to_str().filter(|_| !target.exists()).and_then(|text| {
        let (path, line) = text.rsplit_once(':')?;
        Some((PathBuf::from(path), Some(line.parse().ok()?)))
    });
    let (path, line) = with_line.unwrap_or((target.to_path_buf(), None));
    let folder = path.is_dir();
    let wanted = Wanted { formulas: !folder, ..Wanted::default() };
    let options = config::Options { wanted, baseline: config::Choice::Off, ..context.options()? };
    let Outcome { results, .. } = Outcome::gather(&options, &[path], |project, snapshot| {
        Ok((snapshot.analyze(&project.settings, &Bar::new("checking", "files")), None))
    })?;
    if !results.errors.is_empty() || (!folder && !results.summary.skipped.is_empty()) {
        return Ok(FAILED);
    }
    terminal::print(if folder { report::show_totals(&results) } else { report::show_classes(&results, line) })
        .map(|()| CLEAN)
}

fn show_unparsed(target: PathBuf, context: &Context) -> Result<u8, String> {
    let options = config::Options { baseline: config::Choice::Off, ..context.options()? };
    let mut coverage = Coverage::default();
    let Outcome { results, .. } = Outcome::gather(&options, &[target], |project, snapshot| {
        Ok((snapshot.parse_all(&project.settings, &mut coverage), None))
    })?;
    if !results.errors.is_empty() {
        return Ok(FAILED);
    }
    terminal::print(report::show_coverage(&coverage)).map(|()| CLEAN)
}

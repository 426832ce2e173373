//! The commands: arguments in, exit code out.

mod arguments;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::analysis::{Results, Settings, Wanted, analyze};
use crate::confirm::{Choice, Confirmations, Options, Session};
use crate::contracts::{Packs, Rule};
use crate::{report, source};
use arguments::{Arguments, Backend, Check, Command, Confirm, Context, Format};

const CLEAN: u8 = 0;
const FINDINGS: u8 = 1;
const FAILED: u8 = 2;

/// Runs addrlint with the arguments of this process.
pub fn run() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Check(arguments) => check(&arguments),
        Command::Confirm(arguments) => confirm(arguments),
        Command::Worker { task } => Ok(work(&task)),
        Command::Explain { rule } => explain(rule),
        Command::Show { target, context } => show(&target, &context),
    };
    ExitCode::from(outcome.unwrap_or_else(|message| {
        terminal::note("error", &message);
        FAILED
    }))
}

fn check(arguments: &Check) -> Result<u8, String> {
    let (settings, packs) = (check_settings(arguments)?, load_packs(&arguments.context)?);
    finish(arguments, &run_analysis(&settings, &packs)?, None)
}

fn confirm(arguments: Confirm) -> Result<u8, String> {
    let wanted = Wanted { formulas: false, plans: true, experiments: arguments.all };
    let (settings, packs) =
        (Settings { wanted, ..check_settings(&arguments.check)? }, load_packs(&arguments.check.context)?);
    let options = Options {
        backend: match arguments.backend {
            Backend::Auto => Choice::Auto,
            Backend::Gpu => Choice::Gpu,
            Backend::Host => Choice::Host,
        },
        cuda: arguments.cuda,
        compile_only: arguments.compile_only,
        time_limit: Duration::from_secs(arguments.time_limit.into()),
        jobs: settings.jobs,
    };
    let session = Session::open(&options, &packs)?;
    let results = run_analysis(&settings, &packs)?;
    if let Some(folder) = &arguments.emit {
        std::fs::create_dir_all(folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        session
            .reproducers(&results)
            .iter()
            .try_for_each(|(name, text)| terminal::write_file(&folder.join(name), text))?;
    }
    let confirmations = session.confirm(&results, &terminal::Bar::new("running", "probes"))?;
    finish(&arguments.check, &results, Some(&confirmations))
}

fn check_settings(arguments: &Check) -> Result<Settings, String> {
    if let Some(path) = arguments.output.as_ref().filter(|path| source::has_source_extension(path) && path.exists()) {
        return Err(format!("--output would overwrite the source file {}", path.display()));
    }
    let mut settings = settings(arguments.paths.clone(), &arguments.context)?;
    settings.rules.retain(|rule| {
        (arguments.select.is_empty() || arguments.select.contains(rule)) && !arguments.ignore.contains(rule)
    });
    Ok(Settings { pedantic: arguments.pedantic, ..settings })
}

/// Writes the results and gives the exit code.
fn finish(arguments: &Check, results: &Results, confirmations: Option<&Confirmations>) -> Result<u8, String> {
    let text = match arguments.format {
        Format::Text => {
            report::text(results, confirmations, terminal::uses_color(arguments.color, arguments.output.is_some()))
        }
        Format::Short => report::short(results, confirmations),
        Format::Json => report::json(results, confirmations),
    };
    match &arguments.output {
        Some(path) => terminal::write_file(path, &text)?,
        None => terminal::print(&text)?,
    }
    if arguments.format == Format::Short || arguments.output.is_some() {
        terminal::print_to_stderr(
            &(report::summary(results) + &confirmations.map(report::confirmation_summary).unwrap_or_default()),
        );
    }
    let standing = confirmations.map_or(!results.findings.is_empty(), Confirmations::leaves_something_to_report);
    Ok(if !results.errors.is_empty() || (arguments.strict && !results.summary.skipped.is_empty()) {
        FAILED
    } else if standing && !arguments.exit_zero {
        FINDINGS
    } else {
        CLEAN
    })
}

/// A child process's side of `confirm`. Its parent reads what it prints, line by line.
fn work(task: &str) -> u8 {
    let outcome = crate::confirm::work(task);
    terminal::print_to_stderr(outcome.as_ref().unwrap_or_else(|reason| reason));
    outcome.map_or(FAILED, |_| CLEAN)
}

fn explain(rule: Option<Rule>) -> Result<u8, String> {
    let list = || Rule::all().map(|rule| format!("{:<22}{}\n", rule.name(), rule.summary())).collect();
    terminal::print(&rule.map_or_else(list, |rule| rule.page().to_string())).map(|()| CLEAN)
}

fn show(target: &Path, context: &Context) -> Result<u8, String> {
    let with_line = target.to_str().filter(|_| !target.exists()).and_then(|text| {
        let (path, line) = text.rsplit_once(':')?;
        Some((PathBuf::from(path), Some(line.parse().ok()?)))
    });
    let (path, line) = with_line.unwrap_or((target.to_path_buf(), None));
    let folder = path.is_dir();
    let results = run_analysis(
        &Settings { wanted: Wanted { formulas: !folder, ..Wanted::default() }, ..settings(vec![path], context)? },
        &load_packs(context)?,
    )?;
    if !results.errors.is_empty() || (!folder && !results.summary.skipped.is_empty()) {
        return Ok(FAILED);
    }
    terminal::print(&if folder { report::show_totals(&results) } else { report::show_classes(&results, line) })
        .map(|()| CLEAN)
}

fn settings(paths: Vec<PathBuf>, context: &Context) -> Result<Settings, String> {
    for folder in context.include_folders.iter().filter(|folder| !folder.is_dir()) {
        terminal::note("warning", &format!("-I {}: no such folder", folder.display()));
    }
    Ok(Settings {
        working_directory: std::env::current_dir()
            .map_err(|error| format!("cannot find the working directory: {error}"))?,
        paths,
        include_folders: context.include_folders.clone(),
        defines: context.defines.clone(),
        excludes: excludes(&context.exclude).map_err(|error| format!("--exclude: {error}"))?,
        force_exclude: context.force_exclude,
        include_generated: context.include_generated,
        rules: Rule::all().collect(),
        pedantic: false,
        wanted: Wanted::default(),
        jobs: context.jobs.map_or(0, usize::from),
    })
}

fn excludes(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(Glob::new(pattern.trim_start_matches("./").trim_end_matches('/'))?);
    }
    set.build()
}

fn load_packs(context: &Context) -> Result<Packs, String> {
    let read = |path: &PathBuf| match source::read(path) {
        Ok(decoded) => Ok((path.display().to_string(), decoded.text)),
        Err(reason) => Err(format!("{}: {reason}", path.display())),
    };
    Packs::load(&context.packs.iter().map(read).collect::<Result<Vec<_>, _>>()?).map_err(|error| error.to_string())
}

/// Analyses, and reports on standard error every path that gave trouble.
fn run_analysis(settings: &Settings, packs: &Packs) -> Result<Results, String> {
    let results = analyze(settings, packs, &terminal::Bar::new("checking", "files"))?;
    let problems = [
        ("error", "", &results.errors),
        ("warning", "skipped: ", &results.summary.skipped),
        ("warning", "", &results.warnings),
    ];
    for (level, prefix, list) in problems {
        list.iter().for_each(|it| terminal::note(level, &format!("{}: {prefix}{}", it.path, it.reason)));
    }
    for path in &results.summary.partly_parsed {
        terminal::note("warning", &format!("{path}: checked in part: some of it does not parse (see `addrlint show`)"));
    }
    Ok(results)
}

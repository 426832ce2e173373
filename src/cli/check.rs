//! `addrlint check`, with baselines, `--since` and fixes.

use std::io::IsTerminal;

use super::arguments::Adoption;
use super::guard::Guard;
use super::outcome::{Outcome, deliver};
use super::since::Past;
use super::terminal::{self, Bar};
use super::{CLEAN, FAILED, FINDINGS, INTERRUPTED};
use crate::analysis::{Mended, Results, Snapshot};
use crate::config::{Choice, Format, Options, Project, baseline};
use crate::{report, source};

pub fn check(adoption: &Adoption) -> Result<u8, String> {
    let arguments = &adoption.check;
    let unfiltered = adoption.no_baseline || adoption.write_baseline.is_some();
    let chosen = adoption.baseline.clone().map_or(if unfiltered { Choice::Off } else { Choice::Usual }, Choice::File);
    let options = Options { baseline: chosen, ..arguments.options()? };
    adoption.write_baseline.as_deref().map_or(Ok(()), baseline::may_replace)?;
    if adoption.fix || adoption.write_baseline.is_some() || arguments.output.is_some() {
        finish_writes_on_interrupt();
    }

    let guard = adoption.write_baseline.as_deref().map_or(Guard::output(arguments), Guard::Baseline);
    let mut mended = Mended::default();
    let outcome = Outcome::gather(&options, &arguments.paths, guard, |project, snapshot| {
        let mut results = analyze(project, snapshot, adoption)?;
        let is_report = !(adoption.fix || adoption.diff) && adoption.write_baseline.is_none();
        if is_report && matches!(arguments.format.or(project.output.format), Some(Format::Sarif)) {
            snapshot.suggest(&project.settings, &mut results.findings, &Bar::new("proving fixes for", "findings"));
        }
        if !(adoption.fix || adoption.diff) || !results.errors.is_empty() {
            return Ok((results, None));
        }
        let fixes = snapshot.mend(&project.settings, &results.findings, &Bar::new("proving fixes for", "findings"));
        let applies = adoption.fix && !fixes.files.is_empty();
        if applies {
            guard.spare_sources(snapshot, &results)?;
            source::rewrite(&fixes.files)?;
        }
        mended.findings += fixes.findings;
        mended.files.extend(fixes.files);
        Ok((if applies { analyze(project, &snapshot.reopened(Default::default()), adoption)? } else { results }, None))
    })?;

    let code = outcome.exit_code(arguments);
    if let Some(path) = &adoption.write_baseline {
        if code == FAILED {
            return Err(format!("{} was not written, since not all paths could be checked in full", path.display()));
        }
        baseline::write(path, &outcome.results)?;
        terminal::print_to_stderr(&report::baseline_summary(&outcome.results, path));
        return Ok(CLEAN);
    }
    if adoption.diff {
        // A patch must keep every byte, and only a terminal acts on them.
        let shown = outcome.uses_color(arguments) || (arguments.output.is_none() && std::io::stdout().is_terminal());
        let patch = if shown {
            report::show_diff(&mended.files, &options.working_directory, outcome.uses_color(arguments)).into()
        } else {
            report::diff(&mended.files, &options.working_directory)
        };
        deliver(arguments, &patch)?;
    } else {
        outcome.print(arguments)?;
    }
    if adoption.fix || adoption.diff {
        terminal::print_to_stderr(&report::fix_summary(&mended, &outcome.results, adoption.fix));
    }
    let shortfall = adoption.min_coverage.and_then(|least| report::shortfall(&outcome.results, least));
    shortfall.iter().for_each(|message| terminal::note("error", message));
    Ok(if shortfall.is_some() { code.max(FINDINGS) } else { code })
}

/// Makes Ctrl-C wait for the files that are being replaced, so that it leaves no temporary file and no half of a fix.
fn finish_writes_on_interrupt() {
    // Without a handler each file is still replaced whole.
    let _ = ctrlc::set_handler(|| {
        let _held = source::hold_writes();
        std::process::exit(INTERRUPTED.into());
    });
}

fn analyze(project: &Project, snapshot: &Snapshot, adoption: &Adoption) -> Result<Results, String> {
    let past = adoption.since.as_ref().map(|revision| Past::open(&project.settings, revision)).transpose()?;
    let mut results = snapshot.analyze(&project.settings, &Bar::new("checking", "files"));
    let compare = |past: Past| past.older(&mut results, snapshot, &project.settings, &Bar::new("comparing", "files"));
    let older = past.map(compare).transpose()?.unwrap_or_default();
    project.apply_baseline(&mut results);
    results.summary.preexisting += results.hide(&older);
    Ok(results)
}

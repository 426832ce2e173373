//! `addrlint simulate`.

use super::arguments::{PlayFormat, Simulate};
use super::guard::Guard;
use super::outcome::Outcome;
use super::{CLEAN, FAILED, FINDINGS, terminal};
use crate::{config, report};

pub fn simulate(arguments: &Simulate) -> Result<u8, String> {
    let options = config::Options { baseline: config::Choice::Off, ..arguments.context.options()? };
    let mut found = None;
    let paths = std::slice::from_ref(&arguments.path);
    let Outcome { results, .. } = Outcome::gather(&options, paths, Guard::None, |project, snapshot| {
        let (results, replay) = snapshot.replay(&project.settings, &arguments.entry, &arguments.values);
        found = Some(replay);
        Ok((results, None))
    })?;
    let Some(replay) = found.filter(|_| results.errors.is_empty()).transpose()? else { return Ok(FAILED) };
    let played = replay.outcome.as_ref().map_err(|refusal| report::refusal(&replay, refusal))?;
    terminal::print(match arguments.format {
        PlayFormat::Text => report::played(&replay, played),
        PlayFormat::Html => report::played_html(&replay, played),
    })?;
    Ok(if played.launches.iter().all(|launch| launch.faults.is_empty()) { CLEAN } else { FINDINGS })
}

//! `addrlint show`.

use std::path::{Path, PathBuf};

use super::arguments::Context;
use super::guard::Guard;
use super::outcome::Outcome;
use super::terminal::{self, Bar};
use super::{CLEAN, FAILED};
use crate::analysis::Coverage;
use crate::findings::Wanted;
use crate::{config, report};

pub fn show(target: &Path, context: &Context) -> Result<u8, String> {
    let with_line = target.to_str().filter(|_| !target.exists()).and_then(|text| {
        let (path, line) = text.rsplit_once(':')?;
        Some((PathBuf::from(path), Some(line.parse().ok()?)))
    });
    let (path, line) = with_line.unwrap_or((target.to_path_buf(), None));
    let folder = path.is_dir();
    let wanted = Wanted { formulas: !folder, ..Wanted::default() };
    let options = config::Options { wanted, baseline: config::Choice::Off, ..context.options()? };
    let Outcome { results, .. } = Outcome::gather(&options, &[path], Guard::None, |project, snapshot| {
        Ok((snapshot.analyze(&project.settings, &Bar::new("checking", "files")), None))
    })?;
    if !results.errors.is_empty() || (!folder && !results.summary.skipped.is_empty()) {
        return Ok(FAILED);
    }
    terminal::print(if folder { report::show_totals(&results) } else { report::show_classes(&results, line) })
        .map(|()| CLEAN)
}

pub fn show_unparsed(target: PathBuf, context: &Context) -> Result<u8, String> {
    let options = config::Options { baseline: config::Choice::Off, ..context.options()? };
    let mut coverage = Coverage::default();
    let Outcome { results, .. } = Outcome::gather(&options, &[target], Guard::None, |project, snapshot| {
        Ok((snapshot.parse_all(&project.settings, &mut coverage), None))
    })?;
    if !results.errors.is_empty() {
        return Ok(FAILED);
    }
    terminal::print(report::show_coverage(&coverage)).map(|()| CLEAN)
}

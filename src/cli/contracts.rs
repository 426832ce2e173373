//! `addrlint contracts`.

use super::arguments::{ContractFormat, Contracts};
use super::guard::Guard;
use super::outcome::Outcome;
use super::terminal::{self, Bar};
use super::{CLEAN, FAILED};
use crate::config;
use crate::findings::Wanted;
use crate::report::contracts;

pub fn contracts(arguments: &Contracts) -> Result<u8, String> {
    let wanted = Wanted { contracts: true, ..Wanted::default() };
    let options = config::Options { wanted, baseline: config::Choice::Off, ..arguments.context.options()? };
    let Outcome { results, .. } = Outcome::gather(&options, &arguments.paths, Guard::None, |project, snapshot| {
        Ok((snapshot.analyze(&project.settings, &Bar::new("checking", "files")), None))
    })?;
    if !results.errors.is_empty() {
        return Ok(FAILED);
    }
    let write = match arguments.format {
        ContractFormat::Text => contracts::text,
        ContractFormat::Json => contracts::json,
        ContractFormat::Markdown => contracts::markdown,
    };
    terminal::print(write(&results.contracts)).map(|()| CLEAN)
}

//! The commands: arguments in, exit code out.

mod arguments;
mod check;
mod confirm;
mod contracts;
mod guard;
mod outcome;
mod show;
mod simulate;
mod since;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::packs::Rule;
use arguments::{Arguments, Command};

const CLEAN: u8 = 0;
const FINDINGS: u8 = 1;
const FAILED: u8 = 2;
/// What a shell reports for a program that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

/// Runs addrlint with the arguments of this process.
pub fn run() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Check(arguments) => check::check(&arguments),
        Command::Confirm(arguments) => confirm::confirm(&arguments),
        Command::Worker { task } => Ok(confirm::work(&task)),
        Command::Explain { rule } => explain(rule),
        Command::Show { target, unparsed: true, context } => show::show_unparsed(target, &context),
        Command::Show { target, context, .. } => show::show(&target, &context),
        Command::Contracts(arguments) => contracts::contracts(&arguments),
        Command::Simulate(arguments) => simulate::simulate(&arguments),
        Command::Lsp { context, .. } => context.options().and_then(crate::lsp::serve).map(|orderly| u8::from(!orderly)),
        Command::Completions { shell } => completions(shell),
    };
    ExitCode::from(outcome.unwrap_or_else(|message| {
        terminal::note("error", &message);
        FAILED
    }))
}

fn completions(shell: clap_complete::Shell) -> Result<u8, String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "addrlint", &mut script);
    terminal::print(script).map(|()| CLEAN)
}

fn explain(rule: Option<Rule>) -> Result<u8, String> {
    let list = || Rule::all().map(|rule| format!("{:<22}{}\n", rule.name(), rule.summary())).collect();
    terminal::print(rule.map_or_else(list, |rule| rule.page().to_string())).map(|()| CLEAN)
}

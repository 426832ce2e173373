//! What `addrlint contracts` prints. Users' scripts read the JSON: fields may be added, never renamed or removed.

use std::fmt::Write;

use serde_json::json;

use super::json::location;
use super::{count, place, printable};
use crate::analysis::{Clause, Contract};

const VERSION: u32 = 1;
const INCOMPLETE: &str = "It may need more, since some launch was not run or searched in full.";

pub fn json(contracts: &[Contract]) -> String {
    let need = |clause: &Clause| {
        let locations = Vec::from_iter(clause.locations.iter().map(location));
        json!({"condition": clause.condition, "kind": clause.need.name(), "checked": clause.is_checked, "locations": locations})
    };
    let entries = contracts.iter().map(|contract| {
        let needs = Vec::from_iter(contract.clauses.iter().map(need));
        json!({"name": contract.name, "location": location(&contract.location), "complete": contract.is_complete, "needs": needs})
    });
    format!("{:#}\n", json!({"version": VERSION, "entries": Vec::from_iter(entries)}))
}

/// One line for each clause, and one if there may be more. They are not yet safe to print.
pub fn lines(contract: &Contract) -> Vec<String> {
    let line = |clause: &Clause| {
        let state = if clause.is_checked { "checked" } else { "UNCHECKED" };
        format!("{state:<10} {:<10} {}", clause.need.name(), clause.condition)
    };
    contract.clauses.iter().map(line).chain((!contract.is_complete).then(|| INCOMPLETE.into())).collect()
}

pub fn text(contracts: &[Contract]) -> String {
    let mut text = String::new();
    for contract in contracts {
        let _ = writeln!(text, "{}: {}", place(&contract.location), printable(&contract.name));
        for (index, line) in lines(contract).iter().enumerate() {
            let clause = contract.clauses.get(index).filter(|clause| !clause.is_checked);
            let at = clause.and_then(|clause| clause.locations.first()).map(|first| format!(", for {}", place(first)));
            let _ = writeln!(text, "  {}{}", printable(line), at.unwrap_or_default());
        }
        text.push('\n');
    }
    let unchecked = contracts.iter().flat_map(|contract| &contract.clauses).filter(|clause| !clause.is_checked).count();
    text + &format!("{}, with {}.\n", count(contracts.len(), "entry point"), count(unchecked, "unchecked clause"))
}

/// Users' text stays text inside more backticks than it has in a row, and a bar does not end its cell.
fn code(text: &str) -> String {
    let fence = "`".repeat(text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0) + 1);
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{}{space}{fence}", printable(text).replace('|', "\\|"))
}

pub fn markdown(contracts: &[Contract]) -> String {
    let mut text = String::from("# Contracts\n");
    for contract in contracts {
        let _ = write!(text, "\n## {}\n\nAt {}.\n", code(&contract.name), code(&place(&contract.location)));
        text += if contract.clauses.is_empty() { "" } else { "\n| needs | kind | checked |\n|---|---|---|\n" };
        for clause in &contract.clauses {
            let state = if clause.is_checked { "yes" } else { "**no**" };
            let _ = writeln!(text, "| {} | {} | {state} |", code(&clause.condition), clause.need.name());
        }
        text.extend((!contract.is_complete).then(|| format!("\n{INCOMPLETE}\n")));
    }
    text
}

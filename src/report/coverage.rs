//! What `show --unparsed` prints.

use super::{leading_path, printable};
use crate::analysis::Coverage;

pub fn show_coverage(coverage: &Coverage) -> String {
    let mut text = String::new();
    for (path, at, name) in &coverage.lost {
        let name = if name.is_empty() { "a declaration" } else { name };
        text +=
            &(printable(&format!("{}:{}:{}: {name} does not parse", leading_path(path), at.line, at.column)) + "\n");
    }
    let (lost, all) = (coverage.lost.len(), coverage.bodies);
    let share = 100.0 * lost as f64 / all.max(1) as f64;
    text + &format!("Function bodies lost to syntax errors: {lost} of {all} ({share:.2}%).\n")
}

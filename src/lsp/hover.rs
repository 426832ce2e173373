//! The address formulas of the method under the cursor, as `addrlint show` has them.

use std::path::Path;

use serde_json::{Value, json};

use crate::analysis::{Check, Results, Verdict};
use crate::report::printable;

const MAX_CHECKS: usize = 6;

/// `line` is from 1.
pub fn hover(results: &Results, path: &Path, line: usize) -> Value {
    let holds = |(first, last): (usize, usize)| (first..=last).contains(&line);
    let classes = results.classes.iter().filter(|it| it.location.absolute == path && holds(it.lines));
    let mut checks: Vec<&Check> = classes.flat_map(|it| &it.checks).filter(|it| it.lines.is_some_and(holds)).collect();
    checks.retain(|it| it.verdict != Verdict::NotApplicable);
    checks.sort_by_key(|it| (it.verdict != Verdict::Violated, it.formulas.is_empty()));
    if checks.is_empty() {
        return Value::Null;
    }
    let mut lines: Vec<String> =
        checks.iter().take(MAX_CHECKS).flat_map(|it| describe(it)).map(|it| printable(&it)).collect();
    if checks.len() > MAX_CHECKS {
        lines.push(format!("// and {} more, which `addrlint show` lists", checks.len() - MAX_CHECKS));
    }
    // Users' names stay text inside a fence that is longer than any in them.
    let code = lines.join("\n");
    let fence = "`".repeat(code.split(|it| it != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let value = format!("**addrlint**: where each route's first access lies, in bytes\n\n{fence}cpp\n{code}\n{fence}");
    json!({"contents": {"kind": "markdown", "value": value}})
}

fn describe(check: &Check) -> impl Iterator<Item = String> {
    let reason = check.reason.iter().map(|(reason, _)| format!("//   {reason}"));
    let formulas = check.formulas.iter().map(|(route, formula)| format!("{route}  ->  byte {formula}"));
    std::iter::once(format!("// {}: {}", check.verdict.name(), check.law)).chain(reason).chain(formulas)
}

//! The lines that close a run.

use super::{count, printable};
use crate::analysis::{Kind, Mended, Omission, Results, Status, Tally, Verdict};

pub fn summary(results: &Results) -> String {
    let summary = &results.summary;
    let found =
        if results.findings.is_empty() { "No findings".into() } else { count(results.findings.len(), "finding") };
    let mut text = format!(
        "{found} in {}. Checks of {}: {}.\n",
        count(summary.files, "file"),
        subjects(results),
        tally(&summary.checks)
    );
    if let launches @ 1.. = results.launches().count() {
        let [ran, partly, not_run] =
            [Status::Ran, Status::Partly, Status::NotRun].map(|status| results.launches_that(status));
        text += &format!("{}: {ran} ran, {partly} ran in part, {not_run} not run.\n", count(launches, "launch"));
    }
    let hidden = [
        (summary.pedantic, "pedantic finding", " (--pedantic)"),
        (summary.suppressed, "suppressed finding", ""),
        (summary.baseline, "finding", " in the baseline"),
        (summary.preexisting, "older finding", " (--since)"),
        (summary.left_out_as(Omission::Ignored), "git-ignored file", ""),
        (summary.left_out_as(Omission::Vendored), "vendored file", ""),
        (summary.left_out_as(Omission::Generated), "generated file", " (--include-generated)"),
    ];
    let unchecked = [
        (results.undecided(Kind::Class), "class", ""),
        (results.undecided(Kind::Pair), "pair", ""),
        (summary.skipped.len(), "skipped file", ""),
        (summary.partly_parsed.len(), "file", " in part, for syntax errors"),
        (summary.unchecked_branches, "#if branch", ""),
    ];
    for (title, items) in [("Hidden", &hidden[..]), ("Not checked", &unchecked[..])] {
        let items: Vec<String> = items
            .iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, one, note)| count(*number, one) + note)
            .collect();
        if !items.is_empty() {
            text += &format!("{title}: {}.\n", items.join(", "));
        }
    }
    match summary.baseline_unmatched {
        0 => {}
        1 => text += "1 entry of the baseline matches nothing (--write-baseline drops it).\n",
        many => text += &format!("{many} entries of the baseline match nothing (--write-baseline drops them).\n"),
    }
    if summary.checks.get(Verdict::Unknown) > 0 {
        text += "`addrlint show` gives the reason for each unknown.\n";
    }
    text
}

pub fn baseline_summary(results: &Results, path: &std::path::Path) -> String {
    format!("Wrote {} to {}.\n", count(results.findings.len(), "finding"), printable(&path.to_string_lossy()))
}

/// If the fixes were `applied`, the results are those of the new text.
pub fn fix_summary(mended: &Mended, results: &Results, applied: bool) -> String {
    let (verb, left) = (if applied { "Fixed" } else { "Would fix" }, results.findings.len());
    let left = if applied { left } else { left.saturating_sub(mended.findings) };
    let rest = match left {
        0 => String::new(),
        _ if !results.errors.is_empty() => " No fix is tried beside a path that cannot be checked.".into(),
        _ => format!(" No fix could be proved for {}.", count(left, "finding")),
    };
    format!("{verb} {} in {}.{rest}\n", count(mended.findings, "finding"), count(mended.files.len(), "file"))
}

fn tally(tally: &Tally) -> String {
    Verdict::ALL.map(|verdict| format!("{} {}", tally.get(verdict), verdict.name())).join(", ")
}

/// What was checked: `3 classes, 1 launch`.
fn subjects(results: &Results) -> String {
    let kinds = [
        (Kind::Class, "class"),
        (Kind::Pair, "pair"),
        (Kind::Launch, "launch"),
        (Kind::Kernel, "kernel"),
        (Kind::Host, "host function"),
    ];
    let counted = kinds.map(|(kind, one)| (results.classes.iter().filter(|class| class.kind == kind).count(), one));
    let present: Vec<String> =
        counted.iter().filter(|(number, _)| *number > 0).map(|&(number, one)| count(number, one)).collect();
    if present.is_empty() { count(0, "class") } else { present.join(", ") }
}

/// Says so if fewer than `least` percent of the launches ran in full.
pub fn shortfall(results: &Results, least: f64) -> Option<String> {
    let (ran, all) = (results.launches_that(Status::Ran), results.launches().count());
    (100.0 * (ran as f64) < least * all as f64).then(|| {
        format!("{ran} of {} ran, which is under {least}%. `addrlint show` gives the reasons", count(all, "launch"))
    })
}

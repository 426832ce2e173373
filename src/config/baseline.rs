//! The findings that a team has accepted for now.

use std::path::Path;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::analysis::{Results, Settings, absolute};
use crate::packs::Rule;
use crate::source;

const KIND: &str = "addrlint-baseline";
const VERSION: u64 = 1;

#[derive(Default)]
pub struct Baseline {
    entries: Vec<Entry>,
    fingerprints: FxHashSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    kind: String,
    version: u64,
    findings: Vec<Entry>,
}

/// Only the fingerprint is matched. The rest says where to expect it, and has no line that could shift.
#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    path: String,
    rule: String,
    fingerprint: String,
    message: String,
}

impl Baseline {
    /// Hides the findings that it holds, and counts its entries that the run would have met and did not.
    pub fn apply(&self, results: &mut Results, settings: &Settings) {
        let present: FxHashSet<&String> =
            results.findings.iter().map(|finding| &finding.fingerprint).chain(&results.pedantic_prints).collect();
        let unmatched = self.entries.iter().filter(|entry| !present.contains(&entry.fingerprint));
        results.summary.baseline_unmatched += unmatched.filter(|entry| entry.was_looked_for(results, settings)).count();
        results.summary.baseline += results.hide(&self.fingerprints);
    }
}

impl Entry {
    /// Whether its rule was run on all of its file, or would have been if that were not gone.
    fn was_looked_for(&self, results: &Results, settings: &Settings) -> bool {
        let path = results.root.join(&self.path);
        let is_gone = || {
            settings.paths.iter().any(|named| path.starts_with(absolute(&settings.working_directory, named)))
                && !results.nested.iter().any(|folder| path.starts_with(folder))
                && !settings.excludes.iter().any(|patterns| patterns.cover(&path))
                && !path.exists()
        };
        results.selected.get(&path).copied().unwrap_or_else(is_gone)
            && self.rule.parse::<Rule>().ok().is_none_or(|rule| settings.policy(&path).rules.contains(&rule))
    }
}

/// The error is the cause, worded to follow the file's name.
pub fn read(path: &Path) -> Result<Baseline, String> {
    parse(&source::read(path)?.text)
}

pub fn parse(text: &str) -> Result<Baseline, String> {
    let foreign = |error: serde_json::Error| format!("not an addrlint baseline: {error}");
    let value: serde_json::Value = serde_json::from_str(text).map_err(foreign)?;
    if value["kind"] != KIND {
        return Err("not an addrlint baseline; make one with --write-baseline".into());
    }
    if value["version"] != VERSION {
        return Err(format!("this addrlint reads baselines of version {VERSION}, not version {}", value["version"]));
    }
    let document: Document = serde_json::from_str(text).map_err(foreign)?;
    let fingerprints = document.findings.iter().map(|entry| entry.fingerprint.clone()).collect();
    Ok(Baseline { entries: document.findings, fingerprints })
}

/// Refuses a path that holds anything but a baseline. One that a merge has broken may be replaced.
pub fn may_replace(path: &Path) -> Result<(), String> {
    let replaceable = |text: &str| text.trim().is_empty() || text.contains(&format!("\"kind\": \"{KIND}\""));
    if !path.is_file() || read(path).is_ok() || source::read(path).is_ok_and(|decoded| replaceable(&decoded.text)) {
        return Ok(());
    }
    Err(format!("--write-baseline would overwrite {}, which is not a baseline", path.display()))
}

pub fn write(path: &Path, results: &Results) -> Result<(), String> {
    let entries = results.findings.iter().map(|finding| Entry {
        path: results.path_from_root(&finding.location.absolute).unwrap_or_else(|| finding.location.path.clone()),
        rule: finding.rule.name().into(),
        fingerprint: finding.fingerprint.clone(),
        message: finding.message.clone(),
    });
    let mut document = Document { kind: KIND.into(), version: VERSION, findings: entries.collect() };
    document.findings.sort();
    let text = serde_json::to_string_pretty(&document).map_err(|error| error.to_string())?;
    source::write(path, (text + "\n").as_bytes())
}

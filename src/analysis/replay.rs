//! Finds the one entry point that `addrlint simulate` is asked for, and has it played.

use rustc_hash::FxHashMap;

use super::assemble::{display, locate};
use super::candidate::Candidate;
use super::select::select;
use super::{Location, Problem, Results, Settings, Snapshot, launches, python};
use crate::findings::{Played, Refusal};
use crate::source::{self, Span};

/// How many names a message lists.
const MAX_NAMES: usize = 60;

pub struct Replay {
    pub entry: String,
    pub outcome: Result<Played, Refusal>,
    places: FxHashMap<Span, Location>,
}

impl Replay {
    pub fn locate(&self, span: Span) -> Option<&Location> {
        self.places.get(&span)
    }
}

impl Candidate {
    fn answers_to(&self, name: &str) -> bool {
        self.name.strip_suffix(name).is_some_and(|front| front.is_empty() || front.ends_with(['.', ':']))
    }
}

impl Snapshot {
    /// `entry` is a name, or `name:line` for one of several. The results hold only the paths that gave trouble.
    pub fn replay(
        &self,
        settings: &Settings,
        entry: &str,
        given: &[(String, i128)],
    ) -> (Results, Result<Replay, String>) {
        let (workspace, selection) = (&self.workspace, select(settings, self.workspace.overlay()));
        let problem = |(path, reason): &(std::path::PathBuf, String)| Problem {
            path: display(settings, path),
            reason: reason.clone(),
        };
        let mut results = Results { errors: selection.errors.iter().map(problem).collect(), ..Results::default() };
        let replay = self.pool.install(|| {
            let mut candidates = Vec::new();
            for path in selection.files.iter().map(|file| &file.path) {
                let list = if source::is_python(path) { python::candidates } else { launches::candidates };
                match list(workspace, workspace.id(path)) {
                    Ok(own) => candidates.extend(own),
                    Err(reason) => results.summary.skipped.push(problem(&(path.to_path_buf(), reason))),
                }
            }
            let place = |span: Span| locate(workspace, settings, workspace.path(span.file)?, span);
            let chosen = choose(&candidates, entry, &place)?;
            let is_python = workspace.path(chosen.span.file).is_some_and(source::is_python);
            let play = if is_python { python::play } else { launches::play };
            let outcome = play(workspace, &self.packs, chosen.span, given).ok_or("its file cannot be read again")?;
            let places = spans(&outcome).into_iter().filter_map(|span| Some((span, place(span)?))).collect();
            Ok(Replay { entry: chosen.name.clone(), outcome, places })
        });
        (results, replay)
    }
}

fn choose<'c>(
    candidates: &'c [Candidate],
    entry: &str,
    place: &dyn Fn(Span) -> Option<Location>,
) -> Result<&'c Candidate, String> {
    let line_of = |candidate: &Candidate| place(candidate.span).map(|location| location.start.line);
    let with_line = entry.rsplit_once(':').and_then(|(name, line)| Some((name, Some(line.parse::<usize>().ok()?))));
    let (name, line) = with_line.unwrap_or((entry, None));
    let is_meant = |own: &&Candidate| own.answers_to(name) && (line.is_none() || line == line_of(own));
    let mut meant: Vec<&Candidate> = candidates.iter().filter(is_meant).collect();
    if meant.iter().any(|candidate| candidate.name == name) {
        meant.retain(|candidate| candidate.name == name);
    }
    match meant[..] {
        [only] => Ok(only),
        [] if candidates.is_empty() => Err(format!("there is no function `{entry}`, nor any other")),
        [] => {
            let names = candidates.iter().map(|candidate| candidate.name.clone());
            Err(format!("there is no function `{entry}`. There are: {}", listed(names.collect())))
        }
        _ => {
            let label = |candidate: &&Candidate| {
                place(candidate.span)
                    .map(|location| format!("{}:{} (in {})", candidate.name, location.start.line, location.path))
            };
            Err(format!("`{entry}` may be any of: {}", listed(meant.iter().filter_map(label).collect())))
        }
    }
}

fn listed(mut names: Vec<String>) -> String {
    names.sort();
    names.dedup();
    let rest = names.split_off(names.len().min(MAX_NAMES)).len();
    names.join(", ") + &if rest == 0 { String::new() } else { format!(" and {rest} more") }
}

fn spans(outcome: &Result<Played, Refusal>) -> Vec<Span> {
    let mut spans = Vec::new();
    if let Err(Refusal::Illegal(Some((_, check)))) = outcome {
        spans.push(*check);
    }
    spans.extend(outcome.iter().flat_map(|played| &played.gaps).map(|gap| gap.1));
    for launch in outcome.iter().flat_map(|played| &played.launches) {
        spans.extend(launch.gaps.iter().map(|gap| gap.1).chain([launch.span]));
        for fault in &launch.faults {
            spans.extend(fault.calls.iter().map(|call| call.1).chain([fault.span]).chain(fault.other));
        }
    }
    spans
}

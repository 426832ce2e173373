//! `addrlint confirm`.

use std::path::Path;
use std::time::Duration;

use super::arguments::{Backend, Confirm};
use super::guard::Guard;
use super::outcome::Outcome;
use super::terminal::{self, Bar};
use super::{CLEAN, FAILED};
use crate::confirm::{Choice, Options, Session};
use crate::findings::Wanted;
use crate::{config, source};

pub fn confirm(arguments: &Confirm) -> Result<u8, String> {
    let wanted = Wanted { plans: true, experiments: arguments.all, ..Wanted::default() };
    let options = config::Options { wanted, baseline: config::Choice::Off, ..arguments.check.options()? };
    let outcome =
        Outcome::gather(&options, &arguments.check.paths, Guard::output(&arguments.check), |project, snapshot| {
            let options = Options {
                backend: match arguments.backend {
                    Backend::Auto => Choice::Auto,
                    Backend::Gpu => Choice::Gpu,
                    Backend::Host => Choice::Host,
                },
                cuda: arguments.cuda.clone(),
                python: arguments.python.clone(),
                compile_only: arguments.compile_only.clone(),
                time_limit: Duration::from_secs(arguments.time_limit.into()),
                jobs: project.settings.jobs,
            };
            let mut results = snapshot.analyze(&project.settings, &Bar::new("checking", "files"));
            results.findings.iter_mut().filter(|_| arguments.alone).for_each(|finding| finding.call = None);
            let session = Session::open(&options, &project.packs, &results)?;
            if let Some(folder) = &arguments.emit {
                std::fs::create_dir_all(folder)
                    .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
                let reproducers = session.reproducers(&results);
                for (name, text) in &reproducers {
                    let path = folder.join(name);
                    if !is_earlier_reproducer(&path, text) {
                        Guard::Reproducer(&path).spare_sources(snapshot, &results)?;
                    }
                }
                reproducers.iter().try_for_each(|(name, text)| source::write(&folder.join(name), text.as_bytes()))?;
            }
            let confirmations = session.confirm(&results, &Bar::new("running", "probes"))?;
            Ok((results, Some(confirmations)))
        })?;
    outcome.print(&arguments.check)?;
    let absent = outcome.confirmations.as_ref().and_then(|confirmations| confirmations.absent.clone());
    absent.map_or_else(|| Ok(outcome.exit_code(&arguments.check)), Err)
}

/// One that lies in a checked folder is read too, and may still be replaced. Its first line ends with the rule.
fn is_earlier_reproducer(path: &Path, text: &str) -> bool {
    fn rule(text: &str) -> Option<&str> {
        text.lines().next()?.rsplit(' ').next()
    }
    source::read(path).is_ok_and(|earlier| rule(&earlier.text) == rule(text))
}

/// A child process's side of `confirm`. Its parent reads what it prints, line by line.
pub fn work(task: &str) -> u8 {
    let outcome = crate::confirm::work(task);
    terminal::print_to_stderr(outcome.as_ref().unwrap_or_else(|reason| reason));
    outcome.map_or(FAILED, |_| CLEAN)
}

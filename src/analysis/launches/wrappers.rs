//! Runs a C++ function through the Python functions that call it, whose checks, copies and allocations then count.

use std::rc::Rc;

use super::cover::Cover;
use super::doubts;
use super::library::Library;
use crate::analysis::bindings::{names_of, targets_of};
use crate::analysis::python::{self, Modules, Wrapper};
use crate::analysis::workspace::caches::Outcome;
use crate::findings::{Finding, Status};
use crate::host::python::{Entry as PythonEntry, Foreign, trace_into};
use crate::host::{Choice, Entry};
use crate::ir::{Decl, Name};
use crate::kernels::Judged;
use crate::packs::Rule;
use crate::program::Gap;
use crate::source::FileId;

/// The worst that any instance of a launch did in some runs. `None` if they do not reach it.
fn status_of(outcome: &Outcome, launch: &Judged) -> Option<Status> {
    let own = outcome.judged.iter().filter(|run| run.span == launch.span);
    own.filter_map(|run| Some(run.simulation.as_ref()?.status)).min()
}

impl<'a> Cover<'a> {
    pub(super) fn run_wrapped(&self, file: FileId, entry: &Entry<'a>) -> Outcome {
        let is_free = !entry.on_device && entry.classes.is_empty();
        let names = if is_free { names_of(self.workspace, self.packs, entry.function.name, file) } else { Vec::new() };
        let foreign = Foreign { entry: entry.clone(), names: Rc::from(names) };
        let Some(wrappers) =
            python::wrappers(self.workspace, self.settings, self.packs, (file, entry.function.name), &foreign.names)
        else {
            return self.run_instantiated(file, entry);
        };
        let mut outcome = self.run_through(&wrappers, file, &foreign);
        doubts::by_wrappers(&wrappers, &mut outcome.judged);
        let gap = self.instantiations_left_out(file, entry);
        outcome.judged.extend(gap.map(|(gap, span)| Judged::unfollowed(entry.function, gap, span)));
        outcome
    }

    /// Its parameters are left free if one of the wrappers loses track of what it passes.
    fn run_through(&self, wrappers: &[Wrapper<'a>], file: FileId, foreign: &Foreign<'a>) -> Outcome {
        let entry = &foreign.entry;
        // All that a function leads to concerns the files of its callers.
        let callers = || wrappers.iter().flat_map(|wrapper| wrapper.roots.iter().chain([&wrapper.entry]));
        let asked = self
            .settings
            .asked
            .as_deref()
            .filter(|asked| callers().all(|caller| !asked.files.contains(&caller.function.span.file)));
        let free = self.run_for(file, entry, Choice::All, asked);
        let launches = Vec::from_iter(free.judged.iter().filter(|run| run.simulation.is_some()));
        if launches.is_empty() {
            return free;
        }
        let is_as_good = |outcome: &Outcome| {
            let mut reached = launches
                .iter()
                .filter_map(|launch| Some((status_of(outcome, launch)?, status_of(&free, launch)?)))
                .peekable();
            reached.peek().is_some() && reached.all(|(through, alone)| through >= alone)
        };
        let (mut judged, sites) = (Vec::new(), Vec::from_iter(launches.iter().map(|launch| launch.span)));
        for Wrapper { entry: wrapper, roots } in wrappers {
            let forward = self.called_by_forward(wrapper, file, foreign);
            let choice = || if forward.is_empty() { Choice::All } else { Choice::Only(sites.clone()) };
            let run_from =
                |start| self.run_from(start, file, ([std::slice::from_ref(foreign), &forward].concat(), choice()));
            let mut own = run_from(wrapper);
            if !is_as_good(&own) {
                return free;
            }
            if self.settings.wanted.contracts
                || own.judged.iter().flat_map(|run| &run.findings).any(|finding| !finding.pedantic)
            {
                let outer = Vec::from_iter(roots.iter().map(run_from));
                if !outer.is_empty() && outer.iter().all(is_as_good) {
                    narrow(&mut own, &outer, python::is_private(wrapper));
                }
            }
            if wrapper.function.name != "backward" {
                keep_warnings(&mut own, &free);
            }
            keep_unrefuted(&mut own, &free);
            judged.append(&mut own.judged);
        }
        // No wrapper has been seen to lead to these.
        let others =
            Vec::from_iter(free.judged.iter().filter(|run| judged.iter().all(|own| own.span != run.span)).cloned());
        Outcome { judged: [judged, others].concat(), ..free }
    }

    /// The other functions of a file that a `backward`'s own `forward` calls. Their checks and results hold for it too.
    fn called_by_forward(&self, wrapper: &PythonEntry<'a>, file: FileId, foreign: &Foreign<'a>) -> Vec<Foreign<'a>> {
        let class = wrapper.around.last().filter(|_| wrapper.function.name == "backward");
        let forward = class.and_then(|class| class.members_named(Name::new("forward")).next());
        let (words, functions) = (forward.map(Decl::words).unwrap_or_default(), self.graph.functions(file));
        let called =
            words.windows(3).filter(|own| own[0] != "def" && own[2] == "(" && !foreign.names.contains(&own[1]));
        let bound = |name: Name| {
            let targets = targets_of(self.workspace, self.packs, name.as_str(), file);
            let is_target = |entry: &&Entry<'a>| {
                !entry.on_device && entry.classes.is_empty() && targets.iter().any(|own| entry.function.name == own.1)
            };
            Some(Foreign { entry: functions.iter().find(is_target)?.clone(), names: Rc::from([name]) })
        };
        called.filter_map(|own| bound(own[1])).collect()
    }

    fn run_from(&self, wrapper: &PythonEntry<'a>, file: FileId, followed: (Vec<Foreign<'a>>, Choice)) -> Outcome {
        let Some(outline) = self.graph.outline(file) else { return Outcome::default() };
        let library = Library::new(self.workspace, self.packs, file, outline, self.promises);
        let trace = trace_into(&Modules::new(self.workspace, self.packs, self.promises), wrapper, &library, followed);
        let mut outcome = self.judge((file, outline), trace, self.settings.asked.as_deref());
        python::name_contracts(wrapper, &mut outcome);
        outcome
    }
}

/// Unless it hands on a gradient, a wrapper is no further sign that a tensor may have gaps.
fn keep_warnings(own: &mut Outcome, free: &Outcome) {
    let findings = own.judged.iter_mut().flat_map(|run| &mut run.findings);
    for finding in findings.filter(|finding| finding.rules == [Rule::AssumedContiguous]) {
        let mut alone =
            free.judged.iter().flat_map(|run| &run.findings).filter(|other| other.same_cause(finding)).peekable();
        finding.pedantic |= alone.peek().is_some() && alone.all(|other| other.pedantic);
    }
}

/// Where a wrapper's sizes were not followed, its run says nothing against a missing barrier or a wrap. Nor does it
/// against any overrun, if it goes wrong too.
fn keep_unrefuted(own: &mut Outcome, free: &Outcome) {
    for run in &mut own.judged {
        let Some(simulation) = run.simulation.as_ref().filter(|own| own.is_vague) else { continue };
        let goes_wrong = simulation.gaps.iter().any(|(gap, _)| *gap == Gap::UnsureFault);
        let is_kept = |finding: &&Finding| match finding.rules[..] {
            [Rule::DataRace | Rule::BarrierDivergence | Rule::NarrowIndex] => !finding.pedantic,
            [Rule::OutOfBounds | Rule::ByteCount | Rule::LayoutExceedsBuffer] => !finding.pedantic && goes_wrong,
            _ => false,
        };
        let alone = free.judged.iter().filter(|other| other.span == run.span).flat_map(|other| &other.findings);
        run.findings.extend(alone.filter(is_kept).cloned());
    }
}

/// Drops the errors that no outermost caller has, and adds the contracts of those callers.
fn narrow(own: &mut Outcome, outer: &[Outcome], is_private: bool) {
    for run in &mut own.judged {
        let through =
            Vec::from_iter(outer.iter().flat_map(|outcome| &outcome.judged).filter(|other| other.span == run.span));
        if through.is_empty() {
            continue;
        }
        let is_shown =
            |finding: &Finding| through.iter().flat_map(|other| &other.findings).any(|other| other.same_cause(finding));
        if run.findings.extract_if(.., |finding| !finding.pedantic && !is_shown(finding)).count() > 0 {
            run.checks = through.iter().flat_map(|other| other.checks.iter().cloned()).collect();
        }
        run.contracts.retain(|_| !is_private);
        run.contracts.extend(through.iter().flat_map(|other| other.contracts.iter().cloned()));
    }
}

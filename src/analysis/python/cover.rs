//! Chooses the functions to start from, so that every kernel and launch of a file is run.

use std::sync::{Arc, PoisonError};

use rustc_hash::FxHashSet;

use super::functions::{functions, launch_sites, own_text};
use super::holds_any;
use super::modules::Modules;
use super::names::Names;
use crate::analysis::unit::Unit;
use crate::analysis::workspace::Workspace;
use crate::analysis::workspace::caches::{Module, Outcome};
use crate::analysis::workspace::mentions::{Mentions, for_each_word};
use crate::analysis::{Settings, reports};
use crate::findings::{ClassReport, Wanted, places};
use crate::host::python::{Entry, Start};
use crate::ir::{Identity, Outline};
use crate::kernels::{self, Judged};
use crate::lower::Evaluator;
use crate::packs::Packs;
use crate::source::FileId;
use crate::timing::Phase;
use crate::{frontend, host};

pub struct Cover<'a> {
    pub workspace: &'a Workspace,
    settings: &'a Settings,
    pub packs: &'a Packs,
    pub names: Names<'a>,
}

/// What the runs for one file have given so far.
#[derive(Default)]
struct Gathered {
    judged: Vec<Judged>,
    entered: FxHashSet<Identity>,
}

impl Gathered {
    fn add(&mut self, outcome: &Outcome) {
        self.judged.extend(outcome.judged.iter().cloned());
        self.entered.extend(&outcome.entered);
    }

    fn is_open(&self, kernel: &Entry<'_>) -> bool {
        !self.entered.contains(&kernel.function.identity())
    }
}

/// Whether a kernel is private, and nothing but its definition names it.
fn is_dead(workspace: &Workspace, (file, text): (FileId, &str), kernel: &Entry<'_>) -> bool {
    let (name, mut count) = (kernel.function.name.as_str(), 0);
    for_each_word(text.as_bytes(), |word| count += usize::from(word == name.as_bytes()));
    let is_alone = |path| Mentions::of_python(workspace).files(name, path).nth(1).is_none();
    name.starts_with('_') && count == 1 && workspace.path(file).is_some_and(is_alone)
}

pub fn check(
    workspace: &Workspace,
    settings: &Settings,
    packs: &Packs,
    file: FileId,
    module: &Module,
) -> Vec<ClassReport> {
    let (cover, mut entries) = (Cover::new(workspace, settings, packs), functions(&module.outline));
    entries.retain(|entry| settings.is_in_focus(entry.around.first().unwrap_or(&entry.function)));
    let text = workspace.text(file).map_or("", |text| text.as_str());
    let holds =
        |entry: &Entry<'_>, words: &[String]| own_text(text, entry.function).any(|piece| holds_any(piece, words));
    let (mut all, mut sites) = (Gathered::default(), Vec::new());
    for entry in entries.iter().filter(|entry| cover.may_launch(entry) || holds(entry, &packs.python.starts)) {
        all.add(&cover.launched(entry));
        sites.extend(launch_sites(text, entry.function));
    }
    let kernels: Vec<&Entry<'_>> =
        entries.iter().filter(|entry| entry.function.traits.kernel && holds(entry, &packs.python.indices)).collect();
    for kernel in &kernels {
        let (launchers, gap) = if all.is_open(kernel) { cover.launchers(kernel) } else { Default::default() };
        all.judged.extend(gap.map(|gap| Judged::unfollowed(kernel.function, gap, kernel.function.name_span)));
        launchers
            .iter()
            .filter(|launcher| launcher.function.span.file != file && cover.may_launch(launcher))
            .for_each(|launcher| all.add(&cover.launched(launcher)));
        // Some hand the kernel to a helper that launches whatever it is given.
        if all.is_open(kernel) {
            launchers.iter().for_each(|launcher| all.add(&cover.run(launcher, Start::LaunchesOf(kernel.function))));
        }
    }
    // A helper stands before the kernel that calls it, and is best judged through that.
    for kernel in kernels.into_iter().rev() {
        if all.is_open(kernel) {
            let first = all.judged.len();
            all.add(&cover.run(kernel, Start::Kernel));
            if !sites.is_empty() && is_dead(workspace, (file, text), kernel) {
                all.judged[first..]
                    .iter_mut()
                    .flat_map(|run| &mut run.findings)
                    .for_each(|finding| finding.pedantic = true);
            }
        }
    }
    compare_siblings(&mut all.judged);
    let mut reports = reports::reports(file, all.judged, &sites);
    let is_condition = |condition: &str| frontend::python::parse_expression(file, condition).is_some();
    reports.extend(
        workspace
            .annotations(file)
            .into_iter()
            .filter_map(|comment| reports::broken_assumption(text, comment, is_condition)),
    );
    reports
}

impl<'a> Cover<'a> {
    pub fn new(workspace: &'a Workspace, settings: &'a Settings, packs: &'a Packs) -> Cover<'a> {
        Cover { workspace, settings, packs, names: Names::new(workspace) }
    }

    /// What the launches that are written in a function give.
    fn launched(&self, entry: &Entry<'_>) -> Arc<Outcome> {
        let outcomes = &self.workspace.python.outcomes;
        let cell =
            Arc::clone(outcomes.lock().unwrap_or_else(PoisonError::into_inner).entry(entry.function.span).or_default());
        Arc::clone(cell.get_or_init(|| {
            let mut outcome = self.run(entry, Start::Launches(entry.function, None));
            self.consult_callers(entry, &mut outcome);
            self.consult_allocators(entry, &mut outcome);
            self.consult_examples(entry, &mut outcome);
            if self.settings.wanted.contracts {
                self.add_outer_contracts(entry, &mut outcome);
            }
            Arc::new(outcome)
        }))
    }

    pub fn run(&self, entry: &Entry<'_>, start: Start<'_>) -> Outcome {
        self.trace(entry, start, Some(self.settings.wanted))
    }

    /// Runs a caller for what it says of errors.
    pub fn consult(&self, caller: &Entry<'_>, start: Start<'_>, simulates: bool) -> Outcome {
        self.trace(caller, start, simulates.then_some(Wanted { errors_only: true, ..self.settings.wanted }))
    }

    /// Without `simulated`, only the searches are made.
    fn trace(&self, entry: &Entry<'_>, start: Start<'_>, simulated: Option<Wanted>) -> Outcome {
        let promises = boxcar::Vec::new();
        let mut outcome = Outcome::default();
        for mut trace in host::python::traces(&Modules::new(self.workspace, self.packs, &promises), entry, start) {
            outcome.entered.append(&mut trace.covered);
            let _phase = Phase::Judge.enter();
            let nothing = Outline::default();
            let unit = Unit::of_kernels(self.workspace, self.packs, (entry.function.span.file, &nothing), &trace);
            let mut evaluator = simulated.map(|_| (entry.function.span.file, Evaluator::for_kernels(&unit)));
            let wanted = (simulated.unwrap_or(self.settings.wanted), self.settings.earlier.as_deref());
            let mut judged = kernels::judge(&mut trace, evaluator.as_mut_slice(), wanted, None);
            judged.iter_mut().for_each(|own| drop_known_errors(own, &outcome.judged));
            outcome.judged.append(&mut judged);
        }
        name_contracts(entry, &mut outcome);
        outcome
    }
}

/// At another rank, another rule may word the same fault.
fn drop_known_errors(own: &mut Judged, earlier: &[Judged]) {
    let known = earlier.iter().filter(|run| run.span == own.span).flat_map(|run| &run.findings);
    let known = Vec::from_iter(known.filter(|finding| !finding.pedantic).map(|finding| finding.span));
    own.findings.retain(|finding| finding.pedantic || !places(finding).any(|place| known.contains(&place)));
}

/// A method's contract is under the name of its class too.
pub fn name_contracts(entry: &Entry<'_>, outcome: &mut Outcome) {
    let name = Vec::from_iter(entry.around.iter().chain([&entry.function]).map(|decl| decl.name.as_str())).join(".");
    outcome.judged.iter_mut().flat_map(|run| &mut run.contracts).for_each(|contract| contract.name.clone_from(&name));
}

/// Compares the index width of each kernel that wraps with that of its forward or backward twin.
fn compare_siblings(judged: &mut [Judged]) {
    for index in 0..judged.len() {
        let name = judged[index].name;
        let widths = |name: &str| {
            judged.iter().filter(|launch| launch.name == name).map(|launch| &launch.widths).collect::<Vec<_>>()
        };
        if judged[index].widths.narrow.is_some()
            && judged[..index].iter().all(|earlier| earlier.name != name || earlier.widths.narrow.is_none())
        {
            let compare = |sibling: &String| kernels::compare_widths(&widths(name.as_str()), &widths(sibling), sibling);
            let finding = kernels::sibling_names(name.as_str()).iter().find_map(compare);
            judged[index].findings.extend(finding);
        }
    }
}

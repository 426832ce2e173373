//! Chooses the functions to start from, so that every kernel and launch of a file is run.

use std::cell::{Cell, LazyCell};
use std::path::Path;
use std::sync::{Arc, OnceLock, PoisonError};

use rustc_hash::FxHashSet;

use super::functions::{Callers, functions, handle};
use super::library::Library;
use super::mentions::Mentions;
use super::{Launches, Outcome, reports};
use crate::analysis::Settings;
use crate::analysis::workspace::{Parsed, Workspace};
use crate::checks::{self, ClassReport, Confidence, Finding, Judged};
use crate::contracts::{Packs, Rule};
use crate::eval::flow::{self, Choice, Entry};
use crate::frontend::Branch;
use crate::ir::{Decl, DeclKind, Expr, ExprKind, Name, Outline};
use crate::source::{FileId, Span};
use crate::timing::Phase;

/// How many files away callers are looked for, in how many files each time, and how many callers are followed.
const MAX_HOPS: usize = 3;
const MAX_USERS: usize = 3;
const MAX_CALLERS: usize = 12;
/// How often a file is checked again with other `#if` branches taken.
const MAX_VARIANTS: usize = 4;
/// How many branches are taken each time.
const MAX_BRANCHES: usize = 500;
/// Folders whose calls are examples of use, and no promise about the others.
const SAMPLES: [&str; 8] = ["test", "tests", "testing", "example", "examples", "bench", "benchmark", "benchmarks"];

pub fn is_sample(path: &Path) -> bool {
    path.iter().rev().take(4).any(|it| SAMPLES.iter().any(|sample| it == *sample))
}

struct Cover<'a> {
    workspace: &'a Workspace,
    settings: &'a Settings,
    packs: &'a Packs,
    file: FileId,
    /// The file as it is checked. Only what is found in its plain form is shared with other files.
    outline: &'a Outline,
    is_variant: bool,
    /// What a variant has run.
    own: Launches,
    promises: &'a boxcar::Vec<Expr>,
    /// That of the last run.
    library: Cell<Option<Library<'a>>>,
    visited: FxHashSet<Span>,
    entered: FxHashSet<Span>,
    /// The functions that were run with their parameters free.
    started: FxHashSet<Span>,
    judged: Vec<Judged>,
}

/// What was found in a file.
pub struct Covered {
    pub reports: Vec<ClassReport>,
    /// The `#if` branches with kernel code that went unchecked.
    pub unchecked_branches: usize,
    /// Whether some code that was needed did not parse.
    pub damaged: bool,
}

pub fn check(workspace: &Workspace, settings: &Settings, packs: &Packs, file: FileId, parsed: &Parsed) -> Covered {
    let run = |outline: &Outline, branches: Option<&[Span]>| {
        let (promises, visited, entered, started, judged) = Default::default();
        let mut cover = Cover {
            workspace,
            settings,
            packs,
            file,
            outline,
            is_variant: branches.is_some(),
            own: Launches::default(),
            promises: &promises,
            library: Cell::new(None),
            visited,
            entered,
            started,
            judged,
        };
        let sites = cover.all(branches);
        (cover.judged, cover.entered, sites)
    };
    let (mut judged, entered, mut sites) = run(&parsed.outline, None);
    let text = workspace.text(file).map_or("", |it| it.as_str());
    let matters = |branch: &&Branch| {
        let code = text.get(branch.span.range()).unwrap_or("");
        workspace.triggers().kernel_code.are_in(code)
            || (entered.iter().any(|it| it.contains(branch.span))
                && code.contains(['[', '=', '*', '<'])
                && !code.starts_with("asm"))
    };
    let mut open: Vec<&Branch> = parsed.left_out.iter().filter(matters).collect();
    let mut damaged = false;
    for _ in 0..MAX_VARIANTS {
        // As many branches at once as do not contradict each other.
        let mut assumed: Vec<(String, bool)> = Vec::new();
        let taken = open.extract_if(.., |branch| {
            let fits =
                branch.conditions.iter().all(|it| !assumed.iter().any(|other| other.0 == it.0 && other.1 != it.1));
            assumed.extend(branch.conditions.iter().filter(|_| fits).cloned());
            fits
        });
        let taken: Vec<Span> = taken.take(MAX_BRANCHES).map(|it| it.span).collect();
        let Some(variant) = (!taken.is_empty()).then(|| workspace.parse(file, &assumed).ok()).flatten() else { break };
        let (more, _, more_sites) = run(&variant.outline, Some(&taken));
        judged.extend(more);
        sites.extend(more_sites);
        damaged |= variant.tokens.is_damaged();
    }
    let mut reports = reports::reports(file, judged, &sites);
    let is_condition = |condition: &str| crate::frontend::parse_expression(file, condition).is_some();
    reports.extend(
        workspace.annotations(file).into_iter().filter_map(|it| reports::broken_assumption(text, it, is_condition)),
    );
    Covered { reports, unchecked_branches: open.len(), damaged }
}

impl<'a> Cover<'a> {
    /// Covers the functions of the file, or those that have to do with some branches. Gives the launches in them.
    fn all(&mut self, branches: Option<&[Span]>) -> Vec<Span> {
        let library = Library::new(self.workspace, self.packs, self.file, self.outline, self.promises);
        let entries = functions(self.outline);
        let touches =
            |it: &Entry<'_>| branches.is_none_or(|list| list.iter().any(|branch| branch.overlaps(it.function.span)));
        let starts = |word: &Name| self.packs.vocabulary.starts.iter().any(|it| word.as_str().starts_with(it.as_str()));
        let (mut hosts, mut devices, mut sites) = (Vec::new(), Vec::new(), Vec::new());
        let kernels: Vec<Name> = entries.iter().filter(|it| it.on_device).map(handle).collect();
        for entry in entries.iter().filter(|it| {
            touches(it) && !self.packs.vocabulary.hides(it.namespace, it.function.name) || touches(it) && it.on_device
        }) {
            let words = if entry.on_device { Vec::new() } else { entry.function.words() };
            if entry.on_device || words.contains(&Name::new("blockIdx")) {
                devices.push(Entry { on_device: true, ..entry.clone() });
            } else if words.iter().any(|it| library.is_launch_word(*it) || starts(it) || kernels.contains(it)) {
                let own = if words.iter().any(|it| library.is_launch_word(*it)) {
                    launch_sites(&library, entry.function)
                } else {
                    Vec::new()
                };
                sites.extend(&own);
                hosts.push((entry, own));
            }
        }
        for (entry, own) in &hosts {
            self.cover(self.file, entry, 0);
            // The callers may lead to only some of its launches.
            let missed: Vec<Span> =
                own.iter().copied().filter(|site| self.judged.iter().all(|it| it.span != *site)).collect();
            if !missed.is_empty() {
                let outcome = if self.started.contains(&entry.function.span) || self.is_variant {
                    self.outcome(self.file, entry)
                } else {
                    Arc::new(self.run(self.file, entry, Choice::Only(missed.clone())))
                };
                let found = outcome.judged.iter().filter(|it| missed.contains(&it.span));
                self.add_free(self.file, entry, found.cloned().collect());
                self.entered.extend(&outcome.entered);
            }
        }
        devices.sort_by_key(|it| !it.function.traits.kernel);
        for entry in &devices {
            if !self.entered.contains(&entry.function.span) {
                self.cover(self.file, entry, 0);
            }
        }
        self.compare_siblings(&entries);
        sites
    }

    /// Runs a function through its callers, or else by itself.
    fn cover(&mut self, file: FileId, entry: &Entry<'a>, hops: usize) {
        if !self.visited.insert(entry.function.name_span) {
            return;
        }
        let mut callers: Vec<(FileId, Entry<'a>, usize)> =
            self.callers(file, handle(entry)).into_iter().map(|it| (file, it, hops)).collect();
        callers.retain(|it| it.1.function.id() != entry.function.id());
        if callers.is_empty()
            && hops < MAX_HOPS
            && !self.is_variant
            && (entry.classes.is_empty() || handle(entry) != entry.function.name)
        {
            for user in self.users(file, entry) {
                callers.extend(self.callers(user, handle(entry)).into_iter().map(|it| (user, it, hops + 1)));
            }
        }
        for (file, mut caller, hops) in callers.into_iter().take(MAX_CALLERS) {
            // Whoever calls device code that is no kernel is device code too, unless it hands that to a launch.
            caller.on_device |=
                entry.on_device && !entry.function.traits.kernel && handle(entry) == entry.function.name;
            self.cover(file, &caller, hops);
        }
        if !self.entered.contains(&entry.function.span) {
            let outcome = self.outcome(file, entry);
            self.started.insert(entry.function.span);
            self.add_free(file, entry, outcome.judged.clone());
            self.entered.extend(&outcome.entered);
        }
    }

    /// Adds what a function gave with its parameters free. If it has a caller that could not be followed to it, and that
    /// tests a remainder, a fault in a tail may well be ruled out there.
    fn add_free(&mut self, file: FileId, entry: &Entry<'a>, mut judged: Vec<Judged>) {
        let is_tail = |it: &Finding| {
            it.rules.iter().any(|it| matches!(it, Rule::DroppedTail | Rule::UnguardedTail | Rule::MisalignedAccess))
        };
        if !entry.on_device && judged.iter().flat_map(|it| &it.findings).any(|it| is_tail(it) && !it.pedantic) {
            let tests = |user: FileId| {
                let mut callers = self.callers(user, handle(entry));
                callers.retain(|it| it.function.id() != entry.function.id());
                // In another file, the test may be any number of calls further out.
                let testers = self.callers(user, Name::new("%"));
                testers.iter().any(|it| {
                    callers.iter().any(|caller| user != self.file || caller.function.id() == it.function.id())
                })
            };
            if [file].into_iter().chain(self.users(file, entry)).any(tests) {
                for finding in judged.iter_mut().flat_map(|it| &mut it.findings).filter(|it| is_tail(it)) {
                    (finding.pedantic, finding.confidence) = (true, Confidence::Low);
                    finding.message += " (but a caller that could not be followed tests a remainder)";
                }
            }
        }
        self.judged.extend(judged);
    }

    fn outline_of(&self, file: FileId) -> Option<&'a Outline> {
        if file == self.file { Some(self.outline) } else { self.workspace.parsed(file).ok().map(|it| &it.outline) }
    }

    fn callers(&self, file: FileId, name: Name) -> Vec<Entry<'a>> {
        let entries = LazyCell::new(|| self.outline_of(file).map(functions).unwrap_or_default());
        let make = || Arc::new(Callers::of(&entries));
        let launches = if self.is_variant && file == self.file { &self.own } else { &self.workspace.launches };
        let cell = Arc::clone(launches.callers.lock().unwrap_or_else(PoisonError::into_inner).entry(file).or_default());
        let callers = cell.get_or_init(make);
        callers.naming(name).iter().filter_map(|&index| entries.get(index).cloned()).collect()
    }

    /// The other files that may call a function.
    fn users(&self, file: FileId, entry: &Entry<'a>) -> Vec<FileId> {
        let Some(path) = self.workspace.path(file) else { return Vec::new() };
        let name = handle(entry);
        let is_linked = !entry.function.traits.is_static
            && entry.classes.is_empty()
            && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("cu"));
        let may_call = |&user: &FileId| {
            let is_own = |outline: &Outline| {
                outline
                    .anywhere(name)
                    .any(|it| it.0 == entry.namespace && it.1.kind == DeclKind::Function && it.1.traits.defined)
            };
            (is_linked || self.workspace.closure([user]).contains(&file))
                && self.outline_of(user).is_some_and(|it| !is_own(it))
                && !self.callers(user, name).is_empty()
        };
        let files = Mentions::of(self.workspace).files(name.as_str(), path);
        let others =
            files.map(|it| it.0).filter(|it| is_sample(path) || !is_sample(it)).map(|it| self.workspace.id(it));
        others.filter(|&it| it != file).take(4 * MAX_USERS).filter(may_call).take(MAX_USERS).collect()
    }

    fn outcome(&self, file: FileId, entry: &Entry<'a>) -> Arc<Outcome> {
        let launches = if self.is_variant { &self.own } else { &self.workspace.launches };
        // One function may be run as host code and as device code, and a macro may define several in one place.
        let key = (entry.function.name_span, entry.function.name, entry.on_device);
        let cell: Arc<OnceLock<_>> =
            Arc::clone(launches.outcomes.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let choice = if self.is_variant { Choice::Briefly } else { Choice::All };
        Arc::clone(cell.get_or_init(|| Arc::new(self.run(file, entry, choice))))
    }

    fn run(&self, file: FileId, entry: &Entry<'a>, choice: Choice) -> Outcome {
        let Some(outline) = self.outline_of(file) else { return Outcome::default() };
        let _phase = Phase::Trace.enter();
        let new = || Library::new(self.workspace, self.packs, file, outline, self.promises);
        let library = self.library.take().and_then(|it| it.reused(file)).unwrap_or_else(new);
        let mut trace = flow::trace(&library, entry, choice);
        self.library.set(Some(library));
        let entered = std::mem::take(&mut trace.covered);
        let _phase = Phase::Judge.enter();
        Outcome { judged: checks::judge(&mut trace, self.settings.wanted), entered }
    }

    /// Compares the index width of each kernel that wraps with that of its forward or backward twin.
    fn compare_siblings(&mut self, entries: &[Entry<'a>]) {
        for entry in entries.iter().filter(|it| it.on_device) {
            let runs = |cover: &Self, kernel: &Decl| -> Vec<usize> {
                (0..cover.judged.len())
                    .filter(|&it| cover.judged[it].kernel.is_some_and(|it| it.1 == kernel.span))
                    .collect()
            };
            let own = runs(self, entry.function);
            let Some(&first) = own.iter().find(|&&it| self.judged[it].widths.narrow.is_some()) else { continue };
            for name in checks::sibling_names(entry.function.name.as_str()).iter().map(|it| Name::new(it)) {
                let Some((file, sibling)) = self.kernel_named(name) else { continue };
                self.cover(file, &sibling, 0);
                let widths = |list: &[usize]| list.iter().map(|&it| &self.judged[it].widths).collect::<Vec<_>>();
                let finding =
                    checks::compare_widths(&widths(&own), &widths(&runs(self, sibling.function)), name.as_str());
                self.judged[first].findings.extend(finding);
            }
        }
    }

    fn kernel_named(&self, name: Name) -> Option<(FileId, Entry<'a>)> {
        let within = |file: FileId| {
            functions(self.outline_of(file)?)
                .into_iter()
                .find(|it| it.on_device && it.function.name == name)
                .map(|it| (file, it))
        };
        within(self.file).or_else(|| {
            let files = Mentions::of(self.workspace).files(name.as_str(), self.workspace.path(self.file)?);
            files.filter(|it| it.1).take(MAX_USERS).find_map(|it| within(self.workspace.id(it.0)))
        })
    }
}

/// The launches that are written in a function.
fn launch_sites(library: &Library<'_>, function: &Decl) -> Vec<Span> {
    let mut sites = Vec::new();
    let mut visit = |expr: &Expr| {
        let launches = match &expr.kind {
            ExprKind::Launch { .. } => true,
            ExprKind::Call { callee, .. } => match &callee.kind {
                ExprKind::Name(path) | ExprKind::Member { member: path, .. } => {
                    path.segments.last().is_some_and(|it| library.is_launch_word(it.name))
                }
                _ => false,
            },
            _ => false,
        };
        sites.extend((launches && !sites.contains(&expr.span)).then_some(expr.span));
    };
    function.body().statements.iter().for_each(|it| it.walk(&mut visit));
    sites
}

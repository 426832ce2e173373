//! Chooses the functions to start from, so that every kernel and launch of a file is run.

use std::cell::Cell;
use std::sync::{Arc, OnceLock, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::callers::{CallGraph, MAX_CALLING_FILES};
use super::concern::concerned;
use super::functions::handle;
use super::library::Library;
use crate::analysis::settings::Asked;
use crate::analysis::unit::Unit;
use crate::analysis::workspace::caches::{Launches, Outcome};
use crate::analysis::workspace::{Parsed, Workspace};
use crate::analysis::{Settings, reports};
use crate::findings::ClassReport;
use crate::frontend::Branch;
use crate::host::{self, Choice, Entry};
use crate::ir::{Decl, Expr, ExprKind, Identity, Name, Outline};
use crate::kernels::{self, Judged};
use crate::lower::Evaluator;
use crate::packs::Packs;
use crate::program::{Gap, Limit};
use crate::source::{FileId, Span};
use crate::timing::Phase;

/// How many calls away callers are looked for, and how many of those in other files are followed for one file.
const MAX_DISTANCE: usize = 32;
const MAX_FOREIGN_CALLERS: usize = 100;
/// How often a file is checked again with other `#if` branches taken.
const MAX_VARIANTS: usize = 4;
/// How many branches are taken each time.
const MAX_BRANCHES: usize = 500;

pub(super) struct Cover<'a> {
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub packs: &'a Packs,
    pub file: FileId,
    /// The file as it is checked. Only what is found in its plain form is shared with other files.
    outline: &'a Outline,
    is_variant: bool,
    /// The `#if` branches that a variant takes.
    pub branches: Vec<Span>,
    /// Where what was run is kept. A variant has its own.
    launches: &'a Launches,
    pub graph: CallGraph<'a>,
    pub promises: &'a boxcar::Vec<Expr>,
    /// That of the last run.
    library: Cell<Option<Library<'a>>>,
    visited: FxHashSet<Identity>,
    entered: FxHashSet<Identity>,
    /// The functions that were run with their parameters free.
    started: FxHashSet<Identity>,
    /// Each host function that was run, by its name, with each function that led to it.
    reached: FxHashSet<(Name, Span)>,
    foreign_callers: usize,
    judged: Vec<Judged>,
    judged_sites: FxHashSet<Span>,
}

/// The function of the checked file for whose sake callers are followed, and how many calls away it is.
#[derive(Clone, Copy)]
struct Origin<'a> {
    function: &'a Decl,
    distance: usize,
}

type Following<'a> = (Vec<(FileId, Entry<'a>)>, Option<(Gap, Span)>);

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
        let (promises, own, visited, entered, started, reached, judged, judged_sites) = Default::default();
        let launches = if branches.is_some() { &own } else { &*workspace.launches };
        let mut cover = Cover {
            workspace,
            settings,
            packs,
            file,
            outline,
            is_variant: branches.is_some(),
            branches: branches.unwrap_or_default().to_vec(),
            launches,
            graph: CallGraph::new(workspace, file, outline, launches),
            promises: &promises,
            library: Cell::new(None),
            visited,
            entered,
            started,
            reached,
            foreign_callers: 0,
            judged,
            judged_sites,
        };
        let sites = cover.all(branches);
        (cover.judged, cover.entered, sites)
    };
    let (mut judged, entered, mut sites) = run(&parsed.outline, None);
    let text = workspace.text(file).map_or("", |text| text.as_str());
    let matters = |branch: &&Branch| {
        let code = text.get(branch.span.range()).unwrap_or("");
        workspace.triggers().kernel_code.are_in(code)
            || (entered.iter().any(|function| function.span.contains(branch.span))
                && code.contains(['[', '=', '*', '<'])
                && !code.starts_with("asm"))
    };
    let mut open: Vec<&Branch> = parsed.left_out.iter().filter(matters).collect();
    let (mut damaged, mut unparsed_branches) = (false, 0);
    for _ in 0..MAX_VARIANTS {
        // As many branches at once as do not contradict each other.
        let mut assumed: Vec<(String, bool)> = Vec::new();
        let taken = open.extract_if(.., |branch| {
            let fits = branch
                .conditions
                .iter()
                .all(|(condition, holds)| !assumed.iter().any(|other| other.0 == *condition && other.1 != *holds));
            assumed.extend(branch.conditions.iter().filter(|_| fits).cloned());
            fits
        });
        let taken: Vec<Span> = taken.take(MAX_BRANCHES).map(|branch| branch.span).collect();
        if taken.is_empty() {
            break;
        }
        let Ok(variant) = workspace.parse(file, &assumed) else {
            unparsed_branches += taken.len();
            continue;
        };
        let (more, _, more_sites) = run(&variant.outline, Some(&taken));
        judged.extend(more);
        sites.extend(more_sites);
        damaged |= variant.tokens.is_damaged();
    }
    let mut reports = reports::reports(file, judged, &sites);
    let is_condition = |condition: &str| crate::frontend::parse_expression(file, condition).is_some();
    reports.extend(
        workspace
            .annotations(file)
            .into_iter()
            .filter_map(|comment| reports::broken_assumption(text, comment, is_condition)),
    );
    Covered { reports, unchecked_branches: open.len() + unparsed_branches, damaged }
}

impl<'a> Cover<'a> {
    /// Covers the functions of the file, or those that have to do with some branches. Gives the launches in them.
    fn all(&mut self, branches: Option<&[Span]>) -> Vec<Span> {
        let library = Library::new(self.workspace, self.packs, self.file, self.outline, self.promises);
        let entries = self.graph.functions(self.file);
        let is_in_branch = |entry: &Entry<'_>| {
            branches.is_none_or(|list| list.iter().any(|branch| branch.overlaps(entry.function.span)))
        };
        // A `main` is nobody's caller, and its launches are still those of its kernels.
        let launches_one = |main: &Decl| {
            let words = main.words();
            entries.iter().any(|entry| entry.on_device && is_in_branch(entry) && words.contains(&entry.function.name))
        };
        let touches = |entry: &Entry<'_>| {
            self.settings.is_in_focus(entry.classes.first().unwrap_or(&entry.function))
                && (is_in_branch(entry) || entry.function.name == "main" && launches_one(entry.function))
        };
        let starts =
            |word: &Name| self.packs.vocabulary.starts.iter().any(|prefix| word.as_str().starts_with(prefix.as_str()));
        let (mut hosts, mut devices, mut sites) = (Vec::new(), Vec::new(), Vec::new());
        let kernels: FxHashSet<Name> = entries.iter().filter(|entry| entry.on_device).map(handle).collect();
        for entry in entries.iter().filter(|entry| {
            touches(entry) && !self.packs.vocabulary.hides(entry.namespace, entry.function.name)
                || touches(entry) && entry.on_device
        }) {
            let words = if entry.on_device { Vec::new() } else { entry.function.words() };
            if entry.on_device || words.contains(&Name::new("blockIdx")) {
                devices.push(Entry { on_device: true, ..entry.clone() });
            } else if words.iter().any(|word| library.is_launch_word(*word) || starts(word) || kernels.contains(word)) {
                let own = if words.iter().any(|word| library.is_launch_word(*word)) {
                    launch_sites(&library, entry.function)
                } else {
                    Vec::new()
                };
                sites.extend(&own);
                hosts.push((entry, own));
            }
        }
        // A `main` that only calls such functions still gives them its sizes, and links those that share variables.
        let is_main = |entry: &&Entry<'a>| entry.function.name == "main" && touches(entry) && branches.is_none();
        let main = entries.iter().find(is_main).filter(|main| {
            !sites.is_empty()
                && hosts.iter().all(|host| !is_main(&host.0))
                && self.graph.leads_to(self.file, main, hosts.iter().map(|host| host.0))
        });
        hosts.extend(main.map(|main| (main, Vec::new())));
        for (entry, own) in &hosts {
            self.cover(self.file, entry, Origin { function: entry.function, distance: 0 });
            // The callers may lead to only some of its launches.
            let missed: Vec<Span> = own.iter().copied().filter(|site| !self.judged_sites.contains(site)).collect();
            if !missed.is_empty() {
                let outcome = if self.started.contains(&entry.function.identity()) || self.is_variant {
                    self.outcome(self.file, entry)
                } else {
                    Arc::new(self.run(self.file, entry, Choice::Only(missed.clone())))
                };
                let found = outcome.judged.iter().filter(|judged| missed.contains(&judged.span));
                self.add_free(self.file, entry, found.cloned().collect());
                self.entered.extend(&outcome.entered);
            }
        }
        devices.sort_by_key(|entry| !entry.function.traits.kernel);
        for entry in &devices {
            if !self.entered.contains(&entry.function.identity()) {
                self.cover(self.file, entry, Origin { function: entry.function, distance: 0 });
            }
        }
        self.compare_siblings(&entries);
        sites
    }

    /// Runs a function through its callers, or else by itself.
    fn cover(&mut self, file: FileId, entry: &Entry<'a>, origin: Origin<'a>) {
        if !self.visited.insert(entry.function.identity()) {
            return;
        }
        let (callers, mut gap) = self.callers_to_follow(file, entry, origin);
        for (home, caller) in &callers {
            // Whoever calls device code that is no kernel is device code too, unless it hands that to a launch.
            let calls_device = entry.on_device && !entry.function.traits.kernel && handle(entry) == entry.function.name;
            let caller = Entry { on_device: caller.on_device || calls_device, ..caller.clone() };
            self.cover(*home, &caller, Origin { distance: origin.distance + 1, ..origin });
        }
        if !self.entered.contains(&entry.function.identity()) {
            let outcome = self.outcome(file, entry);
            self.started.insert(entry.function.identity());
            self.add_free(file, entry, outcome.judged.clone());
            self.entered.extend(&outcome.entered);
            self.reached.extend(&outcome.reached);
            // Free parameters stand for all that a caller can pass, but for the arguments of a template.
            let is_template = entry.classes.iter().chain([&entry.function]).any(|decl| decl.traits.template);
            gap = gap.filter(|_| is_template);
        } else if !entry.on_device && !self.started.contains(&entry.function.identity()) {
            // The callers that lead here may well check what the others do not.
            let is_lost = |caller: &&Decl| !self.reached.contains(&(entry.function.name, caller.span));
            let lost = callers.iter().map(|(_, caller)| caller.function).find(is_lost);
            gap = gap.or(lost.map(|caller| (Gap::CallerNotFollowed(caller.name), caller.name_span)));
            gap = gap.or_else(|| self.instantiations_left_out(file, entry));
        }
        self.judged.extend(gap.map(|(gap, span)| Judged::unfollowed(origin.function, gap, span)));
    }

    /// The callers of a function with their files, and the reason why there may be more.
    fn callers_to_follow(&mut self, file: FileId, entry: &Entry<'a>, origin: Origin<'a>) -> Following<'a> {
        let gap_here = |gap: Gap| Some((gap, entry.function.name_span));
        if origin.distance == MAX_DISTANCE {
            return (Vec::new(), gap_here(Gap::Limit(Limit::CallDepth, MAX_DISTANCE)));
        }
        let within = |file: FileId| self.graph.callers(file, entry).into_iter().map(move |caller| (file, caller));
        let (mut callers, mut gap): Following<'a> = (within(file).collect(), None);
        let is_method = !entry.classes.is_empty() && handle(entry) == entry.function.name;
        if entry.on_device && !callers.is_empty() {
            // Another file that uses device code has device code or a launch of its own, and is checked for that.
        } else if self.is_variant || is_method {
            let has_users = !entry.on_device && self.graph.mentioning(file, entry).next().is_some();
            gap = gap_here(Gap::CallersElsewhere).filter(|_| has_users);
        } else {
            let users = self.graph.users(file, entry);
            callers.extend(users.files.into_iter().flat_map(within));
            gap = gap_here(Gap::Limit(Limit::CallingFiles, MAX_CALLING_FILES)).filter(|_| users.is_cut);
        }
        callers.retain(|(home, caller)| {
            let is_free = *home == self.file || self.visited.contains(&caller.function.identity());
            self.foreign_callers += usize::from(!is_free);
            let has_room = is_free || self.foreign_callers <= MAX_FOREIGN_CALLERS;
            if !has_room {
                gap.get_or_insert((Gap::Limit(Limit::Callers, MAX_FOREIGN_CALLERS), caller.function.name_span));
            }
            has_room
        });
        (callers, gap)
    }

    /// Adds what a function gave with its parameters free.
    fn add_free(&mut self, file: FileId, entry: &Entry<'a>, mut judged: Vec<Judged>) {
        self.doubt_free_run(file, entry, &mut judged);
        self.judged_sites.extend(judged.iter().map(|run| run.span));
        self.judged.extend(judged);
    }

    pub(super) fn outcome(&self, file: FileId, entry: &Entry<'a>) -> Arc<Outcome> {
        // One function may be run as host code and as device code.
        let key =
            (entry.function.identity(), entry.on_device, self.settings.asked.as_ref().map_or(0, |asked| asked.hash));
        let cell: Arc<OnceLock<_>> =
            Arc::clone(self.launches.outcomes.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let run =
            || if self.is_variant { self.run(file, entry, Choice::Briefly) } else { self.run_wrapped(file, entry) };
        Arc::clone(cell.get_or_init(|| Arc::new(run())))
    }

    pub(super) fn run(&self, file: FileId, entry: &Entry<'a>, choice: Choice) -> Outcome {
        self.run_for(file, entry, choice, self.settings.asked.as_deref())
    }

    /// With `asked`, only the launches that concern those files are judged.
    pub(super) fn run_for(&self, file: FileId, entry: &Entry<'a>, choice: Choice, asked: Option<&Asked>) -> Outcome {
        let Some(outline) = self.graph.outline(file) else { return Outcome::default() };
        let _phase = Phase::Trace.enter();
        let new = || Library::new(self.workspace, self.packs, file, outline, self.promises);
        let library = self.library.take().and_then(|library| library.reused(file)).unwrap_or_else(new);
        let traces = host::traces(&library, entry, &choice);
        self.library.set(Some(library));
        let mut outcome = Outcome::default();
        traces.into_iter().for_each(|trace| outcome.add(self.judge((file, outline), trace, asked)));
        outcome
    }

    pub(super) fn judge(
        &self,
        (file, outline): (FileId, &'a Outline),
        trace: host::Trace<'a>,
        asked: Option<&Asked>,
    ) -> Outcome {
        let mut trace: host::Trace<'_> = trace;
        let (entered, reached) = (std::mem::take(&mut trace.covered), trace.reached.drain().collect());
        let _phase = Phase::Judge.enter();
        let units = Unit::for_each_source(self.workspace, self.packs, (file, outline), &trace);
        let concerned = asked.map(|asked| concerned(self.workspace, &trace, &asked.files));
        let mut evaluators = Vec::from_iter(units.iter().map(|(file, unit)| (*file, Evaluator::for_kernels(unit))));
        let wanted = (self.settings.wanted, self.settings.earlier.as_deref());
        let judged = kernels::judge(&mut trace, &mut evaluators, wanted, concerned.as_deref());
        Outcome { judged, entered, reached }
    }

    /// Compares the index width of each kernel that wraps with that of its forward or backward twin.
    fn compare_siblings(&mut self, entries: &[Entry<'a>]) {
        // The numbers of each kernel's runs, and how many runs have been looked at for that.
        let (mut runs, mut indexed) = (FxHashMap::<Span, Vec<usize>>::default(), 0);
        let mut runs_of = |judged: &[Judged], kernel: &Decl| {
            for (index, run) in judged.iter().enumerate().skip(indexed) {
                if let Some((_, whole)) = run.kernel {
                    runs.entry(whole).or_default().push(index);
                }
            }
            indexed = judged.len();
            runs.get(&kernel.span).cloned().unwrap_or_default()
        };
        for entry in entries.iter().filter(|entry| entry.on_device) {
            let own = runs_of(&self.judged, entry.function);
            let Some(&first) = own.iter().find(|&&index| self.judged[index].widths.narrow.is_some()) else { continue };
            for name in kernels::sibling_names(entry.function.name.as_str()).iter().map(|name| Name::new(name)) {
                let Some((file, sibling)) = self.graph.kernel_named(name) else { continue };
                self.cover(file, &sibling, Origin { function: entry.function, distance: 0 });
                let theirs = runs_of(&self.judged, sibling.function);
                let widths = |list: &[usize]| list.iter().map(|&index| &self.judged[index].widths).collect::<Vec<_>>();
                let finding = kernels::compare_widths(&widths(&own), &widths(&theirs), name.as_str());
                self.judged[first].findings.extend(finding);
            }
        }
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
                    path.segments.last().is_some_and(|segment| library.is_launch_word(segment.name))
                }
                _ => false,
            },
            _ => false,
        };
        sites.extend((launches && !sites.contains(&expr.span)).then_some(expr.span));
    };
    function.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
    sites
}

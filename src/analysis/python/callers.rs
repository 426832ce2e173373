//! The callers of a function, in its own file and in others, and what they say of its findings.

use rustc_hash::FxHashSet;

use super::cover::Cover;
use super::functions::{handle, is_private, own_text};
use super::{holds_any, holds_launch, operators};
use crate::analysis::workspace::caches::Outcome;
use crate::findings::{Check, Confidence, Finding, Related, Verdict};
use crate::host::python::{Entry, Start};
use crate::ir::{Name, SCRIPT};
use crate::kernels::Judged;
use crate::packs::Rule;
use crate::program::{Gap, Limit};
use crate::source::Span;

/// How many calls away callers are looked for, how many are looked at, and how many are run.
const MAX_HOPS: usize = 4;
const MAX_CALLERS: usize = 100;
const MAX_ROOTS: usize = 16;

const MAX_EXAMPLES: usize = 2;
/// How many outermost callers are run for a launch that has no finding by itself.
const MAX_ALLOCATORS: usize = 2;

/// Some functions, and the reason why there may be more.
type Found<'a> = (Vec<Entry<'a>>, Option<Gap>);

impl<'a> Cover<'a> {
    /// The functions that name a kernel, in its file and in others.
    pub fn launchers(&self, kernel: &Entry<'_>) -> Found<'a> {
        let (mut found, gap) = self.names.naming(kernel.function, kernel.function.name, kernel.around.is_empty());
        // Other files get at a kernel in a class through that class.
        if let [class] = kernel.around[..] {
            let names_it =
                |user: &Entry<'a>| self.own_text(user).any(|text| text.contains(kernel.function.name.as_str()));
            found.extend(self.names.naming(class, class.name, true).0.into_iter().filter(names_it));
        }
        found.retain(|entry| !self.is_on_device(entry));
        first_roots((found, gap))
    }

    pub fn may_launch(&self, entry: &Entry<'a>) -> bool {
        self.own_text(entry).any(|text| holds_launch(text, &self.packs.python.launches))
    }

    /// Such a function calls no host code, so it means something else by a host function's name.
    fn is_on_device(&self, entry: &Entry<'a>) -> bool {
        let has_index = || self.own_text(entry).any(|text| holds_any(text, &self.packs.python.indices));
        entry.function.traits.kernel && !self.may_launch(entry) && has_index()
    }

    /// Drops the findings that every caller rules out, and binds through the callers what could not be bound without.
    pub fn consult_callers(&self, entry: &Entry<'_>, outcome: &mut Outcome) {
        let mut open: Vec<&Judged> = outcome.judged.iter().filter(|launch| needs_callers(launch)).collect();
        if open.is_empty() {
            return;
        }
        let ((roots, gap), mut through) = (self.roots(entry), Vec::new());
        for root in &roots {
            let sites: Vec<Span> = open.iter().map(|launch| launch.span).collect();
            let simulates = open.iter().any(|launch| is_unbound(launch) || launch.findings.iter().any(is_for_a_run));
            through.push(self.consult(root, Start::Launches(entry.function, Some(&sites)), simulates));
            open.retain(|launch| !is_settled(launch, &through));
            if open.is_empty() {
                break;
            }
        }
        for own in std::mem::take(&mut outcome.judged) {
            if through.is_empty() || !needs_callers(&own) {
                outcome.judged.push(own);
                continue;
            }
            let (callers, first) = (runs_through(&own, &through), outcome.judged.len());
            let mut unheard = unheard_callers(&own, &roots, &through);
            unheard.extend(gap.clone().map(|gap| Check::of_unfollowed_way(gap, entry.function.name_span)));
            if is_unbound(&own) && !callers.is_empty() {
                outcome.judged.extend(callers.into_iter().flatten().cloned());
                outcome.entered.extend(through.iter().flat_map(|caller| &caller.entered));
                outcome.judged[first].checks.extend(unheard);
            } else {
                let errors = count_errors(&own);
                let mut narrowed = narrowed(own, &callers, entry.function.name == "backward");
                if count_errors(&narrowed) < errors {
                    narrowed.checks.extend(unheard);
                }
                outcome.judged.push(narrowed);
            }
        }
    }

    /// A launch that fills a caller's tensor may overrun or fall short of what that caller allocates.
    pub fn consult_allocators(&self, entry: &Entry<'_>, outcome: &mut Outcome) {
        let is_open = |launch: &&Judged| {
            launch.fills_a_parameter && !launch.is_specialized && !is_unbound(launch) && count_errors(launch) == 0
        };
        let sites = Vec::from_iter(outcome.judged.iter().filter(is_open).map(|launch| launch.span));
        if sites.is_empty() || !self.callers(entry).0.iter().any(|caller| self.allocates(caller)) {
            return;
        }
        let (roots, mut gap) = self.roots(entry);
        gap = gap.or((roots.len() > MAX_ALLOCATORS).then_some(Gap::Limit(Limit::Callers, MAX_ALLOCATORS)));
        for root in roots.iter().take(MAX_ALLOCATORS) {
            for run in self.consult(root, Start::Launches(entry.function, Some(&sites)), true).judged {
                let Some(own) = outcome.judged.iter_mut().find(|own| own.span == run.span) else { continue };
                let calls = Vec::from_iter(run.calls.iter().map(Related::of_call));
                for mut finding in run.findings.into_iter().filter(|finding| self.blames_an_allocation(finding)) {
                    finding.extend(&[], calls.clone());
                    own.findings.push(finding);
                }
            }
        }
        let own = outcome.judged.iter_mut().find(|own| own.span == sites[0]);
        own.into_iter()
            .zip(gap)
            .for_each(|(own, gap)| own.checks.push(Check::of_unfollowed_way(gap, entry.function.name_span)));
    }

    /// On the long way from a caller, much is lost of the other tensors. So only what a run shows in a fresh one counts.
    fn blames_an_allocation(&self, finding: &Finding) -> bool {
        let is_allocation = |span: Span| {
            let text = self.workspace.text(span.file).map_or("", |text| text.slice(span.range()));
            holds_any(text.split('(').next().unwrap_or(""), &self.packs.python.allocations)
        };
        !finding.pedantic
            && finding.confidence == Confidence::High
            && is_of_extent(finding)
            && places(finding).into_iter().any(is_allocation)
    }

    fn allocates(&self, entry: &Entry<'a>) -> bool {
        self.own_text(entry).any(|text| holds_any(text, &self.packs.python.allocations))
    }

    /// A script or a test in the same file adds its own sizes, at which a limit that is passed is an error.
    pub fn consult_examples(&self, entry: &Entry<'_>, outcome: &mut Outcome) {
        let is_limit = |finding: &Finding| matches!(finding.rules[..], [Rule::NarrowIndex | Rule::LaunchLimit]);
        if !outcome
            .judged
            .iter()
            .flat_map(|launch| &launch.findings)
            .any(|finding| finding.pedantic && is_limit(finding))
        {
            return;
        }
        let (named, _) = self.names.naming(entry.function, handle(entry), false);
        for example in named.iter().filter(|entry| is_example(entry)).take(MAX_EXAMPLES) {
            for run in self.consult(example, Start::Launches(entry.function, None), true).judged {
                let shown = run.findings.into_iter().filter(|finding| !finding.pedantic && is_limit(finding));
                let own = outcome.judged.iter_mut().find(|own| own.span == run.span);
                own.into_iter().zip([shown]).for_each(|(own, shown)| own.findings.extend(shown));
            }
        }
    }

    /// Adds the contracts of the outermost callers. A private function that they lead to has none of its own.
    pub fn add_outer_contracts(&self, entry: &Entry<'_>, outcome: &mut Outcome) {
        let through =
            self.roots(entry).0.into_iter().map(|root| self.run(&root, Start::Launches(entry.function, None)));
        let through = Vec::from_iter(through.flat_map(|outcome| outcome.judged));
        for own in &mut outcome.judged {
            let outer =
                Vec::from_iter(through.iter().filter(|run| run.span == own.span).flat_map(|run| &run.contracts));
            // One that has lost track of the inputs on the way says less.
            if is_private(entry) && !outer.is_empty() && outer.iter().all(|contract| contract.has_run) {
                own.contracts.clear();
            }
            own.contracts.extend(outer.into_iter().cloned());
        }
    }

    /// The outermost callers within reach.
    pub fn roots(&self, entry: &Entry<'_>) -> Found<'a> {
        let (mut roots, mut seen) = (Vec::new(), FxHashSet::from_iter([entry.function.span]));
        let ((mut level, mut gap), mut circular) = (self.callers(entry), Vec::new());
        for hop in 1..=MAX_HOPS {
            for caller in std::mem::take(&mut level) {
                if seen.len() > MAX_CALLERS {
                    gap = Some(Gap::Limit(Limit::Callers, MAX_CALLERS));
                    roots.push(caller);
                } else if seen.insert(caller.function.span) {
                    // One that is run with its parameters free stands for all of its own callers.
                    let (outer, cut) = if hop < MAX_HOPS { self.callers(&caller) } else { Found::default() };
                    gap = gap.or(cut);
                    if outer.iter().all(|outer| seen.contains(&outer.function.span)) {
                        if outer.is_empty() { &mut roots } else { &mut circular }.push(caller);
                    }
                    level.extend(outer);
                }
            }
        }
        // Callers are found by name, so a module and the function that it wraps may seem to call each other.
        first_roots((if roots.is_empty() { circular } else { roots }, gap))
    }

    fn callers(&self, entry: &Entry<'_>) -> Found<'a> {
        let name = handle(entry);
        let is_importable = entry.around.is_empty() || name != entry.function.name;
        let (mut found, gap) = self.names.naming(entry.function, name, is_importable);
        found.retain(|entry| handle(entry) != name && !is_example(entry) && !self.is_on_device(entry));
        let home = entry.function.span.file;
        for operator in operators::names_of(self.workspace, self.packs, home, name.as_str()) {
            let users = self.names.calling(self.packs, home, Name::new(operator)).unwrap_or_default();
            found.extend(
                users
                    .into_iter()
                    .map(|user| user.entry)
                    .filter(|user| user.function.id() != entry.function.id() && !is_example(user)),
            );
        }
        (found, gap)
    }

    fn own_text(&self, entry: &Entry<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
        own_text(self.workspace.text(entry.function.span.file).map_or("", |text| text.as_str()), entry.function)
    }
}

/// A script, a test and a benchmark show one use, and promise nothing of the others.
pub fn is_example(entry: &Entry<'_>) -> bool {
    let name = entry.function.name.as_str();
    name == SCRIPT || name == "main" || name.starts_with("test") || name.starts_with("bench")
}

fn first_roots((mut roots, gap): Found<'_>) -> Found<'_> {
    let cut = (roots.len() > MAX_ROOTS).then_some(Gap::Limit(Limit::Callers, MAX_ROOTS));
    roots.truncate(MAX_ROOTS);
    (roots, gap.or(cut))
}

/// An unknown check for each caller that was not run, did not get to a launch, or left some of the way to it out.
fn unheard_callers(own: &Judged, roots: &[Entry<'_>], through: &[Outcome]) -> Vec<Check> {
    let mut checks = Vec::new();
    for (index, root) in roots.iter().enumerate() {
        let judged = through.get(index).map_or(&[][..], |outcome| &outcome.judged);
        let runs: Vec<&Judged> = judged.iter().filter(|run| run.span == own.span && !is_unbound(run)).collect();
        if runs.is_empty() {
            checks.push(Check::of_unfollowed_way(Gap::CallerNotFollowed(root.function.name), root.function.name_span));
        }
        checks.extend(runs.iter().flat_map(|run| &run.checks).filter(|check| check.verdict.is_limited()).cloned());
    }
    checks
}

fn count_errors(launch: &Judged) -> usize {
    launch.findings.iter().filter(|finding| !finding.pedantic).count()
}

fn is_unbound(launch: &Judged) -> bool {
    launch.unbound.is_some()
}

fn needs_callers(launch: &Judged) -> bool {
    is_unbound(launch) || launch.findings.iter().any(|finding| !finding.pedantic)
}

/// The bound runs of a launch, by each caller that has any.
fn runs_through<'o>(own: &Judged, through: &'o [Outcome]) -> Vec<Vec<&'o Judged>> {
    let reaches = |run: &&Judged| run.span == own.span && !is_unbound(run);
    through
        .iter()
        .map(|outcome| Vec::from_iter(outcome.judged.iter().filter(reaches)))
        .filter(|runs| !runs.is_empty())
        .collect()
}

/// Whether no further caller is needed for a launch.
fn is_settled(own: &Judged, through: &[Outcome]) -> bool {
    if is_unbound(own) {
        // What the first caller that reaches it cannot bind is mostly worked out on the way, from the machine.
        return through.iter().flat_map(|outcome| &outcome.judged).any(|run| run.span == own.span);
    }
    let callers = &runs_through(own, through);
    let stands = |finding: &Finding| {
        let needs_showing = finding.rules.contains(&Rule::AssumedContiguous) || is_tail(finding) && own.is_specialized;
        (!needs_showing || shown(finding, callers).is_some())
            && callers.iter().any(|runs| !rules_out(runs, own, finding))
    };
    own.findings.iter().filter(|finding| !finding.pedantic).all(stands)
}

/// Whether the simulator has a say in an error.
fn is_for_a_run(finding: &Finding) -> bool {
    !finding.pedantic && !finding.rules.iter().all(|rule| matches!(rule, Rule::NarrowIndex | Rule::IndexWidthMismatch))
}

fn is_of_extent(finding: &Finding) -> bool {
    let is_own = |rule: &Rule| matches!(rule, Rule::OutOfBounds | Rule::LayoutExceedsBuffer | Rule::UnwrittenOutput);
    is_tail(finding) || finding.rules.iter().any(is_own)
}

fn is_tail(finding: &Finding) -> bool {
    finding.rules.iter().any(|rule| matches!(rule, Rule::DroppedTail | Rule::UnguardedTail))
}

/// The first default finding of the callers that has the same cause.
fn shown<'o>(finding: &Finding, callers: &[Vec<&'o Judged>]) -> Option<&'o Finding> {
    callers.iter().flatten().flat_map(|run| &run.findings).find(|other| other.same_cause(finding) && !other.pedantic)
}

fn places(finding: &Finding) -> Vec<Span> {
    finding.related.iter().map(|related| related.span).chain([finding.span]).collect()
}

/// Whether the runs of a launch through one caller pass the check that a finding broke, or never make its access. That a
/// rule had nothing to say there is no evidence.
fn rules_out(runs: &[&Judged], own: &Judged, finding: &Finding) -> bool {
    let places = places(finding);
    let broken = own.checks.iter().filter(|check| check.verdict == Verdict::Violated && places.contains(&check.span));
    let again: Vec<&Check> = broken
        .flat_map(|old| {
            runs.iter()
                .flat_map(|run| &run.checks)
                .filter(|check| check.law == old.law || check.span == old.span && check.pattern == old.pattern)
        })
        .collect();
    let accesses: Vec<&Span> = own.accessed.iter().filter(|access| places.contains(access)).collect();
    let is_dead =
        !accesses.is_empty() && runs.iter().all(|run| accesses.iter().all(|access| !run.accessed.contains(access)));
    // With more to go on, a rule may place the same fault elsewhere.
    let shows = runs
        .iter()
        .flat_map(|run| &run.findings)
        .any(|other| other.rules == finding.rules && (!other.pedantic || other.confidence == Confidence::Low));
    // A run that has lost track of the sizes may meet the fault, and be unsure of it.
    let mut gaps = runs.iter().flat_map(|run| &run.simulation).flat_map(|simulation| &simulation.gaps);
    let shows = shows || gaps.any(|(gap, place)| *gap == Gap::UnsureFault && places.contains(place));
    // A search that ran out of work without meeting the fault leaves an unknown check in the finding's place.
    let gave_up = |check: &Check| matches!(check.verdict, Verdict::Unknown(Gap::Limit(Limit::SearchSteps, _), _));
    // Through a caller, the tensor has its own extent, and the search is for an overrun of that.
    let mut at_access = runs.iter().flat_map(|run| &run.checks).filter(|check| check.span == finding.span);
    let is_searched = finding.rules == [Rule::UnguardedTail] && at_access.any(gave_up);
    !shows && (is_dead || is_searched || again.iter().any(|check| check.verdict.is_decided() || gave_up(check)))
}

/// Adds the calls of each caller that does not rule a finding out, since a change there decides it too.
fn with_calls(mut finding: Finding, own: &Judged, callers: &[Vec<&Judged>]) -> Finding {
    let open = callers.iter().filter(|runs| !rules_out(runs, own, &finding));
    let calls: Vec<Related> = open.flatten().flat_map(|run| &run.calls).map(Related::of_call).collect();
    finding.extend(&[], calls);
    finding
}

/// A launch without the findings that every caller rules out. What autograd hands to a `backward` does not depend on who
/// called `forward`.
fn narrowed(mut own: Judged, callers: &[Vec<&Judged>], is_autograd: bool) -> Judged {
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for finding in own.findings.clone() {
        let shown = shown(&finding, callers);
        if is_tail(&finding) && shown.is_none() && own.is_specialized && !finding.pedantic {
            // The DSL compiles a kernel for its sizes, and the code that chooses those is apt to check them.
            let message = finding.message + " (but none of its callers is seen to pass that)";
            kept.push(Finding { pedantic: true, confidence: Confidence::Low, message, ..finding });
        } else if finding.rules.contains(&Rule::AssumedContiguous) && !finding.pedantic {
            // Whether a tensor may have gaps is up to the callers alone.
            match shown {
                Some(shown) => kept.push(shown.clone()),
                None if callers.is_empty() && is_autograd => kept.push(finding),
                None => kept.push(Finding { pedantic: true, confidence: Confidence::Low, ..finding }),
            }
        } else if !finding.pedantic && !callers.is_empty() && callers.iter().all(|runs| rules_out(runs, &own, &finding))
        {
            dropped.push(finding);
        } else {
            // The outermost caller that shows it is the one for `confirm` to call.
            let call = shown.and_then(|shown| shown.call.clone()).or(finding.call.clone());
            kept.push(with_calls(Finding { call, ..finding }, &own, callers));
        }
    }
    for check in own.checks.iter_mut().filter(|check| check.verdict == Verdict::Violated) {
        let about = |list: &[Finding]| list.iter().any(|finding| places(finding).contains(&check.span));
        if about(&dropped) && !about(&kept) {
            check.verdict = Verdict::Sampled;
        }
    }
    Judged { findings: kept, ..own }
}

//! The callers of a function, in its own file and in others, and what they say of its findings.

use memchr::memmem;

use super::cover::Cover;
use super::functions::{functions, handle, own_text};
use super::{holds_any, holds_launch};
use crate::analysis::launches::{Mentions, Outcome, is_sample};
use crate::checks::{Check, Confidence, Finding, Judged, Verdict};
use crate::contracts::Rule;
use crate::eval::flow::python::{Entry, Start};
use crate::frontend::python::spellings;
use crate::ir::{Name, SCRIPT};
use crate::source::{FileId, Span};

/// How many calls away callers are looked for, in how many files each time, and how many are run.
const MAX_HOPS: usize = 4;
const MAX_USERS: usize = 6;
const MAX_ROOTS: usize = 6;

impl<'a> Cover<'a> {
    /// The functions that name a kernel, in its file and in others.
    pub fn launchers(&self, kernel: &Entry<'_>) -> Vec<Entry<'a>> {
        let (file, name) = (kernel.function.span.file, kernel.function.name);
        let users = if kernel.around.is_empty() { self.users(file, name) } else { Vec::new() };
        std::iter::once(file)
            .chain(users)
            .flat_map(|it| self.naming(it, name))
            .filter(|it| !it.function.traits.kernel || self.may_launch(it) || !self.has_index(it))
            .take(MAX_ROOTS)
            .collect()
    }

    pub fn may_launch(&self, entry: &Entry<'a>) -> bool {
        self.own_text(entry).any(|text| holds_launch(text, &self.packs.python.launches))
    }

    fn has_index(&self, entry: &Entry<'a>) -> bool {
        self.own_text(entry).any(|text| holds_any(text, &self.packs.python.indices))
    }

    /// Drops the findings that every caller rules out, and binds through the callers what could not be bound without.
    pub fn consult_callers(&self, entry: &Entry<'_>, outcome: &mut Outcome) {
        let mut open: Vec<&Judged> = outcome.judged.iter().filter(|it| needs_callers(it)).collect();
        let (roots, mut through) = (if open.is_empty() { Vec::new() } else { self.roots(entry) }, Vec::new());
        for root in &roots {
            let sites: Vec<Span> = open.iter().map(|it| it.span).collect();
            through.push(self.run(root, Start::Launches(entry.function, Some(&sites))));
            open.retain(|it| !is_settled(it, &through));
            if open.is_empty() {
                break;
            }
        }
        for own in std::mem::take(&mut outcome.judged) {
            let callers = runs_through(&own, &through);
            if through.is_empty() || !needs_callers(&own) {
                outcome.judged.push(own);
            } else if is_unbound(&own) && !callers.is_empty() {
                outcome.judged.extend(callers.into_iter().flatten().cloned());
                outcome.entered.extend(through.iter().flat_map(|it| &it.entered));
            } else {
                outcome.judged.push(narrowed(own, &callers, entry.function.name == "backward"));
            }
        }
    }

    /// The outermost callers within reach.
    fn roots(&self, entry: &Entry<'_>) -> Vec<Entry<'a>> {
        let (mut roots, mut seen, mut level) = (Vec::new(), vec![entry.function.span], self.callers(entry));
        for hop in 1..=MAX_HOPS {
            for caller in std::mem::take(&mut level).into_iter().take(2 * MAX_ROOTS) {
                if !seen.contains(&caller.function.span) {
                    seen.push(caller.function.span);
                    let outer = if hop < MAX_HOPS { self.callers(&caller) } else { Vec::new() };
                    if outer.is_empty() { roots.push(caller) } else { level.extend(outer) }
                }
            }
        }
        roots.truncate(MAX_ROOTS);
        roots
    }

    fn callers(&self, entry: &Entry<'_>) -> Vec<Entry<'a>> {
        let (file, name) = (entry.function.span.file, handle(entry));
        let is_reachable = entry.around.is_empty() || name != entry.function.name;
        let users = if is_reachable { self.users(file, name) } else { Vec::new() };
        let mut found: Vec<Entry<'a>> =
            std::iter::once(file).chain(users).flat_map(|it| self.naming(it, name)).collect();
        // A script, a test and a benchmark show one use, and promise nothing of the others.
        let is_example =
            |name: &str| name == SCRIPT || name == "main" || name.starts_with("test") || name.starts_with("bench");
        found.retain(|it| handle(it) != name && !is_example(it.function.name.as_str()));
        found
    }

    /// The other files that import a name.
    fn users(&self, file: FileId, name: Name) -> Vec<FileId> {
        let Some(path) = self.workspace.path(file) else { return Vec::new() };
        let mentions = Mentions::of_python(self.workspace);
        let paths = mentions.files(name.as_str(), path).map(|it| it.0).filter(|it| is_sample(path) || !is_sample(it));
        let borrows = |&user: &FileId| {
            let own =
                |it: &super::Module| it.outline.anywhere(name).any(|it| it.1.kind != crate::ir::DeclKind::Variable);
            user != file && self.workspace.module(user).is_ok_and(|it| !own(it)) && !self.naming(user, name).is_empty()
        };
        paths.take(4 * MAX_USERS).map(|it| self.workspace.id(it)).filter(borrows).take(MAX_USERS).collect()
    }

    /// The functions of a file whose own code holds a name, or one that it is imported as.
    fn naming(&self, file: FileId, name: Name) -> Vec<Entry<'a>> {
        let mut found = self.workspace.module(file).map(|it| functions(&it.outline)).unwrap_or_default();
        let (whole, renaming) = (self.workspace.text(file).map_or("", |it| it.as_str()), format!("{name} as "));
        let places = memmem::find_iter(whole.as_bytes(), &renaming);
        let renamed = places.filter_map(|at| spellings(&whole[at + renaming.len()..]).next());
        let wanted: Vec<_> = renamed.chain([name.as_str()]).map(|it| (it, memmem::Finder::new(it))).collect();
        let names = |text: &str| {
            wanted.iter().any(|(name, it)| it.find(text.as_bytes()).is_some() && spellings(text).any(|it| it == *name))
        };
        found.retain(|it| it.function.name != name && self.own_text(it).any(names));
        found
    }

    fn own_text(&self, entry: &Entry<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
        own_text(self.workspace.text(entry.function.span.file).map_or("", |it| it.as_str()), entry.function)
    }
}

fn is_unbound(launch: &Judged) -> bool {
    launch.lines.iter().any(|it| it.starts_with("no term"))
}

fn needs_callers(launch: &Judged) -> bool {
    is_unbound(launch) || launch.findings.iter().any(|it| !it.pedantic || is_hunch(it))
}

/// The bound runs of a launch, by each caller that has any.
fn runs_through<'o>(own: &Judged, through: &'o [Outcome]) -> Vec<Vec<&'o Judged>> {
    let reaches = |it: &&Judged| it.span == own.span && !is_unbound(it);
    through.iter().map(|it| Vec::from_iter(it.judged.iter().filter(reaches))).filter(|it| !it.is_empty()).collect()
}

/// Whether no further caller is needed for a launch.
fn is_settled(own: &Judged, through: &[Outcome]) -> bool {
    if is_unbound(own) {
        // What the first caller that reaches it cannot bind is mostly worked out on the way, from the machine.
        return through.iter().flat_map(|it| &it.judged).any(|it| it.span == own.span);
    }
    let callers = &runs_through(own, through);
    let stands = |finding: &Finding| {
        let needs_showing = finding.rules.contains(&Rule::AssumedContiguous) || is_tail(finding) && own.is_specialized;
        (!needs_showing || shown(finding, callers).is_some())
            && (finding.pedantic || callers.iter().any(|it| !rules_out(it, own, finding)))
    };
    own.findings.iter().filter(|it| !it.pedantic || is_hunch(it)).all(stands)
}

fn is_tail(finding: &Finding) -> bool {
    finding.rules.iter().any(|it| matches!(it, Rule::DroppedTail | Rule::UnguardedTail))
}

/// The first default finding of the callers that has the same cause.
fn shown<'o>(finding: &Finding, callers: &[Vec<&'o Judged>]) -> Option<&'o Finding> {
    callers.iter().flatten().flat_map(|it| &it.findings).find(|it| it.same_cause(finding) && !it.pedantic)
}

/// Whether a finding takes a tensor for a gradient by its name alone.
fn is_hunch(finding: &Finding) -> bool {
    finding.rules == [Rule::AssumedContiguous] && finding.confidence == Confidence::Low
}

fn places(finding: &Finding) -> Vec<Span> {
    finding.related.iter().map(|it| it.span).chain([finding.span]).collect()
}

/// Whether the runs of a launch through one caller pass the check that a finding broke, or never make its access. That a
/// rule had nothing to say there is no evidence.
fn rules_out(runs: &[&Judged], own: &Judged, finding: &Finding) -> bool {
    let places = places(finding);
    let broken = own.checks.iter().filter(|it| it.verdict == Verdict::Violated && places.contains(&it.span));
    let again: Vec<&Check> = broken
        .flat_map(|old| {
            runs.iter().flat_map(|it| &it.checks).filter(|it| {
                it.law == old.law || it.span == old.span && it.law.rsplit('`').next() == old.law.rsplit('`').next()
            })
        })
        .collect();
    let accesses: Vec<&Span> = own.accessed.iter().filter(|it| places.contains(it)).collect();
    let is_dead = !accesses.is_empty() && runs.iter().all(|run| accesses.iter().all(|it| !run.accessed.contains(it)));
    // With more to go on, a rule may place the same fault elsewhere.
    let shows = runs
        .iter()
        .flat_map(|it| &it.findings)
        .any(|it| it.rules == finding.rules && (!it.pedantic || it.confidence == Confidence::Low));
    !shows && (is_dead || again.iter().any(|it| it.verdict.is_decided()))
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
        } else if finding.rules.contains(&Rule::AssumedContiguous) && (!finding.pedantic || is_hunch(&finding)) {
            // Whether a tensor may have gaps is up to the callers alone.
            match shown {
                Some(shown) => kept.push(shown.clone()),
                None if callers.is_empty() && is_autograd => kept.push(finding),
                None => kept.push(Finding { pedantic: true, confidence: Confidence::Low, ..finding }),
            }
        } else if !finding.pedantic && !callers.is_empty() && callers.iter().all(|it| rules_out(it, &own, &finding)) {
            dropped.push(finding);
        } else {
            kept.push(finding);
        }
    }
    for check in own.checks.iter_mut().filter(|it| it.verdict == Verdict::Violated) {
        let about = |list: &[Finding]| list.iter().any(|it| places(it).contains(&check.span));
        if about(&dropped) && !about(&kept) {
            check.verdict = Verdict::Sampled;
        }
    }
    Judged { findings: kept, ..own }
}

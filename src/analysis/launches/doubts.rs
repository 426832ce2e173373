//! Makes warnings of the errors that code which was not followed is likely to rule out, and of those in dead code.

use super::cover::Cover;
use super::functions::handle;
use crate::analysis::bindings;
use crate::analysis::python::Wrapper;
use crate::analysis::workspace::mentions::Mentions;
use crate::findings::{Confidence, Finding, Kind, Status};
use crate::host::Entry;
use crate::ir::{BinaryOp, Decl, DeclKind, Expr, ExprKind, Name};
use crate::kernels::Judged;
use crate::packs::Rule;
use crate::source::{FileId, is_header};

impl<'a> Cover<'a> {
    /// For a function that was run with its parameters free.
    pub(super) fn doubt_free_run(&self, file: FileId, entry: &Entry<'a>, judged: &mut [Judged]) {
        let is_open = |judged: &[Judged], test: &dyn Fn(Kind, &Finding) -> bool| {
            judged.iter().any(|run| run.findings.iter().any(|finding| !finding.pedantic && test(run.kind, finding)))
        };
        if !entry.on_device && is_open(judged, &is_tail) && self.has_caller_with_remainder(file, entry) {
            doubt(judged, &is_tail, "a caller that could not be followed tests a remainder");
        }
        if is_open(judged, &rests_on_open_sizes) && self.has_unknown_users(entry) {
            doubt(judged, &rests_on_open_sizes, "its sizes come from code that was not followed");
        }
        // No run is made of a method in device code that no kernel leads to, and its object has the sizes.
        let is_wrap = |_: Kind, finding: &Finding| finding.rules == [Rule::NarrowIndex];
        if entry.on_device && !entry.function.traits.kernel && !entry.classes.is_empty() {
            doubt(judged, &is_wrap, "its sizes come from code that was not followed");
        }
        if is_open(judged, &|_, _| true) && bindings::is_out_of_reach(self.workspace, self.packs, entry.function) {
            doubt(judged, &|_, _| true, &format!("nothing calls or binds `{}`", entry.function.name));
        }
        // Outside its branches, a variant adds nothing to the plain run, which has the callers in other files.
        let is_plain = |_: Kind, finding: &Finding| {
            let mut places = finding.related.iter().map(|related| related.span).chain([finding.span]);
            !self.branches.is_empty() && !places.any(|place| self.branches.iter().any(|branch| branch.overlaps(place)))
        };
        if !entry.on_device && is_open(judged, &is_plain) && !self.graph.users(file, entry).files.is_empty() {
            doubt(judged, &is_plain, "its callers in other files were not followed with these `#if` branches");
        }
        if !entry.on_device && is_open(judged, &is_of_sizes) {
            self.doubt_by_main(file, entry, judged);
        }
    }

    /// A `main` covers the functions of its own program. A launch to which it gives fixed sizes is judged at those.
    fn doubt_by_main(&self, file: FileId, entry: &Entry<'a>, judged: &mut [Judged]) {
        let functions = self.graph.functions(file);
        let main =
            functions.iter().find(|main| main.function.name == "main" && main.function.id() != entry.function.id());
        let Some(main) = main.filter(|_| !self.is_offered(file, entry)) else { return };
        let program = self.outcome(file, main);
        for run in judged {
            let is_sound = |own: &Judged| {
                own.simulation
                    .as_ref()
                    .is_some_and(|simulation| simulation.status != Status::NotRun && simulation.is_fixed)
                    && own.findings.iter().filter(|finding| is_of_sizes(own.kind, finding)).all(is_unchecked_limit)
            };
            let mut own = program.judged.iter().filter(|own| own.span == run.span).peekable();
            if own.peek().is_some() && own.all(is_sound) {
                doubt(std::slice::from_mut(run), &is_of_sizes, "`main` passes no such sizes");
            }
        }
    }

    /// Whether other programs can call a function: a header declares it, or another file uses it.
    fn is_offered(&self, file: FileId, entry: &Entry<'a>) -> bool {
        let declares = |header: FileId| {
            self.graph.outline(header).is_some_and(|outline| outline.anywhere(handle(entry)).next().is_some())
        };
        let mut headers = self.workspace.closure([file]).into_iter().filter(|&header| header != file);
        headers.any(declares) || !self.graph.users(file, entry).files.is_empty()
    }

    fn has_caller_with_remainder(&self, file: FileId, entry: &Entry<'a>) -> bool {
        [file].into_iter().chain(self.graph.users(file, entry).files).any(|user| {
            let callers = self.graph.callers(user, entry);
            // In another file, the test may be any number of calls further out.
            let is_on_the_way = |tester: &Entry<'_>| {
                callers.iter().any(|caller| user != self.file || caller.function.id() == tester.function.id())
            };
            self.graph.naming(user, Name::new("%")).iter().any(is_on_the_way) && self.can_see(user, file, entry)
        })
    }

    /// Whether a file may mean a function of `home` by its name. A free one takes a declaration.
    fn can_see(&self, user: FileId, home: FileId, entry: &Entry<'a>) -> bool {
        let name = entry.function.name;
        let is_its = |decl: &Decl| decl.kind == DeclKind::Function && !decl.traits.defined;
        let declares = |header: FileId| {
            header == home
                || self.graph.outline(header).is_some_and(|outline| outline.named(entry.namespace, name).any(is_its))
        };
        name != handle(entry) || self.workspace.closure([user]).into_iter().any(declares)
    }

    /// Whether a function takes its sizes from an object, or is named anywhere but in its definition and in headers.
    fn has_unknown_users(&self, entry: &Entry<'a>) -> bool {
        let (name, file) = (handle(entry), entry.function.span.file);
        let Some(path) = self.workspace.path(file) else { return false };
        !entry.classes.is_empty()
            || name != entry.function.name
            || self.workspace.repeats(file, name)
            || Mentions::of(self.workspace)
                .files(name.as_str(), path)
                .any(|(other, _)| other != path && !is_header(other))
    }
}

/// A wrapper's object may have been set up only for the sizes that work, and no run links the two.
pub fn by_wrappers(wrappers: &[Wrapper<'_>], judged: &mut [Judged]) {
    let classes = wrappers.iter().flat_map(|wrapper| &wrapper.entry.around);
    if classes.flat_map(|class| class.members_named(Name::new("__init__"))).any(tests_remainder) {
        doubt(judged, &is_tail, "the class of its wrapper tests a remainder");
    }
}

fn doubt(judged: &mut [Judged], is_doubted: &dyn Fn(Kind, &Finding) -> bool, reason: &str) {
    for run in judged {
        for finding in run.findings.iter_mut().filter(|finding| !finding.pedantic && is_doubted(run.kind, finding)) {
            (finding.pedantic, finding.confidence) = (true, Confidence::Low);
            finding.message += &format!(" (but {reason})");
        }
    }
}

fn is_tail(_: Kind, finding: &Finding) -> bool {
    finding.rules.iter().any(|rule| matches!(rule, Rule::DroppedTail | Rule::UnguardedTail | Rule::MisalignedAccess))
}

/// A fault that comes at some sizes only, and that a run at fixed sizes would show.
fn is_of_sizes(kind: Kind, finding: &Finding) -> bool {
    is_tail(kind, finding)
        || kind == Kind::Launch
            && matches!(finding.rules[..], [Rule::OutOfBounds | Rule::LaunchLimit | Rule::ByteCount])
}

/// It is about sizes that no run of the program has.
fn is_unchecked_limit(finding: &Finding) -> bool {
    finding.pedantic && finding.rules == [Rule::LaunchLimit]
}

/// A fault in a buffer that is no tensor, or a wrap in host code, where nothing bounds the sizes.
fn rests_on_open_sizes(kind: Kind, finding: &Finding) -> bool {
    let is_unshown = finding.confidence < Confidence::High;
    match finding.rules[..] {
        [Rule::NarrowIndex] => kind == Kind::Host || is_unshown,
        _ => is_unshown && is_tail(kind, finding),
    }
}

fn tests_remainder(function: &Decl) -> bool {
    let mut is_found = false;
    let mut visit = |expr: &Expr| {
        is_found |= matches!(&expr.kind, ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, left, _)
            if matches!(left.kind, ExprKind::Binary(BinaryOp::Rem, ..)));
    };
    function.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
    is_found
}

//! Which instances of a launch are run. Dispatch macros multiply them, and most differ only in how they combine values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Flow;
use super::scope::Entity;
use crate::ir::Decl;
use crate::source::Span;

/// A launch is run this often whatever its instances are.
const FREE_RUNS: usize = 2;

/// By launch and kernel.
#[derive(Default)]
pub struct Instances(FxHashMap<(Span, usize), Seen>);

#[derive(Default)]
struct Seen {
    /// The numbers of its runs.
    runs: Vec<usize>,
    /// Each template argument by its place, and each call on the way.
    arguments: FxHashSet<(usize, String)>,
    calls: FxHashSet<Span>,
}

impl<'a> Flow<'a, '_> {
    /// Counts an instance, and says whether it has a template argument, or comes through a call, that none before it did.
    pub(super) fn is_new_instance(&mut self, launch: Span, kernel: &Decl, arguments: &[Entity<'a>]) -> bool {
        let spelled: Vec<String> = arguments.iter().map(|it| self.spell_arguments(std::slice::from_ref(it))).collect();
        let (seen, next) = (self.instances.0.entry((launch, kernel.id())).or_default(), self.trace.runs.len());
        // The runs in a loop's first round may have been undone.
        let stands =
            |&run: &usize| self.trace.runs.get(run).and_then(|it| it.launch).is_some_and(|it| it.span == launch);
        if !seen.runs.iter().all(stands) {
            *seen = Seen::default();
        }
        let known = seen.arguments.len() + seen.calls.len();
        seen.arguments.extend(spelled.into_iter().enumerate());
        seen.calls.extend(self.stack.iter().map(|it| it.1));
        let is_new = seen.runs.len() < FREE_RUNS || seen.arguments.len() + seen.calls.len() > known;
        seen.runs.extend(is_new.then_some(next));
        is_new
    }
}

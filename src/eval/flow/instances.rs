//! Which instances of a launch are run. Dispatch macros multiply them, and most differ only in how they combine values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Flow;
use super::scope::Entity;
use crate::ir::Decl;
use crate::source::Span;

const BRIEF_INSTANCES: usize = 2;

/// Which launches of a trace are run.
#[derive(Default)]
pub enum Choice {
    #[default]
    All,
    /// Each with few instances, since the same code with other `#if` branches has been run with more.
    Briefly,
    Only(Vec<Span>),
}

#[derive(Default)]
pub struct Instances {
    pub choice: Choice,
    /// By launch and kernel.
    seen: FxHashMap<(Span, usize), Seen>,
}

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
        let most = match &self.instances.choice {
            Choice::Only(sites) if !sites.contains(&launch) => return false,
            Choice::Briefly => BRIEF_INSTANCES,
            _ => usize::MAX,
        };
        let spelled: Vec<String> = arguments.iter().map(|it| self.spell_arguments(std::slice::from_ref(it))).collect();
        let (seen, runs) = (self.instances.seen.entry((launch, kernel.id())).or_default(), &self.trace.runs);
        // The runs in a loop's first round may have been undone.
        if !seen.runs.iter().all(|&it| runs.get(it).and_then(|it| it.launch).is_some_and(|it| it.span == launch)) {
            *seen = Seen::default();
        }
        let known = seen.arguments.len() + seen.calls.len();
        seen.arguments.extend(spelled.into_iter().enumerate());
        seen.calls.extend(self.stack.iter().map(|it| it.1));
        let is_new = seen.runs.is_empty() || seen.runs.len() < most && seen.arguments.len() + seen.calls.len() > known;
        seen.runs.extend(is_new.then_some(runs.len()));
        is_new
    }
}

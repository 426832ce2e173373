//! Which instances of a launch are run. Dispatch macros multiply them, and most differ only in how they combine values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::value::scope::Entity;
use super::value::{Argument, Place, Value};
use super::{BufferId, Flow, GuardKind, Launch, NodeId};
use crate::ir::Decl;
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Form, Role};

/// After this many instances of a launch, no further one is started once they have taken this many steps.
const SURE_INSTANCES: usize = 3;
const LAUNCH_STEPS: usize = 20_000;

/// Which launches of a trace are run.
#[derive(Clone, Default)]
pub enum Choice {
    #[default]
    All,
    /// Each with one instance, since the same code with other `#if` branches has been run with more.
    Briefly,
    Only(Vec<Span>),
}

#[derive(Default)]
pub struct Instances {
    pub choice: Choice,
    /// Where the lambdas that are being run were called.
    pub lambdas: Vec<Span>,
    /// By launch and kernel.
    seen: FxHashMap<(Span, usize), Seen>,
}

#[derive(Default)]
struct Seen {
    /// The numbers of its runs.
    runs: Vec<usize>,
    steps: usize,
    traits: FxHashSet<Trait>,
    combinations: FxHashSet<Vec<Trait>>,
}

/// What may tell one instance from another. Arguments are listed with their places.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Trait {
    TemplateArgument(usize, String),
    Number(usize, Form),
    Pointer(usize, BufferId, Form),
    /// On the way to the launch.
    Call(Span),
    Branch(Form),
}

impl<'a> Flow<'a, '_> {
    /// Counts an instance, and says whether to run it: it must have a trait that none before it had.
    pub(super) fn is_new_instance(
        &mut self,
        launch: &Launch,
        kernel: &Decl,
        template: &[Entity<'a>],
        args: &[Argument<'a>],
    ) -> bool {
        let most = match &self.instances.choice {
            Choice::Only(sites) if !sites.contains(&launch.span) => {
                self.expose_temporaries(args);
                return false;
            }
            Choice::Briefly => 1,
            _ => usize::MAX,
        };
        let traits = self.traits(launch, template, args);
        let (seen, runs) = (self.instances.seen.entry((launch.span, kernel.id())).or_default(), &self.trace.runs);
        // The runs in a loop's first round may have been undone.
        if !seen
            .runs
            .iter()
            .all(|&index| runs.get(index).and_then(|run| run.launch).is_some_and(|earlier| earlier.span == launch.span))
        {
            *seen = Seen::default();
        }
        if !seen.combinations.insert(traits.clone()) {
            return false;
        }
        let known = seen.traits.len();
        let has_new_pointer =
            traits.iter().any(|candidate| matches!(candidate, Trait::Pointer(..)) && !seen.traits.contains(candidate));
        seen.traits.extend(traits);
        let gap = if seen.runs.len() >= most {
            Gap::Limit(Limit::Instances, most)
        } else if seen.runs.len() >= SURE_INSTANCES && seen.steps >= LAUNCH_STEPS {
            Gap::Limit(Limit::InstanceSteps, LAUNCH_STEPS)
        } else if !seen.runs.is_empty() && seen.traits.len() == known {
            Gap::Combination
        } else {
            seen.runs.push(runs.len());
            return true;
        };
        self.skip_for(Some(launch.span), gap, launch.span);
        if has_new_pointer {
            self.expose_temporaries(args);
        }
        false
    }

    /// A launch that is not run may write whatever it is handed.
    fn expose_temporaries(&mut self, args: &[Argument<'a>]) {
        for (place, _) in args {
            if let Place::Temporary(value) = place {
                self.expose(value, false);
            }
        }
    }

    pub(super) fn note_instance(&mut self, launch: Span, kernel: &Decl, steps: usize) {
        self.instances.seen.entry((launch, kernel.id())).and_modify(|seen| seen.steps += steps);
    }

    fn traits(&self, launch: &Launch, template: &[Entity<'a>], args: &[Argument<'a>]) -> Vec<Trait> {
        // What could not be followed is new each time, and says nothing.
        let known =
            |node: NodeId| Some(self.trace[node].form).filter(|&form| !self.trace.algebra.has(form, Role::Opaque));
        let passed = args.iter().enumerate().filter_map(|(place, (argument, _))| match argument {
            Place::Temporary(Value::Int(node)) => Some(Trait::Number(place, known(*node)?)),
            Place::Temporary(Value::Pointer(pointer)) => {
                Some(Trait::Pointer(place, pointer.buffer, known(pointer.offset)?))
            }
            _ => None,
        });
        // The sizes of a template's launch follow from its arguments.
        let sizes = launch.grid.into_iter().chain(launch.block).chain([launch.shared]).filter(|_| template.is_empty());
        let sizes = sizes.zip(args.len()..).filter_map(|(size, place)| Some(Trait::Number(place, known(size)?)));
        let spelled = template.iter().map(|argument| self.spell_arguments(std::slice::from_ref(argument))).enumerate();
        let spelled = spelled.map(|(place, spelling)| Trait::TemplateArgument(place, spelling));
        let calls =
            self.stack.iter().map(|(_, span)| span).chain(&self.instances.lambdas).map(|&span| Trait::Call(span));
        // A macro makes one launch of all its uses, each in its own branch.
        let mut guards = self.trace.path(self.control.path).map(|(_, guard)| guard);
        let branch = guards.find(|guard| guard.kind == GuardKind::Branch).map(|guard| guard.condition);
        let branch = branch.filter(|&condition| !self.trace.algebra.has(condition, Role::Opaque));
        passed.chain(sizes).chain(spelled).chain(calls).chain(branch.map(Trait::Branch)).collect()
    }
}

//! Executes host code, launches and kernels with no concrete values, to the accesses of one generic thread.
//!
//! Such code leans on headers that are seldom in reach, so nothing here fails. What cannot be found or followed becomes
//! a symbol whose role says so, and the checks refuse to rest a witness on it. Both sides of a branch are run and merged,
//! and a loop's body is run once, for a symbolic count.

mod arithmetic;
mod builtins;
mod call;
mod classes;
mod closures;
mod contents;
mod control;
mod cute;
mod doubling;
mod expr;
mod gaps;
mod globals;
mod handover;
mod idle;
mod instances;
mod launch;
mod lifetime;
mod lists;
mod loops;
mod meanings;
mod memory;
mod names;
mod objects;
mod overloads;
pub mod python;
mod ranges;
mod readings;
mod repetition;
mod shapes;
mod shorten;
mod stmt;
mod strings;
mod templates;
mod tensors;
mod things;
mod trace;
mod turns;
mod types;
mod unfollowed;
mod value;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use handover::{Formula, HandedBuffer, Handover, Language, Symbolic};
pub use instances::Choice;
pub use meanings::Told;
pub use trace::*;

use crate::ir::{Decl, Expr, Name, Param};
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::Algebra;
use value::scope::{Entity, Scope};
use value::{Argument, Function, Ty, Value};

/// The steps that one entry point may take, one kernel within it, and one helper that leads to no launch.
const ROOT_STEPS: usize = 600_000;
const KERNEL_STEPS: usize = 60_000;
const HELPER_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 600;

/// A declaration with the namespace that holds it.
pub type Declared<'a> = (Name, &'a Decl);

/// What the code can see, and what the packs say of it.
pub trait Library<'a> {
    /// The declarations of a name, in every namespace.
    fn declared(&self, name: Name) -> Rc<[Declared<'a>]>;
    /// The definitions of a function that is declared here and compiled in another file.
    fn defined_elsewhere(&self, name: Name) -> Rc<[Declared<'a>]>;
    /// The namespace in which a pack declares a name for kernels, if host code does not read that namespace.
    fn hidden_home(&self, _: Name) -> Option<Name> {
        None
    }
    /// Whether a file is compiled by itself, and is no header.
    fn is_source(&self, _: crate::source::FileId) -> bool {
        false
    }
    /// The source text at a place.
    fn text(&self, _: Span) -> Option<&'a str> {
        None
    }
    /// What a pack says that a call, a member or a name means.
    fn meaning(&self, key: &str) -> Option<Told<'a>>;
    /// Whether a call of this name makes a function callable from Python.
    fn is_binding(&self, _: &str) -> bool {
        false
    }
    fn leads_to_launch(&self, function: &'a Decl) -> bool;
    /// The conditions that comments in or before a function promise, each with the start of its line.
    fn assumptions(&self, function: &'a Decl) -> Vec<(u32, &'a Expr)>;
}

/// A function to start from, with the classes around it, outermost first.
#[derive(Clone)]
pub struct Entry<'a> {
    pub namespace: Name,
    pub classes: Vec<&'a Decl>,
    pub function: &'a Decl,
    /// Whether it runs on the device, with no launch to bind it.
    pub on_device: bool,
}

struct Flow<'a, 'l> {
    library: &'l dyn Library<'a>,
    trace: Trace<'a>,
    scope: Rc<Scope<'a>>,
    slots: Vec<(Value<'a>, Ty<'a>)>,
    /// What each slot held before it was last written, for a branch to undo.
    trail: Vec<(usize, Value<'a>)>,
    control: control::Control<'a>,
    things: things::Things<'a>,
    classes: classes::Classes<'a>,
    meanings: FxHashMap<(meanings::Usage, usize), Option<Rc<meanings::Prepared<'a>>>>,
    globals: names::Globals<'a>,
    /// How many of the first slots hold variables that are outside all functions.
    global_count: usize,
    /// Whether a function was not followed, which may have run any other.
    has_lost_a_call: bool,
    /// The slots among those of the static variables of functions.
    statics: FxHashMap<Span, value::Place<'a>>,
    python: python::State<'a, 'l>,
    homes: FxHashMap<BufferId, memory::Home<'a>>,
    /// The tensor maps that buffers hold.
    uploads: FxHashMap<BufferId, Value<'a>>,
    /// The parameter that holds the gradients, if the entry point is a `backward` in C++.
    gradients: Option<Name>,
    /// The ranks and axes of this reading, and what it learns for the next.
    chosen: readings::Chosen,
    notes: readings::Notes,
    /// The variables that hold the sizes of a tensor, or its strides.
    listed: FxHashMap<(TensorId, bool), value::Place<'a>>,
    /// The address of each local array that was used, by its place.
    arrays: FxHashMap<(usize, Vec<value::Key>), value::Pointer<'a>>,
    device: Option<launch::Device<'a>>,
    /// The functions being run, each with the place that called it.
    stack: Vec<(&'a Decl, Span)>,
    visits: FxHashMap<(Span, u64), usize>,
    /// The string literals that were met, each with its place among them.
    strings: FxHashMap<&'a str, usize>,
    instances: instances::Instances,
    idle: idle::Idle,
    loops: loops::Assigned,
    assumptions: Vec<(u32, &'a Expr)>,
    /// The last place in the user's own code, which stands for any place in a pack.
    site: Span,
    /// Whether accesses go unrecorded, as in the operand of `sizeof`.
    quiet: bool,
    steps: usize,
    limit: usize,
    depth: usize,
}

/// Runs a function with every parameter free.
pub fn traces<'a>(library: &dyn Library<'a>, entry: &Entry<'a>, choice: &Choice) -> Vec<Trace<'a>> {
    readings::readings(|chosen| {
        let mut flow = Flow::new(library, entry.function, entry.namespace);
        (flow.instances.choice, flow.chosen) = (choice.clone(), chosen);
        flow.run_from_entry(entry, None);
        flow.into_reading()
    })
}

/// Runs an instance of a function. `None` if it is another overload's, or if open types, which start as floats, stand for it.
pub fn trace_instance<'a>(
    library: &dyn Library<'a>,
    entry: &Entry<'a>,
    instance: &'a Decl,
) -> Option<Result<Trace<'a>, Gap>> {
    let mut flow = Flow::new(library, entry.function, entry.namespace);
    let Some(arguments) = flow.arguments_of(entry.function, instance)? else { return Some(Err(Gap::Instantiation)) };
    let is_usual = |argument: &Entity<'a>| matches!(argument, Entity::Type(Ty::Float(32)));
    (!arguments.iter().all(is_usual)).then(|| {
        flow.run_from_entry(entry, Some(arguments));
        Ok(flow.trace)
    })
}

impl<'a, 'l> Flow<'a, 'l> {
    fn new(library: &'l dyn Library<'a>, function: &'a Decl, namespace: Name) -> Flow<'a, 'l> {
        let mut slots = Vec::with_capacity(1 << 15);
        slots.resize(globals::MAX_GLOBALS, Default::default());
        Flow {
            library,
            trace: Trace::new(function),
            scope: Scope::of_namespace(namespace),
            slots,
            trail: Vec::new(),
            control: control::Control::default(),
            things: things::Things::default(),
            classes: classes::Classes::default(),
            meanings: FxHashMap::default(),
            globals: names::Globals::default(),
            global_count: 0,
            has_lost_a_call: false,
            statics: FxHashMap::default(),
            python: python::State::default(),
            homes: FxHashMap::default(),
            uploads: FxHashMap::default(),
            gradients: None,
            chosen: readings::Chosen::default(),
            notes: readings::Notes::default(),
            listed: FxHashMap::default(),
            arrays: FxHashMap::default(),
            device: None,
            stack: Vec::new(),
            visits: FxHashMap::default(),
            strings: FxHashMap::default(),
            idle: idle::Idle::default(),
            instances: instances::Instances::default(),
            loops: loops::Assigned::default(),
            assumptions: Vec::new(),
            site: function.name_span,
            quiet: false,
            steps: 0,
            limit: ROOT_STEPS,
            depth: 0,
        }
    }

    fn run_from_entry(&mut self, entry: &Entry<'a>, arguments: Option<Vec<Entity<'a>>>) {
        if entry.on_device {
            self.limit = KERNEL_STEPS;
        }
        self.enter(entry, arguments);
        if self.is_spent() && !entry.on_device {
            self.lose_track(self.spent_limit(), entry.function.name_span);
        }
    }

    fn enter(&mut self, entry: &Entry<'a>, arguments: Option<Vec<Entity<'a>>>) {
        let (decl, mut this) = (entry.function, None);
        let owner = decl.name.as_str().split_once("::").map(|(owner, _)| self.library.declared(Name::new(owner)));
        let owner = owner.and_then(|found| found.iter().map(|(_, decl)| *decl).find(|decl| !decl.members.is_empty()));
        for class in entry.classes.iter().copied().chain(owner) {
            let class = self.free_instance(class);
            let object = match entry.on_device || decl.traits.is_static {
                true => self.parameter("", &Ty::Class(Rc::clone(&class)), decl.name_span),
                false => self.free_object(&class, decl),
            };
            this = Some(self.new_slot(object, Ty::Class(Rc::clone(&class))));
            self.scope = Scope::of_class(&class, None);
        }
        let arguments = arguments.unwrap_or_else(|| self.free_arguments(decl));
        let function = Function { decl, scope: Rc::clone(&self.scope) };
        self.scope = self.with_arguments(&function.scope, &decl.head().template, &arguments);
        let args = self.free_parameters(decl.params());
        if entry.on_device {
            self.run_unlaunched(&function, &arguments, this, args);
        } else {
            self.invoke(&function, &arguments, this, args, decl.name_span);
        }
    }

    fn free_parameters(&mut self, params: &'a [Param]) -> Vec<Argument<'a>> {
        let free = |param: &'a Param| {
            let ty = self.resolve(&param.ty);
            let value = self.parameter(param.name.as_str(), &ty, param.span);
            (self.new_slot(value, ty), param.span)
        };
        params.iter().filter(|param| !param.variadic).map(free).collect()
    }

    fn spent_limit(&self) -> Gap {
        match self.trace.algebra.is_crowded() {
            true => Gap::Limit(Limit::Formulas, Algebra::MAX_ATOMS),
            false => Gap::Limit(Limit::HostSteps, ROOT_STEPS),
        }
    }

    /// Counts a step, and says whether there is budget for it.
    fn step(&mut self) -> bool {
        self.steps += 1;
        self.steps < self.limit && self.depth < MAX_DEPTH && !self.trace.algebra.is_crowded()
    }

    fn is_spent(&self) -> bool {
        self.steps >= self.limit || self.trace.algebra.is_crowded()
    }

    /// Runs `work` one level deeper, unless that is past a limit.
    #[inline]
    fn nested<T>(&mut self, otherwise: T, work: impl FnOnce(&mut Self) -> T) -> T {
        if !self.step() {
            self.note_nesting();
            return otherwise;
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn here(&self, span: Span) -> Span {
        if span.is_in_pack() { self.site } else { span }
    }

    fn within<T>(&mut self, scope: Rc<Scope<'a>>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    /// Runs `work` for its value alone: it leaves no access, condition or assignment behind.
    fn quietly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.isolated(|flow| {
            let (quiet, mark) = (std::mem::replace(&mut flow.quiet, true), flow.mark());
            flow.control.live = true;
            let result = work(flow);
            flow.rewind(&mark);
            flow.quiet = quiet;
            result
        })
    }
}

//! Python on the same executor: its names, calls and containers, and the kernels that Triton and the CuTe DSL make of it.
//!
//! Branches, integers, pointers, tensors and layouts are those of C++, so a trace looks the same to every rule. Libraries
//! are stand-in modules from the packs, whose functions end in the words of `words`.

mod attributes;
mod call;
mod containers;
mod counts;
mod dsl;
mod entry;
mod expr;
mod foreign;
mod handover;
mod lanes;
mod launch;
mod loops;
mod merge;
mod names;
mod operators;
mod pointers;
mod probe;
mod results;
mod stmt;
mod texts;
mod torch;
mod triton;
mod tuning;
mod views;
mod words;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::readings::{Reading, readings};
pub(super) use super::value::python::Object;
pub use foreign::Foreign;

use super::meanings::Told;
use super::value::python::Dialect;
use super::value::scope::{Frame, Scope};
use super::value::{ThingId, Value};
use super::{Choice, Declared, Flow, Library, NodeId, TensorId, Trace};
use crate::ir::{Decl, Expr, Name, Stmt};
use crate::source::{FileId, Span};
use crate::symbolic::Form;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ModuleId {
    Pack(Name),
    File(FileId),
}

/// What the code can import.
pub trait Modules<'a> {
    /// The module that a dotted path leads to from a file.
    fn find(&self, from: FileId, path: Name) -> Option<ModuleId>;
    fn declared(&self, module: ModuleId, name: Name) -> Vec<&'a Decl>;
    /// The Python function that is registered as an operator of this name.
    fn operator(&self, from: FileId, name: &str) -> Option<(ModuleId, Name)>;
    /// The conditions that comments in or before a function promise, each with the start of its line.
    fn assumptions(&self, function: &'a Decl) -> Vec<(u32, &'a Expr)>;
}

/// A function to start from, with the classes and functions around it, outermost first.
#[derive(Clone)]
pub struct Entry<'a> {
    pub around: Vec<&'a Decl>,
    pub function: &'a Decl,
}

#[derive(Clone, Copy, Default)]
pub enum Start<'a> {
    /// Only the launches that are written in this function are run. If some are listed, only those are, and only where
    /// their sizes and arguments have terms.
    Launches(&'a Decl, Option<&'a [Span]>),
    /// Only the launches of this kernel are run.
    LaunchesOf(&'a Decl),
    /// Every launch that it leads to is run.
    Everything,
    /// The entry is a kernel that has no launch.
    #[default]
    Kernel,
}

#[derive(Default)]
pub(super) struct State<'a, 'l> {
    /// `None` while C++ is run.
    modules: Option<&'l dyn Modules<'a>>,
    start: Start<'a>,
    foreign: Vec<Foreign<'a>>,
    /// The loops that wait for a generator's items, each with its scope.
    consumers: Vec<(&'a Expr, &'a Stmt, Rc<Scope<'a>>)>,
    dialect: Dialect,
    /// The module behind the namespace of each scope.
    homes: FxHashMap<Name, ModuleId>,
    globals: FxHashMap<(ModuleId, Name), Option<Value<'a>>>,
    scopes: FxHashMap<ModuleId, Rc<Scope<'a>>>,
    /// By function.
    frames: FxHashMap<usize, Rc<Frame>>,
    unbound: Value<'a>,
    attributes: attributes::Known<'a>,
    /// By the address of each loop's body.
    loops: FxHashMap<usize, probe::Habits>,
    /// The step after which the host calls no more functions, unless it gets to a launch first.
    deadline: usize,
    /// The loop whose first turn is being tried.
    probing: Option<Rc<probe::Probe>>,
    /// Dotted paths, by the module and the name that make them, and the other way round.
    joined: FxHashMap<(Name, Name), Name>,
    parted: FxHashMap<Name, Option<(Name, Name)>>,
    /// Strings, types and constants that are out of reach, numbered so that they can be compared with parameters.
    labels: Vec<Name>,
    /// The parameters that a decorator makes contiguous, should they be tensors.
    contiguous: FxHashSet<ThingId>,
    /// How many items each parameter turned out to have.
    lengths: FxHashMap<ThingId, usize>,
    /// When each tensor that stands in for others is `None`.
    absent: FxHashMap<ThingId, Form>,
    /// The number of elements of each tensor whose rank is not known.
    counts: FxHashMap<TensorId, NodeId>,
    /// The slices of such a tensor's shape, and their products.
    pub parts: FxHashMap<ThingId, counts::Part>,
    /// The tensors that were allocated with such a part, each with the number of its other sizes.
    made_from_parts: FxHashMap<TensorId, (counts::Part, usize)>,
    part_counts: FxHashMap<counts::Part, NodeId>,
    views: FxHashMap<TensorId, views::View<'a>>,
    /// The tensors that are one of two, by a condition.
    merged: FxHashMap<TensorId, (Form, [TensorId; 2])>,
    /// While configurations are pruned: the conditions on which lists keep them, by their slots.
    filters: Option<Vec<(usize, Form)>>,
    lanes: lanes::Lanes,
    /// The functions whose global names are in the trace.
    resolved: FxHashSet<usize>,
    /// The ranks that a kernel in the DSL first takes its tensors to have.
    viewed_ranks: FxHashMap<TensorId, i64>,
    /// The bytes of shared memory that the running kernel has allocated.
    shared: Option<Form>,
}

impl State<'_, '_> {
    pub(super) fn is_running(&self) -> bool {
        self.modules.is_some()
    }
}

/// Python has no use for what the executor asks about C++.
struct Adapter<'a, 'l>(&'l dyn Modules<'a>);

impl<'a> Library<'a> for Adapter<'a, '_> {
    fn declared(&self, _: Name) -> Rc<[Declared<'a>]> {
        Rc::default()
    }

    fn defined_elsewhere(&self, _: Name) -> Rc<[Declared<'a>]> {
        Rc::default()
    }

    fn meaning(&self, _: &str) -> Option<Told<'a>> {
        None
    }

    fn leads_to_launch(&self, _: &'a Decl) -> bool {
        false
    }

    fn assumptions(&self, function: &'a Decl) -> Vec<(u32, &'a Expr)> {
        self.0.assumptions(function)
    }
}

/// Runs a function with every parameter free. It may be run for more than one rank of its tensors.
pub fn traces<'a>(modules: &dyn Modules<'a>, entry: &Entry<'a>, start: Start<'a>) -> Vec<Trace<'a>> {
    readings(|chosen| {
        let library = Adapter(modules);
        let mut flow = Flow::new(&library, entry.function, Name::new(""));
        (flow.trace.is_python, flow.chosen) = (true, chosen);
        run(flow, modules, entry, start)
    })
}

/// Runs a function up to and through its calls of some C++ functions. The launches in the trace are those that are chosen.
pub fn trace_into<'a>(
    modules: &dyn Modules<'a>,
    entry: &Entry<'a>,
    library: &dyn Library<'a>,
    (foreign, choice): (Vec<Foreign<'a>>, Choice),
) -> Trace<'a> {
    let mut flow = Flow::new(library, entry.function, Name::new(""));
    (flow.python.foreign, flow.instances.choice) = (foreign, choice);
    run(flow, modules, entry, Start::Launches(entry.function, Some(&[]))).trace
}

fn run<'a, 'l>(
    mut flow: Flow<'a, 'l>,
    modules: &'l dyn Modules<'a>,
    entry: &Entry<'a>,
    start: Start<'a>,
) -> Reading<'a> {
    (flow.python.modules, flow.trace.starts_in_python) = (Some(modules), true);
    (flow.python.start, flow.python.unbound) = (start, Object::Unbound.value());
    flow.extend_deadline();
    flow.start_at(entry);
    if flow.is_spent() {
        flow.skip(flow.spent_limit(), flow.site);
    }
    flow.into_reading()
}

//! Launches of Triton and DSL kernels: binds a grid and arguments, and runs the kernel for one generic lane or thread.

use std::rc::Rc;

use super::pointers::pointer_parameters;
use super::probe::Habits;
use super::{ModuleId, Start};
use crate::host::handover::Language;
use crate::host::launch::Device;
use crate::host::value::python::Tuning;
use crate::host::value::python::{Args, Callable, Dialect, Given, Object};
use crate::host::value::{BOOL, Ty, Value};
use crate::host::{Flow, KERNEL_STEPS, Launch, NodeId, Parameter, ROOT_STEPS, Run};
use crate::ir::{Decl, DeclKind, Expr, Name, Param, is_annotated, is_constexpr};
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Atom, Form, IntType, Interval, Role};

/// A kernel is run once for each outcome of this many conditions on which its addresses hang.
const MAX_SPLITS: usize = 2;
/// A kernel that takes more steps is run for each outcome of each condition, but not for each pair of outcomes.
const LONG_RUN: usize = 8_000;
/// The steps that host code may take on its way to the next launch. After them it calls no other function.
pub(super) const PATIENCE: usize = 40_000;

/// Which outcomes of its conditions a kernel is run for.
#[derive(Clone, Copy)]
enum Cases {
    All,
    /// The one in which all hold and the one in which none does, with the outcome so far.
    Alike(Option<bool>),
}

impl<'a> Flow<'a, '_> {
    pub(super) fn is_wanted(&mut self, kernel: &Callable<'a>, span: Span) -> bool {
        let wanted = match self.python.start {
            Start::Launches(function, sites) => {
                sites.is_none_or(|sites| sites.contains(&span))
                    && function.span.contains(span)
                    && !function.members.iter().any(|member| member.span.contains(span))
            }
            Start::LaunchesOf(wanted) => kernel.code.decl().is_some_and(|decl| decl.id() == wanted.id()),
            Start::Everything => true,
            Start::Kernel => false,
        };
        wanted && !self.quiet && self.control.live && self.device.is_none() && self.visit(span)
    }

    /// Whether a function is the one that holds the launches, or the one that was started from.
    pub(super) fn is_sought(&self, function: &Decl) -> bool {
        function.id() == self.trace.entry.id()
            || matches!(self.python.start, Start::Launches(holder, _) if holder.id() == function.id())
    }

    pub(super) fn extend_deadline(&mut self) {
        self.python.deadline = self.steps + PATIENCE;
    }

    pub(super) fn launch_triton(&mut self, kernel: &Value<'a>, grid: &Given<'a>, args: Args<'a>, span: Span) {
        self.distribute(kernel, span, &mut |flow, kernel| {
            if let Some(kernel) = kernel.callable().filter(|kernel| flow.is_wanted(kernel, span)) {
                let (kernel, path) = (Callable { dialect: Dialect::Triton, ..kernel.clone() }, flow.control.path);
                if is_given_twice(&kernel, &args) {
                    flow.lose_track(Gap::construct("a launch that passes one parameter twice"), span);
                }
                let mut bound = flow.bind_arguments(&kernel, args.clone());
                let meta = flow.tune(&kernel, &mut bound, span);
                let sizes = flow.distribute(&grid.0, grid.1, &mut |inner, sizes| match sizes.callable() {
                    Some(_) => inner.py_call(sizes, Args::of([meta.clone()], grid.1), grid.1),
                    None => sizes.clone(),
                });
                let one = Value::Int(flow.literal(1, span));
                let launch = flow.py_launch([&(sizes, grid.1), &(one, grid.1)], None, span);
                flow.settle_open_shapes(&bound, span);
                flow.run_split(&kernel, launch, &bound);
                (flow.control.path, flow.control.live) = (path, true);
            } else {
                flow.expose_arguments(&args);
            }
            Value::Void
        });
    }

    /// A launch that is not run may write whatever it is handed.
    pub(super) fn expose_arguments(&mut self, args: &Args<'a>) {
        let named = args.keywords.iter().map(|keyword| &keyword.1);
        args.positional.iter().chain(named).chain(&args.rest).for_each(|given| self.expose(&given.0, false));
    }

    /// `sizes` are the grid and the block.
    pub(super) fn py_launch(&mut self, sizes: [&Given<'a>; 2], shared: Option<&Value<'a>>, span: Span) -> Launch {
        let [grid, block] = sizes.map(|(value, span)| {
            let triple = self.distribute(value, *span, &mut |flow, value| {
                Value::List(flow.triple(value, *span).map(Value::Int).into())
            });
            self.triple(&triple, *span)
        });
        let shared = match shared {
            Some(bytes) => self.py_number(bytes, span),
            None => self.literal(0, span),
        };
        Launch { span, grid, block, shared, spans: [sizes[0].1, sizes[1].1, span] }
    }

    fn triple(&mut self, value: &Value<'a>, span: Span) -> [NodeId; 3] {
        let items = self
            .items(value)
            .unwrap_or_else(|| if matches!(value, Value::Int(_)) { vec![value.clone()] } else { vec![Value::Void; 3] });
        [0, 1, 2].map(|axis| match items.get(axis) {
            Some(size) => self.py_number(size, span),
            None => self.literal(1, span),
        })
    }

    /// Runs a kernel. Where a flag picks its addresses, as between fixed and ragged batches, each case is run by itself:
    /// no rule can read an index that is one of two.
    pub(super) fn run_split(&mut self, kernel: &Callable<'a>, launch: Launch, bound: &[Option<Given<'a>>]) {
        // What was used as a number is one.
        let is_number = |value: &Value<'a>| matches!(value, Value::Record(record) if self.things[record.thing].number.is_some() && self.things[record.thing].role == Role::Opaque);
        let numbers: Vec<bool> =
            bound.iter().map(|given| given.as_ref().is_some_and(|(value, _)| is_number(value))).collect();
        let number = |(given, is_number): (&Option<Given<'a>>, bool)| {
            given
                .clone()
                .map(|given| if is_number { (Value::Int(self.py_number(&given.0, given.1)), given.1) } else { given })
        };
        let bound: Vec<Option<Given<'a>>> = bound.iter().zip(numbers).map(number).collect();
        let changes = self.lost_constants(kernel, &bound);
        let (launch, bound) = self.launch_with(launch, &bound, &changes);
        let is_void = |given: &Option<Given<'a>>| matches!(given, Some((Value::Void, _)));
        let is_unbound =
            launch.grid.iter().chain(&launch.block).any(|&size| self.trace.is_lost(size)) || bound.iter().any(is_void);
        if is_unbound && matches!(self.python.start, Start::Launches(_, Some(_))) {
            // That it was reached is all that is asked.
            bound.iter().flatten().for_each(|given| self.expose(&given.0, false));
            let title = kernel.code.decl().map(|decl| decl.name.to_string()).unwrap_or_default();
            self.trace.runs.push(Run { title, launch: Some(launch), path: self.control.path, ..Run::default() });
            return self.extend_deadline();
        }
        let (mark, first, steps, bound) = (self.mark(), self.trace.accesses.len(), self.steps, bound.as_slice());
        self.run_python_kernel(kernel, Some(launch), bound);
        let mut conditions = self.deciding_conditions(first, &launch);
        let has_room = self.limit.saturating_sub(self.steps) > 2 * KERNEL_STEPS;
        let is_long = self.steps - steps > LONG_RUN;
        if !conditions.is_empty() && !has_room {
            self.skip_for(Some(launch.span), Gap::Limit(Limit::HostSteps, ROOT_STEPS), launch.span);
        } else if !conditions.is_empty() {
            if conditions.len() > MAX_SPLITS {
                self.skip_for(Some(launch.span), Gap::Limit(Limit::Flags, MAX_SPLITS), launch.span);
            } else if is_long && conditions.len() > 1 {
                self.skip_for(Some(launch.span), Gap::Combination, launch.span);
            }
            conditions.truncate(MAX_SPLITS);
            self.rewind(&mark);
            self.run_cases(kernel, launch, bound, &conditions, if is_long { Cases::Alike(None) } else { Cases::All });
        }
        self.extend_deadline();
    }

    /// The parts of `constexpr` arguments that could not be followed. A kernel is compiled for them, so each is as good
    /// as a constant that is out of reach.
    fn lost_constants(&mut self, kernel: &Callable<'a>, bound: &[Option<Given<'a>>]) -> Vec<(Atom, Form)> {
        let mut changes: Vec<(Atom, Form)> = Vec::new();
        for (param, given) in kernel.code.params().iter().zip(bound).filter(|(parameter, _)| is_constexpr(parameter)) {
            let forms = given
                .iter()
                .filter(|(value, _)| matches!(*value, Value::Int(_)))
                .flat_map(|(value, _)| self.forms_in(value));
            for symbol in forms.flat_map(|form| self.trace.algebra.symbols(form).to_vec()).collect::<Vec<_>>() {
                if self.trace.algebra.role(symbol) == Role::Opaque
                    && changes.iter().all(|(atom, _)| *atom != Atom::Symbol(symbol))
                {
                    let constant = self
                        .trace
                        .algebra
                        .symbol(param.name.as_str().into(), Role::Unresolved, Interval::NATURAL, &[])
                        .1;
                    changes.push((Atom::Symbol(symbol), constant));
                }
            }
        }
        changes
    }

    fn launch_with(
        &mut self,
        launch: Launch,
        bound: &[Option<Given<'a>>],
        changes: &[(Atom, Form)],
    ) -> (Launch, Vec<Option<Given<'a>>>) {
        let bound = bound
            .iter()
            .map(|given| given.as_ref().map(|given| (self.rewritten(&given.0, changes), given.1)))
            .collect();
        let [grid, block] = [launch.grid, launch.block].map(|sizes| {
            let sizes = self.rewritten(&Value::List(sizes.map(Value::Int).into()), changes);
            self.triple(&sizes, launch.span)
        });
        (Launch { grid, block, ..launch }, bound)
    }

    fn run_cases(
        &mut self,
        kernel: &Callable<'a>,
        launch: Launch,
        bound: &[Option<Given<'a>>],
        conditions: &[Form],
        cases: Cases,
    ) {
        let Some((&condition, rest)) = conditions.split_first() else {
            return self.run_python_kernel(kernel, Some(launch), bound);
        };
        let (opposite, is_open) = (self.trace.algebra.not(condition), self.settled(condition).is_none());
        self.branch(condition, launch.span, &mut |flow, holds| {
            let cases = match cases {
                Cases::Alike(Some(earlier)) if is_open && earlier != holds => return Value::Void,
                Cases::Alike(None) if is_open => Cases::Alike(Some(holds)),
                _ => cases,
            };
            let outcome = |(form, value): (Form, bool)| {
                Some((flow.trace.algebra.as_atom(form)?, if value { Form::ONE } else { Form::ZERO }))
            };
            let changes: Vec<(Atom, Form)> =
                [(condition, holds), (opposite, !holds)].into_iter().filter_map(outcome).collect();
            let (launch, bound) = flow.launch_with(launch, bound, &changes);
            flow.run_cases(kernel, launch, &bound, rest, cases);
            Value::Void
        });
    }

    /// The tests that choose between two indices in the accesses from `first` on, and are the same for all threads. The
    /// one that does so most often is first.
    fn deciding_conditions(&mut self, first: usize, launch: &Launch) -> Vec<Form> {
        let (trace, algebra) = (&self.trace, &self.trace.algebra);
        let forms =
            trace.accesses[first..].iter().flat_map(|access| [trace[access.offset].form, trace[access.path].condition]);
        let mut counts: Vec<(Form, usize)> = Vec::new();
        for atom in forms.chain(launch.grid.map(|size| trace[size].form)).flat_map(|form| algebra.atoms_in(form)) {
            let Atom::Select(mut test, a, b) = atom else { continue };
            // Down to one comparison or flag.
            while let Some(inner) = algebra.summands(test).pop().and_then(|summand| summand.atoms.first().copied()) {
                match algebra.as_atom(inner) {
                    Some(Atom::Apply(_, first, _)) => test = first,
                    _ if inner == test => break,
                    _ => test = inner,
                }
            }
            let is_uniform = algebra.is_condition(test)
                && algebra
                    .symbols(test)
                    .iter()
                    .all(|&symbol| algebra.role(symbol) <= Role::Input && !trace.settings.contains_key(&symbol));
            let weight = if [a, b].iter().all(|&side| algebra.as_constant(side).is_some()) { 1 } else { 4 };
            match counts.iter_mut().find(|(known, _)| *known == test) {
                Some(known) => known.1 += weight,
                None => counts.extend(is_uniform.then_some((test, weight))),
            }
        }
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        counts.into_iter().map(|(test, _)| test).collect()
    }

    pub(super) fn run_unlaunched_kernel(&mut self, kernel: &Callable<'a>) {
        if kernel.dialect != Dialect::Host && kernel.dialect != Dialect::DslFunction {
            let mut bound = self.free_arguments_of(kernel, Role::Input);
            if !kernel.tunings.is_empty() {
                // Its configurations say which values its constants take.
                let mut open: Vec<_> = kernel
                    .code
                    .params()
                    .iter()
                    .zip(&bound)
                    .map(|(parameter, given)| given.clone().filter(|_| !is_constexpr(parameter)))
                    .collect();
                let tunings = kernel
                    .tunings
                    .iter()
                    .filter(|tuning| matches!(tuning, Tuning::Configurations(..)))
                    .cloned()
                    .collect();
                self.tune(&Callable { tunings, ..kernel.clone() }, &mut open, self.site);
                bound
                    .iter_mut()
                    .zip(open)
                    .filter(|(_, tuned)| matches!(*tuned, Some((Value::Int(_), _))))
                    .for_each(|(free, tuned)| *free = tuned);
            }
            self.run_python_kernel(kernel, None, &bound);
        }
    }

    fn run_python_kernel(&mut self, kernel: &Callable<'a>, launch: Option<Launch>, bound: &[Option<Given<'a>>]) {
        let Some(decl) = kernel.code.decl() else { return };
        let (mark, limit, span) = (self.mark(), self.limit, launch.map_or(decl.name_span, |launch| launch.span));
        let pointers = if kernel.dialect == Dialect::Triton { self.pointers_of(decl) } else { Vec::new() };
        let (mut parameters, mut passed) = (Vec::new(), Vec::new());
        for (param, given) in decl.params().iter().zip(bound) {
            let known = given.as_ref().map_or(param.default.is_some(), |(value, _)| !matches!(*value, Value::Void));
            let (value, argument) = given.clone().unwrap_or_else(|| (self.default_of(kernel, param), span));
            let value = self.resolved(value);
            let value = if kernel.dialect == Dialect::Triton {
                self.triton_argument(param, &value, pointers.contains(&param.name), argument)
            } else {
                value
            };
            let (mut values, shown) = (Vec::new(), self.distribute(&value, span, &mut |_, side| side.clone()));
            self.describe(param.name.to_string(), &shown, &mut values);
            parameters.push(Parameter { name: param.name, span: param.span, argument, values, known });
            passed.push(Some((value, argument)));
        }
        if launch.is_none() {
            // A kernel's own parameters say nothing of the tensors behind them.
            self.trace.tensors.iter_mut().for_each(|tensor| tensor.given = false);
        }
        let handover =
            (kernel.dialect == Dialect::Triton).then(|| self.hand_over_to_python(kernel, &passed, Language::Triton));
        let (variables, run) = (self.enter_grid(launch, span), self.trace.runs.len());
        let (title, path, after_gap) = (decl.name.to_string(), self.control.path, self.trace.gap.is_some());
        self.trace.runs.push(Run {
            kernel: Some(decl),
            title,
            launch,
            parameters,
            handover,
            path,
            after_gap,
            calls: self.calls(),
            is_specialized: kernel.dialect == Dialect::DslKernel,
            ..Run::default()
        });
        (self.device, self.limit) = (Some(Device::new(run, variables)), limit.min(self.steps + KERNEL_STEPS));
        let outer = std::mem::replace(&mut self.python.dialect, kernel.dialect);
        (self.python.lanes, self.python.shared) = Default::default();
        self.isolated(|flow| flow.run_code(kernel, passed.clone(), span));
        // A variable with no fixed step may have one once a flag is settled, which is worth a new try. In the DSL, such
        // variables are mostly the phases of barriers, and its kernels are long.
        if kernel.dialect == Dialect::Triton {
            self.python.loops.values_mut().for_each(Habits::forget);
        }
        if self.is_spent() {
            self.lose_track(Gap::Limit(Limit::KernelSteps, KERNEL_STEPS), span);
        }
        (self.device, self.limit, self.python.dialect) = (None, limit, outer);
        (self.control.path, self.control.live) = (mark.path, true);
        // Only the kernel's own use of a tensor may say what rank it has.
        if kernel.dialect == Dialect::DslKernel && launch.is_some() {
            let skipped = usize::from(kernel.this.is_some());
            passed.iter_mut().take(skipped).for_each(|object| *object = None);
            self.trace.runs[run].handover = Some(self.hand_over_to_python(kernel, &passed, Language::CuteDsl));
        }
    }

    fn pointers_of(&mut self, kernel: &'a Decl) -> Vec<Name> {
        let mut helper = |caller: &'a Decl, callee: &'a Expr| {
            let scope = self.module_scope(ModuleId::File(caller.span.file));
            let found = self.outside_code(scope, |flow| flow.py_value(callee));
            found
                .callable()?
                .code
                .decl()
                .filter(|decl| decl.kind == DeclKind::Function && !decl.span.is_in_pack() && self.step())
        };
        pointer_parameters(kernel, &mut helper, 0)
    }

    /// What Triton makes of an argument: a tensor is a pointer, and an integer has 32 bits unless it is `constexpr`.
    fn triton_argument(&mut self, param: &'a Param, value: &Value<'a>, is_pointer: bool, span: Span) -> Value<'a> {
        let width = if is_annotated(param, &["int64", "uint64", "i64"]) { IntType::I64 } else { IntType::I32 };
        match value {
            Value::Either(condition, both) => {
                let sides = both.each_ref().map(|side| self.triton_argument(param, side, is_pointer, span));
                Value::Either(*condition, Rc::new(sides))
            }
            _ if value.is_instance_of_pack()
                && let Some(method) = self.find_attribute(value, Name::new("_passed"), span) =>
            {
                self.py_call(&method, Args::default(), span)
            }
            Value::Record(record) if !record.fields.is_empty() => value.clone(),
            Value::Record(record)
                if self.things[record.thing].tensor.is_some() || (is_pointer && !is_constexpr(param)) =>
            {
                let tensor = self.py_tensor(value);
                if self.trace[tensor].name.is_empty() {
                    self.tensor_mut(tensor).name = param.name.to_string();
                }
                let data = Value::Pointer(self.py_data(tensor, span));
                let present = self.py_binary(crate::ir::BinaryOp::Ne, value, &Value::Null, span);
                let present = self.py_truth(&present, span);
                if present == Form::ONE { data } else { Value::Either(present, Rc::new([data, Value::Null])) }
            }
            Value::Int(_) | Value::Real(_) | Value::Void if is_pointer && !is_constexpr(param) => {
                let unknown = self.parameter(&format!("{}.data", param.name), &Ty::Unknown, span);
                self.triton_argument(param, &unknown, true, span)
            }
            Value::Record(_) if is_constexpr(param) => value.clone(),
            Value::Int(node) if self.trace[*node].ty == Some(BOOL) => value.clone(),
            Value::Int(_) | Value::Record(_) => {
                let number = self.py_number(value, span);
                Value::Int(self.with_width(number, (!is_constexpr(param)).then_some(width)))
            }
            Value::Python(object) if matches!(**object, Object::Unbound) => Value::Void,
            _ => value.clone(),
        }
    }
}

/// Whether a keyword names a parameter that a positional argument has filled, for which Python raises an error.
fn is_given_twice(kernel: &Callable<'_>, args: &Args<'_>) -> bool {
    let filled = args.positional.iter().filter(|(value, _)| !value.is_spread()).count();
    let mut params = kernel.code.params().iter().take(filled).take_while(|param| !param.variadic);
    params.any(|param| args.keywords.iter().any(|(keyword, _)| *keyword == param.name))
}

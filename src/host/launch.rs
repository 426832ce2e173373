//! Launches: binds a grid, a block and arguments to a kernel, and runs it for one generic thread.

use std::rc::Rc;

use super::value::scope::Entity;
use super::value::{Argument, Function, Key, Overloads, Place, Record, Ty, U32, Value};
use super::{
    BufferId, Flow, GuardKind, KERNEL_STEPS, Launch, Meaning, NodeId, NodeKind, Parameter, Passed, Run, Space,
    TemplateValue,
};
use crate::ir::{Name, Param};
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Interval, Role};

const AXES: [&str; 3] = ["x", "y", "z"];
/// What the hardware allows along each axis.
const MAX_BLOCK: [i128; 3] = [1024, 1024, 64];
const MAX_GRID: [i128; 3] = [(1 << 31) - 1, 65535, 65535];

pub struct Device<'a> {
    run: usize,
    /// `threadIdx`, `blockIdx`, `blockDim` and `gridDim`.
    pub variables: [Value<'a>; 4],
    shared: Option<BufferId>,
    /// Whether it is handed an object whose members are not known.
    pub vague: bool,
}

impl<'a> Device<'a> {
    pub fn new(run: usize, variables: [Value<'a>; 4]) -> Device<'a> {
        Device { run, variables, shared: None, vague: false }
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn run(&self) -> Option<usize> {
        self.device.as_ref().map(|device| device.run)
    }

    /// `config` holds the grid, the block, and perhaps the size of shared memory.
    pub(super) fn launch(&mut self, kernel: &Argument<'a>, config: &[Argument<'a>], args: &[Argument<'a>], span: Span) {
        let [grid, block, ..] = config else { return };
        if self.quiet || !self.control.live || self.device.is_some() {
            return;
        }
        let shared = match config.get(2) {
            Some((place, span)) => {
                let value = self.load(place);
                self.number(&value, *span)
            }
            None => self.constant(0, IntType::I32, span),
        };
        let spans = [grid.1, block.1, config.get(2).map_or(span, |(_, span)| *span)].map(|span| self.here(span));
        let launch =
            Launch { span: self.here(span), grid: self.dimensions(grid), block: self.dimensions(block), shared, spans };
        let target = self.load(&kernel.0);
        self.launch_value(&target, launch, args);
    }

    fn launch_value(&mut self, kernel: &Value<'a>, mut launch: Launch, args: &[Argument<'a>]) {
        if let Value::Either(condition, both) = kernel {
            self.branch(*condition, launch.span, &mut |flow, first| {
                flow.nested((), |inner| inner.launch_value(&both[usize::from(!first)], launch, args));
                Value::Void
            });
            return;
        }
        if !self.visit(launch.span) {
            return;
        }
        let chosen = match kernel {
            Value::Functions(found) => self.choose(found, args).map(|function| (function, Rc::clone(found))),
            _ => None,
        };
        let (path, title) = (self.control.path, self.spell_value(kernel));
        let Some((function, found)) = chosen else {
            let gap = Some((Gap::NoKernel(title.clone()), launch.span));
            for (place, _) in args {
                let value = self.quietly(|flow| flow.load(place));
                self.escape(&value);
            }
            return self.trace.runs.push(Run { title, launch: Some(launch), path, gap, ..Run::default() });
        };
        let args = self.with_defaults(&found, function.decl.params(), args);
        // A kernel gets copies, so nothing that it does reaches the host's variables.
        let mut copies: Vec<Argument<'a>> =
            args.iter().map(|(place, span)| (Place::Temporary(self.load(place)), *span)).collect();
        self.shorten(&mut launch, &mut copies);
        let Overloads { arguments, .. } = &*found;
        self.run_kernel(&function, arguments, None, &copies, Some(launch));
    }

    pub(super) fn run_unlaunched(
        &mut self,
        function: &Function<'a>,
        arguments: &[Entity<'a>],
        this: Option<Place<'a>>,
        args: Vec<Argument<'a>>,
    ) {
        self.run_kernel(function, arguments, this, &args, None);
    }

    fn run_kernel(
        &mut self,
        function: &Function<'a>,
        arguments: &[Entity<'a>],
        this: Option<Place<'a>>,
        args: &[Argument<'a>],
        launch: Option<Launch>,
    ) {
        let (decl, mark, limit) = (function.decl, self.mark(), self.limit);
        let span = launch.map_or(decl.name_span, |launch| launch.span);
        let (scope, arguments) = self.call_scope(function, arguments, this, args);
        if launch.is_some_and(|launch| !self.is_new_instance(&launch, decl, &arguments, args)) {
            return;
        }
        let words = decl.words();
        let describe = |(param, (place, argument)): (&Param, &Argument<'a>)| {
            let value = self.within(Rc::clone(&scope), |flow| match flow.local(param.name) {
                Some(Entity::Place(place)) => flow.fetch(&place),
                _ => Value::Void,
            });
            let mut values = Vec::new();
            self.describe(param.name.to_string(), &value, &mut values);
            Parameter {
                name: param.name,
                span: param.span,
                argument: *argument,
                values,
                known: !matches!(place, Place::Temporary(Value::Void)),
            }
        };
        let parameters = crate::ir::shares(decl.params(), args.len())
            .filter_map(|(param, own)| Some((param, args.get(own)?.first()?)))
            .map(describe)
            .collect();
        let template_arguments = arguments.iter().map(|argument| self.template_value(argument)).collect();
        let (title, namespace, run) = (
            format!("{}{}", decl.name, self.spell_arguments(&arguments)),
            function.scope.namespace,
            self.trace.runs.len(),
        );
        let is_lost = |(place, _): &Argument<'a>| matches!(place, Place::Temporary(Value::Record(record)) if self.things[record.thing].role == Role::Opaque && self.things[record.thing].name != super::value::UNSET);
        let vague = launch.is_some() && args.iter().any(is_lost);
        let shares_work = words.contains(&Name::new("gridDim"));
        let seen = launch.map(|launch| if shares_work { self.with_any_grid(launch) } else { launch });
        // A macro that is out of reach may hide the `__global__` of what is launched.
        let handover =
            (decl.traits.kernel || launch.is_some()).then(|| self.hand_over_to_cpp(decl, &scope, &arguments));
        let variables = self.enter_grid(seen, span);
        let (indices, first_node) = ([0, 1].map(|side| self.forms_in(&variables[side])), self.trace.nodes.len());
        let path = self.control.path;
        self.trace.runs.push(Run {
            kernel: Some(decl),
            title,
            namespace: Some(namespace),
            template_arguments,
            launch,
            parameters,
            handover,
            path,
            after_gap: self.trace.gap.is_some(),
            calls: self.calls(),
            ..Run::default()
        });
        (self.device, self.loops) = (Some(Device { vague, ..Device::new(run, variables) }), Default::default());
        self.limit = limit.min(self.steps + KERNEL_STEPS);
        let start = self.steps;
        self.isolated(|flow| flow.run_body(function, scope, span));
        self.note_instance(span, decl, self.steps - start);
        if self.is_spent() {
            self.lose_track(Gap::Limit(Limit::KernelSteps, KERNEL_STEPS), span);
        } else if let Some(launch) = launch {
            self.flatten_unused_axes(run, [(launch.block, &indices[0]), (launch.grid, &indices[1])], first_node);
        }
        (self.device, self.limit) = (None, limit);
        (self.control.path, self.control.live) = (mark.path, true);
    }

    /// Along y and z, a size that the caller gives for nothing else is one, if the kernel does not use that axis.
    /// `first_node` is the first that the kernel has made.
    fn flatten_unused_axes(&mut self, run: usize, sides: [([NodeId; 3], &[Form]); 2], first_node: usize) {
        let trace = &self.trace;
        let Some(handover) = &trace.runs[run].handover else { return };
        let is_unused = |form: Form| {
            let used = trace.nodes[first_node..].iter().map(|node| node.form);
            let mut used = used.chain(handover.buffers.iter().filter_map(|buffer| buffer.bytes));
            trace.algebra.as_symbol(form).is_some_and(|symbol| !used.any(|own| trace.algebra.mentions(own, symbol)))
        };
        let is_plain = |form| trace.algebra.as_symbol(form).is_some_and(|own| trace.meaning(own) == Meaning::Other);
        let axes = sides.into_iter().flat_map(|(sizes, indices)| sizes.into_iter().zip(indices).skip(1));
        let axes = axes.map(|(size, &index)| (trace[size].form, index));
        let flat = Vec::from_iter(axes.filter(|&(size, index)| is_plain(size) && is_unused(size) && is_unused(index)));
        if let Some(handover) = &mut self.trace.runs[run].handover {
            handover.equal.extend(flat.into_iter().map(|(size, _)| (size, Form::ONE)));
        }
    }

    /// A launch with a name of its own for each size of the grid that could not be followed. A loop that the blocks share
    /// works for any number of them, so it can still be judged.
    fn with_any_grid(&mut self, mut launch: Launch) -> Launch {
        for (size, axis) in launch.grid.iter_mut().zip(AXES) {
            if self.trace.algebra.has(self.trace[*size].form, Role::Opaque) {
                let thing = self.thing(format!("gridDim.{axis}"), Role::Unresolved, Vec::new(), launch.spans[0]);
                *size = self.as_meant(thing, Meaning::LaunchSize, Interval::POSITIVE, U32);
            }
        }
        launch
    }

    pub(super) fn describe(&mut self, name: String, value: &Value<'a>, values: &mut Vec<(String, Passed)>) {
        match value {
            Value::Int(node) => values.push((name, Passed::Int(*node))),
            Value::Pointer(pointer) => values.push((name, Passed::Pointer(pointer.buffer, pointer.offset))),
            Value::Null => values.push((name, Passed::Null)),
            Value::Record(record) if !record.fields.is_empty() && values.len() < 256 => {
                for (key, value) in &record.fields {
                    match key {
                        Key::Member(member) => self.describe(format!("{name}.{member}"), value, values),
                        Key::At(index) => {
                            self.describe(format!("{name}[{}]", self.trace.algebra.spell(*index)), value, values)
                        }
                    }
                }
            }
            Value::Record(record) => values.push((name, Passed::Object(self.things[record.thing].name.to_string()))),
            _ => values.push((name, Passed::Other)),
        }
    }

    fn template_value(&mut self, entity: &Entity<'a>) -> TemplateValue {
        match entity {
            Entity::Place(Place::Temporary(Value::Int(node))) => TemplateValue::Number(self.trace[*node].form),
            Entity::Type(ty) => {
                let free = matches!(ty, Ty::Named(_) | Ty::Unknown);
                let size = free.then(|| self.size_of(ty, self.site)).map(|size| self.trace[size].form);
                TemplateValue::Type { spelling: self.spell_type(ty), size }
            }
            other => TemplateValue::Type { spelling: self.spell_arguments(std::slice::from_ref(other)), size: None },
        }
    }

    fn dimensions(&mut self, (place, span): &Argument<'a>) -> [NodeId; 3] {
        let value = self.load(place);
        let is_triple = match &value {
            Value::Record(record) => {
                !matches!(record.ty, Ty::Unknown)
                    || !record.fields.is_empty()
                    || self.things[record.thing].role == Role::Opaque
            }
            other => matches!(other, Value::List(_)),
        };
        AXES.map(|axis| {
            let part = match &value {
                Value::List(items) => {
                    AXES.iter().position(|name| *name == axis).and_then(|index| items.get(index)).cloned()
                }
                _ if is_triple => Some(self.field(&value, Key::Member(Name::new(axis)))),
                _ => (axis == "x").then(|| value.clone()),
            };
            match part {
                Some(part) => self.number(&part, *span),
                None => self.constant(1, U32, *span),
            }
        })
    }

    /// Makes the indices of a generic thread, and guards that keep them inside the launch.
    pub(super) fn enter_grid(&mut self, launch: Option<Launch>, span: Span) -> [Value<'a>; 4] {
        let mut side = |names: [&'static str; 2],
                        given: Option<[NodeId; 3]>,
                        limits: [i128; 3],
                        meaning: fn(usize) -> Meaning,
                        span: Span| {
            let pairs = [0, 1, 2].map(|axis| {
                let (most, size_name) = (limits[axis], format!("{}.{}", names[1], AXES[axis]));
                let size = given.map_or_else(
                    || {
                        self.meant(
                            size_name.clone(),
                            size_name,
                            Role::Input,
                            Meaning::LaunchSize,
                            Interval::new(1, most),
                            U32,
                        )
                    },
                    |sizes| sizes[axis],
                );
                let size = self.trace[size].form;
                let last = self.trace.algebra.own_range(size).most.clamp(1, most) - 1;
                let (symbol, index) =
                    self.axis(format!("{}.{}", names[0], AXES[axis]), meaning(axis), Interval::new(0, last), span);
                let inside = self.trace.algebra.stated_less(index, size);
                self.guard(inside, GuardKind::Range(symbol), span);
                let kind = given.map_or(NodeKind::Leaf, |sizes| NodeKind::Dimension(sizes[axis]));
                (self.node(index, NodeKind::Leaf, Some(U32), span), self.node(size, kind, Some(U32), span))
            });
            [pairs.map(|(index, _)| index), pairs.map(|(_, size)| size)].map(|nodes| {
                let fields = AXES
                    .iter()
                    .zip(nodes)
                    .map(|(axis, node)| (Key::Member(Name::new(axis)), Value::Int(node)))
                    .collect();
                Value::Record(Rc::new(Record {
                    thing: self.thing(names[0], Role::Opaque, Vec::new(), span),
                    ty: Ty::Unknown,
                    fields,
                }))
            })
        };
        let spans = launch.map_or([span; 3], |launch| launch.spans);
        let [block_index, grid] =
            side(["blockIdx", "gridDim"], launch.map(|launch| launch.grid), MAX_GRID, Meaning::Block, spans[0]);
        let [thread_index, block] =
            side(["threadIdx", "blockDim"], launch.map(|launch| launch.block), MAX_BLOCK, Meaning::Thread, spans[1]);
        let threads = self.forms_in(&block).into_iter().fold(Form::ONE, |all, size| self.trace.algebra.mul(all, size));
        let too_many = self.trace.algebra.constant(MAX_BLOCK[0] + 1);
        let fits = self.trace.algebra.less(threads, too_many);
        if !self.trace.algebra.has(fits, Role::Opaque) {
            self.guard(fits, GuardKind::Assertion, spans[1]);
        }
        [thread_index, block_index, block, grid]
    }

    /// Every `extern __shared__` array of a launch is the same memory.
    pub(super) fn dynamic_shared(&mut self, name: Name, span: Span) -> BufferId {
        if let Some(known) = self.device.as_ref().and_then(|device| device.shared) {
            return known;
        }
        let buffer = self.new_buffer(name.to_string(), span, Space::DynamicShared);
        if let Some(device) = &mut self.device {
            device.shared = Some(buffer);
            self.trace.buffers[buffer.0 as usize].extent =
                self.trace.runs[device.run].launch.map(|launch| launch.shared);
        }
        buffer
    }

    /// The arguments that an array of pointers to them stands for.
    pub(super) fn unpack(&mut self, array: &Argument<'a>) -> Option<Vec<Argument<'a>>> {
        let pointer = match self.load(&array.0) {
            Value::Pointer(pointer) => pointer,
            Value::List(items) => return items.iter().map(|element| self.pointee(element)).collect(),
            _ => return None,
        };
        let home = self.homes.get(&pointer.buffer)?.clone();
        match self.fetch(&Place::Slot(home.slot, home.keys)) {
            Value::Record(record) => {
                let mut fields = record.fields.clone();
                fields.sort_by_key(|(key, _)| {
                    if let Key::At(index) = *key { self.trace.algebra.as_constant(index) } else { None }
                });
                fields.iter().map(|(_, field)| self.pointee(field)).collect()
            }
            only => Some(vec![self.pointee(&only)?]),
        }
    }

    fn pointee(&mut self, value: &Value<'a>) -> Option<Argument<'a>> {
        let Value::Pointer(pointer) = value else { return None };
        let span = self.trace[pointer.buffer].span;
        let home = self.homes.get(&pointer.buffer).map(|home| Place::Slot(home.slot, home.keys.clone()));
        Some((home.unwrap_or(Place::Memory(pointer.clone(), Vec::new(), span)), span))
    }
}

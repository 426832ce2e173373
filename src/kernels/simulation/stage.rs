//! Makes a launch concrete at a point, and runs its blocks.

use super::inputs::Inputs;
use super::views::View;
use crate::host::{self, BufferId, Formula, HandedBuffer, Handover, Language, PathId, Run, Symbolic, Trace, Verb};
use crate::ir::{Builtin, Name, is_constexpr};
use crate::lower::{Argument, Chosen, Concrete, Evaluator, Handed, python};
use crate::machine::block::{Allocation, Contents, Device, Geometry, MAX_ALLOCATIONS, Program, Written};
use crate::program::{Gap, Limit, Outcome, Shadow, Space, Stop};
use crate::symbolic::{Form, Point};

pub const MAX_GRID: [i128; 3] = [(1 << 31) - 1, 65_535, 65_535];
/// Larger allocations would run into each other's addresses.
pub const MAX_BYTES: i128 = 1 << 38;

/// What the last block may take once the others have spent the budget.
const LAST_BLOCK_WORK: usize = 100_000;

/// What the integers in the caller's memory are made up to be.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub first: i64,
    pub step: i64,
}

impl Default for Ramp {
    /// As offsets of sequences, it gives each more than one tile.
    fn default() -> Ramp {
        Ramp { first: 0, step: 80 }
    }
}

/// What the inputs leave to be made up.
#[derive(Clone, Default)]
pub struct Choices {
    /// The open types that are integers, by their sizes.
    pub integral: Vec<Form>,
    /// The allocations that hold a ramp, and not zeros.
    pub ramps: Shadow,
    pub ramp: Ramp,
    /// Those of a block, for a kernel that has no launch.
    pub threads: [u32; 2],
    pub view: View,
    /// The elements that a buffer of no stated size has at one point, by the kernel's own guards.
    pub implied: Vec<(BufferId, Point, i128)>,
}

#[derive(Clone)]
pub struct Stage<'s, 'a> {
    pub trace: &'s Trace<'a>,
    pub inputs: &'s Inputs,
    choices: &'s Choices,
    /// With the symbols that were taken out.
    pub point: Point,
    /// One for each of the first allocations.
    pub buffers: Vec<&'s HandedBuffer>,
    pub allocations: Vec<Allocation>,
    /// The runs that have been set up.
    pub played: Vec<usize>,
    /// Whether the next launch is for a second look.
    pub keeps_prints: bool,
}

/// A launch that is ready to run.
pub struct Staged {
    pub device: Device,
    pub program: Program,
    pub geometry: Geometry,
    /// The most that one of its corners took.
    pub work_of_a_block: usize,
    /// The work of the blocks that were run outside its grid.
    pub probed: usize,
}

/// A run, after the earlier ones that may have written indices for it, or have left part of a buffer `unfilled`.
pub fn with_producers(trace: &Trace<'_>, run: usize, unfilled: &[(usize, BufferId)]) -> Vec<usize> {
    let tables = |run: usize| {
        let buffers = trace.runs[run].handover.iter().flat_map(|handover| &handover.buffers);
        let is_own = |buffer: BufferId| {
            trace[buffer].tensor.map_or(trace[buffer].extent.is_some(), |tensor| !trace[tensor].given)
        };
        buffers
            .filter(move |own| matches!(own.builtin, Some(Builtin::Int { bits: 32.., .. })) && is_own(own.buffer))
            .map(|own| own.buffer)
    };
    let site = |run: usize| trace.runs[run].launch.map(|launch| launch.span);
    let feeds = |earlier: &usize| {
        let mut handed = trace.runs[run].handover.iter().flat_map(|handover| &handover.buffers);
        site(*earlier) != site(run)
            && (tables(*earlier).any(|table| tables(run).any(|own| own == table))
                || handed.any(|handed| unfilled.contains(&(*earlier, handed.buffer))))
    };
    let mut runs: Vec<usize> = (0..run).rev().filter(feeds).take(4).collect();
    runs.reverse();
    runs.push(run);
    runs
}

impl<'s, 'a> Stage<'s, 'a> {
    pub fn new(trace: &'s Trace<'a>, inputs: &'s Inputs, choices: &'s Choices, point: &Point) -> Stage<'s, 'a> {
        let mut point = inputs.complete(&trace.algebra, point);
        choices.view.told.iter().for_each(|&(symbol, value)| point.set(symbol, value));
        let (buffers, allocations, played) = Default::default();
        Stage { trace, inputs, choices, point, buffers, allocations, played, keeps_prints: false }
    }

    pub fn value(&self, form: Form) -> Option<i128> {
        self.trace.algebra.value(form, &self.point)
    }

    pub fn shadow(&self, form: Form) -> Shadow {
        self.inputs.shadow_of(&self.trace.algebra, form)
    }

    pub fn is_made_up(&self, form: Form) -> bool {
        self.shadow(form).has(Shadow::MADE_UP)
    }

    /// Whether the host code takes a path at this point. A condition on other inputs is taken to hold.
    pub fn is_taken(&self, path: PathId) -> bool {
        self.trace.path(path).all(|(_, guard)| self.value(guard.condition) != Some(0))
    }

    pub fn leads_to(&self, run: usize) -> bool {
        let path = self.trace.runs[run].handover.as_ref().map_or(self.trace.runs[run].path, |handover| handover.path);
        self.is_taken(path)
    }

    /// Whether two runs lie on the two sides of one branch. Its condition need be no input of either.
    pub fn are_exclusive(&self, runs: [usize; 2]) -> bool {
        let path = |run: &Run<'_>| run.handover.as_ref().map_or(run.path, |handover| handover.path);
        self.trace.are_exclusive(runs.map(|run| path(&self.trace.runs[run])))
    }

    /// The allocations go to the device, and come back with [`Self::take_back`].
    pub fn set_up(&mut self, evaluator: &mut Evaluator<'a>, index: usize) -> Outcome<Staged> {
        let run = &self.trace.runs[index];
        let (Some(handover), Some(kernel)) = (&run.handover, run.kernel) else {
            return Err(Gap::NoKernel(run.title.clone()).into());
        };
        for buffer in &handover.buffers {
            if self.buffers.iter().all(|known| known.buffer != buffer.buffer) {
                let allocation = self.allocate(buffer, handover, index);
                self.allocations.insert(self.buffers.len(), allocation);
                self.buffers.push(buffer);
            }
        }
        if self.allocations.len() > MAX_ALLOCATIONS / 2 {
            return Err(Stop::past(Limit::Allocations, MAX_ALLOCATIONS / 2));
        }
        self.catch_up(index);
        let geometry = self.geometry(run.launch, handover.language)?;
        let [template, arguments] = [&handover.template, &handover.arguments]
            .map(|all| Vec::from_iter(all.iter().map(|one| self.concrete(one))));
        let mut device = Device::new(std::mem::take(&mut self.allocations), geometry);
        device.keeps_prints = self.keeps_prints;
        let program = match handover.language {
            Language::Cpp => evaluator.prepare_kernel(
                (
                    run.namespace.unwrap_or(Name::new("")),
                    kernel,
                    run.launch.map(|launch| launch.span).unwrap_or_default(),
                ),
                &template,
                &arguments,
                &mut device,
            ),
            Language::Triton | Language::CuteDsl => {
                let globals = |span| self.trace.globals.get(&span).map(|global| self.concrete(global));
                python::prepare_kernel(
                    evaluator,
                    (kernel, handover.language == Language::CuteDsl),
                    &arguments,
                    is_constexpr,
                    &globals,
                    &mut device,
                )
            }
        };
        match program {
            Ok(program) => Ok(Staged { device, program, geometry, work_of_a_block: 0, probed: 0 }),
            Err(stop) => {
                self.take_back(&mut device, false);
                Err(stop)
            }
        }
    }

    /// Unless all of the launch has run, nothing is known of what they hold.
    pub fn take_back(&mut self, device: &mut Device, is_whole: bool) {
        self.allocations = std::mem::take(&mut device.allocations);
        self.allocations.truncate(self.buffers.len());
        for allocation in &mut self.allocations {
            allocation.usage = Default::default();
            allocation.written.take_if(|_| device.record.may_skip_writes);
            if !is_whole {
                allocation.forget(Shadow::CLEAN);
            }
        }
    }

    fn geometry(&self, launch: Option<host::Launch>, language: Language) -> Outcome<Geometry> {
        let Some(launch) = launch else {
            let [across, down] = if language == Language::Cpp { self.choices.threads } else { [1, 1] };
            let made_up = |size: u32| (size, Shadow::MADE_UP);
            return Ok(Geometry {
                grid: [1; 3].map(made_up),
                block: [across, down, 1].map(made_up),
                shared: 0,
                is_made_up: true,
            });
        };
        let size = |node: host::NodeId, most: i128| {
            let form = self.trace[node].form;
            let size = self
                .value(form)
                .filter(|size| (1..=most).contains(size))
                .ok_or_else(|| Stop::rejected("the device refuses its grid or its block"))?;
            Ok::<_, Stop>((size as u32, self.shadow(form)))
        };
        let grid = [
            size(launch.grid[0], MAX_GRID[0])?,
            size(launch.grid[1], MAX_GRID[1])?,
            size(launch.grid[2], MAX_GRID[2])?,
        ];
        let block = [size(launch.block[0], 1024)?, size(launch.block[1], 1024)?, size(launch.block[2], 64)?];
        if block.iter().map(|size| size.0).product::<u32>() > 1024 {
            return Err(Stop::rejected("the device refuses its grid or its block"));
        }
        let shared = self.value(self.trace[launch.shared].form).unwrap_or(0).clamp(0, MAX_BYTES) as i64;
        Ok(Geometry { grid, block, shared, is_made_up: false })
    }

    fn allocate(&self, handed: &HandedBuffer, handover: &Handover<'a>, run: usize) -> Allocation {
        let (trace, buffer) = (self.trace, &self.trace[handed.buffer]);
        let tensor = buffer.tensor.map(|tensor| &trace[tensor]);
        let is_stated = |bytes: &Form| {
            let free = self.inputs.taken_in(&trace.algebra, *bytes, &self.point);
            (self.inputs.is_dense || tensor.is_none())
                && free.into_iter().all(|symbol| self.inputs.is_stated(&trace.algebra, symbol))
        };
        let is_taken = |path| self.is_taken(path);
        // On another way, the pointer is null, or the checks of its size may be skipped.
        let size = handed
            .bytes
            .filter(|bytes| is_stated(bytes) && (trace.is_python || buffer.paths.iter().copied().any(is_taken)))
            .and_then(|bytes| self.value(bytes))
            .filter(|bytes| (0..MAX_BYTES).contains(bytes));
        let element = handed.element.and_then(|element| self.value(element)).unwrap_or(1).clamp(1, 1 << 20) as i64;
        let is_here = |point: &Point| point.0.iter().all(|&(symbol, value)| self.point.get(symbol) == Some(value));
        let implied = self.choices.implied.iter().find(|(own, point, _)| *own == handed.buffer && is_here(point));
        let size = size.or(implied.map(|implied| implied.2 * i128::from(element)));
        let layout = buffer.tensor.and_then(|tensor| self.choices.view.layout(tensor));
        let size = size.map(|size| layout.map_or(size, |layout| (layout.reach() * i128::from(element)).min(MAX_BYTES)));
        let name = [tensor.map_or("", |tensor| &tensor.name), &buffer.name]
            .into_iter()
            .find(|name| !name.is_empty() && !name.contains(' '));
        let parameter = || {
            let points_here = |(_, passed): &(String, host::Passed)| matches!(passed, host::Passed::Pointer(own, _) if *own == handed.buffer);
            trace.runs[run]
                .parameters
                .iter()
                .flat_map(|parameter| &parameter.values)
                .find(|value| points_here(value))
                .map(|value| value.0.as_str())
        };
        let span = tensor.map_or(buffer.span, |tensor| tensor.span);
        let name = Name::new(name.or_else(parameter).unwrap_or("a buffer"));
        let mut allocation = Allocation::new(name, span, Space::Global, size.map(|size| size as i64), element);
        allocation.starts_here = tensor.is_some_and(|tensor| {
            tensor.given || tensor.allocated || matches!(tensor.source, Some(host::Source::Contiguous(_)))
        }) || buffer.extent.is_some();

        let is_sure = self.is_fresh(handed.buffer) && handed.bytes.is_some_and(|bytes| !self.is_made_up(bytes));
        allocation.written = match allocation.size {
            Some(size) => Written::none_of(size).filter(|_| is_sure),
            None => self.is_fresh_and_flat(handed.buffer).then(Written::open),
        };

        // A fill counts if nothing comes between it and the launch.
        let is_own = |transfer: &&host::Transfer| {
            transfer.buffer == handed.buffer && transfer.run.is_none() && is_taken(transfer.path)
        };
        let last = trace
            .transfers
            .iter()
            .take(handover.transfers)
            .rfind(is_own)
            .filter(|last| last.verb == Verb::Fill && !buffer.escaped);
        let is_untouched = trace.runs[..run]
            .iter()
            .filter_map(|earlier| earlier.handover.as_ref())
            .all(|earlier| earlier.buffers.iter().all(|other| other.buffer != handed.buffer));
        let fill = last
            .filter(|fill| is_untouched && size.is_some() && self.value(trace[fill.bytes].form) >= size)
            .and_then(|fill| fill.byte);
        let has_ramp = self.choices.ramps.has(Shadow::of_allocation(self.buffers.len()))
            && !matches!(handed.builtin, Some(Builtin::Float { .. }));
        allocation.contents = match fill {
            Some(byte) => Contents::Filled(byte),
            None if has_ramp => Contents::Ramp { first: self.choices.ramp.first, step: self.choices.ramp.step },
            None => Contents::Given,
        };
        allocation
    }

    fn chosen(&self, size: Option<Form>, builtin: Option<Builtin>) -> Chosen {
        let bytes = size.and_then(|size| self.value(size)).unwrap_or(4).clamp(1, 8) as u8;
        let integer = size
            .filter(|size| self.choices.integral.contains(size))
            .map(|_| Builtin::Int { bits: 8 * bytes.next_power_of_two(), signed: true });
        Chosen { bytes: bytes.next_power_of_two(), builtin: builtin.or(integer) }
    }

    pub fn concrete(&self, handed: &Symbolic<'a>) -> Argument<'a> {
        handed.map(&mut |leaf| {
            let leaf = match leaf {
                Formula::Number(node) => {
                    let node = &self.trace[*node];
                    let (value, shadow) = (self.value(node.form), self.shadow(node.form));
                    let is_flag = node.ty.is_some_and(|ty| ty.bits == 1);
                    value.map(|value| {
                        if is_flag {
                            Concrete::Flag(value != 0, shadow)
                        } else {
                            Concrete::Number(value as i64, shadow)
                        }
                    })
                }
                Formula::Real(ratio) => {
                    let ratio = ratio.and_then(|(top, bottom)| self.value(top).zip(self.value(bottom)));
                    Some(Concrete::Real(ratio.map(|(top, bottom)| top as f64 / bottom as f64)))
                }
                Formula::Type(size) => Some(Concrete::Type(self.chosen(*size, None))),
                Formula::Pointer(buffer, offset) => {
                    self.buffers.iter().position(|known| known.buffer == *buffer).zip(self.value(*offset)).map(
                        |(allocation, bytes)| {
                            let element =
                                self.chosen(self.buffers[allocation].element, self.buffers[allocation].builtin);
                            let layout = self.trace[*buffer].tensor.and_then(|tensor| self.choices.view.layout(tensor));
                            let start = layout.map_or(0, |layout| layout.start * i128::from(element.bytes));
                            Concrete::Pointer {
                                allocation,
                                offset: (start + bytes) as i64,
                                shadow: self.shadow(*offset).without(Shadow::INPUTS),
                                element,
                            }
                        },
                    )
                }
                Formula::Either(condition, both) => {
                    return self.concrete(&both[usize::from(self.value(*condition) == Some(0))]);
                }
            };
            leaf.map_or(Handed::Unknown, Handed::Leaf)
        })
    }
}

impl Staged {
    pub fn blocks(&self) -> u64 {
        self.geometry.grid.iter().map(|size| u64::from(size.0)).product()
    }

    /// Runs the first and the last blocks, and then all others if `work` pays for them. Says whether all ran.
    pub fn run(&mut self, evaluator: &mut Evaluator<'_>, work: usize) -> Outcome<bool> {
        let outcome = self.run_blocks(evaluator, work);
        self.device.finish();
        outcome
    }

    fn run_blocks(&mut self, evaluator: &mut Evaluator<'_>, work: usize) -> Outcome<bool> {
        let sizes = self.geometry.grid.map(|size| size.0);
        let mut corners = vec![[0; 3], sizes.map(|size| size - 1)];
        for axis in (0..3).filter(|&axis| sizes[axis] > 1) {
            corners.push(std::array::from_fn(|own| if own == axis { sizes[axis] - 1 } else { 0 }));
        }
        corners.sort_unstable();
        corners.dedup();
        for &block in &corners {
            let before = self.device.record.work;
            if let Err(stop) = self.device.run_block(evaluator, &self.program, block) {
                // Most overruns are in the last block, so that is at least begun.
                if let Some(&last) =
                    corners.last().filter(|&&last| last != block && stop.gap().is_some_and(Gap::is_limit))
                {
                    self.device.budget = self.device.record.work + LAST_BLOCK_WORK;
                    drop(self.device.run_block(evaluator, &self.program, last));
                }
                return Err(stop);
            }
            self.work_of_a_block = self.work_of_a_block.max(self.device.record.work - before);
        }
        let (spent, left) = (self.device.record.work, self.blocks() - corners.len() as u64);
        if (spent / corners.len()) as u128 * u128::from(left) > work as u128 {
            // Two blocks that race are most often neighbours.
            let beside = (0..3).find(|&axis| work > 0 && sizes[axis] > 2);
            self.device.budget = self.device.budget.saturating_add(2 * self.work_of_a_block);
            let block = beside.map(|axis| std::array::from_fn(|own| (own == axis).into()));
            block.into_iter().try_for_each(|block| self.device.run_block(evaluator, &self.program, block))?;
            return Ok(left == u64::from(block.is_some()));
        }
        self.device.budget = self.device.budget.saturating_add(2 * work);
        let all = (0..sizes[2]).flat_map(|z| (0..sizes[1]).flat_map(move |y| (0..sizes[0]).map(move |x| [x, y, z])));
        all.filter(|block| !corners.contains(block))
            .try_for_each(|block| self.device.run_block(evaluator, &self.program, block))
            .map(|()| true)
    }
}

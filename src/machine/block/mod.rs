//! The world of a kernel: the threads of one block, or one Triton program, over shadow memory.
//!
//! Values are `lanes` with a `shadow`. Frames are `private`, and allocations are in `memory`. Every `access` passes the
//! `monitor`, which adds to the launch's `record`. `races`, `barriers`, `unwritten` and `wraps` each watch for one
//! further kind of fault. A `protocol` of copies and counting barriers gets a `schedule`. Integers in the caller's memory are made up, and floating-point data is
//! not computed at all: a test of it goes one way in some lanes and the other way in the rest.

mod access;
mod barriers;
mod builtin;
mod footprint;
mod guards;
mod lanes;
mod leap;
mod memory;
mod monitor;
mod overlap;
mod prints;
mod private;
mod protocol;
mod races;
mod record;
mod schedule;
mod tensor_map;
mod unwritten;
mod value;
mod visit;
mod warp;
mod world;
mod wraps;
mod written;

use rustc_hash::FxHashMap;

pub use footprint::Footprint;
pub use lanes::Lanes;
pub use memory::{Allocation, Contents, MAX_ALLOCATIONS};
pub use record::{Case, Fault, FaultKind, Intent, MapFault, Reach, Record};
pub use value::{Provenance, Value};
pub use visit::Visit;
pub use written::Written;

use crate::ir::Name;
use crate::program::{COORDINATE_BYTES, Code, FunctionId, Gap, Linker, Outcome, PRIVATE_BASE, Shadow, Shape, Space};
use crate::source::Span;
use crate::symbolic::IntType;

pub const COORDINATE: IntType = IntType { bits: 32, signed: false };

/// A kernel for one set of compile-time values.
pub struct Program {
    pub code: Code,
    pub frame_size: u32,
}

/// The sizes of a launch, each with its shadow.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub grid: [(u32, Shadow); 3],
    pub block: [(u32, Shadow); 3],
    pub shared: i64,
    /// Whether nothing in the code says so.
    pub is_made_up: bool,
}

/// A launch that is under way.
pub struct Device {
    pub allocations: Vec<Allocation>,
    pub record: Record,
    /// Whether to keep the bytes that are touched, and not only their range.
    pub keeps_footprints: bool,
    /// Whether to keep each access to memory.
    pub keeps_visits: bool,
    /// Whether data carries `prints`. It is set before the kernel is prepared.
    pub keeps_prints: bool,
    /// The pairs of stores whose data counts as different without them.
    pub racing_stores: Vec<[Span; 2]>,
    /// The work at which a block is given up.
    pub budget: usize,
    pub ignores_races: bool,
    /// Whether long loops `leap` to their last turns.
    pub leaps: bool,
    geometry: Geometry,
    /// What the outermost frame starts with.
    arguments: Vec<(u32, IntType, Value)>,
    threads: [Lanes; 3],
    block: [u32; 3],
    active: Lanes,
    private: private::Private,
    /// The allocation of each static variable, by its number in the linker.
    statics: FxHashMap<u32, u16>,
    /// Whether each function has other text for the device than for the host.
    forked: FxHashMap<FunctionId, bool>,
    /// The functions that only wrap inline assembly. What happens in them is told of their calls.
    wrappers: Vec<Span>,
    arrays: Vec<access::Array>,
    strays: Vec<access::Stray>,
    /// The gaps that values come from. They matter only if such a value steers an access.
    causes: Vec<(Gap, Span)>,
    calls: Vec<(Name, Span)>,
    guards: guards::Guards,
    /// How many branches have lanes that wait for their arm.
    waiting: u32,
    /// Whether a barrier was passed while lanes were waiting, so that the order of accesses is not the device's.
    is_unordered: bool,
    /// That of all tests.
    tested: Shadow,
    order: races::Order,
    /// Whether the last access is the last one in `order`.
    is_listed: bool,
    /// That of the asynchronous operation whose accesses are being made.
    queue: Option<visit::Queue>,
    barriers: barriers::Barriers,
    wraps: Vec<wraps::Wrap>,
    skips: unwritten::Skips,
    /// The reads of unwritten memory, by their numbers in prints.
    origins: Vec<Fault>,
    /// The atomics that data has led into an unwritten allocation, with its number.
    blind_sums: Vec<(usize, Fault)>,
    /// The faults that only the end of the launch can confirm.
    suspects: Vec<Fault>,
}

impl Device {
    pub fn new(allocations: Vec<Allocation>, geometry: Geometry) -> Device {
        let sizes = geometry.block.map(|size| i64::from(size.0));
        let count: i64 = sizes.iter().product();
        let coordinate = |below: i64, size: i64| {
            Lanes::new(Shape::line(count as u32), (0..count).map(|thread| thread / below % size).collect())
        };
        Device {
            allocations,
            record: Record::default(),
            keeps_footprints: false,
            keeps_visits: false,
            keeps_prints: false,
            racing_stores: Vec::new(),
            budget: usize::MAX,
            ignores_races: false,
            leaps: false,
            geometry,
            arguments: Vec::new(),
            threads: [
                coordinate(1, sizes[0]),
                coordinate(sizes[0], sizes[1]),
                coordinate(sizes[0] * sizes[1], sizes[2]),
            ],
            block: [0; 3],
            active: Lanes::uniform(1),
            private: private::Private::default(),
            statics: FxHashMap::default(),
            forked: FxHashMap::default(),
            wrappers: Vec::new(),
            arrays: Vec::new(),
            strays: Vec::new(),
            causes: Vec::new(),
            calls: Vec::new(),
            guards: guards::Guards::default(),
            waiting: 0,
            is_unordered: false,
            tested: Shadow::CLEAN,
            order: races::Order::default(),
            is_listed: false,
            queue: None,
            barriers: barriers::Barriers::default(),
            wraps: Vec::new(),
            skips: Default::default(),
            origins: Vec::new(),
            blind_sums: Vec::new(),
            suspects: Vec::new(),
        }
    }

    pub fn pointer(allocations: &[Allocation], number: usize, offset: i64, shadow: Shadow) -> Value {
        let address = allocations[number].address(number).wrapping_add(offset);
        Value { provenance: Provenance::Allocation(number as u16), ..Value::uniform(address, shadow) }
    }

    /// A value that comes from a gap.
    pub fn unknown(&mut self, gap: &Gap, span: Span) -> Shadow {
        let number = self.causes.iter().position(|known| known.1 == span).unwrap_or_else(|| {
            self.causes.push((gap.clone(), span));
            self.causes.len() - 1
        });
        Shadow::GAP | Shadow::ARBITRARY | Shadow::of_gap(number)
    }

    pub fn add_argument(&mut self, offset: u32, ty: IntType, value: Value) {
        // A number that the caller gives is the same in every thread.
        let is_data = self.keeps_prints && value.shadow == Shadow::UNKNOWN;
        let print = || Value::of_prints(Lanes::uniform(prints::hash(offset.into())), Shadow::UNKNOWN);
        self.arguments.push((offset, ty, if is_data { print() } else { value }));
    }

    pub fn run_block(&mut self, linker: &mut dyn Linker, program: &Program, block: [u32; 3]) -> Outcome<()> {
        let size = program.frame_size as usize;
        self.private.open(0..size, size);
        for (axis, position) in block.into_iter().enumerate() {
            let index = |(_, shadow): (u32, Shadow)| Shadow::INDEX | shadow.only(Shadow::MADE_UP);
            let given = |(size, shadow): (u32, Shadow)| Value::uniform(size.into(), shadow);
            let variables = [
                Value::new(self.threads[axis].clone(), index(self.geometry.block[axis])),
                Value::uniform(position.into(), index(self.geometry.grid[axis])),
                given(self.geometry.block[axis]),
                given(self.geometry.grid[axis]),
            ];
            for (number, value) in variables.into_iter().enumerate() {
                self.private.write(number * COORDINATE_BYTES as usize + 4 * axis, COORDINATE, value);
            }
        }
        self.arguments.iter().for_each(|(at, ty, value)| self.private.write(*at as usize, *ty, value.clone()));
        self.allocations.iter_mut().for_each(Allocation::renew);
        (self.block, self.active, self.waiting, self.is_unordered) = (block, Lanes::uniform(1), 0, false);
        self.guards.restart();
        self.calls.clear();
        self.strays.clear();
        self.record.work += 16 + size / 16;
        let outcome = super::run::execute(self, linker, &program.code, size).map(drop);
        self.barriers.is_blind |= outcome.is_err();
        self.record.may_skip_writes |= outcome.is_err();
        if outcome.is_err() {
            self.queue = None;
            self.order.meet(schedule::Meeting::Perhaps(None));
        }
        self.skips.at_an_end |= std::mem::take(&mut self.skips.since_barrier);
        self.find_races_in_block();
        self.end_barriers();
        outcome
    }

    /// Ends the launch, and adds the faults that took all its blocks to see. A faulty address may cause any of them.
    pub fn finish(&mut self) {
        let is_astray = self.record.faults.iter().any(|fault| !fault.shadow.has(Shadow::DATA | Shadow::GAP));
        if !is_astray {
            self.find_races_in_grid();
        }
        self.note_stored_origins();
        let mut sums = std::mem::take(&mut self.blind_sums);
        sums.retain(|&(number, _)| self.is_blank(number) && self.record.gaps.is_empty());
        let (mut suspects, record) = (std::mem::take(&mut self.suspects), &mut self.record);
        if self.order.has_signals || self.tested.has(Shadow::SIGNAL) {
            let races = suspects.extract_if(.., |fault| fault.kind == FaultKind::Race);
            races.for_each(|race| record.add_gap(&Gap::Protocol, race.span));
            suspects.retain(|fault| fault.kind != FaultKind::Update);
            record.may_skip_writes = true;
        }
        record.may_skip_writes |= !record.gaps.is_empty();
        // A value may be unwritten only because it is read too early.
        let is_disorder = |fault: &Fault| fault.kind.is_of_order() && fault.kind != FaultKind::Update;
        if record.may_skip_writes || suspects.iter().any(is_disorder) {
            suspects.retain(|fault| fault.kind.is_of_order());
        } else if self.skips.at_an_end {
            let is_shared = |number: usize| self.allocations[number].space != Space::Global;
            suspects.retain(|fault| {
                fault.kind.is_of_order() || fault.object.and_then(|own| own.allocation).is_some_and(is_shared)
            });
        }
        record.may_skip_writes |= self.skips.at_an_end;
        suspects.extend(sums.into_iter().map(|(_, fault)| fault));
        let doubt = self.geometry.block.iter().fold(Shadow::CLEAN, |all, size| all | size.1.only(Shadow::DOUBT));
        if doubt != Shadow::CLEAN || is_astray {
            (record.wants_prints, record.may_skip_writes, suspects) = (false, true, Vec::new());
        }
        record.faults.extend(suspects.into_iter().take(monitor::MAX_FAULTS));
    }

    fn thread_count(&self) -> usize {
        self.geometry.block.iter().map(|size| size.0 as usize).product()
    }

    /// Where some bytes lie in private memory, if they do.
    #[inline(always)]
    fn private_at(&self, address: i64, size: u32) -> Option<usize> {
        let at = address.wrapping_sub(PRIVATE_BASE) as u64;
        (at < self.private.len() as u64 && at + u64::from(size) + 8 <= self.private.len() as u64).then_some(at as usize)
    }

    /// Counts work on this many lanes.
    #[inline]
    fn count(&mut self, lanes: usize) {
        self.record.work += 1 + lanes / 16;
    }
}

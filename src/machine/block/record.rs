//! What a launch leaves behind: its faults, its gaps, and what it shows of the code's intent.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::visit::Visit;
use crate::ir::Name;
use crate::program::{Gap, Shadow};
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Before or past an object of this many bytes.
    Outside(i64),
    /// Before an object of unknown size.
    Before,
    /// An index along one axis of an array, and that axis's length.
    Index(i64, u32),
    Null,
    /// No multiple of this.
    Misaligned(u32),
    /// An offset that has wrapped. The other party is the arithmetic.
    Wrapped {
        exact: i64,
        wrapped: i64,
    },
    /// The other party is the earlier access.
    Race,
    /// Two threads read, change and write an element with no atomic, if the indices that they are given repeat.
    Update,
    /// A read of what nothing wrote. The other party is where the value gets to.
    Unwritten(Reach),
    /// A barrier or a warp operation that the other party does not come to.
    ThreadAbsent,
    /// A warp operation whose mask leaves out a thread that makes it.
    ThreadUnnamed,
    /// A barrier of the grid that some block does not come to.
    BlockAbsent,
    /// A wait that never ends, at a barrier that has this many of its arrivals. The other party sets their count.
    Stall {
        arrived: i64,
        count: i64,
    },
    /// An mbarrier expects other bytes than its copies bring. The other party is the first copy.
    Miscount {
        expected: i64,
        delivered: i64,
    },
    Map(MapFault),
    /// A leading dimension that is less than the length of the lines that it parts.
    Leading {
        length: i64,
        leading: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Address,
    Branch,
    /// It stays in this allocation.
    Memory(usize),
}

/// The second thread or place of a fault.
#[derive(Clone, Copy, Debug)]
pub struct Party {
    pub span: Span,
    pub writes: bool,
    pub block: [u32; 3],
    pub lane: [u32; 5],
}

impl FaultKind {
    /// Whether one access shows it by its address alone.
    pub fn is_of_address(self) -> bool {
        !self.is_of_order() && !matches!(self, FaultKind::Unwritten(_))
    }

    pub fn is_of_order(self) -> bool {
        matches!(
            self,
            FaultKind::Race
                | FaultKind::Update
                | FaultKind::ThreadAbsent
                | FaultKind::ThreadUnnamed
                | FaultKind::BlockAbsent
                | FaultKind::Stall { .. }
                | FaultKind::Miscount { .. }
        )
    }
}

/// What an access was meant to stay in.
#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub name: Name,
    pub span: Span,
    /// `None` for a local array.
    pub allocation: Option<usize>,
    pub element: i64,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub object: Option<Object>,
    pub other: Option<Party>,
    /// The access, or the user's call that leads to it.
    pub span: Span,
    pub writes: bool,
    /// Whether the launch gives its object a size.
    pub is_dynamic_shared: bool,
    /// The tensor map that it goes through, by its number in the host's trace.
    pub map: Option<u32>,
    /// Whether the earlier access of a race is an asynchronous one.
    pub is_in_flight: bool,
    /// In bytes, from the start of the object.
    pub offset: i64,
    pub width: u32,
    pub block: [u32; 3],
    /// The lane's position. A thread's is its number in the block, on the last axis.
    pub lane: [u32; 5],
    /// Innermost first, each with its callee.
    pub calls: Vec<(Name, Span)>,
    /// That of its address and of its guards.
    pub shadow: Shadow,
}

/// How a kernel treats the inputs that have a bit in a shadow.
#[derive(Clone, Default)]
pub struct Intent {
    /// For each input, the bits of the indices that it is compared with. It is zero if there is none.
    pub compared: [i64; Shadow::MAX_INPUTS],
    /// The same for the tests that an index passes if it equals the input.
    pub inclusive: [i64; Shadow::MAX_INPUTS],
    /// For each input, the greatest number that it is divided by with nothing left over.
    pub divided: [i64; Shadow::MAX_INPUTS],
    /// For each input, the greatest constant that it is divided by or cut to.
    pub tiles: [i64; Shadow::MAX_INPUTS],
    /// For each input, how many indices are compared with it at once, or lie in one turn of a loop over it.
    pub widths: [i64; Shadow::MAX_INPUTS],
    /// The inputs from which a count is rounded up.
    pub rounded: Shadow,
    /// The inputs that indices are masked by, which are meant to be powers of two.
    pub masks: Shadow,
    pub cases: BTreeSet<Case>,
}

/// A test of whether a value that comes from an input is some other constant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Case {
    pub input: usize,
    pub value: i64,
    pub constant: i64,
    /// A helper may serve other kernels, so its constants need not be meant for this one.
    pub is_in_helper: bool,
}

#[derive(Clone, Default)]
pub struct Record {
    /// One for each access that has any.
    pub faults: Vec<Fault>,
    /// The gaps that hide an access.
    pub gaps: Vec<(Gap, Span)>,
    /// The accesses that were made, to memory and to local arrays, each with whether it was held against a size.
    pub reached: FxHashMap<Span, bool>,
    pub intent: Intent,
    /// That of all addresses and tests.
    pub steering: Shadow,
    /// That of the assertion that has failed, if one has.
    pub refusing: Shadow,
    pub turns: u64,
    /// How many tests of unknown values were decided. Runs that differ only in their addresses decide them alike.
    pub tosses: u64,
    pub has_barriers: bool,
    /// Whether the device may have written memory that the run has not, or in another order.
    pub may_skip_writes: bool,
    /// Whether a run that keeps prints may show more: it has read unwritten memory, or stored data twice.
    pub wants_prints: bool,
    /// The accesses to memory, if the launch asks for them.
    pub visits: Vec<Visit>,
    /// Roughly, the operations on uniform values that the run is worth.
    pub work: usize,
}

impl Intent {
    pub fn note_tile(&mut self, inputs: Shadow, tile: i64) {
        inputs.inputs().for_each(|input| self.tiles[input] = self.tiles[input].max(tile));
    }
}

impl Record {
    pub fn add_gap(&mut self, gap: &Gap, span: Span) {
        if self.gaps.len() < 16 && self.gaps.iter().all(|known| known.0 != *gap) {
            self.gaps.push((gap.clone(), span));
        }
    }
}

/// How a tensor map breaks the driver's rules, or disagrees with its tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapFault {
    Rank {
        described: i64,
        used: i64,
    },
    BoxSize {
        axis: u8,
        size: i64,
    },
    /// The bytes of a row of the box, and what they must be a multiple of or stay under.
    RowBytes(i64),
    Swizzle {
        bytes: i64,
        span: i64,
    },
    Stride {
        axis: u8,
        bytes: i64,
    },
    /// A row is longer than the distance to the next.
    Overlap {
        bytes: i64,
        stride: i64,
    },
    Base(i64),
    Reach {
        end: i64,
        size: i64,
    },
}

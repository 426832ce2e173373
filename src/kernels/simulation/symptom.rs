//! What the runs of a launch show.

use super::tail::{Coverage, Tail, Touched};
use super::views::{Change, View};
use crate::host::{BufferId, TensorId};
use crate::machine::block::{Fault, Geometry, Record, Visit};
use crate::program::{Cause, Gap, Stop};
use crate::source::Span;
use crate::symbolic::{Form, Point};

#[derive(Clone)]
pub enum Symptom {
    /// With the buffer of its allocation, if that is the host's.
    Fault(Fault, Option<BufferId>),
    Tail(Tail),
}

/// One run.
#[derive(Default)]
pub struct Observation {
    pub record: Record,
    pub symptoms: Vec<Symptom>,
    /// Empty unless every block ran.
    pub coverage: Vec<Coverage>,
    pub touched: Vec<Touched>,
    /// The host's buffers by their allocations, each with the size of its elements.
    pub buffers: Vec<(BufferId, i64)>,
    pub reaches: Vec<Reach>,
    pub geometry: Option<Geometry>,
    /// Whether some blocks were left out.
    pub is_sample: bool,
    pub stop: Option<Stop>,
}

impl Observation {
    pub fn touched(&self, buffer: BufferId) -> Option<Touched> {
        self.touched.iter().find(|own| own.buffer == buffer).copied()
    }
}

/// A symptom at inputs that the code means to take.
pub struct Error {
    pub symptom: Symptom,
    pub point: Point,
    pub geometry: Geometry,
    pub is_ragged: bool,
    /// The layout that it takes, and the test which shows that the code means to take that.
    pub view: Option<(String, Option<Span>)>,
}

impl Symptom {
    pub fn access(&self) -> Span {
        match self {
            Symptom::Fault(fault, _) => fault.span,
            Symptom::Tail(tail) => tail.place.0,
        }
    }

    pub fn buffer(&self) -> Option<BufferId> {
        match self {
            Symptom::Fault(_, buffer) => *buffer,
            Symptom::Tail(tail) => Some(tail.buffer),
        }
    }

    /// Whether it puts the rest of its run in doubt.
    pub fn is_of_address(&self) -> bool {
        match self {
            Symptom::Fault(fault, _) => fault.kind.is_of_address(),
            Symptom::Tail(tail) => tail.delivery.is_none(),
        }
    }

    pub fn is_like(&self, other: &Symptom) -> bool {
        match (self, other) {
            (Symptom::Fault(own, _), Symptom::Fault(other, _)) => {
                let class = |fault: &Fault| (fault.kind.is_of_address(), fault.kind.is_of_order());
                let is_reversed = own.other.is_some_and(|party| party.span == other.span) && own.kind == other.kind;
                class(own) == class(other) && (own.span == other.span || is_reversed)
            }
            (Symptom::Tail(own), Symptom::Tail(other)) => own.buffer == other.buffer,
            _ => false,
        }
    }
}

impl Observation {
    /// Whether the kernel does not take these inputs.
    pub fn is_refused(&self) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| matches!(stop.cause(), Cause::Rejected(_) | Cause::BlockSize(_) | Cause::Undefined(_)))
    }

    pub fn is_clean(&self) -> bool {
        self.stop.is_none() && self.symptoms.is_empty()
    }

    pub fn is_spent(&self) -> bool {
        self.stop.as_ref().and_then(Stop::gap).is_some_and(Gap::is_limit)
    }

    pub fn shows(&self, symptom: &Symptom) -> Option<&Symptom> {
        self.symptoms.iter().find(|own| own.is_like(symptom))
    }

    pub fn gap_count(&self) -> usize {
        self.record.gaps.len() + 100 * usize::from(self.stop.is_some())
    }
}

/// How many elements of a buffer of open size one run gets to, and an access that it makes.
#[derive(Clone, Copy)]
pub struct Reach {
    pub buffer: BufferId,
    pub elements: i128,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Threads,
    /// The threads that `__launch_bounds__` admits.
    BoundedThreads,
    BlockAxis(usize),
    GridAxis(usize),
    /// Of which this many bytes are static, and with whether the host may have opted in.
    Shared(i128, bool),
    /// The blocks of a grid, of which there must be one.
    Blocks,
    /// The elements along an axis of a Triton block.
    Lanes(i64),
}

pub struct Excess {
    pub resource: Resource,
    pub asked: i128,
    /// The sizes that it is a product of, if it is too large.
    pub factors: Vec<Form>,
    pub most: i128,
    pub span: Span,
    pub point: Point,
    /// The checks that admit its sizes.
    pub checks: Vec<Span>,
    pub is_error: bool,
}

/// An access that does not follow a layout.
pub struct Slip {
    pub visit: Visit,
    /// The tensor that it is in, and the one whose layout was changed.
    pub tensor: TensorId,
    pub changed: Option<(TensorId, Change)>,
    pub view: View,
    /// In elements: where it is in the dense run, where that element has gone, and where it is in this one.
    pub places: [i128; 3],
    pub intent: Option<(Meant, Span)>,
}

/// What shows that the code means to take a layout.
#[derive(Clone, Copy)]
pub enum Meant {
    StrideIsRead,
    CopyIsUnused,
    TestIsUncalled,
    Gradient,
    PeerIsHandled(TensorId),
    /// The code makes that layout itself.
    Made,
}

//! The integers of a trace, and what its symbols stand for.

use super::{BufferId, NodeId, TensorId};
use crate::ir::{BinaryOp, Name};
use crate::source::Span;
use crate::symbolic::{Form, IntType};

/// An integer as it was computed. Its normal form forgets both whom to blame and what wraps.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub form: Form,
    pub kind: NodeKind,
    /// `None` if its type is a name that could not be resolved.
    pub ty: Option<IntType>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum NodeKind {
    Leaf,
    /// A scalar is a number of more than one byte.
    SizeOf {
        pointer: bool,
        scalar: bool,
    },
    Binary(BinaryOp, NodeId, NodeId),
    /// A destination is a variable, a cast, a return type or the other operand of a sum.
    Convert {
        from: NodeId,
        destination: bool,
    },
    /// A variable that holds the value, or a parameter, whose place is that of its argument.
    Named(Name, NodeId),
    /// `blockDim` or `gridDim`, with what the launch gives for it.
    Dimension(NodeId),
    /// One of two values, or their greatest common divisor.
    Choice(NodeId, NodeId),
    /// A loop's variable, from its start and its step.
    Advance(NodeId, NodeId),
    /// A byte offset, moved by an index.
    Offset {
        base: NodeId,
        index: NodeId,
    },
}

impl NodeKind {
    pub fn operands(self) -> impl Iterator<Item = NodeId> {
        let list = match self {
            NodeKind::Leaf | NodeKind::SizeOf { .. } => [None, None],
            NodeKind::Convert { from: a, .. } | NodeKind::Named(_, a) | NodeKind::Dimension(a) => [Some(a), None],
            NodeKind::Binary(_, a, b)
            | NodeKind::Choice(a, b)
            | NodeKind::Advance(a, b)
            | NodeKind::Offset { base: a, index: b } => [Some(a), Some(b)],
        };
        list.into_iter().flatten()
    }

    pub(in crate::host) fn with_operands(self, new: impl Fn(NodeId) -> NodeId) -> NodeKind {
        match self {
            NodeKind::Leaf | NodeKind::SizeOf { .. } => self,
            NodeKind::Convert { from, destination } => NodeKind::Convert { from: new(from), destination },
            NodeKind::Named(name, a) => NodeKind::Named(name, new(a)),
            NodeKind::Dimension(a) => NodeKind::Dimension(new(a)),
            NodeKind::Binary(op, a, b) => NodeKind::Binary(op, new(a), new(b)),
            NodeKind::Choice(a, b) => NodeKind::Choice(new(a), new(b)),
            NodeKind::Advance(a, b) => NodeKind::Advance(new(a), new(b)),
            NodeKind::Offset { base, index } => NodeKind::Offset { base: new(base), index: new(index) },
        }
    }
}

/// What a symbol stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Other,
    Thread(usize),
    Block(usize),
    /// A dimension of the block or the grid that no launch gives, or that could not be followed.
    LaunchSize,
    Counter,
    /// A variable that a loop changes, where that loop tests no remainder.
    Carried,
    /// What the runtime says of the device, such as its number of multiprocessors.
    Hardware,
    /// That number, where it is known to be just that. Code has to work with any.
    Processors,
    /// A position in a tile that a tensor operation visits.
    Element,
    /// A position in one dimension of a Triton block.
    Lane,
    /// A constant of which every value is tried, such as the number of an `autotune` configuration.
    Setting,
    /// An integer from memory whose width is not known.
    Loaded,
    SizeOf,
    Address(BufferId),
    Flag,
    Size(TensorId, i64),
    Stride(TensorId, i64),
    Count(TensorId),
    Rank(TensorId),
    StorageOffset(TensorId),
    /// The pitch of an allocation, in bytes.
    Pitch,
}

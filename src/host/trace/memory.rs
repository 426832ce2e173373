//! The buffers and tensors of a trace, and what is done with them.

use super::{BufferId, NodeId, PathId, TensorId};
use crate::host::value::ThingId;
use crate::ir::Builtin;
use crate::source::Span;
use crate::symbolic::{Form, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    DynamicShared,
    Local,
}

impl BufferId {
    pub fn number(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub span: Span,
    pub space: Space,
    /// Its size in bytes.
    pub extent: Option<NodeId>,
    /// The size of an element of the first type that it was seen to have.
    pub element: Option<Form>,
    pub tensor: Option<TensorId>,
    /// The conditions under which its address is taken.
    pub paths: Vec<PathId>,
    /// Whether code that could not be followed may use it.
    pub escaped: bool,
    /// Whether it is allocated on the device, and holds nothing at first.
    pub is_unwritten: bool,
    /// How many runs came before host code could write it out of sight.
    pub exposed: Option<usize>,
    /// Whether what points to it is null on some way through the host.
    pub is_optional: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Tensor {
    pub name: String,
    pub span: Span,
    /// Whether the caller chose its strides.
    pub given: bool,
    /// Whether it is a value that was not followed, so that it may be any other tensor.
    pub is_unknown: bool,
    /// Whether the code that made it was not followed, and was given a number that may settle its sizes.
    pub has_lost_sizes: bool,
    /// What it was allocated with, if that may be a size as well as a shape.
    pub open_shape: Option<ThingId>,
    /// Whether it was allocated here, with no gaps.
    pub dense: bool,
    /// Whether Python code made it, and whether that was by allocating exactly its elements.
    pub made: bool,
    pub allocated: bool,
    /// Whether autograd hands it in.
    pub gradient: bool,
    pub rank: Option<i64>,
    /// Whether that is only one of those which the code takes, so that its last sizes are named from the back.
    pub has_chosen_rank: bool,
    /// Whether the code takes all its strides at once.
    pub strided: bool,
    /// Whether a star passes them on, so that one which is not used need not be meant to be.
    pub has_spread_strides: bool,
    pub strides_in_bytes: bool,
    /// Where the code asks whether it is contiguous.
    pub checked: Option<Span>,
    /// The answer.
    pub is_contiguous: Option<Form>,
    /// Where the code means to ask that, but does not call the method.
    pub uncalled: Option<Span>,
    /// Where the code makes a contiguous copy of it.
    pub copied: Option<Span>,
    /// The strides that the code asks for.
    pub strides: Vec<Symbol>,
    /// The sizes that are known or asked for, by axis. A negative axis counts from the last.
    pub sizes: Vec<(i64, NodeId)>,
    /// The tensor whose sizes it has.
    pub shaped_like: Option<TensorId>,
    /// The type of its elements, where Python names it.
    pub builtin: Option<Builtin>,
    /// The size of the type that C++ last took its elements for, and the size that it has asked for.
    pub element: Option<Form>,
    pub asked_element: Option<Form>,
    /// The tensor whose type it was made with.
    pub typed_like: Option<TensorId>,
    pub source: Option<Source>,
    /// Whether it holds nothing at first.
    pub is_unwritten: bool,
    /// How many runs came before host code could write it out of sight.
    pub exposed: Option<usize>,
    /// Whether code that is not followed was handed it.
    pub may_be_checked: bool,
}

/// How a tensor was made from others.
#[derive(Clone, Debug)]
pub enum Source {
    /// It has the same elements, under other sizes.
    Reshaped(TensorId),
    /// It has some of the same elements, with these strides if they are known.
    Viewed(TensorId, Vec<Form>),
    /// It is new, and has its axes in the same order in memory.
    Like(TensorId),
    /// It is contiguous, and may be the same tensor.
    Contiguous(TensorId),
    Either(Form, [TensorId; 2]),
}

/// The host returns a tensor, or computes with all of it.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub tensor: TensorId,
    pub path: PathId,
    /// How many runs come before it.
    pub runs: usize,
    /// Whether nothing before it could write the tensor out of sight.
    pub is_first_exposure: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Read,
    Write,
    /// Handed to code that could not be followed, which may reach anywhere from there.
    Handed {
        /// Whether that code was also given a value that could stop it from doing so.
        predicated: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub buffer: BufferId,
    /// In bytes.
    pub offset: NodeId,
    pub width: Form,
    pub alignment: i128,
    /// How many numbers the accessed type holds, if it is a vector of them.
    pub lanes: Option<i128>,
    pub mode: Mode,
    pub path: PathId,
    pub span: Span,
    pub run: Option<usize>,
}

/// Pointer arithmetic, whether or not an access follows.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub buffer: BufferId,
    pub index: NodeId,
    /// The bytes in each unit of the index.
    pub scale: Form,
    /// Whether the pointer's type is known, and whether that is a number of more than one byte.
    pub typed: bool,
    pub scalar: bool,
    pub path: PathId,
    pub span: Span,
    pub run: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Copy,
    Fill,
    Allocate,
}

/// One pointer of a call that takes a number of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub verb: Verb,
    pub buffer: BufferId,
    pub element: Option<Form>,
    /// Whether the element is a number of more than one byte.
    pub scalar: bool,
    pub offset: Form,
    pub bytes: NodeId,
    /// The pitch and the number of its rows, if it has more than one.
    pub rows: Option<(Form, Form)>,
    pub writes: bool,
    /// What a fill writes, if it starts where the buffer does.
    pub byte: Option<u8>,
    pub path: PathId,
    pub span: Span,
    pub run: Option<usize>,
}

/// A layout that is laid over a buffer.
#[derive(Clone, Debug)]
pub struct View {
    pub buffer: BufferId,
    pub offset: Form,
    pub element: Form,
    /// Each mode's extent and stride.
    pub modes: Vec<(Form, Form)>,
    pub spelling: String,
    pub path: PathId,
    pub span: Span,
    pub run: Option<usize>,
}

/// A coordinate along one mode of a view.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub index: Form,
    pub extent: Form,
    pub view: Span,
    /// Where the view was last cut into tiles.
    pub cut: Span,
}

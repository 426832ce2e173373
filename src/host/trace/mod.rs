//! What running one entry point gives.

use std::cell::Cell;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::handover::{Handover, Symbolic};
use crate::ir::{BinaryOp, Builtin, Decl, Name};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Algebra, Form, IntType, Role, Symbol};

/// How many parts of one formula a walk visits.
pub const MAX_ANCESTORS: usize = 2000;

macro_rules! index {
    ($id:ident, $item:ty, $field:ident) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub(super) u32);

        impl<'a> std::ops::Index<$id> for Trace<'a> {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    };
}

index!(NodeId, Node, nodes);
index!(BufferId, Buffer, buffers);
index!(PathId, Guard, guards);
index!(TensorId, Tensor, tensors);

pub struct Trace<'a> {
    pub entry: &'a Decl,
    /// Whether its kernels are written in Python, and whether its entry point is.
    pub is_python: bool,
    pub starts_in_python: bool,
    pub algebra: Algebra,
    pub nodes: Vec<Node>,
    /// By symbol.
    pub(super) origins: Vec<Option<(Meaning, Span)>>,
    /// The first variable that held each formula.
    pub variables: FxHashMap<Form, Name>,
    /// The values that each tuned or defaulted constant takes.
    pub settings: FxHashMap<Symbol, Vec<i128>>,
    /// The sizes of types that are fixed somewhere out of reach, so that nobody is free to choose them. `true` marks a
    /// type that no template parameter bears on.
    pub hidden_sizes: Vec<(Symbol, bool)>,
    /// Those among them that are of classes, which a kernel measures for itself.
    pub class_sizes: Vec<Symbol>,
    pub buffers: Vec<Buffer>,
    pub guards: Vec<Guard>,
    /// The guards of branches whose other side throws.
    pub insisted: FxHashSet<PathId>,
    pub tensors: Vec<Tensor>,
    /// The values that Python asked for as strides, each with its tensor and its axis.
    pub strides: FxHashMap<NodeId, (TensorId, i64)>,
    pub accesses: Vec<Access>,
    pub moves: Vec<Move>,
    pub transfers: Vec<Transfer>,
    pub deliveries: Vec<Delivery>,
    /// Whether some kernel may have been granted more than the usual shared memory.
    pub opts_in: bool,
    /// The calls that encode tensor maps.
    pub tensor_maps: Vec<Span>,
    /// A parameter that two branches take for tensors of different ranks, with those.
    pub two_ranks: Option<(String, [i64; 2])>,
    pub views: Vec<View>,
    /// Where in a view each address lies, for the addresses that came from one.
    pub positions: FxHashMap<NodeId, Vec<Position>>,
    pub runs: Vec<Run<'a>>,
    /// What the names from outside Python's kernels stand for, by where they are written.
    pub globals: FxHashMap<Span, Symbolic<'a>>,
    /// Why some of the host code was not followed.
    pub gap: Option<(Gap, Span)>,
    pub skipped: Vec<Skipped>,
    /// Whether a walk over the parts of a formula has been cut short.
    pub has_long_formula: Cell<bool>,
    /// Each host function that was run, by its name, with each function that was waiting for it.
    pub reached: FxHashSet<(Name, Span)>,
    /// The functions that were run.
    pub entered: Vec<&'a Decl>,
    /// Those of them that were not only run in launches of which little is known.
    pub covered: Vec<Span>,
}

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

    pub(super) fn with_operands(self, new: impl Fn(NodeId) -> NodeId) -> NodeKind {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    DynamicShared,
    Local,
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
    /// The conditions under which its address was first taken.
    pub path: PathId,
    /// Whether code that could not be followed may use it.
    pub escaped: bool,
    /// Whether it is allocated on the device, and holds nothing at first.
    pub is_unwritten: bool,
    /// How many runs came before host code could write it out of sight.
    pub exposed: Option<usize>,
}

/// A condition on the way to some code. A path is its last guard, and the first guard always holds.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub parent: PathId,
    pub condition: Form,
    pub kind: GuardKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardKind {
    Branch,
    Assertion,
    /// What keeps an axis in its range: a launch dimension, a loop's condition or a tile's shape.
    Range(Symbol),
}

#[derive(Clone, Debug, Default)]
pub struct Tensor {
    pub name: String,
    pub span: Span,
    /// Whether the caller chose its strides.
    pub given: bool,
    /// Whether it is a value that was not followed, so that it may be any other tensor.
    pub is_unknown: bool,
    /// Whether it was allocated here, with no gaps.
    pub dense: bool,
    /// Whether Python code made it, and whether that was by allocating exactly its elements.
    pub made: bool,
    pub allocated: bool,
    /// Whether autograd hands it in.
    pub gradient: bool,
    pub rank: Option<i64>,
    /// Whether the code takes all its strides at once.
    pub strided: bool,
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

/// One execution of device code.
#[derive(Default)]
pub struct Run<'a> {
    pub kernel: Option<&'a Decl>,
    /// The kernel with its template arguments.
    pub title: String,
    pub namespace: Option<Name>,
    pub template_arguments: Vec<TemplateValue>,
    pub launch: Option<Launch>,
    pub parameters: Vec<Parameter>,
    /// `None` where there is no kernel, or none that can be simulated.
    pub handover: Option<Handover<'a>>,
    /// The conditions under which it starts.
    pub path: PathId,
    /// Whether it is compiled anew for the sizes of its tensors.
    pub is_specialized: bool,
    /// Whether host code before it did not parse, and may have checked anything.
    pub after_gap: bool,
    /// Why some of it was not followed.
    pub gap: Option<(Gap, Span)>,
    pub skipped: Vec<Skipped>,
    /// The calls on the host that led to it, innermost first, each with its callee.
    pub calls: Vec<(Name, Span)>,
}

/// Work that was left undone.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub gap: Gap,
    pub span: Span,
    /// The one launch that it bears on, if that is known.
    pub launch: Option<Span>,
}

#[derive(Clone, Debug)]
pub enum TemplateValue {
    Number(Form),
    /// With its size, if the type is a free parameter.
    Type {
        spelling: String,
        size: Option<Form>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub span: Span,
    pub grid: [NodeId; 3],
    pub block: [NodeId; 3],
    pub shared: NodeId,
    /// Where the grid, the block and the size of shared memory are passed.
    pub spans: [Span; 3],
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    pub span: Span,
    pub argument: Span,
    /// It, or each of its members that was set.
    pub values: Vec<(String, Passed)>,
    /// Whether the argument has a value at all.
    pub known: bool,
}

#[derive(Clone, Debug)]
pub enum Passed {
    Int(NodeId),
    Pointer(BufferId, NodeId),
    Null,
    /// An object that is passed on as it came, by its name.
    Object(String),
    Other,
}

impl<'a> Trace<'a> {
    pub(super) fn new(entry: &'a Decl) -> Trace<'a> {
        let always = Guard { parent: PathId(0), condition: Form::ONE, kind: GuardKind::Branch, span: entry.name_span };
        Trace {
            entry,
            is_python: false,
            starts_in_python: false,
            strides: FxHashMap::default(),
            settings: FxHashMap::default(),
            hidden_sizes: Vec::new(),
            class_sizes: Vec::new(),
            algebra: Algebra::new(),
            nodes: Vec::with_capacity(1 << 16),
            origins: Vec::new(),
            variables: FxHashMap::default(),
            buffers: Vec::new(),
            guards: vec![always],
            insisted: FxHashSet::default(),
            tensors: Vec::new(),
            accesses: Vec::new(),
            moves: Vec::new(),
            transfers: Vec::new(),
            deliveries: Vec::new(),
            opts_in: false,
            tensor_maps: Vec::new(),
            two_ranks: None,
            views: Vec::new(),
            positions: FxHashMap::default(),
            runs: Vec::new(),
            globals: FxHashMap::default(),
            gap: None,
            skipped: Vec::new(),
            has_long_formula: Cell::new(false),
            reached: FxHashSet::default(),
            entered: Vec::new(),
            covered: Vec::new(),
        }
    }

    /// The guards of a path, innermost first.
    pub fn path(&self, path: PathId) -> impl Iterator<Item = (PathId, &Guard)> {
        std::iter::successors(Some(path), |&path| Some(self[path].parent))
            .take_while(|path| path.0 != 0)
            .map(|path| (path, &self[path]))
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        self.algebra.all_symbols()
    }

    /// Whether its kernels have programs in place of blocks and threads.
    pub fn is_triton(&self) -> bool {
        self.is_python && !self.runs.iter().any(|run| run.is_specialized)
    }

    pub fn meaning(&self, symbol: Symbol) -> Meaning {
        self.origin(symbol).map_or(Meaning::Other, |(meaning, _)| meaning)
    }

    /// What a symbol stands for, and where it comes from.
    pub fn origin(&self, symbol: Symbol) -> Option<(Meaning, Span)> {
        *self.origins.get(symbol.index())?
    }

    pub(super) fn set_origin(&mut self, symbol: Symbol, meaning: Meaning, span: Span) {
        self.origins.resize(self.origins.len().max(symbol.index() + 1), None);
        self.origins[symbol.index()] = Some((meaning, span));
    }

    /// Whether nothing at all is known of a number.
    pub fn is_lost(&self, node: NodeId) -> bool {
        self.algebra.as_symbol(self[node].form).is_some_and(|symbol| self.algebra.role(symbol) == Role::Opaque)
    }

    /// A node and those that it is computed from, each once, users first. `follows` says which to look into.
    pub fn ancestry(&self, root: NodeId, follows: impl Fn(&Node, NodeId) -> bool) -> Vec<NodeId> {
        let (mut found, mut pending) = (Vec::with_capacity(32), BinaryHeap::with_capacity(16));
        pending.push(root);
        // A node is newer than its operands, so the times that one comes up follow each other.
        while let Some(id) = pending.pop().filter(|_| !self.is_past_ancestors(found.len())) {
            if found.last() != Some(&id) {
                found.push(id);
                self[id]
                    .kind
                    .operands()
                    .filter(|&operand| follows(&self[id], operand))
                    .for_each(|operand| pending.push(operand));
            }
        }
        found
    }

    /// Whether a walk over a formula must stop after this many parts. If so, that is noted.
    pub fn is_past_ancestors(&self, count: usize) -> bool {
        self.has_long_formula.update(|before| before || count >= MAX_ANCESTORS);
        count >= MAX_ANCESTORS
    }

    pub fn tensor_ids(&self) -> impl Iterator<Item = TensorId> + use<> {
        (0..self.tensors.len() as u32).map(TensorId)
    }

    /// The tensor whose sizes this one has.
    pub fn shaped(&self, tensor: TensorId) -> TensorId {
        self[tensor].shaped_like.unwrap_or(tensor)
    }

    /// A tensor, and those whose memory it may lie in.
    pub fn holders(&self, tensor: TensorId) -> Vec<TensorId> {
        let (mut found, mut next) = (vec![tensor], 0);
        while let Some(&own) = found.get(next) {
            let sources = match &self[own].source {
                Some(Source::Reshaped(base) | Source::Viewed(base, _) | Source::Contiguous(base)) => {
                    std::slice::from_ref(base)
                }
                Some(Source::Either(_, both)) => both,
                Some(Source::Like(_)) | None => &[],
            };
            found.extend(Vec::from_iter(sources.iter().filter(|source| !found.contains(source))));
            next += 1;
        }
        found
    }

    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }
}

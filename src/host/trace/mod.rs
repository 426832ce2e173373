//! What running one entry point gives.

mod memory;
mod numbers;
mod ranks;
mod runs;

use std::cell::Cell;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

pub use memory::*;
pub use numbers::*;
pub use runs::*;

use super::handover::Symbolic;
use crate::ir::{Decl, Identity, Name};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Algebra, Atom, Form, Role, Symbol};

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
    pub dispatches: Vec<Dispatch>,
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
    /// The parameters that name an axis, with the values that they were given.
    pub axes: Vec<(Name, i64)>,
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
    pub covered: Vec<Identity>,
}

/// A macro that runs its body for each of some types.
pub struct Dispatch {
    /// The size of the type, and the values that it takes.
    pub size: Symbol,
    pub values: Vec<i128>,
    /// What chooses among them.
    pub chooser: Option<Symbol>,
    pub path: PathId,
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
            dispatches: Vec::new(),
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
            axes: Vec::new(),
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

    /// Whether two paths lie on the two sides of one branch.
    pub fn are_exclusive(&self, paths: [PathId; 2]) -> bool {
        let branches = |path| self.path(path).map(|(_, guard)| guard).filter(|guard| guard.kind == GuardKind::Branch);
        let [first, second] = paths.map(|path| Vec::from_iter(branches(path)));
        first.iter().any(|one| {
            second.iter().any(|other| {
                (one.parent, one.span) == (other.parent, other.span)
                    && one.condition != other.condition
                    && self.algebra.symbols(one.condition) == self.algebra.symbols(other.condition)
            })
        })
    }

    /// Whether a guard, by its number, is that of a branch whose other side goes on too.
    pub fn is_choice(&self, guard: usize) -> bool {
        self.guards[guard].kind == GuardKind::Branch && !self.insisted.contains(&PathId(guard as u32))
    }

    /// The sizes that a type is dispatched for on the way to a run. There are none if a check names one of the types.
    pub fn dispatched(&self, size: Symbol, run: usize) -> &[i128] {
        let path = self.runs[run].handover.as_ref().map_or(self.runs[run].path, |handover| handover.path);
        let is_on_the_way = |own: &&Dispatch| own.path.0 == 0 || self.path(path).any(|(step, _)| step == own.path);
        let is_open = |own: &&Dispatch| {
            self.path(path).all(|(_, guard)| {
                let names_a_type = |atom: &Atom| {
                    atom.operands().any(|operand| {
                        matches!(atom, Atom::Zero(_))
                            && own.chooser.is_some_and(|chooser| self.algebra.mentions(operand, chooser))
                            && self.algebra.has(operand, Role::Unresolved)
                    })
                };
                !self.algebra.atoms_in(guard.condition).iter().any(names_a_type)
            })
        };
        let mut own = self.dispatches.iter().filter(|own| own.size == size).filter(is_on_the_way);
        own.next()
            .filter(is_open)
            .filter(|first| own.all(|other| other.values == first.values))
            .map_or(&[], |own| &own.values)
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

    /// The tensor that has the same elements, under its first sizes and in its first order.
    pub fn whole_of(&self, tensor: TensorId) -> TensorId {
        let tensor = self.unreshaped(tensor);
        let sizes = |own: TensorId| {
            let shaped = &self[self.shaped(own)];
            let mut sizes = Vec::from_iter(shaped.sizes.iter().map(|size| self[size.1].form));
            let is_complete = shaped.rank == Some(sizes.len() as i64);
            sizes.retain(|&size| size != Form::ONE);
            sizes.sort_unstable();
            is_complete.then_some(sizes)
        };
        match self[tensor].source {
            Some(Source::Viewed(base, _)) if sizes(tensor).is_some_and(|own| Some(own) == sizes(base)) => {
                self.whole_of(base)
            }
            _ => tensor,
        }
    }

    /// The tensor that has the same elements under its first sizes.
    pub fn unreshaped(&self, tensor: TensorId) -> TensorId {
        let base =
            |&own: &TensorId| if let Some(Source::Reshaped(base)) = self[own].source { Some(base) } else { None };
        std::iter::successors(Some(tensor), base).last().unwrap_or(tensor)
    }

    pub fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }
}

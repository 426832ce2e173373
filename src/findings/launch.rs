//! A launch as numbers and names: all that `confirm` is told of a kernel's finding.

use std::ops::Range;

use crate::ir::Name;
use crate::source::{FileId, Span};

#[derive(Clone, Debug)]
pub struct LaunchPlan {
    /// The kernel's name and its whole definition.
    pub kernel: (Name, Span),
    /// The file whose code leads to the launch.
    pub entry: FileId,
    /// The kernel with what it uses. `analysis` fills this in, since only that reads files.
    pub source: String,
    /// What takes the place of `source`, for a kernel in Python.
    pub python: Option<Script>,
    /// The name of a `__shared__` array to move into dynamic shared memory, where it can have a red zone.
    pub array: Option<Span>,
    /// The buffer that the finding is about, by the kernel's name for it.
    pub buffer: String,
    /// Whether the access is misaligned, so that the run itself fails. Otherwise some elements show the fault.
    pub traps: bool,
    pub witness: Setup,
    /// The same at values that hide the fault, if there are any.
    pub control: Option<Setup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Triton,
    /// The CuTe DSL.
    Cute,
}

/// The Python that a launch needs.
#[derive(Clone, Debug)]
pub struct Script {
    pub dialect: Dialect,
    /// The function to call: a Triton kernel, or the `@cute.jit` function that launches.
    pub callee: Span,
    /// The rest is filled in by `analysis`. This is the callee's name in the first module, after its class if it has one.
    pub path: Vec<String>,
    /// The name of each module's file.
    pub modules: Vec<String>,
    /// The statements to run, in order, each with the index of its module.
    pub pieces: Vec<(usize, String)>,
}

/// What a parameter of a Python function is given.
#[derive(Clone, Debug)]
pub enum Keyword {
    Number(i64),
    Flag(bool),
    Nothing,
    /// A region, and a byte in it.
    Pointer(usize, i64),
    /// A region, and the size and the stride of each axis.
    Tensor(usize, Vec<[i64; 2]>),
    /// A value that no address depends on, and where it is written. `analysis` adds that text.
    Other(Span, String),
}

/// One launch, and where to look afterwards.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The kernel with its namespace and template arguments.
    pub instance: String,
    /// The values that it is made from, for the reader.
    pub values: Vec<(String, i64)>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Whether the source has no launch, so that this one was made up.
    pub made_up: bool,
    /// The block and the thread that run alone, where the whole grid would need too much memory.
    pub only: Option<[[u32; 3]; 2]>,
    /// The bytes of dynamic shared memory.
    pub shared: u32,
    /// For each parameter, its value or those of its members: what follows its name, such as `.rows`, and the value.
    pub arguments: Vec<Vec<(String, Argument)>>,
    /// What takes the place of `arguments` in Python.
    pub keywords: Vec<(String, Keyword)>,
    pub regions: Vec<Region>,
    pub watch: Watch,
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Number(i64),
    /// A region, and a byte in it.
    Pointer(usize, i64),
    /// A value that no address depends on.
    Any,
}

/// The memory behind one buffer.
#[derive(Clone, Debug)]
pub struct Region {
    /// The bytes that need memory, red zones included, counted from the buffer's start. They are in order and apart.
    pub spans: Vec<Range<i64>>,
    /// The value of every element and its size, if the kernel takes indices or sizes from it.
    pub constant: Option<(i64, usize)>,
    /// For Python, which has no declared types: the bytes in an element, and the integers that the elements hold in
    /// turn, if the kernel takes indices or sizes from them.
    pub element: usize,
    pub cycle: Vec<i64>,
}

/// The elements to observe.
#[derive(Clone, Debug)]
pub struct Watch {
    pub region: usize,
    /// Whether that region stands for the dynamic shared memory of the first block.
    pub shared: bool,
    /// The bytes in an element.
    pub width: i64,
    pub reads: bool,
    pub writes: bool,
    pub cells: Vec<Cell>,
    /// Whether there were too many to watch them all.
    pub sampled: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub element: i64,
    /// Whether sound code touches it.
    pub due: bool,
    /// Whether the finding says that this code does otherwise.
    pub suspect: bool,
}

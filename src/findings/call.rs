//! A call of an entry point as numbers and names: all that `confirm` needs to run the real thing.

use std::path::PathBuf;

use crate::source::Span;

#[derive(Clone, Debug)]
pub struct CallPlan {
    /// The name of the entry point, where it is defined.
    pub entry: Span,
    /// Its file, and its name after those of its namespaces or its class. `analysis` fills these in.
    pub path: PathBuf,
    pub names: Vec<String>,
    pub kernel: String,
    pub sign: Sign,
    /// Whether the simulator has shown the fault at the witness, so that a real run without it refutes the finding.
    pub is_simulated: bool,
    /// The values that the witness is made from, for the reader.
    pub values: Vec<(String, i64)>,
    /// Each parameter with its argument: at the witness, and at round inputs if those are others.
    pub witness: Vec<(String, Given)>,
    pub control: Option<Vec<(String, Given)>>,
}

/// What a fault looks like from outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sign {
    /// An access leaves its allocation, or is misaligned.
    Overrun,
    /// The results depend on what fresh memory holds.
    Unwritten,
    /// The same, if what is left out is fresh memory at all.
    LeftOut,
    /// The results depend on the layout of some tensor.
    Layout,
    Race,
    Divergence,
    /// The device refuses the launch.
    Refusal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Given {
    Number(i64),
    Flag(bool),
    Nothing,
    /// With the bytes in an element. Its shape is a guess if the code does not state all of it.
    Tensor {
        shape: Vec<i64>,
        element: i64,
        is_integer: bool,
        is_guess: bool,
    },
    /// A raw pointer to at least this many bytes.
    Buffer(i64),
    /// No address depends on it.
    Any,
}

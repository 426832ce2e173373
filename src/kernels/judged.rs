//! What is found out about one launch.

use crate::findings::{Check, Contract, Finding, Kind, Simulation, Unbound};
use crate::ir::{Decl, Name};
use crate::program::Gap;
use crate::source::Span;

/// What was found out about one run, or about the host code of one entry point.
#[derive(Clone)]
pub struct Judged {
    pub kind: Kind,
    pub name: Name,
    /// The launch, or else the function.
    pub span: Span,
    /// The kernel's name and its whole definition.
    pub kernel: Option<(Span, Span)>,
    /// What was bound, as `show` prints it.
    pub lines: Vec<String>,
    pub unbound: Option<Unbound>,
    /// The calls on the host that led to it, each with its callee.
    pub calls: Vec<(Name, Span)>,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    /// Whether it is compiled anew for the sizes of its tensors, as a DSL kernel is.
    pub is_specialized: bool,
    /// Where it reads and writes.
    pub accessed: Vec<Span>,
    /// Whether it writes memory that the caller of its entry point has allocated.
    pub fills_a_parameter: bool,
    pub widths: Widths,
    /// `None` for host code, and for device code that is no kernel.
    pub simulation: Option<Simulation>,
    /// For a launch, one for each entry point that is known to lead to it.
    pub contracts: Vec<Contract>,
}

impl Judged {
    /// Says of a function that not every way to it was followed.
    pub fn unfollowed(function: &Decl, gap: Gap, span: Span) -> Judged {
        Judged {
            kind: if function.traits.kernel { Kind::Kernel } else { Kind::Host },
            name: function.name,
            span: function.span,
            kernel: function.traits.kernel.then_some((function.name_span, function.span)),
            lines: Vec::new(),
            unbound: None,
            calls: Vec::new(),
            checks: vec![Check::of_unfollowed_way(gap, span)],
            findings: Vec::new(),
            is_specialized: false,
            accessed: Vec::new(),
            fills_a_parameter: false,
            widths: Widths::default(),
            simulation: None,
            contracts: Vec::new(),
        }
    }
}

/// How a kernel multiplies out its offsets.
#[derive(Clone, Default)]
pub struct Widths {
    /// A product of run-time values that has 64 bits, or a type that the launch chooses.
    pub wide: Option<Span>,
    /// The first one that wraps.
    pub narrow: Option<Finding>,
}

//! The launches of a trace, with their arguments.

use super::{BufferId, NodeId, PathId};
use crate::host::handover::Handover;
use crate::ir::{Decl, Name};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::Form;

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

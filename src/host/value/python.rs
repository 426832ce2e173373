//! The values that only Python has.

use std::rc::Rc;

use super::scope::Scope;
use super::{Ty, Value};
use crate::host::NodeId;
use crate::ir::{Decl, Lambda, Name, Param, Stmt};
use crate::source::{FileId, Span};

pub enum Object<'a> {
    /// A local variable before its first assignment.
    Unbound,
    Text(Name),
    Function(Callable<'a>),
    Class(Class<'a>),
    /// A module, or something in one that is out of reach, by its path from a file.
    Path(FileId, Name),
    /// The slot that holds its attributes.
    Instance(usize, Option<Class<'a>>),
    Dict(usize),
    /// An instance, seen as one of the bases of a class.
    Super(Class<'a>, Value<'a>),
    /// The type of a tensor's elements.
    Type(Name, Ty<'a>),
    Slice([Value<'a>; 3]),
    Range([NodeId; 3]),
    /// Stands in a list for the items of a sequence of unknown length.
    Spread(Value<'a>),
    /// `kernel[grid]`, with the place of the grid.
    Launcher(Value<'a>, Value<'a>, Span),
    /// `kernel(args)`, which waits for its `.launch`.
    Pending(Callable<'a>, Args<'a>),
}

/// What a function is compiled as.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Host,
    Triton,
    DslFunction,
    DslKernel,
}

/// What a function takes first, when it is reached through an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Instance,
    Nothing,
    Class,
    /// The instance, and it is called at once.
    Property,
}

#[derive(Clone, Copy)]
pub enum Code<'a> {
    Function(&'a Decl),
    Lambda(&'a Lambda),
}

/// What a decorator adds to the arguments of each launch.
#[derive(Clone)]
pub enum Tuning<'a> {
    /// With the `prune_configs_by` that picks those which may be launched.
    Configurations(Value<'a>, Value<'a>),
    Heuristics(Value<'a>),
    /// Code runs before the launch, and may write its tensors. It is the hook of these configurations, if they have one.
    Hooked(Value<'a>),
}

#[derive(Clone)]
pub struct Callable<'a> {
    pub code: Code<'a>,
    pub scope: Rc<Scope<'a>>,
    pub this: Option<Value<'a>>,
    pub owner: Option<Class<'a>>,
    pub binding: Binding,
    pub dialect: Dialect,
    /// Whether a decorator makes its tensors contiguous.
    pub contiguous: bool,
    /// Innermost first.
    pub tunings: Vec<Tuning<'a>>,
}

#[derive(Clone)]
pub struct Class<'a> {
    pub decl: &'a Decl,
    pub scope: Rc<Scope<'a>>,
}

/// A value, and where it is written.
pub type Given<'a> = (Value<'a>, Span);

#[derive(Clone, Default)]
pub struct Args<'a> {
    pub positional: Vec<Given<'a>>,
    pub keywords: Vec<(Name, Given<'a>)>,
    /// A dictionary whose keys are not known, and which may hold any keyword.
    pub rest: Option<Given<'a>>,
    /// How the positional arguments after the last star are named.
    pub last_names: Vec<Option<Name>>,
}

impl<'a> Object<'a> {
    pub fn value(self) -> Value<'a> {
        Value::Python(Rc::new(self))
    }
}

impl<'a> Value<'a> {
    pub fn is_instance_of_pack(&self) -> bool {
        match self {
            Value::Either(_, both) => both.iter().any(Value::is_instance_of_pack),
            _ => matches!(self.object(), Some(Object::Instance(_, Some(class))) if class.decl.span.is_in_pack()),
        }
    }

    pub fn object(&self) -> Option<&Object<'a>> {
        if let Value::Python(object) = self { Some(object) } else { None }
    }

    pub fn text(&self) -> Option<Name> {
        if let Object::Text(text) = self.object()? { Some(*text) } else { None }
    }

    pub fn callable(&self) -> Option<&Callable<'a>> {
        if let Object::Function(callable) = self.object()? { Some(callable) } else { None }
    }

    pub fn is_spread(&self) -> bool {
        matches!(self.object(), Some(Object::Spread(_)))
    }

    pub fn is_unbound(&self) -> bool {
        matches!(self.object(), Some(Object::Unbound))
    }
}

impl<'a> Code<'a> {
    /// A key that tells functions apart.
    pub fn id(self) -> usize {
        match self {
            Code::Function(decl) => decl.id(),
            Code::Lambda(lambda) => std::ptr::from_ref(lambda).addr(),
        }
    }

    pub fn params(self) -> &'a [Param] {
        match self {
            Code::Function(decl) => decl.params(),
            Code::Lambda(lambda) => &lambda.params,
        }
    }

    pub fn body(self) -> &'a [Stmt] {
        match self {
            Code::Function(decl) => &decl.body().statements,
            Code::Lambda(lambda) => &lambda.body,
        }
    }

    pub fn decl(self) -> Option<&'a Decl> {
        if let Code::Function(decl) = self { Some(decl) } else { None }
    }
}

impl<'a> Callable<'a> {
    pub fn new(code: Code<'a>, scope: Rc<Scope<'a>>) -> Callable<'a> {
        let (binding, dialect) = (Binding::Instance, Dialect::Host);
        Callable { code, scope, this: None, owner: None, binding, dialect, contiguous: false, tunings: Vec::new() }
    }

    pub fn value(self) -> Value<'a> {
        Object::Function(self).value()
    }
}

impl<'a> Args<'a> {
    pub fn of(values: impl IntoIterator<Item = Value<'a>>, span: Span) -> Args<'a> {
        Args { positional: values.into_iter().map(|value| (value, span)).collect(), ..Args::default() }
    }
}

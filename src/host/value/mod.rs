//! Values, types and places.

pub mod cute;
pub mod python;
pub mod scope;

use std::rc::Rc;

use super::{BufferId, NodeId};
use crate::ir::{Decl, DeclKind, Lambda, Name};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Role};
use scope::{Entity, Scope};

pub const BOOL: IntType = IntType { bits: 1, signed: false };
pub const U32: IntType = IntType { bits: 32, signed: false };

#[derive(Clone, Default)]
pub enum Value<'a> {
    /// No value, or one of which nothing is known.
    #[default]
    Void,
    Int(NodeId),
    /// A floating-point number, with its numerator and denominator where it came from integers.
    Real(Option<(NodeId, NodeId)>),
    Null,
    Pointer(Pointer<'a>),
    /// An object or an array. One of unknown type may turn out to be a number or a pointer.
    Record(Rc<Record<'a>>),
    /// A braced list, a pack or a CuTe tuple.
    List(Rc<[Value<'a>]>),
    Functions(Rc<Overloads<'a>>),
    Closure(&'a std::sync::Arc<Lambda>, Rc<Scope<'a>>),
    /// One of two functions, by a condition. In Python, one of any two values that cannot be merged.
    Either(Form, Rc<[Value<'a>; 2]>),
    Cute(Rc<cute::Object<'a>>),
    Python(Rc<python::Object<'a>>),
}

#[derive(Clone)]
pub struct Pointer<'a> {
    pub buffer: BufferId,
    /// In bytes.
    pub offset: NodeId,
    pub target: Ty<'a>,
}

#[derive(Clone)]
pub struct Record<'a> {
    /// Where the members that were never assigned come from.
    pub thing: ThingId,
    pub ty: Ty<'a>,
    pub fields: Vec<(Key, Value<'a>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Member(Name),
    At(Form),
}

#[derive(Clone)]
pub struct Function<'a> {
    pub decl: &'a Decl,
    /// The namespace or class that declares it.
    pub scope: Rc<Scope<'a>>,
}

#[derive(Clone)]
pub struct Overloads<'a> {
    pub name: Name,
    pub candidates: Vec<Function<'a>>,
    pub arguments: Vec<Entity<'a>>,
    pub this: Option<Place<'a>>,
}

#[derive(Clone)]
pub enum Place<'a> {
    Temporary(Value<'a>),
    Slot(usize, Vec<Key>),
    Memory(Pointer<'a>, Vec<Key>, Span),
}

impl Default for Place<'_> {
    fn default() -> Self {
        Place::Temporary(Value::Void)
    }
}

/// An argument, and where it is written.
pub type Argument<'a> = (Place<'a>, Span);

#[derive(Clone, Default)]
pub enum Ty<'a> {
    #[default]
    Unknown,
    Void,
    Int(IntType),
    Float(u8),
    Pointer(Rc<Ty<'a>>),
    Array(Rc<Ty<'a>>, Option<NodeId>),
    Class(Rc<Class<'a>>),
    Named(Rc<Named<'a>>),
    /// The type of a value that is all there is to its type: a function, a closure, a static layout.
    Of(Rc<Value<'a>>),
}

pub struct Class<'a> {
    pub id: usize,
    pub decl: &'a Decl,
    /// Holds its template parameters.
    pub scope: Rc<Scope<'a>>,
    pub arguments: Vec<Entity<'a>>,
}

impl Class<'_> {
    /// Whether it is a template that was named without its arguments.
    pub fn is_bare(&self) -> bool {
        self.arguments.is_empty() && self.decl.head().template.first().is_some_and(|first| !first.variadic)
    }
}

/// A name with no definition to go by. It may as well be a value as a type.
pub struct Named<'a> {
    pub name: Name,
    pub spelling: String,
    pub arguments: Vec<Entity<'a>>,
    pub role: Role,
    /// Whether it is a member that its class is known to lack, as `enable_if<false>::type` is.
    pub is_missing: bool,
}

impl<'a> Ty<'a> {
    /// Whether it is a number of more than one byte.
    pub fn is_scalar(&self) -> bool {
        matches!(self, Ty::Float(_) | Ty::Int(IntType { bits: 16.., .. }))
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Ty::Named(named) if named.is_missing) || self.element().is_some_and(Ty::is_missing)
    }

    pub fn element(&self) -> Option<&Ty<'a>> {
        match self {
            Ty::Pointer(target) | Ty::Array(target, _) => Some(target),
            _ => None,
        }
    }

    /// The name and the template arguments of a class, known or not.
    pub fn instance(&self) -> Option<(Name, &[Entity<'a>])> {
        match self {
            Ty::Class(class) => Some((class.decl.name, &class.arguments)),
            Ty::Named(named) => Some((named.name, &named.arguments)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThingId(pub u32);
/// The name of every variable that has no value yet.
pub const UNSET: &str = "a variable that is not set";

pub fn data_members(class: &Decl) -> impl Iterator<Item = &Decl> {
    class.members.iter().filter(|member| member.kind == DeclKind::Variable && !member.traits.is_static)
}

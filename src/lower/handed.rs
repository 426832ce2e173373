//! What host code hands to a kernel. Its numbers and pointers are formulas at first, and concrete once inputs are chosen.

use std::sync::Arc;

use crate::ir::{Builtin, Decl, Lambda, Name};
use crate::program::Shadow;

/// The class that `rules/copies.toml` keeps a tensor map in.
pub const TENSOR_MAP: &str = "addrlint_tensor_map";
/// The namespace of the classes that `rules/cute.toml` keeps layouts in.
pub const CUTE: &str = "cute";

#[derive(Clone)]
pub enum Handed<'a, Leaf> {
    Unknown,
    Leaf(Leaf),
    Null,
    Text(Name),
    Record(Vec<(Name, Handed<'a, Leaf>)>),
    List(Vec<Handed<'a, Leaf>>),
    /// A function of the user's, and whether it is bound to an object.
    Function(&'a Decl, bool),
    /// A number that a kernel in the CuTe DSL is not compiled for.
    RunTime(Box<Handed<'a, Leaf>>),
    /// Something of a library, by its last name, and whether that library is the kernel language's own.
    Library(Name, bool),

    Builtin(Builtin),
    /// A type of Python's libraries, by its name.
    Element(Name, Builtin),
    /// To a type, or to a tensor map.
    PointerTo(Box<Handed<'a, Leaf>>),
    /// A class in a namespace or in the class `outer`, or a function that is a template's argument. For the CuTe DSL, the function that makes an object.
    Class {
        namespace: Name,
        outer: Option<Box<Handed<'a, Leaf>>>,
        name: Name,
        arguments: Vec<Handed<'a, Leaf>>,
    },
    /// A lambda in a namespace. Two records give the types that it sees, and those of its captures.
    Closure(&'a Arc<Lambda>, Name, Box<[Handed<'a, Leaf>; 2]>),
}

#[derive(Clone, Copy)]
pub enum Concrete {
    Number(i64, Shadow),
    Flag(bool, Shadow),
    Real(Option<f64>),
    /// With the type of the elements, as far as it is known.
    Pointer {
        allocation: usize,
        offset: i64,
        shadow: Shadow,
        element: Chosen,
    },
    /// A type that is the caller's to choose.
    Type(Chosen),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Chosen {
    pub bytes: u8,
    /// `None` if the code does not say.
    pub builtin: Option<Builtin>,
}

pub type Argument<'a> = Handed<'a, Concrete>;

impl<'a, Leaf> Handed<'a, Leaf> {
    pub fn map<New>(&self, change: &mut impl FnMut(&Leaf) -> Handed<'a, New>) -> Handed<'a, New> {
        match self {
            Handed::Leaf(leaf) => change(leaf),
            Handed::Record(fields) => {
                Handed::Record(fields.iter().map(|(name, field)| (*name, field.map(change))).collect())
            }
            Handed::List(items) => Handed::List(items.iter().map(|item| item.map(change)).collect()),
            Handed::PointerTo(target) => Handed::PointerTo(Box::new(target.map(change))),
            Handed::Class { namespace, outer, name, arguments } => Handed::Class {
                namespace: *namespace,
                outer: outer.as_ref().map(|outer| Box::new(outer.map(change))),
                name: *name,
                arguments: arguments.iter().map(|argument| argument.map(change)).collect(),
            },
            Handed::Closure(lambda, namespace, types) => {
                Handed::Closure(lambda, *namespace, Box::new(types.each_ref().map(|record| record.map(change))))
            }
            Handed::Unknown => Handed::Unknown,
            Handed::Null => Handed::Null,
            Handed::Text(text) => Handed::Text(*text),
            Handed::Function(decl, is_bound) => Handed::Function(decl, *is_bound),
            Handed::RunTime(number) => Handed::RunTime(Box::new(number.map(change))),
            Handed::Library(name, is_own) => Handed::Library(*name, *is_own),
            Handed::Builtin(builtin) => Handed::Builtin(*builtin),
            Handed::Element(name, builtin) => Handed::Element(*name, *builtin),
        }
    }

    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Leaf)) {
        match self {
            Handed::Leaf(leaf) => visit(leaf),
            Handed::Record(fields) => fields.iter().for_each(|field| field.1.for_each_leaf(visit)),
            Handed::List(items) => items.iter().for_each(|item| item.for_each_leaf(visit)),
            Handed::Closure(_, _, types) => types.iter().for_each(|record| record.for_each_leaf(visit)),
            Handed::PointerTo(inner) | Handed::RunTime(inner) => inner.for_each_leaf(visit),
            Handed::Class { outer, arguments, .. } => {
                outer.as_deref().into_iter().chain(arguments).for_each(|part| part.for_each_leaf(visit))
            }
            _ => {}
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        let Handed::Record(fields) = self else { return None };
        fields.iter().find(|field| field.0 == name).map(|field| &field.1)
    }
}

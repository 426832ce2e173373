//! Resolved types. They are interned, so equal types have equal handles.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Found, Scope};
use crate::ir::{Builtin, Decl, Name, Variable};
use crate::lower::Evaluator;
use crate::program::{Outcome, Stop};
use crate::symbolic::IntType;

/// An index into the table, above one bit each for `const` and `volatile`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(u32);

impl Type {
    pub const VOID: Type = Type(0);
    pub const BOOL: Type = Type(1 << 2);
    pub const INT: Type = Type(2 << 2);
    pub const LONG: Type = Type(3 << 2);
    pub const SIZE: Type = Type(4 << 2);
    pub const FLOAT: Type = Type(5 << 2);
    pub const NULL: Type = Type(6 << 2);
    pub const UNKNOWN: Type = Type(7 << 2);
    pub(in crate::lower) const CONST: u32 = 1;
    pub(in crate::lower) const VOLATILE: u32 = 2;

    pub fn bare(self) -> Type {
        self.without(Type::CONST | Type::VOLATILE)
    }

    pub fn is_const(self) -> bool {
        self.qualifiers() & Type::CONST != 0
    }

    pub(in crate::lower) fn qualifiers(self) -> u32 {
        self.0 & 3
    }

    pub(in crate::lower) fn with(self, qualifiers: u32) -> Type {
        Type(self.0 | qualifiers)
    }

    pub(in crate::lower) fn without(self, qualifiers: u32) -> Type {
        Type(self.0 & !qualifiers)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassId(pub(in crate::lower) usize);

impl ClassId {
    pub(in crate::lower) fn number(self) -> i64 {
        self.0 as i64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Bool,
    Int(IntType),
    Float(u8),
    Null,
    Enum(usize, IntType),
    Pointer(Type),
    Reference {
        target: Type,
        rvalue: bool,
    },
    Array(Type, u32),
    Class(ClassId),
    /// A lambda, by its number. Its value is the address of its captures.
    Closure(usize),
    /// A pointer to any function. Its value is one more than the function's number among those that are chosen.
    Function,
    /// In a kernel, the type of what is not understood. A placeholder of eight bytes holds its shadow.
    Unknown,
}

/// A template argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    /// A function or a template, by its number among those that are chosen.
    Chosen(u32),
    Type(Type),
    Value(i64, Type),
}

pub struct Types<'a> {
    kinds: Vec<Kind>,
    handles: FxHashMap<Kind, Type>,
    pub classes: Vec<Class<'a>>,
    pub enums: Vec<Found<'a>>,
}

impl Types<'_> {
    pub fn new() -> Self {
        let mut types =
            Types { kinds: Vec::new(), handles: FxHashMap::default(), classes: Vec::new(), enums: Vec::new() };
        let integers = [IntType::I32, IntType::I64, IntType::U64].map(Kind::Int);
        for kind in
            [Kind::Void, Kind::Bool].into_iter().chain(integers).chain([Kind::Float(32), Kind::Null, Kind::Unknown])
        {
            types.intern(kind);
        }
        types
    }

    pub fn intern(&mut self, kind: Kind) -> Type {
        *self.handles.entry(kind).or_insert_with(|| {
            self.kinds.push(kind);
            Type((self.kinds.len() as u32 - 1) << 2)
        })
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Type {
        self.intern(match builtin {
            Builtin::Void => Kind::Void,
            Builtin::Bool => Kind::Bool,
            Builtin::Int { bits, signed } => Kind::Int(IntType { bits, signed }),
            Builtin::Float { bits } => Kind::Float(bits),
        })
    }
}

impl Evaluator<'_> {
    pub fn kind(&self, ty: Type) -> Kind {
        self.types.kinds[(ty.0 >> 2) as usize]
    }

    pub(in crate::lower) fn class_of(&self, ty: Type) -> Option<ClassId> {
        if let Kind::Class(class) = self.kind(ty) { Some(class) } else { None }
    }

    pub fn pointer_to(&mut self, ty: Type) -> Type {
        self.types.intern(Kind::Pointer(ty))
    }

    /// The type that a reference refers to; any other type is itself.
    pub fn referent(&self, ty: Type) -> Type {
        if let Kind::Reference { target, .. } = self.kind(ty) { target } else { ty }
    }

    /// The elements of an array of any rank. Any other type is itself.
    pub(in crate::lower) fn innermost(&self, ty: Type) -> Type {
        if let Kind::Array(element, _) = self.kind(ty) { self.innermost(element) } else { ty }
    }

    pub(in crate::lower) fn is_reference(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Reference { .. })
    }

    pub(in crate::lower) fn is_integral(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Bool | Kind::Int(_) | Kind::Enum(..) | Kind::Function)
    }

    /// How a value of this type is held, if it is not a class, an array or `void`.
    pub(in crate::lower) fn scalar(&self, ty: Type) -> Option<IntType> {
        match self.kind(ty) {
            Kind::Bool => Some(IntType::U8),
            Kind::Int(int) | Kind::Enum(_, int) => Some(int),
            Kind::Float(bits) => Some(IntType { bits, signed: false }),
            Kind::Null
            | Kind::Pointer(_)
            | Kind::Reference { .. }
            | Kind::Closure(_)
            | Kind::Function
            | Kind::Unknown => Some(IntType::I64),
            Kind::Void | Kind::Array(..) | Kind::Class(_) => None,
        }
    }

    pub fn size_of(&mut self, ty: Type) -> Outcome<u32> {
        Ok(self.size_and_alignment(ty)?.0)
    }

    pub(in crate::lower) fn size_and_alignment(&mut self, ty: Type) -> Outcome<(u32, u32)> {
        match self.kind(ty) {
            Kind::Class(class) => self.layout(class).map(|layout: Rc<_>| (layout.size, layout.alignment)),
            Kind::Array(element, count) => {
                let (size, alignment) = self.size_and_alignment(element)?;
                let size = size.checked_mul(count).filter(|&size| size <= crate::program::MAX_PRIVATE_BYTES);
                Ok((size.ok_or_else(|| Stop::unsupported("an array this large"))?, alignment))
            }
            _ => Ok(self.scalar(ty).map_or((1, 1), |int| (u32::from(int.bits / 8), u32::from(int.bits / 8)))),
        }
    }

    /// The type as C++ that means the same in any scope.
    pub fn spell(&self, ty: Type) -> String {
        let bare = match self.kind(ty) {
            Kind::Void => "void".into(),
            Kind::Bool => "bool".into(),
            Kind::Int(IntType::I32) => "int".into(),
            Kind::Int(int) => format!("{}int{}_t", if int.signed { "" } else { "u" }, int.bits),
            Kind::Float(bits) => if bits == 32 { "float" } else { "double" }.into(),
            Kind::Null => "decltype(nullptr)".into(),
            Kind::Enum(index, _) => self.qualified_name(self.types.enums[index]),
            Kind::Pointer(target) => format!("{} *", self.spell(target)),
            Kind::Reference { target, rvalue } => format!("{} {}", self.spell(target), if rvalue { "&&" } else { "&" }),
            Kind::Array(mut element, count) => {
                let mut bounds = format!("[{count}]");
                while let Kind::Array(inner, count) = self.kind(element) {
                    (element, bounds) = (inner, format!("{bounds}[{count}]"));
                }
                return self.spell(element.with(ty.qualifiers())) + &bounds;
            }
            Kind::Closure(_) => "(a lambda)".into(),
            Kind::Function => "(a function pointer)".into(),
            Kind::Unknown => "?".into(),
            Kind::Class(class) => self.spell_class(class),
        };
        if ty.is_const() { bare + " const" } else { bare }
    }

    pub(in crate::lower) fn spell_class(&self, class: ClassId) -> String {
        let Class { primary, args, .. } = &self.types.classes[class.0];
        let mut text = self.qualified_name(*primary);
        for (index, &arg) in args.iter().enumerate() {
            text += if index == 0 { "<" } else { ", " };
            // A type that holds itself twice at each level has a name of exponential length.
            text += &if text.len() > 2000 { "...".into() } else { self.spell_arg(arg) };
        }
        match (args.is_empty(), primary.decl.traits.template) {
            (false, _) => text + ">",
            (true, true) => text + "<>",
            (true, false) => text,
        }
    }

    pub fn spell_constant(&self, entity: &super::Entity<'_>) -> Option<String> {
        let super::Entity::Constant(code, ty) = entity else { return None };
        Some(self.spell_arg(Arg::Value(code.constant()?, ty.bare())))
    }

    pub(in crate::lower) fn spell_arg(&self, arg: Arg) -> String {
        match arg {
            Arg::Type(ty) => self.spell(ty),
            Arg::Value(value, Type::BOOL) => (value != 0).to_string(),
            Arg::Value(value, ty) if matches!(self.kind(ty), Kind::Enum(..)) => format!("{}({value})", self.spell(ty)),
            Arg::Value(value, _) => value.to_string(),
            Arg::Chosen(number) => {
                self.chosen(number).0.first().map(|own| self.qualified_name(*own)).unwrap_or_default()
            }
        }
    }
}

pub struct Class<'a> {
    pub(super) template: Rc<[Found<'a>]>,
    pub primary: Found<'a>,
    pub args: Vec<Arg>,
    pub(super) definition: Option<Outcome<Rc<Definition<'a>>>>,
    pub(super) layout: Option<Outcome<Rc<Layout<'a>>>>,
    /// Whether some static assertion could not be evaluated.
    pub(super) unverified: bool,
}

pub struct Definition<'a> {
    pub decl: &'a Decl,
    pub scope: Scope,
    pub bases: Vec<ClassId>,
    /// Whether every member is known: it is no stand-in, and all of it and of its bases was understood.
    pub whole: bool,
    pub members: Rc<Members<'a>>,
}

pub struct Layout<'a> {
    pub size: u32,
    pub alignment: u32,
    pub bases: Vec<(ClassId, u32)>,
    pub fields: Vec<Field<'a>>,
    /// Whether it has a virtual method, and so starts with the address of a table.
    pub is_polymorphic: bool,
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub decl: &'a Decl,
    pub variable: &'a Variable,
    pub ty: Type,
    pub offset: u32,
    pub bits: Option<Bits>,
}

/// The part of its type that a bit-field takes.
#[derive(Clone, Copy)]
pub struct Bits {
    pub first: u32,
    pub count: u32,
}

/// The members of a class by name, without its friends. All instances of a template share them.
pub type Members<'a> = FxHashMap<Name, Vec<&'a Decl>>;

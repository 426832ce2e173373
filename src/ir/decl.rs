//! Declarations. A cheap scan finds their names; the rest is parsed when somebody asks.

use std::num::NonZeroU8;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::name::Name;
use super::{Expr, Initializer, Path, Stmt, TemplateArg, TypeExpr, Variable};
use crate::source::{FileId, Span};

/// Among how many earlier overloads a function is looked for that the same macro has made.
const MAX_TWIN_DISTANCE: usize = 64;

/// What tells a function from all others, also once its file is parsed again. Those that one macro defines share a span.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    pub span: Span,
    name: Name,
    repeat: u8,
}

/// The declarations of one file.
#[derive(Default)]
pub struct Outline {
    /// Each declaration with the namespace that holds it.
    pub decls: Vec<(Name, Decl)>,
    /// The signatures of its explicit instantiations of functions.
    pub instantiations: Vec<Decl>,
    /// The files that it includes in the branches that are taken.
    pub includes: Vec<FileId>,
    by_name: FxHashMap<Name, Vec<usize>>,
    /// A bit for each name. A lookup goes through hundreds of files, nearly all of which lack it.
    sieve: [u64; 16],
}

impl Outline {
    pub fn add(&mut self, namespace: Name, mut decl: Decl) {
        if decl.kind == DeclKind::Function {
            let earlier = self.by_name.get(&decl.name).into_iter().flatten().rev().map(|&index| &self.decls[index].1);
            let twin = earlier.take(MAX_TWIN_DISTANCE).find(|other| other.span == decl.span);
            decl.traits.repeat = twin.map_or(0, |twin| twin.traits.repeat.wrapping_add(1));
        }
        for name in decl.visible_names() {
            self.sieve[name.scatter() / 64 % 16] |= 1 << (name.scatter() % 64);
            self.by_name.entry(name).or_default().push(self.decls.len());
        }
        self.decls.push((namespace, decl));
    }

    pub fn named(&self, namespace: Name, name: Name) -> impl Iterator<Item = &Decl> {
        self.anywhere(name).filter(move |(owner, _)| *owner == namespace).map(|(_, declaration)| declaration)
    }

    /// The declarations of a name in every namespace.
    #[inline]
    pub fn anywhere(&self, name: Name) -> impl Iterator<Item = (Name, &Decl)> {
        let may_have = self.sieve[name.scatter() / 64 % 16] >> (name.scatter() % 64) & 1 == 1;
        let indices = may_have.then(|| self.by_name.get(&name)).flatten().map_or(&[][..], Vec::as_slice);
        indices.iter().map(|&index| (self.decls[index].0, &self.decls[index].1))
    }
}

/// The name under which every constructor is filed.
pub const CONSTRUCTOR: &str = "(constructor)";
/// The name under which every conversion function is filed.
pub const CONVERSION: &str = "(conversion)";
/// The name under which every `using namespace` is filed.
pub const USING_NAMESPACE: &str = "(using namespace)";
/// The name by which a statement refers to the class or enumeration that it defines.
pub const LOCAL_TYPE: &str = "(local type)";
/// The name under which a union is filed that has none, and that is no member.
pub const ANONYMOUS_UNION: &str = "(anonymous union)";
/// The name of a Python statement outside any function, which is filed as a function of its own.
pub const SCRIPT: &str = "(module)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclKind {
    Namespace,
    Class,
    Function,
    Variable,
    Alias,
    Enum,
    Enumerator,
    /// A using-declaration, a using-directive or a namespace alias.
    Using,
    StaticAssert,
    /// Text that the scan could make nothing of.
    Broken,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub template: bool,
    /// A class or function with a body, or a Python variable that is assigned under no condition.
    pub defined: bool,
    /// A Python definition under an `if` or a `try`.
    pub conditional: bool,
    pub specialization: bool,
    pub is_static: bool,
    pub is_const: bool,
    pub explicit: bool,
    pub friend: bool,
    pub defaulted: bool,
    pub deleted: bool,
    pub union: bool,
    pub private: bool,
    /// An `enum class`.
    pub scoped: bool,
    /// A `__global__` function, or a Python one with a decorator, which may make it a kernel.
    pub kernel: bool,
    pub bit_field: bool,
    pub is_virtual: bool,
    /// The greatest alignment of a packed class's members.
    pub packing: Option<NonZeroU8>,
    pub placement: Placement,
    /// How many functions before it have its name and its span.
    pub repeat: u8,
}

/// Where a field lies. The members of an anonymous union or struct are listed among those of the class around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    #[default]
    Own,
    /// After the field before it, also in a union.
    Follows,
    /// Where the last field with a place of its own does.
    Overlaps,
}

pub struct Decl {
    /// A member defined outside its class is named `Class::member`.
    pub name: Name,
    pub kind: DeclKind,
    pub traits: Traits,
    pub span: Span,
    pub name_span: Span,
    /// From the end of the previous declaration to the body: the text that holds the doc comments.
    pub doc_span: Span,
    /// Those of a C++ function are the classes and enumerations that its body defines.
    pub members: Vec<Decl>,
    pub parts: Parts,
}

/// Lowers the parts of a declaration on demand.
pub trait Deferred: Send + Sync {
    fn head(&self) -> Head;
    fn body(&self) -> Body;
    /// The declaration's tokens, after macro expansion.
    fn words(&self) -> Vec<Name>;

    /// The template-id in a function's name: `f<int>`, or the `Owner<T, 4>` before a member's name.
    fn template_id(&self) -> Option<Path> {
        None
    }

    /// Outermost first.
    fn decorators(&self) -> &[Expr] {
        &[]
    }
}

pub struct Parts {
    deferred: Box<dyn Deferred>,
    head: OnceLock<Box<Head>>,
    body: OnceLock<Box<Body>>,
    arguments: OnceLock<Box<[TemplateArg]>>,
}

impl Parts {
    pub fn new(deferred: Box<dyn Deferred>) -> Parts {
        Parts { deferred, head: OnceLock::new(), body: OnceLock::new(), arguments: OnceLock::new() }
    }
}

impl Decl {
    pub fn head(&self) -> &Head {
        self.parts.head.get_or_init(|| Box::new(self.parts.deferred.head()))
    }

    pub fn body(&self) -> &Body {
        self.parts.body.get_or_init(|| Box::new(self.parts.deferred.body()))
    }

    pub fn words(&self) -> Vec<Name> {
        self.parts.deferred.words()
    }

    pub fn template_id(&self) -> Option<Path> {
        self.parts.deferred.template_id()
    }

    /// The template arguments that an explicit specialization or instantiation of a function or a variable
    /// writes after its name.
    pub fn written_arguments(&self) -> &[TemplateArg] {
        let written = || Some(self.template_id()?.segments.last()?.args.as_deref()?.into());
        self.parts.arguments.get_or_init(|| written().unwrap_or_default())
    }

    /// The arguments that a specialization of a class or a variable is for. `None` if its head does not parse.
    pub fn pattern(&self) -> Option<&[TemplateArg]> {
        match &self.head().detail {
            Detail::Class { pattern, .. } => Some(pattern),
            Detail::Variable(_) => Some(self.written_arguments()),
            _ => None,
        }
    }

    /// The alignment that a class gives to a member whose type has this one.
    pub fn member_alignment(&self, alignment: u32) -> u32 {
        self.traits.packing.map_or(alignment, |most| alignment.min(most.get().into()))
    }

    /// Whether it starts with `template <>`.
    pub fn is_full_specialization(&self) -> bool {
        self.traits.template && self.head().template.is_empty()
    }

    pub fn decorators(&self) -> &[Expr] {
        self.parts.deferred.decorators()
    }

    /// Whether it names something whose definition is elsewhere, perhaps in a header that is not in reach.
    pub fn only_announces(&self) -> bool {
        self.kind == DeclKind::Using || self.kind == DeclKind::Class && !self.traits.defined
    }

    pub fn members_named(&self, name: Name) -> impl Iterator<Item = &Decl> {
        self.members.iter().filter(move |member| member.visible_names().any(|visible| visible == name))
    }

    /// The names that this declaration adds to its scope: its own, and the enumerators of a plain `enum`.
    pub fn visible_names(&self) -> impl Iterator<Item = Name> {
        let leaked = if self.kind == DeclKind::Enum && !self.traits.scoped { self.members.as_slice() } else { &[] };
        std::iter::once(self.name).chain(leaked.iter().map(|enumerator| enumerator.name))
    }

    /// A function's parameters.
    pub fn params(&self) -> &[Param] {
        match &self.head().detail {
            Detail::Function { params, .. } => params,
            _ => &[],
        }
    }

    pub fn identity(&self) -> Identity {
        Identity { span: self.span, name: self.name, repeat: self.traits.repeat }
    }

    /// A key that tells declarations apart for as long as they live.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}

/// Everything in a declaration but a function's body or a class's members.
#[derive(Debug)]
pub struct Head {
    pub template: Vec<TemplateParam>,
    pub detail: Detail,
    /// What a template `requires` of its arguments, or the tests that lead to a Python definition.
    pub constraints: Vec<Expr>,
    /// That of a bit-field.
    pub width: Option<Box<Expr>>,
}

impl From<Detail> for Head {
    fn from(detail: Detail) -> Head {
        Head { template: Vec::new(), detail, constraints: Vec::new(), width: None }
    }
}

#[derive(Debug)]
pub enum Detail {
    Class { pattern: Vec<TemplateArg>, bases: Vec<TypeExpr>, align: Option<TemplateArg> },
    Function { returns: TypeExpr, params: Vec<Param>, variadic: bool },
    Variable(Variable),
    Alias(TypeExpr),
    Enum(Option<TypeExpr>),
    Enumerator(Option<Expr>),
    Using(Path),
    StaticAssert(Expr),
    Broken,
}

#[derive(Debug)]
pub struct TemplateParam {
    pub name: Name,
    /// The type of a value parameter.
    pub ty: Option<TypeExpr>,
    pub default: Option<TemplateArg>,
    pub variadic: bool,
}

#[derive(Debug)]
pub struct Param {
    pub name: Name,
    pub ty: TypeExpr,
    pub default: Option<Expr>,
    pub span: Span,
    pub variadic: bool,
}

/// Each parameter, with those of `count` arguments that go to it. Packs share out evenly what the others leave.
pub fn shares(params: &[Param], count: usize) -> impl Iterator<Item = (&Param, std::ops::Range<usize>)> {
    let packs = params.iter().filter(|param| param.variadic).count();
    let each = (count + packs).saturating_sub(params.len()) / packs.max(1);
    params.iter().scan(0, move |next, param| {
        let first = std::mem::replace(next, *next + if param.variadic { each } else { 1 });
        Some((param, first..*next))
    })
}

#[derive(Debug, Default)]
pub struct Body {
    /// A constructor's member and base initializers.
    pub initializers: Vec<(Path, Initializer)>,
    pub statements: Vec<Stmt>,
}

//! Types, expressions and statements as they were written.

use std::sync::Arc;

use super::name::Name;
use super::obstacle::Obstacle;
use super::{Param, TemplateParam};
use crate::source::Span;

/// A possibly qualified name. Whether it is a type or a value is settled when it is looked up.
#[derive(Clone, Debug)]
pub struct Path {
    pub global: bool,
    pub segments: Segments,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub name: Name,
    pub args: Option<Thin<TemplateArg>>,
}

/// A list in the room of one pointer. Most paths have no list, and every expression is as large as the largest.
#[derive(Clone, Debug)]
#[expect(clippy::box_collection)]
pub struct Thin<T>(Box<Vec<T>>);

impl<T> From<Vec<T>> for Thin<T> {
    fn from(list: Vec<T>) -> Thin<T> {
        Thin(Box::new(list))
    }
}

impl<T> std::ops::Deref for Thin<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// Most paths are one name, which needs no allocation of its own.
#[derive(Clone, Debug)]
pub enum Segments {
    One(Segment),
    Several(Thin<Segment>),
}

impl Segments {
    /// The segments so far, if there are any, and one more.
    #[inline]
    pub fn after(before: Option<Segments>, segment: Segment) -> Segments {
        match before {
            None => Segments::One(segment),
            Some(Segments::One(first)) => Segments::Several(vec![first, segment].into()),
            Some(Segments::Several(mut list)) => {
                list.0.push(segment);
                Segments::Several(list)
            }
        }
    }

    #[inline]
    pub fn as_slice(&self) -> &[Segment] {
        match self {
            Segments::One(only) => std::slice::from_ref(only),
            Segments::Several(list) => list,
        }
    }

    pub fn last_mut(&mut self) -> Option<&mut Segment> {
        match self {
            Segments::One(only) => Some(only),
            Segments::Several(list) => list.0.last_mut(),
        }
    }
}

impl std::ops::Deref for Segments {
    type Target = [Segment];

    #[inline]
    fn deref(&self) -> &[Segment] {
        self.as_slice()
    }
}

impl Path {
    pub fn of(name: Name, span: Span) -> Path {
        Path { global: false, segments: Segments::One(Segment { name, args: None }), span }
    }

    /// The name, if the path is one plain identifier.
    pub fn plain(&self) -> Option<Name> {
        match &self.segments {
            Segments::One(Segment { name, args: None }) if !self.global => Some(*name),
            _ => None,
        }
    }

    pub fn spelling(&self) -> String {
        self.segments.iter().map(|segment| segment.name.as_str()).collect::<Vec<_>>().join("::")
    }
}

#[derive(Clone, Debug)]
pub enum TemplateArg {
    Type(TypeExpr),
    Expr(Expr),
}

impl TemplateArg {
    pub fn path(&self) -> Option<&Path> {
        match self {
            TemplateArg::Type(TypeExpr::Named(path)) | TemplateArg::Expr(Expr { kind: ExprKind::Name(path), .. }) => {
                Some(path)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Void,
    Bool,
    Int { bits: u8, signed: bool },
    Float { bits: u8 },
}

#[derive(Clone, Debug)]
pub enum TypeExpr {
    Builtin(Builtin),
    Named(Path),
    Const(Box<TypeExpr>),
    Volatile(Box<TypeExpr>),
    Pointer(Box<TypeExpr>),
    Reference {
        target: Box<TypeExpr>,
        rvalue: bool,
    },
    Array(Box<TypeExpr>, Option<Box<Expr>>),
    Auto,
    Decltype(Box<Expr>),
    FunctionPointer,
    /// That of the Python parameter that gathers keywords.
    Keywords,
    Unsupported(Obstacle),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

impl Expr {
    pub fn name(name: Name, span: Span) -> Expr {
        Expr { kind: ExprKind::Name(Path::of(name, span)), span }
    }

    /// The last name of `a` or of `a.b.c`.
    pub fn last_name(&self) -> Option<Name> {
        match &self.kind {
            ExprKind::Name(path) | ExprKind::Member { member: path, .. } => {
                path.segments.last().map(|segment| segment.name)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A Python integer has no width, and its type is `Void`.
    Int(i64, Builtin),
    /// With its value, if that is known, and its width.
    Float(Option<f64>, u8),
    Text,
    Null,
    This,
    Name(Path),
    Member {
        object: Box<Expr>,
        member: Path,
        arrow: bool,
    },
    Call {
        callee: Box<Expr>,
        args: Vec<Expr>,
    },
    Index(Box<Expr>, Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Step {
        target: Box<Expr>,
        up: bool,
        postfix: bool,
    },
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Assign(Option<BinaryOp>, Box<Expr>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    Comma(Box<Expr>, Box<Expr>),
    Cast {
        ty: TypeExpr,
        value: Box<Expr>,
        reinterpret: bool,
    },
    Construct(TypeExpr, Box<Initializer>),
    List(Vec<Expr>),
    SizeOf(Box<TemplateArg>),
    AlignOf(Box<TemplateArg>),
    /// Also a block that is handed to a macro which no header in reach defines.
    Lambda(Arc<Lambda>),
    /// `kernel<<<config>>>(args)`
    Launch {
        kernel: Box<Expr>,
        config: Thin<Expr>,
        args: Vec<Expr>,
    },
    /// `pattern...`, or `*items`
    Expand(Box<Expr>),
    /// `(left op ... op right)`, where either side may be absent. The comma has no operator.
    Fold(Option<BinaryOp>, Box<[Option<Expr>; 2]>),
    /// `sizeof...(pack)`
    PackSize(Name),
    /// `.member = value` in a list, or `name=value` in a call. `**map` has the name [`KEYWORDS`].
    Designated(Name, Box<Expr>),
    /// A string that is short enough to be a key.
    Str(Name),
    /// A dictionary. Each item is a list of a key and a value, or spreads such lists or another dictionary.
    Map(Vec<Expr>),
    /// `start:stop:step`
    Slice(Box<[Option<Expr>; 3]>),
    /// An item and its clauses: a target with what it runs over, or else a condition.
    Comprehension(Box<Expr>, Vec<(Option<Expr>, Expr)>),
    Operator(Operator, Box<Expr>, Box<Expr>),
    /// What a dotted path leads to.
    Import(Name),
    /// The member of the enclosing function whose name is written at this place.
    Definition,
    Unsupported(Obstacle),
}

/// The operators that only Python has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `/`, which does not round.
    Divide,
    Power,
    MatrixProduct,
    In,
}

/// `yield item` is a call of this name.
pub const YIELD: &str = "yield";

/// Marks `**map` in a call.
pub const KEYWORDS: &str = "**";

#[derive(Debug, Default)]
pub struct Lambda {
    pub template: Vec<TemplateParam>,
    pub params: Vec<Param>,
    /// The captures that have initializers.
    pub captures: Vec<(Name, Expr)>,
    /// The names in the capture list, each with whether it is copied. The empty name stands for all others.
    pub copies: Vec<(Name, bool)>,
    pub returns: Option<TypeExpr>,
    pub body: Vec<Stmt>,
}

impl Lambda {
    /// The first name of each path in its body.
    pub fn used_names(&self) -> Vec<Name> {
        let mut names = Vec::new();
        let mut visit = |path: &Path| {
            names.extend(path.segments.first().map(|first| first.name).filter(|name| !names.contains(name)))
        };
        self.body.iter().for_each(|statement| statement.walk(&mut |expr| expr.own_paths(&mut visit)));
        names
    }

    pub fn takes_copy_of(&self, name: Name) -> bool {
        let mode = |name: &str| self.copies.iter().find(|(listed, _)| *listed == name);
        mode(name.as_str()).or_else(|| mode("")).is_some_and(|(_, is_copied)| *is_copied)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
    Complement,
    Deref,
    AddressOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    /// Each operator with its spelling and how tightly it binds.
    const TABLE: [(BinaryOp, &'static str, u8); 18] = [
        (BinaryOp::Add, "+", 9),
        (BinaryOp::Sub, "-", 9),
        (BinaryOp::Mul, "*", 10),
        (BinaryOp::Div, "/", 10),
        (BinaryOp::Rem, "%", 10),
        (BinaryOp::Shl, "<<", 8),
        (BinaryOp::Shr, ">>", 8),
        (BinaryOp::BitAnd, "&", 5),
        (BinaryOp::BitOr, "|", 3),
        (BinaryOp::BitXor, "^", 4),
        (BinaryOp::And, "&&", 2),
        (BinaryOp::Or, "||", 1),
        (BinaryOp::Eq, "==", 6),
        (BinaryOp::Ne, "!=", 6),
        (BinaryOp::Lt, "<", 7),
        (BinaryOp::Le, "<=", 7),
        (BinaryOp::Gt, ">", 7),
        (BinaryOp::Ge, ">=", 7),
    ];

    pub fn parse(symbol: &str) -> Option<BinaryOp> {
        Self::TABLE.iter().find(|entry| entry.1 == symbol).map(|entry| entry.0)
    }

    pub fn symbol(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    pub fn precedence(self) -> u8 {
        Self::TABLE[self as usize].2
    }
}

#[derive(Clone, Debug)]
pub enum Initializer {
    Default,
    /// `= value`
    Copy(Expr),
    Parens(Vec<Expr>),
    Braces(Vec<Expr>),
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub ty: TypeExpr,
    pub init: Initializer,
    pub span: Span,
    pub storage: Storage,
    /// The names of a structured binding.
    pub parts: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Plain,
    /// The launch sizes an array that has no bound. With one it is static even if `extern`, as nvcc has it.
    Shared,
    /// `static` and not `const`, so that it holds whatever earlier calls have left.
    Static,
}

impl Storage {
    pub fn is_shared(self) -> bool {
        self == Storage::Shared
    }
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Expr(Expr),
    Declare(Vec<Variable>),
    Alias(Name, TypeExpr),
    Using(Path),
    UsingNamespace(Path),
    StaticAssert(Expr),
    Block(Vec<Stmt>),
    If {
        constexpr: bool,
        condition: Box<Expr>,
        then: Box<Stmt>,
        otherwise: Option<Box<Stmt>>,
    },
    Loop {
        condition: Option<Box<Expr>>,
        step: Option<Box<Expr>>,
        body: Box<Stmt>,
        test_first: bool,
    },
    /// A case without a value is the default.
    Switch(Box<Expr>, Vec<(Option<Expr>, Vec<Stmt>)>),
    /// A range-based `for`, whose variable is initialized with the range.
    Each(Box<Variable>, Box<Stmt>),
    For {
        target: Box<Expr>,
        range: Box<Expr>,
        body: Box<Stmt>,
    },
    Assert(Expr),
    Asm {
        /// The pieces of its text, which are string literals unless a macro is missing.
        text: Vec<Name>,
        outputs: Vec<Expr>,
        inputs: Vec<Expr>,
    },
    NamespaceAlias(Name, Path),
    /// A local class or enumeration.
    LocalType,
    Return(Option<Expr>),
    Break,
    Continue,
    Throw,
    /// One that leads back, or into a block. The front end has rewritten the others.
    Goto(Name),
    Unsupported(Obstacle),
}

/// Is called in place of a copy of a lambda that a macro did not write out.
pub const OMITTED_COPY: &str = "__addrlint_omitted_copy";

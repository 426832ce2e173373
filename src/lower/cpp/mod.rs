//! Translates instantiated functions to the typed tree.

mod bit_fields;
mod bounds;
mod builtin;
mod call;
mod convert;
mod cute;
mod destructors;
mod dispatch;
mod expr;
mod fold;
pub mod foreign;
mod function;
mod havoc;
mod init;
mod lambda;
mod launch;
mod operator;
mod overload;
mod ptx;
mod ranges;
mod statics;
mod stmt;
mod streamline;

use std::rc::Rc;

pub use function::Function;
pub(super) use function::first_failure;
pub(super) use lambda::Closure;
pub(super) use operator::machine_op;
pub(super) use statics::Static;

use super::Evaluator;
use super::names::types::Type;
use super::names::{Entity, Scope};
use crate::ir::{Expr, ExprKind, Name, TypeExpr};
use crate::machine::State;
use crate::program::{COORDINATE_BYTES, COORDINATES, Code, MAX_PRIVATE_BYTES, Outcome, Stop};
use crate::source::Span;

/// The function being translated.
#[derive(Clone)]
pub struct Frame {
    pub id: u32,
    pub scope: Scope,
    pub size: u32,
    /// The type of `*this`, and where its address lies: in the first slot, but for a lambda's body.
    this: Option<Type>,
    this_slot: u32,
    /// `None` until an `auto` function's first `return`.
    returns: Option<Type>,
    /// A return type that is written with `auto`.
    declared_return: Option<Rc<TypeExpr>>,
    /// The slot that holds the address for a result that is a class.
    result: u32,
    /// Inside `sizeof` or `decltype`, where only types matter.
    unevaluated: bool,
    /// Whether what is not understood has the unknown type, and is no failure.
    is_tolerant: bool,
    /// Where its integer variables lie.
    scalars: Vec<u32>,
    /// In a kernel, where each of its arrays lies, what marks an address as that array's, and its declaration.
    arrays: Vec<(u32, crate::program::Builtin, Span)>,
    destructors: destructors::Destructors,
}

/// A translated expression.
#[derive(Clone)]
pub struct Operand {
    code: Code,
    ty: Type,
    category: Category,
    span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Category {
    /// The code yields a scalar.
    Value,
    /// The code yields the address of an lvalue.
    Place,
    /// The code yields the address of a temporary.
    Temporary,
}

impl Operand {
    fn value(code: Code, ty: Type, span: Span) -> Operand {
        Operand { code, ty: ty.bare(), category: Category::Value, span }
    }

    fn place(code: Code, ty: Type, span: Span) -> Operand {
        Operand { code, ty, category: Category::Place, span }
    }
}

/// An argument or initializer. A braced list has no type until it meets its target.
#[derive(Clone)]
enum Argument {
    One(Operand),
    List(Vec<Argument>, Span),
    /// `.member = value`, in a list.
    Designated(Name, Box<Argument>),
}

impl Argument {
    fn operands(&self) -> Vec<&Operand> {
        match self {
            Argument::One(operand) => vec![operand],
            Argument::List(items, _) => items.iter().flat_map(Argument::operands).collect(),
            Argument::Designated(_, value) => value.operands(),
        }
    }

    fn span(&self) -> Span {
        match self {
            Argument::One(Operand { span, .. }) | Argument::List(_, span) => *span,
            Argument::Designated(_, value) => value.span(),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn frame(&mut self, scope: Scope) -> Frame {
        self.frames += 1;
        Frame {
            id: self.frames,
            scope,
            size: 0,
            this: None,
            this_slot: 0,
            returns: None,
            declared_return: None,
            result: 0,
            unevaluated: false,
            is_tolerant: false,
            scalars: Vec::new(),
            arrays: Vec::new(),
            destructors: destructors::Destructors::default(),
        }
    }

    /// The frame that a run starts in, which opens with CUDA's built-in variables.
    pub(super) fn outermost_frame(&mut self, scope: Scope) -> Frame {
        Frame { size: COORDINATES.len() as u32 * COORDINATE_BYTES, ..self.frame(scope) }
    }

    /// Reserves room in the frame and returns its offset.
    pub(super) fn reserve(&mut self, frame: &mut Frame, ty: Type) -> Outcome<u32> {
        let (size, alignment) = self.size_and_alignment(ty)?;
        let offset = frame.size.next_multiple_of(alignment);
        if offset + size > MAX_PRIVATE_BYTES {
            return Err(Stop::unsupported("local variables this large"));
        }
        frame.size = offset + size;
        Ok(offset)
    }

    /// Evaluates an integer constant. Any function may be called, `constexpr` or not.
    pub(super) fn constant(&mut self, scope: Scope, expr: &Expr) -> Outcome<(Code, Type)> {
        let mut frame = self.outermost_frame(scope);
        let operand = self.expr(&mut frame, expr).and_then(|operand| self.scalar_operand(&mut frame, operand));
        let operand = operand.or_else(|stop| self.constant_by_types(scope, expr).ok_or(stop))?;
        if !self.is_integral(operand.ty) {
            return Err(Stop::unsupported("a constant that is not an integer").at(expr.span));
        }
        if operand.code.constant().is_some() {
            return Ok((operand.code, operand.ty));
        }
        let value = State::default().execute(self, &operand.code, frame.size)?;
        let value = value.known().ok_or_else(|| Stop::unsupported("a constant with no known value").at(expr.span))?;
        Ok((Code::Constant(value), operand.ty))
    }

    /// A constant may name a variable whose value it does not need, as `size(tensor)` does.
    fn constant_by_types(&mut self, scope: Scope, expr: &Expr) -> Option<Operand> {
        let mut frame = Frame { unevaluated: true, ..self.is_tolerant.then(|| self.frame(scope))? };
        let operand = self.expr(&mut frame, expr).ok()?;
        self.scalar_operand(&mut frame, operand).ok().filter(|operand| operand.code.constant().is_some())
    }

    /// The constant that `written name = value` declares, if its type is an integer.
    pub(super) fn named_constant(
        &mut self,
        scope: Scope,
        written: &TypeExpr,
        value: &Expr,
    ) -> Outcome<Option<Entity<'a>>> {
        let declared =
            if stmt::mentions_auto(written) { None } else { Some(self.resolve_type(scope, written)?.bare()) };
        if declared.is_some_and(|ty| !self.is_integral(ty)) {
            return Ok(None);
        }
        if declared.is_none()
            && self.is_tolerant
            && self.type_of(scope, value).is_ok_and(|ty| self.static_number(ty).is_some())
        {
            return Ok(None);
        }
        let (code, own) = match self.constant(scope, value) {
            Err(_) if declared.is_none() => return Ok(None),
            outcome => outcome?,
        };
        let ty = declared.unwrap_or(own);
        Ok(Some(Entity::Constant(Rc::new(self.convert_scalar(Operand::value(code, own, value.span), ty)?), ty)))
    }

    /// What `decltype` gives, but for references, which are dropped.
    pub(super) fn type_of(&mut self, scope: Scope, expr: &Expr) -> Outcome<Type> {
        let mut frame = Frame { unevaluated: true, ..self.frame(scope) };
        let ty = self.expr(&mut frame, expr)?.ty;
        Ok(if matches!(expr.kind, ExprKind::Name(_)) { ty } else { ty.bare() })
    }
}

//! Goes on after what is not understood, in a kernel. An expression that cannot be translated still runs its operands,
//! and has the unknown type, which spreads to whatever is made from it. The machine decides whether that hides an access.

use std::rc::Rc;

use super::{Argument, Category, Frame, Operand};
use crate::ir::{Expr, ExprKind, TypeExpr, UnaryOp};
use crate::lower::Evaluator;
use crate::lower::names::Scope;
use crate::lower::names::types::{Kind, Type};
use crate::program::{Cause, Code, Exposure, Gap, Havoc, Outcome, Stop};
use crate::source::Span;

/// What makes an instance illegal stays a failure. All else may be the fault of a stand-in or of a made-up type.
pub fn gap_of(stop: &Stop) -> Option<Gap> {
    match stop.cause() {
        Cause::Gap(gap) if gap.is_unparsed() || gap.is_limit() => None,
        Cause::Gap(gap) => Some(gap.clone()),
        Cause::IllFormed(reason) => Some(Gap::Incomplete(reason.clone())),
        _ => None,
    }
}

impl Evaluator<'_> {
    pub(super) fn tolerate(&mut self, frame: &mut Frame, expr: &Expr, stop: Stop) -> Outcome<Operand> {
        let Some(mut gap) = gap_of(&stop) else { return Err(stop) };
        let (parts, writes, accesses): (Vec<&Expr>, usize, bool) = match &expr.kind {
            ExprKind::Call { callee, args } => {
                let object = match &callee.kind {
                    ExprKind::Member { object, .. } => Some(&**object),
                    ExprKind::Name(_) if !self.is_variable(frame, callee) => None,
                    _ => Some(&**callee),
                };
                (object.into_iter().chain(args).collect(), usize::MAX, false)
            }
            ExprKind::Construct(_, init) => (init.exprs().iter().collect(), usize::MAX, false),
            ExprKind::Member { object, arrow, .. } => (vec![object], 0, *arrow),
            ExprKind::Index(base, index) => (vec![base, index], 0, true),
            ExprKind::Unary(op, operand) => (vec![operand], 0, *op == UnaryOp::Deref),
            ExprKind::Step { target, .. } => (vec![target], 1, false),
            ExprKind::Assign(_, target, value) => (vec![target, value], 1, false),
            ExprKind::Binary(_, left, right) | ExprKind::Comma(left, right) => (vec![left, right], 0, false),
            ExprKind::Cast { value, .. } => (vec![value], 0, false),
            // Its arms may not both be run, and either may hold an access.
            ExprKind::Conditional(test, ..) => (vec![test], 0, true),
            ExprKind::Name(_) | ExprKind::SizeOf(_) | ExprKind::AlignOf(_) | ExprKind::This => (Vec::new(), 0, false),
            _ => (Vec::new(), 0, true),
        };
        let mut operands = Vec::new();
        for part in parts {
            flatten(self.arguments(frame, std::slice::from_ref(part))?, &mut operands);
        }
        // A call of a name that is not found is a cause of its own. The rest only passes an earlier one on.
        if !matches!(gap, Gap::NotFound(_) | Gap::TiedOverloads(_))
            && operands.iter().any(|operand| self.is_unknown(operand.ty))
        {
            gap = Gap::UnknownType;
        }
        let is_call = matches!(expr.kind, ExprKind::Call { .. });
        let span =
            stop.span().filter(|span| !span.is_in_pack() && matches!(gap, Gap::NotFound(_))).unwrap_or(expr.span);
        let code = match (&expr.kind, operands.as_slice()) {
            (ExprKind::Member { arrow: false, .. }, [object]) if object.category != Category::Value => {
                let exposures = vec![Exposure::Owner(self.size_of(object.ty).unwrap_or(8))];
                let havoc = Havoc { gap, span, exposures, accesses, calls: false };
                Code::Havoc(Rc::new(havoc), [object.code.clone()].into())
            }
            _ => self.havoc(gap, operands, writes, (accesses, is_call), span),
        };
        let operand = Operand::value(code, Type::UNKNOWN, expr.span);
        self.unknowns.insert(key(frame, expr), operand.clone());
        Ok(operand)
    }

    /// The same expression is asked for again by each one around it that fails.
    pub(super) fn tolerated(&mut self, frame: &Frame, expr: &Expr) -> Option<Operand> {
        if self.unknowns.is_empty() { None } else { self.unknowns.get(&key(frame, expr)).cloned() }
    }

    fn is_variable(&mut self, frame: &Frame, name: &Expr) -> bool {
        let ExprKind::Name(path) = &name.kind else { return false };
        let entity = self.resolve_path(frame.scope, path, crate::lower::names::Want::Any);
        matches!(entity, Ok(crate::lower::names::Entity::Local { .. } | crate::lower::names::Entity::Field(..)))
    }

    /// The first `writes` operands may be changed. `accesses` says that it is an access, or that it is a call, which is
    /// one if it is handed an object of unknown type that may hold a pointer.
    pub(super) fn havoc(
        &mut self,
        gap: Gap,
        operands: Vec<Operand>,
        writes: usize,
        (accesses, calls): (bool, bool),
        span: Span,
    ) -> Code {
        let mut exposure = |(index, operand): (usize, &Operand)| match (self.kind(operand.ty), operand.category) {
            (Kind::Pointer(target), Category::Value) => Exposure::Value(self.size_of(target).unwrap_or(8)),
            (Kind::Array(..), _) => Exposure::Value(self.size_of(operand.ty).unwrap_or(8)),
            (_, Category::Value) => Exposure::Value(0),
            (kind, _) => Exposure::Object {
                size: self.size_of(operand.ty).unwrap_or(8),
                is_mutable: index < writes && !operand.ty.is_const() && !matches!(kind, Kind::Pointer(_) if writes > 1),
            },
        };
        let exposures = operands.iter().enumerate().map(&mut exposure).collect();
        // A lambda or a function that is handed over is not run.
        let accesses = accesses
            || operands.iter().any(|operand| matches!(self.kind(operand.ty), Kind::Closure(_) | Kind::Function));
        Code::Havoc(
            Rc::new(Havoc { gap, span, exposures, accesses, calls }),
            operands.into_iter().map(|operand| operand.code).collect(),
        )
    }

    /// An argument as a value of unknown type.
    pub(super) fn absorb(&mut self, argument: Argument, gap: Gap) -> Code {
        let (span, mut operands) = (argument.span(), Vec::new());
        flatten(vec![argument], &mut operands);
        self.havoc(gap, operands, 0, (false, false), span)
    }

    /// Makes an object of known type from a value of unknown type.
    pub(super) fn initialize_from_unknown(&mut self, place: Code, ty: Type, value: Operand) -> Code {
        let span = value.span;
        self.havoc(Gap::UnknownType, vec![Operand::place(place, ty.bare(), span), value], 1, (false, false), span)
    }

    pub(in crate::lower) fn is_unknown(&self, ty: Type) -> bool {
        ty.bare() == Type::UNKNOWN
    }

    /// Fails if the size of a type is only that of a placeholder.
    pub(super) fn exact_size(&mut self, ty: Type) -> Outcome<u32> {
        if self.is_tolerant && self.holds_unknown(ty) { Err(Gap::UnknownType.into()) } else { self.size_of(ty) }
    }

    pub(super) fn holds_unknown(&mut self, ty: Type) -> bool {
        match self.kind(ty) {
            Kind::Array(element, _) => self.holds_unknown(element),
            Kind::Class(_) => {
                self.parts(ty).is_ok_and(|parts| parts.into_iter().any(|(part, _)| self.holds_unknown(part)))
            }
            kind => kind == Kind::Unknown,
        }
    }

    /// The type of a declaration. In a kernel, one that cannot be worked out is unknown.
    pub(in crate::lower) fn declared_type(&mut self, scope: Scope, written: &TypeExpr) -> Outcome<Type> {
        self.resolve_type(scope, written)
            .or_else(|stop| if self.is_tolerant && stop.is_unknown() { Ok(Type::UNKNOWN) } else { Err(stop) })
    }
}

fn key(frame: &Frame, expr: &Expr) -> (usize, Scope, u32) {
    (std::ptr::from_ref(expr).addr(), frame.scope, frame.id)
}

fn flatten(arguments: Vec<Argument>, operands: &mut Vec<Operand>) {
    for argument in arguments {
        match argument {
            Argument::One(operand) => operands.push(operand),
            Argument::List(items, _) => flatten(items, operands),
            Argument::Designated(_, value) => flatten(vec![*value], operands),
        }
    }
}

//! Implicit conversions and casts.

use super::overload::{Style, USER};
use super::{Argument, Category, Frame, Operand};
use crate::ir::{BinaryOp, Expr, ExprKind, UnaryOp};
use crate::lower::Evaluator;
use crate::lower::names::types::{ClassId, Kind, Type};
use crate::lower::names::{Entity, Want};
use crate::program::{Builtin, Code, Gap, Number, Outcome, Real, Stop};
use crate::symbolic::{IntType, Op};

impl Evaluator<'_> {
    /// The type of a value read from an object of type `ty`.
    pub(super) fn decay(&mut self, ty: Type) -> Type {
        match self.kind(ty) {
            Kind::Array(element, _) => self.pointer_to(element.with(ty.qualifiers())),
            _ => ty.bare(),
        }
    }

    /// Reads an operand as a scalar, through a conversion function if it is a class.
    pub(super) fn scalar_operand(&mut self, frame: &mut Frame, operand: Operand) -> Outcome<Operand> {
        let Operand { ty, span, .. } = operand;
        match (self.kind(ty), self.scalar(ty)) {
            (Kind::Class(_), _) => {
                let converted = self.call_conversion(frame, operand, None)?;
                self.scalar_operand(frame, converted)
            }
            (Kind::Array(..), _) => Ok(Operand::value(operand.code, self.decay(ty), span)),
            (_, Some(int)) if operand.category != Category::Value => {
                let is_volatile = self.is_tolerant && ty.qualifiers() & Type::VOLATILE != 0;
                let value = operand.code.load(int, span);
                let signal = |value: Code| Code::Builtin(crate::program::Builtin::Signal, vec![value], span);
                Ok(Operand::value(if is_volatile { signal(value) } else { value }, ty, span))
            }
            _ => Ok(operand),
        }
    }

    /// The address of an operand, which is put in a temporary if it has none.
    pub(super) fn address(&mut self, frame: &mut Frame, operand: Operand) -> Outcome<Code> {
        match self.scalar(operand.ty).filter(|_| operand.category == Category::Value) {
            Some(int) => Ok(Code::Local(self.reserve(frame, operand.ty)?).store(operand.code, int, operand.span)),
            None => Ok(operand.code),
        }
    }

    /// The address of the part of an object that is a `base`.
    pub(super) fn upcast(&mut self, object: Operand, base: ClassId) -> Outcome<Code> {
        let found = self.class_of(object.ty).and_then(|class| self.base_offset(class, base));
        Ok(object.code.offset(found.ok_or_else(|| Stop::ill_formed("a member of an unrelated class"))?.0))
    }

    /// Where a `to` lies in a `from`, and how many bases up, if it is the same type or a base of it.
    pub(super) fn relation(&mut self, from: Type, to: Type) -> Option<(u32, u32)> {
        if from.bare() == to.bare() { Some((0, 0)) } else { self.base_offset(self.class_of(from)?, self.class_of(to)?) }
    }

    /// Converts between scalars, whether or not C++ would do so unasked.
    pub(super) fn convert_scalar(&mut self, operand: Operand, to: Type) -> Outcome<Code> {
        let Operand { code, ty, span, .. } = operand;
        let Some((source, target)) = self.scalar(ty).zip(self.scalar(to)) else {
            return Err(self.no_conversion(ty, to));
        };
        Ok(match (self.kind(ty), self.kind(to)) {
            (from, to) if from == to => code,
            (Kind::Unknown, _) => Code::Opaque(vec![code]),
            (_, Kind::Unknown) => self.absorb(Argument::One(Operand::value(code, ty, span)), Gap::UnknownType),
            (Kind::Float(bits), Kind::Bool) if self.is_tolerant => {
                Code::real(Real::Apply(Op::Ne), bits, vec![code, Code::Constant(0)], span)
            }
            (from @ Kind::Float(_), to) | (from, to @ Kind::Float(_)) if self.is_tolerant => {
                let number = |kind: Kind, int: IntType| {
                    if let Kind::Float(bits) = kind { Number::Float(bits) } else { Number::Int(int) }
                };
                Code::Builtin(Builtin::Cast(number(from, source), number(to, target)), vec![code], span)
            }
            (Kind::Int(_), Kind::Float(bits))
                if let Some(known) = code.constant().and_then(|whole| self.real(whole as f64, bits)) =>
            {
                known
            }
            (Kind::Float(_), Kind::Float(_)) if code.constant() == Some(0) => code,
            (Kind::Float(_), _) | (_, Kind::Float(_)) => Code::Opaque(vec![code]),
            (_, Kind::Bool) => Code::binary(Op::Ne, source, code, Code::Constant(0), span),
            (Kind::Pointer(from), Kind::Pointer(to)) => self.move_within(code, from, to, span),
            _ => code.convert(source, target, span),
        })
    }

    /// Adjusts an address for a conversion up or down a class hierarchy.
    fn move_within(&mut self, address: Code, from: Type, to: Type, span: crate::source::Span) -> Code {
        match (self.relation(from, to), self.relation(to, from)) {
            (Some((offset, _)), _) => address.offset(offset),
            (_, Some((offset @ 1.., _))) => {
                Code::binary(Op::Sub, IntType::I64, address, Code::Constant(offset.into()), span)
            }
            _ => address,
        }
    }

    /// Converts implicitly. The code yields a scalar, or else the address of the reference's object or of a copy.
    pub(super) fn convert(&mut self, frame: &mut Frame, argument: Argument, to: Type) -> Outcome<Code> {
        let span = argument.span();
        let rank = self.rank(&argument, to, true)?;
        let Some(rank) = rank else {
            return Err(match argument {
                Argument::One(operand) => self.no_conversion(operand.ty, to),
                _ => Stop::ill_formed(format!("a braced list does not make a `{}`", self.short_name(to))),
            }
            .at(span));
        };
        match (self.kind(to), argument) {
            (Kind::Unknown, argument) => Ok(self.absorb(argument, Gap::UnknownType)),
            (Kind::Reference { target, .. }, Argument::One(operand)) if self.relation(operand.ty, target).is_some() => {
                let offset = self.relation(operand.ty, target).map_or(0, |(offset, _)| offset);
                Ok(self.address(frame, operand)?.offset(offset))
            }
            (Kind::Reference { target, .. }, argument) => {
                let value = self.convert(frame, argument, target.bare())?;
                self.address(frame, Operand::value(value, target, span))
            }
            (Kind::Class(_) | Kind::Array(..), argument) => Ok(self
                .temporary(frame, to, span, |this, frame, place| {
                    this.initialize_from(frame, place, to, argument, Style::Copy)
                })?
                .code),
            (_, Argument::List(mut items, _)) => {
                items.pop().map_or(Ok(Code::Constant(0)), |item| self.convert(frame, item, to))
            }
            (_, Argument::Designated(..)) => Err(Stop::ill_formed("a designator outside a list")),
            (_, Argument::One(operand)) => {
                let operand = if rank >= USER { self.call_conversion(frame, operand, Some(to))? } else { operand };
                let operand = self.scalar_operand(frame, operand)?;
                self.convert_scalar(operand, to)
            }
        }
    }

    /// The type and the operator of `(T)-x` or `(T)*p`, which only the meaning of `T` tells from a difference or a product.
    pub(super) fn as_cast(
        &mut self,
        frame: &Frame,
        op: BinaryOp,
        left: &Expr,
        right: &Expr,
    ) -> Option<(Type, UnaryOp)> {
        let op = match op {
            BinaryOp::Add => UnaryOp::Plus,
            BinaryOp::Sub => UnaryOp::Minus,
            BinaryOp::Mul => UnaryOp::Deref,
            BinaryOp::BitAnd => UnaryOp::AddressOf,
            _ => return None,
        };
        let ExprKind::Name(path) = &left.kind else { return None };
        // The cast would be of a part of a longer operand.
        if !frame.is_tolerant || matches!(right.kind, ExprKind::Binary(..)) {
            return None;
        }
        let Ok(Entity::Type(ty)) = self.resolve_path(frame.scope, path, Want::Any) else { return None };
        Some((ty, op))
    }

    pub(super) fn cast(
        &mut self,
        frame: &mut Frame,
        operand: Operand,
        to: Type,
        reinterpret: bool,
    ) -> Outcome<Operand> {
        let span = operand.span;
        match self.kind(to) {
            Kind::Void => Ok(Operand::value(operand.code, to, span)),
            Kind::Unknown => Ok(Operand::value(self.absorb(Argument::One(operand), Gap::UnknownType), to, span)),
            Kind::Reference { target, rvalue } => {
                let from = operand.ty;
                let related = self.relation(from, target).or_else(|| self.relation(target, from)).is_some();
                let argument = Argument::One(operand.clone());
                let code = if !reinterpret && !related && self.rank(&argument, to, true)?.is_some() {
                    self.convert(frame, argument, to)?
                } else {
                    let address = self.address(frame, operand)?;
                    if reinterpret { address } else { self.move_within(address, from, target, span) }
                };
                Ok(Operand {
                    code,
                    ty: target,
                    category: if rvalue { Category::Temporary } else { Category::Place },
                    span,
                })
            }
            Kind::Class(_) | Kind::Array(..) => self.temporary(frame, to, span, |this, frame, place| {
                this.initialize_from(frame, place, to, Argument::One(operand), Style::Direct)
            }),
            kind => {
                let operand = if self.class_of(operand.ty).is_some() {
                    self.call_conversion(frame, operand, Some(to))?
                } else {
                    operand
                };
                let operand = self.scalar_operand(frame, operand)?;
                let same_bits =
                    reinterpret && matches!((self.kind(operand.ty), kind), (Kind::Pointer(_), Kind::Pointer(_)));
                Ok(Operand::value(if same_bits { operand.code } else { self.convert_scalar(operand, to)? }, to, span))
            }
        }
    }

    pub(super) fn no_conversion(&self, from: Type, to: Type) -> Stop {
        Stop::ill_formed(format!("`{}` does not convert to `{}`", self.short_name(from), self.short_name(to)))
    }

    /// A type's name without namespaces or template arguments, so that reasons can be counted.
    pub(super) fn short_name(&self, ty: Type) -> String {
        match self.kind(self.referent(ty)) {
            Kind::Class(class) => self.types.classes[class.0].primary.decl.name.to_string(),
            Kind::Pointer(target) => self.short_name(target) + " *",
            _ => self.spell(self.referent(ty).bare()),
        }
    }

    /// A floating-point constant. A class's route knows only small whole ones, and only for telling whether two are equal.
    pub(super) fn real(&self, value: f64, bits: u8) -> Option<Code> {
        let is_known = self.is_tolerant || f64::from(value as i16) == value;
        is_known
            .then(|| Code::Constant(if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 }))
    }
}

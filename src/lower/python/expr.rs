//! Expressions other than calls and operators.

use super::Lowering;
use super::term::{Block, Scalar, Term};
use crate::ir::{BinaryOp, Builtin, Expr, ExprKind, Name, Operator};
use crate::lower::handed::{Argument, Handed};
use crate::program::{Gap, Outcome, Stop};
use crate::source::Span;

impl<'a> Lowering<'_, 'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Outcome<Term<'a>> {
        self.nested(expr.span, |this| this.expr_kind(expr))
    }

    /// Applies an operation, or else stands in for it.
    pub(super) fn or_unknown(
        &mut self,
        operands: Vec<Term<'a>>,
        span: Span,
        apply: impl FnOnce(&mut Self, &[Term<'a>]) -> Outcome<Term<'a>>,
    ) -> Outcome<Term<'a>> {
        apply(self, &operands).or_else(|stop| self.unknown(stop, &operands, false, span))
    }

    fn expr_kind(&mut self, expr: &'a Expr) -> Outcome<Term<'a>> {
        let span = expr.span;
        Ok(match &expr.kind {
            ExprKind::Int(value, Builtin::Bool) => Term::Bool(*value != 0),
            ExprKind::Int(value, _) => Term::int(*value),
            ExprKind::Float(value, _) => Term::Real(*value),
            ExprKind::Null => Term::None,
            ExprKind::Str(text) => Term::Text(*text),
            ExprKind::Text => Term::Text(Name::new("a text")),
            ExprKind::Name(path) if let Some(known) = path.plain().and_then(|name| self.variables.get(&name)) => {
                known.clone()
            }
            ExprKind::Name(_) | ExprKind::Member { .. } if let Some(global) = (self.globals)(span) => {
                self.global(&global, span)?
            }
            ExprKind::Name(path) => self.unknown(Stop::not_found(&path.spelling()), &[], false, span)?,
            ExprKind::Import(path) => Term::Library(*path, false),
            ExprKind::Member { object, .. } => match (self.expr(object)?, expr.last_name().unwrap_or(Name::new(""))) {
                (object @ Term::Object(_), name) => self.attribute_of(object, name, span)?,
                (object, name) => attribute(object, name),
            },
            ExprKind::List(items) => Term::Tuple(self.items(items)?),
            ExprKind::Call { callee, args } => self.call(callee, args, span)?,
            ExprKind::Assign(_, target, value) => {
                let value = self.expr(value)?;
                let value = self.hold(value, false);
                self.bind(target, value.clone()).map(|()| value)?
            }
            ExprKind::Index(whole, key) => {
                let operands = vec![self.expr(whole)?, self.expr(key)?];
                match &operands[0] {
                    Term::Object(_) => self.operate("index", operands, span)?,
                    data @ Term::Block(Block { ty: Scalar::Float(..) | Scalar::Data(_), .. }) if self.is_cute => {
                        data.clone()
                    }
                    Term::Block(_) if self.is_cute => self.unknown(Gap::UnknownType.into(), &operands, true, span)?,
                    _ => {
                        self.or_unknown(operands, span, |_, operands| super::blocks::index(&operands[0], &operands[1]))?
                    }
                }
            }
            ExprKind::Slice(parts) => {
                let mut bounds = [None; 3];
                for (bound, part) in bounds.iter_mut().zip(parts.iter()) {
                    *bound = part.as_ref().map(|part| self.expr(part)).transpose()?.and_then(|part| part.constant());
                }
                Term::Slice(bounds)
            }
            ExprKind::Unary(op, operand) => {
                let operands = vec![self.expr(operand)?];
                self.or_unknown(operands, span, |this, operands| this.unary(*op, operands[0].clone(), span))?
            }
            ExprKind::Binary(op, left, right) => {
                let left = self.expr(left)?;
                // Only a constant on the left cuts `and` and `or` short.
                if let (BinaryOp::And | BinaryOp::Or, Some(holds)) = (op, left.truth()) {
                    return if holds == (*op == BinaryOp::Or) { Ok(left) } else { self.expr(right) };
                }
                let right = self.expr(right)?;
                match self.binary(*op, left.clone(), right.clone(), span) {
                    Err(stop) => self.unknown(stop, &[left, right], false, span)?,
                    Ok(result) => result,
                }
            }
            ExprKind::Operator(op, left, right) => {
                let operands = vec![self.expr(left)?, self.expr(right)?];
                self.or_unknown(operands, span, |this, operands| this.operator(*op, &operands[0], &operands[1], span))?
            }
            ExprKind::Conditional(test, then, otherwise) => self.conditional(test, [then, otherwise], span)?,
            ExprKind::Comprehension(item, clauses)
                if let [(Some(target), source)] = clauses.as_slice()
                    && let Some(items) = self.expr(source)?.unrolled() =>
            {
                let each =
                    |own| self.bind(target, own).and_then(|()| self.expr(item)).map(|value| self.hold(value, false));
                Term::Tuple(items.into_iter().map(each).collect::<Outcome<_>>()?)
            }
            ExprKind::Unsupported(what) => self.unknown(Gap::Code(*what).into(), &[], true, span)?,
            _ => self.unknown(Stop::unsupported("this expression in a kernel"), &[], true, span)?,
        })
    }

    fn global(&mut self, handed: &Argument<'a>, span: Span) -> Outcome<Term<'a>> {
        let mut each =
            |items: &[Argument<'a>]| items.iter().map(|item| self.global(item, span)).collect::<Outcome<_>>();
        match handed {
            Handed::List(items) => each(items).map(Term::Tuple),
            Handed::Class { name, arguments, .. } => {
                each(arguments).and_then(|parts| self.operate(name.as_str(), parts, span))
            }
            constant => Ok(Term::of(constant)),
        }
    }

    pub(super) fn items(&mut self, items: &'a [Expr]) -> Outcome<Vec<Term<'a>>> {
        let mut terms = Vec::new();
        for item in items {
            match &item.kind {
                ExprKind::Expand(inner) => terms.extend(self.expr(inner)?.into_items()),
                _ => terms.push(self.expr(item)?),
            }
        }
        Ok(terms)
    }

    fn conditional(&mut self, test: &'a Expr, arms: [&'a Expr; 2], span: Span) -> Outcome<Term<'a>> {
        let test = self.expr(test)?;
        if let Some(holds) = test.truth() {
            return self.expr(arms[usize::from(!holds)]);
        }
        let test = self.hold(test, false);
        let arm = |this: &mut Self, arm: &'a Expr| {
            let outer = std::mem::take(&mut this.out);
            let value = this.expr(arm);
            let steps = std::mem::replace(&mut this.out, outer);
            value.map(|value| (value, crate::program::Code::Sequence(steps)))
        };
        let ((then, first), (otherwise, second)) = (arm(self, arms[0])?, arm(self, arms[1])?);
        let code = self.scalar(test.clone(), span)?;
        self.out.push(crate::program::Code::branch(code, first, second, span));
        self.or_unknown(vec![test, then, otherwise], span, |this, operands| this.select(operands, span))
    }

    fn operator(&mut self, op: Operator, left: &Term<'a>, right: &Term<'a>, span: Span) -> Outcome<Term<'a>> {
        let real = |term: &Term<'a>| {
            if let Term::Real(value) = term { *value } else { term.constant().map(|value| value as f64) }
        };
        Ok(match (op, left, right) {
            (Operator::In, _, Term::Tuple(items)) => {
                let mut found = Term::Bool(false);
                for item in items {
                    let is_equal = self.binary(BinaryOp::Eq, left.clone(), item.clone(), span)?;
                    found = self.binary(BinaryOp::BitOr, found, is_equal, span)?;
                }
                found
            }
            (Operator::In, ..) => return Err(Stop::unsupported("this use of `in`")),
            (Operator::Power, &Term::Int { value, .. }, &Term::Int { value: power @ 0..64, .. }) => {
                Term::int(value.wrapping_pow(power as u32))
            }
            (_, Term::Block(_), _) | (_, _, Term::Block(_)) => {
                let shape = super::term::broadcast(left.shape(), right.shape())?;
                let sources = [left, right].into_iter().filter_map(|side| side.clone().into_block().ok());
                Term::Block(Block::made_from(sources.map(|side| side.code).collect(), Scalar::Float(32, false), shape))
            }
            (Operator::Divide, ..) => Term::Real(real(left).zip(real(right)).map(|(a, b)| a / b)),
            _ => Term::Real(real(left).zip(real(right)).map(|(a, b)| a.powf(b))),
        })
    }
}

fn attribute<'a>(object: Term<'a>, name: Name) -> Term<'a> {
    let sizes = |shape: &[u32]| Term::Tuple(shape.iter().map(|&size| Term::int(size.into())).collect());
    match (name.as_str(), &object) {
        ("dtype" | "type", Term::Block(block)) => Term::Type(block.ty),
        ("dtype" | "type", Term::Window(window)) => {
            let pointer = attribute(window.base.clone(), name);
            if window.offsets.is_empty() { attribute(pointer, Name::new("element_ty")) } else { pointer }
        }
        ("shape", Term::Block(block)) => sizes(&block.shape),
        ("numel", Term::Block(block)) => Term::int(block.shape.iter().map(|&size| i64::from(size)).product()),
        ("block_shape", Term::Window(window)) => sizes(&window.block),
        ("shape", Term::Window(window)) => Term::Tuple(window.shape.clone()),
        ("T", Term::Block(block)) => super::blocks::transpose(block.clone()).map_or(object, Term::Block),
        ("element_ty", Term::Type(Scalar::Pointer(element))) => Term::Type(element.scalar()),
        ("primitive_bitwidth" | "int_bitwidth" | "width" | "itemsize", Term::Type(ty))
            if let Some(element) = ty.element() =>
        {
            Term::int(i64::from(element.stored().bits) / if name == "itemsize" { 8 } else { 1 })
        }
        ("value" | "scalar" | "element_ty" | "fn", _) => object,
        (_, Term::Library(_, is_own)) => Term::Library(name, *is_own),
        _ => Term::Method(Box::new(object), name),
    }
}

//! Range-based `for` and structured bindings.

use super::{Frame, Operand};
use crate::ir::{
    BinaryOp, Expr, ExprKind, Initializer, Name, Path, Stmt, StmtKind, Storage, TypeExpr, UnaryOp, Variable,
};
use crate::lower::Evaluator;
use crate::lower::names::types::Kind;
use crate::lower::names::{Entity, Want};
use crate::program::{Code, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

impl Evaluator<'_> {
    /// Translates the plain loop that the standard says this one stands for, in the frame's own scope.
    pub(super) fn range_for(&mut self, frame: &mut Frame, item: &Variable, body: &Stmt, span: Span) -> Outcome<Code> {
        let [range] = item.init.exprs() else { return Err(Stop::syntax_error()) };
        let made = |kind: ExprKind| Expr { kind, span: range.span };
        let named = |name: &str| Box::new(Expr::name(Name::new(name), range.span));
        let variable = |name: &str, ty: TypeExpr, init: Initializer| Variable {
            name: Name::new(name),
            ty,
            init,
            span: range.span,
            storage: Storage::Plain,
            parts: Vec::new(),
        };
        let whole = match &range.kind {
            ExprKind::List(items) if let Some(first) = items.first() => {
                let element = TypeExpr::Decltype(Box::new(first.clone()));
                variable("(range)", TypeExpr::Array(Box::new(element), None), Initializer::Braces(items.clone()))
            }
            _ => variable(
                "(range)",
                TypeExpr::Reference { target: Box::new(TypeExpr::Auto), rvalue: true },
                item.init.clone(),
            ),
        };
        let start = self.declare(frame, &whole)?;
        let ty = self.expr(frame, &named("(range)"))?.ty;
        let ends = match self.kind(ty) {
            Kind::Array(_, length) => {
                let length = made(ExprKind::Int(length.into(), crate::ir::Builtin::Int { bits: 32, signed: true }));
                [*named("(range)"), made(ExprKind::Binary(BinaryOp::Add, named("(range)"), Box::new(length)))]
            }
            _ => ["begin", "end"].map(|name| {
                let member = Path::of(Name::new(name), range.span);
                let callee = made(ExprKind::Member { object: named("(range)"), member, arrow: false });
                made(ExprKind::Call { callee: Box::new(callee), args: Vec::new() })
            }),
        };
        let cursors = ["(at)", "(end)"].into_iter().zip(ends);
        let cursors = cursors.map(|(name, value)| variable(name, TypeExpr::Auto, Initializer::Copy(value)));
        let item =
            Variable { init: Initializer::Copy(made(ExprKind::Unary(UnaryOp::Deref, named("(at)")))), ..item.clone() };
        let turn = vec![Stmt { kind: StmtKind::Declare(vec![item]), span }, body.clone()];
        let repeat = StmtKind::Loop {
            condition: Some(Box::new(made(ExprKind::Binary(BinaryOp::Ne, named("(at)"), named("(end)"))))),
            step: Some(Box::new(made(ExprKind::Step { target: named("(at)"), up: true, postfix: false }))),
            body: Box::new(Stmt { kind: StmtKind::Block(turn), span }),
            test_first: true,
        };
        let statements = [StmtKind::Declare(cursors.collect()), repeat].map(|kind| Stmt { kind, span });
        Ok(start.then(self.statements(frame, &statements)))
    }

    /// Names the parts of a variable that has just been declared.
    pub(super) fn bind_parts(&mut self, frame: &mut Frame, variable: &Variable) -> Outcome<Code> {
        let Some(Entity::Local { offset, ty, .. }) = self.lookup(frame.scope, variable.name, Want::Any)? else {
            return Err(Stop::unsupported("this structured binding"));
        };
        let Operand { code: whole, ty, span, .. } = self.variable_operand(Code::Local(offset), ty, variable.span);
        let mut parts = self.tuple_items(ty)?.map_or_else(|| self.parts(ty), Ok)?;
        // `std::array` and its like are taken apart by element.
        if let [(only, _)] = parts[..]
            && variable.parts.len() > 1
        {
            parts = self.parts(only)?;
        }
        if parts.len() != variable.parts.len() || self.has_bit_fields(ty) {
            return Err(Stop::unsupported("this structured binding"));
        }
        let mut steps = Vec::new();
        for (&name, (part, distance)) in variable.parts.iter().zip(parts) {
            let part = self.variable_operand(whole.clone().offset(distance), part, span);
            let ty = self.reference_to(part.ty);
            let offset = self.reserve(frame, ty)?;
            steps.push(Code::Local(offset).store(part.code, IntType::I64, span));
            self.bind(frame.scope, name, Ok(Entity::Local { frame: frame.id, offset, ty }));
        }
        Ok(Code::Sequence(steps))
    }
}

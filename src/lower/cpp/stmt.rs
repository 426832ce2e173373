//! Statements and local declarations.

use std::rc::Rc;

use super::havoc::gap_of;
use super::overload::Style;
use super::{Argument, Category, Frame};
use crate::ir::{ANONYMOUS_UNION, Expr, ExprKind, Initializer, LOCAL_TYPE, Name, Stmt, StmtKind, TypeExpr, Variable};
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::lower::names::{Entity, Want};
use crate::program::{Builtin, Code, Gap, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

impl Evaluator<'_> {
    /// Translates statements in the frame's own scope, up to and including the first that fails.
    pub(in crate::lower) fn statements(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Code {
        let (mut steps, alive) = (Vec::new(), frame.destructors.calls.len());
        for statement in statements {
            match self.nested(|this| this.statement(frame, statement)) {
                Ok(Code::Sequence(inner)) => steps.extend(inner),
                Ok(Code::Constant(_)) => {}
                Ok(code) => steps.push(code),
                Err(stop) => {
                    steps.push(Code::Fail(stop.at(statement.span)));
                    break;
                }
            }
        }
        steps.extend(frame.destructors.calls.drain(alive..).rev());
        if steps.len() == 1 { steps.swap_remove(0) } else { Code::Sequence(steps) }
    }

    fn scoped(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Code {
        let outer = frame.scope;
        frame.scope = self.block(outer);
        let code = self.statements(frame, statements);
        self.close_block(std::mem::replace(&mut frame.scope, outer));
        code
    }

    /// A block that a `break` leaves.
    fn breakable(&mut self, frame: &mut Frame, statements: &[Stmt]) -> Code {
        let outer = std::mem::replace(&mut frame.destructors.past_break, frame.destructors.calls.len());
        let code = self.scoped(frame, statements);
        frame.destructors.past_break = outer;
        code
    }

    fn statement(&mut self, frame: &mut Frame, statement: &Stmt) -> Outcome<Code> {
        let span = statement.span;
        if matches!(statement.kind, StmtKind::LocalType | StmtKind::Declare(_) | StmtKind::Alias(..)) {
            self.bind_local_type(frame.scope, span);
        }
        Ok(match &statement.kind {
            StmtKind::Expr(expr) => self.expr(frame, expr)?.code,
            StmtKind::Declare(variables) => {
                let declare = |variable: &Variable| {
                    let code = self.declare(frame, variable)?;
                    self.plan_destruction(frame, variable).map(|()| code)
                };
                Code::Sequence(variables.iter().map(declare).collect::<Outcome<_>>()?)
            }
            StmtKind::Alias(name, ty) => {
                let entity = self.resolve_type(frame.scope, ty).map(Entity::Type);
                self.bind(frame.scope, *name, entity);
                Code::NOTHING
            }
            StmtKind::NamespaceAlias(name, path) => {
                let entity = self.resolve_path(frame.scope, path, Want::Type);
                self.bind(frame.scope, *name, entity);
                Code::NOTHING
            }
            StmtKind::Using(path) | StmtKind::UsingNamespace(path) => {
                match (self.resolve_path(frame.scope, path, Want::Any), path.segments.last()) {
                    (Ok(Entity::Namespace(namespace)), _) => self.use_namespace(frame.scope, namespace),
                    (Ok(entity), Some(last)) => self.bind(frame.scope, last.name, Ok(entity)),
                    _ => {}
                }
                Code::NOTHING
            }
            StmtKind::StaticAssert(condition) => self.static_assert(frame.scope, condition).map(|_| Code::NOTHING)?,
            StmtKind::Block(inner) => self.scoped(frame, inner),
            StmtKind::If { constexpr, condition, then, otherwise } => {
                let test = match constexpr.then(|| self.constant(frame.scope, condition)) {
                    Some(Err(stop)) if !frame.is_tolerant || gap_of(&stop).is_none() => return Err(stop),
                    Some(Ok((test, _))) => test,
                    _ => self.expr_as(frame, condition, Type::BOOL)?,
                };
                let [then, otherwise] =
                    [(Some(then), true), (otherwise.as_ref(), false)].map(|(arm, when)| match arm {
                        Some(arm) if test.constant().is_none_or(|value| (value != 0) == when) => {
                            self.scoped(frame, std::slice::from_ref(arm))
                        }
                        _ => Code::NOTHING,
                    });
                match otherwise.constant() {
                    Some(_) => only_if(test, then, condition.span),
                    None => Code::branch(test, then, otherwise, condition.span),
                }
            }
            StmtKind::Loop { condition, step, body, test_first } => {
                let test = condition
                    .as_ref()
                    .map_or(Ok(Code::Constant(1)), |condition| self.expr_as(frame, condition, Type::BOOL))?;
                let step = step.as_ref().map_or(Ok(Code::NOTHING), |step| self.expr_as(frame, step, Type::VOID))?;
                let outer = std::mem::replace(&mut frame.destructors.past_continue, frame.destructors.calls.len());
                let body = self.breakable(frame, std::slice::from_ref(body));
                frame.destructors.past_continue = outer;
                Code::Loop { parts: Box::new([test, body, step]), test_first: *test_first, span }
            }
            StmtKind::Switch(value, cases) => {
                let value = Box::new(self.expr_as(frame, value, Type::LONG)?);
                let mut arms = Vec::new();
                for (label, body) in cases {
                    let label = label.as_ref().map(|label| self.constant(frame.scope, label)).transpose()?;
                    arms.push((label.and_then(|(code, _)| code.constant()), self.breakable(frame, body)));
                }
                Code::Switch(value, arms, span)
            }
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Ok(Code::NOTHING), |value| self.result(frame, value))?;
                if frame.destructors.calls.is_empty() {
                    return Ok(Code::Return(Box::new(value)));
                }
                let kept = Code::Local(self.reserve(frame, Type::LONG)?);
                let int = frame.returns.and_then(|ty| self.scalar(ty)).unwrap_or(IntType::I64);
                let leave = Code::Return(Box::new(kept.clone().load(int, span)));
                kept.store(value, int, span).then(frame.destructors.before(0, leave))
            }
            StmtKind::Break => frame.destructors.before(frame.destructors.past_break, Code::Break),
            StmtKind::Continue => frame.destructors.before(frame.destructors.past_continue, Code::Continue),
            StmtKind::Goto(_) => return Err(Stop::unsupported("`goto`")),
            StmtKind::Throw => return Err(Stop::rejected("it throws")),
            StmtKind::Each(item, body) => {
                let scope = self.block(frame.scope);
                self.within(frame, scope, |this, frame| this.range_for(frame, item, body, span))?
            }
            StmtKind::Asm { text, outputs, inputs } => self.assembly(frame, text, [outputs, inputs], span)?,
            StmtKind::LocalType => self.anonymous_union(frame)?,
            StmtKind::Unsupported(what) => return Err(Gap::Code(*what).into()),
            StmtKind::For { .. } | StmtKind::Assert(_) => return Err(Stop::unsupported("a Python statement")),
        })
    }

    /// If the type that was just defined is a union with no name, declares its members as variables that share their room.
    fn anonymous_union(&mut self, frame: &mut Frame) -> Outcome<Code> {
        let Some(Entity::Type(ty)) = self.lookup(frame.scope, Name::new(LOCAL_TYPE), Want::Type)? else {
            return Ok(Code::NOTHING);
        };
        if !self.class_definition(ty).is_ok_and(|class| class.decl.name == ANONYMOUS_UNION) {
            return Ok(Code::NOTHING);
        }
        let start = self.reserve(frame, ty)?;
        for field in self.fields(ty)? {
            let variable = Entity::Local { frame: frame.id, offset: start + field.offset, ty: field.ty };
            self.bind(frame.scope, field.decl.name, Ok(variable));
        }
        Ok(Code::Forget(start..start + self.size_of(ty)?))
    }

    fn result(&mut self, frame: &mut Frame, value: &Expr) -> Outcome<Code> {
        let argument = self.argument(frame, value)?;
        let ty = match (frame.returns, &argument) {
            (Some(ty), _) => ty,
            (None, Argument::One(operand)) => {
                // `auto &&` also stands for `decltype(auto)`, which gives no reference to what ends with the call.
                let is_own = operand.category != Category::Place || matches!(operand.code, Code::Local(_));
                let declared = frame.declared_return.as_deref();
                let declared =
                    declared.filter(|ty| !(is_own && matches!(ty, TypeExpr::Reference { rvalue: true, .. })));
                self.deduce_auto(declared.unwrap_or(&TypeExpr::Auto), operand)
            }
            (None, _) => return Err(Stop::ill_formed("a braced list for an `auto` result")),
        };
        frame.returns = Some(ty);
        match (self.kind(ty), argument) {
            (Kind::Void, Argument::One(operand)) => Ok(operand.code),
            // Its captures lie in the frame that ends here.
            (Kind::Closure(_), _) => Err(Stop::unsupported("a lambda that is returned")),
            (Kind::Class(_), argument) => {
                let room = Code::Local(frame.result).load(IntType::I64, value.span);
                Ok(self.initialize_from(frame, room.clone(), ty, argument, Style::Copy)?.then(room))
            }
            (_, argument) => self.convert(frame, argument, ty),
        }
    }

    pub(super) fn declare(&mut self, frame: &mut Frame, variable: &Variable) -> Outcome<Code> {
        let declared = if !variable.storage.is_shared() {
            self.declare_private(frame, variable).and_then(|code| {
                if variable.parts.is_empty() { Ok(code) } else { Ok(code.then(self.bind_parts(frame, variable)?)) }
            })
        } else {
            self.declare_shared(frame, variable)
        };
        match declared {
            Err(stop) if frame.is_tolerant => self.declare_unknown(frame, variable, stop),
            declared => declared,
        }
    }

    /// A variable whose type or initialization is not understood.
    fn declare_unknown(&mut self, frame: &mut Frame, variable: &Variable, stop: Stop) -> Outcome<Code> {
        let gap = gap_of(&stop).ok_or_else(|| stop.clone())?;
        let operands = Argument::List(self.arguments(frame, variable.init.exprs())?, variable.span);
        let offset = self.reserve(frame, Type::UNKNOWN)?;
        for &name in variable.parts.iter().chain([&variable.name]) {
            self.bind(frame.scope, name, Ok(Entity::Local { frame: frame.id, offset, ty: Type::UNKNOWN }));
        }
        Ok(Code::Local(offset).store(self.absorb(operands, gap), IntType::I64, variable.span))
    }

    /// Reserves room for a variable. In a kernel it starts afresh, since no lane can see what it held in an earlier turn.
    fn reserve_variable(&mut self, frame: &mut Frame, variable: &Variable, ty: Type) -> Outcome<(u32, Code)> {
        let (offset, size) = (self.reserve(frame, ty)?, self.size_of(ty)?);
        if !frame.is_tolerant {
            return Ok((offset, Code::NOTHING));
        } else if self.has_bit_fields(ty) {
            // A word that is not known would stay so, whichever of its bits are set.
            return Ok((offset, Code::Zero(Box::new(Code::Local(offset)), size, variable.span)));
        } else if matches!(self.kind(ty), Kind::Array(..)) {
            let element = self.size_of(self.innermost(ty))?;
            frame.arrays.push((offset, Builtin::Array(variable.name, size, element), variable.span));
        }
        Ok((offset, Code::Forget(offset..offset + size)))
    }

    /// Whether a type is a class template with no arguments, which are then those of the initializer.
    fn names_template(&mut self, frame: &Frame, written: &TypeExpr) -> bool {
        match written {
            TypeExpr::Const(inner) => self.names_template(frame, inner),
            TypeExpr::Named(path) if frame.is_tolerant => {
                matches!(self.resolve_path(frame.scope, path, Want::Type), Ok(Entity::Template(_)))
            }
            _ => false,
        }
    }

    fn declare_private(&mut self, frame: &mut Frame, variable: &Variable) -> Outcome<Code> {
        let Variable { name, ty: written, init, span, .. } = variable;
        let single = match init {
            Initializer::Copy(value) if !matches!(value.kind, ExprKind::List(_)) => Some(value),
            Initializer::Parens(values) | Initializer::Braces(values) if mentions_auto(written) => values.first(),
            _ => None,
        };
        let Some(value) = single else {
            let ty = match (written, init) {
                (
                    TypeExpr::Array(element, None),
                    Initializer::Braces(items) | Initializer::Copy(Expr { kind: ExprKind::List(items), .. }),
                ) => {
                    let element = self.resolve_type(frame.scope, element)?;
                    let count = self.arguments(&mut frame.clone(), items)?.len();
                    self.array_of(element, count as u32)
                }
                _ => self.resolve_type(frame.scope, written)?,
            };
            let (offset, fresh) = self.reserve_variable(frame, variable, ty)?;
            let code = fresh.then(self.initialize(frame, Code::Local(offset), ty, init, *span)?);
            self.bind(frame.scope, *name, Ok(Entity::Local { frame: frame.id, offset, ty }));
            return Ok(code);
        };
        let operand = self.expr(frame, value)?;
        let ty = if mentions_auto(written) || self.names_template(frame, written) {
            self.deduce_auto(written, &operand)
        } else {
            self.resolve_type(frame.scope, written)?
        };
        if ty.is_const() && self.is_integral(ty) {
            // A call may be constant too, and then the name can stand in a template argument.
            let folded = match &operand.code {
                code if code.constant().is_some() && operand.category == Category::Value => {
                    Some(Entity::Constant(Rc::new(self.convert(frame, Argument::One(operand.clone()), ty)?), ty.bare()))
                }
                Code::Call(_, args, _) if args.iter().all(|argument| argument.constant().is_some()) => {
                    self.named_constant(frame.scope, written, value).ok().flatten()
                }
                code if frame.is_tolerant && is_closed(code) => {
                    self.named_constant(frame.scope, written, value).ok().flatten()
                }
                _ => None,
            };
            if let Some(constant) = folded {
                self.bind(frame.scope, *name, Ok(constant));
                return Ok(Code::NOTHING);
            }
        }
        let (offset, fresh) = self.reserve_variable(frame, variable, ty)?;
        frame.scalars.extend(matches!(self.kind(ty), Kind::Int(_)).then_some(offset));
        self.bind(frame.scope, *name, Ok(Entity::Local { frame: frame.id, offset, ty }));
        Ok(fresh.then(self.initialize_from(frame, Code::Local(offset), ty, Argument::One(operand), Style::Copy)?))
    }
}

/// Whether code reads no variable, but for what it has just stored in a temporary.
fn is_closed(code: &Code) -> bool {
    let mut is_open = matches!(code, Code::Load(place, ..) if matches!(**place, Code::Local(_) | Code::Constant(_) | Code::Offset(..)));
    code.for_each_part(|part| is_open = is_open || !is_closed(part));
    !is_open && !matches!(code, Code::Havoc(..) | Code::Static(..))
}

pub(super) fn mentions_auto(ty: &TypeExpr) -> bool {
    match ty {
        TypeExpr::Const(inner)
        | TypeExpr::Volatile(inner)
        | TypeExpr::Pointer(inner)
        | TypeExpr::Reference { target: inner, .. } => mentions_auto(inner),
        _ => matches!(ty, TypeExpr::Auto),
    }
}

/// `if (a && b)` as two branches, so that a lane which fails `a` stays out even where nothing is known of `b`.
fn only_if(test: Code, then: Code, span: Span) -> Code {
    match test {
        Code::Branch(parts, _) if parts[2].constant() == Some(0) => {
            let [first, second, _] = *parts;
            only_if(first, only_if(second, then, span), span)
        }
        test => Code::branch(test, then, Code::NOTHING, span),
    }
}

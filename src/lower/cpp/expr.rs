//! Expressions other than calls and operators.

use super::{Argument, Category, Frame, Operand};
use crate::ir::{Builtin, Expr, ExprKind, Initializer, Name, Path, TemplateArg, TypeExpr, UnaryOp};
use crate::lower::Evaluator;
use crate::lower::names::types::{Bits, ClassId, Kind, Type};
use crate::lower::names::{Entity, Found, Scope, Want, leading_names};
use crate::program::{Code, Gap, Outcome, Stop, TEXT_ADDRESS};
use crate::source::Span;
use crate::symbolic::IntType;

impl<'a> Evaluator<'a> {
    pub(super) fn expr(&mut self, frame: &mut Frame, expr: &Expr) -> Outcome<Operand> {
        let tolerates = frame.is_tolerant && !frame.unevaluated;
        if let Some(known) = self.tolerated(frame, expr).filter(|_| tolerates) {
            return Ok(known);
        }
        let operand = self.nested(|this| match this.expr_kind(frame, &expr.kind, expr.span) {
            Err(stop) if tolerates => this.tolerate(frame, expr, stop),
            outcome => outcome,
        });
        operand.map_err(|stop| stop.at(expr.span))
    }

    pub(super) fn argument(&mut self, frame: &mut Frame, expr: &Expr) -> Outcome<Argument> {
        match &expr.kind {
            ExprKind::List(items) => Ok(Argument::List(self.arguments(frame, items)?, expr.span)),
            ExprKind::Designated(name, value) => {
                Ok(Argument::Designated(*name, Box::new(self.argument(frame, value)?)))
            }
            _ => self.expr(frame, expr).map(Argument::One),
        }
    }

    pub(super) fn arguments(&mut self, frame: &mut Frame, exprs: &[Expr]) -> Outcome<Vec<Argument>> {
        let mut arguments = Vec::with_capacity(exprs.len());
        for expr in exprs {
            let ExprKind::Expand(pattern) = &expr.kind else {
                arguments.push(self.argument(frame, expr)?);
                continue;
            };
            for scope in self.expand(frame.scope, &leading_names(|visit| pattern.paths(visit)))? {
                arguments.push(self.within(frame, scope, |this, frame| this.argument(frame, pattern))?);
            }
        }
        Ok(arguments)
    }

    /// Translates something with the names of another scope.
    pub(super) fn within<T>(
        &mut self,
        frame: &mut Frame,
        scope: Scope,
        translate: impl FnOnce(&mut Self, &mut Frame) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut frame.scope, scope);
        let translated = translate(self, frame);
        frame.scope = outer;
        translated
    }

    /// Translates an expression and converts it, as a cast would, to a scalar type.
    pub(in crate::lower) fn expr_as(&mut self, frame: &mut Frame, expr: &Expr, ty: Type) -> Outcome<Code> {
        let operand = self.expr(frame, expr)?;
        Ok(self.cast(frame, operand, ty, false)?.code)
    }

    fn expr_kind(&mut self, frame: &mut Frame, kind: &ExprKind, span: Span) -> Outcome<Operand> {
        match kind {
            ExprKind::Int(value, ty) => Ok(Operand::value(Code::Constant(*value), self.types.builtin(*ty), span)),
            ExprKind::Float(value, bits) => {
                let code = value
                    .and_then(|value| self.real(value, if self.is_tolerant { *bits } else { 32 }))
                    .unwrap_or(Code::Opaque(Vec::new()));
                let bits = if self.is_tolerant { *bits } else { 32 };
                Ok(Operand::value(code, self.types.intern(Kind::Float(bits)), span))
            }
            ExprKind::Text => {
                let letter = self.types.builtin(Builtin::Int { bits: 8, signed: true }).with(Type::CONST);
                Ok(Operand::value(Code::Constant(TEXT_ADDRESS), self.pointer_to(letter), span))
            }
            ExprKind::Null => Ok(Operand::value(Code::Constant(0), Type::NULL, span)),
            ExprKind::This => {
                let this = self.this(frame, span)?;
                Ok(Operand::value(this.code, self.pointer_to(this.ty), span))
            }
            ExprKind::Name(path) => {
                let entity = self.resolve_path(frame.scope, path, Want::Any)?;
                self.entity_operand(frame, entity, None, path, span)
            }
            ExprKind::Member { object, member, arrow } => {
                let (object, entity) = self.member_of(frame, object, member, *arrow)?;
                self.entity_operand(frame, entity, Some(object), member, span)
            }
            ExprKind::Call { callee, args } => self.call(frame, callee, args, span),
            ExprKind::Index(base, index) => self.index(frame, base, index, span),
            ExprKind::Unary(op, operand) => {
                let name = if let ExprKind::Name(path) = &operand.kind { path.plain() } else { None };
                let mut operand = self.expr(frame, operand)?;
                if let Some(name) = name.filter(|_| *op == UnaryOp::AddressOf) {
                    self.bound_vector(frame, name, &mut operand);
                }
                let keeps_it = self.kind(operand.ty) == Kind::Function
                    && (*op == UnaryOp::Deref || *op == UnaryOp::AddressOf && operand.category == Category::Value);
                if keeps_it { Ok(operand) } else { self.unary(frame, *op, operand, span) }
            }
            ExprKind::Step { target, up, postfix } => self.step(frame, target, *up, *postfix, span),
            ExprKind::Binary(op, left, right) if let Some((ty, op)) = self.as_cast(frame, *op, left, right) => {
                let operand = self.expr(frame, right)?;
                let operand = self.unary(frame, op, operand, span)?;
                self.cast(frame, operand, ty, false)
            }
            ExprKind::Binary(op, left, right) => self.binary(frame, *op, left, right, span),
            ExprKind::Assign(op, left, right) => self.assign(frame, *op, left, right, span),
            ExprKind::Conditional(condition, then, otherwise) => {
                self.conditional(frame, condition, [then, otherwise], span)
            }
            ExprKind::Comma(first, second) => {
                let (first, second) = (self.expr(frame, first)?, self.expr(frame, second)?);
                Ok(Operand { code: first.code.then(second.code), ..second })
            }
            ExprKind::Cast { ty, value, reinterpret } => {
                let ty = self.resolve_type(frame.scope, ty)?;
                let operand = self.expr(frame, value)?;
                self.cast(frame, Operand { span, ..operand }, ty, *reinterpret)
            }
            ExprKind::Construct(ty, init) => {
                let ty = self.resolve_type(frame.scope, ty)?;
                match &**init {
                    Initializer::Parens(args) => self.construct(frame, ty, args, span),
                    init => self
                        .temporary(frame, ty, span, |this, frame, place| this.initialize(frame, place, ty, init, span)),
                }
            }
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => {
                let ty = self.operand_type(frame, operand)?;
                let (size, (_, alignment)) =
                    (self.exact_size(self.referent(ty))?, self.size_and_alignment(self.referent(ty))?);
                let bytes = if matches!(kind, ExprKind::SizeOf(_)) { size } else { alignment };
                Ok(Operand::value(Code::Constant(bytes.into()), Type::SIZE, span))
            }
            ExprKind::List(_) | ExprKind::Designated(..) => {
                Err(Stop::ill_formed("a braced list where a value is needed"))
            }
            ExprKind::Lambda(lambda) => self.lambda(frame, lambda, span),
            ExprKind::Fold(op, sides) => self.fold(frame, *op, sides, span),
            ExprKind::PackSize(name) => match self.resolve_name(frame.scope, *name)? {
                Entity::Pack(items) => Ok(Operand::value(Code::Constant(items.len() as i64), Type::SIZE, span)),
                _ => Err(Gap::Misused { name: name.to_string(), needed: "a pack" }.into()),
            },
            ExprKind::Launch { .. } => Err(Stop::unsupported("a launch")),
            ExprKind::Expand(_) => Err(Stop::unsupported("this expansion of a pack")),
            ExprKind::Unsupported(what) => Err(Gap::Code(*what).into()),
            _ => Err(Stop::unsupported("a Python expression")),
        }
    }

    fn operand_type(&mut self, frame: &Frame, operand: &TemplateArg) -> Outcome<Type> {
        let mut inner = Frame { unevaluated: true, ..frame.clone() };
        match (operand.path(), operand) {
            (Some(path), _) => match self.resolve_path(frame.scope, path, Want::Any)? {
                Entity::Type(ty) => Ok(ty),
                entity => Ok(self.entity_operand(&mut inner, entity, None, path, path.span)?.ty),
            },
            // `sizeof(items[0])` reads as an array type.
            (_, TemplateArg::Type(ty @ TypeExpr::Array(items, _))) => match self.resolve_type(frame.scope, items) {
                Ok(_) => self.resolve_type(frame.scope, ty),
                Err(stop) => {
                    match self.operand_type(frame, &TemplateArg::Type((**items).clone())).map(|ty| self.kind(ty)) {
                        Ok(Kind::Array(element, _) | Kind::Pointer(element)) => Ok(element),
                        _ => Err(stop),
                    }
                }
            },
            (_, TemplateArg::Type(ty)) => self.resolve_type(frame.scope, ty),
            (_, TemplateArg::Expr(expr)) => Ok(self.expr(&mut inner, expr)?.ty),
        }
    }

    pub(super) fn this(&mut self, frame: &Frame, span: Span) -> Outcome<Operand> {
        let ty = frame.this.ok_or_else(|| Stop::ill_formed("a member is used without an object"))?;
        Ok(Operand::place(Code::Local(frame.this_slot).load(IntType::I64, span), ty, span))
    }

    /// The object and the member that `object.member` or `object->member` names.
    pub(super) fn member_of(
        &mut self,
        frame: &mut Frame,
        object: &Expr,
        member: &Path,
        arrow: bool,
    ) -> Outcome<(Operand, Entity<'a>)> {
        let mut object = self.expr(frame, object)?;
        if arrow {
            let span = object.span;
            if self.class_of(object.ty).is_some() {
                object = self.call_operator(frame, "->", vec![Argument::One(object)], span)?;
            }
            object = self.unary(frame, UnaryOp::Deref, object, span)?;
        }
        let entity = match member.segments.len() {
            1 => self.resolve_from(Some(Entity::Type(object.ty)), frame.scope, member, Want::Any)?,
            _ => self.resolve_path(frame.scope, member, Want::Any)?,
        };
        Ok((object, entity))
    }

    pub(super) fn entity_operand(
        &mut self,
        frame: &mut Frame,
        entity: Entity<'a>,
        object: Option<Operand>,
        path: &Path,
        span: Span,
    ) -> Outcome<Operand> {
        match entity {
            Entity::Constant(code, ty) => Ok(Operand::value(Code::clone(&code), ty, span)),
            Entity::Local { frame: owner, offset, ty } if owner == frame.id || frame.unevaluated => {
                Ok(self.variable_operand(self.local_address(frame, offset, ty), ty, span))
            }
            Entity::Field(_, field) if frame.unevaluated => {
                let ty = self.variable_type(field)?.1;
                Ok(self.variable_operand(Code::NOTHING, ty, span))
            }
            Entity::Field(owner, field) => {
                let object = object.map_or_else(|| self.this(frame, span), Ok)?;
                let (place, bits) = self.field(object, owner, field, span)?;
                Ok(if let Some(bits) = bits { self.read_bits(place, bits) } else { place })
            }
            Entity::Functions(overloads) if object.is_none() => {
                let written = path.segments.last().and_then(|last| last.args.as_deref()).unwrap_or(&[]);
                let arguments = self.resolve_arguments(frame.scope, written)?;
                let chosen = self.as_argument(overloads, arguments);
                self.entity_operand(frame, chosen, None, path, span)
            }
            Entity::Chosen(number) => {
                Ok(Operand::value(Code::Constant(i64::from(number) + 1), self.types.intern(Kind::Function), span))
            }
            Entity::Global(found) => self.global(frame, found, span),
            Entity::Static(number, ty) => Ok(self.static_operand(number, ty, span)),
            _ => Err(Gap::Misused { name: path.spelling(), needed: "a value" }.into()),
        }
    }

    /// In a kernel, the address of an array says which array it is.
    fn local_address(&self, frame: &Frame, offset: u32, ty: Type) -> Code {
        let declared = frame.arrays.iter().rfind(|(at, ..)| *at == offset && matches!(self.kind(ty), Kind::Array(..)));
        declared.map_or(Code::Local(offset), |&(_, array, span)| Code::Builtin(array, vec![Code::Local(offset)], span))
    }

    /// A local vector whose address is taken is indexed like an array, and ends as one does.
    fn bound_vector(&mut self, frame: &Frame, name: Name, variable: &mut Operand) {
        let is_local = frame.is_tolerant && matches!(variable.code, Code::Local(_));
        if is_local
            && let Ok([(element, _), _, ..]) =
                self.class_of(variable.ty).map_or(Ok(Vec::new()), |_| self.parts(variable.ty)).as_deref()
            && let (Ok(size), Ok(element)) = (self.exact_size(variable.ty), self.size_of(*element))
        {
            let bounds = crate::program::Builtin::Array(name, size, element);
            variable.code = Code::Builtin(bounds, vec![variable.code.clone()], variable.span);
        }
    }

    /// The lvalue that a variable at `address` names. A reference holds the address of its object.
    pub(super) fn variable_operand(&self, address: Code, ty: Type, span: Span) -> Operand {
        let code = if self.is_reference(ty) { address.load(IntType::I64, span) } else { address };
        Operand::place(code, self.referent(ty), span)
    }

    /// For a bit-field, the word that holds it.
    pub(super) fn field(
        &mut self,
        object: Operand,
        owner: ClassId,
        field: Found<'a>,
        span: Span,
    ) -> Outcome<(Operand, Option<Bits>)> {
        let qualifiers = object.ty.qualifiers();
        let base = self.upcast(object, owner)?;
        let layout = self.layout(owner)?;
        let found = layout.fields.iter().find(|candidate| candidate.variable.name == field.decl.name);
        let found = found.ok_or_else(|| Stop::unsupported("this member"))?;
        let ty = if self.is_reference(found.ty) { found.ty } else { found.ty.with(qualifiers) };
        let mut address = base.offset(found.offset);
        if self.is_tolerant && self.definition(owner)?.decl.traits.packing.is_some() {
            address = Code::Builtin(crate::program::Builtin::Unaligned, vec![address], span);
        }
        Ok((self.variable_operand(address, ty, span), found.bits))
    }

    fn conditional(&mut self, frame: &mut Frame, condition: &Expr, arms: [&Expr; 2], span: Span) -> Outcome<Operand> {
        let condition = self.expr_as(frame, condition, Type::BOOL)?;
        let (then, otherwise) = match (condition.constant(), self.expr(frame, arms[0]), self.expr(frame, arms[1])) {
            (Some(0), Err(_), taken) | (Some(1), taken, Err(_)) => return taken,
            (_, then, otherwise) => (then?, otherwise?),
        };
        let is_mixed = then.ty.bare() != otherwise.ty.bare();
        let [then, otherwise] =
            [then, otherwise].map(|arm| self.fold_static_number(frame, &arm).filter(|_| is_mixed).unwrap_or(arm));
        if then.ty.bare() == otherwise.ty.bare()
            && then.category != Category::Value
            && otherwise.category != Category::Value
        {
            let ty = then.ty.with(otherwise.ty.qualifiers());
            return Ok(Operand { code: Code::branch(condition, then.code, otherwise.code, span), ty, span, ..then });
        }
        let (left, right) = (self.decay(then.ty), self.decay(otherwise.ty));
        let ty = match (self.kind(left), self.kind(right)) {
            _ if left == right => left,
            (Kind::Unknown, _) | (_, Kind::Unknown) => Type::UNKNOWN,
            (Kind::Class(_) | Kind::Pointer(_) | Kind::Function | Kind::Void, _) => left,
            (_, Kind::Class(_) | Kind::Pointer(_) | Kind::Function | Kind::Void) => right,
            _ => self.common_type(left, right),
        };
        let (then, otherwise) = (self.cast(frame, then, ty, false)?, self.cast(frame, otherwise, ty, false)?);
        Ok(Operand { code: Code::branch(condition, then.code, otherwise.code, span), span, ..then })
    }
}

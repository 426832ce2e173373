//! Expressions.

use std::rc::Rc;

use super::Flow;
use super::meanings::Usage;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, BOOL, Key, Place, Ty, Value};
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Path, TemplateArg, TypeExpr, UnaryOp};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Form, IntType};

impl<'a> Flow<'a, '_> {
    /// Gives a lambda its own copies of the variables that it captures by value.
    fn copy_captures(&mut self, lambda: &'a crate::ir::Lambda, scope: &Scope<'a>) {
        for name in
            lambda.used_names().into_iter().filter(|&name| lambda.takes_copy_of(name) && scope.own(name).is_none())
        {
            if let Some(Entity::Place(Place::Slot(slot, keys))) = self.local(name)
                && keys.is_empty()
            {
                let (value, ty) = self.slots[slot].clone();
                scope.bind(name, Entity::Place(self.new_slot(value, ty)));
            }
        }
    }

    pub(super) fn value(&mut self, expr: &'a Expr) -> Value<'a> {
        let place = self.place(expr);
        self.load(&place)
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Form {
        if self.python.is_running() {
            return self.py_condition(expr);
        }
        let value = self.value(expr);
        self.truth(&value, expr.span)
    }

    pub(super) fn place(&mut self, expr: &'a Expr) -> Place<'a> {
        self.nested(Place::default(), |flow| flow.evaluate(expr))
    }

    /// A call's arguments, with packs spread out.
    pub(super) fn arguments(&mut self, list: &'a [Expr]) -> Vec<Argument<'a>> {
        let mut args = Vec::new();
        for expr in list {
            match &expr.kind {
                ExprKind::Expand(pattern) => args.extend(self.expand(pattern, |flow| flow.argument(pattern))),
                _ => args.push(self.argument(expr)),
            }
        }
        args
    }

    fn argument(&mut self, expr: &'a Expr) -> Argument<'a> {
        let passed_on = match &expr.kind {
            ExprKind::Name(path) => path.plain().and_then(|name| self.local(name)),
            _ => None,
        };
        match passed_on {
            Some(Entity::Argument(place, span)) => (place, span),
            // Only a variable tells a `double` from a `float`.
            _ if let ExprKind::Float(value, 64) = expr.kind
                && !self.python.is_running() =>
            {
                let value = self.real_literal(value, expr.span);
                (self.new_slot(value, Ty::Float(64)), self.here(expr.span))
            }
            _ => (self.place(expr), self.here(expr.span)),
        }
    }

    fn packs_in(&self, pattern: &'a Expr) -> Vec<(Name, Rc<[Entity<'a>]>)> {
        let mut names = Vec::new();
        pattern.paths(&mut |path| names.extend(path.segments.first().map(|first| first.name)));
        names
            .into_iter()
            .filter_map(|name| if let Entity::Pack(items) = self.local(name)? { Some((name, items)) } else { None })
            .collect()
    }

    /// Runs `each` for every element of the packs that a pattern names.
    fn expand<T>(&mut self, pattern: &'a Expr, mut each: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut packs = self.packs_in(pattern);
        let count = packs.iter().map(|(_, entities)| entities.len()).max().unwrap_or(0);
        packs.retain(|(_, entities)| entities.len() == count);
        let one = |index: usize| {
            let scope = Scope::inside(&self.scope);
            packs.iter().for_each(|(name, items)| scope.bind(*name, items[index].clone()));
            self.within(scope, &mut each)
        };
        (0..count).map(one).collect()
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Place<'a> {
        let span = expr.span;
        Place::Temporary(match &expr.kind {
            ExprKind::Int(value, ty) => match super::types::builtin(*ty) {
                Ty::Int(ty) => Value::Int(self.constant(ty.number(*value), ty, span)),
                _ => Value::Void,
            },
            ExprKind::Float(value, _) => self.real_literal(*value, span),
            ExprKind::Text => self.string(span),
            ExprKind::Null => Value::Null,
            ExprKind::This => self.scope.this().map(|this| self.address_of(&this, "this", span)).unwrap_or_default(),
            ExprKind::Name(path) => {
                let entity = self.lookup(path);
                return self.as_place(entity, span);
            }
            ExprKind::Member { object, member, arrow } => {
                let object = self.object(object, *arrow);
                return self.select_member(object, member, span);
            }
            ExprKind::Call { callee, args } => return self.call(callee, args, span),
            ExprKind::Index(base, index) => return self.subscript(base, index, span),
            ExprKind::Unary(op, operand) => return self.unary(*op, operand, span),
            ExprKind::Step { target, up, postfix } => {
                let place = self.place(target);
                if let Some(result) = self.overloaded(if *up { "++" } else { "--" }, &[(place.clone(), span)], span) {
                    return result;
                }
                let (old, one) = (self.load(&place), Value::Int(self.constant(1, IntType::I32, span)));
                let new = self.binary(if *up { BinaryOp::Add } else { BinaryOp::Sub }, old.clone(), one, span);
                self.store(&place, new.clone(), span);
                if *postfix { old } else { new }
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let first = self.condition(left);
                let goes_on = *op == BinaryOp::And;
                self.branch(first, left.span, &mut |flow, holds| {
                    let result = if holds == goes_on {
                        flow.condition(right)
                    } else {
                        flow.trace.algebra.constant(holds.into())
                    };
                    flow.boolean(result, span)
                })
            }
            ExprKind::Binary(op, left, right) => {
                let args = [left, right].map(|operand| (self.place(operand), operand.span));
                if let Some(result) = self.overloaded(op.symbol(), &args, span) {
                    return result;
                }
                let [a, b] = args.map(|(place, _)| self.load(&place));
                self.binary(*op, a, b, span)
            }
            ExprKind::Assign(op, target, source) => return self.assign(*op, target, source, span),
            ExprKind::Conditional(test, then, otherwise) => {
                let holds = self.condition(test);
                if let Some(taken) = self.settled(holds) {
                    return self.place(if taken { then } else { otherwise });
                }
                self.branch(holds, test.span, &mut |flow, taken| flow.value(if taken { then } else { otherwise }))
            }
            ExprKind::Comma(first, second) => {
                self.place(first);
                return self.place(second);
            }
            ExprKind::Fold(op, sides) => self.fold(*op, sides, span),
            ExprKind::Cast { ty: written, value, .. } => {
                let (ty, place) = (self.resolve(written), self.place(value));
                if matches!(written, TypeExpr::Reference { .. }) {
                    return self.retyped(place, &ty);
                }
                let value = self.load(&place);
                self.convert(value, &ty, span)
            }
            ExprKind::Construct(ty, init) => {
                let ty = self.resolve(ty);
                self.initialize(&ty, init, span)
            }
            ExprKind::List(list) if list.iter().any(|element| matches!(element.kind, ExprKind::Designated(..))) => {
                self.designated(&Ty::Unknown, list, span)
            }
            ExprKind::List(list) => {
                Value::List(self.arguments(list).iter().map(|(place, _)| self.load(place)).collect())
            }
            // A pack that is empty may be one that could not be deduced.
            ExprKind::PackSize(name) => match self.local(*name) {
                Some(Entity::Pack(items)) if !items.is_empty() => {
                    Value::Int(self.constant(items.len() as i128, IntType::U64, span))
                }
                _ => Value::Void,
            },
            ExprKind::SizeOf(operand) if matches!(**operand, TemplateArg::Expr(Expr { kind: ExprKind::Text, .. })) => {
                Value::Void
            }
            ExprKind::SizeOf(operand) => {
                let ty = self.operand_type(operand);
                Value::Int(self.size_of(&ty, span))
            }
            ExprKind::AlignOf(operand) => {
                let ty = self.operand_type(operand);
                let alignment = self.align_of(&ty);
                Value::Int(self.constant(alignment, IntType::U64, span))
            }
            ExprKind::Lambda(lambda) => {
                let scope = Scope::inside(&self.scope);
                for (name, value) in &lambda.captures {
                    let value = self.value(value);
                    scope.bind(*name, Entity::Place(self.new_slot(value, Ty::Unknown)));
                }
                if lambda.copies.iter().any(|(_, is_copied)| *is_copied) {
                    self.copy_captures(lambda, &scope);
                }
                Value::Closure(lambda, scope)
            }
            ExprKind::Launch { kernel, config, args } => {
                let (kernel, config, args) =
                    ((self.place(kernel), kernel.span), self.arguments(config), self.arguments(args));
                self.launch(&kernel, &config, &args, span);
                Value::Void
            }
            ExprKind::Unsupported(what) => {
                if what.is_unparsed() {
                    self.lose_track(Gap::Code(*what), span);
                }
                Value::Void
            }
            _ => Value::Void,
        })
    }

    /// Only the operators are followed whose grouping does not matter.
    fn fold(&mut self, op: Option<BinaryOp>, sides: &'a [Option<Expr>; 2], span: Span) -> Value<'a> {
        let mut values = Vec::new();
        for side in sides.iter().flatten() {
            match self.packs_in(side).is_empty() {
                // By itself, such a side is over a pack that is not followed.
                true if sides.iter().any(Option::is_none) => return Value::Void,
                true => values.push(self.value(side)),
                false => values.extend(self.expand(side, |flow| flow.value(side))),
            }
        }
        match op {
            None => values.pop(),
            Some(op @ (BinaryOp::Add | BinaryOp::Mul | BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor)) => {
                values.into_iter().reduce(|a, b| self.binary(op, a, b, span))
            }
            Some(op @ (BinaryOp::And | BinaryOp::Or)) => values.into_iter().reduce(|a, b| {
                let [a, b] = [a, b].map(|value| self.convert(value, &Ty::Int(BOOL), span));
                self.binary(op, a, b, span)
            }),
            Some(_) => None,
        }
        .unwrap_or_default()
    }

    fn operand_type(&mut self, operand: &'a TemplateArg) -> Ty<'a> {
        let entity = match operand {
            TemplateArg::Expr(expr) if operand.path().is_none() => Entity::Place(self.quietly(|flow| flow.place(expr))),
            // `sizeof(items[0])` reads as an array type.
            TemplateArg::Type(TypeExpr::Array(items, _))
                if let TypeExpr::Named(path) = &**items
                    && let Entity::Place(place) = self.lookup(path) =>
            {
                Entity::Type(self.element_type(&place))
            }
            _ => match operand.path() {
                Some(path) => self.lookup(path),
                None => self.template_argument(operand),
            },
        };
        match entity {
            Entity::Type(ty) => ty,
            Entity::Place(place) | Entity::Argument(place, _) => self.type_at(&place),
            _ => Ty::Unknown,
        }
    }

    /// A place, seen as one of another type.
    pub(super) fn retyped(&mut self, place: Place<'a>, ty: &Ty<'a>) -> Place<'a> {
        match (place, ty) {
            (place, Ty::Unknown) => place,
            (Place::Memory(pointer, keys, span), _) if keys.is_empty() => {
                Place::Memory(self.retarget(pointer, ty.clone()), keys, span)
            }
            (Place::Slot(slot, keys), _)
                if keys.is_empty()
                    && matches!(&self.slots[slot].0, Value::Record(record) if matches!(record.ty, Ty::Unknown)) =>
            {
                self.slots[slot].0 = self.convert(self.slots[slot].0.clone(), ty, self.site);
                Place::Slot(slot, keys)
            }
            // A member of an object of unknown type, such as a kernel's parameters, has the class that it is taken for.
            (place @ Place::Slot(..), Ty::Class(_))
                if self.device.is_some()
                    && let value @ Value::Record(record) = &self.fetch(&place)
                    && matches!(record.ty, Ty::Unknown)
                    && record.fields.is_empty() =>
            {
                let value = self.convert(value.clone(), ty, self.site);
                self.new_slot(value, ty.clone())
            }
            // Another instance of the same template has other members in the same bytes.
            (place @ Place::Slot(..), Ty::Class(new))
                if self.device.is_some()
                    && let Value::Record(record) = &self.fetch(&place)
                    && matches!(&record.ty, Ty::Class(old) if old.decl.id() == new.decl.id() && !std::rc::Rc::ptr_eq(old, new)) =>
            {
                let value = self.opaque("an object that is seen as another class", ty, Vec::new());
                self.new_slot(value, ty.clone())
            }
            (place, _) => place,
        }
    }

    /// The object before a `.` or a `->`.
    pub(super) fn object(&mut self, expr: &'a Expr, arrow: bool) -> Place<'a> {
        if let (ExprKind::This, Some(this)) = (&expr.kind, self.scope.this()) {
            return this;
        }
        let place = self.place(expr);
        if arrow { self.dereference(place, "->", expr.span) } else { place }
    }

    fn dereference(&mut self, place: Place<'a>, operator: &str, span: Span) -> Place<'a> {
        let place = match self.overloaded(operator, &[(place.clone(), span)], span) {
            Some(result) if operator == "*" => return result,
            result => result.unwrap_or(place),
        };
        match self.load(&place) {
            Value::Pointer(pointer) => Place::Memory(pointer, Vec::new(), self.here(span)),
            // A smart pointer or an optional that is not in reach stands for what it holds.
            value => Place::Temporary(value),
        }
    }

    fn select_member(&mut self, object: Place<'a>, member: &'a Path, span: Span) -> Place<'a> {
        let Some(name) = member.segments.last().map(|segment| segment.name) else { return Place::default() };
        let ty = self.type_at(&object);
        if let Ty::Named(named) = &ty
            && let Some(result) =
                self.by_pack(Usage::Member(named.name, name), Some(&object), &named.arguments, &[], span)
        {
            return result;
        }
        if let Ty::Class(class) = &ty
            && let Some(entity) = self.class_member(class, name, None, Some(&object))
        {
            return self.as_place(entity, span);
        }
        self.member(object, Key::Member(name))
    }

    fn subscript(&mut self, base: &'a Expr, index: &'a Expr, span: Span) -> Place<'a> {
        let index = (self.place(index), index.span);
        let place = match &base.kind {
            ExprKind::Member { object, member, arrow } => {
                let object = self.object(object, *arrow);
                if let (Ty::Named(named), Some(name)) = (self.type_at(&object), member.plain())
                    && let Some(result) = self.by_pack(
                        Usage::Element(named.name, name),
                        Some(&object),
                        &[],
                        std::slice::from_ref(&index),
                        span,
                    )
                {
                    return result;
                }
                self.select_member(object, member, base.span)
            }
            _ => self.place(base),
        };
        if let Some(result) = self.overloaded("[]", &[(place.clone(), base.span), index.clone()], span) {
            return result;
        }
        let (whole, index) = (self.load(&place), self.load(&index.0));
        match &whole {
            Value::Cute(object) => self.index_object(object, &[index], span),
            Value::Record(record) if let Some(size) = self.listed_size(record.thing, &index) => Place::Temporary(size),
            // A row of a tensor is a view that is not followed, and no input of its own.
            Value::Record(record) if self.device.is_none() && self.things[record.thing].tensor.is_some() => {
                self.expose(&whole, false);
                Place::Temporary(self.opaque("a row of a tensor", &Ty::Unknown, Vec::new()))
            }
            // A local container keeps what is stored in it; one that came from outside is memory.
            Value::Record(record) if self.things[record.thing].role == crate::symbolic::Role::Opaque => {
                let index = self.number(&index, span);
                let ty = if self.device.is_some() { Ty::Unknown } else { self.element_type(&place) };
                Place::Temporary(self.opaque("an element of a container", &ty, vec![self.trace[index].form]))
            }
            Value::List(_) => {
                let index = self.number(&index, span);
                self.member(place, Key::At(self.trace[index].form))
            }
            _ => self.element(&whole, &index, span),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: &'a Expr, span: Span) -> Place<'a> {
        let place = self.place(operand);
        if op == UnaryOp::Deref {
            return self.dereference(place, "*", span);
        } else if op == UnaryOp::AddressOf {
            let name = if let ExprKind::Name(path) = &operand.kind { path.spelling() } else { "a member".into() };
            return Place::Temporary(self.address_of(&place, &name, span));
        }
        let value = self.load(&place);
        Place::Temporary(match (op, &value) {
            (UnaryOp::Not, _) => {
                let holds = self.truth(&value, span);
                let opposite = self.trace.algebra.not(holds);
                self.boolean(opposite, span)
            }
            (UnaryOp::Plus, _) => value,
            (_, Value::Real(_)) => Value::Real(None),
            _ => {
                let (number, start) =
                    (self.number(&value, span), self.constant(-i128::from(op != UnaryOp::Minus), IntType::I32, span));
                Value::Int(self.operate(BinaryOp::Sub, start, number, span))
            }
        })
    }

    fn assign(&mut self, op: Option<BinaryOp>, target: &'a Expr, source: &'a Expr, span: Span) -> Place<'a> {
        if let ExprKind::Conditional(test, then, otherwise) = &target.kind {
            let holds = self.condition(test);
            return Place::Temporary(self.branch(holds, test.span, &mut |flow, taken| {
                let result = flow.assign(op, if taken { then } else { otherwise }, source, span);
                flow.load(&result)
            }));
        }
        let mut value = self.value(source);
        if let (None, ExprKind::Call { callee, args }) = (op, &target.kind)
            && callee.last_name().is_some_and(|name| name == "tie")
        {
            self.assign_tied(args, &value, span);
            return Place::Temporary(value);
        }
        let place = self.place(target);
        if let Some(op) = op {
            let args = [(place.clone(), target.span), (Place::Temporary(value.clone()), source.span)];
            if let Some(result) = self.overloaded(&[op.symbol(), "="].concat(), &args, span) {
                return result;
            }
            let old = self.load(&place);
            value = self.binary(op, old, value, span);
        } else if !matches!(value, Value::Record(_))
            && let Some(mut own) = self.methods(&place, Name::new("operator="), None).map(Rc::unwrap_or_clone)
        {
            // Copies and moves are taken to keep all members.
            own.candidates
                .retain(|own| !own.scope.class().is_some_and(|class| super::objects::copies(class.decl, own.decl)));
            if self.call_overloads(&own, &[(Place::Temporary(value.clone()), source.span)], span).is_some() {
                return place;
            }
        }
        let name = match &target.kind {
            ExprKind::Name(path) | ExprKind::Member { member: path, .. } => path.plain(),
            _ => None,
        };
        if let Some(name) = name {
            let ty = self.type_at(&place);
            value = self.convert(value, &ty, span);
            value = self.named(name, value, span);
            self.name_after(&value, name, span);
        }
        self.store(&place, value.clone(), span);
        if matches!(place, Place::Slot(..)) { place } else { Place::Temporary(value) }
    }
}

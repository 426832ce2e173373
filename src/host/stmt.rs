//! Statements and local declarations.

use std::rc::Rc;

use super::control::Exit;
use super::meanings::Usage;
use super::repetition::Loop;
use super::value::scope::{Entity, Scope};
use super::value::{Key, Place, Ty, UNSET, Value, data_members};
use super::{Flow, Mode, Space};
use crate::ir::{BinaryOp, Expr, ExprKind, Initializer, Stmt, StmtKind, Storage, TypeExpr, Variable};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::{Form, Role};

type Case = (Option<Expr>, Vec<Stmt>);

impl<'a> Flow<'a, '_> {
    pub(super) fn statements(&mut self, list: &'a [Stmt]) {
        let alive = self.control.alive.len();
        list.iter().for_each(|statement| self.statement(statement));
        self.destroy(alive, self.site);
        self.control.alive.truncate(alive);
    }

    pub(super) fn statement(&mut self, statement: &'a Stmt) {
        if self.control.live {
            self.site = self.here(statement.span);
            if !self.assumptions.is_empty() {
                self.keep_promises(statement);
            }
            self.nested((), |flow| {
                if flow.python.is_running() { flow.py_execute(statement) } else { flow.execute(statement) }
            });
        }
    }

    /// Applies each `addrlint: assume` before the first statement at or after it that can see all its names.
    fn keep_promises(&mut self, statement: &Stmt) {
        for (line, condition) in std::mem::take(&mut self.assumptions) {
            let holds = (line <= statement.span.start).then(|| self.quietly(|flow| flow.condition(condition)));
            match holds.filter(|&holds| !self.trace.algebra.has(holds, Role::Unresolved)) {
                Some(holds) => self.assume(holds, statement.span),
                None => self.assumptions.push((line, condition)),
            }
        }
    }

    fn execute(&mut self, statement: &'a Stmt) {
        let span = statement.span;
        if matches!(statement.kind, StmtKind::LocalType | StmtKind::Declare(_) | StmtKind::Alias(..)) {
            self.bind_local_type(span);
        }
        match &statement.kind {
            StmtKind::Expr(expr) => drop(self.place(expr)),
            StmtKind::Declare(list) => list.iter().for_each(|variable| self.declare(variable)),
            StmtKind::Alias(name, ty) => {
                let ty = self.resolve(ty);
                self.scope.bind(*name, Entity::Type(ty));
            }
            StmtKind::Using(path) => {
                if let (entity @ (Entity::Type(Ty::Class(_)) | Entity::Place(_)), Some(last)) =
                    (self.lookup(path), path.segments.last())
                {
                    self.scope.bind(last.name, entity);
                }
            }
            StmtKind::StaticAssert(condition) => {
                // One that fails may only guard an instantiation that a wrong guess led to.
                let holds = self.quietly(|flow| flow.condition(condition));
                if holds != Form::ZERO {
                    self.assume(holds, span);
                }
            }
            StmtKind::Block(list) => self.within(Scope::inside(&self.scope), |flow| flow.statements(list)),
            StmtKind::If { condition, then, otherwise, .. } => {
                let holds = self.condition(condition);
                self.branch(holds, condition.span, &mut |flow, taken| {
                    (if taken { Some(then) } else { otherwise.as_ref() })
                        .into_iter()
                        .for_each(|side| flow.statement(side));
                    Value::Void
                });
            }
            StmtKind::Loop { condition: Some(condition), body, test_first: false, .. }
                if matches!(condition.kind, ExprKind::Int(0, _)) =>
            {
                self.region(Exit::Break, self.slots.len(), |flow| flow.statement(body));
            }
            StmtKind::Loop { condition, step, body, test_first } => {
                self.run_loop(&Loop {
                    condition: condition.as_deref(),
                    step: step.as_deref(),
                    body,
                    test_first: *test_first,
                    span,
                });
            }
            StmtKind::Each(variable, body) => self.each(variable, body, span),
            StmtKind::Switch(tested, cases) => {
                let value = self.value(tested);
                self.within(Scope::inside(&self.scope), |flow| flow.cases(&value, cases, 0, tested.span));
            }
            StmtKind::Asm { outputs, inputs, .. } => self.asm(outputs, inputs, span),
            StmtKind::Return(value) => {
                let result = value.as_ref().map(|value| self.returned(value)).unwrap_or_default();
                self.note_returned(&result, span);
                self.leave(Exit::Return, result);
            }
            StmtKind::Break => self.leave(Exit::Break, Value::Void),
            StmtKind::Continue => self.leave(Exit::Continue, Value::Void),
            StmtKind::Goto(_) if self.device.is_some() => self.lose_track(Gap::construct("`goto`"), span),
            // What follows is not reached this way, and its target is not run.
            StmtKind::Goto(_) => {
                self.skip(Gap::construct("`goto`"), span);
                self.leave(Exit::Return, Value::default());
            }
            StmtKind::Throw => self.assume(Form::ZERO, span),
            StmtKind::UsingNamespace(_)
            | StmtKind::NamespaceAlias(..)
            | StmtKind::LocalType
            | StmtKind::For { .. }
            | StmtKind::Assert(_) => {}
            StmtKind::Unsupported(what) => self.lose_track(Gap::Code(*what), span),
        }
    }

    fn cases(&mut self, tested: &Value<'a>, cases: &'a [Case], from: usize, span: Span) {
        let run_from = |flow: &mut Self, start: usize| {
            flow.region(Exit::Break, flow.slots.len(), |inner| {
                cases[start..].iter().for_each(|case| inner.statements(&case.1))
            });
        };
        let Some((index, label)) =
            cases.iter().enumerate().skip(from).find_map(|(index, (label, _))| Some((index, label.as_ref()?)))
        else {
            return cases
                .iter()
                .position(|(label, _)| label.is_none())
                .into_iter()
                .for_each(|default| run_from(self, default));
        };
        let label = self.value(label);
        let equal = self.binary(BinaryOp::Eq, tested.clone(), label, span);
        let equal = self.truth(&equal, span);
        self.branch(equal, span, &mut |flow, taken| {
            if taken {
                run_from(flow, index)
            } else {
                flow.nested((), |inner| inner.cases(tested, cases, index + 1, span))
            }
            Value::Void
        });
    }

    fn asm(&mut self, outputs: &'a [Expr], inputs: &'a [Expr], span: Span) {
        let values: Vec<Value<'a>> = inputs.iter().map(|input| self.value(input)).collect();
        let is_flag = |value: &Value<'a>| matches!(value, Value::Int(node) if self.is_predicate(*node));
        let predicated = values.iter().any(is_flag);
        for value in &values {
            let pointer = match value {
                Value::Pointer(pointer) => Some(pointer.clone()),
                Value::Int(node) => self.pointer_in(*node, span),
                _ => None,
            };
            pointer.into_iter().for_each(|pointer| self.touch(&pointer, Mode::Handed { predicated }, span));
            self.escape(value);
        }
        let forms: Vec<Form> = values.iter().flat_map(|value| self.forms_in(value)).collect();
        for output in outputs {
            let place = self.place(output);
            let ty = self.type_at(&place);
            let value = self.opaque("a result of inline assembly", &ty, forms.clone());
            self.store(&place, value, span);
        }
    }

    /// Whether a value is, or is chosen by, a condition that is not settled.
    fn is_predicate(&self, node: super::NodeId) -> bool {
        let (algebra, form) = (&self.trace.algebra, self.trace[node].form);
        let chosen = matches!(algebra.as_atom(form), Some(crate::symbolic::Atom::Select(..)));
        !algebra.is_static(form) && (chosen || algebra.is_condition(form))
    }

    fn declare(&mut self, variable: &'a Variable) {
        let Variable { name, init, span, .. } = variable;
        let ty = self.variable_type(variable);
        if variable.storage.is_shared() {
            let place = self.shared_variable(variable, ty);
            return self.scope.bind(*name, Entity::Place(place));
        } else if variable.storage == Storage::Static && !matches!(variable.ty, TypeExpr::Auto | TypeExpr::Array(..)) {
            let place = self.static_variable(variable, ty);
            return self.scope.bind(*name, Entity::Place(place));
        }
        if let [target] = init.exprs()
            && (matches!(variable.ty, TypeExpr::Reference { .. }) || !variable.parts.is_empty())
        {
            let place = self.place(target);
            return self.bind_to(variable, place);
        }
        let mut value = self.initialize(&ty, init, *span);
        if let (Value::Record(record), Ty::Array(..)) = (&mut value, &ty) {
            let thing = self.thing(name.as_str(), Role::Opaque, Vec::new(), *span);
            Rc::make_mut(record).thing = thing;
        }
        let place = self.bind(variable, value, ty);
        self.plan_destruction(&place);
    }

    /// An array with no bound has that of its initializer.
    pub(super) fn variable_type(&mut self, variable: &'a Variable) -> Ty<'a> {
        match (self.resolve(&variable.ty), &variable.init) {
            (Ty::Array(element, None), Initializer::Braces(items)) => Ty::Array(
                element,
                Some(self.constant(items.len() as i128, crate::symbolic::IntType::I32, variable.span)),
            ),
            (ty, _) => ty,
        }
    }

    /// Declares a reference to a place or a copy of it, with the names of its parts.
    pub(super) fn bind_to(&mut self, variable: &'a Variable, source: Place<'a>) {
        let ty = self.resolve(&variable.ty);
        let whole = if matches!(variable.ty, TypeExpr::Reference { .. }) && !matches!(source, Place::Temporary(_)) {
            let place = self.retyped(source, &ty);
            self.scope.bind(variable.name, Entity::Place(place.clone()));
            place
        } else {
            let value = if variable.parts.is_empty() { self.load(&source) } else { self.fetch(&source) };
            let value = self.convert(value, &ty, variable.span);
            self.bind(variable, value, ty)
        };
        for (index, &name) in variable.parts.iter().enumerate() {
            let members = if let Ty::Class(class) = self.type_at(&whole) {
                Vec::from_iter(data_members(class.decl))
            } else {
                Vec::new()
            };
            // `std::array` and its like are taken apart by element.
            let keys = match members[..] {
                [only] if variable.parts.len() > 1 => vec![Key::Member(only.name), self.key_at(index)],
                _ => vec![members.get(index).map_or_else(|| self.key_at(index), |member| Key::Member(member.name))],
            };
            let part = keys.into_iter().fold(whole.clone(), |place, key| self.member(place, key));
            self.scope.bind(name, Entity::Place(part));
        }
    }

    fn bind(&mut self, variable: &'a Variable, value: Value<'a>, ty: Ty<'a>) -> Place<'a> {
        let value = self.named(variable.name, value, variable.span);
        self.name_after(&value, variable.name, variable.span);
        // A variable that is declared `auto` keeps the type of its first value.
        let ty = match (ty, &value) {
            (Ty::Unknown, Value::Int(_) | Value::Real(_)) => self.type_of(&value),
            (Ty::Pointer(target), Value::Pointer(_)) if matches!(*target, Ty::Unknown) => self.type_of(&value),
            (Ty::Class(class), Value::Record(record)) if class.is_bare() && matches!(record.ty, Ty::Class(_)) => {
                record.ty.clone()
            }
            (ty, _) => ty,
        };
        let place = self.new_slot(value, ty);
        self.scope.bind(variable.name, Entity::Place(place.clone()));
        place
    }

    /// Gives an allocation the name of the first variable that holds it.
    pub(super) fn name_after(&mut self, value: &Value<'a>, name: crate::ir::Name, span: Span) {
        match value {
            _ if span.is_in_pack() => {}
            Value::Pointer(pointer) if self.trace[pointer.buffer].name.is_empty() => {
                self.buffer_mut(pointer.buffer).name = name.to_string()
            }
            Value::Cute(object) if let Some(pointer) = object.pointer() => {
                self.name_after(&Value::Pointer(pointer.clone()), name, span)
            }
            Value::Record(record)
                if self.things[record.thing].name.is_empty() && self.things[record.thing].tensor.is_some() =>
            {
                self.things[record.thing].name = name.as_str().into();
                let tensor = self.tensor(value);
                self.tensor_mut(tensor).name = name.to_string();
            }
            _ => {}
        }
    }

    pub(super) fn initialize(&mut self, ty: &Ty<'a>, init: &'a Initializer, span: Span) -> Value<'a> {
        match init {
            Initializer::Default
                if matches!(ty, Ty::Class(_)) || self.device.is_none() && matches!(ty, Ty::Array(..)) =>
            {
                self.construct(ty, Vec::new(), span)
            }
            Initializer::Default => self.static_value(ty, span).unwrap_or_else(|| self.opaque(UNSET, ty, Vec::new())),
            Initializer::Copy(expr) => {
                let value = self.value(expr);
                self.convert(value, ty, span)
            }
            Initializer::Braces(list)
                if list.iter().any(|element| matches!(element.kind, ExprKind::Designated(..))) =>
            {
                self.designated(ty, list, span)
            }
            Initializer::Parens(list) | Initializer::Braces(list) => {
                let args = self.arguments(list);
                if let (Initializer::Parens(_), Ty::Named(named)) = (init, ty)
                    && let Some(made) = self.by_pack(Usage::Call(named.name), None, &named.arguments, &args, span)
                {
                    let value = self.load(&made);
                    return self.convert(value, ty, span);
                }
                match init {
                    Initializer::Parens(_) if !args.is_empty() => self.construct(ty, args, span),
                    _ => self.construct_braced(ty, args, span),
                }
            }
        }
    }

    pub(super) fn shared_variable(&mut self, variable: &'a Variable, ty: Ty<'a>) -> Place<'a> {
        let Variable { name, span, .. } = *variable;
        let buffer = if matches!(ty, Ty::Array(_, None)) {
            self.dynamic_shared(name, span)
        } else {
            let buffer = self.new_buffer(name.to_string(), span, Space::Shared);
            self.buffer_mut(buffer).extent = Some(self.size_of(&ty, span));
            buffer
        };
        Place::Memory(self.start_of(buffer, ty), Vec::new(), span)
    }
}

pub fn is_mutable_reference(ty: &TypeExpr) -> bool {
    matches!(ty, TypeExpr::Reference { target, rvalue: false } if !matches!(**target, TypeExpr::Const(_)))
}

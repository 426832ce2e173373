//! Statements and assignments.

use std::rc::Rc;

use crate::host::Flow;
use crate::host::control::Exit;
use crate::host::value::Value;
use crate::host::value::python::Object;
use crate::ir::{Expr, ExprKind, Stmt, StmtKind};
use crate::program::Gap;
use crate::source::Span;
use crate::symbolic::Form;

impl<'a> Flow<'a, '_> {
    pub(in crate::host) fn py_execute(&mut self, statement: &'a Stmt) {
        let span = statement.span;
        match &statement.kind {
            _ if self.python.probing.as_ref().is_some_and(|probe| probe.skips(statement)) => {}
            StmtKind::Expr(expr) => drop(self.py_value(expr)),
            StmtKind::Block(list) => self.statements(list),
            StmtKind::If { condition, then, otherwise, .. } => {
                let holds = self.py_condition(condition);
                self.branch(holds, condition.span, &mut |flow, taken| {
                    (if taken { Some(then) } else { otherwise.as_ref() })
                        .into_iter()
                        .for_each(|side| flow.statement(side));
                    Value::Void
                });
            }
            StmtKind::For { target, range, body } => self.for_loop(target, range, body),
            StmtKind::Loop { condition: Some(condition), body, .. } => self.while_loop(condition, body),
            StmtKind::Assert(condition) => {
                // One that fails as a whole was most likely misread, unless it is written to fail.
                let holds = self.py_condition(condition);
                if holds != Form::ZERO || matches!(condition.kind, ExprKind::Int(..)) {
                    self.assume(holds, span);
                } else {
                    self.site = span;
                    self.note_misfit(None);
                }
            }
            StmtKind::Return(value) => {
                let result = value.as_ref().map_or(Value::Null, |value| self.py_value(value));
                self.note_returned(&result, span);
                self.leave(Exit::Return, result);
            }
            StmtKind::Break => self.leave(Exit::Break, Value::Void),
            StmtKind::Continue => self.leave(Exit::Continue, Value::Void),
            // `nonlocal`
            StmtKind::Using(path) if let Some(name) = path.plain() => {
                let outer = self.scope.chain().skip(1).find_map(|scope| scope.own(name));
                outer.into_iter().for_each(|variable| self.scope.bind(name, variable));
            }
            StmtKind::Throw => self.assume(Form::ZERO, span),
            StmtKind::Unsupported(what) => self.lose_track(Gap::Code(*what), span),
            _ => {}
        }
    }

    pub(super) fn assign_to(&mut self, target: &'a Expr, value: Value<'a>, span: Span) {
        match &target.kind {
            ExprKind::Name(path) if let Some(name) = path.plain() => {
                let value = if matches!(value, Value::Void) { self.unknown(name.as_str(), &[]) } else { value };
                let value = self.named(name, value, span);
                self.name_after(&value, name, span);
                self.write_name(name, value);
            }
            ExprKind::List(targets) => self.assign_each(targets, &value, span),
            ExprKind::Member { object, member, .. } if let Some(name) = member.plain() => {
                let (whole, value) = (self.py_value(object), self.named(name, value, span));
                self.set_attribute(&whole, name, value, span);
            }
            ExprKind::Index(base, index) => {
                let (whole, key) = (self.py_value(base), self.py_value(index));
                let changed = self.set_item(&whole, &key, value, target.span);
                changed.into_iter().for_each(|container| self.replace_container(base, container));
            }
            _ => {}
        }
    }

    /// Stores a list or a parameter that was changed in place. Other variables that hold that very list get it too.
    pub(super) fn replace_container(&mut self, holder: &'a Expr, value: Value<'a>) {
        if let (Value::List(old), None) = (self.quietly(|flow| flow.py_value(holder)), &self.device) {
            let holds_it = |slot: &usize| matches!(&self.slots[*slot].0, Value::List(own) if Rc::ptr_eq(own, &old));
            for slot in Vec::from_iter((0..self.slots.len()).filter(holds_it)) {
                self.set_slot(slot, value.clone());
            }
        }
        match &holder.kind {
            ExprKind::Name(path) if let Some(slot) = path.plain().and_then(|name| self.scope.slot(name)) => {
                self.set_slot(slot, value)
            }
            ExprKind::Member { .. } => self.assign_to(holder, value, holder.span),
            _ => {}
        }
    }

    fn assign_each(&mut self, targets: &'a [Expr], whole: &Value<'a>, span: Span) {
        let Some(star) = targets.iter().position(|target| matches!(target.kind, ExprKind::Expand(_))) else {
            let items = self.unpacked(whole, targets.len());
            return targets.iter().zip(items).for_each(|(target, item)| self.assign_to(target, item, span));
        };
        let after = (targets.len() - star - 1) as i128;
        for (index, target) in targets.iter().enumerate() {
            let (target, key) = match &target.kind {
                ExprKind::Expand(inner) => {
                    let stop = if after == 0 { Value::Null } else { Value::Int(self.literal(-after, span)) };
                    (&**inner, Object::Slice([Value::Int(self.literal(star as i128, span)), stop, Value::Null]).value())
                }
                _ => (
                    target,
                    Value::Int(
                        self.literal(index as i128 - if index < star { 0 } else { targets.len() as i128 }, span),
                    ),
                ),
            };
            let item = self.distribute(whole, span, &mut |flow, whole| flow.item(whole, &key, span));
            self.assign_to(target, item, span);
        }
    }
}

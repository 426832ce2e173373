//! Rewrites a `goto` that leads forward with a flag, so that nothing after the front end needs to follow one.

use crate::ir::{Builtin, Expr, ExprKind, Initializer, Name, Stmt, StmtKind, Storage, TypeExpr, UnaryOp, Variable};
use crate::source::Span;

/// Each jump nests the code after it one level deeper. Further ones stay as they are.
const MAX_JUMPS: usize = 48;

/// Rewrites the jumps to a label that stands right after these statements.
pub(super) fn lead_to(label: Name, before: &mut Vec<Stmt>) {
    let mut jumps = Jumps { label, flag: Name::new(&format!("(goto {label})")), count: 0 };
    let Some(first) = jumps.skip_rest(before, true) else { return };
    let span = before[first].span;
    let (ty, init) = (TypeExpr::Builtin(Builtin::Bool), Initializer::Copy(truth(false, span)));
    let flag = Variable { name: jumps.flag, ty, init, span, storage: Storage::Plain, parts: Vec::new() };
    before.insert(0, Stmt { kind: StmtKind::Declare(vec![flag]), span });
}

struct Jumps {
    label: Name,
    flag: Name,
    count: usize,
}

impl Jumps {
    /// Puts what follows the first statement with a jump under a test of the flag, and says which one that is.
    /// In the label's own block, a declaration that does nothing stays outside, since the code after the label may use it.
    fn skip_rest(&mut self, list: &mut Vec<Stmt>, has_label: bool) -> Option<usize> {
        let first = list.iter_mut().position(|statement| self.rewrite(statement, false))?;
        let (mut rest, span) = (list.split_off(first + 1), list[first].span);
        list.extend(rest.extract_if(.., |statement| has_label && only_declares(statement)));
        self.skip_rest(&mut rest, false);
        let stays = Expr { kind: ExprKind::Unary(UnaryOp::Not, Box::new(Expr::name(self.flag, span))), span };
        list.push(only_if(stays, StmtKind::Block(rest)));
        Some(first)
    }

    /// Says whether the statement holds a jump. Inside a loop or a `switch`, one leaves by `break`.
    fn rewrite(&mut self, statement: &mut Stmt, may_break: bool) -> bool {
        let span = statement.span;
        let is_left = match &mut statement.kind {
            StmtKind::Goto(label) if *label == self.label && self.count < MAX_JUMPS => {
                let set = ExprKind::Assign(None, Box::new(Expr::name(self.flag, span)), Box::new(truth(true, span)));
                let steps = [StmtKind::Expr(Expr { kind: set, span })].into_iter();
                let steps = steps.chain(may_break.then_some(StmtKind::Break));
                statement.kind = StmtKind::Block(steps.map(|kind| Stmt { kind, span }).collect());
                self.count += 1;
                return true;
            }
            StmtKind::Block(list) if may_break => return self.rewrite_all(list, true),
            StmtKind::Block(list) => return self.skip_rest(list, false).is_some(),
            StmtKind::If { then, otherwise, .. } => {
                return self.rewrite_all(std::iter::once(&mut **then).chain(otherwise.as_deref_mut()), may_break);
            }
            StmtKind::Loop { body, .. } | StmtKind::Each(_, body) => self.rewrite(body, true),
            StmtKind::Switch(_, cases) => self.rewrite_all(cases.iter_mut().flat_map(|(_, body)| body), true),
            _ => false,
        };
        if is_left && may_break {
            let inner = Stmt { kind: std::mem::replace(&mut statement.kind, StmtKind::Break), span };
            statement.kind = StmtKind::Block(vec![inner, only_if(Expr::name(self.flag, span), StmtKind::Break)]);
        }
        is_left
    }

    fn rewrite_all<'s>(&mut self, list: impl IntoIterator<Item = &'s mut Stmt>, may_break: bool) -> bool {
        list.into_iter().fold(false, |has_jump, statement| has_jump | self.rewrite(statement, may_break))
    }
}

fn only_declares(statement: &Stmt) -> bool {
    match &statement.kind {
        StmtKind::Declare(list) => list.iter().all(|variable| matches!(variable.init, Initializer::Default)),
        other => matches!(other, StmtKind::Alias(..) | StmtKind::LocalType),
    }
}

fn truth(value: bool, span: Span) -> Expr {
    Expr { kind: ExprKind::Int(value.into(), Builtin::Bool), span }
}

fn only_if(condition: Expr, then: StmtKind) -> Stmt {
    let span = condition.span;
    let (condition, then) = (Box::new(condition), Box::new(Stmt { kind: then, span }));
    Stmt { kind: StmtKind::If { constexpr: false, condition, then, otherwise: None }, span }
}

//! What a loop's first turn is tried for: the variables that one turn hands to the next, and the statements that feed them.
//!
//! The try gives only a guess at how far each variable moves, which the real turn then checks. So it can leave out any
//! statement, and nested loops do not double their cost at every level. Nor is a variable tried that an earlier run of the
//! loop has shown to stand still, or to move by no fixed step.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Expr, ExprKind, Name, Stmt, StmtKind, add_targets, assigned_names};

/// What is known of a loop.
pub struct Habits {
    pub carried: Vec<(Name, Habit)>,
    /// By the variables that each is for.
    probes: Vec<(Vec<Name>, Rc<Probe>)>,
}

/// What one turn did to a variable when the loop was last run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// It moved by a step, or nothing is known.
    Open,
    Still,
    Irregular,
}

pub struct Probe {
    /// The variables that bear on those which it is for.
    wanted: FxHashSet<Name>,
    /// By their addresses.
    skipped: FxHashSet<usize>,
}

impl Habits {
    /// `tested` is the condition of a `while`.
    pub fn of(tested: Option<&Expr>, body: &Stmt) -> Habits {
        let (assigned, mut uses) = (assigned_names(std::slice::from_ref(body)), FirstUses::default());
        tested.into_iter().for_each(|condition| condition.walk(&mut |part| note_read(part, &mut uses)));
        note_first_uses(body, &mut uses);
        let carried = assigned.into_iter().filter(|name| uses.get(name) == Some(&true)).map(|name| (name, Habit::Open));
        Habits { carried: carried.collect(), probes: Vec::new() }
    }

    pub fn forget(&mut self) {
        self.carried.iter_mut().for_each(|(_, habit)| *habit = Habit::Open);
    }

    pub fn probe(&mut self, names: Vec<Name>, body: &Stmt) -> Rc<Probe> {
        if let Some(known) = self.probes.iter().find(|(probed, _)| *probed == names) {
            return Rc::clone(&known.1);
        }
        let mut probe = Probe { wanted: names.iter().copied().collect(), skipped: FxHashSet::default() };
        probe.keeps(body);
        let probe = Rc::new(probe);
        self.probes.push((names, Rc::clone(&probe)));
        probe
    }
}

impl Probe {
    pub fn wants(&self, name: Name) -> bool {
        self.wanted.contains(&name)
    }

    pub fn skips(&self, statement: &Stmt) -> bool {
        self.skipped.contains(&std::ptr::from_ref(statement).addr())
    }

    /// Whether a statement bears on the variables that are wanted after it. If so, those that it reads are added.
    fn keeps(&mut self, statement: &Stmt) -> bool {
        let (is_kept, read) = match &statement.kind {
            StmtKind::Expr(expr) => (changes(expr, &self.wanted), Some(expr)),
            StmtKind::Block(list) => {
                (list.iter().rev().fold(false, |any, statement| self.keeps(statement) | any), None)
            }
            StmtKind::If { condition, then, otherwise, .. } => {
                let sides = std::iter::once(then).chain(otherwise);
                (sides.fold(changes(condition, &self.wanted), |any, side| self.keeps(side) | any), Some(&**condition))
            }
            StmtKind::Loop { condition, body, .. } => (self.keeps(body), condition.as_deref()),
            StmtKind::For { target, range, body } => (self.keeps(body) || is_of(target, &self.wanted), Some(&**range)),
            StmtKind::Assert(_) => (false, None),
            _ => (true, None),
        };
        if !is_kept {
            self.skipped.insert(std::ptr::from_ref(statement).addr());
        } else if let Some(read) = read {
            read.walk(&mut |part| {
                self.wanted.extend(if let ExprKind::Name(path) = &part.kind { path.plain() } else { None })
            });
        }
        is_kept
    }
}

/// Whether an expression assigns one of some variables or a part of one, or is no more than a call of its method.
fn changes(expr: &Expr, names: &FxHashSet<Name>) -> bool {
    let mut found = matches!(&expr.kind, ExprKind::Call { callee, .. } if is_of(callee, names));
    expr.walk(&mut |part| found |= matches!(&part.kind, ExprKind::Assign(_, target, _) if is_of(target, names)));
    found
}

/// Whether a target is one of some variables, or a part of one.
fn is_of(target: &Expr, names: &FxHashSet<Name>) -> bool {
    match &target.kind {
        ExprKind::Name(path) => path.plain().is_some_and(|name| names.contains(&name)),
        ExprKind::List(list) => list.iter().any(|element| is_of(element, names)),
        ExprKind::Expand(whole) | ExprKind::Member { object: whole, .. } | ExprKind::Index(whole, _) => {
            is_of(whole, names)
        }
        _ => false,
    }
}

/// For each variable, whether some code may read it before it assigns it. One is left out if that is not sure to do either.
type FirstUses = FxHashMap<Name, bool>;

fn note_read(expr: &Expr, uses: &mut FirstUses) {
    if let ExprKind::Name(path) = &expr.kind
        && let Some(name) = path.plain()
    {
        uses.entry(name).or_insert(true);
    }
}

fn note_first_uses(statement: &Stmt, uses: &mut FirstUses) {
    let targets = |target: &Expr| {
        let mut names = Vec::new();
        add_targets(target, &mut names);
        names
    };
    let apart = |statement: &Stmt| {
        let mut own = FirstUses::default();
        note_first_uses(statement, &mut own);
        own
    };
    match &statement.kind {
        StmtKind::Expr(Expr { kind: ExprKind::Assign(_, target, value), .. }) => {
            value.walk(&mut |part| note_read(part, uses));
            targets(target).into_iter().for_each(|name| _ = uses.entry(name).or_insert(false));
            target.walk(&mut |part| note_read(part, uses));
        }
        StmtKind::Block(list) => list.iter().for_each(|statement| note_first_uses(statement, uses)),
        StmtKind::If { condition, then, otherwise, .. } => {
            condition.walk(&mut |part| note_read(part, uses));
            let (a, b) = (apart(then), otherwise.as_deref().map(apart).unwrap_or_default());
            for (&name, &is_read) in a.iter().chain(&b) {
                if is_read || a.get(&name) == b.get(&name) {
                    uses.entry(name).or_insert(is_read);
                }
            }
        }
        StmtKind::For { target, range, body } => {
            range.walk(&mut |part| note_read(part, uses));
            let assigned = targets(target);
            let read = apart(body).into_iter().filter(|(name, is_read)| *is_read && !assigned.contains(name));
            read.for_each(|(name, _)| _ = uses.entry(name).or_insert(true));
        }
        _ => statement.walk(&mut |part| note_read(part, uses)),
    }
}

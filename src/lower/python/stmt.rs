//! Statements. A variable that a branch or a loop changes gets slots, which each way stores to.

use rustc_hash::FxHashMap;

use super::Lowering;
use super::term::{Block, Scalar, Term, broadcast};
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Stmt, StmtKind, assigned_names};
use crate::program::{Code, Gap, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

/// What the function that is being written out returns.
#[derive(Default)]
pub struct Returns<'a> {
    pub result: Option<Term<'a>>,
    /// How many run-time branches and loops are around the statement at hand.
    pub depth: u32,
    /// Whether some `return` is one of several ways out.
    pub jumps: bool,
}

/// How one arm of a branch ended.
struct Arm<'a> {
    out: Vec<Code>,
    variables: FxHashMap<Name, Term<'a>>,
    goes_on: bool,
}

impl<'a> Lowering<'_, 'a> {
    /// Says whether the code after them is reached.
    pub(super) fn statements(&mut self, statements: &'a [Stmt]) -> Outcome<bool> {
        for statement in statements {
            if !self.nested(statement.span, |this| this.statement(statement))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn statement(&mut self, statement: &'a Stmt) -> Outcome<bool> {
        match &statement.kind {
            StmtKind::Expr(expr) => drop(self.expr(expr)?),
            StmtKind::Block(inner) => return self.statements(inner),
            StmtKind::If { condition, then, otherwise, .. } => {
                let test = self.expr(condition)?;
                let arms = [Some(&**then), otherwise.as_deref()].map(|arm| arm.map_or(&[][..], std::slice::from_ref));
                return match test.truth() {
                    Some(holds) => self.statements(arms[usize::from(!holds)]),
                    None => self.branch(test, arms, condition.span),
                };
            }
            StmtKind::For { target, range, body } => return self.for_loop(target, range, std::slice::from_ref(body)),
            StmtKind::Loop { condition: Some(condition), body, .. } => {
                let body = std::slice::from_ref(&**body);
                let carried = self.carry(body);
                let outer = std::mem::take(&mut self.out);
                let test = self.expr(condition).and_then(|test| self.scalar(test, condition.span))?;
                let mut steps = std::mem::replace(&mut self.out, outer);
                steps.push(test);
                self.repeat([Code::Sequence(steps), Code::NOTHING], body, carried, condition.span)?;
            }
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Ok(Term::None), |value| self.expr(value))?;
                let jumps = self.function.depth > 0 || self.function.jumps;
                match self.function.result.clone() {
                    Some(slots) => self.assign(&slots, &value),
                    None => self.function.result = Some(self.hold(value, jumps)),
                }
                self.function.jumps = jumps;
                self.out.extend(jumps.then(|| Code::Return(Box::new(Code::NOTHING))));
                return Ok(false);
            }
            // It has no effect outside a debug build.
            StmtKind::Assert(condition) if self.expr(condition)?.truth() == Some(false) && self.function.depth <= 1 => {
                return Err(Stop::rejected("an assert fails"));
            }
            StmtKind::Assert(_) | StmtKind::Using(_) => {}
            StmtKind::Throw => return Err(Stop::rejected("it raises an exception")),
            StmtKind::Unsupported(what) => return Err(Gap::Code(*what).into()),
            _ => return Err(Stop::unsupported("this statement in a kernel")),
        }
        Ok(true)
    }

    pub(super) fn bind(&mut self, target: &'a Expr, value: Term<'a>) -> Outcome<()> {
        match (&target.kind, value) {
            (ExprKind::Name(_), value) if let Some(name) = target.last_name() => {
                let value = if let Term::Int { value, shadow, .. } = value {
                    Term::Int { value, shadow, is_held: true }
                } else {
                    value
                };
                self.variables.insert(name, value);
            }
            (ExprKind::List(targets), Term::Tuple(items)) if targets.len() == items.len() => {
                targets.iter().zip(items).try_for_each(|(target, item)| self.bind(target, item))?
            }
            (ExprKind::Index(whole, key), value) if self.is_cute => {
                let operands = vec![self.expr(whole)?, self.expr(key)?, value];
                match &operands[0] {
                    Term::Object(_) => drop(self.operate("assign", operands, target.span)?),
                    Term::Block(_) => drop(self.unknown(Gap::UnknownType.into(), &operands, true, target.span)?),
                    _ => return Err(Stop::unsupported("this assignment")),
                }
            }
            // What is not followed stands for each of its parts.
            (ExprKind::List(_), whole @ (Term::Method(..) | Term::Library(..))) if self.is_cute => {
                let whole = self.unknown(Stop::unsupported("this sequence"), &[whole], false, target.span)?;
                self.bind(target, whole)?
            }
            (ExprKind::List(targets), Term::Block(whole)) => {
                let part = Block {
                    shape: Vec::new(),
                    ..if whole.ty == Scalar::Unknown { whole } else { Block::data(whole.ty, Vec::new()) }
                };
                targets.iter().try_for_each(|target| self.bind(target, Term::Block(part.clone())))?
            }
            _ => return Err(Stop::unsupported("this assignment")),
        }
        Ok(())
    }

    /// The code for a test or a bound.
    pub(super) fn scalar(&mut self, term: Term<'a>, span: Span) -> Outcome<Code> {
        match term.into_block() {
            Ok(block) if block.shape.iter().all(|&size| size == 1) => Ok(block.code),
            Ok(_) => Ok(Block::float(32, Vec::new()).code),
            Err(stop) => Ok(self.unknown(stop, &[], false, span)?.into_block()?.code),
        }
    }

    fn arm(&mut self, body: &'a [Stmt]) -> Outcome<Arm<'a>> {
        let (outer, before) = (std::mem::take(&mut self.out), self.variables.clone());
        self.function.depth += 1;
        let goes_on = self.statements(body);
        self.function.depth -= 1;
        let (out, variables) =
            (std::mem::replace(&mut self.out, outer), std::mem::replace(&mut self.variables, before));
        Ok(Arm { out, variables, goes_on: goes_on? })
    }

    fn branch(&mut self, test: Term<'a>, bodies: [&'a [Stmt]; 2], span: Span) -> Outcome<bool> {
        let test = self.scalar(test, span)?;
        let mut arms = [self.arm(bodies[0])?, self.arm(bodies[1])?];
        let mut names = [assigned_names(bodies[0]), assigned_names(bodies[1])].concat();
        names.sort_unstable_by_key(|name| name.as_str());
        names.dedup();
        for name in names {
            let [first, second] = arms.each_ref().map(|arm| arm.variables.get(&name).filter(|_| arm.goes_on).cloned());
            let merged = match (first, second) {
                (Some(first), Some(second)) => {
                    // The one that says more gives the type and the shape.
                    let rank = |term: &Term<'a>| {
                        (!matches!(term, Term::None), matches!(term, Term::Block(block) if block.ty != Scalar::Unknown))
                    };
                    let leader = usize::from(rank(&second) > rank(&first));
                    let (mut leading, other) = if leader == 0 { (first, second) } else { (second, first) };
                    if let Term::Block(block) = &mut leading {
                        block.shape = broadcast(&block.shape, other.shape()).unwrap_or_else(|_| block.shape.clone());
                    }
                    let slots = self.in_arm(&mut arms[leader], |this| this.hold(leading, true));
                    self.in_arm(&mut arms[1 - leader], |this| this.assign(&slots, &other));
                    Some(slots)
                }
                (first, second) => first.or(second),
            };
            self.variables.extend(merged.map(|merged| (name, merged)));
        }
        let goes_on = arms.iter().any(|arm| arm.goes_on);
        let [then, otherwise] =
            arms.map(|arm| if arm.out.is_empty() { Code::NOTHING } else { Code::Sequence(arm.out) });
        self.out.push(Code::branch(test, then, otherwise, span));
        Ok(goes_on)
    }

    fn in_arm<T>(&mut self, arm: &mut Arm<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.out, &mut arm.out);
        let result = work(self);
        std::mem::swap(&mut self.out, &mut arm.out);
        result
    }

    /// Gives slots to the variables that a loop's body changes.
    fn carry(&mut self, body: &'a [Stmt]) -> Vec<(Name, Term<'a>)> {
        let mut carried = Vec::new();
        for name in assigned_names(body) {
            let Some(before) = self.variables.remove(&name) else { continue };
            let slots = self.hold(before, true);
            self.variables.insert(name, slots.clone());
            carried.push((name, slots));
        }
        carried
    }

    fn repeat(
        &mut self,
        [test, step]: [Code; 2],
        body: &'a [Stmt],
        carried: Vec<(Name, Term<'a>)>,
        span: Span,
    ) -> Outcome<()> {
        let mut arm = self.arm(body)?;
        for (name, slots) in carried {
            let last = arm.variables.remove(&name).unwrap_or(Term::None);
            self.in_arm(&mut arm, |this| this.assign(&slots, &last));
        }
        self.out.push(Code::Loop { parts: Box::new([test, Code::Sequence(arm.out), step]), test_first: true, span });
        Ok(())
    }

    fn for_loop(&mut self, target: &'a Expr, range: &'a Expr, body: &'a [Stmt]) -> Outcome<bool> {
        let span = range.span;
        let bounds = match self.expr(range)? {
            range @ Term::Range(_, true) if let Some(items) = range.clone().unrolled() => {
                return self.unroll(target, items, body);
            }
            Term::Range(bounds, _) => *bounds,
            Term::Tuple(items) => return self.unroll(target, items, body),
            other => {
                [Term::int(0), self.unknown(Stop::unsupported("this range"), &[other], false, span)?, Term::int(1)]
            }
        };
        let is_falling = bounds[2].constant().is_some_and(|step| step < 0);
        let [start, end, step] = bounds.map(|bound| self.hold(bound, false));
        let widest = [&start, &end, &step].into_iter().filter_map(|bound| bound.clone().into_block().ok());
        let is_wide = widest.into_iter().any(|bound| !matches!(bound.ty, Scalar::Int(int) if int.bits <= 32));
        let ty = if is_wide { IntType::I64 } else { IntType::I32 };
        let code = self.scalar(start, span)?;
        let counter = self.keep(Block { ty: Scalar::Int(ty), shape: Vec::new(), code });
        let goes_on = if is_falling { BinaryOp::Gt } else { BinaryOp::Lt };
        let test =
            self.binary(goes_on, Term::Block(counter.clone()), end, span).and_then(|test| self.scalar(test, span))?;
        let next = Code::binary(Op::Add, ty, counter.code.clone(), self.scalar(step, span)?, span);
        let step = counter.slot().map_or(Code::NOTHING, |slot| Code::Local(slot).store(next, IntType::I64, span));
        self.variables.remove(&target.last_name().unwrap_or(Name::new("")));
        let carried = self.carry(body);
        self.bind(target, Term::Block(counter))?;
        self.repeat([test, step], body, carried, span).map(|()| true)
    }

    fn unroll(&mut self, target: &'a Expr, items: Vec<Term<'a>>, body: &'a [Stmt]) -> Outcome<bool> {
        for item in items {
            self.bind(target, item)?;
            if !self.statements(body)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

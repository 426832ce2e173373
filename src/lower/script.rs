//! Free-standing statements with inputs: the form in which the layers below have code run.

use std::rc::Rc;

use super::Evaluator;
use super::cpp::{Frame, first_failure};
use super::names::types::{Kind, Type};
use super::names::{Entity, Scope};
use crate::ir::{Expr, Name, Stmt};
use crate::machine::{State, Value};
use crate::program::{BUFFER_BASE, COORDINATE_BYTES, COORDINATES, Code, FRAGMENT_BASE, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::{IntType, TermKind};

/// The body of an imaginary function, which grows by inputs and steps that share its local variables.
pub struct Script {
    frame: Frame,
}

/// Translated code that can run on any state that has run the script's earlier steps.
#[derive(Clone)]
pub struct Step {
    code: Rc<Code>,
    frame_size: u32,
}

/// One integer that is set from outside.
#[derive(Clone, Copy)]
pub struct Input {
    offset: u32,
    ty: IntType,
}

const COORDINATE: IntType = IntType { bits: 32, signed: false };

impl Input {
    /// A part of one of CUDA's built-in variables, by its name, such as `threadIdx.x`.
    pub fn coordinate(name: &str) -> Option<Input> {
        let (variable, axis) = name.split_once('.')?;
        let variable = COORDINATES.iter().position(|&known| known == variable)?;
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        Some(Input { offset: variable as u32 * COORDINATE_BYTES + 4 * axis as u32, ty: COORDINATE })
    }

    pub fn set(self, state: &mut State, value: i64) {
        state.set_input(self.offset, self.ty, Value::plain(self.ty.wrap(value)));
    }

    /// Sets it to the variable numbered `index`, whose value in this run is `value`.
    pub fn set_variable(self, state: &mut State, index: usize, value: i64) {
        let value = state.add_term(TermKind::Variable(index), self.ty, self.ty.wrap(value), Span::default());
        state.set_input(self.offset, self.ty, value);
    }
}

impl Step {
    pub fn run(&self, evaluator: &mut Evaluator<'_>, state: &mut State) -> Outcome<Value> {
        state.execute(evaluator, &self.code, self.frame_size)
    }
}

impl Script {
    pub fn new(evaluator: &mut Evaluator<'_>, scope: Scope) -> Script {
        let scope = evaluator.block(scope);
        Script { frame: evaluator.outermost_frame(scope) }
    }

    /// A state in which to run a script's steps: as the first thread of a grid of one warp.
    pub fn start(traced: bool) -> State {
        let mut state = State::new(traced);
        for (part, value) in [0, 0, 0, 0, 0, 0, 32, 1, 1, 1, 1, 1].into_iter().enumerate() {
            Input { offset: 4 * part as u32, ty: COORDINATE }.set(&mut state, value);
        }
        state
    }

    /// A script that goes on from this one, and whose declarations this one does not see.
    pub fn fork(&self, evaluator: &mut Evaluator<'_>) -> Script {
        let mut frame = self.frame.clone();
        frame.scope = evaluator.block(frame.scope);
        Script { frame }
    }

    fn declare(&mut self, evaluator: &mut Evaluator<'_>, name: Name, ty: Type) -> Outcome<u32> {
        let offset = evaluator.reserve(&mut self.frame, ty)?;
        evaluator.bind(self.frame.scope, name, Ok(Entity::Local { frame: self.frame.id, offset, ty }));
        Ok(offset)
    }

    /// Declares an integer, or a class made of integers such as a coordinate, and returns those integers in order.
    pub fn input(&mut self, evaluator: &mut Evaluator<'_>, name: Name, ty: Type) -> Outcome<Vec<Input>> {
        if let Some(coordinate) = Input::coordinate(name.as_str()) {
            return Ok(vec![coordinate]);
        }
        let mut pending = vec![(ty, self.declare(evaluator, name, ty.bare())?)];
        let mut inputs = Vec::new();
        while let Some((ty, offset)) = pending.pop() {
            match evaluator.kind(ty) {
                Kind::Int(ty) => inputs.push(Input { offset, ty }),
                Kind::Class(_) | Kind::Array(..) => {
                    pending.extend(evaluator.parts(ty)?.iter().rev().map(|&(part, at)| (part, offset + at)))
                }
                _ => return Err(Stop::ill_formed(format!("`{name}` is not made of integers"))),
            }
        }
        Ok(inputs)
    }

    /// Declares `element *name`, which points at the start of the buffer in any state that the step has run on.
    pub fn buffer(&mut self, evaluator: &mut Evaluator<'_>, name: Name, element: Type) -> Outcome<Step> {
        let ty = evaluator.pointer_to(element);
        self.point_at(evaluator, name, ty, BUFFER_BASE)
    }

    /// Declares the object whose bytes are the fragment's slots.
    pub fn fragment(&mut self, evaluator: &mut Evaluator<'_>, name: Name, ty: Type) -> Outcome<Step> {
        evaluator.size_of(ty)?;
        let reference = evaluator.types.intern(Kind::Reference { target: ty, rvalue: false });
        self.point_at(evaluator, name, reference, FRAGMENT_BASE)
    }

    /// Makes every use of `name` fail for the given reason.
    pub fn withhold(&mut self, evaluator: &mut Evaluator<'_>, name: Name, reason: Stop) {
        evaluator.bind(self.frame.scope, name, Err(reason));
    }

    fn point_at(&mut self, evaluator: &mut Evaluator<'_>, name: Name, ty: Type, address: i64) -> Outcome<Step> {
        let place = Code::Local(self.declare(evaluator, name, ty)?);
        Ok(self.step(place.store(Code::Constant(address), IntType::I64, Span::default())))
    }

    /// Fails if one of the statements is ill-formed in itself. What they call is only judged when it runs.
    pub fn statements(&mut self, evaluator: &mut Evaluator<'_>, statements: &[Stmt]) -> Outcome<Step> {
        let code = evaluator.statements(&mut self.frame, statements);
        first_failure(&code).cloned().map_or(Ok(self.step(code)), Err)
    }

    /// A step that yields the expression's value as a 64-bit integer.
    pub fn expression(&mut self, evaluator: &mut Evaluator<'_>, expr: &Expr) -> Outcome<Step> {
        let code = evaluator.expr_as(&mut self.frame, expr, Type::LONG)?;
        Ok(self.step(code))
    }

    fn step(&self, code: Code) -> Step {
        Step { code: Rc::new(code), frame_size: self.frame.size }
    }
}

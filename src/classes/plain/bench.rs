//! Runs generated text at given values, to see what it does before any law is written about it.

use super::call::Text;
use super::stage::{BUFFER, Focus, Number, Role, Stage, VALUE};
use crate::classes::subject::Inputs;
use crate::ir::{Builtin, Expr, ExprKind, Name, Path, Stmt, StmtKind, TemplateArg, TypeExpr};
use crate::lower::{Entity, Evaluator, Script, Step};
use crate::machine::State;
use crate::packs::{Given, Snippet};
use crate::program::{Outcome, Stop};
use crate::source::Span;
use crate::symbolic::VariableSet;

pub struct Bench {
    script: Script,
    inputs: Inputs,
    setup: Vec<Step>,
}

impl Bench {
    pub fn new(evaluator: &mut Evaluator<'_>, stage: &Stage, focus: Focus) -> Outcome<Bench> {
        let global = evaluator.namespace_scope(Name::new(""));
        let scope = evaluator.block(global);
        let mut stage = stage.clone();
        let givens: Vec<Given> =
            stage.numbers.clone().iter().map(|number| Given { step: None, ..given(&mut stage, number) }).collect();
        stage.types.iter().for_each(|&(name, ty)| evaluator.bind(scope, name, Ok(Entity::Type(ty))));
        let (mut script, mut inputs) = (Script::new(evaluator, scope), Inputs::default());
        inputs.declare(evaluator, &mut script, scope, &givens)?;
        let byte = evaluator.builtin_type(Builtin::Int { bits: 8, signed: true });
        let mut setup = vec![
            script.buffer(evaluator, Name::new(BUFFER), byte)?,
            script.fragment(evaluator, Name::new(VALUE), byte)?,
        ];
        setup.push(
            script.statements(evaluator, &snippet(&Text::of(stage.text(evaluator, focus).concat()))?.statements)?,
        );
        Ok(Bench { script, inputs, setup })
    }

    /// Its declarations are visible to later routes.
    pub fn route(&mut self, evaluator: &mut Evaluator<'_>, text: &Text) -> Outcome<Step> {
        self.script.statements(evaluator, &snippet(text)?.statements)
    }

    pub fn expression(&mut self, evaluator: &mut Evaluator<'_>, text: &str) -> Outcome<Step> {
        match &snippet(&Text::of(format!("({text});")))?.statements[..] {
            [Stmt { kind: StmtKind::Expr(expr), .. }] => self.script.expression(evaluator, expr),
            _ => Err(Stop::syntax_error()),
        }
    }

    /// The state after the set-up and these routes. It has the accesses of the last one only.
    pub fn run(&self, evaluator: &mut Evaluator<'_>, routes: &[&Step], values: &[i64]) -> Outcome<State> {
        self.run_as(evaluator, routes, values, false)
    }

    pub fn run_as(
        &self,
        evaluator: &mut Evaluator<'_>,
        routes: &[&Step],
        values: &[i64],
        traced: bool,
    ) -> Outcome<State> {
        let mut state = Script::start(traced);
        self.inputs.set(&mut state, values, 0);
        for step in self.setup.iter().chain(routes.iter().copied()) {
            state.start_route();
            step.run(evaluator, &mut state)?;
        }
        Ok(state)
    }
}

/// The inputs that a run's addresses depend on.
pub fn in_addresses(state: &State) -> VariableSet {
    let terms = state.accesses.iter().filter_map(|access| access.term);
    terms.fold(state.fragment.variables, |all, term| all | state.terms[term].variables)
}

/// The inputs that chose its path.
pub fn in_branches(state: &State) -> VariableSet {
    state.pinned.iter().fold(0, |all, &term| all | state.terms[term].variables)
}

pub fn given(stage: &mut Stage, number: &Number) -> Given {
    let (step, least, most) = match number.role {
        Role::Setting if number.value == 0 => (1, 0, 0),
        Role::Setting => (number.value, 1, 1),
        Role::Index | Role::Thread => (number.step, 0, number.most),
    };
    let step = Expr { kind: ExprKind::Int(step, Builtin::Int { bits: 64, signed: true }), span: Span::default() };
    let ty = TypeExpr::Named(Path::of(stage.type_name(number.ty), Span::default()));
    Given {
        name: number.name,
        ty: TemplateArg::Type(ty),
        step: Some(TemplateArg::Expr(step)),
        least,
        most,
        samples: Vec::new(),
    }
}

pub fn snippet(text: &Text) -> Outcome<Snippet> {
    Snippet::parse(&text.code, &text.shown).ok_or_else(|| Stop::unsupported("a name that generated code cannot spell"))
}

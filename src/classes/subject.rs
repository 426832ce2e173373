//! One instantiation of a class, constructed and ready for routes.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Checker;
use super::compare::Run;
use super::roles::{Roles, role};
use crate::ir::{Decl, Name, TemplateArg};
use crate::lower::{Choice, Entity, Evaluator, Input, Scope, Script, Step, Type};
use crate::machine::State;
use crate::packs::{Alternative, Given, Snippet};
use crate::program::{Buffer, Cause, Gap, Limit, Outcome, Stop};
use crate::symbolic::{Variable, grid};

/// Variables are kept in a 32-bit set.
const MAX_VARIABLES: usize = 24;

/// The name under which laws find how many bytes the widest access of the observer has.
const WIDTH: &str = "kAccessBytes";

/// The code of a route, whether the observer follows it, and the family's inputs.
type SharedRun<'a> = (&'a str, bool, Vec<i64>);

pub struct Subject<'a> {
    pub ty: Type,
    pub decl: &'a Decl,
    /// Where the family's definitions and `It` are visible.
    pub scope: Scope,
    /// Whether all of the class's static assertions could be evaluated.
    pub verified: bool,
    pub bits: Option<i64>,
    pub fragment: Option<Type>,
    pub inputs: Inputs,
    /// The script before and after the object is constructed.
    pub prepared: Script,
    pub constructed: Script,
    preparation: Vec<Step>,
    pub prepared_with: Option<&'a Snippet>,
    /// `It`, the roles of its template parameters, and the family's definitions.
    pub names: Vec<Name>,
    pub construction: (&'a Snippet, Step),
    /// The first of the family's observers that makes an access, or why there is none.
    pub observer: Outcome<(&'a Snippet, Step)>,
    states: RefCell<FxHashMap<Vec<i64>, State>>,
    /// Many laws have the same right side, which has none of their own inputs in it.
    pub shared_runs: RefCell<FxHashMap<SharedRun<'a>, Rc<Run>>>,
}

/// The integers that are set from outside. A point gives each as a multiple of its step.
#[derive(Clone, Default)]
pub struct Inputs {
    pub variables: Vec<Variable>,
    /// Each input's place, the given that it is part of, and its samples if it is not symbolic.
    pub places: Vec<(Input, Name, Vec<i64>)>,
}

impl Inputs {
    pub fn declare(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        script: &mut Script,
        scope: Scope,
        givens: &[Given],
    ) -> Outcome<()> {
        for given in givens {
            let step = given.step.as_ref().map_or(Ok(1), |step| evaluator.integer(scope, step))?;
            let ty = resolve_type(evaluator, scope, &given.ty)?;
            let parts = script.input(evaluator, given.name, ty)?;
            if !(1..=1 << 24).contains(&step) {
                return Err(Stop::unsupported("an input whose step is not positive, or is this large"));
            } else if self.places.len() + parts.len() > MAX_VARIABLES {
                return Err(Stop::past(Limit::Inputs, MAX_VARIABLES));
            }
            for (index, &input) in parts.iter().enumerate() {
                let name = if parts.len() == 1 { given.name.to_string() } else { format!("{}[{index}]", given.name) };
                self.variables.push(Variable { name, step, least: given.least, most: given.most });
                self.places.push((input, given.name, given.samples.clone()));
            }
        }
        Ok(())
    }

    pub fn set(&self, state: &mut State, point: &[i64], from: usize) {
        for (index, ((input, _, samples), variable)) in self.places.iter().zip(&self.variables).enumerate().skip(from) {
            let value = point[index] * variable.step;
            if samples.is_empty() {
                input.set_variable(state, index, value);
            } else {
                // A sampled input is the thread's number, as it is in a probe.
                [Some(*input), Input::coordinate("threadIdx.x")]
                    .into_iter()
                    .flatten()
                    .for_each(|target| target.set(state, value));
            }
        }
    }

    /// The points to try. All of them use an input's first sample, so that they can share one construction.
    pub fn grid(&self) -> Vec<Vec<i64>> {
        let mut points = grid(&self.variables);
        for point in &mut points {
            for (value, (_, _, samples)) in point.iter_mut().zip(&self.places) {
                *value = samples.first().copied().unwrap_or(*value);
            }
        }
        points
    }
}

pub fn resolve_type(evaluator: &mut Evaluator<'_>, scope: Scope, written: &TemplateArg) -> Outcome<Type> {
    match evaluator.resolve_entity(scope, written)? {
        Entity::Type(ty) => Ok(ty),
        _ => Err(Stop::ill_formed("a type was expected")),
    }
}

impl Subject<'_> {
    pub fn is_sub_byte(&self) -> bool {
        self.bits.is_some_and(|bits| bits < 8)
    }

    pub fn prepare(&self, evaluator: &mut Evaluator<'_>, point: &[i64], traced: bool) -> Outcome<State> {
        prepare(evaluator, &self.inputs, &self.preparation, point, traced)
    }

    /// Runs an observer by itself on the constructed object.
    pub fn observe(
        &self,
        evaluator: &mut Evaluator<'_>,
        observer: &Snippet,
        point: &[i64],
        traced: bool,
    ) -> Outcome<State> {
        let step = self.constructed.fork(evaluator).statements(evaluator, &observer.statements)?;
        let mut state = self.construct(evaluator, point, traced)?;
        state.start_route();
        step.run(evaluator, &mut state)?;
        state.keep(Buffer::Main);
        Ok(state)
    }

    /// A state in which the object exists.
    pub fn construct(&self, evaluator: &mut Evaluator<'_>, point: &[i64], traced: bool) -> Outcome<State> {
        let key = [&point[..self.inputs.places.len()], &[i64::from(traced)]].concat();
        if let Some(state) = self.states.borrow().get(&key) {
            return Ok(state.clone());
        }
        let mut state = self.prepare(evaluator, point, traced)?;
        self.construction.1.run(evaluator, &mut state)?;
        self.states.borrow_mut().insert(key, state.clone());
        Ok(state)
    }
}

fn prepare(
    evaluator: &mut Evaluator<'_>,
    inputs: &Inputs,
    steps: &[Step],
    point: &[i64],
    traced: bool,
) -> Outcome<State> {
    let mut state = Script::start(traced);
    inputs.set(&mut state, point, 0);
    steps.iter().try_for_each(|step| step.run(evaluator, &mut state).map(drop))?;
    Ok(state)
}

/// The alternative that worked, with the script and the state that it left.
struct Attempt<'a> {
    index: usize,
    snippet: &'a Snippet,
    step: Step,
    script: Script,
    state: State,
}

impl<'a> Checker<'_, 'a> {
    /// `turn` picks among the samples of inputs such as the thread index, so that a class's instances differ in them.
    pub(super) fn subject(&mut self, ty: Type, turn: usize) -> Outcome<Rc<Subject<'a>>> {
        if let Some(known) = self.subjects.get(&ty) {
            return known.clone();
        }
        let subject = self.build_subject(ty, turn).map(Rc::new);
        self.subjects.insert(ty, subject.clone());
        subject
    }

    fn build_subject(&mut self, ty: Type, turn: usize) -> Outcome<Subject<'a>> {
        let family = self.family;
        let verified = self.evaluator.verify_class(ty)?;
        self.evaluator.size_of(ty)?;
        let (decl, scope, names) = self.family_scope(ty)?;
        let fails = |condition| {
            self.evaluator
                .integer(scope, condition)
                .map_or_else(|stop| matches!(stop.cause(), Cause::IllFormed(_)), |value| value == 0)
        };
        if family.only.iter().any(fails) {
            return Err(Stop::new(Cause::Outsider));
        }
        let mut script = Script::new(self.evaluator, scope);
        let mut inputs = Inputs::default();
        inputs.declare(self.evaluator, &mut script, scope, &family.givens)?;
        inputs.places.iter_mut().filter(|(_, _, samples)| !samples.is_empty()).for_each(|(_, _, samples)| {
            let count = samples.len();
            samples.rotate_left(turn % count);
        });
        let element = resolve_type(self.evaluator, scope, &family.buffer.1)
            .map_err(|stop| Gap::NoElementType(stop.to_string()))?;
        let mut preparation = vec![script.buffer(self.evaluator, family.buffer.0, element)?];
        let mut fragment = None;
        if let Some((name, written)) = &family.fragment {
            let found =
                resolve_type(self.evaluator, scope, written).or_else(|stop| self.fragment_taken_by(ty).ok_or(stop));
            fragment = found.clone().ok();
            match found.and_then(|ty| script.fragment(self.evaluator, *name, ty)) {
                Ok(step) => preparation.push(step),
                Err(stop) if matches!(stop.cause(), Cause::Rejected(_)) => return Err(stop),
                Err(stop) => script.withhold(self.evaluator, *name, stop),
            }
        }
        let point = inputs.grid().swap_remove(0);
        let mut state = prepare(self.evaluator, &inputs, &preparation, &point, false)?;
        let mut prepared_with = None;
        if !family.prepare.is_empty() {
            let prepared = self.attempt(&family.prepare, 0, scope, &script, &state, false)?;
            preparation.push(prepared.step);
            prepared_with = Some(prepared.snippet);
            (script, state) = (prepared.script, prepared.state);
        }
        let first = self.constructions.get(&decl.id()).copied().unwrap_or(0);
        let built = self.attempt(&family.construct, first, scope, &script, &state, false)?;
        if family.construct[..built.index].iter().all(|alternative| alternative.when.is_none()) {
            self.constructions.insert(decl.id(), built.index);
        }
        let observed = self.attempt(&family.observe, 0, scope, &built.script, &built.state, true);
        let widest = observed.iter().flat_map(|attempt| &attempt.state.accesses).map(|access| access.width).max();
        self.evaluator.bind(scope, Name::new(WIDTH), Ok(Entity::integer(widest.unwrap_or(1).into(), Type::INT)));
        let observer = observed.map(|attempt| (attempt.snippet, attempt.step));
        Ok(Subject {
            ty,
            decl,
            scope,
            verified,
            fragment,
            bits: family.sub_byte.as_ref().and_then(|sub_byte| self.evaluator.integer(scope, &sub_byte.bits).ok()),
            states: RefCell::new([([point, vec![0]].concat(), built.state)].into_iter().collect()),
            shared_runs: RefCell::default(),
            inputs,
            prepared: script,
            constructed: built.script,
            preparation,
            prepared_with,
            names,
            construction: (built.snippet, built.step),
            observer,
        })
    }

    /// The class that a method such as `load` takes first, by reference.
    fn fragment_taken_by(&mut self, class: Type) -> Option<Type> {
        let methods = self.evaluator.methods(class).ok()?;
        methods.into_iter().filter(|method| self.family.fragment_of.contains(&method.decl.name)).find_map(|method| {
            let function = self.evaluator.instantiate_function(method, &[]).ok()?;
            let first = *self.evaluator.function(function).params.first()?;
            let target = self.evaluator.referent(first);
            (target != first).then(|| target.bare())
        })
    }

    /// Binds the class's template parameters by their roles, then `It` and the family's definitions.
    fn family_scope(&mut self, ty: Type) -> Outcome<(&'a Decl, Scope, Vec<Name>)> {
        let class = self.evaluator.class_definition(ty)?;
        let outer = self.pack_scope();
        let params = self.evaluator.block(outer);
        for (name, entity) in self.evaluator.primary_arguments(ty) {
            self.evaluator.bind(params, role(name), Ok(entity));
        }
        let own = class.decl.head().template.iter().map(|param| self.evaluator.resolve_name(class.scope, param.name));
        let own: Vec<_> = own.collect();
        let has = |index: usize, member: Name| matches!(own[index], Ok(Entity::Type(ty)) if self.evaluator.has_member(ty, member));
        for (names, entity) in Roles::of(class.decl, &[], self.family, has).names.into_iter().zip(&own) {
            names.into_iter().for_each(|role| self.evaluator.bind(params, role, entity.clone()));
        }
        let scope = self.evaluator.block(params);
        self.evaluator.bind(scope, Name::new("It"), Ok(Entity::Type(ty)));
        for &(name, ty) in &self.types {
            self.evaluator.bind(scope, name, Ok(Entity::Type(ty)));
        }
        for (name, alternatives) in &self.family.defines {
            self.evaluator.bind_lazily(scope, *name, choices(alternatives, scope));
        }
        Ok((class.decl, scope, [params, scope].iter().flat_map(|&scope| self.evaluator.names_in(scope)).collect()))
    }

    /// The first alternative that is well-formed and runs, starting with number `first`.
    fn attempt(
        &mut self,
        all: &'a [Alternative<Snippet>],
        first: usize,
        scope: Scope,
        script: &Script,
        state: &State,
        observes: bool,
    ) -> Outcome<Attempt<'a>> {
        let (mut ran, mut translated) = (None, None);
        for (index, Alternative { when, value: snippet }) in all.iter().enumerate().cycle().skip(first).take(all.len())
        {
            if when.as_ref().is_some_and(|condition| !self.evaluator.is_true(scope, condition)) {
                continue;
            }
            let mut script = script.fork(self.evaluator);
            let step = match script.statements(self.evaluator, &snippet.statements) {
                Ok(step) => step,
                Err(stop) => {
                    let in_source = stop.span().is_some_and(|span| span.file != crate::packs::LAW_FILE);
                    translated = translated.or(in_source.then_some(stop));
                    continue;
                }
            };
            let mut state = state.clone();
            let calls = state.start_route();
            match step.run(self.evaluator, &mut state) {
                Ok(_) if observes && state.accesses.iter().all(|access| access.buffer != Buffer::Main) => {
                    ran = ran.or(Some(idleness(self.evaluator, &state, calls)))
                }
                Ok(_) => return Ok(Attempt { index, snippet, step, script, state }),
                Err(stop) => ran = ran.or(Some(stop)),
            }
        }
        let what = if observes { "observe" } else { "construct" };
        Err(ran.or(translated).unwrap_or_else(|| Gap::NoWayTo(what).into()))
    }
}

pub fn choices<'a>(alternatives: &'a [Alternative<TemplateArg>], scope: Scope) -> Rc<[Choice<'a>]> {
    alternatives
        .iter()
        .map(|alternative| Choice { when: alternative.when.as_ref(), value: &alternative.value, scope })
        .collect()
}

/// Why a route made no access, given its outermost calls from number `first` on. One that ends in an empty method is not
/// implemented. Any other may have reached memory in a way that was not seen.
pub fn idleness(evaluator: &Evaluator<'_>, state: &State, first: usize) -> Stop {
    let last = state.calls[first..].iter().rfind(|call| call.caller.is_none());
    match last.filter(|call| evaluator.does_nothing(call.function)) {
        Some(call) => Stop::rejected(EMPTY).at(evaluator.function(call.function).definition.name_span),
        None => Stop::new(Cause::NoAccess),
    }
}

pub const EMPTY: &str = "the route is empty";

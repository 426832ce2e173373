//! The search for witnesses: values that the code's own checks admit, and that show a fault.

use super::Case;
use super::bounds::Bound;
use crate::checks::Verdict;
use crate::eval::flow::{Guard, GuardKind, Meaning, PathId, Trace};
use crate::eval::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Point, Role, Search, Symbol};

/// The terms that the search for one answer may evaluate, and the search for a thread at one point of it.
const QUESTION_WORK: usize = 40_000;
const THREAD_WORK: usize = 2_500;

/// What a rule wants values for.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Question {
    pub path: PathId,
    /// What must hold besides the guards of the path.
    pub conditions: Vec<Form>,
    /// What is taken for granted. Like a guard, it may move any input off its first value.
    pub given: Vec<Form>,
    /// The formulas that must have a value.
    pub forms: Vec<Form>,
    /// The inputs that may take awkward values. Any other keeps the first ordinary value that is legal, since it may be
    /// tied to the rest in ways that the code does not say.
    pub varied: Vec<Symbol>,
    /// The values that varied inputs take, if not the usual ones.
    pub values: Vec<i128>,
    /// Whether it is about a whole launch, and not about one of its threads.
    pub whole: bool,
    pub fault: Fault,
}

/// What a fault hangs on, and so which of the conditions that could not be followed may rule it out.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Fault {
    /// On a size, so that any of them may.
    #[default]
    Size,
    /// On a remainder, as does any fault of a whole launch.
    Tail,
    /// On nothing: a wrong unit or name is wrong for all values.
    Unit,
}

#[derive(Clone)]
pub enum Answer {
    Found(Witnessed),
    /// Legal values were tried, and none shows the fault.
    Absent,
    Unknown(Gap),
}

#[derive(Clone)]
pub struct Witnessed {
    pub point: Point,
    /// The conditions that it meets.
    pub conditions: Vec<Form>,
    /// Why it may not be legal after all.
    pub doubt: Option<Gap>,
}

impl Answer {
    pub fn found(self) -> Option<Witnessed> {
        if let Answer::Found(it) = self { Some(it) } else { None }
    }

    pub fn verdict(&self, span: Span) -> Verdict {
        match self {
            Answer::Found(Witnessed { doubt: Some(reason), .. }) | Answer::Unknown(reason) => {
                Verdict::unknown(reason.clone(), span)
            }
            Answer::Found(_) => Verdict::Violated,
            Answer::Absent => Verdict::Sampled,
        }
    }
}

impl Case<'_, '_> {
    pub fn ask(&mut self, question: &Question) -> Answer {
        let steps = self.steps;
        if let Some((answer, cost)) = self.answers.get(question).filter(|_| steps > 0) {
            self.steps = steps.saturating_sub(*cost);
            return answer.clone();
        }
        let answer = self.ask_for(question, &mut |_, _| true);
        if self.steps > 0 {
            self.answers.insert(question.clone(), (answer.clone(), steps - self.steps));
        }
        answer
    }

    /// Looks for a legal point at which the question's conditions and `goal` hold.
    pub fn ask_for(&mut self, question: &Question, goal: &mut dyn FnMut(&Trace<'_>, &Point) -> bool) -> Answer {
        let core: Vec<Form> = question.forms.iter().chain(&question.conditions).copied().collect();
        if let Some(reason) = core.iter().find_map(|&it| self.obstacle(it)) {
            return Answer::Unknown(reason);
        } else if self.steps == 0 {
            return Answer::Unknown(Gap::Limit(Limit::SearchSteps, super::SEARCH_STEPS));
        }
        let given = [question.given.clone(), self.entered_ranges(question)].concat();
        let (trace, algebra) = (&*self.trace, &self.trace.algebra);
        let (mut symbols, guards, mut doubt) = self.slice(question, &core, given);
        if question.whole {
            symbols.retain(|&it| algebra.role(it) != Role::Axis);
        }
        symbols.sort_by_key(|&it| {
            (
                algebra.role(it).max(Role::Input) == Role::Axis,
                algebra.role(it) > Role::Constant,
                !question.varied.contains(&it),
                it,
            )
        });
        if question.conditions.contains(&Form::ZERO)
            || guards.iter().any(|&it| question.conditions.iter().any(|&wanted| algebra.are_opposite(it, wanted)))
        {
            return Answer::Absent;
        }
        let everything = [guards.as_slice(), &core].concat();
        let atoms: Vec<Atom> = everything.iter().flat_map(|&it| algebra.atoms_in(it)).collect();
        let choice = |&it: &Symbol| {
            (
                it,
                self.candidates(it, question, &atoms),
                question.varied.contains(&it) || trace.meaning(it) == Meaning::Setting,
            )
        };
        let (axes, inputs): (Vec<_>, Vec<_>) =
            symbols.iter().map(choice).partition(|it| algebra.role(it.0) == Role::Axis);
        let (per_thread, per_launch): (Vec<Form>, Vec<Form>) =
            guards.iter().partition(|&&it| algebra.has(it, Role::Axis));
        let per_thread = [per_thread, question.conditions.clone()].concat();
        let mut threads = Search::new(algebra, axes, &per_thread);
        let (mut tried, mut witness, start) = (0, None, algebra.work());
        let mut shows = |point: &Point| {
            tried += 1;
            // Ranges rule out most points at once.
            let known = |atom| {
                if let Atom::Symbol(it) = atom {
                    point.get(it).map(|it| crate::symbolic::Interval::new(it, it))
                } else {
                    None
                }
            };
            if question.conditions.iter().all(|&it| algebra.range(it, &known).most > 0) {
                witness = threads.find(point, 0, THREAD_WORK, &mut |point| goal(trace, point));
            }
            witness.is_some()
        };
        // Several sizes may have to be large at once, which changing one or two at a time is slow to reach.
        let mut varied = inputs.iter().filter(|it| question.varied.contains(&it.0)).map(|it| &it.1);
        let mut alike = varied.next().filter(|_| varied.next().is_some()).cloned().unwrap_or_default();
        alike.retain(|&it| it > 16 && (it % 2 == 1 || !question.values.is_empty()));
        let mut launches = Search::new(algebra, inputs, &per_launch);
        let mut gave_up = false;
        if launches.find(&Point::default(), 2, QUESTION_WORK, &mut shows).is_none() {
            gave_up = launches.is_spent();
            for value in alike {
                launches.fix(|it| question.varied.contains(&it).then_some(value));
                if launches.find(&Point::default(), 0, THREAD_WORK, &mut shows).is_some() {
                    break;
                }
            }
        }
        self.steps = self.steps.saturating_sub(algebra.work() - start + 500);
        let Some(point) = witness else {
            return match (tried, gave_up) {
                (0, _) => Answer::Unknown(Gap::NoLegalValues),
                (_, true) => Answer::Unknown(Gap::Limit(Limit::SearchSteps, QUESTION_WORK)),
                _ => Answer::Absent,
            };
        };
        let unresolved = symbols.iter().find(|&&it| {
            algebra.role(it) == Role::Unresolved
                && !(question.fault == Fault::Unit && trace.meaning(it) == Meaning::LaunchSize)
                && core.iter().chain(&per_thread).any(|&form| algebra.mentions(form, it))
                && !self.is_tile_size(it, question.path)
                && !self.sizes_shared_loop(it, question.path)
                && (core.iter().any(|&form| algebra.mentions(form, it))
                    || trace.meaning(it) == Meaning::LaunchSize
                    || !self.only_sizes_grid(it, question.path))
        });
        doubt = doubt.or(unresolved.map(|&symbol| match trace.meaning(symbol) {
            Meaning::LaunchSize => Gap::UnknownLaunchSize(algebra.name(symbol).into()),
            _ => Gap::NotFound(algebra.name(symbol).into()),
        }));
        // A check that something is a multiple of a run-time value, such as the size of a data type, is there for a reason.
        // So is one of its bytes, if they are counted with a size that the fault knows nothing of.
        let is_loose = |atom: &Atom| {
            let Atom::Apply(Function::Rem, top, by) = *atom else { return false };
            let sizes = algebra.symbols(top).iter().filter(|&&it| trace.meaning(it) == Meaning::SizeOf);
            question.varied.iter().any(|&it| algebra.mentions(top, it))
                && sizes.chain(algebra.symbols(by)).any(|&it| core.iter().all(|&form| !algebra.mentions(form, it)))
        };
        let loose = question.values.is_empty()
            && per_launch.iter().any(|&it| {
                matches!(algebra.as_atom(it), Some(Atom::Zero(_))) && algebra.atoms_in(it).iter().any(is_loose)
            });
        doubt = doubt.or(loose.then_some(Gap::Ambiguous("the size is checked against a value that is not known")));
        let unparsed = |gap: &Option<(Gap, Span)>| gap.as_ref().is_some_and(|(gap, _)| gap.is_unparsed());
        let misread = self
            .current()
            .map_or(unparsed(&trace.gap), |it| unparsed(&it.gap) || (it.after_gap && unparsed(&trace.gap)));
        doubt = doubt.or(misread.then_some(Gap::Ambiguous("some code on the way does not parse")));
        doubt = doubt.or_else(|| self.rests_on_hidden_size(question, &core, &point));
        Answer::Found(Witnessed { point, conditions: [per_launch, per_thread].concat(), doubt })
    }

    /// Says so if a fault shows only at some sizes of a type whose one true size is not in reach.
    fn rests_on_hidden_size(&self, question: &Question, core: &[Form], witness: &Point) -> Option<Gap> {
        let algebra = &self.trace.algebra;
        let mut hidden = self.trace.hidden_sizes.clone();
        hidden.retain(|it| question.fault != Fault::Unit && core.iter().any(|&form| algebra.mentions(form, it.0)));
        // One member type of a template parameter is as free as that parameter, unless a buffer must suit it.
        let is_tied = hidden.len() > 1 || question.fault == Fault::Size && !question.whole;
        let shows = |symbol, size| question.conditions.iter().all(|&it| algebra.holds(it, &witness.with(symbol, size)));
        let decisive = hidden.iter().find(|it| (it.1 || is_tied) && !(shows(it.0, 2) && shows(it.0, 16)))?;
        Some(Gap::NotFound(algebra.name(decisive.0).into()))
    }

    /// The conditions under which some thread passes each bound on the way: no grid, loop or mask is empty.
    fn entered_ranges(&mut self, question: &Question) -> Vec<Form> {
        let bounds = if question.whole { Vec::new() } else { self.bounds(question.path) };
        let first = |bound: Bound| {
            let shift = Some(self.trace.algebra.constant(bound.shift))
                .filter(|_| self.trace.algebra.each_summand(bound.index).all(|it| it.factor > 0))?;
            Some(self.trace.algebra.less(shift, bound.extent))
                .filter(|&it| it != Form::ONE && !self.trace.algebra.has(it, Role::Opaque))
        };
        bounds.into_iter().filter_map(first).collect()
    }

    /// Whether a symbol says how many blocks share a loop, which works for any number of them.
    pub fn sizes_shared_loop(&self, symbol: Symbol, path: PathId) -> bool {
        let (trace, algebra) = (&*self.trace, &self.trace.algebra);
        let ranges = || {
            trace.path(path).filter_map(|it| {
                if let GuardKind::Range(axis) = it.1.kind { Some((axis, it.1.condition)) } else { None }
            })
        };
        let is_shared = |block: Symbol| {
            ranges().any(|it| {
                trace.meaning(it.0) == Meaning::Counter
                    && algebra.mentions(it.1, block)
                    && algebra.mentions(it.1, symbol)
            })
        };
        ranges().any(|it| {
            matches!(trace.meaning(it.0), Meaning::Block(_)) && algebra.mentions(it.1, symbol) && is_shared(it.0)
        })
    }

    /// Whether a symbol is in the length of a Triton block, which any power of two may be.
    pub fn is_tile_size(&self, symbol: Symbol, path: PathId) -> bool {
        let is_lane =
            |kind: GuardKind| matches!(kind, GuardKind::Range(axis) if self.trace.meaning(axis) == Meaning::Lane);
        self.trace.path(path).any(|it| is_lane(it.1.kind) && self.trace.algebra.mentions(it.1.condition, symbol))
    }

    /// A tile size that is not known may be chosen to divide the extent, unless a mask shows that it is not.
    pub fn doubt_unknown_tile(&self, forms: &[Form], witnessed: &mut Witnessed) {
        let is_tile = |&it: &Symbol| {
            self.trace.algebra.role(it) == Role::Unresolved && self.trace.meaning(it) != Meaning::LaunchSize
        };
        if forms.iter().flat_map(|&it| self.trace.algebra.symbols(it)).any(is_tile) {
            witnessed.doubt.get_or_insert(Gap::Ambiguous("the size of a tile is not known"));
        }
    }

    /// Whether all that a symbol does is to say how many blocks there are, as a number of multiprocessors does.
    fn only_sizes_grid(&self, symbol: Symbol, path: PathId) -> bool {
        let mut guards = self.trace.path(path).filter(|it| self.trace.algebra.mentions(it.1.condition, symbol));
        guards.all(
            |it| matches!(it.1.kind, GuardKind::Range(axis) if matches!(self.trace.meaning(axis), Meaning::Block(_))),
        )
    }

    /// Why a formula has no value that is known to be legal.
    pub fn obstacle(&self, form: Form) -> Option<Gap> {
        self.opaque_part(form).map(Gap::DependsOn)
    }

    fn opaque_part(&self, form: Form) -> Option<String> {
        let algebra = &self.trace.algebra;
        algebra.has(form, Role::Opaque).then_some(())?;
        let opaque = algebra.symbols(form).iter().find(|&&it| algebra.role(it) == Role::Opaque)?;
        Some(algebra.name(*opaque).into())
    }

    /// The symbols that a question is about, the guards that bear on them, and any doubt that those leave.
    fn slice(&self, question: &Question, core: &[Form], mut open: Vec<Form>) -> (Vec<Symbol>, Vec<Form>, Option<Gap>) {
        let algebra = &self.trace.algebra;
        let mut symbols: Vec<Symbol> =
            core.iter().flat_map(|&it| algebra.symbols(it)).chain(&question.varied).copied().collect();
        symbols.sort_unstable();
        symbols.dedup();
        let decisive: Vec<Symbol> = symbols
            .iter()
            .copied()
            .filter(|it| question.varied.contains(it) || algebra.role(*it) == Role::Axis)
            .collect();
        // What the question owes nothing to, some device has enough of.
        let is_of_device = |guard: &Guard| {
            let is_aside = |it: &Symbol| self.trace.meaning(*it) == Meaning::Hardware && !symbols.contains(it);
            !algebra.has(guard.condition, Role::Axis) && algebra.symbols(guard.condition).iter().any(is_aside)
        };
        let mut doubt = None;
        for (_, guard) in self.trace.path(question.path) {
            // An unknown value that owes nothing to the question, such as an option, may be anything in a test of its own.
            let is_aside = |&it: &Symbol| {
                algebra.role(it) != Role::Opaque
                    || !algebra.inputs(it).iter().any(|it| decisive.contains(it) || algebra.role(*it) == Role::Axis)
            };
            let compared = |atom: &Atom| matches!(atom, Atom::Negative(it) | Atom::Zero(it) if algebra.has(*it, Role::Opaque) && algebra.symbols(*it).iter().any(|it| decisive.contains(it)));
            let is_free = || {
                algebra.symbols(guard.condition).iter().all(is_aside)
                    && algebra.symbols(guard.condition).iter().any(|it| decisive.contains(it))
                    && !algebra.atoms_in(guard.condition).iter().any(compared)
            };
            if question.whole && algebra.has(guard.condition, Role::Axis) && self.trace.is_python {
                continue;
            } else if algebra.has(guard.condition, Role::Opaque) && !is_free() {
                // An unknown loop or launch size narrows its own axis, and nothing else.
                let matters = |it: Symbol| {
                    decisive.contains(&it)
                        && !matches!(guard.kind, GuardKind::Range(own) if own != it && algebra.role(it) != Role::Axis)
                };
                let is_uniform = || algebra.sources(guard.condition).all(|it| algebra.role(it) != Role::Axis);
                let is_harmless = || {
                    question.fault == Fault::Unit
                        || (question.whole || question.fault == Fault::Tail && is_uniform())
                            && !self.may_test_remainder(guard.condition, &decisive)
                };
                if doubt.is_none() && !is_harmless() && algebra.sources(guard.condition).any(matters) {
                    doubt = self.opaque_part(guard.condition).map(Gap::UnknownCondition);
                }
            } else if !(question.whole && algebra.has(guard.condition, Role::Axis) || is_of_device(guard)) {
                open.push(guard.condition);
            }
        }
        let mut guards = Vec::new();
        loop {
            let touching: Vec<Form> =
                open.extract_if(.., |it| algebra.symbols(*it).iter().any(|it| symbols.contains(it))).collect();
            if touching.is_empty() {
                return (symbols, guards, doubt);
            }
            for &symbol in touching.iter().flat_map(|&it| algebra.symbols(it)) {
                if !symbols.contains(&symbol) {
                    symbols.push(symbol);
                }
            }
            guards.extend(touching);
        }
    }

    /// Whether a condition that could not be followed may be a test that one of some sizes is a round number.
    fn may_test_remainder(&self, condition: Form, sizes: &[Symbol]) -> bool {
        let algebra = &self.trace.algebra;
        let has_size = |form: Form| sizes.iter().any(|&it| algebra.mentions(form, it));
        let is_told = |&it: &Symbol| {
            self.trace.meaning(it) != Meaning::Carried && algebra.inputs(it).iter().any(|it| sizes.contains(it))
        };
        let rounds = |atom: &Atom| matches!(*atom, Atom::Apply(Function::Rem | Function::And | Function::Gcd, a, b) if has_size(a) || has_size(b));
        algebra.symbols(condition).iter().any(is_told)
            || algebra.atoms_in(condition).iter().any(rounds)
            || matches!(algebra.as_atom(condition), Some(Atom::Zero(difference)) if has_size(difference))
    }

    /// The run-time inputs in a formula.
    pub fn inputs(&self, form: Form) -> Vec<Symbol> {
        let algebra = &self.trace.algebra;
        let is_input = |&it: &Symbol| {
            matches!(algebra.role(it), Role::Input | Role::Data)
                && !matches!(self.trace.meaning(it), Meaning::LaunchSize | Meaning::Flag | Meaning::Address(_))
        };
        algebra.symbols(form).iter().copied().filter(is_input).collect()
    }

    /// The symbols, and all that a check on the path makes equal to a formula in them.
    pub fn equals(&self, symbols: &[Symbol], path: PathId) -> Vec<Symbol> {
        let (algebra, mut found) = (&self.trace.algebra, symbols.to_vec());
        let links = |&it: &Form| !algebra.has(it, Role::Axis) && matches!(algebra.as_atom(it), Some(Atom::Zero(_)));
        let conditions = self.trace.path(path).map(|it| it.1.condition).filter(|_| !symbols.is_empty());
        let linked: Vec<Vec<Symbol>> = conditions.filter(links).map(|it| self.inputs(it)).collect();
        for inputs in linked.iter().chain(&linked) {
            if inputs.iter().any(|it| found.contains(it)) {
                let new: Vec<Symbol> = inputs.iter().copied().filter(|it| !found.contains(it)).collect();
                found.extend(new);
            }
        }
        found
    }

    /// How many template parameters the formulas leave free. Two of them may be related in ways that are not in sight.
    pub fn free_constants(&self, forms: &[Form]) -> usize {
        let algebra = &self.trace.algebra;
        let mut symbols: Vec<Symbol> = forms.iter().flat_map(|&it| algebra.symbols(it)).copied().collect();
        symbols.retain(|&it| {
            algebra.role(it) == Role::Constant
                && self.trace.meaning(it) != Meaning::SizeOf
                && !self.trace.settings.contains_key(&it)
        });
        symbols.sort_unstable();
        symbols.dedup();
        symbols.len()
    }
}

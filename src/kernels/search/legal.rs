//! The search for witnesses: values that the code's own checks admit, and that show a fault.

use super::Case;
use super::bounds::Bound;
use crate::findings::Verdict;
use crate::host::{Guard, GuardKind, Meaning, PathId, Trace};
use crate::program::{Gap, Limit};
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
        if let Answer::Found(witnessed) = self { Some(witnessed) } else { None }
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
        if let Some(reason) = core.iter().find_map(|&form| self.obstacle(form)) {
            return Answer::Unknown(reason);
        } else if self.steps == 0 {
            return Answer::Unknown(Gap::Limit(Limit::SearchSteps, super::SEARCH_STEPS));
        }
        let given = [question.given.clone(), self.entered_ranges(question)].concat();
        let (trace, algebra) = (&*self.trace, &self.trace.algebra);
        let (mut symbols, guards, mut doubt) = self.slice(question, &core, given);
        if question.whole {
            symbols.retain(|&symbol| algebra.role(symbol) != Role::Axis);
        }
        symbols.sort_by_key(|&symbol| {
            (
                algebra.role(symbol).max(Role::Input) == Role::Axis,
                algebra.role(symbol) > Role::Constant,
                !question.varied.contains(&symbol),
                symbol,
            )
        });
        if question.conditions.contains(&Form::ZERO)
            || guards.iter().any(|&guard| question.conditions.iter().any(|&wanted| algebra.are_opposite(guard, wanted)))
        {
            return Answer::Absent;
        }
        let everything = [guards.as_slice(), &core].concat();
        let atoms: Vec<Atom> = everything.iter().flat_map(|&form| algebra.atoms_in(form)).collect();
        let choice = |&symbol: &Symbol| {
            (
                symbol,
                self.candidates(symbol, question, &atoms),
                question.varied.contains(&symbol) || trace.meaning(symbol) == Meaning::Setting,
            )
        };
        let (axes, inputs): (Vec<_>, Vec<_>) =
            symbols.iter().map(choice).partition(|(symbol, ..)| algebra.role(*symbol) == Role::Axis);
        let (per_thread, per_launch): (Vec<Form>, Vec<Form>) =
            guards.iter().partition(|&&guard| algebra.has(guard, Role::Axis));
        let per_thread = [per_thread, question.conditions.clone()].concat();
        let mut threads = Search::new(algebra, axes, &per_thread);
        let (mut tried, mut witness, start) = (0, None, algebra.work());
        let mut shows = |point: &Point| {
            tried += 1;
            // Ranges rule out most points at once.
            let known = |atom| {
                if let Atom::Symbol(symbol) = atom {
                    point.get(symbol).map(|value| crate::symbolic::Interval::new(value, value))
                } else {
                    None
                }
            };
            if question.conditions.iter().all(|&condition| algebra.range(condition, &known).most > 0) {
                witness = threads.find(point, 0, THREAD_WORK, &mut |point| goal(trace, point));
            }
            witness.is_some()
        };
        // Several sizes may have to be large at once, which changing one or two at a time is slow to reach.
        let mut varied =
            inputs.iter().filter(|(symbol, ..)| question.varied.contains(symbol)).map(|(_, candidates, _)| candidates);
        let mut alike = varied.next().filter(|_| varied.next().is_some()).cloned().unwrap_or_default();
        alike.retain(|&value| value > 16 && (value % 2 == 1 || !question.values.is_empty()));
        let mut launches = Search::new(algebra, inputs, &per_launch);
        let mut gave_up = false;
        if launches.find(&Point::default(), 2, QUESTION_WORK, &mut shows).is_none() {
            gave_up = launches.is_spent();
            for value in alike {
                launches.fix(|symbol| question.varied.contains(&symbol).then_some(value));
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
        let unresolved = symbols.iter().find(|&&symbol| {
            algebra.role(symbol) == Role::Unresolved
                && !(question.fault == Fault::Unit && trace.meaning(symbol) == Meaning::LaunchSize)
                && core.iter().chain(&per_thread).any(|&form| algebra.mentions(form, symbol))
                && !self.is_tile_size(symbol, question.path)
                && !self.sizes_shared_loop(symbol, question.path)
                && (core.iter().any(|&form| algebra.mentions(form, symbol))
                    || trace.meaning(symbol) == Meaning::LaunchSize
                    || !self.only_sizes_grid(symbol, question.path))
        });
        doubt = doubt.or(unresolved.map(|&symbol| match trace.meaning(symbol) {
            Meaning::LaunchSize => Gap::UnknownLaunchSize(algebra.name(symbol).into()),
            _ => Gap::NotFound(algebra.name(symbol).into()),
        }));
        // A check that something is a multiple of a run-time value, such as the size of a data type, is there for a reason.
        // So is one of its bytes, if they are counted with a size that the fault knows nothing of.
        let is_loose = |atom: &Atom| {
            let Atom::Apply(Function::Rem, top, by) = *atom else { return false };
            let sizes = algebra.symbols(top).iter().filter(|&&symbol| trace.meaning(symbol) == Meaning::SizeOf);
            question.varied.iter().any(|&symbol| algebra.mentions(top, symbol))
                && sizes
                    .chain(algebra.symbols(by))
                    .any(|&symbol| core.iter().all(|&form| !algebra.mentions(form, symbol)))
        };
        let loose = question.values.is_empty()
            && per_launch.iter().any(|&guard| {
                matches!(algebra.as_atom(guard), Some(Atom::Zero(_))) && algebra.atoms_in(guard).iter().any(is_loose)
            });
        doubt = doubt.or(loose.then_some(Gap::Ambiguous("the size is checked against a value that is not known")));
        let unparsed = |gap: &Option<(Gap, Span)>| gap.as_ref().is_some_and(|(gap, _)| gap.is_unparsed());
        let misread = self
            .current()
            .map_or(unparsed(&trace.gap), |run| unparsed(&run.gap) || (run.after_gap && unparsed(&trace.gap)));
        doubt = doubt.or(misread.then_some(Gap::Ambiguous("some code on the way does not parse")));
        doubt = doubt.or_else(|| self.rests_on_hidden_size(question, &core, &point));
        Answer::Found(Witnessed { point, conditions: [per_launch, per_thread].concat(), doubt })
    }

    /// Says so if a fault shows only at some sizes of a type whose one true size is not in reach.
    fn rests_on_hidden_size(&self, question: &Question, core: &[Form], witness: &Point) -> Option<Gap> {
        let algebra = &self.trace.algebra;
        let mut hidden = self.trace.hidden_sizes.clone();
        hidden.retain(|(symbol, _)| {
            question.fault != Fault::Unit && core.iter().any(|&form| algebra.mentions(form, *symbol))
        });
        // One member type of a template parameter is as free as that parameter, unless a buffer must suit it.
        let is_tied = hidden.len() > 1 || question.fault == Fault::Size && !question.whole;
        let shows = |symbol, size| {
            question.conditions.iter().all(|&condition| algebra.holds(condition, &witness.with(symbol, size)))
        };
        // A class may well have one byte, where a scalar that is not in reach seldom has.
        let least = |symbol| if self.trace.class_sizes.contains(&symbol) { 1 } else { 2 };
        let decisive = hidden.iter().find(|&&(symbol, is_fixed)| {
            (is_fixed || is_tied) && !(shows(symbol, least(symbol)) && shows(symbol, 16))
        })?;
        Some(Gap::NotFound(algebra.name(decisive.0).into()))
    }

    /// The conditions under which some thread passes each bound on the way: no grid, loop or mask is empty.
    fn entered_ranges(&mut self, question: &Question) -> Vec<Form> {
        let bounds = if question.whole { Vec::new() } else { self.bounds(question.path) };
        let first = |bound: Bound| {
            let shift = Some(self.trace.algebra.constant(bound.shift))
                .filter(|_| self.trace.algebra.each_summand(bound.index).all(|term| term.factor > 0))?;
            Some(self.trace.algebra.less(shift, bound.extent))
                .filter(|&condition| condition != Form::ONE && !self.trace.algebra.has(condition, Role::Opaque))
        };
        bounds.into_iter().filter_map(first).collect()
    }

    /// Whether a symbol says how many blocks share a loop, which works for any number of them.
    pub fn sizes_shared_loop(&self, symbol: Symbol, path: PathId) -> bool {
        let (trace, algebra) = (&*self.trace, &self.trace.algebra);
        let ranges = || {
            trace.path(path).filter_map(|(_, guard)| {
                if let GuardKind::Range(axis) = guard.kind { Some((axis, guard.condition)) } else { None }
            })
        };
        let is_shared = |block: Symbol| {
            ranges().any(|(axis, condition)| {
                trace.meaning(axis) == Meaning::Counter
                    && algebra.mentions(condition, block)
                    && algebra.mentions(condition, symbol)
            })
        };
        ranges().any(|(axis, condition)| {
            matches!(trace.meaning(axis), Meaning::Block(_)) && algebra.mentions(condition, symbol) && is_shared(axis)
        })
    }

    /// Whether a symbol is in the length of a Triton block, which any power of two may be.
    pub fn is_tile_size(&self, symbol: Symbol, path: PathId) -> bool {
        let is_lane =
            |kind: GuardKind| matches!(kind, GuardKind::Range(axis) if self.trace.meaning(axis) == Meaning::Lane);
        self.trace
            .path(path)
            .any(|(_, guard)| is_lane(guard.kind) && self.trace.algebra.mentions(guard.condition, symbol))
    }

    /// A tile size that is not known may be chosen to divide the extent, unless a mask shows that it is not.
    pub fn doubt_unknown_tile(&self, forms: &[Form], witnessed: &mut Witnessed) {
        let is_tile = |&symbol: &Symbol| {
            self.trace.algebra.role(symbol) == Role::Unresolved && self.trace.meaning(symbol) != Meaning::LaunchSize
        };
        if forms.iter().flat_map(|&form| self.trace.algebra.symbols(form)).any(is_tile) {
            witnessed.doubt.get_or_insert(Gap::Ambiguous("the size of a tile is not known"));
        }
    }

    /// Whether all that a symbol does is to say how many blocks there are, as a number of multiprocessors does.
    fn only_sizes_grid(&self, symbol: Symbol, path: PathId) -> bool {
        let mut guards =
            self.trace.path(path).filter(|(_, guard)| self.trace.algebra.mentions(guard.condition, symbol));
        guards.all(
            |(_, guard)| matches!(guard.kind, GuardKind::Range(axis) if matches!(self.trace.meaning(axis), Meaning::Block(_))),
        )
    }

    /// Why a formula has no value that is known to be legal.
    pub fn obstacle(&self, form: Form) -> Option<Gap> {
        self.opaque_part(form).map(Gap::DependsOn)
    }

    fn opaque_part(&self, form: Form) -> Option<String> {
        let algebra = &self.trace.algebra;
        algebra.has(form, Role::Opaque).then_some(())?;
        let opaque = algebra.symbols(form).iter().find(|&&symbol| algebra.role(symbol) == Role::Opaque)?;
        Some(algebra.name(*opaque).into())
    }

    /// The symbols that a question is about, the guards that bear on them, and any doubt that those leave.
    fn slice(&self, question: &Question, core: &[Form], mut open: Vec<Form>) -> (Vec<Symbol>, Vec<Form>, Option<Gap>) {
        let algebra = &self.trace.algebra;
        let mut symbols: Vec<Symbol> =
            core.iter().flat_map(|&form| algebra.symbols(form)).chain(&question.varied).copied().collect();
        symbols.sort_unstable();
        symbols.dedup();
        let decisive: Vec<Symbol> = symbols
            .iter()
            .copied()
            .filter(|symbol| question.varied.contains(symbol) || algebra.role(*symbol) == Role::Axis)
            .collect();
        // What the question owes nothing to, some device has enough of.
        let is_of_device = |guard: &Guard| {
            let is_aside =
                |symbol: &Symbol| self.trace.meaning(*symbol) == Meaning::Hardware && !symbols.contains(symbol);
            !algebra.has(guard.condition, Role::Axis) && algebra.symbols(guard.condition).iter().any(is_aside)
        };
        let mut doubt = None;
        for (_, guard) in self.trace.path(question.path) {
            // An unknown value that owes nothing to the question, such as an option, may be anything in a test of its own.
            let is_aside = |&symbol: &Symbol| {
                algebra.role(symbol) != Role::Opaque
                    || !algebra
                        .inputs(symbol)
                        .iter()
                        .any(|input| decisive.contains(input) || algebra.role(*input) == Role::Axis)
            };
            let compared = |atom: &Atom| matches!(atom, Atom::Negative(difference) | Atom::Zero(difference) if algebra.has(*difference, Role::Opaque) && algebra.symbols(*difference).iter().any(|symbol| decisive.contains(symbol)));
            let is_free = || {
                algebra.symbols(guard.condition).iter().all(is_aside)
                    && algebra.symbols(guard.condition).iter().any(|symbol| decisive.contains(symbol))
                    && !algebra.atoms_in(guard.condition).iter().any(compared)
            };
            if question.whole && algebra.has(guard.condition, Role::Axis) && self.trace.is_python {
                continue;
            } else if algebra.has(guard.condition, Role::Opaque) && !is_free() {
                // An unknown loop or launch size narrows its own axis, and nothing else.
                let matters = |symbol: Symbol| {
                    decisive.contains(&symbol)
                        && !matches!(guard.kind, GuardKind::Range(own) if own != symbol && algebra.role(symbol) != Role::Axis)
                };
                let is_uniform = || algebra.sources(guard.condition).all(|source| algebra.role(source) != Role::Axis);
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
            let touching: Vec<Form> = open
                .extract_if(.., |condition| algebra.symbols(*condition).iter().any(|symbol| symbols.contains(symbol)))
                .collect();
            if touching.is_empty() {
                return (symbols, guards, doubt);
            }
            for &symbol in touching.iter().flat_map(|&condition| algebra.symbols(condition)) {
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
        let has_size = |form: Form| sizes.iter().any(|&size| algebra.mentions(form, size));
        let is_told = |&symbol: &Symbol| {
            self.trace.meaning(symbol) != Meaning::Carried
                && algebra.inputs(symbol).iter().any(|input| sizes.contains(input))
        };
        let rounds = |atom: &Atom| matches!(*atom, Atom::Apply(Function::Rem | Function::And | Function::Gcd, a, b) if has_size(a) || has_size(b));
        algebra.symbols(condition).iter().any(is_told)
            || algebra.atoms_in(condition).iter().any(rounds)
            || matches!(algebra.as_atom(condition), Some(Atom::Zero(difference)) if has_size(difference))
    }

    /// The run-time inputs in a formula.
    pub fn inputs(&self, form: Form) -> Vec<Symbol> {
        let algebra = &self.trace.algebra;
        let is_input = |&symbol: &Symbol| {
            matches!(algebra.role(symbol), Role::Input | Role::Data)
                && !matches!(self.trace.meaning(symbol), Meaning::LaunchSize | Meaning::Flag | Meaning::Address(_))
        };
        algebra.symbols(form).iter().copied().filter(is_input).collect()
    }

    /// The symbols, and all that a check on the path makes equal to a formula in them.
    pub fn equals(&self, symbols: &[Symbol], path: PathId) -> Vec<Symbol> {
        let (algebra, mut found) = (&self.trace.algebra, symbols.to_vec());
        let links = |&condition: &Form| {
            !algebra.has(condition, Role::Axis) && matches!(algebra.as_atom(condition), Some(Atom::Zero(_)))
        };
        let conditions = self.trace.path(path).map(|(_, guard)| guard.condition).filter(|_| !symbols.is_empty());
        let linked: Vec<Vec<Symbol>> = conditions.filter(links).map(|condition| self.inputs(condition)).collect();
        for inputs in linked.iter().chain(&linked) {
            if inputs.iter().any(|input| found.contains(input)) {
                let new: Vec<Symbol> = inputs.iter().copied().filter(|input| !found.contains(input)).collect();
                found.extend(new);
            }
        }
        found
    }

    /// The template parameters that the formulas leave free. Two of them may be related in ways that are not in sight.
    pub fn free_constants(&self, forms: &[Form]) -> Vec<Symbol> {
        let algebra = &self.trace.algebra;
        let mut symbols: Vec<Symbol> = forms.iter().flat_map(|&form| algebra.symbols(form)).copied().collect();
        symbols.retain(|&symbol| {
            algebra.role(symbol) == Role::Constant
                && self.trace.meaning(symbol) != Meaning::SizeOf
                && !self.trace.settings.contains_key(&symbol)
        });
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }
}

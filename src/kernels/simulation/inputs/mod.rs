//! The numbers that host code leaves free on the way to a launch, and the conditions on them.
//!
//! Equalities are met by construction: each takes one symbol out, and makes it a formula of the others.

mod relations;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dense::Dense;
use crate::host::{Formula, Meaning, NodeId, Symbolic, TensorId, Trace};
use crate::lower::Handed;
use crate::program::Shadow;
use crate::symbolic::{Algebra, Atom, Form, Function, Interval, Point, Role, Symbol};

/// A quotient by more than this counts tiles, and not vectors.
const WIDEST_UNIT: i128 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One of a few listed values, such as the number of a configuration.
    Setting,
    ElementSize,
    Flag,
    /// A template argument that is left open.
    Constant,
    /// Of a tensor that the caller gives.
    Extent(TensorId),
    Scalar,
    /// The counter of a loop on the host.
    Turn,
    /// Only conditions hold it.
    Idle,
}

pub struct Input {
    pub symbol: Symbol,
    pub kind: Kind,
    /// Its own bit, if it has one, and whether nothing says that its values are legal.
    pub shadow: Shadow,
    /// The checks ask for a multiple of this.
    pub multiple: i128,
    /// The kernel is told only how often this goes into it, as where it counts vectors.
    pub unit: i128,
    /// Whether the kernel, or the size of the launch, is given it as a number.
    pub reaches_launch: bool,
}

pub struct Inputs {
    pub list: Vec<Input>,
    derived: Vec<(Symbol, Form)>,
    /// In terms of the inputs alone.
    pub conditions: Vec<Form>,
    /// Those that the code does not state: a launch has threads, and not too many.
    pub limits: Vec<Form>,
    /// The conditions under which optional tensors are present.
    pub wishes: Vec<Form>,
    /// The flags that choose more than whether a tensor is present.
    pub switches: Vec<Symbol>,
    /// The inputs that the launch's numbers are made from or chosen by.
    steering: Vec<Symbol>,
    pub grid: Vec<Form>,
    /// If not, strides are free, and nothing is known of the extent of any tensor.
    pub is_dense: bool,
    /// The sizes of the tensors that are not known to be dense, by the tensor that they take them from.
    pub shapes: FxHashMap<TensorId, Vec<Form>>,
}

/// The formulas of some launches.
#[derive(Default)]
struct Formulas {
    all: Vec<Form>,
    numbers: Vec<Form>,
    /// Those of the numbers that are no strides.
    direct: Vec<Form>,
    wishes: Vec<Form>,
    /// The sizes of the types that the kernel is made for, and of the elements of its buffers.
    types: Vec<Form>,
}

impl Formulas {
    fn add_number(&mut self, trace: &Trace<'_>, node: NodeId) {
        let is_stride = !trace.strides.is_empty()
            && trace.ancestry(node, |_, _| true).iter().any(|part| trace.strides.contains_key(part));
        self.numbers.push(trace[node].form);
        self.direct.extend((!is_stride).then_some(trace[node].form));
    }

    fn add(&mut self, trace: &Trace<'_>, handed: &Symbolic<'_>) {
        handed.for_each_leaf(&mut |leaf| match leaf {
            Formula::Number(node) => self.add_number(trace, *node),
            Formula::Real(ratio) => self.all.extend(ratio.iter().flat_map(|&(top, bottom)| [top, bottom])),
            Formula::Pointer(_, offset) => self.all.push(*offset),
            Formula::Type(size) => self.types.extend(size),
            Formula::Either(condition, both) => {
                if matches!(both[1], Handed::Null) { &mut self.wishes } else { &mut self.numbers }.push(*condition);
                both.iter().for_each(|side| self.add(trace, side));
            }
        });
    }
}

/// One extent that is divided by another gives the size of a group, as heads do, so no remainder is meant.
fn whole_ratios(trace: &mut Trace<'_>, numbers: &[Form]) -> Vec<Form> {
    let is_extent =
        |form: Form| trace.algebra.as_symbol(form).is_some_and(|own| matches!(trace.meaning(own), Meaning::Size(..)));
    let ratio =
        |atom: Atom| if let Atom::Apply(Function::Div, top, bottom) = atom { Some((top, bottom)) } else { None };
    let mut ratios =
        Vec::from_iter(numbers.iter().flat_map(|&number| trace.algebra.atoms_in(number)).filter_map(ratio));
    ratios.retain(|&(top, bottom)| is_extent(top) && is_extent(bottom));
    ratios.sort_unstable();
    ratios.dedup();
    let is_whole = |(top, bottom)| {
        let rest = trace.algebra.apply(Function::Rem, top, bottom);
        trace.algebra.equal(rest, Form::ZERO)
    };
    ratios.into_iter().map(is_whole).collect()
}

impl Inputs {
    /// The conditions are those of the `required` runs.
    pub fn new(trace: &mut Trace<'_>, runs: &[usize], required: &[usize], is_dense: bool) -> Inputs {
        Inputs::with_values(trace, runs, required, is_dense, &[])
    }

    /// The same, where some symbols are no inputs, since they have been given values.
    pub fn with_values(
        trace: &mut Trace<'_>,
        runs: &[usize],
        required: &[usize],
        is_dense: bool,
        given: &[(Symbol, i128)],
    ) -> Inputs {
        let (mut formulas, mut conditions, mut equal, mut grid, mut blocks) =
            <(Formulas, Vec<Form>, Vec<_>, Vec<_>, Vec<_>)>::default();
        // The formulas of the arguments and of their buffers, and those of the numbers among the arguments.
        let (mut passed, mut arguments) = (Vec::<Form>::new(), Vec::<Form>::new());
        for (index, run) in runs.iter().map(|&index| (index, &trace.runs[index])) {
            let Some(handover) = &run.handover else { continue };
            let (first, first_number) = (formulas.all.len(), formulas.numbers.len());
            handover.template.iter().chain(&handover.arguments).for_each(|handed| formulas.add(trace, handed));
            formulas.all.extend(handover.buffers.iter().filter_map(|buffer| buffer.bytes));
            formulas.types.extend(handover.buffers.iter().filter_map(|buffer| buffer.element));
            passed.extend(&formulas.all[first..]);
            passed.extend(&formulas.numbers[first_number..]);
            arguments.extend(&formulas.numbers[first_number..]);
            equal.extend(&handover.equal);
            let guards = trace.path(handover.path).map(|(_, guard)| guard.condition);
            if required.contains(&index) { &mut conditions } else { &mut formulas.all }.extend(guards);
            if let Some(launch) = run.launch {
                launch
                    .grid
                    .iter()
                    .chain(&launch.block)
                    .chain([&launch.shared])
                    .for_each(|&size| formulas.add_number(trace, size));
                if required.contains(&index) {
                    grid.extend(launch.grid.map(|size| trace[size].form));
                    blocks.push(launch.block.map(|size| trace[size].form));
                }
            }
        }
        trace.globals.values().for_each(|global| formulas.add(trace, global));
        formulas.all.extend(formulas.numbers.iter().chain(&formulas.wishes).chain(&formulas.types));
        conditions.reverse();
        if given.is_empty() {
            conditions.extend(whole_ratios(trace, &formulas.numbers));
        }
        conditions.splice(..0, equal.into_iter().map(|(a, b)| trace.algebra.equal(a, b)));

        let (list, derived, limits, wishes, switches, steering, shapes) = Default::default();
        let mut inputs =
            Inputs { list, derived, conditions, limits, wishes, switches, steering, grid, is_dense, shapes };
        let is_stride = |symbol: &Symbol| matches!(trace.meaning(*symbol), Meaning::Stride(..));
        let mut reaching = passed_symbols(&trace.algebra, &formulas.direct);
        reaching.retain(|symbol| !is_stride(symbol));
        for &(symbol, value) in given {
            let value = trace.algebra.constant(value);
            inputs.define(&mut trace.algebra, symbol, value);
        }
        if is_dense {
            inputs.lay_out(trace, &formulas.all);
        }
        inputs.eliminate(trace, &reaching);
        inputs.add_limits(&mut trace.algebra, &blocks);
        inputs.wishes = formulas.wishes.iter().map(|&wish| inputs.resolve(&mut trace.algebra, wish)).collect();
        let reaching: Vec<Form> = reaching.iter().map(|&symbol| trace.algebra.form_of(symbol)).collect();
        inputs.list_inputs(
            trace,
            &inputs.free_in(&trace.algebra, &formulas.all),
            &inputs.free_in(&trace.algebra, &reaching),
        );
        // The kernel has its own idea of any other type that the host cannot measure.
        let mut shared = inputs.free_in(&trace.algebra, &formulas.types);
        shared.retain(|symbol| !trace.class_sizes.contains(symbol));
        for input in inputs.list.iter_mut().filter(|input| !shared.contains(&input.symbol)) {
            if trace.hidden_sizes.iter().any(|hidden| hidden.0 == input.symbol) {
                input.shadow |= Shadow::MADE_UP;
            }
        }
        // A kernel compares its threads with a block size of the caller's, and that does not make it a ragged extent.
        let [given, sizes] =
            [[&passed[..], &inputs.grid].concat(), blocks.concat()].map(|forms| inputs.free_in(&trace.algebra, &forms));
        for input in inputs.list.iter_mut().filter(|own| sizes.contains(&own.symbol) && !given.contains(&own.symbol)) {
            input.shadow = input.shadow.without(Shadow::INPUTS);
        }
        // Nor does a count of blocks that is rounded up from it.
        let told = inputs.free_in(&trace.algebra, &arguments);
        let is_block_size = |input: &&mut Input| {
            let is_width = |block: &[Form; 3]| passed_symbols(&trace.algebra, &block[..1]) == [input.symbol];
            let divides = |atom: Atom| matches!(atom, Atom::Apply(Function::Div, _, by) if trace.algebra.mentions(by, input.symbol));
            let mut atoms = inputs.grid.iter().flat_map(|&size| trace.algebra.atoms_in(size));
            !told.contains(&input.symbol) && blocks.iter().any(is_width) && atoms.any(divides)
        };
        for input in inputs.list.iter_mut().filter(is_block_size) {
            input.shadow = input.shadow.without(Shadow::INPUTS);
        }
        arguments.retain(|number| formulas.direct.contains(number));
        let counts = Vec::from_iter(arguments.iter().map(|&number| inputs.resolve(&mut trace.algebra, number)));
        for input in inputs.list.iter_mut().filter(|input| input.is_size()) {
            input.unit = unit_of(&trace.algebra, &counts, input.symbol);
        }
        let steering = inputs.free_in(&trace.algebra, &formulas.numbers);
        let flags = inputs.list.iter().filter(|input| input.kind == Kind::Flag && steering.contains(&input.symbol));
        (inputs.switches, inputs.steering) = (flags.map(|input| input.symbol).collect(), steering);
        inputs
    }

    fn lay_out(&mut self, trace: &mut Trace<'_>, forms: &[Form]) {
        let (mut dense, mut seen) = (Dense::default(), FxHashSet::default());
        let mut pending = symbols_in(&trace.algebra, &[forms, &self.conditions].concat());
        while let Some(symbol) = pending.pop() {
            if let Some(formula) = seen.insert(symbol).then(|| dense.formula(trace, symbol)).flatten() {
                pending.extend(trace.algebra.symbols(formula));
                self.define(&mut trace.algebra, symbol, formula);
            }
        }
        let is_shaped = |&tensor: &TensorId| {
            !trace[tensor].dense && (!trace[tensor].strides.is_empty() || trace[trace.shaped(tensor)].rank.is_some())
        };
        for tensor in Vec::from_iter(trace.tensor_ids().filter(is_shaped).map(|tensor| trace.shaped(tensor))) {
            self.shapes.entry(tensor).or_insert_with(|| dense.sizes(trace, tensor));
        }
    }

    /// Of the symbols that an equality can be solved for, one that the kernel is not given goes first.
    fn eliminate(&mut self, trace: &mut Trace<'_>, reaching: &[Symbol]) {
        let mut kept = Vec::new();
        for condition in std::mem::take(&mut self.conditions) {
            let condition = self.resolve(&mut trace.algebra, condition);
            for part in trace.algebra.conjuncts(condition) {
                let part = self.resolve(&mut trace.algebra, part);
                let Some(Atom::Zero(difference)) = trace.algebra.as_atom(part) else {
                    kept.push(part);
                    continue;
                };
                let mut solutions = Vec::new();
                for term in trace.algebra.summands(difference).into_iter().filter(|term| term.factor.abs() == 1) {
                    let [atom] = term.atoms[..] else { continue };
                    let Some(symbol) =
                        trace.algebra.as_symbol(atom).filter(|&symbol| trace.meaning(symbol) != Meaning::Setting)
                    else {
                        continue;
                    };
                    let solution = if term.factor == 1 {
                        trace.algebra.sub(atom, difference)
                    } else {
                        trace.algebra.add(atom, difference)
                    };
                    solutions.extend((!trace.algebra.mentions(solution, symbol)).then_some((symbol, solution)));
                }
                let rank = |(symbol, _): &(Symbol, Form)| {
                    (trace.algebra.role(*symbol) == Role::Opaque, !reaching.contains(symbol), *symbol)
                };
                let Some((symbol, solution)) = solutions.into_iter().max_by_key(rank) else {
                    kept.push(part);
                    continue;
                };
                let Interval { least, most } = trace.algebra.own_range(trace.algebra.form_of(symbol));
                let least = if matches!(trace.meaning(symbol), Meaning::Size(..)) { least.max(1) } else { least };
                let [below, above] = [least - 1, most + 1].map(|end| trace.algebra.constant(end));
                kept.extend((least >= 0).then(|| trace.algebra.less(below, solution)));
                kept.extend((most <= 1).then(|| trace.algebra.less(solution, above)));
                self.define(&mut trace.algebra, symbol, solution);
            }
        }
        self.conditions = kept.into_iter().map(|condition| self.resolve(&mut trace.algebra, condition)).collect();
        self.conditions.retain(|&condition| condition != Form::ONE);
    }

    fn add_limits(&mut self, algebra: &mut Algebra, blocks: &[[Form; 3]]) {
        self.grid = self.grid.iter().map(|&size| self.resolve(algebra, size)).collect();
        let mut limits: Vec<Form> = self.grid.iter().map(|&size| algebra.less(Form::ZERO, size)).collect();
        for block in blocks {
            let sizes = block.map(|size| self.resolve(algebra, size));
            let (threads, too_many) =
                (sizes.iter().fold(Form::ONE, |all, &size| algebra.mul(all, size)), algebra.constant(1025));
            limits.extend(sizes.map(|size| algebra.less(Form::ZERO, size)));
            limits.push(algebra.less(threads, too_many));
        }
        limits.retain(|&limit| limit != Form::ONE);
        self.limits = limits;
    }

    /// Conditions that bear on no input of the launch, however indirectly, are left out.
    fn list_inputs(&mut self, trace: &Trace<'_>, used: &[Symbol], reaching: &[Symbol]) {
        let (algebra, mut symbols, mut open) = (&trace.algebra, used.to_vec(), std::mem::take(&mut self.conditions));
        loop {
            let bears = |condition: &mut Form| {
                algebra.symbols(*condition).iter().any(|symbol| symbols.contains(symbol)) || *condition == Form::ZERO
            };
            let taken: Vec<Form> = open.extract_if(.., bears).collect();
            if taken.is_empty() {
                break;
            }
            let new: Vec<Symbol> =
                symbols_in(algebra, &taken).into_iter().filter(|symbol| !symbols.contains(symbol)).collect();
            symbols.extend(new);
            self.conditions.extend(taken);
        }
        let mut multiples: FxHashMap<Symbol, i128> = FxHashMap::default();
        for &condition in &self.conditions {
            if let Some((symbol, by)) = divisibility(algebra, condition) {
                multiples.entry(symbol).and_modify(|known| *known = lcm(*known, by)).or_insert(by);
            }
        }
        let mut bits = 0..;
        for symbol in symbols {
            let (kind, role) = (kind_of(trace, symbol, used.contains(&symbol)), algebra.role(symbol));
            let has_bit = matches!(kind, Kind::Extent(_) | Kind::Scalar) && reaching.contains(&symbol);
            let bit = has_bit.then(|| bits.next()).flatten().map_or(Shadow::CLEAN, Shadow::of_input);
            let is_lost = matches!(trace.meaning(symbol), Meaning::Size(own, _) | Meaning::Count(own) if trace[own].has_lost_sizes);
            let is_made_up =
                is_lost || matches!(role, Role::Opaque | Role::Data) || role == Role::Unresolved && kind != Kind::Idle;
            let shadow =
                if is_made_up || trace.meaning(symbol) == Meaning::Hardware { bit | Shadow::MADE_UP } else { bit };
            let multiple = multiples.get(&symbol).copied().unwrap_or(1);
            self.list.push(Input {
                symbol,
                kind,
                shadow,
                multiple,
                unit: 1,
                reaches_launch: reaching.contains(&symbol),
            });
        }
        self.list.sort_by_key(|input| {
            (input.is_size(), matches!(input.kind, Kind::Idle), !input.reaches_launch, input.symbol)
        });
        self.list.sort_by_key(|input| input.kind == Kind::Idle);
    }

    fn define(&mut self, algebra: &mut Algebra, symbol: Symbol, formula: Form) {
        let formula = self.resolve(algebra, formula);
        if algebra.mentions(formula, symbol) || self.formula_of(symbol).is_some() {
            return;
        }
        for (_, earlier) in &mut self.derived {
            if algebra.mentions(*earlier, symbol) {
                *earlier = algebra.substitute(*earlier, &|atom| (atom == Atom::Symbol(symbol)).then_some(formula));
            }
        }
        self.derived.push((symbol, formula));
    }

    pub fn formula_of(&self, symbol: Symbol) -> Option<Form> {
        self.derived.iter().find(|derived| derived.0 == symbol).map(|derived| derived.1)
    }

    pub fn resolve(&self, algebra: &mut Algebra, form: Form) -> Form {
        if algebra.symbols(form).iter().all(|&symbol| self.formula_of(symbol).is_none()) {
            return form;
        }
        algebra.substitute(form, &|atom| if let Atom::Symbol(symbol) = atom { self.formula_of(symbol) } else { None })
    }

    /// The inputs that some formulas depend on.
    pub fn free_in(&self, algebra: &Algebra, forms: &[Form]) -> Vec<Symbol> {
        let own = symbols_in(algebra, forms)
            .into_iter()
            .map(|symbol| self.formula_of(symbol).unwrap_or(algebra.form_of(symbol)));
        symbols_in(algebra, &Vec::from_iter(own))
    }

    /// The inputs that a formula's value comes from at a complete point, where each choice has gone one way. Those
    /// that only choose are left out if they steer the launch too.
    pub fn taken_in(&self, algebra: &Algebra, form: Form, point: &Point) -> Vec<Symbol> {
        let (mut pending, mut seen, mut symbols) = (vec![form], FxHashSet::default(), Vec::new());
        while let Some(form) = pending.pop() {
            let atoms = algebra.each_summand(form).flat_map(|term| term.atoms).filter(|&atom| seen.insert(atom));
            for atom in Vec::from_iter(atoms).into_iter().filter_map(|atom| algebra.as_atom(atom)) {
                match atom {
                    Atom::Symbol(symbol) if let Some(formula) = self.formula_of(symbol) => pending.push(formula),
                    Atom::Symbol(symbol) => symbols.push(symbol),
                    Atom::Select(test, then, otherwise) => {
                        let tested = self.free_in(algebra, &[test]).into_iter();
                        symbols.extend(tested.filter(|symbol| !self.steering.contains(symbol)));
                        pending.push(if algebra.holds(test, point) { then } else { otherwise })
                    }
                    // A size that is cut to a constant can be no larger than that.
                    Atom::Apply(Function::Min, left, right)
                        if [left, right]
                            .into_iter()
                            .filter_map(|own| algebra.as_constant(own))
                            .any(|most| algebra.value(left, point).min(algebra.value(right, point)) == Some(most)) => {}
                    _ => pending.extend(atom.operands()),
                }
            }
        }
        symbols
    }

    pub fn get(&self, symbol: Symbol) -> Option<&Input> {
        self.list.iter().find(|input| input.symbol == symbol)
    }

    pub fn sizes(&self) -> impl Iterator<Item = &Input> {
        self.list.iter().filter(|input| input.is_size())
    }

    pub fn has_fixed_sizes(&self) -> bool {
        self.sizes().all(|input| !input.reaches_launch)
    }

    /// The same point, with the symbols that were taken out.
    pub fn complete(&self, algebra: &Algebra, point: &Point) -> Point {
        let derived =
            self.derived.iter().filter_map(|&(symbol, formula)| Some((symbol, algebra.value(formula, point)?)));
        Point(point.0.iter().copied().chain(derived).collect())
    }
}

impl Input {
    pub fn is_size(&self) -> bool {
        matches!(self.kind, Kind::Extent(_) | Kind::Scalar)
    }
}

fn kind_of(trace: &Trace<'_>, symbol: Symbol, is_used: bool) -> Kind {
    let range = trace.algebra.own_range(trace.algebra.form_of(symbol));
    match (trace.meaning(symbol), trace.algebra.role(symbol)) {
        _ if trace.settings.contains_key(&symbol) => Kind::Setting,
        (Meaning::SizeOf, _) => Kind::ElementSize,
        (_, Role::Axis) => Kind::Turn,
        _ if range == Interval::CONDITION => Kind::Flag,
        (Meaning::Rank(_), _) => Kind::Idle,
        _ if !is_used => Kind::Idle,
        (Meaning::Size(tensor, _) | Meaning::Count(tensor), _) if trace[tensor].given => Kind::Extent(tensor),
        (_, Role::Constant | Role::Unresolved) => Kind::Constant,
        _ => Kind::Scalar,
    }
}

/// The width of a vector, if some numbers hold a symbol only as its quotient by that. Otherwise it is one.
fn unit_of(algebra: &Algebra, numbers: &[Form], symbol: Symbol) -> i128 {
    let atoms = Vec::from_iter(numbers.iter().flat_map(|&number| algebra.atoms_in(number)));
    let unit = |atom: Atom| match atom {
        Atom::Apply(Function::Div, top, by) if algebra.as_symbol(top) == Some(symbol) => algebra.as_constant(by),
        _ => None,
    };
    let others = atoms.iter().filter(|&&atom| unit(atom).is_none()).flat_map(|atom| atom.operands());
    let mut terms = numbers.iter().copied().chain(others).flat_map(|form| algebra.each_summand(form));
    let is_whole = terms.any(|term| term.atoms.contains(&algebra.form_of(symbol)));
    let mut units = atoms.iter().filter_map(|&atom| unit(atom));
    let first = units.next().filter(|unit| !is_whole && (2..=WIDEST_UNIT).contains(unit));
    first.filter(|&first| units.all(|unit| unit == first)).unwrap_or(1)
}

/// The symbol of a condition that asks for a multiple, and of what.
fn divisibility(algebra: &Algebra, condition: Form) -> Option<(Symbol, i128)> {
    let remainder = match algebra.as_atom(condition) {
        Some(Atom::Zero(rest)) => algebra.as_atom(rest)?,
        // A remainder by two is a condition itself, and the algebra negates it as one.
        _ => *algebra.atoms_in(condition).first().filter(|_| algebra.symbols(condition).len() == 1)?,
    };
    let Atom::Apply(Function::Rem, whole, by) = remainder else { return None };
    let (symbol, by) = (algebra.as_symbol(whole)?, algebra.as_constant(by).filter(|by| (1..=1_000_000).contains(by))?);
    let holds = |value: i128| algebra.holds(condition, &Point(vec![(symbol, value)]));
    (holds(by) && (1..by.min(4)).all(|rest| !holds(by + rest))).then_some((symbol, by))
}

fn symbols_in(algebra: &Algebra, forms: &[Form]) -> Vec<Symbol> {
    let mut symbols: Vec<Symbol> = forms.iter().flat_map(|&form| algebra.symbols(form)).copied().collect();
    symbols.sort_unstable();
    symbols.dedup();
    symbols
}

/// The symbols that some numbers are computed from, without the sizes that only choose among values.
fn passed_symbols(algebra: &Algebra, forms: &[Form]) -> Vec<Symbol> {
    let (mut pending, mut seen, mut symbols) = (forms.to_vec(), FxHashSet::default(), Vec::new());
    while let Some(form) = pending.pop() {
        let atoms = algebra.each_summand(form).flat_map(|term| term.atoms).filter(|&atom| seen.insert(atom));
        for atom in Vec::from_iter(atoms).into_iter().filter_map(|atom| algebra.as_atom(atom)) {
            match atom {
                Atom::Symbol(symbol) => symbols.push(symbol),
                Atom::Select(_, then, otherwise) => pending.extend([then, otherwise]),
                Atom::Apply(_, left, right) => pending.extend([left, right]),
                Atom::Negative(_) | Atom::Zero(_) => {}
            }
        }
    }
    symbols.sort_unstable();
    symbols
}

pub fn lcm(a: i128, b: i128) -> i128 {
    let (mut x, mut y) = (a, b);
    while y != 0 {
        (x, y) = (y, x % y);
    }
    (a / x.max(1)).saturating_mul(b).min(1 << 30)
}

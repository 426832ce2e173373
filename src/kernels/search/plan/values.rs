//! Legal values for a whole launch. A witness has only those that its fault is made of.

use super::python;
use crate::host::{Access, GuardKind, Meaning, Passed, TemplateValue};
use crate::kernels::search::Case;
use crate::symbolic::{Form, Point, Role, Search, Symbol};

const SEARCH_STEPS: usize = 4000;
/// Triton compiles no `dot` of smaller blocks for a GPU.
const SMALLEST_BLOCK: i128 = 16;
const ORDINARY: [i128; 14] = [1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 0];
const ROUND: [i128; 11] = [256, 128, 64, 32, 16, 8, 4, 2, 1, 512, 1024];

#[derive(Clone)]
pub struct Values {
    /// Each symbol that needs a value, with the one to try first.
    symbols: Vec<(Symbol, i128)>,
    conditions: Vec<Form>,
    /// The strides of Python's tensors that the witness leaves open.
    strides: Vec<Symbol>,
    /// The conditions, and those under which the first lane of a Python kernel gets to the access.
    preferred: Vec<Form>,
}

impl Values {
    /// With `one_thread`, the axes on the way to the access get values too.
    pub fn new(case: &mut Case<'_, '_>, access: &Access, witness: &Point, one_thread: bool) -> Values {
        let reached = if case.trace.is_python && !one_thread { python::reached(case, access) } else { Vec::new() };
        let (trace, algebra) = (&*case.trace, &case.trace.algebra);
        let mut passed: Vec<Form> = Vec::new();
        if let Some(run) = case.current() {
            let sizes =
                run.launch.iter().flat_map(|launch| launch.grid.into_iter().chain(launch.block).chain([launch.shared]));
            let arguments =
                run.parameters.iter().flat_map(|parameter| &parameter.values).filter_map(|(_, value)| match *value {
                    Passed::Int(node) | Passed::Pointer(_, node) => Some(node),
                    _ => None,
                });
            passed.extend(sizes.chain(arguments).map(|node| trace[node].form));
            passed.extend(run.template_arguments.iter().filter_map(|argument| match argument {
                TemplateValue::Number(form) => Some(*form),
                TemplateValue::Type { size, .. } => *size,
            }));
        }
        passed.extend(python::sizes(case));
        let (mut guards, mut addresses) = (Vec::new(), Vec::new());
        for other in case.accesses.iter().chain([access]) {
            guards.extend(trace.path(other.path).map(|(_, guard)| guard.condition));
            addresses.extend([trace[other.offset].form, other.width].into_iter().chain(trace[other.buffer].element));
        }
        let named = |forms: &[Form]| forms.iter().flat_map(|&form| algebra.symbols(form)).copied().collect::<Vec<_>>();
        let (mut symbols, guarded) = (named(&passed), named(&guards));
        let used = [guarded.clone(), named(&addresses)].concat();
        // What the kernel computes and the evaluator could not follow is not ours to choose.
        symbols.extend(used.iter().filter(|&&symbol| algebra.role(symbol) < Role::Opaque));
        symbols
            .extend(witness.0.iter().map(|(symbol, _)| *symbol).filter(|&symbol| algebra.role(symbol) != Role::Axis));
        let ranged = |(_, guard): (_, &crate::host::Guard)| match guard.kind {
            GuardKind::Range(axis) if one_thread => Some(axis),
            _ => None,
        };
        symbols.extend(trace.path(access.path).filter_map(ranged));
        symbols.sort_by_key(|&symbol| (algebra.role(symbol) == Role::Axis, witness.get(symbol).is_none(), symbol));
        symbols.dedup();
        let mut conditions: Vec<Form> = trace.path(access.path).map(|(_, guard)| guard.condition).collect();
        conditions.retain(|&condition| algebra.symbols(condition).iter().all(|symbol| symbols.contains(symbol)));

        let indices = used_indices(case);
        let first = |symbol: Symbol| match (algebra.role(symbol), trace.meaning(symbol)) {
            // The fewer programs there are, the likelier is a size that they cover exactly.
            (_, Meaning::LaunchSize) if trace.is_python && !one_thread && algebra.name(symbol).starts_with("grid") => {
                let name = algebra.name(symbol).replace("gridDim", "blockIdx");
                let needed = witness
                    .0
                    .iter()
                    .find(|(index, _)| algebra.name(*index) == name)
                    .map(|&(_, value)| value.max(1) + 1);
                made_up_size(algebra.name(symbol), &indices, needed)
            }
            (_, Meaning::LaunchSize) => {
                let name = algebra.name(symbol);
                viewed_size(case, access, name).unwrap_or_else(|| made_up_size(name, &indices, witness.get(symbol)))
            }
            _ if let Some(value) = witness.get(symbol) => value,
            (Role::Axis, _) => 0,
            (_, Meaning::SizeOf) => 4,
            (_, Meaning::Address(_)) => 1 << 20,
            (Role::Constant | Role::Unresolved, _) => 32,
            _ if case.launch().is_some_and(|launch| algebra.mentions(trace[launch.block[0]].form, symbol)) => 32,
            (Role::Input, _) if !guarded.contains(&symbol) => pitch(case, symbol, &guarded),
            _ => 1,
        };
        let is_open =
            |&symbol: &Symbol| matches!(trace.meaning(symbol), Meaning::Stride(..)) && witness.get(symbol).is_none();
        let strides = symbols.iter().copied().filter(|symbol| trace.is_python && is_open(symbol)).collect();
        let reached = reached
            .into_iter()
            .filter(|&condition| algebra.symbols(condition).iter().all(|symbol| symbols.contains(symbol)));
        let preferred = if trace.is_python { conditions.iter().copied().chain(reached).collect() } else { Vec::new() };
        Values {
            symbols: symbols.iter().map(|&symbol| (symbol, first(symbol))).collect(),
            conditions,
            strides,
            preferred,
        }
    }

    /// The same with other first choices.
    pub fn starting_at(&self, point: &Point) -> Values {
        let symbols =
            self.symbols.iter().map(|&(symbol, first)| (symbol, point.get(symbol).unwrap_or(first))).collect();
        Values { symbols, ..self.clone() }
    }

    /// The first choices to try for a Python kernel: those that make its blocks large enough to compile, and then those
    /// at which no size is 1, since the strides of such axes coincide.
    pub fn roomier(&self, case: &Case<'_, '_>) -> [Values; 2] {
        let (trace, lengths) = (&*case.trace, python::block_lengths(case));
        let is_size = |symbol: Symbol| match trace.meaning(symbol) {
            Meaning::Size(..) | Meaning::Count(_) => true,
            Meaning::Other => trace.algebra.role(symbol) == Role::Input,
            _ => false,
        };
        [1, 2].map(|least| {
            let least = |symbol| if lengths.contains(&symbol) { SMALLEST_BLOCK } else { least };
            let sizes = self.symbols.iter().filter(|(symbol, _)| is_size(*symbol));
            self.starting_at(&Point(sizes.map(|&(symbol, first)| (symbol, first.max(least(symbol)))).collect()))
        })
    }

    /// The legal point nearest to the first choices at which some symbols have the given values.
    pub fn settle(&self, case: &Case<'_, '_>, fixed: &Point) -> Option<Point> {
        let preferred = Some(&self.preferred)
            .filter(|preferred| !preferred.is_empty())
            .and_then(|preferred| self.search(case, fixed, preferred));
        let found = preferred.or_else(|| self.search(case, fixed, &self.conditions))?;
        // Rows that overlap would hide what happens to each.
        let open = self.strides.iter().filter(|&&stride| fixed.get(stride).is_none());
        let packed = open.filter_map(|&stride| Some((stride, python::packed_stride(case.trace, stride, &found)?)));
        let packed = packed.fold(found.clone(), |point, (stride, value)| point.with(stride, value));
        self.search(case, &packed, &self.conditions).or(Some(found))
    }

    fn search(&self, case: &Case<'_, '_>, fixed: &Point, conditions: &[Form]) -> Option<Point> {
        let choice = |&(symbol, first): &(Symbol, i128)| match fixed.get(symbol) {
            Some(value) => (symbol, vec![value], false),
            None => (symbol, std::iter::once(first).chain(ORDINARY).collect(), false),
        };
        let mut search = Search::new(&case.trace.algebra, self.symbols.iter().map(choice).collect(), conditions);
        let found = search.find(&Point::default(), 0, SEARCH_STEPS, &mut |_| true)?;
        fixed.0.iter().all(|(symbol, wanted)| found.get(*symbol).is_none_or(|value| value == *wanted)).then_some(found)
    }

    /// Changes of one value that make a launch a little larger, for a witness that shows nothing as it is.
    pub fn growths(&self, case: &Case<'_, '_>) -> Vec<(Symbol, i128)> {
        [2, 4, 32].into_iter().flat_map(|value| self.inputs(case).map(move |input| (input, value))).collect()
    }

    /// Changes of one value that may hide a fault: to a neighbour, to another input's value, or to a round number.
    pub fn hidings(&self, case: &Case<'_, '_>, point: &Point, forms: &[Form]) -> Vec<(Symbol, i128)> {
        let in_fault = |&input: &Symbol| forms.iter().any(|&form| case.trace.algebra.mentions(form, input));
        let own: Vec<(Symbol, i128)> =
            self.inputs(case).filter(in_fault).filter_map(|input| Some((input, point.get(input)?))).collect();
        let mut changes = Vec::new();
        for &(symbol, value) in &own {
            let values = own.iter().map(|(_, other)| *other).chain([value - 1, value + 1]).chain(ROUND);
            changes.extend(
                values
                    .filter(|&candidate| candidate > 0 && candidate != value)
                    .enumerate()
                    .map(|(rank, candidate)| (rank, symbol, candidate)),
            );
        }
        changes.sort_by_key(|(rank, ..)| *rank);
        changes.into_iter().map(|(_, symbol, value)| (symbol, value)).collect()
    }

    fn inputs(&self, case: &Case<'_, '_>) -> impl Iterator<Item = Symbol> {
        let symbols = self.symbols.iter().map(|(symbol, _)| *symbol);
        symbols.filter(|&symbol| !case.inputs(case.trace.algebra.form_of(symbol)).is_empty())
    }
}

/// Which of `threadIdx.x` to `blockIdx.z` the kernel's addresses and branches depend on.
fn used_indices(case: &Case<'_, '_>) -> Vec<Meaning> {
    let forms = case.accesses.iter().flat_map(|access| {
        let branches = case.trace.path(access.path).filter(|(_, guard)| guard.kind == GuardKind::Branch);
        branches.map(|(_, guard)| guard.condition).chain([case.trace[access.offset].form])
    });
    forms.flat_map(|form| case.trace.algebra.sources(form)).map(|source| case.trace.meaning(source)).collect()
}

/// A dimension of the block whose thread index is a coordinate of a view: as many threads as the view has places.
fn viewed_size(case: &Case<'_, '_>, access: &Access, name: &str) -> Option<i128> {
    let (algebra, index) = (&case.trace.algebra, name.replace("blockDim", "threadIdx"));
    let mut positions = case.trace.positions.get(&access.offset)?.iter();
    algebra.as_constant(
        positions
            .find(|position| algebra.as_symbol(position.index).is_some_and(|symbol| algebra.name(symbol) == index))?
            .extent,
    )
}

/// One dimension of a launch that the source does not have. One that the kernel ignores would only repeat its work.
fn made_up_size(name: &str, used: &[Meaning], witnessed: Option<i128>) -> i128 {
    let axis = ["x", "y", "z"].iter().position(|suffix| name.ends_with(suffix)).unwrap_or(0);
    let is_block = name.starts_with("block");
    let rank = (0..3).filter(|&axis| used.contains(&Meaning::Thread(axis))).count();
    match used.contains(&if is_block { Meaning::Thread(axis) } else { Meaning::Block(axis) }) {
        false => 1,
        true if is_block => witnessed.unwrap_or(1).max([32, 32, 8, 4][rank]),
        true => witnessed.unwrap_or(2),
    }
}

/// A value for an input that nothing bounds. The strides of one address differ, so that its elements do not collide.
fn pitch(case: &Case<'_, '_>, symbol: Symbol, guarded: &[Symbol]) -> i128 {
    let algebra = &case.trace.algebra;
    let rank = case.accesses.iter().find_map(|access| {
        let mut terms = algebra.summands(case.trace[access.offset].form);
        terms.retain(|term| term.atoms.iter().any(|&atom| algebra.has(atom, Role::Axis)));
        let mut strides: Vec<Symbol> =
            terms.iter().flat_map(|term| &term.atoms).filter_map(|&atom| algebra.as_symbol(atom)).collect();
        strides.retain(|stride| algebra.role(*stride) == Role::Input && !guarded.contains(stride));
        strides.retain(|stride| case.trace.meaning(*stride) != Meaning::LaunchSize);
        strides.sort_unstable();
        strides.dedup();
        strides.iter().rev().position(|&stride| stride == symbol)
    });
    rank.map_or(1, |rank| 8 << (3 * rank.min(3)))
}

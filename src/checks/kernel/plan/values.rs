//! Legal values for a whole launch. A witness has only those that its fault is made of.

use super::python;
use crate::checks::kernel::Case;
use crate::eval::flow::{Access, GuardKind, Meaning, Passed, TemplateValue};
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
            let sizes = run.launch.iter().flat_map(|it| it.grid.into_iter().chain(it.block).chain([it.shared]));
            let arguments = run.parameters.iter().flat_map(|it| &it.values).filter_map(|it| match it.1 {
                Passed::Int(node) | Passed::Pointer(_, node) => Some(node),
                _ => None,
            });
            passed.extend(sizes.chain(arguments).map(|it| trace[it].form));
            passed.extend(run.template_arguments.iter().filter_map(|it| match it {
                TemplateValue::Number(form) => Some(*form),
                TemplateValue::Type { size, .. } => *size,
            }));
        }
        passed.extend(python::sizes(case));
        let (mut guards, mut addresses) = (Vec::new(), Vec::new());
        for it in case.accesses.iter().chain([access]) {
            guards.extend(trace.path(it.path).map(|it| it.1.condition));
            addresses.extend([trace[it.offset].form, it.width].into_iter().chain(trace[it.buffer].element));
        }
        let named = |forms: &[Form]| forms.iter().flat_map(|&it| algebra.symbols(it)).copied().collect::<Vec<_>>();
        let (mut symbols, guarded) = (named(&passed), named(&guards));
        let used = [guarded.clone(), named(&addresses)].concat();
        // What the kernel computes and the evaluator could not follow is not ours to choose.
        symbols.extend(used.iter().filter(|&&it| algebra.role(it) < Role::Opaque));
        symbols.extend(witness.0.iter().map(|it| it.0).filter(|&it| algebra.role(it) != Role::Axis));
        let ranged = |it: (_, &crate::eval::flow::Guard)| match it.1.kind {
            GuardKind::Range(axis) if one_thread => Some(axis),
            _ => None,
        };
        symbols.extend(trace.path(access.path).filter_map(ranged));
        symbols.sort_by_key(|&it| (algebra.role(it) == Role::Axis, witness.get(it).is_none(), it));
        symbols.dedup();
        let mut conditions: Vec<Form> = trace.path(access.path).map(|it| it.1.condition).collect();
        conditions.retain(|&it| algebra.symbols(it).iter().all(|it| symbols.contains(it)));

        let indices = used_indices(case);
        let first = |symbol: Symbol| match (algebra.role(symbol), trace.meaning(symbol)) {
            // The fewer programs there are, the likelier is a size that they cover exactly.
            (_, Meaning::LaunchSize) if trace.is_python && !one_thread && algebra.name(symbol).starts_with("grid") => {
                let name = algebra.name(symbol).replace("gridDim", "blockIdx");
                let needed = witness.0.iter().find(|it| algebra.name(it.0) == name).map(|it| it.1.max(1) + 1);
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
            _ if case.launch().is_some_and(|it| algebra.mentions(trace[it.block[0]].form, symbol)) => 32,
            (Role::Input, _) if !guarded.contains(&symbol) => pitch(case, symbol, &guarded),
            _ => 1,
        };
        let is_open = |&it: &Symbol| matches!(trace.meaning(it), Meaning::Stride(..)) && witness.get(it).is_none();
        let strides = symbols.iter().copied().filter(|it| trace.is_python && is_open(it)).collect();
        let reached = reached.into_iter().filter(|&it| algebra.symbols(it).iter().all(|it| symbols.contains(it)));
        let preferred = if trace.is_python { conditions.iter().copied().chain(reached).collect() } else { Vec::new() };
        Values { symbols: symbols.iter().map(|&it| (it, first(it))).collect(), conditions, strides, preferred }
    }

    /// The same with other first choices.
    pub fn starting_at(&self, point: &Point) -> Values {
        let symbols = self.symbols.iter().map(|&(it, first)| (it, point.get(it).unwrap_or(first))).collect();
        Values { symbols, ..self.clone() }
    }

    /// The first choices to try for a Python kernel: those that make its blocks large enough to compile, and then those
    /// at which no size is 1, since the strides of such axes coincide.
    pub fn roomier(&self, case: &Case<'_, '_>) -> [Values; 2] {
        let (trace, lengths) = (&*case.trace, python::block_lengths(case));
        let is_size = |it: Symbol| match trace.meaning(it) {
            Meaning::Size(..) | Meaning::Count(_) => true,
            Meaning::Other => trace.algebra.role(it) == Role::Input,
            _ => false,
        };
        [1, 2].map(|least| {
            let least = |it| if lengths.contains(&it) { SMALLEST_BLOCK } else { least };
            let sizes = self.symbols.iter().filter(|it| is_size(it.0));
            self.starting_at(&Point(sizes.map(|&(it, first)| (it, first.max(least(it)))).collect()))
        })
    }

    /// The legal point nearest to the first choices at which some symbols have the given values.
    pub fn settle(&self, case: &Case<'_, '_>, fixed: &Point) -> Option<Point> {
        let preferred = Some(&self.preferred).filter(|it| !it.is_empty()).and_then(|it| self.search(case, fixed, it));
        let found = preferred.or_else(|| self.search(case, fixed, &self.conditions))?;
        // Rows that overlap would hide what happens to each.
        let open = self.strides.iter().filter(|&&it| fixed.get(it).is_none());
        let packed = open.filter_map(|&it| Some((it, python::packed_stride(case.trace, it, &found)?)));
        let packed = packed.fold(found.clone(), |point, it| point.with(it.0, it.1));
        self.search(case, &packed, &self.conditions).or(Some(found))
    }

    fn search(&self, case: &Case<'_, '_>, fixed: &Point, conditions: &[Form]) -> Option<Point> {
        let choice = |&(symbol, first): &(Symbol, i128)| match fixed.get(symbol) {
            Some(value) => (symbol, vec![value], false),
            None => (symbol, std::iter::once(first).chain(ORDINARY).collect(), false),
        };
        let mut search = Search::new(&case.trace.algebra, self.symbols.iter().map(choice).collect(), conditions);
        let found = search.find(&Point::default(), 0, SEARCH_STEPS, &mut |_| true)?;
        fixed.0.iter().all(|it| found.get(it.0).is_none_or(|value| value == it.1)).then_some(found)
    }

    /// Changes of one value that make a launch a little larger, for a witness that shows nothing as it is.
    pub fn growths(&self, case: &Case<'_, '_>) -> Vec<(Symbol, i128)> {
        [2, 4, 32].into_iter().flat_map(|value| self.inputs(case).map(move |it| (it, value))).collect()
    }

    /// Changes of one value that may hide a fault: to a neighbour, to another input's value, or to a round number.
    pub fn hidings(&self, case: &Case<'_, '_>, point: &Point, forms: &[Form]) -> Vec<(Symbol, i128)> {
        let in_fault = |&it: &Symbol| forms.iter().any(|&form| case.trace.algebra.mentions(form, it));
        let own: Vec<(Symbol, i128)> =
            self.inputs(case).filter(in_fault).filter_map(|it| Some((it, point.get(it)?))).collect();
        let mut changes = Vec::new();
        for &(symbol, value) in &own {
            let values = own.iter().map(|it| it.1).chain([value - 1, value + 1]).chain(ROUND);
            changes.extend(values.filter(|&it| it > 0 && it != value).enumerate().map(|(rank, it)| (rank, symbol, it)));
        }
        changes.sort_by_key(|it| it.0);
        changes.into_iter().map(|it| (it.1, it.2)).collect()
    }

    fn inputs(&self, case: &Case<'_, '_>) -> impl Iterator<Item = Symbol> {
        let symbols = self.symbols.iter().map(|it| it.0);
        symbols.filter(|&it| !case.inputs(case.trace.algebra.form_of(it)).is_empty())
    }
}

/// Which of `threadIdx.x` to `blockIdx.z` the kernel's addresses and branches depend on.
fn used_indices(case: &Case<'_, '_>) -> Vec<Meaning> {
    let forms = case.accesses.iter().flat_map(|access| {
        let branches = case.trace.path(access.path).filter(|it| it.1.kind == GuardKind::Branch);
        branches.map(|it| it.1.condition).chain([case.trace[access.offset].form])
    });
    forms.flat_map(|it| case.trace.algebra.sources(it)).map(|it| case.trace.meaning(it)).collect()
}

/// A dimension of the block whose thread index is a coordinate of a view: as many threads as the view has places.
fn viewed_size(case: &Case<'_, '_>, access: &Access, name: &str) -> Option<i128> {
    let (algebra, index) = (&case.trace.algebra, name.replace("blockDim", "threadIdx"));
    let mut positions = case.trace.positions.get(&access.offset)?.iter();
    algebra.as_constant(
        positions.find(|it| algebra.as_symbol(it.index).is_some_and(|it| algebra.name(it) == index))?.extent,
    )
}

/// One dimension of a launch that the source does not have. One that the kernel ignores would only repeat its work.
fn made_up_size(name: &str, used: &[Meaning], witnessed: Option<i128>) -> i128 {
    let axis = ["x", "y", "z"].iter().position(|it| name.ends_with(it)).unwrap_or(0);
    let is_block = name.starts_with("block");
    let rank = (0..3).filter(|&it| used.contains(&Meaning::Thread(it))).count();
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
        terms.retain(|term| term.atoms.iter().any(|&it| algebra.has(it, Role::Axis)));
        let mut strides: Vec<Symbol> =
            terms.iter().flat_map(|it| &it.atoms).filter_map(|&it| algebra.as_symbol(it)).collect();
        strides.retain(|it| algebra.role(*it) == Role::Input && !guarded.contains(it));
        strides.retain(|it| case.trace.meaning(*it) != Meaning::LaunchSize);
        strides.sort_unstable();
        strides.dedup();
        strides.iter().rev().position(|&it| it == symbol)
    });
    rank.map_or(1, |it| 8 << (3 * it.min(3)))
}

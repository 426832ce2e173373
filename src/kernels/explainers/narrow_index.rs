//! `narrow-index`: a product in an offset wraps in 32 bits. It also gathers what `index-width-mismatch` compares.

use rustc_hash::FxHashSet;

use crate::findings::{Property, Verdict};
use crate::host::{Meaning, Move, NodeId, NodeKind, Space};
use crate::ir::BinaryOp;
use crate::kernels::judged::Widths;
use crate::kernels::search::Case;
use crate::kernels::search::draft::Draft;
use crate::kernels::search::legal::{Question, Witnessed};
use crate::packs::Rule;
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Atom, Form, Function, Role};

/// A default finding needs no size beyond the first of these, and a pedantic one none beyond the second.
const PLAUSIBLE: [i128; 4] = [1 << 12, 1 << 17, 1 << 22, 1];
const CONCEIVABLE: [i128; 5] = [1 << 12, 1 << 17, 1 << 22, (1 << 31) - 1024, 1];
const MAX_PRODUCTS: usize = 64;

/// A 32-bit product, and the place that widens it.
struct Product {
    node: NodeId,
    widened: Option<Span>,
    both_run_time: bool,
}

pub fn check(case: &mut Case<'_, '_>) -> Widths {
    let mut widths = Widths::default();
    let mut judged: FxHashSet<(Span, bool)> = FxHashSet::default();
    for step in case.moves.clone() {
        if case.trace[step.buffer].space != Space::Global
            || case.trace[step.buffer]
                .extent
                .is_some_and(|extent| case.trace.algebra.is_static(case.trace[extent].form))
        {
            continue;
        }
        let (products, wide) = products(case, step.index);
        if products.is_empty() && wide.is_none() {
            continue;
        }
        let law = Property::new("offsets into `{}` fit their types", &[&case.buffer_name(step.buffer)]);
        widths.wide = widths.wide.or(wide);
        if products.is_empty() && wide.is_some_and(|_| case.trace[step.index].ty.is_some()) {
            case.note(law.clone(), step.span, Verdict::Held);
        }
        for product in products {
            // With no launch, nothing says how large the members of a structure get, and a product of two of them that is
            // the same in every thread is seldom a size of the data.
            let form = case.trace[product.node].form;
            let is_setting =
                |symbol| case.trace.algebra.role(symbol) != Role::Axis && case.trace.algebra.role(symbol) != Role::Data;
            let remote = case.launch().is_none()
                && case.run.is_some()
                && case.trace.algebra.sources(form).all(is_setting)
                && case.inputs(form).iter().any(|&input| case.trace.algebra.name(input).contains('.'));
            let may_be_wide =
                case.trace.algebra.symbols(form).iter().any(|&symbol| case.trace.meaning(symbol) == Meaning::Loaded);
            let by_default = product.widened.is_some() && product.both_run_time && !remote && !may_be_wide;
            let span = case.trace[product.node].span;
            if !judged.insert((span, by_default)) {
                continue;
            } else if judged.len() > MAX_PRODUCTS {
                case.note_limit(Limit::Products, MAX_PRODUCTS, span);
                continue;
            }
            let plausible = product.both_run_time.then(|| wrap(case, &step, &product, &PLAUSIBLE, &law)).flatten();
            let pedantic = !by_default || plausible.is_none();
            let is_plausible = plausible.is_some();
            if let Some(witnessed) = plausible.or_else(|| wrap(case, &step, &product, &CONCEIVABLE, &law)) {
                let draft = |case: &Case<'_, '_>| describe(case, &step, &product, &witnessed);
                if is_plausible && widths.narrow.is_none() && witnessed.doubt.is_none() {
                    widths.narrow = Some(case.finding(draft(case), &witnessed));
                }
                case.report(Draft { pedantic, ..draft(case) }, &witnessed);
            }
        }
    }
    widths
}

/// The outermost 32-bit products that an index is a sum of, and a wide one if there is any.
fn products(case: &Case<'_, '_>, index: NodeId) -> (Vec<Product>, Option<Span>) {
    let (mut found, mut wide, mut pending, mut seen) = (Vec::new(), None, vec![(index, None)], FxHashSet::default());
    while let Some((id, widened)) = pending.pop() {
        let node = case.trace[id];
        if case.trace.algebra.is_static(node.form) || !seen.insert((id, widened)) {
            continue;
        } else if case.trace.is_past_ancestors(seen.len()) {
            break;
        }
        let is_narrow = node.ty.is_some_and(|integer| integer.bits <= 32);
        match node.kind {
            NodeKind::Convert { from, destination }
                if !is_narrow && case.trace[from].ty.is_some_and(|source| source.bits <= 32) =>
            {
                pending.push((from, Some(node.span).filter(|_| destination)));
            }
            // A value that is narrowed again was never meant to have 64 bits.
            NodeKind::Convert { from, .. }
                if is_narrow && case.trace[from].ty.is_none_or(|source| source.bits > 32) =>
            {
                pending.push((from, None))
            }
            NodeKind::Binary(BinaryOp::Mul, ..) if is_narrow => {
                found.push(Product { node: id, widened, both_run_time: has_run_time_product(case, id) })
            }
            NodeKind::Binary(BinaryOp::Mul, a, b) => {
                // Python's own integers have no width, so a product on the host says nothing of the kernel's.
                let is_in_kernel = !case.trace.is_python || !case.axes(node.form).is_empty() || node.ty.is_some();
                wide = wide.or((is_in_kernel && is_run_time_pair(case, a, b)).then_some(node.span));
                pending.extend([(a, None), (b, None)]);
            }
            NodeKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..)
            | NodeKind::Named(..)
            | NodeKind::Convert { .. }
            | NodeKind::Choice(..)
            | NodeKind::Advance(..) => {
                pending.extend(node.kind.operands().map(|operand| (operand, widened)));
            }
            _ => {}
        }
    }
    found.sort_by_key(|product| product.node);
    (found, wide)
}

/// Whether a product, or one that it is a multiple of, multiplies two run-time values.
fn has_run_time_product(case: &Case<'_, '_>, root: NodeId) -> bool {
    let scales = |node: &crate::host::Node, _| {
        matches!(
            node.kind,
            NodeKind::Binary(BinaryOp::Mul | BinaryOp::Add, ..) | NodeKind::Named(..) | NodeKind::Convert { .. }
        )
    };
    // A Python kernel is compiled for each value of a `constexpr`, which takes a type only where it is used.
    let is_compiled = |id: NodeId| {
        let is_untyped = |node: NodeId| case.trace.is_python && case.trace[node].ty.is_none();
        is_untyped(id)
            || matches!(case.trace[id].kind, NodeKind::Convert { from, destination: false } if is_untyped(from))
    };
    let is_product = |id: &NodeId| matches!(case.trace[*id].kind, NodeKind::Binary(BinaryOp::Mul, a, b) if is_run_time_pair(case, a, b) && !is_compiled(a) && !is_compiled(b));
    case.trace.ancestry(root, scales).iter().any(is_product)
}

/// `blockIdx.x * blockDim.x` is no such pair, however it is spelled.
fn is_run_time_pair(case: &Case<'_, '_>, a: NodeId, b: NodeId) -> bool {
    let is_geometry = |id: NodeId| {
        let leaves = case.trace.ancestry(id, |node, _| !matches!(node.kind, NodeKind::Dimension(_)));
        leaves.iter().map(|&ancestor| case.trace[ancestor]).filter(|node| matches!(node.kind, NodeKind::Leaf)).all(
            |leaf| {
                let is_hardware = |&symbol| {
                    matches!(case.trace.meaning(symbol), Meaning::Thread(_) | Meaning::Block(_) | Meaning::LaunchSize)
                };
                case.trace.algebra.is_static(leaf.form) || case.trace.algebra.symbols(leaf.form).iter().all(is_hardware)
            },
        )
    };
    let is_block_size = |id: NodeId| is_geometry(id) && !case.trace.algebra.has(case.trace[id].form, Role::Axis);
    [a, b].iter().all(|&operand| !case.trace.algebra.is_static(case.trace[operand].form))
        && !(is_geometry(a) && is_geometry(b))
        && ![a, b].into_iter().any(is_block_size)
}

fn limit(case: &Case<'_, '_>, product: &Product) -> i128 {
    case.trace[product.node].ty.map_or(0, |integer| integer.range().1)
}

fn wrap(case: &mut Case<'_, '_>, step: &Move, product: &Product, values: &[i128], law: &Property) -> Option<Witnessed> {
    let (node, most) = (case.trace[product.node], limit(case, product));
    // Code that compares a size with the limit of 32 bits has thought about this.
    let tests_limit = |atom: &Atom| {
        atom.operands().any(|operand| (1 << 30..=1 << 32).contains(&case.trace.algebra.constant_term(operand).abs()))
    };
    let minded = case.trace.path(step.path).any(|(_, guard)| {
        !case.trace.algebra.has(guard.condition, Role::Axis)
            && case.trace.algebra.atoms_in(guard.condition).iter().any(|atom| {
                tests_limit(atom)
                    && atom.operands().any(|operand| {
                        case.inputs(operand).iter().any(|&input| matches!(case.trace.meaning(input), Meaning::Count(_)))
                    })
            })
    });
    if minded || case.trace.algebra.own_range(node.form).most <= most {
        case.note(
            law.clone(),
            node.span,
            if minded {
                Verdict::unknown(Gap::Ambiguous("the code checks a size against 32 bits"), node.span)
            } else {
                Verdict::Held
            },
        );
        return None;
    }
    // Dividing by a multiplication takes constants that are made for each other, and are not free.
    let is_magic = |atom: &Atom| match *atom {
        Atom::Apply(Function::Div, _, by) => {
            case.trace.algebra.as_constant(by).is_some_and(|divisor| divisor >= 1 << 31)
        }
        other => matches!(other, Atom::Apply(Function::Shr, ..)),
    };
    let by_object = |id: &NodeId| matches!(case.trace[*id].kind, NodeKind::Binary(BinaryOp::Div, _, by) if case.trace[by].ty.is_none() && !case.trace.is_python && !case.trace.algebra.is_static(case.trace[by].form));
    if case.trace.algebra.atoms_in(node.form).iter().any(is_magic)
        || case.trace.ancestry(product.node, |_, _| true).iter().any(by_object)
    {
        case.note(
            law.clone(),
            node.span,
            Verdict::unknown(Gap::Ambiguous("it divides by a multiplication"), node.span),
        );
        return None;
    }
    let top = case.trace.algebra.constant(most);
    let mut conditions = vec![case.trace.algebra.less(top, node.form)];
    for operand in node.kind.operands().map(|operand| case.trace[operand].form).collect::<Vec<_>>() {
        // The operands themselves must be what the code takes them for, unless they are products that wrap too.
        if case.trace.algebra.as_symbol(operand).is_some() {
            conditions.push(case.trace.algebra.less(operand, top));
        }
    }
    // A quotient times its divisor is no larger than what was divided, which has to fit.
    for id in case.trace.ancestry(product.node, |_, _| true) {
        if let NodeKind::Binary(BinaryOp::Div, whole, _) = case.trace[id].kind
            && case.trace[whole].ty.is_some_and(|integer| integer.bits <= 32)
            && case
                .trace
                .algebra
                .symbols(case.trace[whole].form)
                .iter()
                .all(|&symbol| case.trace.algebra.mentions(node.form, symbol))
        {
            conditions.push(case.trace.algebra.less(case.trace[whole].form, top));
        }
    }
    let mut varied = case.inputs(node.form);
    for bound in case.bounds(step.path) {
        // A loaded start can be large only if its end is larger.
        let algebra = &case.trace.algebra;
        let starts = algebra.symbols(bound.extent).iter().copied().filter(|&symbol| algebra.role(symbol) == Role::Data);
        if starts.chain(case.axes(bound.index)).any(|symbol| algebra.mentions(node.form, symbol)) {
            varied.extend(
                case.trace
                    .algebra
                    .symbols(bound.extent)
                    .iter()
                    .filter(|&&symbol| matches!(case.trace.algebra.role(symbol), Role::Input | Role::Data)),
            );
        }
    }
    let sizes_block = |case: &Case<'_, '_>, symbol| {
        case.launch().is_some_and(|launch| {
            launch.block.iter().any(|&size| case.trace[size].form == case.trace.algebra.form_of(symbol))
        })
    };
    varied.retain(|&symbol| !sizes_block(case, symbol) && case.trace.meaning(symbol) != Meaning::Flag);
    let question = Question { path: step.path, conditions, varied, values: values.to_vec(), ..Question::default() };
    let answer = case.ask(&question);
    let mut witnessed = case.settle(law.clone(), node.span, answer)?;
    shrink(case, &mut witnessed, node.form);
    Some(witnessed)
}

/// Lowers each value as far as the product still wraps, axes first.
fn shrink(case: &Case<'_, '_>, witnessed: &mut Witnessed, product: Form) {
    let algebra = &case.trace.algebra;
    let mut symbols: Vec<_> = witnessed
        .point
        .0
        .iter()
        .map(|(symbol, _)| *symbol)
        .filter(|&symbol| algebra.role(symbol) > Role::Constant)
        .collect();
    symbols.sort_by_key(|&symbol| (algebra.role(symbol) != Role::Axis, !algebra.mentions(product, symbol)));
    for symbol in symbols {
        let (mut low, mut high) =
            (i128::from(algebra.role(symbol) != Role::Axis), witnessed.point.get(symbol).unwrap_or(0));
        // The others hold whatever its value is.
        let bearing: Vec<Form> = witnessed
            .conditions
            .iter()
            .rev()
            .copied()
            .filter(|&condition| algebra.mentions(condition, symbol))
            .collect();
        while low < high {
            let middle = low + (high - low) / 2;
            witnessed.point.set(symbol, middle);
            if bearing.iter().all(|&condition| algebra.holds(condition, &witnessed.point)) {
                high = middle
            } else {
                low = middle + 1
            }
        }
        witnessed.point.set(symbol, high);
    }
}

fn describe(case: &Case<'_, '_>, step: &Move, product: &Product, witnessed: &Witnessed) -> Draft {
    let node = case.trace[product.node];
    let value = case.at(node.form, &witnessed.point);
    let wrapped = node.ty.map_or(value, |integer| integer.number(integer.wrap(value as i64)));
    let operands: Vec<String> = node.kind.operands().map(|operand| case.operand_name(operand)).collect();
    let ending = if product.widened.is_some() { " before it is widened" } else { "" };
    let message = format!("`{}` wraps in 32 bits{ending}: {value} becomes {wrapped}", operands.join(" * "));
    let used = (format!("it is an offset into `{}`", case.buffer_name(step.buffer)), step.span);
    let narrowed = case.trace.ancestry(product.node, |_, _| true).into_iter().map(|ancestor| case.trace[ancestor]).filter(|ancestor| {
        matches!(ancestor.kind, NodeKind::Convert { from, .. } if ancestor.ty.is_some_and(|target| target.bits == 32) && case.trace[from].ty.is_some_and(|source| source.bits == 64)) && !case.trace.algebra.is_static(ancestor.form)
    });
    let bounds = witnessed
        .conditions
        .iter()
        .copied()
        .filter(|&condition| case.axes(condition).iter().any(|&axis| case.trace.algebra.mentions(node.form, axis)));
    Draft {
        related: product
            .widened
            .map(|span| ("it is widened here, too late".into(), span))
            .into_iter()
            .chain([used])
            .chain(narrowed.take(3).map(|conversion| ("a 64-bit value is narrowed here".into(), conversion.span)))
            .collect(),
        forms: std::iter::once(node.form).chain(bounds).collect(),
        expected: value,
        actual: wrapped,
        unit: "elements",
        hidden_when: vec![format!("the product is at most {}", limit(case, product))],
        ..Draft::new(Rule::NarrowIndex, node.span, message, "this has 32 bits")
    }
}

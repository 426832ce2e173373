//! The size of a launch's dynamic shared memory.

use super::{size_site, sizes_in};
use crate::findings::{Confidence, Property};
use crate::host::{Access, GuardKind, Meaning, Move, Node, NodeId, NodeKind, PathId, Space};
use crate::ir::BinaryOp;
use crate::kernels::search::Case;
use crate::kernels::search::bounds::Bound;
use crate::kernels::search::draft::{Draft, verb};
use crate::kernels::search::legal::{Question, Witnessed};
use crate::packs::Rule;
use crate::symbolic::{Atom, Form, Function, Interval, Role};

/// A size must be too small at each of these counts. The first is the witness.
const COUNTS: [i128; 3] = [1024, 256, 8192];
/// A vector has at most this many elements, so a loop over vectors comes at least this near to its end.
const MAX_LANES: i128 = 32;

/// Dynamic shared memory that is sized with one type and indexed with a larger one.
pub fn check_type(case: &mut Case<'_, '_>) {
    let Some(launch) = case.launch() else { return };
    let steps: Vec<Move> =
        case.moves.iter().filter(|step| case.trace[step.buffer].space == Space::DynamicShared).copied().collect();
    let Some(first) = steps.first().filter(|first| steps.iter().all(|step| step.scalar && step.scale == first.scale))
    else {
        return;
    };
    let products =
        case.trace.ancestry(launch.shared, |node, _| !matches!(node.kind, NodeKind::Binary(BinaryOp::Div, ..)));
    let sizes = Vec::from_iter(sizes_in(case, launch.shared).into_iter().filter(|size| products.contains(size)));
    // Beside a part of the right type, one of another type is for another array.
    let is_right = |&size: &NodeId| case.trace[size].form == first.scale;
    let counts = |node: &Node| {
        matches!(node.kind, NodeKind::Binary(BinaryOp::Mul, a, b) if [a, b].iter().any(|own| sizes.contains(own) && is_right(own)))
            && !case.trace.algebra.is_static(node.form)
    };
    let is_sum = |node: &Node| matches!(node.kind, NodeKind::Binary(BinaryOp::Add, ..) | NodeKind::Convert { .. });
    if case.trace.ancestry(launch.shared, |node, _| is_sum(node)).iter().any(|&part| counts(&case.trace[part])) {
        return;
    }
    for size in sizes {
        let form = case.trace[size].form;
        let Some(product) = products
            .iter()
            .map(|&product| case.trace[product])
            .rfind(|node| matches!(node.kind, NodeKind::Binary(BinaryOp::Mul, a, b) if a == size || b == size))
        else {
            continue;
        };
        let Some(count) = case.trace.algebra.quotient(product.form, form).filter(|_| {
            case.trace.algebra.quotient(product.form, first.scale).is_none()
                || !case.trace.algebra.is_static(product.form)
        }) else {
            continue;
        };
        let needed = case.trace.algebra.mul(count, first.scale);
        let conditions = vec![
            case.trace.algebra.less(form, first.scale),
            case.trace.algebra.less(case.trace[launch.shared].form, needed),
        ];
        let sizes = case.trace.algebra.symbols(form).to_vec();
        let answer = case.ask(&Question {
            path: first.path,
            conditions,
            varied: [sizes, case.inputs(count)].concat(),
            whole: true,
            ..Question::default()
        });
        let name = case.buffer_name(first.buffer);
        let Some(witnessed) =
            case.settle(Property::new("`{}` is sized with the type that it holds", &[&name]), product.span, answer)
        else {
            continue;
        };
        let [own, used, actual, expected] =
            [form, first.scale, product.form, needed].map(|form| case.at(form, &witnessed.point));
        let draft = Draft {
            related: vec![
                (format!("`{name}` is indexed here"), first.span),
                ("it is requested here".into(), launch.spans[2]),
            ],
            forms: vec![product.form],
            expected,
            actual,
            hidden_when: vec![format!("{} == {used}", case.trace.algebra.spell(form))],
            ..Draft::new(
                Rule::ByteCount,
                product.span,
                format!("shared memory is sized with {own} bytes an element, but `{name}` holds elements of {used}"),
                "this is the size of another type",
            )
        };
        case.report(draft, &witnessed);
    }
}

/// A size that is made for a count, and is too small for an index that runs to that count, whatever the count is. The host
/// may take a long way to the count, and this need not follow it.
pub fn check_growth(case: &mut Case<'_, '_>) {
    if case.launch().is_none()
        || case.findings.iter().any(|finding| finding.rules == [Rule::ByteCount] && !finding.pedantic)
    {
        return;
    }
    let mut accesses = case.accesses.clone();
    accesses.retain(|access| case.trace[access.buffer].space == Space::DynamicShared);
    let mut seen = Vec::new();
    for access in accesses {
        let bounds = case.bounds(access.path);
        for bound in &bounds {
            let bound = &whole_count(case, &access, bound, &bounds);
            let Some([count, size, end]) =
                by_count(case, &access, bound, &bounds).filter(|forms| !seen.contains(forms))
            else {
                continue;
            };
            seen.push([count, size, end]);
            if let Some(witnessed) = falls_short(case, &access, [count, size, end]) {
                return report(case, &access, bound, [count, size, end], &witnessed);
            }
        }
    }
}

/// `i < min(a, b)` comes as two bounds. This joins them again if the size of the memory has that minimum in it.
fn whole_count(case: &Case<'_, '_>, access: &Access, bound: &Bound, bounds: &[Bound]) -> Bound {
    let algebra = &case.trace.algebra;
    let limits = |extent: Form| bounds.iter().any(|other| other.index == bound.index && other.extent == extent);
    let terms =
        case.trace[access.buffer].extent.into_iter().flat_map(|extent| algebra.summands(case.trace[extent].form));
    let joins = |&atom: &Form| matches!(algebra.as_atom(atom), Some(Atom::Apply(Function::Min, a, b)) if [a, b].contains(&bound.extent) && limits(a) && limits(b));
    Bound { extent: terms.flat_map(|term| term.atoms).find(joins).unwrap_or(bound.extent), ..*bound }
}

/// A bound's extent as a symbol, and in terms of it the size of the memory and a byte that the access is sure to reach.
fn by_count(case: &mut Case<'_, '_>, access: &Access, bound: &Bound, bounds: &[Bound]) -> Option<[Form; 3]> {
    let (offset, axes) = (case.trace[access.offset].form, case.axes(bound.index));
    let counted = case.trace.algebra.as_atom(bound.extent).filter(|_| case.is_stated(bound))?;
    let loops = axes.iter().any(|&axis| case.trace.meaning(axis) == Meaning::Counter);
    let is_capped = |other: &Bound| {
        case.is_stated(other)
            && case.trace.algebra.is_static(other.extent)
            && case.axes(other.index).iter().any(|axis| axes.contains(axis))
    };
    if !loops || case.trace.algebra.is_static(bound.extent) || bounds.iter().any(is_capped) {
        return None;
    }
    let unit = case.multiple(offset, bound.index)?;
    let size = chosen(case, case.trace[case.trace[access.buffer].extent?].form, access.path);
    let name = case.name(bound.extent);
    let algebra = &mut case.trace.algebra;
    if !algebra.atoms_in(size).contains(&counted) {
        return None;
    }
    let count = match counted {
        Atom::Symbol(symbol) if algebra.role(symbol) == Role::Input => bound.extent,
        _ => algebra.symbol(name.into(), Role::Input, Interval::NATURAL, &[]).1,
    };
    let (moving, mut start) = algebra.split_axes(offset);
    // An access within a turn's own tile fills a gap that the index leaves, and reaches no further than the loop does.
    let step = algebra.summands(moving).iter().map(|term| term.factor).max().unwrap_or(0);
    if algebra.as_constant(start).is_some_and(|start| (0..step).contains(&start)) {
        start = Form::ZERO;
    }
    let last = algebra.shift(bound.extent, -MAX_LANES - bound.shift.max(0));
    let reach = algebra.mul(unit, last);
    let end = algebra.add(start, reach);
    let [size, end] = [size, end].map(|form| algebra.substitute(form, &|atom| (atom == counted).then_some(count)));
    let algebra = &case.trace.algebra;
    let is_capped = |atom: &Atom| {
        matches!(atom, Atom::Select(..) | Atom::Apply(Function::Min | Function::Rem, ..))
            && atom.operands().any(|operand| !algebra.is_static(operand))
    };
    // A constant on one side alone may be related to the other side in ways that are not in sight.
    let is_shared =
        |form: Form, other: Form| algebra.symbols(form).iter().all(|&symbol| algebra.mentions(other, symbol));
    let is_type = |&symbol: &_| case.trace.meaning(symbol) == Meaning::SizeOf;
    let is_closed = is_shared(size, end)
        && algebra.symbols(end).iter().all(|symbol| algebra.mentions(size, *symbol) || is_type(symbol))
        && algebra
            .symbols(size)
            .iter()
            .all(|&symbol| algebra.role(symbol) == Role::Constant || algebra.form_of(symbol) == count);
    let rises = algebra.summands(moving).iter().all(|term| term.factor > 0);
    (is_closed && rises && !algebra.atoms_in(size).iter().any(is_capped)).then_some([count, size, end])
}

/// A formula without the choices that a path has made.
fn chosen(case: &mut Case<'_, '_>, form: Form, path: PathId) -> Form {
    let guards = case.trace.path(path).filter(|(_, guard)| !matches!(guard.kind, GuardKind::Range(_)));
    let known: Vec<Form> = guards.map(|(_, guard)| guard.condition).collect();
    let taken =
        |atom| if let Atom::Select(test, then, _) = atom { known.contains(&test).then_some(then) } else { None };
    case.trace.algebra.substitute(form, &taken)
}

fn falls_short(case: &mut Case<'_, '_>, access: &Access, [count, size, end]: [Form; 3]) -> Option<Witnessed> {
    let short = case.trace.algebra.less(size, end);
    let (law, varied) =
        (Property::new("`{}` is large enough", &[&case.buffer_name(access.buffer)]), case.inputs(count));
    let input = *varied.first()?;
    let question = |value| Question {
        conditions: vec![short],
        varied: varied.clone(),
        values: vec![value],
        whole: true,
        ..Question::default()
    };
    let answer = case.ask(&question(COUNTS[0]));
    let point = answer.clone().found()?.point;
    let always = COUNTS.iter().all(|&count| case.trace.algebra.holds(short, &point.with(input, count)));
    always.then(|| case.settle(law, access.span, answer))?
}

fn report(case: &mut Case<'_, '_>, access: &Access, bound: &Bound, forms: [Form; 3], witnessed: &Witnessed) {
    let Some(launch) = case.launch() else { return };
    let [count, has, reaches] = forms.map(|form| case.at(form, &witnessed.point));
    let (buffer, name) = (case.buffer_name(access.buffer), case.name(bound.extent));
    let message =
        format!("with {name} = {count}, `{buffer}` has {has} bytes, but is {} past byte {reaches}", verb(access));
    let draft = Draft {
        related: vec![
            (format!("`{buffer}` is {} here", verb(access)), access.span),
            (format!("the index runs to `{name}`"), bound.span),
            ("it is requested here".into(), launch.spans[2]),
        ],
        forms: forms.into(),
        expected: reaches,
        actual: has,
        confidence: Confidence::Medium,
        ..Draft::new(
            Rule::ByteCount,
            size_site(case, launch.shared).unwrap_or(launch.spans[2]),
            message,
            "this is too small",
        )
    };
    case.report(draft, witnessed);
}

//! The conditions that host code insists on before a launch.

use crate::findings::{Clause, Need};
use crate::host::{GuardKind, Meaning, Trace};
use crate::symbolic::{Atom, Form, Function, Role, Symbol};

/// A longer condition has been joined from several ways through the code, and is nothing that its author wrote.
const MAX_LENGTH: usize = 100;

/// What a check of a symbol is about. `None` for what is no matter of addresses, such as a device or a type.
fn need_of(trace: &Trace<'_>, symbol: Symbol) -> Option<Need> {
    let (name, form) = (trace.algebra.name(symbol), Some(trace.algebra.form_of(symbol)));
    match trace.meaning(symbol) {
        _ if trace.algebra.role(symbol) != Role::Input || name.contains("(..)") => None,
        // The caller has no say in a tensor that the code has made.
        Meaning::Size(tensor, _) | Meaning::Count(tensor) | Meaning::Rank(tensor) => {
            (!trace[tensor].made).then_some(Need::Extent)
        }
        Meaning::Stride(..) => Some(Need::Layout),
        Meaning::Flag => {
            trace.tensors.iter().any(|tensor| tensor.is_contiguous == form && !tensor.dense).then_some(Need::Layout)
        }
        Meaning::Address(_) | Meaning::StorageOffset(_) => Some(Need::Alignment),
        Meaning::Other => (!name.contains(['(', '.', ' '])).then_some(Need::Extent),
        _ => None,
    }
}

fn need_of_condition(trace: &Trace<'_>, condition: Form) -> Option<Need> {
    let (algebra, symbols) = (&trace.algebra, trace.algebra.symbols(condition));
    let needs: Vec<Need> = symbols.iter().map(|&symbol| need_of(trace, symbol)).collect::<Option<_>>()?;
    let has_remainder = algebra.atoms_in(condition).iter().any(|atom| matches!(atom, Atom::Apply(Function::Rem, ..)));
    let is_bound = matches!(algebra.as_atom(condition), Some(Atom::Negative(excess))
        if algebra.each_summand(excess).all(|term| term.atoms.is_empty() || term.factor > 0));
    match needs.into_iter().max()? {
        Need::Extent if has_remainder => Some(Need::Divisible),
        Need::Extent if is_bound => Some(Need::Limit),
        other => Some(other),
    }
}

pub fn checked(trace: &Trace<'_>, run: usize) -> Vec<Clause> {
    let path = trace.runs[run].handover.as_ref().map_or(trace.runs[run].path, |handover| handover.path);
    let checks =
        trace.path(path).filter(|(id, guard)| guard.kind == GuardKind::Assertion || trace.insisted.contains(id));
    let mut clauses = Vec::new();
    for (_, guard) in Vec::from_iter(checks).into_iter().rev() {
        for part in trace.algebra.stated_parts(guard.condition) {
            let mut condition = trace.algebra.state(part, trace.starts_in_python);
            for &symbol in trace.algebra.symbols(part) {
                let Meaning::Address(buffer) = trace.meaning(symbol) else { continue };
                let call = if trace[buffer].tensor.is_some() { ".data_ptr()" } else { "" };
                condition = condition.replace(trace.algebra.name(symbol), &format!("{}{call}", trace[buffer].name));
            }
            let need =
                need_of_condition(trace, part).filter(|_| condition.len() <= MAX_LENGTH && !condition.contains('?'));
            let (entry, span) = (trace.entry.name_span, guard.span);
            clauses.extend(need.map(|need| Clause { entry, need, condition, is_checked: true, span }));
        }
    }
    clauses
}

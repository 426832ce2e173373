//! Shortens the formulas that the host hands to a kernel, so that those which the kernel makes of them stay in reach.

use std::rc::Rc;

use super::value::{Argument, Place, Record, Value};
use super::{Flow, Launch, NodeId, NodeKind};
use crate::symbolic::{Algebra, Atom, Form, Interval, Role};

/// A count that sizes shared memory is known by its name alone if it has more atoms than this, written out.
const MAX_ATOMS: usize = 40;

impl<'a> Flow<'a, '_> {
    /// The launch and its arguments, without the choices that the way to it has made.
    pub(super) fn shorten(&mut self, launch: &mut Launch, args: &mut [Argument<'a>]) {
        let sizes =
            launch.grid.into_iter().chain(launch.block).chain([launch.shared]).map(|size| self.trace[size].form);
        let mut changes: Vec<(Atom, Form)> = Vec::new();
        for atom in sizes.flat_map(|size| self.trace.algebra.atoms_in(size)).collect::<Vec<_>>() {
            if let Atom::Select(test, then, otherwise) = atom
                && let Some(taken) = self.settled(test)
            {
                changes.push((atom, if taken { then } else { otherwise }));
            }
        }
        changes.extend(args.iter().filter_map(|argument| self.long_count(launch, argument)));
        if changes.is_empty() {
            return;
        }
        for size in launch.grid.iter_mut().chain(&mut launch.block).chain([&mut launch.shared]) {
            *size = self.changed_number(*size, &changes);
        }
        for (place, _) in args {
            if let Place::Temporary(value) = place {
                *value = self.changed(value, &changes);
            }
        }
    }

    /// A symbol for an argument that is a long formula, and a term of the size of shared memory.
    fn long_count(&mut self, launch: &Launch, (place, _): &Argument<'a>) -> Option<(Atom, Form)> {
        let Place::Temporary(Value::Int(node)) = place else { return None };
        let (form, NodeKind::Named(name, _)) = (self.trace[*node].form, self.trace[*node].kind) else { return None };
        let (shared, algebra) = (self.trace[launch.shared].form, &mut self.trace.algebra);
        let atom = algebra
            .as_atom(form)
            .filter(|_| algebra.summands(shared).iter().any(|summand| summand.atoms.contains(&form)))?;
        let is_long = written_out(algebra, form) > MAX_ATOMS;
        is_long.then(|| (atom, algebra.symbol(name.to_string().into(), Role::Opaque, Interval::NATURAL, &[form]).1))
    }

    fn changed(&mut self, value: &Value<'a>, changes: &[(Atom, Form)]) -> Value<'a> {
        match value {
            Value::Int(node) => Value::Int(self.changed_number(*node, changes)),
            Value::Record(record) => {
                let fields = record.fields.iter().map(|(key, value)| (*key, self.changed(value, changes))).collect();
                Value::Record(Rc::new(Record { fields, thing: record.thing, ty: record.ty.clone() }))
            }
            other => other.clone(),
        }
    }

    fn changed_number(&mut self, from: NodeId, changes: &[(Atom, Form)]) -> NodeId {
        let (node, change) = (self.trace[from], |atom| {
            changes.iter().find(|(changed, _)| *changed == atom).map(|(_, replacement)| *replacement)
        });
        let (algebra, mut form) = (&mut self.trace.algebra, node.form);
        // What is chosen may hold further choices.
        for _ in changes {
            if algebra.atoms_in(form).into_iter().all(|atom| change(atom).is_none()) {
                break;
            }
            form = algebra.substitute(form, &change);
        }
        if form == node.form {
            from
        } else {
            self.node(form, NodeKind::Convert { from, destination: false }, node.ty, node.span)
        }
    }
}

fn written_out(algebra: &Algebra, form: Form) -> usize {
    let atoms = algebra
        .summands(form)
        .into_iter()
        .flat_map(|summand| summand.atoms)
        .filter_map(|factor| algebra.as_atom(factor));
    atoms.map(|atom| 1 + atom.operands().map(|operand| written_out(algebra, operand)).sum::<usize>()).sum()
}

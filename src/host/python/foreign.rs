//! Calls from Python into a C++ function that a binding exports. Tensors and numbers are the same values in both.

use std::rc::Rc;

use crate::host::value::python::Args;
use crate::host::value::scope::Scope;
use crate::host::value::{BOOL, Function, Pointer, Ty, Value};
use crate::host::{Entry, Flow, NodeId, NodeKind, TensorId};
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::Form;

/// A C++ function, and the names that Python knows it by.
#[derive(Clone)]
pub struct Foreign<'a> {
    pub entry: Entry<'a>,
    pub names: Rc<[Name]>,
}

impl<'a> Flow<'a, '_> {
    /// `None` if the callee, which is out of Python's reach, is none of the functions that are followed.
    pub(super) fn call_foreign(&mut self, callee: &Value<'a>, args: &Args<'a>, span: Span) -> Option<Value<'a>> {
        let spelled = (!self.python.foreign.is_empty()).then(|| self.spell_value(callee))?;
        let name = spelled.trim_end_matches(".default").rsplit('.').next()?;
        let is_plain = args.rest.is_none() && args.positional.iter().all(|given| !given.0.is_spread());
        let is_it = |foreign: &&Foreign<'a>| is_plain && foreign.names.iter().any(|own| *own == name);
        let entry = self.python.foreign.iter().find(is_it)?.entry.clone();
        let (decl, scope) = (entry.function, Scope::of_namespace(entry.namespace));
        let (modules, limit) = (self.python.modules.take(), self.limit);
        // Python's helpers have a small share of the steps, and this is what they were all for.
        self.limit = self.limit.max(crate::host::ROOT_STEPS);
        let result = self.within(Rc::clone(&scope), |flow| {
            let arguments = flow.free_arguments(decl);
            flow.scope = flow.with_arguments(&scope, &decl.head().template, &arguments);
            let mut passed = Vec::new();
            for (index, param) in decl.params().iter().filter(|param| !param.variadic).enumerate() {
                let by_name = || args.keywords.iter().find(|given| given.0 == param.name).map(|given| &given.1);
                let (ty, given) = (flow.resolve(&param.ty), args.positional.get(index).or_else(by_name));
                let value = match given.filter(|given| !matches!(given.0, Value::Python(_))) {
                    Some((value, at)) => flow.convert(value.clone(), &ty, *at),
                    None => flow.parameter(param.name.as_str(), &ty, param.span),
                };
                passed.push((flow.new_slot(value, ty), given.map_or(span, |given| given.1)));
            }
            let result = flow.invoke(&Function { decl, scope: Rc::clone(&scope) }, &arguments, None, passed, span);
            let result = flow.load(&result);
            flow.deliver(&result, span);
            result
        });
        (self.python.modules, self.limit) = (modules, limit);
        self.extend_deadline();
        Some(match result {
            Value::Void => Value::Null,
            Value::Record(_) | Value::List(_) | Value::Int(_) => result,
            _ => self.unknown([name, "(..)"].concat(), &[result]),
        })
    }

    /// The stride of a view that Python has made. `axis` counts from the first.
    pub(in crate::host) fn viewed_stride(&self, tensor: TensorId, axis: i64) -> Option<NodeId> {
        self.python.views.get(&tensor)?.strides.get(usize::try_from(axis).ok()?).copied()
    }

    pub(in crate::host) fn viewed_data(&self, tensor: TensorId) -> Option<Pointer<'a>> {
        self.python.views.get(&tensor).map(|view| Pointer { target: Ty::Void, ..view.data.clone() })
    }

    /// Whether such a view has no gaps, by its strides.
    pub(in crate::host) fn viewed_contiguity(&mut self, tensor: TensorId, span: Span) -> Option<NodeId> {
        let (strides, mut packed, mut holds) = (self.python.views.get(&tensor)?.strides.clone(), Form::ONE, Form::ONE);
        for (axis, stride) in strides.into_iter().enumerate().rev() {
            let size = self.size(tensor, axis as i64);
            let ([size, stride], algebra) = ([size, stride].map(|node| self.trace[node].form), &mut self.trace.algebra);
            let fits = if size == Form::ONE { Form::ONE } else { algebra.equal(stride, packed) };
            (holds, packed) = (algebra.both(holds, fits), algebra.mul(packed, size));
        }
        Some(self.node(holds, NodeKind::Leaf, Some(BOOL), span))
    }
}

//! What a launch hands to a Triton kernel, and what the names from outside the kernel stand for.

use super::object::{Callable, Given, Object};
use super::stmt::assigned_names;
use crate::eval::flow::handover::builtin_of;
use crate::eval::flow::value::{Key, Value};
use crate::eval::flow::{Flow, Formula, Handover, Language, NodeId, Symbolic, TensorId};
use crate::eval::handed::Handed;
use crate::ir::{Expr, ExprKind, Name};

/// The names of a dotted path, unless it starts at anything but a name.
fn dotted(expr: &Expr) -> Option<Vec<Name>> {
    let mut names = match &expr.kind {
        ExprKind::Name(_) => Vec::new(),
        ExprKind::Member { object, .. } => dotted(object)?,
        _ => return None,
    };
    names.push(expr.last_name()?);
    Some(names)
}

impl<'a> Flow<'a, '_> {
    pub(super) fn hand_over_to_triton(
        &mut self,
        kernel: &Callable<'a>,
        arguments: &[Option<Given<'a>>],
    ) -> Handover<'a> {
        let mut handover = self.new_handover(Language::Triton);
        self.quietly(|this| {
            for argument in arguments {
                let handed = argument.as_ref().map_or(Handed::Unknown, |given| this.handed(&given.0, &mut handover));
                handover.arguments.push(handed);
            }
            this.resolve_globals(kernel);
        });
        handover
    }

    pub(in crate::eval::flow) fn counted(&self, tensor: TensorId) -> Option<NodeId> {
        self.python.counts.get(&tensor).copied()
    }

    pub(in crate::eval::flow) fn handed_object(
        &mut self,
        value: &Value<'a>,
        handover: &mut Handover<'a>,
    ) -> Symbolic<'a> {
        match (value, value.object()) {
            (Value::Record(record), _) if !record.fields.is_empty() => {
                let field = |(key, field): &(Key, Value<'a>)| match key {
                    Key::Member(name) => Some((
                        *name,
                        self.items(field).map_or_else(|| field.clone(), |items| Value::List(items.into())),
                    )),
                    Key::At(_) => None,
                };
                let fields: Vec<_> = record.fields.iter().filter_map(field).collect();
                Handed::Record(fields.into_iter().map(|(name, field)| (name, self.handed(&field, handover))).collect())
            }
            (Value::Record(record), _) if self.things[record.thing].name.ends_with("dtype") => {
                Handed::Leaf(Formula::Type(None))
            }
            (Value::Record(record), _) if self.things[record.thing].tensor.is_some() => {
                let tensor = self.py_tensor(value);
                let data = Value::Pointer(self.py_data(tensor, self.site));
                self.handed(&data, handover)
            }
            (Value::Record(_), _) => Handed::Leaf(Formula::Number(self.py_number(value, self.site))),
            (_, Some(Object::Text(text))) => Handed::Text(*text),
            (_, Some(Object::Type(name, ty))) => {
                builtin_of(ty).map_or(Handed::Unknown, |builtin| Handed::Element(*name, builtin))
            }
            (_, Some(Object::Path(_, path))) => {
                let mut parts = path.as_str().split('.');
                let last = Name::new(parts.next_back().unwrap_or(""));
                Handed::Library(
                    last,
                    last == "tl"
                        || parts.any(|part| matches!(part, "triton" | "tl" | "libdevice" | "tldevice" | "math")),
                )
            }
            (_, Some(Object::Function(function))) => match function.code.decl() {
                // Python's own take several values, where Triton's reduce one.
                Some(decl)
                    if decl.span.is_in_pack()
                        && function.scope.namespace == "builtins"
                        && matches!(decl.name.as_str(), "min" | "max") =>
                {
                    Handed::Library(Name::new(if decl.name == "min" { "least" } else { "greatest" }), true)
                }
                Some(decl) if decl.span.is_in_pack() => Handed::Library(decl.name, true),
                Some(decl) => {
                    self.nested((), |this| this.resolve_globals(function));
                    Handed::Function(decl)
                }
                None => Handed::Unknown,
            },
            _ => Handed::Unknown,
        }
    }

    /// Does so for the functions that they lead to as well.
    fn resolve_globals(&mut self, function: &Callable<'a>) {
        let Some(decl) = function.code.decl().filter(|decl| self.python.resolved.insert(decl.id())) else { return };
        let mut locals = assigned_names(&decl.body().statements);
        locals.extend(decl.params().iter().map(|param| param.name));
        let mut paths = Vec::new();
        let mut visit = |expr: &'a Expr| {
            // The outermost of a path comes first, and starts where its parts do.
            let is_part = |last: &(crate::source::Span, _)| last.0.start == expr.span.start;
            if !paths.last().is_some_and(is_part) {
                paths.extend(dotted(expr).filter(|names| !locals.contains(&names[0])).map(|names| (expr.span, names)));
            }
        };
        decl.params().iter().filter_map(|param| param.default.as_ref()).for_each(|default| default.walk(&mut visit));
        decl.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
        let (mut known, mut unused) = (rustc_hash::FxHashMap::default(), self.new_handover(Language::Triton));
        for (span, names) in paths {
            let resolve = |names: &Vec<Name>| {
                self.outside_code(function.scope.clone(), |this| {
                    let first = this.read_name(names[0], span);
                    let named = names[1..].iter().filter(|&&name| name != "value");
                    let value = named.fold(first, |whole, &name| this.attribute(&whole, name, span));
                    this.handed(&value, &mut unused)
                })
            };
            let handed = known.entry(names).or_insert_with_key(resolve).clone();
            self.trace.globals.insert(span, handed);
        }
    }
}

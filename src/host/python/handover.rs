//! What a launch hands to a kernel in Python, and what the names from outside the kernel stand for.

use crate::host::handover::{Formula, Handover, Language, Symbolic, builtin_of};
use crate::host::value::python::{Callable, Given, Object};
use crate::host::value::{Key, Value};
use crate::host::{Flow, NodeId, TensorId};
use crate::ir::{Expr, ExprKind, Name, assigned_names, is_annotated};
use crate::lower::Handed;
use crate::source::Span;

/// The names of a dotted path, each with the place of the path up to it, unless it starts at anything but a name.
fn dotted(expr: &Expr) -> Option<Vec<(Name, Span)>> {
    let mut names = match &expr.kind {
        ExprKind::Name(_) => Vec::new(),
        ExprKind::Member { object, .. } => dotted(object)?,
        _ => return None,
    };
    names.push((expr.last_name()?, expr.span));
    Some(names)
}

impl<'a> Flow<'a, '_> {
    pub(super) fn hand_over_to_python(
        &mut self,
        kernel: &Callable<'a>,
        arguments: &[Option<Given<'a>>],
        language: Language,
    ) -> Handover<'a> {
        let mut handover = self.new_handover(language);
        self.quietly(|this| {
            for (param, argument) in kernel.code.params().iter().zip(arguments) {
                let handed = argument.as_ref().map_or(Handed::Unknown, |given| this.handed(&given.0, &mut handover));
                let is_run_time = language == Language::CuteDsl
                    && is_annotated(param, &["Int32", "Int64", "Uint32", "Uint64", "Float32"]);
                let is_number = matches!(handed, Handed::Leaf(Formula::Number(_) | Formula::Real(_)));
                handover.arguments.push(if is_run_time && is_number {
                    Handed::RunTime(Box::new(handed))
                } else {
                    handed
                });
            }
            this.resolve_globals(kernel, language);
        });
        handover
    }

    pub(in crate::host) fn counted(&self, tensor: TensorId) -> Option<NodeId> {
        self.python.counts.get(&tensor).copied()
    }

    pub(in crate::host) fn handed_object(&mut self, value: &Value<'a>, handover: &mut Handover<'a>) -> Symbolic<'a> {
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
                        || parts.any(|part| {
                            matches!(part, "triton" | "tl" | "libdevice" | "tldevice" | "math" | "cutlass")
                        }),
                )
            }
            (_, Some(Object::Class(class))) if class.decl.span.is_in_pack() => Handed::Library(class.decl.name, true),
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
                    self.nested((), |this| this.resolve_globals(function, handover.language));
                    Handed::Function(decl, function.this.is_some())
                }
                None => Handed::Unknown,
            },
            _ => Handed::Unknown,
        }
    }

    /// Does so for the functions that they lead to as well.
    fn resolve_globals(&mut self, function: &Callable<'a>, language: Language) {
        let Some(decl) = function.code.decl().filter(|decl| self.python.resolved.insert(decl.id())) else { return };
        let object = function.this.as_ref().zip(decl.params().first());
        let mut locals = assigned_names(&decl.body().statements);
        locals.extend(decl.params().iter().skip(usize::from(object.is_some())).map(|param| param.name));
        let mut paths: Vec<Vec<(Name, Span)>> = Vec::new();
        let mut visit = |expr: &'a Expr| {
            // The outermost of a path comes first, and starts where its parts do.
            if paths.last().is_none_or(|last| last[0].1.start != expr.span.start) {
                paths.extend(dotted(expr).filter(|names| !locals.contains(&names[0].0)));
            }
        };
        decl.params().iter().filter_map(|param| param.default.as_ref()).for_each(|default| default.walk(&mut visit));
        decl.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
        let (mut known, mut unused) = (rustc_hash::FxHashMap::default(), self.new_handover(language));
        for path in paths {
            let resolve = || {
                self.outside_code(function.scope.clone(), |this| {
                    let (first, span) = path[0];
                    let own = object.filter(|(_, param)| param.name == first).map(|(object, _)| object.clone());
                    let (mut value, mut taken) = (own.unwrap_or_else(|| this.read_name(first, span)), 1);
                    // The attributes of a layout or an atom are the kernel's to work out.
                    while let Some(&(name, _)) = path.get(taken).filter(|_| !matches!(value, Value::Cute(_))) {
                        value = if name == "value" { value } else { this.attribute(&value, name, span) };
                        taken += 1;
                    }
                    unused.leaves = 0;
                    (this.handed(&value, &mut unused), taken)
                })
            };
            let (handed, taken) =
                known.entry(Vec::from_iter(path.iter().map(|part| part.0))).or_insert_with(resolve).clone();
            self.trace.globals.insert(path[taken - 1].1, handed);
        }
    }
}
